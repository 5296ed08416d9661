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
//! `forall_ir::passes::fusion` has the parts that GPUs use too. Its `chains` finds both from the distances of the dependences.
//!
//! The fused version runs only if no check in it can fail, so every panic comes out of the loops as they were. That
//! is also what runs on arrays that fit the caches, and what is compiled ahead. `temporaries` shrinks an array that
//! only carries values from loop to loop, `recomputation` does without it, and `time_tiles` fuses the steps of a time loop. `sweep` builds the loops.

mod sweep;
mod time_tiles;

use forall_ir::analysis::structure::Structure;
use forall_ir::analysis::{Affine, InstId};
use forall_ir::passes::fusion::chains::{self, Chain};
use forall_ir::passes::fusion::{Costs, Recomputation, Temporaries, rehearse};
use forall_ir::passes::versions::remarked;
use forall_ir::{
    BinaryOp, Function, Identity, Inst, Op, Region, Rewrite, Rewriter, Terms, Value, ValueList,
};
use rustc_hash::FxHashMap;

use crate::{Cpu, cost};
use sweep::{Extent, Sweep};

const FUSED: &str = "it is fused with its neighbours if the arrays are large";
const TILED: &str = "several time steps run together if the arrays are large";
const CONTRACTED: &str =
    "it is fused with its neighbours if the arrays are large, and a temporary then keeps one row";
const RECOMPUTED: &str = "if the arrays are large, temporaries are recomputed where they are read";

/// `None` if it finds no chain.
pub fn fuse(function: &Function, cpu: &Cpu) -> Option<Function> {
    let structure = Structure::new(function);
    let affine = Affine::new(&structure.definitions);
    let chains = chains::find(&structure, &affine);
    let of_steps = |&inst| Some((InstId::of(inst), chains::of_steps(&structure, &affine, inst)?));
    let time_loops: FxHashMap<InstId, Chain> =
        structure.insts.iter().filter_map(of_steps).collect();
    if chains.is_empty() && time_loops.is_empty() {
        return None;
    }
    let allowance = if cpu.eager { 4.0 } else { 1.0 };
    let costs = Costs { access: cost::ACCESS, arithmetic: cost::issue_slots, allowance };
    let recomputations: &Vec<_> = &chains
        .iter()
        .map(|chain| Recomputation::find(&structure, &affine, chain, costs))
        .collect();
    let temporaries = Temporaries::find(&structure, &affine, &chains, recomputations);
    let (affine, chains, time_loops) = (&affine, &chains, &time_loops);
    Some(Rewriter::run(
        function,
        &mut Fuser {
            affine,
            chains,
            recomputations,
            time_loops,
            temporaries,
            is_tiled: false,
            cpu,
        },
    ))
}

/// One way to run the loops of a chain together.
struct Version {
    runs: Value,
    body: Region,
    /// For the loops as they were, which are what `explain` shows.
    remark: Option<&'static str>,
}

struct Fuser<'a, 'f> {
    affine: &'a Affine<'a, 'f>,
    chains: &'a [Chain<'f>],
    recomputations: &'a [Option<Recomputation<'f>>],
    time_loops: &'a FxHashMap<InstId, Chain<'f>>,
    temporaries: Temporaries<'f>,
    /// Whether it is in a time loop that also has tiles.
    is_tiled: bool,
    cpu: &'a Cpu,
}

impl<'f> Rewrite<'f> for Fuser<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match self.chains.iter().position(|chain| chain.holds(inst)) {
            Some(number) if InstId::of(&self.chains[number].insts[0]) == InstId::of(inst) => {
                self.chain(rewriter, number)
            }
            Some(_) => {}
            None if matches!(inst.op, Op::Forall(_)) => self.unfused(rewriter, inst, None),
            None if let Some(chain) = self.time_loops.get(&InstId::of(inst)) => {
                self.time_loop(rewriter, inst, chain)
            }
            None if self.temporaries.defers(rewriter, inst) => {}
            None => rewriter.copy(inst, self),
        }
    }
}

impl<'f> Fuser<'_, 'f> {
    fn unfused(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, remark: Option<&'static str>) {
        let remark = if self.is_tiled { Some(TILED) } else { remark };
        let op = remark.map_or_else(|| forall.op.clone(), |remark| remarked(forall, remark));
        rewriter.copy_as(op, forall, &mut Identity);
    }

    /// After a rehearsal.
    fn extent(&self, rewriter: &mut Rewriter<'f>, chain: &Chain<'f>) -> Extent {
        let rows: Vec<_> =
            chain.links.iter().map(|link| link.rows(self.affine, rewriter)).collect();
        let mut bytes = rewriter.builder.index(0);
        for &array in &chain.arrays {
            let extents = self.temporaries.extents(rewriter, array);
            let element = rewriter.builder.index(rewriter.old.values.array(array).element_bytes);
            let size = rewriter.builder.product(&[&[element], &extents[..]].concat());
            bytes = rewriter.builder.add(bytes, size);
        }
        let terms = Terms::new(&mut rewriter.builder);
        let bounds = || rows.iter().flatten().map(|&bound| terms.of(bound));
        let [first, end] = [BinaryOp::Min, BinaryOp::Max]
            .map(|op| bounds().reduce(|a, b| a.binary(op, b)).expect("a chain has loops").value);
        Extent { first, end, bytes }
    }

    fn chain(&mut self, rewriter: &mut Rewriter<'f>, number: usize) {
        let chain = &self.chains[number];
        let cannot_fail = rehearse(self.affine, &self.temporaries, rewriter, chain);
        let between: ValueList = chain.insts.iter().flat_map(|inst| inst.results.clone()).collect();
        let hoisted = rewriter.values(&between);
        rewriter.locate(&chain.insts[0]);
        let extent = self.extent(rewriter, chain);
        let mut joined = self.fused(rewriter, number, extent, cannot_fail);
        if let Some(recomputed) = self.recomputed(rewriter, number, extent, cannot_fail) {
            let builder = &mut rewriter.builder;
            builder.open(&[]);
            builder.branch(recomputed.runs, recomputed.body, joined.body);
            let body = builder.close(&[]);
            joined = Version { runs: builder.or(recomputed.runs, joined.runs), body, ..recomputed };
        }

        rewriter.builder.open(&[]);
        self.temporaries.allocate(rewriter, number, |_| true);
        for inst in chain.insts {
            rewriter.locate(inst);
            match inst.op {
                Op::Forall(_) => self.unfused(rewriter, inst, joined.remark),
                _ => rewriter.copy(inst, &mut Identity),
            }
        }
        let apart = rewriter.builder.close(&[]);
        let stays_apart = rewriter.builder.not(joined.runs);
        rewriter.builder.versions(stays_apart, apart, joined.body);
        rewriter.bind(&between, &hoisted);
    }

    fn fused(
        &self,
        rewriter: &mut Rewriter<'f>,
        number: usize,
        extent: Extent,
        cannot_fail: Value,
    ) -> Version {
        let (chain, temporaries, builder) =
            (&self.chains[number], &self.temporaries, &mut rewriter.builder);
        let (zero, one) = (builder.index(0), builder.index(1));
        let threads = extent.threads(builder, self.cpu);
        let (mut sweep, pays) = Sweep::new(builder, chain, extent, [one, threads], self.cpu);
        let runs = builder.and(cannot_fail, pays);
        if builder.outcome(runs) == Some(false) {
            return Version { runs, body: Region::default(), remark: None };
        }
        builder.open(&[]);
        temporaries.allocate(rewriter, number, |array| !temporaries.contracts(number, array));
        let (lens, contracts) =
            (temporaries.row_lens(rewriter, number), temporaries.has_any(number));
        sweep.band = if contracts { one } else { sweep.band };
        sweep.build(
            rewriter,
            |rewriter| temporaries.contract(rewriter, number, &lens),
            |rewriter, band, pass| {
                for link in &chain.links {
                    band.run(self.affine, rewriter, link, zero, pass);
                }
            },
        );
        let remark = Some(if contracts { CONTRACTED } else { FUSED });
        Version { runs, body: rewriter.builder.close(&[]), remark }
    }

    fn recomputed(
        &self,
        rewriter: &mut Rewriter<'f>,
        number: usize,
        extent: Extent,
        cannot_fail: Value,
    ) -> Option<Version> {
        let recomputation = self.recomputations[number].as_ref()?;
        let least = self.cpu.threshold(cost::LEAST_RECOMPUTED_BYTES) as i128;
        let is_large = Terms::new(&mut rewriter.builder).of(extent.bytes).ge(least).value;
        let is_within = recomputation.is_within(rewriter);
        let runs = rewriter.builder.all([cannot_fail, is_large, is_within]);
        (rewriter.builder.outcome(runs) != Some(false)).then(|| {
            rewriter.builder.open(&[]);
            self.temporaries.allocate(rewriter, number, |array| !recomputation.makes(array));
            recomputation.build(self.affine, rewriter);
            Version { runs, body: rewriter.builder.close(&[]), remark: Some(RECOMPUTED) }
        })
    }
}
