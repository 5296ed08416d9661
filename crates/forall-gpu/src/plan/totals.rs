//! Builds the kernel that joins the partial results of a dispatch with many groups, so that the host reads one total.
//!
//! It runs as a single group. Its parameters are the number of partial results and the position of the total, both
//! `u32`, and three arrays of words: the error record, the partial results, and the totals.

use forall_ir::{Builder, Combiner, GpuId, Rewriter, Scalar, Term, Terms, Value};

use super::exchange::Exchange;
use super::grid::{start_totals, strided_loop, words_type};
use super::{Kernel, Task, id, load, store, word};
use crate::Limits;

pub fn build(task: &Task, limits: &Limits) -> Kernel {
    let (old, shape) = (&task.launch.task, &task.launch.shape);
    let mut rewriter = Rewriter::new(old, Builder::new(old.loc.clone()));
    let builder = &mut rewriter.builder;
    let [count, first] = [(); 2].map(|()| builder.param(Scalar::U32.into()));
    let [_, partials, results] = [(); 3].map(|()| builder.param(words_type()));
    let exchange = Exchange::new(builder, limits.group_size, limits.has_subgroups);
    let reducers = &task.forall().regions[0].params[shape.rank..];
    let totals = start_totals(&mut rewriter, &shape.reductions, reducers);
    let terms = Terms::new(&mut rewriter.builder);
    let [next, step] =
        [id(&terms, GpuId::Thread).variable(), word(&terms, limits.group_size as usize)]
            .map(|term| term.value);
    strided_loop(&mut rewriter, next, count, step, |rewriter, number| {
        let terms = Terms::new(&mut rewriter.builder);
        let mut places =
            (0..).map(|k: i128| terms.of(number) * word(&terms, task.total_words()) + k);
        let before: Vec<Term> = totals.iter().map(|&total| terms.of(total).get()).collect();
        let read = |like: &Term| {
            let own = places.by_ref().take(like.scalar().bytes().div_ceil(4));
            let words: Vec<Term> = own.map(|at| load(partials, at)).collect();
            Term::from_words(&words, like.scalar()).value
        };
        let part: Vec<Value> = before.iter().map(read).collect();
        let before: Vec<Value> = before.iter().map(|each| each.value).collect();
        for (combiner, span) in Combiner::spans(&shape.reductions) {
            let joined =
                combiner.build(&mut rewriter.builder, &before[span.clone()], &part[span.clone()]);
            rewriter.builder.set_all(&totals[span], &joined);
        }
    });
    let terms = Terms::new(&mut rewriter.builder);
    leave_totals(&exchange, task, &totals, (results, terms.of(first)));
    Kernel {
        group_size: limits.group_size,
        record: 2,
        ..Kernel::unplanned(rewriter.builder.finish(&[]))
    }
}

/// Emits the combination of the `variables` of a group's threads, and stores its words in an array from a position on.
pub fn leave_totals(
    exchange: &Exchange,
    task: &Task,
    variables: &[Value],
    (array, first): (Value, Term),
) {
    let terms = first.terms;
    let combined = exchange.totals(terms, &task.launch.shape.reductions, variables);
    let words: Vec<Term> = combined.iter().flat_map(|total| total.words(Scalar::U32)).collect();
    terms.when(id(terms, GpuId::Thread).eq(0), || {
        (0..).zip(&words).for_each(|(k, &each): (i128, _)| store(array, first + k, each));
    });
}
