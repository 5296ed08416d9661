//! Builds Rust values from a kernel's words, or out of thin air.

use forall_ir::{Constant, Scalar};
use forall_lower::{Access, Ty, lies_in_memory, parts_of};
use forall_runtime::{ArrayWords, Buffer, Frame, Words, push_scalar, take_scalar};

use super::samples::Sampler;
use crate::private::Slot;
use crate::{Device, Domain, Value};

pub struct Decoder<'a> {
    source: Source<'a>,
}

enum Source<'a> {
    /// With where arrays come from. The arguments of a message or a host function have none.
    Words(&'a [u64], Option<(&'a mut Frame, &'a Device)>),
    Samples(Sampler<'a>),
    /// Zeros, with the number of the next variant.
    Blank(usize),
}

/// Zeros and first variants, but for the outermost enum, which has `variant`. `T` is plain.
pub fn blank<T: Value>(variant: usize) -> T {
    // SAFETY: zero is a value of each scalar.
    unsafe { T::decode(&mut Decoder { source: Source::Blank(variant) }) }
}

impl<'a> Decoder<'a> {
    pub(super) fn of_results(words: &'a [u64], frame: &'a mut Frame, device: &'a Device) -> Self {
        Self { source: Source::Words(words, Some((frame, device))) }
    }

    pub(super) fn of_samples(sampler: Sampler<'a>) -> Self {
        Self { source: Source::Samples(sampler) }
    }

    /// Runs `decode` on the arguments of a message or a host function.
    pub(crate) fn with<R>(values: &[Constant], decode: impl Fn(&mut Decoder) -> R) -> R {
        let mut words = Words::new();
        values.iter().for_each(|&value| push_scalar(&mut words, value));
        decode(&mut Decoder { source: Source::Words(&words, None) })
    }

    /// The next of those arguments.
    pub fn take<T: Value>(&mut self, _: Slot<T>) -> T {
        // SAFETY: the macro takes the values in the order, and of the types, in which it recorded them.
        unsafe { T::decode(self) }
    }

    pub(super) fn is_sampling(&self) -> bool {
        !matches!(self.source, Source::Words(..))
    }

    #[inline]
    pub(super) fn scalar(&mut self, scalar: Scalar) -> Constant {
        match &mut self.source {
            Source::Words(words, _) => take_scalar(words, scalar),
            Source::Samples(sampler) => sampler.scalar(scalar),
            Source::Blank(_) => Constant::of(scalar, 0),
        }
    }

    /// The number of the variant of an enum that has `count`.
    pub fn variant(&mut self, count: usize) -> usize {
        match &mut self.source {
            Source::Words(words, _) => take_scalar(words, Scalar::U32).bits() as usize,
            Source::Samples(sampler) => sampler.pick(count),
            Source::Blank(variant) => std::mem::take(variant),
        }
    }

    /// Passes over a field of another variant.
    pub fn skip<T: Value>(&mut self) {
        fn word_count(ty: &Ty) -> usize {
            match ty {
                Ty::Scalar(scalar) => forall_runtime::word_count(&(*scalar).into()),
                Ty::Array { rank, .. } => 2 + 2 * rank,
                _ if lies_in_memory(ty, Access::Owned) => 2,
                _ => parts_of(ty).map_or(0, |(_, parts)| parts.into_iter().map(word_count).sum()),
            }
        }
        if let Source::Words(words, _) = &mut self.source {
            *words = &words[word_count(&T::ty())..];
        }
    }

    pub(super) fn array<const N: usize>(&mut self) -> (Buffer, Domain<N>, &Device) {
        let Source::Words(words, Some((frame, device))) = &mut self.source else {
            unreachable!("only results have arrays");
        };
        let words = ArrayWords::take(words, N);
        let [start, shape] =
            [words.starts, words.extents].map(|list| std::array::from_fn(|k| list[k] as usize));
        (frame.take(words.slot), Domain { start, shape }, device)
    }
}
