//! `#[kernel(mirrors(…))]`: kernels that stand for another crate's functions, methods and operators.
//!
//! `forall`'s `private::mirrors` describes what this declares, and how a call finds it.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, ExprPath, Generics, Ident, ImplItem, ItemImpl, PathArguments, Signature, Token, Type,
    TypeParamBound, parse_quote,
};

use crate::definition::quiet;
use crate::methods::path_sibling;
use crate::options::Options;
use crate::signature::{SetLifetimes, is_anonymous, is_primitive, param_types, result_type};

/// The type that stands for a function's name, since a generic argument cannot be a text.
pub fn name_type(name: &Ident) -> TokenStream {
    let mut hasher = DefaultHasher::new();
    name.unraw().to_string().hash(&mut hasher);
    let hash = hasher.finish();
    quote!(::forall::__private::Name<#hash>)
}

fn last_name(ty: &Type) -> Option<&Ident> {
    match ty {
        Type::Group(group) => last_name(&group.elem),
        Type::Path(ty) => ty.path.segments.last().map(|last| &last.ident),
        _ => None,
    }
}

fn is_named(ty: &Type, name: &str) -> bool {
    last_name(ty).is_some_and(|last| last == name)
}

/// Lowering gives a mirror any closure and any iterator, so one type of each kind will do for rustc.
struct Instantiate;

impl VisitMut for Instantiate {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::ImplTrait(anonymous) = ty
            && let Some(TypeParamBound::Trait(bound)) = anonymous.bounds.first()
            && let Some(last) = bound.path.segments.last()
        {
            *ty = match &last.arguments {
                PathArguments::Parenthesized(signature) => parse_quote!(fn #signature),
                _ => parse_quote!(::core::iter::Empty<_>),
            };
        }
        visit_mut::visit_type_mut(self, ty);
    }
}

/// An expression for the `MirrorBody`. `kernel` makes one for its `Kernel` from the slots of the parameters and the result.
fn body(
    signature: &Signature,
    options: &Options,
    kernel: impl FnOnce(TokenStream) -> TokenStream,
) -> syn::Result<TokenStream> {
    if signature.generics.type_params().next().is_some()
        || signature.generics.const_params().next().is_some()
    {
        return Err(Error::new_spanned(
            &signature.generics,
            "a mirror has no generic parameters: write one for each type, or make it `polymorphic`",
        ));
    }
    let mut types = param_types(signature);
    for ty in &mut types {
        Instantiate.visit_type_mut(ty);
        SetLifetimes::all(&parse_quote!('static)).visit_type_mut(ty);
    }
    let params = types.iter().zip(param_types(signature)).map(|(ty, written)| {
        let known = quote!(type_of(|| (&&&Slot::<#ty>::NEW).optional_type()));
        match ty {
            _ if is_anonymous(&written) => quote!(MirrorParam::Given(None)),
            _ if is_named(ty, "Rest") => quote!(MirrorParam::Rest),
            _ if is_named(ty, "CalledName") => quote!(MirrorParam::Name),
            _ if is_named(ty, "Like") => quote!(MirrorParam::Like(#known)),
            _ => quote!(MirrorParam::Given(#known)),
        }
    });
    let result = if is_anonymous(&result_type(signature)) { quote!(()) } else { quote!(Slot::NEW) };
    let kernel = kernel(quote!((#(Slot::<#types>::NEW,)*), #result));
    let is_polymorphic = options.polymorphic;
    Ok(quote!({
        use ::forall::__private::{MirrorBody, MirrorParam, OptionalType as _, Slot, kernel_from, type_of};
        MirrorBody { kernel: #kernel, params: ::std::vec![#(#params),*], is_polymorphic: #is_polymorphic }
    }))
}

/// `path` is an expression for an `Option` of the type name of a function's item. With `None`, the name is that of a trait of std's.
fn registration(name: &str, path: TokenStream, body: &TokenStream) -> TokenStream {
    quote!(::forall::__private::inventory::submit!(::forall::__private::RegisteredMirror { name: #name, path: || #path, body: #body });)
}

/// What registers a free function for the paths in its `mirrors(…)`.
pub fn function(signature: &Signature, options: &Options) -> syn::Result<Option<TokenStream>> {
    let Some(paths) = options.mirrors.clone() else { return Ok(None) };
    let paths = Punctuated::<ExprPath, Token![,]>::parse_terminated.parse2(paths)?;
    if paths.is_empty() {
        return Err(Error::new_spanned(
            &signature.ident,
            "name the function that this stands for, as in `mirrors(libm::sin)`",
        ));
    }
    let own = &signature.ident;
    let body =
        body(signature, options, |slots| quote!(kernel_from(|| #own::__Kernel.__kernel(#slots))))?;
    let each = paths.iter().map(|path| {
        let names = Vec::from_iter(path.path.segments.iter().map(|segment| &segment.ident));
        if let [root, .., owner, _] = names[..] && root == "std" {
            return registration(&owner.to_string(), quote!(None), &quote!(__body));
        }
        let name = names[names.len() - 1];
        let item = quote!(Some(::core::any::type_name_of_val(&#path)));
        let registration = registration(&name.unraw().to_string(), item, &quote!(__body));
        // Where its arguments are no `Value`s, only this lets the call compile.
        let promise = (!options.polymorphic).then(|| {
            let (name, check) = (name_type(name), signature_check(quote!(#path), signature, None));
            quote!(#check pub struct __Marker; impl ::forall::__private::MayHaveMirror<__Marker> for #name {})
        });
        quote!(const _: () = { #registration #promise };)
    });
    let quiet = quiet();
    Ok(Some(
        quote!(#quiet const _: () = { fn __body() -> ::forall::__private::MirrorBody #body #(#each)* };),
    ))
}

/// What registers the `impl` of an operator. `marked` is what `operators::mirror` gives for it.
pub fn operator(
    block: &ItemImpl,
    (kind, marked): &(Ident, TokenStream),
    options: &Options,
) -> syn::Result<TokenStream> {
    let function = block
        .items
        .iter()
        .find_map(|item| if let ImplItem::Fn(function) = item { Some(function) } else { None });
    let (Some(function), true) = (function, block.generics.params.is_empty()) else {
        return Err(Error::new_spanned(
            &block.generics,
            "a mirror's operator has one method, and no generic parameters",
        ));
    };
    let subject = &block.self_ty;
    let mut signature = function.sig.clone();
    ReplaceSelf(Type::clone(subject)).visit_signature_mut(&mut signature);
    let body = body(
        &signature,
        options,
        |_| quote!(::forall::__private::overload_of(<#subject as #marked>::overload())),
    )?;
    let body = quote!(|| #body);
    let (registration, quiet) = (registration(&kind.to_string(), quote!(None), &body), quiet());
    Ok(quote!(#quiet const _: () = { #registration };))
}

struct ReplaceSelf(Type);

impl VisitMut for ReplaceSelf {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Path(path) if path.path.is_ident("Self") => *ty = self.0.clone(),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

/// Has rustc check that the real function takes `self` in the same way, and the same numbers. A type that the mirror
/// calls by another name is left to inference, unless it is the `owner` itself, which comes with the real one.
fn signature_check(
    function: TokenStream,
    signature: &Signature,
    owner: Option<[&Type; 2]>,
) -> TokenStream {
    fn real(ty: &Type, owner: Option<[&Type; 2]>) -> TokenStream {
        match (ty, owner) {
            (Type::Reference(syn::TypeReference { mutability, elem, .. }), _) => {
                let target = real(elem, owner);
                quote!(&#mutability #target)
            }
            (_, Some([mirror, real]))
                if is_named(ty, "Self") || last_name(ty) == last_name(mirror) =>
            {
                quote!(#real)
            }
            _ if last_name(ty).is_some_and(is_primitive) => quote!(#ty),
            _ => quote!(_),
        }
    }
    let params = param_types(signature);
    if params.iter().any(is_anonymous) {
        return quote!();
    }
    let (params, result) =
        (params.iter().map(|ty| real(ty, owner)), real(&result_type(signature), owner));
    quote!(const _: () = { || -> () { let _: #result = #function(#(::forall::__private::Slot::<#params>::NEW.get()),*); }; };)
}

/// The declarations for the methods of one block.
pub struct Methods {
    mirror: Type,
    reals: Vec<(Generics, Type)>,
    declarations: Vec<TokenStream>,
}

/// A type, after any `for<…>`.
fn real_type(input: ParseStream) -> syn::Result<(Generics, Type)> {
    let generics = input.parse::<Option<Token![for]>>()?.map(|_| input.parse()).transpose()?;
    Ok((generics.unwrap_or_default(), input.parse()?))
}

impl Methods {
    /// `None` if the block mirrors nothing.
    pub fn new(block: &ItemImpl, options: &Options) -> syn::Result<Option<Self>> {
        let Some(reals) = options.mirrors.clone() else { return Ok(None) };
        if block.trait_.is_some() || !block.generics.params.is_empty() {
            return Err(Error::new_spanned(
                &block.self_ty,
                "`mirrors` goes on a function, on the `impl` of an operator, or on a type's own `impl` with no generic parameters",
            ));
        }
        let parse = |input: ParseStream| {
            Punctuated::<_, Token![,]>::parse_terminated_with(input, real_type)
        };
        let (mirror, mut reals) =
            (Type::clone(&block.self_ty), Vec::from_iter(parse.parse2(reals)?));
        if reals.is_empty() {
            reals.push((
                Generics::default(),
                parse_quote!(<#mirror as ::forall::__private::Mirror>::Real),
            ));
        }
        Ok(Some(Self { mirror, reals, declarations: Vec::new() }))
    }

    /// Gives a function to put beside the method.
    pub fn add(&mut self, signature: &Signature, options: &Options) -> syn::Result<TokenStream> {
        let names = options.names.clone().unwrap_or_else(|| signature.ident.to_token_stream());
        let names = Punctuated::<Ident, Token![,]>::parse_terminated.parse2(names)?;
        let (sibling, mirror) = (path_sibling(&signature.ident), &self.mirror);
        let body = body(
            signature,
            options,
            |slots| quote!(kernel_from(|| Slot::<Self>::NEW.probe().#sibling(#slots))),
        )?;
        let function = format_ident!("__mirror_{}", signature.ident.unraw());
        let takes = match signature.receiver() {
            None => quote!(NoReceiver),
            Some(syn::Receiver { reference: None, .. }) => quote!(ByValue),
            Some(syn::Receiver { mutability: None, .. }) => quote!(Shared),
            Some(_) => quote!(Mutable),
        };
        let (bound, result) = match param_types(signature).iter().any(|ty| is_named(ty, "Like")) {
            true => (quote!(::forall::__private::Outlined), quote!(__R::outline())),
            false => (quote!(::core::marker::Sized), quote!(None)),
        };
        for name in &names {
            let ty = name_type(name);
            self.declarations.push(quote! {
                impl<__T: __Class + ?::core::marker::Sized, __R: #bound> ::forall::__private::HasMirror<__Marker, __T, __R> for #ty {
                    type Takes = ::forall::__private::takes::#takes;
                    const SOURCE: ::forall::__private::MirrorSource = ::forall::__private::MirrorSource { body: <#mirror>::#function, result: || #result };
                }
            });
            let typed =
                self.reals.iter().filter(|real| !options.polymorphic && real.0.params.is_empty());
            self.declarations.extend(typed.map(|(_, real)| {
                signature_check(quote!(<#real>::#name), signature, Some([mirror, real]))
            }));
        }
        let quiet = quiet();
        Ok(quote!(#quiet #[inline] fn #function() -> ::forall::__private::MirrorBody #body))
    }

    pub fn items(self) -> TokenStream {
        let (declarations, quiet) = (self.declarations, quiet());
        let members =
            self.reals.iter().map(|(generics, real)| quote!(impl #generics __Class for #real {}));
        quote!(#quiet const _: () = { pub struct __Marker; pub trait __Class {} #(#members)* #(#declarations)* };)
    }
}

/// For the name of one of glam's swizzles, such as `zxy` or `with_xz`, the fewest components of a vector that has it.
pub fn swizzle_dimension(name: &str) -> Option<usize> {
    let (letters, is_setter) =
        name.strip_prefix("with_").map_or((name, false), |letters| (letters, true));
    let axes: Vec<usize> =
        letters.chars().map(|letter| "xyzw".find(letter)).collect::<Option<_>>()?;
    let has_repeat = (1..axes.len()).any(|k| axes[..k].contains(&axes[k]));
    let least = if is_setter { axes.len() + 1 } else { 2 };
    ((2..=4).contains(&axes.len()) && !(is_setter && has_repeat))
        .then(|| axes.iter().fold(least, |least, axis| least.max(axis + 1)))
}
