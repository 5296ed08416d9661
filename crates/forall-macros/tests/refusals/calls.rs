use forall::prelude::*;

fn unmarked(x: f32) -> f32 {
    x
}

#[kernel]
fn calls_unmarked(x: f32) -> f32 {
    unmarked(x)
}

#[kernel]
fn unknown_method(x: f32) -> f32 {
    x.asinh()
}

#[derive(Clone, Copy, Value)]
struct Length(f32);

impl Length {
    fn new() -> Self {
        Self(0.0)
    }

    fn doubled(self) -> Self {
        Self(2.0 * self.0)
    }

    fn abs(self) -> Self {
        Self(self.0.abs())
    }
}

impl std::ops::Add for Length {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[kernel]
fn associated_function() -> Length {
    Length::new()
}

#[kernel]
fn method(x: Length) -> Length {
    x.doubled()
}

#[kernel]
fn method_with_the_name_of_a_built_in(x: Length) -> Length {
    x.abs()
}

#[kernel]
fn operator(x: Length) -> Length {
    x + x
}

#[kernel]
fn as_a_value(xs: [f32; 2]) -> [f32; 2] {
    xs.map(unmarked)
}

fn main() {}
