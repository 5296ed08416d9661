//! The spaces of parallel loops, their nesting, and the methods of `Domain`.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

#[kernel]
fn stamp<const N: usize>(a: &mut Array<i32, N>, part: Domain<N>) -> usize {
    let mut count = 0;
    for index in forall(part) {
        let mut code = 0;
        for k in 0..N {
            code = 10 * code + index[k];
        }
        a[index] = 2 * a[index] + code as i32;
        count += 1;
    }
    count
}

fn every_rank_visits_each_index_once(device: &Device) {
    fn rank<const N: usize>(device: &Device) {
        let part = Domain::<N>::new(std::array::from_fn(|k| 1 + k..3 + k + (N - k) % 2));
        agree!(device, stamp(&mut a, part), a = grid(device, part.grow(1)));
        agree!(device, stamp(&mut a, part), a = grid(device, part));
        both_panic!(device, stamp(&mut a, part.grow(1)), a = grid(device, part));
    }
    [rank::<1>, rank::<2>, rank::<3>, rank::<4>, rank::<5>, rank::<6>]
        .iter()
        .for_each(|rank| rank(device));
}

fn empty_and_odd_domains_touch_nothing_else(device: &Device) {
    for axes in [
        [0..0, 0..0],
        [0..0, 0..5],
        [0..5, 0..0],
        [3..1, 0..4],
        [0..usize::MAX, 9..9],
        [5..8, 5..7],
    ] {
        agree!(device, stamp(&mut a, Domain::new(axes.clone())), a = grid(device, [10, 10]));
    }
    for len in (0..70).chain([127, 129, 1025]) {
        agree!(device, stamp(&mut a, Domain::new([1..3, 1..len])), a = grid(device, [4, len + 1]));
    }
    agree!(device, stamp(&mut a, Domain::new([20_001, 3])), a = grid(device, [20_001, 4]));
}

#[kernel]
fn ranges(start: usize, end: usize) -> [usize; 3] {
    let (mut open, mut closed, mut square) = (7, 7, 7);
    for i in forall(start..end) {
        open += i % 100;
    }
    for i in forall(start..=end) {
        closed += i % 100;
    }
    for [i, j] in forall([start..=end, 1..=2]) {
        square += i % 100 * j;
    }
    [open, closed, square]
}

fn ranges_may_be_empty_or_far_out(device: &Device) {
    for (start, end) in [
        (3, 1),
        (1, 0),
        (0, 0),
        (2, 40),
        (usize::MAX - 9, usize::MAX - 1),
        ((1 << 63) - 5, (1 << 63) + 5),
    ] {
        agree!(device, ranges(start, end));
    }
    let to_the_end = ranges::call(usize::MAX - 1, usize::MAX).on(device).run();
    assert_refused(to_the_end, ErrorKind::Unsupported, &["usize::MAX"]);
}

#[kernel]
fn elements(a: &mut Array<i32, 3>, slice: &mut [i32], mut fixed: [i32; 5]) -> i32 {
    let mut sum = 0;
    for x in forall(&a) {
        sum += *x;
    }
    for x in forall(&mut *a) {
        *x -= sum;
    }
    for x in forall(&mut *slice) {
        *x *= 2;
    }
    for x in forall(&mut fixed) {
        *x += sum;
    }
    for &x in forall(&fixed) {
        sum += x;
    }
    for x in forall(&slice) {
        sum -= x;
    }
    sum
}

fn loops_go_over_elements(device: &Device) {
    agree!(
        device,
        elements(&mut a, &mut s, [1, 2, 3, 4, 5]),
        a = grid(device, [1..3, 0..5, 2..9]),
        s = noise(19)
    );
    agree!(device, elements(&mut a, &mut [], [0; 5]), a = grid(device, [2, 0, 3]));
}

#[kernel]
fn row_sum(a: &Array<i32, 2>, i: usize) -> i32 {
    let mut sum = 0;
    for j in forall(0..i.min(a.shape()[1])) {
        sum += a[[i, j]];
    }
    sum
}

#[kernel]
fn center_rows(a: &mut Array<i32, 2>) {
    for i in forall(0..a.shape()[0]) {
        let sum = row_sum(a, i);
        if sum % 3 == 0 {
            continue;
        }
        for j in forall(0..a.shape()[1]) {
            a[[i, j]] -= sum;
        }
    }
}

fn loops_nest_through_calls(device: &Device) {
    for shape in [[1, 1], [37, 21], [3, 500], [300, 40]] {
        agree!(device, center_rows(&mut a), a = grid(device, shape));
    }
}

#[kernel]
fn block_sums(out: &mut [i32], x: &[i32]) {
    for block in forall(0..out.len()) {
        let mut tile = [0; 32];
        for k in forall(0..32) {
            tile[k] = x[32 * block + k];
        }
        let mut half = 16;
        while half > 0 {
            for k in forall(0..half) {
                tile[k] += tile[k + half];
            }
            half /= 2;
        }
        let mut deep = 0;
        for i in forall(0..3) {
            let mut row = [0; 4];
            for j in forall(0..4) {
                for k in forall(0..j + 1) {
                    row[j] += tile[i + k];
                }
            }
            deep += row[3] - row[i];
        }
        out[block] = tile[0] + deep;
    }
}

fn inner_loops_share_locals(device: &Device) {
    agree!(device, block_sums(&mut out, &noise(32 * 19)), out = [0; 19]);
}

#[kernel]
fn pick_rows(out: &mut [i32], x: &[i32], chosen: usize) -> i32 {
    let mut picked = [0; 3];
    for i in forall(0..out.len()) {
        if i == chosen {
            for k in 0..3 {
                picked[k] = 3 * x[i + k];
            }
        }
        let mut inner = [1; 2];
        for j in forall(0..x.len()) {
            if j == i {
                for k in 0..2 {
                    inner[k] = -x[j + k];
                }
            }
        }
        out[i] = inner[0] - 2 * inner[1];
    }
    picked[0] + 2 * picked[1] - picked[2]
}

#[kernel]
fn at_a_constant_total(x: &[i32], chosen: usize) -> i32 {
    let (mut slot, step, mut picked) = (1, 0, [3; 2]);
    for _ in forall(0..x.len()) {
        slot += step;
    }
    for i in forall(0..x.len()) {
        if i == chosen {
            picked[slot] = x[i];
        }
    }
    picked[0] - picked[1]
}

fn shared_locals_stay_in_memory_when_their_indices_become_constants(device: &Device) {
    for chosen in [0, 17, 40] {
        agree!(device, at_a_constant_total(&noise(40), chosen));
        agree!(device, pick_rows(&mut out, &noise(40), chosen), out = [0; 38]);
    }
}

#[kernel]
fn describe(domain: Domain<2>, width: usize) -> ([[usize; 2]; 3], Domain<2>, Domain<2>, bool) {
    let inner = domain.shrink(width);
    let bounds = [domain.start(), domain.end(), domain.shape()];
    (bounds, inner, domain.grow(width), inner == Domain::new([4..8, 3..4]))
}

#[kernel]
fn neighbours(
    out: &mut Array<([usize; 2], [usize; 2], bool), 2>,
    domain: Domain<2>,
    offset: [isize; 2],
) {
    for index in forall(out.domain()) {
        out[index] =
            (domain.wrap(index, offset), domain.clamp(index, offset), domain.contains(index));
    }
}

fn domains_have_their_methods(device: &Device) {
    let domain = Domain::new([3..9, 2..5]);
    for width in [0, 1, 2, 3, usize::MAX] {
        assert_eq!(outcome!(device, describe(domain, width)).is_some(), width > 2);
    }
    for offset in [[0, 0], [-1, 1], [13, -13], [isize::MIN, isize::MAX]] {
        agree!(
            device,
            neighbours(&mut out, domain, offset),
            out = Array::zeros(device, [11, 19]).unwrap()
        );
    }
    both_panic!(
        device,
        neighbours(&mut out, domain.shrink(2), [0, 0]),
        out = Array::zeros(device, [2, 2]).unwrap()
    );
}

cases! {
    every_rank_visits_each_index_once, empty_and_odd_domains_touch_nothing_else,
    ranges_may_be_empty_or_far_out, loops_go_over_elements, loops_nest_through_calls,
    inner_loops_share_locals, shared_locals_stay_in_memory_when_their_indices_become_constants,
    domains_have_their_methods,
}
