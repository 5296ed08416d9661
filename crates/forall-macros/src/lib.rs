//! forall's attributes and its derive.
//!
//! This crate is not public API: depend on `forall`, which documents them.

#![forbid(unsafe_code)]

mod bounds;
mod captures;
mod closure;
mod companion;
mod definition;
mod derived;
mod flags;
mod foreign;
mod functions;
mod methods;
mod mirror_types;
mod operators;
mod options;
mod overlay;
mod provided;
mod record;
mod rules;
mod signature;
mod source;
mod value;
mod zeros;

use proc_macro::TokenStream;
use proc_macro2::Span;
use quote::quote;
use syn::{Error, Item, ItemFn};

use options::Options;

#[proc_macro_attribute]
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let plain = proc_macro2::TokenStream::from(item.clone());
    let (options, mistake) = match Options::parse(attribute.into()) {
        Ok(options) => (options, None),
        Err(error) => (Options::default(), Some(error.into_compile_error())),
    };
    let expanded = syn::parse(item).and_then(|item| match item {
        Item::Fn(function) => {
            companion::companion(&function, &options).map(|companion| quote!(#plain #companion))
        }
        Item::Impl(block) => methods::marked_impl(block, &options),
        Item::Trait(declaration) => methods::marked_trait(declaration, &options),
        _ => Err(Error::new(
            Span::call_site(),
            "`#[kernel]` goes on a function, an `impl` block or a trait",
        )),
    });
    let expanded = or_plain(expanded, plain);
    quote!(#mistake #expanded).into()
}

#[proc_macro_attribute]
pub fn overlay(attribute: TokenStream, item: TokenStream) -> TokenStream {
    beside_function(attribute, item, overlay::overlay)
}

#[proc_macro_attribute]
pub fn derivative(attribute: TokenStream, item: TokenStream) -> TokenStream {
    beside_function(attribute, item, rules::derivative)
}

#[proc_macro_attribute]
pub fn adjoint(attribute: TokenStream, item: TokenStream) -> TokenStream {
    beside_function(attribute, item, rules::adjoint)
}

#[proc_macro]
pub fn closure(input: TokenStream) -> TokenStream {
    let plain = proc_macro2::TokenStream::from(input.clone());
    syn::parse(input)
        .and_then(closure::closure)
        .unwrap_or_else(|error| {
            let error = error.into_compile_error();
            quote!({ #error #plain })
        })
        .into()
}

fn beside_function(
    attribute: TokenStream,
    item: TokenStream,
    expand: fn(proc_macro2::TokenStream, &ItemFn) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let plain = proc_macro2::TokenStream::from(item.clone());
    let expanded = syn::parse(item).and_then(|function| expand(attribute.into(), &function));
    or_plain(expanded.map(|added| quote!(#plain #added)), plain).into()
}

/// The item stays even after an error, so that editors keep working on it.
fn or_plain(
    expanded: syn::Result<proc_macro2::TokenStream>,
    plain: proc_macro2::TokenStream,
) -> proc_macro2::TokenStream {
    expanded.unwrap_or_else(|error| plain.into_iter().chain(error.into_compile_error()).collect())
}

#[proc_macro_derive(Value, attributes(value))]
pub fn value(item: TokenStream) -> TokenStream {
    syn::parse(item)
        .and_then(|item| value::value(&item, false))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// For `forall` itself: implements `Value` for another crate's type, given a copy of its declaration.
#[proc_macro]
pub fn foreign_value(item: TokenStream) -> TokenStream {
    syn::parse(item)
        .and_then(|item| value::value(&item, true))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}
