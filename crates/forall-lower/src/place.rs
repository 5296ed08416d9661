//! Declaring, reading, writing and taking apart places.

use std::cell::OnceCell;
use std::rc::Rc;

use forall_ir::{Op, Type};

use crate::Ty;
use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Cell, Deferred, Handle, Kind, Memory, Opaque, Place, Val};

const NOT_WRITABLE: &str = "a kernel cannot assign to this: it is a closure, an iterator, a variable that a `move` closure has \
    copied, an enum argument that holds references or arrays, or an `Array` behind a reference that was chosen at run time";

/// Whether a value holds something that exists only while lowering.
fn is_opaque(value: &Val) -> bool {
    value.any(&|part| match part {
        Val::Ref { place, .. } => matches!(&**place, Place::Value(target) if is_opaque(target)),
        _ => matches!(part, Val::Callable(_) | Val::Iterator(_)),
    })
}

impl Lowerer<'_, '_> {
    pub fn deferred(&self, name: &str) -> Place {
        let deferred = Deferred {
            name: name.into(),
            depth: self.builder.depth(),
            payload: None,
            place: OnceCell::new(),
        };
        Place::Deferred(Opaque(Rc::new(deferred)))
    }

    /// A variable that is read as absent until it is assigned.
    pub fn absent(&mut self, name: &str, depth: usize) -> Place {
        let payload = Some(self.watch(depth));
        Place::Deferred(Opaque(Rc::new(Deferred {
            name: name.into(),
            depth,
            payload,
            place: OnceCell::new(),
        })))
    }

    /// A mutable place that holds `value`.
    pub fn variable(&mut self, name: &str, value: Val) -> Lowered<Place> {
        if is_opaque(&value) {
            return self.with_state(value).map(Place::Value);
        }
        let place = self.declare(name, &value, self.builder.depth())?;
        self.write(&place, value)?;
        Ok(place)
    }

    /// The same value, whose iterators can be advanced.
    fn with_state(&mut self, value: Val) -> Lowered {
        Ok(match value {
            Val::Iterator(items) => Val::Iterator(Opaque(self.resumable(&items.0)?)),
            Val::Group(kind, parts) => Val::Group(
                kind,
                parts.into_iter().map(|part| self.with_state(part)).collect::<Lowered<_>>()?,
            ),
            _ => value,
        })
    }

    /// Makes room for values like `value`, in the region at `depth`.
    fn declare(&mut self, name: &str, value: &Val, depth: usize) -> Lowered<Place> {
        Ok(match value {
            Val::Scalar(scalar) => {
                Place::Cell(self.cell(name, self.scalar_of(*scalar).into(), None, depth))
            }
            Val::Array(handle) => {
                let ty = handle.element.array(self.bounds_of(handle)[0].len());
                Place::Cell(self.cell(name, ty.into(), Some(handle.element.clone()), depth))
            }
            Val::Slice(vector) => self.declare_vector(name, vector, depth)?,
            Val::Ref { .. } => self.declare_pointer(name, depth),
            Val::Absent => self.absent(name, depth),
            _ => match (value, value.plain_type(&self.builder.values)) {
                (_, Some(ty @ Ty::List(..))) => Place::Memory(self.local(name, ty, depth)?),
                (Val::Group(kind, parts), _) => {
                    let part_name = |k: usize| match kind {
                        Kind::Tuple => format!("{name}.{k}"),
                        Kind::Struct(adt) => adt.path_to(name, k),
                        _ => name.to_owned(),
                    };
                    Place::Group(
                        *kind,
                        parts
                            .iter()
                            .enumerate()
                            .map(|(k, part)| self.declare(&part_name(k), part, depth))
                            .collect::<Lowered<_>>()?,
                    )
                }
                _ => unreachable!("large lists are plain, and opaque values are not stored"),
            },
        })
    }

    pub fn cell(
        &mut self,
        name: &str,
        content: Type,
        element: Option<Rc<Ty>>,
        depth: usize,
    ) -> Cell {
        let variable = self.builder.at_depth(depth, |builder| builder.variable(name, content));
        Cell { variable, element, published_as: None }
    }

    pub fn local(&mut self, name: &str, ty: Ty, depth: usize) -> Lowered<Memory> {
        self.admit_local(&ty)?;
        let array = self.builder.at_depth(depth, |builder| {
            builder.value(Op::Local(name.into()), &[], ty.array(0).into())
        });
        Ok(Memory::element(array, Rc::new(ty), Vec::new()))
    }

    /// rustc has made sure that code which uses a variable that was never assigned cannot run.
    pub fn resolved(&mut self, place: Place) -> Lowered<Place> {
        let Place::Deferred(Opaque(deferred)) = place else {
            return Ok(place);
        };
        match (deferred.place.get(), &deferred.payload) {
            (Some(place), _) => Ok(place.clone()),
            (None, Some(watch)) => {
                self.note_read(watch);
                Ok(Place::Value(Val::Absent))
            }
            (None, None) => Err(Stop::Diverged),
        }
    }

    pub fn read(&mut self, place: &Place) -> Lowered {
        Ok(match place {
            Place::Value(value) => value.clone(),
            Place::Cell(cell) => {
                let value = self.builder.get(cell.variable);
                self.named_like(value, cell.variable);
                self.note_origin(value, place);
                cell.element
                    .clone()
                    .map_or(Val::Scalar(value), |element| Val::Array(Handle::new(value, element)))
            }
            Place::Group(kind, parts) => {
                Val::Group(*kind, parts.iter().map(|part| self.read(part)).collect::<Lowered<_>>()?)
            }
            Place::Memory(memory) => self.load(memory)?,
            Place::Deferred(_) => {
                self.resolved(place.clone()).and_then(|place| self.read(&place))?
            }
            Place::Vector(vector) => self.read_vector(vector)?,
            Place::Pointer(pointer) => self.read_pointer(&pointer.0)?,
            Place::Choice(which, places) => self.for_chosen(*which, places, &mut Self::read)?,
        })
    }

    pub fn write(&mut self, place: &Place, value: Val) -> Lowered<()> {
        if is_opaque(&value) {
            return self
                .refuse("a kernel cannot choose or replace a closure or an iterator at run time");
        }
        if self.write_update(place, &value)? {
            return Ok(());
        }
        match (place, value) {
            (_, Val::Absent) => Ok(()),
            (Place::Value(_), _) => self.refuse(NOT_WRITABLE),
            (Place::Deferred(Opaque(deferred)), value) => {
                if let (None, Some(watch)) = (deferred.place.get(), &deferred.payload) {
                    self.note_new_kind(watch);
                }
                let place = match deferred.place.get() {
                    Some(place) => place,
                    None => {
                        let declared = self.declare(&deferred.name, &value, deferred.depth)?;
                        deferred.place.get_or_init(|| declared)
                    }
                };
                self.write(place, value)
            }
            (Place::Cell(_), Val::Array(borrowed)) if !borrowed.window.is_empty() => {
                self.duplicate(&borrowed).and_then(|copy| self.write(place, Val::Array(copy)))
            }
            (Place::Cell(cell), Val::Scalar(value) | Val::Array(Handle { value, .. })) => {
                self.builder.set(cell.variable, value);
                match cell.published_as {
                    Some(_) if self.is_parallel() => self.unpublished.push(cell.clone()),
                    Some(param) => self.builder.effect(Op::Publish(param), &[value]),
                    None => {}
                }
                Ok(())
            }
            (Place::Memory(memory), value) => self.store(memory, value),
            (Place::Vector(own), Val::Slice(vector)) => self.write_vector(own, vector),
            (Place::Pointer(pointer), value) => self.write_pointer(&pointer.0, value),
            (Place::Choice(which, places), value) => self
                .for_chosen(*which, places, &mut |this, place| {
                    this.write(place, value.clone()).map(|()| Val::UNIT)
                })
                .map(drop),
            (Place::Group(_, places), Val::Group(_, parts)) if places.len() == parts.len() => {
                places.iter().zip(parts).try_for_each(|(place, part)| self.write(place, part))
            }
            _ => Err(self.mismatch()),
        }
    }

    /// Values of one type differ in shape only where fixed-size arrays were coerced to slices.
    pub fn mismatch(&self) -> Stop {
        self.refusal(
            "a kernel cannot choose at run time between slices of different kinds of array",
        )
    }

    /// Publishes what a parallel loop has reduced.
    pub fn publish_reductions(&mut self) {
        for cell in std::mem::take(&mut self.unpublished) {
            let value = self.builder.get(cell.variable);
            self.builder.effect(Op::Publish(cell.published_as.expect("an argument")), &[value]);
        }
    }

    /// Leaves no `Deferred`, `Vector` or container in memory, and a `Pointer` or a `Choice` only if its value cannot stand for it.
    pub fn settled(&mut self, place: Place) -> Lowered<Place> {
        let place = self.resolved(place)?;
        let is_indirect = |place: &Place| {
            matches!(place, Place::Pointer(_) | Place::Value(Val::Ref { .. } | Val::Array(_)))
        };
        match &place {
            Place::Pointer(_) => self.read(&place).map(Place::Value),
            Place::Vector(_) => {
                self.view(&place).map(|elements| Place::Value(Val::Slice(elements)))
            }
            Place::Memory(memory) if place.is_container() => {
                self.borrowed_container(memory).map(Place::Value)
            }
            Place::Memory(memory) if matches!(*memory.ty, Ty::Ref { .. }) => {
                self.read(&place).map(Place::Value)
            }
            // A variable for a reference makes one slice of those that are alike.
            Place::Choice(which, places) if places.iter().any(Place::is_container) => {
                let borrow = &mut |this: &mut Self, place: &Place| {
                    this.settled(place.clone()).map(|target| Val::reference(target, true))
                };
                let Val::Ref { place, .. } = self.for_chosen(*which, places, borrow)? else {
                    unreachable!("each is a reference")
                };
                Ok(*place)
            }
            Place::Choice(_, places) if places.iter().any(is_indirect) => {
                self.read(&place).map(Place::Value)
            }
            _ => Ok(place),
        }
    }

    /// What the reference in `place` points to, and whether it may be `&mut`.
    pub fn referent(&mut self, place: &Place) -> Lowered<Option<(Place, bool)>> {
        Ok(match self.settled(place.clone())? {
            Place::Value(Val::Ref { place, mutable }) => Some((*place, mutable)),
            _ => None,
        })
    }

    /// Follows references for as long as there are any.
    pub fn autoderef(&mut self, mut place: Place) -> Lowered<Place> {
        loop {
            match self.settled(place)? {
                Place::Value(Val::Ref { place: target, .. }) => place = *target,
                place => return Ok(place),
            }
        }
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
                Ty::Record { adt, fields, .. } => {
                    Some((adt.map_or(Kind::Tuple, Kind::Struct), fields.len()))
                }
                Ty::Enum(each) => Some((Kind::Enum(each.adt), 1 + each.variants.len())),
                Ty::List(_, len) => Some((Kind::List, *len)),
                Ty::Text => Some((Kind::Text, crate::text::WORDS)),
                Ty::Range(_) => Some((Kind::Range { inclusive: false }, 2)),
                _ => None,
            },
            Place::Choice(_, places) => self
                .aggregate(&places[0])
                .filter(|&first| places.iter().all(|place| self.aggregate(place) == Some(first))),
            Place::Deferred(deferred) => self.aggregate(deferred.0.place.get()?),
            _ => None,
        }
    }

    pub fn part(&mut self, place: Place, number: usize) -> Lowered<Place> {
        if matches!(self.aggregate(&place), Some((Kind::Struct(adt), _)) if adt.is_hosted()) {
            return Err(self.behind_arc());
        }
        Ok(match self.resolved(place)? {
            Place::Group(_, mut parts) => parts.swap_remove(number),
            Place::Value(Val::Group(_, mut parts)) => Place::Value(parts.swap_remove(number)),
            Place::Value(Val::Absent) => return Err(Stop::Diverged),
            Place::Choice(which, places) => Place::Choice(
                which,
                places.into_iter().map(|place| self.part(place, number)).collect::<Lowered<_>>()?,
            ),
            Place::Memory(ref memory) if let Ty::Enum(each) = &*memory.ty => {
                match number.checked_sub(1) {
                    Some(variant) => Place::Memory(memory.child(variant)),
                    None => Place::Value(Val::Scalar(self.load_tag(memory, each))),
                }
            }
            Place::Memory(memory) if matches!(*memory.ty, Ty::Record { .. }) => {
                Place::Memory(memory.child(number))
            }
            Place::Memory(memory) if matches!(*memory.ty, Ty::Text | Ty::Range(_)) => {
                Place::Memory(memory.shallow().child(number))
            }
            list => {
                let index = self.builder.index(number);
                self.item(list, index)?
            }
        })
    }

    pub fn read_part(&mut self, place: &Place, number: usize) -> Lowered {
        self.part(place.clone(), number).and_then(|part| self.read(&part))
    }
}
