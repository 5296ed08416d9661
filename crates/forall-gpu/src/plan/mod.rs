//! Plans a function for a GPU, in two steps.
//!
//! `plan_host` outlines the parallel loops into tasks. `plan_kernel` then builds, for one task and
//! one `Layout`, the IR that each thread runs. That IR still has arrays, but no parallel loops and
//! no checks.
//!
//! | Module | Its part of a kernel |
//! |---|---|
//! | `grid` | the loop over iterations, and the reductions' results |
//! | `iteration`, `teams`, `runs` | the loop's body, for a thread, a team or a run |
//! | `copies`, `locals` | where accumulations and local arrays go |
//! | `long_sums` | how an `f32` accumulation stays accurate |
//! | `exchange` | communication within a group |
//! | `failures` | panics |

mod copies;
mod exchange;
mod failures;
mod grid;
mod host;
mod iteration;
mod locals;
pub mod long_sums;
mod runs;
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

/// The code of one thread. The parameters of `function` are, in order:
///
/// - the values that the task captures;
/// - the starts of the box, and its extents as `u32` (with runs, the last extent counts runs);
/// - three `u32`: the product of the extents, the number of workers, and the number of the
///   dispatch;
/// - the error record;
/// - an array for each of `extras`.
#[derive(Clone)]
pub struct Kernel {
    pub function: Function,
    pub group_size: u32,
    /// How the kernel uses each parameter.
    pub usage: Vec<Usage>,
    /// The position of the error record among the parameters.
    pub record: usize,
    /// Whether array parameters that it writes may alias.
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

/// A buffer that the host must provide for a dispatch, beyond the program's own arrays.
#[derive(Clone, Copy)]
pub enum Extra {
    /// An array of words with the partial results of the reductions, group by group.
    Partials,
    /// An array of words with the number of prints, followed by an entry for each.
    Prints,
    /// Memory for a local array, with a part for each thread or team. A part has `len` elements, or
    /// a single one if that is `None`.
    Scratch { element_bytes: usize, len: Option<Len>, for_each_team: bool },
}

#[derive(Clone, Copy)]
pub enum Len {
    Fixed(u64),
    Captured(usize),
}

/// The places where a kernel can panic, or where it prints. A thread reports one by writing an
/// *entry* of words: the number of its iteration in the box, the number of the site, the indices of
/// inner parallel loops, and the message's arguments.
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
    kernel.usage = parameter_usage(&kernel.function);
    Ok(kernel)
}

impl Kernel {
    /// Wraps the code of one thread that was not planned, for the text tests of a back end. It has
    /// no error record, and cannot be launched.
    #[doc(hidden)]
    pub fn unplanned(function: Function) -> Self {
        Self {
            group_size: 1,
            usage: parameter_usage(&function),
            record: function.body.params.len(),
            shares_arrays: false,
            extras: Vec::new(),
            panics: Sites::default(),
            prints: Sites::default(),
            function,
        }
    }
}

fn parameter_usage(function: &Function) -> Vec<Usage> {
    let aliases = Aliases::new(function);
    let mut usages = vec![Usage::Unused; function.body.params.len()];
    function.body.walk(&mut |inst| {
        if inst.access().is_some() || inst.op == Op::Gpu(GpuOp::Peek) {
            let usage = if inst.written_array().is_some() { Usage::Written } else { Usage::Read };
            for origin in aliases.origins(inst.args[0]) {
                if let Some(k) = function.body.params.iter().position(|&param| param == origin) {
                    usages[k] = usages[k].max(usage);
                }
            }
        }
    });
    usages
}

fn id<'t>(terms: &'t Terms<'t>, id: GpuId) -> Term<'t> {
    terms.value(Op::Gpu(GpuOp::Id(id)), &[], Scalar::U32)
}

fn word<'t>(terms: &'t Terms<'t>, number: usize) -> Term<'t> {
    terms.number(Scalar::U32, number as i128)
}

/// Loads from an array that has one field and one index.
fn load(array: Value, index: Term) -> Term {
    let at = index.cast(Scalar::U64).value;
    index.terms.build(|builder| builder.load(array, 0, &[at]))
}

fn store<'t>(array: Value, index: Term<'t>, value: Term<'t>) {
    index.terms.effect(Op::Store(0), &[index.terms.of(array), index.cast(Scalar::U64), value]);
}

/// Delinearizes `number`: returns the iteration's offset on each axis, in row-major order.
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
