//! `impl` blocks and traits. Each function gets hidden siblings, which a caller's copy looks up by
//! the same rules as the function itself.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, Ident, ImplItem, ItemImpl, ItemTrait, Signature, TraitItem, Type, parse_quote,
};

use crate::definition::{
    Function, Rival, definition, head, missing, quiet, result_slot_type, slot_names,
};
use crate::operators::{mirror, mirror_bounds, mirrored, operator_impl};
use crate::options::Options;
use crate::signature::{check, param_types, turbofish};
use crate::{foreign, provided};

/// std's traits that kernels call as plain Rust, or not at all.
const UNMARKABLE: [&str; 6] = ["Into", "TryFrom", "IntoIterator", "Deref", "DerefMut", "Drop"];

/// Takes the slots of all parameters, for calls by path.
pub fn path_sibling(name: &Ident) -> Ident {
    format_ident!("__kernel_{}", name.unraw(), span = Span::call_site().located_at(name.span()))
}

/// Takes the arguments themselves, so that they are coerced as in the method call.
pub fn method_sibling(name: &Ident, arguments: usize) -> Ident {
    format_ident!(
        "__method{arguments}_{}",
        name.unraw(),
        span = Span::call_site().located_at(name.span())
    )
}

/// What a function's siblings must share with it.
fn sibling_attributes(attributes: &[Attribute]) -> TokenStream {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let quiet = quiet();
    quote!(#(#conditions)* #quiet #[doc(hidden)])
}

fn forwarder(signature: &Signature, of_trait: Option<&TokenStream>) -> Option<TokenStream> {
    // Left to inference, its lifetime would be `'static` beside a second one.
    let named = signature.receiver()?.lifetime().filter(|lifetime| lifetime.ident != "_");
    let lifetime = named.map_or(quote!('receiver), |lifetime| quote!(#lifetime));
    let (receiver, takes) = match signature.receiver()? {
        syn::Receiver { reference: None, .. } => (quote!(Self), quote!(ByValue)),
        syn::Receiver { mutability: None, .. } => (quote!(&#lifetime Self), quote!(Shared)),
        _ if of_trait.is_some() => (quote!(&#lifetime mut Self), quote!(Blanketing)),
        _ => (quote!(&#lifetime mut Self), quote!(Mutable)),
    };
    let owner = of_trait.cloned().unwrap_or(quote!(Self));
    let types = param_types(signature).split_off(1);
    let names: Vec<Ident> = (0..types.len()).map(|k| format_ident!("argument{k}")).collect();
    let name = method_sibling(&signature.ident, types.len());
    let target = path_sibling(&signature.ident);
    let (_, result) = slot_names();
    let mut generics = mirrored(&signature.generics);
    let result_slot = result_slot_type(signature);
    generics.params.insert(0, parse_quote!('receiver));
    let bounds = &generics.where_clause;
    let arguments = turbofish(&generics);
    Some(quote! {
        fn #name #generics(&#lifetime mut self, #result: #result_slot, #(#names: #types),*)
            -> ::forall::__private::Marked<::forall::__private::takes::#takes, impl ::core::ops::Fn() -> ::forall::__private::Definition> #bounds
        {
            use ::forall::__private::{Marked, Slot};
            Marked::new(#owner::#target #arguments(self, (Slot::<#receiver>::NEW, #(Slot::of(&#names),)*), #result))
        }
    })
}

/// A method can have options of its own, in a `#[kernel(…)]` that is taken off it.
fn own_options(attributes: &mut Vec<Attribute>, block: &Options) -> syn::Result<Options> {
    let mut options = block.clone();
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("kernel")) {
        if let syn::Meta::List(list) = attribute.meta {
            options = options.and(list.tokens)?;
        }
    }
    Ok(options)
}

pub fn marked_impl(mut block: ItemImpl, options: &Options) -> syn::Result<TokenStream> {
    let implemented = block.trait_.as_ref().map(|(_, path, _)| path.clone());
    if let Some(path) = &implemented {
        if let Some(mirror) = mirror(path, &block.self_ty) {
            let registration = options
                .mirrors
                .as_ref()
                .map(|_| foreign::operator(&block, &mirror, options))
                .transpose()?;
            let mirror = operator_impl(&block, path, mirror, options)?;
            return Ok(quote!(#block #mirror #registration));
        }
        if let Some(name) = UNMARKABLE
            .iter()
            .find(|name| path.segments.last().is_some_and(|last| last.ident == name))
        {
            return Err(syn::Error::new_spanned(
                path,
                format!(
                    "an `impl` of `{name}` cannot be marked: write a `#[kernel]` method of another name"
                ),
            ));
        }
        if let Type::Reference(_) | Type::Slice(_) = &*block.self_ty {
            let error = syn::Error::new_spanned(
                &block.self_ty,
                "a `#[kernel]` trait cannot be implemented for a reference or a slice: wrap it in a struct",
            ).into_compile_error();
            // Or rustc would also ask for the attribute.
            let block = provided::answered(block.clone(), path, true, None);
            return Ok(quote!(#block #error));
        }
    }
    let outer = block.generics.clone();
    let is_blanket = provided::is_blanket(&block);
    let one_type = provided::one_type(&block);
    let required = format_ident!("__required");
    let mut asked = Vec::new();
    // A trait's siblings stand in the same block, and need the mirrors of its bounds.
    if implemented.is_some() {
        block.generics = mirrored(&block.generics);
    }
    let (mut siblings, mut mirrors) = (Vec::new(), foreign::Methods::new(&block, options)?);
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else {
            continue;
        };
        let options = own_options(&mut function.attrs, options)?;
        check(&function.sig)?;
        let name = &function.sig.ident;
        let arguments = turbofish(&function.sig.generics);
        let own = quote!(<Self>::#name #arguments);
        let (item, rival) = match &implemented {
            Some(path) if is_blanket => {
                (quote!(<Self as #path>::#name #arguments), Rival::Told(provided::blanket(path)))
            }
            Some(path) if one_type.is_some() && !provided::is_generic(&function.sig) => {
                asked.push(name.clone());
                (quote!(<Self as #path>::#name #arguments), Rival::Told(quote!(#required::#name())))
            }
            Some(path) => (quote!(<Self as #path>::#name #arguments), Rival::Named(own)),
            None => (own, Rival::None),
        };
        let described = Function {
            attributes: &function.attrs,
            signature: &function.sig,
            body: &function.block,
            item,
            rival,
            owner: Some(&block.self_ty),
            outer: &outer,
            overlays: quote!([]),
        };
        let head = head(&path_sibling(name), quote!(&mut self,), &function.sig);
        let definition = definition(&described, &options);
        let attributes = sibling_attributes(&function.attrs);
        let visibility = &function.vis;
        siblings.push(quote!(#attributes #visibility #head { #definition }));
        siblings.extend(mirrors.as_mut().map(|all| all.add(&function.sig, &options)).transpose()?);
        let forwarder = forwarder(&function.sig, None).filter(|_| implemented.is_none());
        siblings.extend(forwarder.map(|forwarder| quote!(#attributes #visibility #forwarder)));
    }
    if let Some(path) = &implemented {
        block.items.extend(siblings.into_iter().map(ImplItem::Verbatim));
        asked.sort();
        asked.dedup();
        let beside = one_type
            .map(|subject| provided::apart(&required, &Vec::from_iter(&asked), &quote!(#subject)));
        return Ok(provided::answered(block, path, false, beside));
    }
    let generics = mirrored(&block.generics);
    let subject = &block.self_ty;
    let bounds = &generics.where_clause;
    let mirrors = mirrors.map(foreign::Methods::items);
    Ok(quote!(#block impl #generics #subject #bounds { #(#siblings)* } #mirrors))
}

pub fn marked_trait(mut declaration: ItemTrait, options: &Options) -> syn::Result<TokenStream> {
    let name = &declaration.ident;
    let (_, arguments, _) = declaration.generics.split_for_impl();
    if mirror(&name.clone().into(), &parse_quote!(Self)).is_some()
        || UNMARKABLE.iter().any(|each| name == each)
    {
        return Err(syn::Error::new_spanned(
            name,
            format!("a `#[kernel]` trait cannot have the name of std's `{name}`"),
        ));
    }
    let owner = quote!(<Self as #name #arguments>);
    let question = provided::question(&declaration);
    let mut outer = declaration.generics.clone();
    let supertraits = &declaration.supertraits;
    outer.make_where_clause().predicates.push(parse_quote!(Self: #name + #supertraits));
    mirror_bounds(&mut declaration.supertraits, &parse_quote!(Self));
    let mut siblings = Vec::new();
    for item in &mut declaration.items {
        let TraitItem::Fn(function) = item else {
            continue;
        };
        let options = own_options(&mut function.attrs, options)?;
        check(&function.sig)?;
        let name = &function.sig.ident;
        let arguments = turbofish(&function.sig.generics);
        let definition = function.default.as_ref().map_or_else(missing, |body| {
            let text = name.to_string();
            let (item, overlays) = (quote!(#owner::#name #arguments), quote!([]));
            definition(
                &Function {
                    attributes: &function.attrs,
                    signature: &function.sig,
                    body,
                    item,
                    rival: Rival::Told(quote!(#owner::this_impl_needs_the_kernel_attribute(#text))),
                    owner: None,
                    outer: &outer,
                    overlays,
                },
                &options,
            )
        });
        // So the trait can still be used as `dyn`.
        let mut signature = function.sig.clone();
        signature
            .generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(Self: ::core::marker::Sized));
        let attributes = sibling_attributes(&function.attrs);
        let head = head(&path_sibling(name), quote!(&mut self,), &signature);
        siblings.push(quote!(#attributes #head { #definition }));
        siblings.extend(
            forwarder(&signature, Some(&owner)).map(|forwarder| quote!(#attributes #forwarder)),
        );
    }
    declaration.items.extend(siblings.into_iter().map(TraitItem::Verbatim));
    declaration.items.push(parse_quote! {
        #[doc(hidden)]
        #[allow(dead_code)]
        fn this_impl_needs_the_kernel_attribute(name: &str) -> ::forall::__private::Shadowing where Self: ::core::marker::Sized;
    });
    Ok(quote!(#declaration #question))
}
