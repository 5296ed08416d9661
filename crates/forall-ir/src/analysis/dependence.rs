//! Whether two iterations of a parallel loop can touch one element.
//!
//! There are two questions, and "don't know" answers each in a different direction.
//! [`LoopAccesses::may_collide`] says no only if no two iterations ever can. A [`Collision`] says
//! yes only when it has two actual iterations to show, given the values of the run.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::solver::{Outcome, System, evaluate};
use super::{Affine, Conjunct, Enclosing, Linear, comparisons, walk_nested};
use crate::{BinaryOp, CompareOp, Inst, Op, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    /// A value inside the loop, in the first (0) or second (1) of the two iterations.
    Private(u8, Value),
    /// A value that both iterations see.
    Shared(Value),
    /// Of an axis of the array.
    Start(usize),
    Extent(usize),
}

type Form = Linear<Unknown>;

pub struct Access<'f> {
    pub inst: &'f Inst,
    pub array: Value,
    pub field: usize,
    indices: &'f [Value],
    /// From the outermost parallel loop inwards.
    around: Vec<Enclosing<'f>>,
}

/// The accesses of one parallel loop to arrays that outlive its iterations.
pub struct LoopAccesses<'a, 'f> {
    affine: &'a Affine<'a, 'f>,
    forall: &'f Inst,
    pub inside: FxHashSet<Value>,
    pub accesses: Vec<Access<'f>>,
}

/// An index, with `outer * stride + rest` taken apart where the stride is not a constant.
#[derive(Clone, Debug)]
struct Subscript {
    outer: Option<(Box<Subscript>, Value)>,
    rest: Form,
}

impl<'a, 'f> LoopAccesses<'a, 'f> {
    /// One for the parallel loop `root`, and one for each parallel loop inside it.
    pub fn of_nest(affine: &'a Affine<'a, 'f>, root: &'f Inst) -> Vec<Self> {
        let mut loops = Vec::new();
        root.walk(&mut |forall| {
            if let Op::Forall(_) = forall.op {
                loops.push(Self {
                    affine,
                    forall,
                    inside: forall.inner_values(),
                    accesses: Vec::new(),
                });
            }
        });
        walk_nested(root, &mut |inst, around| {
            let Some((array, field, indices)) = inst.access() else {
                return;
            };
            let is_local =
                matches!(affine.definitions.op(array), Some((Op::Local(_) | Op::Scratch, _)));
            for each in &mut loops {
                let encloses = around
                    .iter()
                    .any(|e| matches!(e, Enclosing::Loop(l) if std::ptr::eq(*l, each.forall)));
                if encloses && !(is_local && each.inside.contains(&array)) {
                    each.accesses.push(Access {
                        inst,
                        array,
                        field,
                        indices,
                        around: around.to_vec(),
                    });
                }
            }
        });
        loops
    }

    fn unknown(&self, side: u8, atom: Value) -> Unknown {
        if self.inside.contains(&atom) {
            Unknown::Private(side, atom)
        } else {
            Unknown::Shared(atom)
        }
    }

    /// Only 64-bit arithmetic is taken apart: in a narrower type, a loop can wrap right round.
    fn form(&self, side: u8, value: Value) -> Option<Form> {
        let values = &self.affine.definitions.function.values;
        let form = match values.scalar(value).bits() {
            128 => return None,
            64 => self.affine.form(value),
            _ => values
                .constant(value)
                .map_or(Linear::term(value), |constant| Linear::constant(constant.as_i128())),
        };
        form.substitute(|atom| Some(Linear::term(self.unknown(side, atom))))
    }

    fn subscript(&self, side: u8, index: Value) -> Option<Subscript> {
        let rest = self.form(side, index)?;
        for &(unknown, coefficient) in rest.terms() {
            if let (Unknown::Private(_, atom), 1) = (unknown, coefficient)
                && let Some((Op::Binary(BinaryOp::Mul, _), &[a, b])) =
                    self.affine.definitions.op(atom)
                && let Some((outer, stride)) =
                    [(a, b), (b, a)].into_iter().find(|pair| !self.inside.contains(&pair.1))
                && self.affine.definitions.function.values.constant(stride).is_none()
            {
                let outer = Some((Box::new(self.subscript(side, outer)?), stride));
                return Some(Subscript { outer, rest: rest.retaining(|other| other != unknown) });
            }
        }
        Some(Subscript { outer: None, rest })
    }

    /// Adds the ranges of the loop indices around `access`, and returns the values it read.
    fn bound_indices(
        &self,
        side: u8,
        access: &Access,
        system: &mut System<Unknown>,
    ) -> Option<Vec<Value>> {
        let mut read = Vec::new();
        for enclosing in &access.around {
            let Enclosing::Loop(inst) = enclosing else {
                continue;
            };
            let beyond = i128::from(inst.op != Op::For { inclusive: true });
            for [index, start, end] in inst.axes() {
                let index = self.form(side, index)?;
                system.nonnegative.push(index.minus(&self.form(side, start)?)?);
                system.nonnegative.push(self.form(side, end)?.minus(&index)?.offset(-beyond)?);
                read.extend([start, end]);
            }
        }
        Some(read)
    }

    /// The ways in which the two iterations can differ: one of these forms is zero or more.
    fn differences(&self) -> Vec<Form> {
        let ahead = |index: Value, side: u8| {
            self.form(side, index)?.minus(&self.form(1 - side, index)?)?.offset(-1)
        };
        self.forall
            .axes()
            .flat_map(|[index, ..]| [ahead(index, 1), ahead(index, 0)])
            .flatten()
            .collect()
    }

    /// Whether `a` in one iteration and `b` in another may have the same indices.
    pub fn may_collide(&self, a: &Access, b: &Access) -> bool {
        let never = || {
            let mut system = System::new();
            self.bound_indices(0, a, &mut system)?;
            self.bound_indices(1, b, &mut system)?;
            let ranges = system.clone();
            for (&x, &y) in a.indices.iter().zip(b.indices) {
                equate_necessarily(
                    &self.subscript(0, x)?,
                    &self.subscript(1, y)?,
                    &ranges,
                    self,
                    &mut system,
                );
            }
            let mut differences = self.differences().into_iter();
            Some(differences.all(|difference| system.with(difference).is_impossible()))
        };
        // One may be through a flattened handle.
        a.indices.len() != b.indices.len() || never() != Some(true)
    }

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

/// Adds equations that follow from the two indices being equal.
fn equate_necessarily(
    a: &Subscript,
    b: &Subscript,
    ranges: &System<Unknown>,
    accesses: &LoopAccesses,
    system: &mut System<Unknown>,
) -> Option<()> {
    let gap = a.rest.minus(&b.rest)?;
    match (&a.outer, &b.outer) {
        (None, None) => {}
        (Some((outer_a, stride)), Some((outer_b, other))) if stride == other => {
            // Less than a stride apart, the rests cannot make up for a difference further out.
            let stride = accesses.form(0, *stride)?;
            for sign in [1, -1] {
                if !ranges.with(gap.times(sign)?.minus(&stride)?).is_impossible() {
                    return None;
                }
            }
            equate_necessarily(outer_a, outer_b, ranges, accesses, system);
        }
        _ => return None,
    }
    system.zero.push(gap);
    Some(())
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
