//! Views of views, and the iterators that give elements or views.

use forall_ir::{BinaryOp, CompareOp, Message, Scalar, Value};

use super::{Axis, Layout, View, message, numbers};
use crate::iterators::{Grid, Iter};
use crate::lowerer::{Lowered, Lowerer};
use crate::messages;
use crate::val::{Kind, Val};

impl Lowerer<'_, '_> {
    /// A view of the same storage with other axes, whose layout no longer follows from that of a copy.
    pub(super) fn rearranged(&mut self, view: &View, axes: Vec<Axis>) -> View {
        let (is_exact, unknown) =
            (self.has_layout(view, Layout::Exact), self.layout(Layout::Unknown));
        View { axes, layout: self.builder.select(is_exact, view.layout, unknown), ..view.clone() }
    }

    pub(super) fn transposed(&mut self, view: &View) -> View {
        self.rearranged(view, view.axes.iter().rev().cloned().collect())
    }

    /// The number in an `Axis`, which must be below `count`.
    pub(super) fn axis_number(&mut self, axis: &Val, count: usize) -> Lowered<Value> {
        let number = self.dimensions(axis.clone())?[0];
        let exists = self.builder.compare_with(CompareOp::Lt, number, count as i128);
        let message = Message::new("index out of bounds", move |values| {
            messages::past_the_end(count, numbers(values)[0])
        });
        self.builder.check(exists, message, &[number]);
        Ok(number)
    }

    fn either(&mut self, condition: Value, a: &Axis, b: &Axis) -> Axis {
        let steps = a
            .steps
            .iter()
            .zip(&b.steps)
            .map(|(&a, &b)| self.builder.select(condition, a, b))
            .collect();
        Axis { len: self.builder.select(condition, a.len, b.len), steps }
    }

    /// The axis with this number, and the others.
    pub(super) fn split_axes(&mut self, view: &View, number: Value) -> (Axis, Vec<Axis>) {
        let mut chosen = view.axes.first().cloned().unwrap_or_else(|| self.single_axis(view));
        let others = view.axes.windows(2).enumerate().map(|(k, pair)| {
            let k = self.builder.index(k);
            let is_later = self.builder.compare(CompareOp::Lt, k, number);
            chosen = self.either(is_later, &pair[1], &chosen);
            self.either(is_later, &pair[0], &pair[1])
        });
        let others = others.collect();
        (chosen, others)
    }

    /// One of length 1.
    pub(super) fn single_axis(&mut self, view: &View) -> Axis {
        Axis { len: self.builder.index(1), steps: vec![self.builder.index(0); view.origin.len()] }
    }

    pub(super) fn with_new_axis(&mut self, view: &View, number: Value) -> View {
        let new = self.single_axis(view);
        let axes = (0..=view.axes.len()).map(|k| {
            let own = self.builder.index(k);
            let [is_before, is_after] = [(own, number), (number, own)]
                .map(|(a, b)| self.builder.compare(CompareOp::Lt, a, b));
            let later =
                self.either(is_after, k.checked_sub(1).map_or(&new, |k| &view.axes[k]), &new);
            self.either(is_before, view.axes.get(k).unwrap_or(&new), &later)
        });
        let axes = axes.collect();
        self.rearranged(view, axes)
    }

    /// `shape` is for the message.
    fn collapse(&mut self, origin: &mut [Value], axis: &Axis, index: Value, shape: &[Value]) {
        let message = message("assertion failed: index < dim", |values| {
            format!(
                "collapse_axis: Index {} must be less than axis length {} for array with shape {:?}",
                values[0],
                values[1],
                &values[2..]
            )
        });
        let is_inside = self.builder.compare(CompareOp::Lt, index, axis.len);
        self.check_ndarray(is_inside, message, &[&[index, axis.len], shape].concat());
        self.advance(origin, axis, index);
    }

    pub(super) fn index_axis(&mut self, view: &View, number: Value, index: Value) -> View {
        let (axis, others) = self.split_axes(view, number);
        let mut part = self.rearranged(view, others);
        self.collapse(&mut part.origin, &axis, index, &view.shape());
        part
    }

    pub(super) fn diagonal(&mut self, view: &View) -> View {
        let diagonal = view.axes.iter().cloned().reduce(|a, b| {
            let steps = a.steps.iter().zip(b.steps).map(|(&a, b)| self.builder.add(a, b)).collect();
            Axis { len: self.builder.binary(BinaryOp::Min, a.len, b.len), steps }
        });
        let diagonal = diagonal.unwrap_or_else(|| self.single_axis(view));
        self.rearranged(view, vec![diagonal])
    }

    /// `view.slice(s![…])`, with the elements as the macro has recorded them.
    pub(super) fn sliced(&mut self, view: &View, elements: &[Val]) -> Lowered<View> {
        let (mut part, mut shape) = (self.rearranged(view, Vec::new()), view.shape());
        let mut axes = view.axes.iter().enumerate();
        // With debug assertions, the macro itself looks at the steps.
        for element in elements.iter().filter(|_| cfg!(debug_assertions)) {
            if let Val::Group(_, parts) = element
                && let [_, Val::Scalar(step)] = parts[..]
            {
                let moves = self.builder.compare_with(CompareOp::Ne, step, 0);
                self.check(moves, "assertion `left != right` failed: Slice::step_by: step must be nonzero\n  left: 0\n right: 0");
            }
        }
        for element in elements {
            let Val::Group(Kind::Tuple, element) = element else { return Err(self.mismatch()) };
            let Some((selection, step)) = element.split_first() else {
                part.axes.push(self.single_axis(view));
                continue;
            };
            let (number, axis) = axes.next().ok_or_else(|| self.mismatch())?;
            shape[number] = match selection {
                &Val::Scalar(index) => {
                    let index = self.counted_from_the_start(index, axis.len, false);
                    self.collapse(&mut part.origin, axis, index, &shape);
                    self.builder.index(1)
                }
                Val::Group(Kind::Range { inclusive }, bounds) => {
                    let step = step.first().map(|step| self.as_scalar(step.clone())).transpose()?;
                    let axis = self.slice_axis(&mut part.origin, axis, bounds, *inclusive, step);
                    part.axes.push(axis.clone());
                    axis.len
                }
                _ => return self.refuse("in a kernel, `s!` takes indices, ranges and `NewAxis`"),
            };
        }
        Ok(part)
    }

    /// A negative index counts from the end. With `is_last`, it gives the one after.
    fn counted_from_the_start(&mut self, index: Value, len: Value, is_last: bool) -> Value {
        let (is_signed, signed) =
            (self.scalar_of(index).is_signed(), self.builder.cast(index, Scalar::I64));
        let zero = self.builder.number_like(signed, 0);
        let is_forward = self.builder.compare(CompareOp::Le, zero, signed);
        let index = self.builder.cast(index, Scalar::U64);
        let index = self.builder.binary_with(BinaryOp::Add, index, is_last.into());
        if !is_signed {
            // A choice would hide from every proof that the index follows its loop.
            let text = "ndarray takes this `usize` for a negative index, which a kernel does not: cast it to `isize`";
            self.builder.check(is_forward, Message::refusal(text.to_owned()), &[]);
            return index;
        }
        let wrapped = self.builder.add(len, index);
        if cfg!(debug_assertions) {
            let fits = self.builder.compare(CompareOp::Le, wrapped, len);
            let fits = self.builder.or(is_forward, fits);
            self.check(fits, BinaryOp::Sub.overflow_message());
        }
        self.builder.select(is_forward, index, wrapped)
    }

    fn slice_axis(
        &mut self,
        origin: &mut [Value],
        axis: &Axis,
        bounds: &[Val],
        inclusive: bool,
        step: Option<Value>,
    ) -> Axis {
        let mut bound = |side: usize| {
            let Val::Scalar(bound) = bounds[side] else { return None };
            Some(self.counted_from_the_start(bound, axis.len, side == 1 && inclusive))
        };
        let (start, end) = (bound(0), bound(1));
        let start = start.unwrap_or_else(|| self.builder.index(0));
        let end = self.builder.binary(BinaryOp::Max, end.unwrap_or(axis.len), start);
        for (bound, brief, word) in [
            (start, "assertion failed: start <= axis_len", "begin"),
            (end, "assertion failed: end <= axis_len", "end"),
        ] {
            let message = message(brief, move |values| {
                format!("Slice {word} {} is past end of axis of length {}", values[0], values[1])
            });
            let is_inside = self.builder.compare(CompareOp::Le, bound, axis.len);
            self.check_ndarray(is_inside, message, &[bound, axis.len]);
        }
        let step = step.map(|step| self.builder.cast(step, Scalar::I64));
        let step = step.unwrap_or_else(|| self.number("1", Scalar::I64));
        let moves = self.builder.compare_with(CompareOp::Ne, step, 0);
        self.check(moves, "assertion failed: step != 0");
        let is_backward = self.builder.compare_with(CompareOp::Lt, step, 0);
        let (step, zero) = (self.builder.cast(step, Scalar::U64), self.builder.index(0));
        let (negated, last) =
            (self.builder.sub(zero, step), self.builder.binary_with(BinaryOp::Sub, end, 1));
        let (size, first) = (
            self.builder.select(is_backward, negated, step),
            self.builder.select(is_backward, last, start),
        );
        self.advance(origin, axis, first);
        let span = self.builder.sub(end, start);
        let len = if size == self.builder.index(1) { span } else { self.div_ceil(span, size) };
        Axis { len, steps: axis.steps.iter().map(|&own| self.builder.mul(own, step)).collect() }
    }

    /// An iterator over the points of a shape, in row-major order, of what `item` makes of each.
    pub(super) fn points(
        &mut self,
        shape: Vec<Value>,
        item: impl Fn(&mut Lowerer, &[Value]) -> Val + 'static,
    ) -> Grid {
        let zero = self.builder.index(0);
        let item =
            self.native(move |this, point| Ok(item(this, &point[0].leaves().expect("a point"))));
        Grid {
            axes: shape.into_iter().map(|len| (zero, len)).collect(),
            array: None,
            item: Some(item),
        }
    }

    pub(super) fn element_grid(&mut self, view: View) -> Grid {
        self.points(view.shape(), move |this, point| this.element_reference(&view, point))
    }

    /// `value.into_iter()`, if it is an ndarray or a view.
    pub fn ndarray_iterator(&mut self, value: &Val) -> Lowered<Option<Iter>> {
        let is_moved = matches!(value, Val::Group(Kind::Struct(adt), _) if **adt != super::VIEW);
        let items = self.ndarray_of(value)?.map(|view| self.ndarray_elements(view));
        Ok(items.map(|items| if is_moved { Iter::Copied(items.into(), false) } else { items }))
    }

    /// `view.iter()` or `view.iter_mut()`.
    pub(super) fn ndarray_elements(&mut self, view: View) -> Iter {
        let (rank, is_mutable) = (view.axes.len(), view.is_mutable);
        let view = match self.as_whole(&view) {
            // One axis needs no division for each item.
            Some(handle) if rank != 1 => {
                let elements = super::Storage::Slice(self.flattened(&handle));
                View { is_mutable, ..self.whole(elements, None, view.layout) }
            }
            _ if rank == 0 => {
                let first = self.builder.index(0);
                self.with_new_axis(&view, first)
            }
            _ => view,
        };
        Iter::Grid(self.element_grid(view))
    }

    /// For each point of the `outer` axes, the view from there along the `inner` ones.
    pub(super) fn subviews(&mut self, view: &View, mut outer: Vec<Axis>, inner: Vec<Axis>) -> Grid {
        let first = self.rearranged(view, inner);
        if outer.is_empty() {
            outer.push(self.single_axis(view));
        }
        self.points(outer.iter().map(|axis| axis.len).collect(), move |this, point| {
            let mut part = first.clone();
            outer
                .iter()
                .zip(point)
                .for_each(|(axis, &index)| this.advance(&mut part.origin, axis, index));
            part.into_val()
        })
    }

    pub(super) fn windows(&mut self, view: &View, shape: &[Value]) -> Grid {
        let (mut outer, mut inner) = (view.axes.clone(), view.axes.clone());
        for ((outer, inner), &size) in outer.iter_mut().zip(&mut inner).zip(shape) {
            let is_nonzero = self.builder.compare_with(CompareOp::Ne, size, 0);
            self.check(is_nonzero, "window-size must not be zero!");
            let overhang = self.builder.binary_with(BinaryOp::Sub, size, 1);
            (outer.len, inner.len) = (self.builder.range_len(overhang, outer.len), size);
        }
        self.subviews(view, outer, inner)
    }

    pub(super) fn exact_chunks(&mut self, view: &View, shape: &[Value]) -> Grid {
        let (mut outer, mut inner) = (view.axes.clone(), view.axes.clone());
        for ((outer, inner), &size) in outer.iter_mut().zip(&mut inner).zip(shape) {
            self.check_divisor(BinaryOp::Div, size);
            (outer.len, inner.len) = (self.builder.binary(BinaryOp::Div, outer.len, size), size);
            outer.steps.iter_mut().for_each(|step| *step = self.builder.mul(*step, size));
        }
        self.subviews(view, outer, inner)
    }

    /// `len` indices of one axis, from `start` on.
    pub(super) fn stretch_of(
        &mut self,
        view: &View,
        number: Value,
        start: Value,
        len: Value,
    ) -> View {
        let (axis, mut axes) = (self.split_axes(view, number).0, view.axes.clone());
        for (k, own) in (0..).zip(&mut axes) {
            let is_this = self.builder.compare_with(CompareOp::Eq, number, k);
            own.len = self.builder.select(is_this, len, own.len);
        }
        let mut part = self.rearranged(view, axes);
        self.advance(&mut part.origin, &axis, start);
        part
    }

    /// `split_at`
    pub(super) fn halves(&mut self, view: &View, number: Value, middle: Value) -> Val {
        let (len, zero) = (self.split_axes(view, number).0.len, self.builder.index(0));
        let (fits, rest) =
            (self.builder.compare(CompareOp::Le, middle, len), self.builder.sub(len, middle));
        self.check(fits, "assertion failed: index <= self.len_of(axis)");
        Val::pair(
            self.stretch_of(view, number, zero, middle).into_val(),
            self.stretch_of(view, number, middle, rest).into_val(),
        )
    }

    pub(super) fn axis_chunks(&mut self, view: &View, number: Value, size: Value) -> Grid {
        let is_nonzero = self.builder.compare_with(CompareOp::Ne, size, 0);
        self.check(
            is_nonzero,
            "assertion `left != right` failed: Chunk size must be nonzero.\n  left: 0\n right: 0",
        );
        let (len, view) = (self.split_axes(view, number).0.len, view.clone());
        let count = self.div_ceil(len, size);
        self.points(vec![count], move |this, point| {
            let start = this.builder.mul(point[0], size);
            let left = this.builder.sub(len, start);
            let own = this.builder.binary(BinaryOp::Min, left, size);
            this.stretch_of(&view, number, start, own).into_val()
        })
    }

    /// `multi_slice_mut`. Two slices meet if they share an index on every axis.
    pub(super) fn disjoint_slices(&mut self, view: &View, slices: &[Val]) -> Lowered {
        let (zero, one) = (self.builder.index(0), self.builder.index(1));
        let mut parts = Vec::new();
        // For each slice and each axis, the view of the indices that it takes there.
        let mut taken: Vec<Vec<View>> = Vec::new();
        for slice in slices {
            let Val::Group(Kind::Tuple, elements) = self.dereferenced(slice.clone())? else {
                return Err(self.mismatch());
            };
            parts.push(self.sliced(view, &elements)?.into_val());
            let indices =
                elements.iter().filter(|element| **element != Val::UNIT).zip(&view.axes).map(
                    |(element, axis)| {
                        let all = View {
                            origin: vec![zero],
                            axes: vec![Axis { len: axis.len, steps: vec![one] }],
                            ..view.clone()
                        };
                        self.sliced(&all, &[element.clone(), Val::UNIT])
                    },
                );
            taken.push(indices.collect::<Lowered<_>>()?);
        }
        for (a, b) in
            taken.iter().enumerate().flat_map(|(k, a)| taken[..k].iter().map(move |b| (a, b)))
        {
            let meetings = a
                .iter()
                .zip(b)
                .map(|(a, b)| self.share_an_index(a, b))
                .collect::<Lowered<Vec<Value>>>()?;
            let meet = self.builder.all(meetings);
            let are_apart = self.builder.not(meet);
            let names: String = (0..slices.len()).map(|k| format!(" I{k},")).collect();
            let text = format!(
                "assertion failed: !impl_multislice_tuple!(@ intersects_self & shape, ({}))",
                names.trim()
            );
            self.builder.check(are_apart, Message::owned(text), &[]);
        }
        Ok(Val::Group(Kind::Tuple, parts))
    }

    /// Of two runs of indices, each the first axis of a view.
    fn share_an_index(&mut self, a: &View, b: &View) -> Lowered<Value> {
        let no = self.builder.constant(false);
        let found = self.builder.variable_of(no);
        let [step, len] =
            [b.axes[0].steps[0], b.axes[0].len].map(|value| self.builder.cast(value, Scalar::I64));
        let (is_still, one) =
            (self.builder.compare_with(CompareOp::Eq, step, 0), self.builder.number_like(step, 1));
        let step = self.builder.select(is_still, one, step);
        self.count_up(a.axes[0].len, false, &mut |this, number| {
            let mut index = a.origin.clone();
            this.advance(&mut index, &a.axes[0], number);
            let distance = this.builder.sub(index[0], b.origin[0]);
            let distance = this.builder.cast(distance, Scalar::I64);
            let [steps, rest] =
                [BinaryOp::Div, BinaryOp::Rem].map(|op| this.builder.binary(op, distance, step));
            let [steps, len] = [steps, len].map(|value| this.builder.cast(value, Scalar::U64));
            let (is_inside, is_hit) = (
                this.builder.compare(CompareOp::Lt, steps, len),
                this.builder.compare_with(CompareOp::Eq, rest, 0),
            );
            let (is_shared, so_far) =
                (this.builder.and(is_inside, is_hit), this.builder.get(found));
            let any = this.builder.or(so_far, is_shared);
            this.builder.set(found, any);
            Ok(())
        })?;
        Ok(self.builder.get(found))
    }
}
