//! Vectors and arrays inside the elements of a vector or a slice, which are *containers* here.
//!
//! No IR array can hold a handle. So the contents of one field's containers, over all elements, lie end to end in a
//! vector of their own, its *pool*. In a container's place stands a *descriptor* of its part of the pool:
//!
//! | Of | Its `u64`s |
//! |---|---|
//! | a `Vec` | offset, capacity, length |
//! | an `Array` | offset, capacity, starts, extents |
//!
//! The variants of an enum with containers do not overlap, and those that it is not keep their descriptors.
//!
//! A container that outgrows its part moves to the end of the pool. Iterations could not share a pool that grows, so a
//! parallel loop that changes a descriptor runs in order. `forall`'s `value::pools` is the host's side of this.

use std::rc::Rc;

use forall_ir::{BinaryOp, Builder, CompareOp, Value, ValueList};

use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Memory, Place, Slice, Val};

const OFFSET: usize = 0;
const CAPACITY: usize = 1;
const LEN: usize = 2;

impl Lowerer<'_, '_> {
    /// Refuses an element that cannot lie in an IR array. A kernel's own vector can hold a copy for a `&`.
    pub fn require_storable(&self, ty: &Ty, is_own: bool) -> Lowered<()> {
        match ty {
            _ if ty.is_plain() => Ok(()),
            _ if ty.is_collection() && !is_own => self.refuse("only a `Vec` can be an element of what crosses between the host and a kernel, and no other collection"),
            Ty::Ref { target, mutable: false } if is_own && target.is_plain() => Ok(()),
            Ty::Ref { .. } | Ty::Slice(_) | Ty::Domain(_) | Ty::Hosted(..) => self.refuse(
                "in a kernel, the elements of a slice or a `Vec` cannot hold a reference, a domain, a closure or an `Arc`: \
                 keep an index or a copy in its place",
            ),
            _ => ty.children().into_iter().try_for_each(|child| self.require_storable(child, is_own)),
        }
    }

    pub(super) fn new_pools(&mut self, element: &Ty) -> Rc<[Place]> {
        let pool = |element: &Ty| {
            let none = self.builder.index(0);
            let mut vector = self.bare_vector(Rc::new(element.clone()), none);
            vector.row.pools = self.new_pools(element);
            self.variable("a pool", Val::Slice(vector))
                .ok()
                .expect("a new vector fits a new variable")
        };
        element.pools().into_iter().map(pool).collect()
    }

    fn word(&mut self, descriptor: &Memory, number: usize) -> Value {
        let array = self.array_of(descriptor);
        self.builder.load(array, descriptor.first_field + number, &descriptor.indices)
    }

    fn set_word(&mut self, descriptor: &Memory, number: usize, value: Value) {
        let array = self.array_of(descriptor);
        self.builder.store(array, descriptor.first_field + number, &descriptor.indices, value);
    }

    /// Makes sure that the descriptors in `memory` may change here.
    pub fn require_own_pools(&mut self, memory: &Memory) -> Lowered<()> {
        match memory.pools.first() {
            Some(Place::Vector(pool)) => {
                self.require_order(self.builder.depth_of(pool.array.variable))
            }
            Some(fixed) => self.write(fixed, Val::UNIT),
            None => Ok(()),
        }
    }

    /// Of a container of either kind.
    pub(super) fn nested_view(&mut self, container: &Memory) -> Lowered<Slice> {
        let len = match *container.ty {
            Ty::Array { rank, .. } => {
                let extents: Vec<Value> =
                    (0..rank).map(|axis| self.word(container, LEN + rank + axis)).collect();
                self.builder.product(&extents)
            }
            _ => self.word(container, LEN),
        };
        let pool = &container.pools[0];
        let mover = if let Place::Vector(pool) = pool { Some(pool.array.variable) } else { None };
        Ok(Slice {
            row: Memory { mover, ..self.view(pool)?.row },
            offset: self.word(container, OFFSET),
            len,
        })
    }

    /// What stands for a container behind a reference.
    pub fn borrowed_container(&mut self, container: &Memory) -> Lowered {
        let elements = self.nested_view(container)?;
        let Ty::Array { rank, .. } = *container.ty else {
            return Ok(Val::Slice(elements));
        };
        let domain = (0..2 * rank).map(|number| self.word(container, LEN + number));
        let window = [elements.offset].into_iter().chain(domain).collect();
        Ok(Val::Array(Handle {
            window,
            mover: elements.row.mover,
            ..Handle::new(elements.row.array, elements.row.ty)
        }))
    }

    /// A copy that owes nothing to the pool.
    pub fn load_container(&mut self, container: &Memory) -> Lowered {
        match self.borrowed_container(container)? {
            Val::Slice(elements) => self.serial_copy(&elements),
            Val::Array(handle) => self.duplicate(&handle).map(Val::Array),
            _ => unreachable!("it is a container"),
        }
    }

    /// The old contents make room for the new.
    pub fn store_container(&mut self, container: &Memory, value: Val) -> Lowered<()> {
        let handle = match value {
            Val::Slice(vector) => {
                return self.overwrite(&Place::Memory(container.clone()), &vector);
            }
            Val::Array(handle) => handle,
            _ => return Err(self.mismatch()),
        };
        let (source, domain) = (self.flattened(&handle), self.bounds_of(&handle).concat());
        self.relocate(container, source.len, None)?;
        (LEN..).zip(domain).for_each(|(number, value)| self.set_word(container, number, value));
        let target = self.nested_view(container)?;
        self.move_items(&source, &target)
    }

    pub(super) fn set_nested_len(&mut self, vector: &Memory, len: Value) -> Lowered<()> {
        self.require_own_pools(vector).map(|()| self.set_word(vector, LEN, len))
    }

    pub(super) fn grow_nested(&mut self, vector: &Memory, needed: Value) -> Lowered<()> {
        self.relocate(vector, needed, Some(LEN))
    }

    /// Moves a container that has too little room, with as many elements as the word `kept` says.
    fn relocate(&mut self, container: &Memory, needed: Value, kept: Option<usize>) -> Lowered<()> {
        self.require_own_pools(container)?;
        let capacity = self.word(container, CAPACITY);
        self.if_short(capacity, needed, |this, capacity| {
            let moved = this.append_with(&container.pools[0], capacity, |this, room| {
                if let Some(kept) = kept {
                    let (old, len) = (this.nested_view(container)?, this.word(container, kept));
                    let [from, to] =
                        [&old, &room].map(|slice| Place::Value(Val::Slice(slice.shallow())));
                    this.copy_items(&from, &to, len)?;
                }
                this.set_word(container, OFFSET, room.offset);
                this.set_word(container, CAPACITY, capacity);
                Ok(())
            });
            moved.map(drop)
        })
    }

    /// New elements have containers without contents, which can then be written as any others.
    pub(super) fn prepare_room(&mut self, room: &Slice) {
        if room.row.pools.is_empty() {
            return;
        }
        let (zero, fields) = (self.builder.index(0), room.row.descriptor_fields());
        let array = self.array_of(&room.row);
        self.builder.counted_loop([zero, room.len], &[], |builder, index, _| {
            let slot = room.row.clone().at(builder.add(room.offset, index));
            clear(builder, array, &slot, &fields);
            ValueList::new()
        });
    }

    /// For an element whose descriptors another has taken over.
    pub fn empty_containers(&mut self, element: &Memory) {
        let array = self.array_of(element);
        clear(&mut self.builder, array, element, &element.descriptor_fields());
    }

    /// Lets the pools of a variable start again, when all its elements are dropped.
    pub fn release_all(&mut self, place: &Place) -> Lowered<()> {
        let (Place::Vector(vector), zero) = (place, self.builder.index(0)) else {
            return Ok(());
        };
        vector.pools.iter().try_for_each(|pool| {
            self.release_all(pool).and_then(|()| self.set_len(pool, zero)).map(drop)
        })
    }

    /// Frees the room of the elements that a variable of the host program has dropped, once a pool is half full.
    pub fn compact_pools(&mut self, place: &Place) -> Lowered<()> {
        let Place::Vector(vector) = place else { return Ok(()) };
        // A parameter's descriptors must stay those of its shadow.
        let may_have_shadow =
            vector.array.published_as.is_some() && !self.session.directions.is_empty();
        if vector.pools.is_empty() || self.is_parallel() || may_have_shadow {
            return Ok(());
        }
        let (pools, mut is_due) = (all_pools(place), self.builder.constant(false));
        for pool in &pools {
            let pool = self.view(pool)?;
            let capacity = self.builder.extents(pool.row.array)[0];
            let half = self.builder.binary_with(BinaryOp::Shr, capacity, 1);
            let is_full = self.builder.compare(CompareOp::Lt, half, pool.len);
            is_due = self.builder.or(is_due, is_full);
        }
        self.when(is_due, |this| {
            let elements = this.view(place)?;
            this.serial_copy(&elements).and_then(|copy| this.write(place, copy))?;
            // The next time, at least as much has been added as this has copied.
            let lens = pools
                .iter()
                .map(|pool| this.view(pool).map(|pool| pool.len))
                .collect::<Lowered<Vec<Value>>>()?;
            let copied = lens.into_iter().fold(elements.len, |sum, len| this.builder.add(sum, len));
            let more = this.builder.binary_with(BinaryOp::Mul, copied, 3);
            pools.iter().try_for_each(|pool| this.make_room(pool, more).map(drop))
        })
    }

    /// Takes back the room of an element that is dropped, where that is at the end of a pool. So a stack of vectors reuses it.
    pub fn release_last(&mut self, element: &Memory) -> Lowered<()> {
        match &*element.ty {
            Ty::Vector(_) | Ty::Array { .. } => {
                self.require_own_pools(element)?;
                let (pool, offset, capacity) =
                    (&element.pools[0], self.word(element, OFFSET), self.word(element, CAPACITY));
                let (end, len) = (self.builder.add(offset, capacity), self.view(pool)?.len);
                let is_last = self.builder.compare(CompareOp::Eq, end, len);
                self.when(is_last, |this| this.set_len(pool, offset).map(drop))
            }
            Ty::Record { fields, .. } => {
                (0..fields.len()).try_for_each(|number| self.release_last(&element.child(number)))
            }
            _ => Ok(()),
        }
    }
}

/// Those of a variable, and theirs.
fn all_pools(place: &Place) -> Vec<Place> {
    let Place::Vector(vector) = place else { return Vec::new() };
    vector.pools.iter().flat_map(|pool| [vec![pool.clone()], all_pools(pool)].concat()).collect()
}

fn clear(builder: &mut Builder, array: Value, element: &Memory, fields: &[usize]) {
    let zero = builder.index(0);
    for &field in fields {
        let bounds = builder.index_bounds(array, field);
        builder.serial_nest(
            &element.indices,
            &bounds[element.indices.len()..],
            &mut |builder, indices| builder.store(array, field, indices, zero),
        );
    }
}

impl Memory {
    /// The same bytes, in which a descriptor is only its numbers.
    pub fn shallow(&self) -> Self {
        Self { ty: Rc::new(self.ty.shallow()), pools: Rc::default(), ..self.clone() }
    }

    /// The fields of the IR array that hold the descriptors in this part of an element.
    pub fn descriptor_fields(&self) -> Vec<usize> {
        match &*self.ty {
            Ty::Vector(_) | Ty::Array { .. } => {
                (self.first_field..).take(self.ty.fields().len()).collect()
            }
            Ty::Record { .. } | Ty::Enum(_) => (0..self.ty.children().len())
                .flat_map(|number| self.child(number).descriptor_fields())
                .collect(),
            Ty::List(..) => self.row().descriptor_fields(),
            _ => Vec::new(),
        }
    }
}

impl Slice {
    pub fn shallow(&self) -> Self {
        Self { row: self.row.shallow(), ..self.clone() }
    }
}
