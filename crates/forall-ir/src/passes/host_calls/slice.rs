//! The slice of a parallel loop's body that decides where an iteration first panics or reaches a host call.
//!
//! Its criteria are the instructions that can panic, host calls among them.

use rustc_hash::FxHashSet;

use crate::analysis::{self, Affine, Bounds, InstId, walk_nested};
use crate::passes::launch_invariants::Invariants;
use crate::{Inst, Op, Rewriter, Value, ValueList};

pub struct Slice<'f> {
    slice: analysis::Slice<'f>,
    /// The checks that are proved to pass, and so are not criteria.
    proved: FxHashSet<InstId>,
}

impl<'f> Slice<'f> {
    /// Computes the slice, restricted to the instructions before the position `end`.
    pub fn new(invariants: &Invariants<'_, 'f>, end: usize, proved: FxHashSet<InstId>) -> Self {
        let Invariants { structure, forall, .. } = *invariants;
        let mut criteria = Vec::new();
        // Reductions and accumulations are not criteria: they may be reordered, so they need not
        // panic where the serial order would overflow.
        forall.walk(&mut |inst| {
            let is_update = matches!(inst.op, Op::Reduce(..) | Op::Accumulate(_));
            let may_fail = inst.op.can_panic() && !proved.contains(&InstId::of(inst));
            criteria.extend((may_fail && !is_update).then_some(inst));
        });
        let needs = |inst: &'f Inst| {
            (structure.position(inst) < end).then(|| match inst.op {
                Op::Check(_) => &inst.args[..1],
                // The operands of these are invariant, and are computed ahead of the loop.
                Op::Foreign(_) | Op::Scratch => &[],
                _ => analysis::Slice::operands(inst),
            })
        };
        Self {
            slice: analysis::Slice::new(structure, forall, (criteria, Vec::new()), needs),
            proved,
        }
    }

    pub fn insts(&self) -> &[&'f Inst] {
        &self.slice.insts
    }

    pub fn has(&self, inst: &Inst) -> bool {
        self.slice.has(inst)
    }

    pub fn is_proved(&self, inst: &Inst) -> bool {
        self.proved.contains(&InstId::of(inst))
    }

    /// Emits two versions of `build`, and a test ahead of the loop that chooses between them. If
    /// the test proves some checks, a smaller slice without them runs. Otherwise this slice does.
    pub fn with_proofs(
        &self,
        rewriter: &mut Rewriter<'f>,
        invariants: &Invariants<'_, 'f>,
        end: usize,
        build: impl Fn(&mut Rewriter<'f>, &Self) -> ValueList,
    ) -> ValueList {
        let affine = Affine::new(&invariants.structure.definitions);
        let mut proved = FxHashSet::default();
        let mut conditions = Vec::<Value>::new();
        walk_nested(invariants.forall, &mut |check, around| {
            if self.has(check)
                && let Some(proof) =
                    Bounds::new(&affine, &invariants.inside, rewriter).prove(check, around)
                && !proof.is_hopeful
            {
                proved.insert(InstId::of(check));
                conditions.push(proof.condition);
            }
        });
        let holds = rewriter.builder.all(conditions);
        let smaller = Self::new(invariants, end, proved);
        if rewriter.builder.outcome(holds) == Some(true) {
            return build(rewriter, &smaller);
        }
        let [then, otherwise] = [&smaller, self].map(|slice| {
            rewriter.builder.open(&[]);
            let results = build(rewriter, slice);
            rewriter.builder.close(&results)
        });
        rewriter.builder.branch(holds, then, otherwise)
    }
}
