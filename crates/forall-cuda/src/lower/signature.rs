//! The calling convention of a lowered kernel: every parameter is one 64-bit word.
//!
//! An array is passed as its address, its starts and its extents, and a scalar as its bits. Words
//! that the kernel does not use are dropped, and the `Signature` tells the host how to pack the
//! others.

use forall_gpu::lowering::Unpacker;
use forall_gpu::{Input, Kernel};
use forall_ir::{Builder, Fault, Function, Scalar, Term, Terms, Type, Value};
use forall_runtime::Remote;

use super::assembly;

/// Every architecture and driver allows 4,096 bytes of parameters.
const MOST_WORDS: usize = 512;

/// The part of a planned kernel's parameter that one word holds.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Word {
    Bits(usize),
    Address,
    Start(usize),
    Extent(usize),
    /// The magic number for dividing by its low 32 bits: the multiplier in the low half, and the
    /// shift in the high half.
    Inverse,
}

/// For each word, the position of the input that it comes from, and which part it holds.
#[derive(Clone, Default)]
pub struct Signature(Vec<(usize, Word)>);

/// Granlund and Montgomery's round-up method. It is exact for every dividend.
fn inverse(divisor: u32) -> u64 {
    let divisor = u64::from(divisor.max(1));
    let power = divisor.next_power_of_two();
    u64::from(power.ilog2()) << 32 | (((power - divisor) << 32) / divisor + 1)
}

impl Signature {
    /// Declares the words for the planned kernel's parameters, and binds those in `unpacker`.
    pub fn new(kernel: &Kernel, unpacker: &mut Unpacker) -> Self {
        let mut this = Self::default();
        let function = &kernel.function;
        for (input, &param) in function.body.params.iter().enumerate() {
            let builder = &mut unpacker.builder;
            let parts: Vec<Value> = if let Some(array) = function.values.ty(param).array() {
                let domain =
                    (0..array.rank).map(Word::Start).chain((0..array.rank).map(Word::Extent));
                std::iter::once(Word::Address)
                    .chain(domain)
                    .map(|word| this.param(builder, input, word))
                    .collect()
            } else {
                let scalar = function.values.scalar(param);
                let terms = Terms::new(builder);
                let words: Vec<Term> = (0..scalar.bytes().div_ceil(8))
                    .map(|k| terms.build(|builder| this.param(builder, input, Word::Bits(k))))
                    .collect();
                vec![Term::from_words(&words, scalar).value]
            };
            unpacker.bind(&[param], &parts);
        }
        this
    }

    fn param(&mut self, builder: &mut Builder, input: usize, word: Word) -> Value {
        if let Some(known) = self.0.iter().position(|&each| each == (input, word)) {
            return builder.at_depth(0, |builder| builder.params()[known]);
        }
        self.0.push((input, word));
        builder.at_depth(0, |builder| {
            builder.param(if word == Word::Address { Type::Pointer } else { Type::INDEX })
        })
    }

    /// Divides by the low 32 bits of the parameter `input`. A GPU has no integer division instruction, so this
    /// multiplies by a magic number that the host computes. If the dividend `is_small`, below 2^31, the sum needs no carry.
    pub fn divide(
        &mut self,
        builder: &mut Builder,
        dividend: Value,
        is_small: bool,
        input: usize,
    ) -> Value {
        let inverse = self.param(builder, input, Word::Inverse);
        let terms = Terms::new(builder);
        let (dividend, inverse) = (terms.of(dividend), terms.of(inverse));
        let high =
            assembly("mul.hi.u32 $0, $1, $2;", &[dividend, inverse.cast(Scalar::U32)], Scalar::U32);
        let shift = (inverse >> 32).cast(Scalar::U32);
        if is_small {
            // The instruction gives 0 for a shift by 32, which a divisor above 2^31 has.
            return assembly("shr.u32 $0, $1, $2;", &[high + dividend, shift], Scalar::U32).value;
        }
        let sum = high.cast(Scalar::U64) + dividend.cast(Scalar::U64);
        assembly("shr.u64 $0, $1, $2;", &[sum, shift], Scalar::U64).cast(Scalar::U32).value
    }

    pub fn drop_unused(&mut self, function: &mut Function) -> Result<(), Fault> {
        let uses = function.use_counts();
        let all = function.body.params.iter().copied().zip(std::mem::take(&mut self.0));
        (function.body.params, self.0) = all.filter(|(param, _)| uses[param.index()] > 0).unzip();
        if self.0.len() > MOST_WORDS {
            let message = format!(
                "a parallel loop uses {} values from outside it, and CUDA takes {MOST_WORDS}",
                self.0.len()
            );
            return Err(Fault::unsupported(message, &function.loc)
                .note("an array counts for its address and its domain, whatever its size"));
        }
        Ok(())
    }

    pub fn pack(
        &self,
        inputs: &[Input],
        address: impl Fn(&Remote) -> u64,
        words: &mut impl Extend<u64>,
    ) {
        let word = |&(input, word): &(usize, Word)| match (&inputs[input], word) {
            (Input::Scalar(value), Word::Bits(k)) => (value.bits() >> (64 * k)) as u64,
            (Input::Scalar(value), Word::Inverse) => inverse(value.bits() as u32),
            (Input::Array { remote, .. }, Word::Address) => remote.as_ref().map_or(0, &address),
            (Input::Array { starts, .. }, Word::Start(axis)) => starts[axis],
            (Input::Array { extents, .. }, Word::Extent(axis)) => extents[axis],
            _ => unreachable!("the inputs have the types of the parameters"),
        };
        words.extend(self.0.iter().map(word));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use forall_ir::Constant;

    use super::*;

    #[test]
    fn the_inverse_divides_exactly() {
        let edges: Vec<u32> = (0..32)
            .flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1])
            .chain([7, 641, 1_000_003, u32::MAX])
            .collect();
        for &divisor in edges.iter().filter(|&&divisor| divisor > 0) {
            let last_multiple = u32::MAX / divisor * divisor;
            for dividend in edges.iter().copied().chain([last_multiple - 1, last_multiple]) {
                let wide = u64::from(dividend);
                let inverse = inverse(divisor);
                let quotient = (((wide * (inverse & 0xffff_ffff)) >> 32) + wide) >> (inverse >> 32);
                assert_eq!(quotient, u64::from(dividend / divisor), "{dividend} / {divisor}");
            }
        }
    }

    #[test]
    fn inputs_become_words() {
        let array = |remote| Input::Array { remote, starts: &[1, 2], extents: &[3, 4] };
        let inputs = [
            Input::Scalar(Constant::from_bits(Scalar::U128, 5 << 64 | 6)),
            array(Some(Arc::new(77_u64))),
            array(None),
            Input::Scalar(1.0_f32.into()),
        ];
        let signature = Signature(vec![
            (0, Word::Bits(1)),
            (0, Word::Bits(0)),
            (1, Word::Address),
            (1, Word::Start(1)),
            (2, Word::Address),
            (2, Word::Extent(0)),
            (3, Word::Bits(0)),
        ]);
        let mut words = Vec::new();
        signature.pack(&inputs, |remote| *remote.downcast_ref().unwrap(), &mut words);
        assert_eq!(words, [5, 6, 77, 2, 0, 3, 0x3f80_0000]);
    }
}
