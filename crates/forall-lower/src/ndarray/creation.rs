//! New ndarrays, and the copies that plain calls get.

use std::rc::Rc;

use forall_ir::{CompareOp, Constant, Op, Scalar, Value};

use super::elementwise::ZIP;
use super::{Layout, OWN_TO_ITERATION, OWNED, Storage, View};
use crate::builtins::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Kind, Place, Val};
use crate::{Info, RESULT, Ty};

/// The numbers of two of ndarray's `ErrorKind`s.
const INCOMPATIBLE_SHAPE: u8 = 1;
const OUT_OF_BOUNDS: u8 = 4;

pub(super) type Element<'e, 's, 'l> = &'e mut dyn FnMut(&mut Lowerer<'s, 'l>, &[Value]) -> Lowered;

/// The elements of the ndarray in the type that rustc has found.
fn element_in(detail: &Info) -> Option<Rc<Ty>> {
    fn find(ty: &Ty) -> Option<&Ty> {
        ty.as_ndarray().map(|found| found.0).or_else(|| ty.children().into_iter().find_map(find))
    }
    if let Info::Type(ty, _) = detail { find(ty).cloned().map(Rc::new) } else { None }
}

impl<'s, 'l> Lowerer<'s, 'l> {
    /// With a view of it. The host program's is of zeros, and an iteration's has yet to be written.
    pub(super) fn new_ndarray(
        &mut self,
        shape: &[Value],
        element: Rc<Ty>,
        layout: Value,
    ) -> Lowered<(Val, View)> {
        self.require_layout(&element)?;
        self.needs_its_caller = true;
        let value = if self.is_parallel() {
            let len = self.builder.product(shape);
            let parts = vec![
                Val::Slice(self.new_vector(&element, len)),
                Val::Scalar(layout),
                Val::scalars(Kind::Tuple, shape.to_vec()),
            ];
            Val::Group(Kind::Struct(&OWN_TO_ITERATION), parts)
        } else {
            let domain = [&vec![self.builder.index(0); shape.len()], shape].concat();
            let array =
                self.builder.value(Op::Allocate, &domain, element.array(shape.len()).into());
            Val::Group(
                Kind::Struct(&OWNED),
                vec![Val::Array(Handle::new(array, element)), Val::Scalar(layout)],
            )
        };
        let view = self.ndarray_of(&value)?.expect("it is an ndarray");
        Ok((value, view))
    }

    /// The layout of an array that is made from these.
    pub(super) fn layout_after(&mut self, sources: &[&View]) -> Value {
        let are_standard: Vec<Value> =
            sources.iter().map(|source| self.is_surely_standard(source)).collect();
        let (holds, [exact, unknown]) = (
            self.builder.all(are_standard),
            [Layout::Exact, Layout::Unknown].map(|each| self.layout(each)),
        );
        self.builder.select(holds, exact, unknown)
    }

    /// An array of what `element` gives at each point, which it may do in any order.
    pub(super) fn tabulated(
        &mut self,
        shape: &[Value],
        ty: Rc<Ty>,
        sources: &[&View],
        element: Element<'_, 's, 'l>,
    ) -> Lowered {
        self.tabulated_in(shape, ty, sources, false, element)
    }

    fn tabulated_in(
        &mut self,
        shape: &[Value],
        ty: Rc<Ty>,
        sources: &[&View],
        is_ordered: bool,
        element: Element<'_, 's, 'l>,
    ) -> Lowered {
        let (layout, is_ordered) = (self.layout_after(sources), is_ordered || ty.can_tear());
        let (array, view) = self.new_ndarray(shape, ty, layout)?;
        self.for_each_point(shape, is_ordered, &mut |this, point| {
            let value = element(this, point)?;
            let place = this.element(&view, point);
            this.store(&place, value)
        })?;
        Ok(array)
    }

    /// The same for what a user's function gives, if `arguments` makes its arguments. It keeps to the order if that shows.
    pub(super) fn mapped(
        &mut self,
        shape: &[Value],
        sources: &[&View],
        detail: &Info,
        function: &Val,
        arguments: Element<'_, 's, 'l>,
    ) -> Lowered {
        let (is_ordered, seen) = self.try_function(shape.len(), function, arguments)?;
        let ty = element_in(detail).or(seen.map(Rc::new)).ok_or_else(|| {
            self.refusal("in a kernel, the elements of an ndarray are plain values")
        })?;
        self.tabulated_in(shape, ty, sources, is_ordered, &mut |this, point| {
            arguments(this, point).and_then(|arguments| this.call_spread(function, arguments))
        })
    }

    /// `to_owned`
    pub(super) fn owned_copy(&mut self, view: &View) -> Lowered {
        self.tabulated(&view.shape(), view.element_type(), &[view], &mut |this, point| {
            this.element_value(view, point)
        })
    }

    fn uniform(&mut self, shape: &Val, ty: Rc<Ty>, value: Val) -> Lowered {
        let shape = self.dimensions(shape.clone())?;
        let is_zero = |&leaf: &Value| {
            self.builder.values.constant(leaf).is_some_and(|constant| constant.bits() == 0)
        };
        if !self.is_parallel()
            && !ty.any(&|ty| matches!(ty, Ty::Enum(_)))
            && value.leaves().is_some_and(|leaves| leaves.iter().all(is_zero))
        {
            let layout = self.layout(Layout::Exact);
            return self.new_ndarray(&shape, ty, layout).map(|made| made.0);
        }
        self.tabulated(&shape, ty, &[], &mut |_, _| Ok(value.clone()))
    }

    /// A view of a slice, a vector or a fixed-size array, if `value` is one.
    pub(super) fn view_of_sequence(
        &mut self,
        value: &Val,
        shape: Option<Vec<Value>>,
    ) -> Lowered<Option<View>> {
        let place = self.autoderef(Place::Value(value.clone()))?;
        if self.sequence_len(&place).is_none() {
            return Ok(None);
        }
        let (elements, layout) = (self.slice(&place)?, self.layout(Layout::Exact));
        let is_mutable = matches!(value, Val::Ref { mutable: true, .. });
        Ok(Some(View { is_mutable, ..self.whole(Storage::Slice(elements), shape, layout) }))
    }

    /// An array of this rank, from a sequence whose elements are fixed-size arrays for the further axes.
    fn stacked(&mut self, rows: &Val, rank: usize, ty: Option<Rc<Ty>>) -> Lowered<Option<Val>> {
        let Some(rows) = self.view_of_sequence(rows, None)? else { return Ok(None) };
        let (mut shape, mut inner) = (rows.shape(), rows.element_type());
        while let (Ty::List(element, len), true) = (&*inner.clone(), shape.len() < rank) {
            shape.push(self.builder.index(*len));
            inner = Rc::new(Ty::clone(element));
        }
        let element = &mut |this: &mut Self, point: &[Value]| {
            let row = Place::Memory(this.element(&rows, &point[..1]));
            point[1..]
                .iter()
                .try_fold(row, |list, &index| this.item(list, index))
                .and_then(|place| this.read(&place))
        };
        self.tabulated(&shape, ty.unwrap_or(inner), &[], element).map(Some)
    }

    /// `None` if ndarray's function with this path is no built-in for these arguments.
    pub fn ndarray_function(
        &mut self,
        path: &str,
        name: &str,
        args: &[Val],
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let ty = element_in(detail);
        let scalar = ty
            .as_deref()
            .and_then(|ty| if let &Ty::Scalar(scalar) = ty { Some(scalar) } else { None });
        let one = |this: &mut Self, scalar: Scalar| this.number("1", scalar);
        Ok(Some(match (name, args, ty) {
            ("from" | "indexed", [producer], _) if path.starts_with("ndarray::zip::Zip<") => {
                let producer = self.producer(producer)?;
                let indices = (name == "indexed")
                    .then(|| self.points(producer.lens(), |_, point| Self::pattern(point)));
                Val::Group(
                    Kind::Struct(&ZIP),
                    indices.into_iter().chain([producer]).map(super::Grid::into_val).collect(),
                )
            }
            ("zeros", [shape], Some(ty)) if !ty.has_users_type() => {
                let zero = self.zero_of(&ty);
                self.uniform(shape, ty, zero)?
            }
            ("ones", [shape], Some(ty)) if let Some(scalar) = scalar => {
                let one = Val::Scalar(one(self, scalar));
                self.uniform(shape, ty, one)?
            }
            ("eye", &[Val::Scalar(len)], Some(ty)) if let Some(scalar) = scalar => {
                self.tabulated(&[len, len], ty, &[], &mut |this, point| {
                    let is_diagonal = this.builder.compare(CompareOp::Eq, point[0], point[1]);
                    let (one, zero) = (one(this, scalar), this.builder.zero(&scalar.into()));
                    Ok(Val::Scalar(this.builder.select(is_diagonal, one, zero)))
                })?
            }
            ("from_elem", [shape, value], ty)
                if let Some(ty) = ty
                    .clone()
                    .or(value.plain_type(&self.builder.values).map(Rc::new))
                    .filter(|ty| ty.clones_by_parts()) =>
            {
                self.uniform(shape, ty, value.clone())?
            }
            ("from_shape_fn", [shape, function], _) => {
                let shape = self.dimensions(shape.clone())?;
                self.mapped(&shape, &[], detail, function, &mut |_, point| {
                    Ok(Val::Group(Kind::Tuple, vec![Self::pattern(point)]))
                })?
            }
            ("from_shape_vec", [shape, elements], Some(ty)) => {
                let shape = self.dimensions(shape.clone())?;
                self.reshaped(shape, elements, ty)?
            }
            ("concatenate" | "stack", [axis, parts], Some(ty)) if ty.clones_by_parts() => {
                return self.joined(axis, parts, name == "stack", ty);
            }
            ("from_iter", [items], Some(ty)) => {
                let (items, vector) = (
                    self.iterator(items.clone())?,
                    Info::Type(Ty::Vector(Box::new(Ty::clone(&ty))), ""),
                );
                let elements = self
                    .iterator_method(Builtin::collect, items, Vec::new(), &vector)?
                    .expect("it is a built-in");
                return self.stacked(&elements, 1, Some(ty));
            }
            ("from" | "aview1", [elements], _)
                if let Info::Type(view, _) = detail
                    && view.is_view() =>
            {
                let is_flat = view.as_ndarray().is_some_and(|(_, rank)| rank == 1);
                return Ok(self
                    .view_of_sequence(elements, None)?
                    .filter(|_| is_flat)
                    .map(View::into_val));
            }
            ("from" | "from_vec" | "arr1" | "arr2" | "arr3", [rows], Some(ty))
                if let Info::Type(array, _) = detail
                    && let Some((_, rank)) = array.as_ndarray()
                    && ty.clones_by_parts() =>
            {
                return self.stacked(rows, rank, Some(ty));
            }
            _ => return Ok(None),
        }))
    }

    /// `concatenate` or `stack`, of a fixed-size array of views.
    fn joined(
        &mut self,
        axis: &Val,
        parts: &Val,
        stacks: bool,
        ty: Rc<Ty>,
    ) -> Lowered<Option<Val>> {
        let Val::Group(Kind::List, parts) = self.dereferenced(parts.clone())? else {
            return Ok(None);
        };
        let Some(mut views) = parts
            .iter()
            .map(|part| self.ndarray_of(part))
            .collect::<Lowered<Option<Vec<View>>>>()?
            .filter(|views| !views.is_empty())
        else {
            return Ok(None);
        };
        let number = self.axis_number(axis, views[0].axes.len() + usize::from(stacks))?;
        views
            .iter_mut()
            .filter(|_| stacks)
            .for_each(|view| *view = self.with_new_axis(view, number));
        let (mut shape, mut agreements) = (views[0].shape(), Vec::new());
        for view in &views[1..] {
            for ((k, len), axis) in (0..).zip(&mut shape).zip(&view.axes) {
                let (is_joined, is_same) = (
                    self.builder.compare_with(CompareOp::Eq, number, k),
                    self.builder.compare(CompareOp::Eq, *len, axis.len),
                );
                agreements.push(self.builder.or(is_joined, is_same));
                let longer = self.builder.add(*len, axis.len);
                *len = self.builder.select(is_joined, longer, *len);
            }
        }
        let agree = self.builder.all(agreements);
        let result = self.choose(agree, |this, agree| {
            if !agree {
                let kind =
                    this.builder.constant(Constant::of(Scalar::U8, INCOMPATIBLE_SHAPE.into()));
                return Ok(this.shape_error(kind));
            }
            let (layout, mut start) = (this.layout(Layout::Unknown), this.builder.index(0));
            let (array, whole) = this.new_ndarray(&shape, ty.clone(), layout)?;
            for view in &views {
                let len = this.split_axes(view, number).0.len;
                let target = this.stretch_of(&whole, number, start, len);
                this.overwrite_each(&target, &mut |this, point| this.element_value(view, point))?;
                start = this.builder.add(start, len);
            }
            Ok(this.variant(&RESULT, None, 0, vec![array]))
        });
        result.map(Some)
    }

    /// An `Err` of the kind with this number.
    fn shape_error(&mut self, kind: Value) -> Val {
        let error = Val::pair(Val::Scalar(kind), self.zero_of(&Ty::Text));
        self.variant(&RESULT, None, 1, vec![error])
    }

    /// `from_shape_vec`
    fn reshaped(&mut self, shape: Vec<Value>, elements: &Val, ty: Rc<Ty>) -> Lowered {
        let view =
            self.view_of_sequence(elements, Some(shape.clone()))?.ok_or_else(|| self.mismatch())?;
        let (wanted, given) = (self.builder.product(&shape), self.extents_of(&view.storage)[0]);
        // In floats, the product cannot wrap round.
        let rough = shape.iter().fold(self.builder.constant(1_f64), |product, &len| {
            let len = self.builder.cast(len, Scalar::F64);
            self.builder.mul(product, len)
        });
        let limit = self.builder.constant(isize::MAX as f64);
        let fits = self.builder.compare(CompareOp::Lt, rough, limit);
        self.builder.check(
            fits,
            forall_ir::Message::lack_of_memory("this shape has too many elements".to_owned()),
            &[],
        );
        let agree = self.builder.compare(CompareOp::Eq, wanted, given);
        self.choose(agree, |this, agree| {
            if agree {
                let array = this.tabulated(&shape, ty.clone(), &[], &mut |this, point| {
                    this.element_value(&view, point)
                })?;
                return Ok(this.variant(&RESULT, None, 0, vec![array]));
            }
            let is_short = this.builder.compare(CompareOp::Lt, given, wanted);
            let [a, b] = [OUT_OF_BOUNDS, INCOMPATIBLE_SHAPE]
                .map(|kind| this.builder.constant(Constant::of(Scalar::U8, kind.into())));
            let kind = this.builder.select(is_short, a, b);
            Ok(this.shape_error(kind))
        })
    }

    /// The `Array` that a plain call gets for an ndarray. Unless it is all of one, that is a copy, which comes with its own view.
    pub fn ndarray_for_call(&mut self, view: &View) -> Lowered<(Val, Option<View>)> {
        let parts = |handle: Handle| {
            Val::Group(Kind::Struct(&OWNED), vec![Val::Array(handle), Val::Scalar(view.layout)])
        };
        if let Some(handle) = self.as_whole(view) {
            return Ok((parts(handle), None));
        }
        let copy = self.owned_copy(view)?;
        let own = self.ndarray_of(&copy)?;
        Ok((self.as_owned_ndarray(copy), own))
    }
}
