//! Translations, and isometries with any form of rotation.

use super::{Point, Rotation};
use crate::crates::nalgebra::matrices::Matrix;
use crate::mirror::{FieldName, Like, Rest};
use crate::{Value, kernel};

#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct Translation {
    vector: Matrix,
}

#[derive(Clone, Copy, Default, Value)]
#[value(mirrors)]
pub struct Isometry {
    rotation: Rotation,
    translation: Translation,
}

#[kernel(polymorphic, mirrors(for<T, const D: usize> nalgebra::Translation<T, D>))]
impl Translation {
    fn new(coords: Rest<f64>) -> Self {
        Self { vector: Matrix::vector(coords.len(), &|k| coords[k]) }
    }

    fn identity(like: Like<Self>) -> Self {
        like
    }

    fn cast(self, _like: Like<Self>) -> Self {
        self
    }

    fn inverse(&self) -> Self {
        Self { vector: -self.vector }
    }

    fn to_homogeneous(&self) -> Matrix {
        Matrix::new_translation(&self.vector)
    }

    fn transform_point(&self, point: &Point) -> Point {
        Point { coords: point.coords + self.vector }
    }

    fn inverse_transform_point(&self, point: &Point) -> Point {
        Point { coords: point.coords - self.vector }
    }
}

#[kernel(polymorphic)]
impl Isometry {
    fn of(vector: Matrix, rotation: Rotation) -> Self {
        Self { rotation, translation: Translation { vector } }
    }

    fn then_after(&self, first: Self) -> Self {
        Self::of(
            self.translation.vector + self.transform_vector(&first.translation.vector),
            self.rotation.then_after(first.rotation),
        )
    }

    fn looking(&self, eye: &Point, direction: Matrix, up: &Matrix) -> Self {
        let rotation = Rotation::look_at_lh(self.rotation, &direction, up);
        Self::of(rotation.transform_vector(&-eye.coords), rotation)
    }
}

#[kernel(polymorphic, mirrors(for<T, R, const D: usize> nalgebra::Isometry<T, R, D>))]
impl Isometry {
    fn from_parts(translation: Translation, rotation: Rotation) -> Self {
        Self { rotation, translation }
    }

    fn identity(like: Like<Self>) -> Self {
        Self::from_parts(like.translation, Rotation::identity(like.rotation))
    }

    fn translation(like: Like<Self>, coords: Rest<f64>) -> Self {
        Self::from_parts(Translation::new(coords), Rotation::identity(like.rotation))
    }

    fn rotation_wrt_point(rotation: Rotation, point: Point) -> Self {
        Self::of(rotation.transform_vector(&-point.coords) + point.coords, rotation)
    }

    fn cast(self, _like: Like<Self>) -> Self {
        self
    }

    fn inverse(&self) -> Self {
        Self::of(self.inverse_transform_vector(&-self.translation.vector), self.rotation.inverse())
    }

    fn inverse_mut(&mut self) {
        *self = self.inverse();
    }

    fn inv_mul(&self, other: &Self) -> Self {
        let shift = other.translation.vector - self.translation.vector;
        Self::of(
            self.inverse_transform_vector(&shift),
            self.rotation.inverse().then_after(other.rotation),
        )
    }

    fn append_translation_mut(&mut self, translation: &Translation) {
        self.translation.vector = self.translation.vector + translation.vector;
    }

    fn append_rotation_mut(&mut self, rotation: &Rotation) {
        *self = rotate(*rotation, *self);
    }

    fn append_rotation_wrt_point_mut(&mut self, rotation: &Rotation, point: &Point) {
        *self = Self::rotation_wrt_point(*rotation, *point).then_after(*self);
    }

    fn append_rotation_wrt_center_mut(&mut self, rotation: &Rotation) {
        self.rotation = rotation.then_after(self.rotation);
    }

    fn transform_vector(&self, v: &Matrix) -> Matrix {
        self.rotation.transform_vector(v)
    }

    fn transform_point(&self, point: &Point) -> Point {
        Point { coords: self.transform_vector(&point.coords) + self.translation.vector }
    }

    #[kernel(names(inverse_transform_vector, inverse_transform_unit_vector))]
    fn inverse_transform_vector(&self, v: &Matrix) -> Matrix {
        self.rotation.inverse_transform_vector(v)
    }

    fn inverse_transform_point(&self, point: &Point) -> Point {
        Point { coords: self.inverse_transform_vector(&(point.coords - self.translation.vector)) }
    }

    #[kernel(names(to_homogeneous, to_matrix))]
    fn to_homogeneous(&self) -> Matrix {
        self.rotation.as_matrix().affine(&|k| self.translation.vector.nth(k))
    }

    fn lerp_slerp(&self, other: &Self, t: f64) -> Self {
        Self::of(
            self.translation.vector.lerp(&other.translation.vector, t),
            self.rotation.slerp(&other.rotation, t),
        )
    }
}

#[kernel(polymorphic, mirrors(for<T, R> nalgebra::Isometry<T, R, 2>))]
impl Isometry {
    #[kernel(names(new))]
    fn planar(like: Like<Self>, translation: Matrix, angle: f64) -> Self {
        Self::of(translation, Rotation::from_angle(like.rotation, angle))
    }

    #[kernel(names(rotation))]
    fn planar_rotation(like: Like<Self>, angle: f64) -> Self {
        Self::planar(like, like.translation.vector, angle)
    }
}

#[kernel(polymorphic, mirrors(for<T, R> nalgebra::Isometry<T, R, 3>))]
impl Isometry {
    fn new(like: Like<Self>, translation: Matrix, scaled_axis: Matrix) -> Self {
        Self::of(translation, Rotation::from_scaled_axis(like.rotation, scaled_axis))
    }

    fn rotation(like: Like<Self>, scaled_axis: Matrix) -> Self {
        Self::new(like, like.translation.vector, scaled_axis)
    }

    fn face_towards(like: Like<Self>, eye: &Point, target: &Point, up: &Matrix) -> Self {
        Self::of(
            eye.coords,
            Rotation::face_towards(like.rotation, &(target.coords - eye.coords), up),
        )
    }

    fn look_at_lh(like: Like<Self>, eye: &Point, target: &Point, up: &Matrix) -> Self {
        like.looking(eye, target.coords - eye.coords, up)
    }

    fn look_at_rh(like: Like<Self>, eye: &Point, target: &Point, up: &Matrix) -> Self {
        like.looking(eye, eye.coords - target.coords, up)
    }
}

super::operators! {
    compose std::ops::Mul::mul: |a: Isometry, b: Isometry| -> Isometry { a.then_after(b) }
    divide std::ops::Div::div: |a: Isometry, b: Isometry| -> Isometry { a.then_after(b.inverse()) }
    transform_vector std::ops::Mul::mul: |a: Isometry, v: Matrix| -> Matrix { a.transform_vector(&v) }
    transform_point std::ops::Mul::mul: |a: Isometry, point: Point| -> Point { a.transform_point(&point) }
    rotate std::ops::Mul::mul: |r: Rotation, a: Isometry| -> Isometry {
        Isometry::of(r.transform_vector(&a.translation.vector), r.then_after(a.rotation))
    }
    after_rotation std::ops::Mul::mul: |a: Isometry, r: Rotation| -> Isometry { Isometry::from_parts(a.translation, a.rotation.then_after(r)) }
    translate std::ops::Mul::mul: |t: Translation, a: Isometry| -> Isometry { Isometry::of(t.vector + a.translation.vector, a.rotation) }
    after_translation std::ops::Mul::mul: |a: Isometry, t: Translation| -> Isometry { translate(Translation { vector: a.transform_vector(&t.vector) }, a) }
    translate_rotation std::ops::Mul::mul: |t: Translation, r: Rotation| -> Isometry { Isometry::from_parts(t, r) }
    rotate_translation std::ops::Mul::mul: |r: Rotation, t: Translation| -> Isometry { Isometry::of(r.transform_vector(&t.vector), r) }
    add_translations std::ops::Mul::mul: |a: Translation, b: Translation| -> Translation { Translation { vector: a.vector + b.vector } }
    translate_point std::ops::Mul::mul: |t: Translation, point: Point| -> Point { t.transform_point(&point) }
    field std::ops::Index::index: |t: &Translation, name: FieldName| -> &f64 { t.vector.field(name) }
    from_vector std::convert::From::from: |_like: Like<Translation>, vector: Matrix| -> Translation { Translation { vector } }
    into_matrix std::convert::From::from: |_like: Like<Matrix>, a: Isometry| -> Matrix { a.to_homogeneous() }
}
