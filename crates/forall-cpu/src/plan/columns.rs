//! Fuses the loops over the columns of a row, and moves them outside the loops that repeat them.
//!
//! ```text
//! forall i {                                     forall i {
//!     for j { c[i, j] *= beta }                      for j {
//!     for k {                              =>            c[i, j] *= beta
//!         for j { c[i, j] += a[i, k] * b[k, j] }         for k { c[i, j] += a[i, k] * b[k, j] }
//! }   }                                          }   }
//! ```
//!
//! The first form suits a compiler that only vectorizes. In the second, the later passes keep `c[i, j]` in a register and
//! run several rows together. It is legal if a column's iterations touch only that column of what the loop writes.

use forall_ir::analysis::{Affine, Aliases, Linear};
use forall_ir::passes::versions::{Versioning, can_panic, remarked};
use forall_ir::{Identity, Inst, Op, Region, Rewrite, Rewriter, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Columns<'a, 'f> {
    pub affine: &'a Affine<'a, 'f>,
    pub aliases: &'a Aliases,
}

/// Whether it is a loop of one axis that carries nothing.
fn is_sweep(inst: &Inst) -> bool {
    inst.axes().count() == 1 && inst.results.is_empty()
}

fn is_inclusive(inst: &Inst) -> bool {
    inst.op == Op::For { inclusive: true }
}

impl<'f> Columns<'_, 'f> {
    /// Adds the innermost loops. `None` if anything outside those could not be repeated for each column.
    fn collect(
        &self,
        region: &'f Region,
        written: &FxHashSet<Value>,
        found: &mut Vec<&'f Inst>,
    ) -> Option<()> {
        for inst in &region.body {
            match inst.op {
                _ if is_sweep(inst) && !inst.regions[0].any(&|inner| inner.op.is_loop()) => {
                    found.push(inst)
                }
                Op::For { .. } if is_sweep(inst) => {
                    self.collect(&inst.regions[0], written, found)?
                }
                Op::Load(_) => (!written.contains(&inst.args[0])).then_some(())?,
                _ => self
                    .affine
                    .definitions
                    .function
                    .values
                    .can_speculate(&inst.op, &inst.args)
                    .then_some(())?,
            }
        }
        Some(())
    }
}

impl<'f> Versioning<'f> for Columns<'_, 'f> {
    /// The loops over the columns.
    type Plan = Vec<&'f Inst>;

    const REORDERS: bool = false;
    const TAKES_NESTS: bool = true;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let body = &forall.regions[0];
        let nests: Vec<&Inst> = body.body.iter().filter(|inst| inst.op.is_loop()).collect();
        if can_panic(forall)
            || !nests.iter().any(|nest| nest.regions[0].any(&|inner| inner.op.is_loop()))
        {
            return None;
        }
        let (written, mut loops) = (self.aliases.written_in(forall), Vec::new());
        self.collect(body, &written, &mut loops)?;
        let (inside, first) = (forall.inner_values(), loops[0]);
        let changing: FxHashSet<Value> =
            nests.iter().flat_map(|nest| nest.inner_values()).collect();
        let mut is_legal = *self.affine.definitions.function.values.ty(first.args[0])
            == Type::INDEX
            && first.args.iter().all(|bound| !changing.contains(bound));
        // For each written array: the position of the index that follows the column, and by how much it is ahead.
        let mut leads: FxHashMap<Value, (usize, Linear<Value>)> = FxHashMap::default();
        let mut is_repeated = false;
        for &each in &loops {
            is_legal &= each.args == first.args && is_inclusive(each) == is_inclusive(first);
            let column = Linear::term(each.regions[0].params[0]);
            let lead = |(position, &index): (usize, &Value)| {
                let lead = self.affine.form(index).minus(&column)?;
                let is_fixed = lead.keys().all(|atom| !changing.contains(&atom));
                is_fixed.then_some((position, lead))
            };
            each.regions[0].walk(&mut |inst| match (&inst.op, inst.access()) {
                (Op::Load(_) | Op::Store(_), Some((array, _, indices)))
                    if written.contains(&array) =>
                {
                    let own = indices
                        .iter()
                        .enumerate()
                        .find_map(lead)
                        .filter(|_| !inside.contains(&array));
                    is_legal &=
                        own.is_some_and(|own| *leads.entry(array).or_insert(own.clone()) == own);
                    let is_fixed = |index: &Value| {
                        self.affine
                            .form(*index)
                            .keys()
                            .all(|atom| column.coefficient(atom) != 0 || !changing.contains(&atom))
                    };
                    is_repeated |= indices.iter().all(is_fixed)
                        && !nests.iter().any(|&nest| std::ptr::eq(nest, each));
                }
                _ => is_legal &= !inst.op.has_effect(),
            });
        }
        (is_legal && is_repeated).then_some(loops)
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, _: &'f Inst, _: &Self::Plan) -> Value {
        rewriter.builder.constant(true)
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, loops: &Self::Plan) {
        let op = remarked(
            forall,
            "its loops over the columns are fused, and run outside those that repeat them",
        );
        rewriter.copy_with(op, forall, |rewriter, body| {
            let (nests, prelude): (Vec<&Inst>, Vec<&Inst>) =
                body.body.iter().partition(|inst| inst.op.is_loop());
            for inst in prelude {
                rewriter.locate(inst);
                rewriter.copy(inst, &mut Identity);
            }
            let mut pass = OneColumn { loops, column: rewriter.builder.open(&[Type::INDEX])[0] };
            for nest in nests {
                rewriter.locate(nest);
                pass.inst(rewriter, nest);
            }
            rewriter.locate(loops[0]);
            let (columns, bounds) = (rewriter.builder.close(&[]), rewriter.values(&loops[0].args));
            rewriter.builder.append(
                Op::For { inclusive: is_inclusive(loops[0]) },
                &bounds,
                vec![columns],
                &[],
            )
        });
    }
}

struct OneColumn<'a, 'f> {
    loops: &'a [&'f Inst],
    column: Value,
}

impl<'f> Rewrite<'f> for OneColumn<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !self.loops.iter().any(|&each| std::ptr::eq(each, inst)) {
            return rewriter.copy(inst, self);
        }
        rewriter.bind(&inst.regions[0].params, &[self.column]);
        rewriter.contents(&inst.regions[0], &mut Identity);
    }
}
