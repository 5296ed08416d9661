//! Outlining: moves each outermost parallel loop into a task, a function that threads run on parts of its domain.
//!
//! ```text
//!                                       task(worker, start, end, out, x) {
//! forall i in 0..n {              =>        forall i in start..end { out[i] = x[i] }
//!     out[i] = x[i]                     }
//! }                                     launch(task) work, workers, 0, n, out, x
//! ```
//!
//! It is legal because the iterations are independent, but for their accumulations. If threads may contend
//! for those, the loop gets a version for each of the strategies in `privatize`.

use forall_ir::analysis::{Affine, Aliases, Definitions};
use forall_ir::passes::launch;
use forall_ir::{
    BinaryOp, Builder, CompareOp, Forall, Function, Inst, Op, Region, Rewrite, Rewriter, Service,
    Type, Value, ValueList,
};

use super::privatize::{Copies, Sharing, Strategy};
use super::work::estimate;
use crate::Cpu;
use crate::cost::{LONG_CALL, PARALLEL_WORK, SHORT_CALL};

pub fn outline_loops(function: &Function, cpu: &Cpu) -> Function {
    let definitions = Definitions::new(function);
    Rewriter::run(
        function,
        &mut Outliner { affine: Affine::new(&definitions), aliases: Aliases::new(function), cpu },
    )
}

struct Outliner<'a, 'f> {
    affine: Affine<'a, 'f>,
    aliases: Aliases,
    cpu: &'a Cpu,
}

impl<'f> Rewrite<'f> for Outliner<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Forall(forall) = &inst.op else {
            return rewriter.copy(inst, self);
        };
        // Every strategy gets the same estimate, and so the same blocks and the same sums.
        let mut work_with = |call: f64| match self.cpu.eager {
            true => rewriter.builder.index(1 << 40),
            false => estimate(rewriter, inst, call),
        };
        let work = work_with(LONG_CALL);
        let least_work = if inst.has_plain_call() { work_with(SHORT_CALL) } else { work };
        let sharing = Sharing::new(&self.affine, &self.aliases, inst);
        let mut site = Site { rewriter, inst, forall, sharing: &sharing, work, least_work };
        let results = if sharing.is_contended() {
            site.launch_by_contention(self.cpu)
        } else {
            let workers = site.rewriter.builder.index(usize::MAX);
            site.launch(workers, Strategy::Alone)
        };
        rewriter.bind(&inst.results, &results);
    }
}

struct Site<'a, 'f> {
    rewriter: &'a mut Rewriter<'f>,
    inst: &'f Inst,
    forall: &'f Forall,
    sharing: &'a Sharing,
    work: Value,
    /// If its plain calls are quick.
    least_work: Value,
}

impl Site<'_, '_> {
    fn arm(&mut self, build: impl FnOnce(&mut Self) -> ValueList) -> Region {
        self.rewriter.builder.open(&[]);
        let results = build(self);
        self.rewriter.builder.close(&results)
    }

    /// One thread accumulates in place. Several use copies where those are cheap, else atomics.
    fn launch_by_contention(&mut self, cpu: &Cpu) -> ValueList {
        let builder = &mut self.rewriter.builder;
        let is_large = builder.compare_with(CompareOp::Lt, self.work, PARALLEL_WORK.into());
        let is_large = builder.not(is_large);
        let count = |builder: &mut Builder| {
            builder.emit(Op::Service(Service::Threads), &[], &[Type::INDEX])
        };
        let threads = builder.or_zeros(is_large, count)[0];
        let workers = builder.binary_with(BinaryOp::Max, threads, 1);

        let alone = self.arm(|site| site.launch(workers, Strategy::Alone));
        let together = self.arm(|site| {
            let Some(pays) = site.sharing.copies_pay(site.rewriter, workers, site.least_work)
            else {
                return site.launch(workers, Strategy::Atomic);
            };
            let privatized = site.arm(|site| {
                let copies = Copies::allocate(site.sharing, site.rewriter, workers, cpu);
                let results = site.launch(workers, Strategy::Copies(&copies));
                copies.merge(&mut site.rewriter.builder, workers, cpu);
                results
            });
            let atomic = site.arm(|site| site.launch(workers, Strategy::Atomic));
            site.rewriter.builder.versions(pays, privatized, atomic)
        });
        let is_shared = self.rewriter.builder.compare_with(CompareOp::Ne, workers, 1);
        self.rewriter.builder.versions(is_shared, together, alone)
    }

    fn launch(&mut self, workers: Value, strategy: Strategy) -> ValueList {
        let old = self.rewriter.old;
        let inst = self.inst;
        let free = inst.free_values(&old.values);
        let args = self.rewriter.values(&inst.args);
        let mut captured = self.rewriter.values(&free).to_vec();
        captured.extend(strategy.captured());

        self.rewriter.locate(inst);
        let forall = match strategy {
            Strategy::Copies(_) => self.forall.with_remark("each thread accumulates into a copy, or atomically if the array is large for the work"),
            _ => self.forall.clone(),
        };
        let head = [self.work, workers];
        launch(
            &mut self.rewriter.builder,
            &forall,
            head,
            &args,
            &captured,
            |builder, worker, captured| {
                let mut task = Rewriter::new(old, builder);
                task.bind(&free, captured);
                let mut pass = self.sharing.rewrite(strategy, worker, &captured[free.len()..]);
                let body = task.region(&inst.regions[0], &mut pass);
                (task.builder, body)
            },
        )
    }
}
