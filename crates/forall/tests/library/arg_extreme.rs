use forall::Result;
use forall::prelude::*;

use crate::{assert_same, devices, devices_and_lengths};

type Winners<T> = [Option<(T, usize)>; 2];

#[kernel]
fn extremes<T: Float>(xs: &[T]) -> Winners<T> {
    let (mut least, mut greatest) = (ArgMin::new(), ArgMax::new());
    for i in forall(0..xs.len()) {
        least.update(xs[i], i);
        greatest.update(xs[i], i);
    }
    [least.get(), greatest.get()]
}

fn check<T: Float>(device: &Device, xs: &[T]) -> Result<()> {
    let candidates = || xs.iter().map(|&x| x + T::zero()).zip(0..).filter(|(x, _)| !x.is_nan());
    let serial = [
        candidates().reduce(|best, next| if next.0 < best.0 { next } else { best }),
        candidates().reduce(|best, next| if next.0 > best.0 { next } else { best }),
    ];
    assert_same(&extremes(xs), &serial);
    assert_same(&extremes::call(xs).on(device).run()?, &serial);
    Ok(())
}

#[test]
fn the_lowest_index_wins() -> Result<()> {
    for (device, len) in devices_and_lengths() {
        let mut rng = Rng::new(5, len as u64);
        let value =
            |k| if k % 7 == 0 { f32::NAN } else { (rng.uniform::<f32>() * 300.0).floor() - 99.0 };
        check(&device, &(0..len).map(value).collect::<Vec<_>>())?;
    }
    Ok(())
}

#[test]
fn special_floats() -> Result<()> {
    let edges =
        [f64::NAN, -f64::NAN, 0.0, -0.0, 5e-324, -1e-45, 1.5, f64::INFINITY, -f64::INFINITY];
    for device in devices() {
        for pair in edges.iter().flat_map(|&a| edges.map(|b| [a, b])) {
            check(&device, &pair)?;
            check(&device, &pair.map(|x| x as f32))?;
        }
    }
    Ok(())
}

#[kernel]
fn go_on(least: &mut ArgMin<i64>, xs: &[i64]) -> ArgMax<u8> {
    let mut greatest = ArgMax::default();
    for i in forall(0..xs.len()) {
        least.update(xs[i], i);
        if i > 0 {
            greatest.update(xs[i] as u8, i);
        }
    }
    greatest
}

#[test]
fn integers_as_arguments_and_results() -> Result<()> {
    for device in devices() {
        let mut least = ArgMin::new();
        least.update(i64::MIN, 9);
        let greatest =
            go_on::call(&mut least, &[-1, 3, i64::MIN, i64::MAX, -1]).on(&device).run()?;
        assert_eq!((least.get(), greatest.get()), (Some((i64::MIN, 2)), Some((255, 3))));
        assert_eq!(go_on::call(&mut least, &[4]).on(&device).run()?.get(), None);
    }
    Ok(())
}

#[kernel]
fn nearest_in_each(best: &mut [ArgMin<f32>], groups: &[usize], xs: &[f32]) {
    for i in forall(0..xs.len()) {
        best[groups[i]].update(xs[i], i);
    }
}

#[kernel]
fn nearest_in_turn(best: &mut [ArgMin<f32>], xs: &[f32]) {
    for i in forall(0..xs.len()) {
        best[i % 3].update(xs[i], i);
    }
}

#[test]
fn elements_that_iterations_share_lose_no_update() -> Result<()> {
    let xs: Vec<f32> = (0..3000).map(|k| (k * 7919 % 1009) as f32).collect();
    let groups: Vec<usize> = (0..xs.len()).map(|k| k % 3).collect();
    let mut expected = [ArgMin::new(); 3];
    nearest_in_each(&mut expected, &groups, &xs);
    for device in devices() {
        let mut found = [[ArgMin::new(); 3]; 2];
        nearest_in_each::call(&mut found[0], &groups, &xs).on(&device).run()?;
        nearest_in_turn::call(&mut found[1], &xs).on(&device).run()?;
        assert_eq!(found.map(|each| each.map(ArgMin::get)), [expected.map(ArgMin::get); 2]);
    }
    Ok(())
}

#[kernel]
fn nearest_by_row(rows: &mut [usize], xs: &[f32], width: usize) -> Option<(f32, usize)> {
    let mut overall = ArgMax::new();
    for i in forall(0..rows.len()) {
        let mut best = ArgMin::new();
        for j in forall(0..width) {
            best.update(xs[i * width + j], j);
            overall.update(xs[i * width + j], i * width + j);
            overall.update(-xs[i * width + j], i);
        }
        rows[i] = best.get().map_or(width, |(_, j)| j);
    }
    overall.get()
}

#[test]
fn inner_loops_reduce_their_own_and_an_outer_one() -> Result<()> {
    for (rows, width) in [(3, 0), (5, 300), (70, 3)] {
        let xs: Vec<f32> = (0..rows * width).map(|k| (k * 7919 % 101) as f32 - 50.0).collect();
        let mut expected = vec![0; rows];
        let overall = nearest_by_row(&mut expected, &xs, width);
        for device in devices() {
            let mut found = vec![0; rows];
            assert_eq!(nearest_by_row::call(&mut found, &xs, width).on(&device).run()?, overall);
            assert_eq!(found, expected);
        }
    }
    Ok(())
}
