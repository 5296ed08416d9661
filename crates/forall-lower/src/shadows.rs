//! Pairs the parts of an argument with those of its shadow.

use forall_ir::{Access, CompareOp, Message, Shadow, Value, Wrt};

use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::records::parts_of;
use crate::val::{Place, Slice, Val};

/// A vector or a slice that has a shadow and may change.
pub struct Shape {
    place: Place,
    /// With the length and the descriptors that it had at first.
    first: Slice,
    name: String,
}

impl Lowerer<'_, '_> {
    /// Adds the parameters of the shadow of an argument of type `ty`, which `primal` holds. `shapes` gets its vectors that may change.
    pub fn shadow(
        &mut self,
        ty: &Ty,
        primal: &Place,
        name: &str,
        shapes: &mut Vec<Shape>,
    ) -> Lowered<Vec<Wrt>> {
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
        if !ty.has_floats() {
            return refuse("it has no floats");
        } else if ty.any(&|part| matches!(part, Ty::Enum(_)) && part.has_floats()) {
            return refuse("it has floats in an enum, whose shadow could be another variant");
        } else if borrows_floats(own) {
            return refuse(
                "it has floats behind a `&`, which its shadow could not write: give such an array to `Diff::wrt`",
            );
        }
        let shadow = self.parameter(own, Access::Mutable, name)?;
        let mut pairs = Vec::new();
        self.pair(ty, [primal, shadow], access, name, (&mut pairs, shapes))?;
        Ok(pairs)
    }

    fn pair(
        &mut self,
        ty: &Ty,
        [primal, shadow]: [Place; 2],
        access: Access,
        name: &str,
        (pairs, shapes): (&mut Vec<Wrt>, &mut Vec<Shape>),
    ) -> Lowered<()> {
        if !ty.has_floats() {
            return Ok(());
        }
        if let Ty::Ref { target, mutable } = ty {
            let [primal, shadow] = [primal, shadow].map(|reference| self.dereference(&reference));
            return self.pair(
                target,
                [primal?, shadow?],
                access.through(*mutable),
                name,
                (pairs, shapes),
            );
        }
        if let Ty::Slice(element) | Ty::Vector(element) = ty {
            if access == Access::Mutable {
                shapes.push(self.shape_of(&primal, name)?);
            }
            let [own, other] =
                [self.view(&primal)?, self.view(&shadow)?].map(|elements| elements.row.pools);
            for ((element, own), other) in
                element.pools().into_iter().zip(own.iter()).zip(other.iter())
            {
                let pool = Ty::Vector(Box::new(element.clone()));
                self.pair(&pool, [own.clone(), other.clone()], access, name, (pairs, shapes))?;
            }
            if !element.shallow().has_floats() {
                return Ok(());
            }
        }
        let Some(param) = self.param_of(&primal) else {
            for (k, part) in parts_of(ty).expect("an aggregate").1.into_iter().enumerate() {
                let name = ty.path_to(name, k);
                let places = [self.part(primal.clone(), k)?, self.part(shadow.clone(), k)?];
                self.pair(part, places, access, &name, (pairs, shapes))?;
            }
            return Ok(());
        };
        let own = self.param_of(&shadow).expect("a shadow is a parameter");
        let shadow = match (ty, shadow) {
            (Ty::Scalar(_), Place::Memory(memory)) => {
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
        pairs.push(Wrt { param, shadow, access, name: name.to_owned() });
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
    pub fn require_unchanged(&mut self, Shape { place, first, name }: &Shape) -> Lowered<()> {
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

fn borrows_floats(ty: &Ty) -> bool {
    ty.has_floats()
        && (matches!(ty, Ty::Ref { mutable: false, .. })
            || ty.children().into_iter().any(borrows_floats))
}
