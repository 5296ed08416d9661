//! Finds the loads of a loop that the threads of a tile can share through shared memory.
//!
//! A load is *staged* if every iteration runs it in each trip of an inner loop, if nothing writes its array, and if its
//! indices are arithmetic on that loop's index and on at most one of the last two axes. Then all iterations of a tile's
//! row, of its column or of the whole tile read the same elements.

use forall_ir::analysis::{Aliases, Definitions, InstId};
use forall_ir::{Inst, Op, Type, Value};
use rustc_hash::FxHashSet;

use super::Len;
use super::strips::needs_own_iteration;

/// Of the values that a thread carries through an inner loop for all its iterations. They should stay in registers.
const MOST_CARRIED_BYTES: usize = 160;
/// Of the body, times the iterations of a thread.
const MOST_INSTRUCTIONS: usize = 800;
/// For each inner loop.
const MOST_LOADS: usize = 8;

/// What the elements of a staged load differ with, besides the inner loop's index.
#[derive(Clone, Copy, PartialEq)]
pub enum Follows {
    Row,
    Column,
    Neither,
}

pub struct StagedLoad {
    pub id: InstId,
    pub follows: Follows,
    pub bytes: usize,
    /// Whether the inner loop walks along the array's last axis.
    pub is_along_loop: bool,
    /// The instructions of the body that compute its indices.
    pub slice: FxHashSet<InstId>,
}

pub struct StagedLoop {
    pub id: InstId,
    pub bounds: [Len; 2],
    pub loads: Vec<StagedLoad>,
}

pub struct Staging {
    pub loops: Vec<StagedLoop>,
    /// The most iterations that a thread takes along each axis of a tile.
    pub largest_side: u32,
    /// The handles that the loop may write through.
    pub written: FxHashSet<Value>,
}

impl Staging {
    /// `None` if tiles would gain nothing. `captured` are the task's parameters for what the loop uses from outside.
    pub fn new(
        definitions: &Definitions,
        aliases: &Aliases,
        forall: &Inst,
        captured: &[Value],
    ) -> Option<Self> {
        let (values, body) = (&definitions.function.values, &forall.regions[0]);
        if body
            .any(&|inst| needs_own_iteration(inst) || matches!(inst.op, Op::While | Op::Forall(_)))
        {
            return None;
        }
        let (inside, written) = (forall.inner_values(), aliases.written_in(forall));
        let indices: Vec<Value> = forall.axes().map(|[index, ..]| index).collect();
        let finder = Finder { definitions, inside: &inside, written: &written, indices: &indices };
        let staged = |inner: &Inst| {
            let bound = |k: usize| Len::of(values, captured, inner.args[k]);
            let bounds = [bound(0)?, bound(1)?];
            Some(StagedLoop { id: InstId::of(inner), bounds, loads: finder.loads(inner)? })
        };
        let is_counted = |inst: &&Inst| {
            inst.op == Op::For { inclusive: false } && *values.ty(inst.args[0]) == Type::INDEX
        };
        let loops: Vec<StagedLoop> =
            body.body.iter().filter(is_counted).filter_map(staged).collect();
        let bytes = |&value: &Value| values.ty(value).scalar().map_or(16, |scalar| scalar.bytes());
        let carried = body.body.iter().map(|inst| inst.results.iter().map(bytes).sum());
        let carried: usize = carried.max()?;
        let fits = |&side: &u32| {
            let lanes = side.pow(indices.len().min(2) as u32) as usize;
            side == 1
                || lanes * carried <= MOST_CARRIED_BYTES && lanes * body.size() <= MOST_INSTRUCTIONS
        };
        let sides = if indices.len() == 1 { &[2, 1][..] } else { &[4, 2, 1] };
        let largest_side = sides.iter().copied().find(fits)?;
        (!loops.is_empty()).then_some(Self { loops, largest_side, written })
    }
}

struct Finder<'a, 'f> {
    definitions: &'a Definitions<'f>,
    inside: &'a FxHashSet<Value>,
    written: &'a FxHashSet<Value>,
    indices: &'a [Value],
}

impl Finder<'_, '_> {
    /// `None` unless all that the loop reads from trip to trip, of the arrays that stay as they are, can be staged.
    /// Otherwise it would still wait for memory.
    fn loads(&self, inner: &Inst) -> Option<Vec<StagedLoad>> {
        let (counter, changing) = (inner.regions[0].params[0], inner.inner_values());
        let rank = self.indices.len();
        let mut loads = Vec::new();
        for load in inner.regions[0].body.iter().filter(|inst| matches!(inst.op, Op::Load(_))) {
            let (array, _, at) = load.access()?;
            if self.written.contains(&array) || self.inside.contains(&array) {
                continue;
            }
            let (mut slice, mut roots) = (FxHashSet::default(), FxHashSet::default());
            let mut is_along_loop = None;
            for &index in at.iter().rev() {
                if self.trace(index, counter, &mut slice, &mut roots).is_none() {
                    roots.extend(self.indices);
                    roots
                        .extend(at.iter().any(|index| changing.contains(index)).then_some(counter));
                    break;
                }
                is_along_loop.get_or_insert(roots.contains(&counter));
            }
            if !roots.contains(&counter) {
                continue;
            }
            let by_row = rank > 1 && roots.contains(&self.indices[rank - 2]);
            let follows = match (by_row, roots.contains(&self.indices[rank - 1])) {
                (false, false) => Follows::Neither,
                (true, false) => Follows::Row,
                (false, true) if rank > 1 => Follows::Column,
                (_, true) => return None,
            };
            let bytes = self.definitions.function.values.scalar(load.results[0]).bytes();
            loads.push(StagedLoad {
                id: InstId::of(load),
                follows,
                bytes,
                is_along_loop: is_along_loop?,
                slice,
            });
        }
        (1..=MOST_LOADS).contains(&loads.len()).then_some(loads)
    }

    /// Adds the instructions that compute `value`, and the indices that they start from. `None` if it is more than
    /// arithmetic on those.
    fn trace(
        &self,
        value: Value,
        counter: Value,
        slice: &mut FxHashSet<InstId>,
        roots: &mut FxHashSet<Value>,
    ) -> Option<()> {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if value == counter || self.indices.contains(&value) {
                roots.insert(value);
            } else if self.inside.contains(&value) {
                let inst = self.definitions.inst(value)?;
                self.definitions
                    .function
                    .values
                    .can_speculate(&inst.op, &inst.args)
                    .then_some(())?;
                pending.extend(
                    slice.insert(InstId::of(inst)).then_some(&inst.args).into_iter().flatten(),
                );
            }
        }
        Some(())
    }
}
