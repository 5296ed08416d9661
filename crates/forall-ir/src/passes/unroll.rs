//! Fully unrolls short loops of a constant length inside parallel loops, where they index a local or a table.
//!
//! ```text
//! for k in 0..2 { v[k] = w[k] * x }    =>    v[0] = w[0] * x;  v[1] = w[1] * x
//! ```
//!
//! With constant indices, a table's entries fold and `split_locals` can keep a local in registers. Other
//! loops stay, since unrolling costs compile time. The same instructions run in the same order, so it is
//! always legal.

use crate::analysis::Definitions;
use crate::{Constant, Function, Inst, Op, Rewrite, Rewriter, Value, ValueList};

const MOST_TRIPS: i128 = 32;
const MOST_INSTRUCTIONS: usize = 1024;
/// A larger local would not stay in registers, so its loops are as fast and far shorter as they are.
const MOST_LOCAL_SCALARS: usize = 64;

/// `None` if there is no such loop. It unrolls the innermost ones.
pub fn unroll_short_loops(function: &Function) -> Option<Function> {
    let mut unroller = Unroller { definitions: Definitions::new(function), is_parallel: false };
    let is_wanted = |inst: &Inst| unroller.indices(inst).is_some();
    let has_some =
        function.body.any(&|inst| matches!(inst.op, Op::Forall(_)) && inst.any(&is_wanted));
    has_some.then(|| Rewriter::run(function, &mut unroller))
}

struct Unroller<'f> {
    definitions: Definitions<'f>,
    is_parallel: bool,
}

impl Unroller<'_> {
    fn indices(&self, inst: &Inst) -> Option<Vec<Constant>> {
        let Op::For { inclusive } = inst.op else {
            return None;
        };
        let values = &self.definitions.function.values;
        let (start, end) = (values.constant(inst.args[0])?, values.constant(inst.args[1])?);
        let trips = end.as_i128().checked_sub(start.as_i128())?.checked_add(inclusive.into())?;
        let body = &inst.regions[0];
        if start.scalar().bits() > 64
            || !(0..=MOST_TRIPS).contains(&trips)
            || trips as usize * body.size() > MOST_INSTRUCTIONS
        {
            return None;
        }
        let is_small = |array: Value| match self.definitions.op(array) {
            Some((Op::Local(_), _)) => values.array(array).scalar_count() <= MOST_LOCAL_SCALARS,
            other => matches!(other, Some((Op::Table(_), _))),
        };
        let gains = body.any(&|inner| inner.access().is_some_and(|(array, ..)| is_small(array)));
        let is_innermost = !body.any(&|inner| {
            matches!(inner.op, Op::Forall(_) | Op::Iteration) || self.indices(inner).is_some()
        });
        (gains && is_innermost).then(|| {
            (0..trips).map(|trip| Constant::of(start.scalar(), start.as_i128() + trip)).collect()
        })
    }
}

impl<'f> Rewrite<'f> for Unroller<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(indices) = self.indices(inst).filter(|_| self.is_parallel) else {
            let outer = self.is_parallel;
            self.is_parallel |= matches!(inst.op, Op::Forall(_));
            rewriter.copy(inst, self);
            self.is_parallel = outer;
            return;
        };
        let body = &inst.regions[0];
        let mut carried: ValueList = rewriter.values(&inst.args[2..]);
        for index in indices {
            carried.insert(0, rewriter.builder.constant(index));
            rewriter.bind(&body.params, &carried);
            carried = rewriter.contents(body, self);
        }
        rewriter.bind(&inst.results, &carried);
    }
}
