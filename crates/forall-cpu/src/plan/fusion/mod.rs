//! Loop fusion: runs neighbouring parallel loops together, a few rows at a time, so that each finds in the
//! cache what the one before has just touched.
//!
//! ```text
//!                                           forall chunk { for rows in chunk {
//! forall [i, j] { t[i, j] = .. }                forall [i, j] in rows { t[i, j] = .. }
//! forall [i, j] { .. t[i + 1, j] }    =>        forall [i, j] in rows - 1 { .. t[i + 1, j] }
//!                                           }}
//!                                           forall edge of a chunk { the rows that were left }
//! ```
//!
//! A *row* is all that has one index on the first axis. This is Manjikian and Abdelrahman's shift and peel: a loop
//! lags by a *shift* so that the rows that it needs are done, and *peels* off the rows that need another chunk's.
//! `chains` finds both from the distances of the dependences.
//!
//! The fused version runs only if no check in it can fail, so every panic comes out of the loops as they were. That
//! is also what runs on arrays that fit the caches, and what is compiled ahead. `temporaries` shrinks an array that
//! only carries values from loop to loop.

mod chains;
mod temporaries;

use forall_ir::analysis::structure::Structure;
use forall_ir::analysis::{Affine, InstId};
use forall_ir::passes::{WithoutChecks, prove_all_checks};
use forall_ir::{
    BinaryOp, Forall, Function, Identity, Inst, Mode, Op, Rewrite, Rewriter, Scalar, Service, Term,
    Terms, Type, Value, ValueList,
};

use super::versions::remarked;
use crate::{Cpu, cost};
use chains::{Chain, Link};
use temporaries::Temporaries;

/// Indices below this can be shifted as `i64`s.
const LARGEST_INDEX: i128 = 1 << 48;

const FUSED: &str = "it is fused with its neighbours if the arrays are large";
const CONTRACTED: &str =
    "it is fused with its neighbours if the arrays are large, and a temporary then keeps one row";

/// `None` if it finds no chain.
pub fn fuse(function: &Function, cpu: &Cpu) -> Option<Function> {
    let structure = Structure::new(function);
    let affine = Affine::new(&structure.definitions);
    let chains = chains::find(&structure, &affine);
    if chains.is_empty() {
        return None;
    }
    let temporaries = Temporaries::find(&structure, &affine, &chains);
    Some(Rewriter::run(function, &mut Fuser { affine: &affine, chains: &chains, temporaries, cpu }))
}

struct Fuser<'a, 'f> {
    affine: &'a Affine<'a, 'f>,
    chains: &'a [Chain<'f>],
    temporaries: Temporaries<'f>,
    cpu: &'a Cpu,
}

/// How the rows of a chain are cut, as new `i64`s.
#[derive(Clone, Copy)]
struct Cuts {
    first: Value,
    rows: Value,
    chunks: Value,
    /// How many rows each loop does before the next has its turn.
    band: Value,
}

impl<'f> Rewrite<'f> for Fuser<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let has = |chain: &Chain| chain.insts.as_ptr_range().contains(&std::ptr::from_ref(inst));
        match self.chains.iter().position(has) {
            Some(number) if InstId::of(&self.chains[number].insts[0]) == InstId::of(inst) => {
                self.chain(rewriter, number)
            }
            Some(_) => {}
            None if matches!(inst.op, Op::Forall(_)) => rewriter.copy(inst, &mut Identity),
            None if self.temporaries.defers(rewriter, inst) => {}
            None => rewriter.copy(inst, self),
        }
    }
}

impl<'f> Fuser<'_, 'f> {
    fn chain(&mut self, rewriter: &mut Rewriter<'f>, number: usize) {
        let chain = &self.chains[number];
        let mut conditions = Vec::new();
        for inst in chain.insts {
            rewriter.locate(inst);
            if let Op::Forall(_) = inst.op {
                conditions.push(prove_all_checks(self.affine, rewriter, inst));
            } else if !self.temporaries.defers(rewriter, inst) {
                conditions.extend(speculate(rewriter, inst));
            }
        }
        let between: ValueList = chain.insts.iter().flat_map(|inst| inst.results.clone()).collect();
        let hoisted = rewriter.values(&between);
        rewriter.locate(&chain.insts[0]);
        let (cuts, pays) = self.cuts(rewriter, number);
        let is_fused = rewriter.builder.all(conditions.into_iter().chain([pays]));
        let can_fuse = rewriter.builder.outcome(is_fused) != Some(false);

        rewriter.builder.open(&[]);
        if can_fuse {
            self.fused(rewriter, number, cuts);
        }
        let fused = rewriter.builder.close(&[]);
        rewriter.builder.open(&[]);
        self.temporaries.allocate(rewriter, number);
        for inst in chain.insts {
            rewriter.locate(inst);
            match inst.op {
                Op::Forall(_) if can_fuse => {
                    let op = remarked(
                        inst,
                        if self.temporaries.has_any(number) { CONTRACTED } else { FUSED },
                    );
                    rewriter.copy_as(op, inst, &mut Identity);
                }
                _ => rewriter.copy(inst, &mut Identity),
            }
        }
        let apart = rewriter.builder.close(&[]);
        let stays_apart = rewriter.builder.not(is_fused);
        rewriter.builder.versions(stays_apart, apart, fused);
        rewriter.bind(&between, &hoisted);
    }

    /// Also builds the condition under which fusing pays, and the chunks are long enough.
    fn cuts(&self, rewriter: &mut Rewriter<'f>, number: usize) -> (Cuts, Value) {
        let chain = &self.chains[number];
        let ranges: Vec<ValueList> =
            chain.links.iter().map(|link| rewriter.values(&link.rows())).collect();
        let size = |&array: &Value| {
            let extents = self.temporaries.extents(rewriter, array);
            (extents, rewriter.old.values.array(array).element_bytes)
        };
        let sizes: Vec<(Vec<Value>, usize)> = chain.arrays.iter().map(size).collect();
        let terms = Terms::new(&mut rewriter.builder);
        let hull = |side: usize, op: BinaryOp| {
            let ends = ranges.iter().map(|range| terms.of(range[side]));
            ends.reduce(|a, b| a.binary(op, b)).expect("a chain has loops")
        };
        let (first, end) = (hull(0, BinaryOp::Min), hull(1, BinaryOp::Max));
        let is_sane =
            first.lt(end) & end.lt(LARGEST_INDEX) & hull(0, BinaryOp::Max).lt(LARGEST_INDEX);
        let bytes = sizes.iter().fold(terms.constant(0_usize), |sum, (extents, element_bytes)| {
            sum + extents
                .iter()
                .fold(terms.constant(*element_bytes), |size, &extent| size * terms.of(extent))
        });
        let is_large = is_sane & bytes.ge(self.cpu.threshold(cost::LEAST_FUSED_BYTES) as i128);
        let count = |builder: &mut forall_ir::Builder| {
            builder.emit(Op::Service(Service::Threads), &[], &[Type::INDEX])
        };
        let threads = terms
            .build(|builder| builder.or_zeros(is_large.value, count)[0])
            .binary(BinaryOp::Max, 1);

        let rows = (end - first).binary(BinaryOp::Max, 1);
        let chunks =
            (rows / chain.least_rows()).binary(BinaryOp::Min, threads * cost::CHUNKS_PER_THREAD);
        let row_bytes = (bytes / rows).binary(BinaryOp::Max, 1);
        let band = match self.temporaries.has_any(number) {
            true => terms.constant(1_usize),
            false => (terms.constant(self.cpu.threshold(cost::BAND_BYTES)) / row_bytes)
                .binary(BinaryOp::Max, 1),
        };
        let pays =
            is_large & chunks.ge(if self.cpu.eager { terms.constant(1_usize) } else { threads });
        let [first, rows, chunks, band] =
            [first, rows, chunks, band].map(|each| each.cast(Scalar::I64).value);
        (Cuts { first, rows, chunks, band }, pays.value)
    }

    /// The chunks and then their edges are two launches of one loop, so that it is compiled once.
    fn fused(&mut self, rewriter: &mut Rewriter<'f>, number: usize, cuts: Cuts) {
        let chain = &self.chains[number];
        let lens = self.temporaries.row_lens(rewriter, number);
        let builder = &mut rewriter.builder;
        let zero = builder.index(0);
        let phases = [zero, builder.index(1 + usize::from(chain.has_edges()))];
        let phase = builder.open(&[Type::INDEX])[0];
        let terms = Terms::new(builder);
        let is_edge = (terms.of(phase).ne(0) & terms.constant(chain.has_edges())).value;
        let parts = (terms.of(cuts.chunks).cast(Scalar::U64) + terms.of(phase)).value;

        let part = rewriter.builder.open(&[Type::INDEX])[0];
        let mut pass = self.temporaries.contract(rewriter, number, &lens);
        let terms = Terms::new(&mut rewriter.builder);
        let [first, rows, chunks, band] =
            [cuts.first, cuts.rows, cuts.chunks, cuts.band].map(|each| terms.of(each));
        let [from, to] =
            [0, 1].map(|next| first + (terms.of(part).cast(Scalar::I64) + next) * rows / chunks);
        let steps =
            ((to - from + band - 1) / band).unless(terms.of(is_edge), 1).cast(Scalar::U64).value;
        let [from, to] = [from.value, to.value];

        let step = rewriter.builder.open(&[Type::INDEX])[0];
        for link @ &Link { forall, shift, peel } in &chain.links {
            let own = rewriter.values(&link.rows());
            let mut args = rewriter.values(&forall.args);
            rewriter.locate(forall);
            let terms = Terms::new(&mut rewriter.builder);
            let [from, to, band, is_edge] =
                [from, to, cuts.band, is_edge].map(|each| terms.of(each));
            let lead = from + terms.of(step).cast(Scalar::I64) * band - shift;
            let start = lead.binary(BinaryOp::Max, from + peel).unless(is_edge, from - shift);
            let end = (lead + band).binary(BinaryOp::Min, to - shift).unless(is_edge, from + peel);
            let [least, most] = [own[0], own[1]].map(|bound| terms.of(bound).cast(Scalar::I64));
            let clip = |row: Term<'_>| {
                terms
                    .of(row.value)
                    .binary(BinaryOp::Min, most)
                    .binary(BinaryOp::Max, least)
                    .cast(Scalar::U64)
                    .value
            };
            let rank = args.len() / 2;
            (args[0], args[rank]) = (clip(start), clip(end));
            let body = rewriter.region(&forall.regions[0], &mut WithoutChecks(&mut pass));
            rewriter.locate(forall);
            rewriter.builder.append(Op::Forall(Forall::internal(rank)), &args, vec![body], &[]);
        }
        let builder = &mut rewriter.builder;
        let nest = [
            (Op::For { inclusive: false }, [zero, steps]),
            (Op::Forall(Forall::internal(1).with_remark("it runs fused loops")), [zero, parts]),
            (Op::For { inclusive: false }, phases),
        ];
        for (op, bounds) in nest {
            let body = builder.close(&[]);
            builder.append(op, &bounds, vec![body], &[]);
        }
    }
}

/// Builds an instruction from between two loops ahead of both, and gives the condition that it does not fail.
fn speculate<'f>(rewriter: &mut Rewriter<'f>, inst: &'f Inst) -> Option<Value> {
    match inst.op {
        Op::Check(_) => Some(rewriter.value(inst.args[0])),
        Op::Binary(op, Mode::Checked) => {
            rewriter.copy_as(Op::Binary(op, Mode::Plain), inst, &mut Identity);
            let args = rewriter.values(&inst.args);
            let overflows = rewriter.builder.overflows(op, args[0], args[1]);
            Some(rewriter.builder.not(overflows))
        }
        _ => {
            rewriter.copy(inst, &mut Identity);
            None
        }
    }
}
