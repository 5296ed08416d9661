//! Makes the ghosts of arguments and of their shadows, and rounds the latter back. So a shadow is rounded once in a call.

use super::Ghosted;
use crate::{
    Access, ArrayType, Builder, Field, Forall, Function, HalfOp, InnerAxis, Inst, Op, Rewrite,
    Rewriter, Scalar, Service, Shadow, Type, Value,
};

/// For an array, it has an `f32` for each of these fields.
pub fn ghost_type(ty: &Type, fields: &[usize]) -> Type {
    let Some(array) = ty.array() else { return Scalar::F32.into() };
    let mut end = 0;
    let place = |&field: &usize| {
        let (offset, mut stride) = (end, Scalar::F32.bytes());
        let mut inner = array.fields[field].inner.clone();
        for axis in inner.iter_mut().rev() {
            *axis = InnerAxis { len: axis.len, stride };
            stride *= axis.len;
        }
        end += stride;
        Field { scalar: Scalar::F32, offset, inner }
    };
    let fields = fields.iter().map(place).collect();
    ArrayType { element_bytes: end, fields, is_directory: false, ..**array }.into()
}

/// Converts each scalar in the first field of each pair, and puts it into the second.
fn convert_array(
    builder: &mut Builder,
    [from, to]: [Value; 2],
    fields: &[(usize, usize)],
    convert: impl Fn(&mut Builder, Value) -> Value,
) {
    let rank = builder.values.array(from).rank;
    let element = |builder: &mut Builder, indices: &[Value]| {
        for &(source, target) in fields {
            let bounds = builder.index_bounds(from, source);
            builder.serial_nest(indices, &bounds[rank..], &mut |builder, indices| {
                let value = builder.load(from, source, indices);
                let value = convert(builder, value);
                builder.store(to, target, indices, value);
            });
        }
    };
    if rank == 0 {
        return element(builder, &[]);
    }
    let bounds = [vec![builder.index(0); rank], builder.extents(from)].concat();
    builder.parallel_loop(Forall::internal(rank), &bounds, element);
}

/// A ghost with what `widen` makes of a scalar, or of these fields of an array.
pub fn new_ghost(
    builder: &mut Builder,
    value: Value,
    fields: &[usize],
    widen: impl Fn(&mut Builder, Value) -> Value,
) -> Value {
    let ty = ghost_type(builder.values.ty(value), fields);
    if ty.array().is_none() {
        return widen(builder, value);
    }
    let domain = [builder.starts(value), builder.extents(value)].concat();
    let ghost = builder.value(Op::Allocate, &domain, ty);
    convert_array(builder, [value, ghost], &Vec::from_iter(fields.iter().copied().zip(0..)), widen);
    ghost
}

/// The parameters of `derivative` for the ghosts of `halves` start at the number `first`.
pub fn make_ghosts(derivative: &Function, first: usize, halves: &[Ghosted]) -> Function {
    let mut rewriter = Rewriter::new(derivative, Builder::new(derivative.loc.clone()));
    let (params, made) = (&derivative.body.params, first..first + 2 * halves.len());
    for (_, &param) in params.iter().enumerate().filter(|(number, _)| !made.contains(number)) {
        let own = rewriter.builder.param(derivative.values.ty(param).clone());
        rewriter.bind(&[param], &[own]);
    }
    let mut pass = Publisher { first, halves, arrays: Vec::new() };
    for (ghosted @ Ghosted { half, fields }, pair) in halves.iter().zip(params[made].chunks(2)) {
        let builder = &mut rewriter.builder;
        let shadow = match &half.wrt.shadow {
            &Shadow::Param(param) => builder.params()[param],
            Shadow::Element { param, field, indices } => {
                let indices = Vec::from_iter(indices.iter().map(|&index| builder.index(index)));
                builder.load(builder.params()[*param], *field, &indices)
            }
        };
        let widen = |builder: &mut Builder, bits| builder.half(HalfOp::Widen(half.format), bits);
        let own = builder.params()[half.wrt.param];
        let ghosts = [own, shadow].map(|value| new_ghost(builder, value, fields, widen));
        let arrays = (!half.fields.is_empty()).then_some([[ghosts[0], own], [ghosts[1], shadow]]);
        pass.arrays.extend(arrays.map(|[argument, shadow]| Arrays { ghosted, argument, shadow }));
        rewriter.bind(pair, &ghosts);
    }
    let results = rewriter.contents(&derivative.body, &mut pass);
    for each in &pass.arrays {
        round_back(&mut rewriter.builder, each.ghosted, each.shadow);
    }
    rewriter.builder.finish(&results)
}

fn round_back(builder: &mut Builder, Ghosted { half, fields }: &Ghosted, both: [Value; 2]) {
    let mut pairs = Vec::from_iter((0..).zip(fields.iter().copied()));
    pairs.retain(|(_, field)| half.fields.contains(field));
    convert_array(builder, both, &pairs, |builder, wide| {
        builder.half(HalfOp::Narrow(half.format), wide)
    });
}

/// An argument that is an array, and its shadow. Each comes after its ghost.
struct Arrays<'h> {
    ghosted: &'h Ghosted,
    argument: [Value; 2],
    shadow: [Value; 2],
}

/// Passes on what a derivative leaves for its caller in the ghosts. An argument itself has been published as bits.
struct Publisher<'h> {
    first: usize,
    halves: &'h [Ghosted],
    arrays: Vec<Arrays<'h>>,
}

impl<'f> Rewrite<'f> for Publisher<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let number = match inst.op {
            Op::Publish(param) if param >= self.first => param - self.first,
            // A stage that retreats restores only what it reads, and it reads an argument through its ghost.
            Op::Service(Service::ReportTies) => {
                for each in self
                    .arrays
                    .iter()
                    .filter(|each| each.ghosted.half.wrt.access == Access::Mutable)
                {
                    round_back(&mut rewriter.builder, each.ghosted, each.argument);
                }
                return rewriter.copy(inst, self);
            }
            _ => return rewriter.copy(inst, self),
        };
        if number.is_multiple_of(2) {
            return;
        }
        let (half, slope) = (&self.halves[number / 2].half, rewriter.value(inst.args[0]));
        let builder = &mut rewriter.builder;
        let bits = builder.half(HalfOp::Narrow(half.format), slope);
        match &half.wrt.shadow {
            &Shadow::Param(param) => builder.effect(Op::Publish(param), &[bits]),
            Shadow::Element { param, field, indices } => {
                let indices = Vec::from_iter(indices.iter().map(|&index| builder.index(index)));
                builder.store(builder.params()[*param], *field, &indices, bits);
            }
        }
    }
}
