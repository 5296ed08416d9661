//! Finds out whether it shows when, or how often, an iterator makes an item.

use forall_ir::{Constant, Inst, Op, Region, Value};

use super::endings::Demand;
use super::{Adaptor, Consumer, Iter};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::Val;

/// Whether a region can change what is outside it. If `stops_count`, also whether it can panic or never end.
fn has_effect(region: &Region, stops_count: bool) -> bool {
    let mut own = rustc_hash::FxHashSet::default();
    region.walk(&mut |inst| {
        if matches!(inst.op, Op::Variable(_) | Op::Local(_) | Op::Scratch | Op::Allocate) {
            own.insert(inst.results[0]);
        }
    });
    region.any(&|inst: &Inst| match &inst.op {
        Op::Set | Op::Store(_) => !own.contains(&inst.args[0]),
        Op::Allocate | Op::Duplicate | Op::Reserve => false,
        Op::Check(_) | Op::Binary(..) | Op::While if !stops_count => false,
        Op::Call(function) => has_effect(&function.body, stops_count),
        op => op.has_effect(),
    })
}

/// How std passes over the items that `skip` and `step_by` leave out.
#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Nth,
    NextThenNth,
    AdvanceBy,
    /// `advance_by(0)`, which a `take(0)` hands on.
    Nothing,
}

impl<'s, 'l> Lowerer<'s, 'l> {
    /// Whether the code that `lower` makes of some position has an effect. The code is dropped.
    pub(super) fn acts(
        &mut self,
        lower: impl FnMut(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<bool> {
        self.trial(lower).map(|region| has_effect(&region, true))
    }

    /// As `acts`, but a panic does not count.
    pub fn changes(&mut self, lower: impl FnMut(&mut Self, Value) -> Lowered<()>) -> Lowered<bool> {
        self.trial(lower).map(|region| has_effect(&region, false))
    }

    /// Shows `inspect` what `function` makes of the items, in code that is dropped.
    pub(super) fn try_results(
        &mut self,
        items: &Iter,
        function: &Val,
        inspect: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        self.try_items(items, &mut |this, item| {
            this.call(function, vec![item]).and_then(|result| inspect(this, result))
        })
    }

    /// The same for the items themselves.
    pub fn try_items(&mut self, items: &Iter, inspect: Consumer<'_, 's, 'l>) -> Lowered<()> {
        self.trial(|this, _| this.drive(&items.serial(), false, Demand::Next, inspect)).map(drop)
    }

    /// Whether it surely makes its items with no effect: it has no closure, and cannot overflow.
    pub(super) fn is_inert(&self, iterator: &Iter) -> bool {
        !iterator.any(&|part| match part {
            Iter::From(_) => self.checks_overflow(),
            _ => matches!(
                part,
                Iter::Apply(..) | Iter::Calling(_) | Iter::Pulled { .. } | Iter::Cursor { .. }
            ),
        })
    }

    pub(super) fn may_act(&mut self, iterator: &Iter) -> Lowered<bool> {
        Ok(!self.is_inert(iterator)
            && self.acts(|this, _| {
                this.drive(&iterator.serial(), false, Demand::Next, &mut |_, _| Ok(()))
            })?)
    }

    /// Refuses a `skip` or a `step_by` for which std would run closures that no series of `next`s does.
    pub(super) fn require_passable(&mut self, adaptor: &Iter) -> Lowered<()> {
        let passing =
            if let Iter::Skip(..) = adaptor { Passing::Nth } else { Passing::NextThenNth };
        self.pass_over(adaptor.sources()[0], passing)
    }

    fn pass_over(&mut self, iterator: &Iter, passing: Passing) -> Lowered<()> {
        let refuse = |this: &Self, adaptor: &str| {
            this.refuse(format!(
                "a kernel cannot `skip` or `step_by` here: if the `{adaptor}` before it is empty, Rust makes items that it never \
                 gives, and one may panic or have an effect. Leave items out with `enumerate` and `filter`"
            ))
        };
        let advancing = if passing == Passing::Nothing { passing } else { Passing::AdvanceBy };
        match iterator {
            Iter::Enumerate(inner)
            | Iter::Parallel { core: inner, .. }
            | Iter::Copied(inner, false)
            | Iter::Checkpointed(inner, _) => self.pass_over(inner, passing),
            Iter::Chain(a, b) => {
                self.pass_over(a, advancing).and_then(|()| self.pass_over(b, passing))
            }
            Iter::Take(inner, count) => {
                let is_zero = self.builder.values.constant(*count).is_none_or(|n| n.bits() == 0);
                let hands_on_zero = passing == Passing::AdvanceBy && is_zero;
                self.pass_over(inner, if hands_on_zero { Passing::Nothing } else { passing })
            }
            Iter::Skip(..) | Iter::Apply(Adaptor::FlatMap, ..)
                if passing == Passing::Nothing && self.may_act(iterator)? =>
            {
                refuse(self, "take")
            }
            Iter::Skip(inner, _) => self.pass_over(inner, passing),
            // Its `nth(0)` asks twice for the first iterator.
            Iter::Apply(Adaptor::FlatMap, inner, _) if self.acts_after_its_end(inner, true)? => {
                refuse(self, "zip")
            }
            Iter::Apply(Adaptor::FlatMap, inner, function) => {
                self.try_results(inner, function, &mut |this, items| match items {
                    Val::Iterator(items) => this.pass_over(&items.0, advancing),
                    _ => Ok(()),
                })
            }
            // Its `nth` asks again after a `None`.
            Iter::StepBy(inner, _)
                if passing == Passing::Nth && self.acts_after_its_end(inner, true)? =>
            {
                refuse(self, "zip")
            }
            _ => Ok(()),
        }
    }

    /// A `zip` takes another item from its first side each time that it is asked. `is_unused` says
    /// that it matters only where the iterator has given none.
    fn acts_after_its_end(&mut self, iterator: &Iter, is_unused: bool) -> Lowered<bool> {
        Ok(match iterator {
            Iter::Zip(..) if self.has_random_access(iterator) => false,
            Iter::Zip(a, b) if b.has_length() && b.is_endless() => {
                self.acts_after_its_end(a, is_unused)?
            }
            Iter::Zip(a, b) => {
                let has_room = |start: Constant| start.bits() < 64;
                let is_safe = is_unused
                    && matches!(**a, Iter::From(start) if self.builder.values.constant(start).is_some_and(has_room));
                !is_safe && self.may_act(a)? || self.acts_after_its_end(b, is_unused)?
            }
            _ => {
                let drops = matches!(
                    iterator,
                    Iter::Skip(..)
                        | Iter::Apply(Adaptor::Filter | Adaptor::FilterMap | Adaptor::FlatMap, ..)
                );
                let last = iterator.sources().pop();
                last.map_or(Ok(false), |last| self.acts_after_its_end(last, is_unused && !drops))?
            }
        })
    }
}
