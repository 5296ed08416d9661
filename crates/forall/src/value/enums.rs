//! Finds where Rust keeps the fields and the tag of an enum.
//!
//! No stable API tells, so a value of each variant is made and looked at. rustc either puts a tag
//! in front, or uses the spare values of a `bool`, a `char` or a tag in the largest variant.

use std::collections::BTreeSet;
use std::ops::Range;

use forall_ir::{Constant, Scalar};
use forall_lower::{Adt, EnumTy, Tag, Ty, Variant};

use super::{Value, blank};

/// What an enum's `repr` says of its tag.
#[derive(Clone, Copy, PartialEq)]
pub enum Repr {
    Rust,
    C,
    /// With the size in bytes.
    Integer(usize),
}

pub fn address_of<T>(field: &T) -> usize {
    std::ptr::from_ref(field).addr()
}

/// A pointer to `field`, with the rights of the pointer to what holds it.
pub fn within<T, F>(whole: *mut T, field: &F) -> *mut F {
    whole.with_addr(address_of(field)).cast()
}

/// `addresses` gives those of a value's fields.
pub fn enum_type<T: Value>(
    adt: &'static Adt,
    repr: Repr,
    mut payloads: Vec<Vec<Ty>>,
    addresses: impl Fn(&T) -> Vec<usize>,
) -> Ty {
    if !T::CONTENTS.is_plain && payloads.iter().flatten().all(Ty::has_size) {
        return Ty::enumeration(adt, payloads);
    }
    let variant_count = if T::CONTENTS.is_plain { payloads.len() } else { 0 };
    let values: Vec<T> = (0..variant_count).map(blank).collect();
    if variant_count > 1 {
        payloads.iter_mut().flatten().for_each(widen_tags);
    }
    let variant = |(number, fields): (usize, Vec<Ty>)| {
        let offsets = values.get(number).map(|value| {
            addresses(value).into_iter().map(|address| address - address_of(value)).collect()
        });
        Ty::Record {
            adt: None,
            bytes: size_of::<T>(),
            fields: offsets.unwrap_or(vec![0; fields.len()]).into_iter().zip(fields).collect(),
        }
    };
    let variants: Vec<Ty> = payloads.into_iter().enumerate().map(variant).collect();
    let tag = T::CONTENTS.is_plain.then(|| find_tag(adt, repr, &values, &variants)).flatten();
    Ty::Enum(Box::new(EnumTy { adt, bytes: size_of::<T>(), variants, tag }))
}

/// In a payload, the upper bytes of a tag may hold what another variant has left there, so a kernel
/// must write them too.
fn widen_tags(ty: &mut Ty) {
    match ty {
        Ty::Record { fields, .. } => fields.iter_mut().for_each(|field| widen_tags(&mut field.1)),
        Ty::List(element, _) => widen_tags(element),
        Ty::Enum(each) => {
            each.tag.iter_mut().for_each(|tag| tag.scalar = tag.whole);
            each.variants.iter_mut().for_each(widen_tags);
        }
        _ => {}
    }
}

fn unsigned(bytes: usize) -> Option<Scalar> {
    [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64, Scalar::U128]
        .into_iter()
        .find(|scalar| scalar.bytes() == bytes)
}

fn fields(payload: &Ty) -> &[(usize, Ty)] {
    let Ty::Record { fields, .. } = payload else {
        unreachable!("a payload is a record");
    };
    fields
}

/// The bytes that a payload's fields take.
fn spans(payload: &Ty) -> impl Iterator<Item = Range<usize>> {
    fields(payload).iter().map(|(offset, ty)| *offset..offset + ty.bytes())
}

/// # Safety
/// These bytes of the value are initialized.
unsafe fn read<T>(value: &T, offset: usize, scalar: Scalar) -> u128 {
    let mut bytes = [0; 16];
    let start = std::ptr::from_ref(value).cast::<u8>();
    // SAFETY: the caller's promise.
    unsafe { start.add(offset).copy_to_nonoverlapping(bytes.as_mut_ptr(), scalar.bytes()) };
    u128::from_le_bytes(bytes)
}

fn find_tag<T>(adt: &Adt, repr: Repr, values: &[T], variants: &[Ty]) -> Option<Tag> {
    if repr == Repr::Rust && variants.len() == 1 {
        Some(Tag { offset: 0, scalar: Scalar::U8, whole: Scalar::U8, values: vec![None] })
    } else if variants.iter().flat_map(spans).any(|span| span.contains(&0)) {
        tag_in_a_payload(values, variants)
    } else {
        tag_in_front(adt, repr, values, variants)
    }
}

/// The size of the smallest integer, signed or not, that holds every discriminant.
fn bytes_needed(adt: &Adt) -> usize {
    let all_in = |range: Range<i128>| {
        adt.variants.iter().all(|variant| range.contains(&variant.discriminant))
    };
    let holds = |half: i128| all_in(0..2 * half) || all_in(-half..half);
    [1, 2, 4].into_iter().find(|bytes| holds(1 << (8 * bytes - 1))).unwrap_or(8)
}

/// It holds the discriminant. `None` if the values show that it is not as rustc's rules have it.
fn tag_in_front<T>(adt: &Adt, repr: Repr, values: &[T], variants: &[Ty]) -> Option<Tag> {
    let bytes = match repr {
        Repr::Rust => bytes_needed(adt),
        Repr::C => bytes_needed(adt).max(size_of::<std::ffi::c_int>()),
        Repr::Integer(bytes) => bytes,
    };
    let first_field = variants.iter().flat_map(spans).map(|span| span.start).min();
    let scalar = unsigned(bytes).filter(|_| bytes <= first_field.unwrap_or(size_of::<T>()))?;
    let whole = first_field.filter(|_| repr == Repr::Rust).and_then(unsigned).unwrap_or(scalar);
    let checked = |(variant, value): (&Variant, &T)| {
        let bits = Constant::of(scalar, variant.discriminant).bits();
        // SAFETY: these bytes of the value are its tag.
        (unsafe { read(value, 0, whole) } == bits).then_some(Some(bits))
    };
    let values = adt.variants.iter().zip(values).map(checked).collect::<Option<_>>()?;
    Some(Tag { offset: 0, scalar, whole, values })
}

/// It is the one place with values to spare that no other variant needs.
fn tag_in_a_payload<T>(values: &[T], variants: &[Ty]) -> Option<Tag> {
    let mut spare = Vec::new();
    for (number, variant) in variants.iter().enumerate() {
        let is_free = |&(offset, _): &(usize, Scalar)| {
            let others = variants.iter().enumerate().filter(|other| other.0 != number);
            !others.flat_map(|other| spans(other.1)).any(|span| span.contains(&offset))
        };
        let mut own = Vec::new();
        niches(variant, 0, &mut own)?;
        spare.extend(own.into_iter().filter(is_free).map(|place| (number, place)));
    }
    let [(untagged, (offset, scalar))] = spare[..] else {
        return None;
    };
    // SAFETY: these bytes of the value are its tag.
    let tag =
        |(number, value)| (number != untagged).then(|| unsafe { read(value, offset, scalar) });
    let values: Vec<Option<u128>> = values.iter().enumerate().map(tag).collect();
    let are_distinct = values.iter().collect::<BTreeSet<_>>().len() == values.len();
    are_distinct.then_some(Tag { offset, scalar, whole: scalar, values })
}

/// Collects the places in a type that have values to spare. `None` if they are not known.
fn niches(ty: &Ty, offset: usize, found: &mut Vec<(usize, Scalar)>) -> Option<()> {
    match ty {
        Ty::Scalar(Scalar::Bool) => found.push((offset, Scalar::U8)),
        _ if ty.is_char() => found.push((offset, Scalar::U32)),
        Ty::Record { fields, .. } => {
            fields.iter().try_for_each(|(own, field)| niches(field, offset + own, found))?
        }
        // Only the first element's is ever used.
        Ty::List(element, 1..) => niches(element, offset, found)?,
        Ty::Enum(each) if each.tag.as_ref()?.values == [None] => {
            niches(&each.variants[0], offset, found)?
        }
        Ty::Enum(each) => {
            found.extend(each.tag.iter().map(|tag| (offset + tag.offset, tag.scalar)))
        }
        _ => {}
    }
    Some(())
}
