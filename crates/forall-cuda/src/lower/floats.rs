//! Picks the card's own instructions for operations on floats.
//!
//! ```text
//! min(a, b)                 =>    min.f32
//! x as u32                  =>    cvt.rzi.u32.f32                 // it saturates, as Rust does
//! a / sqrt(b), fast         =>    a * rsqrt.approx(b)
//! exp(x), fast              =>    2^n * ex2.approx(x / ln 2 - n)
//! ```
//!
//! The approximations are those that `fast_math` allows. They hold over the whole range: a form that flushes subnormal
//! numbers is taken only where neither its operand nor its result can be one.

use std::f64::consts::LOG2_E;

use forall_gpu::lowering::Unpacker;
use forall_ir::analysis::{Definitions, cannot_be_below, cannot_be_tiny};
use forall_ir::{
    BinaryOp, HalfFormat, HalfOp, Inst, MathOp, Mode, Op, Scalar, Term, Terms, UnaryOp, Value,
};

use super::{Lowering, assembly, intrinsic};

fn fast_product<'t>(a: Term<'t>, b: Term<'t>) -> Term<'t> {
    a.terms.build(|builder| builder.arithmetic(BinaryOp::Mul, Mode::Fast, a.value, b.value))
}

impl Lowering<'_, '_> {
    /// `None` leaves `inst` to LLVM.
    pub(super) fn float_instruction(&self, unpacker: &mut Unpacker, inst: &Inst) -> Option<Value> {
        if !inst.op.is_repeatable() {
            return None;
        }
        // A division by a root also needs the number under it.
        let roots = inst.args.iter().filter_map(|&arg| self.affine.definitions.op(arg));
        let squares =
            roots.filter(|root| *root.0 == Op::Unary(UnaryOp::Sqrt)).map(|root| root.1[0]);
        let old: Vec<Value> = inst.args.iter().copied().chain(squares).collect();
        let new: Vec<Value> = old.iter().map(|&value| unpacker.values(&[value])[0]).collect();
        let terms = Terms::new(&mut unpacker.builder);
        let term = |value: Value| {
            terms.of(new[old.iter().position(|&each| each == value).expect("it is listed")])
        };
        self.pick(inst, &term).map(|result| result.value)
    }

    /// `new` gives the new term for an old value.
    fn pick<'t>(&self, inst: &Inst, new: &dyn Fn(Value) -> Term<'t>) -> Option<Term<'t>> {
        let definitions = self.affine.definitions;
        let values = &definitions.function.values;
        let from = values.ty(*inst.args.first()?).scalar()?;
        let arg = |k: usize| new(inst.args[k]);
        let binary = |text| assembly(text, &[arg(0), arg(1)], from);
        Some(match (&inst.op, from) {
            (Op::Binary(BinaryOp::Min, _), Scalar::F32) => binary("min.f32 $0, $1, $2;"),
            (Op::Binary(BinaryOp::Max, _), Scalar::F32) => binary("max.f32 $0, $1, $2;"),
            (Op::Cast, Scalar::F32 | Scalar::F64) => {
                to_integer(arg(0), values.scalar(inst.results[0]))?
            }
            // LLVM must not see through these. It would drop a round trip that quiets a NaN.
            (Op::Half(HalfOp::Widen(HalfFormat::F16)), _) => {
                assembly("cvt.f32.f16 $0, $1;", &[arg(0)], Scalar::F32)
            }
            (Op::Half(HalfOp::Narrow(HalfFormat::F16)), _) => {
                assembly("cvt.rn.f16.f32 $0, $1;", &[arg(0)], Scalar::U16)
            }
            (Op::Math(MathOp::Exp), Scalar::F32) => exponential(arg(0)),
            (Op::Unary(UnaryOp::Sqrt), Scalar::F32)
                if self.loosely_rounded.contains(&inst.results[0]) =>
            {
                let is_normal = cannot_be_tiny(definitions, inst.args[0]);
                let text = if is_normal {
                    "sqrt.approx.ftz.f32 $0, $1;"
                } else {
                    "sqrt.approx.f32 $0, $1;"
                };
                assembly(text, &[arg(0)], from)
            }
            (Op::Binary(BinaryOp::Div, Mode::Fast), Scalar::F32)
                if self.rounded.contains(&inst.results[0]) =>
            {
                let divisor = values.constant(inst.args[1]).map(|divisor| divisor.as_f64() as f32);
                match divisor.filter(|divisor| (1.0..1e18).contains(&divisor.abs())) {
                    Some(divisor) => corrected_quotient(arg(0), divisor),
                    None => binary("div.rn.f32 $0, $1, $2;"),
                }
            }
            (Op::Binary(BinaryOp::Div, Mode::Fast), Scalar::F32) => {
                match definitions.op(inst.args[1]) {
                    Some((Op::Unary(UnaryOp::Sqrt), &[square])) => {
                        let is_normal = cannot_be_tiny(definitions, square);
                        let name = if is_normal {
                            "llvm.nvvm.rsqrt.approx.ftz.f"
                        } else {
                            "llvm.nvvm.rsqrt.approx.f"
                        };
                        fast_product(arg(0), intrinsic(arg(0).terms, name, &[new(square)], from))
                    }
                    // A quarter of the divisor has a reciprocal that is not subnormal.
                    _ if values.constant(inst.args[0]).is_some_and(|one| one.as_f64() == 1.0)
                        && cannot_be_below(
                            definitions,
                            inst.args[1],
                            4.0 * f64::from(f32::MIN_POSITIVE),
                        ) =>
                    {
                        assembly("rcp.approx.ftz.f32 $0, $1;", &[arg(1) * 0.25], from) * 0.25
                    }
                    _ if is_scaled_root(definitions, inst.args[1]) => fast_product(
                        arg(0),
                        assembly("rcp.approx.ftz.f32 $0, $1;", &[arg(1)], from),
                    ),
                    // The assembler makes a product of it.
                    _ if values.constant(inst.args[1]).is_some() => {
                        binary("div.full.f32 $0, $1, $2;")
                    }
                    _ => quotient(arg(0), arg(1), cannot_be_tiny(definitions, inst.args[1])),
                }
            }
            _ => return None,
        })
    }
}

/// Whether it is a root times a modest constant. Then neither it nor its reciprocal is subnormal.
fn is_scaled_root(definitions: &Definitions, value: Value) -> bool {
    let Some((Op::Binary(BinaryOp::Mul, _), &[a, b])) = definitions.op(value) else {
        return false;
    };
    [[a, b], [b, a]].into_iter().any(|[root, factor]| {
        let factor = definitions.function.values.constant(factor);
        matches!(definitions.op(root), Some((Op::Unary(UnaryOp::Sqrt), _)))
            && factor.is_some_and(|factor| (1e-15..1e15).contains(&factor.as_f64().abs()))
    })
}

/// Within 2 ULP. Both sides are scaled so that the divisor and its reciprocal are normal. Where that makes the dividend
/// overflow or lose bits, so does the quotient.
fn quotient<'t>(dividend: Term<'t>, divisor: Term<'t>, is_normal: bool) -> Term<'t> {
    let (size, least) = (divisor.abs(), f64::from(f32::MIN_POSITIVE));
    let mut scale = divisor.terms.constant(1_f32).unless(size.gt(least.recip()), 0.25);
    if !is_normal {
        scale = scale.unless(size.lt(least), f64::from(1 << 24));
    }
    let reciprocal = assembly("rcp.approx.ftz.f32 $0, $1;", &[divisor * scale], Scalar::F32);
    fast_product(dividend * scale, reciprocal)
}

/// Exact wherever the quotient is a float. The divisor must be at least 1 in size, so that nothing overflows, and have a
/// normal reciprocal.
fn corrected_quotient(dividend: Term, divisor: f32) -> Term {
    let terms = dividend.terms;
    let mul_add = |a, b: f32, c| terms.value(Op::MulAdd, &[a, terms.constant(b), c], Scalar::F32);
    let guess = dividend * terms.constant(divisor.recip());
    let remainder = mul_add(guess, -divisor, dividend);
    // An infinity leaves a NaN here, and a correction by zero would lose the sign of a zero.
    guess.unless(remainder.abs().gt(0), mul_add(remainder, divisor.recip(), guess))
}

/// The instruction gives 0 for a NaN only from an `f32` to 32 bits.
fn to_integer(x: Term, to: Scalar) -> Option<Term> {
    let text = match (x.scalar(), to) {
        (Scalar::F32, Scalar::I32) => return Some(assembly("cvt.rzi.s32.f32 $0, $1;", &[x], to)),
        (Scalar::F32, Scalar::U32) => return Some(assembly("cvt.rzi.u32.f32 $0, $1;", &[x], to)),
        (Scalar::F32, Scalar::U64) => {
            let number = assembly("max.f32 $0, $1, 0f00000000;", &[x], Scalar::F32);
            return Some(assembly("cvt.rzi.u64.f32 $0, $1;", &[number], to));
        }
        (Scalar::F32, Scalar::I64) => "cvt.rzi.s64.f32 $0, $1;",
        (Scalar::F64, Scalar::I32) => "cvt.rzi.s32.f64 $0, $1;",
        (Scalar::F64, Scalar::U32) => "cvt.rzi.u32.f64 $0, $1;",
        (Scalar::F64, Scalar::I64) => "cvt.rzi.s64.f64 $0, $1;",
        (Scalar::F64, Scalar::U64) => "cvt.rzi.u64.f64 $0, $1;",
        _ => return None,
    };
    Some(assembly(text, &[x], to).unless(x.ne(x), 0))
}

/// Within 3 ULP, of which PTX allows its `ex2.approx` 2.
///
/// `n` is held to the exponents of normal numbers, and the argument of `ex2` takes what is beyond. So the last product
/// overflows and underflows as the result should.
fn exponential(x: Term) -> Term {
    /// Adding it to a whole number leaves that in the low bits, with the bias of an exponent.
    const SHIFT: f64 = ((3 << 22) + 127) as f64;
    let terms = x.terms;
    let number = |number: f64| terms.constant(number as f32);
    let mul_add = |a, b, c| terms.value(Op::MulAdd, &[a, b, c], Scalar::F32);
    let scaled = [x, number(LOG2_E / 253.0), number(126.0 / 253.0)];
    let unit = assembly("fma.rn.sat.f32 $0, $1, $2, $3;", &scaled, Scalar::F32);
    let shifted = mul_add(unit, number(253.0), number(SHIFT - 126.0));
    let head = mul_add(x, number(LOG2_E), number(SHIFT) - shifted);
    let rest = mul_add(x, number(LOG2_E - f64::from(LOG2_E as f32)), head);
    assembly("ex2.approx.ftz.f32 $0, $1;", &[rest], Scalar::F32)
        * (shifted.bits() << 23).read_as(Scalar::F32)
}
