//! Operations that rearrange, select and combine the elements of tensors: slices, broadcasts,
//! reductions, gathers and scatters. Most of them emit nothing if they would be the identity.

use forall_ir::{BinaryOp, Constant, Scalar};

use super::{Hlo, Tensor, TensorType, list, types};

impl Hlo {
    pub fn iota(&self, scalar: Scalar, len: u64) -> Tensor<'_> {
        let ty = TensorType { scalar, shape: vec![len] };
        self.operation(ty.clone(), format!("stablehlo.iota dim = 0 : {ty}"))
    }

    /// The region of a reduction or a scatter. It returns `a op b`, or just `b` if there is no
    /// `op`.
    fn combiner(&self, op: Option<BinaryOp>, scalar: Scalar) -> String {
        // Such a region cannot capture values, so hide the outer ones from common subexpression
        // elimination.
        let around = self.blocks.take();
        let [a, b] = [(); 2].map(|()| self.fresh(TensorType { scalar, shape: Vec::new() }));
        self.open();
        let region = self.region(&[a, b], &[op.map_or(b, |op| a.binary(op, b))]);
        self.blocks.replace(around);
        region
    }
}

impl<'h> Tensor<'h> {
    fn with_shape(self, head: impl std::fmt::Display, more: &[Self], shape: Vec<u64>) -> Self {
        self.hlo.call(head, &[&[self], more].concat(), TensorType { scalar: self.scalar(), shape })
    }

    /// Emits an operation that only rearranges elements. A splat stays a splat.
    fn moved(self, head: impl std::fmt::Display, shape: Vec<u64>) -> Self {
        match self.constant() {
            Some(constant) => self.hlo.splat(constant, &shape),
            None => self.with_shape(head, &[], shape),
        }
    }

    /// Broadcasts to `shape`. Axis `k` of `self` becomes axis `axes[k]` of the result.
    pub fn broadcast(self, axes: &[usize], shape: &[u64]) -> Self {
        if self.shape() == shape {
            return self;
        }
        self.moved(format_args!("broadcast_in_dim {self}, dims = [{}]", list(axes)), shape.to_vec())
    }

    pub fn reshape(self, shape: &[u64]) -> Self {
        if self.shape() == shape {
            self
        } else {
            self.moved(format_args!("reshape {self}"), shape.to_vec())
        }
    }

    /// Axis `k` of the result is axis `order[k]` of `self`.
    pub fn transpose(self, order: &[usize]) -> Self {
        let shape = order.iter().map(|&axis| self.shape()[axis]).collect();
        if order.is_sorted() {
            self
        } else {
            self.moved(format_args!("transpose {self}, dims = [{}]", list(order)), shape)
        }
    }

    pub fn reverse(self, axes: &[usize]) -> Self {
        if axes.is_empty() {
            self
        } else {
            self.moved(format_args!("reverse {self}, dims = [{}]", list(axes)), self.shape())
        }
    }

    pub fn slice(self, starts: &[u64], sizes: &[u64]) -> Self {
        let ranges =
            list(starts.iter().zip(sizes).map(|(start, size)| format!("{start}:{}", start + size)));
        if self.shape() == sizes {
            self
        } else {
            self.moved(format_args!("slice {self} [{ranges}]"), sizes.to_vec())
        }
    }

    pub fn pad(self, filler: Constant, low: &[u64], high: &[u64]) -> Self {
        let shape: Vec<u64> = self
            .shape()
            .iter()
            .zip(low)
            .zip(high)
            .map(|((own, low), high)| low + own + high)
            .collect();
        if shape == self.shape() {
            return self;
        }
        let filler = self.hlo.splat(filler, &[]);
        let none = list(low.iter().map(|_| 0));
        self.with_shape(
            format_args!(
                "pad {self}, {filler}, low = [{}], high = [{}], interior = [{none}]",
                list(low),
                list(high)
            ),
            &[filler],
            shape,
        )
    }

    /// If `self` is the result of an update of exactly this slice: the tensor before the update,
    /// and the new part.
    fn last_update(self, starts: &[Self], sizes: &[u64]) -> Option<[Self; 2]> {
        let parts: Vec<Self> = self
            .hlo
            .updates
            .borrow()
            .get(&self.number)?
            .iter()
            .map(|&number| Self { number, ..self })
            .collect();
        (parts[2..] == *starts && parts[1].shape() == sizes).then(|| [parts[0], parts[1]])
    }

    /// The starts are clamped so that the slice fits. The same holds for `update_slice`.
    pub fn dynamic_slice(self, starts: &[Self], sizes: &[u64]) -> Self {
        match (self.constant(), self.last_update(starts, sizes)) {
            (Some(constant), _) => self.hlo.splat(constant, sizes),
            (_, Some([_, part])) => part,
            _ => self.with_shape(
                format_args!("dynamic_slice {self}, {}, sizes = [{}]", list(starts), list(sizes)),
                starts,
                sizes.to_vec(),
            ),
        }
    }

    pub fn update_slice(self, new: Self, starts: &[Self]) -> Self {
        if new.shape() == self.shape() {
            return new;
        }
        let old = self.last_update(starts, &new.shape()).map_or(self, |[before, _]| before);
        let operands = [&[old, new], starts].concat();
        let updated = old.with_shape(
            format_args!("dynamic_update_slice {}", list(&operands)),
            &operands[1..],
            self.shape(),
        );
        self.hlo
            .updates
            .borrow_mut()
            .insert(updated.number, operands.iter().map(|operand| operand.number).collect());
        updated
    }

    pub fn reduce(self, op: BinaryOp, axes: &[usize]) -> Self {
        if axes.is_empty() {
            return self;
        }
        let identity = self.hlo.splat(op.identity(self.scalar()).expect("it reduces"), &[]);
        let shape = self
            .shape()
            .into_iter()
            .enumerate()
            .filter(|each| !axes.contains(&each.0))
            .map(|each| each.1)
            .collect();
        match Self::name_of(op, self.scalar()) {
            Some(name) => self.with_shape(format_args!("reduce({self} init: {identity}) applies stablehlo.{name} across dimensions = [{}]", list(axes)), &[identity], shape),
            None => {
                let attributes = format!("dimensions = array<i64: {}>", list(axes));
                self.generic("reduce", &[identity], &attributes, Some(self.hlo.combiner(Some(op), self.scalar())), shape)
            }
        }
    }

    pub fn any(self) -> Self {
        self.reduce(BinaryOp::Or, &(0..self.shape().len()).collect::<Vec<_>>())
    }

    /// Emits a `dot_general`. Each pair names an axis of `self` and one of `other`. The result has
    /// the `batch` axes, then the remaining axes of `self`, then those of `other`.
    pub fn dot(
        self,
        other: Self,
        batch: &[[usize; 2]],
        summed: &[[usize; 2]],
        shape: Vec<u64>,
    ) -> Self {
        let [batch, summed] = [batch, summed].map(|pairs| {
            [0, 1]
                .map(|side| format!("[{}]", list(pairs.iter().map(|pair| pair[side]))))
                .join(" x ")
        });
        // Without `HIGHEST`, a GPU or a TPU would round the factors to fewer bits.
        let head = format!(
            "dot_general {self}, {other}, batching_dims = {batch}, contracting_dims = {summed}, precision = [HIGHEST, HIGHEST]"
        );
        self.with_shape(head, &[other], shape)
    }

    fn generic(
        self,
        name: &str,
        more: &[Self],
        attributes: &str,
        region: Option<String>,
        shape: Vec<u64>,
    ) -> Self {
        let args = [&[self], more].concat();
        let ty = TensorType { scalar: self.scalar(), shape };
        let region = region.map(|region| format!(" ({region})")).unwrap_or_default();
        let text = format!(
            "\"stablehlo.{name}\"({}) <{{{attributes}}}>{region} : ({}) -> {ty}",
            list(&args),
            types(&args)
        );
        self.hlo.operation(ty, text)
    }

    /// Joins tensors of one shape along a new last axis.
    fn stacked(indices: &[Self]) -> Self {
        let shape = |last: u64| [indices[0].shape(), vec![last]].concat();
        let columns: Vec<Self> = indices.iter().map(|index| index.reshape(&shape(1))).collect();
        if let [only] = columns[..] {
            return only;
        }
        let head = format!("concatenate {}, dim = {}", list(&columns), indices[0].shape().len());
        columns[0].with_shape(head, &columns[1..], shape(indices.len() as u64))
    }

    /// `indices` has one tensor for each axis of `self`. An index that is out of bounds gives an
    /// arbitrary element.
    pub fn gather(self, indices: &[Self]) -> Self {
        let axes = list(0..indices.len());
        let shape = indices[0].shape();
        let attributes = format!(
            "dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [{axes}], start_index_map = [{axes}], index_vector_dim = {}>, slice_sizes = array<i64: {}>",
            shape.len(),
            list(indices.iter().map(|_| 1))
        );
        self.generic("gather", &[Self::stacked(indices)], &attributes, None, shape)
    }

    /// Combines `values` into the indexed elements with `op`, or overwrites them if there is none.
    /// An index that is out of bounds is skipped.
    pub fn scatter(self, op: Option<BinaryOp>, indices: &[Self], values: Self) -> Self {
        let axes = list(0..indices.len());
        let rank = values.shape().len();
        let attributes = format!(
            "scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [{axes}], scatter_dims_to_operand_dims = [{axes}], index_vector_dim = {rank}>"
        );
        self.generic(
            "scatter",
            &[Self::stacked(indices), values],
            &attributes,
            Some(self.hlo.combiner(op, self.scalar())),
            self.shape(),
        )
    }
}
