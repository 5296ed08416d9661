//! A parallel loop inside one thread: serial loops over the outer axes, and vectors along the last.

use std::rc::Rc;

use forall_ir::analysis::{InstId, Shapes};
use forall_ir::{
    Accumulation, BinaryOp, CompareOp, Forall, Inst, Op, ReadKind, Region, Scalar, Value,
};
use rustc_hash::FxHashMap;

use super::Codegen;
use super::lanes::{Lanes, Mask};
use super::masks::WideMasks;
use crate::cost;
use crate::plan::{Groups, Waits, is_heavy};

/// Which iterations of a row a vector loop is for.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// Those that fill wide vectors.
    Bulk,
    Remainder,
    All,
}

/// Whether a scalar loop's own steps would be much of its time.
fn is_worth_unrolling(body: &Region) -> bool {
    let is_quick = |inst: &Inst| {
        inst.regions.is_empty()
            && !inst.op.calls_rust()
            && !matches!(
                inst.op,
                Op::Atomic(..)
                    | Op::Accumulate(Accumulation { atomic: true, .. })
                    | Op::Print(_)
                    | Op::Local(_)
                    | Op::Scratch
            )
    };
    body.body.len() <= 12 && body.body.iter().all(is_quick)
}

impl<'f> Codegen<'f> {
    pub(super) fn forall(&mut self, inst: &'f Inst, forall: &Forall) {
        let (indices, reducers) = inst.regions[0].params.split_at(forall.rank);
        for (&reducer, &initial) in reducers.iter().zip(&inst.args[2 * forall.rank..]) {
            let initial = self.scalar(initial);
            let variable = self.builder.variable_of(initial);
            self.bind(&[reducer], &[variable]);
        }
        let outer = self.iteration.len();
        if !forall.internal {
            self.iteration.extend(indices);
        }
        let axes: Vec<[Value; 3]> = inst
            .axes()
            .map(|[index, start, end]| [index, self.scalar(start), self.scalar(end)])
            .collect();
        // An empty inner axis must not leave the outer ones spinning.
        let mut is_filled = None;
        for &[_, start, end] in &axes {
            let has_indices = self.builder.compare(CompareOp::Lt, start, end);
            is_filled = Some(self.both(is_filled, has_indices));
        }
        self.when(is_filled, |this| this.axes(inst, forall, &axes));
        self.iteration.truncate(outer);

        for (&reducer, &result) in reducers.iter().zip(&inst.results) {
            let variable = self.scalar(reducer);
            let total = self.builder.get(variable);
            self.bind(&[result], &[total]);
        }
    }

    fn axes(&mut self, inst: &'f Inst, forall: &Forall, axes: &[[Value; 3]]) {
        match *axes {
            [] => self.body(&inst.regions[0]),
            [last] if forall.lanes[0] > 1 => self.row(inst, forall.lanes, last),
            [last] if is_worth_unrolling(&inst.regions[0]) => self.unrolled_row(inst, last),
            [[index, start, end], ref rest @ ..] => {
                self.count_for(index, start, end, |this, at| {
                    this.bind(&[index], &[at]);
                    this.axes(inst, forall, rest);
                })
            }
        }
    }

    /// Scalar code, several iterations to a trip.
    fn unrolled_row(&mut self, inst: &'f Inst, [index, start, end]: [Value; 3]) {
        let zero = self.builder.index(0);
        let len = self.builder.sub(end, start);
        let trips = self.builder.binary_with(BinaryOp::Div, len, cost::SCALAR_UNROLLING);
        let run = |this: &mut Self, at: Value, leads: bool| {
            this.bind(&[index], &[at]);
            this.leads = leads;
            this.body(&inst.regions[0]);
            this.leads = true;
        };
        self.count_for(index, zero, trips, |this, trip| {
            let skipped = this.builder.binary_with(BinaryOp::Mul, trip, cost::SCALAR_UNROLLING);
            let first = this.builder.add(start, skipped);
            for number in 0..cost::SCALAR_UNROLLING {
                let at = this.builder.binary_with(BinaryOp::Add, first, number);
                run(this, at, number == 0);
            }
        });
        let done = self.builder.binary_with(BinaryOp::Mul, trips, cost::SCALAR_UNROLLING);
        let rest = self.builder.add(start, done);
        self.count(rest, end, |this, at| run(this, at, false));
    }

    /// Whole vectors of the first width, then what is left in masked vectors of the second. In a
    /// long row, masked vectors also lead up to the first cache line.
    fn row(&mut self, inst: &'f Inst, lanes: [u32; 2], [index, start, end]: [Value; 3]) {
        let shapes = Shapes::new(self.old, inst);
        let aliases = &self.task.as_ref().expect("vectors are a task's").aliases;
        let groups = Groups::of_outlined(&self.definitions, aliases, &shapes, inst, self.isa());
        let analyses = (Rc::new(shapes), Rc::new(groups));
        self.load_for_the_row(inst, index);
        if self.has_scalar_remainder(inst) {
            let len = self.builder.sub(end, start);
            let left_over = self.builder.binary_with(BinaryOp::Rem, len, lanes[0].into());
            let middle = self.builder.sub(end, left_over);
            self.part_of_row(inst, &analyses, lanes, [index, start, middle], Part::Bulk);
            return self.count_for(index, middle, end, |this, at| {
                this.bind(&[index], &[at]);
                this.body(&inst.regions[0]);
            });
        }
        // One loop for all is compiled in half the time.
        if is_heavy(inst) {
            return self.part_of_row(inst, &analyses, lanes, [index, start, end], Part::All);
        }
        let len = self.builder.sub(end, start);
        let lead = self.iterations_to_a_line(inst, index, start);
        let first = lead.map_or(start, |lead| {
            let shortest = cost::fewest_aligned_vectors(self.isa()) * lanes[1];
            let is_short = self.builder.compare_with(CompareOp::Lt, len, shortest.into());
            let most = self.builder.index(0);
            let most = if self.streams() { len } else { self.builder.select(is_short, most, len) };
            let lead = self.builder.binary(BinaryOp::Min, lead, most);
            self.builder.add(start, lead)
        });
        let len = self.builder.sub(end, first);
        let left_over = self.builder.binary_with(BinaryOp::Rem, len, lanes[0].into());
        let middle = self.builder.sub(end, left_over);
        if lead.is_none() {
            self.part_of_row(inst, &analyses, lanes, [index, start, middle], Part::Bulk);
            return self.part_of_row(inst, &analyses, lanes, [index, middle, end], Part::Remainder);
        }
        let has_no_lead = self.builder.compare(CompareOp::Eq, first, start);
        let sides = [self.builder.cast(has_no_lead, Scalar::U64), self.builder.index(2)];
        self.count(sides[0], sides[1], |this, side| {
            let is_back = this.builder.compare_with(CompareOp::Ne, side, 0);
            this.when(is_back, |this| {
                this.part_of_row(inst, &analyses, lanes, [index, first, middle], Part::Bulk)
            });
            let [from, to] = [(start, middle), (first, end)]
                .map(|(front, back)| this.builder.select(is_back, back, front));
            this.part_of_row(inst, &analyses, lanes, [index, from, to], Part::Remainder);
        });
    }

    /// Loads, just once, what every iteration of a row starts by reading from an array that the loop writes. To change
    /// that would be a race. LLVM cannot know, and each load would wait for the stores beside it.
    fn load_for_the_row(&mut self, forall: &'f Inst, index: Value) {
        self.row_loads.clear();
        let body = &forall.regions[0];
        let mut unknown = forall.inner_values();
        unknown.retain(|value| *value == index || !body.params.contains(value));
        for inst in body.body.iter().take_while(|inst| !inst.any(&|inner| inner.op.has_effect())) {
            let is_load =
                matches!(inst.op, Op::Load(_)) && self.read_kind(inst.args[0]) == ReadKind::Racy;
            if (is_load || self.old.values.can_speculate(&inst.op, &inst.args))
                && !inst.args.iter().any(|arg| unknown.contains(arg))
            {
                self.inst(inst);
                unknown.remove(&inst.results[0]);
                let loaded = is_load.then(|| (InstId::of(inst), self.scalar(inst.results[0])));
                self.row_loads.extend(loaded);
            }
        }
    }

    /// Masked vector code is several times as long as scalar code, which counts in a large body. A long
    /// loop of one axis has only one remainder, at the end of its last block, so that may as well be slow.
    fn has_scalar_remainder(&self, forall: &Inst) -> bool {
        let is_outermost = self.old.body.body.iter().any(|inst| std::ptr::eq(inst, forall));
        is_outermost && forall.axes().count() == 1 && forall.regions[0].size() > cost::LARGE_BODY
    }

    fn part_of_row(
        &mut self,
        inst: &'f Inst,
        (shapes, groups): &(Rc<Shapes<'f>>, Rc<Groups<'f>>),
        [bulk, native]: [u32; 2],
        [index, from, to]: [Value; 3],
        part: Part,
    ) {
        let isa = self.isa();
        let has_lanes = self.builder.compare(CompareOp::Lt, from, to);
        self.when(has_lanes, |this| {
            this.lanes = Some(Lanes {
                width: if part == Part::Remainder { native } else { bulk },
                is_remainder: part == Part::Remainder,
                wide_masks: (!isa.has_mask_registers())
                    .then(|| WideMasks::new(isa.vector_bits, native)),
                shapes: shapes.clone(),
                groups: groups.clone(),
                mask: Mask::default(),
                alive: None,
                partials: FxHashMap::default(),
                row_totals: FxHashMap::default(),
            });
            let reductions = this.start_partials(inst);
            this.start_row_totals(inst);
            this.vectors(inst, index, [from, to], part == Part::Bulk);
            this.finish_row_totals(inst);
            this.finish_partials(&reductions);
            this.lanes = None;
        });
    }

    fn vectors(&mut self, inst: &'f Inst, index: Value, [from, to]: [Value; 2], is_whole: bool) {
        let body = &inst.regions[0];
        let can_panic = self.may_panic_in_lanes(inst);
        let (zero, width) = (self.builder.index(0), self.builder.index(self.width() as usize));
        let len = self.builder.sub(to, from);
        // Rounding `len` up could wrap. It is not zero.
        let last = self.builder.binary_with(BinaryOp::Sub, len, (!is_whole).into());
        let count = self.builder.binary(BinaryOp::Div, last, width);
        let count = self.builder.binary_with(BinaryOp::Add, count, (!is_whole).into());
        let waits = Waits::new(self.old, inst, &self.lanes.as_ref().expect("vector code").shapes);
        self.count_for(index, zero, count, |this, number| {
            let skipped = this.builder.mul(number, width);
            let first = this.builder.add(from, skipped);
            this.bind(&[index], &[first]);
            let remaining = this.builder.sub(len, skipped);
            let present =
                if is_whole { width } else { this.builder.binary(BinaryOp::Min, remaining, width) };
            let present = this.builder.cast(present, Scalar::U32);
            if !waits.repeatable.is_empty() {
                return this.patient_vector(inst, waits.repeatable, [index, first, present]);
            }
            let alive = (can_panic || !is_whole).then(|| this.builder.variable_of(present));
            this.vector_state().alive = alive;
            this.body(body);
            if let Some(alive) = alive.filter(|_| can_panic) {
                let survivors = this.builder.get(alive);
                let has_panicked = this.builder.compare(CompareOp::Ne, survivors, present);
                this.when(has_panicked, Self::leave_with_recorded_panic);
            }
        });
    }
}
