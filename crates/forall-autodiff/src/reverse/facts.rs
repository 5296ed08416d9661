//! The analyses that reverse mode plans with: which instructions have adjoints, and which values
//! can be recomputed.
//!
//! A *scope* is a region, identified by its number. An array is *stable* for a reader if nothing
//! overwrites it before the reader's adjoint runs, so that a load can be repeated instead of taped.

use forall_ir::analysis::{Conjunct, InstId, comparisons};
use forall_ir::{BinaryOp, DerivativeOp, Fault, Flow, Function, Inst, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Sweeps;
use crate::Problem;
use crate::activity::{Marks, touches_active};
use crate::normalize::steering_values;
use crate::structure::{ScopeId, Structure, TOP};

pub struct Facts<'f> {
    pub problem: &'f Problem<'f>,
    pub function: &'f Function,
    pub sweeps: Sweeps,
    pub names: &'f [&'f str],
    pub structure: Structure<'f>,
    pub active: Marks,
    /// The active handles that flow through branches or loops. Their shadows are allocated in the
    /// forward sweep and flow with them. All other shadows are allocated in the reverse sweep.
    pub shadowed_early: Marks,
    pub steering: FxHashSet<Value>,
    /// For the body of each checkpointed loop, the number of checkpoints that it may keep.
    pub checkpoints: FxHashMap<ScopeId, Value>,
    /// The instructions that have adjoint code.
    with_adjoint: FxHashSet<InstId>,
    /// The values that are returned or published to the caller.
    escaping: Vec<Value>,
}

impl<'f> Facts<'f> {
    pub fn new(
        problem: &'f Problem<'f>,
        sweeps: Sweeps,
        names: &'f [&'f str],
    ) -> Result<Self, Fault> {
        let function = &problem.function;
        let active = problem.active_values()?;
        let structure = Structure::new(function);
        let mut with_adjoint = FxHashSet::default();
        let mut checkpoints = FxHashMap::default();
        let mut escaping = function.body.yields.to_vec();
        let mut shadowed_early = FxHashSet::default();
        let mut pending = Vec::new();
        for &inst in &structure.insts {
            let passes_on = match &inst.op {
                Op::Reduce(..) => active.has(inst.args[0]),
                Op::Derivative(DerivativeOp::Opaque(call)) => {
                    call.written(&inst.args).any(|array| active.has(array))
                }
                _ => inst.written_array().is_some() && touches_active(function, &active, inst),
            };
            if passes_on || active.has_any(&inst.results) {
                with_adjoint.extend(structure.around(inst).chain([inst]).map(InstId::of));
            }
            pending.extend(
                inst.flows().iter().flat_map(|flow| flow.sources.iter().chain(&flow.targets)),
            );
            escaping.extend(matches!(inst.op, Op::Publish(_)).then(|| inst.args[0]));
            checkpoints.extend(
                structure.checkpointed_by(inst).map(|each| (structure.body_of(each), inst.args[0])),
            );
        }
        while let Some(value) = pending.pop() {
            if active.has(value)
                && function.values.ty(value).array().is_some()
                && shadowed_early.insert(value)
            {
                pending.extend(
                    structure
                        .definitions
                        .inst(value)
                        .filter(|inst| is_view(inst))
                        .map_or(&[][..], |inst| &inst.args),
                );
            }
        }
        let shadowed_early = Marks::of(function, |value| shadowed_early.contains(&value));
        let steering = steering_values(&structure);
        Ok(Self {
            problem,
            function,
            sweeps,
            names,
            structure,
            active,
            shadowed_early,
            steering,
            checkpoints,
            with_adjoint,
            escaping,
        })
    }

    /// Whether the sweeps are separate calls, between which the caller may change its arrays.
    pub fn is_split(&self) -> bool {
        matches!(self.sweeps, Sweeps::Record | Sweeps::Reverse)
    }

    pub fn has_adjoint(&self, inst: &Inst) -> bool {
        self.with_adjoint.contains(&InstId::of(inst))
    }

    pub fn is_array(&self, value: Value) -> bool {
        self.function.values.ty(value).array().is_some()
    }

    pub fn is_published(&self, param: usize) -> bool {
        self.structure.insts.iter().any(|inst| inst.op == Op::Publish(param))
    }

    /// Whether the reverse sweep runs this region again just before its adjoint.
    pub fn is_replayed(&self, scope: ScopeId) -> bool {
        self.structure.is_parallel_body(scope) || self.checkpoints.contains_key(&scope)
    }

    /// Whether `array` will still hold what `reader` sees when the adjoint of `reader` runs.
    pub fn is_stable(&self, array: Value, reader: &Inst) -> bool {
        let structure = &self.structure;
        let root = structure
            .outwards(structure.scope_of(reader))
            .find(|&scope| self.is_replayed(scope))
            .unwrap_or(TOP);
        let forall = structure.scopes[root].owner.filter(|_| structure.is_parallel_body(root));
        let mut writes = structure.writes.iter().filter(|&&(write, handle)| {
            structure.is_within(structure.scope_of(write), root)
                && forall.map_or_else(
                    || structure.aliases.may_alias(handle, array),
                    |forall| structure.may_alias_in(forall, handle, array),
                )
        });
        let is_reachable = match forall {
            // Another iteration may change a shared array between this one's replay and its
            // adjoint.
            Some(forall) => {
                self.is_in_scope(array, root)
                    && (structure.is_private(array, forall) || writes.clone().next().is_none())
            }
            None => root != TOP || !self.is_split() || self.can_be_kept(array),
        };
        is_reachable && !writes.any(|&(write, handle)| self.may_follow(write, handle, reader, root))
    }

    /// Whether `write`, which writes through `handle`, may run after `reader` within one execution
    /// of the scope `root`.
    pub fn may_follow(&self, write: &Inst, handle: Value, reader: &Inst, root: ScopeId) -> bool {
        let structure = &self.structure;
        let mut loops = structure
            .around(reader)
            .take_while(|outer| structure.is_within(structure.scope_of(outer), root))
            .filter(|outer| outer.op.is_loop());
        // If each trip allocates the array that it writes, later trips cannot overwrite this
        // trip's.
        let is_new_in = |each: &Inst| {
            self.viewed(handle).iter().all(|&base| {
                structure.defines(each, base)
                    && structure
                        .definitions
                        .inst(base)
                        .is_some_and(|maker| matches!(maker.op, Op::Allocate | Op::Duplicate))
            })
        };
        structure.position(write) >= structure.position(reader)
            || loops.any(|each| structure.contains(each, write) && !is_new_in(each))
    }

    /// The underlying handles of `handle`, looking through `Select` and `Flatten`.
    fn viewed(&self, handle: Value) -> Vec<Value> {
        let mut seen = FxHashSet::default();
        let mut bases = Vec::new();
        let mut pending = vec![handle];
        while let Some(handle) = pending.pop() {
            match self.structure.definitions.inst(handle).filter(|inst| is_view(inst)) {
                _ if !self.is_array(handle) || !seen.insert(handle) => {}
                Some(view) => pending.extend(&view.args),
                None => bases.push(handle),
            }
        }
        bases
    }

    /// Whether `array` is still in scope at the end of the replay of the loop body `root`.
    fn is_in_scope(&self, array: Value, root: ScopeId) -> bool {
        let structure = &self.structure;
        let outlasts = |value: Value| structure.is_within(root, structure.home(value));
        self.viewed(array).into_iter().chain(structure.aliases.origins(array)).all(outlasts)
    }

    /// Whether a tape that outlives the call can preserve the array. It copies parameters, tables
    /// never change, and any other array must not escape to the caller.
    fn can_be_kept(&self, array: Value) -> bool {
        let structure = &self.structure;
        let is_fixed = |value: Value| {
            structure.maker(value).is_none_or(|maker| matches!(maker.op, Op::Table(_)))
        };
        let is_own = |origin: Value| {
            !is_fixed(origin)
                && !self.escaping.iter().any(|&handle| structure.aliases.may_alias(handle, origin))
        };
        self.viewed(array)
            .into_iter()
            .all(|base| is_fixed(base) || structure.aliases.origins(base).all(is_own))
    }

    /// Whether `param`, a parameter of a `While`'s body, is a flag that ends the loop when set, as
    /// a `break` produces. Such a flag is false whenever the body runs, so it need not be taped.
    pub fn is_break_flag(&self, param: Value) -> bool {
        let Some(owner) = self
            .structure
            .maker(param)
            .filter(|owner| owner.op == Op::While && owner.regions[1].params.contains(&param))
        else {
            return false;
        };
        let passed_on = owner
            .flows()
            .into_iter()
            .filter(|flow| flow.sources[1] == flow.targets[0])
            .collect::<Vec<_>>();
        let parts = comparisons(&self.structure.definitions, owner.regions[0].yields[0], true);
        let is_tested = |flow: &Flow| {
            parts.iter().any(
                |part| matches!(*part, Conjunct::Other(flag, false) if flag == flow.targets[0]),
            )
        };
        let is_alike =
            |a: &Flow, b: &Flow| (a.sources[0], a.sources[2]) == (b.sources[0], b.sources[2]);
        passed_on.iter().any(|own| {
            own.targets[1] == param
                && passed_on.iter().any(|other| is_alike(own, other) && is_tested(other))
        })
    }

    /// If `param` is an integer induction variable with a constant step: its initial value and its
    /// step.
    pub fn induction(&self, param: Value) -> Option<(Value, Value)> {
        let structure = &self.structure;
        let values = &self.function.values;
        let owner = structure
            .maker(param)
            .filter(|owner| owner.op.is_loop() && !owner.results.contains(&param))?;
        let flow = owner.flows().into_iter().find(|flow| flow.targets.contains(&param))?;
        let (&next, passed) = flow.sources[1..].split_last()?;
        let (Op::Binary(BinaryOp::Add, _), &[a, step]) = structure.definitions.op(next)? else {
            return None;
        };
        let is_counted =
            a == flow.targets[passed.len()] && passed.iter().all(|&value| value == flow.targets[0]);
        (is_counted && values.scalar(step).is_integer() && values.constant(step).is_some())
            .then_some((flow.sources[0], step))
    }
}

/// Whether `inst`, if it yields a handle, yields an alias of one of its operands.
pub fn is_view(inst: &Inst) -> bool {
    matches!(inst.op, Op::Select | Op::Flatten)
}
