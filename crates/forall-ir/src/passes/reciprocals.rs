//! Under `fast_math`, divides once by a number that a loop divides by again and again.
//!
//! ```text
//!                                        s = if h is subnormal { 2^64 } else { 1 };  r = 1 / (h s)
//! forall i { y[i] = x[i] / h }     =>    forall i { y[i] = x[i] * r * s }
//! ```
//!
//! With `s`, the reciprocal cannot overflow, so only the last bits of a quotient change. Those still matter
//! where the loop goes on to round it to a whole number, so such a division stays.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Definitions;
use crate::analysis::rounded_values;
use crate::analysis::structure::Structure;
use crate::{
    BinaryOp, CompareOp, Constant, Function, Inst, Mode, Op, Rewrite, Rewriter, UnaryOp, Value,
};

const SCALE: f64 = (1_u128 << 64) as f64;

/// `None` if there is no such division. Those stay for which the device `has_better`.
pub fn multiply_by_reciprocals(
    function: &Function,
    has_better: &dyn Fn(&Definitions, &Inst) -> bool,
) -> Option<Function> {
    let is_division = |inst: &Inst| inst.op == Op::Binary(BinaryOp::Div, Mode::Fast);
    if !function.body.any(&is_division) {
        return None;
    }
    let structure = Structure::new(function);
    let rounded = rounded_values(&structure);
    let mut by_divisor: FxHashMap<_, Vec<&Inst>> = FxHashMap::default();
    for &inst in structure.insts.iter().filter(|inst| is_division(inst)) {
        if !rounded.contains(&inst.results[0]) && !has_better(&structure.definitions, inst) {
            by_divisor.entry((inst.args[1], structure.scope_of(inst))).or_default().push(inst);
        }
    }
    let is_invariant = |inst: &Inst| {
        let innermost = structure.around(inst).find(|outer| outer.op.is_loop());
        innermost.is_some_and(|innermost| !structure.defines(innermost, inst.args[1]))
    };
    let shared = by_divisor.into_values().filter(|all| all.len() > 1 || is_invariant(all[0]));
    let mut pass = Multiplier(shared.flatten().map(|inst| inst.results[0]).collect());
    (!pass.0.is_empty()).then(|| Rewriter::run(function, &mut pass))
}

/// The quotients to replace.
struct Multiplier(FxHashSet<Value>);

impl<'f> Rewrite<'f> for Multiplier {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !inst.results.first().is_some_and(|result| self.0.contains(result)) {
            return rewriter.copy(inst, self);
        }
        let [dividend, divisor] = [0, 1].map(|k| rewriter.value(inst.args[k]));
        let builder = &mut rewriter.builder;
        let scalar = builder.values.scalar(divisor);
        let [one, large, least] = [1.0, SCALE, scalar.precision().min_positive()]
            .map(|number| builder.constant(Constant::float(scalar, number)));
        let size = builder.unary(UnaryOp::Abs, divisor);
        let is_subnormal = builder.compare(CompareOp::Lt, size, least);
        let scale = builder.select(is_subnormal, large, one);
        let scaled = builder.mul(divisor, scale);
        let reciprocal = builder.binary(BinaryOp::Div, one, scaled);
        let mut quotient = builder.arithmetic(BinaryOp::Mul, Mode::Fast, dividend, reciprocal);
        if scale != one {
            quotient = builder.arithmetic(BinaryOp::Mul, Mode::Fast, quotient, scale);
        }
        rewriter.bind(&inst.results, &[quotient]);
    }
}
