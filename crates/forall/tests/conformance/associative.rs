//! Reductions and scans with the user's operator.

use std::ops::AddAssign;

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

/// The step `y = a * y + b`, in wrapping arithmetic. It does not commute, and any other order shows.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Step {
    a: i32,
    b: i32,
}

#[kernel]
impl Step {
    fn of(x: i32) -> Self {
        Self { a: 2 * x + 1, b: x }
    }

    #[kernel(associative)]
    fn then(&self, next: &Self) -> Self {
        Self { a: next.a.wrapping_mul(self.a), b: next.a.wrapping_mul(self.b).wrapping_add(next.b) }
    }

    fn and(self, x: i32) -> Self {
        self.then(&Self::of(x))
    }
}

#[kernel(associative)]
impl AddAssign for Step {
    fn add_assign(&mut self, next: Self) {
        *self = self.then(&next);
    }
}

#[kernel(associative)]
fn compose(first: Step, second: Step) -> Step {
    first.then(&second)
}

#[kernel]
fn recurrences(x: &[i32], out: &mut [i32], outer: &mut Step) -> ([Step; 4], Option<Step>, i32) {
    let (mut every, mut some, mut backwards, mut count) =
        (Step::of(1), Step::of(2), Step::of(3), 0);
    let fixed = every;
    for i in forall(0..x.len()) {
        every = compose(compose(every, Step::of(x[i])), Step::of(i as i32));
        backwards = Step::of(x[i]).then(&backwards);
        out[i] = compose(fixed, Step::of(x[i])).b;
        if x[i] % 3 == 0 {
            continue;
        }
        for k in 0..x[i] % 4 {
            some = some.and(k);
        }
        *outer += Step::of(x[i] / 2);
        count += 1;
    }
    let folded = forall(x).filter(|&&x| x > 0).map(|&x| Step::of(x)).fold(every, compose);
    ([every, some, backwards, folded], forall(x).map(|&x| Step::of(x)).reduce(compose), count)
}

#[kernel]
fn nests(a: &Array<i32, 2>, rows: &mut [Step]) -> (Step, Step) {
    let [mut flat, mut nested] = [Step::of(0); 2];
    for at in forall(a.domain()) {
        flat = flat.and(a[at]);
    }
    for i in forall(0..a.shape()[0]) {
        let mut own = Step::of(5);
        for j in forall(0..a.shape()[1]) {
            nested = nested.and(a[[i, j]]);
            own = own.and(a[[i, j]]);
        }
        rows[i] = rows[i].then(&own);
    }
    (flat, nested)
}

fn terms_keep_their_order(device: &Device) {
    let long = if device.name().starts_with("check") { 1100 } else { 70_001 };
    for len in [0, 1, 33, long] {
        agree!(
            device,
            recurrences(&noise(len), &mut out, &mut outer),
            out = vec![0; len],
            outer = Step::of(7)
        );
        agree!(
            device,
            nests(&grid(device, [len / 30, 30]), &mut rows),
            rows = vec![Step::of(1); len / 30]
        );
    }
    let error = both_panic!(
        device,
        recurrences(&noise(40), &mut out, &mut outer),
        out = vec![0; 39],
        outer = Step::of(7)
    );
    assert_eq!(error.panic().unwrap().index(), [39]);
}

#[derive(Clone, Copy, Debug, Value)]
struct Bounds {
    low: [f32; 2],
    high: [f32; 2],
}

#[kernel(associative)]
fn union(a: Bounds, b: Bounds) -> Bounds {
    Bounds {
        low: [0, 1].map(|k| a.low[k].min(b.low[k])),
        high: [0, 1].map(|k| a.high[k].max(b.high[k])),
    }
}

#[kernel(associative)]
fn log_add(a: f32, b: f32) -> f32 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

#[kernel]
fn extents(x: &[i32]) -> (Bounds, f32) {
    let (mut all, mut total) = (Bounds { low: [f32::MAX; 2], high: [f32::MIN; 2] }, 0.0);
    for pair in forall(x.windows(2)) {
        let point = [pair[0] as f32, (pair[0] * pair[1]) as f32];
        all = union(all, Bounds { low: point, high: point });
        total = log_add(total, point[0]);
    }
    (all, (100.0 * total).round())
}

fn boxes_and_logarithms_reduce(device: &Device) {
    agree!(device, extents(&noise(300)));
}

#[kernel]
fn running(x: &[i32]) -> Vec<Step> {
    let mut steps: Vec<Step> = forall(x).map(|&x| Step::of(x)).collect();
    prefix_scan(&mut steps, compose);
    steps
}

fn scans_take_any_operator(device: &Device) {
    for len in [0, 2, 2500] {
        let serial =
            noise(len).into_iter().map(Step::of).scan(Step { a: 1, b: 0 }, |total, step| {
                Some(total.then(&step)).inspect(|&next| *total = next)
            });
        assert_eq!(running::call(&noise(len)).on(device).run().unwrap(), Vec::from_iter(serial));
    }
    let mut peaks = [3, 1, 4, 1];
    prefix_scan::call(&mut peaks, closure!(|a: i32, b| a.max(b))).on(device).run().unwrap();
    assert_eq!(peaks, [3, 3, 4, 4]);
}

#[kernel]
fn reads_the_total(x: &mut [i32]) -> Step {
    let mut total = Step::of(0);
    for x in forall(x) {
        total = total.and(*x);
        *x = total.b;
    }
    total
}

#[kernel]
fn keeps_the_result(x: &mut [i32]) -> Step {
    let mut total = Step::of(0);
    for x in forall(x) {
        let next = total.and(*x);
        total = next;
        *x = next.b;
    }
    total
}

#[kernel]
fn both_ends(x: &[i32]) -> Step {
    let mut total = Step::of(0);
    for &x in forall(x) {
        total = compose(total, Step::of(x));
        total = compose(Step::of(x), total);
    }
    total
}

#[kernel]
#[allow(unused_assignments)]
fn overwrites(x: &[i32]) -> Step {
    let mut total = Step::of(0);
    for &x in forall(x) {
        let (a, b) = (total.and(x), total.and(1));
        total = a;
        total = b;
    }
    total
}

#[kernel(associative)]
fn halfway(a: f32, b: f32) -> f32 {
    0.5 * (a + b)
}

#[kernel]
fn average(x: &[f32]) -> f32 {
    forall(x).copied().fold(0.0, halfway)
}

fn other_uses_are_refused(device: &Device) {
    let refused = |result, words| {
        assert_refused::<Step>(result, ErrorKind::Unsupported, &[words, "associative.rs"])
    };
    refused(reads_the_total::call(&mut [1]).on(device).run(), "reduces");
    refused(keeps_the_result::call(&mut [1]).on(device).run(), "reduces");
    refused(both_ends::call(&[1]).on(device).run(), "two ways");
    refused(overwrites::call(&[1]).on(device).run(), "one piece");
    if device.name() == "check" {
        let words = ["is not associative", "(1.0), b = (2.0) and c = (4.0)", "(2.75)", "(2.0)"];
        assert_refused(
            average::call(&[1.0, 2.0, 4.0]).on(device).run(),
            ErrorKind::Unsupported,
            &words,
        );
        assert_refused(
            prefix_scan::call(&mut [1.0, 2.0, 4.0], halfway).on(device).run(),
            ErrorKind::Unsupported,
            &words,
        );
    }
}

cases! { terms_keep_their_order, boxes_and_logarithms_reduce, scans_take_any_operator, other_uses_are_refused }
