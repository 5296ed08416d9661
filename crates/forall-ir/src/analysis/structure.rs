//! Which region holds what, and in which order.

use rustc_hash::FxHashMap;

use super::{Aliases, Definitions, InstId};
use crate::{Combiner, DerivativeOp, Function, Inst, Op, Region, Value};

/// Regions are numbered in program order.
pub type ScopeId = usize;

/// The function's own region.
pub const TOP: ScopeId = 0;

pub struct Scope<'f> {
    pub region: &'f Region,
    pub owner: Option<&'f Inst>,
}

pub struct Structure<'f> {
    pub function: &'f Function,
    pub definitions: Definitions<'f>,
    pub aliases: Aliases,
    pub scopes: Vec<Scope<'f>>,
    /// In program order.
    pub insts: Vec<&'f Inst>,
    /// Each instruction that may write an array, with its handle.
    pub writes: Vec<(&'f Inst, Value)>,
    homes: Vec<ScopeId>,
    /// The position and the scope of each instruction.
    places: FxHashMap<InstId, (usize, ScopeId)>,
    ids: FxHashMap<*const Region, ScopeId>,
}

impl<'f> Structure<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut this = Self {
            function,
            definitions: Definitions::new(function),
            aliases: Aliases::new(function),
            scopes: Vec::new(),
            insts: Vec::new(),
            writes: Vec::new(),
            homes: vec![TOP; function.values.count()],
            places: FxHashMap::default(),
            ids: FxHashMap::default(),
        };
        this.add(&function.body, None);
        this
    }

    fn add(&mut self, region: &'f Region, owner: Option<&'f Inst>) {
        let scope = self.scopes.len();
        self.scopes.push(Scope { region, owner });
        self.ids.insert(region, scope);
        for value in region.params.iter().chain(region.body.iter().flat_map(|inst| &inst.results)) {
            self.homes[value.index()] = scope;
        }
        for inst in &region.body {
            self.places.insert(InstId::of(inst), (self.insts.len(), scope));
            self.insts.push(inst);
            self.writes.extend(Self::written_by(inst).map(|array| (inst, array)));
            inst.regions.iter().for_each(|inner| self.add(inner, Some(inst)));
        }
    }

    /// The handles whose arrays an instruction itself may write.
    pub fn written_by(inst: &Inst) -> impl Iterator<Item = Value> {
        let call = if let Op::Derivative(DerivativeOp::Opaque(call)) = &inst.op {
            Some(call)
        } else {
            None
        };
        inst.changed_arrays().chain(call.into_iter().flat_map(|call| call.written(&inst.args)))
    }

    pub fn home(&self, value: Value) -> ScopeId {
        self.homes[value.index()]
    }

    pub fn position(&self, inst: &Inst) -> usize {
        self.places[&InstId::of(inst)].0
    }

    pub fn scope_of(&self, inst: &Inst) -> ScopeId {
        self.places[&InstId::of(inst)].1
    }

    pub fn id(&self, region: &Region) -> ScopeId {
        self.ids[&std::ptr::from_ref(region)]
    }

    /// The last region of a loop.
    pub fn body_of(&self, inst: &Inst) -> ScopeId {
        self.id(inst.regions.last().expect("a loop has a region"))
    }

    /// This scope, then each around it.
    pub fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| {
            self.scopes[scope].owner.map(|owner| self.scope_of(owner))
        })
    }

    pub fn is_within(&self, scope: ScopeId, outer: ScopeId) -> bool {
        self.outwards(scope).any(|each| each == outer)
    }

    /// The instructions around this one, innermost first.
    pub fn around(&self, inst: &Inst) -> impl Iterator<Item = &'f Inst> + use<'_, 'f> {
        self.outwards(self.scope_of(inst)).filter_map(|scope| self.scopes[scope].owner)
    }

    pub fn foralls_around(&self, inst: &Inst) -> impl Iterator<Item = &'f Inst> + use<'_, 'f> {
        self.around(inst).filter(|outer| matches!(outer.op, Op::Forall(_)))
    }

    /// The loop that a `Checkpoint` marks. In a parallel loop it marks none.
    pub fn checkpointed_by(&self, inst: &Inst) -> Option<&'f Inst> {
        let marks = inst.op == Op::Derivative(DerivativeOp::Checkpoint)
            && self.foralls_around(inst).next().is_none();
        marks.then(|| self.around(inst).find(|outer| outer.op.is_loop()))?
    }

    pub fn contains(&self, outer: &Inst, inst: &Inst) -> bool {
        self.around(inst).any(|each| std::ptr::eq(each, outer))
    }

    /// Whether one of the regions of `outer` defines `value`, at any depth.
    pub fn defines(&self, outer: &Inst, value: Value) -> bool {
        outer.regions.iter().any(|region| self.is_within(self.home(value), self.id(region)))
    }

    pub fn is_parallel_body(&self, scope: ScopeId) -> bool {
        self.scopes[scope].owner.is_some_and(|owner| matches!(owner.op, Op::Forall(_)))
    }

    /// The body of the innermost parallel loop that has this scope. `None` in the host program.
    pub fn iteration_of(&self, scope: ScopeId) -> Option<ScopeId> {
        self.outwards(scope).find(|&each| self.is_parallel_body(each))
    }

    /// Whether each iteration of `forall` has its own array behind this handle.
    pub fn is_private(&self, array: Value, forall: &Inst) -> bool {
        self.aliases.origins(array).all(|origin| self.defines(forall, origin))
    }

    /// For any two handles. One from the tape may be of any array that has such elements.
    pub fn may_be_one_array(&self, a: Value, b: Value) -> bool {
        let is_popped = |handle: Value| {
            let mut origins = self.aliases.origins(handle);
            origins.any(|origin| matches!(self.definitions.op(origin), Some((Op::Pop(_), _))))
        };
        let fields = |handle: Value| &self.function.values.array(handle).fields;
        self.aliases.may_alias(a, b) || fields(a) == fields(b) && (is_popped(a) || is_popped(b))
    }

    /// Whether two handles in `forall`, which writes through one, may be of one array.
    pub fn may_alias_in(&self, forall: &Inst, a: Value, b: Value) -> bool {
        a == b
            || (self.defines(forall, a) || self.defines(forall, b)) && self.aliases.may_alias(a, b)
    }

    /// What may change `array` in `forall`.
    pub fn writes_in(&self, forall: &Inst, array: Value) -> impl Iterator<Item = &'f Inst> {
        self.writes.iter().filter_map(move |&(write, handle)| {
            (self.contains(forall, write) && self.may_alias_in(forall, array, handle))
                .then_some(write)
        })
    }

    /// The values that `value` is directly made of. A load's memory is not among them.
    pub fn operands(&self, value: Value) -> Vec<Value> {
        let Some(inst) = self.maker(value) else {
            return Vec::new();
        };
        if inst.regions.is_empty() {
            return inputs(inst).to_vec();
        }
        if let Some(flow) = inst.flows().into_iter().find(|flow| flow.targets.contains(&value)) {
            return flow.sources.to_vec();
        }
        let Some(k) = inst.results.iter().position(|&result| result == value) else {
            return Vec::new();
        };
        let Op::Forall(forall) = &inst.op else {
            return Vec::new();
        };
        // Each member of a tuple depends on all.
        let mut spans = Combiner::spans(&forall.reductions).map(|(_, span)| span);
        let span = spans.find(|span| span.contains(&k)).expect("each result has a reduction");
        let initial = &inst.args[2 * forall.rank..][span.clone()];
        [initial, &inst.regions[0].params[forall.rank..][span]].concat()
    }

    /// The instruction whose result `value` is, or whose region's parameter.
    pub fn maker(&self, value: Value) -> Option<&'f Inst> {
        self.definitions.maker(value)
    }

    /// The contributions to a reducer. There are none for any other value.
    pub fn reductions_into(&self, reducer: Value) -> Vec<&'f Inst> {
        let mut found = Vec::new();
        if self.function.values.ty(reducer).content().is_some() {
            self.scopes[self.home(reducer)].region.walk(&mut |inst| {
                if inst.contribution().is_some_and(|each| each.reducers.contains(&reducer)) {
                    found.push(inst);
                }
            });
        }
        found
    }
}

/// What an instruction without regions needs, to be run again.
pub fn inputs(inst: &Inst) -> &[Value] {
    match inst.op {
        Op::Derivative(DerivativeOp::Noted(site)) => &inst.args[..site.keys],
        _ => &inst.args,
    }
}

/// The values that decide which of an instruction's regions run, and how often.
pub fn controls(inst: &Inst) -> &[Value] {
    match inst.op {
        Op::If => &inst.args,
        Op::While => &inst.regions[0].yields[..1],
        Op::For { .. } | Op::Forall(_) => &inst.args[..inst.args.len() - inst.results.len()],
        _ => &[],
    }
}
