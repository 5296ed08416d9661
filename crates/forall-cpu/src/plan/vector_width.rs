//! Chooses whether to vectorize each innermost parallel loop, and how wide.
//!
//! ```text
//! forall i { out[i] = 2 * x[i] }    =>    forall(lanes: [32, 8]) i { out[i] = 2 * x[i] }
//! ```
//!
//! It only marks the loop, and `codegen` makes the vectors. The second number is the machine's width, for
//! the remainder of a row. The first is a multiple of it, so that several vectors are in flight at once.
//!
//! Iterations are independent, so vectors are legal unless an operation must happen in order, or lanes
//! would need different arrays. They are used where the estimated cost is lower than that of scalar code.

use forall_ir::analysis::{Affine, Aliases, Definitions, InstId, Shape, Shapes};
use forall_ir::{BinaryOp, Forall, Function, Inst, Op, Region, Rewrite, Rewriter, Value};

use super::{Groups, Layout, Waits, estimated_square, is_heavy};
use crate::Cpu;
use crate::cost;

pub fn choose_lanes(function: &Function, cpu: &Cpu) -> Function {
    let definitions = Definitions::new(function);
    let (affine, aliases) = (Affine::new(&definitions), Aliases::new(function));
    Rewriter::run(function, &mut Chooser { affine, aliases, cpu })
}

pub fn can_vectorize(function: &Function, forall: &Inst) -> bool {
    Candidate::new(function, forall).can_vectorize()
}

/// For a loop without vectors: why, and the instruction to blame.
pub fn hindrance<'a>(function: &'a Function, forall: &'a Inst) -> Option<(&'static str, &'a Inst)> {
    let candidate = Candidate::new(function, forall);
    let mut forbidding = None;
    let mut slow = None;
    forall.regions[0].walk(&mut |inst| {
        forbidding = forbidding.or(candidate.forbids_vectors(inst).then_some(inst));
        slow = slow.or(candidate.goes_lane_by_lane(inst).then_some(inst));
    });
    let forbidden = forbidding.map(|inst| match inst.op {
        Op::Atomic(..) => ("an atomic", inst),
        Op::Print(_) => ("printing", inst),
        Op::Scratch => ("a vector that grows", inst),
        Op::Local(_) => ("a large local array", inst),
        _ if candidate.waits.unrepeatable.contains(&InstId::of(inst)) => {
            ("a loop that may never end, between a write and a check,", inst)
        }
        _ => ("iterations that choose different arrays", inst),
    });
    forbidden.or(slow.map(|inst| match inst.access() {
        Some(_) => ("the cost of a gather or a scatter", inst),
        None => ("a division or a 128-bit operation, which has no vector form,", inst),
    }))
}

/// Whether vectors are several times as fast, whatever they must gather.
pub fn is_mostly_arithmetic(function: &Function, forall: &Inst, cpu: &Cpu) -> bool {
    let candidate = Candidate::new(function, forall);
    candidate.speedup(cpu) > cost::GREAT_VECTOR_SPEEDUP
}

struct Chooser<'c> {
    affine: Affine<'c, 'c>,
    aliases: Aliases,
    cpu: &'c Cpu,
}

impl<'f> Rewrite<'f> for Chooser<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            Op::Forall(forall)
                if !inst.regions[0].any(&|inner| matches!(inner.op, Op::Forall(_))) =>
            {
                let candidate = Candidate::new(rewriter.old, inst);
                let candidate = candidate.grouped(&self.affine, &self.aliases, self.cpu);
                let lanes = candidate.lanes(self.affine.definitions, self.cpu);
                // A loop of a few trips would otherwise be all remainder.
                let [_, start, end] = inst.axes().last().expect("a loop has an axis");
                let trips = self.affine.distance(start, end);
                let trips = trips.and_then(|trips| u32::try_from(trips).ok()?.checked_ilog2());
                let lanes = [
                    trips.map_or(lanes[0], |bits| lanes[0].min(1 << bits).max(lanes[1])),
                    lanes[1],
                ];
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
    waits: Waits,
    groups: Groups<'a>,
}

impl<'a> Candidate<'a> {
    fn new(function: &'a Function, forall: &'a Inst) -> Self {
        let shapes = Shapes::new(function, forall);
        let waits = Waits::new(function, forall, &shapes);
        Self { function, forall, waits, shapes, groups: Groups::default() }
    }

    /// Its costs then count a group of accesses as one.
    fn grouped(self, affine: &Affine, aliases: &Aliases, cpu: &Cpu) -> Self {
        let lanes = self.native_lanes(cpu);
        let groups =
            Groups::new(affine, aliases, &self.shapes, self.forall, (cpu.isa, lanes), false);
        Self { groups, ..self }
    }

    fn lanes(&self, definitions: &Definitions, cpu: &Cpu) -> [u32; 2] {
        let native = self.native_lanes(cpu);
        if native == 1
            || !self.can_vectorize()
            || !cpu.eager && self.speedup(cpu) < cost::LEAST_VECTOR_SPEEDUP
        {
            return [1, 1];
        }
        let vectors = self.vectors_in_flight(native, definitions, cpu).max(32 / self.widest_bits());
        // With mask registers, a remainder of small integers fills a vector too, unless its lanes must be joined.
        let is_dense = cpu.isa.has_mask_registers()
            && self.shapes.gather_count(self.forall) == 0
            && !self.forall.any(&|inst| inst.contribution().is_some() || inst.op.calls_rust());
        let packed = if is_dense { (32 / self.widest_bits()).max(1) } else { 1 };
        [vectors, packed].map(|count| (native * count).min(cost::MOST_LANES))
    }

    /// Lanes of small integers fill a register only if there are more of them.
    fn widest_bits(&self) -> u32 {
        let mut widest = None;
        self.forall.walk(&mut |inst| {
            widest =
                widest.max(inst.results.iter().filter_map(|&value| self.varying_bits(value)).max());
        });
        widest.filter(|&bits| bits >= 8).unwrap_or(32)
    }

    fn can_vectorize(&self) -> bool {
        !self.forall.regions[0].any(&|inst| self.forbids_vectors(inst))
    }

    fn native_lanes(&self, cpu: &Cpu) -> u32 {
        let is_narrow =
            |&value: &Value| self.varying_bits(value).is_some_and(|bits| (8..=32).contains(&bits));
        let has_narrow = self.forall.regions[0]
            .any(&|inst| inst.results.iter().any(is_narrow) || self.stores_narrow(inst));
        (cpu.isa.vector_bits / if has_narrow { 32 } else { 64 }).max(1)
    }

    fn speedup(&self, cpu: &Cpu) -> f64 {
        let lanes = self.native_lanes(cpu);
        let [scalar, vector] = self.costs(&self.forall.regions[0], lanes.into());
        scalar * f64::from(lanes) / vector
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
            .chain(&inst.unborrowed_args()[usize::from(inst.access().is_some())..]);
        matches!(inst.op, Op::Atomic(..) | Op::Print(_))
            || inst.args.iter().chain(&inst.results).any(|&value| values.grows(value))
            || self.waits.unrepeatable.contains(&InstId::of(inst))
            || inst.results.iter().any(is_split_handle)
            || passed_on.into_iter().any(|&value| self.shapes.is_private(value))
            || matches!(inst.op, Op::Local(_))
                && values.array(inst.results[0]).element_bytes
                    > cost::caches().largest_vectorized_local()
    }

    /// Whether the vector form of an instruction handles its lanes one at a time, at a loss. A plain
    /// call takes as long for a lane as for an iteration of scalar code.
    fn goes_lane_by_lane(&self, inst: &Inst) -> bool {
        let values = &self.function.values;
        if inst.access().is_some() {
            let is_shuffled =
                self.groups.of(inst).is_some_and(|group| group.layout != Layout::Rows);
            return self.shapes.is_gather(inst) && !is_shuffled;
        } else if inst.op.calls_rust() {
            return false;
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
                // Scalar code moves the neighbours in a row in pairs.
                _ if self.groups.of(inst).is_some_and(|group| group.layout == Layout::Rows) => {
                    cost::issue_slots(&inst.op) / 2.0
                }
                _ => cost::issue_slots(&inst.op),
            };
            let vector = match inst.op {
                _ if let Some(group) = self.groups.of(inst) => {
                    group.cost / group.members.len() as f64
                }
                // Its addresses need no vector, or else it cannot miss the nearest cache.
                Op::Load(_) | Op::Store(_)
                    if self.goes_lane_by_lane(inst)
                        && (self.shapes.is_strided(inst)
                            || self.shapes.is_private(inst.args[0])) =>
                {
                    lanes * cost::STRIDED_LANE
                }
                Op::Accumulate(_) if self.goes_lane_by_lane(inst) => {
                    lanes * (scalar + cost::ACCUMULATED_LANE)
                }
                _ if self.goes_lane_by_lane(inst) => lanes * (scalar + cost::LANE_BY_LANE),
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
                    (cost::ASSUMED_TRIPS, cost::ASSUMED_TRIPS)
                }
                _ => (cost::ASSUMED_TRIPS, 1.5 * cost::ASSUMED_TRIPS),
            };
            [scalar + scalar_weight * inner_scalar, vector + vector_weight * inner_vector]
        });
        each.fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]])
    }

    /// Values carried round a loop wait for their own last step, so several vectors should be on
    /// their way at once: as many as the registers hold.
    fn vectors_in_flight(&self, native: u32, definitions: &Definitions, cpu: &Cpu) -> u32 {
        let body = &self.forall.regions[0];
        let hottest = hottest_regions(body);
        if hottest.iter().any(|region| region.any(&|inst| self.goes_lane_by_lane(inst)))
            || body.any(&|inst| matches!(inst.op, Op::Local(_)) || inst.op.calls_rust())
        {
            return 1;
        }
        let registers = |values: &[Value]| -> u32 {
            let bits = values.iter().filter_map(|&value| self.varying_bits(value));
            bits.map(|bits| (bits.max(32) * native).div_ceil(cpu.isa.vector_bits)).sum()
        };
        let mut live = 0;
        body.walk(&mut |inst| {
            if inst.op.is_loop()
                && hottest.iter().any(|&region| std::ptr::eq(region, &inst.regions[0]))
            {
                // LLVM hoists the loads that the loop does not change, and about half of what it only reads needs a register.
                let inside = inst.inner_values();
                let mut kept = inst.free_values(&self.function.values);
                inst.walk(&mut |load| {
                    if matches!(load.op, Op::Load(_))
                        && load.args.iter().all(|arg| !inside.contains(arg))
                    {
                        kept.push(load.results[0]);
                    }
                });
                let refines =
                    inst.any(&|inner| estimated_square(definitions, cpu.isa, inner).is_some());
                // A `While` needs a register for its mask, and refining an estimated root needs three.
                let others = u32::from(inst.op == Op::While) + 3 * u32::from(refines);
                live = live.max(registers(&inst.results) + registers(&kept) / 2 + others);
            }
        });
        let mut size = 0;
        body.walk(&mut |inst| {
            size +=
                u32::from(inst.results.iter().all(|&value| self.shapes.of(value) == Shape::Varying))
        });
        let by_registers = match live {
            0 if size <= 8 || is_heavy(self.forall) => 4,
            0 => 2,
            _ => (cpu.isa.registers * 3 / 4 / live).min(4),
        };
        1 << by_registers.min(cost::MOST_INTERLEAVED_INSTRUCTIONS / size.max(1)).max(1).ilog2()
    }
}

/// The regions of the most deeply nested loops, or else `body` itself.
fn hottest_regions(body: &Region) -> Vec<&Region> {
    fn visit<'r>(region: &'r Region, depth: usize, found: &mut Vec<(usize, &'r Region)>) {
        for inst in &region.body {
            let depth = depth + usize::from(inst.op.is_loop());
            found.extend(
                inst.regions.iter().filter(|_| inst.op.is_loop()).map(|inner| (depth, inner)),
            );
            inst.regions.iter().for_each(|inner| visit(inner, depth, found));
        }
    }
    let mut found = vec![(0, body)];
    visit(body, 0, &mut found);
    let deepest = found.iter().map(|each| each.0).max();
    found.into_iter().filter(|each| Some(each.0) == deepest).map(|each| each.1).collect()
}
