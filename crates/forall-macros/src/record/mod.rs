//! Records a function's body twice: as a tree, and as a copy whose
//! expressions are tied to slots, so that rustc's own inference fills in their types and callees.
//!
//! Each method takes a piece of the copy, ties it in place, and returns its tree.

mod calls;
mod control;
mod declarations;
mod derivatives;
mod expr;
mod helpers;
mod literals;
mod macros;
mod matches;
mod methods;
mod nalgebra;
mod names;
mod ndarray;
mod operators;
mod patterns;
mod results;
mod sharing;
mod slots;
mod types;

use std::collections::{BTreeMap, HashMap};

use forall_tree::{Body, Expr as E, Receiver};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::{Block, FnArg, Ident, Pat, Stmt, Type, parse_quote};

use crate::definition::{Function, item_slot, slot_names};
use crate::options::Options;
use crate::signature::{has_type_params, param_types};

pub struct Recording {
    pub tree: Body,
    /// What declares the slots before the body, and what brings them all into scope after it.
    pub slots: [TokenStream; 2],
    pub infos: Vec<TokenStream>,
    pub patterns: Vec<Pat>,
    pub body: Block,
    /// The items that the copy needs.
    pub helpers: TokenStream,
}

#[derive(Default)]
struct Recorder {
    slots: slots::Slots,
    infos: Vec<TokenStream>,
    /// Whether operations with the same types share their infos here.
    is_sharing: bool,
    types: types::Types,
    precedents: sharing::Precedents,
    read_places: sharing::ReadPlaces,
    /// The info that all arithmetic on literals has.
    no_overload: Option<usize>,
    /// The name of every local.
    locals: Vec<String>,
    /// The locals in scope, innermost last.
    scope: Vec<(Ident, usize)>,
    /// The locals that have had each name, in the order of their declarations.
    namesakes: HashMap<String, Vec<names::Namesakes>>,
    breakables: Vec<control::Breakable>,
    targets: usize,
    /// Every use of a local so far.
    used: Vec<usize>,
    /// Where in the scope an arm's variables start, which its alternatives share.
    alternative_of: Option<usize>,
    /// Ties for the constants in the current block's patterns, where no expression can stand.
    pattern_constants: Vec<Stmt>,
    /// For each local in scope that an import may hide, the info that tells whether one does.
    hidden: Vec<(usize, usize)>,
    /// The items that have hidden a local.
    hiding: Vec<Ident>,
    /// The paths in the latest pattern that may be a variant under another name.
    imported_variants: Vec<names::ImportedVariant>,
    helpers: helpers::Helpers,
    private_methods: BTreeMap<String, Vec<String>>,
    /// The const parameters in scope, with their types.
    const_params: Vec<(Ident, Type)>,
    is_generic: bool,
    /// Then it makes no plain calls, which would take its types at their word.
    is_polymorphic: bool,
    errors: Vec<syn::Error>,
}

/// The copy cannot have a `self` of its own.
fn self_name(span: Span) -> Ident {
    Ident::new("__self", span)
}

pub fn record(function: &Function, options: &Options) -> syn::Result<Recording> {
    let signature = function.signature;
    if options.associative && signature.inputs.len() != 2 {
        return Err(syn::Error::new_spanned(
            signature,
            "an `associative` function takes two values of one type, and returns another or updates the first",
        ));
    }
    let const_params = function.outer.const_params().chain(signature.generics.const_params());
    let mut recorder = Recorder {
        const_params: const_params.map(|param| (param.ident.clone(), param.ty.clone())).collect(),
        is_generic: has_type_params(signature)
            || function.outer.type_params().next().is_some()
            || function.outer.where_clause.is_some(),
        is_polymorphic: options.polymorphic,
        is_sharing: !options.host && sharing::is_long(function.body),
        types: types::Types::new(function),
        ..Recorder::default()
    };
    signature.inputs.iter().for_each(|input| recorder.visit_fn_arg(input));
    let patterns = signature.inputs.iter().map(|input| match input {
        // Its name is for messages.
        FnArg::Typed(syn::PatType { pat, .. })
            if options.host
                && let Pat::Ident(syn::PatIdent { ident, .. }) = &**pat =>
        {
            parse_quote!(#ident)
        }
        _ if options.host => {
            let name = recorder.temporary();
            parse_quote!(#name)
        }
        FnArg::Typed(param) => Pat::clone(&param.pat),
        FnArg::Receiver(receiver) => {
            let name = self_name(receiver.self_token.span);
            let mutability = receiver.mutability.filter(|_| receiver.reference.is_none());
            parse_quote!(#mutability #name)
        }
    });
    let mut patterns: Vec<Pat> = patterns.collect();
    let params = patterns.iter_mut().zip(param_types(signature)).map(|(pattern, ty)| {
        let tree = recorder.pattern(pattern, false);
        recorder.type_variable(pattern, Some(&ty), None);
        tree
    });
    let params = params.collect();
    let mut body = function.body.clone();
    let value = if options.host {
        body = parse_quote!({ __forall::dead() });
        recorder.host_call(function)
    } else {
        recorder.visit_block(&body);
        recorder.block(&mut body, false)
    };

    recorder.drop_unneeded_probes();
    let Recorder { slots, infos, locals, errors, helpers, private_methods, .. } = recorder;
    if let Some(error) = errors.into_iter().reduce(|mut all, error| {
        all.combine(error);
        all
    }) {
        return Err(error);
    }
    let name = signature.ident.unraw().to_string();
    let (line, column) = position(signature.ident.span());
    let fast_math = options.fast_math;
    let tracks_caller = options.polymorphic
        || options.mirrors.is_some()
        || function.attributes.iter().any(|attribute| attribute.path().is_ident("track_caller"));
    let receiver = match signature.receiver().filter(|receiver| receiver.reference.is_some()) {
        Some(receiver) if receiver.mutability.is_some() => Receiver::Mutable,
        Some(_) => Receiver::Shared,
        None => Receiver::Value,
    };
    let is_shared = |ty: &syn::Type| matches!(ty, syn::Type::Reference(reference) if reference.mutability.is_none());
    let tree = Body {
        name,
        line,
        column,
        fast_math,
        no_races: options.no_races.is_some(),
        is_associative: options.associative,
        is_polymorphic: options.polymorphic,
        updates_first: matches!(param_types(signature).first(), Some(Type::Reference(first)) if first.mutability.is_some()),
        tracks_caller,
        receiver,
        locals,
        private_methods,
        params,
        are_shared: crate::signature::param_types(signature).iter().map(is_shared).collect(),
        value: value.into(),
    };
    Ok(Recording {
        tree,
        slots: slots.declarations(),
        infos,
        patterns,
        body,
        helpers: helpers.items(),
    })
}

/// Counted from 1, as in rustc's messages.
fn position(span: Span) -> (u32, u32) {
    let start = span.start();
    (start.line as u32, start.column as u32 + 1)
}

fn located(span: Span, tree: E) -> E {
    let (line, column) = position(span);
    E::At(line, column, tree.into())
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
    fn refuse(&mut self, syntax: impl ToTokens, message: impl std::fmt::Display) -> E {
        self.errors.push(syn::Error::new_spanned(syntax, message));
        E::UNIT
    }

    fn info(&mut self, info: TokenStream) -> usize {
        self.infos.push(info);
        self.infos.len() - 1
    }

    /// The body of a host function is a closure that calls it, on arguments that it decodes.
    fn host_call(&mut self, function: &Function) -> E {
        let (params, _) = slot_names();
        let decoder = self.temporary();
        let item = &function.item;
        let types = param_types(function.signature);
        let args = types.iter().enumerate().map(|(k, ty)| {
            let k = syn::Index::from(k);
            match ty {
                Type::Reference(reference)
                    if reference.mutability.is_some()
                        || matches!(*reference.elem, Type::Slice(_)) =>
                {
                    None
                }
                Type::Reference(_) => Some(quote!(&#decoder.take(#params.#k.shown()))),
                _ => Some(quote!(#decoder.take(#params.#k))),
            }
        });
        let pure = args.collect::<Option<Vec<TokenStream>>>().map_or(quote!(__forall::operators::Unneeded), |args| {
            quote!((&&__forall::host(move |#decoder: &mut __forall::Decoder<'_>| #item(#(#args),*))).host_call())
        });
        let item = item_slot();
        let plain = quote!(__forall::function::<true, _, _>(
            __forall::here(__forall::Slot::<__forall::Unmarked>::NEW, (&&__forall::by_path(#item, __forall::Slot::of(&#params))).__plain()),
            #item,
        ));
        E::Host([pure, plain].map(|info| self.info(info)), (0..types.len()).map(E::Local).collect())
    }

    fn type_info(&mut self, slot: &Ident) -> usize {
        self.info(quote_spanned!(slot.span()=> { __forall::require_value(#slot); (&&&#slot).optional_type() }))
    }

    /// A variable that user code cannot name.
    fn temporary(&mut self) -> Ident {
        self.targets += 1;
        format_ident!("__temporary{}", self.targets, span = Span::mixed_site())
    }
}
