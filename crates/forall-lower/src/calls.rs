//! Calls of kernels, functions and closures.
//!
//! A function from scalars to scalars becomes an IR function, once. The IR has no references, so
//! any other is expanded where it is called.

use std::rc::Rc;

use forall_ir::{Function, Loc, Op, Shared, Type, Value};

use crate::builtins::without_generics;
use crate::limits::Depth;
use crate::lowerer::{Activation, Lowered, Lowerer, Stop, reached};
use crate::rules::Ruled;
use crate::val::{Opaque, Place, Val};
use crate::{Definition, Info, Kernel, Overlay, Role};
use forall_tree::{Callee, Closure, Expr, FUNCTION, Pattern};

pub struct Outlined {
    function: Shared<Function>,
    /// A value of the result's shape. `None` if it never returns.
    result: Option<Val>,
    expressions: usize,
    deepest: Depth,
}

pub enum Callable {
    /// With the function in whose infos it stands.
    Function(Rc<Definition>, Callee),
    /// With the call that made it, and the locals of that call.
    Closure(&'static Closure, Activation),
    /// One that a built-in hands to a kernel of the library, with the call of that built-in.
    Native(Box<Native>, Activation, Loc),
}

type Native = dyn Fn(&mut Lowerer, Vec<Val>) -> Lowered;

impl Lowerer<'_, '_> {
    pub fn function(&self, callee: Callee) -> Val {
        Val::Callable(Opaque(Rc::new(Callable::Function(
            self.activation.definition.clone(),
            callee,
        ))))
    }

    pub fn closure(&mut self, closure: &'static Closure) -> Lowered {
        let mut maker = self.activation.restarted();
        for &local in &closure.moved {
            if let Some(place) = &mut maker.locals[local] {
                *place = Place::Value(self.read(place)?);
            }
        }
        Ok(Val::Callable(Opaque(Rc::new(Callable::Closure(closure, maker)))))
    }

    pub fn native(&self, lower: impl Fn(&mut Lowerer, Vec<Val>) -> Lowered + 'static) -> Val {
        let callable = Callable::Native(
            Box::new(lower),
            self.activation.restarted(),
            self.builder.loc.clone(),
        );
        Val::Callable(Opaque(Rc::new(callable)))
    }

    pub fn call_expr(&mut self, callee: &'static Expr, args: &'static [Expr]) -> Lowered {
        let callee = self.expr(callee)?;
        let args = self.exprs(args)?;
        self.call(&callee, args)
    }

    pub fn call(&mut self, callee: &Val, args: Vec<Val>) -> Lowered {
        let callable = match self.dereferenced(callee.clone())? {
            Val::Callable(Opaque(callable)) => callable,
            callee => return self.call_hosted(callee, args),
        };
        match &*callable {
            Callable::Closure(closure, maker) => {
                self.expand(maker.restarted(), &closure.params, &closure.body, args)
            }
            Callable::Native(lower, maker, loc) => {
                let call = std::mem::replace(&mut self.builder.loc, loc.clone());
                let caller = std::mem::replace(&mut self.activation, maker.restarted());
                let value = self.labelled(FUNCTION, |this| lower(this, args));
                (self.activation, self.builder.loc) = (caller, call);
                value
            }
            Callable::Function(caller, callee) => {
                let Info::Function { item, path, kernel, mirror, plain } =
                    caller.infos[callee.info]
                else {
                    unreachable!("the macro records a function here");
                };
                // The kernel that goes by the name may be hidden by another function.
                let defined = kernel.map(|kernel| (kernel, (kernel.define)()));
                if let Some((kernel, definition)) =
                    defined.filter(|(_, definition)| definition.item == item)
                {
                    return self.call_attached(kernel, definition, args);
                }
                let detail = callee.detail.map_or(&Info::None, |id| &caller.infos[id]);
                if let Info::ShortForm(owner, result) = detail
                    && let Some(value) = self.short_form_call(path, *owner, &args, result)?
                {
                    return Ok(value);
                }
                if let Some(value) = self.builtin_function(path, args.clone(), detail)? {
                    return Ok(value);
                }
                if let Some(value) = self.mirrored_path((item, path), mirror, &args, plain)? {
                    return Ok(value);
                }
                let plain = plain.ok_or_else(|| {
                    self.refusal(format!(
                        "a kernel cannot call `{path}`: it is no built-in and is not marked `#[kernel]`, \
                         and it takes or returns something that is not known to be a `Value`, nested vectors, or another collection"
                    ))
                })?;
                let name =
                    if path.starts_with('<') { path.to_owned() } else { without_generics(path) };
                self.call_unmarked(&name, item, plain, args)
            }
        }
    }

    /// The overlays and rules of a kernel.
    pub fn attached(&self, kernel: Kernel, definition: &Definition) -> Vec<Overlay> {
        let registered = self.session.library.overlays;
        [definition.overlays.clone(), registered(kernel.id), registered(definition.item)].concat()
    }

    /// `what` names them in the refusal of two.
    pub fn only_one(
        &self,
        mut all: Vec<Overlay>,
        target: &str,
        what: &str,
    ) -> Lowered<Option<Overlay>> {
        if let [first, second, ..] = all[..] {
            let mut both = [first, second].map(|overlay| (overlay.kernel.define)());
            both.sort_by_key(|each| (each.file, each.body.line));
            let [a, b] = both
                .map(|each| format!("`{}` at {}:{}", each.body.name, each.file, each.body.line));
            return self.refuse(format!("`{target}` has two {what}: {a} and {b}"));
        }
        Ok(all.pop())
    }

    /// The overlay that replaces a kernel on this device. Inside an overlay, the name means the original.
    pub fn overlay(&self, kernel: Kernel, definition: &Definition) -> Lowered<Option<Overlay>> {
        let mut all = self.attached(kernel, definition);
        all.retain(|overlay| {
            overlay.role == Role::Body
                && overlay.on.is_none_or(|on| Some(on) == self.session.library.platform)
        });
        if all.iter().any(|overlay| self.session.active.contains(&overlay.kernel.id)) {
            return Ok(None);
        }
        let is_specific = all.iter().any(|overlay| overlay.on.is_some());
        all.retain(|overlay| overlay.on.is_some() == is_specific);
        self.only_one(all, &definition.body.name, "overlays for this device")
    }

    pub fn call_kernel(&mut self, kernel: Kernel, args: Vec<Val>) -> Lowered {
        self.call_attached(kernel, (kernel.define)(), args)
    }

    pub fn call_attached(
        &mut self,
        kernel: Kernel,
        definition: Definition,
        args: Vec<Val>,
    ) -> Lowered {
        match definition.body.is_associative {
            true => self.call_operator(kernel, Rc::new(definition), args),
            false => self.call_attached_as_is(kernel, Rc::new(definition), args),
        }
    }

    /// Takes no notice of `associative`.
    pub fn call_attached_as_is(
        &mut self,
        kernel: Kernel,
        definition: Rc<Definition>,
        args: Vec<Val>,
    ) -> Lowered {
        match self.rule(kernel, &definition)? {
            Some(rule) => self.call_with_rule(&Ruled::Marked(kernel, definition), rule, args),
            None => self.call_replaced(kernel, &definition, args),
        }
    }

    /// Calls a kernel or its overlay.
    pub fn call_replaced(
        &mut self,
        kernel: Kernel,
        definition: &Rc<Definition>,
        args: Vec<Val>,
    ) -> Lowered {
        let Some(overlay) = self.overlay(kernel, definition)? else {
            return self.call_defined(kernel, definition, args);
        };
        let Some(leaves) = scalar_arguments(&args).filter(|_| overlay.is_consistent) else {
            return self.call_kernel(overlay.kernel, args);
        };
        let is_constant = self.builder.value(Op::IsConstant, &leaves, Type::BOOL);
        self.choose(is_constant, |this, is_constant| match is_constant {
            true => this.call_defined(kernel, definition, args.clone()),
            false => this.call_kernel(overlay.kernel, args.clone()),
        })
    }

    fn call_defined(
        &mut self,
        kernel: Kernel,
        definition: &Rc<Definition>,
        args: Vec<Val>,
    ) -> Lowered {
        let body = definition.body;
        let call = Some(self.builder.loc.clone());
        let mut callee = Activation::new(definition.clone(), self.activation.fast_math, call);
        if body.is_polymorphic {
            callee.number = self.number_for(&args)?;
            return self.expand(callee, &body.params, &body.value, args);
        }
        if self.session.lessons.recursive.contains(&kernel.id)
            || self.session.active.contains(&kernel.id)
        {
            return self.call_recursive(kernel, callee, args);
        }
        self.session.active.push(kernel.id);
        let leaves = scalar_arguments(&args).filter(|_| !body.tracks_caller);
        let outlined =
            leaves.as_ref().map(|_| self.outlined(kernel, definition, &args)).transpose();
        let value = outlined.and_then(|outlined| match (outlined.flatten(), leaves) {
            (Some(outlined), Some(leaves)) => self.call_outlined(&outlined, &leaves),
            _ => self.expand(callee, &body.params, &body.value, args),
        });
        self.session.active.pop();
        value
    }

    /// Binds the parameters, and lowers the body, of the current activation.
    pub fn function_body(
        &mut self,
        params: &'static [Pattern],
        body: &'static Expr,
        args: Vec<Val>,
    ) -> Lowered {
        self.labelled(FUNCTION, |this| {
            params.iter().zip(args).try_for_each(|(pattern, arg)| this.bind_value(pattern, arg))?;
            this.expr(body)
        })
    }

    pub fn expand(
        &mut self,
        callee: Activation,
        params: &'static [Pattern],
        body: &'static Expr,
        args: Vec<Val>,
    ) -> Lowered {
        let call = std::mem::replace(&mut self.builder.loc, callee.declaration());
        let caller = std::mem::replace(&mut self.activation, callee);
        let value = self.function_body(params, body, args);
        (self.activation, self.builder.loc) = (caller, call);
        value
    }

    fn outlined(
        &mut self,
        kernel: Kernel,
        definition: &Rc<Definition>,
        args: &[Val],
    ) -> Lowered<Option<Rc<Outlined>>> {
        let key =
            (kernel.id, self.activation.fast_math, self.session.directions, self.session.order);
        if let Some(known) = self.session.outlined.get(&key) {
            return Ok(known.clone());
        }
        let before = self.session.usage.expressions;
        let mut callee =
            Lowerer::new(self.session, Activation::new(definition.clone(), key.1, None));
        let params = args
            .iter()
            .map(|arg| {
                arg.map(&mut |leaf| callee.builder.param(self.builder.values.ty(leaf).clone()))
            })
            .collect();
        let result =
            reached(callee.function_body(&definition.body.params, &definition.body.value, params))
                .map_err(|stop| stop.called_from(&self.builder.loc))?;
        let leaves = result
            .as_ref()
            .map_or(Some(Vec::new()), Val::small_leaves)
            .filter(|_| !callee.needs_its_caller);
        // They count at each call.
        let expressions = std::mem::replace(&mut callee.session.usage.expressions, before) - before;
        let outlined = leaves.map(|leaves| {
            let function = Shared::new(callee.builder.finish(&leaves));
            Rc::new(Outlined { function, result, expressions, deepest: callee.deepest })
        });
        self.session.outlined.insert(key, outlined.clone());
        Ok(outlined)
    }

    fn call_outlined(&mut self, callee: &Outlined, args: &[Value]) -> Lowered {
        self.count(callee.expressions, callee.deepest)?;
        let types = callee.function.values.types(&callee.function.body.yields);
        let mut results =
            self.builder.emit(Op::Call(callee.function.clone()), args, &types).into_iter();
        callee
            .result
            .as_ref()
            .map(|shape| shape.map(&mut |_| results.next().expect("a result for each")))
            .ok_or(Stop::Diverged)
    }
}

fn scalar_arguments(args: &[Val]) -> Option<Vec<Value>> {
    Some(args.iter().map(Val::small_leaves).collect::<Option<Vec<_>>>()?.concat())
}
