//! `Clone`, `Default` and the comparisons: derived, marked, and written without a mark.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use forall::prelude::*;

#[derive(Clone, Copy, Debug, Value)]
struct Close(f32);

#[kernel]
impl PartialEq for Close {
    fn eq(&self, other: &Self) -> bool {
        assert!(self.0 != 13.0, "compared too far");
        (self.0 - other.0).abs() <= 0.5
    }
}

#[kernel]
impl PartialOrd for Close {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        if self == other { Some(Ordering::Equal) } else { other.0.partial_cmp(&self.0) }
    }
}

#[derive(Debug, PartialEq, Value)]
#[cfg_attr(all(), derive(std::cmp::PartialOrd))]
#[derive(Clone, Copy)]
enum Place {
    Far(u8, Close),
    Near { at: [Close; 2] },
}

macro_rules! ranks {
    ($(#[$derives:meta])*) => {
        #[derive(Value)]
        $(#[$derives])*
        enum Rank {
            First = 3,
            Second = -2,
            Third = 0,
        }
    };
}

ranks!(#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]);

#[kernel]
fn order<T: Value + PartialOrd>(a: T, b: T) -> [bool; 6] {
    [a == b, a != b, a < b, a <= b, a > b, a >= b]
}

#[kernel]
fn nested(out: &mut [[[bool; 6]; 4]], x: &[Close]) -> u32 {
    let mut found = 0;
    for i in forall(0..out.len()) {
        let (a, b) = (x[i % x.len()], x[i / x.len()]);
        let ranks = [Rank::First, Rank::Second, Rank::Third];
        out[i] = [
            order(Some(a), Some(b)),
            order(
                Place::Near { at: [a, b] },
                if i == 1 { Place::Far(1, a) } else { Place::Near { at: [b, b] } },
            ),
            order((i, Close(13.0)), (i + 1, b)),
            order(ranks[i % 3], ranks[i / 3 % 3]),
        ];
        found += u32::from(x[1..].contains(&a)) + u32::from(x[..2] == x[2..]);
        found += std::cmp::max((ranks[i % 3], i), (Rank::Third, 4)).1 as u32;
        found += u32::from(Some(a).partial_cmp(&Some(b)).is_none());
        found += ranks[..=i % 3].iter().min().map_or(0, |&rank| (rank as i32 + 2) as u32);
    }
    found
}

fn marked_comparisons_count_inside_derived_ones(device: &Device) {
    let x = [1.0, 1.25, 3.0, f32::NAN].map(Close);
    agree!(device, nested(&mut out, &x), out = [[[false; 6]; 4]; 16]);
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Margin(f32);

impl PartialOrd for Margin {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.0.partial_cmp(&other.0)
    }

    fn lt(&self, other: &Self) -> bool {
        self.0 < other.0 - 0.5
    }
}

/// It differs from the derived one on one pair of values.
#[derive(Clone, Copy, Debug, PartialOrd, Value)]
struct Rare(u32);

impl PartialEq for Rare {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || (self.0, other.0) == (12345, 54321)
    }
}

impl PartialEq<&Rare> for Rare {
    fn eq(&self, _: &&Rare) -> bool {
        true
    }
}

#[kernel]
fn one_sided(a: Rare, b: Rare) -> [bool; 2] {
    [a == &b, &a == &b]
}

fn written_comparisons_run_as_they_are(device: &Device) {
    agree!(device, order(Margin(1.0), Margin(1.25)));
    agree!(device, order((Margin(1.0),), (Margin(1.25),)));
    agree!(device, order(Some([Rare(12345)]), Some([Rare(54321)])));
    agree!(device, one_sided(Rare(1), Rare(2)));
    agree!(device, order("apple", "banana"));
}

#[derive(Debug, Value)]
struct Copies(u32);

#[kernel]
impl Clone for Copies {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[kernel]
impl Default for Copies {
    fn default() -> Self {
        Self(10)
    }
}

#[derive(Clone, Debug, Default, Value)]
struct Album {
    cover: Copies,
    rest: Option<Copies>,
    pages: (u8, f32),
}

#[derive(Clone, Copy, Debug, Default, Value)]
enum Mode {
    Slow,
    #[default]
    Fast,
}

#[kernel]
fn albums(out: &mut [u32]) {
    for i in forall(0..out.len()) {
        let album = Album { rest: (i > 0).then(|| Copies(20)), ..Default::default() }.clone();
        let mut shelf = vec![album.cover.clone(); 3];
        shelf[1..].fill(Copies(30));
        let mode = (i > 1).then_some(Mode::Slow).unwrap_or_default();
        out[i] = shelf
            .iter()
            .cloned()
            .fold(album.rest.unwrap_or_default().0, |sum, copy| 7 * sum + copy.0);
        out[i] += mode as u32
            + u32::from(album.pages.0)
            + ArgMin::<f32>::default().get().is_none() as u32;
    }
}

#[derive(Clone, Debug, Value)]
struct Eclipsed(u32);

impl Eclipsed {
    fn clone(&self) -> Self {
        Self(0)
    }
}

#[kernel]
fn own_clone(x: &Eclipsed) -> [Eclipsed; 2] {
    [x.clone(), Clone::clone(x)]
}

fn marked_clones_and_defaults_count_inside_derived_ones(device: &Device) {
    agree!(device, albums(&mut out), out = [0; 3]);
    agree!(device, own_clone(&Eclipsed(4)));
}

static NEXT: AtomicU32 = AtomicU32::new(0);

#[derive(Value)]
struct Ticket(u32);

impl Default for Ticket {
    fn default() -> Self {
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

#[derive(Default, Value)]
struct Queue(Ticket);

#[derive(Value)]
struct Required(u32);

impl Default for Required {
    fn default() -> Self {
        unreachable!("nothing asks for it")
    }
}

#[kernel]
fn tickets(given: Option<Required>) -> (bool, u32) {
    let mut numbers = [0; 2];
    for number in &mut numbers {
        *number = Queue::default().0.0;
    }
    (numbers[0] < numbers[1] && numbers[1] < Ticket::default().0, given.unwrap_or_default().0)
}

fn a_written_default_runs_each_time_that_it_is_reached(device: &Device) {
    agree!(device, tickets(Some(Required(3))));
    both_panic!(device, tickets(None));
}

cases! {
    marked_comparisons_count_inside_derived_ones, written_comparisons_run_as_they_are,
    marked_clones_and_defaults_count_inside_derived_ones,
    a_written_default_runs_each_time_that_it_is_reached,
}
