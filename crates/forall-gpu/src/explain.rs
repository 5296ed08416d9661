//! Describes the plan of a function without running it, in prose (`explain`) or as device code
//! (`listing`).

use forall_ir::analysis::InstId;
use forall_ir::{Fault, Function, Op};

use crate::plan::{
    Extra, Grain, Layout, Numbers, STRIP_ROWS, Task, Variant, plan_host, plan_kernel,
};
use crate::{Kernel, Limits};

pub fn tasks(host: &Function, limits: &Limits) -> Vec<Task> {
    let mut tasks = Vec::new();
    host.body.walk(&mut |inst| {
        if let Op::Launch(launch) = &inst.op {
            tasks.extend(Task::new(launch, limits));
        }
    });
    tasks
}

/// The variants of a task for large launches of the usual sizes, the likeliest of each layout first.
pub fn usual_variants(task: &Task, limits: &Limits) -> Vec<Variant> {
    let tile = task.staging.as_ref().map(|staging| Grain::Tile { side: staging.largest_side });
    let grains =
        [tile, task.runs.as_ref().map(|_| Grain::Run), task.suits_strips.then_some(Grain::Strip)];
    let of_layout = |layout: Layout| {
        let grains = grains.into_iter().flatten().chain([Grain::Single]);
        grains.map(move |grain| Variant {
            grain,
            numbers: Numbers::FromZero,
            ..Variant::plain(layout)
        })
    };
    let is_possible = |variant: &Variant| match variant.grain {
        Grain::Tile { .. } => {
            variant.layout == Layout::Threads && variant.stretch(task, limits) > 0
        }
        Grain::Single | Grain::Run | Grain::Strip => true,
    };
    task.layouts().flat_map(of_layout).filter(is_possible).collect()
}

/// The device code for the usual variants of every version of each loop, each under a comment that names
/// the loop. `code` generates it for one kernel.
pub fn listing(
    function: Function,
    limits: &Limits,
    code: impl Fn(&Kernel) -> Result<String, Fault>,
) -> Result<String, Fault> {
    let mut modules = Vec::new();
    for task in tasks(&plan_host(function, limits)?, limits) {
        for variant in usual_variants(&task, limits) {
            let at = &task.launch.task.loc;
            let text = code(&plan_kernel(&task, variant, limits)?)?;
            modules.push(format!("// The loop at line {} of {:?}.\n{text}", at.line, at.file));
        }
    }
    Ok(if modules.is_empty() {
        "// The kernel has no parallel loop.\n".to_owned()
    } else {
        modules.join("\n")
    })
}

/// Describes how the most likely version of each loop runs.
pub fn explain(function: Function, limits: &Limits) -> Result<String, Fault> {
    let host = plan_host(function, limits)?;
    let mut paragraphs = Vec::new();
    let mut seen = Vec::new();
    for task in tasks(&host, limits) {
        // Describe only the first version of each source loop, which is the one with the fewest
        // checks.
        let place = (
            task.launch.task.loc.clone(),
            task.launch.shape.internal,
            task.launch.shape.reductions.len(),
        );
        if seen.contains(&place) && !place.1 {
            continue;
        }
        let maker = if place.1 { ", made by forall" } else { "" };
        paragraphs.push(format!(
            "loop at {} in `{}`{maker}\n  {}\n",
            place.0,
            place.0.function,
            describe(&task, limits)?.join("\n  ")
        ));
        seen.push(place);
    }
    host.body.walk(&mut |inst| {
        if inst.op.is_loop() && inst.regions.iter().flat_map(|region| &region.body).any(|inner| inner.access().is_some()) {
            paragraphs.push(format!("serial loop at {} in `{}`\n  interpreted on the host, which waits for the elements that it touches\n", inst.loc, inst.loc.function));
        }
    });
    paragraphs.dedup();
    Ok(if paragraphs.is_empty() {
        format!("`{}` has no parallel loop\n", host.name())
    } else {
        paragraphs.join("\n")
    })
}

fn describe(task: &Task, limits: &Limits) -> Result<Vec<String>, Fault> {
    let mut lines: Vec<String> = task
        .layouts()
        .map(|layout| match layout {
            Layout::Teams => format!(
                "if its inner loops are long: a workgroup of {} threads for each iteration",
                limits.team_size
            ),
            Layout::Copies => {
                "if the arrays that it accumulates into are small: a copy in each workgroup"
                    .to_owned()
            }
            Layout::Threads => {
                format!("a thread for each iteration, in workgroups of {}", limits.group_size)
            }
            Layout::Alone => format!(
                "one thread for everything: the device has no atomics of more than {} bits",
                limits.atomic_bits
            ),
        })
        .collect();
    let variants = usual_variants(task, limits);
    for variant in variants.iter().filter(|variant| variant.layout == Layout::Threads) {
        let [rows, columns] = variant.share(task, limits);
        lines.extend(match variant.grain {
            Grain::Single => None,
            Grain::Run => Some(format!("if it is large and its rows are aligned: {columns} iterations for each thread, with wide accesses")),
            Grain::Strip => Some(format!("if it is large: {STRIP_ROWS} rows for each thread, which share their loads")),
            Grain::Tile { .. } => Some(format!("if its inner loops are long: tiles of up to {rows} by {columns} iterations, which share their loads through shared memory")),
        });
    }
    lines.extend(task.launch.shape.remarks.iter().map(ToString::to_string));
    let kernel = plan_kernel(task, Variant::plain(variants[0].layout), limits)?;
    if kernel.extras.iter().any(|extra| matches!(extra, Extra::Scratch { .. })) {
        lines.push("some of its locals lie in the device's main memory".to_owned());
    }
    if !kernel.prints.each.is_empty() {
        lines.push("the host waits for it".to_owned());
    } else if !task.launch.shape.reductions.is_empty() {
        lines.push("the host waits for it where it needs the result".to_owned());
    }
    let mut more: Vec<String> = kernel
        .panics
        .each
        .iter()
        .map(|site| format!("check at {}: {}", site.loc, site.message.template))
        .collect();
    more.extend(more.is_empty().then(|| "no checks remain".to_owned()));
    task.forall().walk(&mut |inst| {
        let is_atomic = matches!(inst.op, Op::Atomic(..))
            || task.contention.contended.contains(&InstId::of(inst));
        more.extend((is_atomic && !task.runs_alone).then(|| format!("atomic at {}", inst.loc)));
    });
    for line in more {
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    Ok(lines)
}
