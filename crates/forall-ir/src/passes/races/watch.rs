//! Builds the version of a loop in which each unproved access first claims its element.
//!
//! ```text
//! forall i {                     stamps = zeros(a.len())
//!     a[slot()] = x[i]     =>    forall i { k = slot();  claim stamps[k], i;  a[k] = x[i] }
//! }
//! ```
//!
//! The outermost loop stays parallel, and claims with atomics. An inner parallel loop that may race runs in
//! order, with stamps of its own, which only the outer owner of an element touches. `stamps` has the protocol.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Fallback;
use super::dry_run::has_few_trips;
use super::hazards::{Hazard, Kind};
use super::planes::{PlaneId, Planes};
use super::repeats::{Comparison, Record, record_words};
use super::stamps::{EXCLUSIVE, Iteration, KINDS, Place, Protocol, STORE, shown};
use super::steps::LoopPlan;
use crate::analysis::{Access, InstId};
use crate::{
    BinaryOp, Builder, Combiner, Forall, Inst, Message, Mode, Op, Region, Rewrite, Rewriter,
    Scalar, Shared, Term, Terms, Type, Value, ValueList, ValueTable,
};

const IN_ORDER: &str = "it runs in order, to be watched for races";

/// Whether this is a parallel loop that `Serial` must now make serial.
pub fn is_in_order(inst: &Inst) -> bool {
    matches!(&inst.op, Op::Forall(forall) if forall.remarks.contains(&IN_ORDER))
}

/// The stamps of a hazard for one loop of the nest.
struct Layer {
    level: usize,
    protocol: Protocol,
    planes: [PlaneId; 2],
    message: Shared<Message>,
}

/// A watched hazard, or a twin that shares its stamps.
struct Member<'a, 'f> {
    hazard: &'a Hazard<'f>,
    message: Shared<Message>,
    /// The records of each field whose stores may repeat.
    records: BTreeMap<usize, [PlaneId; 2]>,
}

struct Watched<'a, 'f> {
    hazard: &'a Hazard<'f>,
    is_suspect: Value,
    concurrent: Option<Layer>,
    in_order: Vec<Layer>,
    members: Vec<Member<'a, 'f>>,
    /// What the claim of each access has seen, with the iteration's own stamp, and where.
    claims: FxHashMap<usize, ([Value; 2], Place)>,
}

struct Watcher<'a, 'f> {
    plan: &'a LoopPlan<'a, 'f>,
    watched: Vec<Watched<'a, 'f>>,
    planes: Planes,
    /// For each instruction: positions in `watched`, in its members, and in their accesses.
    accesses: FxHashMap<InstId, Vec<[usize; 3]>>,
    serial: FxHashSet<InstId>,
    /// By level: the variable that counts the iterations of a loop that runs in order.
    counters: BTreeMap<usize, Value>,
    /// By level, for the loops that are open.
    iterations: BTreeMap<usize, Iteration>,
    /// The reducer that says whether stores have been repeated.
    has_repeats: Option<Value>,
}

/// Gives the loop's results, and whether two iterations have stored to one element. `suspects` says which
/// of the plan's hazards need watching in this launch.
pub fn watched_loop<'f>(
    rewriter: &mut Rewriter<'f>,
    plan: &LoopPlan<'_, 'f>,
    suspects: &[Value],
    fallback: Fallback,
) -> (ValueList, Value) {
    let root = plan.nest.root;
    let (accesses, serial, counters, iterations) = Default::default();
    let (watched, planes) = Default::default();
    let mut watcher = Watcher {
        plan,
        watched,
        planes,
        accesses,
        serial,
        counters,
        iterations,
        has_repeats: None,
    };
    let word = if let Fallback::Watched(word) = fallback { Some(word) } else { None };
    for (steps, &is_suspect) in plan.steps.iter().zip(suspects) {
        rewriter.locate(root);
        watcher.add(rewriter, &steps.hazard, is_suspect, word);
    }
    if word.is_some() {
        return watcher.concurrent_loop(rewriter);
    }
    watcher.declare_counters(&mut rewriter.builder);
    watcher.inst(rewriter, root);
    (rewriter.values(&root.results), rewriter.builder.constant(false))
}

impl<'a, 'f> Watcher<'a, 'f> {
    /// `word` is the type of the stamps, if the outermost loop stays parallel.
    fn add(
        &mut self,
        rewriter: &mut Rewriter,
        hazard: &'a Hazard<'f>,
        is_suspect: Value,
        word: Option<Scalar>,
    ) {
        if word.is_none() {
            hazard.twins.iter().for_each(|twin| self.add(rewriter, twin, is_suspect, None));
        }
        let (nest, levels, cells) = (self.plan.nest, &self.plan.levels, hazard.cells.count());
        let mut layer = |level: usize, word: Scalar, is_concurrent: bool| {
            let protocol = Protocol::new(&rewriter.old.values, hazard, word, is_concurrent);
            let planes = [(); 2].map(|()| {
                self.planes.add(rewriter, nest, &hazard.sources, (word, cells), is_suspect)
            });
            let message = protocol.message(hazard, levels[level].forall.axes().count());
            Layer { level, protocol, planes, message }
        };
        let is_captured = hazard.sources.iter().any(|source| !nest.inside.contains(source));
        let concurrent = word.filter(|_| is_captured).map(|word| layer(0, word, true));
        let in_order = hazard.levels.iter().filter(|&&level| level > 0 || word.is_none());
        let in_order: Vec<Layer> =
            in_order.map(|&level| layer(level, Scalar::U64, false)).collect();

        let mut members = Vec::new();
        for (number, member) in hazard.members().take(word.map_or(1, |_| usize::MAX)).enumerate() {
            let mut records = BTreeMap::new();
            for (k, access) in member.accesses.iter().enumerate() {
                let position = [self.watched.len(), number, k];
                self.accesses.entry(InstId::of(access.inst)).or_default().push(position);
                // An owner that stores again must find its earlier store in place.
                if !in_order.is_empty() || member.may_repeat(nest, access) {
                    let around = nest.structure.foralls_around(access.inst).map(InstId::of);
                    self.serial
                        .extend(around.filter(|&id| word.is_none() || id != InstId::of(nest.root)));
                }
                if let Some(layer) = concurrent.as_ref().filter(|_| member.may_repeat(nest, access))
                {
                    let scalar = rewriter.old.values.scalar(access.inst.written_value());
                    let [bits, stamps] = record_words(scalar).map(|words| cells * words);
                    records.entry(access.field).or_insert_with(|| {
                        [(Scalar::U32, bits), (layer.protocol.word, stamps)].map(|words| {
                            self.planes.add(rewriter, nest, &member.sources, words, is_suspect)
                        })
                    });
                }
            }
            let rank = nest.root.axes().count();
            members.extend(concurrent.iter().map(|layer| Member {
                hazard: member,
                message: layer.protocol.message(member, rank),
                records: records.clone(),
            }));
        }
        let claims = FxHashMap::default();
        self.watched.push(Watched { hazard, is_suspect, concurrent, in_order, members, claims });
    }

    fn declare_counters(&mut self, builder: &mut Builder) {
        for layer in self.watched.iter().flat_map(|watched| &watched.in_order) {
            self.counters.entry(layer.level).or_insert_with(|| builder.variable("", Type::INDEX));
        }
    }

    fn concurrent_loop(&mut self, rewriter: &mut Rewriter<'f>) -> (ValueList, Value) {
        let root = self.plan.nest.root;
        let (Op::Forall(forall), body) = (&root.op, &root.regions[0]) else {
            unreachable!("a nest")
        };
        let mut args = rewriter.values(&root.args);
        let bounds = args[..2 * forall.rank].to_vec();
        self.refuse_too_many(&mut rewriter.builder, &bounds);
        let mut forall = forall.with_remark("it is watched for races");
        let may_repeat =
            self.watched.iter().flat_map(|each| &each.members).any(|each| !each.records.is_empty());

        rewriter.open(body);
        let indices = rewriter.values(&body.params[..forall.rank]);
        let builder = &mut rewriter.builder;
        let none = builder.constant(false);
        if may_repeat {
            self.has_repeats = Some(builder.param(Type::variable(Type::BOOL)));
            forall.reductions.push(Combiner::Operator(BinaryOp::Or));
            args.push(none);
        }
        self.declare_counters(builder);
        let terms = Terms::new(builder);
        let number = (0..forall.rank).fold(terms.constant(0_usize), |outer, axis| {
            let [index, start, end] =
                [indices[axis], bounds[axis], bounds[forall.rank + axis]].map(|v| terms.of(v));
            outer * (end - start) + (index - start)
        });
        let (number, earlier) = ((number + 1).value, terms.constant(0_usize).value);
        let iteration = Iteration { number, earlier, bounds, inner_indices: forall.rank };
        self.iterations.insert(0, iteration.clone());
        rewriter.contents(body, self);

        rewriter.locate(root);
        let builder = &mut rewriter.builder;
        let region = builder.close(&[]);
        let types = builder.values.types(&args[2 * forall.rank..]);
        let mut results = builder.append(Op::Forall(forall), &args, vec![region], &types);
        let has_repeats = if may_repeat { results.pop().expect("it has been added") } else { none };
        let comparisons = super::arm(rewriter, |rewriter| {
            self.compare_repeats(rewriter, &Iteration { inner_indices: 0, ..iteration });
            ValueList::new()
        });
        let builder = &mut rewriter.builder;
        let has_none = builder.not(has_repeats);
        builder.versions(has_none, Region::default(), comparisons);
        (results, has_repeats)
    }

    fn refuse_too_many(&self, builder: &mut Builder, bounds: &[Value]) {
        // No loop that outgrows a stamp of 64 bits comes to its end.
        let narrow = self
            .watched
            .iter()
            .filter_map(|each| Some((each, &each.concurrent.as_ref()?.protocol)));
        for (watched, protocol) in narrow.filter(|each| each.1.word.bits() < 64) {
            let most = protocol.most_iterations();
            let limit = builder.index(most);
            let is_few = has_few_trips(builder, bounds, limit, false);
            let is_idle = builder.not(watched.is_suspect);
            let fits = builder.or(is_few, is_idle);
            let text = format!(
                "this loop must be watched for races, which this device can do for at most {most} iterations: \
                 split it, or mark the kernel `unsafe(no_races)`"
            );
            builder.check(fits, Message::refusal(text), &[]);
        }
    }

    fn compare_repeats(&self, rewriter: &mut Rewriter<'f>, iteration: &Iteration) {
        for Watched { hazard: leader, concurrent, members, .. } in &self.watched {
            for (Member { hazard, message, records }, layer) in
                members.iter().zip(concurrent.iter().cycle())
            {
                let captured =
                    hazard.sources.iter().filter(|each| !self.plan.nest.inside.contains(each));
                for (&source, (&field, &planes)) in
                    captured.flat_map(|a| records.iter().map(move |b| (a, b)))
                {
                    let is_store =
                        |access: &&Access| access.field == field && Kind::of(access) == Kind::Store;
                    let stamped = if leader.sources.contains(&source) {
                        source
                    } else {
                        leader.accesses[0].array
                    };
                    let comparison = Comparison {
                        hazard,
                        store: hazard.accesses.iter().find(is_store).expect("it has records"),
                        array: rewriter.value(source),
                        records: planes.map(|plane| self.planes.handle(rewriter, plane, source)),
                        stamps: layer
                            .planes
                            .map(|plane| self.planes.handle(rewriter, plane, stamped)),
                        message,
                    };
                    comparison.build(rewriter, iteration);
                }
            }
        }
    }

    /// A parallel loop inside the one that is watched concurrently, if there is one.
    fn inner_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, forall: &Forall) {
        let level = self.plan.levels.iter().position(|level| std::ptr::eq(level.forall, inst));
        let counted = level.and_then(|level| Some((level, *self.counters.get(&level)?)));
        let bounds = rewriter.values(&inst.args[..2 * forall.rank]).to_vec();
        let earlier = counted.map(|(_, counter)| rewriter.builder.get(counter));
        let is_serial = self.serial.contains(&InstId::of(inst));
        let op = Op::Forall(if is_serial { forall.with_remark(IN_ORDER) } else { forall.clone() });
        let outer = self.iterations.clone();
        if let Some(((level, _), earlier)) = counted.zip(earlier) {
            self.iterations
                .insert(level, Iteration { number: earlier, earlier, bounds, inner_indices: 0 });
        }
        let shown = if forall.internal { 0 } else { forall.rank };
        self.iterations.values_mut().for_each(|each| each.inner_indices += shown);
        rewriter.copy_with(op, inst, |rewriter, body| {
            if let Some((level, counter)) = counted {
                let one = rewriter.builder.index(1);
                rewriter.builder.update(counter, BinaryOp::Add, Mode::Plain, one);
                let number = rewriter.builder.get(counter);
                self.iterations.entry(level).and_modify(|each| each.number = number);
            }
            rewriter.contents(body, self)
        });
        self.iterations = outer;
    }

    /// Claims what an access touches. For a borrow, that is each scalar of many elements.
    fn claim(&mut self, rewriter: &mut Rewriter<'f>, which: usize, k: usize) {
        let (nest, watched) = (self.plan.nest, &self.watched[which]);
        let (hazard, access) = (watched.hazard, &watched.hazard.accesses[k]);
        // A read and the store that follows it in the same region need only one claim, as the store.
        let is_merged = |store: &Access| {
            let read = hazard.read_before(nest, store).filter(|_| Kind::of(store) == Kind::Store);
            let scope = |access: &Access| nest.structure.scope_of(access.inst);
            read.filter(|&read| scope(&hazard.accesses[read]) == scope(store))
        };
        if is_merged(access).is_some() {
            return;
        }
        let site =
            hazard.accesses.iter().position(|store| is_merged(store) == Some(k)).unwrap_or(k);
        let layers = watched.concurrent.iter().chain(&watched.in_order);
        let layers = layers.filter(|layer| access.is_in(self.plan.levels[layer.level].forall));
        let layers = layers.map(|layer| {
            (layer, layer.planes.map(|plane| self.planes.handle(rewriter, plane, access.array)))
        });
        let claim = Claim {
            layers: layers.collect(),
            has_owner: watched.concurrent.is_some(),
            iterations: &self.iterations,
            site,
            access: &hazard.accesses[site],
            values: &rewriter.old.values,
            may_repeat: hazard.may_repeat(nest, access),
            array: rewriter.value(access.array),
            is_suspect: watched.is_suspect,
        };
        let (place, args) = (rewriter.values(&access.place()), rewriter.values(&access.inst.args));
        let builder = &mut rewriter.builder;
        let rank = builder.values.array(claim.array).rank;
        if access.indices().is_some() {
            let cell = hazard.cells.number(builder, claim.array, access.field, &place[rank..]);
            let stored = claim.may_repeat.then(|| (access.field, args[args.len() - 1]));
            if let Some(made) = claim.make(builder, &place, cell, stored) {
                self.watched[which].claims.insert(k, made);
            }
            return;
        }
        let mut bounds =
            if let [_, len] = place[..] { vec![len] } else { builder.extents(claim.array) };
        bounds.push(builder.index(hazard.cells.count()));
        builder.serial_nest(&[], &bounds, &mut |builder, at| {
            let mut element = at[..rank].to_vec();
            if let [first, _] = place[..] {
                element[0] = builder.add(first, element[0]);
            }
            claim.make(builder, &element, at[rank], None);
        });
    }

    /// Builds a store that other iterations may repeat, if this is one.
    fn repeated_store(
        &self,
        rewriter: &mut Rewriter<'f>,
        [which, member, k]: [usize; 3],
    ) -> Option<()> {
        let watched = &self.watched[which];
        let Member { hazard, records, .. } = watched.members.get(member)?;
        let access =
            Some(&hazard.accesses[k]).filter(|each| hazard.may_repeat(self.plan.nest, each))?;
        let protocol = &watched.concurrent.as_ref()?.protocol;
        let (stamps, place) = &watched.claims[&k];
        let records =
            records[&access.field].map(|plane| self.planes.handle(rewriter, plane, access.array));
        let args = rewriter.values(&access.inst.args);

        let terms = Terms::new(&mut rewriter.builder);
        let args: Vec<Term> = args.iter().map(|&arg| terms.of(arg)).collect();
        let (&value, element) = args.split_last().expect("a store has a value");
        let [seen, own] = stamps.map(|stamp| terms.of(stamp));
        let is_foreign = protocol.is_foreign(seen, own);
        terms.when((seen & KINDS).eq(STORE), || {
            let bits = value.variable();
            terms.when(!is_foreign, || {
                bits.set(terms.value(Op::Load(access.field), element, value.scalar()))
            });
            let planes = records.map(|plane| terms.of(plane));
            Record { planes, place, scalar: value.scalar() }.add(bits.get(), own);
            let has_repeats = terms.of(self.has_repeats.expect("there are records"));
            terms.effect(Op::Reduce(BinaryOp::Or, Mode::Plain), &[has_repeats, is_foreign]);
        });
        terms.when(!is_foreign, || terms.effect(access.inst.op.clone(), &args));
        Some(())
    }
}

impl<'f> Rewrite<'f> for Watcher<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Op::Forall(forall) = &inst.op {
            return self.inner_loop(rewriter, inst, forall);
        }
        if !inst.regions.is_empty() {
            let carried = self.planes.carry(rewriter, self.plan.nest, inst);
            rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
                self.planes.receive(&mut rewriter.builder, &carried, inst, &region.params);
                let yields = rewriter.contents(region, self);
                self.planes.pass_on(rewriter, &carried, inst, region);
                yields
            });
            return self.planes.receive(&mut rewriter.builder, &carried, inst, &inst.results);
        }
        let accesses = self.accesses.get(&InstId::of(inst)).cloned().unwrap_or_default();
        for &[which, _, k] in accesses.iter().filter(|[_, member, _]| *member == 0) {
            self.claim(rewriter, which, k);
        }
        if accesses.first().and_then(|&access| self.repeated_store(rewriter, access)).is_none() {
            rewriter.copy(inst, self);
            self.planes.after(rewriter, inst);
        }
    }
}

/// One access's claims in each of the layers that it is in, with the handles of their planes.
struct Claim<'a> {
    layers: Vec<(&'a Layer, [Value; 2])>,
    /// Whether the first layer is the concurrent one.
    has_owner: bool,
    iterations: &'a BTreeMap<usize, Iteration>,
    site: usize,
    /// The site's, with the old values that it refers to.
    access: &'a Access<'a>,
    values: &'a ValueTable,
    may_repeat: bool,
    array: Value,
    is_suspect: Value,
}

impl Claim<'_> {
    /// `stored` is the field and the value of a store that may be repeated. It gives what the concurrent
    /// claim has seen and left, and its place.
    fn make(
        &self,
        builder: &mut Builder,
        at: &[Value],
        cell: Value,
        stored: Option<(usize, Value)>,
    ) -> Option<([Value; 2], Place)> {
        let indices = [&at[..builder.values.array(self.array).rank], &[cell]].concat();
        let shown = shown(builder, self.array, at);
        let terms = Terms::new(builder);
        let (mut is_wanted, mut made) = (terms.of(self.is_suspect), None);
        for (number, &(Layer { level, protocol, message, .. }, planes)) in
            self.layers.iter().enumerate()
        {
            let is_concurrent = number == 0 && self.has_owner;
            let place = Place { planes, indices: indices.clone(), shown: shown.clone() };
            let iteration = &self.iterations[level];
            let is_exclusive = Kind::of(self.access) == Kind::Store && !self.may_repeat;
            let flags =
                if is_exclusive { EXCLUSIVE } else { protocol.flags(self.values, self.access) };
            let own = protocol.stamp(terms.of(iteration.number), self.site, flags);
            let changes = || {
                let (field, value) = stored.filter(|_| !is_concurrent)?;
                let old = terms.build(|builder| builder.load(self.array, field, at));
                Some(old.bits().ne(terms.of(value).bits()))
            };
            let seen = terms.number(protocol.word, 0).variable();
            terms.when(is_wanted, || {
                seen.set(protocol.claim(own, (&place, iteration), message, changes))
            });
            if is_concurrent {
                let seen = seen.get();
                is_wanted = is_wanted & !protocol.is_foreign(seen, own);
                made = Some(([seen.value, own.value], place));
            }
        }
        made
    }
}
