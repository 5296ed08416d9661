//! Puts off the lanes that stay long in a loop while earlier ones wait, since one of those may panic.
//!
//! They stop as if the first of them had panicked. If no earlier lane then does, they start again
//! as a vector of their own. `plan::Waits` has made sure that they have done nothing yet.

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, CompareOp, Inst, Mode, Scalar, Value};
use rustc_hash::FxHashSet;

use super::Codegen;

/// The trips before the first look. Each later one takes twice as many, so that little work is lost.
const FIRST_WAIT: usize = 1 << 16;

pub struct Patience {
    loops: FxHashSet<InstId>,
    /// These are variables.
    trips: Value,
    next_look: Value,
    /// The first lane that has been put off, or else the first that is not present.
    first_absent: Value,
}

impl<'f> Codegen<'f> {
    /// Runs the body of `forall` in the `present` lanes from the iteration `first` on.
    pub(super) fn patient_vector(
        &mut self,
        forall: &'f Inst,
        loops: FxHashSet<InstId>,
        [index, first, present]: [Value; 3],
    ) {
        let has_lanes = |this: &mut Self, state: &[Value]| {
            (this.builder.compare_with(CompareOp::Ne, state[1], 0), state.to_vec())
        };
        self.repeat(&[first, present], has_lanes, |this, state| {
            let builder = &mut this.builder;
            let first = state[0];
            let present = state[1];
            let [alive, first_absent] = [(); 2].map(|()| builder.variable_of(present));
            let [trips, next_look] = [0, FIRST_WAIT].map(|number| {
                let number = builder.index(number);
                builder.variable_of(number)
            });
            this.patience = Some(Patience { loops, trips, next_look, first_absent });
            this.vector_state().alive = Some(alive);
            this.bind(&[index], &[first]);
            this.body(&forall.regions[0]);
            this.patience = None;

            let [survivors, finished] = [alive, first_absent].map(|each| this.builder.get(each));
            let has_panicked = this.builder.compare(CompareOp::Ne, survivors, finished);
            this.when(has_panicked, Self::leave_with_recorded_panic);
            let skipped = this.builder.cast(finished, Scalar::U64);
            vec![this.builder.add(first, skipped), this.builder.sub(present, finished)]
        });
    }

    pub(super) fn may_put_off(&self, inst: &Inst) -> bool {
        self.patience.as_ref().is_some_and(|patience| patience.loops.contains(&InstId::of(inst)))
    }

    /// Ends a trip of the loop `inst`, in which the lanes of `mask` are.
    pub(super) fn count_wait(&mut self, inst: &Inst, mask: Value) {
        let Some(&Patience { trips, next_look, first_absent, .. }) =
            self.patience.as_ref().filter(|_| self.may_put_off(inst))
        else {
            return;
        };
        let one = self.builder.index(1);
        self.builder.update(trips, BinaryOp::Add, Mode::Plain, one);
        let [made, due] = [trips, next_look].map(|each| self.builder.get(each));
        let is_due = self.builder.compare(CompareOp::Eq, made, due);
        self.when(is_due, |this| {
            this.cold();
            this.builder.update(next_look, BinaryOp::Add, Mode::Plain, due);
            let active = this.under(mask, Self::active).expect("there is a mask");
            let lane = this.first_lane(active);
            let [follows_others, is_real] = [0, this.width()]
                .map(|other| this.builder.compare_with(CompareOp::Ne, lane, other.into()));
            let holds_up = this.builder.and(follows_others, is_real);
            this.when(holds_up, |this| {
                let alive = this.vector_state().alive.expect("these lanes are counted");
                this.builder.set(alive, lane);
                this.builder.set(first_absent, lane);
            });
        });
        let mask = &mut self.vector_state().mask;
        mask.may_be_empty = mask.lanes.is_some();
    }
}
