//! Regions become blocks, and the values that flow through them become the blocks' parameters.

use cranelift_codegen::ir::{self, Block, BlockArg, InstBuilder};
use forall_ir::{CompareOp, Inst, Value};

use super::{Translator, part_types};

fn passed(values: &[ir::Value]) -> Vec<BlockArg> {
    values.iter().map(|&value| value.into()).collect()
}

impl Translator<'_> {
    /// A block whose parameters stand for `values`.
    pub(super) fn block_for(&mut self, values: &[Value]) -> Block {
        let block = self.builder.create_block();
        for &value in values {
            let types = part_types(self.function.values.ty(value)).into_iter();
            self.values[value.index()] =
                types.map(|ty| self.builder.append_block_param(block, ty)).collect();
        }
        block
    }

    pub(super) fn enter(&mut self, block: Block) {
        self.builder.switch_to_block(block);
        self.builder.ensure_inserted_block();
    }

    /// Enters a block to which nothing more will jump.
    pub(super) fn go_on_in(&mut self, block: Block) {
        self.enter(block);
        self.builder.seal_block(block);
    }

    pub(super) fn branch(&mut self, inst: &Inst) {
        let condition = self.operands(&inst.args)[0];
        let [then, otherwise, merge] =
            [&[][..], &[], &inst.results].map(|values| self.block_for(values));
        self.ins().brif(condition, then, &[], otherwise, &[]);
        for (block, arm) in [then, otherwise].into_iter().zip(&inst.regions) {
            self.go_on_in(block);
            let yields = self.region(arm);
            self.ins().jump(merge, &passed(&yields));
        }
        self.go_on_in(merge);
    }

    /// Tested at the bottom, so that a trip takes one branch.
    pub(super) fn counted_loop(&mut self, inst: &Inst, inclusive: bool) {
        let body = &inst.regions[0];
        let args = self.operands(&inst.args);
        let start = args[0];
        let end = args[1];
        let scalar = self.function.values.scalar(inst.args[0]);
        let [before, head, exit] =
            [&[][..], &body.params, &inst.results].map(|values| self.block_for(values));
        let runs =
            self.compare(if inclusive { CompareOp::Le } else { CompareOp::Lt }, scalar, start, end);
        self.ins().brif(runs, before, &[], exit, &passed(&args[2..]));
        self.go_on_in(before);
        self.ins().jump(head, &passed(&[&[start], &args[2..]].concat()));

        self.enter(head);
        let carried = self.region(body);
        let index = self.operands(&body.params[..1])[0];
        let one = self.number(scalar, 1);
        let next = self.ins().iadd(index, one);
        let more = self.compare(CompareOp::Ne, scalar, if inclusive { index } else { next }, end);
        let again = passed(&[&[next], &carried[..]].concat());
        self.ins().brif(more, head, &again, exit, &again[1..]);
        self.builder.seal_block(head);
        self.go_on_in(exit);
    }

    pub(super) fn while_loop(&mut self, inst: &Inst) {
        let test = &inst.regions[0];
        let body = &inst.regions[1];
        let initial = self.operands(&inst.args);
        let [head, go_on, exit] =
            [&test.params[..], &body.params, &inst.results].map(|values| self.block_for(values));
        self.ins().jump(head, &passed(&initial));

        self.enter(head);
        let tested = self.region(test);
        let carried = passed(&tested[1..]);
        self.ins().brif(tested[0], go_on, &carried, exit, &carried);

        self.go_on_in(go_on);
        let next = self.region(body);
        self.ins().jump(head, &passed(&next));
        self.builder.seal_block(head);
        self.go_on_in(exit);
    }
}
