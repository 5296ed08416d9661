//! A histogram, a product and a tiled transpose, generic over the element, on ndarray.

use forall::prelude::*;
use ndarray::Array2;
use num_traits::Num;

#[kernel]
fn histogram<T: Copy + Into<usize>>(input: &[T], bins: usize) -> Vec<u32> {
    let mut counts = vec![0; bins];
    for &x in forall(input) {
        counts[x.into()] += 1
    }
    counts
}

#[kernel]
fn matmul<T: Num + Copy + Value>(c: &mut Array2<T>, a: &Array2<T>, b: &Array2<T>) {
    for [i, j] in forall([a.nrows(), b.ncols()]) {
        c[[i, j]] = (0..a.ncols()).fold(T::zero(), |sum, k| sum + a[[i, k]] * b[[k, j]]);
    }
}

#[kernel]
fn transpose<T: Copy + Default + Value, const TILE: usize>(out: &mut Array2<T>, a: &Array2<T>) {
    let (n, m) = a.dim();
    for i0 in forall((0..n).step_by(TILE)) {
        for j0 in forall((0..m).step_by(TILE)) {
            let mut tile = [[T::default(); TILE]; TILE];
            for [i, j] in forall([TILE.min(n - i0), TILE.min(m - j0)]) {
                tile[i][j] = a[[i0 + i, j0 + j]]
            }
            for [j, i] in forall([TILE.min(m - j0), TILE.min(n - i0)]) {
                out[[j0 + j, i0 + i]] = tile[i][j]
            }
        }
    }
}

fn same_as_plain(device: &Device) {
    let input = [1_u8, 3, 3, 0];
    let got = histogram::call(&input, 4).on(device).run().unwrap();
    assert_eq!(got, histogram(&input, 4));
    let a = Array2::from_shape_fn((37, 37), |(i, j)| (i * 3 + j) as i64);
    let (mut c, mut d) = (a.clone(), a.clone());
    matmul(&mut c, &a, &a);
    matmul::call(&mut d, &a, &a).on(device).run().unwrap();
    assert_eq!(c, d);
    transpose::<_, 16>(&mut c, &a);
    transpose::call::<_, 16>(&mut d, &a).on(device).run().unwrap();
    assert_eq!(c, d);
}

cases! { same_as_plain }
