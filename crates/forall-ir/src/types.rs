//! The types of values.

use std::sync::Arc;

use crate::Scalar;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Scalar),
    /// A handle: copying it copies no element. Its only constant refers to no array.
    Array(Arc<ArrayType>),
    /// A mutable cell or a reducer. It never flows through control flow or calls.
    Variable(Arc<Type>),
    /// Machine level only. A constant has the same value in every lane.
    Vector(Scalar, u32),
    /// Machine level only.
    Pointer,
}

impl Type {
    pub const BOOL: Self = Self::Scalar(Scalar::Bool);
    pub const INDEX: Self = Self::Scalar(Scalar::U64);

    /// A scalar for one lane, else a vector.
    pub fn with_lanes(scalar: Scalar, lanes: u32) -> Self {
        if lanes == 1 { Self::Scalar(scalar) } else { Self::Vector(scalar, lanes) }
    }

    pub fn variable(content: Self) -> Self {
        Self::Variable(Arc::new(content))
    }

    /// The type of a scalar, or of one lane of a vector.
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) | Self::Vector(scalar, _) => Some(*scalar),
            _ => None,
        }
    }

    pub fn lanes(&self) -> u32 {
        match self {
            Self::Vector(_, lanes) => *lanes,
            _ => 1,
        }
    }

    pub fn array(&self) -> Option<&Arc<ArrayType>> {
        match self {
            Self::Array(array) => Some(array),
            _ => None,
        }
    }

    /// Whether it is a float, or holds one.
    pub fn has_floats(&self) -> bool {
        match self {
            Self::Array(array) => array.fields.iter().any(|field| field.scalar.is_float()),
            Self::Variable(content) => content.has_floats(),
            _ => self.scalar().is_some_and(Scalar::is_float),
        }
    }

    /// What a variable holds.
    pub fn content(&self) -> Option<&Self> {
        match self {
            Self::Variable(content) => Some(content),
            _ => None,
        }
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

/// What lies past the length of a `Scratch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Growth {
    /// Nothing, as for any other array.
    None,
    /// Any number of elements, which are written before they are read. The device makes room as they are reached.
    Unwritten,
    /// The same, but they start as zeros.
    Zeros,
}

crate::syntax!(enum Growth { "fixed" => [None], "growing" => [Unwritten], "zeros" => [Zeros], });

/// Row-major elements of one layout, over a domain that is known at run time.
///
/// A fixed-size local such as `[[f32; 4]; 4]` has rank 0: one element, with two inner axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayType {
    pub rank: usize,
    pub element_bytes: usize,
    pub fields: Vec<Field>,
    pub growth: Growth,
    /// Whether its elements say where the parts of other arrays lie. Loops then load them as early as they can.
    pub is_directory: bool,
}

impl ArrayType {
    /// An array whose elements are single scalars.
    pub fn of(scalar: Scalar, rank: usize) -> Self {
        let fields = vec![Field { scalar, offset: 0, inner: Vec::new() }];
        Self::new(rank, scalar.bytes(), fields)
    }

    pub fn new(rank: usize, element_bytes: usize, fields: Vec<Field>) -> Self {
        Self { rank, element_bytes, fields, growth: Growth::None, is_directory: false }
    }

    /// Whether two fields share bytes, as in the variants of an enum.
    pub fn fields_overlap(&self) -> bool {
        let mut pairs = (0..self.fields.len())
            .flat_map(|k| self.fields[..k].iter().map(move |a| (a, &self.fields[k])));
        pairs.any(|(a, b)| {
            // The fields of one fixed-size array take turns.
            let common = a
                .inner
                .iter()
                .zip(&b.inner)
                .take_while(|(x, y)| x == y && a.offset.abs_diff(b.offset) < x.stride)
                .count();
            let end = |field: &Field| {
                let repeats = field.inner[common..]
                    .iter()
                    .map(|axis| axis.len.saturating_sub(1) * axis.stride);
                field.offset + repeats.sum::<usize>() + field.scalar.bytes()
            };
            a.offset < end(b) && b.offset < end(a)
        })
    }

    /// The same fields, of which each has its own bytes.
    pub fn without_overlap(&self) -> Self {
        if !self.fields_overlap() {
            return self.clone();
        }
        let mut end: usize = 0;
        let place = |field: &Field| {
            let offset = end.next_multiple_of(field.scalar.bytes());
            let mut stride = field.scalar.bytes();
            let mut inner = field.inner.clone();
            for axis in inner.iter_mut().rev() {
                *axis = InnerAxis { len: axis.len, stride };
                stride *= axis.len;
            }
            end = offset + stride;
            Field { scalar: field.scalar, offset, inner }
        };
        let fields = self.fields.iter().map(place).collect();
        Self { element_bytes: end.next_multiple_of(16), fields, ..*self }
    }

    /// Of one element.
    pub fn scalar_count(&self) -> usize {
        let count = |field: &Field| field.inner.iter().map(|axis| axis.len).product::<usize>();
        self.fields.iter().map(count).sum()
    }

    /// The field and the inner indices of the float at this offset in an element.
    pub fn float_at(&self, offset: usize) -> Option<(usize, Vec<usize>)> {
        let mut floats =
            self.fields.iter().enumerate().filter(|(_, field)| field.scalar.is_float());
        floats.find_map(|(number, field)| {
            let mut rest = offset.checked_sub(field.offset)?;
            let index = |axis: &InnerAxis| {
                let index = rest.checked_div(axis.stride).filter(|&index| index < axis.len)?;
                rest %= axis.stride;
                Some(index)
            };
            let indices: Vec<usize> = field.inner.iter().map(index).collect::<Option<_>>()?;
            (rest == 0).then_some((number, indices))
        })
    }

    /// In bytes, for the last indices of an access. Those of the domain's earlier axes depend on its size.
    pub fn known_strides(&self, field: usize) -> impl Iterator<Item = usize> {
        let inner = self.fields[field].inner.iter().map(|axis| axis.stride);
        (self.rank > 0).then_some(self.element_bytes).into_iter().chain(inner)
    }

    /// An access has an index for each axis of the domain, then one for each inner axis.
    pub fn index_count(&self, field: usize) -> usize {
        self.rank + self.fields[field].inner.len()
    }
}

impl From<ArrayType> for Type {
    fn from(array: ArrayType) -> Self {
        Self::Array(Arc::new(array))
    }
}

/// A scalar inside an element, repeated along the fixed-size arrays that enclose it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub scalar: Scalar,
    /// In bytes.
    pub offset: usize,
    pub inner: Vec<InnerAxis>,
}

impl Field {
    /// Of each of its scalars within an element, in row-major order.
    pub fn offsets(&self) -> Vec<usize> {
        self.inner.iter().fold(vec![self.offset], |outer, axis| {
            outer
                .into_iter()
                .flat_map(|offset| (0..axis.len).map(move |k| offset + k * axis.stride))
                .collect()
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InnerAxis {
    pub len: usize,
    /// In bytes.
    pub stride: usize,
}
