//! The ways in which one task can be compiled. `run::sizes` chooses one for each dispatch.

use super::Task;
use super::exchange::Exchange;
use super::strips::STRIP_ROWS;
use super::tiles::stretch_len;
use crate::Limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each thread runs whole iterations, including inner loops. Adjacent threads take adjacent
    /// indices on the last axis, so that their accesses coalesce.
    Threads,
    /// Like `Threads`, but each group accumulates into private copies in shared memory.
    Copies,
    /// Each group runs one iteration at a time, and its threads share the inner parallel loops and
    /// the locals.
    Teams,
    /// One thread runs everything, because the device lacks an atomic update that the loop needs.
    Alone,
}

/// The iterations that a worker takes at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    Single,
    /// A few neighbours on the last axis, with vector accesses.
    Run,
    /// A few neighbours on the axis before the last.
    Strip,
    /// A whole group takes a rectangle of the last two axes, and each of its threads a square with this side.
    Tile {
        side: u32,
    },
}

/// What a kernel may assume of the 64-bit integers that it gets from the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    Any,
    /// The box and the task's `Measures` are at most `LARGEST_SMALL`.
    Small,
    /// Besides, the arrays' domains start at 0.
    FromZero,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variant {
    pub layout: Layout,
    pub grain: Grain,
    pub numbers: Numbers,
    /// For a launch of few threads, which would otherwise leave multiprocessors idle.
    pub has_small_groups: bool,
}

impl Variant {
    /// The one that every launch with this layout can use.
    pub fn plain(layout: Layout) -> Self {
        Self { layout, grain: Grain::Single, numbers: Numbers::Any, has_small_groups: false }
    }

    pub fn group_size(self, limits: &Limits) -> u32 {
        match self.layout {
            Layout::Teams => limits.team_size,
            Layout::Alone => 1,
            Layout::Threads | Layout::Copies if self.has_small_groups => {
                limits.group_size.div_ceil(8)
            }
            Layout::Threads | Layout::Copies => limits.group_size,
        }
    }

    /// Whether a worker is a whole group.
    pub fn works_in_groups(self) -> bool {
        self.layout == Layout::Teams || matches!(self.grain, Grain::Tile { .. })
    }

    /// The trips of an inner loop for which a tile copies its loads at a time. It is 0 if it has no tiles, or they do not fit.
    pub fn stretch(self, task: &Task, limits: &Limits) -> u32 {
        let (Grain::Tile { side }, Some(staging)) = (self.grain, &task.staging) else {
            return 0;
        };
        let bytes = limits.shared_bytes - Exchange::bytes(limits.group_size);
        stretch_len(staging, self.share(task, limits), side, bytes)
    }

    /// The rows and columns of a worker's iterations.
    pub fn share(self, task: &Task, limits: &Limits) -> [u32; 2] {
        match self.grain {
            Grain::Single => [1, 1],
            Grain::Run => [1, task.runs.as_ref().expect("it has runs").len],
            Grain::Strip => [STRIP_ROWS, 1],
            Grain::Tile { side } if task.launch.shape.rank == 1 => {
                [1, side * self.group_size(limits)]
            }
            Grain::Tile { side } => {
                let rows = 1 << (self.group_size(limits).ilog2() / 2);
                [side * rows, side * self.group_size(limits) / rows]
            }
        }
    }
}
