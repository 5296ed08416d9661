//! Finds where Rust keeps the fields and the tag of an enum.
//!
//! No stable API tells, so a value of each variant is made and looked at. rustc either puts a tag
//! in front, or uses the spare values of a `bool` or a tag in the largest variant.

use std::collections::BTreeSet;
use std::ops::Range;

use forall_ir::Scalar;
use forall_lower::{Adt, EnumTy, Tag, Ty};

use super::Value;
use super::samples::sample;

pub fn address_of<T>(field: &T) -> usize {
    std::ptr::from_ref(field).addr()
}

/// A pointer to `field`, with the rights of the pointer to what holds it.
pub fn within<T, F>(whole: *mut T, field: &F) -> *mut F {
    whole.with_addr(address_of(field)).cast()
}

/// `tag_bytes` comes from a `repr`. `addresses` gives those of a value's fields.
pub fn enum_type<T: Value>(
    adt: &'static Adt,
    tag_bytes: Option<usize>,
    payloads: Vec<Vec<Ty>>,
    addresses: impl Fn(&T) -> Vec<usize>,
) -> Ty {
    let variant_count = if T::CONTENTS.is_plain { payloads.len() } else { 0 };
    let values: Vec<T> = (0..variant_count)
        .map(|number| sample(&|position| if position == 0 { number } else { 0 }))
        .collect();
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
    let tag = T::CONTENTS.is_plain.then(|| find_tag(&values, &variants, tag_bytes)).flatten();
    Ty::Enum(Box::new(EnumTy { adt, bytes: size_of::<T>(), variants, tag }))
}

fn unsigned(bytes: usize) -> Option<Scalar> {
    [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64, Scalar::U128]
        .into_iter()
        .find(|scalar| scalar.bytes() == bytes)
}

/// The bytes that a payload's fields take.
fn spans(payload: &Ty) -> Vec<Range<usize>> {
    let Ty::Record { fields, .. } = payload else {
        unreachable!("a payload is a record");
    };
    fields
        .iter()
        .map(|(offset, ty)| *offset..offset + ty.bytes())
        .filter(|span| !span.is_empty())
        .collect()
}

fn find_tag<T>(values: &[T], variants: &[Ty], tag_bytes: Option<usize>) -> Option<Tag> {
    if variants.len() == 1 && tag_bytes.is_none() {
        return Some(Tag { offset: 0, scalar: Scalar::U8, values: vec![None] });
    }
    let all_spans: Vec<Vec<Range<usize>>> = variants.iter().map(spans).collect();
    let first_field = all_spans.iter().flatten().map(|span| span.start).min();
    let (untagged, offset, scalar) = match (tag_bytes, first_field) {
        (Some(bytes), _) => (None, 0, unsigned(bytes)?),
        (None, None) if variants.iter().all(|variant| variant.children().is_empty()) => {
            (None, 0, unsigned(size_of::<T>()).filter(|_| align_of::<T>() == size_of::<T>())?)
        }
        // rustc may have widened the tag to fill padding, but its other bytes are then always zero.
        (None, None | Some(1..)) => (None, 0, Scalar::U8),
        (None, Some(0)) => {
            let is_free = |variant: usize, offset: usize| {
                all_spans.iter().enumerate().all(|(other, spans)| {
                    other == variant || !spans.iter().any(|span| span.contains(&offset))
                })
            };
            let mut spare = Vec::new();
            for (number, variant) in variants.iter().enumerate() {
                let mut own = Vec::new();
                niches(variant, 0, &mut own)?;
                spare.extend(
                    own.into_iter()
                        .filter(|&(offset, _)| is_free(number, offset))
                        .map(|(offset, scalar)| (Some(number), offset, scalar)),
                );
            }
            let [only] = spare[..] else {
                return None;
            };
            only
        }
    };
    let read = |(number, value): (usize, &T)| {
        let mut bytes = [0; 16];
        // SAFETY: these bytes of the value are its tag, which is initialized.
        (Some(number) != untagged).then(|| unsafe {
            std::ptr::from_ref(value)
                .cast::<u8>()
                .add(offset)
                .copy_to_nonoverlapping(bytes.as_mut_ptr(), scalar.bytes());
            u128::from_le_bytes(bytes)
        })
    };
    let values: Vec<Option<u128>> = values.iter().enumerate().map(read).collect();
    // A large value may be the low byte of a negative one, in a tag that was widened.
    let may_be_wider = tag_bytes.is_none()
        && scalar.bytes() < align_of::<T>()
        && values.iter().flatten().any(|&value| value >= 128);
    (values.iter().collect::<BTreeSet<_>>().len() == values.len() && !may_be_wider).then_some(Tag {
        offset,
        scalar,
        values,
    })
}

/// Collects the places in a type that have values to spare. `None` if they are not known.
fn niches(ty: &Ty, offset: usize, found: &mut Vec<(usize, Scalar)>) -> Option<()> {
    match ty {
        Ty::Scalar(Scalar::Bool) => found.push((offset, Scalar::U8)),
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
