//! Remembers for which sizes and index arrays a loop has been found free of races, or suspect.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Constant;
use crate::text::{Parsed, Parser, Printer, Syntax};

/// A key may have the number of a time step in it, so the table must not grow for ever.
const MOST_KEYS: usize = 1 << 16;

#[derive(Debug, Default)]
pub struct Verdicts(Mutex<FxHashMap<Box<[u64]>, bool>>);

fn words(key: &[Constant]) -> SmallVec<[u64; 32]> {
    key.iter().flat_map(|part| part.words()).collect()
}

impl Verdicts {
    fn table(&self) -> MutexGuard<'_, FxHashMap<Box<[u64]>, bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn recall(&self, key: &[Constant]) -> Option<bool> {
        self.table().get(&words(key)[..]).copied()
    }

    pub fn keep(&self, key: &[Constant], is_clean: bool) {
        let mut table = self.table();
        if table.len() == MOST_KEYS {
            table.clear();
        }
        table.insert(words(key)[..].into(), is_clean);
    }
}

/// What it holds changes no result, so the text has none of it.
impl Syntax for Verdicts {
    fn print(&self, printer: &mut Printer) {
        printer.text("verdicts");
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.expect("verdicts").map(|()| Self::default())
    }
}
