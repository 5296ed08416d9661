//! Outlines a loop or a branch over constants and host calls into a single host call.
//!
//! ```text
//! if x[i] > 0 {                                  if x[i] > 0 {
//!     for k in 0..4 { sum += prime(k) }    =>        sum = foreign bundle()
//! }                                              }
//! ```
//!
//! `fold` must leave these calls alone, because a branch guards them. They cannot be lifted one by
//! one either, because `k` varies inside the parallel loop. The outlined call has invariant
//! arguments, so it can be.
//!
//! This is legal because the outlined code depends only on constants and on host calls of
//! constants, and touches no memory. The new host function interprets that same code, under the
//! same guards.

use rustc_hash::FxHashSet;

use super::is_host_call;
use crate::analysis::structure::Structure;
use crate::passes::fold_loops::{can_evaluate, evaluate};
use crate::{
    Builder, Constant, Function, HostFunction, Identity, Inst, Op, Rewrite, Rewriter, Shared, Value,
};

pub fn bundle_constants(function: &Function) -> Function {
    let structure = Structure::new(function);
    let takes_invariants = |inst: &&&Inst| {
        (is_host_call(inst) || inst.op == Op::Scratch)
            && structure.foralls_around(inst).next().is_some()
    };
    let takers = structure.insts.iter().filter(takes_invariants);
    let mut pending: Vec<Value> = takers.flat_map(|inst| inst.args.iter().copied()).collect();
    let mut wanted = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if function.values.constant(value).is_none() && wanted.insert(value) {
            pending.extend(structure.operands(value));
        }
    }
    let mut pass = Bundler { structure: &structure, wanted, constant: FxHashSet::default() };
    Rewriter::run(function, &mut pass)
}

struct Bundler<'s, 'f> {
    structure: &'s Structure<'f>,
    /// The backward slice of the arguments of host calls, and of the lengths of scratch arrays, in
    /// parallel loops.
    wanted: FxHashSet<Value>,
    /// The values that depend only on constants and on host calls of constants.
    constant: FxHashSet<Value>,
}

impl<'f> Rewrite<'f> for Bundler<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let values = &rewriter.old.values;
        let is_constant =
            |value: &Value| values.constant(*value).is_some() || self.constant.contains(value);
        let is_opaque = |inner: &Inst| {
            !can_evaluate(&inner.op)
                || inner.results.iter().any(|&result| values.ty(result).scalar().is_none())
        };
        if !inst.args.iter().all(is_constant)
            || inst.any(&is_opaque)
            || !inst.free_values(values).iter().all(is_constant)
        {
            return rewriter.copy(inst, self);
        }
        self.constant.extend(&inst.results);
        let is_in_the_way = !inst.regions.is_empty()
            && self.structure.foralls_around(inst).next().is_some()
            && inst.inner_values().iter().chain(&inst.results).any(|v| self.wanted.contains(v));
        if is_in_the_way { bundle(rewriter, inst) } else { rewriter.copy(inst, self) }
    }
}

fn bundle<'f>(rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
    let old = rewriter.old;
    let mut inputs = inst.free_values(&old.values);
    inputs.extend(inst.args.iter().filter(|&&arg| old.values.constant(arg).is_none()));
    let mut own = Rewriter::new(old, Builder::new(inst.loc.clone()));
    for &input in &inputs {
        let param = own.builder.param(old.values.ty(input).clone());
        own.bind(&[input], &[param]);
    }
    own.copy(inst, &mut Identity);
    let results = own.values(&inst.results);
    let function = own.builder.finish(&results);

    let mut name = None;
    inst.walk(&mut |inner| {
        if let Op::Foreign(callee) = &inner.op {
            name.get_or_insert(callee.name);
        }
    });
    let call = Op::Foreign(Shared::new(HostFunction {
        name: name.unwrap_or(inst.loc.function),
        run: Box::new(move |args: &[Constant]| evaluate(&function, args)),
    }));
    let args = rewriter.values(&inputs);
    let results = rewriter.builder.emit(call, &args, &old.values.types(&inst.results));
    rewriter.bind(&inst.results, &results);
}
