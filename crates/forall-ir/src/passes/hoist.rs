//! Loop-invariant code motion: moves an instruction out of each loop in which its operands do not change.
//!
//! ```text
//! for k in 0..n {                  t = a * b
//!     out[k] = a * b         =>    for k in 0..n { out[k] = t }
//! }
//! ```
//!
//! The instruction then runs even where the loop has no trips, or a branch would have skipped it. So only
//! those move that have no effect and cannot fail: no load, no checked arithmetic, and no division by a variable.
//! Only a load from a directory moves too, under a test of its indices, since proofs need to know its result ahead of the loop.

use rustc_hash::FxHashMap;

use crate::{Function, Growth, Inst, Op, Rewrite, Rewriter, Value, ValueList};

pub fn hoist_invariants(function: &Function) -> Function {
    Rewriter::run(function, &mut Hoister { loops: Vec::new() })
}

struct Hoister<'f> {
    /// Those that are open.
    loops: Vec<OpenLoop<'f>>,
}

struct OpenLoop<'f> {
    inst: &'f Inst,
    /// Of the region that holds it.
    depth: usize,
    /// What has been loaded just ahead of it, by field and arguments.
    loaded: FxHashMap<(usize, ValueList), Value>,
}

impl<'f> Rewrite<'f> for Hoister<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if inst.op.is_loop() {
            self.loops.push(OpenLoop {
                inst,
                depth: rewriter.builder.depth(),
                loaded: FxHashMap::default(),
            });
            rewriter.copy(inst, self);
            self.loops.pop();
            return;
        }
        let (args, values) = (rewriter.values(&inst.args), &rewriter.old.values);
        let builder = &mut rewriter.builder;
        let needed = args.iter().map(|&arg| builder.depth_of(arg)).max().unwrap_or(0);
        let mut left = self.loops.iter_mut().filter(|each| each.depth >= needed);
        if let Op::Load(field) = inst.op
            && let ty = values.array(inst.args[0])
            && ty.is_directory
            && ty.growth == Growth::None
        {
            let may_change = |other: &Inst| {
                other.written_array().is_some_and(|array| values.array(array) == ty)
                    && other.access().is_some_and(|access| access.1 == field)
                    || other.op.calls_rust()
                        && other.changed_arrays().any(|array| values.array(array) == ty)
            };
            if let Some(outermost) = left.find(|each| !each.inst.any(&may_change)) {
                let load = || {
                    builder.at_depth(outermost.depth, |builder| {
                        let bounds = builder.index_bounds(args[0], field);
                        let is_inside = builder.is_in_bounds(&args[1..], &bounds);
                        builder.or_zeros(is_inside, |builder| {
                            builder.emit(Op::Load(field), &args, &values.types(&inst.results))
                        })[0]
                    })
                };
                let loaded = *outermost.loaded.entry((field, args.clone())).or_insert_with(load);
                return rewriter.bind(&inst.results, &[loaded]);
            }
        } else if let Some(outermost) = left.next()
            && builder.values.can_speculate(&inst.op, &args)
        {
            let types = values.types(&inst.results);
            let results = builder
                .at_depth(outermost.depth, |builder| builder.emit(inst.op.clone(), &args, &types));
            return rewriter.bind(&inst.results, &results);
        }
        rewriter.copy(inst, self);
    }
}
