//! Arrays that have a place in a device's memory as well as in the host's.
//!
//! The host's place gives an array its address, and takes no memory until a host program touches it.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forall_ir::Fault;

use crate::copying;
use crate::pages::{Newest, Pages};
use crate::reservation::Reservation;

/// A host program that looks at one element moves this much.
const PAGE: usize = 16 << 10;

/// An allocation on a device.
pub type Remote = Arc<dyn Any + Send + Sync>;

/// The memory of a device. What is asked of it, launches too, happens in the order of asking.
pub trait Memory: Send + Sync {
    /// Of zeros.
    fn allocate(&self, bytes: usize) -> Result<Remote, Fault>;

    /// With any contents, for an owner that writes them before it reads them.
    fn allocate_uncleared(&self, bytes: usize) -> Result<Remote, Fault> {
        self.allocate(bytes)
    }

    fn copy(&self, from: &Remote, to: &Remote, bytes: usize) -> Result<(), Fault>;

    /// The range starts at a multiple of 8, and ends at one or at the end of the allocation.
    ///
    /// # Safety
    /// `from` is valid for reading as many bytes as the range has.
    unsafe fn upload(&self, from: *const u8, to: &Remote, range: Range<usize>)
    -> Result<(), Fault>;

    /// Waits for the bytes. The range is as in `upload`.
    ///
    /// # Safety
    /// `to` is valid for writing as many bytes as the range has.
    unsafe fn download(&self, from: &Remote, range: Range<usize>, to: *mut u8)
    -> Result<(), Fault>;
}

pub struct Mirror {
    memory: &'static dyn Memory,
    host: usize,
    bytes: usize,
    /// If the host's place is one, whose pages must be committed.
    reservation: Option<Reservation>,
    state: Mutex<State>,
}

struct State {
    remote: Option<Remote>,
    pages: Pages,
    /// How many pages the next miss fetches. It doubles, so a scan takes few transfers.
    ahead: usize,
}

impl Mirror {
    /// # Safety
    /// `host` has `bytes` bytes whenever a method is called. Unless they are only read and `newest` is
    /// `Host`, they may be written, and others touch them only after `fetch`.
    pub(crate) unsafe fn new(
        memory: &'static dyn Memory,
        host: *const u8,
        bytes: usize,
        newest: Newest,
    ) -> Self {
        let state =
            State { remote: None, pages: Pages::new(bytes.div_ceil(PAGE), newest), ahead: 1 };
        Self {
            memory,
            host: host.expose_provenance(),
            bytes,
            reservation: None,
            state: Mutex::new(state),
        }
    }

    /// Of zeros, with a place of its own on the host.
    pub(crate) fn reserving(memory: &'static dyn Memory, bytes: usize) -> Result<Self, Fault> {
        let reservation = Reservation::new(bytes)?;
        // SAFETY: the mirror keeps the reservation, and commits each page before it fetches it.
        let mirror = unsafe { Self::new(memory, reservation.data(), bytes, Newest::Nowhere) };
        Ok(Self { reservation: Some(reservation), ..mirror })
    }

    pub(crate) fn is_reserved(&self) -> bool {
        self.reservation.is_some()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn at(&self, offset: usize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.host + offset)
    }

    fn bytes_of(&self, pages: &Range<usize>) -> Range<usize> {
        pages.start * PAGE..self.bytes.min(pages.end * PAGE)
    }

    /// Brings the device's place up to date, for a kernel that may write it.
    pub fn on_device(&self, writes: bool) -> Result<Remote, Fault> {
        let mut state = self.state();
        let all = state.pages.all();
        let remote = match state.remote.clone() {
            Some(remote) => remote,
            None if state.pages.runs(all.clone()).all(|run| run.0 == Newest::Host) => {
                self.memory.allocate_uncleared(self.bytes)?
            }
            None => self.memory.allocate(self.bytes)?,
        };
        state.remote.get_or_insert_with(|| remote.clone());
        let mut rest = all.clone();
        while !rest.is_empty() {
            let (newest, run) = state.pages.run(rest.clone());
            rest.start = run.end;
            if newest == Newest::Host {
                let range = self.bytes_of(&run);
                let _span = copying("host", "device", range.len());
                // SAFETY: the promise of `new`.
                unsafe { self.memory.upload(self.at(range.start), &remote, range) }?;
                state.pages.set(run, Newest::Both);
            }
        }
        if writes {
            state.pages.set(all, Newest::Device);
            state.ahead = 1;
        }
        Ok(remote)
    }

    /// Gives a new array its place on the device, for an owner that is about to write all of it.
    pub(crate) fn overwritten(&self) -> Result<Remote, Fault> {
        let mut state = self.state();
        let (remote, all) = (self.memory.allocate_uncleared(self.bytes)?, state.pages.all());
        state.pages.set(all, Newest::Device);
        Ok(state.remote.insert(remote).clone())
    }

    /// Whether the host could read the byte at `offset` without waiting for the device.
    pub fn is_near(&self, offset: usize) -> bool {
        self.state().pages.get(offset / PAGE) != Newest::Device
    }

    /// Lets the host read, or write, the scalar at `offset`.
    pub fn fetch(&self, offset: usize, writes: bool) -> Result<(), Fault> {
        let mut state = self.state();
        let page = offset / PAGE;
        if matches!(state.pages.get(page), Newest::Nowhere | Newest::Device) {
            let end = state.pages.all().end.min(page + state.ahead);
            state.ahead = 2 * (end - page);
            self.fetch_pages(&mut state, page..end)?;
        }
        if writes && state.pages.get(page) != Newest::Host {
            state.pages.set(page..page + 1, Newest::Host);
        }
        Ok(())
    }

    /// Lets the host read everything.
    pub fn fetch_all(&self) -> Result<(), Fault> {
        self.fetch_bytes(0..self.bytes)
    }

    /// Lets the host read these, and fetches no page ahead.
    pub fn fetch_bytes(&self, bytes: Range<usize>) -> Result<(), Fault> {
        self.fetch_pages(&mut self.state(), bytes.start / PAGE..bytes.end.div_ceil(PAGE))
    }

    /// Lets the host read these, or write them.
    pub fn lend_bytes(&self, bytes: Range<usize>, writes: bool) -> Result<(), Fault> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut state = self.state();
        let pages = bytes.start / PAGE..bytes.end.div_ceil(PAGE);
        self.fetch_pages(&mut state, pages.clone())?;
        if writes {
            state.pages.set(pages, Newest::Host);
        }
        Ok(())
    }

    fn fetch_pages(&self, state: &mut State, mut pages: Range<usize>) -> Result<(), Fault> {
        while !pages.is_empty() {
            let (newest, run) = state.pages.run(pages.clone());
            pages.start = run.end;
            if let Newest::Nowhere | Newest::Device = newest {
                let range = self.bytes_of(&run);
                self.reservation.iter().try_for_each(|own| own.commit(range.clone()))?;
                // SAFETY: the promise of `new`.
                unsafe { self.read_run(state, newest, range.clone(), self.at(range.start)) }?;
                state.pages.set(run, Newest::Both);
            }
        }
        Ok(())
    }

    /// Copies the contents out, and leaves the host's place untouched.
    ///
    /// # Safety
    /// `to` has room for them.
    pub unsafe fn read(&self, to: *mut u8) -> Result<(), Fault> {
        let state = self.state();
        // SAFETY: the caller's promise.
        state.pages.runs(state.pages.all()).try_for_each(|(newest, run)| unsafe {
            let range = self.bytes_of(&run);
            self.read_run(&state, newest, range.clone(), to.add(range.start))
        })
    }

    /// # Safety
    /// `to` has room for the run, and is not its source.
    unsafe fn read_run(
        &self,
        state: &State,
        newest: Newest,
        range: Range<usize>,
        to: *mut u8,
    ) -> Result<(), Fault> {
        // SAFETY: the caller's promise, and that of `new`.
        unsafe {
            match (newest, &state.remote) {
                (Newest::Device, Some(remote)) => {
                    let _span = copying("device", "host", range.len());
                    self.memory.download(remote, range, to)?;
                }
                (Newest::Nowhere, _) => to.write_bytes(0, range.len()),
                _ => to.copy_from_nonoverlapping(self.at(range.start), range.len()),
            }
        }
        Ok(())
    }

    /// Gives `copy`, which is new and as large, these contents, by way of the device.
    pub(crate) fn copy_to(&self, copy: &Self) -> Result<(), Fault> {
        let from = self.on_device(false)?;
        let to = copy.overwritten()?;
        let _span = copying("device", "device", self.bytes);
        self.memory.copy(&from, &to, self.bytes)
    }

    /// Whether nothing has been to the device, and the host has everything.
    pub(crate) fn is_only_on_host(&self) -> bool {
        let state = self.state();
        state.remote.is_none()
            && state.pages.runs(state.pages.all()).all(|run| run.0 != Newest::Nowhere)
    }
}
