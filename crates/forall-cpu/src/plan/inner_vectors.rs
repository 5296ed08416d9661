//! Vectorizes inner serial loops, where the parallel loop round them would gather.
//!
//! ```text
//! forall i {                                   forall i {
//!     for k { sum += a[i, k] * x[k] }    =>        sum = forall k { reduce(add) a[i, k] * x[k] }
//!     for k { a[i, k] /= sum }                     forall k { a[i, k] /= sum }
//! }                                            }
//! ```
//!
//! Only the innermost parallel loop is vectorized, and along `k` the rows of `a` are contiguous. It is legal
//! if no two trips touch one element that one of them writes, and what they carry may be regrouped: integers
//! that wrap, minima and maxima, or float sums under `fast_math`. A loop that only reads may have checks,
//! since vector code reports the first that fails.

use forall_ir::analysis::{Affine, InstId, LoopAccesses, Shapes};
use forall_ir::passes::versions::{Versioning, are_long, can_panic, remarked};
use forall_ir::{
    BinaryOp, Combiner, Forall, Function, Identity, Inst, Mode, Op, Rewrite, Rewriter, Type, Value,
};
use rustc_hash::FxHashSet;

use super::groups::shuffled_stride;
use crate::{Cpu, cost};

pub struct InnerVectors<'a, 'f> {
    pub affine: &'a Affine<'a, 'f>,
    pub cpu: &'a Cpu,
}

pub struct InnerLoop<'f> {
    inst: &'f Inst,
    /// The serial loop around it, if that only repeats its reductions. It then goes inside the vector loop,
    /// so that the lanes are combined just once.
    outer: Option<&'f Inst>,
    /// What combines the terms of each carried value.
    combiners: Vec<(BinaryOp, Mode)>,
    /// How many trips it needs to pay, if its bounds are known ahead of the parallel loop.
    least_trips: Option<usize>,
    gathers: usize,
    /// Than vectors across the parallel loop would.
    gathers_less: bool,
}

/// The operator by which `carried` only ever takes up terms, on its way through one trip of `inner`.
fn combiner(function: &Function, inner: &Inst, k: usize) -> Option<(BinaryOp, Mode)> {
    let body = &inner.regions[0];
    let mut totals = FxHashSet::from_iter([body.params[k + 1]]);
    let (mut found, mut is_legal) = (None, true);
    visit_in_order(&body.body, &mut |inst| {
        let is_total = |value: &Value| totals.contains(value);
        let mut made = Vec::new();
        match (&inst.op, &inst.args[..]) {
            (Op::If, [condition]) => {
                is_legal &= !is_total(condition);
                for flow in
                    inst.flows().into_iter().filter(|flow| flow.sources.iter().any(is_total))
                {
                    is_legal &= flow.sources.iter().all(is_total);
                    made.extend(flow.targets);
                }
            }
            // A loop would let the total so far escape as something else.
            _ if inst.regions.iter().flat_map(|region| &region.yields).any(is_total) => {
                is_legal = false
            }
            (_, args) if !args.iter().any(is_total) => {}
            (Op::Select, [condition, a, b])
                if !is_total(condition) && is_total(a) && is_total(b) =>
            {
                made.push(inst.results[0]);
            }
            (&Op::Binary(op, mode), [a, b])
                if !is_total(b) || !is_total(a) && op.is_commutative() =>
            {
                let is_exact = !function.values.scalar(*a).is_float()
                    || matches!(op, BinaryOp::Min | BinaryOp::Max);
                is_legal &=
                    is_exact && mode != Mode::Checked || mode == Mode::Fast && op != BinaryOp::Mul;
                is_legal &= op.combiner().is_some_and(|op| found.get_or_insert((op, mode)).0 == op);
                made.push(inst.results[0]);
            }
            _ => is_legal = false,
        }
        totals.extend(made);
    });
    let stays_apart =
        body.yields.iter().enumerate().all(|(n, next)| totals.contains(next) == (n == k));
    found.filter(|_| is_legal && stays_apart)
}

/// The loop in `forall` that does nothing but run the reductions of `inner` over and over.
fn repeater<'f>(function: &Function, forall: &'f Inst, inner: &Inst) -> Option<&'f Inst> {
    let mut found = None;
    forall.walk(&mut |outer| {
        let (Op::For { .. }, [body]) = (&outer.op, &outer.regions[..]) else { return };
        let Some((_, before)) = body.body.split_last().filter(|each| std::ptr::eq(each.0, inner))
        else {
            return;
        };
        let (inside, carried) = (outer.inner_values(), &body.params[1..]);
        let uses_carried = |inst: &Inst| inst.args.iter().any(|arg| carried.contains(arg));
        let is_perfect = inner.args[2..] == *carried
            && inner.results == body.yields
            && !inner.args[..2].iter().any(|bound| inside.contains(bound))
            && before.iter().all(|inst| {
                function.values.can_speculate(&inst.op, &inst.args) && !uses_carried(inst)
            })
            && !inner.free_values(&function.values).iter().any(|value| carried.contains(value));
        found = found.or(is_perfect.then_some(outer));
    });
    found.filter(|_| !inner.any(&|inst| inst.op.has_effect()))
}

/// Visits each instruction after those inside it.
fn visit_in_order(insts: &[Inst], visit: &mut dyn FnMut(&Inst)) {
    for inst in insts {
        inst.regions.iter().for_each(|region| visit_in_order(&region.body, visit));
        visit(inst);
    }
}

/// Whether the trips of `inner` may run in any order, what they carry aside. `inside` is for the parallel loop round it.
pub fn has_independent_trips<'f>(
    affine: &Affine<'_, 'f>,
    inner: &'f Inst,
    inside: &FxHashSet<Value>,
) -> bool {
    let is_regular = !inner.regions[0].any(&|inst| match inst.op {
        Op::Check(_) | Op::Binary(..) | Op::Store(_) => false,
        Op::Local(_) | Op::Scratch => true,
        _ => inst.op.has_effect(),
    });
    if !is_regular {
        return false;
    }
    let trips = LoopAccesses::of_trips(affine, inner);
    let mut stores = trips.accesses.iter().filter(|access| !access.is_read()).peekable();
    // Handles that the parallel loop captures are different arrays, and so are its locals.
    let is_own = |array: Value| {
        !inside.contains(&array)
            || matches!(affine.definitions.op(array), Some((Op::Local(_) | Op::Scratch, _)))
    };
    stores.peek().is_none()
        || !can_panic(inner)
            && trips.accesses.len() <= cost::MOST_INNER_ACCESSES
            && trips.accesses.iter().all(|access| is_own(access.array))
            && stores.all(|store| {
                let mut rivals = trips.accesses.iter().filter(|other| other.array == store.array);
                rivals.all(|other| !trips.may_collide(store, other))
            })
}

struct Chooser<'a, 'f> {
    pass: &'a InnerVectors<'a, 'f>,
    forall: &'f Inst,
    across: Shapes<'f>,
    inside: FxHashSet<Value>,
}

impl<'f> Chooser<'_, 'f> {
    /// The loops to vectorize in the regions of `parent`. What is round them stays scalar, so no innermost one may be left.
    fn within(&self, parent: &'f Inst) -> Option<Vec<InnerLoop<'f>>> {
        let mut chosen = Vec::new();
        for inst in parent.regions.iter().flat_map(|region| &region.body) {
            let is_leaf = inst.op.is_loop() && !inst.regions[0].any(&|inner| inner.op.is_loop());
            let inner = if is_leaf { None } else { self.within(inst) };
            let gathers =
                inner.as_ref().map(|loops| loops.iter().map(|each| each.gathers).sum::<usize>());
            let own = (gathers != Some(0)).then(|| self.along(inst)).flatten();
            match own.filter(|own| is_leaf || own.gathers == 0) {
                Some(own) => chosen.push(own),
                None => chosen.extend(inner?),
            }
        }
        Some(chosen)
    }

    /// `None` unless vectors along `inner` are legal, and gather less.
    fn along(&self, inner: &'f Inst) -> Option<InnerLoop<'f>> {
        let (affine, inside) = (self.pass.affine, &self.inside);
        let (function, [index, start, end]) = (affine.definitions.function, inner.axes().next()?);
        let (along, mut gathers) = (Shapes::along(function, inner, index), 0);
        inner.walk(&mut |inst| {
            gathers += usize::from(
                along.is_gather(inst) && shuffled_stride(function, &along, inst).is_none(),
            );
        });
        let trips = affine.distance(start, end);
        let least = match gathers {
            0 => cost::SHORTEST_CONTIGUOUS_LOOP,
            _ => cost::SHORTEST_INNER_REDUCTION,
        };
        let is_fixed = !inside.contains(&start) && !inside.contains(&end);
        let pays = match trips {
            _ if is_fixed => true,
            Some(trips) => trips >= self.pass.cpu.threshold(least) as i128,
            // Lanes with trips of their own would wait for one another.
            None => gathers == 0 && !self.across.are_uniform(&[start, end]),
        };
        let is_counted =
            inner.op == Op::For { inclusive: false } && *function.values.ty(index) == Type::INDEX;
        let gathers_less = gathers < self.across.gather_count(inner);
        let is_fill = inner.results.is_empty() && !inner.regions[0].any(&|inst| inst.op.is_loop());
        if !(is_counted && pays && (gathers_less || gathers == 0 && is_fill)) {
            return None;
        }
        let combiners = (0..inner.results.len()).map(|k| combiner(function, inner, k));
        let (combiners, least_trips) =
            (combiners.collect::<Option<_>>()?, is_fixed.then_some(least));
        let is_short = trips.is_some_and(|trips| trips <= cost::MOST_LANES.into());
        let outer = repeater(function, self.forall, inner).filter(|_| is_short);
        has_independent_trips(affine, inner, inside).then_some(InnerLoop {
            inst: inner,
            outer,
            combiners,
            least_trips,
            gathers,
            gathers_less,
        })
    }
}

impl<'f> Versioning<'f> for InnerVectors<'_, 'f> {
    type Plan = Vec<InnerLoop<'f>>;

    const REORDERS: bool = false;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        if !forall.regions[0].any(&|inst| inst.op.is_loop()) {
            return None;
        }
        let across = Shapes::new(self.affine.definitions.function, forall);
        let chooser = Chooser { pass: self, forall, across, inside: forall.inner_values() };
        chooser.within(forall).filter(|loops| loops.iter().any(|each| each.gathers_less))
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, _: &'f Inst, loops: &Self::Plan) -> Value {
        let is_long = |each: &InnerLoop| {
            Some(are_long(rewriter, [&each.inst.args[..]], self.cpu.threshold(each.least_trips?)))
        };
        let are_long: Vec<Value> = loops.iter().filter_map(is_long).collect();
        rewriter.builder.all(are_long)
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, loops: &Self::Plan) {
        let op = remarked(forall, "its inner loops are vectorized along their own indices");
        rewriter.copy_as(op, forall, &mut Parallelizer { loops });
    }
}

struct Parallelizer<'a, 'f> {
    loops: &'a [InnerLoop<'f>],
}

impl<'f> Rewrite<'f> for Parallelizer<'_, 'f> {
    /// A trip that starts from the identity of each combiner gives just its own terms.
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let is_this =
            |each: &&InnerLoop| InstId::of(each.outer.unwrap_or(each.inst)) == InstId::of(inst);
        let Some(each) = self.loops.iter().find(is_this) else {
            return rewriter.copy(inst, self);
        };
        let args = rewriter.values(&[&each.inst.args[..2], &inst.args[2..]].concat());
        let builder = &mut rewriter.builder;
        let types = builder.values.types(&args[2..]);
        let mut starts = builder.open(&[Type::INDEX]);
        let reducers: Vec<Value> =
            types.iter().map(|ty| builder.param(Type::variable(ty.clone()))).collect();
        for (&initial, (op, _)) in args[2..].iter().zip(&each.combiners) {
            let identity = op.identity(builder.values.scalar(initial)).expect("it combines");
            starts.push(builder.constant(identity));
        }
        let terms = match each.outer {
            Some(outer) => {
                let args = [&rewriter.values(&outer.args[..2]), &starts[1..]].concat();
                let body = rewriter
                    .region(&outer.regions[0], &mut OneTrip { inner: each.inst, index: starts[0] });
                rewriter.builder.append(outer.op.clone(), &args, vec![body], &types)
            }
            None => {
                rewriter.bind(&inst.regions[0].params, &starts);
                rewriter.contents(&inst.regions[0], &mut Identity)
            }
        };
        rewriter.locate(inst);
        let builder = &mut rewriter.builder;
        for ((reducer, term), &(op, mode)) in reducers.into_iter().zip(terms).zip(&each.combiners) {
            builder.effect(Op::Reduce(op, mode), &[reducer, term]);
        }
        let body = builder.close(&[]);
        let reductions = each.combiners.iter().map(|each| Combiner::Operator(each.0)).collect();
        let forall = Op::Forall(Forall { reductions, ..Forall::internal(1) });
        let results = builder.append(forall, &args, vec![body], &types);
        rewriter.bind(&inst.results, &results);
    }
}

/// Replaces a loop by its trip at one index.
struct OneTrip<'f> {
    inner: &'f Inst,
    index: Value,
}

impl<'f> Rewrite<'f> for OneTrip<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !std::ptr::eq(inst, self.inner) {
            return rewriter.copy(inst, &mut Identity);
        }
        let params = [&[self.index], &rewriter.values(&inst.args[2..])[..]].concat();
        rewriter.bind(&inst.regions[0].params, &params);
        let totals = rewriter.contents(&inst.regions[0], &mut Identity);
        rewriter.bind(&inst.results, &totals);
    }
}
