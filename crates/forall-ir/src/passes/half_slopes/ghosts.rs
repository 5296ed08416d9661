//! Repeats each move of a 16-bit float on its ghost.
//!
//! The ghost of a scalar has only the right slopes. That of an array has the right values too, since iterations may store
//! to one element if they store the same bits.

use rustc_hash::FxHashMap;

use super::reach::Reach;
use super::shadows::{ghost_type, new_ghost};
use crate::{
    Builder, DerivativeOp, Function, HalfFormat, HalfOp, HalfShadow, Inst, Op, Rewrite, Rewriter,
    Scalar, Type, Value,
};

/// Adds two parameters for each of `halves`.
pub fn add_ghosts(
    function: &Function,
    format: HalfFormat,
    reach: &Reach,
    halves: &[HalfShadow],
) -> Function {
    let mut rewriter = Rewriter::start(function);
    let mut pass =
        Ghosts { format, reach, ghosts: FxHashMap::default(), published: FxHashMap::default() };
    for half in halves {
        let old = function.body.params[half.wrt.param];
        let ty = pass.type_of_ghost(function, old);
        pass.published.insert(half.wrt.param, rewriter.builder.params().len());
        let [ghost, _shadow] = [(); 2].map(|()| rewriter.builder.param(ty.clone()));
        pass.ghosts.insert(old, ghost);
    }
    for &old in function.body.params.iter().filter(|&&old| reach.has_ghost(old)) {
        let own = rewriter.value(old);
        match pass.ghosts.get(&old) {
            Some(_) if function.values.ty(old).array().is_some() => {}
            Some(&ghost) => {
                let bits = pass.narrowed(&mut rewriter, ghost);
                rewriter.bind(&[old], &[bits]);
            }
            None => {
                // Activity knows no order, and would take these first contents for what is stored later.
                let detached = |builder: &mut Builder, bits| {
                    let wide = builder.half(HalfOp::Widen(format), bits);
                    builder.value(Op::Derivative(DerivativeOp::Sloped), &[wide], Scalar::F32.into())
                };
                let ghost = new_ghost(&mut rewriter.builder, own, &reach.fields(old), detached);
                pass.ghosts.insert(old, ghost);
            }
        }
    }
    let results = rewriter.contents(&function.body, &mut pass);
    rewriter.builder.finish(&results)
}

struct Ghosts<'r> {
    format: HalfFormat,
    reach: &'r Reach,
    /// The new ghost of each old value that has one.
    ghosts: FxHashMap<Value, Value>,
    /// The number of the ghost of each parameter that has a shadow.
    published: FxHashMap<usize, usize>,
}

impl Ghosts<'_> {
    fn type_of_ghost(&self, function: &Function, old: Value) -> Type {
        ghost_type(function.values.ty(old), &self.reach.fields(old))
    }

    /// For a value that is moved to one whose ghost has the type `ty`.
    fn ghost(&self, rewriter: &mut Rewriter, old: Value, ty: &Type) -> Value {
        match self.ghosts.get(&old) {
            Some(&ghost) => ghost,
            None if ty.array().is_some() => rewriter.builder.zero(ty),
            None => {
                let bits = rewriter.value(old);
                rewriter.builder.cast(bits, Scalar::F32)
            }
        }
    }

    /// Bits that have a shadow are made from their ghost, so that any other use of them is seen to be varied.
    fn narrowed(&self, rewriter: &mut Rewriter, ghost: Value) -> Value {
        rewriter.builder.half(HalfOp::Narrow(self.format), ghost)
    }

    /// The number that the bits stand for, with the slopes of their ghost.
    fn number(&self, rewriter: &mut Rewriter, old: Value) -> Value {
        let ty = Type::from(Scalar::F32);
        let (bits, ghost) = (rewriter.value(old), self.ghost(rewriter, old, &ty));
        let builder = &mut rewriter.builder;
        let wide = builder.half(HalfOp::Widen(self.format), bits);
        let args = [wide, ghost, builder.constant(1_f32)];
        builder.value(Op::Derivative(DerivativeOp::Sloped), &args, ty)
    }

    /// The ghost of the array that an access is to, the field in that, and the indices.
    fn place(&self, rewriter: &mut Rewriter, inst: &Inst) -> Option<(Value, usize, Vec<Value>)> {
        let (array, field, indices) = inst.access()?;
        let own = self.reach.fields(array).iter().position(|&each| each == field)?;
        Some((self.ghosts[&array], own, rewriter.values(indices).to_vec()))
    }

    /// Each ghost passes through a variable, which `simplify` turns into a value of the branch or the loop.
    fn control_flow<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let mut flows = Vec::new();
        for flow in inst.flows().into_iter().filter(|flow| self.reach.has_ghost(flow.targets[0])) {
            let ty = self.type_of_ghost(rewriter.old, flow.targets[0]);
            let variable = rewriter.builder.variable("a 16-bit float", ty.clone());
            if inst.op.is_loop() {
                let initial = self.ghost(rewriter, flow.sources[0], &ty);
                rewriter.builder.set(variable, initial);
            }
            flows.push((flow, variable, ty));
        }
        rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
            let number = inst.regions.iter().position(|each| std::ptr::eq(each, region));
            let number = number.expect("one of its regions");
            for (flow, variable, _) in flows.iter().filter(|_| inst.op.is_loop()) {
                self.ghosts.insert(flow.targets[number], rewriter.builder.get(*variable));
            }
            let yields = rewriter.contents(region, self);
            for (flow, variable, ty) in &flows {
                let source = flow.sources[usize::from(inst.op.is_loop()) + number];
                let ghost = self.ghost(rewriter, source, ty);
                rewriter.builder.set(*variable, ghost);
            }
            yields
        });
        for (flow, variable, _) in flows {
            let result = flow.targets[flow.targets.len() - 1];
            self.ghosts.insert(result, rewriter.builder.get(variable));
        }
    }

    /// That of the one result of an instruction that has been copied.
    fn ghost_of_result(&self, rewriter: &mut Rewriter, inst: &Inst) -> Value {
        let ty = self.type_of_ghost(rewriter.old, inst.results[0]);
        let args = rewriter.values(&inst.args);
        match inst.op {
            Op::Half(_) => args[0],
            Op::Select => {
                let [a, b] = [1, 2].map(|arm| self.ghost(rewriter, inst.args[arm], &ty));
                rewriter.builder.select(args[0], a, b)
            }
            Op::Load(field) => {
                let (array, own, indices) = self.place(rewriter, inst).expect("it has a ghost");
                let ghost = rewriter.builder.load(array, own, &indices);
                if self.reach.is_shadowed(inst.args[0], field) {
                    let bits = self.narrowed(rewriter, ghost);
                    rewriter.bind(&inst.results, &[bits]);
                }
                ghost
            }
            Op::Duplicate | Op::Flatten => {
                let source = ghost_type(
                    rewriter.old.values.ty(inst.args[0]),
                    &self.reach.fields(inst.results[0]),
                );
                let source = self.ghost(rewriter, inst.args[0], &source);
                rewriter.builder.value(inst.op.clone(), &[source], ty)
            }
            Op::Allocate | Op::Local(_) | Op::Scratch => {
                rewriter.builder.value(inst.op.clone(), &args, ty)
            }
            _ => unreachable!("`{}` hides what it makes", inst.op),
        }
    }
}

impl<'f> Rewrite<'f> for Ghosts<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let has_ghost = inst.results.iter().any(|&result| self.reach.has_ghost(result));
        if has_ghost && !inst.regions.is_empty() {
            return self.control_flow(rewriter, inst);
        }
        rewriter.copy(inst, self);
        match (&inst.op, &inst.args[..]) {
            _ if has_ghost => {
                let ghost = self.ghost_of_result(rewriter, inst);
                self.ghosts.insert(inst.results[0], ghost);
            }
            (&Op::Half(op), &[bits])
                if op == HalfOp::Widen(self.format) && self.reach.has_ghost(bits) =>
            {
                let number = self.number(rewriter, bits);
                rewriter.bind(&inst.results, &[number]);
            }
            (Op::Store(_), _) if let Some((array, field, indices)) = self.place(rewriter, inst) => {
                let number = self.number(rewriter, inst.written_value());
                rewriter.builder.store(array, field, &indices, number);
            }
            (Op::Reserve, [array]) if let Some(&ghost) = self.ghosts.get(array) => {
                rewriter.builder.effect(Op::Reserve, &[ghost]);
            }
            (Op::Publish(param), &[value]) if let Some(&own) = self.published.get(param) => {
                let ty = self.type_of_ghost(rewriter.old, rewriter.old.body.params[*param]);
                let ghost = match ty {
                    Type::Array(_) => self.ghost(rewriter, value, &ty),
                    _ => self.number(rewriter, value),
                };
                rewriter.builder.effect(Op::Publish(own), &[ghost]);
            }
            _ => {}
        }
    }
}
