//! Declaring, reading, writing and taking apart places.

use std::cell::OnceCell;
use std::rc::Rc;

use forall_ir::{Op, Value};

use crate::Ty;
use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Cell, Deferred, Handle, Kind, Memory, Place, Val};

const UNTRACKED_REFERENCE: &str = "a kernel cannot choose at run time what this `&mut` reference points to: \
    it can choose between arrays and slices, or else between indices";
const PINNED: &str = "a kernel cannot replace or swap this, because it is reached through a reference \
    that was chosen at run time or is held in a `mut` variable";

impl Lowerer<'_, '_> {
    pub fn deferred(&self, name: &'static str) -> Place {
        Place::Deferred(Rc::new(Deferred {
            name,
            depth: self.builder.depth(),
            place: OnceCell::new(),
        }))
    }

    /// A mutable place that holds `value`.
    pub fn variable(&mut self, name: &'static str, value: Val) -> Lowered<Place> {
        if self.storable(&value).is_err() {
            return Ok(Place::Value(value));
        }
        let place = self.deferred(name);
        self.write(&place, value)?;
        self.resolved(place)
    }

    /// Refuses a reference that a copy of its target cannot stand for.
    fn storable(&self, value: &Val) -> Lowered<()> {
        let is_handle = |place: &Place| {
            matches!(place, Place::Value(_) | Place::Cell(Cell { like: Some(_), .. }))
        };
        match value {
            Val::Ref { place, mutable: true }
                if !is_handle(&self.resolved(Place::clone(place))?) =>
            {
                self.refuse(UNTRACKED_REFERENCE)
            }
            Val::Group(_, parts) => parts.iter().try_for_each(|part| self.storable(part)),
            _ => Ok(()),
        }
    }

    /// Replaces each reference with a copy of its target, and spells out lists that cannot lie in memory.
    fn flattened(&mut self, value: Val) -> Lowered {
        Ok(match value {
            Val::Ref { place, .. } => {
                let target = self.read(&place)?;
                Val::Group(Kind::Referent, vec![self.flattened(target)?])
            }
            Val::Group(kind, parts) => Val::Group(
                kind,
                parts.into_iter().map(|part| self.flattened(part)).collect::<Lowered<_>>()?,
            ),
            value => value,
        })
    }

    /// Makes room for values like `value`, in the region at `depth`.
    fn declare(&mut self, name: &str, value: &Val, depth: usize) -> Place {
        let mut cell = |content: Value, like: Option<Handle>| {
            let ty = self.builder.values.ty(content).clone();
            let variable = self.builder.at_depth(depth, |builder| builder.variable(name, ty));
            Place::Cell(Cell { variable, like, published_as: None })
        };
        match value {
            Val::Scalar(scalar) => cell(*scalar, None),
            Val::Array(handle) => cell(handle.value, Some(handle.clone())),
            _ => match (value, value.plain_type(&self.builder.values)) {
                (_, Some(ty @ Ty::List(..))) => Place::Memory(self.local(name, ty, depth)),
                (Val::Group(kind, parts), _) => {
                    let part_name = |k: usize| {
                        if *kind == Kind::Tuple { format!("{name}.{k}") } else { name.to_owned() }
                    };
                    Place::Group(
                        *kind,
                        parts
                            .iter()
                            .enumerate()
                            .map(|(k, part)| self.declare(&part_name(k), part, depth))
                            .collect(),
                    )
                }
                _ => unreachable!("large lists are plain, and references have been flattened"),
            },
        }
    }

    pub fn local(&mut self, name: &str, ty: Ty, depth: usize) -> Memory {
        let array = self.builder.at_depth(depth, |builder| {
            builder.value(Op::Local(name.into()), &[], ty.array(0).into())
        });
        Memory::element(array, Rc::new(ty), Vec::new())
    }

    /// rustc has made sure that code which uses a variable that was never assigned cannot run.
    pub fn resolved(&self, place: Place) -> Lowered<Place> {
        match place {
            Place::Deferred(deferred) => deferred.place.get().cloned().ok_or(Stop::Diverged),
            place => Ok(place),
        }
    }

    pub fn read(&mut self, place: &Place) -> Lowered {
        Ok(match place {
            Place::Value(value) => value.clone(),
            Place::Cell(cell) => {
                let value = self.builder.get(cell.variable);
                cell.like
                    .clone()
                    .map_or(Val::Scalar(value), |like| Val::Array(Handle { value, ..like }))
            }
            Place::Group(Kind::Referent, target) => {
                Val::reference(Place::Value(self.read(&target[0])?), false)
            }
            Place::Group(kind, parts) => {
                Val::Group(*kind, parts.iter().map(|part| self.read(part)).collect::<Lowered<_>>()?)
            }
            Place::Memory(memory) => self.load(memory)?,
            Place::Deferred(_) => self.read(&self.resolved(place.clone())?)?,
        })
    }

    pub fn write(&mut self, place: &Place, value: Val) -> Lowered<()> {
        self.storable(&value)?;
        let value = self.flattened(value)?;
        self.write_flat(place, value)
    }

    fn write_flat(&mut self, place: &Place, value: Val) -> Lowered<()> {
        match (place, value) {
            (Place::Value(_), _) => self.refuse(PINNED),
            (Place::Deferred(deferred), value) => {
                let place = deferred
                    .place
                    .get_or_init(|| self.declare(deferred.name, &value, deferred.depth));
                self.write_flat(place, value)
            }
            (Place::Cell(cell), Val::Scalar(value) | Val::Array(Handle { value, .. })) => {
                self.builder.set(cell.variable, value);
                match cell.published_as {
                    Some(_) if self.parallel_depth > 0 => self.unpublished.push(cell.clone()),
                    Some(param) => self.builder.effect(Op::Publish(param), &[value]),
                    None => {}
                }
                Ok(())
            }
            (Place::Memory(memory), value) => self.store(memory, value),
            (Place::Group(_, places), Val::Group(_, parts)) if places.len() == parts.len() => {
                places.iter().zip(parts).try_for_each(|(place, part)| self.write_flat(place, part))
            }
            _ => Err(self.mismatch()),
        }
    }

    /// Values of one type differ in shape only where fixed-size arrays were coerced to slices.
    pub fn mismatch(&self) -> Stop {
        self.refusal("a kernel cannot choose at run time between a fixed-size array and a slice of another length")
    }

    /// Publishes what a parallel loop has reduced.
    pub fn publish_reductions(&mut self) {
        for cell in std::mem::take(&mut self.unpublished) {
            let value = self.builder.get(cell.variable);
            self.builder.effect(Op::Publish(cell.published_as.expect("an argument")), &[value]);
        }
    }

    /// What the reference in `place` points to, and whether it is `&mut`.
    pub fn referent(&mut self, place: &Place) -> Lowered<Option<(Place, bool)>> {
        Ok(match self.resolved(place.clone())? {
            Place::Value(Val::Ref { place, mutable }) => Some((*place, mutable)),
            Place::Group(Kind::Referent, target) => {
                Some((Place::Value(self.read(&target[0])?), false))
            }
            _ => None,
        })
    }

    /// Follows references for as long as there are any.
    pub fn autoderef(&mut self, mut place: Place) -> Lowered<Place> {
        while let Some((target, _)) = self.referent(&place)? {
            place = target;
        }
        self.resolved(place)
    }

    /// The value behind any number of references.
    pub fn dereferenced(&mut self, value: Val) -> Lowered {
        let place = self.autoderef(Place::Value(value))?;
        self.read(&place)
    }

    /// The kind of an aggregate, and the number of its parts.
    pub fn aggregate(&self, place: &Place) -> Option<(Kind, usize)> {
        match place {
            Place::Group(kind, parts) => Some((*kind, parts.len())),
            Place::Value(Val::Group(kind, parts)) => Some((*kind, parts.len())),
            Place::Value(Val::Repeat(_, len)) => Some((Kind::List, *len)),
            Place::Memory(memory) | Place::Value(Val::Stored(memory)) => match &*memory.ty {
                Ty::Tuple { fields, .. } => Some((Kind::Tuple, fields.len())),
                Ty::List(_, len) => Some((Kind::List, *len)),
                _ => None,
            },
            _ => None,
        }
    }

    pub fn part(&mut self, place: Place, number: usize) -> Lowered<Place> {
        Ok(match self.resolved(place)? {
            Place::Group(_, mut parts) => parts.swap_remove(number),
            Place::Value(Val::Group(_, mut parts)) => Place::Value(parts.swap_remove(number)),
            Place::Memory(memory) if matches!(*memory.ty, Ty::Tuple { .. }) => {
                Place::Memory(memory.field(number))
            }
            list => {
                let index = self.builder.index(number);
                self.item(list, index)?
            }
        })
    }
}
