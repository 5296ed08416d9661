//! Program slicing: the part of a parallel loop's body that decides where an iteration first panics
//! or reaches a host call.
//!
//! The slicing criteria are the instructions that can panic, host calls among them. The slice is
//! closed under data dependence, control dependence, and dependence through memory within the loop.

use rustc_hash::FxHashSet;

use crate::analysis::structure::controls;
use crate::analysis::{Affine, Bounds, InstId, walk_nested};
use crate::passes::launch_invariants::Invariants;
use crate::{Inst, Op, Rewriter, Value, ValueList};

pub struct Slice<'f> {
    pub insts: Vec<&'f Inst>,
    ids: FxHashSet<InstId>,
    /// The checks that are proved to pass, and so are not criteria.
    proved: FxHashSet<InstId>,
}

impl<'f> Slice<'f> {
    /// Computes the slice, restricted to the instructions before the position `end`.
    pub fn new(invariants: &Invariants<'_, 'f>, end: usize, proved: FxHashSet<InstId>) -> Self {
        let structure = invariants.structure;
        let forall = invariants.forall;
        let mut slice = Self { insts: Vec::new(), ids: FxHashSet::default(), proved };
        let mut insts = Vec::new();
        let mut values = Vec::new();
        let mut seen = FxHashSet::default();
        // Reductions and accumulations are not criteria: they may be reordered, so they need not
        // panic where the serial order would overflow.
        forall.walk(&mut |inst| {
            let is_update = matches!(inst.op, Op::Reduce(..) | Op::Accumulate(_));
            insts.extend(
                (inst.op.can_panic() && !is_update && !slice.is_proved(inst)).then_some(inst),
            );
        });
        loop {
            if let Some(value) = values.pop() {
                if invariants.inside.contains(&value) && seen.insert(value) {
                    let maker = structure.maker(value).expect("it is in the loop");
                    insts.push(maker);
                    insts.extend(structure.reductions_into(value));
                    values.extend(
                        structure.operands(value).iter().filter(|_| !maker.regions.is_empty()),
                    );
                }
                continue;
            }
            let Some(inst) = insts.pop() else {
                return slice;
            };
            if std::ptr::eq(inst, forall)
                || structure.position(inst) >= end
                || !slice.ids.insert(InstId::of(inst))
            {
                continue;
            }
            slice.insts.push(inst);
            insts.extend(structure.around(inst).next());
            values.extend(match inst.op {
                Op::Check(_) => &inst.args[..1],
                // The operands of these are invariant, and are computed ahead of the loop.
                Op::Foreign(_) | Op::Scratch => &[],
                _ if inst.regions.is_empty() => &inst.args[..],
                _ => controls(inst),
            });
            if let (Op::Load(_) | Op::Atomic(..), Some((array, ..))) = (&inst.op, inst.access()) {
                let writes = structure.writes_in(forall, array);
                insts.extend(writes.filter(|write| may_see(invariants, inst, write)));
            }
        }
    }

    pub fn has(&self, inst: &Inst) -> bool {
        self.ids.contains(&InstId::of(inst))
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

/// Whether `read` may observe `write`. In a program without races, only an atomic observes the
/// writes of other iterations.
fn may_see(invariants: &Invariants, read: &Inst, write: &Inst) -> bool {
    let structure = invariants.structure;
    let field = |inst: &Inst| inst.access().map(|(_, field, _)| field);
    let mut inner =
        structure.around(read).take_while(|each| !std::ptr::eq(*each, invariants.forall));
    (field(read) == field(write) || structure.function.values.array(read.args[0]).fields_overlap())
        && (matches!(read.op, Op::Atomic(..))
            || structure.position(write) < structure.position(read)
            || inner.any(|each| each.op.is_loop() && structure.contains(each, write)))
}
