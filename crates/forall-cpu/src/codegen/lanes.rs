//! Which lanes are running, and values as vectors.
//!
//! A lane runs if it is in the mask of the branches and loops around it, and is alive. The lanes
//! that are alive always come first: the others lie past the end of the domain, or come after a
//! lane that has panicked. So one count says which they are, and the test for "all" is scalar.

use std::rc::Rc;

use forall_ir::analysis::{InstId, Shape, Shapes};
use forall_ir::{
    BinaryOp, CompareOp, Constant, MachineOp, Op, ReadKind, Scalar, Type, UnaryOp, Value,
};
use rustc_hash::FxHashMap;

use super::Codegen;
use super::accumulate::RowTotal;
use super::masks::WideMasks;
use crate::Isa;
use crate::plan::Groups;

pub struct Lanes<'f> {
    pub width: u32,
    /// Whether these are the iterations that fill no whole vector.
    pub is_remainder: bool,
    /// `None` where masks have registers of their own.
    pub wide_masks: Option<WideMasks>,
    pub shapes: Rc<Shapes<'f>>,
    pub groups: Rc<Groups<'f>>,
    pub mask: Mask,
    /// A `u32` variable. `None` if all lanes stay alive.
    pub alive: Option<Value>,
    /// A vector variable for each old reducer.
    pub partials: FxHashMap<Value, Value>,
    pub row_totals: FxHashMap<InstId, RowTotal>,
}

#[derive(Clone, Copy, Default)]
pub struct Mask {
    /// `None` for all lanes.
    pub lanes: Option<Value>,
    /// Code runs only for at least one lane, until a panic may have stopped all those in the mask.
    pub may_be_empty: bool,
}

impl<'f> Codegen<'f> {
    pub(super) fn vector_state(&mut self) -> &mut Lanes<'f> {
        self.lanes.as_mut().expect("vector code")
    }

    pub(super) fn isa(&self) -> Isa {
        self.task.as_ref().expect("vectors are a task's").refined.isa
    }

    pub(super) fn width(&self) -> u32 {
        self.lanes.as_ref().map_or(1, |lanes| lanes.width)
    }

    pub(super) fn is_remainder(&self) -> bool {
        self.lanes.as_ref().is_some_and(|lanes| lanes.is_remainder)
    }

    pub(super) fn mask(&self) -> Mask {
        self.lanes.as_ref().map_or(Mask::default(), |lanes| lanes.mask)
    }

    pub(super) fn vector_type(&self, scalar: Scalar) -> Type {
        Type::Vector(scalar, self.width())
    }

    pub(super) fn machine(&mut self, op: MachineOp, args: &[Value], result: Type) -> Value {
        self.builder.value(Op::Machine(op), args, result)
    }

    pub(super) fn lane_number(&mut self, number: u32) -> Value {
        self.builder.constant(Constant::of(Scalar::U32, number.into()))
    }

    /// A scalar in every lane. A vector stays as it is.
    pub(super) fn splat(&mut self, value: Value) -> Value {
        match *self.builder.values.ty(value) {
            Type::Scalar(scalar) => {
                self.machine(MachineOp::Splat, &[value], self.vector_type(scalar))
            }
            _ => value,
        }
    }

    pub(super) fn iota(&mut self, scalar: Scalar) -> Value {
        self.machine(MachineOp::Iota, &[], self.vector_type(scalar))
    }

    /// `first + lane * step`.
    fn ramp(&mut self, first: Value, step: i64) -> Value {
        let (first, iota) = (self.splat(first), self.iota(self.builder.values.scalar(first)));
        let steps = self.builder.binary_with(BinaryOp::Mul, iota, step.into());
        self.builder.add(first, steps)
    }

    pub(super) fn vector(&mut self, old: Value) -> Value {
        let part = self.parts(old)[0];
        match self.shape(old) {
            Shape::Linear(step) => self.ramp(part, step),
            _ => self.splat(part),
        }
    }

    /// A scalar if the value is uniform, else a vector.
    pub(super) fn natural(&mut self, old: Value) -> Value {
        if self.shape(old) == Shape::Uniform { self.scalar(old) } else { self.vector(old) }
    }

    pub(super) fn extract(&mut self, value: Value, lane: Value) -> Value {
        match *self.builder.values.ty(value) {
            Type::Vector(scalar, _) => {
                self.machine(MachineOp::Extract, &[value, lane], scalar.into())
            }
            _ => value,
        }
    }

    /// One lane of an old value.
    pub(super) fn in_lane(&mut self, old: Value, lane: Value) -> Value {
        let part = self.parts(old)[0];
        let Shape::Linear(step) = self.shape(old) else {
            return self.extract(part, lane);
        };
        let lane = self.builder.cast(lane, self.old.values.scalar(old));
        let steps = self.builder.binary_with(BinaryOp::Mul, lane, step.into());
        self.builder.add(part, steps)
    }

    /// Most machines convert only 32-bit lanes, and loop indices mostly fit those.
    pub(super) fn cast_to_float(&mut self, old: Value, vector: Value, ty: &Type) -> Value {
        let convert = |this: &mut Self, vector: Value| {
            vec![this.builder.value(Op::Cast, &[vector], ty.clone())]
        };
        let (Shape::Linear(step @ 0..=0xffff), 64) =
            (self.shape(old), self.old.values.scalar(old).bits())
        else {
            return convert(self, vector)[0];
        };
        let first = self.scalar(old);
        let unsigned = self.builder.cast(first, Scalar::U64);
        let fits = self.builder.compare_with(CompareOp::Lt, unsigned, 1 << 30);
        let narrow = |this: &mut Self| {
            let first = this.builder.cast(first, Scalar::I32);
            let lanes = this.ramp(first, step);
            convert(this, lanes)
        };
        self.choose(fits, narrow, |this| {
            this.cold();
            convert(this, vector)
        })[0]
    }

    pub(super) fn alive_count(&mut self) -> Option<Value> {
        let variable = self.lanes.as_ref()?.alive?;
        Some(self.builder.get(variable))
    }

    /// The lanes that run. `None` for all.
    pub(super) fn active(&mut self) -> Option<Value> {
        let mask = self.mask().lanes;
        let Some(count) = self.alive_count() else {
            return mask;
        };
        let is_wide = self.isa().has_mask_registers() && self.width() > self.isa().lanes_of(4);
        let scalar = if is_wide { Scalar::I8 } else { Scalar::I32 };
        let (iota, count) = (self.iota(scalar), self.builder.cast(count, scalar));
        let count = self.splat(count);
        let alive = self.builder.compare(CompareOp::Lt, iota, count);
        Some(self.both(mask, alive))
    }

    /// Whether all lanes run. `None` if they surely do.
    pub(super) fn all_active(&mut self) -> Option<Value> {
        let in_mask =
            self.mask().lanes.map(|mask| self.machine(MachineOp::All, &[mask], Type::BOOL));
        let Some(count) = self.alive_count() else {
            return in_mask;
        };
        let width = self.width();
        let alive = self.builder.compare_with(CompareOp::Eq, count, width.into());
        Some(self.both(in_mask, alive))
    }

    /// Whether any lane runs. `None` if one surely does. Scalar work that can trap needs this.
    pub(super) fn any_active_if_in_doubt(&mut self) -> Option<Value> {
        let active = self.mask().may_be_empty.then(|| self.active())??;
        Some(self.any(active))
    }

    /// Runs `build` for the lanes of `mask`, of which at least one runs.
    pub(super) fn under<R>(&mut self, mask: Value, build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.mask();
        let sites = self.manifest.sites.len();
        self.vector_state().mask = Mask { lanes: Some(mask), may_be_empty: false };
        let result = build(self);
        let has_stopped_some = self.manifest.sites.len() > sites || self.mask().may_be_empty;
        let may_be_empty = outer.may_be_empty || outer.lanes.is_some() && has_stopped_some;
        self.vector_state().mask = Mask { may_be_empty, ..outer };
        result
    }

    /// Builds a loop over the lanes that run. `body` gets the lane, and its part of each of the `values`.
    pub(super) fn for_each_lane<const N: usize>(
        &mut self,
        values: [Value; N],
        body: impl FnOnce(&mut Self, Value, [Value; N]),
    ) {
        let values = values.map(|value| (value, self.spill(value)));
        let visit = |this: &mut Self, lane: Value| {
            let parts = values.map(|value| this.spilled_lane(value, lane));
            body(this, lane, parts)
        };
        if self.mask().lanes.is_none() {
            let zero = self.lane_number(0);
            let end = self.alive_count().unwrap_or_else(|| self.lane_number(self.width()));
            return self.count(zero, end, visit);
        }
        // A branch for each lane would often be mispredicted, so it goes from one set bit to the next.
        let active = self.active().expect("there is a mask");
        let bits = self.machine(MachineOp::LaneBits, &[active], Type::INDEX);
        let has_more = |this: &mut Self, left: &[Value]| {
            (this.builder.compare_with(CompareOp::Ne, left[0], 0), left.to_vec())
        };
        self.repeat(&[bits], has_more, |this, left| {
            let lane = this.lowest_bit(left[0]);
            visit(this, lane);
            let below = this.builder.binary_with(BinaryOp::Sub, left[0], 1);
            vec![this.builder.binary(BinaryOp::And, left[0], below)]
        });
    }

    fn lowest_bit(&mut self, bits: Value) -> Value {
        let number = self.builder.unary(UnaryOp::TrailingZeros, bits);
        self.builder.cast(number, Scalar::U32)
    }

    /// The lowest lane that is set, or else the number of lanes.
    pub(super) fn first_lane(&mut self, mask: Value) -> Value {
        let bits = self.machine(MachineOp::LaneBits, &[mask], Type::INDEX);
        let lane = self.lowest_bit(bits);
        self.builder.binary_with(BinaryOp::Min, lane, self.width().into())
    }

    /// Puts a vector in memory. For an `Extract` in a loop, LLVM would do that on every trip.
    fn spill(&mut self, value: Value) -> Option<Value> {
        let Type::Vector(scalar, lanes) = *self.builder.values.ty(value) else {
            return None;
        };
        let stored =
            if scalar == Scalar::Bool { self.builder.cast(value, Scalar::U8) } else { value };
        let pointer = self.scratch(scalar.bytes() * lanes as usize);
        self.builder.effect(Op::Machine(MachineOp::Write), &[pointer, stored]);
        Some(pointer)
    }

    fn spilled_lane(&mut self, (value, spilled): (Value, Option<Value>), lane: Value) -> Value {
        let (Some(pointer), scalar) = (spilled, self.builder.values.scalar(value)) else {
            return value;
        };
        let lane = self.builder.cast(lane, Scalar::U64);
        let skipped = self.builder.binary_with(BinaryOp::Mul, lane, scalar.bytes() as i128);
        let (pointer, read) = (self.offset(pointer, skipped), MachineOp::Read(ReadKind::Private));
        if scalar != Scalar::Bool {
            return self.machine(read, &[pointer], scalar.into());
        }
        let byte = self.machine(read, &[pointer], Scalar::U8.into());
        self.builder.compare_with(CompareOp::Ne, byte, 0)
    }

    /// Whether any lane of `mask` is alive.
    pub(super) fn any_alive_in(&mut self, mask: Value) -> Value {
        let active = self.under(mask, Self::active).expect("there is a mask");
        self.any(active)
    }
}
