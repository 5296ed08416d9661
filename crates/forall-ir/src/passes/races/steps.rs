//! Chooses the tests that may clear a hazard before its loop starts, and builds them, cheapest first.

use super::dry_run::DryRun;
use super::hazards::{Finder, Hazard, Kind, PAIR_FUEL, Pair, Proofs, site};
use super::inspection::{self, Edge};
use super::memo::{Generations, Memo};
use super::slots::Slots;
use super::{Fallback, marks};
use crate::analysis::{Affine, Answer, Ascending, Input, LoopAccesses, Nest, When};
use crate::{GuardedPair, Op, RaceGuard, Rewriter, Service, Shared, Type, Value, ValueList};

/// Each is asked about at every launch with new sizes.
const MOST_GUARDED_PAIRS: usize = 128;

pub struct LoopPlan<'a, 'f> {
    pub nest: &'a Nest<'a, 'f>,
    /// The nest's parallel loops, the outermost first.
    pub levels: Vec<LoopAccesses<'a, 'f>>,
    pub steps: Vec<Steps<'f>>,
}

pub struct Steps<'f> {
    pub hazard: Hazard<'f>,
    /// If not, it is watched whenever another hazard makes the loop fall back.
    pub is_tested: bool,
    /// A proof from the sizes, with what it needs to be told.
    pub guard: Option<(Shared<RaceGuard>, Vec<Input>)>,
    /// An array whose order would prove it.
    pub ascending: Option<(Ascending, Option<Memo>)>,
    /// The few iterations whose writes alone could race.
    pub edges: Option<Vec<Edge<'f>>>,
    /// The atomic whose slots decide the indices.
    pub slots: Option<Slots<'f>>,
    /// A run of the loop's index arithmetic, which marks each element that is written.
    pub marks: Option<DryRun<'f>>,
    /// What the verdict of the marks, or else of a watched run, depends on.
    pub memo: Option<Memo>,
    /// Whether a watched run without a race shows that none has one while the memo's key stays.
    pub learns: bool,
}

impl<'a, 'f> LoopPlan<'a, 'f> {
    /// `None` if the loop can stay as it is.
    pub fn new(
        nest: &'a Nest<'a, 'f>,
        affine: &'a Affine<'a, 'f>,
        fallback: Fallback,
        proofs: &Proofs,
    ) -> Option<Self> {
        let is_strict = |array: Value| match fallback {
            Fallback::SerialAtRepeats(is_active) => is_active(array),
            _ => false,
        };
        let is_ordering = matches!(fallback, Fallback::SerialAtRepeats(_));
        if nest.written.is_empty() || is_ordering && !nest.written.iter().any(|&a| is_strict(a)) {
            return None;
        }
        let levels = LoopAccesses::of_nest(affine, nest.root);
        let hazards = Finder::new(nest, &levels, &is_strict, proofs).hazards();
        let steps = |hazard: Hazard<'f>| {
            let is_tested =
                !is_ordering || hazard.members().any(|each| repeats(nest, each, is_strict));
            Steps::new(nest, &levels, hazard, is_tested, fallback)
        };
        let steps: Vec<Steps> = hazards.into_iter().map(steps).collect();
        let matters = |steps: &Steps| match fallback {
            Fallback::None => steps.guard.is_some(),
            _ => steps.is_tested,
        };
        steps.iter().any(matters).then_some(Self { nest, levels, steps })
    }
}

/// Whether two iterations may store to one element without a race, in an array that `is_strict`.
fn repeats(nest: &Nest, hazard: &Hazard, is_strict: impl Fn(Value) -> bool) -> bool {
    let may_repeat = |k: usize| {
        is_strict(hazard.accesses[k].array) && hazard.may_repeat(nest, &hazard.accesses[k])
    };
    match &hazard.pairs {
        Some(pairs) => pairs.iter().any(|pair| pair.accesses.into_iter().all(may_repeat)),
        None => (0..hazard.accesses.len()).any(may_repeat),
    }
}

impl<'f> Steps<'f> {
    fn new(
        nest: &Nest<'_, 'f>,
        levels: &[LoopAccesses<'_, 'f>],
        hazard: Hazard<'f>,
        is_tested: bool,
        fallback: Fallback,
    ) -> Self {
        let (guard, ascending, edges, slots, marks, memo) = Default::default();
        let mut steps =
            Self { hazard, is_tested, guard, ascending, edges, slots, marks, memo, learns: false };
        let hazard = &steps.hazard;
        if !is_tested {
            return steps;
        }
        if let Fallback::None = fallback {
            steps.guard = guard_of(nest, levels, hazard, false);
            return steps;
        }
        steps.edges = inspection::edges(nest, hazard);
        steps.guard = guard_of(nest, levels, hazard, steps.edges.is_none());
        let is_watched = matches!(fallback, Fallback::Watched(_));
        let salt = usize::from(is_watched);
        steps.ascending = ascending_array(nest, levels, hazard)
            .map(|table| (table, Memo::of_array(nest, table, salt)));

        steps.slots = Slots::new(nest, &levels[0], hazard).filter(|_| is_watched);
        let accesses: Vec<_> = hazard.accesses.iter().collect();
        let exact = DryRun::exact(nest, &accesses);
        // Without index arrays, one watched run settles these sizes for good.
        let needs_marks = !is_watched || exact.as_ref().is_none_or(|run| !run.arrays.is_empty());
        steps.marks = needs_marks.then(|| marks::dry_run(nest, hazard)).flatten();
        let run = steps.marks.as_ref().or(exact.as_ref().filter(|_| is_watched));
        steps.memo = run.and_then(|run| Memo::of_run(nest, hazard, run, salt));
        // An inner loop compares repeated stores on the spot, and does not tell that it has met any.
        let hides_repeats = hazard.levels.last() != Some(&0)
            && hazard.accesses.iter().any(|access| hazard.may_repeat(nest, access));
        steps.learns = is_watched && !hides_repeats && run.is_some_and(DryRun::is_exact);
        steps.memo.take_if(|_| steps.marks.is_none() && !steps.learns);
        steps
    }

    /// The handles of the arrays whose contents a remembered verdict depends on.
    pub fn remembered_arrays(&self) -> impl Iterator<Item = Value> {
        let memos = self.ascending.iter().flat_map(|each| &each.1).chain(&self.memo);
        memos.flat_map(|memo| memo.contents.iter().copied())
    }

    /// Builds a condition that holds only if the hazard is no race in this launch.
    pub fn is_clean(
        &self,
        rewriter: &mut Rewriter<'f>,
        nest: &Nest<'_, 'f>,
        generations: &Generations,
        fallback: Fallback,
    ) -> Value {
        let remembered =
            |memo: &Option<Memo>, rewriter: &mut Rewriter<'f>, test: Test<'_, 'f>| match memo {
                Some(memo) => memo.remembered(rewriter, generations, test),
                None => test(rewriter),
            };
        let by_sizes: Test = &|rewriter| match &self.guard {
            Some((guard, inputs)) => prove(rewriter, guard, inputs),
            None => rewriter.builder.constant(false),
        };
        let by_order: Test = &|rewriter| match &self.ascending {
            Some((table, memo)) => {
                remembered(memo, rewriter, &|rewriter| inspection::ascends(rewriter, *table))
            }
            None => rewriter.builder.constant(false),
        };
        let by_edges: Test = &|rewriter| match &self.edges {
            Some(edges) => inspection::are_unreached(rewriter, nest, edges),
            None => rewriter.builder.constant(false),
        };
        let by_slots: Test = &|rewriter| match &self.slots {
            Some(slots) => slots.are_apart(rewriter, nest, &self.hazard),
            None => rewriter.builder.constant(false),
        };
        let by_marks: Test = &|rewriter| {
            remembered(&self.memo, rewriter, &|rewriter| match &self.marks {
                Some(run) => marks::are_apart(rewriter, nest, &self.hazard, run),
                None => rewriter.builder.constant(false),
            })
        };
        rewriter.locate(nest.root);
        first_to_pass(rewriter, &[by_sizes, by_order, by_edges, by_slots, by_marks], fallback)
    }

    /// Follows a watched run that has met no race. Whether repeated stores race depends on their values,
    /// so a run that `has_repeats` says nothing of the next.
    pub fn learn(
        &self,
        rewriter: &mut Rewriter<'f>,
        nest: &Nest<'_, 'f>,
        generations: &Generations,
        has_repeats: Value,
    ) {
        if let Some(memo) = self.memo.as_ref().filter(|_| self.learns) {
            rewriter.locate(nest.root);
            let is_clean = rewriter.builder.not(has_repeats);
            memo.keep(rewriter, generations, is_clean);
        }
    }
}

pub type Test<'a, 'f> = &'a dyn Fn(&mut Rewriter<'f>) -> Value;

fn first_to_pass<'f>(
    rewriter: &mut Rewriter<'f>,
    tests: &[Test<'_, 'f>],
    fallback: Fallback,
) -> Value {
    let (passes, rest) = (tests[0](rewriter), &tests[1..]);
    if rest.is_empty() {
        return passes;
    }
    let done =
        |rewriter: &mut Rewriter<'f>| ValueList::from_slice(&[rewriter.builder.constant(true)]);
    fallback.either(rewriter, passes, done, |rewriter| {
        ValueList::from_slice(&[first_to_pass(rewriter, rest, fallback)])
    })[0]
}

/// A guard has the pairs for which it could show a witness. If it `may_prove`, and sizes may decide all
/// pairs, it has all.
fn guard_of<'f>(
    nest: &Nest<'_, 'f>,
    levels: &[LoopAccesses<'_, 'f>],
    hazard: &Hazard<'f>,
    may_prove: bool,
) -> Option<(Shared<RaceGuard>, Vec<Input>)> {
    let all = hazard.pairs.as_ref()?;
    let ask = |pair: &Pair| {
        (hazard.pair(pair), levels[pair.level].question(nest, hazard.pair(pair), When::Launching))
    };
    let mut questions: Vec<_> = all.iter().take(MOST_GUARDED_PAIRS).map(ask).collect();
    let is_complete = may_prove
        && questions.len() == all.len()
        && questions
            .iter()
            .zip(all)
            .all(|(each, pair)| each.1.query.is_exact || pair.follows_indices);
    questions.retain(|each| is_complete || each.1.query.is_exact);
    let mut inputs: Vec<Input> = Vec::new();
    let mut pairs = Vec::new();
    for (accesses, question) in questions {
        let position = |input: &Input| {
            inputs.iter().position(|known| known == input).unwrap_or_else(|| {
                inputs.push(*input);
                inputs.len() - 1
            })
        };
        pairs.push(GuardedPair {
            sites: accesses.map(site),
            are_stores: accesses.iter().all(|access| Kind::of(access) == Kind::Store),
            arguments: question.inputs.iter().map(position).collect(),
            query: question.query,
        });
    }
    let guard = RaceGuard { pairs, is_complete, verdicts: Default::default() };
    (!guard.pairs.is_empty()).then(|| (Shared::new(guard), inputs))
}

fn prove(rewriter: &mut Rewriter, guard: &Shared<RaceGuard>, inputs: &[Input]) -> Value {
    let argument = |&input: &Input| {
        let (op, array) = match input {
            Input::Value(value) => return rewriter.value(value),
            Input::Start(array, axis) => (Op::Start(axis), array),
            Input::Extent(array, axis) => (Op::Extent(axis), array),
        };
        let array = rewriter.value(array);
        rewriter.builder.value(op, &[array], Type::INDEX)
    };
    let arguments: Vec<Value> = inputs.iter().map(argument).collect();
    let service = Op::Service(Service::ProveApart(guard.clone()));
    let is_proved = rewriter.builder.value(service, &arguments, Type::BOOL);
    if guard.is_complete { is_proved } else { rewriter.builder.constant(false) }
}

/// An array such as the row starts of a sparse matrix: if it ascends, no pair of the hazard races.
fn ascending_array<'f>(
    nest: &Nest<'_, 'f>,
    levels: &[LoopAccesses<'_, 'f>],
    hazard: &Hazard<'f>,
) -> Option<Ascending> {
    let pairs = hazard.pairs.as_ref().filter(|pairs| pairs.len() <= MOST_GUARDED_PAIRS)?;
    let is_proved = |table: Ascending, pair: &Pair| {
        let question = levels[pair.level].question(nest, hazard.pair(pair), When::Assuming(table));
        matches!(question.query.answer(&[], &mut { 4 * PAIR_FUEL }), Answer::Never)
    };
    pairs[0].tables.iter().copied().find(|&table| pairs.iter().all(|pair| is_proved(table, pair)))
}
