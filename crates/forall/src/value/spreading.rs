//! The steps of `Value::spread` and `Value::gather`, which move an element between Rust's layout and that of its `Ty`.

use forall_lower::Ty;

use super::{Findings, Value};

/// A plain value keeps Rust's layout, which for an enum is another than `Value::spread` writes.
///
/// # Safety
/// As `Value::spread`.
pub unsafe fn spread_part<T: Value>(value: &T, ty: &Ty, target: *mut u8, findings: &mut Findings) {
    // SAFETY: the caller's promise.
    unsafe {
        if T::CONTENTS.is_plain {
            copy_bytes(value, target)
        } else {
            value.spread(ty, target, findings)
        }
    }
}

/// # Safety
/// As `Value::gather`.
pub unsafe fn gather_part<T: Value>(ty: &Ty, source: *const u8) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        if T::CONTENTS.is_plain {
            source.cast::<T>().read_unaligned()
        } else {
            T::gather(ty, source)
        }
    }
}

/// # Safety
/// `target` has room for them.
pub unsafe fn copy_bytes<T>(value: &T, target: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { target.copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), size_of::<T>()) }
}

fn field(record: &Ty, number: usize) -> &(usize, Ty) {
    let Ty::Record { fields, .. } = record else { unreachable!("only a record has fields") };
    &fields[number]
}

/// # Safety
/// As `Value::spread`, for the record that has this field.
pub unsafe fn spread_field<T: Value>(
    value: &T,
    record: &Ty,
    number: usize,
    target: *mut u8,
    findings: &mut Findings,
) {
    let (offset, ty) = field(record, number);
    // SAFETY: the caller's promise.
    unsafe { spread_part(value, ty, target.add(*offset), findings) }
}

/// # Safety
/// As `Value::gather`, for the record that has this field.
pub unsafe fn gather_field<T: Value>(record: &Ty, number: usize, source: *const u8) -> T {
    let (offset, ty) = field(record, number);
    // SAFETY: the caller's promise.
    unsafe { gather_part(ty, source.add(*offset)) }
}

/// Writes the tag of an enum that is not plain, and returns the record of the payload.
///
/// # Safety
/// As `Value::spread`.
pub unsafe fn spread_variant(ty: &Ty, number: u32, target: *mut u8) -> &Ty {
    // SAFETY: the caller's promise.
    unsafe { target.cast::<u32>().write_unaligned(number) };
    ty.children()[number as usize]
}

/// Reads that tag.
///
/// # Safety
/// As `Value::gather`.
pub unsafe fn gather_variant(ty: &Ty, source: *const u8) -> (u32, &Ty) {
    // SAFETY: the caller's promise.
    let number = unsafe { source.cast::<u32>().read_unaligned() };
    (number, ty.children()[number as usize])
}
