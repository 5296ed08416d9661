//! The shadows of enums that hold floats. Each must have the variant of its argument.

use forall_ir::{BinaryOp, CompareOp, EnumShadow, Function, Message, Value};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Handle, Memory, Place};
use crate::{Ty, parts_of};

/// Gets a float in the shadow, the same in its copy, and whether it belongs to the shadow's variants.
type Visit<'v> = &'v dyn Fn(&mut Lowerer, [&Memory; 2], Value) -> Lowered<()>;

impl Ty {
    pub(crate) fn has_floats_in_enums(&self) -> bool {
        self.has_floats()
            && (matches!(self, Self::Enum(_))
                || self.children().into_iter().any(Self::has_floats_in_enums))
    }
}

impl Lowerer<'_, '_> {
    /// Fails with this message unless the enums with floats in two places of this type have the same variants.
    pub fn require_same_variants(
        &mut self,
        ty: &Ty,
        places: [Place; 2],
        message: &str,
    ) -> Lowered<()> {
        if !ty.has_floats_in_enums() {
            return Ok(());
        }
        let [a, b] = places.map(|place| self.autoderef(place));
        let places = [a?, b?];
        let part = |this: &mut Self, number: usize| {
            Ok([this.part(places[0].clone(), number)?, this.part(places[1].clone(), number)?])
        };
        match ty {
            Ty::Ref { target, .. } => self.require_same_variants(target, places, message),
            Ty::Array { element, .. }
            | Ty::Slice(element)
            | Ty::Vector(element)
            | Ty::List(element, _) => {
                let [a, b] = places.map(|place| {
                    Ok(self.handle(&place)?.map_or(place, |handle| {
                        Place::Value(crate::val::Val::Slice(self.flattened(&handle)))
                    }))
                });
                let sequences = [a?, b?];
                let [a, b] = sequences
                    .each_ref()
                    .map(|sequence| self.sequence_len(sequence).expect("it is a sequence"));
                // Lengths are compared elsewhere.
                let len = self.builder.binary(BinaryOp::Min, a, b);
                let compare = &mut |this: &mut Self, index: Value| {
                    let items = [
                        this.item(sequences[0].clone(), index)?,
                        this.item(sequences[1].clone(), index)?,
                    ];
                    this.require_same_variants(element, items, message)
                };
                if self.is_parallel() || matches!(ty, Ty::List(..)) {
                    self.count_up(len, false, compare)
                } else {
                    self.trusted_loop(len, compare)
                }
            }
            Ty::Enum(each) => {
                let [a, b] =
                    part(self, 0)?.map(|tag| self.read(&tag).and_then(|tag| self.as_scalar(tag)));
                let (variant, other) = (a?, b?);
                let is_same = self.builder.compare(CompareOp::Eq, variant, other);
                self.builder.check(is_same, Message::wrong_shape(message.to_owned()), &[]);
                each.variants
                    .iter()
                    .enumerate()
                    .filter(|(_, payload)| payload.has_floats_in_enums())
                    .try_for_each(|(number, payload)| {
                        let is_this =
                            self.builder.compare_with(CompareOp::Eq, variant, number as i128);
                        self.when(is_this, |this| {
                            part(this, 1 + number).and_then(|places| {
                                this.require_same_variants(payload, places, message)
                            })
                        })
                    })
            }
            _ => parts_of(ty).expect("an aggregate").1.into_iter().enumerate().try_for_each(
                |(number, field)| {
                    part(self, number)
                        .and_then(|places| self.require_same_variants(field, places, message))
                },
            ),
        }
    }

    /// For the parameter with this number, which is an array of these elements and the shadow of `name`.
    pub fn enum_shadow(&mut self, param: usize, element: &Ty, name: &str) -> Lowered<EnumShadow> {
        let message = Message::wrong_shape(format!(
            "an enum in the shadow of `{name}` has another variant than its derivative"
        ));
        let copy_in: Visit = &|this, [given, copy], is_present| {
            this.when(is_present, |this| this.load(given).and_then(|float| this.store(copy, float)))
        };
        let has_place: Visit = &|this, [_, copy], is_present| {
            let float = this.load(copy).and_then(|float| this.as_scalar(float))?;
            let zero = this.builder.number_like(float, 0);
            let is_zero = this.builder.compare(CompareOp::Eq, float, zero);
            let holds = this.builder.or(is_present, is_zero);
            this.builder.check(holds, message.clone(), &[]);
            Ok(())
        };
        let copy_out: Visit =
            &|this, [given, copy], is_present| copy_in(this, [copy, given], is_present);
        Ok(EnumShadow {
            param,
            copy_in: self.float_by_float(param, element, &[copy_in])?,
            copy_out: self.float_by_float(param, element, &[has_place, copy_out])?,
        })
    }

    /// A function of the shadow and its copy, with a pass over their floats for each of the `visits`.
    fn float_by_float(
        &mut self,
        param: usize,
        element: &Ty,
        visits: &[Visit],
    ) -> Lowered<Function> {
        let ty = self.builder.values.array(self.builder.params()[param]).clone();
        let mut callee = Lowerer::new(self.session, self.activation.restarted());
        let arrays = [ty.clone(), ty.without_overlap()]
            .map(|ty| Handle::new(callee.builder.param(ty.into()), element.shallow().into()));
        let (extents, always) =
            (callee.builder.extents(arrays[0].value), callee.builder.constant(true));
        for visit in visits {
            callee.for_each_point(&extents, false, &mut |this, point| {
                let elements =
                    arrays.each_ref().map(|array| this.element_at(array, point.to_vec()));
                this.visit_floats(elements, always, visit)
            })?;
        }
        Ok(callee.builder.finish(&[]))
    }

    fn visit_floats(
        &mut self,
        [given, copy]: [Memory; 2],
        is_present: Value,
        visit: Visit,
    ) -> Lowered<()> {
        match &*given.ty {
            ty if !ty.has_floats() => Ok(()),
            Ty::Scalar(_) => visit(self, [&given, &copy], is_present),
            &Ty::List(_, len) => {
                let len = self.builder.index(len);
                self.count_up(len, false, &mut |this, index| {
                    this.visit_floats(
                        [&given, &copy].map(|list| list.row().at(index)),
                        is_present,
                        visit,
                    )
                })
            }
            ty => (0..ty.children().len()).try_for_each(|number| {
                let is_this = match ty {
                    Ty::Enum(_) => self.is_variant(&Place::Memory(given.clone()), number)?,
                    _ => is_present,
                };
                let is_present = self.builder.and(is_present, is_this);
                self.visit_floats(
                    [&given, &copy].map(|whole| whole.child(number)),
                    is_present,
                    visit,
                )
            }),
        }
    }
}
