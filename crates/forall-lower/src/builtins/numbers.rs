//! What all numbers and `bool` have in common.

use forall_ir::{BinaryOp, CompareOp, Constant, Message, Scalar, UnaryOp, Value};

use super::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Val};
use crate::{Info, OPTION, ORDERING, RESULT, Ty, messages};

impl Lowerer<'_, '_> {
    pub(super) fn number_method(
        &mut self,
        builtin: Builtin,
        a: Value,
        args: Vec<Val>,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let scalar = self.scalar_of(a);
        match (builtin, &args[..], scalar) {
            (Builtin::then_some, [value], Scalar::Bool) => {
                return Ok(Some(self.some_if(a, value.clone())));
            }
            (Builtin::then, [function], Scalar::Bool) => {
                return self
                    .choose(a, |this, holds| {
                        if holds {
                            this.call(function, Vec::new()).map(|value| this.some(value))
                        } else {
                            Ok(this.none())
                        }
                    })
                    .map(Some);
            }
            _ => {}
        }
        for arg in &args {
            if !self.is_scalar(arg)? {
                return Ok(None);
            }
        }
        let args =
            args.into_iter().map(|arg| self.as_scalar(arg)).collect::<Lowered<Vec<Value>>>()?;
        Ok(Some(match (builtin, &args[..], detail) {
            (Builtin::min, &[b], _) => Val::Scalar(self.builder.binary(BinaryOp::Min, a, b)),
            (Builtin::max, &[b], _) => Val::Scalar(self.builder.binary(BinaryOp::Max, a, b)),
            (Builtin::clamp, &[low, high], _) => Val::Scalar(self.clamp(a, low, high)),
            (Builtin::cmp, &[b], _) if !scalar.is_float() => self.ordering(a, b),
            (Builtin::partial_cmp, &[b], _) => {
                let order = self.ordering(a, b);
                let [at_most, at_least] =
                    [(a, b), (b, a)].map(|(x, y)| self.builder.compare(CompareOp::Le, x, y));
                let is_ordered = self.builder.or(at_most, at_least);
                self.some_if(is_ordered, order)
            }
            (
                Builtin::of | Builtin::from | Builtin::into | Builtin::as_,
                [],
                &Info::Type(Ty::Scalar(to), _),
            ) => Val::Scalar(self.builder.cast(a, to)),
            (Builtin::is_zero, [], _) => {
                Val::Scalar(self.builder.compare_with(CompareOp::Eq, a, 0))
            }
            (Builtin::from_bits, [], &Info::Type(Ty::Scalar(to), _)) => {
                Val::Scalar(self.builder.bitcast(a, to))
            }
            (Builtin::exact, [], &Info::Type(Ty::Scalar(to), name)) if scalar != Scalar::Bool => {
                let (converted, is_exact) = self.exact(a, to);
                let render = move |values: &[Constant]| {
                    messages::inexact(format_args!("{}", values[0]), name)
                };
                self.builder.check(
                    is_exact,
                    Message::new(format!("not exactly an {name}"), render),
                    &[a],
                );
                Val::Scalar(converted)
            }
            (_, [], Info::Type(ty @ Ty::Enum(_), _))
                if let Some(converted) = self.fallible_conversion(builtin, a, ty) =>
            {
                converted
            }
            _ if scalar.is_float() => return self.float_method(builtin, a, &args),
            _ if scalar.is_integer() => return self.integer_method(builtin, a, &args),
            _ => return Ok(None),
        }))
    }

    /// `TryFrom` between integers, and num-traits' conversions, which fail only outside an integer's range.
    fn fallible_conversion(&mut self, builtin: Builtin, a: Value, ty: &Ty) -> Option<Val> {
        let success = usize::from(ty.adt()? == &OPTION);
        let &&Ty::Scalar(to) = ty.children()[success].children().first()? else {
            return None;
        };
        match builtin {
            _ if builtin.casts()
                && ty.adt()? == &OPTION
                && to != Scalar::Bool
                && self.scalar_of(a) != Scalar::Bool =>
            {
                if to.is_float() {
                    let converted = Val::Scalar(self.builder.cast(a, to));
                    return Some(self.some(converted));
                }
                let whole = if self.scalar_of(a).is_float() {
                    self.builder.unary(UnaryOp::Trunc, a)
                } else {
                    a
                };
                let (converted, fits) = self.exact(whole, to);
                Some(self.some_if(fits, Val::Scalar(converted)))
            }
            Builtin::try_from | Builtin::try_into
                if ty.adt()? == &RESULT && to.is_integer() && self.scalar_of(a).is_integer() =>
            {
                let (converted, fits) = self.exact(a, to);
                let fails = self.builder.not(fits);
                let error = self.zero_of(ty.children()[1]);
                let variant = Val::Scalar(self.builder.cast(fails, Scalar::U32));
                Some(Val::Group(
                    Kind::Enum(&RESULT),
                    vec![variant, Val::scalars(Kind::Tuple, [converted]), error],
                ))
            }
            _ => None,
        }
    }

    pub(super) fn ordering(&mut self, a: Value, b: Value) -> Val {
        let [at_least, greater] = [CompareOp::Le, CompareOp::Lt].map(|op| {
            let holds = self.builder.compare(op, b, a);
            self.builder.cast(holds, Scalar::U32)
        });
        Val::Group(
            Kind::Enum(&ORDERING),
            vec![Val::Scalar(self.builder.add(at_least, greater)), Val::UNIT, Val::UNIT, Val::UNIT],
        )
    }

    /// A NaN stays.
    fn clamp(&mut self, a: Value, low: Value, high: Value) -> Value {
        let is_ordered = self.builder.compare(CompareOp::Le, low, high);
        let problem =
            if self.scalar_of(a).is_float() { "min > max, or either was NaN" } else { "min > max" };
        let render = move |bounds: &[Constant]| {
            format!("{problem}. min = {}, max = {}", bounds[0], bounds[1])
        };
        self.builder.check(is_ordered, Message::new(problem, render), &[low, high]);
        if !self.scalar_of(a).is_float() {
            let raised = self.builder.binary(BinaryOp::Max, a, low);
            return self.builder.binary(BinaryOp::Min, raised, high);
        }
        let (is_low, is_high) = (
            self.builder.compare(CompareOp::Lt, a, low),
            self.builder.compare(CompareOp::Lt, high, a),
        );
        let raised = self.builder.select(is_low, low, a);
        self.builder.select(is_high, high, raised)
    }

    /// Squares and multiplies, in the order in which std does. `exponent` is a `u32`.
    pub(super) fn power(
        &mut self,
        base: Value,
        exponent: Value,
        mut multiply: impl FnMut(&mut Self, Value, Value) -> Value,
    ) -> Lowered<Value> {
        let mut product = self.builder.number_like(base, 1);
        if let Some(exponent) = self.builder.values.constant(exponent) {
            let mut rest = exponent.bits();
            let mut square = base;
            while rest != 0 {
                product = if rest & 1 == 1 { multiply(self, product, square) } else { product };
                rest >>= 1;
                square = if rest != 0 { multiply(self, square, square) } else { square };
            }
            return Ok(product);
        }
        let [product, square, rest] = [product, base, exponent].map(|initial| {
            let variable =
                self.builder.variable("a power", self.builder.values.ty(initial).clone());
            self.builder.set(variable, initial);
            variable
        });
        let has_bits = |this: &mut Self, mask: i128| {
            let bits = this.builder.get(rest);
            let bits = this.builder.binary_with(BinaryOp::And, bits, mask);
            this.builder.compare_with(CompareOp::Ne, bits, 0)
        };
        self.open_ended_loop(
            |this| Ok(has_bits(this, -1)),
            |this| {
                for (mask, target) in [(1, product), (!1, square)] {
                    let is_needed = has_bits(this, mask);
                    this.when(is_needed, |this| {
                        let (a, b) = (this.builder.get(target), this.builder.get(square));
                        let next = multiply(this, a, b);
                        this.builder.set(target, next);
                        Ok(())
                    })?;
                }
                let bits = this.builder.get(rest);
                let bits = this.builder.binary_with(BinaryOp::Shr, bits, 1);
                this.builder.set(rest, bits);
                Ok(())
            },
        )?;
        Ok(self.builder.get(product))
    }

    /// A conversion is exact if it can be undone, and did not get there by saturating or wrapping.
    fn exact(&mut self, a: Value, to: Scalar) -> (Value, Value) {
        let builder = &mut self.builder;
        let from = builder.values.scalar(a);
        let converted = builder.cast(a, to);
        let back = builder.cast(converted, from);
        let returns = builder.compare(CompareOp::Eq, back, a);
        let is_exact = match (from.is_float(), to.is_float()) {
            (true, true) => {
                let is_nan = builder.compare(CompareOp::Ne, a, a);
                builder.or(returns, is_nan)
            }
            (false, false) => {
                let [before, after] =
                    [a, converted].map(|value| builder.compare_with(CompareOp::Lt, value, 0));
                let keeps_sign = builder.compare(CompareOp::Eq, before, after);
                builder.and(returns, keeps_sign)
            }
            _ => {
                let (float, integer) = if from.is_float() { (a, to) } else { (converted, from) };
                let past_max = 2_f64.powi((integer.bits() - u32::from(integer.is_signed())) as i32);
                let past_max =
                    builder.constant(Constant::float(builder.values.scalar(float), past_max));
                let is_in_range = builder.compare(CompareOp::Lt, float, past_max);
                builder.and(returns, is_in_range)
            }
        };
        (converted, is_exact)
    }
}
