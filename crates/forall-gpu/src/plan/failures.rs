//! Lowers panics for a GPU, which cannot unwind and must not trap.
//!
//! ```text
//! check ok, "message", x    =>    try {
//! ..                                  if !ok { details = (site, x); has_failed = true; leave }
//!                                     ..
//!                                 }
//!                                 if has_failed { write the details to the error record }
//! ```
//!
//! `Leave` jumps to the end of the enclosing `Try`, so nothing that the check guards runs.
//!
//! The *error record* is an array of words: `FAILED_LAUNCH`, `EARLIEST`, `REPORT_COUNT`, and the
//! entries from `REPORTS` on. A thread adds an entry unless an earlier iteration has already
//! reported. So the host finds the first failure in serial order, unless the record has filled up
//! before it.

use forall_ir::{
    Atomic, BinaryOp, Builder, GpuOp, Inst, Message, Op, Scalar, Shared, Term, Terms, Value,
};

use super::grid::leave_if;
use super::{Site, Sites, Task, store, word};

pub const RECORD_WORDS: usize = 1 << 14;
/// The word with the number of the dispatch that failed, counted from 1, or 0 if none has.
pub const FAILED_LAUNCH: usize = 0;
/// The word with the bitwise complement of the earliest failed iteration's number. With the
/// complement, a zeroed record means no failure.
const EARLIEST: usize = 1;
pub const REPORT_COUNT: usize = 2;
pub const REPORTS: usize = 4;

/// A thread polls the record once in this many iterations, or trips of loops that may not
/// terminate.
const POLL_PERIOD: i128 = 256;

pub struct Failures {
    record: Value,
    dispatch: Value,
    can_fail: bool,
    /// Whether an iteration may not terminate. Then a failure is announced at once, so that later
    /// iterations can give up.
    may_hang: bool,
    /// This and the next two fields are variables of the thread.
    item: Value,
    has_failed: Value,
    trips: Value,
    /// Variables for the words of the entry, except for the first (the iteration's number).
    details: Vec<Value>,
    sites: Vec<Site>,
}

impl Failures {
    pub fn new(
        builder: &mut Builder,
        task: &Task,
        record: Value,
        dispatch: Value,
        item: Value,
    ) -> Self {
        Self {
            record,
            dispatch,
            can_fail: task.can_fail,
            may_hang: task.may_hang,
            item,
            has_failed: builder.variable("has failed", Scalar::Bool.into()),
            trips: builder.variable("trips", Scalar::U32.into()),
            details: Vec::new(),
            sites: Vec::new(),
        }
    }

    fn peek<'t>(&self, terms: &'t Terms<'t>, at: usize) -> Term<'t> {
        terms.value(Op::Gpu(GpuOp::Peek), &[terms.of(self.record), terms.constant(at)], Scalar::U32)
    }

    fn update<'t>(&self, at: usize, op: BinaryOp, value: Term<'t>) -> Term<'t> {
        let terms = value.terms;
        terms.value(
            Op::Atomic(0, Atomic::Fetch(op)),
            &[terms.of(self.record), terms.constant(at), value],
            Scalar::U32,
        )
    }

    /// Leaves if an earlier dispatch has failed. All threads of the grid decide alike.
    pub fn leave_after_a_failed_dispatch<'t>(&self, terms: &'t Terms<'t>) {
        let failed = self.peek(terms, FAILED_LAUNCH);
        leave_if(failed.ne(0) & failed.ne(terms.of(self.dispatch)));
    }

    /// Leaves if this iteration, or an earlier one, has failed.
    pub fn poll<'t>(&self, terms: &'t Terms<'t>) {
        if self.can_fail {
            leave_if(self.peek(terms, EARLIEST).ge(!terms.of(self.item).get()));
        }
    }

    pub fn poll_now_and_then<'t>(&self, terms: &'t Terms<'t>) {
        if self.can_fail {
            let trips = terms.of(self.trips).get() + 1;
            terms.of(self.trips).set(trips);
            terms.when((trips & (POLL_PERIOD - 1)).eq(0), || self.poll(terms));
        }
    }

    pub fn has_failed<'t>(&self, terms: &'t Terms<'t>) -> Term<'t> {
        terms.of(self.has_failed).get()
    }

    /// Emits a panic for the case that `fails` holds.
    pub fn fail_if(
        &mut self,
        fails: Term,
        message: Shared<Message>,
        inner_indices: &[Value],
        arguments: &[Value],
    ) {
        let terms = fails.terms;
        terms.when(fails, || {
            let words = entry(terms, &mut self.sites, message, inner_indices, arguments);
            for (k, each) in words.into_iter().enumerate() {
                if k == self.details.len() {
                    self.details.push(terms.with(|builder| {
                        builder
                            .at_depth(0, |builder| builder.variable("detail", Scalar::U32.into()))
                    }));
                }
                terms.of(self.details[k]).set(each);
            }
            terms.of(self.has_failed).set(terms.constant(true));
            if self.may_hang {
                self.update(EARLIEST, BinaryOp::Max, !terms.of(self.item).get());
            }
            terms.effect(Op::Gpu(GpuOp::Leave), &[]);
        });
    }

    pub fn report(self, builder: &mut Builder) -> Sites {
        let terms = Terms::new(builder);
        let entry_words = 1 + self.details.len();
        if !self.sites.is_empty() {
            terms.when(self.has_failed(&terms), || {
                let item = terms.of(self.item).get();
                self.update(FAILED_LAUNCH, BinaryOp::Max, terms.of(self.dispatch));
                terms.when((!item).ge(self.update(EARLIEST, BinaryOp::Max, !item)), || {
                    let number = self.update(REPORT_COUNT, BinaryOp::Add, word(&terms, 1));
                    terms.when(
                        number.lt(word(&terms, (RECORD_WORDS - REPORTS) / entry_words)),
                        || {
                            let first = number * word(&terms, entry_words) + word(&terms, REPORTS);
                            let words = std::iter::once(item)
                                .chain(self.details.iter().map(|&detail| terms.of(detail).get()));
                            (0..).zip(words).for_each(|(k, each): (i128, _)| {
                                store(self.record, first + k, each)
                            });
                        },
                    );
                });
            });
        }
        Sites { each: self.sites, entry_words }
    }
}

/// Whether `inst` is a branch that leaves if its condition holds, and else does nothing.
pub fn is_check(inst: &Inst) -> bool {
    inst.op == Op::If
        && inst.results.is_empty()
        && inst.regions[1].body.is_empty()
        && inst.regions[0].body.last().is_some_and(|last| last.op == Op::Gpu(GpuOp::Leave))
}

/// Registers a site at the builder's location, and returns the words of its entry, except for the
/// first.
pub fn entry<'t>(
    terms: &'t Terms<'t>,
    sites: &mut Vec<Site>,
    message: Shared<Message>,
    inner_indices: &[Value],
    arguments: &[Value],
) -> Vec<Term<'t>> {
    let mut words = vec![word(terms, sites.len())];
    words.extend(
        inner_indices.iter().chain(arguments).flat_map(|&value| terms.of(value).words(Scalar::U32)),
    );
    sites.push(Site {
        message,
        loc: terms.with(|builder| builder.loc.clone()),
        inner_indices: inner_indices.len(),
        arguments: arguments.iter().map(|&value| terms.of(value).scalar()).collect(),
    });
    words
}
