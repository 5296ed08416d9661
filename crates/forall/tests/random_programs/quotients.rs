//! WGSL lets a GPU round a quotient or a root of floats a few ULP away, so a run that computes one has
//! no one answer. lavapipe rounds as Rust does, and gets no excuse.

use forall_ir::{BinaryOp, Function, Inst, Message, Op, Rewrite, Rewriter, UnaryOp};
use forall_runtime::Interpreter;

use crate::inputs::Argument;
use crate::outcome::run;

const MET: &str = "inexact";

/// `subject` is a device's description.
pub fn may_round_otherwise(subject: &str, function: &Function, arguments: &[Argument]) -> bool {
    if !subject.starts_with("wgpu") || subject.contains("llvmpipe") {
        return false;
    }
    let watched = Interpreter::new(Rewriter::run(function, &mut Watch));
    run(&watched, function, arguments).is_err_and(|fault| fault.message == MET)
}

struct Watch;

impl<'f> Rewrite<'f> for Watch {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if matches!(inst.op, Op::Binary(BinaryOp::Div, _) | Op::Unary(UnaryOp::Sqrt) | Op::Math(_))
            && rewriter.old.values.scalar(inst.results[0]).is_float()
        {
            let never = rewriter.builder.constant(false);
            rewriter.builder.check(never, Message::new(MET, |_| MET.to_owned()), &[]);
        }
        rewriter.copy(inst, self);
    }
}

#[test]
fn only_a_real_gpu_that_divides_floats_is_excused() {
    let is_excused = |subject: &str, op: BinaryOp, x: forall_ir::Constant| {
        let mut builder = forall_ir::Builder::new(Default::default());
        let [a, b] = [(); 2].map(|()| builder.param(x.scalar().into()));
        let result = builder.binary(op, a, b);
        let arguments = [x; 2].map(Argument::Scalar);
        may_round_otherwise(subject, &builder.finish(&[result]), &arguments)
    };
    assert!(is_excused("wgpu (a card)", BinaryOp::Div, 3_f32.into()));
    assert!(!is_excused("wgpu (a card)", BinaryOp::Mul, 3_f32.into()));
    assert!(!is_excused("wgpu (a card)", BinaryOp::Div, 3_usize.into()));
    assert!(!is_excused("wgpu (llvmpipe)", BinaryOp::Div, 3_f32.into()));
    assert!(!is_excused("cuda", BinaryOp::Div, 3_f32.into()));
}
