//! Makes recomputation take the same path as the forward sweep.
//!
//! A value is *steering* if a branch, a loop bound, an index or an integer division depends on it.
//! The reverse sweep recomputes such values, and usually omits the checks. But a code generator may
//! round `fast_math` operations and inner parallel sums differently in each copy of the code. So
//! steering values lose that freedom: their operations round strictly, and their inner parallel
//! sums become serial.
//!
//! ```text
//! s = a *fast b                    s = a * b
//! if s < t { .. }            =>    if s < t { .. }
//! ```
//!
//! This is legal because strict rounding and serial order are among the behaviours that the
//! original allows.

use forall_ir::analysis::InstId;
use forall_ir::{BinaryOp, Function, Inst, Mode, Op, Rewrite, Rewriter, Value};
use rustc_hash::FxHashSet;

use crate::structure::{Structure, controls};
use forall_ir::passes::Serial;

/// The backward slice of all conditions, loop bounds, indices and integer divisions. It follows
/// dependences through memory only within one parallel loop, because nothing larger is recomputed
/// without its checks.
pub fn steering_values(structure: &Structure) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    let mut pending = Vec::new();
    for inst in &structure.insts {
        pending.extend(controls(inst));
        pending.extend(inst.access().map_or(&[][..], |(_, _, indices)| indices));
        match inst.op {
            Op::Select => pending.push(inst.args[0]),
            Op::Binary(BinaryOp::Div | BinaryOp::Rem, _)
                if structure.function.values.scalar(inst.args[0]).is_integer() =>
            {
                pending.extend(&inst.args)
            }
            _ => {}
        }
    }
    while let Some(value) = pending.pop() {
        if !found.insert(value) {
            continue;
        }
        pending.extend(structure.operands(value));
        let contributions =
            structure.reductions_into(value).into_iter().filter_map(Inst::contribution);
        pending.extend(contributions.flat_map(|each| each.terms));
        pending.extend(writes_before(structure, value).map(Inst::written_value));
    }
    found
}

/// The writes in the same outermost parallel loop that may have produced the value `loaded`.
fn writes_before<'a, 'f>(
    structure: &'a Structure<'f>,
    loaded: Value,
) -> impl Iterator<Item = &'f Inst> + 'a {
    let load = structure.definitions.inst(loaded).filter(|inst| inst.access().is_some());
    let outermost = load.and_then(|load| Some((load, structure.foralls_around(load).last()?)));
    let writes = outermost
        .into_iter()
        .flat_map(move |(load, forall)| structure.writes_in(forall, load.args[0]));
    writes.filter(|write| write.plain().is_none())
}

/// Runs one step of the pass. `None` if every steering value is already reproducible.
pub fn make_reproducible(structure: &Structure) -> Option<Function> {
    let function = structure.function;
    let steering = steering_values(structure);
    let is_float = |value: Value| function.values.ty(value).has_floats();
    let mut serial = Serial::default();
    for &value in steering.iter().filter(|&&value| is_float(value)) {
        let sums =
            writes_before(structure, value).filter(|write| matches!(write.op, Op::Accumulate(_)));
        for sum in sums.chain(structure.reductions_into(value)) {
            let loops: Vec<&Inst> = structure.foralls_around(sum).collect();
            let is_reread = sum.contribution().is_none()
                || structure.home(value) != structure.body_of(loops[loops.len() - 1]);
            serial.loops.extend(
                loops[..loops.len() - 1].iter().filter(|_| is_reread).map(|each| InstId::of(each)),
            );
        }
    }
    let mut pass = Plain(steering);
    serial.apply(function).or_else(|| {
        function.body.any(&|inst| pass.changes(inst)).then(|| Rewriter::run(function, &mut pass))
    })
}

struct Plain(FxHashSet<Value>);

impl Plain {
    fn changes(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Binary(_, Mode::Fast)) && self.0.contains(&inst.results[0])
    }
}

impl<'f> Rewrite<'f> for Plain {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            Op::Binary(op, _) if self.changes(inst) => {
                rewriter.copy_as(Op::Binary(op, Mode::Plain), inst, self)
            }
            _ => rewriter.copy(inst, self),
        }
    }
}
