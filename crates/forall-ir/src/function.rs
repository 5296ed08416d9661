//! Functions, regions, instructions and values.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::{ArrayType, Atomic, BinaryOp, Constant, Growth, Launch, Loc, Op, Scalar, Shared, Type};

/// Values are numbered as they are made, so an operand's number is below its user's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

impl Value {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub type ValueList = SmallVec<[Value; 4]>;

/// The type of every value of a function, and which of them are constants.
#[derive(Clone, Debug, Default)]
pub struct ValueTable {
    entries: Vec<(Type, Option<Constant>)>,
    constants: FxHashMap<(Type, Constant), Value>,
}

impl ValueTable {
    pub fn fresh(&mut self, ty: Type) -> Value {
        self.entries.push((ty, None));
        Value(self.entries.len() as u32 - 1)
    }

    /// Equal constants are one value.
    pub fn intern(&mut self, ty: Type, constant: Constant) -> Value {
        *self.constants.entry((ty.clone(), constant)).or_insert_with(|| {
            self.entries.push((ty, Some(constant)));
            Value(self.entries.len() as u32 - 1)
        })
    }

    pub(crate) fn retype(&mut self, value: Value, ty: Type) {
        self.entries[value.index()].0 = ty;
    }

    /// Whether it is a handle, or a variable for one.
    pub fn holds_handle(&self, value: Value) -> bool {
        let ty = self.ty(value);
        ty.content().unwrap_or(ty).array().is_some()
    }

    /// Whether it is the handle of an array that grows.
    pub fn grows(&self, value: Value) -> bool {
        self.ty(value).array().is_some_and(|array| array.growth != Growth::None)
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn all(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.entries.len() as u32).map(Value)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> &Type {
        &self.entries[value.index()].0
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<Constant> {
        self.entries[value.index()].1
    }

    /// The type of a scalar, or of the lanes of a vector.
    #[inline]
    pub fn scalar(&self, value: Value) -> Scalar {
        self.ty(value).scalar().expect("a scalar or a vector")
    }

    pub fn array(&self, value: Value) -> &ArrayType {
        self.ty(value).array().expect("an array")
    }

    /// In bytes, of a scalar in an array of rank 0, if its indices are constant and in bounds.
    pub fn constant_offset(&self, array: Value, field: usize, indices: &[Value]) -> Option<usize> {
        let field = &self.array(array).fields[field];
        indices.iter().zip(&field.inner).try_fold(field.offset, |offset, (&index, axis)| {
            let index = self.constant(index)?.bits() as usize;
            (index < axis.len).then(|| offset + index * axis.stride)
        })
    }

    /// Whether the operation may run where the program would not have run it.
    pub fn can_speculate(&self, op: &Op, args: &[Value]) -> bool {
        match op {
            Op::Binary(BinaryOp::Div | BinaryOp::Rem, _) if self.scalar(args[1]).is_integer() => {
                self.constant(args[1]).is_some_and(|divisor| !matches!(divisor.as_i128(), 0 | -1))
            }
            _ => op.is_repeatable() && !op.can_panic(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub args: ValueList,
    pub results: ValueList,
    pub regions: Vec<Region>,
    pub loc: Loc,
}

impl Inst {
    /// Visits this instruction, then those inside it, in program order.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        visit(self);
        self.regions.iter().for_each(|region| region.walk(visit));
    }

    /// Whether this instruction or one inside it passes `test`.
    pub fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || self.regions.iter().any(|region| region.any(test))
    }

    /// The values defined in this instruction's regions, at any depth.
    pub fn inner_values(&self) -> FxHashSet<Value> {
        let mut values = FxHashSet::default();
        self.walk(&mut |inst| {
            for region in &inst.regions {
                values.extend(region.params.iter().copied());
                values.extend(region.body.iter().flat_map(|inst| inst.results.iter().copied()));
            }
        });
        values
    }

    /// The values that this instruction's regions use and do not define, constants aside.
    pub fn free_values(&self, values: &ValueTable) -> Vec<Value> {
        let mut seen = self.inner_values();
        let mut free = Vec::new();
        self.walk(&mut |inst| {
            for region in &inst.regions {
                let used = region.body.iter().flat_map(|inst| &inst.args).chain(&region.yields);
                free.extend(used.filter(|&&v| values.constant(v).is_none() && seen.insert(v)));
            }
        });
        free
    }

    /// The parts of a `Load`, `Store`, `Accumulate` or `Atomic`: its array, field and indices.
    pub fn access(&self) -> Option<(Value, usize, &[Value])> {
        let (field, end) = match self.op {
            Op::Load(field) => (field, self.args.len()),
            Op::Atomic(field, Atomic::CompareExchange) => (field, self.args.len() - 2),
            Op::Store(field) | Op::Atomic(field, _) => (field, self.args.len() - 1),
            Op::Accumulate(accumulation) => (accumulation.field, self.args.len() - 1),
            _ => return None,
        };
        Some((self.args[0], field, &self.args[1..end]))
    }

    pub fn is_vectorized(&self) -> bool {
        matches!(&self.op, Op::Forall(forall) if forall.lanes[0] > 1)
    }

    pub fn launch(&self) -> Option<&Shared<Launch>> {
        if let Op::Launch(launch) = &self.op { Some(launch) } else { None }
    }

    /// The array that an access changes.
    pub fn written_array(&self) -> Option<Value> {
        matches!(self.op, Op::Store(_) | Op::Accumulate(_) | Op::Atomic(..)).then(|| self.args[0])
    }

    /// What a `Store`, `Accumulate`, `Set` or `Reduce` puts in.
    pub fn written_value(&self) -> Value {
        self.args[self.args.len() - 1]
    }

    /// For each index of a `For` or `Forall`: the index, its start and its end.
    pub fn axes(&self) -> impl Iterator<Item = [Value; 3]> {
        let rank = match &self.op {
            Op::For { .. } => 1,
            Op::Forall(forall) => forall.rank,
            _ => 0,
        };
        (0..rank).map(move |axis| {
            [self.regions[0].params[axis], self.args[axis], self.args[rank + axis]]
        })
    }

    /// For each result of a control-flow instruction, the values that may end up in it.
    pub fn flows(&self) -> Vec<Flow> {
        let regions = &self.regions;
        let flow = |(k, &result): (usize, &Value)| {
            let (mut targets, sources): (ValueList, ValueList) = match &self.op {
                Op::If => (ValueList::new(), regions.iter().map(|arm| arm.yields[k]).collect()),
                Op::For { .. } => (
                    ValueList::from_slice(&[regions[0].params[k + 1]]),
                    ValueList::from_slice(&[self.args[k + 2], regions[0].yields[k]]),
                ),
                Op::While => (
                    ValueList::from_slice(&[regions[0].params[k], regions[1].params[k]]),
                    ValueList::from_slice(&[
                        self.args[k],
                        regions[0].yields[k + 1],
                        regions[1].yields[k],
                    ]),
                ),
                _ => return None,
            };
            targets.push(result);
            Some(Flow { sources, targets })
        };
        self.results.iter().enumerate().filter_map(flow).collect()
    }
}

/// One value's way through an `If`, `For` or `While`.
pub struct Flow {
    /// The initial value and the yields.
    pub sources: ValueList,
    /// The region parameters, then the result.
    pub targets: ValueList,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub params: ValueList,
    pub body: Vec<Inst>,
    pub yields: ValueList,
}

impl Region {
    /// Visits every instruction at any depth, in program order.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Inst)) {
        self.body.iter().for_each(|inst| inst.walk(visit));
    }

    /// As `walk`, but of the versions of a loop it visits only the preferred one.
    pub fn walk_preferred<'a>(&'a self, visit: &mut dyn FnMut(&'a Inst)) {
        let mut version = None;
        for inst in &self.body {
            visit(inst);
            if inst.op == Op::Version {
                version = Some(inst.results[0]);
            }
            let has_versions = inst.op == Op::If && version == Some(inst.args[0]);
            let regions = if has_versions { &inst.regions[..1] } else { &inst.regions };
            regions.iter().for_each(|region| region.walk_preferred(visit));
        }
    }

    /// Whether an instruction at any depth passes `test`.
    pub fn any(&self, test: &dyn Fn(&Inst) -> bool) -> bool {
        self.body.iter().any(|inst| inst.any(test))
    }

    /// The number of instructions at any depth.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Where the function is declared, with its name.
    pub loc: Loc,
    pub values: ValueTable,
    /// Its parameters are the function's, and its yields the results.
    pub body: Region,
    /// Whether reductions and accumulations are still a read, some steps and a write.
    pub has_implicit_updates: bool,
    /// Whether `guard_races` has nothing left to do. No pass keeps this.
    pub has_guards: bool,
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.loc.function
    }

    /// How often each value is an argument or a yield.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.count()];
        let mut count =
            |values: &[Value]| values.iter().for_each(|value| counts[value.index()] += 1);
        count(&self.body.yields);
        self.body.walk(&mut |inst| {
            count(&inst.args);
            inst.regions.iter().for_each(|region| count(&region.yields));
        });
        counts
    }
}
