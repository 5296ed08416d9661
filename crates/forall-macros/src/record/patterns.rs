//! Patterns, and the locals that they bind.

use forall_tree::{Bound, Pattern as P};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Pat, RangeLimits, Stmt, Token, parse_quote};

use super::Recorder;
use super::literals::digits;

/// In a pattern that can fail, capitalization says what a name is.
pub fn is_constant(name: &Ident) -> bool {
    let name = name.unraw().to_string();
    name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase)
}

pub fn last_name(path: &syn::Path) -> &Ident {
    &path.segments.last().expect("a path has a segment").ident
}

impl Recorder {
    /// Brings the pattern's variables into scope.
    pub(super) fn pattern(&mut self, pattern: &mut Pat, can_fail: bool) -> P {
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => P::Ignore,
            Pat::Paren(inner) => self.pattern(&mut inner.pat, can_fail),
            Pat::Type(inner) => self.pattern(&mut inner.pat, can_fail),
            Pat::Reference(inner) => P::Deref(self.pattern(&mut inner.pat, can_fail).into()),
            Pat::Ident(syn::PatIdent {
                ident,
                by_ref: None,
                mutability: None,
                subpat: None,
                ..
            }) if can_fail && ident.to_string().starts_with(char::is_uppercase) => {
                self.path_pattern(parse_quote!(#ident))
            }
            Pat::Ident(binding) => self.binding(binding, can_fail),
            Pat::Path(path) => self.path_pattern(path.clone()),
            Pat::Lit(literal) => P::Equal(self.bound(Expr::Lit(literal.clone()))),
            Pat::Range(range) => {
                let [start, end] = [&range.start, &range.end]
                    .map(|bound| bound.as_deref().map(|bound| self.bound(bound.clone())));
                let inclusive = matches!(range.limits, RangeLimits::Closed(_));
                P::Range { start, end, inclusive }
            }
            Pat::Or(alternatives) => {
                let outer = self.scope.len();
                let each =
                    alternatives.cases.iter_mut().map(|case| self.pattern(case, true)).collect();
                if self.scope.len() > outer {
                    self.refuse(pattern, "in a kernel, alternatives bind variables only if they are the whole pattern of an `if let`, or of an arm of a `match`");
                }
                P::Either(each)
            }
            Pat::Tuple(tuple) => self.parts(&mut tuple.elems, can_fail),
            Pat::Slice(slice) => self.parts(&mut slice.elems, can_fail),
            Pat::TupleStruct(tuple) => {
                let name = self.name_in_pattern(&tuple.path, can_fail);
                P::Named(name, self.parts(&mut tuple.elems, can_fail).into())
            }
            Pat::Struct(record) => {
                let name = self.name_in_pattern(&record.path, can_fail);
                let fields = record.fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    (
                        super::expr::member_name(&field.member),
                        self.pattern(&mut field.pat, can_fail),
                    )
                });
                P::Named(name, P::Fields(fields.collect()).into())
            }
            _ => {
                self.refuse(pattern, "this pattern cannot be used in a kernel");
                P::Ignore
            }
        }
    }

    fn binding(&mut self, binding: &mut syn::PatIdent, can_fail: bool) -> P {
        let earlier = self
            .alternative_of
            .and_then(|first| self.scope[first..].iter().find(|local| local.0 == binding.ident));
        let local = earlier.map(|local| local.1).unwrap_or_else(|| self.declare(&binding.ident));
        let mutable = binding.mutability.is_some();
        let bind = if binding.by_ref.is_some() {
            P::BindRef { local, mutable }
        } else {
            P::Bind { local, mutable }
        };
        match &mut binding.subpat {
            Some((_, inner)) => P::Both([bind, self.pattern(inner, can_fail)].into()),
            // Now rustc refuses the name if it is a constant's.
            subpat => {
                *subpat = can_fail.then(|| (parse_quote!(@), Box::new(parse_quote!(_))));
                bind
            }
        }
    }

    fn path_pattern(&mut self, path: syn::ExprPath) -> P {
        if !is_constant(last_name(&path.path)) {
            return P::Named(
                self.name_in_pattern(&path.path, true),
                P::Parts(Vec::new(), None).into(),
            );
        }
        P::Equal(self.bound(Expr::Path(path)))
    }

    fn bound(&mut self, mut value: Expr) -> Bound {
        if let Some(digits) = digits(&mut value) {
            return Bound::Number(digits);
        }
        let tree = if let Expr::Path(_) = value {
            self.constant(&mut value)
        } else {
            self.expr(&mut value)
        };
        self.pattern_constants.push(parse_quote!(#value;));
        Bound::Value(tree.into())
    }

    fn parts(&mut self, parts: &mut Punctuated<Pat, Token![,]>, can_fail: bool) -> P {
        let mut first = Vec::new();
        let mut last = None;
        for part in parts {
            match part {
                Pat::Rest(_) => last = Some(Vec::new()),
                Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. })
                    if matches!(**inner, Pat::Rest(_)) =>
                {
                    first.push(P::Rest(self.pattern(part, can_fail).into()));
                    last = Some(Vec::new());
                }
                _ => last.as_mut().unwrap_or(&mut first).push(self.pattern(part, can_fail)),
            }
        }
        P::Parts(first, last)
    }

    /// `(a, b) = value` as Rust defines it: `{ let (x, y) = value; a = x; b = y; }`.
    pub(super) fn destructuring(&mut self, assignment: &syn::ExprAssign) -> Expr {
        let mut assignments = Vec::new();
        let pattern = self.assignee(&assignment.left, &mut assignments);
        let value = &assignment.right;
        parse_quote!({ let #pattern = #value; #(#assignments)* })
    }

    fn assignee(&mut self, assignee: &Expr, assignments: &mut Vec<Stmt>) -> TokenStream {
        let mut parts = |parts: &mut dyn Iterator<Item = &Expr>| -> Vec<TokenStream> {
            parts.map(|part| self.assignee(part, assignments)).collect()
        };
        match assignee {
            Expr::Tuple(tuple) => {
                let parts = parts(&mut tuple.elems.iter());
                quote!((#(#parts,)*))
            }
            Expr::Array(array) => {
                let parts = parts(&mut array.elems.iter());
                quote!([#(#parts),*])
            }
            Expr::Call(syn::ExprCall { func, args, .. }) => {
                let parts = parts(&mut args.iter());
                quote!(#func(#(#parts),*))
            }
            Expr::Struct(syn::ExprStruct { path, fields, dot2_token, .. }) => {
                let members = fields.iter().map(|field| &field.member);
                let parts = parts(&mut fields.iter().map(|field| &field.expr));
                quote!(#path { #(#members: #parts,)* #dot2_token })
            }
            Expr::Paren(inner) if is_destructuring(assignee) => {
                self.assignee(&inner.expr, assignments)
            }
            Expr::Infer(_) | Expr::Range(_) => assignee.to_token_stream(),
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
        _ => matches!(
            assignee,
            Expr::Tuple(_) | Expr::Array(_) | Expr::Infer(_) | Expr::Call(_) | Expr::Struct(_)
        ),
    }
}
