//! Nests and time loops that the CPU blocks for its caches, at sizes round the edges of each transformation.

use forall::prelude::*;
use std::mem::swap;

use crate::oracle::grid;

type Grid = Array<i32, 2>;

#[kernel]
fn gram(out: &mut Grid, a: &Grid) {
    let [n, depth] = a.shape();
    for i in forall(0..n) {
        for j in forall(i..n) {
            let sum = (0..depth)
                .fold(0_i32, |sum, k| sum.wrapping_add(a[[i, k]].wrapping_mul(a[[j, k]])));
            out[[i, j]] = sum;
            out[[j, i]] = sum;
        }
    }
}

/// Neither row 0 of `a` nor the last of `b` may be touched, and `packed` has only the triangle.
#[kernel]
fn strictly_lower(out: &mut Grid, a: &Grid, b: &Grid, packed: &Grid) {
    for i in forall(0..out.shape()[0]) {
        for j in 0..i {
            out[[i, j]] ^= packed[[i - 1 - j, j]];
            for k in 0..a.shape()[1] {
                out[[i, j]] ^= a[[i - 1, k]] & b[[j, k]];
            }
        }
    }
}

#[kernel]
fn towards_the_corner(out: &mut Grid, a: &Grid) {
    let [n, depth] = a.shape();
    for i in forall(0..n) {
        let own = a[[i, 0]];
        for j in 0..=n - 1 - i {
            let best = (0..depth).map(|k| a[[i + j, k]] ^ a[[j, k]]).fold(own, i32::max);
            if best > 3 {
                out[[i, j]] = best;
            }
        }
    }
}

#[kernel]
fn under_a_test<const UPPER: bool, const STRICT: bool>(out: &mut Grid, a: &Grid) {
    for [i, j] in forall(out.domain()) {
        let (low, high) = if UPPER { (i, j) } else { (j, i) };
        if if STRICT { low < high } else { low <= high } {
            out[[i, j]] = (0..a.shape()[1]).map(|k| a[[i, k]] & a[[j, k]]).fold(0, i32::max);
        }
    }
}

fn triangles_run_as_rectangles(device: &Device) {
    for n in [0, 1, 2, 7, 20, 41] {
        agree!(device, gram(&mut out, &a), out = grid(device, [n, n]), a = grid(device, [n, 5]));
        agree!(
            device,
            towards_the_corner(&mut out, &a),
            out = grid(device, [n, n]),
            a = grid(device, [n, 3])
        );
        agree!(
            device,
            strictly_lower(&mut out, &a, &a, &packed),
            out = grid(device, [n + 1, n]),
            a = grid(device, [n, 4]),
            packed = grid(device, [n, n])
        );
    }
    for domain in [[0..19, 0..19], [0..30, 0..17], [0..17, 0..30], [4..25, 9..30], [9..30, 4..25]] {
        agree!(
            device,
            under_a_test::<true, true>(&mut out, &a),
            out = grid(device, domain.clone()),
            a = grid(device, [30, 3])
        );
        agree!(
            device,
            under_a_test::<true, false>(&mut out, &a),
            out = grid(device, domain.clone()),
            a = grid(device, [30, 3])
        );
        agree!(
            device,
            under_a_test::<false, true>(&mut out, &a),
            out = grid(device, domain.clone()),
            a = grid(device, [30, 3])
        );
        agree!(
            device,
            under_a_test::<false, false>(&mut out, &a),
            out = grid(device, domain.clone()),
            a = grid(device, [30, 3])
        );
    }
    both_panic!(
        device,
        gram(&mut out, &a),
        out = grid(device, [20, 19]),
        a = grid(device, [20, 5])
    );
}

#[kernel]
fn columns_in_a_serial_loop(out: &mut Grid, a: &Grid, b: &Grid, carries: usize) {
    for i in forall(0..out.shape()[0]) {
        for j in 0..out.shape()[1] {
            for _ in 0..carries {
                for k in 0..a.shape()[1] {
                    out[[i, j]] = out[[i, j]].wrapping_mul(3) ^ a[[i, k]] & b[[k, j]];
                }
            }
        }
    }
}

#[kernel]
fn columns_that_depend(out: &mut Grid, a: &Grid) {
    for i in forall(0..out.shape()[0]) {
        for j in 1..out.shape()[1] {
            out[[i, j]] = (0..a.shape()[1]).fold(out[[i, j - 1]], |all, k| all ^ a[[j, k]]);
        }
    }
}

fn a_serial_loop_becomes_an_axis_only_if_its_trips_are_independent(device: &Device) {
    for [n, m, depth, carries] in [[14, 21, 5, 2], [3, 40, 0, 1], [13, 17, 3, 0], [5, 0, 2, 1]] {
        agree!(
            device,
            columns_in_a_serial_loop(&mut out, &a, &b, carries),
            out = grid(device, [n, m]),
            a = grid(device, [n, depth]),
            b = grid(device, [depth, m])
        );
        agree!(
            device,
            columns_that_depend(&mut out, &a),
            out = grid(device, [n, m]),
            a = grid(device, [m, depth])
        );
    }
}

#[kernel]
fn staggered(out: &mut Grid, a: &Grid, b: &Grid, width: usize) {
    let depth = b.shape()[0];
    for [i, j] in forall(out.domain()) {
        let step = |hash: i32, k: usize| hash.wrapping_mul(3) ^ a[[k, i]] & b[[k, j]];
        let below = (i + 1..depth).fold(1, step);
        let above = (width..=i).fold(below, step);
        let band = (i..=i + width).fold(above, step);
        out[[i, j]] = (i..i + width).fold(band, step);
    }
}

fn rows_with_trips_of_their_own_run_together(device: &Device) {
    for [rows, depth, width] in [[17, 30, 9], [14, 14, 0], [1, 3, 1], [26, 28, 2]] {
        agree!(
            device,
            staggered(&mut out, &a, &b, width),
            out = grid(device, [rows, 19]),
            a = grid(device, [depth, rows]),
            b = grid(device, [depth, 19])
        );
    }
    both_panic!(
        device,
        staggered(&mut out, &a, &b, 2),
        out = grid(device, [14, 19]),
        a = grid(device, [14, 14]),
        b = grid(device, [14, 19])
    );
}

#[kernel]
fn few_blocks(out: &mut Grid, peaks: &mut [i32], steps: usize) -> i32 {
    let ([blocks, len], mut all) = (out.shape(), 0);
    for block in forall(0..blocks) {
        let (mut shifted, mut peak) = (vec![0; len], i32::MIN);
        for _ in 0..steps {
            for i in forall(1..len) {
                shifted[i] = out[[block, i - 1]].wrapping_mul(3);
            }
            for i in forall(0..len - block) {
                out[[block, i]] ^= shifted[i];
                peak = peak.max(out[[block, i]]);
            }
        }
        peaks[0] = peaks[0].max(peak);
        all ^= peak;
    }
    all
}

fn a_short_outer_loop_leaves_the_threads_to_those_inside(device: &Device) {
    for [blocks, len, steps] in [[2, 50, 3], [1, 7, 0], [5, 9, 2], [0, 4, 1]] {
        agree!(
            device,
            few_blocks(&mut out, &mut peaks, steps),
            out = grid(device, [blocks, len]),
            peaks = [0]
        );
    }
}

#[test]
fn inner_loops_agree_on_any_number_of_threads() {
    let start = || (grid(&Device::cpu(), [2, 200_000]), [0]);
    let (mut expected, mut highest) = start();
    let all = few_blocks(&mut expected, &mut highest, 2);
    for threads in [1, 3, 64] {
        let (mut out, mut peaks) = start();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert_eq!(pool.install(|| few_blocks::run(&mut out, &mut peaks, 2)).unwrap(), all);
        assert!(out.as_slice() == expected.as_slice() && peaks == highest);
    }
}

#[kernel]
fn rows_first<const LAG: usize>(out: &mut Grid, a: &Grid, b: &Grid) {
    for i in forall(0..out.shape()[0]) {
        for j in 1..=i {
            out[[i, j]] >>= 1;
        }
        for k in 0..a.shape()[1] {
            let factor = a[[i, k]];
            for j in 1..=i {
                out[[i, j]] = out[[i, j - LAG]].wrapping_mul(3) ^ factor & b[[k, j]];
            }
        }
    }
}

#[kernel]
fn in_place_product(a: &mut Grid, b: &Grid) {
    let [n, m] = a.shape();
    for i in forall(0..n) {
        let mut row = vec![0_i32; m];
        for j in 0..m {
            for k in 0..m {
                row[j] = row[j].wrapping_mul(3) ^ a[[i, k]] & b[[k, j]];
            }
        }
        for j in 0..m {
            a[[i, j]] = row[j];
        }
    }
}

fn inner_loops_change_places_only_if_columns_are_independent(device: &Device) {
    for [n, depth] in [[37, 4], [20, 0], [2, 3]] {
        let [square, left, right] = [[n, n], [n, depth], [depth, n]];
        agree!(
            device,
            rows_first::<0>(&mut out, &a, &b),
            out = grid(device, square),
            a = grid(device, left),
            b = grid(device, right)
        );
        agree!(
            device,
            rows_first::<1>(&mut out, &a, &b),
            out = grid(device, square),
            a = grid(device, left),
            b = grid(device, right)
        );
        agree!(
            device,
            in_place_product(&mut a, &b),
            a = grid(device, right),
            b = grid(device, square)
        );
    }
}

/// Each trip of the middle loop needs the maximum so far, so that is no reduction.
#[kernel]
fn running_peaks(out: &mut Grid, a: &Grid, repeats: usize) {
    let [n, m] = a.shape();
    for i in forall(0..n) {
        let mut peak = i32::MIN;
        for k in 0..m {
            peak = peak.max(a[[i, k]]);
            let mut seen = 0;
            for _ in 0..repeats {
                seen = seen.max(peak);
            }
            out[[i, k]] = seen;
        }
    }
}

fn a_total_that_an_inner_loop_reads_stays_in_order(device: &Device) {
    for repeats in [0, 2] {
        agree!(
            device,
            running_peaks(&mut out, &a, repeats),
            out = grid(device, [3, 40]),
            a = grid(device, [3, 40])
        );
    }
}

#[kernel]
fn flat(out: &mut [usize], x: &[usize], from: usize, [rows, len]: [usize; 2]) -> usize {
    let mut highest = 0;
    for t in forall(from..out.len()) {
        let (plane, rest) = (t / (rows * len), t % (rows * len));
        out[t] = x[t % len] + 10 * (rest / len) + 1000 * plane + 100_000 * (rest % len + t / 7);
        highest = highest.max(out[t]);
    }
    highest
}

fn a_flat_index_is_taken_apart(device: &Device) {
    let x: Vec<usize> = (0..20).map(|k| k * k % 7).collect();
    for (len, from, shape) in [
        (180, 0, [3, 20]),
        (180, 40, [2, 20]),
        (181, 0, [3, 20]),
        (180, 7, [3, 20]),
        (40, 60, [1, 20]),
        (0, 0, [0, 0]),
    ] {
        agree!(device, flat(&mut out, &x, from, shape), out = vec![0; len]);
    }
    for shape in [[0, 20], [3, 0]] {
        both_panic!(device, flat(&mut out, &x, 0, shape), out = vec![0; 60]);
    }
    if device.name().starts_with("cpu") {
        let error = flat::call(&mut [0; 90], &x, 30, [2, 30]).on(device).run().unwrap_err();
        assert!(error.to_string().contains("in iteration [50]"), "{error}");
    }
}

#[kernel]
fn permute(out: &mut Array<i32, 3>, a: &Array<i32, 3>) -> i32 {
    let mut greatest = i32::MIN;
    for [i, j, k] in forall(out.domain()) {
        out[[i, j, k]] ^= a[[k, j, i]];
        greatest = greatest.max(out[[i, j, k]]);
    }
    greatest
}

fn transpositions_run_in_tiles(device: &Device) {
    for [i, j, k] in [[0..70, 0..1, 0..260], [2..9, 1..4, 5..12], [0..0, 0..2, 0..300]] {
        agree!(
            device,
            permute(&mut out, &a),
            out = grid(device, [i.clone(), j.clone(), k.clone()]),
            a = grid(device, [k.clone(), j.clone(), i.clone()])
        );
    }
    both_panic!(
        device,
        permute(&mut out, &a),
        out = grid(device, [7, 1, 260]),
        a = grid(device, [260, 1, 6])
    );
}

/// The source row moves with the step, and leaves the grid if there are too many.
#[kernel]
fn waves(u: &mut Grid, old: &mut Grid, first: i32, steps: i32) -> i32 {
    let ([n, m], mut phase) = (u.shape(), 1_i32);
    for step in first..steps {
        for [i, j] in forall(u.domain().shrink(1)) {
            let around = u[[i - 1, j]] ^ u[[i + 1, j]].wrapping_mul(3) ^ u[[i, j + 1]];
            old[[i, j]] = around.wrapping_sub(old[[i, j]]);
        }
        for j in forall(0..m) {
            old[[n - 1, j]] = old[[n - 2, j]].wrapping_add(phase);
        }
        for i in forall(0..n) {
            old[[i, 0]] = old[[i, 1]];
        }
        let row = 4 * step.unsigned_abs() as usize;
        for j in forall(0..m) {
            old[[row, j]] ^= step;
        }
        phase = phase.wrapping_mul(5);
        swap(u, old);
    }
    phase
}

fn time_steps_run_together(device: &Device) {
    for (rows, first, steps) in [(60, 0, 7), (45, -3, 5), (9, 0, 2), (60, 4, 4), (60, 0, 1)] {
        agree!(
            device,
            waves(&mut u, &mut old, first, steps),
            u = grid(device, [rows, 5]),
            old = grid(device, [rows, 5])
        );
    }
    both_panic!(
        device,
        waves(&mut u, &mut old, 0, 40),
        u = grid(device, [41, 5]),
        old = grid(device, [41, 5])
    );
}

#[test]
fn the_steps_before_a_panic_have_happened() {
    let device = &Device::open("cpu-512").unwrap();
    let [mut u, mut old, mut plain_u, mut plain_old] = [(); 4].map(|()| grid(device, [41, 5]));
    waves::run(&mut u, &mut old, 0, 40).unwrap_err();
    crate::oracle::plain(|| waves(&mut plain_u, &mut plain_old, 0, 40)).err().unwrap();
    assert_eq!((u.as_slice(), old.as_slice()), (plain_u.as_slice(), plain_old.as_slice()));
}

/// The sizes at which the default device tiles, on more threads than there are cores.
#[test]
fn large_time_loops_agree_on_any_number_of_threads() {
    let start = || [(); 2].map(|()| grid(&Device::cpu(), [4200, 256]));
    let [mut expected, mut before] = start();
    waves(&mut expected, &mut before, 0, 5);
    for threads in [1, 3, 64] {
        let [mut u, mut old] = start();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| waves::run(&mut u, &mut old, 0, 5)).unwrap();
        assert!(u.as_slice() == expected.as_slice() && old.as_slice() == before.as_slice());
    }
}

cases!(
    triangles_run_as_rectangles,
    a_serial_loop_becomes_an_axis_only_if_its_trips_are_independent,
    rows_with_trips_of_their_own_run_together,
    a_short_outer_loop_leaves_the_threads_to_those_inside,
    inner_loops_change_places_only_if_columns_are_independent,
    a_total_that_an_inner_loop_reads_stays_in_order,
    a_flat_index_is_taken_apart,
    transpositions_run_in_tiles,
    time_steps_run_together,
);
