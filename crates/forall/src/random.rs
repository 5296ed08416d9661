//! Counter-based random numbers.

use std::f64::consts::{LN_2, PI, SQRT_2};

use crate::{Array, Device, Float, IntoDomain, Result, Value, forall, kernel};

/// A stream of random numbers, the same on every device and in plain Rust.
///
/// Making one costs nothing, so give each iteration its own stream: then no result depends on
/// their order. It is not for cryptography.
///
/// ```
/// use forall::prelude::*;
///
/// #[kernel]
/// fn hits(seed: u64, throws: usize) -> u64 {
///     let mut hits = 0;
///     for i in forall(0..throws) {
///         let mut rng = Rng::new(seed, i as u64);
///         let (x, y): (f32, f32) = (rng.uniform(), rng.uniform());
///         hits += u64::from(x * x + y * y < 1.0);
///     }
///     hits
/// }
///
/// assert_eq!(hits::run(7, 1000)?, hits(7, 1000));
/// # Ok::<(), forall::Error>(())
/// ```
///
/// The generator is Philox4x32-10. Its key is the seed, and its counter is the number of the block
/// and then the stream, each with the low word first.
// Not `Copy`, since a copy made by accident would repeat the numbers.
#[derive(Clone, Debug, PartialEq, Eq, Value)]
pub struct Rng {
    seed: u64,
    stream: u64,
    /// In words.
    drawn: u64,
    /// What is left of the current block, next word first.
    words: [u32; 4],
}

#[kernel]
impl Rng {
    /// The start of a stream. Any two pairs of `seed` and `stream` give unrelated numbers.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, drawn: 0, words: [0; 4] }
    }

    /// The next word.
    pub fn next_u32(&mut self) -> u32 {
        if self.drawn & 3 == 0 {
            self.words = philox(self.drawn >> 2, self.stream, self.seed);
        }
        let [word, a, b, c] = self.words;
        self.words = [a, b, c, 0];
        self.drawn = self.drawn.wrapping_add(1);
        word
    }

    /// The next two words, the first of them as the low half.
    pub fn next_u64(&mut self) -> u64 {
        let low = self.next_u32() as u64;
        low | (self.next_u32() as u64) << 32
    }

    /// A uniform number in [0, 1): the top 24 bits of one word for `f32`, the top 53 of two for `f64`.
    pub fn uniform<T: Float>(&mut self) -> T {
        let steps: T = if is_single::<T>() {
            float((self.next_u32() >> 8) as i32)
        } else {
            T::from(self.next_u64() >> 11).unwrap()
        };
        steps * (T::epsilon() * T::of(0.5))
    }

    /// A normal number with mean 0 and variance 1, from two uniform ones by Box and Muller's method.
    ///
    /// It lies within ±5.8 for `f32` and ±8.6 for `f64`. Its bits too are the same everywhere,
    /// unless the caller has `fast_math`.
    pub fn normal<T: Float>(&mut self) -> T {
        let radius = (T::of(2.0) * minus_ln(T::one() - self.uniform::<T>())).sqrt();
        // The middle of the uniform's step, so that the angles are symmetric about zero.
        let turn = self.uniform::<T>() - T::of(0.5) + T::epsilon() * T::of(0.25);
        radius * sine(T::of(PI) * turn)
    }
}

impl<T: Float, const N: usize> Array<T, N> {
    /// An array of uniform numbers in [0, 1), computed on `device`.
    ///
    /// Element `k` in row-major order is `Rng::new(seed, k).uniform()`, so take another seed for
    /// numbers that must be unrelated to these.
    ///
    /// # Errors
    /// If the memory cannot be had, or the device cannot run the kernel.
    pub fn random(device: &Device, domain: impl IntoDomain<N>, seed: u64) -> Result<Self> {
        let mut array = Self::zeros(device, domain)?;
        fill_uniform::run(&mut array, seed)?;
        Ok(array)
    }
}

#[kernel]
fn fill_uniform<T: Float, const N: usize>(array: &mut Array<T, N>, seed: u64) {
    let elements = array.as_mut_slice();
    for k in forall(0..elements.len()) {
        elements[k] = Rng::new(seed, k as u64).uniform::<T>();
    }
}

/// Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
#[kernel]
fn philox(block: u64, stream: u64, seed: u64) -> [u32; 4] {
    let ((mut a, mut b), (mut c, mut d), mut key) = (halves(block), halves(stream), halves(seed));
    for _ in 0..10 {
        let (a_low, a_high) = halves((a as u64).wrapping_mul(0xd251_1f53));
        let (c_low, c_high) = halves((c as u64).wrapping_mul(0xcd9e_8d57));
        a = c_high ^ b ^ key.0;
        b = c_low;
        c = a_high ^ d ^ key.1;
        d = a_low;
        key = (key.0.wrapping_add(0x9e37_79b9), key.1.wrapping_add(0xbb67_ae85));
    }
    [a, b, c, d]
}

/// Low, then high.
#[kernel]
fn halves(x: u64) -> (u32, u32) {
    (x as u32, (x >> 32) as u32)
}

/// Whether `T` is `f32`. It folds, so the other precision leaves no trace.
#[kernel]
pub(crate) fn is_single<T: Float>() -> bool {
    T::epsilon() > T::of(f64::EPSILON)
}

#[kernel]
fn float<T: Float>(n: i32) -> T {
    T::from(n).unwrap()
}

// std's `ln` and `sin` differ from a device's in the last bits. On these narrow ranges short series
// do as well, and plain arithmetic is the same everywhere.

/// How many terms after the first reach the precision of `T`, in both series.
#[kernel]
fn terms<T: Float>() -> i32 {
    if is_single::<T>() { 6 } else { 10 }
}

/// For 2^-63 <= `x` <= 1.
#[kernel]
fn minus_ln<T: Float>(mut x: T) -> T {
    let mut doublings = T::zero();
    for bits in [32, 16, 8, 4, 2, 1] {
        let scaled = x * T::from(1_u64.wrapping_shl(bits)).unwrap();
        if scaled <= T::of(SQRT_2) {
            x = scaled;
            doublings += float::<T>(bits as i32);
        }
    }
    // ln x = 2 atanh s.
    let s = (x - T::one()) / (x + T::one());
    let mut sum = T::zero();
    for k in (0..terms::<T>() + 1).rev() {
        sum = sum * (s * s) + float::<T>(k.wrapping_mul(2) | 1).recip();
    }
    doublings * T::of(LN_2) - (s + s) * sum
}

/// For |`x`| <= π/2.
#[kernel]
fn sine<T: Float>(x: T) -> T {
    let mut sum = T::one();
    for k in (1..terms::<T>() + 1).rev() {
        let n = float::<T>(k.wrapping_mul(2));
        sum = T::one() - sum * (x * x * (n * n + n).recip());
    }
    x * sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From Random123's `kat_vectors`.
    #[test]
    fn philox_gives_the_published_answers() -> Result<()> {
        let pi = [0x85a3_08d3_243f_6a88, 0x0370_7344_1319_8a2e, 0x299f_31d0_a409_3822];
        for ([block, stream, seed], words) in [
            ([0; 3], [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]),
            ([u64::MAX; 3], [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]),
            (pi, [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]),
        ] {
            assert_eq!(philox(block, stream, seed), words);
            for device in [Device::cpu(), Device::open("check")?] {
                assert_eq!(philox::call(block, stream, seed).on(&device).run()?, words);
            }
        }
        Ok(())
    }

    #[test]
    fn the_series_are_accurate() {
        fn check<T: Float>() {
            let is_close = |a: T, b: T| (a - b).abs() <= T::of(3.0) * T::epsilon() * b.abs();
            for x in (1..=1000).map(|k| f64::from(k) / 1000.0) {
                let (small, angle) = (T::of(x.powi(5)), T::of(PI * (x - 0.5)));
                assert!(is_close(minus_ln(small), -small.ln()), "{small}");
                assert!(is_close(sine(angle), angle.sin()), "{angle}");
            }
        }
        check::<f32>();
        check::<f64>();
    }
}
