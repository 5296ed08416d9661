//! Loops whose iterations share loads on a GPU: tiles in shared memory, and strips of rows.

use forall::prelude::*;

use crate::oracle::{grid, noise};

type Matrix = Array<f32, 2>;

fn matrix(device: &Device, domain: [std::ops::Range<usize>; 2]) -> Matrix {
    let domain = Domain::new(domain);
    let elements = noise(domain.shape().iter().product()).into_iter().map(|x| (x % 8) as f32);
    Array::from_vec(device, domain, elements.collect()).unwrap()
}

#[kernel]
fn product(out: &mut Matrix, a: &Matrix, b: &Matrix, inner: [usize; 2]) -> f32 {
    let mut trace = 0.0;
    for [i, j] in forall(out.domain()) {
        let mut sum = 0.0;
        for k in inner[0]..inner[1] {
            sum += a[[i, k]] * b[[k, j]];
        }
        out[[i, j]] = sum - out[[i, j]];
        trace += if i == j { sum } else { 0.0 };
    }
    trace
}

#[kernel]
fn product_in_place(out: &mut Matrix, a: &Matrix, b: &Matrix) {
    for [i, j] in forall(out.domain()) {
        for k in 0..a.shape()[1] {
            out[[i, j]] += a[[i, k]] * b[[j, k]];
        }
    }
}

fn tiles_end_anywhere(device: &Device) {
    for (rows, columns, [from, to]) in
        [(0..61, 0..64, [0, 19]), (2..17, 5..35, [3, 35]), (0..9, 0..16, [4, 2])]
    {
        agree!(
            device,
            product(
                &mut out,
                &matrix(device, [0..61, 0..35]),
                &matrix(device, [0..35, 0..64]),
                [from, to]
            ),
            out = matrix(device, [rows.clone(), columns.clone()])
        );
    }
    agree!(
        device,
        product_in_place(
            &mut out,
            &matrix(device, [0..30, 0..21]),
            &matrix(device, [0..31, 0..21])
        ),
        out = matrix(device, [0..30, 0..31])
    );
}

#[kernel]
fn nearest(found: &mut [u32], points: &[[f32; 2]], weights: &[u8]) {
    for i in forall(0..found.len()) {
        let (mut least, mut best) = (f32::MAX, 0);
        for j in 0..points.len() {
            let (dx, dy) = (points[j][0] - points[i][0], points[j][1] - points[i][1]);
            let distance = dx * dx + dy * dy + f32::from(weights[j]);
            if distance < least && j != i {
                (least, best) = (distance, j as u32);
            }
        }
        found[i] = best;
    }
}

fn all_pairs_share_their_loads(device: &Device) {
    for (queries, len) in [(90, 101), (23, 40)] {
        let points: Vec<[f32; 2]> =
            noise(2 * len).chunks(2).map(|xy| [xy[0] as f32, xy[1] as f32]).collect();
        let weights: Vec<u8> = noise(len).into_iter().map(|x| x as u8).collect();
        agree!(device, nearest(&mut found, &points, &weights), found = vec![0; queries]);
    }
}

#[kernel]
fn smooth(out: &mut Array<i32, 3>, u: &Array<i32, 3>) -> i32 {
    let mut most = 0;
    for [k, i, j] in forall(u.domain().shrink(1)) {
        let around = u[[k, i - 1, j]] ^ u[[k, i + 1, j]] ^ u[[k - 1, i, j + 1]];
        if around > out[[k, i, j]] {
            out[[k, i, j]] = around;
        }
        most = most.max(around);
    }
    most
}

fn strips_end_anywhere(device: &Device) {
    for domain in [[0..4, 0..18, 0..70], [1..4, 7..30, 2..105]] {
        agree!(
            device,
            smooth(&mut out, &grid(device, domain.clone())),
            out = grid(device, domain.clone())
        );
    }
}

#[test]
fn these_loops_get_tiles_and_strips() {
    let device = &Device::open("check-gpu").unwrap();
    let (mut out, a) = (matrix(device, [0..1, 0..1]), matrix(device, [0..1, 0..1]));
    for (plan, words) in [
        (product::call(&mut out, &a, &a, [0, 1]).explain(), "tiles of up to"),
        (product_in_place::call(&mut out, &a, &a).explain(), "tiles of up to"),
        (nearest::call(&mut [], &[], &[]).on(device).explain(), "tiles of up to 1 by"),
        (
            smooth::call(&mut grid(device, [1; 3]), &grid(device, [1; 3])).explain(),
            "4 rows for each thread",
        ),
    ] {
        assert!(plan.as_ref().unwrap().contains(words), "{plan:?}");
    }
}

cases! { tiles_end_anywhere, all_pairs_share_their_loads, strips_end_anywhere }
