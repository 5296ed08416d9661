//! Where the newest contents of each page of an array are. It keeps the runs of pages that are alike, so
//! its cost does not grow with the array.

use std::collections::BTreeMap;
use std::ops::Range;

/// Where the contents of a page are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Newest {
    /// Zeros, which nobody has written yet.
    Nowhere,
    Host,
    Device,
    Both,
}

pub struct Pages {
    count: usize,
    first: Newest,
    /// The first page of each later run. Neighbouring runs differ.
    changes: BTreeMap<usize, Newest>,
}

impl Pages {
    pub fn new(count: usize, first: Newest) -> Self {
        Self { count, first, changes: BTreeMap::new() }
    }

    pub fn all(&self) -> Range<usize> {
        0..self.count
    }

    pub fn get(&self, page: usize) -> Newest {
        self.changes.range(..=page).next_back().map_or(self.first, |run| *run.1)
    }

    /// The first run within `pages`, which must not be empty.
    pub fn run(&self, pages: Range<usize>) -> (Newest, Range<usize>) {
        let end =
            self.changes.range(pages.start + 1..pages.end).next().map_or(pages.end, |run| *run.0);
        (self.get(pages.start), pages.start..end)
    }

    pub fn runs(&self, mut pages: Range<usize>) -> impl Iterator<Item = (Newest, Range<usize>)> {
        std::iter::from_fn(move || {
            let run = (!pages.is_empty()).then(|| self.run(pages.clone()))?;
            pages.start = run.1.end;
            Some(run)
        })
    }

    pub fn set(&mut self, pages: Range<usize>, newest: Newest) {
        if pages == self.all() {
            *self = Self::new(self.count, newest);
        } else if !pages.is_empty() {
            let after = self.get(pages.end);
            self.changes.extract_if(pages.start..=pages.end, |_, _| true).for_each(drop);
            if pages.start == 0 {
                self.first = newest;
            } else if self.get(pages.start) != newest {
                self.changes.insert(pages.start, newest);
            }
            if pages.end < self.count && after != newest {
                self.changes.insert(pages.end, after);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_list_of_all_pages() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut pages, mut list) = (Pages::new(12, Newest::Nowhere), [Newest::Nowhere; 12]);
        for _ in 0..2000 {
            let newest = [Newest::Host, Newest::Device, Newest::Both][rng.usize(..3)];
            let start = rng.usize(..=12);
            let range = start..rng.usize(start..=12);
            pages.set(range.clone(), newest);
            list[range].fill(newest);
            let found: Vec<_> = pages.runs(pages.all()).map(|run| (run.0, run.1.len())).collect();
            let expected: Vec<_> =
                list.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
            assert_eq!(found, expected);
        }
    }
}
