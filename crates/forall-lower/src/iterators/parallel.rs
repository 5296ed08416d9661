//! The iterators that `forall(…)` makes, and the ways to consume them that need more than a reduction.
//!
//! `forall` marks the *core* of an iterator: the part whose items can be reached by position. The adaptors round
//! it, such as `filter`, run inside the parallel loop. Whatever needs the items in order runs it serially.

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp, Forall, Message, Scalar, Value, ValueList};

use super::{Adaptor, Consumer, Demand, Iter};
use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Kind, Place, Val};

/// The most pieces in which a long iterator is filtered, and their least length. Their results are then joined in order.
const CHUNKS: [usize; 2] = [1 << 10, 1 << 6];
/// The same for the search for an extreme.
const BLOCKS: [usize; 2] = [1 << 6, 1 << 14];
const LANES: usize = 64;
/// The position of no item.
pub const NOWHERE: usize = usize::MAX;

/// The points of a box, or the elements of an `Array` at those, in row-major order.
#[derive(Clone)]
pub struct Grid {
    pub axes: Vec<(Value, Value)>,
    /// With whether it is borrowed mutably.
    pub array: Option<(Handle, bool)>,
    /// A function without effects, which makes the item of each point.
    pub item: Option<Val>,
}

impl Grid {
    /// Of one that starts at 0.
    pub fn lens(&self) -> Vec<Value> {
        self.axes.iter().map(|axis| axis.1).collect()
    }

    pub fn into_val(self) -> Val {
        Iter::Grid(self).into_val()
    }
}

/// Of this `size`, but for the last.
#[derive(Clone, Copy)]
struct Chunks {
    len: Value,
    size: Value,
    count: Value,
}

impl Iter {
    pub(super) fn is_parallel(&self) -> bool {
        self.any(&|part| matches!(part, Self::Parallel { .. }))
    }

    /// Whether it treats each item by itself.
    pub(super) fn is_itemwise(&self) -> bool {
        match self {
            Self::Apply(adaptor, ..) => *adaptor != Adaptor::TakeWhile,
            _ => matches!(self, Self::Copied(..) | Self::Calling(_)),
        }
    }

    fn marked(&self, is_trusted: bool) -> Self {
        match self {
            _ if self.is_itemwise() || matches!(self, Self::Chain(..)) => {
                self.with_sources(&|source| source.marked(is_trusted))
            }
            _ if self.is_indexed(true) => Self::Parallel { core: self.clone().into(), is_trusted },
            _ => self.clone(),
        }
    }

    pub fn serial(&self) -> Self {
        match self {
            Self::Parallel { core, .. } => core.serial(),
            _ => self.with_sources(&Self::serial),
        }
    }

    pub(super) fn core(&self) -> Option<&Self> {
        match self.is_itemwise() {
            true => self.sources()[0].core(),
            false => Some(self).filter(|core| core.is_indexed(true) && !core.is_endless()),
        }
    }

    pub(super) fn with_core(&self, core: &Self) -> Self {
        if self.is_itemwise() {
            self.with_sources(&|source| source.with_core(core))
        } else {
            core.clone()
        }
    }

    /// Whether it has at most one item for each of its core's.
    fn only_filters(&self) -> bool {
        !self.any(&|part| matches!(part, Self::Apply(Adaptor::FlatMap, ..)))
    }
}

impl<'s, 'l> Lowerer<'s, 'l> {
    /// `forall(space)`
    pub fn parallel_iterator(&mut self, space: Val) -> Lowered {
        let array = match space {
            Val::Ref { mutable, .. } => {
                let place = self.autoderef(Place::Value(space.clone()))?;
                self.handle(&place)?.map(|handle| (handle, mutable))
            }
            _ => None,
        };
        let items = match (&space, array) {
            (_, Some(array)) => {
                let axes = self.domain_of(&array.0).and_then(|domain| self.axes(domain))?;
                Iter::Grid(Grid { axes, array: Some(array), item: None }).into()
            }
            (Val::Group(Kind::List | Kind::Domain, _), _) => {
                Iter::Grid(Grid { axes: self.axes(space)?, array: None, item: None }).into()
            }
            _ => self.iterator(space)?,
        };
        Ok(Iter::marked(&items, self.activation.definition.body.no_races).into_val())
    }

    pub(super) fn grid_len(&mut self, grid: &Grid) -> Value {
        let lens: Vec<Value> =
            grid.axes.iter().map(|&(start, end)| self.builder.range_len(start, end)).collect();
        self.builder.product(&lens)
    }

    /// The item at a position.
    pub(super) fn grid_item(&mut self, grid: &Grid, mut position: Value) -> Lowered {
        if let Some((handle, mutable)) = &grid.array {
            let flat = Place::Value(Val::Slice(self.flattened(handle)));
            return Ok(Val::reference(self.item(flat, position)?, *mutable));
        }
        let mut point = Vec::new();
        for &(start, end) in grid.axes[1..].iter().rev() {
            let len = self.builder.sub(end, start);
            let offset = self.builder.binary(BinaryOp::Rem, position, len);
            position = self.builder.binary(BinaryOp::Div, position, len);
            point.insert(0, self.builder.add(start, offset));
        }
        point.insert(0, self.builder.add(grid.axes[0].0, position));
        self.grid_item_at(grid, &point)
    }

    /// Of a grid that has no `Array`.
    pub fn grid_item_at(&mut self, grid: &Grid, point: &[Value]) -> Lowered {
        let point = Val::scalars(Kind::List, point.iter().copied());
        match &grid.item {
            Some(item) => self.call(item, vec![point]),
            None => Ok(point),
        }
    }

    /// For an indexed iterator. A range of indices and a grid keep their own axes, which a panic reports.
    pub(super) fn drive_in_parallel(
        &mut self,
        iterator: &Iter,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        let is_trusted =
            !iterator.any(&|part| matches!(part, Iter::Parallel { is_trusted: false, .. }));
        let serial = iterator.serial();
        let (axes, has_own_axes) = match serial {
            Iter::Grid(ref grid) => (grid.axes.clone(), true),
            Iter::Range { start, end, inclusive } if self.scalar_of(start) == Scalar::U64 => {
                if inclusive {
                    let fits = self.builder.compare_with(CompareOp::Lt, end, u64::MAX.into());
                    let text = "a parallel loop cannot reach `usize::MAX`".to_owned();
                    self.builder.check(fits, Message::refusal(text), &[]);
                }
                (
                    vec![(start, self.builder.binary_with(BinaryOp::Add, end, inclusive.into()))],
                    true,
                )
            }
            _ => (vec![(self.builder.index(0), self.iterator_len(iterator))], false),
        };
        let (starts, ends): (Vec<Value>, Vec<Value>) = axes.into_iter().unzip();
        let shape = Forall { is_trusted, ..Forall::new(starts.len()) };
        self.forall(shape, &[&starts[..], &ends].concat(), |this, indices| {
            let item = match &serial {
                Iter::Grid(Grid { array: Some((handle, mutable)), .. }) => {
                    let offsets = indices
                        .iter()
                        .zip(&starts)
                        .map(|(&index, &start)| this.builder.sub(index, start));
                    let offsets = offsets.collect();
                    let element = this.element_at(handle, offsets);
                    Val::reference(Place::Memory(element), *mutable)
                }
                Iter::Grid(grid) => this.grid_item_at(grid, indices)?,
                _ if has_own_axes => Val::Scalar(indices[0]),
                _ => this.nth(&serial, indices[0])?,
            };
            consume(this, item)
        })
    }

    /// Gives the items that stem from one position of the core, each in a pair after that position.
    pub(super) fn visit(
        &mut self,
        items: &Iter,
        position: Value,
        leaves: bool,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        let item = self.nth(items.core().expect("only such are visited"), position)?;
        self.drive(&items.with_core(&Iter::Once(item)), leaves, Demand::Next, &mut |this, item| {
            consume(this, Val::pair(Val::Scalar(position), item))
        })
    }

    /// The length of the core, if `consume` may take its items in any order, twice or needlessly.
    pub(super) fn free_len(
        &mut self,
        items: &Iter,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<Option<Value>> {
        let Some(core) = items.core().filter(|_| items.is_parallel()) else {
            return Ok(None);
        };
        let changes =
            self.changes(|this, _| this.drive(&items.serial(), false, Demand::Next, consume))?;
        Ok((!changes).then(|| self.iterator_len(core)))
    }

    /// A parallel loop over `0..len`, in which only the compiler's own code writes.
    pub fn trusted_loop(
        &mut self,
        len: Value,
        mut body: impl FnMut(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let (shape, zero) =
            (Forall { is_trusted: true, ..Forall::internal(1) }, self.builder.index(0));
        self.forall(shape, &[zero, len], |this, indices| body(this, indices[0]))
    }

    fn chunks(&mut self, len: Value, [most, shortest]: [usize; 2]) -> Chunks {
        let most = self.builder.index(most);
        let size = self.div_ceil(len, most);
        let size = self.builder.binary_with(BinaryOp::Max, size, shortest as i128);
        Chunks { len, size, count: self.div_ceil(len, size) }
    }

    fn chunk(&mut self, chunks: Chunks, number: Value) -> [Value; 2] {
        let start = self.builder.mul(number, chunks.size);
        let left = self.builder.sub(chunks.len, start);
        let len = self.builder.binary(BinaryOp::Min, left, chunks.size);
        [start, self.builder.add(start, len)]
    }

    /// As `extreme`. `None` if it must be serial. Each iteration finds the winner among every `LANES`th position of a
    /// block. An item may be a reference, so only its position is kept.
    pub(super) fn extreme_in_parallel(
        &mut self,
        items: &Rc<Iter>,
        is_min: bool,
        is_greater: &dyn Fn(&mut Self, Val, Val) -> Lowered<Value>,
    ) -> Lowered<Option<Val>> {
        let compare =
            &mut |this: &mut Self, item: Val| is_greater(this, item.clone(), item).map(drop);
        let Some(len) = self.free_len(items, compare)?.filter(|_| !self.is_parallel()) else {
            return Ok(None);
        };
        let (blocks, items) = (self.chunks(len, BLOCKS), Rc::new(items.serial()));
        let [zero, lanes] = [0, LANES].map(|index| self.builder.index(index));
        let count = self.builder.mul(blocks.count, lanes);
        let winners = self.new_vector(&Ty::Scalar(Scalar::U64), count);
        let is_greater = |this: &mut Self, a: &Val, b: &Val| {
            let [a, b] = [a, b].map(|pair| this.read_part(&Place::Value(pair.clone()), 1));
            is_greater(this, a?, b?)
        };
        let shape = Forall { is_trusted: true, ..Forall::internal(2) };
        self.forall(shape, &[zero, zero, blocks.count, lanes], |this, at| {
            let [start, end] = this.chunk(blocks, at[0]);
            let (first, span) = (this.builder.add(start, at[1]), this.builder.sub(end, start));
            let rows =
                Iter::Range { start: zero, end: this.div_ceil(span, lanes), inclusive: false };
            let position = this.native(move |this, row| {
                let position =
                    this.as_scalar(row[0].clone()).map(|row| this.builder.mul(row, lanes))?;
                let position = this.builder.add(first, position);
                let is_inside = this.builder.compare(CompareOp::Lt, position, end);
                Ok(this.some_if(is_inside, Val::Scalar(position)))
            });
            let own = Iter::Visit {
                positions: Iter::Apply(Adaptor::FilterMap, rows.into(), position).into(),
                items: items.clone(),
            };
            let own = Iter::Apply(
                Adaptor::Map,
                own.into(),
                this.native(|this, mut pair| this.at_hand(pair.remove(0))),
            );
            let best = this.extreme(&own, is_min, &|this, a, b| is_greater(this, &a, &b))?;
            let found = Place::Value(best);
            let is_some = this.is_variant(&found, 1)?;
            let position = this.choose(is_some, |this, is_some| match is_some {
                true => this.payload(&found, 1).and_then(|pair| this.read_part(&pair, 0)),
                false => Ok(Val::Scalar(this.builder.index(NOWHERE))),
            })?;
            let first = this.builder.mul(at[0], lanes);
            let own = this.builder.add(first, at[1]);
            this.store(&winners.row.clone().at(own), position)
        })?;

        let winners = Iter::Elements {
            sequence: Place::Value(Val::Slice(winners)),
            len: count,
            by_ref: None,
        };
        let is_somewhere = self.native(|this, position| {
            this.as_scalar(position[0].clone()).map(|position| {
                Val::Scalar(this.builder.compare_with(CompareOp::Ne, position, NOWHERE as i128))
            })
        });
        let finalists = Iter::Visit {
            positions: Iter::Apply(Adaptor::Filter, winners.into(), is_somewhere).into(),
            items,
        };
        // They do not come in their order, so their positions break the ties.
        let best = self.extreme(&finalists, is_min, &|this, a, b| {
            let [first, second] =
                [&a, &b].map(|pair| this.read_part(&Place::Value(pair.clone()), 0));
            let (falls, is_later) =
                (is_greater(this, &a, &b)?, this.compare(CompareOp::Lt, second?, first?)?);
            let is_tie = this.and_then(is_later, |this| {
                is_greater(this, &b, &a).map(|rises| this.builder.not(rises))
            })?;
            Ok(this.builder.or(falls, is_tie))
        })?;
        self.if_some(best, |this, pair| {
            this.read_part(&Place::Value(pair), 1).map(|item| this.some(item))
        })
        .map(Some)
    }

    /// An equal value whose references to small elements point to copies, which need no load to be compared again.
    fn at_hand(&mut self, value: Val) -> Lowered {
        match value {
            Val::Group(kind, parts) => Ok(Val::Group(
                kind,
                parts.into_iter().map(|part| self.at_hand(part)).collect::<Lowered<_>>()?,
            )),
            Val::Ref { place, .. } if matches!(&*place, Place::Memory(memory) if memory.ty.is_plain() && memory.ty.is_small()) => {
                self.read(&place).map(Val::borrowed)
            }
            _ => Ok(value),
        }
    }

    /// Each chunk gathers its items at its own start, and then they close ranks. `None` if it must be serial.
    pub(super) fn collect_in_parallel(
        &mut self,
        items: &Iter,
        element: &Ty,
    ) -> Lowered<Option<Val>> {
        let len = self.free_len(items, &mut |_, _| Ok(()))?;
        let Some(len) = len.filter(|_| items.only_filters() && !self.is_parallel()) else {
            return Ok(None);
        };
        let (chunks, items) = (self.chunks(len, CHUNKS), items.serial());
        let spread = self.new_vector(element, len);
        let [counts, starts] =
            [(); 2].map(|()| self.new_vector(&Ty::Scalar(Scalar::U64), chunks.count).row.array);
        self.trusted_loop(chunks.count, |this, number| {
            let (bounds, count) = (this.chunk(chunks, number), this.counter());
            this.range_loop(bounds, false, false, &mut |this, position| {
                this.visit(&items, position, false, &mut |this, pair| {
                    let (item, kept) =
                        (this.read_part(&Place::Value(pair), 1)?, this.builder.get(count));
                    let [at, next] = [
                        this.builder.add(bounds[0], kept),
                        this.builder.binary_with(BinaryOp::Add, kept, 1),
                    ];
                    this.builder.set(count, next);
                    this.store(&spread.row.clone().at(at), item)
                })
            })?;
            let count = this.builder.get(count);
            this.builder.store(counts, 0, &[number], count);
            Ok(())
        })?;
        self.finish(items.core().expect("it has a length"), Demand::Next)?;

        let zero = self.builder.index(0);
        let total =
            self.builder.counted_loop([zero, chunks.count], &[zero], |builder, number, total| {
                builder.store(starts, 0, &[number], total[0]);
                let count = builder.load(counts, 0, &[number]);
                ValueList::from_slice(&[builder.add(total[0], count)])
            })[0];
        let collected = self.new_vector(element, total);
        self.trusted_loop(chunks.count, |this, number| {
            let [start, count] =
                [starts, counts].map(|array| this.builder.load(array, 0, &[number]));
            let first = this.chunk(chunks, number)[0];
            let [from, to] =
                [this.window(&spread, first, count), this.window(&collected, start, count)];
            this.copy_items(&from, &to, count)
        })?;
        Ok(Some(Val::Slice(collected)))
    }
}
