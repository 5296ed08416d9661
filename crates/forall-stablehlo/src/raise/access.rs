//! Raises loads, stores and updates. Affine indices use a `Window`, and all others a gather or a
//! scatter.
//!
//! ```text
//! v = x[i + 1]       =>    v = slice x[1:n + 1]
//! v = x[p[i]]        =>    v = gather(x, p)
//! y[i] = v           =>    y = select(mask, v, y)
//! y[p[i]] += v       =>    y = scatter_add(y, p, select(mask, v, 0))
//! ```
//!
//! An inactive lane may load from any index, since its value is never used. It must not change
//! memory, so it keeps the old element, adds the identity, or scatters out of bounds, which
//! StableHLO skips.

use forall_ir::analysis::Linear;
use forall_ir::{
    Accumulation, Atomic, BinaryOp, CompareOp, Constant, Inst, Mode, Op, Scalar, UnaryOp,
};

use super::arrays::inner_shape;
use super::totals::overflows;
use super::values::{Atom, Lanes, members, positions};
use super::{Cell, Raised, Raiser, Val};
use crate::hlo::Tensor;

/// The target of an access: the tensor of one field, and an index for each of its axes.
struct Target<'h> {
    whole: Tensor<'h>,
    indices: Vec<Val<'h>>,
}

impl Target<'_> {
    fn lanes(&self) -> Lanes {
        self.indices.iter().fold(0, |lanes, index| lanes | index.lanes())
    }
}

impl<'a> Raiser<'a> {
    pub(super) fn access(&mut self, inst: &Inst) -> Raised {
        let (array, field, at) = inst.access().expect("an access");
        let ty = self.function.values.array(array);
        let handle = self.datum(array);
        let all = handle.pool.map(|origin| {
            (origin, self.tensor(&self.cells[&Cell::Memory(origin)].parts[field], 0))
        });
        // The array has no elements, so a bounds check has stopped every lane that could get here.
        let Some((origin, all)) = all.filter(|all| all.1.count() > 0) else {
            self.bind(&inst.results, [Val::Known(Constant::of(ty.fields[field].scalar, 0))]);
            return Ok(());
        };
        let pool = self.findings.pools.get(origin);
        let mut shape = all.shape();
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
        let target = Target { whole: all.reshape(&shape), indices };
        let operands = self.scalars(&inst.args[1 + at.len()..]);

        self.note_size(target.lanes());
        let changed = match inst.op {
            Op::Load(_) => {
                let loaded = self.load(&target);
                self.bind(&inst.results, [loaded]);
                return Ok(());
            }
            Op::Accumulate(accumulation) => self.accumulate(&target, accumulation, &operands[0])?,
            // Loops around an atomic are raised serially, so no lane is open and this is a scalar
            // update.
            Op::Atomic(_, kind) => {
                let old = self.load(&target);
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
                self.store(&target, &new)
            }
            _ => self.store(&target, &operands[0]),
        };
        self.cells.get_mut(&Cell::Memory(origin)).expect("it was read").parts[field] =
            Val::Varying(changed.reshape(&all.shape()), 0);
        Ok(())
    }

    /// The indices as `i64` tensors over `lanes`, for a gather or a scatter.
    fn index_tensors(&self, target: &Target<'a>, lanes: Lanes) -> Vec<Tensor<'a>> {
        target.indices.iter().map(|index| self.tensor(index, lanes).bitcast(Scalar::I64)).collect()
    }

    fn load(&mut self, target: &Target<'a>) -> Val<'a> {
        let loaded = match self.window(&target.indices, &target.whole.shape()) {
            Some(window) => window.get(target.whole),
            None => target.whole.gather(&self.index_tensors(target, target.lanes())),
        };
        self.within(loaded, target.lanes(), None)
    }

    fn store(&mut self, target: &Target<'a>, value: &Val<'a>) -> Tensor<'a> {
        let lanes = target.lanes() | value.lanes() | self.mask.lanes();
        self.note_size(lanes);
        let values = self.tensor(value, lanes);
        let is_active = self.tensor(&self.mask, lanes);
        if let Some(window) = self
            .window(&target.indices, &target.whole.shape())
            .filter(|window| window.lanes == lanes)
        {
            return window.change(target.whole, |old| old.unless(is_active, values));
        }
        // An inactive lane must not even write back the old value, since an active lane may write
        // the same element. So add an axis of length 1, and send inactive lanes out of bounds on
        // it.
        let target = Target {
            whole: target.whole.reshape(&[&[1], &target.whole.shape()[..]].concat()),
            indices: [&[Val::index(0)], &target.indices[..]].concat(),
        };
        let mut indices = self.index_tensors(&target, lanes);
        indices[0] = indices[0].unless(!is_active, 1);
        target.whole.scatter(None, &indices, values).reshape(&target.whole.shape()[1..])
    }

    fn accumulate(
        &mut self,
        target: &Target<'a>,
        Accumulation { op, mode, .. }: Accumulation,
        term: &Val<'a>,
    ) -> Raised<Tensor<'a>> {
        let own = target.lanes();
        let all = self.all_lanes();
        let window = self.window(&target.indices, &target.whole.shape());
        let total = self.combine(op, term, own);
        let indices = self.index_tensors(target, own);
        self.require_narrow()?;
        let merge = |op: BinaryOp, whole: Tensor<'a>, totals: Tensor<'a>| match &window {
            Some(window) => window.change(whole, |old| old.binary(op, totals)),
            // A scatter may pass the operands to its combiner in either order, so add the negated
            // terms.
            None if op == BinaryOp::Sub => {
                whole.scatter(Some(BinaryOp::Add), &indices, totals.unary(UnaryOp::Neg))
            }
            None => whole.scatter(Some(op), &indices, totals),
        };
        let new = merge(op, target.whole, self.tensor(&total, own));
        if mode == Mode::Checked {
            let terms = self.active_terms(op, term);
            let fold = |op, whole, terms: Tensor<'a>| {
                merge(op, whole, terms.reduce(op, &positions(all & !own, all)))
            };
            let fails = overflows(op, [target.whole, self.tensor(&terms, all), new], &fold);
            self.fail_where(&Val::Varying(fails.any(), 0), op.overflow_message())?;
        }
        Ok(new)
    }
}
