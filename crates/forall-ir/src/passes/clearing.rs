//! Spares an array its zeros where the first loop that uses it overwrites them.
//!
//! ```text
//! t = allocate n                          t = allocate n, but for the box 1..n - 1
//! forall i in 1..n - 1 { t[i] = .. }  =>  forall i in 1..n - 1 { t[i] = .. }
//! ```
//!
//! The allocation moves down to the loop, where the bounds are known. It is legal because an iteration reads only
//! the element that it has stored, and if the loop fails, nothing else ever sees it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::structure::Structure;
use crate::analysis::{Affine, InstId, Linear};
use crate::{BinaryOp, Function, Inst, Op, Rewrite, Rewriter, Scalar, Value};

struct Overwritten<'f> {
    allocation: &'f Inst,
    /// For each axis, by how much a position is ahead of the loop's index.
    leads: Vec<Linear<Value>>,
}

/// `None` if there is no such array.
pub fn skip_clearing(function: &Function) -> Option<Function> {
    if !function.body.any(&|inst| inst.op == Op::Allocate) {
        return None;
    }
    let structure = Structure::new(function);
    let affine = Affine::new(&structure.definitions);
    let mut pass = Mover::default();
    for body in structure.scopes.iter().map(|scope| &scope.region.body) {
        for (position, allocation) in
            body.iter().enumerate().filter(|each| each.1.op == Op::Allocate)
        {
            let array = allocation.results[0];
            let uses = |inst: &Inst| {
                inst.args.contains(&array)
                    || inst.regions.iter().any(|region| region.yields.contains(&array))
            };
            let is_about = |inst: &Inst| matches!(inst.op, Op::Start(_) | Op::Extent(_));
            let first = body[position + 1..].iter().find(|inst| !is_about(inst) && inst.any(&uses));
            if let Some(forall) = first
                && !forall.any(&|inst| uses(inst) && !matches!(inst.op, Op::Store(_) | Op::Load(_)))
                && let Some(leads) = leads(&affine, forall, array)
            {
                pass.moved.insert(array, allocation);
                pass.ahead_of
                    .entry(InstId::of(forall))
                    .or_default()
                    .push(Overwritten { allocation, leads });
            }
        }
    }
    (!pass.moved.is_empty()).then(|| Rewriter::run(function, &mut pass))
}

/// `None` unless each iteration stores the whole of one element before it loads any, loads no other, and those elements
/// make a box.
fn leads(affine: &Affine, forall: &Inst, array: Value) -> Option<Vec<Linear<Value>>> {
    let values = &affine.definitions.function.values;
    let ty = values.array(array);
    if !matches!(&forall.op, Op::Forall(shape) if shape.rank == ty.rank && !shape.is_speculative) {
        return None;
    }
    let body = &forall.regions[0].body;
    let loads = |inst: &Inst| matches!(inst.op, Op::Load(_)) && inst.args[0] == array;
    let before_loads = body.iter().take_while(|inst| !inst.any(&loads));
    let mut stores =
        before_loads.filter_map(Inst::access).filter(|each| each.0 == array).peekable();
    let element = &stores.peek()?.2[..ty.rank];
    if forall.any(&|inst| loads(inst) && !inst.args[1..].starts_with(element)) {
        return None;
    }
    let stored: FxHashSet<(usize, usize)> = stores
        .filter(|(.., indices)| indices.starts_with(element))
        .filter_map(|(_, field, indices)| {
            Some((field, values.constant_offset(array, field, &indices[ty.rank..])?))
        })
        .collect();
    let inside = forall.inner_values();
    let is_fixed = |leads: &Vec<Linear<Value>>| {
        !leads.iter().flat_map(Linear::keys).any(|atom| inside.contains(&atom))
    };
    (stored.len() == ty.scalar_count() && !ty.fields_overlap())
        .then(|| affine.leads(element, forall))?
        .filter(is_fixed)
}

/// If `inst` asks for a start or an extent of what `allocation` makes, binds it to the answer.
pub fn answer_from_allocation(rewriter: &mut Rewriter, inst: &Inst, allocation: &Inst) -> bool {
    let answer = match inst.op {
        Op::Start(axis) => allocation.args[axis],
        Op::Extent(axis) => allocation.args[allocation.args.len() / 2 + axis],
        _ => return false,
    };
    let answer = rewriter.value(answer);
    rewriter.bind(&inst.results, &[answer]);
    true
}

#[derive(Default)]
struct Mover<'f> {
    /// The allocations that are yet to be built, by their arrays.
    moved: FxHashMap<Value, &'f Inst>,
    ahead_of: FxHashMap<InstId, Vec<Overwritten<'f>>>,
}

impl<'f> Rewrite<'f> for Mover<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let subject = inst.args.first().and_then(|array| self.moved.get(array));
        if inst.op == Op::Allocate && self.moved.contains_key(&inst.results[0])
            || subject.is_some_and(|allocation| answer_from_allocation(rewriter, inst, allocation))
        {
            return;
        }
        for Overwritten { allocation, leads } in
            self.ahead_of.remove(&InstId::of(inst)).unwrap_or_default()
        {
            rewriter.locate(allocation);
            let (mut args, mut lens) = (rewriter.values(&allocation.args), Vec::new());
            for (lead, [_, start, end]) in leads.iter().zip(inst.axes()) {
                let [start, end] = [start, end].map(|bound| rewriter.value(bound));
                let mut first = rewriter.builder.binary_with(BinaryOp::Add, start, lead.constant);
                for &(atom, factor) in lead.terms() {
                    let atom = rewriter.value(atom);
                    let atom = rewriter.builder.cast(atom, Scalar::U64);
                    let term = rewriter.builder.binary_with(BinaryOp::Mul, atom, factor);
                    first = rewriter.builder.add(first, term);
                }
                args.push(first);
                lens.push(rewriter.builder.range_len(start, end));
            }
            args.extend(lens);
            let types = rewriter.old.values.types(&allocation.results);
            let array = rewriter.builder.emit(Op::Allocate, &args, &types);
            rewriter.bind(&allocation.results, &array);
            self.moved.remove(&allocation.results[0]);
        }
        rewriter.locate(inst);
        rewriter.copy(inst, self);
    }
}
