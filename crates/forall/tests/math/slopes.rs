//! The formulas that the table gives for derivatives. Both modes use the same ones.

use forall::Device;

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
