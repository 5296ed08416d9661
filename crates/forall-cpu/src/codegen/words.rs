//! Reads and writes values in the format of `forall_runtime`'s words.

use forall_ir::{BinaryOp, CompareOp, MachineOp, Op, ReadKind, Scalar, Type, Value};

use super::Codegen;

fn words_of(ty: &Type) -> usize {
    ty.scalar().map_or(1, |scalar| scalar.bytes().div_ceil(8))
}

impl Codegen<'_> {
    fn word_pointer(&mut self, words: Value, at: usize) -> Value {
        let bytes = self.builder.index(8 * at);
        self.offset(words, bytes)
    }

    pub(super) fn read_word(&mut self, words: Value, at: usize, ty: Type, kind: ReadKind) -> Value {
        let pointer = self.word_pointer(words, at);
        let Some(scalar) = ty.scalar() else {
            return self.machine(MachineOp::Read(kind), &[pointer], ty);
        };
        let mut bits = self.machine(MachineOp::Read(kind), &[pointer], Type::INDEX);
        if words_of(&ty) == 2 {
            let high = self.read_word(words, at + 1, Type::INDEX, kind);
            let [low, high] = [bits, high].map(|half| self.builder.cast(half, Scalar::U128));
            let high = self.builder.binary_with(BinaryOp::Shl, high, 64);
            bits = self.builder.binary(BinaryOp::Or, low, high);
        }
        if scalar == Scalar::Bool {
            return self.builder.compare_with(CompareOp::Ne, bits, 0);
        }
        let bits = self.builder.cast(bits, scalar.unsigned());
        self.builder.bitcast(bits, scalar)
    }

    pub(super) fn read_words(
        &mut self,
        words: Value,
        mut at: usize,
        types: Vec<Type>,
    ) -> Vec<Value> {
        let read = |ty: Type| {
            at += words_of(&ty);
            self.read_word(words, at - words_of(&ty), ty, ReadKind::Private)
        };
        types.into_iter().map(read).collect()
    }

    pub(super) fn read_values(&mut self, words: Value, at: usize, old: &[Value]) {
        let parts = self.read_words(words, at, self.all_part_types(old));
        self.bind(old, &parts);
    }

    /// The words that hold some new values.
    pub(super) fn words(&mut self, values: &[Value]) -> Vec<Value> {
        let mut words = Vec::new();
        for &value in values {
            let bits = match self.builder.values.ty(value).scalar() {
                None => {
                    words.push(value);
                    continue;
                }
                Some(Scalar::Bool) => value,
                Some(scalar) => self.builder.bitcast(value, scalar.unsigned()),
            };
            words.push(self.builder.cast(bits, Scalar::U64));
            if words_of(self.builder.values.ty(value)) == 2 {
                let high = self.builder.binary_with(BinaryOp::Shr, bits, 64);
                words.push(self.builder.cast(high, Scalar::U64));
            }
        }
        words
    }

    pub(super) fn write_words(&mut self, words: Value, at: usize, values: &[Value]) {
        for (at, word) in (at..).zip(self.words(values)) {
            let pointer = self.word_pointer(words, at);
            self.builder.effect(Op::Machine(MachineOp::Write), &[pointer, word]);
        }
    }

    pub(super) fn write_values(&mut self, words: Value, at: usize, old: &[Value]) {
        let parts = self.parts_for(old, old);
        self.write_words(words, at, &parts);
    }
}
