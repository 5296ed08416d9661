//! Every operator, cast and built-in method, on the edge values of every type: at run time, and
//! folded while compiling.

use std::array::from_fn;
use std::fmt::Debug;
use std::sync::OnceLock;

use forall::prelude::*;
use forall::{Call, Result};

use crate::accuracy::{Allowance, is_inexact};
use crate::oracle::plain;

type Table<T, R, Outcome> = fn(&Device, &mut [R], &[(T, T)], u32) -> Outcome;

/// WGSL lets a device take subnormal numbers for zero, which the least normal one turns into on the
/// way. `text` has the operands and the result.
fn may_flush(device: &Device, text: &str, bytes: usize) -> bool {
    let least =
        if bytes == 4 { f32::MIN_POSITIVE.to_string().parse().unwrap() } else { f64::MIN_POSITIVE };
    let mut numbers = text.split(['(', ')', ',', ' ']).filter_map(|word| word.parse::<f64>().ok());
    device.name().starts_with("wgpu") && numbers.any(|x| x != 0.0 && x.abs() <= least)
}

/// Whether WGSL allows a real GPU to give `got` in a row of floats that divides or takes a root.
fn may_round(device: &Device, row: &str, pair: &str, [expected, got]: [&str; 2]) -> bool {
    let is_of_floats = pair.contains(['.', 'e', 'N', 'f']) || row.contains("f64");
    let divides = ["/", "sqrt", "recip", "div_euclid", "powi"].iter().any(|op| row.contains(op));
    if !(is_inexact(device) && is_of_floats && divides) {
        return false;
    }
    // It promises nothing where a step overflows or has a NaN, nor for a divisor of zero or beyond 2^126.
    let mut numbers =
        pair.split(['(', ')', ',', ' ']).chain([expected]).flat_map(str::parse::<f64>);
    let has_no_promise = numbers.any(|x| x.is_nan() || x.abs() > 1e37);
    // A quotient just short of a whole number is cut down to the one before.
    let is_next = |x: f64, y: f64| row.contains("div_euclid") && (x - y).abs() <= 1.0;
    has_no_promise
        || Allowance::LastDigits.covers(expected, got)
        || expected.parse().is_ok_and(|x| got.parse().is_ok_and(|y| is_next(x, y)))
}

/// Runs the pairs that do not panic in one loop, and those that do one by one, amid lanes that do not.
fn check_table<T: Copy + Debug, R: Copy + Debug + Default>(
    device: &Device,
    pairs: &[(T, T)],
    texts: &[&str],
    (function, kernel): (Table<T, R, ()>, Table<T, R, Result<()>>),
) {
    let mut faults = Vec::new();
    for (op, text) in (0..).zip(texts) {
        let (mut good, mut expected, mut bad) = (Vec::new(), Vec::new(), Vec::new());
        for &pair in pairs {
            let mut out = [R::default()];
            match plain(|| function(device, &mut out, &[pair], op)) {
                Ok(()) => {
                    good.push(pair);
                    expected.push(format!("{:?}", out[0]));
                }
                Err(panic) => bad.push((pair, panic.message)),
            }
        }
        let mut out = vec![R::default(); good.len()];
        kernel(device, &mut out, &good, op).unwrap_or_else(|error| panic!("`{text}`: {error}"));
        let mut wrong = Vec::new();
        for ((pair, expected), got) in good.iter().zip(expected).zip(out) {
            if format!("{got:?}") != expected
                && !may_flush(device, &format!("{pair:?} {expected}"), size_of::<T>())
                && !may_round(device, text, &format!("{pair:?}"), [&expected, &format!("{got:?}")])
            {
                wrong.push(format!("{pair:?} gives {got:?}, not {expected}"));
            }
        }
        // Each takes a call, so the slow devices get a sample. The `checked_` rows try the same tests on all pairs.
        let stride = if device.name().starts_with("cpu") { 1 } else { 1 + bad.len() / 16 };
        for (pair, message) in bad.into_iter().step_by(stride) {
            let mut lanes = vec![good[0]; 19];
            lanes[5] = pair;
            let got = kernel(device, &mut [R::default(); 19], &lanes, op);
            let panic = got.as_ref().err().and_then(|error| error.panic());
            if panic.is_none_or(|panic| panic.message() != message || panic.index() != [5])
                && !may_flush(device, &format!("{pair:?}"), size_of::<T>())
            {
                wrong.push(format!("{pair:?} gives {got:?}, not the panic {message:?}"));
            }
        }
        faults.extend(wrong.first().map(|fault| format!("`{text}`: {fault}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// How many pairs of each row are folded.
const FOLDED: usize = 16;

/// For each row, pairs that do not panic, from all over the list.
fn foldable<T: Copy, R>(pairs: &[(T, T)], rows: usize, value: fn(T, T, u32) -> R) -> Vec<(T, T)> {
    let spread = |op| {
        let good: Vec<_> =
            pairs.iter().filter(|&&(a, b)| plain(|| value(a, b, op)).is_ok()).collect();
        (0..FOLDED).map(move |k| *good[(k * (good.len() / FOLDED + 1) + op as usize) % good.len()])
    };
    (0..rows as u32).flat_map(spread).collect()
}

type Part<R> = fn(&mut [R]) -> Call<'_, ()>;

macro_rules! parts {
    ($kernel:ident: $($part:literal)*) => { &[$(|out| $kernel::call::<$part>(out)),*] };
}

fn check_folded<T: Copy, R: Copy + Debug + Default>(
    device: &Device,
    pairs: &[(T, T)],
    value: fn(T, T, u32) -> R,
    parts: &[Part<R>],
) {
    let mut found = vec![R::default(); pairs.len()];
    for part in parts {
        part(&mut found).on(device).run().unwrap();
        assert_only_constants_are_stored(&part(&mut found).code(Target::Ir).unwrap());
    }
    let expected = (0..).zip(pairs).map(|(at, &(a, b))| value(a, b, at / FOLDED as u32));
    assert_eq!(format!("{found:?}"), format!("{:?}", expected.collect::<Vec<R>>()));
}

fn assert_only_constants_are_stored(ir: &str) {
    let stores: Vec<_> = ir.lines().filter(|line| line.trim().starts_with("store")).collect();
    assert!(
        !stores.is_empty()
            && stores.iter().all(|line| !line.rsplit(' ').next().unwrap().starts_with('%')),
        "{ir}"
    );
}

/// One kernel holds all the expressions, since compiling is what takes the time.
macro_rules! table {
    ($device:ident, $pairs:expr, |$a:ident, $b:ident: $t:ty| -> $r:ty { $($value:expr;)* }) => {{
        const TEXTS: &[&str] = &[$(stringify!($value)),*];
        const ROWS: usize = TEXTS.len();
        static CONSTANTS: OnceLock<Vec<($t, $t)>> = OnceLock::new();

        #[kernel]
        #[allow(unused_variables)]
        fn value($a: $t, $b: $t, op: u32) -> $r {
            let (row, mut result) = (0, Default::default());
            $(
                if op == row {
                    result = $value;
                }
                let row = row + 1;
            )*
            result
        }

        #[kernel]
        fn apply(out: &mut [$r], pairs: &[($t, $t)], op: u32) {
            for i in forall(0..pairs.len()) {
                out[i] = value(pairs[i].0, pairs[i].1, op);
            }
        }

        #[kernel(host)]
        fn constants(at: usize) -> ($t, $t) {
            CONSTANTS.get().unwrap()[at]
        }

        /// Short arrays are spelled out, so every argument is a constant. All eight parts would be too large a kernel.
        #[kernel]
        fn folded<const PART: usize>(out: &mut [$r]) {
            let _: [[[(); FOLDED / 8]; 16]; 8] = from_fn(|i| from_fn(|j| from_fn(|k| {
                let (row, at) = (16 * i + j, (16 * i + j) * FOLDED + 8 * k + PART);
                if row < ROWS {
                    let (a, b) = constants(at);
                    out[at] = value(a, b, row as u32);
                }
            })));
        }

        check_table::<$t, $r>($device, $pairs, TEXTS, (
            |_, out, pairs, op| apply(out, pairs, op),
            |device, out, pairs, op| apply::call(out, pairs, op).on(device).run(),
        ));
        // Folding comes before any device. On `check`, XLA would get these tables of constants too.
        if $device.name() == "check-gpu" {
            let pairs = CONSTANTS.get_or_init(|| foldable($pairs, ROWS, value));
            check_folded($device, pairs, value, parts!(folded: 0 1 2 3 4 5 6 7));
        }
    }};
}

fn pairs<T: Copy>(values: &[T]) -> Vec<(T, T)> {
    values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).collect()
}

fn singles<T: Copy>(values: &[T]) -> Vec<(T, T)> {
    values.iter().map(|&a| (a, a)).collect()
}

macro_rules! conversions {
    ($device:ident, $values:expr, $t:ty) => {
        table!($device, &singles($values), |a, b: $t| -> u64 {
            a as i8 as u64;
            a as u8 as u64;
            a as i16 as u64;
            a as u16 as u64;
            a as i32 as u64;
            a as u32 as u64;
            a as i64 as u64;
            a as u64;
            a as isize as u64;
            a as usize as u64;
            (a as i128 >> 64) as u64;
            a as i128 as u64;
            (a as u128 >> 64) as u64;
            a as u128 as u64;
            a.exact::<i8>() as u64;
            a.exact::<u16>() as u64;
            a.exact::<i32>() as u64;
            a.exact::<u64>();
            a.exact::<i64>() as u64;
            (a.exact::<i128>() >> 40) as u64;
            (a.exact::<u128>() >> 40) as u64;
        });
        table!($device, &singles($values), |a, b: $t| -> f32 {
            a as f32;
            a.exact::<f32>();
        });
        if $device.name() != "wgpu-minimal" {
            table!($device, &singles($values), |a, b: $t| -> f64 {
                a as f64;
                a.exact::<f64>();
                <f32 as Float>::of(a as f64 / 3.0).into();
            });
        }
    };
}

/// The value of an `overflowing_*`, inverted if it has overflowed.
#[kernel]
fn flagged<T: std::ops::Not<Output = T>>((value, has_overflowed): (T, bool)) -> T {
    if has_overflowed { !value } else { value }
}

macro_rules! integers {
    ($($case:ident: $t:ident),* => |$a:ident, $b:ident| $more:tt) => {
        $(integers!($case, $t, $a, $b, $more);)*
    };
    ($case:ident, $t:ident, $a:ident, $b:ident, { $($more:expr;)* }) => {
        fn $case(device: &Device) {
            let (bits, half) = ($t::BITS as $t, $t::MAX / 2);
            let values = [
                1, 0, 2, 7, bits - 1, bits, 1 << (bits / 2), half, half + 2, $t::MAX - 1, $t::MAX,
                $t::MIN, $t::MIN + 1, !0, !2, !6,
            ];
            table!(device, &pairs(&values), |$a, $b: $t| -> $t {
                $a + $b; $a - $b; $a * $b; $a / $b; $a % $b; $a & $b; $a | $b; $a ^ $b; !$a;
                $a << $b; $a >> $b; $a << ($b as i8); $a >> ($b as u64);
                $a / 7; $a % 8; $a * 3; $a >> 3; $a - $a;
                ($a < $b) as $t + 2 * ($a <= $b) as $t + 4 * ($a == $b) as $t;
                ($a > $b) as $t + 2 * ($a >= $b) as $t + 4 * ($a != $b) as $t;
                $a.min($b); $a.max($b); std::cmp::min($a, $b);
                $a.div_euclid($b); $a.rem_euclid($b); $a.abs_diff($b) as $t;
                $a.wrapping_add($b); $a.wrapping_sub($b); $a.wrapping_mul($b); $a.wrapping_neg();
                $t::from($a > $b); $a.clamp($b, 100); $a.cmp(&$b) as $t; $a.midpoint($b);
                $a.pow($b as u32); $a.pow(3); $a.isqrt(); $a.ilog2() as $t;
                $a.wrapping_div($b); $a.wrapping_rem($b); $a.wrapping_pow($b as u32);
                $a.wrapping_shl($b as u32); $a.wrapping_shr($b as u32);
                $a.checked_add($b).unwrap_or(42); $a.checked_sub($b).unwrap_or(42);
                $a.checked_mul($b).unwrap_or(42); $a.checked_div($b).unwrap_or(42);
                $a.checked_rem($b).unwrap_or(42); $a.checked_neg().unwrap_or(42);
                $a.checked_pow($b as u32).unwrap_or(42);
                $a.checked_shl($b as u32).unwrap_or(42); $a.checked_shr($b as u32).unwrap_or(42);
                $a.saturating_add($b); $a.saturating_sub($b); $a.saturating_mul($b);
                $a.saturating_div($b); $a.saturating_pow($b as u32);
                flagged($a.overflowing_add($b)); flagged($a.overflowing_sub($b));
                flagged($a.overflowing_mul($b)); flagged($a.overflowing_div($b));
                flagged($a.overflowing_rem($b)); flagged($a.overflowing_neg());
                flagged($a.overflowing_pow($b as u32));
                flagged($a.overflowing_shl($b as u32)); flagged($a.overflowing_shr($b as u32));
                $a.count_ones() as $t; $a.count_zeros() as $t; $a.leading_zeros() as $t;
                $a.leading_ones() as $t; $a.trailing_zeros() as $t; $a.trailing_ones() as $t;
                $a.rotate_left($b as u32); $a.rotate_right($b as u32); $a.swap_bytes(); $a.reverse_bits();
                i8::try_from($a).map_or(42, |small| small as $t); u16::try_from($a).unwrap() as $t;
                $($more;)*
            });
            conversions!(device, &values, $t);
        }
    };
}

integers!(i8s: i8, i16s: i16, i32s: i32, i64s: i64, i128s: i128, isizes: isize => |a, b| {
    -a; a.abs(); a / -1; a % -4; a.signum(); a.unsigned_abs().cast_signed();
    a.cast_unsigned() as _; a.is_positive() as _; a.is_negative() as _;
    a.wrapping_abs(); a.checked_abs().unwrap_or(42); a.saturating_abs(); a.saturating_neg();
    flagged(a.overflowing_abs());
});
integers!(u8s: u8, u16s: u16, u32s: u32, u64s: u64, u128s: u128, usizes: usize => |a, b| {
    a.div_ceil(b); a.is_power_of_two() as _; a.next_power_of_two();
    a.is_multiple_of(b) as _; a.next_multiple_of(b);
    a.wrapping_add_signed(b.cast_signed()); a.checked_add_signed(b.cast_signed()).unwrap_or(42);
    a.saturating_add_signed(b.cast_signed()); flagged(a.overflowing_add_signed(b.cast_signed()));
});

/// Rust leaves its last bits open, and on Windows takes them from the C library's `pow`.
const POWI_MULTIPLIES: bool = !cfg!(windows);

macro_rules! floats {
    ($($case:ident: $t:ident),*) => {$(
        fn $case(device: &Device) {
            let tiny = $t::from_bits(1);
            let mut values = vec![
                1.0, 0.0, 0.1, 0.5, $t::next_down(0.5), 1.5, 2.5, 7.0, 128.0, 65535.5, 8388609.0,
                tiny, $t::MIN_POSITIVE, $t::MAX, $t::INFINITY,
            ];
            values.extend(values.clone().iter().map(|value| -value).chain([$t::NAN]));
            // Adding 0 hides the sign of a zero from `min` and `max`, which is unspecified.
            table!(device, &pairs(&values), |a, b: $t| -> $t {
                a + b; a - b; a * b; a / b; a % b; -a; a * b + a; a.mul_add(b, a);
                a + 0.0; a * 0.0; a - a; 0.0 - a; a / a; a / 3.0; (a + b) - b;
                a / b / b; a / (b / b); (a * a).sqrt(); a * $t::from(b > 0.0); 1.0 / (a + 0.0); (a + 1e8) - 1e8;
                a.min(b) + 0.0; a.max(b) + 0.0; a.min($t::NAN); $t::NAN.max(a);
                if a < b { a } else { b }; a.abs(); a.sqrt(); a.recip();
                a.floor(); a.ceil(); a.trunc(); a.round(); a.round_ties_even(); a.fract();
                a.signum(); a.copysign(if b.is_nan() { 1.0 } else { b }); a.clamp(b, 7.0);
                a.div_euclid(b); a.rem_euclid(b); a.to_degrees(); a.to_radians();
                if POWI_MULTIPLIES { a.powi(b as i32) } else { a };
                if POWI_MULTIPLIES { a.powi(-3) } else { a }; a.powi(2); $t::from_bits(a.to_bits() ^ 2);
                a.total_cmp(&b) as i8 as $t; a.partial_cmp(&b).map_or(9.0, |order| order as i8 as $t);
            });
            table!(device, &pairs(&values), |a, b: $t| -> bool {
                a < b; a <= b; a > b; a >= b; a == b; a != b; !(a < b); a == a;
                a.is_nan(); a.is_finite(); a.is_infinite(); a.is_normal();
                a.is_sign_negative(); a.is_sign_positive(); (a..b).contains(&1.0);
            });
            for bits in [7, 8, 15, 16, 31, 32, 63, 64, 127, 128] {
                let power = (2.0 as $t).powi(bits);
                values.extend([power, power.next_down(), -power, (-power).next_down()]);
            }
            conversions!(device, &values, $t);
        }
    )*};
}

floats!(f32s: f32, f64s: f64);

fn bools(device: &Device) {
    table!(device, &pairs(&[false, true]).repeat(9), |a, b: bool| -> bool {
        a & b;
        a | b;
        a ^ b;
        !a;
        a && b;
        a || b;
        a == b;
        a != b;
        a < b;
        a <= b;
        a > b;
        a >= b;
        a.min(b);
        a.max(b);
        a as i8 - b as i8 == -1;
        f32::from(a) > f32::from(b);
        a.then_some(b).unwrap_or(true);
        a.then(|| !b).is_some_and(|c| c);
    });
}

#[kernel]
fn guarded_division(y: &mut [i32], d: &[i32]) {
    for i in forall(0..d.len()) {
        y[i] = if d[i] != 0 { 60 / d[i] } else { -1 };
    }
}

fn inactive_lanes_do_not_divide(device: &Device) {
    agree!(device, guarded_division(&mut y, &[1, 0, 7, 0, -4]), y = [0; 5]);
    agree!(device, guarded_division(&mut y, &[1, 0, 7, 0, -4].repeat(20)), y = [0; 100]);
}

/// An optimizer may know these for tests of overflow, which DirectX's compiler then cannot compile.
#[kernel]
fn outside_their_range(out: &mut [[bool; 3]], x: &[[i32; 2]]) {
    for i in forall(0..x.len()) {
        let [a, b] = x[i];
        let short = (a as i8 as i32).wrapping_add(b as i8 as i32);
        let long = (a as i64).wrapping_add(b as i64);
        out[i] = [
            (short > 127) | (short < -128),
            (long > i32::MAX as i64) | (long < i32::MIN as i64),
            (a as u32 as u64).wrapping_mul(b as u32 as u64) > u32::MAX as u64,
        ];
    }
}

fn wide_results_are_compared_with_a_range(device: &Device) {
    let x = [[1, 2], [100, 100], [-100, -100], [i32::MAX, 1], [i32::MIN, -1], [1 << 16, 1 << 16]];
    agree!(device, outside_their_range(&mut out, &x), out = [[false; 3]; 6]);
}

#[kernel]
fn pitfalls() -> ([f32; 3], [i32; 6], (u8, i32, u32)) {
    let (nan, seven, three) = (f32::NAN, 7_i32, 3);
    let signed = [
        -seven / three,
        -seven % three,
        (-seven).rem_euclid(three),
        seven / -three,
        seven % -three,
        seven.rem_euclid(-three),
    ];
    (
        [nan.min(2.0), 2.0_f32.min(nan), nan.min(nan)],
        signed,
        (300.0 as u8, nan as i32, -1_i8 as u32),
    )
}

fn constants_fold_as_they_would_run(device: &Device) {
    agree!(device, pitfalls());
}

/// Every device gets them as `i64` and `u64`.
#[test]
fn sizes() {
    let device = Device::open("check-gpu").unwrap();
    isizes(&device);
    usizes(&device);
}

cases! {
    i8s, i16s, i32s, i64s, i128s, u8s, u16s, u32s, u64s, u128s, f32s, f64s, bools,
    inactive_lanes_do_not_divide, constants_fold_as_they_would_run,
    wide_results_are_compared_with_a_range,
}
