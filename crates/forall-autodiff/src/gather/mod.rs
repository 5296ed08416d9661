//! Turns scatters into gathers in the reverse sweep, so that they need no atomic updates.
//!
//! The adjoint of a load is an accumulation into a shadow. Where several iterations load one
//! element, their adjoints contend for it. If the indices allow, this pass moves such accumulations
//! into a new loop, in which each element belongs to one iteration:
//!
//! ```text
//! forall i {                       forall i { t[i] = f(i); dx[i] += t[i] }
//!     dx[i]     += f(i)      =>    forall j { dx[j] += t[j - 1] + t[j - 2] }
//!     dx[i + 1] += f(i)
//!     dx[i + 2] += f(i)
//! }
//! ```
//!
//! The original loop stays for its other work. It saves what the new loops cannot recompute in
//! *temporaries*, such as `t`. `stencils` and `interchange` are the two ways to build the new
//! loops. Before them, `sums` adds up in variables what it can.
//!
//! This is legal because accumulations in a parallel loop may be applied in any order, and because
//! one is delayed only if nothing later in its iteration observes the array (see `sites`). Only
//! loops that the compiler generated are changed.

mod interchange;
mod pieces;
mod sites;
mod stencils;
pub mod sums;

use forall_ir::analysis::{Affine, InstId};
use forall_ir::passes::{blame, prepare};
use forall_ir::{
    ArrayType, BinaryOp, Builder, Fault, Function, Inst, Op, Rewrite, Rewriter, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::structure::Structure;
use interchange::Interchange;
use sites::Nest;
use stencils::Stencil;

/// Runs the pass. Both the input and the output are prepared functions.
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
        let (stencils, interchanges) =
            if forall.internal { plan(&nest) } else { Default::default() };
        self.has_changed |= !stencils.is_empty() || !interchanges.is_empty();

        let mut original = Original {
            removed: FxHashSet::default(),
            after_value: FxHashMap::default(),
            in_place_of: FxHashMap::default(),
        };
        let tables: Vec<Vec<Temporary>> = stencils
            .iter()
            .map(|stencil| stencil.allocate(&nest, rewriter, &mut original))
            .collect();
        for interchange in &interchanges {
            original.removed.extend(interchange.sites.iter().map(|site| InstId::of(site)));
            for &value in &interchange.kept {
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
        interchanges
            .iter()
            .for_each(|interchange| interchange.build(&nest, rewriter, &original.after_value));
    }
}

/// Chooses how to move the contended accumulations. An array's accumulations move only if all the
/// contended ones can, since one that stayed would need atomics anyway.
fn plan<'f>(nest: &Nest<'_, 'f>) -> (Vec<Stencil<'f>>, Vec<Interchange<'f>>) {
    let mut stencils = Vec::new();
    let mut interchanges = Vec::new();
    for rivals in nest.contending() {
        let (own, rest) = Stencil::find(nest, &rivals);
        if let Some(each) = rest
            .iter()
            .map(|&(site, is_exclusive)| Interchange::new(nest, site, is_exclusive))
            .collect::<Option<Vec<_>>>()
        {
            stencils.extend(own);
            each.into_iter().for_each(|interchange| interchange.join(nest, &mut interchanges));
        }
    }
    (stencils, interchanges)
}

/// An array that holds one value for each iteration, or zero if the iteration does not compute it.
#[derive(Clone)]
struct Temporary {
    array: Value,
    /// The old indices of the loop. Subtracting `origin` from them gives the position in the array.
    indices: Vec<Value>,
    origin: Vec<Value>,
}

impl Temporary {
    /// Allocates it ahead of `forall`, padded with `margins[axis]` zeros on both sides of each
    /// axis.
    fn new(rewriter: &mut Rewriter, forall: &Inst, value: Value, margins: &[i128]) -> Self {
        let mut origin = Vec::new();
        let mut extents = Vec::new();
        for ([_, start, end], &margin) in forall.axes().zip(margins) {
            let start = rewriter.value(start);
            let end = rewriter.value(end);
            let builder = &mut rewriter.builder;
            let len = builder.range_len(start, end);
            origin.push(builder.binary_with(BinaryOp::Sub, start, margin));
            extents.push(builder.binary_with(BinaryOp::Add, len, 2 * margin));
        }
        let starts = vec![rewriter.builder.index(0); extents.len()];
        let ty = ArrayType::of(rewriter.old.values.scalar(value), extents.len());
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
        let indices = rewriter.values(&self.indices);
        let value = rewriter.value(old);
        let entry = self.entry(&mut rewriter.builder, &indices);
        rewriter.builder.store(self.array, 0, &entry, value);
    }
}

/// Copies the original loop without the accumulations that move, and makes it fill the temporaries.
struct Original {
    removed: FxHashSet<InstId>,
    /// The temporaries to store right after a value is defined, and in place of a removed
    /// accumulation.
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
