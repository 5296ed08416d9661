//! The formulas that the table gives for derivatives. Both modes use the same ones.

use forall::prelude::*;

use crate::functions;

#[test]
fn slopes_match_central_differences() {
    const STEP: f64 = 1e-6;
    let device = Device::open("check").unwrap();
    for function in functions::all::<f64>() {
        let (name, plain) = (function.name, function.plain);
        let points = [[-2.5, 3.0], [-0.4, 0.7], [0.6, -1.2], [1.3, 0.8]];
        let points: Vec<_> =
            points.into_iter().filter(|&[x, y]| plain(x, y + STEP).is_finite()).collect();
        assert!(!points.is_empty(), "no point is in the domain of {name}");
        for [x, y] in points {
            for [dx, dy] in [[1.0, 0.0], [0.0, 1.0]] {
                let [before, after] = [-STEP, STEP].map(|step| plain(x + step * dx, y + step * dy));
                let expected = (after - before) / (2.0 * STEP);
                let found = (function.jvp)(&device, [x, y], [dx, dy]);
                assert!(
                    (found - expected).abs() <= 1e-7 * expected.abs(),
                    "{name}({x}, {y}) along ({dx}, {dy}): {found}, not {expected}"
                );
            }
        }
    }
}

#[kernel]
fn inverse_hyperbolic<T: Float>(x: T, which: usize) -> T {
    [x.asinh(), x.acosh(), x.atanh()][which]
}

#[test]
fn inverse_hyperbolic_slopes_hold_at_the_extremes() {
    fn check<T: Float>(which: usize, x: f64, first: f64, second: f64) {
        let of = |number: f64| T::from(number).unwrap();
        let [mut gradient, mut curvature] = [T::zero(), T::one()];
        inverse_hyperbolic::diff(wrt(of(x), &mut gradient), which).grad().run().unwrap();
        let (_, tangent) =
            inverse_hyperbolic::diff(wrt(of(x), &mut T::one()), which).jvp().run().unwrap();
        inverse_hyperbolic::diff(wrt(of(x), &mut curvature), which).hvp().run().unwrap();
        for (found, expected) in [(gradient, first), (tangent, first), (curvature, second)] {
            let allowed =
                (of(expected).abs() * T::epsilon() * of(8.0)).max(T::min_positive_value());
            assert!(
                (found - of(expected)).abs() <= allowed,
                "{which} at {x:e}: {found:e}, not {expected:e}"
            );
        }
    }
    let gap = 2_f64.powi(-23);
    let [above, below] = [gap * (2.0 + gap), gap * (2.0 - gap)];
    let points = [
        (0, 0.0, 1.0, 0.0),
        (0, 0.75, 0.8, -0.384),
        (0, -1e15, 1e-15, 1e-30),
        (0, 1e30, 1e-30, -1e-60),
        (1, 1.0 + gap, above.powf(-0.5), -(1.0 + gap) * above.powf(-1.5)),
        (1, 1e15, 1e-15, -1e-30),
        (1, 1e30, 1e-30, -1e-60),
        (2, 0.0, 1.0, 0.0),
        (2, gap - 1.0, 1.0 / below, 2.0 * (gap - 1.0) / (below * below)),
    ];
    for (which, x, first, second) in points {
        check::<f32>(which, x, first, second);
        check::<f64>(which, x, first, second);
    }
    check::<f64>(0, -1e300, 1e-300, 0.0);
    check::<f64>(1, 1e300, 1e-300, 0.0);
}
