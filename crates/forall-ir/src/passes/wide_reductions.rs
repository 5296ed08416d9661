//! Widens checked integer reductions and float products, so that their partial results cannot overflow.
//!
//! ```text
//! sum = forall i {                           low, high = forall i {
//!     reduce(add, checked) x[i]        =>        reduce(add) x[i] & 0xffff;  reduce(add) x[i] >> 16
//! }                                          }
//!                                            check (high << 16) + low fits
//! ```
//!
//! Partial results depend on how a device groups the iterations, and whether a call panics must not. So the
//! language says that such a loop panics exactly when its total does not fit. A sum is computed exactly, in
//! digits. A product wraps, and a float product beside it shows whether it did.
//!
//! A product of floats keeps its exponent apart, in an integer (`exponents`). Otherwise, over 2, ½, 2, ½ …, one
//! lane would overflow and the next underflow, though the plain function never leaves 1 and 2.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exponents;
use crate::{
    BinaryOp, Builder, Combiner, CompareOp, Constant, Forall, Function, Inst, Loc, Message, Mode,
    Op, Rewrite, Rewriter, Scalar, Type, UnaryOp, Value,
};

/// A sum is kept as digits of this width, each in an `i64`, which is exact for 2^47 terms.
const DIGIT_BITS: u32 = 16;

pub fn widen_reductions(function: &Function) -> Function {
    widen(function, true)
}

/// The same for products of floats alone.
pub fn scale_products(function: &Function) -> Function {
    widen(function, false)
}

fn widen(function: &Function, has_integers: bool) -> Function {
    let (mut checked, mut scaled) = (FxHashMap::default(), FxHashSet::default());
    function.body.walk(&mut |inst| match inst.op {
        Op::Reduce(op, Mode::Checked) if has_integers => {
            checked.entry(inst.args[0]).or_insert((op, inst.loc.clone()));
        }
        Op::Reduce(BinaryOp::Mul, _) if function.values.scalar(inst.args[1]).is_float() => {
            scaled.insert(inst.args[0]);
        }
        _ => {}
    });
    Rewriter::run(function, &mut Widener { checked, scaled, parts: FxHashMap::default() })
}

struct Widener {
    /// The first operation on each checked reducer, which takes the blame.
    checked: FxHashMap<Value, (BinaryOp, Loc)>,
    /// The reducers of float products.
    scaled: FxHashSet<Value>,
    /// The new reducers that stand for each old one.
    parts: FxHashMap<Value, Vec<Value>>,
}

impl<'f> Rewrite<'f> for Widener {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            Op::Forall(forall) => self.forall(rewriter, inst, forall),
            &Op::Reduce(op, mode) => {
                let value = rewriter.value(inst.args[1]);
                let mode =
                    if self.checked.contains_key(&inst.args[0]) { Mode::Plain } else { mode };
                let parts = self.split(&mut rewriter.builder, inst.args[0], value);
                if self.scaled.contains(&inst.args[0]) {
                    let args = [&self.parts[&inst.args[0]][..], &parts].concat();
                    return rewriter.builder.effect(Op::ReduceScaled, &args);
                }
                for (&reducer, part) in self.parts[&inst.args[0]].iter().zip(parts) {
                    rewriter.builder.effect(Op::Reduce(op, mode), &[reducer, part]);
                }
            }
            _ => rewriter.copy(inst, self),
        }
    }
}

impl Widener {
    fn split(&self, builder: &mut Builder, reducer: Value, value: Value) -> Vec<Value> {
        match self.checked.get(&reducer) {
            None if self.scaled.contains(&reducer) => exponents::split(builder, value).into(),
            None => vec![value],
            // The wrapped product, and an estimate that shows whether it wrapped.
            // Not every GPU has `f64`, and few factors above 1 fit into an integer.
            Some((BinaryOp::Mul, _)) => {
                let is_wide = builder.values.scalar(value).bits() > 64;
                vec![value, builder.cast(value, if is_wide { Scalar::F64 } else { Scalar::F32 })]
            }
            Some(_) => digits(builder, value),
        }
    }

    fn forall<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, forall: &Forall) {
        let region = &inst.regions[0];
        let (indices, reducers) = region.params.split_at(forall.rank);
        let old_args = rewriter.values(&inst.args);
        let (bounds, initial) = old_args.split_at(2 * forall.rank);
        let initial: Vec<Vec<Value>> = reducers
            .iter()
            .zip(initial)
            .map(|(&reducer, &value)| self.split(&mut rewriter.builder, reducer, value))
            .collect();

        let new_indices = rewriter.builder.open(&vec![Type::INDEX; forall.rank]);
        rewriter.bind(indices, &new_indices);
        for (&reducer, parts) in reducers.iter().zip(&initial) {
            let types = rewriter.builder.values.types(parts).into_iter().map(Type::variable);
            let new_reducers: Vec<Value> = types.map(|ty| rewriter.builder.param(ty)).collect();
            // A tuple is never checked, so its contributions are copied as they are.
            rewriter.bind(&[reducer], &new_reducers);
            self.parts.insert(reducer, new_reducers);
        }
        let reductions = Combiner::spans(&forall.reductions)
            .flat_map(|(combiner, span)| match self.scaled.contains(&reducers[span.start]) {
                true => std::iter::repeat_n(Combiner::Scaled, 1),
                false => std::iter::repeat_n(combiner, initial[span.start].len()),
            })
            .collect();
        rewriter.contents(region, self);
        let body = rewriter.builder.close(&[]);

        rewriter.locate(inst);
        let args = [bounds, &initial.concat()].concat();
        let types = rewriter.builder.values.types(&args[bounds.len()..]);
        let op = Op::Forall(Forall { reductions, ..forall.clone() });
        let mut totals = &rewriter.builder.append(op, &args, vec![body], &types)[..];
        for ((reducer, &result), parts) in reducers.iter().zip(&inst.results).zip(&initial) {
            let parts = totals.split_off(..parts.len()).expect("a total for each part");
            let total = match self.checked.get(reducer) {
                None if self.scaled.contains(reducer) => {
                    exponents::join(&mut rewriter.builder, [parts[0], parts[1]])
                }
                None => parts[0],
                Some((op, loc)) => {
                    let builder = &mut rewriter.builder;
                    builder.loc = loc.clone();
                    let (total, fits) = match op {
                        BinaryOp::Mul => product(builder, parts[0], parts[1]),
                        _ => sum(builder, parts, rewriter.old.values.scalar(result)),
                    };
                    builder.check(fits, Message::fixed(op.overflow_message()), &[]);
                    total
                }
            };
            rewriter.bind(&[result], &[total]);
        }
    }
}

/// Least significant first. Only the last has a sign.
fn digits(builder: &mut Builder, value: Value) -> Vec<Value> {
    let count = builder.values.scalar(value).bits().div_ceil(DIGIT_BITS);
    let digit = |k: u32| {
        let shifted = builder.binary_with(BinaryOp::Shr, value, (k * DIGIT_BITS).into());
        let wide = builder.cast(shifted, Scalar::I64);
        if k + 1 == count {
            wide
        } else {
            builder.binary_with(BinaryOp::And, wide, (1 << DIGIT_BITS) - 1)
        }
    };
    (0..count).map(digit).collect()
}

/// The number with these unnormalized digits, and whether it fits.
fn sum(builder: &mut Builder, digits: &[Value], scalar: Scalar) -> (Value, Value) {
    let mut total = builder.zero(&scalar.into());
    let mut carried = builder.zero(&Scalar::I64.into());
    for (k, &digit) in (0..).zip(digits) {
        let term = builder.cast(digit, scalar);
        let term = builder.binary_with(BinaryOp::Shl, term, (k * DIGIT_BITS).into());
        total = builder.add(total, term);
        let carry = builder.binary_with(BinaryOp::Shr, carried, DIGIT_BITS.into());
        carried = builder.add(digit, carry);
    }
    let top = *self::digits(builder, total).last().expect("a digit");
    (total, builder.compare(CompareOp::Eq, top, carried))
}

/// A product that wrapped is off by at least 2^bits, far more than the estimate's rounding.
/// The estimate is NaN only if a factor is zero, and then the product fits.
fn product(builder: &mut Builder, wrapped: Value, estimate: Value) -> (Value, Value) {
    let float = builder.values.scalar(estimate);
    let half_range = builder.constant(Constant::float(
        float,
        2_f64.powi(builder.values.scalar(wrapped).bits() as i32 - 1),
    ));
    let as_float = builder.cast(wrapped, float);
    let gap = builder.sub(estimate, as_float);
    let gap = builder.unary(UnaryOp::Abs, gap);
    let is_off = builder.compare(CompareOp::Lt, half_range, gap);
    (wrapped, builder.not(is_off))
}
