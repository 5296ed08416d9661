//! Rust values and places, in terms of IR values.

use std::cell::OnceCell;
use std::rc::Rc;

use forall_ir::{Value, ValueTable};

use crate::{SMALL_AGGREGATE, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Tuple,
    List,
    Range {
        inclusive: bool,
    },
    /// Starts, then extents.
    Domain,
    /// In a place only: a copy of what a reference points to.
    Referent,
}

#[derive(Clone, Debug)]
pub enum Val {
    Scalar(Value),
    Array(Handle),
    Group(Kind, Vec<Val>),
    /// A large `[x; n]`.
    Repeat(Box<Val>, usize),
    /// A large fixed-size array, in memory that nothing will write again.
    Stored(Memory),
    Ref {
        place: Box<Place>,
        mutable: bool,
    },
}

/// An `Array` or a slice.
#[derive(Clone, Debug)]
pub struct Handle {
    pub value: Value,
    pub element: Rc<Ty>,
    pub is_slice: bool,
}

#[derive(Clone, Debug)]
pub enum Place {
    /// It cannot be written.
    Value(Val),
    Cell(Cell),
    Group(Kind, Vec<Place>),
    Memory(Memory),
    Deferred(Rc<Deferred>),
}

/// An IR variable that holds a scalar or a handle.
#[derive(Clone, Debug)]
pub struct Cell {
    pub variable: Value,
    /// For a handle, any earlier content.
    pub like: Option<Handle>,
    /// The parameter whose `&mut` argument this is.
    pub published_as: Option<usize>,
}

/// Part of an element of an IR array.
#[derive(Clone, Debug)]
pub struct Memory {
    pub array: Value,
    pub ty: Rc<Ty>,
    pub first_field: usize,
    pub indices: Vec<Value>,
}

/// A variable whose type shows only when it is first assigned.
#[derive(Debug)]
pub struct Deferred {
    pub name: &'static str,
    /// Of the region that declares it.
    pub depth: usize,
    pub place: OnceCell<Place>,
}

impl Val {
    pub const UNIT: Self = Self::Group(Kind::Tuple, Vec::new());

    pub fn scalars(kind: Kind, values: impl IntoIterator<Item = Value>) -> Self {
        Self::Group(kind, values.into_iter().map(Self::Scalar).collect())
    }

    pub fn reference(place: Place, mutable: bool) -> Self {
        Self::Ref { place: Box::new(place), mutable }
    }

    /// Its type, if it can lie in memory.
    pub fn plain_type(&self, values: &ValueTable) -> Option<Ty> {
        Some(match self {
            Self::Scalar(value) => Ty::Scalar(values.scalar(*value)),
            Self::Group(Kind::Tuple, parts) => {
                Ty::tuple(parts.iter().map(|part| part.plain_type(values)).collect::<Option<_>>()?)
            }
            Self::Group(Kind::List, parts) => {
                Ty::List(Box::new(parts.first()?.plain_type(values)?), parts.len())
            }
            Self::Repeat(element, len) => Ty::List(Box::new(element.plain_type(values)?), *len),
            Self::Stored(memory) => Ty::clone(&memory.ty),
            _ => return None,
        })
    }

    /// Its scalars in order, if it is nothing but scalars, and all are at hand.
    pub fn leaves(&self) -> Option<Vec<Value>> {
        match self {
            Self::Scalar(value) => Some(vec![*value]),
            Self::Group(_, parts) => {
                Some(parts.iter().map(Self::leaves).collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        }
    }

    pub fn small_leaves(&self) -> Option<Vec<Value>> {
        self.leaves().filter(|leaves| leaves.len() <= SMALL_AGGREGATE)
    }

    /// A value of the same shape, with other leaves.
    pub fn with_leaves(&self, leaves: &mut impl Iterator<Item = Value>) -> Self {
        match self {
            Self::Group(kind, parts) => {
                Self::Group(*kind, parts.iter().map(|part| part.with_leaves(leaves)).collect())
            }
            _ => Self::Scalar(leaves.next().expect("as many leaves")),
        }
    }
}

impl Memory {
    pub fn element(array: Value, ty: Rc<Ty>, indices: Vec<Value>) -> Self {
        Self { array, ty, first_field: 0, indices }
    }

    /// Of a tuple.
    pub fn field(&self, number: usize) -> Self {
        let Ty::Tuple { fields, .. } = &*self.ty else {
            unreachable!("only tuples have fields");
        };
        let skipped: usize = fields[..number].iter().map(|field| field.1.fields().len()).sum();
        Self {
            ty: Rc::new(fields[number].1.clone()),
            first_field: self.first_field + skipped,
            ..self.clone()
        }
    }

    /// Of a fixed-size array.
    pub fn item(&self, index: Value) -> Self {
        let Ty::List(element, _) = &*self.ty else {
            unreachable!("only lists have items");
        };
        Self {
            ty: Rc::new(Ty::clone(element)),
            indices: [&self.indices[..], &[index]].concat(),
            ..self.clone()
        }
    }
}
