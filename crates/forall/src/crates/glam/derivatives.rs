//! glam's vectors as the results of Jacobians and the unknowns of solvers.

use glam::*;

use crate::{Jacobian, Unknowns, kernel};

macro_rules! vectors {
    ($($vector:ty: [$float:ty; $len:literal], $matrix:ty;)*) => {$(
        impl Jacobian<$float> for $vector {
            type Matrix = Self;
        }

        impl Jacobian<Self> for $vector {
            type Matrix = $matrix;
        }

        impl<X, const N: usize> Jacobian<[X; N]> for $vector where Self: Jacobian<X> {
            type Matrix = [<Self as Jacobian<X>>::Matrix; N];
        }

        #[kernel]
        impl Unknowns<$float, $len> for $vector {
            fn into_floats(self) -> [$float; $len] {
                self.to_array()
            }

            fn from_floats(floats: [$float; $len]) -> Self {
                Self::from_array(floats)
            }
        }
    )*};
}

vectors! {
    Vec2: [f32; 2], Mat2;
    Vec3: [f32; 3], Mat3;
    Vec3A: [f32; 3], Mat3A;
    Vec4: [f32; 4], Mat4;
    DVec2: [f64; 2], DMat2;
    DVec3: [f64; 3], DMat3;
    DVec4: [f64; 4], DMat4;
}
