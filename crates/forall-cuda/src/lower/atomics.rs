//! Lowers atomic updates and accumulations.
//!
//! ```text
//! x[i] += v on u32     =>    update(add) p, v                    // one instruction
//! x[i] *= v            =>    loop { old = *p; compare_exchange(p, old, old * v) }
//! x[i] += v on u128    =>    two 64-bit updates, with a carry
//! ```
//!
//! The hardware's instruction is used only where it gives Rust's result. A compare-and-swap loop is
//! correct for any operation. Memory that is private to the thread needs only a load and a store.

use forall_gpu::lowering::integers::update_by_words;
use forall_ir::{BinaryOp, Class, GpuId, MachineOp, Op, Precision, ReadKind, Scalar, Term};

use super::addresses::offset;
use super::memory::{read, write};
use super::{assembly, id, intrinsic, shuffle};
use crate::card::WARP_SIZE;

/// 2^-100. In the device's memory, the atomic `f32` addition flushes subnormal numbers to zero. That
/// is harmless for a term at least this large: a subnormal element would be rounded away, and the
/// sum cannot be subnormal.
const LEAST_SAFE_TERM: f64 = 1.0 / (1_u128 << 100) as f64;

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Thread,
    Group,
    Device,
    /// One of the last two.
    Any,
}

/// The address of an element.
#[derive(Clone, Copy)]
pub struct Cell<'t> {
    pub pointer: Term<'t>,
    pub space: Space,
}

/// Adds each `f32` to its cell in the device's memory, with one test for tiny terms.
pub fn add_batch<'t>(sums: &[(Cell<'t>, Term<'t>)]) {
    let sizes = sums.iter().map(|sum| sum.1.abs());
    let Some(least) = sizes.reduce(|a, b| assembly("min.f32 $0, $1, $2;", &[a, b], Scalar::F32))
    else {
        return;
    };
    let with_care = || sums.iter().for_each(|&(cell, term)| cell.accumulate(BinaryOp::Add, term));
    if sums.len() == 1 {
        return with_care();
    }
    let at_once = || sums.iter().for_each(|&(cell, term)| _ = cell.add_flushing(term));
    least.terms.either(least.ge(LEAST_SAFE_TERM), at_once, || rarely(least, with_care));
}

fn rarely(like: Term, build: impl FnOnce()) {
    like.terms.effect(Op::Machine(MachineOp::Cold), &[]);
    build();
}

impl<'t> Cell<'t> {
    /// Compare-and-swap: writes `new` if the element has the bits of `expected`, and returns the
    /// old value.
    pub fn exchange(&self, expected: Term<'t>, new: Term<'t>) -> Term<'t> {
        if self.space == Space::Thread {
            return self
                .change(new.scalar(), |old| old.unless(old.bits().eq(expected.bits()), new));
        }
        let args = [self.pointer, expected.bits(), new.bits()];
        new.terms
            .value(Op::Machine(MachineOp::CompareExchange), &args, new.scalar().unsigned())
            .read_as(new.scalar())
    }

    fn change(&self, scalar: Scalar, change: impl FnOnce(Term<'t>) -> Term<'t>) -> Term<'t> {
        if self.space == Space::Thread {
            let old = read(self.pointer, ReadKind::Private, scalar);
            write(self.pointer, change(old));
            return old;
        }
        let terms = self.pointer.terms;
        let seen = read(self.pointer, ReadKind::Atomic, scalar.unsigned()).variable();
        let is_stale = terms.constant(true).variable();
        terms.repeat(
            || is_stale.get(),
            || {
                let old = seen.get();
                let new = change(old.read_as(scalar)).bits();
                terms.when(new.ne(old), || seen.set(self.exchange(old, new)));
                is_stale.set(seen.get().ne(old));
            },
        );
        seen.get().read_as(scalar)
    }

    /// The hardware's `f32` addition. LLVM 23 would make a compare-and-swap loop of its own operation, since this one flushes.
    fn add_flushing(&self, term: Term<'t>) -> Term<'t> {
        let text = match self.space {
            Space::Device => {
                "{ .reg .u64 place; cvta.to.global.u64 place, $1; atom.global.add.f32 $0, [place], $2; }"
            }
            Space::Thread | Space::Group | Space::Any => "atom.add.f32 $0, [$1], $2;",
        };
        assembly(text, &[self.pointer, term], Scalar::F32)
    }

    /// If the whole warp has come here, with one address, it combines its terms, and one thread accumulates them.
    pub fn accumulate_as_a_warp(&self, op: BinaryOp, term: Term<'t>) {
        let (terms, total) = (term.terms, term.variable());
        let (is_mine, all_lanes) = (terms.constant(true).variable(), terms.number(Scalar::U32, -1));
        let present =
            terms.value(Op::Machine(MachineOp::Assembly("activemask.b32 $0;")), &[], Scalar::U32);
        terms.when(present.eq(all_lanes), || {
            let address =
                terms.value(Op::Machine(MachineOp::AddressBits), &[self.pointer], Scalar::U64);
            let is_first = |word: Term<'t>| {
                word.eq(shuffle(
                    "llvm.nvvm.shfl.sync.idx.i32",
                    word,
                    word.terms.number(Scalar::U32, 0),
                ))
            };
            let is_same = address.words(Scalar::U32).into_iter().map(is_first).reduce(|a, b| a & b);
            let votes = [all_lanes, is_same.expect("an address has words")];
            terms.when(intrinsic(terms, "llvm.nvvm.vote.all.sync", &votes, Scalar::Bool), || {
                let join = |own: Term<'t>, step: u32| {
                    let mask = terms.number(Scalar::U32, 1 << step);
                    let words = own.words(Scalar::U32).into_iter();
                    let words: Vec<Term> = words
                        .map(|word| shuffle("llvm.nvvm.shfl.sync.bfly.i32", word, mask))
                        .collect();
                    own.binary(
                        op.combiner().expect("it accumulates"),
                        Term::from_words(&words, own.scalar()),
                    )
                };
                total.set((0..WARP_SIZE.ilog2()).fold(term, join));
                is_mine.set(id(terms, GpuId::Lane).eq(0));
            });
        });
        terms.when(is_mine.get(), || self.accumulate(op, total.get()));
    }

    pub fn fetch(&self, op: BinaryOp, value: Term<'t>) -> Term<'t> {
        let terms = value.terms;
        let scalar = value.scalar();
        let (op, value) = if op == BinaryOp::Sub { (BinaryOp::Add, -value) } else { (op, value) };
        let in_hardware =
            || terms.value(Op::Machine(MachineOp::Update(op)), &[self.pointer, value], scalar);
        let in_a_loop = || self.change(scalar, |old| old.binary(op, value));
        match (scalar.class(), op) {
            _ if self.space == Space::Thread || scalar.bits() < 32 => in_a_loop(),
            (Class::Float(Precision::Single), BinaryOp::Add) if self.space == Space::Group => {
                in_hardware()
            }
            (Class::Float(Precision::Single), BinaryOp::Add) => {
                let old = value.variable();
                terms.either(
                    value.abs().ge(LEAST_SAFE_TERM),
                    || old.set(self.add_flushing(value)),
                    || rarely(value, || old.set(in_a_loop())),
                );
                old.get()
            }
            (Class::Float(Precision::Double), BinaryOp::Add) => in_hardware(),
            (Class::Float(_), BinaryOp::And) => self.fetch(op, value.bits()).read_as(scalar),
            (Class::Float(Precision::Single | Precision::Double), _) => in_a_loop(),
            (
                Class::Bool | Class::Signed | Class::Unsigned,
                BinaryOp::Add
                | BinaryOp::And
                | BinaryOp::Or
                | BinaryOp::Xor
                | BinaryOp::Min
                | BinaryOp::Max,
            ) => in_hardware(),
            (
                Class::Bool | Class::Signed | Class::Unsigned,
                BinaryOp::Sub
                | BinaryOp::Mul
                | BinaryOp::Div
                | BinaryOp::Rem
                | BinaryOp::Shl
                | BinaryOp::Shr,
            ) => in_a_loop(),
        }
    }

    pub fn accumulate(&self, op: BinaryOp, value: Term<'t>) {
        if self.space == Space::Thread || value.scalar().bits() <= 64 {
            self.fetch(op, value);
            return;
        }
        update_by_words(op, value, Scalar::U64, |k, op, word| {
            let bytes = word.terms.constant(8 * k).value;
            let pointer = word.terms.build(|builder| offset(builder, self.pointer.value, bytes));
            Self { pointer, ..*self }.fetch(op, word)
        });
    }
}
