//! Errors, and the panics of kernels.

use std::fmt;

use forall_ir::{Fault, FaultKind};

/// The result of anything that involves a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a kernel, a device or an array failed. The device and the process stay usable.
///
/// It prints like a compiler's message: what went wrong, in which iteration, and through which calls.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    fault: Fault,
    panic: Option<Panic>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The kernel panicked, as the plain function would. [`Error::panic`] has the details.
    Panic,
    /// The result would depend on the order of a parallel loop's iterations.
    Race,
    /// The data does not fit the domain, or a shadow does not fit its argument.
    Shape,
    /// The kernel does something that the compiler or the device cannot.
    Unsupported,
    /// A size overflows, or the memory cannot be had.
    Memory,
    /// The device is unknown or unusable, or is not the one that holds the arrays.
    Device,
    /// A tape was recorded by another kernel, or with respect to other arguments.
    Tape,
    /// A bug in forall.
    Internal,
}

/// A panic in a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Panic {
    message: String,
    location: Location,
    index: Vec<usize>,
}

/// A place in a kernel's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    file: &'static str,
    line: u32,
    column: u32,
}

impl Error {
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self::from_fault(Fault::new(kind, message))
    }

    pub(crate) fn from_fault(fault: Fault) -> Self {
        let panic =
            fault.location.as_ref().filter(|_| fault.kind == FaultKind::Panic).map(|at| Panic {
                message: fault.message.clone(),
                location: Location { file: at.file, line: at.line, column: at.column },
                index: fault.iteration.clone(),
            });
        Self(Box::new(Details { fault, panic }))
    }

    /// What kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        match self.0.fault.kind {
            FaultKind::Panic => ErrorKind::Panic,
            FaultKind::Race => ErrorKind::Race,
            FaultKind::Shape => ErrorKind::Shape,
            FaultKind::Unsupported => ErrorKind::Unsupported,
            FaultKind::Memory => ErrorKind::Memory,
            FaultKind::Device => ErrorKind::Device,
            FaultKind::Tape => ErrorKind::Tape,
            FaultKind::Tie | FaultKind::Internal => ErrorKind::Internal,
        }
    }

    /// The panic, if the kind is [`ErrorKind::Panic`].
    pub fn panic(&self) -> Option<&Panic> {
        self.0.panic.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = &self.0.fault;
        let heading = match fault.kind {
            FaultKind::Panic => "kernel panicked: ",
            FaultKind::Internal => "bug in forall: ",
            _ => "",
        };
        write!(f, "{heading}{}", fault.message)?;
        if !fault.iteration.is_empty() {
            write!(f, "\n  in iteration {:?}", fault.iteration)?;
        }
        for (depth, location) in
            fault.location.iter().flat_map(|location| location.chain()).enumerate()
        {
            let relation = if depth == 0 { "in" } else { "called from" };
            write!(f, "\n  {relation} `{}` at {location}", location.function)?;
        }
        fault.notes.iter().try_for_each(|note| write!(f, "\n  note: {note}"))
    }
}

/// The same as `Display`, since this is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl Panic {
    /// The text that the plain function would panic with.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where it happened, in the innermost function.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// The indices of the enclosing parallel loops, outermost first.
    pub fn index(&self) -> &[usize] {
        &self.index
    }
}

impl Location {
    /// The path of the source file, as `file!` gives it.
    pub fn file(&self) -> &str {
        self.file
    }

    /// The line, counted from 1.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The column, counted from 1.
    pub fn column(&self) -> u32 {
        self.column
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}
