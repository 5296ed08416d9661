//! Small programs that are hard to compile quickly, and pairs of which one is ten times the other.

use forall::prelude::*;

use crate::timed;

#[kernel]
fn product<const L: usize, const M: usize, const N: usize>(
    a: &[[f64; M]; L],
    b: &[[f64; N]; M],
) -> [[f64; N]; L] {
    let mut c = [[0.0; N]; L];
    for i in 0..L {
        for j in 0..N {
            for k in 0..M {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
    c
}

/// For each element, the squares of Bᵀ (H B), with H 9 by 9 and B 9 by 12.
#[kernel]
fn element_blocks(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for e in forall(0..x.len() / 189) {
        let h: [[f64; 9]; 9] =
            std::array::from_fn(|i| std::array::from_fn(|j| x[189 * e + 9 * i + j]));
        let b: [[f64; 12]; 9] =
            std::array::from_fn(|i| std::array::from_fn(|j| x[189 * e + 81 + 12 * i + j]));
        let bt: [[f64; 9]; 12] = std::array::from_fn(|i| std::array::from_fn(|j| b[j][i]));
        let block = product(&bt, &product(&h, &b));
        for i in 0..12 {
            for j in 0..12 {
                total += 1e-3 * block[i][j] * block[i][j];
            }
        }
    }
    total
}

pub fn local_matrices() -> forall::Result<()> {
    let (x, mut dx) = (vec![0.5; 189 * 2], vec![0.0; 189 * 2]);
    timed(|| element_blocks::diff(wrt(&x[..], &mut dx[..])).grad().run().map(drop))
}

static TABLE: [u8; 1 << 24] = {
    let mut table = [5; 1 << 24];
    table[7] = 2;
    table[(1 << 24) - 1] = 3;
    table
};

#[kernel]
fn look_up(out: &mut [u8], at: &[usize]) {
    for i in forall(0..out.len()) {
        out[i] = TABLE[at[i]];
    }
}

pub fn large_static() -> forall::Result<()> {
    timed(|| look_up::run(&mut [0; 3], &[0, 7, (1 << 24) - 1]))
}

/// A module whose kernels have two stores, or one local array, for each number.
macro_rules! sized {
    ($module:ident, $($k:literal)*) => {
        pub mod $module {
            use super::*;

            const COUNT: usize = [$($k),*].len();

            #[kernel]
            fn fill(out: &mut [f64], x: &[f64]) {
                for i in forall(0..x.len()) {
                    $(
                        out[2 * COUNT * i + $k] = x[i] + $k as f64;
                        out[2 * COUNT * i + COUNT + $k] = x[i] * $k as f64;
                    )*
                }
            }

            pub fn stores() -> forall::Result<()> {
                timed(|| fill::run(&mut [0.0; 2 * COUNT * 64], &[1.0; 64]))
            }

            #[kernel]
            fn chain(x: &[f64]) -> f64 {
                let mut total = 0.0;
                for i in forall(0..x.len()) {
                    let mut last = x[i];
                    $({
                        let mut powers = [1.0; 4];
                        for j in 1..4 {
                            powers[j] = powers[j - 1] * last;
                        }
                        last = 0.5 * (powers[(i + $k) % 4] + x[i]);
                    })*
                    total += last;
                }
                total
            }

            pub fn local_arrays() -> forall::Result<()> {
                timed(|| chain::diff(wrt(&[0.5; 64][..], &mut [0.0; 64][..])).grad().run().map(drop))
            }
        }
    };
}

sized!(small, 1 2 3 4 5 6 7 8 9 0);
sized!(large,
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24
    25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49
    50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74
    75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99
);
