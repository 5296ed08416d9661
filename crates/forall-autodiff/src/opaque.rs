//! Calls a user's `#[adjoint]`, for both modes.

use forall_ir::{Builder, Inst, Op, OpaqueCall, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::arrays::{domain, duplicate, require_domain, zeros_for};

/// The arrays that the call may write, each once, and its results.
pub fn outputs(inst: &Inst, call: &OpaqueCall) -> Vec<Value> {
    let mut seen = FxHashSet::default();
    let written = call.written(&inst.args).filter(|&array| seen.insert(array));
    written.chain(inst.results.iter().copied()).collect()
}

/// Emits the call of the rule, and pairs the old operands with their cotangents.
///
/// `primals` are the operands and the results, as the call left them. `seeds` has the cotangents of
/// those old outputs that have any. The rule may overwrite the arrays of the outputs and the seeds.
pub fn call_adjoint(
    builder: &mut Builder,
    inst: &Inst,
    call: &OpaqueCall,
    primals: &[Value],
    mut seeds: FxHashMap<Value, Value>,
) -> Vec<(Value, Value)> {
    let outputs = outputs(inst, call);
    let mut shadows = Vec::new();
    for (&old, &primal) in inst.args.iter().chain(&inst.results).zip(primals) {
        let ty = builder.values.ty(primal);
        let (is_array, has_floats) = (ty.array().is_some(), ty.has_floats());
        let mut blank = || match (is_array, has_floats) {
            (true, true) => zeros_for(builder, primal),
            (true, false) => duplicate(builder, primal),
            (false, true) => builder.number_like(primal, 0),
            (false, false) => primal,
        };
        // Two slices of one written array are two operands, and share a shadow.
        let is_output = outputs.contains(&old);
        shadows.push(if is_output { *seeds.entry(old).or_insert_with(blank) } else { blank() });
    }
    let types = call.adjoint.values.types(&call.adjoint.body.yields);
    let returned =
        builder.emit(Op::Call(call.adjoint.clone()), &[primals, &shadows].concat(), &types);
    let mut seen = FxHashSet::default();
    let pairs = inst.args.iter().copied().zip(returned);
    pairs.filter(|(operand, _)| !outputs.contains(operand) || seen.insert(*operand)).collect()
}

/// Fails unless the shadow that the rule has `left` has the domain of the array `like`.
pub fn require_domain_of(builder: &mut Builder, call: &OpaqueCall, left: Value, like: Value) {
    let wanted = domain(builder, like);
    let subject = format!("a shadow that `{}` leaves", call.adjoint.name());
    require_domain(builder, left, &wanted, subject, "its argument had".to_owned());
}
