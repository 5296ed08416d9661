//! What goes wrong, in any stage. `forall` wraps it as its public error.

use crate::Loc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    Panic,
    Race,
    Shape,
    Unsupported,
    Memory,
    Device,
    Tape,
    /// A derivative has met ties and has changed nothing. Its caller settles them, and no user sees this.
    Tie,
    /// A fault of the compiler itself.
    Internal,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub location: Option<Loc>,
    /// The indices of the enclosing parallel loops, outermost first.
    pub iteration: Vec<usize>,
    pub notes: Vec<String>,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message, location: None, iteration: Vec::new(), notes: Vec::new() }
    }

    pub fn unsupported(message: impl Into<String>, location: &Loc) -> Self {
        Self::new(FaultKind::Unsupported, message).at(location)
    }

    pub fn panic(message: impl Into<String>, location: &Loc, iteration: Vec<usize>) -> Self {
        Self { iteration, ..Self::new(FaultKind::Panic, message).at(location) }
    }

    /// Two iterations touch `element`. Each access is a verb, an iteration and a place.
    pub fn race(element: &[usize], mut accesses: [(&str, &[usize], &Loc); 2]) -> Self {
        accesses.sort_by_key(|access| access.1);
        let [(_, first, _), (_, second, location)] = accesses;
        let writes = accesses.iter().filter(|access| !matches!(access.0, "reads" | "borrows"));
        let name = writes.map(|access| access.2.array).find(|name| !name.is_empty());
        let array = name.map(|name| format!(" of `{name}`")).unwrap_or_default();
        let message =
            format!("iterations {first:?} and {second:?} race on element {element:?}{array}");
        let mut fault = Self::new(FaultKind::Race, message).at(location);
        for (verb, iteration, location) in accesses {
            let function = location.function;
            fault = fault
                .note(format!("iteration {iteration:?} {verb} it in `{function}` at {location}"));
        }
        fault.note("the iterations of a `forall` run in any order: write to another array, or use a plain `for`")
    }

    pub fn at(mut self, location: &Loc) -> Self {
        self.location = Some(location.clone());
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}
