//! Prints a legalized kernel as WGSL, with one statement for each instruction.
//!
//! WGSL has no `goto` and no labelled `break`. So a `Try` is printed as a loop that runs once, and
//! a `Leave` sets a flag and breaks out of each loop on the way.

mod expressions;

use std::fmt::{Display, Write};

use forall_gpu::Kernel;
use forall_ir::{
    Atomic, Fault, FaultKind, Function, GpuId, GpuOp, Inst, Level, Op, Region, Scalar, Value,
    WordAccess, arithmetic_ops, array_ops, verify,
};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use crate::Abilities;
use crate::legalize::{Home, Legal, Space, legalize};
use expressions::{expression, literal, type_name};

/// A shader's source and its bindings. Binding 0 is the arguments, then come `buffers`, and last
/// the counter of finished groups.
pub struct Shader {
    pub source: String,
    pub buffers: Vec<Binding>,
    /// The size of the arguments.
    pub bytes: usize,
}

#[derive(Clone)]
pub struct Binding {
    pub params: Vec<usize>,
    pub is_written: bool,
}

/// The last statement of one thread in each group. The host uses the count to detect a dispatch
/// that was cut short.
pub const COUNT_GROUP: &str = "atomicAdd(&finished, 1u);";

pub fn counter_declaration(buffers: usize) -> String {
    format!("@group(0) @binding({}) var<storage, read_write> finished: atomic<u32>;", buffers + 1)
}

pub fn shader(kernel: &Kernel, abilities: &Abilities) -> Result<Shader, Fault> {
    let Legal { function, spaces, argument_words } = legalize(kernel, abilities)?;
    let function = verify(&function, Level::Machine, "legalize")?;
    let mut printer = Printer {
        function: &function,
        spaces: &spaces,
        text: String::new(),
        depth: 0,
        tries: 0,
        open_tries: Vec::new(),
    };
    printer.module(argument_words.div_ceil(4), kernel.group_size);
    let buffers = spaces.iter().filter_map(|space| match &space.home {
        Home::Buffer { params, is_written } => {
            Some(Binding { params: params.clone(), is_written: *is_written })
        }
        _ => None,
    });
    Ok(Shader {
        buffers: buffers.collect(),
        source: printer.text,
        bytes: 16 * argument_words.div_ceil(4),
    })
}

impl Shader {
    /// Parses and validates the source with naga.
    pub fn parsed(&self) -> Result<(naga::Module, ModuleInfo), Fault> {
        let source = &self.source;
        let module = naga::front::wgsl::parse_str(source)
            .map_err(|error| refusal(error.emit_to_string(source)))?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
        Ok((module, info.map_err(|error| refusal(error.emit_to_string(source)))?))
    }
}

pub fn refusal(problem: impl Display) -> Fault {
    Fault::new(FaultKind::Internal, format!("naga refuses a shader: {problem}"))
}

struct Printer<'a> {
    function: &'a Function,
    spaces: &'a [Space],
    text: String,
    depth: usize,
    tries: usize,
    open_tries: Vec<usize>,
}

/// The name of an id's parameter in the shader, and the name of the WGSL built-in for it.
fn id_names(id: GpuId) -> (&'static str, &'static str) {
    match id {
        GpuId::Thread => ("thread", "local_invocation_index"),
        GpuId::Group => ("group", "workgroup_id"),
        GpuId::GroupCount => ("groups", "num_workgroups"),
        GpuId::Lane => ("lane", "subgroup_invocation_id"),
        GpuId::Subgroup => ("subgroup", "subgroup_id"),
        GpuId::SubgroupSize => ("lanes", "subgroup_size"),
    }
}

fn is_vector(id: GpuId) -> bool {
    matches!(id, GpuId::Group | GpuId::GroupCount)
}

/// Whether `inst` is or contains a `Leave` that no `Try` inside it catches.
fn leaves(inst: &Inst) -> bool {
    match inst.op {
        Op::Gpu(GpuOp::Leave) => true,
        Op::Gpu(GpuOp::Try) => false,
        _ => inst.regions.iter().flat_map(|region| &region.body).any(leaves),
    }
}

impl Printer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.depth -= usize::from(line.starts_with('}'));
        writeln!(self.text, "{:1$}{line}", "", 2 * self.depth).expect("a string takes any text");
        self.depth += usize::from(line.ends_with('{'));
    }

    fn name(&self, value: Value) -> String {
        self.function.values.constant(value).map_or_else(|| format!("v{}", value.index()), literal)
    }

    fn module(&mut self, argument_vectors: usize, group_size: u32) {
        let function = self.function;
        let mut ids = vec![GpuId::Thread];
        let mut has_f64 = false;
        function.body.walk(&mut |inst| {
            let is_f64 = |&value: &Value| {
                function.values.ty(value).content().unwrap_or(function.values.ty(value)).scalar()
                    == Some(Scalar::F64)
            };
            has_f64 |= inst.args.iter().chain(&inst.results).any(is_f64);
            if let Op::Gpu(GpuOp::Id(id)) = inst.op
                && !ids.contains(&id)
            {
                ids.push(id);
            }
        });
        if has_f64 {
            self.line("enable wgpu_f64;");
        }
        self.line(format!(
            "@group(0) @binding(0) var<uniform> arguments: array<vec4<u32>, {argument_vectors}>;"
        ));
        let mut own = Vec::new();
        for (k, space) in self.spaces.iter().enumerate() {
            let word = if space.is_atomic {
                format!("atomic<{}>", space.word)
            } else {
                space.word.to_string()
            };
            let sized = |bytes: usize| {
                format!("m{k}: array<{word}, {}>;", bytes.div_ceil(space.word.bytes()).max(1))
            };
            match space.home {
                Home::Buffer { is_written, .. } => {
                    let access = if is_written { "read_write" } else { "read" };
                    self.line(format!(
                        "@group(0) @binding({}) var<storage, {access}> m{k}: array<{word}>;",
                        k + 1
                    ));
                }
                Home::Group(bytes) => self.line(format!("var<workgroup> {}", sized(bytes))),
                Home::Thread(bytes) => own.push(format!("var {}", sized(bytes))),
            }
        }
        let buffers = self.spaces.iter().filter(|space| matches!(space.home, Home::Buffer { .. }));
        self.line(counter_declaration(buffers.count()));
        let ids = ids.into_iter().map(|id| {
            format!(
                "@builtin({}) {}: {}",
                id_names(id).1,
                id_names(id).0,
                if is_vector(id) { "vec3<u32>" } else { "u32" }
            )
        });
        self.line(format!("@compute @workgroup_size({group_size})"));
        self.line(format!("fn main({}) {{", ids.collect::<Vec<_>>().join(", ")));
        own.into_iter().for_each(|line| self.line(line));
        self.region(&function.body);
        self.line("workgroupBarrier();");
        self.line(format!("if {} == 0u {{ {COUNT_GROUP} }}", id_names(GpuId::Thread).0));
        self.line("}");
    }

    fn region(&mut self, region: &Region) {
        region.body.iter().for_each(|inst| self.inst(inst));
    }

    fn inst(&mut self, inst: &Inst) {
        let values = &self.function.values;
        let args: Vec<String> = inst.args.iter().map(|&arg| self.name(arg)).collect();
        let result = inst.results.first().map(|&result| self.name(result)).unwrap_or_default();
        match inst.op {
            Op::Variable(_) => {
                let ty = values
                    .ty(inst.results[0])
                    .content()
                    .and_then(|content| content.scalar())
                    .expect("it holds a scalar");
                self.line(format!("var {result} = {}();", type_name(ty)));
            }
            Op::Get => self.line(format!("let {result} = {};", args[0])),
            Op::Set => self.line(format!("{} = {};", args[0], args[1])),
            Op::If => {
                self.line(format!("if {} {{", args[0]));
                self.region(&inst.regions[0]);
                if !inst.regions[1].body.is_empty() {
                    self.line("} else {");
                    self.region(&inst.regions[1]);
                }
                self.line("}");
            }
            Op::While => {
                self.line("loop {");
                self.region(&inst.regions[0]);
                self.line(format!("if !{} {{ break; }}", self.name(inst.regions[0].yields[0])));
                self.region(&inst.regions[1]);
                self.line("}");
                // WGSL breaks out of only one loop at a time, so pass a `Leave` on to the next.
                if leaves(inst) {
                    self.line(format!(
                        "if left{} {{ break; }}",
                        self.open_tries.last().expect("a `Leave` stands in a `Try`")
                    ));
                }
            }
            Op::Gpu(op) => self.thread_op(inst, op, &args, &result),
            arithmetic_ops!() => {
                self.line(format!("let {result} = {};", expression(values, inst, &args)))
            }
            array_ops!()
            | Op::Reduce(..)
            | Op::ReduceLeast { .. }
            | Op::ReduceScaled
            | Op::Least { .. }
            | Op::Check(_)
            | Op::Call(_)
            | Op::Host(_)
            | Op::Service(_)
            | Op::Wrap
            | Op::Version
            | Op::Foreign(_)
            | Op::Plain(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Print(_)
            | Op::Publish(_)
            | Op::Push(_)
            | Op::Pop(_)
            | Op::Note(_)
            | Op::Recall(_)
            | Op::Iteration
            | Op::Derivative(_)
            | Op::For { .. }
            | Op::Forall(_)
            | Op::Launch(_)
            | Op::Machine(_) => unreachable!("`legalize` leaves no `{}`", inst.op),
        }
    }

    fn thread_op(&mut self, inst: &Inst, op: GpuOp, args: &[String], result: &str) {
        let value = match op {
            GpuOp::Id(id) => format!("{}{}", id_names(id).0, if is_vector(id) { ".x" } else { "" }),
            GpuOp::Argument(k) => argument(k),
            GpuOp::Shuffle => format!("subgroupShuffleXor({}, {})", args[0], args[1]),
            GpuOp::Barrier => return self.line("storageBarrier(); workgroupBarrier();"),
            GpuOp::Try if !inst.regions[0].body.iter().any(leaves) => {
                return self.region(&inst.regions[0]);
            }
            GpuOp::Try => {
                self.tries += 1;
                self.open_tries.push(self.tries);
                self.line(format!("var left{} = false;", self.tries));
                self.line("loop {");
                self.region(&inst.regions[0]);
                self.line("break;");
                self.open_tries.pop();
                return self.line("}");
            }
            GpuOp::Leave => {
                return self.line(format!(
                    "left{} = true; break;",
                    self.open_tries.last().expect("it stands in a `Try`")
                ));
            }
            GpuOp::Word(space, access) => {
                let place = format!("m{space}[{}]", args[0]);
                match (access, self.spaces[space].is_atomic) {
                    (WordAccess::Read, false) => place,
                    (WordAccess::Read, true) => format!("atomicLoad(&{place})"),
                    (WordAccess::Write, false) => {
                        return self.line(format!("{place} = {};", args[1]));
                    }
                    (WordAccess::Write, true) => {
                        return self.line(format!("atomicStore(&{place}, {});", args[1]));
                    }
                    (WordAccess::Update(Atomic::Fetch(op)), _) => {
                        format!("atomic{op:?}(&{place}, {})", args[1])
                    }
                    // WGSL has only a weak compare-and-swap, which may fail spuriously, so retry
                    // it.
                    (WordAccess::Update(Atomic::CompareExchange), _) => {
                        self.line(format!("var {result} = {};", args[1]));
                        self.line("loop {");
                        self.line(format!(
                            "let tried = atomicCompareExchangeWeak(&{place}, {}, {});",
                            args[1], args[2]
                        ));
                        self.line(format!("{result} = tried.old_value;"));
                        self.line(format!(
                            "if tried.exchanged || {result} != {} {{ break; }}",
                            args[1]
                        ));
                        return self.line("}");
                    }
                }
            }
            GpuOp::Run(_) | GpuOp::Crowded => return,
            GpuOp::Shared | GpuOp::Part | GpuOp::Peek => {
                unreachable!("`legalize` leaves no handles")
            }
        };
        self.line(format!("let {result} = {value};"));
    }
}

fn argument(word: usize) -> String {
    format!("arguments[{}][{}]", word / 4, word % 4)
}
