//! A cached call allocates nothing, and no call leaks. The counting allocator needs a program of its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use forall::prelude::*;
use forall::{ErrorKind, Result};

struct Counting;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
    /// How many more bytes this thread may ask for.
    static BUDGET: Cell<usize> = const { Cell::new(usize::MAX) };
}

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);
/// That count is the whole process's.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

// SAFETY: it passes each request on, or refuses it.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(left) =
            BUDGET.get().checked_sub(layout.size()).or((layout.size() < 4096).then_some(0))
        else {
            return std::ptr::null_mut();
        };
        BUDGET.set(left);
        COUNT.set(COUNT.get() + 1);
        LIVE_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[kernel]
fn scale_and_sum(out: &mut Array<f32, 1>, x: &[f32], factor: f32) -> f32 {
    for i in forall(0..out.len()) {
        out[i] = factor * x[i];
    }
    let mut total = 0.0;
    for i in forall(0..out.len()) {
        total += out[i];
    }
    total
}

#[test]
fn a_cached_call_allocates_nothing() {
    let _alone = ONE_AT_A_TIME.lock();
    let mut out = Array::zeros(&Device::cpu(), [64]).unwrap();
    let counts = [(); 2].map(|()| {
        COUNT.set(0);
        assert_eq!(scale_and_sum::run(&mut out, &[1.0; 64], 2.0).unwrap(), 128.0);
        COUNT.get()
    });
    assert!(counts[0] > 0 && counts[1] == 0, "{counts:?}");
}

#[track_caller]
fn assert_no_leak(calls: usize, mut call: impl FnMut(usize)) {
    let _alone = ONE_AT_A_TIME.lock();
    (0..100).for_each(&mut call);
    let before = LIVE_BYTES.load(Relaxed);
    (0..calls).for_each(call);
    // The test harness and rayon's queues come and go by less than this.
    let growth = LIVE_BYTES.load(Relaxed) - before;
    assert!(growth < 8 << 10, "{calls} calls kept {growth} bytes");
}

#[kernel]
fn doubled(x: &[f32]) -> Array<f32, 1> {
    let mut out = Array::full([x.len()], 0.0);
    for i in forall(0..x.len()) {
        out[i] = 2.0 * x[i];
    }
    out
}

#[test]
fn a_million_calls_leak_nothing() {
    assert_no_leak(1_000_000, |k| {
        assert_eq!(doubled::run(&[k as f32]).unwrap()[0], 2.0 * k as f32)
    });
}

#[kernel(host)]
fn checked(way: usize) -> f32 {
    assert_ne!(way, 1);
    1.0
}

#[kernel]
fn failing(x: &[f32], way: usize) -> f32 {
    let mut twice = doubled(x);
    let huge = Array::full([if way == 0 { usize::MAX / 8 } else { 1 }], checked(way));
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let scratch = vec![x[i]; x.len()];
        assert!(way != 2 || i < 2, "at {i}");
        total += scratch[i + usize::from(way == 3)] * twice[i] * huge[0];
    }
    for i in forall(0..x.len()) {
        twice[0] = x[i] + i as f32;
    }
    total + twice[0]
}

#[test]
fn ten_thousand_failing_calls_leak_nothing() {
    use ErrorKind::{Memory, Panic, Race};

    fn assert_kind<T>(result: Result<T>, way: usize) {
        assert_eq!(result.err().unwrap().kind(), [Memory, Panic, Panic, Panic, Race][way]);
    }
    let (x, mut dx) = ([1.0; 3], [0.0; 3]);
    for name in ["cpu", "check", "check-gpu"] {
        let device = Device::open(name).unwrap();
        assert_no_leak(10_000, |k| {
            let way = k % 5;
            if k % 2 == 0 {
                assert_kind(failing::call(&x, way).on(&device).run(), way);
            } else {
                assert_kind(
                    failing::diff(wrt(&x[..], &mut dx[..]), way).grad().on(&device).run(),
                    way,
                );
            }
        });
    }
}

#[kernel(host)]
fn trimmed(text: &str) -> &str {
    text.trim_start()
}

#[kernel(host)]
fn weight(text: &str) -> f32 {
    text.len() as f32
}

#[kernel]
fn weighed(x: f32, mode: Option<&str>, fails: bool) -> (f32, &str) {
    let mode = mode.unwrap_or("none");
    assert!(!fails, "in the mode {mode}");
    (if mode == "fast" { x } else { x * x * weight(mode) }, trimmed(mode))
}

#[test]
fn texts_leave_nothing_behind() {
    assert_no_leak(2000, |k| {
        let (text, mut slope) = (format!("{k:100}"), 0.0);
        let mode = Some(&*text);
        assert_eq!(weighed::run(1.0, mode, false).unwrap(), (100.0, &*k.to_string()));
        assert!(weighed::run(1.0, mode, true).unwrap_err().to_string().contains(&text));
        drop(weighed::call(1.0, mode, false));
        let mut record =
            || weighed::diff(wrt(1.0, &mut slope), mode, false).record().run().unwrap().1;
        let [_, tape] = [record(), record()];
        weighed::diff(wrt(1.0, &mut slope), None, false).reverse(tape, (1.0, "")).run().unwrap();
        assert_eq!(slope, 200.0);
    });
}

#[kernel]
fn scatter(out: &mut [u32], to: &Array<u32, 1>, steps: u32) {
    for step in 0..steps {
        for i in forall(0..to.len()) {
            out[to[i] as usize] = step + i as u32 / 2;
        }
    }
}

#[test]
fn indices_are_inspected_once_and_watching_takes_memory_in_proportion() -> Result<()> {
    let _guard = ONE_AT_A_TIME.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let indices =
        |index: fn(u32) -> u32| Array::from_fn(&Device::cpu(), [100], |[i]| index(i as u32));
    let mut out = [0; 1000];
    let mut allocations = |to: &Array<u32, 1>, steps: u32| {
        let before = COUNT.get();
        scatter::run(&mut out, to, steps).map(|()| COUNT.get() - before)
    };
    allocations(&indices(|i| i)?, 1)?;
    let to = indices(|i| 99 - i)?;
    assert!((1..20).contains(&allocations(&to, 100)?));
    assert_eq!(allocations(&to, 100)?, 0);

    let to = indices(|i| i / 2)?;
    allocations(&to, 1)?;
    for (bytes, is_enough) in [(50 * 1000, true), (5 * 1000, false)] {
        BUDGET.set(bytes);
        let outcome = allocations(&to, 1);
        BUDGET.set(usize::MAX);
        assert_eq!(
            outcome.err().map(|error| error.kind()),
            (!is_enough).then_some(ErrorKind::Memory)
        );
    }
    Ok(())
}

fn live_bytes() -> isize {
    LIVE_BYTES.load(Relaxed)
}

#[kernel]
fn churn(steps: u64) -> (u64, isize) {
    let mut queue = std::collections::VecDeque::from([vec![1_u64; 1000]]);
    let (mut total, before) = (0, live_bytes());
    for step in 0..steps {
        queue.push_back(vec![step; 1000]);
        total += queue.pop_front().unwrap()[999];
    }
    let growth = live_bytes() - before;
    (total + queue[0][0], growth)
}

#[test]
fn a_queue_of_vectors_reuses_their_room() {
    let _alone = ONE_AT_A_TIME.lock();
    // All the vectors together have 80 MB.
    let (total, growth) = churn::run(10_000).unwrap();
    assert_eq!(total, churn(10_000).0);
    assert!(growth < 4 << 20, "it has grown by {growth} bytes");
}
