//! Finds the values and the fields of arrays that a rounded number may be moved to.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{ArrayType, Fault, Function, HalfFormat, HalfOp, HalfShadow, Inst, Op, Scalar, Value};

pub struct Reach {
    /// A union-find forest, which puts handles that may be of one array, or of its copy, into a *class*.
    parents: FxHashMap<Value, Value>,
    scalars: FxHashSet<Value>,
    /// By class, the fields that have ghosts.
    fields: FxHashMap<Value, BTreeSet<usize>>,
    /// The classes and the fields that have a shadow.
    shadowed: FxHashSet<(Value, usize)>,
}

impl Reach {
    pub fn new(
        function: &Function,
        format: HalfFormat,
        halves: &[HalfShadow],
    ) -> Result<Self, Fault> {
        let mut this = Self {
            parents: FxHashMap::default(),
            scalars: FxHashSet::default(),
            fields: FxHashMap::default(),
            shadowed: FxHashSet::default(),
        };
        function.body.walk(&mut |inst| this.join_handles(function, inst));
        let (mut read, mut hidden) = (FxHashSet::default(), FxHashMap::default());
        function.body.walk(&mut |inst| {
            if let (Op::Load(field), Some(&array)) = (&inst.op, inst.args.first()) {
                read.insert((this.class(array), *field));
            }
            for &array in inst.args.iter().chain(&inst.results) {
                let Some(ty) = function.values.ty(array).array() else { continue };
                let narrow =
                    (0..ty.fields.len()).filter(|&field| ty.fields[field].scalar == Scalar::U16);
                for field in narrow.filter(|&field| hides(inst, ty, field)) {
                    hidden.insert((this.class(array), field), &inst.loc);
                }
            }
        });
        for half in halves {
            let param = function.body.params[half.wrt.param];
            if function.values.ty(param).array().is_none() {
                this.scalars.insert(param);
            }
            let class = this.class(param);
            for &field in &half.fields {
                if let Some(loc) = hidden.get(&(class, field)) {
                    let name = &half.wrt.name;
                    let message =
                        format!("a derivative cannot follow the 16-bit floats of `{name}` here");
                    return Err(Fault::unsupported(message, loc));
                }
                this.fields.entry(class).or_default().insert(field);
                this.shadowed.insert((class, field));
            }
        }
        let can_follow = |place| read.contains(&place) && !hidden.contains_key(&place);
        loop {
            let known = this.size();
            function.body.walk(&mut |inst| this.follow(inst, format, &can_follow));
            if this.size() == known {
                return Ok(this);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.size() == 0
    }

    pub fn has_ghost(&self, value: Value) -> bool {
        self.scalars.contains(&value) || self.fields.contains_key(&self.class(value))
    }

    /// Those of an array that have ghosts, in the order of the ghost's own fields.
    pub fn fields(&self, array: Value) -> Vec<usize> {
        self.fields.get(&self.class(array)).into_iter().flatten().copied().collect()
    }

    pub fn is_shadowed(&self, array: Value, field: usize) -> bool {
        self.shadowed.contains(&(self.class(array), field))
    }

    fn size(&self) -> usize {
        self.scalars.len() + self.fields.values().map(BTreeSet::len).sum::<usize>()
    }

    fn class(&self, mut handle: Value) -> Value {
        while let Some(&parent) = self.parents.get(&handle) {
            handle = parent;
        }
        handle
    }

    fn join_handles(&mut self, function: &Function, inst: &Inst) {
        let groups = match inst.op {
            Op::Select | Op::Flatten | Op::Duplicate => {
                vec![[&inst.args[..], &inst.results].concat()]
            }
            Op::Publish(param) => vec![vec![function.body.params[param], inst.args[0]]],
            _ => inst
                .flows()
                .iter()
                .map(|flow| [&flow.sources[..], &flow.targets].concat())
                .collect(),
        };
        let values = &function.values;
        for mut group in groups {
            // The constant handle refers to no array.
            group.retain(|&value| {
                values.ty(value).array().is_some() && values.constant(value).is_none()
            });
            for pair in group.windows(2) {
                let [a, b] = [pair[0], pair[1]].map(|handle| self.class(handle));
                self.parents.extend((a != b).then_some((a.max(b), a.min(b))));
            }
        }
    }

    fn follow(
        &mut self,
        inst: &Inst,
        format: HalfFormat,
        can_follow: &dyn Fn((Value, usize)) -> bool,
    ) {
        let is_followed = |value: &Value| self.scalars.contains(value);
        let reached = match inst.op {
            Op::Half(op) if op == HalfOp::Narrow(format) => inst.results.to_vec(),
            Op::Select if inst.args.iter().any(is_followed) => inst.results.to_vec(),
            Op::Load(field) if self.fields(inst.args[0]).contains(&field) => inst.results.to_vec(),
            Op::Store(field) if is_followed(&inst.written_value()) => {
                let class = self.class(inst.args[0]);
                if can_follow((class, field)) {
                    self.fields.entry(class).or_default().insert(field);
                }
                return;
            }
            _ => (inst.flows().into_iter())
                .filter(|flow| flow.sources.iter().any(is_followed))
                .flat_map(|flow| flow.targets)
                .collect(),
        };
        self.scalars.extend(reached);
    }
}

/// Whether `inst` may do something to this field that a ghost could not repeat.
fn hides(inst: &Inst, ty: &ArrayType, field: usize) -> bool {
    match inst.op {
        Op::Load(_) => false,
        Op::Store(other) => other != field && share_bytes(ty, [field, other]),
        Op::Accumulate(_) | Op::Atomic(..) => {
            inst.access().is_some_and(|(_, other, _)| share_bytes(ty, [field, other]))
        }
        Op::Start(_)
        | Op::Extent(_)
        | Op::Allocate
        | Op::Duplicate
        | Op::Local(_)
        | Op::Scratch
        | Op::Reserve
        | Op::Flatten
        | Op::Select
        | Op::Publish(_)
        | Op::If
        | Op::For { .. }
        | Op::While => false,
        _ => true,
    }
}

/// As a field does with itself, and may with one of another variant.
fn share_bytes(ty: &ArrayType, fields: [usize; 2]) -> bool {
    let fields = fields.map(|field| ty.fields[field].clone()).into();
    ArrayType { fields, ..*ty }.fields_overlap()
}
