//! Loop unswitching, for a parallel loop that may reach one array through two handles.
//!
//! ```text
//! h = select c, a, b                   if c { forall i { a[i] = a[i - 1] } }
//! forall i { a[i] = h[i - 1] }    =>   else { forall i { a[i] = b[i - 1] } }
//! ```
//!
//! Rust's borrow rules keep apart the arrays that a loop captures and writes, and all later passes rely on that.
//! But a choice of arrays that is made inside the loop may be hoisted, or shared with the same choice ahead
//! of it. In each arm here, the choice is made, and the handles are apart again.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Aliases, Definitions, InstId};
use crate::{Function, Identity, Inst, Op, Rewrite, Rewriter, Value};

/// `None` if there is no such loop. It settles one condition of each.
pub fn unswitch_choices(function: &Function) -> Option<Function> {
    let is_array = |value: &Value| function.values.ty(*value).array().is_some();
    if !function.body.any(&|inst| inst.op == Op::Select && is_array(&inst.results[0])) {
        return None;
    }
    let aliases = Aliases::new(function);
    let mut pass =
        Unswitcher { definitions: Definitions::new(function), conditions: FxHashMap::default() };
    function.body.walk(&mut |inst| {
        if !matches!(&inst.op, Op::Forall(forall) if !forall.shares_arrays) {
            return;
        }
        let mut captured = inst.free_values(&function.values);
        captured.retain(is_array);
        let (inside, mut changed) = (inst.inner_values(), FxHashSet::default());
        inst.walk(&mut |inner| changed.extend(inner.changed_arrays()));
        let is_written =
            |a: Value| changed.iter().any(|&b| aliases.may_alias_in_loop(&inside, a, b));
        let mut pairs = captured.iter().flat_map(|&a| captured.iter().map(move |&b| (a, b)));
        let condition = pairs.find_map(|(a, b)| {
            let (condition, _) = pass.choice(a)?;
            let meet =
                a != b && (is_written(a) || is_written(b)) && pass.may_meet(a, b, &mut Vec::new());
            meet.then_some(condition)
        });
        pass.conditions.extend(condition.map(|condition| (InstId::of(inst), condition)));
    });
    (!pass.conditions.is_empty()).then(|| Rewriter::run(function, &mut pass))
}

struct Unswitcher<'f> {
    definitions: Definitions<'f>,
    conditions: FxHashMap<InstId, Value>,
}

impl<'f> Unswitcher<'f> {
    fn choice(&self, handle: Value) -> Option<(Value, [Value; 2])> {
        match self.definitions.op(handle)? {
            (Op::Select, &[condition, a, b]) => Some((condition, [a, b])),
            _ => None,
        }
    }

    /// Whether some outcomes of the conditions, beside those `taken`, make two handles one. Those of
    /// `if c { (a, b) } else { (b, a) }` never are.
    fn may_meet(&self, a: Value, b: Value, taken: &mut Vec<(Value, bool)>) -> bool {
        let Some((other, (condition, arms))) =
            [(b, a), (a, b)].into_iter().find_map(|(other, own)| Some((other, self.choice(own)?)))
        else {
            return a == b && self.definitions.function.values.constant(a).is_none();
        };
        [true, false].into_iter().zip(arms).any(|(outcome, arm)| {
            let is_possible = !taken.contains(&(condition, !outcome));
            taken.push((condition, outcome));
            let meet = is_possible && self.may_meet(arm, other, taken);
            taken.pop();
            meet
        })
    }

    /// Adds the choices that make `handle`, the earliest first.
    fn collect(&self, handle: Value, choices: &mut Vec<&'f Inst>) {
        if let Some((_, arms)) = self.choice(handle)
            && choices.iter().all(|known| known.results[0] != handle)
        {
            arms.into_iter().for_each(|arm| self.collect(arm, choices));
            choices.extend(self.definitions.inst(handle));
        }
    }
}

impl<'f> Rewrite<'f> for Unswitcher<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(&condition) = self.conditions.get(&InstId::of(inst)) else {
            return rewriter.copy(inst, self);
        };
        let (values, mut choices) = (&rewriter.old.values, Vec::new());
        let captured =
            inst.free_values(values).into_iter().filter(|&each| values.ty(each).array().is_some());
        captured.for_each(|handle| self.collect(handle, &mut choices));
        let old: Vec<Value> = choices.iter().map(|choice| choice.results[0]).collect();
        let (outside, condition) = (rewriter.values(&old), rewriter.value(condition));
        let [then, otherwise] = [true, false].map(|outcome| {
            rewriter.builder.open_arm(condition, outcome);
            choices.iter().for_each(|choice| rewriter.copy(choice, &mut Identity));
            rewriter.copy(inst, &mut Identity);
            let results = rewriter.values(&inst.results);
            rewriter.builder.close(&results)
        });
        rewriter.bind(&old, &outside);
        let results = rewriter.builder.branch(condition, then, otherwise);
        rewriter.bind(&inst.results, &results);
    }
}
