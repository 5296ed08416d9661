//! Lists the type parameters whose bounds may have any method.
//!
//! On a type parameter, Rust prefers a bound's method to that of an `impl<T> Trait for T`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Type, TypeParamBound, WherePredicate};

use crate::definition::{Function, slot_names};
use crate::operators::mirror;
use crate::signature::param_types;

/// The methods of these are std's, num-traits' or forall's. `Into` is left out, since lowering looks for it.
const KNOWN: [&str; 22] = [
    "Value", "Float", "Exact", "Atomic", "Copy", "Sized", "Send", "Sync", "Eq", "Ord", "Debug",
    "Display", "Fn", "FnMut", "FnOnce", "Iterator", "Sum", "Product", "From", "Zero", "One",
    "PrimInt",
];

fn users_traits<'b>(bounds: impl IntoIterator<Item = &'b TypeParamBound>) -> Vec<String> {
    let name = |bound: &TypeParamBound| match bound {
        TypeParamBound::Trait(bound) if mirror(&bound.path, &syn::parse_quote!(())).is_none() => {
            Some(bound.path.segments.last()?.ident.to_string())
                .filter(|name| !KNOWN.contains(&&**name))
        }
        _ => None,
    };
    bounds.into_iter().filter_map(name).collect()
}

/// An expression for each `Bounded`.
pub fn bounded_params(function: &Function) -> Vec<TokenStream> {
    let mut all: Vec<(TokenStream, Vec<String>)> = Vec::new();
    let mut add = |slot: TokenStream, traits: Vec<String>| match all
        .iter_mut()
        .find(|(known, _)| known.to_string() == slot.to_string())
    {
        Some((_, earlier)) => earlier.extend(traits),
        None => all.push((slot, traits)),
    };
    for generics in [function.outer, &function.signature.generics] {
        for param in generics.type_params() {
            let name = &param.ident;
            add(quote!(__forall::Slot::<#name>::NEW), users_traits(&param.bounds));
        }
        for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
            if let WherePredicate::Type(predicate) = predicate
                && let Type::Path(path) = &predicate.bounded_ty
                && let Some(name) = path.path.get_ident()
            {
                add(quote!(__forall::Slot::<#name>::NEW), users_traits(&predicate.bounds));
            }
        }
    }
    let (params, _) = slot_names();
    for (number, mut ty) in param_types(function.signature).iter().enumerate() {
        let number = syn::Index::from(number);
        let mut peels = Vec::new();
        while let Type::Reference(syn::TypeReference { elem, .. })
        | Type::Paren(syn::TypeParen { elem, .. }) = ty
        {
            peels.extend(matches!(ty, Type::Reference(_)).then(|| quote!(.peel())));
            ty = elem;
        }
        if let Type::ImplTrait(anonymous) = ty {
            add(quote!(#params.#number #(#peels)*), users_traits(&anonymous.bounds));
        }
    }
    all.retain(|(_, traits)| !traits.is_empty());
    all.iter().map(|(slot, traits)| quote!(__forall::bounded(#slot, &[#(#traits),*]))).collect()
}
