//! What goes through Rust: launching, allocating, the tape, host calls and printing. A task only prints.

use forall_ir::analysis::InstId;
use forall_ir::{
    CompareOp, HostFunction, Inst, Launch, MachineOp, Message, Op, Scalar, Service, Shared,
    TapeSite, Type, Value,
};
use forall_runtime::word_count;

use super::Codegen;
use crate::abi::{Allocation, FINISHED, PRINT_SYMBOL, REQUEST_SYMBOL, Request};

impl<'f> Codegen<'f> {
    /// Leaves the program if the request fails.
    fn request(&mut self, request: Request, inputs: &[Value], outputs: Vec<Type>) -> Vec<Value> {
        let inputs = self.words(inputs);
        let words = self.scratch(8 * (inputs.len() + 2 * outputs.len()));
        self.write_words(words, 0, &inputs);
        let is_launch = matches!(request, Request::Launch(_) | Request::Defer(_));
        let status = self.send(request, words);
        let has_failed = self.builder.compare_with(CompareOp::Ne, status, FINISHED.into());
        self.when(has_failed, |this| {
            if is_launch && !this.iteration.is_empty() {
                let indices = this.iteration.clone();
                let words = this.scratch(8 * indices.len());
                this.write_values(words, 0, &indices);
                this.send(Request::FailedWithin(indices.len()), words);
            }
            this.leave(status)
        });
        self.read_words(words, inputs.len(), outputs)
    }

    fn send(&mut self, request: Request, words: Value) -> Value {
        let number = self.builder.index(self.manifest.requests.len());
        self.manifest.requests.push(request);
        let args = [self.entry.context, number, words];
        self.machine(MachineOp::Extern(REQUEST_SYMBOL), &args, Scalar::U32.into())
    }

    /// Whether the launches in a serial loop may wait for a batch, because the loop itself sees nothing of what they do.
    pub(super) fn can_defer(&self, inst: &Inst) -> bool {
        let Some(aliases) = self.host_aliases.as_ref().filter(|_| !self.defers) else {
            return false;
        };
        let (mut passed, mut has_launch): (Vec<Value>, bool) = (Vec::new(), false);
        inst.walk(&mut |inner| {
            if inner.launch().is_some() {
                passed.extend(
                    inner.args.iter().filter(|&&arg| self.old.values.ty(arg).array().is_some()),
                );
                has_launch |= inner.results.is_empty();
            }
        });
        let is_taped = |array: Value| {
            let is_popped = |origin| matches!(self.definitions.op(origin), Some((Op::Pop(_), _)));
            aliases.origins(array).any(is_popped)
        };
        let may_see = |inner: &Inst| match inner.op {
            Op::Load(_) => passed.iter().any(|&array| {
                aliases.may_alias(array, inner.args[0])
                    || is_taped(array)
                    || is_taped(inner.args[0])
            }),
            _ => inner.access().is_some() || inner.op.calls_rust(),
        };
        has_launch && !inst.any(&may_see)
    }

    pub(super) fn deferring_loop(&mut self, inst: &'f Inst) {
        self.defers = true;
        self.inst(inst);
        self.defers = false;
        self.request(Request::Flush, &[], Vec::new());
    }

    /// The launches before a panic must have run, while the locals that they use are still there.
    pub(super) fn flush_before_a_panic(&mut self) {
        if self.defers {
            self.send(Request::Flush, self.entry.workspace);
        }
    }

    /// A request whose inputs and outputs are the instruction's arguments and results.
    fn forward(&mut self, inst: &Inst, request: Request) {
        let inputs = self.parts_for(&inst.args, &inst.args);
        let outputs = self.request(request, &inputs, self.all_part_types(&inst.results));
        self.bind(&inst.results, &outputs);
    }

    pub(super) fn launch(&mut self, inst: &Inst, launch: &Shared<Launch>) {
        let request =
            if self.defers && inst.results.is_empty() { Request::Defer } else { Request::Launch };
        self.forward(inst, request(self.launches[launch]));
    }

    pub(super) fn host_call(&mut self, inst: &Inst, function: &Shared<HostFunction>) {
        self.forward(
            inst,
            Request::Host { function: function.clone(), inputs: self.old.values.types(&inst.args) },
        );
    }

    pub(super) fn service(&mut self, inst: &Inst, service: &Service) {
        let inputs = self.old.values.types(&inst.args);
        self.forward(
            inst,
            Request::Service { service: service.clone(), inputs, loc: inst.loc.clone() },
        );
    }

    pub(super) fn print(&mut self, inst: &Inst, message: &Shared<Message>) {
        let site = self.message_site(message.clone(), &inst.args);
        if self.task.is_none() {
            return self.forward(inst, Request::Print(site));
        }
        let number = self.builder.index(self.manifest.prints.len());
        let bytes = 8 * site.word_count();
        self.manifest.prints.push(site);
        let words = self.scratch(bytes);
        self.write_values(words, 0, &inst.args);
        self.builder.effect(
            Op::Machine(MachineOp::Extern(PRINT_SYMBOL)),
            &[self.entry.context, number, words],
        );
    }

    fn live_slots(&mut self, inst: &Inst) -> Vec<Value> {
        let live = self.live_arrays[&InstId::of(inst)].clone();
        live.iter().map(|&array| self.parts(array)[0]).collect()
    }

    pub(super) fn push(&mut self, inst: &Inst, site: &Shared<TapeSite>) {
        let types = self.old.values.types(&inst.args);
        self.forward(inst, Request::Push { site: site.clone(), types, loc: inst.loc.clone() });
    }

    pub(super) fn pop(&mut self, inst: &Inst) {
        let types = self.old.values.types(&inst.results);
        let slots = self.live_slots(inst);
        let outputs = self.request(
            Request::Pop { types, live: slots.len() },
            &slots,
            self.all_part_types(&inst.results),
        );
        self.bind(&inst.results, &outputs);
    }

    pub(super) fn allocate(&mut self, inst: &Inst) {
        let ty = self.old.values.array(inst.results[0]);
        let args = self.parts_for(&inst.args, &inst.args);
        let (source, rest) = match inst.op {
            Op::Duplicate => (args[1], &args[2..]),
            _ => (self.builder.index(0), &args[..]),
        };
        let (domain, slots) = (&rest[..2 * ty.rank], self.live_slots(inst));

        let request = Request::Allocate(Allocation {
            element_bytes: ty.element_bytes,
            live: slots.len(),
            rank: ty.rank,
            has_box: rest.len() > domain.len(),
            loc: inst.loc.clone(),
        });
        let head = self.request(
            request,
            &[&slots[..], &[source], &rest[ty.rank..]].concat(),
            vec![Type::INDEX, Type::Pointer],
        );
        self.bind(&inst.results, &[&head, domain].concat());
    }

    pub(super) fn publish(&mut self, inst: &Inst, param: usize) {
        let at = self.old.body.params[..param]
            .iter()
            .map(|&earlier| word_count(self.old.values.ty(earlier)))
            .sum();
        self.write_values(self.entry.arguments, at, &inst.args);
    }
}
