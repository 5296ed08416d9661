//! Which floats a value cannot be, which makes some transformations safe.

use rustc_hash::FxHashSet;

use super::Definitions;
use super::structure::Structure;
use crate::{BinaryOp, Function, Inst, Mode, Op, UnaryOp, Value};

/// How far back to look.
const DEPTH: u32 = 8;
/// Below this, a number may be subnormal or flushed to zero in some float type.
const TINY: f64 = f32::MIN_POSITIVE as f64;
/// What is left of a bound after any rounding.
const ROUNDED_DOWN: f64 = 0.999;

/// Whether a float is surely neither negative, zero nor subnormal. It may be NaN.
pub fn cannot_be_tiny(definitions: &Definitions, value: Value) -> bool {
    cannot_be_below(definitions, value, TINY)
}

/// Whether a float is surely no less than `bound`, which is positive. It may be NaN.
pub fn cannot_be_below(definitions: &Definitions, value: Value, bound: f64) -> bool {
    least(definitions, value, DEPTH).is_some_and(|least| least >= bound)
}

/// It may be NaN.
pub fn cannot_be_negative(definitions: &Definitions, value: Value) -> bool {
    least(definitions, value, DEPTH).is_some()
}

/// As a running maximum that starts from a number cannot.
pub fn cannot_be_nan(definitions: &Definitions, value: Value) -> bool {
    is_number(definitions, value, &[], DEPTH)
}

/// The floats from which a whole number is made. An approximation of `41.0 / 41.0` would give 0 there. What a
/// loop carries from an earlier trip is left out, since `fast_math` may regroup that anyway.
pub fn rounded_values(structure: &Structure) -> FxHashSet<Value> {
    let is_float = |value: Value| structure.function.values.ty(value).has_floats();
    let rounds = |inst: &&&Inst| match inst.op {
        Op::Cast => !is_float(inst.results[0]),
        Op::Binary(BinaryOp::Rem, _) => true,
        Op::Unary(op) => !matches!(op, UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Sqrt),
        _ => false,
    };
    let mut pending: Vec<Value> =
        structure.insts.iter().filter(rounds).map(|inst| inst.args[0]).collect();
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let is_carried = structure.maker(value).is_some_and(|maker| maker.op.is_loop());
        if is_float(value) && !is_carried && found.insert(value) {
            pending.extend(structure.operands(value));
        }
    }
    found
}

/// The results of roots and math functions whose last bits `fast_math` has left open. They have no mode of their own. So
/// they must stand in a call that has fast operations, which compute their operand or take all their uses.
pub fn loosely_rounded(function: &Function) -> FxHashSet<Value> {
    let mut other_uses = function.use_counts();
    let (mut fast, mut fast_calls, mut candidates) =
        (FxHashSet::default(), FxHashSet::default(), Vec::new());
    function.body.walk(&mut |inst| match inst.op {
        Op::Binary(_, Mode::Fast) => {
            fast.insert(inst.results[0]);
            fast_calls.insert((inst.loc.function, &inst.loc.caller));
            inst.args.iter().for_each(|arg| other_uses[arg.index()] -= 1);
        }
        Op::Unary(UnaryOp::Neg) if fast.contains(&inst.args[0]) => fast.extend(&inst.results),
        Op::Unary(UnaryOp::Sqrt) | Op::Math(_) => candidates.push(inst),
        _ => {}
    });
    candidates.retain(|inst| {
        (fast.contains(&inst.args[0]) || other_uses[inst.results[0].index()] == 0)
            && inst.loc.chain().any(|place| fast_calls.contains(&(place.function, &place.caller)))
    });
    if candidates.is_empty() {
        return FxHashSet::default();
    }
    let rounded = rounded_values(&Structure::new(function));
    candidates
        .iter()
        .map(|inst| inst.results[0])
        .filter(|result| !rounded.contains(result))
        .collect()
}

/// The `assumed` values are those that the loops on the way carry. They are numbers by induction.
fn is_number(definitions: &Definitions, value: Value, assumed: &[Value], depth: u32) -> bool {
    let values = &definitions.function.values;
    if let Some(constant) = values.constant(value) {
        return !constant.as_f64().is_nan();
    }
    let Some(inst) = definitions.maker(value).filter(|_| depth > 0) else {
        return false;
    };
    let of = |operand: Value| is_number(definitions, operand, assumed, depth - 1);
    match (&inst.op, &inst.args[..]) {
        _ if assumed.contains(&value) => true,
        (Op::Binary(BinaryOp::Min | BinaryOp::Max, _), &[a, b]) => of(a) || of(b),
        (Op::Select, &[_, a, b]) => of(a) && of(b),
        (Op::Cast, &[a]) => !values.scalar(a).is_float() || of(a),
        _ => inst.flows().iter().find(|flow| flow.targets.contains(&value)).is_some_and(|flow| {
            let assumed = [assumed, &flow.targets].concat();
            flow.sources.iter().all(|&source| is_number(definitions, source, &assumed, depth - 1))
        }),
    }
}

/// A bound that is not negative, below which a float cannot lie.
fn least(definitions: &Definitions, value: Value, depth: u32) -> Option<f64> {
    let values = &definitions.function.values;
    let constant = |value: Value| Some(values.constant(value)?.as_f64()).filter(|&x| x >= 0.0);
    if values.constant(value).is_some() {
        return constant(value);
    }
    let of = |operand: Value| least(definitions, operand, depth - 1);
    let product = |a: Value, b: Value| match a == b {
        true => Some(of(a).map_or(0.0, |a| a * a)),
        false => Some(of(a)? * of(b)?),
    };
    let bound = match definitions.op(value).filter(|_| depth > 0)? {
        (Op::Binary(BinaryOp::Add, _), &[a, b]) => of(a)?.max(of(b)?),
        (Op::Binary(BinaryOp::Mul, _), &[a, b]) => product(a, b)? * ROUNDED_DOWN,
        (Op::MulAdd, &[a, b, c]) => product(a, b).and(of(c))?,
        (Op::Binary(BinaryOp::Max, _), &[a, b])
            if let Some(floor) = constant(a).or(constant(b)) =>
        {
            floor
        }
        // A NaN loses to any number, so the maximum too may be the lesser of the two bounds.
        (Op::Binary(BinaryOp::Min | BinaryOp::Max, _), &[a, b]) | (Op::Select, &[_, a, b]) => {
            of(a)?.min(of(b)?)
        }
        (Op::Unary(UnaryOp::Abs), &[a]) => of(a).unwrap_or(0.0),
        (Op::Unary(UnaryOp::Sqrt), &[a]) => of(a).unwrap_or(0.0).sqrt() * ROUNDED_DOWN,
        (Op::Cast, &[a]) if values.scalar(a).is_float() => of(a)? * ROUNDED_DOWN,
        (Op::Cast, &[a]) if !values.scalar(a).is_signed() => 0.0,
        _ => return None,
    };
    Some(if bound >= TINY { bound.min(f32::MAX.into()) } else { 0.0 })
}
