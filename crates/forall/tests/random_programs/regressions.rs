//! Small programs for the faults that random ones have found.

use forall_ir::analysis::{InstId, live_arrays_at_allocations};
use forall_ir::{ArrayType, Builder, Loc, Op, Scalar, Type};

#[test]
fn an_array_that_only_a_variable_holds_outlives_an_allocation() {
    let mut builder = Builder::new(Loc::default());
    let ty = Type::from(ArrayType::of(Scalar::U8, 0));
    let variable = builder.variable("held", ty.clone());
    let first = builder.value(Op::Allocate, &[], ty.clone());
    builder.set(variable, first);
    builder.value(Op::Allocate, &[], ty);
    let held = builder.get(variable);
    let function = builder.finish(&[held]);

    let second = function.body.body.iter().rfind(|inst| inst.op == Op::Allocate).unwrap();
    assert_eq!(live_arrays_at_allocations(&function)[&InstId::of(second)], [variable]);
}
