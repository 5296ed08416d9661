//! Finds the runs of parallel loops that can be fused, and by how many rows each must lag.

use std::collections::BTreeSet;

use forall_ir::analysis::structure::Structure;
use forall_ir::analysis::{Affine, Shapes};
use forall_ir::{Inst, Mode, Op, Value};

use crate::cost;

pub struct Chain<'f> {
    /// From its first loop to its last, with the arithmetic between them.
    pub insts: &'f [Inst],
    pub links: Vec<Link<'f>>,
    pub arrays: BTreeSet<Value>,
    /// The most rows between two iterations that depend on one another.
    reach: i128,
}

pub struct Link<'f> {
    pub forall: &'f Inst,
    /// How many rows it leaves to the edges, at the end of a chunk and at its start.
    pub shift: i128,
    pub peel: i128,
}

impl Link<'_> {
    /// The bounds of its first axis.
    pub fn rows(&self) -> [Value; 2] {
        let [_, start, end] = self.forall.axes().next().expect("a loop has an axis");
        [start, end]
    }
}

impl Chain<'_> {
    pub fn has_edges(&self) -> bool {
        self.links.iter().any(|link| link.shift + link.peel > 0)
    }

    /// In a chunk, so that the work at its two edges is independent, and a small part of the whole.
    pub fn least_rows(&self) -> i128 {
        let most = |part: fn(&Link) -> i128| self.links.iter().map(part).max().unwrap_or(0);
        (2 * (most(|link| link.shift) + most(|link| link.peel) + self.reach)).max(1)
    }
}

/// An access of a loop.
struct Touch {
    array: Value,
    is_write: bool,
    /// By how many rows the element is ahead of the iteration.
    offset: Option<i128>,
    /// Whether its index counts from the start of the array's domain.
    is_relative: bool,
}

/// By how many rows the element of an access is ahead of its iteration, and whether it counts from the
/// start of the array's domain.
pub fn row_offset(affine: &Affine, forall: &Inst, access: &Inst) -> Option<(i128, bool)> {
    let (array, _, indices) = access.access()?;
    let [row, ..] = forall.axes().next()?;
    let index =
        indices.first().filter(|_| affine.definitions.function.values.array(array).rank > 0)?;
    let form = affine.form(*index);
    let is_start = |atom: Value| affine.definitions.op(atom) == Some((&Op::Start(0), &[array][..]));
    let is_known = |&(atom, factor): &(Value, i128)| atom == row || factor == -1 && is_start(atom);
    let is_near = form.constant.abs() <= cost::MOST_FUSED_LAG;
    (form.coefficient(row) == 1 && form.terms().iter().all(is_known) && is_near)
        .then_some((form.constant, form.terms().len() > 1))
}

/// `None` unless the loop only streams through memory. Others gain little, or need the later transformations.
fn touches(affine: &Affine, forall: &Inst) -> Option<Vec<Touch>> {
    let function = affine.definitions.function;
    let is_irregular = |inst: &Inst| match inst.op {
        Op::Load(_) | Op::Store(_) | Op::If | Op::Check(_) => false,
        _ => !inst.op.is_repeatable(),
    };
    let body = forall.regions.first().filter(|_| matches!(forall.op, Op::Forall(_)))?;
    if !forall.results.is_empty()
        || body.size() > cost::MOST_FUSED_INSTRUCTIONS
        || body.any(&is_irregular)
    {
        return None;
    }
    let (shapes, inside) = (Shapes::new(function, forall), forall.inner_values());
    let mut accesses = Vec::new();
    body.walk(&mut |inst| accesses.extend(inst.access().map(|(array, ..)| (inst, array))));
    let touch = |(inst, array): (&Inst, Value)| {
        let place = row_offset(affine, forall, inst);
        let (offset, is_relative) =
            (place.map(|place| place.0), place.is_some_and(|place| place.1));
        (!inside.contains(&array) && !shapes.is_gather(inst)).then(|| Touch {
            array,
            is_write: inst.written_array().is_some(),
            offset,
            is_relative,
        })
    };
    accesses.into_iter().map(touch).collect()
}

/// A chain that may still grow.
#[derive(Default)]
struct Draft<'f> {
    /// The positions of its first and its last loop in their region.
    span: [usize; 2],
    links: Vec<(Link<'f>, Vec<Touch>)>,
    reach: i128,
}

impl<'f> Draft<'f> {
    /// The shift, the peel and the reach that a loop would have as the next. `None` if it cannot follow, or
    /// shares no array with the others.
    fn lags(&self, structure: &Structure, touches: &[Touch]) -> Option<[i128; 3]> {
        let rank = |touch: &Touch| structure.function.values.array(touch.array).rank;
        let ([mut shift, mut peel, mut reach], mut shares) = ([0, 0, self.reach], false);
        for (link, earlier) in &self.links {
            for (a, b) in earlier.iter().flat_map(|a| touches.iter().map(move |b| (a, b))) {
                if !structure.may_be_one_array(a.array, b.array) {
                    continue;
                }
                shares |= a.offset.is_some() && b.offset.is_some();
                if a.is_write || b.is_write {
                    let is_alike = rank(a) == rank(b) && a.is_relative == b.is_relative;
                    let distance = b.offset.filter(|_| is_alike)? - a.offset?;
                    shift = shift.max(link.shift + distance);
                    peel = peel.max(link.peel - distance);
                    reach = reach.max(distance.abs());
                }
            }
        }
        let fits =
            shift.max(peel) <= cost::MOST_FUSED_LAG && self.links.len() < cost::MOST_FUSED_LOOPS;
        (shares && fits).then_some([shift, peel, reach])
    }

    fn finish(self, body: &'f [Inst]) -> Option<Chain<'f>> {
        let arrays = self.links.iter().flat_map(|link| &link.1).map(|touch| touch.array).collect();
        let links: Vec<Link> = self.links.into_iter().map(|link| link.0).collect();
        let [first, last] = self.span;
        (links.len() > 1).then(|| Chain {
            insts: &body[first..=last],
            links,
            arrays,
            reach: self.reach,
        })
    }
}

pub fn find<'f>(structure: &Structure<'f>, affine: &Affine) -> Vec<Chain<'f>> {
    let values = &structure.function.values;
    let mut chains = Vec::new();
    for scope in
        (0..structure.scopes.len()).filter(|&scope| structure.iteration_of(scope).is_none())
    {
        let (body, mut draft) = (&structure.scopes[scope].region.body[..], Draft::default());
        for (position, inst) in body.iter().enumerate() {
            if matches!(inst.op, Op::Check(_) | Op::Binary(_, Mode::Checked))
                || values.can_speculate(&inst.op, &inst.args)
            {
                continue;
            }
            let touches = touches(affine, inst);
            let lags = touches.as_ref().and_then(|touches| draft.lags(structure, touches));
            if lags.is_none() {
                let next = Draft { span: [position; 2], ..Draft::default() };
                chains.extend(std::mem::replace(&mut draft, next).finish(body));
            }
            if let Some(touches) = touches {
                let [shift, peel, reach] = lags.unwrap_or_default();
                draft.links.push((Link { forall: inst, shift, peel }, touches));
                (draft.span[1], draft.reach) = (position, reach);
            }
        }
        chains.extend(draft.finish(body));
    }
    chains
}
