//! What is known of a type's `impl`s of std's traits.

use std::hash::{Hash, Hasher};

use crate::lowerer::Lowerer;
use crate::val::{Kind, Place, Val};
use crate::{Adt, Hosted, Kernel, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    Clone,
    Default,
    PartialEq,
    PartialOrd,
    Ord,
    /// It cannot be derived.
    Iterator,
}

#[derive(Clone, Copy, Debug)]
pub struct Impls {
    /// Where the type is declared, which tells it from others of the same name and shape. std's have none.
    pub origin: Option<&'static str>,
    /// By `Trait`, for those that can be.
    pub derived: [bool; 5],
    /// Whether the derived `clone` copies the whole, and calls no field's.
    pub clones_by_copy: bool,
    /// By variant and field, whether its type is spelled as a number or `bool`. The derived `eq` starts with those.
    pub numbers: &'static [&'static [bool]],
    pub marked: fn(Trait) -> Option<Kernel>,
    /// For a `Ty::Hosted`, how to call it.
    pub hosted: Option<fn() -> Hosted>,
    /// Whether it stands for types of another crate. Those have its `origin` too.
    pub is_mirror: bool,
}

impl Impls {
    /// Those of std work part by part.
    pub const STD: Self = Self {
        origin: None,
        derived: [true; 5],
        clones_by_copy: false,
        numbers: &[],
        marked: |_| None,
        hosted: None,
        is_mirror: false,
    };
}

impl PartialEq for Impls {
    fn eq(&self, other: &Self) -> bool {
        self.origin == other.origin
    }
}

impl Eq for Impls {}

impl Hash for Impls {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.origin.hash(state);
    }
}

/// How much of a type's `impl`, and of those that it calls, a kernel can see. The worst of them counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Insight {
    /// All work part by part.
    Derived,
    /// Some are marked.
    Marked,
    /// Some are written and not marked, so only Rust knows what they do.
    None,
}

impl Adt {
    pub fn is_std(&self) -> bool {
        self.impls.origin.is_none()
    }

    fn is_users(&self) -> bool {
        !self.is_std() && !self.impls.is_mirror
    }

    pub fn marked(&self, which: Trait) -> Option<Kernel> {
        (self.impls.marked)(which)
    }

    /// `None` if its fields decide.
    fn insight(&self, which: Trait) -> Option<Insight> {
        match self.impls.derived[which as usize] {
            true if which == Trait::Clone && self.impls.clones_by_copy => Some(Insight::Derived),
            true => None,
            false if self.marked(which).is_some() => Some(Insight::Marked),
            false => Some(Insight::None),
        }
    }
}

fn worst(insights: impl IntoIterator<Item = Insight>) -> Insight {
    insights.into_iter().max().unwrap_or(Insight::Derived)
}

impl Ty {
    pub fn insight(&self, which: Trait) -> Insight {
        self.adt().and_then(|adt| adt.insight(which)).unwrap_or_else(|| match (self, which) {
            // The derived default of an enum has no fields, and these two clone no element.
            (Self::Enum(_) | Self::Vector(_), Trait::Default)
            | (Self::Ref { .. } | Self::Array { .. }, Trait::Clone) => Insight::Derived,
            _ => worst(self.children().into_iter().map(|child| child.insight(which))),
        })
    }

    pub(crate) fn clones_by_parts(&self) -> bool {
        self.insight(Trait::Clone) == Insight::Derived
    }

    pub(crate) fn has_known_equality(&self) -> bool {
        self.insight(Trait::PartialEq) != Insight::None
    }

    pub fn has_users_type(&self) -> bool {
        self.any(&|ty| ty.adt().is_some_and(Adt::is_users))
    }
}

impl Lowerer<'_, '_> {
    pub fn insight(&self, value: &Val, which: Trait) -> Insight {
        let of_type = |ty: &Ty| ty.insight(which);
        self.worst_of(value, which != Trait::Clone, &|adt| adt.insight(which), &of_type)
    }

    /// Of what a reference points to, even for `Clone`.
    pub fn referent_insight(&self, reference: &Val, which: Trait) -> Insight {
        self.worst_of(reference, true, &|adt| adt.insight(which), &|ty| ty.insight(which))
    }

    pub fn has_users_type(&self, value: &Val) -> bool {
        let of_type = |ty: &Ty| if ty.has_users_type() { Insight::None } else { Insight::Derived };
        self.worst_of(value, true, &|adt| adt.is_users().then_some(Insight::None), &of_type)
            == Insight::None
    }

    /// Over the types in a value, and with `follows` those behind its references.
    fn worst_of(
        &self,
        value: &Val,
        follows: bool,
        of_adt: &dyn Fn(&Adt) -> Option<Insight>,
        of_type: &dyn Fn(&Ty) -> Insight,
    ) -> Insight {
        let of_kind = |kind: &Kind| {
            if let Kind::Struct(adt) | Kind::Enum(adt) = kind { of_adt(adt) } else { None }
        };
        let of_value = |value: &Val| self.worst_of(value, follows, of_adt, of_type);
        let of_place = |place: &Place| of_value(&Val::reference(place.clone(), false));
        match value {
            Val::Group(kind, parts) => {
                of_kind(kind).unwrap_or_else(|| worst(parts.iter().map(of_value)))
            }
            Val::Repeat(element, _) => of_value(element),
            Val::Stored(memory) => of_type(&memory.ty),
            Val::Slice(slice) => of_type(&slice.row.ty),
            Val::Ref { place, .. } if follows => match &**place {
                Place::Value(value) => of_value(value),
                Place::Memory(memory) => of_type(&memory.ty),
                Place::Cell(_) => Insight::Derived,
                Place::Group(kind, places) => {
                    of_kind(kind).unwrap_or_else(|| worst(places.iter().map(of_place)))
                }
                Place::Choice(_, places) => worst(places.iter().map(of_place)),
                Place::Deferred(deferred) => deferred.0.place.get().map_or(Insight::None, of_place),
                Place::Vector(vector) => {
                    of_type(vector.array.element.as_ref().expect("it holds an array"))
                }
                Place::Pointer(_) => Insight::None,
            },
            _ => Insight::Derived,
        }
    }
}
