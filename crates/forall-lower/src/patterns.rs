//! Tests values against patterns, and binds their variables.

use forall_ir::{BinaryOp, CompareOp, Value};

use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Kind, Place, Val};
use forall_tree::{Bound, Expr, Pattern};

/// One step into a pattern that takes a value apart.
struct Destructured {
    /// Whether the value is of this variant or length.
    fits: Value,
    /// What holds the parts.
    whole: Place,
    parts: Vec<(Position, &'static Pattern)>,
}

#[derive(Clone, Copy)]
enum Position {
    Part(usize),
    /// In a slice.
    Item(Value),
    /// All but so many items in front and at the back.
    Between(usize, usize),
}

fn without_rest(first: &[Pattern]) -> &[Pattern] {
    if let [items @ .., Pattern::Rest(_)] = first { items } else { first }
}

/// Pairs the parts of `pattern` with their `positions`, of which a `rest @ ..` has none.
fn positioned(
    pattern: &'static Pattern,
    mut positions: impl Iterator<Item = Position>,
) -> Vec<(Position, &'static Pattern)> {
    let parts = pattern.children();
    let pair = |(number, &part): (usize, &&'static Pattern)| match part {
        Pattern::Rest(inner) => (Position::Between(number, parts.len() - number - 1), &**inner),
        _ => (positions.next().expect("a position for each"), part),
    };
    parts.iter().enumerate().map(pair).collect()
}

impl Lowerer<'_, '_> {
    pub fn bind_value(&mut self, pattern: &'static Pattern, value: Val) -> Lowered<()> {
        let place = if pattern.borrows_mutably() {
            self.variable("a temporary", value)?
        } else {
            Place::Value(value)
        };
        self.bind(pattern, place, None)
    }

    /// Of a pattern that matches. `by_ref` is Rust's default binding mode: `Some(mutable)` once a
    /// reference has been passed.
    pub fn bind(
        &mut self,
        pattern: &'static Pattern,
        mut place: Place,
        mut by_ref: Option<bool>,
    ) -> Lowered<()> {
        let (local, bound) = match pattern {
            Pattern::Ignore | Pattern::Either(_) | Pattern::Equal(_) | Pattern::Range { .. } => {
                return Ok(());
            }
            &Pattern::BindRef { local, mutable } => {
                (local, Place::Value(Val::reference(place, mutable)))
            }
            &Pattern::Bind { local, mutable: true } => {
                let value = self.read(&place)?;
                (local, self.variable(&self.activation.definition.body.locals[local], value)?)
            }
            &Pattern::Bind { local, mutable: false } => match by_ref {
                Some(mutable) => (local, Place::Value(Val::reference(place, mutable))),
                None => (local, Place::Value(self.read(&place)?)),
            },
            Pattern::Rest(inner) => return self.bind(inner, place, by_ref),
            Pattern::Both(both) => {
                return both.iter().try_for_each(|each| self.bind(each, place.clone(), by_ref));
            }
            Pattern::Deref(inner) => {
                let target = self.dereference(&place)?;
                return self.bind(inner, target, None);
            }
            Pattern::Parts(..) | Pattern::Named(..) | Pattern::Fields(_) => {
                while let Some((target, mutable)) = self.referent(&place)? {
                    (place, by_ref) = (target, Some(mutable && by_ref != Some(false)));
                }
                let Destructured { whole, parts, .. } = self.destructure(pattern, place)?;
                return parts.into_iter().try_for_each(|(position, pattern)| {
                    let part = self.at_position(&whole, position)?;
                    self.bind(pattern, part, by_ref)
                });
            }
        };
        self.activation.locals[local] = Some(bound);
        Ok(())
    }

    /// Whether the value in `place` matches.
    pub fn test(&mut self, pattern: &'static Pattern, place: &Place) -> Lowered<Value> {
        let mut holds = self.builder.constant(true);
        match pattern {
            Pattern::Ignore | Pattern::Bind { .. } | Pattern::BindRef { .. } | Pattern::Rest(_) => {
            }
            Pattern::Both(both) => holds = self.test(&both[1], place)?,
            Pattern::Deref(inner) => {
                holds = self.dereference(place).and_then(|target| self.test(inner, &target))?
            }
            Pattern::Either(alternatives) => {
                holds = self.builder.constant(false);
                for alternative in alternatives {
                    let matches = self.test(alternative, place)?;
                    holds = self.builder.or(holds, matches);
                }
            }
            Pattern::Equal(bound) => {
                let value = self.read(place)?;
                let bound = self.bound(bound, &value)?;
                holds = self.compare(CompareOp::Eq, value, bound)?;
            }
            Pattern::Range { start, end, inclusive } => {
                let value = self.read(place)?;
                for (bound, is_start) in [(start, true), (end, false)] {
                    let Some(bound) =
                        bound.as_ref().map(|bound| self.bound(bound, &value)).transpose()?
                    else {
                        continue;
                    };
                    let op = if is_start || *inclusive { CompareOp::Le } else { CompareOp::Lt };
                    let is_inside = if is_start {
                        self.compare(op, bound, value.clone())
                    } else {
                        self.compare(op, value.clone(), bound)
                    }?;
                    holds = self.builder.and(holds, is_inside);
                }
            }
            Pattern::Parts(..) | Pattern::Named(..) | Pattern::Fields(_) => {
                let Destructured { fits, whole, parts } =
                    self.destructure(pattern, place.clone())?;
                holds = fits;
                for (position, pattern) in parts {
                    holds = self.and_then(holds, |this| {
                        this.at_position(&whole, position)
                            .and_then(|part| this.test(pattern, &part))
                    })?;
                }
            }
        }
        Ok(holds)
    }

    fn bound(&mut self, bound: &'static Bound, matched: &Val) -> Lowered {
        match bound {
            Bound::Value(value) => self.expr(value),
            Bound::Number(digits) => self
                .as_scalar(matched.clone())
                .map(|like| Val::Scalar(self.number(digits, self.scalar_of(like)))),
        }
    }

    fn at_position(&mut self, whole: &Place, position: Position) -> Lowered<Place> {
        match position {
            Position::Part(number) => self.part(whole.clone(), number),
            Position::Item(index) => self.item(whole.clone(), index),
            Position::Between(front, back) => match self.aggregate(whole) {
                Some((_, len)) => {
                    let parts = (front..len - back).map(|number| self.part(whole.clone(), number));
                    let parts: Vec<Place> = parts.collect::<Lowered<_>>()?;
                    let is_fixed = parts.iter().all(|part| matches!(part, Place::Value(_)));
                    let rest = Place::Group(Kind::List, parts);
                    if is_fixed { self.read(&rest).map(Place::Value) } else { Ok(rest) }
                }
                None => {
                    let (slice, start) = (self.slice(whole)?, self.builder.index(front));
                    let len =
                        self.builder.binary_with(BinaryOp::Sub, slice.len, (front + back) as i128);
                    Ok(self.window(&slice, start, len))
                }
            },
        }
    }

    fn destructure(
        &mut self,
        mut pattern: &'static Pattern,
        place: Place,
    ) -> Lowered<Destructured> {
        let mut whole = self.autoderef(place)?;
        let mut fits = self.builder.constant(true);
        let mut names: &[&str] = &[];
        if let Pattern::Named(name, inner) = pattern {
            match self.aggregate(&whole) {
                Some((Kind::Struct(adt), _)) => names = adt.variants[0].fields,
                Some((Kind::Enum(adt), _)) if let Some(number) = self.variant_meant(adt, name) => {
                    (fits, names) = (self.is_variant(&whole, number)?, adt.variants[number].fields);
                    whole = self.part(whole, 1 + number)?;
                }
                _ if whole == Place::Value(Val::Absent) => return Err(Stop::Diverged),
                _ => return self.refuse(format!("`{}` is not the name of a variant here: in a kernel's patterns, constants are in capitals", name.text)),
            }
            pattern = inner;
        } else if let (Pattern::Parts(first, last), Place::Value(Val::Slice(slice))) =
            (pattern, &whole)
        {
            let (first, tail) = (without_rest(first), last.as_deref().unwrap_or_default());
            let least = self.builder.index(first.len() + tail.len());
            let fits = self.builder.compare(
                if last.is_some() { CompareOp::Le } else { CompareOp::Eq },
                least,
                slice.len,
            );
            let front = (0..first.len()).map(|k| self.builder.index(k)).collect::<Vec<_>>();
            let back = (0..tail.len()).map(|k| {
                self.builder.binary_with(BinaryOp::Sub, slice.len, (tail.len() - k) as i128)
            });
            let parts = positioned(pattern, front.into_iter().chain(back).map(Position::Item));
            return Ok(Destructured { fits, whole, parts });
        }
        let len = self.aggregate(&whole).map_or(names.len(), |(_, len)| len);
        let numbers: Vec<usize> = match pattern {
            Pattern::Fields(fields) => fields
                .iter()
                .map(|field| {
                    names.iter().position(|name| *name == field.0).expect("rustc has seen it")
                })
                .collect(),
            // A fixed-size array that stands for a slice may have any length.
            Pattern::Parts(first, last)
                if last.as_ref().map_or(first.len() != len, |last| {
                    without_rest(first).len() + last.len() > len
                }) =>
            {
                return Ok(Destructured {
                    fits: self.builder.constant(false),
                    whole,
                    parts: Vec::new(),
                });
            }
            Pattern::Parts(first, last) => (0..without_rest(first).len())
                .chain(len - last.as_deref().unwrap_or_default().len()..len)
                .collect(),
            _ => unreachable!("not a pattern with parts"),
        };
        Ok(Destructured {
            fits,
            whole,
            parts: positioned(pattern, numbers.into_iter().map(Position::Part)),
        })
    }

    /// `if let pattern = value { body }`
    pub fn when_matching(
        &mut self,
        pattern: &'static Pattern,
        value: &'static Expr,
        body: &'static Expr,
    ) -> Lowered<()> {
        let place = self.place_for(value, pattern.borrows_mutably())?;
        let matches = self.test(pattern, &place)?;
        self.when(matches, |this| {
            this.bind(pattern, place.clone(), None).and_then(|()| this.expr(body)).map(drop)
        })
    }

    /// `let pattern = value else { otherwise };`
    pub fn declare_local(
        &mut self,
        pattern: &'static Pattern,
        value: &'static Expr,
        otherwise: Option<&'static Expr>,
    ) -> Lowered<()> {
        let place = self.place_for(value, pattern.borrows_mutably())?;
        if let Some(otherwise) = otherwise {
            let matches = self.test(pattern, &place)?;
            let fails = self.builder.not(matches);
            self.when(fails, |this| this.expr(otherwise).map(drop))?;
        }
        self.bind(pattern, place, None)
    }

    /// `let pattern;`
    pub fn declare_unassigned(&mut self, pattern: &'static Pattern) {
        if let Pattern::Bind { local, .. } | Pattern::BindRef { local, .. } = *pattern {
            self.activation.locals[local] =
                Some(self.deferred(&self.activation.definition.body.locals[local]));
        }
        pattern.children().into_iter().for_each(|part| self.declare_unassigned(part));
    }
}
