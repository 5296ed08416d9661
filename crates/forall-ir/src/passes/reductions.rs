//! Reduction recognition: finds the outer variables that a parallel loop only updates with one combiner.
//!
//! ```text
//! sum = variable                       sum = forall i in 0..n, starting from sum {
//! forall i in 0..n {             =>        reduce(add) x[i]
//!     sum = sum + x[i]                 }
//! }
//! ```
//!
//! Nothing in the loop reads a partial result, so the iterations may be grouped in any way. Any other
//! write to an outer variable would depend on their order, and is refused. Variables that a `Least` updates
//! together, as those of an `ArgMin` are, become one reduction of a tuple.

use rustc_hash::{FxHashMap, FxHashSet};

use super::promote::outer_variables_set_in;
use crate::analysis::{Definitions, InstId, Step, Update, Updates};
use crate::{
    BinaryOp, Combiner, Fault, Forall, Function, Inst, Mode, Op, Rewrite, Rewriter, Type, Value,
    ValueList,
};

pub fn recognize_reductions(function: &Function) -> Result<Function, Fault> {
    let definitions = Definitions::new(function);
    let uses = function.use_counts();
    let mut loops = Vec::new();
    function.body.walk(&mut |inst| loops.extend(matches!(inst.op, Op::Forall(_)).then_some(inst)));

    let mut pass = Recognizer::default();
    for forall in loops {
        let variables = outer_variables_set_in(forall);
        if variables.is_empty() {
            continue;
        }
        let mut accesses: FxHashMap<Value, Accesses> = FxHashMap::default();
        forall.walk(&mut |inst| match inst.op {
            Op::Get => accesses.entry(inst.args[0]).or_default().gets.push(inst),
            Op::Set => accesses.entry(inst.args[0]).or_default().sets.push(inst),
            _ => {}
        });
        let updates = Updates::new(&definitions, &uses, forall);
        let scan = Scan { definitions: &definitions, updates, accesses, forall };
        for variable in variables {
            pass.analyse(&scan, variable)?;
        }
    }
    Ok(Rewriter::run(function, &mut pass))
}

/// What a loop does with one variable, in program order.
#[derive(Default)]
struct Accesses<'f> {
    gets: Vec<&'f Inst>,
    sets: Vec<&'f Inst>,
}

/// What is known of one loop.
struct Scan<'a, 'f> {
    definitions: &'a Definitions<'f>,
    updates: Updates<'a, 'f>,
    accesses: FxHashMap<Value, Accesses<'f>>,
    forall: &'f Inst,
}

impl<'f> Scan<'_, 'f> {
    fn name(&self, variable: Value) -> &'f str {
        match self.definitions.op(variable) {
            Some((Op::Variable(name), _)) => name,
            _ => unreachable!("only variables are set"),
        }
    }

    /// The `Least` whose result a `Set` writes.
    fn least_behind(&self, set: &Inst) -> Option<&'f Inst> {
        let maker = self.definitions.inst(set.written_value());
        maker.filter(|inst| matches!(inst.op, Op::Least { .. }))
    }

    /// The variables from which a `Least` gets its first tuple.
    fn tuple_of(&self, least: &Inst) -> Option<ValueList> {
        let variable = |&total: &Value| match self.definitions.op(total)? {
            (Op::Get, &[variable]) => Some(variable),
            _ => None,
        };
        least.args[..least.results.len()].iter().map(variable).collect()
    }
}

#[derive(Default)]
struct Recognizer<'f> {
    /// The variables that each loop is the outermost to reduce, with their combiners.
    reductions: FxHashMap<InstId, Vec<(ValueList, Combiner)>>,
    /// The `Set`s that become `Reduce`s.
    updates: FxHashMap<InstId, Update<'f>>,
    /// The `Least`s that become `ReduceLeast`s, with their variables.
    tuples: FxHashMap<InstId, ValueList>,
    /// The reads, steps and writes that those replace.
    replaced: FxHashSet<InstId>,
    /// The new reducer of each old variable.
    reducers: FxHashMap<Value, Value>,
}

impl<'f> Recognizer<'f> {
    fn analyse(&mut self, scan: &Scan<'_, 'f>, variable: Value) -> Result<(), Fault> {
        let first_set = scan.accesses[&variable].sets[0];
        // An enclosing loop reduces it, or it belongs to the tuple of an earlier variable.
        if self.replaced.contains(&InstId::of(first_set)) {
            return Ok(());
        }
        let (variables, combiner) = match scan.least_behind(first_set) {
            Some(least) => self.analyse_tuple(scan, variable, least)?,
            None => match self.analyse_scalar(scan, variable)? {
                Some(op) => ([variable][..].into(), Combiner::Operator(op)),
                None => return Ok(()),
            },
        };
        for &member in &variables {
            let Accesses { gets, sets } = &scan.accesses[&member];
            if let Some(read) = gets.iter().find(|get| !self.replaced.contains(&InstId::of(get))) {
                return Err(read_while_reduced(scan.name(member), read, sets[0]));
            }
        }
        self.reductions.entry(InstId::of(scan.forall)).or_default().push((variables, combiner));
        Ok(())
    }

    /// Gives the operator, or `None` if every write puts back what was there.
    fn analyse_scalar(
        &mut self,
        scan: &Scan<'_, 'f>,
        variable: Value,
    ) -> Result<Option<BinaryOp>, Fault> {
        let name = scan.name(variable);
        let mut first: Option<(BinaryOp, Mode, &Inst)> = None;
        for &set in &scan.accesses[&variable].sets {
            let update = scan.updates.find(set, is(Op::Get, variable), is(Op::Set, variable));
            let update = update.ok_or_else(|| not_a_reduction(name, set))?;
            for step in &update.steps {
                let &mut (op, mode, inst) = first.get_or_insert((step.op, step.mode, step.inst));
                if op.combiner() != step.op.combiner()
                    || (mode == Mode::Checked) != (step.mode == Mode::Checked)
                {
                    return Err(mixed_operators(name, inst, step));
                }
            }
            self.replaced.extend(update.insts().chain([InstId::of(set)]));
            self.updates.insert(InstId::of(set), update);
        }
        Ok(first.and_then(|(op, ..)| op.combiner()))
    }

    /// Each write to a member of the tuple must come from a `Least` that reads and writes them all.
    fn analyse_tuple(
        &mut self,
        scan: &Scan<'_, 'f>,
        variable: Value,
        first: &'f Inst,
    ) -> Result<(ValueList, Combiner), Fault> {
        let sets = &scan.accesses[&variable].sets;
        let refuse = |set: &Inst| not_a_reduction(scan.name(variable), set);
        let tuple = scan.tuple_of(first).filter(|tuple| tuple.contains(&variable));
        let tuple = tuple.ok_or_else(|| refuse(sets[0]))?;
        for (position, &member) in tuple.iter().enumerate() {
            let own_sets = &scan.accesses[&member].sets;
            if own_sets.len() != sets.len() {
                return Err(refuse(own_sets.last().unwrap_or(&sets[0])));
            }
            for (&set, &partner) in own_sets.iter().zip(sets) {
                let least = scan.least_behind(partner).filter(|least| {
                    least.op == first.op
                        && scan.tuple_of(least).as_ref() == Some(&tuple)
                        && least.results[position] == set.written_value()
                });
                let least = least.ok_or_else(|| refuse(set))?;
                let read = scan.updates.find_member(set, least, position, is(Op::Set, member));
                self.replaced.extend([read.ok_or_else(|| refuse(set))?, set].map(InstId::of));
                self.tuples.insert(InstId::of(least), tuple.clone());
            }
        }
        let Op::Least { keys } = first.op else {
            unreachable!("it is a `Least`");
        };
        Ok((tuple, Combiner::Least { keys, len: first.results.len() }))
    }

    fn reducing_loop(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        forall: &Forall,
        added: &[(ValueList, Combiner)],
    ) {
        let mut forall = forall.clone();
        forall.reductions.extend(added.iter().map(|(_, combiner)| combiner));
        let old_variables: Vec<Value> =
            added.iter().flat_map(|(tuple, _)| tuple).copied().collect();
        let variables = rewriter.values(&old_variables);
        let mut args = rewriter.values(&inst.args);
        args.extend(variables.iter().map(|&variable| rewriter.builder.get(variable)));
        let types = rewriter.builder.values.types(&args[2 * forall.rank..]);

        rewriter.open(&inst.regions[0]);
        for (&variable, ty) in old_variables.iter().zip(&types[inst.results.len()..]) {
            self.reducers.insert(variable, rewriter.builder.param(Type::variable(ty.clone())));
        }
        rewriter.contents(&inst.regions[0], self);
        let body = rewriter.builder.close(&[]);

        rewriter.locate(inst);
        let results = rewriter.builder.append(Op::Forall(forall), &args, vec![body], &types);
        rewriter.bind(&inst.results, &results);
        rewriter.builder.set_all(&variables, &results[inst.results.len()..]);
    }
}

impl<'f> Rewrite<'f> for Recognizer<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let id = InstId::of(inst);
        if let Some(update) = self.updates.get(&id) {
            for step in &update.steps {
                let args = [self.reducers[&inst.args[0]], rewriter.value(step.operand)];
                rewriter.locate(step.inst);
                rewriter.builder.effect(Op::Reduce(step.op, step.mode), &args);
            }
        } else if let (&Op::Least { keys }, Some(tuple)) = (&inst.op, self.tuples.get(&id)) {
            let mut args: ValueList = tuple.iter().map(|member| self.reducers[member]).collect();
            args.extend(rewriter.values(&inst.args[tuple.len()..]));
            rewriter.builder.effect(Op::ReduceLeast { keys }, &args);
        } else if let (Op::Forall(forall), Some(added)) = (&inst.op, self.reductions.remove(&id)) {
            self.reducing_loop(rewriter, inst, forall, &added);
        } else if !self.replaced.contains(&id) {
            rewriter.copy(inst, self);
        }
    }
}

/// Spells out each `Least` that is no reduction.
pub fn expand_least(function: Function) -> Function {
    struct Expander;

    impl<'f> Rewrite<'f> for Expander {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            let Op::Least { keys } = inst.op else {
                return rewriter.copy(inst, self);
            };
            let args = rewriter.values(&inst.args);
            let (a, b) = args.split_at(inst.results.len());
            let least = Combiner::Least { keys, len: a.len() }.build(&mut rewriter.builder, a, b);
            rewriter.bind(&inst.results, &least);
        }
    }

    match function.body.any(&|inst| matches!(inst.op, Op::Least { .. })) {
        true => Rewriter::run(&function, &mut Expander),
        false => function,
    }
}

fn is(op: Op, variable: Value) -> impl Fn(&Inst) -> bool {
    move |inst| inst.op == op && inst.args[0] == variable
}

fn read_while_reduced(name: &str, read: &Inst, update: &Inst) -> Fault {
    Fault::unsupported(format!("`{name}` is read inside the `forall` that reduces it"), &read.loc)
        .note(format!("it is updated at {}", update.loc))
        .note("iterations run in any order, so it has its value only after the loop")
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
