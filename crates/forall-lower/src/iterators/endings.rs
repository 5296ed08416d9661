//! What std runs when it asks an iterator for an item that is not there.
//!
//! That last `next` can call closures: a `zip` takes an item from its first side before it learns
//! that the second has ended. But std leaves it out where its private traits tell it the length, and
//! that depends on the adaptors and on whether the consumer folds. These are the rules of Rust 1.95.

use forall_ir::{BinaryOp, CompareOp, Type, Value};

use super::lengths::Length;
use super::{Adaptor, Iter};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};

/// How std would ask for an iterator's items.
#[derive(Clone, Copy)]
pub enum Demand<'a> {
    /// One by one, as `for` and the searches do.
    Next,
    Fold,
    /// One by one while this `Option` is `None`, and then as `Fold`.
    Reduce(&'a Place),
    /// One by one until the variable `counter` has reached `count`, and then as `rest`.
    Skip {
        counter: Value,
        count: Value,
        rest: &'a Demand<'a>,
    },
}

impl Demand<'_> {
    fn may_fold(self) -> bool {
        match self {
            Self::Next => false,
            Self::Fold | Self::Reduce(_) => true,
            Self::Skip { rest, .. } => rest.may_fold(),
        }
    }
}

impl Iter {
    /// std's `TrustedRandomAccess`. With `by_value`, it is `TrustedRandomAccessNoCoerce`, which the
    /// iterators that own an array or a vector have too.
    fn has_random_access(&self, by_value: bool, lowerer: &Lowerer) -> bool {
        !self.any(&|part| match part {
            &Self::Range { start, inclusive, .. } => {
                inclusive || lowerer.scalar_of(start).bits() > 64
            }
            Self::Elements { by_ref, .. } => by_ref.is_none() && !by_value,
            Self::Grid(grid) => grid.array.is_none(),
            Self::Pieces { .. }
            | Self::Parallel { .. }
            | Self::Skip(..)
            | Self::Enumerate(_)
            | Self::Copied(..)
            | Self::Calling(_)
            | Self::Checkpointed(..)
            | Self::Zip(..)
            | Self::Apply(Adaptor::Map, ..) => false,
            Self::From(_)
            | Self::Once(_)
            | Self::Pulled { .. }
            | Self::Cursor { .. }
            | Self::Visit { .. }
            | Self::Rev(_)
            | Self::Take(..)
            | Self::StepBy(..)
            | Self::Chain(..)
            | Self::Apply(..) => true,
        })
    }
}

/// When a `zip` or a `take` counts its items, and so asks for none beyond them.
#[derive(Clone, Copy)]
pub enum Counting {
    Never,
    /// With the count.
    Always(Value),
    InFolds(Value),
}

impl Lowerer<'_, '_> {
    pub(super) fn has_random_access(&self, iterator: &Iter) -> bool {
        iterator.has_random_access(false, self)
    }

    /// Whether std would be folding at this point.
    fn is_folding(&mut self, demand: Demand) -> Lowered<Value> {
        Ok(match demand {
            Demand::Next | Demand::Fold => self.builder.constant(demand.may_fold()),
            Demand::Reduce(total) => {
                let variant =
                    self.read_part(total, 0).and_then(|variant| self.as_scalar(variant))?;
                self.builder.compare_with(CompareOp::Ne, variant, 0)
            }
            Demand::Skip { counter, count, rest } => {
                let seen = self.builder.get(counter);
                let has_skipped = self.builder.compare(CompareOp::Le, count, seen);
                self.is_folding(*rest).map(|folds| self.builder.and(has_skipped, folds))?
            }
        })
    }

    /// The length, if the iterator has std's `TrustedLen`.
    pub(super) fn trusted_len(&mut self, iterator: &Iter) -> Lowered<Option<Value>> {
        Ok(match iterator {
            Iter::Range { .. } | Iter::From(_) | Iter::Elements { .. } | Iter::Pieces { .. } => {
                Some(self.iterator_len(iterator))
            }
            Iter::Grid(grid) => grid.array.is_some().then(|| self.iterator_len(iterator)),
            Iter::Skip(inner, _) | Iter::StepBy(inner, _) => {
                self.has_random_access(inner).then(|| self.iterator_len(iterator))
            }
            Iter::Rev(inner)
            | Iter::Enumerate(inner)
            | Iter::Copied(inner, _)
            | Iter::Calling(inner)
            | Iter::Checkpointed(inner, _)
            | Iter::Parallel { core: inner, .. }
            | Iter::Apply(Adaptor::Map, inner, _) => self.trusted_len(inner)?,
            Iter::Take(inner, count) => {
                self.trusted_len(inner)?.map(|len| self.builder.binary(BinaryOp::Min, len, *count))
            }
            Iter::Zip(a, b) | Iter::Chain(a, b) => {
                self.trusted_len(a)?.zip(self.trusted_len(b)?).map(|(a, b)| match iterator {
                    Iter::Zip(..) => self.builder.binary(BinaryOp::Min, a, b),
                    _ => self.saturating_position(BinaryOp::Add, a, b),
                })
            }
            Iter::Apply(Adaptor::FlatMap, inner, function) => {
                let (Some(len), mut each) = (self.trusted_len(inner)?, None) else {
                    return Ok(None);
                };
                self.try_results(inner, function, &mut |this, items| {
                    let items = this.autoderef(Place::Value(items))?;
                    each = this.aggregate(&items).filter(|(kind, _)| *kind == Kind::List);
                    Ok(())
                })?;
                each.map(|(_, each)| {
                    let each = self.builder.index(each);
                    self.saturating_position(BinaryOp::Mul, len, each)
                })
            }
            Iter::Once(_) => Some(self.builder.index(1)),
            Iter::Pulled { len: Some(len), .. } => {
                Some(self.call(len, Vec::new()).and_then(|len| self.as_scalar(len))?)
            }
            &Iter::Cursor { ref items, front, back } => self.trusted_len(items)?.map(|_| {
                let [first, end] = [front, back].map(|variable| self.builder.get(variable));
                self.builder.sub(end, first)
            }),
            Iter::Apply(..) | Iter::Visit { .. } | Iter::Pulled { .. } => None,
        })
    }

    /// Of a `zip` or a `take`.
    pub(super) fn counting(&mut self, iterator: &Iter, demand: Demand) -> Lowered<Counting> {
        let in_folds = match iterator {
            _ if self.has_random_access(iterator) => {
                return Ok(Counting::Always(self.iterator_len(iterator)));
            }
            _ if !demand.may_fold() => None,
            Iter::Take(inner, _) => {
                self.has_random_access(inner).then(|| self.iterator_len(iterator))
            }
            _ if iterator.has_random_access(true, self) => Some(self.iterator_len(iterator)),
            _ => self.trusted_len(iterator)?,
        };
        Ok(in_folds.map_or(Counting::Never, Counting::InFolds))
    }

    /// Whether std asks for no more, once it has `taken` items.
    pub(super) fn has_all(
        &mut self,
        counting: Counting,
        demand: Demand,
        taken: Value,
    ) -> Lowered<Value> {
        Ok(match counting {
            Counting::Never => self.builder.constant(false),
            Counting::Always(len) => self.builder.compare(CompareOp::Eq, taken, len),
            Counting::InFolds(len) => {
                let is_last = self.builder.compare(CompareOp::Eq, taken, len);
                self.is_folding(demand).map(|folds| self.builder.and(is_last, folds))?
            }
        })
    }

    /// Runs the last `next` of an indexed iterator, which has given all its items.
    pub(super) fn finish(&mut self, iterator: &Iter, demand: Demand) -> Lowered<()> {
        if self.is_inert(iterator) || iterator.is_endless() || self.has_random_access(iterator) {
            return Ok(());
        }
        match iterator {
            Iter::Enumerate(inner)
            | Iter::Copied(inner, _)
            | Iter::Calling(inner)
            | Iter::Parallel { core: inner, .. }
            | Iter::Apply(_, inner, _) => self.finish(inner, demand),
            Iter::Take(inner, count) => {
                let len = self.iterator_len(inner);
                let is_short = self.builder.compare(CompareOp::Lt, len, *count);
                self.when(is_short, |this| this.finish(inner, Demand::Next))
            }
            Iter::Skip(inner, count) | Iter::StepBy(inner, count) => {
                // Only open ranges act here, and the last item tells whether one has overflowed.
                let length = self.length(inner);
                let len = self.iterator_len(inner);
                let last = self.last_position(length);
                let has_items = self.builder.compare_with(CompareOp::Ne, len, 0);
                self.when(has_items, |this| this.nth(inner, last).map(drop))?;
                if let Iter::StepBy(..) = iterator {
                    return self.finish(inner, Demand::Next);
                }
                let counter = self.builder.variable("an iterator's count", Type::INDEX);
                self.builder.set(counter, len);
                self.finish(inner, Demand::Skip { counter, count: *count, rest: &demand })
            }
            Iter::Zip(a, b) => {
                let counting = self.counting(iterator, demand)?;
                let len = self.iterator_len(iterator);
                let asks = self.has_all(counting, demand, len).map(|all| self.builder.not(all))?;
                self.when(asks, |this| this.finish_zip(iterator, a, b))
            }
            _ => Ok(()),
        }
    }

    fn finish_zip(&mut self, zip: &Iter, a: &Iter, b: &Iter) -> Lowered<()> {
        let scalar = self.position_type(zip);
        let [both, first] = [zip, a].map(|it| self.length(it));
        let taken = self.saturated(both, scalar);
        let has_more = if let Length::Endless = first {
            self.builder.constant(true)
        } else {
            let len = self.saturated(first, scalar);
            self.builder.compare(CompareOp::Lt, taken, len)
        };
        let ask = |this: &mut Self, has_more: bool| {
            if has_more {
                this.nth(a, taken)?;
            }
            this.finish(if has_more { b } else { a }, Demand::Next).map(|()| Val::UNIT)
        };
        self.choose(has_more, ask).map(drop)
    }
}
