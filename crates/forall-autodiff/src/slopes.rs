//! The derivative of each operation on scalars. Both modes multiply by the same slopes.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use forall_ir::analysis::Definitions;
use forall_ir::{
    BinaryOp, Builder, CompareOp, Constant, DerivativeOp, Function, Inst, MathOp, Mode, Op,
    Rewrite, Rewriter, Scalar, UnaryOp, Value,
};

/// Where a derivative gets the values of the function itself.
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

/// The arguments that a scalar operation's result changes with, by position.
pub fn differentiable_args(inst: &Inst) -> impl Iterator<Item = usize> + use<> {
    let (first, step) = match inst.op {
        Op::Select | Op::Derivative(DerivativeOp::Gate) => (1, 1),
        Op::Derivative(DerivativeOp::Sloped) => (1, 2),
        _ => (0, 1),
    };
    (first..inst.args.len()).step_by(step)
}

/// A derivative is as fast as its operation, or as what leads to one that has no mode of its own.
pub fn mode_of(definitions: &Definitions, inst: &Inst) -> Mode {
    let own = |inst: &Inst| {
        if let Op::Binary(_, mode) | Op::Reduce(_, mode) = inst.op { Some(mode) } else { None }
    };
    let mode = own(inst).or_else(|| own(definitions.inst(*inst.args.first()?)?));
    mode.filter(|&mode| mode == Mode::Fast).unwrap_or(Mode::Plain)
}

/// `factor` times the slope of `inst` in its argument `k`. A cast leaves the type to the caller.
pub fn times_slope(
    primals: &mut dyn Primals,
    inst: &Inst,
    mode: Mode,
    k: usize,
    factor: Value,
) -> Value {
    let mut slope = Slope { primals, inst, mode, factor };
    match inst.op {
        Op::Binary(op, _) => slope.binary(op, k),
        Op::Unary(op) => slope.unary(op),
        Op::Math(op) => slope.math(op, k),
        Op::MulAdd if k < 2 => slope.times_arg(1 - k),
        Op::Select => {
            let condition = slope.arg(0);
            slope.only_if(condition, k == 1)
        }
        Op::Derivative(DerivativeOp::Sloped) => slope.times_arg(k + 1),
        Op::MulAdd | Op::Cast => factor,
        _ => unreachable!("`{}` has no slope", inst.op),
    }
}

struct Slope<'a> {
    primals: &'a mut dyn Primals,
    inst: &'a Inst,
    mode: Mode,
    factor: Value,
}

impl Slope<'_> {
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
        // Several slopes divide by one value, and can share its reciprocal.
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

    fn of_arg(&mut self, op: MathOp) -> Value {
        let a = self.arg(0);
        self.call(op, &[a])
    }

    fn negated(&mut self, a: Value) -> Value {
        self.primals.builder().unary(UnaryOp::Neg, a)
    }

    /// `factor op slope`, which is zero if `factor` is.
    fn gated(&mut self, op: BinaryOp, factor: Value, slope: Value) -> Value {
        let product = self.apply(op, factor, slope);
        let builder = self.primals.builder();
        let is_tame = |slope: Constant| {
            slope.as_f64().is_finite() && (op == BinaryOp::Mul || slope.as_f64() != 0.0)
        };
        if builder.values.constant(slope).is_some_and(is_tame) {
            product
        } else {
            gate(builder, factor, product)
        }
    }

    fn times(&mut self, slope: Value) -> Value {
        self.gated(BinaryOp::Mul, self.factor, slope)
    }

    fn over(&mut self, divisor: Value) -> Value {
        self.gated(BinaryOp::Div, self.factor, divisor)
    }

    /// The ratio alone can underflow where the product is far from it: `1 / x²`, against a large factor.
    fn times_ratio(&mut self, above: Value, below: Value) -> Value {
        let part = self.apply(BinaryOp::Div, self.factor, below);
        let product = self.apply(BinaryOp::Mul, part, above);
        gate(self.primals.builder(), self.factor, product)
    }

    fn is_normal(&mut self, a: Value) -> Value {
        let builder = self.primals.builder();
        let size = builder.unary(UnaryOp::Abs, a);
        let least = if builder.values.scalar(a) == Scalar::F32 {
            f32::MIN_POSITIVE.into()
        } else {
            f64::MIN_POSITIVE
        };
        let [least, infinity] = [least, f64::INFINITY].map(|bound| self.number(bound));
        let builder = self.primals.builder();
        let (above, below) = (
            builder.compare(CompareOp::Le, least, size),
            builder.compare(CompareOp::Lt, size, infinity),
        );
        builder.and(above, below)
    }

    fn times_arg(&mut self, k: usize) -> Value {
        let slope = self.arg(k);
        self.times(slope)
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
                let (a, b, rest) = (self.arg(0), self.arg(1), self.result());
                let taken = self.apply(BinaryOp::Sub, rest, a);
                let times = self.apply(BinaryOp::Div, taken, b);
                let times = self.primals.builder().unary(UnaryOp::RoundTiesEven, times);
                self.times(times)
            }
            (BinaryOp::Min | BinaryOp::Max, _) => {
                // A tie goes to the first, and a NaN loses.
                let (a, b) = (self.arg(0), self.arg(1));
                let builder = self.primals.builder();
                let [low, high] = if op == BinaryOp::Min { [a, b] } else { [b, a] };
                let (wins, has_no_rival) = (
                    builder.compare(CompareOp::Le, low, high),
                    builder.compare(CompareOp::Ne, b, b),
                );
                let is_first = builder.or(wins, has_no_rival);
                self.only_if(is_first, k == 0)
            }
            _ => unreachable!("{op:?} takes no floats"),
        }
    }

    fn unary(&mut self, op: UnaryOp) -> Value {
        match op {
            UnaryOp::Neg => self.negated(self.factor),
            UnaryOp::Abs => {
                let (a, negated) = (self.arg(0), self.negated(self.factor));
                // By the sign bit, as `copysign` and `signum` go, so that together they are smooth at `-0.0`.
                let builder = self.primals.builder();
                let is_f32 = builder.values.scalar(a) == Scalar::F32;
                let bits = builder.bitcast(a, if is_f32 { Scalar::I32 } else { Scalar::I64 });
                let is_negative = builder.compare_with(CompareOp::Lt, bits, 0);
                builder.select(is_negative, negated, self.factor)
            }
            UnaryOp::Sqrt => {
                let root = self.result();
                let quotient = self.over(root);
                self.with(BinaryOp::Mul, quotient, 0.5)
            }
            _ => unreachable!("{op:?} is never varied"),
        }
    }

    fn math(&mut self, op: MathOp, k: usize) -> Value {
        use BinaryOp::{Add, Div, Mul, Sub};
        let (by, amount) = match op {
            MathOp::Exp => (Mul, self.result()),
            MathOp::Exp2 => {
                let power = self.result();
                (Mul, self.with(Mul, power, LN_2))
            }
            MathOp::ExpM1 => (Mul, self.of_arg(MathOp::Exp)),
            MathOp::Ln => (Div, self.arg(0)),
            MathOp::Log2 | MathOp::Log10 => {
                let a = self.arg(0);
                let quotient = self.over(a);
                return self.with(Div, quotient, if op == MathOp::Log2 { LN_2 } else { LN_10 });
            }
            MathOp::Ln1p => {
                let a = self.arg(0);
                (Div, self.with(Add, a, 1.0))
            }
            MathOp::Powf if k == 0 => {
                let (base, exponent) = (self.arg(0), self.arg(1));
                let lower = self.with(Sub, exponent, 1.0);
                let power = self.call(MathOp::Powf, &[base, lower]);
                let (slope, result) = (self.gated(Mul, exponent, power), self.result());
                let scaled = self.apply(Mul, exponent, result);
                let (direct, in_parts) = (self.times(slope), self.times_ratio(scaled, base));
                let [is_kept, has_parts] = [power, scaled].map(|value| self.is_normal(value));
                let builder = self.primals.builder();
                let in_parts = builder.select(has_parts, in_parts, direct);
                return builder.select(is_kept, direct, in_parts);
            }
            MathOp::Powf => {
                let (power, logarithm) = (self.result(), self.of_arg(MathOp::Ln));
                (Mul, self.gated(Mul, power, logarithm))
            }
            MathOp::Sin => (Mul, self.of_arg(MathOp::Cos)),
            MathOp::Cos => {
                let sine = self.of_arg(MathOp::Sin);
                (Mul, self.negated(sine))
            }
            MathOp::Tan => {
                let tangent = self.result();
                let square = self.apply(Mul, tangent, tangent);
                (Mul, self.with(Add, square, 1.0))
            }
            MathOp::Atan => {
                // `1 + a²` is `scale * (1 / scale + a * (a / scale))`, whose factors do not overflow.
                let (a, one) = (self.arg(0), self.number(1.0));
                let builder = self.primals.builder();
                let size = builder.unary(UnaryOp::Abs, a);
                let is_small = builder.compare(CompareOp::Le, size, one);
                let (scale, rest) =
                    (builder.select(is_small, one, a), builder.select(is_small, a, one));
                let (inverse, product) = (self.apply(Div, one, scale), self.apply(Mul, a, rest));
                let (other, part) =
                    (self.apply(Add, inverse, product), self.apply(Mul, self.factor, inverse));
                let product = self.apply(Div, part, other);
                return gate(self.primals.builder(), self.factor, product);
            }
            MathOp::Asin | MathOp::Acos => {
                let (a, one) = (self.arg(0), self.number(1.0));
                // Unlike `1 - a * a`, it loses no digits near 1.
                let [below, above] = [Sub, Add].map(|op| self.primals.builder().binary(op, one, a));
                let square = self.primals.builder().mul(below, above);
                let root = self.primals.builder().unary(UnaryOp::Sqrt, square);
                (Div, if op == MathOp::Asin { root } else { self.negated(root) })
            }
            MathOp::Atan2 => {
                let (y, x) = (self.arg(0), self.arg(1));
                let (radius, side) =
                    (self.call(MathOp::Hypot, &[y, x]), if k == 0 { x } else { self.negated(y) });
                let unit = self.primals.builder().binary(Div, side, radius);
                return self.times_ratio(unit, radius);
            }
            MathOp::Sinh => (Mul, self.of_arg(MathOp::Cosh)),
            MathOp::Cosh => (Mul, self.of_arg(MathOp::Sinh)),
            MathOp::Tanh => {
                // `1 - tanh²` would be zero long before the slope is, and `cosh` overflows.
                let a = self.arg(0);
                let size = self.primals.builder().unary(UnaryOp::Abs, a);
                let exponent = self.with(Mul, size, -2.0);
                let small = self.call(MathOp::Exp, &[exponent]);
                let (above, sum) = (self.with(Mul, small, 4.0), self.with(Add, small, 1.0));
                let below = self.apply(Mul, sum, sum);
                (Mul, self.apply(Div, above, below))
            }
            MathOp::Cbrt => {
                let root = self.result();
                let square = self.apply(Mul, root, root);
                (Div, self.with(Mul, square, 3.0))
            }
            MathOp::Hypot => {
                let (side, length) = (self.arg(k), self.result());
                (Mul, self.gated(Div, side, length))
            }
            MathOp::Erf => {
                let a = self.arg(0);
                let square = self.apply(Mul, a, a);
                let exponent = self.negated(square);
                let bell = self.call(MathOp::Exp, &[exponent]);
                (Mul, self.with(Mul, bell, FRAC_2_SQRT_PI))
            }
        };
        self.gated(by, self.factor, amount)
    }
}

fn gate(builder: &mut Builder, factor: Value, product: Value) -> Value {
    builder.value(
        Op::Derivative(DerivativeOp::Gate),
        &[factor, product],
        builder.values.ty(product).clone(),
    )
}

/// The tangent of a `Gate` is the product's, but for a NaN that comes of a factor which stays zero.
pub fn gate_tangent(
    builder: &mut Builder,
    factor: Value,
    [of_factor, of_product]: [Value; 2],
) -> Value {
    let [is_zero, stays] =
        [factor, of_factor].map(|value| builder.compare_with(CompareOp::Eq, value, 0));
    let (is_shut, zero) = (builder.and(is_zero, stays), builder.number_like(of_product, 0));
    builder.select(is_shut, zero, of_product)
}

/// Replaces what only a further derivative would need.
pub fn expand_gates(function: &Function) -> Function {
    struct Expander;

    impl<'f> Rewrite<'f> for Expander {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            let Op::Derivative(op) = &inst.op else {
                return rewriter.copy(inst, self);
            };
            let (args, builder) = (rewriter.values(&inst.args), &mut rewriter.builder);
            let value = match op {
                DerivativeOp::Gate => {
                    let (is_zero, zero) = (
                        builder.compare_with(CompareOp::Eq, args[0], 0),
                        builder.number_like(args[1], 0),
                    );
                    builder.select(is_zero, zero, args[1])
                }
                DerivativeOp::Sloped => args[0],
                DerivativeOp::Checkpoint => return,
                _ => unreachable!("`{}` has been expanded", inst.op),
            };
            rewriter.bind(&inst.results, &[value]);
        }
    }

    Rewriter::run(function, &mut Expander)
}
