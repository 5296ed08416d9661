//! The host's side: bad input, the environment, threads and listings.

#[cfg(target_os = "linux")]
mod address_space;
mod bad_input;
#[cfg(unix)]
mod cache;
#[cfg(feature = "cuda")]
mod cuda;
#[path = "../common/devices.rs"]
mod devices;
mod environment;
mod gpus;
mod limits;
mod printing;
mod profiles;
mod races;
mod reports;
mod threads;
#[cfg(feature = "wgpu")]
mod watchdog;
#[cfg(feature = "wgpu")]
mod wgpu;

use forall::prelude::*;
use forall::{ErrorKind, Result};

#[kernel]
fn add(to: &mut Array<f32, 1>, from: &Array<f32, 1>) {
    for index in forall(to.domain()) {
        to[index] += from[index];
    }
}

#[kernel]
fn sum(x: &[f32]) -> f32 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += x[i];
    }
    total
}

fn check() -> Device {
    Device::open("check").unwrap()
}

#[track_caller]
fn assert_fails<R>(result: Result<R>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else { panic!("it succeeded") };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}
