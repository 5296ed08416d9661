//! Plain calls. Vector code makes one for each lane that runs, lowest first.

use forall_ir::analysis::Aliases;
use forall_ir::{
    BinaryOp, Borrowed, CompareOp, Function, Inst, MachineOp, Op, ReadKind, Scalar, Type, Value,
};
use forall_runtime::{ALIGNMENT, word_count};
use rustc_hash::FxHashSet;

use super::Codegen;
use crate::abi::{FINISHED, PLAIN_SYMBOL, PlainSite};

/// The parameters, locals and tables that a plain call may borrow.
pub fn lent_arrays(function: &Function) -> FxHashSet<Value> {
    let mut handles = Vec::new();
    function.body.walk(&mut |inst| handles.extend(inst.borrows().map(|borrowed| borrowed.array)));
    if handles.is_empty() {
        return FxHashSet::default();
    }
    let aliases = Aliases::new(function);
    handles.into_iter().flat_map(|handle| aliases.origins(handle)).collect()
}

/// Memory holds a `bool` as a byte.
fn stored(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool { Scalar::U8 } else { scalar }
}

impl Codegen<'_> {
    /// Or anything else that `calls_rust`.
    pub(super) fn plain_call(&mut self, inst: &Inst) {
        let (fails, results) = match self.lanes {
            Some(_) => self.call_for_each_lane(inst),
            None => {
                let lane = self.lane_number(0);
                self.call_for_lane(inst, lane)
            }
        };
        self.fail_if(fails, None, &[]);
        self.bind(&inst.results, &results);
    }

    /// Returns the mask of the lane that has failed, if one has, and the results as vectors.
    fn call_for_each_lane(&mut self, inst: &Inst) -> (Value, Vec<Value>) {
        let scalars: Vec<Scalar> =
            inst.results.iter().map(|&result| self.old.values.scalar(result)).collect();
        let mut places = Vec::new();
        for &scalar in &scalars {
            // The lanes that do not run need some value too.
            let place = self.scratch(scalar.bytes() * self.width() as usize);
            let zeros = self.builder.zero(&self.vector_type(stored(scalar)));
            self.builder.effect(Op::Machine(MachineOp::Write), &[place, zeros]);
            places.push(place);
        }
        let (zero, width) = (self.lane_number(0), self.lane_number(self.width()));
        let active = self.active();
        let failed = self.builder.variable_of(width);
        self.count(zero, width, |this, lane| {
            let first = this.builder.get(failed);
            let is_active = active.map(|active| this.extract(active, lane));
            let none_failed = this.builder.compare(CompareOp::Eq, first, width);
            let runs = this.both(is_active, none_failed);
            this.when(runs, |this| {
                let (fails, results) = this.call_for_lane(inst, lane);
                this.when(fails, |this| this.builder.set(failed, lane));
                for ((&place, &scalar), result) in places.iter().zip(&scalars).zip(results) {
                    let size = this.builder.index(scalar.bytes());
                    let pointer = this.element_pointer(place, lane, size);
                    let value = this.builder.cast(result, stored(scalar));
                    this.builder.effect(Op::Machine(MachineOp::Write), &[pointer, value]);
                }
            });
        });
        let read = |(place, scalar): (Value, Scalar)| {
            let ty = self.vector_type(stored(scalar));
            let lanes = self.machine(MachineOp::Read(ReadKind::Private), &[place], ty);
            match scalar {
                Scalar::Bool => self.builder.compare_with(CompareOp::Ne, lanes, 0),
                _ => lanes,
            }
        };
        let results = places.into_iter().zip(scalars).map(read).collect();
        let first = self.builder.get(failed);
        let iota = self.iota(Scalar::U32);
        let first = self.splat(first);
        (self.builder.compare(CompareOp::Eq, iota, first), results)
    }

    /// Returns whether the call has failed, and its results.
    fn call_for_lane(&mut self, inst: &Inst, lane: Value) -> (Value, Vec<Value>) {
        let mut inputs: Vec<Value> =
            inst.borrows().map(|borrowed| self.borrowed_address(&borrowed, lane)).collect();
        let scalars = inst.unborrowed_args();
        inputs.extend(scalars.iter().map(|&scalar| self.in_lane(scalar, lane)));
        let mut contents = self.words(&inputs);
        let types = self.old.values.types(&inst.results);
        let input_words = contents.len();
        let output_words = types.iter().map(word_count).sum();
        // Rust takes no slice of bytes that are not initialized.
        contents.extend(std::iter::repeat_n(self.builder.index(0), output_words));
        let words = self.scratch(8 * contents.len());
        self.write_words(words, 0, &contents);

        let number = self.builder.index(self.manifest.plain_calls.len());
        self.manifest.plain_calls.push(PlainSite {
            op: inst.op.clone(),
            input_words,
            output_words,
        });
        let args = [self.entry.workspace, number, words];
        let status = self.machine(MachineOp::Extern(PLAIN_SYMBOL), &args, Scalar::U32.into());
        let fails = self.builder.compare_with(CompareOp::Ne, status, FINISHED.into());
        (fails, self.read_words(words, input_words, types))
    }

    fn borrowed_address(&mut self, borrowed: &Borrowed, lane: Value) -> Value {
        let mut pointer = self.parts(borrowed.array)[1];
        if let Some(spacing) = self.spacing_of_lanes(borrowed.array) {
            pointer = self.element_pointer(pointer, lane, spacing);
        }
        let Some([first, _]) = borrowed.window else {
            return pointer;
        };
        let first = self.in_lane(first, lane);
        let size = self.builder.index(self.old.values.array(borrowed.array).element_bytes);
        self.element_pointer(pointer, first, size)
    }

    fn element_pointer(&mut self, start: Value, number: Value, size: Value) -> Value {
        let number = self.builder.cast(number, Scalar::U64);
        let bytes = self.builder.mul(number, size);
        self.offset(start, bytes)
    }

    /// The size of a private array of which each lane has its own in one piece, to lend it.
    pub(super) fn spacing_of_lanes(&mut self, array: Value) -> Option<Value> {
        self.lanes.as_ref().filter(|lanes| lanes.shapes.is_in_one_piece(array))?;
        let ty = self.old.values.array(array);
        let parts = self.parts(array);
        let size = self.builder.index(ty.element_bytes);
        Some(self.builder.product(&[&[size], &parts[2 + ty.rank..]].concat()))
    }

    /// Memory for a local that Rust gets a reference to. Its type may ask for any alignment that
    /// divides its size, and the stack gives only 16 bytes.
    pub(super) fn aligned_scratch(&mut self, bytes: usize) -> Value {
        let start = self.scratch(bytes.saturating_add(ALIGNMENT));
        let address = self.machine(MachineOp::AddressBits, &[start], Type::INDEX);
        let zero = self.builder.index(0);
        let negated = self.builder.sub(zero, address);
        let gap = self.builder.binary_with(BinaryOp::And, negated, ALIGNMENT as i128 - 1);
        self.offset(start, gap)
    }
}
