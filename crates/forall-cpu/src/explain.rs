//! Tells a user how each parallel loop runs.

use forall_ir::analysis::{Aliases, Definitions, Shapes};
use forall_ir::{Accumulation, Fault, Forall, Function, Inst, Mode, Op};

use crate::plan::{Groups, Layout, Refined, hindrance, preferred_launches, refine};
use crate::{Cpu, Isa};

pub fn explain(planned: &Function, cpu: &Cpu) -> Result<String, Fault> {
    let mut paragraphs = Vec::new();
    for launch in preferred_launches(planned) {
        let maker = if launch.shape.internal { ", made by forall" } else { "" };
        let lines = describe(&refine(launch, cpu)?).join("\n  ");
        paragraphs.push(format!(
            "loop at {} in `{}`{maker}\n  {lines}\n",
            launch.task.loc,
            launch.task.name()
        ));
    }
    let serial = lines_for(planned, |inst, found| found.extend(serial_loop(inst)));
    paragraphs.extend(serial.into_iter().map(|line| line + "\n"));
    if paragraphs.is_empty() {
        paragraphs.push(format!("`{}` has no loop\n", planned.name()));
    }
    let heading = "On large arrays, whatever this call's sizes are, all threads share each loop that is not serial.";
    Ok(format!("{heading}\n\n{}", paragraphs.join("\n")))
}

/// One that does the work itself.
fn serial_loop(inst: &Inst) -> Option<String> {
    let is_serial = inst.op.is_loop() && !inst.any(&|inner| matches!(inner.op, Op::Launch(_)));
    is_serial.then(|| {
        format!("serial loop at {} in `{}`\n  one thread, no vectors", inst.loc, inst.loc.function)
    })
}

/// Without repetitions.
fn lines_for(function: &Function, mut add: impl FnMut(&Inst, &mut Vec<String>)) -> Vec<String> {
    let (mut lines, mut found) = (Vec::new(), Vec::new());
    function.body.walk_preferred(&mut |inst| add(inst, &mut found));
    for line in found {
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines
}

fn describe(task: &Refined) -> Vec<String> {
    let function = &task.function;
    let analyses = (Definitions::new(function), Aliases::new(function));
    let mut lines = lines_for(function, |inst, found| {
        if let Op::Forall(forall) = &inst.op {
            found.extend(forall.remarks.iter().map(|&remark| remark.to_owned()));
            if !inst.regions[0].any(&|inner| matches!(inner.op, Op::Forall(_))) {
                found.extend(vectors(task, &analyses, inst, forall));
            }
        }
    });
    lines.extend(
        (!task.traffic.streamed.is_empty())
            .then(|| "stores go past the caches if the arrays are large".to_owned()),
    );
    let checks = lines_for(function, |inst, found| {
        let what = match &inst.op {
            Op::Check(message) => &message.template,
            Op::Binary(op, Mode::Checked)
            | Op::Reduce(op, Mode::Checked)
            | Op::Accumulate(Accumulation { op, mode: Mode::Checked, .. }) => op.overflow_message(),
            _ => return,
        };
        found.push(format!("check at {}: {what}", inst.loc));
    });
    lines.push(match checks.is_empty() {
        true => "no checks remain: they are proved ahead of it, or else a version with checks runs"
            .to_owned(),
        false => "these checks remain:".to_owned(),
    });
    lines.extend(checks);
    lines.extend(lines_for(function, |inst, found| {
        let is_atomic =
            matches!(inst.op, Op::Atomic(..) | Op::Accumulate(Accumulation { atomic: true, .. }));
        found.extend(is_atomic.then(|| format!("atomic at {}", inst.loc)));
    }));
    lines
}

/// For an innermost parallel loop.
fn vectors(
    task: &Refined,
    (definitions, aliases): &(Definitions, Aliases),
    inst: &Inst,
    forall: &Forall,
) -> Vec<String> {
    let function = &task.function;
    if forall.lanes[0] == 1 {
        return vec![match hindrance(function, inst) {
            _ if task.isa == Isa::SCALAR => "no vectors, because there is no LLVM".to_owned(),
            Some((cause, inst)) => format!("no vectors, because of {cause} at {}", inst.loc),
            None => "no vectors, because its iterations branch too differently".to_owned(),
        }];
    }
    let mut lines =
        vec![format!("vectors of {} lanes along the last axis at {}", forall.lanes[0], inst.loc)];
    let shapes = Shapes::new(function, inst);
    let groups = Groups::of_outlined(definitions, aliases, &shapes, inst, task.isa);
    inst.regions[0].walk_preferred(&mut |access| {
        if let Some(group) = groups.of(access) {
            lines.push(match group.layout {
                Layout::Rows => format!("each lane moves a short vector at {}", access.loc),
                Layout::MostlyContiguous => {
                    format!("only the edges are gathered at {}", access.loc)
                }
                _ => format!("whole vectors are shuffled at {}", access.loc),
            });
        } else if shapes.is_gather(access) {
            let verb = if access.written_array().is_some() { "scatter" } else { "gather" };
            lines.push(format!(
                "{}{verb} at {}",
                if shapes.is_strided(access) { "strided " } else { "" },
                access.loc
            ));
        }
    });
    lines
}
