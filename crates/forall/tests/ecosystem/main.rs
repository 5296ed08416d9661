//! forall beside other crates and Rust's tools.

#[path = "../common/devices.rs"]
mod devices;
mod formatting;
pub mod lints;
#[cfg(feature = "ndarray")]
mod ndarrays;
mod spans;

use forall::prelude::*;

#[kernel]
fn double(a: &mut Array<f32, 2>) {
    for x in forall(a) {
        *x *= 2.0;
    }
}

#[test]
fn values_cross_threads() {
    fn is_shared<T: Send + Sync + 'static>() {}
    is_shared::<Array<f32, 2>>();
    is_shared::<Device>();
    is_shared::<Domain<3>>();
    is_shared::<forall::Error>();
    is_shared::<forall::Tape>();

    for device in devices::devices() {
        let mut a = Array::from_fn(&device, [1, 2], |[_, j]| j as f32).unwrap();
        let worker = std::thread::spawn(move || double::run(&mut a).map(|()| a));
        assert_eq!(worker.join().unwrap().unwrap().to_vec().unwrap(), [0.0, 2.0]);
    }
}

#[test]
fn a_plain_panic_can_be_caught_around_an_array() {
    let a = Array::full([2..4, 0..3], 1);
    let panic = std::panic::catch_unwind(|| a[[1, 2]]).unwrap_err();
    let expected = "index out of bounds: the domain is [2..4, 0..3] but the index is [1, 2]";
    assert_eq!(panic.downcast_ref::<String>().unwrap(), expected);
}

#[test]
fn an_error_goes_into_anyhow_and_comes_back() {
    #[kernel]
    fn third(x: &[u8]) -> u8 {
        x[2]
    }

    fn attempt() -> anyhow::Result<u8> {
        Ok(third::run(&[1])?)
    }

    let error = attempt().unwrap_err();
    assert!(error.to_string().contains("the len is 1 but the index is 2"));
    assert_eq!(error.downcast_ref::<forall::Error>().unwrap().kind(), forall::ErrorKind::Panic);
}
