//! ndarray's arrays and views.
//!
//! All are structs here, so variables, fields, elements and shadows need to know nothing of them. Their second part is
//! a [`Layout`].
//!
//! | Struct | Its first part | Further parts |
//! |---|---|---|
//! | `OWNED` | an `Array` | |
//! | `OWN_TO_ITERATION`, an array that is made inside a `forall` | a `Vec` | the shape |
//! | `VIEW` | a reference to an `Array` or a slice | those of a [`View`]. A parameter's type lacks them |
//!
//! `forall`'s `value::ndarray` is the host's side of this.

mod creation;
mod elementwise;
mod methods;
mod reductions;
mod slicing;

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp, Constant, Message, Shared, Value};

use crate::iterators::Grid;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Kind, Memory, Place, Slice, Val};
use crate::{Adt, Impls, Ty, Variant};

/// What is known of the order in which plain Rust has an array's elements.
#[derive(Clone, Copy)]
pub enum Layout {
    /// It is the kernel's.
    Exact,
    /// It is not row-major, but the kernel has a copy that is.
    Copied,
    /// ndarray leaves it open, or it follows from that of a copy.
    Unknown,
}

const fn adt(name: &'static str, variants: &'static [Variant]) -> Adt {
    let impls = Impls {
        origin: Some("ndarray"),
        derived: [true, false, false, false, false],
        ..Impls::STD
    };
    Adt { name, impls, is_u128: false, variants }
}

const PARTS: &[Variant] =
    &[Variant { name: "", discriminant: 0, fields: &["", "layout", "shape", "origin", "steps"] }];

pub static OWNED: Adt = adt("ndarray::Array", PARTS);
pub static VIEW: Adt = adt("ArrayView", PARTS);
static OWN_TO_ITERATION: Adt = adt("ndarray::Array of an iteration", PARTS);
/// ndarray's `Dim`, of one part.
pub static DIM: Adt = adt("Dim", PARTS);

impl Adt {
    pub fn is_ndarray(&self) -> bool {
        [&OWNED, &VIEW, &OWN_TO_ITERATION].contains(&self)
    }
}

impl Ty {
    /// For an ndarray or a view, its elements and its rank.
    pub fn as_ndarray(&self) -> Option<(&Self, usize)> {
        self.adt().filter(|adt| adt.is_ndarray())?;
        let first = self.children()[0];
        match if let Self::Ref { target, .. } = first { target } else { first } {
            Self::Array { element, rank, .. } => Some((element, *rank)),
            _ => None,
        }
    }

    pub fn is_view(&self) -> bool {
        self.adt() == Some(&VIEW)
    }
}

#[derive(Clone, PartialEq)]
enum Storage {
    Array(Handle),
    Slice(Slice),
}

/// The element at a point is the storage's at `origin + Σ point[j] * axes[j].steps`, in wrapping arithmetic.
#[derive(Clone, PartialEq)]
pub struct View {
    storage: Storage,
    origin: Vec<Value>,
    axes: Vec<Axis>,
    layout: Value,
    is_mutable: bool,
}

#[derive(Clone, PartialEq)]
struct Axis {
    len: Value,
    steps: Vec<Value>,
}

impl View {
    fn shape(&self) -> Vec<Value> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    fn element_type(&self) -> Rc<Ty> {
        match &self.storage {
            Storage::Array(handle) => handle.element.clone(),
            Storage::Slice(slice) => slice.row.ty.clone(),
        }
    }

    pub fn into_val(self) -> Val {
        let tuple = |values: Vec<Value>| Val::scalars(Kind::Tuple, values);
        let shape = tuple(self.shape());
        let storage = match self.storage {
            Storage::Array(handle) => Val::Array(handle),
            Storage::Slice(slice) => Val::Slice(slice),
        };
        let steps =
            Val::Group(Kind::Tuple, self.axes.into_iter().map(|axis| tuple(axis.steps)).collect());
        let storage = Val::reference(Place::Value(storage), self.is_mutable);
        Val::Group(
            Kind::Struct(&VIEW),
            vec![storage, Val::Scalar(self.layout), shape, tuple(self.origin), steps],
        )
    }
}

/// ndarray words its panics by whether it has debug assertions, which it has if this crate does.
fn message(
    brief: &'static str,
    detailed: impl Fn(&[usize]) -> String + Send + Sync + 'static,
) -> Shared<Message> {
    match cfg!(debug_assertions) {
        true => Message::new(brief, move |values| detailed(&numbers(values))),
        false => Message::fixed(brief),
    }
}

fn numbers(values: &[Constant]) -> Vec<usize> {
    values.iter().map(|value| value.bits() as usize).collect()
}

impl Lowerer<'_, '_> {
    pub fn is_ndarray(&self, place: &Place) -> bool {
        matches!(self.aggregate(place), Some((Kind::Struct(adt), _)) if adt.is_ndarray())
    }

    /// `None` if `place` has no ndarray or view behind its references.
    pub fn ndarray(&mut self, place: &Place) -> Lowered<Option<View>> {
        let by_ref = self.referent(place)?.map(|(_, mutable)| mutable);
        let place = self.autoderef(place.clone())?;
        let Some((_, count)) = self.aggregate(&place).filter(|_| self.is_ndarray(&place)) else {
            return Ok(None);
        };
        let first = self.part(place.clone(), 0)?;
        let is_mutable =
            self.referent(&first)?.is_none_or(|(_, mutable)| mutable) && by_ref != Some(false);
        let first = self.autoderef(first)?;
        let storage = match (self.handle(&first)?, first) {
            (Some(handle), _) => Storage::Array(handle),
            (_, Place::Value(Val::Slice(slice))) => Storage::Slice(slice),
            _ => return self.refuse("a kernel cannot choose between these ndarrays at run time: use each in its own branch"),
        };
        let mut rest = (1..count)
            .map(|number| self.read_part(&place, number))
            .collect::<Lowered<Vec<Val>>>()?
            .into_iter();
        let mut next = || rest.next().and_then(|part| part.leaves());
        let layout = next().expect("it has a layout")[0];
        let mut view = self.whole(storage, next(), layout);
        if let (Some(origin), Some(steps)) = (next(), next()) {
            let rank = origin.len();
            for (number, axis) in view.axes.iter_mut().enumerate() {
                axis.steps = steps[number * rank..][..rank].to_vec();
            }
            view.origin = origin;
        }
        Ok(Some(View { is_mutable, ..view }))
    }

    fn ndarray_of(&mut self, value: &Val) -> Lowered<Option<View>> {
        self.ndarray(&Place::Value(value.clone()))
    }

    fn layout(&mut self, layout: Layout) -> Value {
        self.builder.index(layout as usize)
    }

    fn has_layout(&mut self, view: &View, layout: Layout) -> Value {
        self.builder.compare_with(CompareOp::Eq, view.layout, layout as i128)
    }

    /// All of the storage in row-major order. A slice may be given a shape.
    fn whole(&mut self, storage: Storage, shape: Option<Vec<Value>>, layout: Value) -> View {
        let (zero, extents) = (self.builder.index(0), self.extents_of(&storage));
        let shape = shape.unwrap_or(extents.clone());
        let axis = |(number, &len): (usize, &Value)| {
            let steps = match storage {
                Storage::Array(_) => (0..extents.len())
                    .map(|k| self.builder.index(usize::from(k == number)))
                    .collect(),
                Storage::Slice(_) => vec![self.builder.product(&shape[number + 1..])],
            };
            Axis { len, steps }
        };
        let axes = shape.iter().enumerate().map(axis).collect();
        View { storage, origin: vec![zero; extents.len()], axes, layout, is_mutable: true }
    }

    fn extents_of(&mut self, storage: &Storage) -> Vec<Value> {
        match storage {
            Storage::Array(handle) => self.bounds_of(handle)[1].clone(),
            Storage::Slice(slice) => vec![slice.len],
        }
    }

    /// Its handle, if it surely is all of an `Array` in that one's order.
    fn as_whole(&mut self, view: &View) -> Option<Handle> {
        let Storage::Array(handle) = &view.storage else { return None };
        let whole = self.whole(view.storage.clone(), None, view.layout);
        (whole.axes == view.axes && whole.origin == view.origin).then(|| handle.clone())
    }

    /// Moves a view's origin by this many steps along an axis.
    fn advance(&mut self, origin: &mut [Value], axis: &Axis, count: Value) {
        for (start, &step) in origin.iter_mut().zip(&axis.steps) {
            let distance = self.builder.mul(count, step);
            *start = self.builder.add(*start, distance);
        }
    }

    /// At a point that is in bounds.
    fn element(&mut self, view: &View, point: &[Value]) -> Memory {
        let mut offsets = view.origin.clone();
        view.axes
            .iter()
            .zip(point)
            .for_each(|(axis, &index)| self.advance(&mut offsets, axis, index));
        match &view.storage {
            Storage::Array(handle) => self.element_at(handle, offsets),
            Storage::Slice(slice) => self.slot(slice, offsets[0]),
        }
    }

    fn element_value(&mut self, view: &View, point: &[Value]) -> Lowered {
        let element = self.element(view, point);
        self.load(&element)
    }

    fn element_reference(&mut self, view: &View, point: &[Value]) -> Val {
        Val::reference(Place::Memory(self.element(view, point)), view.is_mutable)
    }

    /// The row-major position in the storage of these offsets.
    fn position_of(&mut self, storage: &Storage, offsets: &[Value]) -> Value {
        let (extents, zero) = (self.extents_of(storage), self.builder.index(0));
        extents.into_iter().zip(offsets).fold(zero, |outer, (extent, &offset)| {
            let rows = self.builder.mul(outer, extent);
            self.builder.add(rows, offset)
        })
    }

    /// Whether its elements lie side by side in the storage, in row-major order.
    fn is_contiguous(&mut self, view: &View) -> Value {
        let (mut size, mut holds) = (self.builder.index(1), self.builder.constant(true));
        for axis in view.axes.iter().rev() {
            let stride = self.position_of(&view.storage, &axis.steps);
            let (fits, is_single) = (
                self.builder.compare(CompareOp::Eq, stride, size),
                self.builder.compare_with(CompareOp::Eq, axis.len, 1),
            );
            let fits = self.builder.or(fits, is_single);
            (holds, size) = (self.builder.and(holds, fits), self.builder.mul(size, axis.len));
        }
        let is_empty = self.builder.compare_with(CompareOp::Eq, size, 0);
        self.builder.or(holds, is_empty)
    }

    /// The elements of a view that `is_contiguous`.
    fn contiguous_elements(&mut self, view: &View) -> Place {
        let all = match &view.storage {
            Storage::Array(handle) => self.flattened(handle),
            Storage::Slice(slice) => slice.clone(),
        };
        let (first, len) =
            (self.position_of(&view.storage, &view.origin), self.builder.product(&view.shape()));
        // An empty view may start anywhere.
        let first = self.builder.binary(BinaryOp::Min, first, all.len);
        self.window(&all, first, len)
    }

    /// Whether plain Rust surely has its elements side by side, in row-major order.
    fn is_surely_standard(&mut self, view: &View) -> Value {
        let (is_exact, is_contiguous) =
            (self.has_layout(view, Layout::Exact), self.is_contiguous(view));
        self.builder.and(is_exact, is_contiguous)
    }

    /// `a[index]`, with one check for each axis.
    pub fn index_ndarray(&mut self, view: &View, index: Val) -> Lowered<Place> {
        let is_tuple = matches!(index, Val::Group(Kind::Tuple, _));
        let is_scalar = matches!(index, Val::Scalar(_));
        let point = self.point(index, view)?;
        let rank = point.len();
        let message = message("ndarray: index out of bounds", move |values| {
            let index = format!("{:?}", &values[..rank]);
            let parts = &index[1..index.len() - 1];
            let index = match (is_scalar, is_tuple) {
                (true, _) => parts,
                (_, true) => &format!("({parts})"),
                _ => &index,
            };
            format!(
                "ndarray: index {index} is out of bounds for array of shape {:?}",
                &values[rank..]
            )
        });
        let shown = [point.clone(), view.shape()].concat();
        for (&index, axis) in point.iter().zip(&view.axes) {
            let is_inside = self.builder.compare(CompareOp::Lt, index, axis.len);
            self.check_ndarray(is_inside, message.clone(), &shown);
        }
        Ok(Place::Memory(self.element(view, &point)))
    }

    /// The numbers in an index, a shape or an `Axis`, however it is written.
    fn dimensions(&mut self, value: Val) -> Lowered<Vec<Value>> {
        self.dereferenced(value)?.leaves().ok_or_else(|| self.refusal("in a kernel, the shape or the index of an ndarray is a number, a tuple or an array"))
    }

    fn point(&mut self, index: Val, view: &View) -> Lowered<Vec<Value>> {
        Some(self.dimensions(index)?)
            .filter(|point| point.len() == view.axes.len())
            .ok_or_else(|| self.refusal("this index has another rank than its ndarray"))
    }

    /// As ndarray gives a point or a shape: a tuple, or a lone number.
    fn pattern(point: &[Value]) -> Val {
        if let [only] = point {
            Val::Scalar(*only)
        } else {
            Val::scalars(Kind::Tuple, point.iter().copied())
        }
    }

    /// Checks with one of ndarray's `message`s, which shows these values if it is detailed.
    fn check_ndarray(&mut self, holds: Value, message: Shared<Message>, shown: &[Value]) {
        self.builder.check(holds, message, if cfg!(debug_assertions) { shown } else { &[] });
    }

    /// An iteration's own array as the `OWNED` that an element or a plain call takes. Any other value stays.
    pub fn as_owned_ndarray(&mut self, value: Val) -> Val {
        match &value {
            Val::Group(Kind::Struct(adt), parts)
                if **adt == OWN_TO_ITERATION
                    && let Val::Slice(elements) = &parts[0] =>
            {
                let shape = parts[2].leaves().expect("a shape");
                let window =
                    [vec![elements.offset], vec![self.builder.index(0); shape.len()], shape]
                        .concat();
                let handle =
                    Handle { window, ..Handle::new(elements.row.array, elements.row.ty.clone()) };
                Val::Group(Kind::Struct(&OWNED), vec![Val::Array(handle), parts[1].clone()])
            }
            _ => value,
        }
    }
}
