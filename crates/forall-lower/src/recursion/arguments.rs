//! How the arguments of a recursive function get from one call to the next.

use std::rc::Rc;

use super::Recursion;
use crate::Ty;
use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Place, Slice, Val};

/// An argument starts as the first of these, and moves on when a call shows that it must.
#[derive(Clone)]
pub enum Passing {
    /// Every call has that of the outermost, so it may be a closure, or borrow a variable.
    Unchanged,
    /// In a variable.
    Itself(Place),
    /// The same for a slice, which some calls may make of a vector or a fixed-size array.
    Slice {
        variable: Place,
        /// Whether nothing writes through it.
        is_shared: bool,
        /// If calls have shared slices that lie in different ways: the elements of the vector to which those are copied.
        copied_to: Option<Rc<Ty>>,
    },
    /// A reference to what may be a caller's own, whose place the callee's will take. The variable has a copy of the
    /// target. Nothing else can see that while it is borrowed, so it is enough to copy it back afterwards.
    Copied { variable: Place, mutable: bool },
}

impl Lowerer<'_, '_> {
    /// If not, the next round can.
    pub(super) fn can_pass(&mut self, number: usize, args: &[Val]) -> Lowered<bool> {
        let mut can_pass = true;
        for (at, arg) in args.iter().enumerate() {
            let Recursion { body, depth, given, passing, .. } = &self.recursions[number];
            let (is_shared, depth, given) = (body.are_shared[at], *depth, given[at].clone());
            let is_lasting = self.is_lasting(arg) && self.is_lasting(&given);
            let is_slice = is_slice(arg) || is_slice(&given);
            let way = passing[at].clone();
            let layout = (is_slice && is_shared
                || matches!(way, Passing::Slice { is_shared: true, .. }))
            .then(|| self.common_layout(&given, arg))
            .transpose()?
            .flatten();
            match way {
                Passing::Unchanged if is_same(arg, &given) => continue,
                Passing::Itself(_) if is_lasting => continue,
                Passing::Copied { .. } if !is_slice => continue,
                Passing::Slice { ref copied_to, .. } if copied_to.is_some() || layout.is_none() => {
                    continue;
                }
                _ => can_pass = false,
            }
            let variable = self.absent("an argument", depth);
            let mutable = !is_shared
                && [arg, &given].iter().all(|each| matches!(each, Val::Ref { mutable: true, .. }));
            self.recursions[number].passing[at] = match is_lasting {
                _ if is_slice || layout.is_some() => {
                    Passing::Slice { variable, is_shared, copied_to: layout }
                }
                true => Passing::Itself(variable),
                false => Passing::Copied { variable, mutable },
            };
        }
        Ok(can_pass)
    }

    fn slice_behind(&mut self, reference: &Val) -> Lowered<Slice> {
        self.autoderef(Place::Value(reference.clone())).and_then(|place| self.slice(&place))
    }

    /// The elements of the `first` slice, if one handle cannot serve both.
    fn common_layout(&mut self, first: &Val, other: &Val) -> Lowered<Option<Rc<Ty>>> {
        let (first, other) = (self.slice_behind(first)?.row, self.slice_behind(other)?.row);
        let [a, b] = [&first, &other].map(|row| self.builder.values.array(row.array));
        Ok((a != b || b.rank == 0 && first.array != other.array).then_some(first.ty))
    }

    /// Whether it is anything but a reference to a variable or to a part of one.
    fn is_lasting(&self, value: &Val) -> bool {
        let Val::Ref { place, .. } = value else {
            return true;
        };
        let is_lasting = |place: &Place| match place {
            Place::Memory(memory) => self.builder.values.array(memory.array).rank > 0,
            _ => matches!(place, Place::Value(Val::Slice(_))),
        };
        match &**place {
            Place::Choice(_, places) => places.iter().all(is_lasting),
            place => is_lasting(place),
        }
    }

    pub(super) fn send(&mut self, passing: &[Passing], args: &[Val]) -> Lowered<()> {
        passing.iter().zip(args).try_for_each(|(way, arg)| match way {
            Passing::Unchanged => Ok(()),
            Passing::Itself(variable) => self.write(variable, arg.clone()),
            Passing::Slice { variable, is_shared, copied_to } => {
                let mut slice = self.slice_behind(arg)?;
                if *is_shared {
                    slice = self.with_fixed_pools(slice)?;
                }
                if let Some(element) = copied_to.clone().filter(|element| {
                    *self.builder.values.array(slice.row.array) != element.array(1)
                }) {
                    slice = self.moved(&slice, element, slice.len)?;
                }
                self.write(variable, Val::Slice(slice).borrowed())
            }
            Passing::Copied { variable, .. } => {
                self.copied(arg.clone(), false).and_then(|target| self.write(variable, target))
            }
        })
    }

    /// The callee's parameters.
    pub(super) fn receive(&mut self, passing: &[Passing], given: &[Val]) -> Lowered<Vec<Val>> {
        let param = |(way, given): (&Passing, &Val)| match way {
            Passing::Unchanged => Ok(given.clone()),
            Passing::Itself(variable) | Passing::Slice { variable, .. } => self.read(variable),
            Passing::Copied { variable, mutable: false } => self.read(variable).map(Val::borrowed),
            Passing::Copied { variable, mutable: true } => {
                let target = self.read(variable)?;
                self.variable("a borrowed variable", target).map(|own| Val::reference(own, true))
            }
        };
        passing.iter().zip(given).map(param).collect()
    }

    pub(super) fn hand_back(&mut self, passing: &[Passing], params: &[Val]) -> Lowered<()> {
        for (way, param) in passing.iter().zip(params) {
            if let (Passing::Copied { variable, mutable: true }, Val::Ref { place, .. }) =
                (way, param)
            {
                self.read(place).and_then(|target| self.write(variable, target))?;
            }
        }
        Ok(())
    }

    /// What a caller does when the call has returned. It gives the call's value.
    pub(super) fn take_back(
        &mut self,
        passing: &[Passing],
        args: &[Val],
        result: &Place,
    ) -> Lowered {
        for (way, arg) in passing.iter().zip(args) {
            if let (Passing::Copied { variable, mutable: true }, Val::Ref { place, .. }) =
                (way, arg)
            {
                self.read(variable).and_then(|target| self.write(place, target))?;
            }
        }
        let value = self.read(result)?;
        let is_copied = |way: &Passing| matches!(way, Passing::Copied { .. });
        if passing.iter().any(is_copied) && self.may_borrow_a_copy(&value) {
            return self.refuse("a recursive function cannot return a reference into a variable that it borrows: return an index");
        }
        Some(value).filter(|value| *value != Val::Absent).ok_or(Stop::Diverged)
    }

    /// A reference to a value is a copy of it, which needs no place.
    fn may_borrow_a_copy(&self, value: &Val) -> bool {
        value.any(&|part| {
            !self.is_lasting(part)
                && !matches!(part, Val::Ref { place, .. } if matches!(**place, Place::Value(_)))
        })
    }
}

fn is_slice(value: &Val) -> bool {
    matches!(value, Val::Ref { place, .. } if matches!(**place, Place::Value(Val::Slice(_))))
}

/// A `&mut` may have been coerced to a `&`.
fn is_same(a: &Val, b: &Val) -> bool {
    match (a, b) {
        (Val::Ref { place: a, .. }, Val::Ref { place: b, .. }) => a == b,
        _ => a == b,
    }
}
