//! Arrays that have a place in a device's memory as well as in the host's.
//!
//! The host's place gives an array its address, and takes no memory until a host program touches it.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forall_ir::Fault;

use crate::copying;

/// A host program that looks at one element moves this much.
const PAGE: usize = 16 << 10;

/// An allocation on a device.
pub type Remote = Arc<dyn Any + Send + Sync>;

/// The memory of a device. What is asked of it, launches too, happens in the order of asking.
pub trait Memory: Send + Sync {
    /// Of zeros.
    fn allocate(&self, bytes: usize) -> Result<Remote, Fault>;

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

/// Where the contents of a page are.
#[derive(Clone, Copy, PartialEq)]
pub enum Newest {
    /// Zeros, which nobody has written yet.
    Nowhere,
    Host,
    Device,
    Both,
}

pub struct Mirror {
    memory: &'static dyn Memory,
    host: usize,
    bytes: usize,
    state: Mutex<State>,
}

struct State {
    remote: Option<Remote>,
    pages: Vec<Newest>,
    /// How many pages the next miss fetches. It doubles, so a scan takes few transfers.
    ahead: usize,
}

impl Mirror {
    /// # Safety
    /// `host` has `bytes` bytes whenever a method is called. Unless they are only read and `newest` is
    /// `Host`, they may be written, and others touch them only after `fetch`.
    pub unsafe fn new(
        memory: &'static dyn Memory,
        host: *const u8,
        bytes: usize,
        newest: Newest,
    ) -> Self {
        let state = State { remote: None, pages: vec![newest; bytes.div_ceil(PAGE)], ahead: 1 };
        Self { memory, host: host.expose_provenance(), bytes, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn at(&self, offset: usize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.host + offset)
    }

    /// The bytes of each run of `pages` that are alike. The first is the page number `first`.
    fn runs(&self, first: usize, pages: &[Newest]) -> impl Iterator<Item = (Newest, Range<usize>)> {
        pages.chunk_by(|a, b| a == b).scan(first * PAGE, |end, run| {
            let start = std::mem::replace(end, *end + run.len() * PAGE);
            Some((run[0], start..self.bytes.min(*end)))
        })
    }

    /// Brings the device's place up to date, for a kernel that may write it.
    pub fn on_device(&self, writes: bool) -> Result<Remote, Fault> {
        let mut state = self.state();
        let remote = state.remote.clone().map_or_else(|| self.memory.allocate(self.bytes), Ok)?;
        state.remote = Some(remote.clone());
        for (_, range) in self.runs(0, &state.pages).filter(|run| run.0 == Newest::Host) {
            let _span = copying("host", "device", range.len());
            // SAFETY: the promise of `new`.
            unsafe { self.memory.upload(self.at(range.start), &remote, range) }?;
        }
        for page in &mut state.pages {
            *page = match *page {
                _ if writes => Newest::Device,
                Newest::Host => Newest::Both,
                other => other,
            };
        }
        state.ahead = if writes { 1 } else { state.ahead };
        Ok(remote)
    }

    /// Whether the host could read the byte at `offset` without waiting for the device.
    pub fn is_near(&self, offset: usize) -> bool {
        self.state().pages[offset / PAGE] != Newest::Device
    }

    /// Lets the host read, or write, the scalar at `offset`.
    pub fn fetch(&self, offset: usize, writes: bool) -> Result<(), Fault> {
        let mut state = self.state();
        let page = offset / PAGE;
        if matches!(state.pages[page], Newest::Nowhere | Newest::Device) {
            let end = state.pages.len().min(page + state.ahead);
            state.ahead = 2 * (end - page);
            self.fetch_pages(&mut state, page..end)?;
        }
        if writes {
            state.pages[page] = Newest::Host;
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
            state.pages[pages].fill(Newest::Host);
        }
        Ok(())
    }

    fn fetch_pages(&self, state: &mut State, pages: Range<usize>) -> Result<(), Fault> {
        let runs = self.runs(pages.start, &state.pages[pages.clone()]);
        for (newest, range) in runs.filter(|run| matches!(run.0, Newest::Nowhere | Newest::Device))
        {
            // SAFETY: the promise of `new`.
            unsafe { self.read_run(state, newest, range.clone(), self.at(range.start)) }?;
        }
        for page in state.pages[pages].iter_mut().filter(|page| **page != Newest::Host) {
            *page = Newest::Both;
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
        self.runs(0, &state.pages).try_for_each(|(newest, range)| unsafe {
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
        let to = copy.on_device(true)?;
        let _span = copying("device", "device", self.bytes);
        self.memory.copy(&from, &to, self.bytes)
    }

    /// Whether nothing has been to the device, and the host has everything.
    pub(crate) fn is_only_on_host(&self) -> bool {
        let state = self.state();
        state.remote.is_none() && !state.pages.contains(&Newest::Nowhere)
    }
}
