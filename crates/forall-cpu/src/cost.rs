//! The cost model: every number by which the plan, the code generator and the scheduler decide what pays.
//!
//! What differs between machines is read from this one: the sizes of its caches here, its vectors and
//! registers in [`Isa`](crate::Isa), and its threads in `pool`. The rest are estimates that hold
//! across x86-64 and AArch64. None of them decides whether a transformation is legal.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use forall_ir::{BinaryOp, Op, UnaryOp};

use crate::Isa;

// The caches.

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Caches {
    first_level: u64,
    second_level: u64,
    last_level: u64,
}

/// Those of this machine. Only Linux is asked, and elsewhere they are taken to be typical.
pub fn caches() -> Caches {
    static CACHES: LazyLock<Caches> = LazyLock::new(|| {
        Caches::read(Path::new("/sys/devices/system/cpu/cpu0/cache")).unwrap_or(Caches::TYPICAL)
    });
    *CACHES
}

impl Caches {
    const TYPICAL: Self =
        Self { first_level: 32 << 10, second_level: 1 << 20, last_level: 32 << 20 };

    /// `folder` has a folder for each cache, with its `type` and its `size` in KiB.
    fn read(folder: &Path) -> Option<Self> {
        let data_bytes = |cache: fs::DirEntry| {
            let text = |name: &str| fs::read_to_string(cache.path().join(name)).ok();
            let kibibytes: u64 = text("size")?.trim().strip_suffix('K')?.parse().ok()?;
            (text("type")?.trim() != "Instruction" && kibibytes > 0).then_some(kibibytes << 10)
        };
        let mut sizes: Vec<u64> =
            fs::read_dir(folder).ok()?.flatten().filter_map(data_bytes).collect();
        sizes.sort_unstable();
        Some(Self {
            first_level: *sizes.first()?,
            second_level: *sizes.get(1)?,
            last_level: *sizes.last()?,
        })
    }

    /// Each lane has a copy of a local array, and each copy should fit well into the nearest cache.
    pub fn largest_vectorized_local(self) -> usize {
        self.first_level as usize / 2
    }

    /// Of a thread's copies of `f32` sums, in `f64`.
    pub fn largest_wide_copy(self) -> usize {
        self.second_level as usize / 2
    }

    /// What a time tile may take of a thread's own cache, and what those of all threads may take of the shared one.
    pub fn for_a_tile(self) -> [u64; 2] {
        [self.second_level / 2, self.last_level / 4]
    }

    /// A loop that meets this much memory pushes its own results out of the last cache, so its stores
    /// may as well go past it. A virtual machine reports the whole of a cache that it shares with
    /// others, so a thread counts on only a part.
    pub fn least_streamed_bytes(self, threads: usize) -> u64 {
        const SHARE_OF_A_THREAD: u64 = 16 << 20;
        self.last_level.min(SHARE_OF_A_THREAD * threads as u64) * 3 / 2
    }
}

pub const LINE_BYTES: usize = 64;
/// Far enough ahead to hide the latency of memory.
pub const PREFETCH_BYTES: usize = 2048;
pub const PREFETCH_ROWS: usize = 8;
/// A processor combines streamed stores into only a few lines at a time.
pub const MOST_STREAMS: usize = 4;
/// In a shorter row, too many cache lines are shared with its neighbours.
pub const SHORTEST_STREAMED_ROW: u64 = 256;
/// A smaller array is in the caches, and a prefetch would only take lines from the thread that has the next rows.
pub const LEAST_PREFETCHED_BYTES: i128 = 128 << 10;

/// In a shorter row, the masked vector that leads up to a cache line costs more than it saves.
pub fn fewest_aligned_vectors(isa: Isa) -> u32 {
    if isa.has_mask_registers() { 6 } else { 24 }
}

/// The private copies of two threads must not share a pair of lines, which are fetched together.
pub const COPY_SPACING_BYTES: i128 = 2 * LINE_BYTES as i128;
/// Private copies of more elements than this, over all threads, would take too much memory.
pub const MOST_COPIED_ELEMENTS: f64 = (1_u64 << 26) as f64;
/// Each lane gets a slot in the copies only if the loop has this much work for each slot.
pub const WORK_FOR_A_SLOT: i128 = 8;

// Threads. *Work* is the time of a loop, counted in vector instructions.

/// Less work than this is done before another thread would have woken.
pub const PARALLEL_WORK: u64 = 1 << 16;
/// The same for a thread that is still awake from the loop before.
pub const SERIES_WORK: u64 = 1 << 14;
/// A loop with more may need its work evened out, and is too long to gain by a batch.
pub const MOST_BATCHED_WORK: u64 = 1 << 19;
/// What each worker of a batch should have of its mean loop, to make up for keeping in step.
pub const STEP_WORK: u64 = 1 << 11;
/// In loops. The host program fills a batch before the helpers of the last have left.
pub const LONGEST_BATCH: usize = 128;
pub const SHORTEST_BATCH: usize = 4;
/// With this much, a loop is worth compiling again for a smaller gain.
pub const WORK_FOR_A_VARIANT: u64 = 1 << 20;
/// Enough to hide the cost of handing out a block of iterations.
pub const BLOCK_WORK: u64 = 1 << 13;
/// Enough to even out iterations of different lengths.
pub const BLOCKS_PER_WORKER: u64 = 64;
/// With fewer wide vectors than this to share out, a row is cut into narrow ones.
pub const FEWEST_BULK_BLOCKS: u64 = 16;
/// A reduction's blocks fix the order of its sums, so their number must not depend on the threads.
pub const MOST_REDUCING_BLOCKS: u64 = 1024;
/// For a loop whose length depends on the iteration. It errs high, because a needless wake-up costs
/// microseconds and a missed one may cost minutes.
pub const UNKNOWN_TRIPS: f64 = 4096.0;
/// An outer loop with fewer iterations may leave threads idle.
pub const FEW_ITERATIONS: f64 = 64.0;
/// Its inner loops get the threads if each runs this many scalar instructions for each of those iterations.
pub const INSTRUCTIONS_FOR_INNER_THREADS: f64 = 4.0 * PARALLEL_WORK as f64;
/// The work of a load or a store.
pub const ACCESS: f64 = 4.0;
/// Of clearing or copying a cache line, which is seldom in the nearest cache.
pub const FILLED_LINE: u64 = 16;
/// A plain call may take any time, so two of them are worth another thread.
pub const LONG_CALL: f64 = (PARALLEL_WORK / 2) as f64;
/// What a plain call takes at least, for a choice that is costly where it errs high.
pub const SHORT_CALL: f64 = 16.0;
/// A `Note` or a `Recall` looks up a map for each lane of a vector.
pub const NOTE: f64 = 256.0;

// Vectors.

/// Roughly how long an instruction keeps the processor busy, against an addition.
pub fn issue_slots(op: &Op) -> f64 {
    match op {
        Op::Accumulate(_) | Op::Wrap => 3.0,
        Op::Binary(BinaryOp::Div | BinaryOp::Rem, _) | Op::Unary(UnaryOp::Sqrt) => 6.0,
        Op::Cast => 0.5,
        _ => 1.0,
    }
}

/// For any lanes of two vectors. Only AVX-512 has one instruction for that.
pub fn shuffle_slots(isa: Isa) -> f64 {
    if isa.has_mask_registers() { 1.0 } else { 2.0 }
}

/// In scalars. With a longer one, each vector that is loaded would serve one lane.
pub const LONGEST_SHUFFLED_STRIDE: i128 = 16;
/// Of the periods 2, 4, 8 and so on, at which an index such as `i / 2` steps to the next element.
pub const MOST_PERIODS: usize = 2;
/// The slots for one lane of several accumulations into neighbouring scalars.
pub const ACCUMULATED_ROW: f64 = 6.0;
/// The slots that it takes to get one lane out of a vector and its result back in.
pub const LANE_BY_LANE: f64 = 3.0;
/// The same for an accumulation, whose lanes go through memory and a loop, as two may meet.
pub const ACCUMULATED_LANE: f64 = 12.0;
/// The slots for one lane of an access whose lanes lie equally far apart.
pub const STRIDED_LANE: f64 = 1.5;
/// What an inner loop's body counts for, against the code around it.
pub const ASSUMED_TRIPS: f64 = 16.0;
/// A smaller estimated gain is lost, since scalar code overlaps the cache misses of one iteration with the work of others.
pub const LEAST_VECTOR_SPEEDUP: f64 = 1.25;
/// With this gain, vectors pay even for the few iterations at the edge of a row.
pub const GREAT_VECTOR_SPEEDUP: f64 = 3.0;
pub const MOST_LANES: u32 = 64;
/// Scalar code is faster where only one in this many lanes would have an iteration.
pub const MOST_LANES_FOR_ONE: u64 = 8;
/// An arm of this many harmless instructions costs less than asking whether a lane wants it.
pub const PREDICATED_SIZE: usize = 24;
/// How many iterations of a short scalar loop share one trip.
pub const SCALAR_UNROLLING: i128 = 8;
/// The same for a loop in which each lane walks along a row.
pub const ROW_UNROLLING: i128 = 4;

// The sizes from which a transformation of a loop pays.

/// Of the axis that interchange makes the last.
pub const SHORTEST_VECTORIZED_AXIS: usize = 8;
/// Of an inner loop that is vectorized along its own index, and of one that then needs no gather.
pub const SHORTEST_INNER_REDUCTION: usize = 32;
pub const SHORTEST_CONTIGUOUS_LOOP: usize = 16;
/// Of all the arrays of loops that are fused. Less stays in the caches from loop to loop anyway.
pub const LEAST_FUSED_BYTES: usize = 8 << 20;
/// The same for recomputing a temporary, which also saves instructions.
pub const LEAST_RECOMPUTED_BYTES: usize = 1 << 20;
/// Of the rows that one fused loop does before the next, which should fit the second-level cache many times.
pub const BAND_BYTES: usize = 64 << 10;
/// Enough to even out the threads, and few enough that the edges of the chunks cost little.
pub const CHUNKS_PER_THREAD: i128 = 4;
/// How many times the shortest possible a chunk should be, so that its edges are a small part of it.
pub const CHUNK_OVER_LEAST: i128 = 2;
/// With fewer steps in a time tile for the thread's own cache, a deeper tile for the shared one is better.
pub const FEWEST_NEAR_STEPS: i128 = 4;
/// By then, memory takes a small part of the time.
pub const MOST_TILED_STEPS: i128 = 16;
/// About this many bands cover a triangle. With fewer, more of their rectangles lies outside it.
pub const BANDS_OF_A_TRIANGLE: i128 = 12;
/// The rows of such a band are a multiple of this, which any number of jammed rows divides.
pub const BAND_GRAIN: i128 = 12;
/// Of the axes of a transposition. With shorter ones, its lines stay in the nearest cache anyway.
pub const SHORTEST_TILED_AXIS: usize = 256;
pub const TILE_SIDE: i128 = 64;
/// Of the iterations between two jumps of an index.
pub const SHORTEST_RUN: usize = 4;
/// How often a packed copy is read.
pub const FEWEST_PACKED_READS: usize = 2;
/// Of the elements that each lane packs.
pub const LONGEST_PACKED_COPY: i128 = 1 << 15;
/// Each jammed row also takes a general register for its address.
pub const MOST_JAMMED_ROWS: u32 = 6;
/// Of the groups of jammed rows that share one packed copy.
pub const MOST_GROUPS_IN_A_BAND: i128 = 64;

// Limits on code, so that compiling stays quick.

/// In a loop of more instructions, short code counts for more than the speed of a remainder.
pub const LARGE_BODY: usize = 500;
/// Of a loop that is tiled. A longer one waits for its arithmetic, and not for memory.
pub const MOST_TILED_INSTRUCTIONS: usize = 200;
/// Of an inner loop whose stores are tested against all other accesses.
pub const MOST_INNER_ACCESSES: usize = 64;
/// Of a loop that walks along rows.
pub const MOST_UNROLLED_INSTRUCTIONS: usize = 24;
pub const MOST_JAMMED_INSTRUCTIONS: usize = 1024;
/// Of all vectors in flight together.
pub const MOST_INTERLEAVED_INSTRUCTIONS: u32 = 400;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caches_are_read_as_linux_describes_them() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(Caches::read(folder.path()), None);
        let listed =
            [("Data", "48K"), ("Instruction", "32K"), ("Unified", "2048K"), ("Unified", "8192K")];
        for (number, (kind, size)) in listed.into_iter().enumerate() {
            let cache = folder.path().join(format!("index{number}"));
            fs::create_dir(&cache).unwrap();
            fs::write(cache.join("type"), format!("{kind}\n")).unwrap();
            fs::write(cache.join("size"), format!("{size}\n")).unwrap();
        }
        let caches = Caches::read(folder.path()).unwrap();
        assert_eq!(
            caches,
            Caches { first_level: 48 << 10, second_level: 2 << 20, last_level: 8 << 20 }
        );
        assert_eq!(caches.least_streamed_bytes(4), 12 << 20);
    }
}
