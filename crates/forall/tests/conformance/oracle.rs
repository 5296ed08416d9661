//! Compares a kernel with its plain function.

use std::cell::RefCell;
use std::fmt::Debug;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use forall::prelude::*;
use forall::{Error, ErrorKind, IntoDomain, Result};

use crate::accuracy::Allowance;

/// `outcome!(device, f(&mut out, 3), out = vec![0; 3])` runs `f` both ways, each on fresh variables,
/// and compares the results and the variables, or else the panics. It gives the kernel's error.
macro_rules! outcome {
    ($device:ident, $f:ident $(::<$($generic:tt),*>)? ($($arg:expr),*) $(, $name:ident = $start:expr)*) => {{
        #[allow(unused_imports)]
        use $crate::oracle::{Seen, Text};
        #[allow(unused_mut, unused_variables)]
        let expected = $crate::oracle::plain(|| {
            let $device = &forall::Device::cpu();
            $(let mut $name = $start;)*
            let result = $f $(::<$($generic),*>)? ($($arg),*);
            vec![Seen(&result).text() $(, Seen(&$name).text())*]
        });
        #[cfg(not(feature = "wgpu"))]
        let allowance = $crate::accuracy::Allowance::Nothing;
        #[cfg(feature = "wgpu")]
        #[allow(unused_mut)]
        let allowance = {
            static ONCE: std::sync::Once = std::sync::Once::new();
            $crate::oracle::inspect($device, &ONCE, &mut |target| {
                $(let mut $name = $start;)*
                $f::call $(::<$($generic),*>)? ($($arg),*).code(target)
            })
        };
        #[allow(unused_mut)]
        let got = {
            $(let mut $name = $start;)*
            let result = $f::call $(::<$($generic),*>)? ($($arg),*).on($device).run();
            result.map(|result| vec![Seen(&result).text() $(, Seen(&$name).text())*])
        };
        $crate::oracle::compare(stringify!($f($($arg),*)), expected, got, allowance)
    }};
}

/// As `outcome!`, for a call that must succeed.
macro_rules! agree {
    ($($call:tt)*) => {
        if let Some(error) = outcome!($($call)*) {
            panic!("both ways fail: {error}");
        }
    };
}

/// As `outcome!`, for a call that must panic.
macro_rules! both_panic {
    ($($call:tt)*) => {
        outcome!($($call)*).expect("the call should panic")
    };
}

/// A value as text. `Debug` tells any two floats apart, but for NaNs.
pub struct Seen<'a, T>(pub &'a T);

pub trait Text {
    fn text(&self) -> String;
}

impl<T: Debug> Text for Seen<'_, T> {
    fn text(&self) -> String {
        // An ndarray also shows its strides, and only the edges of a long axis unless it is asked for all.
        let text = format!("{:?}", self.0);
        if !text.contains(", strides=") {
            return text;
        }
        format!("{:#?}", self.0)
            .lines()
            .map(|line| line.split(", strides=").next().unwrap().trim())
            .collect()
    }
}

impl<T: Value + Copy + Debug, const N: usize> Seen<'_, Array<T, N>> {
    pub fn text(&self) -> String {
        format!("{:?} {:?}", self.0.domain(), self.0.to_vec().unwrap())
    }
}

#[derive(Debug, Default)]
pub struct PlainPanic {
    pub message: String,
    file: String,
    line: u32,
}

thread_local! {
    /// Present while a plain function runs.
    static CAUGHT: RefCell<Option<PlainPanic>> = const { RefCell::new(None) };
}

/// Runs plain Rust, and catches its panic without printing it.
pub fn plain<R>(function: impl FnOnce() -> R) -> Result<R, PlainPanic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            CAUGHT.with_borrow_mut(|caught| match (caught, info.location()) {
                (Some(caught), Some(at)) => {
                    let message = info.payload_as_str().unwrap_or_default().to_owned();
                    *caught = PlainPanic { message, file: at.file().to_owned(), line: at.line() };
                }
                _ => usual(info),
            });
        }));
    });
    CAUGHT.set(Some(PlainPanic::default()));
    let result = panic::catch_unwind(AssertUnwindSafe(function));
    let caught = CAUGHT.take().unwrap();
    result.map_err(|_| caught)
}

#[track_caller]
pub fn compare(
    call: &str,
    expected: Result<Vec<String>, PlainPanic>,
    got: Result<Vec<String>>,
    allowance: Allowance,
) -> Option<Error> {
    match (expected, got) {
        (Ok(expected), Ok(got)) => {
            for (expected, got) in expected.iter().zip(&got) {
                let common = expected.bytes().zip(got.bytes()).take_while(|(a, b)| a == b).count();
                let from = common.saturating_sub(100);
                let (wanted, found) = (&expected[from..], &got[from..]);
                assert!(
                    allowance.covers(expected, got),
                    "{call}\n plain: {wanted:.300}\nkernel: {found:.300}"
                );
            }
            None
        }
        (Err(expected), Err(error)) if error.kind() == ErrorKind::Panic => {
            let panic = error.panic().unwrap();
            assert_eq!(panic.message(), expected.message, "{call}");
            // Some of std's functions blame a line of their own.
            if expected.file.contains("conformance") {
                let at = panic.location();
                assert_eq!((at.file(), at.line()), (&*expected.file, expected.line), "{call}");
            }
            Some(error)
        }
        (expected, got) => {
            let (expected, got) = (format!("{expected:?}"), format!("{got:?}"));
            panic!("{call}\n plain: {expected:.300}\nkernel: {got:.900}")
        }
    }
}

/// Looks at the `code` of a call before it runs. Each place in a test has its own `once`.
#[cfg(feature = "wgpu")]
pub fn inspect(
    device: &Device,
    once: &Once,
    code: &mut dyn FnMut(Target) -> Result<String>,
) -> Allowance {
    if device.name() == "wgpu-minimal" {
        once.call_once(|| assert_is_metal(code(Target::Msl)));
    }
    Allowance::on(device, || code(Target::Ir).ok())
}

/// Every kernel that has no `f64` in a parallel loop translates.
#[cfg(feature = "wgpu")]
fn assert_is_metal(listing: Result<String>) {
    match listing {
        Ok(text) => {
            assert!(text.contains("kernel void") || text.contains("no parallel loop"), "{text}")
        }
        Err(error) => assert!(error.to_string().contains("has no `f64`"), "{error}"),
    }
}

#[track_caller]
pub fn assert_refused<R>(result: Result<R>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else { panic!("the kernel ran") };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}

/// Small whole numbers without a pattern, so that floats made of them add exactly in any order.
pub fn noise(len: usize) -> Vec<i32> {
    (0..len as u64)
        .map(|i| ((i + 1).pow(2).wrapping_mul(0x9e37_79b9) >> 13 & 127) as i32 - 60)
        .collect()
}

pub fn grid<const N: usize>(device: &Device, domain: impl IntoDomain<N>) -> Array<i32, N> {
    let domain = Domain::new(domain);
    Array::from_vec(device, domain, noise(domain.shape().iter().product())).unwrap()
}
