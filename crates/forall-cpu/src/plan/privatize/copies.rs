//! Allocates the private copies ahead of a loop, and merges them after it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use forall_ir::analysis::Target;
use forall_ir::passes::launch;
use forall_ir::{
    Accumulation, ArrayType, BinaryOp, Builder, CompareOp, Field, Forall, InnerAxis, Message, Mode,
    Op, Rewriter, Type, Value, ValueList,
};

use super::{Sharing, copy_type};
use crate::{Cpu, cost};

pub struct Copies<'a> {
    targets: &'a [Target],
    slots: Vec<u32>,
    each: Vec<Copy>,
}

/// It has one more axis in front, on which worker `w` is at `w * spacing`. A field with several slots has one more behind.
struct Copy {
    original: Value,
    /// The number of the target that each field is for.
    targets: Vec<usize>,
    array: Value,
    spacing: Value,
}

/// Side by side, with the widest first so that none needs padding.
fn layout(
    original: &ArrayType,
    all: &[Target],
    targets: &mut [usize],
    (slots, widens): (&[u32], bool),
) -> ArrayType {
    let field = |target: usize| &original.fields[all[target].first.field];
    let scalar = |target: usize| {
        let own = field(target).scalar;
        copy_type(all[target].first, own).filter(|_| widens).unwrap_or(own)
    };
    targets.sort_by_key(|&target| {
        (Reverse(scalar(target).bytes() * slots[target] as usize), field(target).offset)
    });
    let (mut fields, mut offset) = (Vec::new(), 0);
    for &target in &*targets {
        let lens = field(target)
            .inner
            .iter()
            .map(|axis| axis.len)
            .chain((slots[target] > 1).then_some(slots[target] as usize));
        let (mut inner, mut stride) = (Vec::new(), scalar(target).bytes());
        for len in lens.rev() {
            inner.insert(0, InnerAxis { len, stride });
            stride *= len;
        }
        fields.push(Field { scalar: scalar(target), offset, inner });
        offset += stride;
    }
    let widest = fields.iter().map(|field| field.scalar.bytes()).max().expect("it has a target");
    ArrayType::new(original.rank + 1, offset.next_multiple_of(widest), fields)
}

impl<'a> Copies<'a> {
    /// Unless it `widens` them, the copies have the types of the originals.
    pub fn allocate(
        sharing: &'a Sharing,
        rewriter: &mut Rewriter,
        workers: Value,
        (slots, widens): (&[u32], bool),
        cpu: &Cpu,
    ) -> Self {
        let all = &sharing.0.targets[..];
        let mut each = Vec::new();
        for (number, first) in all.iter().enumerate() {
            let mut targets: Vec<usize> =
                (0..all.len()).filter(|&k| all[k].array == first.array).collect();
            if targets[0] != number {
                continue;
            }
            let ty =
                layout(rewriter.old.values.array(first.array), all, &mut targets, (slots, widens));
            let (original, builder) = (rewriter.value(first.array), &mut rewriter.builder);
            let bounds = builder.extents(original);
            let spacing = spacing(builder, &bounds, ty.element_bytes);
            let extents = [&[builder.mul(workers, spacing)], &bounds[..]].concat();
            let identity = |field: usize| {
                let combiner = all[targets[field]].first.op.combiner();
                combiner
                    .and_then(|op| op.identity(ty.fields[field].scalar))
                    .expect("it accumulates")
            };
            // Where all of it is filled, its box is its domain.
            let is_filled = (0..targets.len()).all(|field| identity(field).bits() != 0);
            let domain = [vec![builder.index(0); extents.len()], extents]
                .concat()
                .repeat(1 + usize::from(is_filled));
            let array = builder.value(Op::Allocate, &domain, ty.clone().into());
            let filled = (0..targets.len()).filter(|&field| identity(field).bits() != 0);
            let filled: Vec<(Vec<Value>, usize)> =
                filled.map(|field| (builder.index_bounds(array, field), field)).collect();
            for (bounds, fields) in by_bounds(filled) {
                let domain = (&bounds[..], ty.rank);
                launch_over(builder, domain, &[array], cpu, |builder, places, captured| {
                    for &field in &fields {
                        let identity = builder.constant(identity(field));
                        places
                            .iter()
                            .for_each(|at| builder.store(captured[0], field, at, identity));
                    }
                });
            }
            each.push(Copy { original, targets, array, spacing });
        }
        Self { targets: all, slots: slots.to_vec(), each }
    }

    /// The array and the spacing of each in turn.
    pub fn handles(&self) -> Vec<Value> {
        self.each.iter().flat_map(|copy| [copy.array, copy.spacing]).collect()
    }

    /// The number of a target's copy, its field there, and its slots.
    pub fn place_of(&self, target: usize) -> (usize, usize, u32) {
        let place = |(number, copy): (usize, &Copy)| {
            let field = copy.targets.iter().position(|&each| each == target)?;
            Some((number, field, self.slots[target]))
        };
        self.each.iter().enumerate().find_map(place).expect("each target has a copy")
    }

    pub fn merge(&self, builder: &mut Builder, workers: Value, cpu: &Cpu) {
        for copy in &self.each {
            let target = |field: usize| &self.targets[copy.targets[field]];
            let bounds = |field: usize| {
                (builder.index_bounds(copy.original, target(field).first.field), field)
            };
            for (bounds, fields) in by_bounds((0..copy.targets.len()).map(bounds).collect()) {
                builder.loc = target(fields[0]).loc.clone();
                let captured = [copy.original, copy.array, copy.spacing, workers];
                let fields: Vec<_> =
                    fields.into_iter().map(|field| (field, target(field))).collect();
                let domain = (&bounds[..], builder.values.array(copy.original).rank);
                launch_over(builder, domain, &captured, cpu, |builder, places, captured| {
                    merge_scalars(builder, captured, places, &fields);
                });
            }
        }
    }
}

/// Fields with the same bounds share a loop.
fn by_bounds(fields: Vec<(Vec<Value>, usize)>) -> BTreeMap<Vec<Value>, Vec<usize>> {
    let mut loops: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    fields.into_iter().for_each(|(bounds, field)| loops.entry(bounds).or_default().push(field));
    loops
}

/// For some fields of the copy, each with its target, at each of these indices.
fn merge_scalars(
    builder: &mut Builder,
    captured: &[Value],
    places: &[Vec<Value>],
    fields: &[(usize, &Target)],
) {
    type Member<'a> = (usize, &'a Target, &'a [Value]);
    let members: Vec<Member> = (fields.iter())
        .flat_map(|&(field, target)| places.iter().map(move |at| (field, target, &at[..])))
        .collect();
    let &[original, copies, spacing, workers] = captured else {
        unreachable!("four were captured");
    };
    let (ty, zero) = (builder.values.array(copies).clone(), builder.index(0));
    let start = |&(field, target, indices): &Member| {
        let before = builder.load(original, target.first.field, indices);
        builder.cast(before, ty.fields[field].scalar)
    };
    let starts: Vec<Value> = members.iter().map(start).collect();
    let totals = builder.counted_loop([zero, workers], &starts, |builder, worker, totals| {
        let row = builder.mul(worker, spacing);
        let add = |(&(field, target, indices), &total): (&Member, &Value)| {
            let Accumulation { op, mode, .. } = target.first;
            builder.loc = target.loc.clone();
            let slots = ty.fields[field].inner.get(indices.len() + 1 - ty.rank);
            (0..slots.map_or(1, |axis| axis.len)).fold(total, |total, slot| {
                let at = [&[row], indices, slots.map(|_| builder.index(slot)).as_slice()].concat();
                let part = builder.load(copies, field, &at);
                builder.arithmetic(op.combiner().expect("it accumulates"), mode, total, part)
            })
        };
        members.iter().zip(totals).map(add).collect::<ValueList>()
    });
    for (&(_, target, indices), total) in members.iter().zip(totals) {
        let Accumulation { field, op, mode, .. } = target.first;
        builder.loc = target.loc.clone();
        let after = builder.cast(total, builder.values.array(original).fields[field].scalar);
        if mode == Mode::Checked {
            let widened = builder.cast(after, builder.values.scalar(total));
            let fits = builder.compare(CompareOp::Eq, widened, total);
            builder.check(fits, Message::fixed(op.overflow_message()), &[]);
        }
        builder.store(original, field, indices, after);
    }
}

/// The step between two workers on the leading axis. Small copies get unused ones between them, so that
/// no two threads share a cache line.
fn spacing(builder: &mut Builder, bounds: &[Value], element_bytes: usize) -> Value {
    let count = builder.product(bounds);
    let bytes = builder.binary_with(BinaryOp::Mul, count, element_bytes as i128);
    let bytes = builder.binary_with(BinaryOp::Max, bytes, 1);
    let gap = builder.number_like(bytes, cost::COPY_SPACING_BYTES);
    let rows = builder.binary(BinaryOp::Div, gap, bytes);
    let rows = builder.binary_with(BinaryOp::Add, rows, 2);
    let is_small = builder.compare_with(CompareOp::Lt, bytes, 64 * cost::COPY_SPACING_BYTES);
    let one = builder.index(1);
    builder.select(is_small, rows, one)
}

/// Launches `body` for all indices below `extents`, which may be none. The first `rank` choose an element. If that is
/// small, one iteration takes all its scalars, so that vectors run across the elements.
fn launch_over(
    host: &mut Builder,
    (extents, rank): (&[Value], usize),
    captured: &[Value],
    cpu: &Cpu,
    body: impl FnOnce(&mut Builder, &[Vec<Value>], &[Value]),
) {
    let inner = extents[rank..].iter().map(|&len| Some(host.values.constant(len)?.bits() as usize));
    let inner: Vec<usize> = (inner.collect::<Option<Vec<usize>>>())
        .filter(|lens| rank > 0 && lens.iter().product::<usize>() < cost::SHORTEST_VECTORIZED_AXIS)
        .unwrap_or_default();
    let extents = &extents[..extents.len() - inner.len()];
    let rank = extents.len();
    if rank == 0 {
        return body(host, &[Vec::new()], captured);
    }
    let forall = Forall { lanes: [cpu.isa.vector_bits / 32; 2], ..Forall::internal(rank) };
    let args = [&vec![host.index(0); rank], extents].concat();
    let count = host.product(extents);
    let work = host.binary_with(BinaryOp::Mul, count, inner.iter().product::<usize>() as i128);
    let head = [work, host.index(usize::MAX)];
    launch(host, &forall, head, &args, captured, |mut builder, _, captured| {
        let indices = builder.open(&vec![Type::INDEX; rank]);
        let places = inner.iter().fold(vec![indices.to_vec()], |places, &len| {
            let steps: Vec<Value> = (0..len).map(|k| builder.index(k)).collect();
            places.iter().flat_map(|at| steps.iter().map(|&k| [&at[..], &[k]].concat())).collect()
        });
        body(&mut builder, &places, captured);
        let region = builder.close(&[]);
        (builder, region)
    });
}
