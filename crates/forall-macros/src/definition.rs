//! The closure that describes one instantiation of a function.
//!
//! It captures only slots, so its type alone is enough to call it. The copy of the body in it is
//! there for rustc to infer the slots' types from. That follows a call that never returns, so it is
//! type-checked, but neither borrow-checked nor compiled.

use proc_macro2::{Literal, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Attribute, Block, Generics, Ident, Signature, Type};

use crate::bounds::bounded_params;
use crate::flags::overflow_checks;
use crate::operators::mirrored;
use crate::options::Options;
use crate::record::{Recording, record};
use crate::signature::{is_anonymous, param_types, result_type};

/// What the name of a trait's method may mean outside the trait.
pub enum Rival {
    None,
    /// An expression for it.
    Named(TokenStream),
    /// An expression for the `Shadowing`, where it cannot be named.
    Told(TokenStream),
}

pub struct Function<'a> {
    pub attributes: &'a [Attribute],
    pub signature: &'a Signature,
    pub body: &'a Block,
    /// An expression for the plain function.
    pub item: TokenStream,
    pub rival: Rival,
    /// The type that `Self` stands for, if it is in an `impl`.
    pub owner: Option<&'a Type>,
    /// The generics of its `impl` or its trait.
    pub outer: &'a Generics,
    /// An array of `Option<Overlay>`.
    pub overlays: TokenStream,
}

/// Keeps the lints of users' crates off the copy, as they have seen the original.
pub fn quiet() -> TokenStream {
    quote!(#[allow(warnings, unused, nonstandard_style, overflowing_literals, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)])
}

/// The variables that hold the slots of the parameters, and that of the result.
pub fn slot_names() -> (Ident, Ident) {
    (Ident::new("__params", Span::mixed_site()), Ident::new("__result", Span::mixed_site()))
}

/// The variable that holds the slot of the plain function.
pub fn item_slot() -> Ident {
    Ident::new("__item", Span::mixed_site())
}

pub fn result_slot_type(signature: &Signature) -> TokenStream {
    let result = result_type(signature);
    if is_anonymous(&result) {
        quote!(impl ::core::marker::Sized)
    } else {
        quote!(::forall::__private::Slot<#result>)
    }
}

/// The signature of a function that returns the closure. `first` is a receiver, with its comma.
pub fn head(name: &Ident, first: TokenStream, signature: &Signature) -> TokenStream {
    let generics = mirrored(&signature.generics);
    let types = param_types(signature);
    let result_slot = result_slot_type(signature);
    let (params, result) = slot_names();
    let bounds = &generics.where_clause;
    quote! {
        fn #name #generics(#first #params: (#(::forall::__private::Slot<#types>,)*), #result: #result_slot)
            -> impl ::core::ops::Fn() -> ::forall::__private::Definition #bounds
    }
}

/// Stands in where there is no body.
pub fn missing() -> TokenStream {
    quote!(|| ::forall::__private::dead())
}

pub fn definition(function: &Function, options: &Options) -> TokenStream {
    let Recording { tree, slots: [slots, grouped_slots], infos, patterns, body, helpers } =
        match record(function, options) {
            Ok(recording) => recording,
            // Callers should see this one error, and no others that follow from it.
            Err(error) => return error.into_compile_error().into_iter().chain(missing()).collect(),
        };
    let Function { item: plain, rival, overlays, signature, .. } = function;
    let tree = Literal::byte_string(&tree.encode());
    let (params, result) = slot_names();
    let item = item_slot();
    let [namesake, sources] =
        ["__namesake", "__sources"].map(|name| Ident::new(name, Span::mixed_site()));
    let args: Vec<TokenStream> =
        (0..patterns.len()).map(syn::Index::from).map(|k| quote!(#params.#k.get())).collect();
    let (own_result, link) = match is_anonymous(&result_type(signature)) {
        true => (quote!(let #result = __forall::Slot::NEW;), quote!(::core::mem::drop)),
        false => (quote!(), quote!(#result.put)),
    };
    // With another signature, a namesake could take calls that lookup of the siblings would miss.
    let (rival, shadowing) = match rival {
        Rival::None => (quote!(), quote!(__forall::Shadowing::No)),
        Rival::Named(rival) => (
            quote!(#namesake.put(#rival); #link(#namesake.get()(#(#args),*));),
            quote!(__forall::shadowing(&#item, &#namesake)),
        ),
        Rival::Told(shadowing) => (quote!(), shadowing.clone()),
    };
    let rival_slot = (!rival.is_empty()).then_some(&namesake).into_iter();
    // One chain of tuples would reach rustc's recursion limit in a long kernel.
    let chain = |infos: &[_]| {
        infos.chunks(8).fold(quote!(()), |earlier, more| quote!((#earlier, #(#more),*)))
    };
    let infos =
        infos.chunks(256).map(chain).reduce(|a, b| quote!([(#a, #b)])).unwrap_or(quote!(()));
    let checks_overflow = overflow_checks();
    let bounded = bounded_params(function);
    // It makes `forbid(unsafe_code)` see the promise.
    let promise =
        options.no_races.map(|span| quote_spanned!(span=> #[allow(unused_unsafe)] unsafe {};));
    quote! {
        move || {
            use ::forall::__private::{self as __forall, probes::*};
            #helpers
            let (#item, #sources) = (__forall::Slot::NEW, __forall::Slot::NEW);
            #(let #rival_slot = __forall::Slot::NEW;)*
            if false {
                __forall::dead();
                #promise
                #own_result
                #slots
                #item.put(#plain);
                #link(#item.get()(#(#args),*));
                #rival
                #result.returned_by(|| {
                    __forall::dead();
                    #(let #patterns = #args;)*
                    #body
                });
                #grouped_slots
                #sources.put(#infos);
            }
            __forall::definition((#tree, ::core::file!(), [#checks_overflow, ::core::cfg!(debug_assertions)]), __forall::item_of(#item), #shadowing, __forall::list_of(#sources), &#overlays, &[#(#bounded),*])
        }
    }
}
