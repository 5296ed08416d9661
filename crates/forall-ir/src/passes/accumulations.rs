//! Accumulation recognition: finds the updates of array elements that several iterations may share.
//!
//! ```text
//! forall i {                                forall i {
//!     bins[k[i]] = bins[k[i]] + 1     =>        accumulate(add) bins[k[i]], 1
//! }                                         }
//! ```
//!
//! As a load and a store, two such updates could overwrite each other. As one `Accumulate`, a device can
//! make them atomic or privatize them. It is legal because nothing else uses the loaded value, and nothing
//! writes the element between the load and the store. Where dependence analysis shows that each iteration
//! has its own element, the load and the store stay.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Affine, Aliases, Definitions, InstId, LoopAccesses, Update, Updates};
use crate::{Accumulation, CompareOp, Function, Inst, Op, Rewrite, Rewriter, Value};

pub fn recognize_accumulations(function: &Function) -> Function {
    let definitions = Definitions::new(function);
    let mut pass = Recognizer {
        affine: Affine::new(&definitions),
        aliases: Aliases::new(function),
        uses: function.use_counts(),
        in_loop: false,
        shared: FxHashMap::default(),
        deferred: FxHashSet::default(),
    };
    Function { has_implicit_updates: false, ..Rewriter::run(function, &mut pass) }
}

struct Recognizer<'d, 'f> {
    affine: Affine<'d, 'f>,
    aliases: Aliases,
    uses: Vec<u32>,
    in_loop: bool,
    /// The stores that become accumulations.
    shared: FxHashMap<InstId, Update<'f>>,
    /// Their loads and steps, which move to the store.
    deferred: FxHashSet<InstId>,
}

impl<'f> Recognizer<'_, 'f> {
    fn surely_differ(&self, a: &[Value], b: &[Value]) -> bool {
        let gap =
            |a: Value, b: Value| self.affine.form(a).minus(&self.affine.form(b))?.as_constant();
        a.len() == b.len()
            && a.iter().zip(b).any(|(&a, &b)| gap(a, b).is_some_and(|gap| gap as u64 != 0))
    }

    /// The load may have other indices than the store, as long as they might be equal at run time.
    fn update(&self, updates: &Updates<'_, 'f>, store: &'f Inst) -> Option<Update<'f>> {
        let (array, field, indices) =
            store.access().filter(|_| matches!(store.op, Op::Store(_)))?;
        let may_touch = |inst: &Inst| {
            inst.access().is_some_and(|(other, other_field, other_indices)| {
                self.aliases.may_alias(array, other)
                    && field == other_field
                    && !self.surely_differ(indices, other_indices)
            })
        };
        let interferes = |inst: &Inst| match inst.plain() {
            Some(_) => self.may_change(inst, array),
            None => inst.written_array().is_some() && may_touch(inst),
        };
        let same_indices = |inst: &Inst| {
            inst.op == Op::Load(field) && inst.args[..] == store.args[..store.args.len() - 1]
        };
        let same_array =
            |inst: &Inst| inst.op == Op::Load(field) && inst.args[0] == array && may_touch(inst);
        let update = updates.find(store, same_indices, interferes);
        // A load with other indices moves down to the store, so nothing between may change its array.
        let can_move = |update: &Update| {
            !updates.between(update.read, store).iter().any(|inst| self.may_change(inst, array))
        };
        update.or_else(|| updates.find(store, same_array, interferes).filter(can_move))
    }

    fn may_change(&self, inst: &Inst, array: Value) -> bool {
        inst.changed_arrays().any(|changed| self.aliases.may_alias(changed, array))
    }

    fn analyse(&mut self, root: &'f Inst) {
        let finder = Updates::new(self.affine.definitions, &self.uses, root);
        let mut updates = FxHashMap::default();
        root.walk(&mut |inst| {
            updates.extend(self.update(&finder, inst).map(|update| (InstId::of(inst), update)))
        });

        let mut shared = FxHashSet::default();
        for each in LoopAccesses::of_nest(&self.affine, root) {
            let is_update = |inst: &Inst| {
                updates.contains_key(&InstId::of(inst))
                    || matches!(inst.op, Op::Accumulate(_) | Op::Atomic(..))
            };
            let candidates: Vec<_> =
                each.accesses.iter().filter(|access| is_update(access.inst)).collect();
            for a in &candidates {
                let mut rivals = candidates.iter().filter(|b| {
                    a.field == b.field
                        && self.aliases.may_alias_in_loop(&each.inside, a.array, b.array)
                });
                if rivals.any(|b| each.may_collide(a, b)) {
                    shared.insert(InstId::of(a.inst));
                }
            }
        }
        updates.retain(|id, update| {
            shared.contains(id)
                && update
                    .steps
                    .iter()
                    .all(|step| step.op.combiner() == update.steps[0].op.combiner())
        });
        self.deferred.extend(updates.values().flat_map(Update::insts));
        self.shared = updates;
    }
}

impl<'f> Rewrite<'f> for Recognizer<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let id = InstId::of(inst);
        if let (Op::Forall(_), false) = (&inst.op, self.in_loop) {
            self.analyse(inst);
            self.in_loop = true;
            rewriter.copy(inst, self);
            self.in_loop = false;
        } else if let Some(update) = self.shared.get(&id) {
            accumulate(rewriter, inst, update);
        } else if !self.deferred.contains(&id) {
            rewriter.copy(inst, self);
        }
    }
}

/// Where the two sides were computed apart, as in `a[f(x)] = a[f(x)] + 1`, a test at run time decides
/// whether this is an accumulation.
fn accumulate<'f>(rewriter: &mut Rewriter<'f>, store: &'f Inst, update: &Update<'f>) {
    let (_, field, _) = store.access().expect("a store");
    let place = rewriter.values(&store.args[..store.args.len() - 1]);
    let source = rewriter.values(&update.read.args);
    let mut same = rewriter.builder.constant(true);
    for (&a, &b) in place[1..].iter().zip(&source[1..]) {
        let equal = rewriter.builder.compare(CompareOp::Eq, a, b);
        same = rewriter.builder.and(same, equal);
    }

    rewriter.builder.open(&[]);
    for step in &update.steps {
        let args = [&place[..], &[rewriter.value(step.operand)]].concat();
        rewriter.builder.loc = step.inst.loc.writing(store.loc.array);
        rewriter
            .builder
            .effect(Op::Accumulate(Accumulation::new(field, step.op, step.mode)), &args);
    }
    let then = rewriter.builder.close(&[]);

    rewriter.builder.open(&[]);
    rewriter.locate(update.read);
    let mut value = rewriter.builder.load(source[0], field, &source[1..]);
    for step in &update.steps {
        let operand = rewriter.value(step.operand);
        rewriter.locate(step.inst);
        value = rewriter.builder.arithmetic(step.op, step.mode, value, operand);
    }
    rewriter.locate(store);
    rewriter.builder.store(place[0], field, &place[1..], value);
    let otherwise = rewriter.builder.close(&[]);
    rewriter.builder.branch(same, then, otherwise);
}
