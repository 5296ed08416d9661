//! `Clone` and `Default`.

use forall_ir::{BinaryOp, CompareOp, Value};

use crate::impls::{Insight, Trait};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Opaque, Place, Val};
use crate::{Info, SMALL_AGGREGATE, Shadowing, Ty};

/// A way to clone the values of one type.
#[derive(Clone, Copy)]
pub enum Cloner {
    /// Part by part, through any marked `impl`s.
    Parts,
    Marked(crate::Kernel),
    Plain(crate::Plain),
}

impl Lowerer<'_, '_> {
    /// `None` if only the call that Rust makes can tell. `found` is what rustc knows of the `impl`.
    pub fn cloner(&self, value: &Val, found: &Info) -> Option<Cloner> {
        match *found {
            Info::Overload(kernel) => Some(Cloner::Marked(kernel)),
            _ if self.insight(value, Trait::Clone) != Insight::None => Some(Cloner::Parts),
            Info::Unmarked { plain, .. } => plain.map(Cloner::Plain),
            _ => None,
        }
    }

    pub fn clone_with(&mut self, cloner: Cloner, value: Val) -> Lowered {
        match cloner {
            Cloner::Parts => self.cloned(value),
            Cloner::Marked(kernel) => self.call_kernel(kernel, vec![value.borrowed()]),
            Cloner::Plain(plain) => self.plain_call("clone", plain, vec![value.borrowed()]),
        }
    }

    /// Follows references as method lookup does: `&T` is `Clone` itself, and `&mut T` is not.
    pub fn clone_method(&mut self, mut receiver: Place, found: &Info) -> Lowered<Option<Val>> {
        while let Some((target, is_mutable)) = self.referent(&receiver)? {
            let points_to_mutable = matches!(self.referent(&target)?, Some((_, true)));
            if !is_mutable && points_to_mutable {
                break;
            }
            receiver = target;
            if !is_mutable {
                break;
            }
        }
        self.clone_place(&receiver, found)
    }

    /// The same where the result's type is known, which is surer: a `&mut` may have been coerced to a `&`.
    pub fn clone_to(
        &mut self,
        mut result: &Ty,
        receiver: Place,
        found: &Info,
    ) -> Lowered<Option<Val>> {
        let mut places = vec![receiver];
        while let Some((target, _)) = self.referent(&places[places.len() - 1])? {
            places.push(target);
        }
        while let (Ty::Ref { target, .. }, 2..) = (result, places.len()) {
            places.pop();
            result = target;
        }
        self.clone_place(&places[places.len() - 1], found)
    }

    fn clone_place(&mut self, receiver: &Place, found: &Info) -> Lowered<Option<Val>> {
        let value = self.read(receiver)?;
        let has_own_method = match found {
            _ if matches!(value, Val::Ref { .. }) => return Ok(Some(value)),
            Info::Overload(kernel) => (kernel.define)().shadowing != Shadowing::No,
            _ => matches!(found, Info::Flag(true)),
        };
        let cloner = self.cloner(&value, found).filter(|_| !has_own_method);
        cloner.map(|cloner| self.clone_with(cloner, value)).transpose()
    }

    /// Of a value whose every `impl` is derived or marked.
    pub fn cloned(&mut self, value: Val) -> Lowered {
        let calls_marked = self.insight(&value, Trait::Clone) == Insight::Marked;
        Ok(match value {
            Val::Group(Kind::Struct(adt) | Kind::Enum(adt), _)
                if calls_marked && let Some(kernel) = adt.marked(Trait::Clone) =>
            {
                self.call_kernel(kernel, vec![value.borrowed()])?
            }
            Val::Group(Kind::Struct(adt) | Kind::Enum(adt), _) if adt.impls.clones_by_copy => value,
            Val::Array(handle) => Val::Array(self.duplicate(&handle)?),
            Val::Iterator(items) if self.remainder(&items.0).has_state() => {
                return self.refuse("a kernel cannot clone this iterator: make it again");
            }
            Val::Iterator(items) => Val::Iterator(Opaque(self.remainder(&items.0))),
            Val::Slice(vector) => self.cloned_vector(&vector)?,
            Val::Group(kind @ Kind::Enum(_), mut parts)
                if calls_marked || parts.iter().any(has_containers) =>
            {
                let variant = self.as_scalar(parts[0].clone())?;
                for (number, payload) in (0..).zip(&mut parts[1..]) {
                    let is_this = self.builder.compare_with(CompareOp::Eq, variant, number);
                    *payload = self.choose(is_this, |this, is_this| match is_this {
                        true => this.cloned(payload.clone()),
                        // Even an unused payload must not share a container, since a later write may reuse its room.
                        false if has_containers(payload) => Ok(Val::Absent),
                        false => Ok(payload.clone()),
                    })?;
                }
                Val::Group(kind, parts)
            }
            Val::Group(kind, parts) => Val::Group(
                kind,
                parts.into_iter().map(|part| self.cloned(part)).collect::<Lowered<_>>()?,
            ),
            Val::Repeat(..) | Val::Stored(_) if calls_marked => {
                let list = Place::Value(value);
                let (_, len) = self.aggregate(&list).expect("a list");
                self.tabulate(len, &mut |this, index| {
                    let item = this.item(list.clone(), index).and_then(|item| this.read(&item))?;
                    this.cloned(item)
                })?
            }
            value => value,
        })
    }

    /// As std does it: the last element is `value` itself, and the others are its clones.
    pub fn fill(
        &mut self,
        sequence: &Place,
        len: Value,
        value: &Val,
        cloner: Cloner,
    ) -> Lowered<()> {
        // Memory gets a copy of a container, where a variable would get the container itself.
        let is_shared = value.any(&|part| matches!(part, Val::Array(_) | Val::Slice(_)))
            && !sequence.is_container();
        let is_copy = matches!(cloner, Cloner::Parts)
            && !is_shared
            && self.insight(value, Trait::Clone) == Insight::Derived;
        if is_copy {
            let write = &mut |this: &mut Self, index: Value| {
                this.item(sequence.clone(), index).and_then(|item| this.write(&item, value.clone()))
            };
            return self.write_each(sequence, len, write);
        }
        let last = self.builder.binary_with(BinaryOp::Sub, len, 1);
        self.count_up(len, false, &mut |this, index| {
            let is_last = this.builder.compare(CompareOp::Eq, index, last);
            let element = this.choose(is_last, |this, is_last| {
                if is_last { Ok(value.clone()) } else { this.clone_with(cloner, value.clone()) }
            })?;
            this.item(sequence.clone(), index).and_then(|item| this.write(&item, element))
        })
    }

    /// Whether `default_value` can do without a plain call.
    pub fn knows_default(found: &Info) -> bool {
        match found {
            Info::Overload(_) => true,
            Info::Nullary(ty, _) => {
                ty.insight(Trait::Default) != Insight::None && !hides_marked_default(ty)
            }
            _ => false,
        }
    }

    /// A default that is derived through and through runs no code of the user's, so it is a constant.
    pub fn default_value(&mut self, found: &Info) -> Lowered {
        match found {
            &Info::Overload(kernel) => self.call_kernel(kernel, Vec::new()),
            Info::Nullary(ty, value) if ty.insight(Trait::Default) == Insight::Derived => {
                self.constant(ty, &value())
            }
            Info::Nullary(ty, _) => self.default_by_parts(ty),
            _ => unreachable!("the default is known"),
        }
    }

    fn default_by_parts(&mut self, ty: &Ty) -> Lowered {
        if let Some(kernel) = ty.adt().and_then(|adt| adt.marked(Trait::Default)) {
            return self.call_kernel(kernel, Vec::new());
        }
        match crate::parts_of(ty) {
            Some((kind @ (Kind::Struct(_) | Kind::Tuple | Kind::List), parts)) => {
                let parts = parts.into_iter().map(|part| self.default_by_parts(part));
                Ok(Val::Group(kind, parts.collect::<Lowered<_>>()?))
            }
            _ => Ok(self.zero_of(ty)),
        }
    }
}

/// Whether a type has a marked default inside, beside one that is neither marked nor zeros.
fn hides_marked_default(ty: &Ty) -> bool {
    let is_hard = |ty: &Ty| match ty {
        Ty::Enum(each) => !each.adt.is_std() && each.adt.marked(Trait::Default).is_none(),
        Ty::List(_, len) => *len > SMALL_AGGREGATE || ty.is_large(),
        Ty::Record { adt: Some(adt), .. } => adt.impls.is_mirror,
        _ => matches!(ty, Ty::Ref { .. } | Ty::Range(_)),
    };
    let is_marked = ty.adt().is_some_and(|adt| adt.marked(Trait::Default).is_some());
    !is_marked && ty.insight(Trait::Default) == Insight::Marked && ty.any(&is_hard)
}

fn has_containers(value: &Val) -> bool {
    value.any(&|part| matches!(part, Val::Array(_) | Val::Slice(_)))
}
