//! Runs one parallel loop, block by block.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use forall_ir::{Constant, Fault, Launch, Mode, Scalar, Shared, eval};
use forall_runtime::{Buffer, Output, Words, byte_size, push_scalar, take_scalar, word_count};
use smallvec::SmallVec;

use super::blocks::Blocks;
use super::printing::{Printer, print_symbol};
use super::routine::Routine;
use super::threads::{Queue, with_helpers};
use crate::abi::{BLOCK_NUMBER, BLOCK_PARAMS, FIRST_FAILED, PRINTER, ScratchLen};
use crate::codegen;
use crate::plan::{BLOCK_WORK, workers_for};

/// A reduction's blocks fix the order of its sums, so their number must not depend on the threads.
const MOST_REDUCING_BLOCKS: u64 = 1024;
/// Enough to even out iterations of different lengths.
const BLOCKS_PER_WORKER: u64 = 64;

pub struct Task {
    launch: Shared<Launch>,
    totals: Vec<Scalar>,
    total_words: usize,
    /// Compiled when first needed: most versions of a loop never are.
    routine: OnceLock<Result<Routine, Fault>>,
}

/// What the threads of one launch share.
struct Run<'a> {
    routine: &'a Routine,
    blocks: Blocks<'a>,
    rank: usize,
    captured: &'a [u64],
    /// The results of each block in turn.
    partials: &'a [AtomicU64],
    total_words: usize,
    first_failed: AtomicU64,
    printer: Printer<'a>,
}

impl Task {
    pub fn new(launch: Shared<Launch>) -> Self {
        let task = &launch.task;
        let totals: Vec<Scalar> =
            task.body.yields.iter().map(|&total| task.values.scalar(total)).collect();
        let total_words = totals.iter().map(|&scalar| word_count(&scalar.into())).sum();
        Self { launch, totals, total_words, routine: OnceLock::new() }
    }

    pub fn input_words(&self) -> usize {
        let task = &self.launch.task;
        // The task's worker parameter makes up for one of `work` and `workers`.
        1 + self.total_words
            + task.values.types(&task.body.params).iter().map(word_count).sum::<usize>()
    }

    /// # Safety
    /// `inputs` are the arguments of the `Launch`, from a run of the host program that has it.
    pub unsafe fn launch(
        &self,
        inputs: &[u64],
        outputs: &mut Words,
        printed: &mut Output,
    ) -> Result<(), Fault> {
        let shape = &self.launch.shape;
        let (work, most_workers) = (inputs[0], inputs[1] as usize);
        let (starts, rest) = inputs[2..].split_at(shape.rank);
        let (ends, rest) = rest.split_at(shape.rank);
        let (initial, captured) = rest.split_at(self.total_words);

        let workers = workers_for(work).min(most_workers);
        let most_blocks = match workers {
            _ if self.total_words > 0 => MOST_REDUCING_BLOCKS,
            1 => 1,
            _ => BLOCKS_PER_WORKER * workers as u64,
        };
        let Some(blocks) =
            Blocks::new(starts, ends, (work / BLOCK_WORK).clamp(1, most_blocks), shape.lanes)
        else {
            outputs.extend_from_slice(initial);
            return Ok(());
        };
        let routine = self
            .routine
            .get_or_init(|| Routine::new(codegen::task(&self.launch), &[print_symbol()]))
            .as_ref()
            .map_err(Clone::clone)?;
        let partials: SmallVec<[AtomicU64; 8]> =
            (0..blocks.count * self.total_words).map(|_| AtomicU64::new(0)).collect();
        let workers = workers.min(blocks.count);
        let first_failed = AtomicU64::new(u64::MAX);
        let run = Run {
            routine,
            blocks,
            rank: shape.rank,
            captured,
            partials: &partials,
            total_words: self.total_words,
            first_failed,
            printer: Printer { sites: &routine.prints, output: Mutex::default() },
        };
        // SAFETY: the caller's promise.
        let outcome = unsafe {
            if workers == 1 { run.work(0, 0..run.blocks.count, &mut 0) } else { run.share(workers) }
        };
        if !routine.prints.is_empty() {
            printed.append(
                run.printer.output.into_inner().expect("printing does not panic"),
                run.first_failed.into_inner(),
            );
        }
        outcome?;
        if self.total_words > 0 {
            self.combine(initial, &partials, outputs);
        }
        Ok(())
    }

    fn combine(&self, mut initial: &[u64], partials: &[AtomicU64], outputs: &mut Words) {
        let mut totals: SmallVec<[Constant; 4]> =
            self.totals.iter().map(|&scalar| take_scalar(&mut initial, scalar)).collect();
        for block in partials.chunks(self.total_words) {
            let words: Words = block.iter().map(|word| word.load(Ordering::Relaxed)).collect();
            let mut words = &words[..];
            for (total, &op) in totals.iter_mut().zip(&self.launch.shape.reductions) {
                let partial = take_scalar(&mut words, total.scalar());
                *total =
                    eval::binary(op, Mode::Plain, *total, partial).expect("combiners cannot fail");
            }
        }
        totals.into_iter().for_each(|total| push_scalar(outputs, total));
    }
}

impl Run<'_> {
    /// # Safety
    /// As `Task::launch`.
    unsafe fn share(&self, workers: usize) -> Result<(), Fault> {
        let queue = Queue::new(self.blocks.count, workers);
        let failures = Mutex::new(Vec::new());
        with_helpers(workers, &|worker| {
            let mut items = queue.items_for(worker);
            let mut block = 0;
            // After a failure there may still be earlier blocks in another worker's run.
            // SAFETY: the caller's promise.
            while let Err(fault) = unsafe { self.work(worker, &mut items, &mut block) } {
                self.first_failed.fetch_min(block as u64, Ordering::Relaxed);
                let is_panic = fault.kind == forall_ir::FaultKind::Panic;
                failures.lock().expect("pushing does not panic").push((block, fault));
                if !is_panic {
                    break;
                }
            }
        });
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
        let scratch = self.routine.scratch.iter().map(|scratch| {
            let len = match scratch.len {
                ScratchLen::Fixed(len) => len,
                ScratchLen::Captured(word) => self.captured[word] as usize,
            };
            byte_size(scratch.bytes_per_item, &[len])
                .and_then(Buffer::uninitialized)
                .map_err(|fault| fault.at(&scratch.loc))
        });
        let scratch = scratch.collect::<Result<Vec<Buffer>, Fault>>()?;
        let bounds = BLOCK_PARAMS + 1..BLOCK_PARAMS + 1 + 2 * self.rank;
        let mut words = Words::from_elem(0, bounds.end);
        words.extend(scratch.iter().map(|buffer| buffer.data().expose_provenance() as u64));
        words[PRINTER] = std::ptr::from_ref(&self.printer).expose_provenance() as u64;
        words[FIRST_FAILED] = self.first_failed.as_ptr().expose_provenance() as u64;
        words[BLOCK_PARAMS] = worker as u64;
        self.routine.with_workspace(|workspace| {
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
                    )
                }?;
            }
            Ok(())
        })
    }
}
