//! Method calls: a marked body or a built-in where Rust surely picks that, and else a plain call.

use std::any::TypeId;

use forall_tree::{Callee, Expr, Family, ForeignMethod, is_number_method};

use crate::builtins::{Builtin, without_generics};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Candidate, Definition, Info, Method, Receiver, Shadowing, Trait};

/// The built-ins of traits that std implements for whole classes of types.
const BLANKETS: [(&str, &str); 3] =
    [("into", "Into"), ("try_into", "TryInto"), ("into_iter", "IntoIterator")];

/// How the paths of the types start that have `ForeignMethod`s.
const FOREIGN: [&str; 4] =
    ["ndarray::", "alloc::collections::", "std::collections::", "alloc::string::"];

impl Lowerer<'_, '_> {
    pub fn method(&mut self, name: &str, callee: Callee, args: &'static [Expr]) -> Lowered {
        let caller = self.activation.definition.clone();
        let Info::Method(method) = caller.infos[callee.info] else {
            unreachable!("the macro records a method here");
        };
        let detail = callee.detail.map_or(&Info::None, |id| &caller.infos[id]);
        let family = Family::of(name, args.len() - 1);
        let marked = match method.candidate {
            Some(Candidate::Marked(kernel)) => Some((kernel, (kernel.define)())),
            _ => None,
        };
        // An integer has `min` from `Ord` either way. For a float, see below.
        let is_of_ord = family == Some(Family::Extreme) && marked.is_none();
        if method.is_unsettled && !is_of_ord {
            return self.refuse_unsettled(name);
        }
        let mut is_builtin = matches!(method.candidate, Some(Candidate::Builtin));
        if let (Receiver::Other(ty), Some((_, blanket))) =
            (method.receiver, BLANKETS.iter().find(|each| each.0 == name))
        {
            is_builtin &= self.no_bound_hides(ty, blanket);
        }
        // rustc has found the sibling of a method behind an `Arc` too.
        let marked = marked.filter(|_| !matches!(method.receiver, Receiver::Named(path) if path.starts_with("alloc::sync::Arc<")));
        if let Some((kernel, definition)) = marked {
            if self.is_unhidden(name, method.receiver, &definition) {
                let values = self.method_arguments(definition.body.receiver, args)?;
                return self.call_attached(kernel, definition, values);
            }
            // A number's own method stands in the same place, and Rust prefers it.
            is_builtin = method.receiver == Receiver::Primitive
                && definition.shadowing == Shadowing::Yes
                && definition.body.receiver == forall_tree::Receiver::Value
                && family.is_some();
        }

        let signature = method.plain.map(|plain| (plain.signature)());
        // A number has the methods of another crate's trait only where that is in scope, which a bound shows.
        let mirror = match method.candidate {
            Some(Candidate::Mirror(source)) if method.receiver != Receiver::Primitive => {
                Some((source, (source.body)()))
            }
            _ => None,
        };
        let is_written = signature.as_ref().is_some_and(|signature| !signature.keeps_receiver)
            || mirror.as_ref().is_some_and(|(_, body)| body.updates_first());
        let is_borrowed = self.is_behind_reference(&args[0])?;
        // On a `&mut` to an iterator, a bound's method of the same name would come first.
        if let (Receiver::Other(ty), true) =
            (method.receiver, is_borrowed && family.is_some_and(Family::has_iterators))
        {
            is_builtin &= self.no_bound_hides(ty, "Iterator");
        }
        let builtin = Builtin::named(name).filter(|_| is_builtin);
        let foreign = match method.receiver {
            Receiver::Named(path)
                if FOREIGN.iter().any(|start| path.starts_with(start)) || path == "str" =>
            {
                Some(path)
            }
            _ => None,
        };
        let receiver = match builtin {
            _ if foreign.is_some() => self.place_for(
                &args[0],
                is_written || ForeignMethod::named(name).is_some_and(ForeignMethod::mutates),
            )?,
            Some(builtin) => self.builtin_receiver(builtin, args, is_written)?,
            None => self.place_for(&args[0], is_written)?,
        };
        if method.is_unsettled && (!is_builtin || self.is_float(&receiver)?) {
            return self.refuse_unsettled(name);
        }
        let may_be_own = matches!(method.receiver, Receiver::Named(_))
            && self.may_have_own(&receiver, family)?;
        let builtin = builtin.filter(|&builtin| {
            builtin == Builtin::clone || !may_be_own || self.converts_surely(builtin, detail)
        });
        // The arguments can change only a receiver that is copied, and Rust copies it before them.
        let is_copied = !is_written
            && foreign.is_none()
            && builtin.is_none()
            && args[1..].iter().any(may_assign);
        let receiver = match mirror {
            Some(_) if is_copied => {
                self.dereferenced(Val::reference(receiver, false)).map(Place::Value)?
            }
            None if is_copied => Place::Value(self.read(&receiver)?),
            _ => receiver,
        };
        let values = self.exprs(&args[1..])?;
        let made = match foreign {
            _ if let Some((source, body)) = mirror => {
                let args = [&[Val::reference(receiver.clone(), is_written)], &values[..]].concat();
                let result = signature.as_ref().map(|signature| signature.result.clone());
                self.call_mirror(&body, name, &args, (result, source.result))?
            }
            Some(path) if path.starts_with("ndarray") => {
                self.ndarray_method(name, is_builtin, &receiver, &values, detail)?
            }
            Some("str" | "alloc::string::String") if is_builtin && values.is_empty() => {
                self.string_method(name, &receiver, detail)?
            }
            Some(path) if is_builtin => {
                self.collection_method(path, name, &receiver, &values, detail)?
            }
            _ => None,
        };
        if let Some(value) = made {
            return Ok(value);
        }
        if let (Some(Builtin::clone), Some(signature)) = (builtin, &signature)
            && let Some(value) = self.clone_to(&signature.result, receiver.clone(), detail)?
        {
            return Ok(value);
        }
        if let Some(builtin) =
            builtin.filter(|&builtin| builtin != Builtin::clone || signature.is_none())
            && let Some(value) = self.apply(builtin, receiver.clone(), values.clone(), detail)?
        {
            return Ok(value);
        }
        self.plain_method(name, method, receiver, is_written || is_borrowed, values)
    }

    /// Whether it is an `into` that calls a marked `from`.
    fn converts_surely(&self, builtin: Builtin, detail: &Info) -> bool {
        builtin == Builtin::into
            && matches!(detail, Info::Overload(kernel) if (kernel.define)().shadowing == Shadowing::No)
    }

    /// Whether the receiver is of a user's type that may have a method of its own in the place of a trait's. Only a marked
    /// `impl` of that trait shows that it has none.
    fn may_have_own(&mut self, receiver: &Place, family: Option<Family>) -> Lowered<bool> {
        let place = self.autoderef(receiver.clone())?;
        let Some((Kind::Struct(adt) | Kind::Enum(adt), _)) = self.aggregate(&place) else {
            return Ok(false);
        };
        let marked = match family {
            Some(Family::Conversion) if adt.impls.is_mirror => return Ok(false),
            Some(Family::PartialCmp) if adt.half_format().is_some() => return Ok(false),
            Some(Family::Cmp) => adt.marked(Trait::Ord),
            Some(family) if family.has_iterators() => adt.marked(Trait::Iterator),
            _ => None,
        };
        Ok(!adt.is_std()
            && marked.is_none_or(|kernel| (kernel.define)().shadowing != Shadowing::No))
    }

    fn plain_method(
        &mut self,
        name: &str,
        method: Method,
        receiver: Place,
        is_borrowed: bool,
        args: Vec<Val>,
    ) -> Lowered {
        match self.autoderef(receiver.clone())? {
            // The callee would see that of a copy.
            Place::Value(Val::Slice(_)) if name == "capacity" => {
                return self.refuse("a kernel's vectors have no `capacity` to ask for");
            }
            Place::Choice(_, places) if places.iter().all(Place::is_container) => {
                return Err(self.mismatch());
            }
            _ => {}
        }
        let Some(plain) = method.plain else {
            let receiver = self.autoderef(receiver).map(|place| self.describe(&place))?;
            return self.refuse(format!(
                "a kernel cannot call this `{name}` on {receiver}: it is not known to be a built-in or marked `#[kernel]`, \
                 and it takes or returns something that is not known to be a `Value`, nested vectors, or another collection"
            ));
        };
        // Nothing can move a value out of a parallel loop's surroundings.
        let receiver = if is_borrowed || self.is_parallel() {
            Val::reference(receiver, false)
        } else {
            self.read(&receiver)?
        };
        self.plain_call(name, plain, std::iter::once(receiver).chain(args).collect())
    }

    fn refuse_unsettled(&self, name: &str) -> Lowered {
        self.refuse(format!(
            "which `{name}` this is depends on a type that rustc has not inferred here: give the number its type, as in `2.0_f64`"
        ))
    }

    fn is_float(&mut self, place: &Place) -> Lowered<bool> {
        let value = self.dereferenced(Val::reference(place.clone(), false))?;
        Ok(matches!(value, Val::Scalar(number) if self.scalar_of(number).is_float()))
    }

    /// Whether Rust surely prefers no method of the type's own, or of a bound's, to a marked trait's.
    fn is_unhidden(&self, name: &str, receiver: Receiver, definition: &Definition) -> bool {
        match (definition.shadowing, receiver) {
            (Shadowing::No, Receiver::Named(path)) => {
                let path = without_generics(path);
                let owners = &self.activation.definition.body.private_methods[name];
                !owners.iter().any(|owner| path.rsplit("::").next() == Some(owner))
            }
            (Shadowing::No, _) => true,
            (Shadowing::Unknown | Shadowing::Blanket(_), Receiver::Primitive) => {
                !is_number_method(name)
            }
            (Shadowing::Blanket(marked), Receiver::Other(ty)) => {
                let is_bound = self.traits_of(ty).any(|traits| traits.contains(&marked));
                self.no_bound_hides(ty, marked) && (is_bound || !is_number_method(name))
            }
            (_, receiver) => matches!(receiver, Receiver::Other(_)),
        }
    }

    /// For each type parameter that may be `ty`, the traits among its bounds that may have any method.
    fn traits_of(&self, ty: TypeId) -> impl Iterator<Item = &'static [&'static str]> {
        let params = self.activation.definition.bounded.iter();
        params.filter(move |param| param.ty == ty).map(|param| param.traits)
    }

    /// Rust prefers a bound's method to that of a trait which every type has. If that trait is a
    /// bound too, any other with the method would make the call ambiguous.
    fn no_bound_hides(&self, ty: TypeId, blanket: &str) -> bool {
        self.traits_of(ty).all(|traits| {
            traits.contains(&blanket)
                || traits.iter().all(|name| BLANKETS.iter().any(|each| each.1 == *name))
        })
    }

    fn method_arguments(
        &mut self,
        takes: forall_tree::Receiver,
        args: &'static [Expr],
    ) -> Lowered<Vec<Val>> {
        let is_mutable = takes == forall_tree::Receiver::Mutable;
        let place = self.base(&args[0], is_mutable)?;
        let mut values = vec![match takes {
            forall_tree::Receiver::Value => self.read(&place)?,
            _ => Val::reference(place, is_mutable),
        }];
        values.extend(self.exprs(&args[1..])?);
        Ok(values)
    }

    /// Whether no method can move the value out of this place.
    fn is_behind_reference(&mut self, place: &'static Expr) -> Lowered<bool> {
        match place {
            Expr::At(_, _, inner) | Expr::Field(inner, _) => self.is_behind_reference(inner),
            Expr::Deref(_) | Expr::Index(..) => Ok(true),
            _ if place.is_place() => {
                Ok(self.place(place).and_then(|local| self.referent(&local))?.is_some())
            }
            _ => Ok(false),
        }
    }
}

/// False only if the expression surely changes no variable.
fn may_assign(expr: &Expr) -> bool {
    match expr {
        Expr::At(_, _, inner)
        | Expr::Field(inner, _)
        | Expr::Cast(inner, _)
        | Expr::Deref(inner) => may_assign(inner),
        Expr::Negate(inner, _) | Expr::Borrow { place: inner, mutable: false } => may_assign(inner),
        Expr::Binary(_, a, b, _) | Expr::Index(a, b, ..) => may_assign(a) || may_assign(b),
        Expr::Tuple(parts) | Expr::List(parts) => parts.iter().any(may_assign),
        Expr::Bool(_)
        | Expr::Number(..)
        | Expr::Text(_)
        | Expr::Constant(_)
        | Expr::Local(_)
        | Expr::Namesake(_) => false,
        _ => true,
    }
}
