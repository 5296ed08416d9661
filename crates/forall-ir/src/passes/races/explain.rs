//! Tells a user how each array that a loop writes is kept free of races, and what would cost less.

use std::fmt::Write;

use super::dry_run::DryRun;
use super::hazards::{Class, Finder, Proofs};
use super::memo::time_loop;
use super::steps::{LoopPlan, Steps};
use super::{Fallback, nests};
use crate::analysis::structure::Structure;
use crate::analysis::{Affine, LoopAccesses, Nest};
use crate::{Function, Op, Scalar};

const TRUST: &str = "`#[kernel(unsafe(no_races))]` drops this";

pub fn explain_races(function: &Function) -> String {
    let structure = Structure::new(function);
    let affine = Affine::new(&structure.definitions);
    let mut paragraphs: Vec<String> = Vec::new();
    let proofs = Proofs::default();
    for nest in nests(&structure) {
        let plan = LoopPlan::new(&nest, &affine, Fallback::Watched(Scalar::U64), &proofs);
        let levels = LoopAccesses::of_nest(&affine, nest.root);
        let finder = Finder::new(&nest, &levels, &|_| false, &proofs);
        let mut lines = String::new();
        for class in finder.classes() {
            let steps = plan.iter().flat_map(|plan| &plan.steps);
            let steps = steps
                .filter(|steps| steps.hazard.members().any(|each| each.sources == class.sources));
            let dearest = steps.map(|steps| describe(&nest, steps)).max();
            let how = match dearest {
                Some((_, how)) => how,
                None if finder.is_guarded(0, &class) => "proved while compiling".to_owned(),
                None => "not checked, under `unsafe(no_races)`".to_owned(),
            };
            writeln!(lines, "  {}: {how}", name(&class)).expect("a string takes any text");
        }
        let loc = &nest.root.loc;
        let paragraph = format!("races in the loop at {loc} in `{}`\n{lines}", loc.function);
        if !lines.is_empty() && !paragraphs.contains(&paragraph) {
            paragraphs.push(paragraph);
        }
    }
    paragraphs.iter().map(|paragraph| format!("\n{paragraph}")).collect()
}

fn name(class: &Class) -> String {
    let write = class.accesses.iter().find(|access| !access.is_read()).expect("it is written");
    match write.inst.loc.array {
        "" => format!("the array written at {}", write.inst.loc),
        name => format!("`{name}`"),
    }
}

/// With a rank that grows with the cost.
fn describe<'f>(nest: &Nest<'_, 'f>, steps: &Steps<'f>) -> (u32, String) {
    let how_often = |is_remembered: bool| match (is_remembered, time_loop(nest).is_some()) {
        (true, true) => "once while the index arrays are unchanged",
        (true, false) => {
            "in each call, or once while the index arrays are unchanged if they are `&Array`s"
        }
        (false, _) => "before each launch",
    };
    let is_lasting = steps.marks.is_none() && steps.memo.is_some();
    match steps {
        Steps { ascending: Some((_, memo)), .. } => {
            (3, format!("inspected for index arrays that ascend, {}", how_often(memo.is_some())))
        }
        Steps { edges: Some(_), .. } => (
            2,
            "inspected before each launch, in the few iterations whose writes could race"
                .to_owned(),
        ),
        Steps { guard: Some((guard, _)), .. } if guard.is_complete => {
            let otherwise = match &steps.marks {
                Some(_) => "inspected",
                None if steps.slots.is_some() => "inspected",
                None if is_lasting => "watched once for these sizes",
                None => "watched",
            };
            (1, format!("proved from the sizes before the launch, or else {otherwise}"))
        }
        Steps { slots: Some(_), .. } => (
            4,
            format!(
                "inspected before each launch, by counting the slots that its atomic hands out. {TRUST}"
            ),
        ),
        Steps { marks: Some(run), memo, .. } => {
            let doubt = if run.is_exact() { "" } else { " as if its conditions held" };
            let often = how_often(memo.is_some());
            (4, format!("inspected{doubt}, {often}. It is watched if indices repeat. {TRUST}"))
        }
        _ if is_lasting && steps.memo.iter().all(|memo| memo.contents.is_empty()) => (
            2,
            "watched once for each set of sizes, since its arithmetic is beyond a proof".to_owned(),
        ),
        _ if is_lasting => (5, format!("watched {}. {TRUST}", how_often(true))),
        _ => {
            let accesses: Vec<_> = steps.hazard.accesses.iter().collect();
            let has_atomics = nest.root.any(&|inst| matches!(inst.op, Op::Atomic(..)));
            let advice = match DryRun::exact(nest, &accesses) {
                None if has_atomics => {
                    "its indices may come from an atomic. Slots from a prefix sum could be inspected"
                }
                None => {
                    "its indices depend on the loop's own effects. Those from an array that it leaves alone could be inspected"
                }
                Some(_) => {
                    "it is local, borrowed, chosen at run time or indexed in a `while`. A plain `for` needs no watching"
                }
            };
            (6, format!("watched while the loop runs, since {advice}. {TRUST}"))
        }
    }
}
