//! Integer solutions of small linear systems, by Fourier-Motzkin elimination.

use std::collections::BTreeMap;

use num_integer::Integer;

use super::Linear;

/// Elimination can square the number of constraints at each step.
const MOST_CONSTRAINTS: usize = 400;
/// The most times to split a system that has solutions in fractions, but perhaps none in integers.
const MOST_SPLITS: usize = 8;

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

    pub fn of(
        zero: impl IntoIterator<Item = Linear<K>>,
        nonnegative: impl IntoIterator<Item = Linear<K>>,
    ) -> Self {
        Self { zero: zero.into_iter().collect(), nonnegative: nonnegative.into_iter().collect() }
    }

    /// The constraints of both.
    pub fn and(&self, other: &Self) -> Self {
        Self {
            zero: [&self.zero[..], &other.zero].concat(),
            nonnegative: [&self.nonnegative[..], &other.nonnegative].concat(),
        }
    }

    pub fn holds(&self, solution: &BTreeMap<K, i128>) -> bool {
        let value = |form: &Linear<K>| evaluate(form, solution);
        self.zero.iter().all(|form| value(form) == Some(0))
            && self.nonnegative.iter().all(|form| value(form).is_some_and(|value| value >= 0))
    }

    /// This system, with `form >= 0` besides.
    pub fn with(&self, form: Linear<K>) -> Self {
        let mut system = self.clone();
        system.nonnegative.push(form);
        system
    }

    /// Replaces `key` by a form everywhere.
    fn replace(&mut self, key: K, by: &Linear<K>) -> Option<()> {
        let change = by.minus(&Linear::term(key))?;
        for form in self.zero.iter_mut().chain(&mut self.nonnegative) {
            let factor = form.coefficient(key);
            if factor != 0 {
                *form = form.plus_times(factor, &change)?;
            }
        }
        Some(())
    }

    pub fn is_impossible(&self) -> bool {
        self.solve() == Outcome::Impossible
    }

    pub fn solve(&self) -> Outcome<K> {
        self.try_solve(&mut { MOST_SPLITS }).unwrap_or(Outcome::Undecided)
    }

    fn try_solve(&self, splits: &mut usize) -> Option<Outcome<K>> {
        let mut rest = self.clone();
        let mut choices = Vec::new();
        while !rest.zero.is_empty() || !rest.nonnegative.is_empty() {
            if !rest.eliminate_equalities(&mut choices)? || !rest.eliminate_keys(&mut choices)? {
                return Some(Outcome::Impossible);
            }
        }
        let mut solution = BTreeMap::new();
        for (step, choice) in choices.iter().enumerate().rev() {
            let Some((key, value)) = choice.choose(&solution) else {
                return self.split(&choices[..=step], &solution, splits);
            };
            solution.insert(key, value);
        }
        self.holds(&solution).then_some(Outcome::Solution(solution))
    }

    /// The last of `choices` has no integer to take. So this fixes one of the keys that bound it, or else
    /// keeps that key from the value that it has in `solution`.
    fn split(
        &self,
        choices: &[Choice<K>],
        solution: &BTreeMap<K, i128>,
        splits: &mut usize,
    ) -> Option<Outcome<K>> {
        *splits = splits.checked_sub(1)?;
        let (Choice::Within(own, bounds), earlier) = choices.split_last()? else {
            return None;
        };
        let key = bounds.iter().flat_map(Linear::keys).find(|key| key != own)?;
        // The key may stand for a sum of the system's own, since equalities change variables.
        let mut gap = Linear::term(key).offset(-solution.get(&key).copied().unwrap_or(0))?;
        for choice in earlier.iter().rev() {
            if let Choice::Equal(changed, form) = choice
                && form.coefficient(*changed) != 0
            {
                let shift = Linear::term(*changed).minus(form)?;
                gap = gap.plus_times(gap.coefficient(*changed), &shift)?;
            }
        }
        let cases = [
            Self::of([], [gap.offset(-1)?]),
            Self::of([], [gap.times(-1)?.offset(-1)?]),
            Self::of([gap], []),
        ];
        let mut outcomes = cases.iter().rev().map(|case| self.and(case).try_solve(splits));
        let found = outcomes.find(|outcome| *outcome != Some(Outcome::Impossible));
        found.unwrap_or(Some(Outcome::Impossible))
    }

    /// False if they contradict one another.
    fn eliminate_equalities(&mut self, choices: &mut Vec<Choice<K>>) -> Option<bool> {
        while let Some(form) = self.zero.pop() {
            let factor = form.common_factor();
            if !form.constant.is_multiple_of(&factor) {
                return Some(false);
            }
            if factor == 0 {
                continue;
            }
            let form = form.primitive();
            let &(key, least) = form.terms().iter().min_by_key(|term| term.1.abs())?;
            let equal = if least.abs() == 1 {
                Linear::term(key).plus_times(-least, &form)?
            } else {
                // A step of Euclid's algorithm: this change of variable leaves only the remainders.
                let mut others = form.terms().iter().filter(|term| term.0 != key);
                let shifted = others.try_fold(Linear::term(key), |sum, &(other, coefficient)| {
                    sum.plus_times(-coefficient.div_euclid(least), &Linear::term(other))
                });
                self.zero.push(form.clone());
                shifted?
            };
            self.replace(key, &equal)?;
            choices.push(Choice::Equal(key, equal));
        }
        Some(true)
    }

    /// Eliminates some keys from the inequalities, or finds an equality among them. False if they contradict
    /// one another.
    fn eliminate_keys(&mut self, choices: &mut Vec<Choice<K>>) -> Option<bool> {
        let mut forms: Vec<Linear<K>> = Vec::new();
        for form in std::mem::take(&mut self.nonnegative) {
            match form.as_constant() {
                Some(..0) => return Some(false),
                Some(_) => {}
                None => forms.push(form.primitive()),
            }
        }
        forms.sort_unstable_by(|a, b| (a.terms(), a.constant).cmp(&(b.terms(), b.constant)));
        forms.dedup_by(|weaker, stronger| weaker.terms() == stronger.terms());
        if forms.len() > MOST_CONSTRAINTS {
            return None;
        }
        let is_tight = |form: &&Linear<K>| {
            let opposite = || form.terms().iter().map(|&(key, coefficient)| (key, -coefficient));
            let found =
                forms.binary_search_by(|other| other.terms().iter().copied().cmp(opposite()));
            found.is_ok_and(|k| forms[k].constant.saturating_add(form.constant) <= 0)
        };
        self.zero
            .extend(forms.iter().filter(|form| form.terms()[0].1 > 0).filter(is_tight).cloned());
        if !self.zero.is_empty() {
            self.nonnegative = forms;
            return Some(true);
        }

        // Each use of a key has its coefficient, and the position of its form.
        let uses = forms
            .iter()
            .enumerate()
            .flat_map(|(k, form)| form.terms().iter().map(move |&term| (term, k)));
        let mut uses: Vec<((K, i128), usize)> = uses.collect();
        uses.sort_unstable_by_key(|each| each.0.0);
        let mut keys: Vec<_> =
            uses.chunk_by(|a, b| a.0.0 == b.0.0).map(|uses| (cost(uses), uses)).collect();
        keys.sort_by_key(|key| key.0);
        let mut forms: Vec<Option<Linear<K>>> = forms.into_iter().map(Some).collect();
        // After the cheapest key come those that cost nothing and share no constraint with the earlier ones.
        for (rank, ((is_inexact, growth), uses)) in keys.into_iter().enumerate() {
            if rank > 0 && (is_inexact || growth > 0) {
                break;
            }
            if uses.iter().any(|each| forms[each.1].is_none()) {
                continue;
            }
            let key = uses[0].0.0;
            let bounds: Vec<Linear<K>> =
                uses.iter().filter_map(|each| forms[each.1].take()).collect();
            for lower in bounds.iter().filter(|form| form.coefficient(key) > 0) {
                for upper in bounds.iter().filter(|form| form.coefficient(key) < 0) {
                    let [a, b] = [lower.coefficient(key), -upper.coefficient(key)];
                    let common = if a == 1 || b == 1 { 1 } else { a.gcd(&b) };
                    // Leaving out a constraint that overflows can only add solutions, and those are checked.
                    self.nonnegative.extend(match b / common {
                        1 => lower.plus_times(a / common, upper),
                        factor => {
                            lower.times(factor).and_then(|sum| sum.plus_times(a / common, upper))
                        }
                    });
                }
            }
            choices.push(Choice::Within(key, bounds));
        }
        self.nonnegative.extend(forms.into_iter().flatten());
        Some(true)
    }
}

/// Of eliminating a key: whether it may add solutions, and how many constraints it adds. It is exact over
/// the integers unless the key has a coefficient other than 1 in both a lower and an upper bound.
fn cost<K>(uses: &[((K, i128), usize)]) -> (bool, isize) {
    let side = |sign: i128| uses.iter().map(move |each| each.0.1 * sign).filter(|&size| size > 0);
    let [lower, upper] = [1, -1].map(|sign| side(sign).count() as isize);
    ([1, -1].into_iter().all(|sign| side(sign).any(|size| size > 1)), lower * upper - lower - upper)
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

fn evaluate<K: Copy + Ord>(form: &Linear<K>, solution: &BTreeMap<K, i128>) -> Option<i128> {
    form.evaluate(|key| solution.get(&key).copied().unwrap_or(0))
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
                Outcome::Undecided => panic!("{system:?}"),
            }
        }
        assert!(solved > 1000 && refuted > 1000);
    }
}
