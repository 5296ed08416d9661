//! The state of one call, and its asynchronous error handling.
//!
//! The host program runs ahead of the device, so it learns late that a dispatch has failed. The
//! call must still look as if it had stopped there:
//!
//! - Later dispatches do nothing, because each kernel reads the error record first.
//! - Before the host writes an array or prints, it *settles*: it waits for the device and reads the
//!   record.
//! - Values that the host has published to `&mut` arguments since are rolled back.

use forall_ir::{Constant, Fault, FaultKind, Launch, Shared};
use forall_runtime::{Argument, Frame, Offload, Published, Remote};

use super::Program;
use super::boxes::Block;
use super::entries::{entries, read_words};
use super::totals::Totals;
use crate::Kernel;
use crate::plan::{FAILED_LAUNCH, RECORD_WORDS, REPORT_COUNT, REPORTS, Task};

/// The host waits for the device after this many dispatches that hold on to memory: each one that can panic,
/// and on some devices all.
const MOST_PENDING: usize = 4096;

pub struct Session<'p> {
    pub program: &'p Program,
    record: Option<Remote>,
    /// The number of dispatches since the host last waited, which is also the latest one's number.
    dispatches: u32,
    settled_bytes: usize,
    unchecked: Vec<Unchecked<'p>>,
    /// For each position among a kernel's extras: a buffer that later launches can reuse, with its
    /// size.
    pub spares: Vec<Option<(Remote, usize)>>,
    pub totals: Totals<'p>,
    /// The number of the failed iteration within its box, once a failure has been read.
    pub failed_item: Option<u32>,
}

/// A dispatch that can panic, and whose outcome the host has not read yet.
struct Unchecked<'p> {
    number: u32,
    kernel: &'p Kernel,
    /// The box, from which a panic's indices are computed. `None` for a loop that the compiler
    /// generated, whose indices mean nothing to the user.
    block: Option<Block>,
    outer_indices: Vec<usize>,
    published: Published,
}

impl<'p> Session<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self {
            program,
            record: None,
            dispatches: 0,
            settled_bytes: 0,
            unchecked: Vec::new(),
            spares: Vec::new(),
            totals: Totals::default(),
            failed_item: None,
        }
    }

    pub fn record(&mut self) -> Result<Remote, Fault> {
        let clean = || self.program.spares.lock().ok()?.clean_records.pop();
        let record = self
            .record
            .take()
            .or_else(clean)
            .map_or_else(|| self.program.gpu.allocate(4 * RECORD_WORDS), Ok)?;
        Ok(self.record.insert(record).clone())
    }

    /// Sets room aside for `count` partial results of the latest launch. See `Totals::reserve`.
    pub fn reserve_totals(
        &mut self,
        task: &'p Task,
        count: usize,
    ) -> Result<(Remote, usize), Fault> {
        let spare = || self.program.spares.lock().ok()?.totals.pop();
        self.totals.buffer = self.totals.buffer.take().or_else(spare);
        self.totals.reserve(self.program.gpu, task, count)
    }

    /// Registers a dispatch that is about to be enqueued. Returns its number, and whether an earlier one may have failed.
    pub fn announce(
        &mut self,
        frame: &mut Frame,
        kernel: &'p Kernel,
        block: Option<Block>,
        outer_indices: &[usize],
    ) -> Result<(u32, bool), Fault> {
        let holds_much = |most: usize| {
            self.dispatches as usize >= MOST_PENDING
                || frame.allocated_bytes() > self.settled_bytes + most
        };
        if self.unchecked.len() >= MOST_PENDING
            || self.dispatches == u32::MAX
            || self.program.gpu.limits().most_pending_bytes.is_some_and(holds_much)
        {
            self.wait(frame)?;
        }
        self.dispatches += 1;
        let follows_unchecked = !self.unchecked.is_empty();
        if !kernel.panics.each.is_empty() {
            let number = self.dispatches;
            let published = frame.published();
            self.unchecked.push(Unchecked {
                number,
                kernel,
                block,
                outer_indices: outer_indices.to_vec(),
                published,
            });
        }
        Ok((self.dispatches, follows_unchecked))
    }

    fn wait(&mut self, frame: &mut Frame) -> Result<(), Fault> {
        self.settle(frame)?;
        (self.dispatches, self.settled_bytes) = (0, frame.allocated_bytes());
        self.program.gpu.finish()
    }

    pub fn finish(mut self, frame: &mut Frame) -> Result<(), Fault> {
        self.wait(frame)?;
        if let Ok(mut spares) = self.program.spares.lock() {
            spares.clean_records.extend(self.record);
            spares.totals.extend(self.totals.buffer);
        }
        Ok(())
    }
}

impl Offload for Session<'_> {
    fn launch(
        &mut self,
        frame: &mut Frame,
        launch: &Shared<Launch>,
        arguments: &[Argument],
        iteration: &[usize],
    ) -> Result<(), Fault> {
        self.run_loop(frame, launch, arguments, iteration).map_err(|fault| match fault.location {
            Some(_) => fault,
            None => fault.at(&launch.task.loc),
        })
    }

    fn totals(&mut self, frame: &mut Frame) -> Result<Vec<Vec<Constant>>, Fault> {
        self.settle(frame)?;
        self.totals.collect(self.program.gpu)
    }

    fn settle(&mut self, frame: &mut Frame) -> Result<(), Fault> {
        if self.unchecked.is_empty() {
            return Ok(());
        }
        // Take the record out, so that it does not go back to the pool unless it proves to be
        // clean.
        let unchecked = std::mem::take(&mut self.unchecked);
        let record = self.record.take().expect("a dispatch has it");
        let failed = read_words(self.program.gpu, &record, REPORTS)?[FAILED_LAUNCH];
        let Some(dispatch) = unchecked.into_iter().find(|dispatch| dispatch.number == failed)
        else {
            self.record = Some(record);
            return Ok(());
        };
        frame.go_back_to(dispatch.published);
        let words = read_words(self.program.gpu, &record, RECORD_WORDS)?;
        let first = entries(&dispatch.kernel.panics, &words[REPORTS..], words[REPORT_COUNT])
            .min_by(|a, b| (a.item, &a.inner_indices).cmp(&(b.item, &b.inner_indices)))
            .ok_or_else(|| {
                Fault::new(
                    FaultKind::Unsupported,
                    "the loop has panicked, with a message of too many values for a GPU to report",
                )
            })?;
        self.failed_item = Some(first.item);
        let indices =
            dispatch.block.and_then(|block| block.indices(first.item.into())).unwrap_or_default();
        Err(first.fault(&[&dispatch.outer_indices[..], &indices].concat()))
    }
}
