//! Replaces each math primitive by the code of forall's math library.
//!
//! ```text
//! y = exp x    =>    k = round(x / ln 2);  ...a polynomial...;  y = ...
//! ```
//!
//! That code is ordinary arithmetic, so it vectorizes and gives the same bits on every device. It is what
//! defines these functions in a kernel. They stay primitives until now so that derivatives, folding and
//! the export can treat them whole.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{blame, simplify};
use crate::{Fault, Function, Identity, Inst, MathOp, Op, Rewrite, Rewriter, Scalar};

/// `library` gives a prepared function of scalars, which itself uses no math primitive.
pub fn expand_math(
    function: Function,
    is_wanted: &dyn Fn(MathOp, &Inst) -> bool,
    library: impl Fn(MathOp, Scalar) -> Result<Function, Fault>,
) -> Result<Function, Fault> {
    let mut used = Vec::new();
    function.body.walk(&mut |inst| {
        if let Op::Math(op) = inst.op
            && is_wanted(op, inst)
        {
            used.push((op, function.values.scalar(inst.results[0])));
        }
    });
    let mut code = FxHashMap::default();
    for key in used {
        if let Entry::Vacant(entry) = code.entry(key) {
            entry.insert(library(key.0, key.1)?);
        }
    }
    if code.is_empty() {
        return Ok(function);
    }
    simplify(blame(
        "expand_math",
        Rewriter::run(&function, &mut Expander { code: &code, is_wanted }),
    )?)
}

struct Expander<'f> {
    code: &'f FxHashMap<(MathOp, Scalar), Function>,
    is_wanted: &'f dyn Fn(MathOp, &Inst) -> bool,
}

impl<'f> Rewrite<'f> for Expander<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let code = match inst.op {
            Op::Math(op) if (self.is_wanted)(op, inst) => {
                &self.code[&(op, rewriter.old.values.scalar(inst.results[0]))]
            }
            _ => return rewriter.copy(inst, self),
        };
        let args = rewriter.values(&inst.args);
        let results = rewriter.inline(code, &args, &mut Identity);
        rewriter.bind(&inst.results, &results);
    }
}
