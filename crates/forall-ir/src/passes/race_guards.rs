//! Refuses a parallel loop whose iterations provably race, before it runs.
//!
//! Whether they do depends on sizes: `a[i] = a[i - 1]` is harmless in a loop of one iteration. So
//! each pair of accesses that may race gets a host call, which looks for two iterations that do.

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
