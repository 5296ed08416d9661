//! Loads and stores that an optimizer could wrongly merge, move or widen.

use forall::prelude::*;

use crate::oracle::noise;

/// Each body runs for each `i` of a parallel loop, at lengths around those of vectors.
macro_rules! bodies {
    ($($case:ident: |$out:ident, $x:ident, $i:ident, $n:ident| $body:block)*) => {
        $(fn $case(device: &Device) {
            #[kernel]
            #[allow(unused_variables)]
            fn map($out: &mut [i32], $x: &[i32]) {
                let $n = $x.len();
                for $i in forall(0..$n) $body
            }
            for len in [0, 1, 3, 16, 33, 300] {
                agree!(device, map(&mut out, &noise(len)), out = noise(3 * len));
            }
        })*
        cases!($($case),*);
    };
}

bodies! {
    reversed: |out, x, i, n| { out[n - 1 - i] = x[i] - x[n - 1 - i] / 2; }
    interleaved: |out, x, i, n| { out[3 * i + 2] = x[i / 2]; out[3 * i] += out[3 * i + 2]; }
    guarded_at_both_ends: |out, x, i, n| {
        out[i] = if i > 0 { x[i - 1] } else { 0 } + if i + 1 < n { x[i + 1] } else { 0 };
    }
    guarded_by_wrapping: |out, x, i, n| {
        let k = i.wrapping_sub(2);
        if k < n { out[k] = x[k]; }
    }
    an_index_wraps_in_a_narrow_type: |out, x, i, n| {
        out[i] = x[(i as u8).wrapping_add(250) as usize % n] + (i as i8) as i32;
        if n > 255 { out[i] += x[(i as u8).wrapping_add(5) as usize]; }
    }
    a_signed_index: |out, x, i, n| {
        let k = i as i32 - 5;
        if k >= 0 { out[i] = x[k as usize]; }
    }
    stores_that_may_alias: |out, x, i, n| {
        let before = out[3 * i];
        out[3 * i + (x[i] & 1) as usize] = 5;
        out[3 * i + 2] = out[3 * i] - before;
    }
    a_load_in_a_loop_that_stores: |out, x, i, n| {
        for k in 0..3 { out[3 * i + k] += out[3 * i + 1] + x[i]; }
    }
    a_local_is_fresh_in_each_round: |out, x, i, n| {
        for k in 0..3 {
            let mut local = [[0; 40]; 2];
            local[i % 2][(i + k) % 40] += x[i];
            out[3 * i + k] = local[0][i % 40] + local[1][(i + 1) % 40];
        }
    }
    a_local_is_assigned_from_itself: |out, x, i, n| {
        let mut local = [[x[i]; 70], [2; 70]];
        local[i % 2][i % 70] = 9;
        local = [local[1], local[0]];
        if x[i] > 0 { local[i % 2] = local[1 - i % 2]; }
        out[i] = local[0][i % 70] * 100 + local[1][i % 70];
    }
    a_uniform_value_leaves_a_divergent_loop: |out, x, i, n| {
        let mut k = 0;
        while k < n && x[k] <= x[i] { k += 1; }
        out[i] = if k < n { x[k] } else { -99 };
    }
    a_uniform_value_is_set_in_a_divergent_branch: |out, x, i, n| {
        let (mut k, mut linear) = (0, i);
        if x[i] > 0 { k = n - 1; linear = n + i; }
        out[linear] = x[k];
    }
    a_loop_ends_before_its_bound: |out, x, i, n| {
        for k in i..usize::MAX {
            if k == n || x[k] > 40 { break; }
            out[i] += x[k];
        }
    }
    insertion_sort: |out, x, i, n| {
        let mut list = [x[i], x[i / 2], x[i / 3], x[n - 1 - i], 0];
        for mut k in 1..5 {
            while k > 0 && list[k - 1] > list[k] {
                (list[k - 1], list[k]) = (list[k], list[k - 1]);
                k -= 1;
            }
        }
        out[i] = list[1] * 100 + list[3];
    }
    an_inner_reduction_restarts: |out, x, i, n| {
        for round in 0..2 {
            let mut best = (x[i], 0);
            for k in forall(i / 2..i) {
                if x[k] & 1 == round { continue; }
                best = (best.0.max(x[k]), best.1 + 1);
            }
            out[i] += best.0 * best.1;
        }
    }
}
