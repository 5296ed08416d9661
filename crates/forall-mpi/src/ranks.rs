//! The processes of a job, which go on together or fail together.

use std::any::type_name;
use std::cell::Cell;
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Add;
use std::rc::Rc;

use forall::{Array, Device, ErrorKind, Value};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Root};

use crate::error::KINDS;
use crate::messages::all_gather;
use crate::votes::{Vote, join_group, leave_group};
use crate::{Error, Result};

/// More than any rank. Some MPIs compare unsigned numbers as signed ones.
const NOBODY: i64 = i64::MAX;

/// The processes of a communicator.
///
/// Every collective call starts with a meeting of them all, at which they learn whether one has failed, has
/// left, or is making another call. Dropping it is collective too: so a rank that returns early or panics makes
/// the next call of the others an error.
pub struct Ranks {
    pub(crate) communicator: Rc<SimpleCommunicator>,
    /// The first rank that has left.
    gone: Cell<Option<usize>>,
    /// How many `Blocks` they have made.
    pub(crate) splits: Cell<usize>,
}

impl Ranks {
    /// Collective. It works on a duplicate, so its messages never meet the program's own.
    pub fn new(communicator: &impl Communicator) -> Self {
        join_group();
        Self {
            communicator: Rc::new(communicator.duplicate()),
            gone: Cell::new(None),
            splits: Cell::new(0),
        }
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
        self.meet("`together`", own.map_err(Error::from))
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
        self.meet(format_args!("`reduce` of {}", type_name::<T>()), is_plain.map_err(Error::from))?;
        // SAFETY: all have come here with this type.
        let all = unsafe { all_gather(&*self.communicator, own) };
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
    pub(crate) fn meet<T>(&self, purpose: impl Display, own: Result<T>) -> Result<T> {
        let purpose = purpose.to_string();
        let mut hasher = DefaultHasher::new();
        purpose.hash(&mut hasher);
        let hash = hasher.finish() as i64;
        if let Some(mut vote) = self.vote(own.is_err(), false, hash) {
            let [failed, gone, least, not_most] = vote.outcome();
            let [failed, gone] =
                [failed, gone].map(|rank| (rank != NOBODY).then_some(rank as usize));
            self.gone.set(gone);
            match (gone, failed) {
                (Some(_), _) => {}
                (_, Some(rank)) => return Err(self.error_of(rank, own.err())),
                _ if least == !not_most => return own,
                _ => return Err(self.disagreement(&purpose, hash)),
            }
        }
        let message = "it has left, by an early return or a panic".to_owned();
        Err(Error { rank: self.gone.get(), ..Error::new(ErrorKind::Device, message) })
    }

    /// There is none once a rank has left.
    fn vote(&self, has_failed: bool, is_leaving: bool, purpose: i64) -> Option<Vote> {
        let own = |holds: bool| if holds { self.rank() as i64 } else { NOBODY };
        let ballot = [own(has_failed), own(is_leaving), purpose, !purpose];
        self.gone.get().is_none().then(|| Vote::cast(&self.communicator, ballot))
    }

    fn disagreement(&self, purpose: &str, hash: i64) -> Error {
        // SAFETY: all have come here.
        let all = unsafe { all_gather(&*self.communicator, hash) };
        let rank = all.iter().position(|&other| other != all[0]).expect("they disagree");
        let [first, other] = [0, rank].map(|rank| self.text_of(rank, purpose));
        Error::new(
            ErrorKind::Shape,
            format!(
                "the ranks are making different calls: rank 0 is in {first}, but rank {rank} is in {other}"
            ),
        )
    }

    fn error_of(&self, rank: usize, own: Option<Error>) -> Error {
        let own = own.unwrap_or(Error::new(ErrorKind::Internal, String::new()));
        let mut kind = KINDS.iter().position(|&each| each == own.kind).unwrap_or(0);
        self.communicator.process_at_rank(rank as i32).broadcast_into(&mut kind);
        Error { kind: KINDS[kind], rank: Some(rank), message: self.text_of(rank, &own.message) }
    }

    /// Gives all the text that `rank` has.
    fn text_of(&self, rank: usize, own: &str) -> String {
        let root = self.communicator.process_at_rank(rank as i32);
        let mut len = own.len();
        let mut bytes = own.as_bytes().to_vec();
        root.broadcast_into(&mut len);
        bytes.resize(len, 0);
        root.broadcast_into(&mut bytes[..]);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Ranks {
    fn drop(&mut self) {
        leave_group(self.vote(false, true, 0));
    }
}
