//! The types that cross between the host and a kernel.
//!
//! `forall_lower`'s entry function is the other side of the convention.

mod arguments;
mod collections;
mod decoder;
mod enums;
mod halos;
pub(crate) mod hosted;
mod impls;
#[cfg(any(feature = "complex", feature = "glam", feature = "half"))]
pub(crate) mod mirrored;
#[cfg(feature = "ndarray")]
pub(crate) mod ndarray;
mod pools;
mod referents;
mod spreading;
#[cfg(feature = "ndarray")]
mod strides;
pub(crate) mod texts;
mod vectors;

use forall_lower::{Access, Literal, SMALL_AGGREGATE, Ty};

pub use arguments::Arguments;
pub use decoder::Decoder;
pub(crate) use decoder::{add_float_variants, blank, with_blank};
pub use enums::{Repr, address_of, enum_type, within};
pub use hosted::{HostFunction, Invoke, MarkedFunction, no_function, register_closure};
pub use pools::{Container, Findings};
pub(crate) use referents::{fetch_returned, keep_text, literal_at, returned};
pub use spreading::{gather_field, gather_variant, spread_field, spread_variant};

/// A type that can be an argument, a result or a constant of a kernel.
///
/// These are: numbers, `bool`, `char`, `&str`, `String`, [`Array`](crate::Array), [`Domain`](crate::Domain), `Range`
/// and `Ordering`; tuples, fixed-size arrays, `Vec`s, `VecDeque`s, heaps, hash tables, `Option`s and `Result`s of values;
/// references to values and to slices; ndarray's arrays and views; an `Arc` of anything, for plain calls; and structs and enums of values, with `#[derive(Value)]`.
///
/// # Safety
/// Derive it, and do not implement it: its items are hidden, and may change. They tell devices how to read and
/// write the type's memory.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use a value of type `{Self}`",
    note = "for a struct or an enum of yours, add `#[derive(Value)]`. In generic code, add the bound `T: Value`",
    note = "for a closure in a field, write its `Fn` bound on the struct",
    note = "the types of `glam`, `half`, `nalgebra` and `ndarray` need the feature of that name, and `num-complex` needs `complex`",
    note = "any other crate's type comes in as a field with `#[value(as = Mirror)]`, or in an `Arc` for plain calls to use"
)]
pub unsafe trait Value: Sized {
    #[doc(hidden)]
    const CONTENTS: Contents;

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

    /// What a plain call's `&` points to. It lives as long as the decoder.
    ///
    /// # Safety
    /// As `decode`, and it is only read.
    #[doc(hidden)]
    unsafe fn lend(decoder: &mut Decoder) -> *mut Self {
        // SAFETY: the caller's promise.
        let value = unsafe { Self::decode(decoder) };
        decoder.referents().keep(value)
    }

    #[doc(hidden)]
    fn literal(&self) -> Literal;

    /// In the order of `Ty::pools`.
    #[doc(hidden)]
    fn add_containers(_found: &mut Vec<Container>) {}

    /// Copies its bytes to the layout of its `ty`, which differs from Rust's if that `is_spread`.
    ///
    /// # Safety
    /// It is not plain. `target` has room for that layout, and is zeros.
    #[doc(hidden)]
    unsafe fn spread(&self, _ty: &Ty, target: *mut u8, _findings: &mut Findings) {
        // SAFETY: the caller's promise.
        unsafe { spreading::copy_bytes(self, target) }
    }

    /// Undoes `spread`.
    ///
    /// # Safety
    /// `source` has such a value, which is given up.
    #[doc(hidden)]
    unsafe fn gather(_ty: &Ty, source: *const u8) -> Self {
        // SAFETY: the caller's promise.
        unsafe { source.cast::<Self>().read_unaligned() }
    }
}

/// What a type is made of, as far as calls must know without building its `Ty`.
#[derive(Clone, Copy)]
pub struct Contents {
    /// Whether it is nothing but scalars, so that it can be an element.
    pub(crate) is_plain: bool,
    pub(crate) has_enum: bool,
    pub(crate) has_list: bool,
    /// Of a plain type.
    pub(crate) scalars: usize,
    pub(crate) is_reference: bool,
    pub(crate) is_view: bool,
    /// Whether its slices and arrays have plain elements. If not, no plain call can take it.
    pub(crate) can_cross: bool,
}

impl Contents {
    pub const NOTHING: Self = Self {
        is_plain: true,
        has_enum: false,
        has_list: false,
        scalars: 0,
        is_reference: false,
        is_view: false,
        can_cross: true,
    };
    pub const TAG: Self = Self { has_enum: true, ..Self::SCALAR };
    const SCALAR: Self = Self { scalars: 1, ..Self::NOTHING };
    const NOT_PLAIN: Self = Self { is_plain: false, ..Self::NOTHING };

    pub const fn and(self, other: Self) -> Self {
        let scalars = self.scalars.saturating_add(other.scalars);
        Self {
            is_plain: self.is_plain && other.is_plain,
            has_enum: self.has_enum || other.has_enum,
            has_list: self.has_list || other.has_list,
            scalars,
            is_reference: false,
            is_view: false,
            can_cross: self.can_cross && other.can_cross,
        }
    }

    /// As `Ty::is_large`.
    pub(crate) const fn is_large(self) -> bool {
        self.is_plain && self.scalars > SMALL_AGGREGATE
    }
}
