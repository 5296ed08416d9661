//! Builds Cranelift's IR from a machine-level function. A `bool` is a byte, 0 or 1.

mod arithmetic;
mod control;
mod machine;
mod vectors;

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext, Variable};
use forall_ir::{Constant, Function, Inst, Op, Region, Scalar, Type, Value};

use crate::jit::Pinned;

/// Fills `target`, which is empty. Arrays, checks and parallel loops must be gone.
pub fn translate(
    function: &Function,
    target: &mut ir::Function,
    isa: &dyn TargetIsa,
    resolve: &dyn Fn(&str) -> *const (),
) -> Pinned {
    let passed = |&value: &Value| AbiParam::new(machine_type(function.values.ty(value)));
    target.signature.params.extend(function.body.params.iter().map(passed));
    target.signature.returns.extend(function.body.yields.iter().map(passed));

    let mut context = FunctionBuilderContext::new();
    let mut translator = Translator {
        function,
        builder: FunctionBuilder::new(target, &mut context),
        resolve,
        values: vec![Vec::new(); function.values.count()],
        variables: vec![Vec::new(); function.values.count()],
        has_fma: isa.has_native_fma(),
        use_counts: function.use_counts(),
        factors: vec![None; function.values.count()],
        cells: None,
        pinned: Vec::new(),
    };
    let entry = translator.block_for(&function.body.params);
    translator.enter(entry);
    translator.builder.seal_block(entry);
    let results = translator.region(&function.body);
    translator.ins().return_(&results);
    translator.builder.finalize(isa.frontend_config());
    translator.pinned
}

struct Translator<'f> {
    function: &'f Function,
    builder: FunctionBuilder<'f>,
    resolve: &'f dyn Fn(&str) -> *const (),
    /// The parts of each. Only a vector may have several.
    values: Vec<Vec<ir::Value>>,
    variables: Vec<Vec<Variable>>,
    has_fma: bool,
    use_counts: Vec<u32>,
    /// Of the products that a sum may take in.
    factors: Vec<Option<[Value; 2]>>,
    /// Memory that holds a value for a moment, such as a helper's arguments.
    cells: Option<ir::StackSlot>,
    pinned: Pinned,
}

fn scalar_type(scalar: Scalar) -> ir::Type {
    match scalar {
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
        _ => ir::Type::int_with_byte_size(scalar.bytes() as u16).expect("a power of two"),
    }
}

fn machine_type(ty: &Type) -> ir::Type {
    match ty {
        Type::Scalar(scalar) => scalar_type(*scalar),
        Type::Pointer => types::I64,
        Type::Vector(..) | Type::Array(_) | Type::Variable(_) => {
            unreachable!("no one register holds a {ty}")
        }
    }
}

/// As a value passes from block to block.
fn part_types(ty: &Type) -> Vec<ir::Type> {
    match *ty {
        Type::Vector(scalar, lanes) => vectors::part_types(scalar, lanes),
        _ => vec![machine_type(ty)],
    }
}

impl<'f> Translator<'f> {
    fn ins(&mut self) -> FuncInstBuilder<'_, 'f> {
        self.builder.ins()
    }

    fn type_of(&self, value: ir::Value) -> ir::Type {
        self.builder.func.dfg.value_type(value)
    }

    fn constant(&mut self, constant: Constant) -> ir::Value {
        let bits = constant.bits();
        match scalar_type(constant.scalar()) {
            types::F32 => self.ins().f32const(ir::immediates::Ieee32::with_bits(bits as u32)),
            types::F64 => self.ins().f64const(ir::immediates::Ieee64::with_bits(bits as u64)),
            types::I128 => {
                let [low, high] =
                    [bits, bits >> 64].map(|half| self.ins().iconst(types::I64, half as i64));
                self.ins().iconcat(low, high)
            }
            ty => self.ins().iconst(ty, bits as i64),
        }
    }

    fn number(&mut self, scalar: Scalar, number: i128) -> ir::Value {
        self.constant(Constant::of(scalar, number))
    }

    fn address<T>(&mut self, pointer: *const T) -> ir::Value {
        self.constant(pointer.expose_provenance().into())
    }

    /// The parts of all, end to end.
    fn operands(&mut self, values: &[Value]) -> Vec<ir::Value> {
        let (table, mut parts) = (&self.function.values, Vec::new());
        for &value in values {
            match (table.ty(value), table.constant(value)) {
                (Type::Vector(..), _) => parts.extend(self.usual_parts(value)),
                (Type::Pointer, Some(_)) => parts.push(self.number(Scalar::U64, 0)),
                (_, Some(constant)) => parts.push(self.constant(constant)),
                (_, None) => parts.push(self.values[value.index()][0]),
            }
        }
        parts
    }

    /// Returns its yields.
    fn region(&mut self, region: &Region) -> Vec<ir::Value> {
        region.body.iter().for_each(|inst| self.inst(inst));
        self.operands(&region.yields)
    }

    fn inst(&mut self, inst: &Inst) {
        let values = &self.function.values;
        let is_vector = |&value: &Value| matches!(values.ty(value), Type::Vector(..));
        let parts = match &inst.op {
            Op::If => return self.branch(inst),
            &Op::For { inclusive } => return self.counted_loop(inst, inclusive),
            Op::While => return self.while_loop(inst),
            Op::Variable(_) => return self.declare(inst.results[0]),
            Op::Set => {
                let parts = self.operands(&inst.args[1..]);
                return self.assign(inst.args[0], &parts);
            }
            Op::Get => {
                let variables = &self.variables[inst.args[0].index()];
                variables.iter().map(|&variable| self.builder.use_var(variable)).collect()
            }
            _ if inst.args.iter().chain(&inst.results).any(is_vector) => self.on_vectors(inst),
            Op::Machine(op) => self.machine(op, inst).into_iter().collect(),
            _ => {
                let args = self.operands(&inst.args);
                vec![self.arithmetic(inst, &args)]
            }
        };
        if let Some(result) = inst.results.first() {
            self.values[result.index()] = parts;
        }
    }

    fn declare(&mut self, variable: Value) {
        let content = self.function.values.ty(variable).content().expect("a variable");
        self.variables[variable.index()] =
            part_types(content).into_iter().map(|ty| self.builder.declare_var(ty)).collect();
        let zero = Constant::of(content.scalar().unwrap_or(Scalar::U64), 0);
        let zeros = match *content {
            Type::Vector(_, lanes) => self.constant_parts(zero, lanes),
            _ => vec![self.constant(zero)],
        };
        self.assign(variable, &zeros);
    }

    fn assign(&mut self, variable: Value, parts: &[ir::Value]) {
        for (&variable, &part) in self.variables[variable.index()].iter().zip(parts) {
            self.builder.def_var(variable, part);
        }
    }
}
