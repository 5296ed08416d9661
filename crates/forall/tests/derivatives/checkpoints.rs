//! Loops over `checkpointed`.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn waves(x: &[f64], steps: usize, snapshots: usize) -> f64 {
    let mut u = Array::full([x.len()], 0.0);
    u.as_mut_slice().copy_from_slice(x);
    let (mut next, mut speed, mut damping, mut total) = (u.clone(), u.zeros_like(), x[0], 0.0);
    for step in checkpointed(2..steps + 2, snapshots) {
        for i in forall(1..u.len() - 1) {
            speed[i] += 0.1 * (u[i - 1] - 2.0 * u[i] + u[i + 1]) - 0.01 * damping * speed[i].sin();
            next[i] = u[i] + x[i] * speed[i] * 0.1;
        }
        std::mem::swap(&mut u, &mut next);
        damping = (damping + u[step % u.len()]).cos();
        total += damping * u[1];
    }
    total + u[2] * speed[3]
}

#[kernel]
fn in_place(x: &Vector) -> f64 {
    waves(x.as_slice(), 23, 3)
}

#[kernel]
fn allocating(x: &Vector) -> f64 {
    let (mut older, mut v) = (x.clone(), x.clone());
    for step in checkpointed(0..11_u8, 2) {
        let mut next = v.zeros_like();
        for i in forall(0..v.len()) {
            next[i] = (v[i] * older[(i + 1) % v.len()] + x[i]).sin();
        }
        if step % 3 != 1 {
            older = std::mem::replace(&mut v, next);
        }
    }
    v[0] * older[1] + v[2]
}

#[kernel]
fn leaving_early(x: &Vector) -> f64 {
    let mut v = x.clone();
    for _ in checkpointed(0..2, 2) {
        v[1] = v[1].sin();
        for (k, _) in checkpointed(0..1000, 4).enumerate() {
            for i in forall(0..v.len()) {
                v[i] += 0.05 * v[i].sqrt();
            }
            if v[0] > 2.0 && k > 2 {
                break;
            }
        }
    }
    v[0] * v[1]
}

fn checkpoints_change_no_derivative(device: &Device) {
    differentiates!(device, in_place, 13);
    differentiates!(device, allocating, 5);
    differentiates!(device, leaving_early, 3);
}

fn any_number_of_snapshots_will_do(device: &Device) {
    let x = points(9);
    let gradient = |steps: usize, snapshots: usize| {
        let mut dx = vec![0.0; 9];
        waves::diff(wrt(&x, &mut dx), steps, snapshots).grad().on(device).run().map(|_| dx)
    };
    for steps in [0, 1, 2, 30] {
        assert_checks(waves::diff(wrt(&x, &mut [0.0; 9]), steps, 2));
        for snapshots in [1, 2, 5] {
            assert_eq!(gradient(steps, snapshots).unwrap(), gradient(steps, usize::MAX).unwrap());
        }
    }
    assert_refused(gradient(3, 0), forall::ErrorKind::Panic, &["at least one snapshot"]);
}

#[kernel]
fn heat_step(v: &Array<f64, 2>, next: &mut Array<f64, 2>) {
    for [i, j] in forall(v.domain().shrink(1)) {
        let (here, around) =
            (v[[i, j]], v[[i - 1, j]] + v[[i + 1, j]] + v[[i, j - 1]] + v[[i, j + 1]]);
        next[[i, j]] = here + 0.1 * (1.0 + here * here) * (around - 4.0 * here);
    }
}

/// With no snapshots, it keeps every step.
#[kernel]
fn heat(start: &Array<f64, 2>, steps: usize, snapshots: usize) -> f64 {
    let (mut v, mut next) = (start.clone(), start.clone());
    let mut step = || {
        heat_step(&v, &mut next);
        std::mem::swap(&mut v, &mut next);
    };
    if snapshots == 0 {
        (0..steps).for_each(|_| step());
    } else {
        checkpointed(0..steps, snapshots).for_each(|_| step());
    }
    v.as_slice().iter().map(|v| v * v).sum()
}

#[test]
fn a_long_run_fits_a_short_tape() {
    let start =
        Array::from_fn(&Device::cpu(), [256, 256], |[i, j]| ((i * j) as f64).sin() * 0.5).unwrap();
    let gradient = |steps: usize, snapshots: usize| {
        let mut gradient = start.zeros_like();
        heat::diff(wrt(&start, &mut gradient), steps, snapshots)
            .tape_limit(64_000_000)
            .grad()
            .run()
            .map(|_| gradient.to_vec().unwrap())
    };
    assert_eq!(gradient(100, 32).unwrap(), gradient(100, 0).unwrap());
    assert_refused(gradient(10_000, 0), forall::ErrorKind::Memory, &["64000000", "checkpointed"]);
    assert!(gradient(10_000, 32).unwrap().iter().all(|slope| slope.is_finite()));
}

cases! {
    checkpoints_change_no_derivative, any_number_of_snapshots_will_do,
}
