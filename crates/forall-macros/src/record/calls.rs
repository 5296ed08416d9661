//! Calls of functions and methods, and closures.

use forall_tree::{Builtin, Callee, Closure, Expr as E};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Ident, PathArguments, parse_quote};

use super::expr::bare;
use super::operators::peeled;
use super::patterns::last_name;
use super::{Recorder, located};
use crate::methods::{method_sibling, path_sibling};

/// Free functions that are built in, unless a kernel has the name.
const FREE_BUILTINS: [&str; 6] = ["swap", "replace", "min", "max", "from_fn", "checkpointed"];
/// Paths through these lead to built-ins only. They cannot be probed: they are traits, or types
/// whose generic arguments only the call itself reveals.
const BUILTIN_OWNERS: [&str; 18] = [
    "Array",
    "Domain",
    "Option",
    "Result",
    "Clone",
    "Default",
    "From",
    "Into",
    "TryFrom",
    "Ord",
    "PartialOrd",
    "Iterator",
    "Float",
    "Zero",
    "One",
    "NumCast",
    "Exact",
    "Atomic",
];
/// Methods that return whatever type the context asks for.
const CONVERSIONS: [&str; 7] = ["exact", "into", "try_into", "sum", "product", "to_f32", "to_f64"];

fn is_one_of(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|known| name == known)
}

pub fn is_capitalized(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

/// The function and the argument of `forall(…)`.
pub fn forall_call(expr: &mut Expr) -> Option<(&mut Expr, &mut Expr)> {
    let Expr::Call(call) = bare(expr) else {
        return None;
    };
    let is_forall = matches!(bare(&mut call.func), Expr::Path(path) if last_name(&path.path) == "forall")
        && call.args.len() == 1;
    is_forall.then(|| (&mut *call.func, &mut call.args[0]))
}

/// Whether a path names something in a type or a trait, rather than in a module.
fn is_associated(path: &ExprPath) -> bool {
    let is_type = |name: &Ident| {
        let text = name.to_string();
        let is_number = text
            .strip_prefix(['i', 'u', 'f'])
            .is_some_and(|rest| rest == "size" || rest.parse::<u8>().is_ok());
        is_number || name == "bool" || is_capitalized(name)
    };
    path.qself.is_some()
        || path.path.segments.iter().nth_back(1).is_some_and(|owner| is_type(&owner.ident))
}

/// What a probe gives where no kernel has the name.
fn fallback(name: &Ident) -> TokenStream {
    let is_builtin = Builtin::named(&name.unraw().to_string()).is_some();
    quote!(::forall::__private::Fallback<#is_builtin>)
}

/// Calls `sibling` on a `&mut` of `subject`'s type. Lookup reaches the fallback only after the
/// type's own methods and those of its traits.
fn probe_sibling(
    subject: TokenStream,
    name: &Ident,
    sibling: &Ident,
    generics: impl quote::ToTokens,
    args: &[TokenStream],
) -> TokenStream {
    let (params, fallback) =
        (args.iter().map(|_| quote!(_: impl ::core::marker::Sized)), fallback(name));
    quote!({
        trait __Fallback {
            fn #sibling(&mut self, #(#params),*) -> #fallback { ::forall::__private::Fallback }
        }
        impl<T: ?::core::marker::Sized> __Fallback for &mut T {}
        #subject.probe().#sibling #generics(#(#args),*)
    })
}

/// Makes rustc refuse the call if an unmarked trait takes it from the built-in: see `forall`'s `guards`.
fn guard(name: &Ident, callee: &Ident, receiver: &Ident, args: &[Ident]) -> Option<TokenStream> {
    let owner =
        format_ident!("{}", format!("{:?}", Builtin::named(&name.unraw().to_string())?.owner()?));
    let params = args.iter().map(|_| quote!(_: impl ::core::marker::Sized));
    Some(quote_spanned!(Span::call_site().located_at(name.span())=>
        use ::forall::__private::guards as __guards;
        trait __Guard: ::core::marker::Sized {
            fn #name(self, #(#params),*) -> __guards::Reached { __guards::Reached }
        }
        impl<T: __guards::Guarded> __Guard for T {}
        __guards::require_builtin((&&__guards::call(__guards::#owner, #callee, #receiver)).lookup_start().#name(#(#args.get()),*));
    ))
}

impl Recorder {
    /// Errors about the callee point at its name.
    fn callee(
        &mut self,
        name: &Ident,
        info: impl FnOnce(&Ident) -> TokenStream,
        detail: Option<TokenStream>,
    ) -> (Ident, Callee) {
        let slot = self.slot(name.span());
        let (info, detail) = (self.info(info(&slot)), detail.map(|detail| self.info(detail)));
        (slot, Callee { info, detail })
    }

    /// A function by name, with the number of its arguments if it is called.
    pub(super) fn function(&mut self, expr: &mut Expr, path: &ExprPath, arity: Option<usize>) -> E {
        let (name, span) =
            (last_name(&path.path), Span::call_site().located_at(last_name(&path.path).span()));
        let (item, result, function) = (self.slot(span), self.slot(span), self.temporary());
        // Slots that are passed as arguments take on the types of the parameters, before any coercion.
        let params: Vec<Ident> = (0..arity.unwrap_or(1)).map(|_| self.temporary()).collect();
        let (link, slots) = match arity {
            Some(_) => (quote!(#result.put(#function(#(#params.get()),*))), quote!((#(#params,)*))),
            None => {
                (quote!(__forall::link(#function, #(#params)*, #result)), quote!(#(#params)*.get()))
            }
        };

        let mut renamed = path.clone();
        let last = renamed.path.segments.last_mut().expect("a segment");
        let generics = std::mem::replace(&mut last.arguments, PathArguments::None);
        let owner = path.path.segments.iter().nth_back(1).map(|owner| &owner.ident);
        let may_be_builtin = is_associated(path) || is_one_of(name, &FREE_BUILTINS);
        let mut origin = quote!(__forall::Other);
        let probe = if !is_associated(path) {
            // The inner `use` hides the outer only if the function has a companion.
            let fallback =
                if may_be_builtin { quote!(BuiltinFunction) } else { quote!(PlainFunction) };
            quote!({ use ::forall::__private::#fallback as __callee; { use #renamed as __callee; __callee::__kernel #generics(#slots, #result) } })
        } else if owner.is_some_and(|owner| is_one_of(owner, &BUILTIN_OWNERS)) || name == "default"
        {
            let fallback = fallback(name);
            quote!({ let fallback: #fallback = ::forall::__private::Fallback; fallback })
        } else if path.qself.as_ref().is_some_and(|qself| qself.as_token.is_some()) {
            last.ident = path_sibling(name);
            quote!(#renamed #generics(__forall::Slot::NEW.probe(), #slots, #result))
        } else {
            last.ident = Ident::new("__owner", span);
            let owner = self.slot(span);
            origin = quote!((&&&#owner).origin());
            probe_sibling(
                quote!(#owner.same(#renamed())),
                name,
                &path_sibling(name),
                generics,
                &[slots, quote!(#result)],
            )
        };

        let detail = may_be_builtin.then(|| {
            if arity == Some(0) {
                quote!((&&#item).nullary())
            } else {
                quote!((&&#result).optional_type())
            }
        });
        let (callee, tree) = self.callee(
            name,
            |callee| quote_spanned!(span=> __forall::function(__forall::here(#callee, #origin), #item)),
            detail,
        );
        // A `let` parts a function's type from its bounds, which give a closure among the arguments
        // its signature. As a generic argument, the type has them again.
        *expr = Expr::Verbatim(quote!(::core::convert::identity({
            let #function = #path;
            #(let #params = __forall::Slot::NEW;)*
            #item.put(#function);
            #link;
            #callee.put(#probe);
            #function
        })));
        E::Function(tree)
    }

    pub(super) fn call(&mut self, expr: &mut Expr) -> E {
        let Expr::Call(call) = expr else {
            unreachable!("not a call");
        };
        let (args, arity) = (self.exprs(&mut call.args), call.args.len());
        let callee = match bare(&mut call.func) {
            Expr::Path(path) if last_name(&path.path) == "forall" => {
                return self.refuse(path, "`forall(…)` stands only as the iterator of a `for`");
            }
            Expr::Path(path)
                if path.path.get_ident().is_some_and(|name| self.local(name).is_some()) =>
            {
                self.expr(&mut call.func)
            }
            Expr::Path(path) if is_capitalized(last_name(&path.path)) => {
                let item = self.tie(&mut call.func);
                let (function, ty) =
                    (self.info(quote!(__forall::function_name(#item))), self.optional_type(expr));
                return E::Construct { function: Some(function), ty, args };
            }
            Expr::Path(path) => {
                let path = path.clone();
                self.function(&mut call.func, &path, Some(arity))
            }
            _ => self.expr(&mut call.func),
        };
        E::Call(callee.into(), args)
    }

    pub(super) fn optional_type(&mut self, expr: &mut Expr) -> usize {
        let slot = self.tie(expr);
        self.info(quote!((&&#slot).optional_type()))
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> E {
        let Expr::MethodCall(call) = expr else {
            unreachable!("not a method call");
        };
        let args = self.exprs(std::iter::once(&mut *call.receiver).chain(&mut call.args));
        let (name, receiver) = (call.method.clone(), self.tie_place(&mut call.receiver));
        // A closure's parameters take their types from what is expected of it.
        let tie = |arg: &mut Expr| {
            if matches!(bare(arg), Expr::Closure(_)) {
                self.tie_expecting(arg)
            } else {
                self.tie(arg)
            }
        };
        let slots: Vec<Ident> = call.args.iter_mut().map(tie).collect();
        let generics = call.turbofish.clone().filter(|_| !is_one_of(&name, &CONVERSIONS));
        let (result, subject) = (self.tie(expr), peeled(&receiver));

        let detail = match &*name.to_string() {
            "clone" => Some(quote!((&&#subject).clone_verdict())),
            "fill" => slots.first().map(|value| quote!((&&#value).clone_verdict())),
            "unwrap" | "expect" => Some(quote!((&&#subject).error_format())),
            "unwrap_or_default" => Some(quote!((&&#result).default_value())),
            _ => is_one_of(&name, &CONVERSIONS).then(|| quote!((&&#result).optional_type())),
        };
        // Users' types have no built-in methods but `clone`.
        let origin = if name == "clone" {
            quote!(__forall::Primitive)
        } else {
            quote!((&&&#subject).origin())
        };
        let (span, is_generic) = (Span::call_site().located_at(name.span()), self.is_generic);
        let (callee, tree) = self.callee(&name, |callee| quote_spanned!(span=> __forall::method::<#is_generic, _>(__forall::here(#callee, #origin))), detail);
        let sibling_args: Vec<TokenStream> = std::iter::once(quote!(#result))
            .chain(slots.iter().map(|slot| quote!(#slot.get())))
            .collect();
        let probe = probe_sibling(
            subject,
            &name,
            &method_sibling(&name, slots.len()),
            generics,
            &sibling_args,
        );
        let guard = guard(&name, &callee, &receiver, &slots);
        *expr = Expr::Verbatim(quote!(__forall::first(#expr, { #callee.put(#probe); #guard })));
        let text = name.unraw().to_string();
        located(name.span(), E::Method(text, tree, args))
    }

    pub(super) fn closure(&mut self, closure: &mut syn::ExprClosure) -> E {
        if let Some(keyword) = closure.asyncness {
            return self.refuse(keyword, "`async` code cannot be used in a kernel");
        }
        let (outer, first_own, first_use) = (self.scope.len(), self.locals.len(), self.used.len());
        let breakables = std::mem::take(&mut self.breakables);
        let params = closure.inputs.iter_mut().map(|param| self.pattern(param, false)).collect();
        let (span, tree) = (closure.body.span(), self.expr(&mut closure.body));
        self.scope.truncate(outer);
        self.breakables = breakables;

        let body = &closure.body;
        *closure.body = parse_quote!({ __forall::dead(); #body });
        let moved = self.used[first_use..]
            .iter()
            .filter(|&&local| closure.capture.is_some() && local < first_own);
        let (moved, tree): (std::collections::BTreeSet<_>, _) =
            (moved.collect(), located(span, tree));
        E::Closure(Closure {
            params,
            body: tree.into(),
            moved: moved.into_iter().copied().collect(),
        })
    }
}
