//! A `zip` of which one side pushes its items.

use forall_ir::{CompareOp, Value};

use super::endings::{Counting, Demand};
use super::{Consumer, Iter};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::Val;

impl<'s, 'l> Lowerer<'s, 'l> {
    pub(super) fn drive_zip(
        &mut self,
        zip: &Iter,
        [a, b]: [&Iter; 2],
        demand: Demand,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        let first_pushes = b.is_indexed(true);
        let (pushed, indexed) = if first_pushes { (a, b) } else { (b, a) };
        let counting = self.counting(zip, demand)?;
        let len = self.iterator_len(indexed);
        let end = self.new_target();
        let counter = self.counter();
        let end_if_spent = |this: &mut Self, number: Value| {
            let is_spent = this.builder.compare(CompareOp::Eq, number, len);
            this.when(is_spent, |this| {
                this.finish(indexed, Demand::Next).and_then(|()| this.jump(end, Val::UNIT))
            })
        };
        // The first side's item is made before the second is asked. It is kept only if that shows.
        let is_early = !first_pushes && self.acts(|this, number| this.nth(a, number).map(drop))?;
        let kept = (is_early && !a.is_indexed(false)).then(|| self.deferred("an item of a `zip`"));
        // The first side is asked for an item that has no partner, if that shows.
        let asks_beyond = first_pushes && (self.may_act(a)? || self.may_act(b)?);
        let counting = if first_pushes && !asks_beyond { Counting::Never } else { counting };
        let ask = |this: &mut Self| {
            let number = this.builder.get(counter);
            let has_all = this.has_all(counting, demand, number)?;
            this.when(has_all, |this| this.jump(end, Val::UNIT))?;
            if !asks_beyond {
                end_if_spent(this, number)?;
            }
            match (is_early.then(|| this.nth(a, number)).transpose()?, &kept) {
                (Some(item), Some(kept)) => this.write(kept, item),
                _ => Ok(()),
            }
        };
        let mut step = |this: &mut Self, number: Value, item: Val| {
            if asks_beyond {
                end_if_spent(this, number)?;
            }
            let pair = if first_pushes {
                Val::pair(item, this.nth(b, number)?)
            } else if let Some(kept) = &kept {
                Val::pair(this.read(kept)?, item)
            } else {
                Val::pair(this.nth(a, number)?, item)
            };
            consume(this, pair).and_then(|()| ask(this))
        };
        self.labelled(end, |this| {
            ask(this)?;
            this.numbered(pushed, counter, true, Demand::Next, &mut step).map(|()| Val::UNIT)
        })
        .map(drop)
    }
}
