//! Walks over the floats of values that have one shape, such as an argument and its shadow.

use forall_ir::{BinaryOp, CompareOp, Message, Mode, Type, Value};

use crate::SMALL_AGGREGATE;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};

type Visit<'v, 's, 'l> = &'v mut dyn FnMut(&mut Lowerer<'s, 'l>, &[Place]) -> Lowered<()>;

impl<'s, 'l> Lowerer<'s, 'l> {
    /// Visits each float of the first place, with the same one of the others. The host program visits those of a slice
    /// in parallel, so there `visit` may only write the first.
    pub(super) fn each_float(&mut self, places: &[Place], visit: Visit<'_, 's, 'l>) -> Lowered<()> {
        let places = places
            .iter()
            .map(|place| self.autoderef(place.clone()))
            .collect::<Lowered<Vec<Place>>>()?;
        let first = &places[0];
        if let Some(len) = self.sequence_len(first) {
            for other in &places[1..] {
                let other = self.sequence_len(other).ok_or_else(|| self.mismatch())?;
                self.require_same_shape(&[len], &[other]);
            }
            let mut item = |this: &mut Self, index: Value| {
                let items = places
                    .iter()
                    .map(|place| this.item(place.clone(), index))
                    .collect::<Lowered<Vec<Place>>>()?;
                this.each_float(&items, visit)
            };
            return match self.aggregate(first) {
                Some((_, len @ ..=SMALL_AGGREGATE)) => (0..len).try_for_each(|number| {
                    let index = self.builder.index(number);
                    item(self, index)
                }),
                _ => self.write_each(first, len, &mut item),
            };
        }
        match self.aggregate(first) {
            Some((Kind::Enum(_), _)) => {
                self.read(first).and_then(|value| self.refuse_floats_in_enums(&value))
            }
            Some((_, len)) => (0..len).try_for_each(|number| {
                let parts = places
                    .iter()
                    .map(|place| self.part(place.clone(), number))
                    .collect::<Lowered<Vec<Place>>>()?;
                self.each_float(&parts, visit)
            }),
            None => match self.read(first)? {
                Val::Scalar(number) if self.scalar_of(number).is_float() => visit(self, &places),
                Val::Array(_) => self.refuse(
                    "this derivative cannot follow an `Array` in this place: use a slice of it",
                ),
                _ => Ok(()),
            },
        }
    }

    /// Replaces each float of `target`. `new` gets its value and its number. Returns how many there are.
    pub(super) fn renumber_floats(
        &mut self,
        target: &Place,
        new: &mut dyn FnMut(&mut Self, Value, Value) -> Value,
    ) -> Lowered<Value> {
        let counter = self.builder.variable("a count of floats", Type::INDEX);
        self.each_float(std::slice::from_ref(target), &mut |this, places| {
            let (old, number, one) =
                (this.float_in(&places[0])?, this.builder.get(counter), this.builder.index(1));
            let value = new(this, old, number);
            this.builder.update(counter, BinaryOp::Add, Mode::Plain, one);
            this.write(&places[0], Val::Scalar(value))
        })?;
        Ok(self.builder.get(counter))
    }

    /// Makes the float with this number 1, and all others 0.
    pub(super) fn set_unit_vector(&mut self, target: &Place, chosen: Value) -> Lowered<Value> {
        self.renumber_floats(target, &mut |this, old, number| {
            let is_chosen = this.builder.compare(CompareOp::Eq, number, chosen);
            let [one, zero] = [1, 0].map(|value| this.builder.number_like(old, value));
            this.builder.select(is_chosen, one, zero)
        })
    }

    pub(super) fn clear_floats(&mut self, target: &Place) -> Lowered<()> {
        self.each_float(std::slice::from_ref(target), &mut |this, places| {
            let old = this.float_in(&places[0])?;
            let zero = this.builder.number_like(old, 0);
            this.write(&places[0], Val::Scalar(zero))
        })
    }

    /// With `adds`, it adds them to those of `target`.
    pub(super) fn copy_floats(
        &mut self,
        target: &Place,
        source: &Place,
        adds: bool,
    ) -> Lowered<()> {
        self.each_float(&[target.clone(), source.clone()], &mut |this, places| {
            let mut value = this.float_in(&places[1])?;
            if adds {
                let old = this.float_in(&places[0])?;
                value = this.builder.add(old, value);
            }
            this.write(&places[0], Val::Scalar(value))
        })
    }

    pub(super) fn float_in(&mut self, place: &Place) -> Lowered<Value> {
        self.read(place).and_then(|value| self.as_scalar(value))
    }

    /// A variable with the contents of `place`, whose vectors are new too.
    pub(super) fn own_copy(&mut self, place: &Place) -> Lowered<Place> {
        let place = self.settled(place.clone())?;
        let value = self.read(&place).and_then(|value| self.with_own_vectors(value))?;
        if let Val::Slice(_) = value {
            Ok(Place::Value(value))
        } else {
            self.variable("a copy", value)
        }
    }

    pub(super) fn with_own_vectors(&mut self, value: Val) -> Lowered {
        Ok(match value {
            Val::Slice(vector) if vector.row.ty.is_plain() => {
                Val::Slice(self.moved(&vector, vector.row.ty.as_local().into(), vector.len)?)
            }
            Val::Slice(_) => {
                return self.refuse(
                    "this derivative cannot copy a vector whose elements hold vectors or texts",
                );
            }
            Val::Array(handle) => Val::Array(self.duplicate(&handle)?),
            Val::Group(kind, parts) => Val::Group(
                kind,
                parts
                    .into_iter()
                    .map(|part| self.with_own_vectors(part))
                    .collect::<Lowered<_>>()?,
            ),
            _ => value,
        })
    }

    pub(super) fn require_same_shape(&mut self, primal: &[Value], shadow: &[Value]) {
        for (&a, &b) in primal.iter().zip(shadow) {
            let is_same = self.builder.compare(CompareOp::Eq, a, b);
            let message = "a shadow has another length or domain than its argument".to_owned();
            self.builder.check(is_same, Message::wrong_shape(message), &[]);
        }
    }

    pub(super) fn refuse_floats_in_enums(&self, value: &Val) -> Lowered<()> {
        let values = &self.builder.values;
        let is_float = |part: &Val| part.stored_type(values).is_some_and(|ty| ty.has_floats());
        match value.any(&|part| matches!(part, Val::Group(Kind::Enum(_), _)) && part.any(&is_float))
        {
            true => self.refuse(
                "this derivative cannot follow the floats in an enum: take them out of it first",
            ),
            false => Ok(()),
        }
    }
}
