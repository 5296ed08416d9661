//! Recognizes what a parallel loop does to outer variables as reductions, or refuses it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::promote::outer_variables_set_in;
use crate::analysis::{Definitions, InstId, Step, Update, Updates};
use crate::{BinaryOp, Fault, Forall, Function, Inst, Mode, Op, Rewrite, Rewriter, Type, Value};

pub fn recognize_reductions(function: &Function) -> Result<Function, Fault> {
    let definitions = Definitions::new(function);
    let uses = function.use_counts();
    let mut loops = Vec::new();
    function.body.walk(&mut |inst| loops.extend(matches!(inst.op, Op::Forall(_)).then_some(inst)));

    let mut pass = Recognizer::default();
    for forall in loops {
        let updates = Updates::new(&definitions, &uses, forall);
        for variable in outer_variables_set_in(forall) {
            pass.analyse(&definitions, &updates, forall, variable)?;
        }
    }
    Ok(Rewriter::run(function, &mut pass))
}

#[derive(Default)]
struct Recognizer<'f> {
    /// The variables that each loop is the outermost to reduce, with their combiners.
    reductions: FxHashMap<InstId, Vec<(Value, BinaryOp)>>,
    updates: FxHashMap<InstId, Update<'f>>,
    needless: FxHashSet<InstId>,
    /// The new reducer of each old variable.
    reducers: FxHashMap<Value, Value>,
}

impl<'f> Recognizer<'f> {
    fn analyse(
        &mut self,
        definitions: &Definitions<'f>,
        updates: &Updates<'_, 'f>,
        forall: &'f Inst,
        variable: Value,
    ) -> Result<(), Fault> {
        let Some((Op::Variable(name), _)) = definitions.op(variable) else {
            unreachable!("only variables are set");
        };
        let is = |op: Op| move |inst: &Inst| inst.op == op && inst.args[0] == variable;
        let (is_get, is_set) = (is(Op::Get), is(Op::Set));
        let (mut gets, mut sets) = (Vec::new(), Vec::new());
        forall.walk(&mut |inst| {
            gets.extend(is_get(inst).then_some(inst));
            sets.extend(is_set(inst).then_some(inst));
        });
        if self.updates.contains_key(&InstId::of(sets[0])) {
            return Ok(());
        }

        let mut first: Option<(BinaryOp, Mode, &Inst)> = None;
        for &set in &sets {
            let update =
                updates.find(set, &is_get, &is_set).ok_or_else(|| not_a_reduction(name, set))?;
            for step in &update.steps {
                let &mut (op, mode, inst) = first.get_or_insert((step.op, step.mode, step.inst));
                if op.combiner() != step.op.combiner()
                    || (mode == Mode::Checked) != (step.mode == Mode::Checked)
                {
                    return Err(mixed_operators(name, inst, step));
                }
            }
            self.needless.extend(update.insts());
            self.updates.insert(InstId::of(set), update);
        }
        let Some((op, _, update)) = first else {
            // Every write puts back what was there.
            return Ok(());
        };
        if let Some(read) = gets.iter().find(|get| !self.needless.contains(&InstId::of(get))) {
            let message = format!("`{name}` is read inside the `forall` that reduces it");
            return Err(Fault::unsupported(message, &read.loc)
                .note(format!("it is updated at {}", update.loc))
                .note("iterations run in any order, so it has its value only after the loop"));
        }
        let combiner = op.combiner().expect("a step can reduce");
        self.reductions.entry(InstId::of(forall)).or_default().push((variable, combiner));
        Ok(())
    }

    fn reducing_loop(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        forall: &Forall,
        added: &[(Value, BinaryOp)],
    ) {
        let mut forall = forall.clone();
        let mut args = rewriter.values(&inst.args);
        let variables: Vec<Value> =
            added.iter().map(|&(variable, _)| rewriter.value(variable)).collect();
        args.extend(variables.iter().map(|&variable| rewriter.builder.get(variable)));
        let types = rewriter.builder.values.types(&args[2 * forall.rank..]);

        rewriter.open(&inst.regions[0]);
        for (&(variable, combiner), ty) in added.iter().zip(&types[inst.results.len()..]) {
            self.reducers.insert(variable, rewriter.builder.param(Type::variable(ty.clone())));
            forall.reductions.push(combiner);
        }
        rewriter.contents(&inst.regions[0], self);
        let body = rewriter.builder.close(&[]);

        rewriter.locate(inst);
        let results = rewriter.builder.append(Op::Forall(forall), &args, vec![body], &types);
        rewriter.bind(&inst.results, &results);
        for (&variable, &total) in variables.iter().zip(&results[inst.results.len()..]) {
            rewriter.builder.set(variable, total);
        }
    }
}

impl<'f> Rewrite<'f> for Recognizer<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let id = InstId::of(inst);
        if let Some(update) = self.updates.get(&id) {
            for step in &update.steps {
                let operand = rewriter.value(step.operand);
                rewriter.locate(step.inst);
                rewriter.builder.effect(
                    Op::Reduce(step.op, step.mode),
                    &[self.reducers[&inst.args[0]], operand],
                );
            }
        } else if let (Op::Forall(forall), Some(added)) = (&inst.op, self.reductions.remove(&id)) {
            self.reducing_loop(rewriter, inst, forall, &added);
        } else if !self.needless.contains(&id) {
            rewriter.copy(inst, self);
        }
    }
}

fn not_a_reduction(name: &str, set: &Inst) -> Fault {
    let message = format!(
        "`{name}` is declared outside this `forall`, and this write to it is not a reduction"
    );
    Fault::unsupported(message, &set.loc)
        .note("a reduction is `+=`, `-=`, `*=`, `&=`, `|=`, `^=`, `x = x.min(..)` or `x = x.max(..)`, and nothing else in the loop uses the old or the new value")
        .note("a function or an operator that makes the update must be marked `#[kernel]`")
        .note("if each iteration needs its own, declare it inside the loop")
}

fn mixed_operators(name: &str, first: &Inst, second: &Step) -> Fault {
    let message = format!(
        "`{name}` is reduced with two different operators, `{}` and `{}`",
        first.op, second.inst.op
    );
    Fault::unsupported(message, &second.inst.loc)
        .note(format!("the first is at {}", first.loc))
        .note("the result would depend on the order of the iterations")
}
