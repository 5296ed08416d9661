//! `match` and `if let`, as a series of tests of which the first to pass jumps out with its value.

use forall_tree::{Bound, Expr as E, Pattern as P};
use quote::ToTokens;
use syn::{BinOp, Expr, Pat};

use super::Recorder;
use super::expr::bare;

/// A part of a condition: a `bool`, or a value with a pattern.
pub struct Test(Option<P>, E);

/// Runs `body` if all tests pass.
pub fn guarded(tests: &[Test], body: E) -> E {
    tests.iter().rev().fold(body, |body, Test(pattern, value)| match pattern {
        Some(pattern) => E::When(pattern.clone(), value.clone().into(), body.into()),
        None => E::If(value.clone().into(), body.into(), E::UNIT.into()),
    })
}

const MOST_ALTERNATIVES: usize = 64;

/// Whether no value can match both.
fn are_disjoint(a: &P, b: &P) -> bool {
    let number = |bound: &Bound| {
        if let Bound::Number(digits) = bound { digits.parse::<i128>().ok() } else { None }
    };
    let span = |pattern: &P| match pattern {
        P::Equal(bound) => number(bound).map(|number| (number, number)),
        P::Range { start: Some(start), end: Some(end), inclusive } => {
            Some((number(start)?, number(end)?.saturating_sub(i128::from(!inclusive))))
        }
        _ => None,
    };
    match (a, b, span(a).zip(span(b))) {
        (.., Some((a, b))) => a.1 < b.0 || b.1 < a.0,
        (P::Named(a, _), P::Named(b, _), _) => {
            a.variant.or(b.variant).is_none() && a.text != b.text
        }
        _ => false,
    }
}

/// Patterns of which as many match a value as there are ways in which `pattern` does. There may be
/// fewer, if they are more than `MOST_ALTERNATIVES`.
fn overlapping_alternatives(mut pattern: P) -> Vec<P> {
    if let P::Either(each) = &pattern {
        let all: Vec<P> = each.iter().cloned().flat_map(overlapping_alternatives).collect();
        let overlap =
            (0..all.len()).any(|k| all[..k].iter().any(|other| !are_disjoint(other, &all[k])));
        return if overlap { all } else { vec![pattern] };
    }
    let choices: Vec<Vec<P>> = pattern
        .children_mut()
        .into_iter()
        .map(|child| overlapping_alternatives(child.clone()))
        .collect();
    let mut all = vec![pattern];
    for (position, choices) in choices.iter().enumerate() {
        let with = |(whole, choice): (&P, &P)| {
            let mut whole = whole.clone();
            *whole.children_mut().swap_remove(position) = choice.clone();
            whole
        };
        let pairs = all.iter().flat_map(|whole| choices.iter().map(move |choice| (whole, choice)));
        all = pairs.take(MOST_ALTERNATIVES + 1).map(with).collect();
    }
    all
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
                let written = Pat::clone(&test.pat);
                let pattern = self.pattern(&mut test.pat, true);
                self.tie_variants(&written, &mut test.expr);
                vec![Test(Some(pattern), value)]
            }
            (_, condition) => vec![Test(None, self.expr(condition))],
        }
    }

    pub(super) fn branch(&mut self, branch: &mut syn::ExprIf, is_cast: bool) -> E {
        let outer = self.scope.len();
        let tests = self.condition(&mut branch.cond);
        let then = self.block(&mut branch.then_branch, is_cast);
        self.scope.truncate(outer);
        let otherwise = branch
            .else_branch
            .as_mut()
            .map_or(E::UNIT, |(_, otherwise)| self.operand(otherwise, is_cast));
        if let [Test(None, condition)] = &tests[..] {
            return E::If(condition.clone().into(), then.into(), otherwise.into());
        }
        let end = self.new_target();
        let attempt = guarded(&tests, E::Jump(end, then.into()));
        E::Labelled(end, E::Block(vec![attempt], otherwise.into()).into())
    }

    pub(super) fn match_expr(&mut self, choice: &mut syn::ExprMatch, is_cast: bool) -> E {
        let value = self.expr(&mut choice.expr);
        let end = self.new_target();
        let subject = self.locals.len();
        self.locals.push("the value of a `match`".to_owned());
        let is_written =
            choice.arms.iter().any(|arm| arm.pat.to_token_stream().to_string().contains("ref mut"));

        // Each alternative's pattern, its guarded jump, and its value if it has no guard.
        let mut cases = Vec::new();
        for arm in &mut choice.arms {
            let outer = self.scope.len();
            let written = arm.pat.clone();
            self.alternative_of = Some(outer);
            let mut patterns: Vec<P> = match &mut arm.pat {
                Pat::Or(alternatives) => {
                    alternatives.cases.iter_mut().map(|case| self.pattern(case, true)).collect()
                }
                pattern => vec![self.pattern(pattern, true)],
            };
            self.alternative_of = None;
            self.tie_variants(&written, &mut choice.expr);
            if self.scope.len() == outer && patterns.len() > 1 {
                patterns = vec![P::Either(patterns)];
            }
            // Rust tries the guard again for each alternative that matches.
            if arm.guard.is_some() {
                patterns = patterns.into_iter().flat_map(overlapping_alternatives).collect();
                if patterns.len() > MOST_ALTERNATIVES {
                    self.refuse(&arm.pat, format!("in a kernel, an arm with a guard has at most {MOST_ALTERNATIVES} alternatives that may overlap"));
                }
            }
            let guard = arm.guard.as_mut().map_or(Vec::new(), |(_, guard)| self.condition(guard));
            let body = self.operand(&mut arm.body, is_cast);
            self.scope.truncate(outer);
            arm.comma.get_or_insert_default();
            let attempt = guarded(&guard, E::Jump(end, body.clone().into()));
            cases.extend(
                patterns.into_iter().map(|pattern| {
                    (pattern, attempt.clone(), guard.is_empty().then(|| body.clone()))
                }),
            );
        }

        // rustc has made sure that the last case matches, unless it has a guard and is never reached.
        let last =
            cases.pop_if(|case| case.2.is_some()).map_or(E::Unreachable, |(pattern, _, body)| {
                E::Block(
                    vec![E::Let(pattern, Some(E::Local(subject).into()))],
                    body.expect("it has no guard").into(),
                )
            });
        let attempts = cases.into_iter().map(|(pattern, attempt, _)| {
            E::When(pattern, E::Local(subject).into(), attempt.into())
        });
        let steps = std::iter::once(E::Alias(subject, value.into(), is_written)).chain(attempts);
        E::Labelled(end, E::Block(steps.collect(), last.into()).into())
    }
}
