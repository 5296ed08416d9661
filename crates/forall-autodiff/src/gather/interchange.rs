//! Loop interchange for an accumulation: the indices that select the element become the parallel
//! loop, and the other indices become an inner reduction.
//!
//! ```text
//! forall i {                               forall j {
//!     for j {                                  sum = 0
//!         dx[j] += a[i, j] * g[i]    =>        for i { sum += a[i, j] * g[i] }
//!     }                                        dx[j] += sum
//! }                                        }
//! ```
//!
//! The new nest recomputes each term from the program slice that leads to it, or loads it from a
//! temporary if it is expensive and computed once per iteration.
//!
//! A long inner sum of `f32` would stall. So there is a second version, which cuts the summed indices into
//! *pieces*, sums each, and adds up those sums with compensation.
//!
//! This is legal if the nest is rectangular (its bounds are invariant in the parallel loop), so
//! that both orders visit the same points, and if the slice has no side effects and loads only from
//! arrays that the loop does not write, so that it gives the same terms.

use std::collections::BTreeSet;

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, Forall, Inst, Op, Rewrite, Rewriter, Scalar, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Temporary;
use super::pieces::{Pieces, empty_sums};
use super::sites::Nest;
use super::sites::mode_of_sum;
use super::sums::add_if_any;
use crate::structure::controls;

/// The loop indices around an accumulation, in their new order from the outermost.
#[derive(PartialEq)]
struct Order {
    /// Indices that run serially around the new parallel loop. With a subscript `i + d`, iterations
    /// over `i` do not contend while `d` is fixed, so `d` goes here.
    serial: Vec<Value>,
    parallel: Vec<Value>,
    summed: Vec<Value>,
}

/// One interchanged loop nest, and the accumulations that it takes over.
pub struct Interchange<'f> {
    order: Order,
    pub sites: Vec<&'f Inst>,
    /// The instructions that are recomputed. `kept` are the values that come from temporaries
    /// instead.
    insts: FxHashSet<InstId>,
    pub kept: BTreeSet<Value>,
}

impl Order {
    fn new(nest: &Nest, site: &Inst, is_exclusive: bool) -> Option<Self> {
        let indices = site.access()?.2;
        let values = &nest.structure.function.values;
        let mut loops: Vec<&Inst> =
            nest.path(site).filter(|each| each.op.is_loop()).chain([nest.forall]).collect();
        loops.reverse();
        let is_rectangular = |each: &&Inst| {
            matches!(each.op, Op::For { inclusive: false } | Op::Forall(_))
                && controls(each)
                    .iter()
                    .all(|&bound| !nest.is_inside(bound) && *values.ty(bound) == Type::INDEX)
        };
        loops.iter().all(is_rectangular).then_some(())?;
        let all: Vec<Value> =
            loops.iter().flat_map(|each| each.axes()).map(|[index, ..]| index).collect();
        let own = &all[..nest.forall.axes().count()];

        let mut serial = Vec::new();
        let mut parallel = Vec::new();
        for &index in indices {
            parallel.extend(
                nest.indices_behind(&[index])?
                    .into_iter()
                    .filter(|each| !parallel.contains(each))
                    .collect::<Vec<_>>(),
            );
            let terms: Vec<Value> =
                nest.affine.form(index).keys().filter(|atom| all.contains(atom)).collect();
            if let Some(pivot) = terms
                .iter()
                .rfind(|term| own.contains(term))
                .or(terms.first())
                .filter(|_| !is_exclusive)
            {
                serial.extend(
                    terms
                        .iter()
                        .filter(|&term| term != pivot && !serial.contains(term))
                        .collect::<Vec<_>>(),
                );
            }
        }
        let mut summed: Vec<Value> =
            all.iter().copied().filter(|each| !parallel.contains(each)).collect();
        parallel.retain(|each| !serial.contains(each));
        // The arrays are laid out for the original's innermost parallel axis, so keep that axis
        // innermost.
        for list in [&mut parallel, &mut summed] {
            list.sort_by_key(|each| Some(each) == own.last());
        }
        (!parallel.is_empty() && (is_exclusive || !serial.is_empty() || !summed.is_empty()))
            .then_some(Self { serial, parallel, summed })
    }
}

impl<'f> Interchange<'f> {
    pub fn new(nest: &Nest<'_, 'f>, site: &'f Inst, is_exclusive: bool) -> Option<Self> {
        let mut interchange = Self {
            order: Order::new(nest, site, is_exclusive)?,
            sites: vec![site],
            insts: FxHashSet::default(),
            kept: BTreeSet::new(),
        };
        let structure = nest.structure;
        let mut seen = FxHashSet::default();
        let mut pending = vec![site.written_value()];
        let innermost = nest.path(site).find(|each| each.op.is_loop());
        let is_written = |array: Value| structure.writes_in(nest.forall, array).next().is_some();
        interchange.add(nest, site, &mut pending);
        while let Some(value) = pending.pop() {
            if !nest.is_inside(value) || !seen.insert(value) {
                continue;
            }
            let maker = structure.maker(value).expect("it is in the loop");
            let is_dissolved = maker.op.is_loop() && structure.contains(maker, site);
            if is_dissolved && structure.definitions.index_range(value).is_some() {
                continue;
            }
            let is_fixed_load = matches!(maker.op, Op::Load(_))
                && !nest.is_inside(maker.args[0])
                && !is_written(maker.args[0]);
            let is_cheap = nest
                .indices_behind(if is_fixed_load {
                    &maker.args
                } else {
                    std::slice::from_ref(&value)
                })
                .is_some();
            // A guard against a zero stays recognizable if it is made from the factor that it guards.
            let is_guard = matches!(maker.op, Op::Compare(_))
                && structure.function.values.constant(maker.args[1]).is_some();
            if !is_cheap && !is_guard && nest.is_flat(maker) && maker.results.contains(&value) {
                structure.function.values.ty(value).scalar()?;
                interchange.kept.insert(value);
                interchange.add_around(nest, maker, &mut pending);
                continue;
            }
            // An inner loop is recomputed only if it lies inside the site's innermost loop. Any
            // other would run once for each trip of that loop, instead of once in all.
            let can_repeat = match maker.op {
                Op::For { .. } => {
                    !is_dissolved
                        && innermost.is_some_and(|innermost| structure.contains(innermost, maker))
                }
                _ => maker.op.is_repeatable() || maker.op == Op::If || is_fixed_load,
            };
            can_repeat.then_some(())?;
            interchange.add(nest, maker, &mut pending);
            pending.extend(structure.operands(value));
        }
        Some(interchange)
    }

    fn add(&mut self, nest: &Nest, inst: &Inst, pending: &mut Vec<Value>) {
        self.insts.insert(InstId::of(inst));
        pending.extend(controls(inst));
        self.add_around(nest, inst, pending);
    }

    fn add_around(&mut self, nest: &Nest, inst: &Inst, pending: &mut Vec<Value>) {
        for each in nest.path(inst) {
            self.insts.insert(InstId::of(each));
            pending.extend(controls(each));
        }
    }

    /// Adds this to `interchanges`. It is fused with one that has the same loop order, if that
    /// causes no contention between their sites.
    pub fn join(self, nest: &Nest, interchanges: &mut Vec<Self>) {
        let site = self.sites[0];
        let is_apart = |other: &&Inst| {
            let [a, b] = [site, other].map(|each| each.access().expect("an access").2);
            let gap =
                |k: usize| nest.affine.form(a[k]).minus(&nest.affine.form(b[k]))?.as_constant();
            let is_another_row =
                |k: usize| !nest.is_inside(a[k]) && gap(k).is_some_and(|gap| gap != 0);
            !nest.may_meet(site, other)
                || a.len() == b.len()
                    && ((0..a.len()).all(|k| gap(k) == Some(0)) || (0..a.len()).any(is_another_row))
        };
        match interchanges
            .iter_mut()
            .find(|other| other.order == self.order && other.sites.iter().all(is_apart))
        {
            Some(other) => {
                other.sites.push(site);
                other.insts.extend(self.insts);
                other.kept.extend(self.kept);
            }
            None => interchanges.push(self),
        }
    }

    pub(super) fn build(
        &self,
        nest: &Nest<'_, 'f>,
        rewriter: &mut Rewriter<'f>,
        temporaries: &FxHashMap<Value, Temporary>,
    ) {
        let values = &nest.structure.function.values;
        let is_f32 = |site: &&Inst| values.scalar(site.written_value()) == Scalar::F32;
        let summed = ranges(nest, rewriter, &self.order.summed);
        if summed.is_empty() || !self.sites.iter().any(is_f32) {
            return self.build_nest(nest, rewriter, temporaries, None);
        }
        let is_short = Pieces::are_needless(&mut rewriter.builder, &summed);
        let [whole, cut] = [false, true].map(|is_cut| {
            rewriter.builder.open(&[]);
            let pieces = is_cut.then(|| Pieces::new(&mut rewriter.builder, &summed));
            self.build_nest(nest, rewriter, temporaries, pieces.as_ref());
            rewriter.builder.close(&[])
        });
        rewriter.builder.versions(is_short, whole, cut);
    }

    fn build_nest(
        &self,
        nest: &Nest<'_, 'f>,
        rewriter: &mut Rewriter<'f>,
        temporaries: &FxHashMap<Value, Temporary>,
        pieces: Option<&Pieces>,
    ) {
        let Order { serial, parallel, summed } = &self.order;
        let keeps_vector_axis =
            summed.last() == nest.forall.axes().last().as_ref().map(|axis| &axis[0]);
        let [serial_ranges, parallel_ranges, whole] =
            [serial, parallel, summed].map(|indices| ranges(nest, rewriter, indices));
        let scalars: Vec<Scalar> = self
            .sites
            .iter()
            .map(|site| rewriter.old.values.scalar(site.written_value()))
            .collect();
        let sum_over = |rewriter: &mut Rewriter<'f>, ranges: &[[Value; 2]]| {
            let variables = empty_sums(&mut rewriter.builder, &scalars);
            let sites = self.sites.iter().map(|site| InstId::of(site));
            let totals = sites.zip(variables.iter().copied()).collect();
            let mut terms = Terms { interchange: self, nest, temporaries, totals };
            loops(nest, rewriter, summed, ranges, keeps_vector_axis, &mut |rewriter| {
                drop(rewriter.contents(&nest.forall.regions[0], &mut terms))
            });
            variables.into_iter().map(|variable| rewriter.builder.get(variable)).collect()
        };
        loops(nest, rewriter, serial, &serial_ranges, false, &mut |rewriter| {
            loops(nest, rewriter, parallel, &parallel_ranges, true, &mut |rewriter| {
                let totals: Vec<Value> = match pieces {
                    Some(pieces) => pieces.sum(rewriter, &scalars, &sum_over),
                    None => sum_over(rewriter, &whole),
                };
                for (site, total) in self.sites.iter().zip(totals) {
                    let place: Vec<Value> = site.args[..site.args.len() - 1]
                        .iter()
                        .map(|&value| computed(nest, rewriter, value))
                        .collect();
                    if summed.is_empty() && nest.path(site).all(|each| each.op.is_loop()) {
                        rewriter.builder.effect(site.op.clone(), &[&place[..], &[total]].concat());
                    } else {
                        add_if_any(rewriter, site, &place, total);
                    }
                }
            });
        });
    }
}

/// The start and the end of each of the old `indices`.
fn ranges(nest: &Nest, rewriter: &mut Rewriter, indices: &[Value]) -> Vec<[Value; 2]> {
    let old = indices.iter().filter_map(|&index| nest.structure.definitions.index_range(index));
    old.map(|(start, end, _)| [start, end].map(|bound| rewriter.value(bound))).collect()
}

/// Emits loops over `ranges`, and binds the old `indices` to their indices.
fn loops<'f>(
    nest: &Nest,
    rewriter: &mut Rewriter<'f>,
    indices: &[Value],
    ranges: &[[Value; 2]],
    is_parallel: bool,
    body: &mut dyn FnMut(&mut Rewriter<'f>),
) {
    if indices.is_empty() {
        return body(rewriter);
    }
    let (own, rest) = ranges.split_at(if is_parallel { ranges.len() } else { 1 });
    let (bound, later) = indices.split_at(own.len());
    let bounds: Vec<Value> =
        (0..2).flat_map(|side| own.iter().map(move |range| range[side])).collect();
    let params = rewriter.builder.open(&vec![Type::INDEX; own.len()]);
    rewriter.bind(bound, &params);
    loops(nest, rewriter, later, rest, false, body);
    let region = rewriter.builder.close(&[]);
    rewriter.locate(nest.forall);
    let op = if is_parallel {
        Op::Forall(Forall::internal(own.len()))
    } else {
        Op::For { inclusive: false }
    };
    rewriter.builder.append(op, &bounds, vec![region], &[]);
}

/// Recomputes a subscript from the loop indices that are currently bound.
fn computed(nest: &Nest, rewriter: &mut Rewriter, value: Value) -> Value {
    let Some((op, args)) = nest.structure.definitions.op(value).filter(|_| nest.is_inside(value))
    else {
        return rewriter.value(value);
    };
    let args: Vec<Value> = args.iter().map(|&arg| computed(nest, rewriter, arg)).collect();
    rewriter.builder.value(op.clone(), &args, rewriter.old.values.ty(value).clone())
}

/// Copies the slice that computes the terms, for one point of the iteration space.
struct Terms<'a, 'f> {
    interchange: &'a Interchange<'f>,
    nest: &'a Nest<'a, 'f>,
    temporaries: &'a FxHashMap<Value, Temporary>,
    totals: FxHashMap<InstId, Value>,
}

impl<'f> Rewrite<'f> for Terms<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let structure = self.nest.structure;
        if let Some(&total) = self.totals.get(&InstId::of(inst)) {
            let term = rewriter.value(inst.written_value());
            return rewriter.builder.update(total, BinaryOp::Add, mode_of_sum(inst), term);
        }
        let is_needed = self.interchange.insts.contains(&InstId::of(inst));
        if is_needed && inst.op.is_loop() && structure.contains(inst, self.interchange.sites[0]) {
            let carried = &inst.regions[0].params[inst.axes().count()..];
            rewriter.bind_zeros(carried);
            rewriter.contents(&inst.regions[0], self);
            rewriter.bind_zeros(&inst.results);
        } else if is_needed {
            rewriter.copy(inst, self);
        } else {
            rewriter.bind_zeros(&inst.results);
        }
        for &result in inst.results.iter().filter(|result| self.interchange.kept.contains(result)) {
            let temporary = &self.temporaries[&result];
            let indices = rewriter.values(&temporary.indices);
            let value = temporary.load(&mut rewriter.builder, &indices);
            rewriter.bind(&[result], &[value]);
        }
    }
}
