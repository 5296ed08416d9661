//! Sums, products and statistics of ndarrays, whole or along an axis.

use forall_ir::{BinaryOp, CompareOp, Constant, Message, Scalar, UnaryOp, Value};

use super::creation::Element;
use super::{View, message, numbers};
use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Val};

type Term<'t, 's, 'l> = &'t mut dyn FnMut(&mut Lowerer<'s, 'l>, &[Value]) -> Lowered<Value>;

impl<'s, 'l> Lowerer<'s, 'l> {
    /// `op` is a sum or a product.
    fn total(
        &mut self,
        op: BinaryOp,
        scalar: Scalar,
        shape: &[Value],
        term: Term<'_, 's, 'l>,
    ) -> Lowered<Value> {
        let start = Val::Scalar(self.number(if op == BinaryOp::Add { "0" } else { "1" }, scalar));
        let total = self.variable("an ndarray's total", start)?;
        self.for_each_point(shape, false, &mut |this, point| {
            let term = term(this, point)?;
            let so_far = this.read(&total).and_then(|so_far| this.as_scalar(so_far))?;
            let next = this.binary(op, so_far, term);
            this.write(&total, Val::Scalar(next))
        })?;
        self.read(&total).and_then(|total| self.as_scalar(total))
    }

    /// `arguments` makes the tuple of those after the first.
    pub(super) fn folded(
        &mut self,
        shape: &[Value],
        initial: Val,
        function: &Val,
        arguments: Element<'_, 's, 'l>,
    ) -> Lowered {
        let total = self.variable("an ndarray's total", initial)?;
        self.for_each_point(shape, true, &mut |this, point| {
            let Val::Group(Kind::Tuple, mut arguments) = arguments(this, point)? else {
                unreachable!("they come as a tuple")
            };
            arguments.insert(0, this.read(&total)?);
            this.call(function, arguments).and_then(|next| this.write(&total, next))
        })?;
        self.read(&total)
    }

    /// `sum`, `product`, `mean`, `var` or `std`, for a view that may have one. The last two take the degrees of freedom to give up.
    fn statistic(
        &mut self,
        name: &str,
        view: &View,
        scalar: Scalar,
        ddof: Option<Value>,
    ) -> Lowered<Value> {
        let shape = view.shape();
        let op = if name == "product" { BinaryOp::Mul } else { BinaryOp::Add };
        let count = self.builder.product(&shape);
        // Measured from the first element, equal ones have a variance of exactly zero, as they do in ndarray.
        let origin = ddof.map(|_| self.first_or_zero(view, count, scalar)).transpose()?;
        let term = &mut |this: &mut Self, point: &[Value]| {
            let number = this.number_at(view, point)?;
            Ok(origin.map_or(number, |origin| this.binary(BinaryOp::Sub, number, origin)))
        };
        let total = self.total(op, scalar, &shape, term)?;
        if name == "sum" || name == "product" {
            return Ok(total);
        }
        let count = self.builder.cast(count, scalar);
        let mean = self.binary(BinaryOp::Div, total, count);
        let Some(ddof) = ddof else { return Ok(mean) };
        let squares = self.total(op, scalar, &shape, &mut |this, point| {
            let deviation =
                term(this, point).map(|number| this.binary(BinaryOp::Sub, number, mean))?;
            Ok(this.binary(BinaryOp::Mul, deviation, deviation))
        })?;
        let freedom = self.binary(BinaryOp::Sub, count, ddof);
        let variance = self.binary(BinaryOp::Div, squares, freedom);
        Ok(if name == "std" { self.builder.unary(UnaryOp::Sqrt, variance) } else { variance })
    }

    fn first_or_zero(&mut self, view: &View, count: Value, scalar: Scalar) -> Lowered<Value> {
        let has_some = self.builder.compare_with(CompareOp::Ne, count, 0);
        let first = vec![self.builder.index(0); view.axes.len()];
        let value = self.choose(has_some, |this, has_some| match has_some {
            true => this.element_value(view, &first),
            false => Ok(this.zero_of(&Ty::Scalar(scalar))),
        })?;
        self.as_scalar(value)
    }

    /// A `statistic` of all elements, or with an `Axis` as the first argument one for each lane along that.
    pub(super) fn statistics(
        &mut self,
        name: &str,
        view: &View,
        scalar: Scalar,
        mut args: &[Val],
    ) -> Lowered {
        let (name, number) = match name.strip_suffix("_axis") {
            Some(name) => (
                name,
                Some(self.axis_number(args.split_off_first().expect("an axis"), view.axes.len())?),
            ),
            None => (name, None),
        };
        let split = number.map(|number| self.split_axes(view, number));
        let count = split
            .as_ref()
            .map_or_else(|| self.builder.product(&view.shape()), |(lane, _)| lane.len);
        let ddof = args.first().map(|ddof| self.as_scalar(ddof.clone())).transpose()?;
        if let Some(ddof) = ddof {
            let (count, zero) =
                (self.builder.cast(count, scalar), self.builder.zero(&scalar.into()));
            let (is_low, is_high) = (
                self.builder.compare(CompareOp::Lt, ddof, zero),
                self.builder.compare(CompareOp::Lt, count, ddof),
            );
            let is_outside = self.builder.or(is_low, is_high);
            let fits = self.builder.not(is_outside);
            self.check(
                fits,
                "`ddof` must not be less than zero or greater than the length of the axis",
            );
        }
        let result = |this: &mut Self| {
            let Some((lane, others)) = split.clone() else {
                return this.statistic(name, view, scalar, ddof).map(Val::Scalar);
            };
            let shape: Vec<Value> = others.iter().map(|axis| axis.len).collect();
            let lanes = this.subviews(view, others, vec![lane]);
            this.tabulated(&shape, view.element_type(), &[view], &mut |this, point| {
                let lane = this
                    .grid_item_at(&lanes, point)
                    .and_then(|lane| this.ndarray_of(&lane))?
                    .expect("it is a view");
                this.statistic(name, &lane, scalar, ddof).map(Val::Scalar)
            })
        };
        if name != "mean" {
            return result(self);
        }
        if scalar.is_integer() && scalar.bits() <= 64 {
            let fits = self.builder.compare_with(CompareOp::Le, count, scalar.max().as_i128());
            let what = if split.is_some() { "axis length" } else { "number of elements" };
            self.builder.check(
                fits,
                Message::owned(format!("Converting {what} to `A` must not fail.")),
                &[],
            );
        }
        let has_some = self.builder.compare_with(CompareOp::Ne, count, 0);
        self.choose(has_some, |this, has_some| {
            if has_some { result(this).map(|mean| this.some(mean)) } else { Ok(this.none()) }
        })
    }

    /// `None` for other ranks than 1 and 2.
    pub(super) fn dot(&mut self, a: &View, b: &View, scalar: Scalar) -> Lowered<Option<Val>> {
        let (a, b) = match (a.axes.len(), b.axes.len()) {
            (1, 2) => (&self.transposed(b), a),
            (1 | 2, 1 | 2) => (a, b),
            _ => return Ok(None),
        };
        let (rows, inner) = (&a.shape()[..a.axes.len() - 1], a.axes[a.axes.len() - 1].len);
        let (other, columns) = (b.axes[0].len, &b.shape()[1..]);
        let agree = self.builder.compare(CompareOp::Eq, inner, other);
        if let [rows] = rows {
            let render = |values: &[Constant]| {
                let [m, k, l, n] = numbers(values).try_into().expect("four");
                format!(
                    "ndarray: inputs {m} × {k} and {l} × {n} are not compatible for matrix multiplication"
                )
            };
            let shown = [
                *rows,
                inner,
                other,
                columns.first().copied().unwrap_or_else(|| self.builder.index(1)),
            ];
            self.builder.check(
                agree,
                Message::new("ndarray: inputs are not compatible", render),
                &shown,
            );
        } else {
            let message = message("assertion failed: self.len() == rhs.len()", |lens| {
                format!(
                    "assertion `left == right` failed\n  left: {}\n right: {}",
                    lens[0], lens[1]
                )
            });
            self.check_ndarray(agree, message, &[inner, other]);
        }
        let element = &mut |this: &mut Self, point: &[Value]| {
            let (row, column) = point.split_at(rows.len());
            let term = &mut |this: &mut Self, k: &[Value]| {
                let (a, b) = (
                    this.number_at(a, &[row, k].concat())?,
                    this.number_at(b, &[k, column].concat())?,
                );
                Ok(this.binary(BinaryOp::Mul, a, b))
            };
            this.total(BinaryOp::Add, scalar, &[inner], term).map(Val::Scalar)
        };
        // ndarray adds a product's terms in an order of its own, and fuses them where the machine can.
        let fast_math = std::mem::replace(&mut self.activation.fast_math, true);
        let product = match rows {
            [] => element(self, &[]),
            _ => self.tabulated(
                &[rows, columns].concat(),
                Ty::Scalar(scalar).into(),
                &[a, b],
                element,
            ),
        };
        self.activation.fast_math = fast_math;
        product.map(Some)
    }
}
