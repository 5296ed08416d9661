//! The processes of a job, which go on together or fail together.

use std::any::type_name;
use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Add;

use forall::{Array, Device, ErrorKind, Value};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use crate::error::KINDS;
use crate::messages::all_gather;
use crate::{Error, Result};

/// The processes of a communicator.
///
/// Every collective call starts with a meeting of them all, at which they learn whether one has failed, has
/// left, or is making another call. Dropping it is collective too: so a rank that returns early or panics makes
/// the next call of the others an error.
pub struct Ranks {
    pub(crate) communicator: SimpleCommunicator,
    /// The first rank that has left.
    gone: Cell<Option<usize>>,
    /// How many `Blocks` they have made.
    pub(crate) splits: Cell<usize>,
}

impl Ranks {
    /// Collective. It works on a duplicate, so its messages never meet the program's own.
    pub fn new(communicator: &impl Communicator) -> Self {
        Self { communicator: communicator.duplicate(), gone: Cell::new(None), splits: Cell::new(0) }
    }

    /// This process's number.
    pub fn rank(&self) -> usize {
        self.communicator.rank() as usize
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.communicator.size() as usize
    }

    /// Gives each rank its own value if all have succeeded, and else gives all the first error.
    ///
    /// # Errors
    /// If any rank has one.
    pub fn together<T>(&self, own: forall::Result<T>) -> Result<T> {
        self.meet("together", own.map_err(Error::from))
    }

    /// Combines the values of all ranks in their order, so every rank gets the same bits.
    ///
    /// # Errors
    /// If another rank has failed.
    pub fn reduce<T: Value + Copy + 'static>(
        &self,
        own: T,
        combine: impl FnMut(T, T) -> T,
    ) -> Result<T> {
        // Only what can be an element is sure to hold no reference, and rustc refuses any other array.
        let is_plain = Array::<T, 1>::zeros(&Device::cpu(), [0]);
        self.meet(("reduce", type_name::<T>()), is_plain.map_err(Error::from))?;
        // SAFETY: all have come here with this type.
        let all = unsafe { all_gather(&self.communicator, own) };
        Ok(all.into_iter().reduce(combine).expect("there is a rank"))
    }

    /// [`reduce`](Self::reduce) with `+`.
    ///
    /// # Errors
    /// As that.
    pub fn sum<T: Value + Copy + Add<Output = T> + 'static>(&self, own: T) -> Result<T> {
        self.reduce(own, T::add)
    }

    /// Succeeds only if all have, and all have come for the same `purpose`.
    pub(crate) fn meet<T>(&self, purpose: impl Hash, own: Result<T>) -> Result<T> {
        let mut hasher = DefaultHasher::new();
        purpose.hash(&mut hasher);
        let (failed, are_agreed) = self.vote(own.is_err(), false, hasher.finish());
        match (self.gone.get(), failed) {
            (Some(rank), _) => Err(Error { rank: Some(rank), ..Error::new(ErrorKind::Device, "it has left, by an early return or a panic".to_owned()) }),
            (_, Some(rank)) => Err(self.error_of(rank, own.err())),
            _ if are_agreed => own,
            _ => Err(Error::new(ErrorKind::Shape, "the ranks are making different calls, or give them different blocks, types or roots".to_owned())),
        }
    }

    /// The first rank that has failed, and whether all have one purpose.
    fn vote(&self, has_failed: bool, is_leaving: bool, purpose: u64) -> (Option<usize>, bool) {
        if self.gone.get().is_some() {
            return (None, false);
        }
        // Some MPIs compare unsigned numbers as signed ones.
        let (own, purpose) =
            (|holds: bool| if holds { self.rank() as i64 } else { i64::MAX }, purpose as i64);
        let mut least = [0; 4];
        self.communicator.all_reduce_into(
            &[own(has_failed), own(is_leaving), purpose, !purpose][..],
            &mut least[..],
            SystemOperation::min(),
        );
        let [failed, gone] =
            [least[0], least[1]].map(|rank| (rank != i64::MAX).then_some(rank as usize));
        self.gone.set(gone);
        (failed, least[2] == !least[3])
    }

    fn error_of(&self, rank: usize, own: Option<Error>) -> Error {
        let Error { kind, message, .. } =
            own.unwrap_or(Error::new(ErrorKind::Internal, String::new()));
        let mut head = [KINDS.iter().position(|&each| each == kind).unwrap_or(0), message.len()];
        let (root, mut bytes) =
            (self.communicator.process_at_rank(rank as i32), message.into_bytes());
        root.broadcast_into(&mut head[..]);
        bytes.resize(head[1], 0);
        root.broadcast_into(&mut bytes[..]);
        Error {
            kind: KINDS[head[0]],
            rank: Some(rank),
            message: String::from_utf8_lossy(&bytes).into_owned(),
        }
    }
}

impl Drop for Ranks {
    fn drop(&mut self) {
        self.vote(false, true, 0);
    }
}
