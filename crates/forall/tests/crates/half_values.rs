//! `f16` and `bf16` give the crate's bits.

// Each operator is tried on references too.
#![allow(clippy::op_ref)]

use std::fmt::Debug;

use forall::prelude::*;

use crate::parallel::assert_vectorized;

#[kernel]
fn apply<A: Value + Copy, R: Value>(results: &mut [R], arguments: &[A], function: impl Fn(A) -> R) {
    for i in forall(0..arguments.len()) {
        results[i] = function(arguments[i]);
    }
}

/// `numbers` gives the floats that a case computes with. `cuda` has NaNs of its own, and `wgpu` may take subnormal `f32`s
/// for zero.
#[track_caller]
fn compare<A, R>(
    arguments: &[A],
    numbers: impl Fn(A) -> Vec<f64>,
    function: impl Fn(A) -> R + Copy + Sync,
) where
    A: Value + Copy + Debug,
    R: Value + Copy + Debug + PartialEq,
{
    for device in crate::devices() {
        let may_differ = |x: f64| match device.name() {
            "cuda" => x.is_nan(),
            "wgpu" => x != 0.0 && x.abs() < f64::from(f32::MIN_POSITIVE),
            _ => false,
        };
        let mut found = vec![function(arguments[0]); arguments.len()];
        apply::call(&mut found, arguments, function).on(&device).run().unwrap();
        for (&argument, found) in arguments.iter().zip(found) {
            let expected = function(argument);
            assert!(
                found == expected || numbers(argument).into_iter().any(may_differ),
                "{argument:?} on {}: {found:?}, not {expected:?}",
                device.name()
            );
        }
    }
}

fn itself(x: impl Into<f64>) -> Vec<f64> {
    vec![x.into()]
}

fn none<A>(_: A) -> Vec<f64> {
    Vec::new()
}

macro_rules! suites {
    ($($module:ident: $half:ident)*) => {$(mod $module {
        use std::cmp::Ordering;

        use forall::closure;
        use half::$half as H;

        use super::*;

        fn all() -> Vec<H> {
            (0..=u16::MAX).map(H::from_bits).collect()
        }

        /// Every finite value, and the tie between it and the next one.
        fn values_and_ties() -> impl Iterator<Item = f64> {
            let last_tie = H::MAX.to_f64() * 1.5 - H::from_bits(H::MAX.to_bits() - 1).to_f64() * 0.5;
            let tie = move |bits: u16| match H::from_bits(bits + 1) {
                next if next.is_finite() => H::from_bits(bits).to_f64().midpoint(next.to_f64()),
                _ => last_tie,
            };
            (0..H::INFINITY.to_bits()).flat_map(move |bits| [H::from_bits(bits).to_f64(), tie(bits)])
        }

        fn pairs() -> Vec<(H, H)> {
            let sizes = [H::ZERO, H::MIN_POSITIVE_SUBNORMAL, H::MAX_SUBNORMAL, H::MIN_POSITIVE, H::EPSILON, H::ONE, H::PI];
            let edges = Vec::from_iter(sizes.into_iter().chain([H::MAX, H::INFINITY, H::NAN]).flat_map(|x| [x, -x]));
            let mut rng = fastrand::Rng::with_seed(1);
            let random = (0..8000).map(|_| {
                let (a, step) = (rng.u16(..), rng.u16(..) >> rng.u32(..16));
                (H::from_bits(a), H::from_bits(a ^ step))
            });
            edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).chain(random).collect()
        }

        #[test]
        fn every_value_widens() {
            compare(&all(), itself, closure!(|x: H| [x.to_f32(), x.to_f32_const(), f32::from(x), x.into()].map(f32::to_bits)));
            compare(&all(), itself, closure!(|x: H| [x.to_f64(), x.to_f64_const(), f64::from(x)].map(f64::to_bits)));
            compare(&all(), itself, closure!(|x: H| H::from_f32(x.to_f32()).to_bits()));
        }

        #[test]
        fn singles_round_at_every_tie() {
            let near = values_and_ties().map(|x| x as f32).flat_map(|x| [x.next_down(), x, -x, x.next_up()]);
            let spread = (0..=u32::MAX).step_by(262_139).chain([0x7f80_0000, 0x7f80_0001, 0xffff_ffff]);
            let arguments = Vec::from_iter(near.chain(spread.map(f32::from_bits)));
            compare(&arguments, itself, closure!(|x: f32| [H::from_f32(x).to_bits(), H::from_f32_const(x).to_bits()]));
        }

        #[test]
        fn doubles_round_as_the_crate_does_here() {
            // Each of the crate's ways differs from the others at one of these distances from a tie.
            let near = values_and_ties().skip(1).step_by(6).flat_map(|x| {
                [0, 1, 1 << 27, 1 << 30, 1 << 32].into_iter().flat_map(move |step| {
                    [f64::from_bits(x.to_bits() + step), -f64::from_bits(x.to_bits() - step)]
                })
            });
            let spread = (0..=u64::MAX).step_by((1 << 51) - 12_345).chain([0x7ff0 << 48, 0x7ff0 << 48 | 1, u64::MAX]);
            let arguments = Vec::from_iter(near.chain(spread.map(f64::from_bits)));
            compare(&arguments, itself, closure!(|x: f64| [H::from_f64(x).to_bits(), H::from_f64_const(x).to_bits()]));
        }

        #[test]
        fn bytes_convert() {
            let bytes = Vec::from_iter(0..=u8::MAX);
            compare(&bytes, none, closure!(|x: u8| [H::from(x), H::from(x as i8), x.into(), H::default()].map(H::to_bits)));
            compare(&bytes, none, closure!(|x: u8| {
                let both = [x, x / 3];
                let halves = [H::from_le_bytes(both), H::from_be_bytes(both), H::from_ne_bytes(both)];
                halves.map(|half| [half.to_le_bytes(), half.to_be_bytes(), half.to_ne_bytes()])
            }));
        }

        #[test]
        fn every_value_has_its_class_and_sign() {
            compare(&all(), none, closure!(|x: H| (
                [x.is_nan(), x.is_infinite(), x.is_finite(), x.is_normal(), x.is_sign_positive(), x.is_sign_negative()],
                [(-x).to_bits(), (-&x).to_bits(), x.signum().to_bits(), H::from_bits(x.to_bits()).to_bits()],
            )));
        }

        #[test]
        fn arithmetic() {
            // Rust leaves open which NaN an operation gives.
            let numbers = |(a, b): (H, H)| {
                let (a, b) = (a.to_f64(), b.to_f64());
                [a, b, a + b, a - b, a * b, a / b, a % b, (a * b - a) / 4.0].into_iter().filter(|x| !x.is_nan()).collect()
            };
            compare(&pairs(), numbers, closure!(|(a, b): (H, H)| {
                let mut c = a;
                c *= b;
                c -= &a;
                c /= H::PI;
                [a + b, a - &b, &a * b, &a / &b, a % b, c].map(|x| if x.is_nan() { u16::MAX } else { x.to_bits() })
            }));
        }

        #[test]
        fn comparisons() {
            let numbers = |(a, b): (H, H)| [a, b].into_iter().filter(|x| !x.is_nan()).map(H::to_f64).collect();
            compare(&pairs(), numbers, closure!(|(a, b): (H, H)| (
                [a == b, a != b, a < b, a <= b, a > b, a >= b, (a, b) < (b, a), Some(a) == Some(b), [a, a] == [b, a]],
                [a.partial_cmp(&b), Some(a.total_cmp(&b))].map(|order| order.map(Ordering::reverse)),
                [a.min(b), a.max(b), a.copysign(b), a.clamp(H::NEG_ONE, b.max(H::ZERO))].map(H::to_bits),
            )));
        }

        #[test]
        fn clamp_panics_as_the_crate_does() {
            for device in crate::devices() {
                let function = closure!(|x: H| x.clamp(H::ONE, x));
                let error = apply::call(&mut [H::ZERO], &[H::NAN], function).on(&device).run().unwrap_err();
                assert_eq!(error.panic().unwrap().message(), "assertion failed: min <= max");
            }
        }

        #[test]
        #[cfg(not(target_arch = "aarch64"))]
        fn sums_and_products_round_once() {
            let terms = Vec::from_iter((0..100).map(|k| [1.0, 0.3, 0.11, 0.007, 1.7].map(|x: f32| H::from_f32(x + k as f32 / 37.0))));
            compare(&terms, none, closure!(|terms: [H; 5]| [terms.iter().sum::<H>(), terms.into_iter().product::<H>()]));
        }

        #[derive(Clone, Copy, Debug, PartialEq, Value)]
        struct Particle {
            kind: u8,
            place: [H; 3],
            mass: Option<H>,
        }

        #[kernel]
        fn advance(particles: &mut [Particle], speeds: &Array<H, 1>, step: H, last: &mut H) -> Vec<H> {
            let mut masses = vec![H::ZERO; particles.len()];
            for i in forall(0..particles.len()) {
                for axis in 0..3 {
                    particles[i].place[axis] += speeds[[i]] * step;
                }
                masses[i] = particles[i].mass.unwrap_or(H::ONE);
            }
            *last += masses[1];
            masses
        }

        #[test]
        fn they_are_arguments_elements_and_fields() {
            let number = |k: usize| H::from_f32(k as f32 / 7.0);
            let particle = |k| Particle { kind: k as u8, place: [k, k + 1, 3].map(number), mass: (k % 3 > 0).then(|| number(k)) };
            let start = || (Vec::from_iter((0..101).map(particle)), H::E);
            let speeds = |device: &Device| Array::from_vec(device, [101], (0..101).map(number).collect()).unwrap();
            let mut expected = start();
            let masses = advance(&mut expected.0, &speeds(&Device::cpu()), H::LN_2, &mut expected.1);
            for device in crate::devices() {
                let (mut found, speeds) = (start(), speeds(&device));
                let call = advance::call(&mut found.0, &speeds, H::LN_2, &mut found.1);
                assert_eq!(call.on(&device).run().unwrap(), masses);
                assert_eq!(found, expected);
            }
        }

        #[kernel]
        fn axpy(y: &mut [H], a: f32, x: &[H]) {
            for i in forall(0..y.len()) {
                y[i] += H::from_f32(a * x[i].to_f32()).max(H::ZERO);
            }
        }

        #[test]
        fn they_vectorize() {
            assert_vectorized(axpy::call(&mut [H::ONE; 1000], 2.0, &[H::PI; 1000]));
        }

        #[kernel]
        fn running_total(x: &[H]) -> H {
            let mut total = H::ZERO;
            for i in forall(0..x.len()) {
                total += x[i];
            }
            total
        }

        #[test]
        fn an_update_that_rounds_each_time_is_no_reduction() {
            let error = running_total::run(&[H::ONE; 9]).unwrap_err();
            assert!(error.to_string().contains("not a reduction"), "{error}");
        }

        #[test]
        fn a_message_shows_the_number() {
            let function = closure!(|x: H| -> H { panic!("{x} {x:?}") });
            let error = apply::run(&mut [H::ZERO], &[H::from_f32(1.5)], function).unwrap_err();
            assert_eq!(error.panic().unwrap().message(), "1.5 1.5");
        }
    })*};
}

suites!(binary16: f16 bfloat16: bf16);

#[test]
#[cfg(target_arch = "x86_64")]
fn f16c_converts_vectors() {
    let function = forall::closure!(|x: half::f16| x * x);
    let (mut results, arguments) = ([half::f16::ZERO; 1000], [half::f16::PI; 1000]);
    let call = apply::call(&mut results, &arguments, function);
    let code = call.code(forall::Target::Asm).unwrap();
    for name in ["vcvtph2ps", "vcvtps2ph"] {
        let is_wide =
            |line: &str| line.contains(name) && (line.contains("ymm") || line.contains("zmm"));
        assert_eq!(code.lines().any(is_wide), is_x86_feature_detected!("f16c"), "{code}");
    }
}
