//! Statements other than loops.

use forall_ir::{BinaryOp, CompareOp, Mode, Op, Scalar, Type, Value, ValueList};

use super::{Choices, Generator, Overflow, Place, Purpose, Right};

impl Generator {
    pub(super) fn statement(&mut self) {
        const STATEMENTS: Choices<(), ()> = &[
            (3, |this, ()| this.bind_value()),
            (3, |this, ()| this.bind_index()),
            (3, |this, ()| this.declare_variable()),
            (2, |this, ()| this.declare_local()),
            (5, |this, ()| this.assign()),
            (5, |this, ()| this.store()),
            (2, |this, ()| this.assertion()),
            (4, |this, ()| this.if_else()),
            (4, |this, ()| this.for_loop()),
            (2, |this, ()| this.while_loop()),
            (8, |this, ()| this.scope.is_parallel.then(|| this.carry_variable())?),
            (3, |this, ()| this.parallel_loop()),
            (10, |this, ()| (!this.scope.is_parallel).then(|| this.parallel_loop())?),
            (4, |this, ()| (!this.scope.is_parallel).then(|| this.move_arrays())?),
        ];
        self.statements_left = self.statements_left.saturating_sub(1);
        if self.wants_call(25) {
            self.call_statement();
        }
        self.choose(STATEMENTS, ());
    }

    /// It ends with writes, so that little of it is dead.
    pub(super) fn block(&mut self) {
        for _ in 0..self.rng.usize(..4) {
            if self.statements_left > 0 {
                self.statement();
            }
        }
        let is_carried =
            |place: &&Place| Some(place.root) == self.scope.carried && place.right != Right::Read;
        if let Some(place) = self.scope.variables.iter().find(is_carried).cloned() {
            self.assign_to(&place);
        }
        let stored = if self.chance(60) { self.store() } else { None };
        if stored.is_none() || self.chance(40) {
            self.assign();
        }
    }

    /// `arm` is told which of the two it builds, and returns what it yields.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> ValueList {
        let [then, otherwise] = [true, false].map(|taken| {
            self.builder.open_arm(condition, taken);
            let yields = self.scoped(|this| arm(this, taken));
            self.builder.close(&yields)
        });
        self.builder.branch(condition, then, otherwise)
    }

    fn if_else(&mut self) -> Option<()> {
        let condition = self.condition();
        self.branch(condition, |this, taken| {
            if taken || this.chance(50) {
                this.block();
            }
            Vec::new()
        });
        Some(())
    }

    /// Takes a new variable through a branch or a loop, and writes out what it ends up with.
    fn carry_variable(&mut self) -> Option<()> {
        self.declare_variable();
        let root = self.scope.variables.last()?.root;
        self.scope.carried = Some(root);
        self.one_of(&[Self::for_loop, Self::for_loop, Self::while_loop, Self::if_else])(self);
        self.scope.carried = None;
        let value = self.builder.get(root);
        self.scope.values.push(value);
        self.scope.shown = Some(value);
        self.store().or_else(|| self.assign());
        self.scope.shown = None;
        Some(())
    }

    fn bind_value(&mut self) -> Option<()> {
        let scalar = self.scalar();
        let value = self.expression(scalar, 3);
        self.scope.values.push(value);
        Some(())
    }

    fn bind_index(&mut self) -> Option<()> {
        let index = self.index();
        self.scope.indices.push(index);
        Some(())
    }

    pub(super) fn declare_variable(&mut self) -> Option<()> {
        let (scalar, whole) = (self.scalar(), self.has_whole_floats(50));
        let value = self.content(scalar, whole);
        let root = self.variable_with(value);
        self.scope.variables.push(Place::new(root, whole));
        Some(())
    }

    /// A value that a place may be overwritten with.
    pub(super) fn content(&mut self, scalar: Scalar, whole: bool) -> Value {
        match self.scope.shown {
            Some(value) if !(whole && scalar.is_float()) => self.convert(value, scalar),
            _ if whole => self.small(scalar, 7),
            _ => self.expression(scalar, 2),
        }
    }

    fn assign(&mut self) -> Option<()> {
        let variables = self.scope.variables.clone();
        let place = self.recent(variables.iter().filter(|place| place.right != Right::Read))?;
        self.assign_to(place)
    }

    fn assign_to(&mut self, place: &Place) -> Option<()> {
        let scalar = self.builder.values.ty(place.root).content()?.scalar()?;
        let value = self.next_value(place, scalar, |this| this.builder.get(place.root));
        self.builder.set(place.root, value);
        Some(())
    }

    /// What to write to `place`. `read` gives what it holds.
    pub(super) fn next_value(
        &mut self,
        place: &Place,
        scalar: Scalar,
        read: impl Fn(&mut Self) -> Value,
    ) -> Value {
        let (op, mode) = match place.right {
            Right::Update(op, mode) => (op, mode),
            _ if self.chance(50) => return self.content(scalar, place.whole),
            _ => (BinaryOp::Add, Mode::Plain),
        };
        let is_shared = place.right != Right::Write;
        let (mut op, mode) = match op {
            _ if scalar.is_integer() => (op, mode),
            BinaryOp::Min | BinaryOp::Max => (op, Mode::Plain),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor if !scalar.is_float() => (op, Mode::Plain),
            _ if !scalar.is_float() => (BinaryOp::Xor, Mode::Plain),
            BinaryOp::Mul if self.purpose == Purpose::Derivatives => (op, Mode::Plain),
            _ if place.whole || !is_shared || self.purpose == Purpose::Derivatives => {
                (BinaryOp::Add, Mode::Plain)
            }
            _ => (BinaryOp::Max, Mode::Plain),
        };
        let only_grows = mode == Mode::Checked && op == BinaryOp::Add && !scalar.is_signed();
        if op == BinaryOp::Add && !only_grows && self.chance(25) {
            op = BinaryOp::Sub;
        }

        let early = self.chance(30).then(|| read(self));
        let mut operand = match mode {
            Mode::Checked if !self.takes_risk() => self.small(scalar, 1),
            _ => self.content(scalar, place.whole),
        };
        if scalar.is_float() && matches!(op, BinaryOp::Min | BinaryOp::Max) {
            operand = self.avoiding(operand, 0);
        } else if op == BinaryOp::Mul && scalar.is_integer() && self.chance(80) {
            // Or the product would soon be zero.
            operand = self.builder.binary_with(BinaryOp::Or, operand, 1);
        }
        let old = early.unwrap_or_else(|| read(self));
        let (a, b) =
            if op.is_commutative() && self.chance(25) { (operand, old) } else { (old, operand) };
        let value = self.at_new_line().arithmetic(op, mode, a, b);
        if mode == Mode::Checked {
            let overflow = if only_grows { Overflow::InEveryOrder } else { Overflow::InSomeOrders };
            self.checked_updates.insert(self.builder.loc.line, overflow);
        }
        self.at_new_line();
        value
    }

    pub(super) fn update_right(&mut self) -> Right {
        use BinaryOp::*;
        let op = self.one_of(&[Add, Add, Add, Add, Mul, And, Or, Xor, Min, Max]);
        let is_checked = matches!(op, Add | Mul) && self.checks_overflow && self.chance(50);
        Right::Update(op, if is_checked { Mode::Checked } else { Mode::Plain })
    }

    fn assertion(&mut self) -> Option<()> {
        if self.risk == 0 {
            return None;
        }
        let mut holds = self.condition();
        if self.chance(70) {
            let dice = self.small(Scalar::U8, 15);
            let face = self.rng.i128(..).rem_euclid(16);
            let is_spared = self.builder.compare_with(CompareOp::Ne, dice, face);
            holds = self.builder.or(holds, is_spared);
        }
        let shown = |this: &mut Self| -> Vec<Value> {
            let scalars: Vec<_> = (0..this.rng.usize(..4)).map(|_| this.scalar()).collect();
            scalars.into_iter().map(|scalar| this.expression(scalar, 1)).collect()
        };
        if self.chance(50) {
            let shown = shown(self);
            self.check(holds, "assertion", &shown);
        } else {
            self.branch(holds, |this, taken| {
                if !taken {
                    let (shown, never) = (shown(this), this.builder.constant(false));
                    this.check(never, "panic", &shown);
                }
                Vec::new()
            });
        }
        Some(())
    }

    /// Swaps, copies or replaces an array. No two variables ever hold the same one.
    fn move_arrays(&mut self) -> Option<()> {
        let mut held = self.scope.arrays.clone();
        held.retain(|place| self.is_variable(place));
        let target = self.rng.choice(&held)?;
        let values = &self.builder.values;
        let is_twin = |place: &&Place| {
            values.ty(place.root) == values.ty(target.root) && place.whole == target.whole
        };
        let source = self.rng.choice(held.iter().filter(is_twin).collect::<Vec<_>>())?;
        let (old, other) = (self.builder.get(target.root), self.builder.get(source.root));
        let ty: Type = self.builder.values.ty(old).clone();
        let new = match self.rng.u32(..4) {
            0 => self.builder.value(Op::Duplicate, &[other], ty),
            1 => {
                let domain = [self.builder.starts(other), self.builder.extents(other)].concat();
                self.builder.value(Op::Allocate, &domain, ty)
            }
            _ => {
                self.builder.set(source.root, old);
                self.builder.set(target.root, other);
                return Some(());
            }
        };
        if self.chance(50) {
            self.builder.set(target.root, new);
        } else {
            let root = self.variable_with(new);
            self.scope.arrays.push(Place::new(root, target.whole));
        }
        Some(())
    }
}
