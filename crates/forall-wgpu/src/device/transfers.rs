//! Device buffers, and copies to and from the host.

use std::num::NonZero;
use std::ops::Range;
use std::sync::{Arc, mpsc};

use forall_gpu::Gpu;
use forall_ir::{Fault, FaultKind};
use forall_runtime::{Memory, Remote};
use wgpu::{Buffer, BufferUsages, MapMode};

use super::{Wgpu, locked};

/// Buffer sizes are multiples of the widest word that a shader uses.
const GRAIN: usize = 8;

pub fn buffer(remote: &Remote) -> &Buffer {
    remote.downcast_ref().expect("it is this device's")
}

fn padded(bytes: usize) -> u64 {
    bytes.next_multiple_of(GRAIN) as u64
}

impl Wgpu {
    fn buffer(&self, size: u64, usage: BufferUsages) -> Result<Buffer, Fault> {
        let made = self.guarded(|| {
            self.device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size,
                usage,
                mapped_at_creation: false,
            })
        });
        made.map_err(|fault| fault.note(format!("{size} more bytes were asked for")))
    }
}

impl Memory for Wgpu {
    fn allocate(&self, bytes: usize) -> Result<Remote, Fault> {
        let most = self.most_bytes() / GRAIN as u64 * GRAIN as u64;
        if bytes as u64 > most {
            return Err(Fault::new(
                FaultKind::Memory,
                format!(
                    "an array of {bytes} bytes is over the binding limit of {self}, which is {most} bytes"
                ),
            ));
        }
        Ok(Arc::new(self.buffer(
            padded(bytes.max(1)),
            BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        )?))
    }

    fn copy(&self, from: &Remote, to: &Remote, bytes: usize) -> Result<(), Fault> {
        self.guarded(|| {
            self.copier(&mut locked(&self.batch)).copy_buffer_to_buffer(
                buffer(from),
                0,
                buffer(to),
                0,
                padded(bytes),
            )
        })
    }

    unsafe fn upload(
        &self,
        from: *const u8,
        to: &Remote,
        range: Range<usize>,
    ) -> Result<(), Fault> {
        let Some(size) = NonZero::new(padded(range.len())) else {
            return Ok(());
        };
        // wgpu performs a write before the commands of the next submission, so the commands
        // recorded so far must be submitted first.
        let mut batch = locked(&self.batch);
        self.submit(&mut batch)?;
        self.guarded(|| {
            if let Some(mut view) =
                self.queue.write_buffer_with(buffer(to), range.start as u64, size)
            {
                view.slice(range.len()..).fill(0);
                // SAFETY: the caller's promise, and the view has room. The source may hold
                // uninitialized padding, so it is not read as a slice.
                unsafe {
                    view.slice(..)
                        .as_raw_element_ptr()
                        .as_ptr()
                        .copy_from_nonoverlapping(from, range.len())
                };
            }
            self.copier(&mut batch);
        })
    }

    unsafe fn download(
        &self,
        from: &Remote,
        range: Range<usize>,
        to: *mut u8,
    ) -> Result<(), Fault> {
        if range.is_empty() {
            return Ok(());
        }
        let staging =
            self.buffer(padded(range.len()), BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        let (sender, receiver) = mpsc::channel();
        self.guarded(|| {
            let mut batch = locked(&self.batch);
            let encoder = self.copier(&mut batch);
            encoder.copy_buffer_to_buffer(
                buffer(from),
                range.start as u64,
                &staging,
                0,
                staging.size(),
            );
            encoder.map_buffer_on_submit(&staging, MapMode::Read, .., move |mapped| {
                drop(sender.send(mapped))
            });
        })?;
        self.finish()?;
        receiver.recv().map_err(|error| self.lost(error))?.map_err(|error| self.lost(error))?;
        let view = staging.get_mapped_range(..).map_err(|error| self.lost(error))?;
        // SAFETY: the caller's promise, and the view has these bytes.
        unsafe { to.copy_from_nonoverlapping(view.as_ptr(), range.len()) };
        Ok(())
    }
}
