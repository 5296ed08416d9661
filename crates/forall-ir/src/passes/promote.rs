//! SSA construction: turns variables into values, which flow through branches and loops as their results.
//!
//! ```text
//! v = variable;  set v, 0
//! for k in 0..n {                    =>    sum = for k in 0..n from 0 { yield sum + k }
//!     set v, (get v) + k
//! }
//! ```
//!
//! It is legal because nothing can point to a variable, so its `Get`s and `Set`s are all its uses. One that
//! a parallel loop sets from inside has no single value, and stays for `reductions` to recognize or refuse.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Function, Inst, Op, Region, Rewrite, Rewriter, Value, ValueList};

pub fn promote_variables(function: &Function) -> Function {
    let mut kept = FxHashSet::default();
    function.body.walk(&mut |inst| {
        if let Op::Forall(_) = inst.op {
            kept.extend(outer_variables_set_in(inst));
        }
    });
    Rewriter::run(function, &mut Promoter { kept, current: FxHashMap::default() })
}

/// The variables that `inst` sets and does not declare.
pub(super) fn outer_variables_set_in(inst: &Inst) -> BTreeSet<Value> {
    let mut set = BTreeSet::new();
    let mut declared = FxHashSet::default();
    inst.walk(&mut |inner| match inner.op {
        Op::Variable(_) => drop(declared.insert(inner.results[0])),
        Op::Set if !declared.contains(&inner.args[0]) => drop(set.insert(inner.args[0])),
        _ => {}
    });
    set
}

struct Promoter {
    kept: FxHashSet<Value>,
    /// What each old variable holds now, as a new value.
    current: FxHashMap<Value, Value>,
}

impl<'f> Rewrite<'f> for Promoter {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            Op::Variable(_) if !self.kept.contains(&inst.results[0]) => {
                let content =
                    rewriter.old.values.ty(inst.results[0]).content().expect("a variable");
                self.current.insert(inst.results[0], rewriter.builder.zero(content));
            }
            Op::Get if !self.kept.contains(&inst.args[0]) => {
                rewriter.bind(&inst.results, &[self.current[&inst.args[0]]])
            }
            Op::Set if !self.kept.contains(&inst.args[0]) => {
                self.current.insert(inst.args[0], rewriter.value(inst.args[1]));
            }
            Op::If | Op::For { .. } | Op::While => self.control_flow(rewriter, inst),
            _ => rewriter.copy(inst, self),
        }
    }
}

impl Promoter {
    fn read(&self, variables: &[Value]) -> ValueList {
        variables.iter().map(|variable| self.current[variable]).collect()
    }

    fn write(&mut self, variables: &[Value], values: &[Value]) {
        self.current.extend(variables.iter().copied().zip(values.iter().copied()));
    }

    /// Passes the variables that `inst` changes through it, after its own values.
    fn control_flow<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let changed: Vec<Value> =
            outer_variables_set_in(inst).into_iter().filter(|v| !self.kept.contains(v)).collect();
        let mut args = rewriter.values(&inst.args);
        if changed.is_empty() || inst.op == Op::If && rewriter.builder.outcome(args[0]).is_some() {
            return rewriter.copy(inst, self);
        }
        let before = self.read(&changed);
        let changed_types = rewriter.builder.values.types(&before);
        let results = if inst.op == Op::If {
            let [then, otherwise] = [true, false].map(|outcome| {
                rewriter.builder.open_arm(args[0], outcome);
                self.finish_region(
                    rewriter,
                    &inst.regions[usize::from(!outcome)],
                    &changed,
                    &before,
                )
            });
            rewriter.locate(inst);
            rewriter.builder.branch(args[0], then, otherwise)
        } else {
            let regions = inst.regions.iter().map(|region| {
                rewriter.open(region);
                let carried: Vec<Value> =
                    changed_types.iter().map(|ty| rewriter.builder.param(ty.clone())).collect();
                self.finish_region(rewriter, region, &changed, &carried)
            });
            let regions = regions.collect();
            let types = [rewriter.old.values.types(&inst.results), changed_types].concat();
            args.extend(before);
            rewriter.locate(inst);
            rewriter.builder.append(inst.op.clone(), &args, regions, &types)
        };
        rewriter.bind(&inst.results, &results);
        self.write(&changed, &results[inst.results.len()..]);
    }

    fn finish_region<'f>(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        region: &'f Region,
        changed: &[Value],
        on_entry: &[Value],
    ) -> Region {
        self.write(changed, on_entry);
        let mut yields = rewriter.contents(region, self);
        yields.extend(self.read(changed));
        rewriter.builder.close(&yields)
    }
}
