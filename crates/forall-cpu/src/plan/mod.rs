//! From prepared IR to a host program that launches tasks.
//!
//! [`plan`] does what the host program needs: it proves checks, adds better versions of each parallel
//! loop, chooses vector widths, and outlines each version into a task. [`refine`] does the rest for one
//! task, when that is first needed. The output of both is ordinary IR.

mod close_lanes;
mod columns;
mod delinearization;
mod early_checks;
mod fusion;
mod groups;
mod index_splitting;
mod inner_threads;
mod inner_vectors;
mod interchange;
mod outline;
mod packing;
mod privatize;
mod rectangles;
mod root_estimates;
mod row_packing;
mod row_unrolling;
mod speculation;
#[cfg(test)]
mod text_tests;
mod tiling;
mod traffic;
mod unroll_and_jam;
mod vector_width;
mod waits;
mod work;

use forall_ir::analysis::{Affine, Aliases, Definitions};
use forall_ir::passes::versions::Versioning;
use forall_ir::passes::{
    blame, expand_halves, expand_wraps, guard_races, lighten_loops, multiply_by_reciprocals,
    reassociate, remove_dead_code, replace_scalars, simplify, skip_clearing, skip_guards,
};
use forall_ir::{Fault, Function, Inst, Launch, Level, Op, Scalar, Shared, verify};

pub use groups::{Group, Groups, Layout};
pub use root_estimates::estimated_square;
pub use traffic::Traffic;
pub use vector_width::hindrance;
pub use waits::Waits;

use crate::{Cpu, Isa};
use columns::Columns;
use delinearization::Delinearization;
use inner_threads::InnerThreads;
use inner_vectors::InnerVectors;
use interchange::Interchange;
use packing::Packing;
use rectangles::Rectangles;
use row_packing::RowPacking;
use tiling::Tiling;
use unroll_and_jam::UnrollAndJam;
use vector_width::choose_lanes;

/// `None` if it has nothing to do.
type Transformation = fn(&Function, &Cpu) -> Option<Function>;

/// These run before the checks are proved, in this order.
const WITH_CHECKS: [(&str, Transformation); 3] = [
    ("delinearization", |function, cpu| {
        Delinearization { definitions: Definitions::new(function), cpu }.apply(function)
    }),
    ("fusion", fusion::fuse),
    ("clearing", |function, _| skip_clearing(function)),
];

/// In the order in which they run. Each also sees the versions that the earlier ones have added.
const TRANSFORMATIONS: [(&str, Transformation); 11] = [
    ("inner_threads", |function, cpu| InnerThreads { function, cpu }.apply(function)),
    ("columns", |function, _| {
        let definitions = Definitions::new(function);
        Columns { affine: &Affine::new(&definitions), aliases: &Aliases::new(function) }
            .apply(function)
    }),
    ("scalar_replacement", |function, _| replace_scalars(function)),
    ("rectangles", |function, cpu| {
        let definitions = Definitions::new(function);
        let affine = &Affine::new(&definitions);
        Rectangles { affine, aliases: &Aliases::new(function), cpu }.apply(function)
    }),
    ("speculation", speculate),
    ("interchange", |function, cpu| Interchange { function, cpu }.apply(function)),
    ("tiling", |function, cpu| Tiling { function, cpu }.apply(function)),
    ("unroll_and_jam", |function, cpu| {
        let definitions = Definitions::new(function);
        let affine = &Affine::new(&definitions);
        UnrollAndJam { affine, aliases: &Aliases::new(function), cpu }.apply(function)
    }),
    ("packing", |function, cpu| {
        let definitions = Definitions::new(function);
        Packing { definitions, aliases: Aliases::new(function), cpu }.apply(function)
    }),
    ("row_packing", |function, _| {
        RowPacking { function, aliases: Aliases::new(function) }.apply(function)
    }),
    ("inner_vectors", |function, cpu| {
        let definitions = Definitions::new(function);
        InnerVectors { affine: &Affine::new(&definitions), cpu }.apply(function)
    }),
];

pub fn plan(function: Function, cpu: &Cpu) -> Result<Function, Fault> {
    let function = blame("expand_halves", expand_halves(function, cpu.isa.half_formats()))?;
    let mut function = guard_races(function, Scalar::U64)?;
    for (name, transform) in WITH_CHECKS {
        if let Some(transformed) = transform(&function, cpu) {
            function = simplify(blame(name, transformed)?)?;
        }
    }
    let mut function = lighten_loops(function)?;
    for (name, transform) in TRANSFORMATIONS {
        if let Some(transformed) = transform(&function, cpu) {
            function = blame(name, transformed)?;
            if function.body.any(&|inst| matches!(inst.op, Op::Variable(_))) {
                function = simplify(function)?;
            }
        }
    }
    let function = blame("vector_width", choose_lanes(&function, cpu))?;
    let host = expand_wraps(remove_dead_code(outline::outline_loops(&function, cpu)));
    verify(&host, Level::Planned, "outline")?;
    Ok(host)
}

/// Only the loops that a later transformation would reorder need it.
fn speculate(function: &Function, cpu: &Cpu) -> Option<Function> {
    let definitions = Definitions::new(function);
    let affine = &Affine::new(&definitions);
    let aliases = &Aliases::new(function);
    speculation::speculate(affine, aliases, |forall| {
        Interchange { function, cpu }.plan(forall).is_some()
            || UnrollAndJam { affine, aliases, cpu }.plan(forall).is_some()
    })
}

fn with_reciprocals(function: &Function, cpu: &Cpu) -> Option<Function> {
    multiply_by_reciprocals(function, &|definitions, inst| {
        estimated_square(definitions, cpu.isa, inst).is_some()
    })
}

/// A task, ready for the code generator.
pub struct Refined {
    pub function: Function,
    pub rank: usize,
    pub is_speculative: bool,
    pub traffic: Traffic,
    pub isa: Isa,
}

/// The rest of the plan, which waits until a task is needed.
pub fn refine(launch: &Launch, cpu: &Cpu) -> Result<Refined, Fault> {
    let function = remove_dead_code(blame("reassociate", reassociate(&launch.task))?);
    let mut function = remove_dead_code(blame("zero_guards", skip_guards(function, &|_| true))?);
    if let Some(multiplied) = with_reciprocals(&function, cpu) {
        function = simplify(blame("reciprocals", multiplied)?)?;
    }
    if let Some(split) = index_splitting::split_into_runs(&function, cpu) {
        let split = simplify(blame("index_splitting", split)?)?;
        function = blame("vector_width", choose_lanes(&split, cpu))?;
    }
    if let Some(unrolled) = row_unrolling::unroll_rows(&function) {
        function = blame("row_unrolling", unrolled)?;
    }
    let function = blame("expand_wraps", expand_wraps(function))?;
    let function = blame("early_checks", early_checks::hasten_checks(function))?;
    Ok(Refined {
        traffic: Traffic::new(&function),
        function,
        rank: launch.shape.rank,
        is_speculative: launch.shape.is_speculative,
        isa: cpu.isa,
    })
}

/// The same task, whose outermost loop has these lanes.
pub fn narrowed(launch: &Launch, lanes: [u32; 2]) -> Launch {
    let mut task = launch.task.clone();
    for inst in &mut task.body.body {
        if let Op::Forall(forall) = &mut inst.op {
            forall.lanes = lanes;
        }
    }
    Launch { task, shape: launch.shape.clone() }
}

/// Every task of a host program, in program order.
pub fn launches(host: &Function) -> Vec<&Shared<Launch>> {
    let mut launches = Vec::new();
    host.body.walk(&mut |inst| launches.extend(inst.launch()));
    launches
}

/// Those that most likely run.
pub fn preferred_launches(host: &Function) -> Vec<&Shared<Launch>> {
    let mut launches = Vec::new();
    host.body.walk_preferred(&mut |inst| launches.extend(inst.launch()));
    launches
}

/// Whether a loop is a long stretch of arithmetic, beside which its accesses cost little.
pub fn is_heavy(forall: &Inst) -> bool {
    let mut accesses = 0;
    forall.walk(&mut |inst| accesses += usize::from(inst.access().is_some()));
    !forall.regions[0].any(&|inst| inst.op.is_loop())
        && forall.regions[0].size() > 16 * accesses.max(4)
}
