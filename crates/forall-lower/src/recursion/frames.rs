//! What each call in a recursive function must keep for its return, and where.
//!
//! Scalars and the contents of local arrays go in a frame on the stack. No array can hold a handle, so one that is
//! not always the same goes into a *bank* of variables, which each call shifts by one.

use std::collections::BTreeSet;

use forall_ir::analysis::{Aliases, InstId, live_after};
use forall_ir::{Field, Function, Inst, Op, Region, Scalar, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Ty;

#[derive(Clone)]
pub enum Storage {
    /// A field of the frame.
    Field(usize),
    /// One of the frame's for each field of a local array.
    Fields(Vec<usize>),
    Bank(usize),
}

pub struct Frames<'f> {
    function: &'f Function,
    pub body: &'f Region,
    aliases: Aliases,
    /// The `clock` before the recursion's own variables were declared.
    start: usize,
    /// What makes each local array or vector of the body.
    makers: FxHashMap<Value, &'f Op>,
    /// In the order of the program, each with what it keeps. They count from 1.
    pub calls: Vec<(InstId, Vec<(Value, Storage)>)>,
    /// The first has the number of the call.
    pub fields: Vec<Ty>,
    pub banks: Vec<Type>,
}

fn type_of(field: &Field) -> Ty {
    field
        .inner
        .iter()
        .rfold(Ty::Scalar(field.scalar), |element, axis| Ty::List(Box::new(element), axis.len))
}

/// The number of a slot of this type that is not `taken`, which is added if there is none.
fn free_slot<T: PartialEq>(slots: &mut Vec<T>, taken: &mut Vec<usize>, ty: T) -> usize {
    let found = (0..slots.len()).find(|number| slots[*number] == ty && !taken.contains(number));
    taken.push(found.unwrap_or(slots.len()));
    slots.extend(found.is_none().then_some(ty));
    taken[taken.len() - 1]
}

impl<'f> Frames<'f> {
    pub fn new(function: &'f Function, mark: Value, start: usize) -> Self {
        let holder = function.body.body.last().expect("it ends with the body");
        let (body, own) = (&holder.regions[0], holder.inner_values());
        let is_call = |inst: &Inst| inst.op == Op::Set && inst.args[0] == mark;
        let (mut calls, mut makers) = (Vec::new(), FxHashMap::default());
        body.walk(&mut |inst| match inst.op {
            Op::Local(_) | Op::Scratch => drop(makers.insert(inst.results[0], &inst.op)),
            _ => calls.extend(is_call(inst).then(|| InstId::of(inst))),
        });
        let (aliases, fields) = (Aliases::new(function), vec![Ty::Scalar(Scalar::U32)]);
        let mut frames = Self {
            function,
            body,
            aliases,
            start,
            makers,
            calls: Vec::new(),
            fields,
            banks: Vec::new(),
        };
        let live = live_after(body, &is_call);
        for call in calls {
            let kept = frames.place(&live[&call], &own);
            frames.calls.push((call, kept));
        }
        frames
    }

    fn place(&mut self, live: &BTreeSet<Value>, own: &FxHashSet<Value>) -> Vec<(Value, Storage)> {
        let values = &self.function.values;
        let live = live.iter().copied().filter(|value| own.contains(value));
        let locals = live
            .clone()
            .flat_map(|value| self.origins(value))
            .filter(|&origin| self.is_local(origin));
        let kept: BTreeSet<Value> =
            live.filter(|&value| self.only_origin(value).is_none()).chain(locals).collect();
        let (mut fields, mut banks) = (vec![0], Vec::new());
        let store = |value: Value| {
            let ty = values.ty(value).content().unwrap_or(values.ty(value));
            let is_local = self.is_local(value);
            let mut field = |ty: Ty| free_slot(&mut self.fields, &mut fields, ty);
            let storage = match (ty.array(), ty.scalar()) {
                (Some(array), _) if is_local => {
                    Storage::Fields(array.fields.iter().map(type_of).map(field).collect())
                }
                (_, Some(scalar)) => Storage::Field(field(Ty::Scalar(scalar))),
                _ => Storage::Bank(free_slot(&mut self.banks, &mut banks, ty.clone())),
            };
            (value, storage)
        };
        kept.into_iter().map(store).collect()
    }

    /// The recursion's own variables start out empty.
    fn origins(&self, handle: Value) -> impl Iterator<Item = Value> {
        let is_own_variable = |origin: &Value| {
            origin.index() > self.start && self.function.values.ty(*origin).content().is_some()
        };
        self.aliases.origins(handle).filter(move |origin| !is_own_variable(origin))
    }

    fn is_local(&self, value: Value) -> bool {
        matches!(self.makers.get(&value), Some(Op::Local(_)))
    }

    /// The one array that a handle, or a variable for one, refers to in all calls.
    pub fn only_origin(&self, handle: Value) -> Option<Value> {
        let values = &self.function.values;
        let &[origin] = &self.origins(handle).collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_fixed = self.is_local(origin) || self.function.body.params.contains(&origin);
        (is_fixed && values.ty(origin) == values.ty(handle).content().unwrap_or(values.ty(handle)))
            .then_some(origin)
    }

    /// Whether one call may hand an array of its own that `test` picks to another.
    pub fn passes_on(&self, test: fn(&Op) -> bool) -> bool {
        self.function.body.params.iter().any(|&variable| self.has_origin(variable, test))
    }

    /// Whether one may keep such an array for its return.
    pub fn keeps(&self, test: fn(&Op) -> bool) -> bool {
        self.calls.iter().flat_map(|call| &call.1).any(|kept| self.has_origin(kept.0, test))
    }

    fn has_origin(&self, handle: Value, test: fn(&Op) -> bool) -> bool {
        self.origins(handle).any(|origin| self.makers.get(&origin).is_some_and(|op| test(op)))
    }
}
