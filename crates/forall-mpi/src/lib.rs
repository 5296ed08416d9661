//! Block-distributed arrays for forall, over MPI.
//!
//! [`Ranks`] makes the processes fail together. [`Blocks`] splits a domain among them, and each holds an
//! ordinary [`forall::Array`] over its block and a halo, in global indices.
//!
//! A method that returns a [`Result`] is *collective*: every rank must call it, in the same order.

#![warn(missing_docs)]

mod blocks;
mod error;
mod halo;
mod messages;
mod packets;
mod partition;
mod ranks;
mod votes;
mod whole;

pub use blocks::Blocks;
pub use error::{Error, Result};
pub use halo::Exchange;
/// The version that this crate's communicators are of.
pub use mpi;
pub use ranks::Ranks;
