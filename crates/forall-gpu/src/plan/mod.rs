//! From prepared IR to a host program that launches tasks, and from a task to the kernel of a thread.

mod copies;
mod exchange;
mod failures;
mod grid;
mod host;
mod iteration;
mod locals;
mod runs;
mod steps;
mod task;
mod teams;

use forall_ir::analysis::Aliases;
use forall_ir::passes::{blame, remove_dead_code};
use forall_ir::{
    Fault, Function, GpuId, GpuOp, Loc, Message, Op, Scalar, Shared, Term, Terms, Value,
};

pub use copies::copy_capacity;
pub use failures::{FAILED_LAUNCH, RECORD_WORDS, REPORT_COUNT, REPORTS};
pub use host::plan_host;
pub use task::{Layout, Task};

use crate::Limits;

/// Its parameters are: the values that the task captures; the starts of a box of the domain, and its
/// extents as `u32`; as `u32`, their product, how many threads or teams share the box, and the number of
/// the dispatch; the error record; and an array for each of `extras`. If it takes runs, the last extent
/// counts those.
#[derive(Clone)]
pub struct Kernel {
    pub function: Function,
    pub group_size: u32,
    /// By parameter.
    pub usage: Vec<Usage>,
    /// The number of the error record among them.
    pub record: usize,
    /// Whether parameters that it writes may be one array.
    pub shares_arrays: bool,
    pub(crate) extras: Vec<Extra>,
    pub(crate) panics: Sites,
    pub(crate) prints: Sites,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Unused,
    Read,
    Written,
}

#[derive(Clone, Copy)]
pub enum Extra {
    /// Words: the totals of each group in turn.
    Partials,
    /// Words: a count, then that many entries.
    Prints,
    /// A part for each thread or team. It has `len` elements, or else is one.
    Scratch { element_bytes: usize, len: Option<Len>, for_each_team: bool },
}

#[derive(Clone, Copy)]
pub enum Len {
    Fixed(u64),
    Captured(usize),
}

/// The panics or the prints of a kernel. A thread leaves an *entry* of one: the number of its iteration
/// in the box, the site's number, its inner indices and the message's arguments.
#[derive(Clone, Default)]
pub struct Sites {
    pub each: Vec<Site>,
    pub entry_words: usize,
}

#[derive(Clone)]
pub struct Site {
    pub message: Shared<Message>,
    pub loc: Loc,
    pub inner_indices: usize,
    pub arguments: Vec<Scalar>,
}

pub fn plan_kernel(
    task: &Task,
    layout: Layout,
    in_runs: bool,
    limits: &Limits,
) -> Result<Kernel, Fault> {
    let mut kernel = grid::build(task, layout, in_runs, limits);
    kernel.function = blame("gpu_plan", remove_dead_code(kernel.function))?;
    let (function, aliases) = (&kernel.function, Aliases::new(&kernel.function));
    kernel.usage = vec![Usage::Unused; function.body.params.len()];
    function.body.walk(&mut |inst| {
        if inst.access().is_some() || inst.op == Op::Gpu(GpuOp::Peek) {
            let usage = if inst.written_array().is_some() { Usage::Written } else { Usage::Read };
            for origin in aliases.origins(inst.args[0]) {
                if let Some(k) = function.body.params.iter().position(|&param| param == origin) {
                    kernel.usage[k] = kernel.usage[k].max(usage);
                }
            }
        }
    });
    Ok(kernel)
}

fn id<'t>(terms: &'t Terms<'t>, id: GpuId) -> Term<'t> {
    terms.value(Op::Gpu(GpuOp::Id(id)), &[], Scalar::U32)
}

fn word<'t>(terms: &'t Terms<'t>, number: usize) -> Term<'t> {
    terms.number(Scalar::U32, number as i128)
}

/// Of an array with one field and one axis.
fn load(array: Value, index: Term) -> Term {
    let at = index.cast(Scalar::U64).value;
    index.terms.build(|builder| builder.load(array, 0, &[at]))
}

fn store<'t>(array: Value, index: Term<'t>, value: Term<'t>) {
    index.terms.effect(Op::Store(0), &[index.terms.of(array), index.cast(Scalar::U64), value]);
}

/// The offsets on each axis of the iteration with this number, in row-major order.
fn offsets<'t>(mut number: Term<'t>, extents: &[Term<'t>]) -> Vec<Term<'t>> {
    let mut offsets = Vec::new();
    for &extent in extents.iter().skip(1).rev() {
        let outer = number / extent;
        offsets.push(number - outer * extent);
        number = outer;
    }
    offsets.extend(extents.first().map(|_| number));
    offsets.into_iter().rev().map(|offset| offset.cast(Scalar::U64)).collect()
}
