//! The functions and methods of std, num-traits and forall that a kernel can call.

mod arrays;
mod domains;
mod floats;
mod halves;
mod integers;
mod numbers;
mod options;
mod ordering;
mod slices;
mod slopes;
mod vectors;

pub use forall_tree::Builtin;

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Opaque, Place, Val};
use crate::{Info, OPTION, ORDERING, RESULT, Trait, Ty};
use forall_ir::{DerivativeOp, Op, Type, Value};
use forall_tree::Expr;

/// A type's name without its generic arguments.
pub fn without_generics(path: &str) -> String {
    let mut depth = 0;
    let is_outside = |&character: &char| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0 && character != '>'
    };
    let outside: String = path.replace("->", "").chars().filter(is_outside).collect();
    outside.replace("::::", "::").trim_end_matches(':').to_owned()
}

/// Where the owner and the name start in the type name of a function's item. The owner is the trait in
/// `<Type as Trait>::name`, and else the start of the path.
pub fn owner_and_name(path: &str) -> (usize, usize) {
    let mut depth = 0;
    let mut owner = usize::from(path.starts_with('<'));
    let mut name = 0;
    for (at, character) in path.char_indices() {
        depth +=
            i32::from(character == '<') - i32::from(character == '>' && !path[..at].ends_with('-'));
        if depth == 1 && path.starts_with('<') && name == 0 && path[at..].starts_with(" as ") {
            owner = at + " as ".len();
        } else if depth == 0 && path[at..].starts_with("::") && !path[at..].starts_with("::<") {
            name = at + "::".len();
        }
    }
    (owner, name)
}

/// The name of the function whose item has the type name `path`, if one of the crates that
/// kernels know declares it. A function of the same name from elsewhere may do anything.
pub fn library_function(path: &str) -> Option<&str> {
    let (owner, name) = owner_and_name(path);
    let first = path[owner..].split([':', '>']).next()?;
    // num-traits has other functions of the same names, which differ in their arguments or their edge cases.
    let is_known = ["core", "alloc", "std", "forall", "ndarray"].contains(&first)
        || NUM_TRAITS.iter().any(|known| path[owner..].starts_with(known))
        || path[owner + first.len()..].starts_with('>');
    is_known.then(|| path[name..].split(['<', ':']).next())?
}

const NUM_TRAITS: [&str; 7] = [
    "num_traits::float::FloatConst>",
    "num_traits::float::Float>",
    "num_traits::identities::",
    "num_traits::cast::",
    "num_traits::bounds::",
    "num_traits::int::PrimInt>",
    "num_traits::sign::Signed>::abs",
];

impl Lowerer<'_, '_> {
    /// `is_written` says that the method takes `&mut self`, if a plain call can stand in for it.
    pub fn builtin_receiver(
        &mut self,
        builtin: Builtin,
        args: &'static [Expr],
        is_written: bool,
    ) -> Lowered<Place> {
        let mut receiver = self.place_for(&args[0], is_written || builtin.mutates())?;
        if builtin.advances() {
            return Ok(receiver);
        }
        // The receiver is evaluated before the arguments, which may change it.
        if let (Place::Cell(_), false) = (self.resolved(receiver.clone())?, builtin.mutates()) {
            receiver = Place::Value(self.read(&receiver)?);
        } else if let Place::Memory(memory) = &receiver
            && matches!(*memory.ty, Ty::Scalar(_))
            && !builtin.mutates()
        {
            receiver = Place::Value(self.read(&receiver)?);
        }
        if args.len() > 1 && !builtin.mutates() {
            let target = self.autoderef(receiver.clone())?;
            let is_by_value = match self.aggregate(&target) {
                Some((Kind::Enum(_), _)) => true,
                Some((Kind::List, _)) => builtin == Builtin::map,
                _ => false,
            };
            if is_by_value {
                receiver = Place::Value(self.read(&target)?);
            }
        }
        Ok(receiver)
    }

    /// `None` if the function with this path is no built-in for these arguments.
    pub fn builtin_function(
        &mut self,
        path: &str,
        mut args: Vec<Val>,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let name = library_function(path);
        if let Some(name) = name.filter(|_| path.trim_start_matches('<').starts_with("ndarray::")) {
            return self.ndarray_function(path, name, &args, detail);
        }
        if let Some(name) = name.filter(|_| path.starts_with("forall::mirror::")) {
            return self.shape_function(name, &args);
        }
        if let Some(value) = self.half_function(path, &args) {
            return Ok(Some(value));
        }
        let Some(builtin) = name.and_then(Builtin::named) else {
            // Such as `FloatConst::PI`.
            return match detail {
                Info::Nullary(ty @ Ty::Scalar(_), value) if name.is_some() => {
                    self.constant(ty, &value()).map(Some)
                }
                _ => Ok(None),
            };
        };
        if path.starts_with("core::iter::")
            && let Some(items) = self.iterator_function(builtin, &args)?
        {
            return Ok(Some(items));
        }
        let value = match (builtin, &args[..], detail) {
            (
                Builtin::new | Builtin::with_capacity,
                _,
                Info::Type(ty, _) | Info::Nullary(ty, _),
            ) if ty.is_collection() || ty.is_string() => self.collected(ty, None),
            (Builtin::from | Builtin::from_iter, [items], Info::Type(ty, _))
                if ty.is_collection() =>
            {
                self.collected(ty, Some(items.clone()))
            }
            (Builtin::from, [text], Info::Type(ty, _)) if ty.is_string() => {
                return self.string_method("from", &Place::Value(text.clone()), detail);
            }
            (Builtin::from_iter, [items], _) => {
                return self.iterator(items.clone()).and_then(|items| {
                    self.iterator_method(Builtin::collect, items, Vec::new(), detail)
                });
            }
            (Builtin::from_u32, &[Val::Scalar(code)], _) if path.starts_with("core::char::") => {
                Ok(self.checked_char(code))
            }
            (Builtin::detached | Builtin::with_slopes_of, [value, ..], _)
                if self.session.directions.is_empty() =>
            {
                Ok(value.clone())
            }
            (Builtin::detached, [value], _) => self.with_slopes(value, None),
            (Builtin::with_slopes_of, [value, model], _) => self.with_slopes(value, Some(model)),
            (Builtin::undifferentiated, [compute], _) => {
                let directions = std::mem::take(&mut self.session.directions);
                let value = self.call(compute, Vec::new());
                self.session.directions = directions;
                if directions.is_empty() { value } else { self.with_slopes(&value?, None) }
            }
            (Builtin::separates, &[Val::Scalar(are_too_close), Val::Scalar(witness)], _) => {
                let op = Op::Derivative(DerivativeOp::Separate);
                Ok(Val::Scalar(self.builder.value(op, &[are_too_close, witness], Type::BOOL)))
            }
            (Builtin::derivative_order, [], _) => {
                let order = if self.session.directions.is_empty() { 0 } else { self.session.order };
                Ok(Val::Scalar(self.builder.index(order)))
            }
            (Builtin::hash_key, [key], _) => self.hash_key(key.clone()),
            (Builtin::default, [], _) if Self::knows_default(detail) => self.default_value(detail),
            (Builtin::new | Builtin::with_capacity, _, _)
                if path.starts_with("alloc::vec::Vec<") =>
            {
                let capacity = match args.pop() {
                    Some(capacity) => self.as_scalar(capacity)?,
                    None => self.builder.index(0),
                };
                self.element_of(detail).map(|element| self.empty_vector(&element, capacity))
            }
            // Of a library's type, it is that library's `impl`.
            (_, [], Info::Nullary(ty, value)) if !ty.has_users_type() => {
                self.constant(ty, &value())
            }
            (Builtin::swap, [Val::Ref { place: a, .. }, Val::Ref { place: b, .. }], _)
                if path.starts_with("core::mem::") =>
            {
                self.swap(a, b).map(|()| Val::UNIT)
            }
            (Builtin::replace, [Val::Ref { place, .. }, new], _)
                if path.starts_with("core::mem::") =>
            {
                self.read(place).and_then(|old| self.write(place, new.clone()).map(|()| old))
            }
            (Builtin::take, [Val::Ref { place, .. }], _)
                if path.starts_with("core::mem::") && Self::knows_default(detail) =>
            {
                let (new, old) = (self.default_value(detail)?, self.read(place)?);
                self.write(place, new).map(|()| old)
            }
            (Builtin::full, [domain, value], Info::Type(ty, _)) => {
                self.full(domain.clone(), value.clone(), ty)
            }
            (Builtin::new, [space], Info::Type(Ty::Domain(_), _)) => self.domain(space.clone()),
            (Builtin::from_fn, [function], Info::Type(Ty::List(_, len), _)) => self
                .tabulate(*len, &mut |this, index| this.call(function, vec![Val::Scalar(index)])),
            (Builtin::checkpointed, [steps, Val::Scalar(snapshots)], _) => {
                self.checkpointed(steps.clone(), *snapshots)
            }
            (Builtin::test_claim, [values, function], _) => {
                self.test_claim_on_slice(values, function).map(|()| Val::UNIT)
            }
            (Builtin::least_candidate, [Val::Group(_, a), Val::Group(_, b)], _) => {
                Ok(self.least_candidate(a, b))
            }
            (_, [], _) => return Ok(None),
            _ => {
                let receiver = Place::Value(args.remove(0));
                return self.apply(builtin, receiver, args, detail);
            }
        };
        value.map(Some)
    }

    /// The step of `ArgMin` and `ArgMax`, on two tuples of a key, an index and a value.
    fn least_candidate(&mut self, a: &[Val], b: &[Val]) -> Val {
        let scalar = |member: &Val| match member {
            Val::Scalar(value) => *value,
            _ => unreachable!("a candidate has only numbers"),
        };
        let args: Vec<Value> = a.iter().chain(b).map(scalar).collect();
        let types = self.builder.values.types(&args[..a.len()]);
        let least = self.builder.emit(Op::Least { keys: 2 }, &args, &types);
        Val::Group(Kind::Tuple, least.into_iter().map(Val::Scalar).collect())
    }

    pub fn swap(&mut self, a: &Place, b: &Place) -> Lowered<()> {
        if let (Place::Memory(a), Place::Memory(b)) = (a, b)
            && !a.pools.is_empty()
            && a.pools == b.pools
        {
            self.require_own_pools(a)?;
            return self.swap(&Place::Memory(a.shallow()), &Place::Memory(b.shallow()));
        }
        let (x, y) = (self.read(a)?, self.read(b)?);
        self.write(a, y).and_then(|()| self.write(b, x))
    }

    /// `None`, with nothing done, if there is no such built-in for these values. A user's type may
    /// implement one of std's traits, and a user's trait may fill a gap, such as `abs` for `u32`.
    pub fn apply(
        &mut self,
        builtin: Builtin,
        receiver: Place,
        args: Vec<Val>,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        if builtin == Builtin::clone {
            return self.clone_method(receiver, detail);
        }
        if let (Builtin::from | Builtin::into, &Info::Overload(kernel)) = (builtin, detail) {
            let value = self.read(&receiver)?;
            return self.call_kernel(kernel, vec![value]).map(Some);
        }
        if let (Builtin::from | Builtin::into, Info::Type(result, _)) = (builtin, detail)
            && let Some(value) = self.mirrored_conversion(&receiver, result)?
        {
            return Ok(Some(value));
        }
        if let Some(value) = self.order_method(builtin, &receiver, &args)? {
            return Ok(Some(value));
        }
        if builtin.resizes() {
            return self.on_vector(&receiver, &mut |this, vector| {
                let value = match this.vector_method(builtin, vector, &args, detail)? {
                    None => this.library_method("slice", builtin.name(), vector, &args)?,
                    value => value,
                };
                if vectors::drops_elements(builtin) {
                    this.compact_pools(vector)?;
                }
                Ok(value)
            });
        }
        let by_ref = self.referent(&receiver)?.map(|(_, mutable)| mutable);
        let place = self.autoderef(receiver)?;
        Ok(match self.aggregate(&place) {
            _ if self.sequence_len(&place).is_some() => {
                match self.sequence_method(builtin, &place, by_ref, args.clone(), detail)? {
                    None => self.library_method("slice", builtin.name(), &place, &args)?,
                    value => value,
                }
            }
            Some((Kind::Enum(adt), _))
                if [&OPTION, &RESULT].contains(&adt) && builtin == Builtin::into_iter =>
            {
                let place = if by_ref.is_some() { place } else { Place::Value(self.read(&place)?) };
                Some(self.optional_item(place, *adt == OPTION, by_ref).into_val())
            }
            Some((Kind::Enum(adt), _)) if [&OPTION, &RESULT].contains(&adt) => {
                match self.option_method(builtin, adt, &place, args.clone(), detail)? {
                    None => self.library_method(adt.name, builtin.name(), &place, &args)?,
                    value => value,
                }
            }
            // Reading an array in a pool would copy it.
            None if let Place::Choice(which, arrays) = &place
                && arrays.iter().any(Place::is_container) =>
            {
                let method = &mut |this: &mut Self, array: &Place| {
                    this.apply(builtin, array.clone(), args.clone(), detail)?
                        .ok_or_else(|| this.mismatch())
                };
                Some(self.for_chosen(*which, arrays, method)?)
            }
            Some((Kind::Enum(adt), _)) if *adt == ORDERING => {
                self.read(&place).and_then(|order| self.ordering_method(builtin, order, &args))?
            }
            Some((Kind::Struct(adt) | Kind::Enum(adt), _))
                if adt.marked(Trait::Iterator).is_some() =>
            {
                self.stepwise_method(builtin, place, by_ref, args, detail)?
            }
            None if builtin.mutates() && builtin != Builtin::as_mut_slice => {
                self.atomic_method(builtin, &place, args)?
            }
            _ => match self.read(&place)? {
                Val::Scalar(number) => self.number_method(builtin, number, args, detail)?,
                Val::Array(handle) => self.array_method(builtin, &handle)?,
                domain @ Val::Group(Kind::Domain, _) => {
                    self.domain_method(builtin, &domain, args)?
                }
                Val::Group(Kind::Range { inclusive }, bounds)
                    if matches!(builtin, Builtin::contains | Builtin::is_empty) =>
                {
                    self.range_method(builtin, &bounds, inclusive, args)?
                }
                Val::Iterator(_) | Val::Group(Kind::Range { .. }, _) => {
                    self.stepwise_method(builtin, place, by_ref, args, detail)?
                }
                _ => None,
            },
        })
    }

    /// A method of the iterator in `place`, which is `by_ref` if the receiver was a reference.
    fn stepwise_method(
        &mut self,
        builtin: Builtin,
        place: Place,
        by_ref: Option<bool>,
        args: Vec<Val>,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let is_used_again = match &place {
            Place::Value(Val::Iterator(items)) => items.0.has_state(),
            _ => !matches!(place, Place::Value(_)) && builtin != Builtin::len,
        };
        let stays =
            is_used_again && (by_ref.is_some() || builtin.advances() || builtin == Builtin::len);
        let items = if stays { Val::reference(place, true) } else { self.read(&place)? };
        let items = self.iterator(items)?;
        match self.iterator_method(builtin, items.clone(), args.clone(), detail)? {
            None => self.library_method(
                "iterator",
                builtin.name(),
                &Place::Value(Val::Iterator(Opaque(items))),
                &args,
            ),
            value => Ok(value),
        }
    }

    pub fn describe(&mut self, place: &Place) -> String {
        match (self.aggregate(place), self.read(place)) {
            (Some((Kind::Struct(adt) | Kind::Enum(adt), _)), _) => format!("`{}`", adt.name),
            (Some((kind, _)), _) => format!(
                "a {}",
                format!("{kind:?}")
                    .split(' ')
                    .next()
                    .unwrap_or_default()
                    .replace("List", "fixed-size array")
                    .to_lowercase()
            ),
            (_, Ok(Val::Scalar(value))) => format!("`{}`", self.scalar_of(value)),
            (_, Ok(Val::Array(_))) => "an `Array`".to_owned(),
            (_, Ok(Val::Slice(_))) => "a slice".to_owned(),
            _ => "this value".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val;

    use super::library_function;

    trait Mine {
        fn max(self) -> Self;
    }

    impl Mine for f32 {
        fn max(self) -> Self {
            self
        }
    }

    fn swap<T>(_: &mut T, _: &mut T) {}

    #[test]
    fn only_the_known_crates_declare_built_ins() {
        assert_eq!(library_function(type_name_of_val(&std::mem::swap::<Vec<u8>>)), Some("swap"));
        assert_eq!(library_function(type_name_of_val(&f32::max)), Some("max"));
        assert_eq!(library_function(type_name_of_val(&<u8 as Ord>::max)), Some("max"));
        assert_eq!(library_function(type_name_of_val(&<f64 as From<u8>>::from)), Some("from"));
        assert_eq!(library_function(type_name_of_val(&<f32 as Mine>::max)), None);
        assert_eq!(library_function(type_name_of_val(&swap::<Vec<u8>>)), None);
    }
}
