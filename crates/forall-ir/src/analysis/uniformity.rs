//! Uniformity analysis: how each value differs between neighbouring iterations of one loop index.
//!
//! Those iterations become the lanes of a vector. In
//!
//! ```text
//! forall j { out[i, j + 1] = x[index[j]] * scale }
//! ```
//!
//! `i` and `scale` are *uniform*, and stay scalars. `j + 1` is *linear* with the step 1, so the store is
//! contiguous. `index[j]` is *varying*, so the load from `x` is a gather. Shapes start as uniform and only
//! ever get more general, until nothing changes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Combination;
use crate::{Constant, Function, Inst, Op, Region, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same in every lane that runs.
    Uniform,
    /// Each lane has this much more than the one before, wrapping as the type does.
    Linear(i64),
    Varying,
}

pub struct Shapes<'f> {
    function: &'f Function,
    shapes: FxHashMap<Value, Shape>,
    /// The locals of which each lane has its own.
    private: FxHashSet<Value>,
    /// The handles that a plain call borrows through.
    lent: FxHashSet<Value>,
    changed: bool,
}

impl<'f> Shapes<'f> {
    /// For a parallel loop with no other inside it.
    pub fn new(function: &'f Function, forall: &Inst) -> Self {
        let [last_index, ..] = forall.axes().last().expect("a loop has an axis");
        Self::along(function, forall, last_index)
    }

    /// As if the lanes differed in this index of the loop.
    pub fn along(function: &'f Function, root: &Inst, index: Value) -> Self {
        let shapes = FxHashMap::from_iter([(index, Shape::Linear(1))]);
        let mut lent = FxHashSet::default();
        root.walk(&mut |inst| lent.extend(inst.borrows().map(|borrowed| borrowed.array)));
        let mut this =
            Self { function, shapes, private: FxHashSet::default(), lent, changed: true };
        while std::mem::take(&mut this.changed) {
            this.region(&root.regions[0]);
        }
        this
    }

    pub fn of(&self, value: Value) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::Uniform)
    }

    pub fn are_uniform(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| self.of(value) == Shape::Uniform)
    }

    pub fn is_private(&self, array: Value) -> bool {
        self.private.contains(&array)
    }

    /// Whether the lanes' own arrays follow one another whole, as a plain call needs them. Those of
    /// any other private array are interleaved, scalar by scalar.
    pub fn is_in_one_piece(&self, array: Value) -> bool {
        self.is_private(array) && self.lent.contains(&array)
    }

    /// Whether the lanes of an access lie side by side in memory.
    pub fn is_contiguous(&self, access: &Inst) -> bool {
        let (array, field, indices) = access.access().expect("an access");
        if self.is_private(array) {
            return !self.is_in_one_piece(array) && self.are_uniform(indices);
        }
        let bytes = self.function.values.array(array).fields[field].scalar.bytes();
        self.spacing(access) == Some(bytes as i64)
    }

    /// The bytes from lane to lane of an access to a shared array, if they are known while compiling.
    pub fn spacing(&self, access: &Inst) -> Option<i64> {
        let (array, field, indices) = access.access().expect("an access");
        let ty = self.function.values.array(array);
        let (outer, known) = indices.split_at(ty.rank.saturating_sub(1));
        let bytes = known.iter().zip(ty.known_strides(field)).try_fold(0_i64, |sum, each| {
            sum.checked_add(self.step(*each.0)?.checked_mul(each.1 as i64)?)
        });
        bytes.filter(|_| self.are_uniform(outer))
    }

    /// Whether an instruction is an access whose lanes lie apart.
    pub fn is_gather(&self, inst: &Inst) -> bool {
        inst.access().is_some() && !self.is_contiguous(inst) && !self.is_one_place(inst)
    }

    pub fn gather_count(&self, root: &Inst) -> usize {
        let mut count = 0;
        root.walk(&mut |inst| count += usize::from(self.is_gather(inst)));
        count
    }

    /// Whether the lanes of an access lie equally far apart.
    pub fn is_strided(&self, access: &Inst) -> bool {
        let (array, _, indices) = access.access().expect("an access");
        (!self.is_private(array) || self.is_in_one_piece(array))
            && indices.iter().all(|&index| self.step(index).is_some())
    }

    /// Whether an instruction is an access whose lanes lie whole rows apart.
    pub fn jumps_rows(&self, inst: &Inst) -> bool {
        self.is_gather(inst) && self.is_strided(inst) && self.spacing(inst).is_none()
    }

    /// Whether all lanes of an access touch one place.
    pub fn is_one_place(&self, access: &Inst) -> bool {
        let (array, _, indices) = access.access().expect("an access");
        !self.is_private(array) && self.are_uniform(indices)
    }

    fn step(&self, value: Value) -> Option<i64> {
        match self.of(value) {
            Shape::Uniform => Some(0),
            Shape::Linear(step) => Some(step),
            Shape::Varying => None,
        }
    }

    fn set(&mut self, values: &[Value], shape: Shape) {
        for &value in values {
            self.changed |= self.of(value) != shape;
            self.shapes.insert(value, shape);
        }
    }

    fn region(&mut self, region: &Region) {
        region.body.iter().for_each(|inst| self.inst(inst));
    }

    fn inst(&mut self, inst: &Inst) {
        // Whether lanes can part ways here.
        let diverges = match inst.op {
            Op::If => !self.are_uniform(&inst.args),
            Op::For { .. } => {
                self.set(&inst.regions[0].params[..1], self.of(inst.args[0]));
                !self.are_uniform(&inst.args[..2])
            }
            Op::While => !self.are_uniform(&inst.regions[0].yields[..1]),
            Op::Local(_) | Op::Scratch => return self.private.extend(&inst.results),
            // Each lane makes its own call, whatever the arguments are.
            _ if inst.op.calls_rust() => return self.set(&inst.results, Shape::Varying),
            Op::Load(_) if !self.is_one_place(inst) => {
                return self.set(&inst.results, Shape::Varying);
            }
            _ if inst.results.is_empty() || self.are_uniform(&inst.args) => return,
            _ => return self.set(&inst.results, self.linear(inst).unwrap_or(Shape::Varying)),
        };
        inst.regions.iter().for_each(|region| self.region(region));
        for (flow, result) in inst.flows().into_iter().zip(&inst.results) {
            // The lanes still in a `While` agree on its uniform values, whenever the others left.
            if !self.are_uniform(&flow.sources) || diverges && inst.op != Op::While {
                self.set(&flow.targets, Shape::Varying);
            } else if diverges {
                self.set(&[*result], Shape::Varying);
            }
        }
    }

    fn linear(&self, inst: &Inst) -> Option<Shape> {
        let values = &self.function.values;
        let scalar = values
            .ty(inst.results[0])
            .scalar()
            .filter(|scalar| scalar.is_integer() && scalar.bits() <= 64)?;
        let constant = |k: usize| Some(values.constant(inst.args[k])?.sign_extended());
        let step = match (&inst.op, &inst.args[..]) {
            // A widening would not wrap where its operand does.
            (Op::Cast, &[a]) if values.scalar(a).bits() >= scalar.bits() => self.step(a)?.into(),
            (op, args) => {
                Combination::of(op, scalar.bits(), constant)?.step(|k| self.step(args[k]))?
            }
        };
        // Even a step of zero stays linear, so that shapes only ever get more general.
        Some(Shape::Linear(Constant::of(scalar, step).sign_extended() as i64))
    }
}
