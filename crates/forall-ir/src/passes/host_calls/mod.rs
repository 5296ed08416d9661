//! Moves calls of host functions out of parallel loops.
//!
//! A *host function* is a Rust function on scalars that has no IR, so a device cannot run it. The
//! front end emits its call as `Op::Foreign`. These passes evaluate the call at compile time, or
//! turn it into an `Op::Host` in the *host program*, the code outside parallel loops. That needs
//! arguments that are invariant in the parallel loop.
//!
//! The function may panic or never return on input that the program guards against. So the call
//! cannot simply be hoisted: it must run only if the kernel, run as ordinary Rust, would reach it.
//!
//! | Where the call is | What happens |
//! |---|---|
//! | on constants, under no branch | it is evaluated at compile time (`fold`) |
//! | outside parallel loops | it runs in place |
//! | under control flow that all iterations share | it runs if the first iteration reaches it (`first`) |
//! | anywhere else | it runs if an inspector loop finds an iteration that reaches it (`inspector`) |
//! | in a loop whose plain calls could keep it from being reached | it becomes a memoized plain call (`site`) |

mod bundle;
mod dry_run;
mod first;
mod fold;
mod inspector;
mod lift;
mod site;
mod slice;
mod tables;
#[cfg(test)]
mod text_tests;

pub use fold::{decide_constants, fold_all};

use super::accumulations::recognize_accumulations;
use super::{SharedLocals, blame, simplify_with};
use crate::{Fault, Function, Inst, Op};
use lift::{Reach, lift_host_calls};

/// Removes every `Foreign`. Reductions must already have been recognized.
pub fn lift_all(function: Function) -> Result<Function, Fault> {
    let simplify = |function| simplify_with(function, SharedLocals::Keep);
    let mut function = fold_all(function, simplify)?;
    function = blame("bundle", bundle::bundle_constants(&function))?;
    function = simplify(blame("lift", lift_host_calls(&function, Reach::Shared)?)?)?;
    if function.body.any(&is_host_call) {
        // An inspector is a parallel loop too, so updates that iterations share must be recognized
        // as accumulations first.
        function = blame("accumulations", recognize_accumulations(&function))?;
        function = simplify(blame("inspect", lift_host_calls(&function, Reach::Any)?)?)?;
    }
    blame("tables", tables::make_tables(&function))
}

fn is_host_call(inst: &Inst) -> bool {
    matches!(inst.op, Op::Foreign(_))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use crate::{Builder, Constant, Forall, HostFunction, Loc, Op, PlainFunction, Shared, Type};

    #[test]
    fn a_call_after_a_plain_one_is_plain_and_runs_once_for_its_arguments() {
        static RUNS: AtomicUsize = AtomicUsize::new(0);
        let run = Box::new(|args: &[Constant]| {
            RUNS.fetch_add(1, Ordering::Relaxed);
            Ok(vec![(2 * args[0].bits() as usize).into()])
        });
        let host = Op::Foreign(Shared::new(HostFunction { name: "twice", run }));
        let name = "other".to_owned();
        let borrows = Vec::new();
        let plain = PlainFunction { name, borrows, run: Box::new(|_, _| Ok(())) };

        let mut builder = Builder::new(Loc::default());
        let bounds = [builder.index(0), builder.param(Type::INDEX)];
        builder.parallel_loop(Forall::new(1), &bounds, |builder, _| {
            builder.value(host.clone(), &bounds[1..], Type::INDEX);
            builder.effect(Op::Plain(Shared::new(plain)), &[]);
            builder.value(host, &bounds[1..], Type::INDEX);
        });
        let prepared = crate::passes::prepare(&builder.finish(&[])).unwrap();

        let mut lifted = 0;
        let mut calls = Vec::new();
        prepared.body.walk(&mut |inst| {
            lifted += usize::from(matches!(inst.op, Op::Host(_)));
            calls.extend(inst.plain());
        });
        assert_eq!((lifted, calls.len(), &*calls[1].name), (1, 2, "twice"));
        for (argument, runs) in [(3, 1), (3, 1), (4, 2)] {
            let mut result = [0];
            (calls[1].run)(&[argument], &mut result).unwrap();
            assert_eq!((result[0], RUNS.load(Ordering::Relaxed)), (2 * argument, runs));
        }
    }
}
