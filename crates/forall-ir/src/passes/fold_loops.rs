//! Constant folding of whole loops: runs a serial loop while compiling, if it depends only on constants.
//!
//! ```text
//! n = for k in 1..5 from 1 { yield n * k }    =>    n = 24
//! ```
//!
//! It is legal because the evaluator gives up at any unknown value, effect or panic, and the loop then stays.

use rustc_hash::FxHashMap;

use crate::analysis::InstId;
use crate::{
    BinaryOp, CompareOp, Constant, Fault, FaultKind, Function, Inst, Message, Mode, Op, Region,
    Rewrite, Rewriter, Shared, Value, eval,
};

/// A loop that takes more steps is left for the device.
const FUEL: u64 = 100_000;

/// `None` if there is no such loop. Only those that pass `may_call` may run host functions.
pub fn fold_loops(function: &Function, may_call: impl Fn(&Inst) -> bool) -> Option<Function> {
    let mut folded = FxHashMap::default();
    function.body.walk(&mut |inst| {
        if matches!(inst.op, Op::For { .. } | Op::While) {
            let mut evaluator = Evaluator::new(function, FUEL, may_call(inst));
            folded.extend(evaluator.inst(inst).map(|results| (InstId::of(inst), results)));
        }
    });
    (!folded.is_empty()).then(|| Rewriter::run(function, &mut Folder(folded)))
}

/// Runs a function of scalars to its end, with its host calls. The fault of a panic has no place.
pub fn evaluate(function: &Function, args: &[Constant]) -> Result<Vec<Constant>, Fault> {
    let mut evaluator = Evaluator::new(function, u64::MAX, true);
    let results = evaluator.region(&function.body, args);
    results.ok_or_else(|| {
        let (message, args) =
            evaluator.panic.expect("it has only operations that can be evaluated");
        Fault::new(FaultKind::Panic, message.render(&args))
    })
}

/// Whether only a panic keeps `evaluate` from running this operation on scalars.
pub fn can_evaluate(op: &Op) -> bool {
    matches!(op, Op::Check(_) | Op::Foreign(_) | Op::If | Op::For { .. } | Op::While)
        || matches!(op, Op::Unary(_) | Op::Binary(..) | Op::Compare(_) | Op::Overflows(_))
        || matches!(op, Op::MulAdd | Op::Math(_) | Op::Half(_))
        || matches!(op, Op::Select | Op::Cast | Op::Bitcast | Op::Wrap)
}

struct Folder(FxHashMap<InstId, Vec<Constant>>);

impl<'f> Rewrite<'f> for Folder {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(results) = self.0.get(&InstId::of(inst)) else {
            return rewriter.copy(inst, self);
        };
        let results: Vec<Value> =
            results.iter().map(|&result| rewriter.builder.constant(result)).collect();
        rewriter.bind(&inst.results, &results);
    }
}

/// Gives up, with `None`, on an unknown value, an effect or a panic.
struct Evaluator<'f> {
    function: &'f Function,
    known: FxHashMap<Value, Constant>,
    fuel: u64,
    may_call: bool,
    panic: Option<(Shared<Message>, Vec<Constant>)>,
}

impl<'f> Evaluator<'f> {
    fn new(function: &'f Function, fuel: u64, may_call: bool) -> Self {
        Self { function, known: FxHashMap::default(), fuel, may_call, panic: None }
    }

    fn fail(&mut self, message: Shared<Message>, args: &[Constant]) -> Option<Vec<Constant>> {
        self.panic = Some((message, args.to_vec()));
        None
    }

    fn values(&self, values: &[Value]) -> Option<Vec<Constant>> {
        let table = &self.function.values;
        let value = |value: &Value| {
            table
                .ty(*value)
                .scalar()
                .and(table.constant(*value).or_else(|| self.known.get(value).copied()))
        };
        values.iter().map(value).collect()
    }

    fn region(&mut self, region: &Region, params: &[Constant]) -> Option<Vec<Constant>> {
        self.fuel = self.fuel.checked_sub(1 + region.body.len() as u64)?;
        self.known.extend(region.params.iter().copied().zip(params.iter().copied()));
        for inst in &region.body {
            let results = self.inst(inst)?;
            self.known.extend(inst.results.iter().copied().zip(results));
        }
        self.values(&region.yields)
    }

    fn inst(&mut self, inst: &Inst) -> Option<Vec<Constant>> {
        let mut state = self.values(&inst.args)?;
        match &inst.op {
            Op::Check(_) if state[0].is_true() => Some(Vec::new()),
            Op::Check(message) => self.fail(message.clone(), &state[1..]),
            Op::Foreign(function) if self.may_call => {
                let fail = |fault: Fault| self.fail(Message::owned(fault.message), &[]);
                (function.run)(&state).map_or_else(fail, Some)
            }
            &Op::Binary(op, Mode::Checked) if eval::overflows(op, state[0], state[1]) => {
                self.fail(Message::fixed(op.overflow_message()), &[])
            }
            Op::If => self.region(&inst.regions[usize::from(!state[0].is_true())], &[]),
            &Op::For { inclusive } => {
                let (end, mut index) = (state.remove(1), state.remove(0));
                while eval::compare(
                    if inclusive { CompareOp::Le } else { CompareOp::Lt },
                    index,
                    end,
                ) {
                    state = self.region(&inst.regions[0], &[&[index], &state[..]].concat())?;
                    let Some(next) = eval::binary(
                        BinaryOp::Add,
                        Mode::Checked,
                        index,
                        Constant::of(index.scalar(), 1),
                    ) else {
                        break;
                    };
                    index = next;
                }
                Some(state)
            }
            Op::While => loop {
                state = self.region(&inst.regions[0], &state)?;
                if !state.remove(0).is_true() {
                    return Some(state);
                }
                state = self.region(&inst.regions[1], &state)?;
            },
            op => Some(vec![eval::apply(
                op,
                &state,
                self.function.values.ty(*inst.results.first()?).scalar()?,
            )?]),
        }
    }
}
