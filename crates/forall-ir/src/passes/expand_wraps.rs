//! Spells out `wrap`, once the proofs and the splitting of rows have had their use of it.
//!
//! ```text
//!                                  from = if i - start < n { i - start } else { … % n }
//! a = wrap(i, n, start, 1)         step = if 1 < n { 1 } else { 1 % n }
//! b = wrap(i, n, start, -1)   =>   a = if from < n - step { from + step } else { from - (n - step) }
//!                                  b = the same, with n - step for step
//! ```
//!
//! The two remainders stand behind branches that are hardly ever taken. Each is built once, as far out
//! as its operands allow, so a stencil pays four instructions for each neighbour. That is legal because
//! neither can fail: an empty axis divides by 1.

use rustc_hash::FxHashMap;

use crate::{
    BinaryOp, Builder, CompareOp, Function, Inst, Op, Region, Rewrite, Rewriter, Scalar, UnaryOp,
    Value,
};

pub fn expand_wraps(function: Function) -> Function {
    if !function.body.any(&|inst| inst.op == Op::Wrap) {
        return function;
    }
    Rewriter::run(&function, &mut Expander::default())
}

#[derive(Default)]
struct Expander {
    /// By their operands, which are three for a position and two for a step.
    built: FxHashMap<Vec<Value>, Value>,
}

impl Expander {
    fn once(
        &mut self,
        builder: &mut Builder,
        operands: &[Value],
        build: impl FnOnce(&mut Builder) -> Value,
    ) -> Value {
        if let Some(&value) = self.built.get(operands).filter(|&&value| builder.is_visible(value)) {
            return value;
        }
        let depth = operands.iter().map(|&operand| builder.depth_of(operand)).max().unwrap_or(0);
        let value = builder.at_depth(depth, build);
        self.built.insert(operands.to_vec(), value);
        value
    }
}

/// `number` if it is below `len`, else what `reduce` makes with a divisor that is not zero.
fn below(
    builder: &mut Builder,
    [number, len]: [Value; 2],
    reduce: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let is_below = builder.compare(CompareOp::Lt, number, len);
    builder.open(&[]);
    let divisor = builder.binary_with(BinaryOp::Max, len, 1);
    let reduced = reduce(builder, divisor);
    let far = builder.close(&[reduced]);
    builder.branch(is_below, Region { yields: [number][..].into(), ..Region::default() }, far)[0]
}

/// `index - start`, modulo `len`.
fn position(builder: &mut Builder, [index, len, start]: [Value; 3]) -> Value {
    let from = builder.sub(index, start);
    below(builder, [from, len], |builder, divisor| {
        let is_before = builder.compare(CompareOp::Lt, index, start);
        // Before the start, count back from the end: the complement of `from` is `start - 1 - index`.
        let back = builder.not(from);
        let distance = builder.select(is_before, back, from);
        let rest = builder.binary(BinaryOp::Rem, distance, divisor);
        let last = builder.binary_with(BinaryOp::Sub, divisor, 1);
        let from_the_end = builder.sub(last, rest);
        builder.select(is_before, from_the_end, rest)
    })
}

/// A step from 0 to `len` that ends where `offset` does.
fn forward_step(builder: &mut Builder, [offset, len]: [Value; 2]) -> Value {
    let is_backward = builder.compare_with(CompareOp::Lt, offset, 0);
    let negated = builder.unary(UnaryOp::Neg, offset);
    let size = builder.select(is_backward, negated, offset);
    let size = builder.cast(size, Scalar::U64);
    if builder.values.constant(size).is_some_and(|size| size.bits() == 0) {
        return size;
    }
    let step = below(builder, [size, len], |builder, len| builder.binary(BinaryOp::Rem, size, len));
    let complement = builder.sub(len, step);
    builder.select(is_backward, complement, step)
}

impl<'f> Rewrite<'f> for Expander {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if inst.op != Op::Wrap {
            return rewriter.copy(inst, self);
        }
        let [index, len, start, offset] = [0, 1, 2, 3].map(|k| rewriter.value(inst.args[k]));
        let builder = &mut rewriter.builder;
        let from = self.once(builder, &[index, len, start], |b| position(b, [index, len, start]));
        let step = self.once(builder, &[offset, len], |b| forward_step(b, [offset, len]));
        if builder.values.constant(step).is_some_and(|step| step.bits() == 0) {
            return rewriter.bind(&inst.results, &[from]);
        }
        let room = builder
            .at_depth(builder.depth_of(step).max(builder.depth_of(len)), |b| b.sub(len, step));
        let stays = builder.compare(CompareOp::Lt, from, room);
        let near = builder.add(from, step);
        let round = builder.sub(from, room);
        let wrapped = builder.select(stays, near, round);
        rewriter.bind(&inst.results, &[wrapped]);
    }
}
