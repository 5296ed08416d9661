//! Parameters and fields that are functions. No `impl` of `Value` could cover those, so they are told by how their
//! types are written, and cross in `forall`'s wrapper `HostFunction`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::visit_mut::VisitMut;
use syn::{Generics, Lifetime, PathArguments, Type, TypeParamBound, WherePredicate, parse_quote};

use crate::signature::SetLifetimes;

pub struct FunctionType {
    /// The type that is wrapped.
    pub function: Type,
    /// If the written type is a reference to that, whether it is a `&mut`.
    pub reference: Option<bool>,
    /// What `HostFunction` and `Invoke` take after the function: a lifetime, the slots of the parameters, and a mode.
    lifetime: Lifetime,
    details: TokenStream,
    /// They make the types of the parameters well-formed.
    outlives: Vec<WherePredicate>,
}

/// The parameters that a bound gives, and whether it is an `FnMut`.
fn signature<'b>(
    bounds: impl IntoIterator<Item = &'b TypeParamBound>,
) -> Option<(Vec<Type>, bool)> {
    bounds.into_iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        let last = bound.path.segments.last()?;
        let PathArguments::Parenthesized(arguments) = &last.arguments else { return None };
        (last.ident != "FnOnce")
            .then(|| (arguments.inputs.iter().cloned().collect(), last.ident == "FnMut"))
    })
}

fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => bare(&inner.elem),
        Type::Group(inner) => bare(&inner.elem),
        _ => ty,
    }
}

fn signature_of_object(ty: &Type) -> Option<(Vec<Type>, bool)> {
    if let Type::TraitObject(object) = bare(ty) { signature(&object.bounds) } else { None }
}

fn signature_of(ty: &Type, generics: &Generics) -> Option<(Vec<Type>, bool)> {
    match bare(ty) {
        Type::ImplTrait(anonymous) => signature(&anonymous.bounds),
        Type::BareFn(pointer) => {
            Some((pointer.inputs.iter().map(|input| input.ty.clone()).collect(), false))
        }
        Type::Reference(reference) => signature_of_object(&reference.elem),
        Type::Path(path) if let Some(name) = path.path.get_ident() => {
            let own = generics
                .type_params()
                .filter(|param| param.ident == *name)
                .flat_map(|param| &param.bounds);
            let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
            let others = predicates.filter_map(|predicate| match predicate {
                WherePredicate::Type(each) if matches!(&each.bounded_ty, Type::Path(ty) if ty.path.is_ident(name)) => Some(&each.bounds),
                _ => None,
            });
            signature(own.chain(others.flatten()))
        }
        Type::Path(path) => {
            match &path.path.segments.last().filter(|last| last.ident == "Box")?.arguments {
                PathArguments::AngleBracketed(arguments)
                    if let Some(syn::GenericArgument::Type(inner)) = arguments.args.first() =>
                {
                    signature_of_object(inner)
                }
                _ => None,
            }
        }
        _ => None,
    }
}

impl FunctionType {
    /// The references among its parameters get this `lifetime`.
    pub fn of(ty: &Type, generics: &Generics, lifetime: &Lifetime) -> Option<Self> {
        let (function, reference) = match bare(ty) {
            Type::Reference(reference) if signature_of_object(&reference.elem).is_none() => {
                (bare(&reference.elem), Some(reference.mutability.is_some()))
            }
            function => (function, None),
        };
        let (mut params, is_exclusive) = signature_of(function, generics)?;
        let mut lifetimes = SetLifetimes::all(lifetime);
        params.iter_mut().for_each(|param| lifetimes.visit_type_mut(param));
        let outlives =
            lifetimes.referents.iter().map(|referent| parse_quote!(#referent: #lifetime)).collect();
        let details = quote!((#(::forall::__private::Slot<#params>,)*), #is_exclusive);
        Some(Self {
            function: function.clone(),
            reference,
            lifetime: lifetime.clone(),
            details,
            outlives,
        })
    }

    /// The wrapper of a function of this type.
    pub fn wrapper(&self, function: &Type) -> Type {
        let Self { lifetime, details, .. } = self;
        parse_quote!(::forall::__private::HostFunction<#lifetime, #function, #details>)
    }

    /// What the function needs so that its wrapper is a `Value`.
    pub fn bound(&self) -> TypeParamBound {
        let Self { lifetime, details, .. } = self;
        parse_quote!(::forall::__private::Invoke<#lifetime, #details>)
    }

    pub fn outlives(&self) -> impl Iterator<Item = WherePredicate> {
        self.outlives.iter().cloned()
    }

    /// Wraps a value of the written type.
    pub fn wrap(&self, value: &syn::Ident) -> TokenStream {
        let wrapper = self.wrapper(&parse_quote!(_));
        match self.reference {
            None => quote!(<#wrapper>::new(#value)),
            Some(false) => quote!(<#wrapper>::from_ref(#value)),
            Some(true) => quote!(<#wrapper>::from_mut(#value)),
        }
    }
}
