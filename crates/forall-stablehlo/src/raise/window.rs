//! The elements that linear indices reach, as slices, pads, reshapes and transposes of a tensor.
//!
//! Each step can be undone, so the same window serves a read and a write.

use forall_ir::analysis::Linear;
use forall_ir::{Constant, Scalar};

use super::values::{Atom, Lanes};
use super::{Raiser, Val};
use crate::hlo::{Hlo, Operand, Tensor};

pub struct Window<'h> {
    steps: Vec<Step<'h>>,
    /// The axes that it ends with.
    pub lanes: Lanes,
}

enum Step<'h> {
    /// Makes room for the elements of inactive lanes, which may lie outside.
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

/// How a lane moves along an axis.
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

    /// `whole`, with `part` in place of what `get` gives.
    fn put(&self, whole: Tensor<'h>, part: Tensor<'h>) -> Tensor<'h> {
        match self {
            Self::Pad([low, _]) => part.slice(low, &whole.shape()),
            // XLA makes one pass of this and of what computes the part. It would copy for an update.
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

    /// `whole`, with what `change` makes of the window.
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
    /// `None` unless each lane moves along one axis, and no two lanes meet on an element.
    pub(super) fn window(&self, indices: &[Val<'a>], shape: &[u64]) -> Option<Window<'a>> {
        let (mut axes, mut starts, mut lanes, mut reversed) =
            (Vec::new(), Vec::new(), 0, Vec::new());
        for (index, &len) in indices.iter().zip(shape) {
            let form = self.form(index).filter(|_| lanes & index.lanes() == 0)?;
            let (mut start, mut strides) =
                (form.retaining(|atom| matches!(atom, Atom::Uniform(_))), Vec::new());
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

        // Each round takes the longest stride of every axis, and makes an axis of its own of that.
        let (mut steps, mut shape) = (Vec::new(), shape.to_vec());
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

    /// If any lane is active, the slice overlaps the tensor. So no pad need be longer than the slice.
    fn cut(
        &self,
        shape: &[u64],
        starts: &[Linear<Atom>],
        sizes: Vec<u64>,
    ) -> Option<Vec<Step<'a>>> {
        let (mut pads, mut moved) = ([Vec::new(), Vec::new()], Vec::new());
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
