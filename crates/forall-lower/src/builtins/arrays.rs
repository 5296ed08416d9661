//! Arrays and slices.

use std::rc::Rc;

use forall_ir::{CompareOp, Forall, Op, Type};

use super::Builtin;
use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Kind, Memory, Place, Val};

impl Lowerer<'_, '_> {
    pub fn domain_of(&mut self, handle: &Handle) -> Lowered {
        Ok(Val::scalars(
            Kind::Domain,
            [self.builder.starts(handle.value), self.builder.extents(handle.value)].concat(),
        ))
    }

    pub(super) fn array_method(
        &mut self,
        builtin: Builtin,
        handle: &Handle,
    ) -> Lowered<Option<Val>> {
        let extents = self.builder.extents(handle.value);
        Ok(Some(match (builtin, handle.is_slice) {
            (Builtin::len | Builtin::is_empty, _) => {
                let len =
                    extents.into_iter().reduce(|a, b| self.builder.mul(a, b)).expect("an axis");
                Val::Scalar(if builtin == Builtin::len {
                    len
                } else {
                    self.builder.compare_with(CompareOp::Eq, len, 0)
                })
            }
            (Builtin::shape, false) => Val::scalars(Kind::List, extents),
            (Builtin::domain, false) => self.domain_of(handle)?,
            (Builtin::zeros_like, false) => {
                let domain = self.domain_of(handle)?;
                Val::Array(self.allocate(&domain, handle.element.clone()))
            }
            _ => return Ok(None),
        }))
    }

    fn allocate(&mut self, domain: &Val, element: Rc<Ty>) -> Handle {
        let args = domain.leaves().expect("a domain");
        let value = self.builder.value(Op::Allocate, &args, element.array(args.len() / 2).into());
        Handle { value, element, is_slice: false }
    }

    pub(super) fn full(&mut self, domain: Val, value: Val, array: &Ty) -> Lowered {
        let Ty::Array { element, rank } = array else {
            unreachable!("`full` makes an array");
        };
        let domain = self.domain(domain)?;
        let handle = self.allocate(&domain, Rc::new(Ty::clone(element)));
        let is_zero = |&leaf: &_| {
            self.builder.values.constant(leaf).is_some_and(|constant| constant.bits() == 0)
        };
        if !value.leaves().is_some_and(|leaves| leaves.iter().all(is_zero)) {
            let bounds = [
                &vec![self.builder.index(0); *rank][..],
                &domain.leaves().expect("a domain")[*rank..],
            ]
            .concat();
            let indices = self.builder.open(&vec![Type::INDEX; *rank]);
            self.store(
                &Memory::element(handle.value, handle.element.clone(), indices.to_vec()),
                value,
            )?;
            let body = self.builder.close(&[]);
            self.builder.append(Op::Forall(Forall::internal(*rank)), &bounds, vec![body], &[]);
        }
        Ok(Val::Array(handle))
    }

    /// Follows references as method lookup does: `&T` is `Clone` itself, and `&mut T` is not.
    pub(super) fn clone_method(&mut self, mut receiver: Place) -> Lowered {
        while let Some((target, _)) = self.referent(&receiver)? {
            let is_slice = self.handle(&target)?.is_some_and(|handle| handle.is_slice);
            if is_slice {
                break;
            }
            receiver = target;
            if !matches!(self.referent(&receiver)?, Some((_, true))) {
                break;
            }
        }
        let value = self.read(&receiver)?;
        Ok(self.deep_copy(value))
    }

    fn deep_copy(&mut self, value: Val) -> Val {
        match value {
            Val::Array(handle) => {
                let value = self.builder.value(
                    Op::Duplicate,
                    &[handle.value],
                    self.builder.values.ty(handle.value).clone(),
                );
                Val::Array(Handle { value, ..handle })
            }
            Val::Group(kind, parts) => {
                Val::Group(kind, parts.into_iter().map(|part| self.deep_copy(part)).collect())
            }
            value => value,
        }
    }
}
