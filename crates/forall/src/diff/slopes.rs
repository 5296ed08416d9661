//! Functions by which a kernel says what slopes a value has. Lowering has them built in.

/// The value itself, which every derivative takes for a constant. Elsewhere this is called `stop_gradient`.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn half_of_a_square(x: f64) -> f64 {
///     x * forall::detached(x)
/// }
///
/// assert_eq!(half_of_a_square::diff(wrt(3.0, &mut 1.0)).jvp().run()?, (9.0, 3.0));
/// # Ok::<(), forall::Error>(())
/// ```
pub fn detached<T>(value: T) -> T {
    value
}

/// The first value, with all the derivatives of the second. It serves a formula for a special case, which has the right
/// value there but not the right slopes.
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn relative_growth(x: f64) -> f64 {
///     if x == 0.0 { forall::with_slopes_of(1.0, x / 2.0 + x * x / 6.0) } else { x.exp_m1() / x }
/// }
///
/// assert_eq!(relative_growth::diff(wrt(0.0, &mut 1.0)).jvp().run()?, (1.0, 0.5));
/// # Ok::<(), forall::Error>(())
/// ```
pub fn with_slopes_of<T>(value: T, _model: T) -> T {
    value
}

/// Whether to move two values apart that are too close for their difference to carry a slope. It is true only in a run
/// that gives nothing but slopes, and only if the derivative varies the witness.
#[allow(dead_code, reason = "only some features use it")]
pub(crate) fn separates<T>(_are_too_close: bool, _witness: T) -> bool {
    false
}

/// How many times the code around it is differentiated. It is a constant while compiling.
pub(crate) fn derivative_order() -> usize {
    0
}

/// As `detached(compute())`, but no derivative looks into the closure at all.
pub(crate) fn undifferentiated<T>(compute: impl FnOnce() -> T) -> T {
    compute()
}
