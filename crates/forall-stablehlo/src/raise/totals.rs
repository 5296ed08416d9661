//! Raises reductions and accumulations, which combine terms across lanes.
//!
//! ```text
//! sum += x[i]              =>    sum + reduce(select(mask, x, 0))
//! sum += a[i] * b[i]       =>    sum + dot_general(a, b)
//! ```
//!
//! The IR lets such terms be combined in any order and grouping, and inactive lanes contribute the
//! identity. With overflow checks, the update fails if the exact total does not fit.

use forall_ir::analysis::range_of;
use forall_ir::{BinaryOp, CompareOp, Inst, Mode, Op, Scalar, UnaryOp, Value};

use super::values::{Lanes, members, positions};
use super::{Cell, Raised, Raiser, Val};
use crate::hlo::Tensor;

/// `fold(op, old, terms)` combines `terms`, a tensor over all lanes, into `old`.
pub type Fold<'f, 'h> = &'f dyn Fn(BinaryOp, Tensor<'h>, Tensor<'h>) -> Tensor<'h>;

/// Where the exact total of a checked update overflows. `wrapped` is the total in wrapping
/// arithmetic.
pub fn overflows<'h>(
    op: BinaryOp,
    [old, terms, wrapped]: [Tensor<'h>; 3],
    fold: Fold<'_, 'h>,
) -> Tensor<'h> {
    if op == BinaryOp::Mul {
        return wrapped.has_wrapped(fold(op, old.convert(Scalar::F32), terms.convert(Scalar::F32)));
    }
    // Sum the 32-bit halves separately. An `i64` has room for 2^31 of them.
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

/// A `dot` in which only the elements of `a` where `counts` holds take part. Just zeroing the
/// others would be wrong, since zero times an infinity in `b` is NaN.
fn partial_dot<'h>(
    counts: Tensor<'h>,
    a: Tensor<'h>,
    b: Tensor<'h>,
    dot: &dyn Fn(Tensor<'h>, Tensor<'h>) -> Tensor<'h>,
) -> Tensor<'h> {
    let a = a.unless(!counts, 0);
    let is_special = !b.unary(UnaryOp::Abs).lt(f64::INFINITY);
    let by_counting = || {
        let sign = |x: Tensor<'h>| x.gt(0).convert(x.scalar()) - x.lt(0).convert(x.scalar());
        let count = dot(counts.convert(a.scalar()), is_special.convert(b.scalar()));
        let balance = dot(sign(a), sign(b).unless(!is_special, 0));
        // The non-finite terms sum to an infinity if all are infinities of one sign, and else to
        // NaN.
        let special =
            (balance * f64::INFINITY).unless(balance.unary(UnaryOp::Abs).lt(count), f64::NAN);
        dot(a, b.unless(is_special, sign(b))) + special.unless(!count.gt(0), 0)
    };
    a.hlo.either(is_special.any(), [&by_counting, &|| dot(a, b)])
}

impl<'a> Raiser<'a> {
    /// The term of each active lane, and the identity in the others.
    pub(super) fn active_terms(&mut self, op: BinaryOp, term: &Val<'a>) -> Val<'a> {
        let identity = Val::Known(op.identity(term.scalar()).expect("it reduces"));
        self.select(&self.mask.clone(), term, &identity)
    }

    /// Reduces the active lanes' terms over all lanes except those in `kept`.
    pub(super) fn combine(&mut self, op: BinaryOp, term: &Val<'a>, kept: Lanes) -> Val<'a> {
        let combined = self.all_lanes() & !kept;
        let combiner = op.combiner().expect("it reduces");
        if self.mask.lanes() & combined == 0
            && let Some(total) = self.contract(combiner, term, combined)
        {
            return self.active_terms(combiner, &total);
        }
        let terms = self.active_terms(combiner, term);
        if let Some(total) = self.contract(combiner, &terms, combined) {
            return total;
        }
        let lanes = terms.lanes() | combined;
        self.note_size(lanes);
        let total = self.tensor(&terms, lanes).reduce(combiner, &positions(combined, lanes));
        let count: i128 = self.shape(combined).into_iter().map(i128::from).product();
        let range = match combiner {
            _ if !term.scalar().is_integer() || term.scalar().bits() > 64 => None,
            BinaryOp::Add => Some(self.range(&terms).map(|end| end * count)),
            BinaryOp::Min | BinaryOp::Max => Some(self.range(&terms)),
            _ => None,
        };
        self.within(total, lanes & kept, range)
    }

    /// If `term` is a product, possibly replaced by zero in some lanes: its factors, and the mask
    /// where it is not replaced.
    fn factors(&mut self, term: &Val<'a>) -> Option<([Val<'a>; 2], Val<'a>)> {
        let is_zero = |value: &Val| value.known().is_some_and(|constant| constant.as_f64() == 0.0);
        let (op, args) = self.definition(term).map(|(op, args)| (op.clone(), args.to_vec()))?;
        let (product, is_kept) = match (op, &args[..]) {
            (Op::Binary(BinaryOp::Mul, _), [a, b]) => {
                return Some(([a.clone(), b.clone()], Val::Known(true.into())));
            }
            (Op::Select, [condition, product, zero]) if is_zero(zero) => {
                (product, condition.clone())
            }
            (Op::Select, [condition, zero, product]) if is_zero(zero) => {
                (product, self.not(condition))
            }
            _ => return None,
        };
        self.factors(product)
            .map(|(factors, counts)| (factors, self.binary(BinaryOp::And, &counts, &is_kept)))
    }

    /// Emits a sum of products as a `dot_general`. `None` if `term` does not have that form.
    fn contract(&mut self, op: BinaryOp, term: &Val<'a>, summed: Lanes) -> Option<Val<'a>> {
        if op != BinaryOp::Add || !term.scalar().is_float() || summed == 0 {
            return None;
        }
        let ([a, b], counts) =
            self.factors(term).filter(|([a, b], _)| a.lanes() & b.lanes() & summed == summed)?;
        let (a, b) =
            [(&a, &b), (&b, &a)].into_iter().find(|(a, _)| counts.lanes() & !a.lanes() == 0)?;
        let in_a = a.lanes();
        let in_b = b.lanes();
        let batch = in_a & in_b & !summed;
        let pairs = |lanes: Lanes| -> Vec<[usize; 2]> {
            positions(lanes, in_a).into_iter().zip(positions(lanes, in_b)).map(Into::into).collect()
        };
        let order: Vec<usize> =
            [batch, in_a & !in_b, in_b & !in_a].into_iter().flat_map(members).collect();
        let shape: Vec<u64> = order.iter().map(|&lane| self.lanes[lane]).collect();
        let dot =
            |a: Tensor<'a>, b: Tensor<'a>| a.dot(b, &pairs(batch), &pairs(summed), shape.clone());
        let (a, b) = (self.tensor(a, in_a), self.tensor(b, in_b));
        let total = if counts.is(true) {
            dot(a, b)
        } else {
            partial_dot(self.tensor(&counts, in_a), a, b, &dot)
        };
        let kept = term.lanes() & !summed;
        let sorted: Vec<usize> =
            members(kept).filter_map(|lane| order.iter().position(|&each| each == lane)).collect();
        Some(Val::Varying(total.transpose(&sorted), kept))
    }

    /// The least tuple of the active lanes, along all but those that are `kept`. It goes member by
    /// member, and a lane stays active for as long as its members are the least.
    fn least(&mut self, terms: &[Value], kept: Lanes) -> Vec<Val<'a>> {
        let Some((&first, rest)) = terms.split_first() else {
            return Vec::new();
        };
        let term = self.scalar(first);
        let bits = self.apply(&Op::Bitcast, std::slice::from_ref(&term), term.scalar().unsigned());
        let least = self.combine(BinaryOp::Min, &bits, kept);
        let is_least = self.compare(CompareOp::Eq, &bits, &least);
        let mut tuple = self.only_where(&is_least, |this| this.least(rest, kept));
        tuple.insert(0, self.apply(&Op::Bitcast, &[least], term.scalar()));
        tuple
    }

    pub(super) fn reduce_least(&mut self, inst: &Inst, keys: usize) {
        let (reducers, terms) = inst.args.split_at(inst.args.len() / 2);
        let new = self.least(terms, self.outer_lanes[&reducers[0]]);
        let old: Vec<Val> = reducers.iter().map(|&each| self.get(Cell::Value(each))).collect();
        let mut wins = Val::Known(false.into());
        for (new, old) in new.iter().zip(&old).take(keys).rev() {
            let is_equal = self.compare(CompareOp::Eq, new, old);
            let is_less = self.compare(CompareOp::Lt, new, old);
            wins = self.select(&is_equal, &wins, &is_less);
        }
        for ((&reducer, new), old) in reducers.iter().zip(&new).zip(&old) {
            let least = self.select(&wins, new, old);
            self.set(Cell::Value(reducer), least);
        }
    }

    pub(super) fn reduce(
        &mut self,
        reducer: Value,
        op: BinaryOp,
        mode: Mode,
        term: &Val<'a>,
    ) -> Raised {
        let old = self.get(Cell::Value(reducer));
        let outer = self.outer_lanes[&reducer];
        let total = self.combine(op, term, outer);
        self.require_narrow()?;
        let new = self.binary(op, &old, &total);
        if mode == Mode::Checked {
            let terms = self.active_terms(op, term);
            let all = self.all_lanes();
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
