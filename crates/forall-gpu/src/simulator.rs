//! A simulated GPU, which runs planned kernels in the interpreter with race detection. It tests the
//! plan on machines without a GPU.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use forall_ir::{Fault, Level, verify};
use forall_runtime::{Buffer, Frame, Grid, Interpreter, Memory, Remote, push_scalar, simulate};

use crate::{Dispatch, Gpu, Input, Kernel, Limits, Pipeline};

pub struct Simulator {
    pub name: &'static str,
    pub limits: Limits,
    pub subgroup_size: u32,
}

impl Simulator {
    /// A device with tiny limits, so that even small loops need several groups and dispatches.
    pub const TINY: Self = Self { name: "check-gpu", limits: Self::LIMITS, subgroup_size: 2 };
    const LIMITS: Limits = Limits {
        group_size: 8,
        team_size: 4,
        most_groups: 3,
        most_iterations: 1000,
        most_steps: None,
        filling_threads: 24,
        shared_bytes: 4096,
        has_subgroups: true,
        atomic_bits: 64,
        has_f64: true,
        run_bytes: 16,
        shared_atomic_bits: 64,
        most_unrolled: 100,
        scratch_bytes: 64 << 20,
        most_pending_bytes: None,
    };
}

fn data(remote: &Remote) -> *mut u8 {
    remote.downcast_ref::<Buffer>().expect("it is this device's").data()
}

impl Memory for Simulator {
    fn allocate(&self, bytes: usize) -> Result<Remote, Fault> {
        Ok(Arc::new(Buffer::zeroed(bytes)?))
    }

    /// With litter, so that a test notices a read of it.
    fn allocate_uncleared(&self, bytes: usize) -> Result<Remote, Fault> {
        let buffer = Buffer::uninitialized(bytes)?;
        // SAFETY: the buffer has these bytes.
        unsafe { buffer.data().write_bytes(0xa5, bytes) };
        Ok(Arc::new(buffer))
    }

    fn copy(&self, from: &Remote, to: &Remote, bytes: usize) -> Result<(), Fault> {
        // SAFETY: both were allocated with these bytes.
        unsafe { self.upload(data(from), to, 0..bytes) }
    }

    unsafe fn upload(
        &self,
        from: *const u8,
        to: &Remote,
        range: Range<usize>,
    ) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe { data(to).add(range.start).copy_from_nonoverlapping(from, range.len()) };
        Ok(())
    }

    unsafe fn download(
        &self,
        from: &Remote,
        range: Range<usize>,
        to: *mut u8,
    ) -> Result<(), Fault> {
        // SAFETY: the caller's promise.
        unsafe { data(from).add(range.start).copy_to_nonoverlapping(to, range.len()) };
        Ok(())
    }
}

impl Gpu for Simulator {
    fn limits(&self) -> Limits {
        self.limits
    }

    fn compile(&'static self, kernel: &Kernel) -> Result<Box<dyn Pipeline>, Fault> {
        verify(&kernel.function, Level::Thread, "gpu_plan")?;
        let interpreter = Interpreter::new(kernel.function.clone()).detecting_races_of_threads();
        Ok(Box::new(Simulation {
            interpreter,
            group_size: kernel.group_size,
            subgroup_size: self.subgroup_size,
        }))
    }

    fn finish(&self) -> Result<(), Fault> {
        Ok(())
    }
}

impl fmt::Display for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (interpreter of the GPU plan with race detection, 1 thread)", self.name)
    }
}

struct Simulation {
    interpreter: Interpreter,
    group_size: u32,
    subgroup_size: u32,
}

impl Pipeline for Simulation {
    unsafe fn dispatch(&self, dispatch: Dispatch) -> Result<(), Fault> {
        let mut frame = Frame::default();
        let mut seed = 0_u64;
        for input in dispatch.inputs {
            match input {
                &Input::Scalar(scalar) => {
                    seed = seed.rotate_left(7) ^ scalar.bits() as u64;
                    push_scalar(&mut frame.arguments, scalar);
                }
                Input::Array { remote, starts, extents } => {
                    let [starts, extents] = [starts, extents]
                        .map(|list| list.iter().map(|&each| each as usize).collect::<Vec<_>>());
                    // An unused array gets a dangling address, because a null one would lose its
                    // domain too.
                    frame.push_array(
                        remote
                            .as_ref()
                            .map_or(std::ptr::dangling(), |remote| data(remote).cast_const()),
                        &starts,
                        &extents,
                    );
                }
            }
        }
        let grid = Grid {
            groups: dispatch.groups,
            group_size: self.group_size,
            subgroup_size: self.subgroup_size,
        };
        // SAFETY: the caller's promise. An array without memory is one that the kernel does not access.
        unsafe { simulate(&self.interpreter, &mut frame, grid, &mut Rng::with_seed(seed)) }
    }
}
