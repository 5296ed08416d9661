//! Loop collapsing: merges a perfect nest of parallel loops into one loop of higher rank.
//!
//! ```text
//! forall i in 0..n {
//!     forall j in 0..m { body }    =>    forall [i, j] in [0..n, 0..m] { body }
//! }
//! ```
//!
//! Only the outermost loop is shared among threads, so this exposes all the parallelism. It is legal if
//! the inner bounds do not depend on the outer iteration, and what stands before the inner loop has no
//! effect and cannot fail, so that it may be repeated.

use crate::{Forall, Function, Inst, Op, Rewrite, Rewriter, Type, Value};

pub fn collapse_nests(function: &Function) -> Function {
    Rewriter::run(function, &mut Collapser)
}

struct Collapser;

/// The loop that makes up the body of `outer`, harmless instructions before it aside.
fn only_child<'f>(function: &Function, outer: &'f Inst) -> Option<&'f Inst> {
    let (inner, before) = outer.regions[0].body.split_last()?;
    let (Op::Forall(a), Op::Forall(b)) = (&outer.op, &inner.op) else {
        return None;
    };
    let harmless = before.iter().all(|inst| function.values.can_speculate(&inst.op, &inst.args));
    (harmless
        && (a.internal, a.is_trusted) == (b.internal, b.is_trusted)
        && b.reductions.is_empty())
    .then_some(inner)
}

impl<'f> Rewrite<'f> for Collapser {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(forall) = &inst.op else {
            return rewriter.copy(inst, self);
        };
        let inside = inst.inner_values();
        let is_rectangular = |inner: &&Inst| inner.args.iter().all(|bound| !inside.contains(bound));
        let nest: Vec<&Inst> = std::iter::successors(Some(inst), |outer| {
            only_child(rewriter.old, outer).filter(is_rectangular)
        })
        .collect();

        let axes: Vec<[Value; 3]> = nest.iter().flat_map(|inst| inst.axes()).collect();
        let column = |k: usize| -> Vec<Value> { axes.iter().map(|axis| axis[k]).collect() };
        let args =
            rewriter.values(&[&column(1), &column(2), &inst.args[2 * forall.rank..]].concat());
        let old_params = [&column(0), &inst.regions[0].params[forall.rank..]].concat();
        let params = rewriter.builder.open(&rewriter.old.values.types(&old_params));
        rewriter.bind(&old_params, &params);
        for (level, each) in nest.iter().enumerate() {
            let body = &each.regions[0].body;
            for inner in &body[..body.len() - usize::from(level + 1 < nest.len())] {
                rewriter.locate(inner);
                self.inst(rewriter, inner);
            }
        }
        let body = rewriter.builder.close(&[]);

        rewriter.locate(inst);
        let types: Vec<Type> = rewriter.old.values.types(&inst.results);
        let merged = Forall { rank: axes.len(), ..forall.clone() };
        let results = rewriter.builder.append(Op::Forall(merged), &args, vec![body], &types);
        rewriter.bind(&inst.results, &results);
    }
}
