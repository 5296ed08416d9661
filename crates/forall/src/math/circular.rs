//! sin, cos and tan.

use super::bits::{WIDTH, flip_sign};
use super::coefficients::{cos_tail, sin_tail};
use super::quadrants::reduce;
use super::{Bits, Real};
use crate::kernel;

#[kernel]
pub fn sin(x: Real) -> Real {
    let (n, sine, cosine) = reduced_sin_cos(x.abs());
    flip_sign(if n & 1 == 0 { sine } else { cosine }, (n << const { WIDTH - 2 }) ^ x.to_bits())
}

#[kernel]
pub fn cos(x: Real) -> Real {
    let (n, sine, cosine) = reduced_sin_cos(x.abs());
    flip_sign(if n & 1 == 0 { cosine } else { sine }, n.wrapping_add(1) << const { WIDTH - 2 })
}

#[kernel]
pub fn tan(x: Real) -> Real {
    let (n, sine, cosine) = reduced_sin_cos(x.abs());
    let (above, below) = if n & 1 == 0 { (sine, cosine) } else { (-cosine, sine) };
    flip_sign(above / below, x.to_bits())
}

/// n, sin r and cos r, where x = n π/2 + r.
#[kernel]
fn reduced_sin_cos(x: Real) -> (Bits, Real, Real) {
    let (n, (r, tail)) = reduce(x);
    let square = r * r;
    let sine = r + square.mul_add(r.mul_add(sin_tail(square), -0.5 * tail), tail);
    let cosine = 1.0 + square.mul_add(cos_tail(square), -r * tail);
    (n, sine, cosine)
}
