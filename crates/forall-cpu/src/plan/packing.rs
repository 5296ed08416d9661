//! Packing: copies what a nest loads from far apart, again and again, to where it lies side by side.
//!
//! ```text
//!                                      forall j {
//! forall j {                               copy = scratch(n)
//!     for a {                    =>        for b in 0..n { copy[b] = x[j, b] }
//!         for b in 0..n { x[j, b] }        for a {
//!     }                                        for b in 0..n { copy[b] }
//! }                                    }   }
//! ```
//!
//! The loop over `b` may be a nest of several. The load does not depend on `a`. In vector code the lanes of `copy[b]` are neighbours, so only the
//! copying gathers. It is legal because the loop does not write `x`, and would have made the same loads:
//! they are in no branch, no check comes before them, and the version runs only if the loop over `a`
//! has trips.

use forall_ir::analysis::{Aliases, Definitions, InstId, Shapes};
use forall_ir::passes::versions::{
    Versioning, are_long, fixed_loops, precedes_all_checks, range_len, remarked,
};
use forall_ir::{ArrayType, CompareOp, Identity, Inst, Op, Rewrite, Rewriter, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Cpu;
use crate::cost;

/// Of a nest. The product of their trips then fits 64 bits.
const MOST_LOOPS: usize = 4;

pub struct Packing<'a, 'f> {
    pub definitions: Definitions<'f>,
    pub aliases: Aliases,
    pub cpu: &'a Cpu,
}

pub struct Packed<'f> {
    /// The loop that repeats the load, and the nest in it that leads to the load.
    outer: &'f Inst,
    inner: Vec<&'f Inst>,
    /// The instructions in those that its indices need, in order, then the load.
    slice: Vec<&'f Inst>,
}

impl Packed<'_> {
    /// Builds whether the copy is short enough. Each loop of the nest is, so that `len` cannot wrap.
    fn fits(&self, rewriter: &mut Rewriter) -> Value {
        let mut lens: Vec<Value> =
            self.inner.iter().map(|inner| range_len(rewriter, &inner.args)).collect();
        lens.push(self.len(rewriter));
        let fits = |len: Value| {
            rewriter.builder.compare_with(CompareOp::Le, len, cost::LONGEST_PACKED_COPY)
        };
        let fit: Vec<Value> = lens.into_iter().map(fits).collect();
        rewriter.builder.all(fit)
    }

    fn len(&self, rewriter: &mut Rewriter) -> Value {
        self.inner.iter().fold(rewriter.builder.index(1), |len, inner| {
            let trips = range_len(rewriter, &inner.args);
            rewriter.builder.mul(len, trips)
        })
    }

    /// Builds the number of the trip that the nest is on.
    fn trip(&self, rewriter: &mut Rewriter) -> Value {
        self.inner.iter().fold(rewriter.builder.index(0), |earlier, inner| {
            let trips = range_len(rewriter, &inner.args);
            let [index, start] =
                [inner.regions[0].params[0], inner.args[0]].map(|value| rewriter.value(value));
            let (skipped, own) =
                (rewriter.builder.mul(earlier, trips), rewriter.builder.sub(index, start));
            rewriter.builder.add(skipped, own)
        })
    }
}

impl<'f> Versioning<'f> for Packing<'_, 'f> {
    type Plan = Vec<Packed<'f>>;

    const REORDERS: bool = false;

    fn plan(&self, forall: &'f Inst) -> Option<Self::Plan> {
        let function = self.definitions.function;
        let mut found = Vec::new();
        for outer in fixed_loops(function, forall, forall) {
            let mut nests: Vec<Vec<&Inst>> = vec![Vec::new()];
            while let Some(nest) = nests.pop() {
                let inner = fixed_loops(function, forall, nest.last().unwrap_or(&outer));
                nests.extend(inner.into_iter().map(|inner| [&nest[..], &[inner]].concat()));
                if (1..=MOST_LOOPS).contains(&nest.len()) {
                    self.find(forall, outer, &nest, &mut found);
                }
            }
        }
        (!found.is_empty()).then_some(found)
    }

    fn pays(&self, rewriter: &mut Rewriter<'f>, _: &'f Inst, packed: &Self::Plan) -> Value {
        let is_reused = are_long(
            rewriter,
            packed.iter().map(|each| &each.outer.args[..]),
            self.cpu.threshold(cost::FEWEST_PACKED_READS),
        );
        packed.iter().fold(is_reused, |all, each| {
            let fits = each.fits(rewriter);
            rewriter.builder.and(all, fits)
        })
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, packed: &Self::Plan) {
        let lens = packed.iter().map(|each| each.len(rewriter)).collect();
        let op = remarked(
            forall,
            "loads that a nest repeats are first copied side by side, and only that copy gathers them",
        );
        rewriter.copy_as(op, forall, &mut Copier { packed, lens, copies: FxHashMap::default() });
    }
}

impl<'f> Packing<'_, 'f> {
    fn find(
        &self,
        forall: &Inst,
        outer: &'f Inst,
        inner: &[&'f Inst],
        found: &mut Vec<Packed<'f>>,
    ) {
        let shapes = Shapes::new(self.definitions.function, forall);
        let inside = forall.inner_values();
        let written = self.aliases.written_in(forall);
        let changing = outer.inner_values();
        let own: Vec<Value> = inner.iter().map(|each| each.regions[0].params[0]).collect();
        for load in inner[inner.len() - 1].regions[0]
            .body
            .iter()
            .filter(|inst| matches!(inst.op, Op::Load(_)))
        {
            let (array, _, indices) = load.access().expect("an access");
            let is_fixed = !inside.contains(&array) && !written.contains(&array);
            let mut slice = Vec::new();
            if is_fixed
                && !shapes.are_uniform(indices)
                && precedes_all_checks(load, outer)
                && indices.iter().all(|&value| self.add_slice(value, &own, &changing, &mut slice))
            {
                let steps = |value: &Value| {
                    own.contains(value) || slice.iter().any(|inst| inst.results[0] == *value)
                };
                // It pays for a gather, and for a load such as `b[k, j]`, which jumps a row on each trip.
                if !shapes.is_contiguous(load) || indices.iter().rev().skip(1).any(steps) {
                    slice.push(load);
                    found.push(Packed { outer, inner: inner.to_vec(), slice });
                }
            }
        }
    }

    /// Whether `value` follows from the nest's `own` indices and from values that do not change.
    fn add_slice(
        &self,
        value: Value,
        own: &[Value],
        changing: &FxHashSet<Value>,
        slice: &mut Vec<&'f Inst>,
    ) -> bool {
        if own.contains(&value)
            || !changing.contains(&value)
            || slice.iter().any(|inst| inst.results[0] == value)
        {
            return true;
        }
        let can_move = |inst: &&Inst| inst.op.is_repeatable() && !inst.op.can_panic();
        let Some(inst) = self.definitions.inst(value).filter(can_move) else {
            return false;
        };
        let follows = inst.args.iter().all(|&arg| self.add_slice(arg, own, changing, slice));
        slice.push(inst);
        follows
    }
}

struct Copier<'a, 'f> {
    packed: &'a [Packed<'f>],
    lens: Vec<Value>,
    /// For each load, its scratch array and its plan.
    copies: FxHashMap<InstId, (Value, &'a Packed<'f>)>,
}

impl<'f> Rewrite<'f> for Copier<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some(&(copy, packed)) = self.copies.get(&InstId::of(inst)) {
            let at = packed.trip(rewriter);
            let value = rewriter.builder.load(copy, 0, &[at]);
            return rewriter.bind(&inst.results, &[value]);
        }
        for (packed @ Packed { inner, slice, .. }, &len) in
            self.packed.iter().zip(&self.lens).filter(|each| std::ptr::eq(each.0.outer, inst))
        {
            let load = slice[slice.len() - 1];
            let ty = ArrayType::of(rewriter.old.values.scalar(load.results[0]), 1);
            let copy = rewriter.builder.value(Op::Scratch, &[len], ty.into());
            for each in inner {
                let index = rewriter.builder.open(&[Type::INDEX]);
                rewriter.bind(&each.regions[0].params[..1], &index);
            }
            for each in slice {
                rewriter.locate(each);
                rewriter.copy(each, &mut Identity);
            }
            let at = packed.trip(rewriter);
            let value = rewriter.value(load.results[0]);
            rewriter.builder.store(copy, 0, &[at], value);
            rewriter.locate(inst);
            for each in inner.iter().rev() {
                let (body, bounds) =
                    (rewriter.builder.close(&[]), rewriter.values(&each.args[..2]));
                rewriter.builder.append(each.op.clone(), &bounds, vec![body], &[]);
            }
            self.copies.insert(InstId::of(load), (copy, packed));
        }
        rewriter.copy(inst, self);
    }
}
