//! Communication among the threads of a group: broadcasts and all-reduces, through shared memory
//! and subgroup shuffles.
//!
//! The emitted code contains barriers, so every thread of the group must reach it.

use forall_ir::{
    ArrayType, Atomic, BinaryOp, Builder, Combiner, Field, GpuId, GpuOp, InnerAxis, Op, Scalar,
    Term, Terms, Value,
};

use super::grid::leave_if;
use super::{id, load, store, word};

/// Enough words to exchange the widest scalar, or a float with its exponent.
const WORDS_PER_THREAD: usize = 4;

pub struct Exchange {
    cells: Value,
    /// One word, which is set once any thread of the team has left a `Try` early.
    flag: Value,
    size: usize,
    has_subgroups: bool,
}

pub fn shared_array(builder: &mut Builder, scalar: Scalar, len: usize) -> Value {
    let field = Field { scalar, offset: 0, inner: vec![InnerAxis { len, stride: scalar.bytes() }] };
    let ty = ArrayType::new(0, len * scalar.bytes(), vec![field]);
    builder.at_depth(0, |builder| builder.value(Op::Gpu(GpuOp::Shared), &[], ty.into()))
}

pub fn barrier<'t>(terms: &'t Terms<'t>) {
    terms.effect(Op::Gpu(GpuOp::Barrier), &[]);
}

impl Exchange {
    /// The shared memory that an `Exchange` takes, including the flag and padding.
    pub fn bytes(group_size: u32) -> usize {
        4 * WORDS_PER_THREAD * group_size as usize + 32
    }

    pub fn new(builder: &mut Builder, size: u32, has_subgroups: bool) -> Self {
        let size = size as usize;
        let [cells, flag] =
            [WORDS_PER_THREAD * size, 1].map(|len| shared_array(builder, Scalar::U32, len));
        Self { cells, flag, size, has_subgroups }
    }

    pub fn lower_flag(&self, builder: &mut Builder) {
        let terms = Terms::new(builder);
        terms.when(id(&terms, GpuId::Thread).eq(0), || {
            store(self.flag, word(&terms, 0), word(&terms, 0))
        });
        barrier(&terms);
    }

    /// Ends a phase of a team with a barrier. If `has_left` holds in any thread, all threads leave
    /// together. Otherwise this broadcasts the first thread's `values`.
    pub fn meet<'t>(
        &self,
        terms: &'t Terms<'t>,
        mut has_left: Option<Term<'t>>,
        values: &[Term<'t>],
    ) -> Vec<Term<'t>> {
        let flag = terms.of(self.flag);
        let zero = terms.constant(0_usize);
        if let Some(has_left) = has_left {
            terms.when(has_left, || {
                terms.value(
                    Op::Atomic(0, Atomic::Fetch(BinaryOp::Or)),
                    &[flag, zero, word(terms, 1)],
                    Scalar::U32,
                );
            });
        }
        let words: Vec<Vec<Term>> = values.iter().map(|value| value.words(Scalar::U32)).collect();
        let all = words.concat();
        let mut received = Vec::new();
        let mut rounds = all.chunks(WORDS_PER_THREAD * self.size);
        for round in std::iter::once(rounds.next().unwrap_or_default()).chain(rounds) {
            terms.when(id(terms, GpuId::Thread).eq(0), || {
                round
                    .iter()
                    .enumerate()
                    .for_each(|(k, &each)| store(self.cells, word(terms, k), each))
            });
            barrier(terms);
            received.extend((0..round.len()).map(|k| load(self.cells, word(terms, k))));
            let must_leave = has_left
                .take()
                .map(|_| terms.value(Op::Gpu(GpuOp::Peek), &[flag, zero], Scalar::U32).ne(0));
            // A second barrier keeps these words from being overwritten before all threads have
            // read them.
            if must_leave.is_some() || !round.is_empty() {
                barrier(terms);
            }
            must_leave.into_iter().for_each(leave_if);
        }
        let mut received = &received[..];
        let joined = |(value, words): (&Term, &Vec<Term>)| {
            Term::from_words(
                received.split_off(..words.len()).expect("all were sent"),
                value.scalar(),
            )
        };
        values.iter().zip(&words).map(joined).collect()
    }

    /// Gives every thread the totals of a loop's reductions, from the `variables` with its own part.
    pub fn totals<'t>(
        &self,
        terms: &'t Terms<'t>,
        combiners: &[Combiner],
        variables: &[Value],
    ) -> Vec<Term<'t>> {
        let mut totals = Vec::new();
        for (combiner, span) in Combiner::spans(combiners) {
            let own: Vec<Term> = variables[span].iter().map(|&each| terms.of(each).get()).collect();
            match combiner {
                Combiner::Operator(_) | Combiner::Scaled => {
                    totals.extend(self.combine(combiner, &own))
                }
                Combiner::Least { .. } => totals.extend(self.least(&own)),
            }
        }
        totals
    }

    /// Goes member by member, so that a tuple needs no more shared memory than a scalar. A thread stays
    /// in the running for as long as its members are the least.
    fn least<'t>(&self, own: &[Term<'t>]) -> Vec<Term<'t>> {
        let mut is_running = own[0].terms.constant(true);
        let member = |own: &Term<'t>| {
            let bits = own.bits();
            let out = own.terms.constant(bits.scalar().max());
            let least = self
                .combine(Combiner::Operator(BinaryOp::Min), &[bits.or_else(is_running, out)])[0];
            is_running = is_running & bits.eq(least);
            least.read_as(own.scalar())
        };
        own.iter().map(member).collect()
    }

    /// All-reduce: gives every thread the combination of all threads' tuples. The grouping is
    /// fixed, so the result is reproducible.
    fn combine<'t>(&self, combiner: Combiner, own: &[Term<'t>]) -> Vec<Term<'t>> {
        let terms = own[0].terms;
        let join = |a: &[Term<'t>], b: &[Term<'t>]| -> Vec<Term<'t>> {
            let [a, b] =
                [a, b].map(|tuple| tuple.iter().map(|each| each.value).collect::<Vec<_>>());
            let joined = terms.with(|builder| combiner.build(builder, &a, &b));
            joined.into_iter().map(|value| terms.of(value)).collect()
        };
        // Builds a tuple like `own` from a function of each word's number and that word of `like`.
        let by_words = |like: &[Term<'t>], make: &dyn Fn(usize, Term<'t>) -> Term<'t>| {
            let mut numbers = 0..;
            let member = |member: &Term<'t>| {
                let words = member.words(Scalar::U32).into_iter().zip(&mut numbers);
                let words: Vec<Term> = words.map(|(word, k)| make(k, word)).collect();
                Term::from_words(&words, member.scalar())
            };
            like.iter().map(member).collect::<Vec<Term>>()
        };
        let cell = |at: Term<'t>, k: usize| at + word(terms, k * self.size);
        let put = |at: Term<'t>, tuple: &[Term<'t>]| {
            let words = tuple.iter().flat_map(|member| member.words(Scalar::U32));
            words.enumerate().for_each(|(k, each)| store(self.cells, cell(at, k), each))
        };
        let take = |at: Term<'t>| by_words(own, &|k, _| load(self.cells, cell(at, k)));
        let halving = |first: Term<'t>, step: &dyn Fn(Term<'t>)| {
            let distance = (first >> 1).variable();
            terms.repeat(
                || distance.get().ne(0),
                || {
                    step(distance.get());
                    distance.set(distance.get() >> 1);
                },
            );
        };
        let thread = id(terms, GpuId::Thread);
        let mut parts = word(terms, self.size);
        if self.has_subgroups {
            let variables: Vec<Term> = own.iter().map(|member| member.variable()).collect();
            let total = || variables.iter().map(|variable| variable.get()).collect::<Vec<_>>();
            let lanes = id(terms, GpuId::SubgroupSize);
            halving(lanes, &|mask| {
                let before = total();
                let other = by_words(&before, &|_, each| {
                    terms.value(Op::Gpu(GpuOp::Shuffle), &[each, mask], Scalar::U32)
                });
                let after = join(&before, &other);
                variables.iter().zip(after).for_each(|(variable, member)| variable.set(member));
            });
            terms.when(id(terms, GpuId::Lane).eq(0), || put(id(terms, GpuId::Subgroup), &total()));
            parts = parts / lanes;
        } else {
            put(thread, own);
        }
        barrier(terms);
        halving(parts, &|distance| {
            terms.when(thread.lt(distance), || {
                put(thread, &join(&take(thread), &take(thread + distance)))
            });
            barrier(terms);
        });
        let total = take(word(terms, 0));
        barrier(terms);
        total
    }
}
