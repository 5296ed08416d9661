//! An opened adapter. The work of all host threads is recorded into one *batch* of commands, and
//! submitted to one queue in order.

mod adapters;
mod instance;
mod keep;
mod pipeline;
mod probe;
mod receipts;
mod transfers;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use forall_gpu::{Gpu, Kernel, Limits, Pipeline};
use forall_ir::{Fault, FaultKind};
use rustc_hash::FxHashMap;
use wgpu::{ErrorFilter, PollType};

pub use adapters::adapter_count;
pub use receipts::cut_a_dispatch_short;

use crate::Abilities;
use pipeline::{Compiled, ShaderPipeline};
use receipts::{Ledger, Receipts};

/// A batch is submitted once it has this many dispatches, so that the device works while the host
/// goes on.
const BATCH: usize = 32;
/// The size of the uniform buffer that holds the arguments of a batch.
const ARGUMENT_BYTES: usize = 64 << 10;

pub struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    name: String,
    description: String,
    abilities: Abilities,
    arguments: wgpu::Buffer,
    batch: Mutex<Batch>,
    receipts: Receipts,
    /// Compiled shaders by their source, so that identical loops are compiled only once.
    pipelines: Mutex<FxHashMap<String, Arc<Compiled>>>,
    /// The reason why the device was lost, if it was.
    loss: Arc<OnceLock<String>>,
}

/// The commands that have been recorded but not yet submitted.
#[derive(Default)]
struct Batch {
    encoder: Option<wgpu::CommandEncoder>,
    arguments: Vec<u8>,
    dispatches: usize,
    /// Whether a copy has been recorded since the last dispatch.
    has_copies: bool,
    ledger: Ledger,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Wgpu {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn lost(&self, cause: impl fmt::Display) -> Fault {
        let cause = self.loss.get_or_init(|| cause.to_string());
        Fault::new(
            FaultKind::Device,
            format!("the device {} is lost, with its arrays: {cause}", self.description),
        )
    }

    /// Runs `work`, and returns wgpu's errors and panics as a fault. Without error scopes, wgpu
    /// would panic on an error.
    fn guarded<T>(&self, work: impl FnOnce() -> T) -> Result<T, Fault> {
        let scopes = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
            .map(|filter| self.device.push_error_scope(filter));
        let outcome = self.loss.get().is_none().then(|| catch_unwind(AssertUnwindSafe(work)));
        let errors: Vec<wgpu::Error> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        match (outcome, errors.first()) {
            _ if self.loss.get().is_some() => Err(self.lost("")),
            (_, Some(wgpu::Error::OutOfMemory { .. })) => Err(Fault::new(
                FaultKind::Memory,
                format!("the device {} is out of memory", self.description),
            )),
            (_, Some(error)) => {
                Err(Fault::new(FaultKind::Internal, format!("wgpu refuses a request: {error}")))
            }
            (Some(Err(panic)), _) => Err(self
                .lost(panic.downcast_ref::<String>().map_or("wgpu has panicked", String::as_str))),
            (Some(Ok(value)), _) => Ok(value),
            (None, _) => unreachable!("the work is skipped only after a loss"),
        }
    }

    fn encoder<'b>(
        &self,
        slot: &'b mut Option<wgpu::CommandEncoder>,
    ) -> &'b mut wgpu::CommandEncoder {
        slot.get_or_insert_with(|| self.device.create_command_encoder(&Default::default()))
    }

    fn copier<'b>(&self, batch: &'b mut Batch) -> &'b mut wgpu::CommandEncoder {
        batch.has_copies = true;
        self.encoder(&mut batch.encoder)
    }

    /// Begins a compute pass. That starts a new command buffer, so any copies before it get their
    /// own mark (see `receipts`).
    fn begin_pass<'b>(&self, batch: &'b mut Batch) -> wgpu::ComputePass<'b> {
        let encoder = self.encoder(&mut batch.encoder);
        if std::mem::take(&mut batch.has_copies) {
            self.receipts.mark(encoder, &mut batch.ledger);
        }
        encoder.begin_compute_pass(&Default::default())
    }

    /// Submits the batch. It holds the work of other threads too, so a failure makes the whole
    /// device lost.
    fn submit(&self, batch: &mut Batch) -> Result<(), Fault> {
        let Batch { encoder, arguments, ledger, .. } = std::mem::take(batch);
        batch.ledger = ledger;
        let submitted = self.guarded(|| {
            if let Some(encoder) = encoder {
                if !arguments.is_empty() {
                    self.queue.write_buffer(&self.arguments, 0, &arguments);
                }
                self.submit_with_receipt(encoder, &mut batch.ledger);
            }
        });
        submitted.map_err(|fault| self.lost(fault.message))?;
        self.read_receipts(0)
    }
}

impl Gpu for Wgpu {
    fn limits(&self) -> Limits {
        self.abilities.limits
    }

    fn compile(&'static self, kernel: &Kernel) -> Result<Box<dyn Pipeline>, Fault> {
        Ok(Box::new(ShaderPipeline::new(self, kernel)?))
    }

    fn finish(&self) -> Result<(), Fault> {
        let mut batch = locked(&self.batch);
        self.submit(&mut batch)?;
        let awaited = batch.ledger.submission;
        drop(batch);
        self.guarded(|| self.device.poll(PollType::wait_indefinitely()))?
            .map_err(|error| self.lost(error))?;
        self.read_receipts(awaited)
    }
}

impl fmt::Display for Wgpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

#[cfg(test)]
mod tests {
    use forall_runtime::Memory;

    use super::*;

    #[test]
    fn a_lost_device_is_an_error() {
        let gpu = Wgpu::open(0, false).unwrap();
        let array = gpu.allocate(8).unwrap();
        let mut bytes = [0_u8; 8];
        gpu.device.destroy();
        // SAFETY: there is room for 8 bytes.
        let read = unsafe { gpu.download(&array, 0..8, bytes.as_mut_ptr()) };
        for fault in [read.unwrap_err(), gpu.allocate(8).unwrap_err(), gpu.finish().unwrap_err()] {
            assert!(
                fault.kind == FaultKind::Device && fault.message.contains("is lost"),
                "{fault:?}"
            );
        }
    }

    #[test]
    fn a_copy_that_the_driver_drops_is_an_error() {
        for is_dropped in [false, true] {
            let gpu = Wgpu::open(0, false).unwrap();
            let [from, to] = [8; 2].map(|len| gpu.allocate(len).unwrap());
            let mut bytes = [7_u8; 8];
            // SAFETY: there are 8 bytes.
            unsafe { gpu.upload(bytes.as_ptr(), &from, 0..8) }.unwrap();
            gpu.copy(&from, &to, 8).unwrap();
            let mut batch = locked(&gpu.batch);
            drop(gpu.begin_pass(&mut batch));
            batch.encoder.take_if(|_| is_dropped);
            drop(batch);
            bytes.fill(1);
            // SAFETY: as above.
            let read = unsafe { gpu.download(&to, 0..8, bytes.as_mut_ptr()) };
            let expected =
                if is_dropped { (Err(FaultKind::Device), [1; 8]) } else { (Ok(()), [7; 8]) };
            assert_eq!((read.map_err(|fault| fault.kind), bytes), expected);
        }
    }
}
