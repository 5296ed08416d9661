//! What the mirrors of glam and of nalgebra share. A matrix is given by a function from two indices to an entry.

use crate::kernel;
use crate::mirror::{parts, unrolled};

/// The number of its parts.
#[kernel(polymorphic)]
pub fn size<T>(whole: &T) -> usize {
    parts::<T, ()>(whole).len()
}

/// Combines `len` items from left to right. There is at least one.
#[kernel(polymorphic)]
pub fn combined<T>(len: usize, item: &dyn Fn(usize) -> T, combine: &dyn Fn(T, T) -> T) -> T {
    unrolled(1..len).fold(item(0), |total, k| combine(total, item(k)))
}

#[kernel(polymorphic)]
pub fn sum_of(len: usize, term: &dyn Fn(usize) -> f64) -> f64 {
    if len == 0 { 0.0 } else { combined(len, term, &|a, b| a + b) }
}

#[kernel(polymorphic)]
pub fn holds_for_all(len: usize, holds: &dyn Fn(usize) -> bool) -> bool {
    unrolled(0..len).fold(true, |all, k| all & holds(k))
}

/// The first index of the best item, where `beats` says that its first argument is better.
#[kernel(polymorphic)]
pub fn position_of_best(
    len: usize,
    item: &dyn Fn(usize) -> f64,
    beats: &dyn Fn(f64, f64) -> bool,
) -> usize {
    let better =
        |best: (usize, f64), next: (usize, f64)| if beats(next.1, best.1) { next } else { best };
    combined(len, &|k| (k, crate::detached(item(k))), &better).0
}

/// An entry of the identity matrix.
#[kernel(polymorphic)]
pub fn delta(i: usize, j: usize) -> f64 {
    if i == j { 1.0 } else { 0.0 }
}

/// By expansion along the entries whose first index is 0, which suits sizes up to 4.
#[kernel(polymorphic)]
pub fn determinant(n: usize, at: &dyn Fn(usize, usize) -> f64) -> f64 {
    if n == 0 {
        1.0
    } else if n == 1 {
        at(0, 0)
    } else if n == 2 {
        at(0, 0) * at(1, 1) - at(1, 0) * at(0, 1)
    } else {
        sum_of(n, &|j| at(0, j) * cofactor(n, at, 0, j))
    }
}

#[kernel(polymorphic)]
pub fn cofactor(n: usize, at: &dyn Fn(usize, usize) -> f64, i: usize, j: usize) -> f64 {
    let minor = determinant(n - 1, &|a, b| at(skipping(i, a), skipping(j, b)));
    if (i + j) % 2 == 1 { -minor } else { minor }
}

/// The index that is the `k`-th of all but `gap`.
#[kernel(polymorphic)]
pub fn skipping(gap: usize, k: usize) -> usize {
    k + (k >= gap) as usize
}

/// A component of the cross product.
#[kernel(polymorphic)]
pub fn crossed(a: &dyn Fn(usize) -> f64, b: &dyn Fn(usize) -> f64, k: usize) -> f64 {
    let (i, j) = ((k + 1) % 3, (k + 2) % 3);
    a(i) * b(j) - a(j) * b(i)
}

/// Hamilton's product. The real parts come last.
#[kernel(polymorphic)]
pub fn quaternion_product(a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
    [
        a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] - a[0] * b[2] + a[1] * b[3] + a[2] * b[0],
        a[3] * b[2] + a[0] * b[1] - a[1] * b[0] + a[2] * b[3],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    ]
}

/// An entry of the matrix of the cross product with `v` on the left, off the diagonal.
#[kernel(polymorphic)]
pub fn skew(v: &dyn Fn(usize) -> f64, row: usize, column: usize) -> f64 {
    let other = v(3 - row - column);
    if (column + 1) % 3 == row { other } else { -other }
}

/// The unit quaternion of a rotation matrix, by Shepperd's method. Its component `pivot` is positive, and must not be small.
#[kernel(polymorphic)]
pub fn quaternion_of(at: &dyn Fn(usize, usize) -> f64, pivot: usize) -> [f64; 4] {
    // Four times the product of two components.
    let product = |a: usize, b: usize| {
        if a == b {
            1.0 + sum_of(3, &|k| if a == 3 || a == k { at(k, k) } else { -at(k, k) })
        } else if b == 3 {
            at((a + 2) % 3, (a + 1) % 3) - at((a + 1) % 3, (a + 2) % 3)
        } else {
            at(a, b) + at(b, a)
        }
    };
    let scale = 0.5 / product(pivot, pivot).sqrt();
    std::array::from_fn(|k| product(k.min(pivot), k.max(pivot)) * scale)
}
