//! `#[value(…)]`: types that stand for another crate's, and the fields that hold those.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::meta::ParseNestedMeta;
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Error, Field, Type};

/// What `#[value(mirrors …)]` says of a type.
pub struct Mirroring {
    /// The type that has its layout, if there is one.
    real: Option<Type>,
    /// Where the `unsafe` stands that spares the real type's fields from being checked.
    promise: Option<Span>,
}

fn parse_each(
    attributes: &[Attribute],
    mut each: impl FnMut(ParseNestedMeta) -> syn::Result<()>,
) -> syn::Result<()> {
    let mut own = attributes.iter().filter(|attribute| attribute.path().is_ident("value"));
    own.try_for_each(|attribute| attribute.parse_nested_meta(&mut each))
}

/// The mirror in a field's `#[value(as = …)]`.
pub fn mirror_of(field: &Field) -> syn::Result<Option<Type>> {
    let mut mirror = None;
    parse_each(&field.attrs, |option| match option.path.is_ident("as") {
        true => option.value()?.parse().map(|ty| mirror = Some(ty)),
        false => Err(option.error("unknown option: a field takes `#[value(as = Mirror)]`")),
    })?;
    Ok(mirror)
}

impl Mirroring {
    pub fn of(item: &DeriveInput) -> syn::Result<Option<Self>> {
        let mut found = None;
        let mut mirrors = |option: ParseNestedMeta, promise: Option<Span>| {
            if !option.path.is_ident("mirrors") {
                return Err(option.error("unknown option: a type takes `#[value(mirrors = Type)]` or `#[value(unsafe(mirrors = Type))]`"));
            }
            let real = (!option.input.is_empty()).then(|| option.value()?.parse()).transpose()?;
            found = Some(Self { real, promise });
            Ok(())
        };
        parse_each(&item.attrs, |option| match option.path.is_ident("unsafe") {
            true => option.parse_nested_meta(|inner| mirrors(inner, Some(option.path.span()))),
            false => mirrors(option, None),
        })?;
        Ok(found)
    }

    /// The `impl`s that tie the mirror to the real type, and the proofs that their layouts are the same.
    pub fn items(&self, item: &DeriveInput) -> syn::Result<TokenStream> {
        let Some(real) = &self.real else { return Ok(quote!()) };
        let (Data::Struct(data), true) = (&item.data, item.generics.params.is_empty()) else {
            return Err(Error::new_spanned(
                &item.ident,
                "a mirror is a struct with no generic parameters",
            ));
        };
        let name = &item.ident;
        let (members, types) =
            (Vec::from_iter(data.fields.members()), data.fields.iter().map(|field| &field.ty));
        let fields = match self.promise {
            // It makes `forbid(unsafe_code)` see the promise.
            Some(span) => quote_spanned!(span=> #[allow(unused_unsafe)] unsafe {};),
            None => quote_spanned! {real.span()=>
                type Real = #real;
                fn has_just_these_fields(real: &Real) {
                    let Real { #(#members: _),* } = real;
                    #(let _: *const #types = &raw const real.#members;)*
                }
                #(::core::assert!(
                    ::core::mem::offset_of!(#name, #members) == ::core::mem::offset_of!(Real, #members),
                    "a mirror's fields must lie as the real type's do: give it the same order and `repr`",
                );)*
            },
        };
        Ok(quote! {
            const _: () = {
                #fields
                ::core::assert!(
                    ::core::mem::size_of::<#name>() == ::core::mem::size_of::<#real>() && ::core::mem::align_of::<#name>() <= ::core::mem::align_of::<#real>(),
                    "a mirror must have the size of the real type, and no greater alignment",
                );
                ::core::assert!(!::core::mem::needs_drop::<#real>(), "a mirror cannot stand for a type that owns memory or implements `Drop`");
            };
            unsafe impl ::forall::__private::Mirror for #name { type Real = #real; }
            impl ::forall::__private::MirroredBy<#name> for #real {}
        })
    }
}
