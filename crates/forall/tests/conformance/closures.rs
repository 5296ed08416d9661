//! Closures, functions and `Arc`s from the host, and plain calls that return containers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

fn has_plain_calls_in_loops(device: &Device) -> bool {
    device.name().starts_with("cpu") || device.name() == "check"
}

#[kernel]
fn apply(x: &mut [i32], f: impl Fn(i32) -> i32) {
    for x in forall(x) {
        *x = f(*x);
    }
}

#[kernel]
fn twice<F>(x: &[i32], f: &F) -> Vec<i32>
where
    F: Fn(i32) -> i32,
{
    forall(x).map(|&x| (*f)(x)).map(f).collect()
}

#[kernel]
fn square(x: i32) -> i32 {
    x * x
}

#[derive(Clone, Copy, Value)]
struct Line {
    slope: i32,
    offset: i32,
}

struct NoValue {
    _name: String,
    line: Line,
}

impl NoValue {
    fn shifted(&self) -> impl Fn(i32) -> i32 + Sync {
        closure!(|x| x + self.line.offset)
    }
}

fn scaled<T: Value + Copy + Into<i32> + Sync>(factor: T) -> impl Fn(i32) -> i32 + Sync {
    closure!(move |x| x * factor.into())
}

fn closures_are_compiled_in(device: &Device) {
    let (table, line) = (noise(128), Line { slope: 3, offset: -2 });
    for k in [2, 5] {
        agree!(
            device,
            apply(&mut x, closure!(|x| k * x + table[(x + 60) as usize])),
            x = noise(50)
        );
        agree!(
            device,
            apply(&mut x, closure!(move |x: i32| if x < k { line.slope } else { square(x) })),
            x = noise(50)
        );
        agree!(device, apply(&mut x, scaled(k as u8)), x = noise(9));
    }
    let owned = table.clone();
    let lookup = closure!(move |x: i32| -> i32 { owned.iter().filter(|&&k| k > x).count() as i32 });
    agree!(device, twice(&noise(20), &lookup));
    agree!(device, apply(&mut x, lookup.clone()), x = noise(20));
    agree!(device, apply(&mut x, square), x = noise(20));
    agree!(device, twice(&noise(20), &square));
    let holder = NoValue { _name: String::new(), line };
    agree!(device, apply(&mut x, holder.shifted()), x = noise(20));

    let limit = 10;
    let checked = closure!(|x: i32| {
        let line = Line { slope: x, offset: limit };
        assert!(line.slope < limit, "{x} is past {limit}");
        match x.checked_rem(line.offset) {
            Some(limit) if limit > 0 => limit,
            _ => (0..3).map(square).sum(),
        }
    });
    agree!(device, apply(&mut x, checked), x = vec![-3, 4, 0]);
    both_panic!(device, apply(&mut x, checked), x = vec![-3, 14, 0]);
    assert!(!apply::call(&mut [], checked).explain().unwrap().contains("plain call"));
}

#[kernel]
fn by_pointer(x: &[i32], f: fn(&[i32], usize) -> i32, g: &(dyn Fn(i32) -> i32 + Sync)) -> i32 {
    (0..x.len()).map(|i| g(f(x, i))).sum()
}

#[kernel]
fn watched(x: &mut [i32], steps: usize, mut observe: impl FnMut(usize, &[i32])) {
    for step in 0..steps {
        for x in forall(&mut *x) {
            *x += 1;
        }
        observe(step, x);
    }
    for i in forall(0..x.len()) {
        observe(i, &x[i..]);
    }
}

fn bare_closures_are_plain_calls(device: &Device) {
    let names = BTreeMap::from([(4, "four".to_owned())]);
    let length = |x: i32| names.get(&x).map_or(x, |name| 100 + name.len() as i32);
    agree!(device, by_pointer(&[1, 4, 5], |x, i| x[i], &length));
    both_panic!(device, by_pointer(&[1], |x, i| x[i + 1], &length));
    if has_plain_calls_in_loops(device) {
        agree!(device, apply(&mut x, length), x = vec![3, 4, 5]);
        agree!(device, twice(&[3, 4, 5], &length));
    } else {
        assert_refused(
            apply::call(&mut [1], length).on(device).run(),
            ErrorKind::Unsupported,
            &["closure!", "closures.rs"],
        );
    }

    let mut seen = [Vec::new(), Vec::new()];
    watched(&mut noise(70), 3, |step, x| seen[0].push((step, x.to_vec())));
    watched::call(&mut noise(70), 3, |step, x| seen[1].push((step, x.to_vec())))
        .on(device)
        .run()
        .unwrap();
    assert_eq!(seen[0], seen[1]);

    let counter = Arc::new(AtomicUsize::new(0));
    let own = counter.clone();
    watched::call(&mut [], 2, move |_, _| _ = own.fetch_add(1, Relaxed)).on(device).run().unwrap();
    assert_eq!((counter.load(Relaxed), Arc::strong_count(&counter)), (2, 1));
}

#[derive(Value)]
struct Model<'a, Source: Fn(usize) -> i32, Sink>
where
    Sink: Fn(&[i32]) -> i32,
{
    state: Vec<i32>,
    source: Source,
    sink: &'a Sink,
    boundary: Box<dyn Fn(i32) -> i32 + Sync>,
    limiter: fn(i32) -> i32,
}

#[kernel]
fn advance<Source: Fn(usize) -> i32, Sink: Fn(&[i32]) -> i32>(model: &mut Model<'_, Source, Sink>) {
    let loss = (model.sink)(&model.state);
    for (i, x) in forall(model.state.iter_mut().enumerate()) {
        *x += (model.source)(i) - loss;
    }
    model.state[0] = (model.limiter)((model.boundary)(model.state[1]));
}

fn functions_are_fields(device: &Device) {
    let (rate, sink) = (3, closure!(|x: &[i32]| x[0] + x[x.len() - 1]));
    let [mut a, mut b] = [(); 2].map(|()| Model {
        state: noise(40),
        source: closure!(move |i| rate * i as i32),
        sink: &sink,
        boundary: Box::new(move |x| x - rate),
        limiter: i32::abs,
    });
    advance(&mut a);
    advance::call(&mut b).on(device).run().unwrap();
    assert_eq!(a.state, b.state);
}

trait Filter: Send + Sync {
    fn run(&self, x: &mut [i32]);
    fn len(&self) -> usize;
}

impl Filter for String {
    fn run(&self, x: &mut [i32]) {
        x.rotate_left(self.len());
    }

    fn len(&self) -> usize {
        str::len(self)
    }
}

fn run_twice(filter: Arc<dyn Filter>, x: &mut [i32]) {
    (0..2).for_each(|_| filter.run(x));
}

#[kernel]
fn filtered(x: &mut [i32], filter: Arc<dyn Filter>, other: Option<&Arc<dyn Filter>>) -> usize {
    for _ in 0..3 {
        filter.run(x);
        for (i, x) in forall(x.iter_mut().enumerate()) {
            *x += i as i32;
        }
        run_twice(other.unwrap_or(&filter).clone(), x);
    }
    filter.len()
}

#[kernel]
fn slope_of(line: &Line) -> i32 {
    line.slope
}

fn offset_of(line: &Line) -> i32 {
    line.offset
}

#[kernel]
fn looks_inside(line: &Arc<Line>) -> i32 {
    slope_of(line)
}

#[kernel]
fn lends_the_inside(line: &Arc<Line>) -> i32 {
    offset_of(line)
}

fn arcs_serve_plain_calls(device: &Device) {
    let [a, b] = ["ab", "abcde"].map(|text| Arc::new(text.to_owned()) as Arc<dyn Filter>);
    agree!(device, filtered(&mut x, a.clone(), None), x = noise(30));
    agree!(device, filtered(&mut x, a.clone(), Some(&b)), x = noise(30));
    assert_eq!([&a, &b].map(Arc::strong_count), [1, 1]);
    let line = Arc::new(Line { slope: 1, offset: 2 });
    assert_refused(
        looks_inside::call(&line).on(device).run(),
        ErrorKind::Unsupported,
        &["into an `Arc`"],
    );
    assert_refused(
        lends_the_inside::call(&line).on(device).run(),
        ErrorKind::Unsupported,
        &["into an `Arc`"],
    );
}

fn distinct(x: &[i32]) -> Result<(Vec<i32>, Array<i32, 2>), usize> {
    let kept = Vec::from_iter(std::collections::BTreeSet::from_iter(x.iter().copied()));
    if kept.len() < 3 {
        Err(kept.len())
    } else {
        Ok((kept.clone(), Array::full([1..3, 0..kept.len()], 7)))
    }
}

#[kernel(host)]
fn rotate(x: &mut [i32], by: &Array<i32, 1>) -> Vec<i32> {
    x.rotate_left(by.len());
    x.iter().map(|x| x.to_string().len() as i32).collect()
}

#[kernel]
fn tidy(x: &mut [i32], by: &Array<i32, 1>) -> Vec<i32> {
    let mut all = Vec::new();
    for _ in 0..2 {
        match distinct(x) {
            Ok((kept, table)) => {
                all.push(forall(&kept).sum::<i32>() + forall(&table).sum::<i32>() + table[[2, 0]])
            }
            Err(count) => all.push(count as i32),
        }
        all.extend(rotate(x, by));
    }
    for i in forall(0..all.len()) {
        all[i] += distinct(&x[..i.min(x.len())]).map_or(0, |(kept, _)| kept[1]);
    }
    all
}

fn plain_calls_return_containers(device: &Device) {
    for x in [noise(25), vec![1, 1, 2]] {
        agree!(device, tidy(&mut x, &grid(device, [2])), x = x.clone());
    }
}

cases! {
    closures_are_compiled_in,
    bare_closures_are_plain_calls,
    functions_are_fields,
    arcs_serve_plain_calls,
    plain_calls_return_containers,
}
