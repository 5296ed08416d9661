//! Building blocks for lowering a planned kernel to a device's code, shared by CUDA and WGSL.
//!
//! `handles` replaces array handles by scalars. `floats` and `integers` have software versions of
//! operations that a GPU lacks, and `expand` substitutes them. They are written with `Term`, a
//! value whose operators emit instructions.

pub mod floats;
mod handles;
pub mod integers;

use forall_ir::{Function, Inst, Rewrite, Rewriter, Scalar, Term, Terms, Type, Value};

pub use handles::{Handle, Places, Unpacker};

/// Replaces each pure scalar instruction by what `formula` emits for it, and keeps it if that is
/// `None`. `formula` receives the instruction, its operands and the type of its result.
pub fn expand(
    function: &Function,
    formula: impl for<'t> Fn(&Inst, &[Term<'t>], Scalar) -> Option<Term<'t>>,
) -> Function {
    struct Expander<F>(F);

    impl<'f, F: for<'t> Fn(&Inst, &[Term<'t>], Scalar) -> Option<Term<'t>>> Rewrite<'f>
        for Expander<F>
    {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            let is_scalar =
                |&value: &Value| matches!(rewriter.old.values.ty(value), Type::Scalar(_));
            if !inst.op.is_repeatable()
                || inst.args.is_empty()
                || !inst.args.iter().chain(&inst.results).all(is_scalar)
            {
                return rewriter.copy(inst, self);
            }
            let args = rewriter.values(&inst.args);
            let result = rewriter.old.values.scalar(inst.results[0]);
            let terms = Terms::new(&mut rewriter.builder);
            match (self.0)(inst, &args.iter().map(|&arg| terms.of(arg)).collect::<Vec<_>>(), result)
                .map(|term| term.value)
            {
                Some(value) => rewriter.bind(&inst.results, &[value]),
                None => rewriter.copy(inst, self),
            }
        }
    }

    Rewriter::run(function, &mut Expander(formula))
}
