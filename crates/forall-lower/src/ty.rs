//! The Rust types that can cross into a kernel, with their layout.

use forall_ir::{ArrayType, Field, InnerAxis, Scalar};

use crate::{Impls, text};

/// A fixed-size array of at most this many scalars is held, and passed by value, scalar by scalar.
pub const SMALL_AGGREGATE: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Scalar(Scalar),
    /// A tuple, a struct or a variant's payload. Each field has its offset in bytes.
    Record {
        adt: Option<&'static Adt>,
        bytes: usize,
        fields: Vec<(usize, Ty)>,
    },
    Enum(Box<EnumTy>),
    /// `[T; N]`.
    List(Box<Ty>, usize),
    Range(Box<Ty>),
    Domain(usize),
    /// `&str`.
    Text,
    Array {
        element: Box<Ty>,
        rank: usize,
        bytes: usize,
    },
    Slice(Box<Ty>),
    /// `Vec<T>`.
    Vector(Box<Ty>),
    Ref {
        target: Box<Ty>,
        mutable: bool,
    },
    /// A closure, a function or an `Arc` of the caller's. It goes as a struct of this one part, which no code can reach.
    Hosted(&'static Adt, Box<Ty>),
}

/// The names in a struct or an enum. A struct has one variant.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Adt {
    pub name: &'static str,
    pub impls: Impls,
    /// Whether it is `repr(u128)`, so that a negative discriminant stands for a large one.
    pub is_u128: bool,
    pub variants: &'static [Variant],
}

impl Adt {
    /// What messages call a field of the struct `whole`. One without a name stands for the whole.
    pub fn path_to(&self, whole: &str, field: usize) -> String {
        match self.variants[0].fields[field] {
            "" => whole.to_owned(),
            name => format!("{whole}.{name}"),
        }
    }

    /// By variant, how many others a derived `PartialOrd` puts before it.
    pub fn ranks(&self) -> Vec<usize> {
        let key =
            |variant: &Variant| variant.discriminant ^ if self.is_u128 { i128::MIN } else { 0 };
        let rank = |own| self.variants.iter().filter(|other| key(other) < key(own)).count();
        self.variants.iter().map(rank).collect()
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub name: &'static str,
    /// rustc's own, as `as i128` would give it.
    pub discriminant: i128,
    pub fields: &'static [&'static str],
}

const fn variant(
    name: &'static str,
    discriminant: i128,
    fields: &'static [&'static str],
) -> Variant {
    Variant { name, discriminant, fields }
}

pub static OPTION: Adt = Adt {
    name: "Option",
    impls: Impls::STD,
    is_u128: false,
    variants: &[variant("None", 0, &[]), variant("Some", 1, &["0"])],
};
pub static RESULT: Adt = Adt {
    name: "Result",
    impls: Impls::STD,
    is_u128: false,
    variants: &[variant("Ok", 0, &["0"]), variant("Err", 1, &["0"])],
};
pub static NEVER: Adt =
    Adt { name: "!", impls: Impls::STD, is_u128: false, variants: &[variant("!", 0, &[])] };
pub static ORDERING: Adt = Adt {
    name: "Ordering",
    impls: Impls::STD,
    is_u128: false,
    variants: &[variant("Less", -1, &[]), variant("Equal", 0, &[]), variant("Greater", 1, &[])],
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EnumTy {
    pub adt: &'static Adt,
    pub bytes: usize,
    /// A `Record` for each, whose offsets count from the start of the enum.
    pub variants: Vec<Ty>,
    /// `None` if it could not be found, and then the enum cannot lie in memory.
    pub tag: Option<Tag>,
}

/// The bytes of an enum that tell its variant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tag {
    pub offset: usize,
    /// The part that a kernel reads and writes.
    pub scalar: Scalar,
    /// rustc widens a tag to fill padding. The bytes beyond `scalar` are zero, as in a new array.
    pub whole: Scalar,
    /// By variant. `None` for the one that any other value means, whose payload has these bytes.
    pub values: Vec<Option<u128>>,
}

/// Places fields in order from `start`. For types that Rust never sees.
fn lay_out(fields: impl IntoIterator<Item = Ty>, start: usize) -> (usize, Vec<(usize, Ty)>) {
    let mut end = start;
    let place = |field: Ty| {
        let offset = end.next_multiple_of(field.alignment());
        end = offset + field.bytes();
        (offset, field)
    };
    let placed = fields.into_iter().map(place).collect();
    (end, placed)
}

impl Ty {
    pub(crate) fn record(adt: Option<&'static Adt>, fields: Vec<Self>) -> Self {
        let alignment = fields.iter().map(Self::alignment).max().unwrap_or(1);
        let (end, fields) = lay_out(fields, 0);
        Self::Record { adt, bytes: end.next_multiple_of(alignment), fields }
    }

    /// Its variants do not overlap, which vector code needs of a local.
    pub fn enumeration(adt: &'static Adt, payloads: Vec<Vec<Self>>) -> Self {
        let alignment = payloads.iter().flatten().map(Self::alignment).fold(4, usize::max);
        let mut end = 4;
        let variant = |payload: Vec<Self>| {
            let fields;
            (end, fields) = lay_out(payload, end);
            Self::Record { adt: None, bytes: 0, fields }
        };
        let variants: Vec<Self> = payloads.into_iter().map(variant).collect();
        let tag = Tag {
            offset: 0,
            scalar: Scalar::U32,
            whole: Scalar::U32,
            values: (0..variants.len() as u128).map(Some).collect(),
        };
        Self::Enum(Box::new(EnumTy {
            adt,
            bytes: end.next_multiple_of(alignment),
            variants,
            tag: Some(tag),
        }))
    }

    /// A tuple or a struct of Rust's, with its size and the offsets of its fields. It is laid out anew if it `is_spread`.
    pub fn of_fields(adt: Option<&'static Adt>, bytes: usize, fields: Vec<(usize, Self)>) -> Self {
        let record = Self::Record { adt, bytes, fields };
        if record.is_spread() {
            Self::record(adt, record.children().into_iter().cloned().collect())
        } else {
            record
        }
    }

    /// Whether it can be an element, but not in Rust's layout: a text needs more room, and an enum's containers their own.
    pub fn is_spread(&self) -> bool {
        self.has_size()
            && self.any_inline(&|ty| {
                matches!(ty, Self::Text | Self::Range(_))
                    || matches!(ty, Self::Enum(_)) && !ty.is_plain()
            })
    }

    /// Whether it has `bytes` and `fields`.
    pub fn has_size(&self) -> bool {
        !self.any_inline(&|ty| {
            matches!(ty, Self::Domain(_) | Self::Hosted(..))
                || matches!(ty, Self::Ref { target, .. } if !target.is_plain())
        })
    }

    /// As `any`, but for the contents of containers.
    fn any_inline(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || !matches!(self, Self::Vector(_) | Self::Array { .. })
                && self.children().into_iter().any(|child| child.any_inline(test))
    }

    /// The types directly inside this one.
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Scalar(_) | Self::Domain(_) | Self::Text => Vec::new(),
            Self::Record { fields, .. } => fields.iter().map(|field| &field.1).collect(),
            Self::Enum(each) => each.variants.iter().collect(),
            Self::List(inner, _)
            | Self::Range(inner)
            | Self::Array { element: inner, .. }
            | Self::Slice(inner)
            | Self::Vector(inner)
            | Self::Hosted(_, inner)
            | Self::Ref { target: inner, .. } => vec![inner],
        }
    }

    /// The same type, with what `replace` makes of each part of a tuple, a struct, an enum or a fixed-size array.
    pub(crate) fn with_children(&self, replace: &dyn Fn(&Self) -> Self) -> Self {
        let mut ty = self.clone();
        match &mut ty {
            Self::Record { fields, .. } => {
                fields.iter_mut().for_each(|field| field.1 = replace(&field.1))
            }
            Self::Enum(each) => {
                each.variants.iter_mut().for_each(|variant| *variant = replace(variant))
            }
            Self::List(element, _) => **element = replace(element),
            _ => {}
        }
        ty
    }

    /// Whether this type or one inside it passes `test`.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    pub fn adt(&self) -> Option<&'static Adt> {
        match self {
            Self::Record { adt, .. } => *adt,
            Self::Enum(each) => Some(each.adt),
            Self::Hosted(adt, _) => Some(adt),
            _ => None,
        }
    }

    /// Whether it is scalars through and through, so that it can lie in memory.
    pub fn is_plain(&self) -> bool {
        !self.any(&|ty| {
            !matches!(ty, Self::Scalar(_) | Self::Record { .. } | Self::Enum(_) | Self::List(..))
        })
    }

    /// What messages call a part of `whole`, which is of this type.
    pub(crate) fn path_to(&self, whole: &str, part: usize) -> String {
        match self {
            Self::Record { adt: Some(adt), .. } => adt.path_to(whole, part),
            _ => whole.to_owned(),
        }
    }

    /// Whether this part of an argument stays as it is even behind a `&mut`, since the host could not follow a change.
    pub(crate) fn fixes_part(&self, number: usize) -> bool {
        matches!((self, number), (Self::Text | Self::Hosted(..), _) | (Self::Enum(_), 0))
            || self.is_view() && number == 1
    }

    pub fn has_containers(&self) -> bool {
        self.any(&|ty| matches!(ty, Self::Array { .. } | Self::Vector(_)))
    }

    pub fn has_hosted(&self) -> bool {
        self.any(&|ty| matches!(ty, Self::Hosted(..)))
    }

    /// What a closure has captured does not count, since no shadow could be read back from it.
    pub fn has_floats(&self) -> bool {
        match self {
            Self::Scalar(scalar) => scalar.is_float(),
            Self::Hosted(..) => false,
            _ => self.children().into_iter().any(Self::has_floats),
        }
    }

    /// Whether it is plain, and has too many scalars to go one by one.
    pub fn is_large(&self) -> bool {
        self.is_plain() && !self.is_small()
    }

    /// The elements of each `Vec` and `Array` in this element, those of other such aside. A fixed-size array counts once.
    pub fn pools(&self) -> Vec<&Self> {
        match self {
            Self::Vector(element) | Self::Array { element, .. } => vec![element],
            Self::Record { .. } | Self::Enum(_) | Self::List(..) => {
                self.children().into_iter().flat_map(Self::pools).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The plain type that stands for this one in an IR array: descriptors for containers, and a copy for a `&`.
    pub(crate) fn shallow(&self) -> Self {
        let descriptor = |words: usize, bytes: usize| {
            let fields = (0..words).map(|word| (8 * word, Self::Scalar(Scalar::U64))).collect();
            Self::Record { adt: None, bytes, fields }
        };
        match self {
            Self::Vector(_) => descriptor(3, size_of::<Vec<u8>>()),
            &Self::Array { rank, bytes, .. } => descriptor(2 + 2 * rank, bytes),
            Self::Ref { target, .. } => Self::clone(target),
            Self::Text => descriptor(text::WORDS, 8 * text::WORDS),
            Self::Range(bound) => Self::record(None, vec![bound.shallow(); 2]),
            // As a record, it is copied with the descriptors of all variants.
            Self::Enum(each) if !self.is_plain() => {
                let variants = each.variants.iter().map(|variant| (0, variant.shallow()));
                let fields =
                    std::iter::once((0, Self::Scalar(Scalar::U32))).chain(variants).collect();
                Self::Record { adt: None, bytes: each.bytes, fields }
            }
            Self::Record { adt, bytes, fields } => {
                let fields = fields.iter().map(|(offset, ty)| (*offset, ty.shallow())).collect();
                Self::Record { adt: *adt, bytes: *bytes, fields }
            }
            Self::List(element, len) => Self::List(Box::new(element.shallow()), *len),
            _ => self.clone(),
        }
    }

    /// An `Array` in an element that Rust never sees.
    pub(crate) fn local_array(element: Self, rank: usize) -> Self {
        Self::Array { element: Box::new(element), rank, bytes: 16 * (1 + rank) }
    }

    // The rest is for the types of elements.

    fn alignment(&self) -> usize {
        self.fields().iter().map(|field| field.scalar.bytes()).max().unwrap_or(1)
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.bytes(),
            Self::Record { bytes, .. } => *bytes,
            Self::Enum(each) => each.bytes,
            Self::List(element, len) => element.bytes() * len,
            Self::Vector(_)
            | Self::Array { .. }
            | Self::Ref { .. }
            | Self::Text
            | Self::Range(_) => self.shallow().bytes(),
            _ => unreachable!("{self:?} is not plain"),
        }
    }

    pub fn is_small(&self) -> bool {
        let count = |field: &Field| {
            field.inner.iter().fold(1, |count: usize, axis| count.saturating_mul(axis.len))
        };
        self.fields().iter().map(count).fold(0, usize::saturating_add) <= SMALL_AGGREGATE
    }

    /// An enum has a field for its tag, then those of each variant.
    pub fn fields(&self) -> Vec<Field> {
        let single = |scalar: Scalar, offset: usize| Field { scalar, offset, inner: Vec::new() };
        match self {
            &Self::Scalar(scalar) => vec![single(scalar, 0)],
            Self::Record { fields, .. } => {
                let shifted = |(offset, ty): &(usize, Self)| {
                    let offset = *offset;
                    ty.fields()
                        .into_iter()
                        .map(move |field| Field { offset: field.offset + offset, ..field })
                };
                fields.iter().flat_map(shifted).collect()
            }
            Self::Enum(each) => {
                let tag = each
                    .tag
                    .as_ref()
                    .map_or(single(Scalar::U8, 0), |tag| single(tag.scalar, tag.offset));
                std::iter::once(tag).chain(each.variants.iter().flat_map(Self::fields)).collect()
            }
            Self::List(element, len) => {
                let mut fields = element.fields();
                fields.iter_mut().for_each(|field| {
                    field.inner.insert(0, InnerAxis { len: *len, stride: element.bytes() })
                });
                fields
            }
            Self::Vector(_)
            | Self::Array { .. }
            | Self::Ref { .. }
            | Self::Text
            | Self::Range(_) => self.shallow().fields(),
            _ => unreachable!("{self:?} is not plain"),
        }
    }

    /// Whether it holds an enum that `EnumTy::can_tear`.
    pub(crate) fn can_tear(&self) -> bool {
        self.any(&|ty| matches!(ty, Self::Enum(each) if each.can_tear()))
    }

    /// The IR type of an array of these.
    pub(crate) fn array(&self, rank: usize) -> ArrayType {
        ArrayType {
            is_directory: !self.pools().is_empty(),
            ..ArrayType::new(rank, self.bytes(), self.fields())
        }
    }
}

impl EnumTy {
    /// Whether two writes that race can leave bytes that are no value: the tag of one variant, over
    /// another's number where this one has a `bool` or a tag.
    pub(crate) fn can_tear(&self) -> bool {
        let span = |field: &Field| {
            let repeats: usize =
                field.inner.iter().map(|axis| axis.len.saturating_sub(1) * axis.stride).sum();
            field.offset..field.offset + repeats + field.scalar.bytes()
        };
        let is_restricted = |ty: &Ty| {
            ty.any(&|ty| matches!(ty, Ty::Scalar(Scalar::Bool) | Ty::Enum(_)) || ty.is_char())
        };
        self.variants.iter().enumerate().any(|(k, variant)| {
            let Ty::Record { fields, .. } = variant else {
                return false;
            };
            fields.iter().filter(|(_, ty)| is_restricted(ty)).any(|(offset, ty)| {
                let others = self
                    .variants
                    .iter()
                    .enumerate()
                    .filter(|other| other.0 != k)
                    .flat_map(|other| other.1.fields());
                let is_same =
                    |other: &Field| *ty == Ty::Scalar(other.scalar) && other.inner.is_empty();
                others.filter(|other| !is_same(other)).any(|other| {
                    span(&other).start < offset + ty.bytes() && *offset < span(&other).end
                })
            })
        })
    }
}
