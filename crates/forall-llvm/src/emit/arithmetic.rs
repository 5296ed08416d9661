//! Arithmetic, with Rust's results wherever LLVM's own would be poison.

use forall_ir::{
    BinaryOp, CompareOp, Constant, HalfFormat, HalfOp, Mode, Op, Scalar, Type, UnaryOp,
    non_arithmetic_ops,
};

use super::{Emitter, Operand, literal, type_suffix, type_text};

impl Emitter<'_> {
    /// Returns the instruction that gives the result.
    pub(super) fn arithmetic(&mut self, op: &Op, args: &[Operand], result: &Type) -> String {
        match (op, args) {
            (&Op::Unary(op), [a]) => self.unary(op, a),
            (&Op::Binary(op, mode), [a, b]) if mode != Mode::Checked => self.binary(op, mode, a, b),
            (&Op::Compare(op), [a, b]) => compare(op, a, b),
            (&Op::Overflows(op), [a, _]) => {
                let name = format!(
                    "llvm.{}{}.with.overflow.{}",
                    sign_letter(a),
                    mnemonic(op),
                    type_suffix(&a.ty)
                );
                let pair = format!("{{ {}, {} }}", type_text(&a.ty), type_text(result));
                let call = self.call(&pair, &name, args);
                format!("extractvalue {pair} {}, 1", self.temporary(result, call).text)
            }
            (Op::MulAdd, _) => self.intrinsic("fma", args),
            (Op::Select, [condition, a, b]) => format!("select {condition}, {a}, {b}"),
            (&Op::Half(op), [a]) if op.format() == HalfFormat::F16 => self.half(op, a, result),
            (Op::Cast, [a]) => self.cast(a, result),
            (Op::Bitcast, [a]) => format!("bitcast {a} to {}", type_text(result)),
            (
                Op::Unary(_)
                | Op::Binary(..)
                | Op::Compare(_)
                | Op::Overflows(_)
                | Op::Math(_)
                | Op::Half(_)
                | Op::Select
                | Op::Cast
                | Op::Bitcast
                | non_arithmetic_ops!(),
                _,
            ) => unreachable!("the plan has lowered `{op}`"),
        }
    }

    /// One whose result has the type of its first argument.
    fn intrinsic(&mut self, name: &str, args: &[Operand]) -> String {
        self.call(
            &type_text(&args[0].ty),
            &format!("llvm.{name}.{}", type_suffix(&args[0].ty)),
            args,
        )
    }

    fn unary(&mut self, op: UnaryOp, a: &Operand) -> String {
        let name = match op {
            UnaryOp::Neg if scalar(a).is_float() => return format!("fneg {a}"),
            UnaryOp::Neg => return format!("sub {}, {}", number_like(a, 0), a.text),
            UnaryOp::Not => return format!("xor {a}, {}", number_like(a, -1).text),
            UnaryOp::LeadingZeros | UnaryOp::TrailingZeros => {
                // The flag would make the count of a zero poison.
                let name = if op == UnaryOp::LeadingZeros { "ctlz" } else { "cttz" };
                return self.intrinsic(name, &[a.clone(), literal(&Type::BOOL, false.into())]);
            }
            UnaryOp::CountOnes => "ctpop",
            UnaryOp::SwapBytes => "bswap",
            UnaryOp::ReverseBits => "bitreverse",
            // Rust never changes the rounding mode.
            UnaryOp::RoundTiesEven => "rint",
            UnaryOp::Abs => "fabs",
            UnaryOp::Sqrt => "sqrt",
            UnaryOp::Floor => "floor",
            UnaryOp::Ceil => "ceil",
            UnaryOp::Trunc => "trunc",
            UnaryOp::Round => "round",
        };
        self.intrinsic(name, std::slice::from_ref(a))
    }

    fn binary(&mut self, op: BinaryOp, mode: Mode, a: &Operand, b: &Operand) -> String {
        let name = mnemonic(op);
        match (op, scalar(a).is_float()) {
            // What `minnum` does with a signalling NaN differs between versions and targets.
            (BinaryOp::Min | BinaryOp::Max, true) => {
                let mask = Type::with_lanes(Scalar::Bool, a.ty.lanes());
                let wins = if op == BinaryOp::Min {
                    compare(CompareOp::Lt, b, a)
                } else {
                    compare(CompareOp::Lt, a, b)
                };
                let wins = self.temporary(&mask, wins);
                let better = self.temporary(&a.ty, format_args!("select {wins}, {b}, {a}"));
                let is_nan = self.temporary(&mask, format_args!("fcmp uno {a}, {}", a.text));
                format!("select {is_nan}, {b}, {better}")
            }
            (
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem,
                true,
            ) => format!(
                "f{name} {}{a}, {}",
                if mode == Mode::Fast { "contract " } else { "" },
                b.text
            ),
            (BinaryOp::Min | BinaryOp::Max, false) => {
                self.intrinsic(&format!("{}{name}", sign_letter(a)), &[a.clone(), b.clone()])
            }
            (BinaryOp::Div | BinaryOp::Rem, false) => {
                format!("{}{name} {a}, {}", sign_letter(a), b.text)
            }
            (BinaryOp::Shl | BinaryOp::Shr, false) => {
                let largest = number_like(a, i128::from(scalar(a).bits()) - 1);
                let amount = self.temporary(&a.ty, format_args!("and {b}, {}", largest.text));
                let prefix = match (op, scalar(a).is_signed()) {
                    (BinaryOp::Shl, _) => "",
                    (_, true) => "a",
                    (_, false) => "l",
                };
                format!("{prefix}{name} {a}, {}", amount.text)
            }
            (
                BinaryOp::Add
                | BinaryOp::Sub
                | BinaryOp::Mul
                | BinaryOp::And
                | BinaryOp::Or
                | BinaryOp::Xor,
                false,
            ) => format!("{name} {a}, {}", b.text),
            (
                BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shl | BinaryOp::Shr,
                true,
            ) => unreachable!("{op:?} takes no floats"),
        }
    }

    fn cast(&mut self, a: &Operand, result: &Type) -> String {
        let from = scalar(a);
        let to = result.scalar().expect("a scalar or a vector");
        let name = match (from.is_float(), to.is_float()) {
            (true, false) => return self.saturating_cast(a, result),
            (true, true) if to.bits() > from.bits() => "fpext",
            (true, true) => "fptrunc",
            (false, true) if from.is_signed() => "sitofp",
            (false, true) => "uitofp",
            _ if to.bits() == from.bits() => "bitcast",
            _ if to.bits() < from.bits() => "trunc",
            _ if from.is_signed() => "sext",
            _ => "zext",
        };
        format!("{name} {a} to {}", type_text(result))
    }

    /// LLVM must not see through these. It would compute in `half`, which may need a library, and drop a round trip
    /// that quiets a NaN.
    fn half(&mut self, op: HalfOp, a: &Operand, result: &Type) -> String {
        let half = match a.ty {
            Type::Vector(_, lanes) => format!("<{lanes} x half>"),
            _ => "half".to_owned(),
        };
        let result_text = type_text(result);
        match op {
            HalfOp::Widen(_) => {
                let narrow = self.temporary(&a.ty, format_args!("bitcast {a} to {half}")).text;
                let wide =
                    self.temporary(result, format_args!("fpext {half} {narrow} to {result_text}"));
                self.intrinsic("arithmetic.fence", &[wide])
            }
            HalfOp::Narrow(_) => {
                let fence = self.intrinsic("arithmetic.fence", std::slice::from_ref(a));
                let wide = self.temporary(&a.ty, fence);
                let narrow = self.temporary(result, format_args!("fptrunc {wide} to {half}")).text;
                format!("bitcast {half} {narrow} to {result_text}")
            }
        }
    }

    /// `llvm.fptosi.sat` would go lane by lane on x86. Out of range the plain conversion is
    /// poison, but then the selects do not choose it.
    fn saturating_cast(&mut self, a: &Operand, result: &Type) -> String {
        let to = result.scalar().expect("a scalar or a vector");
        let mask = Type::with_lanes(Scalar::Bool, a.ty.lanes());
        let float = |value: f64| literal(&a.ty, Constant::float(scalar(a), value)).text;
        let past_max = 2_f64.powi((to.bits() - u32::from(to.is_signed())) as i32);
        let name = if to.is_signed() { "fptosi" } else { "fptoui" };
        let mut value = self.temporary(result, format_args!("{name} {a} to {}", type_text(result)));
        for (test, bound, limit) in
            [("oge", past_max, to.max()), ("ole", to.min().as_i128() as f64, to.min())]
        {
            let outside = self.temporary(&mask, format_args!("fcmp {test} {a}, {}", float(bound)));
            value = self.temporary(
                result,
                format_args!("select {outside}, {}, {value}", literal(result, limit)),
            );
        }
        let is_nan = self.temporary(&mask, format_args!("fcmp uno {a}, {}", a.text));
        format!("select {is_nan}, {}, {value}", number_like(&value, 0))
    }
}

fn scalar(a: &Operand) -> Scalar {
    a.ty.scalar().expect("a scalar or a vector")
}

fn sign_letter(a: &Operand) -> char {
    if scalar(a).is_signed() { 's' } else { 'u' }
}

fn number_like(a: &Operand, number: i128) -> Operand {
    literal(&a.ty, Constant::of(scalar(a), number))
}

/// The IR names its operators as LLVM does, less the prefixes.
pub(super) fn mnemonic(op: BinaryOp) -> String {
    Op::Binary(op, Mode::Plain).to_string()
}

pub(super) fn compare(op: CompareOp, a: &Operand, b: &Operand) -> String {
    let name = Op::Compare(op);
    match (scalar(a).is_float(), op) {
        (true, CompareOp::Ne) => format!("fcmp une {a}, {}", b.text),
        (true, _) => format!("fcmp o{name} {a}, {}", b.text),
        (false, CompareOp::Eq | CompareOp::Ne) => format!("icmp {name} {a}, {}", b.text),
        (false, _) => format!("icmp {}{name} {a}, {}", sign_letter(a), b.text),
    }
}
