//! The partial derivatives of the scalar operations, shared by both modes.
//!
//! Each rule emits `factor * ∂result/∂argument`, where the *factor* is the argument's tangent in
//! forward mode and the result's cotangent in reverse mode.
//!
//! A product is *gated*: it is zero whenever the factor is, even if the partial derivative is
//! infinite or NaN. Otherwise `sqrt(0)` in an unused arm of a `select` would poison the gradient.
//! `expand` lowers the gates once no further derivative will be taken.

mod formulas;

use forall_ir::analysis::Definitions;
use forall_ir::{
    BinaryOp, Builder, CompareOp, Constant, DerivativeOp, Inst, MathOp, Mode, Op, Rewriter, Scalar,
    Term, UnaryOp, Value, non_arithmetic_ops,
};

/// A source of primal values: the copied function in forward mode, and the tape or recomputation in
/// reverse mode.
pub trait Primals {
    fn builder(&mut self) -> &mut Builder;
    fn primal(&mut self, old: Value) -> Value;
}

impl Primals for Rewriter<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.builder
    }

    fn primal(&mut self, old: Value) -> Value {
        self.value(old)
    }
}

/// The primals of one instruction.
pub struct Given<'a> {
    pub builder: &'a mut Builder,
    pub old: &'a [Value],
    pub new: &'a [Value],
}

impl Primals for Given<'_> {
    fn builder(&mut self) -> &mut Builder {
        self.builder
    }

    fn primal(&mut self, old: Value) -> Value {
        self.new[self.old.iter().position(|&each| each == old).expect("an operand or the result")]
    }
}

/// Whether a math function may have a finite value and no finite slope, as `cbrt` has at 0. Its formulas
/// tell, at the points where any function has that.
pub fn may_have_cusp(inst: &Inst) -> bool {
    const POINTS: [f64; 4] = [0.0, 0.5, 1.0, -1.0];
    let old = [&inst.args[..], &inst.results].concat();
    let mut builder = Builder::new(inst.loc.clone());
    let is_broken = |builder: &Builder, value: Value| {
        builder.values.constant(value).is_some_and(|number| !number.as_f64().is_finite())
    };
    (0..POINTS.len().pow(inst.args.len() as u32)).any(|combination| {
        let point = |k: usize| POINTS[combination / POINTS.len().pow(k as u32) % POINTS.len()];
        let mut new: Vec<Value> =
            (0..inst.args.len()).map(|k| builder.constant(point(k))).collect();
        let (result, one) =
            (builder.value(inst.op.clone(), &new, Scalar::F64.into()), builder.constant(1.0));
        new.push(result);
        !is_broken(&builder, result)
            && (0..inst.args.len()).any(|k| {
                let mut given = Given { builder: &mut builder, old: &old, new: &new };
                let slope = times_partial(&mut given, inst, Mode::Plain, k, one);
                is_broken(&builder, slope)
            })
    })
}

/// The positions of the arguments in which a scalar operation has a partial derivative.
pub fn differentiable_args(inst: &Inst) -> impl Iterator<Item = usize> + use<> {
    let (first, step) = match inst.op {
        Op::Select | Op::Derivative(DerivativeOp::Gate) => (1, 1),
        Op::Derivative(DerivativeOp::Sloped) => (1, 2),
        Op::Derivative(DerivativeOp::Cusp | DerivativeOp::CuspCotangent) => (0, 2),
        _ => (0, 1),
    };
    (first..inst.args.len()).step_by(step)
}

/// Whether the derivative of `inst` may use `fast_math`. It inherits the mode of `inst`, or, if
/// that kind of operation has no mode, the mode of the instruction that computes its first
/// argument.
pub fn mode_of(definitions: &Definitions, inst: &Inst) -> Mode {
    let own = |inst: &Inst| {
        if let Op::Binary(_, mode) | Op::Reduce(_, mode) = inst.op { Some(mode) } else { None }
    };
    let mode = own(inst).or_else(|| own(definitions.inst(*inst.args.first()?)?));
    mode.filter(|&mode| mode == Mode::Fast).unwrap_or(Mode::Plain)
}

/// Emits `factor` times the partial derivative of `inst` in its argument `k`. For a cast, the
/// caller converts the type.
pub fn times_partial(
    primals: &mut dyn Primals,
    inst: &Inst,
    mode: Mode,
    k: usize,
    factor: Value,
) -> Value {
    let mut partial = Partial { primals, inst, mode, factor };
    match inst.op {
        Op::Binary(op, _) => partial.binary(op, k),
        Op::Unary(op) => partial.unary(op),
        Op::Math(op) => formulas::times_math_partial(partial, op, k),
        Op::MulAdd if k < 2 => partial.times_arg(1 - k),
        Op::Select => {
            let condition = partial.arg(0);
            partial.only_if(condition, k == 1)
        }
        Op::Derivative(DerivativeOp::Sloped) => partial.times_arg(k + 1),
        // Forward mode has a rule of its own for this.
        Op::Derivative(DerivativeOp::Cusp) => {
            let is_at_cusp = partial.arg(1);
            let builder = partial.primals.builder();
            let op = Op::Derivative(DerivativeOp::CuspCotangent);
            builder.value(op, &[factor, is_at_cusp], builder.values.ty(factor).clone())
        }
        Op::MulAdd | Op::Cast => factor,
        Op::Compare(_) | Op::Overflows(_) | Op::Bitcast | Op::Half(_) | non_arithmetic_ops!() => {
            unreachable!("`{}` has no partial derivative", inst.op)
        }
    }
}

struct Partial<'a> {
    primals: &'a mut dyn Primals,
    inst: &'a Inst,
    mode: Mode,
    factor: Value,
}

impl Partial<'_> {
    fn arg(&mut self, k: usize) -> Value {
        self.primals.primal(self.inst.args[k])
    }

    fn result(&mut self) -> Value {
        self.primals.primal(self.inst.results[0])
    }

    fn number(&mut self, number: f64) -> Value {
        let builder = self.primals.builder();
        builder.constant(Constant::float(builder.values.scalar(self.factor), number))
    }

    fn apply(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        // Several partial derivatives often divide by the same value, and can then share its
        // reciprocal.
        if (op, self.mode) == (BinaryOp::Div, Mode::Fast) {
            let one = self.number(1.0);
            let reciprocal = self.primals.builder().arithmetic(op, Mode::Fast, one, b);
            return self.apply(BinaryOp::Mul, a, reciprocal);
        }
        self.primals.builder().arithmetic(op, self.mode, a, b)
    }

    fn with(&mut self, op: BinaryOp, a: Value, number: f64) -> Value {
        let b = self.number(number);
        self.apply(op, a, b)
    }

    fn call(&mut self, op: MathOp, args: &[Value]) -> Value {
        let builder = self.primals.builder();
        builder.value(Op::Math(op), args, builder.values.ty(args[0]).clone())
    }

    fn negated(&mut self, a: Value) -> Value {
        self.primals.builder().unary(UnaryOp::Neg, a)
    }

    /// Emits `factor op partial`, gated. A finite constant needs no gate, unless it is a zero
    /// divisor.
    fn gated(&mut self, op: BinaryOp, factor: Value, partial: Value) -> Value {
        let product = self.apply(op, factor, partial);
        let builder = self.primals.builder();
        let is_tame = |partial: Constant| {
            partial.as_f64().is_finite() && (op == BinaryOp::Mul || partial.as_f64() != 0.0)
        };
        if builder.values.constant(partial).is_some_and(is_tame) {
            product
        } else {
            gate(builder, factor, product)
        }
    }

    fn times(&mut self, partial: Value) -> Value {
        self.gated(BinaryOp::Mul, self.factor, partial)
    }

    fn over(&mut self, divisor: Value) -> Value {
        self.gated(BinaryOp::Div, self.factor, divisor)
    }

    /// Emits `factor / below * above`, gated. The ratio is not formed first, because it can
    /// underflow where the product does not, as with `1 / x²` and a large factor.
    fn times_ratio(&mut self, above: Value, below: Value) -> Value {
        let part = self.apply(BinaryOp::Div, self.factor, below);
        let product = self.apply(BinaryOp::Mul, part, above);
        gate(self.primals.builder(), self.factor, product)
    }

    fn is_normal(&mut self, a: Value) -> Value {
        let builder = self.primals.builder();
        let size = builder.unary(UnaryOp::Abs, a);
        let least = builder.values.scalar(a).precision().min_positive();
        let [least, infinity] = [least, f64::INFINITY].map(|bound| self.number(bound));
        let builder = self.primals.builder();
        let above = builder.compare(CompareOp::Le, least, size);
        let below = builder.compare(CompareOp::Lt, size, infinity);
        builder.and(above, below)
    }

    fn times_arg(&mut self, k: usize) -> Value {
        let partial = self.arg(k);
        self.times(partial)
    }

    fn only_if(&mut self, condition: Value, outcome: bool) -> Value {
        let zero = self.number(0.0);
        let [a, b] = if outcome { [self.factor, zero] } else { [zero, self.factor] };
        self.primals.builder().select(condition, a, b)
    }

    fn binary(&mut self, op: BinaryOp, k: usize) -> Value {
        match (op, k) {
            (BinaryOp::Add, _) | (BinaryOp::Sub | BinaryOp::Rem, 0) => self.factor,
            (BinaryOp::Sub, _) => self.negated(self.factor),
            (BinaryOp::Mul, _) => self.times_arg(1 - k),
            (BinaryOp::Div, 0) => {
                let divisor = self.arg(1);
                self.over(divisor)
            }
            (BinaryOp::Div, _) => {
                let divisor = self.arg(1);
                let quotient = if self.mode == Mode::Fast {
                    let dividend = self.arg(0);
                    self.apply(BinaryOp::Div, dividend, divisor)
                } else {
                    self.result()
                };
                let product = self.times_ratio(quotient, divisor);
                self.negated(product)
            }
            (BinaryOp::Rem, _) => {
                let a = self.arg(0);
                let b = self.arg(1);
                let rest = self.result();
                let taken = self.apply(BinaryOp::Sub, rest, a);
                let times = self.apply(BinaryOp::Div, taken, b);
                let times = self.primals.builder().unary(UnaryOp::RoundTiesEven, times);
                self.times(times)
            }
            (BinaryOp::Min | BinaryOp::Max, _) => {
                // The derivative goes to the operand that is chosen: the first on a tie, and the
                // other one if one is NaN.
                let a = self.arg(0);
                let b = self.arg(1);
                let builder = self.primals.builder();
                let [low, high] = if op == BinaryOp::Min { [a, b] } else { [b, a] };
                let wins = builder.compare(CompareOp::Le, low, high);
                let has_no_rival = builder.compare(CompareOp::Ne, b, b);
                let is_first = builder.or(wins, has_no_rival);
                self.only_if(is_first, k == 0)
            }
            (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shl | BinaryOp::Shr, _) => {
                unreachable!("{op:?} takes no floats")
            }
        }
    }

    fn unary(&mut self, op: UnaryOp) -> Value {
        match op {
            UnaryOp::Neg => self.negated(self.factor),
            UnaryOp::Abs => {
                let a = self.arg(0);
                let negated = self.negated(self.factor);
                // Test the sign bit, as `copysign` and `signum` do, so that their combinations have
                // the right derivative at `-0.0`.
                let builder = self.primals.builder();
                let bits = builder.bitcast(a, builder.values.scalar(a).signed());
                let is_negative = builder.compare_with(CompareOp::Lt, bits, 0);
                builder.select(is_negative, negated, self.factor)
            }
            UnaryOp::Sqrt => {
                let root = self.result();
                let quotient = self.over(root);
                self.with(BinaryOp::Mul, quotient, 0.5)
            }
            UnaryOp::Not
            | UnaryOp::CountOnes
            | UnaryOp::LeadingZeros
            | UnaryOp::TrailingZeros
            | UnaryOp::SwapBytes
            | UnaryOp::ReverseBits
            | UnaryOp::Floor
            | UnaryOp::Ceil
            | UnaryOp::Trunc
            | UnaryOp::Round
            | UnaryOp::RoundTiesEven => unreachable!("{op:?} is never varied"),
        }
    }
}

/// The same number with no slope. A comparison of it cannot tie in a later derivative.
pub fn detached(x: Term) -> Term {
    x.terms.value(Op::Derivative(DerivativeOp::Sloped), &[x], x.scalar())
}

pub fn gate(builder: &mut Builder, factor: Value, product: Value) -> Value {
    if let Some(known) = builder.values.constant(factor) {
        return if known.as_f64() == 0.0 { builder.number_like(product, 0) } else { product };
    }
    builder.value(
        Op::Derivative(DerivativeOp::Gate),
        &[factor, product],
        builder.values.ty(product).clone(),
    )
}

/// The tangent of a `Gate`. It is the product's tangent, except that it is zero where both the
/// factor and its tangent are, since the product's could be NaN there.
pub fn gate_tangent(
    builder: &mut Builder,
    factor: Value,
    [of_factor, of_product]: [Value; 2],
) -> Value {
    let [is_zero, stays] =
        [factor, of_factor].map(|value| builder.compare_with(CompareOp::Eq, value, 0));
    let is_shut = builder.and(is_zero, stays);
    let zero = builder.number_like(of_product, 0);
    builder.select(is_shut, zero, of_product)
}
