//! Runs one parallel loop: chooses its layout and its grid, and enqueues a dispatch for each box.

use forall_ir::analysis::Target;
use forall_ir::{Constant, Fault, Launch, Mode, Scalar, Shared, eval};
use forall_runtime::{Argument, Frame, MOST_PRINTS, Offload, Output, Remote, byte_size};

use super::boxes::Block;
use super::entries::{entries, read_words, take};
use super::session::Session;
use super::{Compiled, Loop};
use crate::plan::{Extra, Layout, Len, RECORD_WORDS, Task, copy_capacity};
use crate::{Dispatch, Input, Kernel, Limits, Usage};

/// Fewer threads run, so that a loop's scratch arrays take no more than this.
const MOST_SCRATCH_BYTES: usize = 64 << 20;
/// Of a loop with reductions, whose partial totals the host reads.
const MOST_REDUCING_GROUPS: u64 = 1024;
/// A driver ends a dispatch that takes seconds.
const MOST_LONE_ITERATIONS: u64 = 1 << 18;

/// What the grid of a loop depends on.
struct Sizes<'a> {
    iterations: u64,
    inner_trips: u64,
    captured: &'a [Argument],
}

fn number(argument: &Argument) -> u64 {
    scalar(argument).bits() as u64
}

fn scalar(argument: &Argument) -> Constant {
    match argument {
        &Argument::Scalar(scalar) => scalar,
        Argument::Array { .. } => unreachable!("verified to be a scalar"),
    }
}

fn word(number: u64) -> Input {
    Input::Scalar(Constant::of(Scalar::U32, number.into()))
}

fn array(remote: Remote, extents: Vec<u64>) -> Input {
    Input::Array { remote: Some(remote), starts: vec![0; extents.len()], extents }
}

impl Sizes<'_> {
    /// The most scalars in a field that the loop accumulates into.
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

    fn pays(&self, task: &Task, layout: Layout, limits: &Limits) -> bool {
        match layout {
            // With many iterations, teams pay where the inner loop is the one that runs along rows.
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

    /// The extents of a scratch array, for this many threads or teams.
    fn scratch_extents(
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

    /// How many threads or teams have room for their scratch arrays. It may be none.
    fn most_workers(&self, kernel: &Kernel, layout: Layout) -> u64 {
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

    /// The groups of a dispatch, and the threads or teams among them that take iterations.
    fn grid(
        &self,
        task: &Task,
        kernel: &Kernel,
        layout: Layout,
        count: u64,
        limits: &Limits,
    ) -> [u64; 2] {
        let size = u64::from(kernel.group_size);
        let (per_group, most_groups) = match layout {
            Layout::Alone => (1, 1),
            Layout::Teams => (1, u64::MAX),
            // Each group fills and merges its copies.
            Layout::Copies => (size, count.div_ceil(16 * self.copied_len(task).max(size))),
            Layout::Threads => (size, u64::MAX),
        };
        let reducing =
            if task.launch.shape.reductions.is_empty() { u64::MAX } else { MOST_REDUCING_GROUPS };
        let most_groups = most_groups.min(reducing).min(limits.most_groups.into());
        let workers =
            count.min(most_groups * per_group).min(self.most_workers(kernel, layout).max(1));
        [workers.div_ceil(per_group), workers]
    }
}

impl<'p> Session<'p> {
    fn choose(&self, each: &'p Loop, sizes: &Sizes) -> Result<(Layout, &'p Compiled), Fault> {
        let gpu = self.program.gpu;
        for layout in each
            .task
            .layouts()
            .into_iter()
            .filter(|&layout| sizes.pays(&each.task, layout, &gpu.limits()))
        {
            let compiled = each.compiled(gpu, layout)?;
            if layout != Layout::Teams || sizes.most_workers(&compiled.kernel, layout) > 0 {
                return Ok((layout, compiled));
            }
        }
        unreachable!("the last layout always does")
    }

    pub fn run_loop(
        &mut self,
        frame: &mut Frame,
        launch: &Shared<Launch>,
        arguments: &[Argument],
        outer_indices: &[usize],
    ) -> Result<Vec<Constant>, Fault> {
        let (shape, limits) = (&launch.shape, self.program.gpu.limits());
        let (bounds, rest) = arguments[2..].split_at(2 * shape.rank);
        let (initial, captured) = rest.split_at(shape.reductions.len());
        let (bounds, mut totals): (Vec<u64>, Vec<Constant>) =
            (bounds.iter().map(number).collect(), initial.iter().map(scalar).collect());
        let domain = Block::between(&bounds[..shape.rank], &bounds[shape.rank..]);
        let (Some(each), Some(domain)) = (&self.program.loops[launch], domain) else {
            return Ok(totals);
        };
        let sizes =
            Sizes { iterations: domain.count(), inner_trips: number(&arguments[0]), captured };
        let (layout, Compiled { kernel, pipeline }) = self.choose(each, &sizes)?;
        let mut inputs = captured
            .iter()
            .zip(&kernel.usage)
            .map(|(argument, &usage)| on_device(argument, usage))
            .collect::<Result<Vec<_>, Fault>>()?;

        let most = u64::from(limits.most_iterations).min(if layout == Layout::Alone {
            MOST_LONE_ITERATIONS
        } else {
            u64::MAX
        });
        let total_words: usize =
            totals.iter().map(|total| total.scalar().bytes().div_ceil(4)).sum();
        for block in domain.pieces(most) {
            let [groups, workers] = sizes.grid(&each.task, kernel, layout, block.count(), &limits);
            inputs.truncate(captured.len());
            inputs.extend(block.starts.iter().map(|&start| Input::Scalar((start as usize).into())));
            inputs.extend(block.extents.iter().copied().chain([block.count(), workers]).map(word));
            let mut extras = Vec::new();
            for (k, &extra) in kernel.extras.iter().enumerate() {
                let (element_bytes, extents) = match extra {
                    Extra::Partials => (4, vec![groups * total_words as u64]),
                    Extra::Prints => {
                        (4, vec![(1 + MOST_PRINTS * kernel.prints.entry_words) as u64])
                    }
                    Extra::Scratch { .. } => sizes
                        .scratch_extents(kernel, layout, extra, workers)
                        .expect("it is scratch"),
                };
                let bytes = byte_size(
                    element_bytes,
                    &extents.iter().map(|&extent| extent as usize).collect::<Vec<_>>(),
                )?;
                extras.push((self.workspace(k, bytes, matches!(extra, Extra::Prints))?, extents));
            }
            let dispatch = self.announce(
                frame,
                kernel,
                Some(block).filter(|_| !shape.internal),
                outer_indices,
            )?;
            inputs
                .extend([word(dispatch.into()), array(self.record()?, vec![RECORD_WORDS as u64])]);
            inputs.extend(
                extras.iter().map(|(remote, extents)| array(remote.clone(), extents.clone())),
            );
            // SAFETY: these are the parameters that `Kernel` lists, and each array was made for its extents.
            unsafe { pipeline.dispatch(Dispatch { groups: groups as u32, inputs: &inputs }) }?;

            let made = |wanted: fn(&Extra) -> bool| {
                kernel.extras.iter().position(wanted).map(|k| &extras[k])
            };
            if let Some((printed, extents)) = made(|extra| matches!(extra, Extra::Prints)) {
                self.collect_prints(frame, kernel, printed, extents[0] as usize)?;
            }
            if let Some((partials, extents)) = made(|extra| matches!(extra, Extra::Partials)) {
                self.settle(frame)?;
                for mut words in
                    read_words(self.program.gpu, partials, extents[0] as usize)?.chunks(total_words)
                {
                    for (total, &op) in totals.iter_mut().zip(&shape.reductions) {
                        *total =
                            eval::binary(op, Mode::Plain, *total, take(&mut words, total.scalar()))
                                .expect("combiners cannot fail");
                    }
                }
            }
        }
        Ok(totals)
    }

    /// Memory for the `k`th extra of a kernel. It holds anything, unless it must be zeros.
    fn workspace(&mut self, k: usize, bytes: usize, must_be_zeros: bool) -> Result<Remote, Fault> {
        self.spares.resize(self.spares.len().max(k + 1), None);
        let (spare, bytes) = (self.spares[k].take(), bytes.saturating_add(7) / 8 * 8);
        let spare = spare.filter(|spare| spare.1 >= bytes && !must_be_zeros);
        let spare =
            spare.map_or_else(|| Ok((self.program.gpu.allocate(bytes)?, bytes)), Ok::<_, Fault>)?;
        Ok(self.spares[k].insert(spare).0.clone())
    }

    /// What a failed iteration's successors have printed is left out.
    fn collect_prints(
        &mut self,
        frame: &mut Frame,
        kernel: &Kernel,
        printed: &Remote,
        len: usize,
    ) -> Result<(), Fault> {
        let outcome = self.settle(frame);
        let (words, mut output) = (read_words(self.program.gpu, printed, len)?, Output::default());
        entries(&kernel.prints, &words[1..], words[0])
            .for_each(|entry| output.print(entry.item.into(), || entry.text()));
        output.drop_lines(u64::from(words[0]).saturating_sub(MOST_PRINTS as u64));
        frame.output.append(output, self.failed_item.map_or(u64::MAX, u64::from));
        outcome
    }
}

fn on_device(argument: &Argument, usage: Usage) -> Result<Input, Fault> {
    Ok(match argument {
        &Argument::Scalar(scalar) => Input::Scalar(scalar),
        Argument::Array { mirror, starts, extents } => {
            let used = mirror.as_ref().filter(|_| usage != Usage::Unused);
            let remote =
                used.map(|mirror| mirror.on_device(usage == Usage::Written)).transpose()?;
            Input::Array { remote, starts: starts.clone(), extents: extents.clone() }
        }
    })
}
