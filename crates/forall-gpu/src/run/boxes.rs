//! Cuts a loop's domain into rectangular boxes, each small enough for one dispatch.
//!
//! The boxes follow one another in serial (row-major) order, so the first box with a failure holds
//! the first failure.

use forall_runtime::Axes;
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub starts: Axes,
    pub extents: Axes,
}

impl Block {
    /// The box from `starts` to `ends`. `None` if it is empty.
    pub fn between(starts: &[u64], ends: &[u64]) -> Option<Self> {
        let mut extents = Axes::from_slice(ends);
        for (extent, &start) in extents.iter_mut().zip(starts) {
            *extent = extent.checked_sub(start).filter(|&extent| extent > 0)?;
        }
        Some(Self { starts: Axes::from_slice(starts), extents })
    }

    /// The number of iterations, saturating at `u64::MAX`.
    pub fn count(&self) -> u64 {
        self.extents.iter().fold(1, |count, &extent| count.saturating_mul(extent))
    }

    /// The indices of the iteration with this row-major number. `None` if it is past the end.
    pub fn indices(&self, mut number: u64) -> Option<Vec<usize>> {
        let mut indices = vec![0; self.starts.len()];
        for axis in (0..indices.len()).rev() {
            indices[axis] = (self.starts[axis] + number % self.extents[axis]) as usize;
            number /= self.extents[axis];
        }
        (number == 0).then_some(indices)
    }

    /// Splits the box. `most` maps the number of iterations before a piece to the largest size for
    /// that piece.
    pub fn pieces(self, most: impl Fn(u64) -> u64) -> impl Iterator<Item = Self> {
        let mut pending = SmallVec::from_buf([self]);
        let mut done = 0_u64;
        std::iter::from_fn(move || {
            let mut first = pending.pop()?;
            let most = most(done);
            while first.count() > most {
                let axis = first
                    .extents
                    .iter()
                    .position(|&extent| extent > 1)
                    .expect("it has several iterations");
                let mut rest = first.clone();
                first.extents[axis] = 1;
                first.extents[axis] = (most / first.count()).max(1);
                rest.starts[axis] += first.extents[axis];
                rest.extents[axis] -= first.extents[axis];
                pending.push(rest);
            }
            done = done.saturating_add(first.count());
            Some(first)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Block;

    #[test]
    fn pieces_cover_the_domain_once_in_serial_order() {
        let points =
            |part: &Block| (0..part.count()).map(|k| part.indices(k).unwrap()).collect::<Vec<_>>();
        let whole = Block::between(&[5, 2, u64::MAX - 30], &[8, 9, u64::MAX]).unwrap();
        for most in [1, 7, 30, 31, 250, 630] {
            let pieces: Vec<Block> = whole.clone().pieces(|_| most).collect();
            assert!(pieces.iter().all(|piece| piece.count() <= most));
            assert_eq!(pieces.iter().flat_map(points).collect::<Vec<_>>(), points(&whole));
        }
        let endless = Block::between(&[0, 0], &[u64::MAX; 2]).unwrap();
        assert_eq!(endless.pieces(|_| 10).nth(1), Block::between(&[0, 10], &[1, 20]));
    }
}
