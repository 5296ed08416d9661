//! `match` and `if let`, as a series of tests of which the first to pass jumps out with its value.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{BinOp, Expr, Pat};

use super::expr::bare;
use super::{Recorder, unit};

/// A part of a condition: a `bool`, or a value with a pattern.
pub struct Test(Option<TokenStream>, TokenStream);

/// Runs `body` if all tests pass.
pub fn guarded(tests: &[Test], body: TokenStream) -> TokenStream {
    tests.iter().rev().fold(body, |body, Test(pattern, value)| match pattern {
        Some(pattern) => quote!(E::When(#pattern, &#value, &#body)),
        None => {
            let nothing = unit();
            quote!(E::If(&#value, &#body, &#nothing))
        }
    })
}

pub fn has_let(condition: &Expr) -> bool {
    match condition {
        Expr::Binary(both) => {
            matches!(both.op, BinOp::And(_)) && (has_let(&both.left) || has_let(&both.right))
        }
        _ => matches!(condition, Expr::Let(_)),
    }
}

impl Recorder {
    /// Leaves the variables of its patterns in scope.
    pub(super) fn condition(&mut self, condition: &mut Expr) -> Vec<Test> {
        match (has_let(condition), bare(condition)) {
            (true, Expr::Binary(both)) => self
                .condition(&mut both.left)
                .into_iter()
                .chain(self.condition(&mut both.right))
                .collect(),
            (true, Expr::Let(test)) => {
                let value = self.expr(&mut test.expr);
                vec![Test(Some(self.pattern(&mut test.pat, true)), value)]
            }
            (_, condition) => vec![Test(None, self.expr(condition))],
        }
    }

    pub(super) fn branch(&mut self, branch: &mut syn::ExprIf, is_cast: bool) -> TokenStream {
        let outer = self.scope.len();
        let (tests, then) =
            (self.condition(&mut branch.cond), self.block(&mut branch.then_branch, is_cast));
        self.scope.truncate(outer);
        let otherwise = branch
            .else_branch
            .as_mut()
            .map_or(unit(), |(_, otherwise)| self.operand(otherwise, is_cast));
        if let [Test(None, condition)] = &tests[..] {
            return quote!(E::If(&#condition, &#then, &#otherwise));
        }
        let end = self.new_target();
        let attempt = guarded(&tests, quote!(E::Jump(#end, &#then)));
        quote!(E::Labelled(#end, &E::Block(&[#attempt], &#otherwise)))
    }

    pub(super) fn match_expr(&mut self, choice: &mut syn::ExprMatch, is_cast: bool) -> TokenStream {
        let (value, end, subject) =
            (self.expr(&mut choice.expr), self.new_target(), self.locals.len());
        self.locals.push("the value of a `match`".to_owned());
        let is_written =
            choice.arms.iter().any(|arm| arm.pat.to_token_stream().to_string().contains("ref mut"));

        // Each alternative's pattern, its guarded jump, and its value if it has no guard.
        let mut cases = Vec::new();
        for arm in &mut choice.arms {
            let outer = self.scope.len();
            self.alternative_of = Some(outer);
            let mut patterns: Vec<TokenStream> = match &mut arm.pat {
                Pat::Or(alternatives) => {
                    alternatives.cases.iter_mut().map(|case| self.pattern(case, true)).collect()
                }
                pattern => vec![self.pattern(pattern, true)],
            };
            self.alternative_of = None;
            if self.scope.len() == outer && patterns.len() > 1 {
                patterns = vec![quote!(P::Either(&[#(#patterns),*]))];
            }
            let guard = arm.guard.as_mut().map_or(Vec::new(), |(_, guard)| self.condition(guard));
            let body = self.operand(&mut arm.body, is_cast);
            self.scope.truncate(outer);
            arm.comma.get_or_insert_default();
            let attempt = guarded(&guard, quote!(E::Jump(#end, &#body)));
            cases.extend(
                patterns.into_iter().map(|pattern| {
                    (pattern, attempt.clone(), guard.is_empty().then(|| body.clone()))
                }),
            );
        }

        // rustc has made sure that the last case matches, unless it has a guard and is never reached.
        let last = cases.pop_if(|case| case.2.is_some()).map_or(quote!(E::Unreachable), |(pattern, _, body)| {
            quote!(E::Block(&[E::Let(#pattern, Some(&E::Local(#subject)))], &#body))
        });
        let attempts = cases
            .into_iter()
            .map(|(pattern, attempt, _)| quote!(E::When(#pattern, &E::Local(#subject), &#attempt)));
        quote!(E::Labelled(#end, &E::Block(&[E::Alias(#subject, &#value, #is_written), #(#attempts),*], &#last)))
    }
}
