//! Marked `impl` blocks, traits and operators.

use std::cmp::Ordering;
use std::ops::{Add, Index, IndexMut, Mul, Neg, Sub};

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::assert_refused;

#[derive(Clone, Copy, Debug, Value)]
struct Vector<T, const N: usize>([T; N]);

type V3 = Vector<f32, 3>;

#[kernel]
impl<T: Float, const N: usize> Vector<T, N> {
    const RANK: usize = N;

    fn splat(x: T) -> Self {
        Self([x; N])
    }

    fn dot(&self, other: &Self) -> T {
        (0..Self::RANK).fold(T::zero(), |sum, k| sum + self.0[k] * other.0[k])
    }

    fn scale(&mut self, k: T) -> &mut Self {
        self.0 = self.0.map(|x| x * k);
        self
    }

    /// It has the name of a built-in.
    fn max(self, other: Self) -> T {
        self.0[0].min(other.0[1])
    }
}

#[kernel]
impl<T: Float, const N: usize> Add for Vector<T, N> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|k| self.0[k] + other.0[k]))
    }
}

#[kernel]
impl Sub<&V3> for &V3 {
    type Output = V3;
    fn sub(self, other: &V3) -> V3 {
        *self + -*other
    }
}

#[kernel]
impl Neg for V3 {
    type Output = Self;
    fn neg(self) -> Self::Output {
        -1.0 * self
    }
}

#[kernel]
impl Mul<V3> for f32 {
    type Output = V3;
    fn mul(self, mut v: V3) -> V3 {
        *v.scale(self)
    }
}

#[kernel]
impl Index<i32> for V3 {
    type Output = f32;
    fn index(&self, k: i32) -> &f32 {
        &self.0[(k + 1) as usize]
    }
}

#[kernel]
impl IndexMut<i32> for V3 {
    fn index_mut(&mut self, k: i32) -> &mut f32 {
        &mut self.0[(k + 1) as usize]
    }
}

#[kernel]
impl PartialEq for V3 {
    fn eq(&self, other: &Self) -> bool {
        self.dot(self) == other.dot(other)
    }
}

#[kernel]
impl PartialOrd for V3 {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.dot(self).partial_cmp(&other.dot(other))
    }
}

#[kernel]
fn algebra(all: &mut [V3], shift: i32) {
    for i in forall(0..all.len()) {
        let mut v = &all[i] - &V3::splat(i as f32);
        v.scale(2.0).scale(0.25);
        v[i as i32 % 3 - shift] += v.max(all[i]);
        all[i] = 3.0 * -v + Vector::<f32, 3>::splat(V3::dot(&v, &v));
        all[i][1] = v[-1];
    }
}

#[kernel]
fn by_length(a: V3, b: V3) -> [bool; 6] {
    [a == b, a != b, a < b, a <= b, &a > &b, a >= b]
}

#[kernel]
fn triple<T: Value + Copy + Add<Output = T>>(x: T) -> T {
    x + x + x
}

#[kernel]
fn triples(v: V3, n: u8) -> (V3, u8) {
    (triple(v), triple(n))
}

#[kernel]
fn by_name(a: V3, b: V3) -> V3 {
    [a, b].into_iter().fold(a, |sum, v| sum + v)
}

#[kernel]
fn generic_less<T: Value + PartialOrd>(a: T, b: T) -> bool {
    a < b
}

fn operators_call_their_impls(device: &Device) {
    let v = Vector([1.0, -2.0, 3.0]);
    agree!(device, algebra(&mut all, 1), all = [v; 37]);
    both_panic!(device, algebra(&mut all, 0), all = [v; 37]);
    for other in [[3.0, 2.0, 1.0], [0.0, 9.0, 0.0], [2.0, 0.0, 0.0], [f32::NAN; 3]] {
        agree!(device, by_length(v, Vector(other)));
    }
    agree!(device, triples(v, 85));
    agree!(device, by_name(v, v));
    agree!(device, generic_less(v, Vector([0.0, 9.0, 0.0])));
}

#[kernel]
trait Potential: Value + Copy {
    const CUTOFF: f32 = 4.0;

    fn standard() -> Self;

    fn energy(&self, r: f32) -> f32;

    fn force(&self, r: f32) -> f32 {
        if r > Self::CUTOFF { 0.0 } else { self.energy(r) - self.energy(r + 1.0) }
    }

    fn summed<const N: usize>(self, weight: impl Fn(usize) -> f32) -> f32 {
        (0..N).map(|k| weight(k) * self.force(k as f32)).sum()
    }
}

#[derive(Clone, Copy, Value)]
struct Spring(f32);

#[derive(Clone, Copy, Value)]
struct Wall;

#[derive(Clone, Copy, Value)]
struct Both<A, B>(A, B);

#[kernel]
impl Potential for Spring {
    const CUTOFF: f32 = 2.0;

    fn standard() -> Self {
        Self(0.5)
    }

    fn energy(&self, r: f32) -> f32 {
        self.0 * r * r
    }
}

#[kernel]
impl Potential for Wall {
    fn standard() -> Self {
        Wall
    }

    fn energy(&self, r: f32) -> f32 {
        -r
    }

    fn force(&self, _: f32) -> f32 {
        100.0
    }
}

#[kernel]
impl<A: Potential, B: Potential> Potential for Both<A, B> {
    fn standard() -> Self {
        Both(A::standard(), <B as Potential>::standard())
    }

    fn energy(&self, r: f32) -> f32 {
        self.0.energy(r) + B::energy(&self.1, r)
    }
}

#[kernel]
impl Potential for f32 {
    fn standard() -> Self {
        3.0
    }

    fn energy(&self, r: f32) -> f32 {
        self * r
    }
}

#[kernel]
fn probe<P: Potential>(p: P, r: f32) -> [f32; 4] {
    [p.force(r), P::standard().energy(r), p.summed::<6>(|k| k as f32 + r), P::CUTOFF]
}

fn traits_dispatch_on_the_type(device: &Device) {
    agree!(device, probe(Spring(2.0), 3.0));
    agree!(device, probe(Wall, 3.0));
    agree!(device, probe(Both(Spring(2.0), Both(Wall, 1.5)), 3.0));
}

impl Wall {
    fn energy(&self, _: f32) -> f32 {
        7.0
    }
}

#[kernel]
fn hides_required(wall: Wall) -> f32 {
    wall.energy(1.0)
}

#[kernel]
fn hides_by_path(wall: Wall) -> f32 {
    Wall::energy(&wall, 1.0)
}

#[kernel]
fn hides_in_generic_code<T: Float>(_: T, wall: Wall) -> f32 {
    wall.energy(1.0)
}

#[derive(Clone, Copy, Debug, Value)]
struct Celsius(f32);

impl From<f32> for Celsius {
    fn from(kelvin: f32) -> Self {
        Self(kelvin - 273.0)
    }
}

#[kernel]
fn converted(kelvin: f32) -> Celsius {
    kelvin.into()
}

fn unmarked_code_is_never_mistaken_for_marked(device: &Device) {
    agree!(device, hides_required(Wall));
    agree!(device, hides_by_path(Wall));
    agree!(device, hides_in_generic_code(1.0_f32, Wall));
    agree!(device, converted(300.0));
}

#[kernel]
pub trait Radiates: Sized {
    fn glow(&self) -> f32 {
        1.0
    }

    fn scaled(&self, by: impl Fn(f32) -> f32) -> f32 {
        by(2.0)
    }

    fn next_up(self) -> f32 {
        3.0
    }
}

#[derive(Clone, Copy, Debug, Value)]
struct Lamp<T>(T);

#[derive(Clone, Copy, Debug, Value)]
struct Star;

#[kernel]
impl<T: Float> Radiates for Lamp<T> {}

#[kernel]
impl Radiates for Wall {}

#[kernel]
impl Radiates for Star {}

#[kernel]
impl Radiates for f32 {}

impl<T: Float> Lamp<T> {
    fn glow(&self) -> f32 {
        10.0
    }
}

impl Star {
    fn scaled(&self, by: fn(f32) -> f32) -> f32 {
        by(20.0)
    }
}

#[kernel]
trait Squares: Copy {
    fn squared(self) -> Self;
    fn next_down(self) -> Self;
}

#[kernel]
impl<T: Copy + std::ops::Mul<Output = T>> Squares for T {
    fn squared(self) -> Self {
        self * self
    }

    fn next_down(self) -> Self {
        self
    }
}

#[kernel]
fn provided(x: f32) -> f32 {
    Wall.glow()
        + Wall.scaled(|y| x * y)
        + Star.glow()
        + x.squared()
        + <Lamp<f32> as Radiates>::glow(&Lamp(x))
}

#[kernel]
fn hides_provided(x: f32) -> f32 {
    Lamp(x).glow()
}

#[kernel]
fn hides_generic(x: f32) -> f32 {
    x + Star.scaled(units::double)
}

#[kernel]
fn std_hides_provided(x: f32) -> f32 {
    x.next_up()
}

#[kernel]
fn std_hides_blanket(x: f32) -> f32 {
    x.next_down()
}

fn provided_methods_may_be_hidden_too(device: &Device) {
    agree!(device, provided(1.5));
    agree!(device, hides_provided(1.0));
    agree!(device, std_hides_provided(1.0));
    agree!(device, std_hides_blanket(1.5));
    let with_a_function = hides_generic::call(1.0).on(device).run();
    assert_refused(with_a_function, ErrorKind::Unsupported, &["`scaled`", "`Value`"]);
}

mod units {
    use forall::prelude::*;

    #[derive(Clone, Copy, Debug, Value)]
    pub enum Length {
        Metres(f32),
        Feet(f32),
    }

    #[kernel]
    pub fn double(x: f32) -> f32 {
        2.0 * x
    }

    #[kernel]
    pub fn halve(x: f32) -> f32 {
        0.5 * x
    }
}

use units::{Length as Distance, double as halve, halve as min};

#[kernel]
fn renamed(length: Distance) -> Distance {
    match length {
        Distance::Metres(x) => Distance::Feet(halve(x)),
        units::Length::Feet(x) => Distance::Metres(min(x)),
    }
}

fn imports_may_be_renamed(device: &Device) {
    agree!(device, renamed(Distance::Metres(3.0)));
    agree!(device, renamed(Distance::Feet(3.0)));
}

#[derive(Value)]
struct Weights<'a>(&'a [f32]);

#[kernel]
trait Energy {
    fn energy(&self, x: &[f32]) -> f32;

    fn gap(&self, other: &Self, x: &[f32]) -> f32 {
        self.energy(x) - other.energy(x)
    }
}

#[kernel]
impl Energy for Weights<'_> {
    fn energy(&self, x: &[f32]) -> f32 {
        self.0[0] * x[1]
    }
}

#[derive(Clone, Copy, Value)]
struct Square;

#[kernel]
trait Mapping<T: Float>: Copy {
    fn at(self, x: T) -> T;

    fn iterated(self, x: T) -> T {
        self.at(self.at(x))
    }
}

#[kernel]
impl<T: Float> Mapping<T> for Square {
    fn at(self, x: T) -> T {
        x * x
    }
}

#[kernel]
fn through(f: &impl Fn(f32) -> f32, model: &impl Energy, x: &[f32]) -> f32 {
    f(model.energy(x))
}

#[kernel]
fn borrowing(x: &[f32]) -> f32 {
    let (first, second) = (Weights(x), Weights(&x[1..]));
    first.gap(&second, x) + through(&|y| Square.iterated(y), &first, x)
}

fn traits_take_references_and_parameters(device: &Device) {
    agree!(device, borrowing(&[1.5, 2.0]));
}

cases! {
    traits_take_references_and_parameters,
    operators_call_their_impls, traits_dispatch_on_the_type, provided_methods_may_be_hidden_too,
    unmarked_code_is_never_mistaken_for_marked, imports_may_be_renamed,
}
