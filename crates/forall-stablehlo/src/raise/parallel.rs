//! The axes of a parallel loop become lanes, and so does a serial loop that only sums.

use forall_ir::analysis::{InstId, Linear};
use forall_ir::{BinaryOp, CompareOp, Forall, Inst, Mode, Op, Scalar, Value};

use super::values::{Atom, Lanes};
use super::{Cell, Raised, Raiser, Val};

/// No machine holds a tensor of more elements, so an axis beyond this runs as a serial loop.
const MOST_ELEMENTS: u64 = 1 << 36;
/// The same for lanes that need not be: those that may be inactive, and those of a serial sum.
const MOST_OPTIONAL_ELEMENTS: u64 = 1 << 26;

impl<'a> Raiser<'a> {
    fn has_room(&self, len: u64, most: u64) -> bool {
        self.lanes.len() + 1 < Lanes::BITS as usize
            && self.lanes.iter().copied().fold(len, u64::saturating_mul) <= most
    }

    /// `build` gets the position in the lane, as a `u64`.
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
        self.conclude(inst, reducers);
        Ok(())
    }

    /// Each has its index, its length and its start.
    fn axes(&mut self, inst: &'a Inst, axes: &[(Value, Val<'a>, Val<'a>)]) -> Raised {
        let Some(((index, len, start), rest)) = axes.split_first() else {
            return self.region(&inst.regions[0]).map(drop);
        };
        let inside = |this: &mut Self, number: &Val<'a>| {
            let at = this.index_at(start, number);
            this.bind(&[*index], [at]);
            this.axes(inst, rest)
        };
        let most = self.range(len)[1] as u64;
        // What an atomic gives depends on the iterations before it.
        let is_ordered = inst.any(&|inner| matches!(inner.op, Op::Atomic(..)));
        if is_ordered
            || !self.has_room(
                most,
                if len.known().is_some() { MOST_ELEMENTS } else { MOST_OPTIONAL_ELEMENTS },
            )
        {
            return self.count(inst, len, &|this, number, _| inside(this, number));
        }
        self.in_lane(most, |this, position| {
            let is_inside = this.compare(CompareOp::Lt, position, len);
            this.only_where(&is_inside, |this| inside(this, position))
        })
    }

    /// Runs a serial loop as a lane if it only adds to what it carries or accumulates, and says whether it has.
    pub(super) fn sum_at_once(
        &mut self,
        inst: &'a Inst,
        start: &Val<'a>,
        trips: &Val<'a>,
    ) -> Raised<bool> {
        let body = &inst.regions[0];
        let (Some(len @ 1..), Some((sums, are_products))) = (trips.number(), self.sums_of(inst))
        else {
            return Ok(false);
        };
        if !self.has_room(len, if are_products { MOST_ELEMENTS } else { MOST_OPTIONAL_ELEMENTS }) {
            return Ok(false);
        }
        let (before, sites) = (self.cells.clone(), self.sites.len());
        self.start_totals(&body.params[1..]);
        self.sums.extend(sums.iter().copied().zip(body.params[1..].iter().copied()));
        self.bind(&body.params[1..], self.all(&inst.args[2..]));
        self.in_lane(len, |this, position| {
            let index = this.index_at(start, position);
            this.bind(&body.params, [index]);
            this.region(body)
        })?;
        self.sums.retain(|id, _| !sums.contains(id));
        // A later trip could fail a check that the loop never comes to.
        let may_fail = self.get(Cell::Status) != before[&Cell::Status].parts[0];
        if may_fail {
            self.cells = before;
            self.sites.truncate(sites);
        }
        Ok(!may_fail)
    }

    /// The addition for each carried value, and whether the loop does nothing but sum products of elements.
    fn sums_of(&self, inst: &Inst) -> Option<(Vec<InstId>, bool)> {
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
        let mut are_products =
            !body.any(&|inner| matches!(inner.op, Op::Accumulate(_) | Op::Reduce(..)));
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
            // A derivative's product is behind a test for zero.
            let product = maker(term).and_then(|term| {
                if term.op == Op::Select { maker(term.args[2]) } else { Some(term) }
            });
            let is_product = is_float
                && product.is_some_and(|product| {
                    matches!(product.op, Op::Binary(BinaryOp::Mul, _))
                        && product.args.iter().copied().all(is_element)
                });
            are_products &= is_product;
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
        (!body.any(&is_ordered)).then_some((sums, are_products))
    }
}
