//! Finds out which of std's traits a `Value` derives, and which `impl`s of them are marked.
//!
//! A kernel clones and compares part by part only where the `impl` is known to be the derived one.
//! Any other is called as it is, so a derive that is not found costs speed, and never a result.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Fields, Meta, Path, Token, Type, parse_quote};

use crate::signature::is_primitive;
use crate::source::Surroundings;

/// A derive of std's, under the conditions of any `cfg_attr` around it.
struct Derive {
    name: String,
    conditions: Vec<Meta>,
    /// Which attribute has it.
    position: usize,
}

fn collect(
    meta: &Meta,
    conditions: &[Meta],
    position: usize,
    file: Option<&Surroundings>,
    found: &mut Vec<Derive>,
) -> Option<()> {
    let list = meta.require_list().ok()?;
    if list.path.is_ident("cfg_attr") {
        let parts = list.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok()?;
        let conditions = [conditions, &[parts.first()?.clone()]].concat();
        for inner in parts.iter().skip(1) {
            collect(inner, &conditions, position, file, found);
        }
    } else if list.path.is_ident("derive") {
        // In a `macro_rules!` some of them may be metavariables, so each is parsed alone.
        for text in list.tokens.to_string().split(',') {
            let Ok(path) = syn::parse_str::<Path>(text) else { continue };
            let root = &path.segments.first()?.ident;
            let name = path.segments.last()?.ident.to_string();
            let is_stds = match path.segments.len() {
                1 => TRAITS.contains(&&*name) && !file.is_some_and(|file| file.is_imported(&name)),
                _ => root == "std" || root == "core",
            };
            found.extend(is_stds.then(|| Derive {
                name,
                conditions: conditions.to_vec(),
                position,
            }));
        }
    }
    Some(())
}

fn is_number(ty: &Type) -> bool {
    match ty {
        Type::Reference(reference) => is_number(&reference.elem),
        Type::Group(group) => is_number(&group.elem),
        _ => matches!(ty, Type::Path(ty) if ty.path.get_ident().is_some_and(is_primitive)),
    }
}

const TRAITS: [&str; 6] = ["Clone", "Copy", "Default", "PartialEq", "PartialOrd", "Ord"];

/// An expression for the type's `Impls`, and the items that go with it.
pub fn impls(
    item: &DeriveInput,
    source: Option<&Surroundings>,
    is_mirror: bool,
) -> (TokenStream, TokenStream) {
    let mut derives = Vec::new();
    if let Some(source) = source {
        for (position, attribute) in source.attributes.iter().enumerate() {
            if let Ok(meta) = syn::parse2(attribute.clone()) {
                collect(&meta, &[], position, Some(source), &mut derives);
            }
        }
    }
    // Those after this derive are shown to it, even if a macro has put them there.
    let later = source.map_or(0, |source| source.attributes.len());
    for attribute in &item.attrs {
        collect(&attribute.meta, &[], later, source, &mut derives);
    }
    let holds = |name: &str, up_to: usize| {
        let each = derives.iter().filter(|derive| derive.name == name && derive.position <= up_to);
        let conditions = each.map(|derive| &derive.conditions).map(|all| quote!(all(#(#all),*)));
        quote!(any(#(#conditions),*))
    };
    let [clone, default, eq, partial_ord, ord] =
        ["Clone", "Default", "PartialEq", "PartialOrd", "Ord"].map(|name| holds(name, usize::MAX));
    // rustc's `clone` is a copy, whatever the fields' are, if it has met `Copy` by then and there is no type parameter.
    let first_clone =
        derives.iter().find(|derive| derive.name == "Clone").map_or(0, |derive| derive.position);
    let copy = if item.generics.type_params().next().is_none() {
        holds("Copy", first_clone)
    } else {
        quote!(any())
    };

    let name = &item.ident;
    let arms = ["Clone", "Default", "PartialEq", "PartialOrd", "Ord", "Iterator"].map(|kind| {
        let right = if kind.starts_with("Partial") { quote!(Self) } else { quote!(()) };
        let kind = format_ident!("{kind}");
        quote!(__derive::Trait::#kind => marked(|| (&&operands(operators::#kind, Slot::<Self>::NEW, Slot::<#right>::NEW)).__marking()))
    });
    let variants: Vec<&Fields> = match &item.data {
        Data::Struct(data) => vec![&data.fields],
        Data::Enum(data) => data.variants.iter().map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    };
    let numbers = variants
        .iter()
        .map(|fields| fields.iter().map(|field| is_number(&field.ty)).collect::<Vec<_>>());
    let impls = quote!(__derive::Impls {
        origin: Some(::core::concat!(::core::module_path!(), ::core::line!())),
        derived: [::core::cfg!(#clone), ::core::cfg!(#default), ::core::cfg!(#eq), ::core::cfg!(#partial_ord), ::core::cfg!(#ord)],
        clones_by_copy: ::core::cfg!(all(#clone, #copy)),
        numbers: &[#(&[#(#numbers),*]),*],
        marked: |which| {
            use ::forall::__private::{Slot, operands, operators::{self, Marking as _, marked}};
            match which { #(#arms,)* }
        },
        hosted: None,
        is_mirror: #is_mirror,
    });

    let mut generics = item.generics.clone();
    generics
        .make_where_clause()
        .predicates
        .push(parse_quote!(for<'any> Self: ::core::clone::Clone));
    let (params, arguments, bounds) = generics.split_for_impl();
    let items = quote! {
        #[cfg(#clone)]
        impl #params ::forall::__private::operators::DerivedClone for #name #arguments #bounds {
            fn shadowing() -> ::forall::__private::Shadowing {
                ::forall::__private::shadowing(&<Self>::clone, &<Self as ::core::clone::Clone>::clone)
            }
        }
    };
    (impls, items)
}
