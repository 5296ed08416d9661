//! Reads signatures.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{
    FnArg, GenericArgument, GenericParam, Generics, Lifetime, PathArguments, ReturnType, Signature,
    Type, parse_quote,
};

use crate::source::lifetimes_of;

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

/// Whether it is the name of a number's type, `bool` or `char`.
pub fn is_primitive(name: &syn::Ident) -> bool {
    let bits = name.to_string().strip_prefix(['i', 'u', 'f']).map(str::to_owned);
    name == "bool"
        || name == "char"
        || bits.is_some_and(|bits| bits == "size" || bits.parse::<u8>().is_ok())
}

/// Gives the references in a type one lifetime.
pub struct SetLifetimes {
    lifetime: Lifetime,
    /// Whether those that have a name get it too.
    renames: bool,
    /// What the references point to, which must outlive it.
    pub referents: Vec<Type>,
    /// If present, each `'_` among the arguments of a type behind a `&mut` gets a lifetime of its own. With the
    /// reference's, a `&mut Grid<'_>` would stay borrowed for as long as the grid lives.
    pub fresh: Option<Vec<Fresh>>,
    is_mutable: bool,
}

pub struct Fresh {
    pub lifetime: Lifetime,
    /// The type as it is written, and the number of the argument.
    place: (String, usize),
    /// The type's arguments, which must outlive it.
    pub beside: Vec<String>,
}

/// Writes `Grid` as `Grid<'_>`, where the type is one of ndarray's views or is declared in this file.
fn show_lifetimes(ty: &mut syn::PathSegment) {
    let is_lifetime = |argument: &GenericArgument| matches!(argument, GenericArgument::Lifetime(_));
    let count = match &ty.arguments {
        PathArguments::AngleBracketed(arguments) if arguments.args.iter().any(is_lifetime) => 0,
        PathArguments::AngleBracketed(_) if ty.ident.to_string().starts_with("ArrayView") => 1,
        _ if ty.ident.to_string().starts_with(char::is_uppercase) => lifetimes_of(&ty.ident),
        _ => 0,
    };
    for _ in 0..count {
        match &mut ty.arguments {
            PathArguments::AngleBracketed(arguments) => arguments.args.insert(0, parse_quote!('_)),
            none => *none = PathArguments::AngleBracketed(parse_quote!(<'_>)),
        }
    }
}

impl SetLifetimes {
    pub fn all(lifetime: &Lifetime) -> Self {
        Self { renames: true, ..Self::elided(lifetime) }
    }

    pub fn elided(lifetime: &Lifetime) -> Self {
        Self {
            lifetime: lifetime.clone(),
            renames: false,
            referents: Vec::new(),
            fresh: None,
            is_mutable: false,
        }
    }
}

impl VisitMut for SetLifetimes {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.get_or_insert_with(|| self.lifetime.clone());
        let outer = self.is_mutable;
        self.is_mutable |= reference.mutability.is_some();
        visit_mut::visit_type_reference_mut(self, reference);
        self.is_mutable = outer;
        self.referents.push(Type::clone(&reference.elem));
        if let Type::ImplTrait(bounds) = &*reference.elem {
            reference.elem = parse_quote!((#bounds));
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if self.renames || lifetime.ident == "_" {
            *lifetime = self.lifetime.clone();
        }
    }

    fn visit_type_path_mut(&mut self, ty: &mut syn::TypePath) {
        if let Some(last) = ty.path.segments.last_mut() {
            show_lifetimes(last);
        }
        let written = ty.to_token_stream().to_string();
        if let (Some(last), Some(fresh), true) =
            (ty.path.segments.last_mut(), &mut self.fresh, self.is_mutable)
            && let PathArguments::AngleBracketed(arguments) = &mut last.arguments
        {
            let names: Vec<String> = arguments
                .args
                .iter()
                .map(|argument| argument.to_token_stream().to_string())
                .collect();
            for (position, argument) in arguments.args.iter_mut().enumerate() {
                if let GenericArgument::Lifetime(lifetime) = argument
                    && lifetime.ident == "_"
                {
                    // rustc could not choose between two bounds on one type that differ in a lifetime.
                    let number = fresh
                        .iter()
                        .position(|known| known.place == (written.clone(), position))
                        .unwrap_or(fresh.len());
                    *lifetime = Lifetime::new(&format!("'inner{number}"), lifetime.span());
                    fresh.extend((number == fresh.len()).then(|| Fresh {
                        lifetime: lifetime.clone(),
                        place: (written.clone(), position),
                        beside: names.clone(),
                    }));
                }
            }
        }
        visit_mut::visit_type_path_mut(self, ty);
    }

    // A function takes references of any lifetime.
    fn visit_type_bare_fn_mut(&mut self, _: &mut syn::TypeBareFn) {}

    fn visit_parenthesized_generic_arguments_mut(
        &mut self,
        _: &mut syn::ParenthesizedGenericArguments,
    ) {
    }
}
