//! Reads, writes and checks the shadows that the caller passes.
//!
//! These helpers emit code at the top level of the derivative function, where its parameters are.

use forall_ir::{Builder, Op, Shadow, Value, Wrt};

use crate::arrays::require_domain;

/// Returns the value on entry of a scalar's shadow, or the handle of an array's shadow.
pub fn shadow(builder: &mut Builder, wrt: &Wrt) -> Value {
    match &wrt.shadow {
        &Shadow::Param(param) => builder.params()[param],
        Shadow::Element { param, field, indices } => {
            let indices: Vec<Value> = indices.iter().map(|&index| builder.index(index)).collect();
            builder.load(builder.params()[*param], *field, &indices)
        }
    }
}

pub fn set_scalar_shadow(builder: &mut Builder, wrt: &Wrt, value: Value) {
    match &wrt.shadow {
        &Shadow::Param(param) => builder.effect(Op::Publish(param), &[value]),
        Shadow::Element { param, field, indices } => {
            let indices: Vec<Value> = indices.iter().map(|&index| builder.index(index)).collect();
            builder.store(builder.params()[*param], *field, &indices, value);
        }
    }
}

/// Emits a check that the shadow has the domain `wanted`. `when` is the verb for the error message,
/// such as "has" or "ends with".
pub fn require_shadow_domain(builder: &mut Builder, wrt: &Wrt, wanted: &[Value], when: &str) {
    let shadow = shadow(builder, wrt);
    let name = &wrt.name;
    require_domain(
        builder,
        shadow,
        wanted,
        format!("the shadow of `{name}`"),
        format!("`{name}` {when}"),
    );
}
