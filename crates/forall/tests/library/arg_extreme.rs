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
