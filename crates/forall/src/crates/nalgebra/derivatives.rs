//! nalgebra's vectors as the results of Jacobians and the unknowns of solvers.

use nalgebra::{SMatrix, SVector, Scalar};

use crate::{Float, Jacobian, Unknowns, kernel};

impl<T: Float, const M: usize> Jacobian<T> for SVector<T, M> {
    type Matrix = Self;
}

impl<T: Float, const M: usize, const N: usize> Jacobian<SVector<T, N>> for SVector<T, M> {
    type Matrix = SMatrix<T, M, N>;
}

impl<T: Float, X, const M: usize, const N: usize> Jacobian<[X; N]> for SVector<T, M>
where
    Self: Jacobian<X>,
{
    type Matrix = [<Self as Jacobian<X>>::Matrix; N];
}

#[kernel]
impl<T: Float + Scalar, const N: usize> Unknowns<T, N> for SVector<T, N> {
    fn into_floats(self) -> [T; N] {
        self.data.0[0]
    }

    fn from_floats(floats: [T; N]) -> Self {
        Self::from(floats)
    }
}
