//! Whether two iterations of a parallel loop can touch one element.
//!
//! There are two questions, and "don't know" answers each in a different direction.
//! [`LoopAccesses::may_collide`] says no only if no two iterations ever can. A [`Collision`] says
//! yes only when it has two actual iterations to show, given the values of the run.

mod collision;
mod strided;

use rustc_hash::FxHashSet;

use super::solver::System;
use super::{Affine, Enclosing, Linear, walk_nested};
use crate::{BinaryOp, Borrowed, Inst, Op, Value};
pub use collision::Collision;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unknown {
    /// A value inside the loop, in the first (0) or second (1) of the two iterations.
    Private(u8, Value),
    /// A value that both iterations see.
    Shared(Value),
    /// Of an axis of the array.
    Start(usize),
    Extent(usize),
    /// Of the element that both touch.
    Index(usize),
}

type Form = Linear<Unknown>;

pub struct Access<'f> {
    pub inst: &'f Inst,
    pub array: Value,
    pub field: usize,
    reach: Reach<'f>,
    /// From the outermost parallel loop inwards.
    around: Vec<Enclosing<'f>>,
}

#[derive(Clone, Copy)]
enum Reach<'f> {
    /// One element.
    Indices(&'f [Value]),
    /// A plain call has an access for each field of what it borrows.
    Borrowed(Borrowed),
}

impl Access<'_> {
    pub fn is_read(&self) -> bool {
        match self.reach {
            Reach::Indices(_) => matches!(self.inst.op, Op::Load(_)),
            Reach::Borrowed(borrowed) => !borrowed.is_mutable,
        }
    }

    /// What it does, for a race report.
    pub fn verb(&self) -> &'static str {
        match self.reach {
            Reach::Indices(_) => self.inst.op.verb(),
            Reach::Borrowed(borrowed) => borrowed.verb(),
        }
    }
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
        let values = &affine.definitions.function.values;
        walk_nested(root, &mut |inst, around| {
            let accessed =
                inst.access().map(|(array, field, at)| (array, field, Reach::Indices(at)));
            let borrowed = inst.borrows().flat_map(|borrowed| {
                let fields = 0..values.array(borrowed.array).fields.len();
                fields.map(move |field| (borrowed.array, field, Reach::Borrowed(borrowed)))
            });
            for (array, field, reach) in accessed.into_iter().chain(borrowed) {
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
                            reach,
                            around: around.to_vec(),
                        });
                    }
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
        let (Reach::Indices(at_a), Reach::Indices(at_b)) = (a.reach, b.reach) else {
            return true;
        };
        let never = || {
            let mut system = System::new();
            self.bound_indices(0, a, &mut system)?;
            self.bound_indices(1, b, &mut system)?;
            let ranges = system.clone();
            for (&x, &y) in at_a.iter().zip(at_b) {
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
        at_a.len() != at_b.len() || never() != Some(true)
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
