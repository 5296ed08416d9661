use forall::prelude::*;

#[kernel]
fn breaks(x: &[f32]) {
    for i in forall(0..x.len()) {
        if x[i] < 0.0 {
            break;
        }
    }
}

#[kernel]
fn returns(x: &[f32]) -> usize {
    for i in forall(0..x.len()) {
        while x[i] < 0.0 {
            return i;
        }
    }
    0
}

#[kernel]
fn continues_outside(x: &[f32]) {
    'steps: for _ in 0..3 {
        for i in forall(0..x.len()) {
            if x[i] < 0.0 {
                continue 'steps;
            }
        }
    }
}

fn main() {}
