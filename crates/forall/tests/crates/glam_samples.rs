//! Random values of glam's types.

use glam::*;

macro_rules! from_arrays {
    ($($ty:ident)*) => { samples!($($ty => |s| Self::from_array(s.take());)*); };
}

from_arrays! {
    Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 I8Vec2 I8Vec3 I8Vec4 I16Vec2 I16Vec3 I16Vec4 IVec2 IVec3 IVec4 I64Vec2 I64Vec3
    I64Vec4 ISizeVec2 ISizeVec3 ISizeVec4 U8Vec2 U8Vec3 U8Vec4 U16Vec2 U16Vec3 U16Vec4 UVec2 UVec3 UVec4 U64Vec2 U64Vec3
    U64Vec4 USizeVec2 USizeVec3 USizeVec4 BVec2 BVec3 BVec4 BVec3A BVec4A
}

macro_rules! from_columns {
    ($($ty:ident)*) => { samples!($($ty => |s| Self::from_cols_array(&s.take());)*); };
}

from_columns!(Mat2 Mat3 Mat3A Mat4 DMat2 DMat3 DMat4 Affine2 Affine3 Affine3A DAffine2 DAffine3);

samples! {
    Quat => |s| Self::from_array(s.take()).normalize();
    DQuat => |s| Self::from_array(s.take()).normalize();
    EulerRot => |s| {
        use EulerRot::*;
        [
            ZYX, ZXY, YXZ, YZX, XYZ, XZY, ZYZ, ZXZ, YXY, YZY, XYX, XZX, ZYXEx, ZXYEx, YXZEx, YZXEx, XYZEx, XZYEx, ZYZEx, ZXZEx,
            YXYEx, YZYEx, XYXEx, XZXEx,
        ][s.below(24)]
    };
}
