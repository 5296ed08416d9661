//! Puts a test before each parallel loop whose iterations may provably race, which refuses to run it if they do.
//!
//! ```text
//!                                            refuse_race n, a.len()
//! forall i in 1..n { a[i] = a[i - 1] }  =>   forall i in 1..n { a[i] = a[i - 1] }
//! ```
//!
//! Whether they race depends on sizes: this loop is harmless if it has one iteration. So the test searches,
//! at run time, for two actual iterations that touch one element. It fails only with such a pair to show,
//! and so never refuses a correct program.

use crate::analysis::{Access, Affine, Collision, Definitions, LoopAccesses, Unknown};
use crate::{Function, Identity, Inst, Op, RaceGuard, Rewrite, Rewriter, Service, Shared, Type};

/// Pairs grow with the square of a loop's size. The `check` device finds what is left.
const MOST_PAIRS: usize = 2000;

pub fn guard_races(function: &Function) -> Function {
    let definitions = Definitions::new(function);
    Rewriter::run(function, &mut Guard { affine: Affine::new(&definitions) })
}

struct Guard<'d, 'f> {
    affine: Affine<'d, 'f>,
}

impl<'f> Rewrite<'f> for Guard<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            // An earlier run's guard, which this run makes again.
            Op::Service(Service::RefuseRace(_)) => {}
            Op::Forall(forall) if forall.internal => rewriter.copy(inst, &mut Identity),
            Op::Forall(_) => {
                let nest = LoopAccesses::of_nest(&self.affine, inst);
                for each in &nest {
                    let accesses = &each.accesses;
                    let pairs = (0..accesses.len())
                        .flat_map(|k| accesses[..=k].iter().map(move |a| (a, &accesses[k])));
                    for (a, b) in pairs.filter(|(a, b)| conflict(a, b)).take(MOST_PAIRS) {
                        if each.may_collide(a, b)
                            && let Some((collision, inputs)) = each.collision(a, b, &nest[0])
                        {
                            emit_guard(rewriter, collision, &inputs, [a, b]);
                        }
                    }
                }
                rewriter.copy(inst, &mut Identity);
            }
            _ => rewriter.copy(inst, self),
        }
    }
}

/// Whether the order of two accesses matters when they touch one element.
fn conflict(a: &Access, b: &Access) -> bool {
    (a.array, a.field) == (b.array, b.field)
        && match (&a.inst.op, &b.inst.op) {
            _ if a.is_read() && b.is_read() => false,
            // Two borrows meet in all fields or in none.
            (Op::Plain(_), Op::Plain(_)) => a.field == 0,
            (Op::Atomic(..), Op::Atomic(..) | Op::Accumulate(_))
            | (Op::Accumulate(_), Op::Atomic(..)) => false,
            (Op::Accumulate(a), Op::Accumulate(b)) => a.op.combiner() != b.op.combiner(),
            _ => true,
        }
}

fn emit_guard(
    rewriter: &mut Rewriter,
    collision: Collision,
    inputs: &[Unknown],
    [a, b]: [&Access; 2],
) {
    let inputs = inputs.iter().map(|&unknown| {
        let op = match unknown {
            Unknown::Shared(value) | Unknown::Private(_, value) => return rewriter.value(value),
            Unknown::Start(axis) => Op::Start(axis),
            Unknown::Extent(axis) => Op::Extent(axis),
            Unknown::Index(_) => unreachable!("the search finds it"),
        };
        let array = rewriter.value(a.array);
        rewriter.builder.value(op, &[array], Type::INDEX)
    });
    let inputs: Vec<_> = inputs.collect();
    let accesses = [a, b].map(|access| (access.verb(), access.inst.loc.clone()));
    let guard = Shared::new(RaceGuard::new(collision, accesses));
    rewriter.builder.effect(Op::Service(Service::RefuseRace(guard)), &inputs);
}
