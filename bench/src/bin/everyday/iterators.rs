//! `forall` over iterators, beside the loops over indices.

use std::hint::black_box;

use forall::Result;
use forall::prelude::*;

use crate::compare;

/// It fits the second-level cache, so that memory hides no difference in the code.
const LEN: usize = 1 << 16;
const CALLS: usize = 200;

macro_rules! forms {
    ($($name:ident($out:ident, $x:ident) $(-> $result:ty)? $iterators:block $indices:block)*) => {
        mod by_iterators {
            use super::*;
            $(#[kernel] #[allow(unused_variables)] pub fn $name($out: &mut [f32], $x: &[f32]) $(-> $result)? $iterators)*
        }

        mod by_indices {
            use super::*;
            $(#[kernel] #[allow(unused_variables)] pub fn $name($out: &mut [f32], $x: &[f32]) $(-> $result)? $indices)*
        }

        pub fn measure() -> Result<()> {
            let mut rng = Rng::new(1, 0);
            let (x, mut out): (Vec<f32>, _) = ((0..LEN).map(|_| rng.uniform()).collect(), vec![0.0; LEN]);
            $(
                assert_eq!(by_iterators::$name(&mut out, &x), by_indices::$name(&mut out, &x));
                compare(stringify!($name), "by indices", |is_measured| {
                    let call = |_| match is_measured {
                        true => by_iterators::$name::run(&mut out, &x),
                        false => by_indices::$name::run(&mut out, &x),
                    };
                    (0..CALLS).map(call).try_for_each(|result| black_box(result).map(drop))
                })?;
            )*
            Ok(())
        }
    };
}

forms! {
    zip(out, x) {
        for (o, x) in forall(out.iter_mut().zip(x)) { *o = 2.0 * x + 1.0; }
    } {
        for i in forall(0..x.len()) { out[i] = 2.0 * x[i] + 1.0; }
    }
    enumerate(out, x) {
        for (i, o) in forall(out).enumerate() { *o = x[i] * i as f32; }
    } {
        for i in forall(0..out.len()) { out[i] = x[i] * i as f32; }
    }
    chunks(out, x) {
        for (row, from) in forall(out.chunks_mut(256).zip(x.chunks(256))) {
            for (o, x) in row.iter_mut().zip(from) { *o = x - from[0]; }
        }
    } {
        for row in forall(0..x.len().div_ceil(256)) {
            for i in 256 * row..x.len().min(256 * row + 256) { out[i] = x[i] - x[256 * row]; }
        }
    }
    short_chunks(out, x) {
        for (o, from) in forall(out.chunks_mut(4).zip(x.chunks(4))) {
            (o[0], o[1], o[2], o[3]) = (from[1], from[0], from[3] * from[2], from[2]);
        }
    } {
        for k in forall(0..x.len() / 4) {
            let i = 4 * k;
            (out[i], out[i + 1], out[i + 2], out[i + 3]) = (x[i + 1], x[i], x[i + 3] * x[i + 2], x[i + 2]);
        }
    }
    windows(out, x) {
        for (o, w) in forall(out[1..].iter_mut().zip(x.windows(3))) { *o = w[0] - 2.0 * w[1] + w[2]; }
    } {
        for i in forall(1..x.len() - 1) { out[i] = x[i - 1] - 2.0 * x[i] + x[i + 1]; }
    }
    step_by(out, x) {
        for i in forall((0..x.len()).step_by(2)) { out[i] = x[i] * x[i]; }
    } {
        for k in forall(0..x.len().div_ceil(2)) { out[2 * k] = x[2 * k] * x[2 * k]; }
    }
    rev(out, x) {
        for (o, x) in forall(out.iter_mut().rev().zip(x)) { *o = *x; }
    } {
        for i in forall(0..x.len()) { out[x.len() - 1 - i] = x[i]; }
    }
    signed(out, x) {
        let half = x.len() as isize / 2;
        for i in forall(-half..half) { out[(i + half) as usize] = x[(i + half) as usize] * i as f32; }
    } {
        let half = x.len() as isize / 2;
        for i in forall(0..x.len()) { out[i] = x[i] * (i as isize - half) as f32; }
    }
    for_each(out, x) {
        forall(out).zip(x).for_each(|(o, x)| *o = x.sqrt());
    } {
        for i in forall(0..x.len()) { out[i] = x[i].sqrt(); }
    }
    filter_sum(out, x) -> f32 {
        forall(x).filter(|&&x| x > 0.5).map(|x| x * x).sum()
    } {
        let mut total = 0.0;
        for i in forall(0..x.len()) { if x[i] > 0.5 { total += x[i] * x[i]; } }
        total
    }
    any(out, x) -> bool {
        forall(x).any(|&x| x > 2.0)
    } {
        let mut found = false;
        for i in forall(0..x.len()) { found |= x[i] > 2.0; }
        found
    }
    min_by(out, x) -> usize {
        forall(x).enumerate().min_by(|a, b| a.1.total_cmp(b.1)).unwrap().0
    } {
        let mut best = ArgMin::new();
        for i in forall(0..x.len()) { best.update(x[i], i); }
        best.get().unwrap().1
    }
    collect(out, x) -> f32 {
        let squares: Vec<f32> = forall(x).map(|x| x * x).collect();
        squares[out.len() / 2]
    } {
        let mut squares = vec![0.0; x.len()];
        for i in forall(0..x.len()) { squares[i] = x[i] * x[i]; }
        squares[out.len() / 2]
    }
}
