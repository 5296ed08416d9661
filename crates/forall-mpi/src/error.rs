//! An error that every rank gets.

use std::fmt;

use forall::ErrorKind;

/// The result of a collective call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a collective call has failed. A kernel's panic reads as in [`forall::Error`], with its global index
/// and its line, after the rank.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    pub(crate) kind: ErrorKind,
    pub(crate) rank: Option<usize>,
    pub(crate) message: String,
}

/// A kind travels as its place in this list.
pub const KINDS: [ErrorKind; 8] = {
    use ErrorKind::{Device, Internal, Memory, Panic, Race, Shape, Tape, Unsupported};
    [Internal, Panic, Race, Shape, Unsupported, Memory, Device, Tape]
};

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self { kind, rank: None, message }
    }

    /// Ranks that disagree, and a domain that cannot be split, are `Shape`. A rank that has left is `Device`.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The lowest that has failed, unless the fault is of them all.
    pub fn rank(&self) -> Option<usize> {
        self.rank
    }
}

impl From<forall::Error> for Error {
    fn from(error: forall::Error) -> Self {
        Self::new(error.kind(), error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rank.map_or(Ok(()), |rank| write!(f, "on rank {rank}: "))?;
        f.write_str(&self.message)
    }
}

/// The same as `Display`, since this is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
