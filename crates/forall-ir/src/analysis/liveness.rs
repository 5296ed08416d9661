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
    let is_handle =
        |value: &Value| values.holds_handle(*value) && values.constant(*value).is_none();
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

/// For each instruction of `region` that is `chosen`, the values that later code of the region may use, and the variables
/// whose content it may read. A counted loop uses its index and its end after each trip.
pub fn live_after(
    region: &Region,
    is_chosen: &dyn Fn(&Inst) -> bool,
) -> FxHashMap<InstId, BTreeSet<Value>> {
    let mut analysis = Backwards { is_chosen, found: FxHashMap::default() };
    analysis.region(region, BTreeSet::new());
    analysis.found
}

struct Backwards<'c> {
    is_chosen: &'c dyn Fn(&Inst) -> bool,
    found: FxHashMap<InstId, BTreeSet<Value>>,
}

impl Backwards<'_> {
    /// From what is live at its end to what is at its start.
    fn region(&mut self, region: &Region, mut live: BTreeSet<Value>) -> BTreeSet<Value> {
        live.extend(&region.yields);
        for inst in region.body.iter().rev() {
            if (self.is_chosen)(inst) {
                self.found.insert(InstId::of(inst), live.clone());
            }
            let is_used = inst.results.iter().filter(|result| live.remove(result)).count() > 0;
            match &inst.regions[..] {
                [] if inst.op == Op::Set => {
                    live.remove(&inst.args[0]);
                    live.insert(inst.args[1]);
                    continue;
                }
                [] if !is_used && !inst.op.has_effect() => continue,
                [] => {}
                _ if inst.op.is_loop() => live = self.trips(inst, live),
                arms => live = arms.iter().flat_map(|arm| self.region(arm, live.clone())).collect(),
            }
            live.extend(&inst.args);
        }
        live.retain(|value| !region.params.contains(value));
        live
    }

    fn trips(&mut self, each: &Inst, mut live: BTreeSet<Value>) -> BTreeSet<Value> {
        let counting: Vec<Value> = each.axes().flat_map(|[index, _, end]| [index, end]).collect();
        loop {
            let known = live.len();
            for region in each.regions.iter().rev() {
                let at_end = live.iter().chain(&counting).copied().collect();
                live.extend(self.region(region, at_end));
            }
            if live.len() == known {
                return live;
            }
        }
    }
}
