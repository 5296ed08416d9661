//! The routines of forall's own that a host program calls, because they are too long to build as IR.

use std::sync::Arc;

use crate::{
    Constant, Fault, FaultKind, Inspections, LastingVerdicts, Loc, RaceGuard, Scalar, Shared,
};

/// Each variant is described as `(arguments) -> results`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    /// `(sizes..) -> bool`: whether accesses are proved not to race. It fails if they surely do.
    ProveApart(Shared<RaceGuard>),
    /// `(key..) -> u32`: `UNKNOWN`, `CLEAN` or `SUSPECT`.
    RecallVerdict(Option<Shared<LastingVerdicts>>),
    /// `(key.., is clean)`.
    KeepVerdict(Option<Shared<LastingVerdicts>>),
    /// `(starts.., extents.., wanted starts.., wanted extents..)`: fails with
    /// "`subject` has the domain …, but `standard` …".
    RefuseDomain { subject: Arc<str>, standard: Arc<str> },
    /// `(steps - 1, snapshots) -> u64`: how many steps of a checkpointed loop to run before the next snapshot.
    CheckpointStride,
    /// `() -> u64`: how many threads can share a parallel loop. A device that has several answers it itself.
    Threads,
    /// `()`: fails with `FaultKind::Tie`.
    ReportTies,
}

impl Service {
    pub const UNKNOWN: u32 = 0;
    pub const CLEAN: u32 = 1;
    pub const SUSPECT: u32 = 2;

    /// `loc` is the instruction's, and `inspections` are the call's.
    pub fn run(
        &self,
        args: &[Constant],
        loc: &Loc,
        inspections: &Inspections,
    ) -> Result<Option<Constant>, Fault> {
        match self {
            Self::ProveApart(guard) => Ok(Some(guard.prove(args)?.into())),
            Self::RecallVerdict(own) => {
                let (verdicts, key) = inspections.locate(own.as_deref(), args);
                let verdict = match verdicts.recall(&key) {
                    None => Self::UNKNOWN,
                    Some(true) => Self::CLEAN,
                    Some(false) => Self::SUSPECT,
                };
                Ok(Some(Constant::of(Scalar::U32, verdict.into())))
            }
            Self::KeepVerdict(own) => {
                let (is_clean, key) = args.split_last().expect("it has a verdict");
                let (verdicts, key) = inspections.locate(own.as_deref(), key);
                verdicts.keep(&key, is_clean.is_true());
                Ok(None)
            }
            Self::RefuseDomain { subject, standard } => {
                let (found, wanted) = args.split_at(args.len() / 2);
                let [found, wanted] = [found, wanted].map(ranges);
                let message =
                    format!("{subject} has the domain {found:?}, but {standard} {wanted:?}");
                Err(Fault::new(FaultKind::Shape, message).at(loc))
            }
            Self::CheckpointStride => {
                Ok(Some((checkpoint_stride(args[0].bits() + 1, args[1].bits()) as usize).into()))
            }
            Self::Threads => Ok(Some(1_usize.into())),
            Self::ReportTies => Err(Fault::new(FaultKind::Tie, "a derivative has met ties")),
        }
    }
}

/// Takes the starts of a domain, then its extents.
fn ranges(domain: &[Constant]) -> Vec<std::ops::Range<u128>> {
    let (starts, extents) = domain.split_at(domain.len() / 2);
    let axes = starts.iter().zip(extents);
    axes.map(|(start, extent)| start.bits()..start.bits() + extent.bits()).collect()
}

/// The most steps that `snapshots` can reverse, if none runs more than `repeats` times before it is recorded.
fn reach(snapshots: u128, repeats: u128) -> u128 {
    (1..=snapshots.min(repeats))
        .fold(1, |ways: u128, k| ways.saturating_mul(snapshots.max(repeats) + k) / k)
}

/// Griewank's binomial checkpointing, which takes the fewest steps in all. There are two or more
/// `steps` to reverse, and `snapshots` counts the one at their start.
fn checkpoint_stride(steps: u128, snapshots: u128) -> u128 {
    if snapshots <= 1 {
        return steps - 1;
    }
    let fewer = (0..)
        .find(|&repeats| reach(snapshots, repeats + 1) >= steps)
        .expect("it grows without end");
    reach(snapshots, fewer).min(steps - reach(snapshots - 1, fewer))
}

#[cfg(test)]
mod tests {
    use super::checkpoint_stride as stride;

    #[test]
    fn no_schedule_runs_fewer_steps() {
        const STEPS: usize = 120;
        let mut with_one_less: Vec<usize> =
            (0..=STEPS).map(|steps| steps * steps.saturating_sub(1) / 2).collect();
        for snapshots in 2..12 {
            let mut least = vec![0; STEPS + 1];
            for steps in 2..=STEPS {
                let cost = |first: usize| first + with_one_less[steps - first] + least[first];
                let best = (1..steps).map(cost).min().unwrap();
                let own = cost(stride(steps as u128, snapshots) as usize);
                assert_eq!(own, best, "{steps} steps, {snapshots} snapshots");
                least[steps] = best;
            }
            with_one_less = least;
        }
        assert_eq!((stride(10, 1), stride(10, u64::MAX.into())), (9, 1));
    }
}
