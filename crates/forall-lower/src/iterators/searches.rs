//! `any`, `all`, `find` and `position` in parallel.
//!
//! Plain Rust never makes the items after the one that decides, so their panics must not count. The parallel loop has
//! none: it finds the first position that decides or would panic. That one is then done again, with its checks.

use std::rc::Rc;

use forall_ir::{
    BinaryOp, CompareOp, Forall, Inst, Mode, Op, Region, Rewrite, Rewriter, Type, Value,
};

use super::parallel::NOWHERE;
use super::{Demand, Iter};
use crate::builtins::Builtin;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Place, Val};

impl Lowerer<'_, '_> {
    /// `None` if it must be serial.
    pub(super) fn search_in_parallel(
        &mut self,
        builtin: Builtin,
        items: &Rc<Iter>,
        function: &Val,
    ) -> Lowered<Option<Val>> {
        let test =
            &mut |this: &mut Self, item: Val| this.decides(builtin, function, &item).map(drop);
        let counts_items = builtin == Builtin::position && !items.is_indexed(true);
        let Some(len) = self.free_len(items, test)?.filter(|_| !counts_items) else {
            return Ok(None);
        };
        let trial = self.trial(|this, _| this.drive(&items.serial(), false, Demand::Next, test))?;
        if !can_be_defused(&trial) {
            return Ok(None);
        }
        let is_safe = !trial.any(&|inst| inst.op.can_panic());
        if is_safe && matches!(builtin, Builtin::any | Builtin::all) {
            return self.any_decides(builtin, items, function).map(Some);
        }
        let first = self.first_to_stop(builtin, items, function, len)?;
        let is_found = self.builder.compare_with(CompareOp::Ne, first, NOWHERE as i128);
        let again = |this: &mut Self, is_found: bool| {
            let core = items.core().expect("it has a length");
            if !is_found {
                this.finish(core, Demand::Next)?;
                let is_all = this.builder.constant(builtin == Builtin::all);
                return Ok(if let Builtin::any | Builtin::all = builtin {
                    Val::Scalar(is_all)
                } else {
                    this.none()
                });
            }
            let item = this.nth(core, first)?;
            let found = this.search(builtin, &items.with_core(&Iter::Once(item)), function)?;
            Ok(if builtin == Builtin::position { this.some(Val::Scalar(first)) } else { found })
        };
        self.choose(is_found, again).map(Some)
    }

    fn any_decides(&mut self, builtin: Builtin, items: &Iter, function: &Val) -> Lowered {
        let is_decided = self.builder.variable("an iterator's result", Type::BOOL);
        self.drive(items, false, Demand::Next, &mut |this, item| {
            let decides = this.decides(builtin, function, &item)?;
            this.builder.update(is_decided, BinaryOp::Or, Mode::Plain, decides);
            Ok(())
        })?;
        let is_decided = self.builder.get(is_decided);
        Ok(Val::Scalar(if builtin == Builtin::any {
            is_decided
        } else {
            self.builder.not(is_decided)
        }))
    }

    fn first_to_stop(
        &mut self,
        builtin: Builtin,
        items: &Iter,
        function: &Val,
        len: Value,
    ) -> Lowered<Value> {
        let (zero, nowhere) = (self.builder.index(0), self.builder.index(NOWHERE));
        let first = self.builder.variable_of(nowhere);
        self.forall(Forall::new(1), &[zero, len], |this, at| {
            let [decides, fails] =
                [(); 2].map(|()| this.builder.variable("an iterator's result", Type::BOOL));
            this.builder.open(&[]);
            this.scope(|this| {
                this.visit(&items.serial(), at[0], false, &mut |this, pair| {
                    let item = this.read_part(&Place::Value(pair), 1)?;
                    let holds = this.decides(builtin, function, &item)?;
                    this.builder.update(decides, BinaryOp::Or, Mode::Plain, holds);
                    Ok(())
                })
            })?;
            let region = this.builder.close(&[]);
            let test = this.closed(region);
            this.rewriting(&test, Vec::new(), |rewriter| {
                rewriter.contents(&test.body, &mut Defuser { fails })
            });
            let [decides, fails] = [decides, fails].map(|variable| this.builder.get(variable));
            let stops = this.builder.or(decides, fails);
            let position = this.builder.select(stops, at[0], nowhere);
            this.builder.update(first, BinaryOp::Min, Mode::Plain, position);
            Ok(())
        })?;
        Ok(self.builder.get(first))
    }
}

fn can_be_defused(region: &Region) -> bool {
    !region.any(&|inst| match &inst.op {
        Op::Call(callee) => !can_be_defused(&callee.body),
        op => matches!(
            op,
            Op::Forall(_)
                | Op::Scratch
                | Op::Allocate
                | Op::Duplicate
                | Op::Foreign(_)
                | Op::Derivative(_)
        ),
    })
}

/// Sets a variable in place of a panic, and from then on skips whatever relies on the checks.
struct Defuser {
    fails: Value,
}

impl<'f> Rewrite<'f> for Defuser {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let (mut args, types) =
            (rewriter.values(&inst.args), rewriter.old.values.types(&inst.results));
        let builder = &mut rewriter.builder;
        let has_failed = builder.get(self.fails);
        let goes_on = builder.not(has_failed);
        let results = match &inst.op {
            Op::Call(callee) => rewriter.inline(callee, &args, self),
            Op::Check(_) => {
                let fails = builder.not(args[0]);
                return builder.update(self.fails, BinaryOp::Or, Mode::Plain, fails);
            }
            &Op::Binary(op, Mode::Checked) => {
                let overflows = builder.overflows(op, args[0], args[1]);
                builder.update(self.fails, BinaryOp::Or, Mode::Plain, overflows);
                builder.emit(Op::Binary(op, Mode::Plain), &args, &types)
            }
            Op::For { .. } => {
                args[1] = builder.select(goes_on, args[1], args[0]);
                let body = rewriter.region(&inst.regions[0], self);
                rewriter.builder.append(inst.op.clone(), &args, vec![body], &types)
            }
            Op::While => {
                rewriter.open(&inst.regions[0]);
                let (mut yields, builder) =
                    (rewriter.contents(&inst.regions[0], self), &mut rewriter.builder);
                let has_failed = builder.get(self.fails);
                let goes_on = builder.not(has_failed);
                yields[0] = builder.and(yields[0], goes_on);
                let regions = vec![builder.close(&yields), rewriter.region(&inst.regions[1], self)];
                rewriter.builder.append(Op::While, &args, regions, &types)
            }
            Op::Load(_)
            | Op::Store(_)
            | Op::Wrap
            | Op::Binary(BinaryOp::Div | BinaryOp::Rem, _) => {
                builder.or_zeros(goes_on, |builder| builder.emit(inst.op.clone(), &args, &types))
            }
            _ => return rewriter.copy(inst, self),
        };
        rewriter.bind(&inst.results, &results);
    }
}
