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
    BinaryOp, CompareOp, Forall, Function, Inst, Op, Region, Rewrite, Rewriter, Value, ValueList,
};

use super::privatize::{Copies, Sharing, Strategy, spills};
use super::work::{estimate, threads_if};
use crate::Cpu;
use crate::cost::{LONG_CALL, PARALLEL_WORK, SHORT_CALL, WORK_FOR_A_SLOT};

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
            site.launch_by_contention(self)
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

impl<'f> Site<'_, 'f> {
    fn arm(&mut self, build: impl FnOnce(&mut Self) -> ValueList) -> Region {
        self.rewriter.builder.open(&[]);
        let results = build(self);
        self.rewriter.builder.close(&results)
    }

    /// Builds the choice between two versions.
    fn either(
        &mut self,
        condition: Option<Value>,
        preferred: impl FnOnce(&mut Self) -> ValueList,
        fallback: impl FnOnce(&mut Self) -> ValueList,
    ) -> ValueList {
        let Some(condition) = condition else {
            return fallback(self);
        };
        let (preferred, fallback) = (self.arm(preferred), self.arm(fallback));
        self.rewriter.builder.versions(condition, preferred, fallback)
    }

    /// One thread accumulates in place, unless a sum is long. Several use copies where those are cheap, else atomics.
    fn launch_by_contention(&mut self, outliner: &Outliner<'_, 'f>) -> ValueList {
        let cpu = outliner.cpu;
        let builder = &mut self.rewriter.builder;
        let is_large = builder.compare_with(CompareOp::Lt, self.work, PARALLEL_WORK.into());
        let is_large = builder.not(is_large);
        let threads = threads_if(builder, is_large);
        let workers = builder.binary_with(BinaryOp::Max, threads, 1);

        let is_shared = builder.compare_with(CompareOp::Ne, workers, 1);
        let is_long = self.sharing.has_long_sums(self.rewriter, self.inst);
        // Without atomics to replace, a copy is only for a long sum, and then it may cost more.
        let builder = &mut self.rewriter.builder;
        let generous = builder.binary_with(BinaryOp::Mul, self.least_work, 16);
        let budget = builder.select(is_shared, self.least_work, generous);
        let single = &self.sharing.single_slots();
        let pays = self.sharing.copies_pay(self.rewriter, [workers, budget], single).map(|pays| {
            let builder = &mut self.rewriter.builder;
            let is_wanted = is_long.map_or(is_shared, |is_long| builder.or(is_shared, is_long));
            builder.and(is_wanted, pays)
        });

        let copies = |site: &mut Self, slots: &[u32]| {
            let copies = Copies::allocate(site.sharing, site.rewriter, workers, (slots, true), cpu);
            let results = site.launch(workers, Strategy::Copies(&copies));
            copies.merge(&mut site.rewriter.builder, workers, cpu);
            results
        };
        let spilling = |site: &mut Self| {
            let one = site.rewriter.builder.index(1);
            let [near, wide] = [(workers, false), (one, true)].map(|(count, widens)| {
                Copies::allocate(site.sharing, site.rewriter, count, (single, widens), cpu)
            });
            let results = site.launch(workers, Strategy::Spilling([&near, &wide]));
            wide.merge(&mut site.rewriter.builder, one, cpu);
            near.merge(&mut site.rewriter.builder, workers, cpu);
            results
        };
        let either_copies = |site: &mut Self| {
            let spills = site.sharing.spills_pay(site.rewriter, site.inst, cpu);
            let fits = spills.map(|spills| site.rewriter.builder.not(spills));
            match fits {
                Some(_) => site.either(fits, |site| copies(site, single), spilling),
                None => copies(site, single),
            }
        };
        let one_copy = |site: &mut Self| {
            let sharing = &Sharing::of_sums(&outliner.affine, &outliner.aliases, site.inst);
            let one = site.rewriter.builder.index(1);
            let copies =
                Copies::allocate(sharing, site.rewriter, one, (&sharing.single_slots(), true), cpu);
            let mut site = Site { sharing, rewriter: &mut *site.rewriter, ..*site };
            let results = site.launch(workers, Strategy::OneCopy(&copies));
            copies.merge(&mut site.rewriter.builder, one, cpu);
            results
        };
        let in_place = |site: &mut Self| {
            let atomic = |site: &mut Self| site.launch(workers, Strategy::Atomic);
            site.either(Some(is_shared), atomic, |site| site.launch(workers, Strategy::Alone))
        };
        let slots = self.sharing.lane_slots(self.rewriter.old, self.inst, cpu);
        let slots_pay = slots.as_ref().and_then(|slots| {
            let budget =
                self.rewriter.builder.binary_with(BinaryOp::Div, self.least_work, WORK_FOR_A_SLOT);
            self.sharing.copies_pay(self.rewriter, [workers, budget], slots)
        });
        self.either(
            slots_pay,
            |site| copies(site, slots.as_ref().expect("they pay")),
            |site| {
                site.either(pays, either_copies, |site| site.either(is_long, one_copy, in_place))
            },
        )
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
                let handles = &captured[free.len()..];
                let body = if let Strategy::Spilling([near, wide]) = strategy {
                    let ways = [Strategy::Copies(near), Strategy::OneCopy(wide)];
                    spills::body(&mut task, inst, (self.sharing, ways), worker, handles)
                } else {
                    task.region(
                        &inst.regions[0],
                        &mut self.sharing.rewrite(strategy, worker, handles),
                    )
                };
                (task.builder, body)
            },
        )
    }
}
