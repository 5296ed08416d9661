//! The Rust types that can cross into a kernel, with their layout.

use forall_ir::{ArrayType, Field, InnerAxis, Scalar};

/// A fixed-size array of at most this many scalars is held, and passed by value, scalar by scalar.
pub const SMALL_AGGREGATE: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    Scalar(Scalar),
    /// Each field has its offset in bytes.
    Tuple {
        bytes: usize,
        fields: Vec<(usize, Ty)>,
    },
    /// `[T; N]`.
    List(Box<Ty>, usize),
    Range(Box<Ty>),
    Domain(usize),
    Array {
        element: Box<Ty>,
        rank: usize,
    },
    Slice(Box<Ty>),
    Ref {
        target: Box<Ty>,
        mutable: bool,
    },
}

impl Ty {
    /// Lays out fields in order. For tuples that Rust never sees.
    pub(crate) fn tuple(fields: Vec<Self>) -> Self {
        let (mut bytes, mut placed) = (0_usize, Vec::new());
        for field in fields {
            let offset = bytes.next_multiple_of(field.alignment());
            bytes = offset + field.bytes();
            placed.push((offset, field));
        }
        let alignment = placed.iter().map(|field| field.1.alignment()).max().unwrap_or(1);
        Self::Tuple { bytes: bytes.next_multiple_of(alignment), fields: placed }
    }

    /// Whether it is scalars through and through, so that it can lie in memory.
    pub(crate) fn is_plain(&self) -> bool {
        match self {
            Self::Scalar(_) => true,
            Self::Tuple { fields, .. } => fields.iter().all(|field| field.1.is_plain()),
            Self::List(element, _) => element.is_plain(),
            _ => false,
        }
    }

    // The rest is for plain types.

    fn alignment(&self) -> usize {
        self.fields().iter().map(|field| field.scalar.bytes()).max().unwrap_or(1)
    }

    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.bytes(),
            Self::Tuple { bytes, .. } => *bytes,
            Self::List(element, len) => element.bytes() * len,
            _ => unreachable!("{self:?} is not plain"),
        }
    }

    pub(crate) fn is_small(&self) -> bool {
        let count = |field: &Field| {
            field.inner.iter().fold(1, |count: usize, axis| count.saturating_mul(axis.len))
        };
        self.fields().iter().map(count).fold(0, usize::saturating_add) <= SMALL_AGGREGATE
    }

    pub(crate) fn fields(&self) -> Vec<Field> {
        match self {
            &Self::Scalar(scalar) => vec![Field { scalar, offset: 0, inner: Vec::new() }],
            Self::Tuple { fields, .. } => {
                let shifted = |(offset, ty): &(usize, Self)| {
                    let offset = *offset;
                    ty.fields()
                        .into_iter()
                        .map(move |field| Field { offset: field.offset + offset, ..field })
                };
                fields.iter().flat_map(shifted).collect()
            }
            Self::List(element, len) => {
                let mut fields = element.fields();
                fields.iter_mut().for_each(|field| {
                    field.inner.insert(0, InnerAxis { len: *len, stride: element.bytes() })
                });
                fields
            }
            _ => unreachable!("{self:?} is not plain"),
        }
    }

    /// The IR type of an array of these.
    pub(crate) fn array(&self, rank: usize) -> ArrayType {
        ArrayType { rank, element_bytes: self.bytes(), fields: self.fields() }
    }
}
