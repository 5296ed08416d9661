//! Makes a function count its ties, so that its derivative can retreat if the usual sides may be wrong.
//!
//! ```text
//!                          ties = 0
//! y = max(x, 0)      =>    y = max(x, 0);  ties += (x == 0)
//!                          retreat ties
//! ```
//!
//! One tie of a kink or a rounding is harmless to a first derivative, since no other can disagree with
//! it. Any other tie counts twice: `x != 0` is false on neither side, and `min(x * x, 0)` has one Hessian.

use forall_ir::{
    BinaryOp, Builder, DerivativeOp, Function, Inst, Mode, Op, Rewrite, Rewriter, Scalar, Terms,
    Value,
};

use super::sites::{Site, Sites};
use super::winners::{reduce_entries, usual_winner};

pub fn count_ties(function: &Function, sites: &Sites) -> Function {
    let mut rewriter = Rewriter::start(function);
    // A float cannot wrap around to 0. Each site counts in its own type, which keeps its loop's vector width.
    let ties = [Scalar::F32, Scalar::F64]
        .map(|scalar| rewriter.builder.variable("a count of ties", scalar.into()));
    let results = rewriter.contents(&function.body, &mut Counter { sites, ties });
    let mut builder = rewriter.builder;
    builder.loc = function.loc.clone();
    let [singles, doubles] = ties.map(|variable| builder.get(variable));
    let doubles = builder.cast(doubles, Scalar::F32);
    let ties = builder.add(singles, doubles);
    builder.effect(Op::Derivative(DerivativeOp::Retreat), &[ties]);
    builder.finish(&results)
}

struct Counter<'a> {
    sites: &'a Sites,
    ties: [Value; 2],
}

impl<'f> Rewrite<'f> for Counter<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(site) = self.sites.at(inst).filter(|&site| self.sites.is_watched(inst, site))
        else {
            return rewriter.copy(inst, self);
        };
        let is_tied = if let Site::Winner(op) = site {
            let table = rewriter.value(inst.args[0]);
            let [best, first] = usual_winner(&mut rewriter.builder, table, op);
            rewriter.bind(&inst.results, &[first]);
            has_rival(&mut rewriter.builder, table, best, first)
        } else {
            rewriter.copy(inst, self);
            self.sites.is_tied(rewriter, inst, site)
        };
        let is_harmless = !self.sites.step.is_second_order
            && !matches!(site, Site::Compare(_) | Site::Sign(_) | Site::Cusp | Site::Separation);
        // A `Select` would make the operands steering, and so take `fast_math` from them.
        let scalar = rewriter.old.values.ty(site.operands(inst)[0]).scalar().unwrap_or(Scalar::F32);
        let terms = Terms::new(&mut rewriter.builder);
        let count = terms.of(is_tied).cast(scalar);
        let count = if is_harmless { count } else { count + count }.value;
        rewriter.builder.update(
            self.ties[usize::from(scalar == Scalar::F64)],
            BinaryOp::Add,
            Mode::Plain,
            count,
        );
    }
}

/// Whether an entry after the `first` is as good.
fn has_rival(builder: &mut Builder, table: Value, best: Value, first: Value) -> Value {
    let no = builder.constant(false);
    reduce_entries(builder, table, BinaryOp::Or, no, &|at, entry| {
        entry.eq(at.terms.of(best)) & at.ne(at.terms.of(first))
    })
}
