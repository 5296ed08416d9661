//! The type that goes by a kernel's name, with `run`, `call`, `diff`, `kernel` and the hidden `__kernel`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, Generics, Ident, ItemFn, Lifetime, Pat, parse_quote};

use crate::definition::{Function, Rival, definition, head, quiet, slot_names};
use crate::operators::mirrored;
use crate::options::Options;
use crate::overlay::generic_overlay_names;
use crate::signature::{check, is_anonymous, param_types, result_type, turbofish};

pub fn companion(function: &ItemFn, options: &Options) -> syn::Result<TokenStream> {
    let visibility = &function.vis;
    let signature = &function.sig;
    check(signature)?;
    if let Some(receiver) = signature.receiver() {
        return Err(syn::Error::new_spanned(
            receiver,
            "`#[kernel]` goes on the `impl` block, not on a method",
        ));
    }
    let plain = &signature.ident;
    let arguments = turbofish(&signature.generics);
    let (params, _) = slot_names();
    let overlays = generic_overlay_names().filter(|_| !signature.generics.params.is_empty());
    let described = Function {
        attributes: &function.attrs,
        signature,
        body: &function.block,
        item: quote!(#plain #arguments),
        rival: Rival::None,
        owner: None,
        outer: &Generics::default(),
        overlays: quote!([#(Self::#overlays(#params)),*]),
    };
    let head = head(&format_ident!("__kernel"), quote!(self,), signature);
    let definition = definition(&described, options);

    let mut name = plain.clone();
    name.set_span(Span::call_site().located_at(name.span()));
    let launchers = (!is_anonymous(&result_type(signature))).then(|| launchers(function));
    let mapping = mapping(function);
    let summary = format!("Runs the kernel `{name}` on a device.");
    let quiet = quiet();
    Ok(quote! {
        #[doc = #summary]
        #[allow(non_camel_case_types, dead_code)]
        #[derive(Debug)]
        #visibility enum #name {
            #[doc(hidden)]
            __Kernel,
        }

        #quiet
        impl #name {
            #[doc(hidden)]
            #visibility #head { #definition }

            #launchers
            #mapping
        }
    })
}

/// A function rather than a trait's `impl`, which could not name a result more private than the kernel.
fn mapping(function: &ItemFn) -> Option<TokenStream> {
    let visibility = &function.vis;
    let signature = &function.sig;
    let ([param], result) = (&param_types(signature)[..], result_type(signature)) else {
        return None;
    };
    if matches!(param, syn::Type::Reference(_)) || is_anonymous(param) || is_anonymous(&result) {
        return None;
    }
    let generics = mirrored(&signature.generics);
    let (element, slot) = slot_names();
    let bounds = &generics.where_clause;
    let turbofish = turbofish(&generics);
    Some(quote! {
        /// Stands for the kernel in `map` on an array expression. Pass it, and do not call it.
        #visibility fn kernel #generics(#element: ::forall::__private::Slot<#param>)
            -> (::forall::__private::Slot<#result>, impl ::core::ops::Fn() -> ::forall::__private::Definition) #bounds
        {
            let #slot = ::forall::__private::Slot::NEW;
            (#slot, Self::__Kernel.__kernel #turbofish((#element,), #slot))
        }
    })
}

/// Gives every reference in a signature the lifetime of the call.
struct CallLifetime(Lifetime);

impl VisitMut for CallLifetime {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| self.0.clone());
        visit_mut::visit_type_reference_mut(self, reference);
        if let syn::Type::ImplTrait(bounds) = &*reference.elem {
            reference.elem = parse_quote!((#bounds));
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.0.clone();
        }
    }

    fn visit_type_impl_trait_mut(&mut self, bounds: &mut syn::TypeImplTrait) {
        let call = &self.0;
        bounds.bounds.insert(0, parse_quote!(::forall::Value));
        bounds.bounds.insert(1, parse_quote!(#call));
    }

    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
}

/// Their bounds mention the lifetime, so rustc checks them only where someone launches the kernel.
fn launchers(function: &ItemFn) -> TokenStream {
    let visibility = &function.vis;
    let signature = &function.sig;
    let call: Lifetime = parse_quote!('call);
    let mut params = param_types(signature);
    let mut result = result_type(signature);
    let mut generics = mirrored(&signature.generics);
    generics.params.insert(0, parse_quote!(#call));
    for ty in params.iter_mut().chain([&mut result]) {
        CallLifetime(call.clone()).visit_type_mut(ty);
        if !is_anonymous(ty) {
            generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(#ty: ::forall::__private::Argument<#call> + #call));
        }
    }
    let names = signature.inputs.iter().enumerate().map(|(k, input)| match input {
        FnArg::Typed(syn::PatType { pat, .. }) if let Pat::Ident(binding) = &**pat => {
            binding.ident.clone()
        }
        _ => format_ident!("argument{k}", span = Span::mixed_site()),
    });
    let names: Vec<Ident> = names.collect();
    let list = names.iter().rev().fold(quote!(()), |rest, name| quote!((#name, #rest)));
    let bounds = &generics.where_clause;
    let turbofish = turbofish(&generics);
    // A parameter of an anonymous type takes no `wrt`, as `impl Trait` does not nest.
    let (diff_params, slots): (Vec<TokenStream>, Vec<TokenStream>) = (names.iter().zip(&params))
        .map(|(name, ty)| match is_anonymous(ty) {
            true => (quote!(#name: #ty), quote!(Slot::of(&#name))),
            false => (
                quote!(#name: impl ::forall::__private::MaybeWrt<#call, #ty>),
                quote!(Slot::<#ty>::NEW),
            ),
        })
        .unzip();
    let numbers = (0..names.len()).map(syn::Index::from);
    let slot_list = Ident::new("slots", Span::mixed_site());
    quote! {
        /// Prepares a derivative. Any argument may be `wrt(argument, &mut shadow)`.
        #visibility fn diff #generics(#(#diff_params),*) -> ::forall::Diff<#call, #result> #bounds {
            use ::forall::__private::{Slot, kernel_of, prepare_diff};
            let #slot_list = (#(#slots,)*);
            prepare_diff(kernel_of(Self::__Kernel.__kernel #turbofish(#slot_list, Slot::NEW)))#(.__add(#slot_list.#numbers, #names))*
        }

        /// Prepares a call, which can then be placed on a device, run or listed.
        #[inline]
        #visibility fn call #generics(#(#names: #params),*) -> ::forall::Call<#call, #result> #bounds {
            use ::forall::__private::{Slot, kernel_of, prepare_call};
            prepare_call(kernel_of(Self::__Kernel.__kernel #turbofish((#(Slot::of(&#names),)*), Slot::NEW)), #list)
        }

        /// Runs the kernel on the device of its arrays, or else on the CPU, and waits for it.
        ///
        /// # Errors
        /// If the kernel panics, races, or cannot run on that device.
        #[inline]
        #visibility fn run #generics(#(#names: #params),*) -> ::forall::Result<#result> #bounds {
            Self::call #turbofish(#(#names),*).run()
        }
    }
}
