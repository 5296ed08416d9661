//! Which handles may refer to the same array.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Function, GpuOp, Inst, Op, Value};

/// The parameters and allocations that each handle, or the content of each variable, may stem from.
///
/// Two parameters may be one array only if neither is written, which Rust's borrow rules ensure.
pub struct Aliases {
    origins: FxHashMap<Value, FxHashSet<Value>>,
    /// The parameters and allocations whose arrays have no other handle.
    unshared: FxHashSet<Value>,
}

impl Aliases {
    pub fn new(function: &Function) -> Self {
        let is_array = |value: &Value| function.values.holds_handle(*value);
        let mut roots: Vec<Value> = function.body.params.to_vec();
        let mut successors: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        let mut unshared = FxHashSet::from_iter(roots.iter().copied());
        let mut pushed = FxHashSet::default();
        function.body.walk(&mut |inst| {
            match &inst.op {
                Op::Allocate | Op::Duplicate => unshared.extend(&inst.results),
                Op::Push(site) => {
                    pushed.insert(site);
                    inst.args.iter().for_each(|arg| _ = unshared.remove(arg));
                }
                // Another program has filled the tape, maybe with this one's arguments.
                Op::Pop(site) if !pushed.contains(site) => {
                    function.body.params.iter().for_each(|param| _ = unshared.remove(param));
                }
                _ => {}
            }
            let mut link = |sources: &[Value], targets: &[Value]| {
                for &source in sources.iter().filter(|source| is_array(source)) {
                    successors.entry(source).or_default().extend(targets);
                }
            };
            match inst.op {
                Op::Select | Op::Flatten | Op::Gpu(GpuOp::Part) => link(&inst.args, &inst.results),
                Op::Get => link(&inst.args, &inst.results),
                Op::Set => link(&inst.args[1..], &inst.args[..1]),
                Op::Variable(_) => {}
                Op::If | Op::For { .. } | Op::While => {
                    inst.flows().iter().for_each(|flow| link(&flow.sources, &flow.targets));
                }
                _ => roots.extend(&inst.results),
            }
        });
        let mut origins: FxHashMap<Value, FxHashSet<Value>> = FxHashMap::default();
        for root in roots.into_iter().filter(is_array) {
            let mut pending = vec![root];
            while let Some(handle) = pending.pop() {
                if origins.entry(handle).or_default().insert(root) {
                    pending.extend(successors.get(&handle).into_iter().flatten());
                }
            }
        }
        unshared.retain(|handle| !successors.contains_key(handle));
        Self { origins, unshared }
    }

    /// For an outlined loop, whose parameters may be handles of one array.
    pub fn of_task(task: &Function) -> Self {
        Self { unshared: FxHashSet::default(), ..Self::new(task) }
    }

    /// For two handles that a loop with `shares_arrays` accumulates through. Unlike `may_alias`, it
    /// allows for those that come off the tape.
    pub fn may_share(&self, a: Value, b: Value) -> bool {
        a == b || !self.unshared.contains(&a) && !self.unshared.contains(&b)
    }

    /// The parameters and the results of allocations that `handle` may stem from.
    pub fn origins(&self, handle: Value) -> impl Iterator<Item = Value> {
        self.origins.get(&handle).into_iter().flatten().copied()
    }

    pub fn may_alias(&self, a: Value, b: Value) -> bool {
        match (self.origins.get(&a), self.origins.get(&b)) {
            (Some(a), Some(b)) => !a.is_disjoint(b),
            _ => false,
        }
    }

    /// As `may_alias`, for two handles that one parallel loop uses, and writes through one of.
    /// Those that it captures are borrowed side by side, so they differ even after a swap.
    pub fn may_alias_in_loop(&self, inside: &FxHashSet<Value>, a: Value, b: Value) -> bool {
        a == b || (inside.contains(&a) || inside.contains(&b)) && self.may_alias(a, b)
    }

    /// The handles in the parallel loop `forall` whose arrays it may write.
    pub fn written_in(&self, forall: &Inst) -> FxHashSet<Value> {
        let inside = forall.inner_values();
        let (mut used, mut written) = (FxHashSet::default(), FxHashSet::default());
        forall.walk(&mut |inst| {
            used.extend(inst.touched_arrays());
            written.extend(inst.changed_arrays());
        });
        used.retain(|&array| {
            written.iter().any(|&other| self.may_alias_in_loop(&inside, array, other))
        });
        used
    }
}
