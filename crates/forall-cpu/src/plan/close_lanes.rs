//! Finds the gathers whose lanes lie close together.
//!
//! In `coarse[i / 2]`, they step to the next scalar once in each *period* of a few lanes. In `x[(i + k).min(last)]`,
//! they are side by side in nearly every vector.

use forall_ir::analysis::{Combination, Definitions, Shape, Shapes};
use forall_ir::{BinaryOp, Inst, Op, Scalar, Value};

/// Of an index's expression.
const MOST_DEPTH: u32 = 10;

/// What a value gains from one lane to that which is a period later.
#[derive(Clone, Copy)]
struct Gain {
    step: i64,
    /// A quotient jumps where its dividend wraps. That is too far for both indices to be in bounds, so it
    /// does no harm in a sum. But nothing else may take it.
    may_jump: bool,
}

pub fn is_periodic(definitions: &Definitions, shapes: &Shapes, access: &Inst, period: u32) -> bool {
    let (array, field, indices) = access.access().expect("an access");
    let ty = definitions.function.values.array(array);
    let (outer, known) = indices.split_at(ty.rank.saturating_sub(1));
    let finder = Finder { definitions, shapes, period: period.into() };
    let bytes =
        known.iter().zip(ty.known_strides(field)).try_fold(0_i64, |sum, (&index, stride)| {
            sum.checked_add(finder.gain(index, MOST_DEPTH)?.step.checked_mul(stride as i64)?)
        });
    shapes.are_uniform(outer) && bytes == Some(ty.fields[field].scalar.bytes() as i64)
}

/// It is only a guess, which the code must test.
pub fn is_mostly_contiguous(definitions: &Definitions, shapes: &Shapes, access: &Inst) -> bool {
    let (array, field, indices) = access.access().expect("an access");
    let ty = definitions.function.values.array(array);
    indices.split_last().is_some_and(|(&last, outer)| {
        ty.known_strides(field).last() == Some(ty.fields[field].scalar.bytes())
            && shapes.are_uniform(outer)
            && follows_the_lanes(definitions, shapes, last, MOST_DEPTH)
    })
}

/// But for clamping and wrapping.
fn follows_the_lanes(definitions: &Definitions, shapes: &Shapes, value: Value, depth: u32) -> bool {
    let Some(inst) =
        definitions.inst(value).filter(|_| shapes.of(value) == Shape::Varying && depth > 0)
    else {
        return shapes.of(value) == Shape::Linear(1);
    };
    let follows = |&operand: &Value| follows_the_lanes(definitions, shapes, operand, depth - 1);
    match (&inst.op, &inst.args[..]) {
        (Op::Binary(BinaryOp::Add | BinaryOp::Min | BinaryOp::Max, _), [a, b])
            if shapes.are_uniform(&[*a]) =>
        {
            follows(b)
        }
        (Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Min | BinaryOp::Max, _), [a, b]) => {
            shapes.are_uniform(&[*b]) && follows(a)
        }
        (Op::Cast, [a]) => follows(a),
        (Op::Select, [_, arms @ ..]) => arms.iter().any(follows),
        (Op::If, _) => inst
            .flows()
            .iter()
            .any(|flow| flow.targets.contains(&value) && flow.sources.iter().any(follows)),
        _ => false,
    }
}

struct Finder<'a> {
    definitions: &'a Definitions<'a>,
    shapes: &'a Shapes<'a>,
    period: i64,
}

impl Finder<'_> {
    fn gain(&self, value: Value, depth: u32) -> Option<Gain> {
        let exactly = |step: i64| Some(Gain { step, may_jump: false });
        match self.shapes.of(value) {
            Shape::Uniform => return exactly(0),
            Shape::Linear(step) => return exactly(step.checked_mul(self.period)?),
            Shape::Varying => {}
        }
        let values = &self.definitions.function.values;
        let (op, args) = self.definitions.op(value).filter(|each| each.0.is_repeatable())?;
        let gains = args.iter().map(|&arg| self.gain(arg, depth.checked_sub(1)?));
        let gains: Vec<Gain> = gains.collect::<Option<_>>()?;
        let may_jump = gains.iter().any(|gain| gain.may_jump);
        let constant = |k: usize| Some(values.constant(*args.get(k)?)?.sign_extended());
        if !may_jump && gains.iter().all(|gain| gain.step == 0) {
            return exactly(0);
        } else if *values.ty(value) != Scalar::U64.into() {
            return None;
        } else if let Some(combination) = Combination::of(op, 64, constant) {
            let step = combination.step(|k| Some(gains[k].step))?.try_into().ok()?;
            return Some(Gain { step, may_jump });
        }
        let &Op::Binary(op, _) = op else { return None };
        let (operand, step) = (i64::try_from(constant(1)?).ok()?, gains[0].step);
        let divisor = match op {
            BinaryOp::Div | BinaryOp::Rem => operand,
            BinaryOp::Shr => 1_i64.checked_shl(operand.try_into().ok()?)?,
            BinaryOp::And => operand.checked_add(1)?,
            _ => return None,
        };
        if may_jump || divisor <= 0 || self.period % divisor != 0 || step % divisor != 0 {
            return None;
        }
        match op {
            BinaryOp::Div | BinaryOp::Shr => Some(Gain { step: step / divisor, may_jump: true }),
            _ => exactly(0),
        }
    }
}
