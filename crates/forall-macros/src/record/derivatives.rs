//! Derivatives that a kernel takes itself: `f::diff(..).grad().run().unwrap()`, and the short forms.

use forall_tree::Expr as E;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    AngleBracketedGenericArguments, Expr, ExprCall, ExprMethodCall, ExprPath, Ident, PathArguments,
};

use super::calls::is_associated;
use super::expr::bare;
use super::helpers::unmarked;
use super::methods::holds_closure;
use super::patterns::last_name;
use super::{Recorder, located};

const MODES: [&str; 3] = ["grad", "jvp", "hvp"];

pub fn is_short_form(path: &ExprPath) -> bool {
    !is_associated(path)
        && ["grad", "jacobian", "hessian"].iter().any(|name| last_name(&path.path) == name)
}

/// The path of `f` in `f::name::<T>`, with those generic arguments.
fn owner_of(path: &ExprPath) -> Option<ExprPath> {
    let mut owner = path.clone();
    let arguments = owner.path.segments.pop()?.into_value().arguments;
    owner.path.segments.pop_punct();
    let last = owner.path.segments.last_mut()?;
    last.arguments = arguments;
    (!is_associated(path) && !["self", "super", "crate"].iter().any(|name| last.ident == name))
        .then_some(owner)
}

fn method_named<'e>(expr: &'e mut Expr, names: &[&str]) -> Option<&'e mut ExprMethodCall> {
    let Expr::MethodCall(call) = bare(expr) else { return None };
    names.iter().any(|name| call.method == name).then_some(call)
}

fn call_named<'e>(expr: &'e mut Expr, name: &str) -> Option<(ExprPath, &'e mut ExprCall)> {
    let Expr::Call(call) = bare(expr) else { return None };
    let Expr::Path(path) = bare(&mut call.func).clone() else { return None };
    (last_name(&path.path) == name).then_some((path, call))
}

/// In `f::diff(..).grad()` or its like: that method's name, `f`, and the call of `diff`.
fn prepared(expr: &mut Expr) -> Option<(Ident, ExprPath, &mut ExprCall)> {
    let mode = method_named(expr, &MODES)?;
    let (path, call) = call_named(&mut mode.receiver, "diff")?;
    Some((mode.method.clone(), owner_of(&path)?, call))
}

/// The same in the whole chain.
fn finished(expr: &mut Expr) -> Option<(Ident, ExprPath, &mut ExprCall)> {
    let run = method_named(&mut method_named(expr, &["unwrap", "expect"])?.receiver, &["run"])?;
    prepared(&mut run.receiver)
}

impl Recorder {
    /// `None` if the method call is no derivative.
    pub(super) fn inner_derivative(&mut self, expr: &mut Expr) -> Option<E> {
        if prepared(expr).is_some() {
            let message = "inside a kernel, a derivative is one expression that ends in `.run().unwrap()` or `.run().expect(..)`: if it fails, the kernel does";
            return Some(self.refuse(expr, message));
        }
        let (mode, path, call) = finished(expr)?;
        let (mut args, mut primals, mut shadows) = (Vec::new(), Vec::new(), Vec::new());
        // The copy calls the function itself, which shows what it is. Then `diff` gets the same types, and settles the rest.
        let take = |this: &mut Self, arg: &mut Expr, taken: &mut Vec<Expr>| {
            let (has_closure, tree) = (holds_closure(arg), this.expr(arg));
            let slot = if has_closure { this.tie_expecting(arg) } else { this.tie(arg) };
            taken.push(std::mem::replace(arg, Expr::Verbatim(quote!(#slot.get()))));
            tree
        };
        for arg in &mut call.args {
            args.push(match call_named(arg, "wrt").filter(|(_, wrt)| wrt.args.len() == 2) {
                Some((_, wrt)) => {
                    let primal = take(self, &mut wrt.args[0], &mut primals);
                    (primal, Some(take(self, &mut wrt.args[1], &mut shadows)))
                }
                None => (take(self, arg, &mut primals), None),
            });
        }
        let mut function = Expr::Path(path.clone());
        let callee = self.function(&mut function, &path, Some(args.len()));
        *expr =
            Expr::Verbatim(quote!(({ let _ = (#function(#(#primals),*), #(#shadows),*); #expr })));
        Some(located(
            last_name(&path.path).span(),
            E::Derivative(mode.to_string(), callee.into(), args),
        ))
    }

    /// For `owner::name`, where the owner is a kernel or a module. Looks for the owner's kernel, and for that of the module's function.
    pub(super) fn probe_short_form(
        &mut self,
        path: &ExprPath,
        [slots, result]: &[TokenStream; 2],
    ) -> Option<[TokenStream; 2]> {
        let mut owner = owner_of(path)?;
        let generics: Option<AngleBracketedGenericArguments> =
            match std::mem::take(&mut owner.path.segments.last_mut()?.arguments) {
                PathArguments::AngleBracketed(generics) => Some(generics),
                _ => None,
            };
        let params =
            generics.as_ref().map(|generics| self.params_for(generics)).unwrap_or_default();
        let method = unmarked(&format_ident!("__kernel"), &params, quote!(self), 2);
        let (name, own) = (last_name(&path.path), Ident::new("companion", Span::mixed_site()));
        // What the glob imports hides these.
        let scope = quote! {
            enum #name { __Kernel }
            impl #name { #method }
            impl ::forall::__private::StandIn for #name {}
            const __Kernel: #name = #name::__Kernel;
        };
        Some([
            quote!({ #scope let #own = { use #owner::*; __Kernel }; #own.__kernel #generics(#slots, (&&__forall::Slot::of(&#own)).__any_result()) }),
            quote!({ #scope let #own = { use #owner::*; #name::__Kernel }; #own.__kernel #generics(#slots, #result) }),
        ])
    }
}
