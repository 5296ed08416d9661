//! An adapter, opened. One queue takes the work of all threads, in order.

mod adapters;
mod pipeline;
mod probe;
mod transfers;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use forall_gpu::{Gpu, Kernel, Limits, Pipeline};
use forall_ir::{Fault, FaultKind};
use rustc_hash::FxHashMap;
use wgpu::{ErrorFilter, PollType};

pub use adapters::adapter_count;

use crate::Abilities;
use pipeline::{Compiled, ShaderPipeline};

/// The device starts on the dispatches of a time loop when there are this many.
const BATCH: usize = 32;
/// For the arguments of a batch.
const ARGUMENT_BYTES: usize = 64 << 10;

pub struct Wgpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
    name: String,
    description: String,
    abilities: Abilities,
    arguments: wgpu::Buffer,
    batch: Mutex<Batch>,
    /// By source, so that equal loops of different kernels and versions are compiled once.
    pipelines: Mutex<FxHashMap<String, Arc<Compiled>>>,
    /// Why the device is of no more use.
    loss: Arc<OnceLock<String>>,
}

/// What has been asked and not yet submitted.
#[derive(Default)]
struct Batch {
    encoder: Option<wgpu::CommandEncoder>,
    arguments: Vec<u8>,
    dispatches: usize,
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

    /// Turns the errors of `work` into a fault. wgpu would panic on them.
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

    fn encoder<'b>(&self, batch: &'b mut Batch) -> &'b mut wgpu::CommandEncoder {
        batch.encoder.get_or_insert_with(|| self.device.create_command_encoder(&Default::default()))
    }

    /// A batch has the work of other threads too. So if it fails, nothing can be trusted any more.
    fn submit(&self, batch: &mut Batch) -> Result<(), Fault> {
        let Batch { encoder, arguments, .. } = std::mem::take(batch);
        let submitted = self.guarded(|| {
            if let Some(encoder) = encoder {
                if !arguments.is_empty() {
                    self.queue.write_buffer(&self.arguments, 0, &arguments);
                }
                self.queue.submit([encoder.finish()]);
            }
        });
        submitted.map_err(|fault| self.lost(fault.message))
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
        self.submit(&mut locked(&self.batch))?;
        self.guarded(|| self.device.poll(PollType::wait_indefinitely()))?
            .map(drop)
            .map_err(|error| self.lost(error))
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
        let (array, mut bytes) = (gpu.allocate(8).unwrap(), [0_u8; 8]);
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
}
