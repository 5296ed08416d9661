//! Rust values and places, in terms of IR values.

use std::cell::OnceCell;
use std::rc::Rc;

use forall_ir::{Value, ValueTable};

use crate::calls::Callable;
use crate::iterators::Iter;
use crate::pointers::{Pointer, Watch};
use crate::vectors::Vector;
use crate::{Adt, SMALL_AGGREGATE, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tuple,
    Struct(&'static Adt),
    /// The number of the variant as a `u32`, then a tuple for each variant's payload.
    Enum(&'static Adt),
    List,
    /// The start and the end, either of which may be absent.
    Range {
        inclusive: bool,
    },
    /// Starts, then extents.
    Domain,
    /// The words of `text::words_of`.
    Text,
}

#[derive(Clone, PartialEq)]
pub enum Val {
    Scalar(Value),
    Array(Handle),
    /// A `[T]` or a `Vec<T>`.
    Slice(Slice),
    Group(Kind, Vec<Val>),
    /// A large `[x; n]`.
    Repeat(Box<Val>, usize),
    /// A large fixed-size array, in memory that nothing will write again.
    Stored(Memory),
    Ref {
        place: Box<Place>,
        mutable: bool,
    },
    Callable(Opaque<Callable>),
    Iterator(Opaque<Iter>),
    /// The payload of a variant that the value surely is not, or the missing end of a range.
    Absent,
}

/// Something that exists only while lowering, and so cannot be chosen at run time.
pub struct Opaque<T>(pub Rc<T>);

impl<T> Clone for Opaque<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Opaque<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

/// An `Array`.
#[derive(Clone, PartialEq)]
pub struct Handle {
    pub value: Value,
    pub element: Rc<Ty>,
    /// If it is borrowed from a pool, which `value` then is: its offset there, its starts and its extents.
    pub window: Vec<Value>,
    /// As in `Memory`.
    pub mover: Option<Value>,
}

impl Handle {
    pub fn new(value: Value, element: Rc<Ty>) -> Self {
        Self { value, element, window: Vec::new(), mover: None }
    }
}

#[derive(Clone, PartialEq)]
pub struct Slice {
    /// An element, less its last index.
    pub row: Memory,
    pub offset: Value,
    pub len: Value,
}

#[derive(Clone, PartialEq)]
pub enum Place {
    /// It cannot be written.
    Value(Val),
    Cell(Cell),
    Group(Kind, Vec<Place>),
    Memory(Memory),
    Deferred(Opaque<Deferred>),
    Vector(Rc<Vector>),
    /// A variable that holds a reference.
    Pointer(Opaque<Pointer>),
    /// The one of these places whose number is the `u32`.
    Choice(Value, Vec<Place>),
}

/// An IR variable that holds a scalar or a handle.
#[derive(Clone, PartialEq)]
pub struct Cell {
    pub variable: Value,
    /// For a handle, the type of the elements.
    pub element: Option<Rc<Ty>>,
    /// The parameter whose `&mut` argument this is.
    pub published_as: Option<usize>,
}

/// Part of an element of an IR array.
#[derive(Clone, PartialEq)]
pub struct Memory {
    pub array: Value,
    pub ty: Rc<Ty>,
    pub first_field: usize,
    pub indices: Vec<Value>,
    /// The vectors with the contents of the containers in it, by `Ty::pools`.
    pub pools: Rc<[Place]>,
    /// If it lies in a pool that may grow while it is borrowed: the variable that has the pool's current array.
    pub mover: Option<Value>,
}

/// A variable whose type shows only when it is first assigned.
pub struct Deferred {
    pub name: Rc<str>,
    /// Of the region that declares it.
    pub depth: usize,
    /// For an enum's payload, which is read as absent until then.
    pub payload: Option<Watch>,
    pub place: OnceCell<Place>,
}

impl Val {
    pub const UNIT: Self = Self::Group(Kind::Tuple, Vec::new());

    pub fn scalars(kind: Kind, values: impl IntoIterator<Item = Value>) -> Self {
        Self::Group(kind, values.into_iter().map(Self::Scalar).collect())
    }

    pub fn pair(a: Self, b: Self) -> Self {
        Self::Group(Kind::Tuple, vec![a, b])
    }

    pub fn reference(place: Place, mutable: bool) -> Self {
        Self::Ref { place: Box::new(place), mutable }
    }

    /// A shared reference to a temporary.
    pub fn borrowed(self) -> Self {
        Self::reference(Place::Value(self), false)
    }

    /// Its type, if it is plain.
    pub fn plain_type(&self, values: &ValueTable) -> Option<Ty> {
        self.stored_type(values).filter(Ty::is_plain)
    }

    /// Its type, if it can be the element of a vector.
    pub fn stored_type(&self, values: &ValueTable) -> Option<Ty> {
        let types = |parts: &[Self]| {
            parts.iter().map(|part| part.stored_type(values)).collect::<Option<Vec<Ty>>>()
        };
        Some(match self {
            Self::Scalar(value) => Ty::Scalar(values.scalar(*value)),
            Self::Group(Kind::Tuple, parts) => Ty::record(None, types(parts)?),
            Self::Group(Kind::Struct(adt), _) if adt.is_hosted() => return None,
            Self::Group(Kind::Struct(adt), parts) => Ty::record(Some(adt), types(parts)?),
            Self::Group(Kind::Enum(adt), parts) => {
                let payloads = parts[1..].iter().map(|payload| {
                    if let Self::Group(_, parts) = payload { types(parts) } else { None }
                });
                Ty::enumeration(adt, payloads.collect::<Option<_>>()?)
            }
            Self::Group(Kind::Text, _) => Ty::Text,
            Self::Group(Kind::Range { inclusive: false }, bounds) => {
                Ty::Range(Box::new(types(bounds)?.pop()?))
            }
            Self::Group(Kind::List, parts) => Ty::List(
                Box::new(parts.iter().find_map(|part| part.stored_type(values))?),
                parts.len(),
            ),
            Self::Repeat(element, len) => Ty::List(Box::new(element.plain_type(values)?), *len),
            Self::Stored(memory) => memory.ty.as_local(),
            Self::Slice(vector) => Ty::Vector(Box::new(vector.row.ty.as_local())),
            Self::Array(handle) => {
                Ty::local_array(Ty::clone(&handle.element), values.array(handle.value).rank)
            }
            _ => return None,
        })
    }

    /// Whether this value or a part of it passes `test`.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || matches!(self, Self::Group(_, parts) if parts.iter().any(|part| part.any(test)))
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

    /// Replaces each IR value that may differ from run to run. The variables of cells stay.
    pub fn map(&self, replace: &mut impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Scalar(value) => Self::Scalar(replace(*value)),
            Self::Array(handle) => {
                let (value, window) = (
                    replace(handle.value),
                    handle.window.iter().map(|&word| replace(word)).collect(),
                );
                Self::Array(Handle { value, window, ..handle.clone() })
            }
            Self::Slice(slice) => Self::Slice(Slice {
                row: slice.row.map(replace),
                offset: replace(slice.offset),
                len: replace(slice.len),
            }),
            Self::Group(kind, parts) => {
                Self::Group(*kind, parts.iter().map(|part| part.map(replace)).collect())
            }
            Self::Repeat(element, len) => Self::Repeat(Box::new(element.map(replace)), *len),
            Self::Stored(memory) => Self::Stored(memory.map(replace)),
            Self::Ref { place, mutable } => Self::reference(place.map(replace), *mutable),
            Self::Callable(_) | Self::Iterator(_) | Self::Absent => self.clone(),
        }
    }
}

impl Place {
    /// Whether it holds a slice, a `Vec` or an `Array`, and is not just a variable for a handle.
    pub fn is_container(&self) -> bool {
        match self {
            Self::Memory(memory) => matches!(*memory.ty, Ty::Vector(_) | Ty::Array { .. }),
            Self::Value(Val::Array(handle)) => !handle.window.is_empty(),
            _ => matches!(self, Self::Vector(_) | Self::Value(Val::Slice(_))),
        }
    }

    fn map(&self, replace: &mut impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Value(value) => Self::Value(value.map(replace)),
            Self::Memory(memory) => Self::Memory(memory.map(replace)),
            Self::Group(kind, parts) => {
                Self::Group(*kind, parts.iter().map(|part| part.map(replace)).collect())
            }
            Self::Choice(which, places) => Self::Choice(
                replace(*which),
                places.iter().map(|place| place.map(replace)).collect(),
            ),
            Self::Cell(_) | Self::Vector(_) | Self::Deferred(_) | Self::Pointer(_) => self.clone(),
        }
    }
}

impl Ty {
    /// The same type, in the layout that locals have.
    pub(crate) fn as_local(&self) -> Self {
        let parts = |ty: &Self| ty.children().into_iter().map(Self::as_local).collect();
        match self {
            Self::Record { adt, .. } => Self::record(*adt, parts(self)),
            Self::Enum(each) => {
                Self::enumeration(each.adt, each.variants.iter().map(parts).collect())
            }
            Self::List(element, len) => Self::List(Box::new(element.as_local()), *len),
            Self::Vector(element) => Self::Vector(Box::new(element.as_local())),
            Self::Array { element, rank, .. } => Self::local_array(Self::clone(element), *rank),
            &Self::Ref { ref target, mutable } => {
                Self::Ref { target: Box::new(target.as_local()), mutable }
            }
            _ => self.clone(),
        }
    }
}

impl Memory {
    pub fn element(array: Value, ty: Rc<Ty>, indices: Vec<Value>) -> Self {
        Self { array, ty, first_field: 0, indices, pools: Rc::default(), mover: None }
    }

    fn map(&self, replace: &mut impl FnMut(Value) -> Value) -> Self {
        Self {
            array: replace(self.array),
            indices: self.indices.iter().map(|&index| replace(index)).collect(),
            pools: self.pools.iter().map(|pool| pool.map(replace)).collect(),
            ..self.clone()
        }
    }

    /// A field of a record, or the payload of a variant.
    pub fn child(&self, number: usize) -> Self {
        let children = self.ty.children();
        let tag = usize::from(matches!(*self.ty, Ty::Enum(_)));
        let skipped: usize = children[..number].iter().map(|child| child.fields().len()).sum();
        let earlier: usize = children[..number].iter().map(|child| child.pools().len()).sum();
        let pools = self.pools.iter().skip(earlier).take(children[number].pools().len());
        Self {
            pools: pools.cloned().collect(),
            ty: Rc::new(children[number].clone()),
            first_field: self.first_field + tag + skipped,
            ..self.clone()
        }
    }

    /// The elements of a fixed-size array, less their last index.
    pub fn row(&self) -> Self {
        Self { ty: Rc::new(self.ty.children()[0].clone()), ..self.clone() }
    }

    pub fn at(mut self, index: Value) -> Self {
        self.indices.push(index);
        self
    }
}
