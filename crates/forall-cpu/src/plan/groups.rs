//! Finds the gathers and scatters that touch neighbouring scalars, such as the fields of one struct.
//!
//! ```text
//! forall i { p[i].x; p[i].y; p[i].z }             three whole vectors are loaded, and shuffled
//! forall i { p[at[i]].x; p[at[i]].y; .. }         each lane loads a short vector, and those are transposed
//! forall i { coarse[i / 2] }                      even and odd lanes each load half a vector
//! ```
//!
//! Such a *group* runs as one access: loads where the first stands, and stores and accumulations where the last
//! does. That is legal if none passes an access that may touch its bytes, or a check. A load may pass a
//! check if an earlier one has shown that its element exists, and an accumulation always, since a panic may lose
//! it anyway. This changes no IR: `codegen` follows it.

use std::rc::Rc;

use forall_ir::analysis::{Affine, Aliases, Definitions, InstId, Linear, Shapes};
use forall_ir::{Function, Inst, Mode, Op, Region, Scalar, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::close_lanes::{is_mostly_contiguous, is_periodic};
use crate::{Isa, cost};

/// The bytes within which every machine shuffles in one step.
const ROW_BYTES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Each lane moves a short vector, its *row*.
    Rows,
    /// Whole vectors are moved. The lanes are this many scalars apart.
    Interleaved(u32),
    /// Lanes whose numbers differ by this much load neighbouring scalars.
    Periodic(u32),
    /// A load tests whether its lanes lie side by side.
    MostlyContiguous,
}

pub struct Group<'f> {
    /// In program order, each with its place among the `len` scalars that a lane touches.
    pub members: Vec<(&'f Inst, u32)>,
    pub len: u32,
    pub layout: Layout,
    /// In issue slots, for a vector of the machine.
    pub cost: f64,
}

#[derive(Default)]
pub struct Groups<'f>(FxHashMap<InstId, Rc<Group<'f>>>);

impl<'f> Groups<'f> {
    /// For a vectorized loop of a task.
    pub fn of_outlined(
        definitions: &Definitions,
        aliases: &Aliases,
        shapes: &Shapes,
        forall: &'f Inst,
        isa: Isa,
    ) -> Self {
        match &forall.op {
            Op::Forall(shape) if shapes.gather_count(forall) > 0 => Self::new(
                &Affine::new(definitions),
                aliases,
                shapes,
                forall,
                (isa, shape.lanes[1]),
                true,
            ),
            _ => Self::default(),
        }
    }

    /// Until the loop `is_outlined`, its atomic accumulations are taken to go into private copies.
    pub fn new(
        affine: &Affine,
        aliases: &Aliases,
        shapes: &Shapes,
        forall: &'f Inst,
        (isa, lanes): (Isa, u32),
        is_outlined: bool,
    ) -> Self {
        let mut groups = Self::default();
        if shapes.gather_count(forall) > 0 {
            let inside = forall.inner_values();
            let finder = Finder { affine, aliases, shapes, inside, isa, lanes, is_outlined };
            let mut runs = Vec::new();
            forall.walk(&mut |inst| {
                runs.extend(inst.regions.iter().flat_map(|region| finder.runs(region)));
            });
            for group in runs.into_iter().flat_map(|run| finder.cut(run.members)).map(Rc::new) {
                let members = group.members.iter();
                groups.0.extend(members.map(|member| (InstId::of(member.0), group.clone())));
            }
        }
        groups
    }

    pub fn of(&self, access: &Inst) -> Option<&Rc<Group<'f>>> {
        self.0.get(&InstId::of(access))
    }
}

/// An access, with its address in bytes from the start of its row of the array.
#[derive(Clone)]
struct Place<'f> {
    inst: &'f Inst,
    /// The indices that choose the row.
    outer: Vec<Linear<Value>>,
    bytes: Linear<Value>,
    size: i128,
    /// Where it stands in its region.
    position: usize,
}

impl Place<'_> {
    /// In bytes, if it is the same in every iteration.
    fn distance(&self, other: &Self) -> Option<i128> {
        let is_fixed = self.inst.args[0] == other.inst.args[0]
            && self.outer == other.outer
            && self.bytes.terms() == other.bytes.terms();
        is_fixed.then(|| other.bytes.constant - self.bytes.constant)
    }

    fn is_load(&self) -> bool {
        matches!(self.inst.op, Op::Load(_))
    }
}

/// Accesses that could all run at one point.
struct Run<'f> {
    members: Vec<Place<'f>>,
    /// For loads, the writes that a new member would pass, and whether it would pass a check.
    writes: Vec<Place<'f>>,
    has_check: bool,
}

struct Finder<'a> {
    affine: &'a Affine<'a, 'a>,
    aliases: &'a Aliases,
    shapes: &'a Shapes<'a>,
    inside: FxHashSet<Value>,
    isa: Isa,
    lanes: u32,
    is_outlined: bool,
}

impl Finder<'_> {
    fn place<'f>(&self, inst: &'f Inst, position: usize) -> Option<Place<'f>> {
        let (array, field, indices) = inst.access()?;
        let ty = self.affine.definitions.function.values.array(array);
        let (outer, known) = indices.split_at(ty.rank.saturating_sub(1));
        let start = Linear::constant(ty.fields[field].offset as i128);
        let bytes = known.iter().zip(ty.known_strides(field)).try_fold(start, |sum, each| {
            sum.plus_times(each.1 as i128, &self.affine.form(*each.0))
        })?;
        let outer = outer.iter().map(|&index| self.affine.form(index)).collect();
        Some(Place { inst, outer, bytes, size: ty.fields[field].scalar.bytes() as i128, position })
    }

    fn scalar(&self, access: &Inst) -> Scalar {
        let (array, field, _) = access.access().expect("an access");
        self.affine.definitions.function.values.array(array).fields[field].scalar
    }

    fn may_overlap(&self, a: &Place, b: &Place) -> bool {
        let commute = matches!((&a.inst.op, &b.inst.op), (Op::Accumulate(x), Op::Accumulate(y))
            if x.op.combiner() == y.op.combiner());
        match a.distance(b) {
            Some(distance) => -b.size < distance && distance < a.size,
            None => {
                !commute
                    && self.aliases.may_alias_in_loop(&self.inside, a.inst.args[0], b.inst.args[0])
            }
        }
    }

    fn can_be_member(&self, inst: &Inst) -> bool {
        let is_simple = match inst.op {
            Op::Load(_) | Op::Store(_) => true,
            Op::Accumulate(each) => {
                (!each.atomic || !self.is_outlined) && each.mode != Mode::Checked
            }
            _ => false,
        };
        is_simple
            && self.shapes.is_gather(inst)
            && !self.shapes.is_private(inst.args[0])
            && (8..=64).contains(&self.scalar(inst).bits())
    }

    fn can_join(&self, run: &Run, place: &Place) -> bool {
        let (first, values) = (&run.members[0], &self.affine.definitions.function.values);
        let is_alike = match (&first.inst.op, &place.inst.op) {
            (Op::Accumulate(a), Op::Accumulate(b)) => {
                (a.op, a.mode, self.scalar(first.inst)) == (b.op, b.mode, self.scalar(place.inst))
            }
            (Op::Load(_), Op::Load(_)) | (Op::Store(_), Op::Store(_)) => first.size == place.size,
            _ => false,
        };
        let is_in_the_first_element = || {
            let (array, field, indices) = place.inst.access().expect("an access");
            let (element, inner) = indices.split_at(values.array(array).rank);
            first.inst.args[1..].starts_with(element)
                && values.constant_offset(array, field, inner).is_some()
        };
        is_alike
            && first.distance(place).is_some_and(|distance| distance % place.size == 0)
            && (!run.has_check || is_in_the_first_element())
            && !run.writes.iter().any(|write| self.may_overlap(write, place))
    }

    fn runs<'f>(&self, region: &'f Region) -> Vec<Run<'f>> {
        let (mut open, mut closed): (Vec<Run>, Vec<Run>) = (Vec::new(), Vec::new());
        for (position, inst) in region.body.iter().enumerate() {
            inst.walk(&mut |inner| {
                let (place, may_stop) =
                    (self.place(inner, position), inner.op.can_panic() || inner.op.is_loop());
                let is_unknown = place.is_none() && inner.touched_arrays().next().is_some();
                let ends = |run: &mut Run<'f>| match (&place, run.members[0].is_load()) {
                    _ if is_unknown => true,
                    (_, true) => {
                        run.has_check |= may_stop;
                        run.writes.extend(place.iter().filter(|each| !each.is_load()).cloned());
                        run.writes.len() > cost::MOST_INNER_ACCESSES
                    }
                    (_, false) => {
                        let accumulates = matches!(run.members[0].inst.op, Op::Accumulate(_));
                        let meets = |place: &Place| {
                            run.members.iter().any(|each| self.may_overlap(each, place))
                        };
                        may_stop && (!accumulates || inner.op.is_loop())
                            || place.as_ref().is_some_and(meets)
                    }
                };
                if place.is_some() || may_stop || is_unknown {
                    closed.extend(open.extract_if(.., ends));
                }
            });
            if let Some(place) = self.place(inst, position).filter(|_| self.can_be_member(inst)) {
                match open.iter_mut().find(|run| self.can_join(run, &place)) {
                    Some(run) => run.members.push(place),
                    None => {
                        // The writes of an open run may come to stand after this load.
                        let earlier = open.iter().flat_map(|run| &run.members);
                        let writes = earlier.filter(|each| !each.is_load()).cloned().collect();
                        open.push(Run { members: vec![place], writes, has_check: false });
                    }
                }
                let excess = open.len().saturating_sub(cost::MOST_INNER_ACCESSES);
                closed.extend(open.drain(..excess));
            }
        }
        closed.extend(open);
        closed
    }

    /// A layout for one load by itself, with its cost.
    fn close_lanes(&self, access: &Inst) -> Option<(Layout, f64)> {
        let definitions =
            Some(self.affine.definitions).filter(|_| matches!(access.op, Op::Load(_)))?;
        let mut periods = (1..self.lanes.ilog2()).take(cost::MOST_PERIODS).map(|bits| 1 << bits);
        match periods.find(|&period| is_periodic(definitions, self.shapes, access, period)) {
            Some(period) => {
                Some((Layout::Periodic(period), f64::from(period) * cost::LANE_BY_LANE))
            }
            None => is_mostly_contiguous(definitions, self.shapes, access)
                .then_some((Layout::MostlyContiguous, 2.0 * cost::LANE_BY_LANE)),
        }
    }

    /// Cuts a run into the groups that cost least.
    fn cut<'f>(&self, mut places: Vec<Place<'f>>) -> Vec<Group<'f>> {
        places.sort_by_key(|place| place.bytes.constant);
        let (first, size) = (places[0].inst, places[0].size);
        if let Some((layout, cost)) = self.close_lanes(first) {
            let single =
                |place: &Place<'f>| Group { members: vec![(place.inst, 0)], len: 1, layout, cost };
            return places.iter().map(single).collect();
        }
        let function = self.affine.definitions.function;
        let Some(stride) = shuffled_stride(function, self.shapes, first) else {
            return self.rows(&places);
        };
        // A stencil's loads reach into the next elements, which are in the same vectors.
        let reach = if places[0].is_load() { 4 * stride } else { stride };
        let cheaper = |near: &[Place<'f>]| {
            let rows = self.rows(near);
            let singles = near.len() - rows.iter().map(|row| row.members.len()).sum::<usize>();
            let by_rows = rows.iter().map(|row| row.cost).sum::<f64>()
                + singles as f64 * f64::from(self.lanes) * cost::STRIDED_LANE;
            let whole = self.interleaved(near, (stride / size) as u32);
            whole.filter(|whole| whole.cost <= by_rows).map_or(rows, |whole| vec![whole])
        };
        windows(&places, reach).flat_map(cheaper).collect()
    }

    /// `None` if a store would have to skip scalars, which only a mask register makes cheap.
    fn interleaved<'f>(&self, places: &[Place<'f>], stride: u32) -> Option<Group<'f>> {
        let (count, is_load) = (places.len() as u32, places[0].is_load());
        let piece = self.isa.lanes_of(places[0].size as usize).min(self.lanes);
        let shuffles = match is_load {
            true => count * (stride.min(piece) - 1).max(1),
            false => stride * (count.min(piece) - 1).max(1),
        };
        let slots = f64::from(stride) + f64::from(shuffles) * cost::shuffle_slots(self.isa);
        let cost = slots * f64::from(self.lanes / piece);
        let group = group(places, places[0].bytes.constant, None, cost);
        (is_load || count == stride || self.isa.has_mask_registers())
            .then_some(Group { layout: Layout::Interleaved(stride), ..group })
    }

    fn rows<'f>(&self, places: &[Place<'f>]) -> Vec<Group<'f>> {
        let (first, size) = (&places[0], places[0].size);
        let accumulates = matches!(first.inst.op, Op::Accumulate(_));
        let bytes = match accumulates {
            true => (self.isa.vector_bits as i128 / 8).min(4 * size),
            false => (ROW_BYTES as i128).min(size * i128::from(self.lanes)),
        };
        let lane = match (accumulates, self.shapes.is_strided(first.inst)) {
            (true, _) => cost::ACCUMULATED_ROW,
            (false, true) => cost::STRIDED_LANE,
            (false, false) => cost::STRIDED_LANE + 1.0,
        };
        // A load may read what lies between the scalars that it needs, but a write has no gaps.
        let is_joined = |a: &Place, b: &Place| a.is_load() || a.distance(b) == Some(size);
        let [start, end] = [first.bytes.constant, places[places.len() - 1].bytes.constant + size];
        let row = |near: &[Place<'f>]| {
            // A machine adds up a row of three as one of two and one of one.
            let pieces = if accumulates { near.len().count_ones() } else { 1 };
            let cost = f64::from(self.lanes * pieces) * lane + 2.0 * near.len() as f64;
            match first.is_load() && end - start >= bytes {
                true => group(near, near[0].bytes.constant.min(end - bytes), Some(bytes), cost),
                false => group(near, near[0].bytes.constant, None, cost),
            }
        };
        let near = places.chunk_by(is_joined).flat_map(|joined| windows(joined, bytes));
        near.filter(|near| near.len() > 1).map(row).filter(|row| row.len > 1).collect()
    }
}

/// The bytes from lane to lane of a load or a store, if whole vectors would serve it.
pub fn shuffled_stride(function: &Function, shapes: &Shapes, access: &Inst) -> Option<i128> {
    let (array, field, _) = access.access().filter(|_| !matches!(access.op, Op::Accumulate(_)))?;
    let size = function.values.array(array).fields[field].scalar.bytes() as i128;
    let bytes = i128::from(shapes.spacing(access)?);
    (bytes % size == 0 && (2..=cost::LONGEST_SHUFFLED_STRIDE).contains(&(bytes / size)))
        .then_some(bytes)
}

/// Cuts sorted places into pieces that each lie within this many bytes.
fn windows<'p, 'f>(
    mut places: &'p [Place<'f>],
    bytes: i128,
) -> impl Iterator<Item = &'p [Place<'f>]> {
    std::iter::from_fn(move || {
        let end = places.first()?.bytes.constant + bytes;
        let count = places.partition_point(|place| place.bytes.constant < end);
        places.split_off(..count.max(1))
    })
}

/// Of sorted places. It spans this many `bytes` from `start`, or else ends with the last.
fn group<'f>(places: &[Place<'f>], start: i128, bytes: Option<i128>, cost: f64) -> Group<'f> {
    let (last, size) = (places[places.len() - 1].bytes.constant, places[0].size);
    let mut places: Vec<&Place> = places.iter().collect();
    places.sort_by_key(|place| place.position);
    let member = |place: &Place<'f>| (place.inst, ((place.bytes.constant - start) / size) as u32);
    let len = (bytes.unwrap_or(last + size - start) / size) as u32;
    Group { members: places.into_iter().map(member).collect(), len, layout: Layout::Rows, cost }
}
