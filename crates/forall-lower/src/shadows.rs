//! Pairs the parts of an argument with those of its shadow.

use forall_ir::{Access, Shadow, Value, Wrt};

use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::records::parts_of;
use crate::val::{Place, Val};

impl Lowerer<'_, '_> {
    /// Adds the parameters of the shadow of an argument of type `ty`, which `primal` holds.
    pub fn shadow(&mut self, ty: &Ty, primal: &Place, name: &str) -> Lowered<Vec<Wrt>> {
        let (ty, access) = match ty {
            Ty::Ref { target, mutable } => (&**target, Access::Owned.through(*mutable)),
            _ => (ty, Access::Owned),
        };
        let refuse = |reason: &str| {
            self.refuse(format!("a derivative cannot be taken with respect to `{name}`: {reason}"))
        };
        if !has_floats(ty) {
            return refuse("it has no floats");
        } else if ty.any(&|part| matches!(part, Ty::Enum(_)) && has_floats(part)) {
            return refuse("it has floats in an enum, whose shadow could be another variant");
        } else if ty.any(&|part| matches!(part, Ty::Ref { mutable: false, .. }) && has_floats(part))
        {
            return refuse(
                "it has floats behind a `&`, which its shadow could not write: give such an array to `Diff::wrt`",
            );
        }
        let shadow = self.parameter(ty, Access::Mutable, name)?;
        let mut pairs = Vec::new();
        self.pair(ty, [primal.clone(), shadow], access, name, &mut pairs)?;
        Ok(pairs)
    }

    fn pair(
        &mut self,
        ty: &Ty,
        [primal, shadow]: [Place; 2],
        access: Access,
        name: &str,
        pairs: &mut Vec<Wrt>,
    ) -> Lowered<()> {
        if !has_floats(ty) {
            return Ok(());
        }
        let [primal, shadow] = [primal, shadow].map(|place| match self.vector_behind(&place)? {
            Some([array, _]) => Ok(Place::Cell(array)),
            None => self.autoderef(place),
        });
        let (primal, shadow) = (primal?, shadow?);
        if let Ty::Ref { target, mutable } = ty {
            return self.pair(target, [primal, shadow], access.through(*mutable), name, pairs);
        }
        let Some(param) = self.param_of(&primal) else {
            let fields = ty.adt().map(|adt| adt.variants[0].fields);
            for (k, part) in parts_of(ty).expect("an aggregate").1.into_iter().enumerate() {
                let name = fields.map_or(name.to_owned(), |fields| format!("{name}.{}", fields[k]));
                let places = [self.part(primal.clone(), k)?, self.part(shadow.clone(), k)?];
                self.pair(part, places, access, &name, pairs)?;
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

    /// The number of the one parameter that a place lies in.
    fn param_of(&self, place: &Place) -> Option<usize> {
        let value = match place {
            Place::Cell(cell) => return cell.published_as,
            Place::Value(Val::Scalar(value)) => *value,
            Place::Value(Val::Array(handle)) => handle.value,
            Place::Value(Val::Slice(slice)) => slice.row.array,
            Place::Memory(memory) | Place::Value(Val::Stored(memory)) => memory.array,
            _ => return None,
        };
        self.builder.params().iter().position(|&param| param == value)
    }
}

fn has_floats(ty: &Ty) -> bool {
    ty.any(&|part| matches!(part, Ty::Scalar(scalar) if scalar.is_float()))
}
