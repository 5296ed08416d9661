//! The interface that a GPU back end implements, and the limits that it reports to the planner.

use std::fmt::Display;

use forall_ir::{BinaryOp, Constant, Fault, Inst, Mode, Op, Scalar};
use forall_runtime::{Memory, Remote};

use crate::Kernel;

pub trait Gpu: Memory + Display {
    fn limits(&self) -> Limits;

    fn compile(&'static self, kernel: &Kernel) -> Result<Box<dyn Pipeline>, Fault>;

    /// Waits until all enqueued work has finished.
    fn finish(&self) -> Result<(), Fault>;
}

pub trait Pipeline: Send + Sync {
    /// How many of this kernel's groups the device can run at once, if it can tell.
    fn resident_groups(&self) -> Option<u32> {
        None
    }

    /// Enqueues a dispatch of the kernel, after all work that is already enqueued on its device.
    ///
    /// # Safety
    ///
    /// The inputs must have the types of the kernel's parameters, and each array that the kernel
    /// uses must have memory for its extents.
    unsafe fn dispatch(&self, dispatch: Dispatch) -> Result<(), Fault>;
}

#[derive(Clone, Copy)]
pub struct Dispatch<'a> {
    pub groups: u32,
    /// One for each parameter of the kernel.
    pub inputs: &'a [Input<'a>],
}

#[derive(Clone)]
pub enum Input<'a> {
    Scalar(Constant),
    /// `remote` is `None` for an array that the kernel does not access, and for a null handle.
    Array {
        remote: Option<Remote>,
        starts: &'a [u64],
        extents: &'a [u64],
    },
}

/// The properties of a device that planning depends on.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of a group whose threads each run whole iterations. A power of two.
    pub group_size: u32,
    /// The size of a group whose threads share the inner loops of one iteration. A power of two.
    pub team_size: u32,
    pub most_groups: u32,
    /// The most iterations in one dispatch. At most `MOST_ITERATIONS`.
    pub most_iterations: u32,
    /// If the driver has a watchdog that ends long dispatches: the most instructions that one
    /// dispatch should run, estimated over all its threads.
    pub most_steps: Option<u64>,
    /// About how many threads it takes to keep the device busy.
    pub filling_threads: u32,
    pub shared_bytes: usize,
    pub has_subgroups: bool,
    /// The width of the widest atomic update.
    pub atomic_bits: u32,
    /// The same in shared memory.
    pub shared_atomic_bits: u32,
    pub has_f64: bool,
    /// The size of the widest vector load, or 0 if the device has none.
    pub run_bytes: usize,
    /// The most instructions in the body of an unrolled loop. It is 0 if the driver's compiler is left to tune inner loops.
    pub most_unrolled: usize,
    /// The most memory for the large locals of a loop. The number of workers is reduced to stay within it.
    pub scratch_bytes: usize,
    /// If work that is enqueued holds on to memory: how much a call may allocate before it waits for the device.
    pub most_pending_bytes: Option<usize>,
}

impl Limits {
    pub const MOST_ITERATIONS: u32 = 1 << 30;

    /// Whether several threads can apply `update` to one element concurrently. An integer that is
    /// wider than any atomic can be updated word by word, with carries, if the old value is not
    /// needed.
    pub(crate) fn can_share(&self, update: &Inst, scalar: Scalar) -> bool {
        use BinaryOp::{Add, And, Or, Sub, Xor};
        scalar.bits() <= self.atomic_bits
            || scalar.is_integer()
                && matches!(update.op, Op::Accumulate(a) if a.mode == Mode::Plain && matches!(a.op, Add | Sub | And | Or | Xor))
    }
}
