//! A call means what rustc resolves it to, whatever its name.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::assert_refused;

trait Real: Copy {
    fn sqrt(self) -> Self;
    fn to_f64(self) -> f64;
}

impl Real for f32 {
    fn sqrt(self) -> f32 {
        f32::sqrt(self.max(0.0))
    }

    fn to_f64(self) -> f64 {
        7.0
    }
}

#[kernel]
fn roots<T: Real + Value>(x: T, y: f32) -> ([T; 4], f32, f64) {
    ([x.sqrt(), T::sqrt(x), <T as Real>::sqrt(x), Real::sqrt(x)], y.sqrt(), y.to_f64())
}

#[kernel]
fn root_of_either<T: Real + Value>(x: [T; 2]) -> [T; 2] {
    x.map(T::sqrt)
}

mod conversions {
    use forall::prelude::*;

    pub trait Code: Sized {
        fn into(self) -> u64 {
            1000
        }
    }

    impl Code for u8 {}

    #[kernel]
    pub fn code<T: Value + Code>(x: T) -> u64 {
        x.into()
    }
}

use conversions::code;

fn a_bound_names_the_method(device: &Device) {
    agree!(device, code(1_u8));
    agree!(device, roots(-1.0, -1.0));
    agree!(device, root_of_either([-1.0, 4.0]));
}

trait Vector {
    fn len(&self) -> f32;
    fn fill(&self, x: f32);
}

impl Vector for [f32; 3] {
    fn len(&self) -> f32 {
        self[0]
    }

    fn fill(&self, _: f32) {}
}

trait Soft {
    fn floor(&self) -> f32;
    fn erf(&self) -> f32;
}

impl Soft for f32 {
    fn floor(&self) -> f32 {
        -5.0
    }

    fn erf(&self) -> f32 {
        -6.0
    }
}

/// std has these for the integers of the other sign.
trait Gaps {
    fn abs(self) -> u32;
    fn saturating_neg(self) -> u32;
}

impl Gaps for u32 {
    fn abs(self) -> u32 {
        self + 1
    }

    fn saturating_neg(self) -> u32 {
        self + 2
    }
}

trait Padded {
    fn domain(&mut self) -> usize;
}

impl Padded for Array<i32, 1> {
    fn domain(&mut self) -> usize {
        self[0] += 1;
        99
    }
}

#[kernel]
#[allow(unstable_name_collisions, unused_mut)]
fn namesakes(mut v: [f32; 3], x: &f32, n: u32) -> [f32; 9] {
    v.fill(4.0);
    let gaps = (n.abs() + n.saturating_neg()) as f32;
    [
        v.len(),
        (&v).len(),
        v[..].len() as f32,
        x.floor(),
        (*x).floor(),
        (&x).floor(),
        x.erf(),
        gaps,
        v[1],
    ]
}

#[kernel]
fn padded(a: &mut Array<i32, 1>) -> (usize, [usize; 1]) {
    (a.domain(), Array::domain(a).end())
}

mod outer {
    use forall::prelude::*;

    trait Everywhere: Copy {
        fn last(&self) -> Option<&i32> {
            None
        }
    }

    impl<T: Copy> Everywhere for T {}

    #[kernel]
    pub fn behind_two_references(x: &mut [i32]) -> [Option<i32>; 2] {
        [(&x).last().copied(), (&&x).last().copied()]
    }
}

mod third {
    use forall::prelude::*;

    trait Distant {
        fn len(&self) -> usize {
            1000
        }
    }

    impl Distant for &&[i32] {}
    impl Distant for &mut &mut [i32] {}

    #[kernel]
    pub fn behind_three_references(mut x: &mut [i32]) -> [usize; 3] {
        [(&&*x).len(), (&&&*x).len(), (&&mut x).len()]
    }

    #[kernel]
    pub fn filled(out: &mut [usize], x: &[f32], y: &[f32]) {
        for i in 0..out.len() {
            out[i] = [x, y].iter().filter(|v| v.len() > i).count();
        }
    }
}

use outer::behind_two_references;
use third::{behind_three_references, filled};

fn a_trait_may_come_before_a_built_in(device: &Device) {
    agree!(device, behind_two_references(&mut x), x = [1, 2]);
    agree!(device, behind_three_references(&mut x), x = [1, 2]);
    agree!(device, namesakes([1.5, 2.0, 3.0], &2.5, 7));
    agree!(device, padded(&mut a), a = crate::oracle::grid(device, [3]));
}

#[derive(Clone, Copy, Value)]
struct Length(f32);

#[kernel]
impl Length {
    fn norm(self) -> f32 {
        self.0
    }
}

trait Norm {
    fn norm(&self) -> f32;
}

impl Norm for Length {
    fn norm(&self) -> f32 {
        100.0
    }
}

#[kernel]
fn norms(length: Length) -> [f32; 3] {
    [length.norm(), (&length).norm(), (&mut { length }).norm()]
}

#[kernel]
trait Doubles: Copy {
    fn doubled(self) -> f32;
}

#[kernel]
impl<T: Copy> Doubles for T {
    fn doubled(self) -> f32 {
        2.0
    }
}

trait Twice {
    fn doubled(self) -> f32;
}

impl Twice for u8 {
    fn doubled(self) -> f32 {
        -2.0
    }
}

#[kernel]
fn bound_before_blanket<T: Value + Copy + Twice>(x: T) -> f32 {
    x.doubled()
}

#[kernel]
pub trait Area {
    fn area(&self) -> f32;
}

#[kernel]
impl Area for shapes::Square {
    fn area(&self) -> f32 {
        1.0
    }
}

mod shapes {
    use forall::prelude::*;

    #[allow(unused_imports)]
    use super::Area;

    #[derive(Clone, Copy, Value)]
    pub struct Square;

    impl Square {
        fn area(&self) -> f32 {
            2.0
        }
    }

    #[kernel]
    pub fn private_area(square: Square) -> f32 {
        square.area()
    }
}

use shapes::private_area;

trait Surface {
    fn area(&self) -> f32;
}

impl Surface for Circle {
    fn area(&self) -> f32 {
        -3.0
    }
}

#[kernel]
fn marked_area(shape: &impl Area) -> f32 {
    shape.area()
}

#[kernel]
fn unmarked_area(shape: &(impl Surface + Value)) -> f32 {
    shape.area()
}

#[kernel]
fn areas() -> [f32; 3] {
    [marked_area(&Circle), unmarked_area(&Circle), Surface::area(&Circle)]
}

fn an_unmarked_method_may_come_before_a_marked_one(device: &Device) {
    agree!(device, norms(Length(1.0)));
    agree!(device, bound_before_blanket(1_u8));
    agree!(device, private_area(shapes::Square));
    agree!(device, areas());
}

trait Raise {
    fn powf(self, exponent: Self) -> Self;
}

impl Raise for f32 {
    fn powf(self, _: f32) -> f32 {
        0.0
    }
}

#[kernel]
fn of_a_literal(x: f32) -> f32 {
    let base = 2.0;
    base.powf(x)
}

fn a_number_without_a_type_is_not_guessed_at(device: &Device) {
    assert_eq!(of_a_literal(3.0), 0.0);
    assert_refused(
        of_a_literal::call(3.0).on(device).run(),
        ErrorKind::Unsupported,
        &["`powf`", "its type"],
    );
}

#[kernel]
trait Cubes: Float {
    fn cubed(self) -> Self {
        self * self * self
    }
}

#[kernel]
impl<T: Float> Cubes for T {}

#[kernel]
trait Resets: Copy {
    fn reset(&mut self, to: Self) {
        *self = to;
    }
}

#[kernel]
impl<T: Copy> Resets for T {}

/// Each call here has no rival, or one that comes later. A GPU would refuse a plain call.
#[kernel]
fn unrivalled<T: Float>(out: &mut [T], x: &[T], n: &[i32]) {
    for i in forall(0..out.len()) {
        let most = n.iter().reduce(|a, b| a.max(b)).copied().unwrap_or_default();
        let least = x.iter().min_by(|a, b| a.partial_cmp(b).unwrap()).cloned().unwrap();
        let roots: T = x.iter().filter(|x| x.is_finite()).map(|x| x.abs().ceil()).sum();
        let sizes = Length(0.max(most).clone() as f32).norm()
            + Area::area(&Circle)
            + <Circle as Area>::area(&Circle);
        let mut spare = 0_u8;
        spare.reset(2);
        out[i] = spare.exact::<T>()
            + least.cubed()
            + roots
            + T::from(sizes).unwrap()
            + n[i].abs().exact::<T>();
    }
}

#[derive(Value)]
struct Circle;

#[kernel]
impl Area for Circle {
    fn area(&self) -> f32 {
        3.0
    }
}

fn what_is_proved_reaches_every_device(device: &Device) {
    agree!(device, filled(&mut out, &[1.0], &[2.0, 3.0]), out = [0_usize; 3]);
    agree!(device, unrivalled(&mut out, &[4.5, -2.0], &[3, -7]), out = [0.0_f32; 2]);
}

#[derive(Value)]
struct Offset(i32);

#[kernel]
impl Offset {
    fn under(&self, f: &impl Fn(&Self) -> i32) -> i32 {
        f(self)
    }
}

#[derive(Value)]
struct Rows<'a> {
    first: &'a mut [i32],
}

#[kernel]
fn inferred(rows: &mut Rows, by: Offset) {
    let squares = std::array::from_fn::<_, 3, _>(|k| rows.first[k] * rows.first[k]);
    rows.first[0] = squares[2].abs() + by.under(&|offset| offset.0);
}

fn types_and_lifetimes_are_inferred_as_in_plain_rust(device: &Device) {
    let mut rows = Rows { first: &mut [1, 2, 3] };
    inferred::call(&mut rows, Offset(4)).on(device).run().unwrap();
    assert_eq!(rows.first, [13, 2, 3]);
}

cases! {
    types_and_lifetimes_are_inferred_as_in_plain_rust,
    a_bound_names_the_method, a_trait_may_come_before_a_built_in,
    an_unmarked_method_may_come_before_a_marked_one, a_number_without_a_type_is_not_guessed_at,
    what_is_proved_reaches_every_device,
}
