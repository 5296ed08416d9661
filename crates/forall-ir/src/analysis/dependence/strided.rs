//! Forms such as `i * n + j`, which are linear once the values from outside the nest are known.

use std::collections::BTreeMap;

use super::{Form, LoopAccesses, Unknown};
use crate::analysis::Linear;
use crate::{BinaryOp, Op, syntax};

/// Enough for an array of six axes, flattened by Horner's rule.
const MOST_NESTED_PRODUCTS: usize = 5;

#[derive(Debug, PartialEq)]
pub struct Strided<K = Unknown> {
    rest: Linear<K>,
    /// Each has a coefficient, and two factors of which one is the same throughout the nest.
    products: Vec<(i128, [Self; 2])>,
}

syntax!(struct Strided<usize> { rest, products = Vec::new() });

impl LoopAccesses<'_, '_> {
    pub(super) fn strided(&self, form: &Form, outermost: &Self) -> Option<Strided> {
        self.expand(form, outermost, MOST_NESTED_PRODUCTS)
    }

    fn expand(&self, form: &Form, outermost: &Self, depth: usize) -> Option<Strided> {
        let definitions = self.affine.definitions;
        let varying = |unknown: Unknown| match unknown {
            Unknown::Private(_, atom) | Unknown::Shared(atom) => {
                outermost.inside.contains(&atom).then_some(atom)
            }
            Unknown::Start(_) | Unknown::Extent(_) | Unknown::Index(_) => None,
        };
        let mut strided = Strided { rest: form.clone(), products: Vec::new() };
        for &(unknown, coefficient) in form.terms() {
            if let Some(atom) = varying(unknown)
                && let Some((Op::Binary(BinaryOp::Mul, _), &[a, b])) = definitions.op(atom)
                && definitions.function.values.scalar(atom).bits() == 64
            {
                let side = if let Unknown::Private(side, _) = unknown { side } else { 0 };
                let factor =
                    |value| self.expand(&self.form(side, value)?, outermost, depth.checked_sub(1)?);
                let factors = [factor(a)?, factor(b)?];
                factors
                    .iter()
                    .find(|each| each.unknowns().into_iter().all(|u| varying(u).is_none()))?;
                strided.products.push((coefficient, factors));
                strided.rest = strided.rest.retaining(|other| other != unknown);
            }
        }
        Some(strided)
    }
}

impl Strided {
    pub fn unknowns(&self) -> Vec<Unknown> {
        let factors = self.products.iter().flat_map(|product| &product.1);
        self.rest.keys().chain(factors.flat_map(Self::unknowns)).collect()
    }

    /// With each unknown replaced by its number.
    pub fn numbered(&self, number: &impl Fn(Unknown) -> usize) -> Strided<usize> {
        let products = self.products.iter().map(|(coefficient, factors)| {
            (*coefficient, factors.each_ref().map(|factor| factor.numbered(number)))
        });
        Strided { rest: self.rest.renamed(number), products: products.collect() }
    }
}

impl Strided<usize> {
    /// `None` on overflow.
    pub fn linear(&self, given: &BTreeMap<usize, i128>) -> Option<Linear<usize>> {
        let known =
            |key| given.get(&key).map_or(Linear::term(key), |&value| Linear::constant(value));
        let rest = self.rest.substitute(|key| Some(known(key)))?;
        self.products.iter().try_fold(rest, |sum, (coefficient, [a, b])| {
            let a = a.linear(given)?;
            let b = b.linear(given)?;
            let product = match b.as_constant() {
                Some(stride) => a.times(stride),
                None => b.times(a.as_constant()?),
            };
            sum.plus_times(*coefficient, &product?)
        })
    }
}
