//! Plans a function for a GPU, in two steps.
//!
//! `plan_host` outlines the parallel loops into tasks. `plan_kernel` then builds, for one task and
//! one `Variant`, the IR that each thread runs. That IR still has arrays, but no parallel loops and
//! no checks.
//!
//! | Module | Its part of a kernel |
//! |---|---|
//! | `grid` | the loop over iterations, and the reductions' results |
//! | `iteration`, `teams`, `runs`, `strips`, `tiles` | the loop's body, for a thread, a team, a run, a strip or a tile |
//! | `copies`, `locals` | where accumulations and local arrays go |
//! | `long_sums` | how an `f32` accumulation stays accurate |
//! | `exchange` | communication within a group |
//! | `failures` | panics |
//! | `narrowing`, `unrolling`, `checks` | passes over the finished thread |

pub mod batches;
mod checks;
mod copies;
pub mod errands;
mod exchange;
mod failures;
pub mod fusion;
mod grid;
mod host;
mod iteration;
mod locals;
mod lockstep;
pub mod long_sums;
mod measures;
mod narrowing;
pub mod periodic;
mod runs;
mod staging;
mod strips;
mod task;
mod teams;
mod tiles;
mod totals;
mod unrolling;
mod variant;

use forall_ir::analysis::Aliases;
use forall_ir::passes::{blame, remove_dead_code};
use forall_ir::{
    Fault, Function, GpuId, GpuOp, Loc, Message, Op, Scalar, Shared, Term, Terms, Value, ValueTable,
};

pub use copies::copy_capacity;
pub use failures::{FAILED_LAUNCH, RECORD_WORDS, REPORT_COUNT, REPORTS, is_check};
pub use host::plan_host;
pub use measures::LARGEST_SMALL;
pub use strips::STRIP_ROWS;
pub use task::Task;
pub use variant::{Grain, Layout, Numbers, Variant};

use crate::Limits;

/// The code of one thread. The parameters of `function` are, in order:
///
/// - the values that the task captures;
/// - the starts of the box, its extents as `u32`, and as `u32` how many shares of a worker each axis has;
/// - five `u32`: the number of shares, the number of workers, the number of the dispatch, the number of workers again
///   or 0 if an earlier dispatch may have failed, and the position of the first partial result;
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
    /// a single one if that is `None`. If it has `scalars`, it is interleaved: an element is this many rows
    /// of `element_bytes`, and each thread has a column.
    Scratch { element_bytes: usize, len: Option<Len>, for_each_team: bool, scalars: Option<u64> },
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

pub fn plan_kernel(task: &Task, variant: Variant, limits: &Limits) -> Result<Kernel, Fault> {
    let (mut kernel, ranges) = grid::build(task, variant, limits);
    let mut function = blame("gpu_plan", remove_dead_code(kernel.function))?;
    if task.can_fail {
        checks::hasten_checks(&function.values, &mut function.body);
    }
    function = blame("narrowing", remove_dead_code(narrowing::narrow(&function, ranges)))?;
    if limits.most_unrolled > 0 {
        let unrolled = unrolling::unroll(&function, limits.most_unrolled);
        function = blame("unrolling", remove_dead_code(unrolled))?;
        function = blame("merge_checks", checks::merge_checks(&function))?;
    }
    (kernel.usage, kernel.function) = (parameter_usage(&function), function);
    Ok(kernel)
}

/// The kernel that joins the partial results of a task's reductions.
pub fn plan_totals(task: &Task, limits: &Limits) -> Result<Kernel, Fault> {
    let kernel = totals::build(task, limits);
    Ok(Kernel { function: blame("totals", remove_dead_code(kernel.function))?, ..kernel })
}

impl Len {
    /// `None` if `value` is from inside the loop.
    fn of(values: &ValueTable, captured: &[Value], value: Value) -> Option<Self> {
        match values.constant(value) {
            Some(len) => Some(Self::Fixed(len.bits() as u64)),
            None => captured.iter().position(|&each| each == value).map(Self::Captured),
        }
    }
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
        offsets.push(number % extent);
        number = number / extent;
    }
    offsets.extend(extents.first().map(|_| number));
    offsets.into_iter().rev().map(|offset| offset.cast(Scalar::U64)).collect()
}
