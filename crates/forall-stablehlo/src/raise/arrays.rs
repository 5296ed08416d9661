//! Represents mutable arrays as immutable tensors, one for each field.
//!
//! A tensor cannot be chosen by reference at run time. So arrays that one handle may refer to, as
//! after a swap in a loop, are stacked in one *pool*: a tensor with an extra axis of *slots*. The
//! same goes for the arrays that one instruction allocates in different trips of a loop.
//!
//! ```text
//! h = select(c, a, b)    =>    pool = [a, b];  slot = select(c, 0, 1)
//! v = h[i]                     v = pool[slot, i]
//! ```
//!
//! Aliasing is preserved, because each array has exactly one slot, and a slot is reused only when
//! no live handle refers to it.

use std::collections::BTreeMap;

use forall_ir::analysis::InstId;
use forall_ir::{ArrayType, BinaryOp, CompareOp, Constant, Field, Inst, Op, Scalar, Table};

use super::values::Lanes;
use super::{Cell, Datum, Raised, Raiser, Stop, Val};
use crate::hlo::{Tensor, TensorType};

/// The largest upper bound that is accepted for a length that is not known at export.
const LONGEST_BOUND: i128 = 1 << 24;

/// The parameter or the instruction that an array comes from. A pool is named after the least of
/// its origins.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    Param(usize),
    /// The number tells apart the operands of a `Push`, each of which may be copied.
    Inst(InstId, usize),
}

#[derive(Clone)]
struct Member {
    pool: Origin,
    ty: ArrayType,
    /// Upper bounds on the extents.
    bounds: Vec<u64>,
    /// For a local array: the lanes along which each iteration has its own, and their lengths.
    owners: (Lanes, Vec<u64>),
    slots: u64,
    /// Whether its pool must exist from the start of the function, not just from the allocation on.
    is_persistent: bool,
    is_on_tape: bool,
}

#[derive(Default)]
pub struct Pools(BTreeMap<Origin, Member>);

/// The layout of a pool. The axes of a field's tensor are the owning lanes, the slots if there are
/// several, the array's axes, and the field's own axes.
pub struct Pool {
    pub ty: ArrayType,
    pub owners: Lanes,
    pub slots: u64,
    pub bounds: Vec<u64>,
    outer_shape: Vec<u64>,
}

#[derive(Clone)]
pub struct Handle<'h> {
    pub slot: Val<'h>,
    pub starts: Vec<Val<'h>>,
    pub extents: Vec<Val<'h>>,
}

impl<'h> Handle<'h> {
    pub fn of(datum: &Datum<'h>) -> Self {
        let (starts, extents) = datum.parts[1..].split_at(datum.parts.len() / 2);
        Self { slot: datum.parts[0].clone(), starts: starts.to_vec(), extents: extents.to_vec() }
    }

    fn into_datum(self, pool: Option<Origin>) -> Datum<'h> {
        Datum { pool, parts: [vec![self.slot], self.starts, self.extents].concat() }
    }
}

impl Pools {
    fn members(&self, pool: Origin) -> impl Iterator<Item = (&Origin, &Member)> {
        self.0.iter().filter(move |each| each.1.pool == pool)
    }

    pub fn get(&self, pool: Origin) -> Pool {
        let first = &self.0[&pool];
        let bound =
            |axis: usize| self.members(pool).map(|each| each.1.bounds[axis]).max().unwrap_or(0);
        let slots: u64 = self.members(pool).map(|each| each.1.slots).sum();
        let bounds: Vec<u64> = (0..first.ty.rank).map(bound).collect();
        let outer_shape = first
            .owners
            .1
            .iter()
            .copied()
            .chain((slots > 1).then_some(slots))
            .chain(bounds.clone())
            .collect();
        Pool { ty: first.ty.clone(), owners: first.owners.0, slots, bounds, outer_shape }
    }

    /// The number of scalars in the largest field of any array outside parallel loops.
    pub fn largest(&self) -> u64 {
        let count = |member: &Member| {
            member.bounds.iter().copied().fold(
                member
                    .ty
                    .fields
                    .iter()
                    .map(|field| field.inner.iter().map(|axis| axis.len as u64).product())
                    .max()
                    .unwrap_or(0),
                u64::saturating_mul,
            )
        };
        self.0.values().filter(|member| member.owners.0 == 0).map(count).max().unwrap_or(0)
    }

    /// Sets a flag on all members of `pool`, and returns whether that changed anything.
    fn mark(&mut self, pool: Origin, flag: fn(&mut Member) -> &mut bool) -> bool {
        self.0
            .values_mut()
            .filter(|member| member.pool == pool)
            .fold(false, |any, member| !std::mem::replace(flag(member), true) | any)
    }
}

pub fn inner_shape(ty: &ArrayType, field: usize) -> Vec<u64> {
    ty.fields[field].inner.iter().map(|axis| axis.len as u64).collect()
}

impl<'a> Raiser<'a> {
    pub(super) fn common_pool(
        &mut self,
        a: Option<Origin>,
        b: Option<Origin>,
    ) -> Raised<Option<Origin>> {
        let Some((a, b)) = a.zip(b).filter(|(a, b)| a != b) else {
            return Ok(a.or(b));
        };
        let pools = &mut self.findings.pools;
        if (&pools.0[&a].ty, &pools.0[&a].owners) != (&pools.0[&b].ty, &pools.0[&b].owners) {
            return self.refuse(
                "a choice at run time between arrays of different ranks, or of different loops",
            );
        }
        let is_on_tape = pools.0[&a].is_on_tape || pools.0[&b].is_on_tape;
        for member in pools.0.values_mut().filter(|member| member.pool == a || member.pool == b) {
            (member.pool, member.is_persistent, member.is_on_tape) = (a.min(b), true, is_on_tape);
        }
        Err(Stop::Restart)
    }

    /// Makes `pool` exist from the start. A loop needs that if it carries a handle that starts as
    /// null.
    pub(super) fn make_persistent(&mut self, pool: Origin) -> Raised {
        if self.findings.pools.mark(pool, |member| &mut member.is_persistent) {
            Err(Stop::Restart)
        } else {
            Ok(())
        }
    }

    /// Records that the tape keeps handles of this pool beyond one trip of a loop, so that its
    /// slots cannot be reused.
    pub(super) fn put_on_tape(&mut self, pool: Origin) -> Raised {
        let pools = &mut self.findings.pools;
        if pools.mark(pool, |member| &mut member.is_on_tape)
            | pools.mark(pool, |member| &mut member.is_persistent)
        {
            Err(Stop::Restart)
        } else {
            Ok(())
        }
    }

    fn empty_pool(&mut self, origin: Origin) {
        let Pool { ty, outer_shape, .. } = self.findings.pools.get(origin);
        let zeros = |field: usize| {
            Val::Varying(
                self.hlo.splat(
                    Constant::of(ty.fields[field].scalar, 0),
                    &[&outer_shape[..], &inner_shape(&ty, field)].concat(),
                ),
                0,
            )
        };
        self.cells.insert(
            Cell::Memory(origin),
            Datum { pool: None, parts: (0..ty.fields.len()).map(zeros).collect() },
        );
    }

    /// Creates the pools that earlier attempts found must exist from the start.
    pub fn prepare_pools(&mut self) {
        for (origin, member) in self.findings.pools.0.clone() {
            if member.is_persistent && member.owners.0 == 0 && member.pool == origin {
                self.empty_pool(origin);
            }
            if member.is_on_tape {
                self.set(Cell::Made(origin), Val::index(0));
            }
        }
    }

    /// A bound on how often the current instruction runs: the product of the enclosing loops' trip
    /// counts.
    pub(super) fn most_runs(&self) -> Raised<u64> {
        let runs = self.trips.iter().try_fold(1_u64, |runs, trips| runs.checked_mul((*trips)?));
        runs.filter(|&runs| i128::from(runs) <= LONGEST_BOUND).map_or_else(|| self.refuse("a tape with no static bound: the trips of a loop around this are not known at export"), Ok)
    }

    /// The slots of `pool` that are live at `inst`.
    fn live_slots(&self, inst: Option<&Inst>, pool: Origin) -> Vec<Val<'a>> {
        let live = inst
            .and_then(|inst| self.live_arrays.get(&InstId::of(inst)))
            .into_iter()
            .flatten()
            .filter_map(|value| self.data.get(value));
        let published = self
            .cells
            .iter()
            .filter(|each| matches!(each.0, Cell::Published(_)))
            .map(|each| each.1);
        live.chain(published)
            .filter(|datum| datum.pool == Some(pool))
            .map(|datum| datum.parts[0].clone())
            .collect()
    }

    /// Finds a slot for a new array, and returns its handle. Its contents are unspecified until
    /// `fill`.
    pub fn new_array(
        &mut self,
        origin: Origin,
        inst: Option<&Inst>,
        ty: &ArrayType,
        starts: Vec<Val<'a>>,
        extents: Vec<Val<'a>>,
    ) -> Raised<Datum<'a>> {
        if ty.fields_overlap() {
            return self.refuse("an array of enums whose variants share bytes");
        }
        if extents
            .iter()
            .any(|extent| extent.known().is_none() && self.range(extent)[1] > LONGEST_BOUND)
        {
            return self.refuse(
                "an array, or a tape in a parallel loop, whose shape is not known at export",
            );
        }
        let bounds: Vec<u64> = extents.iter().map(|extent| self.range(extent)[1] as u64).collect();
        let owners = (self.all_lanes(), self.lanes.clone());
        let count = bounds
            .iter()
            .chain(&owners.1)
            .copied()
            .fold(ty.element_bytes as u64, u64::saturating_mul);
        if count > 1 << 48 {
            return self.refuse("an array that no machine holds");
        }
        let fresh = Member {
            pool: origin,
            ty: ty.clone(),
            bounds: bounds.clone(),
            owners: owners.clone(),
            slots: 1,
            is_persistent: false,
            is_on_tape: false,
        };
        let known = self
            .findings
            .pools
            .0
            .get(&origin)
            .cloned()
            .filter(|known| known.is_persistent)
            .unwrap_or(fresh);
        let live = self.live_slots(inst, known.pool);
        let slots = match (
            known.is_on_tape,
            known.is_persistent
                && !self.trips.is_empty()
                && inst.is_some_and(|inst| matches!(inst.op, Op::Allocate | Op::Duplicate)),
        ) {
            (true, _) => self.most_runs()?,
            (_, true) => live.len() as u64 + 1,
            _ => 1,
        };
        let has_grown = slots > known.slots
            || bounds.iter().zip(&known.bounds).any(|(new, old)| new > old)
            || owners != known.owners;
        let bounds = bounds.iter().zip(&known.bounds).map(|(&new, &old)| new.max(old)).collect();
        let pool = known.pool;
        let is_persistent = known.is_persistent;
        let is_on_tape = known.is_on_tape;
        self.findings
            .pools
            .0
            .insert(origin, Member { bounds, owners, slots: slots.max(known.slots), ..known });
        if has_grown {
            return Err(Stop::Restart);
        }
        if !is_persistent || !self.cells.contains_key(&Cell::Memory(pool)) {
            self.empty_pool(pool);
        }

        let first: u64 = self
            .findings
            .pools
            .members(pool)
            .filter(|each| *each.0 < origin)
            .map(|each| each.1.slots)
            .sum();
        let mut slot = Val::index(first + slots - 1);
        if is_on_tape && slots > 1 {
            let made = self.get(Cell::Made(origin));
            let next = self.binary(BinaryOp::Add, &made, &Val::index(1));
            self.set(Cell::Made(origin), next);
            slot = self.binary(BinaryOp::Add, &made, &Val::index(first));
        } else {
            for candidate in (first..first + slots - 1).rev().map(Val::index) {
                let is_free = live.iter().fold(Val::Known(true.into()), |is_free, other| {
                    let differs = self.compare(CompareOp::Ne, other, &candidate);
                    self.binary(BinaryOp::And, &is_free, &differs)
                });
                slot = self.select(&is_free, &candidate, &slot);
            }
        }
        Ok(Handle { slot, starts, extents }.into_datum(Some(pool)))
    }

    /// The tensors of an array outside parallel loops, cut to `extents`.
    pub fn contents(&self, array: &Datum<'a>, extents: &[u64]) -> Vec<Tensor<'a>> {
        let origin = array.pool.expect("it is an array");
        let pool = self.findings.pools.get(origin);
        let field = |(field, all): (usize, &Val<'a>)| {
            let all = self.tensor(all, 0);
            let shape = [extents, &inner_shape(&pool.ty, field)].concat();
            match pool.slots {
                1 => all.slice(&vec![0; shape.len()], &shape),
                _ => all
                    .dynamic_slice(&self.corner(array, shape.len()), &[&[1], &shape[..]].concat())
                    .reshape(&shape),
            }
        };
        self.cells[&Cell::Memory(origin)].parts.iter().enumerate().map(field).collect()
    }

    fn corner(&self, array: &Datum<'a>, rank: usize) -> Vec<Tensor<'a>> {
        let slot = self.form(&array.parts[0]).and_then(|slot| self.linear(Scalar::I64, slot));
        let slot = slot.map_or_else(
            || self.tensor(&array.parts[0], 0).bitcast(Scalar::I64),
            |slot| self.tensor(&slot, 0),
        );
        std::iter::once(slot)
            .chain(vec![self.hlo.splat(Constant::of(Scalar::I64, 0), &[]); rank])
            .collect()
    }

    /// Sets the contents of a new array outside parallel loops.
    pub fn fill(&mut self, array: &Datum<'a>, contents: Vec<Tensor<'a>>) {
        let origin = array.pool.expect("it is an array");
        let pool = self.findings.pools.get(origin);
        for (field, mut new) in contents.into_iter().enumerate() {
            let all = self.tensor(&self.cells[&Cell::Memory(origin)].parts[field], 0);
            let shape = new.shape();
            if pool.slots > 1 {
                // If the mask is false, the allocation does not happen, and the slot may still be
                // in use.
                let old = self.contents(array, &shape[..pool.ty.rank])[field];
                new = old
                    .unless(self.tensor(&self.mask, 0), new)
                    .reshape(&[&[1], &shape[..]].concat());
            }
            let corner = self.corner(array, shape.len());
            let all = if new.count() == 0 {
                all
            } else {
                all.update_slice(new, &corner[usize::from(pool.slots == 1)..])
            };
            self.cells.get_mut(&Cell::Memory(origin)).expect("it has been made").parts[field] =
                Val::Varying(all, 0);
        }
    }

    pub(super) fn duplicate(
        &mut self,
        origin: Origin,
        inst: &Inst,
        ty: &ArrayType,
        original: &Datum<'a>,
    ) -> Raised<Datum<'a>> {
        let Some(pool) = original.pool else {
            return Ok(original.clone());
        };
        if self.findings.pools.get(pool).ty.rank != ty.rank {
            return self.refuse("a copy of a slice of an array with several axes");
        }
        let extents: Vec<Val> = (0..ty.rank).map(|axis| self.extent(original, axis)).collect();
        let contents = self.contents(
            original,
            &extents.iter().map(|extent| self.range(extent)[1] as u64).collect::<Vec<_>>(),
        );
        let copy = self.new_array(origin, Some(inst), ty, Handle::of(original).starts, extents)?;
        self.fill(&copy, contents);
        Ok(copy)
    }

    /// An extent of `array`, clamped to the pool's bound so that its range is known.
    fn extent(&mut self, array: &Datum<'a>, axis: usize) -> Val<'a> {
        let extents = Handle::of(array).extents;
        match array.pool.map(|pool| self.findings.pools.get(pool).bounds) {
            Some(bounds) if bounds.len() == extents.len() => {
                self.binary(BinaryOp::Min, &extents[axis], &Val::index(bounds[axis]))
            }
            _ => extents[axis].clone(),
        }
    }

    fn table(&self, table: &Table, ty: &ArrayType) -> Vec<Tensor<'a>> {
        let field = |(number, field): (usize, &Field)| {
            let element = |offset: usize| {
                Constant::from_bits(
                    field.scalar,
                    table.bytes()[offset..][..field.scalar.bytes()]
                        .iter()
                        .rev()
                        .fold(0, |bits, &byte| bits << 8 | u128::from(byte)),
                )
            };
            let elements: Vec<Constant> = field.offsets().into_iter().map(element).collect();
            self.hlo
                .dense(
                    &elements,
                    TensorType { scalar: field.scalar, shape: vec![elements.len() as u64] },
                )
                .reshape(&inner_shape(ty, number))
        };
        ty.fields.iter().enumerate().map(field).collect()
    }

    pub(super) fn array_operation(&mut self, inst: &'a Inst) -> Raised<Datum<'a>> {
        let origin = Origin::Inst(InstId::of(inst), 0);
        let first = inst.args.first().map(|&first| self.datum(first));
        let ty = || self.function.values.array(inst.results[0]);
        match (&inst.op, first) {
            (&Op::Start(axis), Some(array)) => {
                Ok(Handle::of(&array).starts.swap_remove(axis).into())
            }
            (&Op::Extent(axis), Some(array)) => Ok(self.extent(&array, axis).into()),
            (Op::Flatten, Some(array)) => {
                let Handle { slot, extents, .. } = Handle::of(&array);
                let bounds =
                    array.pool.map(|pool| self.findings.pools.get(pool).bounds).unwrap_or_default();
                if extents
                    .iter()
                    .zip(bounds)
                    .skip(1)
                    .any(|(extent, bound)| extent.number() != Some(bound))
                {
                    return self.refuse("a slice of an array whose shape is not known at export");
                }
                let len = extents
                    .iter()
                    .fold(Val::index(1), |len, extent| self.binary(BinaryOp::Mul, &len, extent));
                Ok(Handle { slot, starts: vec![Val::index(0)], extents: vec![len] }
                    .into_datum(array.pool))
            }
            (Op::Duplicate, Some(original)) => self.duplicate(origin, inst, ty(), &original),
            (op, _) => {
                let ty = ty();
                let mut starts = self.scalars(&inst.args);
                let extents = starts.split_off(starts.len() - ty.rank);
                starts.resize(ty.rank, Val::index(0));
                let bounds: Vec<u64> =
                    extents.iter().map(|extent| self.range(extent)[1] as u64).collect();
                let array = self.new_array(origin, Some(inst), ty, starts, extents)?;
                let zeros = |field: usize| {
                    self.hlo.splat(
                        Constant::of(ty.fields[field].scalar, 0),
                        &[&bounds[..], &inner_shape(ty, field)].concat(),
                    )
                };
                match op {
                    Op::Table(table) => self.fill(&array, self.table(table, ty)),
                    Op::Allocate => self.fill(&array, (0..ty.fields.len()).map(zeros).collect()),
                    _ => {}
                }
                Ok(array)
            }
        }
    }
}
