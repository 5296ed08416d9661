//! The type that goes by a kernel's name, with `run`, `call`, `diff`, the short forms of derivatives, `kernel` and the hidden `__kernel`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{
    FnArg, GenericParam, Generics, Ident, ItemFn, Lifetime, Pat, ReturnType, TypeParamBound,
    parse_quote,
};

use crate::definition::{Function, Rival, definition, head, quiet, slot_names};
use crate::foreign;
use crate::functions::FunctionType;
use crate::operators::mirrored;
use crate::options::Options;
use crate::overlay::generic_overlay_names;
use crate::signature::{
    Fresh, SetLifetimes, check, has_type_params, is_anonymous, param_types, result_type, turbofish,
};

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
    // The types of a polymorphic kernel are not those of any values of the host's.
    let is_typed = !options.polymorphic;
    let launchers =
        (is_typed && !is_anonymous(&result_type(signature))).then(|| launchers(function));
    let [mapping, registration] =
        [mapping, registration].map(|item| is_typed.then(|| item(function)).flatten());
    let mirrors = foreign::function(signature, options)?;
    let summary = format!("Runs the kernel `{name}` on a device.");
    let (quiet, (traps, unused)) = (quiet(), traps(&signature.generics));
    let trap_bounds = &traps.where_clause;
    Ok(quote! {
        #[doc = #summary]
        #[allow(non_camel_case_types, dead_code, clippy::manual_non_exhaustive)]
        #[derive(Debug)]
        #visibility enum #name #traps #trap_bounds {
            #[doc(hidden)]
            __Kernel,
            #unused
        }

        #quiet
        impl #name {
            #[doc(hidden)]
            #visibility #head { #definition }

            #launchers
            #mapping
        }

        #registration
        #mirrors
    })
}

/// Parameters for the companion, whose bounds say what is wrong with `f::<T>::run`, and a variant that uses them.
fn traps(generics: &Generics) -> (Generics, Option<TokenStream>) {
    let (mut traps, mut types) = (Generics::default(), Vec::new());
    for param in &generics.params {
        let (param, ty) = match param {
            GenericParam::Lifetime(_) => continue,
            GenericParam::Const(syn::ConstParam { ident, ty, .. })
                if quote!(#ty).to_string() == "usize" =>
            {
                (parse_quote!(const #ident: usize = { usize::MAX }), quote!([(); #ident]))
            }
            GenericParam::Const(syn::ConstParam { ident, .. })
            | GenericParam::Type(syn::TypeParam { ident, .. }) => {
                (parse_quote!(#ident = ::forall::__private::Omitted), quote!(#ident))
            }
        };
        traps.params.push(param);
        traps
            .make_where_clause()
            .predicates
            .push(parse_quote!(#ty: ::forall::__private::NoArgument));
        types.push(ty);
    }
    let unused = (!types.is_empty())
        .then(|| quote!(#[doc(hidden)] __Unused(::core::marker::PhantomData<(#(#types,)*)>)));
    (traps, unused)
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

/// Adds bounds to each `impl Trait`.
struct AddBounds(Vec<TypeParamBound>);

impl VisitMut for AddBounds {
    fn visit_type_impl_trait_mut(&mut self, anonymous: &mut syn::TypeImplTrait) {
        anonymous.bounds = self.0.iter().chain(&anonymous.bounds).cloned().collect();
    }
}

/// Lets a marked function be compiled in where the host passes it to a kernel.
fn registration(function: &ItemFn) -> Option<TokenStream> {
    let signature = &function.sig;
    let is_generic =
        has_type_params(signature) || signature.generics.const_params().next().is_some();
    let (name, quiet) = (&signature.ident, quiet());
    let slots = signature.inputs.iter().map(|_| quote!(Slot::NEW));
    (!is_generic && !is_anonymous(&result_type(signature))).then(|| {
        quote! {
            #quiet
            const _: () = {
                use ::forall::__private::{MarkedFunction, Slot, inventory, item_of, kernel_of};
                inventory::submit!(MarkedFunction(|| (item_of(Slot::of(&#name)), kernel_of(#name::__Kernel.__kernel((#(#slots,)*), Slot::NEW)))));
            };
        }
    })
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
    let (mut functions, mut lifetimes) = (Vec::new(), SetLifetimes::elided(&call));
    lifetimes.fresh = Some(Vec::new());
    for ty in params.iter_mut().chain([&mut result]) {
        lifetimes.visit_type_mut(ty);
        let function = FunctionType::of(ty, &signature.generics, &call);
        let bound = function.as_ref().map_or(parse_quote!(::forall::Value), FunctionType::bound);
        let predicates = &mut generics.make_where_clause().predicates;
        predicates.extend(function.iter().flat_map(FunctionType::outlives));
        match function.as_ref().map(|each| &each.function) {
            _ if is_anonymous(ty) => AddBounds(vec![bound, parse_quote!(#call)]).visit_type_mut(ty),
            Some(function) => predicates.push(parse_quote!(#function: #bound + #call)),
            None => {
                predicates.push(parse_quote!(#ty: ::forall::__private::Argument<#call> + #call))
            }
        }
        functions.push(function);
    }
    for Fresh { lifetime, beside, .. } in lifetimes.fresh.into_iter().flatten() {
        let params = signature.generics.type_params().map(|param| &param.ident);
        let outliving = params.filter(|&param| beside.contains(&param.to_string()));
        generics.make_where_clause().predicates.extend(
            outliving.map(|param| -> syn::WherePredicate { parse_quote!(#param: #lifetime) }),
        );
        generics.params.insert(1, parse_quote!(#lifetime: #call));
    }
    // A function as the result has no way back to the host.
    if functions.pop().flatten().is_some() {
        return quote!();
    }
    let names = signature.inputs.iter().enumerate().map(|(k, input)| match input {
        FnArg::Typed(syn::PatType { pat, .. }) if let Pat::Ident(binding) = &**pat => {
            binding.ident.clone()
        }
        _ => format_ident!("argument{k}", span = Span::mixed_site()),
    });
    let names: Vec<Ident> = names.collect();
    let values = names.iter().zip(&functions).map(|(name, function)| {
        function.as_ref().map_or(quote!(#name), |function| function.wrap(name))
    });
    let values: Vec<TokenStream> = values.collect();
    let list = values.iter().rev().fold(quote!(()), |rest, value| quote!((#value, #rest)));
    let bounds = &generics.where_clause;
    let turbofish = turbofish(&generics);
    // A function takes no `wrt`, and neither does a parameter of an anonymous type, as `impl Trait` does not nest.
    let (diff_params, slots): (Vec<TokenStream>, Vec<TokenStream>) =
        (names.iter().zip(&params).zip(&functions))
            .map(|((name, ty), function)| match is_anonymous(ty) || function.is_some() {
                true => (quote!(#name: #ty), quote!(Slot::of(&#name))),
                false => (
                    quote!(#name: impl ::forall::__private::MaybeWrt<#call, #ty>),
                    quote!(Slot::<#ty>::NEW),
                ),
            })
            .unzip();
    let slot_list = Ident::new("slots", Span::mixed_site());
    let additions = values.iter().zip(&functions).enumerate().map(|(number, (value, function))| {
        let number = syn::Index::from(number);
        if function.is_some() {
            quote!(.__add_constant(#value))
        } else {
            quote!(.__add(#slot_list.#number, #value))
        }
    });
    let point = params.first().filter(|ty| {
        functions[0].is_none()
            && !is_anonymous(ty)
            && matches!(signature.output, ReturnType::Type(..))
    });
    let point = point.and_then(|ty| match ty {
        syn::Type::Reference(reference) => {
            reference.mutability.is_none().then_some(&*reference.elem)
        }
        _ => Some(ty),
    });
    let short_forms = point.into_iter().flat_map(|point| {
        [("grad", "Grad", "gradient"), ("jacobian", "Jacobian", "Jacobian"), ("hessian", "Hessian", "Hessian")].map(|(name, form, what)| {
            let summary = format!("The {what} with respect to the first argument. It panics where `run` would give an error.");
            let (name, form) = (format_ident!("{name}"), format_ident!("{form}Of"));
            let (form, predicates) = (quote!(::forall::__private::#form<#call, #point>), bounds.iter().flat_map(|bounds| &bounds.predicates));
            quote! {
                #[doc = #summary]
                #[track_caller]
                #visibility fn #name #generics(#(#names: #params),*) -> <#result as #form>::Output
                where #result: #form, #(#predicates),*
                {
                    <#result as #form>::run(Self::call #turbofish(#(#names),*))
                }
            }
        })
    });
    quote! {
        #(#short_forms)*

        /// Prepares a derivative. Any argument may be `wrt(argument, &mut shadow)`.
        #visibility fn diff #generics(#(#diff_params),*) -> ::forall::Diff<#call, #result> #bounds {
            use ::forall::__private::{Slot, kernel_of, prepare_diff};
            let #slot_list = (#(#slots,)*);
            prepare_diff(kernel_of(Self::__Kernel.__kernel #turbofish(#slot_list, Slot::NEW)))#(#additions)*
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
