//! Array contraction: keeps just one row of an array that only carries values between fused loops.
//!
//! It is legal if one loop stores the same part of each row, and only later loops of the chain read the array,
//! each in its own row. Then a row holds what that loop has just stored, and zeros around it.

use rustc_hash::FxHashMap;

use super::chains::{Chain, Link, row_offset};
use super::recomputation::Recomputation;
use crate::analysis::Affine;
use crate::analysis::structure::Structure;
use crate::passes::clearing::answer_from_allocation;
use crate::{ArrayType, Forall, Identity, Inst, Op, Rewrite, Rewriter, Value};

struct Temporary<'f> {
    allocation: &'f Inst,
    chain: usize,
    /// Whether it is made anew for each run of the chain, so that a fused run need not make it at all.
    is_deferred: bool,
    /// Otherwise it is only recomputed.
    is_contracted: bool,
}

impl Temporary<'_> {
    fn array(&self) -> Value {
        self.allocation.results[0]
    }

    fn extents(&self) -> &[Value] {
        &self.allocation.args[self.allocation.args.len() / 2..]
    }
}

pub struct Temporaries<'f>(Vec<Temporary<'f>>);

impl<'f> Temporaries<'f> {
    pub fn find(
        structure: &Structure<'f>,
        affine: &Affine,
        chains: &[Chain<'f>],
        recomputations: &[Option<Recomputation>],
    ) -> Self {
        let mut temporaries = Vec::new();
        for (number, chain) in chains.iter().enumerate() {
            for &array in &chain.arrays {
                let made = structure.definitions.inst(array).filter(|inst| inst.op == Op::Allocate);
                let Some(allocation) = made else { continue };
                let is_contracted = !chain.has_edges()
                    && accesses_by_row(structure, affine, chain, allocation)
                        == Some(element_uses(structure, array));
                if is_contracted
                    || recomputations[number].as_ref().is_some_and(|each| each.makes(array))
                {
                    let is_deferred =
                        structure.scope_of(allocation) == structure.scope_of(&chain.insts[0]);
                    temporaries.push(Temporary {
                        allocation,
                        chain: number,
                        is_deferred,
                        is_contracted,
                    });
                }
            }
        }
        Self(temporaries)
    }

    /// Those that it contracts.
    fn of_chain(&self, chain: usize) -> impl Iterator<Item = &Temporary<'f>> {
        self.0.iter().filter(move |each| each.chain == chain && each.is_contracted)
    }

    pub fn contracts(&self, chain: usize, array: Value) -> bool {
        self.of_chain(chain).any(|each| each.array() == array)
    }

    fn deferred(&self, array: Value) -> Option<&Temporary<'f>> {
        self.0.iter().find(|each| each.is_deferred && each.array() == array)
    }

    pub fn has_any(&self, chain: usize) -> bool {
        self.of_chain(chain).next().is_some()
    }

    /// Skips the allocation of a deferred array, and answers the questions about its domain. It returns
    /// whether `inst` is one of those.
    pub fn defers(&self, rewriter: &mut Rewriter, inst: &Inst) -> bool {
        let subject = inst.args.first().and_then(|&array| self.deferred(array));
        inst.op == Op::Allocate && self.deferred(inst.results[0]).is_some()
            || subject.is_some_and(|each| answer_from_allocation(rewriter, inst, each.allocation))
    }

    /// Of any old array.
    pub fn extents(&self, rewriter: &mut Rewriter, array: Value) -> Vec<Value> {
        if let Some(each) = self.deferred(array) {
            return rewriter.values(each.extents()).to_vec();
        }
        let array = rewriter.value(array);
        rewriter.builder.extents(array)
    }

    /// Builds the deferred arrays of a chain that one version of it needs.
    pub fn allocate(
        &self,
        rewriter: &mut Rewriter<'f>,
        chain: usize,
        is_needed: impl Fn(Value) -> bool,
    ) {
        let deferred = self.0.iter().filter(|each| each.chain == chain && each.is_deferred);
        for each in deferred.filter(|each| is_needed(each.array())) {
            rewriter.locate(each.allocation);
            rewriter.copy(each.allocation, &mut Identity);
        }
    }

    /// Builds the number of elements in a row of each.
    pub fn row_lens(&self, rewriter: &mut Rewriter, chain: usize) -> Vec<Value> {
        let len = |each: &Temporary| {
            let extents = rewriter.values(&each.extents()[1..]);
            rewriter.builder.product(&extents)
        };
        self.of_chain(chain).map(len).collect()
    }

    /// Builds a row of zeros for each, and gives the pass that moves their accesses there.
    pub fn contract(&self, rewriter: &mut Rewriter, chain: usize, lens: &[Value]) -> Contraction {
        let row = |(each, &len): (&Temporary, &Value)| {
            let ty = ArrayType { rank: 1, ..rewriter.old.values.array(each.array()).clone() };
            let (extents, builder) = (rewriter.values(&each.extents()[1..]), &mut rewriter.builder);
            let row = builder.value(Op::Scratch, &[len], ty.clone().into());
            let bounds = [builder.index(0), len];
            builder.parallel_loop(Forall::internal(1), &bounds, |builder, at| {
                for (number, field) in ty.fields.iter().enumerate() {
                    let zero = builder.zero(&field.scalar.into());
                    builder.store(row, number, at, zero);
                }
            });
            (each.array(), (row, extents.to_vec()))
        };
        Contraction(self.of_chain(chain).zip(lens).map(row).collect())
    }
}

/// How often an array is used, but for questions about its domain outside parallel loops.
pub fn element_uses(structure: &Structure, array: Value) -> usize {
    let is_about = |inst: &Inst| {
        matches!(inst.op, Op::Start(_) | Op::Extent(_))
            && structure.foralls_around(inst).next().is_none()
    };
    let args = structure.insts.iter().filter(|inst| !is_about(inst)).flat_map(|inst| &inst.args);
    let yields = structure.scopes.iter().flat_map(|scope| &scope.region.yields);
    args.chain(yields).filter(|&&value| value == array).count()
}

/// Whether a value stays the same for as long as an array lives.
pub fn is_fixed_for(structure: &Structure, allocation: &Inst, value: Value) -> bool {
    structure.is_within(structure.scope_of(allocation), structure.home(value))
}

/// How many accesses the chain has to an array, if one row of it would serve them.
fn accesses_by_row(
    structure: &Structure,
    affine: &Affine,
    chain: &Chain,
    allocation: &Inst,
) -> Option<usize> {
    let array = allocation.results[0];
    let ty = structure.function.values.array(array);
    let mut accesses = Vec::new();
    for link in &chain.links {
        link.forall.walk(&mut |inst| {
            accesses.extend(inst.access().filter(|access| access.0 == array).map(|_| (link, inst)));
        });
    }
    let (writer, first) = accesses[0];
    // What is stored must be the same part of each row, in every run of the chain.
    let is_fixed = |value: Value| is_fixed_for(structure, allocation, value);
    let is_column = |atom: Value| writer.forall.axes().skip(1).any(|[index, ..]| index == atom);
    let is_steady =
        |value: &Value| affine.form(*value).keys().all(|atom| is_fixed(atom) || is_column(atom));
    let is_right = |&(link, access): &(&Link, &Inst)| {
        let is_store = access.written_array().is_some();
        let (_, _, indices) = access.access().expect("an access");
        is_store == std::ptr::eq(link, writer)
            && link.anchor.is_none()
            && link.first_axis() == writer.first_axis()
            && row_offset(affine, link, access) == row_offset(affine, writer, first)
            && (!is_store
                || structure.scope_of(access) == structure.body_of(writer.forall)
                    && indices[1..].iter().all(is_steady))
    };
    let is_legal = ty.rank > 1
        && ty.fields.iter().all(|field| field.inner.is_empty())
        && row_offset(affine, writer, first).is_some()
        && writer.forall.axes().skip(1).all(|[_, bounds @ ..]| bounds.iter().all(is_steady))
        && accesses.iter().all(is_right);
    is_legal.then_some(accesses.len())
}

/// For each old array: its new row, and the extents of that.
pub struct Contraction(FxHashMap<Value, (Value, Vec<Value>)>);

impl<'f> Rewrite<'f> for Contraction {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let access =
            inst.access().and_then(|(array, field, at)| Some((self.0.get(&array)?, field, at)));
        let Some(((row, extents), field, indices)) = access else {
            return rewriter.copy(inst, self);
        };
        let stored = inst.written_array().map(|_| rewriter.value(inst.written_value()));
        let (indices, builder) = (rewriter.values(&indices[1..]), &mut rewriter.builder);
        let at =
            indices.into_iter().zip(extents).fold(builder.index(0), |outer, (index, &extent)| {
                let outer = builder.mul(outer, extent);
                builder.add(outer, index)
            });
        match stored {
            Some(value) => builder.store(*row, field, &[at], value),
            None => {
                let value = builder.load(*row, field, &[at]);
                rewriter.bind(&inst.results, &[value]);
            }
        }
    }
}
