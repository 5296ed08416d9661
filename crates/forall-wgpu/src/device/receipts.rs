//! Verifies that the device has executed everything that was submitted.
//!
//! Metal's watchdog ends a command buffer that takes too long, and wgpu then reports it as
//! complete. To detect that, the device counts its own work:
//!
//! - Each submission first sets a counter, after its uploads.
//! - Each workgroup increments the counter when all its threads have finished.
//! - After each sequence of copies, and at the end, the counter is copied into a *mark*.
//! - The last command copies the marks into a *receipt*, which the host compares with its own
//!   `Ledger`.
//!
//! Whichever command buffer is dropped, some mark in the receipt is wrong.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};

use forall_ir::Fault;
use wgpu::{Buffer, BufferAsyncError, BufferUsages, CommandEncoder, MapMode};

use super::{BATCH, Wgpu, locked};

/// There may be a mark before each dispatch, and there is one at the end.
const MARK_BYTES: u64 = 4 * (BATCH as u64 + 1);

const UNFINISHED: &str = "it has not finished its work. A driver may end a launch that takes long: \
     make the iterations of the loop shorter";

pub struct Receipts {
    pub counter: Buffer,
    marks: Buffer,
    /// Receipts that have not been checked, oldest first. The lock is held until a wrong receipt
    /// has marked the device as lost, so that no other thread can miss that.
    unread: Mutex<VecDeque<Receipt>>,
    blank: Mutex<Vec<Buffer>>,
}

struct Receipt {
    submission: u64,
    buffer: Buffer,
    expected: Vec<u32>,
    mapped: Receiver<Result<(), BufferAsyncError>>,
}

/// The host's prediction of what the device will count if it executes everything.
#[derive(Default)]
pub struct Ledger {
    /// The number of the latest submission, counted from 1.
    pub submission: u64,
    /// The counter keeps rising across submissions, so a stale mark never looks right.
    last_count: u32,
    pub groups: u32,
    marks: Vec<u32>,
}

impl Ledger {
    fn first_count(&self) -> u32 {
        self.last_count.wrapping_add(1)
    }
}

thread_local! {
    static CUT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// For tests: lets this thread's next `whole` dispatches run normally, and drops the last workgroup
/// of the one after.
pub fn cut_a_dispatch_short(whole: usize) {
    CUT.set(Some(whole));
}

/// Returns `groups`, or one less for the dispatch that `cut_a_dispatch_short` has chosen.
pub fn groups_to_run(groups: u32) -> u32 {
    let ahead = CUT.replace(CUT.get().and_then(|ahead| ahead.checked_sub(1)));
    groups - u32::from(ahead == Some(0))
}

fn new_buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage: usage | BufferUsages::COPY_DST,
        mapped_at_creation: false,
    })
}

impl Receipts {
    pub fn new(device: &wgpu::Device) -> Self {
        Self {
            counter: new_buffer(device, 4, BufferUsages::STORAGE | BufferUsages::COPY_SRC),
            marks: new_buffer(device, MARK_BYTES, BufferUsages::COPY_SRC),
            unread: Mutex::default(),
            blank: Mutex::default(),
        }
    }

    pub fn mark(&self, encoder: &mut CommandEncoder, ledger: &mut Ledger) {
        let offset = 4 * ledger.marks.len() as u64;
        encoder.copy_buffer_to_buffer(&self.counter, 0, &self.marks, offset, 4);
        ledger.marks.push(ledger.first_count().wrapping_add(ledger.groups));
    }
}

impl Wgpu {
    pub(super) fn submit_with_receipt(&self, mut encoder: CommandEncoder, ledger: &mut Ledger) {
        let receipts = &self.receipts;
        let (sender, mapped) = mpsc::channel();
        let blank = locked(&receipts.blank).pop();
        let buffer =
            blank.unwrap_or_else(|| new_buffer(&self.device, MARK_BYTES, BufferUsages::MAP_READ));
        self.queue.write_buffer(&receipts.counter, 0, &ledger.first_count().to_le_bytes());
        receipts.mark(&mut encoder, ledger);
        encoder.copy_buffer_to_buffer(&receipts.marks, 0, &buffer, 0, MARK_BYTES);
        encoder.map_buffer_on_submit(&buffer, MapMode::Read, .., move |outcome| {
            drop(sender.send(outcome))
        });
        self.queue.submit([encoder.finish()]);

        let submission = ledger.submission + 1;
        let expected = std::mem::take(&mut ledger.marks);
        *ledger =
            Ledger { submission, last_count: expected[expected.len() - 1], ..Ledger::default() };
        locked(&receipts.unread).push_back(Receipt { submission, buffer, expected, mapped });
    }

    /// Checks the receipts that have arrived. It also waits for those up to submission `awaited`,
    /// which the device must have finished.
    pub(super) fn read_receipts(&self, awaited: u64) -> Result<(), Fault> {
        let mut unread = locked(&self.receipts.unread);
        while let Some(Receipt { submission, mapped, .. }) = unread.front() {
            let outcome = match mapped.try_recv() {
                Ok(outcome) => outcome,
                Err(_) if *submission > awaited => break,
                Err(_) => mapped.recv().map_err(|error| self.lost(error))?,
            };
            outcome.map_err(|error| self.lost(error))?;
            let Receipt { buffer, expected, .. } = unread.pop_front().expect("it is the first");
            let is_right = self.guarded(|| {
                let bytes = expected.iter().flat_map(|mark| mark.to_le_bytes());
                let is_right = buffer
                    .get_mapped_range(..)
                    .is_ok_and(|found| bytes.eq(found[..4 * expected.len()].iter().copied()));
                buffer.unmap();
                is_right
            });
            if !matches!(is_right, Ok(true)) {
                return Err(self.lost(UNFINISHED));
            }
            locked(&self.receipts.blank).push(buffer);
        }
        self.loss.get().map_or(Ok(()), |cause| Err(self.lost(cause)))
    }
}
