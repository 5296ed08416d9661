//! Each operation against plain Rust.

use std::ops::Add;

use forall::Result;
use forall::prelude::*;

use crate::{devices, values, vector};

#[test]
fn operators_take_scalars_on_either_side() {
    let (xs, ys) = ([7, -8, 9], [2, 3, -4]);
    for device in devices() {
        let (a, b) = (vector(&device, &xs), vector(&device, &ys));
        let expected = [0, 1, 2].map(|k| (100 - xs[k]) / ys[k] + 50 % (-xs[k] * 3) - (!ys[k] ^ 5));
        assert_eq!(values((100 - &a) / &b + 50 % (-&a * 3) - (!&b ^ 5)), expected);
        assert_eq!(values(a.abs().min_with(8).max_with(&b * 4)), [8, 12, 8]);
        assert_eq!(values(true & !a.lt(0) & b.ge(3) | a.equal(9)), [false, false, true]);
    }
}

#[test]
fn math_functions_are_the_ones_they_name() {
    macro_rules! compare {
        ($x:ident, $a:ident: $($method:ident($($argument:expr)?))*) => {$(
            let (found, expected) = (values($a.$method($($argument)?))[0], $x.$method($($argument)?));
            assert!((found - expected).abs() < 1e-14, stringify!($method));
        )*};
    }
    let x = 0.7_f64;
    let a = vector(&Device::open("check").unwrap(), &[x]);
    compare!(x, a: abs() floor() ceil() round() sqrt() cbrt() exp() exp2() exp_m1() ln() log2() log10() ln_1p());
    compare!(x, a: sin() cos() tan() asin() acos() atan() sinh() cosh() tanh() powf(1.5) atan2(2.0) hypot(2.0));
    assert_eq!(values(Expression::erf(&a)), [erf(x)]);
}

#[test]
fn select_computes_only_the_chosen_side() -> Result<()> {
    for device in devices() {
        let a = vector(&device, &[4_i32, 0, -3]);
        assert_eq!(values(a.not_equal(0).select(12 / &a, -1)), [3, -1, -4]);
        assert_eq!(a.le(0).select(1_u32, 0).sum()?, 2);
        let error = (12 / &a).eval().unwrap_err();
        assert_eq!(error.panic().unwrap().message(), "attempt to divide by zero");
        assert_eq!(error.panic().unwrap().index(), [1]);
    }
    Ok(())
}

#[test]
fn reductions_cover_every_element() -> Result<()> {
    for device in devices() {
        let a = Array::from_fn(&device, [1001], |[i]| (i as i64 - 300).abs() + 5)?;
        assert_eq!((a.min()?, a.max()?, (-&a).max()?), (5, 705, -5));
        assert_eq!((a.equal(5).any()?, a.lt(5).any()?), (true, false));
        assert_eq!((a.ge(5).all()?, a.gt(5).all()?), (true, false));

        let floats = vector(&device, &[f32::NAN, 2.0, 3.0, f32::NAN]);
        assert_eq!((floats.min()?, floats.max()?), (2.0, 3.0));
        let nans = vector(&device, &[f32::NAN; 40]);
        assert!(nans.min()?.is_nan() && nans.max()?.is_nan());
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Value)]
struct Point(f32, f32);

#[kernel]
impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

#[kernel]
fn square<T: Float>(x: T) -> T {
    x * x
}

#[kernel]
fn on_parabola(x: f32) -> Point {
    Point(x, square(x))
}

#[kernel]
fn flavour(n: u32) -> u32 {
    n + 1
}

#[overlay(flavour, on = "cpu")]
fn flavour_on_cpu(n: u32) -> u32 {
    n + 2
}

#[test]
fn map_takes_any_kernel_of_one_parameter() -> Result<()> {
    for (device, flavoured) in devices().into_iter().zip([2, 1]) {
        let a = vector(&device, &[1.0, 2.0]);
        assert_eq!(values((&a + 1.0).map(square::kernel) - &a), [3.0, 7.0]);
        let points = a.map(on_parabola::kernel);
        assert_eq!((points + points).sum()?, Point(6.0, 10.0));
        assert_eq!(values(vector(&device, &[0]).map(flavour::kernel)), [flavoured]);
    }
    Ok(())
}

fn distance<T: Float, const N: usize>(a: &Array<T, N>, b: &Array<T, N>) -> impl Expression<T, N> {
    (a - b).abs().max_with(T::of(0.5)).sqrt()
}

#[test]
fn generic_functions_return_expressions() {
    let (a, b) = (vector(&Device::cpu(), &[1.0_f64, 9.0]), vector(&Device::cpu(), &[5.0, 0.0]));
    assert_eq!(values(distance(&a, &b).into_expr() + 1.0), [3.0, 4.0]);
}

#[test]
fn long_formulas_compile() {
    macro_rules! horner {
        ($x:ident: $last:literal) => { $last };
        ($x:ident: $first:literal $($rest:literal)*) => { (horner!($x: $($rest)*)) * $x + $first };
    }
    let (x, a) = (2_i64, &vector(&Device::cpu(), &[2_i64]));
    let expected = horner!(x: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
    assert_eq!(values(horner!(a: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20)), [expected]);
}
