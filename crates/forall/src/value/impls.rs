//! `Value` for std's types and forall's own.

use std::array::TryFromSliceError;
use std::cmp::{Ordering, Reverse};
use std::convert::Infallible;
use std::mem::offset_of;
use std::num::TryFromIntError;
use std::ops::Range;

use forall_ir::{Constant, Field, Scalar, Shared, Table};
use forall_lower::{Access, Literal, Ty, text};
use forall_macros::foreign_value;
use forall_runtime::Buffer;

use super::spreading::{gather_part, spread_part};
use super::{
    Arguments, Container, Contents, Decoder, Findings, Value, gather_field, spread_field, texts,
};
use crate::{Array, Device, Domain};

const _: () = assert!(
    cfg!(all(target_pointer_width = "64", target_endian = "little")),
    "forall needs a 64-bit little-endian host"
);

macro_rules! scalars {
    ($($rust:ty: $scalar:ident),* => |$value:ident| $to_bits:expr, |$bits:ident| $from_bits:expr) => {$(
        // SAFETY: the IR's scalar has the same size and representation.
        #[allow(clippy::cast_lossless, clippy::unnecessary_cast)]
        unsafe impl Value for $rust {
            const CONTENTS: Contents = Contents::SCALAR;

            fn ty() -> Ty {
                Ty::Scalar(Scalar::$scalar)
            }

            #[inline]
            unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
                // SAFETY: the caller's promise.
                let $value = unsafe { *this };
                arguments.scalar(Constant::from_bits(Scalar::$scalar, $to_bits as u128), this.cast(), access);
            }

            #[inline]
            unsafe fn decode(decoder: &mut Decoder) -> Self {
                let $bits = decoder.scalar(Scalar::$scalar).bits();
                $from_bits
            }

            fn literal(&self) -> Literal {
                let $value = *self;
                Literal::Scalar(Constant::from_bits(Scalar::$scalar, $to_bits as u128))
            }
        }
    )*};
}

scalars!(i8: I8, i16: I16, i32: I32, i64: I64, i128: I128, isize: I64 => |value| value, |bits| bits as Self);
scalars!(u8: U8, u16: U16, u32: U32, u64: U64, u128: U128, usize: U64 => |value| value, |bits| bits as Self);
scalars!(f32: F32, f64: F64 => |value| value.to_bits(), |bits| Self::from_bits(bits as _));
scalars!(bool: Bool => |value| value, |bits| bits != 0);

// SAFETY: it is its code, and a kernel makes only those that are valid.
unsafe impl Value for char {
    const CONTENTS: Contents = Contents::SCALAR;

    fn ty() -> Ty {
        Ty::char()
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: the same contract.
        unsafe { u32::pass(this.cast(), access, arguments) }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: the same contract.
        Self::from_u32(unsafe { u32::decode(decoder) }).unwrap_or_default()
    }

    fn literal(&self) -> Literal {
        (u32::from(*self),).literal()
    }
}

macro_rules! tuples {
    ($(($($part:ident $number:tt),*))*) => {$(
        // SAFETY: the offsets are rustc's own.
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit)]
        unsafe impl<$($part: Value),*> Value for ($($part,)*) {
            const CONTENTS: Contents = Contents::NOTHING $(.and($part::CONTENTS))*;

            fn ty() -> Ty {
                Ty::of_fields(None, size_of::<Self>(), vec![$((offset_of!(Self, $number), $part::ty())),*])
            }

            #[inline]
            unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
                // SAFETY: what holds for the tuple holds for its parts.
                unsafe { $($part::pass(&raw mut (*this).$number, access, arguments);)* }
            }

            #[inline]
            unsafe fn decode(decoder: &mut Decoder) -> Self {
                // SAFETY: a tuple's words are those of its parts.
                unsafe { ($($part::decode(decoder),)*) }
            }

            fn literal(&self) -> Literal {
                Literal::Parts(vec![$(self.$number.literal()),*])
            }

            fn add_containers(found: &mut Vec<Container>) {
                $($part::add_containers(found);)*
            }

            unsafe fn spread(&self, ty: &Ty, target: *mut u8, findings: &mut Findings) {
                // SAFETY: the same contract.
                unsafe { $(spread_field(&self.$number, ty, $number, target, findings);)* }
            }

            unsafe fn gather(ty: &Ty, source: *const u8) -> Self {
                // SAFETY: the same contract.
                unsafe { ($(gather_field::<$part>(ty, $number, source),)*) }
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11)
}

/// # Safety
/// As `Value::pass`, for `len` values in a row.
unsafe fn pass_each<T: Value>(
    first: *mut T,
    len: usize,
    access: Access,
    arguments: &mut Arguments,
) {
    // SAFETY: the caller's promise.
    (0..len).for_each(|k| unsafe { T::pass(first.add(k), access, arguments) });
}

// SAFETY: the elements lie side by side.
unsafe impl<T: Value, const N: usize> Value for [T; N] {
    const CONTENTS: Contents = Contents {
        scalars: T::CONTENTS.scalars.saturating_mul(N),
        has_list: true,
        is_reference: false,
        is_view: false,
        ..T::CONTENTS
    };

    fn ty() -> Ty {
        Ty::List(Box::new(T::ty()), N)
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        if Self::CONTENTS.is_plain && access != Access::Owned {
            arguments.frame.push_array(this.cast(), &[], &[]);
        } else if Self::CONTENTS.is_large() {
            // SAFETY: the caller gives up the value.
            arguments.owned(Buffer::from_vec(vec![unsafe { this.read() }]), &[]);
        } else {
            // SAFETY: the caller's promise.
            unsafe { pass_each(this.cast::<T>(), N, access, arguments) };
        }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        if Self::CONTENTS.is_large() && !decoder.is_blank() {
            // SAFETY: a large array comes back as the one element of an array of rank 0.
            return unsafe { decoder.array::<Self, 0>().0.data().cast::<Self>().read() };
        }
        // SAFETY: any other comes back element by element.
        std::array::from_fn(|_| unsafe { T::decode(decoder) })
    }

    fn literal(&self) -> Literal {
        slice_literal(self)
    }

    fn add_containers(found: &mut Vec<Container>) {
        T::add_containers(found);
    }

    unsafe fn spread(&self, ty: &Ty, target: *mut u8, findings: &mut Findings) {
        let element = ty.children()[0];
        let bytes = element.bytes();
        // SAFETY: the same contract.
        (0..N).for_each(|k| unsafe {
            spread_part(&self[k], element, target.add(k * bytes), findings)
        });
    }

    unsafe fn gather(ty: &Ty, source: *const u8) -> Self {
        let element = ty.children()[0];
        let bytes = element.bytes();
        // SAFETY: the same contract.
        std::array::from_fn(|k| unsafe { gather_part(element, source.add(k * bytes)) })
    }
}

// SAFETY: it is not plain, and goes as its two bounds.
unsafe impl<T: Value> Value for Range<T> {
    const CONTENTS: Contents = Contents::NOT_PLAIN.and(T::CONTENTS);

    fn ty() -> Ty {
        Ty::Range(Box::new(T::ty()))
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: what holds for the range holds for its bounds.
        unsafe {
            [&raw mut (*this).start, &raw mut (*this).end]
                .into_iter()
                .for_each(|bound| T::pass(bound, access, arguments))
        }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: the caller's promise.
        unsafe { T::decode(decoder)..T::decode(decoder) }
    }

    fn literal(&self) -> Literal {
        Literal::Parts(vec![self.start.literal(), self.end.literal()])
    }

    unsafe fn spread(&self, ty: &Ty, target: *mut u8, findings: &mut Findings) {
        let bound = ty.children()[0];
        // SAFETY: the same contract, and the end follows the start.
        unsafe {
            spread_part(&self.start, bound, target, findings);
            spread_part(&self.end, bound, target.add(bound.bytes()), findings);
        }
    }

    unsafe fn gather(ty: &Ty, source: *const u8) -> Self {
        let bound = ty.children()[0];
        // SAFETY: as above.
        unsafe { gather_part(bound, source)..gather_part(bound, source.add(bound.bytes())) }
    }
}

// SAFETY: it is not plain, and goes as its starts, then its extents.
unsafe impl<const N: usize> Value for Domain<N> {
    const CONTENTS: Contents = Contents::NOT_PLAIN;

    fn ty() -> Ty {
        Ty::Domain(N)
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: what holds for the domain holds for its parts.
        unsafe {
            [&raw mut (*this).start, &raw mut (*this).shape]
                .into_iter()
                .for_each(|list| pass_each(list.cast::<usize>(), N, access, arguments))
        }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: the caller's promise.
        let [start, shape]: [[usize; N]; 2] =
            unsafe { [Value::decode(decoder), Value::decode(decoder)] };
        Self { start, shape }
    }

    fn literal(&self) -> Literal {
        Literal::Parts(self.start.iter().chain(&self.shape).map(usize::literal).collect())
    }
}

// SAFETY: it is not plain, and its buffer matches its domain.
unsafe impl<T: Value + Copy, const N: usize> Value for Array<T, N> {
    const CONTENTS: Contents = Contents { can_cross: T::CONTENTS.is_plain, ..Contents::NOT_PLAIN };

    fn ty() -> Ty {
        Ty::Array { element: Box::new(T::ty()), rank: N, bytes: size_of::<Self>() }
    }

    #[inline]
    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: the same contract.
        unsafe { arguments.array(this, access) }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        if decoder.is_blank() {
            // SAFETY: the caller's promise.
            return Self::from_fn(&Device::cpu(), [1; N], |_| unsafe { T::decode(decoder) })
                .expect("room for one element");
        }
        // SAFETY: the kernel has returned or lent an array of this type and domain.
        unsafe {
            let (buffer, domain, device) = decoder.array::<T, N>();
            Self::from_parts(buffer, domain, &device)
        }
    }

    fn literal(&self) -> Literal {
        let domain = [self.domain.start, self.domain.shape].concat();
        Literal::Array { address: self.as_slice().as_ptr().expose_provenance(), domain }
    }

    fn add_containers(found: &mut Vec<Container>) {
        found.push(Container::array::<T, N>());
    }
}

// SAFETY: it is not plain, and goes as an array and a length.
unsafe impl<T: Value> Value for Vec<T> {
    const CONTENTS: Contents = Contents { can_cross: T::CONTENTS.is_plain, ..Contents::NOT_PLAIN };

    fn ty() -> Ty {
        Ty::Vector(Box::new(T::ty()))
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        // SAFETY: the same contract.
        unsafe { arguments.vector(this, access) }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: the same contract.
        unsafe { decoder.vector() }
    }

    fn literal(&self) -> Literal {
        Literal::Array { address: self.as_ptr().expose_provenance(), domain: vec![self.len()] }
    }

    fn add_containers(found: &mut Vec<Container>) {
        found.push(Container::vector::<T>());
    }
}

macro_rules! references {
    ($($reference:ty => $pointee:ty, $mutable:literal, $target:expr, $can_cross:expr, $decode:expr, |$this:ident, $access:ident, $arguments:ident| $pass:expr, $literal:expr;)*) => {$(
        // SAFETY: it is not plain, and goes as what it points to.
        unsafe impl<T: Value> Value for $reference {
            const CONTENTS: Contents = Contents { is_reference: true, can_cross: $can_cross, ..Contents::NOT_PLAIN };

            fn ty() -> Ty {
                Ty::Ref { target: Box::new($target), mutable: $mutable }
            }

            #[inline]
            unsafe fn pass(this: *mut Self, access: Access, $arguments: &mut Arguments) {
                let $access = access.through($mutable);
                // SAFETY: a reference is a pointer to its target, which outlives the call.
                #[allow(unused_unsafe)]
                unsafe {
                    let $this = this.cast::<*mut $pointee>().read();
                    $pass;
                }
            }

            unsafe fn decode(decoder: &mut Decoder) -> Self {
                // SAFETY: only a plain call gets references, and their targets last until it has returned.
                unsafe {
                    let target: *mut $pointee = $decode(decoder);
                    std::mem::transmute_copy(&target)
                }
            }

            fn literal(&self) -> Literal {
                $literal(&**self)
            }
        }
    )*};
}

fn address_literal<T>(target: &T) -> Literal {
    Literal::Address(super::address_of(target))
}

fn slice_literal<T: Value>(slice: &[T]) -> Literal {
    /// A literal takes some fifty bytes for each scalar, and lowering makes a value of each.
    const MOST_UNPACKED_SCALARS: usize = 1024;
    let is_long = T::CONTENTS.scalars.saturating_mul(slice.len()) > MOST_UNPACKED_SCALARS;
    let has_no_layout = |ty: &Ty| matches!(ty, Ty::Enum(each) if each.tag.is_none());
    let element = (T::CONTENTS.is_plain && is_long).then(T::ty);
    let Some(element) = element.filter(|ty| ty.bytes() > 0 && !ty.any(&has_no_layout)) else {
        return Literal::Parts(slice.iter().map(T::literal).collect());
    };
    let field_bytes = |field: &Field| field.offsets().len() * field.scalar.bytes();
    let is_dense = !T::CONTENTS.has_enum
        && element.fields().iter().map(field_bytes).sum::<usize>() == size_of::<T>();
    let table = if is_dense {
        // SAFETY: each byte belongs to a scalar, and so is initialized.
        Table::of(unsafe { std::slice::from_raw_parts(slice.as_ptr().cast(), size_of_val(slice)) })
    } else {
        Table::new(size_of_val(slice), |bytes| {
            for (value, own) in slice.iter().zip(bytes.chunks_mut(size_of::<T>())) {
                value.literal().pack(&element, own);
            }
        })
    };
    Literal::Packed(Box::new(Ty::List(Box::new(element), slice.len())), Shared::new(table))
}

references! {
    &T => T, false, T::ty(), T::CONTENTS.can_cross, |decoder| Decoder::referent(decoder, false), |target, access, arguments| T::pass(target, access, arguments), T::literal;
    &mut T => T, true, T::ty(), T::CONTENTS.can_cross, |decoder| Decoder::referent(decoder, true), |target, access, arguments| T::pass(target, access, arguments), address_literal;
    &[T] => [T], false, Ty::Slice(Box::new(T::ty())), T::CONTENTS.is_plain, Decoder::slice, |slice, access, arguments| arguments.slice::<T>(slice, access), slice_literal;
    &mut [T] => [T], true, Ty::Slice(Box::new(T::ty())), T::CONTENTS.is_plain, Decoder::slice, |slice, access, arguments| arguments.slice::<T>(slice, access), slice_literal;
}

// SAFETY: it is not plain, and goes as its words.
unsafe impl Value for &str {
    const CONTENTS: Contents = Contents::NOT_PLAIN;

    fn ty() -> Ty {
        Ty::Text
    }

    unsafe fn pass(this: *mut Self, _: Access, arguments: &mut Arguments) {
        // SAFETY: the caller's promise.
        arguments.text(unsafe { *this });
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        if decoder.is_blank() {
            return "";
        }
        let words = std::array::from_fn(|_| decoder.scalar(Scalar::U64).bits() as u64);
        if let [number, offset, len @ (1..), 0] = words {
            // SAFETY: a plain call has been lent the bytes of a `String`.
            return unsafe {
                str::from_utf8_unchecked(std::slice::from_raw_parts(
                    decoder.lent::<u8>(number as usize).add(offset as usize),
                    len as usize,
                ))
            };
        }
        // SAFETY: a kernel has a text where its plain function does, and that lives as rustc has checked.
        unsafe { texts::with_words(words) }
    }

    fn literal(&self) -> Literal {
        Literal::Parts(text::words_of(self).iter().map(u64::literal).collect())
    }

    unsafe fn spread(&self, _: &Ty, target: *mut u8, findings: &mut Findings) {
        findings.texts.push(*self);
        // SAFETY: the caller's promise.
        unsafe { target.cast::<text::Words>().write_unaligned(text::words_of(self)) }
    }

    unsafe fn gather(_: &Ty, source: *const u8) -> Self {
        // SAFETY: as in `decode`.
        unsafe { texts::with_words(source.cast::<text::Words>().read_unaligned()) }
    }
}

/// The errors of `TryFrom` between integers, and from a slice. They go as an empty text, which keeps them out of an `Array`.
macro_rules! conversion_errors {
    ($($error:ty => $value:expr;)*) => {$(
        // SAFETY: it is not plain.
        unsafe impl Value for $error {
            const CONTENTS: Contents = Contents::NOT_PLAIN;

            fn ty() -> Ty {
                <(&str,)>::ty()
            }

            unsafe fn pass(_: *mut Self, _: Access, arguments: &mut Arguments) {
                arguments.absent::<&str>(Access::Shared);
            }

            unsafe fn decode(decoder: &mut Decoder) -> Self {
                decoder.skip::<&str>();
                $value
            }

            fn literal(&self) -> Literal {
                ("",).literal()
            }
        }
    )*};
}

conversion_errors! {
    TryFromIntError => u8::try_from(-1).expect_err("it does not fit");
    TryFromSliceError => <[u8; 1]>::try_from(&[][..]).expect_err("it is too short");
    Infallible => unreachable!("there is no such value");
}

foreign_value! {
    enum Option<T> {
        None,
        Some(T),
    }
}

foreign_value! {
    enum Result<T, E> {
        Ok(T),
        Err(E),
    }
}

foreign_value! {
    #[repr(i8)]
    enum Ordering {
        Less = -1,
        Equal,
        Greater,
    }
}

foreign_value! {
    struct Reverse<T>(T);
}
