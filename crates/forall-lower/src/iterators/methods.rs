//! The methods of `Iterator`.

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp, Constant, Inst, Op, Scalar, Value, passes};

use super::{Adaptor, Demand, Iter, Length};
use crate::builtins::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Opaque, Place, Val};
use crate::{Info, OPTION, Trait, Ty};

impl Lowerer<'_, '_> {
    pub fn iterator_method(
        &mut self,
        builtin: Builtin,
        items: Rc<Iter>,
        args: Vec<Val>,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let apply = |adaptor: Adaptor, function: &Val| {
            Iter::Apply(adaptor, items.clone(), function.clone())
        };
        let adapted = match (builtin, &args[..]) {
            (Builtin::into_iter, []) => return Ok(Some(Val::Iterator(Opaque(items)))),
            (Builtin::by_ref, []) => {
                return self.resumable(&items).map(|items| {
                    Some(Val::reference(Place::Value(Val::Iterator(Opaque(items))), true))
                });
            }
            (Builtin::rev, []) => items.reversed().ok_or_else(|| {
                self.refusal(
                    "a kernel cannot reverse this iterator: call `rev` earlier in the chain",
                )
            })?,
            (Builtin::enumerate, []) => Iter::Enumerate(items),
            (Builtin::copied | Builtin::cloned, []) => {
                let copies = Iter::Copied(items, builtin == Builtin::cloned);
                let is_calling = builtin == Builtin::cloned
                    && copies.is_indexed(false)
                    && self.acts(|this, number| this.nth(&copies, number).map(drop))?;
                if is_calling { Iter::Calling(copies.into()) } else { copies }
            }
            (Builtin::skip, &[Val::Scalar(count)]) => Iter::Skip(items, count),
            (Builtin::take, &[Val::Scalar(count)]) => Iter::Take(items, count),
            (Builtin::step_by, &[Val::Scalar(step)]) => {
                let is_nonzero = self.builder.compare_with(CompareOp::Ne, step, 0);
                self.check(is_nonzero, "assertion failed: step != 0");
                Iter::StepBy(items, step)
            }
            (Builtin::zip, [other]) => Iter::Zip(items, self.iterator(other.clone())?),
            (Builtin::chain, [other]) => Iter::Chain(items, self.iterator(other.clone())?),
            (Builtin::map, [function]) => apply(Adaptor::Map, function),
            (Builtin::filter, [function]) => apply(Adaptor::Filter, function),
            (Builtin::filter_map, [function]) => apply(Adaptor::FilterMap, function),
            (Builtin::flat_map, [function]) => apply(Adaptor::FlatMap, function),
            (Builtin::take_while, [function]) => apply(Adaptor::TakeWhile, function),
            _ if let Some(adapted) = self.composed_adaptor(builtin, &items, &args)? => adapted,
            _ => return self.consume(builtin, &items, &args, detail),
        };
        if let Iter::Skip(..) | Iter::StepBy(..) = adapted {
            self.require_passable(&adapted)?;
        }
        Ok(Some(adapted.into_val()))
    }

    fn consume(
        &mut self,
        builtin: Builtin,
        items: &Rc<Iter>,
        args: &[Val],
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        Ok(Some(match (builtin, args) {
            (Builtin::len, []) if let Iter::Cursor { front, back, .. } = **items => {
                let [first, end] = [front, back].map(|variable| self.builder.get(variable));
                Val::Scalar(self.builder.sub(end, first))
            }
            (Builtin::next_back, [])
                if let Iter::Cursor { ref items, front, back } = **items
                    && !items.calls_beyond_the_end() =>
            {
                self.step_cursor(items, [front, back], false)?
            }
            (Builtin::next_back, []) if let Some(reversed) = items.reversed() => {
                self.first(&reversed)?
            }
            (Builtin::peek, []) if let Iter::Pulled { peek: Some(peek), .. } = &**items => {
                self.call(peek, Vec::new())?
            }
            (Builtin::next_if, [test]) if let Iter::Pulled { peek: Some(peek), .. } = &**items => {
                let next = self.call(peek, Vec::new())?;
                self.if_some(next, |this, item| {
                    let holds =
                        this.call(test, vec![item]).and_then(|holds| this.as_scalar(holds))?;
                    this.choose(
                        holds,
                        |this, holds| if holds { this.first(items) } else { Ok(this.none()) },
                    )
                })?
            }
            (Builtin::collect, []) if let Info::Type(ty @ Ty::Enum(_), _) = detail => {
                self.collect_until_failure(items, ty)?
            }
            (Builtin::nth, &[Val::Scalar(count)]) => {
                self.require_passable(&Iter::Skip(items.clone(), count))?;
                self.after_skipping(items, count)?
            }
            (Builtin::find_map, [function]) => {
                self.first(&Iter::Apply(Adaptor::FilterMap, items.clone(), function.clone()))?
            }
            (Builtin::unzip | Builtin::partition, _) => {
                self.collect_two(items, args.first(), detail)?
            }
            (Builtin::sum | Builtin::product, []) if let &Info::Overload(kernel) = detail => {
                self.call_kernel(kernel, vec![Val::Iterator(Opaque(items.clone()))])?
            }
            (Builtin::sum | Builtin::product, [])
                if let Some(total) = self.mirrored_total(builtin, items.clone(), detail)? =>
            {
                total
            }
            (Builtin::len, []) if items.has_length() => Val::Scalar(self.iterator_len(items)),
            (Builtin::for_each, [function]) => {
                self.fold(items, Val::UNIT, |this, _, item| this.call(function, vec![item]))?
            }
            (Builtin::fold, [initial, function]) => self.users_fold(items, initial, function)?,
            (Builtin::count, []) if let Some(count) = self.known_count(items) => Val::Scalar(count),
            (Builtin::count, []) => {
                let zero = Val::Scalar(self.builder.index(0));
                self.fold(items, zero, |this, count, _| {
                    this.as_scalar(count)
                        .map(|count| Val::Scalar(this.builder.binary_with(BinaryOp::Add, count, 1)))
                })?
            }
            (Builtin::sum | Builtin::product, []) => {
                let &Info::Type(Ty::Scalar(scalar), _) = detail else {
                    return self.refuse(
                        "this `Sum` or `Product` is not known to be marked `#[kernel]`: mark its `impl`, or use `fold`",
                    );
                };
                let op = if builtin == Builtin::sum { BinaryOp::Add } else { BinaryOp::Mul };
                let identity: Constant = op.identity(scalar).expect("it has one");
                let identity = Val::Scalar(self.builder.constant(identity));
                self.fold(items, identity, |this, total, item| {
                    let (total, item) = (this.as_scalar(total)?, this.as_scalar(item)?);
                    Ok(Val::Scalar(this.binary(op, total, item)))
                })?
            }
            (Builtin::collect, [])
                if let Info::Type(ty, _) = detail
                    && ty.is_collection() =>
            {
                self.collected(ty, Some(Val::Iterator(Opaque(items.clone()))))?
            }
            (Builtin::collect, []) if matches!(detail, Info::Type(ty, _) if ty.as_ndarray().is_some()) =>
            {
                return self.ndarray_function(
                    "",
                    "from_iter",
                    &[Val::Iterator(Opaque(items.clone()))],
                    detail,
                );
            }
            (Builtin::collect, []) if let Info::Vector = detail => {
                let mut element = None;
                self.try_items(items, &mut |this, item| {
                    element = item.stored_type(&this.builder.values);
                    Ok(())
                })?;
                self.collect(items, &element.map_or_else(|| self.element_of(detail), Ok)?)?
            }
            (Builtin::collect, []) => self.collect(items, &self.element_of(detail)?)?,
            (Builtin::reduce, [function])
                if let Some(total) = self.reduce_in_parallel(items, function)? =>
            {
                total
            }
            (Builtin::reduce, [function]) => {
                self.reduce(items, true, |this, a, b| this.call(function, vec![a, b]))?
            }
            (Builtin::min, []) if matches!(**items, Iter::Range { .. }) => self.first(items)?,
            (Builtin::max, []) if matches!(**items, Iter::Range { .. }) => {
                self.first(&Iter::Rev(items.clone()))?
            }
            (Builtin::last, [])
                if self.is_inert(items)
                    && let Some(reversed) = items
                        .reversed()
                        .filter(|_| !items.any(&|part| matches!(part, Iter::From(_)))) =>
            {
                self.first(&reversed)?
            }
            (Builtin::last, []) => self.reduce(items, false, |_, _, item| Ok(item))?,
            (Builtin::min | Builtin::max, []) => {
                self.extreme_of_all(items, builtin == Builtin::min, &|this, a, b| {
                    this.is_greater(Trait::Ord, a, b)
                })?
            }
            (Builtin::min_by | Builtin::max_by, [function]) => {
                self.extreme_of_all(items, builtin == Builtin::min_by, &|this, best, item| {
                    const GREATER: usize = 2;
                    let order = this.call(function, vec![best.borrowed(), item.borrowed()])?;
                    this.is_variant(&Place::Value(order), GREATER)
                })?
            }
            (Builtin::min_by_key | Builtin::max_by_key, [function]) => {
                self.extreme_by_key(items, builtin == Builtin::min_by_key, function)?
            }
            (Builtin::any | Builtin::all | Builtin::find | Builtin::position, [function]) => {
                let found = self.search_in_parallel(builtin, items, function)?;
                found.map_or_else(|| self.search(builtin, items, function), Ok)?
            }
            (Builtin::next, []) => self.first(items)?,
            _ => return Ok(None),
        }))
    }

    pub(super) fn first(&mut self, items: &Iter) -> Lowered {
        if let Iter::Pulled { .. } | Iter::Cursor { .. } = items {
            return self.pull(items);
        }
        let end = self.new_target();
        self.labelled(end, |this| {
            this.drive(items, true, Demand::Next, &mut |this, item| {
                let first = this.some(item);
                this.jump(end, first)
            })?;
            Ok(this.none())
        })
    }

    /// `count` without a loop, which a long range would never leave.
    fn known_count(&mut self, items: &Iter) -> Option<Value> {
        fn parts(items: &Iter) -> Vec<&Iter> {
            if let Iter::Chain(a, b) = items { [parts(a), parts(b)].concat() } else { vec![items] }
        }
        let is_known = |part: &&Iter| part.has_length() && !part.is_endless();
        let parts = Some(parts(items))
            .filter(|parts| self.is_inert(items) && parts.iter().all(is_known))?;
        let mut total = self.builder.index(0);
        for part in parts {
            let length = self.length(part);
            if let Length::Long { last, .. } = length {
                let fits = self.builder.compare_with(CompareOp::Lt, last, u64::MAX.into());
                self.check(fits, "count overflowed usize");
            }
            let count = self.saturated(length, Scalar::U64);
            total = self.binary(BinaryOp::Add, total, count);
        }
        Some(total)
    }

    fn fold(
        &mut self,
        items: &Iter,
        initial: Val,
        mut step: impl FnMut(&mut Self, Val, Val) -> Lowered,
    ) -> Lowered {
        let total = self.variable("an iterator's total", initial)?;
        self.drive(items, false, Demand::Fold, &mut |this, item| {
            let next = this.read(&total).and_then(|so_far| step(this, so_far, item))?;
            this.write(&total, next)
        })?;
        self.read(&total)
    }

    /// `fold` with the user's function. Unless that makes a reduction, only the items are made in parallel.
    fn users_fold(&mut self, items: &Rc<Iter>, initial: &Val, function: &Val) -> Lowered {
        let fold = |this: &mut Self, items: &Iter| {
            this.fold(items, initial.clone(), |this, total, item| {
                this.call(function, vec![total, item])
            })
        };
        if !items.is_parallel() || self.is_reduction(|this| fold(this, items).map(drop))? {
            return fold(self, items);
        }
        let mut element = None;
        self.try_items(items, &mut |this, item| {
            element = item.plain_type(&this.builder.values);
            Ok(())
        })?;
        // A step that can panic or has an effect must come before the next item.
        let step_acts = self.acts(|this, _| {
            let item = element.as_ref().map(|ty| this.zero_of(ty));
            let total = this
                .variable("an iterator's total", initial.clone())
                .and_then(|total| this.read(&total))?;
            item.map_or(Ok(()), |item| this.call(function, vec![total, item]).map(drop))
        })?;
        let is_free = self.free_len(items, &mut |_, _| Ok(()))?.is_some()
            && !self.is_inert(items)
            && !self.is_parallel();
        match element.filter(|_| is_free && !step_acts) {
            Some(element) => self
                .collect(items, &element)
                .and_then(|all| self.iterator(all))
                .and_then(|all| fold(self, &all)),
            None => fold(self, &items.serial()),
        }
    }

    /// Whether the parallel loop that `lower` makes only reduces or accumulates into what `lower` declares. The code is dropped.
    fn is_reduction(&mut self, mut lower: impl FnMut(&mut Self) -> Lowered<()>) -> Lowered<bool> {
        if self.session.lessons.loops_with_updates.contains(&self.position()) {
            return Ok(true);
        }
        let region = self.trial(|this, _| lower(this))?;
        let Ok(function) = passes::prepare(&self.closed(region)) else { return Ok(false) };
        let mut made = Vec::new();
        function
            .body
            .body
            .iter()
            .filter(|inst| !matches!(inst.op, Op::Forall(_)))
            .for_each(|inst| made.extend(inst.results.iter().copied()));
        let stores_to_state = |inst: &Inst| {
            matches!(&inst.op, Op::Forall(shape) if !shape.internal)
                && inst
                    .any(&|inner| matches!(inner.op, Op::Store(_)) && made.contains(&inner.args[0]))
        };
        Ok(!function.body.any(&stores_to_state))
    }

    /// `reduce` as a fold from the first item. `None` unless the function is a call of an `associative` one.
    fn reduce_in_parallel(&mut self, items: &Rc<Iter>, function: &Val) -> Lowered<Option<Val>> {
        let Some(len) =
            self.free_len(items, &mut |_, _| Ok(()))?.filter(|_| items.is_indexed(true))
        else {
            return Ok(None);
        };
        let mut is_operator = false;
        self.try_items(items, &mut |this, item| {
            this.is_operator(function, &item).map(|answer| is_operator = answer)
        })?;
        if !is_operator {
            return Ok(None);
        }
        let has_first = self.builder.compare_with(CompareOp::Ne, len, 0);
        let total = self.choose(has_first, |this, has_first| {
            if !has_first {
                return Ok(this.none());
            }
            let zero = this.builder.index(0);
            let total = this
                .nth(items, zero)
                .and_then(|first| this.variable("an iterator's total", first))?;
            this.drive(&Iter::Enumerate(items.clone()), false, Demand::Fold, &mut |this, pair| {
                let [number, item] = [0, 1].map(|k| this.read_part(&Place::Value(pair.clone()), k));
                let (number, item) = (this.as_scalar(number?)?, item?);
                let is_later = this.builder.compare_with(CompareOp::Ne, number, 0);
                this.when(is_later, |this| {
                    let next = this
                        .read(&total)
                        .and_then(|so_far| this.call(function, vec![so_far, item.clone()]))?;
                    this.write(&total, next)
                })
            })?;
            this.read(&total).map(|total| this.some(total))
        })?;
        Ok(Some(total))
    }

    /// `first_apart` says whether std takes the first item before it folds.
    fn reduce(
        &mut self,
        items: &Iter,
        first_apart: bool,
        mut step: impl FnMut(&mut Self, Val, Val) -> Lowered,
    ) -> Lowered {
        let none = self.none();
        let total = self.variable("an iterator's total", none)?;
        let demand = if first_apart { Demand::Reduce(&total) } else { Demand::Fold };
        self.drive(&items.serial(), false, demand, &mut |this, item| {
            let variant = this.read_part(&total, 0).and_then(|variant| this.as_scalar(variant))?;
            let is_first = this.builder.compare_with(CompareOp::Eq, variant, 0);
            // The first item comes first here too, so that the total has a type when it is read.
            let update = |this: &mut Self, is_first: bool| {
                let next = if is_first {
                    item.clone()
                } else {
                    this.read_payload(&total, 1)
                        .and_then(|so_far| step(this, so_far, item.clone()))?
                };
                let next = this.some(next);
                this.write(&total, next).map(|()| Val::UNIT)
            };
            this.choose(is_first, update).map(drop)
        })?;
        self.read(&total)
    }

    fn collect(&mut self, items: &Iter, element: &Ty) -> Lowered {
        if items.is_indexed(true) && !items.is_endless() {
            let (len, zero) = (self.iterator_len(items), self.builder.index(0));
            let vector = self.new_vector(element, len);
            let positions = Iter::Range { start: zero, end: len, inclusive: false };
            let positions = Iter::Zip(positions.into(), items.clone().into());
            self.drive(&positions, false, Demand::Fold, &mut |this, pair| {
                let [at, item] = [0, 1].map(|k| this.read_part(&Place::Value(pair.clone()), k));
                let at = this.as_scalar(at?)?;
                this.store(&vector.row.clone().at(at), item?)
            })?;
            return Ok(Val::Slice(vector));
        }
        if let Some(vector) = self.collect_in_parallel(items, element)? {
            return Ok(vector);
        }
        let none = self.builder.index(0);
        let vector = self.empty_vector(element, none);
        let vector = self.variable("a collected vector", vector)?;
        self.extend(&vector, items).and_then(|_| self.read(&vector))
    }

    /// Into an `Option` or a `Result` of a vector.
    fn collect_until_failure(&mut self, items: &Iter, ty: &Ty) -> Lowered {
        let adt = ty
            .adt()
            .filter(|adt| adt.is_std())
            .ok_or_else(|| self.refusal("a kernel cannot collect into this"))?;
        let (success, end, none) =
            (usize::from(*adt == OPTION), self.new_target(), self.builder.index(0));
        let element =
            self.element_of(&Info::Type(ty.children()[success].children()[0].clone(), ""))?;
        let vector = self.empty_vector(&element, none);
        let vector = self.variable("a collected vector", vector)?;
        self.labelled(end, |this| {
            this.drive(&items.serial(), true, Demand::Next, &mut |this, item| {
                let item = Place::Value(item);
                let has_failed = this.is_variant(&item, 1 - success)?;
                this.when(has_failed, |this| {
                    let error = (success == 0).then(|| this.read_payload(&item, 1)).transpose()?;
                    let failure = this.variant(adt, None, 1 - success, Vec::from_iter(error));
                    this.jump(end, failure)
                })?;
                this.read_payload(&item, success)
                    .and_then(|value| this.extend(&vector, &Iter::Once(value)))
                    .map(drop)
            })?;
            this.read(&vector).map(|vector| this.variant(adt, None, success, vec![vector]))
        })
    }

    /// `partition` by this `test`, or else `unzip`.
    fn collect_two(&mut self, items: &Iter, test: Option<&Val>, pair: &Info) -> Lowered {
        let (types, none) = (
            if let Info::Type(pair, _) = pair { pair.children() } else { Vec::new() },
            self.builder.index(0),
        );
        let [a, b] = [0, 1].map(|side| {
            let element = self.element_of(
                &types.get(side).map_or(Info::None, |&ty| Info::Type(ty.clone(), "")),
            )?;
            let vector = self.empty_vector(&element, none);
            self.variable("a collected vector", vector)
        });
        let vectors = [a?, b?];
        self.drive(&items.serial(), false, Demand::Fold, &mut |this, item| {
            let Some(test) = test else {
                let pair = Place::Value(item);
                return (0..2).try_for_each(|side| {
                    this.read_part(&pair, side)
                        .and_then(|part| this.extend(&vectors[side], &Iter::Once(part)))
                        .map(drop)
                });
            };
            let holds = this
                .call(test, vec![item.clone().borrowed()])
                .and_then(|holds| this.as_scalar(holds))?;
            this.choose(holds, |this, holds| {
                this.extend(&vectors[usize::from(!holds)], &Iter::Once(item.clone()))
            })
            .map(drop)
        })?;
        self.read(&Place::Group(Kind::Tuple, vectors.into()))
    }

    fn extreme_of_all(
        &mut self,
        items: &Rc<Iter>,
        is_min: bool,
        is_greater: &dyn Fn(&mut Self, Val, Val) -> Lowered<Value>,
    ) -> Lowered {
        let found = self.extreme_in_parallel(items, is_min, is_greater)?;
        found.map_or_else(|| self.extreme(items, is_min, is_greater), Ok)
    }

    /// The first of equal minima, or the last of equal maxima.
    pub(super) fn extreme(
        &mut self,
        items: &Iter,
        is_min: bool,
        is_greater: &dyn Fn(&mut Self, Val, Val) -> Lowered<Value>,
    ) -> Lowered {
        self.reduce(items, true, |this, best, item| {
            let falls = is_greater(this, best.clone(), item.clone())?;
            this.choose(falls, |_, falls| Ok(if falls == is_min { &item } else { &best }.clone()))
        })
    }

    fn extreme_by_key(&mut self, items: &Rc<Iter>, is_min: bool, key: &Val) -> Lowered {
        let keyed = Iter::Apply(Adaptor::WithKey, items.clone(), key.clone());
        let found =
            Place::Value(self.extreme_of_all(&keyed.into(), is_min, &|this, best, item| {
                let a = this.read_part(&Place::Value(best), 0)?;
                this.read_part(&Place::Value(item), 0)
                    .and_then(|b| this.is_greater(Trait::Ord, a, b))
            })?);
        let is_some = self.is_variant(&found, 1)?;
        self.choose(is_some, |this, is_some| {
            if !is_some {
                return Ok(this.none());
            }
            let item = this.payload(&found, 1).and_then(|pair| this.read_part(&pair, 1))?;
            Ok(this.some(item))
        })
    }

    /// Whether an item ends a search.
    pub(super) fn decides(
        &mut self,
        builtin: Builtin,
        function: &Val,
        item: &Val,
    ) -> Lowered<Value> {
        let argument =
            if builtin == Builtin::find { item.clone().borrowed() } else { item.clone() };
        let holds = self.call(function, vec![argument]).and_then(|holds| self.as_scalar(holds))?;
        Ok(if builtin == Builtin::all { self.builder.not(holds) } else { holds })
    }

    /// Stops at the first item that decides.
    pub(super) fn search(&mut self, builtin: Builtin, items: &Iter, function: &Val) -> Lowered {
        let end = self.new_target();
        self.labelled(end, |this| {
            let counter = this.counter();
            this.numbered(items, counter, true, Demand::Next, &mut |this, number, item| {
                let decides = this.decides(builtin, function, &item)?;
                this.when(decides, |this| {
                    let found = match builtin {
                        Builtin::find => this.some(item.clone()),
                        Builtin::position => this.some(Val::Scalar(number)),
                        _ => Val::Scalar(this.builder.constant(builtin == Builtin::any)),
                    };
                    this.jump(end, found)
                })
            })?;
            Ok(match builtin {
                Builtin::find | Builtin::position => this.none(),
                _ => Val::Scalar(this.builder.constant(builtin == Builtin::all)),
            })
        })
    }
}
