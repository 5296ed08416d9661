use std::rc::Rc;
use std::time::Duration;

use forall::prelude::*;

struct Triangle {
    area: f64,
}

#[kernel]
fn pressure(triangle: &Triangle, force: f64) -> f64 {
    force / triangle.area
}

#[kernel]
fn waits(_time: Duration) {}

#[kernel]
fn tile<T: Value, const N: usize>(_x: T) {}

#[kernel]
fn at_one(f: impl Fn(f64) -> f64) -> f64 {
    f(1.0)
}

#[kernel(associative)]
fn negate(x: f64) -> f64 {
    -x
}

fn main() {
    let _ = pressure::diff(&Triangle { area: 1.0 }, wrt(2.0, &mut 0.0));
    let _ = waits::run(Duration::ZERO);
    let _ = tile::<f32, 4>::run(1.0);
    let (shared, time) = (Rc::new(2.0), Duration::ZERO);
    let _ = at_one::run(|x| x * *shared);
    let _ = at_one::run(closure!(move |x| if time.is_zero() { x } else { 0.0 }));
}
