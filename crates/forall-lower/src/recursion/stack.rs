//! The stack of a recursion, and the loop that runs its trips.

use std::rc::Rc;

use forall_ir::{
    BinaryOp, Builder, CompareOp, Function, Identity, Inst, Message, Op, Scalar, Type, Value,
};

use super::frames::Frames;
use super::trips::{Trip, split_insts};
use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::Place;
use crate::vectors::Vector;

/// Calls of one function inside one another.
const MOST_DEPTH: usize = 100_000;
/// The same where they need banks. It is enough for any recursion that halves its work.
const MOST_BANKED_DEPTH: usize = 48;
/// With so few calls in a body, each kind of trip gets its own copy of it, in which most tests fold away.
const MOST_COPIED_CALLS: usize = 4;
const FIRST_CAPACITY: usize = 32;

/// What outlasts a trip.
pub struct Stack {
    pub frames: Rc<Vector>,
    /// Each has the handle for the running call first, then those of its callers.
    pub banks: Vec<Vec<Value>>,
}

impl Stack {
    /// Checks that it may have a frame at this position.
    pub fn admit(&self, builder: &mut Builder, frame: Value) {
        let (most, cause) = match self.banks.is_empty() {
            true => (MOST_DEPTH, ""),
            false => (MOST_BANKED_DEPTH, ", the limit for one whose calls have different arrays"),
        };
        let fits = builder.compare_with(CompareOp::Lt, frame, most as i128);
        builder.check(
            fits,
            Message::lack_of_memory(format!(
                "this recursion is more than {most} calls deep{cause}"
            )),
            &[],
        );
    }
}

impl Lowerer<'_, '_> {
    /// `start` is the `clock` from before the recursion's variables.
    pub(super) fn run_in_trips(
        &mut self,
        function: &Function,
        mark: Value,
        start: usize,
    ) -> Lowered<()> {
        let frames = Frames::new(function, mark, start);
        if frames.passes_on(|op| matches!(op, Op::Local(_))) {
            return self.refuse("a recursive function cannot pass on a slice of its own fixed-size array: make that a `Vec`");
        }
        // An iteration has one place for each vector that its code makes.
        let is_vector = |op: &Op| *op == Op::Scratch;
        if !frames.calls.is_empty() && (frames.passes_on(is_vector) || frames.keeps(is_vector)) {
            self.require_order(0)?;
        }
        let renamed: Vec<(Value, Value)> = self.rewriting(function, Vec::new(), |rewriter| {
            for inst in &function.body.body[..function.body.body.len() - 1] {
                rewriter.locate(inst);
                rewriter.copy(inst, &mut Identity);
            }
            if frames.calls.is_empty() {
                rewriter.contents(frames.body, &mut Identity);
                return Vec::new();
            }
            // Their contents are saved, so one of each does for all calls.
            let locals = split_insts(&frames, frames.body)
                .into_iter()
                .filter(|inst| matches!(inst.op, Op::Local(_)));
            let declare = |inst: &Inst| {
                let ty = function.values.ty(inst.results[0]).clone();
                (inst.results[0], rewriter.builder.value(inst.op.clone(), &[], ty))
            };
            locals.map(declare).collect()
        });
        if frames.calls.is_empty() {
            return Ok(());
        }
        let stack = self.new_stack(&frames)?;
        let (base, resumed) = (
            self.builder.get(stack.frames.len.variable),
            self.builder.variable("a call", Scalar::U32.into()),
        );
        let has_ended = self.builder.variable("a jump", Type::BOOL);
        let goes_on = |this: &mut Self| {
            let has_ended = this.builder.get(has_ended);
            Ok(this.builder.not(has_ended))
        };
        // `call` is the number of the one that it resumes, or else 0.
        let trip = |this: &mut Self, call: Value| {
            let one = this.builder.index(1);
            this.make_room(&Place::Vector(stack.frames.clone()), one)?;
            let running = this.rewriting(function, renamed.clone(), |rewriter| {
                Trip::build(rewriter, &frames, &stack, call)
            });
            end_trip(&mut this.builder, &stack, [running, resumed, base, has_ended]);
            Ok(())
        };
        let launches = frames.body.any(&|inst| matches!(inst.op, Op::Forall(_)));
        if launches || frames.calls.len() > MOST_COPIED_CALLS {
            return self.open_ended_loop(goes_on, |this| {
                let call = this.builder.get(resumed);
                trip(this, call)
            });
        }
        let resumes = |this: &mut Self| {
            let call = this.builder.get(resumed);
            Ok(this.builder.compare_with(CompareOp::Ne, call, 0))
        };
        self.open_ended_loop(goes_on, |this| {
            let none = this.variant_number(0);
            trip(this, none)?;
            this.open_ended_loop(resumes, |this| {
                (1..=frames.calls.len()).try_for_each(|number| {
                    let (call, own) = (this.builder.get(resumed), this.variant_number(number));
                    let is_own = this.builder.compare(CompareOp::Eq, call, own);
                    this.when(is_own, |this| trip(this, own))
                })
            })
        })
    }

    /// It stands outside any recursion around this one, whose calls then need not keep it.
    fn new_stack(&mut self, frames: &Frames) -> Lowered<Stack> {
        let mut around = self.recursions.iter().map(|outer| outer.depth);
        let depth =
            around.find(|&depth| depth >= self.iteration_depth()).unwrap_or(self.builder.depth());
        let inner = self.builder.suspend(depth);
        let capacity = self.builder.index(FIRST_CAPACITY);
        let vector = self.empty_vector(&Ty::record(None, frames.fields.clone()), capacity);
        let variable = self.variable("a recursion's stack", vector);
        let bank = |ty: &Type| {
            (0..=MOST_BANKED_DEPTH)
                .map(|_| self.builder.variable("a caller's array", ty.clone()))
                .collect()
        };
        let banks = frames.banks.iter().map(bank).collect();
        self.builder.resume(inner);
        let Place::Vector(frames) = variable? else { unreachable!("it is a vector") };
        Ok(Stack { frames, banks })
    }
}

/// Starts the call that the trip has made, or returns to the caller.
fn end_trip(builder: &mut Builder, stack: &Stack, [running, resumed, base, has_ended]: [Value; 4]) {
    let (has_returned, depth) = (builder.get(running), stack.frames.len.variable);
    let shift = |builder: &mut Builder, is_up: bool| {
        for bank in &stack.banks {
            let mut handles: Vec<Value> =
                bank.iter().map(|&variable| builder.get(variable)).collect();
            let none = builder.zero(&builder.values.ty(handles[0]).clone());
            handles[if is_up { MOST_BANKED_DEPTH } else { 0 }] = none;
            handles.rotate_right(if is_up { 1 } else { MOST_BANKED_DEPTH });
            bank.iter().zip(handles).for_each(|(&variable, handle)| builder.set(variable, handle));
        }
    };
    let (has_called, none) = (builder.not(has_returned), builder.zero(&Scalar::U32.into()));
    builder.set(resumed, none);
    builder.when(has_called, |builder| shift(builder, true));
    builder.when(has_returned, |builder| {
        let own = builder.get(depth);
        let has_caller = builder.compare(CompareOp::Ne, own, base);
        let is_outermost = builder.not(has_caller);
        builder.set(has_ended, is_outermost);
        builder.when(has_caller, |builder| {
            let callers = builder.binary_with(BinaryOp::Sub, own, 1);
            let frames = builder.get(stack.frames.array.variable);
            let call = builder.load(frames, 0, &[callers]);
            builder.set(depth, callers);
            builder.set(resumed, call);
            shift(builder, false);
        });
    });
}
