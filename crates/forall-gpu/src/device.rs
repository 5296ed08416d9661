//! What a GPU must provide.

use std::fmt::Display;

use forall_ir::{BinaryOp, Constant, Fault, Inst, Mode, Op, Scalar};
use forall_runtime::{Memory, Remote};

use crate::Kernel;

pub trait Gpu: Memory + Display {
    fn limits(&self) -> Limits;

    fn compile(&'static self, kernel: &Kernel) -> Result<Box<dyn Pipeline>, Fault>;

    /// Waits for all that has been asked.
    fn finish(&self) -> Result<(), Fault>;
}

pub trait Pipeline: Send + Sync {
    /// How many of its groups the device runs at once, if it can tell.
    fn resident_groups(&self) -> Option<u32> {
        None
    }

    /// Enqueues a run of the kernel, behind all that has been asked of its device.
    ///
    /// # Safety
    /// The inputs have the types of the kernel's parameters, and each array that it uses has memory
    /// for its extents.
    unsafe fn dispatch(&self, dispatch: Dispatch) -> Result<(), Fault>;
}

#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub groups: u32,
    /// One for each parameter.
    pub inputs: &'a [Input],
}

#[derive(Clone)]
pub enum Input {
    Scalar(Constant),
    /// One that the kernel does not use has no memory, nor has a handle of no array.
    Array {
        remote: Option<Remote>,
        starts: Vec<u64>,
        extents: Vec<u64>,
    },
}

/// What a plan must know of a device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of a group whose threads each run whole iterations. A power of two.
    pub group_size: u32,
    /// Of a group whose threads share the inner loops of one iteration. A power of two.
    pub team_size: u32,
    pub most_groups: u32,
    /// Of one dispatch. At most 2^30.
    pub most_iterations: u32,
    /// Of one dispatch, by an estimate of the instructions of all its threads, if the driver ends a long one.
    pub most_steps: Option<u64>,
    /// About how many threads keep the device busy.
    pub filling_threads: u32,
    pub shared_bytes: usize,
    pub has_subgroups: bool,
    /// Of the widest atomic update.
    pub atomic_bits: u32,
    pub has_f64: bool,
    /// Of the widest load of neighbouring elements, or 0 if it has none.
    pub run_bytes: usize,
}

impl Limits {
    /// Whether threads can do this update to one element at once. A wide sum can go word by word,
    /// with its carries, if nobody asks for the old value.
    pub(crate) fn can_share(&self, update: &Inst, scalar: Scalar) -> bool {
        use BinaryOp::{Add, And, Or, Sub, Xor};
        scalar.bits() <= self.atomic_bits
            || scalar.is_integer()
                && matches!(update.op, Op::Accumulate(a) if a.mode == Mode::Plain && matches!(a.op, Add | Sub | And | Or | Xor))
    }
}
