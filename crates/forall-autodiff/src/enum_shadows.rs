//! Shadows that are arrays of enums. Variants share their bytes, so a derivative works on a copy in which they do not.

use forall_ir::{EnumShadow, Function, Identity, Op, Rewriter, Shadow, Shared, Wrt};

use crate::arrays::{shadow_type, zeros_for};

/// The function with a further parameter for each copy, and the `Wrt`s that have those as their shadows.
pub fn with_copies(
    function: &Function,
    wrt: &[Wrt],
    shadows: &[EnumShadow],
) -> (Function, Vec<Wrt>) {
    let (mut rewriter, mut wrt) = (Rewriter::start(function), wrt.to_vec());
    for shadow in shadows {
        let number = rewriter.builder.params().len();
        rewriter.builder.param(shadow_type(function.values.ty(function.body.params[shadow.param])));
        let params = wrt
            .iter_mut()
            .map(|Wrt { shadow: Shadow::Param(param) | Shadow::Element { param, .. }, .. }| param);
        params.filter(|param| **param == shadow.param).for_each(|param| *param = number);
    }
    let results = rewriter.contents(&function.body, &mut Identity);
    (rewriter.builder.finish(&results), wrt)
}

/// Makes the copies inside a derivative, whose parameters for them start at the number `first`.
pub fn make_copies(derivative: &Function, first: usize, shadows: &[EnumShadow]) -> Function {
    let mut rewriter = Rewriter::new(derivative, forall_ir::Builder::new(derivative.loc.clone()));
    let (params, copies) = (&derivative.body.params, first..first + shadows.len());
    for (_, &param) in params.iter().enumerate().filter(|(number, _)| !copies.contains(number)) {
        let own = rewriter.builder.param(derivative.values.ty(param).clone());
        rewriter.bind(&[param], &[own]);
    }
    let mut pairs = Vec::new();
    for (shadow, &param) in shadows.iter().zip(&params[copies]) {
        let given = rewriter.builder.params()[shadow.param];
        let copy = zeros_for(&mut rewriter.builder, given);
        rewriter.builder.effect(Op::Call(Shared::new(shadow.copy_in.clone())), &[given, copy]);
        rewriter.bind(&[param], &[copy]);
        pairs.push([given, copy]);
    }
    let results = rewriter.contents(&derivative.body, &mut Identity);
    for (shadow, pair) in shadows.iter().zip(pairs) {
        rewriter.builder.effect(Op::Call(Shared::new(shadow.copy_out.clone())), &pair);
    }
    rewriter.builder.finish(&results)
}
