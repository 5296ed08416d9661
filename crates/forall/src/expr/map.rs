//! A user's kernel as the function of a node.

use std::marker::PhantomData;

use forall_lower::{Access, Definition, Literal, Ty};

use super::functions::Unary;
use crate::private::takes::ByValue;
use crate::private::{Marked, Slot, dead};
use crate::value::{Arguments, Contents, Decoder};
use crate::{Value, kernel};

/// What [`map`](super::Expression::map) takes: `f::kernel`, for a `#[kernel] fn f` of one `T`.
#[diagnostic::on_unimplemented(
    message = "`map` needs a kernel with one parameter, of type `{T}`",
    note = "write `map(f::kernel)` for a `#[kernel] fn f`"
)]
pub trait Mapping<T>: Describe<T> {
    /// The kernel's result.
    type Output: Value + Copy;
}

pub trait Describe<T> {
    fn describe() -> impl Fn() -> Definition;
}

#[diagnostic::do_not_recommend]
impl<T, R, K, F> Mapping<T> for F
where
    F: Fn(Slot<T>) -> (Slot<R>, K),
    K: Fn() -> Definition,
    R: Value + Copy,
{
    type Output = R;
}

impl<T, R, K: Fn() -> Definition, F: Fn(Slot<T>) -> (Slot<R>, K)> Describe<T> for F {
    fn describe() -> impl Fn() -> Definition {
        crate::private::conjure::<K>()
    }
}

/// A method that stands for the kernel `F`, with the sibling that `#[kernel]` would give it. So
/// lowering meets the kernel itself, with its overlays, and `host` if it has that.
trait Through: Sized {
    fn through<F: Mapping<Self>>(self) -> F::Output {
        dead()
    }

    fn __method0_through<F: Mapping<Self>>(
        &mut self,
        _: Slot<F::Output>,
    ) -> Marked<ByValue, impl Fn() -> Definition> {
        Marked::new(F::describe())
    }
}

impl<T> Through for T {}

pub struct Kernel<F>(pub PhantomData<F>);

impl<F> Clone for Kernel<F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Kernel<F> {}

// SAFETY: it has no bytes, and goes as `()`.
unsafe impl<F> Value for Kernel<F> {
    const CONTENTS: Contents = Contents::NOTHING;

    fn ty() -> Ty {
        <()>::ty()
    }

    unsafe fn pass(_: *mut Self, _: Access, _: &mut Arguments) {}

    unsafe fn decode(_: &mut Decoder) -> Self {
        Self(PhantomData)
    }

    fn literal(&self) -> Literal {
        ().literal()
    }
}

#[kernel]
impl<T, F: Mapping<T>> Unary<T> for Kernel<F> {
    type Output = F::Output;

    fn apply(x: T) -> F::Output {
        x.through::<F>()
    }
}
