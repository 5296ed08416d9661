//! Describes the plan of a function without running it, in prose (`explain`) or as device code
//! (`listing`).

use forall_ir::analysis::InstId;
use forall_ir::{Fault, Function, Op};

use crate::plan::{Extra, Layout, Task, plan_host, plan_kernel};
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

/// The device code for every layout of every version of each loop, each under a comment that names
/// the loop. `code` generates it for one kernel.
pub fn listing(
    function: Function,
    limits: &Limits,
    code: impl Fn(&Kernel) -> Result<String, Fault>,
) -> Result<String, Fault> {
    let mut modules = Vec::new();
    for task in tasks(&plan_host(function, limits)?, limits) {
        let ways = [true, false].into_iter().filter(|&in_runs| !in_runs || task.runs.is_some());
        for (in_runs, layout) in
            ways.flat_map(|in_runs| task.layouts().into_iter().map(move |layout| (in_runs, layout)))
        {
            let at = &task.launch.task.loc;
            let text = code(&plan_kernel(&task, layout, in_runs, limits)?)?;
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
    let layouts = task.layouts();
    let mut lines: Vec<String> = layouts
        .iter()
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
    let kernel = plan_kernel(task, layouts[0], false, limits)?;
    lines.extend(task.runs.as_ref().map(|runs| format!("if it is large and its rows are aligned: {} iterations for each thread, with wide accesses", runs.len)));
    if kernel.extras.iter().any(|extra| matches!(extra, Extra::Scratch { .. })) {
        lines.push("some of its locals lie in the device's main memory".to_owned());
    }
    if !task.launch.shape.reductions.is_empty() || !kernel.prints.each.is_empty() {
        lines.push("the host waits for it".to_owned());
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
