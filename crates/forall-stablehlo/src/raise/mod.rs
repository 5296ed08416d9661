//! Raising: turns loops over scalars into operations on whole tensors, by symbolic execution with
//! the shapes and the integers of one call.
//!
//! ```text
//! forall i in 0..4 {                     v = slice x[1:5]
//!     v = x[i + 1]                 =>    y = select(v < 0, v, y)
//!     if v < 0 { y[i] = v }
//! }
//! ```
//!
//! This is whole-function vectorization. It is legal because the iterations of a parallel loop are
//! independent, so each instruction may run for all of them before the next one does.
//!
//! - A *lane* is an axis of an enclosing parallel loop. A value that varies along it is a tensor
//!   with an axis for it. An *active lane* is a point of these axes that is executing.
//! - A branch is if-converted: both arms run, each under a *mask* of its active lanes. Inactive
//!   lanes compute garbage, but never write, count or fail.
//! - All mutable state, including the contents of arrays, is in *cells*. A serial loop carries the
//!   cells that it changes.
//! - Some facts are discovered too late, such as the size of a tape that must exist from the start.
//!   They are recorded in `Findings`, and raising restarts.

mod access;
mod arithmetic;
mod arrays;
mod checks;
mod growth;
mod parallel;
mod products;
mod serial;
mod tape;
mod totals;
mod values;
mod window;

use std::collections::BTreeMap;

use forall_ir::analysis::{InstId, Interval, live_arrays_at_allocations};
use forall_ir::{
    BinaryOp, Constant, Fault, Function, Inst, Loc, Mode, Op, Region, Scalar, Type, Value,
    arithmetic_ops,
};
use rustc_hash::FxHashMap;

pub use arrays::{Handle, Origin, inner_shape};
pub use values::Val;

use crate::hlo::Hlo;
use values::Lanes;

pub enum Stop {
    Refused(Box<Fault>),
    /// There is a new finding, so raising must start over.
    Restart,
    /// A check always fails here, so no lane gets any further in this region.
    Unreachable,
}

pub type Raised<T = ()> = Result<T, Stop>;

/// The symbolic value of an IR value. A scalar has one part. A handle has its slot, its starts and
/// its extents.
#[derive(Clone, PartialEq)]
pub struct Datum<'h> {
    /// The pool of a handle's array. `None` for a scalar or a null handle.
    pub pool: Option<Origin>,
    pub parts: Vec<Val<'h>>,
}

impl<'h> From<Val<'h>> for Datum<'h> {
    fn from(value: Val<'h>) -> Self {
        Self { pool: None, parts: vec![value] }
    }
}

/// The name of a piece of mutable state.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cell {
    Status,
    /// A reducer, or a loop-carried value.
    Value(Value),
    /// The counter or the flag of the serial loop at this nesting depth.
    Progress(usize),
    /// The current value of the `&mut` parameter at this position.
    Published(usize),
    /// The contents of a pool, as a tensor for each field.
    Memory(Origin),
    /// How many arrays an origin has allocated, if the tape keeps them all.
    Made(Origin),
    /// The height of a tape site's stack, followed by a tensor for each non-constant part of its
    /// records.
    Stack(usize),
}

/// What earlier attempts at raising have discovered. It survives a restart.
#[derive(Default)]
pub struct Findings {
    pools: arrays::Pools,
    stacks: tape::Stacks,
    /// For each loop and nesting depth: the parts of cells that it changes, and the lanes along
    /// which they vary.
    carried: FxHashMap<(InstId, usize), BTreeMap<(Cell, usize), Lanes>>,
    /// The results of host calls, by call and arguments, so that none runs twice.
    host_results: FxHashMap<(InstId, Vec<Constant>), Vec<Constant>>,
}

pub struct Raiser<'a> {
    pub hlo: &'a Hlo,
    function: &'a Function,
    pub findings: Findings,
    live_arrays: FxHashMap<InstId, Vec<Value>>,
    data: FxHashMap<Value, Datum<'a>>,
    pub cells: BTreeMap<Cell, Datum<'a>>,
    /// The length of each open lane, outermost first.
    lanes: Vec<u64>,
    mask: Val<'a>,
    /// The size of the largest tensor over lanes so far, among those that XLA may have to
    /// materialize.
    largest: u64,
    /// For each enclosing serial loop, a bound on its trip count, if one is known.
    trips: Vec<Option<u64>>,
    /// For each reducer, the lanes that were open outside its loop.
    outer_lanes: FxHashMap<Value, Lanes>,
    /// While a serial loop is raised as a lane: its additions, each with the carried value that it
    /// adds to.
    sums: FxHashMap<InstId, Value>,
    records: FxHashMap<usize, tape::Record<'a>>,
    /// The known ranges of integer tensors, by the tensor's number.
    ranges: FxHashMap<usize, Interval>,
    definitions: FxHashMap<usize, (Op, Vec<Val<'a>>)>,
    /// A bound on the trip count of each counted loop that has been raised.
    most_trips: FxHashMap<InstId, u64>,
    pub sites: Vec<checks::Site>,
    pub loc: Loc,
}

impl<'a> Raiser<'a> {
    pub fn new(hlo: &'a Hlo, function: &'a Function, findings: Findings) -> Self {
        Self {
            hlo,
            function,
            findings,
            live_arrays: live_arrays_at_allocations(function),
            data: FxHashMap::default(),
            cells: BTreeMap::from([(
                Cell::Status,
                Val::Known(Constant::of(Scalar::I32, 0)).into(),
            )]),
            lanes: Vec::new(),
            mask: Val::Known(true.into()),
            largest: 0,
            trips: Vec::new(),
            outer_lanes: FxHashMap::default(),
            sums: FxHashMap::default(),
            records: FxHashMap::default(),
            ranges: FxHashMap::default(),
            definitions: FxHashMap::default(),
            most_trips: FxHashMap::default(),
            sites: Vec::new(),
            loc: function.loc.clone(),
        }
    }

    pub fn refuse<T>(&self, what: impl std::fmt::Display) -> Raised<T> {
        Err(Stop::Refused(Box::new(Fault::unsupported(
            format!("StableHLO cannot express {what}"),
            &self.loc,
        ))))
    }

    pub fn require_narrow(&self) -> Raised {
        if self.hlo.is_too_wide.get() {
            self.refuse("an integer of 128 bits that is not known at export")
        } else {
            Ok(())
        }
    }

    pub fn zero(&self, ty: &Type) -> Datum<'a> {
        match ty.array() {
            Some(array) => Datum { pool: None, parts: vec![Val::index(0); 1 + 2 * array.rank] },
            None => Val::Known(Constant::of(ty.scalar().expect("a scalar"), 0)).into(),
        }
    }

    pub fn datum(&self, value: Value) -> Datum<'a> {
        match (self.function.values.constant(value), self.function.values.ty(value)) {
            (Some(_), ty @ Type::Array(_)) => self.zero(ty),
            (Some(constant), _) => Val::Known(constant).into(),
            (None, _) => self.data[&value].clone(),
        }
    }

    fn all(&self, values: &[Value]) -> Vec<Datum<'a>> {
        values.iter().map(|&value| self.datum(value)).collect()
    }

    fn scalar(&self, value: Value) -> Val<'a> {
        self.datum(value).parts.swap_remove(0)
    }

    fn scalars(&self, values: &[Value]) -> Vec<Val<'a>> {
        values.iter().map(|&value| self.scalar(value)).collect()
    }

    pub fn bind(&mut self, values: &[Value], data: impl IntoIterator<Item = impl Into<Datum<'a>>>) {
        self.data.extend(values.iter().copied().zip(data.into_iter().map(Into::into)));
    }

    pub fn get(&self, cell: Cell) -> Val<'a> {
        self.cells[&cell].parts[0].clone()
    }

    fn set(&mut self, cell: Cell, value: Val<'a>) {
        self.cells.insert(cell, value.into());
    }

    /// Raises a region and returns its yields. `None` if no lane reaches its end.
    pub fn region(&mut self, region: &'a Region) -> Raised<Option<Vec<Datum<'a>>>> {
        if self.mask.is(false) {
            return Ok(None);
        }
        for inst in &region.body {
            self.loc = inst.loc.clone();
            match self.inst(inst) {
                Err(Stop::Unreachable) => return Ok(None),
                outcome => outcome?,
            }
            self.require_narrow()?;
        }
        Ok(Some(self.all(&region.yields)))
    }

    /// Runs `build` with the mask narrowed to the lanes in which `condition` holds.
    fn only_where<T>(&mut self, condition: &Val<'a>, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.mask.clone();
        self.mask = self.binary(BinaryOp::And, &outer, condition);
        let result = build(self);
        self.mask = outer;
        result
    }

    /// `a` where the condition holds, else `b`.
    fn either(&mut self, condition: &Val<'a>, a: &Datum<'a>, b: &Datum<'a>) -> Raised<Datum<'a>> {
        if let Some(known) = condition.known() {
            return Ok(if known.is_true() { a } else { b }.clone());
        }
        let pool = self.common_pool(a.pool, b.pool)?;
        // An `i64` tensor may represent an `i128`. If either side has the wider type, that is the
        // true one.
        let mut part = |(a, b): (&Val<'a>, &Val<'a>)| {
            self.apply(
                &Op::Select,
                &[condition.clone(), a.clone(), b.clone()],
                if a.scalar() == Scalar::I128 { a } else { b }.scalar(),
            )
        };
        Ok(Datum { pool, parts: a.parts.iter().zip(&b.parts).map(&mut part).collect() })
    }

    fn branch(&mut self, inst: &'a Inst) -> Raised {
        let condition = self.scalar(inst.args[0]);
        let otherwise = self.not(&condition);
        let a = self.only_where(&condition, |this| this.region(&inst.regions[0]))?;
        let b = self.only_where(&otherwise, |this| this.region(&inst.regions[1]))?;
        self.loc = inst.loc.clone();
        let results = match (a, b) {
            (Some(a), Some(b)) => a
                .iter()
                .zip(&b)
                .map(|(a, b)| self.either(&condition, a, b))
                .collect::<Raised<_>>()?,
            (a, b) => a.or(b).ok_or(Stop::Unreachable)?,
        };
        self.bind(&inst.results, results);
        Ok(())
    }

    fn inst(&mut self, inst: &'a Inst) -> Raised {
        let results = &inst.results[..];
        match &inst.op {
            Op::If => self.branch(inst)?,
            &Op::For { inclusive } => self.counted_loop(inst, inclusive)?,
            Op::While => self.while_loop(inst)?,
            Op::Forall(forall) => self.parallel_loop(inst, forall)?,
            &Op::ReduceLeast { keys } => self.reduce_least(inst, keys),
            Op::ReduceScaled => self.reduce_scaled(inst),
            &Op::Reduce(op, mode) => {
                self.reduce(inst.args[0], op, mode, &self.scalar(inst.args[1]))?
            }
            &Op::Binary(op, _) if let Some(&total) = self.sums.get(&InstId::of(inst)) => {
                self.reduce(
                    total,
                    op,
                    Mode::Plain,
                    &self.scalar(inst.args[usize::from(inst.args[0] == total)]),
                )?;
                self.bind(results, [self.datum(total)]);
            }
            Op::Check(message) => {
                let fails = self.not(&self.scalar(inst.args[0]));
                self.fail_where(&fails, &message.template)?;
            }
            Op::Service(service) => self.service(inst, service)?,
            Op::Host(function) => self.host_call(inst, function)?,
            &Op::Publish(param) => {
                let mask = self.mask.clone();
                let old = self.cells[&Cell::Published(param)].clone();
                let new = self.either(&mask, &self.datum(inst.args[0]), &old)?;
                self.cells.insert(Cell::Published(param), new);
            }
            Op::Push(site) => self.push(inst, site)?,
            Op::Pop(site) => self.pop(inst, site),
            Op::Iteration => {}
            // XLA chooses its own way to run a loop, so the plainer version serves for all sizes.
            Op::Version => self.bind(results, [Val::Known(true.into())]),
            Op::Plain(_) | Op::Note(_) | Op::Recall(_) => {
                let refusal = inst.refuse_plain_call("StableHLO cannot express it");
                return Err(Stop::Refused(Box::new(refusal)));
            }
            Op::Print(_) => return self.refuse("printing"),
            Op::Select if self.function.values.ty(results[0]).array().is_some() => {
                let chosen = self.either(
                    &self.scalar(inst.args[0]),
                    &self.datum(inst.args[1]),
                    &self.datum(inst.args[2]),
                )?;
                self.bind(results, [chosen]);
            }
            Op::Start(_)
            | Op::Extent(_)
            | Op::Flatten
            | Op::Allocate
            | Op::Duplicate
            | Op::Local(_)
            | Op::Scratch
            | Op::Table(_) => {
                let result = self.array_operation(inst)?;
                self.bind(results, [result]);
            }
            Op::Load(_) | Op::Store(_) | Op::Accumulate(_) | Op::Atomic(..) => self.access(inst)?,
            Op::Variable(_)
            | Op::Get
            | Op::Set
            | Op::Call(_)
            | Op::Foreign(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Least { .. }
            | Op::Derivative(_)
            | Op::Launch(_)
            | Op::Wrap
            | Op::Machine(_)
            | Op::Gpu(_) => unreachable!("a prepared function has no `{}`", inst.op),
            op @ arithmetic_ops!() => {
                let args = self.scalars(&inst.args);
                let types = &self.function.values;
                if let &Op::Binary(op, Mode::Checked) = op {
                    let overflows = self.wide_apply(&Op::Overflows(op), inst, &args, Scalar::Bool);
                    self.fail_where(&overflows, op.overflow_message())?;
                }
                let result = self.wide_apply(op, inst, &args, types.scalar(results[0]));
                self.bind(results, [result]);
            }
        }
        Ok(())
    }

    /// Like `apply`, but aware that an `i64` tensor may represent an `i128`. Overflow tests and bit
    /// casts would see the difference, so they are refused.
    fn wide_apply(&mut self, op: &Op, inst: &Inst, args: &[Val<'a>], result: Scalar) -> Val<'a> {
        let is_narrowed = inst
            .args
            .iter()
            .zip(args)
            .any(|(&arg, own)| self.function.values.scalar(arg) != own.scalar());
        if is_narrowed && matches!(op, Op::Overflows(_) | Op::Bitcast) {
            self.hlo.is_too_wide.set(true);
            return Val::Known(Constant::of(result, 0));
        }
        self.apply(op, args, result)
    }
}
