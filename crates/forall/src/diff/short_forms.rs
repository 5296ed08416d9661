//! `grad`, `jacobian` and `hessian`, of kernels and of closures. Inside a kernel, lowering has them built in.

use forall_lower::ShortForm;

use crate::call::Argument;
use crate::{Call, Float, Value, ZerosLike, kernel};

/// A result that has a Jacobian with respect to an `X`.
///
/// | Result | `X` | Jacobian |
/// |---|---|---|
/// | a float | any of a fixed size | `X` |
/// | `[R; M]` | any | `M` Jacobians of an `R`, so `j[row][column]` for arrays of floats |
/// | a vector of glam or nalgebra | a float | that vector |
/// | | a vector of that crate | its matrix |
/// | | `[X; N]` | `N` Jacobians with respect to an `X` |
///
/// A Hessian is the Jacobian of an `X` with respect to an `X`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no Jacobian with respect to `{X}`",
    note = "the result must be a float, a vector of glam or nalgebra, or a fixed-size array of those"
)]
pub trait Jacobian<X>: Value {
    /// It has the floats of the Jacobian in the order of the table.
    type Matrix: Value;
}

impl<T: Float, X: Value + Copy> Jacobian<X> for T {
    type Matrix = X;
}

impl<X, R: Jacobian<X>, const M: usize> Jacobian<X> for [R; M] {
    type Matrix = [R::Matrix; M];
}

macro_rules! short_forms {
    ($($(#[$attribute:meta])* $name:ident, $form:ident: [$($generics:tt)*] => $output:ty;)*) => {$(
        $(#[$attribute])*
        pub trait $name<'call, X: ?Sized>: Sized {
            /// What the short form gives.
            type Output;

            /// Runs it in place of the call.
            #[track_caller]
            fn run(call: Call<'call, Self>) -> Self::Output;
        }

        #[diagnostic::do_not_recommend]
        impl<'call, $($generics)*> $name<'call, X> for R where $output: Value + 'call {
            type Output = $output;

            fn run(call: Call<'call, R>) -> $output {
                run(call, ShortForm::$form)
            }
        }
    )*};
}

// Like `Argument`, they have a lifetime so that rustc checks them only where they are used.
short_forms! {
    /// The result of a kernel that has a `grad`.
    #[diagnostic::on_unimplemented(message = "`grad` needs a kernel that returns a float, and whose first argument has `zeros_like`")]
    GradOf, Grad: [R: Float, X: ZerosLike + ?Sized] => X::Zeros;
    /// The result of a kernel that has a `jacobian`.
    #[diagnostic::on_unimplemented(message = "`{Self}` has no Jacobian with respect to `{X}`: see `forall::Jacobian`")]
    JacobianOf, Jacobian: [R: Jacobian<X>, X] => R::Matrix;
    /// The result of a kernel that has a `hessian`.
    #[diagnostic::on_unimplemented(message = "`hessian` needs a kernel that returns a float, and whose first argument is a `forall::Jacobian`")]
    HessianOf, Hessian: [R: Float, X: Jacobian<X>] => X::Matrix;
}

#[track_caller]
fn run<'call, R, Output: Argument<'call>>(call: Call<'call, R>, form: ShortForm) -> Output {
    let Call { mut program, arguments, placed, marker, .. } = call;
    (program.short_form, program.result) = (Some(form), Output::ty);
    match (Call { program, arguments, placed, finish: Output::finish, marker }).run() {
        Ok(output) => output,
        Err(error) => panic!("{error}"),
    }
}

#[kernel]
fn apply<X, R>(at: X, function: impl Fn(X) -> R) -> R {
    function(at)
}

/// The gradient of a closure. Inside a kernel it takes any closure, but plain Rust can look only into one from
/// [`closure!`](crate::closure).
///
/// ```
/// # use forall::prelude::*;
/// #[kernel]
/// fn newton_step(x: f64, target: f64) -> f64 {
///     let residual = closure!(|x: f64| x * x - target);
///     x - residual(x) / forall::grad(residual, x)
/// }
///
/// assert_eq!((newton_step(1.0, 2.0), newton_step::run(1.0, 2.0)?), (1.5, 1.5));
/// # Ok::<(), forall::Error>(())
/// ```
///
/// # Panics
/// If the closure does, or has no derivative.
#[track_caller]
pub fn grad<X: Value, T: Float>(function: impl Fn(X) -> T + Sync, at: X) -> X {
    run(apply::call(at, function), ShortForm::Grad)
}

/// The [`Jacobian`] of a closure, as [`grad`] takes it.
///
/// # Panics
/// As [`grad`].
#[track_caller]
pub fn jacobian<X: Value, R: Jacobian<X>>(function: impl Fn(X) -> R + Sync, at: X) -> R::Matrix {
    run(apply::call(at, function), ShortForm::Jacobian)
}

/// The Hessian of a closure, as [`grad`] takes it.
///
/// # Panics
/// As [`grad`].
#[track_caller]
pub fn hessian<X: Jacobian<X>, T: Float>(function: impl Fn(X) -> T + Sync, at: X) -> X::Matrix {
    run(apply::call(at, function), ShortForm::Hessian)
}

/// For the library's own kernels, in code that plain Rust never reaches.
pub(crate) mod built_in {
    pub fn jacobian<X, R: super::Jacobian<X>>(_function: impl Fn(X) -> R, _at: X) -> R::Matrix {
        crate::private::dead()
    }
}
