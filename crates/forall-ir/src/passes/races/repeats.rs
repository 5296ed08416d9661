//! Checks that the iterations that store to one element all store the same bits.
//!
//! Only the element's owner stores. The others cannot wait for its value, since a GPU promises no progress to
//! a thread that waits. So they *record* their bits: a plane has the union of their ones and the union of
//! their zeros. An owner that stores again records what it overwrites. After the loop, the record of each
//! shared element must agree with what the element holds.
//!
//! For the report, a record also has the bits of the first to write to it. A second plane has that one's
//! stamp, and the stamp of the first to differ from it.

use super::hazards::{Cells, Hazard};
use super::stamps::{Iteration, Place, SHARED, report, shown};
use crate::analysis::Access;
use crate::{Atomic, BinaryOp, Forall, Message, Op, Rewriter, Scalar, Shared, Term, Terms, Value};

/// How many words each plane has for one scalar.
pub fn record_words(scalar: Scalar) -> [usize; 2] {
    [3 * scalar.bytes().div_ceil(4), 2]
}

/// The record of one scalar.
pub struct Record<'a, 't> {
    pub planes: [Term<'t>; 2],
    pub place: &'a Place,
    pub scalar: Scalar,
}

impl<'t> Record<'_, 't> {
    /// The leading arguments of an access to a word.
    fn word(&self, plane: usize, word: usize) -> Vec<Term<'t>> {
        let terms = self.planes[0].terms;
        let (&cell, element) = self.place.indices.split_last().expect("it has a cell");
        let word = terms.of(cell) * record_words(self.scalar)[plane] as i128 + word as i128;
        let element = element.iter().map(|&index| terms.of(index));
        [self.planes[plane]].into_iter().chain(element).chain([word]).collect()
    }

    fn load(&self, plane: usize, word: usize, scalar: Scalar) -> Term<'t> {
        self.planes[0].terms.value(Op::Load(0), &self.word(plane, word), scalar)
    }

    /// Whether the unions have bits that `bits` lacks, and the reverse. `visit` gives a word of the unions,
    /// from its number and what these bits add to it.
    fn compare(
        &self,
        bits: Term<'t>,
        visit: impl Fn(usize, Term<'t>) -> Term<'t>,
    ) -> [Term<'t>; 2] {
        let words = bits.words(Scalar::U32).into_iter().flat_map(|word| [word, !word]);
        let gaps = words.enumerate().map(|(k, own)| {
            let union = visit(k, own);
            [union & !own, own & !union]
        });
        gaps.reduce(|a, b| [a[0] | b[0], a[1] | b[1]]).expect("it has a word").map(|gap| gap.ne(0))
    }

    /// `own` is the stamp of the store.
    pub fn add(&self, bits: Term<'t>, own: Term<'t>) {
        let terms = bits.terms;
        let [differs, is_new] = self.compare(bits, |k, word| {
            let or = Op::Atomic(0, Atomic::Fetch(BinaryOp::Or));
            terms.value(or, &[self.word(0, k), vec![word]].concat(), Scalar::U32)
        });
        let leave_stamp = |word: usize| {
            let args = [self.word(1, word), vec![terms.number(own.scalar(), 0), own]].concat();
            terms.value(Op::Atomic(0, Atomic::CompareExchange), &args, own.scalar()).eq(0)
        };
        terms.when(is_new, || {
            let is_first = leave_stamp(0);
            let words = bits.words(Scalar::U32);
            terms.when(is_first, || {
                for (k, &word) in words.iter().enumerate() {
                    let at = self.word(0, 2 * words.len() + k);
                    terms.effect(Op::Store(0), &[at, vec![word]].concat());
                }
            });
            terms.when(differs & !is_first, || _ = leave_stamp(1));
        });
    }
}

/// What the comparison after a loop needs for one field of one array, as new values.
pub struct Comparison<'a, 'f> {
    pub hazard: &'a Hazard<'f>,
    /// Any store to the field.
    pub store: &'a Access<'f>,
    pub array: Value,
    pub records: [Value; 2],
    pub stamps: [Value; 2],
    pub message: &'a Shared<Message>,
}

impl Comparison<'_, '_> {
    /// Builds the loop that compares each shared element with its record. `iteration` has the loop's bounds.
    pub fn build(&self, rewriter: &mut Rewriter, iteration: &Iteration) {
        let rank = rewriter.old.values.array(self.store.array).rank;
        let fixed = match self.hazard.cells {
            Cells::One => rewriter.values(&self.store.place()[rank..]).to_vec(),
            _ => Vec::new(),
        };
        let (builder, field) = (&mut rewriter.builder, self.store.field);
        let rank = builder.values.array(self.array).rank;
        let inner = &builder.index_bounds(self.array, field)[rank + fixed.len()..];
        // The records are empty if the hazard has not been watched.
        let ends =
            if rank == 0 { vec![builder.index(1)] } else { builder.extents(self.records[0]) };
        let bounds = [vec![builder.index(0); ends.len()], ends.clone()].concat();
        let forall = Forall::internal(ends.len()).with_remark("it compares repeated stores");
        builder.parallel_loop(forall, &bounds, |builder, element| {
            let outer = [&element[..rank], &fixed].concat();
            builder.serial_nest(&outer, inner, &mut |builder, at| {
                let cell = self.hazard.cells.number(builder, self.array, field, &at[rank..]);
                let (indices, shown) =
                    ([&at[..rank], &[cell]].concat(), shown(builder, self.array, at));
                let place = Place { planes: self.stamps, indices, shown };
                self.compare(&Terms::new(builder), at, &place, iteration);
            });
        });
    }

    fn compare<'t>(
        &self,
        terms: &'t Terms<'t>,
        at: &[Value],
        place: &Place,
        iteration: &Iteration,
    ) {
        let bits = terms.build(|builder| builder.load(self.array, self.store.field, at));
        let record = Record {
            planes: self.records.map(|plane| terms.of(plane)),
            place,
            scalar: bits.scalar(),
        };
        let [differs, _] = record.compare(bits, |k, _| record.load(0, k, Scalar::U32));
        terms.when(differs, || {
            let [owner, second] = self
                .stamps
                .map(|plane| terms.build(|builder| builder.load(plane, 0, &place.indices)));
            let [first, other] = [0, 1].map(|word| record.load(1, word, owner.scalar()));
            let words = bits.words(Scalar::U32);
            let agree = words
                .iter()
                .enumerate()
                .map(|(k, word)| word.eq(record.load(0, 2 * words.len() + k, Scalar::U32)));
            let odd = first.unless(agree.fold(other.ne(0), |all, agrees| all & agrees), other);
            terms.when((owner & SHARED).ne(0), || {
                report([odd, owner, second], (place, iteration), self.message);
            });
        });
    }
}
