//! Stencils on containers inside a slice, beside the same on an `Array`.

use forall::Result;
use forall::prelude::*;

use crate::compare;

const SIDE: usize = 513;
const SWEEPS: usize = 50;

#[derive(Value)]
struct Level {
    p: Array<f64, 2>,
    rhs: Array<f64, 2>,
}

#[kernel]
fn smooth(Level { p, rhs }: &mut Level) {
    let [n, m] = p.shape();
    for colour in 0..2 * SWEEPS {
        for i in forall(1..n - 1) {
            for j in forall((1 + (i + colour) % 2..m - 1).step_by(2)) {
                p[[i, j]] = 0.25
                    * (p[[i - 1, j]] + p[[i + 1, j]] + p[[i, j - 1]] + p[[i, j + 1]] - rhs[[i, j]]);
            }
        }
    }
}

#[kernel]
fn smooth_all(levels: &mut [Level]) {
    levels.iter_mut().for_each(smooth);
}

#[kernel]
fn heat_in_rows(out: &mut [Vec<f64>], u: &[Vec<f64>]) {
    for _ in 0..SWEEPS {
        for (i, row) in forall(out[1..u.len() - 1].iter_mut()).enumerate() {
            for j in forall(1..row.len() - 1) {
                row[j] = u[i][j] + u[i + 2][j] + u[i + 1][j - 1] + u[i + 1][j + 1];
            }
        }
    }
}

#[kernel]
fn heat(Level { p: out, rhs: u }: &mut Level) {
    for _ in 0..SWEEPS {
        for [i, j] in forall(u.domain().shrink(1)) {
            out[[i, j]] = u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]];
        }
    }
}

pub fn measure() -> Result<()> {
    let mut levels = [Level { p: Array::full([SIDE; 2], 0.0), rhs: Array::full([SIDE; 2], 1.0) }];
    compare("red-black in a slice of levels", "on one level", |is_measured| match is_measured {
        true => smooth_all::run(&mut levels),
        false => smooth::run(&mut levels[0]),
    })?;
    let (mut out, u) = (vec![vec![0.0; SIDE]; SIDE], vec![vec![1.0; SIDE]; SIDE]);
    compare("stencil on a Vec of rows", "on an Array", |is_measured| match is_measured {
        true => heat_in_rows::run(&mut out, &u),
        false => heat::run(&mut levels[0]),
    })
}
