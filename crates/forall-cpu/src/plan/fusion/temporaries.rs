//! Array contraction: keeps just one row of an array that only carries values between fused loops.
//!
//! It is legal if one loop stores the same part of each row, and only later loops of the chain read the array,
//! each in its own row. Then a row holds what that loop has just stored, and zeros around it.

use forall_ir::analysis::Affine;
use forall_ir::analysis::structure::Structure;
use forall_ir::{ArrayType, Forall, Identity, Inst, Op, Rewrite, Rewriter, Value};
use rustc_hash::FxHashMap;

use super::chains::{Chain, Link, row_offset};

struct Temporary<'f> {
    allocation: &'f Inst,
    chain: usize,
    /// Whether it is made anew for each run of the chain, so that a fused run need not make it at all.
    is_deferred: bool,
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
    pub fn find(structure: &Structure<'f>, affine: &Affine, chains: &[Chain<'f>]) -> Self {
        let uses = structure.function.use_counts();
        let mut temporaries = Vec::new();
        for (number, chain) in chains.iter().enumerate().filter(|each| !each.1.has_edges()) {
            for &array in &chain.arrays {
                let made = structure.definitions.inst(array).filter(|inst| inst.op == Op::Allocate);
                let Some(allocation) = made else { continue };
                let is_about = |inst: &&&Inst| {
                    matches!(inst.op, Op::Start(_) | Op::Extent(_))
                        && inst.args[0] == array
                        && structure.foralls_around(inst).next().is_none()
                };
                let others =
                    uses[array.index()] as usize - structure.insts.iter().filter(is_about).count();
                if accesses_by_row(structure, affine, chain, allocation) == Some(others) {
                    let is_deferred =
                        structure.scope_of(allocation) == structure.scope_of(&chain.insts[0]);
                    temporaries.push(Temporary { allocation, chain: number, is_deferred });
                }
            }
        }
        Self(temporaries)
    }

    fn of_chain(&self, chain: usize) -> impl Iterator<Item = &Temporary<'f>> {
        self.0.iter().filter(move |each| each.chain == chain)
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
        let answer = match (&inst.op, inst.args.first().and_then(|&array| self.deferred(array))) {
            (Op::Allocate, _) => return self.deferred(inst.results[0]).is_some(),
            (&Op::Start(axis), Some(each)) => each.allocation.args[axis],
            (&Op::Extent(axis), Some(each)) => each.extents()[axis],
            _ => return false,
        };
        let answer = rewriter.value(answer);
        rewriter.bind(&inst.results, &[answer]);
        true
    }

    /// Of any old array.
    pub fn extents(&self, rewriter: &mut Rewriter, array: Value) -> Vec<Value> {
        if let Some(each) = self.deferred(array) {
            return rewriter.values(each.extents()).to_vec();
        }
        let array = rewriter.value(array);
        rewriter.builder.extents(array)
    }

    /// For loops that are not fused.
    pub fn allocate(&self, rewriter: &mut Rewriter<'f>, chain: usize) {
        for each in self.of_chain(chain).filter(|each| each.is_deferred) {
            rewriter.locate(each.allocation);
            rewriter.copy(each.allocation, &mut Identity);
        }
    }

    /// Builds the number of elements in a row of each.
    pub fn row_lens(&self, rewriter: &mut Rewriter, chain: usize) -> Vec<Value> {
        let len = |each: &Temporary| {
            let (extents, builder) = (rewriter.values(&each.extents()[1..]), &mut rewriter.builder);
            extents.into_iter().fold(builder.index(1), |len, extent| builder.mul(len, extent))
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
    let is_fixed = |value: Value| {
        let home = structure.home(value);
        structure.is_within(structure.scope_of(allocation), home)
    };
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
