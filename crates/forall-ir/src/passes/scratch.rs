//! Gives each `Scratch` array in a parallel loop a length that is known ahead of the loop.
//!
//! ```text
//!                                    len = if 0 < n { 2 * m } else { 0 }
//! forall i in 0..n {                 forall i in 0..n {
//!     row = scratch(2 * m)     =>        row = scratch(len)
//! }                                  }
//! ```
//!
//! A device cannot allocate inside a loop, so it sets the memory aside at the launch. That is legal if the
//! length is the same in all iterations, and any other array starts empty and has `growth`. Outside parallel
//! loops, a `Scratch` becomes an ordinary allocation.

use rustc_hash::FxHashMap;

use super::launch_invariants::Invariants;
use crate::analysis::InstId;
use crate::analysis::structure::Structure;
use crate::{Fault, Function, Inst, Op, Rewrite, Rewriter, Value};

pub fn size_scratch(function: Function) -> Result<Function, Fault> {
    if !function.body.any(&|inst| inst.op == Op::Scratch) {
        return Ok(function);
    }
    let structure = Structure::new(&function);
    let mut pass = Sizer { structure: &structure, lens: None, refusal: None };
    let sized = Rewriter::run(&function, &mut pass);
    pass.refusal.map_or(Ok(sized), Err)
}

struct Sizer<'s, 'f> {
    structure: &'s Structure<'f>,
    /// `None` outside parallel loops, and for a length that differs between iterations.
    lens: Option<FxHashMap<InstId, Option<Value>>>,
    refusal: Option<Fault>,
}

impl<'f> Rewrite<'f> for Sizer<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let (op, args) = match (&inst.op, &self.lens) {
            (Op::Forall(_), None) => return self.launch(rewriter, inst),
            (Op::Scratch, None) => {
                (Op::Allocate, vec![rewriter.builder.index(0), rewriter.value(inst.args[0])])
            }
            (Op::Scratch, Some(lens)) if let Some(&len) = lens.get(&InstId::of(inst)) => {
                let first = len.unwrap_or_else(|| rewriter.builder.index(0));
                let array = rewriter.builder.value(
                    Op::Scratch,
                    &[first],
                    rewriter.old.values.ty(inst.results[0]).clone(),
                );
                if len.is_none() {
                    rewriter.builder.effect(Op::Reserve, &[array]);
                }
                return rewriter.bind(&inst.results, &[array]);
            }
            // An array that starts empty still counts as being as long as it was asked to be.
            (Op::Extent(0), Some(lens))
                if let Some(maker) = self.structure.definitions.inst(inst.args[0])
                    && lens.get(&InstId::of(maker)) == Some(&None) =>
            {
                let len = rewriter.value(maker.args[0]);
                return rewriter.bind(&inst.results, &[len]);
            }
            _ => return rewriter.copy(inst, self),
        };
        let array = rewriter.builder.emit(op, &args, &rewriter.old.values.types(&inst.results));
        rewriter.bind(&inst.results, &array);
    }
}

impl<'f> Sizer<'_, 'f> {
    fn launch(&mut self, rewriter: &mut Rewriter<'f>, forall: &'f Inst) {
        let invariants = Invariants::new(self.structure, forall);
        let mut lens = FxHashMap::default();
        forall.walk(&mut |inst| {
            if inst.op == Op::Scratch {
                rewriter.locate(inst);
                let like =
                    self.model_of(inst).and_then(|model| lens.get(&InstId::of(model)).copied());
                match like.map_or_else(|| len_ahead(rewriter, &invariants, inst), Ok) {
                    Ok(len) => drop(lens.insert(InstId::of(inst), len)),
                    Err(refusal) => drop(self.refusal.get_or_insert(refusal)),
                }
            }
        });
        self.lens = Some(lens);
        rewriter.copy(forall, self);
        self.lens = None;
    }

    /// What makes the array that a vector is as long as.
    fn model_of(&self, scratch: &Inst) -> Option<&'f Inst> {
        let definitions = &self.structure.definitions;
        let extent = definitions.inst(scratch.args[0]).filter(|inst| inst.op == Op::Extent(0))?;
        definitions.inst(extent.args[0])
    }
}

fn len_ahead<'f>(
    rewriter: &mut Rewriter<'f>,
    invariants: &Invariants<'_, 'f>,
    inst: &'f Inst,
) -> Result<Option<Value>, Fault> {
    // The next trip gets the same memory.
    let loops = invariants.way_to(inst).into_iter().filter(|step| step.outer.op.is_loop());
    let mut carried = loops.flat_map(|step| step.outer.flows()).flat_map(|flow| flow.sources);
    if carried.any(|source| invariants.structure.aliases.may_alias(source, inst.results[0])) {
        return Err(Fault::unsupported(
            "inside a `forall`, a vector cannot outlive the trip of the loop that makes it",
            &inst.loc,
        )
        .note("make it before the loop, and overwrite it"));
    }
    Ok(invariants.scratch_len(rewriter, inst))
}
