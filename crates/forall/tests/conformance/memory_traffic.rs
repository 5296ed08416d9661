//! Loops whose loads, stores and allocations the CPU rearranges or leaves out.

use forall::prelude::*;

use crate::oracle::grid;

type Grid = Array<i32, 2>;

/// With `reach` above 1, the last loop reads zeros round the slopes. Above 2 it leaves the grid.
#[kernel]
fn curvature(out: &mut Grid, u: &Grid, reach: usize) {
    let (mut sums, mut slopes) = (u.zeros_like(), u.zeros_like());
    for [i, j] in forall(u.domain().shrink(1)) {
        sums[[i, j]] = u[[i - 1, j]] ^ u[[i + 1, j]] ^ u[[i, j + 1]];
    }
    for [i, j] in forall(u.domain().shrink(2)) {
        slopes[[i, j]] = sums[[i + 1, j]].wrapping_sub(sums[[i, j - 1]]);
    }
    for [i, j] in forall(u.domain().shrink(4 - reach)) {
        out[[i, j]] ^= slopes[[i, j]].max(slopes[[i - 1, j + 1]]);
        out[[i, j]] = out[[i, j]].wrapping_add(u[[i, j]]);
    }
}

/// The flux must be of `u` as it was.
#[kernel]
fn in_place(u: &mut Grid) {
    let mut flux = u.zeros_like();
    for at in forall(u.domain()) {
        flux[at] = u[at] >> 1;
    }
    for [i, j] in forall(u.domain().shrink(1)) {
        u[[i, j]] = flux[[i, j + 1]] ^ flux[[i - 1, j]];
    }
}

fn temporaries_are_recomputed_only_where_that_is_the_same(device: &Device) {
    for domain in [[0..20, 0..37], [3..14, 5..30], [0..5, 0..9]] {
        for reach in 0..4 {
            agree!(
                device,
                curvature(&mut out, &u, reach),
                out = grid(device, domain.clone()),
                u = grid(device, domain.clone())
            );
        }
        agree!(device, in_place(&mut u), u = grid(device, domain.clone()));
    }
    both_panic!(
        device,
        curvature(&mut out, &u, 4),
        out = grid(device, [20, 20]),
        u = grid(device, [20, 20])
    );
}

#[kernel]
fn framed(like: &Array<i32, 3>, from: [usize; 3], to: [usize; 3], is_whole: bool) -> (i32, i32) {
    let (mut boxed, mut halves) = (like.zeros_like(), Array::full(like.domain(), (0, 0)));
    let mut last = 0;
    for [i, j, k] in forall([from[0]..to[0], from[1]..to[1], from[2]..to[2]]) {
        boxed[[i, j + 1, k]] = like[[i, j, k]];
        halves[[i, j, k]].0 = 1;
        if is_whole {
            halves[[i, j, k]].1 = 2;
        }
        last = last.max(i as i32);
    }
    let mut all = 0;
    for at in forall(like.domain()) {
        all ^= boxed[at].wrapping_mul(at[1] as i32 + 1) ^ halves[at].0 ^ halves[at].1;
    }
    (all, last)
}

fn what_a_loop_does_not_overwrite_is_zero(device: &Device) {
    for (from, to) in [([2, 1, 3], [7, 7, 12]), ([3, 2, 5], [6, 4, 11]), ([3, 5, 5], [6, 2, 11])] {
        for is_whole in [false, true] {
            agree!(
                device,
                framed(&like, from, to, is_whole),
                like = grid(device, [2..7, 1..8, 3..12])
            );
        }
    }
    both_panic!(
        device,
        framed(&like, [2, 1, 3], [7, 8, 12], true),
        like = grid(device, [2..7, 1..8, 3..12])
    );
}

/// Freed arrays are used again, and all threads clear and copy those of this size.
#[test]
fn large_arrays_are_cleared_and_copied_on_any_number_of_threads() {
    #[kernel]
    fn copied(a: &Array<i32, 3>) -> Array<i32, 3> {
        a.clone()
    }
    let like = grid(&Device::cpu(), [41, 50, 70]);
    for threads in [1, 3, 64] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            for (from, to) in [([0; 3], [41, 49, 70]), ([1, 2, 3], [30, 40, 69])] {
                assert!(copied::run(&like).unwrap().as_slice() == like.as_slice());
                assert_eq!(
                    framed::run(&like, from, to, true).unwrap(),
                    framed(&like, from, to, true)
                );
            }
        });
    }
}

#[kernel]
fn refine(fine: &mut [i32], coarse: &[i32], from: usize, shift: usize) {
    for i in forall(from..fine.len()) {
        let j = i + shift;
        fine[i] = coarse[j / 2] ^ coarse[j.div_ceil(2)].wrapping_mul(3) ^ coarse[j >> 2] << 4;
        if i % 7 != 0 {
            fine[i] ^=
                coarse[j / 2 + j % 2 * 3] << 8 ^ coarse[j / 4 + j / 2] << 9 ^ coarse[j % 4] << 12;
        }
    }
}

fn quotients_of_an_index_load_the_right_elements(device: &Device) {
    let coarse: Vec<i32> = (0..120).map(|k| k * k % 31).collect();
    for (len, from, shift) in [(150, 0, 0), (141, 3, 0), (67, 1, 2), (5, 0, 7)] {
        agree!(device, refine(&mut fine, &coarse, from, shift), fine = vec![0; len]);
    }
    both_panic!(device, refine(&mut fine, &coarse, 0, 30), fine = vec![0; 150]);
}

#[kernel]
fn smear(out: &mut [i32], x: &[i32], radius: usize) {
    for i in forall(0..out.len()) {
        for k in 0..=2 * radius {
            let mirrored = if i + k < radius { radius - i - k } else { i + k - radius };
            let clamped = (i + k).saturating_sub(radius).min(out.len() - 1);
            out[i] =
                out[i].wrapping_mul(3) ^ x[clamped] ^ if k % 2 == 0 { x[mirrored] << 8 } else { 0 };
        }
    }
}

fn a_filter_of_any_radius_gathers_at_its_edges(device: &Device) {
    let x: Vec<i32> = (0..220).map(|k| k * k % 31).collect();
    for (len, radius) in [(200, 3), (131, 70), (9, 1), (1, 0)] {
        agree!(device, smear(&mut out, &x, radius), out = vec![0; len]);
    }
    both_panic!(device, smear(&mut out, &x, 21), out = vec![0; 200]);
}

/// These sizes have enough work for code of their own: scalar for the first, and half as wide for the second.
#[test]
fn short_rows_agree() {
    for [len, filters] in [[40_000, 1], [9000, 37]] {
        let cpu = &Device::cpu();
        agree!(
            cpu,
            filter(&mut out, &image, &weights),
            out = grid(cpu, [len, filters]),
            image = grid(cpu, [len + 2, 9]),
            weights = grid(cpu, [filters, 3, 9])
        );
    }
}

#[kernel]
fn relax(best: &mut Grid, offers: &Grid) {
    for at in forall(best.domain()) {
        if offers[at] < best[at] {
            best[at] = offers[at];
        }
    }
}

fn long_rows_start_anywhere_in_a_cache_line(device: &Device) {
    for len in [383, 401, 777] {
        agree!(
            device,
            relax(&mut best, &offers),
            best = grid(device, [0..17, 1..len]),
            offers = grid(device, [17, len + 2])
        );
    }
}

#[kernel]
fn quadratic_forms(sums: &mut Grid, out: &mut [i32], x: &Grid, size: usize, skipped: usize) {
    for i in forall(0..out.len()) {
        let mut total = 0_i32;
        for r in 0..size {
            for c in skipped..r {
                total = total.wrapping_mul(3) ^ x[[i, c]];
                sums[[r, c]] = sums[[r, c]].wrapping_add(x[[i, c]]);
            }
        }
        out[i] = total;
    }
}

fn rows_are_packed_and_lanes_accumulate_side_by_side(device: &Device) {
    // In the last two, no row of `x` is read, and most do not exist.
    for (len, rows, size, skipped) in
        [(700, 700, 6, 0), (37, 37, 7, 2), (37, 3, 6, 6), (9, 0, 6, 5)]
    {
        agree!(
            device,
            quadratic_forms(&mut sums, &mut out, &x, size, skipped),
            sums = grid(device, [7, 7]),
            out = vec![0; len],
            x = grid(device, [rows, 6])
        );
    }
    both_panic!(
        device,
        quadratic_forms(&mut sums, &mut out, &x, 6, 0),
        sums = grid(device, [7, 7]),
        out = vec![0; 40],
        x = grid(device, [39, 6])
    );
}

#[kernel]
fn filter(out: &mut Grid, image: &Grid, weights: &Array<i32, 3>) {
    let [_, taps, channels] = weights.shape();
    for [x, f] in forall(out.domain()) {
        let mut sum = 0_i32;
        for dx in 0..taps {
            for c in 1..channels {
                sum = sum.wrapping_mul(5) ^ image[[x + dx, c]] & weights[[f, dx, c]];
            }
        }
        out[[x, f]] = sum;
    }
}

fn what_a_nest_loads_is_packed(device: &Device) {
    for [len, filters, taps, channels] in
        [[30, 19, 3, 5], [13, 40, 1, 2], [20, 17, 2, 1], [20, 17, 0, 4]]
    {
        agree!(
            device,
            filter(&mut out, &image, &weights),
            out = grid(device, [len, filters]),
            image = grid(device, [len + 2, channels]),
            weights = grid(device, [filters, taps, channels])
        );
    }
}

#[kernel(fast_math)]
fn quotients(out: &mut [[f32; 4]], x: &[[f32; 2]], by: f32) {
    for i in forall(0..out.len()) {
        let [a, b] = x[i];
        out[i] = [a / by, a / b, 1e-30 / b, (a / 41.0).floor()];
    }
}

#[test]
fn a_shared_reciprocal_changes_only_the_last_bits() {
    let special = [0.0, -0.0, 1e-44, -3e-39, 1.2e-38, 41.0, 82.0, 3e38, f32::INFINITY, f32::NAN];
    let x: Vec<[f32; 2]> = special.iter().flat_map(|&a| special.map(|b| [a, b])).collect();
    for by in special {
        let [mut got, mut expected] = [(); 2].map(|()| vec![[0.0; 4]; x.len()]);
        quotients::call(&mut got, &x, by).on(&Device::cpu()).run().unwrap();
        quotients(&mut expected, &x, by);
        for (a, b) in got.into_flattened().into_iter().zip(expected.into_flattened()) {
            assert!(
                a.is_nan() && b.is_nan() || a.to_bits().abs_diff(b.to_bits()) <= 4,
                "{a:e} for {b:e}, by {by:e}"
            );
        }
    }
}

cases!(
    temporaries_are_recomputed_only_where_that_is_the_same,
    what_a_loop_does_not_overwrite_is_zero,
    quotients_of_an_index_load_the_right_elements,
    a_filter_of_any_radius_gathers_at_its_edges,
    long_rows_start_anywhere_in_a_cache_line,
    rows_are_packed_and_lanes_accumulate_side_by_side,
    what_a_nest_loads_is_packed,
);
