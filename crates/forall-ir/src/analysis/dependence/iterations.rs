//! Builds a `Query`: copies the index arithmetic of two iterations into one function.
//!
//! What cannot be followed, such as a loaded number, becomes a parameter that may have any value.

use rustc_hash::FxHashMap;

use super::query::{Parts, Query};
use super::{Access, LoopAccesses, Nest, Reach};
use crate::analysis::{Conjunct, Enclosing, InstId, comparisons};
use crate::{BinaryOp, Builder, CompareOp, Inst, Mode, Op, Scalar, Type, Value};

/// No loop of more trips comes to its end, and no array has more elements.
pub const LARGEST_SIZE: i128 = 1 << 48;
/// Bounds the size of a query.
const MOST_VALUES: usize = 400;

/// What a query needs to be told.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Value(Value),
    /// Of an axis of an array.
    Start(Value, usize),
    Extent(Value, usize),
}

/// When a query is asked.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// It has no inputs, no checks, and nothing of the host program but powers of two. That keeps it small,
    /// and the same for all inlined copies of a loop.
    Glancing,
    /// It has no inputs, and all that the host program and the checks tell.
    Compiling,
    /// The same, but it takes for granted that a field of an array never falls from one element to the
    /// next, and lies between 0 and `LARGEST_SIZE`.
    Assuming(Ascending),
    /// Its inputs are the values from ahead of the outermost loop.
    Launching,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Ascending {
    pub array: Value,
    pub field: usize,
}

pub struct Question {
    pub query: Query,
    pub inputs: Vec<Input>,
    /// Whether an index or a condition follows the loop's own indices, so that sizes may decide.
    pub follows_indices: bool,
    /// The arrays of integers that it reads more than once.
    pub tables: Vec<Ascending>,
}

/// A value as one of the two iterations sees it. One that both see has the side 0.
type Sided = (usize, Value);

struct Copier<'a, 'f> {
    nest: &'a Nest<'a, 'f>,
    level: &'a LoopAccesses<'a, 'f>,
    when: When,
    builder: Builder,
    copies: FxHashMap<Sided, Value>,
    /// How many trips a `While` has made.
    trips: FxHashMap<(usize, InstId), Value>,
    parts: Parts,
    inputs: Vec<(Input, usize)>,
    /// Each has its index and its result.
    loads: Vec<(Ascending, [Value; 2])>,
    /// Those whose results the second iteration uses.
    atomics: Vec<&'f Inst>,
    /// Whether the iterations have values of their own that cannot be followed.
    has_data: bool,
    is_exact: bool,
}

impl<'f> LoopAccesses<'_, 'f> {
    /// Whether `a` and `b` touch one element in two iterations of this loop, which stands in `nest`.
    pub fn question(&self, nest: &Nest<'_, 'f>, pair: [&Access<'f>; 2], when: When) -> Question {
        let mut copier = Copier {
            nest,
            level: self,
            when,
            builder: Builder::new(self.forall.loc.clone()),
            copies: FxHashMap::default(),
            trips: FxHashMap::default(),
            parts: Parts::default(),
            inputs: Vec::new(),
            loads: Vec::new(),
            atomics: Vec::new(),
            has_data: false,
            is_exact: when == When::Launching,
        };
        copier.require_same_element(pair);
        let has_data = copier.has_data;
        (0..2).for_each(|side| copier.require_branches(side, pair[side]));
        let is_copied = |[index, ..]: [Value; 3]| copier.copies.contains_key(&(0, index));
        let mut follows_indices = match has_data {
            true => pair.iter().all(|access| access.place().iter().any(|&at| self.moves(at, 2))),
            false => self.forall.axes().any(is_copied),
        };
        for atomic in std::mem::take(&mut copier.atomics) {
            follows_indices |= copier.require_distinct_slots(atomic);
        }
        copier.require_different_iterations(pair);
        if when != When::Glancing {
            (0..2).for_each(|side| copier.require_checks(side, pair[side].inst));
        }
        copier.require_ascending();
        if when == When::Launching {
            copier.describe(pair);
        }
        copier.finish(follows_indices)
    }

    /// Whether an index has one of this loop's as a term, or within so many products.
    fn moves(&self, index: Value, depth: usize) -> bool {
        self.affine.form(index).keys().any(|atom| match self.affine.definitions.op(atom) {
            Some((Op::Binary(BinaryOp::Mul, _), factors)) if depth > 0 => {
                factors.iter().any(|&factor| self.moves(factor, depth - 1))
            }
            _ => self.forall.axes().any(|[own, ..]| own == atom),
        })
    }
}

impl<'f> Copier<'_, 'f> {
    fn finish(self, follows_indices: bool) -> Question {
        let mut tables = Vec::new();
        for (k, (table, _)) in self.loads.iter().enumerate() {
            let is_repeated = self.loads[..k].iter().any(|earlier| earlier.0 == *table);
            tables.extend((is_repeated && !tables.contains(table)).then_some(*table));
        }
        let (inputs, positions) = self.inputs.into_iter().unzip();
        let parts = self.parts.all();
        let query = Query {
            function: self.builder.finish(&parts.concat()),
            lens: parts.map(<[Value]>::len).into(),
            inputs: positions,
            is_exact: self.is_exact,
        };
        Question { query, inputs, follows_indices, tables }
    }

    fn scalar(&self, old: Value) -> Scalar {
        self.nest.structure.function.values.scalar(old)
    }

    fn input(&mut self, input: Input, scalar: Scalar) -> Value {
        let known = self.inputs.iter().find(|known| known.0 == input).map(|known| known.1);
        let position = known.unwrap_or_else(|| {
            self.builder.param(scalar.into());
            self.inputs.push((input, self.builder.params().len() - 1));
            self.builder.params().len() - 1
        });
        self.builder.params()[position]
    }

    fn anything(&mut self, scalar: Scalar) -> Value {
        self.is_exact = false;
        self.builder.param(scalar.into())
    }

    fn bound(&mut self, op: CompareOp, a: Value, b: Value) {
        let holds = self.builder.compare(op, a, b);
        self.parts.ranges.push(holds);
    }

    fn bound_size(&mut self, size: Value) {
        let size = self.builder.cast(size, Scalar::U64);
        let largest = self.builder.index(LARGEST_SIZE as usize);
        self.bound(CompareOp::Le, size, largest);
    }

    fn key(&self, side: usize, old: Value) -> Sided {
        (if self.level.inside.contains(&old) { side } else { 0 }, old)
    }

    fn copy(&mut self, side: usize, old: Value) -> Value {
        if let Some(constant) = self.nest.structure.function.values.constant(old) {
            return self.builder.constant(constant);
        }
        let key @ (side, _) = self.key(side, old);
        if let Some(&known) = self.copies.get(&key) {
            return known;
        }
        let scalar = self.scalar(old);
        let new = match self.nest.structure.maker(old) {
            _ if self.when == When::Launching && !self.nest.inside.contains(&old) => {
                // A float may be new at each launch, and tells the solver nothing.
                (!scalar.is_float() && scalar != Scalar::U128)
                    .then(|| self.input(Input::Value(old), scalar))
            }
            Some(maker)
                if self.when == When::Glancing
                    && !self.nest.inside.contains(&old)
                    && !self.is_power_or_mask(maker) =>
            {
                None
            }
            Some(maker) if self.builder.values.count() < MOST_VALUES => {
                self.follow(side, old, maker)
            }
            _ => None,
        };
        let is_opaque = new.is_none()
            || matches!(self.nest.structure.definitions.op(old), Some((Op::Load(_), _)));
        self.has_data |= is_opaque && !self.is_invariant(old);
        let new = new.unwrap_or_else(|| self.anything(scalar));
        self.copies.insert(key, new);
        new
    }

    fn follow(&mut self, side: usize, old: Value, maker: &'f Inst) -> Option<Value> {
        if let Some(axis) = maker.axes().find(|axis| axis[0] == old) {
            return Some(self.loop_index(side, maker, axis));
        }
        let ty: Type = self.scalar(old).into();
        match maker.op {
            Op::Load(field) => self.load(side, maker, field),
            Op::Atomic(..) => {
                self.atomics.extend((side == 1).then_some(maker));
                None
            }
            Op::Start(_) | Op::Extent(_) if side == 1 && self.is_invariant(old) => {
                Some(self.copy(0, old))
            }
            Op::Extent(_) => {
                let extent = self.anything(Scalar::U64);
                self.bound_size(extent);
                Some(extent)
            }
            Op::If => {
                let k = maker.results.iter().position(|&result| result == old)?;
                let [then, otherwise] = [0, 1].map(|arm| maker.regions[arm].yields[k]);
                let args = [maker.args[0], then, otherwise].map(|arg| self.copy(side, arg));
                Some(self.builder.value(Op::Select, &args, ty))
            }
            Op::For { .. } | Op::While => self.induction(side, old, maker),
            // Floats matter only to a witness, and a long formula of them is not worth copying.
            Op::Compare(_) | Op::Cast | Op::Bitcast if self.scalar(maker.args[0]).is_float() => {
                (side == 1 && self.is_invariant(old)).then(|| self.copy(0, old))
            }
            Op::Unary(_)
            | Op::Binary(..)
            | Op::Compare(_)
            | Op::Overflows(_)
            | Op::Select
            | Op::Cast
            | Op::Bitcast
            | Op::Wrap => {
                let args: Vec<Value> = maker.args.iter().map(|&arg| self.copy(side, arg)).collect();
                let op = match maker.op {
                    Op::Binary(op, _) => Op::Binary(op, Mode::Plain),
                    _ => maker.op.clone(),
                };
                Some(self.builder.value(op, &args, ty))
            }
            _ => None,
        }
    }

    fn is_power_or_mask(&self, inst: &Inst) -> bool {
        let shifts = |inst: &Inst| matches!(inst.op, Op::Binary(BinaryOp::Shl, _));
        shifts(inst)
            || matches!(inst.op, Op::Binary(BinaryOp::Sub, _))
                && self.nest.structure.definitions.inst(inst.args[0]).is_some_and(shifts)
    }

    /// Whether all iterations see the same value.
    fn is_invariant(&self, old: Value) -> bool {
        self.nest.is_determined(&self.level.inside, old, &[])
    }

    fn load(&mut self, side: usize, load: &'f Inst, field: usize) -> Option<Value> {
        let result = load.results[0];
        if side == 1 && self.is_invariant(result) {
            return Some(self.copy(0, result));
        }
        let new = self.anything(self.scalar(result));
        if let (&[handle, index], true) = (&load.args[..], self.nest.inside.contains(&result))
            && let Some(array) = self.nest.captured(handle)
            && self.scalar(result).is_integer()
            && self.scalar(result).bits() <= 64
            && self.nest.structure.function.values.array(handle).rank == 1
            && !self.nest.written.contains(&handle)
        {
            let table = Ascending { array, field };
            let is_assumed = self.when == When::Assuming(table);
            let index = if is_assumed { self.copy(side, index) } else { new };
            if is_assumed {
                self.bound_size(new);
            }
            self.loads.push((table, [index, new]));
        }
        Some(new)
    }

    fn loop_index(&mut self, side: usize, owner: &Inst, [index, start, end]: [Value; 3]) -> Value {
        let before_end = match owner.op {
            Op::For { inclusive: true } => CompareOp::Le,
            _ => CompareOp::Lt,
        };
        let definitions = &self.nest.structure.definitions;
        let is_product =
            |atom: Value| matches!(definitions.op(atom), Some((Op::Binary(BinaryOp::Mul, _), _)));
        // In `i * n..(i + 1) * n`, the products may wrap for all that is known, but their difference is `n`.
        let counts_from_start = self.when != When::Launching
            && self.scalar(index) == Scalar::U64
            && self.level.affine.form(start).keys().any(is_product);
        let [start, end] = [start, end].map(|bound| self.copy(side, bound));
        let len = self.builder.sub(end, start);
        let new = self.builder.param(self.scalar(index).into());
        if counts_from_start {
            self.bound(before_end, new, len);
            return self.builder.add(start, new);
        }
        self.bound(CompareOp::Le, start, new);
        self.bound(before_end, new, end);
        if self.when != When::Launching && self.scalar(index).bits() == 64 {
            self.bound_size(len);
        }
        new
    }

    /// A value that a serial loop carries, if each trip adds the same to it.
    fn induction(&mut self, side: usize, old: Value, owner: &'f Inst) -> Option<Value> {
        let (scalar, structure) = (self.scalar(old), self.nest.structure);
        let (first, body) = (&owner.regions[0], owner.regions.last()?);
        let skipped = body.params.len() - owner.results.len();
        let position = |params: &[Value]| params.iter().position(|&param| param == old);
        let k = position(&first.params).or(position(&body.params))?.checked_sub(skipped)?;
        if owner.op == Op::While && first.yields[k + 1] != first.params[k] {
            return None;
        }
        let form = |value: Value| self.level.affine.form(value);
        let step = form(body.yields[k]).minus(&form(body.params[skipped + k]))?;
        if !scalar.is_integer() || step.keys().any(|atom| structure.defines(owner, atom)) {
            return None;
        }
        let trips = match owner.axes().next() {
            Some([index, start, _]) => {
                let [index, start] = [index, start].map(|value| {
                    let value = self.copy(side, value);
                    self.builder.cast(value, scalar)
                });
                self.builder.sub(index, start)
            }
            None => {
                let trips = self.trips_of(side, owner);
                self.builder.cast(trips, scalar)
            }
        };
        let mut sum = self.builder.number_like(trips, step.constant);
        for &(atom, coefficient) in step.terms() {
            let atom = self.copy(side, atom);
            let atom = self.builder.cast(atom, scalar);
            let term = self.builder.binary_with(BinaryOp::Mul, atom, coefficient);
            sum = self.builder.add(sum, term);
        }
        let initial = self.copy(side, owner.args[owner.args.len() - owner.results.len() + k]);
        let gone = self.builder.mul(trips, sum);
        Some(self.builder.add(initial, gone))
    }

    fn trips_of(&mut self, side: usize, owner: &Inst) -> Value {
        if let Some(&known) = self.trips.get(&(side, InstId::of(owner))) {
            return known;
        }
        let trips = self.anything(Scalar::U64);
        self.bound_size(trips);
        self.trips.insert((side, InstId::of(owner)), trips);
        trips
    }

    fn require_same_element(&mut self, pair: [&Access<'f>; 2]) {
        let values = &self.nest.structure.function.values;
        let [a, b] = pair.map(|access| values.array(access.array));
        self.is_exact &= a.rank == b.rank
            && pair[0].field == pair[1].field
            && self.nest.unflattened(pair[0].array) == self.nest.unflattened(pair[1].array);
        for axis in 0..self.level.common_axes(pair[0], pair[1]) {
            let indices = [0, 1].map(|side| self.index(side, pair[side], axis));
            self.parts.indices.extend(indices);
        }
    }

    /// An index at which `access` touches an axis. For a borrow it is any one that lies within.
    fn index(&mut self, side: usize, access: &Access, axis: usize) -> Value {
        let window = match access.reach {
            Reach::Indices(indices) => return self.copy(side, indices[axis]),
            Reach::Borrowed(borrowed) => borrowed.window.filter(|_| axis == 0),
        };
        let offset = self.builder.param(Type::INDEX);
        let Some([first, len]) = window.map(|window| window.map(|part| self.copy(side, part)))
        else {
            return offset;
        };
        self.bound(CompareOp::Lt, offset, len);
        self.bound_size(offset);
        self.builder.add(first, offset)
    }

    fn require_outcome(&mut self, side: usize, condition: Value, outcome: bool) {
        let condition = self.copy(side, condition);
        let holds = if outcome { condition } else { self.builder.not(condition) };
        self.parts.conditions.push(holds);
    }

    fn require_branches(&mut self, side: usize, access: &Access<'f>) {
        let structure = self.nest.structure;
        let is_local = matches!(self.when, When::Glancing | When::Launching);
        for scope in structure.outwards(structure.scope_of(access.inst)) {
            let scope = &structure.scopes[scope];
            let Some(owner) = scope.owner else { break };
            let is_first = std::ptr::eq(scope.region, &owner.regions[0]);
            match owner.op {
                _ if is_local && std::ptr::eq(owner, self.nest.root) => break,
                // Without the host program's conditions, a glance is the same for each array that those choose.
                Op::If
                    if self.when == When::Glancing
                        && !self.nest.inside.contains(&owner.args[0]) => {}
                Op::If => self.require_outcome(side, owner.args[0], is_first),
                Op::While if is_first => self.is_exact = false,
                Op::While => {
                    self.is_exact = false;
                    self.require_outcome(side, owner.regions[0].yields[0], true);
                }
                _ => {}
            }
        }
    }

    /// It also bounds the index of each loop around an access, so that the loop is not empty.
    fn require_different_iterations(&mut self, pair: [&Access<'f>; 2]) {
        for (side, access) in pair.into_iter().enumerate() {
            for enclosing in &access.around {
                let Enclosing::Loop(inst) = enclosing else { continue };
                for [index, ..] in inst.axes() {
                    let index = self.copy(side, index);
                    if matches!(inst.op, Op::Forall(_)) && self.when == When::Launching {
                        self.parts.iterations[side].push(index);
                    }
                }
            }
        }
        let mut differs = self.builder.constant(false);
        for [index, ..] in self.level.forall.axes() {
            let [a, b] = [0, 1].map(|side| self.copy(side, index));
            let this = self.builder.compare(CompareOp::Ne, a, b);
            differs = self.builder.or(differs, this);
        }
        self.parts.conditions.insert(0, differs);
    }

    /// Adds the checks that have passed before an access, where they compare a value that the query has.
    fn require_checks(&mut self, side: usize, access: &'f Inst) {
        let structure = self.nest.structure;
        let scopes = structure.outwards(structure.scope_of(access));
        let scopes: Vec<_> = scopes.map(|scope| &structure.scopes[scope]).collect();
        let mut relevant = Vec::new();
        for scope in scopes {
            let is_earlier = |inst: &&Inst| structure.position(inst) < structure.position(access);
            let earlier = scope.region.body.iter().take_while(is_earlier);
            for check in earlier.filter(|inst| matches!(inst.op, Op::Check(_))) {
                for part in comparisons(&structure.definitions, check.args[0], true) {
                    if let Conjunct::Compare(op, a, b) = part
                        && [a, b].iter().any(|&old| self.copies.contains_key(&self.key(side, old)))
                    {
                        relevant.push((op, [a, b]));
                    }
                }
            }
            let is_root = scope.owner.is_some_and(|owner| std::ptr::eq(owner, self.nest.root));
            if is_root && self.when == When::Launching {
                break;
            }
        }
        for (op, operands) in relevant {
            let [a, b] = operands.map(|old| self.copy(side, old));
            let holds = self.builder.compare(op, a, b);
            self.parts.conditions.push(holds);
        }
    }

    /// Adds that two `fetch_add`s of one counter give different slots, unless it may wrap right round. It
    /// returns whether that could settle the query, once the sizes are known.
    fn require_distinct_slots(&mut self, atomic: &'f Inst) -> bool {
        let (nest, slot) = (self.nest, atomic.results[0]);
        let (_, _, indices) = atomic.access().expect("it is an access");
        let scalar = self.scalar(slot).unsigned();
        let is_once = nest.structure.around(atomic).find(|inst| inst.op.is_loop());
        let is_once = is_once.is_some_and(|inst| std::ptr::eq(inst, nest.root));
        let Some(step) = nest.slot_step(atomic).filter(|_| is_once || scalar == Scalar::U64) else {
            return false;
        };
        // Slots of different counters say nothing, unless the counter's indices are part of the element's.
        let is_settled =
            indices.iter().all(|&at| self.is_invariant(at) || self.copies.contains_key(&(1, at)));
        let mut holds = self.builder.constant(false);
        for &index in indices {
            let [a, b] = [0, 1].map(|side| self.copy(side, index));
            let differ = self.builder.compare(CompareOp::Ne, a, b);
            holds = self.builder.or(holds, differ);
        }
        if scalar != Scalar::U64 {
            let mut gone = self.builder.index(step as usize);
            for [_, start, end] in nest.root.axes() {
                let [start, end] = [start, end].map(|bound| self.copy(0, bound));
                let len = self.builder.sub(end, start);
                gone = self.builder.mul(gone, len);
            }
            let fits = self.builder.compare_with(CompareOp::Le, gone, 1 << scalar.bits());
            let may_wrap = self.builder.not(fits);
            holds = self.builder.or(holds, may_wrap);
        }
        let [a, b] = [0, 1].map(|side| {
            let slot = self.copy(side, slot);
            self.builder.cast(slot, scalar)
        });
        let are_far = [(a, b), (b, a)].map(|(a, b)| {
            let gap = self.builder.sub(a, b);
            let is_near = self.builder.compare_with(CompareOp::Lt, gap, step);
            self.builder.not(is_near)
        });
        let are_far = self.builder.all(are_far);
        let holds = self.builder.or(holds, are_far);
        self.parts.conditions.push(holds);
        is_settled
    }

    fn require_ascending(&mut self) {
        let assumed = self.loads.iter().filter(|load| self.when == When::Assuming(load.0));
        let loads: Vec<[Value; 2]> = assumed.map(|load| load.1).collect();
        for (&[i, x], &[j, y]) in loads.iter().flat_map(|a| loads.iter().map(move |b| (a, b))) {
            let is_later = self.builder.compare(CompareOp::Lt, j, i);
            let is_ordered = self.builder.compare(CompareOp::Le, x, y);
            let holds = self.builder.or(is_later, is_ordered);
            self.parts.conditions.push(holds);
        }
    }

    /// Adds what a witness needs: that its element lies within the array, and what to report.
    fn describe(&mut self, pair: [&Access<'f>; 2]) {
        let array = pair[0].array;
        let ty = self.nest.structure.function.values.array(array);
        self.is_exact &= ty.rank == 0 || !self.nest.inside.contains(&array);
        if !self.is_exact {
            return;
        }
        let indices: Vec<Value> = self.parts.indices.iter().copied().step_by(2).collect();
        for (axis, index) in indices.into_iter().enumerate() {
            let [start, extent] = match axis.checked_sub(ty.rank) {
                None => [Input::Start(array, axis), Input::Extent(array, axis)]
                    .map(|input| self.input(input, Scalar::U64)),
                Some(inner) => [0, ty.fields[pair[0].field].inner[inner].len]
                    .map(|number| self.builder.index(number)),
            };
            let is_inside = self.builder.compare(CompareOp::Lt, index, extent);
            self.parts.conditions.push(is_inside);
            let shown = self.builder.add(start, index);
            self.parts.element.push(shown);
        }
        if pair.iter().all(|access| matches!(access.inst.op, Op::Store(_)))
            && (0..2).all(|side| self.needs_nothing_new(side, pair[side].inst.written_value(), 0))
        {
            let stored = [0, 1].map(|side| self.copy(side, pair[side].inst.written_value()));
            self.parts.stored.extend(stored.into_iter().filter(|_| self.is_exact));
            self.is_exact = true;
        }
    }

    /// Whether a short formula gives a value from those that the query has.
    fn needs_nothing_new(&self, side: usize, old: Value, depth: usize) -> bool {
        let structure = self.nest.structure;
        structure.function.values.constant(old).is_some()
            || self.copies.contains_key(&self.key(side, old))
            || depth < 4
                && self.nest.inside.contains(&old)
                && structure.definitions.inst(old).is_some_and(|inst| {
                    matches!(inst.op, Op::Binary(..) | Op::Cast)
                        && inst.args.iter().all(|&arg| self.needs_nothing_new(side, arg, depth + 1))
                })
    }
}
