//! What the caller has made and a kernel can only use: closures, functions and `Arc`s.

use forall_ir::PlainFunction;

use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Kind, Place, Val};
use crate::{Adt, Kernel, Plain};

#[derive(Clone, Copy)]
pub enum Hosted {
    /// A marked function.
    Function(Kernel),
    /// From `closure!`. Its part is its captures, and its kernel takes a reference to those first.
    Closure(Kernel),
    /// Any other function. Its part is a word by which the call finds it, and which it takes first.
    Plain {
        call: Plain,
        /// Whether it is an `FnMut`, whose calls must not overlap.
        is_exclusive: bool,
    },
    /// Only plain calls can use it. Its part is such a word too.
    Object,
}

impl Adt {
    pub fn is_hosted(&self) -> bool {
        self.impls.hosted.is_some()
    }
}

impl Lowerer<'_, '_> {
    /// What `place` holds, with its one part.
    pub fn hosted(&mut self, place: &Place) -> Lowered<Option<(Hosted, Val)>> {
        let Some((Kind::Struct(adt), _)) = self.aggregate(place) else {
            return Ok(None);
        };
        let Some(hosted) = adt.impls.hosted else {
            return Ok(None);
        };
        let Val::Group(_, mut parts) = self.read(place)? else {
            unreachable!("it is an aggregate");
        };
        Ok(Some((hosted(), parts.remove(0))))
    }

    pub fn behind_arc(&self) -> Stop {
        self.refusal("a kernel cannot look into an `Arc`: call its methods, hand it to a function that is not marked, or pass `&*arc` to the kernel")
    }

    pub fn call_hosted(&mut self, callee: Val, mut args: Vec<Val>) -> Lowered {
        match self.hosted(&Place::Value(callee))? {
            Some((Hosted::Function(kernel), _)) => self.call_kernel(kernel, args),
            Some((Hosted::Closure(kernel), captures)) => {
                args.insert(0, captures.borrowed());
                self.call_kernel(kernel, args)
            }
            Some((Hosted::Plain { call, is_exclusive }, word)) => {
                if is_exclusive {
                    self.require_serial()?;
                }
                args.insert(0, word);
                self.plain_call(PlainFunction::CLOSURE, call, args)
            }
            Some((Hosted::Object, _)) => self.refuse(
                "a kernel cannot call this: it is behind an `Arc`, or it takes or returns nested vectors. Pass a reference to it, or use `closure!`",
            ),
            None => self.refuse("a kernel can only call functions and closures"),
        }
    }
}
