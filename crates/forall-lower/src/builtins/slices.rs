//! Slices and fixed-size arrays.

use forall_ir::{BinaryOp, CompareOp, Constant, Message, Value};

use super::Builtin;
use crate::impls::{Insight, Trait};
use crate::iterators::Iter;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Info, SMALL_AGGREGATE, Ty};

impl Lowerer<'_, '_> {
    /// `by_ref` says whether the receiver was a reference, and a mutable one.
    pub(super) fn sequence_method(
        &mut self,
        builtin: Builtin,
        sequence: &Place,
        by_ref: Option<bool>,
        args: Vec<Val>,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        use Builtin as B;
        let len = self.sequence_len(sequence).expect("a sequence");
        let mutable = builtin.mutates();
        let elements = |by_ref: Option<bool>| {
            Iter::Elements { sequence: sequence.clone(), len, by_ref }.into_val()
        };
        Ok(Some(match (builtin, &args[..]) {
            (B::len, []) => Val::Scalar(len),
            (B::is_empty, []) => Val::Scalar(self.builder.compare_with(CompareOp::Eq, len, 0)),
            (B::as_slice | B::as_mut_slice, []) => Val::reference(sequence.clone(), mutable),
            (B::iter | B::iter_mut, []) => elements(Some(mutable)),
            (B::into_iter, []) if by_ref.is_some() => elements(by_ref),
            (B::into_iter, []) => {
                Iter::Elements { sequence: Place::Value(self.read(sequence)?), len, by_ref }
                    .into_val()
            }
            (B::map, [function]) if let Some((_, count)) = self.aggregate(sequence) => {
                let items = Place::Value(self.read(sequence)?);
                self.tabulate(count, &mut |this, index| {
                    let item = this.item(items.clone(), index).and_then(|item| this.read(&item))?;
                    this.call(function, vec![item])
                })?
            }
            (B::get | B::get_mut, &[Val::Scalar(index)]) => {
                self.get(sequence, index, len, mutable)?
            }
            (B::get | B::get_mut, [range @ Val::Group(Kind::Range { inclusive }, bounds)]) => {
                let bound = |side: usize, otherwise: Value| {
                    if let Val::Scalar(bound) = bounds[side] { bound } else { otherwise }
                };
                let (start, last) = (bound(0, self.builder.index(0)), bound(1, len));
                let is_inside = self.builder.compare(
                    if *inclusive { CompareOp::Lt } else { CompareOp::Le },
                    last,
                    len,
                );
                let end = self.builder.binary_with(BinaryOp::Add, last, (*inclusive).into());
                let is_ordered = self.builder.compare(CompareOp::Le, start, end);
                let fits = self.builder.and(is_inside, is_ordered);
                self.choose(fits, |this, fits| match fits {
                    true => this
                        .index(sequence.clone(), range.clone())
                        .map(|part| this.some(Val::reference(part, mutable))),
                    false => Ok(this.none()),
                })?
            }
            (B::from | B::into, []) if matches!(detail, Info::Type(Ty::Vector(element), _) if element.clones_by_parts()) => {
                self.slice(sequence).and_then(|slice| self.cloned_vector(&slice))?
            }
            (B::concat, []) => {
                let (element, none) = (self.element_of(detail)?, self.builder.index(0));
                let whole = self.empty_vector(&element, none);
                let whole = self.variable("a collected vector", whole)?;
                self.count_up(len, false, &mut |this, index| {
                    let part = Val::reference(this.item(sequence.clone(), index)?, false);
                    this.vector_method(B::extend_from_slice, &whole, &[part], detail).map(drop)
                })?;
                self.read(&whole)?
            }
            (B::fill_with, [make]) => {
                let fill = &mut |this: &mut Self, index: Value| {
                    let value = this.call(make, Vec::new())?;
                    this.item(sequence.clone(), index).and_then(|item| this.write(&item, value))
                };
                self.count_up(len, false, fill).map(|()| Val::UNIT)?
            }
            (B::to_vec, []) => self.slice(sequence).and_then(|slice| self.cloned_vector(&slice))?,
            (B::reverse, []) => {
                let half = self.builder.binary_with(BinaryOp::Div, len, 2);
                let last = self.builder.binary_with(BinaryOp::Sub, len, 1);
                self.count_up(half, false, &mut |this, index| {
                    let mirrored = this.builder.sub(last, index);
                    let (a, b) = (
                        this.item(sequence.clone(), index)?,
                        this.item(sequence.clone(), mirrored)?,
                    );
                    this.swap(&a, &b)
                })
                .map(|()| Val::UNIT)?
            }
            (B::split_first | B::split_first_mut | B::split_last | B::split_last_mut, []) => self
                .split_off_one(
                sequence,
                len,
                matches!(builtin, B::split_first | B::split_first_mut),
                mutable,
            )?,
            (
                B::partition_point
                | B::binary_search
                | B::binary_search_by
                | B::binary_search_by_key,
                _,
            ) => self.bisect(builtin, sequence, len, &args)?,
            (_, [Val::Scalar(index), by @ ..]) if builtin.sorts() => {
                let render = |values: &[Constant]| {
                    format!(
                        "partition_at_index index {} greater than length of slice {}",
                        values[0], values[1]
                    )
                };
                let is_inside = self.builder.compare(CompareOp::Lt, *index, len);
                self.builder.check(
                    is_inside,
                    Message::new("index out of bounds", render),
                    &[*index, len],
                );
                self.sort(builtin, sequence, by)?;
                return self.library_method("slice", "around", sequence, &args[..1]);
            }
            (B::try_from | B::try_into, [])
                if let Info::Type(result, _) = detail
                    && let Some(&&Ty::List(_, count)) = result
                        .children()
                        .first()
                        .map(|ok| ok.children())
                        .unwrap_or_default()
                        .first()
                    && by_ref.is_some() =>
            {
                let fits = self.builder.compare_with(CompareOp::Eq, len, count as i128);
                self.choose(fits, |this, fits| {
                    let payload = match fits {
                        true => this.tabulate(count, &mut |this, index| {
                            this.item(sequence.clone(), index).and_then(|item| this.read(&item))
                        })?,
                        false => this.zero_of(result.children()[1].children()[0]),
                    };
                    Ok(this.variant(&crate::RESULT, None, usize::from(!fits), vec![payload]))
                })?
            }
            _ if builtin.sorts() => self.sort(builtin, sequence, &args)?,
            (B::first | B::first_mut | B::last | B::last_mut, []) => {
                let index = if matches!(builtin, B::first | B::first_mut) {
                    self.builder.index(0)
                } else {
                    self.builder.binary_with(BinaryOp::Sub, len, 1)
                };
                self.get(sequence, index, len, mutable)?
            }
            (B::contains, [wanted]) => {
                let wanted = self.dereferenced(wanted.clone())?;
                let elements = self
                    .referent_insight(&Val::reference(sequence.clone(), false), Trait::PartialEq);
                if elements.max(self.insight(&wanted, Trait::PartialEq)) == Insight::None {
                    return Ok(None);
                }
                let end = self.new_target();
                self.labelled(end, |this| {
                    this.count_up(len, true, &mut |this, index| {
                        let item = Val::reference(this.item(sequence.clone(), index)?, false);
                        let is_found = this.are_equal(item, wanted.clone())?;
                        this.when(is_found, |this| this.jump(end, Val::Scalar(is_found)))
                    })?;
                    Ok(Val::Scalar(this.builder.constant(false)))
                })?
            }
            (B::swap, [a, b]) => {
                let (a, b) = (
                    self.index(sequence.clone(), a.clone())?,
                    self.index(sequence.clone(), b.clone())?,
                );
                self.swap(&a, &b).map(|()| Val::UNIT)?
            }
            (B::fill, [value]) if let Some(cloner) = self.cloner(value, detail) => {
                self.fill(sequence, len, value, cloner).map(|()| Val::UNIT)?
            }
            (B::copy_from_slice, [source]) => {
                let source = self.autoderef(Place::Value(source.clone()))?;
                let source_len = self.sequence_len(&source).ok_or_else(|| self.mismatch())?;
                let render = |lens: &[Constant]| {
                    format!(
                        "copy_from_slice: source slice length ({}) does not match destination slice length ({})",
                        lens[0], lens[1]
                    )
                };
                let agree = self.builder.compare(CompareOp::Eq, source_len, len);
                self.builder.check(
                    agree,
                    Message::new("lengths differ", render),
                    &[source_len, len],
                );
                self.write_each(sequence, len, &mut |this, index| {
                    this.copy_item(&source, sequence, index)
                })
                .map(|()| Val::UNIT)?
            }
            (B::split_at | B::split_at_mut, &[Val::Scalar(middle)]) => {
                let slice = self.slice(sequence)?;
                let fits = self.builder.compare(CompareOp::Le, middle, len);
                self.check(fits, "mid > len");
                let halves =
                    [(self.builder.index(0), middle), (middle, self.builder.sub(len, middle))];
                Val::Group(
                    Kind::Tuple,
                    halves
                        .map(|(start, len)| {
                            Val::reference(self.window(&slice, start, len), mutable)
                        })
                        .into(),
                )
            }
            (
                B::windows | B::chunks | B::chunks_mut | B::chunks_exact | B::chunks_exact_mut,
                &[Val::Scalar(size)],
            ) => {
                let slice = self.slice(sequence)?;
                let is_nonzero = self.builder.compare_with(CompareOp::Ne, size, 0);
                self.check(
                    is_nonzero,
                    if builtin == B::windows {
                        "window size must be non-zero"
                    } else {
                        "chunk size must be non-zero"
                    },
                );
                let (step, len) = match builtin {
                    B::windows => {
                        let overhang = self.builder.binary_with(BinaryOp::Sub, size, 1);
                        (self.builder.index(1), self.builder.range_len(overhang, len))
                    }
                    B::chunks | B::chunks_mut => (size, self.div_ceil(len, size)),
                    _ => (size, self.builder.binary(BinaryOp::Div, len, size)),
                };
                Iter::Pieces {
                    slice,
                    size,
                    step,
                    len,
                    mutable,
                    is_exact: !matches!(builtin, B::chunks | B::chunks_mut),
                }
                .into_val()
            }
            _ => return Ok(None),
        }))
    }

    fn split_off_one(
        &mut self,
        sequence: &Place,
        len: Value,
        is_first: bool,
        mutable: bool,
    ) -> Lowered {
        let (slice, has_some) =
            (self.slice(sequence)?, self.builder.compare_with(CompareOp::Ne, len, 0));
        let (zero, left) = (self.builder.index(0), self.builder.binary_with(BinaryOp::Sub, len, 1));
        let (index, start) =
            (if is_first { zero } else { left }, self.builder.index(is_first.into()));
        self.choose(has_some, |this, has_some| {
            if !has_some {
                return Ok(this.none());
            }
            let parts = [
                this.item(Place::Value(Val::Slice(slice.clone())), index)?,
                this.window(&slice, start, left),
            ];
            let [one, rest] = parts.map(|part| Val::reference(part, mutable));
            Ok(this.some(Val::pair(one, rest)))
        })
    }

    fn get(&mut self, sequence: &Place, index: Value, len: Value, mutable: bool) -> Lowered {
        let is_inside = self.builder.compare(CompareOp::Lt, index, len);
        self.choose(is_inside, |this, is_inside| match is_inside {
            true => this
                .item(sequence.clone(), index)
                .map(|item| this.some(Val::reference(item, mutable))),
            false => Ok(this.none()),
        })
    }

    /// The fixed-size array of what `item` gives for each index in turn. A short one is held scalar
    /// by scalar, so its items are spelled out.
    pub fn tabulate(
        &mut self,
        len: usize,
        item: &mut dyn FnMut(&mut Self, Value) -> Lowered,
    ) -> Lowered {
        if len <= SMALL_AGGREGATE {
            let items = (0..len).map(|number| {
                let index = self.builder.index(number);
                item(self, index)
            });
            return Ok(Val::Group(Kind::List, items.collect::<Lowered<_>>()?));
        }
        self.tabulate_in_loop(len, item)
    }

    pub fn tabulate_in_loop(
        &mut self,
        len: usize,
        item: &mut dyn FnMut(&mut Self, Value) -> Lowered,
    ) -> Lowered {
        let depth = self.builder.depth();
        let count = self.builder.index(len);
        let mut list = None;
        self.count_up(count, false, &mut |this, index| {
            let value = item(this, index)?;
            let ty = value
                .plain_type(&this.builder.values)
                .ok_or_else(|| this.refusal("in a kernel, a long array holds only plain values"))?;
            let memory = list.insert(this.local("", Ty::List(Box::new(ty), len), depth)?);
            this.store(&memory.row().at(index), value)
        })?;
        let list = list.ok_or(crate::lowerer::Stop::Diverged)?;
        if list.ty.is_small() { self.load(&list) } else { Ok(Val::Stored(list)) }
    }
}
