//! Host calls and scratch sizes inside a parallel loop are computed ahead of it, or refused.

use rustc_hash::FxHashSet;

use crate::analysis::{Aliases, Definitions};
use crate::{
    BinaryOp, CompareOp, Constant, Fault, Function, HostFunction, Inst, Message, Mode, Op, Region,
    Rewrite, Rewriter, Shared, Type, Value,
};

/// Whatever `IsConstant` has not folded by now never will.
pub fn decide_constants(function: &Function) -> Function {
    struct Decider;

    impl<'f> Rewrite<'f> for Decider {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            if inst.op != Op::IsConstant {
                return rewriter.copy(inst, self);
            }
            let never = rewriter.builder.constant(false);
            rewriter.bind(&inst.results, &[never]);
        }
    }

    Rewriter::run(function, &mut Decider)
}

pub fn lift_launch_invariants(function: &Function) -> Result<Function, Fault> {
    let mut pass = Lifter {
        definitions: Definitions::new(function),
        aliases: Aliases::new(function),
        launch: None,
        around: Vec::new(),
        refusal: None,
    };
    let lifted = Rewriter::run(function, &mut pass);
    pass.refusal.map_or(Ok(lifted), Err)
}

/// The outermost parallel loop around the current instruction.
struct Launch {
    /// Of the region that holds it.
    depth: usize,
    written: FxHashSet<Value>,
}

struct Lifter<'f> {
    definitions: Definitions<'f>,
    aliases: Aliases,
    launch: Option<Launch>,
    /// The loops and branches from that loop inwards, and the checks that have passed in them.
    around: Vec<&'f Inst>,
    refusal: Option<Fault>,
}

impl<'f> Rewrite<'f> for Lifter<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let outcome = match &inst.op {
            Op::Foreign(function) => self.host_call(rewriter, inst, function),
            Op::Scratch => self.scratch(rewriter, inst),
            _ => {
                let (is_outermost, outer) = (self.launch.is_none(), self.around.len());
                if is_outermost && matches!(inst.op, Op::Forall(_)) {
                    self.launch = Some(Launch {
                        depth: rewriter.builder.depth(),
                        written: self.aliases.written_in(inst),
                    });
                }
                if self.launch.is_some()
                    && (!inst.regions.is_empty() || matches!(inst.op, Op::Check(_)))
                {
                    self.around.push(inst);
                }
                rewriter.copy(inst, self);
                if !inst.regions.is_empty() {
                    self.around.truncate(outer);
                }
                if is_outermost {
                    self.launch = None;
                }
                Ok(())
            }
        };
        if let Err(refusal) = outcome {
            self.refusal.get_or_insert(refusal);
            crate::Identity.inst(rewriter, inst);
        }
    }
}

impl<'f> Lifter<'f> {
    /// Builds `values` ahead of the loop, with a condition that is false if `inst` surely never
    /// runs. Then they may be nonsense. `None` if they differ between iterations.
    fn ahead(
        &self,
        rewriter: &mut Rewriter<'f>,
        inst: &Inst,
        values: &[Value],
    ) -> Option<(Vec<Value>, Value)> {
        let mut is_reached = rewriter.builder.constant(true);
        let lifted = values
            .iter()
            .map(|&value| self.lift(rewriter, value, &mut is_reached))
            .collect::<Option<_>>()?;
        for &outer in &self.around {
            let mut requirements = Vec::new();
            let holds = |region: &Region| region.any(&|inner| std::ptr::eq(inner, inst));
            let lift = |rewriter: &mut Rewriter<'f>, value: Value| {
                let mut is_valid = rewriter.builder.constant(true);
                self.lift(rewriter, value, &mut is_valid)
            };
            match outer.op {
                Op::If => requirements.extend(lift(rewriter, outer.args[0]).map(|taken| {
                    if holds(&outer.regions[0]) { taken } else { rewriter.builder.not(taken) }
                })),
                // One in the other arm of a branch has not run.
                Op::Check(_)
                    if self.around.iter().flat_map(|each| &each.regions).any(|region| {
                        holds(region) && region.body.iter().any(|each| std::ptr::eq(each, outer))
                    }) =>
                {
                    requirements.extend(lift(rewriter, outer.args[0]));
                }
                _ => {
                    for [_, start, end] in outer.axes() {
                        let op = if outer.op == (Op::For { inclusive: true }) {
                            CompareOp::Le
                        } else {
                            CompareOp::Lt
                        };
                        requirements.extend(
                            lift(rewriter, start)
                                .zip(lift(rewriter, end))
                                .map(|(start, end)| rewriter.builder.compare(op, start, end)),
                        );
                    }
                }
            }
            is_reached = requirements
                .into_iter()
                .fold(is_reached, |all, holds| rewriter.builder.and(all, holds));
        }
        Some((lifted, is_reached))
    }

    /// Where computing `value` in its place would have panicked, this clears `is_valid` instead.
    fn lift(
        &self,
        rewriter: &mut Rewriter<'f>,
        value: Value,
        is_valid: &mut Value,
    ) -> Option<Value> {
        let new = rewriter.value(value);
        if rewriter.builder.is_visible(new) {
            return Some(new);
        }
        let inst = self.definitions.inst(value)?;
        let is_fixed_load = matches!(inst.op, Op::Load(_))
            && !self.launch.as_ref()?.written.contains(&inst.args[0]);
        if !inst.op.is_repeatable() && !is_fixed_load {
            return None;
        }
        let mut args = inst
            .args
            .iter()
            .map(|&arg| self.lift(rewriter, arg, is_valid))
            .collect::<Option<Vec<Value>>>()?;
        let (ty, builder) = (rewriter.old.values.ty(value).clone(), &mut rewriter.builder);
        let mut op = inst.op.clone();
        match op {
            Op::Load(field) => {
                for (bound, &index) in
                    builder.index_bounds(args[0], field).into_iter().zip(&args[1..])
                {
                    let is_inside = builder.compare(CompareOp::Lt, index, bound);
                    *is_valid = builder.and(*is_valid, is_inside);
                }
                return Some(only_if(rewriter, *is_valid, op, &args, &[ty])[0]);
            }
            Op::Binary(binary, Mode::Checked) => {
                let overflows = builder.overflows(binary, args[0], args[1]);
                let fits = builder.not(overflows);
                (*is_valid, op) = (builder.and(*is_valid, fits), Op::Binary(binary, Mode::Plain));
            }
            Op::Binary(BinaryOp::Div | BinaryOp::Rem, _)
                if !builder.values.can_speculate(&op, &args) =>
            {
                let scalar = builder.values.scalar(args[1]);
                let [is_nonzero, not_minus_one] =
                    [0, -1].map(|bad| builder.compare_with(CompareOp::Ne, args[1], bad));
                let not_least =
                    builder.compare_with(CompareOp::Ne, args[0], scalar.min().as_i128());
                let fits = if scalar.is_signed() {
                    builder.or(not_least, not_minus_one)
                } else {
                    is_nonzero
                };
                let (is_defined, one) =
                    (builder.and(is_nonzero, fits), builder.number_like(args[1], 1));
                (*is_valid, args[1]) =
                    (builder.and(*is_valid, is_defined), builder.select(is_defined, args[1], one));
            }
            _ => {}
        }
        Some(builder.value(op, &args, ty))
    }

    /// Builds where the loop's launch-invariant values are: ahead of it, or here if there is none.
    fn before_launch<R>(
        &self,
        rewriter: &mut Rewriter<'f>,
        build: impl FnOnce(&mut Rewriter<'f>) -> R,
    ) -> R {
        let inner = rewriter
            .builder
            .suspend(self.launch.as_ref().map_or(rewriter.builder.depth(), |launch| launch.depth));
        let result = build(rewriter);
        rewriter.builder.resume(inner);
        result
    }

    /// The call says whether it has succeeded. If not, its panic is raised where it stood.
    fn host_call(
        &self,
        rewriter: &mut Rewriter<'f>,
        inst: &Inst,
        function: &Shared<HostFunction>,
    ) -> Result<(), Fault> {
        let mut types = rewriter.old.values.types(&inst.results);
        let zeros: Vec<Constant> =
            types.iter().filter_map(Type::scalar).map(|scalar| Constant::of(scalar, 0)).collect();
        types.push(Type::BOOL);
        let (name, [attempted, repeated]) = (function.name, [function.clone(), function.clone()]);
        let run = move |args: &[Constant]| {
            let results = (attempted.run)(args).ok();
            Ok([results.as_ref().unwrap_or(&zeros), &[results.is_some().into()][..]].concat())
        };
        let call = Op::Host(Shared::new(HostFunction { name, run: Box::new(run), is_users: true }));
        let results = self.before_launch(rewriter, |rewriter| {
            let (args, is_reached) = self.ahead(rewriter, inst, &inst.args)?;
            Some(only_if(rewriter, is_reached, call, &args, &types))
        });
        let mut results = results.ok_or_else(|| {
            let message = format!("`{name}` is a host function, and here its arguments are not known to be the same for the whole `forall`");
            Fault::unsupported(message, &inst.loc).note(format!("give it a body for devices, in a function marked `#[overlay({name})]`"))
        })?;
        let (has_succeeded, args) =
            (results.pop().expect("the last result"), rewriter.values(&inst.args));
        let render = move |args: &[Constant]| {
            (repeated.run)(args)
                .err()
                .map_or(format!("`{name}` panicked, but not again"), |fault| fault.message)
        };
        rewriter.builder.check(
            has_succeeded,
            Message::new("a host function's panic", render),
            &args,
        );
        rewriter.bind(&inst.results, &results);
        Ok(())
    }

    fn scratch(&self, rewriter: &mut Rewriter<'f>, inst: &Inst) -> Result<(), Fault> {
        let (array, zero) = (inst.results[0], rewriter.builder.index(0));
        let ty = rewriter.old.values.ty(array).clone();
        if self.launch.is_none() {
            let len = rewriter.value(inst.args[0]);
            let allocated = rewriter.builder.value(Op::Allocate, &[zero, len], ty);
            rewriter.bind(&[array], &[allocated]);
            return Ok(());
        }
        // The next trip gets the same memory.
        let mut carried = self
            .around
            .iter()
            .filter(|outer| outer.op.is_loop())
            .flat_map(|outer| outer.flows())
            .flat_map(|flow| flow.sources);
        if carried.any(|source| self.aliases.may_alias(source, array)) {
            return Err(Fault::unsupported(
                "inside a `forall`, a vector cannot outlive the trip of the loop that makes it",
                &inst.loc,
            )
            .note("make it before the loop, and overwrite it"));
        }
        let len = self.before_launch(rewriter, |rewriter| {
            let (len, is_reached) = self.ahead(rewriter, inst, &inst.args)?;
            Some(rewriter.builder.select(is_reached, len[0], zero))
        });
        let len = len.ok_or_else(|| {
            Fault::unsupported(
                "inside a `forall`, the length of a vector must be the same for the whole loop",
                &inst.loc,
            )
            .note("make it as long as any iteration needs, and use a subslice")
        })?;
        let scratch = rewriter.builder.value(Op::Scratch, &[len], ty);
        rewriter.bind(&[array], &[scratch]);
        Ok(())
    }
}

/// The results are zeros if `condition` is false.
fn only_if(
    rewriter: &mut Rewriter,
    condition: Value,
    op: Op,
    args: &[Value],
    types: &[Type],
) -> Vec<Value> {
    let builder = &mut rewriter.builder;
    builder.open(&[]);
    let results = builder.emit(op, args, types);
    let then = builder.close(&results);
    let otherwise =
        Region { yields: types.iter().map(|ty| builder.zero(ty)).collect(), ..Region::default() };
    builder.branch(condition, then, otherwise).to_vec()
}
