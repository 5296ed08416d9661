//! A domain, split among the ranks.

use std::any::type_name;
use std::array::from_fn;
use std::fmt::Display;

use forall::{Array, Device, Domain, ErrorKind, IntoDomain, Value};
use mpi::topology::CartesianCommunicator;
use mpi::traits::Communicator;

use crate::messages::all_gather;
use crate::partition::Layout;
use crate::{Error, Ranks, Result};

/// A domain of 1 to 3 axes, with a block for each rank.
///
/// A rank's arrays cover its block and a *halo*: copies of the cells around it, which other ranks own. The halo
/// ends at the edge of the domain, but on a periodic axis it goes on beyond, with the cells of the far side.
pub struct Blocks<'r, const N: usize> {
    pub(crate) ranks: &'r Ranks,
    pub(crate) communicator: CartesianCommunicator,
    pub(crate) layout: Layout<N>,
    /// Of blocks, along each axis.
    pub(crate) counts: [usize; N],
    /// Of this rank's block among those.
    pub(crate) place: [usize; N],
    /// Among the splits of these ranks.
    number: usize,
}

impl<'r, const N: usize> Blocks<'r, N> {
    /// Splits `domain` so that the blocks have the least surface. They may differ by a cell.
    ///
    /// # Errors
    /// If the ranks give different arguments, if there are too few cells for them, or if the halo is wider than a
    /// block. Indices are not negative, so a periodic axis must start at `halo` or later.
    pub fn new(
        ranks: &'r Ranks,
        domain: impl IntoDomain<N>,
        halo: usize,
        periodic: [bool; N],
    ) -> Result<Self> {
        const { assert!(1 <= N && N <= 3, "a distributed domain has 1 to 3 axes") };
        let layout = Layout { domain: Domain::new(domain), width: halo, periodic };
        let disagreement = |what: String| {
            Err(Error::new(
                ErrorKind::Shape,
                format!("the ranks disagree about the domain: {what}"),
            ))
        };
        let (fewest, most) = ranks.reduce((N, N), |a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        if fewest != most {
            return disagreement(format!("one has {fewest} axes, and another {most}"));
        }
        // SAFETY: all have come here, with this many axes.
        let all = unsafe { all_gather(&*ranks.communicator, layout) };
        if let Some(rank) = all.iter().position(|other| *other != all[0]) {
            let [first, other] = [0, rank].map(|rank| {
                let Layout { domain, width, periodic } = all[rank];
                format!("rank {rank} has {domain:?}, halo {width}, periodic {periodic:?}")
            });
            return disagreement(format!("{first}, but {other}"));
        }
        let counts = layout.counts(ranks.count())?;
        let communicator = ranks
            .communicator
            .create_cartesian_communicator(&counts.map(|count| count as i32), &periodic, false)
            .expect("each rank has a block");
        let place = place_of(&communicator, ranks.rank());
        Ok(Self {
            ranks,
            communicator,
            layout,
            counts,
            place,
            number: ranks.splits.replace(ranks.splits.get() + 1),
        })
    }

    /// The whole domain.
    pub fn domain(&self) -> Domain<N> {
        self.layout.domain
    }

    /// The cells that this rank owns.
    pub fn block(&self) -> Domain<N> {
        self.layout.block(self.counts, self.place)
    }

    pub(crate) fn block_of(&self, rank: usize) -> Domain<N> {
        self.layout.block(self.counts, place_of(&self.communicator, rank))
    }

    /// Of the halo below the block and above it.
    pub(crate) fn widths(&self, axis: usize) -> [usize; 2] {
        let has_neighbour = [self.place[axis] > 0, self.place[axis] + 1 < self.counts[axis]];
        has_neighbour.map(
            |has_one| if has_one || self.layout.periodic[axis] { self.layout.width } else { 0 },
        )
    }

    /// The block with its halo: the domain of this rank's arrays.
    pub fn with_halo(&self) -> Domain<N> {
        let (start, end) = (self.block().start(), self.block().end());
        Domain::new(from_fn(|axis| {
            start[axis] - self.widths(axis)[0]..end[axis] + self.widths(axis)[1]
        }))
    }

    /// An array of zeros over [`with_halo`](Self::with_halo).
    ///
    /// # Errors
    /// If a rank cannot have the memory.
    pub fn zeros<T: Value + Copy>(&self, device: &Device) -> Result<Array<T, N>> {
        self.adopt(Array::zeros(device, self.with_halo()))
    }

    /// An array over [`with_halo`](Self::with_halo), of what `element` gives for each index of the whole domain.
    /// That fills the halo as an exchange does, so its shadow can be read only after a last
    /// [`reverse_exchange`](Self::reverse_exchange).
    ///
    /// # Errors
    /// If a rank cannot have the memory.
    pub fn from_fn<T: Value + Copy>(
        &self,
        device: &Device,
        mut element: impl FnMut([usize; N]) -> T,
    ) -> Result<Array<T, N>> {
        let (start, shape) = (self.domain().start(), self.domain().shape());
        let wrapped = |at: [usize; N]| {
            from_fn(|axis| {
                if at[axis] < start[axis] {
                    at[axis] + shape[axis]
                } else {
                    start[axis] + (at[axis] - start[axis]) % shape[axis]
                }
            })
        };
        self.adopt(Array::from_fn(device, self.with_halo(), |at| element(wrapped(at))))
    }

    fn adopt<T: Value + Copy>(&self, made: forall::Result<Array<T, N>>) -> Result<Array<T, N>> {
        let mut array = self.ranks.together(made)?;
        self.declare_halo(&mut array);
        Ok(array)
    }

    /// After a reverse sweep, forall then refuses to read the array's shadow until this is called on that.
    pub(crate) fn declare_halo<T: Value + Copy>(&self, array: &mut Array<T, N>) {
        array.__set_halo(from_fn(|axis| self.widths(axis)));
    }

    /// After it, all ranks are known to be in this call, on these blocks and with this type of element.
    pub(crate) fn meet<T, R>(&self, call: impl Display, own: Result<R>) -> Result<R> {
        let number = self.number;
        let name = type_name::<T>();
        let size = size_of::<T>();
        self.ranks.meet(
            format_args!("{call} of {name} ({size} bytes) on the blocks number {number}"),
            own,
        )
    }
}

fn place_of<const N: usize>(communicator: &CartesianCommunicator, rank: usize) -> [usize; N] {
    let coordinates = communicator.rank_to_coordinates(rank as i32);
    from_fn(|axis| coordinates[axis] as usize)
}

pub fn require_domain<T: Value + Copy, const N: usize>(
    array: &Array<T, N>,
    wanted: Domain<N>,
    what: &str,
) -> Result<()> {
    if array.domain() == wanted {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Shape,
        format!("the array is over {:?}, but {what} is {wanted:?}", array.domain()),
    ))
}
