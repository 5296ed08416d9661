//! Reads signatures.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{FnArg, GenericParam, Generics, ReturnType, Signature, Type, parse_quote};

pub fn check(signature: &Signature) -> syn::Result<()> {
    let refuse = |part: &dyn ToTokens, message: &str| Err(syn::Error::new_spanned(part, message));
    if let Some(keyword) = signature.asyncness {
        return refuse(&keyword, "a kernel cannot be `async`");
    }
    if let Some(keyword) = signature.unsafety {
        return refuse(&keyword, "a kernel cannot be `unsafe`");
    }
    if let Some(receiver) = signature.receiver().filter(|receiver| receiver.colon_token.is_some()) {
        return refuse(receiver, "a kernel takes `self`, `&self` or `&mut self`");
    }
    match result_type(signature) {
        result @ Type::Never(_) => refuse(&result, "a kernel must return a type that has a name"),
        _ => Ok(()),
    }
}

/// With that of `self`.
pub fn param_types(signature: &Signature) -> Vec<Type> {
    let ty = |input: &FnArg| match input {
        FnArg::Typed(param) => Type::clone(&param.ty),
        FnArg::Receiver(receiver) => Type::clone(&receiver.ty),
    };
    signature.inputs.iter().map(ty).collect()
}

pub fn result_type(signature: &Signature) -> Type {
    match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, result) => Type::clone(result),
    }
}

/// Whether there is an `impl Trait` in it.
pub fn is_anonymous(ty: &Type) -> bool {
    struct Finder(bool);

    impl Visit<'_> for Finder {
        fn visit_type_impl_trait(&mut self, _: &syn::TypeImplTrait) {
            self.0 = true;
        }
    }

    let mut finder = Finder(false);
    finder.visit_type(ty);
    finder.0
}

pub fn has_type_params(signature: &Signature) -> bool {
    signature.generics.type_params().next().is_some()
        || param_types(signature).iter().any(is_anonymous)
}

/// Lifetimes are left to inference.
pub fn turbofish(generics: &Generics) -> TokenStream {
    let names = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    quote!(::<#(#names),*>)
}

/// Whether it is the name of a number's type, or `bool`.
pub fn is_primitive(name: &syn::Ident) -> bool {
    let bits = name.to_string().strip_prefix(['i', 'u', 'f']).map(str::to_owned);
    name == "bool" || bits.is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok())
}
