//! glam's types as `Value`s, and the classes of them that have the same methods.

use std::mem::offset_of;

use forall_macros::foreign_value;
use glam::*;

use super::masks::Mask;
use super::matrices::Matrix;
use super::quaternions::Quaternion;
use super::vectors::Vector;
use crate::private::operators::library_operand;
use crate::value::mirrored::{mirrored_adt, mirrored_value};

pub trait AnyVector {}
pub trait AnyMask {}
pub trait AnyQuaternion {}
/// A matrix or an affine transform.
pub trait Transform {}
pub trait AnyMatrix {}
pub trait Affine {}
/// A vector's length, a matrix's size, or the dimension of the space of an affine transform.
pub trait Size<const N: usize> {}
pub trait Floats {}
pub trait Integers {}
/// Of floats too.
pub trait Signed {}
pub trait Unsigned {}

/// glam promises that the parts lie side by side, as in an array.
macro_rules! values {
    ($mirror:ident [$($class:path),*] $real:ident: $part:ty { $($field:ident $position:literal),* } => $build:expr) => {
        mirrored_value!(
            [] $real, mirrored_adt!(stringify!($real), [$(stringify!($field)),*], $mirror),
            { $($field: $part = $position * size_of::<$part>()),* } => $build
        );
        library_operand!([] $real);
        $(impl $class for $real {})*
    };
}

macro_rules! vectors {
    ($($scalar:ty: $two:ident $three:ident $four:ident, $($class:ident)*;)*) => {$(
        values!(Vector [AnyVector, Size<2> $(, $class)*] $two: $scalar { x 0, y 1 } => Self::new(x, y));
        values!(Vector [AnyVector, Size<3> $(, $class)*] $three: $scalar { x 0, y 1, z 2 } => Self::new(x, y, z));
        values!(Vector [AnyVector, Size<4> $(, $class)*] $four: $scalar { x 0, y 1, z 2, w 3 } => Self::new(x, y, z, w));
    )*};
}

vectors! {
    f32: Vec2 Vec3 Vec4, Floats Signed;
    f64: DVec2 DVec3 DVec4, Floats Signed;
    i8: I8Vec2 I8Vec3 I8Vec4, Integers Signed;
    i16: I16Vec2 I16Vec3 I16Vec4, Integers Signed;
    i32: IVec2 IVec3 IVec4, Integers Signed;
    i64: I64Vec2 I64Vec3 I64Vec4, Integers Signed;
    isize: ISizeVec2 ISizeVec3 ISizeVec4, Integers Signed;
    u8: U8Vec2 U8Vec3 U8Vec4, Integers Unsigned;
    u16: U16Vec2 U16Vec3 U16Vec4, Integers Unsigned;
    u32: UVec2 UVec3 UVec4, Integers Unsigned;
    u64: U64Vec2 U64Vec3 U64Vec4, Integers Unsigned;
    usize: USizeVec2 USizeVec3 USizeVec4, Integers Unsigned;
}

values!(Vector [AnyVector, Size<3>, Floats, Signed] Vec3A: f32 { x 0, y 1, z 2 } => Self::new(x, y, z));

values!(Mask [AnyMask] BVec2: bool { x 0, y 1 } => Self::new(x, y));
values!(Mask [AnyMask] BVec3: bool { x 0, y 1, z 2 } => Self::new(x, y, z));
values!(Mask [AnyMask] BVec4: bool { x 0, y 1, z 2, w 3 } => Self::new(x, y, z, w));
values!(Mask [AnyMask] BVec3A: u32 { x 0, y 1, z 2 } => Self::new(x != 0, y != 0, z != 0));
values!(Mask [AnyMask] BVec4A: u32 { x 0, y 1, z 2, w 3 } => Self::new(x != 0, y != 0, z != 0, w != 0));

values!(Quaternion [AnyQuaternion] Quat: f32 { x 0, y 1, z 2, w 3 } => Self::from_xyzw(x, y, z, w));
values!(Quaternion [AnyQuaternion] DQuat: f64 { x 0, y 1, z 2, w 3 } => Self::from_xyzw(x, y, z, w));

macro_rules! matrices {
    ($($real:ident $size:literal: $column:ident { $($field:ident $position:literal),* };)*) => {$(
        values!(Matrix [Transform, AnyMatrix, Size<$size>] $real: $column { $($field $position),* } => Self::from_cols($($field),*));
    )*};
}

matrices! {
    Mat2 2: Vec2 { x_axis 0, y_axis 1 };
    DMat2 2: DVec2 { x_axis 0, y_axis 1 };
    Mat3 3: Vec3 { x_axis 0, y_axis 1, z_axis 2 };
    Mat3A 3: Vec3A { x_axis 0, y_axis 1, z_axis 2 };
    DMat3 3: DVec3 { x_axis 0, y_axis 1, z_axis 2 };
    Mat4 4: Vec4 { x_axis 0, y_axis 1, z_axis 2, w_axis 3 };
    DMat4 4: DVec4 { x_axis 0, y_axis 1, z_axis 2, w_axis 3 };
}

macro_rules! affine_transforms {
    ($($real:ident $size:literal { $linear:ident: $matrix:ty, $vector:ty };)*) => {$(
        mirrored_value!(
            [] $real, mirrored_adt!(stringify!($real), [stringify!($linear), "translation"], Matrix),
            { $linear: $matrix = offset_of!(Self, $linear), translation: $vector = offset_of!(Self, translation) }
                => Self { $linear, translation }
        );
        library_operand!([] $real);

        impl Transform for $real {}
        impl Affine for $real {}
        impl Size<$size> for $real {}
    )*};
}

affine_transforms! {
    Affine2 2 { matrix2: Mat2, Vec2 };
    DAffine2 2 { matrix2: DMat2, DVec2 };
    Affine3 3 { matrix3: Mat3, Vec3 };
    Affine3A 3 { matrix3: Mat3A, Vec3A };
    DAffine3 3 { matrix3: DMat3, DVec3 };
}

/// What can hold a rotation in three dimensions.
pub trait Spatial {}
/// What can hold a translation in `N` dimensions.
pub trait Translates<const N: usize> {}

macro_rules! members {
    ($($class:path: $($real:ident)*;)*) => {$($(impl $class for $real {})*)*};
}

members! {
    Spatial: Mat3 Mat3A DMat3 Mat4 DMat4 Affine3 Affine3A DAffine3;
    Translates<2>: Mat3 Mat3A DMat3 Affine2 DAffine2;
    Translates<3>: Mat4 DMat4 Affine3 Affine3A DAffine3;
}

foreign_value! {
    enum EulerRot {
        ZYX, ZXY, YXZ, YZX, XYZ, XZY, ZYZ, ZXZ, YXY, YZY, XYX, XZX,
        ZYXEx, ZXYEx, YXZEx, YZXEx, XYZEx, XZYEx, ZYZEx, ZXZEx, YXYEx, YZYEx, XYXEx, XZXEx,
    }
}

impl crate::ZerosLike for EulerRot {
    type Zeros = Self;

    fn zeros_like(&self) -> Self {
        *self
    }
}
