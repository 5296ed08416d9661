//! Lets a function use arrays in place that are not row-major.
//!
//! ```text
//! fn(a)                          fn(a, span, origin, stride0, stride1)
//!     a[i, j]              =>        span[origin + i * stride0 + j * stride1]
//! ```
//!
//! `a` keeps only its domain. The races are guarded first, so they are proved and reported by the user's indices.

use rustc_hash::FxHashMap;

use super::{blame, guard_races, simplify};
use crate::{ArrayType, Fault, Function, Inst, Op, Rewrite, Rewriter, Scalar, Type, Value};

/// What a program is compiled for, of an array parameter. Its strides are run-time values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Strided {
    pub param: usize,
    /// The axis whose stride is 1.
    pub unit_axis: Option<usize>,
    /// Whether the span from its first element in memory to its last has others, which must not be written.
    pub has_gaps: bool,
}

/// For a prepared function. It fails if one of the arrays is needed as a whole, or is replaced.
pub fn address_by_strides(function: Function, arrays: &[Strided]) -> Result<Function, Fault> {
    let function = guard_races(function, Scalar::U64)?;
    let mut rewriter = Rewriter::start(&function);
    let mut pass = Addressing::default();
    for array in arrays {
        let (old, builder) = (function.body.params[array.param], &mut rewriter.builder);
        let is_needed = |inst: &Inst| {
            let is_by_element = match inst.op {
                Op::Start(_) | Op::Extent(_) | Op::Load(_) | Op::Store(_) | Op::Atomic(..) => true,
                // Threads may accumulate in copies, which are then merged into every element.
                Op::Accumulate(_) => !array.has_gaps,
                _ => false,
            };
            inst.args.contains(&old) && !is_by_element
                || inst.op == Op::Publish(array.param)
                || inst.regions.iter().any(|region| region.yields.contains(&old))
        };
        if function.body.any(&is_needed) || function.body.yields.contains(&old) {
            return Err(Fault::unsupported("this array must be row-major", &function.loc));
        }
        let ty = function.values.array(old);
        let span = builder.param(ArrayType { rank: 1, ..ty.clone() }.into());
        let origin = builder.param(Type::INDEX);
        let mut strides: Vec<Value> = (0..ty.rank).map(|_| builder.param(Type::INDEX)).collect();
        array.unit_axis.into_iter().for_each(|axis| strides[axis] = builder.index(1));
        pass.spans.insert(old, Span { span, origin, strides });
    }
    let results = rewriter.contents(&function.body, &mut pass);
    let function = simplify(blame("strides", rewriter.builder.finish(&results))?)?;
    Ok(Function { has_guards: true, ..function })
}

struct Span {
    span: Value,
    origin: Value,
    strides: Vec<Value>,
}

#[derive(Default)]
struct Addressing {
    /// By the old parameter.
    spans: FxHashMap<Value, Span>,
}

impl<'f> Rewrite<'f> for Addressing {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Some(Span { span, origin, strides }) =
            inst.access().and_then(|(array, ..)| self.spans.get(&array))
        else {
            return rewriter.copy(inst, self);
        };
        let (args, types) =
            (rewriter.values(&inst.args[1..]), rewriter.old.values.types(&inst.results));
        let (indices, rest) = args.split_at(strides.len());
        let position = indices.iter().zip(strides).fold(*origin, |position, (&index, &stride)| {
            let distance = rewriter.builder.mul(index, stride);
            rewriter.builder.add(position, distance)
        });
        let results =
            rewriter.builder.emit(inst.op.clone(), &[&[*span, position], rest].concat(), &types);
        rewriter.bind(&inst.results, &results);
    }
}
