//! A host function runs only if plain Rust would call it, and at most once for a whole parallel loop.
//!
//! | The call is | It is |
//! |---|---|
//! | on constants, and under no branch | folded (`fold`) |
//! | outside parallel loops | run where it stands |
//! | under branches and loops that all iterations share | run if the first iteration gets there (`first`) |
//! | anywhere else | run if a loop ahead of the real one finds an iteration that does (`inspector`) |
//! | in a loop whose plain calls could keep it from being reached | a plain call itself (`site`) |

mod bundle;
mod first;
mod fold;
mod inspector;
mod lift;
mod rehearsal;
mod site;
mod slice;
mod tables;

pub use fold::{decide_constants, fold_all};

use super::accumulations::recognize_accumulations;
use super::{SharedLocals, blame, simplify_with};
use crate::{Fault, Function, Inst, Op};
use lift::{Reach, lift_host_calls};

/// Leaves no `Foreign`. Reductions must have been recognized.
pub fn lift_all(function: Function) -> Result<Function, Fault> {
    let simplify = |function| simplify_with(function, SharedLocals::Keep);
    let mut function = fold_all(function, simplify)?;
    function = blame("bundle", bundle::bundle_constants(&function))?;
    function = simplify(blame("lift", lift_host_calls(&function, Reach::Shared)?)?)?;
    if function.body.any(&is_host_call) {
        // An inspector runs in parallel, so it must know which updates iterations share.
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
        let (name, borrows) = ("other".to_owned(), Vec::new());
        let plain = PlainFunction { name, borrows, run: Box::new(|_, _| Ok(())) };

        let mut builder = Builder::new(Loc::default());
        let bounds = [builder.index(0), builder.param(Type::INDEX)];
        builder.parallel_loop(Forall::new(1), &bounds, |builder, _| {
            builder.value(host.clone(), &bounds[1..], Type::INDEX);
            builder.effect(Op::Plain(Shared::new(plain)), &[]);
            builder.value(host, &bounds[1..], Type::INDEX);
        });
        let prepared = crate::passes::prepare(&builder.finish(&[])).unwrap();

        let (mut lifted, mut calls) = (0, Vec::new());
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
