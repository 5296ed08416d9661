//! The operations of one thread of a GPU.

use crate::Atomic;

/// They exist only in the kernels of a GPU plan. Every thread of a grid of groups runs the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GpuOp {
    /// `() -> u32`.
    Id(GpuId),
    /// Waits for the whole group, and shows it the writes so far. All its threads must come to the
    /// same barriers in the same order.
    Barrier,
    /// `(word: u32, mask: u32) -> u32`: the word of the lane whose number is this one's xor `mask`.
    /// The whole group must come to it, as to a barrier.
    Shuffle,
    /// `() -> array` of rank 0, one for each group. It is written before it is read.
    Shared,
    /// `(array, index) -> array` of one rank less, which starts at 0.
    Part,
    /// `(array of u32, index) -> u32`: a load that may run beside atomic updates.
    Peek,
    /// Does nothing, and says that this many loads or stores follow, of neighbouring elements of one
    /// array. The number of the first among the array's elements is a multiple of theirs.
    Run(usize),
    /// Does nothing, and says that an accumulation follows which all threads of a subgroup are likely to aim at one element.
    Crowded,
    /// Runs its region, which has no parameters and no yields.
    Try,
    /// Goes to the end of the innermost `Try`.
    Leave,

    /// `() -> u32`: a word of the kernel's arguments. This and `Word` replace parameters and handles
    /// where a target has neither pointers nor bytes.
    Argument(usize),
    /// An access to the words of a numbered stretch of memory, at a `u32` index.
    Word(usize, WordAccess),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GpuId {
    /// Within the group.
    Thread,
    Group,
    GroupCount,
    /// Within the subgroup.
    Lane,
    /// Within the group.
    Subgroup,
    /// A power of two that divides the size of the group.
    SubgroupSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WordAccess {
    /// `(index) -> word`.
    Read,
    /// `(index, word)`.
    Write,
    /// `(index, operands..) -> old word`.
    Update(Atomic),
}
