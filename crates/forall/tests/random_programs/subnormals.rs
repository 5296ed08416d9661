//! WGSL lets a device take subnormal numbers for zero, so a run that computes with one has no one answer.

use forall_ir::{
    CompareOp, Constant, Function, Inst, Message, Op, Rewrite, Rewriter, Scalar, UnaryOp, Value,
};
use forall_runtime::Interpreter;

use crate::inputs::Argument;
use crate::outcome::run;

const MET: &str = "subnormal";

/// Whether one is an operand or a result of arithmetic. Moving one must keep its bits.
pub fn computes_with_a_subnormal(function: &Function, arguments: &[Argument]) -> bool {
    let watched = Interpreter::new(Rewriter::run(function, &mut Watch));
    run(&watched, function, arguments).is_err_and(|fault| fault.message == MET)
}

struct Watch;

impl<'f> Rewrite<'f> for Watch {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let computes = matches!(
            inst.op,
            Op::Unary(_) | Op::Binary(..) | Op::Compare(_) | Op::MulAdd | Op::Math(_) | Op::Cast
        );
        rewriter.copy(inst, self);
        if computes {
            inst.args.iter().chain(&inst.results).for_each(|&value| watch(rewriter, value));
        }
    }
}

fn watch(rewriter: &mut Rewriter, old: Value) {
    let least = match rewriter.old.values.scalar(old) {
        Scalar::F32 => Constant::from(f32::MIN_POSITIVE),
        Scalar::F64 => Constant::from(f64::MIN_POSITIVE),
        _ => return,
    };
    let value = rewriter.value(old);
    let builder = &mut rewriter.builder;
    let (size, least) = (builder.unary(UnaryOp::Abs, value), builder.constant(least));
    let is_small = builder.compare(CompareOp::Lt, size, least);
    let is_not_zero = builder.compare_with(CompareOp::Ne, size, 0);
    let is_subnormal = builder.and(is_small, is_not_zero);
    let is_fine = builder.not(is_subnormal);
    builder.check(is_fine, Message::new(MET, |_| MET.to_owned()), &[]);
}

#[test]
fn only_arithmetic_on_a_subnormal_is_excused() {
    let is_excused = |op: Op, x: f32| {
        let mut builder = forall_ir::Builder::new(Default::default());
        let param = builder.param(Scalar::F32.into());
        let result = builder.value(op, &[param], Scalar::U32.into());
        computes_with_a_subnormal(&builder.finish(&[result]), &[Argument::Scalar(x.into())])
    };
    assert!(is_excused(Op::Cast, -1e-40));
    assert!(!is_excused(Op::Bitcast, -1e-40));
    assert!([0.0, f32::MIN_POSITIVE, f32::NAN].into_iter().all(|x| !is_excused(Op::Cast, x)));
}
