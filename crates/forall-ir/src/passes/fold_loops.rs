//! Runs a serial loop while compiling, if it depends on nothing but constants.

use rustc_hash::FxHashMap;

use crate::analysis::InstId;
use crate::{
    BinaryOp, CompareOp, Constant, Function, Inst, Mode, Op, Region, Rewrite, Rewriter, Value, eval,
};

/// A loop that takes more steps is left for the device.
const FUEL: u32 = 100_000;

/// `None` if there is no such loop.
pub fn fold_loops(function: &Function) -> Option<Function> {
    let mut folded = FxHashMap::default();
    function.body.walk(&mut |inst| {
        if matches!(inst.op, Op::For { .. } | Op::While) {
            let mut evaluator = Evaluator { function, known: FxHashMap::default(), fuel: FUEL };
            folded.extend(evaluator.inst(inst).map(|results| (InstId::of(inst), results)));
        }
    });
    (!folded.is_empty()).then(|| Rewriter::run(function, &mut Folder(folded)))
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
    fuel: u32,
}

impl Evaluator<'_> {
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
        self.fuel = self.fuel.checked_sub(1 + region.body.len() as u32)?;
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
            Op::Check(_) => state[0].is_true().then(Vec::new),
            Op::Foreign(function) => (function.run)(&state).ok(),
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
