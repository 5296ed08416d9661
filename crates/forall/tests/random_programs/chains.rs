//! Random chains of stencils, which the CPU and GPUs fuse, against the interpreter.

use fastrand::Rng;
use forall_cpu::{Cpu, Isa};
use forall_gpu::{GpuBackend, Simulator};
use forall_ir::{
    ArrayType, BinaryOp, Builder, CompareOp, Constant, Forall, Function, Message, Op, Scalar, Type,
    Value, ValueList, passes,
};
use forall_runtime::Backend;

use crate::inputs::{Argument, Array};
use crate::outcome::exact_difference;
use crate::seeds;

/// Takes three arrays and a margin. With a margin below 2, an index may be out of bounds.
fn generate(rng: &mut Rng, ty: &ArrayType) -> Function {
    let mut builder = Builder::for_source(Default::default());
    let mut arrays: Vec<Value> = (0..3).map(|_| builder.param(ty.clone().into())).collect();
    let (margin, reach) = (builder.param(Type::INDEX), rng.i128(0..3));
    let allocate = |builder: &mut Builder, like: Value| {
        let domain = [builder.starts(like), builder.extents(like)].concat();
        builder.value(Op::Allocate, &domain, ty.clone().into())
    };
    let (outer, like) = (allocate(&mut builder, arrays[0]), arrays[0]);
    let steps = [builder.index(0), builder.index(rng.usize(1..8))];
    // A step that allocates is not tiled.
    let allocates = rng.bool();
    let (tapers, carried) = (rng.bool(), arrays.clone());
    builder.counted_loop(steps, &carried, |builder, step, handles| {
        arrays = [handles, &[outer]].concat();
        arrays.extend(allocates.then(|| allocate(builder, like)));
        let mut filled = 3;
        for _ in 0..rng.usize(1 + usize::from(allocates)..6) {
            let fills = filled < arrays.len() && rng.bool();
            let choices = if rng.u32(..9) == 0 { arrays.len() } else { 3 };
            let target = if fills { filled } else { rng.usize(..choices) };
            let mut bounds = builder.starts(like);
            bounds.extend(
                bounds.clone().iter().zip(builder.extents(like)).map(|(&a, b)| builder.add(a, b)),
            );
            for (k, bound) in bounds.iter_mut().enumerate() {
                let extra = match rng.u32(..12) {
                    0 => step,
                    1 => builder.index(3),
                    // A temporary can be recomputed if it is read only where it was stored.
                    _ if tapers && target < 3 => builder.index(2),
                    _ => builder.index(0),
                };
                let inset = builder.add(margin, extra);
                *bound = builder.binary(
                    if k < ty.rank { BinaryOp::Add } else { BinaryOp::Sub },
                    *bound,
                    inset,
                );
            }
            // A boundary condition stays in the first or the last row.
            let row = (rng.u32(..5) == 0).then(|| match rng.bool() {
                true => bounds[0],
                false => builder.binary_with(BinaryOp::Sub, bounds[ty.rank], 1),
            });
            if row.is_some() {
                (bounds[0], bounds[ty.rank]) = (builder.index(0), builder.index(1));
            }
            builder.parallel_loop(Forall::new(ty.rank), &bounds, |builder, at| {
                let at = [&[row.unwrap_or(at[0])], &at[1..]].concat();
                let mut place = |builder: &mut Builder, array: Value, moves: bool| -> Vec<Value> {
                    let axes =
                        builder.starts(array).into_iter().zip(builder.extents(array)).enumerate();
                    let index = |(axis, (start, extent)): (usize, (Value, Value))| {
                        let most = if !moves {
                            0
                        } else if axis == 0 {
                            reach
                        } else {
                            2
                        };
                        let index =
                            builder.binary_with(BinaryOp::Add, at[axis], rng.i128(-most..=most));
                        let index = builder.sub(index, start);
                        let is_inside = builder.compare(CompareOp::Lt, index, extent);
                        builder.check(is_inside, Message::fixed("index out of bounds"), &[]);
                        index
                    };
                    axes.map(index).collect()
                };
                let mut sum = builder.cast(at[0], Scalar::U32);
                for source in (0..filled)
                    .filter(|source| (source + target + bounds[0].index()) % 3 != 0)
                    .filter(|&source| !(tapers && fills && source > 0))
                {
                    let indices = place(builder, arrays[source], source != target);
                    let term = builder.load(arrays[source], 0, &indices);
                    let scaled = builder.binary_with(BinaryOp::Mul, sum, 3);
                    sum = builder.add(scaled, term);
                }
                let indices = place(builder, arrays[target], false);
                builder.store(arrays[target], 0, &indices, sum);
            });
            filled += usize::from(fills);
        }
        let mut next = ValueList::from_slice(handles);
        next.rotate_left(rng.usize(..3));
        next
    });
    builder.finish(&[])
}

fn arguments(rng: &mut Rng, ty: &ArrayType) -> Vec<Argument> {
    let starts: Vec<usize> = (0..ty.rank).map(|_| 7 * rng.usize(..2) + 5).collect();
    let extents: Vec<usize> =
        (0..ty.rank).map(|axis| rng.usize(5..if axis == 0 { 90 } else { 14 })).collect();
    let mut array = || {
        let bytes = (0..4 * extents.iter().product::<usize>()).map(|_| rng.u8(..)).collect();
        Argument::Array(Array {
            ty: ty.clone(),
            starts: starts.clone(),
            extents: extents.clone(),
            bytes,
        })
    };
    let mut arguments = vec![array(), array(), array()];
    arguments.push(Argument::Scalar(Constant::from([2_usize, 2, 2, 3, 1][rng.usize(..5)])));
    arguments
}

#[test]
fn fused_loops_agree_with_the_interpreter() {
    let (seeds, mut fused, mut contracted, mut tiled) = (seeds(40), 0, 0, 0);
    let mut recomputed = 0;
    for seed in seeds.clone() {
        let rng = &mut Rng::with_seed(seed);
        let ty = ArrayType::of(Scalar::U32, rng.usize(1..4));
        let function = generate(rng, &ty);
        let (prepared, cpu) =
            (passes::prepare(&function).unwrap(), Cpu { isa: Isa::host(), eager: true });
        let explained = cpu.explain(prepared.clone()).unwrap();
        fused += usize::from(explained.contains("fused"));
        contracted += usize::from(explained.contains("temporary"));
        recomputed += usize::from(explained.contains("recomputed"));
        tiled += usize::from(explained.contains("time steps"));
        let subjects =
            [cpu.compile(prepared.clone()), GpuBackend::new(&Simulator::TINY).compile(prepared)]
                .map(Result::unwrap);
        for subject in subjects.iter().cycle().take(12) {
            let difference = exact_difference(&**subject, &function, &arguments(rng, &ty));
            assert_eq!(difference, None, "FORALL_RANDOM_SEED={seed}\n{function}");
        }
    }
    eprintln!("{fused} fused, {contracted} contracted, {recomputed} recomputed, {tiled} tiled");
    assert!(seeds.count() < 40 || fused >= 12 && contracted >= 2 && tiled >= 8);
}
