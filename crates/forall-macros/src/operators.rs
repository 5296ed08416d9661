//! Operators, and the other traits of std that can be marked. Those cannot gain items, so each marked `impl` gets a mirror of forall's own.

use forall_tree::{Builtin, Family};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Generics, Ident, ImplItem, ItemImpl, Path, PathArguments, Token, Type,
    TypeParamBound, WherePredicate, parse_quote,
};

use crate::definition::{Function, Rival, definition, quiet, slot_names};
use crate::options::Options;
use crate::signature::{check, is_primitive, param_types, result_type};
use crate::source::types_with_method;

const ARITHMETIC: [&str; 10] =
    ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"];
const UNARY: [&str; 6] = ["Neg", "Not", "Clone", "Default", "Ord", "Iterator"];
const FIELDS: [&str; 2] = ["RealField", "ComplexField"];
/// Types have these without being marked, so bounds on them are not mirrored.
const UNMIRRORED: [&str; 11] = [
    "Index",
    "IndexMut",
    "PartialEq",
    "PartialOrd",
    "Ord",
    "Clone",
    "Default",
    "From",
    "Iterator",
    "Sum",
    "Product",
];

/// The mirror of an operator's trait, as `subject` implements it.
pub fn mirror(path: &Path, subject: &Type) -> Option<(Ident, TokenStream)> {
    let last = path.segments.last()?;
    let name = last.ident.to_string();
    if !UNARY.contains(&&*name)
        && !UNMIRRORED.contains(&&*name)
        && !ARITHMETIC.contains(&name.trim_end_matches("Assign"))
    {
        return None;
    }
    let right = right_operand(path, subject)?;
    let kind = &last.ident;
    Some((
        kind.clone(),
        quote!(::forall::__private::Operator<::forall::__private::operators::#kind, #right>),
    ))
}

/// It is `()` for an operator with one operand.
fn right_operand(path: &Path, subject: &Type) -> Option<Type> {
    let last = path.segments.last()?;
    Some(match &last.arguments {
        _ if UNARY.iter().any(|name| last.ident == name) => parse_quote!(()),
        PathArguments::AngleBracketed(arguments)
            if let Some(GenericArgument::Type(right)) = arguments.args.first() =>
        {
            right.clone()
        }
        _ => subject.clone(),
    })
}

pub fn mirror_bounds(bounds: &mut Punctuated<TypeParamBound, Token![+]>, subject: &Type) {
    for bound in bounds.clone() {
        // nalgebra's generic code has no other word for a float.
        if let TypeParamBound::Trait(bound) = &bound
            && bound
                .path
                .segments
                .last()
                .is_some_and(|last| FIELDS.iter().any(|name| last.ident == name))
        {
            bounds.push(parse_quote!(::forall::Value));
        }
        if let TypeParamBound::Trait(bound) = bound
            && let Some((kind, mirror)) = mirror(&bound.path, subject)
            && !UNMIRRORED.iter().any(|name| kind == name)
        {
            let lifetimes = &bound.lifetimes;
            bounds.push(parse_quote!(#lifetimes #mirror));
        }
    }
}

/// With `T: Add` comes its mirror, so that generic code finds the marked `impl`.
pub fn mirrored(generics: &Generics) -> Generics {
    let mut generics = generics.clone();
    for param in generics.type_params_mut() {
        let name = &param.ident;
        mirror_bounds(&mut param.bounds, &parse_quote!(#name));
    }
    for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate {
            mirror_bounds(&mut predicate.bounds, &predicate.bounded_ty);
        }
    }
    generics
}

/// Replaces each type that is written in this way.
struct Substitute(String, Type);

impl VisitMut for Substitute {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match &*ty {
            Type::Path(path) if quote!(#path).to_string().replace(' ', "") == self.0 => {
                *ty = self.1.clone()
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

/// Whether the type has an unmarked method with one of these names, as far as the files around show.
fn told_by_the_source<'n>(ty: &Type, mut names: impl Iterator<Item = &'n str>) -> Rival {
    let owner = if let Type::Path(ty) = ty { ty.path.segments.last() } else { None };
    let is_own = |name: &str| {
        owner.is_some_and(|owner| {
            types_with_method(&Ident::new(name, Span::call_site()), true)
                .contains(&owner.ident.to_string())
        })
    };
    let answer = if names.any(is_own) { quote!(Yes) } else { quote!(No) };
    Rival::Told(quote!(::forall::__private::Shadowing::#answer))
}

pub fn operator_impl(
    block: &ItemImpl,
    path: &Path,
    (kind, mirror): (Ident, TokenStream),
    options: &Options,
) -> syn::Result<TokenStream> {
    let mut functions =
        block
            .items
            .iter()
            .filter_map(|item| {
                if let ImplItem::Fn(function) = item { Some(function.clone()) } else { None }
            })
            // A kernel never asks for it.
            .filter(|function| function.sig.ident != "size_hint");
    let (Some(mut function), None) = (functions.next(), functions.next()) else {
        return Err(syn::Error::new_spanned(
            path,
            "a marked `impl` of this trait has just its one required method",
        ));
    };
    check(&function.sig)?;
    let arguments = &path.segments.last().expect("a segment").arguments;
    let owner =
        if kind == "IndexMut" { quote!(::core::ops::Index #arguments) } else { quote!(#path) };
    // In the mirror, an associated type needs to say whose it is.
    for name in [quote!(Output), quote!(Item)] {
        Substitute(format!("Self::{name}"), parse_quote!(<Self as #owner>::#name))
            .visit_impl_item_fn_mut(&mut function);
    }
    // Lowering gives `sum` and `product` any iterator, so one of the right items will do for rustc.
    let right = right_operand(path, &block.self_ty).expect("it has a mirror");
    let items: Type = parse_quote!(::core::iter::Empty<#right>);
    let generics = std::mem::take(&mut function.sig.generics);
    let turbofish = generics.type_params().next().map(|param| {
        Substitute(param.ident.to_string(), items.clone()).visit_impl_item_fn_mut(&mut function);
        quote!(::<#items>)
    });
    if turbofish.is_none() {
        function.sig.generics = generics;
    }

    // std's traits pass this on to every `impl`.
    if kind == "Index" || kind == "IndexMut" {
        function.attrs.push(parse_quote!(#[track_caller]));
    }

    let name = &function.sig.ident;
    let generics = mirrored(&block.generics);
    let module = match &*kind.to_string() {
        "Clone" => quote!(clone),
        "Default" => quote!(default),
        "PartialEq" | "PartialOrd" | "Ord" => quote!(cmp),
        "From" => quote!(convert),
        "Iterator" | "Sum" | "Product" => quote!(iter),
        _ => quote!(ops),
    };
    // Makes rustc refuse a user's trait that has the name of std's.
    let is_stds = quote!(::forall::__private::Slot::of(&<Self as #path>::#name #turbofish).put(<Self as ::core::#module::#kind #arguments>::#name #turbofish););
    let described = Function {
        attributes: &function.attrs,
        signature: &function.sig,
        body: &function.block,
        item: quote!(<Self as #path>::#name #turbofish),
        rival: match &*kind.to_string() {
            "Clone" | "Ord" => Rival::Named(quote!(<Self>::#name)),
            "Iterator" => told_by_the_source(
                &block.self_ty,
                Builtin::names().filter(|name| {
                    (0..2).any(|arguments| {
                        Family::of(name, arguments).is_some_and(Family::has_iterators)
                    })
                }),
            ),
            "From" => told_by_the_source(&right, ["into"].into_iter()),
            _ => Rival::None,
        },
        owner: Some(&block.self_ty),
        outer: &block.generics,
        overlays: quote!([]),
    };
    let definition = definition(&described, options);
    let quiet = quiet();
    let (params, result) = slot_names();
    let types = param_types(&function.sig);
    let result_type = result_type(&function.sig);
    let subject = &block.self_ty;
    let bounds = &generics.where_clause;
    Ok(quote! {
        #quiet
        impl #generics #mirror for #subject #bounds {
            fn overload() -> ::forall::__private::Info {
                #is_stds
                let #params = (#(::forall::__private::Slot::<#types>::NEW,)*);
                let #result = ::forall::__private::Slot::<#result_type>::NEW;
                ::forall::__private::Info::Overload(::forall::__private::kernel_of({ #definition }))
            }
        }
    })
}

/// A mirror for an operator of the type `owner` that is not marked, so that it meets the bounds of
/// generic kernels. Of two types in one `impl`, the left one makes it, unless that is a number.
pub fn unmarked_mirror(block: &ItemImpl, owner: &Ident) -> Option<TokenStream> {
    fn name_of(ty: &Type) -> Option<&Ident> {
        match ty {
            Type::Reference(reference) => name_of(&reference.elem),
            Type::Path(ty) if ty.path.segments.len() == 1 => Some(&ty.path.segments[0].ident),
            _ => None,
        }
    }
    let (_, path, _) = block.trait_.as_ref()?;
    let left = &*block.self_ty;
    let (kind, mirror) =
        mirror(path, left).filter(|(kind, _)| !UNMIRRORED.iter().any(|name| kind == name))?;
    let right = right_operand(path, left)?;
    let subject = name_of(left).filter(|name| !is_primitive(name)).or(name_of(&right))?;
    if subject != owner || block.generics.type_params().any(|param| param.ident == *owner) {
        return None;
    }
    let mut generics = block.generics.clone();
    generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!(::forall::Value)));
    let bounds = &generics.where_clause;
    Some(quote! {
        impl #generics #mirror for #left #bounds {
            fn overload() -> ::forall::__private::Info {
                use ::forall::__private::{Slot, operands, operators::{self, Unmarking as _}};
                operators::info_of(|| (&&operands(operators::#kind, Slot::<Self>::NEW, Slot::<#right>::NEW)).__unmarked())
            }
        }
    })
}
