//! Array expressions and irrational constants, on every device.

mod broadcasting;
#[path = "../common/devices.rs"]
mod devices;
mod elements;
mod irrationals;

use forall::prelude::*;

use devices::devices;

fn vector<T: Value + Copy>(device: &Device, elements: &[T]) -> Array<T, 1> {
    Array::from_vec(device, [elements.len()], elements.to_vec()).unwrap()
}

#[track_caller]
fn values<T: Value + Copy, const N: usize>(expression: impl Expression<T, N>) -> Vec<T> {
    expression.eval().unwrap().to_vec().unwrap()
}
