//! Runs a function on symbolic values, with the shapes and the integers of one call.
//!
//! A parallel loop opens lanes, a branch narrows the *mask* of the active ones, and all that a serial
//! loop can change lies in *cells*. What turns out to need a place from the start, such as a tape, is
//! noted as a lesson, and the function is raised again.

mod access;
mod arithmetic;
mod arrays;
mod checks;
mod growth;
mod parallel;
mod serial;
mod tape;
mod totals;
mod values;
mod window;

use std::collections::BTreeMap;

use forall_ir::analysis::{InstId, live_arrays_at_allocations};
use forall_ir::{
    BinaryOp, Constant, Fault, Function, Inst, Loc, Mode, Op, Region, Scalar, Type, Value,
    arithmetic_ops,
};
use rustc_hash::FxHashMap;

pub use arrays::{Handle, Place, inner_shape};
pub use values::Val;

use crate::hlo::Hlo;
use values::{Lanes, Range};

pub enum Stop {
    Refused(Box<Fault>),
    /// There is a new lesson.
    Again,
    /// No lane that has come here goes on: a check surely fails.
    Dead,
}

pub type Raised<T = ()> = Result<T, Stop>;

/// A scalar has one part. A handle has its slot, its starts and its extents.
#[derive(Clone, PartialEq)]
pub struct Datum<'h> {
    /// `None` for a scalar, and for a handle of no array.
    pub pool: Option<Place>,
    pub parts: Vec<Val<'h>>,
}

impl<'h> From<Val<'h>> for Datum<'h> {
    fn from(value: Val<'h>) -> Self {
        Self { pool: None, parts: vec![value] }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cell {
    Status,
    /// A reducer, or what a loop carries.
    Value(Value),
    /// What a loop keeps for itself, by the number of the loops around it.
    Progress(usize),
    /// What a `&mut` parameter holds.
    Published(usize),
    /// A tensor for each field of a pool.
    Memory(Place),
    /// How often a place has made an array.
    Made(Place),
    /// The height of a tape site's stack, then a tensor for each part of its records that varies.
    Stack(usize),
}

#[derive(Default)]
pub struct Lessons {
    pools: arrays::Pools,
    stacks: tape::Stacks,
    /// By loop and by its depth: the parts of cells that it changes, and the lanes along which they vary.
    carried: FxHashMap<(InstId, usize), BTreeMap<(Cell, usize), Lanes>>,
    /// By call and by its arguments.
    host_results: FxHashMap<(InstId, Vec<Constant>), Vec<Constant>>,
}

pub struct Raiser<'a> {
    pub hlo: &'a Hlo,
    function: &'a Function,
    pub lessons: Lessons,
    live_arrays: FxHashMap<InstId, Vec<Value>>,
    data: FxHashMap<Value, Datum<'a>>,
    pub cells: BTreeMap<Cell, Datum<'a>>,
    /// Their lengths.
    lanes: Vec<u64>,
    mask: Val<'a>,
    /// The most elements that a tensor over lanes has had, of those that XLA may have to store.
    largest: u64,
    /// For each open serial loop, the most trips that it makes, if that is known.
    trips: Vec<Option<u64>>,
    /// By reducer: the lanes that were open before its loop.
    outer_lanes: FxHashMap<Value, Lanes>,
    /// The additions of a serial loop that runs as a lane, with the values that they add to.
    sums: FxHashMap<InstId, Value>,
    records: FxHashMap<usize, tape::Record<'a>>,
    /// By the number of a tensor.
    ranges: FxHashMap<usize, Range>,
    definitions: FxHashMap<usize, (Op, Vec<Val<'a>>)>,
    /// Of the counted loops that have been raised.
    most_trips: FxHashMap<InstId, u64>,
    pub sites: Vec<checks::Site>,
    pub loc: Loc,
}

impl<'a> Raiser<'a> {
    pub fn new(hlo: &'a Hlo, function: &'a Function, lessons: Lessons) -> Self {
        Self {
            hlo,
            function,
            lessons,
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

    /// Gives the yields, unless no lane comes to the end.
    pub fn region(&mut self, region: &'a Region) -> Raised<Option<Vec<Datum<'a>>>> {
        if self.mask.is(false) {
            return Ok(None);
        }
        for inst in &region.body {
            self.loc = inst.loc.clone();
            match self.inst(inst) {
                Err(Stop::Dead) => return Ok(None),
                outcome => outcome?,
            }
            self.require_narrow()?;
        }
        Ok(Some(self.all(&region.yields)))
    }

    /// Builds for the active lanes in which `condition` holds.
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
        // An `i64` may stand for an `i128`, and then the known one is the wider.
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
            (a, b) => a.or(b).ok_or(Stop::Dead)?,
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
                let (mask, old) = (self.mask.clone(), self.cells[&Cell::Published(param)].clone());
                let new = self.either(&mask, &self.datum(inst.args[0]), &old)?;
                self.cells.insert(Cell::Published(param), new);
            }
            Op::Push(site) => self.push(inst, site)?,
            Op::Pop(site) => self.pop(inst, site),
            Op::Iteration => {}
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
            | Op::Derivative(_)
            | Op::Launch(_)
            | Op::Wrap
            | Op::Version
            | Op::Machine(_)
            | Op::Gpu(_) => unreachable!("a prepared function has no `{}`", inst.op),
            op @ arithmetic_ops!() => {
                let (args, types) = (self.scalars(&inst.args), &self.function.values);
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

    /// As `apply`, where an `i64` may stand for an `i128`. Only some operations cannot tell.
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
