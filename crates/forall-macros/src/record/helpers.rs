//! The items that the probes of calls need. All calls of a body share them, since items are slow to compile.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Generics, Ident};

#[derive(Default)]
pub struct Helpers {
    /// By name, with the number of their parameters.
    siblings: BTreeMap<String, (Ident, usize)>,
    /// By the number of arguments, then by name.
    guards: BTreeMap<usize, BTreeMap<String, Ident>>,
}

fn anything(count: usize) -> TokenStream {
    let params = (0..count).map(|_| quote!(_: impl ::core::marker::Sized));
    quote!(#(#params),*)
}

/// A method that stands in for a sibling or a companion's.
pub fn unmarked(
    name: &Ident,
    generics: &Generics,
    receiver: TokenStream,
    count: usize,
) -> TokenStream {
    let (params, bounds) = (anything(count), &generics.where_clause);
    quote!(fn #name #generics(#receiver, #params) -> ::forall::__private::Unmarked #bounds { ::forall::__private::Unmarked })
}

/// The fallback of a sibling that is called with generic arguments, which comes just before the shared one.
pub fn generic_fallback(name: &Ident, generics: &Generics, params: usize) -> TokenStream {
    let method = unmarked(name, generics, quote!(&self), params);
    quote! {
        trait __GenericFallback { #method }
        impl<T: ?::core::marker::Sized> __GenericFallback for &mut T {}
    }
}

impl Helpers {
    /// Gives every `&mut T` this sibling. Lookup on a `&mut T` reaches it only after `T`'s own
    /// methods and those of its traits.
    pub fn add_sibling(&mut self, name: &Ident, params: usize) {
        self.siblings.insert(name.to_string(), (name.clone(), params));
    }

    /// The module with the guards of a method: see `forall`'s `rivals`.
    pub fn add_guards(&mut self, name: &Ident, arguments: usize) -> Ident {
        let mut name = name.clone();
        name.set_span(proc_macro2::Span::call_site());
        let key = name.to_string().replace("r#", "");
        self.guards.entry(arguments).or_default().insert(key, name);
        format_ident!("__guards{arguments}")
    }

    pub fn items(&self) -> TokenStream {
        let siblings = self
            .siblings
            .values()
            .map(|(name, count)| unmarked(name, &Generics::default(), quote!(&mut self), *count));
        let fallback = (!self.siblings.is_empty()).then(|| {
            quote! {
                trait __Fallback { #(#siblings)* }
                impl<T: ?::core::marker::Sized> __Fallback for &mut T {}
            }
        });
        let guards = self.guards.iter().map(|(&arguments, names)| {
            let module = format_ident!("__guards{arguments}");
            let params = anything(arguments);
            let methods: Vec<TokenStream> = names
                .values()
                .map(|name| quote!(fn #name(self, #params) -> Reached { Reached }))
                .collect();
            quote!(mod #module {
                use ::forall::__private::rivals::{LastOfStep, Reached};
                pub(super) struct Skip;
                impl Skip { #(pub(super) #methods)* }
                pub(super) trait First: ::core::marker::Sized { #(#methods)* }
                impl<T> First for T {}
                pub(super) trait Last: ::core::marker::Sized { #(#methods)* }
                impl<T: LastOfStep> Last for T {}
            })
        });
        quote!(#fallback #(#guards)*)
    }
}
