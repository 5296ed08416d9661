//! Iterators are descriptions of loops, which are built when something consumes them.
//!
//! One that knows its length and can give any item is *indexed*, and becomes one counted loop.
//! Any other pushes its items through its adaptors.

mod methods;

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp, DerivativeOp, Op, Scalar, Type, Value};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Opaque, Place, Slice, Val};
use crate::{Direction, Info, OPTION, messages};

pub enum Iter {
    Range {
        start: Value,
        end: Value,
        inclusive: bool,
    },
    /// `start..`, which overflows as an addition does.
    From(Value),
    /// Of a slice or a fixed-size array: by value, or by reference and then perhaps mutably.
    Elements {
        sequence: Place,
        len: Value,
        by_ref: Option<bool>,
    },
    /// Subslices `step` apart. Unless they are exact, the last may be short.
    Pieces {
        slice: Slice,
        size: Value,
        step: Value,
        len: Value,
        mutable: bool,
        is_exact: bool,
    },
    Rev(Rc<Iter>),
    Skip(Rc<Iter>, Value),
    Take(Rc<Iter>, Value),
    StepBy(Rc<Iter>, Value),
    Enumerate(Rc<Iter>),
    /// With true, it is `cloned`.
    Copied(Rc<Iter>, bool),
    Zip(Rc<Iter>, Rc<Iter>),
    Chain(Rc<Iter>, Rc<Iter>),
    Apply(Adaptor, Rc<Iter>, Val),
    /// Of an indexed iterator, with the number of snapshots.
    Checkpointed(Rc<Iter>, Value),
}

/// Those that take a function.
#[derive(Clone, Copy, PartialEq)]
pub enum Adaptor {
    Map,
    /// Gives `(key, item)`, for `min_by_key` and `max_by_key`.
    WithKey,
    Filter,
    FilterMap,
    FlatMap,
    TakeWhile,
}

type Consumer<'c, 's, 'l> = &'c mut dyn FnMut(&mut Lowerer<'s, 'l>, Val) -> Lowered<()>;

impl Iter {
    pub fn into_val(self) -> Val {
        Val::Iterator(Opaque(Rc::new(self)))
    }

    /// `may_call` is false where items are passed over, since Rust would call `map`'s function on them.
    fn is_indexed(&self, may_call: bool) -> bool {
        match self {
            Self::Range { .. } | Self::From(_) | Self::Elements { .. } | Self::Pieces { .. } => {
                true
            }
            Self::Rev(inner)
            | Self::Take(inner, _)
            | Self::Enumerate(inner)
            | Self::Copied(inner, _) => inner.is_indexed(may_call),
            Self::Skip(inner, _) | Self::StepBy(inner, _) => inner.is_indexed(false),
            Self::Zip(a, b) => a.is_indexed(may_call) && b.is_indexed(may_call),
            Self::Apply(Adaptor::Map, inner, _) => may_call && inner.is_indexed(true),
            Self::Apply(..) | Self::Chain(..) | Self::Checkpointed(..) => false,
        }
    }

    /// Whether Rust, to find the last item, would first call `map`'s function on those beyond it.
    fn calls_beyond_the_end(&self) -> bool {
        match self {
            Self::Take(..) | Self::Zip(..) => !self.is_indexed(false),
            Self::Rev(inner)
            | Self::Enumerate(inner)
            | Self::Copied(inner, _)
            | Self::Apply(_, inner, _) => inner.calls_beyond_the_end(),
            _ => false,
        }
    }

    fn reversed(self: &Rc<Self>) -> Option<Self> {
        let reversed = |inner: &Rc<Self>| inner.reversed().map(Rc::new);
        Some(match &**self {
            _ if self.calls_beyond_the_end() => return None,
            _ if self.is_indexed(true) => Self::Rev(self.clone()),
            Self::Copied(inner, clones) => Self::Copied(reversed(inner)?, *clones),
            Self::Chain(a, b) => Self::Chain(reversed(b)?, reversed(a)?),
            Self::Apply(
                adaptor @ (Adaptor::Map | Adaptor::Filter | Adaptor::FilterMap),
                inner,
                function,
            ) => Self::Apply(*adaptor, reversed(inner)?, function.clone()),
            _ => return None,
        })
    }
}

impl<'s, 'l> Lowerer<'s, 'l> {
    /// `IntoIterator::into_iter`.
    pub fn iterator(&mut self, value: Val) -> Lowered<Rc<Iter>> {
        let by_ref = if let Val::Ref { mutable, .. } = value { Some(mutable) } else { None };
        let place = self.autoderef(Place::Value(value))?;
        Ok(Rc::new(match (self.sequence_len(&place), &place, by_ref) {
            (Some(len), ..) => Iter::Elements { sequence: place, len, by_ref },
            (_, Place::Value(Val::Iterator(iterator)), None) => return Ok(iterator.0.clone()),
            (_, Place::Value(Val::Group(Kind::Range { inclusive }, bounds)), None)
                if let Val::Scalar(start) = bounds[0] =>
            {
                match bounds[1] {
                    Val::Scalar(end) => Iter::Range { start, end, inclusive: *inclusive },
                    _ => Iter::From(start),
                }
            }
            _ => {
                return self.refuse(
                    "a kernel can loop over ranges, arrays, slices and their iterators, each taken by value and used once, and over a `forall`",
                );
            }
        }))
    }

    pub fn checkpointed(&mut self, steps: Val, snapshots: Value) -> Lowered {
        let steps = self.iterator(steps)?;
        if !steps.is_indexed(true) {
            return self
                .refuse("`checkpointed` needs steps whose number is known, such as a range");
        }
        let has_room = self.builder.compare_with(CompareOp::Ne, snapshots, 0);
        self.check(has_room, messages::NO_SNAPSHOTS);
        Ok(Iter::Checkpointed(steps, snapshots).into_val())
    }

    /// Of an indexed iterator. It stops at `usize::MAX`, which no loop reaches.
    fn iterator_len(&mut self, iterator: &Iter) -> Value {
        match iterator {
            &Iter::Range { start, end, inclusive } => {
                let span = self.builder.range_len(start, end);
                let mut span = self.builder.cast(span, self.scalar_of(start).unsigned());
                if self.scalar_of(span).bits() > 64
                    || inclusive && self.scalar_of(span).bits() == 64
                {
                    span = self.builder.binary_with(BinaryOp::Min, span, (u64::MAX - 1).into());
                }
                let has_last = if inclusive {
                    self.builder.compare(CompareOp::Le, start, end)
                } else {
                    self.builder.constant(false)
                };
                let [span, last] =
                    [span, has_last].map(|count| self.builder.cast(count, Scalar::U64));
                self.builder.add(span, last)
            }
            Iter::From(_) => self.builder.index(usize::MAX),
            Iter::Elements { len, .. } | Iter::Pieces { len, .. } => *len,
            Iter::Rev(inner)
            | Iter::Enumerate(inner)
            | Iter::Copied(inner, _)
            | Iter::Apply(_, inner, _) => self.iterator_len(inner),
            Iter::Skip(inner, count) | Iter::Take(inner, count) | Iter::StepBy(inner, count) => {
                let len = self.iterator_len(inner);
                match iterator {
                    Iter::Skip(..) => self.builder.range_len(*count, len),
                    Iter::Take(..) => self.builder.binary(BinaryOp::Min, len, *count),
                    _ => self.div_ceil(len, *count),
                }
            }
            Iter::Zip(a, b) => {
                let (a, b) = (self.iterator_len(a), self.iterator_len(b));
                self.builder.binary(BinaryOp::Min, a, b)
            }
            Iter::Chain(..) | Iter::Checkpointed(..) => unreachable!("not indexed"),
        }
    }

    /// Of an indexed iterator.
    fn nth(&mut self, iterator: &Iter, number: Value) -> Lowered {
        Ok(match iterator {
            &Iter::Range { start, .. } | &Iter::From(start) => {
                if matches!(iterator, Iter::From(_)) && self.checks_overflow() {
                    self.check_successor(start, number);
                }
                let offset = self.builder.cast(number, self.scalar_of(start));
                Val::Scalar(self.builder.add(start, offset))
            }
            Iter::Elements { sequence, by_ref, .. } => {
                match (self.item(sequence.clone(), number)?, by_ref) {
                    (item, Some(mutable)) => Val::reference(item, *mutable),
                    (item, None) => self.read(&item)?,
                }
            }
            &Iter::Pieces { ref slice, size, step, mutable, is_exact, .. } => {
                let start = self.builder.mul(number, step);
                let rest = self.builder.sub(slice.len, start);
                let len =
                    if is_exact { size } else { self.builder.binary(BinaryOp::Min, size, rest) };
                Val::reference(self.window(slice, start, len), mutable)
            }
            Iter::Rev(inner) => {
                let len = self.iterator_len(inner);
                let last = self.builder.binary_with(BinaryOp::Sub, len, 1);
                let mirrored = self.builder.sub(last, number);
                self.nth(inner, mirrored)?
            }
            Iter::Skip(inner, count) | Iter::StepBy(inner, count) => {
                let op =
                    if matches!(iterator, Iter::Skip(..)) { BinaryOp::Add } else { BinaryOp::Mul };
                let further = self.builder.binary(op, number, *count);
                self.nth(inner, further)?
            }
            Iter::Take(inner, _) => self.nth(inner, number)?,
            Iter::Enumerate(inner) => Val::pair(Val::Scalar(number), self.nth(inner, number)?),
            Iter::Copied(inner, clones) => {
                self.nth(inner, number).and_then(|item| self.copied(item, *clones))?
            }
            Iter::Zip(a, b) => Val::pair(self.nth(a, number)?, self.nth(b, number)?),
            Iter::Apply(_, inner, function) => {
                self.nth(inner, number).and_then(|item| self.call(function, vec![item]))?
            }
            Iter::Chain(..) | Iter::Checkpointed(..) => unreachable!("not indexed"),
        })
    }

    /// Rust's `start..` steps past an item before it gives it.
    fn check_successor(&mut self, start: Value, number: Value) {
        let scalar = self.scalar_of(start);
        let greatest = self.builder.constant(scalar.max());
        let room = self.builder.sub(greatest, start);
        let room = self.builder.cast(room, scalar.unsigned());
        let wide = if scalar.bits() > 64 { Scalar::U128 } else { Scalar::U64 };
        let [number, room] = [number, room].map(|count| self.builder.cast(count, wide));
        let fits = self.builder.compare(CompareOp::Lt, number, room);
        self.check(fits, BinaryOp::Add.overflow_message());
    }

    /// What a reference points to.
    pub fn copied(&mut self, reference: Val, clones: bool) -> Lowered {
        let value =
            self.dereference(&Place::Value(reference)).and_then(|target| self.read(&target))?;
        if !clones {
            return Ok(value);
        }
        let cloner = self.cloner(&value, &Info::None).ok_or_else(|| {
            self.refusal("this `Clone` is neither derived nor marked `#[kernel]`: write `map(|x| x.clone())`")
        })?;
        self.clone_with(cloner, value)
    }

    /// Builds the loop that gives `consume` each item. `leaves` says whether that may jump out.
    pub fn drive(
        &mut self,
        iterator: &Iter,
        leaves: bool,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        match iterator {
            &Iter::Range { start, end, inclusive } => {
                self.range_loop([start, end], inclusive, leaves, &mut |this, index| {
                    consume(this, Val::Scalar(index))
                })
            }
            _ if iterator.is_indexed(true) => {
                let len = self.iterator_len(iterator);
                self.count_up(len, leaves, &mut |this, number| {
                    this.nth(iterator, number).and_then(|item| consume(this, item))
                })
            }
            Iter::Copied(inner, clones) => self.drive(inner, leaves, &mut |this, item| {
                this.copied(item, *clones).and_then(|item| consume(this, item))
            }),
            &Iter::Checkpointed(ref inner, snapshots) => {
                self.drive(inner, leaves, &mut |this, item| {
                    if let [Direction::Reverse, ..] = this.session.directions {
                        this.builder.effect(Op::Derivative(DerivativeOp::Checkpoint), &[snapshots]);
                    }
                    consume(this, item)
                })
            }
            Iter::Chain(a, b) => {
                self.drive(a, leaves, consume).and_then(|()| self.drive(b, leaves, consume))
            }
            Iter::Enumerate(inner) => self.numbered(inner, leaves, &mut |this, number, item| {
                consume(this, Val::pair(Val::Scalar(number), item))
            }),
            &(Iter::Skip(ref inner, count) | Iter::StepBy(ref inner, count)) => {
                self.numbered(inner, leaves, &mut |this, number, item| {
                    let is_kept = if let Iter::Skip(..) = iterator {
                        this.builder.compare(CompareOp::Le, count, number)
                    } else {
                        let rest = this.builder.binary(BinaryOp::Rem, number, count);
                        this.builder.compare_with(CompareOp::Eq, rest, 0)
                    };
                    this.when(is_kept, |this| consume(this, item.clone()))
                })
            }
            Iter::Take(inner, count) => {
                self.first_items(inner, *count, &mut |this, _, item| consume(this, item))
            }
            Iter::Zip(a, b) => {
                let (pushed, indexed, is_swapped) =
                    if b.is_indexed(true) { (a, b, false) } else { (b, a, true) };
                if !indexed.is_indexed(true) {
                    return self.refuse("in a kernel, one side of a `zip` must have a known length, so no `filter` or the like");
                }
                let len = self.iterator_len(indexed);
                self.first_items(pushed, len, &mut |this, number, item| {
                    let other = this.nth(indexed, number)?;
                    consume(
                        this,
                        if is_swapped { Val::pair(other, item) } else { Val::pair(item, other) },
                    )
                })
            }
            Iter::Apply(adaptor, inner, function) => {
                self.drive_through(*adaptor, inner, function, leaves, consume)
            }
            Iter::From(_) | Iter::Elements { .. } | Iter::Pieces { .. } | Iter::Rev(_) => {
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
                    this.iterator(outcome).and_then(|items| this.drive(&items, leaves, consume))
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
        let leaves = leaves || adaptor == Adaptor::TakeWhile;
        self.labelled(end, |this| this.drive(inner, leaves, &mut step).map(|()| Val::UNIT))
            .map(drop)
    }

    /// As `drive`, with the number of each item.
    fn numbered(
        &mut self,
        iterator: &Iter,
        leaves: bool,
        consume: &mut dyn FnMut(&mut Self, Value, Val) -> Lowered<()>,
    ) -> Lowered<()> {
        let counter = self.builder.variable("an iterator's count", Type::INDEX);
        self.drive(iterator, leaves, &mut |this, item| {
            let number = this.builder.get(counter);
            let next = this.builder.binary_with(BinaryOp::Add, number, 1);
            this.builder.set(counter, next);
            consume(this, number, item)
        })
    }

    /// Stops without asking for an item beyond the first `count`.
    fn first_items(
        &mut self,
        iterator: &Iter,
        count: Value,
        consume: &mut dyn FnMut(&mut Self, Value, Val) -> Lowered<()>,
    ) -> Lowered<()> {
        let (end, has_items) =
            (self.new_target(), self.builder.compare_with(CompareOp::Ne, count, 0));
        let mut step = |this: &mut Self, number: Value, item: Val| {
            consume(this, number, item)?;
            let taken = this.builder.binary_with(BinaryOp::Add, number, 1);
            let is_last = this.builder.compare(CompareOp::Eq, taken, count);
            this.when(is_last, |this| this.jump(end, Val::UNIT))
        };
        self.labelled(end, |this| {
            this.when(has_items, |this| this.numbered(iterator, true, &mut step))
                .map(|()| Val::UNIT)
        })
        .map(drop)
    }
}
