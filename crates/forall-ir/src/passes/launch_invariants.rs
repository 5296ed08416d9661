//! Computes, ahead of a parallel loop, values that are the same in all its iterations.
//!
//! The length of a `vec!` and a host function's arguments are needed before the loop starts. Unlike `hoist`, this
//! also copies loads, divisions and checked arithmetic. Where the original would have panicked, the copy
//! gives nonsense and a false condition instead, and the loop itself is left to report the panic.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::structure::Structure;
use crate::{BinaryOp, CompareOp, Inst, Mode, Op, Region, Rewriter, Value};

/// An instruction around another, with its region that holds the other.
pub struct Step<'f> {
    pub outer: &'f Inst,
    pub region: &'f Region,
    /// What stands in that region before the other, or before what holds it.
    pub before: &'f [Inst],
}

/// The result of a host call, as a new value.
#[derive(Clone, Copy)]
pub struct Lifted {
    pub value: Value,
    /// Whether the call has run, and has not panicked.
    pub is_valid: Value,
}

pub struct Invariants<'s, 'f> {
    pub structure: &'s Structure<'f>,
    /// An outermost parallel loop.
    pub forall: &'f Inst,
    pub inside: FxHashSet<Value>,
    /// By the old results of the loop's host calls.
    pub lifted: FxHashMap<Value, Lifted>,
    /// The values inside the loop that are the same in all iterations.
    invariant: FxHashSet<Value>,
}

/// Some values that are being built together.
struct Lifting {
    built: FxHashMap<Value, Value>,
    /// False where computing them in their place would have panicked.
    is_valid: Value,
}

impl Lifting {
    fn new(rewriter: &mut Rewriter) -> Self {
        Self { built: FxHashMap::default(), is_valid: rewriter.builder.constant(true) }
    }
}

impl<'s, 'f> Invariants<'s, 'f> {
    pub fn new(structure: &'s Structure<'f>, forall: &'f Inst) -> Self {
        let inside = forall.inner_values();
        let written = structure.aliases.written_in(forall);
        let mut invariant = FxHashSet::default();
        forall.walk(&mut |inst| {
            let is_fixed = match inst.op {
                Op::Load(_) => !written.contains(&inst.args[0]),
                Op::Foreign(_) => true,
                _ => inst.op.is_repeatable(),
            };
            if is_fixed && inst.args.iter().all(|a| !inside.contains(a) || invariant.contains(a)) {
                invariant.extend(&inst.results);
            }
        });
        Self { structure, forall, inside, lifted: FxHashMap::default(), invariant }
    }

    pub fn are_invariant(&self, values: &[Value]) -> bool {
        values.iter().all(|value| !self.inside.contains(value) || self.invariant.contains(value))
    }

    /// From the loop inwards.
    pub fn way_to(&self, mut inst: &'f Inst) -> Vec<Step<'f>> {
        let mut steps = Vec::new();
        while !std::ptr::eq(inst, self.forall) {
            let scope = &self.structure.scopes[self.structure.scope_of(inst)];
            let outer = scope.owner.expect("it is in the loop");
            let region = scope.region;
            let count = region.body.iter().take_while(|each| !std::ptr::eq(*each, inst)).count();
            steps.push(Step { outer, region, before: &region.body[..count] });
            inst = outer;
        }
        steps.reverse();
        steps
    }

    /// Builds the arguments of `inst`, with a condition that is false if that would have panicked.
    /// Then they are nonsense. `None` if they vary, or need a host call that has not been lifted.
    pub fn arguments(
        &self,
        rewriter: &mut Rewriter<'f>,
        inst: &Inst,
    ) -> Option<(Vec<Value>, Value)> {
        let mut lifting = Lifting::new(rewriter);
        let args = inst.args.iter().map(|&arg| self.lift(rewriter, arg, &mut lifting));
        Some((args.collect::<Option<_>>()?, lifting.is_valid))
    }

    /// Builds a condition that is false if an invariant branch or an empty loop keeps every iteration from `inst`.
    pub fn may_lead_to(&self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) -> Value {
        // Where a condition is nonsense, an earlier panic keeps all iterations away anyway.
        let mut lifting = Lifting::new(rewriter);
        let mut lift =
            |rewriter: &mut Rewriter<'f>, value| self.lift(rewriter, value, &mut lifting);
        let mut requirements = Vec::new();
        for Step { outer, region, .. } in self.way_to(inst) {
            if outer.op == Op::If
                && let Some(taken) = lift(rewriter, outer.args[0])
            {
                let is_first = std::ptr::eq(region, &outer.regions[0]);
                requirements.push(if is_first { taken } else { rewriter.builder.not(taken) });
            }
            for [_, start, end] in outer.axes() {
                if let Some((start, end)) = lift(rewriter, start).zip(lift(rewriter, end)) {
                    let is_inclusive = outer.op == Op::For { inclusive: true };
                    requirements.push(rewriter.builder.has_trips([start, end], is_inclusive));
                }
            }
        }
        rewriter.builder.all(requirements)
    }

    /// Builds the length of a `Scratch`, or zero if surely no iteration makes it.
    pub fn scratch_len(&self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) -> Option<Value> {
        let (len, is_valid) = self.arguments(rewriter, inst)?;
        let mut requirements = vec![is_valid, self.may_lead_to(rewriter, inst)];
        let before = self.way_to(inst).into_iter().flat_map(|step| step.before);
        let mut lifting = Lifting::new(rewriter);
        for check in before.filter(|each| matches!(each.op, Op::Check(_))) {
            requirements.extend(self.lift(rewriter, check.args[0], &mut lifting));
        }
        let is_made = rewriter.builder.all(requirements);
        let zero = rewriter.builder.index(0);
        Some(rewriter.builder.select(is_made, len[0], zero))
    }

    fn lift(
        &self,
        rewriter: &mut Rewriter<'f>,
        value: Value,
        lifting: &mut Lifting,
    ) -> Option<Value> {
        if !self.inside.contains(&value) {
            return Some(rewriter.value(value));
        }
        if let Some(&built) = lifting.built.get(&value) {
            return Some(built);
        }
        let inst = self.structure.definitions.inst(*self.invariant.get(&value)?)?;
        if let Op::Foreign(_) = inst.op {
            let lifted = self.lifted.get(&value)?;
            lifting.is_valid = rewriter.builder.and(lifting.is_valid, lifted.is_valid);
            return Some(lifted.value);
        }
        let args = inst.args.iter().map(|&arg| self.lift(rewriter, arg, lifting));
        let args = args.collect::<Option<_>>()?;
        let built = without_panic(rewriter, inst, args, &mut lifting.is_valid);
        lifting.built.insert(value, built);
        Some(built)
    }
}

/// Where `inst` would panic or lack its check, this clears `is_valid` instead.
fn without_panic(
    rewriter: &mut Rewriter,
    inst: &Inst,
    mut args: Vec<Value>,
    is_valid: &mut Value,
) -> Value {
    let ty = rewriter.old.values.ty(inst.results[0]).clone();
    let builder = &mut rewriter.builder;
    let mut op = inst.op.clone();
    match op {
        Op::Load(field) => {
            let bounds = builder.index_bounds(args[0], field).into_iter().zip(&args[1..]);
            let bounds: Vec<Value> = bounds
                .map(|(bound, &index)| builder.compare(CompareOp::Lt, index, bound))
                .collect();
            let is_inside = builder.all(bounds);
            *is_valid = builder.and(*is_valid, is_inside);
            return builder.or_zeros(is_inside, |builder| builder.emit(op, &args, &[ty]))[0];
        }
        Op::Binary(binary, Mode::Checked) => {
            let overflows = builder.overflows(binary, args[0], args[1]);
            let fits = builder.not(overflows);
            (*is_valid, op) = (builder.and(*is_valid, fits), Op::Binary(binary, Mode::Plain));
        }
        Op::Binary(BinaryOp::Div | BinaryOp::Rem, _)
            if !builder.values.can_speculate(&op, &args) =>
        {
            let scalar = builder.values.scalar(args[1]);
            let [is_nonzero, not_minus_one] =
                [0, -1].map(|bad| builder.compare_with(CompareOp::Ne, args[1], bad));
            let not_least = builder.compare_with(CompareOp::Ne, args[0], scalar.min().as_i128());
            let fits =
                if scalar.is_signed() { builder.or(not_least, not_minus_one) } else { is_nonzero };
            let is_defined = builder.and(is_nonzero, fits);
            let one = builder.number_like(args[1], 1);
            (*is_valid, args[1]) =
                (builder.and(*is_valid, is_defined), builder.select(is_defined, args[1], one));
        }
        _ => {}
    }
    builder.value(op, &args, ty)
}
