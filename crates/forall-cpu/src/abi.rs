//! What generated code and the Rust that runs it agree on. Values travel as `forall_runtime` words.

use std::ffi::c_void;

use forall_ir::{HostFunction, Launch, Loc, Message, Scalar, Shared, Type};

/// A host program or a task. `context` is the caller's own for a host program, and for a task is
/// the words of its block. `workspace` starts with room for a failure record, then holds the locals
/// that are too large for the stack.
pub type Entry = unsafe extern "C" fn(
    arguments: *mut u64,
    results: *mut u64,
    context: *mut c_void,
    workspace: *mut u8,
) -> u32;

/// It finished, or gave up because an earlier block had failed.
pub const FINISHED: u32 = 0;
/// A request failed, and the context has the fault.
pub const REQUEST_FAILED: u32 = 1;
/// The status of the first [`PanicSite`]. The others follow.
pub const FIRST_SITE: u32 = 2;

/// A block's words: its number, the address of the lowest number of a block that has failed,
/// then the task's worker, starts and ends.
pub const BLOCK_NUMBER: usize = 0;
pub const FIRST_FAILED: usize = 1;
pub const BLOCK_PARAMS: usize = 2;

/// `(context, number of the request, words) -> status`. The outputs follow the inputs in the words.
pub const REQUEST_SYMBOL: &str = "forall_request";

/// Something that a host program asks of Rust.
pub enum Request {
    /// The arguments of the `Launch`, to its results.
    Launch(Shared<Launch>),
    /// `(live slots.., source address or 0, extents..) -> (slot, address)`.
    Allocate {
        element_bytes: usize,
        live: usize,
        rank: usize,
        copies: bool,
        loc: Loc,
    },
    Host {
        function: Shared<HostFunction>,
        inputs: Vec<Type>,
    },
}

/// A place that can panic. Its failure record is the message's arguments, then the iteration.
pub struct PanicSite {
    pub message: Shared<Message>,
    pub loc: Loc,
    pub arguments: Vec<Scalar>,
    pub indices: usize,
}

/// The word of a failure record at which its values start. Vector code keeps the status before them.
pub const RECORD_VALUES: usize = 1;
