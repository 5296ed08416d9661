//! For kernels that stand for another crate's functions.
//!
//! A *mirror* is a kernel with `#[kernel(mirrors(…))]`, and the manual's page on other crates shows how to write one. Most need
//! nothing from this module.
//!
//! With `#[kernel(polymorphic)]`, one body serves values of many types, as one `dot` serves all of glam's vectors. Its own
//! types only satisfy rustc, and it never runs as plain Rust:
//!
//! - `f64` and `i64` stand for the first float among the arguments, or else for the first number in a mirrored one. So do
//!   their literals, and `f64::EPSILON` and its like stand for that type's.
//! - A fixed-size array may have any length, and a mirror type with no fields stands for a number.
//! - The result takes the real function's type part by part, and its numbers are cast to those that the type has.
//! - A condition on lengths or on [`type_name`] is decided while compiling, and only the arm that is taken must make sense.
//! - It makes no plain calls: a method is the marked or the built-in one of its name, and only mirrors can be indexed.
//! - Its panics name the line of its call.

use std::ops::Range;

use crate::private::dead;

/// As the type of a mirror's parameter: it takes no argument, but zeros of the type of the real function's result.
pub type Like<T> = T;

/// As the type of a mirror's parameter: it takes all the remaining arguments.
pub type Rest<T> = [T; 1];

/// As the type of a mirror's parameter: it takes no argument, but the bytes of the name that was called.
pub type CalledName = [u8; 1];

/// As the index of a mirror's `Index`: the bytes of the name of a field that the real type has behind `Deref`.
pub type FieldName = [u8; 1];

/// The fields of a struct or a tuple, or the elements of a fixed-size array. An enum has the number of its variant, and
/// then a tuple for each payload. A number has no parts.
pub fn parts<Whole, Part>(_whole: &Whole) -> &[Part] {
    dead()
}

/// As [`parts`].
pub fn parts_mut<Whole, Part>(_whole: &mut Whole) -> &mut [Part] {
    dead()
}

/// A list of a length that is known while compiling. Up to 32 items, the code of `item` is repeated for each.
pub fn tabulate<Part, Whole>(_len: usize, _item: impl FnMut(usize) -> Part) -> Whole {
    dead()
}

/// As [`tabulate`], but always by a loop.
pub fn tabulate_in_loop<Part, Whole>(_len: usize, _item: impl FnMut(usize) -> Part) -> Whole {
    dead()
}

/// A loop over it has its body repeated for each index, if those are known while compiling and are at most 32.
pub fn unrolled(indices: Range<usize>) -> Range<usize> {
    indices
}

/// A reference to a struct or a list whose parts lie wherever the references in `references` point.
pub fn view<'a, References, Whole>(_references: References) -> &'a mut Whole {
    dead()
}

/// The same value, under another type.
pub fn reinterpret<From, To>(_value: From) -> To {
    dead()
}

/// That of a struct, an enum or a number, without any path or generic arguments.
pub fn type_name<T>(_value: &T) -> &'static str {
    dead()
}

/// `fast_math` does not apply to the rest of the kernel that calls this, whoever calls that kernel.
pub fn without_fast_math() {}
