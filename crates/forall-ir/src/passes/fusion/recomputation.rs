//! Forward substitution: computes an element of a temporary where it is read, so that the array is never made.
//!
//! ```text
//! forall i { t[i] = f(x[i]) }
//! forall i { y[i] = t[i + 1] - t[i] }    =>    forall i { y[i] = f(x[i + 1]) - f(x[i]) }
//! ```
//!
//! The first loop is a *producer*. It is legal if all that it does is to store one scalar, that only later loops of the
//! chain read, and if the chain changes none of its inputs. The version runs only if each read falls within what it stores.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::chains::Chain;
use super::temporaries::{element_uses, is_fixed_for};
use crate::analysis::structure::Structure;
use crate::analysis::{Affine, InstId, Linear};
use crate::passes::WithoutChecks;
use crate::{BinaryOp, Forall, Identity, Inst, Op, Rewrite, Rewriter, Scalar, Terms, Value};

/// Of the loops that are left, which are not fused with one another.
const MOST_RECOMPUTING_LOOPS: usize = 2;
/// Of those that one iteration recomputes.
const MOST_RECOMPUTED_ELEMENTS: usize = 32;

/// What a device pays for its instructions.
#[derive(Clone, Copy)]
pub struct Costs {
    /// For a load or a store.
    pub access: f64,
    pub arithmetic: fn(&Op) -> f64,
    /// How many times what the loops cost apart is still taken.
    pub allowance: f64,
}

/// From one iteration to another, along each axis.
type Offset = Vec<i128>;

struct Producer<'f> {
    forall: &'f Inst,
    store: &'f Inst,
    /// The loops that read it, each with how far ahead of its own iteration.
    readers: Vec<(&'f Inst, Offset)>,
}

pub struct Recomputation<'f> {
    producers: Vec<Producer<'f>>,
    /// The number of the producer, and the offset, for each load of a temporary.
    loads: FxHashMap<InstId, (usize, Offset)>,
    consumers: Vec<&'f Inst>,
}

pub fn accesses(forall: &Inst) -> Vec<&Inst> {
    let mut found = Vec::new();
    forall.walk(&mut |inst| found.extend(inst.access().map(|_| inst)));
    found
}

fn sum(a: &[i128], b: &[i128]) -> Offset {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

impl<'f> Recomputation<'f> {
    /// `None` unless it is legal for some loops of the chain, and costs less than they do.
    pub fn find(
        structure: &Structure<'f>,
        affine: &Affine,
        chain: &Chain<'f>,
        costs: Costs,
    ) -> Option<Self> {
        let loops: Vec<&Inst> = chain.links.iter().map(|link| link.forall).collect();
        let mut this =
            Self { producers: Vec::new(), loads: FxHashMap::default(), consumers: Vec::new() };
        for (position, &forall) in loops.iter().enumerate() {
            if this.add_producer(structure, affine, forall, &loops[position + 1..]).is_none() {
                this.consumers.push(forall);
            }
        }
        let written = this
            .consumers
            .iter()
            .flat_map(|forall| accesses(forall))
            .filter_map(Inst::written_array);
        let written: Vec<Value> = written.collect();
        let mut touched = this.producers.iter().flat_map(|each| accesses(each.forall));
        let is_legal = !touched.any(|access| {
            written.iter().any(|&array| structure.may_be_one_array(array, access.args[0]))
        });
        let is_better = !this.producers.is_empty()
            && is_legal
            && this.consumers.len() <= MOST_RECOMPUTING_LOOPS
            && this.cost(affine, costs)
                <= costs.allowance
                    * loops.iter().map(|forall| cost_apart(forall, costs)).sum::<f64>();
        is_better.then_some(this)
    }

    fn add_producer(
        &mut self,
        structure: &Structure<'f>,
        affine: &Affine,
        forall: &'f Inst,
        later: &[&'f Inst],
    ) -> Option<()> {
        let own = accesses(forall);
        let [store] = own
            .iter()
            .copied()
            .filter(|inst| inst.written_array().is_some())
            .collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let array = store.args[0];
        let allocation =
            structure.definitions.inst(array).filter(|inst| inst.op == Op::Allocate)?;
        let stored = affine.leads(store.access()?.2, forall)?;
        // Another run of the chain must not be able to read what this one would have stored.
        let is_fixed = |value: Value| is_fixed_for(structure, allocation, value);
        let is_steady = stored.iter().flat_map(Linear::keys).all(is_fixed)
            && forall.args.iter().all(|&bound| affine.form(bound).keys().all(is_fixed));
        let (mut readers, mut loads) = (Vec::new(), Vec::new());
        for &reader in later {
            for load in accesses(reader).into_iter().filter(|inst| inst.args[0] == array) {
                let leads = affine
                    .leads(load.access()?.2, reader)
                    .filter(|_| load.written_array().is_none())?;
                let offset = leads
                    .iter()
                    .zip(&stored)
                    .map(|(read, stored)| read.minus(stored)?.as_constant());
                let offset: Offset = offset.collect::<Option<_>>()?;
                loads.push((InstId::of(load), (self.producers.len(), offset.clone())));
                readers.push((reader, offset));
            }
        }
        (is_steady
            && structure.scope_of(store) == structure.body_of(forall)
            && structure.function.values.array(array).scalar_count() == 1
            && element_uses(structure, array) == 1 + loads.len())
        .then(|| {
            self.loads.extend(loads);
            self.producers.push(Producer { forall, store, readers });
        })
    }

    /// Of an iteration of each loop that is left.
    fn cost(&self, affine: &Affine, costs: Costs) -> f64 {
        let mut total = 0.0;
        for &consumer in &self.consumers {
            let mut pending = vec![(consumer, vec![0; consumer.axes().count()])];
            let (mut computed, mut touched) = (BTreeSet::new(), BTreeSet::new());
            while let Some((forall, at)) = pending.pop() {
                total += arithmetic(forall, costs);
                if computed.len() > MOST_RECOMPUTED_ELEMENTS {
                    return f64::INFINITY;
                }
                for access in accesses(forall) {
                    let (array, field, indices) = access.access().expect("an access");
                    if let Some((number, offset)) = self.loads.get(&InstId::of(access)) {
                        let at = sum(&at, offset);
                        pending.extend(
                            computed
                                .insert((number, at.clone()))
                                .then_some((self.producers[*number].forall, at)),
                        );
                    } else if !self.makes(array) {
                        let place: Offset =
                            indices.iter().map(|&index| affine.form(index).constant).collect();
                        touched.insert((array, field, access.written_array(), sum(&place, &at)));
                    }
                }
            }
            total += costs.access * touched.len() as f64;
        }
        total
    }

    pub fn makes(&self, array: Value) -> bool {
        self.producers.iter().any(|producer| producer.store.args[0] == array)
    }

    /// Builds the test of whether each read falls within what its producer stores.
    pub fn is_within(&self, rewriter: &mut Rewriter) -> Value {
        let mut conditions = Vec::new();
        for Producer { forall, readers, .. } in &self.producers {
            for (reader, offset) in readers {
                for ((made, read), &offset) in forall.axes().zip(reader.axes()).zip(offset) {
                    let bounds =
                        [made[1], made[2], read[1], read[2]].map(|bound| rewriter.value(bound));
                    let terms = Terms::new(&mut rewriter.builder);
                    let [start, end, from, to] =
                        bounds.map(|bound| terms.of(bound).cast(Scalar::I128));
                    conditions.push(((from + offset).ge(start) & end.ge(to + offset)).value);
                }
            }
        }
        rewriter.builder.all(conditions)
    }

    /// No check may be able to fail.
    pub fn build(&self, affine: &Affine, rewriter: &mut Rewriter<'f>) {
        for &forall in &self.consumers {
            let (body, args) = (&forall.regions[0], rewriter.values(&forall.args));
            rewriter.open(body);
            let indices = rewriter.values(&body.params).to_vec();
            let at = vec![0; indices.len()];
            let mut pass = Substitution {
                plan: self,
                affine,
                indices,
                forall,
                inside: forall.inner_values(),
                at,
                known: Vec::new(),
            };
            rewriter.contents(body, &mut WithoutChecks(&mut pass));
            rewriter.locate(forall);
            let body = rewriter.builder.close(&[]);
            let op = Op::Forall(Forall::internal(args.len() / 2));
            rewriter.builder.append(op, &args, vec![body], &[]);
        }
    }
}

/// That on indices is free.
fn arithmetic(forall: &Inst, costs: Costs) -> f64 {
    let mut slots = 0.0;
    let mut data: BTreeSet<Value> = BTreeSet::new();
    forall.regions[0].walk(&mut |inst| {
        if inst.access().is_some() {
            data.extend(&inst.results);
        } else if inst.args.iter().any(|arg| data.contains(arg)) {
            data.extend(&inst.results);
            slots += (costs.arithmetic)(&inst.op);
        }
    });
    slots
}

/// A store counts twice, since its line is also read.
fn cost_apart(forall: &Inst, costs: Costs) -> f64 {
    let count = |access: &&Inst| 1.0 + f64::from(access.written_array().is_some());
    arithmetic(forall, costs) + costs.access * accesses(forall).iter().map(count).sum::<f64>()
}

/// An array, a field, and indices in terms of the consumer's.
type Element = (Value, usize, Vec<Linear<Value>>);

struct Substitution<'a, 'f> {
    plan: &'a Recomputation<'f>,
    affine: &'a Affine<'a, 'a>,
    /// The new indices of the consumer.
    indices: Vec<Value>,
    /// The loop that is being copied, and how far ahead of the consumer its iteration is.
    forall: &'f Inst,
    inside: FxHashSet<Value>,
    at: Offset,
    /// What has been loaded or computed since the last store.
    known: Vec<(Element, Value)>,
}

impl<'f> Substitution<'_, 'f> {
    fn element(&self, load: &Inst) -> Option<Element> {
        let (array, field, indices) = load.access()?;
        let leads = self.affine.leads(indices, self.forall)?;
        let fixed = |(lead, &at): (&Linear<Value>, &i128)| {
            lead.offset(at).filter(|_| !lead.keys().any(|atom| self.inside.contains(&atom)))
        };
        Some((array, field, leads.iter().zip(&self.at).map(fixed).collect::<Option<_>>()?))
    }

    fn compute(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        producer: &Producer<'f>,
        offset: &[i128],
    ) -> Value {
        let (body, at) = (&producer.forall.regions[0], sum(&self.at, offset));
        let shift =
            |(&index, &by): (&Value, &i128)| rewriter.builder.binary_with(BinaryOp::Add, index, by);
        let indices: Vec<Value> = self.indices.iter().zip(&at).map(shift).collect();
        rewriter.bind(&body.params, &indices);
        let outer = (
            std::mem::replace(&mut self.forall, producer.forall),
            std::mem::replace(&mut self.at, at),
        );
        rewriter.contents(body, &mut WithoutChecks(self));
        (self.forall, self.at) = outer;
        rewriter.value(producer.store.written_value())
    }
}

impl<'f> Rewrite<'f> for Substitution<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            Op::Load(_) => {}
            Op::Store(_) if self.plan.makes(inst.args[0]) => return,
            Op::Store(_) => {
                self.known.retain(|known| self.plan.makes(known.0.0));
                return rewriter.copy(inst, &mut Identity);
            }
            _ => return rewriter.copy(inst, &mut Identity),
        }
        let (element, plan) = (self.element(inst), self.plan);
        let is_same = |known: &&(Element, Value)| {
            Some(&known.0) == element.as_ref() && rewriter.builder.is_visible(known.1)
        };
        let value = match (self.known.iter().find(is_same), plan.loads.get(&InstId::of(inst))) {
            (Some(known), _) => known.1,
            (None, Some((number, offset))) => {
                self.compute(rewriter, &plan.producers[*number], offset)
            }
            (None, None) => {
                rewriter.copy(inst, &mut Identity);
                rewriter.value(inst.results[0])
            }
        };
        self.known.extend(element.map(|element| (element, value)));
        rewriter.bind(&inst.results, &[value]);
    }
}
