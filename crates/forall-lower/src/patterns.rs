//! Binds the variables of a pattern.

use crate::lowerer::{Lowered, Lowerer};
use crate::tree::Pattern;
use crate::val::{Place, Val};

impl Lowerer<'_, '_> {
    /// For messages about a parameter.
    pub fn pattern_name(&self, pattern: &Pattern) -> &'static str {
        match pattern {
            Pattern::Bind { local, .. } => self.activation.definition.body.locals[*local],
            _ => "an argument",
        }
    }

    pub fn bind_value(&mut self, pattern: &Pattern, value: Val) -> Lowered<()> {
        let place = if borrows_mutably(pattern) {
            self.variable("a temporary", value)?
        } else {
            Place::Value(value)
        };
        self.bind(pattern, place, None)
    }

    /// `by_ref` is Rust's default binding mode: `Some(mutable)` once a reference has been passed.
    pub fn bind(
        &mut self,
        pattern: &Pattern,
        mut place: Place,
        mut by_ref: Option<bool>,
    ) -> Lowered<()> {
        let (local, bound) = match *pattern {
            Pattern::Ignore => return Ok(()),
            Pattern::BindRef { local, mutable } => {
                (local, Place::Value(Val::reference(place, mutable)))
            }
            Pattern::Bind { local, mutable: true } => {
                let value = self.read(&place)?;
                (local, self.variable(self.pattern_name(pattern), value)?)
            }
            Pattern::Bind { local, mutable: false } => match by_ref {
                Some(mutable) => (local, Place::Value(Val::reference(place, mutable))),
                None => (local, Place::Value(self.read(&place)?)),
            },
            Pattern::Deref(inner) => {
                let (target, _) = self.referent(&place)?.expect("rustc has seen a reference");
                return self.bind(inner, target, None);
            }
            Pattern::Parts(first, last) => {
                while let Some((target, mutable)) = self.referent(&place)? {
                    (place, by_ref) = (target, Some(mutable && by_ref != Some(false)));
                }
                let place = self.resolved(place)?;
                let Some((_, len)) = self.aggregate(&place) else {
                    return self.refuse("a kernel cannot match a slice against a pattern");
                };
                for (number, pattern) in (0..).zip(first).chain((len - last.len()..).zip(last)) {
                    let part = self.part(place.clone(), number)?;
                    self.bind(pattern, part, by_ref)?;
                }
                return Ok(());
            }
        };
        self.activation.locals[local] = Some(bound);
        Ok(())
    }

    /// `let pattern;`
    pub fn declare_unassigned(&mut self, pattern: &Pattern) {
        match *pattern {
            Pattern::Ignore => {}
            Pattern::Bind { local, .. } | Pattern::BindRef { local, .. } => {
                self.activation.locals[local] =
                    Some(self.deferred(self.activation.definition.body.locals[local]));
            }
            Pattern::Deref(inner) => self.declare_unassigned(inner),
            Pattern::Parts(first, last) => {
                first.iter().chain(last).for_each(|part| self.declare_unassigned(part))
            }
        }
    }
}

fn borrows_mutably(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::BindRef { mutable, .. } => *mutable,
        Pattern::Parts(first, last) => first.iter().chain(*last).any(borrows_mutably),
        _ => false,
    }
}
