//! ndarray's arrays beside `Array`, in kernels and in plain Rust, and views that are not row-major beside those that are.

use std::hint::black_box;

use forall::Result;
use forall::prelude::*;
use ndarray::{Array2, ArrayRef2, ShapeBuilder, s};

use crate::compare;

const SIDE: usize = 512;

/// The same source for both kinds of array.
macro_rules! kernels {
    ($module:ident, $array:ty) => {
        mod $module {
            use super::*;

            #[kernel]
            #[inline(never)]
            pub fn stencil(out: &mut $array, u: &$array, n: usize) {
                for i in forall(1..n - 1) {
                    for j in forall(1..n - 1) {
                        out[[i, j]] = u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]];
                    }
                }
            }

            #[kernel]
            #[inline(never)]
            pub fn product(out: &mut $array, a: &$array, b: &$array, n: usize) {
                for i in forall(0..n) {
                    for j in forall(0..n) {
                        let mut sum = 0.0;
                        for k in 0..n {
                            sum += a[[i, k]] * b[[k, j]];
                        }
                        out[[i, j]] = sum;
                    }
                }
            }
        }
    };
}

kernels!(own, Array<f32, 2>);
kernels!(theirs, ArrayRef2<f32>);

pub fn measure() -> Result<()> {
    let (mut out, u) = (Array::full([SIDE; 2], 0.0_f32), Array::full([SIDE; 2], 1.0));
    let (mut their_out, their_u) = (Array2::zeros([SIDE; 2]), Array2::ones([SIDE; 2]));
    compare("ndarray stencil", "on an Array", |is_measured| match is_measured {
        true => theirs::stencil::run(&mut their_out, &their_u, SIDE),
        false => own::stencil::run(&mut out, &u, SIDE),
    })?;
    compare("ndarray product", "on an Array", |is_measured| match is_measured {
        true => theirs::product::run(&mut their_out, &their_u, &their_u, SIDE),
        false => own::product::run(&mut out, &u, &u, SIDE),
    })?;
    compare("plain stencil on an Array", "on an ndarray", |is_measured| {
        match is_measured {
            true => own::stencil(black_box(&mut out), black_box(&u), black_box(SIDE)),
            false => {
                theirs::stencil(black_box(&mut their_out), black_box(&their_u), black_box(SIDE))
            }
        }
        Ok(())
    })?;
    compare("plain product on an Array", "on an ndarray", |is_measured| {
        match is_measured {
            true => own::product(black_box(&mut out), black_box(&u), &u, black_box(100)),
            false => theirs::product(
                black_box(&mut their_out),
                black_box(&their_u),
                &their_u,
                black_box(100),
            ),
        }
        Ok(())
    })?;

    let larger = || Array2::ones([SIDE + 16; 2]).slice_move(s![8..SIDE + 8, 8..SIDE + 8]);
    let by_columns = || Array2::ones([SIDE; 2].f());
    for (layout, mut out, u) in
        [("blocks", larger(), larger()), ("columns", by_columns(), by_columns())]
    {
        compare(&format!("ndarray stencil on {layout}"), "row-major", |is_measured| {
            match is_measured {
                true => theirs::stencil::run(&mut out, &u, SIDE),
                false => theirs::stencil::run(&mut their_out, &their_u, SIDE),
            }
        })?;
        compare(&format!("ndarray product on {layout}"), "row-major", |is_measured| {
            match is_measured {
                true => theirs::product::run(&mut out, &u, &u, SIDE),
                false => theirs::product::run(&mut their_out, &their_u, &their_u, SIDE),
            }
        })?;
    }
    Ok(())
}
