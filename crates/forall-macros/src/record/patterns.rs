//! Patterns, and the locals that they bind.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Pat, Stmt, Token, parse_quote};

use super::Recorder;

impl Recorder {
    /// Brings the pattern's variables into scope.
    pub(super) fn pattern(&mut self, pattern: &Pat) -> TokenStream {
        match pattern {
            Pat::Wild(_) => quote!(P::Ignore),
            Pat::Paren(inner) => self.pattern(&inner.pat),
            Pat::Type(inner) => self.pattern(&inner.pat),
            Pat::Reference(inner) => {
                let inner = self.pattern(&inner.pat);
                quote!(P::Deref(&#inner))
            }
            Pat::Ident(binding) if binding.subpat.is_none() => {
                let (local, mutable) = (self.locals.len(), binding.mutability.is_some());
                self.locals.push(binding.ident.unraw().to_string());
                self.scope.push((binding.ident.clone(), local));
                let variant = if binding.by_ref.is_some() { quote!(BindRef) } else { quote!(Bind) };
                quote!(P::#variant { local: #local, mutable: #mutable })
            }
            Pat::Tuple(tuple) => self.parts(&tuple.elems),
            Pat::Slice(slice) => self.parts(&slice.elems),
            _ => self.refuse(pattern, "this pattern cannot be used in a kernel"),
        }
    }

    fn parts(&mut self, parts: &Punctuated<Pat, Token![,]>) -> TokenStream {
        let mut sides = [Vec::new(), Vec::new()];
        let mut side = 0;
        for part in parts {
            match part {
                Pat::Rest(_) => side = 1,
                _ => sides[side].push(self.pattern(part)),
            }
        }
        let [first, last] = sides;
        quote!(P::Parts(&[#(#first),*], &[#(#last),*]))
    }

    /// The tree of the local that `name` refers to, if it is one.
    pub(super) fn local(&self, name: &Ident) -> Option<TokenStream> {
        let (names, numbers): (Vec<&Ident>, Vec<usize>) = self
            .scope
            .iter()
            .filter(|(local, _)| local.unraw() == name.unraw())
            .map(|(local, number)| (local, number))
            .unzip();
        match numbers[..] {
            [] => None,
            [number] => Some(quote!(E::Local(#number))),
            // Out of a `macro_rules!`, equal names need not be the same. rustc knows which is meant.
            _ => Some(quote!(E::Local({ #(let #names = #numbers;)* #name }))),
        }
    }

    /// `(a, b) = value` as Rust defines it: `{ let (x, y) = value; a = x; b = y; }`.
    pub(super) fn destructuring(&mut self, assignment: &syn::ExprAssign) -> Expr {
        let mut assignments = Vec::new();
        let (pattern, value) =
            (self.assignee(&assignment.left, &mut assignments), &assignment.right);
        parse_quote!({ let #pattern = #value; #(#assignments)* })
    }

    fn assignee(&mut self, assignee: &Expr, assignments: &mut Vec<Stmt>) -> TokenStream {
        let mut parts = |parts: &Punctuated<Expr, Token![,]>| -> Vec<TokenStream> {
            parts.iter().map(|part| self.assignee(part, assignments)).collect()
        };
        match assignee {
            Expr::Tuple(tuple) => {
                let parts = parts(&tuple.elems);
                quote!((#(#parts,)*))
            }
            Expr::Array(array) => {
                let parts = parts(&array.elems);
                quote!([#(#parts),*])
            }
            Expr::Paren(inner) if is_destructuring(assignee) => {
                self.assignee(&inner.expr, assignments)
            }
            Expr::Infer(_) | Expr::Range(_) => quote!(#assignee),
            place => {
                let temporary = self.temporary();
                assignments.push(parse_quote!(#place = #temporary;));
                quote!(#temporary)
            }
        }
    }
}

pub fn is_destructuring(assignee: &Expr) -> bool {
    match assignee {
        Expr::Paren(inner) => is_destructuring(&inner.expr),
        _ => matches!(assignee, Expr::Tuple(_) | Expr::Array(_) | Expr::Infer(_)),
    }
}
