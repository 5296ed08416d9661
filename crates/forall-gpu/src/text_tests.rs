//! The text tests of this crate's passes, whose cases are in `tests/passes`.
//!
//! The device is the tiny simulator without `f64`: groups have 8 threads, and teams have 4.

use forall_ir::passes::{blame, remove_dead_code};
use forall_ir::text::{Imports, parse};
use forall_ir::{BinaryOp, Fault, Function, Inst, Op, Type};

use crate::explain::{tasks, usual_variants};
use crate::lowering::{Places, Unpacker, expand, floats, integers};
use crate::plan::long_sums::spill_long_sums;
use crate::plan::{
    Grain, Layout, Numbers, Variant, batches, errands, fusion, periodic, plan_host, plan_kernel,
};
use crate::{Limits, Simulator};

const LIMITS: Limits =
    Limits { has_f64: false, has_subgroups: false, most_unrolled: 0, ..Simulator::TINY.limits };

type Pass = fn(Function) -> Result<String, Fault>;

const PASSES: &[(&str, Pass)] = &[
    ("outline", |function| Ok(format!("{:#}", plan_host(function, &LIMITS)?))),
    ("long_sums", |function| print(spill_long_sums(function, &LIMITS)?)),
    ("threads", |function| kernel(function, Layout::Threads, Grain::Single)),
    ("runs", |function| kernel(function, Layout::Threads, Grain::Run)),
    ("strips", |function| kernel(function, Layout::Threads, Grain::Strip)),
    ("tiles", |function| kernel(function, Layout::Threads, Grain::Tile { side: 2 })),
    ("inner_loops", |function| {
        let limits = Limits { most_unrolled: 24, ..LIMITS };
        let task = tasks(&plan_host(function, &limits)?, &limits).swap_remove(0);
        let variant = Variant { numbers: Numbers::FromZero, ..Variant::plain(Layout::Threads) };
        print(plan_kernel(&task, variant, &limits)?.function)
    }),
    ("batches", |function| print(batches::batch_sums(function))),
    ("fusion", |function| print(fusion::fuse(&function).unwrap_or(function))),
    ("errands", |function| print(errands::send_errands(&function, &LIMITS).unwrap_or(function))),
    ("periodic", |function| print(periodic::version_periodic_indices(function))),
    ("copies", |function| kernel(function, Layout::Copies, Grain::Single)),
    ("teams", |function| kernel(function, Layout::Teams, Grain::Single)),
    ("alone", |function| kernel(function, Layout::Alone, Grain::Single)),
    ("unpack_handles", |function| print(unpack_handles(&function))),
    ("expand", |function| print(expand_arithmetic(&function))),
];

fn print(function: Function) -> Result<String, Fault> {
    Ok(format!("{:#}", blame("the pass", remove_dead_code(function))?))
}

/// The kernel for the function's first loop.
fn kernel(function: Function, layout: Layout, grain: Grain) -> Result<String, Fault> {
    let task = tasks(&plan_host(function, &LIMITS)?, &LIMITS).swap_remove(0);
    let variant = Variant { grain, numbers: Numbers::FromZero, ..Variant::plain(layout) };
    if !usual_variants(&task, &LIMITS).contains(&variant) {
        return Ok("does not apply".to_owned());
    }
    print(plan_kernel(&task, variant, &LIMITS)?.function)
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
