//! Finds the accesses of a nest of parallel loops that cannot be proved apart while compiling.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use num_integer::Integer;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::structure::ScopeId;
use crate::analysis::{Access, Answer, Ascending, LoopAccesses, Nest, When};
use crate::{ArrayType, BinaryOp, Builder, Op, Site, Value};

/// Pairs grow with the square of a loop's size. Past this many, all accesses count as unproved.
const MOST_PAIRS: usize = 20_000;
/// The most linear systems to solve for one pair, and for one nest.
pub const PAIR_FUEL: usize = 150;
const NEST_FUEL: usize = 3000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Read,
    Store,
    MutableBorrow,
    Atomic,
    /// With the operator that combines its terms.
    Accumulate(Option<BinaryOp>),
}

impl Kind {
    pub fn of(access: &Access) -> Self {
        match access.inst.op {
            _ if access.is_read() => Self::Read,
            Op::Store(_) => Self::Store,
            Op::Atomic(..) => Self::Atomic,
            Op::Accumulate(accumulation) => Self::Accumulate(accumulation.op.combiner()),
            _ => Self::MutableBorrow,
        }
    }

    /// Whether two such accesses may touch one element in any order, whatever their values are.
    pub fn commutes_with(self, other: Self) -> bool {
        match (self, other) {
            // Whoever asks for an atomic has accepted that the order shows.
            (Self::Atomic, Self::Atomic | Self::Accumulate(_))
            | (Self::Accumulate(_), Self::Atomic) => true,
            _ => self == other && matches!(self, Self::Read | Self::Accumulate(_)),
        }
    }
}

/// How the scalars of an element that a hazard concerns are numbered. Each has a stamp of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cells {
    One,
    /// This many of one field, in row-major order.
    OfField(usize),
    /// By offset, in units of this many bytes, for fields that overlap or are borrowed together.
    ByOffset {
        unit: usize,
        count: usize,
    },
}

impl Cells {
    pub fn count(self) -> usize {
        match self {
            Self::One => 1,
            Self::OfField(count) | Self::ByOffset { count, .. } => count,
        }
    }

    /// Builds the number of a field's scalar at these inner indices.
    pub fn number(
        self,
        builder: &mut Builder,
        array: Value,
        field: usize,
        inner: &[Value],
    ) -> Value {
        let field = builder.values.array(array).fields[field].clone();
        let mut number = match self {
            Self::One => return builder.index(0),
            Self::OfField(_) => builder.index(0),
            Self::ByOffset { unit, .. } => builder.index(field.offset / unit),
        };
        for (axis, &index) in field.inner.iter().zip(inner) {
            let (scaled, factor, rest) = match self {
                Self::ByOffset { unit, .. } => (index, axis.stride / unit, number),
                _ => (number, axis.len, index),
            };
            let scaled = builder.binary_with(BinaryOp::Mul, scaled, factor as i128);
            number = builder.add(scaled, rest);
        }
        number
    }
}

/// Two accesses that may race between the iterations of one loop.
pub struct Pair {
    /// The loop's position in the nest.
    pub level: usize,
    pub accesses: [usize; 2],
    /// As in `Question`.
    pub follows_indices: bool,
    pub tables: Vec<Ascending>,
}

/// Unproved accesses to one part of the elements of an array.
pub struct Hazard<'f> {
    /// In program order.
    pub accesses: Vec<Access<'f>>,
    /// `None` if they are too many to list.
    pub pairs: Option<Vec<Pair>>,
    pub levels: BTreeSet<usize>,
    /// The handles that the accesses may stem from: captured ones, and the loop's own locals.
    pub sources: BTreeSet<Value>,
    pub cells: Cells,
    /// Hazards that repeat each access of this one a little later, as the other fields of a struct do.
    /// They race just if it does, values aside.
    pub twins: Vec<Self>,
}

pub fn site(access: &Access) -> Site {
    Site { verb: access.verb(), loc: access.inst.loc.clone() }
}

/// The accesses to arrays that one handle may refer to.
pub struct Class<'a, 'f> {
    pub sources: BTreeSet<Value>,
    pub accesses: Vec<&'a Access<'f>>,
}

/// Whether each query, by its text, has been proved. Fields and inlined copies ask the same again.
pub type Proofs = RefCell<FxHashMap<String, bool>>;

pub struct Finder<'a, 'f> {
    nest: &'a Nest<'a, 'f>,
    levels: &'a [LoopAccesses<'a, 'f>],
    /// Whether stores to this array may not even repeat a value.
    is_strict: &'a dyn Fn(Value) -> bool,
    sources: FxHashMap<Value, BTreeSet<Value>>,
    proofs: &'a Proofs,
    fuel: usize,
}

impl<'a, 'f> Finder<'a, 'f> {
    pub fn new(
        nest: &'a Nest<'a, 'f>,
        levels: &'a [LoopAccesses<'a, 'f>],
        is_strict: &'a dyn Fn(Value) -> bool,
        proofs: &'a Proofs,
    ) -> Self {
        let mut sources = FxHashMap::default();
        for access in levels.iter().flat_map(|level| &level.accesses) {
            sources.entry(access.array).or_insert_with(|| nest.sources(access.array));
        }
        Self { nest, levels, is_strict, sources, proofs, fuel: NEST_FUEL }
    }

    /// Those that the nest writes.
    pub fn classes(&self) -> Vec<Class<'a, 'f>> {
        let accesses = self.levels.iter().flat_map(|level| &level.accesses);
        let accesses: BTreeMap<usize, &Access> = accesses.map(|each| (each.number, each)).collect();
        let mut classes: Vec<Class> = Vec::new();
        for access in accesses.into_values() {
            let sources = &self.sources[&access.array];
            if let Some(class) = classes.iter_mut().find(|class| class.sources.is_superset(sources))
            {
                class.accesses.push(access);
                continue;
            }
            let mut joined = Class { sources: sources.clone(), accesses: vec![access] };
            for class in classes.extract_if(.., |class| !class.sources.is_disjoint(sources)) {
                joined.sources.extend(class.sources);
                joined.accesses.extend(class.accesses);
            }
            joined.accesses.sort_by_key(|access| access.number);
            classes.push(joined);
        }
        classes.retain(|class| class.accesses.iter().any(|access| !access.is_read()));
        classes
    }

    pub fn hazards(&mut self) -> Vec<Hazard<'f>> {
        let mut hazards: Vec<Hazard> = Vec::new();
        for class in self.classes() {
            let levels: Vec<usize> = (0..self.levels.len())
                .filter(|&level| self.is_guarded(level, &class))
                .filter(|&level| self.may_meet(level, &self.shared_at(level, &class.accesses)))
                .collect();
            if levels.is_empty() {
                continue;
            }
            for (cells, accesses) in self.parts(&class.accesses) {
                let Some(hazard) = self.hazard(&levels, &accesses, &class.sources, cells) else {
                    continue;
                };
                match hazards.iter_mut().find(|leader| self.is_twin(leader, &hazard)) {
                    Some(leader) => leader.twins.push(hazard),
                    None => hazards.push(hazard),
                }
            }
        }
        hazards
    }

    /// Under `unsafe(no_races)`, only what plain Rust borrows is guarded: a race there could do anything.
    pub fn is_guarded(&self, level: usize, class: &Class) -> bool {
        let is_lent = || class.accesses.iter().any(|access| access.indices().is_none());
        matches!(&self.levels[level].forall.op,
            Op::Forall(forall) if !forall.internal && (!forall.is_trusted || is_lent()))
    }

    /// The accesses in a loop, but for those to each iteration's own arrays.
    fn shared_at(&self, level: usize, accesses: &[&'a Access<'f>]) -> Vec<&'a Access<'f>> {
        let level = &self.levels[level];
        let is_shared = |access: &&Access| {
            access.is_in(level.forall)
                && self.sources[&access.array].iter().any(|source| !level.inside.contains(source))
        };
        accesses.iter().copied().filter(is_shared).collect()
    }

    /// A quick test of many accesses at once, which settles most loops.
    fn may_meet(&self, level: usize, accesses: &[&Access<'f>]) -> bool {
        let kinds: FxHashSet<Kind> = accesses.iter().map(|access| Kind::of(access)).collect();
        kinds.iter().any(|a| kinds.iter().any(|&b| !a.commutes_with(b)))
            && !self.levels[level].are_apart(accesses)
    }

    fn array_type(&self, access: &Access) -> &'f ArrayType {
        self.nest.structure.function.values.array(access.array)
    }

    /// Splits accesses into those to different scalars of the elements.
    fn parts(&self, accesses: &[&'a Access<'f>]) -> Vec<(Cells, Vec<&'a Access<'f>>)> {
        let ty = self.array_type(accesses[0]);
        if ty.fields_overlap() || accesses.iter().any(|access| access.indices().is_none()) {
            let strides = ty.fields.iter().flat_map(|field| &field.inner).map(|axis| axis.stride);
            let offsets = ty.fields.iter().map(|field| field.offset);
            let unit = strides.chain(offsets).fold(ty.element_bytes, |unit, step| unit.gcd(&step));
            let once = accesses.iter().filter(|each| each.indices().is_some() || each.field == 0);
            let cells =
                Cells::ByOffset { unit: unit.max(1), count: ty.element_bytes / unit.max(1) };
            return vec![(cells, once.copied().collect())];
        }
        let values = &self.nest.structure.function.values;
        let offset = |access: &Access| {
            let inner = &access.indices()?[self.array_type(access).rank..];
            values.constant_offset(access.array, access.field, inner)
        };
        let varying: FxHashSet<usize> =
            accesses.iter().filter(|each| offset(each).is_none()).map(|each| each.field).collect();
        let mut parts: BTreeMap<(usize, Option<usize>), Vec<&Access>> = BTreeMap::new();
        for &access in accesses {
            let offset = offset(access).filter(|_| !varying.contains(&access.field));
            parts.entry((access.field, offset)).or_default().push(access);
        }
        let with_cells = |((field, offset), part): ((usize, Option<usize>), _)| {
            let count = ty.fields[field].inner.iter().map(|axis| axis.len).product();
            (if offset.is_some() { Cells::One } else { Cells::OfField(count) }, part)
        };
        let mut parts: Vec<(Cells, Vec<&Access>)> = parts.into_iter().map(with_cells).collect();
        parts.sort_by_key(|part| part.1[0].number);
        parts
    }

    fn hazard(
        &mut self,
        levels: &[usize],
        accesses: &[&'a Access<'f>],
        sources: &BTreeSet<Value>,
        cells: Cells,
    ) -> Option<Hazard<'f>> {
        let mut unproved: BTreeMap<usize, &Access> = BTreeMap::new();
        let (mut pairs, mut unproved_levels) = (Some(Vec::new()), BTreeSet::new());
        for &level in levels {
            let shared = self.shared_at(level, accesses);
            if !self.may_meet(level, &shared) {
                continue;
            }
            let writes = shared.iter().filter(|access| !access.is_read()).count();
            if writes * shared.len() > MOST_PAIRS {
                pairs = None;
                unproved.extend(shared.iter().map(|&access| (access.number, access)));
                unproved_levels.insert(level);
                continue;
            }
            for (k, &b) in shared.iter().enumerate() {
                for &a in &shared[..=k] {
                    if let Some(pair) = self.unproved_pair(level, [a, b]) {
                        unproved.extend([a, b].map(|access| (access.number, access)));
                        unproved_levels.insert(level);
                        pairs.iter_mut().zip([pair]).for_each(|(pairs, pair)| pairs.push(pair));
                    }
                }
            }
        }
        let accesses: Vec<Access> = unproved.into_values().cloned().collect();
        for number in pairs.iter_mut().flatten().flat_map(|pair| &mut pair.accesses) {
            *number = accesses.partition_point(|access| access.number < *number);
        }
        let (sources, levels) = (sources.clone(), unproved_levels);
        (!levels.is_empty()).then_some(Hazard {
            accesses,
            pairs,
            levels,
            sources,
            cells,
            twins: Vec::new(),
        })
    }

    /// Its accesses go by their numbers in the nest.
    fn unproved_pair(&mut self, level: usize, pair @ [a, b]: [&Access<'f>; 2]) -> Option<Pair> {
        let overlap = || {
            let [x, y] = pair.map(|access| self.array_type(access).fields[access.field].offsets());
            let x: FxHashSet<usize> = x.into_iter().collect();
            a.indices().is_none() || b.indices().is_none() || y.iter().any(|at| x.contains(at))
        };
        let accesses = &self.levels[level];
        if Kind::of(a).commutes_with(Kind::of(b))
            || self.sources[&a.array].is_disjoint(&self.sources[&b.array])
            || a.field != b.field && !overlap()
            || !accesses.may_collide(a, b)
            || !(self.is_strict)(a.array) && self.store_the_same(level, a, b)
        {
            return None;
        }
        let mut pair = Pair {
            level,
            accesses: [a.number, b.number],
            follows_indices: true,
            tables: Vec::new(),
        };
        for when in [When::Glancing, When::Compiling] {
            if self.fuel == 0 {
                break;
            }
            let question = accesses.question(self.nest, [a, b], when);
            let mut proofs = self.proofs.borrow_mut();
            let is_proved = proofs.entry(question.query.text()).or_insert_with(|| {
                let mut fuel = PAIR_FUEL;
                let answer = question.query.answer(&[], &mut fuel);
                self.fuel = self.fuel.saturating_sub(PAIR_FUEL - fuel);
                matches!(answer, Answer::Never)
            });
            if *is_proved {
                return None;
            }
            (pair.follows_indices, pair.tables) = (question.follows_indices, question.tables);
        }
        Some(pair)
    }

    /// Whether two accesses are stores that write the same bits wherever they meet, as
    /// `found[0] = true` and `u[node[k]] = g[node[k]]` do.
    fn store_the_same(&self, level: usize, a: &Access, b: &Access) -> bool {
        let are_stores = [a, b].iter().all(|access| Kind::of(access) == Kind::Store);
        if !are_stores || a.field != b.field || a.inst.written_value() != b.inst.written_value() {
            return false;
        }
        let indices = a.indices().filter(|_| a.array == b.array && a.indices() == b.indices());
        // Elements of two shapes of array can coincide at different indices.
        let indices = indices.filter(|_| self.nest.captured(a.array).is_some()).unwrap_or_default();
        self.nest.is_determined(&self.levels[level].inside, a.inst.written_value(), indices)
    }

    fn is_twin(&self, leader: &Hazard<'f>, other: &Hazard<'f>) -> bool {
        let structure = self.nest.structure;
        let shape = |hazard: &Hazard<'f>| {
            let access = |access: &Access<'f>| -> Option<(ScopeId, Kind, &'f [Value])> {
                let indices =
                    access.indices().filter(|_| !self.nest.inside.contains(&access.array))?;
                let len = match hazard.cells {
                    Cells::One => self.array_type(access).rank,
                    Cells::OfField(_) => indices.len(),
                    Cells::ByOffset { .. } => return None,
                };
                Some((structure.scope_of(access.inst), Kind::of(access), &indices[..len]))
            };
            let accesses: Vec<_> = hazard.accesses.iter().map(access).collect::<Option<_>>()?;
            let pairs = hazard.pairs.as_ref()?.iter().map(|pair| (pair.level, pair.accesses));
            let is_simple = hazard.sources.len() == 1 && hazard.levels.iter().eq(&[0]);
            let rank = self.array_type(&hazard.accesses[0]).rank;
            is_simple.then(|| (hazard.cells, rank, accesses, pairs.collect::<Vec<_>>()))
        };
        leader.accesses.iter().zip(&other.accesses).all(|(a, b)| a.number < b.number)
            && shape(leader).is_some_and(|own| Some(own) == shape(other))
    }
}

impl<'f> Hazard<'f> {
    /// This one and its twins.
    pub fn members(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.twins)
    }

    pub fn pair(&self, pair: &Pair) -> [&Access<'f>; 2] {
        pair.accesses.map(|k| &self.accesses[k])
    }

    /// The read that an iteration surely makes of the element of a store, before it.
    pub fn read_before(&self, nest: &Nest, store: &Access) -> Option<usize> {
        let structure = nest.structure;
        let scope = structure.scope_of(store.inst);
        self.accesses.iter().position(|read| {
            let outer = structure.scope_of(read.inst);
            matches!(read.inst.op, Op::Load(_))
                && read.number < store.number
                && (read.array, read.field, read.indices())
                    == (store.array, store.field, store.indices())
                && structure.is_within(scope, outer)
                && structure.iteration_of(scope) == structure.iteration_of(outer)
        })
    }

    /// Whether it is legal for other iterations to store the same bits where this access does.
    pub fn may_repeat(&self, nest: &Nest, access: &Access) -> bool {
        Kind::of(access) == Kind::Store && self.read_before(nest, access).is_none()
    }
}
