//! Dead code elimination: removes instructions, results and carried values that nothing needs.
//!
//! ```text
//! a, b = for k in 0..n from 0, 1 { yield a + k, b * 2 }    =>    a = for k in 0..n from 0 { yield a + k }
//! return a                                                       return a
//! ```
//!
//! A value is live if an effect, a possible panic or the function's result depends on it. The rest cannot
//! be observed. First, a value that passes through a branch or a loop unchanged is replaced by what went in.

use rustc_hash::FxHashMap;

use crate::{Function, Inst, Op, Region, Value, ValueList};

pub fn remove_dead_code(mut function: Function) -> Function {
    let mut equal = FxHashMap::default();
    find_unchanging(&function.body, &mut equal);
    replace(&mut function.body, &equal);

    let mut liveness = Liveness { live: vec![false; function.values.count()], grew: true };
    liveness.mark(&function.body.yields);
    liveness.grew = true;
    while std::mem::take(&mut liveness.grew) {
        liveness.region(&function.body);
    }
    sweep(&mut function.body, &liveness.live);
    function
}

fn resolve(equal: &FxHashMap<Value, Value>, mut value: Value) -> Value {
    while let Some(&earlier) = equal.get(&value) {
        value = earlier;
    }
    value
}

/// Finds values that pass through branches and loops as they came.
fn find_unchanging(region: &Region, equal: &mut FxHashMap<Value, Value>) {
    for inst in &region.body {
        inst.regions.iter().for_each(|inner| find_unchanging(inner, equal));
        for flow in inst.flows() {
            let sources = flow.sources.iter().map(|&source| resolve(equal, source));
            let sources: ValueList =
                sources.filter(|source| !flow.targets.contains(source)).collect();
            if sources.iter().all(|&source| source == sources[0]) {
                equal.extend(flow.targets.iter().map(|&target| (target, sources[0])));
            }
        }
    }
}

fn replace(region: &mut Region, equal: &FxHashMap<Value, Value>) {
    region.yields.iter_mut().for_each(|value| *value = resolve(equal, *value));
    for inst in &mut region.body {
        inst.args.iter_mut().for_each(|value| *value = resolve(equal, *value));
        inst.regions.iter_mut().for_each(|inner| replace(inner, equal));
    }
}

struct Liveness {
    live: Vec<bool>,
    grew: bool,
}

impl Liveness {
    fn mark(&mut self, values: &[Value]) {
        for value in values {
            self.grew |= !std::mem::replace(&mut self.live[value.index()], true);
        }
    }

    fn any(&self, values: &[Value]) -> bool {
        values.iter().any(|value| self.live[value.index()])
    }

    /// Returns whether any instruction of the region is needed.
    fn region(&mut self, region: &Region) -> bool {
        region.body.iter().rev().fold(false, |any, inst| self.inst(inst) | any)
    }

    fn inst(&mut self, inst: &Inst) -> bool {
        for flow in inst.flows() {
            if self.any(&flow.targets) {
                self.mark(&flow.targets);
                self.mark(&flow.sources);
            }
        }
        if inst.op == Op::While {
            self.mark(&inst.regions[0].yields[..1]);
        }
        let inner = inst.regions.iter().fold(false, |any, region| self.region(region) | any);
        let needed = inner || inst.op.has_effect() || self.any(&inst.results);
        if needed {
            self.mark(&inst.args[..inst.args.len() - carried_count(inst)]);
        }
        needed
    }
}

fn carried_count(inst: &Inst) -> usize {
    if matches!(inst.op, Op::For { .. } | Op::While) { inst.results.len() } else { 0 }
}

fn sweep(region: &mut Region, live: &[bool]) {
    let names_iteration = |inst: &Inst| inst.op == Op::Iteration;
    let can_panic = |inst: &Inst| {
        inst.op.can_panic()
            || inst
                .launch()
                .is_some_and(|launch| launch.task.body.any(&|inner| inner.op.can_panic()))
    };
    if region.body.iter().any(names_iteration) && !region.any(&can_panic) {
        region.body.retain(|inst| !names_iteration(inst));
    }
    region.body.retain_mut(|inst| {
        inst.regions.iter_mut().for_each(|inner| sweep(inner, live));
        let used: Vec<bool> = inst.results.iter().map(|result| live[result.index()]).collect();
        if matches!(inst.op, Op::If | Op::For { .. } | Op::While) {
            // Every list ends with the values that flow through, if it has them at all.
            let prune = |values: &mut ValueList| {
                let mut keep = std::iter::repeat_n(&true, values.len() - used.len()).chain(&used);
                values.retain(|_| keep.next() == Some(&true));
            };
            let is_loop = inst.op.is_loop();
            for region in &mut inst.regions {
                prune(&mut region.yields);
                if is_loop {
                    prune(&mut region.params);
                }
            }
            if is_loop {
                prune(&mut inst.args);
            }
            prune(&mut inst.results);
        }
        inst.op.has_effect()
            || used.contains(&true)
            || inst.regions.iter().any(|inner| !inner.body.is_empty())
    });
}
