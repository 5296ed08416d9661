//! Refuses a parallel loop whose iterations provably race, before it runs.
//!
//! Whether they do depends on sizes: `a[i] = a[i - 1]` is harmless in a loop of one iteration. So
//! each pair of accesses that may race gets a host call, which looks for two iterations that do.

use std::sync::Mutex;

use crate::analysis::{Access, Affine, Collision, Definitions, LoopAccesses, Unknown};
use crate::{
    Constant, Fault, Function, HostFunction, Identity, Inst, Op, Rewrite, Rewriter, Shared, Type,
};

const GUARD_NAME: &str = "refuse_race";

/// Pairs grow with the square of a loop's size. The `check` device finds what is left.
const MOST_PAIRS: usize = 2000;

pub fn is_race_guard(function: &HostFunction) -> bool {
    !function.is_users && function.name == GUARD_NAME
}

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
            Op::Host(function) if is_race_guard(function) => {}
            Op::Forall(forall) if forall.internal => rewriter.copy(inst, &mut Identity),
            Op::Forall(_) => {
                let nest = LoopAccesses::of_nest(&self.affine, inst);
                for each in &nest {
                    let accesses = &each.accesses;
                    let pairs = (0..accesses.len())
                        .flat_map(|k| accesses[..=k].iter().map(move |a| (a, &accesses[k])));
                    for (a, b) in pairs.filter(|(a, b)| conflict(a, b)).take(MOST_PAIRS) {
                        if each.may_collide(a, b)
                            && let Some(collision) = each.collision(a, b, &nest[0])
                        {
                            emit_guard(rewriter, collision, a, b);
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

fn emit_guard(rewriter: &mut Rewriter, collision: Collision, a: &Access, b: &Access) {
    let inputs = collision.inputs.iter().map(|&unknown| {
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
    // A time loop asks about the same sizes at every step.
    let last_harmless = Mutex::new(None);
    let run = move |inputs: &[Constant]| {
        let numbers = || inputs.iter().map(|input| input.as_i128());
        let mut harmless = last_harmless.lock().expect("the search does not panic");
        if harmless.as_ref().is_some_and(|last: &Vec<i128>| numbers().eq(last.iter().copied())) {
            return Ok(Vec::new());
        }
        let inputs: Vec<i128> = numbers().collect();
        let Some(witness) = collision.witness(&inputs) else {
            *harmless = Some(inputs);
            return Ok(Vec::new());
        };
        let mut shown =
            [0, 1].map(|side| (accesses[side].0, &witness.iterations[side][..], &accesses[side].1));
        shown.sort_by_key(|access| access.1);
        Err(Fault::race(&witness.element, shown))
    };
    rewriter.builder.effect(
        Op::Host(Shared::new(HostFunction {
            name: GUARD_NAME,
            run: Box::new(run),
            is_users: false,
        })),
        &inputs,
    );
}
