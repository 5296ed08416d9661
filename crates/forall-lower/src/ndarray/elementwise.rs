//! Loops over whole ndarrays: operators with broadcasting, assignments, and `Zip`.
//!
//! In the host program they are parallel, unless a user's function would show the order. Inside a `forall` they are serial.

use forall_ir::{BinaryOp, CompareOp, Forall, Message, Op, Shared, Value};

use super::creation::Element;
use super::{Axis, Grid, PARTS, View, adt, message, numbers};
use crate::iterators::Iter;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Adt, Info, Ty};

/// Its parts are the iterators that it has been given.
pub(super) static ZIP: Adt = adt("Zip", PARTS);

type Body<'b, 's, 'l> = &'b mut dyn FnMut(&mut Lowerer<'s, 'l>, &[Value]) -> Lowered<()>;
type WithViews<'w, 's, 'l> = &'w mut dyn FnMut(&mut Lowerer<'s, 'l>, &[View]) -> Lowered<()>;

/// An operand of an operator.
enum Operand {
    Array(View),
    Number(Value),
}

/// Takes a point, and what a function has given there.
type Finish<'f, 's, 'l> = &'f mut dyn FnMut(&mut Lowerer<'s, 'l>, &[Value], Val) -> Lowered<()>;

impl<'s, 'l> Lowerer<'s, 'l> {
    pub fn for_each_point(
        &mut self,
        shape: &[Value],
        is_ordered: bool,
        body: Body<'_, 's, 'l>,
    ) -> Lowered<()> {
        let bounds = [&vec![self.builder.index(0); shape.len()], shape].concat();
        self.needs_its_caller = true;
        if is_ordered || self.is_parallel() || shape.is_empty() {
            return self.serial_nest(&bounds, &[], body);
        }
        self.forall(Forall { is_trusted: true, ..Forall::internal(shape.len()) }, &bounds, body)
    }

    /// Calls a function on the parts of a tuple.
    pub(super) fn call_spread(&mut self, function: &Val, arguments: Val) -> Lowered {
        let Val::Group(Kind::Tuple, arguments) = arguments else {
            unreachable!("they come as a tuple")
        };
        self.call(function, arguments)
    }

    /// Whether a function changes more than its arguments point to, and the type of its result.
    pub(super) fn try_function(
        &mut self,
        rank: usize,
        function: &Val,
        arguments: Element<'_, 's, 'l>,
    ) -> Lowered<(bool, Option<Ty>)> {
        let mut ty = None;
        let changes = self.changes(|this, index| {
            let own = arguments(this, &vec![index; rank])?.map(&mut |leaf| match this
                .builder
                .values
                .ty(leaf)
                .clone()
            {
                array if let Some(rank) = array.array().map(|array| array.rank) => {
                    this.builder.value(Op::Allocate, &vec![index; 2 * rank], array)
                }
                _ => leaf,
            });
            this.call_spread(function, own)
                .map(|result| ty = result.plain_type(&this.builder.values))
        })?;
        Ok((changes, ty))
    }

    /// Calls a user's function at each point, and gives `finish` its result.
    pub(super) fn visit_points(
        &mut self,
        shape: &[Value],
        function: &Val,
        arguments: Element<'_, 's, 'l>,
        finish: Finish<'_, 's, 'l>,
    ) -> Lowered<()> {
        let (is_ordered, _) = self.try_function(shape.len(), function, arguments)?;
        self.for_each_point(shape, is_ordered, &mut |this, point| {
            let result = arguments(this, point)
                .and_then(|arguments| this.call_spread(function, arguments))?;
            finish(this, point, result)
        })
    }

    /// Whether a length is another, or else is 1.
    fn stretches_to(&mut self, len: Value, wanted: Value) -> Value {
        let (is_same, is_single) = (
            self.builder.compare(CompareOp::Eq, len, wanted),
            self.builder.compare_with(CompareOp::Eq, len, 1),
        );
        self.builder.or(is_same, is_single)
    }

    /// Runs `body` on the views, broadcast to a shape that they fit. Steps that are known make a loop fast, so there is a
    /// version for the usual case that no length is stretched unless it is a constant 1.
    fn with_broadcast(
        &mut self,
        views: &[&View],
        shape: &[Value],
        body: WithViews<'_, 's, 'l>,
    ) -> Lowered<()> {
        let one = self.builder.index(1);
        let pairs = views.iter().flat_map(|view| view.axes.iter().rev().zip(shape.iter().rev()));
        let agreements: Vec<Value> = pairs
            .filter(|(axis, _)| axis.len != one)
            .map(|(axis, &len)| self.builder.compare(CompareOp::Eq, axis.len, len))
            .collect();
        let is_usual = self.builder.all(agreements);
        let version = |this: &mut Self, is_usual: bool| {
            let views: Vec<View> =
                views.iter().map(|view| this.broadcast(view, shape, is_usual)).collect();
            body(this, &views).map(|()| Val::UNIT)
        };
        self.choose(is_usual, version).map(drop)
    }

    pub(super) fn broadcast(&mut self, view: &View, shape: &[Value], is_usual: bool) -> View {
        let (still, missing) = (self.single_axis(view), shape.len() - view.axes.len());
        let axes = shape.iter().enumerate().map(|(number, &len)| {
            let own = number.checked_sub(missing).map_or(&still, |number| &view.axes[number]);
            let is_single = if is_usual {
                self.builder.constant(own.len == still.len)
            } else {
                self.builder.compare(CompareOp::Eq, own.len, still.len)
            };
            Axis {
                len,
                steps: own
                    .steps
                    .iter()
                    .zip(&still.steps)
                    .map(|(&step, &zero)| self.builder.select(is_single, zero, step))
                    .collect(),
            }
        });
        View { axes: axes.collect(), ..view.clone() }
    }

    /// `None` if it has more axes.
    pub(super) fn can_broadcast(&mut self, source: &View, shape: &[Value]) -> Option<Value> {
        let fits: Vec<Value> = source
            .axes
            .iter()
            .rev()
            .zip(shape.iter().rev())
            .map(|(axis, &len)| self.stretches_to(axis.len, len))
            .collect();
        (source.axes.len() <= shape.len()).then(|| self.builder.all(fits))
    }

    fn require_broadcast(&mut self, source: &View, shape: &[Value]) -> Lowered<()> {
        let rank = source.axes.len();
        let message = Message::new("ndarray: could not broadcast", move |values| {
            let values = numbers(values);
            format!(
                "ndarray: could not broadcast array from shape: {:?} to: {:?}",
                &values[..rank],
                &values[rank..]
            )
        });
        let shown = [&source.shape(), shape].concat();
        let Some(fits) = self.can_broadcast(source, shape) else {
            return self.fail(message, &shown);
        };
        self.builder.check(fits, message, &shown);
        Ok(())
    }

    /// Runs `body` with `source` broadcast to the shape of `target`.
    pub(super) fn with_source(
        &mut self,
        target: &View,
        source: &View,
        body: &mut dyn FnMut(&mut Self, &View) -> Lowered<()>,
    ) -> Lowered<()> {
        self.require_broadcast(source, &target.shape())?;
        self.with_broadcast(&[source], &target.shape(), &mut |this, views| body(this, &views[0]))
    }

    /// Sets each element to what `new` gives for its point.
    pub(super) fn overwrite_each(
        &mut self,
        target: &View,
        new: Element<'_, 's, 'l>,
    ) -> Lowered<()> {
        self.for_each_point(
            &target.shape(),
            target.element_type().can_tear(),
            &mut |this, point| {
                let value = new(this, point)?;
                let place = this.element(target, point);
                this.store(&place, value)
            },
        )
    }

    pub fn assign_ndarray(&mut self, target: &View, source: &View) -> Lowered<()> {
        self.with_source(target, source, &mut |this, source| {
            this.overwrite_each(target, &mut |this, point| this.element_value(source, point))
        })
    }

    pub(super) fn number_at(&mut self, view: &View, point: &[Value]) -> Lowered<Value> {
        self.element_value(view, point).and_then(|element| self.as_scalar(element))
    }

    /// `None` unless it is a number or an ndarray of numbers. No crate but ndarray can have an operator for those.
    fn operand(&mut self, value: &Val) -> Lowered<Option<Operand>> {
        Ok(match self.ndarray_of(value)? {
            Some(view) => {
                matches!(*view.element_type(), Ty::Scalar(_)).then_some(Operand::Array(view))
            }
            None if self.is_scalar(value)? => Some(Operand::Number(self.as_scalar(value.clone())?)),
            None => None,
        })
    }

    /// Whether one of the operands is an ndarray.
    pub fn has_ndarray(&mut self, operands: &[Val]) -> Lowered<bool> {
        for operand in operands {
            let place = self.autoderef(Place::Value(operand.clone()))?;
            if self.is_ndarray(&place) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `-a` or `!a`.
    pub fn ndarray_unary(&mut self, negates: bool, a: &Val) -> Lowered<Option<Val>> {
        let Some(Operand::Array(view)) = self.operand(a)? else { return Ok(None) };
        let element = &mut |this: &mut Self, point: &[Value]| {
            let number = this.number_at(&view, point)?;
            Ok(Val::Scalar(if negates { this.negate(number) } else { this.builder.not(number) }))
        };
        self.tabulated(&view.shape(), view.element_type(), &[&view], element).map(Some)
    }

    pub fn ndarray_binary(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Lowered<Option<Val>> {
        let (view, number, is_left) = match (self.operand(a)?, self.operand(b)?) {
            (Some(Operand::Array(a)), Some(Operand::Array(b))) => {
                return self.combined(op, &a, &b).map(Some);
            }
            (Some(Operand::Array(view)), Some(Operand::Number(number))) => (view, number, true),
            (Some(Operand::Number(number)), Some(Operand::Array(view))) => (view, number, false),
            _ => return Ok(None),
        };
        let element = &mut |this: &mut Self, point: &[Value]| {
            let own = this.number_at(&view, point)?;
            Ok(Val::Scalar(if is_left {
                this.binary(op, own, number)
            } else {
                this.binary(op, number, own)
            }))
        };
        self.tabulated(&view.shape(), view.element_type(), &[&view], element).map(Some)
    }

    /// Either side may be stretched.
    fn combined(&mut self, op: BinaryOp, a: &View, b: &View) -> Lowered {
        let (long, short) = if a.axes.len() >= b.axes.len() { (a, b) } else { (b, a) };
        let mut shape = long.shape();
        for (len, axis) in shape.iter_mut().rev().zip(short.axes.iter().rev()) {
            let is_single = self.builder.compare_with(CompareOp::Eq, *len, 1);
            *len = if *len == axis.len || axis.len == self.builder.index(1) {
                *len
            } else {
                self.builder.select(is_single, axis.len, *len)
            };
            let fits = self.stretches_to(axis.len, *len);
            self.check(fits, "called `Result::unwrap()` on an `Err` value: ShapeError/IncompatibleShape: incompatible shapes");
        }
        let layout = self.layout_after(&[a, b]);
        let (array, target) = self.new_ndarray(&shape, a.element_type(), layout)?;
        self.with_broadcast(&[a, b], &shape, &mut |this, views| {
            this.overwrite_each(&target, &mut |this, point| {
                let (a, b) = (this.number_at(&views[0], point)?, this.number_at(&views[1], point)?);
                Ok(Val::Scalar(this.binary(op, a, b)))
            })
        })?;
        Ok(array)
    }

    /// `a += b` and its like. It says whether it is a built-in for these.
    pub fn ndarray_update(&mut self, op: BinaryOp, a: &Val, b: &Val) -> Lowered<bool> {
        let (Some(Operand::Array(target)), Some(b)) = (self.operand(a)?, self.operand(b)?) else {
            return Ok(false);
        };
        match b {
            Operand::Number(number) => {
                self.update_each(op, &target, &mut |_, _| Ok(Val::Scalar(number)))
            }
            Operand::Array(source) => self.with_source(&target, &source, &mut |this, source| {
                this.update_each(op, &target, &mut |this, point| this.element_value(source, point))
            }),
        }?;
        Ok(true)
    }

    pub(super) fn update_each(
        &mut self,
        op: BinaryOp,
        target: &View,
        operand: Element<'_, 's, 'l>,
    ) -> Lowered<()> {
        self.overwrite_each(target, &mut |this, point| {
            let b = operand(this, point).and_then(|b| this.as_scalar(b))?;
            let a = this.number_at(target, point)?;
            Ok(Val::Scalar(this.binary(op, a, b)))
        })
    }

    /// What `Zip` takes.
    pub(super) fn producer(&mut self, value: &Val) -> Lowered<Grid> {
        if let Val::Iterator(items) = value
            && let Iter::Grid(grid) = &*items.0
        {
            return Ok(grid.clone());
        }
        let view = match self.ndarray_of(value)? {
            None => self.view_of_sequence(value, None)?,
            view => view,
        };
        let view = view.ok_or_else(|| self.refusal("in a kernel, `Zip` takes arrays, views, slices, and an unused `rows`, `lanes`, `axis_iter` or `windows`"))?;
        Ok(self.element_grid(view))
    }

    fn mismatch_of_producers(rank: usize) -> Shared<Message> {
        message("assertion failed: part.equal_dim(dimension)", move |values| {
            format!(
                "Zip: Producer dimension mismatch, expected: {:?}, got: {:?}",
                &values[..rank],
                &values[rank..]
            )
        })
    }

    /// `None` if `zip` is none, or has no such built-in.
    pub(super) fn zip_method(
        &mut self,
        name: &str,
        zip: &Place,
        args: &[Val],
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let Val::Group(kind, mut parts) = self.read(zip)? else { return Ok(None) };
        let grids = parts.iter().map(|part| self.producer(part)).collect::<Lowered<Vec<Grid>>>()?;
        let shape = grids[0].lens();
        let items = &mut |this: &mut Self, point: &[Value]| {
            Ok(Val::Group(
                Kind::Tuple,
                grids.iter().map(|grid| this.grid_item_at(grid, point)).collect::<Lowered<_>>()?,
            ))
        };
        Ok(Some(match (name, args) {
            ("and", [producer]) => {
                let producer = self.producer(producer)?;
                let shown = [shape.clone(), producer.lens()].concat();
                for (&expected, found) in shape.iter().zip(producer.lens()) {
                    let agree = self.builder.compare(CompareOp::Eq, expected, found);
                    self.check_ndarray(agree, Self::mismatch_of_producers(shape.len()), &shown);
                }
                parts.push(producer.into_val());
                Val::Group(kind, parts)
            }
            ("and_broadcast", [source]) if let Some(source) = self.ndarray_of(source)? => {
                self.require_broadcast(&source, &shape)?;
                let source = self.broadcast(&source, &shape, false);
                parts.push(self.element_grid(source).into_val());
                Val::Group(kind, parts)
            }
            ("for_each" | "par_for_each", [function]) => self
                .visit_points(&shape, function, items, &mut |_, _, _| Ok(()))
                .map(|()| Val::UNIT)?,
            ("map_collect" | "par_map_collect", [function]) => {
                self.mapped(&shape, &[], detail, function, items)?
            }
            ("fold", [initial, function]) => {
                self.folded(&shape, initial.clone(), function, items)?
            }
            _ => return Ok(None),
        }))
    }
}
