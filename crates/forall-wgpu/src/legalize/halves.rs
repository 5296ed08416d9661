//! Integer type legalization: splits each integer of one width into two unsigned halves.
//!
//! ```text
//! c = a + b on u64    =>    c_low  = a_low + b_low
//!                           c_high = a_high + b_high + (c_low < a_low) as u32
//! ```
//!
//! This is exact multi-word arithmetic. In two's complement, only comparisons, right shifts and
//! extensions depend on the sign. The pass runs for 128 bits, and then for 64 if the adapter lacks
//! those.

use forall_gpu::lowering::integers::{half_of, high_product};
use forall_ir::{
    BinaryOp, CompareOp, Constant, Function, Inst, Op, Rewrite, Rewriter, Scalar, Term, Terms,
    Type, UnaryOp, Value,
};
use rustc_hash::FxHashMap;

use crate::Abilities;

/// Splits the integers of `bits` bits. `flows` and `integers` must have run, and any wider integers
/// must already be split.
pub fn split(function: &Function, bits: u32, abilities: &Abilities) -> Function {
    Rewriter::run(
        function,
        &mut Splitter { half: half_of(bits), abilities, halves: FxHashMap::default() },
    )
}

struct Splitter<'a> {
    half: Scalar,
    abilities: &'a Abilities,
    halves: FxHashMap<Value, Vec<Value>>,
}

/// The low half, then the high one.
type Pair<'t> = [Term<'t>; 2];

impl Splitter<'_> {
    fn wide_type(&self, ty: &Type) -> Option<Scalar> {
        ty.content()
            .unwrap_or(ty)
            .scalar()
            .filter(|scalar| scalar.is_integer() && scalar.bits() == 2 * self.half.bits())
    }

    fn parts(&self, rewriter: &mut Rewriter, old: Value) -> Vec<Value> {
        match rewriter.old.values.constant(old) {
            _ if self.wide_type(rewriter.old.values.ty(old)).is_none() => vec![rewriter.value(old)],
            Some(constant) => [0, self.half.bits()]
                .map(|shift| {
                    rewriter
                        .builder
                        .constant(Constant::from_bits(self.half, constant.bits() >> shift))
                })
                .to_vec(),
            None => self.halves[&old].clone(),
        }
    }

    fn binary<'t>(
        &self,
        op: BinaryOp,
        is_signed: bool,
        [a, a_high]: Pair<'t>,
        [b, b_high]: Pair<'t>,
    ) -> Pair<'t> {
        match op {
            BinaryOp::Add => [a + b, a_high + b_high + (a + b).lt(a).cast(self.half)],
            BinaryOp::Sub => [a - b, a_high - b_high - a.lt(b).cast(self.half)],
            BinaryOp::Mul => {
                [a * b, high_product(self.abilities.integer_bits(), a, b) + a * b_high + a_high * b]
            }
            BinaryOp::Shl | BinaryOp::Shr => self.shift(op, is_signed, [a, a_high], b),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
                [a.binary(op, b), a_high.binary(op, b_high)]
            }
            BinaryOp::Div | BinaryOp::Rem | BinaryOp::Min | BinaryOp::Max => {
                unreachable!("`integers` has spelt out {op:?}")
            }
        }
    }

    fn shift<'t>(
        &self,
        op: BinaryOp,
        is_signed: bool,
        [low, high]: Pair<'t>,
        amount: Term<'t>,
    ) -> Pair<'t> {
        let bits = i128::from(self.half.bits());
        let is_far = (amount & bits).ne(0);
        let amount = amount & (bits - 1);
        // The bits that move from one half into the other. An amount of 0 is a special case,
        // because shift amounts wrap at the width.
        let crossing =
            |half: Term<'t>, back: BinaryOp| half.binary(back, -amount).unless(amount.eq(0), 0);
        if op == BinaryOp::Shl {
            return [
                (low << amount).unless(is_far, 0),
                (high << amount | crossing(low, BinaryOp::Shr)).unless(is_far, low << amount),
            ];
        }
        let top = if is_signed { high.cast(self.half.signed()) } else { high };
        let moved = (top >> amount.cast(top.scalar())).bits();
        [
            (low >> amount | crossing(high, BinaryOp::Shl)).unless(is_far, moved),
            moved.unless(is_far, extension(top)),
        ]
    }

    fn compare<'t>(
        &self,
        op: CompareOp,
        is_signed: bool,
        [a, a_high]: Pair<'t>,
        [b, b_high]: Pair<'t>,
    ) -> Term<'t> {
        let top = |high: Term<'t>| if is_signed { high.cast(self.half.signed()) } else { high };
        match op {
            CompareOp::Eq => a.eq(b) & a_high.eq(b_high),
            CompareOp::Ne => a.ne(b) | a_high.ne(b_high),
            CompareOp::Lt | CompareOp::Le => {
                a.compare(op, b).or_else(a_high.eq(b_high), top(a_high).lt(top(b_high)))
            }
        }
    }

    fn apply<'t>(
        &self,
        terms: &'t Terms<'t>,
        op: &Op,
        args: &[Term<'t>],
        is_signed: bool,
        result: Option<&Type>,
    ) -> Vec<Term<'t>> {
        match (op, args) {
            (Op::Variable(_), _) => [(); 2]
                .map(|()| terms.build(|builder| builder.variable("", self.half.into())))
                .to_vec(),
            (Op::Get, _) => args.iter().map(|variable| variable.get()).collect(),
            (Op::Set, &[low, high, a, b]) => {
                low.set(a);
                high.set(b);
                Vec::new()
            }
            (Op::Unary(UnaryOp::Not), &[low, high]) => vec![!low, !high],
            (&Op::Binary(op, _), &[a, a_high, b, b_high]) => {
                self.binary(op, is_signed, [a, a_high], [b, b_high]).to_vec()
            }
            (&Op::Compare(op), &[a, a_high, b, b_high]) => {
                vec![self.compare(op, is_signed, [a, a_high], [b, b_high])]
            }
            (Op::Select, &[condition, a, a_high, b, b_high]) => {
                vec![a.or_else(condition, b), a_high.or_else(condition, b_high)]
            }
            (Op::Cast | Op::Bitcast, &[narrow]) => {
                let low = narrow.cast(if narrow.scalar().is_signed() {
                    self.half.signed()
                } else {
                    self.half
                });
                vec![low.bits(), extension(low)]
            }
            (Op::Cast | Op::Bitcast, &[low, _])
                if let Some(to) =
                    result.filter(|ty| self.wide_type(ty).is_none()).and_then(Type::scalar) =>
            {
                vec![low.cast(to)]
            }
            (Op::Cast | Op::Bitcast, _) => args.to_vec(),
            _ => unreachable!("no `{op}` is left on wide integers"),
        }
    }
}

/// The upper half of the extension of `x`: all ones if it is negative, and else zero.
fn extension(x: Term) -> Term {
    if x.scalar().is_signed() {
        (x >> i128::from(x.scalar().bits() - 1)).bits()
    } else {
        x.terms.number(x.scalar(), 0)
    }
}

impl<'f> Rewrite<'f> for Splitter<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let values = &rewriter.old.values;
        let Some(wide) = inst
            .args
            .iter()
            .chain(&inst.results)
            .find_map(|&value| self.wide_type(values.ty(value)))
        else {
            return rewriter.copy(inst, self);
        };
        let args: Vec<Value> =
            inst.args.iter().flat_map(|&arg| self.parts(rewriter, arg)).collect();
        let terms = Terms::new(&mut rewriter.builder);
        let args: Vec<Term> = args.into_iter().map(|arg| terms.of(arg)).collect();
        let results = self.apply(
            &terms,
            &inst.op,
            &args,
            wide.is_signed(),
            inst.results.first().map(|&result| values.ty(result)),
        );
        let results: Vec<Value> = results.into_iter().map(|result| result.value).collect();
        match results.len() {
            2 => drop(self.halves.insert(inst.results[0], results)),
            _ => rewriter.bind(&inst.results, &results),
        }
    }
}
