//! Structs and enums that derive `Value`.

use std::cmp::Ordering;
use std::ops::AddAssign;

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, noise};

/// Rust reorders these fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Value)]
struct Mixed {
    tag: u8,
    mass: f64,
    alive: bool,
    cell: [i16; 3],
    id: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Value)]
struct Pair<A, B>(A, B);

const HEAVY: Mixed = Mixed { tag: 7, mass: 9.5, alive: true, cell: [1, -2, 3], id: 70_000 };

#[kernel]
fn age(all: &mut [Pair<u8, Mixed>], by_value: Mixed, shared: &Mixed, own: &mut Mixed) -> Mixed {
    for i in forall(0..all.len()) {
        let Pair(count, Mixed { mass, cell, .. }) = all[i];
        let base = if i % 3 == 0 {
            HEAVY
        } else if i % 3 == 1 {
            *shared
        } else {
            Mixed::default()
        };
        all[i].1 = Mixed { id: i as u32, mass: mass + by_value.mass, ..base };
        all[i].1.cell[i % 3] += cell[2] + i as i16;
        all[i].0 = count + base.tag;
    }
    own.cell[1] -= 1;
    own.alive = !own.alive;
    Mixed { tag: 1, ..all[3].1.clone() }
}

fn structs_go_everywhere(device: &Device) {
    agree!(
        device,
        age(&mut all, HEAVY, &Mixed { tag: 2, ..HEAVY }, &mut own),
        all = [Pair(1, HEAVY); 37],
        own = HEAVY
    );
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Value)]
enum Spin {
    Down = -1,
    Zero,
    Up = 300,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Value)]
#[repr(u8)]
enum Phase {
    Solid = 200,
    Liquid = 3,
    Gas,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Value)]
enum Shape<T> {
    #[default]
    Empty,
    Disc(T),
    Box {
        flat: bool,
        side: T,
        layers: u16,
    },
    Spinning(Spin, Option<bool>),
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
#[repr(u8)]
enum Event {
    Idle = 9,
    Hit(u8, f64) = 4,
    Became(Shape<f32>),
}

type Cell = (Spin, Phase, Option<f32>, Option<bool>, Option<Option<Spin>>);

#[kernel]
fn flip(cells: &mut [Cell], codes: &mut [i32]) {
    for i in forall(0..cells.len()) {
        let (spin, phase, x, flag, deep) = cells[i];
        codes[i] = spin as i32 + phase as i8 as i32 * 1000 + spin as u8 as i32 + Phase::Gas as i32;
        cells[i].0 = [Spin::Up, Spin::Down, Spin::Zero][i % 3];
        cells[i].1 = if flag == Some(true) { Phase::Solid } else { Phase::Gas };
        cells[i].2 = if x.is_none() { Some(i as f32) } else { None };
        cells[i].3 = if i % 4 == 0 { None } else { Some(deep == Some(None)) };
        cells[i].4 = flag.map(|flag| flag.then_some(spin));
    }
}

#[kernel]
fn evolve(events: &mut [Event], last: &mut Event, first: Event) -> Option<Event> {
    // A `forall` may not write an enum whose `bool` shares bytes with a number.
    for i in 0..events.len() {
        match &mut events[i] {
            Event::Hit(count, energy) => (*count, *energy) = (*count + 1, *energy * i as f64),
            Event::Became(Shape::Box { side, flat: true, .. }) => *side += 1.0,
            Event::Became(shape @ Shape::Empty) => {
                *shape = Shape::Spinning(Spin::Up, Some(i % 2 == 0))
            }
            Event::Became(Shape::Spinning(_, None)) => events[i] = Event::Idle,
            other => *other = first,
        }
    }
    Some(std::mem::replace(last, events[3]))
}

#[derive(Clone, Copy, Debug, Value)]
enum Particle {
    Gone,
    Free(f64),
    Bound { partner: u16, energy: f32 },
}

#[kernel]
fn react(all: &mut [Particle]) {
    for i in forall(0..all.len()) {
        match &mut all[i] {
            Particle::Bound { partner: 0, .. } => all[i] = Particle::Gone,
            Particle::Bound { energy, .. } => *energy += i as f32,
            &mut Particle::Free(x) => {
                all[i] = Particle::Bound { partner: i as u16, energy: x as f32 }
            }
            gone => *gone = Particle::Free(-0.0),
        }
    }
}

const SHAPES: [Shape<f32>; 7] = [
    Shape::Empty,
    Shape::Disc(1.0),
    Shape::Disc(f32::NAN),
    Shape::Box { flat: true, side: 2.0, layers: 3 },
    Shape::Box { flat: false, side: 3.0, layers: 3 },
    Shape::Spinning(Spin::Down, None),
    Shape::Spinning(Spin::Down, Some(false)),
];

fn enums_keep_rusts_layout(device: &Device) {
    let cells = [
        (Spin::Down, Phase::Solid, None, None, None),
        (Spin::Zero, Phase::Liquid, Some(1.5), Some(true), Some(None)),
        (Spin::Up, Phase::Gas, Some(-0.0), Some(false), Some(Some(Spin::Down))),
    ];
    agree!(device, flip(&mut all, &mut codes), all = cells.repeat(12), codes = [0; 36]);
    let [weak, strong] = [0, 9].map(|partner| Particle::Bound { partner, energy: 0.5 });
    agree!(
        device,
        react(&mut all),
        all = [Particle::Gone, Particle::Free(2.5), weak, strong].repeat(9)
    );
    let littered = [0x01, 0x7f, 0xff].map(|litter| {
        let mut bytes = [litter; size_of::<Event>()];
        bytes[0] = 9;
        // SAFETY: it has the tag of `Idle`, which has no fields.
        unsafe { std::mem::transmute::<[u8; size_of::<Event>()], Event>(bytes) }
    });
    let events = [&SHAPES.map(Event::Became)[..], &littered, &[Event::Hit(1, 0.5)]].concat();
    for first in [Event::Hit(8, 8.0), events[4]] {
        agree!(device, evolve(&mut all, &mut last, first), all = events.repeat(4), last = first);
    }
}

#[kernel]
fn order<T: Value + Copy + PartialOrd>(out: &mut [[bool; 5]], x: &[T]) {
    for k in forall(0..out.len()) {
        let (a, b) = (x[k / x.len()], x[k % x.len()]);
        out[k] = [a == b, a != b, a < b, a <= b, a > b];
    }
}

fn derived_comparisons_agree(device: &Device) {
    let mixed = [HEAVY, Mixed { mass: f64::NAN, ..HEAVY }, Mixed { tag: 8, id: 0, ..HEAVY }];
    agree!(device, order(&mut out, &mixed), out = [[false; 5]; 9]);
    agree!(device, order(&mut out, &SHAPES), out = [[false; 5]; 49]);
    agree!(
        device,
        order(&mut out, &[None, Some(Spin::Up), Some(Spin::Down)]),
        out = [[false; 5]; 9]
    );
}

#[derive(Clone, Copy, Debug, Value)]
struct Near(f64);

impl PartialEq for Near {
    fn eq(&self, other: &Self) -> bool {
        (self.0 - other.0).abs() < 1e-9
    }
}

#[derive(Clone, Copy, Debug, Value)]
struct Degrees(i32);

impl PartialEq for Degrees {
    fn eq(&self, other: &Self) -> bool {
        self.0.rem_euclid(360) == other.0.rem_euclid(360)
    }
}

#[derive(Debug, Value)]
struct Lineage {
    generation: u32,
}

impl Clone for Lineage {
    fn clone(&self) -> Self {
        Self { generation: self.generation.wrapping_add(1) }
    }
}

#[kernel]
fn same<T: Value + PartialEq>(a: T, b: T) -> bool {
    a == b
}

#[kernel]
fn same_references(a: Near, b: Near) -> bool {
    (&a, 1) == (&b, 1)
}

#[kernel]
fn listed(all: &[Near], a: Near) -> bool {
    all.contains(&a)
}

#[kernel]
fn child<T: Value + Clone>(parent: &T) -> T {
    parent.clone()
}

#[kernel]
fn children(parent: &Lineage) -> u32 {
    let mut all = vec![Lineage { generation: parent.generation }; 2];
    all[1].generation += 5;
    all[0].generation
}

#[kernel]
fn refill(all: &mut [Lineage]) {
    all.fill(Lineage { generation: 1 });
}

#[derive(Clone, Copy, PartialEq, Eq, Value)]
struct Backwards(i32);

impl Ord for Backwards {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl PartialOrd for Backwards {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[kernel]
fn best(x: &[Backwards]) -> usize {
    x.iter().zip(0..x.len()).max().unwrap().1
}

fn hand_written_impls_are_not_taken_for_derived_ones(device: &Device) {
    let (a, b) = (Near(1.0), Near(1.0 + 1e-12));
    let parent = || Lineage { generation: 1 };
    agree!(device, same(a, b));
    agree!(device, same(Degrees(10), Degrees(370)));
    agree!(device, same_references(a, b));
    agree!(device, listed(&[a], b));
    agree!(device, child(&parent()));
    agree!(device, child(&Some(parent())));
    agree!(device, children(&parent()));
    agree!(device, refill(&mut all), all = [parent(), parent(), parent()]);
    let best = best::call(&[Backwards(1), Backwards(2)]).on(device).run();
    assert_refused(best, ErrorKind::Unsupported, &["`Ord` is neither derived nor marked"]);
}

#[derive(Value)]
struct Fields {
    now: Array<i32, 1>,
    next: Array<i32, 1>,
    steps: u32,
}

#[kernel]
fn advance(fields: &mut Fields) -> Array<i32, 1> {
    let before = fields.now.clone();
    while fields.steps > 0 {
        for i in forall(1..fields.now.len()) {
            fields.next[i] = fields.now[i - 1] + before[i];
        }
        std::mem::swap(&mut fields.now, &mut fields.next);
        fields.steps -= 1;
    }
    before
}

fn structs_swap_and_clone_their_arrays(device: &Device) {
    let new = |device: &Device| Fields {
        now: crate::oracle::grid(device, [37]),
        next: Array::zeros(device, [37]).unwrap(),
        steps: 3,
    };
    let (mut plain, mut fields) = (new(&Device::cpu()), new(device));
    let (expected, got) = (advance(&mut plain), advance::run(&mut fields).unwrap());
    for (expected, got) in [(expected, got), (plain.now, fields.now), (plain.next, fields.next)] {
        assert_eq!(expected.to_vec().unwrap(), got.to_vec().unwrap());
    }
    assert_eq!(fields.steps, 0);
}

#[derive(Clone, Copy, Debug, Default, Value)]
struct Moments {
    count: u8,
    sum: f64,
    most: i32,
}

#[kernel]
impl AddAssign<i32> for Moments {
    fn add_assign(&mut self, x: i32) {
        self.count += 1;
        self.sum += f64::from(x);
        self.most = self.most.max(x);
    }
}

#[kernel]
fn moments(bins: &mut [Moments], x: &[i32]) -> Moments {
    let mut all = Moments::default();
    for i in forall(0..x.len()) {
        all += x[i];
        bins[x[i].unsigned_abs() as usize % bins.len()] += x[i];
    }
    all
}

fn a_users_add_assign_reduces(device: &Device) {
    agree!(device, moments(&mut bins, &noise(200)), bins = [Moments::default(); 3]);
}

cases! {
    structs_go_everywhere, enums_keep_rusts_layout, derived_comparisons_agree,
    hand_written_impls_are_not_taken_for_derived_ones, structs_swap_and_clone_their_arrays,
    a_users_add_assign_reduces,
}
