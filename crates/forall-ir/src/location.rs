//! Source locations, with the chain of calls that led there.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

pub type Loc = Arc<Location>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub function: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
    /// What the source calls the array that is written here, in a parallel loop. Elsewhere it is empty.
    pub array: &'static str,
    /// Where `function` was called, once it has been inlined.
    pub caller: Option<Loc>,
}

impl Location {
    /// This place, then each call that led to it.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |location| location.caller.as_deref())
    }

    /// This place, as that of a write to `array`.
    pub fn writing(&self, array: &'static str) -> Loc {
        Arc::new(Self { array, ..self.clone() })
    }

    /// This place, with `call` at the far end of its chain.
    pub fn called_from(&self, call: &Loc) -> Loc {
        let caller = match &self.caller {
            Some(caller) => caller.called_from(call),
            None => call.clone(),
        };
        Arc::new(Self { caller: Some(caller), ..*self })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Keeps one copy of each different text for ever, so it suits those of which there are only so many.
pub fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let name: &str = String::from(name).leak();
        names.insert(name);
        name
    })
}
