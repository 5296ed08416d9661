use forall::prelude::*;

fn integrate(f: impl Fn(f32) -> f32) -> f32 {
    f(0.5)
}

#[kernel]
fn passes_a_closure(x: f32) -> f32 {
    integrate(|y| x * y)
}

#[kernel]
fn makes_a_box(x: f32) {
    x.to_string().into_boxed_str();
}

trait Real {
    fn sqrt(self) -> Self;
}

#[kernel]
fn lacks_a_bound<T: Real>(x: T) -> T {
    x.sqrt()
}

#[derive(Clone, Copy, Value)]
struct Length(f32);

mod elsewhere {
    impl std::ops::Add for super::Length {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            Self(self.0 + other.0)
        }
    }
}

#[kernel]
fn double<T: Value + Copy + std::ops::Add<Output = T>>(x: T) -> T {
    x + x
}

#[kernel]
fn generic_operator(x: Length) -> Length {
    double(x)
}

fn main() {}
