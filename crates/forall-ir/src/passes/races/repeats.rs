//! Checks that the iterations that store to one element all store the same bits.
//!
//! Only the element's owner stores. The others cannot wait for its value, since a GPU promises no progress to
//! a thread that waits. So they *record* their bits, in a plane that has the union of their ones and the union
//! of their zeros. An owner that stores again records what it overwrites. After the loop, the record of each
//! shared element must agree with what the element holds.

use super::hazards::{Cells, Hazard};
use super::planes::for_each_index;
use super::stamps::{Iteration, Place, SHARED, report};
use crate::analysis::Access;
use crate::{Atomic, BinaryOp, Forall, Message, Op, Rewriter, Scalar, Shared, Term, Terms, Value};

/// How many words a record of one scalar has.
pub fn record_words(scalar: Scalar) -> usize {
    2 * scalar.bytes().div_ceil(4)
}

/// Whether `bits` differs from any value in a record. `visit` gives a word of the record, from the
/// arguments that find it and the word that these bits add to it.
fn differs<'t>(
    records: Term<'t>,
    place: &Place,
    bits: Term<'t>,
    visit: impl Fn(&[Term<'t>], Term<'t>) -> Term<'t>,
) -> Term<'t> {
    let terms = bits.terms;
    let (&cell, element) = place.indices.split_last().expect("it has a cell");
    let first = terms.of(cell) * record_words(bits.scalar()) as i128;
    let words = bits.words(Scalar::U32).into_iter().flat_map(|word| [word, !word]);
    let strays = (0..).zip(words).map(|(k, word): (i128, _)| {
        let indices = element.iter().map(|&index| terms.of(index)).chain([first + k]);
        visit(&[records].into_iter().chain(indices).collect::<Vec<_>>(), word) & !word
    });
    strays.reduce(|a, b| a | b).expect("it has a word").ne(0)
}

/// Adds `bits` to an element's record, and gives whether an earlier value there differs.
pub fn record<'t>(records: Term<'t>, place: &Place, bits: Term<'t>) -> Term<'t> {
    differs(records, place, bits, |at, word| {
        let or = Op::Atomic(0, Atomic::Fetch(BinaryOp::Or));
        word.terms.value(or, &[at, &[word]].concat(), Scalar::U32)
    })
}

/// What the comparison after a loop needs for one field of one array, as new values.
pub struct Comparison<'a, 'f> {
    pub hazard: &'a Hazard<'f>,
    /// Any store to the field.
    pub store: &'a Access<'f>,
    pub array: Value,
    pub records: Value,
    pub planes: [Value; 2],
    pub message: &'a Shared<Message>,
}

impl Comparison<'_, '_> {
    /// Builds the loop that compares each shared element with its record. `iteration` has the loop's bounds.
    pub fn build(&self, rewriter: &mut Rewriter, iteration: &Iteration) {
        let rank = rewriter.old.values.array(self.store.array).rank;
        let fixed = match self.hazard.cells {
            Cells::One => rewriter.values(&self.store.indices().expect("a store")[rank..]).to_vec(),
            _ => Vec::new(),
        };
        let builder = &mut rewriter.builder;
        let starts = builder.starts(self.array);
        let rank = starts.len();
        let inner = &builder.index_bounds(self.array, self.store.field)[rank + fixed.len()..];
        // The records are empty if the hazard has not been watched.
        let ends = if rank == 0 { vec![builder.index(1)] } else { builder.extents(self.records) };
        let bounds = [vec![builder.index(0); ends.len()], ends.clone()].concat();
        let forall = Forall::internal(ends.len()).with_remark("it compares repeated stores");
        builder.parallel_loop(forall, &bounds, |builder, element| {
            for_each_index(
                builder,
                inner,
                &[&element[..rank], &fixed].concat(),
                &mut |builder, at| {
                    let cell = self.hazard.cells.number(
                        builder,
                        self.array,
                        self.store.field,
                        &at[rank..],
                    );
                    let mut shown = at.to_vec();
                    shown
                        .iter_mut()
                        .zip(&starts)
                        .for_each(|(at, &start)| *at = builder.add(*at, start));
                    let place = Place {
                        planes: self.planes,
                        indices: [&at[..rank], &[cell]].concat(),
                        shown,
                    };
                    self.compare(&Terms::new(builder), at, &place, iteration);
                },
            );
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
        let read = |at: &[Term<'t>], _| terms.value(Op::Load(0), at, Scalar::U32);
        terms.when(differs(terms.of(self.records), place, bits, read), || {
            let [first, second] = self
                .planes
                .map(|plane| terms.build(|builder| builder.load(plane, 0, &place.indices)));
            terms.when((first & SHARED).ne(0), || {
                report([second, first, first], (place, iteration), self.message);
            });
        });
    }
}
