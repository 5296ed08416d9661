//! Inspector-executor: finds out at run time which host calls a parallel loop reaches, and runs
//! them before the loop.
//!
//! The *inspector* is a dry run of the loop's slice (see `slice` and `dry_run`). Each of its
//! iterations *stops* at its first failing check or its first call that has not run yet. The
//! *executor* is the original loop, with a check of the status in place of each call.
//!
//! ```text
//!                                    while status == PENDING {
//!                                        first = min over i of (i, where iteration i stops)
//!                                        if it stops at the call { (p, status) = host prime(k) }
//!                                        if it fails, or none stops { break }
//!                                    }
//! forall i in 0..n {                 forall i in 0..n {
//!     if x[i] > 0 {            =>        if x[i] > 0 {
//!         p = foreign prime(k)               check status == SUCCEEDED
//! ```
//!
//! This is legal because the stop of the earliest iteration is the next event in serial order. So
//! the calls run only if ordinary Rust would reach them, and in the order in which it first would.
//!
//! Iterations after that stop may never end, and the domain may be huge. So the inspector limits
//! the indices on each axis and the trips of inner loops, and raises a limit only if the earliest
//! stop is at that limit. This also makes a call cheap if an early iteration reaches it.

use super::dry_run::{
    DryRun, FAILED, FIRST_CALL, OUT_OF_DOMAIN, OUT_OF_TRIPS, Outcomes, Privatized, RUNNING,
};
use super::site::{PENDING, Site};
use super::slice::Slice;
use crate::passes::launch_invariants::Invariants;
use crate::{
    BinaryOp, Builder, Combiner, Forall, Mode, Op, Region, Rewriter, Terms, Type, Value, ValueList,
};

/// The initial limit on the indices of each axis, and on the trips of each inner loop.
const FIRST_LIMIT: usize = 256;
const GROWTH: i128 = 64;

/// Emits the inspection and the calls, and returns their outcomes. `sites` must be all host calls
/// in the loop, and `slice` must cover its whole body.
pub fn call_those_reached<'f>(
    rewriter: &mut Rewriter<'f>,
    invariants: &mut Invariants<'_, 'f>,
    sites: &[Site<'f>],
    slice: &Slice<'f>,
) -> Outcomes {
    let states: Vec<ValueList> =
        sites.iter().map(|site| first_state(rewriter, invariants, site)).collect();
    let read_states = |builder: &mut Builder, invariants: &mut Invariants| {
        let mut outcomes = Outcomes::default();
        for (site, state) in sites.iter().zip(&states) {
            let values = state.iter().map(|&variable| builder.get(variable)).collect();
            outcomes.add(builder, invariants, site.inst, values);
        }
        outcomes
    };
    let terms = Terms::new(&mut rewriter.builder);
    let limits = [(); 2].map(|()| terms.constant(FIRST_LIMIT).variable().value);
    let is_open = terms.constant(true).variable().value;

    rewriter.builder.open(&[]);
    let terms = Terms::new(&mut rewriter.builder);
    let statuses = states.iter().map(|state| terms.of(state[state.len() - 1]).get());
    let is_pending = statuses.map(|status| status.eq(i128::from(PENDING))).reduce(|a, b| a | b);
    let goes_on = (terms.of(is_open).get() & is_pending.expect("there is a call")).value;
    let test = rewriter.builder.close(&[goes_on]);

    rewriter.builder.open(&[]);
    let outcomes = read_states(&mut rewriter.builder, invariants);
    let [most_indices, most_trips] = limits.map(|limit| rewriter.builder.get(limit));
    let inspection = Inspection { invariants, outcomes: &outcomes, most_indices, most_trips };
    let inspect = |rewriter: &mut Rewriter<'f>, slice: &Slice<'f>| {
        ValueList::from_slice(&[inspection.first_stop(rewriter, slice)])
    };
    let stop = slice.with_proofs(rewriter, invariants, usize::MAX, inspect)[0];
    let terms = Terms::new(&mut rewriter.builder);
    let is = |other: usize| terms.of(stop).eq(other as i128);
    terms.of(is_open).set(!is(RUNNING) & !is(FAILED));
    for (limit, want) in limits.into_iter().zip([OUT_OF_DOMAIN, OUT_OF_TRIPS]) {
        let (limit, old) = (terms.of(limit), terms.of(limit).get());
        let grown = old.binary(BinaryOp::Min, i128::from(u64::MAX) / GROWTH) * GROWTH;
        limit.set(old.unless(is(want), grown));
    }
    for (k, (site, state)) in sites.iter().zip(&states).enumerate() {
        let is_reached =
            Terms::new(&mut rewriter.builder).of(stop).eq((FIRST_CALL + k) as i128).value;
        rewriter.builder.open(&[]);
        let (args, are_valid) =
            invariants.arguments(rewriter, site.inst).expect("they are invariant");
        let outcome = site.call(&mut rewriter.builder, &args, are_valid);
        rewriter.builder.set_all(state, &outcome);
        let call = rewriter.builder.close(&[]);
        rewriter.builder.branch(is_reached, call, Region::default());
    }
    let body = rewriter.builder.close(&[]);
    rewriter.locate(invariants.forall);
    rewriter.builder.append(Op::While, &[], vec![test, body], &[]);
    read_states(&mut rewriter.builder, invariants)
}

/// Creates the variables for a call's results and status. The status starts as pending, unless
/// invariant conditions already show that the call is not reached.
fn first_state<'f>(
    rewriter: &mut Rewriter<'f>,
    invariants: &Invariants<'_, 'f>,
    site: &Site<'f>,
) -> ValueList {
    let may_run = invariants.may_lead_to(rewriter, site.inst);
    let builder = &mut rewriter.builder;
    let state: ValueList = site.types.iter().map(|ty| builder.variable("", ty.clone())).collect();
    let terms = Terms::new(builder);
    let status = terms.of(state[state.len() - 1]);
    status.set(status.get().unless(terms.of(may_run), i128::from(PENDING)));
    state
}

struct Inspection<'a, 'f> {
    invariants: &'a Invariants<'a, 'f>,
    outcomes: &'a Outcomes,
    most_indices: Value,
    most_trips: Value,
}

impl<'f> Inspection<'_, 'f> {
    /// Emits the inspector loop, and returns the stop of the earliest iteration that stops.
    fn first_stop(&self, rewriter: &mut Rewriter<'f>, slice: &Slice<'f>) -> Value {
        let forall = self.invariants.forall;
        let body = &forall.regions[0];
        let rank = forall.axes().count();
        // Pack the iteration's number and its stop into one key, `number * stops + stop`, so that a
        // minimum finds the earliest. An iteration that does not stop has the key `none`, above all
        // others.
        let stops = (FIRST_CALL + self.outcomes.len()).next_power_of_two() as i128;
        let none = rewriter.builder.index(usize::MAX - (stops as usize - 1));

        rewriter.locate(forall);
        let privatized = Privatized::new(rewriter, self.invariants, slice);
        let bounds = rewriter.values(&forall.args[..2 * rank]);
        let (starts, ends) = bounds.split_at(rank);
        let builder = &mut rewriter.builder;
        let lens = starts.iter().zip(ends).map(|(&start, &end)| {
            let len = builder.range_len(start, end);
            builder.binary(BinaryOp::Min, len, self.most_indices)
        });
        let lens: Vec<Value> = lens.collect();
        let cut: Vec<Value> = starts.iter().zip(&lens).map(|(&a, &b)| builder.add(a, b)).collect();

        let indices = builder.open(&vec![Type::INDEX; rank]);
        let least = builder.param(Type::variable(Type::INDEX));
        let stop = builder.variable("stop", Type::INDEX);
        let outcomes = self.outcomes;
        let most_trips = Some(self.most_trips);
        let mut dry_run = DryRun {
            structure: self.invariants.structure,
            slice,
            privatized: &privatized,
            outcomes,
            stop,
            most_trips,
        };
        rewriter.bind(&body.params, &indices);
        rewriter.bind_zeros(&body.params[rank..]);
        rewriter.contents(body, &mut dry_run);

        rewriter.locate(forall);
        let terms = Terms::new(&mut rewriter.builder);
        let (mut number, mut is_at_a_cut) = (terms.constant(0_usize), terms.constant(false));
        for axis in 0..rank {
            let [index, start, len, cut, end] =
                [&indices[..], starts, &lens, &cut, ends].map(|values| terms.of(values[axis]));
            number = number * len + (index - start);
            is_at_a_cut = is_at_a_cut | cut.ne(end) & index.eq(cut - 1);
        }
        terms.with(|builder| dry_run.stop_if(builder, is_at_a_cut.value, OUT_OF_DOMAIN));
        let stop = terms.of(stop).get();
        let key = (number * stops + stop).unless(stop.eq(RUNNING as i128), terms.of(none));
        terms.effect(Op::Reduce(BinaryOp::Min, Mode::Plain), &[terms.of(least), key]);
        let builder = &mut rewriter.builder;
        let body = builder.close(&[]);

        let inspector =
            Forall { reductions: vec![Combiner::Operator(BinaryOp::Min)], ..Forall::new(rank) }
                .with_remark("it runs ahead of the real loop, to see which host calls are reached");
        let args = [starts, &cut, &[none]].concat();
        let first = builder.append(Op::Forall(inspector), &args, vec![body], &[Type::INDEX])[0];
        let stop = builder.binary_with(BinaryOp::And, first, stops - 1);
        privatized.restore_bindings(rewriter);
        stop
    }
}
