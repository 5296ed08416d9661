//! Calls of another crate's functions, methods and operators that have a *mirror*: a kernel that stands for them.
//!
//! rustc finds the mirror of a type's own method or associated function. Free functions and operators are looked up by their
//! paths. Either way the values must *fit* the mirror's parameters, or the call stays a plain one.

mod polymorphism;

use std::any::TypeId;
use std::rc::Rc;

use forall_ir::{Constant, Scalar};

use crate::builtins::{Builtin, owner_and_name, without_generics};
use crate::iterators::Iter;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Opaque, Place, Val};
use crate::{Info, Kernel, Plain, Ty, parts_of};

pub struct MirrorBody {
    pub kernel: Kernel,
    pub params: Vec<MirrorParam>,
    pub is_polymorphic: bool,
}

/// A type is `None` if it is no `Value`, and then any argument fits.
pub enum MirrorParam {
    /// The next argument.
    Given(Option<Ty>),
    /// A list of all further arguments.
    Rest,
    /// Zeros of the type of the call's result.
    Like(Option<Ty>),
    /// The bytes of the name that was called.
    Name,
}

/// A mirror that rustc has found for a call.
#[derive(Clone, Copy)]
pub struct MirrorSource {
    pub body: fn() -> MirrorBody,
    /// The type for a `Like`, where the result is not known to be a `Value`.
    pub result: fn() -> Option<Ty>,
}

/// The type of a call's result if it is a `Value`, and else a way to get one of its shape.
type ResultType = (Option<Ty>, fn() -> Option<Ty>);

/// What a function's mirrors are registered under, from the type name of its item: the name of the trait if that is
/// std's, and else the path without any types.
pub fn mirror_key(path: &str) -> String {
    let (owner, name) = owner_and_name(path);
    if owner == 0 {
        return without_generics(path);
    }
    let [owner, name] = [owner, name].map(|at| path[at..].split(['<', '>']).next().unwrap_or(""));
    match owner.strip_prefix("core::") {
        Some(owner) => owner.rsplit("::").next().unwrap_or(owner).to_owned(),
        None => format!("{owner}::{}", name.trim_end_matches(':')),
    }
}

impl MirrorBody {
    pub(crate) fn updates_first(&self) -> bool {
        matches!(self.params.first(), Some(MirrorParam::Given(Some(Ty::Ref { mutable: true, .. }))))
    }
}

impl Lowerer<'_, '_> {
    pub fn is_mirrored(&self, place: &Place) -> bool {
        matches!(self.aggregate(place), Some((Kind::Struct(adt), _)) if adt.impls.is_mirror)
    }

    fn has_mirrored(&mut self, values: &[Val]) -> Lowered<bool> {
        for value in values.iter().filter(|value| !matches!(value, Val::Scalar(_))) {
            if self.autoderef(Place::Value(value.clone())).map(|place| self.is_mirrored(&place))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A call of the item with this type and path. `own` is the mirror of the function that the path's type has itself.
    pub fn mirrored_path(
        &mut self,
        (item, path): (TypeId, &str),
        own: Option<MirrorSource>,
        args: &[Val],
        plain: Option<Plain>,
    ) -> Lowered<Option<Val>> {
        // A rule that a user has given the function itself comes first.
        if plain.is_some() && self.rule_of_item(item, path)?.is_some() {
            return Ok(None);
        }
        let result = plain.map(|plain| (plain.signature)().result);
        match own.filter(|_| !path.starts_with('<')) {
            Some(source) => {
                let name = without_generics(&path[owner_and_name(path).1..]);
                self.call_mirror(&(source.body)(), &name, args, (result, source.result))
            }
            None => self.mirrored_function(&mirror_key(path), args, result),
        }
    }

    /// Calls the first of the mirrors with this key that fits.
    pub fn mirrored_function(
        &mut self,
        key: &str,
        args: &[Val],
        result: Option<Ty>,
    ) -> Lowered<Option<Val>> {
        let name = key.rsplit("::").next().unwrap_or(key);
        for body in (self.session.library.mirrors)(key) {
            if let Some(value) = self.call_mirror(&body, name, args, (result.clone(), || None))? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// `name` is that of std's trait. Without a mirror of its own, `a += b` is `a = a + b`.
    pub fn mirrored_operator(
        &mut self,
        name: &str,
        operands: &[Val],
        plain: Option<Plain>,
    ) -> Lowered<Option<Val>> {
        if !self.has_mirrored(operands)? {
            return Ok(None);
        }
        let result = plain.map(|plain| (plain.signature)().result);
        let value = self.mirrored_function(name, operands, result)?;
        let (None, Some(name), Val::Ref { place, .. }) =
            (&value, name.strip_suffix("Assign"), &operands[0])
        else {
            return Ok(value);
        };
        let place = self.autoderef(Place::clone(place))?;
        let result = self.read(&place)?.plain_type(&self.builder.values);
        let new = self.mirrored_function(name, operands, result)?;
        new.map(|new| self.write(&place, new).map(|()| Val::UNIT)).transpose()
    }

    /// `from` or `into`.
    pub fn mirrored_conversion(&mut self, source: &Place, result: &Ty) -> Lowered<Option<Val>> {
        let args = [Val::reference(source.clone(), false)];
        if !self.has_mirrored(&args)? && !result.adt().is_some_and(|adt| adt.impls.is_mirror) {
            return Ok(None);
        }
        self.mirrored_function("From", &args, Some(result.clone()))
    }

    /// `sum` or `product`. Those of a user's own items have an `impl` that no mirror knows.
    pub fn mirrored_total(
        &mut self,
        builtin: Builtin,
        items: Rc<Iter>,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let Info::Type(result, _) = detail else { return Ok(None) };
        if !result.adt().is_some_and(|adt| adt.impls.is_mirror) {
            return Ok(None);
        }
        let mut are_alike = true;
        self.try_items(&items, &mut |this, item| {
            this.fits(result, &item, true).map(|fits| are_alike &= fits)
        })?;
        if !are_alike {
            return Ok(None);
        }
        let key = if builtin == Builtin::sum { "Sum" } else { "Product" };
        self.mirrored_function(key, &[Val::Iterator(Opaque(items))], Some(result.clone()))
    }

    /// A field that the real type has behind `Deref`, which the mirror gives for the index that is its name.
    pub fn mirrored_field(&mut self, base: Place, name: &str, written: bool) -> Lowered<Place> {
        let operands = [Val::reference(base, written), self.bytes_of(name)];
        match self.mirrored_function("Index", &operands, None)? {
            Some(field) => self.dereference(&Place::Value(field)),
            None => {
                self.refuse(format!("a kernel cannot reach the field `{name}` through `Deref`"))
            }
        }
    }

    fn bytes_of(&mut self, name: &str) -> Val {
        let byte = |byte: u8| self.builder.constant(Constant::of(Scalar::U8, byte.into()));
        Val::scalars(Kind::List, name.bytes().map(byte))
    }

    /// `None`, with nothing done, unless the arguments fit.
    pub fn call_mirror(
        &mut self,
        body: &MirrorBody,
        name: &str,
        args: &[Val],
        (result, outline): ResultType,
    ) -> Lowered<Option<Val>> {
        let (is_polymorphic, result) = (body.is_polymorphic, result.or_else(outline));
        let (mut given, mut values) = (args.iter(), Vec::new());
        for param in &body.params {
            let (value, ty) = match param {
                MirrorParam::Given(ty) => (given.next().cloned(), ty.as_ref()),
                MirrorParam::Like(ty) => {
                    (result.as_ref().map(|result| self.zero_of(result)), ty.as_ref())
                }
                MirrorParam::Rest => {
                    (Some(Val::Group(Kind::List, given.by_ref().cloned().collect())), None)
                }
                MirrorParam::Name => (Some(self.bytes_of(name)), None),
            };
            let Some(value) = value else { return Ok(None) };
            if !ty.map_or(Ok(true), |ty| self.fits(ty, &value, is_polymorphic))? {
                return Ok(None);
            }
            values.push((value, ty));
        }
        if given.next().is_some() {
            return Ok(None);
        }
        let passed = |(value, ty): (Val, Option<&Ty>)| match (ty, &value) {
            (Some(Ty::Ref { mutable, .. }), _) => {
                self.autoderef(Place::Value(value)).map(|place| Val::reference(place, *mutable))
            }
            (Some(_), _) => self.dereferenced(value),
            (None, _) => Ok(value),
        };
        let values = values.into_iter().map(passed).collect::<Lowered<_>>()?;
        let value = self.call_kernel(body.kernel, values)?;
        match result {
            Some(ty) => self.conformed(value, &ty, is_polymorphic).map(Some),
            None => Ok(Some(value)),
        }
    }

    /// References do not count, since Rust's coercions leave no trace in a value.
    fn fits(&mut self, ty: &Ty, value: &Val, is_polymorphic: bool) -> Lowered<bool> {
        let place = self.autoderef(Place::Value(value.clone()))?;
        Ok(match (ty, self.aggregate(&place)) {
            (Ty::Ref { target, .. }, _) => self.fits(target, value, is_polymorphic)?,
            (&Ty::Scalar(scalar), None) => {
                matches!(self.read(&place)?, Val::Scalar(number) if is_polymorphic || self.scalar_of(number) == scalar)
            }
            (Ty::Record { adt: Some(_), fields, .. }, None) if fields.is_empty() => {
                is_polymorphic && matches!(self.read(&place)?, Val::Scalar(_))
            }
            (Ty::Slice(_), _) => self.sequence_len(&place).is_some(),
            (Ty::List(element, _), Some((Kind::List, 1..))) => {
                let first = self.part(place, 0)?;
                self.fits(element, &Val::reference(first, false), is_polymorphic)?
            }
            (Ty::Record { adt: None, .. }, Some((Kind::Tuple, _))) => true,
            (_, Some((Kind::Struct(adt) | Kind::Enum(adt), _))) => {
                ty.adt().is_some_and(|own| own.impls == adt.impls)
            }
            _ => false,
        })
    }

    /// The result of a mirror as one of the real type. A polymorphic mirror may have built it of other numbers, and of
    /// lists in place of structs.
    fn conformed(&mut self, value: Val, ty: &Ty, is_polymorphic: bool) -> Lowered {
        match (value, ty) {
            (Val::Absent, _) => Ok(self.zero_of(ty)),
            (Val::Scalar(number), &Ty::Scalar(scalar))
                if is_polymorphic || self.scalar_of(number) == scalar =>
            {
                Ok(Val::Scalar(self.builder.cast(number, scalar)))
            }
            (Val::Group(_, parts), _)
                if let Some((kind, types)) = parts_of(ty)
                    && types.len() == parts.len() =>
            {
                let part = |(part, ty)| self.conformed(part, ty, is_polymorphic);
                Ok(Val::Group(
                    kind,
                    parts.into_iter().zip(types).map(part).collect::<Lowered<_>>()?,
                ))
            }
            (value @ (Val::Repeat(..) | Val::Stored(_)), Ty::List(element, len)) => {
                if value.plain_type(&self.builder.values) == Some(ty.as_local()) {
                    return Ok(value);
                }
                self.tabulate_in_loop(*len, &mut |this, index| {
                    let item = this.item(Place::Value(value.clone()), index)?;
                    this.read(&item).and_then(|item| this.conformed(item, element, is_polymorphic))
                })
            }
            // It may be a view.
            (value @ Val::Ref { .. }, _) if is_polymorphic => Ok(value),
            (value @ Val::Ref { .. }, Ty::Ref { .. })
            | (value @ Val::Slice(_), Ty::Vector(_))
            | (value @ Val::Array(_), Ty::Array { .. }) => Ok(value),
            _ => self.refuse(
                "the mirror of this function gives a result of another type than the function does",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;

    use super::mirror_key;

    trait Mine<T> {
        fn first<U>() {}
    }

    impl Mine<u8> for Vec<u8> {}

    #[test]
    fn keys_have_no_types() {
        assert_eq!(mirror_key(type_name_of_val(&<f64 as From<u8>>::from)), "From");
        assert_eq!(mirror_key(type_name_of_val(&std::mem::swap::<Vec<u8>>)), "core::mem::swap");
        let own = mirror_key(type_name_of_val(&<Vec<u8> as Mine<u8>>::first::<f32>));
        assert_eq!(own, "forall_lower::mirrors::tests::Mine::first");
    }
}
