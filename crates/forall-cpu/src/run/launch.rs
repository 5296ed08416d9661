//! Runs one parallel loop, block by block.

use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use forall_ir::{Combiner, Constant, Fault, FaultKind};
use forall_runtime::{Output, Tape, Words, push_scalar, take_scalar};
use smallvec::SmallVec;

use super::blocks::Blocks;
use super::growth::Room;
use super::printing::Printer;
use super::queue::Queue;
use super::routine::Routine;
use super::series::workers_for;
use super::task::{Task, Variant};
use super::team::with_helpers;
use crate::abi::{BLOCK_NUMBER, BLOCK_PARAMS, FIRST_FAILED, PRINTER, ScratchLen};
use crate::cost;

const MOST_SIMPLE_AXES: usize = 4;

static NONE_FAILED: AtomicU64 = AtomicU64::new(u64::MAX);

/// What the threads of one launch share.
struct Run<'a> {
    routine: &'a Routine,
    streams: bool,
    blocks: Blocks<'a>,
    rank: usize,
    captured: &'a [u64],
    /// The results of each block in turn.
    partials: &'a [AtomicU64],
    total_words: usize,
    first_failed: AtomicU64,
    printer: Printer<'a>,
    tape: &'a Tape,
}

impl Task {
    fn variant(
        &self,
        starts: &[u64],
        ends: &[u64],
        work: u64,
        workers: usize,
    ) -> Result<Variant, Fault> {
        let lens = starts.iter().zip(ends).map(|(start, end)| end - start);
        let row = lens.clone().next_back().expect("a loop has an axis");
        let [bulk, native] = self.header.shape.lanes.map(u64::from);
        if self.has_short_rows(starts, ends) {
            return Ok(Variant::Scalar);
        } else if self.header.has_inner_loops
            && (2 * native..bulk).contains(&row)
            && work >= cost::WORK_FOR_A_VARIANT
        {
            return Ok(Variant::Narrow);
        }
        let bytes =
            lens.fold(self.routine(Variant::Usual)?.manifest.streamed_bytes, u64::saturating_mul);
        let streams = self.cpu.eager && bytes > 0 && starts[0] > 0
            || bytes >= cost::caches().least_streamed_bytes(workers)
                && row >= cost::SHORTEST_STREAMED_ROW;
        Ok(if streams { Variant::Streaming } else { Variant::Usual })
    }

    /// # Safety
    /// `inputs` are the arguments of the `Launch`, from a run of the host program that has it.
    #[inline]
    pub unsafe fn launch(
        &self,
        inputs: &[u64],
        outputs: &mut Words,
        printed: &mut Output,
        tape: &Tape,
    ) -> Result<(), Fault> {
        // A short loop is one block, and takes less than setting up more.
        if inputs[0] < cost::SERIES_WORK
            && let Some(routine) = self.simple_routine()
        {
            let (bounds, captured) = inputs[2..].split_at(2 * self.header.shape.rank);
            // SAFETY: the caller's promise.
            return unsafe { run_alone(routine, bounds, captured, tape) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.launch_blocks(inputs, outputs, printed, tape) }
    }

    /// The usual one, if it is compiled and needs nothing but its arguments.
    #[inline]
    fn simple_routine(&self) -> Option<&Routine> {
        let routine = self.routines[Variant::Usual as usize].get()?.as_ref().ok()?;
        let is_simple = self.header.total_words == 0
            && self.header.shape.rank <= MOST_SIMPLE_AXES
            && routine.manifest.prints.is_empty()
            && routine.manifest.scratch.is_empty();
        is_simple.then_some(routine)
    }

    /// Whether a launch with these arguments is short, cannot fail, and may be cut anywhere for any worker.
    #[inline]
    pub fn can_wait(&self, inputs: &[u64]) -> bool {
        let (starts, ends) = inputs[2..].split_at(self.header.shape.rank);
        (inputs[0] <= cost::MOST_BATCHED_WORK
            || self.cpu.eager && self.routine(Variant::Usual).is_ok())
            && inputs[1] == u64::MAX
            && self.simple_routine().is_some_and(Routine::cannot_fail)
            && starts.iter().zip(ends).all(|(start, end)| start < end)
            && (inputs[0] < cost::SERIES_WORK || !self.has_short_rows(starts, ends))
    }

    fn has_short_rows(&self, starts: &[u64], ends: &[u64]) -> bool {
        let last = starts.len() - 1;
        let native = u64::from(self.header.shape.lanes[1]);
        last > 0 && ends[last] - starts[last] <= native / cost::MOST_LANES_FOR_ONE
    }

    /// Runs one of so many parts of a launch that `can_wait`.
    ///
    /// # Safety
    /// As `launch`.
    pub unsafe fn run_part(&self, inputs: &[u64], [part, parts]: [usize; 2], tape: &Tape) {
        let (routine, rank) = (self.simple_routine().expect("it can wait"), self.header.shape.rank);
        let (domain, captured) = inputs[2..].split_at(2 * rank);
        let wanted = parts as u64;
        let blocks =
            Blocks::new(&domain[..rank], &domain[rank..], wanted, self.header.grains, wanted);
        let [first, end] = [part, part + 1].map(|part| (blocks.count * part).div_ceil(parts));
        let bounds = &mut [0; 2 * MOST_SIMPLE_AXES][..2 * rank];
        for number in first..end {
            blocks.bounds(number, bounds);
            // SAFETY: the caller's promise.
            unsafe { run_alone(routine, bounds, captured, tape) }.expect("it cannot fail");
        }
    }

    /// # Safety
    /// As `launch`.
    #[inline(never)]
    unsafe fn launch_blocks(
        &self,
        inputs: &[u64],
        outputs: &mut Words,
        printed: &mut Output,
        tape: &Tape,
    ) -> Result<(), Fault> {
        let shape = &self.header.shape;
        let work = inputs[0];
        let most_workers = inputs[1] as usize;
        let (starts, rest) = inputs[2..].split_at(shape.rank);
        let (ends, rest) = rest.split_at(shape.rank);
        let (initial, captured) = rest.split_at(self.header.total_words);

        let workers = workers_for(work).min(most_workers);
        let most_blocks = match workers {
            _ if self.header.total_words > 0 => cost::MOST_REDUCING_BLOCKS,
            1 => 1,
            // Few blocks are quicker to hand out, and stay with the thread that has their data.
            _ => {
                (work / (8 * cost::BLOCK_WORK * workers as u64)).clamp(1, cost::BLOCKS_PER_WORKER)
                    * workers as u64
            }
        };
        if starts.iter().zip(ends).any(|(start, end)| start >= end) {
            outputs.extend_from_slice(initial);
            return Ok(());
        }
        let variant = if work < cost::SERIES_WORK {
            Variant::Usual
        } else {
            self.variant(starts, ends, work, workers)?
        };
        let [bulk, narrow] = self.header.grains;
        let grains = [if variant == Variant::Narrow { 2 * shape.lanes[1] } else { bulk }, narrow];
        // Inner loops are much slower on narrow vectors, which is worse than threads that finish unevenly.
        let is_free = self.header.has_inner_loops && self.header.total_words == 0;
        let fewest = if is_free { workers as u64 } else { cost::FEWEST_BULK_BLOCKS };
        let blocks = Blocks::new(
            starts,
            ends,
            (work / cost::BLOCK_WORK).clamp(1, most_blocks),
            grains,
            fewest,
        );
        let routine = self.routine(variant)?;
        let partials: SmallVec<[AtomicU64; 8]> =
            (0..blocks.count * self.header.total_words).map(|_| AtomicU64::new(0)).collect();
        let workers = workers.min(blocks.count);
        let first_failed = AtomicU64::new(u64::MAX);
        let run = Run {
            routine,
            streams: variant == Variant::Streaming,
            blocks,
            rank: shape.rank,
            captured,
            partials: &partials,
            total_words: self.header.total_words,
            first_failed,
            tape,
            printer: Printer { sites: &routine.manifest.prints, output: Mutex::default() },
        };
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            if workers == 1 { run.work(0, 0..run.blocks.count, &mut 0) } else { run.share(workers) }
        };
        if !routine.manifest.prints.is_empty() {
            printed.append(
                run.printer.output.into_inner().expect("printing does not panic"),
                run.first_failed.into_inner(),
            );
        }
        if shape.is_speculative
            && outcome.as_ref().is_err_and(|fault| fault.kind == FaultKind::Panic)
        {
            outputs.extend_from_slice(&initial[..initial.len() - 1]);
            push_scalar(outputs, true.into());
            return Ok(());
        }
        outcome?;
        if self.header.total_words > 0 {
            self.combine(initial, &partials, outputs);
        }
        Ok(())
    }

    fn combine(&self, mut initial: &[u64], partials: &[AtomicU64], outputs: &mut Words) {
        let mut totals: SmallVec<[Constant; 4]> =
            self.header.totals.iter().map(|&scalar| take_scalar(&mut initial, scalar)).collect();
        for block in partials.chunks(self.header.total_words) {
            let words: Words = block.iter().map(|word| word.load(Ordering::Relaxed)).collect();
            let mut words = &words[..];
            let combiners = &self.header.shape.reductions;
            Combiner::apply_all(combiners, &mut totals, |ty| take_scalar(&mut words, ty));
        }
        totals.into_iter().for_each(|total| push_scalar(outputs, total));
    }
}

/// Runs a block that needs to know of no other.
///
/// # Safety
/// As `Task::launch`, for its `simple_routine` and a part of its domain.
#[inline]
unsafe fn run_alone(
    routine: &Routine,
    bounds: &[u64],
    captured: &[u64],
    tape: &Tape,
) -> Result<(), Fault> {
    const BOUNDS: usize = BLOCK_PARAMS + 1;
    let mut words = [0; BOUNDS + 2 * MOST_SIMPLE_AXES];
    words[BOUNDS..][..bounds.len()].copy_from_slice(bounds);
    words[FIRST_FAILED] = NONE_FAILED.as_ptr().expose_provenance() as u64;
    let (arguments, context) = (captured.as_ptr().cast_mut(), words.as_mut_ptr().cast());
    // SAFETY: the caller's promise. A task only reads its arguments, and this one has no results.
    routine.with_workspace(|workspace| unsafe {
        routine.call(arguments, null_mut(), context, workspace, tape)
    })
}

impl Run<'_> {
    /// # Safety
    /// As `Task::launch`.
    unsafe fn share(&self, workers: usize) -> Result<(), Fault> {
        let queue = Queue::new(self.blocks.count, workers);
        let failures = Mutex::new(Vec::new());
        let work = |worker| {
            let mut items = queue.items_for(worker);
            let mut block = 0;
            // After a failure there may still be earlier blocks in another worker's run.
            // SAFETY: the caller's promise.
            while let Err(fault) = unsafe { self.work(worker, &mut items, &mut block) } {
                self.first_failed.fetch_min(block as u64, Ordering::Relaxed);
                let is_panic = fault.kind == FaultKind::Panic;
                failures.lock().expect("pushing does not panic").push((block, fault));
                if !is_panic {
                    break;
                }
            }
        };
        with_helpers(workers, &work, || work(0));
        let first = failures
            .into_inner()
            .expect("pushing does not panic")
            .into_iter()
            .min_by_key(|failure| failure.0);
        first.map_or(Ok(()), |(_, fault)| Err(fault))
    }

    /// Runs blocks until one fails, and keeps the number of the last in `current`.
    ///
    /// # Safety
    /// As `Task::launch`.
    unsafe fn work(
        &self,
        worker: usize,
        numbers: impl Iterator<Item = usize>,
        current: &mut usize,
    ) -> Result<(), Fault> {
        let scratch = self.routine.manifest.scratch.iter().map(|scratch| {
            let len = match scratch.len {
                ScratchLen::Fixed(len) => len,
                ScratchLen::Captured(word) => self.captured[word] as usize,
            };
            Room::new(scratch, len).map_err(|fault| fault.at(&scratch.loc))
        });
        let mut scratch = scratch.collect::<Result<Vec<Room>, Fault>>()?;
        let bounds = BLOCK_PARAMS + 1..BLOCK_PARAMS + 1 + 2 * self.rank;
        let mut words = Words::from_elem(0, bounds.end);
        words.extend(scratch.iter_mut().map(Room::word));
        words[PRINTER] = std::ptr::from_ref(&self.printer).expose_provenance() as u64;
        words[FIRST_FAILED] = self.first_failed.as_ptr().expose_provenance() as u64;
        words[BLOCK_PARAMS] = worker as u64;
        let outcome = self.routine.with_workspace(|workspace| {
            for number in numbers
                .filter(|&number| (number as u64) < self.first_failed.load(Ordering::Relaxed))
            {
                *current = number;
                words[BLOCK_NUMBER] = number as u64;
                self.blocks.bounds(number, &mut words[bounds.clone()]);
                let results = self.partials[number * self.total_words..].as_ptr().cast_mut().cast();
                // SAFETY: a task only reads its arguments, and writes the results of its own block,
                // which are atomics and so may be written through a shared reference.
                unsafe {
                    self.routine.call(
                        self.captured.as_ptr().cast_mut(),
                        results,
                        words.as_mut_ptr().cast(),
                        workspace,
                        self.tape,
                    )
                }?;
            }
            Ok(())
        });
        if self.streams {
            // SAFETY: every x86-64 processor has it. Elsewhere, streamed stores are ordered like others.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                std::arch::x86_64::_mm_sfence()
            };
        }
        outcome
    }
}
