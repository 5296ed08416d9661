//! Iterators are descriptions of loops, which are built when something consumes them.
//!
//! One that knows its length and can give any item is *indexed*, and becomes one counted loop.
//! Any other pushes its items through its adaptors.

mod composed;
mod driving;
mod effects;
mod endings;
mod lengths;
mod methods;
mod parallel;
mod pulling;
mod searches;
mod zips;

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp, Scalar, Value};

pub use self::endings::Demand;
use self::lengths::Length;
pub use self::parallel::Grid;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Opaque, Place, Slice, Val};
use crate::{Info, OPTION, RESULT, messages};

#[derive(Clone)]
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
    Grid(Grid),
    Once(Val),
    /// It has state. Each function takes nothing and gives an `Option`.
    Pulled {
        next: Val,
        peek: Option<Val>,
        /// It gives the number of items that are left, if std would trust that.
        len: Option<Val>,
    },
    /// The indexed `items` from one position to another, both in variables.
    Cursor {
        items: Rc<Iter>,
        front: Value,
        back: Value,
    },
    /// An indexed iterator whose items may be made in any order.
    Parallel {
        core: Rc<Iter>,
        /// Whether its function promises `no_races`.
        is_trusted: bool,
    },
    /// Those `items` that stem from these `positions` of their core, each in a pair after its position.
    Visit {
        positions: Rc<Iter>,
        items: Rc<Iter>,
    },
    Rev(Rc<Iter>),
    Skip(Rc<Iter>, Value),
    Take(Rc<Iter>, Value),
    StepBy(Rc<Iter>, Value),
    Enumerate(Rc<Iter>),
    /// With true, it is `cloned`.
    Copied(Rc<Iter>, bool),
    /// Marks a `cloned` whose clones have effects, so that items are passed over as those of `map` are.
    Calling(Rc<Iter>),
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

/// Of either kind of reference to an `Iter`.
macro_rules! sources {
    ($iterator:expr) => {
        match $iterator {
            Iter::Range { .. } | Iter::From(_) | Iter::Elements { .. } | Iter::Pieces { .. } => {
                Vec::new()
            }
            Iter::Grid(_) | Iter::Once(_) | Iter::Pulled { .. } | Iter::Cursor { .. } => Vec::new(),
            Iter::Rev(inner)
            | Iter::Skip(inner, _)
            | Iter::Take(inner, _)
            | Iter::StepBy(inner, _)
            | Iter::Enumerate(inner)
            | Iter::Copied(inner, _)
            | Iter::Calling(inner)
            | Iter::Apply(_, inner, _)
            | Iter::Parallel { core: inner, .. }
            | Iter::Checkpointed(inner, _) => vec![inner],
            Iter::Zip(a, b) | Iter::Chain(a, b) | Iter::Visit { positions: a, items: b } => {
                vec![a, b]
            }
        }
    };
}

impl Iter {
    pub fn into_val(self) -> Val {
        Val::Iterator(Opaque(Rc::new(self)))
    }

    /// Its consumer is lowered once for each item.
    pub fn of_each(items: &[Val]) -> Option<Self> {
        match items {
            [] => None,
            [item] => Some(Self::Once(item.clone())),
            _ => {
                let (front, back) = items.split_at(items.len() / 2);
                Some(Self::Chain(Self::of_each(front)?.into(), Self::of_each(back)?.into()))
            }
        }
    }

    /// The iterators that it adapts.
    fn sources(&self) -> Vec<&Self> {
        let sources: Vec<&Rc<Self>> = sources!(self);
        sources.into_iter().map(Rc::as_ref).collect()
    }

    /// The same adaptor of what `replace` makes of each of its sources.
    fn with_sources(&self, replace: &dyn Fn(&Self) -> Self) -> Self {
        let mut adaptor = self.clone();
        let sources: Vec<&mut Rc<Self>> = sources!(&mut adaptor);
        sources.into_iter().for_each(|source| *source = replace(source).into());
        adaptor
    }

    /// Whether this iterator or one that it adapts passes `test`.
    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.sources().into_iter().any(|source| source.any(test))
    }

    fn has_length(&self) -> bool {
        !self.has_state()
            && !self.any(&|part| match part {
                Self::Apply(adaptor, ..) => *adaptor != Adaptor::Map,
                _ => matches!(part, Self::Chain(..) | Self::Once(_) | Self::Visit { .. }),
            })
    }

    /// Of an iterator that `has_length`.
    fn is_endless(&self) -> bool {
        match self {
            Self::From(_) => true,
            Self::Take(..) => false,
            _ => self.sources().into_iter().map(Self::is_endless).min().unwrap_or(false),
        }
    }

    /// `may_call` is false where items are passed over, since Rust would call `map`'s function on them.
    fn is_indexed(&self, may_call: bool) -> bool {
        match self {
            Self::Range { .. }
            | Self::From(_)
            | Self::Elements { .. }
            | Self::Pieces { .. }
            | Self::Grid(_) => true,
            Self::Once(_) | Self::Visit { .. } | Self::Pulled { .. } | Self::Cursor { .. } => false,
            Self::Rev(inner)
            | Self::Take(inner, _)
            | Self::Enumerate(inner)
            | Self::Parallel { core: inner, .. }
            | Self::Copied(inner, _) => inner.is_indexed(may_call),
            Self::Skip(inner, _) | Self::StepBy(inner, _) => inner.is_indexed(false),
            Self::Zip(a, b) => a.is_indexed(may_call) && b.is_indexed(may_call),
            Self::Apply(Adaptor::Map, inner, _) | Self::Calling(inner) => {
                may_call && inner.is_indexed(true)
            }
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
            | Self::Calling(inner)
            | Self::Parallel { core: inner, .. }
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
        if let Some(items) = self.ndarray_iterator(&value)? {
            return Ok(Rc::new(items));
        }
        if let Some(items) = self.collection_items(&value)? {
            return self.iterator(items);
        }
        let place = self.autoderef(Place::Value(value))?;
        Ok(Rc::new(match (self.sequence_len(&place), &place, by_ref) {
            (Some(len), ..) => Iter::Elements { sequence: place, len, by_ref },
            (_, Place::Value(Val::Iterator(iterator)), None) => {
                return Ok(self.remainder(&iterator.0));
            }
            (_, Place::Value(Val::Iterator(iterator)), _) if iterator.0.has_state() => {
                return Ok(iterator.0.clone());
            }
            (_, Place::Value(Val::Group(Kind::Range { inclusive }, bounds)), None)
                if let Val::Scalar(start) = bounds[0] =>
            {
                match bounds[1] {
                    Val::Scalar(end) => Iter::Range { start, end, inclusive: *inclusive },
                    _ => Iter::From(start),
                }
            }
            _ => return self.other_iterator(place, by_ref).map(Rc::new),
        }))
    }

    fn other_iterator(&mut self, place: Place, by_ref: Option<bool>) -> Lowered<Iter> {
        if let Some((Kind::Enum(adt), _)) = self.aggregate(&place)
            && [&OPTION, &RESULT].contains(&adt)
        {
            return Ok(self.optional_item(place, *adt == OPTION, by_ref));
        }
        let own = if by_ref.is_some() {
            place
        } else {
            self.read(&place).and_then(|value| self.variable("an iterator", value))?
        };
        self.advancing(own).ok_or_else(|| {
            self.refusal(
                "a kernel cannot go through this. An `impl Iterator` needs `#[kernel]`, and no bounds that its type lacks. \
                 In place of `IntoIterator`, write a method that returns `impl Iterator`",
            )
        })
    }

    pub fn checkpointed(&mut self, steps: Val, snapshots: Value) -> Lowered {
        let steps = Rc::new(self.iterator(steps)?.serial());
        if !steps.is_indexed(true) {
            return self
                .refuse("`checkpointed` needs steps whose number is known, such as a range");
        }
        let has_room = self.builder.compare_with(CompareOp::Ne, snapshots, 0);
        self.check(has_room, messages::NO_SNAPSHOTS);
        Ok(Iter::Checkpointed(steps, snapshots).into_val())
    }

    /// Of an indexed iterator.
    fn nth(&mut self, iterator: &Iter, number: Value) -> Lowered {
        self.item_at(iterator, number, false)
    }

    /// `has_leapt` says whether earlier items have been passed over.
    fn item_at(&mut self, iterator: &Iter, number: Value, has_leapt: bool) -> Lowered {
        Ok(match iterator {
            &Iter::Range { start, .. } | &Iter::From(start) => {
                if matches!(iterator, Iter::From(_)) && self.checks_overflow() {
                    self.check_successor(start, number);
                }
                let offset = self.builder.cast(number, self.scalar_of(start));
                Val::Scalar(self.builder.add(start, offset))
            }
            Iter::Elements { sequence, by_ref, .. } => {
                let number = self.builder.cast(number, Scalar::U64);
                match (self.item(sequence.clone(), number)?, by_ref) {
                    (item, Some(mutable)) => Val::reference(item, *mutable),
                    (item, None) => self.read(&item)?,
                }
            }
            &Iter::Pieces { ref slice, size, step, mutable, is_exact, .. } => {
                let number = self.builder.cast(number, Scalar::U64);
                let start = self.builder.mul(number, step);
                let rest = self.builder.sub(slice.len, start);
                let len =
                    if is_exact { size } else { self.builder.binary(BinaryOp::Min, size, rest) };
                Val::reference(self.window(slice, start, len), mutable)
            }
            Iter::Rev(inner) => {
                let length = self.length(inner);
                let last = self.last_position(length);
                let [last, number] = self.alike([last, number]);
                let mirrored = self.builder.sub(last, number);
                self.item_at(inner, mirrored, has_leapt)?
            }
            Iter::Skip(inner, count) | Iter::StepBy(inner, count) => {
                let op =
                    if matches!(iterator, Iter::Skip(..)) { BinaryOp::Add } else { BinaryOp::Mul };
                let further = self.further(inner, op, [number, *count]);
                self.item_at(inner, further, true)?
            }
            Iter::Grid(grid) => self.grid_item(grid, number)?,
            Iter::Take(inner, _) | Iter::Calling(inner) | Iter::Parallel { core: inner, .. } => {
                self.item_at(inner, number, has_leapt)?
            }
            Iter::Enumerate(inner) => {
                let item = self.item_at(inner, number, has_leapt)?;
                // Only `skip` and `step_by` get that far, and only in a long range.
                if has_leapt
                    && self.checks_overflow()
                    && !matches!(self.length(inner), Length::Count(_))
                {
                    let fits = self.builder.compare_with(CompareOp::Lt, number, u64::MAX.into());
                    self.check(fits, BinaryOp::Add.overflow_message());
                }
                Val::pair(Val::Scalar(self.builder.cast(number, Scalar::U64)), item)
            }
            Iter::Copied(inner, clones) => self
                .item_at(inner, number, has_leapt)
                .and_then(|item| self.copied(item, *clones))?,
            Iter::Zip(a, b) => {
                Val::pair(self.item_at(a, number, has_leapt)?, self.item_at(b, number, has_leapt)?)
            }
            Iter::Apply(_, inner, function) => self
                .item_at(inner, number, has_leapt)
                .and_then(|item| self.call(function, vec![item]))?,
            Iter::Chain(..)
            | Iter::Checkpointed(..)
            | Iter::Once(_)
            | Iter::Visit { .. }
            | Iter::Pulled { .. }
            | Iter::Cursor { .. } => {
                unreachable!("not indexed")
            }
        })
    }

    /// Rust's `start..` steps past an item before it gives it.
    fn check_successor(&mut self, start: Value, number: Value) {
        let scalar = self.scalar_of(start);
        let greatest = self.builder.constant(scalar.max());
        let room = self.builder.sub(greatest, start);
        let room = self.builder.cast(room, scalar.unsigned());
        let room = if scalar.bits() < 64 { self.builder.cast(room, Scalar::U64) } else { room };
        let [number, room] = self.alike([number, room]);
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
}
