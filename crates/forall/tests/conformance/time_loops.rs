//! Many short parallel loops in a row, which the CPU runs in batches.

use std::mem::swap;

use forall::prelude::*;

use crate::oracle::{grid, noise};

type Grid = Array<i32, 2>;

#[kernel]
fn relax(u: &mut Grid, pushes: &[i32], steps: usize) {
    let ([n, m], mut next) = (u.shape(), u.clone());
    for step in 0..steps {
        let push = pushes[step];
        for [i, j] in forall(u.domain().shrink(1)) {
            next[[i, j]] = (u[[i - 1, j]] ^ u[[i + 1, j]] ^ u[[i, j + 1]]).wrapping_add(push);
        }
        for i in forall(0..n) {
            next[[i, 0]] = next[[i, m - 2]];
        }
        swap(u, &mut next);
    }
}

/// The host reads or writes what the loops do, or needs their results.
#[kernel]
fn steered(x: &mut [i32], steps: usize) -> i32 {
    let (n, mut total) = (x.len(), 0);
    for step in 0..steps {
        let first = x[step % n];
        for i in forall(0..n) {
            x[i] = x[i].rotate_left(3) ^ first;
        }
    }
    for step in 0..steps {
        for i in forall(0..n) {
            x[i] = x[i].wrapping_mul(3);
        }
        x[step % n] = 7;
    }
    for step in 0..steps {
        for i in forall(0..n) {
            x[i] = x[i].wrapping_add(total);
        }
        if step % 9 == 8 {
            for i in forall(0..n) {
                total ^= x[i];
            }
        }
    }
    total
}

/// Only a late step has an index outside the array.
#[kernel]
fn overrun(x: &mut [i32], steps: usize) {
    let n = x.len();
    for step in 0..steps {
        for i in forall(0..n) {
            x[i] = x[i].wrapping_add(1);
        }
        for i in forall(n..n + usize::from(step == 20)) {
            x[i] = 0;
        }
    }
}

fn each_loop_sees_those_before(device: &Device) {
    for (shape, steps) in [([3, 3], 9), ([9, 21], 140)] {
        agree!(device, relax(&mut u, &noise(steps), steps), u = grid(device, shape));
    }
    agree!(device, steered(&mut x, 30), x = noise(70));
}

fn all_before_a_panic_has_run(device: &Device) {
    let (pushes, mut expected) = (noise(13), grid(&Device::cpu(), [6, 9]));
    relax(&mut expected, &pushes, 13);
    let mut u = grid(device, [6, 9]);
    assert!(relax::call(&mut u, &pushes, 40).run().unwrap_err().panic().is_some());
    assert_eq!(u.to_vec().unwrap(), expected.to_vec().unwrap());

    both_panic!(device, overrun(&mut x, 30), x = vec![0; 5]);
    let mut x = vec![0; 5];
    overrun::call(&mut x, 30).on(device).run().unwrap_err();
    assert_eq!(x, [21; 5]);
}

#[test]
fn any_number_of_threads_keeps_in_step() {
    let (pushes, start) = (noise(300), grid(&Device::cpu(), [150, 400]));
    let mut expected = start.clone();
    relax(&mut expected, &pushes, 300);
    for threads in [1, 2, 5, 64] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut u = start.clone();
        pool.install(|| relax::run(&mut u, &pushes, 300)).unwrap();
        assert!(u.as_slice() == expected.as_slice(), "on {threads} threads");
    }
}

cases!(each_loop_sees_those_before, all_before_a_panic_has_run);
