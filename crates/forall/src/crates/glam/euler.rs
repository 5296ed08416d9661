//! Euler angles.

use glam::EulerRot;

use super::matrices::Matrix;
use super::quaternions::Quaternion;
use super::types::{AnyMatrix, AnyQuaternion, Spatial};
use crate::mirror::Like;
use crate::{detached, kernel};

/// The axes of the three rotations, from left to right in their product. The extrinsic orders, which are the second
/// half of the variants, have their angles the other way round.
#[kernel(polymorphic)]
fn axes(order: EulerRot) -> ([usize; 3], bool) {
    const FIRST: [usize; 12] = [2, 2, 1, 1, 0, 0, 2, 2, 1, 1, 0, 0];
    const SECOND: [usize; 12] = [1, 0, 0, 2, 1, 2, 1, 0, 0, 2, 1, 2];
    let (number, is_extrinsic) = (order as usize % 12, order as usize >= 12);
    let (first, second) = (FIRST[number], SECOND[number]);
    let third = if number < 6 { 3 - first - second } else { first };
    (if is_extrinsic { [third, second, first] } else { [first, second, third] }, is_extrinsic)
}

#[kernel(polymorphic, mirrors(for<Q: AnyQuaternion> Q))]
impl Quaternion {
    fn from_euler(order: EulerRot, a: f64, b: f64, c: f64) -> Self {
        let ([first, second, third], is_extrinsic) = axes(order);
        let (a, c) = if is_extrinsic { (c, a) } else { (a, c) };
        Self::about(first, a).mul_quat(Self::about(second, b)).mul_quat(Self::about(third, c))
    }

    fn to_euler(self, order: EulerRot) -> (f64, f64, f64) {
        Matrix::rotation(self).to_euler(order)
    }
}

#[kernel(polymorphic, mirrors(for<M: AnyMatrix + Spatial> M))]
impl Matrix {
    fn from_euler(like: Like<Self>, order: EulerRot, a: f64, b: f64, c: f64) -> Self {
        Self::from_quat(like, Quaternion::from_euler(order, a, b, c))
    }

    fn to_euler(&self, order: EulerRot) -> (f64, f64, f64) {
        let ([i, j, third], is_extrinsic) = axes(order);
        let k = 3 - i - j;
        let entries = Self::square(3, &|column, row| self.at(column, row));
        let at = |row: usize, column: usize| entries.at(column, row);
        // The sine or the cosine of the middle angle, which is zero in gimbal lock, and the pairs that give the angles.
        let (radius, [a, b, c]) = if third == i {
            let radius = at(j, i).hypot(at(k, i));
            (radius, [(at(j, i), at(k, i)), (radius, at(i, i)), (at(i, j), -at(i, k))])
        } else {
            let radius = at(i, i).hypot(at(i, j));
            (radius, [(at(j, k), at(k, k)), (-at(i, k), radius), (at(i, j), at(i, i))])
        };
        let (a, c) = if detached(radius) > 16.0 * f64::EPSILON {
            (a, c)
        } else {
            ((-at(k, j), at(j, j)), (0.0, 1.0))
        };
        let sign = if j == (i + 1) % 3 { -1.0 } else { 1.0 };
        let [a, b, c] = [a, b, c].map(|(sine, cosine)| sign * sine.atan2(cosine));
        if is_extrinsic { (c, b, a) } else { (a, b, c) }
    }
}
