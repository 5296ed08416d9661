//! Makes the kinks in each `#[adjoint]` lean, since a second derivative differentiates that code.

use forall_ir::{DerivativeOp, Fault, Function, Inst, Op, OpaqueCall, Rewrite, Rewriter, Shared};

use crate::Problem;
use crate::activity::{Graph, Marks};
use crate::ties::leaning_rule;

pub fn with_leaning_adjoints(problem: &Problem) -> Result<Function, Fault> {
    let varied = Graph::new(&problem.function).varied_by(&problem.inputs());
    let mut pass = Replacer { varied, refusal: None };
    let function = Rewriter::run(&problem.function, &mut pass);
    pass.refusal.map_or(Ok(function), Err)
}

struct Replacer {
    varied: Marks,
    refusal: Option<Fault>,
}

impl<'f> Rewrite<'f> for Replacer {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let Op::Derivative(DerivativeOp::Opaque(call)) = &inst.op else {
            return rewriter.copy(inst, self);
        };
        // The rule is linear in its seeds, so only its primals can be at a kink.
        let primals = inst.args.iter().chain(&inst.results).enumerate();
        let inputs: Vec<usize> =
            primals.filter(|each| self.varied.has(*each.1)).map(|each| each.0).collect();
        let adjoint = leaning_rule(&call.adjoint, &inputs).map_or_else(
            |refusal| {
                self.refusal.get_or_insert(refusal);
                call.adjoint.clone()
            },
            Shared::new,
        );
        let call = OpaqueCall { primal: call.primal.clone(), adjoint, writes: call.writes.clone() };
        rewriter.copy_as(Op::Derivative(DerivativeOp::Opaque(Shared::new(call))), inst, self);
    }
}
