//! Indexing, and values in memory.

use std::rc::Rc;

use forall_ir::{CompareOp, Constant, Message, Op, Shared, Table, Value};

use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Handle, Kind, Memory, Place, Val};
use crate::{Ty, messages};

fn indices(values: &[Constant]) -> Vec<usize> {
    values.iter().map(|value| value.bits() as usize).collect()
}

impl Lowerer<'_, '_> {
    /// The array or slice in `place`, if it holds one.
    pub fn handle(&mut self, place: &Place) -> Lowered<Option<Handle>> {
        let (Place::Value(Val::Array(_)) | Place::Cell(_)) = place else {
            return Ok(None);
        };
        Ok(if let Val::Array(handle) = self.read(place)? { Some(handle) } else { None })
    }

    pub fn index(&mut self, base: Place, index: Val) -> Lowered<Place> {
        let index = match index {
            Val::Scalar(_) | Val::Group(Kind::List, _) => {
                index.leaves().expect("indices are scalars")
            }
            _ => return self.refuse("a kernel cannot take a subslice"),
        };
        match self.handle(&base)? {
            Some(handle) if handle.is_slice => {
                let len = self.builder.extents(handle.value)[0];
                self.check_below(index[0], len);
                Ok(Place::Memory(Memory::element(handle.value, handle.element, index)))
            }
            Some(handle) => Ok(self.array_element(handle, &index)),
            None => {
                let (_, len) = self.aggregate(&base).expect("only arrays can be indexed");
                let bound = self.builder.index(len);
                let is_inside = self.check_below(index[0], bound);
                if self.builder.values.constant(is_inside).is_some_and(|inside| !inside.is_true()) {
                    return Err(Stop::Diverged);
                }
                self.item(base, index[0])
            }
        }
    }

    fn check_below(&mut self, index: Value, len: Value) -> Value {
        let render = |values: &[Constant]| {
            messages::past_the_end(values[0].bits() as usize, values[1].bits() as usize)
        };
        let is_inside = self.builder.compare(CompareOp::Lt, index, len);
        self.builder.check(is_inside, Message::new("index out of bounds", render), &[len, index]);
        is_inside
    }

    /// One check for each axis, so that each can be proved, or shared with another access, on its own.
    fn array_element(&mut self, handle: Handle, index: &[Value]) -> Place {
        let (starts, extents, rank) =
            (self.builder.starts(handle.value), self.builder.extents(handle.value), index.len());
        let message = Message::new("index out of bounds", move |values| {
            let values = indices(values);
            messages::out_of_bounds(&values[..rank], &values[rank..2 * rank], &values[2 * rank..])
        });
        let shown = [&starts, &extents, index].concat();
        let offsets = (0..rank).map(|axis| {
            let offset = self.builder.sub(index[axis], starts[axis]);
            let is_inside = self.builder.compare(CompareOp::Lt, offset, extents[axis]);
            self.builder.check(is_inside, message.clone(), &shown);
            offset
        });
        Place::Memory(Memory::element(handle.value, handle.element, offsets.collect()))
    }

    /// An item of a fixed-size array, at an index that is in bounds.
    pub fn item(&mut self, list: Place, index: Value) -> Lowered<Place> {
        match (list, self.builder.values.constant(index)) {
            (Place::Memory(memory) | Place::Value(Val::Stored(memory)), _) => {
                Ok(Place::Memory(memory.item(index)))
            }
            (Place::Value(Val::Repeat(element, _)), _) => Ok(Place::Value(*element)),
            (list, Some(index)) => self.part(list, index.bits() as usize),
            (Place::Value(list), None) if list.plain_type(&self.builder.values).is_some() => {
                Ok(Place::Memory(self.spill(list)?.item(index)))
            }
            _ => self.refuse(
                "a kernel needs a constant index into an array of arrays, references or domains",
            ),
        }
    }

    /// Puts a plain value in memory, as far outside the open loops as it can be.
    pub fn spill(&mut self, value: Val) -> Lowered<Memory> {
        let ty = value.plain_type(&self.builder.values).expect("a plain value");
        let Some(leaves) = value.leaves() else {
            let memory = self.local("", ty, self.builder.depth());
            self.store(&memory, value)?;
            return Ok(memory);
        };
        let key = (ty, leaves);
        if let Some(memory) =
            self.spills.get(&key).filter(|memory| self.builder.is_visible(memory.array))
        {
            return Ok(memory.clone());
        }
        let (ty, leaves) = &key;
        let depth = leaves.iter().map(|&leaf| self.builder.depth_of(leaf)).max().unwrap_or(0);
        let memory = if leaves.iter().all(|&leaf| self.builder.values.constant(leaf).is_some()) {
            let mut bytes = vec![0; ty.bytes()];
            self.encode(&value, ty, &mut bytes);
            let table = Op::Table(Shared::new(Table { bytes }));
            let array =
                self.builder.at_depth(0, |builder| builder.value(table, &[], ty.array(0).into()));
            Memory::element(array, Rc::new(ty.clone()), Vec::new())
        } else {
            let memory = self.local("", ty.clone(), depth);
            let inner = self.builder.suspend(depth);
            let stored = self.store(&memory, value);
            self.builder.resume(inner);
            stored.map(|()| memory)?
        };
        self.spills.insert(key, memory.clone());
        Ok(memory)
    }

    fn encode(&self, constant: &Val, ty: &Ty, bytes: &mut [u8]) {
        match (constant, ty) {
            (Val::Scalar(value), _) => {
                let bits = self.builder.values.constant(*value).expect("a constant").bits();
                bytes[..ty.bytes()].copy_from_slice(&bits.to_le_bytes()[..ty.bytes()]);
            }
            (Val::Group(_, parts), Ty::Tuple { fields, .. }) => {
                parts
                    .iter()
                    .zip(fields)
                    .for_each(|(part, (offset, ty))| self.encode(part, ty, &mut bytes[*offset..]));
            }
            (Val::Group(_, parts), Ty::List(element, _)) => {
                let stride = element.bytes();
                parts
                    .iter()
                    .enumerate()
                    .for_each(|(k, part)| self.encode(part, element, &mut bytes[k * stride..]));
            }
            _ => unreachable!("a value has its own type"),
        }
    }

    pub fn load(&mut self, memory: &Memory) -> Lowered {
        let place = Place::Memory(memory.clone());
        match (&*memory.ty, self.aggregate(&place)) {
            (Ty::List(..), _) if !memory.ty.is_small() => {
                let copy = self.local("", Ty::clone(&memory.ty), self.builder.depth());
                self.store(&copy, Val::Stored(memory.clone()))?;
                Ok(Val::Stored(copy))
            }
            (_, Some((kind, len))) => {
                let parts = (0..len).map(|number| {
                    self.part(place.clone(), number).and_then(|part| self.read(&part))
                });
                Ok(Val::Group(kind, parts.collect::<Lowered<_>>()?))
            }
            (_, None) => Ok(Val::Scalar(self.builder.load(
                memory.array,
                memory.first_field,
                &memory.indices,
            ))),
        }
    }

    pub fn store(&mut self, memory: &Memory, value: Val) -> Lowered<()> {
        let place = Place::Memory(memory.clone());
        let len = self.aggregate(&place).map(|(_, len)| len);
        if len != self.aggregate(&Place::Value(value.clone())).map(|(_, len)| len) {
            return Err(self.mismatch());
        }
        match value {
            Val::Scalar(value) => {
                self.builder.store(memory.array, memory.first_field, &memory.indices, value)
            }
            Val::Group(_, parts) => {
                for (number, part) in parts.into_iter().enumerate() {
                    let place = self.part(place.clone(), number)?;
                    self.write(&place, part)?;
                }
            }
            Val::Repeat(..) | Val::Stored(_) => {
                let bounds = [self.builder.index(0), self.builder.index(len.expect("a list"))];
                self.counted_loop(bounds, false, |this, index| {
                    let item = match this.item(Place::Value(value), index)? {
                        Place::Memory(item)
                            if matches!(*item.ty, Ty::List(..)) && !item.ty.is_small() =>
                        {
                            Val::Stored(item)
                        }
                        item => this.read(&item)?,
                    };
                    this.store(&memory.item(index), item)
                })?;
            }
            Val::Array(_) | Val::Ref { .. } => return Err(self.mismatch()),
        }
        Ok(())
    }
}
