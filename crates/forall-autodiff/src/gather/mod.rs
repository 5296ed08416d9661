//! A read in a parallel loop becomes an accumulation in its mirror, and iterations contend for the
//! elements. Where the indices allow, this gives each element to one iteration of a later loop.
//!
//! The original loop stays, for all else that it does, and leaves in *temporaries* what the later
//! loops cannot compute again.

mod sites;
mod stencils;
mod sums;
mod turns;

use forall_ir::analysis::{Affine, InstId};
use forall_ir::passes::{blame, prepare};
use forall_ir::{
    ArrayType, BinaryOp, Builder, Fault, Function, Inst, Op, Rewrite, Rewriter, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::structure::Structure;
use sites::Nest;
use stencils::Stencil;
use turns::Turn;

/// Takes a prepared function, and gives one.
pub fn gather_accumulations(mut function: Function) -> Result<Function, Fault> {
    if let Some(summed) = sums::sum_in_variables(&Structure::new(&function)) {
        function = prepare(&blame("sum_in_variables", summed)?)?;
    }
    let structure = Structure::new(&function);
    let mut pass = Gatherer {
        structure: &structure,
        affine: Affine::new(&structure.definitions),
        has_changed: false,
    };
    let gathered = Rewriter::run(&function, &mut pass);
    if pass.has_changed { prepare(&blame("gather", gathered)?) } else { Ok(function) }
}

struct Gatherer<'a, 'f> {
    structure: &'a Structure<'f>,
    affine: Affine<'a, 'f>,
    has_changed: bool,
}

impl<'f> Rewrite<'f> for Gatherer<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(forall) = &inst.op else {
            return rewriter.copy(inst, self);
        };
        let nest = Nest {
            structure: self.structure,
            affine: &self.affine,
            forall: inst,
            shares_arrays: forall.shares_arrays,
        };
        let (stencils, turns) = if forall.internal { plan(&nest) } else { Default::default() };
        self.has_changed |= !stencils.is_empty() || !turns.is_empty();

        let mut original = Original {
            removed: FxHashSet::default(),
            after_value: FxHashMap::default(),
            in_place_of: FxHashMap::default(),
        };
        let tables: Vec<Vec<Temporary>> = stencils
            .iter()
            .map(|stencil| stencil.allocate(&nest, rewriter, &mut original))
            .collect();
        for turn in &turns {
            original.removed.extend(turn.sites.iter().map(|site| InstId::of(site)));
            for &value in &turn.kept {
                original.after_value.entry(value).or_insert_with(|| {
                    Temporary::new(rewriter, inst, value, &vec![0; forall.rank])
                });
            }
        }
        rewriter.copy(inst, &mut original);
        stencils
            .iter()
            .zip(tables)
            .for_each(|(stencil, tables)| stencil.gather(&nest, rewriter, &tables));
        turns.iter().for_each(|turn| turn.build(&nest, rewriter, &original.after_value));
    }
}

/// An array's accumulations move only if none is left to contend.
fn plan<'f>(nest: &Nest<'_, 'f>) -> (Vec<Stencil<'f>>, Vec<Turn<'f>>) {
    let (mut stencils, mut turns) = (Vec::new(), Vec::new());
    for rivals in nest.contending() {
        let (own, rest) = Stencil::find(nest, &rivals);
        if let Some(each) = rest
            .iter()
            .map(|&(site, is_exclusive)| Turn::new(nest, site, is_exclusive))
            .collect::<Option<Vec<_>>>()
        {
            stencils.extend(own);
            each.into_iter().for_each(|turn| turn.join(nest, &mut turns));
        }
    }
    (stencils, turns)
}

/// One value of each iteration, and zero for an iteration that does not reach it.
#[derive(Clone)]
struct Temporary {
    array: Value,
    /// The loop's old indices, and what to take from each.
    indices: Vec<Value>,
    origin: Vec<Value>,
}

impl Temporary {
    /// `margins` are zeros on both sides of each axis.
    fn new(rewriter: &mut Rewriter, forall: &Inst, value: Value, margins: &[i128]) -> Self {
        let (mut origin, mut extents) = (Vec::new(), Vec::new());
        for ([_, start, end], &margin) in forall.axes().zip(margins) {
            let (start, end, builder) =
                (rewriter.value(start), rewriter.value(end), &mut rewriter.builder);
            let len = builder.range_len(start, end);
            origin.push(builder.binary_with(BinaryOp::Sub, start, margin));
            extents.push(builder.binary_with(BinaryOp::Add, len, 2 * margin));
        }
        let (starts, ty) = (
            vec![rewriter.builder.index(0); extents.len()],
            ArrayType::of(rewriter.old.values.scalar(value), extents.len()),
        );
        let array = rewriter.builder.value(Op::Allocate, &[starts, extents].concat(), ty.into());
        Self { array, indices: forall.axes().map(|[index, ..]| index).collect(), origin }
    }

    fn entry(&self, builder: &mut Builder, indices: &[Value]) -> Vec<Value> {
        indices
            .iter()
            .zip(&self.origin)
            .map(|(&index, &origin)| builder.sub(index, origin))
            .collect()
    }

    fn load(&self, builder: &mut Builder, indices: &[Value]) -> Value {
        let entry = self.entry(builder, indices);
        builder.load(self.array, 0, &entry)
    }

    fn store(&self, rewriter: &mut Rewriter, old: Value) {
        let (indices, value) = (rewriter.values(&self.indices), rewriter.value(old));
        let entry = self.entry(&mut rewriter.builder, &indices);
        rewriter.builder.store(self.array, 0, &entry, value);
    }
}

/// Copies the loop without the accumulations that move.
struct Original {
    removed: FxHashSet<InstId>,
    /// What is stored where a value is defined, and where an accumulation was.
    after_value: FxHashMap<Value, Temporary>,
    in_place_of: FxHashMap<InstId, Temporary>,
}

impl<'f> Rewrite<'f> for Original {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(temporary) = self.in_place_of.get(&InstId::of(inst)) {
            temporary.store(rewriter, inst.written_value());
        }
        if !self.removed.contains(&InstId::of(inst)) {
            rewriter.copy(inst, self);
        }
        for result in &inst.results {
            self.after_value.get(result).inspect(|temporary| temporary.store(rewriter, *result));
        }
    }
}
