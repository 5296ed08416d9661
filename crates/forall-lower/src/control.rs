//! Branches and jumps.
//!
//! The IR has no jumps. A jump sets its target's flag, and whatever follows a construct that may
//! have jumped stands in a *guard*: an `if` on the flags, open until the enclosing scope ends.

use std::collections::BTreeSet;

use forall_ir::{Region, Type, Value};

use crate::lowerer::{Lowered, Lowerer, Stop, reached};
use crate::val::{Place, Val};
use forall_tree::{Expr, TargetId};

/// No more statements than this nest their guards, unless they declare what later ones use.
const LONGEST_RUN: usize = 16;

pub struct Target {
    /// Of the region that holds it.
    depth: usize,
    /// Declared by the first jump.
    flag: Option<Value>,
    result: Place,
}

impl Lowerer<'_, '_> {
    fn enter(&mut self, id: TargetId) {
        let target = Target {
            depth: self.builder.depth(),
            flag: None,
            result: self.deferred("a block's value"),
        };
        self.activation.targets.insert(id, target);
    }

    /// Ends a target, and returns the place of its value if anything jumps to it.
    fn arrive(&mut self, id: TargetId) -> Option<Place> {
        self.activation.jumps.remove(&id).then(|| self.activation.targets[&id].result.clone())
    }

    /// A target for the loops and branches that built-ins make, apart from those of the tree.
    pub fn new_target(&mut self) -> TargetId {
        usize::MAX - self.clock()
    }

    pub fn jump<T>(&mut self, id: TargetId, value: Val) -> Lowered<T> {
        self.write(&self.activation.targets[&id].result.clone(), value)?;
        let target = self.activation.targets.get_mut(&id).expect("an enclosing target");
        let builder = &mut self.builder;
        let flag = *target.flag.get_or_insert_with(|| {
            builder.at_depth(target.depth, |builder| builder.variable("a jump", Type::BOOL))
        });
        let yes = builder.constant(true);
        builder.set(flag, yes);
        self.activation.jumps.insert(id);
        Err(Stop::Diverged)
    }

    /// Whether one of the pending jumps has been taken.
    pub fn has_jumped(&mut self) -> Value {
        let mut any = self.builder.constant(false);
        for id in &self.activation.jumps {
            let flag =
                self.builder.get(self.activation.targets[id].flag.expect("a jump has declared it"));
            any = self.builder.or(any, flag);
        }
        any
    }

    /// Lowers a branch or loop, and guards what follows it against the jumps that leave it.
    pub fn construct<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let earlier: BTreeSet<TargetId> = std::mem::take(&mut self.activation.jumps);
        let lowered = lower(self);
        if lowered.is_ok() && !self.activation.jumps.is_empty() {
            let has_jumped = self.has_jumped();
            let goes_on = self.builder.not(has_jumped);
            self.builder.open_arm(goes_on, true);
            self.guards.push(goes_on);
        }
        self.activation.jumps.extend(earlier);
        lowered
    }

    fn close_guards(&mut self, outer: usize) {
        for goes_on in self.guards.split_off(outer).into_iter().rev() {
            let rest = self.builder.close(&[]);
            self.builder.branch(goes_on, rest, Region::default());
        }
    }

    /// Closes the guards that `lower` opens. Returns whether its end can be reached.
    pub fn scope(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<bool> {
        let outer = self.guards.len();
        let is_reached = reached(lower(self))?.is_some();
        self.close_guards(outer);
        Ok(is_reached)
    }

    pub fn statements(&mut self, statements: &'static [Expr]) -> Lowered<()> {
        statements.chunk_by(|a, b| !declares(a) && !declares(b)).try_for_each(|run| self.run(run))
    }

    /// Statements that declare nothing can share one guard, so a long `match` is a shallow tree.
    fn run(&mut self, run: &'static [Expr]) -> Lowered<()> {
        if run.len() <= LONGEST_RUN {
            return run.iter().try_for_each(|statement| self.expr(statement).map(drop));
        }
        let (first, second) = run.split_at(run.len() / 2);
        self.construct(|this| {
            this.scope(|this| this.run(first))?.then_some(()).ok_or(Stop::Diverged)
        })?;
        self.run(second)
    }

    /// A block that jumps can leave.
    pub fn labelled(&mut self, id: TargetId, lower: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        let place = self.construct(|this| {
            this.enter(id);
            let outer = this.guards.len();
            let value = reached(lower(this))?;
            let Some(result) = this.arrive(id) else {
                return value.map(Place::Value).ok_or(Stop::Diverged);
            };
            if let Some(value) = value {
                this.write(&result, value)?;
            }
            this.close_guards(outer);
            Ok(result)
        })?;
        self.read(&place)
    }

    pub fn branch(
        &mut self,
        condition: &'static Expr,
        then: &'static Expr,
        otherwise: &'static Expr,
    ) -> Lowered {
        let condition = self.scalar(condition)?;
        self.choose(condition, |this, outcome| this.expr(if outcome { then } else { otherwise }))
    }

    /// An `if` whose arms `lower` makes.
    pub fn choose(
        &mut self,
        condition: Value,
        mut lower: impl FnMut(&mut Self, bool) -> Lowered,
    ) -> Lowered {
        if let Some(outcome) = self.builder.outcome(condition) {
            return lower(self, outcome);
        }
        let result = self.deferred("an `if`'s value");
        self.construct(|this| {
            let mut arm = |outcome: bool| {
                this.builder.open_arm(condition, outcome);
                let is_reached = this.scope(|this| {
                    lower(this, outcome).and_then(|value| this.write(&result, value))
                })?;
                Ok((this.builder.close(&[]), is_reached))
            };
            let (then, otherwise) = (arm(true)?, arm(false)?);
            this.builder.branch(condition, then.0, otherwise.0);
            if then.1 || otherwise.1 { Ok(()) } else { Err(Stop::Diverged) }
        })?;
        self.read(&result)
    }

    /// Builds `if condition { then }`.
    pub fn when(
        &mut self,
        condition: Value,
        mut then: impl FnMut(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        self.choose(
            condition,
            |this, outcome| if outcome { then(this).map(|()| Val::UNIT) } else { Ok(Val::UNIT) },
        )
        .map(drop)
    }

    /// `a && b`, where `b` is lowered only where `a` holds.
    pub fn and_then(
        &mut self,
        a: Value,
        mut b: impl FnMut(&mut Self) -> Lowered<Value>,
    ) -> Lowered<Value> {
        let both = self.choose(a, |this, holds| {
            Ok(Val::Scalar(if holds { b(this)? } else { this.builder.constant(false) }))
        })?;
        self.as_scalar(both)
    }
}

fn declares(statement: &Expr) -> bool {
    match statement {
        Expr::At(_, _, inner) => declares(inner),
        _ => matches!(statement, Expr::Let(..) | Expr::LetElse(..) | Expr::Alias(..)),
    }
}
