//! How a reduction joins two partial results.
//!
//! A device reduces parts of a domain separately, and then joins the parts in an order of its own. It
//! needs two things of a reduction for that: a value to start each part from, and the way to join two.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{
    BinaryOp, Builder, CompareOp, Constant, Inst, Mode, Op, Scalar, Terms, Value, ValueList, eval,
};

/// An associative and commutative operation on tuples of scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combiner {
    /// On tuples of one.
    Operator(BinaryOp),
    /// Of two tuples of `len`, the one whose first `keys` members come first in lexicographic order.
    /// Those are `u64`s. The other members only ride along, and either tuple may win a tie.
    Least { keys: usize, len: usize },
    /// The product of pairs `(m, e: i64)` that stand for `m * 2^e`. It keeps `|m|` between 1 and 2, unless
    /// that is 0, infinite or NaN, so no partial product leaves the range of its type.
    Scaled,
}

/// What a `Reduce`, a `ReduceLeast` or a `ReduceScaled` does.
pub struct Contribution<'i> {
    pub combiner: Combiner,
    pub reducers: &'i [Value],
    pub terms: &'i [Value],
}

impl Combiner {
    /// How many scalars a tuple has. Each is a reducer and a result of the loop.
    pub fn width(self) -> usize {
        match self {
            Self::Operator(_) => 1,
            Self::Least { len, .. } => len,
            Self::Scaled => 2,
        }
    }

    /// Each of a loop's combiners, with the numbers of its results.
    pub fn spans(combiners: &[Self]) -> impl Iterator<Item = (Self, Range<usize>)> {
        combiners.iter().scan(0, |end, &combiner| {
            *end += combiner.width();
            Some((combiner, *end - combiner.width()..*end))
        })
    }

    /// The member with this number of the tuple that changes no other.
    pub fn identity(self, member: usize, scalar: Scalar) -> Constant {
        match self {
            Self::Operator(op) => op.identity(scalar).expect("a combiner has an identity"),
            Self::Least { keys, .. } if member < keys => scalar.max(),
            Self::Least { .. } => Constant::of(scalar, 0),
            Self::Scaled => Constant::of(scalar, (member == 0).into()),
        }
    }

    /// What each result of a loop starts from in a part of the domain. `scalar` gives its type.
    pub fn identities(combiners: &[Self], scalar: impl Fn(usize) -> Scalar) -> Vec<Constant> {
        let members = Self::spans(combiners)
            .flat_map(|(combiner, span)| (0..span.len()).map(move |member| (combiner, member)));
        members.enumerate().map(|(k, (each, member))| each.identity(member, scalar(k))).collect()
    }

    /// Joins `part` into `total`.
    pub fn apply(self, total: &mut [Constant], part: &[Constant]) {
        match self {
            Self::Operator(op) => {
                let joined = eval::binary(op, Mode::Plain, total[0], part[0]);
                total[0] = joined.expect("a combiner cannot fail");
            }
            Self::Least { keys, .. } => {
                let bits = |key: &Constant| key.bits();
                if part[..keys].iter().map(bits).lt(total[..keys].iter().map(bits)) {
                    total.copy_from_slice(part);
                }
            }
            Self::Scaled => {
                Self::Operator(BinaryOp::Mul).apply(total, part);
                let carries = total[0].as_f64().abs() >= 2.0;
                if carries {
                    total[0] = Constant::float(total[0].scalar(), total[0].as_f64() / 2.0);
                }
                let exponent = total[1].as_i128() + part[1].as_i128() + i128::from(carries);
                total[1] = Constant::of(Scalar::I64, exponent);
            }
        }
    }

    /// Joins one part's results of a loop into the totals. `next` reads the part's, in order.
    pub fn apply_all(
        combiners: &[Self],
        totals: &mut [Constant],
        mut next: impl FnMut(Scalar) -> Constant,
    ) {
        for (combiner, span) in Self::spans(combiners) {
            let total = &mut totals[span];
            let part: SmallVec<[Constant; 4]> =
                total.iter().map(|each| next(each.scalar())).collect();
            combiner.apply(total, &part);
        }
    }

    /// Builds the join of two tuples, lane by lane if they are vectors.
    pub fn build(self, builder: &mut Builder, total: &[Value], part: &[Value]) -> ValueList {
        let keys = match self {
            Self::Operator(op) => return [builder.binary(op, total[0], part[0])][..].into(),
            Self::Least { keys, .. } => keys,
            Self::Scaled => {
                let terms = Terms::new(builder);
                let product = terms.of(total[0]) * terms.of(part[0]);
                let carries = product.abs().ge(2.0);
                let exponent = terms.of(total[1]) + terms.of(part[1]) + carries.cast(Scalar::I64);
                return [product.unless(carries, product * 0.5).value, exponent.value][..].into();
            }
        };
        let mut wins = builder.compare(CompareOp::Lt, part[keys - 1], total[keys - 1]);
        for key in (0..keys - 1).rev() {
            let is_less = builder.compare(CompareOp::Lt, part[key], total[key]);
            let is_equal = builder.compare(CompareOp::Eq, part[key], total[key]);
            let wins_the_tie = builder.binary(BinaryOp::And, is_equal, wins);
            wins = builder.binary(BinaryOp::Or, is_less, wins_the_tie);
        }
        part.iter().zip(total).map(|(&new, &old)| builder.select(wins, new, old)).collect()
    }
}

impl Inst {
    /// `None` unless the instruction contributes to a reduction.
    pub fn contribution(&self) -> Option<Contribution<'_>> {
        let (reducers, terms) = self.args.split_at(self.args.len() / 2);
        let combiner = match self.op {
            Op::Reduce(op, _) => Combiner::Operator(op.combiner()?),
            Op::ReduceLeast { keys } => Combiner::Least { keys, len: terms.len() },
            Op::ReduceScaled => Combiner::Scaled,
            _ => return None,
        };
        Some(Contribution { combiner, reducers, terms })
    }
}

impl Builder {
    /// Builds what a contribution with this operation makes of the `totals` so far.
    pub fn contributed(&mut self, op: &Op, totals: &[Value], terms: &[Value]) -> ValueList {
        match *op {
            Op::Reduce(op, mode) => [self.arithmetic(op, mode, totals[0], terms[0])][..].into(),
            Op::ReduceLeast { keys } => {
                Combiner::Least { keys, len: terms.len() }.build(self, totals, terms)
            }
            Op::ReduceScaled => Combiner::Scaled.build(self, totals, terms),
            _ => unreachable!("`{op}` is no contribution"),
        }
    }

    /// Builds a contribution to `variables` that stand for its reducers. It takes the form in which
    /// `passes::prepare` recognizes a reduction again, if it stands in a parallel loop.
    pub fn contribute(&mut self, op: &Op, variables: &[Value], terms: &[Value]) {
        let totals: ValueList = variables.iter().map(|&variable| self.get(variable)).collect();
        let new = match *op {
            Op::ReduceLeast { keys } => {
                self.emit(Op::Least { keys }, &[&totals, terms].concat(), &self.values.types(terms))
            }
            _ => self.contributed(op, &totals, terms),
        };
        self.set_all(variables, &new);
    }

    /// As `contribute`, with no operation that only `passes::prepare` knows.
    pub fn contribute_serially(&mut self, op: &Op, variables: &[Value], terms: &[Value]) {
        let totals: ValueList = variables.iter().map(|&variable| self.get(variable)).collect();
        let new = self.contributed(op, &totals, terms);
        self.set_all(variables, &new);
    }

    pub fn set_all(&mut self, variables: &[Value], values: &[Value]) {
        variables.iter().zip(values).for_each(|(&variable, &value)| self.set(variable, value));
    }
}
