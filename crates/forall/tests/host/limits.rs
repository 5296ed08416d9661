//! Kernels near a limit run, also from a thread with a small stack, and those past it are refused.

use forall::prelude::*;
use forall::{ErrorKind, Result};

use crate::{assert_fails, check};

/// A function that is as large as its type is deep.
#[kernel]
trait Layer {
    fn of(x: f64, n: usize) -> f64;
}

struct Square;
struct Twice<T>(T);
struct InALoop<T>(T);
struct InTenBranches<T>(T);
struct InAFormula<T>(T);

#[kernel]
impl Layer for Square {
    fn of(x: f64, _: usize) -> f64 {
        x * x
    }
}

#[kernel]
impl<T: Layer> Layer for Twice<T> {
    fn of(x: f64, n: usize) -> f64 {
        T::of(x, n) + T::of(x + 1.0, n)
    }
}

#[kernel]
impl<T: Layer> Layer for InALoop<T> {
    fn of(x: f64, n: usize) -> f64 {
        let mut total = x;
        for _ in 0..n {
            total += T::of(x, n);
        }
        total
    }
}

macro_rules! long_layers {
    ($($k:literal)*) => {
        #[kernel]
        impl<T: Layer> Layer for InTenBranches<T> {
            fn of(x: f64, n: usize) -> f64 {
                $(if x == $k { x * x } else)* { T::of(x + 1.0, n) }
            }
        }

        #[kernel]
        impl<T: Layer> Layer for InAFormula<T> {
            fn of(x: f64, n: usize) -> f64 {
                T::of(x, n) $(+ x + $k + x + x + $k + x + x + $k + x + x)*
            }
        }
    };
}

long_layers!(-1.0 - 2.0 - 3.0 - 4.0 - 5.0 - 6.0 - 7.0 - 8.0 - 9.0 - 10.0);

/// `layers!(Outer, Inner, 10 5)` is `Inner` in fifteen of `Outer`.
macro_rules! layers {
    ($outer:ident, $inner:ty,) => { $inner };
    ($outer:ident, $inner:ty, 1 $($rest:tt)*) => { layers!($outer, $outer<$inner>, $($rest)*) };
    ($outer:ident, $inner:ty, 5 $($rest:tt)*) => {
        layers!($outer, $outer<$outer<$outer<$outer<$outer<$inner>>>>>, $($rest)*)
    };
    ($outer:ident, $inner:ty, 10 $($rest:tt)*) => { layers!($outer, $inner, 5 5 $($rest)*) };
}

#[kernel]
fn total<T: Layer>(x: &[f64], n: usize) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += T::of(x[i], n);
    }
    total
}

/// Every layer is of degree two in `x`, so a central difference is exact.
fn assert_runs<T: Layer + 'static>() {
    let runs = || -> Result<()> {
        let x = [3.0, 5.0];
        let slopes = x.map(|x| (T::of(x + 1.0, 1) - T::of(x - 1.0, 1)) / 2.0);
        for device in [Device::cpu(), check(), Device::open("check-gpu")?] {
            assert_eq!(total::call::<T>(&x, 1).on(&device).run()?, total::<T>(&x, 1), "{device}");
        }
        let mut found = [0.0; 2];
        total::diff::<T>(wrt(&x, &mut found), 1).grad().on(&check()).run()?;
        assert_eq!(found, slopes);
        Ok(())
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(runs).unwrap().join().unwrap().unwrap();
}

#[track_caller]
fn assert_refused<T: Layer + 'static>(words: &str) {
    assert_fails(total::run::<T>(&[1.0], 1), ErrorKind::Unsupported, &[words, file!()]);
}

#[test]
fn expressions_after_inlining() {
    assert_runs::<layers!(Twice, Square, 5 1 1 1)>();
    assert_refused::<layers!(Twice, Square, 10 10)>("more than 500000 expressions");
}

#[test]
fn nested_loops() {
    assert_runs::<layers!(InALoop, Square, 10 10 10 1)>();
    assert_refused::<layers!(InALoop, Square, 10 10 10 1 1)>("more than 32 loops");
}

#[test]
fn nested_branches() {
    assert_runs::<layers!(InTenBranches, Square, 10 10 10 10 5)>();
    assert_refused::<layers!(InTenBranches, Square, 10 10 10 10 10 1)>("more than 500 branches");
}

#[test]
fn nested_expressions() {
    assert_runs::<layers!(InAFormula, Square, 10 10)>();
    assert_refused::<layers!(InAFormula, Square, 10 10 10 10 10 1)>(
        "more than 5000 expressions and calls",
    );
}

#[kernel]
fn in_a_local<const N: usize>(at: usize) -> u64 {
    let mut local = [1; N];
    local[at] += 6;
    local[at] + local[N - 1]
}

#[test]
fn local_arrays() -> Result<()> {
    const MOST: usize = (64 << 20) / size_of::<u64>();
    assert_eq!(in_a_local::run::<MOST>(5)?, 8);
    let words = ["local array of 67108872 bytes", "vec![x; n]", file!()];
    assert_fails(in_a_local::run::<{ MOST + 1 }>(5), ErrorKind::Unsupported, &words);
    Ok(())
}
