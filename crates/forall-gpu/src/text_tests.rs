//! The text tests of this crate's passes, whose cases are in `tests/passes`.
//!
//! The device is the tiny simulator without `f64`: groups have 8 threads, and teams have 4.

use forall_ir::passes::{blame, remove_dead_code};
use forall_ir::text::{Imports, parse};
use forall_ir::{BinaryOp, Fault, Function, Inst, Op, Type};

use crate::explain::tasks;
use crate::lowering::{Places, Unpacker, expand, floats, integers};
use crate::plan::long_sums::spill_long_sums;
use crate::plan::{Layout, plan_host, plan_kernel};
use crate::{Limits, Simulator};

const LIMITS: Limits = Limits { has_f64: false, has_subgroups: false, ..Simulator::TINY.limits };

type Pass = fn(Function) -> Result<String, Fault>;

const PASSES: &[(&str, Pass)] = &[
    ("outline", |function| Ok(format!("{:#}", plan_host(function, &LIMITS)?))),
    ("long_sums", |function| print(spill_long_sums(function, &LIMITS)?)),
    ("threads", |function| kernel(function, Layout::Threads, false)),
    ("runs", |function| kernel(function, Layout::Threads, true)),
    ("copies", |function| kernel(function, Layout::Copies, false)),
    ("teams", |function| kernel(function, Layout::Teams, false)),
    ("alone", |function| kernel(function, Layout::Alone, false)),
    ("unpack_handles", |function| print(unpack_handles(&function))),
    ("expand", |function| print(expand_arithmetic(&function))),
];

fn print(function: Function) -> Result<String, Fault> {
    Ok(format!("{:#}", blame("the pass", remove_dead_code(function))?))
}

/// The kernel for the function's first loop.
fn kernel(function: Function, layout: Layout, in_runs: bool) -> Result<String, Fault> {
    let task = tasks(&plan_host(function, &LIMITS)?, &LIMITS).swap_remove(0);
    if !task.layouts().contains(&layout) || in_runs && task.runs.is_none() {
        return Ok("does not apply".to_owned());
    }
    print(plan_kernel(&task, layout, in_runs, &LIMITS)?.function)
}

/// Unpacks for a target whose places are pointers, and which lowers no instruction itself.
fn unpack_handles(function: &Function) -> Function {
    struct Pointers;
    impl<'f> Places<'f> for Pointers {
        fn lower(&mut self, _: &mut Unpacker<'f>, _: &'f [Inst]) -> usize {
            0
        }
    }
    let mut unpacker = Unpacker::new(function, vec![Type::Pointer]);
    for &param in &function.body.params {
        let types = match function.values.ty(param) {
            Type::Array(array) => [vec![Type::Pointer], vec![Type::INDEX; 2 * array.rank]].concat(),
            other => vec![other.clone()],
        };
        let parts: Vec<_> = types.into_iter().map(|ty| unpacker.builder.param(ty)).collect();
        unpacker.bind(&[param], &parts);
    }
    unpacker.finish(&mut Pointers)
}

/// Expands for a target whose integers have 32 bits.
fn expand_arithmetic(function: &Function) -> Function {
    expand(function, |inst, args, result| match inst.op {
        Op::Binary(BinaryOp::Rem, _) if result.is_float() => {
            Some(floats::remainder(args[0], args[1]))
        }
        Op::Binary(BinaryOp::Div, _) if result.is_integer() => {
            Some(integers::divide(32, args[0], args[1]).0)
        }
        Op::Overflows(op) => Some(integers::overflows(32, op, args[0], args[1])),
        Op::Cast if result.is_float() && args[0].scalar().bits() > 32 => {
            Some(floats::from_wide_integer(args[0], result))
        }
        _ => None,
    })
}

#[test]
fn passes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes");
    filetest::run(folder, PASSES, |pass, input| {
        let function: Function = parse(input, &Imports::default()).expect("valid IR");
        let function = blame("the input", function).expect("valid IR");
        pass(function).unwrap_or_else(|fault| format!("refused: {}", fault.message))
    });
}
