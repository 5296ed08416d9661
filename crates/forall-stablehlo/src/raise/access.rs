//! Loads, stores and updates: through a window if the indices allow, else by gather or scatter.

use forall_ir::analysis::Linear;
use forall_ir::{
    Accumulation, Atomic, BinaryOp, CompareOp, Constant, Inst, Mode, Op, Scalar, UnaryOp,
};

use super::arrays::inner_shape;
use super::totals::overflows;
use super::values::{Atom, Lanes, members, positions};
use super::{Cell, Raised, Raiser, Val};
use crate::hlo::Tensor;

/// A field's tensor, and an index for each of its axes.
struct Spot<'h> {
    whole: Tensor<'h>,
    indices: Vec<Val<'h>>,
}

impl Spot<'_> {
    fn lanes(&self) -> Lanes {
        self.indices.iter().fold(0, |lanes, index| lanes | index.lanes())
    }
}

impl<'a> Raiser<'a> {
    pub(super) fn access(&mut self, inst: &Inst) -> Raised {
        let (array, field, at) = inst.access().expect("an access");
        let (ty, handle) = (self.function.values.array(array), self.datum(array));
        let all = handle
            .pool
            .map(|place| (place, self.tensor(&self.cells[&Cell::Memory(place)].parts[field], 0)));
        // A check keeps every active lane from an array without elements.
        let Some((place, all)) = all.filter(|all| all.1.count() > 0) else {
            self.bind(&inst.results, [Val::Known(Constant::of(ty.fields[field].scalar, 0))]);
            return Ok(());
        };
        let (pool, mut shape) = (self.lessons.pools.get(place), all.shape());
        if pool.ty.rank != ty.rank {
            shape.truncate(shape.len() - pool.ty.index_count(field));
            shape.extend([pool.bounds.iter().product()].into_iter().chain(inner_shape(ty, field)));
        }
        let owners = members(pool.owners)
            .filter_map(|lane| self.linear(Scalar::U64, Linear::term(Atom::Lane(lane))));
        let indices = owners
            .chain((pool.slots > 1).then(|| handle.parts[0].clone()))
            .chain(self.scalars(at))
            .collect();
        let (spot, operands) = (
            Spot { whole: all.reshape(&shape), indices },
            self.scalars(&inst.args[1 + at.len()..]),
        );

        self.note_size(spot.lanes());
        let changed = match inst.op {
            Op::Load(_) => {
                let loaded = self.load(&spot);
                self.bind(&inst.results, [loaded]);
                return Ok(());
            }
            Op::Accumulate(accumulation) => self.accumulate(&spot, accumulation, &operands[0])?,
            // No lane is open around an atomic.
            Op::Atomic(_, kind) => {
                let old = self.load(&spot);
                let new = match kind {
                    Atomic::Fetch(op) => self.binary(op, &old, &operands[0]),
                    Atomic::CompareExchange => {
                        let [found, expected] = [&old, &operands[0]].map(|each| {
                            self.apply(
                                &Op::Bitcast,
                                std::slice::from_ref(each),
                                old.scalar().unsigned(),
                            )
                        });
                        let is_expected = self.compare(CompareOp::Eq, &found, &expected);
                        self.select(&is_expected, &operands[1], &old)
                    }
                };
                self.bind(&inst.results, [old]);
                self.store(&spot, &new)
            }
            _ => self.store(&spot, &operands[0]),
        };
        self.cells.get_mut(&Cell::Memory(place)).expect("it was read").parts[field] =
            Val::Varying(changed.reshape(&all.shape()), 0);
        Ok(())
    }

    /// As `i64`, for a gather or a scatter.
    fn index_tensors(&self, spot: &Spot<'a>, lanes: Lanes) -> Vec<Tensor<'a>> {
        spot.indices.iter().map(|index| self.tensor(index, lanes).bitcast(Scalar::I64)).collect()
    }

    fn load(&mut self, spot: &Spot<'a>) -> Val<'a> {
        let loaded = match self.window(&spot.indices, &spot.whole.shape()) {
            Some(window) => window.get(spot.whole),
            None => spot.whole.gather(&self.index_tensors(spot, spot.lanes())),
        };
        self.within(loaded, spot.lanes(), None)
    }

    fn store(&mut self, spot: &Spot<'a>, value: &Val<'a>) -> Tensor<'a> {
        let lanes = spot.lanes() | value.lanes() | self.mask.lanes();
        self.note_size(lanes);
        let (values, is_active) = (self.tensor(value, lanes), self.tensor(&self.mask, lanes));
        if let Some(window) =
            self.window(&spot.indices, &spot.whole.shape()).filter(|window| window.lanes == lanes)
        {
            return window.change(spot.whole, |old| old.unless(is_active, values));
        }
        // An inactive lane must write nothing, not even what it has read: an active one may have the element.
        let spot = Spot {
            whole: spot.whole.reshape(&[&[1], &spot.whole.shape()[..]].concat()),
            indices: [&[Val::index(0)], &spot.indices[..]].concat(),
        };
        let mut indices = self.index_tensors(&spot, lanes);
        indices[0] = indices[0].unless(!is_active, 1);
        spot.whole.scatter(None, &indices, values).reshape(&spot.whole.shape()[1..])
    }

    fn accumulate(
        &mut self,
        spot: &Spot<'a>,
        Accumulation { op, mode, .. }: Accumulation,
        term: &Val<'a>,
    ) -> Raised<Tensor<'a>> {
        let (own, all) = (spot.lanes(), self.all_lanes());
        let (window, total, indices) = (
            self.window(&spot.indices, &spot.whole.shape()),
            self.combine(op, term, own),
            self.index_tensors(spot, own),
        );
        self.require_narrow()?;
        let merge = |op: BinaryOp, whole: Tensor<'a>, totals: Tensor<'a>| match &window {
            Some(window) => window.change(whole, |old| old.binary(op, totals)),
            // The order of a scatter's operands is open.
            None if op == BinaryOp::Sub => {
                whole.scatter(Some(BinaryOp::Add), &indices, totals.unary(UnaryOp::Neg))
            }
            None => whole.scatter(Some(op), &indices, totals),
        };
        let new = merge(op, spot.whole, self.tensor(&total, own));
        if mode == Mode::Checked {
            let terms = self.active_terms(op, term);
            let fold = |op, whole, terms: Tensor<'a>| {
                merge(op, whole, terms.reduce(op, &positions(all & !own, all)))
            };
            let fails = overflows(op, [spot.whole, self.tensor(&terms, all), new], &fold);
            self.fail_where(&Val::Varying(fails.any(), 0), op.overflow_message())?;
        }
        Ok(new)
    }
}
