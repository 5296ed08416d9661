//! The `impl ZerosLike` that goes with `#[derive(Value)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Fields, Type, parse_quote};

use crate::functions::FunctionType;

/// Each variant comes with the path that makes it.
pub fn zeros_like(item: &DeriveInput, variants: &[(TokenStream, &Fields)]) -> TokenStream {
    let mut generics = item.generics.clone();
    let mut zeros = |ty: &Type, name: &syn::Ident| {
        let predicates = &mut generics.make_where_clause().predicates;
        if matches!(ty, Type::Reference(_))
            || FunctionType::of(ty, &item.generics, &parse_quote!('static)).is_some()
        {
            predicates.push(parse_quote!(for<'any> #ty: ::core::clone::Clone));
            return quote!(::core::clone::Clone::clone(#name));
        }
        predicates.push(parse_quote!(for<'any> #ty: __derive::Part<'any>));
        quote!(__derive::Part::zeros(#name))
    };
    let arms = variants.iter().map(|(path, fields)| {
        let (members, names): (Vec<_>, Vec<_>) =
            fields.members().zip((0..).map(|k: usize| format_ident!("field{k}"))).unzip();
        let values: Vec<TokenStream> =
            fields.iter().zip(&names).map(|(field, name)| zeros(&field.ty, name)).collect();
        quote!(#path { #(#members: #names),* } => #path { #(#members: #values),* })
    });
    let (arms, name): (Vec<TokenStream>, _) = (arms.collect(), &item.ident);
    let (params, arguments, bounds) = generics.split_for_impl();
    quote! {
        impl #params ::forall::ZerosLike for #name #arguments #bounds {
            type Zeros = Self;

            fn zeros_like(&self) -> Self {
                match self { #(#arms,)* }
            }
        }
    }
}
