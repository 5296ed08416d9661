//! Cuts a domain into boxes that follow one another in serial order.

/// The axes before `axis` go one index to a block, `axis` goes in pieces, and the later ones whole.
pub struct Blocks<'a> {
    starts: &'a [u64],
    ends: &'a [u64],
    axis: usize,
    piece_len: u64,
    pieces: u64,
    pub count: usize,
}

impl<'a> Blocks<'a> {
    /// Makes about `wanted` blocks, and less than twice as many. The domain is not empty.
    /// Rows are cut into `bulk` vectors if there are `fewest` of those.
    #[inline]
    pub fn new(
        starts: &'a [u64],
        ends: &'a [u64],
        wanted: u64,
        [bulk, narrow]: [u32; 2],
        fewest: u64,
    ) -> Self {
        let extent = |axis: usize| ends[axis] - starts[axis];
        if wanted == 1 {
            return Self { starts, ends, axis: 0, piece_len: extent(0), pieces: 1, count: 1 };
        }
        let (mut axis, mut outer) = (0, 1);
        while axis + 1 < starts.len() && extent(axis).saturating_mul(2 * outer) <= wanted {
            outer *= extent(axis);
            axis += 1;
        }
        let mut piece_len = extent(axis).div_ceil(wanted.div_ceil(outer));
        if axis + 1 == starts.len() {
            // Whole vectors, and the wide ones unless that would leave too few blocks to share out.
            let is_long = extent(axis).saturating_mul(outer) >= fewest * u64::from(bulk);
            piece_len = piece_len
                .checked_next_multiple_of(if is_long { bulk } else { narrow }.into())
                .unwrap_or(u64::MAX);
        }
        let pieces = extent(axis).div_ceil(piece_len);
        Self { starts, ends, axis, piece_len, pieces, count: (outer * pieces) as usize }
    }

    /// Writes the starts, then the ends, of a block.
    #[inline]
    pub fn bounds(&self, number: usize, bounds: &mut [u64]) {
        let (starts, ends) = bounds.split_at_mut(self.starts.len());
        starts.copy_from_slice(self.starts);
        ends.copy_from_slice(self.ends);
        if self.count == 1 {
            return;
        }
        let mut outer = number as u64 / self.pieces;
        let piece = number as u64 % self.pieces;
        starts[self.axis] += piece * self.piece_len;
        ends[self.axis] = ends[self.axis].min(starts[self.axis].saturating_add(self.piece_len));
        for axis in (0..self.axis).rev() {
            let extent = ends[axis] - starts[axis];
            starts[axis] += outer % extent;
            ends[axis] = starts[axis] + 1;
            outer /= extent;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_the_domain_once_in_serial_order() {
        let points = |b: &[u64]| {
            let [s0, s1, s2, e0, e1, e2] = b.try_into().unwrap();
            (s0..e0).flat_map(move |i| (s1..e1).flat_map(move |j| (s2..e2).map(move |k| [i, j, k])))
        };
        for domain in [
            [0, 0, 0, 1, 1, 1],
            [5, 2, 3, 8, 9, 300],
            [0, 0, 7, 100, 1, 9],
            [1, 1, u64::MAX - 70, 3, 3, u64::MAX],
        ] {
            for wanted in [1, 2, 7, 64, 1024] {
                let blocks = Blocks::new(&domain[..3], &domain[3..], wanted, [32, 8], 16);
                let mut seen = Vec::new();
                for number in 0..blocks.count {
                    let mut bounds = [0; 6];
                    blocks.bounds(number, &mut bounds);
                    seen.extend(points(&bounds));
                }
                assert_eq!(seen, points(&domain).collect::<Vec<_>>());
                assert!((blocks.count as u64) < 2 * wanted);
            }
        }
    }
}
