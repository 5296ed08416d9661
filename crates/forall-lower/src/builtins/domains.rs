//! Domains and ranges.

use forall_ir::{BinaryOp, CompareOp, Op, Type, Value};

use super::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::messages;
use crate::val::{Kind, Val};

impl Lowerer<'_, '_> {
    /// The start and the end of each axis of anything that is `IntoDomain`.
    pub fn axes(&mut self, space: Val) -> Lowered<Vec<(Value, Value)>> {
        Ok(match space {
            Val::Group(Kind::List, axes) => axes.iter().map(|axis| self.axis(axis)).collect(),
            Val::Group(Kind::Domain, _) => {
                let leaves = space.leaves().expect("a domain");
                let (starts, extents) = leaves.split_at(leaves.len() / 2);
                starts
                    .iter()
                    .zip(extents)
                    .map(|(&start, &extent)| (start, self.builder.add(start, extent)))
                    .collect()
            }
            range => vec![self.axis(&range)],
        })
    }

    fn axis(&mut self, axis: &Val) -> (Value, Value) {
        match (axis, axis.leaves().as_deref()) {
            (Val::Group(Kind::Range { inclusive: true }, _), Some(&[start, last])) => {
                let fits = self.builder.compare_with(CompareOp::Lt, last, u64::MAX.into());
                self.check(fits, messages::AXIS_TOO_LONG);
                (start, self.builder.binary_with(BinaryOp::Add, last, 1))
            }
            (_, Some(&[start, end])) => (start, end),
            (_, Some(&[len])) => (self.builder.index(0), len),
            _ => unreachable!("an axis is a length or a range"),
        }
    }

    pub(super) fn domain(&mut self, space: Val) -> Lowered {
        if let Val::Group(Kind::Domain, _) = space {
            return Ok(space);
        }
        let axes = self.axes(space)?;
        let extents: Vec<Value> =
            axes.iter().map(|&(start, end)| self.builder.range_len(start, end)).collect();
        Ok(Val::scalars(Kind::Domain, axes.iter().map(|axis| axis.0).chain(extents)))
    }

    pub(super) fn domain_method(
        &mut self,
        builtin: Builtin,
        domain: &Val,
        args: Vec<Val>,
    ) -> Lowered<Option<Val>> {
        let leaves = domain.leaves().expect("a domain");
        let (starts, extents) = leaves.split_at(leaves.len() / 2);
        let args: Vec<Vec<Value>> = args.iter().filter_map(Val::leaves).collect();
        let library = self.session.library;
        // Calls a library kernel for each axis. A single number serves every axis.
        let each_axis = |this: &mut Self, kernel| -> Lowered<Vec<Vec<Value>>> {
            let call = |axis: usize| {
                let own = args.iter().map(|arg| arg[axis.min(arg.len() - 1)]);
                let args =
                    [starts[axis], extents[axis]].into_iter().chain(own).map(Val::Scalar).collect();
                Ok(this.call_kernel(kernel, args)?.leaves().expect("scalars"))
            };
            (0..starts.len()).map(call).collect()
        };
        Ok(Some(match builtin {
            Builtin::start => Val::scalars(Kind::List, starts.to_vec()),
            Builtin::shape => Val::scalars(Kind::List, extents.to_vec()),
            Builtin::end => {
                Val::scalars(Kind::List, self.axes(domain.clone())?.into_iter().map(|axis| axis.1))
            }
            Builtin::shrink | Builtin::grow => {
                let axes = each_axis(
                    self,
                    if builtin == Builtin::shrink { library.shrink } else { library.grow },
                )?;
                Val::scalars(
                    Kind::Domain,
                    [0, 1].into_iter().flat_map(|k| axes.iter().map(move |axis| axis[k])),
                )
            }
            Builtin::wrap => {
                let wrap = |axis: usize| {
                    let start = starts[axis];
                    let len = extents[axis];
                    let is_filled = self.builder.compare_with(CompareOp::Ne, len, 0);
                    self.check(is_filled, messages::EMPTY_TORUS);
                    let operands = [args[0][axis], len, start, args[1][axis]];
                    let position = self.builder.value(Op::Wrap, &operands, Type::INDEX);
                    self.builder.add(start, position)
                };
                Val::scalars(Kind::List, (0..starts.len()).map(wrap).collect::<Vec<_>>())
            }
            Builtin::clamp if args.len() == 2 => {
                Val::scalars(Kind::List, each_axis(self, library.clamp)?.concat())
            }
            Builtin::contains => {
                let mut all = self.builder.constant(true);
                for ((&start, &extent), &index) in starts.iter().zip(extents).zip(&args[0]) {
                    let offset = self.builder.sub(index, start);
                    let is_inside = self.builder.compare(CompareOp::Lt, offset, extent);
                    all = self.builder.and(all, is_inside);
                }
                Val::Scalar(all)
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn range_method(
        &mut self,
        builtin: Builtin,
        bounds: &[Val],
        inclusive: bool,
        args: Vec<Val>,
    ) -> Lowered<Option<Val>> {
        if bounds.iter().any(|bound| !matches!(bound, Val::Scalar(_) | Val::Absent)) {
            return Ok(None);
        }
        if let Some(item) = args.first()
            && !self.is_scalar(item)?
        {
            return Ok(None);
        }
        let [start, end] =
            [0, 1].map(|k| if let Val::Scalar(bound) = bounds[k] { Some(bound) } else { None });
        let item = args.into_iter().next().map(|item| self.as_scalar(item)).transpose()?;
        let before_end = if inclusive { CompareOp::Le } else { CompareOp::Lt };
        let mut all = self.builder.constant(true);
        for (op, a, b) in [(CompareOp::Le, start, item), (before_end, item.or(start), end)] {
            if let Some((a, b)) = a.zip(b) {
                let holds = self.builder.compare(op, a, b);
                all = self.builder.and(all, holds);
            }
        }
        Ok(Some(Val::Scalar(if builtin == Builtin::contains {
            all
        } else {
            self.builder.not(all)
        })))
    }
}
