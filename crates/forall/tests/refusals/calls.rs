use forall::prelude::*;

fn unmarked(x: f32) -> f32 {
    x
}

#[kernel]
fn calls_unmarked(x: f32) -> f32 {
    unmarked(x)
}

#[kernel]
fn unknown_method(x: f32) -> usize {
    x.to_string().len()
}

#[kernel]
fn unknown_associated_function() -> usize {
    String::with_capacity(3).len()
}

fn main() {}
