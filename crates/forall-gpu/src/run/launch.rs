//! Executes one launch: chooses a layout, enqueues a dispatch for each box, and collects the
//! reductions and the prints.

use forall_ir::{Combiner, Constant, Fault, Launch, Scalar, Shared};
use forall_runtime::{Argument, Frame, MOST_PRINTS, Offload, Output, Remote, byte_size};

use super::boxes::Block;
use super::entries::{entries, read_words, take};
use super::session::Session;
use super::sizes::{Sizes, most_iterations, number, scalar};
use super::{Compiled, Loop};
use crate::plan::{Extra, Layout, RECORD_WORDS};
use crate::{Dispatch, Input, Kernel, Usage};

/// The most iterations in one dispatch of `Layout::Alone`. A driver may end a dispatch that takes
/// seconds.
const MOST_LONE_ITERATIONS: u64 = 1 << 18;
const FIRST_PRINTING_BOX: u64 = 256;

/// The state of a launch between its dispatches.
struct Progress<'p, 'a> {
    each: &'p Loop,
    layout: Layout,
    sizes: Sizes<'a>,
    outer_indices: &'a [usize],
    totals: Vec<Constant>,
}

fn word(number: u64) -> Input {
    Input::Scalar(Constant::of(Scalar::U32, number.into()))
}

fn array(remote: Remote, extents: Vec<u64>) -> Input {
    Input::Array { remote: Some(remote), starts: vec![0; extents.len()], extents }
}

impl<'p> Session<'p> {
    fn choose(&self, each: &Loop, sizes: &Sizes) -> Result<Layout, Fault> {
        let gpu = self.program.gpu;
        for layout in each
            .task
            .layouts()
            .into_iter()
            .filter(|&layout| sizes.pays(&each.task, layout, &gpu.limits()))
        {
            if layout != Layout::Teams
                || sizes.most_workers(&each.compiled(gpu, layout, false)?.kernel, layout) > 0
            {
                return Ok(layout);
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
        let shape = &launch.shape;
        let gpu = self.program.gpu;
        let limits = self.program.gpu.limits();
        let (bounds, rest) = arguments[2..].split_at(2 * shape.rank);
        let (initial, captured) = rest.split_at(launch.task.body.yields.len());
        let (bounds, totals): (Vec<u64>, Vec<Constant>) =
            (bounds.iter().map(number).collect(), initial.iter().map(scalar).collect());
        let domain = Block::between(&bounds[..shape.rank], &bounds[shape.rank..]);
        let (Some(each), Some(domain)) = (&self.program.loops[launch], domain) else {
            return Ok(totals);
        };
        let sizes =
            Sizes { iterations: domain.count(), inner_trips: number(&arguments[0]), captured };
        let layout = self.choose(each, &sizes)?;
        let most = most_iterations(layout, number(&arguments[1]), &limits);
        let most = match layout {
            Layout::Alone => most.min(MOST_LONE_ITERATIONS),
            _ if each.task.may_hang => {
                sizes.grid(&each.task, each.compiled(gpu, layout, false)?, layout, most, &limits)[1]
            }
            _ => most,
        };
        let mut progress = Progress { each, layout, sizes, outer_indices, totals };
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
            for (part, in_runs) in progress.sizes.parts(&each.task, block, &limits) {
                self.run_box(frame, &mut progress, part, in_runs)?;
            }
        }
        Ok(progress.totals)
    }

    fn run_box(
        &mut self,
        frame: &mut Frame,
        progress: &mut Progress<'p, '_>,
        block: Block,
        in_runs: bool,
    ) -> Result<(), Fault> {
        let gpu = self.program.gpu;
        let layout = progress.layout;
        let sizes = &progress.sizes;
        let task = &progress.each.task;
        let compiled @ Compiled { kernel, pipeline } =
            progress.each.compiled(gpu, layout, in_runs)?;
        let mut counts = block.extents.clone();
        counts[block.extents.len() - 1] /=
            task.runs.as_ref().filter(|_| in_runs).map_or(1, |runs| u64::from(runs.len));
        let count = counts.iter().product();
        let [groups, workers] = sizes.grid(task, compiled, layout, count, &gpu.limits());

        let total_words: usize =
            progress.totals.iter().map(|total| total.scalar().bytes().div_ceil(4)).sum();
        let mut extras = Vec::new();
        for (k, &extra) in kernel.extras.iter().enumerate() {
            let (element_bytes, extents) = match extra {
                Extra::Partials => (4, vec![groups * total_words as u64]),
                Extra::Prints => (4, vec![(1 + MOST_PRINTS * kernel.prints.entry_words) as u64]),
                Extra::Scratch { .. } => {
                    sizes.scratch_extents(kernel, layout, extra, workers).expect("it is scratch")
                }
            };
            let bytes = byte_size(
                element_bytes,
                &extents.iter().map(|&extent| extent as usize).collect::<Vec<_>>(),
            )?;
            extras.push((self.workspace(k, bytes, matches!(extra, Extra::Prints))?, extents));
        }
        let mut inputs = sizes
            .captured
            .iter()
            .zip(&kernel.usage)
            .map(|(argument, &usage)| on_device(argument, usage))
            .collect::<Result<Vec<_>, Fault>>()?;
        inputs.extend(block.starts.iter().map(|&start| Input::Scalar((start as usize).into())));
        let dispatch = self.announce(
            frame,
            kernel,
            Some(block).filter(|_| !task.launch.shape.internal),
            progress.outer_indices,
        )?;
        inputs.extend(counts.into_iter().chain([count, workers, dispatch.into()]).map(word));
        inputs.push(array(self.record()?, vec![RECORD_WORDS as u64]));
        inputs
            .extend(extras.iter().map(|(remote, extents)| array(remote.clone(), extents.clone())));
        // SAFETY: these are the parameters that `Kernel` lists, and each array was made for its extents.
        unsafe { pipeline.dispatch(Dispatch { groups: groups as u32, inputs: &inputs }) }?;

        let made =
            |wanted: fn(&Extra) -> bool| kernel.extras.iter().position(wanted).map(|k| &extras[k]);
        if let Some((printed, extents)) = made(|extra| matches!(extra, Extra::Prints)) {
            self.collect_prints(frame, kernel, printed, extents[0] as usize)?;
        }
        if let Some((partials, extents)) = made(|extra| matches!(extra, Extra::Partials)) {
            self.settle(frame)?;
            for mut words in read_words(gpu, partials, extents[0] as usize)?.chunks(total_words) {
                let combiners = &task.launch.shape.reductions;
                Combiner::apply_all(combiners, &mut progress.totals, |ty| take(&mut words, ty));
            }
        }
        Ok(())
    }

    /// Returns memory for the `k`th extra buffer of a kernel. It may be reused, with arbitrary
    /// contents, unless `must_be_zeros`.
    fn workspace(&mut self, k: usize, bytes: usize, must_be_zeros: bool) -> Result<Remote, Fault> {
        self.spares.resize(self.spares.len().max(k + 1), None);
        let spare = self.spares[k].take();
        let bytes = bytes.saturating_add(7) / 8 * 8;
        let spare = spare.filter(|spare| spare.1 >= bytes && !must_be_zeros);
        let spare =
            spare.map_or_else(|| Ok((self.program.gpu.allocate(bytes)?, bytes)), Ok::<_, Fault>)?;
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
