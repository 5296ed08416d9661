//! Spares a loop from being inspected again while nothing that decides its indices has changed.
//!
//! ```text
//! for step in 0..n {                   for step in 0..n {
//!     if .. { rebuild(p) }                 if .. { rebuild(p);  generation += 1 }
//!     forall i in a..b { .. }    =>        is_clean = recall(a, b, generation) or else inspect and keep
//! }                                    }
//! ```
//!
//! A verdict is kept under all the scalars that it depends on. The contents of an array stand in that key
//! as a *generation*, which counts whatever may have changed them during this call. From call to call, an
//! `Array` that is passed by `&` has an *edition*, which does the same.

use std::collections::{BTreeMap, BTreeSet};

use super::dry_run::DryRun;
use super::hazards::Hazard;
use super::steps::Test;
use crate::analysis::structure::Structure;
use crate::analysis::{Ascending, Nest};
use crate::{
    BinaryOp, Builder, CompareOp, Inst, LastingVerdicts, Mode, Op, Region, Rewriter, Scalar,
    Service, Shared, Type, Value, ValueList, Verdicts,
};

pub struct Memo {
    /// Where verdicts can last from call to call, if all the `contents` are the function's arguments.
    lasting: Option<Shared<LastingVerdicts>>,
    /// Tells its keys from those of the program's other memos.
    name: [usize; 4],
    /// Old scalars, and the old handles of which the domains count.
    values: BTreeSet<Value>,
    /// The old handles of which the elements count.
    pub contents: BTreeSet<Value>,
}

/// The outermost serial loop around the nest.
pub fn time_loop<'f>(nest: &Nest<'_, 'f>) -> Option<&'f Inst> {
    nest.structure.around(nest.root).filter(|inst| inst.op.is_loop()).last()
}

/// Whether the nest is in a time loop that never changes this array.
pub fn is_steady(nest: &Nest, array: Value) -> bool {
    let (structure, array) = (nest.structure, whole(nest.structure, array));
    time_loop(nest).is_some_and(|steps| {
        let mut writes = structure.writes.iter().filter(|write| structure.contains(steps, write.0));
        !structure.defines(steps, array)
            && !writes.any(|write| structure.may_be_one_array(write.1, array))
    })
}

/// The handle that a flattened one has been made of.
fn whole(structure: &Structure, array: Value) -> Value {
    match structure.definitions.op(array) {
        Some((Op::Flatten, &[array])) => whole(structure, array),
        _ => array,
    }
}

fn lasting(structure: &Structure, contents: &BTreeSet<Value>) -> Option<Shared<LastingVerdicts>> {
    let function = structure.function;
    let arrays = || {
        function.body.params.iter().filter(|&&param| function.values.ty(param).array().is_some())
    };
    let arrays = contents.iter().map(|array| arrays().position(|param| param == array));
    Some(Shared::new(LastingVerdicts {
        arrays: arrays.collect::<Option<_>>()?,
        verdicts: Verdicts::default(),
    }))
}

impl Memo {
    /// `None` if no later launch could use a verdict.
    fn new(
        nest: &Nest,
        name: [usize; 4],
        values: BTreeSet<Value>,
        arrays: &BTreeSet<Value>,
    ) -> Option<Self> {
        let contents = arrays.iter().map(|&array| whole(nest.structure, array)).collect();
        let lasting = lasting(nest.structure, &contents);
        let is_useful = (lasting.is_some() || time_loop(nest).is_some())
            && arrays.iter().all(|array| !nest.written.contains(array));
        is_useful.then_some(Self { lasting, name, values, contents })
    }

    /// For the order of an array. `salt` differs between the passes that may guard one function.
    pub fn of_array(
        nest: &Nest,
        Ascending { array, field }: Ascending,
        salt: usize,
    ) -> Option<Self> {
        Self::new(nest, [salt, 0, array.index(), field], BTreeSet::new(), &[array].into())
    }

    /// For what a dry run of a hazard computes.
    pub fn of_run(nest: &Nest, hazard: &Hazard, run: &DryRun, salt: usize) -> Option<Self> {
        let structure = nest.structure;
        let bounds = &nest.root.args[..2 * nest.root.axes().count()];
        let values = run.slice.values.iter().chain(bounds).chain(&hazard.sources).copied();
        let is_outside = |value: &Value| {
            !nest.inside.contains(value) && structure.function.values.constant(*value).is_none()
        };
        let name = [salt, 1, structure.position(nest.root), hazard.accesses[0].number];
        Self::new(nest, name, values.filter(is_outside).collect(), &run.arrays)
    }

    fn key(&self, rewriter: &mut Rewriter, generations: &Generations) -> Vec<Value> {
        let mut key: Vec<Value> = self.name.map(|part| rewriter.builder.index(part)).into();
        for &old in &self.values {
            let (new, builder) = (rewriter.value(old), &mut rewriter.builder);
            match builder.values.ty(new) {
                Type::Array(_) => key.extend([builder.starts(new), builder.extents(new)].concat()),
                _ => key.push(new),
            }
        }
        key.extend(
            self.contents.iter().map(|array| rewriter.builder.get(generations.counts[array])),
        );
        key
    }

    pub fn keep(&self, rewriter: &mut Rewriter, generations: &Generations, is_clean: Value) {
        let mut args = self.key(rewriter, generations);
        args.push(is_clean);
        rewriter.builder.effect(Op::Service(Service::KeepVerdict(self.lasting.clone())), &args);
    }

    /// Builds `test`, to run only if its outcome is not remembered.
    pub fn remembered<'f>(
        &self,
        rewriter: &mut Rewriter<'f>,
        generations: &Generations,
        test: Test<'_, 'f>,
    ) -> Value {
        let key = self.key(rewriter, generations);
        let builder = &mut rewriter.builder;
        let recall = Op::Service(Service::RecallVerdict(self.lasting.clone()));
        let verdict = builder.value(recall, &key, Scalar::U32.into());
        let [is_new, was_clean] = [Service::UNKNOWN, Service::CLEAN]
            .map(|each| builder.compare_with(CompareOp::Eq, verdict, each.into()));
        let fresh = super::arm(rewriter, |rewriter| {
            let is_clean = test(rewriter);
            self.keep(rewriter, generations, is_clean);
            ValueList::from_slice(&[is_clean])
        });
        let known = Region { yields: ValueList::from_slice(&[was_clean]), ..Region::default() };
        rewriter.builder.branch(is_new, fresh, known)[0]
    }
}

pub struct Generations<'a, 'f> {
    structure: &'a Structure<'f>,
    /// A variable for each old handle.
    counts: BTreeMap<Value, Value>,
}

impl<'a, 'f> Generations<'a, 'f> {
    pub fn new(
        builder: &mut Builder,
        structure: &'a Structure<'f>,
        arrays: impl Iterator<Item = Value>,
    ) -> Self {
        let arrays: BTreeSet<Value> = arrays.collect();
        let count = |array: Value| (array, builder.variable("a generation", Type::INDEX));
        Self { structure, counts: arrays.into_iter().map(count).collect() }
    }

    fn advance(&self, builder: &mut Builder, has_changed: impl Fn(Value) -> bool) {
        for (_, &count) in self.counts.iter().filter(|each| has_changed(*each.0)) {
            let one = builder.index(1);
            builder.update(count, BinaryOp::Add, Mode::Plain, one);
        }
    }

    /// Each time that a handle gets a value, it may be of another array.
    pub fn define(&self, builder: &mut Builder, values: &[Value]) {
        self.advance(builder, |array| values.contains(&array));
    }

    /// Follows an instruction of the host program.
    pub fn after(&self, builder: &mut Builder, inst: &Inst) {
        let is_leaf = inst.regions.is_empty() || matches!(inst.op, Op::Forall(_));
        if self.counts.is_empty() {
            return;
        }
        self.define(builder, &inst.results);
        if is_leaf {
            let mut written = Vec::new();
            inst.walk(&mut |inner| written.extend(Structure::written_by(inner)));
            self.advance(builder, |array| {
                written.iter().any(|&each| self.structure.may_be_one_array(each, array))
            });
        }
    }
}
