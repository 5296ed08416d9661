//! Builds Rust values from a kernel's words, or out of zeros.

use forall_ir::{Constant, Fault, Scalar};
use forall_lower::{Access, Literal, Returned, Ty, lies_in_memory, parts_of};
use forall_runtime::{ArrayWords, Buffer, Frame, Words, push_scalar, take_scalar};

use super::pools::{WORDS_OF_A_POOL, take_vector};
use super::referents::{Referents, forget_returned, refuse};
use super::vectors::{copied, fetched};
use crate::private::Slot;
use crate::{Device, Domain, Value};

pub struct Decoder<'a> {
    words: &'a [u64],
    source: Source<'a>,
    /// Made when first needed, since the result of every call is decoded too.
    referents: Option<Referents>,
}

/// Where arrays come from.
enum Source<'a> {
    /// The arguments of a message or a host function have none.
    Scalars,
    /// With the place for why a vector could not be copied out.
    Results(&'a mut Frame, &'a Device, &'a mut Option<Fault>),
    /// The addresses of those that a plain call borrows. Its words have positions in this list.
    Lent(&'a [u64]),
    /// There are no words either: all is zeros, but for the number of the next variant.
    Blank(usize),
}

/// Looks at a value of zeros and first variants. The outermost enum has `variant`.
pub fn with_blank<T: Value, R>(variant: usize, look: impl FnOnce(&T) -> R) -> R {
    let mut decoder = Decoder::new(&[], Source::Blank(variant));
    // SAFETY: zero is a value of each scalar, and the decoder keeps what references point to.
    look(&unsafe { T::decode(&mut decoder) })
}

/// The value itself, of a plain type.
pub fn blank<T: Value>(variant: usize) -> T {
    // SAFETY: zero is a value of each scalar.
    unsafe { T::decode(&mut Decoder::new(&[], Source::Blank(variant))) }
}

impl<'a> Decoder<'a> {
    #[inline]
    fn new(words: &'a [u64], source: Source<'a>) -> Self {
        Self { words, source, referents: None }
    }

    pub(super) fn referents(&mut self) -> &mut Referents {
        self.referents.get_or_insert_default()
    }

    #[inline]
    pub(super) fn of_results(
        words: &'a [u64],
        frame: &'a mut Frame,
        device: &'a Device,
        failure: &'a mut Option<Fault>,
    ) -> Self {
        Self::new(words, Source::Results(frame, device, failure))
    }

    /// Runs `decode` on the arguments of a message or a host function.
    pub(crate) fn with<R>(values: &[Constant], decode: impl Fn(&mut Decoder) -> R) -> R {
        let mut words = Words::new();
        values.iter().for_each(|&value| push_scalar(&mut words, value));
        decode(&mut Decoder::new(&words, Source::Scalars))
    }

    /// Makes a plain call. `forall_lower`'s `plain` is the other side of its convention.
    ///
    /// # Safety
    /// The addresses and the words are the arguments that `call` decodes.
    pub(crate) unsafe fn lending(
        addresses: &[u64],
        words: &[u64],
        call: unsafe fn(&mut Decoder) -> Literal,
    ) -> Returned {
        forget_returned();
        let mut decoder = Decoder::new(words, Source::Lent(addresses));
        // SAFETY: the caller's promise. The call has ended when its referents are read.
        let (value, changed) = unsafe { (call(&mut decoder), decoder.referents().hand_back()) };
        let value = match value {
            Literal::Address(address) => {
                address.wrapping_sub(decoder.referents().first_written()).literal()
            }
            value => value,
        };
        Returned { value, changed }
    }

    /// The next of those arguments.
    pub fn take<T: Value>(&mut self, _: Slot<T>) -> T {
        // SAFETY: the macro takes the values in the order, and of the types, in which it recorded them.
        unsafe { T::decode(self) }
    }

    pub(super) fn is_blank(&self) -> bool {
        matches!(self.source, Source::Blank(_))
    }

    #[inline]
    pub(super) fn scalar(&mut self, scalar: Scalar) -> Constant {
        if self.is_blank() { Constant::of(scalar, 0) } else { take_scalar(&mut self.words, scalar) }
    }

    fn index(&mut self) -> usize {
        self.scalar(Scalar::U64).bits() as usize
    }

    /// The number of an enum's variant.
    pub fn variant(&mut self) -> usize {
        match &mut self.source {
            Source::Blank(variant) => std::mem::take(variant),
            _ => self.scalar(Scalar::U32).bits() as usize,
        }
    }

    /// Passes over a field of another variant.
    pub fn skip<T: Value>(&mut self) {
        if !self.is_blank() {
            self.words =
                &self.words[word_count(&T::ty(), matches!(self.source, Source::Lent(_)))..];
        }
    }

    /// The address of an array that a plain call borrows.
    pub(super) fn lent<T>(&self, number: usize) -> *mut T {
        let Source::Lent(addresses) = self.source else {
            unreachable!("only a plain call borrows arrays");
        };
        let address = std::ptr::with_exposed_provenance_mut::<T>(addresses[number] as usize);
        let address = if size_of::<T>() == 0 { std::ptr::dangling_mut() } else { address };
        if !address.is_aligned() {
            refuse("borrow local values of this alignment");
        }
        address
    }

    pub(super) fn slice<T>(&mut self) -> *mut [T] {
        let [number, offset, len] = [(); 3].map(|()| self.index());
        let first = if len == 0 {
            std::ptr::dangling_mut()
        } else {
            self.lent::<T>(number).wrapping_add(offset)
        };
        std::ptr::slice_from_raw_parts_mut(first, len)
    }

    /// # Safety
    /// The next words are those of a vector of `T`s.
    pub(super) unsafe fn vector<T: Value>(&mut self) -> Vec<T> {
        if self.is_blank() {
            return Vec::new();
        }
        if let Source::Results(frame, device, failure) = &mut self.source {
            // SAFETY: the caller's promise.
            let vector =
                unsafe { fetched(take_vector(&mut self.words), &mut self.words, frame, device) };
            return vector.map_err(|fault| **failure = Some(fault)).unwrap_or_default();
        }
        let elements = self.slice::<T>();
        if self.index() == Access::Mutable as usize {
            self.referents().add_array(
                elements.cast(),
                elements.len() * size_of::<T>(),
                vec![elements.len()],
            );
        }
        // SAFETY: the kernel has lent them.
        unsafe { copied(elements.cast(), elements.len()) }
            .unwrap_or_else(|fault| std::panic::resume_unwind(Box::new(fault)))
    }

    /// What a reference points to. It lives as long as the decoder.
    ///
    /// # Safety
    /// As `Value::decode`.
    pub(super) unsafe fn referent<T: Value>(&mut self, is_mutable: bool) -> *mut T {
        let is_written = is_mutable && self.scalar(Scalar::Bool).is_true();
        if T::CONTENTS.is_large() && !self.is_blank() {
            let number = self.index();
            let lent = self.lent(number);
            return self.referents().note(lent, is_written);
        }
        if !is_written && !self.is_blank() {
            // SAFETY: the caller's promise.
            return unsafe { T::lend(self) };
        }
        // SAFETY: as above.
        let value = unsafe { T::decode(self) };
        self.referents().add(value, is_written)
    }

    /// For the results of a call: what `make` gives for the next array, after which it skips some words. A fault is noted.
    #[cfg(feature = "ndarray")]
    pub(super) fn result<R>(
        &mut self,
        rank: usize,
        skipped: usize,
        make: impl FnOnce(ArrayWords, &mut Frame) -> Result<R, Fault>,
    ) -> Option<Option<R>> {
        let Source::Results(frame, _, failure) = &mut self.source else { return None };
        let words = ArrayWords::take(&mut self.words, rank);
        self.words = &self.words[skipped..];
        Some(make(words, frame).map_err(|fault| **failure = Some(fault)).ok())
    }

    /// For a plain call: the first element of the next array, its shape, and how it may be used.
    #[cfg(feature = "ndarray")]
    pub(super) fn lent_array<T, const N: usize>(&mut self) -> (*mut T, [usize; N], Access) {
        let words = ArrayWords::take(&mut self.words, N);
        let shape = std::array::from_fn(|axis| words.extents[axis] as usize);
        let first = if shape.contains(&0) {
            std::ptr::dangling_mut()
        } else {
            self.lent(words.slot as usize)
        };
        (
            first,
            shape,
            if words.address == Access::Mutable as u64 { Access::Mutable } else { Access::Shared },
        )
    }

    /// # Safety
    /// The next words are those of an array of `T`s.
    pub(super) unsafe fn array<T, const N: usize>(&mut self) -> (Buffer, Domain<N>, Device) {
        let words = ArrayWords::take(&mut self.words, N);
        let [start, shape]: [[usize; N]; 2] =
            [words.starts, words.extents].map(|list| std::array::from_fn(|k| list[k] as usize));
        if let Source::Results(frame, device, _) = &mut self.source {
            return (frame.take(words.slot), Domain { start, shape }, device.clone());
        }
        let len = shape.iter().fold(1, |len: usize, &extent| len.saturating_mul(extent));
        let first =
            if len == 0 { std::ptr::dangling_mut() } else { self.lent::<T>(words.slot as usize) };
        // SAFETY: the array has these elements, until the call has returned.
        let elements = unsafe { std::slice::from_raw_parts(first, len) };
        if words.address == Access::Mutable as u64 {
            self.referents().add_array(
                first.cast(),
                size_of_val(elements),
                [start, shape].concat(),
            );
        }
        // Safe code can keep an array that it owns or has by `&mut`, so that one must own its memory.
        let buffer = match words.address == Access::Shared as u64 {
            // SAFETY: it is only read, and does not outlast the call.
            true => unsafe { Buffer::borrowing(elements) },
            false => {
                // SAFETY: the slice has these bytes.
                unsafe { Buffer::copy_for(align_of::<T>(), first.cast(), size_of_val(elements)) }
                    .unwrap_or_else(|fault| std::panic::resume_unwind(Box::new(fault)))
            }
        };
        (buffer, Domain { start, shape }, Device::cpu())
    }
}

/// `is_lent` says that it is an argument of a plain call.
fn word_count(ty: &Ty, is_lent: bool) -> usize {
    let word_count = |ty: &Ty| word_count(ty, is_lent);
    match ty {
        Ty::Vector(_) if is_lent => 4,
        _ if let Some((_, rank)) = ty.as_ndarray() => 3 + 2 * rank,
        Ty::Scalar(scalar) => forall_runtime::word_count(&(*scalar).into()),
        Ty::Array { rank, .. } => 2 + 2 * rank,
        Ty::Vector(element) => {
            WORDS_OF_A_POOL
                + element
                    .pools()
                    .into_iter()
                    .map(|pool| word_count(&Ty::Vector(Box::new(pool.clone()))))
                    .sum::<usize>()
        }
        Ty::Ref { target, .. } if matches!(**target, Ty::Slice(_)) => 3,
        Ty::Ref { target, mutable } => {
            usize::from(*mutable) + if target.is_large() { 1 } else { word_count(target) }
        }
        _ if lies_in_memory(ty, Access::Owned) => 2,
        _ => parts_of(ty).map_or(0, |(_, parts)| parts.into_iter().map(word_count).sum()),
    }
}

/// Adds the variant of each enum in a result whose payload has floats, with the place of its word.
pub fn add_float_variants(ty: &Ty, words: &[u64], mut at: usize, found: &mut Vec<(usize, u64)>) {
    let Some((_, parts)) =
        parts_of(ty).filter(|_| ty.has_floats() && !lies_in_memory(ty, Access::Owned))
    else {
        return;
    };
    let variant = matches!(ty, Ty::Enum(_)).then(|| (at, words[at]));
    for (number, part) in (0..).zip(parts) {
        if variant.is_none_or(|(_, variant)| number == variant + 1) && part.has_floats() {
            found.extend(variant);
            add_float_variants(part, words, at, found);
        }
        at += word_count(part, false);
    }
}
