//! The text form, for people and for tests.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use crate::{DerivativeOp, Function, Inst, MachineOp, Mode, Op, Region, Scalar, Type, Value};

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer =
            Printer { function: self, numbers: FxHashMap::default(), callees: Vec::new(), out: f };
        write!(printer.out, "fn {}", self.name())?;
        printer.region(&self.body, 0)?;
        writeln!(printer.out)?;
        printer.callees.into_iter().try_for_each(|callee| write!(f, "\n{callee}"))
    }
}

struct Printer<'f, 'o> {
    function: &'f Function,
    /// Values are renumbered, so that a listing does not show what passes have deleted.
    numbers: FxHashMap<Value, usize>,
    callees: Vec<&'f Function>,
    out: &'o mut dyn Write,
}

impl<'f> Printer<'f, '_> {
    fn name(&mut self, value: Value) -> String {
        let values = &self.function.values;
        match (values.constant(value), values.ty(value)) {
            (Some(_), Type::Array(_) | Type::Pointer) => "null".to_owned(),
            (Some(constant), ty) => match constant.scalar() {
                Scalar::F32 => format!("{}_{ty}", constant.as_f64() as f32),
                Scalar::F64 => format!("{}_{ty}", constant.as_f64()),
                Scalar::Bool | Scalar::U64 => constant.to_string(),
                _ => format!("{constant}_{ty}"),
            },
            (None, _) => {
                let next = self.numbers.len();
                format!("%{}", self.numbers.entry(value).or_insert(next))
            }
        }
    }

    fn uses(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.name(value)).collect::<Vec<_>>().join(", ")
    }

    fn definitions(&mut self, values: &[Value]) -> String {
        let table = &self.function.values;
        let each = values.iter().map(|&value| format!("{}: {}", self.name(value), table.ty(value)));
        each.collect::<Vec<_>>().join(", ")
    }

    fn region(&mut self, region: &'f Region, depth: usize) -> fmt::Result {
        if !region.params.is_empty() {
            let params = self.definitions(&region.params);
            write!(self.out, " |{params}|")?;
        }
        if region.body.is_empty() && region.yields.is_empty() {
            return self.out.write_str(" {}");
        }
        let indent = "  ".repeat(depth);
        writeln!(self.out, " {{")?;
        for inst in &region.body {
            write!(self.out, "{indent}  ")?;
            self.inst(inst, depth + 1)?;
        }
        if !region.yields.is_empty() {
            let yields = self.uses(&region.yields);
            writeln!(self.out, "{indent}  yield {yields}")?;
        }
        write!(self.out, "{indent}}}")
    }

    fn inst(&mut self, inst: &'f Inst, depth: usize) -> fmt::Result {
        if !inst.results.is_empty() {
            let results = self.definitions(&inst.results);
            write!(self.out, "{results} = ")?;
        }
        write!(self.out, "{}", inst.op)?;
        if !inst.args.is_empty() {
            let args = self.uses(&inst.args);
            write!(self.out, " {args}")?;
        }
        for region in &inst.regions {
            self.region(region, depth)?;
        }
        if inst.op.can_panic() {
            write!(self.out, "  // {}:{}", inst.loc.function, inst.loc.line)?;
        }
        let callee: Option<&'f Function> = match &inst.op {
            Op::Call(callee) => Some(callee),
            Op::Launch(launch) => Some(&launch.task),
            _ => None,
        };
        let is_new =
            |callee: &&Function| !self.callees.iter().any(|&known| std::ptr::eq(known, *callee));
        let callee = callee.filter(is_new);
        self.callees.extend(callee);
        writeln!(self.out)
    }
}

fn lowercase(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn suffix(mode: Mode) -> &'static str {
    match mode {
        Mode::Plain => "",
        Mode::Checked => ".checked",
        Mode::Fast => ".fast",
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = |field: usize| if field == 0 { String::new() } else { format!(".{field}") };
        match self {
            Self::Unary(op) => f.write_str(&lowercase(op)),
            Self::Binary(op, mode) => write!(f, "{}{}", lowercase(op), suffix(*mode)),
            Self::Compare(op) => f.write_str(&lowercase(op)),
            Self::Math(op) => f.write_str(op.name()),
            Self::Overflows(op) => write!(f, "overflows.{}", lowercase(op)),
            Self::Start(axis) => write!(f, "start.{axis}"),
            Self::Extent(axis) => write!(f, "extent.{axis}"),
            Self::Local(name) => write!(f, "local {name:?}"),
            Self::Variable(name) => write!(f, "variable {name:?}"),
            Self::Table(table) | Self::Machine(MachineOp::Address(table)) => {
                write!(f, "table of {} bytes", table.bytes.len())
            }
            Self::Load(k) => write!(f, "load{}", field(*k)),
            Self::Store(k) => write!(f, "store{}", field(*k)),
            Self::Accumulate(a) => {
                let exclusive = if a.atomic { "" } else { ".exclusive" };
                write!(
                    f,
                    "accumulate{}.{}{}{exclusive}",
                    field(a.field),
                    lowercase(a.op),
                    suffix(a.mode)
                )
            }
            Self::Reduce(op, mode) => write!(f, "reduce.{}{}", lowercase(op), suffix(*mode)),
            Self::Check(message) => write!(f, "check {:?}", message.template),
            Self::Call(callee) => write!(f, "call {}", callee.name()),
            Self::Atomic(k, kind) => write!(f, "atomic{}.{}", field(*k), lowercase(kind)),
            Self::Print(message) => write!(f, "print {:?}", message.template),
            Self::Foreign(function) => write!(f, "foreign {}", function.name),
            Self::Plain(function) => write!(f, "plain {}", function.name),
            Self::Host(function) => write!(f, "host {}", function.name),
            Self::Publish(param) => write!(f, "publish.{param}"),
            Self::For { inclusive } => {
                f.write_str(if *inclusive { "for.inclusive" } else { "for" })
            }
            Self::Forall(forall) => {
                f.write_str("forall")?;
                forall.reductions.iter().try_for_each(|op| write!(f, ".{}", lowercase(op)))?;
                if forall.lanes[0] > 1 { write!(f, ".x{}", forall.lanes[0]) } else { Ok(()) }
            }
            Self::Push(_) => f.write_str("push"),
            Self::Pop(_) => f.write_str("pop"),
            Self::Note(site) => write!(f, "note.{}", site.number),
            Self::Recall(site) => write!(f, "recall.{}", site.number),
            Self::Derivative(DerivativeOp::Noted(site)) => write!(f, "noted.{}", site.number),
            Self::Derivative(DerivativeOp::Rule(rule)) => write!(f, "rule {}", rule.name()),
            Self::Derivative(DerivativeOp::Opaque(call)) => {
                write!(f, "opaque {}", call.primal.name())
            }
            Self::Derivative(op) => f.write_str(&lowercase(op)),
            Self::Launch(_) => f.write_str("launch"),
            Self::Machine(op) => f.write_str(&lowercase(op)),
            Self::Gpu(op) => f.write_str(&lowercase(op)),
            Self::MulAdd
            | Self::Select
            | Self::Cast
            | Self::Bitcast
            | Self::Allocate
            | Self::Scratch
            | Self::Flatten
            | Self::IsConstant
            | Self::Duplicate
            | Self::Get
            | Self::Iteration
            | Self::Set
            | Self::If
            | Self::While => f.write_str(&lowercase(self)),
        }
    }
}
