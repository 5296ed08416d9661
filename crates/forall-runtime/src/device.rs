//! What a device must provide.

use std::fmt::Display;

use forall_ir::{Fault, Function};

use crate::cache::Source;
use crate::{Frame, Memory};

pub trait Backend: Display + Send + Sync {
    /// Takes a function that has been through `passes::prepare`.
    fn compile(&self, function: Function) -> Result<Box<dyn Executable>, Fault>;

    /// As `compile`, with what the disk cache has of the work.
    fn compile_cached(&self, source: &Source) -> Result<Box<dyn Executable>, Fault> {
        self.compile(source.prepared()?)
    }

    /// `None` if it works in the host's memory.
    fn memory(&self) -> Option<&'static dyn Memory> {
        None
    }
}

pub trait Executable: Send + Sync {
    /// Blocks until the function has finished or failed.
    ///
    /// # Safety
    /// `frame` holds an argument for each parameter. Each array in it is valid memory of its type
    /// and extents, and one that the function writes is not in use anywhere else.
    unsafe fn run(&self, frame: &mut Frame) -> Result<(), Fault>;
}
