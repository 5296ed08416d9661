//! Computes integers of 64 and 128 bits in fewer where their ranges allow. A GPU's integer units have 32.
//!
//! ```text
//! for k: u64 in 0..n {                 for k: u32 in 0..n as u32 {
//!     if k + 1 < len { .. }      =>        if k + 1 < len as u32 { .. }
//! }                                    }
//! ```
//!
//! The ranges start from what the host has tested for the launch (see `Numbers`), from the types of loads, and from the
//! checks that have passed. An unsigned 64-bit integer is read as signed here, so `i - 1` has a small range even where it wraps.

use forall_ir::analysis::{
    Conjunct, Definitions, Interval, comparisons, fits, range_of, result_interval,
};
use forall_ir::{
    BinaryOp, CompareOp, Function, Inst, Mode, Op, Region, Rewrite, Rewriter, Scalar, Value,
    ValueList,
};
use rustc_hash::FxHashMap;

use super::failures::is_check;

/// `known` has the ranges of some parameters.
pub fn narrow(function: &Function, known: FxHashMap<Value, Interval>) -> Function {
    let definitions = Definitions::new(function);
    let mut pass = Narrower { definitions, ranges: known, before_checks: Vec::new() };
    Rewriter::run(function, &mut pass)
}

struct Narrower<'f> {
    definitions: Definitions<'f>,
    ranges: FxHashMap<Value, Interval>,
    /// The ranges that checks have narrowed, to be put back where their regions end.
    before_checks: Vec<(Value, Interval)>,
}

fn whole(scalar: Scalar) -> Interval {
    range_of(if scalar == Scalar::U64 { Scalar::I64 } else { scalar })
}

fn hull(ranges: impl IntoIterator<Item = Interval>) -> Option<Interval> {
    ranges.into_iter().reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// A type of fewer bits than `scalar` that holds `range`.
fn holder(range: Interval, scalar: Scalar) -> Option<Scalar> {
    let narrower = [Scalar::I32, Scalar::U32, Scalar::I64].into_iter();
    narrower.filter(|each| each.bits() < scalar.bits()).find(|&each| fits(range, each))
}

impl<'f> Narrower<'f> {
    /// The type of a value that has a range.
    fn integer(&self, value: Value) -> Option<Scalar> {
        let scalar = self.definitions.function.values.ty(value).scalar()?;
        (!scalar.is_float() && scalar != Scalar::U128).then_some(scalar)
    }

    fn range(&self, value: Value) -> Option<Interval> {
        let scalar = self.integer(value)?;
        Some(match self.definitions.function.values.constant(value) {
            Some(constant) if scalar == Scalar::U64 => [constant.sign_extended(); 2],
            Some(constant) => [constant.as_i128(); 2],
            None => self.ranges.get(&value).copied().unwrap_or_else(|| whole(scalar)),
        })
    }

    /// The range of the number itself, for an operation that does not wrap round.
    fn exact_range(&self, value: Value) -> Option<Interval> {
        let (scalar, range) = (self.integer(value)?, self.range(value)?);
        Some(if scalar == Scalar::U64 && range[0] < 0 { range_of(scalar) } else { range })
    }

    fn result_range(&self, inst: &Inst) -> Option<Interval> {
        use BinaryOp::{Add, And, Div, Mul, Rem, Sub};
        let result = self.integer(*inst.results.first()?)?;
        let wraps = match inst.op {
            Op::Binary(Add | Sub | Mul | And, _) | Op::Select => true,
            Op::Cast => result.bits() <= 64,
            _ => false,
        };
        let mut ranges = Vec::new();
        for &arg in &inst.args {
            ranges.push((
                self.integer(arg)?,
                if wraps { self.range(arg) } else { self.exact_range(arg) }?,
            ));
        }
        // A divisor is never zero.
        if let (Op::Binary(Div | Rem, _), [_, (_, [least @ 0, (1..)])]) =
            (&inst.op, &mut ranges[..])
        {
            *least = 1;
        }
        let args = ranges.into_iter().map(|(scalar, range)| (scalar, move || range));
        let [mut least, most] = result_interval(&inst.op, args)?;
        // The length of a range, and a saturating difference.
        if let (Op::Binary(Sub, _), &[larger, smaller]) = (&inst.op, &inst.args[..])
            && let Some((Op::Binary(BinaryOp::Max, _), both)) = self.definitions.op(larger)
            && both.contains(&smaller)
            && [larger, smaller].iter().all(|&each| self.range(each) == self.exact_range(each))
        {
            least = least.max(0);
        }
        (whole(result)[0] <= least && most <= whole(result)[1]).then_some([least, most])
    }

    /// The type in which `inst` can take its integer operands.
    fn working_type(&self, inst: &Inst) -> Option<Scalar> {
        use BinaryOp::{Add, And, Div, Max, Min, Mul, Rem, Shr, Sub};
        let scalar = self.integer(*inst.args.last()?)?;
        let of_args = |range: fn(&Self, Value) -> Option<Interval>| {
            hull(inst.args.iter().map(|&arg| range(self, arg)).collect::<Option<Vec<_>>>()?)
        };
        match inst.op {
            // The low bits of these results depend only on the low bits of the operands.
            Op::Binary(Add | Sub | Mul | And, _) | Op::Select => {
                holder(self.range(inst.results[0])?, scalar)
            }
            Op::Binary(Min | Max, _) => holder(of_args(Self::exact_range)?, scalar),
            Op::Binary(Shr, _)
                if self.exact_range(inst.args[1])?.iter().any(|by| !(0..32).contains(by)) =>
            {
                None
            }
            Op::Binary(Div | Rem | Shr, _) => (scalar.bits() > 32
                && fits(of_args(Self::exact_range)?, Scalar::U32))
            .then_some(Scalar::U32),
            // Extending the sign keeps the unsigned order too.
            Op::Compare(_) => holder(of_args(Self::range)?, scalar)
                .map(|holder| if scalar.is_signed() { holder } else { holder.unsigned() }),
            Op::Cast if self.definitions.function.values.scalar(inst.results[0]).is_float() => {
                holder(of_args(Self::exact_range)?, scalar)
            }
            _ => None,
        }
    }

    fn cannot_overflow(&self, op: BinaryOp, args: &[Value]) -> Option<bool> {
        let (scalar, ranges) =
            (self.integer(args[0])?, [self.exact_range(args[0])?, self.exact_range(args[1])?]);
        let args = ranges.into_iter().map(|range| (scalar, move || range));
        Some(fits(result_interval(&Op::Binary(op, Mode::Plain), args)?, scalar))
    }

    fn region(&mut self, rewriter: &mut Rewriter<'f>, region: &'f Region) -> ValueList {
        let outer = self.before_checks.len();
        let yields = rewriter.contents(region, self);
        self.ranges.extend(self.before_checks.drain(outer..).rev());
        yields
    }

    /// What follows a check in its region runs only if `fails` is false.
    fn learn(&mut self, fails: Value) {
        for part in comparisons(&self.definitions, fails, false) {
            if let Conjunct::Compare(op @ (CompareOp::Lt | CompareOp::Le), a, b) = part
                && self.integer(a) == Some(Scalar::U64)
                && let (Some(before), Some([(0..), bound])) = (self.range(a), self.range(b))
            {
                self.tighten(a, before, [0, bound - i128::from(op == CompareOp::Lt)]);
            }
        }
    }

    /// For the rest of the current region.
    fn tighten(&mut self, value: Value, before: Interval, bound: Interval) {
        let after = [before[0].max(bound[0]), before[1].min(bound[1])];
        if after[0] <= after[1] && after != before {
            self.before_checks.push((value, before));
            self.ranges.insert(value, after);
        }
    }

    /// Emits a loop with a 32-bit index, if its bounds allow one.
    fn counted_loop(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        inclusive: bool,
    ) -> Option<()> {
        let (body, scalar) = (&inst.regions[0], self.integer(inst.args[0])?);
        let [from, to] = [self.exact_range(inst.args[0])?, self.exact_range(inst.args[1])?];
        let last = to[1].checked_sub(i128::from(!inclusive))?;
        if from[0] <= last && last <= whole(scalar)[1] {
            self.ranges.insert(body.params[0], [from[0], last]);
        }
        let needed = [from[0].min(to[0]), last.checked_add(1)?];
        let narrow = [Scalar::U32, Scalar::I32].into_iter().find(|&each| fits(needed, each));
        let narrow = narrow.filter(|_| scalar.bits() > 32)?;

        let (mut args, builder) = (rewriter.values(&inst.args), &mut rewriter.builder);
        args[1] = builder.binary_with(BinaryOp::Add, args[1], inclusive.into());
        if !fits(from, narrow) {
            args[0] = builder.binary(BinaryOp::Min, args[0], args[1]);
        }
        args[..2].iter_mut().for_each(|bound| *bound = builder.cast(*bound, narrow));
        let types = builder.values.types(&args[1..]);
        let mut params = builder.open(&types);
        params[0] = builder.cast(params[0], scalar);
        rewriter.bind(&body.params, &params);
        let next = self.region(rewriter, body);
        rewriter.locate(inst);
        let (op, region) = (Op::For { inclusive: false }, rewriter.builder.close(&next));
        let results = rewriter.builder.append(op, &args, vec![region], &types[1..]);
        rewriter.bind(&inst.results, &results);
        Some(())
    }
}

impl<'f> Rewrite<'f> for Narrower<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(range) = self.result_range(inst) {
            self.ranges.insert(inst.results[0], range);
        }
        match inst.op {
            Op::For { inclusive } if self.counted_loop(rewriter, inst, inclusive).is_some() => {}
            Op::Overflows(op) if self.cannot_overflow(op, &inst.args) == Some(true) => {
                let never = rewriter.builder.constant(false);
                rewriter.bind(&inst.results, &[never]);
            }
            _ if let Some(narrow) = self.working_type(inst) => {
                let result = rewriter.old.values.scalar(inst.results[0]);
                let (mut args, builder) = (rewriter.values(&inst.args), &mut rewriter.builder);
                let operands = &mut args[usize::from(inst.op == Op::Select)..];
                operands.iter_mut().for_each(|arg| *arg = builder.cast(*arg, narrow));
                let ty = if result.is_integer() { narrow } else { result };
                let value = builder.value(inst.op.clone(), &args, ty.into());
                let value = builder.cast(value, result);
                rewriter.bind(&inst.results, &[value]);
            }
            _ => rewriter
                .copy_with(inst.op.clone(), inst, |rewriter, region| self.region(rewriter, region)),
        }
        if is_check(inst) {
            self.learn(inst.args[0]);
        }
        for flow in inst.flows().into_iter().filter(|_| inst.op == Op::If) {
            let arms: Option<Vec<Interval>> =
                flow.sources.iter().map(|&each| self.range(each)).collect();
            self.ranges.extend(arms.and_then(hull).map(|range| (flow.targets[0], range)));
        }
    }
}
