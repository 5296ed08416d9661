//! `PartialEq`, `PartialOrd` and `Ord`: part by part where they are derived, and else through their `impl`s.

use forall_ir::{BinaryOp, CompareOp, Scalar, Type, Value};
use forall_tree::{Comparison, Expr, InfoId};

use crate::builtins::Builtin;
use crate::impls::{Insight, Trait};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Adt, Info, Kernel, ORDERING, text};

/// The outcomes of `partial_cmp`, as `u32`s. The first three are the variants of `Ordering`.
const LESS: usize = 0;
const EQUAL: usize = 1;
const GREATER: usize = 2;
const UNORDERED: usize = 3;

fn is_sequence(value: &Val) -> bool {
    matches!(value, Val::Slice(_) | Val::Stored(_) | Val::Repeat(..))
}

/// `std::cmp::Reverse`
fn is_reverse(kind: Kind) -> bool {
    matches!(kind, Kind::Struct(adt) if adt.is_std() && adt.name == "Reverse")
}

/// Only `==` is built in for these.
fn has_no_order(value: &Val) -> bool {
    is_sequence(value) || matches!(value, Val::Group(Kind::Text, _))
}

impl Lowerer<'_, '_> {
    pub fn compare_expr(
        &mut self,
        op: Comparison,
        a: &'static Expr,
        b: &'static Expr,
        found: InfoId,
    ) -> Lowered<Value> {
        let (a, b) = (self.expr(a)?, self.expr(b)?);
        let is_order = !matches!(op, Comparison::Eq | Comparison::Ne);
        let which = if is_order { Trait::PartialOrd } else { Trait::PartialEq };
        let (plain, is_one_type) = match *self.info(found) {
            Info::Overload(kernel) => {
                let operands = self.peeled_together([a, b])?;
                let outcome = self.marked_outcome(which, kernel, operands)?;
                return Ok(self.holds(op, outcome));
            }
            Info::Unmarked { plain, is_one_type } => (plain, is_one_type),
            _ => (None, false),
        };
        let (a, b) = (self.dereferenced(a)?, self.dereferenced(b)?);
        // A derived `impl` compares a type only with itself.
        let insight = match [&a, &b].map(|side| self.insight(side, which)) {
            _ if !is_one_type && (self.has_users_type(&a) || self.has_users_type(&b)) => {
                Insight::None
            }
            [a, b] => a.max(b),
        };
        match (insight, plain) {
            (_, Some(plain)) if insight == Insight::None || is_order && [&a, &b].iter().any(|side| side.any(&has_no_order)) => {
                let name = format!("{which:?}::{}", format!("{op:?}").to_lowercase());
                self.plain_call(&name, plain, vec![a.borrowed(), b.borrowed()]).and_then(|holds| self.as_scalar(holds))
            }
            (Insight::None, _) => self.refuse(format!(
                "this `{which:?}` is neither derived nor marked `#[kernel]`, and its type is not known to be a `Value` here"
            )),
            (Insight::Marked, _) => self.outcome(which, [a, b], &[]).map(|outcome| self.holds(op, outcome)),
            (Insight::Derived, _) => match op {
                Comparison::Eq => self.compare(CompareOp::Eq, a, b),
                Comparison::Ne if matches!(a, Val::Scalar(_)) => self.compare(CompareOp::Ne, a, b),
                Comparison::Ne => self.compare(CompareOp::Eq, a, b).map(|equal| self.builder.not(equal)),
                Comparison::Lt => self.compare(CompareOp::Lt, a, b),
                Comparison::Le => self.compare(CompareOp::Le, a, b),
                Comparison::Gt => self.compare(CompareOp::Lt, b, a),
                Comparison::Ge => self.compare(CompareOp::Le, b, a),
            },
        }
    }

    /// Takes references off for as long as both have one, as std's `impl`s for references do.
    fn peeled_together(&mut self, sides: [Val; 2]) -> Lowered<[Val; 2]> {
        let [mut a, mut b] = sides.map(Place::Value);
        while let (Some(left), Some(right)) = (self.referent(&a)?, self.referent(&b)?) {
            (a, b) = (left.0, right.0);
        }
        Ok([self.read(&a)?, self.read(&b)?])
    }

    /// The methods of `Ord` and `PartialOrd`, for all but numbers. `None` if an `impl` is not known.
    pub fn order_method(
        &mut self,
        builtin: Builtin,
        receiver: &Place,
        args: &[Val],
    ) -> Lowered<Option<Val>> {
        use Builtin as B;
        let (B::min | B::max | B::cmp | B::partial_cmp, [other]) = (builtin, args) else {
            return Ok(None);
        };
        let own = self.read(receiver)?;
        let is_choice = !matches!(builtin, B::cmp | B::partial_cmp);
        let (a, b) = (self.dereferenced(own.clone())?, self.dereferenced(other.clone())?);
        let is_known = |side: &Val| {
            !side.any(&has_no_order)
                && (builtin == B::cmp || self.insight(side, Trait::PartialOrd) != Insight::None)
                && (builtin == B::partial_cmp || self.insight(side, Trait::Ord) != Insight::None)
        };
        // `Ord` gives one of two references to numbers. `PartialOrd` may have another type on its right.
        let applies = match (&a, &b) {
            (Val::Scalar(_), Val::Scalar(_)) => is_choice && matches!(other, Val::Ref { .. }),
            (Val::Group(Kind::Tuple | Kind::List, _), Val::Group(Kind::Tuple | Kind::List, _)) => {
                true
            }
            (Val::Group(kind @ (Kind::Struct(_) | Kind::Enum(_)), _), Val::Group(other, _)) => {
                kind == other
            }
            _ => false,
        };
        if !applies || !is_known(&a) || !is_known(&b) {
            return Ok(None);
        }
        let own = if matches!(other, Val::Ref { .. }) { own } else { a.clone() };
        let ordering = |outcome: Value| {
            Val::Group(
                Kind::Enum(&ORDERING),
                vec![Val::Scalar(outcome), Val::UNIT, Val::UNIT, Val::UNIT],
            )
        };
        Ok(Some(match builtin {
            B::cmp => ordering(self.outcome(Trait::Ord, [a, b], &[])?),
            B::partial_cmp => {
                let outcome = self.outcome(Trait::PartialOrd, [a, b], &[])?;
                let is_ordered =
                    self.builder.compare_with(CompareOp::Ne, outcome, UNORDERED as i128);
                let outcome = self.builder.binary_with(BinaryOp::Min, outcome, GREATER as i128);
                self.some_if(is_ordered, ordering(outcome))
            }
            _ => {
                let outcome = self.outcome(Trait::PartialOrd, [b, a], &[])?;
                let is_less = self.holds(Comparison::Lt, outcome);
                self.choose(is_less, |_, is_less| {
                    Ok(if is_less == (builtin == B::min) { other } else { &own }.clone())
                })?
            }
        }))
    }

    /// As std's generic code finds out by this trait.
    pub fn is_less(&mut self, which: Trait, a: Val, b: Val) -> Lowered<Value> {
        self.std_holds(which, Comparison::Lt, [a, b])
    }

    pub fn is_greater(&mut self, which: Trait, a: Val, b: Val) -> Lowered<Value> {
        self.std_holds(which, Comparison::Gt, [a, b])
    }

    fn std_holds(&mut self, which: Trait, op: Comparison, [a, b]: [Val; 2]) -> Lowered<Value> {
        let (a, b) = (self.dereferenced(a)?, self.dereferenced(b)?);
        match self.insight(&a, which).max(self.insight(&b, which)) {
            Insight::Derived if op == Comparison::Lt => self.compare(CompareOp::Lt, a, b),
            Insight::Derived => self.compare(CompareOp::Lt, b, a),
            Insight::Marked => {
                self.outcome(which, [a, b], &[]).map(|outcome| self.holds(op, outcome))
            }
            Insight::None => {
                self.refuse(format!("this `{which:?}` is neither derived nor marked `#[kernel]`"))
            }
        }
    }

    /// `a == b`, for values whose every `impl` is derived or marked.
    pub fn are_equal(&mut self, a: Val, b: Val) -> Lowered<Value> {
        self.outcome(Trait::PartialEq, [a, b], &[])
            .map(|outcome| self.holds(Comparison::Eq, outcome))
    }

    fn holds(&mut self, op: Comparison, outcome: Value) -> Value {
        let mut is =
            |wanted: usize| self.builder.compare_with(CompareOp::Eq, outcome, wanted as i128);
        let [first, second] = match op {
            Comparison::Eq => return is(EQUAL),
            Comparison::Ne => {
                return self.builder.compare_with(CompareOp::Ne, outcome, EQUAL as i128);
            }
            Comparison::Lt => return is(LESS),
            Comparison::Gt => return is(GREATER),
            Comparison::Le => [LESS, EQUAL].map(is),
            Comparison::Ge => [GREATER, EQUAL].map(is),
        };
        self.builder.or(first, second)
    }

    /// Calls `eq`, `partial_cmp` or `cmp`. For the first, what is not `EQUAL` is `LESS`.
    fn marked_outcome(
        &mut self,
        which: Trait,
        kernel: Kernel,
        operands: [Val; 2],
    ) -> Lowered<Value> {
        let returned = self.call_kernel(kernel, operands.map(Val::borrowed).into())?;
        if which == Trait::PartialEq {
            return self
                .as_scalar(returned)
                .map(|is_equal| self.builder.cast(is_equal, Scalar::U32));
        }
        let order = Place::Value(returned);
        if which == Trait::Ord {
            return self.read_part(&order, 0).and_then(|variant| self.as_scalar(variant));
        }
        let is_ordered = self.is_variant(&order, 1)?;
        let outcome = self.choose(is_ordered, |this, is_ordered| match is_ordered {
            true => this.payload(&order, 1).and_then(|order| this.read_part(&order, 0)),
            false => Ok(Val::Scalar(this.variant_number(UNORDERED))),
        })?;
        self.as_scalar(outcome)
    }

    /// Compares parts only until two differ, since a marked `impl` may panic or print. For the
    /// payload of a variant, `numbers` are those of its `Impls`.
    fn outcome(&mut self, which: Trait, [a, b]: [Val; 2], numbers: &[bool]) -> Lowered<Value> {
        let (a, b) = (self.dereferenced(a)?, self.dereferenced(b)?);
        match (&a, &b) {
            _ if [&a, &b].iter().all(|side| self.insight(side, which) == Insight::Derived) => {
                self.derived_outcome(which, a, b)
            }
            (Val::Group(Kind::Struct(adt) | Kind::Enum(adt), _), _)
                if let Some(kernel) = adt.marked(which) =>
            {
                self.marked_outcome(which, kernel, [a, b])
            }
            (Val::Absent, _) | (_, Val::Absent) => Ok(self.variant_number(EQUAL)),
            (Val::Group(kind, a), Val::Group(_, b)) if is_reverse(*kind) => {
                self.outcome(which, [b[0].clone(), a[0].clone()], &[])
            }
            (&Val::Group(kind, ref a), Val::Group(_, b)) if a.len() == b.len() => {
                let mut pairs: Vec<(usize, (&Val, &Val))> = a.iter().zip(b).enumerate().collect();
                let numbers_of = |variant: usize| match kind {
                    Kind::Struct(adt) | Kind::Enum(adt) => {
                        adt.impls.numbers.get(variant).copied().unwrap_or_default()
                    }
                    _ => numbers,
                };
                if which == Trait::PartialEq && !matches!(kind, Kind::Enum(_)) {
                    pairs.sort_by_key(|&(field, _)| numbers_of(0).get(field) != Some(&true));
                }
                let mut outcome = self.variant_number(EQUAL);
                for (number, (part, other)) in pairs {
                    let mut counts = self.holds(Comparison::Eq, outcome);
                    let [part, other] = match kind {
                        Kind::Enum(adt) if number == 0 => {
                            [self.rank(adt, part)?, self.rank(adt, other)?]
                        }
                        _ => [part.clone(), other.clone()],
                    };
                    if let (Kind::Enum(_), 1.., &Val::Scalar(variant)) = (kind, number, &a[0]) {
                        let is_this =
                            self.builder.compare_with(CompareOp::Eq, variant, number as i128 - 1);
                        counts = self.builder.and(counts, is_this);
                    }
                    let next = self.choose(counts, |this, counts| {
                        Ok(Val::Scalar(if counts {
                            this.outcome(
                                which,
                                [part.clone(), other.clone()],
                                if matches!(kind, Kind::Enum(_)) {
                                    numbers_of(number.saturating_sub(1))
                                } else {
                                    &[]
                                },
                            )?
                        } else {
                            outcome
                        }))
                    })?;
                    outcome = self.as_scalar(next)?;
                }
                Ok(outcome)
            }
            _ if which == Trait::PartialEq => {
                let equal = self.sequences_equal([a, b], Self::are_equal)?;
                Ok(self.builder.cast(equal, Scalar::U32))
            }
            _ => self.refuse("a kernel cannot compare these values"),
        }
    }

    fn derived_outcome(&mut self, which: Trait, a: Val, b: Val) -> Lowered<Value> {
        let equal = self.compare(CompareOp::Eq, a.clone(), b.clone())?;
        if which == Trait::PartialEq {
            return Ok(self.builder.cast(equal, Scalar::U32));
        }
        let tests = [
            (equal, EQUAL),
            (self.compare(CompareOp::Lt, a.clone(), b.clone())?, LESS),
            (self.compare(CompareOp::Lt, b, a)?, GREATER),
        ];
        Ok(tests.into_iter().fold(self.variant_number(UNORDERED), |otherwise, (holds, outcome)| {
            let outcome = self.variant_number(outcome);
            self.builder.select(holds, outcome, otherwise)
        }))
    }

    /// A variant's place in the order of the discriminants.
    fn rank(&mut self, adt: &Adt, variant: &Val) -> Lowered {
        let variant = self.as_scalar(variant.clone())?;
        let moved = adt.ranks().into_iter().enumerate().filter(|(number, rank)| number != rank);
        Ok(Val::Scalar(moved.fold(variant, |otherwise, (number, rank)| {
            let is_this = self.builder.compare_with(CompareOp::Eq, variant, number as i128);
            let rank = self.variant_number(rank);
            self.builder.select(is_this, rank, otherwise)
        })))
    }

    /// As the derived `impl`s do. Aggregates compare lexicographically: the first parts that differ decide.
    pub fn compare(&mut self, op: CompareOp, a: Val, b: Val) -> Lowered<Value> {
        match (self.dereferenced(a)?, self.dereferenced(b)?) {
            (Val::Scalar(a), Val::Scalar(b)) => Ok(self.builder.compare(op, a, b)),
            (text @ Val::Group(Kind::Text, _), string @ Val::Group(Kind::Struct(_), _)) => {
                self.lasting_string_of(text).and_then(|text| self.compare(op, text, string))
            }
            (string @ Val::Group(Kind::Struct(_), _), text @ Val::Group(Kind::Text, _)) => {
                self.lasting_string_of(text).and_then(|text| self.compare(op, string, text))
            }
            // The variants differ, and have decided.
            (Val::Absent, _) | (_, Val::Absent) => Ok(self.builder.constant(op != CompareOp::Lt)),
            (Val::Group(kind, mut a), Val::Group(_, mut b)) if is_reverse(kind) => {
                self.compare(op, b.remove(0), a.remove(0))
            }
            (Val::Group(kind, mut a), Val::Group(_, mut b))
                if kind != Kind::Text || op == CompareOp::Eq =>
            {
                if kind == Kind::Text {
                    [&mut a, &mut b].into_iter().for_each(|words| words.truncate(text::COMPARED));
                }
                let (a_len, b_len) = (self.builder.index(a.len()), self.builder.index(b.len()));
                let mut outcome = self.builder.compare(op, a_len, b_len);
                let variant = matches!(kind, Kind::Enum(_))
                    .then(|| self.as_scalar(a[0].clone()))
                    .transpose()?;
                if let (Kind::Enum(adt), CompareOp::Lt | CompareOp::Le) = (kind, op) {
                    (a[0], b[0]) = (self.rank(adt, &a[0])?, self.rank(adt, &b[0])?);
                }
                for (number, (a, b)) in a.into_iter().zip(b).enumerate().rev() {
                    let counts = match variant.filter(|_| number > 0) {
                        Some(variant) => {
                            self.builder.compare_with(CompareOp::Eq, variant, number as i128 - 1)
                        }
                        None => self.builder.constant(true),
                    };
                    outcome = self.compare_parts(op, counts, [a, b], outcome)?;
                }
                Ok(outcome)
            }
            (a, b) if op == CompareOp::Eq && (is_sequence(&a) || is_sequence(&b)) => {
                self.sequences_equal([a, b], |this, a, b| this.compare(CompareOp::Eq, a, b))
            }
            (a, b) if is_sequence(&a) || is_sequence(&b) => self.sequences_in_order(op, [a, b]),
            _ => self.refuse("a kernel cannot compare these values"),
        }
    }

    /// The first elements that differ decide, or else the lengths.
    fn sequences_in_order(&mut self, op: CompareOp, sides: [Val; 2]) -> Lowered<Value> {
        let (sides, end) = (sides.map(Place::Value), self.new_target());
        let [len, other] =
            sides.each_ref().map(|side| self.sequence_len(side).expect("a sequence"));
        let holds = self.labelled(end, |this| {
            let common = this.builder.binary(BinaryOp::Min, len, other);
            this.count_up(common, true, &mut |this, index| {
                let [a, b] = sides
                    .clone()
                    .map(|side| this.item(side, index).map(|item| Val::reference(item, false)));
                let (a, b) = (a?, b?);
                let differ = this
                    .compare(CompareOp::Eq, a.clone(), b.clone())
                    .map(|equal| this.builder.not(equal))?;
                this.when(differ, |this| {
                    this.compare(op, a.clone(), b.clone())
                        .and_then(|holds| this.jump(end, Val::Scalar(holds)))
                })
            })?;
            Ok(Val::Scalar(this.builder.compare(op, len, other)))
        })?;
        self.as_scalar(holds)
    }

    /// The outcome if these parts count and differ, and else `later`.
    fn compare_parts(
        &mut self,
        op: CompareOp,
        counts: Value,
        [a, b]: [Val; 2],
        later: Value,
    ) -> Lowered<Value> {
        // The payload of another variant may hold references to nothing.
        if [&a, &b].iter().any(|side| side.any(&|part| matches!(part, Val::Ref { .. })))
            && self.builder.outcome(counts).is_none()
        {
            return self.refuse(
                "a kernel cannot compare enums that hold references: use `copied`, or `match`",
            );
        }
        let equal = self.compare(CompareOp::Eq, a.clone(), b.clone())?;
        let decided = if op == CompareOp::Eq {
            self.builder.constant(false)
        } else {
            self.compare(op, a, b)?
        };
        let outcome = self.builder.select(equal, later, decided);
        Ok(self.builder.select(counts, outcome, later))
    }

    fn sequences_equal(
        &mut self,
        sides: [Val; 2],
        are_equal: fn(&mut Self, Val, Val) -> Lowered<Value>,
    ) -> Lowered<Value> {
        let has_effects =
            sides.iter().any(|side| self.insight(side, Trait::PartialEq) != Insight::Derived);
        let [a, b] = sides.map(Place::Value);
        let [len, other] = [&a, &b].map(|side| self.sequence_len(side).expect("a sequence"));
        let same_len = self.builder.compare(CompareOp::Eq, len, other);
        self.and_then(same_len, |this| {
            let all = this.builder.variable("a comparison", Type::BOOL);
            this.builder.set(all, same_len);
            this.count_up(len, false, &mut |this, index| {
                let so_far = this.builder.get(all);
                let goes_on = if has_effects { so_far } else { this.builder.constant(true) };
                let equal = this.and_then(goes_on, |this| {
                    let [a, b] = [&a, &b].map(|side| {
                        this.item(side.clone(), index).and_then(|item| this.read(&item))
                    });
                    are_equal(this, a?, b?)
                })?;
                let both = this.builder.and(so_far, equal);
                this.builder.set(all, both);
                Ok(())
            })?;
            Ok(this.builder.get(all))
        })
    }
}
