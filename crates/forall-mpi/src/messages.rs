//! Sends elements as their bytes. The `mpi` crate's safe calls need a datatype for each Rust type, which an
//! element with padding or variants does not have.

use std::ffi::c_int;

use forall::ErrorKind;
use mpi::ffi;
use mpi::traits::Communicator;

use crate::{Error, Result};

/// MPI counts bytes in an `int`, so longer data goes as several messages, which arrive in order.
const MOST_BYTES: usize = 1 << 30;

/// Where a message goes or comes from.
#[derive(Clone, Copy)]
pub struct Route {
    pub rank: c_int,
    pub tag: c_int,
}

/// Messages that have their memory, and have not started.
pub struct Messages<T> {
    outgoing: Vec<(Route, Vec<T>)>,
    /// Each is empty, with room for this many elements.
    incoming: Vec<(Route, Vec<T>, usize)>,
}

/// Dropping it waits, since MPI has the addresses of its vectors.
pub struct InFlight<T> {
    messages: Messages<T>,
    requests: Vec<ffi::MPI_Request>,
}

fn room<T>(len: usize) -> Result<Vec<T>> {
    let mut elements = Vec::new();
    elements
        .try_reserve_exact(len)
        .map_err(|error| Error::new(ErrorKind::Memory, error.to_string()))?;
    Ok(elements)
}

impl<T: Copy> Messages<T> {
    pub fn new(
        outgoing: Vec<(Route, Vec<T>)>,
        incoming: impl Iterator<Item = (Route, usize)>,
    ) -> Result<Self> {
        Ok(Self {
            outgoing,
            incoming: incoming
                .map(|(route, len)| Ok((route, room(len)?, len)))
                .collect::<Result<_>>()?,
        })
    }

    /// # Safety
    /// For each incoming message, its rank starts one with that tag and that many elements of this type.
    pub unsafe fn start(mut self, communicator: &impl Communicator) -> InFlight<T> {
        let pieces = |len: usize| {
            (0..len * size_of::<T>())
                .step_by(MOST_BYTES)
                .map(move |at| (at, MOST_BYTES.min(len * size_of::<T>() - at) as c_int))
        };
        let mut requests = Vec::new();
        // SAFETY: each piece lies in its vector, which `InFlight` leaves alone until the requests are done.
        // An error in MPI ends the job.
        unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            let communicator = communicator.as_raw();
            let mut request = ffi::RSMPI_REQUEST_NULL;
            for (Route { rank, tag }, elements, len) in &mut self.incoming {
                for (at, bytes) in pieces(*len) {
                    ffi::MPI_Irecv(
                        elements.as_mut_ptr().byte_add(at).cast(),
                        bytes,
                        byte,
                        *rank,
                        *tag,
                        communicator,
                        &raw mut request,
                    );
                    requests.push(request);
                }
            }
            for (Route { rank, tag }, elements) in &self.outgoing {
                for (at, bytes) in pieces(elements.len()) {
                    ffi::MPI_Isend(
                        elements.as_ptr().byte_add(at).cast(),
                        bytes,
                        byte,
                        *rank,
                        *tag,
                        communicator,
                        &raw mut request,
                    );
                    requests.push(request);
                }
            }
        }
        InFlight { messages: self, requests }
    }
}

impl<T> InFlight<T> {
    fn wait(&mut self) {
        let mut requests = std::mem::take(&mut self.requests);
        // SAFETY: MPI has made these requests, and nothing else has waited for them.
        unsafe {
            ffi::MPI_Waitall(
                requests.len() as c_int,
                requests.as_mut_ptr(),
                ffi::RSMPI_STATUSES_IGNORE,
            )
        };
    }

    /// The incoming elements, in the order in which they were asked for.
    pub fn finish(mut self) -> Vec<Vec<T>> {
        self.wait();
        let filled = |(_, mut elements, len): (Route, Vec<T>, usize)| {
            // SAFETY: by the promise of `start`, these elements have arrived.
            unsafe { elements.set_len(len) };
            elements
        };
        self.messages.incoming.drain(..).map(filled).collect()
    }
}

impl<T> Drop for InFlight<T> {
    fn drop(&mut self) {
        self.wait();
    }
}

/// The value of each rank.
///
/// # Safety
/// Every rank calls it with this type, which holds no reference.
pub unsafe fn all_gather<T: Copy>(communicator: &impl Communicator, value: T) -> Vec<T> {
    let count = communicator.size() as usize;
    let bytes = size_of::<T>() as c_int;
    let mut all = vec![value; count];
    // SAFETY: the caller's promise, and there is room for each rank's bytes.
    unsafe {
        let byte = ffi::RSMPI_UINT8_T;
        ffi::MPI_Allgather(
            (&raw const value).cast(),
            bytes,
            byte,
            all.as_mut_ptr().cast(),
            bytes,
            byte,
            communicator.as_raw(),
        );
    }
    all
}
