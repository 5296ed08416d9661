//! Time tiling: fuses several steps of a time loop, so that the arrays pass through the cache once for all of them.
//!
//! ```text
//!                                        while the next tile of steps cannot fail {
//! for t in 0..steps {                        forall chunk { for band { for t in tile { the loops, lagging } } }
//!     forall [i, j] { .. }        =>         forall edge of a chunk { for t in tile { the rows that were left } }
//!     swap(a, b)                         }
//! }                                      for t in the steps that remain { as it was }
//! ```
//!
//! A *tile* is a chain with the loops of several steps. It is first *rehearsed*: its steps run without their loops,
//! to prove each check and to find the rows. A step that may panic is therefore left to the loop as it was.

use forall_ir::passes::fusion::chains::Chain;
use forall_ir::passes::fusion::{rehearse, speculate};
use forall_ir::{
    BinaryOp, CompareOp, Identity, Inst, Mode, Op, Region, Rewriter, Scalar, Terms, Type, Value,
    ValueList,
};

use super::Fuser;
use super::sweep::{Extent, Sweep};
use crate::cost;

impl<'f> Fuser<'_, 'f> {
    pub(super) fn time_loop(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        chain: &Chain<'f>,
    ) {
        let (body, args) = (&inst.regions[0], rewriter.values(&inst.args));
        // The next step, and what it starts from.
        let mut state = ValueList::from_slice(&[&args[..1], &args[2..]].concat());
        rewriter.bind(&body.params, &state);
        let can_start = rehearse(self.affine, &self.temporaries, rewriter, chain);
        self.is_tiled = rewriter.builder.outcome(can_start) != Some(false)
            && rewriter.builder.values.scalar(args[0]).bits() <= 64;
        if self.is_tiled {
            rewriter.locate(inst);
            let extent = self.extent(rewriter, chain);
            let threads = extent.threads(&mut rewriter.builder, self.cpu);
            let is_small = rewriter.builder.compare_with(CompareOp::Eq, threads, 0);
            let untiled = Region { yields: state.clone(), ..Region::default() };
            rewriter.builder.open(&[]);
            let depth = self.depth(rewriter, chain, extent, threads);
            let reached = self.tiles(rewriter, inst, chain, &state, [depth, threads]);
            let tiled = rewriter.builder.close(&reached);
            state = rewriter.builder.versions(is_small, untiled, tiled);
        }
        let rest = rewriter.region(body, self);
        self.is_tiled = false;
        rewriter.locate(inst);
        let (args, types) = (
            [&state[..1], &args[1..2], &state[1..]].concat(),
            rewriter.old.values.types(&inst.results),
        );
        let results = rewriter.builder.append(inst.op.clone(), &args, vec![rest], &types);
        rewriter.bind(&inst.results, &results);
    }

    /// Builds the most steps in a tile: the rows in use must fit a cache, and each thread needs a chunk.
    fn depth(
        &self,
        rewriter: &mut Rewriter,
        chain: &Chain,
        extent: Extent,
        threads: Value,
    ) -> Value {
        let terms = Terms::new(&mut rewriter.builder);
        let ([rows, row_bytes], threads) =
            (extent.rows(&terms), terms.of(threads).binary(BinaryOp::Max, 1));
        let growth = chain.edge_rows()[1].max(1);
        if self.cpu.eager {
            return (rows / (4 * growth)).binary(BinaryOp::Min, 3).binary(BinaryOp::Max, 2).value;
        }
        let [near, far] = cost::caches().for_a_tile().map(|bytes| terms.constant(bytes as usize));
        let [near, far] = [near, (far / threads).binary(BinaryOp::Max, near)]
            .map(|bytes| bytes / row_bytes / chain.step_lag.shift.max(1));
        let fitting = far.unless(near.ge(cost::FEWEST_NEAR_STEPS), near);
        let shared = rows / threads / (2 * cost::CHUNK_OVER_LEAST * growth);
        fitting.binary(BinaryOp::Min, shared).binary(BinaryOp::Min, cost::MOST_TILED_STEPS).value
    }

    /// Builds the loop over tiles, and returns the state that it reaches.
    fn tiles(
        &self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        chain: &Chain<'f>,
        initial: &[Value],
        [depth, threads]: [Value; 2],
    ) -> ValueList {
        let (end, types) = (rewriter.value(inst.args[1]), rewriter.builder.values.types(initial));
        let variables: ValueList =
            initial.iter().map(|&value| rewriter.builder.variable_of(value)).collect();
        let read = |rewriter: &mut Rewriter| -> ValueList {
            variables.iter().map(|&variable| rewriter.builder.get(variable)).collect()
        };
        rewriter.builder.open(&[]);
        let state = read(rewriter);
        let left = rewriter.builder.range_len(state[0], end);
        let terms = Terms::new(&mut rewriter.builder);
        let (left, depth) = (terms.of(left), terms.of(depth).binary(BinaryOp::Max, 1));
        let left = left.cast(left.scalar().unsigned()).cast(Scalar::U64);
        // The tiles that remain are equally deep.
        let steps = left / ((left - 1) / depth + 1).binary(BinaryOp::Max, 1);
        let tile_end = terms.of(state[0]) + steps.cast(types[0].scalar().expect("an index"));
        let (is_deep, steps) = (steps.gt(1).value, steps.value);
        let args = [&[state[0], tile_end.value], &state[1..]].concat();

        let rehearsal = self.rehearse_tile(rewriter, inst, chain, &args);
        let (sweep, pays) =
            Sweep::new(&mut rewriter.builder, chain, rehearsal.extent, [steps, threads], self.cpu);
        let runs = rewriter.builder.all([is_deep, rehearsal.cannot_fail, pays]);
        rewriter.builder.open(&[]);
        sweep.build(
            rewriter,
            |_| Identity,
            |rewriter, band, pass| {
                rewriter.open(&inst.regions[0]);
                let step = rewriter.value(inst.regions[0].params[0]);
                let builder = &mut rewriter.builder;
                let before = builder.sub(step, args[0]);
                let mut links = chain.links.iter();
                for inner in chain.insts {
                    rewriter.locate(inner);
                    match inner.op {
                        Op::Forall(_) => band.run(
                            self.affine,
                            rewriter,
                            links.next().expect("a link"),
                            before,
                            pass,
                        ),
                        _ => _ = speculate(&self.temporaries, rewriter, inner),
                    }
                }
                let yields = rewriter.values(&inst.regions[0].yields);
                rewriter.locate(inst);
                let body = rewriter.builder.close(&yields);
                rewriter.builder.append(inst.op.clone(), &args, vec![body], &types[1..]);
            },
        );
        let builder = &mut rewriter.builder;
        for (publish, &value) in publications(chain).zip(&rehearsal.published) {
            builder.effect(publish.op.clone(), &[value]);
        }
        for (&variable, &value) in variables.iter().zip(args[1..2].iter().chain(&rehearsal.carried))
        {
            builder.set(variable, value);
        }
        builder.close_or_zeros(runs, &[]);
        let test = builder.close(&[runs]);
        builder.append(Op::While, &[], vec![test, Region::default()], &[]);
        read(rewriter)
    }

    /// `args` are those of the time loop, for one tile.
    fn rehearse_tile(
        &self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        chain: &Chain<'f>,
        args: &[Value],
    ) -> Rehearsal {
        let builder = &mut rewriter.builder;
        let initial =
            [builder.constant(true), builder.index(usize::MAX), builder.index(0), builder.index(0)];
        let totals = initial.map(|value| builder.variable_of(value));
        let variable =
            |publish: &Inst| builder.variable("", rewriter.old.values.ty(publish.args[0]).clone());
        let published: Vec<Value> = publications(chain).map(variable).collect();

        rewriter.open(&inst.regions[0]);
        let cannot_fail = rehearse(self.affine, &self.temporaries, rewriter, chain);
        let Extent { first, end, bytes } = self.extent(rewriter, chain);
        let ops = [BinaryOp::And, BinaryOp::Min, BinaryOp::Max, BinaryOp::Max];
        for ((total, op), value) in
            totals.into_iter().zip(ops).zip([cannot_fail, first, end, bytes])
        {
            rewriter.builder.update(total, op, Mode::Plain, value);
        }
        for (publish, &variable) in publications(chain).zip(&published) {
            let value = rewriter.value(publish.args[0]);
            rewriter.builder.set(variable, value);
        }
        let yields = rewriter.values(&inst.regions[0].yields);
        rewriter.locate(inst);
        let builder = &mut rewriter.builder;
        let (body, types): (Region, Vec<Type>) =
            (builder.close(&yields), builder.values.types(&yields));
        let carried = builder.append(inst.op.clone(), args, vec![body], &types);
        let [cannot_fail, first, end, bytes] = totals.map(|total| builder.get(total));
        let published = published.into_iter().map(|variable| builder.get(variable)).collect();
        Rehearsal { cannot_fail, extent: Extent { first, end, bytes }, carried, published }
    }
}

/// What a tile would come to.
struct Rehearsal {
    cannot_fail: Value,
    extent: Extent,
    /// After its last step.
    carried: ValueList,
    published: ValueList,
}

fn publications<'f>(chain: &Chain<'f>) -> impl Iterator<Item = &'f Inst> {
    chain.insts.iter().filter(|inst| matches!(inst.op, Op::Publish(_)))
}
