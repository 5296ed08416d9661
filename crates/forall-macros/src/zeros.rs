//! The `impl ZerosLike` that goes with `#[derive(Value)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Field, Fields, Type, parse_quote};

use crate::functions::FunctionType;
use crate::mirror_types::mirror_of;

/// Each variant comes with the path that makes it.
pub fn zeros_like(
    item: &DeriveInput,
    variants: &[(TokenStream, &Fields)],
) -> syn::Result<TokenStream> {
    let mut generics = item.generics.clone();
    let mut zeros = |field: &Field, name: &syn::Ident| {
        let ty = &field.ty;
        if let Some(mirror) = mirror_of(field)? {
            return Ok(
                quote!(__derive::into_real::<#mirror>(__derive::Part::zeros(__derive::as_mirror::<#mirror>(#name)))),
            );
        }
        let predicates = &mut generics.make_where_clause().predicates;
        if matches!(ty, Type::Reference(_))
            || FunctionType::of(ty, &item.generics, &parse_quote!('static)).is_some()
        {
            predicates.push(parse_quote!(for<'any> #ty: ::core::clone::Clone));
            return Ok(quote!(::core::clone::Clone::clone(#name)));
        }
        predicates.push(parse_quote!(for<'any> #ty: __derive::Part<'any>));
        Ok(quote!(__derive::Part::zeros(#name)))
    };
    let arms = variants.iter().map(|(path, fields)| {
        let (members, names): (Vec<_>, Vec<_>) =
            fields.members().zip((0..).map(|k: usize| format_ident!("field{k}"))).unzip();
        let values: Vec<TokenStream> = fields
            .iter()
            .zip(&names)
            .map(|(field, name)| zeros(field, name))
            .collect::<syn::Result<_>>()?;
        Ok(quote!(#path { #(#members: #names),* } => #path { #(#members: #values),* }))
    });
    let (arms, name): (Vec<TokenStream>, _) = (arms.collect::<syn::Result<_>>()?, &item.ident);
    let (params, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        impl #params ::forall::ZerosLike for #name #arguments #bounds {
            type Zeros = Self;

            fn zeros_like(&self) -> Self {
                match self { #(#arms,)* }
            }
        }
    })
}
