//! Sorting and searching slices. The algorithms are kernels of the library, which take any element and any test.

use forall_ir::{CompareOp, Scalar, Value};

use super::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{RESULT, Trait};

/// The variants of `Ordering`.
const LESS: usize = 0;
const EQUAL: usize = 1;
const GREATER: usize = 2;

impl Lowerer<'_, '_> {
    /// The methods of `Ordering`.
    pub(super) fn ordering_method(
        &mut self,
        builtin: Builtin,
        order: Val,
        args: &[Val],
    ) -> Lowered<Option<Val>> {
        let variant = self
            .read_part(&Place::Value(order.clone()), 0)
            .and_then(|variant| self.as_scalar(variant))?;
        let equal = self.variant_number(EQUAL);
        let (op, a, b) = match (builtin, args) {
            (Builtin::then | Builtin::then_with, [other]) => {
                let is_tie = self.builder.compare(CompareOp::Eq, variant, equal);
                let decide = |this: &mut Self, is_tie: bool| match (is_tie, builtin) {
                    (true, Builtin::then_with) => this.call(other, Vec::new()),
                    _ => Ok(if is_tie { other } else { &order }.clone()),
                };
                return self.choose(is_tie, decide).map(Some);
            }
            (Builtin::reverse, _) => return Ok(Some(self.ordering(equal, variant))),
            (Builtin::is_eq, _) => (CompareOp::Eq, variant, equal),
            (Builtin::is_ne, _) => (CompareOp::Ne, variant, equal),
            (Builtin::is_lt, _) => (CompareOp::Lt, variant, equal),
            (Builtin::is_le, _) => (CompareOp::Le, variant, equal),
            (Builtin::is_gt, _) => (CompareOp::Lt, equal, variant),
            (Builtin::is_ge, _) => (CompareOp::Le, equal, variant),
            _ => return Ok(None),
        };
        Ok(Some(Val::Scalar(self.builder.compare(op, a, b))))
    }

    pub(super) fn sort(&mut self, builtin: Builtin, sequence: &Place, args: &[Val]) -> Lowered {
        let (slice, by) = (self.slice(sequence)?, args.first().cloned());
        let is_by_key = builtin.name().ends_with("_key");
        let is_less = self.native(move |this, pair| {
            let (a, b) = (pair[0].clone(), pair[1].clone());
            let is_less = match &by {
                None => this.is_less(Trait::PartialOrd, a, b),
                Some(key) if is_by_key => {
                    let (a, b) = (this.call(key, vec![a])?, this.call(key, vec![b])?);
                    this.is_less(Trait::PartialOrd, a, b)
                }
                Some(compare) => this
                    .call(compare, pair)
                    .and_then(|order| this.is_variant(&Place::Value(order), LESS)),
            };
            is_less.map(Val::Scalar)
        });
        let changes = self.changes(|this, index| {
            let item =
                Val::reference(this.item(Place::Value(Val::Slice(slice.clone())), index)?, false);
            this.call(&is_less, vec![item.clone(), item]).map(drop)
        })?;
        let is_delicate = slice.row.ty.can_tear() || !slice.row.pools.is_empty();
        let library = self.session.library;
        let whole = Val::reference(Place::Value(Val::Slice(slice.clone())), true);
        if self.is_parallel() || changes || is_delicate {
            let spare = self.new_vector(&slice.row.ty, slice.len);
            let spare = Val::reference(Place::Value(Val::Slice(spare)), true);
            return self.call_kernel(library.sort_serially, vec![whole, spare, is_less]);
        }
        // A panic then leaves the slice as it was.
        let [copy, spare] = [(); 2].map(|()| self.new_vector(&slice.row.ty, slice.len));
        self.move_items(&slice, &copy)?;
        let [copy, spare] =
            [copy, spare].map(|vector| Val::reference(Place::Value(Val::Slice(vector)), true));
        let sorted = self.call_kernel(library.sort_in_parallel, vec![copy, spare, is_less])?;
        let sorted = self.autoderef(Place::Value(sorted)).and_then(|sorted| self.slice(&sorted))?;
        self.move_items(&sorted, &slice).map(|()| Val::UNIT)
    }

    /// It probes the elements that std does, so it finds the same one among equals.
    pub(super) fn bisect(
        &mut self,
        builtin: Builtin,
        sequence: &Place,
        len: Value,
        args: &[Val],
    ) -> Lowered {
        let (sequence, args) = (sequence.clone(), args.to_vec());
        // Gives whether the element at an index is greater than what is sought, and whether it is less.
        let compare = move |this: &mut Lowerer, index: Value| -> Lowered<[Value; 2]> {
            let item = Val::reference(this.item(sequence.clone(), index)?, false);
            let (key, sought) = match (builtin, &args[..]) {
                (Builtin::partition_point, [is_before]) => {
                    let is_before =
                        this.call(is_before, vec![item]).and_then(|holds| this.as_scalar(holds))?;
                    return Ok([this.builder.not(is_before), is_before]);
                }
                (Builtin::binary_search_by, [compare]) => {
                    let order = Place::Value(this.call(compare, vec![item])?);
                    return Ok([this.is_variant(&order, GREATER)?, this.is_variant(&order, LESS)?]);
                }
                (_, [sought, key]) => (this.call(key, vec![item])?, sought.clone()),
                _ => (item, args[0].clone()),
            };
            Ok([
                this.is_greater(Trait::Ord, key.clone(), sought.clone())?,
                this.is_less(Trait::Ord, key, sought)?,
            ])
        };
        let probe = compare.clone();
        let is_greater = self.native(move |this, index| {
            let index = this.as_scalar(index[0].clone())?;
            probe(this, index).map(|[is_greater, _]| Val::Scalar(is_greater))
        });
        let has_some = self.builder.compare_with(CompareOp::Ne, len, 0);
        let found = Place::Value(self.choose(has_some, |this, has_some| {
            if !has_some {
                return Ok(Val::scalars(
                    Kind::Tuple,
                    [this.builder.index(0), this.builder.constant(true)],
                ));
            }
            let base = this.call_kernel(
                this.session.library.bisect,
                vec![Val::Scalar(len), is_greater.clone()],
            )?;
            let base = this.as_scalar(base)?;
            let [is_greater, is_less] = compare(this, base)?;
            let step = this.builder.cast(is_less, Scalar::U64);
            Ok(Val::scalars(
                Kind::Tuple,
                [this.builder.add(base, step), this.builder.or(is_greater, is_less)],
            ))
        })?);
        let index = self.read_part(&found, 0)?;
        if builtin == Builtin::partition_point {
            return Ok(index);
        }
        let is_missing =
            self.read_part(&found, 1).and_then(|is_missing| self.as_scalar(is_missing))?;
        let (variant, payload) =
            (self.builder.cast(is_missing, Scalar::U32), Val::Group(Kind::Tuple, vec![index]));
        Ok(Val::Group(Kind::Enum(&RESULT), vec![Val::Scalar(variant), payload.clone(), payload]))
    }
}
