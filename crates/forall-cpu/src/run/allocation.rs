//! Makes the arrays of a host program. All threads clear or copy a large one, each the part that it will use.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use forall_ir::Fault;
use forall_runtime::{Buffer, Frame, copying};

use super::queue::Queue;
use super::series::workers_for;
use super::team::with_helpers;
use crate::abi::Allocation;
use crate::cost;

/// What an eager plan finds where it has promised to write first.
const LITTER: u8 = 0xa5;

impl Allocation {
    pub fn input_words(&self) -> usize {
        self.live + 1 + self.rank * if self.has_box { 3 } else { 1 }
    }

    /// # Safety
    /// `inputs` are those of the request. Its source, if not null, is a live array with these extents.
    pub unsafe fn serve(
        &self,
        frame: &mut Frame,
        inputs: &[u64],
        litters: bool,
    ) -> Result<[u64; 2], Fault> {
        let (live, source) = (&inputs[..self.live], inputs[self.live] as usize);
        let (extents, written) = inputs[self.live + 1..].split_at(self.rank);
        let (firsts, lens) = written.split_at(written.len() / 2);
        let is_inside = |axis: usize| {
            lens[axis] > 0
                && firsts[axis].checked_add(lens[axis]).is_some_and(|end| end <= extents[axis])
        };
        let make = |_: &mut Frame, align: usize, bytes: usize| {
            // SAFETY: the caller's promise. Each part lies within the new buffer, and the source is as long.
            unsafe {
                if source != 0 {
                    let buffer = Buffer::uninitialized_for(align, bytes)?;
                    let _span = copying("host", "host", bytes);
                    in_parts(buffer.data(), [bytes, 1], |data, part| {
                        let from = with_exposed_provenance::<u8>(source + part.start);
                        from.copy_to_nonoverlapping(data, part.len());
                    });
                    Ok(buffer)
                } else if self.has_box && bytes > 0 && (0..self.rank).all(is_inside) {
                    let buffer = Buffer::uninitialized_for(align, bytes)?;
                    buffer.data().write_bytes(LITTER, if litters { bytes } else { 0 });
                    if lens != extents {
                        let row = bytes / extents[0] as usize;
                        in_parts(buffer.data(), [extents[0] as usize, row], |data, rows| {
                            clear_around(data, rows, row, [extents, firsts, lens]);
                        });
                    }
                    Ok(buffer)
                } else {
                    Buffer::zeroed_by(align, bytes, |data| {
                        in_parts(data, [bytes, 1], |data, part| data.write_bytes(0, part.len()));
                    })
                }
            }
        };
        let array = frame.allocate_with(self.element_bytes, extents, live, make);
        array.map_err(|fault| fault.at(&self.loc))
    }
}

/// For memory that has `count` items of this `size`. Calls `fill` once for each of some runs of them, with where that starts.
fn in_parts(data: *mut u8, [count, size]: [usize; 2], fill: impl Fn(*mut u8, Range<usize>) + Sync) {
    let workers = workers_for((count * size / cost::LINE_BYTES) as u64 * cost::FILLED_LINE);
    if workers == 1 {
        return fill(data, 0..count);
    }
    let len = count.div_ceil(workers);
    let (queue, address) = (Queue::new(count.div_ceil(len), workers), data.expose_provenance());
    let work = |worker: usize| {
        for start in queue.items_for(worker).map(|part| part * len) {
            fill(
                with_exposed_provenance_mut(address + start * size),
                start..count.min(start + len),
            );
        }
    };
    with_helpers(workers, &work, || work(0));
}

/// Clears what lies outside a box, in some rows of this `size`.
///
/// # Safety
/// Those start at `data`, in an array of these extents. The box lies inside it, and is not empty.
unsafe fn clear_around(
    data: *mut u8,
    rows: Range<usize>,
    size: usize,
    [extents, firsts, lens]: [&[u64]; 3],
) {
    let offset = |row: u64| ((row as usize).clamp(rows.start, rows.end) - rows.start) * size;
    let (first, end) = (offset(firsts[0]), offset(firsts[0] + lens[0]));
    let inner = [&extents[1..], &firsts[1..], &lens[1..]];
    // SAFETY: the caller's promise, which holds for each row too.
    unsafe {
        data.write_bytes(0, first);
        data.add(end).write_bytes(0, rows.len() * size - end);
        if inner[0] != inner[2] {
            let count = extents[1] as usize;
            (first..end)
                .step_by(size)
                .for_each(|row| clear_around(data.add(row), 0..count, size / count, inner));
        }
    }
}
