//! Races that hang on index arithmetic, index arrays or atomics, and legal loops that look like them.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

cases! {
    rings_and_conditions_race,
    a_scatter_names_its_array_and_iterations,
    the_same_bits_may_be_stored_twice,
    a_counter_that_is_read_races,
    slots_from_an_atomic_are_watched,
    rows_must_not_overlap,
    a_colouring_must_be_proper,
    a_time_loop_sees_its_indices_change,
    shortest_paths_race_only_on_negative_cycles,
    inner_loops_race_on_a_shared_local,
    repeats_that_were_legal_once_are_looked_at_again,
    variants_and_fields_are_told_apart,
    an_array_that_the_loop_chooses_is_not_another,
    hashes_are_followed_or_watched,
    a_bad_index_panics_as_in_the_plain_function,
    an_inspection_and_its_loop_round_an_index_alike,
    a_promise_drops_the_tests,
    the_last_of_equal_stores_has_the_gradient,
}

fn rings_and_conditions_race(device: &Device) {
    #[kernel]
    fn ring(a: &mut [u32]) {
        let n = a.len();
        for i in forall(0..n) {
            a[(i + 1) % n] = a[i] + 1;
        }
    }
    #[kernel]
    fn wrapped(a: &mut Array<i32, 1>) {
        let domain = a.domain();
        for at in forall(domain) {
            a[at] = a[domain.wrap(at, [-1])];
        }
    }
    #[kernel]
    fn guarded(a: &mut [u32]) {
        for i in forall(1..a.len()) {
            if a[i] < 9 {
                a[i] = a[i - 1] + 1;
            }
        }
    }
    agree!(device, ring(&mut a), a = [4]);
    assert_refused(ring::call(&mut [0; 64]).on(device).run(), ErrorKind::Race, &["of `a`"]);
    assert_refused(wrapped::run(&mut grid(device, 5..9)), ErrorKind::Race, &["reads", "writes"]);
    agree!(device, guarded(&mut a), a = [9, 0, 9]);
    agree!(device, guarded(&mut a), a = [9; 64]);
    assert_refused(guarded::call(&mut [0; 64]).on(device).run(), ErrorKind::Race, &[]);
}

#[kernel]
fn scatter(out: &mut [f32], to: &[usize], x: &[f32]) {
    for i in forall(0..to.len()) {
        out[to[i]] = x[i];
    }
}

fn permutation(n: usize) -> Vec<usize> {
    (0..n).map(|i| i * 7 % n).collect()
}

fn a_scatter_names_its_array_and_iterations(device: &Device) {
    let (mut to, x) = (permutation(3000), (0..3000).map(|i| i as f32).collect::<Vec<_>>());
    agree!(device, scatter(&mut out, &to, &x), out = vec![0.0; 3000]);
    to[2900] = to[11];
    let message = "iterations [11] and [2900] race on element [77] of `out`";
    let call = scatter::call(&mut [0.0; 3000], &to, &x).on(device).run();
    assert_refused(
        call,
        ErrorKind::Race,
        &[message, "iteration [11] writes it in `scatter`", file!()],
    );
}

fn the_same_bits_may_be_stored_twice(device: &Device) {
    #[kernel]
    fn any_negative(found: &mut [bool], x: &[i32]) {
        for i in forall(0..x.len()) {
            if x[i] < 0 {
                found[0] = true;
            }
        }
    }
    #[kernel]
    fn read_too(out: &mut [u32], seen: &mut [u32]) {
        for i in forall(0..seen.len()) {
            out[0] = 1;
            if i == 5 {
                seen[i] = out[0];
            }
        }
    }
    agree!(device, any_negative(&mut found, &noise(3000)), found = [false]);
    let to: Vec<usize> = (0..600).map(|k| k % 7).collect();
    let mut x: Vec<f32> = to.iter().map(|&at| at as f32).collect();
    agree!(device, scatter(&mut out, &to, &x), out = [9.0; 9]);
    // Zeros of two signs are equal, but their bits are not.
    for odd in [0, 294, 595] {
        x[odd] = -0.0;
        let call = scatter::call(&mut [9.0; 9], &to, &x).on(device).run();
        assert_refused(call, ErrorKind::Race, &["element [0] of `out`", &format!("[{odd}] ")]);
        x[odd] = 0.0;
    }
    assert_refused(
        read_too::call(&mut [0], &mut [0; 9]).on(device).run(),
        ErrorKind::Race,
        &["[5] reads"],
    );
}

fn a_counter_that_is_read_races(device: &Device) {
    #[kernel]
    fn number(label: &mut [u32], next: &mut [u32]) {
        for i in forall(0..label.len()) {
            if label[i] == 0 {
                next[0] += 1;
                label[i] = next[0];
            }
        }
    }
    agree!(device, number(&mut label, &mut next), label = [1, 0, 1], next = [100]);
    let call = number::call(&mut [1, 0, 1, 0], &mut [100]).on(device).run();
    assert_refused(call, ErrorKind::Race, &["[1] and [3] race on element [0] of `next`", "reads"]);
}

fn slots_from_an_atomic_are_watched(device: &Device) {
    #[kernel]
    fn bucket(sorted: &mut [u32], cursors: &mut [u32], keys: &[u32]) {
        for i in forall(0..keys.len()) {
            sorted[cursors[keys[i] as usize].fetch_add(1) as usize] = keys[i];
        }
    }
    let keys: Vec<u32> = (0..900).map(|i| i % 3).collect();
    agree!(device, bucket(&mut sorted, &mut at, &keys), sorted = [7; 900], at = [0, 300, 600]);
    let call = bucket::call(&mut [7; 900], &mut [0, 299, 600], &keys).on(device).run();
    assert_refused(call, ErrorKind::Race, &["element [299] of `sorted`"]);
}

fn rows_must_not_overlap(device: &Device) {
    #[kernel]
    fn scale_rows(values: &mut [i32], starts: &[u32]) {
        for row in forall(0..starts.len() - 1) {
            for k in starts[row]..starts[row + 1] {
                values[k as usize] = values[k as usize] / 2 + row as i32;
            }
        }
    }
    for starts in [[0, 3, 3, 10, 40], [20, 30, 0, 10, 20]] {
        agree!(device, scale_rows(&mut values, &starts), values = noise(40));
    }
    let call = scale_rows::call(&mut noise(40), &[0, 10, 9, 20]).on(device).run();
    assert_refused(call, ErrorKind::Race, &["[0] and [2] race on element [9] of `values`"]);
}

fn a_colouring_must_be_proper(device: &Device) {
    #[kernel]
    fn relax(x: &mut [i32], colour: &[u8], neighbours: &[[u32; 2]], sweeps: usize) {
        for _ in 0..sweeps {
            for c in 0..2 {
                for i in forall(0..x.len()) {
                    if colour[i] == c {
                        let [left, right] = neighbours[i];
                        x[i] = (x[i] + x[left as usize] + x[right as usize]) / 3;
                    }
                }
            }
        }
    }
    let ring = |n: u32| (0..n).map(|i| [(i + n - 1) % n, (i + 1) % n]).collect::<Vec<_>>();
    let colours = |n: u8| (0..n).map(|i| i % 2).collect::<Vec<_>>();
    agree!(device, relax(&mut x, &colours(100), &ring(100), 3), x = noise(100));
    let call = relax::call(&mut noise(101), &colours(101), &ring(101), 3).on(device).run();
    assert_refused(call, ErrorKind::Race, &["iterations [0] and [100]"]);
}

fn a_time_loop_sees_its_indices_change(device: &Device) {
    #[kernel]
    fn drift(out: &mut [u32], first: &mut Array<u32, 1>, second: &mut Array<u32, 1>, way: u32) {
        for step in 0..4 {
            for i in forall(0..out.len()) {
                out[first[i] as usize] = i as u32 + step;
            }
            match (step, way) {
                (2, 1) => first[3] = first[4],
                (2, 2) => std::mem::swap(first, second),
                (2, 3) => *first = second.clone(),
                (2, 4) => {
                    for at in forall(&mut *first) {
                        *at /= 2;
                    }
                }
                _ => {}
            }
        }
    }
    for way in 0..5 {
        let mut first = Array::from_fn(device, [8], |[i]| 7 - i as u32).unwrap();
        let (mut second, mut out) = (first.zeros_like(), [0; 8]);
        match drift::run(&mut out, &mut first, &mut second, way) {
            Ok(()) => assert_eq!((way, out), (0, [10, 9, 8, 7, 6, 5, 4, 3])),
            Err(error) => assert!(way > 0 && error.kind() == ErrorKind::Race, "{error}"),
        }
    }
}

fn shortest_paths_race_only_on_negative_cycles(device: &Device) {
    #[kernel]
    fn floyd(path: &mut Array<i32, 2>) {
        let n = path.shape()[0];
        for k in 0..n {
            for [i, j] in forall([n, n]) {
                let via = path[[i, k]] + path[[k, j]];
                if via < path[[i, j]] {
                    path[[i, j]] = via;
                }
            }
        }
    }
    let lengths = |device: &Device, least: i32| {
        Array::from_vec(device, [12, 12], noise(144).iter().map(|x| x + 60 + least).collect())
            .unwrap()
    };
    agree!(device, floyd(&mut path), path = lengths(device, 0));
    assert_refused(floyd::run(&mut lengths(device, -200)), ErrorKind::Race, &["of `path`"]);
}

fn inner_loops_race_on_a_shared_local(device: &Device) {
    #[kernel]
    fn shuffle_rows(out: &mut Array<i32, 2>, to: &Array<u32, 2>) {
        for row in forall(0..out.shape()[0]) {
            let mut tile = [0; 8];
            for round in 0..2 {
                for k in forall(0..8) {
                    tile[to[[row, k]] as usize] = k as i32 + round;
                }
            }
            for k in forall(0..8) {
                out[[row, k]] = tile[k];
            }
        }
    }
    let to = |device: &Device, bad: usize| {
        Array::from_fn(device, [5, 8], |[row, k]| {
            ((row + if row == bad { k.max(1) } else { k }) % 8) as u32
        })
        .unwrap()
    };
    agree!(device, shuffle_rows(&mut out, &to(device, 9)), out = grid(device, [5, 8]));
    let call = shuffle_rows::run(&mut grid(device, [5, 8]), &to(device, 3));
    assert_refused(call, ErrorKind::Race, &["[3, 0] and [3, 1] race on element [4] of `tile`"]);
}

fn repeats_that_were_legal_once_are_looked_at_again(device: &Device) {
    #[kernel]
    fn outer(out: &mut [u32], x: &[u32]) {
        for i in forall(0..x.len()) {
            out[i / 2] = x[i];
        }
    }
    #[kernel]
    fn inner(out: &mut [u32], x: &[u32]) {
        for row in forall(0..out.len()) {
            for k in forall(0..row + 2) {
                out[row] = x[k];
            }
        }
    }
    agree!(device, outer(&mut out, &[1, 1]), out = [0]);
    assert_refused(outer::call(&mut [0], &[1, 2]).on(device).run(), ErrorKind::Race, &[]);
    #[kernel]
    fn rounds(out: &mut [u32], to: &[usize]) {
        for row in forall(0..to.len() / 4) {
            for round in 0..2 {
                for k in forall(0..4) {
                    out[to[4 * row + k]] = round;
                }
            }
        }
    }
    agree!(device, rounds(&mut out, &[0, 0, 1, 2]), out = [9; 4]);
    agree!(device, inner(&mut out, &[1, 1]), out = [0]);
    assert_refused(inner::call(&mut [0], &[1, 2]).on(device).run(), ErrorKind::Race, &["[0, 1]"]);
}

fn variants_and_fields_are_told_apart(device: &Device) {
    #[derive(Clone, Copy, Debug, Value)]
    #[repr(u8)]
    enum Cell {
        Empty,
        Small(u16),
        Large(u32, u32),
    }
    #[kernel]
    fn place(cells: &mut [Cell], to: &[u32], items: &[Cell]) {
        for i in forall(0..to.len()) {
            cells[to[i] as usize] = items[i];
        }
    }
    #[kernel]
    fn halves(pairs: &mut [(u32, u32)], to: &[u32]) {
        for i in forall(0..to.len()) {
            let pair = &mut pairs[to[i] as usize];
            if i % 2 == 0 { pair.0 = i as u32 } else { pair.1 = i as u32 }
        }
    }
    let items =
        [Cell::Small(3), Cell::Large(1, 2), Cell::Small(3), Cell::Large(1, 2), Cell::Large(1, 5)];
    agree!(device, place(&mut cells, &[0, 1, 0, 1, 2], &items), cells = [Cell::Empty; 4]);
    for to in [[0, 0, 1, 2, 3], [0, 1, 2, 3, 3]] {
        let call = place::call(&mut [Cell::Empty; 4], &to, &items).on(device).run();
        assert_refused(call, ErrorKind::Race, &["of `cells`"]);
    }
    #[kernel]
    fn flags(out: &mut [Option<bool>], x: &[Option<bool>]) {
        for i in forall(0..x.len()) {
            out[0] = x[i];
        }
    }
    // The tag of `None` lies in the byte of the `bool`.
    for [a, b] in [0, 1, 2]
        .map(|k| [k, k + 1])
        .map(|pair| pair.map(|k| [None, Some(true), Some(false)][k % 3]))
    {
        agree!(device, flags(&mut out, &[a, a]), out = [b]);
        for x in [[a, b], [b, a]] {
            assert_refused(flags::call(&mut [None], &x).on(device).run(), ErrorKind::Race, &[]);
        }
    }
    agree!(device, halves(&mut pairs, &[1, 1, 0, 0]), pairs = [(9, 9); 2]);
    assert_refused(
        halves::call(&mut [(9, 9); 2], &[1, 0, 1]).on(device).run(),
        ErrorKind::Race,
        &[],
    );
}

fn an_array_that_the_loop_chooses_is_not_another(device: &Device) {
    #[kernel]
    fn sweep(a: &mut [i32], b: &[i32], in_place: bool) -> i32 {
        let first = (if in_place { &*a } else { b })[0];
        for i in forall(1..a.len()) {
            let value = (if in_place { &*a } else { b })[i - 1];
            a[i] = value + 1;
        }
        first
    }
    #[kernel]
    fn reread(a: &mut [i32], b: &mut [i32], which: u32) {
        for i in forall(0..a.len()) {
            let before = a[i];
            let chosen = match which {
                0 => &mut *a,
                _ => &mut *b,
            };
            chosen[i] = 7;
            b[i] = before + a[i];
        }
    }
    agree!(device, sweep(&mut a, &noise(40), false), a = [0; 40]);
    assert_refused(sweep::call(&mut [0; 8], &[0; 8], true).on(device).run(), ErrorKind::Race, &[]);
    for which in 0..2 {
        agree!(device, reread(&mut a, &mut b, which), a = noise(40), b = [0; 40]);
    }
}

fn hashes_are_followed_or_watched(device: &Device) {
    #[kernel]
    fn spread(a: &mut [u32], n: usize) {
        let bits = a.len().ilog2();
        for i in forall(0..n) {
            a[i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)] = i as u32;
        }
    }
    agree!(device, spread(&mut a, 2), a = [9; 2]);
    agree!(device, spread(&mut a, 20), a = [9; 64]);
    assert_refused(spread::call(&mut [0; 16], 17).on(device).run(), ErrorKind::Race, &[]);
}

fn a_bad_index_panics_as_in_the_plain_function(device: &Device) {
    #[kernel]
    fn clear_rows(values: &mut [u32], to: &[u32], spans: &[[usize; 2]], rows: usize) {
        for row in forall(0..rows) {
            for k in spans[row][0]..spans[row][1] {
                values[to[k] as usize] = k as u32;
            }
        }
    }
    both_panic!(device, scatter(&mut out, &[1, 0, 99], &[1.0; 3]), out = [0.0; 3]);
    both_panic!(device, clear_rows(&mut out, &[1, 0], &[[0, 1], [1, 1 << 60]], 2), out = [0; 2]);
}

/// A fused multiply-add would leave a remainder, and move the first store onto the second.
fn an_inspection_and_its_loop_round_an_index_alike(device: &Device) {
    #[kernel(fast_math)]
    fn binned(out: &mut [u32], x: &[f32], scale: f32) {
        for i in forall(0..x.len()) {
            out[i + ((x[i] * scale - 1.0) * 1e8) as usize] = i as u32;
        }
    }
    if device.name().starts_with("cpu") {
        agree!(device, binned(&mut out, &[10.0, 0.0], 0.1), out = [9; 3]);
    }
    agree!(device, binned(&mut out, &[2.0, 0.0], 0.5), out = [9; 3]);
}

fn a_promise_drops_the_tests(device: &Device) {
    #[kernel(unsafe(no_races))]
    fn trusted(out: &mut [u32], to: &[usize]) {
        for i in forall(0..to.len()) {
            out[to[i]] = i as u32;
        }
    }
    agree!(device, trusted(&mut out, &permutation(100)), out = [0; 100]);
    both_panic!(device, trusted(&mut out, &[0, 2]), out = [0; 2]);
    let mut out = [9; 2];
    match trusted::call(&mut out, &[1, 1]).on(device).run() {
        Ok(()) => assert!(out == [9, 0] || out == [9, 1]),
        // The interpreters watch every access anyway.
        Err(error) => {
            assert!(device.name().starts_with("check") && error.kind() == ErrorKind::Race)
        }
    }
}

fn the_last_of_equal_stores_has_the_gradient(device: &Device) {
    #[kernel]
    fn pinned(values: &[f32], places: &[usize], is_shared: bool) -> f32 {
        let mut field = [0.0; 4];
        for k in forall(0..places.len()) {
            field[places[k]] = values[if is_shared { 0 } else { k }];
        }
        let mut total = 0.0;
        for i in forall(0..field.len()) {
            total += field[i] * field[i];
        }
        total
    }
    let gradient = |values: &[f32], places: &[usize], is_shared: bool| {
        let mut slopes = vec![0.0; values.len()];
        let call = pinned::diff(wrt(values, &mut slopes[..]), places, is_shared).grad();
        call.on(device).run().map(|_| slopes)
    };
    assert_eq!(gradient(&[3.0, 1.0, 3.0], &[2, 0, 1], false).unwrap(), [6.0, 2.0, 6.0]);
    assert_eq!(gradient(&[3.0, 1.0, 3.0], &[2, 0, 2], false).unwrap(), [0.0, 2.0, 6.0]);
    assert_eq!(gradient(&[3.0, 1.0], &[1, 2].repeat(200), true).unwrap(), [12.0, 0.0]);
    assert_refused(gradient(&[3.0, 1.0, 4.0], &[2, 0, 2], false), ErrorKind::Race, &["of `field`"]);
}
