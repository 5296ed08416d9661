//! `Vec`. Its value is a slice from the start of an IR array, whose extent is the vector's capacity.

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp, Constant, Forall, Message, Op, Scalar, Value};

use super::Builtin;
use crate::clones::Cloner;
use crate::iterators::{Demand, Iter};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Cell, Handle, Memory, Place, Slice, Val};
use crate::{Info, Ty};

const NOT_PLAIN: &str =
    "in a kernel, a vector holds only plain values, not vectors, arrays or references";

impl Lowerer<'_, '_> {
    /// Its elements have yet to be written.
    pub fn new_vector(&mut self, element: &Ty, len: Value) -> Slice {
        self.vector_of(Rc::new(element.as_local()), len)
    }

    fn vector_of(&mut self, element: Rc<Ty>, len: Value) -> Slice {
        let array = self.builder.value(Op::Scratch, &[len], element.array(1).into());
        if self.is_parallel() {
            self.own_vectors.insert(array);
        }
        Slice {
            row: Memory::element(array, element, Vec::new()),
            offset: self.builder.index(0),
            len,
        }
    }

    pub fn empty_vector(&mut self, element: &Ty, capacity: Value) -> Val {
        Val::Slice(Slice { len: self.builder.index(0), ..self.new_vector(element, capacity) })
    }

    /// Of the vector whose type rustc has found.
    pub fn element_of<'i>(&self, vector: &'i Info) -> Lowered<&'i Ty> {
        match vector {
            Info::Type(Ty::Vector(element), _) | Info::Nullary(Ty::Vector(element), _) => Ok(element),
            _ => self.refuse(
                "a kernel can make a `Vec` of plain values that are known to be `Value`s, and no other collection: \
                 not one of vectors, arrays or references",
            ),
        }
    }

    /// `vec![element; len]`
    pub fn repeated_vector(&mut self, element: Val, len: Value, clone: &Info) -> Lowered {
        let cloner = self.known_cloner(&element, clone)?;
        let ty = element.plain_type(&self.builder.values).ok_or_else(|| self.refusal(NOT_PLAIN))?;
        let vector = Val::Slice(self.new_vector(&ty, len));
        self.fill(&Place::Value(vector.clone()), len, &element, cloner)?;
        Ok(vector)
    }

    fn known_cloner(&self, value: &Val, clone: &Info) -> Lowered<Cloner> {
        self.cloner(value, clone).ok_or_else(|| {
            self.refusal("this `Clone` is neither derived nor marked `#[kernel]`, and its type is not known to be a `Value` here")
        })
    }

    /// `vec![a, b]`
    pub fn listed_vector(&mut self, elements: Vec<Val>, ty: &Info) -> Lowered {
        let element = match elements.first() {
            Some(first) => first.plain_type(&self.builder.values),
            None => None,
        };
        let element = element.map_or_else(|| self.element_of(ty).cloned(), Ok)?;
        let len = self.builder.index(elements.len());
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

    fn clone_items(&mut self, source: &Slice, target: &Slice) -> Lowered<()> {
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

    /// The two do not overlap. The host program leaves it to the device.
    pub fn move_items(&mut self, source: &Slice, target: &Slice) -> Lowered<()> {
        let [from, to] = [source, target].map(|slice| Place::Value(Val::Slice(slice.clone())));
        if self.is_parallel() || source.row.ty.can_tear() {
            return self.copy_items(&from, &to, source.len);
        }
        let (shape, zero) =
            (Forall { is_trusted: true, ..Forall::internal(1) }, self.builder.index(0));
        self.forall(shape, &[zero, source.len], |this, at| {
            let value = this.item(from.clone(), at[0]).and_then(|item| this.read(&item))?;
            this.item(to.clone(), at[0]).and_then(|place| this.write(&place, value))
        })
    }

    /// The same vector with elements that lie as this type says. Rust's layout need not be that of a local.
    pub fn with_layout(&mut self, vector: Slice, element: &Ty) -> Lowered<Slice> {
        if *vector.row.ty == *element {
            return Ok(vector);
        }
        let copy = self.vector_of(Rc::new(element.clone()), vector.len);
        self.move_items(&vector, &copy).map(|()| copy)
    }

    pub fn read_vector(&mut self, cells: &[Cell; 2]) -> Lowered<Slice> {
        let [array, len] = cells.clone().map(|cell| self.read(&Place::Cell(cell)));
        match (array?, len?) {
            (Val::Array(handle), Val::Scalar(len)) => {
                let whole = Place::Value(self.whole_slice(handle, len));
                self.slice(&whole)
            }
            _ => unreachable!("a vector has an array and a length"),
        }
    }

    pub fn write_vector(&mut self, [array, len]: &[Cell; 2], vector: Slice) -> Lowered<()> {
        let vector =
            self.with_layout(vector, array.element.as_ref().expect("it holds an array"))?;
        if self.own_vectors.contains(&vector.row.array) {
            self.own_vectors.insert(array.variable);
        }
        let handle = Handle { value: vector.row.array, element: vector.row.ty };
        self.write(&Place::Cell(array.clone()), Val::Array(handle))?;
        self.write(&Place::Cell(len.clone()), Val::Scalar(vector.len))
    }

    /// Inside a parallel loop, a vector's memory is used again on the next trip of the loop that has made it. So one that
    /// is to outlast that trip is copied.
    pub fn assign_vector(&mut self, cells: &[Cell; 2], vector: Slice) -> Lowered<()> {
        let declared = self.builder.depth_of(cells[0].variable);
        let outlasts = self.loops.last().is_some_and(|innermost| declared <= innermost.depth);
        if !outlasts || !self.is_parallel() || declared < self.iteration_depth() {
            return self.write_vector(cells, vector);
        }
        let zero = self.builder.index(0);
        self.set_len(cells, zero)?;
        self.append_with(cells, vector.len, |this, room| this.move_items(&vector, &room)).map(drop)
    }

    fn set_len(&mut self, cells: &[Cell; 2], len: Value) -> Lowered {
        self.write(&Place::Cell(cells[1].clone()), Val::Scalar(len)).map(|()| Val::UNIT)
    }

    /// The variable that holds the vector which `place` is, or points to.
    pub fn vector_behind(&mut self, place: &Place) -> Lowered<Option<[Cell; 2]>> {
        match self.resolved(place.clone())? {
            Place::Vector(cells) => Ok(Some(*cells)),
            place => match self.referent(&place)? {
                Some((target, _)) => self.vector_behind(&target),
                None => Ok(None),
            },
        }
    }

    /// Makes room for `more` elements, and returns the vector and where those will lie.
    pub fn make_room(&mut self, cells: &[Cell; 2], more: Value) -> Lowered<[Slice; 2]> {
        let old = self.read_vector(cells)?;
        let overflows = self.builder.overflows(BinaryOp::Add, old.len, more);
        let (fits, needed) = (self.builder.not(overflows), self.builder.add(old.len, more));
        if self.builder.values.constant(more).is_none() {
            self.check(fits, "capacity overflow");
        }
        self.grows_vectors = true;
        if self.is_parallel() {
            self.builder.effect(Op::Reserve, &[old.row.array]);
        } else {
            let capacity = self.builder.extents(old.row.array)[0];
            let is_full = self.builder.compare(CompareOp::Lt, capacity, needed);
            self.when(is_full, |this| {
                let doubled = this.builder.add(capacity, capacity);
                let capacity = this.builder.binary(BinaryOp::Max, doubled, needed);
                let larger = Slice { len: old.len, ..this.vector_of(old.row.ty.clone(), capacity) };
                this.move_items(&old, &larger).and_then(|()| this.write_vector(cells, larger))
            })?;
        }
        let vector = self.read_vector(cells)?;
        let room = Slice { row: vector.row.clone(), offset: vector.len, len: more };
        Ok([vector, room])
    }

    fn push(&mut self, cells: &[Cell; 2], value: Val) -> Lowered {
        let one = self.builder.index(1);
        let [vector, _] = self.make_room(cells, one)?;
        self.store(&vector.row.at(vector.len), value)?;
        let len = self.builder.add(vector.len, one);
        self.set_len(cells, len)
    }

    /// Appends `more` elements, which `write` puts in their place.
    fn append_with(
        &mut self,
        cells: &[Cell; 2],
        more: Value,
        write: impl FnOnce(&mut Self, Slice) -> Lowered<()>,
    ) -> Lowered {
        let [vector, room] = self.make_room(cells, more)?;
        write(self, room)?;
        let len = self.builder.add(vector.len, more);
        self.set_len(cells, len)
    }

    /// Each item in turn, so that a panic leaves those before it.
    pub fn extend(&mut self, cells: &[Cell; 2], items: &Iter) -> Lowered {
        let mut push = |this: &mut Self, item: Val| {
            this.dereferenced(item).and_then(|value| this.push(cells, value)).map(drop)
        };
        self.drive(&items.serial(), false, Demand::Fold, &mut push).map(|()| Val::UNIT)
    }

    /// `None` if `builtin` is not a method that changes a vector's length or capacity.
    pub(super) fn vector_method(
        &mut self,
        builtin: Builtin,
        cells: &[Cell; 2],
        args: &[Val],
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        use Builtin as B;
        let vector = self.read_vector(cells)?;
        let len = vector.len;
        Ok(Some(match (builtin, args) {
            (B::push, [value]) => self.push(cells, value.clone())?,
            (B::pop, []) => {
                let has_some = self.builder.compare_with(CompareOp::Ne, len, 0);
                self.choose(has_some, |this, has_some| {
                    if !has_some {
                        return Ok(this.none());
                    }
                    let last = this.builder.binary_with(BinaryOp::Sub, len, 1);
                    this.set_len(cells, last)?;
                    this.load(&vector.row.clone().at(last)).map(|value| this.some(value))
                })?
            }
            (B::clear, []) => {
                let zero = self.builder.index(0);
                self.set_len(cells, zero)?
            }
            (B::truncate, &[Val::Scalar(most)]) => self.truncate(cells, len, most)?,
            (B::reserve, &[Val::Scalar(more)]) => self.make_room(cells, more).map(|_| Val::UNIT)?,
            (B::resize, &[Val::Scalar(wanted), ref value]) => {
                let (cloner, more) =
                    (self.known_cloner(value, detail)?, self.builder.range_len(len, wanted));
                self.truncate(cells, len, wanted)?;
                self.append_with(cells, more, |this, room| {
                    this.fill(&Place::Value(Val::Slice(room)), more, value, cloner)
                })?
            }
            (B::extend, [items]) => {
                self.iterator(items.clone()).and_then(|items| self.extend(cells, &items))?
            }
            (B::extend_from_slice, [source]) => {
                let source = self
                    .autoderef(Place::Value(source.clone()))
                    .and_then(|place| self.slice(&place))?;
                self.append_with(cells, source.len, |this, room| this.clone_items(&source, &room))?
            }
            (B::append, [other])
                if let Some(other) = self.vector_behind(&Place::Value(other.clone()))? =>
            {
                let (source, zero) = (self.read_vector(&other)?, self.builder.index(0));
                self.append_with(cells, source.len, |this, room| this.move_items(&source, &room))?;
                self.set_len(&other, zero)?
            }
            (B::insert, &[Val::Scalar(index), ref value]) => {
                self.insert(cells, index, value.clone())?
            }
            (B::remove | B::swap_remove, &[Val::Scalar(index)]) => {
                self.remove(cells, index, builtin == B::remove)?
            }
            (B::retain | B::retain_mut, [keeps]) => self.keep(cells, &mut |this, item, _| {
                let item = Val::reference(Place::Memory(item), builtin == B::retain_mut);
                this.call(keeps, vec![item]).and_then(|is_kept| this.as_scalar(is_kept))
            })?,
            (B::dedup, []) if vector.row.ty.has_known_equality() => {
                self.keep(cells, &mut |this, item, kept| {
                    let has_last = this.builder.compare_with(CompareOp::Ne, kept, 0);
                    let repeats = this.and_then(has_last, |this| {
                        let last =
                            vector.row.clone().at(this.builder.binary_with(BinaryOp::Sub, kept, 1));
                        let [a, b] = [item.clone(), last]
                            .map(|element| Val::reference(Place::Memory(element), false));
                        this.are_equal(a, b)
                    })?;
                    Ok(this.builder.not(repeats))
                })?
            }
            _ => return Ok(None),
        }))
    }

    fn truncate(&mut self, cells: &[Cell; 2], len: Value, most: Value) -> Lowered {
        let len = self.builder.binary(BinaryOp::Min, len, most);
        self.set_len(cells, len)
    }

    /// With std's message, in which the index has this `name`.
    fn check_position(&mut self, name: &'static str, op: CompareOp, [index, len]: [Value; 2]) {
        let sign = if op == CompareOp::Le { "<=" } else { "<" };
        let render = move |values: &[Constant]| {
            format!("{name} index (is {}) should be {sign} len (is {})", values[0], values[1])
        };
        let holds = self.builder.compare(op, index, len);
        self.builder.check(holds, Message::new("index out of bounds", render), &[index, len]);
    }

    fn move_item(&mut self, vector: &Slice, from: Value, to: Value) -> Lowered<()> {
        self.load(&vector.row.clone().at(from))
            .and_then(|value| self.store(&vector.row.clone().at(to), value))
    }

    fn insert(&mut self, cells: &[Cell; 2], index: Value, value: Val) -> Lowered {
        let (len, one) = (self.read_vector(cells)?.len, self.builder.index(1));
        self.check_position("insertion", CompareOp::Le, [index, len]);
        self.append_with(cells, one, |this, room| {
            let later = this.builder.sub(len, index);
            this.count_up(later, false, &mut |this, number| {
                let to = this.builder.sub(len, number);
                let from = this.builder.sub(to, one);
                this.move_item(&room, from, to)
            })?;
            this.store(&room.row.at(index), value)
        })
    }

    fn remove(&mut self, cells: &[Cell; 2], index: Value, keeps_order: bool) -> Lowered {
        let vector = self.read_vector(cells)?;
        self.check_position(
            if keeps_order { "removal" } else { "swap_remove" },
            CompareOp::Lt,
            [index, vector.len],
        );
        let (removed, last) = (
            self.load(&vector.row.clone().at(index))?,
            self.builder.binary_with(BinaryOp::Sub, vector.len, 1),
        );
        if keeps_order {
            self.range_loop([index, last], false, false, &mut |this, to| {
                let from = this.builder.binary_with(BinaryOp::Add, to, 1);
                this.move_item(&vector, from, to)
            })?;
        } else {
            self.move_item(&vector, last, index)?;
        }
        self.set_len(cells, last).map(|_| removed)
    }

    /// Keeps the elements that pass `test`, which also gets how many have been kept so far.
    fn keep(
        &mut self,
        cells: &[Cell; 2],
        test: &mut dyn FnMut(&mut Self, Memory, Value) -> Lowered<Value>,
    ) -> Lowered {
        let (vector, count) = (
            self.read_vector(cells)?,
            self.builder.variable("a count of elements", Scalar::U64.into()),
        );
        self.count_up(vector.len, false, &mut |this, index| {
            let kept = this.builder.get(count);
            let is_kept = test(this, vector.row.clone().at(index), kept)?;
            this.when(is_kept, |this| {
                let next = this.builder.binary_with(BinaryOp::Add, kept, 1);
                this.builder.set(count, next);
                this.move_item(&vector, index, kept)
            })
        })?;
        let len = self.builder.get(count);
        self.set_len(cells, len)
    }
}
