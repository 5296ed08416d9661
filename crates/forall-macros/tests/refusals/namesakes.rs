use forall::prelude::*;

trait Vector {
    fn len(&self) -> f32;
}

impl Vector for [f32; 3] {
    fn len(&self) -> f32 {
        self[0]
    }
}

#[kernel]
fn length(v: [f32; 3]) -> f32 {
    v.len() as f32
}

trait Soft {
    fn abs(&self) -> f32;
    fn max(&self, other: f32) -> f32;
}

impl Soft for f32 {
    fn abs(&self) -> f32 {
        0.0
    }

    fn max(&self, _: f32) -> f32 {
        0.0
    }
}

#[kernel]
fn behind_a_reference(x: &f32) -> f32 {
    x.abs() + (*x).abs()
}

trait Padded {
    fn shape(&mut self) -> [usize; 1];
}

impl Padded for Array<f32, 1> {
    fn shape(&mut self) -> [usize; 1] {
        [0]
    }
}

#[kernel]
fn padded(a: &mut Array<f32, 1>) -> usize {
    a.shape()[0]
}

fn main() {}
