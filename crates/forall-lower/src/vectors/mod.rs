//! `Vec`. Its value is a slice from the start of an IR array, whose extent is the vector's capacity.

mod nested;

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp, Op, Value};

use crate::clones::Cloner;
use crate::loops::Position;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Cell, Handle, Memory, Place, Slice, Val};
use crate::{Info, Ty};

/// So few are not worth a launch.
const MOST_SERIAL_ELEMENTS: u128 = 64;

/// A variable that holds a `Vec`.
#[derive(Clone, PartialEq)]
pub struct Vector {
    pub array: Cell,
    pub len: Cell,
    /// As in `Memory`.
    pub pools: Rc<[Place]>,
    /// Where it is declared, if that is in an iteration.
    pub position: Option<Position>,
}

impl Lowerer<'_, '_> {
    /// Its elements have yet to be written.
    pub fn new_vector(&mut self, element: &Ty, len: Value) -> Slice {
        let mut vector = self.bare_vector(Rc::new(element.as_local()), len);
        vector.row.pools = self.new_pools(&vector.row.ty);
        self.prepare_room(&vector);
        vector
    }

    fn bare_vector(&mut self, element: Rc<Ty>, len: Value) -> Slice {
        let array = self.builder.value(Op::Scratch, &[len], element.array(1).into());
        if self.is_parallel() {
            self.own_vectors.insert(array, array);
        }
        Slice {
            row: Memory::element(array, element, Vec::new()),
            offset: self.builder.index(0),
            len,
        }
    }

    pub fn empty_vector(&mut self, element: &Ty, capacity: Value) -> Val {
        let mut vector = self.bare_vector(Rc::new(element.as_local()), capacity);
        (vector.len, vector.row.pools) = (vector.offset, self.new_pools(&vector.row.ty));
        Val::Slice(vector)
    }

    /// Of the vector whose type rustc has found.
    pub fn element_of(&self, vector: &Info) -> Lowered<Ty> {
        match vector {
            Info::Type(Ty::Vector(element), _) | Info::Nullary(Ty::Vector(element), _) => {
                self.require_storable(element, true).map(|()| Ty::clone(element))
            }
            _ => self.refuse("a kernel can make a `Vec` of what is known to be a `Value`, and no other collection. Generic code may need the bound `T: Value`"),
        }
    }

    /// Of a vector that has `element`. Generic code may know its type only by that.
    fn element_like(&self, element: Option<&Val>, vector: &Info) -> Lowered<Ty> {
        element
            .and_then(|element| element.stored_type(&self.builder.values))
            .map_or_else(|| self.element_of(vector), Ok)
    }

    /// `vec![element; len]`
    pub fn repeated_vector(&mut self, element: Val, len: Value, clone: &Info) -> Lowered {
        let cloner = self.known_cloner(&element, clone)?;
        let ty = self.element_like(Some(&element), &Info::None)?;
        let vector = Val::Slice(self.new_vector(&ty, len));
        self.fill(&Place::Value(vector.clone()), len, &element, cloner)?;
        Ok(vector)
    }

    pub fn known_cloner(&self, value: &Val, clone: &Info) -> Lowered<Cloner> {
        self.cloner(value, clone).ok_or_else(|| {
            self.refusal("this `Clone` is neither derived nor marked `#[kernel]`, and its type is not known to be a `Value` here")
        })
    }

    /// `vec![a, b]`
    pub fn listed_vector(&mut self, elements: Vec<Val>, ty: &Info) -> Lowered {
        let (element, len) =
            (self.element_like(elements.first(), ty)?, self.builder.index(elements.len()));
        let vector = self.new_vector(&element, len);
        for (number, value) in elements.into_iter().enumerate() {
            let at = self.builder.index(number);
            self.store(&vector.row.clone().at(at), value)?;
        }
        Ok(Val::Slice(vector))
    }

    /// `to_vec`, and a vector's `clone`.
    pub fn cloned_vector(&mut self, source: &Slice) -> Lowered {
        let copy = self.new_vector(&source.row.ty, source.len);
        self.clone_items(source, &copy).map(|()| Val::Slice(copy))
    }

    pub fn clone_items(&mut self, source: &Slice, target: &Slice) -> Lowered<()> {
        if source.row.ty.clones_by_parts() {
            return self.move_items(source, target);
        }
        let [from, to] = [source, target].map(|slice| Place::Value(Val::Slice(slice.clone())));
        self.count_up(source.len, false, &mut |this, index| {
            let item = Val::reference(this.item(from.clone(), index)?, false);
            let clone = this.copied(item, true)?;
            this.item(to.clone(), index).and_then(|place| this.write(&place, clone))
        })
    }

    /// The two do not overlap.
    pub fn move_items(&mut self, source: &Slice, target: &Slice) -> Lowered<()> {
        let [from, to] = [source, target].map(|slice| Place::Value(Val::Slice(slice.clone())));
        self.write_each(&to, source.len, &mut |this, index| this.copy_item(&from, &to, index))
    }

    /// A loop in which `write` sets the element at each index, and has no other effect. The host program leaves it to the device.
    pub fn write_each(
        &mut self,
        target: &Place,
        len: Value,
        write: &mut dyn FnMut(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let is_long = |slice: &Slice| {
            slice.row.indices.is_empty() && self.builder.values.array(slice.row.array).rank == 1
        };
        let is_shared_out = matches!(target, Place::Value(Val::Slice(slice)) if is_long(slice) && slice.row.ty.is_plain() && !slice.row.ty.can_tear());
        let is_short =
            self.builder.values.constant(len).is_some_and(|len| len.bits() <= MOST_SERIAL_ELEMENTS);
        if self.is_parallel() || !is_shared_out || is_short {
            return self.count_up(len, false, write);
        }
        self.needs_its_caller = true;
        self.trusted_loop(len, write)
    }

    /// The same elements and pools, at the start of a new array with this capacity and layout.
    pub fn moved(&mut self, vector: &Slice, element: Rc<Ty>, capacity: Value) -> Lowered<Slice> {
        let mut copy = Slice { len: vector.len, ..self.bare_vector(element, capacity) };
        self.move_items(&vector.shallow(), &copy.shallow())?;
        copy.row.pools = vector.row.pools.clone();
        Ok(copy)
    }

    /// A vector with these elements, which lie as this type says. Rust's layout need not be that of a local.
    pub fn with_layout(&mut self, vector: Slice, element: &Ty) -> Lowered<Slice> {
        let is_whole = vector.row.indices.is_empty() && vector.offset == self.builder.index(0);
        if is_whole && *self.builder.values.array(vector.row.array) == element.array(1) {
            return Ok(vector);
        }
        self.moved(&vector, Rc::new(element.clone()), vector.len)
    }

    /// A variable for vectors like this one, in the region at `depth`.
    pub fn declare_vector(&mut self, name: &str, like: &Slice, depth: usize) -> Lowered<Place> {
        let array = self.cell(name, like.row.ty.array(1).into(), Some(like.row.ty.clone()), depth);
        let len = self.cell(name, forall_ir::Type::INDEX, None, depth);
        let pool =
            |pool: &Place| self.view(pool).and_then(|like| self.declare_vector(name, &like, depth));
        let pools = like.row.pools.iter().map(pool).collect::<Lowered<_>>()?;
        let position =
            (self.is_parallel() && depth >= self.iteration_depth()).then(|| self.position());
        let vector = Vector { array, len, pools, position };
        if self.is_anchored(&vector) {
            let inner = self.builder.suspend(depth);
            let none = self.builder.index(0);
            let own = self.bare_vector(like.row.ty.clone(), none).row.array;
            self.builder.set(vector.array.variable, own);
            self.builder.resume(inner);
            self.note_own_vector(vector.array.variable, own);
        }
        Ok(Place::Vector(Rc::new(vector)))
    }

    /// The elements of the vector in `place`, where they lie now.
    pub fn view(&mut self, place: &Place) -> Lowered<Slice> {
        match place {
            Place::Vector(vector) => {
                let handle =
                    self.handle(&Place::Cell(vector.array.clone()))?.expect("it holds an array");
                let row = Memory {
                    pools: vector.pools.clone(),
                    ..Memory::element(handle.value, handle.element, Vec::new())
                };
                Ok(Slice {
                    row,
                    offset: self.builder.index(0),
                    len: self.builder.get(vector.len.variable),
                })
            }
            Place::Memory(memory) => self.nested_view(memory),
            _ => self.slice(place),
        }
    }

    /// An iteration uses a vector's memory again on the next trip of the loop that has made it. So a variable that takes
    /// vectors from one trip to the next has memory of its own, and they are copied in and out.
    fn is_anchored(&self, vector: &Vector) -> bool {
        vector
            .position
            .is_some_and(|position| self.session.lessons.anchored_vectors.contains(&position))
    }

    /// For a handle or a variable that has been given `from`.
    pub fn note_own_vector(&mut self, holder: Value, from: Value) {
        if let Some(&made) = self.own_vectors.get(&from) {
            self.own_vectors
                .entry(holder)
                .and_modify(|known| *known = made.max(*known))
                .or_insert(made);
        }
    }

    /// What is written to the variable later does not show in it.
    pub fn read_vector(&mut self, variable: &Rc<Vector>) -> Lowered {
        let vector = self.view(&Place::Vector(variable.clone()))?;
        if self.is_anchored(variable) {
            return self.serial_copy(&vector);
        }
        self.with_fixed_pools(vector).map(Val::Slice)
    }

    /// The same elements, in pools as they are now.
    pub fn with_fixed_pools(&mut self, mut slice: Slice) -> Lowered<Slice> {
        let pools = slice.row.pools.iter().map(|pool| self.read(pool).map(Place::Value));
        slice.row.pools = pools.collect::<Lowered<_>>()?;
        (slice.row.array, slice.row.mover) = (self.array_of(&slice.row), None);
        Ok(slice)
    }

    pub fn serial_copy(&mut self, elements: &Slice) -> Lowered {
        let copy = self.new_vector(&elements.row.ty, elements.len);
        let [from, to] = [elements, &copy].map(|slice| Place::Value(Val::Slice(slice.clone())));
        self.copy_items(&from, &to, copy.len).map(|()| Val::Slice(copy))
    }

    pub fn write_vector(&mut self, variable: &Rc<Vector>, vector: Slice) -> Lowered<()> {
        if self.is_anchored(variable) {
            return self.overwrite(&Place::Vector(variable.clone()), &vector);
        }
        let declared = self.builder.depth_of(variable.array.variable);
        let made = self.own_vectors.get(&vector.row.array).map_or(0, |made| made.index());
        // A recursion's own loop has its stack for that.
        let mut loops =
            self.loops.iter().enumerate().filter(|(number, _)| !self.is_recursion(*number));
        if loops.any(|(_, each)| each.depth >= declared && each.start < made) {
            self.session.lessons.anchored_vectors.extend(variable.position);
        }
        for (own, pool) in variable.pools.iter().zip(vector.row.pools.iter()) {
            self.read(pool).and_then(|pool| self.write(own, pool))?;
        }
        let vector =
            self.with_layout(vector, variable.array.element.as_ref().expect("it holds an array"))?;
        self.note_own_vector(variable.array.variable, vector.row.array);
        self.write(
            &Place::Cell(variable.array.clone()),
            Val::Array(Handle::new(vector.row.array, vector.row.ty)),
        )?;
        self.write(&Place::Cell(variable.len.clone()), Val::Scalar(vector.len))
    }

    /// Gives the vector in `place` a copy of these elements.
    fn overwrite(&mut self, place: &Place, source: &Slice) -> Lowered<()> {
        let zero = self.builder.index(0);
        self.release_all(place)?;
        self.set_len(place, zero)?;
        self.append_with(place, source.len, |this, room| {
            let [from, to] = [source, &room].map(|slice| Place::Value(Val::Slice(slice.clone())));
            this.copy_items(&from, &to, source.len)
        })
        .map(drop)
    }

    pub fn set_len(&mut self, place: &Place, len: Value) -> Lowered {
        match place {
            Place::Vector(vector) => {
                self.write(&Place::Cell(vector.len.clone()), Val::Scalar(len))?
            }
            Place::Memory(memory) => self.set_nested_len(memory, len)?,
            _ => self.write(place, Val::UNIT)?,
        }
        Ok(Val::UNIT)
    }

    /// Runs `action` on the vector which `place` is, or points to. `None` if there is none, or `action` gives that.
    pub fn on_vector(
        &mut self,
        place: &Place,
        action: &mut dyn FnMut(&mut Self, &Place) -> Lowered<Option<Val>>,
    ) -> Lowered<Option<Val>> {
        match self.resolved(place.clone())? {
            vector @ Place::Vector(_) => action(self, &vector),
            Place::Memory(memory) if matches!(*memory.ty, Ty::Vector(_)) => {
                action(self, &Place::Memory(memory))
            }
            Place::Choice(which, places) if places.iter().all(Place::is_container) => {
                let chosen = &mut |this: &mut Self, place: &Place| {
                    this.on_vector(place, action)?.ok_or_else(|| this.mismatch())
                };
                self.for_chosen(which, &places, chosen).map(Some)
            }
            place => match self.referent(&place)? {
                Some((target, _)) => self.on_vector(&target, action),
                None => Ok(None),
            },
        }
    }

    /// Makes room for `more` elements, and returns where those will lie.
    pub fn make_room(&mut self, place: &Place, more: Value) -> Lowered<Slice> {
        let old = self.view(place)?;
        let overflows = self.builder.overflows(BinaryOp::Add, old.len, more);
        let (fits, needed) = (self.builder.not(overflows), self.builder.add(old.len, more));
        if self.builder.values.constant(more).is_none() {
            self.check(fits, "capacity overflow");
        }
        self.needs_its_caller = true;
        match place {
            Place::Memory(memory) => self.grow_nested(memory, needed)?,
            _ if self.is_parallel() => self.builder.effect(Op::Reserve, &[old.row.array]),
            _ => {
                let capacity = self.builder.extents(old.row.array)[0];
                self.if_short(capacity, needed, |this, capacity| {
                    let larger = this.moved(&old, old.row.ty.clone(), capacity)?;
                    this.write(place, Val::Slice(larger))
                })?;
            }
        }
        let vector = self.view(place)?;
        let room =
            Slice { offset: self.builder.add(vector.offset, vector.len), len: more, ..vector };
        self.prepare_room(&room);
        Ok(room)
    }

    /// `grow` gets the new capacity.
    fn if_short(
        &mut self,
        capacity: Value,
        needed: Value,
        mut grow: impl FnMut(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let is_short = self.builder.compare(CompareOp::Lt, capacity, needed);
        self.when(is_short, |this| {
            let doubled = this.builder.add(capacity, capacity);
            let capacity = this.builder.binary(BinaryOp::Max, doubled, needed);
            grow(this, capacity)
        })
    }

    /// Appends `more` elements, which `write` puts in their place.
    pub fn append_with(
        &mut self,
        place: &Place,
        more: Value,
        write: impl FnOnce(&mut Self, Slice) -> Lowered<()>,
    ) -> Lowered {
        let (len, room) = (self.view(place)?.len, self.make_room(place, more)?);
        write(self, room)?;
        let len = self.builder.add(len, more);
        self.set_len(place, len)
    }

    /// The element at an index that is in bounds.
    pub fn slot(&mut self, slice: &Slice, index: Value) -> Memory {
        slice.row.clone().at(self.builder.add(slice.offset, index))
    }
}
