//! Finds two actual iterations that touch one element.

use std::collections::BTreeMap;

use super::strided::Strided;
use super::{Access, Form, LoopAccesses, Reach, Unknown};
use crate::analysis::solver::{Outcome, System, evaluate};
use crate::analysis::{Conjunct, Enclosing, Linear, comparisons};
use crate::{CompareOp, Op, syntax};

/// Each can double the search.
const MOST_FORKS: usize = 6;

impl LoopAccesses<'_, '_> {
    /// What decides, at run time, whether `a` and `b` surely race, and its inputs. `None` if that hangs on more
    /// than loop indices and the values that the outermost loop captures, which is `outermost`.
    pub fn collision(
        &self,
        a: &Access,
        b: &Access,
        outermost: &Self,
    ) -> Option<(Collision, Vec<Unknown>)> {
        let definitions = self.affine.definitions;
        let mut system = System::new();
        let mut nonzero = Vec::new();
        self.require_reached(0, a, &mut system, &mut nonzero)?;
        self.require_reached(1, b, &mut system, &mut nonzero)?;
        let array = definitions.function.values.array(a.array);
        let mut element = Vec::new();
        for axis in 0..array.index_count(a.field) {
            let [start, extent] = match axis.checked_sub(array.rank) {
                None => [Unknown::Start(axis), Unknown::Extent(axis)].map(Linear::term),
                Some(inner) => {
                    [0, array.fields[a.field].inner[inner].len as i128].map(Linear::constant)
                }
            };
            let offset = self.index(0, a, axis, &extent, &mut system)?;
            let other = self.index(1, b, axis, &extent, &mut system)?;
            system.zero.push(offset.minus(&other)?);
            element.push(offset.plus_times(1, &start)?);
            system.nonnegative.extend([extent.minus(&offset)?.offset(-1)?, offset]);
        }
        let strided = |forms: &[Form]| -> Option<Vec<Strided>> {
            forms.iter().map(|form| self.strided(form, outermost)).collect()
        };
        let iterations: [Vec<Unknown>; 2] = [(0, a), (1, b)].map(|(side, access)| {
            let parallel = access.around.iter().filter_map(|enclosing| match enclosing {
                Enclosing::Loop(inst) if matches!(inst.op, Op::Forall(_)) => Some(inst.axes()),
                _ => None,
            });
            parallel.flatten().map(|[index, ..]| self.unknown(side, index)).collect()
        });
        let differences = self.differences();
        let parts = [&system.zero, &system.nonnegative, &nonzero, &element];
        let parts = parts.into_iter().map(|forms| strided(forms)).collect::<Option<Vec<_>>>()?;
        let mut unknowns: Vec<Unknown> =
            parts.iter().flatten().flat_map(Strided::unknowns).collect();
        let mut inputs = Vec::new();
        for &unknown in &unknowns {
            match unknown {
                Unknown::Private(_, value) | Unknown::Shared(value)
                    if outermost.inside.contains(&value) =>
                {
                    definitions.index_range(value)?;
                }
                Unknown::Start(_) | Unknown::Extent(_) if outermost.inside.contains(&a.array) => {
                    return None;
                }
                Unknown::Index(_) => {}
                _ if inputs.contains(&unknown) => {}
                _ => inputs.push(unknown),
            }
        }

        // The search outlives this function's values, so it knows the unknowns by number.
        unknowns.extend(iterations.iter().flatten());
        unknowns.extend(differences.iter().flat_map(Linear::keys));
        unknowns.sort_unstable();
        unknowns.dedup();
        let number = |unknown: Unknown| unknowns.partition_point(|&other| other < unknown);
        let numbers = |unknowns: &Vec<Unknown>| unknowns.iter().copied().map(number).collect();
        let [zero, nonnegative, nonzero, element] =
            [0, 1, 2, 3].map(|k| parts[k].iter().map(|form| form.numbered(&number)).collect());
        let collision = Collision {
            inputs: numbers(&inputs),
            zero,
            nonnegative,
            nonzero,
            differences: differences.iter().map(|form| form.renamed(number)).collect(),
            element,
            iterations: iterations.each_ref().map(numbers),
        };
        Some((collision, inputs))
    }

    /// An index at which `access` touches an axis. For a borrow it is any one that lies within.
    fn index(
        &self,
        side: u8,
        access: &Access,
        axis: usize,
        extent: &Form,
        system: &mut System<Unknown>,
    ) -> Option<Form> {
        let window = match access.reach {
            Reach::Indices(indices) => return self.form(side, indices[axis]),
            Reach::Borrowed(borrowed) => borrowed.window.filter(|_| axis == 0),
        };
        let index = Linear::term(Unknown::Index(axis));
        if let Some([first, len]) = window {
            let first = self.form(side, first)?;
            let end = first.plus_times(1, &self.form(side, len)?)?;
            let within = [index.minus(&first)?, end.minus(&index)?.offset(-1)?];
            // Out of bounds, it would panic first.
            system.nonnegative.extend(within.into_iter().chain([extent.minus(&end)?, first]));
        }
        Some(index)
    }

    /// Adds constraints under which `access` surely runs, unless something panics first.
    fn require_reached(
        &self,
        side: u8,
        access: &Access,
        system: &mut System<Unknown>,
        nonzero: &mut Vec<Form>,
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
                        match op {
                            CompareOp::Eq => system.zero.push(gap),
                            CompareOp::Le => system.nonnegative.push(gap),
                            CompareOp::Lt => system.nonnegative.push(gap.offset(-1)?),
                            CompareOp::Ne => nonzero.push(gap),
                        }
                        compared.extend([a, b]);
                    }
                }
            }
        }
        // A form is the value itself only inside the range of the type.
        for value in compared {
            let form = self.form(side, value)?;
            let scalar = definitions.function.values.scalar(value);
            system.nonnegative.push(form.offset(-scalar.min().as_i128())?);
            system.nonnegative.push(form.times(-1)?.offset(scalar.max().as_i128())?);
        }
        Some(())
    }
}

/// A search for two iterations that touch one element. Its unknowns are numbers.
#[derive(Debug)]
pub struct Collision {
    /// What `witness` needs to be told, in this order.
    inputs: Vec<usize>,
    zero: Vec<Strided<usize>>,
    nonnegative: Vec<Strided<usize>>,
    nonzero: Vec<Strided<usize>>,
    differences: Vec<Linear<usize>>,
    element: Vec<Strided<usize>>,
    iterations: [Vec<usize>; 2],
}

syntax!(struct Collision { inputs, zero, nonnegative, nonzero, differences, element, iterations });

pub struct Witness {
    pub element: Vec<usize>,
    pub iterations: [Vec<usize>; 2],
}

impl Collision {
    pub fn witness(&self, inputs: &[i128]) -> Option<Witness> {
        let given = self.inputs.iter().copied().zip(inputs.iter().copied()).collect();
        let linear = |forms: &[Strided<usize>]| -> Option<Vec<Linear<usize>>> {
            forms.iter().map(|form| form.linear(&given)).collect()
        };
        let system = System { zero: linear(&self.zero)?, nonnegative: linear(&self.nonnegative)? };
        if system.is_impossible() {
            return None;
        }
        let (nonzero, element) = (linear(&self.nonzero)?, linear(&self.element)?);
        let solution = self.differences.iter().find_map(|difference| {
            solve_avoiding(&system.with(difference.clone()), &nonzero, MOST_FORKS)
        })?;
        let element = element.iter().map(|index| Some(evaluate(index, &solution)? as usize));
        let index = |unknown: &usize| solution.get(unknown).map_or(0, |&index| index as usize);
        Some(Witness {
            element: element.collect::<Option<_>>()?,
            iterations: self
                .iterations
                .each_ref()
                .map(|unknowns| unknowns.iter().map(index).collect()),
        })
    }
}

/// A solution in which none of `nonzero` is zero. Where one is, it tries both signs.
fn solve_avoiding(
    system: &System<usize>,
    nonzero: &[Linear<usize>],
    forks: usize,
) -> Option<BTreeMap<usize, i128>> {
    let Outcome::Solution(solution) = system.solve() else {
        return None;
    };
    let Some(form) =
        nonzero.iter().find(|form| evaluate(form, &solution).is_none_or(|value| value == 0))
    else {
        return Some(solution);
    };
    [1, -1].into_iter().find_map(|sign| {
        solve_avoiding(&system.with(form.times(sign)?.offset(-1)?), nonzero, forks.checked_sub(1)?)
    })
}
