//! Regions become basic blocks, and the values that flow through them become phis.

use forall_ir::{CompareOp, Inst, MachineOp, Op, Region, Type, Value};

use super::arithmetic::compare;
use super::{Emitter, MOSTLY_TAKEN, Operand, RARELY_TAKEN, type_text};

/// Values that arrive from a block.
type Edge = (Vec<Operand>, String);

impl Emitter<'_> {
    fn labels<const N: usize>(&mut self, names: [&str; N]) -> [String; N] {
        names.map(|name| self.fresh(name))
    }

    pub(super) fn start_block(&mut self, label: &str) {
        self.code += &format!("{label}:\n");
        self.block = label.to_owned();
    }

    /// LLVM's schedulers for CPUs take time that grows with the square of a block's length. An empty
    /// `asm goto` ends a block without an instruction, and no pass joins the two halves again.
    ///
    /// `start` is the number of the line at the region's start or at its last cut. The lines of inner
    /// regions count too, since LLVM may unroll or flatten those into this block.
    pub(super) fn cut_long_block(&mut self, start: &mut usize) {
        const LONGEST_BLOCK: usize = 400;
        if self.lines - *start >= LONGEST_BLOCK && !self.is_ptx {
            *start = self.lines;
            let next = self.fresh("rest");
            let effects = "nounwind willreturn memory(inaccessiblemem: readwrite)";
            self.line(format_args!(
                r#"callbr void asm sideeffect "", ""() {effects} to label %{next} []"#
            ));
            self.start_block(&next);
        }
    }

    fn edge(&self, values: &[Value]) -> Edge {
        (self.operands(values), self.block.clone())
    }

    fn jump(&mut self, label: &str) {
        self.line(format_args!("br label %{label}"));
    }

    fn phis(&mut self, targets: &[Value], edges: &[&Edge]) {
        for (k, target) in self.operands(targets).into_iter().enumerate() {
            let sources: Vec<String> = edges
                .iter()
                .map(|(values, block)| format!("[{}, %{block}]", values[k].text))
                .collect();
            self.line(format_args!(
                "{} = phi {} {}",
                target.text,
                type_text(&target.ty),
                sources.join(", ")
            ));
        }
    }

    pub(super) fn leave(&mut self, results: &[Value]) {
        let results = if results.is_empty() { "void".to_owned() } else { self.typed_list(results) };
        self.line(format_args!("ret {results}"));
    }

    pub(super) fn attempt(&mut self, inst: &Inst) {
        let end = self.fresh("tried");
        self.ends_of_tries.push(end.clone());
        self.body(&inst.regions[0]);
        self.ends_of_tries.pop();
        self.jump(&end);
        self.start_block(&end);
    }

    pub(super) fn leave_attempt(&mut self) {
        let end = self.ends_of_tries.last().cloned();
        let unreachable = self.fresh("after_leave");
        self.jump(&end.expect("a `Leave` stands in a `Try`"));
        self.start_block(&unreachable);
    }

    pub(super) fn branch(&mut self, inst: &Inst) {
        let [then, otherwise, merge] = self.labels(["then", "else", "merge"]);
        let is_cold =
            |arm: &Region| arm.body.iter().any(|inst| inst.op == Op::Machine(MachineOp::Cold));
        let weights = match (is_cold(&inst.regions[0]), is_cold(&inst.regions[1])) {
            (true, false) => RARELY_TAKEN,
            (false, true) => MOSTLY_TAKEN,
            _ => "",
        };
        self.line(format_args!(
            "br {}, label %{then}, label %{otherwise}{weights}",
            self.operand(inst.args[0])
        ));
        let [a, b] =
            [(then, &inst.regions[0]), (otherwise, &inst.regions[1])].map(|(label, arm)| {
                self.start_block(&label);
                self.body(arm);
                self.jump(&merge);
                self.edge(&arm.yields)
            });
        self.start_block(&merge);
        self.phis(&inst.results, &[&a, &b]);
    }

    /// For the branch that repeats a loop. A GPU's plan has unrolled the loops that gain from it.
    fn loop_metadata(&mut self) -> String {
        if !self.is_ptx {
            return String::new();
        }
        let (node, setting) = (self.fresh("!10"), r#"!{!"llvm.loop.unroll.runtime.disable"}"#);
        self.globals.insert(format!("{node} = distinct !{{{node}, {setting}}}"));
        format!(", !llvm.loop {node}")
    }

    /// Tested at the bottom, so that LLVM knows that the body runs and may hoist its loads.
    pub(super) fn counted_loop(&mut self, inst: &Inst, inclusive: bool) {
        let [head, latch, exit] = self.labels(["loop", "next", "done"]);
        let body = &inst.regions[0];
        let [start, end, index] =
            [inst.args[0], inst.args[1], body.params[0]].map(|value| self.operand(value));
        let runs = self.temporary(
            &Type::BOOL,
            compare(if inclusive { CompareOp::Le } else { CompareOp::Lt }, &start, &end),
        );
        self.line(format_args!("br {runs}, label %{head}, label %{exit}"));
        let skipped = self.edge(&inst.args[2..]);
        let repeated = (self.operands(&body.yields), latch.clone());
        let next = Operand { text: self.fresh("%t"), ty: index.ty.clone() };

        self.start_block(&head);
        self.phis(
            &body.params[..1],
            &[&(vec![start], skipped.1.clone()), &(vec![next.clone()], latch.clone())],
        );
        self.phis(&body.params[1..], &[&skipped, &repeated]);
        self.body(body);
        self.jump(&latch);

        self.start_block(&latch);
        self.line(format_args!("{} = add {index}, 1", next.text));
        let more = self.temporary(
            &Type::BOOL,
            compare(CompareOp::Ne, if inclusive { &index } else { &next }, &end),
        );
        let metadata = self.loop_metadata();
        self.line(format_args!("br {more}, label %{head}, label %{exit}{metadata}"));
        self.start_block(&exit);
        self.phis(&inst.results, &[&skipped, &repeated]);
    }

    pub(super) fn while_loop(&mut self, inst: &Inst) {
        let [head, go_on, latch, exit] = self.labels(["while", "do", "again", "done"]);
        let (test, body) = (&inst.regions[0], &inst.regions[1]);
        let entered = self.edge(&inst.args);
        self.jump(&head);

        self.start_block(&head);
        self.phis(&test.params, &[&entered, &(self.operands(&body.yields), latch.clone())]);
        self.body(test);
        self.line(format_args!(
            "br {}, label %{go_on}, label %{exit}",
            self.operand(test.yields[0])
        ));
        let tested = self.edge(&test.yields[1..]);

        self.start_block(&go_on);
        self.phis(&body.params, &[&tested]);
        self.body(body);
        self.jump(&latch);
        self.start_block(&latch);
        let metadata = self.loop_metadata();
        self.line(format_args!("br label %{head}{metadata}"));

        self.start_block(&exit);
        self.phis(&inst.results, &[&tested]);
    }
}
