//! Flattens deeply nested branches by predication.
//!
//! A long `match` becomes a deep nest of branches. Mesa silently drops code below 80 levels, and
//! naga refuses 127 levels and uses much stack for each.
//!
//! ```text
//! if a { A } else {                if a { A }
//!     if b { B } else {      =>    if !a & b { B }
//!         ..                       ..
//! ```
//!
//! Each piece runs under the conjunction of the conditions around it, and the pieces keep their
//! order. The conditions are SSA values, so no piece can change them. Loops cannot be flattened,
//! and a nest of them that is too deep is refused.

use forall_ir::analysis::live_results;
use forall_ir::{Fault, Function, Inst, Op, Region, Rewrite, Rewriter, Value};

/// Branches are left alone down to this depth.
const KEPT_DEPTH: usize = 12;
/// The deepest nesting allowed. With the few levels that later passes add, it is within every known
/// limit.
const MOST_DEPTH: usize = 48;

/// Runs the pass. `flows` must have run, so that branches have no results.
pub fn flatten_branches(function: &Function) -> Result<Function, Fault> {
    let mut flattener = Flattener { too_deep: None };
    let flat = Rewriter::run(function, &mut flattener);
    flattener.too_deep.map_or(Ok(flat), |inst| {
        Err(Fault::unsupported("the loops are nested too deeply for a shader", &inst.loc))
    })
}

struct Flattener<'f> {
    too_deep: Option<&'f Inst>,
}

impl<'f> Rewrite<'f> for Flattener<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let depth = rewriter.builder.depth();
        if depth >= MOST_DEPTH && !inst.regions.is_empty() {
            self.too_deep.get_or_insert(inst);
        }
        if depth >= KEPT_DEPTH && is_nest(inst) {
            let always = rewriter.builder.constant(true);
            self.branch(rewriter, inst, always);
        } else {
            rewriter.copy(inst, self);
        }
    }
}

/// Whether `inst` is a branch with another branch directly in one of its arms.
fn is_nest(inst: &Inst) -> bool {
    inst.op == Op::If
        && inst.regions.iter().flat_map(|arm| &arm.body).any(|inner| inner.op == Op::If)
}

impl<'f> Flattener<'f> {
    fn branch(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, is_reached: Value) {
        let condition = rewriter.value(inst.args[0]);
        for (arm, holds) in inst.regions.iter().zip([condition, rewriter.builder.not(condition)]) {
            let is_taken = rewriter.builder.and(is_reached, holds);
            let mut rest = &arm.body[..];
            while let Some(first) = rest.first() {
                let stands_apart =
                    |inst: &Inst| is_nest(inst) || matches!(inst.op, Op::Variable(_));
                let len = rest.iter().position(stands_apart).unwrap_or(rest.len());
                match len {
                    0 if is_nest(first) => self.branch(rewriter, first, is_taken),
                    0 => rewriter.copy(first, self),
                    _ => self.piece(rewriter, &rest[..len], &rest[len..], is_taken),
                }
                rest = &rest[len.max(1)..];
            }
        }
    }

    /// Emits `insts` under the predicate `is_taken`. The results that `later` uses are passed out
    /// through variables.
    fn piece(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        insts: &'f [Inst],
        later: &[Inst],
        is_taken: Value,
    ) {
        let kept = live_results(insts, later, &[]);
        let variables: Vec<Value> = kept
            .iter()
            .map(|&value| rewriter.builder.variable("", rewriter.old.values.ty(value).clone()))
            .collect();
        rewriter.builder.open(&[]);
        for inst in insts {
            rewriter.locate(inst);
            self.inst(rewriter, inst);
        }
        for (&variable, value) in variables.iter().zip(rewriter.values(&kept)) {
            rewriter.builder.set(variable, value);
        }
        let taken = rewriter.builder.close(&[]);
        rewriter.builder.branch(is_taken, taken, Region::default());
        let values: Vec<Value> =
            variables.iter().map(|&variable| rewriter.builder.get(variable)).collect();
        rewriter.bind(&kept, &values);
    }
}
