//! The all-reduce of a meeting. A rank that leaves one group does not wait for its vote while it is in another,
//! since its partners may be waiting for it there.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::rc::Rc;

use mpi::ffi;
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;

/// What a rank says, and what comes of it: the least of each number.
pub type Ballot = [i64; 4];

/// Dropping it waits, since MPI has the address of its ballots.
pub struct Vote {
    /// A box of its own and the outcome, which MPI writes meanwhile.
    ballots: NonNull<[Ballot; 2]>,
    request: ffi::MPI_Request,
    _communicator: Rc<SimpleCommunicator>,
}

thread_local! {
    /// How many groups this rank is in.
    static GROUPS: Cell<usize> = const { Cell::new(0) };
    /// Its last votes in those that it has left. `process::exit` must not wait for them.
    static FAREWELLS: RefCell<ManuallyDrop<Vec<Vote>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

impl Vote {
    /// All votes are of the immediate kind, since MPI matches no blocking collective with one.
    pub fn cast(communicator: &Rc<SimpleCommunicator>, ballot: Ballot) -> Self {
        let ballots = NonNull::from(Box::leak(Box::new([ballot; 2])));
        let own = ballots.cast::<Ballot>().as_ptr();
        // SAFETY: the ballots have this many numbers on every rank, and are left alone until the request is done.
        let request = unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            ffi::MPI_Iallreduce(
                own.cast(),
                own.add(1).cast(),
                ballot.len() as i32,
                ffi::RSMPI_INT64_T,
                ffi::RSMPI_MIN,
                communicator.as_raw(),
                &raw mut request,
            );
            request
        };
        Self { ballots, request, _communicator: communicator.clone() }
    }

    pub fn outcome(&mut self) -> Ballot {
        // SAFETY: the request is MPI's, or null once it is done. Then MPI has finished with the ballots.
        unsafe {
            ffi::MPI_Wait(&raw mut self.request, ffi::RSMPI_STATUS_IGNORE);
            self.ballots.read()[1]
        }
    }

    fn is_open(&mut self) -> bool {
        let mut is_done = 0;
        // SAFETY: as in `outcome`.
        unsafe { ffi::MPI_Test(&raw mut self.request, &raw mut is_done, ffi::RSMPI_STATUS_IGNORE) };
        is_done == 0
    }
}

impl Drop for Vote {
    fn drop(&mut self) {
        self.outcome();
        // SAFETY: `cast` has leaked this box, and MPI has finished with it.
        drop(unsafe { Box::from_raw(self.ballots.as_ptr()) });
    }
}

pub fn join_group() {
    GROUPS.set(GROUPS.get() + 1);
}

/// Leaving the last group waits for all votes, so that none is open when MPI ends.
pub fn leave_group(farewell: Option<Vote>) {
    GROUPS.set(GROUPS.get() - 1);
    FAREWELLS.with_borrow_mut(|farewells| {
        farewells.extend(farewell);
        farewells.retain_mut(|vote| GROUPS.get() > 0 && vote.is_open());
    });
}
