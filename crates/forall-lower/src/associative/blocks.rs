//! Runs a loop that has updates in blocks, and combines the terms of each block in order.

use forall_ir::{BinaryOp, CompareOp, Forall, Op, Region, Scalar, Value};
use forall_tree::Platform;

use super::{Call, Operator};
use crate::Ty;
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Memory, Place, Val};

/// The iterations of a block. The CPU's terms stay in its cache, and a GPU has work for all its threads.
const CPU_BLOCK: usize = 1 << 15;
const GPU_BLOCK: usize = 1 << 22;
/// How many neighbours one iteration of a round combines. A serial loop takes what the rounds leave.
const FAN_IN: usize = 32;
const ROUNDS: usize = 2;

pub struct Block {
    /// Of the region that holds the block's loop.
    depth: usize,
    len: Value,
    totals: Vec<Total>,
}

#[derive(Clone)]
struct Total {
    operator: Operator,
    place: Place,
    scalars: Vec<Place>,
    /// The `clock` at its latest update.
    updated_at: usize,
    /// What the running iteration has added.
    own: Partial,
    terms: Terms,
}

/// A `Partial` for each iteration. With two arrays, vectors store them without a scatter.
#[derive(Clone)]
struct Terms {
    flags: Memory,
    values: Memory,
}

impl Terms {
    fn at(&self, position: Value) -> Self {
        Self { flags: self.flags.clone().at(position), values: self.values.clone().at(position) }
    }
}

/// The terms so far, combined, if there are any.
#[derive(Clone)]
struct Partial {
    exists: Value,
    value: Place,
}

type Body<'b, 's, 'l> = &'b mut dyn FnMut(&mut Lowerer<'s, 'l>, &[Value]) -> Lowered<()>;

impl<'s, 'l> Lowerer<'s, 'l> {
    /// As `forall`. The blocks are runs of the first axis.
    pub fn forall_in_blocks(
        &mut self,
        shape: Forall,
        bounds: &[Value],
        body: Body<'_, 's, 'l>,
    ) -> Lowered<()> {
        let (starts, ends) = bounds.split_at(shape.rank);
        let lens: Vec<Value> = starts
            .iter()
            .zip(ends)
            .map(|(&start, &end)| self.builder.range_len(start, end))
            .collect();
        let most = match self.session.library.platform {
            Some(Platform::Cpu) => CPU_BLOCK,
            Some(_) => GPU_BLOCK,
            // An export needs bounds that are the same on every trip.
            None => return self.block(&shape, bounds.to_vec(), &lens, body),
        };
        let (most, row) = (self.builder.index(most), self.builder.product(&lens[1..]));
        let row = self.builder.binary_with(BinaryOp::Max, row, 1);
        let rows = self.div_ceil(most, row);
        let count = self.div_ceil(lens[0], rows);
        self.count_up(count, false, &mut |this, number| {
            let (skipped, mut bounds, mut lens) =
                (this.builder.mul(number, rows), bounds.to_vec(), lens.clone());
            let left = this.builder.sub(lens[0], skipped);
            (bounds[0], lens[0]) = (
                this.builder.add(bounds[0], skipped),
                this.builder.binary(BinaryOp::Min, left, rows),
            );
            bounds[shape.rank] = this.builder.add(bounds[0], lens[0]);
            this.block(&shape, bounds, &lens, body)
        })
    }

    fn block(
        &mut self,
        shape: &Forall,
        bounds: Vec<Value>,
        lens: &[Value],
        body: Body<'_, 's, 'l>,
    ) -> Lowered<()> {
        let (depth, len) = (self.builder.depth(), self.builder.product(lens));
        let region = self.parallel_region(shape.rank, &mut |this, indices| {
            this.combining.block = Some(Block { depth, len, totals: Vec::new() });
            this.scope(|this| body(this, indices))?;
            let mut position = this.builder.index(0);
            for ((&index, &start), &len) in indices.iter().zip(&bounds).zip(lens) {
                let (rows, offset) =
                    (this.builder.mul(position, len), this.builder.sub(index, start));
                position = this.builder.add(rows, offset);
            }
            this.totals()
                .iter()
                .try_for_each(|total| this.store_partial(&total.own, total.terms.at(position)))
        })?;
        self.finish_block(shape, &bounds, region, len)
    }

    fn totals(&self) -> Vec<Total> {
        self.combining.block.as_ref().map_or(Vec::new(), |block| block.totals.clone())
    }

    fn finish_block(
        &mut self,
        shape: &Forall,
        bounds: &[Value],
        region: Region,
        len: Value,
    ) -> Lowered<()> {
        let totals = self.totals();
        self.require_only_updates(
            &region,
            &totals.iter().flat_map(|total| total.scalars.clone()).collect::<Vec<_>>(),
        )?;
        self.close_forall(shape.clone(), bounds, region);
        for total in totals {
            let (mut terms, mut len) = (total.terms, len);
            for _ in 0..ROUNDS {
                self.test_claim_on_terms(&total.operator, &terms, len)?;
                (terms, len) = self.round(&total.operator, &terms, len)?;
            }
            let exists = self.builder.constant(true);
            let all = Partial { exists: self.builder.variable_of(exists), value: total.place };
            let zero = self.builder.index(0);
            self.add_run(&total.operator, &all, &terms, [zero, len])?;
        }
        Ok(())
    }

    /// Combines each `FAN_IN` neighbours, and gives the results with their number.
    fn round(&mut self, operator: &Operator, terms: &Terms, len: Value) -> Lowered<(Terms, Value)> {
        let fan_in = self.builder.index(FAN_IN);
        let count = self.div_ceil(len, fan_in);
        let (results, like) =
            (self.new_terms(&terms.values.ty, count), self.zero_of(&terms.values.ty));
        self.trusted_loop(count, |this, number| {
            let start = this.builder.mul(number, fan_in);
            let (own, zero) =
                (this.new_partial(&like, this.builder.depth())?, this.builder.index(0));
            // With the same number of trips in every iteration, the loop has vectors.
            this.range_loop([zero, fan_in], false, false, &mut |this, offset| {
                let position = this.builder.add(start, offset);
                let is_inside = this.builder.compare(CompareOp::Lt, position, len);
                let position = this.builder.select(is_inside, position, start);
                this.add_stored(operator, &own, &terms.at(position), is_inside)
            })?;
            this.store_partial(&own, results.at(number))
        })?;
        Ok((results, count))
    }

    fn add_run(
        &mut self,
        operator: &Operator,
        partial: &Partial,
        terms: &Terms,
        bounds: [Value; 2],
    ) -> Lowered<()> {
        self.range_loop(bounds, false, false, &mut |this, position| {
            let always = this.builder.constant(true);
            this.add_stored(operator, partial, &terms.at(position), always)
        })
    }

    fn add_stored(
        &mut self,
        operator: &Operator,
        partial: &Partial,
        term: &Terms,
        counts: Value,
    ) -> Lowered<()> {
        let exists = self.has_term(term)?;
        let (counts, term) = (self.builder.and(counts, exists), self.load(&term.values)?);
        self.add_to_partial(operator, partial, term, counts)
    }

    /// The operator stands under one condition, since the cost model takes nested ones for rare.
    fn add_to_partial(
        &mut self,
        operator: &Operator,
        partial: &Partial,
        term: Val,
        counts: Value,
    ) -> Lowered<()> {
        let (exists, so_far) = (self.builder.get(partial.exists), self.read(&partial.value)?);
        let only = self
            .choose(counts, |_, counts| Ok(if counts { term.clone() } else { so_far.clone() }))?;
        let (has_both, has_any) =
            (self.builder.and(exists, counts), self.builder.or(exists, counts));
        let next = self.choose(has_both, |this, has_both| match has_both {
            true => this.apply_operator(operator, so_far.clone(), term.clone()),
            false => Ok(only.clone()),
        })?;
        self.builder.set(partial.exists, has_any);
        self.write(&partial.value, next)
    }

    /// One with no terms, in the region at `depth`.
    fn new_partial(&mut self, like: &Val, depth: usize) -> Lowered<Partial> {
        let zeros = like.map(&mut |leaf| self.builder.zero(&self.builder.values.ty(leaf).clone()));
        let (inner, no) = (self.builder.suspend(depth), self.builder.constant(false));
        let (exists, value) =
            (self.builder.variable_of(no), self.variable("a partial result", zeros));
        self.builder.resume(inner);
        Ok(Partial { exists, value: value? })
    }

    fn new_terms(&mut self, ty: &Ty, len: Value) -> Terms {
        let zero = self.builder.index(0);
        let [flags, values] = [Ty::Scalar(Scalar::U32), ty.clone()].map(|element| {
            let array = self.builder.value(Op::Allocate, &[zero, len], element.array(1).into());
            Memory::element(array, element.into(), Vec::new())
        });
        Terms { flags, values }
    }

    fn has_term(&mut self, term: &Terms) -> Lowered<Value> {
        let flag = self.load(&term.flags).and_then(|flag| self.as_scalar(flag))?;
        Ok(self.builder.compare_with(CompareOp::Eq, flag, 1))
    }

    fn store_partial(&mut self, partial: &Partial, term: Terms) -> Lowered<()> {
        let (exists, value) = (self.builder.get(partial.exists), self.read(&partial.value)?);
        // Few machines can gather bytes.
        let flag = self.builder.cast(exists, Scalar::U32);
        self.store(&term.flags, Val::Scalar(flag)).and_then(|()| self.store(&term.values, value))
    }

    /// The update of `place` that a call leads to.
    pub(super) fn add_term(&mut self, place: &Place, call: Call) -> Lowered<()> {
        let Block { depth, len, totals } =
            self.combining.block.as_ref().expect("the loop runs in blocks");
        let (depth, len, count) = (*depth, *len, totals.len());
        let number = totals
            .iter()
            .position(|total| total.scalars.iter().any(|scalar| call.total.contains(scalar)));
        let mut total = match number {
            Some(number) => totals[number].clone(),
            None => {
                let ty = call.term.plain_type(&self.builder.values).expect("it is plain");
                let inner = self.builder.suspend(depth);
                let terms = self.new_terms(&ty, len);
                self.builder.resume(inner);
                let own = self.new_partial(&call.term, depth + 1)?;
                Total {
                    operator: call.operator.clone(),
                    place: place.clone(),
                    scalars: call.total.clone(),
                    updated_at: 0,
                    own,
                    terms,
                }
            }
        };
        if !total.operator.is_like(&call.operator) || total.scalars != call.total {
            return self.refuse("this `forall` reduces one variable in two ways, so the result would depend on the order of its iterations");
        } else if total.updated_at > call.read_at
            || self.loops.last().is_some_and(|each| each.start > call.read_at)
        {
            return self.refuse("the total of this update was read before an earlier one: write `total = f(total, term)` in one piece");
        }
        let always = self.builder.constant(true);
        self.add_to_partial(&total.operator, &total.own, call.term, always)?;
        total.updated_at = self.clock();
        let totals = &mut self.combining.block.as_mut().expect("the loop runs in blocks").totals;
        totals.splice(number.map_or(count..count, |number| number..number + 1), [total]);
        Ok(())
    }

    /// On each three neighbours.
    fn test_claim_on_terms(
        &mut self,
        operator: &Operator,
        terms: &Terms,
        len: Value,
    ) -> Lowered<()> {
        if !self.tests_claims() {
            return Ok(());
        }
        let (like, depth) = (self.zero_of(&terms.values.ty), self.builder.depth());
        let [first, second] = [self.new_partial(&like, depth)?, self.new_partial(&like, depth)?];
        self.count_up(len, false, &mut |this, position| {
            let term = terms.at(position);
            let exists = this.has_term(&term)?;
            this.when(exists, |this| {
                let (values, has_three) = (
                    [this.read(&first.value)?, this.read(&second.value)?, this.load(&term.values)?],
                    this.builder.get(first.exists),
                );
                let name = &operator.definition.body.name;
                this.when(has_three, |this| {
                    this.test_claim(name, values.clone(), &mut |this, a, b| {
                        this.apply_operator(operator, a, b)
                    })
                })?;
                let had_second = this.builder.get(second.exists);
                this.builder.set(first.exists, had_second);
                this.builder.set(second.exists, exists);
                let [_, b, c] = values;
                this.write(&first.value, b).and_then(|()| this.write(&second.value, c))
            })
        })
    }
}
