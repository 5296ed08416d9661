//! forall's attributes.
//!
//! This crate is not public API: depend on `forall`.

#![forbid(unsafe_code)]

mod companion;
mod options;
mod record;

use proc_macro::TokenStream;
use quote::quote;

// Documented where `forall` exports it.
#[proc_macro_attribute]
pub fn kernel(attribute: TokenStream, item: TokenStream) -> TokenStream {
    let plain = proc_macro2::TokenStream::from(item.clone());
    let added = match syn::parse(item) {
        Ok(syn::Item::Fn(function)) => companion::companion(attribute.into(), &function),
        Ok(_) => syn::Error::new(proc_macro2::Span::call_site(), "`#[kernel]` goes on a function")
            .into_compile_error(),
        Err(error) => error.into_compile_error(),
    };
    // The function stays as it is even after an error, so that editors keep working on it.
    quote!(#plain #added).into()
}
