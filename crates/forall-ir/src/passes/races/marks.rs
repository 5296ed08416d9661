//! The general inspection: a dry run sets a bit for each element that is written.
//!
//! ```text
//! forall i { a[p[i]] = a[q[i]] }    =>    forall i { marks[p[i]] |= 1;  count += 1 }
//!                                         forall i { is_suspect |= marks[q[i]] && q[i] != p[i] }
//!                                         is_clean = !is_suspect && count == the bits that are set
//! ```
//!
//! If there are as many bits as writes, no two writes meet. A read then races only if its element is marked,
//! and not by its own iteration. The bits of millions of elements fit a core's cache, and setting them is
//! an ordinary accumulation, which the devices privatize.

use rustc_hash::FxHashMap;

use super::dry_run::DryRun;
use super::hazards::{Hazard, Kind};
use super::inspection::reduce;
use crate::analysis::structure::ScopeId;
use crate::analysis::{Access, InstId, Nest};
use crate::{
    Accumulation, ArrayType, BinaryOp, Builder, CompareOp, Mode, Op, Rewriter, Scalar, Term, Terms,
    UnaryOp, Value,
};

/// `None` if marks cannot stand for the hazard's accesses.
pub fn dry_run<'f>(nest: &Nest<'_, 'f>, hazard: &Hazard<'f>) -> Option<DryRun<'f>> {
    can_mark(nest, hazard)
        .then(|| DryRun::bounded(nest, &hazard.accesses.iter().collect::<Vec<_>>()))?
}

/// Whether all accesses are to single elements of one array from ahead of the loop.
pub fn can_mark(nest: &Nest, hazard: &Hazard) -> bool {
    let is_plain =
        |access: &Access| access.indices().is_some() && nest.captured(access.array).is_some();
    hazard.sources.len() == 1 && hazard.accesses.iter().all(is_plain)
}

/// One mark, for all the writes of an iteration at the same indices.
struct Claim<'a, 'f> {
    write: &'a Access<'f>,
    /// It is made in this region, ahead of this instruction.
    scope: ScopeId,
    anchor: InstId,
}

fn claims<'a, 'f>(nest: &Nest<'_, 'f>, writes: &[&'a Access<'f>]) -> Vec<Claim<'a, 'f>> {
    let structure = nest.structure;
    let mut groups: Vec<(&Access, ScopeId)> = Vec::new();
    for &write in writes {
        let own = structure.scope_of(write.inst);
        let is_same = |(first, scope): &&mut (&Access, ScopeId)| {
            is_same_place(first, write)
                && structure.iteration_of(*scope) == structure.iteration_of(own)
        };
        match groups.iter_mut().find(is_same) {
            Some((_, scope)) => {
                let mut common =
                    structure.outwards(*scope).filter(|&each| structure.is_within(own, each));
                *scope = common.next().expect("they are in one loop");
            }
            None => groups.push((write, own)),
        }
    }
    let claim = |(write, mut scope): (&'a Access<'f>, ScopeId)| {
        // Out of the serial loops that would repeat it.
        for each in structure.outwards(scope) {
            let has_index = write.place().iter().any(|&index| structure.home(index) == each);
            match structure.scopes[each].owner {
                _ if has_index || structure.is_parallel_body(each) => break,
                Some(owner) if owner.op.is_loop() => scope = structure.scope_of(owner),
                _ => {}
            }
        }
        let mut holders = std::iter::once(write.inst).chain(structure.around(write.inst));
        let anchor = holders.find(|inst| structure.scope_of(inst) == scope).expect("it is within");
        Claim { write, scope, anchor: InstId::of(anchor) }
    };
    groups.into_iter().map(claim).collect()
}

pub fn is_same_place(a: &Access, b: &Access) -> bool {
    (a.array, a.field, a.indices()) == (b.array, b.field, b.indices())
}

/// Builds the inspection, and gives a condition that holds only if the hazard is no race.
pub fn are_apart<'f>(
    rewriter: &mut Rewriter<'f>,
    nest: &Nest<'_, 'f>,
    hazard: &Hazard<'f>,
    run: &DryRun<'f>,
) -> Value {
    let structure = nest.structure;
    let (mut reads, writes): (Vec<&Access>, Vec<&Access>) =
        hazard.accesses.iter().partition(|access| access.is_read());
    // Updates that commute may share an element, as long as nobody reads it.
    let is_exclusive =
        !writes.iter().all(|a| writes.iter().all(|b| Kind::of(a).commutes_with(Kind::of(b))));
    let claims = claims(nest, &writes);
    reads.retain(|read| {
        let covers = |claim: &Claim| {
            is_same_place(claim.write, read)
                && structure.is_within(structure.scope_of(read.inst), claim.scope)
        };
        !(is_exclusive && claims.iter().any(covers))
    });

    let marker = Marker::new(rewriter, hazard);
    let target = marker.target;
    let bounds = rewriter.values(&nest.root.args[..2 * nest.root.axes().count()]);

    let writing = run.part(nest, &writes);
    let [mut is_clean, count] =
        writing.over(rewriter, nest, (&bounds, target), |rewriter, findings| {
            writing.iteration(rewriter, nest, findings, &mut |rewriter, inst| {
                for claim in claims.iter().filter(|claim| claim.anchor == InstId::of(inst)) {
                    marker.at(rewriter, claim.write, |bit| marker.mark(bit, findings.count));
                }
            });
        });
    let are_distinct = marker.has_bits(&mut rewriter.builder, count);
    if is_exclusive {
        is_clean = rewriter.builder.and(is_clean, are_distinct);
    }
    if reads.is_empty() {
        return is_clean;
    }

    let body = structure.body_of(nest.root);
    let is_own = |claim: &&Claim| structure.iteration_of(claim.scope) == Some(body);
    let own: Vec<&Claim> = claims.iter().filter(is_own).collect();
    let owning = run.part(nest, &own.iter().map(|claim| claim.write).collect::<Vec<_>>());
    let reading = run.part(nest, &reads);
    let reads: FxHashMap<InstId, &Access> =
        reads.into_iter().map(|read| (InstId::of(read.inst), read)).collect();
    rewriter.builder.open_arm(is_clean, true);
    let [reads_are_clean, _] = run.over(rewriter, nest, (&bounds, target), |rewriter, findings| {
        let none = rewriter.builder.index(usize::MAX);
        let owned: Vec<Value> = own.iter().map(|_| rewriter.builder.variable_of(none)).collect();
        owning.iteration(rewriter, nest, findings, &mut |rewriter, inst| {
            for (claim, &variable) in own.iter().zip(&owned) {
                if claim.anchor == InstId::of(inst) {
                    marker.at(rewriter, claim.write, |bit| {
                        let [variable, are_distinct, none] =
                            [variable, are_distinct, none].map(|each| bit.terms.of(each));
                        variable.set(bit.or_else(are_distinct, none));
                    });
                }
            }
        });
        reading.iteration(rewriter, nest, findings, &mut |rewriter, inst| {
            if let Some(read) = reads.get(&InstId::of(inst)) {
                marker.at(rewriter, read, |bit| {
                    let terms = bit.terms;
                    terms.when(marker.is_marked(bit), || {
                        let others = owned.iter().map(|&variable| bit.ne(terms.of(variable).get()));
                        let is_foreign =
                            others.fold(terms.constant(true), |all, other| all & other);
                        terms.with(|builder| findings.suspect(builder, is_foreign.value));
                    });
                });
            }
        });
    });
    rewriter.builder.close_or_zeros(is_clean, &[reads_are_clean])[0]
}

pub struct Marker<'a, 'f> {
    hazard: &'a Hazard<'f>,
    /// The new handle of the array, and how many elements it has.
    pub target: Value,
    elements: Value,
    marks: Value,
}

impl<'a, 'f> Marker<'a, 'f> {
    pub fn new(rewriter: &mut Rewriter, hazard: &'a Hazard<'f>) -> Self {
        let target = rewriter.value(*hazard.sources.first().expect("it has one"));
        let elements = rewriter.builder.element_count(target);
        let terms = Terms::new(&mut rewriter.builder);
        let words = (terms.of(elements) * hazard.cells.count() as i128 + 31) >> 5;
        let ty = ArrayType::of(Scalar::U32, 1);
        let marks = terms.value(Op::Allocate, &[terms.constant(0_usize), words], ty).value;
        Self { hazard, target, elements, marks }
    }

    /// Builds the test that this many bits are set.
    pub fn has_bits(&self, builder: &mut Builder, count: Value) -> Value {
        let words = builder.extents(self.marks)[0];
        let set = reduce(builder, (BinaryOp::Add, Scalar::U64), words, |word| {
            let word = word.terms.build(|builder| builder.load(self.marks, 0, &[word.value]));
            word.unary(UnaryOp::CountOnes).cast(Scalar::U64)
        });
        builder.compare(CompareOp::Eq, set, count)
    }

    /// Gives `visit` the number of the bit of an access, if that is in bounds. If not, the loop panics there.
    pub fn at(&self, rewriter: &mut Rewriter<'f>, access: &Access<'f>, visit: impl FnOnce(Term)) {
        let indices = rewriter.values(access.indices().expect("it is no borrow"));
        let rank = rewriter.old.values.array(access.array).rank;
        let builder = &mut rewriter.builder;
        let mut bounds = builder.index_bounds(self.target, access.field);
        let own_rank = builder.values.array(self.target).rank;
        if rank != own_rank {
            bounds.splice(..own_rank, [self.elements]);
        }
        let is_inside = builder.is_in_bounds(&indices, &bounds);
        let cell = self.hazard.cells.number(builder, self.target, access.field, &indices[rank..]);
        let terms = Terms::new(builder);
        let axes =
            indices[..rank].iter().zip(&bounds).map(|(&at, &len)| (terms.of(at), terms.of(len)));
        let element = axes.fold(terms.constant(0_usize), |outer, (at, len)| outer * len + at);
        let bit = element * self.hazard.cells.count() as i128 + terms.of(cell);
        terms.when(terms.of(is_inside), || visit(bit));
    }

    pub fn mark(&self, bit: Term, count: Value) {
        let terms = bit.terms;
        let or = Accumulation::new(0, BinaryOp::Or, Mode::Plain);
        let mask = terms.number(Scalar::U32, 1) << bit.cast(Scalar::U32);
        terms.effect(Op::Accumulate(or), &[terms.of(self.marks), bit >> 5, mask]);
        terms.effect(
            Op::Reduce(BinaryOp::Add, Mode::Plain),
            &[terms.of(count), terms.constant(1_usize)],
        );
    }

    fn is_marked<'t>(&self, bit: Term<'t>) -> Term<'t> {
        let word = bit.terms.value(Op::Load(0), &[bit.terms.of(self.marks), bit >> 5], Scalar::U32);
        (word >> bit.cast(Scalar::U32) & 1).ne(0)
    }
}
