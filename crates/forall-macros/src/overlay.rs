//! `#[overlay(f)]`, and what it shares with the rules that are attached to a kernel in the same way.

use forall_tree::Platform;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::VisitMut;
use syn::{Ident, ItemFn, LitStr, Path, Token, Type, parse_quote};

use crate::companion::companion;
use crate::definition::quiet;
use crate::operators::mirrored;
use crate::options::Options;
use crate::signature::{SetLifetimes, param_types, result_type, turbofish};

/// A generic overlay cannot be registered, so it is a function of its target's companion instead,
/// which hides one of `forall`'s `NoOverlay`.
fn generic_overlay_name(purpose: &str) -> Ident {
    format_ident!("__overlay_{purpose}")
}

pub fn generic_overlay_names() -> impl Iterator<Item = Ident> {
    Platform::ALL
        .map(Platform::name)
        .into_iter()
        .chain(["all", "derivative", "adjoint"])
        .map(generic_overlay_name)
}

struct Arguments {
    target: Path,
    on: Option<Platform>,
    is_consistent: bool,
    options: Options,
}

fn arguments(input: ParseStream) -> syn::Result<Arguments> {
    let mut arguments = Arguments {
        target: input.parse()?,
        on: None,
        is_consistent: false,
        options: Options::default(),
    };
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        match input.parse::<Ident>()? {
            word if word == "consistent" => arguments.is_consistent = true,
            word if word == "fast_math" => arguments.options.fast_math = true,
            word if word == "on" => {
                let (_, device): (Token![=], LitStr) = (input.parse()?, input.parse()?);
                let names = Platform::ALL.map(Platform::name);
                let unknown = || {
                    syn::Error::new(device.span(), format!("an overlay is `on` one of {names:?}"))
                };
                arguments.on = Some(Platform::named(&device.value()).ok_or_else(unknown)?);
            }
            word => {
                return Err(syn::Error::new(
                    word.span(),
                    "unknown option: `#[overlay(f)]` takes `on = \"…\"`, `consistent` and `fast_math`",
                ));
            }
        }
    }
    Ok(arguments)
}

pub fn overlay(attribute: TokenStream, function: &ItemFn) -> syn::Result<TokenStream> {
    let Arguments { target, on, is_consistent, options } = arguments.parse2(attribute)?;
    let device = on.map_or(quote!(None), |platform| {
        let variant = format_ident!("{}", format!("{platform:?}"));
        quote!(Some(::forall::__private::Platform::#variant))
    });
    let attachment = Attachment {
        target,
        params: param_types(&function.sig),
        result: result_type(&function.sig),
        purpose: on.map_or("all", Platform::name),
        fields: quote!(role: Role::Body, on: #device, is_consistent: #is_consistent),
    };
    attach(function, &options, &attachment)
}

pub struct Attachment<'a> {
    pub target: Path,
    /// These two are the target's.
    pub params: Vec<Type>,
    pub result: Type,
    /// A kernel has one generic attachment for each.
    pub purpose: &'a str,
    /// Those of an `Overlay`, but for its kernel.
    pub fields: TokenStream,
}

/// An expression for the `TypeId` of the item of a function with this signature.
fn item_id(function: &TokenStream, params: &[Type], result: &Type) -> TokenStream {
    let mut types: Vec<Type> = params.iter().chain([result]).cloned().collect();
    types.iter_mut().for_each(|ty| SetLifetimes::all(&parse_quote!('static)).visit_type_mut(ty));
    let result = types.pop();
    quote!({
        let item = #function;
        let _: fn(#(#types),*) -> #result = item;
        ::forall::__private::item_of(Slot::of(&item))
    })
}

/// Makes `function` a kernel, and attaches it to another.
pub fn attach(
    function: &ItemFn,
    options: &Options,
    attachment: &Attachment,
) -> syn::Result<TokenStream> {
    let Attachment { target, params, result, purpose, fields } = attachment;
    let companion = companion(function, options)?;
    let signature = &function.sig;
    let quiet = quiet();
    let name = &signature.ident;
    let generics = mirrored(&signature.generics);
    let slots = |params: &[Type], result: &Type| quote!(((#(Slot::<#params>::NEW,)*), Slot::<#result>::NEW));
    let (own_slots, slots) =
        (slots(&param_types(signature), &result_type(signature)), slots(params, result));
    let arguments = turbofish(&generics);
    let overlay = quote!(Overlay { kernel: kernel_of(#name::__Kernel.__kernel #arguments #own_slots), #fields });
    let imports = quote!(
        use ::forall::__private::{Overlay, Registration, Role, Slot, inventory, kernel_of};
    );
    if generics.type_params().next().is_none() && generics.const_params().next().is_none() {
        let id = match *purpose {
            "derivative" | "adjoint" => item_id(&quote!(#target), params, result),
            _ => quote!(kernel_of(#target::__Kernel.__kernel #slots).id),
        };
        return Ok(quote! {
            #companion
            #quiet
            const _: () = {
                #imports
                inventory::submit!(Registration(|| (#id, #overlay)));
            };
        });
    }
    let hook = generic_overlay_name(purpose);
    let bounds = &generics.where_clause;
    Ok(quote! {
        #companion
        #quiet
        impl #target {
            pub(crate) fn #hook #generics(_: (#(::forall::__private::Slot<#params>,)*)) -> Option<::forall::__private::Overlay> #bounds {
                #imports
                // It must have the signature of its target.
                let _ = Self::__Kernel.__kernel #arguments #slots;
                Some(#overlay)
            }
        }
    })
}
