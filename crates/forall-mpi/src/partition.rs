//! How a domain is cut into blocks. Every rank works it out alike.

use std::array::from_fn;

use forall::{Domain, ErrorKind};

use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub struct Layout<const N: usize> {
    pub domain: Domain<N>,
    pub width: usize,
    pub periodic: [bool; N],
}

/// Every way of writing `product` as so many factors.
fn factorings(product: usize, factors: usize) -> Vec<Vec<usize>> {
    if factors == 1 {
        return vec![vec![product]];
    }
    let with_first = |first: usize| {
        factorings(product / first, factors - 1)
            .into_iter()
            .map(move |rest| [vec![first], rest].concat())
    };
    (1..=product)
        .rev()
        .filter(|&first| product.is_multiple_of(first))
        .flat_map(with_first)
        .collect()
}

pub fn cells<const N: usize>(domain: Domain<N>) -> usize {
    domain.shape().into_iter().fold(1, usize::saturating_mul)
}

impl<const N: usize> Layout<N> {
    /// The blocks along each axis that make the least surface. Of equals, those with the longest rows.
    pub fn counts(&self, ranks: usize) -> Result<[usize; N]> {
        let Self { domain, width, periodic } = *self;
        let shape = self.domain.shape();
        let refusal = |message: String| Error::new(ErrorKind::Shape, message);
        for axis in (0..N).filter(|&axis| periodic[axis]) {
            let lack = if domain.start()[axis] < width {
                format!("has no indices for its halo: let it start at {width}")
            } else if domain.end()[axis].checked_add(width).is_none() {
                "has no indices for its halo after its end".to_owned()
            } else if shape[axis] < width {
                format!("is too short: a halo of {width} is wider than a block")
            } else {
                continue;
            };
            return Err(refusal(format!("the periodic axis {axis} of {domain:?} {lack}")));
        }
        let mut ways: Vec<[usize; N]> =
            factorings(ranks, N).into_iter().map(|counts| from_fn(|axis| counts[axis])).collect();
        ways.retain(|counts| (0..N).all(|axis| counts[axis] <= shape[axis]));
        if ways.is_empty() {
            return Err(refusal(format!(
                "the domain {domain:?} has too few cells for {ranks} ranks, which need a block each, in a grid"
            )));
        }
        ways.retain(|counts| {
            (0..N).all(|axis| counts[axis] == 1 || shape[axis] / counts[axis] >= width)
        });
        let surface = |counts: &[usize; N]| {
            (0..N)
                .map(|axis| (counts[axis] - 1) as u128 * (cells(domain) / shape[axis]) as u128)
                .sum::<u128>()
        };
        ways.into_iter().min_by_key(surface).ok_or_else(|| {
            refusal(format!(
                "a halo of {width} is wider than a block, however {ranks} ranks share {domain:?}"
            ))
        })
    }

    /// The first blocks along an axis have a cell more, if the cells do not go evenly.
    pub fn block(&self, counts: [usize; N], place: [usize; N]) -> Domain<N> {
        let edge = |axis: usize, blocks: usize| {
            let len = self.domain.shape()[axis];
            self.domain.start()[axis]
                + blocks * (len / counts[axis])
                + blocks.min(len % counts[axis])
        };
        Domain::new(from_fn(|axis| edge(axis, place[axis])..edge(axis, place[axis] + 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_have_the_least_surface_and_cover_the_domain() {
        let layout =
            |shape, width| Layout { domain: Domain::new(shape), width, periodic: [false; 3] };
        assert_eq!(layout([100; 3], 1).counts(2), Ok([2, 1, 1]));
        assert_eq!(layout([100; 3], 1).counts(8), Ok([2, 2, 2]));
        assert_eq!(layout([10, 1000, 10], 1).counts(12), Ok([1, 12, 1]));
        assert_eq!(layout([10, 7, 1], 4).counts(2), Ok([2, 1, 1]));
        let blocks = [0, 1, 2].map(|k| layout([11, 2, 2], 0).block([3, 1, 1], [k, 0, 0]));
        assert_eq!(blocks, [0..4, 4..8, 8..11].map(|rows| Domain::new([rows, 0..2, 0..2])));
    }
}
