//! Made-up values of a type, to find out how Rust lays it out and what its own `impl`s do.
//!
//! A kernel clones and compares a struct part by part, as the derived traits do. Nothing in stable
//! Rust tells a derived `impl` from a written one, so the type's own is tried on these values first.

use std::cmp::Ordering;
use std::f64::consts::TAU;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};

use forall_ir::{CompareOp, Constant, Scalar, eval};
use forall_lower::{Literal, Ty};
use rustc_hash::FxBuildHasher;

use super::{Decoder, Value};

/// Neighbours differ by as little as they can, or only in ways that a tolerant `==` would overlook.
const FLOATS: [f64; 11] =
    [0.0, -0.0, 1e-30, 1.0, 1.000_000_2, -1.0, 2.0, 1e10, f64::NAN, TAU, 360.0];
/// Zero's neighbours are multiples of the usual periods, which a modular `==` would overlook.
const INTEGERS: [i128; 9] = [0, 1_441_440_000, 1, 2, 4, -1, 7, 100, 360];
const SEEDS: usize = 32;
/// How many of a value's scalars are varied one at a time.
const VARIED: usize = 64;

/// Chooses each scalar and variant of a value in turn.
pub struct Sampler<'a> {
    position: usize,
    choose: &'a dyn Fn(usize) -> usize,
}

impl Sampler<'_> {
    pub fn pick(&mut self, count: usize) -> usize {
        self.position += 1;
        (self.choose)(self.position - 1) % count
    }

    pub fn scalar(&mut self, scalar: Scalar) -> Constant {
        match scalar.is_float() {
            true => Constant::float(scalar, FLOATS[self.pick(FLOATS.len())]),
            false => Constant::of(scalar, INTEGERS[self.pick(INTEGERS.len())]),
        }
    }
}

/// Where `choose` gives 0, a scalar is zero and a variant the first. `T` holds no references.
pub fn sample<T: Value>(choose: &dyn Fn(usize) -> usize) -> T {
    // SAFETY: a sampler gives a valid value for whatever is asked of it.
    unsafe { T::decode(&mut Decoder::of_samples(Sampler { position: 0, choose })) }
}

/// Whether `holds` for pairs of values that are equal, differ in one scalar, or have nothing in common.
fn holds_for_samples<T: Value>(holds: impl Fn(&T, &T) -> bool) -> bool {
    let ty = T::ty();
    if !ty.any(&|ty| ty.adt().is_some_and(|adt| !adt.is_std)) {
        return true;
    }
    let random =
        |seed: usize, position: usize| FxBuildHasher.hash_one((seed, position, seed)) as usize >> 8;
    let tries = |seed: usize| {
        let a: T = sample(&|position| random(seed, position));
        let neighbour = |changed: usize| {
            sample(&|position| random(seed, position) + usize::from(position == changed))
        };
        let strangers = (0..SEEDS).map(|other| sample(&|position| random(other, position)));
        (0..VARIED).map(neighbour).chain(strangers).all(|b| holds(&a, &b))
    };
    !ty.any(&|ty| matches!(ty, Ty::Ref { .. }))
        && catch_unwind(AssertUnwindSafe(|| (0..SEEDS).all(tries))).unwrap_or(false)
}

fn order(a: &Literal, b: &Literal) -> Option<Ordering> {
    let lexicographic = |a: &[Literal], b: &[Literal]| {
        a.iter().zip(b).map(|(a, b)| order(a, b)).find(|&order| order != Some(Ordering::Equal))
    };
    match (a, b) {
        (&Literal::Scalar(a), &Literal::Scalar(b)) => {
            let tests = [
                (CompareOp::Lt, a, b, Ordering::Less),
                (CompareOp::Eq, a, b, Ordering::Equal),
                (CompareOp::Lt, b, a, Ordering::Greater),
            ];
            tests.into_iter().find(|&(op, a, b, _)| eval::compare(op, a, b)).map(|test| test.3)
        }
        (Literal::Variant(a, _), Literal::Variant(b, _)) if a != b => Some(a.cmp(b)),
        (Literal::Parts(a), Literal::Parts(b))
        | (Literal::Variant(_, a), Literal::Variant(_, b)) => {
            lexicographic(a, b).unwrap_or(Some(Ordering::Equal))
        }
        _ => unreachable!("both are of one type"),
    }
}

pub fn clones_part_by_part<T: Value + Clone>() -> bool {
    holds_for_samples(|_, b: &T| b.clone().literal() == b.literal())
}

pub fn equates_part_by_part<T: Value + PartialEq>() -> bool {
    holds_for_samples(|a: &T, b| {
        let are_equal = order(&a.literal(), &b.literal()) == Some(Ordering::Equal);
        (a == b, a != b) == (are_equal, !are_equal)
    })
}

pub fn orders_part_by_part<T: Value + PartialOrd>() -> bool {
    holds_for_samples(|a: &T, b| a.partial_cmp(b) == order(&a.literal(), &b.literal()))
}
