//! Whether some values of a function's parameters make its conditions true.
//!
//! The function is straight-line integer arithmetic. `translate` states it as linear constraints, and
//! as *choices* among such, as for a `min` or for a sum that may wrap. The search here solves the
//! constraints alone, and splits into cases only on a choice that the solution breaks.
//!
//! The constraints allow all that the arithmetic can do, and perhaps more. So "impossible" is a
//! proof, while a solution is a guess that its user must try out.

mod operations;
mod translate;

use std::collections::BTreeMap;

use super::solver::{Outcome, System};
pub use translate::Formula;

/// A system that stays undecided has mostly grown to the solver's limit, and taken as long as many others.
const FUEL_OF_A_FAILURE: usize = 30;

/// At least one of the cases holds.
type Choice = Vec<System<usize>>;

impl Formula<'_> {
    /// `fuel` is the most systems to solve.
    pub fn solve(&mut self, fuel: &mut usize) -> Outcome<usize> {
        self.relate_products();
        let open: Vec<&Choice> = self.choices.iter().collect();
        search(&self.system, &open, fuel)
    }
}

fn search(system: &System<usize>, open: &[&Choice], fuel: &mut usize) -> Outcome<usize> {
    let Some(left) = fuel.checked_sub(1) else {
        return Outcome::Undecided;
    };
    *fuel = left;
    let outcome = system.solve();
    if outcome == Outcome::Undecided {
        *fuel = fuel.saturating_sub(FUEL_OF_A_FAILURE);
    }
    let is_broken = |choice: &&Choice, solution: &BTreeMap<usize, i128>| {
        !choice.iter().any(|case| case.holds(solution))
    };
    let next = match &outcome {
        Outcome::Impossible => None,
        Outcome::Solution(solution) => open.iter().position(|choice| is_broken(choice, solution)),
        Outcome::Undecided => (!open.is_empty()).then_some(0),
    };
    let Some(next) = next else {
        return outcome;
    };
    let rest = [&open[..next], &open[next + 1..]].concat();
    let mut outcomes = open[next].iter().map(|case| search(&system.and(case), &rest, fuel));
    outcomes.find(|outcome| *outcome != Outcome::Impossible).unwrap_or(Outcome::Impossible)
}
