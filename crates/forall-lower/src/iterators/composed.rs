//! The adaptors, and the functions of `std::iter`, that are made of others.

use std::rc::Rc;

use forall_ir::{BinaryOp, CompareOp};

use super::{Adaptor, Grid, Iter};
use crate::builtins::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Place, Val};

impl Lowerer<'_, '_> {
    fn identity(&self) -> Val {
        self.native(|_, mut args| Ok(args.remove(0)))
    }

    /// The payload of an `Option` or a `Result`, if it has one: by value, or by reference and then perhaps mutably.
    pub fn optional_item(&mut self, place: Place, is_option: bool, by_ref: Option<bool>) -> Iter {
        let item = self.native(move |this, _| {
            let holds = this.is_variant(&place, is_option.into())?;
            this.choose(holds, |this, holds| {
                if !holds {
                    return Ok(this.none());
                }
                let payload = this.payload(&place, is_option.into())?;
                let item = by_ref.map_or_else(
                    || this.read(&payload),
                    |mutable| Ok(Val::reference(payload.clone(), mutable)),
                )?;
                Ok(this.some(item))
            })
        });
        Iter::Apply(Adaptor::FilterMap, Iter::Once(Val::UNIT).into(), item)
    }

    /// `None` if it is not one of these.
    pub(super) fn composed_adaptor(
        &mut self,
        builtin: Builtin,
        items: &Rc<Iter>,
        args: &[Val],
    ) -> Lowered<Option<Iter>> {
        Ok(Some(match (builtin, args.to_vec().as_slice()) {
            (Builtin::flatten, []) => Iter::Apply(Adaptor::FlatMap, items.clone(), self.identity()),
            (Builtin::cycle, [])
                if items.is_indexed(false) && self.is_inert(items) && !items.is_endless() =>
            {
                let (len, items) = (self.iterator_len(items), items.serial());
                let is_empty = self.builder.compare_with(CompareOp::Eq, len, 0);
                let [zero, most] = [0, usize::MAX].map(|index| self.builder.index(index));
                let item = self.native(move |this, point| {
                    let position = this.builder.binary(
                        BinaryOp::Rem,
                        point[0].leaves().expect("a point")[0],
                        len,
                    );
                    this.nth(&items, position)
                });
                Iter::Grid(Grid {
                    axes: vec![(zero, self.builder.select(is_empty, zero, most))],
                    array: None,
                    item: Some(item),
                })
            }
            (Builtin::peekable, []) => self.peekable(items)?,
            (Builtin::inspect, [look]) => {
                let look = look.clone();
                let pass = self.native(move |this, item| {
                    this.call(&look, vec![item[0].clone().borrowed()]).map(|_| item[0].clone())
                });
                Iter::Apply(Adaptor::Map, items.clone(), pass)
            }
            (Builtin::map_while, [function]) => {
                let (items, function) = (self.resumable(items)?, function.clone());
                self.pulled(move |this| {
                    this.first(&items).and_then(|item| {
                        this.if_some(item, |this, item| this.call(&function, vec![item]))
                    })
                })
            }
            (Builtin::scan, [initial, function]) => {
                let (state, function) =
                    (self.variable("an iterator's state", initial.clone())?, function.clone());
                let step = self.native(move |this, item| {
                    this.call(&function, vec![Val::reference(state.clone(), true), item[0].clone()])
                });
                return self.composed_adaptor(Builtin::map_while, items, &[step]);
            }
            (Builtin::skip_while, [skips]) => {
                let (yes, skips) = (self.builder.constant(true), skips.clone());
                let is_skipping = self.builder.variable_of(yes);
                let keeps = self.native(move |this, item| {
                    let so_far = this.builder.get(is_skipping);
                    let still = this.and_then(so_far, |this| {
                        this.call(&skips, item.clone()).and_then(|holds| this.as_scalar(holds))
                    })?;
                    this.builder.set(is_skipping, still);
                    Ok(Val::Scalar(this.builder.not(still)))
                });
                Iter::Apply(Adaptor::Filter, self.resumable(items)?, keeps)
            }
            _ => return Ok(None),
        }))
    }

    /// `None` if it is not one of these.
    pub fn iterator_function(&mut self, builtin: Builtin, args: &[Val]) -> Lowered<Option<Val>> {
        let zero = self.builder.index(0);
        let endless = |function: Val| Iter::Apply(Adaptor::Map, Iter::From(zero).into(), function);
        let items = match (builtin, args) {
            (Builtin::once, [item]) => Iter::Once(item.clone()),
            (Builtin::repeat | Builtin::repeat_n, [item, count @ ..]) => {
                let item = item.clone().borrowed();
                let copies = endless(self.native(move |this, _| this.copied(item.clone(), true)));
                if let &[Val::Scalar(count)] = count {
                    Iter::Take(copies.into(), count)
                } else {
                    copies
                }
            }
            (Builtin::repeat_with | Builtin::from_fn, [make]) => {
                let make = make.clone();
                self.pulled(move |this| {
                    this.call(&make, Vec::new()).map(|made| {
                        if builtin == Builtin::from_fn { made } else { this.some(made) }
                    })
                })
            }
            (Builtin::successors, [first, successor]) => {
                let (state, successor) =
                    (self.variable("an iterator's state", first.clone())?, successor.clone());
                self.pulled(move |this| {
                    let item = this.read(&state)?;
                    this.if_some(item, |this, item| {
                        let next = this.call(&successor, vec![item.clone().borrowed()])?;
                        this.write(&state, next).map(|()| this.some(item))
                    })
                })
            }
            (Builtin::zip, [a, b]) => {
                Iter::Zip(self.iterator(a.clone())?, self.iterator(b.clone())?)
            }
            _ => return Ok(None),
        };
        Ok(Some(items.into_val()))
    }
}
