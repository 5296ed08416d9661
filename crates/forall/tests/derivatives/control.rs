//! Branches and serial loops, in the host program and inside an iteration.

use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn newton(a: f64) -> f64 {
    let mut root = a + 1.0;
    loop {
        let next = 0.5 * (root + a / root);
        if (next - root).abs() < 1e-13 {
            return next;
        }
        root = next;
    }
}

#[kernel]
fn tangle(a: f64, b: f64, n: usize) -> f64 {
    let (mut u, mut v) = (a, b);
    'outer: for k in (0..n).rev() {
        for j in -1..=(k as i8 % 3) {
            if j == 1 && u > v {
                continue 'outer;
            }
            (u, v) = (v.sin() + 0.1 * j as f64, u * b);
            if v > 1.45 {
                break 'outer;
            }
        }
        u = match k % 3 {
            0 => u.tanh(),
            1 if v < 1.0 => (u * v).exp_m1(),
            _ => v,
        };
    }
    let mut rounds = 0;
    while {
        v *= 0.9 + 0.01 * a;
        rounds += 1;
        rounds < n
    } {
        u += v * v;
    }
    u * v
}

#[kernel]
fn on_the_host(x: &Vector) -> f64 {
    let mut total = 1.0;
    for i in 1..x.len() {
        total = (total * newton(x[i])).sin() + tangle(x[i], x[i - 1], i % 7);
    }
    total
}

#[kernel]
fn in_iterations(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(1..x.len()) {
        total += newton(x[i]) * tangle(x[i], x[i - 1], i % 7);
    }
    total
}

#[kernel(fast_math)]
fn escape_time(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let mut z = 0.0;
        while z < 5.0 {
            z = 0.3 * z * z + x[i] + 0.5;
        }
        total += z;
    }
    total
}

#[kernel]
fn options(x: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        let found = x.as_slice()[i..].iter().map(|v| v * v).find(|v| *v > 1.5);
        total += found.map_or(x[i].powi(i as i32 % 5 - 2), |v| v * x[0]);
    }
    total
}

#[kernel]
fn iterators(x: &Vector) -> f64 {
    let all = x.as_slice();
    let dot: f64 = all.iter().zip(all.iter().rev()).map(|(a, b)| a * b).sum();
    all.windows(3).step_by(2).fold(dot, |so_far, w| (so_far * w[0]).cos() + w[1] / w[2])
        + all.iter().take(4).product::<f64>()
}

fn loops_may_end_anywhere(device: &Device) {
    differentiates!(device, on_the_host, 12);
    differentiates!(device, in_iterations, 45);
    differentiates!(device, escape_time, 37);
}

fn built_ins_differentiate(device: &Device) {
    differentiates!(device, options, 21);
    differentiates!(device, iterators, 13);
}

cases! {
    loops_may_end_anywhere, built_ins_differentiate,
}
