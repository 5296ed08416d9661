//! Lowers a planned function to machine-level IR, vectorizing the loops that the plan marked.
//!
//! One translation serves scalar and vector code: in scalar code, every value is uniform.

mod accumulate;
mod control;
mod forall;
mod groups;
mod host;
mod lanes;
mod masks;
mod memory;
mod panics;
mod patience;
mod plain;
mod reductions;
mod roots;
mod shuffles;
mod traffic;
mod words;

use forall_ir::analysis::{
    Aliases, Definitions, InstId, Paces, Shape, cannot_be_nan, live_arrays_at_allocations,
};
use forall_ir::passes::remove_dead_code;
use forall_ir::{
    BinaryOp, Builder, CompareOp, Function, Inst, Launch, Message, Mode, Op, Region, Scalar,
    Shared, Type, Value, ValueList,
};
use forall_llvm::Effort;
use forall_runtime::word_count;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::{BLOCK_PARAMS, FINISHED, Manifest, PanicSite};
use crate::cost;
use crate::plan::{Refined, launches};
use lanes::Lanes;
use patience::Patience;

/// A function with the signature of `abi::Entry`, and what its runner must know.
pub struct Lowered {
    pub function: Function,
    pub effort: Effort,
    pub manifest: Manifest,
}

/// Its `Request::Launch`es index `plan::launches`.
pub fn host_program(function: &Function) -> Lowered {
    let mut codegen = Codegen::new(function, None);
    codegen.read_values(codegen.entry.arguments, 0, &function.body.params);
    codegen.manifest.result_words =
        function.values.types(&function.body.yields).iter().map(word_count).sum();
    let launches = |inst: &Inst| inst.any(&|inner| matches!(inner.op, Op::Launch(_)));
    let is_serial = |inst: &Inst| inst.op.is_loop() && !launches(inst);
    // A version's loop without accesses only prepares a launch.
    let mut has_loop =
        function.body.any(&|inst| is_serial(inst) && inst.any(&|inner| inner.access().is_some()));
    function.body.walk_preferred(&mut |inst| has_loop |= is_serial(inst));
    codegen.finish(if has_loop { Effort::Full } else { Effort::Quick })
}

/// If `streams`, the stores that can go past the caches do.
pub fn task(refined: &Refined, streams: bool) -> Lowered {
    let function = &refined.function;
    let mut written = FxHashSet::default();
    let aliases = Aliases::new(function);
    function.body.body.iter().for_each(|forall| written.extend(aliases.written_in(forall)));
    let can_panic = function.body.any(&|inst| inst.op.can_panic());
    let own_params = 1 + 2 * refined.rank;

    let mut codegen = Codegen::new(
        function,
        Some(Task { refined, streams, aliases, written, can_panic, own_params }),
    );
    codegen.manifest.streamed_bytes = refined.traffic.bytes;
    if refined.is_speculative {
        let message = codegen.message_site(Message::fixed("the loop is abandoned"), &[]);
        let site = PanicSite { message: Some(message), loc: function.loc.clone(), indices: 0 };
        codegen.manifest.sites.push(site);
    }
    let (own, captured) = function.body.params.split_at(own_params);
    codegen.read_values(codegen.entry.context, BLOCK_PARAMS, own);
    codegen.read_values(codegen.entry.arguments, 0, captured);
    let has_vectors = function.body.any(&Inst::is_vectorized);
    let has_fields = function.body.any(&|inst| {
        inst.access().is_some_and(|(array, ..)| function.values.array(array).scalar_count() > 1)
    });
    let packs = !has_vectors && has_fields && function.body.size() <= cost::LARGE_BODY;
    codegen.finish(if packs { Effort::Packing } else { Effort::Full })
}

/// The parameters of an `abi::Entry`.
#[derive(Clone, Copy)]
struct EntryParams {
    arguments: Value,
    results: Value,
    context: Value,
    workspace: Value,
}

struct Task<'f> {
    refined: &'f Refined,
    streams: bool,
    aliases: Aliases,
    /// The handles of the arrays that the loop may write.
    written: FxHashSet<Value>,
    can_panic: bool,
    /// How many of its parameters come from the block.
    own_params: usize,
}

struct Codegen<'f> {
    old: &'f Function,
    definitions: Definitions<'f>,
    builder: Builder,
    entry: EntryParams,
    /// `None` in a host program.
    task: Option<Task<'f>>,
    /// The new values that stand for each old one: a scalar, the first lane of a linear value,
    /// a vector, the words of an array with its address as a pointer, or a reducer's variable.
    parts: Vec<ValueList>,
    /// `None` in scalar code.
    lanes: Option<Lanes<'f>>,
    /// `None` unless the lanes may be put off.
    patience: Option<Patience>,
    paces: Paces,
    /// False in the later copies of an unrolled body, which need not prefetch.
    leads: bool,
    /// What has been loaded ahead of the current row.
    row_loads: FxHashMap<InstId, Value>,
    /// The array and the index that `grown` has last been asked for, with its answer.
    last_grown: Option<([Value; 2], Value)>,
    /// The old indices that a panic reports.
    iteration: Vec<Value>,
    live_arrays: FxHashMap<InstId, Vec<Value>>,
    stack_bytes: usize,
    manifest: Manifest,
    /// The number of each task of a host program.
    launches: FxHashMap<Shared<Launch>, usize>,
    /// `None` in a task.
    host_aliases: Option<Aliases>,
    /// Whether launches may wait for a batch here.
    defers: bool,
    /// The arrays that a plain call may borrow.
    lent: FxHashSet<Value>,
}

impl<'f> Codegen<'f> {
    fn new(old: &'f Function, task: Option<Task<'f>>) -> Self {
        let mut builder = Builder::new(old.loc.clone());
        let [arguments, results, context, workspace] =
            [(); 4].map(|()| builder.param(Type::Pointer));
        Self {
            old,
            definitions: Definitions::new(old),
            builder,
            entry: EntryParams { arguments, results, context, workspace },
            paces: if task.is_some() { Paces::new(old) } else { Paces::default() },
            host_aliases: task.is_none().then(|| Aliases::new(old)),
            defers: false,
            task,
            parts: vec![ValueList::new(); old.values.count()],
            lanes: None,
            patience: None,
            leads: true,
            row_loads: FxHashMap::default(),
            last_grown: None,
            iteration: Vec::new(),
            live_arrays: live_arrays_at_allocations(old),
            stack_bytes: 0,
            manifest: Manifest {
                workspace_bytes: panics::record_bytes(old),
                ..Manifest::default()
            },
            launches: launches(old).into_iter().cloned().zip(0..).collect(),
            lent: plain::lent_arrays(old),
        }
    }

    fn finish(mut self, effort: Effort) -> Lowered {
        self.body(&self.old.body);
        self.write_values(self.entry.results, 0, &self.old.body.yields);
        let status = self.status(FINISHED);
        let function = remove_dead_code(self.builder.finish(&[status]));
        Lowered { function, effort, manifest: self.manifest }
    }

    fn shape(&self, old: Value) -> Shape {
        self.lanes.as_ref().map_or(Shape::Uniform, |lanes| lanes.shapes.of(old))
    }

    fn are_uniform(&self, old: &[Value]) -> bool {
        self.lanes.as_ref().is_none_or(|lanes| lanes.shapes.are_uniform(old))
    }

    /// The types of the parts of an old value.
    fn part_types(&self, old: Value) -> Vec<Type> {
        match (self.old.values.ty(old), self.shape(old)) {
            (Type::Array(array), _) => {
                [vec![Type::INDEX, Type::Pointer], vec![Type::INDEX; 2 * array.rank]].concat()
            }
            (&Type::Scalar(scalar), Shape::Varying) => vec![self.vector_type(scalar)],
            (ty, _) => vec![ty.clone()],
        }
    }

    fn all_part_types(&self, old: &[Value]) -> Vec<Type> {
        old.iter().flat_map(|&value| self.part_types(value)).collect()
    }

    fn parts(&mut self, old: Value) -> ValueList {
        match (self.old.values.constant(old), self.old.values.ty(old)) {
            (Some(constant), Type::Scalar(_)) => {
                ValueList::from_slice(&[self.builder.constant(constant)])
            }
            (Some(_), _) => self.part_types(old).iter().map(|ty| self.builder.zero(ty)).collect(),
            (None, _) => self.parts[old.index()].clone(),
        }
    }

    /// A uniform value, or the first lane of a linear one.
    fn scalar(&mut self, old: Value) -> Value {
        debug_assert!(self.shape(old) != Shape::Varying);
        self.parts(old)[0]
    }

    /// The parts of `old`, in the shapes of the `targets` that they flow into.
    fn parts_for(&mut self, old: &[Value], targets: &[Value]) -> Vec<Value> {
        let mut all = Vec::new();
        for (&value, &target) in old.iter().zip(targets) {
            match self.shape(target) {
                Shape::Varying => all.push(self.vector(value)),
                _ => all.extend(self.parts(value)),
            }
        }
        all
    }

    /// Shares out `new` among the old values.
    fn bind(&mut self, old: &[Value], mut new: &[Value]) {
        for &value in old {
            let count = self.part_types(value).len();
            self.parts[value.index()] = new.split_off(..count).expect("enough parts").into();
        }
    }

    fn body(&mut self, region: &'f Region) {
        let outer = self.iteration.len();
        for inst in &region.body {
            self.builder.loc = inst.loc.clone();
            self.inst(inst);
        }
        self.iteration.truncate(outer);
    }

    fn inst(&mut self, inst: &'f Inst) {
        match &inst.op {
            Op::Unary(_)
            | Op::Binary(..)
            | Op::Compare(_)
            | Op::Overflows(_)
            | Op::MulAdd
            | Op::Half(_)
            | Op::Cast
            | Op::Bitcast => {
                self.arithmetic(inst);
            }
            Op::Select => self.select(inst),
            Op::Version => {
                let condition = self.parts(inst.args[0]);
                self.bind(&inst.results, &condition);
            }
            &Op::Start(axis) | &Op::Extent(axis) => {
                let skipped = if inst.op == Op::Start(axis) {
                    0
                } else {
                    self.old.values.array(inst.args[0]).rank
                };
                let part = self.parts(inst.args[0])[2 + skipped + axis];
                self.bind(&inst.results, &[part]);
            }
            Op::Local(_) | Op::Table(_) => self.fixed_array(inst),
            Op::Scratch => self.scratch_array(inst),
            Op::Flatten => self.flatten(inst),
            &Op::Atomic(_, kind) => self.atomic(inst, kind),
            Op::Print(message) => self.print(inst, message),
            Op::Load(_) if let Some(&loaded) = self.row_loads.get(&InstId::of(inst)) => {
                self.bind(&inst.results, &[loaded]);
            }
            Op::Load(_) | Op::Store(_) | Op::Accumulate(_) if self.grouped_access(inst) => {}
            Op::Load(_) => self.load(inst),
            Op::Store(_) => self.store(inst),
            &Op::Accumulate(accumulation) => self.accumulate(inst, accumulation),
            Op::Reduce(..) | Op::ReduceLeast { .. } | Op::ReduceScaled => self.contribute(inst),
            Op::Check(message) => {
                let holds = self.natural(inst.args[0]);
                let fails = self.builder.not(holds);
                self.panic_if(fails, message.clone(), &inst.args[1..]);
            }
            Op::If => self.branch(inst),
            Op::For { .. } | Op::While if self.can_defer(inst) => self.deferring_loop(inst),
            &Op::For { inclusive } => self.counted_loop(inst, inclusive),
            Op::While => self.while_loop(inst),
            Op::Forall(forall) => self.forall(inst, forall),
            Op::Allocate | Op::Duplicate => self.allocate(inst),
            Op::Service(service) => self.service(inst, service),
            Op::Host(function) => self.host_call(inst, function),
            Op::Plain(_) | Op::Note(_) | Op::Recall(_) => self.plain_call(inst),
            Op::Launch(launch) => self.launch(inst, launch),
            &Op::Publish(param) => self.publish(inst, param),
            Op::Push(site) => self.push(inst, site),
            Op::Pop(_) => self.pop(inst),
            Op::Iteration => self.iteration.extend(&inst.args),
            Op::Derivative(_)
            | Op::Variable(_)
            | Op::Get
            | Op::Set
            | Op::Least { .. }
            | Op::Call(_)
            | Op::Foreign(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Math(_)
            | Op::Wrap
            | Op::Gpu(_)
            | Op::Machine(_) => {
                unreachable!("`prepare` leaves no `{}`", inst.op)
            }
        }
    }

    fn operands(&mut self, old: &[Value], as_vectors: bool) -> ValueList {
        old.iter()
            .map(|&value| if as_vectors { self.vector(value) } else { self.scalar(value) })
            .collect()
    }

    fn arithmetic(&mut self, inst: &Inst) {
        let mut op = inst.op.clone();
        if let Op::Binary(binary, mode @ Mode::Checked) = &mut op {
            let args = self.operands(&inst.args, !self.are_uniform(&inst.args));
            self.panic_on_overflow(*binary, args[0], args[1]);
            *mode = Mode::Plain;
        }
        let varies = self.shape(inst.results[0]) == Shape::Varying;
        let mut args = self.operands(&inst.args, varies);
        let ty = self.part_types(inst.results[0]).remove(0);
        let may_trap = matches!(op, Op::Binary(BinaryOp::Div | BinaryOp::Rem, _))
            && !self.builder.values.can_speculate(&op, &args);
        if may_trap
            && let Some(active) = if varies { self.active() } else { self.any_active_if_in_doubt() }
        {
            let one = self.builder.number_like(args[1], 1);
            args[1] = self.builder.select(active, args[1], one);
        }
        let result = match (&op, &args[..]) {
            (Op::Cast, &[vector]) if varies && ty.scalar().is_some_and(Scalar::is_float) => {
                self.cast_to_float(inst.args[0], vector, &ty)
            }
            // x86 has one instruction for this, and needs three to pass over a NaN.
            (&Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max), _), &[a, b])
                if ty.has_floats() && cannot_be_nan(&self.definitions, inst.args[0]) =>
            {
                let [low, high] = if op == BinaryOp::Min { [b, a] } else { [a, b] };
                let wins = self.builder.compare(CompareOp::Lt, low, high);
                self.builder.select(wins, b, a)
            }
            (_, &[a, _]) if let Some(inverse) = self.inverse_root(inst) => {
                self.builder.arithmetic(BinaryOp::Mul, Mode::Fast, a, inverse)
            }
            _ => self.builder.value(op, &args, ty),
        };
        self.bind(&inst.results, &[result]);
    }

    fn panic_on_overflow(&mut self, op: BinaryOp, a: Value, b: Value) {
        let overflows = self.builder.overflows(op, a, b);
        self.panic_if(overflows, Message::fixed(op.overflow_message()), &[]);
    }

    fn select(&mut self, inst: &Inst) {
        let condition = self.natural(inst.args[0]);
        let [a, b] = [1, 2].map(|k| self.parts_for(&inst.args[k..=k], &inst.results));
        let parts: Vec<Value> =
            a.into_iter().zip(b).map(|(a, b)| self.builder.select(condition, a, b)).collect();
        self.bind(&inst.results, &parts);
    }

    /// Builds `if condition { then } else { otherwise }`.
    fn choose(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> ValueList {
        self.builder.open_arm(condition, true);
        let yields = then(self);
        let then = self.builder.close(&yields);
        self.builder.open_arm(condition, false);
        let yields = otherwise(self);
        let otherwise = self.builder.close(&yields);
        self.builder.branch(condition, then, otherwise)
    }

    /// Builds `if condition { then }`, whose results of `types` are zero if it is skipped.
    fn only_if(
        &mut self,
        condition: Option<Value>,
        types: &[Type],
        then: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> ValueList {
        match condition {
            Some(condition) => self.choose(condition, then, |this| {
                types.iter().map(|ty| this.builder.zero(ty)).collect()
            }),
            None => then(self).into(),
        }
    }

    fn when(&mut self, condition: impl Into<Option<Value>>, then: impl FnOnce(&mut Self)) {
        self.only_if(condition.into(), &[], |this| {
            then(this);
            Vec::new()
        });
    }
}
