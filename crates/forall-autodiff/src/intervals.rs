//! Builds, ahead of a parallel loop, the range of elements that its indices can reach.

use forall_ir::{BinaryOp, CompareOp, Constant, Inst, Op, Rewriter, Scalar, Value};
use rustc_hash::FxHashMap;

use crate::structure::Structure;

/// Bounds stay below this, so that a product of two fits an `i128`, and none has wrapped right round.
const LIMIT: i128 = 1 << 62;

/// The least and the greatest value, as `i128`s, and a condition under which they hold. A value of
/// 64 bits is only equal to one between them modulo 2^64, so that `i + usize::MAX` is `i - 1`.
#[derive(Clone, Copy)]
struct Interval {
    ends: [Value; 2],
    is_valid: Value,
}

pub struct Intervals<'a, 'f> {
    structure: &'a Structure<'f>,
    forall: &'a Inst,
    known: FxHashMap<Value, Option<Interval>>,
}

impl<'a, 'f> Intervals<'a, 'f> {
    pub fn new(structure: &'a Structure<'f>, forall: &'a Inst) -> Self {
        Self { structure, forall, known: FxHashMap::default() }
    }

    /// The start and the end of a range inside `0..extent` that has every index which is inside that.
    pub fn reach(
        &mut self,
        rewriter: &mut Rewriter,
        indices: &[Value],
        extent: Value,
    ) -> [Value; 2] {
        let each: Option<Vec<Interval>> =
            indices.iter().map(|&index| self.of(rewriter, index)).collect();
        let hull = each.and_then(|each| {
            each.into_iter().reduce(|a, b| combine(rewriter, [BinaryOp::Min, BinaryOp::Max], a, b))
        });
        let (zero, builder) = (rewriter.builder.index(0), &mut rewriter.builder);
        let Some(Interval { ends: [least, greatest], is_valid }) = hull else {
            return [zero, extent];
        };
        let (beyond, limit) =
            (builder.binary_with(BinaryOp::Add, greatest, 1), builder.cast(extent, Scalar::I128));
        let [start, end] = [(least, zero), (beyond, extent)].map(|(bound, otherwise)| {
            let bound = builder.binary_with(BinaryOp::Max, bound, 0);
            let bound = builder.binary(BinaryOp::Min, bound, limit);
            let bound = builder.cast(bound, Scalar::U64);
            builder.select(is_valid, bound, otherwise)
        });
        [start, builder.binary(BinaryOp::Max, end, start)]
    }

    fn of(&mut self, rewriter: &mut Rewriter, value: Value) -> Option<Interval> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let scalar = rewriter.old.values.scalar(value);
        let found = (scalar.is_integer() && scalar.bits() <= 64)
            .then(|| self.derive(rewriter, value, scalar))
            .flatten()
            .map(|interval| {
                let range = if scalar.bits() == 64 {
                    [-LIMIT, LIMIT]
                } else {
                    [scalar.min(), scalar.max()].map(Constant::as_i128)
                };
                within(rewriter, interval, range)
            });
        self.known.insert(value, found);
        found
    }

    /// Of the number itself, not only modulo 2^64.
    fn exact(&mut self, rewriter: &mut Rewriter, value: Value) -> Option<Interval> {
        let least = rewriter.old.values.scalar(value).min().as_i128().max(-LIMIT);
        self.of(rewriter, value).map(|interval| within(rewriter, interval, [least, LIMIT]))
    }

    fn derive(
        &mut self,
        rewriter: &mut Rewriter,
        value: Value,
        scalar: Scalar,
    ) -> Option<Interval> {
        if !self.structure.defines(self.forall, value) {
            let (new, builder) = (rewriter.value(value), &mut rewriter.builder);
            let signed = if scalar.bits() == 64 { builder.cast(new, Scalar::I64) } else { new };
            return Some(Interval {
                ends: [builder.cast(signed, Scalar::I128); 2],
                is_valid: builder.constant(true),
            });
        }
        if let Some((start, end, inclusive)) = self.structure.definitions.index_range(value) {
            let (start, end) = (self.exact(rewriter, start)?, self.exact(rewriter, end)?);
            let last =
                rewriter.builder.binary_with(BinaryOp::Sub, end.ends[1], (!inclusive).into());
            return Some(Interval {
                ends: [start.ends[0], last],
                is_valid: rewriter.builder.and(start.is_valid, end.is_valid),
            });
        }
        Some(match self.structure.definitions.op(value)? {
            (Op::Cast, &[a]) => self.of(rewriter, a)?,
            (Op::Select, &[_, a, b]) => {
                let (a, b) = (self.of(rewriter, a)?, self.of(rewriter, b)?);
                combine(rewriter, [BinaryOp::Min, BinaryOp::Max], a, b)
            }
            (&Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max), _), &[a, b]) => {
                let (a, b) = (self.exact(rewriter, a)?, self.exact(rewriter, b)?);
                combine(rewriter, [op; 2], a, b)
            }
            (&Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), _), &[a, b]) => {
                let (a, b) = (self.of(rewriter, a)?, self.of(rewriter, b)?);
                let mirrored = Interval { ends: [b.ends[1], b.ends[0]], ..b };
                match op {
                    BinaryOp::Add => combine(rewriter, [op; 2], a, b),
                    BinaryOp::Sub => combine(rewriter, [op; 2], a, mirrored),
                    _ => {
                        let [x, y] = [b, mirrored].map(|b| combine(rewriter, [op; 2], a, b));
                        let extreme = |op: BinaryOp| {
                            [x.ends[1], y.ends[0], y.ends[1]]
                                .into_iter()
                                .fold(x.ends[0], |a, b| rewriter.builder.binary(op, a, b))
                        };
                        Interval { ends: [BinaryOp::Min, BinaryOp::Max].map(extreme), ..x }
                    }
                }
            }
            _ => return None,
        })
    }
}

/// Applies an operator to the lower ends, and one to the upper ends.
fn combine(rewriter: &mut Rewriter, ops: [BinaryOp; 2], a: Interval, b: Interval) -> Interval {
    let ends = [0, 1].map(|k| rewriter.builder.binary(ops[k], a.ends[k], b.ends[k]));
    Interval { ends, is_valid: rewriter.builder.and(a.is_valid, b.is_valid) }
}

fn within(
    rewriter: &mut Rewriter,
    mut interval: Interval,
    [least, greatest]: [i128; 2],
) -> Interval {
    let builder = &mut rewriter.builder;
    let least = builder.number_like(interval.ends[0], least);
    let (above, below) = (
        builder.compare(CompareOp::Le, least, interval.ends[0]),
        builder.compare_with(CompareOp::Le, interval.ends[1], greatest),
    );
    let inside = builder.and(above, below);
    interval.is_valid = builder.and(interval.is_valid, inside);
    interval
}
