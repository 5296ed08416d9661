//! The methods that change the length of a `Vec`.

use forall_ir::{BinaryOp, CompareOp, Constant, Message, Scalar, Value};

use super::Builtin;
use crate::iterators::{Demand, Iter};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Opaque, Place, Slice, Val};
use crate::{Info, Ty};

pub(super) fn drops_elements(builtin: Builtin) -> bool {
    use Builtin as B;
    matches!(
        builtin,
        B::pop
            | B::truncate
            | B::resize
            | B::resize_with
            | B::split_off
            | B::drain
            | B::remove
            | B::swap_remove
            | B::retain
            | B::retain_mut
            | B::dedup
    )
}

impl Lowerer<'_, '_> {
    fn push(&mut self, place: &Place, value: Val) -> Lowered {
        let one = self.builder.index(1);
        self.append_with(place, one, |this, room| this.store(&room.row.at(room.offset), value))
    }

    /// Each item in turn, so that a panic leaves those before it.
    pub fn extend(&mut self, place: &Place, items: &Iter) -> Lowered {
        let holds_references = matches!(*self.view(place)?.row.ty, Ty::Ref { .. });
        let mut push = |this: &mut Self, item: Val| {
            let is_copied = !holds_references && matches!(item, Val::Ref { .. });
            let value = if is_copied { this.copied(item, false)? } else { item };
            this.push(place, value).map(drop)
        };
        self.drive(&items.serial(), false, Demand::Fold, &mut push).map(|()| Val::UNIT)
    }

    /// `None` if `builtin` is not a method that changes a vector's length or capacity.
    pub(super) fn vector_method(
        &mut self,
        builtin: Builtin,
        place: &Place,
        args: &[Val],
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        use Builtin as B;
        let vector = self.view(place)?;
        let len = vector.len;
        Ok(Some(match (builtin, args) {
            (B::push, [value]) => self.push(place, value.clone())?,
            (B::pop, []) => {
                let has_some = self.builder.compare_with(CompareOp::Ne, len, 0);
                self.choose(has_some, |this, has_some| {
                    if !has_some {
                        return Ok(this.none());
                    }
                    let last = this.builder.binary_with(BinaryOp::Sub, len, 1);
                    this.set_len(place, last)?;
                    let slot = this.slot(&vector, last);
                    let value = this.load(&slot)?;
                    this.release_last(&slot).map(|()| this.some(value))
                })?
            }
            (B::clear, []) => {
                let zero = self.builder.index(0);
                self.release_all(place).and_then(|()| self.set_len(place, zero))?
            }
            (B::truncate, &[Val::Scalar(most)]) => self.truncate(place, len, most)?,
            (B::reserve, &[Val::Scalar(more)]) => self.make_room(place, more).map(|_| Val::UNIT)?,
            (B::resize, &[Val::Scalar(wanted), ref value]) => {
                let (cloner, more) =
                    (self.known_cloner(value, detail)?, self.builder.range_len(len, wanted));
                self.truncate(place, len, wanted)?;
                self.append_with(place, more, |this, room| {
                    this.fill(&Place::Value(Val::Slice(room)), more, value, cloner)
                })?
            }
            (B::shrink_to_fit, []) => Val::UNIT,
            (B::resize_with, &[Val::Scalar(wanted), ref make]) => {
                self.truncate(place, len, wanted)?;
                let push = &mut |this: &mut Self, _| {
                    this.call(make, Vec::new()).and_then(|value| this.push(place, value)).map(drop)
                };
                self.range_loop([len, wanted], false, false, push).map(|()| Val::UNIT)?
            }
            (B::split_off, &[Val::Scalar(at)]) => {
                self.check_position("`at` split", CompareOp::Le, [at, len]);
                self.take_out(
                    place,
                    Val::Group(
                        Kind::Range { inclusive: false },
                        vec![Val::Scalar(at), Val::Absent],
                    ),
                )?
            }
            (B::drain, [range]) => {
                let taken = self.take_out(place, range.clone())?;
                Val::Iterator(Opaque(self.iterator(taken)?))
            }
            (B::extend, [items]) => {
                self.iterator(items.clone()).and_then(|items| self.extend(place, &items))?
            }
            (B::extend_from_slice, [source]) => {
                let source = self
                    .autoderef(Place::Value(source.clone()))
                    .and_then(|place| self.slice(&place))?;
                self.append_with(place, source.len, |this, room| this.clone_items(&source, &room))?
            }
            (B::append, [other]) => {
                return self.on_vector(&Place::Value(other.clone()), &mut |this, other| {
                    let (len, zero) = (this.view(other)?.len, this.builder.index(0));
                    // The two may share a pool, which making room can move.
                    this.append_with(place, len, |this, room| {
                        this.view(other).and_then(|source| this.move_items(&source, &room))
                    })?;
                    this.set_len(other, zero).map(Some)
                });
            }
            (B::insert, &[Val::Scalar(index), ref value]) => {
                self.insert(place, index, value.clone())?
            }
            (B::remove | B::swap_remove, &[Val::Scalar(index)]) => {
                self.remove(place, index, builtin == B::remove)?
            }
            (B::retain | B::retain_mut, [keeps]) => {
                // No element moves until all have been asked, so a panic loses none.
                let verdicts = self.new_vector(&Ty::Scalar(Scalar::Bool), len).row;
                self.count_up(len, false, &mut |this, index| {
                    let item = Val::reference(
                        Place::Memory(this.slot(&vector, index)),
                        builtin == B::retain_mut,
                    );
                    this.call(keeps, vec![item])
                        .and_then(|is_kept| this.store(&verdicts.clone().at(index), is_kept))
                })?;
                self.keep(place, &mut |this, index, _| {
                    this.load(&verdicts.clone().at(index))
                        .and_then(|is_kept| this.as_scalar(is_kept))
                })?
            }
            (B::dedup, []) if vector.row.ty.has_known_equality() => {
                self.keep(place, &mut |this, index, kept| {
                    let item = this.slot(&vector, index);
                    let has_last = this.builder.compare_with(CompareOp::Ne, kept, 0);
                    let repeats = this.and_then(has_last, |this| {
                        let last = this.builder.binary_with(BinaryOp::Sub, kept, 1);
                        let last = this.slot(&vector, last);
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

    /// Removes the elements in a range, and gives a vector of them.
    fn take_out(&mut self, place: &Place, range: Val) -> Lowered {
        let vector = self.view(place)?;
        let part = self
            .index(Place::Value(Val::Slice(vector.clone())), range)
            .and_then(|part| self.slice(&part))?;
        let (taken, start) =
            (self.serial_copy(&part)?, self.builder.sub(part.offset, vector.offset));
        let len = self.builder.sub(vector.len, part.len);
        self.range_loop([start, len], false, false, &mut |this, to| {
            let from = this.builder.add(to, part.len);
            this.move_item(&vector, from, to)
        })?;
        self.set_len(place, len).map(|_| taken)
    }

    fn truncate(&mut self, place: &Place, len: Value, most: Value) -> Lowered {
        let len = self.builder.binary(BinaryOp::Min, len, most);
        self.set_len(place, len)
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
        let [from, to] = [from, to].map(|index| self.slot(vector, index));
        self.require_own_pools(&to)?;
        self.load(&from.shallow()).and_then(|value| self.store(&to.shallow(), value))
    }

    fn insert(&mut self, place: &Place, index: Value, value: Val) -> Lowered {
        let (len, one) = (self.view(place)?.len, self.builder.index(1));
        self.check_position("insertion", CompareOp::Le, [index, len]);
        self.append_with(place, one, |this, _| {
            let vector = this.view(place)?;
            let later = this.builder.sub(len, index);
            this.count_up(later, false, &mut |this, number| {
                let to = this.builder.sub(len, number);
                let from = this.builder.sub(to, one);
                this.move_item(&vector, from, to)
            })?;
            let slot = this.slot(&vector, index);
            this.empty_containers(&slot);
            this.store(&slot, value)
        })
    }

    fn remove(&mut self, place: &Place, index: Value, keeps_order: bool) -> Lowered {
        let vector = self.view(place)?;
        self.check_position(
            if keeps_order { "removal" } else { "swap_remove" },
            CompareOp::Lt,
            [index, vector.len],
        );
        let slot = self.slot(&vector, index);
        let (removed, last) =
            (self.load(&slot)?, self.builder.binary_with(BinaryOp::Sub, vector.len, 1));
        if keeps_order {
            self.range_loop([index, last], false, false, &mut |this, to| {
                let from = this.builder.binary_with(BinaryOp::Add, to, 1);
                this.move_item(&vector, from, to)
            })?;
        } else {
            self.move_item(&vector, last, index)?;
        }
        self.set_len(place, last).map(|_| removed)
    }

    /// Keeps the elements that pass `test`, which gets an index and how many have been kept so far.
    fn keep(
        &mut self,
        place: &Place,
        test: &mut dyn FnMut(&mut Self, Value, Value) -> Lowered<Value>,
    ) -> Lowered {
        let (vector, count) =
            (self.view(place)?, self.builder.variable("a count of elements", Scalar::U64.into()));
        self.count_up(vector.len, false, &mut |this, index| {
            let kept = this.builder.get(count);
            let is_kept = test(this, index, kept)?;
            this.when(is_kept, |this| {
                let next = this.builder.binary_with(BinaryOp::Add, kept, 1);
                this.builder.set(count, next);
                this.move_item(&vector, index, kept)
            })
        })?;
        let len = self.builder.get(count);
        self.set_len(place, len)
    }
}
