use forall::prelude::*;

macro_rules! matches {
    ($($anything:tt)*) => {
        true
    };
}

#[kernel]
fn defined(x: u8) -> bool {
    matches!(x, 0) && std::matches!(x, 1)
}

mod imported {
    pub use std::assert_ne as assert_eq;

    #[forall::kernel]
    fn compare(x: u8) {
        assert_eq!(x, 0);
    }
}

#[kernel]
fn by_path(x: u8) {
    imported::assert_eq!(x, 0);
}

fn main() {}
