//! Holds a mirror against the real crate, on random arguments. `tools/glam_methods` uses this file too.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use forall::prelude::*;

/// `same!(|a: Vec3, b: Vec3| a.dot(b))` is an `Err` with the reason unless kernels and plain Rust agree on values, panics
/// and slopes. The simulated GPU would refuse a plain call. An argument that is `mut` counts as a result too.
macro_rules! same {
    (|$($name:ident: $ty:ty),*| $body:expr) => {
        $crate::oracle::compare(forall::closure!(|($($name,)*): ($($ty,)*)| $body))
    };
    (|mut $first:ident: $first_ty:ty $(, $name:ident: $ty:ty)*| $body:expr) => {
        $crate::oracle::compare(forall::closure!(|(mut $first, $($name,)*): ($first_ty, $($ty,)*)| ($body, $first)))
    };
}

/// The numbers that arguments are made of. They are the same for every `step`, but for that step in a fixed direction.
pub struct Source {
    rng: Rng,
    step: f64,
}

impl Source {
    pub fn float(&mut self) -> f64 {
        4.0 * self.rng.uniform::<f64>() - 2.0 + self.step * self.rng.normal::<f64>()
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.rng.uniform::<f64>() * end as f64) as usize
    }

    pub fn take<T: Sample>(&mut self) -> T {
        T::sample(self)
    }
}

pub trait Sample {
    fn sample(source: &mut Source) -> Self;
}

macro_rules! samples {
    ($($({$($generics:tt)*})? $ty:ty => |$source:ident| $value:expr;)*) => {$(
        impl<$($($generics)*)?> $crate::oracle::Sample for $ty {
            #[allow(unused_variables)]
            fn sample($source: &mut $crate::oracle::Source) -> Self {
                $value
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty)*) => {
        samples!($($ty => |s| match s.below(40) {
            0 => <$ty>::MAX,
            1 => <$ty>::MIN,
            2..10 if <$ty>::MIN != 0 => (0 as $ty).wrapping_sub(s.below(5) as $ty),
            _ => s.below(5) as $ty,
        };)*);
    };
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

samples! {
    f32 => |s| s.float() as f32;
    f64 => |s| s.float();
    bool => |s| s.below(2) == 0;
    {T: Sample, const N: usize} [T; N] => |s| std::array::from_fn(|_| s.take());
    () => |s| ();
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        samples!({$first: Sample, $($rest: Sample),*} ($first, $($rest,)*) => |s| (s.take(), $(s.take::<$rest>(),)*););
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I);

#[kernel]
fn apply<A: Value + Copy, R: Value>(results: &mut [R], arguments: &[A], function: impl Fn(A) -> R) {
    for i in forall(0..arguments.len()) {
        results[i] = function(arguments[i]);
    }
}

/// The words of a value's `Debug`, of which the floats are numbers.
fn words(value: &impl Debug) -> Vec<Result<f64, String>> {
    let text = format!("{value:?}");
    let words = text
        .split(|c: char| !c.is_alphanumeric() && c != '.' && c != '-')
        .filter(|word| !word.is_empty());
    let is_integer = |word: &str| word.parse::<i128>().is_ok();
    words
        .map(|word| word.parse().ok().filter(|_| !is_integer(word)).ok_or(word.to_owned()))
        .collect()
}

fn floats(value: &impl Debug) -> Vec<f64> {
    words(value).into_iter().flatten().collect()
}

fn are_close(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let size =
        expected.iter().filter(|x| x.is_finite()).fold(1.0, |size: f64, x| size.max(x.abs()));
    let is_close = |(a, b): (&f64, &f64)| {
        a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance * size
    };
    found.len() == expected.len() && found.iter().zip(expected).all(is_close)
}

fn arguments<A: Sample>(step: f64) -> Vec<A> {
    let mut source = Source { rng: Rng::new(7, 0), step };
    (0..24).map(|_| source.take()).collect()
}

/// The difference of two values, float by float, over `width`.
fn slope<A: Value + Copy>(mut above: A, below: A, width: f64) -> A {
    for field in A::ty().fields().iter().filter(|field| field.scalar.is_float()) {
        for offset in field.offsets() {
            // SAFETY: the arguments have no floats in enums, so each has an `f64` there.
            unsafe {
                let own = (&raw mut above).byte_add(offset).cast::<f64>();
                *own = (*own - *(&raw const below).byte_add(offset).cast::<f64>()) / width;
            }
        }
    }
    above
}

pub fn compare<A, R>(function: impl Fn(A) -> R + Copy + Sync) -> Result<(), String>
where
    A: Sample + Value + Copy + Debug,
    R: Value + Copy + Debug + ZerosLike<Zeros = R>,
{
    let plain = |argument: A| {
        catch_unwind(AssertUnwindSafe(|| function(argument))).map_err(|panic| {
            match panic.downcast::<String>() {
                Ok(text) => *text,
                Err(panic) => panic.downcast_ref::<&str>().unwrap().to_string(),
            }
        })
    };
    let is_single = [A::ty(), R::ty()]
        .iter()
        .flat_map(|ty| ty.fields())
        .any(|field| field.scalar.is_float() && field.scalar.bytes() == 4);
    let (given, expected): (Vec<A>, Vec<R>) =
        arguments(0.0).into_iter().filter_map(|each| Some((each, plain(each).ok()?))).unzip();
    if given.is_empty() {
        return Err("it always panics".into());
    }
    for device in crate::devices() {
        let mut found = expected.zeros_like();
        apply::call(&mut found, &given, function)
            .on(&device)
            .run()
            .map_err(|error| error.to_string())?;
        for ((argument, found), expected) in given.iter().zip(&found).zip(&expected) {
            let others = |value: &R| Vec::from_iter(words(value).into_iter().map(Result::err));
            if others(found) != others(expected)
                || !are_close(
                    &floats(found),
                    &floats(expected),
                    if is_single { 2e-4 } else { 1e-11 },
                )
            {
                return Err(format!(
                    "on {argument:?}\n  {} gives {found:?}\n  and plain Rust {expected:?}",
                    device.name()
                ));
            }
        }
        for (argument, message) in arguments(0.0)
            .into_iter()
            .filter_map(|each: A| Some((each, plain(each).err()?)))
            .take(4)
        {
            let error = apply::call(&mut found[..1], &[argument], function).on(&device).run().err();
            if error
                .as_ref()
                .and_then(|error| error.panic())
                .is_none_or(|panic| panic.message() != message)
            {
                return Err(format!(
                    "on {argument:?}\n  plain Rust panics with {message:?}, and the kernel gives {error:?}"
                ));
            }
        }
    }
    if is_single || !A::ty().has_floats() || !R::ty().has_floats() {
        return Ok(());
    }
    const STEP: f64 = 1e-6;
    let all = arguments(0.0).into_iter().zip(arguments(STEP)).zip(arguments(-STEP));
    for ((argument, above), below) in all.filter(|each| plain(each.0.0).is_ok()).take(8) {
        let (mut found, mut direction) = ([function(argument)], [slope(above, below, 2.0 * STEP)]);
        let (mut slopes, given) = (found.zeros_like(), [argument]);
        let call =
            apply::diff(wrt(&mut found, &mut slopes), wrt(&given, &mut direction), function).jvp();
        call.on(&Device::open("check").unwrap()).run().map_err(|error| error.to_string())?;
        let differences = floats(&function(above)).into_iter().zip(floats(&function(below)));
        let expected =
            Vec::from_iter(differences.map(|(above, below)| (above - below) / (2.0 * STEP)));
        if expected.iter().all(|slope| slope.is_finite())
            && !are_close(&floats(&slopes), &expected, 1e-5)
        {
            return Err(format!(
                "on {argument:?}\n  the slopes are {slopes:?}\n  and the differences {expected:?}"
            ));
        }
    }
    Ok(())
}
