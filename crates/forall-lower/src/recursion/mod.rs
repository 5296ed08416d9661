//! Recursion, which becomes a loop with a stack, so that no device, derivative or export has to know of it.
//!
//! The function's body is lowered once. Its arguments and its result go through variables, and each call in it leaves
//! a mark. `frames` then finds what must outlast each call, and `stack` builds the loop. Each of its `trips` runs
//! the body from its start, or from a call that has returned, up to its next call or its end.

mod arguments;
mod frames;
mod stack;
mod trips;

use std::any::TypeId;

use forall_ir::{Op, Region, Type, Value};
use forall_tree::Body;

use self::arguments::Passing;
use crate::Kernel;
use crate::lowerer::{Activation, Lowered, Lowerer, Stop};
use crate::val::{Place, Val};

/// A recursive function whose body is being lowered.
pub struct Recursion {
    kernel: TypeId,
    body: &'static Body,
    /// The number of its loop among the open ones.
    own_loop: usize,
    /// Of the region that holds its variables.
    depth: usize,
    /// A call is a `Set` of this variable.
    mark: Value,
    /// The arguments of the outermost call.
    given: Vec<Val>,
    passing: Vec<Passing>,
    result: Place,
}

impl Lowerer<'_, '_> {
    /// A call of a kernel that is known to be recursive, or is running.
    pub fn call_recursive(
        &mut self,
        kernel: Kernel,
        callee: Activation,
        args: Vec<Val>,
    ) -> Lowered {
        let Some(first) = self.session.active.iter().position(|&id| id == kernel.id) else {
            self.session.active.push(kernel.id);
            let value = self.outermost_call(kernel, &callee, args);
            self.session.active.pop();
            return value;
        };
        match self.recursions.iter().rposition(|each| each.kernel == kernel.id) {
            Some(number) => self.inner_call(number, &args),
            None => {
                self.session.lessons.recursive.extend(&self.session.active[first..]);
                let name = &callee.definition.body.name;
                self.refuse(format!(
                    "`{name}` cannot call itself through a function with a derivative rule"
                ))
            }
        }
    }

    /// Whether the open loop with this number stands for one.
    pub fn is_recursion(&self, number: usize) -> bool {
        self.recursions.iter().any(|each| each.own_loop == number)
    }

    fn inner_call(&mut self, number: usize, args: &[Val]) -> Lowered {
        let Recursion { depth, mark, ref result, .. } = self.recursions[number];
        let result = result.clone();
        self.require_order(depth)?;
        if !self.can_pass(number, args)? {
            self.loops[self.recursions[number].own_loop].is_stale = true;
            return Err(Stop::Diverged);
        }
        let passing = self.recursions[number].passing.clone();
        self.send(&passing, args)?;
        let yes = self.builder.constant(true);
        self.builder.set(mark, yes);
        self.take_back(&passing, args, &result)
    }

    fn outermost_call(&mut self, kernel: Kernel, callee: &Activation, args: Vec<Val>) -> Lowered {
        let (start, depth) = (self.clock(), self.builder.depth());
        let (mark, result) =
            (self.builder.variable("a call", Type::BOOL), self.absent("a call's result", depth));
        self.recursions.push(Recursion {
            kernel: kernel.id,
            body: callee.definition.body,
            own_loop: self.loops.len(),
            depth,
            mark,
            given: args.clone(),
            passing: vec![Passing::Unchanged; args.len()],
            result: result.clone(),
        });
        let region = self.in_loop(|this| this.arguments_and_body(callee));
        let passing = self.recursions.pop().expect("its own").passing;
        let function = self.closed(region?);
        self.run_in_trips(&function, mark, start)?;
        self.take_back(&passing, &args, &result)
    }

    /// A region that passes the outermost call's arguments, and ends with an `If` whose first arm is the body.
    fn arguments_and_body(&mut self, callee: &Activation) -> Lowered<Region> {
        let own = self.recursions.last().expect("its own");
        let (given, passing, result) = (own.given.clone(), own.passing.clone(), own.result.clone());
        self.builder.open(&[]);
        self.send(&passing, &given)?;
        self.builder.open(&[]);
        self.scope(|this| {
            let (body, params) = (callee.definition.body, this.receive(&passing, &given)?);
            let value =
                this.expand(callee.restarted(), &body.params, &body.value, params.clone())?;
            this.hand_back(&passing, &params)?;
            this.write(&result, value)
        })?;
        let (body, yes) = (self.builder.close(&[]), self.builder.constant(true));
        self.builder.append(Op::If, &[yes], vec![body, Region::default()], &[]);
        Ok(self.builder.close(&[]))
    }
}
