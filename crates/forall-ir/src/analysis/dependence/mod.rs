//! Whether two iterations of a parallel loop can touch one element.
//!
//! The tests here are quick, and take only sums of multiples apart. They say no only if no two iterations
//! ever can. A [`Query`] follows all integer arithmetic and all conditions. It can also wait for the sizes of
//! a launch, and then show two iterations that do.

mod iterations;
mod nest;
mod query;

use rustc_hash::FxHashSet;

use super::solver::System;
use super::{Affine, Enclosing, Linear, walk_nested};
use crate::{BinaryOp, Borrowed, Inst, Op, Value};
pub use iterations::{Ascending, Input, LARGEST_SIZE, When};
pub use nest::Nest;
pub use query::{Answer, Query};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Unknown {
    /// A value inside the loop, in the first (0) or second (1) of the two iterations.
    Private(u8, Value),
    /// A value that both iterations see.
    Shared(Value),
    /// By how much the constants of two indices on this axis differ.
    Slack(usize),
}

type Form = Linear<Unknown>;

#[derive(Clone)]
pub struct Access<'f> {
    /// Among the accesses of the nest, in program order.
    pub number: usize,
    pub inst: &'f Inst,
    pub array: Value,
    pub field: usize,
    reach: Reach<'f>,
    /// From the outermost parallel loop inwards.
    pub around: Vec<Enclosing<'f>>,
}

#[derive(Clone, Copy)]
enum Reach<'f> {
    /// One element.
    Indices(&'f [Value]),
    /// A plain call has an access for each field of what it borrows.
    Borrowed(Borrowed),
}

impl<'f> Access<'f> {
    /// `None` for a borrow.
    pub fn indices(&self) -> Option<&'f [Value]> {
        if let Reach::Indices(indices) = self.reach { Some(indices) } else { None }
    }

    /// Its indices, or else the first element and the length of the window that it borrows, if it has one.
    pub fn place(&self) -> Vec<Value> {
        match self.reach {
            Reach::Indices(indices) => indices.to_vec(),
            Reach::Borrowed(borrowed) => borrowed.window.into_iter().flatten().collect(),
        }
    }

    pub fn is_in(&self, forall: &Inst) -> bool {
        self.around.iter().any(|each| each.is_same(&Enclosing::Loop(forall)))
    }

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
    pub forall: &'f Inst,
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
            if matches!(forall.op, Op::Forall(_)) || std::ptr::eq(forall, root) {
                loops.push(Self {
                    affine,
                    forall,
                    inside: forall.inner_values(),
                    accesses: Vec::new(),
                });
            }
        });
        let values = &affine.definitions.function.values;
        let mut count = 0;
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
                let access =
                    Access { number: count, inst, array, field, reach, around: around.to_vec() };
                count += 1;
                for each in &mut loops {
                    if access.is_in(each.forall) && !(is_local && each.inside.contains(&array)) {
                        each.accesses.push(access.clone());
                    }
                }
            }
        });
        loops
    }

    /// For a `For`, whose trips then stand for iterations.
    pub fn of_trips(affine: &'a Affine<'a, 'f>, serial: &'f Inst) -> Self {
        Self::of_nest(affine, serial).swap_remove(0)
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

    /// Adds the ranges of the indices of these loops.
    fn bound_indices(
        &self,
        side: u8,
        around: &[Enclosing],
        system: &mut System<Unknown>,
    ) -> Option<()> {
        for enclosing in around {
            let Enclosing::Loop(inst) = enclosing else {
                continue;
            };
            let beyond = i128::from(inst.op != Op::For { inclusive: true });
            for [index, start, end] in inst.axes() {
                let index = self.form(side, index)?;
                system.nonnegative.push(index.minus(&self.form(side, start)?)?);
                system.nonnegative.push(self.form(side, end)?.minus(&index)?.offset(-beyond)?);
            }
        }
        Some(())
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

    /// How many of the leading indices of two accesses must be equal for them to meet. One may be through
    /// a flattened handle, or to a field of another variant.
    fn common_axes(&self, a: &Access, b: &Access) -> usize {
        let [x, y] =
            [a, b].map(|access| self.affine.definitions.function.values.array(access.array));
        match a.field == b.field {
            _ if x.rank != y.rank => 0,
            true => x.index_count(a.field),
            false => x.rank,
        }
    }

    /// Whether `a` in one iteration and `b` in another may have the same indices.
    pub fn may_collide(&self, a: &Access, b: &Access) -> bool {
        let (Some(at_a), Some(at_b)) = (a.indices(), b.indices()) else {
            return true;
        };
        let axes = (0..self.common_axes(a, b)).map(|axis| (at_a[axis], at_b[axis], 0));
        self.never_equal([&a.around, &b.around], axes) != Some(true)
    }

    /// Whether no two of many accesses collide, as far as the axes show on which their indices differ only
    /// by constants. It takes time in proportion to their number.
    pub fn are_apart(&self, accesses: &[&Access]) -> bool {
        let Some(all) = accesses.iter().map(|access| access.indices()).collect::<Option<Vec<_>>>()
        else {
            return false;
        };
        let first = accesses[0];
        let shared = |access: &&Access| {
            first.around.iter().zip(&access.around).take_while(|(a, b)| a.is_same(b)).count()
        };
        let around = &first.around[..accesses.iter().map(shared).min().unwrap_or(0)];
        let axis = |axis: usize| {
            let base = self.form(0, all[0][axis])?;
            let offsets = all.iter().map(|at| self.form(0, at[axis])?.minus(&base)?.as_constant());
            let offsets: Vec<i128> = offsets.collect::<Option<_>>()?;
            Some((all[0][axis], all[0][axis], offsets.iter().max()? - offsets.iter().min()?))
        };
        let axes = accesses.iter().map(|access| self.common_axes(first, access)).min().unwrap_or(0);
        self.never_equal([around; 2], (0..axes).filter_map(axis)) == Some(true)
    }

    /// Each axis has an index of each iteration, and by how much those may differ.
    fn never_equal(
        &self,
        around: [&[Enclosing]; 2],
        axes: impl Iterator<Item = (Value, Value, i128)>,
    ) -> Option<bool> {
        let mut ranges = System::new();
        self.bound_indices(0, around[0], &mut ranges)?;
        self.bound_indices(1, around[1], &mut ranges)?;
        let mut equations = System::new();
        for (axis, (x, y, slack)) in axes.enumerate() {
            let (x, mut y) = (self.subscript(0, x)?, self.subscript(1, y)?);
            if slack != 0 {
                let unknown = Linear::term(Unknown::Slack(axis));
                y.rest = y.rest.plus_times(1, &unknown)?;
                ranges
                    .nonnegative
                    .extend([unknown.offset(slack)?, unknown.times(-1)?.offset(slack)?]);
            }
            equate_necessarily(&x, &y, &ranges, self, &mut equations);
        }
        let system = ranges.and(&equations);
        Some(
            self.differences()
                .into_iter()
                .all(|difference| system.with(difference).is_impossible()),
        )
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
