//! `VecDeque`, `BinaryHeap`, `HashMap` and `HashSet`, and the other methods that `forall`'s `standard` has as kernel code.
//!
//! Each collection is a struct of vectors here, with the fields that those kernels name.

use std::rc::Rc;

use forall_ir::{BinaryOp, Scalar, Value};

use crate::impls::{Insight, Trait};
use crate::lowerer::{Activation, Lowered, Lowerer};
use crate::val::{Kind, Opaque, Place, Val};
use crate::{Adt, Impls, Info, Ty, Variant};

const ORIGIN: Option<&str> = Some("std::collections");

const fn adt(name: &'static str, variants: &'static [Variant]) -> Adt {
    Adt {
        name,
        impls: Impls { origin: ORIGIN, derived: [true, true, false, false, false], ..Impls::STD },
        is_u128: false,
        variants,
    }
}

const TABLE: &[Variant] = &[Variant { name: "", discriminant: 0, fields: &["entries", "slots"] }];

pub static DEQUE: Adt =
    adt("VecDeque", &[Variant { name: "", discriminant: 0, fields: &["items", "head"] }]);
pub static HEAP: Adt =
    adt("BinaryHeap", &[Variant { name: "", discriminant: 0, fields: &["items"] }]);
pub static MAP: Adt = adt("HashMap", TABLE);
pub static SET: Adt = adt("HashSet", TABLE);

impl Ty {
    pub fn is_collection(&self) -> bool {
        self.adt().is_some_and(|adt| adt.impls.origin == ORIGIN)
    }
}

impl Lowerer<'_, '_> {
    /// `None` if the library has no such method.
    pub fn library_method(
        &mut self,
        owner: &str,
        name: &str,
        receiver: &Place,
        args: &[Val],
    ) -> Lowered<Option<Val>> {
        let Some(kernel) = (self.session.library.method)(owner, name) else {
            return Ok(None);
        };
        let definition = Rc::new((kernel.define)());
        let body = definition.body;
        let first = match body.are_shared[0] || body.updates_first {
            true => Val::reference(self.referent_or_self(receiver)?, body.updates_first),
            false => self.read(receiver)?,
        };
        // It is expanded, since an IR function would have the types of its first call.
        let callee =
            Activation::new(definition, self.activation.fast_math, Some(self.builder.loc.clone()));
        self.expand(callee, &body.params, &body.value, [&[first], args].concat()).map(Some)
    }

    /// What is behind its references. A vector stays one.
    fn referent_or_self(&mut self, place: &Place) -> Lowered<Place> {
        let mut place = place.clone();
        while let Some((target, _)) = self.referent(&place)? {
            place = target;
        }
        Ok(place)
    }

    /// The name of the collection behind the references in `place`, if there is one.
    pub fn collection(&mut self, place: &Place) -> Lowered<Option<&'static str>> {
        let place = self.autoderef(place.clone())?;
        Ok(match self.aggregate(&place) {
            Some((Kind::Struct(adt), _)) if adt.impls.origin == ORIGIN => Some(adt.name),
            _ => None,
        })
    }

    /// A method of the type with this path, which Rust surely picks.
    pub fn collection_method(
        &mut self,
        path: &str,
        name: &str,
        receiver: &Place,
        args: &[Val],
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        if path.contains("::map::Entry<") {
            if name != "or_default" || !Self::knows_default(detail) {
                return self.library_method("Entry", name, receiver, args);
            }
            let value = self.default_value(detail)?;
            return self.library_method("Entry", "or_insert", receiver, &[value]);
        }
        match (self.collection(receiver)?, name) {
            (Some(_), "into_iter") => {
                self.read(receiver).and_then(|value| self.collection_items(&value))
            }
            (Some(owner), _) => self.library_method(owner, name, receiver, args),
            (None, _) => Ok(None),
        }
    }

    /// `value.into_iter()`, if it is a collection.
    pub fn collection_items(&mut self, value: &Val) -> Lowered<Option<Val>> {
        let place = Place::Value(value.clone());
        let Some(owner) = self.collection(&place)? else { return Ok(None) };
        let name = match value {
            Val::Ref { mutable: true, .. }
                if (self.session.library.method)(owner, "iter_mut").is_some() =>
            {
                "iter_mut"
            }
            Val::Ref { .. } => "iter",
            _ => "into_iter",
        };
        self.library_method(owner, name, &place, &[])
    }

    /// A collection of this type, with these items.
    pub fn collected(&mut self, ty: &Ty, items: Option<Val>) -> Lowered {
        ty.children().into_iter().try_for_each(|part| self.require_storable(part, true))?;
        let empty = self.zero_of(ty);
        let Some(items) = items else { return Ok(empty) };
        let (whole, items) = (self.variable("a collection", empty)?, self.iterator(items)?);
        let owner = ty.adt().expect("it is a collection").name;
        self.library_method(
            owner,
            "extend",
            &whole,
            &[Val::Iterator(Opaque(items.serial().into()))],
        )?;
        self.read(&whole)
    }

    /// The host passes only the entries of a map or a set. Any other place stays as it is.
    pub fn with_slots(&mut self, place: Place) -> Lowered<Place> {
        let Place::Group(kind @ Kind::Struct(adt), parts) = &place else { return Ok(place) };
        if ![&MAP, &SET].contains(adt) {
            return Ok(place);
        }
        let slots = self
            .library_method("HashMap", "slots_for", &parts[0], &[])?
            .expect("the library has it");
        let slots = self.variable("a table's slots", slots)?;
        Ok(Place::Group(*kind, vec![parts[0].clone(), slots]))
    }

    pub fn hash_key(&mut self, key: Val) -> Lowered {
        let key = self.dereferenced(key)?;
        if self.insight(&key, Trait::PartialEq) != Insight::Derived {
            return self.refuse(
                "in a kernel, the key of a `HashMap` or a `HashSet` must derive `PartialEq`",
            );
        }
        let start = self.builder.index(0);
        let hash = self.mixed(start, key)?;
        // The high bits of a product depend on all bits of its factors.
        let high = self.builder.binary_with(BinaryOp::Shr, hash, 32);
        Ok(Val::Scalar(self.builder.binary(BinaryOp::Xor, hash, high)))
    }

    fn mixed(&mut self, hash: Value, part: Val) -> Lowered<Value> {
        /// 2^64 over the golden ratio.
        const SPREAD: i128 = 0x9e37_79b9_7f4a_7c15;
        match self.dereferenced(part)? {
            Val::Scalar(number) => {
                let (number, turned) = (
                    self.builder.cast(number, Scalar::U64),
                    self.builder.binary_with(BinaryOp::Shr, hash, 29),
                );
                let sum = self.builder.add(hash, turned);
                let sum = self.builder.add(sum, number);
                Ok(self.builder.binary_with(BinaryOp::Mul, sum, SPREAD))
            }
            // The payloads of other variants may hold anything.
            Val::Group(Kind::Enum(_), mut parts) => {
                let (tag, whole) = (self.as_scalar(parts.remove(0))?, hash);
                let hash = self.mixed(whole, Val::Scalar(tag))?;
                (0..).zip(parts).filter(|(_, payload)| *payload != Val::Absent).try_fold(
                    hash,
                    |hash, (number, payload)| {
                        let is_this =
                            self.builder.compare_with(forall_ir::CompareOp::Eq, tag, number);
                        self.mixed(hash, payload)
                            .map(|with| self.builder.select(is_this, with, hash))
                    },
                )
            }
            text @ Val::Group(Kind::Text, _) => {
                self.string_of(text).and_then(|string| self.mixed(hash, string))
            }
            Val::Group(_, parts) => {
                parts.into_iter().try_fold(hash, |hash, part| self.mixed(hash, part))
            }
            sequence => {
                let (sequence, total) = (Place::Value(sequence), self.builder.variable_of(hash));
                let len = self.sequence_len(&sequence).ok_or_else(|| self.mismatch())?;
                self.count_up(len, false, &mut |this, index| {
                    let (so_far, item) =
                        (this.builder.get(total), this.item(sequence.clone(), index)?);
                    this.mixed(so_far, Val::reference(item, false))
                        .map(|next| this.builder.set(total, next))
                })?;
                Ok(self.builder.get(total))
            }
        }
    }
}
