//! Random loops over arrays of structs, whose accesses the CPU groups, against the interpreter.

use fastrand::Rng;
use forall_cpu::{Cpu, Isa};
use forall_ir::{
    Accumulation, ArrayType, BinaryOp, Builder, CompareOp, Field, Forall, Function, InnerAxis,
    Message, Mode, Op, Scalar, Type, Value, passes,
};
use forall_runtime::Backend;

use crate::inputs::{Argument, Array};
use crate::outcome::exact_difference;
use crate::seeds;

/// Mostly of one size, since only those can be neighbours in a vector.
fn element(rng: &mut Rng) -> ArrayType {
    let kinds = [
        [Scalar::U8, Scalar::I8],
        [Scalar::U16, Scalar::I16],
        [Scalar::U32, Scalar::F32],
        [Scalar::I64, Scalar::F64],
    ];
    let (usual, mut fields, mut end) = (rng.usize(..4), Vec::new(), 0_usize);
    for _ in 0..rng.usize(1..6) {
        let scalar = kinds[if rng.u32(..8) == 0 { rng.usize(..4) } else { usual }]
            [usize::from(rng.u32(..4) == 0)];
        let inner =
            (rng.u32(..3) == 0).then(|| InnerAxis { len: rng.usize(2..6), stride: scalar.bytes() });
        let offset = end.next_multiple_of(scalar.bytes());
        end = offset + scalar.bytes() * inner.map_or(1, |axis| axis.len);
        fields.push(Field { scalar, offset, inner: inner.into_iter().collect() });
    }
    let alignment = fields.iter().map(|field| field.scalar.bytes()).max().unwrap();
    ArrayType::new(1, end.next_multiple_of(alignment), fields)
}

struct Body<'a> {
    rng: &'a mut Rng,
    /// One that is read, one in which each iteration owns `step` elements, and one for sums.
    arrays: [Value; 3],
    /// For each, the index of the first element that the iteration touches.
    firsts: [Value; 3],
    step: i128,
}

impl Body<'_> {
    /// Touches some or all of the scalars of an element, and returns what it has mixed into `hash`.
    fn visit(&mut self, builder: &mut Builder, mut hash: Value) -> Value {
        let which = self.rng.usize(..3);
        let (array, reach) = (self.arrays[which], if which == 1 { self.step } else { 3 });
        let index = builder.binary_with(BinaryOp::Add, self.firsts[which], self.rng.i128(0..reach));
        let len = builder.extents(array)[0];
        let is_inside = builder.compare(CompareOp::Lt, index, len);
        builder.check(is_inside, Message::fixed("index out of bounds"), &[]);
        let ty = builder.values.array(array).clone();
        let mut scalars = Vec::new();
        for (number, field) in ty.fields.iter().enumerate() {
            let inner = field.inner.first().map_or(0, |axis| axis.len);
            scalars.extend((0..inner.max(1)).map(|k| (number, (inner > 0).then_some(k))));
        }
        if self.rng.bool() {
            self.rng.shuffle(&mut scalars);
            scalars.truncate(self.rng.usize(1..=scalars.len()));
        }
        let stores_in_four = [0, 2, 4][self.rng.usize(..3)];
        for (field, inner) in scalars {
            let scalar = ty.fields[field].scalar;
            let indices: Vec<Value> =
                [index].into_iter().chain(inner.map(|k| builder.index(k))).collect();
            hash = builder.binary_with(BinaryOp::Mul, hash, 0x9e37_79b1);
            // Small integers, whose sums are exact in any order.
            let small = builder.binary_with(BinaryOp::Shr, hash, 27);
            let value = builder.cast(small, scalar);
            if which == 2 {
                let sum = Accumulation::new(field, BinaryOp::Add, Mode::Plain);
                builder.effect(Op::Accumulate(sum), &[&[array], &indices[..], &[value]].concat());
            } else if which == 1 && self.rng.u32(..4) < stores_in_four {
                builder.store(array, field, &indices, value);
            } else {
                let loaded = builder.load(array, field, &indices);
                let loaded = builder.cast(loaded, Scalar::U32);
                hash = builder.add(hash, loaded);
            }
        }
        hash
    }

    fn visits(&mut self, builder: &mut Builder, mut hash: Value, depth: usize) -> Value {
        for _ in 0..self.rng.usize(1..5 - depth) {
            if depth == 2 || self.rng.u32(..4) > 0 {
                hash = self.visit(builder, hash);
                continue;
            }
            let bits = builder.binary_with(BinaryOp::Shr, hash, self.rng.i128(26..32));
            let is_taken = builder.compare_with(CompareOp::Ne, bits, 0);
            let inner = builder
                .or_zeros(is_taken, |builder| [self.visits(builder, hash, depth + 1)][..].into());
            hash = builder.add(hash, inner[0]);
        }
        hash
    }
}

/// Takes those three arrays, a permutation, and an array for each iteration's hash.
fn generate(rng: &mut Rng, step: i128) -> Function {
    let mut builder = Builder::for_source(Default::default());
    let arrays = [(); 3].map(|()| builder.param(element(rng).into()));
    let [order, hashes] = [(); 2].map(|()| builder.param(ArrayType::of(Scalar::U32, 1).into()));
    let bounds = [builder.index(0), builder.extents(order)[0]];
    builder.parallel_loop(Forall { is_trusted: true, ..Forall::new(1) }, &bounds, |builder, at| {
        let firsts = arrays.map(|_| {
            let shuffled = builder.load(order, 0, at);
            let last = builder.binary_with(BinaryOp::Sub, bounds[1], 1);
            let choices =
                [at[0], at[0], builder.cast(shuffled, Scalar::U64), builder.sub(last, at[0])];
            builder.binary_with(BinaryOp::Mul, choices[rng.usize(..4)], step)
        });
        let seed = builder.cast(at[0], Scalar::U32);
        let seed = builder.binary_with(BinaryOp::Mul, seed, 0x85eb_ca6b);
        let hash = Body { rng, arrays, firsts, step }.visits(builder, seed, 0);
        builder.store(hashes, 0, at, hash);
    });
    builder.finish(&[])
}

fn arguments(rng: &mut Rng, function: &Function, step: usize) -> Vec<Argument> {
    let len = [rng.usize(..20), rng.usize(..200)][rng.usize(..2)];
    let mut order: Vec<usize> = (0..len).collect();
    rng.shuffle(&mut order);
    let array = |(k, &param): (usize, &Value)| {
        let Type::Array(ty) = function.values.ty(param) else { unreachable!() };
        let missing = if rng.u32(..12) == 0 { rng.usize(..9) } else { 0 };
        let len = if k < 3 { (step * len + 2).saturating_sub(missing) } else { len };
        let bytes = (0..len * ty.element_bytes).map(|_| rng.u8(..)).collect();
        let mut array = Array { ty: (**ty).clone(), starts: vec![0], extents: vec![len], bytes };
        for (number, (offset, scalar)) in array.scalars().into_iter().enumerate() {
            let value = if k == 3 { order[number] } else { rng.usize(..100) };
            array.write(offset, forall_ir::Constant::of(scalar, value as i128));
        }
        Argument::Array(array)
    };
    function.body.params.iter().enumerate().map(array).collect()
}

#[test]
fn grouped_accesses_agree_with_the_interpreter() {
    hold(Isa::host(), 30);
}

#[test]
#[cfg(feature = "cranelift")]
fn grouped_accesses_agree_under_cranelift() {
    hold(Isa::fallback(), 10);
}

fn hold(isa: Isa, programs: u64) {
    let (seeds, mut counts) = (seeds(programs), [("whole vectors", 0), ("short vector", 0)]);
    for seed in seeds.clone() {
        let rng = &mut Rng::with_seed(seed);
        let step = [1, 1, 2, 3][rng.usize(..4)];
        let function = generate(rng, step);
        let cpu = Cpu { isa: isa.with_vector_bits(128 << rng.u32(..3)), eager: true };
        let prepared = passes::prepare(&function).unwrap();
        let explained = cpu.explain(prepared.clone()).unwrap();
        counts
            .iter_mut()
            .for_each(|(words, count)| *count += usize::from(explained.contains(*words)));
        let subject = cpu.compile(prepared).unwrap();
        for _ in 0..6 {
            let difference =
                exact_difference(&*subject, &function, &arguments(rng, &function, step as usize));
            assert_eq!(difference, None, "FORALL_RANDOM_SEED={seed}\n{function}");
        }
    }
    assert!(seeds.count() < 30 || counts.iter().all(|each| each.1 >= 8), "{counts:?}");
}
