//! Derivatives that a kernel takes itself, and `#[adjoint]`s in parallel loops.
//!
//! The callee is lowered where it is called, so that it can take closures and references. But it stands in a region of
//! its own, whose parameters are what it is differentiated with respect to. That region becomes a function, the library
//! differentiates it, and the derivative takes the region's place.

mod adjoints;
mod floats;
mod operands;
mod short_forms;

use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, PoisonError};

use forall_ir::{
    Builder, Function, Identity, InnerDerivative, InnerKind, Inst, Op, Region, Rewriter, Setting,
    Value,
};
use forall_tree::Expr;

pub use short_forms::ShortForm;

use crate::Direction;
use crate::lowerer::{Lowered, Lowerer, Stop, reached};
use crate::rules::{filled, leaves_of};
use crate::val::{Kind, Place, Val};
use operands::Operands;

/// The code grows several times over with each.
const HIGHEST_ORDER: usize = 4;

/// An argument, and the reference to its shadow if it has one.
type Argument = (Val, Option<Val>);

fn interned(directions: Vec<Direction>) -> &'static [Direction] {
    static KNOWN: LazyLock<Mutex<HashSet<&'static [Direction]>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.get(&directions[..]).copied().unwrap_or_else(|| {
        let new = &*directions.leak();
        known.insert(new);
        new
    })
}

impl Lowerer<'_, '_> {
    pub fn derivative_expr(
        &mut self,
        name: &str,
        callee: &'static Expr,
        args: &'static [(Expr, Option<Expr>)],
    ) -> Lowered {
        let kind = match name {
            "grad" => InnerKind::Grad,
            "jvp" => InnerKind::Jvp,
            _ => InnerKind::Hvp,
        };
        let callee = self.expr(callee)?;
        let args = args.iter().map(|(primal, shadow)| {
            Ok((self.expr(primal)?, shadow.as_ref().map(|shadow| self.expr(shadow)).transpose()?))
        });
        let args = args.collect::<Lowered<Vec<Argument>>>()?;
        self.derivative(kind, &callee, &args)
    }

    /// Does what the method of `Diff` does, to the shadows too.
    fn derivative(&mut self, kind: InnerKind, callee: &Val, args: &[Argument]) -> Lowered {
        self.needs_its_caller = true;
        if self.is_parallel() {
            return self.derivative_in(Setting::Iteration, kind, callee, args);
        }
        let lessons = &self.session.lessons;
        let has_no_tape = lessons.untaped_derivatives.contains(&self.position())
            && self.session.directions.contains(&Direction::Reverse);
        let setting = if has_no_tape { Setting::HostWithoutTape } else { Setting::Host };
        self.derivative_in(setting, kind, callee, args)
    }

    fn derivative_in(
        &mut self,
        setting: Setting,
        kind: InnerKind,
        callee: &Val,
        args: &[Argument],
    ) -> Lowered {
        if args.iter().any(|(primal, shadow)| shadow.is_some() && primal.has_halves()) {
            return self.refuse("inside a kernel, a derivative cannot be taken with respect to an `f16` or a `bf16`: convert it to `f32` first");
        }
        let mut operands = Operands::new(self, setting, kind, args)?;
        let params = self.builder.open(&self.builder.values.types(&operands.inputs));
        let mut call = |this: &mut Self| {
            let args = operands.inner_arguments(this, &params)?;
            let result = this.under_derivative(kind, |this| reached(this.call(callee, args)))?;
            let result = result.ok_or_else(|| {
                this.refusal("this function has no derivative here: it always panics, or calls the kernel around it")
            })?;
            let result = this.returnable(result, setting)?;
            Ok::<_, Stop>((result, operands.finals(this)?))
        };
        let (result, finals) =
            if setting == Setting::Host { call(self) } else { self.as_iteration(call) }?;
        let region = self.builder.close(&[leaves_of([&result]), finals].concat());
        let (function, values) = self.extracted(region, &operands.inputs)?;

        let outer = self.session.directions;
        let request = InnerDerivative {
            function: &function,
            wrt: &operands.wrt,
            kind,
            outputs: &[&operands.changed[..], &operands.scalar_shadows].concat(),
            changed: operands.changed.len(),
            setting,
            is_differentiated: !outer.is_empty(),
        };
        let made = (self.session.library.differentiate)(&request)
            .map_err(|fault| Stop::Refused(fault.into()))?;
        if outer.contains(&Direction::Reverse)
            && made.body.any(&|inst| matches!(inst.op, Op::Push(_) | Op::Note(_)))
        {
            self.session.lessons.untaped_derivatives.insert(self.position());
            return self.refuse("this derivative must do without the tape");
        }
        let renamed = made.body.params.iter().copied().zip(values).collect();
        let results =
            self.rewriting(&made, renamed, |rewriter| rewriter.contents(&made.body, &mut Identity));
        let mut results = results.into_iter();
        let value = match (kind, filled(&result, &mut results)) {
            (InnerKind::Grad, value) => value,
            (_, value) => Val::pair(value, filled(&result, &mut results)),
        };
        operands.hand_back(self, request.outputs.iter().copied().zip(results).collect())?;
        Ok(value)
    }

    fn under_derivative<T>(
        &mut self,
        kind: InnerKind,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let outer = (self.session.directions, self.session.order);
        let order = if outer.0.is_empty() { 0 } else { outer.1 }
            + if kind == InnerKind::Hvp { 2 } else { 1 };
        if order > HIGHEST_ORDER {
            return self.refuse(format!(
                "a kernel cannot take derivatives of an order above {HIGHEST_ORDER}"
            ));
        }
        // A gradient breaks its ties by forward mode.
        let own: &[Direction] = match kind {
            InnerKind::Jvp => &[Direction::Forward],
            InnerKind::Grad | InnerKind::Hvp => &[Direction::Reverse, Direction::Forward],
        };
        (self.session.directions, self.session.order) = (interned([own, outer.0].concat()), order);
        let lowered = lower(self);
        (self.session.directions, self.session.order) = outer;
        lowered
    }

    /// The same value, in a form that an IR function can return.
    fn returnable(&mut self, value: Val, setting: Setting) -> Lowered {
        Ok(match value {
            _ if value.has_halves() => return self.refuse("a derivative cannot have an `f16` or a `bf16` in its result"),
            Val::Scalar(_) | Val::Absent => value,
            Val::Group(kind, parts) => {
                Val::Group(kind, parts.into_iter().map(|part| self.returnable(part, setting)).collect::<Lowered<_>>()?)
            }
            Val::Repeat(..) | Val::Stored(_) => {
                let list = Place::Value(value);
                let (_, len) = self.aggregate(&list).expect("a list");
                let items = (0..len).map(|number| self.read_part(&list, number)).collect::<Lowered<_>>()?;
                self.returnable(Val::Group(Kind::List, items), setting)?
            }
            Val::Array(ref handle) if setting == Setting::Host && handle.window.is_empty() => value,
            Val::Slice(vector) if setting == Setting::Host => {
                Val::Slice(self.differentiated_result(&vector, &vector.row.ty.as_local())?)
            }
            _ => return self.refuse("the result of this derivative must have a fixed size, and no references: write it to a `&mut` slice"),
        })
    }

    /// Makes a function of a region that would be given `inputs`. Its further parameters are what the region takes from
    /// around it. Also returns the values for all its parameters.
    fn extracted(&mut self, region: Region, inputs: &[Value]) -> Lowered<(Function, Vec<Value>)> {
        let holder = Inst {
            op: Op::If,
            args: [][..].into(),
            results: [][..].into(),
            regions: vec![region],
            loc: self.builder.loc.clone(),
        };
        let free = holder.free_values(&self.builder.values);
        if holder.any(&|inst| inst.op == Op::Set && free.contains(&inst.args[0])) {
            return self.refuse("a function that is differentiated inside a kernel cannot resize or replace an argument, or call the kernel around it");
        }
        let source = self.closed(Region::default());
        let mut rewriter = Rewriter::new(&source, Builder::for_source(holder.loc.clone()));
        let (region, mut values) = (&holder.regions[0], inputs.to_vec());
        for &param in &region.params {
            let new = rewriter.builder.param(source.values.ty(param).clone());
            rewriter.bind(&[param], &[new]);
        }
        for old in free {
            let is_variable = source.values.ty(old).content().is_some();
            let value = if is_variable { self.builder.get(old) } else { old };
            let param = rewriter.builder.param(self.builder.values.ty(value).clone());
            let new = if is_variable { rewriter.builder.variable_of(param) } else { param };
            rewriter.bind(&[old], &[new]);
            values.push(value);
        }
        let results = rewriter.contents(region, &mut Identity);
        Ok((rewriter.builder.finish(&results), values))
    }
}
