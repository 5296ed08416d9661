//! From prepared IR to a host program that launches tasks.

mod lanes;
mod outline;
mod privatize;
mod shapes;
mod work;

use forall_ir::passes::{
    blame, collapse_nests, remove_dead_code, simplify, uncheck_reductions, version_checks,
};
use forall_ir::{Fault, Function};

pub use shapes::{Shape, Shapes};
pub use work::{BLOCK_WORK, workers_for};

use crate::Cpu;

pub fn plan(function: Function, cpu: &Cpu) -> Result<Function, Fault> {
    let function = blame("uncheck_reductions", uncheck_reductions(&function))?;
    let function = simplify(blame("version_checks", version_checks(&function))?)?;
    // Without its overflow checks, a nest may have become perfect.
    let function = blame("collapse", collapse_nests(&function))?;
    let function = blame("choose_lanes", lanes::choose_lanes(&function, cpu))?;
    blame("outline", remove_dead_code(outline::outline_loops(&function, cpu)))
}
