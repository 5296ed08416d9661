//! `forall::exact`, against decimal digits.

use std::cmp::Ordering;

use forall::Result;
use forall::exact::{E, Irrational, LN_2, PI, SQRT_2, TAU};
use forall::prelude::*;

use crate::{devices, values, vector};

/// The first 30 decimals, without the point.
const DIGITS: [(Irrational, u128); 5] = [
    (PI, 3_141592653589793238462643383279),
    (TAU, 6_283185307179586476925286766559),
    (E, 2_718281828459045235360287471352),
    (SQRT_2, 1_414213562373095048801688724209),
    (LN_2, 693147180559945309417232121458),
];

/// std prints a float's exact expansion, here rounded far below an ULP.
fn digits(x: f64) -> u128 {
    format!("{x:.30}").replace('.', "").parse().unwrap()
}

#[test]
fn the_bounds_are_the_neighbouring_floats() {
    for (constant, exact) in DIGITS {
        let (below, above) = (constant.round_down::<f64>(), constant.round_up::<f64>());
        assert!(digits(below) < exact && exact + 1 < digits(above) && below.next_up() == above);
        let (below, above) = (constant.round_down::<f32>(), constant.round_up::<f32>());
        assert!(digits(below.into()) < exact && exact + 1 < digits(above.into()));
        assert_eq!(below.next_up(), above);
    }
}

macro_rules! comparisons {
    ($float:ident, $kernel:ident, $test:ident) => {
        #[kernel]
        fn $kernel(x: $float, c: Irrational) -> ([bool; 6], [bool; 6], [$float; 2]) {
            (
                [x < c, x <= c, x > c, x >= c, x == c, x != c],
                [c > x, c >= x, c < x, c <= x, c == x, c != x],
                [c.round_down(), c.round_up::<$float>()],
            )
        }

        #[test]
        fn $test() -> Result<()> {
            for (c, _) in DIGITS {
                let bounds = [c.round_down::<$float>(), c.round_up()];
                let (less, greater) = (Some(Ordering::Less), Some(Ordering::Greater));
                for (x, order) in [(bounds[0], less), (bounds[1], greater), ($float::NAN, None)] {
                    let (less, greater) = (order == less, order == greater);
                    let expected = [less, less, greater, greater, false, true];
                    assert_eq!($kernel(x, c), (expected, expected, bounds));
                    for device in devices() {
                        assert_eq!($kernel::call(x, c).on(&device).run()?, $kernel(x, c));
                        let a = vector(&device, &[x]);
                        let ordered =
                            [values(a.lt(c)), values(a.le(c)), values(a.gt(c)), values(a.ge(c))];
                        let equal = [values(a.equal(c)), values(a.not_equal(c))];
                        assert_eq!([ordered.concat(), equal.concat()].concat(), expected);
                    }
                }
            }
            Ok(())
        }
    };
}

comparisons!(f32, compare_f32, singles_compare_exactly);
comparisons!(f64, compare_f64, doubles_compare_exactly);

#[kernel]
fn is_within(x: f32) -> bool {
    x < PI && x != E.round_up::<f32>()
}

#[test]
fn constants_fold_to_floats_of_the_same_precision() -> Result<()> {
    let code = is_within::call(0.0).code(Target::Ir)?;
    assert!(
        code.contains("3.1415925") && code.contains("2.718282") && !code.contains("f64"),
        "{code}"
    );
    Ok(())
}
