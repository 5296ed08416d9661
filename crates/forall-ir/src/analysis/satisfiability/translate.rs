//! States integers as linear forms in numbered unknowns, with Rust's wrapping.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Choice;
use crate::analysis::solver::System;
use crate::analysis::{
    Combination, Conjunct, Definitions, Interval, Linear, comparisons, fits, range_of,
};
use crate::{CompareOp, Constant, Op, Scalar, Value, eval};

pub(super) type Form = Linear<usize>;

/// A bound beyond this says nothing, and would only overflow the solver's arithmetic.
const USEFUL_BOUND: i128 = 1 << 72;
pub(super) const UNBOUNDED: Interval = [-(1 << 100), 1 << 100];
/// Each pair of products costs a choice.
const MOST_PRODUCTS: usize = 12;

fn is_finite(end: &i128) -> bool {
    end.unsigned_abs() < UNBOUNDED[1].unsigned_abs()
}

pub struct Formula<'f> {
    definitions: Definitions<'f>,
    pub(super) system: System<usize>,
    /// In the order in which the search prefers them.
    pub(super) choices: Vec<Choice>,
    /// Of each unknown, as far as `system` shows it.
    ranges: Vec<Interval>,
    /// For each value, a form that equals it, and one that does so modulo the range of its type.
    exact: FxHashMap<Value, Form>,
    modular: FxHashMap<Value, Form>,
    /// The unknowns that stand for the product of two others, the lesser first.
    products: BTreeMap<usize, [usize; 2]>,
    /// For each amount of a shift, two to its power.
    pub(super) powers: BTreeMap<Value, Form>,
}

impl<'f> Formula<'f> {
    /// `given` has the parameters whose values are known.
    pub fn new(
        definitions: Definitions<'f>,
        given: impl Iterator<Item = (Value, Constant)>,
    ) -> Self {
        Self {
            definitions,
            system: System::new(),
            choices: Vec::new(),
            ranges: Vec::new(),
            exact: given.map(|(value, number)| (value, Form::constant(number.as_i128()))).collect(),
            modular: FxHashMap::default(),
            products: BTreeMap::new(),
            powers: BTreeMap::new(),
        }
    }

    /// Conditions that bound the parameters should come first, since they save cases in later ones.
    pub fn require(&mut self, condition: Value) {
        for part in comparisons(&self.definitions, condition, true) {
            let cases = match part {
                Conjunct::Compare(op, a, b) => self.comparison(op, a, b, true),
                Conjunct::Other(condition, outcome) => {
                    let gap = self.exact(condition).offset(-i128::from(outcome));
                    gap.map(|gap| vec![System::of([gap], [])])
                }
            };
            cases.into_iter().for_each(|cases| self.choose(cases));
        }
        self.narrow_ranges();
    }

    /// Requires two indices of type `u64` to be equal. A product of two unknowns in them is taken not
    /// to wrap, as in `Affine`: it is a number of rows times their length.
    pub fn require_same_index(&mut self, a: Value, b: Value) -> Option<()> {
        let gap = self.modular(a).minus(&self.modular(b))?;
        if !gap.keys().any(|key| self.products.contains_key(&key)) {
            let gap = self.wrapped(&gap, Scalar::U64)?;
            self.system.zero.push(gap);
        } else {
            let known = self.choices.len();
            self.factorize(&gap);
            let added = self.choices.len() - known;
            self.choices.rotate_right(added);
            self.system.zero.push(gap);
        }
        Some(())
    }

    /// What a solution makes of a parameter. One that no condition mentions is zero.
    pub fn value_in(&self, solution: &BTreeMap<usize, i128>, param: Value) -> Constant {
        let number = |form: &Form| form.evaluate(|key| solution.get(&key).copied().unwrap_or(0));
        Constant::of(self.scalar(param), self.exact.get(&param).and_then(number).unwrap_or(0))
    }

    pub(super) fn scalar(&self, value: Value) -> Scalar {
        self.definitions.function.values.scalar(value)
    }

    pub(super) fn unknown(&mut self, [least, most]: Interval) -> Form {
        let form = Form::term(self.ranges.len());
        self.ranges.push([least, most]);
        let bounds = [form.offset(-least), form.times(-1).and_then(|form| form.offset(most))];
        let useful = bounds.into_iter().flatten().filter(|form| form.constant.abs() < USEFUL_BOUND);
        self.system.nonnegative.extend(useful);
        form
    }

    /// Any value of the type.
    fn any(&mut self, scalar: Scalar) -> Form {
        self.unknown(if scalar.bits() > 64 { UNBOUNDED } else { range_of(scalar) })
    }

    /// An end that is `UNBOUNDED`'s stands for infinity.
    pub(super) fn interval(&self, form: &Form) -> Interval {
        let end = |sign: i128| {
            let sum = form.terms().iter().try_fold(form.constant, |sum, &(key, coefficient)| {
                let end = self.ranges[key][usize::from(coefficient.signum() == sign)];
                sum.checked_add(coefficient.checked_mul(Some(end).filter(is_finite)?)?)
            });
            sum.filter(is_finite).unwrap_or(sign * UNBOUNDED[1])
        };
        [end(-1), end(1)]
    }

    /// Adds a choice, less the cases that the ranges rule out.
    pub(super) fn choose(&mut self, mut cases: Choice) {
        let first = cases[0].clone();
        cases.retain(|case| {
            case.nonnegative.iter().all(|form| self.interval(form)[1] >= 0)
                && case.zero.iter().map(|form| self.interval(form)).all(|[a, b]| a <= 0 && 0 <= b)
        });
        match &cases[..] {
            [] => self.system = self.system.and(&first),
            [only] => self.system = self.system.and(only),
            _ => self.choices.push(cases),
        }
    }

    /// Bounds each unknown of a constraint by the ranges of the others.
    fn narrow_ranges(&mut self) {
        for form in self.system.nonnegative.iter().chain(self.system.nonnegative.iter().rev()) {
            for &(key, coefficient) in form.terms().iter().filter(|term| term.1.abs() == 1) {
                let slack = self.interval(&form.retaining(|other| other != key))[1];
                let [least, most] = &mut self.ranges[key];
                match coefficient {
                    _ if slack.unsigned_abs() >= USEFUL_BOUND as u128 => {}
                    1 => *least = (*least).max(-slack).min(*most),
                    _ => *most = (*most).min(slack).max(*least),
                }
            }
        }
    }

    /// For an integer or a `bool`.
    pub(super) fn exact(&mut self, value: Value) -> Form {
        if let Some(known) = self.exact.get(&value) {
            return known.clone();
        }
        let (modular, scalar) = (self.modular(value), self.scalar(value));
        let form = self.wrapped(&modular, scalar).unwrap_or_else(|| self.any(scalar));
        self.exact.insert(value, form.clone());
        form
    }

    pub(super) fn modular(&mut self, value: Value) -> Form {
        if let Some(known) = self.modular.get(&value).or(self.exact.get(&value)) {
            return known.clone();
        }
        let form = self.definition(value).unwrap_or_else(|| self.any(self.scalar(value)));
        self.modular.insert(value, form.clone());
        form
    }

    /// `None` for a parameter, and for what is too hard to state.
    fn definition(&mut self, value: Value) -> Option<Form> {
        let scalar = self.scalar(value);
        if scalar == Scalar::U128 {
            return None;
        }
        if let Some(constant) = self.definitions.function.values.constant(value) {
            return Some(Form::constant(constant.as_i128()));
        }
        let (op, args) = self.definitions.op(value)?;
        if args.iter().any(|&arg| self.scalar(arg).is_float() || self.scalar(arg) == Scalar::U128) {
            return None;
        }
        let forms: Vec<Form> = args.iter().map(|&arg| self.modular(arg)).collect();
        let known = |k: usize| Some(Constant::of(self.scalar(args[k]), forms[k].as_constant()?));
        if let Some(known) = (0..args.len()).map(known).collect::<Option<Vec<Constant>>>() {
            return eval::apply(op, &known, scalar).map(|result| Form::constant(result.as_i128()));
        }
        // Adding `usize::MAX` is meant as subtracting 1.
        let signed = |k: usize| known(k).map(Constant::sign_extended);
        match (op, Combination::of(op, scalar.bits(), signed)) {
            (_, Some(linear)) => {
                linear.form(|k| Some(signed(k).map_or_else(|| forms[k].clone(), Form::constant)))
            }
            (Op::Cast | Op::Bitcast, _) if self.scalar(args[0]).bits() >= scalar.bits() => {
                Some(forms[0].clone())
            }
            _ => self.operation(op, args, scalar),
        }
    }

    /// The number of the type that equals `form` modulo the type's range.
    pub(super) fn wrapped(&mut self, form: &Form, scalar: Scalar) -> Option<Form> {
        let interval = self.interval(form);
        if scalar.bits() > 64 {
            return interval.iter().all(is_finite).then(|| form.clone());
        }
        if fits(interval, scalar) {
            return Some(form.clone());
        }
        let [least, most] = range_of(scalar);
        let period = most - least + 1;
        let [first, last] = interval.map(|end| end.saturating_sub(least).div_euclid(period));
        if first == last {
            return form.offset(first.checked_mul(-period)?);
        }
        // Nearly always it has not wrapped, and that case needs no large coefficient.
        let number = self.unknown([least, most]);
        let turns = self.unknown(UNBOUNDED);
        let gap = form.minus(&number)?;
        let rest = gap.plus_times(-period, &turns)?;
        let mut cases = vec![System::of([gap], [])];
        for (sign, is_possible) in [(1, last > 0), (-1, first < 0)] {
            let beyond = turns.times(sign)?.offset(-1)?;
            cases.extend(is_possible.then(|| System::of([rest.clone()], [beyond])));
        }
        self.choose(cases);
        Some(number)
    }

    /// The cases in which `a op b` has this outcome.
    pub(super) fn comparison(
        &mut self,
        op: CompareOp,
        a: Value,
        b: Value,
        outcome: bool,
    ) -> Option<Choice> {
        let gap = self.exact(b).minus(&self.exact(a))?;
        let above = |least: i128| Some(System::of([], [gap.offset(-least)?]));
        let below = |most: i128| Some(System::of([], [gap.times(-1)?.offset(most)?]));
        Some(match (op, outcome) {
            (CompareOp::Eq, true) | (CompareOp::Ne, false) => vec![System::of([gap.clone()], [])],
            (CompareOp::Eq, false) | (CompareOp::Ne, true) => vec![above(1)?, below(-1)?],
            (CompareOp::Lt, true) => vec![above(1)?],
            (CompareOp::Lt, false) => vec![below(0)?],
            (CompareOp::Le, true) => vec![above(0)?],
            (CompareOp::Le, false) => vec![below(-1)?],
        })
    }

    /// Multiplies out, with an unknown for each product of two.
    pub(super) fn product(&mut self, a: &Form, b: &Form) -> Option<Form> {
        let mut sum = a.times(b.constant)?.plus_times(a.constant, &b.offset(-b.constant)?)?;
        for (&(x, p), &(y, q)) in
            a.terms().iter().flat_map(|x| b.terms().iter().map(move |y| (x, y)))
        {
            let factors = [x.min(y), x.max(y)];
            let known = self.products.iter().find(|known| *known.1 == factors);
            let product = match known.map(|known| Form::term(*known.0)) {
                Some(product) => product,
                None if self.products.len() == MOST_PRODUCTS => return None,
                None => {
                    let [[a, most_a], [b, most_b]] = factors.map(|factor| self.ranges[factor]);
                    let most = most_a.saturating_mul(most_b).min(UNBOUNDED[1]);
                    self.products.insert(self.ranges.len(), factors);
                    self.unknown(if a.min(b) >= 0 { [0, most] } else { UNBOUNDED })
                }
            };
            sum = sum.plus_times(p.checked_mul(q)?, &product)?;
        }
        Some(sum)
    }

    /// Adds what is known of each product, and of the difference of each two.
    pub(super) fn relate_products(&mut self) {
        let keys: Vec<usize> = self.products.keys().copied().collect();
        for (k, &a) in keys.iter().enumerate() {
            for &b in &keys[..k] {
                self.factorize(&Form::term(a).minus(&Form::term(b)).expect("it is small"));
                self.squares(a, b).into_iter().for_each(|cases| self.choose(cases));
            }
        }
        keys.iter().for_each(|&key| self.factorize(&Form::term(key)));
    }

    /// If both products are squares, as in a packed triangle: the cases of the order of their roots.
    fn squares(&self, a: usize, b: usize) -> Option<Choice> {
        let root = |key: usize| match self.products[&key] {
            [x, y] if x == y && self.ranges[x][0] >= 0 => Some(Form::term(x)),
            _ => None,
        };
        let [x, y] = [root(a)?, root(b)?];
        let (gap, roots) = (Form::term(a).minus(&Form::term(b))?, x.minus(&y)?);
        let apart = |sign: i128, lesser: &Form| {
            let excess = gap.times(sign)?.plus_times(-2, lesser)?.offset(-1)?;
            Some(System::of([], [roots.times(sign)?.offset(-1)?, excess]))
        };
        Some(vec![apart(1, &y)?, apart(-1, &x)?, System::of([gap.clone(), roots.clone()], [])])
    }

    /// For each factor that all products in `form` share, as `n` in `i n - j n`, adds what their sum is
    /// when its *cofactor* `i - j` is small, and what it is at least when that is large.
    fn factorize(&mut self, form: &Form) {
        let products = form.retaining(|key| self.products.contains_key(&key));
        let mut factors: Vec<usize> = products.keys().flat_map(|key| self.products[&key]).collect();
        factors.sort_unstable();
        factors.dedup();
        let has = |product: usize, factor: usize| self.products[&product].contains(&factor);
        let counts = factors.iter().map(|&f| products.keys().filter(|&key| has(key, f)).count());
        let wanted = products.terms().len().min(2);
        let shared: Vec<usize> = factors
            .iter()
            .zip(counts)
            .filter(|each| each.1 >= wanted)
            .map(|each| *each.0)
            .collect();
        for factor in shared {
            let sum = products.retaining(|key| self.products[&key].contains(&factor));
            let sum = sum.offset(-sum.constant).expect("it is small").primitive();
            let cofactor = sum.renamed(|key| self.products[&key].iter().sum::<usize>() - factor);
            if let Some(cases) = self.multiples(&sum, &cofactor, factor) {
                self.choose(cases);
                self.factorize(&cofactor);
            }
        }
    }

    /// The cases of `sum = cofactor × factor`.
    fn multiples(&self, sum: &Form, cofactor: &Form, factor: usize) -> Option<Choice> {
        let excess = |times: i128| {
            Some([cofactor.offset(-times)?, sum.plus_times(-times, &Form::term(factor))?])
        };
        let mut cases: Choice = [0, 1, -1]
            .into_iter()
            .map(|k| Some(System::of(excess(k)?, [])))
            .collect::<Option<_>>()?;
        for sign in [1, -1] {
            let [far, beyond] = excess(2 * sign)?.map(|form| form.times(sign));
            let beyond = beyond.filter(|_| self.ranges[factor][0] >= 0);
            cases.push(System::of([], beyond.into_iter().chain([far?])));
        }
        Some(cases)
    }
}
