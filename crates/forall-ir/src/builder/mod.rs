//! Builds functions. It folds constants and reuses common subexpressions as it goes.

mod operations;
mod stretches;

use rustc_hash::FxHashMap;

use crate::{
    BinaryOp, Forall, Function, Inst, Loc, Op, Region, Type, UnaryOp, Value, ValueList, ValueTable,
};

/// An `if` becomes selects when its arms together have at most this many harmless instructions.
const SPECULATION_LIMIT: usize = 8;

pub struct Builder {
    pub values: ValueTable,
    /// The location that new instructions get.
    pub loc: Loc,
    function_loc: Loc,
    /// As in `Function`.
    pub(crate) has_implicit_updates: bool,
    /// The regions under construction, outermost first.
    open: Vec<OpenRegion>,
    /// For each value, the depth and the number of the region that defines it. A constant has those
    /// of the function's own region, and may lie past the end.
    homes: Vec<(u32, u32)>,
    regions_opened: u32,
    definitions: FxHashMap<Value, (Op, ValueList)>,
}

/// Open regions that have been set aside.
pub struct Suspended(Vec<OpenRegion>);

#[derive(Default)]
struct OpenRegion {
    number: u32,
    region: Region,
    available: FxHashMap<(Op, ValueList, Type), Value>,
    /// Conditions whose outcome is known from here on.
    known: FxHashMap<Value, bool>,
}

impl Builder {
    pub fn new(loc: Loc) -> Self {
        Self {
            values: ValueTable::default(),
            function_loc: loc.clone(),
            has_implicit_updates: false,
            loc,
            open: vec![OpenRegion::default()],
            homes: Vec::new(),
            regions_opened: 0,
            definitions: FxHashMap::default(),
        }
    }

    /// For a function as the user wrote it.
    pub fn for_source(loc: Loc) -> Self {
        Self { has_implicit_updates: true, ..Self::new(loc) }
    }

    pub fn finish(mut self, results: &[Value]) -> Function {
        let body = self.close(results);
        assert!(self.open.is_empty(), "a region was left open");
        let Self { function_loc: loc, values, has_implicit_updates, .. } = self;
        Function { loc, values, body, has_implicit_updates, has_guards: false }
    }

    fn current(&mut self) -> &mut OpenRegion {
        self.open.last_mut().expect("an open region")
    }

    fn fresh(&mut self, ty: Type) -> Value {
        let value = self.values.fresh(ty);
        self.adopt(value);
        value
    }

    fn adopt(&mut self, value: Value) {
        if self.homes.len() <= value.index() {
            self.homes.resize(value.index() + 1, (0, 0));
        }
        self.homes[value.index()] = (self.depth() as u32, self.current().number);
    }

    /// Adds a parameter to the innermost open region.
    pub fn param(&mut self, ty: Type) -> Value {
        let value = self.fresh(ty);
        self.current().region.params.push(value);
        value
    }

    /// Of the innermost open region.
    pub fn params(&self) -> &[Value] {
        &self.open[self.depth()].region.params
    }

    /// Starts a region, and returns its parameters.
    pub fn open(&mut self, params: &[Type]) -> ValueList {
        self.regions_opened += 1;
        self.open.push(OpenRegion { number: self.regions_opened, ..OpenRegion::default() });
        params.iter().map(|ty| self.param(ty.clone())).collect()
    }

    /// Starts an arm of an `if`, in which `condition` is known to be `outcome`.
    pub fn open_arm(&mut self, condition: Value, outcome: bool) {
        self.open(&[]);
        self.assume(condition, outcome);
    }

    pub fn close(&mut self, yields: &[Value]) -> Region {
        let yields = yields.iter().map(|&value| self.resolved(value)).collect();
        Region { yields, ..self.open.pop().expect("an open region").region }
    }

    /// The number of open regions inside the function's own.
    pub fn depth(&self) -> usize {
        self.open.len() - 1
    }

    /// The depth of the region that defines `value`.
    pub fn depth_of(&self, value: Value) -> usize {
        self.homes.get(value.index()).map_or(0, |home| home.0 as usize)
    }

    /// Whether the region that defines `value` is still open.
    pub fn is_visible(&self, value: Value) -> bool {
        let is_open = |&(depth, number): &(u32, u32)| {
            self.open.get(depth as usize).is_some_and(|open| open.number == number)
        };
        self.homes.get(value.index()).is_none_or(is_open)
    }

    /// Builds into an enclosing open region, ahead of the construct that is open inside it.
    pub fn at_depth<R>(&mut self, depth: usize, build: impl FnOnce(&mut Self) -> R) -> R {
        let inner = self.suspend(depth);
        let result = build(self);
        self.resume(inner);
        result
    }

    /// The first half of `at_depth`.
    pub fn suspend(&mut self, depth: usize) -> Suspended {
        Suspended(self.open.split_off(depth + 1))
    }

    pub fn resume(&mut self, inner: Suspended) {
        self.open.extend(inner.0);
    }

    /// The operation and arguments behind a value, if it is repeatable.
    pub fn definition(&self, value: Value) -> Option<(&Op, &[Value])> {
        self.definitions.get(&value).map(|(op, args)| (op, &args[..]))
    }

    fn assume(&mut self, condition: Value, outcome: bool) {
        self.current().known.insert(condition, outcome);
        match (self.definition(condition), outcome) {
            (Some((Op::Unary(UnaryOp::Not), &[a])), _) => self.assume(a, !outcome),
            (Some((Op::Binary(BinaryOp::And, _), &[a, b])), true)
            | (Some((Op::Binary(BinaryOp::Or, _), &[a, b])), false) => {
                for part in [a, b] {
                    if self.outcome(part).is_none() {
                        self.assume(part, outcome);
                    }
                }
            }
            _ => {}
        }
    }

    /// The value of a condition, if it is constant or follows from earlier branches and checks.
    pub fn outcome(&self, condition: Value) -> Option<bool> {
        match self.values.constant(condition) {
            Some(constant) => Some(constant.is_true()),
            None => self.open.iter().rev().find_map(|open| open.known.get(&condition).copied()),
        }
    }

    fn resolved(&mut self, value: Value) -> Value {
        if *self.values.ty(value) != Type::BOOL {
            return value;
        }
        self.outcome(value).map_or(value, |outcome| self.constant(outcome))
    }

    /// Looks through a select whose condition is known here, as that of an `Option<&T>` is where it is used.
    fn chosen(&self, value: Value) -> Value {
        match self.definition(value) {
            Some((Op::Select, &[condition, a, b]))
                if let Some(outcome) = self.outcome(condition) =>
            {
                self.chosen(if outcome { a } else { b })
            }
            _ => value,
        }
    }

    /// Appends an instruction without regions, or finds its results without one.
    pub fn emit(&mut self, op: Op, args: &[Value], results: &[Type]) -> ValueList {
        let mut args: ValueList = args.iter().map(|&arg| self.resolved(arg)).collect();
        if matches!(op, Op::Load(_) | Op::Store(_)) {
            args.iter_mut().for_each(|arg| *arg = self.chosen(*arg));
        }
        if let Op::Check(_) = op {
            if self.outcome(args[0]) != Some(true) {
                self.append(op, &args, Vec::new(), &[]);
                self.assume(args[0], true);
            }
            return ValueList::new();
        }
        if op == Op::Version && self.values.constant(args[0]).is_some() {
            return args;
        }
        if let Op::Load(field) = op
            && let Some(constant) = self.table_entry(&args, field)
        {
            return ValueList::from_slice(&[self.constant(constant)]);
        }
        if !op.is_repeatable() {
            return self.append(op, &args, Vec::new(), results);
        }
        let key = (op, args, results[0].clone());
        let found = self
            .fold(&key.0, &key.1, &key.2)
            .or_else(|| self.open.iter().rev().find_map(|open| open.available.get(&key).copied()));
        let value = found.unwrap_or_else(|| {
            let value = self.append(key.0.clone(), &key.1, Vec::new(), results)[0];
            self.definitions.insert(value, (key.0.clone(), key.1.clone()));
            self.current().available.insert(key, value);
            value
        });
        ValueList::from_slice(&[value])
    }

    /// Appends an instruction just as it is.
    pub fn append(
        &mut self,
        op: Op,
        args: &[Value],
        regions: Vec<Region>,
        results: &[Type],
    ) -> ValueList {
        let results: ValueList = results.iter().map(|ty| self.fresh(ty.clone())).collect();
        let inst = Inst {
            op,
            args: args.into(),
            results: results.clone(),
            regions,
            loc: self.loc.clone(),
        };
        self.current().region.body.push(inst);
        results
    }

    pub fn value(&mut self, op: Op, args: &[Value], result: Type) -> Value {
        self.emit(op, args, &[result])[0]
    }

    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.emit(op, args, &[]);
    }

    /// Appends an `If`, or something simpler that does the same.
    pub fn branch(&mut self, condition: Value, then: Region, otherwise: Region) -> ValueList {
        if let Some(outcome) = self.outcome(condition) {
            return self.splice(if outcome { then } else { otherwise });
        }
        let types = self.values.types(&then.yields);
        let insts = || then.body.iter().chain(&otherwise.body);
        if insts().count() <= SPECULATION_LIMIT
            && insts().all(|inst| {
                self.values.can_speculate(&inst.op, &inst.args) && !matches!(inst.op, Op::Math(_))
            })
        {
            let (a, b) = (self.splice(then), self.splice(otherwise));
            return a.into_iter().zip(b).map(|(a, b)| self.select(condition, a, b)).collect();
        }
        // `if c { panic }` is a check, which later passes can prove.
        if let ([only], [], []) | ([], [only], []) =
            (&then.body[..], &otherwise.body[..], &types[..])
            && let Op::Check(message) = &only.op
            && self.outcome(only.args[0]) == Some(false)
        {
            let outer = std::mem::replace(&mut self.loc, only.loc.clone());
            let passes = if then.body.is_empty() { condition } else { self.not(condition) };
            self.check(passes, message.clone(), &only.args[1..]);
            self.loc = outer;
            return ValueList::new();
        }
        self.append(Op::If, &[condition], vec![then, otherwise], &types)
    }

    /// Appends the choice between two versions of a loop, of which `preferred` needs `condition`.
    pub fn versions(&mut self, condition: Value, preferred: Region, fallback: Region) -> ValueList {
        let condition = self.value(Op::Version, &[condition], Type::BOOL);
        self.branch(condition, preferred, fallback)
    }

    fn splice(&mut self, region: Region) -> ValueList {
        for &result in region.body.iter().flat_map(|inst| &inst.results) {
            self.adopt(result);
        }
        self.current().region.body.extend(region.body);
        region.yields
    }

    /// Builds a loop over `start..end`. `body` maps the index and the carried values to the next.
    pub fn counted_loop(
        &mut self,
        [start, end]: [Value; 2],
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> ValueList,
    ) -> ValueList {
        let args = [&[start, end], initial].concat();
        let types = self.values.types(&args[1..]);
        let params = self.open(&types);
        let next = body(self, params[0], &params[1..]);
        let region = self.close(&next);
        self.append(Op::For { inclusive: false }, &args, vec![region], &types[1..])
    }

    /// Builds loops from 0 to each of `bounds`. `body` gets the indices `outer`, followed by theirs.
    pub fn serial_nest(
        &mut self,
        outer: &[Value],
        bounds: &[Value],
        body: &mut dyn FnMut(&mut Self, &[Value]),
    ) {
        let Some((&bound, inner)) = bounds.split_first() else {
            return body(self, outer);
        };
        let zero = self.index(0);
        self.counted_loop([zero, bound], &[], |builder, index, _| {
            builder.serial_nest(&[outer, &[index]].concat(), inner, body);
            ValueList::new()
        });
    }

    /// Builds `if condition { then }`.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.open_arm(condition, true);
        then(self);
        let then = self.close(&[]);
        self.branch(condition, then, Region::default());
    }

    /// Builds `if condition { then } else { zeros }`.
    pub fn or_zeros(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> ValueList,
    ) -> ValueList {
        self.open_arm(condition, true);
        let results = then(self);
        self.close_or_zeros(condition, &results)
    }

    /// The second half of `or_zeros`, after `open_arm`.
    pub fn close_or_zeros(&mut self, condition: Value, results: &[Value]) -> ValueList {
        let then = self.close(results);
        let yields = self.values.types(results).iter().map(|ty| self.zero(ty)).collect();
        self.branch(condition, then, Region { yields, ..Region::default() })
    }

    /// Builds a `Forall` without reductions, over `(starts.., ends..)`.
    pub fn parallel_loop(
        &mut self,
        forall: Forall,
        bounds: &[Value],
        body: impl FnOnce(&mut Self, &[Value]),
    ) {
        let indices = self.open(&vec![Type::INDEX; forall.rank]);
        body(self, &indices);
        let region = self.close(&[]);
        self.append(Op::Forall(forall), bounds, vec![region], &[]);
    }
}
