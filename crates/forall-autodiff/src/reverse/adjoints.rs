//! The adjoint of each instruction, except for parallel loops (`parallel`) and checkpointed loops
//! (`checkpoints`). `dv` is the cotangent or the shadow of `v`:
//!
//! ```text
//! y = f(a, b)      =>    da += dy * ∂f/∂a;  db += dy * ∂f/∂b
//! y = x[i]         =>    dx[i] += dy
//! x[i] = y         =>    dy += dx[i];  dx[i] = 0
//! x[i] += y        =>    dy += dx[i]
//! if c { A }       =>    if c { adjoint of A }
//! for k { A }      =>    for k in reverse { adjoint of A }
//! ```
//!
//! Each is the transpose of the instruction's linearization. Primals are requested through
//! `Reverser::get`, which hides whether they are taped or recomputed.

use forall_ir::{
    Accumulation, BinaryOp, Builder, CompareOp, DerivativeOp, Inst, Mode, Op, OpaqueCall, Region,
    Scalar, Type, UnaryOp, Value,
};
use rustc_hash::FxHashMap;

use super::frames::Reverser;
use super::plan::Key;
use crate::activity::touches_active;
use crate::arrays::{add_into, clear, duplicate};
use crate::opaque;
use crate::partials::{Primals, differentiable_args, mode_of, times_partial};

/// For each active scalar that a branch yields or a loop carries: its position among the results,
/// and a variable with its cotangent.
pub type Carried = Vec<(usize, Value)>;

/// The `k`th carried value in `list`, which is the arguments of `inst` or the parameters or yields
/// of one of its regions. The carried values come last in each.
pub fn flowing(inst: &Inst, list: &[Value], k: usize) -> Value {
    list[list.len() - inst.results.len() + k]
}

/// Emits the trip count of a `For`, as a `u64`.
pub fn trip_count(builder: &mut Builder, [start, end]: [Value; 2], inclusive: bool) -> Value {
    let span = builder.range_len(start, end);
    let span = builder.cast(span, builder.values.scalar(span).unsigned());
    let has_last = if inclusive {
        builder.compare(CompareOp::Le, start, end)
    } else {
        builder.constant(false)
    };
    let [span, last] = [span, has_last].map(|count| builder.cast(count, Scalar::U64));
    builder.add(span, last)
}

pub fn index_of_trip(builder: &mut Builder, start: Value, trip: Value) -> Value {
    let offset = builder.cast(trip, builder.values.scalar(start));
    builder.add(start, offset)
}

impl<'f> Reverser<'_, 'f> {
    /// Emits the adjoints of a region's instructions, last first. The region's frame must be open.
    pub fn reverse_body(&mut self, region: &'f Region) {
        for inst in region.body.iter().rev().filter(|inst| self.facts.has_adjoint(inst)) {
            self.rewriter.locate(inst);
            self.reverse(inst);
        }
    }

    fn reverse(&mut self, inst: &'f Inst) {
        let facts = self.facts;
        match &inst.op {
            Op::If => self.reverse_branch(inst),
            Op::For { .. } | Op::While => self.reverse_loop(inst),
            Op::Forall(forall) => self.reverse_forall(inst, forall),
            Op::Derivative(DerivativeOp::Opaque(call)) => self.reverse_opaque(inst, call),
            &Op::Reduce(op, mode) => {
                if let Some(&cotangent) = self.reducers.get(&inst.args[0]) {
                    self.add_signed(inst.args[1], op, mode, cotangent);
                }
            }
            _ if touches_active(facts.function, &facts.active, inst) => self.reverse_access(inst),
            Op::Duplicate if facts.active.has(inst.args[0]) => {
                let [source, copy] =
                    [inst.args[0], inst.results[0]].map(|array| self.get(Key::Shadow(array)));
                add_into(self.builder(), source, copy);
            }
            _ if facts.is_array(inst.results[0]) => {}
            _ => {
                let Some(cotangent) = self.cotangent(inst.results[0]) else {
                    return;
                };
                let mode = mode_of(&facts.structure.definitions, inst);
                if matches!((&inst.op, &inst.args[..]), (Op::Binary(BinaryOp::Mul, _), [a, b]) if a == b)
                {
                    let twice =
                        self.builder().arithmetic(BinaryOp::Add, mode, cotangent, cotangent);
                    let term = times_partial(self, inst, mode, 0, twice);
                    return self.add_cotangent(inst.args[0], mode, term);
                }
                for k in differentiable_args(inst).filter(|&k| facts.active.has(inst.args[k])) {
                    let term = times_partial(self, inst, mode, k, cotangent);
                    let term =
                        self.builder().cast(term, facts.function.values.scalar(inst.args[k]));
                    self.add_cotangent(inst.args[k], mode, term);
                }
            }
        }
    }

    /// Adds `cotangent` to that of `operand`, negated if `op` subtracts the operand.
    fn add_signed(&mut self, operand: Value, op: BinaryOp, mode: Mode, cotangent: Value) {
        let signed = if op == BinaryOp::Sub {
            self.builder().unary(UnaryOp::Neg, cotangent)
        } else {
            cotangent
        };
        self.add_cotangent(operand, mode, signed);
    }

    fn reverse_access(&mut self, inst: &Inst) {
        let (array, field, indices) = inst.access().expect("an access");
        let loaded = inst.results.first().and_then(|&result| self.cotangent(result));
        let passes_on =
            inst.written_array().is_some() && self.facts.active.has(inst.written_value());
        if loaded.is_none() && !passes_on && !matches!(inst.op, Op::Store(_)) {
            return;
        }
        let shadow = self.get(Key::Shadow(array));
        let indices = self.primals(indices);
        let is_parallel = self.facts.structure.foralls_around(inst).next().is_some();
        if let Some(cotangent) = loaded.filter(|_| is_parallel) {
            let mode =
                if self.used_fast.contains(&inst.results[0]) { Mode::Fast } else { Mode::Plain };
            let sum = Accumulation::new(field, BinaryOp::Add, mode);
            return self
                .builder()
                .effect(Op::Accumulate(sum), &[&[shadow], &indices[..], &[cotangent]].concat());
        }
        let held = self.builder().load(shadow, field, &indices);
        let new = match (&inst.op, loaded) {
            (_, Some(cotangent)) => self.builder().add(held, cotangent),
            (&Op::Accumulate(Accumulation { op, mode, .. }), _) => {
                return self.add_signed(inst.written_value(), op, mode, held);
            }
            // A store kills the element's earlier value, so that value's cotangent is zero.
            _ => {
                self.add_cotangent(inst.written_value(), Mode::Plain, held);
                self.builder().number_like(held, 0)
            }
        };
        self.builder().store(shadow, field, &indices, new);
    }

    pub fn carried(&mut self, inst: &Inst) -> Carried {
        let flows = inst.flows().into_iter().enumerate();
        let active = flows.filter(|(k, flow)| {
            self.facts.active.has_any(&flow.targets) && !self.facts.is_array(inst.results[*k])
        });
        let numbers: Vec<usize> = active.map(|(k, _)| k).collect();
        let variable = |k: usize| {
            let initial = self
                .cotangent(inst.results[k])
                .unwrap_or_else(|| self.identity_like(inst.results[k]));
            (k, self.builder().variable_of(initial))
        };
        numbers.into_iter().map(variable).collect()
    }

    /// Adds the carried cotangents to those of the values at the end of `list`.
    pub fn add_carried_to(&mut self, inst: &Inst, carried: &Carried, list: &[Value]) {
        for &(k, variable) in carried {
            let cotangent = self.builder().get(variable);
            self.add_cotangent(flowing(inst, list, k), Mode::Plain, cotangent);
        }
    }

    /// Emits the adjoint of one execution of a region of `inst`. Its frame must be open.
    pub fn reverse_region(
        &mut self,
        inst: &'f Inst,
        region: &'f Region,
        carried: &Carried,
        trip: Option<Value>,
    ) {
        if let (Op::For { .. }, Some(trip)) = (&inst.op, trip) {
            let start = self.primal(inst.args[0]);
            let index = index_of_trip(self.builder(), start, trip);
            self.frame().values.insert(Key::Primal(region.params[0]), index);
        }
        let kept = self.fetch();
        self.provide(kept, trip);
        self.add_carried_to(inst, carried, &region.yields);
        self.reverse_body(region);
        self.rewriter.locate(inst);
        for &(k, variable) in carried.iter().filter(|_| inst.op.is_loop()) {
            let param = flowing(inst, &region.params, k);
            let cotangent = self.cotangent(param).unwrap_or_else(|| self.identity_like(param));
            self.builder().set(variable, cotangent);
        }
        self.plan_region();
    }

    fn reverse_in_new_frame(
        &mut self,
        inst: &'f Inst,
        region: &'f Region,
        carried: &Carried,
        trip: Option<Value>,
    ) {
        self.enter(self.facts.structure.id(region));
        self.reverse_region(inst, region, carried, trip);
        self.frames.pop();
    }

    fn reverse_branch(&mut self, inst: &'f Inst) {
        let condition = self.primal(inst.args[0]);
        let carried = self.carried(inst);
        let [then, otherwise] = [0, 1].map(|k| {
            self.builder().open_arm(condition, k == 0);
            self.reverse_in_new_frame(inst, &inst.regions[k], &carried, None);
            self.builder().close(&[])
        });
        self.builder().branch(condition, then, otherwise);
    }

    pub fn trips(&mut self, inst: &Inst) -> Value {
        let Op::For { inclusive } = inst.op else {
            return self.get(Key::Trips(self.facts.structure.body_of(inst)));
        };
        let bounds = [0, 1].map(|k| self.primal(inst.args[k]));
        trip_count(self.builder(), bounds, inclusive)
    }

    /// Emits a loop from `trips - 1` down to 0.
    pub fn count_down(&mut self, trips: Value, body: impl FnOnce(&mut Self, Value)) {
        let builder = self.builder();
        let zero = builder.index(0);
        let last = builder.binary_with(BinaryOp::Sub, trips, 1);
        let done = builder.open(&[Type::INDEX])[0];
        let trip = builder.sub(last, done);
        body(self, trip);
        let region = self.builder().close(&[]);
        self.builder().append(Op::For { inclusive: false }, &[zero, trips], vec![region], &[]);
    }

    fn reverse_loop(&mut self, inst: &'f Inst) {
        let trips = self.trips(inst);
        let carried = self.carried(inst);
        if let Some(&snapshots) = self.facts.checkpoints.get(&self.facts.structure.body_of(inst)) {
            self.reverse_checkpointed(inst, trips, snapshots, &carried);
        } else {
            // The test of a `While` runs once more than its body, so the adjoint of that last test
            // comes first.
            if inst.op == Op::While {
                self.reverse_in_new_frame(inst, &inst.regions[0], &carried, Some(trips));
            }
            self.count_down(trips, |this, trip| {
                inst.regions.iter().rev().for_each(|region| {
                    this.reverse_in_new_frame(inst, region, &carried, Some(trip))
                })
            });
        }
        self.add_carried_to(inst, &carried, &inst.args);
    }

    /// Returns an array with the contents that `array` had just before the loop `inst`, or just
    /// after the call `inst`. That is a snapshot, unless the array is never overwritten and
    /// `needs_copy` is false.
    pub fn original_array(&mut self, inst: &Inst, array: Value, needs_copy: bool) -> Value {
        if !needs_copy && self.facts.is_stable(array, inst) {
            return self.primal(array);
        }
        let position = self.facts.structure.position(inst);
        let copied = &mut self.plan.snapshots.entry(position).or_default().whole;
        if !copied.contains(&array) {
            copied.push(array);
        }
        self.get(Key::Snapshot(position, array))
    }

    /// Calls a user's `#[adjoint]`. It gets fresh shadows, which are then added to the real ones,
    /// so that it cannot disturb cotangents from other uses.
    fn reverse_opaque(&mut self, inst: &Inst, call: &OpaqueCall) {
        let facts = self.facts;
        let outputs = opaque::outputs(inst, call);
        let primal = |&value: &Value| match facts.is_array(value) {
            true => self.original_array(inst, value, outputs.contains(&value)),
            false => self.primal(value),
        };
        let primals: Vec<Value> = inst.args.iter().chain(&inst.results).map(primal).collect();
        let mut seeds = FxHashMap::default();
        for &output in outputs.iter().filter(|&&output| facts.active.has(output)) {
            if facts.is_array(output) {
                let own = self.get(Key::Shadow(output));
                seeds.insert(output, duplicate(self.builder(), own));
                clear(self.builder(), own, true);
            } else {
                seeds.extend(self.cotangent(output).map(|seed| (output, seed)));
            }
        }
        for (operand, cotangent) in
            opaque::call_adjoint(self.builder(), inst, call, &primals, seeds)
        {
            if !facts.is_array(operand) {
                self.add_cotangent(operand, Mode::Plain, cotangent);
            } else if facts.active.has(operand) {
                let shadow = self.get(Key::Shadow(operand));
                opaque::require_domain_of(self.builder(), call, cotangent, shadow);
                add_into(self.builder(), shadow, cotangent);
            }
        }
    }
}
