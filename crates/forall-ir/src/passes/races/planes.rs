//! Arrays that lie beside a watched one, with some words for each of its elements.
//!
//! A *plane* has the shape of its array, so an access to it takes the same indices. It follows each handle
//! that the loop makes of the array, be that by flattening or by a choice at run time.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::analysis::Nest;
use crate::{
    ArrayType, Builder, Field, InnerAxis, Inst, Op, Region, Rewriter, Scalar, Type, Value,
    ValueList,
};

pub type PlaneId = usize;

struct Plane {
    sources: BTreeSet<Value>,
    word: Scalar,
    words: usize,
    /// The new handle of the plane, for each old handle of the array.
    handles: FxHashMap<Value, Value>,
}

impl Plane {
    fn ty(&self, rank: usize) -> Type {
        let inner = vec![InnerAxis { len: self.words, stride: self.word.bytes() }];
        let fields = vec![Field { scalar: self.word, offset: 0, inner }];
        ArrayType::new(rank, self.words * self.word.bytes(), fields).into()
    }

    fn handle(&self, rewriter: &mut Rewriter, old: Value) -> Value {
        let none = self.ty(rewriter.old.values.array(old).rank);
        self.handles.get(&old).copied().unwrap_or_else(|| rewriter.builder.zero(&none))
    }
}

/// A plane's handle on its way through a branch or a loop.
pub struct Carried {
    plane: PlaneId,
    /// The position of the array's handle among the instruction's results.
    position: usize,
    variable: Value,
}

#[derive(Default)]
pub struct Planes(Vec<Plane>);

impl Planes {
    /// Adds a plane of zeros, which takes no memory unless it `is_needed`.
    pub fn add(
        &mut self,
        rewriter: &mut Rewriter,
        nest: &Nest,
        sources: &BTreeSet<Value>,
        (word, words): (Scalar, usize),
        is_needed: Value,
    ) -> PlaneId {
        let mut plane =
            Plane { sources: sources.clone(), word, words, handles: FxHashMap::default() };
        for &old in sources.iter().filter(|source| !nest.inside.contains(source)) {
            let (array, builder) = (rewriter.value(old), &mut rewriter.builder);
            let (zero, extents) = (builder.index(0), builder.extents(array));
            let mut domain = vec![zero; extents.len()];
            domain.extend(extents.iter().map(|&extent| builder.select(is_needed, extent, zero)));
            plane
                .handles
                .insert(old, builder.value(Op::Allocate, &domain, plane.ty(extents.len())));
        }
        self.0.push(plane);
        self.0.len() - 1
    }

    pub fn handle(&self, rewriter: &mut Rewriter, plane: PlaneId, old: Value) -> Value {
        self.0[plane].handle(rewriter, old)
    }

    /// Follows an instruction without regions.
    pub fn after(&mut self, rewriter: &mut Rewriter, inst: &Inst) {
        let old = rewriter.old;
        let Some(&result) = inst.results.first().filter(|&&r| old.values.ty(r).array().is_some())
        else {
            return;
        };
        let args = rewriter.values(&inst.args);
        for plane in &mut self.0 {
            let ty = plane.ty(old.values.array(result).rank);
            let is_followed = inst.args.iter().any(|arg| plane.handles.contains_key(arg));
            let handle = match inst.op {
                Op::Flatten if is_followed => {
                    let whole = plane.handle(rewriter, inst.args[0]);
                    rewriter.builder.value(Op::Flatten, &[whole], ty)
                }
                Op::Select if is_followed => {
                    let [a, b] = [1, 2].map(|k| plane.handle(rewriter, inst.args[k]));
                    rewriter.builder.select(args[0], a, b)
                }
                _ if plane.sources.contains(&result) => {
                    zeroed_local(&mut rewriter.builder, &args, ty)
                }
                _ => continue,
            };
            plane.handles.insert(result, handle);
        }
    }

    /// Starts the variables that carry planes through an instruction with regions.
    pub fn carry(&self, rewriter: &mut Rewriter, nest: &Nest, inst: &Inst) -> Vec<Carried> {
        let mut carried = Vec::new();
        let values = &rewriter.old.values;
        for (position, &result) in inst.results.iter().enumerate() {
            let Some(ty) = values.ty(result).array() else { continue };
            let sources = nest.sources(result);
            for (id, plane) in
                self.0.iter().enumerate().filter(|each| !each.1.sources.is_disjoint(&sources))
            {
                let variable = rewriter.builder.variable("", plane.ty(ty.rank));
                if inst.op.is_loop() {
                    let initial = plane.handle(rewriter, tail(&inst.args, inst)[position]);
                    rewriter.builder.set(variable, initial);
                }
                carried.push(Carried { plane: id, position, variable });
            }
        }
        carried
    }

    /// Gives the planes to the parameters of a loop's region, or to the instruction's results.
    pub fn receive(
        &mut self,
        builder: &mut Builder,
        carried: &[Carried],
        inst: &Inst,
        targets: &ValueList,
    ) {
        for each in carried.iter().filter(|_| !targets.is_empty()) {
            let handle = builder.get(each.variable);
            self.0[each.plane].handles.insert(tail(targets, inst)[each.position], handle);
        }
    }

    /// At the end of a region.
    pub fn pass_on(
        &self,
        rewriter: &mut Rewriter,
        carried: &[Carried],
        inst: &Inst,
        region: &Region,
    ) {
        for each in carried {
            let handle =
                self.handle(rewriter, each.plane, tail(&region.yields, inst)[each.position]);
            rewriter.builder.set(each.variable, handle);
        }
    }
}

/// The values at the end of a list that flow to the results of `inst`.
fn tail<'v>(values: &'v [Value], inst: &Inst) -> &'v [Value] {
    &values[values.len() - inst.results.len()..]
}

/// `len` is that of a `Scratch`, and empty for a local of rank 0.
fn zeroed_local(builder: &mut Builder, len: &[Value], ty: Type) -> Value {
    let op = if len.is_empty() { Op::Local("the stamps of a local".into()) } else { Op::Scratch };
    let local = builder.value(op, len, ty);
    let bounds = builder.index_bounds(local, 0);
    let zero = builder.zero(&builder.values.array(local).fields[0].scalar.into());
    builder.serial_nest(&[], &bounds, &mut |builder, at| builder.store(local, 0, at, zero));
    local
}
