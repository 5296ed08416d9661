//! Calls of functions and methods.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Ident, PathArguments};

use super::expr::bare;
use super::{Recorder, located, optional};

/// Free functions of std that are built in, unless a kernel has the name.
const FREE_BUILTINS: [&str; 3] = ["swap", "min", "max"];
/// Methods that return whatever type the context asks for.
const CONVERSIONS: [&str; 2] = ["exact", "into"];

fn last_name(path: &ExprPath) -> &Ident {
    &path.path.segments.last().expect("a path has a segment").ident
}

/// The function and the argument of `forall(…)`.
pub fn forall_call(expr: &mut Expr) -> Option<(&mut Expr, &mut Expr)> {
    let Expr::Call(call) = bare(expr) else {
        return None;
    };
    let is_forall = matches!(bare(&mut call.func), Expr::Path(path) if last_name(path) == "forall")
        && call.args.len() == 1;
    is_forall.then(|| (&mut *call.func, &mut call.args[0]))
}

/// Whether a path names something in a type or a trait, rather than in a module.
fn is_associated(path: &ExprPath) -> bool {
    let is_type = |name: String| {
        let bits = name
            .strip_prefix(['i', 'u', 'f'])
            .is_some_and(|rest| rest == "size" || rest.parse::<u8>().is_ok());
        bits || name == "bool" || name.starts_with(char::is_uppercase)
    };
    path.qself.is_some()
        || path
            .path
            .segments
            .iter()
            .nth_back(1)
            .is_some_and(|owner| is_type(owner.ident.to_string()))
}

impl Recorder {
    /// A constant expression that makes rustc complain unless `name` is a built-in.
    fn require_builtin(&mut self, name: &Ident) -> TokenStream {
        self.builtins.insert(name.to_string());
        let span = Span::call_site().located_at(name.span());
        let name = format_ident!("{name}", span = span);
        quote_spanned!(span=> builtin(Builtin::#name);)
    }

    pub(super) fn call(&mut self, call: &mut syn::ExprCall) -> TokenStream {
        let path = match bare(&mut call.func) {
            Expr::Path(path) if last_name(path) == "forall" => {
                return self.refuse(call, "`forall(…)` stands only as the iterator of a `for`");
            }
            Expr::Path(path)
                if path.path.get_ident().and_then(|name| self.local(name)).is_none() =>
            {
                path.clone()
            }
            other => return self.refuse(other, "a kernel can only call a function by its name"),
        };
        let args = self.exprs(&mut call.args);
        let (span, name) = (path.span(), last_name(&path));
        let (item, callee) = (self.slot(span), self.slot(name.span()));
        let (function, result) = (self.temporary(), self.temporary());
        let params: Vec<Ident> = call.args.iter().map(|_| self.temporary()).collect();
        let slots = quote!(((#(#params,)*), #result));

        let (probe, requirement) = if is_associated(&path) {
            (
                quote!(#callee.put(__forall::BuiltinFunction::__kernel #slots);),
                Some(self.require_builtin(name)),
            )
        } else {
            // The inner `use` hides the outer only if the function has a companion.
            let fallback = if FREE_BUILTINS.iter().any(|free| name == free) {
                quote!(BuiltinFunction)
            } else {
                quote!(PlainFunction)
            };
            let mut import = path.path.clone();
            let generics = std::mem::replace(
                &mut import.segments.last_mut().expect("a segment").arguments,
                PathArguments::None,
            );
            let direct = quote!({ use #import as __callee; #callee.put(__callee::__kernel #generics #slots); });
            (quote!({ use ::forall::__private::#fallback as __callee; #direct }), None)
        };
        // Slots passed as arguments take on the types of the parameters, before any coercion.
        *call.func = Expr::Verbatim(quote!(({
            let #function = #path;
            #(let #params = __forall::Slot::NEW;)*
            let #result = __forall::Slot::NEW;
            #item.put(#function);
            #result.put(#function(#(#params.get()),*));
            #probe
            #function
        })));
        let callee = self.info(quote_spanned!(name.span()=> __forall::callee(#callee, #item)));
        quote!({ #requirement E::Call(#callee, #args) })
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> TokenStream {
        let Expr::MethodCall(call) = expr else {
            unreachable!("not a method call");
        };
        let args = self.exprs(std::iter::once(&mut *call.receiver).chain(&mut call.args));
        let (method, requirement) = (call.method.clone(), self.require_builtin(&call.method));
        let result = CONVERSIONS.iter().any(|conversion| method == conversion).then(|| {
            let slot = self.tie(expr);
            self.type_info(&slot)
        });
        let (name, result) = (method.unraw().to_string(), optional(result));
        located(method.span(), quote!({ #requirement E::Method(#name, #args, #result) }))
    }
}
