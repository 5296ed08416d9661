//! Remembers for which sizes and index arrays a loop has been found free of races, or suspect.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::text::{Parsed, Parser, Printer, Syntax};
use crate::{Constant, syntax};

/// A key may have the number of a time step or an edition in it, so the table must not grow for ever.
const MOST_KEYS: usize = 1 << 14;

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

/// Verdicts that last from call to call. Each depends on the contents of some of the function's arrays.
#[derive(Debug)]
pub struct LastingVerdicts {
    /// Their positions among the parameters that are arrays.
    pub arrays: Vec<usize>,
    pub verdicts: Verdicts,
}

syntax!(struct LastingVerdicts { arrays, verdicts });

/// What one call knows of its index arrays.
#[derive(Default)]
pub struct Inspections {
    /// For each array argument, a number that no other contents of any array ever have, or else zero.
    pub editions: SmallVec<[u64; 8]>,
    pub verdicts: Verdicts,
}

impl Inspections {
    /// Where the verdict for `key` is kept, and under which key. It lasts if its arrays all have editions.
    pub fn locate<'a>(
        &'a self,
        lasting: Option<&'a LastingVerdicts>,
        key: &[Constant],
    ) -> (&'a Verdicts, SmallVec<[Constant; 24]>) {
        let with_editions = |lasting: &'a LastingVerdicts| {
            let edition = |&k: &usize| self.editions.get(k).filter(|&&edition| edition != 0);
            let editions =
                lasting.arrays.iter().map(|k| Some(Constant::from(*edition(k)? as usize)));
            Some((
                &lasting.verdicts,
                key.iter().copied().map(Some).chain(editions).collect::<Option<_>>()?,
            ))
        };
        lasting.and_then(with_editions).unwrap_or_else(|| (&self.verdicts, key.into()))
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
