//! Two passes that let the reverse sweep find the arrays that the forward sweep used.
//!
//! `allocate_host_locals` moves the host program's local arrays to the heap. A local dies with its
//! region, but the tape may need it for longer. A longer life cannot be observed, and a local is
//! always written before it is read.
//!
//! ```text
//! t = local               =>    t = allocate
//! ```
//!
//! `number_handles` is for parallel loops, where the tape holds only scalars. It passes the number
//! of an active array through branches and loops, instead of its handle:
//!
//! ```text
//! h = if c { ..; a }      =>    n = if c { ..; 0 } else { ..; 1 }
//!     else { ..; b }            h = select(n == 0, a, b)
//! ```
//!
//! This is legal if every candidate array is defined before the choice and is still in scope after
//! it. Otherwise the function is refused.

use std::collections::BTreeSet;

use forall_ir::{CompareOp, Fault, Function, Identity, Inst, Op, Rewrite, Rewriter, Type, Value};

use crate::activity::Marks;
use crate::structure::Structure;
use crate::twins::{Twins, copy_flows};

/// Replaces each `Local` outside parallel loops by an `Allocate`. `None` if there is none.
pub fn allocate_host_locals(structure: &Structure) -> Option<Function> {
    struct Allocator;

    impl<'f> Rewrite<'f> for Allocator {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            match inst.op {
                Op::Local(_) => rewriter.copy_as(Op::Allocate, inst, self),
                Op::Forall(_) => rewriter.copy(inst, &mut Identity),
                _ => rewriter.copy(inst, self),
            }
        }
    }

    let is_host_local = |inst: &&Inst| {
        matches!(inst.op, Op::Local(_)) && structure.foralls_around(inst).next().is_none()
    };
    structure
        .insts
        .iter()
        .any(is_host_local)
        .then(|| Rewriter::run(structure.function, &mut Allocator))
}

/// Replaces active handles that flow through branches and loops inside a parallel loop by numbers.
/// `None` if there are none.
pub fn number_handles(structure: &Structure, active: &Marks) -> Result<Option<Function>, Fault> {
    let function = structure.function;
    let is_chosen = |value: Value| {
        let is_choice = structure
            .maker(value)
            .is_some_and(|maker| !maker.regions.is_empty() || maker.op == Op::Select);
        is_choice
            && active.has(value)
            && function.values.ty(value).array().is_some()
            && structure.iteration_of(structure.home(value)).is_some()
    };
    let chosen = Marks::of(function, is_chosen);
    let mut pass = Numberer {
        structure,
        numbers: Twins { type_of: |_| Type::INDEX, ..Twins::shadows(&chosen) },
        refusal: None,
    };
    if !structure.insts.iter().any(|inst| !inst.regions.is_empty() && chosen.has_any(&inst.results))
    {
        return Ok(None);
    }
    let mut rewriter = Rewriter::start(function);
    for value in function.values.all().filter(|&value| function.values.ty(value).array().is_some())
    {
        pass.numbers.made.insert(value, rewriter.builder.index(value.index()));
    }
    let results = rewriter.contents(&function.body, &mut pass);
    pass.refusal.map_or(Ok(Some(rewriter.builder.finish(&results))), Err)
}

struct Numberer<'a, 'f> {
    structure: &'a Structure<'f>,
    numbers: Twins<'a>,
    refusal: Option<Fault>,
}

impl<'a> AsMut<Twins<'a>> for Numberer<'a, '_> {
    fn as_mut(&mut self) -> &mut Twins<'a> {
        &mut self.numbers
    }
}

impl Numberer<'_, '_> {
    /// Rebinds each numbered handle among `values`, which `inst` defines, to a chain of selects on
    /// its number.
    fn choose(&mut self, rewriter: &mut Rewriter, inst: &Inst, values: &[Value]) {
        let structure = self.structure;
        let chosen = self.numbers.marks;
        for &value in values.iter().filter(|&&value| chosen.has(value)) {
            let mut seen = BTreeSet::new();
            let mut pending = vec![value];
            while let Some(handle) = pending.pop() {
                if structure.function.values.ty(handle).array().is_some()
                    && seen.insert(handle)
                    && chosen.has(handle)
                {
                    pending.extend(structure.operands(handle));
                }
            }
            seen.retain(|&handle| {
                !chosen.has(handle) && structure.function.values.constant(handle).is_none()
            });
            let is_in_scope = |&handle: &Value| {
                let is_earlier = structure
                    .definitions
                    .inst(handle)
                    .is_none_or(|maker| structure.position(maker) < structure.position(inst));
                is_earlier && structure.is_within(structure.scope_of(inst), structure.home(handle))
            };
            if !seen.iter().all(is_in_scope) {
                let fault = Fault::unsupported(
                    "inside a `forall`, a differentiated vector or slice cannot outlive the branch or the trip that makes it",
                    &inst.loc,
                );
                self.refusal
                    .get_or_insert(fault.note("make it before, and choose between references"));
                continue;
            }
            let number = self.numbers.of(rewriter, value);
            let mut choice = None;
            for handle in seen {
                let new = rewriter.value(handle);
                let builder = &mut rewriter.builder;
                let is_this = builder.compare_with(CompareOp::Eq, number, handle.index() as i128);
                choice = Some(choice.map_or(new, |other| builder.select(is_this, new, other)));
            }
            rewriter.bind(&[value], choice.as_slice());
        }
    }
}

impl<'f> Rewrite<'f> for Numberer<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            Op::If | Op::For { .. } | Op::While => {
                copy_flows(self, rewriter, inst, |this, rewriter, region| {
                    this.choose(rewriter, inst, &region.params);
                    rewriter.contents(region, this)
                });
                self.choose(rewriter, inst, &inst.results);
            }
            Op::Select if self.numbers.marks.has(inst.results[0]) => {
                rewriter.copy(inst, self);
                self.numbers.follow(rewriter, inst);
            }
            _ => rewriter.copy(inst, self),
        }
    }
}
