//! The question whether two accesses touch one element in different iterations, as a small function.
//!
//! ```text
//! forall i in 0..n {                   fn |n, i, j| {
//!     a[(i + 1) % n] = a[i]      =>        yield i < n, j < n,  (i + 1) % n, j,  i != j
//! }                                    }
//! ```
//!
//! Its parameters are the loop indices of both iterations, whatever they load, and its *inputs*: values
//! that are known when the loop starts. `iterations` builds it. It is plain IR, so a program can keep it
//! and ask again at each launch.

use crate::analysis::Definitions;
use crate::analysis::satisfiability::Formula;
use crate::analysis::solver::Outcome;
use crate::{BinaryOp, Constant, Function, Op, Value, eval, syntax};

#[derive(Debug)]
pub struct Query {
    /// It yields the parts of a `Parts`, one after another.
    pub(super) function: Function,
    /// How many values each part has.
    pub(super) lens: Vec<usize>,
    /// The positions of the inputs among the parameters.
    pub(super) inputs: Vec<usize>,
    /// Whether both accesses surely run if the conditions hold, unless something panics first.
    pub is_exact: bool,
}

syntax!(struct Query { lens, inputs, is_exact, function });

#[derive(Default)]
pub(super) struct Parts {
    /// Conditions that bound the loop indices.
    pub ranges: Vec<Value>,
    /// Pairs that must be equal.
    pub indices: Vec<Value>,
    pub conditions: Vec<Value>,
    /// The rest is for a report: the element, and the indices of each iteration.
    pub element: Vec<Value>,
    pub iterations: [Vec<Value>; 2],
    /// What the two accesses store, if that can be told.
    pub stored: Vec<Value>,
}

impl Parts {
    pub fn all(&self) -> [&[Value]; 7] {
        let Self { ranges, indices, conditions, element, iterations: [a, b], stored } = self;
        [ranges, indices, conditions, element, a, b, stored]
    }
}

pub enum Answer {
    Never,
    Witness(Witness),
    Unknown,
}

/// Two actual iterations that touch one element.
pub struct Witness {
    pub element: Vec<usize>,
    pub iterations: [Vec<usize>; 2],
    /// Whether both are known to store, and their bits differ.
    pub stores_differ: bool,
}

impl Query {
    /// Queries with the same text have the same answers.
    pub fn text(&self) -> String {
        format!("{:?} {:#}", self.lens, self.function)
    }

    /// Whether it is exact, and its indices and conditions have only sums and products.
    pub fn is_affine(&self) -> bool {
        use BinaryOp::{Div, Max, Min, Rem, Shr};
        let bends = |op: &Op| {
            matches!(op, Op::Wrap | Op::Select | Op::Binary(Div | Rem | Shr | Min | Max, _))
        };
        self.is_exact && !self.function.body.any(&|inst| bends(&inst.op))
    }

    /// `fuel` bounds the work, in linear systems solved.
    pub fn answer(&self, inputs: &[Constant], fuel: &mut usize) -> Answer {
        let body = &self.function.body;
        let mut yields = &body.yields[..];
        let parts = self.lens.iter().map(|&len| yields.split_off(..len).expect("it has them"));
        let [ranges, indices, conditions, element, first, second, stored] =
            parts.collect::<Vec<_>>().try_into().expect("seven parts");

        let given = self.inputs.iter().map(|&k| body.params[k]).zip(inputs.iter().copied());
        let mut formula = Formula::new(Definitions::new(&self.function), given);
        ranges.iter().for_each(|&condition| formula.require(condition));
        for pair in indices.chunks(2) {
            formula.require_same_index(pair[0], pair[1]);
        }
        conditions.iter().for_each(|&condition| formula.require(condition));
        let solution = match formula.solve(fuel) {
            Outcome::Impossible => return Answer::Never,
            Outcome::Solution(solution) if self.is_exact => solution,
            _ => return Answer::Unknown,
        };

        let values = self.evaluate(|param| formula.value_in(&solution, param));
        let value = |value: &Value| values[value.index()];
        let differ = |pair: &[Value]| Some(value(&pair[0])? != value(&pair[1])?);
        let numbers = |part: &[Value]| -> Option<Vec<usize>> {
            part.iter().map(|each| Some(value(each)?.bits() as usize)).collect()
        };
        let is_real = ranges.iter().chain(conditions).all(|each| value(each) == Some(true.into()))
            && indices.chunks(2).all(|pair| differ(pair) == Some(false));
        match (is_real, numbers(element), numbers(first), numbers(second)) {
            (true, Some(element), Some(first), Some(second)) => Answer::Witness(Witness {
                element,
                iterations: [first, second],
                stores_differ: stored.chunks(2).any(|pair| differ(pair) == Some(true)),
            }),
            _ => Answer::Unknown,
        }
    }

    /// Each value of the function, or `None` where computing it would panic.
    fn evaluate(&self, param: impl Fn(Value) -> Constant) -> Vec<Option<Constant>> {
        let Function { values, body, .. } = &self.function;
        let mut known: Vec<_> = values.all().map(|value| values.constant(value)).collect();
        body.params.iter().for_each(|&each| known[each.index()] = Some(param(each)));
        for inst in &body.body {
            let args: Option<Vec<Constant>> =
                inst.args.iter().map(|arg| known[arg.index()]).collect();
            let result = inst.results[0];
            known[result.index()] =
                args.and_then(|args| eval::apply(&inst.op, &args, values.scalar(result)));
        }
        known
    }
}
