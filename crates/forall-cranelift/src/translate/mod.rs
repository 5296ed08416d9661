//! Builds Cranelift's IR from a machine-level function. A `bool` is a byte, 0 or 1.

mod arithmetic;
mod control;
mod machine;

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, types};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FuncInstBuilder, FunctionBuilder, FunctionBuilderContext, Variable};
use forall_ir::{Constant, Function, Inst, Op, Region, Scalar, Type, Value};

use crate::jit::Pinned;

/// Fills `target`, which is empty. Arrays, checks, parallel loops and vectors must be gone.
pub fn translate(
    function: &Function,
    target: &mut ir::Function,
    config: TargetFrontendConfig,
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
        values: vec![None; function.values.count()],
        variables: vec![None; function.values.count()],
        cells: None,
        pinned: Vec::new(),
    };
    let entry = translator.block_for(&function.body.params);
    translator.enter(entry);
    translator.builder.seal_block(entry);
    let results = translator.region(&function.body);
    translator.ins().return_(&results);
    translator.builder.finalize(config);
    translator.pinned
}

struct Translator<'f> {
    function: &'f Function,
    builder: FunctionBuilder<'f>,
    resolve: &'f dyn Fn(&str) -> *const (),
    values: Vec<Option<ir::Value>>,
    variables: Vec<Option<Variable>>,
    /// Through which helpers get their arguments.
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
        _ => unreachable!("a scalar plan has no value of type {ty}"),
    }
}

impl<'f> Translator<'f> {
    fn ins(&mut self) -> FuncInstBuilder<'_, 'f> {
        self.builder.ins()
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

    fn operands(&mut self, values: &[Value]) -> Vec<ir::Value> {
        let operand = |&value: &Value| match self.function.values.constant(value) {
            Some(_) if *self.function.values.ty(value) == Type::Pointer => {
                self.number(Scalar::U64, 0)
            }
            Some(constant) => self.constant(constant),
            None => self.values[value.index()].expect("verified to be defined"),
        };
        values.iter().map(operand).collect()
    }

    fn bind(&mut self, old: &[Value], new: &[ir::Value]) {
        old.iter().zip(new).for_each(|(old, &new)| self.values[old.index()] = Some(new));
    }

    /// Returns its yields.
    fn region(&mut self, region: &Region) -> Vec<ir::Value> {
        region.body.iter().for_each(|inst| self.inst(inst));
        self.operands(&region.yields)
    }

    fn variable(&self, value: Value) -> Variable {
        self.variables[value.index()].expect("verified to be defined")
    }

    fn inst(&mut self, inst: &Inst) {
        match &inst.op {
            Op::If => self.branch(inst),
            &Op::For { inclusive } => self.counted_loop(inst, inclusive),
            Op::While => self.while_loop(inst),
            Op::Variable(_) => {
                let content =
                    self.function.values.ty(inst.results[0]).content().expect("a variable");
                let variable = self.builder.declare_var(machine_type(content));
                let zero = self.number(content.scalar().unwrap_or(Scalar::U64), 0);
                self.builder.def_var(variable, zero);
                self.variables[inst.results[0].index()] = Some(variable);
            }
            Op::Get => {
                let value = self.builder.use_var(self.variable(inst.args[0]));
                self.bind(&inst.results, &[value]);
            }
            Op::Set => {
                let value = self.operands(&inst.args[1..])[0];
                self.builder.def_var(self.variable(inst.args[0]), value);
            }
            Op::Machine(op) => {
                let result = self.machine(op, inst);
                self.bind(&inst.results, result.as_slice());
            }
            _ => {
                let result = self.arithmetic(inst);
                self.bind(&inst.results, &[result]);
            }
        }
    }
}
