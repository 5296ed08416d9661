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

use forall_gpu::lowering::floats::magnitude;
use forall_gpu::lowering::integers::update_by_words;
use forall_ir::{BinaryOp, Class, MachineOp, Op, Precision, ReadKind, Scalar, Term};

use super::addresses::offset;
use super::memory::{read, write};

/// The bits of 2^-100. The hardware's atomic `f32` addition flushes subnormal numbers to zero. That
/// is harmless for a term at least this large: a subnormal element would be rounded away, and the
/// sum cannot be subnormal.
const LEAST_SAFE_TERM: i128 = (127 - 100) << 23;

/// The address of an element, and whether other threads can access it.
pub struct Cell<'t> {
    pub pointer: Term<'t>,
    pub is_shared: bool,
}

impl<'t> Cell<'t> {
    /// Compare-and-swap: writes `new` if the element has the bits of `expected`, and returns the
    /// old value.
    pub fn exchange(&self, expected: Term<'t>, new: Term<'t>) -> Term<'t> {
        if !self.is_shared {
            return self
                .change(new.scalar(), |old| old.unless(old.bits().eq(expected.bits()), new));
        }
        let args = [self.pointer, expected.bits(), new.bits()];
        new.terms
            .value(Op::Machine(MachineOp::CompareExchange), &args, new.scalar().unsigned())
            .read_as(new.scalar())
    }

    fn change(&self, scalar: Scalar, change: impl FnOnce(Term<'t>) -> Term<'t>) -> Term<'t> {
        if !self.is_shared {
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

    pub fn fetch(&self, op: BinaryOp, value: Term<'t>) -> Term<'t> {
        let terms = value.terms;
        let scalar = value.scalar();
        let (op, value) = if op == BinaryOp::Sub { (BinaryOp::Add, -value) } else { (op, value) };
        let in_hardware =
            || terms.value(Op::Machine(MachineOp::Update(op)), &[self.pointer, value], scalar);
        let in_a_loop = || self.change(scalar, |old| old.binary(op, value));
        match (scalar.class(), op) {
            _ if !self.is_shared || scalar.bits() < 32 => in_a_loop(),
            (Class::Float(Precision::Single), BinaryOp::Add) => {
                let old = value.variable();
                terms.either(
                    magnitude(value).ge(LEAST_SAFE_TERM),
                    || old.set(in_hardware()),
                    || old.set(in_a_loop()),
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
        if !self.is_shared || value.scalar().bits() <= 64 {
            self.fetch(op, value);
            return;
        }
        update_by_words(op, value, Scalar::U64, |k, op, word| {
            let bytes = word.terms.constant(8 * k).value;
            let pointer = word.terms.build(|builder| offset(builder, self.pointer.value, bytes));
            Self { pointer, is_shared: true }.fetch(op, word)
        });
    }
}
