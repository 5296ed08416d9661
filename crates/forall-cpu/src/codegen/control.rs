//! Branches and serial loops. Where lanes part ways, they run under masks.

use forall_ir::analysis::{Pace, Shape};
use forall_ir::{BinaryOp, CompareOp, Inst, Op, Region, Scalar, Type, Value, ValueList};

use super::Codegen;
use crate::cost;

impl<'f> Codegen<'f> {
    /// Translates a region's body, and returns its yields in the shapes of `targets`.
    fn run(&mut self, region: &'f Region, targets: &[Value]) -> Vec<Value> {
        self.body(region);
        self.parts_for(&region.yields[region.yields.len() - targets.len()..], targets)
    }

    pub(super) fn branch(&mut self, inst: &'f Inst) {
        let condition = self.natural(inst.args[0]);
        let arm = |k: usize| move |this: &mut Self| this.run(&inst.regions[k], &inst.results);
        if self.are_uniform(&inst.args) {
            let results = self.choose(condition, arm(0), arm(1));
            return self.bind(&inst.results, &results);
        }
        let types = self.all_part_types(&inst.results);
        let [then, otherwise] = [0, 1].map(|k| {
            let taken = if k == 0 { condition } else { self.builder.not(condition) };
            let mask = self.both(self.mask().lanes, taken);
            let is_cheap = inst.regions[k].size() <= cost::PREDICATED_SIZE
                && !inst.regions[k].any(&|inner| !self.is_cheap_without_lanes(inner));
            let is_wanted = (!is_cheap).then(|| self.any_alive_in(mask));
            self.only_if(is_wanted, &types, |this| this.under(mask, arm(k)))
        });
        let results: Vec<Value> = then
            .into_iter()
            .zip(otherwise)
            .map(|(a, b)| self.builder.select(condition, a, b))
            .collect();
        self.bind(&inst.results, &results);
    }

    /// Whether an instruction under an empty mask is harmless, and costs less than a mispredicted branch. An access
    /// would not on a page that is not in use, so the loop must load from the same array outside all branches.
    fn is_cheap_without_lanes(&self, inst: &Inst) -> bool {
        let lanes = self.lanes.as_ref().expect("vector code");
        match inst.op {
            Op::If => true,
            Op::Load(_) | Op::Store(_) => {
                self.isa().has_mask_registers()
                    && lanes.shapes.is_contiguous(inst)
                    && !lanes.shapes.is_private(inst.args[0])
                    && self.is_always_read(inst.args[0])
            }
            _ => self.old.values.can_speculate(&inst.op, &inst.args),
        }
    }

    fn is_always_read(&self, array: Value) -> bool {
        let reads = |load: &Inst| matches!(load.op, Op::Load(_)) && load.args[0] == array;
        self.old.body.any(&|inst| inst.op.is_loop() && inst.regions[0].body.iter().any(reads))
    }

    /// Whether all the lanes that enter a loop may be dead before it ends, while others live on.
    fn may_outlast_its_lanes(&self, inst: &Inst) -> bool {
        let mask = self.mask();
        mask.may_be_empty || mask.lanes.is_some() && self.may_stop_lanes(inst)
    }

    fn may_stop_lanes(&self, inst: &Inst) -> bool {
        self.may_panic_in_lanes(inst) || inst.any(&|inner| self.may_put_off(inner))
    }

    pub(super) fn counted_loop(&mut self, inst: &'f Inst, inclusive: bool) {
        if !self.are_uniform(&inst.args[..2]) || self.may_outlast_its_lanes(inst) {
            return self.masked_counted_loop(inst, inclusive);
        }
        let body = &inst.regions[0];
        let args = self.parts_for(&inst.args, &[&body.params[..1], &body.params[..]].concat());
        let pace = self.paces.of(body.params[0]);
        let results = self.paced_loop(pace, inclusive, &args, |this, params| {
            this.bind(&body.params, params);
            this.run(body, &inst.results)
        });
        self.bind(&inst.results, &results);
    }

    /// Builds a `For` with these arguments, which polls at this pace.
    fn paced_loop(
        &mut self,
        pace: Pace,
        inclusive: bool,
        args: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> ValueList {
        let stretches =
            (pace == Pace::Stretches).then(|| self.builder.open_stretches(args, inclusive));
        if let Some(stretches) = &stretches {
            self.when(stretches.is_later, Self::poll);
        }
        let args = stretches.as_ref().map_or(args, |stretches| &stretches.inner);
        let types = self.builder.values.types(&args[1..]);
        let params = self.builder.open(&types);
        if pace == Pace::EachTrip {
            self.poll();
        }
        let next = body(self, &params);
        let region = self.builder.close(&next);
        let results = self.builder.append(Op::For { inclusive }, args, vec![region], &types[1..]);
        match stretches {
            Some(stretches) => self.builder.close_stretches(stretches, &results),
            None => results,
        }
    }

    /// Counts trips in a scalar, so that the index keeps the shape of its start.
    fn masked_counted_loop(&mut self, inst: &'f Inst, inclusive: bool) {
        let body = &inst.regions[0];
        let index = body.params[0];
        let scalar = self.old.values.scalar(body.params[0]);
        let diverges = !self.are_uniform(&inst.args[..2]);
        let [start, end] = [0, 1].map(|k| self.vector(inst.args[k]));
        let runs = self.builder.has_trips([start, end], inclusive);
        let span = self.builder.sub(end, start);
        let last_trip = self.builder.binary_with(BinaryOp::Sub, span, i128::from(!inclusive));

        let mut initial =
            vec![self.both(self.mask().lanes, runs), self.builder.zero(&scalar.into())];
        initial.extend(self.parts_for(&inst.args[2..], &inst.results));
        let test = |this: &mut Self, state: &[Value]| (this.any_alive_in(state[0]), state.to_vec());
        let results = self.repeat(&initial, test, |this, state| {
            let mask = state[0];
            let trip = state[1];
            let carried = &state[2..];
            this.poll_in(inst);
            let first = this.parts(inst.args[0])[0];
            let offset = if this.shape(index) == Shape::Varying { this.splat(trip) } else { trip };
            let current = this.builder.add(first, offset);
            this.bind(&body.params, &[&[current], carried].concat());
            let mut next = this.under(mask, |this| this.run(body, &inst.results));
            if diverges {
                next = next
                    .into_iter()
                    .zip(carried)
                    .map(|(new, &old)| this.builder.select(mask, new, old))
                    .collect();
            }
            this.count_wait(inst, mask);
            let trips = this.splat(trip);
            let more = this.builder.compare(CompareOp::Ne, trips, last_trip);
            [
                &[this.both(Some(mask), more), this.builder.binary_with(BinaryOp::Add, trip, 1)],
                &next[..],
            ]
            .concat()
        });
        self.bind(&inst.results, &results[2..]);
    }

    pub(super) fn while_loop(&mut self, inst: &'f Inst) {
        let (test, body) = (&inst.regions[0], &inst.regions[1]);
        if !self.are_uniform(&test.yields[..1]) || self.may_outlast_its_lanes(inst) {
            return self.masked_while_loop(inst);
        }
        let initial = self.parts_for(&inst.args, &test.params);
        let run_test = |this: &mut Self, state: &[Value]| {
            this.bind(&test.params, state);
            let passed_on = this.run(test, &test.params);
            (this.scalar(test.yields[0]), passed_on)
        };
        let results = self.repeat(&initial, run_test, |this, state| {
            this.poll_in(inst);
            this.bind(&body.params, state);
            this.run(body, &test.params)
        });
        self.bind(&inst.results, &results);
    }

    /// A lane's results are set aside as it leaves, so the carried values need no blending.
    fn masked_while_loop(&mut self, inst: &'f Inst) {
        let (test, body) = (&inst.regions[0], &inst.regions[1]);
        let everyone = self.builder.values.intern(self.vector_type(Scalar::Bool), true.into());
        let carried = self.parts_for(&inst.args, &test.params);
        let kept = self.parts_for(&inst.args, &inst.results);
        let initial = [&[self.mask().lanes.unwrap_or(everyone)], &carried[..], &kept].concat();
        let split = 1 + carried.len();

        // In `count < limit && …`, the part that all lanes share need not join the mask.
        let (shared, own) = match self.definitions.op(test.yields[0]) {
            Some((Op::Binary(BinaryOp::And, _), &[a, b])) if self.are_uniform(&[a]) => (Some(a), b),
            Some((Op::Binary(BinaryOp::And, _), &[a, b])) if self.are_uniform(&[b]) => (Some(b), a),
            _ => (None, test.yields[0]),
        };

        let run_test = |this: &mut Self, state: &[Value]| {
            let mask = state[0];
            this.bind(&test.params, &state[1..split]);
            // The test needs a lane too, and a panic in the body may have left none.
            let can_stop = this.may_stop_lanes(inst) || this.mask().may_be_empty;
            let is_wanted = can_stop.then(|| this.any_alive_in(mask));
            let types = [this.builder.values.types(state), vec![Type::BOOL]].concat();
            let next = this.only_if(is_wanted, &types, |this| {
                let passed_on = this.under(mask, |this| this.run(test, &test.params));
                let leaving = this.parts_for(&test.yields[1..], &inst.results);
                let goes_on = this.vector(own);
                let mut next = [&[this.both(Some(mask), goes_on)], &passed_on[..]].concat();
                for (new, &old) in leaving.into_iter().zip(&state[split..]) {
                    let is_vector = matches!(this.builder.values.ty(new), Type::Vector(..));
                    next.push(if is_vector { this.builder.select(mask, new, old) } else { new });
                }
                next.push(shared.map_or(this.builder.constant(true), |shared| this.scalar(shared)));
                next
            });
            let mut next = next.to_vec();
            let all_go_on = next.pop();
            if let Some(is_wanted) = is_wanted {
                for (new, &old) in next[split..].iter_mut().zip(&state[split..]) {
                    *new = this.builder.select(is_wanted, *new, old);
                }
            }
            let some_go_on = this.any_alive_in(next[0]);
            (this.both(all_go_on, some_go_on), next)
        };
        let results = self.repeat(&initial, run_test, |this, state| {
            this.poll_in(inst);
            this.bind(&body.params, &state[1..split]);
            let next = this.under(state[0], |this| this.run(body, &test.params));
            this.count_wait(inst, state[0]);
            [&state[..1], &next, &state[split..]].concat()
        });
        self.bind(&inst.results, &results[split..]);
    }

    fn poll_in(&mut self, inst: &Inst) {
        if self.paces.may_be_endless(inst) {
            self.poll();
        }
    }

    /// Builds a `While`.
    pub(super) fn repeat(
        &mut self,
        initial: &[Value],
        test: impl FnOnce(&mut Self, &[Value]) -> (Value, Vec<Value>),
        body: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let own_types = self.builder.values.types(initial);
        let hide = |this: &mut Self, state: &[Value]| -> Vec<Value> {
            state.iter().map(|&value| this.carried(value)).collect()
        };
        let show = |this: &mut Self, state: &[Value]| -> Vec<Value> {
            state.iter().zip(&own_types).map(|(&value, ty)| this.uncarried(value, ty)).collect()
        };
        let initial = hide(self, initial);
        let types = self.builder.values.types(&initial);
        let params = self.builder.open(&types);
        let state = show(self, &params);
        let (goes_on, passed_on) = test(self, &state);
        let passed_on = hide(self, &passed_on);
        let test = self.builder.close(&[&[goes_on], &passed_on[..]].concat());
        let params = self.builder.open(&types);
        let state = show(self, &params);
        let next = body(self, &state);
        let next = hide(self, &next);
        let body = self.builder.close(&next);
        let results = self.builder.append(Op::While, &initial, vec![test, body], &types);
        show(self, &results)
    }

    /// Builds a `For` over `start..end` that carries nothing.
    pub(super) fn count(&mut self, start: Value, end: Value, body: impl FnOnce(&mut Self, Value)) {
        let index = self.builder.open(&self.builder.values.types(&[start]))[0];
        body(self, index);
        let region = self.builder.close(&[]);
        self.builder.append(Op::For { inclusive: false }, &[start, end], vec![region], &[]);
    }

    /// As `count`, for the loop that stands for the old `index`.
    pub(super) fn count_for(
        &mut self,
        index: Value,
        start: Value,
        end: Value,
        body: impl FnOnce(&mut Self, Value),
    ) {
        self.paced_loop(self.paces.of(index), false, &[start, end], |this, params| {
            body(this, params[0]);
            Vec::new()
        });
    }
}
