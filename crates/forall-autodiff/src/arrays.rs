//! Emits operations on whole arrays: allocating shadows, and clearing, copying and adding them.
//!
//! An array's *domain* is the start and the extent of each of its axes.

use forall_ir::{ArrayType, Builder, CompareOp, Field, Forall, Growth, Op, Service, Type, Value};

/// The type of the shadow of a value of type `ty`. It is the same type, except that fields which
/// overlap (the payloads of an enum's variants) each get their own bytes.
pub fn shadow_type(ty: &Type) -> Type {
    let Some(array) = ty.array() else {
        return ty.clone();
    };
    let growth = if array.growth == Growth::None { Growth::None } else { Growth::Zeros };
    ArrayType { growth, ..array.without_overlap() }.into()
}

/// Returns the starts of the array's axes, followed by their extents.
pub fn domain(builder: &mut Builder, array: Value) -> Vec<Value> {
    [builder.starts(array), builder.extents(array)].concat()
}

/// Allocates a zeroed shadow for `array`.
pub fn zeros_for(builder: &mut Builder, array: Value) -> Value {
    let domain = domain(builder, array);
    let ty = shadow_type(builder.values.ty(array));
    builder.value(Op::Allocate, &domain, ty)
}

pub fn duplicate(builder: &mut Builder, array: Value) -> Value {
    builder.value(Op::Duplicate, &[array], builder.values.ty(array).clone())
}

/// Emits loops over all scalars in the fields of `array` that are `wanted`. `body` receives the
/// number of the field and the indices.
pub fn each_scalar(
    builder: &mut Builder,
    array: Value,
    is_parallel: bool,
    wanted: impl Fn(&Field) -> bool,
    mut body: impl FnMut(&mut Builder, usize, &[Value]),
) {
    let ty = builder.values.array(array).clone();
    let extents = builder.extents(array);
    let mut element = |builder: &mut Builder, indices: &[Value]| {
        for (field, _) in ty.fields.iter().enumerate().filter(|(_, field)| wanted(field)) {
            let bounds = builder.index_bounds(array, field);
            builder.serial_nest(indices, &bounds[ty.rank..], &mut |builder, indices| {
                body(builder, field, indices)
            });
        }
    };
    if is_parallel && ty.rank > 0 {
        let bounds = [vec![builder.index(0); ty.rank], extents].concat();
        builder.parallel_loop(Forall::internal(ty.rank), &bounds, element);
    } else {
        builder.serial_nest(&[], &extents, &mut element);
    }
}

pub fn is_float(field: &Field) -> bool {
    field.scalar.is_float()
}

/// Sets the float fields to zero. Like `copy_into` and `add_into`, it leaves other fields alone.
pub fn clear(builder: &mut Builder, array: Value, is_parallel: bool) {
    each_scalar(builder, array, is_parallel, is_float, |builder, field, indices| {
        let zero = builder.zero(&builder.values.array(array).fields[field].scalar.into());
        builder.store(array, field, indices, zero);
    });
}

pub fn copy_into(builder: &mut Builder, target: Value, source: Value) {
    copy_fields(builder, target, source, is_float);
}

pub fn copy_fields(
    builder: &mut Builder,
    target: Value,
    source: Value,
    wanted: fn(&Field) -> bool,
) {
    each_scalar(builder, target, true, wanted, |builder, field, indices| {
        let value = builder.load(source, field, indices);
        builder.store(target, field, indices, value);
    });
}

pub fn add_into(builder: &mut Builder, target: Value, source: Value) {
    each_scalar(builder, target, true, is_float, |builder, field, indices| {
        let [old, more] = [target, source].map(|array| builder.load(array, field, indices));
        let sum = builder.add(old, more);
        builder.store(target, field, indices, sum);
    });
}

/// Fails with "`subject` has the domain …, but `standard` …" unless `array` has the domain `wanted`.
pub fn require_domain(
    builder: &mut Builder,
    array: Value,
    wanted: &[Value],
    subject: String,
    standard: String,
) {
    let found = domain(builder, array);
    let mut differs = builder.constant(false);
    for (&a, &b) in found.iter().zip(wanted) {
        let here = builder.compare(CompareOp::Ne, a, b);
        differs = builder.or(differs, here);
    }
    let refuse =
        Op::Service(Service::RefuseDomain { subject: subject.into(), standard: standard.into() });
    builder.when(differs, |builder| builder.effect(refuse, &[&found, wanted].concat()));
}
