//! Raises a parallel loop by opening a lane for each of its axes. A serial loop that only sums is
//! raised in the same way.
//!
//! ```text
//! forall i, j {
//!     for k { s += a[i, k] * b[k, j] }    =>    c = dot_general(a, b)
//!     c[i, j] = s
//! }
//! ```
//!
//! If the tensors would be too large, an axis is strip-mined: a serial loop runs over strips of it.
//! A loop with atomics runs serially, since their results depend on the order.
//!
//! A serial loop becomes a lane only if its trips have no other dependence than the sums, and none
//! of them can fail. Integer sums must wrap. Float sums must be under `fast_math`, or be sums of
//! products of elements, which are allowed to round as a `dot_general` does.

use forall_ir::analysis::{InstId, Linear};
use forall_ir::{BinaryOp, CompareOp, Forall, Inst, Mode, Op, Scalar, Value};

use super::values::{Atom, Lanes};
use super::{Cell, Raised, Raiser, Val};

/// A tensor over lanes may have this many elements, or as many as the largest array if that is
/// more.
const ROOM: u64 = 1 << 26;
/// The most points that the lanes may span. A larger product is never a single `dot_general`.
const MOST_ELEMENTS: u64 = 1 << 48;

impl<'a> Raiser<'a> {
    pub(super) fn note_size(&mut self, lanes: Lanes) {
        self.largest = self.largest.max(self.shape(lanes).into_iter().fold(1, u64::saturating_mul));
    }

    fn room(&self) -> u64 {
        ROOM.max(self.findings.pools.largest())
    }

    /// The longest new lane with which the open lanes span at most `elements` points.
    fn longest_lane(&self, elements: u64) -> u64 {
        let is_last = self.lanes.len() + 1 == Lanes::BITS as usize;
        if is_last { 1 } else { self.lanes.iter().fold(elements, |left, len| left / len).max(1) }
    }

    /// Tries to run `build` in a new lane. Rolls back and returns false if a tensor gets too large
    /// or `is_good` fails.
    fn try_lane(
        &mut self,
        len: u64,
        is_good: impl Fn(&Self) -> bool,
        build: impl FnOnce(&mut Self, &Val<'a>) -> Raised,
    ) -> Raised<bool> {
        if len > self.longest_lane(MOST_ELEMENTS) {
            return Ok(false);
        }
        let cells = self.cells.clone();
        let sites = self.sites.len();
        let largest = std::mem::take(&mut self.largest);
        self.in_lane(len, build)?;
        if (self.largest <= self.room() || len == 1) && is_good(self) {
            self.largest = self.largest.max(largest);
            return Ok(true);
        }
        (self.cells, self.largest) = (cells, largest);
        self.sites.truncate(sites);
        Ok(false)
    }

    /// Runs `build` in a new lane of length `len`. It receives the position along the lane, as a
    /// `u64`.
    fn in_lane<T>(&mut self, len: u64, build: impl FnOnce(&mut Self, &Val<'a>) -> T) -> T {
        if len == 1 {
            return build(self, &Val::index(0));
        }
        let position = self
            .linear(Scalar::U64, Linear::term(Atom::Lane(self.lanes.len())))
            .expect("it is short");
        let before: Vec<Cell> = self.cells.keys().copied().collect();
        self.lanes.push(len);
        let result = build(self, &position);
        self.lanes.pop();
        self.cells.retain(|cell, _| before.contains(cell));
        result
    }

    fn start_totals(&mut self, totals: &[Value]) {
        let outer = self.all_lanes();
        self.outer_lanes.extend(totals.iter().map(|&total| (total, outer)));
    }

    pub(super) fn parallel_loop(&mut self, inst: &'a Inst, forall: &Forall) -> Raised {
        let reducers = &inst.regions[0].params[forall.rank..];
        self.keep(reducers, self.all(&inst.args[2 * forall.rank..]));
        self.start_totals(reducers);
        let axis = |[index, start, end]: [Value; 3]| {
            let start = self.scalar(start);
            (index, self.trip_count(&start, &self.scalar(end), false), start)
        };
        let axes: Vec<(Value, Val, Val)> = inst.axes().map(axis).collect();
        if axes.iter().all(|axis| axis.1.number() != Some(0)) {
            self.axes(inst, &axes)?;
        }
        self.bind_results(inst, reducers);
        Ok(())
    }

    /// Raises the loop over the remaining `axes`, each given as its index, its length and its
    /// start.
    fn axes(&mut self, inst: &'a Inst, axes: &[(Value, Val<'a>, Val<'a>)]) -> Raised {
        let Some(((index, len, start), rest)) = axes.split_first() else {
            return self.region(&inst.regions[0]).map(drop);
        };
        let inside = |this: &mut Self, number: &Val<'a>| {
            let at = this.index_at(start, number);
            this.bind(&[*index], [at]);
            this.axes(inst, rest)
        };
        let up_to_len = |this: &mut Self, number: &Val<'a>| {
            let is_inside = this.compare(CompareOp::Lt, number, len);
            this.only_where(&is_inside, |this| inside(this, number))
        };
        let most = self.range(len)[1] as u64;
        let strip = self.longest_lane(self.room());
        // The result of an atomic depends on the iterations before it.
        let is_ordered = inst.any(&|inner| matches!(inner.op, Op::Atomic(..)));
        if is_ordered || len.known().is_none() && most > strip {
            return self.count(inst, len, &|this, number, _| inside(this, number));
        }
        if most <= strip {
            return self.in_lane(most, up_to_len);
        }
        // Locals would be replicated for every point of the lanes, so a loop that has them is
        // always strip-mined.
        let has_locals = inst.any(&|inner| matches!(inner.op, Op::Local(_) | Op::Scratch));
        if !has_locals && self.try_lane(most, |_| true, inside)? {
            return Ok(());
        }
        self.count(inst, &Val::index(most.div_ceil(strip)), &|this, number, _| {
            let first = this.binary(BinaryOp::Mul, number, &Val::index(strip));
            this.in_lane(strip, |this, position| {
                let number = this.binary(BinaryOp::Add, &first, position);
                up_to_len(this, &number)
            })
        })
    }

    /// Raises a serial loop as a lane, if it only adds to its carried values or accumulates.
    /// Returns whether it did.
    pub(super) fn sum_at_once(
        &mut self,
        inst: &'a Inst,
        start: &Val<'a>,
        trips: &Val<'a>,
    ) -> Raised<bool> {
        let body = &inst.regions[0];
        let (Some(len @ 1..), Some(sums)) = (trips.number(), self.sums_of(inst)) else {
            return Ok(false);
        };
        self.start_totals(&body.params[1..]);
        self.sums.extend(sums.iter().copied().zip(body.params[1..].iter().copied()));
        self.bind(&body.params[1..], self.all(&inst.args[2..]));
        // No check may be able to fail, since a later trip could fail one that the serial loop
        // would never reach.
        let status = self.get(Cell::Status);
        let is_done = self.try_lane(
            len,
            |this| this.get(Cell::Status) == status,
            |this, position| {
                let index = this.index_at(start, position);
                this.bind(&body.params, [index]);
                this.region(body).map(drop)
            },
        )?;
        self.sums.retain(|id, _| !sums.contains(id));
        Ok(is_done)
    }

    /// The addition that updates each carried value. `None` unless the trips may run in any order.
    fn sums_of(&self, inst: &Inst) -> Option<Vec<InstId>> {
        let body = &inst.regions[0];
        let uses = |value: Value| {
            let mut count = 0;
            inst.walk(&mut |user| {
                count += user
                    .args
                    .iter()
                    .chain(user.regions.iter().flat_map(|region| &region.yields))
                    .filter(|&&each| each == value)
                    .count()
            });
            count
        };
        let maker = |value: Value| body.body.iter().find(|inst| inst.results.contains(&value));
        let is_element =
            |value: Value| maker(value).is_none_or(|inst| matches!(inst.op, Op::Load(_)));
        let sum = |(&total, &next): (&Value, &Value)| {
            let addition = maker(next).filter(|_| uses(total) == 1 && uses(next) == 1)?;
            let (term, mode) = match (&addition.op, &addition.args[..]) {
                (&Op::Binary(BinaryOp::Add | BinaryOp::Sub, mode), &[first, term])
                    if first == total =>
                {
                    (term, mode)
                }
                (&Op::Binary(BinaryOp::Add, mode), &[term, second]) if second == total => {
                    (term, mode)
                }
                _ => return None,
            };
            let is_float = self.function.values.scalar(total).is_float();
            // In a derivative, the product is gated by a select on a zero factor. Look through
            // that.
            let product = maker(term).and_then(|term| {
                if term.op == Op::Select { maker(term.args[2]) } else { Some(term) }
            });
            let is_product = is_float
                && product.is_some_and(|product| {
                    matches!(product.op, Op::Binary(BinaryOp::Mul, _))
                        && product.args.iter().copied().all(is_element)
                });
            (is_product || mode == if is_float { Mode::Fast } else { Mode::Plain })
                .then_some(InstId::of(addition))
        };
        let sums = body.params[1..].iter().zip(&body.yields).map(sum).collect::<Option<_>>()?;

        let pool = |inst: &Inst| self.data.get(&inst.args[0]).map(|handle| handle.pool);
        let is_ordered = |inner: &Inst| match inner.op {
            Op::Accumulate(_) => {
                pool(inner).is_none()
                    || body.any(&|other| {
                        matches!(other.op, Op::Load(_))
                            && pool(other).is_none_or(|other| Some(other) == pool(inner))
                    })
            }
            Op::Check(_) | Op::Reduce(..) | Op::Binary(..) => false,
            _ => inner.op.has_effect(),
        };
        (!body.any(&is_ordered)).then_some(sums)
    }
}
