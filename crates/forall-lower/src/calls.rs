//! Calls of other kernel functions.
//!
//! A function from scalars to scalars becomes an IR function, once. The IR has no references, so
//! any other is expanded where it is called.

use std::rc::Rc;

use forall_ir::{Function, Op, Shared, Value};

use crate::lowerer::{Activation, Lowered, Lowerer, Stop, reached};
use crate::tree::{Expr, FUNCTION, InfoId};
use crate::val::Val;
use crate::{Definition, Info, Kernel};

pub struct Outlined {
    function: Shared<Function>,
    /// A value of the result's shape. `None` if it never returns.
    result: Option<Val>,
}

impl Lowerer<'_, '_> {
    pub fn call(&mut self, callee: InfoId, args: &[Expr]) -> Lowered {
        let caller = self.activation.definition.clone();
        let args = self.exprs(args)?;
        match &caller.infos[callee] {
            &Info::Kernel(kernel, item) => {
                let definition = (kernel.define)();
                if definition.item != item {
                    let name = definition.body.name;
                    return self.refuse(format!("this calls a function that is not marked `#[kernel]`, and hides the kernel `{name}`"));
                }
                self.call_defined(kernel, definition, args)
            }
            Info::Builtin(path, result) => self.builtin_function(path, args, result),
            _ => unreachable!("the macro records a callee here"),
        }
    }

    pub fn call_kernel(&mut self, kernel: Kernel, args: Vec<Val>) -> Lowered {
        self.call_defined(kernel, (kernel.define)(), args)
    }

    fn call_defined(&mut self, kernel: Kernel, definition: Definition, args: Vec<Val>) -> Lowered {
        if self.session.active.contains(&kernel.id) {
            let name = definition.body.name;
            return self.refuse(format!(
                "`{name}` is recursive, which a kernel cannot be: write it as a loop"
            ));
        }
        self.session.active.push(kernel.id);
        let definition = Rc::new(definition);
        let leaves = args
            .iter()
            .map(Val::small_leaves)
            .collect::<Option<Vec<_>>>()
            .filter(|_| !definition.body.tracks_caller);
        let outlined =
            leaves.as_ref().map(|_| self.outlined(kernel, &definition, &args)).transpose();
        let value = outlined.and_then(|outlined| match (outlined.flatten(), leaves) {
            (Some(outlined), Some(leaves)) => self.call_outlined(&outlined, &leaves.concat()),
            _ => self.expand(definition, args),
        });
        self.session.active.pop();
        value
    }

    /// Binds the parameters, and lowers the body, of the current activation.
    pub fn function_body(&mut self, args: Vec<Val>) -> Lowered {
        let body = self.activation.definition.body;
        self.labelled(FUNCTION, |this| {
            body.params
                .iter()
                .zip(args)
                .try_for_each(|(pattern, arg)| this.bind_value(pattern, arg))?;
            this.expr(body.value)
        })
    }

    fn expand(&mut self, definition: Rc<Definition>, args: Vec<Val>) -> Lowered {
        let call = self.builder.loc.clone();
        let callee = Activation::new(definition, self.activation.fast_math, Some(call.clone()));
        self.builder.loc = callee.declaration();
        let caller = std::mem::replace(&mut self.activation, callee);
        let value = self.function_body(args);
        (self.activation, self.builder.loc) = (caller, call);
        value
    }

    fn outlined(
        &mut self,
        kernel: Kernel,
        definition: &Rc<Definition>,
        args: &[Val],
    ) -> Lowered<Option<Rc<Outlined>>> {
        let key = (kernel.id, self.activation.fast_math);
        if let Some(known) = self.session.outlined.get(&key) {
            return Ok(known.clone());
        }
        let mut callee =
            Lowerer::new(self.session, Activation::new(definition.clone(), key.1, None));
        let params = args.iter().map(|arg| {
            let types = self.builder.values.types(&arg.leaves().expect("scalars"));
            arg.with_leaves(&mut types.into_iter().map(|ty| callee.builder.param(ty)))
        });
        let params = params.collect();
        let result = reached(callee.function_body(params)).map_err(|mut stop| {
            if let Stop::Refused(fault) = &mut stop {
                fault.location =
                    fault.location.as_ref().map(|location| location.called_from(&self.builder.loc));
            }
            stop
        })?;
        let leaves = result.as_ref().map_or(Some(Vec::new()), Val::small_leaves);
        let outlined = leaves.map(|leaves| {
            Rc::new(Outlined { function: Shared::new(callee.builder.finish(&leaves)), result })
        });
        self.session.outlined.insert(key, outlined.clone());
        Ok(outlined)
    }

    fn call_outlined(&mut self, callee: &Outlined, args: &[Value]) -> Lowered {
        let types = callee.function.values.types(&callee.function.body.yields);
        let results = self.builder.emit(Op::Call(callee.function.clone()), args, &types);
        callee
            .result
            .as_ref()
            .map(|shape| shape.with_leaves(&mut results.into_iter()))
            .ok_or(Stop::Diverged)
    }
}
