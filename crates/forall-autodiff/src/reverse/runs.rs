//! Makes side effects happen only once in code that reverse mode runs several times.
//!
//! ```text
//! original             first run              later runs
//! print ..             print ..
//! r0 = plain f()       r = plain f()
//! r = noted(k, r0)     note(k, r)             r = recall(k)
//! ```
//!
//! A later run computes the same values as the first, because all that the omitted calls produced
//! passes through a `Noted` (see `normalize::notes`).

use forall_ir::{DerivativeOp, Function, Inst, Op, Rewrite, Rewriter, Shared};

use super::facts::Facts;
use super::plan::Plan;

#[derive(Clone, Copy, PartialEq)]
pub enum Run {
    Only,
    /// The first of several runs.
    First,
    Again,
}

impl Run {
    /// Which run of `inst` a forward sweep is. `is_repeated` says that the sweep itself recomputes
    /// a step of a checkpointed loop.
    pub fn of(facts: &Facts, plan: &Plan, inst: &Inst, is_repeated: bool) -> Self {
        let repeats_it = |each: &Inst| {
            let body = facts.structure.body_of(each);
            plan.states.contains_key(&body)
                || plan.slices.get(&body).is_some_and(|slice| slice.has(inst))
        };
        match is_repeated {
            true => Self::Again,
            false if facts.structure.around(inst).any(repeats_it) => Self::First,
            false => Self::Only,
        }
    }

    /// If `inst` depends on which run this is, emits its replacement and returns true.
    pub fn rewrites(self, rewriter: &mut Rewriter, inst: &Inst) -> bool {
        match inst.op {
            // The zeros are never used: only a `Noted` takes these results, and it becomes a
            // `Recall`.
            Op::Print(_) | Op::Publish(_) | Op::Plain(_) if self == Self::Again => {
                rewriter.bind_zeros(&inst.results);
            }
            Op::Derivative(DerivativeOp::Noted(site)) if self == Self::Again => {
                let keys = rewriter.values(&inst.args[..site.keys]);
                let types = rewriter.old.values.types(&inst.results);
                let values = rewriter.builder.emit(Op::Recall(site), &keys, &types);
                rewriter.bind(&inst.results, &values);
            }
            Op::Derivative(DerivativeOp::Noted(site)) => {
                let args = rewriter.values(&inst.args);
                if self == Self::First {
                    rewriter.builder.effect(Op::Note(site), &args);
                }
                rewriter.bind(&inst.results, &args[site.keys..]);
            }
            _ => return false,
        }
        true
    }

    /// Specializes a callee for this run.
    pub fn function(mut self, function: &Function) -> Shared<Function> {
        Shared::new(Rewriter::run(function, &mut self))
    }
}

impl<'f> Rewrite<'f> for Run {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            _ if self.rewrites(rewriter, inst) => {}
            // A callee with notes has been inlined, so a call needs rewriting only to drop its
            // effects.
            Op::Call(callee) if *self == Self::Again => {
                rewriter.copy_as(Op::Call(self.function(callee)), inst, self)
            }
            _ => rewriter.copy(inst, self),
        }
    }
}
