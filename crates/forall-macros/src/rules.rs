//! `#[derivative(f)]` and `#[adjoint(f)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Error, ItemFn, ReturnType, Type, parse_quote};

use crate::definition::quiet;
use crate::options::Options;
use crate::overlay::{Attachment, attach};
use crate::signature::{SetLifetimes, param_types, result_type};

pub fn derivative(attribute: TokenStream, function: &ItemFn) -> syn::Result<TokenStream> {
    let types = param_types(&function.sig);
    if types.len() % 2 == 1 {
        return Err(Error::new_spanned(
            &function.sig.inputs,
            "a `#[derivative]` takes the function's arguments, then a tangent for each",
        ));
    }
    let (params, tangents) = types.split_at(types.len() / 2);
    if let Some(mutable) = params
        .iter()
        .find(|ty| matches!(ty, Type::Reference(reference) if reference.mutability.is_some()))
    {
        return Err(Error::new_spanned(
            mutable,
            "a function that takes a `&mut` can have an `#[adjoint]`, but no `#[derivative]`",
        ));
    }
    let attachment = Attachment {
        target: syn::parse2(attribute)?,
        params: params.to_vec(),
        result: result_type(&function.sig),
        purpose: "derivative",
        fields: quote!(role: Role::Derivative, on: None, is_consistent: false),
    };
    rule(function, &attachment, params.iter().cloned().zip(tangents))
}

pub fn adjoint(attribute: TokenStream, function: &ItemFn) -> syn::Result<TokenStream> {
    const SIGNATURE: &str = "an `#[adjoint]` takes the function's arguments, then a `&mut` shadow for each, then `(result, seed)` if there is a result, and returns nothing";
    let types = param_types(&function.sig);
    let (params, rest) = types.split_at(types.len() / 2);
    let (shadows, last) = rest.split_at(params.len());
    let mut pairs: Vec<(Type, &Type)> = Vec::new();
    let result = match (last, &function.sig.output) {
        ([], ReturnType::Default) => parse_quote!(()),
        ([Type::Tuple(pair)], ReturnType::Default) if pair.elems.len() == 2 => {
            pairs.push((pair.elems[0].clone(), &pair.elems[1]));
            pair.elems[0].clone()
        }
        _ => return Err(Error::new_spanned(&function.sig, SIGNATURE)),
    };
    pairs.extend(params.iter().zip(shadows).map(|(param, shadow)| {
        let target = if let Type::Reference(reference) = param { &reference.elem } else { param };
        (parse_quote!(&mut #target), shadow)
    }));
    let attachment = Attachment {
        target: syn::parse2(attribute)?,
        params: params.to_vec(),
        result,
        purpose: "adjoint",
        fields: quote!(role: Role::Adjoint, on: None, is_consistent: false),
    };
    rule(function, &attachment, pairs.into_iter())
}

/// Each pair is the type that a parameter should have, and the one that it has.
fn rule<'t>(
    function: &ItemFn,
    attachment: &Attachment,
    pairs: impl Iterator<Item = (Type, &'t Type)>,
) -> syn::Result<TokenStream> {
    let checks = pairs.map(|(wanted, found)| {
        let span = found.span();
        let mut types = [wanted, found.clone()];
        types.iter_mut().for_each(|ty| SetLifetimes::all(&parse_quote!('_)).visit_type_mut(ty));
        let [wanted, found] = types;
        quote_spanned!(span=> let _: ::core::marker::PhantomData<#wanted> = ::core::marker::PhantomData::<#found>;)
    });
    let generics = &function.sig.generics;
    let quiet = quiet();
    let bounds = &generics.where_clause;
    let attached = attach(function, &Options::default(), attachment)?;
    Ok(
        quote!(#attached #quiet const _: () = { fn has_the_right_types #generics() #bounds { #(#checks)* } };),
    )
}
