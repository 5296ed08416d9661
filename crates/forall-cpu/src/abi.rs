//! What generated code and the Rust that runs it agree on. Values travel as `forall_runtime` words.

use std::ffi::c_void;

use forall_ir::{
    Constant, Growth, HostFunction, Loc, Message, Op, Scalar, Service, Shared, Table, TapeSite,
    Type, syntax,
};
use forall_runtime::{take_scalar, word_count};

/// A host program or a task. `context` is the caller's own for a host program, and for a task is
/// the words of its block. `workspace` starts with the words from [`PLAIN_CALLS`] on, then
/// holds the locals that are too large for the stack.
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

/// A block's words: its number, the address of the lowest number of a block that has failed, that
/// of the launch's printer, the task's worker, starts and ends, then the address of each [`Scratch`].
pub const BLOCK_NUMBER: usize = 0;
pub const FIRST_FAILED: usize = 1;
pub const PRINTER: usize = 2;
pub const BLOCK_PARAMS: usize = 3;

/// `(block, number of the site, words)`, from a task.
pub const PRINT_SYMBOL: &str = "forall_print";

/// `(context, number of the request, words) -> status`. The outputs follow the inputs in the words.
pub const REQUEST_SYMBOL: &str = "forall_request";

/// `(workspace, number of the site, words) -> status`. The outputs follow the inputs in the words.
pub const PLAIN_SYMBOL: &str = "forall_plain";

/// `(room, index) -> status`, from a task. For a `Scratch` that grows, a block has the address of a *room*, whose words
/// are the address of the elements and how many of them may be used. This makes that more than `index`.
pub const GROW_SYMBOL: &str = "forall_grow";
pub const ROOM_DATA: usize = 0;
pub const ROOM_LEN: usize = 1;

/// What the runner of a routine must know, beside its code.
#[derive(Default)]
pub struct Manifest {
    pub workspace_bytes: usize,
    pub sites: Vec<PanicSite>,
    pub plain_calls: Vec<PlainSite>,
    /// The large ones, which it finds through its workspace.
    pub tables: Vec<Shared<Table>>,
    /// These two are a host program's.
    pub requests: Vec<Request>,
    pub result_words: usize,
    /// The rest are a task's.
    pub prints: Vec<MessageSite>,
    pub scratch: Vec<Scratch>,
    /// How much new memory an iteration meets, if some of its stores could be streamed.
    pub streamed_bytes: u64,
}

pub struct PlainSite {
    /// One that `calls_rust`.
    pub op: Op,
    pub input_words: usize,
    pub output_words: usize,
}

/// `(live slots.., source address or 0, extents..) -> (slot, address)`. The box of an `Op::Allocate` may follow.
#[derive(Clone)]
pub struct Allocation {
    pub element_bytes: usize,
    pub live: usize,
    pub rank: usize,
    pub has_box: bool,
    pub loc: Loc,
}

/// Something that a host program asks of Rust.
#[derive(Clone)]
pub enum Request {
    /// The arguments of a `Launch`, to its results. The launches are numbered in program order.
    Launch(usize),
    /// The same without results. It may wait for the next request of another kind.
    Defer(usize),
    /// Runs the launches that have waited.
    Flush,
    /// This many indices, of the parallel loops that were made serial around a launch that has just failed.
    FailedWithin(usize),
    Allocate(Allocation),
    Host {
        function: Shared<HostFunction>,
        inputs: Vec<Type>,
    },
    Service {
        service: Service,
        inputs: Vec<Type>,
        loc: Loc,
    },
    Print(MessageSite),
    Push {
        site: Shared<TapeSite>,
        types: Vec<Type>,
        loc: Loc,
    },
    /// `(live slots..) -> values..`
    Pop {
        types: Vec<Type>,
        live: usize,
    },
}

/// A message, and the types of its arguments.
#[derive(Clone)]
pub struct MessageSite {
    pub message: Shared<Message>,
    pub arguments: Vec<Scalar>,
}

impl MessageSite {
    pub fn word_count(&self) -> usize {
        self.arguments.iter().map(|&scalar| word_count(&scalar.into())).sum()
    }

    pub fn values(&self, mut words: &[u64]) -> Vec<Constant> {
        self.arguments.iter().map(|&scalar| take_scalar(&mut words, scalar)).collect()
    }

    pub fn render(&self, words: &[u64]) -> String {
        self.message.render(&self.values(words))
    }
}

/// A place that can panic. Its failure record is the message's arguments, then the iteration.
pub struct PanicSite {
    /// `None` for a plain call, which has left its own fault.
    pub message: Option<MessageSite>,
    pub loc: Loc,
    pub indices: usize,
}

/// Memory that each worker needs, whose size is known only at the launch.
pub struct Scratch {
    pub bytes_per_item: usize,
    pub len: ScratchLen,
    pub growth: Growth,
    pub loc: Loc,
}

pub enum ScratchLen {
    Fixed(usize),
    /// It is in this word of the task's arguments.
    Captured(usize),
}

/// A workspace's words: the address of what serves its plain calls, that of the addresses of its large
/// tables, the status that vector code keeps for its failure record, then that record's values.
pub const PLAIN_CALLS: usize = 0;
pub const TABLES: usize = 1;
pub const RECORD_STATUS: usize = 2;
pub const RECORD_VALUES: usize = 3;

syntax!(struct Manifest { workspace_bytes, sites, plain_calls, tables, requests, result_words, prints, scratch, streamed_bytes });
syntax!(struct PlainSite { op, input_words, output_words });
syntax!(struct MessageSite { message, arguments });
syntax!(struct PanicSite { message, loc, indices });
syntax!(struct Scratch { bytes_per_item, len, growth, loc });
syntax!(enum ScratchLen { "fixed"(len) => [Fixed(len)], "captured"(word) => [Captured(word)], });
syntax!(struct Allocation { element_bytes, live, rank, has_box, loc });
syntax!(enum Request {
    "launch"(number) => [Launch(number)],
    "defer"(number) => [Defer(number)],
    "flush" => [Flush],
    "failed_within"(indices) => [FailedWithin(indices)],
    "allocate"(allocation) => [Allocate(allocation)],
    "host"(function, inputs) => [Host { function, inputs }],
    "service"(service, inputs, loc) => [Service { service, inputs, loc }],
    "print"(site) => [Print(site)],
    "push"(site, types, loc) => [Push { site, types, loc }],
    "pop"(types, live) => [Pop { types, live }],
});
