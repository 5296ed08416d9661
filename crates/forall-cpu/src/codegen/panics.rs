//! A panic writes a failure record to the workspace, and returns its site as the status.
//!
//! In vector code it stops its own lane and the later ones. The earlier ones run on, and overwrite
//! the record if they panic too, so what is left is the first panic in serial order.

use forall_ir::{
    CompareOp, Function, Inst, MachineOp, Message, Op, ReadKind, Scalar, Shared, Type, Value,
};

use super::Codegen;
use crate::abi::{
    BLOCK_NUMBER, FINISHED, FIRST_FAILED, FIRST_SITE, MessageSite, PanicSite, RECORD_STATUS,
    RECORD_VALUES,
};

/// Room for the largest failure record of a function.
pub fn record_bytes(function: &Function) -> usize {
    let (mut arguments, mut indices) = (0, 0);
    function.body.walk(&mut |inst| match &inst.op {
        Op::Check(_) => arguments = arguments.max(inst.args.len()),
        Op::Forall(forall) => indices += forall.rank,
        Op::Iteration => indices += inst.args.len(),
        _ => {}
    });
    8 * (RECORD_VALUES + 2 * arguments + indices)
}

impl Codegen<'_> {
    pub(super) fn status(&mut self, status: u32) -> Value {
        self.lane_number(status)
    }

    pub(super) fn cold(&mut self) {
        self.builder.effect(Op::Machine(MachineOp::Cold), &[]);
    }

    pub(super) fn leave(&mut self, status: Value) {
        self.cold();
        self.builder.effect(Op::Machine(MachineOp::Return), &[status]);
    }

    pub(super) fn leave_with_recorded_panic(&mut self) {
        let status = self.read_word(
            self.entry.workspace,
            RECORD_STATUS,
            Scalar::U32.into(),
            ReadKind::Private,
        );
        self.leave(status);
    }

    pub(super) fn message_site(
        &self,
        message: Shared<Message>,
        arguments: &[Value],
    ) -> MessageSite {
        MessageSite {
            message,
            arguments: arguments.iter().map(|&argument| self.old.values.scalar(argument)).collect(),
        }
    }

    /// `fails` is a scalar or a mask, and `arguments` are old values.
    pub(super) fn panic_if(&mut self, fails: Value, message: Shared<Message>, arguments: &[Value]) {
        self.fail_if(fails, Some(self.message_site(message, arguments)), arguments);
    }

    /// As `panic_if`, with the message of a `PanicSite`.
    pub(super) fn fail_if(
        &mut self,
        fails: Value,
        message: Option<MessageSite>,
        arguments: &[Value],
    ) {
        if self.is_speculative() {
            return self.abandon_if(fails);
        }
        let status = self.status(FIRST_SITE + self.manifest.sites.len() as u32);
        self.manifest.sites.push(PanicSite {
            message,
            loc: self.builder.loc.clone(),
            indices: self.iteration.len(),
        });
        let recorded = [arguments, &self.iteration].concat();
        let Some(alive) =
            self.lanes.as_ref().map(|lanes| lanes.alive.expect("lanes that can panic are counted"))
        else {
            return self.when(fails, |this| {
                this.flush_before_a_panic();
                this.write_values(this.entry.workspace, RECORD_VALUES, &recorded);
                this.leave(status);
            });
        };

        // The hot path leaves dead lanes in, which can only raise a false alarm.
        let is_mask = matches!(self.builder.values.ty(fails), Type::Vector(..));
        let suspects = self.both(self.mask().lanes.filter(|_| is_mask), fails);
        let alarm = self.any(suspects);
        self.when(alarm, |this| {
            this.cold();
            let active = this.active();
            let fails = this.splat(fails);
            let failing = this.both(active, fails);
            let lane = this.first_lane(failing);
            let is_real = this.builder.compare_with(CompareOp::Ne, lane, this.width().into());
            this.when(is_real, |this| {
                let values = recorded.iter().map(|&old| this.in_lane(old, lane));
                let values: Vec<Value> = values.collect();
                this.write_words(
                    this.entry.workspace,
                    RECORD_STATUS,
                    &[&[status], &values[..]].concat(),
                );
                this.builder.set(alive, lane);
                let is_last = this.builder.compare_with(CompareOp::Eq, lane, 0);
                this.when(is_last, |this| this.leave(status));
            });
        });
        let mask = &mut self.vector_state().mask;
        mask.may_be_empty = mask.lanes.is_some();
    }

    fn is_speculative(&self) -> bool {
        self.task.as_ref().is_some_and(|task| task.refined.is_speculative)
    }

    /// Whether a panic in `inst` may stop some lanes while others go on.
    pub(super) fn may_panic_in_lanes(&self, inst: &Inst) -> bool {
        !self.is_speculative() && inst.any(&|inner| inner.op.can_panic())
    }

    /// A speculative task has one site, with nothing to record, and all its lanes stop together.
    fn abandon_if(&mut self, mut fails: Value) {
        if let Type::Vector(..) = self.builder.values.ty(fails) {
            let active = self.active();
            fails = self.both(active, fails);
        }
        let has_failed = self.any(fails);
        let status = self.status(FIRST_SITE);
        self.when(has_failed, |this| this.leave(status));
    }

    /// Gives up if an earlier block has failed: serial code would never have got here, and this
    /// loop may have no end.
    pub(super) fn poll(&mut self) {
        if self.task.as_ref().is_some_and(|task| task.can_panic) {
            let own =
                self.read_word(self.entry.context, BLOCK_NUMBER, Type::INDEX, ReadKind::Constant);
            let shared =
                self.read_word(self.entry.context, FIRST_FAILED, Type::Pointer, ReadKind::Constant);
            let first_failed =
                self.machine(MachineOp::Read(ReadKind::Atomic), &[shared], Type::INDEX);
            let is_overtaken = self.builder.compare(CompareOp::Lt, first_failed, own);
            let status = self.status(FINISHED);
            self.when(is_overtaken, |this| this.leave(status));
        }
    }
}
