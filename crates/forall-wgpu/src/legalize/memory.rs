//! Lowers parameters and array accesses to operations on words.
//!
//! Parameters become words of one uniform buffer. A handle becomes the number of its space (see
//! `spaces`), its byte offset there, its starts and its extents.
//!
//! ```text
//! fn(x: array<f32, 1>, a: f32)     fn()
//! x[i] = a                   =>    space0[i as u32] = argument(6)
//! ```
//!
//! The plan has already turned every bounds check into a branch, and no buffer is larger than a
//! `u32` can count, so 32-bit offsets cannot wrap.

use forall_gpu::Input;
use forall_gpu::lowering::{Places, Unpacker};
use forall_ir::{Atomic, Function, GpuOp, Inst, Op, Scalar, Term, Terms, Type, Value};

use super::HIDDEN_ZERO;
use super::spaces::{Home, Routes, Space};
use super::words::Cell;

const SPACE: usize = 0;
const BASE: usize = 1;
const DOMAIN: usize = 2;

/// Packs a dispatch's inputs into the words that a lowered kernel reads. `base` gives the byte
/// offset of an array parameter in its buffer.
pub fn pack_arguments(inputs: &[Input], base: impl Fn(usize) -> u32) -> Vec<u32> {
    let mut words = vec![0];
    for (k, input) in inputs.iter().enumerate() {
        match input {
            Input::Scalar(value) => words.extend(
                (0..value.scalar().bytes().div_ceil(4))
                    .map(|word| (value.bits() >> (32 * word)) as u32),
            ),
            Input::Array { starts, extents, .. } => {
                words.push(base(k));
                words.extend(
                    starts
                        .iter()
                        .chain(*extents)
                        .flat_map(|&each| [each as u32, (each >> 32) as u32]),
                );
            }
        }
    }
    words
}

/// Runs the pass. Also returns the number of words that `pack_arguments` produces for this kernel.
pub fn lower_memory(old: &Function, spaces: &[Space], routes: &Routes) -> (Function, usize) {
    let mut unpacker = Unpacker::new(old, vec![Scalar::U32.into(); DOMAIN]);
    let mut all_parts = Vec::new();
    let terms = Terms::new(&mut unpacker.builder);
    let mut count = HIDDEN_ZERO + 1;
    let mut take = |scalar: Scalar| {
        let numbers = count..count + scalar.bytes().div_ceil(4);
        count = numbers.end;
        let words: Vec<Term> =
            numbers.map(|k| terms.value(Op::Gpu(GpuOp::Argument(k)), &[], Scalar::U32)).collect();
        Term::from_words(&words, scalar).value
    };
    for &param in &old.body.params {
        all_parts.extend(match old.values.ty(param) {
            Type::Array(array) => {
                let space = routes.own.get(&param).copied();
                let is_pooled = space.is_some_and(|space| matches!(&spaces[space].home, Home::Buffer { params, .. } if params.len() > 1));
                let base = take(Scalar::U32);
                let [space, zero] = [space.unwrap_or(0), 0]
                        .map(|number| terms.number(Scalar::U32, number as i128).value);
                [space, if is_pooled { base } else { zero }]
                    .into_iter()
                    .chain((0..2 * array.rank).map(|_| take(Scalar::U64)))
                    .collect()
            }
            _ => vec![take(old.values.scalar(param))],
        });
    }
    unpacker.bind(&old.body.params, &all_parts);
    (unpacker.finish(&mut Lowering { spaces, routes }), count)
}

struct Lowering<'a> {
    spaces: &'a [Space],
    routes: &'a Routes,
}

impl<'f> Places<'f> for Lowering<'_> {
    fn lower(&mut self, unpacker: &mut Unpacker<'f>, insts: &'f [Inst]) -> usize {
        let inst = &insts[0];
        match inst.op {
            Op::Local(_) | Op::Gpu(GpuOp::Shared) => {
                let terms = Terms::new(&mut unpacker.builder);
                let place = [self.routes.own[&inst.results[0]] as i128, 0]
                    .map(|number| terms.number(Scalar::U32, number).value);
                unpacker.bind(&inst.results, &place);
            }
            Op::Gpu(GpuOp::Part) => {
                let whole = unpacker.handle(inst.args[0]);
                let index = unpacker.values(&inst.args[1..])[0];
                let bytes = unpacker.old.values.array(inst.args[0]).element_bytes;
                let terms = Terms::new(&mut unpacker.builder);
                let offset = whole.extents[1..]
                    .iter()
                    .fold(terms.of(index).cast(Scalar::U32) * bytes as i128, |offset, &extent| {
                        offset * terms.of(extent).cast(Scalar::U32)
                    });
                let base = (terms.of(whole.place[BASE]) + offset).value;
                unpacker.bind_part(inst, &[whole.place[SPACE], base]);
            }
            _ if inst.access().is_some() || inst.op == Op::Gpu(GpuOp::Peek) => {
                let results = self.access(unpacker, inst);
                unpacker.bind(&inst.results, &results);
            }
            _ => return 0,
        }
        1
    }
}

impl Lowering<'_> {
    /// Lowers one access. A shader cannot select a variable at run time, so a handle that may refer
    /// to several spaces gets a branch for each.
    fn access(&self, unpacker: &mut Unpacker, inst: &Inst) -> Vec<Value> {
        let args = unpacker.values(&inst.args);
        let array = unpacker.old.values.array(inst.args[0]);
        let field = inst.access().map_or(0, |(_, field, _)| field);
        let terms = Terms::new(&mut unpacker.builder);
        let args: Vec<Term> = args.iter().map(|&arg| terms.of(arg)).collect();
        let (handle, rest) = args.split_at(DOMAIN + 2 * array.rank);
        let (indices, operands) = rest.split_at(array.index_count(field));
        let field = &array.fields[field];
        let (outer, inner) = indices.split_at(array.rank);
        let element = outer
            .iter()
            .zip(&handle[DOMAIN + array.rank..])
            .fold(terms.number(Scalar::U32, 0), |element, (index, extent)| {
                element * extent.cast(Scalar::U32) + index.cast(Scalar::U32)
            });

        let in_space = |number: usize| {
            // Count in units of `step` bytes. That is exact, because every offset is a multiple of
            // the scalar's size.
            let space = &self.spaces[number];
            let step = field.scalar.bytes().min(space.word.bytes());
            let steps = |bytes: usize| (bytes / step) as i128;
            let first = (handle[BASE] >> i128::from(step.ilog2()))
                + element * steps(array.element_bytes)
                + steps(field.offset);
            let position = inner.iter().zip(&field.inner).fold(first, |position, (index, axis)| {
                position + index.cast(Scalar::U32) * steps(axis.stride)
            });
            let cell = Cell::new(number, space, field.scalar, position);
            match inst.op {
                Op::Store(_) => cell.store(operands[0]),
                Op::Accumulate(accumulation) => cell.accumulate(accumulation.op, operands[0]),
                Op::Atomic(_, Atomic::Fetch(op)) => return Some(cell.fetch(op, operands[0])),
                Op::Atomic(_, Atomic::CompareExchange) => {
                    return Some(
                        cell.update(|old| {
                            old.unless(old.bits().eq(operands[0].bits()), operands[1])
                        }),
                    );
                }
                _ => return Some(cell.load()),
            }
            None
        };
        if let [only] = self.routes.possible(inst.args[0])[..] {
            return in_space(only).into_iter().map(|result| result.value).collect();
        }
        let result = terms.number(field.scalar, 0).variable();
        for number in self.routes.possible(inst.args[0]) {
            terms.when(handle[SPACE].eq(number as i128), || {
                in_space(number).into_iter().for_each(|value| result.set(value))
            });
        }
        vec![result.get().value]
    }
}
