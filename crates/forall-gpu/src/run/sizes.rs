//! The heuristics that depend on a launch's run-time sizes: its variant, the size of its boxes, and
//! its grid.

use forall_ir::Constant;
use forall_ir::analysis::{Linear, Target};
use forall_runtime::{Argument, Axes};
use smallvec::{SmallVec, smallvec};

use super::Compiled;
use super::boxes::Block;
use crate::plan::{
    Extra, Grain, LARGEST_SMALL, Layout, Len, Numbers, STRIP_ROWS, Task, Variant, copy_capacity,
};
use crate::{Kernel, Limits};

/// The assumed number of groups that run at once, if the device cannot tell.
const LIKELY_RESIDENT_GROUPS: u64 = 1024;
/// The most groups in a dispatch whose threads take one iteration each, and whose groups each leave
/// partial results.
const MOST_COMBINED_GROUPS: u64 = 1 << 14;

/// The run-time sizes of one launch.
pub struct Sizes<'a> {
    pub iterations: u64,
    pub inner_trips: u64,
    pub captured: &'a [Argument<'a>],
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

/// How many shares of a worker each axis of a box has.
pub fn shares(task: &Task, variant: Variant, block: &Block, limits: &Limits) -> Axes {
    let mut shares = Axes::from_slice(&block.extents);
    for (extent, len) in shares.iter_mut().rev().zip(variant.share(task, limits).into_iter().rev())
    {
        *extent = extent.div_ceil(len.into());
    }
    shares
}

impl Sizes<'_> {
    fn len(&self, len: Len) -> u64 {
        match len {
            Len::Fixed(len) => len,
            Len::Captured(k) => number(&self.captured[k]),
        }
    }

    pub fn numbers(&self, task: &Task, domain: &Block) -> Numbers {
        let is_small =
            |&k: &usize| scalar(&self.captured[k]).as_i128().unsigned_abs() <= LARGEST_SMALL.into();
        let are_small = task.measures.sizes.iter().all(is_small)
            && domain.starts.iter().chain(&domain.extents).all(|&each| each <= LARGEST_SMALL / 2);
        match are_small {
            false => Numbers::Any,
            true if task.measures.origins.iter().all(|&k| number(&self.captured[k]) == 0) => {
                Numbers::FromZero
            }
            true => Numbers::Small,
        }
    }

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
    ) -> Option<(usize, Axes)> {
        let Extra::Scratch { element_bytes, len, for_each_team, scalars } = extra else {
            return None;
        };
        let parts = if layout == Layout::Teams && !for_each_team {
            workers * u64::from(kernel.group_size)
        } else {
            workers
        };
        let len = len.map(|len| self.len(len));
        let extents = match scalars {
            Some(scalars) => smallvec![scalars.saturating_mul(len.unwrap_or(1)), parts],
            None => std::iter::once(parts).chain(len).collect(),
        };
        Some((element_bytes, extents))
    }

    /// How many workers fit within the limit on scratch memory. It may be zero.
    pub fn most_workers(&self, kernel: &Kernel, layout: Layout, limits: &Limits) -> u64 {
        let each = kernel
            .extras
            .iter()
            .filter_map(|&extra| self.scratch_extents(kernel, layout, extra, 1));
        let bytes = each
            .map(|(bytes, extents)| extents.into_iter().fold(bytes as u64, u64::saturating_mul));
        (limits.scratch_bytes as u64)
            .checked_div(bytes.fold(0, u64::saturating_add))
            .unwrap_or(u64::MAX)
    }

    /// The largest tiles that give each multiprocessor work, if the inner loops are long and little of them lies past the edges.
    fn tiles(
        &self,
        task: &Task,
        plain: Variant,
        block: &Block,
        limits: &Limits,
    ) -> Option<Variant> {
        let staging = task.staging.as_ref().filter(|_| plain.layout == Layout::Threads)?;
        let trips = staging
            .loops
            .iter()
            .map(|each| self.len(each.bounds[1]).saturating_sub(self.len(each.bounds[0])));
        let trips = trips.min()?;
        let pays = |variant: &Variant| {
            let tiles: u64 = shares(task, *variant, block, limits).iter().product();
            let area = variant.share(task, limits).map(u64::from).iter().product::<u64>();
            let stretch = u64::from(variant.stretch(task, limits));
            let fills =
                tiles * u64::from(limits.group_size) >= u64::from(limits.filling_threads) / 8;
            (1..=2 * trips.min(stretch)).contains(&stretch)
                && 2 * tiles * area <= 3 * block.count()
                && (fills || variant.grain == Grain::Tile { side: 1 })
        };
        let has_small_groups = plain.has_small_groups && task.launch.shape.rank == 1;
        let of_side = |side| Variant { grain: Grain::Tile { side }, has_small_groups, ..plain };
        [staging.largest_side, 1].into_iter().map(of_side).find(pays)
    }

    /// Splits a box into the parts that take different variants of `plain`.
    pub fn parts(
        &self,
        task: &Task,
        mut plain: Variant,
        block: Block,
        limits: &Limits,
    ) -> SmallVec<[(Block, Variant); 2]> {
        let filling = u64::from(limits.filling_threads);
        plain.has_small_groups = plain.layout == Layout::Threads
            && task.has_inner_loops
            && !task.may_hang
            && self.iterations < filling / 4;
        if let Some(tiles) = self.tiles(task, plain, &block, limits) {
            return smallvec![(block, tiles)];
        }
        if self.iterations < filling {
            return smallvec![(block, plain)];
        }
        if let Some([bulk, rest]) = self.aligned_runs(task, &block) {
            let parts = [(bulk, Variant { grain: Grain::Run, ..plain }), (rest, plain)];
            return parts.into_iter().filter(|part| part.0.count() > 0).collect();
        }
        let has_strips =
            task.suits_strips && block.extents[block.extents.len() - 2] >= STRIP_ROWS.into();
        smallvec![(
            block,
            if has_strips { Variant { grain: Grain::Strip, ..plain } } else { plain }
        )]
    }

    /// The part of a box that can be executed in aligned runs, and the remainder.
    fn aligned_runs(&self, task: &Task, block: &Block) -> Option<[Block; 2]> {
        let runs = task.runs.as_ref()?;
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
            return None;
        }
        let mut bulk = block.clone();
        let mut rest = block.clone();
        rest.extents[last] %= len;
        bulk.extents[last] -= rest.extents[last];
        rest.starts[last] += bulk.extents[last];
        Some([bulk, rest])
    }

    /// Returns the number of groups for a dispatch of `count` shares, and the number of workers
    /// in them.
    pub fn grid(
        &self,
        task: &Task,
        Compiled { kernel, pipeline }: &Compiled,
        variant: Variant,
        count: u64,
        limits: &Limits,
    ) -> [u64; 2] {
        let (layout, size) = (variant.layout, u64::from(kernel.group_size));
        let (per_group, most_groups) = match layout {
            Layout::Alone => (1, 1),
            _ if variant.works_in_groups() => (1, u64::MAX),
            // Each group must initialize and merge its copies, so give it enough iterations to pay
            // for that.
            Layout::Copies if !task.may_hang => {
                (size, count.div_ceil(16 * self.copied_len(task).max(size)))
            }
            Layout::Threads | Layout::Copies | Layout::Teams => (size, u64::MAX),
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
        // More workers than the device can run at once would only take more scratch memory.
        let with_scratch = match self.most_workers(kernel, layout, limits) {
            u64::MAX => u64::MAX,
            most => most.clamp(
                1,
                (u64::from(limits.filling_threads) / size).max(LIKELY_RESIDENT_GROUPS) * per_group,
            ),
        };
        let workers = count.min(most_groups * per_group).min(with_scratch);
        [workers.div_ceil(per_group), workers]
    }
}
