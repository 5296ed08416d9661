//! Accumulations whose nest of loops is turned round: the indices that pick the element run in
//! parallel, and the others sum. The terms are computed again.

use std::collections::BTreeSet;

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, Forall, Inst, Op, Rewrite, Rewriter, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Temporary;
use super::sites::Nest;
use super::sites::mode_of_sum;
use super::sums::add_if_any;
use crate::structure::controls;

/// The loop indices around an accumulation, in their new order.
#[derive(PartialEq)]
struct Order {
    /// In `i + d`, the iterations of `i` contend only if `d` differs, so the host counts `d`.
    serial: Vec<Value>,
    parallel: Vec<Value>,
    summed: Vec<Value>,
}

pub struct Turn<'f> {
    order: Order,
    pub sites: Vec<&'f Inst>,
    /// What runs again, and the values that come from temporaries.
    insts: FxHashSet<InstId>,
    pub kept: BTreeSet<Value>,
}

impl Order {
    fn new(nest: &Nest, site: &Inst, is_exclusive: bool) -> Option<Self> {
        let (indices, values) = (site.access()?.2, &nest.structure.function.values);
        let mut loops: Vec<&Inst> =
            nest.path(site).filter(|each| each.op.is_loop()).chain([nest.forall]).collect();
        loops.reverse();
        let is_rectangular = |each: &&Inst| {
            matches!(each.op, Op::For { inclusive: false } | Op::Forall(_))
                && controls(each)
                    .iter()
                    .all(|&bound| !nest.is_inside(bound) && *values.ty(bound) == Type::INDEX)
        };
        loops.iter().all(is_rectangular).then_some(())?;
        let all: Vec<Value> =
            loops.iter().flat_map(|each| each.axes()).map(|[index, ..]| index).collect();
        let own = &all[..nest.forall.axes().count()];

        let (mut serial, mut parallel) = (Vec::new(), Vec::new());
        for &index in indices {
            parallel.extend(
                nest.indices_behind(&[index])?
                    .into_iter()
                    .filter(|each| !parallel.contains(each))
                    .collect::<Vec<_>>(),
            );
            let terms: Vec<Value> =
                nest.affine.form(index).keys().filter(|atom| all.contains(atom)).collect();
            if let Some(pivot) = terms
                .iter()
                .rfind(|term| own.contains(term))
                .or(terms.first())
                .filter(|_| !is_exclusive)
            {
                serial.extend(
                    terms
                        .iter()
                        .filter(|&term| term != pivot && !serial.contains(term))
                        .collect::<Vec<_>>(),
                );
            }
        }
        let mut summed: Vec<Value> =
            all.iter().copied().filter(|each| !parallel.contains(each)).collect();
        parallel.retain(|each| !serial.contains(each));
        // The axis that the original's vectors ran along is the one that its arrays are laid out for.
        for list in [&mut parallel, &mut summed] {
            list.sort_by_key(|each| Some(each) == own.last());
        }
        (!parallel.is_empty() && (is_exclusive || !serial.is_empty() || !summed.is_empty()))
            .then_some(Self { serial, parallel, summed })
    }
}

impl<'f> Turn<'f> {
    pub fn new(nest: &Nest<'_, 'f>, site: &'f Inst, is_exclusive: bool) -> Option<Self> {
        let mut turn = Self {
            order: Order::new(nest, site, is_exclusive)?,
            sites: vec![site],
            insts: FxHashSet::default(),
            kept: BTreeSet::new(),
        };
        let (structure, mut seen, mut pending) =
            (nest.structure, FxHashSet::default(), vec![site.written_value()]);
        let innermost = nest.path(site).find(|each| each.op.is_loop());
        let is_written = |array: Value| structure.writes_in(nest.forall, array).next().is_some();
        turn.add(nest, site, &mut pending);
        while let Some(value) = pending.pop() {
            if !nest.is_inside(value) || !seen.insert(value) {
                continue;
            }
            let maker = structure.maker(value).expect("it is in the loop");
            let is_dissolved = maker.op.is_loop() && structure.contains(maker, site);
            if is_dissolved && structure.definitions.index_range(value).is_some() {
                continue;
            }
            let is_fixed_load = matches!(maker.op, Op::Load(_))
                && !nest.is_inside(maker.args[0])
                && !is_written(maker.args[0]);
            let is_cheap = nest
                .indices_behind(if is_fixed_load {
                    &maker.args
                } else {
                    std::slice::from_ref(&value)
                })
                .is_some();
            if !is_cheap && nest.is_flat(maker) && maker.results.contains(&value) {
                structure.function.values.ty(value).scalar()?;
                turn.kept.insert(value);
                turn.add_around(nest, maker, &mut pending);
                continue;
            }
            // A loop that is not the innermost's own would run once more for each of its trips.
            let can_repeat = match maker.op {
                Op::For { .. } => {
                    !is_dissolved
                        && innermost.is_some_and(|innermost| structure.contains(innermost, maker))
                }
                _ => maker.op.is_repeatable() || maker.op == Op::If || is_fixed_load,
            };
            can_repeat.then_some(())?;
            turn.add(nest, maker, &mut pending);
            pending.extend(structure.operands(value));
        }
        Some(turn)
    }

    fn add(&mut self, nest: &Nest, inst: &Inst, pending: &mut Vec<Value>) {
        self.insts.insert(InstId::of(inst));
        pending.extend(controls(inst));
        self.add_around(nest, inst, pending);
    }

    fn add_around(&mut self, nest: &Nest, inst: &Inst, pending: &mut Vec<Value>) {
        for each in nest.path(inst) {
            self.insts.insert(InstId::of(each));
            pending.extend(controls(each));
        }
    }

    /// Shares a loop with another turn, if their elements cannot meet.
    pub fn join(self, nest: &Nest, turns: &mut Vec<Self>) {
        let site = self.sites[0];
        let is_apart = |other: &&Inst| {
            let [a, b] = [site, other].map(|each| each.access().expect("an access").2);
            let gap =
                |k: usize| nest.affine.form(a[k]).minus(&nest.affine.form(b[k]))?.as_constant();
            let is_another_row =
                |k: usize| !nest.is_inside(a[k]) && gap(k).is_some_and(|gap| gap != 0);
            !nest.may_meet(site, other)
                || a.len() == b.len()
                    && ((0..a.len()).all(|k| gap(k) == Some(0)) || (0..a.len()).any(is_another_row))
        };
        match turns
            .iter_mut()
            .find(|other| other.order == self.order && other.sites.iter().all(is_apart))
        {
            Some(other) => {
                other.sites.push(site);
                other.insts.extend(self.insts);
                other.kept.extend(self.kept);
            }
            None => turns.push(self),
        }
    }

    pub(super) fn build(
        &self,
        nest: &Nest<'_, 'f>,
        rewriter: &mut Rewriter<'f>,
        temporaries: &FxHashMap<Value, Temporary>,
    ) {
        let Order { serial, parallel, summed } = &self.order;
        let keeps_vector_axis =
            summed.last() == nest.forall.axes().last().as_ref().map(|axis| &axis[0]);
        loops(nest, rewriter, serial, false, &mut |rewriter| {
            loops(nest, rewriter, parallel, true, &mut |rewriter| {
                let total = |site: &&Inst| {
                    let nothing = BinaryOp::Add
                        .identity(rewriter.old.values.scalar(site.written_value()))
                        .expect("it has one");
                    let nothing = rewriter.builder.constant(nothing);
                    (InstId::of(site), rewriter.builder.variable_of(nothing))
                };
                let mut terms = Terms {
                    turn: self,
                    nest,
                    temporaries,
                    totals: self.sites.iter().map(total).collect(),
                };
                loops(nest, rewriter, summed, keeps_vector_axis, &mut |rewriter| {
                    drop(rewriter.contents(&nest.forall.regions[0], &mut terms))
                });
                for site in &self.sites {
                    let place: Vec<Value> = site.args[..site.args.len() - 1]
                        .iter()
                        .map(|&value| computed(nest, rewriter, value))
                        .collect();
                    let total = rewriter.builder.get(terms.totals[&InstId::of(site)]);
                    if summed.is_empty() && nest.path(site).all(|each| each.op.is_loop()) {
                        rewriter.builder.effect(site.op.clone(), &[&place[..], &[total]].concat());
                    } else {
                        add_if_any(rewriter, site, &place, total);
                    }
                }
            });
        });
    }
}

/// Builds loops over the ranges of the old `indices`, and binds those.
fn loops<'f>(
    nest: &Nest,
    rewriter: &mut Rewriter<'f>,
    indices: &[Value],
    is_parallel: bool,
    body: &mut dyn FnMut(&mut Rewriter<'f>),
) {
    if indices.is_empty() {
        return body(rewriter);
    }
    let (own, rest) = indices.split_at(if is_parallel { indices.len() } else { 1 });
    let (starts, ends): (Vec<Value>, Vec<Value>) = own
        .iter()
        .filter_map(|&index| nest.structure.definitions.index_range(index))
        .map(|(start, end, _)| (start, end))
        .unzip();
    let (bounds, params) = (
        rewriter.values(&[starts, ends].concat()),
        rewriter.builder.open(&vec![Type::INDEX; own.len()]),
    );
    rewriter.bind(own, &params);
    loops(nest, rewriter, rest, false, body);
    let region = rewriter.builder.close(&[]);
    rewriter.locate(nest.forall);
    let op = if is_parallel {
        Op::Forall(Forall::internal(own.len()))
    } else {
        Op::For { inclusive: false }
    };
    rewriter.builder.append(op, &bounds, vec![region], &[]);
}

/// An index, from the loop indices that are bound.
fn computed(nest: &Nest, rewriter: &mut Rewriter, value: Value) -> Value {
    let Some((op, args)) = nest.structure.definitions.op(value).filter(|_| nest.is_inside(value))
    else {
        return rewriter.value(value);
    };
    let args: Vec<Value> = args.iter().map(|&arg| computed(nest, rewriter, arg)).collect();
    rewriter.builder.value(op.clone(), &args, rewriter.old.values.ty(value).clone())
}

/// Copies what leads to a turn's sites, for one value of each loop index around them.
struct Terms<'a, 'f> {
    turn: &'a Turn<'f>,
    nest: &'a Nest<'a, 'f>,
    temporaries: &'a FxHashMap<Value, Temporary>,
    totals: FxHashMap<InstId, Value>,
}

impl<'f> Rewrite<'f> for Terms<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let structure = self.nest.structure;
        if let Some(&total) = self.totals.get(&InstId::of(inst)) {
            let term = rewriter.value(inst.written_value());
            return rewriter.builder.update(total, BinaryOp::Add, mode_of_sum(inst), term);
        }
        let is_needed = self.turn.insts.contains(&InstId::of(inst));
        if is_needed && inst.op.is_loop() && structure.contains(inst, self.turn.sites[0]) {
            let carried = &inst.regions[0].params[inst.axes().count()..];
            rewriter.bind_zeros(carried);
            rewriter.contents(&inst.regions[0], self);
            rewriter.bind_zeros(&inst.results);
        } else if is_needed {
            rewriter.copy(inst, self);
        } else {
            rewriter.bind_zeros(&inst.results);
        }
        for &result in inst.results.iter().filter(|result| self.turn.kept.contains(result)) {
            let temporary = &self.temporaries[&result];
            let indices = rewriter.values(&temporary.indices);
            let value = temporary.load(&mut rewriter.builder, &indices);
            rewriter.bind(&[result], &[value]);
        }
    }
}
