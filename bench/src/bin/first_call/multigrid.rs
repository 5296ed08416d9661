//! A V-cycle without recursion, over a fixed number of levels.

use forall::prelude::*;

use crate::timed;

#[derive(Clone, Value)]
struct Level {
    p: Array<f64, 2>,
    rhs: Array<f64, 2>,
    h: f64,
}
#[kernel]
fn smooth(l: &mut Level) {
    let [n, m] = l.p.shape();
    for colour in 0..2 {
        for [i, half] in forall([1..n - 1, 0..m / 2]) {
            let j = 1 + 2 * half + (i + colour) % 2;
            if j < m - 1 {
                l.p[[i, j]] = 0.25
                    * (l.p[[i - 1, j]] + l.p[[i + 1, j]] + l.p[[i, j - 1]] + l.p[[i, j + 1]]
                        - l.h * l.h * l.rhs[[i, j]])
            }
        }
    }
}
#[kernel]
fn v_cycle<const L: usize>(levels: &mut [Level; L]) {
    for l in 0..L - 1 {
        smooth(&mut levels[l]);
        for c in forall(levels[l + 1].p.domain()) {
            levels[l + 1].p[c] = 0.0
        }
        for [i, j] in forall(levels[l + 1].p.domain().shrink(1)) {
            let (a, b, fine) = (2 * i, 2 * j, &levels[l]);
            let p = &fine.p;
            let r = fine.rhs[[a, b]]
                - (p[[a - 1, b]] + p[[a + 1, b]] + p[[a, b - 1]] + p[[a, b + 1]] - 4.0 * p[[a, b]])
                    / (fine.h * fine.h);
            levels[l + 1].rhs[[i, j]] = 0.5 * r;
        }
    }
    smooth(&mut levels[L - 1]);
    for l in (0..L - 1).rev() {
        for [i, j] in forall(levels[l].p.domain().shrink(1)) {
            let e = &levels[l + 1].p;
            let mean = 0.25
                * (e[[i / 2, j / 2]]
                    + e[[i.div_ceil(2), j / 2]]
                    + e[[i / 2, j.div_ceil(2)]]
                    + e[[i.div_ceil(2), j.div_ceil(2)]]);
            levels[l].p[[i, j]] += mean;
        }
        smooth(&mut levels[l]);
    }
}
fn levels<const L: usize>() -> [Level; L] {
    std::array::from_fn(|l| {
        let n = (1 << (L - l)) + 1;
        Level {
            p: Array::full([n, n], 0.0),
            rhs: Array::full([n, n], 1.0),
            h: 1.0 / (n - 1) as f64,
        }
    })
}

pub fn value() -> forall::Result<()> {
    let mut levels = levels::<9>();
    timed(|| v_cycle::run(&mut levels))
}
