//! A cached call allocates nothing. The counting allocator needs a program of its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use forall::prelude::*;

struct Counting;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: it passes every request on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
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
    let mut out = Array::zeros(&Device::cpu(), [64]).unwrap();
    let counts = [(); 2].map(|()| {
        COUNT.set(0);
        assert_eq!(scale_and_sum::run(&mut out, &[1.0; 64], 2.0).unwrap(), 128.0);
        COUNT.get()
    });
    assert!(counts[0] > 0 && counts[1] == 0, "{counts:?}");
}
