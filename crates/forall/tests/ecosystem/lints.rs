//! What the macros add must pass the strictest lints, which clippy checks here.

#![forbid(unsafe_code)]
#![deny(
    clippy::pedantic,
    clippy::nursery,
    clippy::undocumented_unsafe_blocks,
    clippy::unwrap_used,
    missing_debug_implementations,
    missing_docs,
    rust_2018_idioms,
    trivial_casts,
    trivial_numeric_casts,
    unreachable_pub,
    unused_lifetimes,
    unused_qualifications,
    unused_results
)]

use forall::prelude::*;

/// A struct with an array.
#[derive(Debug, Value)]
pub struct Rod<T: Float> {
    /// One for each cell.
    pub heat: Array<T, 1>,
    /// Of the first cell.
    pub edge: Edge,
}

/// An enum with a payload.
#[derive(Clone, Copy, Debug, Value)]
pub enum Edge {
    /// It counts as it is.
    Open,
    /// It counts this often.
    Repeated(u8),
}

/// A trait with a provided method.
#[kernel]
pub trait Weight {
    /// A required method.
    fn weight(&self) -> u8;

    /// A provided one.
    fn is_heavy(&self) -> bool {
        self.weight() > 1
    }
}

#[kernel]
impl Weight for Edge {
    fn weight(&self) -> u8 {
        match *self {
            Self::Open => 1,
            Self::Repeated(times) => times,
        }
    }
}

#[kernel]
impl<T: Float> Rod<T> {
    /// A method with a closure.
    #[must_use]
    pub fn total(&self) -> T {
        let scaled = |x: T| if self.edge.is_heavy() { x + x } else { x };
        let mut total = T::zero();
        for [i] in forall(self.heat.domain()) {
            total += scaled(self.heat[i]);
        }
        total
    }
}

/// A host function.
#[kernel(host)]
#[must_use]
pub fn unit(digits: u8) -> f64 {
    "1".repeat(usize::from(digits)).parse().unwrap_or(0.0)
}

/// A function with an overlay and a rule.
#[kernel(fast_math)]
#[must_use]
pub fn square(x: f64) -> f64 {
    x.powi(2)
}

#[overlay(square, consistent)]
fn square_by_product(x: f64) -> f64 {
    x * x
}

#[derivative(square)]
fn square_slope(x: f64, dx: f64) -> f64 {
    2.0 * x * dx
}

/// An entry.
///
/// # Panics
/// If the rod is empty.
#[kernel]
#[must_use]
pub fn energy(rod: &Rod<f64>, scale: f64) -> f64 {
    assert!(!rod.heat.is_empty(), "a rod of {} cells", rod.heat.len());
    square(scale * rod.total()) * unit(1)
}

#[test]
fn these_kernels_run() -> forall::Result<()> {
    let heat = Array::from_vec(&Device::cpu(), [2], vec![1.0, 2.0])?;
    let (rod, mut slope) = (Rod { heat, edge: Edge::Repeated(2) }, 0.0);
    let value = energy::diff(&rod, wrt(1.0, &mut slope)).grad().run()?;
    assert_eq!([value, slope].map(f64::to_bits), [36.0, 72.0].map(f64::to_bits));
    assert!(!Edge::Open.is_heavy());
    Ok(())
}
