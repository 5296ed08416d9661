//! Bodies as long as generated code. In them, operations on the same types share what rustc has
//! said about the first, so these cases repeat each operation on types that must not be confused.

use std::f64::consts::PI;
use std::ops::Mul;

use forall::prelude::*;

use crate::oracle::{grid, noise};

/// Declares a kernel whose body starts with enough operations to count as long.
macro_rules! long {
    ($(fn $name:ident $(<$param:ident: $bound:ident>)? ($($params:tt)*) -> $result:ty { $($body:tt)* })*) => {$(
        long!([0 1 2 3 4 5 6 7 8 9 10 11 12] $name [$($param: $bound)?] ($($params)*) $result { $($body)* });
    )*};
    ([$($k:literal)*] $name:ident [$($param:ident: $bound:ident)?] ($($params:tt)*) $result:ty { $($body:tt)* }) => {
        #[kernel]
        fn $name $(<$param: $bound>)? ($($params)*) -> $result {
            let k = 1_u8;
            $(let _ = $k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k ^ k;)*
            $($body)*
        }
    };
}

type Real = f32;

const GRAVITY: Real = 9.81;
const WEIGHTS: [f64; 2] = [0.1, 0.7];

#[derive(Clone, Copy, Debug, Value)]
struct Settings {
    step: Real,
    count: u8,
    corner: [f64; 2],
}

#[derive(Clone, Copy, Debug, Value)]
struct Scaled(f32);

#[kernel]
#[allow(clippy::suspicious_arithmetic_impl)]
impl Mul<Scaled> for f32 {
    type Output = f64;

    fn mul(self, other: Scaled) -> f64 {
        f64::from(self + other.0)
    }
}

#[kernel]
impl Scaled {
    fn abs(self) -> i32 {
        7
    }
}

#[kernel]
fn halved(x: f64) -> f64 {
    x * 0.5
}

long! {
    fn literals(a: f32, b: f64, small: u8, wide: i64) -> ([f32; 5], [f64; 5], [u8; 3], [i64; 4]) {
        let (third, late) = (1.0 / 3.0, 0.1);
        let narrow = [a * 0.1, a * 0.7, (1.0 / 3.0) * a, -(2.0 - 0.3) * a, a * late];
        let double = [b * 0.1, b * 0.7, (1.0 / 3.0) * b, -(2.0 - 0.3) * b, b * third];
        // Only the context tells what is shifted.
        let bytes = [small + 1, small + 200, 1 << small];
        (narrow, double, bytes, [wide + 1, wide + 5_000_000_000, 1 << small, wide << 33 >> small])
    }

    fn callees(a: f32, n: i32, s: Scaled) -> ([f32; 4], [f64; 2], [i32; 4], (i64, f64, f64)) {
        let own = [a.abs(), (-a).abs(), a * a, f32::max(a, 0.5).min(a.floor())];
        let converted = (n.into(), n.into(), a.into());
        (own, [a * s, a * s], [n.abs(), s.abs(), (n - 9).abs(), s.abs()], converted)
    }

    fn generic<T: Float>(x: &[T]) -> [T; 4] {
        let a = x[0] * T::of(0.1) + T::from(0.3).unwrap() * x[1].abs();
        let b = x[1] * T::of(1.0 / 3.0) + T::from(7).unwrap() * a.abs();
        let c = if a < b { T::one() } else { T::from(0.7).unwrap() };
        [a, b, -c, T::abs(c - a).max(T::zero())]
    }

    fn declared(settings: &Settings, x: Real) -> ([Real; 2], [f64; 3], u8) {
        let narrow = [settings.step * GRAVITY + x * 0.1, settings.step * GRAVITY - x * 0.3];
        let a = settings.corner[0] * WEIGHTS[1] + halved(PI) * 0.1;
        let b = settings.corner[1] * WEIGHTS[0] + halved(a) * PI;
        (narrow, [a, b, x as f64 * 0.1], settings.count / 2 + settings.count)
    }

    fn hidden(x: f32, y: f64) -> ([f32; 3], [f64; 5]) {
        const SCALE: f32 = 9.81;
        fn part(x: f64) -> f64 {
            x * 0.5
        }
        let before = (x * SCALE * 0.1, part(y) * 0.1);
        let constant = {
            const SCALE: f64 = 1.62;
            y * SCALE * 0.1
        };
        let function = {
            fn part(x: f64) -> f32 {
                x as f32 * 0.25
            }
            part(y) * 0.1
        };
        let alias = {
            #[allow(non_camel_case_types)]
            type f32 = f64;
            let x: f32 = y;
            x * 0.1
        };
        let after = x * SCALE * 0.1;
        let x = y;
        ([before.0, function, after], [before.1, constant, alias, x * 0.1, part(y)])
    }

    fn indexed(out: &mut Array<i32, 2>, a: &Array<i32, 2>, x: &[i32], last: usize) -> i32 {
        for [i, j] in forall(out.domain()) {
            // The first use of each is a read, and a later one a write.
            let sum = out[[i, j]] + a[[i, 0]] + a[[j, 1]] + x[2 * i + 1] + x[2 * i + 2];
            out[[i, j]] = sum;
            out[[i, j]] += x[j];
        }
        let (part, mut local) = (1..3, [0; 4]);
        local[1] = local[0] + x[0];
        local[2] = x[part][1] + x[1];
        local[1] + local[2]
            + x[last]
    }
}

fn literals_take_the_types_of_their_operations(device: &Device) {
    agree!(device, literals(1.7, 1.7, 3, 9));
    outcome!(device, literals(1.7, 1.7, 60, 9));
}

fn other_types_have_other_callees(device: &Device) {
    agree!(device, callees(-1.5, -4, Scaled(2.0)));
    agree!(device, generic::<f32>(&[1.3, -2.7]));
    agree!(device, generic::<f64>(&[1.3, -2.7]));
}

fn names_mean_their_declarations(device: &Device) {
    let settings = Settings { step: 0.3, count: 9, corner: [1.1, 2.3] };
    agree!(device, declared(&settings, 1.7));
    agree!(device, hidden(1.7, 2.9));
}

fn each_index_has_its_own_line(device: &Device) {
    let x = noise(9);
    agree!(device, indexed(&mut out, &grid(device, [3, 3]), &x, 8), out = grid(device, [3, 3]));
    both_panic!(
        device,
        indexed(&mut out, &grid(device, [3, 3]), &x, 9),
        out = grid(device, [3, 3])
    );
}

#[kernel]
fn doubled(x: f64) -> f64 {
    2.0 * x
}

#[cfg(any())]
const TURN: f32 = 6.0;
use std::f64::consts::TAU as TURN;

long! {
    fn hidden_function(x: f64) -> (f64, bool) {
        let first = doubled(x);
        let doubled = |x: f64| doubled(x) + 100.0;
        let second = doubled(x);
        let doubled = |x: f64| x > 0.0;
        (first + second * TURN, doubled(x))
    }

    fn hidden_alias<Real: Float>(x: Real, settings: Settings) -> (Real, f32) {
        (x * x, GRAVITY * settings.step + GRAVITY * 0.1)
    }
}

fn a_name_means_what_it_does_where_it_stands(device: &Device) {
    agree!(device, hidden_function(1.5));
    agree!(device, hidden_alias(0.1_f64, Settings { step: 0.3, count: 1, corner: [0.0; 2] }));
}

const THREE: i32 = 3;

macro_rules! repetitive {
    ($($k:literal)*) => {
        /// Its types are hidden from the macro, so that it has many groups of slots.
        #[kernel]
        fn statements((mut sum, step): (i32, Scaled)) -> i32 {
            let mut late = 0;
            $(
                let before = sum;
                sum = match before % 5 {
                    THREE => before + $k + late,
                    _ => before - step.abs() * $k,
                };
                late = sum & 3;
            )*
            sum + late
        }

        #[kernel]
        fn chain(x: &[f32], n: u8) -> (f32, u8) {
            (x[0] $(+ x[$k % 3] * 0.1 - 0.3 + x[1] - 1.0 / 7.0 + x[2])*, n $(+ $k + 2 - 1 - $k + 0)*)
        }
    };
}

repetitive!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45);

fn slots_are_found_in_their_groups(device: &Device) {
    agree!(device, statements((8, Scaled(0.0))));
}

fn a_long_chain_keeps_its_order(device: &Device) {
    agree!(device, chain(&[1e4, 0.7, -1e-3], 9));
}

cases! {
    literals_take_the_types_of_their_operations,
    other_types_have_other_callees,
    names_mean_their_declarations,
    a_name_means_what_it_does_where_it_stands,
    each_index_has_its_own_line,
    slots_are_found_in_their_groups,
    a_long_chain_keeps_its_order,
}
