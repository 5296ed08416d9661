//! Replaces the operations that exist only for differentiation by their values.
//!
//! ```text
//! g = gate(factor, product)         =>    g = select(factor == 0, 0, product)
//! v = sloped(value, x, partial)     =>    v = value
//! r = opaque_call f(x)              =>    r = the body of f
//! ```
//!
//! These are the values that the operations are defined to have. They differ from their replacements
//! only in their derivatives, so the result must not be differentiated again.

use forall_ir::{DerivativeOp, Function, Inst, Op, Rewrite, Rewriter, Terms};

use crate::partials::detached;

pub fn expand_derivative_ops(function: &Function) -> Function {
    Rewriter::run(function, &mut Expander)
}

/// Expands only the gates, in a form that has their derivatives of every order. So the result can be differentiated again.
pub fn expand_gates(function: &Function) -> Function {
    struct Gates;

    impl<'f> Rewrite<'f> for Gates {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            if inst.op != Op::Derivative(DerivativeOp::Gate) {
                return rewriter.copy(inst, self);
            }
            let [factor, product] = [0, 1].map(|k| rewriter.value(inst.args[k]));
            let terms = Terms::new(&mut rewriter.builder);
            let [factor, product] = [factor, product].map(|value| terms.of(value));
            let value = product.unless(detached(factor).eq(0) & product.ne(product), 0).value;
            rewriter.bind(&inst.results, &[value]);
        }
    }

    Rewriter::run(function, &mut Gates)
}

struct Expander;

impl<'f> Rewrite<'f> for Expander {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let op = match &inst.op {
            Op::Call(callee) => return self.inline(rewriter, inst, callee),
            Op::Derivative(op) => op,
            _ => return rewriter.copy(inst, self),
        };
        let args = rewriter.values(&inst.args);
        let terms = Terms::new(&mut rewriter.builder);
        let arg = |k: usize| terms.of(args[k]);
        let value = match op {
            DerivativeOp::Opaque(call) => return self.inline(rewriter, inst, &call.primal),
            DerivativeOp::Checkpoint => return,
            // It stands in an `#[adjoint]` that has been lowered for a transpose too.
            DerivativeOp::Rule(_) => {
                return rewriter.bind(&inst.results, &args[args.len() - inst.results.len()..]);
            }
            DerivativeOp::Gate => arg(1).unless(arg(0).eq(0), 0),
            DerivativeOp::Sloped | DerivativeOp::Cusp => arg(0),
            DerivativeOp::CuspCotangent => arg(0).unless(arg(1) & arg(0).ne(0), f64::NAN),
            DerivativeOp::Separate => terms.constant(false),
            DerivativeOp::Noted(_)
            | DerivativeOp::Winner(_)
            | DerivativeOp::Probe
            | DerivativeOp::Retreat => unreachable!("`{}` has been expanded", inst.op),
        };
        let value = value.value;
        rewriter.bind(&inst.results, &[value]);
    }
}

impl Expander {
    fn inline<'f>(&mut self, rewriter: &mut Rewriter<'f>, call: &Inst, callee: &'f Function) {
        let args = rewriter.values(&call.args);
        let results = rewriter.inline(callee, &args, self);
        rewriter.bind(&call.results, &results);
    }
}
