//! The functions by which a kernel says what slopes a value has.

use forall_ir::{DerivativeOp, Op};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};

impl Lowerer<'_, '_> {
    /// The same value, with the slopes of `model`, or with none.
    pub fn with_slopes(&mut self, value: &Val, model: Option<&Val>) -> Lowered {
        match (value, model) {
            (&Val::Scalar(number), _) if self.scalar_of(number).is_float() => {
                let mut args = vec![number];
                if let Some(&Val::Scalar(model)) = model {
                    args.extend([model, self.builder.number_like(model, 1)]);
                }
                let ty = self.scalar_of(number).into();
                Ok(Val::Scalar(self.builder.value(Op::Derivative(DerivativeOp::Sloped), &args, ty)))
            }
            (Val::Scalar(_) | Val::Absent | Val::Group(Kind::Text, _), _) => Ok(value.clone()),
            (&Val::Group(kind @ Kind::Struct(adt), _), _) if let Some(format) = adt.half_format() => {
                self.half_with_slopes((kind, format), value, model)
            }
            (Val::Group(kind, parts), _) => {
                let parts = parts.iter().enumerate().map(|(number, part)| {
                    let model = model.filter(|model| **model != Val::Absent);
                    let model = model.map(|model| self.read_part(&Place::Value(model.clone()), number));
                    self.with_slopes(part, model.transpose()?.as_ref())
                });
                Ok(Val::Group(*kind, parts.collect::<Lowered<_>>()?))
            }
            (Val::Repeat(..) | Val::Stored(_), _) => {
                let (_, len) = self.aggregate(&Place::Value(value.clone())).expect("a list");
                self.tabulate_in_loop(len, &mut |this, index| {
                    let mut item = |list: &Val| {
                        this.item(Place::Value(list.clone()), index).and_then(|item| this.read(&item))
                    };
                    let (value, model) = (item(value)?, model.map(item).transpose()?);
                    this.with_slopes(&value, model.as_ref())
                })
            }
            (Val::Slice(vector), None) if vector.row.ty.is_plain() => {
                let copy = Place::Value(Val::Slice(self.new_vector(&vector.row.ty, vector.len)));
                self.write_each(&copy, vector.len, &mut |this, index| {
                    let item = this.item(Place::Value(value.clone()), index).and_then(|item| this.read(&item))?;
                    let item = this.with_slopes(&item, None)?;
                    this.item(copy.clone(), index).and_then(|place| this.write(&place, item))
                })?;
                self.read(&copy)
            }
            _ => self.refuse("only numbers, and tuples, structs, enums and fixed-size arrays of them, can be given other slopes"),
        }
    }
}
