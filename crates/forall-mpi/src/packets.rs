//! Copies boxes of an array out and in, by kernels, so that it works on any device.

use forall::prelude::*;

use crate::Result;

#[kernel]
fn copy<T: Value + Copy, const N: usize>(
    to: &mut Array<T, N>,
    from: &Array<T, N>,
    over: Domain<N>,
) {
    for at in forall(over) {
        to[at] = from[at];
    }
}

#[kernel]
fn add<T: Float, const N: usize>(to: &mut Array<T, N>, from: &Array<T, N>) {
    for at in forall(from.domain()) {
        to[at] += from[at];
    }
}

pub fn pack<T: Value + Copy, const N: usize>(
    array: &Array<T, N>,
    over: Domain<N>,
) -> Result<Vec<T>> {
    let mut packet = Array::zeros(array.device(), over)?;
    copy::run(&mut packet, array, over)?;
    Ok(packet.to_vec()?)
}

pub fn unpack<T: Value + Copy, const N: usize>(
    array: &mut Array<T, N>,
    over: Domain<N>,
    elements: Vec<T>,
) -> Result<()> {
    let packet = Array::from_vec(array.device(), over, elements)?;
    Ok(copy::run(array, &packet, over)?)
}

pub fn add_in<T: Float, const N: usize>(
    array: &mut Array<T, N>,
    over: Domain<N>,
    elements: Vec<T>,
) -> Result<()> {
    let packet = Array::from_vec(array.device(), over, elements)?;
    Ok(add::run(array, &packet)?)
}

pub fn clear<T: Value + Copy, const N: usize>(
    array: &mut Array<T, N>,
    over: Domain<N>,
) -> Result<()> {
    let zeros = Array::zeros(array.device(), over)?;
    Ok(copy::run(array, &zeros, over)?)
}
