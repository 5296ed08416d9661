//! Provable races are refused, and loops that only look like them run.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

/// Each loop is legal with the first values of `n`, and races with the second.
macro_rules! loops {
    ($($case:ident: $legal:expr, $racing:expr, |$a:ident, $n:ident| $body:block)*) => {
        $(fn $case(device: &Device) {
            #[kernel]
            fn sweep($a: &mut Array<i32, 2>, $n: usize) $body

            let (legal, racing): (&[usize], &[usize]) = (&$legal, &$racing);
            for &n in legal {
                agree!(device, sweep(&mut a, n), a = grid(device, [40, 40]));
            }
            for &n in racing {
                let mut a = grid(device, [40, 40]);
                assert_refused(sweep::run(&mut a, n), ErrorKind::Race, &[file!()]);
                assert!(a.to_vec().unwrap() == noise(1600), "the loop ran with n = {n}");
            }
        })*
        cases!($($case),*);
    };
}

loops! {
    one_element_for_all: [0, 1], [2, 40], |a, n| {
        for i in forall(0..n) { a[[0, 0]] = i as i32; }
    }
    a_neighbour_is_read: [0, 1], [2, 39], |a, n| {
        for i in forall(0..n) { a[[0, i]] = a[[0, i + 1]]; }
    }
    a_distant_element_is_read: [0, 20], [1, 19], |a, n| {
        for i in forall(0..20) { a[[0, i]] = a[[0, i + n]] * 2; }
    }
    an_earlier_element_is_read: [0, 20], [1, 19], |a, n| {
        for i in forall(20..40) { a[[0, i]] = a[[0, i - n]] * 2; }
    }
    all_but_one_iteration_write: [], [0, 1, 2], |a, n| {
        for i in forall(0..3) { if i != n { a[[0, 0]] = i as i32; } }
    }
    another_row_is_read: [1, 39], [], |a, n| {
        for j in forall(1..40) { a[[n, j]] = a[[0, j - 1]]; }
    }
    an_axis_is_not_used: [0, 1], [2], |a, n| {
        for [i, j] in forall([40, n]) { a[[i, 0]] = j as i32; }
    }
    an_inner_loop_writes_one_element: [1], [2], |a, n| {
        for i in forall(0..40) { for j in forall(0..n) { a[[i, 0]] = j as i32; } }
    }
    transposing_in_place: [1], [2, 40], |a, n| {
        for [i, j] in forall([n, n]) { a[[i, j]] = a[[j, i]]; }
    }
    mirroring_a_triangle: [40], [], |a, n| {
        for [i, j] in forall([n, n]) { if j < i { a[[i, j]] = a[[j, i]]; } }
    }
    reversing_in_place: [20], [21, 40], |a, n| {
        for i in forall(0..n) { (a[[0, i]], a[[0, 39 - i]]) = (a[[0, 39 - i]], a[[0, i]]); }
    }
    subtracting_row_0_in_place: [1], [2, 40], |a, n| {
        for [i, j] in forall([n, 40]) { a[[i, j]] -= a[[0, j]]; }
    }
    a_stencil_in_place: [], [39], |a, n| {
        for [i, j] in forall([1..n, 1..n]) { a[[i, j]] = a[[i - 1, j]] + a[[i, j + 1]]; }
    }
    red_black_by_condition: [0, 1], [], |a, n| {
        for [i, j] in forall(a.domain().shrink(1)) {
            if (i + j) % 2 == n {
                a[[i, j]] = a[[i - 1, j]] + a[[i + 1, j]] + a[[i, j - 1]] + a[[i, j + 1]];
            }
        }
    }
    red_black_by_stride: [1, 2], [], |a, n| {
        for k in forall(0..19) { a[[0, 2 * k + n]] += a[[0, 2 * k + n - 1]] + a[[0, 2 * k + n + 1]]; }
    }
    elimination_steps: [6], [], |a, n| {
        for k in 0..n {
            for [i, j] in forall([k + 1..40, k + 1..40]) { a[[i, j]] -= a[[i, k]] * a[[k, j]] % 7; }
        }
    }
    a_skipped_loop_does_not_race: [0], [], |a, n| {
        for i in forall(0..40) { for _ in 0..n { a[[0, 0]] = i as i32; } }
        for i in forall(0..40) { if a[[1, i]] > 1000 { a[[0, 0]] = i as i32; } }
    }
    one_iteration_writes: [0, 17, 99], [], |a, n| {
        for i in forall(0..40) { if i == n { a[[0, 0]] = i as i32; } }
    }
    each_row_is_scanned_serially: [40], [], |a, n| {
        for i in forall(0..n) { for j in 1..n { a[[i, j]] += a[[i, j - 1]]; } }
    }
    an_axis_is_flattened: [5, 8], [0, 4], |a, n| {
        for [i, j] in forall([5, 5]) { a[[0, i * n + j]] = (i + j) as i32; }
    }
    a_recurrence_has_a_stride: [], [1, 3], |a, n| {
        for i in forall(1..9) { a[[0, i * n]] = a[[0, (i - 1) * n]] + 1; }
    }
    two_axes_are_flattened: [3, 4], [2], |a, n| {
        for [i, j] in forall([2, 3]) { for k in 0..3 { a[[0, i * (n * n) + n * j + k]] = k as i32; } }
    }
    strides_differ: [1], [2, 3], |a, n| {
        for i in forall(0..9) { a[[0, i * n]] = a[[0, i]] * 2; }
    }
    flattened_rows_overlap: [4], [5], |a, n| {
        for [i, j] in forall([5, n]) { a[[0, i * 4 + j]] = (i + j) as i32; }
    }
}
