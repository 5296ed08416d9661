//! One loop of WENO5 advection in three dimensions, periodic by `wrap`.

use forall::prelude::*;

use crate::timed;

type F = Array<f64, 3>;
#[kernel]
fn weno([a, b, c, d, e]: [f64; 5]) -> f64 {
    let p = [2.0 * a - 7.0 * b + 11.0 * c, -b + 5.0 * c + 2.0 * d, 2.0 * c + 5.0 * d - e];
    let beta = [
        (a - 2.0 * b + c, a - 4.0 * b + 3.0 * c),
        (b - 2.0 * c + d, b - d),
        (c - 2.0 * d + e, 3.0 * c - 4.0 * d + e),
    ]
    .map(|(s, t)| 13.0 / 12.0 * s * s + 0.25 * t * t);
    let w: [f64; 3] = std::array::from_fn(|k| [0.1, 0.6, 0.3][k] / (1e-6 + beta[k]).powi(2));
    w.iter().zip(p).map(|(w, p)| w * p).sum::<f64>() / (6.0 * w.iter().sum::<f64>())
}
#[kernel]
fn advect(out: &mut F, q: &F, u: &[F; 3]) {
    for c in forall(q.domain()) {
        let mut total = 0.0;
        for axis in 0..3 {
            let at = |o: isize| {
                let o = std::array::from_fn(|d| if d == axis { o } else { 0 });
                q.domain().wrap(c, o)
            };
            let flux = |f| {
                let u = u[axis][at(f)];
                u * weno(if u > 0.0 {
                    [-3, -2, -1, 0, 1].map(|o| q[at(f + o)])
                } else {
                    [2, 1, 0, -1, -2].map(|o| q[at(f + o)])
                })
            };
            total += flux(1) - flux(0);
        }
        out[c] = total;
    }
}

pub fn value() -> forall::Result<()> {
    let q = F::from_fn(&Device::cpu(), [64; 3], |[i, j, k]| ((i + 2 * j + 3 * k) as f64).sin())?;
    let (mut out, u) = (q.clone(), [(); 3].map(|()| q.clone()));
    timed(|| advect::run(&mut out, &q, &u))
}
