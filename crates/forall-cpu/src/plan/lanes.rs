//! Chooses whether to vectorize each innermost parallel loop, and how wide.

use forall_ir::{BinaryOp, Forall, Function, Inst, Op, Region, Rewrite, Rewriter, Value};

use super::{Shape, Shapes};
use crate::Cpu;

/// What an inner loop's body counts for, against the code around it.
const ASSUMED_TRIPS: f64 = 16.0;
/// Each lane has a copy of the locals, and together they should stay in the cache.
const LARGEST_PRIVATE_BYTES: usize = 16 << 10;
const MOST_LANES: u32 = 64;

pub fn choose_lanes(function: &Function, cpu: &Cpu) -> Function {
    Rewriter::run(function, &mut Chooser { cpu })
}

struct Chooser<'c> {
    cpu: &'c Cpu,
}

impl<'f> Rewrite<'f> for Chooser<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            Op::Forall(forall)
                if !inst.regions[0].any(&|inner| matches!(inner.op, Op::Forall(_))) =>
            {
                let shapes = Shapes::new(rewriter.old, inst);
                let lanes =
                    Candidate { function: rewriter.old, forall: inst, shapes, cpu: self.cpu }
                        .lanes();
                rewriter.copy_as(Op::Forall(Forall { lanes, ..forall.clone() }), inst, self);
            }
            _ => rewriter.copy(inst, self),
        }
    }
}

struct Candidate<'a> {
    function: &'a Function,
    forall: &'a Inst,
    shapes: Shapes<'a>,
    cpu: &'a Cpu,
}

impl Candidate<'_> {
    fn lanes(&self) -> [u32; 2] {
        let body = &self.forall.regions[0];
        let is_narrow =
            |&value: &Value| self.varying_bits(value).is_some_and(|bits| (8..=32).contains(&bits));
        let has_narrow =
            body.any(&|inst| inst.results.iter().any(is_narrow) || self.stores_narrow(inst));
        let native = self.cpu.isa.vector_bits / if has_narrow { 32 } else { 64 };
        let [scalar, vector] = self.costs(body, native.into());
        if body.any(&|inst| self.forbids_vectors(inst))
            || !self.cpu.eager && vector > 0.9 * scalar * f64::from(native)
        {
            return [1, 1];
        }
        [(native * self.vectors_in_flight(native)).min(MOST_LANES), native]
    }

    fn varying_bits(&self, value: Value) -> Option<u32> {
        let scalar = self.function.values.ty(value).scalar()?;
        (self.shapes.of(value) == Shape::Varying).then_some(scalar.bits())
    }

    fn stores_narrow(&self, inst: &Inst) -> bool {
        inst.written_array().is_some()
            && self.function.values.scalar(inst.written_value()).bits() <= 32
    }

    /// Lanes must agree on which array a handle is, and what must happen in order stays scalar.
    fn forbids_vectors(&self, inst: &Inst) -> bool {
        let values = &self.function.values;
        let is_split_handle = |&value: &Value| {
            values.ty(value).array().is_some() && self.shapes.of(value) != Shape::Uniform
        };
        let passed_on = inst
            .regions
            .iter()
            .flat_map(|region| &region.yields)
            .chain(&inst.args[usize::from(inst.access().is_some())..]);
        matches!(inst.op, Op::Atomic(..) | Op::Print(_))
            || inst.results.iter().any(is_split_handle)
            || passed_on.into_iter().any(|&value| self.shapes.is_private(value))
            || matches!(inst.op, Op::Local(_))
                && values.array(inst.results[0]).element_bytes > LARGEST_PRIVATE_BYTES
    }

    /// Whether the vector form of an instruction handles its lanes one at a time.
    fn goes_lane_by_lane(&self, inst: &Inst) -> bool {
        let values = &self.function.values;
        if inst.access().is_some() {
            return !self.shapes.is_contiguous(inst) && !self.shapes.is_one_place(inst);
        }
        let is_wide = |&value: &Value| self.varying_bits(value) == Some(128);
        inst.args.iter().chain(&inst.results).any(is_wide)
            || match inst.op {
                _ if self.shapes.are_uniform(&inst.args) => false,
                Op::Binary(op, _) if values.scalar(inst.args[0]).is_float() => op == BinaryOp::Rem,
                Op::Binary(BinaryOp::Div | BinaryOp::Rem, _) => {
                    values.constant(inst.args[1]).is_none()
                }
                _ => false,
            }
    }

    /// Rough issue slots, for one iteration of scalar code and for one vector of `lanes`.
    fn costs(&self, region: &Region, lanes: f64) -> [f64; 2] {
        let each = region.body.iter().map(|inst| {
            let scalar = match inst.op {
                // Addressing modes and hoisting make the arithmetic on indices free.
                _ if inst.op.is_repeatable()
                    && self.shapes.of(inst.results[0]) != Shape::Varying =>
                {
                    0.0
                }
                Op::Accumulate(_) => 3.0,
                Op::Binary(BinaryOp::Div | BinaryOp::Rem, _)
                | Op::Unary(forall_ir::UnaryOp::Sqrt) => 6.0,
                Op::Cast => 0.5,
                _ => 1.0,
            };
            let vector = match inst.op {
                _ if self.goes_lane_by_lane(inst) => lanes * (scalar + 3.0),
                // A vector of conditions takes a step more to branch on.
                Op::Check(_) | Op::If | Op::While => 2.0 * scalar,
                _ => scalar,
            };
            let inner = inst.regions.iter().map(|inner| self.costs(inner, lanes));
            let [inner_scalar, inner_vector] =
                inner.fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
            // Scalar code takes one arm, and leaves a loop when it is done. A vector waits for all its lanes.
            let (scalar_weight, vector_weight) = match inst.op {
                Op::If => (0.5, if self.shapes.are_uniform(&inst.args) { 0.5 } else { 1.0 }),
                Op::For { .. } if self.shapes.are_uniform(&inst.args[..2]) => {
                    (ASSUMED_TRIPS, ASSUMED_TRIPS)
                }
                _ => (ASSUMED_TRIPS, 1.5 * ASSUMED_TRIPS),
            };
            [scalar + scalar_weight * inner_scalar, vector + vector_weight * inner_vector]
        });
        each.fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]])
    }

    /// Values carried round a loop wait for their own last step, so several vectors should be on
    /// their way at once: as many as the registers hold.
    fn vectors_in_flight(&self, native: u32) -> u32 {
        let body = &self.forall.regions[0];
        if body.any(&|inst| {
            self.goes_lane_by_lane(inst) || matches!(inst.op, Op::Local(_) | Op::Scratch)
        }) {
            return 1;
        }
        let registers = |values: &[Value]| -> u32 {
            let bits = values.iter().filter_map(|&value| self.varying_bits(value));
            bits.map(|bits| (bits.max(32) * native).div_ceil(self.cpu.isa.vector_bits)).sum()
        };
        let mut live = 0;
        body.walk(&mut |inst| {
            if inst.op.is_loop() {
                // LLVM hoists the loads that the loop does not change, and they need registers too.
                let (inside, mut kept) =
                    (inst.inner_values(), inst.free_values(&self.function.values));
                inst.walk(&mut |load| {
                    if matches!(load.op, Op::Load(_))
                        && load.args.iter().all(|arg| !inside.contains(arg))
                    {
                        kept.push(load.results[0]);
                    }
                });
                let mask = u32::from(inst.op == Op::While);
                live = live.max(registers(&inst.results) + registers(&kept) + mask);
            }
        });
        let size = body.size() as u32;
        let by_registers = match live {
            0 if size <= 16 => 4,
            0 => 2,
            _ => self.cpu.isa.registers * 3 / 4 / live,
        };
        1 << by_registers.min(256 / size.max(1)).max(1).ilog2()
    }
}
