//! Which values later code still needs.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::InstId;
use crate::{Function, Inst, Op, Region, Value};

/// For each `Allocate`, `Duplicate` and `Pop`, the handles that it or later code may use. Before
/// `passes::simplify`, these include the variables that hold one.
pub fn live_arrays_at_allocations(function: &Function) -> FxHashMap<InstId, Vec<Value>> {
    let mut found = FxHashMap::default();
    visit(function, &function.body, BTreeSet::new(), &mut found);
    found
}

fn visit(
    function: &Function,
    region: &Region,
    mut live: BTreeSet<Value>,
    found: &mut FxHashMap<InstId, Vec<Value>>,
) {
    let values = &function.values;
    let is_handle = |value: &Value| {
        let ty = values.ty(*value);
        ty.content().unwrap_or(ty).array().is_some() && values.constant(*value).is_none()
    };
    let allocates = |inst: &Inst| matches!(inst.op, Op::Allocate | Op::Duplicate | Op::Pop(_));
    live.extend(region.yields.iter().copied().filter(is_handle));
    for inst in region.body.iter().rev() {
        live.retain(|value| !inst.results.contains(value));
        let captured: Vec<Value> = inst.free_values(values).into_iter().filter(is_handle).collect();
        if inst.op.is_loop() {
            // The next trip uses them again.
            live.extend(&captured);
        }
        for inner in inst.regions.iter().filter(|inner| inner.any(&allocates)) {
            visit(function, inner, live.clone(), found);
        }
        live.extend(captured.into_iter().chain(inst.args.iter().copied().filter(is_handle)));
        if allocates(inst) {
            found.insert(InstId::of(inst), live.iter().copied().collect());
        }
    }
}

/// The results of `insts` that the `later` instructions of their region, or its `yields`, use.
pub fn live_results<'f>(
    insts: impl IntoIterator<Item = &'f Inst>,
    later: &[Inst],
    yields: &[Value],
) -> Vec<Value> {
    let mut used: FxHashSet<Value> = yields.iter().copied().collect();
    for inst in later {
        inst.walk(&mut |inner| {
            used.extend(&inner.args);
            used.extend(inner.regions.iter().flat_map(|region| &region.yields));
        });
    }
    let results = insts.into_iter().flat_map(|inst| &inst.results);
    results.copied().filter(|result| used.contains(result)).collect()
}
