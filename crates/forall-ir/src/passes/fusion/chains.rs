//! Finds the runs of parallel loops that can be fused, and by how many rows each must lag.

use std::collections::BTreeSet;

use crate::analysis::structure::Structure;
use crate::analysis::{Affine, Linear, Shapes};
use crate::{BinaryOp, Inst, Mode, Op, Rewriter, Type, Value};

/// In rows. More would not stay in a cache.
const MOST_FUSED_LAG: i128 = 16;
/// Of one loop. A longer one waits for its arithmetic, and not for memory.
const MOST_FUSED_INSTRUCTIONS: usize = 200;
const MOST_FUSED_LOOPS: usize = 8;

pub struct Chain<'f> {
    /// From its first loop to its last, with the arithmetic between them. For a time loop, its whole body.
    pub insts: &'f [Inst],
    pub links: Vec<Link<'f>>,
    pub arrays: BTreeSet<Value>,
    /// The most rows between two iterations that depend on one another.
    pub reach: i128,
    /// How much more each step of a time loop lags than the one before.
    pub step_lag: Lag,
}

/// How many rows a loop leaves to the edges.
#[derive(Clone, Copy, Default)]
pub struct Lag {
    /// At the end of a chunk.
    pub shift: i128,
    /// At its start.
    pub peel: i128,
}

pub struct Link<'f> {
    pub forall: &'f Inst,
    pub lag: Lag,
    /// For a loop that stays in one row, as a boundary condition does: a store into that row.
    pub anchor: Option<&'f Inst>,
}

impl Link<'_> {
    /// The bounds of its first axis.
    pub fn first_axis(&self) -> [Value; 2] {
        let [_, start, end] = self.forall.axes().next().expect("a loop has an axis");
        [start, end]
    }

    /// Builds the bounds of its rows.
    pub fn rows(&self, affine: &Affine, rewriter: &mut Rewriter) -> [Value; 2] {
        let Some(store) = self.anchor else {
            return self.first_axis().map(|bound| rewriter.value(bound));
        };
        let [array, mut row] = [0, 1].map(|k| rewriter.value(store.args[k]));
        if row_of(affine, store).is_some_and(|(_, is_relative)| is_relative) {
            let start = rewriter.builder.value(Op::Start(0), &[array], Type::INDEX);
            row = rewriter.builder.add(row, start);
        }
        [row, rewriter.builder.binary_with(BinaryOp::Add, row, 1)]
    }
}

impl Chain<'_> {
    pub fn holds(&self, inst: &Inst) -> bool {
        self.insts.as_ptr_range().contains(&std::ptr::from_ref(inst))
    }

    /// The rows that an edge has in one step, and how many more in each later one.
    pub fn edge_rows(&self) -> [i128; 2] {
        let most = |part: fn(&Link) -> i128| self.links.iter().map(part).max().unwrap_or(0);
        let first = most(|link| link.lag.shift) + most(|link| link.lag.peel);
        [first, self.step_lag.shift + self.step_lag.peel]
    }

    pub fn has_edges(&self) -> bool {
        self.edge_rows() != [0, 0]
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

/// The row of an access, and whether its index counts from the start of the array's domain.
fn row_of(affine: &Affine, access: &Inst) -> Option<(Linear<Value>, bool)> {
    let (array, _, indices) = access.access()?;
    let index =
        indices.first().filter(|_| affine.definitions.function.values.array(array).rank > 0)?;
    let form = affine.form(*index);
    let is_start = |atom: Value| {
        form.coefficient(atom) == -1
            && affine.definitions.op(atom) == Some((&Op::Start(0), &[array][..]))
    };
    Some((form.retaining(|atom| !is_start(atom)), form.keys().any(is_start)))
}

/// By how many rows the element of an access is ahead of its iteration, and whether it counts from the
/// start of the array's domain.
pub fn row_offset(affine: &Affine, link: &Link, access: &Inst) -> Option<(i128, bool)> {
    let own = match link.anchor {
        Some(store) => row_of(affine, store)?.0,
        None => Linear::term(link.forall.axes().next()?[0]),
    };
    let (row, is_relative) = row_of(affine, access)?;
    let offset = row.minus(&own)?.as_constant()?;
    (offset.abs() <= MOST_FUSED_LAG).then_some((offset, is_relative))
}

/// `None` unless the loop only streams through memory. Others gain little, or need the later transformations.
fn link<'f>(affine: &Affine, forall: &'f Inst) -> Option<(Link<'f>, Vec<Touch>)> {
    let function = affine.definitions.function;
    let is_irregular = |inst: &Inst| match inst.op {
        Op::Load(_) | Op::Store(_) | Op::If | Op::Check(_) => false,
        _ => !inst.op.is_repeatable(),
    };
    let body = forall.regions.first().filter(|_| matches!(forall.op, Op::Forall(_)))?;
    if !forall.results.is_empty()
        || body.size() > MOST_FUSED_INSTRUCTIONS
        || body.any(&is_irregular)
    {
        return None;
    }
    let (shapes, inside) = (Shapes::new(function, forall), forall.inner_values());
    let mut accesses = Vec::new();
    body.walk(&mut |inst| accesses.extend(inst.access().map(|(array, ..)| (inst, array))));
    let store = accesses.iter().map(|each| each.0).find(|inst| inst.written_array().is_some());
    let anchor =
        store.filter(|store| row_of(affine, store).is_some() && !inside.contains(&store.args[1]));
    let link = Link { forall, lag: Lag::default(), anchor };
    // A loop of one axis down a column is a boundary condition too.
    let streams = |inst: &Inst| shapes.spacing(inst).is_some() || forall.axes().count() == 1;
    let touch = |(inst, array): (&Inst, Value)| {
        let place = row_offset(affine, &link, inst);
        let (offset, is_relative) =
            (place.map(|place| place.0), place.is_some_and(|place| place.1));
        (!inside.contains(&array) && shapes.is_strided(inst) && streams(inst)).then(|| Touch {
            array,
            is_write: inst.written_array().is_some(),
            offset,
            is_relative,
        })
    };
    let touches = accesses.into_iter().map(touch).collect::<Option<_>>()?;
    Some((link, touches))
}

/// A chain that may still grow.
#[derive(Default)]
struct Draft<'f> {
    /// The positions of its first and its last loop in their region.
    span: [usize; 2],
    links: Vec<(Link<'f>, Vec<Touch>)>,
    reach: i128,
}

/// How a loop would follow those of a draft.
#[derive(Default)]
struct Sequel {
    lag: Lag,
    reach: i128,
    shares_an_array: bool,
}

impl<'f> Draft<'f> {
    /// `None` if it cannot follow.
    fn sequel(&self, structure: &Structure, touches: &[Touch]) -> Option<Sequel> {
        let rank = |touch: &Touch| structure.function.values.array(touch.array).rank;
        let (Lag { mut shift, mut peel }, mut sequel) = Default::default();
        let Sequel { reach, shares_an_array, .. } = &mut sequel;
        for (link, earlier) in &self.links {
            for (a, b) in earlier.iter().flat_map(|a| touches.iter().map(move |b| (a, b))) {
                if !structure.may_be_one_array(a.array, b.array) {
                    continue;
                }
                *shares_an_array |= a.offset.is_some() && b.offset.is_some();
                if a.is_write || b.is_write {
                    let is_alike = rank(a) == rank(b) && a.is_relative == b.is_relative;
                    let distance = b.offset.filter(|_| is_alike)? - a.offset?;
                    shift = shift.max(link.lag.shift + distance);
                    peel = peel.max(link.lag.peel - distance);
                    *reach = distance.abs().max(*reach);
                }
            }
        }
        let lag = Lag { shift, peel };
        (shift.max(peel) <= MOST_FUSED_LAG).then_some(Sequel { lag, ..sequel })
    }

    fn has_room(&self) -> bool {
        self.links.len() < MOST_FUSED_LOOPS
    }

    fn push(&mut self, (link, touches): (Link<'f>, Vec<Touch>), sequel: Sequel) {
        self.links.push((Link { lag: sequel.lag, ..link }, touches));
        self.reach = self.reach.max(sequel.reach);
    }

    fn into_chain(self, insts: &'f [Inst], step_lag: Lag) -> Chain<'f> {
        let arrays = self.links.iter().flat_map(|link| &link.1).map(|touch| touch.array).collect();
        let links = self.links.into_iter().map(|link| link.0).collect();
        Chain { insts, links, arrays, reach: self.reach, step_lag }
    }

    fn finish(self, body: &'f [Inst]) -> Option<Chain<'f>> {
        let [first, last] = self.span;
        (self.links.len() > 1).then(|| self.into_chain(&body[first..=last], Lag::default()))
    }
}

/// Whether it can run ahead of the loops before it, with its check put off.
fn can_move_up(structure: &Structure, inst: &Inst) -> bool {
    matches!(inst.op, Op::Check(_) | Op::Binary(_, Mode::Checked))
        || structure.function.values.can_speculate(&inst.op, &inst.args)
}

pub fn find<'f>(structure: &Structure<'f>, affine: &Affine) -> Vec<Chain<'f>> {
    let mut chains = Vec::new();
    for scope in
        (0..structure.scopes.len()).filter(|&scope| structure.iteration_of(scope).is_none())
    {
        let (body, mut draft) = (&structure.scopes[scope].region.body[..], Draft::default());
        for (position, inst) in
            body.iter().enumerate().filter(|each| !can_move_up(structure, each.1))
        {
            let link = link(affine, inst);
            let sequel = link.as_ref().and_then(|link| draft.sequel(structure, &link.1));
            let sequel = sequel.filter(|sequel| sequel.shares_an_array && draft.has_room());
            if sequel.is_none() {
                let next = Draft { span: [position; 2], ..Draft::default() };
                chains.extend(std::mem::replace(&mut draft, next).finish(body));
            }
            if let Some(link) = link {
                draft.push(link, sequel.unwrap_or_default());
                draft.span[1] = position;
            }
        }
        chains.extend(draft.finish(body));
    }
    chains
}

/// The chain of a time loop in which every loop can follow every loop of the step before.
pub fn of_steps<'f>(
    structure: &Structure<'f>,
    affine: &Affine,
    steps: &'f Inst,
) -> Option<Chain<'f>> {
    if steps.op != (Op::For { inclusive: false })
        || structure.foralls_around(steps).next().is_some()
    {
        return None;
    }
    let (body, mut draft) = (&steps.regions[0].body, Draft::default());
    for inst in body {
        if !can_move_up(structure, inst) && !matches!(inst.op, Op::Publish(_)) {
            let link = link(affine, inst).filter(|_| draft.has_room())?;
            let sequel = draft.sequel(structure, &link.1)?;
            draft.push(link, sequel);
        }
    }
    let (mut step_lag, mut reach) = (Lag::default(), draft.reach);
    for (link, touches) in &draft.links {
        let again = draft.sequel(structure, touches)?;
        step_lag.shift = step_lag.shift.max(again.lag.shift - link.lag.shift);
        step_lag.peel = step_lag.peel.max(again.lag.peel - link.lag.peel);
        reach = reach.max(again.reach);
    }
    (!draft.links.is_empty()).then(|| Draft { reach, ..draft }.into_chain(body, step_lag))
}
