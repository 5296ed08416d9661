//! Turns the stamps of a watched element into the error of a race.

use crate::{Constant, Fault, Loc, syntax};

/// An access in the source.
#[derive(Clone, Debug)]
pub struct Site {
    /// What it does to the element, such as "writes".
    pub verb: &'static str,
    pub loc: Loc,
}

impl Site {
    pub fn in_iteration<'a>(&'a self, iteration: &'a [usize]) -> (&'a str, &'a [usize], &'a Loc) {
        (self.verb, iteration, &self.loc)
    }
}

/// From its lowest bit up, a stamp has flags, the number of a site, and that of an iteration from 1.
#[derive(Clone, Copy, Debug)]
pub struct StampLayout {
    pub site_shift: u32,
    pub iteration_shift: u32,
}

#[derive(Debug)]
pub struct RaceReport {
    pub sites: Vec<Site>,
    pub layout: StampLayout,
    /// Of the loop whose iterations race.
    pub rank: usize,
}

syntax!(struct Site { verb, loc });
syntax!(struct StampLayout { site_shift, iteration_shift });
syntax!(struct RaceReport { rank, layout, sites });

impl RaceReport {
    /// The arguments are the stamp of one access, two stamps of which one is the other access's, the
    /// iterations counted before this run of the loop, how many of the last indices of `iteration` are
    /// not those of loops around it, its starts and ends, and the element.
    pub fn fault(&self, arguments: &[Constant], iteration: &[usize]) -> Fault {
        let numbers: Vec<usize> = arguments.iter().map(|each| each.bits() as usize).collect();
        let (&[own, first, second, earlier, inner], rest) =
            numbers.split_first_chunk().expect("it has them");
        let (starts, rest) = rest.split_at(self.rank);
        let (ends, element) = rest.split_at(self.rank);

        let StampLayout { site_shift, iteration_shift } = self.layout;
        let number = |stamp: usize| (stamp >> iteration_shift).checked_sub(earlier + 1);
        let site = |stamp: usize| &self.sites[(stamp % (1 << iteration_shift)) >> site_shift];
        let is_rival = |&stamp: &usize| number(stamp).is_some_and(|n| Some(n) != number(own));
        let rivals = [first, second].into_iter().filter(is_rival);
        let other = rivals.min_by_key(|&stamp| site(stamp).verb == site(own).verb).unwrap_or(first);

        let iterations = [other, own].map(|stamp| {
            let mut rest = number(stamp).unwrap_or(0);
            let mut indices = starts.to_vec();
            for (index, end) in indices.iter_mut().zip(ends).rev() {
                let len = end - *index;
                *index += rest % len;
                rest /= len;
            }
            [&iteration[..iteration.len().saturating_sub(inner)], &indices].concat()
        });
        let [a, b] = &iterations;
        Fault::race(element, [site(other).in_iteration(a), site(own).in_iteration(b)])
    }
}
