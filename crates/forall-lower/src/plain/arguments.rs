//! The arguments of a plain call. `forall`'s `Decoder` is the other side of this convention.
//!
//! A value goes part by part, and a reference as what it points to, which comes back among the
//! results if the call may write it. A `&mut` has a flag for that in front. What lies in an array is
//! lent instead, and goes as its position in the list of borrows:
//!
//! | Type | Words |
//! |---|---|
//! | a reference to a slice | the position, the offset of the first element, the length |
//! | a `&str` that is a `String`'s | the same, and 0 |
//! | a `Vec` | the same, and its `Access` |
//! | a reference to a large plain value | the position |
//! | an `Array`, or a large fixed-size array by value | the position, its `Access`, the starts, the extents |

use std::rc::Rc;

use forall_ir::{Borrow, Op, Value};

use super::is_mutable_reference;
use crate::lowerer::{Lowered, Lowerer};
use crate::ndarray::View;
use crate::val::{Memory, Place, Slice, Val};
use crate::{Access, Ty, lies_in_memory, parts_of};

#[derive(Default)]
pub struct Passed {
    /// Inside an enum: whether it is of this variant. If not, its references point to nothing.
    is_present: Option<Value>,
    /// Whether a `String` has been passed as a `&str`.
    pub has_string: bool,
    pub borrows: Vec<Borrow>,
    /// The arguments that those describe.
    pub borrowed: Vec<Value>,
    pub words: Vec<Value>,
    /// The places that the results after the call's own go to.
    pub changed: Vec<(Place, Ty)>,
    /// Copies that were lent in place of what may be written: from where, to where, and how many elements.
    pub copies: Vec<(Place, Place, Option<Value>)>,
    /// The same for ndarrays: the original, and the copy.
    pub ndarrays: Vec<[View; 2]>,
}

impl Lowerer<'_, '_> {
    /// The type says where the references are, since coercions leave no trace in a value.
    /// With `is_kept`, the references around the value are only read through.
    pub(super) fn pass(
        &mut self,
        ty: &Ty,
        place: Place,
        access: Access,
        is_kept: bool,
        passed: &mut Passed,
    ) -> Lowered<()> {
        let place = self.autoderef(place)?;
        if place == Place::Value(Val::Absent) {
            self.pass_nothing(ty, passed);
            return Ok(());
        }
        match ty {
            // Rust has dereferenced it, which leaves no trace in the value.
            _ if !ty.has_hosted() && self.hosted(&place)?.is_some() => {
                return Err(self.behind_arc());
            }
            Ty::Ref { target, mutable } => {
                let access = access.through(*mutable && !is_kept);
                let is_written = access == Access::Mutable;
                if let Ty::Slice(element) = &**target {
                    return self.lend_slice(element, place, is_written, passed);
                }
                passed.words.extend(mutable.then(|| self.builder.constant(is_written)));
                if target.is_large() {
                    return self.lend_value(target, place, is_written, passed);
                }
                self.pass(target, place.clone(), access, is_kept, passed)?;
                if is_written && !matches!(**target, Ty::Ref { .. }) && !target.is_view() {
                    passed.changed.push((place, Ty::clone(target)));
                }
            }
            Ty::Record { fields, .. } if ty.as_ndarray().is_some() => {
                let view = self.ndarray(&place)?.ok_or_else(|| self.mismatch())?;
                let (whole, copy) = self.ndarray_for_call(&view)?;
                let (array, access) = match &fields[0].1 {
                    Ty::Ref { target, mutable } => {
                        (&**target, access.through(*mutable && !is_kept))
                    }
                    array => (array, access),
                };
                let [elements, layout] =
                    [0, 1].map(|number| self.part(Place::Value(whole.clone()), number));
                self.pass(array, elements?, access, false, passed)?;
                self.pass(&fields[1].1, layout?, access, false, passed)?;
                passed
                    .ndarrays
                    .extend(copy.filter(|_| access == Access::Mutable).map(|copy| [view, copy]));
            }
            Ty::Vector(element) => {
                self.lend_slice(element, place, access == Access::Mutable, passed)?;
                passed.words.push(self.builder.index(access as usize));
            }
            Ty::Array { .. } => {
                let Val::Array(handle) = self.read(&place)? else {
                    return Err(self.mismatch());
                };
                let (array, window) = match handle.window[..] {
                    [] => (handle.value, None),
                    _ => {
                        let elements = self.flattened(&handle);
                        (self.array_of(&elements.row), Some([elements.offset, elements.len]))
                    }
                };
                self.lend(array, window, access == Access::Mutable, passed);
                let domain = self.domain_of(&handle)?.leaves().expect("a domain");
                passed
                    .words
                    .extend([self.builder.index(access as usize)].into_iter().chain(domain));
            }
            _ if lies_in_memory(ty, Access::Owned) => {
                self.lend_value(ty, place, false, passed)?;
                passed.words.push(self.builder.index(Access::Shared as usize));
            }
            Ty::Text if self.is_string(&place) => {
                let bytes = self.part(place, 0).and_then(|bytes| self.autoderef(bytes))?;
                self.lend_slice(&Ty::Scalar(forall_ir::Scalar::U8), bytes, false, passed)?;
                passed.words.push(self.builder.index(0));
                passed.has_string = true;
            }
            Ty::Hosted(..) => {
                let (_, word) = self.hosted(&place)?.ok_or_else(|| self.mismatch())?;
                passed.words.push(self.as_scalar(word)?)
            }
            Ty::Scalar(_) => {
                let value = self.read_present(&place, ty, passed)?;
                passed.words.push(self.as_scalar(value)?)
            }
            _ => {
                for (number, part) in parts_of(ty).expect("an aggregate").1.into_iter().enumerate()
                {
                    let outer = passed.is_present;
                    if let (Ty::Enum(_), 1..) = (ty, number)
                        && part.any(&|ty| matches!(ty, Ty::Ref { .. }))
                    {
                        let is_this = self.is_variant(&place, number - 1)?;
                        passed.is_present =
                            Some(outer.map_or(is_this, |outer| self.builder.and(outer, is_this)));
                    }
                    // A part of an enum in memory is its tag, which is read at once.
                    let place = match (ty, number, passed.is_present) {
                        (Ty::Enum(_), 0, Some(_)) => self
                            .read_present(&place, ty, passed)
                            .and_then(|whole| self.part(Place::Value(whole), 0))?,
                        _ => self.part(place.clone(), number)?,
                    };
                    self.pass(part, place, access, false, passed)?;
                    passed.is_present = outer;
                }
            }
        }
        Ok(())
    }

    /// Zeros, if the place is behind a reference that may point to nothing.
    fn read_present(&mut self, place: &Place, ty: &Ty, passed: &Passed) -> Lowered {
        let is_present = passed
            .is_present
            .filter(|_| ty.is_plain())
            .unwrap_or_else(|| self.builder.constant(true));
        self.choose(
            is_present,
            |this, is_present| if is_present { this.read(place) } else { Ok(this.zero_of(ty)) },
        )
    }

    /// For the payload of a variant that the value surely is not.
    fn pass_nothing(&mut self, ty: &Ty, passed: &mut Passed) {
        let count = match ty {
            &Ty::Scalar(scalar) => return passed.words.push(self.builder.zero(&scalar.into())),
            Ty::Array { rank, .. } => 2 + 2 * rank,
            _ if let Some((_, rank)) = ty.as_ndarray() => 3 + 2 * rank,
            Ty::Vector(_) => 4,
            Ty::Ref { target, .. } if matches!(**target, Ty::Slice(_)) => 3,
            Ty::Ref { target, mutable } if target.is_large() => 1 + usize::from(*mutable),
            Ty::Ref { target, mutable } => {
                self.pass_nothing(target, passed);
                usize::from(*mutable)
            }
            _ if lies_in_memory(ty, Access::Owned) => 2,
            _ => {
                let parts = parts_of(ty).expect("an aggregate").1;
                return parts.into_iter().for_each(|part| self.pass_nothing(part, passed));
            }
        };
        passed.words.extend(vec![self.builder.index(0); count]);
    }

    fn if_present(&mut self, count: Value, passed: &Passed) -> Value {
        let zero = self.builder.index(0);
        passed.is_present.map_or(count, |is_present| self.builder.select(is_present, count, zero))
    }

    /// Adds a borrow, and the word that has its position.
    fn lend(
        &mut self,
        array: Value,
        window: Option<[Value; 2]>,
        is_mutable: bool,
        passed: &mut Passed,
    ) {
        let window = window.map(|window| window.map(|bound| self.if_present(bound, passed)));
        passed.words.push(self.builder.index(passed.borrows.len()));
        passed.borrows.push(Borrow { is_window: window.is_some(), is_mutable });
        passed.borrowed.extend([array].into_iter().chain(window.into_iter().flatten()));
    }

    /// Whether the memory is a whole element of its array, or all of them, and has Rust's layout.
    fn is_whole(&self, memory: &Memory, ty: &Ty, rank: usize) -> bool {
        *self.builder.values.array(memory.array) == ty.array(rank) && *memory.ty == *ty
    }

    /// Lends a plain value where it is, or else a copy in Rust's layout.
    fn lend_value(
        &mut self,
        ty: &Ty,
        place: Place,
        is_written: bool,
        passed: &mut Passed,
    ) -> Lowered<()> {
        if let Place::Memory(memory) | Place::Value(Val::Stored(memory)) = &place {
            let window = match memory.indices[..] {
                [] if self.is_whole(memory, ty, 0) => Some(None),
                [index] if self.is_whole(memory, ty, 1) => {
                    Some(Some([index, self.builder.index(1)]))
                }
                _ => None,
            };
            if let Some(window) = window {
                let array = self.array_of(memory);
                self.lend(array, window, is_written, passed);
                return Ok(());
            }
        }
        self.require_layout(ty)?;
        let copy = self.local("an argument", ty.clone(), self.builder.depth())?;
        let value = self.read_present(&place, ty, passed)?;
        self.lend(copy.array, None, is_written, passed);
        self.store(&copy, value)?;
        passed.copies.extend(is_written.then_some((Place::Memory(copy), place, None)));
        Ok(())
    }

    fn lend_slice(
        &mut self,
        element: &Ty,
        place: Place,
        is_written: bool,
        passed: &mut Passed,
    ) -> Lowered<()> {
        let zero = self.builder.index(0);
        if let Some((_, len)) = self.aggregate(&place) {
            self.lend_value(&Ty::List(Box::new(element.clone()), len), place, is_written, passed)?;
            passed.words.extend([zero, self.builder.index(len)]);
            return Ok(());
        }
        let Place::Value(Val::Slice(Slice { row, offset, len })) = &place else {
            return self.refuse("a function that is not marked `#[kernel]` cannot take a slice that is chosen at run time: call it in each branch");
        };
        if row.indices.is_empty() && self.is_whole(row, element, 1) {
            let array = self.array_of(row);
            self.lend(array, Some([*offset, *len]), is_written, passed);
            passed.words.extend([zero, *len]);
            return Ok(());
        }
        let bounds = self.builder.index_bounds(row.array, row.first_field);
        let room = bounds[row.indices.len()];
        let list = self
            .builder
            .values
            .constant(room)
            .map(|room| Ty::List(Box::new(element.clone()), room.bits() as usize));
        if list.is_some_and(|list| *self.builder.values.array(row.array) == list.array(0))
            && *row.ty == *element
        {
            self.lend(row.array, None, is_written, passed);
            passed.words.extend([*offset, *len]);
            return Ok(());
        }
        // It lies inside an element, or has the layout of a local.
        self.require_layout(element)?;
        let array = self.builder.value(Op::Scratch, &[room], element.array(1).into());
        let row = Memory::element(array, Rc::new(element.clone()), Vec::new());
        let (len, copy) = (*len, Place::Value(Val::Slice(Slice { row, offset: zero, len: *len })));
        let present = self.if_present(len, passed);
        self.copy_items(&place, &copy, present)?;
        self.lend(array, Some([zero, len]), is_written, passed);
        passed.words.extend([zero, len]);
        passed.copies.extend(is_written.then_some((copy, place, Some(len))));
        Ok(())
    }
}

/// Fails with what the call would need to do.
pub(super) fn admit(ty: &Ty, access: Access, is_kept: bool) -> Result<(), &'static str> {
    match ty {
        Ty::Ref { target, mutable } => {
            let access = access.through(*mutable && !is_kept);
            let is_direct = matches!(**target, Ty::Ref { .. } | Ty::Slice(_)) || target.is_view();
            if access == Access::Mutable
                && !is_direct
                && target.any(&|ty| matches!(ty, Ty::Ref { .. } | Ty::Hosted(..)))
            {
                return Err("take a `&mut` to something that holds references or an `Arc`");
            }
            admit(target, access, is_kept)
        }
        Ty::Enum(_) if access != Access::Shared && ty.any(&is_mutable_reference) => {
            Err("take an enum that holds a `&mut`")
        }
        Ty::Enum(_) if access == Access::Mutable && ty.has_containers() => {
            Err("take a `&mut` to an enum that holds an `Array` or a `Vec`")
        }
        _ => ty.children().into_iter().try_for_each(|part| admit(part, access, false)),
    }
}
