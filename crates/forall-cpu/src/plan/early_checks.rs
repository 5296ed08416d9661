//! Lets checks overtake the gathers before them, so that neighbouring gathers can run as one of the `groups`.
//!
//! ```text
//! check k < n;      a = x[k]           check k < n;  check k + 1 < n
//! check k + 1 < n;  b = x[k + 1]  =>   a = x[k];  b = x[k + 1]
//! ```
//!
//! It is legal because a load has no effect, passes no write, and still follows its own checks.

use forall_ir::analysis::Shapes;
use forall_ir::{Function, Inst, Op, Region, Value, ValueTable};
use rustc_hash::FxHashSet;

pub fn hasten_checks(mut task: Function) -> Function {
    let mut gathered = FxHashSet::default();
    task.body.walk(&mut |inst| {
        if inst.is_vectorized() && inst.any(&|inner| matches!(inner.op, Op::Check(_))) {
            let shapes = Shapes::new(&task, inst);
            inst.walk(&mut |load| {
                if matches!(load.op, Op::Load(_)) && shapes.is_gather(load) {
                    gathered.insert(load.results[0]);
                }
            });
        }
    });
    if !gathered.is_empty() {
        reorder(&mut task.body, &task.values, &gathered);
    }
    task
}

/// Only the gathers of one array wait at a time, since each holds its indices in registers.
fn reorder(region: &mut Region, values: &ValueTable, gathered: &FxHashSet<Value>) {
    let (mut waiting, mut made): (Vec<Inst>, FxHashSet<Value>) = Default::default();
    for mut inst in std::mem::take(&mut region.body) {
        inst.regions.iter_mut().for_each(|inner| reorder(inner, values, gathered));
        let is_gather = inst.results.iter().any(|result| gathered.contains(result));
        let is_pure = values.can_speculate(&inst.op, &inst.args);
        let depends = inst.args.iter().any(|arg| made.contains(arg));
        let ends_the_wait = match inst.op {
            _ if is_pure => false,
            _ if is_gather => {
                depends || waiting.first().is_some_and(|load| load.args[0] != inst.args[0])
            }
            Op::Check(_) | Op::Load(_) | Op::Binary(..) => depends,
            _ => true,
        };
        if ends_the_wait {
            region.body.append(&mut waiting);
            made.clear();
        }
        if is_gather || is_pure && depends {
            made.extend(&inst.results);
            waiting.push(inst);
        } else {
            region.body.push(inst);
        }
    }
    region.body.append(&mut waiting);
}
