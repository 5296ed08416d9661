//! Delinearization: gives a loop the two axes that it works out from its one index, as GPU code often does.
//!
//! ```text
//! forall t in 0..m * n {                    forall [i, j] in [0..m, 0..n] {
//!     i = t / n;  j = t % n           =>        t = i * n + j
//! }                                         }
//! ```
//!
//! The iterations and their order stay the same. The version runs only for whole rows.

use forall_ir::analysis::Definitions;
use forall_ir::passes::versions::{Versioning, remarked};
use forall_ir::{BinaryOp, Forall, Inst, Op, Rewrite, Rewriter, Terms, Type, Value};
use rustc_hash::FxHashMap;

use crate::{Cpu, cost};

pub struct Delinearization<'a, 'f> {
    pub definitions: Definitions<'f>,
    pub cpu: &'a Cpu,
}

pub struct Rows {
    len: Value,
    /// For each divisor that is a multiple of `len`, the other factor.
    multiples: FxHashMap<Value, Value>,
}

impl<'f> Versioning<'f> for Delinearization<'_, 'f> {
    type Plan = Rows;

    const REORDERS: bool = false;

    fn plan(&self, forall: &'f Inst) -> Option<Rows> {
        let [[index, ..]] = forall.axes().collect::<Vec<_>>()[..] else { return None };
        let (mut dividends, mut divisions) = (vec![index], Vec::new());
        forall.walk(&mut |inst| {
            if let Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), _) = inst.op
                && dividends.contains(&inst.args[0])
            {
                dividends.extend((op == BinaryOp::Rem).then_some(inst.results[0]));
                divisions.push((op, inst.args[1]));
            }
        });
        divisions.iter().find(|each| each.0 == BinaryOp::Div)?;
        let inside = forall.inner_values();
        let divisors: Vec<Value> =
            divisions.iter().map(|each| each.1).filter(|each| !inside.contains(each)).collect();
        let other_factor = |product: Value, factor: Value| match self.definitions.op(product)? {
            (Op::Binary(BinaryOp::Mul, _), &[a, b]) => {
                (a == factor).then_some(b).or((b == factor).then_some(a))
            }
            _ => None,
        };
        let is_least =
            |len: &Value| divisors.iter().all(|&other| other_factor(*len, other).is_none());
        let len = divisors.iter().copied().find(is_least)?;
        let multiples =
            divisors.iter().filter_map(|&each| Some((each, other_factor(each, len)?))).collect();
        let constant = self.definitions.function.values.constant(len);
        constant
            .is_none_or(|len| len.bits() >= cost::SHORTEST_CONTIGUOUS_LOOP as u128)
            .then_some(Rows { len, multiples })
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, rows: &Rows) -> Value {
        let [start, end, len] =
            [forall.args[0], forall.args[1], rows.len].map(|each| rewriter.value(each));
        let factors: Vec<Value> =
            rows.multiples.values().map(|&factor| rewriter.value(factor)).collect();
        let terms = Terms::new(&mut rewriter.builder);
        let is_whole =
            |bound: Value| (terms.of(bound) % terms.of(len).binary(BinaryOp::Max, 1)).eq(0);
        let least = self.cpu.threshold(cost::SHORTEST_CONTIGUOUS_LOOP) as i128;
        let pays = terms.of(len).ge(least) & is_whole(start) & is_whole(end);
        let is_exact =
            |factor: Value| !terms.build(|builder| builder.overflows(BinaryOp::Mul, factor, len));
        factors.into_iter().fold(pays, |all, factor| all & is_exact(factor)).value
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, rows: &Rows) {
        let (body, args, len) =
            (&forall.regions[0], rewriter.values(&forall.args), rewriter.value(rows.len));
        let Op::Forall(shape) = remarked(forall, "its index is taken apart into rows and columns")
        else {
            unreachable!("it is a parallel loop");
        };
        let builder = &mut rewriter.builder;
        let divisor = builder.binary_with(BinaryOp::Max, len, 1);
        let [first, end] =
            [args[0], args[1]].map(|bound| builder.binary(BinaryOp::Div, bound, divisor));
        let args = [&[first, builder.index(0), end, len], &args[2..]].concat();
        let params =
            builder.open(&[vec![Type::INDEX], rewriter.old.values.types(&body.params)].concat());
        let (row, column) = (params[0], params[1]);
        let skipped = builder.mul(row, len);
        let index = builder.add(skipped, column);
        if !shape.internal {
            builder.effect(Op::Iteration, &[index]);
        }
        rewriter.bind(&body.params, &[&[index], &params[2..]].concat());
        rewriter.contents(
            body,
            &mut Divider { rows, column, quotients: FxHashMap::from_iter([(body.params[0], row)]) },
        );
        rewriter.locate(forall);
        let (body, types) =
            (rewriter.builder.close(&[]), rewriter.old.values.types(&forall.results));
        let op = Op::Forall(Forall { rank: 2, internal: true, ..shape });
        let results = rewriter.builder.append(op, &args, vec![body], &types);
        rewriter.bind(&forall.results, &results);
    }
}

struct Divider<'a> {
    rows: &'a Rows,
    column: Value,
    /// For each old value that is `quotient * len + column`.
    quotients: FxHashMap<Value, Value>,
}

impl<'f> Rewrite<'f> for Divider<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let quotient = inst.args.first().and_then(|dividend| self.quotients.get(dividend));
        let (&Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), _), Some(&quotient)) =
            (&inst.op, quotient)
        else {
            return rewriter.copy(inst, self);
        };
        let result = match self.rows.multiples.get(&inst.args[1]) {
            _ if inst.args[1] == self.rows.len => {
                if op == BinaryOp::Div {
                    quotient
                } else {
                    self.column
                }
            }
            None => return rewriter.copy(inst, self),
            Some(&factor) => {
                let [factor, len] = [factor, self.rows.len].map(|each| rewriter.value(each));
                let builder = &mut rewriter.builder;
                let part = builder.binary(op, quotient, factor);
                if op == BinaryOp::Div {
                    return rewriter.bind(&inst.results, &[part]);
                }
                self.quotients.insert(inst.results[0], part);
                let skipped = builder.mul(part, len);
                builder.add(skipped, self.column)
            }
        };
        rewriter.bind(&inst.results, &[result]);
    }
}
