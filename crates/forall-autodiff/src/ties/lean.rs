//! Makes each site take the side that its operands move to.
//!
//! ```text
//! y = max(a, b)       =>    y = sloped(max(a, b), select(a > b || a == b && probe a >= probe b, a, b), 1)
//! c = a < b           =>    c = select(a == b && probe a != probe b && may flip, probe a < probe b, a < b)
//! ```
//!
//! A kink keeps its value, and only its slope changes. A switch that flips changes values too, and sends the
//! function down a path that the plain one did not take. There it may panic, or never end, so the loops
//! whose length may change get a limit.

use forall_ir::{
    BinaryOp, Builder, Constant, DerivativeOp, Function, Inst, Message, Mode, Op, Rewrite,
    Rewriter, Scalar, Term, Terms, Type, Value,
};

use super::sites::{Site, Sites};
use super::trial::{Settings, Tally};
use super::winners::{best, first, usual_winner};
use super::{NO_SECOND_RUN, NO_SEPARATION};
use crate::Problem;
use crate::reverse::trip_count;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It returns a `Report` in place of its results.
    Trial,
    /// It will be differentiated, with settings that trials have found.
    Derivative,
    /// It will be differentiated, and is the only run. A switch fails where it would flip.
    OnlyRun,
}

/// The result has `Probe`s, and takes the `Settings` as its last parameters.
pub fn lean(problem: &Problem, sites: &Sites, role: Role) -> Function {
    let function = &problem.function;
    let mut rewriter = Rewriter::start(function);
    let [_, flips, most_trips] = Settings::TYPES.map(|ty| rewriter.builder.param(ty));
    let tally = (role == Role::Trial).then(|| Tally::new(&mut rewriter.builder));
    let mut pass = Leaner { sites, role, flips, most_trips, tally, switches: 0 };
    let mut results = rewriter.contents(&function.body, &mut pass).to_vec();
    rewriter.builder.loc = function.loc.clone();
    if let Some(tally) = pass.tally {
        let mut outputs = function.body.yields.to_vec();
        outputs.retain(|&output| sites.influence.active.has(output));
        let outputs = rewriter.values(&outputs);
        results = tally.report(&mut rewriter.builder, &outputs, sites.step);
    }
    rewriter.builder.finish(&results)
}

struct Leaner<'a> {
    sites: &'a Sites,
    role: Role,
    flips: Value,
    most_trips: Value,
    tally: Option<Tally>,
    /// How many switches there have been.
    switches: u32,
}

pub fn probe(x: Term) -> Term {
    x.terms.value(Op::Derivative(DerivativeOp::Probe), &[x], x.scalar())
}

/// Whether two probes are different numbers.
fn differ<'t>(a: Term<'t>, b: Term<'t>) -> Term<'t> {
    a.lt(b) | b.lt(a)
}

/// `value`, with the derivative of `model`.
fn with_slope_of<'t>(value: Term<'t>, model: Term<'t>) -> Term<'t> {
    let one = value.terms.number(value.scalar(), 1);
    value.terms.value(Op::Derivative(DerivativeOp::Sloped), &[value, model, one], value.scalar())
}

impl<'f> Rewrite<'f> for Leaner<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let site = match (self.sites.at(inst), &inst.op) {
            (Some(Site::Separation), _) => return self.separate(rewriter, inst),
            (Some(site), _) => site,
            (None, _) if self.role == Role::OnlyRun => return rewriter.copy(inst, self),
            // A trial and the derivative must meet the same ties.
            (None, &Op::Binary(op, Mode::Fast)) => {
                return rewriter.copy_as(Op::Binary(op, Mode::Plain), inst, self);
            }
            (None, op) if op.is_loop() => return self.limited_loop(rewriter, inst),
            (None, _) => return rewriter.copy(inst, self),
        };
        let [result, leaves] = if let Site::Winner(op) = site {
            let table = rewriter.value(inst.args[0]);
            winner(&mut rewriter.builder, table, op)
        } else {
            rewriter.copy(inst, self);
            let operands = rewriter.values(site.operands(inst));
            self.tally
                .as_ref()
                .inspect(|tally| tally.note_operands(&mut rewriter.builder, &operands));
            let is_tied = self.sites.is_tied(rewriter, inst, site);
            leaned(rewriter, inst, site, is_tied)
        };
        let result = if site.is_switch() {
            let usual = rewriter.value(inst.results[0]);
            let flips = self.flips(&mut rewriter.builder, leaves);
            rewriter.builder.select(flips, result, usual)
        } else {
            if let Some(tally) = self.tally.as_ref().filter(|_| self.sites.is_watched(inst, site)) {
                tally.note_kink(&mut rewriter.builder, leaves);
            }
            result
        };
        rewriter.bind(&inst.results, &[result]);
    }
}

impl Leaner<'_> {
    fn separate(&mut self, rewriter: &mut Rewriter, inst: &Inst) {
        let are_too_close = rewriter.value(inst.args[0]);
        let builder = &mut rewriter.builder;
        self.tally.as_ref().inspect(|tally| tally.note_kink(builder, are_too_close));
        if self.role == Role::OnlyRun {
            let are_apart = builder.not(are_too_close);
            builder.check(are_apart, Message::fixed(NO_SEPARATION), &[]);
        }
        let separates =
            if self.role == Role::Derivative { are_too_close } else { builder.constant(false) };
        rewriter.bind(&inst.results, &[separates]);
    }

    /// Emits whether the next switch flips, if it `wants` to.
    fn flips(&mut self, builder: &mut Builder, wants: Value) -> Value {
        let bit = builder.constant(Constant::of(Scalar::U64, 1 << (self.switches % u64::BITS)));
        self.switches += 1;
        self.tally.as_ref().inspect(|tally| tally.note_switch(builder, bit, wants));
        let terms = Terms::new(builder);
        if self.role == Role::OnlyRun {
            terms.effect(Op::Check(Message::fixed(NO_SECOND_RUN)), &[!terms.of(wants)]);
            return terms.constant(false).value;
        }
        (terms.of(wants) & (terms.of(self.flips) & terms.of(bit)).ne(0)).value
    }

    fn limited_loop<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        for [_, start, end] in inst.axes() {
            if self.sites.influence.swayed.has_any(&[start, end]) {
                let bounds = [start, end].map(|bound| rewriter.value(bound));
                let trips = trip_count(&mut rewriter.builder, bounds, false);
                self.limit(&mut rewriter.builder, trips);
            }
        }
        let counter = (inst.op == Op::While)
            .then(|| rewriter.builder.variable("a count of trips", Type::INDEX));
        rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
            if let Some(counter) = counter.filter(|_| std::ptr::eq(region, &inst.regions[1])) {
                let builder = &mut rewriter.builder;
                let one = builder.index(1);
                builder.update(counter, BinaryOp::Add, Mode::Plain, one);
                let trips = builder.get(counter);
                self.limit(builder, trips);
            }
            rewriter.contents(region, self)
        });
    }

    fn limit(&self, builder: &mut Builder, trips: Value) {
        self.tally.as_ref().inspect(|tally| tally.note_trips(builder, trips));
        let terms = Terms::new(builder);
        let message = Message::fixed("this loop runs far longer on the other side of a tie");
        terms.effect(Op::Check(message), &[terms.of(self.most_trips).ge(terms.of(trips))]);
    }
}

/// What a site that has just been copied gives if it leans, and whether that leaves its usual side.
fn leaned(rewriter: &mut Rewriter, inst: &Inst, site: Site, is_tied: Value) -> [Value; 2] {
    let (operands, usual) = (rewriter.values(site.operands(inst)), rewriter.value(inst.results[0]));
    let terms = Terms::new(&mut rewriter.builder);
    let [a, b, usual, is_tied] =
        [operands[0], operands[operands.len() - 1], usual, is_tied].map(|value| terms.of(value));
    let zero = terms.number(a.scalar(), 0);
    let is_negative = || {
        let by_sign_bit = a.bits().cast(a.scalar().signed()).lt(0);
        [by_sign_bit, probe(a).lt(0).or_else(is_tied & differ(probe(a), zero), by_sign_bit)]
    };
    let (result, leaves) = match site {
        Site::Extreme(op) => {
            // If the probes are equal too, `a` counts as the greater, so that `min` and `max` agree.
            let is_less = a.lt(b) | is_tied & probe(a).lt(probe(b));
            let is_greater = b.lt(a) | is_tied & !is_less;
            let is_first = if op == BinaryOp::Min { is_less } else { is_greater } | b.ne(b);
            let leaves = is_tied & !is_first & differ(probe(a), probe(b));
            (with_slope_of(usual, a.or_else(is_first, b)), leaves)
        }
        Site::Abs => {
            let [usually, now] = is_negative();
            (with_slope_of(usual, a.unless(now, -a)), usually ^ now)
        }
        // Its usual slope at 0 is that of neither side.
        Site::Length(_) => {
            let size = a.unless(probe(a).lt(0), -a);
            (with_slope_of(usual, size.or_else(is_tied, usual)), is_tied & probe(a).ne(0))
        }
        Site::Sign(_) => {
            let [usually, now] = is_negative();
            (now, usually ^ now)
        }
        Site::Compare(op) => {
            let outcome = probe(a).compare(op, probe(b));
            (outcome, is_tied & differ(probe(a), probe(b)) & (outcome ^ usual))
        }
        Site::Rounding => {
            let shift = zero.unless(probe(a).gt(0), 0.25).unless(probe(a).lt(0), -0.25);
            let rounded = terms.value(inst.op.clone(), &[a + shift], usual.scalar());
            (rounded, is_tied & rounded.ne(usual))
        }
        // A remainder has the sign of the dividend, so it jumps if it moves the other way.
        Site::Remainder => {
            let jumps = probe(usual).gt(0).or_else(a.lt(0), probe(usual).lt(0));
            (usual + b.unless(a.lt(0) ^ b.lt(0), -b), is_tied & jumps)
        }
        Site::Cusp => {
            let moves = is_tied & (probe(a).ne(0) | probe(b).ne(0));
            let op = Op::Derivative(DerivativeOp::Cusp);
            (terms.value(op, &[usual, moves], usual.scalar()), moves)
        }
        Site::Winner(_) | Site::Separation => unreachable!("it does not lean by its operands"),
    };
    [result.value, leaves.value]
}

/// As `leaned`. Of the best entries, the one whose probe is best wins.
fn winner(builder: &mut Builder, table: Value, op: BinaryOp) -> [Value; 2] {
    let [value, usual] = usual_winner(builder, table, op);
    let furthest = best(builder, table, op, &|entry| {
        probe(entry).or_else(entry.eq(entry.terms.of(value)), f64::NAN)
    });
    let winner = first(
        builder,
        table,
        &|entry| entry.eq(entry.terms.of(value)) & probe(entry).eq(entry.terms.of(furthest)),
        usual,
    );
    let terms = Terms::new(builder);
    [winner, terms.of(winner).ne(terms.of(usual)).value]
}
