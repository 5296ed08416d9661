//! Fills the halo from the neighbours, each of the up to 26 by a message of its own.

use std::array::from_fn;

use forall::{Array, Domain, Float, Value};

use crate::blocks::require_domain;
use crate::messages::{InFlight, Messages, Route};
use crate::packets::{add_in, clear, pack, unpack};
use crate::partition::cells;
use crate::{Blocks, Result};

/// What this rank shares with one neighbour.
struct Border<const N: usize> {
    /// A message's tag is the direction in which it goes, since one rank may be the neighbour on two sides.
    to: Route,
    from: Route,
    /// The cells of this block that are in the neighbour's halo.
    edge: Domain<N>,
    halo: Domain<N>,
}

/// A halo exchange that is under way. Dropping it waits for the messages, and changes no array.
#[must_use = "the halo is filled by `finish`"]
pub struct Exchange<'b, T, const N: usize> {
    blocks: &'b Blocks<'b, N>,
    messages: InFlight<T>,
}

impl<const N: usize> Blocks<'_, N> {
    fn borders(&self) -> Vec<Border<N>> {
        let start = self.block().start();
        let end = self.block().end();
        let width = self.layout.width;
        let directions = 3_i32.pow(N as u32);
        let border = |direction: i32| {
            let steps: [i32; N] = from_fn(|axis| direction / 3_i32.pow(axis as u32) % 3 - 1);
            if steps == [0; N]
                || (0..N).any(|axis| {
                    steps[axis] != 0 && self.widths(axis)[usize::from(steps[axis] > 0)] == 0
                })
            {
                return None;
            }
            // MPI numbers a grid in row-major order. The `mpi` crate's own conversion refuses a coordinate of 0.
            let rank = (0..N).fold(0, |rank, axis| {
                let count = self.counts[axis] as i32;
                rank * count + (self.place[axis] as i32 + steps[axis]).rem_euclid(count)
            });
            let [edge, halo] = [0, width].map(|outward| {
                Domain::new(from_fn(|axis| match steps[axis] {
                    -1 => start[axis] - outward..start[axis] - outward + width,
                    0 => start[axis]..end[axis],
                    _ => end[axis] + outward - width..end[axis] + outward,
                }))
            });
            Some(Border {
                to: Route { rank, tag: direction },
                from: Route { rank, tag: directions - 1 - direction },
                edge,
                halo,
            })
        };
        (0..directions).filter_map(border).collect()
    }

    /// Sends each neighbour a part of `array`. What comes back has the same shape.
    fn start<T: Value + Copy>(
        &self,
        call: &str,
        array: &Array<T, N>,
        part: fn(&Border<N>) -> Domain<N>,
    ) -> Result<InFlight<T>> {
        let borders = self.borders();
        let messages = self.require_own(array).and_then(|()| {
            let outgoing = borders
                .iter()
                .map(|border| Ok((border.to, pack(array, part(border))?)))
                .collect::<Result<_>>()?;
            Messages::new(outgoing, borders.iter().map(|border| (border.from, cells(border.halo))))
        });
        let messages = self.meet::<T, _>(call, messages)?;
        // SAFETY: all ranks are here, and two neighbours see their border alike.
        Ok(unsafe { messages.start(&self.communicator) })
    }

    pub(crate) fn require_own<T: Value + Copy>(&self, array: &Array<T, N>) -> Result<()> {
        require_domain(array, self.with_halo(), "the block with its halo")
    }

    /// Fills the halo of `array`, corners included, from the ranks that own those cells.
    ///
    /// # Errors
    /// If a rank has failed, or has an array over another domain than [`with_halo`](Self::with_halo).
    pub fn exchange<T: Value + Copy>(&self, array: &mut Array<T, N>) -> Result<()> {
        self.begin_exchange(array)?.finish(array)
    }

    /// The first half of [`exchange`](Self::exchange). It has read all that it sends when it returns.
    ///
    /// # Errors
    /// As that.
    pub fn begin_exchange<T: Value + Copy>(
        &self,
        array: &Array<T, N>,
    ) -> Result<Exchange<'_, T, N>> {
        Ok(Exchange {
            blocks: self,
            messages: self.start("`exchange`", array, |border| border.edge)?,
        })
    }

    /// The adjoint of [`exchange`](Self::exchange), for a reverse sweep: adds the halo of `shadow` into the cells
    /// that it is a copy of, and clears it. Until then, whatever would read the shadow as a gradient fails.
    ///
    /// # Errors
    /// As that.
    pub fn reverse_exchange<T: Float>(&self, shadow: &mut Array<T, N>) -> Result<()> {
        if self.require_own(shadow).is_ok() {
            self.declare_halo(shadow);
        }
        let packets = self.start("`reverse_exchange`", shadow, |border| border.halo)?.finish();
        let added = self.borders().into_iter().zip(packets).try_for_each(|(border, elements)| {
            clear(shadow, border.halo)?;
            add_in(shadow, border.edge, elements)
        });
        self.meet::<T, _>("the end of `reverse_exchange`", added)
    }

    /// Splits `cells` into those that lie a halo's width or more from the halo, which can be computed during an
    /// exchange, and boxes that cover the rest. Cells outside the block are left out.
    /// Ranks have different numbers of boxes, so make no collective call for each.
    pub fn interior_and_rim(&self, cells: Domain<N>) -> (Domain<N>, Vec<Domain<N>>) {
        let (own_start, own_end) = (self.block().start(), self.block().end());
        let mut axes: [_; N] = from_fn(|axis| {
            let start = cells.start()[axis].max(own_start[axis]);
            start..cells.end()[axis].min(own_end[axis]).max(start)
        });
        let mut rim = Vec::new();
        for axis in 0..N {
            let whole = axes[axis].clone();
            let [below, above] = self.widths(axis);
            let start = (own_start[axis] + below).clamp(whole.start, whole.end);
            let end = (own_end[axis] - above).clamp(start, whole.end);
            for part in [whole.start..start, end..whole.end] {
                axes[axis] = part;
                rim.extend(
                    axes.iter().all(|range| !range.is_empty()).then(|| Domain::new(axes.clone())),
                );
            }
            axes[axis] = start..end;
        }
        (Domain::new(axes), rim)
    }
}

impl<T: Value + Copy, const N: usize> Exchange<'_, T, N> {
    /// Waits for the neighbours' cells, and writes them into the halo of `array`.
    ///
    /// # Errors
    /// As [`Blocks::exchange`].
    pub fn finish(self, array: &mut Array<T, N>) -> Result<()> {
        let mut arrived = self.blocks.borders().into_iter().zip(self.messages.finish());
        let filled = self.blocks.require_own(array).and_then(|()| {
            self.blocks.declare_halo(array);
            arrived.try_for_each(|(border, elements)| unpack(array, border.halo, elements))
        });
        self.blocks.meet::<T, _>("the end of `exchange`", filled)
    }
}
