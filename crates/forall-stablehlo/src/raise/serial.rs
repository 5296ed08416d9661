//! Raises serial loops to `stablehlo.while`.
//!
//! ```text
//! for k in 0..n {                  while k < max(n) && status == 0 {
//!     s = f(s)               =>        s = select(k < n, f(s), s);  k += 1
//! }                                }
//! ```
//!
//! The trip count may differ between lanes. The loop runs until all lanes are done, and those that
//! have finished are masked, so each lane sees exactly its own trips. The loop carries the parts of
//! cells that its body changes, which are found by iterating to a fixed point.

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, CompareOp, Constant, Inst, Scalar, Value};

use super::values::Lanes;
use super::{Cell, Datum, Raised, Raiser, Val};
use crate::hlo::{Tensor, list, types};

impl<'a> Raiser<'a> {
    /// Binds each carried part to a fresh tensor, typed like the one in `like`, and returns those.
    fn enter(
        &mut self,
        carried: &[((Cell, usize), Lanes)],
        like: &[Tensor<'a>],
    ) -> Vec<Tensor<'a>> {
        let fresh: Vec<Tensor> = like.iter().map(|tensor| self.hlo.fresh(tensor.ty())).collect();
        for (&((cell, part), lanes), &tensor) in carried.iter().zip(&fresh) {
            self.cells.get_mut(&cell).expect("it is carried").parts[part] =
                Val::Varying(tensor, lanes);
        }
        fresh
    }

    /// Emits a `while`. It first raises the body as if nothing were loop-carried, and repeats with
    /// whatever changed as carried, until that finds nothing new.
    fn repeat(
        &mut self,
        inst: &Inst,
        most_trips: Option<u64>,
        goes_on: &dyn Fn(&mut Self) -> Val<'a>,
        body: &dyn Fn(&mut Self) -> Raised,
    ) -> Raised {
        let key = (InstId::of(inst), self.trips.len());
        let mut before = self.cells.clone();
        self.trips.push(most_trips);
        loop {
            let known = self.findings.carried.get(&key).into_iter().flatten();
            let carried: Vec<((Cell, usize), Lanes)> = known
                .filter_map(|(&(cell, part), lanes)| {
                    Some((
                        (cell, part),
                        lanes & self.all_lanes() | before.get(&cell)?.parts.get(part)?.lanes(),
                    ))
                })
                .collect();
            let tensors = |this: &Self| -> Vec<Tensor> {
                carried
                    .iter()
                    .map(|&((cell, part), lanes)| {
                        this.tensor(&this.cells[&cell].parts[part], lanes)
                    })
                    .collect()
            };
            let initial = tensors(self);
            carried.iter().for_each(|each| self.note_size(each.1));

            self.hlo.open();
            let params = self.enter(&carried, &initial);
            let has_more = goes_on(self);
            let has_not_failed = self.has_not_failed();
            let condition = self.binary(BinaryOp::And, &has_more, &has_not_failed);
            let test = self.hlo.region(&params, &[self.tensor(&condition, 0)]);

            self.hlo.open();
            let params = self.enter(&carried, &initial);
            let assumed = self.cells.clone();
            body(self)?;
            self.loc = inst.loc.clone();
            self.require_narrow()?;
            let mut newly_carried = Vec::new();
            let mut has_new_pools = false;
            for (cell, old) in &assumed {
                let new = self.cells[cell].clone();
                if let (None, Some(pool)) = (old.pool, self.common_pool(old.pool, new.pool)?) {
                    self.make_persistent(pool)?;
                    has_new_pools = true;
                    before.get_mut(cell).expect("it was there").pool = Some(pool);
                }
                for (part, (old, new)) in old
                    .parts
                    .iter()
                    .zip(&new.parts)
                    .enumerate()
                    .filter(|(_, (old, new))| old != new)
                {
                    if old.scalar() != new.scalar() {
                        self.hlo.is_too_wide.set(true);
                    }
                    if !carried
                        .iter()
                        .any(|&(each, lanes)| each == (*cell, part) && new.lanes() & !lanes == 0)
                    {
                        newly_carried.push(((*cell, part), new.lanes()));
                    }
                }
            }
            self.require_narrow()?;
            let is_settled = newly_carried.is_empty() && !has_new_pools;
            let results = if is_settled { tensors(self) } else { params.clone() };
            let work = self.hlo.region(&params, &results);
            self.cells = before.clone();
            if is_settled {
                let results = self.enter(&carried, &initial);
                self.hlo.append(
                    &results,
                    format!(
                        "\"stablehlo.while\"({}) ({test}, {work}) : ({1}) -> ({1})",
                        list(&initial),
                        types(&initial)
                    ),
                );
                self.trips.pop();
                return Ok(());
            }
            for (each, lanes) in newly_carried {
                *self.findings.carried.entry(key).or_default().entry(each).or_default() |= lanes;
            }
        }
    }

    /// Emits a loop over `0..trips`, where the `u64` `trips` may differ between lanes. `body`
    /// receives the trip's number, and whether a lane still takes part.
    pub(super) fn count(
        &mut self,
        inst: &Inst,
        trips: &Val<'a>,
        body: &dyn Fn(&mut Self, &Val<'a>, &Val<'a>) -> Raised,
    ) -> Raised {
        let cell = Cell::Progress(self.trips.len());
        let most = self.range(trips)[1] as u64;
        let mask = self.mask.clone();
        let longest = match trips.known() {
            Some(_) => {
                let is_reached = self.any(&mask);
                self.select(&is_reached, trips, &Val::index(0))
            }
            _ => {
                let own = self.select(&mask, trips, &Val::index(0));
                let all = self.tensor(&own, own.lanes());
                self.within(
                    all.reduce(BinaryOp::Max, &(0..all.shape().len()).collect::<Vec<_>>()),
                    0,
                    None,
                )
            }
        };
        if most == 0 || longest.number() == Some(0) {
            return Ok(());
        }
        self.set(cell, Val::index(0));
        self.findings
            .carried
            .entry((InstId::of(inst), self.trips.len()))
            .or_default()
            .insert((cell, 0), 0);
        let goes_on = |this: &mut Self| this.compare(CompareOp::Lt, &this.get(cell), &longest);
        self.repeat(inst, Some(most), &goes_on, &|this| {
            let counter = this.tensor(&this.get(cell), 0);
            let number = this.within(counter, 0, Some([0, i128::from(most) - 1]));
            let is_active = if trips.lanes() == 0 {
                Val::Known(true.into())
            } else {
                this.compare(CompareOp::Lt, &number, trips)
            };
            this.only_where(&is_active, |this| body(this, &number, &is_active))?;
            this.set(cell, Val::Varying(counter + 1, 0));
            Ok(())
        })?;
        self.cells.remove(&cell);
        Ok(())
    }

    /// The trip count as a `u64`. A count of 2^64 is reduced by one, which no loop could notice.
    pub(super) fn trip_count(
        &mut self,
        start: &Val<'a>,
        end: &Val<'a>,
        inclusive: bool,
    ) -> Val<'a> {
        let has_any =
            self.compare(if inclusive { CompareOp::Le } else { CompareOp::Lt }, start, end);
        let apart = self.binary(BinaryOp::Sub, end, start);
        let apart = self.cast(&apart, apart.scalar().unsigned());
        let most = (self.range(end)[1].saturating_sub(self.range(start)[0]))
            .clamp(0, i128::from(u64::MAX - u64::from(inclusive)));
        let most = Val::Known(Constant::of(apart.scalar(), most));
        let apart = self.binary(BinaryOp::Min, &apart, &most);
        let apart = self.cast(&apart, Scalar::U64);
        let trips = self.binary(BinaryOp::Add, &apart, &Val::index(inclusive.into()));
        self.select(&has_any, &trips, &Val::index(0))
    }

    /// `start + number`, where `number` is a `u64`.
    pub(super) fn index_at(&mut self, start: &Val<'a>, number: &Val<'a>) -> Val<'a> {
        let number = self.cast(number, start.scalar());
        self.binary(BinaryOp::Add, start, &number)
    }

    pub(super) fn keep(&mut self, values: &[Value], data: Vec<Datum<'a>>) {
        self.cells.extend(values.iter().map(|&value| Cell::Value(value)).zip(data));
    }

    fn keep_where(&mut self, condition: &Val<'a>, values: &[Value], data: &[Datum<'a>]) -> Raised {
        let chosen = data
            .iter()
            .zip(self.kept(values))
            .map(|(new, old)| self.either(condition, new, &old))
            .collect::<Raised<_>>()?;
        self.keep(values, chosen);
        Ok(())
    }

    fn kept(&self, values: &[Value]) -> Vec<Datum<'a>> {
        values.iter().map(|&value| self.cells[&Cell::Value(value)].clone()).collect()
    }

    /// Binds the results of a loop to the final contents of the cells of `values`, and removes
    /// those cells.
    pub(super) fn bind_results(&mut self, inst: &Inst, values: &[Value]) {
        let results: Vec<Datum> =
            values.iter().filter_map(|&value| self.cells.remove(&Cell::Value(value))).collect();
        self.bind(&inst.results, results);
    }

    pub(super) fn counted_loop(&mut self, inst: &'a Inst, inclusive: bool) -> Raised {
        let body = &inst.regions[0];
        let start = self.scalar(inst.args[0]);
        let trips = self.trip_count(&start, &self.scalar(inst.args[1]), inclusive);
        let carried = &body.params[1..];
        self.require_narrow()?;
        self.keep(carried, self.all(&inst.args[2..]));
        if !self.sum_at_once(inst, &start, &trips)? {
            self.count(inst, &trips, &|this, number, is_active| {
                let index = this.index_at(&start, number);
                this.bind(&body.params, [index.into()].into_iter().chain(this.kept(carried)));
                this.region(body)?
                    .map_or(Ok(()), |yields| this.keep_where(is_active, carried, &yields))
            })?;
        }
        self.bind_results(inst, carried);
        self.most_trips.insert(InstId::of(inst), self.range(&trips)[1] as u64);
        self.bound_counts(inst);
        Ok(())
    }

    /// Raises a `While`. The condition of a `stablehlo.while` cannot change state, so the IR's test
    /// runs at the start of the body, and a carried flag says which lanes go on.
    pub(super) fn while_loop(&mut self, inst: &'a Inst) -> Raised {
        let [test, body] = [&inst.regions[0], &inst.regions[1]];
        let cell = Cell::Progress(self.trips.len());
        self.keep(&test.params, self.all(&inst.args));
        self.set(cell, self.mask.clone());
        self.findings
            .carried
            .entry((InstId::of(inst), self.trips.len()))
            .or_default()
            .entry((cell, 0))
            .or_default();
        self.repeat(inst, None, &|this| this.any(&this.get(cell)), &|this| {
            // If all lanes share one flag, the loop's condition has just found it true.
            let was_active = Some(this.get(cell))
                .filter(|flag| flag.lanes() != 0)
                .unwrap_or(Val::Known(true.into()));
            this.bind(&test.params, this.kept(&test.params));
            this.set(cell, Val::Known(false.into()));
            let Some(tested) = this.only_where(&was_active, |this| this.region(test))? else {
                return Ok(());
            };
            this.keep_where(&was_active, &test.params, &tested[1..])?;
            let goes_on = this.binary(BinaryOp::And, &was_active, &tested[0].parts[0]);
            this.bind(&body.params, tested[1..].to_vec());
            if let Some(yields) = this.only_where(&goes_on, |this| this.region(body))? {
                this.keep_where(&goes_on, &test.params, &yields)?;
                let is_active = this.only_where(&goes_on, |this| this.mask.clone());
                this.set(cell, is_active);
            }
            Ok(())
        })?;
        self.cells.remove(&cell);
        self.bind_results(inst, &test.params);
        Ok(())
    }
}
