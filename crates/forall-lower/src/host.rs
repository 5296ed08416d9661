//! What the host computes for a kernel: messages, and host functions.

use forall_ir::{Constant, HostFunction, Message, Op, Shared, Value};

use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::panics::quietly;
use crate::records::parts_of;
use crate::val::Val;
use crate::{Info, Literal, PlainSignature, SMALL_AGGREGATE, Ty};
use forall_tree::{Expr, InfoId};

impl Lowerer<'_, '_> {
    /// The scalars that the host rebuilds these values from.
    pub fn host_arguments(&mut self, values: Vec<Val>, user: &str) -> Lowered<Vec<Value>> {
        let mut scalars = Vec::new();
        for value in values {
            let value = self.dereferenced(value)?;
            let is_large = |part: &Val| {
                matches!(part, Val::Group(crate::val::Kind::List, _))
                    && part.small_leaves().is_none()
                    && !part.any(&|part| matches!(part, Val::Group(crate::val::Kind::Text, _)))
            };
            let Some(leaves) = value.leaves().filter(|_| !value.any(&is_large)) else {
                return self.refuse(format!(
                    "{user} can take only values without slices, `Array`s or references inside, and fixed-size arrays of up to {SMALL_AGGREGATE} numbers"
                ));
            };
            scalars.extend(leaves);
        }
        Ok(scalars)
    }

    pub fn message(
        &mut self,
        template: &'static str,
        format: InfoId,
        args: &'static [Expr],
    ) -> Lowered<(Shared<Message>, Vec<Value>)> {
        let shown = self
            .exprs(args)
            .and_then(|values| self.host_arguments(values, "a message in a kernel"))?;
        let &Info::Format(render) = self.info(format) else {
            unreachable!("the macro records a format here");
        };
        Ok((Message::new(template, render), shown))
    }

    pub fn panic(
        &mut self,
        template: &'static str,
        format: InfoId,
        args: &'static [Expr],
    ) -> Lowered {
        let (message, shown) = self.message(template, format, args)?;
        self.fail(message, &shown)
    }

    pub fn fail<T>(&mut self, message: Shared<Message>, shown: &[Value]) -> Lowered<T> {
        let never = self.builder.constant(false);
        self.builder.check(never, message, shown);
        Err(Stop::Diverged)
    }

    pub fn host_call(&mut self, [pure, plain]: [InfoId; 2], args: &'static [Expr]) -> Lowered {
        let definition = self.activation.definition.clone();
        if let Info::Function { plain: Some(plain), .. } = definition.infos[plain]
            && (matches!(definition.infos[pure], Info::None) || takes_memory(&(plain.signature)()))
        {
            let args = self.exprs(args)?;
            return self.plain_call(&definition.body.name, plain, args);
        }
        let &Info::Host { run, ref result } = &definition.infos[pure] else {
            return self.refuse("a host function takes and returns `Value`s, whose slices and vectors have plain elements");
        };
        let args = self.exprs(args)?;
        let has_halves = || result.has_halves() || args.iter().any(Val::has_halves);
        self.refuse_hidden_halves(&definition.body.name, has_halves)?;
        let args = self.host_arguments(args, "a host function")?;
        if result.has_containers() || result.any(&|ty| matches!(ty, Ty::Ref { .. })) {
            return self
                .refuse("a host function cannot return a reference or nested vectors to a kernel");
        }
        let ty = result.clone();
        let run = move |args: &[Constant]| {
            let mut scalars = Vec::new();
            flatten(&ty, Some(&quietly(|| run(args))?), &mut |scalar| scalars.push(scalar));
            Ok(scalars)
        };
        let mut types = Vec::new();
        flatten(result, None, &mut |zero| types.push(zero.scalar().into()));
        let function = HostFunction { name: &definition.body.name, run: Box::new(run) };
        let results = self.builder.emit(Op::Foreign(Shared::new(function)), &args, &types);
        Ok(assemble(result, &mut results.into_iter()))
    }
}

/// Whether a function has more to do with than scalars, so that it cannot be folded or run ahead of a loop.
fn takes_memory(PlainSignature { params, result, .. }: &PlainSignature) -> bool {
    let is_memory = |ty: &Ty| match ty {
        Ty::List(..) => ty.is_large(),
        _ => matches!(ty, Ty::Slice(_) | Ty::Hosted(..)),
    };
    result.has_containers() || params.iter().any(|ty| ty.has_containers() || ty.any(&is_memory))
}

/// The scalars of a value, or zeros for none.
pub fn flatten(ty: &Ty, literal: Option<&Literal>, scalars: &mut dyn FnMut(Constant)) {
    let parts = || parts_of(ty).expect("an aggregate").1.into_iter().enumerate();
    match (ty, literal) {
        (_, Some(Literal::Scalar(constant))) => scalars(*constant),
        (_, Some(Literal::Packed(ty, table))) => {
            flatten(ty, Some(&Literal::unpack(ty, table.bytes())), scalars)
        }
        (Ty::Array { .. } | Ty::Vector(_), _)
        | (_, Some(Literal::Array { .. } | Literal::Address(_))) => {}
        (Ty::Ref { target, .. }, _) => flatten(target, literal, scalars),
        (&Ty::Scalar(scalar), _) => scalars(Constant::of(scalar, 0)),
        (_, Some(Literal::Variant(number, fields))) => {
            let [variant, payload] = [
                Literal::Scalar(Constant::of(forall_ir::Scalar::U32, *number as i128)),
                Literal::Parts(fields.clone()),
            ];
            parts().for_each(|(k, ty)| {
                flatten(
                    ty,
                    (k == 0).then_some(&variant).or((k == 1 + number).then_some(&payload)),
                    scalars,
                )
            });
        }
        (_, Some(Literal::Parts(literals))) => {
            parts().for_each(|(k, ty)| flatten(ty, Some(&literals[k]), scalars))
        }
        (_, None) => parts().for_each(|(_, ty)| flatten(ty, None, scalars)),
    }
}

/// A shared reference points to a copy, since nothing can change the original while it lives.
pub fn assemble(ty: &Ty, scalars: &mut impl Iterator<Item = Value>) -> Val {
    match parts_of(ty) {
        _ if let Ty::Ref { target, .. } = ty => assemble(target, scalars).borrowed(),
        Some((kind, parts)) => {
            Val::Group(kind, parts.into_iter().map(|part| assemble(part, scalars)).collect())
        }
        None => Val::Scalar(scalars.next().expect("a result for each scalar")),
    }
}
