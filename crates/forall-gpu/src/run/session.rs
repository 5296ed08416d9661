//! One call. The host program runs ahead of the device, and learns late that a launch has failed.
//!
//! Later launches then have done nothing, because they look at the error record first. The host has
//! written no array and printed nothing, because it settles first. What it has published is taken back.

use forall_ir::{Constant, Fault, FaultKind, Launch, Shared};
use forall_runtime::{Argument, Frame, Offload, Published, Remote};

use super::Program;
use super::boxes::Block;
use super::entries::{entries, read_words};
use crate::Kernel;
use crate::plan::{FAILED_LAUNCH, RECORD_WORDS, REPORT_COUNT, REPORTS};

/// The host waits after this many dispatches or newly allocated bytes, so that it holds no more.
const MOST_PENDING: u32 = 4096;
const MOST_PENDING_BYTES: usize = 256 << 20;

pub struct Session<'p> {
    pub program: &'p Program,
    record: Option<Remote>,
    /// The number of the latest dispatch, counted from when the host last waited.
    dispatches: u32,
    settled_bytes: usize,
    doubtful: Vec<Doubt<'p>>,
    /// By number among a kernel's extras: memory for later launches to use again, with its size.
    pub spares: Vec<Option<(Remote, usize)>>,
    /// Of the iteration that has failed, in its box.
    pub failed_item: Option<u32>,
}

/// A dispatch that may have failed.
struct Doubt<'p> {
    number: u32,
    kernel: &'p Kernel,
    /// Its indices are part of a panic's iteration, unless the compiler made the loop.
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
            doubtful: Vec::new(),
            spares: Vec::new(),
            failed_item: None,
        }
    }

    pub fn record(&mut self) -> Result<Remote, Fault> {
        let clean = || self.program.clean_records.lock().ok()?.pop();
        let record = self
            .record
            .take()
            .or_else(clean)
            .map_or_else(|| self.program.gpu.allocate(4 * RECORD_WORDS), Ok)?;
        Ok(self.record.insert(record).clone())
    }

    /// Gives the number of a dispatch that is about to be enqueued.
    pub fn announce(
        &mut self,
        frame: &mut Frame,
        kernel: &'p Kernel,
        block: Option<Block>,
        outer_indices: &[usize],
    ) -> Result<u32, Fault> {
        if self.dispatches >= MOST_PENDING
            || frame.allocated_bytes() > self.settled_bytes + MOST_PENDING_BYTES
        {
            self.wait(frame)?;
        }
        self.dispatches += 1;
        if !kernel.panics.each.is_empty() {
            let (number, published) = (self.dispatches, frame.published());
            self.doubtful.push(Doubt {
                number,
                kernel,
                block,
                outer_indices: outer_indices.to_vec(),
                published,
            });
        }
        Ok(self.dispatches)
    }

    fn wait(&mut self, frame: &mut Frame) -> Result<(), Fault> {
        self.settle(frame)?;
        (self.dispatches, self.settled_bytes) = (0, frame.allocated_bytes());
        self.program.gpu.finish()
    }

    pub fn finish(mut self, frame: &mut Frame) -> Result<(), Fault> {
        self.wait(frame)?;
        if let Ok(mut clean) = self.program.clean_records.lock() {
            clean.extend(self.record);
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
    ) -> Result<Vec<Constant>, Fault> {
        self.run_loop(frame, launch, arguments, iteration).map_err(|fault| match fault.location {
            Some(_) => fault,
            None => fault.at(&launch.task.loc),
        })
    }

    fn settle(&mut self, frame: &mut Frame) -> Result<(), Fault> {
        if self.doubtful.is_empty() {
            return Ok(());
        }
        // Until it is known to be clean, it must not serve another call.
        let (doubtful, record) =
            (std::mem::take(&mut self.doubtful), self.record.take().expect("a dispatch has it"));
        let failed = read_words(self.program.gpu, &record, REPORTS)?[FAILED_LAUNCH];
        let Some(doubt) = doubtful.into_iter().find(|doubt| doubt.number == failed) else {
            self.record = Some(record);
            return Ok(());
        };
        frame.go_back_to(doubt.published);
        let words = read_words(self.program.gpu, &record, RECORD_WORDS)?;
        let first = entries(&doubt.kernel.panics, &words[REPORTS..], words[REPORT_COUNT])
            .min_by(|a, b| (a.item, &a.inner_indices).cmp(&(b.item, &b.inner_indices)))
            .ok_or_else(|| {
                Fault::new(
                    FaultKind::Unsupported,
                    "the loop has panicked, with a message of too many values for a GPU to report",
                )
            })?;
        self.failed_item = Some(first.item);
        let indices =
            doubt.block.and_then(|block| block.indices(first.item.into())).unwrap_or_default();
        Err(Fault::panic(
            first.text(),
            &first.site.loc,
            [&doubt.outer_indices[..], &indices, &first.inner_indices].concat(),
        ))
    }
}
