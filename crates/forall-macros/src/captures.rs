//! Finds the variables that a closure uses from outside.
//!
//! As everywhere in a kernel, a name that starts with a small letter is a variable's, unless it is called.

use proc_macro2::Span;
use quote::{ToTokens, format_ident, quote};
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Pat, Token, parse_quote};

/// Their last argument is a function, if it is a mere name.
const HIGHER_ORDER: [&str; 8] =
    ["map", "mapv", "filter", "for_each", "fold", "reduce", "and_then", "from_fn"];

pub struct Captures {
    is_move: bool,
    scope: Vec<Ident>,
    /// Each place outside, with the variable that stands for a reference to its capture.
    pub found: Vec<(Expr, Ident)>,
}

struct Bindings<'s>(&'s mut Vec<Ident>);

impl Visit<'_> for Bindings<'_> {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.0.push(pattern.ident.clone());
        syn::visit::visit_pat_ident(self, pattern);
    }
}

fn name_of(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        Expr::Group(inner) => name_of(&inner.expr),
        _ => None,
    }
}

impl Captures {
    /// Makes the closure's body reach each of them through its variable.
    pub fn take_from(closure: &mut syn::ExprClosure) -> Self {
        let mut this =
            Self { is_move: closure.capture.is_some(), scope: Vec::new(), found: Vec::new() };
        this.visit_expr_closure_mut(closure);
        this
    }

    fn is_outside(&self, name: &Ident) -> bool {
        !name.to_string().starts_with(char::is_uppercase) && !self.scope.contains(name)
    }

    /// Whether it is an outer variable, or a field of one that can be borrowed by itself.
    fn is_capture(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Field(field) => !self.is_move && self.is_capture(&field.base),
            _ => name_of(expr).is_some_and(|name| self.is_outside(name)),
        }
    }

    fn variable_for(&mut self, place: &Expr) -> Ident {
        let text = |place: &Expr| place.to_token_stream().to_string();
        if let Some((_, name)) = self.found.iter().find(|(known, _)| text(known) == text(place)) {
            return name.clone();
        }
        let name = name_of(place).filter(|name| *name != "self").cloned().unwrap_or_else(|| {
            let words = text(place).replace("r#", "").replace(' ', "").replace('.', "_");
            format_ident!("{words}_{}", self.found.len(), span = Span::mixed_site())
        });
        self.found.push((place.clone(), name.clone()));
        name
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.scope.len();
        visit(self);
        self.scope.truncate(outer);
    }

    fn bind(&mut self, pattern: &Pat) {
        Bindings(&mut self.scope).visit_pat(pattern);
    }

    /// The variables that a format string shows.
    fn visit_template(&mut self, text: &syn::LitStr) {
        for placeholder in text.value().replace("{{", "").split('{').skip(1) {
            let name = placeholder
                .split([':', '}'])
                .next()
                .and_then(|name| syn::parse_str::<Ident>(name).ok());
            if let Some(mut name) = name.filter(|name| self.is_outside(name)) {
                name.set_span(text.span());
                self.variable_for(&parse_quote!(#name));
            }
        }
    }
}

impl VisitMut for Captures {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            _ if self.is_capture(expr) => {
                let name = self.variable_for(expr);
                *expr = if self.is_move { parse_quote!((*#name)) } else { parse_quote!((**#name)) };
            }
            Expr::Call(call) if name_of(&call.func).is_some() => {
                call.args.iter_mut().for_each(|arg| self.visit_expr_mut(arg))
            }
            Expr::MethodCall(call)
                if HIGHER_ORDER.iter().any(|name| call.method == name)
                    && call.args.last().and_then(name_of).is_some() =>
            {
                self.visit_expr_mut(&mut call.receiver);
                call.args.iter_mut().rev().skip(1).for_each(|arg| self.visit_expr_mut(arg));
            }
            Expr::Let(binding) => {
                self.visit_expr_mut(&mut binding.expr);
                self.bind(&binding.pat);
            }
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut branch.cond);
                    this.visit_block_mut(&mut branch.then_branch);
                });
                branch
                    .else_branch
                    .iter_mut()
                    .for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::While(each) => self.scoped(|this| visit_mut::visit_expr_while_mut(this, each)),
            Expr::ForLoop(each) => {
                self.visit_expr_mut(&mut each.expr);
                self.scoped(|this| {
                    this.bind(&each.pat);
                    this.visit_block_mut(&mut each.body);
                });
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut syn::ExprClosure) {
        self.scoped(|this| {
            closure.inputs.iter().for_each(|param| this.bind(param));
            this.visit_expr_mut(&mut closure.body);
        });
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.bind(&local.pat);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| {
            this.bind(&arm.pat);
            visit_mut::visit_arm_mut(this, arm);
        });
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        self.visit_expr_mut(&mut field.expr);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let tokens = &call.tokens;
        if call.path.is_ident("matches") {
            let split = |input: syn::parse::ParseStream| Ok((input.parse()?, input.parse()?));
            if let Ok((mut value, rest)) = call.parse_body_with::<fn(
                syn::parse::ParseStream,
            )
                -> syn::Result<(Expr, proc_macro2::TokenStream)>>(
                split
            ) {
                self.visit_expr_mut(&mut value);
                call.tokens = quote!(#value #rest);
            }
        } else if let Ok(mut args) =
            call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
        {
            for arg in &mut args {
                match arg {
                    Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => {
                        self.visit_template(text)
                    }
                    _ => self.visit_expr_mut(arg),
                }
            }
            call.tokens = args.into_token_stream();
        } else if let Ok(mut repeat) = syn::parse2::<syn::ExprRepeat>(quote!([#tokens])) {
            self.visit_expr_repeat_mut(&mut repeat);
            let (element, len) = (repeat.expr, repeat.len);
            call.tokens = quote!(#element; #len);
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
}
