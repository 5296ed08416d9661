//! Keeps a long `f32` accumulation accurate, without `f64`.
//!
//! The terms go into a *partial* sum. One term in a thousand, drawn by a hash, then *spills* it: takes it out in
//! one atomic step, and adds it to the element.
//!
//! ```text
//!                                  partial = -0.0
//! forall i {                       forall i {
//!     a[k[i]] += x[i]        =>        partial[k[i]] += x[i]
//! }                                    if drawn(i) { a[k[i]] += take partial[k[i]] }
//!                                  }
//!                                  forall k { a[k] += partial[k] }
//! ```
//!
//! So a partial sum has about a thousand terms, however many aim at its element. The element gets a thousand times
//! fewer, of random sizes, whose rounding errors cancel. This is legal because it only regroups an accumulation.
//! For a small array the partial sums are the `copies` in shared memory, and the loop stays as it is.

use forall_ir::analysis::{Affine, Aliases, Contention, Definitions, InstId, Target};
use forall_ir::passes::estimates::{has_long_sums, iterations, scalar_count};
use forall_ir::passes::{blame, simplify};
use forall_ir::{
    Accumulation, ArrayType, Atomic, BinaryOp, Builder, Fault, Forall, Function, Identity, Inst,
    Mode, Op, Rewrite, Rewriter, Scalar, Term, Terms, Type, Value, ValueList,
};

use super::batches::is_f32_sum;
use super::copies::capacity_for;
use super::task::has_forall;
use crate::Limits;

pub fn spill_long_sums(function: Function, limits: &Limits) -> Result<Function, Fault> {
    if !function.body.any(&|inst| is_f32_sum(&function, inst)) {
        return Ok(function);
    }
    let definitions = Definitions::new(&function);
    let (affine, aliases) = (Affine::new(&definitions), Aliases::new(&function));
    simplify(blame(
        "long_sums",
        Rewriter::run(&function, &mut Versioner { affine, aliases, limits }),
    )?)
}

/// Each place is an array and its indices.
pub struct Spill {
    pub partial: ValueList,
    pub sum: Accumulation,
    pub element: ValueList,
}

/// Emits the spills, if the hash `draw` asks for them.
pub fn spill(draw: Term, spills: &[Spill]) {
    let terms = draw.terms;
    terms.when((draw >> 22).eq(0), || {
        terms.with(|builder| {
            // It leaves the sign, so that a sum of negative zeros stays one.
            let (take, zero) =
                (Op::Atomic(0, Atomic::Fetch(BinaryOp::And)), builder.constant(-0_f32));
            for Spill { partial, sum, element } in spills {
                let part = builder.value(
                    take.clone(),
                    &[&partial[..], &[zero]].concat(),
                    Scalar::F32.into(),
                );
                let sum = Accumulation { op: BinaryOp::Add, atomic: true, ..*sum };
                builder.effect(Op::Accumulate(sum), &[&element[..], &[part]].concat());
            }
        });
    });
}

struct Versioner<'a, 'f> {
    affine: Affine<'a, 'f>,
    aliases: Aliases,
    limits: &'a Limits,
}

impl<'f> Rewrite<'f> for Versioner<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(_) = inst.op else {
            return rewriter.copy(inst, self);
        };
        let contention = Contention::new(&self.affine, &self.aliases, inst, |_, each| {
            each.bits() <= self.limits.shared_atomic_bits
        });
        let Some(is_long) = has_long_sums(rewriter, inst, &contention) else {
            return rewriter.copy(inst, &mut Identity);
        };
        let has_copies = self.has_copies(rewriter, inst, &contention);
        let is_short = rewriter.builder.not(is_long);
        let stays = rewriter.builder.or(is_short, has_copies);
        let [as_it_is, spilling] = [false, true].map(|spills| {
            rewriter.builder.open(&[]);
            if spills {
                with_partial_sums(rewriter, inst, &contention);
            } else {
                rewriter.copy(inst, &mut Identity);
            }
            let results = rewriter.values(&inst.results);
            rewriter.builder.close(&results)
        });
        let results = rewriter.builder.versions(stays, as_it_is, spilling);
        rewriter.bind(&inst.results, &results);
    }
}

impl Versioner<'_, '_> {
    /// Emits whether the launch will surely have `Layout::Copies`.
    fn has_copies(&self, rewriter: &mut Rewriter, forall: &Inst, contention: &Contention) -> Value {
        let capacity = capacity_for(&rewriter.old.values, contention, self.limits) as f64;
        let count = iterations(rewriter, forall);
        let lens = contention.targets.iter().map(|target| {
            let array = rewriter.value(target.array);
            scalar_count(&mut rewriter.builder, array, target.first.field)
        });
        let lens: Vec<Value> = lens.collect();
        let terms = Terms::new(&mut rewriter.builder);
        let is_flat = terms.constant(!forall.regions[0].any(&has_forall));
        let count = terms.of(count);
        let fills_groups = is_flat & count.ge(2.0 * f64::from(self.limits.group_size));
        let fits = |len: Value| !terms.of(len).gt(capacity) & count.ge(terms.of(len) * 2);
        lens.into_iter().fold(fills_groups, |all, len| all & fits(len)).value
    }
}

fn with_partial_sums<'f>(rewriter: &mut Rewriter<'f>, forall: &'f Inst, contention: &Contention) {
    let allocate = |target: &Target| {
        let array = target.is_f32_sum.then(|| rewriter.value(target.array))?;
        let builder = &mut rewriter.builder;
        let extents = builder.index_bounds(array, target.first.field);
        let ty = ArrayType::of(Scalar::F32, extents.len());
        let domain = [vec![builder.index(0); extents.len()], extents].concat();
        // The whole domain needs no zeros.
        let partial = builder.value(Op::Allocate, &domain.repeat(2), ty.into());
        let neutral = builder.constant(-0_f32);
        for_each_element(builder, partial, |builder, indices| {
            builder.store(partial, 0, indices, neutral)
        });
        Some(partial)
    };
    let partials: Vec<Option<Value>> = contention.targets.iter().map(allocate).collect();
    Spiller {
        contention,
        partials: &partials,
        indices: Vec::new(),
        counters: Vec::new(),
        batch: Vec::new(),
    }
    .inst(rewriter, forall);
    for (target, &partial) in contention.targets.iter().zip(&partials) {
        let array = rewriter.value(target.array);
        partial.inspect(|&partial| {
            add_rest(&mut rewriter.builder, array, target.first.field, partial)
        });
    }
}

fn add_rest(builder: &mut Builder, array: Value, field: usize, partial: Value) {
    for_each_element(builder, partial, |builder, indices| {
        let [old, part] = [builder.load(array, field, indices), builder.load(partial, 0, indices)];
        let new = builder.add(old, part);
        builder.store(array, field, indices, new);
    });
}

/// It is a launch even for an array with no axes, whose element the host would have to wait for.
fn for_each_element(builder: &mut Builder, array: Value, body: impl Fn(&mut Builder, &[Value])) {
    let mut extents = builder.extents(array).to_vec();
    let rank = extents.len();
    extents.resize(rank.max(1), builder.index(1));
    let bounds = [vec![builder.index(0); extents.len()], extents].concat();
    builder.parallel_loop(Forall::internal(rank.max(1)), &bounds, |builder, indices| {
        body(builder, &indices[..rank])
    });
}

struct Spiller<'a> {
    contention: &'a Contention,
    /// For each target that is an `f32` sum.
    partials: &'a [Option<Value>],
    /// The old indices of the loops around.
    indices: Vec<Value>,
    /// The variables with the trips of each `While` around.
    counters: Vec<Value>,
    /// Of the accumulations since the last other instruction. They share one draw.
    batch: Vec<Spill>,
}

impl Spiller<'_> {
    fn end_batch(&mut self, rewriter: &mut Rewriter) {
        if self.batch.is_empty() {
            return;
        }
        let indices = rewriter.values(&self.indices);
        let terms = Terms::new(&mut rewriter.builder);
        let trips = self.counters.iter().map(|&counter| terms.of(counter).get());
        let keys: Vec<Term> = indices.iter().map(|&index| terms.of(index)).chain(trips).collect();
        spill(terms.hash(&keys), &std::mem::take(&mut self.batch));
    }
}

impl<'f> Rewrite<'f> for Spiller<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let target = self.contention.target_of.get(&InstId::of(inst));
        let (&Op::Accumulate(sum), Some(partial)) =
            (&inst.op, target.and_then(|&k| self.partials[k]))
        else {
            self.end_batch(rewriter);
            let outer = self.indices.len();
            self.indices.extend(inst.axes().map(|[index, ..]| index));
            // A `While` has no index, so its trips are counted.
            let counter =
                (inst.op == Op::While).then(|| rewriter.builder.variable("", Type::INDEX));
            self.counters.extend(counter);
            rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
                let one = rewriter.builder.index(1);
                counter.inspect(|&counter| {
                    rewriter.builder.update(counter, BinaryOp::Add, Mode::Plain, one)
                });
                let yields = rewriter.contents(region, self);
                self.end_batch(rewriter);
                yields
            });
            self.counters.truncate(self.counters.len() - usize::from(counter.is_some()));
            return self.indices.truncate(outer);
        };
        let args = rewriter.values(&inst.args);
        let (&term, element) = args.split_last().expect("a term");
        let place = [&[partial], &element[1..]].concat();
        let op = Op::Accumulate(Accumulation { field: 0, ..sum });
        rewriter.builder.effect(op, &[&place[..], &[term]].concat());
        self.batch.push(Spill { partial: place.into(), sum, element: element.into() });
    }
}
