//! Records a function's body twice: as a `forall_lower::tree` constant, and as a copy whose
//! expressions are tied to slots, so that rustc's own inference fills in their types and callees.
//!
//! Each method takes a piece of the copy, ties it in place, and returns its tree.

mod calls;
mod control;
mod expr;
mod macros;
mod patterns;

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Block, Expr, FnArg, Ident, ItemFn, Pat};

use crate::options::Options;

pub struct Recording {
    /// An expression of type `&'static Body`.
    pub tree: TokenStream,
    pub slots: Vec<Ident>,
    pub infos: Vec<TokenStream>,
    pub patterns: Vec<Pat>,
    pub body: Block,
}

#[derive(Default)]
struct Recorder {
    slots: Vec<Ident>,
    infos: Vec<TokenStream>,
    /// The name of every local.
    locals: Vec<String>,
    /// The locals in scope, innermost last.
    scope: Vec<(Ident, usize)>,
    breakables: Vec<control::Breakable>,
    targets: usize,
    /// The names that must be built-ins.
    builtins: BTreeSet<String>,
    is_generic: bool,
    errors: Vec<syn::Error>,
}

pub fn record(function: &ItemFn, options: &Options) -> syn::Result<Recording> {
    let signature = &function.sig;
    let mut recorder = Recorder {
        is_generic: signature.generics.type_params().next().is_some(),
        ..Recorder::default()
    };
    signature.inputs.iter().for_each(|input| recorder.visit_fn_arg(input));
    recorder.visit_block(&function.block);

    let typed = signature.inputs.iter().filter_map(|input| {
        if let FnArg::Typed(param) = input { Some(Pat::clone(&param.pat)) } else { None }
    });
    let patterns: Vec<Pat> = typed.collect();
    let params: Vec<TokenStream> =
        patterns.iter().map(|pattern| recorder.pattern(pattern)).collect();
    let mut body = Block::clone(&function.block);
    let value = recorder.block(&mut body, false);

    let Recorder { slots, infos, locals, builtins, errors, .. } = recorder;
    if let Some(error) = errors.into_iter().reduce(|mut all, error| {
        all.combine(error);
        all
    }) {
        return Err(error);
    }
    let (name, (line, column)) =
        (signature.ident.unraw().to_string(), position(signature.ident.span()));
    let fast_math = options.fast_math;
    let tracks_caller =
        function.attrs.iter().any(|attribute| attribute.path().is_ident("track_caller"));
    let builtins = builtins.iter().map(|name| format_ident!("{name}"));
    let tree = quote! {
        {
            use ::forall::__private::tree::{BinaryOp, Body, Comparison, Expr as E, Loop, Pattern as P};
            use ::forall::__private::{Builtin, NotAKernel, builtin};
            // A variant of `Builtin` hides the constant of the same name.
            trait Unknown { #(const #builtins: NotAKernel = NotAKernel;)* }
            impl Unknown for Builtin {}
            static BODY: Body = Body {
                name: #name,
                file: ::core::file!(),
                line: #line,
                column: #column,
                fast_math: #fast_math,
                checks_overflow: ::core::cfg!(debug_assertions),
                tracks_caller: #tracks_caller,
                locals: &[#(#locals),*],
                params: &[#(#params),*],
                value: &#value,
            };
            &BODY
        }
    };
    Ok(Recording { tree, slots, infos, patterns, body })
}

/// Counted from 1, as in rustc's messages.
fn position(span: Span) -> (u32, u32) {
    let start = span.start();
    (start.line as u32, start.column as u32 + 1)
}

fn located(span: Span, tree: TokenStream) -> TokenStream {
    let (line, column) = position(span);
    quote!(E::At(#line, #column, &#tree))
}

fn unit() -> TokenStream {
    quote!(E::Tuple(&[]))
}

fn optional(tree: Option<impl ToTokens>) -> TokenStream {
    tree.map_or(
        quote!(::core::option::Option::None),
        |tree| quote!(::core::option::Option::Some(#tree)),
    )
}

/// An attribute macro sees the code that `#[cfg]` will remove.
impl Visit<'_> for Recorder {
    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        if attribute.path().is_ident("cfg") {
            self.refuse(attribute, "`#[cfg]` cannot be used inside a kernel: use `if cfg!(…)`");
        }
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}

impl Recorder {
    /// Returns a stand-in for the tree.
    fn refuse(&mut self, syntax: impl ToTokens, message: impl std::fmt::Display) -> TokenStream {
        self.errors.push(syn::Error::new_spanned(syntax, message));
        unit()
    }

    /// Errors about its type point at `span`.
    fn slot(&mut self, span: Span) -> Ident {
        let slot =
            format_ident!("__slot{}", self.slots.len(), span = Span::mixed_site().located_at(span));
        self.slots.push(slot.clone());
        slot
    }

    fn info(&mut self, info: TokenStream) -> usize {
        self.infos.push(info);
        self.infos.len() - 1
    }

    fn tie(&mut self, expr: &mut Expr) -> Ident {
        let slot = self.slot(expr.span());
        *expr = Expr::Verbatim(quote_spanned!(expr.span()=> __forall::tie(#slot, #expr)));
        slot
    }

    fn type_info(&mut self, slot: &Ident) -> usize {
        self.info(quote_spanned!(slot.span()=> __forall::type_of(#slot)))
    }

    /// A variable that user code cannot name.
    fn temporary(&mut self) -> Ident {
        self.targets += 1;
        format_ident!("__temporary{}", self.targets, span = Span::mixed_site())
    }
}
