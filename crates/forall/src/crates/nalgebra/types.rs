//! nalgebra's types as `Value`s, and the classes of them that have the same methods.

use std::mem::offset_of;

use forall_lower::{Access, Literal, Ty};
use nalgebra::allocator::Allocator;
use nalgebra::{
    ArrayStorage, Cholesky, Complex, ComplexField, Const, DefaultAllocator, Dim, DimMin,
    DimMinimum, DimName, Isometry, LU, Matrix, OPoint, PermutationSequence, Point, QR, Quaternion,
    Rotation, SMatrix, SVD, SVector, Scalar, SimdComplexField, SymmetricEigen, Translation, U1,
    Unit, UnitComplex, UnitQuaternion, ViewStorage, ViewStorageMut,
};

use super::{decompositions, geometry, matrices};
use crate::private::Outlined;
use crate::private::families::Transparent;
use crate::private::operators::library_operand;
use crate::private::rivals::LastOfStep;
use crate::value::mirrored::{is_number, mirrored_adt, mirrored_value};
use crate::value::{Arguments, Container, Contents, Decoder, Findings};
use crate::{Value, ZerosLike};

mirrored_value!(
    [T, const R: usize, const C: usize] ArrayStorage<T, R, C>,
    mirrored_adt!("ArrayStorage", ["0"], matrices::ArrayStorage),
    { columns: [[T; R]; C] = offset_of!(Self, 0) } => Self(columns)
);
mirrored_value!(
    [T, const R: usize, const C: usize] SMatrix<T, R, C> where [T: Value],
    mirrored_adt!("Matrix", ["data"], matrices::Matrix, if is_number::<T>() && R * C > 0),
    { data: ArrayStorage<T, R, C> = offset_of!(Self, data) } => Self::from_array_storage(data)
);
mirrored_value!(
    [T: Scalar, const D: usize] Point<T, D> where [T: Value],
    mirrored_adt!("Point", ["coords"], geometry::Point, if is_number::<T>() && D > 0),
    { coords: SVector<T, D> = offset_of!(Self, coords) } => Self { coords }
);
mirrored_value!(
    [T, const D: usize] Translation<T, D> where [T: Value],
    mirrored_adt!("Translation", ["vector"], geometry::Translation, if is_number::<T>() && D > 0),
    { vector: SVector<T, D> = offset_of!(Self, vector) } => Self { vector }
);
// It is `repr(C)`, and has this one field.
mirrored_value!(
    [T: Scalar, const D: usize] Rotation<T, D> where [T: Value],
    mirrored_adt!("Rotation", ["matrix"], geometry::Rotation, if is_number::<T>() && D > 0),
    { matrix: SMatrix<T, D, D> = 0 } => Self::from_matrix_unchecked(matrix)
);
mirrored_value!(
    [T] Quaternion<T> where [T: Value],
    mirrored_adt!("Quaternion", ["coords"], geometry::Rotation, if is_number::<T>()),
    { coords: SVector<T, 4> = offset_of!(Self, coords) } => Self { coords }
);
// A `Unit` is `repr(transparent)`.
mirrored_value!(
    [T] UnitComplex<T>, mirrored_adt!("UnitComplex", ["re", "im"], geometry::Rotation, if is_number::<T>()),
    { re: T = offset_of!(Complex<T>, re), im: T = offset_of!(Complex<T>, im) } => Self::new_unchecked(Complex { re, im })
);
mirrored_value!(
    [T, R, const D: usize] Isometry<T, R, D> where [T: Value],
    mirrored_adt!("Isometry", ["rotation", "translation"], geometry::Isometry, if is_number::<T>() && R::ty().adt().is_some_and(|adt| adt.impls.is_mirror)),
    { rotation: R = offset_of!(Self, rotation), translation: Translation<T, D> = offset_of!(Self, translation) }
        => Self { rotation, translation }
);
mirrored_value!(
    [T: ComplexField<RealField = T>, const D: usize] SymmetricEigen<T, Const<D>> where [T: Value],
    mirrored_adt!("SymmetricEigen", ["eigenvectors", "eigenvalues"], decompositions::SymmetricEigen, if is_number::<T>()),
    { eigenvectors: SMatrix<T, D, D> = offset_of!(Self, eigenvectors), eigenvalues: SVector<T, D> = offset_of!(Self, eigenvalues) }
        => Self { eigenvectors, eigenvalues }
);
mirrored_value!(
    [T: ComplexField<RealField = T>, const R: usize, const C: usize, const K: usize] SVD<T, Const<R>, Const<C>>
    where [T: Value, Const<R>: DimMin<Const<C>, Output = Const<K>>],
    mirrored_adt!("SVD", ["u", "v_t", "singular_values"], decompositions::Svd, if is_number::<T>()),
    {
        u: Option<SMatrix<T, R, K>> = offset_of!(Self, u),
        v_t: Option<SMatrix<T, K, C>> = offset_of!(Self, v_t),
        singular_values: SVector<T, K> = offset_of!(Self, singular_values)
    } => Self { u, v_t, singular_values }
);

/// What a kernel cannot tell from its `Unit`.
pub trait Normalizable {}

impl<T, R, C, S> Normalizable for Matrix<T, R, C, S> {}

impl<T> Normalizable for Quaternion<T> {}

impl<T: Normalizable> Transparent for Unit<T> {
    type Target = T;
}

impl<T> LastOfStep for &mut Unit<T> {}

// SAFETY: it is `repr(transparent)`.
unsafe impl<T: Normalizable + Value> Value for Unit<T> {
    const CONTENTS: Contents = T::CONTENTS;

    fn ty() -> Ty {
        T::ty()
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: the same contract.
        unsafe { T::pass(this.cast(), access, arguments) }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: the same contract.
        Self::new_unchecked(unsafe { T::decode(decoder) })
    }

    fn literal(&self) -> Literal {
        T::literal(self)
    }

    fn add_containers(found: &mut Vec<Container>) {
        T::add_containers(found);
    }

    unsafe fn spread(&self, ty: &Ty, target: *mut u8, findings: &mut Findings) {
        // SAFETY: the same contract.
        unsafe { T::spread(self, ty, target, findings) }
    }

    unsafe fn gather(ty: &Ty, source: *const u8) -> Self {
        // SAFETY: the same contract.
        Self::new_unchecked(unsafe { T::gather(ty, source) })
    }
}

impl<T: Normalizable + ZerosLike<Zeros = T>> ZerosLike for Unit<T> {
    type Zeros = Self;

    fn zeros_like(&self) -> Self {
        Self::new_unchecked(T::zeros_like(self))
    }
}

library_operand!([T, R, C, S,] Matrix<T, R, C, S>);
library_operand!([T: Scalar, const D: usize,] OPoint<T, Const<D>>);
library_operand!([T, const D: usize,] Translation<T, D>);
library_operand!([T, const D: usize,] Rotation<T, D>);
library_operand!([T,] Quaternion<T>);
library_operand!([T,] Unit<T>);
library_operand!([T, R, const D: usize,] Isometry<T, R, D>);

/// A view is a reference to a matrix whose entries lie in another.
macro_rules! views {
    ($($storage:ident)*) => {$(
        impl<T: Value, const R: usize, const C: usize, Down: Dim, Across: Dim> Outlined
            for Matrix<T, Const<R>, Const<C>, $storage<'_, T, Const<R>, Const<C>, Down, Across>>
        {
            fn outline() -> Option<Ty> {
                SMatrix::<T, R, C>::outline()
            }
        }
    )*};
}

views!(ViewStorage ViewStorageMut);

macro_rules! classes {
    ($($(#[$doc:meta])* $class:ident: $([$($generics:tt)*] $real:ty $(where [$($bounds:tt)*])?),*;)*) => {$(
        $(#[$doc])*
        pub trait $class {}

        $(impl<$($generics)*> $class for $real $(where $($bounds)*)? {})*
    )*};
}

classes! {
    AnyMatrix: [T, R: DimName, C: DimName, S] Matrix<T, R, C, S>;
    Square: [T, D: DimName, S] Matrix<T, D, D, S>;
    Column: [T, D: DimName, S] Matrix<T, D, U1, S>;
    /// A matrix of floats.
    Real: [T: SimdComplexField, R: DimName, C: DimName, S] Matrix<T, R, C, S>;
    UnitVector: [T, D: DimName, S] Unit<Matrix<T, D, U1, S>>;
    AnyRotation: [T, const D: usize] Rotation<T, D>, [T] UnitComplex<T>, [T] UnitQuaternion<T>;
    Planar: [T] Rotation<T, 2>, [T] UnitComplex<T>;
    Spatial: [T] Rotation<T, 3>, [T] UnitQuaternion<T>;
    AnyLu: [T: ComplexField, R: DimMin<C>, C: Dim] LU<T, R, C>
        where [DefaultAllocator: Allocator<R, C> + Allocator<DimMinimum<R, C>>];
    AnyQr: [T: ComplexField, R: DimMin<C>, C: Dim] QR<T, R, C>
        where [DefaultAllocator: Allocator<R, C> + Allocator<DimMinimum<R, C>>];
    AnySvd: [T: ComplexField, R: DimMin<C>, C: Dim] SVD<T, R, C>
        where [DefaultAllocator: Allocator<DimMinimum<R, C>, C> + Allocator<R, DimMinimum<R, C>> + Allocator<DimMinimum<R, C>>];
    AnyCholesky: [T: SimdComplexField, D: Dim] Cholesky<T, D> where [DefaultAllocator: Allocator<D, D>];
    AnyEigen: [T: ComplexField, D: Dim] SymmetricEigen<T, D> where [DefaultAllocator: Allocator<D, D> + Allocator<D>];
    AnyPermutation: [D: Dim] PermutationSequence<D> where [DefaultAllocator: Allocator<D>];
}
