//! Pairs the parts of an argument with those of its shadow.

use forall_ir::{Access, CompareOp, EnumShadow, HalfShadow, Message, Shadow, Value, Wrt};

use crate::lowerer::{Lowered, Lowerer};
use crate::records::parts_of;
use crate::val::{Place, Slice, Val};
use crate::{Adt, Ty};

/// What the arguments with shadows need beside their `Wrt`s.
#[derive(Default)]
pub struct Shadows {
    pub pairs: Vec<Wrt>,
    pub halves: Vec<HalfShadow>,
    /// With their elements.
    pub enums: Vec<(EnumShadow, Ty)>,
    shapes: Vec<Shape>,
    /// The arguments whose enums may change, each with its type, its place, its shadow's and its name.
    variants: Vec<(Ty, [Place; 2], String)>,
}

/// A vector or a slice that has a shadow and may change.
struct Shape {
    place: Place,
    /// With the length and the descriptors that it had at first.
    first: Slice,
    name: String,
}

impl Lowerer<'_, '_> {
    /// Adds the parameters of the shadow of an argument of type `ty`, which `primal` holds.
    pub fn shadow(
        &mut self,
        ty: &Ty,
        primal: &Place,
        name: &str,
        all: &mut Shadows,
    ) -> Lowered<()> {
        let own = &shadow_type(ty);
        let (ty, primal, access) = match ty {
            Ty::Ref { target, mutable } => {
                (&**target, self.dereference(primal)?, Access::Owned.through(*mutable))
            }
            _ => (ty, primal.clone(), Access::Owned),
        };
        let refuse = |reason: &str| {
            self.refuse(format!("a derivative cannot be taken with respect to `{name}`: {reason}"))
        };
        if !has_slopes(ty) {
            return refuse("it has no floats");
        } else if ty.any(&|part| part.is_collection() && part.has_floats()) {
            return refuse("it has floats in a collection other than a `Vec`");
        } else if borrows_floats(own) {
            return refuse(
                "it has floats behind a `&`, which its shadow could not write: give such an array to `Diff::wrt`",
            );
        }
        let shadow = self.parameter(own, Access::Mutable, name)?;
        let places = [primal, shadow];
        self.pair(ty, places.clone(), access, name, all)?;
        let message = format!(
            "an enum in the shadow of `{name}` has another variant than in `{name}`: make the shadow with `ZerosLike::zeros_like`"
        );
        self.require_same_variants(ty, places.clone(), &message)?;
        let may_change =
            access == Access::Mutable || ty.any(&|ty| matches!(ty, Ty::Ref { mutable: true, .. }));
        all.variants.extend(may_change.then(|| (ty.clone(), places, name.to_owned())));
        Ok(())
    }

    /// At the end of the kernel.
    pub fn require_fitting_shadows(&mut self, all: &Shadows) -> Lowered<()> {
        all.shapes.iter().try_for_each(|shape| self.require_unchanged(shape))?;
        all.variants.iter().try_for_each(|(ty, places, name)| {
            let message = format!("a derivative cannot be taken with respect to `{name}`, if the kernel changes the variant of an enum in it: return a new one");
            self.require_same_variants(ty, places.clone(), &message)
        })
    }

    fn pair(
        &mut self,
        ty: &Ty,
        [primal, shadow]: [Place; 2],
        access: Access,
        name: &str,
        all: &mut Shadows,
    ) -> Lowered<()> {
        if !has_slopes(ty) {
            return Ok(());
        }
        if let Some(element) =
            elements_of(ty, &shadow).filter(|element| element.shallow().has_floats_in_enums())
            && let Some(param) = self.param_of(&shadow)
            && all.enums.iter().all(|known| known.0.param != param)
        {
            all.enums.push((self.enum_shadow(param, element, name)?, element.shallow()));
        }
        if let Ty::Ref { target, mutable } = ty {
            let [primal, shadow] = [primal, shadow].map(|reference| self.dereference(&reference));
            return self.pair(target, [primal?, shadow?], access.through(*mutable), name, all);
        }
        if let Ty::Slice(element) | Ty::Vector(element) = ty {
            if access == Access::Mutable {
                all.shapes.push(self.shape_of(&primal, name)?);
            }
            let [own, other] =
                [self.view(&primal)?, self.view(&shadow)?].map(|elements| elements.row.pools);
            for ((element, own), other) in
                element.pools().into_iter().zip(own.iter()).zip(other.iter())
            {
                let pool = Ty::Vector(Box::new(element.clone()));
                self.pair(&pool, [own.clone(), other.clone()], access, name, all)?;
            }
            if !has_slopes(&element.shallow()) {
                return Ok(());
            }
        }
        let format = ty.adt().and_then(Adt::half_format);
        let (primal, shadow) = match format {
            Some(_) => (self.part(primal, 0)?, self.part(shadow, 0)?),
            None => (primal, shadow),
        };
        let Some(param) = self.param_of(&primal) else {
            for (k, part) in parts_of(ty).expect("an aggregate").1.into_iter().enumerate() {
                let name = ty.path_to(name, k);
                let places = [self.part(primal.clone(), k)?, self.part(shadow.clone(), k)?];
                self.pair(part, places, access, &name, all)?;
            }
            return Ok(());
        };
        if matches!((ty, &shadow), (Ty::List(..), Place::Memory(memory)) if *self.builder.values.array(memory.array) != ty.array(0))
        {
            return self.refuse(format!("a derivative cannot be taken with respect to `{name}`, an enum that holds a large array: pass it by reference"));
        }
        let own = self.param_of(&shadow).expect("a shadow is a parameter");
        let is_scalar = matches!(ty, Ty::Scalar(_)) || format.is_some();
        let element = elements_of(ty, &shadow).filter(|_| !is_scalar).map(Ty::shallow);
        let shadow = match shadow {
            Place::Memory(memory) if is_scalar => {
                let index = |&index: &Value| {
                    self.builder.values.constant(index).expect("a constant").bits() as usize
                };
                Shadow::Element {
                    param: own,
                    field: memory.first_field,
                    indices: memory.indices.iter().map(index).collect(),
                }
            }
            _ => Shadow::Param(own),
        };
        let wrt = Wrt { param, shadow, access, name: name.to_owned() };
        let scalar = format.map(|format| (format, Vec::new()));
        for (format, fields) in element.iter().flat_map(Ty::half_fields).chain(scalar) {
            all.halves.push(HalfShadow { wrt: wrt.clone(), format, fields });
        }
        let has_only_halves = element.is_some_and(|each| each.has_halves() && !each.has_floats());
        all.pairs.extend((format.is_none() && !has_only_halves).then_some(wrt));
        Ok(())
    }

    fn shape_of(&mut self, place: &Place, name: &str) -> Lowered<Shape> {
        let elements = self.view(place)?;
        let first = match elements.row.pools[..] {
            [] => elements,
            _ => self.moved(&elements, elements.row.ty.clone(), elements.len)?,
        };
        Ok(Shape { place: place.clone(), first, name: name.to_owned() })
    }

    /// A shadow holds what belongs to the first contents and to the last, in the same places.
    fn require_unchanged(&mut self, Shape { place, first, name }: &Shape) -> Lowered<()> {
        let message = Message::refusal(format!(
            "a derivative cannot be taken with respect to `{name}`, if the kernel changes the length of a vector in it: return a new one"
        ));
        let last = self.view(place)?;
        let is_same = self.builder.compare(CompareOp::Eq, first.len, last.len);
        self.builder.check(is_same, message.clone(), &[]);
        for field in first.row.descriptor_fields() {
            let bounds =
                [&[first.len], &self.builder.index_bounds(first.row.array, field)[1..]].concat();
            self.builder.serial_nest(&[], &bounds, &mut |builder, indices| {
                let [a, b] =
                    [first, &last].map(|elements| builder.load(elements.row.array, field, indices));
                let is_same = builder.compare(CompareOp::Eq, a, b);
                builder.check(is_same, message.clone(), &[]);
            });
        }
        let capacity = self.builder.extents(last.row.array)[0];
        let has_room = self.builder.compare(CompareOp::Lt, last.len, capacity);
        match place {
            Place::Vector(_) => self.when(has_room, |this| {
                this.moved(&last, last.row.ty.clone(), last.len)
                    .and_then(|exact| this.write(place, Val::Slice(exact)))
            }),
            _ => Ok(()),
        }
    }

    /// Its array is as long as the vector, as that of its seed is.
    pub fn differentiated_result(&mut self, vector: &Slice, element: &Ty) -> Lowered<Slice> {
        if !element.is_plain() {
            return self.refuse("a derivative cannot have a result with vectors or arrays in a `Vec`: write it to a `&mut` argument");
        }
        self.moved(vector, element.clone().into(), vector.len)
    }

    /// The number of the one parameter that a place lies in.
    fn param_of(&self, place: &Place) -> Option<usize> {
        let value = match place {
            Place::Cell(cell) => return cell.published_as,
            Place::Vector(vector) => return vector.array.published_as,
            Place::Value(Val::Scalar(value)) => *value,
            Place::Value(Val::Array(handle)) => handle.value,
            Place::Value(Val::Slice(slice)) => slice.row.array,
            Place::Memory(memory) | Place::Value(Val::Stored(memory)) => memory.array,
            _ => return None,
        };
        self.builder.params().iter().position(|&param| param == value)
    }
}

/// What a `&mut` points to, for the shadow of an argument of this type. That of a view is a mutable view.
pub fn shadow_type(ty: &Ty) -> Ty {
    match if let Ty::Ref { target, .. } = ty { target } else { ty } {
        view if view.is_view() => view.with_children(&|part| match part {
            Ty::Ref { target, .. } => Ty::Ref { target: target.clone(), mutable: true },
            _ => part.clone(),
        }),
        target => target.clone(),
    }
}

/// Those of the parameter that a shadow of this type is, if that is an array.
fn elements_of<'t>(ty: &'t Ty, shadow: &Place) -> Option<&'t Ty> {
    match (ty, shadow) {
        (Ty::Array { element, .. } | Ty::Slice(element) | Ty::Vector(element), _) => Some(element),
        (_, Place::Memory(_)) => Some(ty),
        _ => None,
    }
}

fn has_slopes(ty: &Ty) -> bool {
    ty.has_floats() || ty.has_halves()
}

fn borrows_floats(ty: &Ty) -> bool {
    has_slopes(ty)
        && (matches!(ty, Ty::Ref { mutable: false, .. })
            || ty.children().into_iter().any(borrows_floats))
}
