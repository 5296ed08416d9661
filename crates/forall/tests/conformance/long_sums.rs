//! Float accumulations and products whose naive parallel order would lose them.

use forall::prelude::*;

/// Added one by one to this, terms of 1 change nothing.
const STALLED: f32 = (1 << 24) as f32;

/// The `check` device adds in serial order, in a reduction too.
fn is_serial(device: &Device) -> bool {
    device.name() == "check"
}

#[kernel]
fn count(bins: &mut [f32], stride: usize, n: usize) {
    for i in forall(0..n) {
        bins[i % 2 * stride] += 1.0;
    }
}

fn an_accumulation_does_not_stall(device: &Device) {
    // The second array is too large for a copy for each thread or group.
    for (len, batches) in [(2, 1), (30_000, 1), (100, 100)] {
        let mut bins = vec![STALLED; len];
        for _ in 0..batches {
            count::call(&mut bins, len - 1, 20_000 / batches).on(device).run().unwrap();
        }
        let expected = if is_serial(device) { 0.0 } else { 10_000.0 };
        for bin in [bins[0], bins[len - 1]] {
            assert!((bin - STALLED - expected).abs() <= 100.0, "{bin} in {len} bins");
        }
        assert!(bins[1..len - 1].iter().all(|&bin| bin == STALLED));
    }
}

#[kernel]
fn crowd(cells: &mut Array<f32, 2>, period: usize, n: usize, odd_one: f32) {
    for [i, j] in forall([n / 1000, 1000]) {
        let at = (1000 * i + j) % period;
        cells[[at, 0]] += 0.1;
        cells[[at, 1]] -= if i == 7 && j == 0 { odd_one } else { 0.3 };
    }
}

/// Its copies are too large to be in `f64`.
#[test]
fn a_few_elements_of_a_large_array_take_many_terms() {
    let n = 20_000_000;
    for (period, odd_one) in [(1, 0.3), (256, 0.3), (233, f32::INFINITY)] {
        let mut cells = Array::full([600_000, 2], -0.0);
        crowd::run(&mut cells, period, n, odd_one).unwrap();
        for at in 0..period {
            let terms = (n - at).div_ceil(period) as f32;
            assert!((cells[[at, 0]] / (0.1 * terms) - 1.0).abs() < 5e-5, "{}", cells[[at, 0]]);
            match odd_one.is_infinite() && at == 7000 % period {
                true => assert_eq!(cells[[at, 1]], -odd_one),
                false => assert!((cells[[at, 1]] / (0.3 * terms) + 1.0).abs() < 5e-5),
            }
        }
        assert!(cells.as_slice()[2 * period..].iter().all(|x| x.to_bits() == (-0_f32).to_bits()));
    }
}

#[kernel]
fn mean_look_up(table: &[f32], n: usize) -> f32 {
    let mut total = 0.0;
    for i in forall(0..n) {
        total += table[(i >> 40) + 1];
    }
    total / n as f32
}

#[kernel]
fn mean_of_rows(weights: &[f32], n: usize) -> f32 {
    let mut total = 0.0;
    for _ in forall(0..n) {
        for k in 0..weights.len() {
            total += weights[k];
        }
    }
    total / n as f32
}

fn the_sums_of_a_gradient_do_not_stall(device: &Device) {
    let (n, tolerance) = match device.name() {
        "cpu" => (100_000_000, 1e-5),
        "check" => (101, 1e-5),
        _ => (10_001, 2e-4),
    };
    let (mut looked_up, mut by_rows) = ([0.0; 2], [0.0; 2]);
    mean_look_up::diff(wrt(&[2.0, 0.3], &mut looked_up), n).grad().on(device).run().unwrap();
    mean_of_rows::diff(wrt(&[2.0, 0.3], &mut by_rows), n).grad().on(device).run().unwrap();
    for slope in [looked_up[1], by_rows[0], by_rows[1]] {
        assert!((slope - 1.0).abs() <= 2.0 * tolerance, "{looked_up:?}, {by_rows:?}");
    }
}

#[kernel]
fn products(start: f32, x: &[f32], elements: &mut [f32]) -> f32 {
    let mut product = start;
    for i in forall(0..x.len()) {
        product *= x[i];
    }
    for i in forall(0..x.len()) {
        elements[i / 4096] *= x[i];
    }
    product
}

fn a_product_stays_in_range_if_the_plain_one_does(device: &Device) {
    let alternating: Vec<f32> = (0..4096).map(|i| [-256.0, 1.0 / 256.0][i % 2]).collect();
    let cases: [(f32, &[f32]); 6] = [
        (3.0, &alternating),
        (0.0, &[1e10; 40]),
        (2_f32.powi(-120), &[2_f32.powi(6); 40]),
        (1.0, &[1e10; 40]),
        (-1.0, &[1e-10; 40]),
        (1.0, &[2.0, f32::INFINITY, -0.5]),
    ];
    for (start, x) in cases {
        agree!(device, products(start, x, &mut elements), elements = [start]);
    }
    let mut slopes = vec![0.0; 4096];
    let mut elements = [1.0];
    products::diff(3.0, wrt(&alternating, &mut slopes), &mut elements)
        .grad()
        .on(device)
        .run()
        .unwrap();
    assert!(slopes.iter().zip(&alternating).all(|(slope, x)| slope * x == 3.0));
}

#[kernel]
fn zeros(sums: &mut [f32], n: usize) {
    for i in forall(0..n) {
        sums[i % 4] += if i % 4 == 1 { 0.0 } else { -0.0 };
    }
}

fn a_sum_of_zeros_has_its_sign(device: &Device) {
    for len in [4, 6000] {
        agree!(device, zeros(&mut sums, 12_000), sums = vec![-0.0; len]);
    }
}

cases! {
    a_sum_of_zeros_has_its_sign,
    an_accumulation_does_not_stall, the_sums_of_a_gradient_do_not_stall,
    a_product_stays_in_range_if_the_plain_one_does,
}
