//! Builds a task and its `Launch`, for the plans that move a parallel loop into a function of its own.
//!
//! The task runs the loop on a part of the domain, with each reduction starting from its identity.

use super::remove_dead_code;
use crate::{Builder, Combiner, Forall, Launch, Op, Region, Shared, Type, Value, ValueList};

/// Builds a task whose loop has the region that `body` builds from the worker and the captured
/// values, and launches it. `args` are those of a `Forall`.
pub fn launch(
    host: &mut Builder,
    forall: &Forall,
    [work, workers]: [Value; 2],
    args: &[Value],
    captured: &[Value],
    body: impl FnOnce(Builder, Value, &[Value]) -> (Builder, Region),
) -> ValueList {
    let result_types = host.values.types(&args[2 * forall.rank..]);
    let mut builder = Builder::new(host.loc.clone());
    let worker = builder.param(Type::INDEX);
    let mut task_args: Vec<Value> =
        (0..2 * forall.rank).map(|_| builder.param(Type::INDEX)).collect();
    let params: Vec<Value> =
        host.values.types(captured).into_iter().map(|ty| builder.param(ty)).collect();
    let scalar = |k: usize| result_types[k].scalar().expect("a total is a scalar");
    for identity in Combiner::identities(&forall.reductions, scalar) {
        task_args.push(builder.constant(identity));
    }
    let (mut builder, region) = body(builder, worker, &params);
    builder.loc = host.loc.clone();
    let partials =
        builder.append(Op::Forall(forall.clone()), &task_args, vec![region], &result_types);
    let launch =
        Launch { task: remove_dead_code(builder.finish(&partials)), shape: forall.clone() };
    host.emit(
        Op::Launch(Shared::new(launch)),
        &[&[work, workers], args, captured].concat(),
        &result_types,
    )
}
