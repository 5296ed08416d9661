//! Puts the programs of the stages together from a function, its leaning variants and their derivatives.
//!
//! With flips, a leaning function's values may differ from the plain one's in their last digits, and its
//! integers and its printing by more. So it runs on copies of the arguments, and only its derivative is kept:
//!
//! ```text
//! copy = duplicate x
//! derivative of the leaning function (copy, shadows)
//! return function(x)
//! ```

use forall_ir::analysis::Aliases;
use forall_ir::{
    Builder, CompareOp, DerivativeOp, Function, Identity, Inst, Message, Op, Rewrite, Rewriter,
    Scalar, Service, Shadow, Terms, Type, UnaryOp, Value, ValueList,
};

use super::UNSETTLED;
use super::trial::{Report, SPARE_TRIPS, Settings};
use super::winners::usual_winner;
use crate::arrays::{copy_fields, duplicate};
use crate::normalize::is_or_hides_call;
use crate::reverse::Run;
use crate::structure::Structure;
use crate::{Derivative, Problem};

pub struct Composer<'p> {
    problem: &'p Problem<'p>,
    derivative: Derivative,
    /// The numbers of the array parameters that the function may write, and of those that it may also read.
    written: Vec<usize>,
    updated: Vec<usize>,
    published: Vec<usize>,
}

impl<'p> Composer<'p> {
    pub fn new(problem: &'p Problem<'p>, derivative: Derivative) -> Self {
        let function = &problem.function;
        let structure = Structure::new(function);
        let is_among = |aliases: &Aliases, handles: &[Value], param: usize| {
            handles.iter().any(|&handle| aliases.may_alias(handle, function.body.params[param]))
        };
        let (mut read, mut published) = (Vec::new(), Vec::new());
        for inst in &structure.insts {
            match inst.op {
                Op::Publish(param) if !published.contains(&param) => published.push(param),
                Op::Duplicate | Op::Derivative(DerivativeOp::Opaque(_)) => read.extend(&inst.args),
                Op::Load(_) | Op::Accumulate(_) | Op::Atomic(..) => read.push(inst.args[0]),
                _ => {}
            }
        }
        let writes: Vec<Value> = structure.writes.iter().map(|each| each.1).collect();
        let mut written: Vec<usize> = (0..function.body.params.len()).collect();
        written.retain(|&param| is_among(&structure.aliases, &writes, param));
        let mut updated = written.clone();
        updated.retain(|&param| is_among(&structure.aliases, &read, param));
        Self { problem, derivative, written, updated, published }
    }

    /// A plain call cannot be undone, and neither can a write to an enum, whose fields do not cover its bytes.
    pub fn can_run_again(&self) -> bool {
        let function = &self.problem.function;
        let is_enum =
            |&param: &usize| function.values.array(function.body.params[param]).fields_overlap();
        !function.body.any(&is_or_hides_call) && !self.updated.iter().any(is_enum)
    }

    /// Expands the `Retreat` in the derivative of a function from `watch`.
    pub fn with_retreat(&self, derivative: &Function) -> Function {
        if self.derivative == Derivative::Reverse {
            return derivative.clone();
        }
        let mut rewriter = Rewriter::start(derivative);
        let builder = &mut rewriter.builder;
        let tolerated = builder.param(Scalar::F32.into());
        let backups = self.updated.iter().map(|&k| duplicate(builder, builder.params()[k]));
        let mut pass = Retreat { composer: self, tolerated, backups: backups.collect() };
        let results = rewriter.contents(&derivative.body, &mut pass);
        rewriter.builder.finish(&results)
    }

    pub fn only_run(&self, derivative: &Function) -> Function {
        let mut program = self.start(derivative);
        let settings = program.constant(Settings::NO_FLIPS);
        let results = program.splice(derivative, &program.arguments(&settings), &mut Identity);
        program.builder.finish(&results)
    }

    pub fn trial(&self, trial: &Function) -> Function {
        let mut program = self.start(trial);
        let settings = Settings::TYPES.map(|ty| program.builder.param(ty));
        let mut parts = program.on_copies(trial, &settings);
        for part in &mut parts {
            if program.builder.values.scalar(*part).is_float() {
                *part = program.builder.cast(*part, Scalar::F64);
            }
        }
        program.builder.finish(&parts)
    }

    pub fn leaning(&self, derivative: &Function) -> Function {
        // A reverse sweep has all that it needs on the tape.
        if self.derivative == Derivative::Reverse {
            return self.only_run(derivative);
        }
        let mut program = self.start(derivative);
        let settings = Settings::TYPES.map(|ty| program.builder.param(ty));
        program.finish_leaning(derivative, &settings)
    }

    /// It tries only all flips and none. If that leaves the answer open, it fails.
    pub fn whole(&self, trial: &Function, derivative: &Function) -> Function {
        if self.derivative == Derivative::Reverse {
            return self.leaning(derivative);
        }
        let mut program = self.start(derivative);
        let mut settings = program.constant(Settings::NO_FLIPS);
        let plain = program.on_copies(trial, &settings);
        let plain = Report::from_parts(&plain, |part| part, |part| part);
        let terms = Terms::new(&mut program.builder);
        settings[1] = terms.constant(usize::MAX).value;
        settings[2] = (terms.of(plain.most_trips) * 2 + i128::from(SPARE_TRIPS)).value;
        let flipped = program.on_copies(trial, &settings);

        let terms = Terms::new(&mut program.builder);
        let flipped = Report::from_parts(&flipped, |part| terms.of(part), |part| terms.of(part));
        let has_value = terms.of(plain.broken).ge(flipped.broken);
        let is_alone = terms.of(plain.wanted_flips).unary(UnaryOp::CountOnes).lt(2);
        terms.effect(Op::Check(Message::fixed(UNSETTLED)), &[has_value | is_alone]);
        let gap = (flipped.fingerprint - terms.of(plain.fingerprint)).abs();
        let is_continuous = has_value & (flipped.doubt + terms.of(plain.doubt)).ge(gap);
        settings[1] = terms.of(settings[1]).or_else(is_continuous, 0).value;
        program.finish_leaning(derivative, &settings)
    }

    /// Runs `whole` if the function from `watch` meets too many ties, and else `usual`.
    pub fn by_count(&self, watched: &Function, usual: &Function, whole: &Function) -> Function {
        let mut counter = watched.clone();
        let retreat = counter.body.body.pop().expect("it ends with a `Retreat`");
        counter.body.yields = retreat.args;
        let mut program = self.program(usual, usual.values.types(&usual.body.params));
        let ties = program.on_copies(&counter, &[])[0];
        let are_too_many = Terms::new(&mut program.builder).of(ties).gt(1).value;
        let [then, otherwise] = [(whole, true), (usual, false)].map(|(function, outcome)| {
            program.builder.open_arm(are_too_many, outcome);
            let results = program.splice(function, &program.params.clone(), &mut Identity);
            program.builder.close(&results)
        });
        let results = program.builder.branch(are_too_many, then, otherwise);
        program.builder.finish(&results)
    }

    /// Starts a program with the parameters of a leaning function, or of its derivative, less the settings.
    fn start(&self, like: &Function) -> Program<'_> {
        let own = self.problem.function.body.params.len();
        let mut types = like.values.types(&like.body.params);
        types.drain(own..own + Settings::TYPES.len());
        self.program(like, types)
    }

    fn program(&self, like: &Function, types: Vec<Type>) -> Program<'_> {
        let mut builder = Builder::new(like.loc.clone());
        let params = types.into_iter().map(|ty| builder.param(ty)).collect();
        Program { composer: self, builder, params }
    }

    fn is_shadow(&self, param: usize) -> bool {
        self.problem.wrt.iter().any(|wrt| matches!(wrt.shadow, Shadow::Param(own) if own == param))
    }
}

struct Program<'c> {
    composer: &'c Composer<'c>,
    builder: Builder,
    /// Those of the function, then any seeds.
    params: Vec<Value>,
}

impl Program<'_> {
    fn constant(&mut self, settings: Settings) -> [Value; 3] {
        settings.arguments().map(|argument| self.builder.constant(argument))
    }

    /// The arguments of a leaning function, or of its derivative.
    fn arguments(&self, settings: &[Value]) -> Vec<Value> {
        let (own, seeds) = self.params.split_at(self.composer.problem.function.body.params.len());
        [own, settings, seeds].concat()
    }

    /// Unlike inlining, this adds no call to the locations.
    fn splice<'f>(
        &mut self,
        function: &'f Function,
        args: &[Value],
        pass: &mut dyn Rewrite<'f>,
    ) -> ValueList {
        let builder = std::mem::replace(&mut self.builder, Builder::new(function.loc.clone()));
        let mut rewriter = Rewriter::new(function, builder);
        rewriter.bind(&function.body.params, args);
        let results = rewriter.contents(&function.body, pass);
        self.builder = rewriter.builder;
        self.builder.loc = function.loc.clone();
        results
    }

    /// Runs `function` so that only the shadows and the tape change.
    fn on_copies(&mut self, function: &Function, settings: &[Value]) -> ValueList {
        let mut args = self.arguments(settings);
        for &param in &self.composer.written {
            args[param] = duplicate(&mut self.builder, args[param]);
        }
        self.splice(function, &args, &mut Unseen(self.composer))
    }

    fn finish_leaning(mut self, derivative: &Function, settings: &[Value]) -> Function {
        let problem = self.composer.problem;
        let mut results = self.on_copies(derivative, settings);
        let plain = self.splice(&problem.function, &self.params.clone(), &mut UsualWinners);
        let count = problem.results().len();
        results[..count].copy_from_slice(&plain[..count]);
        self.builder.finish(&results)
    }
}

/// Drops what a caller would see of a run, its shadows aside.
struct Unseen<'c>(&'c Composer<'c>);

impl<'f> Rewrite<'f> for Unseen<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            Op::Print(_) => {}
            &Op::Publish(param) if !self.0.is_shadow(param) => {}
            Op::Derivative(DerivativeOp::Opaque(call)) => {
                rewriter.copy_as(Op::Call(Run::Again.function(&call.primal)), inst, self)
            }
            _ => rewriter.copy(inst, self),
        }
    }
}

pub fn with_usual_winners(function: &Function) -> Function {
    Rewriter::run(function, &mut UsualWinners)
}

struct UsualWinners;

impl<'f> Rewrite<'f> for UsualWinners {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Derivative(DerivativeOp::Winner(op)) = inst.op else {
            return rewriter.copy(inst, self);
        };
        let table = rewriter.value(inst.args[0]);
        let [_, first] = usual_winner(&mut rewriter.builder, table, op);
        rewriter.bind(&inst.results, &[first]);
    }
}

struct Retreat<'c> {
    composer: &'c Composer<'c>,
    tolerated: Value,
    /// Of the arrays that are `updated`. One that is only written gets the same values in the next run.
    backups: Vec<Value>,
}

impl<'f> Rewrite<'f> for Retreat<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if inst.op != Op::Derivative(DerivativeOp::Retreat) {
            return rewriter.copy(inst, &mut Identity);
        }
        let ties = rewriter.value(inst.args[0]);
        let builder = &mut rewriter.builder;
        let params = builder.params().to_vec();
        let are_too_many = builder.compare(CompareOp::Lt, self.tolerated, ties);
        builder.when(are_too_many, |builder| {
            for (&param, &backup) in self.composer.updated.iter().zip(&self.backups) {
                copy_fields(builder, params[param], backup, |_| true);
            }
            for &param in &self.composer.published {
                builder.effect(Op::Publish(param), &[params[param]]);
            }
            builder.effect(Op::Service(Service::ReportTies), &[]);
        });
    }
}
