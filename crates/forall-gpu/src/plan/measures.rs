//! Finds the 64-bit integers from outside a loop that are sizes or positions. They are nearly always small, and
//! the host tests that for each launch, so that `narrowing` can rely on it.

use forall_ir::analysis::Affine;
use forall_ir::{BinaryOp, Inst, Op, Scalar, Value};
use rustc_hash::FxHashSet;

/// The sum of several such numbers still fits an `i32`.
pub const LARGEST_SMALL: u64 = 1 << 28;

/// Both lists have positions among the values that the task captures.
pub struct Measures {
    /// What goes into indices, bounds and comparisons by way of sums. A seed, which goes through a hash, does not.
    pub sizes: Vec<usize>,
    /// What an index counts from, as it does from the start of its array's domain.
    pub origins: Vec<usize>,
}

impl Measures {
    pub fn new(affine: &Affine, forall: &Inst, captured: &[Value]) -> Self {
        use BinaryOp::{Add, Div, Max, Min, Rem, Sub};
        let values = &affine.definitions.function.values;
        let (mut pending, mut origins) = (Vec::<Value>::new(), FxHashSet::default());
        forall.regions[0].walk(&mut |inst| {
            if let Some((.., at)) = inst.access() {
                pending.extend(at);
                for form in at.iter().map(|&index| affine.form(index)) {
                    origins.extend(form.keys().filter(|&atom| form.coefficient(atom) == -1));
                }
            }
            pending.extend(inst.axes().flat_map(|[_, start, end]| [start, end]));
            let is_number = inst.op == Op::Cast && values.scalar(inst.results[0]).is_float();
            if is_number || matches!(inst.op, Op::Compare(_)) {
                pending.extend(&inst.args);
            }
        });
        let mut sizes = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if let Some((op, args)) =
                affine.definitions.op(value).filter(|_| !sizes.contains(&value))
                && matches!(
                    op,
                    Op::Binary(Add | Sub | Min | Max | Div | Rem, _) | Op::Select | Op::Cast
                )
            {
                pending.extend(args);
            }
            sizes.insert(value);
        }
        let positions = |found: FxHashSet<Value>| {
            let is_wanted = |&k: &usize| {
                found.contains(&captured[k])
                    && matches!(values.ty(captured[k]).scalar(), Some(Scalar::U64 | Scalar::I64))
            };
            (0..captured.len()).filter(is_wanted).collect()
        };
        Self { sizes: positions(sizes), origins: positions(origins) }
    }
}
