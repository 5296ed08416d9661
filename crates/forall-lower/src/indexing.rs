//! Elements and subslices, with Rust's checks.

use forall_ir::{BinaryOp, CompareOp, Constant, Message, Value};
use forall_tree::InfoId;

use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Handle, Kind, Place, Slice, Val};
use crate::{Info, messages};

fn indices(values: &[Constant]) -> Vec<usize> {
    values.iter().map(|value| value.bits() as usize).collect()
}

impl Lowerer<'_, '_> {
    /// The `Array` in `place`, if it holds one.
    pub fn handle(&mut self, place: &Place) -> Lowered<Option<Handle>> {
        let (Place::Value(Val::Array(_)) | Place::Cell(_)) = place else {
            return Ok(None);
        };
        Ok(if let Val::Array(handle) = self.read(place)? { Some(handle) } else { None })
    }

    /// The length of a slice or a fixed-size array.
    pub fn sequence_len(&mut self, place: &Place) -> Option<Value> {
        match (place, self.aggregate(place)) {
            (Place::Value(Val::Slice(slice)), _) => Some(slice.len),
            (_, Some((Kind::List, len))) => Some(self.builder.index(len)),
            (Place::Choice(which, places), _) => {
                let lens: Vec<Value> =
                    places.iter().map(|place| self.sequence_len(place)).collect::<Option<_>>()?;
                (0..)
                    .zip(lens)
                    .reduce(|(_, otherwise), (number, len)| {
                        let is_this = self.builder.compare_with(CompareOp::Eq, *which, number);
                        (number, self.builder.select(is_this, len, otherwise))
                    })
                    .map(|chosen| chosen.1)
            }
            _ => None,
        }
    }

    /// A slice or a fixed-size array, as a slice.
    pub fn slice(&mut self, place: &Place) -> Lowered<Slice> {
        let memory = match place {
            Place::Value(Val::Slice(slice)) => return Ok(slice.clone()),
            Place::Memory(memory) | Place::Value(Val::Stored(memory)) => memory.clone(),
            Place::Value(list) if list.plain_type(&self.builder.values).is_some() => self.spill(list.clone())?,
            _ => return self.refuse("a kernel cannot slice this array: it is empty, is chosen at run time, or holds more than numbers"),
        };
        Ok(Slice {
            row: memory.row(),
            offset: self.builder.index(0),
            len: self.sequence_len(place).expect("an array"),
        })
    }

    pub fn window(&mut self, slice: &Slice, start: Value, len: Value) -> Place {
        Place::Value(Val::Slice(Slice {
            row: slice.row.clone(),
            offset: self.builder.add(slice.offset, start),
            len,
        }))
    }

    /// `overloads` are the infos of `Index` and `IndexMut`.
    pub fn overloaded_index(
        &mut self,
        base: Place,
        index: Val,
        overloads: [InfoId; 2],
        written: bool,
    ) -> Lowered<Place> {
        if let Some(view) = self.ndarray(&base)? {
            return self.index_ndarray(&view, index);
        }
        if let Some(owner) = self.collection(&base)?
            && let Some(element) = self.library_method(
                owner,
                if written { "index_mut" } else { "index" },
                &base,
                std::slice::from_ref(&index),
            )?
        {
            return self.dereference(&Place::Value(element));
        }
        let operands = [Val::reference(base.clone(), written), index.clone()];
        let name = if written { "IndexMut" } else { "Index" };
        if !matches!(self.info(overloads[usize::from(written)]), Info::Overload(_))
            && self.is_mirrored(&base)
            && let Some(element) = self.mirrored_function(name, &operands, None)?
        {
            return self.dereference(&Place::Value(element));
        }
        let is_users = self.has_users_type(&index)
            || matches!(self.aggregate(&base), Some((Kind::Struct(_) | Kind::Enum(_), _)));
        let element = match *self.info(overloads[usize::from(written)]) {
            Info::Overload(kernel) => self.call_kernel(kernel, operands.into())?,
            Info::Unmarked { plain: Some(plain), .. } if is_users => {
                self.plain_call(name, plain, operands.into())?
            }
            _ => return self.index(base, index),
        };
        self.dereference(&Place::Value(element))
    }

    pub fn index(&mut self, base: Place, index: Val) -> Lowered<Place> {
        if let Val::Scalar(_) | Val::Group(Kind::List, _) = index
            && let (Some(index), never) = (index.leaves(), self.builder.constant(false))
            && let Some(element) = self.array_element(&base, &index, never)?
        {
            return Ok(element);
        }
        match (self.sequence_len(&base), index) {
            (Some(len), Val::Scalar(index)) => {
                let render = |values: &[Constant]| messages::past_the_end(values[0].bits() as usize, values[1].bits() as usize);
                let is_inside = self.builder.compare(CompareOp::Lt, index, len);
                self.builder.check(is_inside, Message::new("index out of bounds", render), &[len, index]);
                if self.builder.values.constant(is_inside).is_some_and(|inside| !inside.is_true()) {
                    return Err(Stop::Diverged);
                }
                self.item(base, index)
            }
            (Some(_), Val::Group(Kind::Range { inclusive }, bounds)) => self.subslice(&base, &bounds, inclusive),
            _ => self.refuse("a kernel cannot index this: it is a slice that is chosen at run time, or its `impl Index` is not marked `#[kernel]`"),
        }
    }

    fn subslice(&mut self, base: &Place, bounds: &[Val], inclusive: bool) -> Lowered<Place> {
        let slice = self.slice(base)?;
        let start = if let Val::Scalar(start) = bounds[0] { start } else { self.builder.index(0) };
        let last = if let Val::Scalar(end) = bounds[1] { end } else { slice.len };
        let end = self.builder.binary_with(BinaryOp::Add, last, inclusive.into());
        let is_inside = self.builder.compare(
            if inclusive { CompareOp::Lt } else { CompareOp::Le },
            last,
            slice.len,
        );
        let is_ordered = self.builder.compare(CompareOp::Le, start, end);
        let message = Message::new("range out of bounds", move |values| {
            messages::bad_range(indices(values).try_into().expect("three"), inclusive)
        });
        for holds in [is_inside, is_ordered] {
            self.builder.check(holds, message.clone(), &[start, last, slice.len]);
        }
        let len = self.builder.sub(end, start);
        Ok(self.window(&slice, start, len))
    }

    /// `None` if `array` holds no `Array`. One check for each axis, so that each can be proved, or
    /// shared with another access, on its own.
    fn array_element(
        &mut self,
        array: &Place,
        index: &[Value],
        is_skipped: Value,
    ) -> Lowered<Option<Place>> {
        // Each array keeps its own handle: one chosen at run time could be any other's alias.
        if let Place::Choice(which, arrays) = array {
            let elements = (0..).zip(arrays).map(|(number, array)| {
                let is_other = self.builder.compare_with(CompareOp::Ne, *which, number);
                let is_skipped = self.builder.or(is_skipped, is_other);
                self.array_element(array, index, is_skipped)
            });
            let elements: Option<Vec<Place>> = elements.collect::<Lowered<_>>()?;
            return Ok(elements.map(|elements| Place::Choice(*which, elements)));
        }
        let Some(handle) = self.handle(array)? else {
            return Ok(None);
        };
        let [starts, extents] = self.bounds_of(&handle);
        let rank = index.len();
        let message = Message::new("index out of bounds", move |values| {
            let values = indices(values);
            messages::out_of_bounds(&values[..rank], &values[rank..2 * rank], &values[2 * rank..])
        });
        let shown = [&starts, &extents, index].concat();
        let offsets = (0..rank).map(|axis| {
            let offset = self.builder.sub(index[axis], starts[axis]);
            let is_inside = self.builder.compare(CompareOp::Lt, offset, extents[axis]);
            let holds = self.builder.or(is_skipped, is_inside);
            self.builder.check(holds, message.clone(), &shown);
            offset
        });
        let offsets = offsets.collect();
        Ok(Some(Place::Memory(self.element_at(&handle, offsets))))
    }

    /// An element of a slice or a fixed-size array, at an index that is in bounds.
    pub fn item(&mut self, list: Place, index: Value) -> Lowered<Place> {
        match (list, self.builder.values.constant(index)) {
            (Place::Value(Val::Slice(slice)), _) => Ok(Place::Memory(self.slot(&slice, index))),
            (Place::Memory(memory) | Place::Value(Val::Stored(memory)), _) => {
                Ok(Place::Memory(memory.row().at(index)))
            }
            (Place::Value(Val::Repeat(element, _)), _) => Ok(Place::Value(*element)),
            (Place::Choice(which, lists), _) => Ok(Place::Choice(
                which,
                lists.into_iter().map(|list| self.item(list, index)).collect::<Lowered<_>>()?,
            )),
            (list, _) if self.aggregate(&list) == Some((Kind::List, 0)) => Err(Stop::Diverged),
            (list, Some(index)) => self.part(list, index.bits() as usize),
            (Place::Value(list), None) if list.plain_type(&self.builder.values).is_some() => {
                Ok(Place::Memory(self.spill(list)?.row().at(index)))
            }
            // Arrays, references and the like cannot lie in memory.
            (list, None) => {
                let (_, len) = self.aggregate(&list).expect("a list");
                let places = (0..len)
                    .map(|number| self.part(list.clone(), number))
                    .collect::<Lowered<_>>()?;
                Ok(Place::Choice(self.builder.cast(index, forall_ir::Scalar::U32), places))
            }
        }
    }
}
