//! Branches, loops and jumps.

use forall_tree::{Expr as E, Loop};
use quote::quote_spanned;
use syn::{Block, Expr, Label, Lifetime};

use super::Recorder;
use super::calls::is_forall_call;
use super::expr::bare;
use super::matches::{Test, guarded, has_let};

/// A loop or a labelled block that is being recorded.
pub struct Breakable {
    label: Option<Lifetime>,
    kind: Kind,
    whole: usize,
    /// `None` until the body of a loop starts.
    trip: Option<usize>,
    is_left_early: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Block,
    Serial,
    Parallel,
}

/// Whether it is `forall(…)`, or a chain of methods on that.
fn has_forall(items: &mut Expr) -> bool {
    match bare(items) {
        Expr::MethodCall(call) if call.method == "collect" => false,
        Expr::MethodCall(call) => has_forall(&mut call.receiver),
        items => is_forall_call(items),
    }
}

impl Recorder {
    pub(super) fn new_target(&mut self) -> usize {
        self.targets += 1;
        self.targets
    }

    fn enter(&mut self, label: Option<&Label>, kind: Kind) {
        let label = label.map(|label| label.name.clone());
        let whole = self.new_target();
        self.breakables.push(Breakable { label, kind, whole, trip: None, is_left_early: false });
    }

    /// Records the body of the loop last entered, and says whether a jump can end that loop.
    /// The loop ends when one of the `tests` fails.
    fn loop_body(&mut self, tests: &[Test], body: &mut Block) -> (Loop, bool) {
        let trip = self.new_target();
        self.breakables.last_mut().expect("entered").trip = Some(trip);
        let mut body = self.block(body, false);
        let Breakable { whole, is_left_early, .. } = self.breakables.pop().expect("entered");
        if !tests.is_empty() {
            let then_jump = |first: E, target: usize| {
                E::Block(vec![first], E::Jump(target, E::UNIT.into()).into())
            };
            body = then_jump(guarded(tests, then_jump(body, trip)), whole);
        }
        (Loop { whole, trip, body: body.into() }, is_left_early)
    }

    pub(super) fn labelled_block(&mut self, block: &mut syn::ExprBlock, is_cast: bool) -> E {
        self.enter(block.label.as_ref(), Kind::Block);
        let body = self.block(&mut block.block, is_cast);
        let whole = self.breakables.pop().expect("entered").whole;
        E::Labelled(whole, body.into())
    }

    pub(super) fn any_loop(&mut self, expr: &mut Expr) -> E {
        match expr {
            Expr::Loop(each) => {
                self.enter(each.label.as_ref(), Kind::Serial);
                let (each, _) = self.loop_body(&[], &mut each.body);
                E::Loop(each)
            }
            Expr::While(each) if has_let(&each.cond) => {
                self.enter(each.label.as_ref(), Kind::Serial);
                let outer = self.scope.len();
                let tests = self.condition(&mut each.cond);
                let (each, _) = self.loop_body(&tests, &mut each.body);
                self.scope.truncate(outer);
                E::Loop(each)
            }
            Expr::While(each) => {
                self.enter(each.label.as_ref(), Kind::Serial);
                let condition = self.expr(&mut each.cond);
                let (each, _) = self.loop_body(&[], &mut each.body);
                E::While(each, condition.into())
            }
            Expr::ForLoop(each) => self.for_loop(each),
            _ => unreachable!("not a loop"),
        }
    }

    fn for_loop(&mut self, each: &mut syn::ExprForLoop) -> E {
        let is_range = matches!(bare(&mut each.expr), Expr::Range(_));
        let is_direct = is_forall_call(&mut each.expr);
        let kind = if has_forall(&mut each.expr) { Kind::Parallel } else { Kind::Serial };
        let items = self.expr(&mut each.expr);
        let outer = self.scope.len();
        let first_local = self.locals.len();
        let pattern = self.pattern(&mut each.pat, false);
        if is_range || is_direct {
            self.type_counters(first_local, &each.pat);
        }
        self.enter(each.label.as_ref(), kind);
        let (each, leaves) = self.loop_body(&[], &mut each.body);
        self.scope.truncate(outer);
        E::For { each, pattern, items: items.into(), leaves }
    }

    pub(super) fn jump(&mut self, expr: &mut Expr) -> E {
        let target = self.target(expr).unwrap_or_else(|message| {
            self.refuse(&expr, message);
            0
        });
        let value = match expr {
            Expr::Try(attempt) => {
                let tree = self.expr(&mut attempt.expr);
                let value = &attempt.expr;
                let span = attempt.question_token.span;
                // Unlike `?`, this does not convert the error.
                *expr = Expr::Verbatim(
                    quote_spanned!(span=> (match __forall::Try::branch(#value) {
                        ::core::result::Result::Ok(value) => value,
                        ::core::result::Result::Err(residual) => return __forall::FromResidual::from_residual(residual),
                    })),
                );
                return E::Try(tree.into());
            }
            Expr::Break(syn::ExprBreak { expr: Some(value), .. })
            | Expr::Return(syn::ExprReturn { expr: Some(value), .. }) => self.expr(value),
            _ => E::UNIT,
        };
        E::Jump(target, value.into())
    }

    /// Finds where a jump goes, and marks the loops that it ends.
    fn target(&mut self, jump: &Expr) -> Result<usize, String> {
        let (keyword, first_left, target) = match jump {
            Expr::Break(jump) => {
                let at = self.find(jump.label.as_ref())?;
                ("break", at, self.breakables[at].whole)
            }
            Expr::Continue(jump) => {
                let at = self.find(jump.label.as_ref())?;
                (
                    "continue",
                    at + 1,
                    self.breakables[at]
                        .trip
                        .ok_or("in a kernel, `continue` stands in the body of its loop")?,
                )
            }
            Expr::Try(_) => ("?", 0, 0),
            _ => ("return", 0, 0),
        };
        for left in &mut self.breakables[first_left..] {
            if left.kind == Kind::Parallel {
                return Err(format!(
                    "`{keyword}` cannot leave a `forall`, whose iterations run in any order"
                ));
            }
            left.is_left_early = true;
        }
        Ok(target)
    }

    fn find(&self, label: Option<&Lifetime>) -> Result<usize, String> {
        let fits = |&at: &usize| match label {
            Some(_) => self.breakables[at].label.as_ref() == label,
            None => self.breakables[at].kind != Kind::Block,
        };
        let mut found = (0..self.breakables.len()).rev().filter(fits);
        match (found.next(), found.next().and(label)) {
            (Some(at), None) => Ok(at),
            (Some(_), Some(label)) => Err(format!(
                "in a kernel, nested loops need different labels, and two are called `{label}`"
            )),
            (None, _) => Err("there is no such loop".to_owned()),
        }
    }
}
