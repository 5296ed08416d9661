//! Turns a choice between an outer variable and a rival into a `Min` or a `Max`, so that it can be a reduction.
//!
//! ```text
//! forall i {                                          forall i {
//!     low = if low < x[i] { low } else { x[i] }   =>      check x[i] is a number;  low = min(low, x[i])
//! }                                                   }
//! ```
//!
//! This is how glam and nalgebra take their minima. The two forms differ where the comparison meets a NaN and chooses that
//! NaN. Then the result depends on the order of the iterations, and the call is refused.

use rustc_hash::FxHashMap;

use super::promote::outer_variables_set_in;
use crate::analysis::{Definitions, InstId};
use crate::{BinaryOp, Builder, CompareOp, Function, Inst, Message, Op, Rewrite, Rewriter, Value};

/// `None` if there is no such choice.
pub fn recognize_extremes(function: &Function) -> Option<Function> {
    let (definitions, mut pass) = (Definitions::new(function), Replacer::default());
    function.body.walk(&mut |forall| {
        if !matches!(forall.op, Op::Forall(_)) {
            return;
        }
        let variables = outer_variables_set_in(forall);
        forall.walk(&mut |inst| {
            let choice =
                choice_in(&definitions, inst).filter(|each| variables.contains(&each.variable));
            if let Some(choice) = choice.filter(|_| !pass.choices.contains_key(&InstId::of(inst))) {
                if choice.keeps_total {
                    pass.kept.entry(InstId::of(forall)).or_default().push(choice.variable);
                }
                pass.choices.insert(InstId::of(inst), choice);
            }
        });
    });
    (!pass.choices.is_empty()).then(|| Rewriter::run(function, &mut pass))
}

struct Choice {
    variable: Value,
    /// What has been read from the variable.
    total: Value,
    rival: Value,
    op: BinaryOp,
    /// Whether the total stays if either is NaN.
    keeps_total: bool,
}

/// Explains a `Set` of a `Select`.
fn choice_in(definitions: &Definitions, set: &Inst) -> Option<Choice> {
    let (Op::Set, &[variable, value]) = (&set.op, &set.args[..]) else { return None };
    let (Op::Select, &[condition, then, otherwise]) = definitions.op(value)? else { return None };
    let (Op::Compare(CompareOp::Lt | CompareOp::Le), operands) = definitions.op(condition)? else {
        return None;
    };
    let op = match operands {
        _ if operands == [then, otherwise] => BinaryOp::Min,
        _ if operands == [otherwise, then] => BinaryOp::Max,
        _ => return None,
    };
    let is_total = |value: Value| definitions.op(value) == Some((&Op::Get, &[variable]));
    let keeps_total = is_total(otherwise);
    let (total, rival) = if keeps_total { (otherwise, then) } else { (then, otherwise) };
    let is_number = definitions
        .function
        .values
        .ty(total)
        .scalar()
        .is_some_and(|own| own.is_float() || own.is_integer());
    (is_total(total) && is_number).then_some(Choice { variable, total, rival, op, keeps_total })
}

#[derive(Default)]
struct Replacer {
    choices: FxHashMap<InstId, Choice>,
    /// For each loop, the variables that would keep a NaN from before it.
    kept: FxHashMap<InstId, Vec<Value>>,
}

impl<'f> Rewrite<'f> for Replacer {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        for &variable in self.kept.get(&InstId::of(inst)).into_iter().flatten() {
            let variable = rewriter.value(variable);
            let first = rewriter.builder.get(variable);
            require_number(&mut rewriter.builder, first);
        }
        let Some(choice) = self.choices.get(&InstId::of(inst)) else {
            return rewriter.copy(inst, self);
        };
        let [variable, total, rival] =
            [choice.variable, choice.total, choice.rival].map(|old| rewriter.value(old));
        if !choice.keeps_total {
            require_number(&mut rewriter.builder, rival);
        }
        let best = rewriter.builder.binary(choice.op, total, rival);
        rewriter.builder.set(variable, best);
    }
}

fn require_number(builder: &mut Builder, value: Value) {
    if builder.values.scalar(value).is_float() {
        let is_number = builder.compare(CompareOp::Eq, value, value);
        let message = "this minimum or maximum meets a NaN, and its comparison would choose that in some orders of the `forall`";
        builder.check(is_number, Message::refusal(message.to_owned()), &[]);
    }
}
