//! The type that goes by a kernel's name, with `run`, `call` and the hidden `__kernel`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, GenericParam, Generics, Ident, ItemFn, Lifetime, Pat, ReturnType, Signature, Type,
    parse_quote,
};

use crate::options::Options;
use crate::record::{Recording, record};

pub fn companion(attribute: TokenStream, function: &ItemFn) -> TokenStream {
    let (visibility, signature) = (&function.vis, &function.sig);
    if let Err(error) = check_signature(signature) {
        return error.into_compile_error();
    }
    let options = Options::parse(attribute);
    let definition = options.and_then(|options| record(function, &options)).map_or_else(
        // Callers should see this one error, and no others that follow from it.
        |error| {
            let error = error.into_compile_error();
            quote!({ #error || ::forall::__private::dead() })
        },
        |recording| definition(signature, recording),
    );

    let mut name = signature.ident.clone();
    name.set_span(Span::call_site().located_at(name.span()));
    let (generics, bounds) = (&signature.generics, &signature.generics.where_clause);
    let (params, result) = (param_types(signature), result_type(signature));
    let (slots, result_slot) = slot_params();
    let launchers = launchers(function);
    let summary = format!("Runs the kernel `{name}` on a device.");
    quote! {
        #[doc = #summary]
        #[allow(non_camel_case_types, dead_code)]
        #[derive(Debug)]
        #visibility enum #name {}

        #[allow(warnings, unused, overflowing_literals, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        impl #name {
            #[doc(hidden)]
            #visibility fn __kernel #generics(
                #slots: (#(::forall::__private::Slot<#params>,)*),
                #result_slot: ::forall::__private::Slot<#result>,
            ) -> impl ::core::ops::Fn() -> ::forall::__private::Definition #bounds {
                #definition
            }

            #launchers
        }
    }
}

fn check_signature(signature: &Signature) -> syn::Result<()> {
    let refuse =
        |part: &dyn quote::ToTokens, message: &str| Err(syn::Error::new_spanned(part, message));
    if let Some(receiver) = signature.receiver() {
        return refuse(receiver, "`#[kernel]` goes on a free function, not on a method");
    }
    if let Some(keyword) = signature.asyncness {
        return refuse(&keyword, "a kernel cannot be `async`");
    }
    if let Some(keyword) = signature.unsafety {
        return refuse(&keyword, "a kernel cannot be `unsafe`");
    }
    match result_type(signature) {
        result @ (Type::Never(_) | Type::ImplTrait(_)) => {
            refuse(&result, "a kernel must return a type that has a name")
        }
        _ => Ok(()),
    }
}

fn param_types(signature: &Signature) -> Vec<Type> {
    let typed = signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(param) => Some(Type::clone(&param.ty)),
        FnArg::Receiver(_) => None,
    });
    typed.collect()
}

fn result_type(signature: &Signature) -> Type {
    match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, result) => Type::clone(result),
    }
}

/// Lifetimes are left to inference.
fn turbofish(generics: &Generics) -> TokenStream {
    let names = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    quote!(::<#(#names),*>)
}

fn slot_params() -> (Ident, Ident) {
    (Ident::new("__params", Span::mixed_site()), Ident::new("__result", Span::mixed_site()))
}

/// A closure that captures only slots, so that its type alone is enough to call it.
///
/// The copy of the body is there for rustc to infer the slots' types from. It follows a call that
/// never returns, so it is type-checked but neither borrow-checked nor compiled.
fn definition(
    signature: &Signature,
    Recording { tree, slots, infos, patterns, body }: Recording,
) -> TokenStream {
    let (params, result) = slot_params();
    let (plain, turbofish) = (&signature.ident, turbofish(&signature.generics));
    let item = Ident::new("__item", Span::mixed_site());
    let args: Vec<TokenStream> =
        (0..patterns.len()).map(syn::Index::from).map(|k| quote!(#params.#k.get())).collect();
    quote! {
        move || {
            use ::forall::__private::{self as __forall, Peel as _, Primitive as _};
            let #item = __forall::Slot::NEW;
            #(let #slots = __forall::Slot::NEW;)*
            if false {
                __forall::dead();
                #item.put(#plain #turbofish);
                #result.put(#item.get()(#(#args),*));
                #result.returned_by(|| {
                    __forall::dead();
                    #(let #patterns = #args;)*
                    #body
                });
            }
            __forall::definition(#tree, #item, [#(#infos),*])
        }
    }
}

/// Gives every reference in a signature the lifetime of the call.
struct CallLifetime(Lifetime);

impl VisitMut for CallLifetime {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| self.0.clone());
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.0.clone();
        }
    }

    fn visit_type_impl_trait_mut(&mut self, bounds: &mut syn::TypeImplTrait) {
        let call = &self.0;
        bounds.bounds.push(parse_quote!(::forall::__private::Argument<#call>));
    }

    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}
}

#[derive(Default)]
struct FindImplTrait(bool);

impl syn::visit::Visit<'_> for FindImplTrait {
    fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
        self.0 = true;
    }
}

/// Their bounds mention the lifetime, so rustc checks them only where someone launches the kernel.
fn launchers(function: &ItemFn) -> TokenStream {
    let (visibility, signature) = (&function.vis, &function.sig);
    let call: Lifetime = parse_quote!('call);
    let (mut params, mut result) = (param_types(signature), result_type(signature));
    let mut generics = signature.generics.clone();
    generics.params.insert(0, parse_quote!(#call));
    for ty in params.iter_mut().chain([&mut result]) {
        CallLifetime(call.clone()).visit_type_mut(ty);
        let mut is_anonymous = FindImplTrait::default();
        syn::visit::Visit::visit_type(&mut is_anonymous, ty);
        if !is_anonymous.0 {
            generics
                .make_where_clause()
                .predicates
                .push(parse_quote!(#ty: ::forall::__private::Argument<#call>));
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
    let (bounds, turbofish) = (&generics.where_clause, turbofish(&generics));
    quote! {
        /// Prepares a call, which can then be placed on a device, run or listed.
        #visibility fn call #generics(#(#names: #params),*) -> ::forall::Call<#call, #result> #bounds {
            use ::forall::__private::{Slot, prepare_call};
            prepare_call(Self::__kernel #turbofish((#(Slot::of(&#names),)*), Slot::NEW), #list)
        }

        /// Runs the kernel on the device of its arrays, or else on the CPU, and waits for it.
        ///
        /// # Errors
        /// If the kernel panics, races, or cannot run on that device.
        #visibility fn run #generics(#(#names: #params),*) -> ::forall::Result<#result> #bounds {
            Self::call #turbofish(#(#names),*).run()
        }
    }
}
