//! The `&mut` that a plain call returns, as `index_mut` does. It comes back as an offset in bytes
//! from the start of the first argument.

use forall_ir::{BinaryOp, CompareOp, Value};

use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Place, Val};

impl Lowerer<'_, '_> {
    /// `first` is a reference to a `whole`, and the result one to a `part` of that.
    pub(super) fn pointer_into(
        &mut self,
        first: Val,
        whole: &Ty,
        part: &Ty,
        offset: Val,
    ) -> Lowered {
        let place = self.autoderef(Place::Value(first))?;
        let offset = self.as_scalar(offset)?;
        let always = self.builder.constant(true);
        let mut found = Vec::new();
        self.find_parts(place, whole, part, [always, offset], &mut found)?;
        let mut is_found = self.builder.constant(false);
        let mut which = self.variant_number(0);
        for (number, &(is_this, _)) in found.iter().enumerate() {
            let number = self.variant_number(number);
            (is_found, which) =
                (self.builder.or(is_found, is_this), self.builder.select(is_this, number, which));
        }
        let mut places: Vec<Place> = found.into_iter().map(|(_, place)| place).collect();
        if places.is_empty() {
            return self.refuse("a function that is not marked `#[kernel]` can return a `&mut` only to a field or an element of its first argument");
        }
        self.check(is_found, "a function that is not marked `#[kernel]` has returned a `&mut` from outside its first argument");
        Ok(Val::reference(
            if places.len() == 1 { places.remove(0) } else { Place::Choice(which, places) },
            true,
        ))
    }

    /// Adds each place of the type `part`, with the condition under which it is the one at `offset`.
    fn find_parts(
        &mut self,
        place: Place,
        ty: &Ty,
        part: &Ty,
        [is_inside, offset]: [Value; 2],
        found: &mut Vec<(Value, Place)>,
    ) -> Lowered<()> {
        match ty {
            _ if ty == part => {
                let is_start = self.builder.compare_with(CompareOp::Eq, offset, 0);
                found.push((self.builder.and(is_inside, is_start), place));
            }
            Ty::Record { fields, .. } => {
                for (number, (start, field)) in fields.iter().enumerate() {
                    let offset = self.builder.binary_with(BinaryOp::Sub, offset, *start as i128);
                    let place = self.part(place.clone(), number)?;
                    self.find_parts(place, field, part, [is_inside, offset], found)?;
                }
            }
            &Ty::List(ref element, len) if ty.bytes() > 0 => {
                let [index, offset] = [BinaryOp::Div, BinaryOp::Rem]
                    .map(|op| self.builder.binary_with(op, offset, element.bytes() as i128));
                let fits = self.builder.compare_with(CompareOp::Lt, index, len as i128);
                let index = self.builder.binary_with(BinaryOp::Min, index, len as i128 - 1);
                let is_inside = self.builder.and(is_inside, fits);
                let place = self.item(place, index)?;
                self.find_parts(place, element, part, [is_inside, offset], found)?;
            }
            _ => {}
        }
        Ok(())
    }
}
