//! A call that has an `#[adjoint]`, inside a parallel loop.
//!
//! The rule runs once for each float that the call gives, with the seed 1 for that float. What it leaves in the shadows are
//! the slopes of that float, which then serve every mode.
//!
//! The shadow of an array that is only read does not exist. Each addition to it states one slope, so the call costs
//! no more if the array is long:
//!
//! ```text
//! dx[k] += t    =>    model += sloped(0, x[k], t)
//! ```

use forall_ir::analysis::{Definitions, InstId, Update, Updates};
use forall_ir::passes::remove_dead_code;
use forall_ir::{
    BinaryOp, Builder, CompareOp, DerivativeOp, Inst, Mode, Op, Rewrite, Rewriter, Scalar, UnaryOp,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::operands::{handle_of, with_handle};
use crate::Kernel;
use crate::lowerer::{Lowered, Lowerer};
use crate::rules::Ruled;
use crate::val::{Kind, Place, Val};

/// What stands in for the shadows of the arguments.
#[derive(Default)]
struct Shadows {
    /// Each with its primal.
    variables: Vec<[Place; 2]>,
    /// The handles of no array, each with that of its primal.
    absent: Vec<(Value, Value)>,
}

fn sloped(builder: &mut Builder, value: Value, input: Value, slope: Value) -> Value {
    builder.value(
        Op::Derivative(DerivativeOp::Sloped),
        &[value, input, slope],
        builder.values.ty(value).clone(),
    )
}

/// Adds zero to the variable `model`, with this slope for `input`.
fn add_slope(builder: &mut Builder, model: Value, input: Value, slope: Value) {
    let zero = builder.number_like(input, 0);
    let term = sloped(builder, zero, input, slope);
    let scalar = builder.values.ty(model).content().and_then(|ty| ty.scalar()).expect("a variable");
    let term = builder.cast(term, scalar);
    builder.update(model, BinaryOp::Add, Mode::Plain, term);
}

impl Lowerer<'_, '_> {
    pub fn call_with_adjoint_in_iteration(
        &mut self,
        function: &Ruled,
        rule: Kernel,
        args: Vec<Val>,
    ) -> Lowered {
        let target = |arg: &Val| match arg {
            Val::Ref { place, mutable: true } => Some(Place::clone(place)),
            _ => None,
        };
        let targets: Vec<Option<Place>> = args.iter().map(target).collect();
        let contents = targets
            .iter()
            .flatten()
            .map(|target| self.settled(target.clone()).and_then(|target| self.read(&target)));
        let contents = contents.collect::<Lowered<Vec<Val>>>()?;
        let (own, changed) = self.lent_copies(&args, &contents)?;
        let mut outputs = vec![self.call_without_rule(function, own)?];
        for place in changed {
            outputs.push(self.read(&place)?);
        }
        // Each round makes one more order of the slopes exact, since the rule takes the outputs too.
        let outputs = self.with_slopes(&Val::Group(Kind::Tuple, outputs), None)?;
        let order = self.session.order;
        self.session.order = order.saturating_sub(1);
        let active = std::mem::take(&mut self.session.active);
        let outputs = (0..order).try_fold(outputs, |outputs, _| {
            self.with_slopes_by_rule(function, rule, &args, outputs)
        });
        (self.session.order, self.session.active) = (order, active);
        let outputs = Place::Value(outputs?);
        for (number, target) in targets.iter().flatten().enumerate() {
            self.part(outputs.clone(), 1 + number)
                .and_then(|last| self.copy_back(target, &last))?;
        }
        self.read_part(&outputs, 0)
    }

    /// The arguments, with each `&mut` to a copy of the next of `contents`. Also returns those copies.
    fn lent_copies(&mut self, args: &[Val], contents: &[Val]) -> Lowered<(Vec<Val>, Vec<Place>)> {
        let copies = contents.iter().map(|value| self.own_copy(&Place::Value(value.clone())));
        let copies = copies.collect::<Lowered<Vec<Place>>>()?;
        let mut next = copies.iter().cloned();
        let own = args.iter().map(|arg| match arg {
            Val::Ref { mutable: true, .. } => {
                Ok(Val::reference(next.next().expect("one for each"), true))
            }
            _ => self.with_own_vectors(arg.clone()),
        });
        Ok((own.collect::<Lowered<_>>()?, copies))
    }

    /// `outputs` is a tuple of the result and of what is behind each `&mut`.
    fn with_slopes_by_rule(
        &mut self,
        function: &Ruled,
        rule: Kernel,
        args: &[Val],
        outputs: Val,
    ) -> Lowered {
        let Val::Group(_, parts) = &outputs else { unreachable!("it is a tuple") };
        let sloped_outputs = self.own_copy(&Place::Value(outputs.clone()))?;
        let mut scalar = Scalar::F32;
        let count = self.renumber_floats(&sloped_outputs, &mut |this, float, _| {
            scalar = if this.scalar_of(float) == Scalar::F64 { Scalar::F64 } else { scalar };
            float
        })?;
        self.count_up(count, false, &mut |this, chosen| {
            let model = this.builder.variable("the slopes of an output", scalar.into());
            let seeds = this.own_copy(&Place::Value(outputs.clone()))?;
            this.set_unit_vector(&seeds, chosen)?;
            let (mut all, _) = this.lent_copies(args, &parts[1..])?;
            let (mut shadows, mut next_seed) = (Shadows::default(), 1..);
            for arg in args {
                let primal = this.autoderef(Place::Value(arg.clone()))?;
                let shadow = match arg {
                    Val::Ref { mutable: true, .. } => {
                        let seed =
                            this.part(seeds.clone(), next_seed.next().expect("it has no end"))?;
                        shadows.variables.push([seed.clone(), primal]);
                        seed
                    }
                    _ => this.stand_in_shadow(primal, &mut shadows)?,
                };
                all.push(Val::reference(shadow, true));
            }
            all.push(Val::pair(
                this.with_own_vectors(parts[0].clone())?,
                this.read_part(&seeds, 0)?,
            ));
            this.call_rule(function, rule, all, shadows.absent, model)?;
            for pair in &shadows.variables {
                this.each_float(pair, &mut |this, places| {
                    let (slope, input) = (this.float_in(&places[0])?, this.float_in(&places[1])?);
                    add_slope(&mut this.builder, model, input, slope);
                    Ok(())
                })?;
            }
            let model = this.builder.get(model);
            this.renumber_floats(&sloped_outputs, &mut |this, float, number| {
                let builder = &mut this.builder;
                let (model, one) = (
                    builder.cast(model, builder.values.scalar(float)),
                    builder.number_like(float, 1),
                );
                let (is_chosen, new) = (
                    builder.compare(CompareOp::Eq, number, chosen),
                    sloped(builder, float, model, one),
                );
                builder.select(is_chosen, new, float)
            })
            .map(drop)
        })?;
        self.read(&sloped_outputs)
    }

    /// The shadow of an argument that the call does not change.
    fn stand_in_shadow(&mut self, primal: Place, shadows: &mut Shadows) -> Lowered<Place> {
        let primal = self.settled_fully(primal)?;
        match self.aggregate(&primal) {
            _ if self.is_bulky(&primal) && !matches!(primal, Place::Value(Val::Repeat(..))) => {
                let primal = if let Place::Value(Val::Stored(memory)) = primal { Place::Memory(memory) } else { primal };
                let array = handle_of(&primal);
                let ty = self.builder.values.ty(array).clone();
                let absent = self.builder.values.fresh(ty);
                shadows.absent.push((absent, array));
                Ok(with_handle(&primal, absent))
            }
            Some((kind @ (Kind::Struct(_) | Kind::Tuple), len)) => {
                let parts = (0..len).map(|number| self.part(primal.clone(), number).and_then(|part| self.stand_in_shadow(part, shadows)));
                Ok(Place::Group(kind, parts.collect::<Lowered<_>>()?))
            }
            _ if self.read(&primal)?.any(&|part| matches!(part, Val::Ref { .. } | Val::Callable(_) | Val::Iterator(_))) => {
                self.refuse("the arguments of a function that has an `#[adjoint]` cannot hold references or the kernel's own closures")
            }
            _ => {
                let shadow = self.own_copy(&primal)?;
                self.clear_floats(&shadow)?;
                shadows.variables.push([shadow.clone(), primal]);
                Ok(shadow)
            }
        }
    }

    /// Calls the rule, and turns its additions to the `absent` arrays into slopes of `model`.
    fn call_rule(
        &mut self,
        function: &Ruled,
        rule: Kernel,
        args: Vec<Val>,
        absent: Vec<(Value, Value)>,
        model: Value,
    ) -> Lowered<()> {
        // `Updates` looks at the inside of a loop.
        let once = self.builder.index(1);
        self.builder.open(&[]);
        self.count_up(once, false, &mut |this, _| this.call_kernel(rule, args.clone()).map(drop))?;
        let region = self.builder.close(&[]);
        let source = remove_dead_code(self.closed(region));
        let (definitions, uses) = (Definitions::new(&source), source.use_counts());
        let is_absent = |value: &Value| absent.iter().any(|each| each.0 == *value);
        let mut pass =
            Slopes { model, updates: FxHashMap::default(), replaced: FxHashSet::default() };
        for outer in &source.body.body {
            let updates = Updates::new(&definitions, &uses, outer);
            outer.walk(&mut |store| {
                if !matches!(store.op, Op::Store(_)) || !is_absent(&store.args[0]) {
                    return;
                }
                let is_read =
                    |load: &Inst| matches!(load.op, Op::Load(_)) && load.access() == store.access();
                let is_sum = |update: &Update| {
                    update.steps.iter().all(|step| step.op.combiner() == Some(BinaryOp::Add))
                };
                if let Some(update) = updates.find(store, is_read, |_| false).filter(is_sum) {
                    pass.replaced.extend(update.insts());
                    pass.updates.insert(InstId::of(store), update);
                }
            });
        }
        let misuses = |inst: &Inst| {
            let is_allowed = matches!(inst.op, Op::Start(_) | Op::Extent(_))
                || pass.replaced.contains(&InstId::of(inst))
                || pass.updates.contains_key(&InstId::of(inst));
            !is_allowed
                && inst
                    .args
                    .iter()
                    .chain(inst.regions.iter().flat_map(|region| &region.yields))
                    .any(is_absent)
        };
        if source.body.any(&misuses) {
            return self.refuse(format!(
                "inside a `forall`, the `#[adjoint]` of `{}` may only add to the elements of an array's shadow, with `+=` or `-=`",
                function.name()
            ));
        }
        self.rewriting(&source, absent, |rewriter| rewriter.contents(&source.body, &mut pass));
        Ok(())
    }
}

struct Slopes<'f> {
    model: Value,
    /// By their stores.
    updates: FxHashMap<InstId, Update<'f>>,
    /// Their loads and steps.
    replaced: FxHashSet<InstId>,
}

impl<'f> Rewrite<'f> for Slopes<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(update) = self.updates.get(&InstId::of(inst)) {
            let args = rewriter.values(&update.read.args);
            let input = rewriter.builder.emit(
                update.read.op.clone(),
                &args,
                &rewriter.old.values.types(&update.read.results),
            )[0];
            if !rewriter.builder.values.scalar(input).is_float() {
                return;
            }
            for step in &update.steps {
                let term = rewriter.value(step.operand);
                let slope = if step.op == BinaryOp::Sub {
                    rewriter.builder.unary(UnaryOp::Neg, term)
                } else {
                    term
                };
                add_slope(&mut rewriter.builder, self.model, input, slope);
            }
        } else if !self.replaced.contains(&InstId::of(inst)) {
            rewriter.copy(inst, self);
        }
    }
}
