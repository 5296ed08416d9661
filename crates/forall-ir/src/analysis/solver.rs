//! Integer solutions of small linear systems, by Fourier-Motzkin elimination.

use std::collections::BTreeMap;

use num_integer::Integer;

use super::Linear;

/// Elimination can square the number of constraints at each step.
const MOST_CONSTRAINTS: usize = 400;

#[derive(Clone, Debug)]
pub struct System<K> {
    /// Forms that are zero.
    pub zero: Vec<Linear<K>>,
    /// Forms that are zero or more.
    pub nonnegative: Vec<Linear<K>>,
}

#[derive(Debug, PartialEq)]
pub enum Outcome<K> {
    Impossible,
    /// It has been checked against the system. Keys that it lacks are zero.
    Solution(BTreeMap<K, i128>),
    Undecided,
}

/// How to choose a key's value once the keys eliminated after it have theirs.
enum Choice<K> {
    Equal(K, Linear<K>),
    Within(K, Vec<Linear<K>>),
}

impl<K: Copy + Ord> System<K> {
    pub fn new() -> Self {
        Self { zero: Vec::new(), nonnegative: Vec::new() }
    }

    /// This system, with `form >= 0` besides.
    pub fn with(&self, form: Linear<K>) -> Self {
        let mut system = self.clone();
        system.nonnegative.push(form);
        system
    }

    fn substitute(&self, form: impl Fn(K) -> Linear<K>) -> Option<Self> {
        let each = |forms: &[Linear<K>]| -> Option<Vec<_>> {
            forms.iter().map(|old| old.substitute(|key| Some(form(key)))).collect()
        };
        Some(Self { zero: each(&self.zero)?, nonnegative: each(&self.nonnegative)? })
    }

    pub fn is_impossible(&self) -> bool {
        self.solve() == Outcome::Impossible
    }

    pub fn solve(&self) -> Outcome<K> {
        self.try_solve().unwrap_or(Outcome::Undecided)
    }

    fn try_solve(&self) -> Option<Outcome<K>> {
        let mut rest = self.clone();
        let mut choices = Vec::new();
        if !rest.eliminate_equalities(&mut choices)?
            || !rest.eliminate_inequalities(&mut choices)?
        {
            return Some(Outcome::Impossible);
        }
        let mut solution = BTreeMap::new();
        for choice in choices.iter().rev() {
            let (key, value) = choice.choose(&solution)?;
            solution.insert(key, value);
        }
        let value = |form: &Linear<K>| evaluate(form, &solution);
        let holds = self.zero.iter().all(|form| value(form) == Some(0))
            && self.nonnegative.iter().all(|form| value(form).is_some_and(|value| value >= 0));
        holds.then_some(Outcome::Solution(solution))
    }

    /// False if they contradict one another.
    fn eliminate_equalities(&mut self, choices: &mut Vec<Choice<K>>) -> Option<bool> {
        while let Some(form) = self.zero.pop() {
            let factor = common_factor(&form);
            if !form.constant.is_multiple_of(&factor) {
                return Some(false);
            }
            if factor == 0 {
                continue;
            }
            let form = form.divided(factor);
            match form.terms().iter().find(|term| term.1.abs() == 1) {
                Some(&(key, sign)) => {
                    let equal = Linear::term(key).plus_times(-sign, &form)?;
                    *self = self.substitute(|other| {
                        if other == key { equal.clone() } else { Linear::term(other) }
                    })?;
                    choices.push(Choice::Equal(key, equal));
                }
                None => self.nonnegative.extend([form.times(-1)?, form]),
            }
        }
        Some(true)
    }

    /// False if they contradict one another.
    fn eliminate_inequalities(&mut self, choices: &mut Vec<Choice<K>>) -> Option<bool> {
        loop {
            let mut forms: Vec<Linear<K>> = Vec::new();
            for form in &self.nonnegative {
                match form.as_constant() {
                    Some(..0) => return Some(false),
                    Some(_) => {}
                    None => {
                        let form = form.divided(common_factor(form));
                        match forms.iter_mut().find(|other| other.terms() == form.terms()) {
                            Some(other) => other.constant = other.constant.min(form.constant),
                            None => forms.push(form),
                        }
                    }
                }
            }
            if forms.len() > MOST_CONSTRAINTS {
                return None;
            }
            let pairs = |&key: &K| {
                let count = |sign: i128| {
                    forms.iter().filter(|form| form.coefficient(key).signum() == sign).count()
                };
                count(1) * count(-1)
            };
            let Some(key) = forms.iter().flat_map(Linear::keys).min_by_key(pairs) else {
                return Some(true);
            };
            let (bounds, mut rest): (Vec<_>, Vec<_>) =
                forms.into_iter().partition(|form| form.coefficient(key) != 0);
            for lower in bounds.iter().filter(|form| form.coefficient(key) > 0) {
                for upper in bounds.iter().filter(|form| form.coefficient(key) < 0) {
                    rest.push(
                        lower
                            .times(-upper.coefficient(key))?
                            .plus_times(lower.coefficient(key), upper)?,
                    );
                }
            }
            self.nonnegative = rest;
            choices.push(Choice::Within(key, bounds));
        }
    }
}

impl<K: Copy + Ord> Choice<K> {
    /// Takes the value nearest zero, so that reports name the first iterations.
    fn choose(&self, solution: &BTreeMap<K, i128>) -> Option<(K, i128)> {
        match self {
            Self::Equal(key, form) => Some((*key, evaluate(form, solution)?)),
            Self::Within(key, bounds) => {
                let mut least = i128::MIN;
                let mut most = i128::MAX;
                for bound in bounds {
                    let rest = evaluate(bound, solution)?;
                    let coefficient = bound.coefficient(*key);
                    if coefficient > 0 {
                        least = least.max(rest.div_euclid(coefficient).checked_neg()?);
                    } else {
                        most = most.min(rest.div_euclid(-coefficient));
                    }
                }
                (least <= most).then(|| (*key, 0.clamp(least, most)))
            }
        }
    }
}

pub fn evaluate<K: Copy + Ord>(form: &Linear<K>, solution: &BTreeMap<K, i128>) -> Option<i128> {
    form.evaluate(|key| solution.get(&key).copied().unwrap_or(0))
}

fn common_factor<K: Copy + Ord>(form: &Linear<K>) -> i128 {
    form.terms().iter().fold(0, |factor, term| factor.gcd(&term.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn form([x, y, constant]: [i128; 3]) -> Linear<char> {
        let x = Linear::constant(constant).plus_times(x, &Linear::term('x')).unwrap();
        x.plus_times(y, &Linear::term('y')).unwrap()
    }

    #[test]
    fn agrees_with_a_search_of_a_small_box() {
        let inside_box = [[1, 0, 0], [0, 1, 0], [-1, 0, 5], [0, -1, 5]].map(form).to_vec();
        let (mut solved, mut refuted) = (0, 0);
        for code in 0..7_i128.pow(5) {
            let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(|digit| code / 7_i128.pow(digit) % 7 - 3);
            let system = System { zero: vec![form([a, b, c])], nonnegative: inside_box.clone() }
                .with(form([d, e, -2]));
            let exists = (0..36)
                .any(|p| a * (p / 6) + b * (p % 6) + c == 0 && d * (p / 6) + e * (p % 6) >= 2);
            match system.solve() {
                Outcome::Solution(_) => {
                    assert!(exists, "{system:?}");
                    solved += 1;
                }
                Outcome::Impossible => {
                    assert!(!exists, "{system:?}");
                    refuted += 1;
                }
                Outcome::Undecided => assert!(a.abs() > 1 && b.abs() > 1, "{system:?}"),
            }
        }
        assert!(solved > 1000 && refuted > 1000);
    }
}
