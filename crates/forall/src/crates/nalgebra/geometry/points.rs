//! Points.

use crate::crates::nalgebra::matrices::Matrix;
use crate::mirror::{CalledName, FieldName, Like, Rest, tabulate};
use crate::{Value, kernel};

#[derive(Clone, Copy, Default, PartialEq, Value)]
#[value(mirrors)]
pub struct Point {
    pub coords: Matrix,
}

#[kernel(polymorphic, mirrors(for<T: nalgebra::Scalar, const D: usize> nalgebra::Point<T, D>))]
impl Point {
    fn new(coords: Rest<f64>) -> Self {
        Self { coords: Matrix::vector(coords.len(), &|k| coords[k]) }
    }

    fn origin(like: Like<Self>) -> Self {
        like
    }

    fn from_slice(like: Like<Self>, coords: &[f64]) -> Self {
        Self { coords: Matrix::from_row_slice(like.coords, coords) }
    }

    fn from_homogeneous(v: Matrix) -> Option<Self> {
        if v.last() == 0.0 { None } else { Some(Self { coords: v.front() / v.last() }) }
    }

    fn to_homogeneous(&self) -> Matrix {
        self.coords.push(1.0)
    }

    fn cast(self, _like: Like<Self>) -> Self {
        self
    }

    fn len(&self) -> usize {
        self.coords.len()
    }

    fn iter(&self) -> impl Iterator<Item = &f64> {
        (0..self.len()).map(move |k| self.coords.linear(k))
    }

    fn iter_mut(&mut self) -> impl Iterator<Item = &f64> {
        self.iter()
    }

    fn map(&self, _like: Like<Self>, function: impl Fn(f64) -> f64) -> Self {
        Self { coords: self.coords.each(&function) }
    }

    fn lerp(&self, other: &Self, t: f64) -> Self {
        Self { coords: self.coords.lerp(&other.coords, t) }
    }

    fn inf(&self, other: &Self) -> Self {
        Self { coords: self.coords.inf(&other.coords) }
    }

    fn sup(&self, other: &Self) -> Self {
        Self { coords: self.coords.sup(&other.coords) }
    }

    #[kernel(names(xy, xz, yx, yz, zx, zy, xyz, xzy, yxz, yzx, zxy, zyx))]
    fn swizzle(&self, name: CalledName) -> Self {
        Self { coords: self.coords.swizzle(name) }
    }
}

super::operators! {
    difference std::ops::Sub::sub: |a: Point, b: Point| -> Matrix { a.coords - b.coords }
    add std::ops::Add::add: |a: Point, v: Matrix| -> Point { Point { coords: a.coords + v } }
    sub std::ops::Sub::sub: |a: Point, v: Matrix| -> Point { Point { coords: a.coords - v } }
    neg std::ops::Neg::neg: |a: Point| -> Point { Point { coords: -a.coords } }
    scale std::ops::Mul::mul: |a: Point, x: f64| -> Point { Point { coords: a.coords * x } }
    scale_from_left std::ops::Mul::mul: |x: f64, a: Point| -> Point { scale(a, x) }
    divide std::ops::Div::div: |a: Point, x: f64| -> Point { Point { coords: a.coords / x } }
    transform std::ops::Mul::mul: |m: Matrix, a: Point| -> Point { Point { coords: m * a.coords } }
    item std::ops::Index::index, std::ops::IndexMut::index_mut: |a: &Point, k: usize| -> &f64 { a.coords.item(k) }
    field std::ops::Index::index: |a: &Point, name: FieldName| -> &f64 { a.coords.field(name) }
    from_vector std::convert::From::from: |_like: Like<Point>, coords: Matrix| -> Point { Point { coords } }
    from_array std::convert::From::from: |_like: Like<Point>, coords: [f64; 1]| -> Point { Point::new(coords) }
    into_array std::convert::From::from: |_like: Like<[f64; 1]>, a: Point| -> [f64; 1] { tabulate(a.len(), |k| a.coords.nth(k)) }
    into_vector std::convert::From::from: |_like: Like<Matrix>, a: Point| -> Matrix { a.to_homogeneous() }
    distance nalgebra::distance::<f64, 1>: |a: &Point, b: &Point| -> f64 { (b.coords - a.coords).norm() }
    distance_squared nalgebra::distance_squared::<f64, 1>: |a: &Point, b: &Point| -> f64 { (b.coords - a.coords).norm_squared() }
    center nalgebra::center::<f64, 1>: |a: &Point, b: &Point| -> Point { Point { coords: (a.coords + b.coords) * 0.5 } }
}
