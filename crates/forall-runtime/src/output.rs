//! What a kernel prints. It is kept until the call ends, and bounded, since a loop can print without end.

use std::fmt;

pub const MOST_PRINTS: usize = 10_000;

#[derive(Default)]
pub struct Output {
    /// Each with a key that puts it in serial order.
    prints: Vec<(u64, String)>,
    dropped: u64,
}

impl Output {
    pub fn is_empty(&self) -> bool {
        self.prints.is_empty()
    }

    pub fn print(&mut self, order: u64, text: impl FnOnce() -> String) {
        if self.prints.len() < MOST_PRINTS {
            self.prints.push((order, text()));
        } else {
            self.dropped += 1;
        }
    }

    /// Counts lines that a device had no room for.
    pub fn drop_lines(&mut self, count: u64) {
        self.dropped += count;
    }

    /// Adds what threads have printed, up to the key `last`.
    pub fn append(&mut self, mut other: Self, last: u64) {
        other.prints.sort_by_key(|print| print.0);
        other
            .prints
            .into_iter()
            .filter(|print| print.0 <= last)
            .for_each(|(_, text)| self.print(0, || text));
        self.dropped += other.dropped;
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.prints.iter().try_for_each(|(_, text)| f.write_str(text))?;
        if self.dropped > 0 {
            writeln!(
                f,
                "[forall dropped {} more lines: a call keeps {MOST_PRINTS}]",
                self.dropped
            )?;
        }
        Ok(())
    }
}
