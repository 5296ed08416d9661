//! The heuristics that depend on a launch's run-time sizes: its layout, the size of its boxes, and
//! its grid.

use forall_ir::Constant;
use forall_ir::analysis::{Linear, Target};
use forall_runtime::Argument;

use super::Compiled;
use super::boxes::Block;
use crate::plan::{Extra, Layout, Len, Task, copy_capacity};
use crate::{Kernel, Limits};

/// The most memory for a loop's scratch arrays. The number of workers is reduced to stay within it.
const MOST_SCRATCH_BYTES: usize = 64 << 20;
/// The assumed number of groups that run at once, if the device cannot tell.
const LIKELY_RESIDENT_GROUPS: u64 = 1024;
/// The most groups in a dispatch whose threads take one iteration each, and whose groups each leave
/// partial results.
const MOST_COMBINED_GROUPS: u64 = 1 << 14;

/// The run-time sizes of one launch.
pub struct Sizes<'a> {
    pub iterations: u64,
    pub inner_trips: u64,
    pub captured: &'a [Argument],
}

pub fn number(argument: &Argument) -> u64 {
    scalar(argument).bits() as u64
}

pub fn scalar(argument: &Argument) -> Constant {
    match argument {
        &Argument::Scalar(scalar) => scalar,
        Argument::Array { .. } => unreachable!("verified to be a scalar"),
    }
}

/// The most iterations in one dispatch, if each takes `steps` instructions. It is at least enough
/// to fill the device, since fewer would finish no sooner.
pub fn most_iterations(layout: Layout, steps: u64, limits: &Limits) -> u64 {
    let filling = match layout {
        Layout::Alone => 1,
        Layout::Teams => limits.filling_threads.div_ceil(limits.team_size),
        Layout::Threads | Layout::Copies => limits.filling_threads,
    };
    let brief = limits.most_steps.map_or(u64::MAX, |most| most / steps.max(1));
    brief.max(filling.into()).min(limits.most_iterations.into())
}

impl Sizes<'_> {
    /// The number of scalars in the largest field that `Layout::Copies` would privatize.
    fn copied_len(&self, task: &Task) -> u64 {
        let len = |target: &Target| {
            let k = task
                .captured()
                .iter()
                .position(|&each| each == target.array)
                .expect("it is from outside the loop");
            let Argument::Array { extents, .. } = &self.captured[k] else {
                unreachable!("verified to be an array");
            };
            let inner =
                task.launch.task.values.array(target.array).fields[target.first.field].inner.iter();
            inner
                .map(|axis| axis.len as u64)
                .chain(extents.iter().copied())
                .fold(1, u64::saturating_mul)
        };
        task.contention.targets.iter().map(len).max().unwrap_or(0)
    }

    pub fn pays(&self, task: &Task, layout: Layout, limits: &Limits) -> bool {
        match layout {
            // Teams pay if they share locals, if the inner loop runs along rows so that their
            // accesses coalesce, or if there are too few iterations to fill the device.
            Layout::Teams => {
                let runs_along_rows = task.launch.shape.rank == 1
                    && (limits.team_size.into()..u64::MAX).contains(&self.inner_trips);
                self.inner_trips >= u64::from(limits.team_size / 4)
                    && (task.has_shared_locals()
                        || runs_along_rows
                        || self.iterations < limits.filling_threads.into())
            }
            Layout::Copies => {
                let len = self.copied_len(task);
                len <= copy_capacity(task, limits) as u64
                    && self.iterations >= 2 * len.max(limits.group_size.into())
            }
            Layout::Threads | Layout::Alone => true,
        }
    }

    /// The element size and the extents of a scratch buffer for this many workers. `None` if
    /// `extra` is of another kind.
    pub fn scratch_extents(
        &self,
        kernel: &Kernel,
        layout: Layout,
        extra: Extra,
        workers: u64,
    ) -> Option<(usize, Vec<u64>)> {
        let Extra::Scratch { element_bytes, len, for_each_team } = extra else {
            return None;
        };
        let parts = if layout == Layout::Teams && !for_each_team {
            workers * u64::from(kernel.group_size)
        } else {
            workers
        };
        let len = len.map(|len| match len {
            Len::Fixed(len) => len,
            Len::Captured(k) => number(&self.captured[k]),
        });
        Some((element_bytes, std::iter::once(parts).chain(len).collect()))
    }

    /// How many workers fit within `MOST_SCRATCH_BYTES`. It may be zero.
    pub fn most_workers(&self, kernel: &Kernel, layout: Layout) -> u64 {
        let each = kernel
            .extras
            .iter()
            .filter_map(|&extra| self.scratch_extents(kernel, layout, extra, 1));
        let bytes = each
            .map(|(bytes, extents)| extents.into_iter().fold(bytes as u64, u64::saturating_mul));
        (MOST_SCRATCH_BYTES as u64)
            .checked_div(bytes.fold(0, u64::saturating_add))
            .unwrap_or(u64::MAX)
    }

    /// Splits a box into the part that can be executed in aligned runs, marked `true`, and the
    /// remainder.
    pub fn parts(&self, task: &Task, block: Block, limits: &Limits) -> Vec<(Block, bool)> {
        let Some(runs) =
            task.runs.as_ref().filter(|_| self.iterations >= limits.filling_threads.into())
        else {
            return vec![(block, false)];
        };
        let last = block.starts.len() - 1;
        let len = u64::from(runs.len);
        let is_aligned = |(array, shift): &(usize, Linear<usize>)| {
            let first = shift
                .evaluate(|k| number(&self.captured[k]).into())
                .map(|shift| (shift as u64).wrapping_add(block.starts[last]));
            let rows_follow = matches!(&self.captured[*array], Argument::Array { extents, .. } if extents.len() == 1 || extents[extents.len() - 1].is_multiple_of(len));
            rows_follow && first.is_some_and(|first| first.is_multiple_of(len))
        };
        if !runs.shifts.iter().all(is_aligned) {
            return vec![(block, false)];
        }
        let mut bulk = block.clone();
        let mut rest = block;
        rest.extents[last] %= len;
        bulk.extents[last] -= rest.extents[last];
        rest.starts[last] += bulk.extents[last];
        [(bulk, true), (rest, false)].into_iter().filter(|part| part.0.count() > 0).collect()
    }

    /// Returns the number of groups for a dispatch of `count` iterations, and the number of workers
    /// in them.
    pub fn grid(
        &self,
        task: &Task,
        Compiled { kernel, pipeline }: &Compiled,
        layout: Layout,
        count: u64,
        limits: &Limits,
    ) -> [u64; 2] {
        let size = u64::from(kernel.group_size);
        let (per_group, most_groups) = match layout {
            Layout::Alone => (1, 1),
            Layout::Teams => (1, u64::MAX),
            // Each group must initialize and merge its copies, so give it enough iterations to pay
            // for that.
            Layout::Copies if !task.may_hang => {
                (size, count.div_ceil(16 * self.copied_len(task).max(size)))
            }
            Layout::Threads | Layout::Copies => (size, u64::MAX),
        };
        // If each group leaves partial results, more groups than can run at once only add work to
        // combine.
        let combined = match (
            layout == Layout::Copies || !task.launch.shape.reductions.is_empty(),
            task.may_hang,
        ) {
            (false, _) => u64::MAX,
            (true, false) => pipeline.resident_groups().map_or(LIKELY_RESIDENT_GROUPS, u64::from),
            (true, true) => MOST_COMBINED_GROUPS,
        };
        let most_groups = most_groups.min(combined).min(limits.most_groups.into());
        let workers =
            count.min(most_groups * per_group).min(self.most_workers(kernel, layout).max(1));
        [workers.div_ceil(per_group), workers]
    }
}
