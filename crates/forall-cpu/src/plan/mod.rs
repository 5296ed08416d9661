//! From prepared IR to a host program that launches tasks.

mod axes;
mod gates;
mod lanes;
mod outline;
mod privatize;
mod registers;
mod roots;
mod shapes;
mod squares;
mod stage;
mod steady;
mod sums;
mod tile;
mod traffic;
mod versions;
mod waits;
mod work;

use forall_ir::analysis::{Affine, Aliases, Definitions};
use forall_ir::passes::{blame, expand_wraps, lighten_loops, remove_dead_code, simplify};
use forall_ir::{Fault, Function, Inst, Launch, Level, Shared, verify};

pub use lanes::hindrance;
pub use roots::estimated_square;
pub use shapes::{Shape, Shapes};
pub use traffic::Traffic;
pub use waits::Waits;
pub use work::{BLOCK_WORK, SERIES_WORK, workers_for};

use crate::{Cpu, Isa};
use axes::Interchange;
use registers::Promotion;
use stage::Staging;
use sums::InnerSums;
use tile::Tiling;
use versions::Versioning;

pub fn plan(function: Function, cpu: &Cpu) -> Result<Function, Fault> {
    let function = add_versions(lighten_loops(function)?, cpu)?;
    let function = blame("choose_lanes", lanes::choose_lanes(&function, cpu))?;
    let host = expand_wraps(remove_dead_code(outline::outline_loops(&function, cpu)));
    verify(&host, Level::Planned, "outline")?;
    Ok(host)
}

/// Each transformation also sees the versions that the earlier ones have added.
fn add_versions(mut function: Function, cpu: &Cpu) -> Result<Function, Fault> {
    if let Some(new) = (Interchange { function: &function, cpu }).apply(&function) {
        function = blame("interchange", new)?;
    }
    if let Some(new) =
        (Promotion { function: &function, aliases: Aliases::new(&function) }).apply(&function)
    {
        function = simplify(blame("promotion", new)?)?;
    }
    let definitions = Definitions::new(&function);
    if let Some(new) =
        (Tiling { affine: Affine::new(&definitions), aliases: Aliases::new(&function), cpu })
            .apply(&function)
    {
        function = blame("tiling", new)?;
    }
    if let Some(new) = (Staging {
        definitions: Definitions::new(&function),
        aliases: Aliases::new(&function),
        cpu,
    })
    .apply(&function)
    {
        function = blame("staging", new)?;
    }
    if let Some(new) =
        (InnerSums { definitions: Definitions::new(&function), uses: function.use_counts(), cpu })
            .apply(&function)
    {
        function = blame("inner_sums", new)?;
    }
    Ok(function)
}

/// A task, ready for the code generator.
pub struct Refined {
    pub function: Function,
    pub rank: usize,
    pub traffic: Traffic,
    pub isa: Isa,
}

/// The rest of the plan, which waits until a task is needed.
pub fn refine(launch: &Launch, cpu: &Cpu) -> Result<Refined, Fault> {
    let function = remove_dead_code(squares::regroup_squares(&launch.task));
    let mut function = blame("gates", remove_dead_code(gates::skip_gates(function)))?;
    if let Some(split) = steady::split_into_runs(&function, cpu) {
        function =
            blame("choose_lanes", lanes::choose_lanes(&simplify(blame("steady", split)?)?, cpu))?;
    }
    let function = blame("expand_wraps", expand_wraps(function))?;
    Ok(Refined {
        traffic: Traffic::new(&function),
        function,
        rank: launch.shape.rank,
        isa: cpu.isa,
    })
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
