//! Finds two actual iterations that touch one element.

use std::collections::BTreeMap;

use super::{Access, Form, LoopAccesses, Subscript, Unknown};
use crate::analysis::solver::{Outcome, System, evaluate};
use crate::analysis::{Conjunct, Enclosing, Linear, comparisons};
use crate::{CompareOp, Op};

impl LoopAccesses<'_, '_> {
    /// What decides, at run time, whether `a` and `b` surely race. `None` if that hangs on more
    /// than loop indices and the values that the outermost loop captures, which is `outermost`.
    pub fn collision(&self, a: &Access, b: &Access, outermost: &Self) -> Option<Collision> {
        let definitions = self.affine.definitions;
        let mut system = System::new();
        self.require_reached(0, a, &mut system)?;
        self.require_reached(1, b, &mut system)?;
        let array = definitions.function.values.array(a.array);
        let mut element = Vec::new();
        for (axis, (&x, &y)) in a.indices.iter().zip(b.indices).enumerate() {
            let subscript = self.subscript(0, x)?;
            equate_sufficiently(&subscript, &self.subscript(1, y)?, &mut system)?;
            let [start, extent] = match axis.checked_sub(array.rank) {
                None => [Unknown::Start(axis), Unknown::Extent(axis)].map(Linear::term),
                Some(inner) => {
                    [0, array.fields[a.field].inner[inner].len as i128].map(Linear::constant)
                }
            };
            if subscript.outer.is_none() {
                system
                    .nonnegative
                    .extend([subscript.rest.clone(), extent.minus(&subscript.rest)?.offset(-1)?]);
            }
            element.push((subscript, start, extent));
        }
        let iterations = [(0, a), (1, b)].map(|(side, access)| {
            let parallel = access.around.iter().filter_map(|enclosing| match enclosing {
                Enclosing::Loop(inst) if matches!(inst.op, Op::Forall(_)) => Some(inst.axes()),
                _ => None,
            });
            parallel.flatten().map(|[index, ..]| self.unknown(side, index)).collect()
        });
        let mut collision = Collision {
            system,
            differences: self.differences(),
            element,
            iterations,
            inputs: Vec::new(),
        };
        for unknown in collision.unknowns() {
            match unknown {
                Unknown::Private(_, value) | Unknown::Shared(value)
                    if outermost.inside.contains(&value) =>
                {
                    definitions.index_range(value)?;
                }
                Unknown::Start(_) | Unknown::Extent(_) if outermost.inside.contains(&a.array) => {
                    return None;
                }
                _ if collision.inputs.contains(&unknown) => {}
                _ => collision.inputs.push(unknown),
            }
        }
        Some(collision)
    }

    /// Adds constraints under which `access` surely runs, unless something panics first.
    fn require_reached(
        &self,
        side: u8,
        access: &Access,
        system: &mut System<Unknown>,
    ) -> Option<()> {
        let definitions = self.affine.definitions;
        let mut compared = self.bound_indices(side, access, system)?;
        for enclosing in &access.around {
            let (condition, outcome) = match *enclosing {
                Enclosing::Loop(inst) if inst.op == Op::While => return None,
                Enclosing::Loop(_) => continue,
                Enclosing::Arm(condition, outcome) if !self.inside.contains(&condition) => {
                    system.zero.push(self.form(side, condition)?.offset(-i128::from(outcome))?);
                    continue;
                }
                Enclosing::Arm(condition, outcome) => (condition, outcome),
            };
            for part in comparisons(definitions, condition, outcome) {
                match part {
                    Conjunct::Other(condition, outcome) => {
                        system.zero.push(self.form(side, condition)?.offset(-i128::from(outcome))?);
                    }
                    Conjunct::Compare(op, a, b) => {
                        let gap = self.form(side, b)?.minus(&self.form(side, a)?)?;
                        let is_zero = |value| self.form(side, value) == Some(Linear::constant(0));
                        match op {
                            CompareOp::Eq => system.zero.push(gap),
                            CompareOp::Le => system.nonnegative.push(gap),
                            // Either way round is enough for a witness, so take the likelier.
                            CompareOp::Ne if is_zero(b) => {
                                system.nonnegative.push(gap.times(-1)?.offset(-1)?)
                            }
                            CompareOp::Lt | CompareOp::Ne => {
                                system.nonnegative.push(gap.offset(-1)?)
                            }
                        }
                        compared.extend([a, b]);
                    }
                }
            }
        }
        // A form is the value itself only inside the range of the type.
        for value in compared {
            let (form, scalar) =
                (self.form(side, value)?, definitions.function.values.scalar(value));
            system.nonnegative.push(form.offset(-scalar.min().as_i128())?);
            system.nonnegative.push(form.times(-1)?.offset(scalar.max().as_i128())?);
        }
        Some(())
    }
}

/// Adds equations that make the two indices equal.
fn equate_sufficiently(a: &Subscript, b: &Subscript, system: &mut System<Unknown>) -> Option<()> {
    system.zero.push(a.rest.minus(&b.rest)?);
    match (&a.outer, &b.outer) {
        (None, None) => Some(()),
        (Some((a, stride)), Some((b, other))) if stride == other => {
            equate_sufficiently(a, b, system)
        }
        _ => None,
    }
}

impl Subscript {
    fn evaluate(&self, solution: &BTreeMap<Unknown, i128>) -> Option<i128> {
        let outer = match &self.outer {
            Some((outer, stride)) => {
                outer.evaluate(solution)?.checked_mul(*solution.get(&Unknown::Shared(*stride))?)?
            }
            None => 0,
        };
        outer.checked_add(evaluate(&self.rest, solution)?)
    }

    fn unknowns(&self, found: &mut Vec<Unknown>) {
        found.extend(self.rest.keys());
        if let Some((outer, stride)) = &self.outer {
            found.push(Unknown::Shared(*stride));
            outer.unknowns(found);
        }
    }
}

/// A search for two iterations that touch one element.
pub struct Collision {
    /// What `witness` needs to be told, in this order.
    pub inputs: Vec<Unknown>,
    system: System<Unknown>,
    differences: Vec<Form>,
    /// Each index, with the start and the extent of its axis.
    element: Vec<(Subscript, Form, Form)>,
    iterations: [Vec<Unknown>; 2],
}

pub struct Witness {
    pub element: Vec<usize>,
    pub iterations: [Vec<usize>; 2],
}

impl Collision {
    fn unknowns(&self) -> Vec<Unknown> {
        let mut found: Vec<Unknown> = self.system.forms().flat_map(Linear::keys).collect();
        for (subscript, start, extent) in &self.element {
            subscript.unknowns(&mut found);
            found.extend(start.keys().chain(extent.keys()));
        }
        found
    }

    pub fn witness(&self, inputs: &[i128]) -> Option<Witness> {
        let given: BTreeMap<Unknown, i128> =
            self.inputs.iter().copied().zip(inputs.iter().copied()).collect();
        let system = self.system.substitute(|key| {
            given.get(&key).map_or(Linear::term(key), |&v| Linear::constant(v))
        })?;
        if system.is_impossible() {
            return None;
        }
        self.differences.iter().find_map(|difference| {
            let Outcome::Solution(mut solution) = system.with(difference.clone()).solve() else {
                return None;
            };
            solution.extend(&given);
            let element = self.element.iter().map(|(subscript, start, extent)| {
                let (index, extent) =
                    (subscript.evaluate(&solution)?, evaluate(extent, &solution)?);
                (0..extent)
                    .contains(&index)
                    .then_some((index + evaluate(start, &solution)?) as usize)
            });
            let index =
                |unknown: &Unknown| solution.get(unknown).map_or(0, |&index| index as usize);
            Some(Witness {
                element: element.collect::<Option<_>>()?,
                iterations: self
                    .iterations
                    .each_ref()
                    .map(|unknowns| unknowns.iter().map(index).collect()),
            })
        })
    }
}
