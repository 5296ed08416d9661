//! Random values of nalgebra's types.

use nalgebra::*;

use crate::oracle::Sample;

samples! {
    {T: Sample + Scalar, const R: usize, const C: usize} SMatrix<T, R, C> => |s| Self::from_fn(|_, _| s.take());
    {T: Sample + Scalar, const D: usize} Point<T, D> => |s| Self { coords: s.take() };
    {T: Sample + Scalar, const D: usize} Translation<T, D> => |s| Self { vector: s.take() };
    {T: Sample + Scalar} Quaternion<T> => |s| Self { coords: s.take() };
    {T: Sample} Complex<T> => |s| Self::new(s.take(), s.take());
    {T: Sample + Normed} Unit<T> => |s| Self::new_normalize(s.take());
    Rotation2<f64> => |s| Self::new(s.take());
    Rotation3<f64> => |s| Self::new(s.take::<Vector3<f64>>());
    {R: Sample, const D: usize} Isometry<f64, R, D> => |s| Self { rotation: s.take(), translation: s.take() };
}
