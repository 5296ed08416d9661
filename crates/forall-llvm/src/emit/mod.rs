//! Prints a machine-level function as LLVM IR. It decides nothing: each operation has one spelling.

mod arithmetic;
mod control;
mod machine;

use std::collections::BTreeSet;
use std::fmt::Write;

use forall_ir::{
    Class, Constant, Function, GpuOp, Inst, Op, Precision, Region, Scalar, Type, Value, Verified,
    arithmetic_ops, array_ops,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// A function of a CPU.
    C,
    /// The same on Windows, where a large frame calls the system's own probe.
    Windows,
    /// A kernel of an NVIDIA GPU, for groups of this size. Its vectors lie at multiples of their size, and its
    /// arrays at multiples of 16, so that LLVM can move the neighbouring fields of a struct together.
    Ptx { group_size: u32 },
}

/// A module that defines `function` under `name`.
///
/// Arrays, checks and parallel loops are the plan's business, and must be gone.
pub fn emit(function: Verified, name: &str, convention: Convention) -> String {
    let mut emitter = Emitter {
        function: &function,
        is_ptx: matches!(convention, Convention::Ptx { .. }),
        globals: BTreeSet::new(),
        allocas: String::new(),
        code: String::new(),
        block: "entry".to_owned(),
        ends_of_tries: Vec::new(),
        lines: 0,
        names_made: 0,
    };
    emitter.body(&function.body);
    emitter.leave(&function.body.yields);

    let result = emitter.result_type(&function.body.yields);
    let signature = format!("{result} @{name}({})", emitter.typed_list(&function.body.params));
    let head = match convention {
        Convention::C | Convention::Windows => {
            // For Windows, LLVM would take the value for the name of a function to call.
            let probes =
                if convention == Convention::C { r#" "probe-stack"="inline-asm""# } else { "" };
            // Without the width, LLVM splits 512-bit vectors on CPUs where it prefers narrower ones.
            let attributes =
                r#"nounwind "min-legal-vector-width"="512" "reciprocal-estimates"="vec-sqrtf:0""#;
            // Or a spilled vector may straddle two cache lines, or even two pages.
            let has_vectors =
                function.values.all().any(|value| function.values.ty(value).lanes() > 1);
            format!(
                "{signature} {}{attributes}{probes}",
                if has_vectors { "alignstack(64) " } else { "" }
            )
        }
        Convention::Ptx { group_size } => {
            // The assembler then keeps to as few registers as let a whole group run.
            emitter.globals.insert(format!("!nvvm.annotations = !{{!4}}\n!4 = !{{ptr @{name}, !\"reqntidx\", i32 {group_size}}}"));
            let signature = signature.replace("ptr %", "ptr align 16 %");
            format!("ptx_kernel {signature} convergent nounwind")
        }
    };
    let Emitter { globals, allocas, code, .. } = emitter;
    let globals: String = globals.into_iter().map(|line| line + "\n").collect();
    format!("define {head} {{\nentry:\n{allocas}{code}}}\n{globals}{METADATA}")
}

const METADATA: &str = "!0 = !{}\n!1 = !{!\"branch_weights\", i32 1, i32 2000}\n!2 = !{!\"branch_weights\", i32 2000, i32 1}\n!3 = !{i32 1}\n";
const INVARIANT_LOAD: &str = ", !invariant.load !0";
const NONTEMPORAL: &str = ", !nontemporal !3";
const RARELY_TAKEN: &str = ", !prof !1";
const MOSTLY_TAKEN: &str = ", !prof !2";

struct Emitter<'f> {
    function: &'f Function,
    is_ptx: bool,
    /// Declarations and constant data.
    globals: BTreeSet<String>,
    /// They stand in the entry block, so that LLVM gives them a fixed place or a register.
    allocas: String,
    code: String,
    /// The label of the block being written.
    block: String,
    /// The labels behind those that are open.
    ends_of_tries: Vec<String>,
    /// How many instructions `code` has.
    lines: usize,
    names_made: usize,
}

/// A value as LLVM wants an argument: its type, and its name or literal.
#[derive(Clone)]
struct Operand {
    ty: Type,
    text: String,
}

impl std::fmt::Display for Operand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", type_text(&self.ty), self.text)
    }
}

fn scalar_text(scalar: Scalar) -> String {
    match scalar.class() {
        Class::Float(Precision::Single) => "float".to_owned(),
        Class::Float(Precision::Double) => "double".to_owned(),
        Class::Bool | Class::Signed | Class::Unsigned => format!("i{}", scalar.bits()),
    }
}

fn type_text(ty: &Type) -> String {
    match ty {
        Type::Scalar(scalar) => scalar_text(*scalar),
        Type::Vector(scalar, lanes) => format!("<{lanes} x {}>", scalar_text(*scalar)),
        Type::Pointer | Type::Variable(_) => "ptr".to_owned(),
        Type::Array(_) => unreachable!("the plan has turned arrays into pointers"),
    }
}

/// How the name of an overloaded intrinsic spells a type.
fn type_suffix(ty: &Type) -> String {
    let scalar = ty.scalar().expect("a scalar or a vector");
    let lanes = if ty.lanes() > 1 { format!("v{}", ty.lanes()) } else { String::new() };
    let letter = match scalar.class() {
        Class::Float(Precision::Single | Precision::Double) => 'f',
        Class::Bool | Class::Signed | Class::Unsigned => 'i',
    };
    format!("{lanes}{letter}{}", scalar.bits())
}

fn literal(ty: &Type, constant: Constant) -> Operand {
    let text = match (ty, constant.scalar().class()) {
        (Type::Pointer, _) => "null".to_owned(),
        (&Type::Vector(scalar, _), _) => format!("splat ({})", literal(&scalar.into(), constant)),
        (_, Class::Bool) => constant.to_string(),
        // LLVM spells every float as the bits of a double, and those of a NaN must survive.
        (_, Class::Float(Precision::Single)) => {
            format!("bitcast (i32 {} to float)", constant.sign_extended())
        }
        (_, Class::Float(Precision::Double)) => format!("0x{:016X}", constant.bits()),
        (_, Class::Signed | Class::Unsigned) => constant.sign_extended().to_string(),
    };
    Operand { ty: ty.clone(), text }
}

impl Emitter<'_> {
    fn operand(&self, value: Value) -> Operand {
        let ty = self.function.values.ty(value);
        match self.function.values.constant(value) {
            Some(constant) => literal(ty, constant),
            None => Operand { ty: ty.clone(), text: format!("%v{}", value.index()) },
        }
    }

    fn operands(&self, values: &[Value]) -> Vec<Operand> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn typed_list(&self, values: &[Value]) -> String {
        self.operands(values).iter().map(Operand::to_string).collect::<Vec<_>>().join(", ")
    }

    fn result_type(&self, results: &[Value]) -> String {
        results
            .first()
            .map_or("void".to_owned(), |&result| type_text(self.function.values.ty(result)))
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names_made += 1;
        format!("{prefix}{}", self.names_made)
    }

    fn line(&mut self, text: impl std::fmt::Display) {
        self.lines += 1;
        writeln!(self.code, "  {text}").expect("writing to a string");
    }

    /// Gives the result of an instruction a name of its own.
    fn temporary(&mut self, ty: &Type, instruction: impl std::fmt::Display) -> Operand {
        let text = self.fresh("%t");
        self.line(format_args!("{text} = {instruction}"));
        Operand { ty: ty.clone(), text }
    }

    /// Declares a function, and returns the instruction that calls it.
    fn call(&mut self, result: &str, name: &str, args: &[impl ToString]) -> String {
        let args: Vec<String> = args.iter().map(ToString::to_string).collect();
        let types: Vec<&str> = args.iter().map(|arg| leading_type(arg)).collect();
        self.globals.insert(format!("declare {result} @{name}({})", types.join(", ")));
        format!("call {result} @{name}({})", args.join(", "))
    }

    fn alloca(&mut self, result: Value, ty: &str, align: usize) {
        writeln!(self.allocas, "  {} = alloca {ty}, align {align}", self.operand(result).text)
            .expect("writing to a string");
    }

    fn body(&mut self, region: &Region) {
        let mut start = self.lines;
        for inst in &region.body {
            self.inst(inst);
            self.cut_long_block(&mut start);
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let args = self.operands(&inst.args);
        let result = inst.results.first().map(|&result| self.operand(result));
        let only_result = || result.as_ref().expect("verified to have a result");
        let instruction = match &inst.op {
            Op::If => return self.branch(inst),
            &Op::For { inclusive } => return self.counted_loop(inst, inclusive),
            Op::Gpu(GpuOp::Try) => return self.attempt(inst),
            Op::Gpu(GpuOp::Leave) => return self.leave_attempt(),
            Op::While => return self.while_loop(inst),
            Op::Variable(_) => {
                let variable = only_result();
                let content = type_text(variable.ty.content().expect("a variable"));
                self.alloca(inst.results[0], &content, 16);
                return self
                    .line(format_args!("store {content} zeroinitializer, {variable}, align 16"));
            }
            Op::Get => format!("load {}, {}, align 16", type_text(&only_result().ty), args[0]),
            Op::Set => format!("store {}, {}, align 16", args[1], args[0]),
            Op::Machine(op) => match self.machine(op, inst, &args) {
                Some(instruction) => instruction,
                None => return,
            },
            arithmetic_ops!() => self.arithmetic(&inst.op, &args, &only_result().ty),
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
            | Op::Forall(_)
            | Op::Launch(_)
            | Op::Gpu(_) => unreachable!("the plan has lowered `{}`", inst.op),
        };
        match result {
            Some(result) => self.line(format_args!("{} = {instruction}", result.text)),
            None => self.line(instruction),
        }
    }
}

/// The type at the start of an argument's text.
fn leading_type(argument: &str) -> &str {
    let end = if argument.starts_with('<') {
        argument.find('>').map(|at| at + 1)
    } else {
        argument.find(' ')
    };
    &argument[..end.expect("a typed argument")]
}
