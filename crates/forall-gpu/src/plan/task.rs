//! Analyses an outlined parallel loop, to find the layouts that are legal for it. `run::sizes`
//! chooses among them at each launch.

use forall_ir::analysis::{Affine, Aliases, Contention, Definitions, InstId, Paces, Shapes};
use forall_ir::{
    Accumulation, BinaryOp, Function, Inst, Launch, Mode, Op, Region, Scalar, Shared, Value,
};
use rustc_hash::FxHashSet;

use super::Layout;
use super::measures::Measures;
use super::runs::Runs;
use super::staging::Staging;
use super::strips::suits_strips;
use crate::Limits;

pub struct Task {
    /// The launch keeps its instructions at fixed addresses, so the `InstId`s in the analyses stay
    /// valid.
    pub launch: Shared<Launch>,
    pub contention: Contention,
    pub runs_alone: bool,
    pub suits_teams: bool,
    pub can_fail: bool,
    pub prints: bool,
    /// Whether an iteration that never terminates may follow one that fails. Then each thread takes
    /// only one iteration, since a stuck thread could keep the failing one from ever starting.
    pub may_hang: bool,
    pub paces: Paces,
    pub runs: Option<Runs>,
    pub suits_strips: bool,
    /// If it suits tiles.
    pub staging: Option<Staging>,
    pub has_inner_loops: bool,
    pub measures: Measures,
    /// The contended accumulations whose element is the same all along the last axis.
    pub crowded: FxHashSet<InstId>,
}

impl Task {
    /// `None` if the loop has been removed as dead code.
    pub fn new(launch: &Shared<Launch>, limits: &Limits) -> Option<Self> {
        let function = &launch.task;
        let forall = launch.task.body.body.last()?;
        let aliases = Aliases::of_task(function);
        let definitions = Definitions::new(function);
        let inside = forall.inner_values();
        // With overflow checks, a private copy is allowed only if a partial sum cannot overflow
        // unless the total does. That holds for unsigned additions alone.
        let subtracts = forall.any(&|inst| {
            matches!(
                inst.op,
                Op::Accumulate(Accumulation { op: BinaryOp::Sub, mode: Mode::Checked, .. })
            )
        });
        let can_copy = |first: Accumulation, scalar: Scalar| {
            scalar.bits() <= limits.shared_atomic_bits
                && (first.mode != Mode::Checked
                    || first.op == BinaryOp::Add && !scalar.is_signed() && !subtracts)
        };
        let affine = Affine::new(&definitions);
        let contention = Contention::new(&affine, &aliases, forall, can_copy);

        let updated = |inst: &Inst| {
            matches!(inst.op, Op::Atomic(..) | Op::Accumulate(_))
                .then(|| function.values.scalar(inst.written_value()))
        };
        let is_too_wide =
            |inst: &Inst| updated(inst).is_some_and(|scalar| !limits.can_share(inst, scalar));
        let runs_alone = forall.any(&|inst| {
            is_too_wide(inst)
                && (matches!(inst.op, Op::Atomic(..))
                    || contention.contended.contains(&InstId::of(inst)))
        });
        let hinders_teams = |inst: &Inst| {
            // Shared memory may have only 32-bit atomics, and a team would print its lines out of order.
            matches!(inst.op, Op::Print(_))
                || is_too_wide(inst)
                || updated(inst).is_some_and(|scalar| scalar.bits() > limits.shared_atomic_bits)
                    && aliases.origins(inst.args[0]).any(|origin| inside.contains(&origin))
        };
        let body = &forall.regions[0];
        let suits_teams = body.body.iter().any(has_forall)
            && !body.any(&hinders_teams)
            && !leader_chooses_arrays(function, body);
        let can_fail = forall.any(&|inst| inst.op.can_panic());
        let paces = Paces::new(function);
        let may_hang = can_fail && body.any(&|inst| paces.may_be_endless(inst));
        let runs = Runs::new(&affine, launch, &contention, limits).filter(|_| !runs_alone);
        let captured = &function.body.params[1 + 2 * launch.shape.rank..];
        let mut crowded = FxHashSet::default();
        if !contention.contended.is_empty() && !body.any(&has_forall) {
            let shapes = Shapes::new(function, forall);
            body.walk(&mut |inst| {
                let id = InstId::of(inst);
                crowded.extend(
                    (contention.contended.contains(&id) && shapes.is_one_place(inst)).then_some(id),
                );
            });
        }
        Some(Self {
            launch: launch.clone(),
            contention,
            runs_alone,
            suits_teams,
            can_fail,
            prints: forall.any(&|inst| matches!(inst.op, Op::Print(_))),
            may_hang,
            paces,
            runs,
            suits_strips: !runs_alone && suits_strips(forall),
            staging: Staging::new(&definitions, &aliases, forall, captured),
            has_inner_loops: body.any(&|inst| inst.op.is_loop()),
            measures: Measures::new(&affine, forall, captured),
            crowded,
        })
    }

    pub fn forall(&self) -> &Inst {
        self.launch.task.body.body.last().expect("a task has a loop")
    }

    /// The task's parameters for the values that the loop captures.
    pub fn captured(&self) -> &[Value] {
        &self.launch.task.body.params[1 + 2 * self.launch.shape.rank..]
    }

    /// Of the results of its reductions.
    pub fn total_words(&self) -> usize {
        let function = &self.launch.task;
        function
            .body
            .yields
            .iter()
            .map(|&each| function.values.scalar(each).bytes().div_ceil(4))
            .sum()
    }

    /// Whether the body declares local arrays at its top level, which a team would share.
    pub fn has_shared_locals(&self) -> bool {
        let body = &self.forall().regions[0];
        body.body.iter().any(|inst| matches!(inst.op, Op::Local(_) | Op::Scratch))
    }

    /// The layouts that a launch may choose, in order of preference.
    pub fn layouts(&self) -> impl Iterator<Item = Layout> + use<> {
        let possible = [
            (Layout::Alone, self.runs_alone),
            (Layout::Teams, self.suits_teams),
            (Layout::Copies, !self.contention.targets.is_empty()),
            (Layout::Threads, true),
        ];
        let count = if self.runs_alone { 1 } else { possible.len() };
        possible.into_iter().take(count).filter(|each| each.1).map(|each| each.0)
    }
}

pub fn has_forall(inst: &Inst) -> bool {
    inst.any(&|inner| matches!(inner.op, Op::Forall(_)))
}

/// Whether a branch or a loop that only a team's leader would run yields a handle. The leader can
/// broadcast scalars, but not handles.
fn leader_chooses_arrays(function: &Function, region: &Region) -> bool {
    region.body.iter().any(|inst| match inst.op {
        Op::Forall(_) => false,
        _ if has_forall(inst) => {
            inst.regions.iter().any(|inner| leader_chooses_arrays(function, inner))
        }
        _ => {
            !inst.regions.is_empty()
                && inst.results.iter().any(|&result| function.values.ty(result).array().is_some())
        }
    })
}
