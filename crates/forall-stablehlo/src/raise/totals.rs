//! Combines the terms of many lanes, for reductions and accumulations.

use forall_ir::{BinaryOp, Mode, Scalar, UnaryOp, Value};

use super::values::{Lanes, members, positions, range_of};
use super::{Cell, Raised, Raiser, Val};
use crate::hlo::Tensor;

/// Gives `old`, with each of the terms that a tensor has for all lanes combined into it.
pub type Fold<'f, 'h> = &'f dyn Fn(BinaryOp, Tensor<'h>, Tensor<'h>) -> Tensor<'h>;

/// Where the true total of a checked update does not fit. `wrapped` is what is left of it.
pub fn overflows<'h>(
    op: BinaryOp,
    [old, terms, wrapped]: [Tensor<'h>; 3],
    fold: Fold<'_, 'h>,
) -> Tensor<'h> {
    if op == BinaryOp::Mul {
        return wrapped.has_wrapped(fold(op, old.convert(Scalar::F32), terms.convert(Scalar::F32)));
    }
    // An `i64` has room for the sum of 2^31 halves.
    let sum = |half: &dyn Fn(Tensor<'h>) -> Tensor<'h>| {
        let terms = half(terms).convert(Scalar::I64);
        fold(
            BinaryOp::Add,
            half(old).convert(Scalar::I64),
            if op == BinaryOp::Sub { terms.unary(UnaryOp::Neg) } else { terms },
        )
    };
    let (top, [least, most]) = match old.scalar().bits() {
        64 => (
            sum(&|whole| whole >> 32) + (sum(&|whole| whole & 0xffff_ffff) >> 32),
            range_of(old.scalar()).map(|end| end >> 32),
        ),
        _ => (sum(&|whole| whole), range_of(old.scalar())),
    };
    top.lt(least) | top.gt(most)
}

impl<'a> Raiser<'a> {
    /// The term of each active lane, and the identity in the others.
    pub(super) fn active_terms(&mut self, op: BinaryOp, term: &Val<'a>) -> Val<'a> {
        let identity = Val::Known(op.identity(term.scalar()).expect("it reduces"));
        self.select(&self.mask.clone(), term, &identity)
    }

    /// Combines the terms of the active lanes along all but those that are `kept`.
    pub(super) fn combine(&mut self, op: BinaryOp, term: &Val<'a>, kept: Lanes) -> Val<'a> {
        let (combined, combiner) = (self.all_lanes() & !kept, op.combiner().expect("it reduces"));
        if let Some(total) = self.contract(combiner, term, combined) {
            return self.active_terms(combiner, &total);
        }
        let terms = self.active_terms(combiner, term);
        let lanes = terms.lanes() | combined;
        let total = self.tensor(&terms, lanes).reduce(combiner, &positions(combined, lanes));
        self.within(total, lanes & kept, None)
    }

    /// A sum of products as a `dot_general`.
    fn contract(&self, op: BinaryOp, term: &Val<'a>, summed: Lanes) -> Option<Val<'a>> {
        let Val::Varying(product, _) = term else { return None };
        let [a, b] = self
            .factors
            .get(&product.number)
            .filter(|_| op == BinaryOp::Add && summed != 0 && self.mask.lanes() & summed == 0)?;
        let (in_a, in_b) = (a.lanes(), b.lanes());
        // The same tensor may have stood for other lanes in an earlier loop.
        if in_a & in_b & summed != summed || in_a | in_b != term.lanes() {
            return None;
        }
        let batch = in_a & in_b & !summed;
        let pairs = |lanes: Lanes| -> Vec<[usize; 2]> {
            positions(lanes, in_a).into_iter().zip(positions(lanes, in_b)).map(Into::into).collect()
        };
        let order: Vec<usize> =
            [batch, in_a & !in_b, in_b & !in_a].into_iter().flat_map(members).collect();
        let shape = order.iter().map(|&lane| self.lanes[lane]).collect();
        let total =
            self.tensor(a, in_a).dot(self.tensor(b, in_b), &pairs(batch), &pairs(summed), shape);
        let kept = term.lanes() & !summed;
        let sorted: Vec<usize> =
            members(kept).filter_map(|lane| order.iter().position(|&each| each == lane)).collect();
        Some(Val::Varying(total.transpose(&sorted), kept))
    }

    pub(super) fn reduce(
        &mut self,
        reducer: Value,
        op: BinaryOp,
        mode: Mode,
        term: &Val<'a>,
    ) -> Raised {
        let (old, outer) = (self.get(Cell::Value(reducer)), self.outer_lanes[&reducer]);
        let total = self.combine(op, term, outer);
        self.require_narrow()?;
        let new = self.binary(op, &old, &total);
        if mode == Mode::Checked {
            let (terms, all) = (self.active_terms(op, term), self.all_lanes());
            let fold = |op, old: Tensor<'a>, terms: Tensor<'a>| {
                old.binary(op, terms.reduce(op, &positions(all & !outer, all)))
            };
            let fails = overflows(
                op,
                [self.tensor(&old, outer), self.tensor(&terms, all), self.tensor(&new, outer)],
                &fold,
            );
            self.fail_where(&Val::Varying(fails, outer), op.overflow_message())?;
        }
        self.set(Cell::Value(reducer), new);
        Ok(())
    }
}
