//! The methods of ndarray's arrays and views, by name.

use forall_ir::{BinaryOp, CompareOp, Message, Value};
use forall_tree::ForeignMethod;

use super::elementwise::ZIP;
use super::{DIM, Layout, View};
use crate::builtins::Builtin;
use crate::iterators::Iter;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Info, Ty};

/// Plain calls of these would tell the layout of the kernel's array.
const SHOW_THE_LAYOUT: [&str; 6] =
    ["strides", "stride_of", "into_raw_vec", "into_raw_vec_and_offset", "into_shape", "as_ptr"];

const ELEMENTWISE: [&str; 12] =
    ["abs", "sqrt", "exp", "ln", "sin", "cos", "tanh", "powi", "powf", "recip", "floor", "ceil"];

fn one(value: Val) -> Val {
    Val::Group(Kind::Tuple, vec![value])
}

impl Lowerer<'_, '_> {
    /// `None` if there is no such built-in for these values. `is_builtin` says that Rust surely picks ndarray's method.
    pub fn ndarray_method(
        &mut self,
        name: &str,
        is_builtin: bool,
        receiver: &Place,
        args: &[Val],
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let target = self.autoderef(receiver.clone())?;
        if self.aggregate(&target).is_some_and(|(kind, _)| kind == Kind::Struct(&ZIP)) {
            return if is_builtin {
                self.zip_method(name, &target, args, detail)
            } else {
                Ok(None)
            };
        }
        let Some(mut view) = self.ndarray(receiver)? else { return Ok(None) };
        if SHOW_THE_LAYOUT.contains(&name) {
            let is_known = self.is_surely_standard(&view);
            self.require_known_layout(name, is_known);
        }
        let is_owned =
            !matches!(self.aggregate(&target), Some((Kind::Struct(adt), _)) if *adt == super::VIEW);
        match (name, ForeignMethod::named(name)) {
            _ if !is_builtin => return Ok(None),
            ("clone", _)
                if is_owned && self.is_parallel() && view.element_type().clones_by_parts() =>
            {
                return self.owned_copy(&view).map(Some);
            }
            ("into_iter", _) => {
                return Ok(self
                    .read(receiver)
                    .and_then(|value| self.ndarray_iterator(&value))?
                    .map(Iter::into_val));
            }
            (_, None) => return Ok(None),
            (_, Some(ForeignMethod::OwnValue)) => {}
            (_, Some(method)) => view.is_mutable = method.mutates(),
        }
        let name = name.strip_suffix("_mut").or(name.strip_prefix("par_")).unwrap_or(name);
        if let Some(part) = self.subview(name.strip_suffix("_move").unwrap_or(name), &view, args)? {
            let stays_owned =
                is_owned && ForeignMethod::named(name) == Some(ForeignMethod::OwnValue);
            return Ok(Some(if stays_owned { self.owned_copy(&part)? } else { part.into_val() }));
        }
        for method in [Self::query, Self::traversal, Self::computation] {
            if let Some(value) = method(self, name, &view, args, detail)? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    fn require_known_layout(&mut self, name: &str, is_known: Value) {
        let text = format!(
            "a kernel cannot tell what `{name}` gives here, since it does not know this ndarray to be row-major: use `iter` or indices"
        );
        self.builder.check(is_known, Message::refusal(text), &[]);
    }

    fn subview(&mut self, name: &str, view: &View, args: &[Val]) -> Lowered<Option<View>> {
        let rank = view.axes.len();
        Ok(Some(match (name, args) {
            ("view", []) => view.clone(),
            ("t" | "reversed_axes", []) => self.transposed(view),
            ("diag", []) => self.diagonal(view),
            ("row" | "column", &[Val::Scalar(index)]) => {
                let number = self.builder.index(usize::from(name == "column"));
                self.index_axis(view, number, index)
            }
            ("index_axis", [axis, Val::Scalar(index)]) => {
                let number = self.axis_number(axis, rank)?;
                self.index_axis(view, number, *index)
            }
            ("insert_axis", [axis]) => {
                let number = self.dimensions(axis.clone())?[0];
                let fits = self.builder.compare_with(CompareOp::Le, number, rank as i128);
                self.check(fits, "assertion failed: axis.index() <= self.ndim()");
                self.with_new_axis(view, number)
            }
            ("permuted_axes", [order]) => {
                let order = self.dimensions(order.clone())?;
                let order = order.iter().map(|&number| {
                    self.builder.values.constant(number).map(|number| number.bits() as usize)
                });
                let order: Vec<usize> = order.flatten().collect();
                if !(0..rank).all(|number| order.contains(&number)) {
                    return Ok(None);
                }
                self.rearranged(
                    view,
                    order.into_iter().map(|number| view.axes[number].clone()).collect(),
                )
            }
            ("slice", [elements])
                if let Val::Group(Kind::Tuple, elements) =
                    self.dereferenced(elements.clone())? =>
            {
                self.sliced(view, &elements)?
            }
            _ => return Ok(None),
        }))
    }

    /// Those that need no loop.
    fn query(&mut self, name: &str, view: &View, args: &[Val], _: &Info) -> Lowered<Option<Val>> {
        let shape = view.shape();
        let len = self.builder.product(&shape);
        Ok(Some(match (name, args) {
            ("len", []) => Val::Scalar(len),
            ("is_empty", []) => Val::Scalar(self.builder.compare_with(CompareOp::Eq, len, 0)),
            ("ndim", []) => Val::Scalar(self.builder.index(shape.len())),
            ("nrows" | "ncols", []) => Val::Scalar(shape[usize::from(name == "ncols")]),
            ("is_square", []) => {
                Val::Scalar(self.builder.compare(CompareOp::Eq, shape[0], shape[1]))
            }
            ("dim", []) => Self::pattern(&shape),
            ("raw_dim", []) => {
                Val::Group(Kind::Struct(&DIM), vec![Val::scalars(Kind::List, shape)])
            }
            ("shape", []) => Val::scalars(Kind::List, shape).borrowed(),
            ("len_of", [axis]) => self
                .axis_number(axis, shape.len())
                .map(|number| Val::Scalar(self.split_axes(view, number).0.len))?,
            ("get" | "first" | "last", _) => {
                let point = match args {
                    [index] => self.point(index.clone(), view)?,
                    _ if name == "first" => vec![self.builder.index(0); shape.len()],
                    _ => shape
                        .iter()
                        .map(|&len| self.builder.binary_with(BinaryOp::Sub, len, 1))
                        .collect(),
                };
                let (is_inside, element) = (
                    self.builder.is_in_bounds(&point, &shape),
                    self.element_reference(view, &point),
                );
                self.some_if(is_inside, element)
            }
            ("multi_slice", [Val::Group(Kind::Tuple, slices)]) => {
                self.disjoint_slices(view, slices)?
            }
            ("split_at", [axis, Val::Scalar(index)]) => self
                .axis_number(axis, shape.len())
                .map(|number| self.halves(view, number, *index))?,
            ("broadcast", [shape]) => {
                let shape = self.dimensions(shape.clone())?;
                let Some(fits) = self.can_broadcast(view, &shape) else {
                    return Ok(Some(self.none()));
                };
                let stretched = self.broadcast(view, &shape, false);
                let stretched = self.rearranged(view, stretched.axes);
                self.some_if(fits, stretched.into_val())
            }
            ("swap", [a, b]) => {
                let [a, b] = [a, b].map(|index| self.index_ndarray(view, index.clone()));
                self.swap(&a?, &b?).map(|()| Val::UNIT)?
            }
            ("as_slice" | "as_slice_memory_order" | "is_standard_layout", []) => {
                let (is_contiguous, is_copied) =
                    (self.is_contiguous(view), self.has_layout(view, Layout::Copied));
                let (is_exact, is_own) =
                    (self.has_layout(view, Layout::Exact), self.builder.not(is_copied));
                // Elements that are in order here are right as a slice, even if plain Rust would have them in another.
                let is_known = match name {
                    "as_slice_memory_order" => self.builder.and(is_exact, is_contiguous),
                    "as_slice" => self.builder.or(is_exact, is_contiguous),
                    _ => {
                        let is_whole_copy = self.builder.and(is_copied, is_contiguous);
                        self.builder.or(is_exact, is_whole_copy)
                    }
                };
                self.require_known_layout(name, is_known);
                let is_standard = self.builder.and(is_own, is_contiguous);
                let elements = Val::reference(self.contiguous_elements(view), view.is_mutable);
                if name == "is_standard_layout" {
                    Val::Scalar(is_standard)
                } else {
                    self.some_if(is_standard, elements)
                }
            }
            _ => return Ok(None),
        }))
    }

    /// Those that give an iterator.
    fn traversal(
        &mut self,
        name: &str,
        view: &View,
        args: &[Val],
        _: &Info,
    ) -> Lowered<Option<Val>> {
        let rank = view.axes.len();
        let grid = match (name, args) {
            ("iter", []) => return Ok(Some(self.ndarray_elements(view.clone()).into_val())),
            _ if rank == 0 => return Ok(None),
            ("indexed_iter", []) => {
                let view = view.clone();
                self.points(view.shape(), move |this, point| {
                    Val::pair(Self::pattern(point), this.element_reference(&view, point))
                })
            }
            ("windows", [shape]) => {
                self.point(shape.clone(), view).map(|shape| self.windows(view, &shape))?
            }
            ("axis_chunks_iter", [axis, Val::Scalar(size)]) => {
                self.axis_number(axis, rank).map(|number| self.axis_chunks(view, number, *size))?
            }
            ("exact_chunks", [shape]) => {
                self.point(shape.clone(), view).map(|shape| self.exact_chunks(view, &shape))?
            }
            ("outer_iter" | "axis_iter" | "rows" | "columns" | "lanes", _) => {
                let number = match args {
                    [axis] => self.axis_number(axis, rank)?,
                    _ => self.builder.index(if name == "rows" { rank - 1 } else { 0 }),
                };
                let (axis, others) = self.split_axes(view, number);
                if name.ends_with("iter") {
                    self.subviews(view, vec![axis], others)
                } else {
                    self.subviews(view, others, vec![axis])
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(grid.into_val()))
    }

    /// Those that loop over the elements.
    fn computation(
        &mut self,
        name: &str,
        view: &View,
        args: &[Val],
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let (shape, ty) = (view.shape(), view.element_type());
        let scalar = if let Ty::Scalar(scalar) = *ty { Some(scalar) } else { None };
        let source = args.iter().find_map(|arg| self.ndarray_of(arg).transpose()).transpose()?;
        let by_reference =
            &mut |this: &mut Self, point: &[Value]| Ok(one(this.element_reference(view, point)));
        let by_value =
            &mut |this: &mut Self, point: &[Value]| this.element_value(view, point).map(one);
        let nothing = &mut |_: &mut Self, _: &[Value], _: Val| Ok(());
        let done = |outcome: Lowered<()>| outcome.map(|()| Val::UNIT);
        Ok(Some(match (name, args, source, scalar) {
            ("map", [function], ..) => {
                self.mapped(&shape, &[view], detail, function, by_reference)?
            }
            ("for_each" | "map_inplace", [function], ..) => {
                done(self.visit_points(&shape, function, by_reference, nothing))?
            }
            ("fold", [initial, function], ..) => {
                self.folded(&shape, initial.clone(), function, by_reference)?
            }
            ("zip_mut_with", [_, function], Some(source), _) => {
                done(self.with_source(view, &source, &mut |this, source| {
                    let both = &mut |this: &mut Self, point: &[Value]| {
                        Ok(Val::pair(
                            this.element_reference(view, point),
                            this.element_reference(source, point),
                        ))
                    };
                    this.visit_points(&shape, function, both, nothing)
                }))?
            }
            ("accumulate_axis_inplace", [axis, function], ..) => {
                let (lane, others) = self
                    .axis_number(axis, shape.len())
                    .map(|number| self.split_axes(view, number))?;
                let turned = self.rearranged(view, [vec![lane], others].concat());
                let mut steps = turned.shape();
                let first = self.builder.index(1);
                steps[0] = self.builder.range_len(first, steps[0]);
                done(self.for_each_point(&steps, true, &mut |this, point| {
                    let next = [&[this.builder.add(point[0], first)], &point[1..]].concat();
                    let pair = [point, &next].map(|point| this.element_reference(&turned, point));
                    this.call(function, pair.into()).map(drop)
                }))?
            }
            ("map_axis" | "fold_axis", [axis, rest @ ..], ..) => {
                self.along_axis(view, axis, rest, detail)?
            }
            _ if !ty.clones_by_parts() => return Ok(None),
            ("to_owned" | "into_owned", [], ..) => self.owned_copy(view)?,
            ("to_vec", [], ..) => {
                let vector = self.new_vector(&ty, shape[0]);
                let target = self
                    .view_of_sequence(&Val::Slice(vector.clone()), None)?
                    .expect("it is a sequence");
                self.assign_ndarray(&target, view).map(|()| Val::Slice(vector))?
            }
            ("mapv" | "mapv_into", [function], ..) => {
                self.mapped(&shape, &[view], detail, function, by_value)?
            }
            ("mapv_inplace", [function], ..) => {
                done(self.visit_points(&shape, function, by_value, &mut |this, point, value| {
                    let place = this.element(view, point);
                    this.store(&place, value)
                }))?
            }
            ("fill", [value], ..) => {
                done(self.overwrite_each(view, &mut |_, _| Ok(value.clone())))?
            }
            ("assign", [_], Some(source), _) => done(self.assign_ndarray(view, &source))?,
            ("scaled_add", &[Val::Scalar(factor), _], Some(source), _) => {
                done(self.with_source(view, &source, &mut |this, source| {
                    this.update_each(BinaryOp::Add, view, &mut |this, point| {
                        this.number_at(source, point)
                            .map(|number| Val::Scalar(this.binary(BinaryOp::Mul, factor, number)))
                    })
                }))?
            }
            ("dot", [_], Some(other), Some(scalar)) => return self.dot(view, &other, scalar),
            (
                "sum" | "product" | "mean" | "var" | "std" | "sum_axis" | "mean_axis" | "var_axis"
                | "std_axis",
                _,
                _,
                Some(scalar),
            ) => self.statistics(name, view, scalar, args)?,
            ("pow2", [], _, Some(scalar)) if scalar.is_float() => {
                self.tabulated(&shape, ty, &[view], &mut |this, point| {
                    this.number_at(view, point)
                        .map(|number| Val::Scalar(this.binary(BinaryOp::Mul, number, number)))
                })?
            }
            (_, _, None, Some(scalar)) if scalar.is_float() && ELEMENTWISE.contains(&name) => {
                let builtin = Builtin::named(name).expect("floats have it");
                self.tabulated(&shape, ty, &[view], &mut |this, point| {
                    let number = Place::Value(this.element_value(view, point)?);
                    this.apply(builtin, number, args.to_vec(), &Info::None)?
                        .ok_or_else(|| this.mismatch())
                })?
            }
            _ => return Ok(None),
        }))
    }

    /// `map_axis` takes a function of each lane, and `fold_axis` a start and a step.
    fn along_axis(&mut self, view: &View, axis: &Val, args: &[Val], detail: &Info) -> Lowered {
        let (lane, others) =
            self.axis_number(axis, view.axes.len()).map(|number| self.split_axes(view, number))?;
        let shape: Vec<Value> = others.iter().map(|axis| axis.len).collect();
        let lanes = self.subviews(view, others, vec![lane]);
        let function = match args {
            [initial, step] => {
                let (initial, step) = (initial.clone(), step.clone());
                let by_reference = self.native(move |this, mut args| {
                    args[0] = args[0].clone().borrowed();
                    this.call(&step, args)
                });
                self.native(move |this, lane| {
                    let lane = this.ndarray_of(&lane[0])?.expect("it is a view");
                    this.folded(
                        &lane.shape(),
                        initial.clone(),
                        &by_reference,
                        &mut |this, point| Ok(one(this.element_reference(&lane, point))),
                    )
                })
            }
            _ => args[0].clone(),
        };
        self.mapped(&shape, &[view], detail, &function, &mut |this, point| {
            this.grid_item_at(&lanes, point).map(one)
        })
    }
}
