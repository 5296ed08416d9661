use forall::prelude::*;

#[derive(Clone, Copy, Value)]
struct Length(f32);

#[kernel]
impl Length {
    fn norm(&self) -> f32 {
        self.0
    }
}

trait Norm {
    fn norm(self) -> f32;
}

impl Norm for Length {
    fn norm(self) -> f32 {
        100.0
    }
}

// Rust calls the trait's, and nothing but an ambiguity shows that.
#[kernel]
fn by_value_before_by_reference(length: Length) -> f32 {
    length.norm()
}

mod own {
    pub trait Neg {
        fn neg(self) -> Self;
    }
}

impl std::ops::Neg for Length {
    type Output = Self;

    fn neg(self) -> Self {
        self
    }
}

#[kernel]
impl own::Neg for Length {
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

fn main() {}
