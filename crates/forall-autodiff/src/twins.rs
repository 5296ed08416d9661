//! Gives selected values a *twin*: a second value that follows the first through branches and
//! loops.
//!
//! Forward mode uses twins for tangents, reverse mode for the shadows of arrays, and
//! `normalize::handles` for the numbers of arrays. A twin crosses a region's boundary in a
//! variable, so the signatures of regions do not change until `prepare` restores SSA form.

use forall_ir::{Inst, Op, Region, Rewriter, Type, Value, ValueList};
use rustc_hash::FxHashMap;

use crate::activity::Marks;
use crate::arrays::shadow_type;

pub struct Twins<'m> {
    /// The old values that need a twin.
    pub marks: &'m Marks,
    pub made: FxHashMap<Value, Value>,
    pub type_of: fn(&Type) -> Type,
}

impl<'m> Twins<'m> {
    pub fn shadows(marks: &'m Marks) -> Self {
        Self { marks, made: FxHashMap::default(), type_of: shadow_type }
    }

    /// The twin of `old`, or zero if it has none.
    pub fn of(&self, rewriter: &mut Rewriter, old: Value) -> Value {
        let made = self.made.get(&old).copied();
        made.unwrap_or_else(|| rewriter.builder.zero(&(self.type_of)(rewriter.old.values.ty(old))))
    }

    /// Applies the `Select` or `Flatten` in `inst` to the twins of its operands.
    pub fn follow(&mut self, rewriter: &mut Rewriter, inst: &Inst) {
        let mut args = rewriter.values(&inst.args);
        for k in usize::from(inst.op == Op::Select)..args.len() {
            args[k] = self.of(rewriter, inst.args[k]);
        }
        let ty = (self.type_of)(rewriter.old.values.ty(inst.results[0]));
        self.made.insert(inst.results[0], rewriter.builder.value(inst.op.clone(), &args, ty));
    }
}

/// Copies an `If`, a `For` or a `While`, and threads twins through it. `contents` must fill each
/// region and return its yields.
pub fn copy_flows<'f, 'm, P: AsMut<Twins<'m>>>(
    pass: &mut P,
    rewriter: &mut Rewriter<'f>,
    inst: &'f Inst,
    mut contents: impl FnMut(&mut P, &mut Rewriter<'f>, &'f Region) -> ValueList,
) {
    // The carried values come last in each list of arguments, parameters or yields.
    let flowing = |values: &[Value], k: usize| values[values.len() - inst.results.len() + k];
    let mut variables = Vec::new();
    for (k, flow) in inst.flows().iter().enumerate() {
        let twins = pass.as_mut();
        if twins.marks.has_any(&flow.targets) {
            let variable = rewriter
                .builder
                .variable("a derivative", (twins.type_of)(rewriter.old.values.ty(inst.results[k])));
            if inst.op.is_loop() {
                let initial = twins.of(rewriter, flowing(&inst.args, k));
                rewriter.builder.set(variable, initial);
            }
            variables.push((k, variable));
        }
    }
    rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
        for &(k, variable) in variables.iter().filter(|_| inst.op.is_loop()) {
            pass.as_mut().made.insert(flowing(&region.params, k), rewriter.builder.get(variable));
        }
        let yields = contents(pass, rewriter, region);
        for &(k, variable) in &variables {
            let twin = pass.as_mut().of(rewriter, flowing(&region.yields, k));
            rewriter.builder.set(variable, twin);
        }
        yields
    });
    for (k, variable) in variables {
        pass.as_mut().made.insert(inst.results[k], rewriter.builder.get(variable));
    }
}
