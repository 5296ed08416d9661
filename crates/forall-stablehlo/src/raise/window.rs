//! Expresses an access with affine indices as a *window*: a chain of pads, slices, reshapes,
//! reversals and transposes. XLA optimizes these much better than a gather or a scatter.
//!
//! ```text
//! x[i + 1]    for i in 0..4    =>    slice x[1:5]
//! x[2 * i]    for i in 0..4    =>    slice x[0:8], reshape to 4x2, slice [0:4, 0:1]
//! x[j, i]                      =>    transpose x
//! ```
//!
//! This is legal if each lane appears in only one index and no two points of the lanes select the
//! same element. Then each step can be inverted, so the same window serves for a read and for a
//! write.

use forall_ir::analysis::Linear;
use forall_ir::{Constant, Scalar};

use super::values::{Atom, Lanes};
use super::{Raiser, Val};
use crate::hlo::{Hlo, Operand, Tensor};

pub struct Window<'h> {
    steps: Vec<Step<'h>>,
    /// The lanes that the window's axes correspond to.
    pub lanes: Lanes,
}

enum Step<'h> {
    /// Pads below and above, since the indices of inactive lanes may be out of bounds.
    Pad([Vec<u64>; 2]),
    Slice {
        starts: Vec<u64>,
        sizes: Vec<u64>,
    },
    MovingSlice {
        starts: Vec<Tensor<'h>>,
        sizes: Vec<u64>,
    },
    Reshape(Vec<u64>),
    Reverse(Vec<usize>),
    Transpose(Vec<usize>),
}

/// One lane's contribution to an index: `len` positions that are `step` elements apart.
#[derive(Clone, Copy)]
struct Stride {
    lane: usize,
    len: u64,
    step: u64,
}

fn fixed<'h>(hlo: &'h Hlo, starts: &[u64]) -> Vec<Tensor<'h>> {
    starts.iter().map(|&start| hlo.splat(Constant::of(Scalar::I64, start.into()), &[])).collect()
}

impl<'h> Step<'h> {
    fn get(&self, whole: Tensor<'h>) -> Tensor<'h> {
        match self {
            Self::Pad([low, high]) => whole.pad(Constant::of(whole.scalar(), 0), low, high),
            Self::Slice { starts, sizes } => whole.slice(starts, sizes),
            Self::MovingSlice { starts, sizes } => whole.dynamic_slice(starts, sizes),
            Self::Reshape(shape) => whole.reshape(shape),
            Self::Reverse(axes) => whole.reverse(axes),
            Self::Transpose(order) => whole.transpose(order),
        }
    }

    /// The inverse of `get`: returns `whole` with the selected elements replaced by `part`.
    fn put(&self, whole: Tensor<'h>, part: Tensor<'h>) -> Tensor<'h> {
        match self {
            Self::Pad([low, _]) => part.slice(low, &whole.shape()),
            // For a large part, pad and select. XLA fuses that with the code that computes the
            // part, whereas an update would copy.
            Self::Slice { starts, sizes } if part.count() >= whole.count() / 4 => {
                let high: Vec<u64> = whole
                    .shape()
                    .iter()
                    .zip(starts)
                    .zip(sizes)
                    .map(|((len, start), size)| len - start - size)
                    .collect();
                let is_inside = Constant::from(true).like(part).pad(false.into(), starts, &high);
                whole.unless(is_inside, part.pad(Constant::of(part.scalar(), 0), starts, &high))
            }
            Self::Slice { starts, .. } => whole.update_slice(part, &fixed(whole.hlo, starts)),
            Self::MovingSlice { starts, .. } => whole.update_slice(part, starts),
            Self::Reshape(_) => part.reshape(&whole.shape()),
            Self::Reverse(axes) => part.reverse(axes),
            Self::Transpose(order) => part.transpose(
                &(0..order.len())
                    .filter_map(|axis| order.iter().position(|&each| each == axis))
                    .collect::<Vec<_>>(),
            ),
        }
    }
}

impl<'h> Window<'h> {
    pub fn get(&self, whole: Tensor<'h>) -> Tensor<'h> {
        self.steps.iter().fold(whole, |whole, step| step.get(whole))
    }

    /// Returns `whole` with `change` applied to the elements in the window.
    pub fn change(
        &self,
        whole: Tensor<'h>,
        change: impl FnOnce(Tensor<'h>) -> Tensor<'h>,
    ) -> Tensor<'h> {
        let mut stages = vec![whole];
        self.steps.iter().for_each(|step| stages.push(step.get(stages[stages.len() - 1])));
        let changed = change(stages[self.steps.len()]);
        self.steps
            .iter()
            .zip(stages)
            .rev()
            .fold(changed, |part, (step, whole)| step.put(whole, part))
    }
}

impl<'a> Raiser<'a> {
    /// The window for `indices`. `None` if they do not meet the conditions above, or reach far
    /// beyond the tensor.
    pub(super) fn window(&self, indices: &[Val<'a>], shape: &[u64]) -> Option<Window<'a>> {
        let mut axes = Vec::new();
        let mut starts = Vec::new();
        let mut lanes = 0;
        let mut reversed = Vec::new();
        for (index, &len) in indices.iter().zip(shape) {
            let form = self.form(index).filter(|_| lanes & index.lanes() == 0)?;
            let mut start = form.retaining(|atom| matches!(atom, Atom::Uniform(_)));
            let mut strides = Vec::new();
            for &(atom, step) in form.terms() {
                if let Atom::Lane(lane) = atom {
                    strides.push(Stride {
                        lane,
                        len: self.lanes[lane],
                        step: step.unsigned_abs() as u64,
                    });
                    start = start.offset(step.min(0) * (i128::from(self.lanes[lane]) - 1))?;
                    reversed.extend((step < 0).then_some(lane));
                }
            }
            strides.sort_by_key(|stride| std::cmp::Reverse(stride.step));
            let reach = |strides: &[Stride]| {
                strides
                    .iter()
                    .map(|stride| (stride.len - 1).saturating_mul(stride.step))
                    .fold(0, u64::saturating_add)
            };
            if reach(&strides) > 4 * len + 64
                || (0..strides.len()).any(|k| reach(&strides[k + 1..]) >= strides[k].step)
            {
                return None;
            }
            lanes |= index.lanes();
            axes.push(strides);
            starts.push(start);
        }

        // Each round slices to the extent of each axis's largest stride, and splits that stride off
        // into its own axis.
        let mut steps = Vec::new();
        let mut shape = shape.to_vec();
        loop {
            let sizes: Vec<u64> = axes
                .iter()
                .map(|strides| strides.first().map_or(1, |first| first.len * first.step))
                .collect();
            steps.extend(self.cut(&shape, &starts, sizes.clone())?);
            if axes.iter().flatten().all(|stride| stride.step == 1) {
                break;
            }
            let split = |(strides, size): (Vec<Stride>, u64)| match strides.split_first() {
                Some((&first, rest)) if first.step > 1 => vec![
                    (vec![Stride { step: 1, ..first }], first.len),
                    (rest.to_vec(), first.step),
                ],
                _ => vec![(strides, size)],
            };
            (axes, shape) = axes.into_iter().zip(sizes).flat_map(split).unzip();
            steps.push(Step::Reshape(shape.clone()));
            starts = vec![Linear::constant(0); shape.len()];
        }
        let order: Vec<usize> = axes.iter().flatten().map(|stride| stride.lane).collect();
        let mut sorted: Vec<usize> = (0..order.len()).collect();
        sorted.sort_by_key(|&axis| order[axis]);
        steps.extend([
            Step::Reshape(order.iter().map(|&lane| self.lanes[lane]).collect()),
            Step::Reverse(
                (0..order.len()).filter(|&axis| reversed.contains(&order[axis])).collect(),
            ),
            Step::Transpose(sorted),
        ]);
        Some(Window { steps, lanes })
    }

    /// The pad and the slice that select `sizes` elements from `starts`. If any lane is active, the
    /// slice overlaps the tensor, so the padding need not be longer than the slice.
    fn cut(
        &self,
        shape: &[u64],
        starts: &[Linear<Atom>],
        sizes: Vec<u64>,
    ) -> Option<Vec<Step<'a>>> {
        let mut pads = [Vec::new(), Vec::new()];
        let mut moved = Vec::new();
        for ((&len, start), &size) in shape.iter().zip(starts).zip(&sizes) {
            let start = self.linear(Scalar::I64, start.clone())?;
            let [least, most] =
                self.range(&start).map(|end| end.clamp(1 - i128::from(size), i128::from(len) - 1));
            let low = (-least).max(0);
            pads[0].push(low as u64);
            pads[1].push((most as u64).wrapping_add(size).saturating_sub(len));
            moved.push(match start.known() {
                Some(_) => Val::Known(Constant::of(Scalar::I64, least + low)),
                None => self.linear(Scalar::I64, self.form(&start)?.offset(low)?)?,
            });
        }
        let slice = match moved.iter().map(Val::number).collect() {
            Some(starts) => Step::Slice { starts, sizes },
            None => Step::MovingSlice {
                starts: moved.iter().map(|start| self.tensor(start, 0)).collect(),
                sizes,
            },
        };
        Some(vec![Step::Pad(pads), slice])
    }
}
