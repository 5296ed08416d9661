//! Lowers an access to a scalar of any size, in memory that consists of words.
//!
//! ```text
//! v = x[i] on u8       =>    v = (m[i / 4] >> 8 * (i % 4)) as u8
//! v = x[i] on u64      =>    v = m[2 * i] | m[2 * i + 1] << 32
//! atomic x[i] *= v     =>    a compare-and-swap loop on the word
//! ```
//!
//! Where threads can share a word, a narrow store is a compare-and-swap loop too, so that it cannot
//! undo a concurrent write to a neighbouring element.

use forall_gpu::lowering::integers::update_by_words;
use forall_ir::{Atomic, BinaryOp, GpuOp, Op, Scalar, Term, WordAccess};

use super::spaces::Space;

/// The location of one scalar in a space.
pub struct Cell<'a, 't> {
    number: usize,
    space: &'a Space,
    scalar: Scalar,
    /// The index of its first word.
    index: Term<'t>,
    /// The position of its lowest bit, if it is narrower than a word.
    shift: Option<Term<'t>>,
}

impl<'a, 't> Cell<'a, 't> {
    /// `position` is in words, or in scalars if those are narrower.
    pub fn new(number: usize, space: &'a Space, scalar: Scalar, position: Term<'t>) -> Self {
        let per_word = (space.word.bytes() / scalar.bytes()).max(1);
        let shift = (per_word > 1).then(|| {
            ((position & (per_word as i128 - 1)) * (8 * scalar.bytes() as i128)).cast(space.word)
        });
        Self { number, space, scalar, index: position >> i128::from(per_word.ilog2()), shift }
    }

    fn word(&self, access: WordAccess, k: usize, operands: &[Term<'t>]) -> Term<'t> {
        let args = [&[self.index + k as i128], operands].concat();
        self.index.terms.value(Op::Gpu(GpuOp::Word(self.number, access)), &args, self.space.word)
    }

    fn write(&self, k: usize, word: Term<'t>) {
        self.index.terms.effect(
            Op::Gpu(GpuOp::Word(self.number, WordAccess::Write)),
            &[self.index + k as i128, word],
        );
    }

    fn words_of(&self, value: Term<'t>) -> Vec<Term<'t>> {
        if self.space.word.is_float() { vec![value] } else { value.words(self.space.word) }
    }

    fn taken_from(&self, words: &[Term<'t>]) -> Term<'t> {
        match self.shift {
            _ if self.space.word.is_float() => words[0],
            Some(shift) => (words[0] >> shift).read_as(self.scalar),
            None => Term::from_words(words, self.scalar),
        }
    }

    /// Returns `word` with the scalar replaced by `value`. The scalar must fit in one word.
    fn put_into(&self, word: Term<'t>, value: Term<'t>) -> Term<'t> {
        let own = self.words_of(value)[0];
        let mask = self.scalar.unsigned().max();
        self.shift.map_or(own, |shift| {
            word & !(word.terms.constant(mask).cast(self.space.word) << shift) | own << shift
        })
    }

    fn word_count(&self) -> usize {
        self.scalar.bytes().div_ceil(self.space.word.bytes())
    }

    pub fn load(&self) -> Term<'t> {
        self.taken_from(
            &(0..self.word_count())
                .map(|k| self.word(WordAccess::Read, k, &[]))
                .collect::<Vec<_>>(),
        )
    }

    pub fn store(&self, value: Term<'t>) {
        match self.shift {
            Some(_) if self.space.is_atomic => drop(self.update(|_| value)),
            Some(_) => self.write(0, self.put_into(self.word(WordAccess::Read, 0, &[]), value)),
            None => self
                .words_of(value)
                .into_iter()
                .enumerate()
                .for_each(|(k, word)| self.write(k, word)),
        }
    }

    /// Applies `change` to the scalar and returns the old value. In an atomic space the scalar must
    /// fit in one word, which the plan ensures.
    pub fn update(&self, change: impl FnOnce(Term<'t>) -> Term<'t>) -> Term<'t> {
        if !self.space.is_atomic {
            let old = self.load();
            self.store(change(old));
            return old;
        }
        assert_eq!(self.word_count(), 1, "no atomic is this wide");
        let terms = self.index.terms;
        let seen = self.word(WordAccess::Read, 0, &[]).variable();
        let is_stale = terms.constant(true).variable();
        terms.repeat(
            || is_stale.get(),
            || {
                let old = seen.get();
                let new = self.put_into(old, change(self.taken_from(&[old])));
                terms.when(new.ne(old), || {
                    seen.set(self.word(WordAccess::Update(Atomic::CompareExchange), 0, &[old, new]))
                });
                is_stale.set(seen.get().ne(old));
            },
        );
        self.taken_from(&[seen.get()])
    }

    pub fn fetch(&self, op: BinaryOp, value: Term<'t>) -> Term<'t> {
        let is_native = match op {
            BinaryOp::Min | BinaryOp::Max => self.scalar == self.space.word,
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr => false,
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                self.scalar.bits() == self.space.word.bits()
                    && self.scalar.is_float() == self.space.word.is_float()
            }
        };
        match is_native && self.space.is_atomic {
            true => self.taken_from(&[self.word(
                WordAccess::Update(Atomic::Fetch(op)),
                0,
                &self.words_of(value),
            )]),
            false => self.update(|old| old.binary(op, value)),
        }
    }

    pub fn accumulate(&self, op: BinaryOp, value: Term<'t>) {
        if self.word_count() == 1 || !self.space.is_atomic {
            self.fetch(op, value);
            return;
        }
        update_by_words(op, value, self.space.word, |k, op, word| {
            self.word(WordAccess::Update(Atomic::Fetch(op)), k, &[word])
        });
    }
}
