//! A host program that runs ahead of its device must not show it.

use forall::prelude::*;

use crate::oracle::{grid, noise, plain};

#[kernel]
fn march(
    u: &mut Array<i32, 1>,
    other: &mut Array<i32, 1>,
    done: &mut usize,
    log: &mut [usize],
    failing: usize,
    steps: usize,
) {
    let mut limits = u.zeros_like();
    for step in 0..steps {
        for i in forall(0..u.len()) {
            limits[i] += 1;
            assert!(limits[i] as usize <= failing || i != 4, "step {step}");
        }
        let mut next = u.zeros_like();
        for i in forall(0..u.len()) {
            next[i] = (other[i] + u[i] + 1) % 1000;
        }
        std::mem::swap(u, other);
        *u = next;
        *done += 1;
        if step % 50 == 49 {
            log[step / 50] = step;
        }
    }
    assert!(steps < 100, "too late");
}

fn nothing_after_a_failed_loop_has_happened(device: &Device) {
    for (failing, steps) in [(0, 3), (1, 3), (7, 40), (48, 60), (75, 120), (110, 120), (500, 120)] {
        let start = |device: &Device| (grid(device, [9]), grid(device, [9]), 0, [0; 3]);
        let (mut a, mut b) = (start(&Device::cpu()), start(device));
        let expected = plain(|| march(&mut a.0, &mut a.1, &mut a.2, &mut a.3, failing, steps));
        let error = march::run(&mut b.0, &mut b.1, &mut b.2, &mut b.3, failing, steps).unwrap_err();
        assert_eq!(error.panic().unwrap().message(), expected.unwrap_err().message);
        let [a, b] = [a, b]
            .map(|(u, other, done, log)| (u.to_vec().unwrap(), other.to_vec().unwrap(), done, log));
        assert_eq!(a, b, "failing at {failing}");
    }
}

#[kernel]
fn bounded(u: &mut Array<i32, 1>, probes: &mut [i32]) -> [i32; 300] {
    let (last, mut seen) = (u.len() - 1, [0; 300]);
    for step in 0..probes.len() {
        (u[0], u[last]) = (u[1] - 1, u[last / 2]);
        for i in forall(0..=last) {
            u[i] += 1 + seen[i % 300];
        }
        probes[step] = u[last / 3] + u[0];
        for k in forall(0..300) {
            seen[k] += u[k] & 1;
        }
        seen[step] = 0;
    }
    for i in 1..=last {
        u[i] ^= u[i - 1];
    }
    seen
}

fn the_host_and_the_loops_take_turns_on_an_array(device: &Device) {
    agree!(device, bounded(&mut u, &mut probes), u = grid(device, [13_001]), probes = noise(3));
}

#[kernel]
fn count_up(a: &mut [u32], steps: usize) {
    for step in 0..steps {
        for i in forall(0..a.len()) {
            a[i] = a[i].wrapping_mul(3) ^ step as u32;
        }
    }
}

fn a_long_time_loop_keeps_its_order(device: &Device) {
    agree!(device, count_up(&mut a, 4200), a = [1, 2, 3]);
}

#[kernel(host)]
fn halvings(mut n: usize) -> u32 {
    let mut count = 0_u32;
    while std::hint::black_box(n) != 1 {
        (n, count) = (n / 2, count.wrapping_add(1));
    }
    count
}

#[kernel]
fn depth(parent: &[usize], mut node: usize) -> u32 {
    for i in forall(1..parent.len()) {
        assert!(parent[i] < i, "no tree");
    }
    let mut depth = halvings(parent[node]);
    while node != 0 {
        (node, depth) = (parent[node], depth ^ 1);
    }
    depth
}

#[kernel]
fn fill(out: &mut [u8], from: usize, to: usize) {
    for i in forall(0..to.wrapping_sub(from)) {
        out[i] = 1;
    }
}

fn a_panic_keeps_the_host_from_what_would_never_end(device: &Device) {
    both_panic!(device, depth(&[0, 2, 1], 2));
    both_panic!(device, depth(&[0, 2, 1], 0));
    // An interpreter takes long over the first box of such a domain.
    if !device.to_string().contains("mock") && device.name() != "check-cuda" {
        both_panic!(device, fill(&mut out, 1, 0), out = [0; 4]);
    }
}

cases! { a_panic_keeps_the_host_from_what_would_never_end, nothing_after_a_failed_loop_has_happened, the_host_and_the_loops_take_turns_on_an_array, a_long_time_loop_keeps_its_order }
