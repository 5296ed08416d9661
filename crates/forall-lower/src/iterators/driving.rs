//! Builds the loop that consumes an iterator.

use forall_ir::{BinaryOp, CompareOp, DerivativeOp, Op, Type, Value};

use super::{Adaptor, Consumer, Demand, Iter};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Direction, OPTION};

impl<'s, 'l> Lowerer<'s, 'l> {
    /// Builds the loop that gives `consume` each item. `leaves` says whether that may jump out.
    pub fn drive(
        &mut self,
        iterator: &Iter,
        leaves: bool,
        demand: Demand,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        let is_parallel = !leaves && iterator.is_parallel() && !iterator.has_state();
        // The loop is over the core alone, so that a grid keeps its axes.
        let is_indexed = iterator.is_indexed(true) && !(is_parallel && iterator.is_itemwise());
        match iterator {
            _ if is_indexed && is_parallel && !iterator.is_endless() => {
                self.drive_in_parallel(iterator, consume)?;
                self.finish(iterator, demand)
            }
            Iter::Pulled { .. } | Iter::Cursor { .. } => self.drive_by_pulling(
                iterator,
                &|this, _| Ok(this.builder.constant(false)),
                consume,
            ),
            Iter::Once(item) => consume(self, item.clone()),
            // Its body may index past the end of a list of this size.
            &Iter::Range { start, end, inclusive: false }
                if self.is_polymorphic()
                    && let is_empty = self.builder.compare(CompareOp::Le, end, start)
                    && self.builder.outcome(is_empty) == Some(true) =>
            {
                Ok(())
            }
            Iter::Visit { positions, items } => {
                self.drive(positions, leaves, Demand::Next, &mut |this, position| {
                    this.as_scalar(position)
                        .and_then(|position| this.visit(items, position, leaves, consume))
                })
            }
            &Iter::Range { start, end, inclusive } => {
                self.range_loop([start, end], inclusive, leaves, &mut |this, index| {
                    consume(this, Val::Scalar(index))
                })
            }
            _ if is_indexed => {
                let len = self.iterator_len(iterator);
                self.count_up(len, leaves, &mut |this, number| {
                    this.nth(iterator, number).and_then(|item| consume(this, item))
                })?;
                self.finish(iterator, demand)
            }
            Iter::Calling(inner) => self.drive(inner, leaves, demand, consume),
            Iter::Copied(inner, clones) => self.drive(inner, leaves, demand, &mut |this, item| {
                this.copied(item, *clones).and_then(|item| consume(this, item))
            }),
            &Iter::Checkpointed(ref inner, snapshots) => {
                self.drive(inner, leaves, demand, &mut |this, item| {
                    if let [Direction::Reverse, ..] = this.session.directions {
                        this.builder.effect(Op::Derivative(DerivativeOp::Checkpoint), &[snapshots]);
                    }
                    consume(this, item)
                })
            }
            Iter::Chain(a, b) => self
                .drive(a, leaves, demand, consume)
                .and_then(|()| self.drive(b, leaves, demand, consume)),
            Iter::Enumerate(inner) => {
                let counter = self.counter();
                self.numbered(inner, counter, leaves, demand, &mut |this, number, item| {
                    consume(this, Val::pair(Val::Scalar(number), item))
                })
            }
            // A long range is passed over at once, as in std.
            &Iter::Skip(ref chain, count)
                if let Iter::Chain(a, b) = &**chain
                    && a.is_indexed(false)
                    && self.is_inert(chain) =>
            {
                let len = self.iterator_len(a);
                let rest = self.builder.range_len(len, count);
                let [a, b] = [(a, count), (b, rest)].map(|(part, n)| Iter::Skip(part.clone(), n));
                self.drive(&Iter::Chain(a.into(), b.into()), leaves, demand, consume)
            }
            &(Iter::Skip(ref inner, count) | Iter::StepBy(ref inner, count)) => {
                let (counter, is_skip) = (self.counter(), matches!(iterator, Iter::Skip(..)));
                let skipping = Demand::Skip { counter, count, rest: &demand };
                let demand = if is_skip { skipping } else { Demand::Next };
                self.numbered(inner, counter, leaves, demand, &mut |this, number, item| {
                    let is_kept = if is_skip {
                        this.builder.compare(CompareOp::Le, count, number)
                    } else {
                        let rest = this.builder.binary(BinaryOp::Rem, number, count);
                        this.builder.compare_with(CompareOp::Eq, rest, 0)
                    };
                    this.when(is_kept, |this| consume(this, item.clone()))
                })
            }
            Iter::Take(inner, count) => self.drive_take(iterator, inner, *count, demand, consume),
            Iter::Zip(a, b) if !a.is_indexed(true) && !b.is_indexed(true) => {
                let (counting, pairs) =
                    (self.counting(iterator, demand)?, self.resumable(iterator)?);
                self.drive_by_pulling(
                    &pairs,
                    &|this, taken| this.has_all(counting, demand, taken),
                    consume,
                )
            }
            Iter::Zip(a, b) => self.drive_zip(iterator, [a, b], demand, consume),
            Iter::Apply(adaptor, inner, function) => {
                self.drive_through(*adaptor, inner, function, leaves, demand, consume)
            }
            Iter::From(_)
            | Iter::Elements { .. }
            | Iter::Pieces { .. }
            | Iter::Rev(_)
            | Iter::Grid(_)
            | Iter::Parallel { .. } => {
                unreachable!("indexed")
            }
        }
    }

    fn drive_through(
        &mut self,
        adaptor: Adaptor,
        inner: &Iter,
        function: &Val,
        leaves: bool,
        demand: Demand,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        let end = self.new_target();
        let mut step = |this: &mut Self, item: Val| {
            let by_ref = matches!(adaptor, Adaptor::Filter | Adaptor::TakeWhile | Adaptor::WithKey);
            let outcome = this.call(
                function,
                vec![if by_ref { item.clone().borrowed() } else { item.clone() }],
            )?;
            match adaptor {
                Adaptor::Map => consume(this, outcome),
                Adaptor::WithKey => consume(this, Val::pair(outcome, item)),
                Adaptor::Filter => this
                    .as_scalar(outcome)
                    .and_then(|is_kept| this.when(is_kept, |this| consume(this, item.clone()))),
                Adaptor::TakeWhile => {
                    let stops = this.as_scalar(outcome).map(|goes_on| this.builder.not(goes_on))?;
                    this.when(stops, |this| this.jump(end, Val::UNIT))
                        .and_then(|()| consume(this, item))
                }
                Adaptor::FlatMap if !matches!(outcome, Val::Group(Kind::Enum(adt), _) if *adt == OPTION) => {
                    this.iterator(outcome)
                        .and_then(|items| this.drive(&items, leaves, demand, consume))
                }
                Adaptor::FlatMap | Adaptor::FilterMap => {
                    let option = Place::Value(outcome);
                    let is_some = this.is_variant(&option, 1)?;
                    this.when(is_some, |this| {
                        this.read_payload(&option, 1).and_then(|item| consume(this, item))
                    })
                }
            }
        };
        let (leaves, demand) =
            if adaptor == Adaptor::TakeWhile { (true, Demand::Next) } else { (leaves, demand) };
        self.labelled(end, |this| this.drive(inner, leaves, demand, &mut step).map(|()| Val::UNIT))
            .map(drop)
    }

    pub(super) fn counter(&mut self) -> Value {
        self.builder.variable("an iterator's count", Type::INDEX)
    }

    /// As `drive`, with the number of each item. By then `counter` has counted it.
    pub(super) fn numbered(
        &mut self,
        iterator: &Iter,
        counter: Value,
        leaves: bool,
        demand: Demand,
        consume: &mut dyn FnMut(&mut Self, Value, Val) -> Lowered<()>,
    ) -> Lowered<()> {
        self.drive(&iterator.serial(), leaves, demand, &mut |this, item| {
            let number = this.builder.get(counter);
            let next = this.builder.binary_with(BinaryOp::Add, number, 1);
            this.builder.set(counter, next);
            consume(this, number, item)
        })
    }

    /// Stops without asking for an item beyond the first `count`.
    fn drive_take(
        &mut self,
        take: &Iter,
        inner: &Iter,
        count: Value,
        demand: Demand,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        let end = self.new_target();
        let counter = self.counter();
        let counting = self.counting(take, demand)?;
        let end_after = |this: &mut Self, taken: Value| {
            let is_last = this.builder.compare(CompareOp::Eq, taken, count);
            let ends =
                this.has_all(counting, demand, taken).map(|all| this.builder.or(is_last, all))?;
            this.when(ends, |this| this.jump(end, Val::UNIT))
        };
        let mut step = |this: &mut Self, number: Value, item: Val| {
            consume(this, item)?;
            let taken = this.builder.binary_with(BinaryOp::Add, number, 1);
            end_after(this, taken)
        };
        self.labelled(end, |this| {
            let none = this.builder.index(0);
            end_after(this, none)?;
            this.numbered(inner, counter, true, Demand::Next, &mut step).map(|()| Val::UNIT)
        })
        .map(drop)
    }
}
