//! Iterators that are asked for one item at a time: those in variables, and the user's own.
//!
//! Their state is in IR variables. So a loop over one may end early, and the next goes on from there.

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp, Type, Value};

use super::{Adaptor, Consumer, Demand, Iter};
use crate::Trait;
use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Kind, Place, Val};

impl Iter {
    /// Whether two of these would share something that changes.
    pub fn has_state(&self) -> bool {
        self.any(&|part| matches!(part, Self::Pulled { .. } | Self::Cursor { .. }))
    }
}

impl<'s, 'l> Lowerer<'s, 'l> {
    /// The iterator whose `next` is `lower`.
    pub fn pulled(&self, lower: impl Fn(&mut Lowerer) -> Lowered + 'static) -> Iter {
        Iter::Pulled { next: self.native(move |this, _| lower(this)), peek: None, len: None }
    }

    /// The iterator that a range in a variable is, or a value whose `impl Iterator` is marked.
    pub(super) fn advancing(&mut self, place: Place) -> Option<Iter> {
        match self.aggregate(&place)?.0 {
            Kind::Struct(adt) | Kind::Enum(adt) => {
                let next = adt.marked(Trait::Iterator)?;
                Some(self.pulled(move |this| {
                    this.call_kernel(next, vec![Val::reference(place.clone(), true)])
                }))
            }
            Kind::Range { inclusive } => {
                let rest = place.clone();
                let len = self.native(move |this, _| {
                    let items = this.read(&rest).and_then(|range| this.iterator(range))?;
                    Ok(Val::Scalar(this.iterator_len(&items)))
                });
                let next = self.native(move |this, _| this.step_range(&place, inclusive));
                Some(Iter::Pulled { next, peek: None, len: Some(len) })
            }
            _ => None,
        }
    }

    fn step_range(&mut self, range: &Place, inclusive: bool) -> Lowered {
        let start = self.read_part(range, 0).and_then(|start| self.as_scalar(start))?;
        let end = if let Val::Scalar(end) = self.read_part(range, 1)? { Some(end) } else { None };
        let has_more = match end {
            Some(end) => self.builder.has_trips([start, end], inclusive),
            None => self.builder.constant(true),
        };
        self.item_if(has_more, |this| {
            let [zero, one] = [0, 1].map(|number| this.builder.number_like(start, number));
            let bounds = match end {
                // Its end may be the greatest number, so after that it becomes `1..=0`.
                Some(end) if inclusive => {
                    let (is_last, next) = (
                        this.builder.compare(CompareOp::Eq, start, end),
                        this.builder.add(start, one),
                    );
                    vec![
                        this.builder.select(is_last, one, next),
                        this.builder.select(is_last, zero, end),
                    ]
                }
                _ => vec![this.binary(BinaryOp::Add, start, one)],
            };
            for (number, bound) in bounds.into_iter().enumerate() {
                this.part(range.clone(), number)
                    .and_then(|place| this.write(&place, Val::Scalar(bound)))?;
            }
            Ok(Val::Scalar(start))
        })
    }

    /// `items` with the `len` that std trusts, which counts down from `total`.
    fn counted(&mut self, items: Iter, total: Option<Value>) -> Iter {
        let Some(total) = total else {
            return items;
        };
        let given = self.counter();
        let next = self.native(move |this, _| {
            this.count_one(given);
            this.first(&items)
        });
        let len = self.native(move |this, _| {
            let given = this.builder.get(given);
            Ok(Val::Scalar(this.builder.range_len(given, total)))
        });
        Iter::Pulled { next, peek: None, len: Some(len) }
    }

    fn item_if(&mut self, condition: Value, mut item: impl FnMut(&mut Self) -> Lowered) -> Lowered {
        self.choose(condition, |this, holds| {
            if holds { item(this).map(|item| this.some(item)) } else { Ok(this.none()) }
        })
    }

    /// `option.and_then(rest)`
    pub fn if_some(
        &mut self,
        option: Val,
        mut rest: impl FnMut(&mut Self, Val) -> Lowered,
    ) -> Lowered {
        let option = Place::Value(option);
        let is_some = self.is_variant(&option, 1)?;
        self.choose(is_some, |this, is_some| match is_some {
            true => this.read_payload(&option, 1).and_then(|item| rest(this, item)),
            false => Ok(this.none()),
        })
    }

    /// Adds one to a variable, and gives what it had.
    fn count_one(&mut self, counter: Value) -> Value {
        let number = self.builder.get(counter);
        let next = self.builder.binary_with(BinaryOp::Add, number, 1);
        self.builder.set(counter, next);
        number
    }

    fn flag(&mut self) -> Value {
        self.builder.variable("an iterator's state", Type::BOOL)
    }

    fn raise(&mut self, flag: Value, value: bool) {
        let value = self.builder.constant(value);
        self.builder.set(flag, value);
    }

    /// `first` on an iterator with state is `next`.
    pub(super) fn after_skipping(&mut self, items: &Rc<Iter>, count: Value) -> Lowered {
        self.first(&Iter::Skip(items.clone(), count))
    }

    /// The same items, from an iterator that remembers how far it has got.
    pub fn resumable(&mut self, iterator: &Iter) -> Lowered<Rc<Iter>> {
        let iterator = iterator.serial();
        if iterator.is_indexed(true) {
            let (len, front, back) = (self.iterator_len(&iterator), self.counter(), self.counter());
            self.builder.set(back, len);
            return Ok(Iter::Cursor { items: iterator.into(), front, back }.into());
        } else if let Iter::Pulled { .. } | Iter::Cursor { .. } = iterator {
            return Ok(iterator.into());
        }
        let total = self.trusted_len(&iterator)?;
        let sources = iterator.sources().into_iter().map(|source| self.resumable(source));
        let sources: Vec<Rc<Iter>> = sources.collect::<Lowered<_>>()?;
        let (count, flag) = (self.counter(), self.flag());
        let resumable = match iterator {
            Iter::Apply(Adaptor::FlatMap, _, function) => {
                self.resumable_flat_map(sources[0].clone(), function, [count, flag])?
            }
            Iter::Apply(Adaptor::TakeWhile, _, function) => {
                let items = Iter::Apply(Adaptor::TakeWhile, sources[0].clone(), function);
                self.pulled(move |this| this.until_none(&items, flag))
            }
            Iter::Once(item) => self.pulled(move |this| {
                let number = this.count_one(count);
                let is_first = this.builder.compare_with(CompareOp::Eq, number, 0);
                this.item_if(is_first, |_| Ok(item.clone()))
            }),
            Iter::Enumerate(_) => {
                let number = self.native(move |this, item| {
                    Ok(Val::pair(Val::Scalar(this.count_one(count)), item[0].clone()))
                });
                Iter::Apply(Adaptor::Map, sources[0].clone(), number)
            }
            Iter::Take(_, most) => self.pulled(move |this| {
                let taken = this.count_one(count);
                let has_more = this.builder.compare(CompareOp::Lt, taken, most);
                this.choose(has_more, |this, has_more| {
                    if has_more { this.first(&sources[0]) } else { Ok(this.none()) }
                })
            }),
            Iter::Skip(_, number) | Iter::StepBy(_, number) => {
                let (zero, gap) =
                    (self.builder.index(0), self.builder.binary_with(BinaryOp::Sub, number, 1));
                let [first, later] =
                    if let Iter::Skip(..) = iterator { [number, zero] } else { [zero, gap] };
                self.pulled(move |this| {
                    let has_started = this.builder.get(flag);
                    let skipped = this.builder.select(has_started, later, first);
                    this.raise(flag, true);
                    this.after_skipping(&sources[0], skipped)
                })
            }
            Iter::Zip(..) => self.pulled(move |this| {
                let a = this.first(&sources[0])?;
                this.if_some(a, |this, a| {
                    let b = this.first(&sources[1])?;
                    this.if_some(b, |this, b| Ok(this.some(Val::pair(a.clone(), b))))
                })
            }),
            Iter::Chain(..) => {
                let [a, b] = [0, 1].map(|side| sources[side].clone());
                Iter::Chain(self.pulled(move |this| this.until_none(&a, flag)).into(), b)
            }
            _ => iterator.with_sources(&|_| Iter::clone(&sources[0])),
        };
        Ok(self.counted(resumable, total).into())
    }

    /// `next`, which does not ask again after the first `None`.
    fn until_none(&mut self, items: &Iter, has_ended: Value) -> Lowered {
        let is_over = self.builder.get(has_ended);
        let item =
            self.choose(
                is_over,
                |this, is_over| if is_over { Ok(this.none()) } else { this.first(items) },
            )?;
        let is_some = self.is_variant(&Place::Value(item.clone()), 1)?;
        let is_none = self.builder.not(is_some);
        self.builder.set(has_ended, is_none);
        Ok(item)
    }

    /// No variable can hold the inner iterator. So this keeps what that is made from, and how many items it has `given`.
    fn resumable_flat_map(
        &mut self,
        outer: Rc<Iter>,
        function: Val,
        [given, has_inner]: [Value; 2],
    ) -> Lowered<Iter> {
        let mut has_effects = false;
        self.try_items(&outer, &mut |this, item| {
            has_effects |= this.changes(|this, _| {
                let inner = this
                    .call(&function, vec![item.clone()])
                    .and_then(|inner| this.iterator(inner))?;
                this.drive(&inner.serial(), false, Demand::Next, &mut |_, _| Ok(()))
            })?;
            Ok(())
        })?;
        if has_effects {
            return self.refuse("a kernel cannot take the items of this `flat_map` one by one, since its closure has an effect: use a `for` loop");
        }
        let seed = self.absent("an iterator's state", self.builder.depth());
        Ok(self.pulled(move |this| {
            this.until_jump(|this, end| {
                let goes_on = this.builder.get(has_inner);
                this.when(goes_on, |this| {
                    let seed = Some(this.read(&seed)?)
                        .filter(|seed| *seed != Val::Absent)
                        .ok_or(Stop::Diverged)?;
                    let inner =
                        this.call(&function, vec![seed]).and_then(|inner| this.iterator(inner))?;
                    let number = this.count_one(given);
                    let item = this.after_skipping(&inner.serial().into(), number)?;
                    let is_some = this.is_variant(&Place::Value(item.clone()), 1)?;
                    this.when(is_some, |this| this.jump(end, item.clone()))
                })?;
                let (next, zero) = (Place::Value(this.first(&outer)?), this.builder.index(0));
                let is_some = this.is_variant(&next, 1)?;
                this.builder.set(has_inner, is_some);
                this.builder.set(given, zero);
                let store = |this: &mut Lowerer, is_some: bool| match (is_some, this.none()) {
                    (true, _) => this
                        .read_payload(&next, 1)
                        .and_then(|item| this.write(&seed, item))
                        .map(|()| Val::UNIT),
                    (false, none) => this.jump(end, none),
                };
                this.choose(is_some, store).map(drop)
            })
        }))
    }

    /// A loop that `body` leaves by a jump to the target that it is given.
    fn until_jump(&mut self, mut body: impl FnMut(&mut Self, usize) -> Lowered<()>) -> Lowered {
        let end = self.new_target();
        self.labelled(end, |this| {
            this.open_ended_loop(|this| Ok(this.builder.constant(true)), |this| body(this, end))?;
            Err(Stop::Diverged)
        })
    }

    /// `next`, or else `next_back`, of an `Iter::Cursor`.
    pub(super) fn step_cursor(
        &mut self,
        items: &Iter,
        [front, back]: [Value; 2],
        is_forward: bool,
    ) -> Lowered {
        let [first, end] = [front, back].map(|variable| self.builder.get(variable));
        let has_more = self.builder.compare(CompareOp::Lt, first, end);
        self.choose(has_more, |this, has_more| {
            if !has_more {
                return this.finish(items, Demand::Next).map(|()| this.none());
            }
            let position = if is_forward {
                this.count_one(front)
            } else {
                this.builder.binary_with(BinaryOp::Sub, end, 1)
            };
            if !is_forward {
                this.builder.set(back, position);
            }
            this.nth(items, position).map(|item| this.some(item))
        })
    }

    /// What is left of a cursor that will not be used again, as an indexed iterator if it can be one.
    pub fn remainder(&mut self, iterator: &Rc<Iter>) -> Rc<Iter> {
        match **iterator {
            Iter::Cursor { ref items, front, back }
                if items.is_indexed(false) && !items.is_endless() =>
            {
                let [first, end] = [front, back].map(|variable| self.builder.get(variable));
                Iter::Skip(Iter::Take(items.clone(), end).into(), first).into()
            }
            _ => iterator.clone(),
        }
    }

    /// Of an `Iter::Pulled` or an `Iter::Cursor`.
    pub(super) fn pull(&mut self, iterator: &Iter) -> Lowered {
        match iterator {
            &Iter::Cursor { ref items, front, back } => {
                self.step_cursor(items, [front, back], true)
            }
            Iter::Pulled { next, .. } => self.call(next, Vec::new()),
            _ => unreachable!("it has no state of its own"),
        }
    }

    /// `has_all` is asked before each item, with the number of those so far.
    pub(super) fn drive_by_pulling(
        &mut self,
        iterator: &Iter,
        has_all: &dyn Fn(&mut Self, Value) -> Lowered<Value>,
        consume: Consumer<'_, 's, 'l>,
    ) -> Lowered<()> {
        let taken = self.counter();
        let trip = |this: &mut Self, end: usize| {
            let number = this.count_one(taken);
            has_all(this, number)
                .and_then(|is_done| this.when(is_done, |this| this.jump(end, Val::UNIT)))?;
            let item = Place::Value(this.pull(iterator)?);
            let has_ended = this.is_variant(&item, 1).map(|is_some| this.builder.not(is_some))?;
            this.when(has_ended, |this| this.jump(end, Val::UNIT))?;
            this.read_payload(&item, 1).and_then(|item| consume(this, item))
        };
        self.until_jump(trip).map(drop)
    }

    pub(super) fn peekable(&mut self, items: &Iter) -> Lowered<Iter> {
        let total = self.trusted_len(items)?;
        let (items, none, has_peeked) = (self.resumable(items)?, self.none(), self.flag());
        let peeked = self.variable("an iterator's next item", none)?;
        let look = move |this: &mut Lowerer, keeps: bool| {
            let is_known = this.builder.get(has_peeked);
            let is_new = this.builder.not(is_known);
            this.when(is_new, |this| {
                this.first(&items).and_then(|item| this.write(&peeked, item))
            })?;
            this.raise(has_peeked, keeps);
            this.read(&peeked)
        };
        let take = look.clone();
        let peek = self.native(move |this, _| {
            let item = look(this, true)?;
            this.if_some(item, |this, item| Ok(this.some(item.borrowed())))
        });
        let taking = self.pulled(move |this| take(this, false));
        let Iter::Pulled { next, len, .. } = self.counted(taking, total) else {
            unreachable!("it is pulled")
        };
        Ok(Iter::Pulled { next, peek: Some(peek), len })
    }
}
