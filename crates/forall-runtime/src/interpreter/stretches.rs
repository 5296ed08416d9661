//! Spares a host program the arithmetic that would only give what it gave in the last trip of its loop.
//!
//! A time loop that swaps its arrays must prove the checks of each launch anew in every step, nearly always from the same
//! sizes. So a *stretch* of scalar instructions runs only if one of its inputs has changed. Its results are still in place
//! otherwise, since no other instruction writes them, and its checks have passed.

use std::ops::Range;

use forall_ir::analysis::InstId;
use forall_ir::{Constant, Function, Inst, Op, Region, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::machine::{Datum, Machine, Step};

/// A shorter stretch runs about as fast as its inputs are compared.
const LEAST_INSTRUCTIONS: usize = 4;

#[derive(Default)]
pub struct Stretches {
    /// By the first instruction of their region, in order.
    of_region: FxHashMap<InstId, Vec<Stretch>>,
    input_count: usize,
}

pub struct Stretch {
    insts: Range<usize>,
    /// Where in it an array is asked for a size. Those always run, and their results are inputs.
    queries: Vec<usize>,
    inputs: Vec<Value>,
    /// The number of its first input among those of all stretches.
    first_input: usize,
}

/// What each input was when its stretch last ran.
pub type SeenInputs = Vec<Option<Constant>>;

fn is_query(inst: &Inst) -> bool {
    matches!(inst.op, Op::Start(_) | Op::Extent(_))
}

impl Stretches {
    pub fn new(function: &Function) -> Self {
        let mut stretches = Self::default();
        stretches.search(function, &function.body, false);
        stretches
    }

    pub fn of(&self, region: &Region) -> &[Stretch] {
        let found = region.body.first().and_then(|first| self.of_region.get(&InstId::of(first)));
        found.map_or(&[], Vec::as_slice)
    }

    fn search(&mut self, function: &Function, region: &Region, is_in_loop: bool) {
        let is_scalar = |&value: &Value| function.values.ty(value).scalar().is_some();
        let belongs = |inst: &Inst| {
            let is_arithmetic =
                inst.op.is_repeatable() || matches!(inst.op, Op::Version | Op::Check(_));
            is_query(inst) || is_arithmetic && inst.args.iter().chain(&inst.results).all(is_scalar)
        };
        let mut start = 0;
        for insts in region.body.chunk_by(|a, b| belongs(a) && belongs(b)) {
            if is_in_loop && insts.len() >= LEAST_INSTRUCTIONS {
                let stretch = self.stretch(function, insts, start);
                self.of_region.entry(InstId::of(&region.body[0])).or_default().push(stretch);
            }
            start += insts.len();
        }
        for inst in &region.body {
            for inner in &inst.regions {
                self.search(function, inner, is_in_loop || inst.op.is_loop());
            }
        }
    }

    fn stretch(&mut self, function: &Function, insts: &[Inst], start: usize) -> Stretch {
        let (mut known, mut inputs) = (FxHashSet::default(), Vec::new());
        for inst in insts.iter().filter(|inst| !is_query(inst)) {
            let is_new =
                |&&arg: &&Value| function.values.constant(arg).is_none() && known.insert(arg);
            inputs.extend(inst.args.iter().filter(is_new));
            known.extend(&inst.results);
        }
        let first_input = self.input_count;
        self.input_count += inputs.len();
        let queries = (0..insts.len()).filter(|&at| is_query(&insts[at])).collect();
        Stretch { insts: start..start + insts.len(), queries, inputs, first_input }
    }
}

impl<'f> Machine<'f> {
    /// Runs `insts`, but for those of their `stretches` that need not run.
    pub fn run_all(&mut self, insts: &'f [Inst], stretches: &[Stretch]) -> Step {
        let mut next = 0;
        for stretch in stretches {
            insts[next..stretch.insts.start].iter().try_for_each(|inst| self.inst(inst))?;
            next = stretch.insts.start;
            stretch.queries.iter().for_each(|&at| self.measure(&insts[next + at]));
            if self.has_same_inputs(stretch) {
                next = stretch.insts.end;
            }
        }
        insts[next..].iter().try_for_each(|inst| self.inst(inst))
    }

    /// Compares the inputs with those that it last saw, and remembers them.
    fn has_same_inputs(&mut self, Stretch { inputs, first_input, .. }: &Stretch) -> bool {
        let end = first_input + inputs.len();
        self.seen_inputs.resize(self.seen_inputs.len().max(end), None);
        // Without inputs, nothing would tell the first trip from the others.
        let mut are_same = !inputs.is_empty();
        for (input, seen) in inputs.iter().zip(&mut self.seen_inputs[*first_input..]) {
            let now = match self.data[input.index()] {
                Datum::Scalar(constant) => Some(constant),
                Datum::Awaited(_) | Datum::Array(_) | Datum::Nothing => None,
            };
            are_same &= now.is_some() && now == *seen;
            *seen = now;
        }
        are_same
    }
}
