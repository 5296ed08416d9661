//! Array expressions and irrational constants, on the CPU and on the `check` device.

mod broadcasting;
mod elements;
mod irrationals;

use forall::prelude::*;

fn devices() -> [Device; 2] {
    [Device::cpu(), Device::open("check").unwrap()]
}

fn vector<T: Value + Copy>(device: &Device, elements: &[T]) -> Array<T, 1> {
    Array::from_vec(device, [elements.len()], elements.to_vec()).unwrap()
}

#[track_caller]
fn values<T: Value + Copy, const N: usize>(expression: impl Expression<T, N>) -> Vec<T> {
    expression.eval().unwrap().to_vec().unwrap()
}
