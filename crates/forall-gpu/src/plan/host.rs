//! Runs the passes that work on whole loops. Then it outlines each outermost parallel loop into a task, and leaves a
//! launch in the host program.
//!
//! ```text
//! forall i in 0..n {               launch task(0, n, x, a)
//!     x[i] = a               =>
//! }                                fn task(start, end, x, a) {
//!                                      forall i in start..end { x[i] = a }
//!                                  }
//! ```
//!
//! The task takes every value that the loop uses from outside as a parameter, so it computes the
//! same. A launch also carries two estimates from which the host chooses a layout and the size of a
//! dispatch. Loops that a GPU cannot run, with plain calls or an unsupported `f64`, are refused
//! here.

use forall_ir::analysis::Definitions;
use forall_ir::passes::estimates::in_one_iteration;
use forall_ir::passes::{
    blame, bound_growth, expand_wraps, guard_races, launch, lighten_loops, multiply_by_reciprocals,
    reassociate, remove_dead_code, replace_scalars, simplify, skip_clearing, skip_guards,
    version_inner_checks,
};
use forall_ir::{
    BinaryOp, Fault, Function, Identity, Inst, Op, Rewrite, Rewriter, Scalar, UnaryOp, Value,
};
use rustc_hash::FxHashSet;

use super::batches::batch_sums;
use super::errands::send_errands;
use super::fusion::fuse;
use super::long_sums::spill_long_sums;
use super::periodic::version_periodic_indices;
use crate::Limits;

/// A launch's `work` operand is the number of iterations of its longest inner parallel loop. It is
/// this value if that varies between iterations.
const UNKNOWN_TRIPS: u64 = u64::MAX;

pub fn plan_host(function: Function, limits: &Limits) -> Result<Function, Fault> {
    let stamp = if limits.atomic_bits < 64 { Scalar::U32 } else { Scalar::U64 };
    let function = guard_races(bound_growth(function), stamp)?;
    let function = transformed(function, "fusion", fuse)?;
    let function = transformed(function, "clearing", skip_clearing)?;
    let function = transformed(function, "errands", |function| send_errands(function, limits))?;
    let function = lighten_loops(function)?;
    refuse_plain_calls(&function)?;
    if !limits.has_f64 {
        refuse_f64(&function)?;
    }
    let function = transformed(function, "scalar_replacement", replace_scalars)?;
    let function = blame("reassociate", reassociate(&function))?;
    let function = transformed(function, "reciprocals", |function| {
        multiply_by_reciprocals(function, &divides_by_a_root)
    })?;
    let function = blame("periodic", version_periodic_indices(remove_dead_code(function)))?;
    let function = blame("expand_wraps", expand_wraps(function))?;
    let mut function = spill_long_sums(blame("batches", batch_sums(function))?, limits)?;
    if limits.most_unrolled > 0 {
        function = remove_dead_code(function);
        // The host would have to wait for an outermost loop's sums to see whether they are NaN.
        let mut inner = FxHashSet::default();
        function.body.walk(&mut |forall| {
            if let Op::Forall(_) = forall.op {
                forall.regions[0].walk(&mut |inst| inner.extend(inst.results.first().copied()));
            }
        });
        let is_inner =
            |inst: &Inst| inst.results.first().is_some_and(|first| inner.contains(first));
        function = blame("zero_guards", skip_guards(function, &is_inner))?;
        function = blame("version_inner_checks", version_inner_checks(&function))?;
    }
    let function = remove_dead_code(function);
    let mut outliner = Outliner { counts_steps: limits.most_steps.is_some() };
    blame("outline", remove_dead_code(Rewriter::run(&function, &mut outliner)))
}

/// Applies a pass that may find nothing to do.
fn transformed(
    function: Function,
    name: &str,
    pass: impl Fn(&Function) -> Option<Function>,
) -> Result<Function, Fault> {
    pass(&function).map_or(Ok(function), |made| simplify(blame(name, made)?))
}

/// A GPU has an instruction for the reciprocal of an `f32` root.
fn divides_by_a_root(definitions: &Definitions, division: &Inst) -> bool {
    definitions.function.values.scalar(division.args[1]) == Scalar::F32
        && matches!(definitions.op(division.args[1]), Some((Op::Unary(UnaryOp::Sqrt), _)))
}

/// Refuses plain calls in parallel loops. The host program may have them.
fn refuse_plain_calls(function: &Function) -> Result<(), Fault> {
    let mut refusal = None;
    function.body.walk(&mut |forall| {
        if let Op::Forall(_) = forall.op {
            forall.walk(&mut |inst| {
                if inst.op.calls_rust() && refusal.is_none() {
                    refusal = Some(inst.refuse_plain_call("it cannot run in a `forall` on a GPU"));
                }
            });
        }
    });
    refusal.map_or(Ok(()), Err)
}

/// Refuses `f64` in parallel loops. The host program may use it.
fn refuse_f64(function: &Function) -> Result<(), Fault> {
    let is_f64 = |&value: &Value| function.values.ty(value).scalar() == Some(Scalar::F64);
    let mut first = None;
    function.body.walk(&mut |forall| {
        if let (Op::Forall(_), None) = (&forall.op, first) {
            let mut uses = Vec::new();
            forall.walk(&mut |inst| {
                uses.extend(inst.args.iter().chain(&inst.results).any(is_f64).then_some(inst))
            });
            first = uses.iter().find(|inst| inst.regions.is_empty()).or(uses.first()).copied();
        }
    });
    let Some(inst) = first else {
        return Ok(());
    };
    Err(Fault::unsupported(
        "this device or target has no `f64`, and a parallel loop uses it",
        &inst.loc,
    )
    .note("use `f32`, or another device: forall never narrows a type by itself"))
}

struct Outliner {
    /// Whether a launch's second operand is an estimate of the instructions in one iteration.
    /// Otherwise it is 0.
    counts_steps: bool,
}

impl<'f> Rewrite<'f> for Outliner {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let old = rewriter.old;
        let mut args = rewriter.values(&inst.args);
        let results = match &inst.op {
            // Host locals become allocations, because only an array that the call's frame owns can
            // be mirrored on the device.
            Op::Local(_) | Op::Scratch => {
                if inst.op == Op::Scratch {
                    args.insert(0, rewriter.builder.index(0));
                }
                rewriter.builder.emit(Op::Allocate, &args, &old.values.types(&inst.results))
            }
            Op::Forall(forall) => {
                let free = inst.free_values(&old.values);
                let steps = if self.counts_steps {
                    // The host keeps each dispatch shorter than the driver's watchdog allows.
                    let steps = in_one_iteration(rewriter, inst, &|_| 1.0);
                    rewriter.builder.cast(steps, Scalar::U64)
                } else {
                    rewriter.builder.index(0)
                };
                let captured = rewriter.values(&free);
                let head = [inner_trips(rewriter, inst), steps];
                launch(
                    &mut rewriter.builder,
                    forall,
                    head,
                    &args,
                    &captured,
                    |builder, _, captured| {
                        let mut task = Rewriter::new(old, builder);
                        task.bind(&free, captured);
                        let body = task.region(&inst.regions[0], &mut Identity);
                        (task.builder, body)
                    },
                )
            }
            _ => return rewriter.copy(inst, self),
        };
        rewriter.bind(&inst.results, &results);
    }
}

fn inner_trips(rewriter: &mut Rewriter, forall: &Inst) -> Value {
    let inside = forall.inner_values();
    let mut most = rewriter.builder.index(0);
    forall.regions[0].walk(&mut |inner| {
        if let Op::Forall(_) = inner.op {
            let mut trips = rewriter.builder.index(1);
            for [_, start, end] in inner.axes() {
                if inside.contains(&start) || inside.contains(&end) {
                    return most = rewriter.builder.index(UNKNOWN_TRIPS as usize);
                }
                let [start, end] = [start, end].map(|bound| rewriter.value(bound));
                let len = rewriter.builder.range_len(start, end);
                trips = rewriter.builder.mul(trips, len);
            }
            most = rewriter.builder.binary(BinaryOp::Max, most, trips);
        }
    });
    most
}
