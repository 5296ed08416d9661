//! Dependence of any kind, where activity has only the kind that carries a derivative.
//!
//! In `if x > 0 { y } else { 0 }` the result has no derivative in `x`, and yet `x` *influences* it.
//! This is the graph of activity with more edges: from every operand to the results, from indices
//! to what is loaded or stored, and from a condition or a bound to all that its regions change.

use forall_ir::{DerivativeOp, Fault, Inst, Op, Value};

use super::{Graph, Marks};
use crate::Problem;
use crate::structure::controls;

pub struct Influence {
    pub active: Marks,
    pub varied: Marks,
    /// The values that influence an active output.
    pub matters: Marks,
    /// The values that an input influences.
    pub swayed: Marks,
}

impl Influence {
    pub fn new(problem: &Problem) -> Result<Self, Fault> {
        let function = &problem.function;
        let active = problem.active_values()?;
        let mut graph = Graph::new(function);
        let varied = graph.varied_by(&problem.inputs());
        function.body.walk(&mut |inst| graph.add_influence(inst));
        let mut outputs = function.body.yields.to_vec();
        outputs.retain(|&output| active.has(output));
        let matters = graph.useful_to(&outputs);
        let swayed = graph.reach(&problem.inputs(), graph.edges.iter().copied());
        Ok(Self { active, varied, matters, swayed })
    }
}

impl Graph<'_> {
    fn add_influence(&mut self, inst: &Inst) {
        match inst.op {
            // A shape does not depend on the contents, and a rule answers for what is computed under it.
            Op::Start(_) | Op::Extent(_) | Op::Derivative(DerivativeOp::Sloped) => {}
            // `add` has linked the one field that is read.
            Op::Load(_) => self.link(&inst.args[1..], &inst.results),
            _ if inst.regions.is_empty() => self.link_to_effects(&inst.args, inst),
            _ => inst.walk(&mut |inner| {
                if inner.op.has_effect() || std::ptr::eq(inner, inst) {
                    self.link_to_effects(controls(inst), inner);
                }
            }),
        }
    }

    /// Links `sources` to the results of `inst`, and to the memory and the reducers that it changes.
    fn link_to_effects(&mut self, sources: &[Value], inst: &Inst) {
        self.link(sources, &inst.results);
        self.link(sources, inst.contribution().map_or(&[], |each| each.reducers));
        let mut changed: Vec<Value> = inst.changed_arrays().collect();
        if let Op::Derivative(DerivativeOp::Opaque(call)) = &inst.op {
            changed.extend(call.written(&inst.args));
        }
        for array in changed {
            let all = 0..self.function.values.array(array).fields.len();
            for field in inst.access().map_or(all, |(_, field, _)| field..field + 1) {
                let memory = self.field_node(array, field);
                for &source in sources {
                    if self.function.values.constant(source).is_none() && source != array {
                        self.edges.push((self.node(source), memory));
                    }
                }
            }
        }
    }
}
