//! Executes one launch: chooses its variants, enqueues a dispatch for each box, and collects the prints.

use forall_ir::{Constant, Fault, Launch, Scalar, Shared};
use forall_runtime::{Argument, Axes, Frame, MOST_PRINTS, Offload, Output, Remote, byte_size};
use smallvec::{SmallVec, smallvec};

use super::boxes::Block;
use super::entries::{entries, read_words};
use super::session::Session;
use super::sizes::{Sizes, most_iterations, number, shares};
use super::totals::TOTAL_WORDS;
use super::{Compiled, Loop};
use crate::plan::{Extra, Layout, RECORD_WORDS, Variant};
use crate::{Dispatch, Input, Kernel, Limits, Usage};

/// The most iterations in one dispatch of `Layout::Alone`. A driver may end a dispatch that takes
/// seconds.
const MOST_LONE_ITERATIONS: u64 = 1 << 18;
const FIRST_PRINTING_BOX: u64 = 256;
/// The most partial results of a dispatch that the host combines itself. More take a second kernel.
const MOST_READ_PARTIALS: u32 = 16;

/// What the dispatches of a launch have in common.
struct Progress<'p, 'a> {
    each: &'p Loop,
    sizes: Sizes<'a>,
    outer_indices: &'a [usize],
    limits: Limits,
}

fn word<'a>(number: u64) -> Input<'a> {
    Input::Scalar(Constant::of(Scalar::U32, number.into()))
}

/// One of forall's own buffers, which have at most two axes.
fn array(remote: Remote, extents: &[u64]) -> Input<'_> {
    Input::Array { remote: Some(remote), starts: &[0; 2][..extents.len()], extents }
}

impl<'p> Session<'p> {
    fn choose(
        &self,
        Progress { each, sizes, limits, .. }: &Progress,
        domain: &Block,
    ) -> Result<Variant, Fault> {
        let numbers = sizes.numbers(&each.task, domain);
        for layout in each.task.layouts().filter(|&layout| sizes.pays(&each.task, layout, limits)) {
            let variant = Variant { numbers, ..Variant::plain(layout) };
            if layout != Layout::Teams
                || sizes.most_workers(
                    &each.compiled(self.program.gpu, variant)?.kernel,
                    layout,
                    limits,
                ) > 0
            {
                return Ok(variant);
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
    ) -> Result<(), Fault> {
        let shape = &launch.shape;
        let gpu = self.program.gpu;
        let limits = self.program.gpu.limits();
        let (bounds, rest) = arguments[2..].split_at(2 * shape.rank);
        let (bounds, captured) =
            (bounds.iter().map(number), &rest[launch.task.body.yields.len()..]);
        let bounds: SmallVec<[u64; 8]> = bounds.collect();
        if !shape.reductions.is_empty() {
            self.totals.start_launch();
        }
        let domain = Block::between(&bounds[..shape.rank], &bounds[shape.rank..]);
        let (Some(each), Some(domain)) = (&self.program.loops[launch], domain) else {
            return Ok(());
        };
        let sizes =
            Sizes { iterations: domain.count(), inner_trips: number(&arguments[0]), captured };
        let progress = Progress { each, sizes, outer_indices, limits };
        let (variant, sizes) = (self.choose(&progress, &domain)?, &progress.sizes);
        let most = most_iterations(variant.layout, number(&arguments[1]), &limits);
        let most = match variant.layout {
            Layout::Alone => most.min(MOST_LONE_ITERATIONS),
            _ if each.task.may_hang => {
                sizes.grid(&each.task, each.compiled(gpu, variant)?, variant, most, &limits)[1]
            }
            _ => most,
        };
        // A loop that prints starts with a small box and doubles it. Then the lines that fit in the
        // buffer are nearly always the first in serial order.
        let prints = each.task.prints;
        for (k, block) in domain
            .pieces(|done| if prints { most.min(done.max(FIRST_PRINTING_BOX)) } else { most })
            .enumerate()
        {
            // Check for a failure between boxes. A domain this large may come from a wrong bound,
            // and take forever.
            if k > 0 {
                self.settle(frame)?;
            }
            for (part, variant) in sizes.parts(&each.task, variant, block, &limits) {
                self.run_box(frame, &progress, part, variant)?;
            }
        }
        Ok(())
    }

    fn run_box(
        &mut self,
        frame: &mut Frame,
        Progress { each, sizes, outer_indices, limits }: &Progress<'p, '_>,
        block: Block,
        variant: Variant,
    ) -> Result<(), Fault> {
        let task = &each.task;
        let compiled @ Compiled { kernel, pipeline } = each.compiled(self.program.gpu, variant)?;
        let shares = shares(task, variant, &block, limits);
        let count = shares.iter().product();
        let [groups, workers] = sizes.grid(task, compiled, variant, count, limits);
        let partial_words = groups * task.total_words() as u64;
        let is_read_at_once = groups <= MOST_READ_PARTIALS.min(limits.most_groups - 1).into()
            && partial_words <= TOTAL_WORDS as u64;

        let (mut extras, mut first_partial) = (SmallVec::<[(Remote, Axes); 2]>::new(), 0);
        for (k, &extra) in kernel.extras.iter().enumerate() {
            let (element_bytes, extents) = match extra {
                Extra::Partials if is_read_at_once => {
                    let (buffer, first) = self.reserve_totals(task, groups as usize)?;
                    extras.push((buffer, smallvec![TOTAL_WORDS as u64]));
                    first_partial = first as u64;
                    continue;
                }
                Extra::Partials => (4, smallvec![partial_words]),
                Extra::Prints => {
                    (4, smallvec![(1 + MOST_PRINTS * kernel.prints.entry_words) as u64])
                }
                Extra::Scratch { .. } => sizes
                    .scratch_extents(kernel, variant.layout, extra, workers)
                    .expect("it is scratch"),
            };
            let lens: SmallVec<[usize; 2]> =
                extents.iter().map(|&extent| extent as usize).collect();
            let bytes = byte_size(element_bytes, &lens)?;
            extras.push((self.workspace(k, bytes, matches!(extra, Extra::Prints))?, extents));
        }
        let mut inputs = SmallVec::<[Input; 64]>::new();
        for (&argument, &usage) in sizes.captured.iter().zip(&kernel.usage) {
            match argument {
                Argument::Scalar(scalar) => inputs.push(Input::Scalar(scalar)),
                Argument::Array { mirror, starts, extents } => {
                    let used = mirror.filter(|_| usage != Usage::Unused);
                    let remote = used.map(|mirror| mirror.on_device(usage == Usage::Written));
                    inputs.push(Input::Array { remote: remote.transpose()?, starts, extents });
                }
            }
        }
        inputs.extend(block.starts.iter().map(|&start| Input::Scalar((start as usize).into())));
        inputs.extend(block.extents.iter().chain(&shares).copied().map(word));
        let block = Some(block).filter(|_| !task.launch.shape.internal);
        let (dispatch, follows_unchecked) = self.announce(frame, kernel, block, outer_indices)?;
        let sure_workers = if follows_unchecked { 0 } else { workers };
        inputs.extend([count, workers, dispatch.into(), sure_workers, first_partial].map(word));
        inputs.push(array(self.record()?, &[RECORD_WORDS as u64]));
        inputs.extend(extras.iter().map(|(remote, extents)| array(remote.clone(), extents)));
        // SAFETY: these are the parameters that `Kernel` lists, and each array was made for its extents.
        unsafe { pipeline.dispatch(Dispatch { groups: groups as u32, inputs: &inputs }) }?;

        for (extra, (remote, extents)) in kernel.extras.iter().zip(&extras) {
            match extra {
                Extra::Prints => self.collect_prints(frame, kernel, remote, extents[0] as usize)?,
                Extra::Partials if !is_read_at_once => {
                    self.join_partials(each, array(remote.clone(), extents), groups)?
                }
                Extra::Partials | Extra::Scratch { .. } => {}
            }
        }
        Ok(())
    }

    /// Enqueues the kernel that makes one result of `count` partial ones.
    fn join_partials(&mut self, each: &'p Loop, partials: Input, count: u64) -> Result<(), Fault> {
        let pipeline = &each.totals(self.program.gpu)?.pipeline;
        let (buffer, first) = self.reserve_totals(&each.task, 1)?;
        let record = array(self.record()?, &[RECORD_WORDS as u64]);
        let inputs = [
            word(count),
            word(first as u64),
            record,
            partials,
            array(buffer, &[TOTAL_WORDS as u64]),
        ];
        // SAFETY: these are the parameters that `plan::totals` lists, and both buffers have room for the results.
        unsafe { pipeline.dispatch(Dispatch { groups: 1, inputs: &inputs }) }
    }

    /// Returns memory for the `k`th extra buffer of a kernel. It may be reused, with arbitrary
    /// contents, unless `must_be_zeros`.
    fn workspace(&mut self, k: usize, bytes: usize, must_be_zeros: bool) -> Result<Remote, Fault> {
        self.spares.resize(self.spares.len().max(k + 1), None);
        let (gpu, bytes) = (self.program.gpu, bytes.saturating_add(7) / 8 * 8);
        let spare = match self.spares[k].take() {
            _ if must_be_zeros => (gpu.allocate(bytes)?, bytes),
            Some(spare) if spare.1 >= bytes => spare,
            _ => (gpu.allocate_uncleared(bytes)?, bytes),
        };
        Ok(self.spares[k].insert(spare).0.clone())
    }

    /// Appends a dispatch's prints to the call's output, except those of iterations after a failed
    /// one.
    fn collect_prints(
        &mut self,
        frame: &mut Frame,
        kernel: &Kernel,
        printed: &Remote,
        len: usize,
    ) -> Result<(), Fault> {
        let outcome = self.settle(frame);
        let words = read_words(self.program.gpu, printed, len)?;
        let mut output = Output::default();
        entries(&kernel.prints, &words[1..], words[0])
            .for_each(|entry| output.print(entry.item.into(), || entry.text()));
        output.drop_lines(u64::from(words[0]).saturating_sub(MOST_PRINTS as u64));
        frame.output.append(output, self.failed_item.map_or(u64::MAX, u64::from));
        outcome
    }
}
