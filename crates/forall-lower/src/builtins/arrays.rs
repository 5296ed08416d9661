//! `Array` and atomics.

use std::rc::Rc;

use forall_ir::{Atomic, BinaryOp, CompareOp, Forall, Op, Scalar, Value};

use super::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Kind, Memory, Place, Slice, Val};
use crate::{RESULT, Ty};

impl Lowerer<'_, '_> {
    pub fn domain_of(&mut self, handle: &Handle) -> Lowered {
        Ok(Val::scalars(Kind::Domain, self.bounds_of(handle).concat()))
    }

    /// Its starts and its extents.
    pub fn bounds_of(&mut self, handle: &Handle) -> [Vec<Value>; 2] {
        match &handle.window[..] {
            [] => [self.builder.starts(handle.value), self.builder.extents(handle.value)],
            [_, domain @ ..] => {
                <[_; 2]>::from(domain.split_at(domain.len() / 2)).map(<[_]>::to_vec)
            }
        }
    }

    /// The `offsets` count from its starts, and are in bounds.
    pub fn element_at(&mut self, handle: &Handle, mut offsets: Vec<Value>) -> Memory {
        if let Some(&first) = handle.window.first() {
            let ([_, extents], zero) = (self.bounds_of(handle), self.builder.index(0));
            let position =
                extents.into_iter().zip(offsets).fold(zero, |outer, (extent, offset)| {
                    let rows = self.builder.mul(outer, extent);
                    self.builder.add(rows, offset)
                });
            offsets = vec![self.builder.add(first, position)];
        }
        Memory {
            mover: handle.mover,
            ..Memory::element(handle.value, handle.element.clone(), offsets)
        }
    }

    pub fn duplicate(&mut self, handle: &Handle) -> Lowered<Handle> {
        let domain = self.bounds_of(handle).concat();
        let ty = handle.element.array(domain.len() / 2).into();
        if handle.window.is_empty() {
            return Ok(Handle::new(
                self.builder.value(Op::Duplicate, &[handle.value], ty),
                handle.element.clone(),
            ));
        }
        let copy =
            Handle::new(self.builder.value(Op::Allocate, &domain, ty), handle.element.clone());
        let (source, target) = (self.flattened(handle), self.flattened(&copy));
        self.move_items(&source, &target).map(|()| copy)
    }

    pub(super) fn array_method(
        &mut self,
        builtin: Builtin,
        handle: &Handle,
    ) -> Lowered<Option<Val>> {
        let [_, extents] = self.bounds_of(handle);
        let len = self.builder.product(&extents);
        Ok(Some(match builtin {
            Builtin::len => Val::Scalar(len),
            Builtin::is_empty => Val::Scalar(self.builder.compare_with(CompareOp::Eq, len, 0)),
            Builtin::shape => Val::scalars(Kind::List, extents),
            Builtin::domain => self.domain_of(handle)?,
            Builtin::zeros_like => {
                let domain = self.domain_of(handle)?;
                let zero = self.zero_of(&handle.element);
                self.filled(&domain, handle.element.clone(), zero)?
            }
            Builtin::as_slice | Builtin::as_mut_slice => Val::reference(
                Place::Value(Val::Slice(self.flattened(handle))),
                builtin == Builtin::as_mut_slice,
            ),
            _ => return Ok(None),
        }))
    }

    /// The slice of all its elements.
    pub fn flattened(&mut self, handle: &Handle) -> Slice {
        let mut array = handle.value;
        let extents = if handle.window.is_empty() {
            self.builder.extents(array)
        } else {
            self.bounds_of(handle)[1].clone()
        };
        if self.builder.values.array(array).rank > 1 {
            array = self.builder.value(Op::Flatten, &[array], handle.element.array(1).into());
            self.named_like(array, handle.value);
        }
        let offset = handle.window.first().copied().unwrap_or_else(|| self.builder.index(0));
        Slice {
            row: Memory {
                mover: handle.mover,
                ..Memory::element(array, handle.element.clone(), Vec::new())
            },
            offset,
            len: self.builder.product(&extents),
        }
    }

    pub(super) fn full(&mut self, domain: Val, value: Val, array: &Ty) -> Lowered {
        let Ty::Array { element, .. } = array else {
            unreachable!("`full` makes an array");
        };
        self.require_layout(element)?;
        let domain = self.domain(domain)?;
        self.filled(&domain, Rc::new(Ty::clone(element)), value)
    }

    fn filled(&mut self, domain: &Val, element: Rc<Ty>, value: Val) -> Lowered {
        let args = domain.leaves().expect("a domain");
        let rank = args.len() / 2;
        let array = self.builder.value(Op::Allocate, &args, element.array(rank).into());
        let is_zero = |&leaf: &Value| {
            self.builder.values.constant(leaf).is_some_and(|constant| constant.bits() == 0)
        };
        // An enum's first variant need not be all zeros.
        if element.any(&|ty| matches!(ty, Ty::Enum(_)))
            || !value.leaves().is_some_and(|leaves| leaves.iter().all(is_zero))
        {
            let bounds = [&vec![self.builder.index(0); rank][..], &args[rank..]].concat();
            self.forall(Forall::internal(rank), &bounds, |this, indices| {
                this.store(
                    &Memory::element(array, element.clone(), indices.to_vec()),
                    value.clone(),
                )
            })?;
        }
        Ok(Val::Array(Handle::new(array, element)))
    }

    pub(super) fn atomic_method(
        &mut self,
        builtin: Builtin,
        place: &Place,
        args: Vec<Val>,
    ) -> Lowered<Option<Val>> {
        let kind = match builtin {
            Builtin::fetch_add => Atomic::Fetch(BinaryOp::Add),
            Builtin::fetch_min => Atomic::Fetch(BinaryOp::Min),
            Builtin::fetch_max => Atomic::Fetch(BinaryOp::Max),
            Builtin::compare_exchange => Atomic::CompareExchange,
            _ => return Ok(None),
        };
        let Place::Memory(memory) = place else {
            return self.refuse(format!("in a kernel, `{}` works on an element of an array or a slice, which can have a length of 1", builtin.name()));
        };
        let operands =
            args.into_iter().map(|arg| self.as_scalar(arg)).collect::<Lowered<Vec<Value>>>()?;
        let scalar = self.scalar_of(operands[0]);
        let array = self.array_of(memory);
        let args = [&[array], &memory.indices[..], &operands].concat();
        let op = Op::Atomic(memory.first_field, kind);
        let old = self.writing(array, |builder| builder.value(op, &args, scalar.into()));
        if kind != Atomic::CompareExchange {
            return Ok(Some(Val::Scalar(old)));
        }
        let [found, expected] =
            [old, operands[0]].map(|value| self.builder.bitcast(value, scalar.unsigned()));
        let differs = self.builder.compare(CompareOp::Ne, found, expected);
        let variant = Val::Scalar(self.builder.cast(differs, Scalar::U32));
        let payload = Val::scalars(Kind::Tuple, [old]);
        Ok(Some(Val::Group(Kind::Enum(&RESULT), vec![variant, payload.clone(), payload])))
    }
}
