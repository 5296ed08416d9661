//! Refuses a kernel that is too large to compile in reasonable time and space.

use forall_ir::Fault;

use crate::Ty;
use crate::lowerer::{Lowered, Lowerer, Stop};

const MOST_EXPRESSIONS: usize = 500_000;
/// Lowering recurses on them.
const MOST_NESTED_EXPRESSIONS: usize = 5_000;
/// Every pass recurses on them.
const MOST_NESTED_REGIONS: usize = 500;
const MOST_NESTED_LOOPS: usize = 32;
const MOST_LOCAL_BYTES: usize = 64 << 20;

/// What a whole kernel has used so far.
#[derive(Default)]
pub struct Usage {
    /// As if every call were inlined.
    pub expressions: usize,
    open_expressions: usize,
}

/// The deepest point of an IR function, as if every call were inlined.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    regions: usize,
    loops: usize,
}

impl Lowerer<'_, '_> {
    pub fn counted_expression(&mut self, lower: impl FnOnce(&mut Self) -> Lowered) -> Lowered {
        self.count(1, Depth::default())?;
        if self.session.usage.open_expressions >= MOST_NESTED_EXPRESSIONS {
            return Err(self.past_limit(
                format!("has more than {MOST_NESTED_EXPRESSIONS} expressions and calls inside one another"),
                "give parts of a long formula names, with `let`",
            ));
        }
        self.session.usage.open_expressions += 1;
        let lowered = lower(self);
        self.session.usage.open_expressions -= 1;
        lowered
    }

    /// Counts code that will stand here.
    pub fn count(&mut self, expressions: usize, inner: Depth) -> Lowered<()> {
        let usage = &mut self.session.usage;
        let deepest = &mut self.deepest;
        usage.expressions = usage.expressions.saturating_add(expressions);
        deepest.regions = deepest.regions.max(self.builder.depth() + inner.regions);
        deepest.loops = deepest.loops.max(self.loops.len() + inner.loops);
        let (excess, advice) = if usage.expressions > MOST_EXPRESSIONS {
            (
                format!("has more than {MOST_EXPRESSIONS} expressions"),
                "make repeated calls in a loop, which is not unrolled, or run parts as kernels of their own",
            )
        } else if deepest.loops > MOST_NESTED_LOOPS {
            (
                format!("has more than {MOST_NESTED_LOOPS} loops inside one another"),
                "loop over one index, and compute the others from it",
            )
        } else if deepest.regions > MOST_NESTED_REGIONS {
            (
                format!("has more than {MOST_NESTED_REGIONS} branches inside one another"),
                "each `else if` is one, and so is each early exit before a `let`: use a `match` or a table",
            )
        } else {
            return Ok(());
        };
        Err(self.past_limit(excess, advice))
    }

    pub fn admit_local(&self, ty: &Ty) -> Lowered<()> {
        if ty.bytes() <= MOST_LOCAL_BYTES {
            return Ok(());
        }
        Err(self.past_limit(
            format!(
                "has a local array of {} bytes, and one may have {MOST_LOCAL_BYTES}",
                ty.bytes()
            ),
            "use `vec![x; n]` or an `Array`, which only the device's memory limits",
        ))
    }

    fn past_limit(&self, excess: String, advice: &str) -> Stop {
        let message = format!("this kernel, with all that it calls, {excess}");
        Stop::Refused(Box::new(Fault::unsupported(message, &self.builder.loc).note(advice)))
    }
}
