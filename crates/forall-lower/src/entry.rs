//! The function that the host calls: how Rust arguments and results map to IR values.
//!
//! `forall`'s `Value` trait is the other side of this convention. Aggregates go part by part, but a
//! fixed-size array of scalars is a rank-0 IR array if it is borrowed or large.

use std::rc::Rc;

use forall_ir::{Fault, Function, Op, Scalar, Type, Value};
use rustc_hash::FxHashMap;

use crate::lowerer::{Activation, Lowered, Lowerer, Session, Stop, reached};
use crate::val::{Cell, Handle, Kind, Memory, Place, Val};
use crate::{Kernel, Library, Ty};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Owned,
    Shared,
    Mutable,
}

pub fn lower(
    kernel: Kernel,
    params: &[Ty],
    result: &Ty,
    library: &Library,
) -> Result<Function, Fault> {
    let mut session = Session { library, active: vec![kernel.id], outlined: FxHashMap::default() };
    let mut lowerer =
        Lowerer::new(&mut session, Activation::new(Rc::new((kernel.define)()), false, None));
    match lowerer.entry(params, result) {
        Ok(results) => Ok(lowerer.builder.finish(&results)),
        Err(Stop::Refused(fault)) => Err(*fault),
        Err(Stop::Diverged) => unreachable!("a body that diverges has been given results"),
    }
}

/// The parts of an aggregate type.
fn parts(ty: &Ty) -> Option<(Kind, Vec<&Ty>)> {
    const INDEX: &Ty = &Ty::Scalar(Scalar::U64);
    Some(match ty {
        Ty::Tuple { fields, .. } => (Kind::Tuple, fields.iter().map(|field| &field.1).collect()),
        Ty::List(element, len) => (Kind::List, vec![element; *len]),
        Ty::Range(bound) => (Kind::Range { inclusive: false }, vec![bound; 2]),
        Ty::Domain(rank) => (Kind::Domain, vec![INDEX; 2 * rank]),
        _ => return None,
    })
}

impl Lowerer<'_, '_> {
    fn entry(&mut self, params: &[Ty], result: &Ty) -> Lowered<Vec<Value>> {
        let mut count = 0;
        let mut args = Vec::new();
        for (ty, pattern) in params.iter().zip(self.activation.definition.body.params) {
            let place = self.parameter(ty, Access::Owned, self.pattern_name(pattern), &mut count);
            args.push(if let Place::Value(value) = place { value } else { self.read(&place)? });
        }
        let value = reached(self.function_body(args))?;
        self.builder.loc = self.activation.declaration();
        let mut results = Vec::new();
        self.result(result, value, &mut results)?;
        Ok(results)
    }

    fn parameter(&mut self, ty: &Ty, access: Access, name: &str, count: &mut usize) -> Place {
        let mut param = |this: &mut Self, ty: Type| {
            *count += 1;
            (*count - 1, this.builder.param(ty))
        };
        let (number, value, like) = match ty {
            &Ty::Scalar(scalar) => {
                let (number, value) = param(self, scalar.into());
                (number, value, None)
            }
            Ty::Array { element, .. } | Ty::Slice(element) => {
                let rank = if let Ty::Array { rank, .. } = ty { *rank } else { 1 };
                let (number, value) = param(self, element.array(rank).into());
                let handle = Handle {
                    value,
                    element: Rc::new(Ty::clone(element)),
                    is_slice: matches!(ty, Ty::Slice(_)),
                };
                (number, value, Some(handle))
            }
            Ty::List(..) if ty.is_plain() && (access != Access::Owned || !ty.is_small()) => {
                let memory = Memory::element(
                    param(self, ty.array(0).into()).1,
                    Rc::new(ty.clone()),
                    Vec::new(),
                );
                return if access == Access::Owned {
                    Place::Value(Val::Stored(memory))
                } else {
                    Place::Memory(memory)
                };
            }
            Ty::Ref { target, mutable } => {
                let mutable = *mutable && access != Access::Shared;
                let place = self.parameter(
                    target,
                    if mutable { Access::Mutable } else { Access::Shared },
                    name,
                    count,
                );
                return Place::Value(Val::reference(place, mutable));
            }
            _ => {
                let (kind, parts) = parts(ty).expect("an aggregate");
                return Place::Group(
                    kind,
                    parts
                        .into_iter()
                        .map(|part| self.parameter(part, access, name, count))
                        .collect(),
                );
            }
        };
        if access != Access::Mutable || matches!(ty, Ty::Slice(_)) {
            return Place::Value(like.map_or(Val::Scalar(value), Val::Array));
        }
        let variable = self.builder.variable(name, self.builder.values.ty(value).clone());
        self.builder.set(variable, value);
        Place::Cell(Cell { variable, like, published_as: Some(number) })
    }

    /// `value` is `None` if the kernel always panics, and then anything of the right type will do.
    fn result(&mut self, ty: &Ty, value: Option<Val>, results: &mut Vec<Value>) -> Lowered<()> {
        match (ty, value) {
            (Ty::Ref { .. } | Ty::Slice(_), _) => {
                return self.refuse("a kernel cannot return a reference to the host");
            }
            (_, Some(Val::Scalar(value) | Val::Array(Handle { value, .. }))) => results.push(value),
            (&Ty::Scalar(scalar), _) => results.push(self.builder.zero(&scalar.into())),
            (Ty::Array { element, rank }, _) => {
                results.push(self.builder.zero(&element.array(*rank).into()))
            }
            (Ty::List(..), value) if ty.is_plain() && !ty.is_small() => {
                let array = self.builder.value(Op::Allocate, &[], ty.array(0).into());
                if let Some(value) = value {
                    self.store(&Memory::element(array, Rc::new(ty.clone()), Vec::new()), value)?;
                }
                results.push(array);
            }
            (_, value) => {
                for (number, part) in parts(ty).expect("an aggregate").1.into_iter().enumerate() {
                    let place = value
                        .clone()
                        .map(|value| self.part(Place::Value(value), number))
                        .transpose()?;
                    let value = place.map(|place| self.read(&place)).transpose()?;
                    self.result(part, value, results)?;
                }
            }
        }
        Ok(())
    }
}
