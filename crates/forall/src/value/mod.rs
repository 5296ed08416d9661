//! The types that cross between the host and a kernel.
//!
//! `forall_lower`'s entry function is the other side of the convention.

mod arguments;
mod impls;

use forall_lower::{Literal, Ty};

pub use arguments::{Access, Arguments, Decoder};

/// A type that can be an argument, a result or a constant of a kernel.
///
/// These are: numbers, `bool`, [`Array`](crate::Array), [`Domain`](crate::Domain) and `Range`;
/// tuples and fixed-size arrays of values; and references to values and to slices.
///
/// # Safety
/// Do not implement it: its items are hidden, and may change. They tell devices how to read and
/// write the type's memory.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use a value of type `{Self}`",
    note = "kernels work with numbers, `bool`, `Array`, `Domain`, slices, and tuples and arrays of those"
)]
pub unsafe trait Value: Sized {
    /// Whether it is nothing but scalars, so that all zeros are a value and it can be an element.
    #[doc(hidden)]
    const IS_PLAIN: bool;

    /// How many scalars a plain type has.
    #[doc(hidden)]
    const SCALARS: usize;

    #[doc(hidden)]
    fn ty() -> Ty;

    /// # Safety
    /// `this` is valid for `access`. What it borrows stays valid for as long as `arguments` are in
    /// use, and so does `this` unless it is owned. The caller does not drop an owned value.
    #[doc(hidden)]
    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments);

    /// # Safety
    /// The decoder's next words are a value of this type.
    #[doc(hidden)]
    unsafe fn decode(decoder: &mut Decoder) -> Self;

    #[doc(hidden)]
    fn literal(&self) -> Literal;
}

/// A value that lives as long as a call. The lifetime keeps rustc from checking the bound before
/// someone launches the kernel.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot cross between the host and a kernel",
    note = "arguments and results are numbers, `bool`, `Array`, `Domain`, slices, and tuples and arrays of those"
)]
pub trait Argument<'call>: Value + 'call {}

#[diagnostic::do_not_recommend]
impl<'call, T: Value + 'call> Argument<'call> for T {}
