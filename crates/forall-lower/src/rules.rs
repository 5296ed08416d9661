//! Calls of functions that have a derivative rule, in a kernel that will be differentiated.

use std::any::TypeId;
use std::rc::Rc;

use forall_ir::{DerivativeOp, Function, Op, OpaqueCall, Shared, Value};

use crate::lowerer::{Activation, Lowered, Lowerer, Stop, reached};
use crate::val::{Place, Val};
use crate::{Definition, Direction, Kernel, Overlay, Plain, Role};

/// A function that has a rule.
pub enum Ruled<'n> {
    Marked(Kernel, Rc<Definition>),
    Plain(&'n str, Plain),
}

impl Ruled<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Marked(_, definition) => &definition.body.name,
            Self::Plain(name, _) => name,
        }
    }
}

/// An argument, with nothing in it that only the caller can see.
struct Passed {
    value: Val,
    /// Where it goes after the call, if it is behind a `&mut` and not in memory.
    back: Option<Place>,
}

pub fn leaves_of<'v>(values: impl IntoIterator<Item = &'v Val>) -> Vec<Value> {
    let mut leaves = Vec::new();
    for value in values {
        value.map(&mut |leaf| {
            leaves.push(leaf);
            leaf
        });
    }
    leaves
}

pub fn filled(shape: &Val, leaves: &mut impl Iterator<Item = Value>) -> Val {
    shape.map(&mut |_| leaves.next().expect("one for each leaf"))
}

fn is_in_memory(place: &Place) -> bool {
    matches!(place, Place::Memory(_) | Place::Value(Val::Slice(_)))
}

/// Whether an IR function can take or return it, leaf by leaf.
fn is_portable(value: &Val) -> bool {
    !value.any(&|part| {
        !matches!(part, Val::Scalar(_) | Val::Array(_) | Val::Slice(_) | Val::Group(..))
    })
}

impl Lowerer<'_, '_> {
    /// The rule that the first derivative to come takes. Each mode prefers its own kind.
    pub fn rule(&self, kernel: Kernel, definition: &Definition) -> Lowered<Option<(Role, Kernel)>> {
        self.rule_among(&|| self.attached(kernel, definition), &definition.body.name)
    }

    fn rule_among(
        &self,
        attached: &dyn Fn() -> Vec<Overlay>,
        name: &str,
    ) -> Lowered<Option<(Role, Kernel)>> {
        let roles: &[Role] = match self.session.directions.first() {
            None => &[],
            Some(Direction::Forward) => &[Role::Derivative, Role::Adjoint],
            Some(Direction::Reverse) => &[Role::Adjoint, Role::Derivative],
        };
        for &role in roles {
            let mut all = attached();
            all.retain(|rule| rule.role == role);
            if let Some(rule) = self.only_one(all, name, "rules")? {
                return Ok(Some((role, rule.kernel)));
            }
        }
        Ok(None)
    }

    /// The rule of a function that is not marked, by the type of its item.
    pub fn rule_of_item(&self, item: TypeId, name: &str) -> Lowered<Option<(Role, Kernel)>> {
        self.rule_among(&|| (self.session.library.overlays)(item), name)
    }

    /// A plain call of the function whose item has this type.
    pub fn call_unmarked(
        &mut self,
        name: &str,
        item: TypeId,
        plain: Plain,
        args: Vec<Val>,
    ) -> Lowered {
        match self.rule_of_item(item, name)? {
            Some(rule) => self.call_with_rule(&Ruled::Plain(name, plain), rule, args),
            None => self.plain_call(name, plain, args),
        }
    }

    pub fn call_with_rule(
        &mut self,
        function: &Ruled,
        (role, rule): (Role, Kernel),
        args: Vec<Val>,
    ) -> Lowered {
        let takes_halves = args.iter().any(Val::has_halves);
        // In the rule, there is one derivative less to come. But forward mode transposes an adjoint,
        // which is to differentiate it in reverse.
        let directions = self.session.directions;
        self.session.directions = match (role, directions) {
            (Role::Adjoint, [Direction::Forward]) => &[Direction::Reverse],
            _ => &directions[1..],
        };
        let value = match role {
            Role::Adjoint if self.is_parallel() => {
                self.call_with_adjoint_in_iteration(function, rule, args)
            }
            Role::Adjoint => self.call_opaque(function, rule, args),
            _ => self.call_with_derivative(function, rule, args),
        };
        self.session.directions = directions;
        let gives_halves = || value.as_ref().is_ok_and(Val::has_halves);
        self.refuse_hidden_halves(function.name(), || takes_halves || gives_halves()).and(value)
    }

    /// Makes an IR function with parameters like `params`. `build` gets them, and gives the results.
    pub fn separate<T>(
        &mut self,
        definition: &Rc<Definition>,
        params: &[Value],
        build: impl FnOnce(&mut Lowerer, Vec<Value>) -> Lowered<(Vec<Value>, T)>,
    ) -> Lowered<(Shared<Function>, T)> {
        let mut callee = Lowerer::new(
            self.session,
            Activation::new(definition.clone(), self.activation.fast_math, None),
        );
        let params = self
            .builder
            .values
            .types(params)
            .into_iter()
            .map(|ty| callee.builder.param(ty))
            .collect();
        match reached(build(&mut callee, params))
            .map_err(|stop| stop.called_from(&self.builder.loc))?
        {
            Some((results, more)) => {
                let function = callee.builder.finish(&results);
                let deepest = callee.deepest;
                self.count(0, deepest)?;
                Ok((Shared::new(function), more))
            }
            None => self.refuse(format!(
                "`{}` never returns, so it cannot have or be a rule",
                definition.body.name
            )),
        }
    }

    /// As `separate`, for a rule, which may call the function that it is for.
    fn rule_function(
        &mut self,
        rule: Kernel,
        params: &[Value],
        build: impl FnOnce(&mut Lowerer, Vec<Value>) -> Lowered<Vec<Value>>,
    ) -> Lowered<Shared<Function>> {
        let active = std::mem::take(&mut self.session.active);
        let made = self.separate(&Rc::new((rule.define)()), params, |callee, params| {
            Ok((build(callee, params)?, ()))
        });
        self.session.active = active;
        Ok(made?.0)
    }

    /// `None` if an IR function cannot take it.
    fn passed(&mut self, value: Val) -> Lowered<Option<Passed>> {
        let Val::Ref { place, mutable } = value else {
            return Ok(is_portable(&value).then_some(Passed { value, back: None }));
        };
        let place = self.resolved(*place)?;
        if is_in_memory(&place) {
            return Ok(Some(Passed { value: Val::reference(place, mutable), back: None }));
        }
        let target = self.read(&place)?;
        let is_portable = is_portable(&target);
        let back = (mutable && !matches!(target, Val::Slice(_))).then_some(place);
        Ok(is_portable
            .then(|| Passed { value: Val::reference(Place::Value(target), mutable), back }))
    }

    /// No derivative looks into the function itself.
    pub fn call_without_rule(&mut self, function: &Ruled, args: Vec<Val>) -> Lowered {
        let later = std::mem::take(&mut self.session.directions);
        let value = match *function {
            Ruled::Marked(kernel, ref definition) => self.call_replaced(kernel, definition, args),
            Ruled::Plain(name, plain) => self.plain_call(name, plain, args),
        };
        self.session.directions = later;
        value
    }

    fn call_with_derivative(&mut self, function: &Ruled, rule: Kernel, args: Vec<Val>) -> Lowered {
        let name = function.name();
        let not_scalar = |this: &Self| {
            this.refusal(format!("`{name}` has a `#[derivative]`, so it must take and return numbers, or small structs of them: a function over arrays can have an `#[adjoint]`"))
        };
        let mut shapes = Vec::new();
        for arg in &args {
            let target = self.dereferenced(arg.clone())?;
            target.leaves().ok_or_else(|| not_scalar(self))?;
            shapes.push(if let Val::Ref { .. } = arg { target.borrowed() } else { target });
        }
        let value = self.call_without_rule(function, args)?;
        let arguments = leaves_of(&shapes);
        let values = value.leaves().ok_or_else(|| not_scalar(self))?;
        let function =
            self.rule_function(rule, &[&arguments[..], &arguments].concat(), |callee, params| {
                let mut params = params.into_iter();
                let args =
                    shapes.iter().chain(&shapes).map(|shape| filled(shape, &mut params)).collect();
                callee.own_body(rule, args)?.leaves().ok_or(Stop::Diverged)
            })?;
        let types = self.builder.values.types(&values);
        let results = self.builder.emit(
            Op::Derivative(DerivativeOp::Rule(function)),
            &[arguments, values].concat(),
            &types,
        );
        Ok(filled(&value, &mut results.into_iter()))
    }

    fn call_opaque(&mut self, function: &Ruled, rule: Kernel, args: Vec<Val>) -> Lowered {
        self.needs_its_caller = true;
        let message = format!(
            "`{}` has an `#[adjoint]`, so its arguments and its result cannot hold references or the kernel's own closures, or large fixed-size arrays by value",
            function.name()
        );
        let definition = &match function {
            Ruled::Marked(_, definition) => definition.clone(),
            Ruled::Plain(..) => self.activation.definition.clone(),
        };
        let args = args
            .into_iter()
            .map(|arg| self.passed(arg)?.ok_or_else(|| self.refusal(&message)))
            .collect::<Lowered<Vec<Passed>>>()?;
        let operands = leaves_of(args.iter().map(|arg| &arg.value));
        // No derivative looks into the function itself.
        let later = std::mem::take(&mut self.session.directions);
        // The results are the function's own, then what it leaves behind each `&mut`.
        let made = self.separate(definition, &operands, |callee, params| {
            let mut params = params.into_iter();
            let own = args
                .iter()
                .map(|arg| callee.received(arg, filled(&arg.value, &mut params)))
                .collect::<Lowered<Vec<Val>>>()?;
            let result = match *function {
                Ruled::Marked(kernel, _) => callee.own_body(kernel, own.clone()),
                Ruled::Plain(name, plain) => callee.plain_call(name, plain, own.clone()),
            }?;
            if !is_portable(&result) {
                return callee.refuse(&message);
            }
            let mut outputs = vec![result.clone()];
            for (value, _) in own.into_iter().zip(&args).filter(|(_, arg)| arg.back.is_some()) {
                outputs.push(callee.dereferenced(value)?);
            }
            let new = |leaf: Value| match callee.builder.values.ty(leaf).clone() {
                ty if ty.array().is_some() => callee.builder.value(Op::Duplicate, &[leaf], ty),
                _ => leaf,
            };
            Ok((leaves_of(&outputs).into_iter().map(new).collect(), result))
        });
        self.session.directions = later;
        let (primal, result) = made?;
        let types = primal.values.types(&primal.body.yields);
        let stand_ins: Vec<Value> = types.iter().map(|ty| self.builder.zero(ty)).collect();
        let params = [&operands[..], &stand_ins, &operands, &stand_ins].concat();
        let adjoint = self.rule_function(rule, &params, |callee, params| {
            callee.adjoint_body(rule, &args, &result, &params, operands.len())
        })?;

        let mut writes = Vec::new();
        for arg in &args {
            let is_shared = matches!(arg.value, Val::Ref { mutable: false, .. });
            writes.extend(
                leaves_of([&arg.value])
                    .into_iter()
                    .map(|leaf| !is_shared && self.builder.values.ty(leaf).array().is_some()),
            );
        }
        let call = DerivativeOp::Opaque(Shared::new(OpaqueCall { primal, adjoint, writes }));
        let mut results = self.builder.emit(Op::Derivative(call), &operands, &types).into_iter();
        let result = filled(&result, &mut results);
        for arg in &args {
            if let Some(back) = &arg.back {
                let value = self.dereferenced(filled(&arg.value, &mut results))?;
                self.write(back, value)?;
            }
        }
        Ok(result)
    }

    /// Gives the target of a `&mut` a place of its own.
    fn received(&mut self, arg: &Passed, value: Val) -> Lowered {
        if arg.back.is_some() { self.borrowed_mutably(value) } else { Ok(value) }
    }

    fn borrowed_mutably(&mut self, value: Val) -> Lowered {
        let place = self.autoderef(Place::Value(value))?;
        if is_in_memory(&place) {
            return Ok(Val::reference(place, true));
        }
        let target = self.read(&place)?;
        Ok(Val::reference(self.variable("an argument", target)?, true))
    }

    /// Calls `rule(arguments.., shadows.., (result, seed))`, as `OpaqueCall::adjoint` says.
    fn adjoint_body(
        &mut self,
        rule: Kernel,
        args: &[Passed],
        result: &Val,
        params: &[Value],
        operands: usize,
    ) -> Lowered<Vec<Value>> {
        let (primals, shadows) = params.split_at(params.len() / 2);
        let [(arguments, result), (shadows, seed)] = [primals, shadows].map(|half| {
            let [mut before, mut after] =
                [&half[..operands], &half[operands..]].map(|part| part.iter().copied());
            let result = filled(result, &mut after);
            let each = args.iter().map(|arg| {
                let given = filled(&arg.value, &mut before);
                if arg.back.is_some() { filled(&arg.value, &mut after) } else { given }
            });
            (each.collect::<Vec<Val>>(), result)
        });
        let mut all = args
            .iter()
            .zip(arguments)
            .map(|(arg, value)| self.received(arg, value))
            .collect::<Lowered<Vec<Val>>>()?;
        let lent = shadows
            .iter()
            .map(|shadow| self.borrowed_mutably(shadow.clone()))
            .collect::<Lowered<Vec<Val>>>()?;
        all.extend(lent.clone());
        all.push(Val::pair(result, seed));
        self.own_body(rule, all)?;
        let mut finals = Vec::new();
        for (given, lent) in shadows.into_iter().zip(lent) {
            let stays = matches!(&given, Val::Ref { place, .. } if is_in_memory(place));
            finals.push(if stays { given } else { self.dereferenced(lent)? });
        }
        Ok(leaves_of(&finals))
    }
}
