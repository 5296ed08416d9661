//! Finds out whether a type's own method hides one that a marked trait provides.
//!
//! Only the trait knows the methods' names, and only an `impl` knows the type. So the trait comes
//! with a macro of the same name, which each `impl` calls.

use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{
    Generics, Ident, ItemImpl, ItemTrait, Lifetime, Path, PathArguments, Signature, TraitItem,
    Type, Visibility, parse_quote,
};

use crate::definition::quiet;
use crate::signature::has_type_params;

/// Whether the block is for any type, whose own methods it then cannot see.
pub fn is_blanket(block: &ItemImpl) -> bool {
    matches!(&*block.self_ty, Type::Path(ty) if block.generics.type_params().any(|param| ty.path.is_ident(&param.ident)))
}

/// The `Shadowing` of every method of such a block.
pub fn blanket(implemented: &Path) -> TokenStream {
    let name = implemented.segments.last().expect("a segment").ident.to_string();
    quote!(::forall::__private::Shadowing::Blanket(#name))
}

pub fn is_generic(signature: &Signature) -> bool {
    has_type_params(signature)
        || signature.generics.const_params().next().is_some()
        || signature.generics.where_clause.is_some()
}

/// A module with a function for each name, which tells whether `subject` has a method of its own by that
/// name. No trait is in scope there, so a path finds that method or else a constant.
pub fn apart(module: &Ident, names: &[&Ident], subject: &TokenStream) -> TokenStream {
    let quiet = quiet();
    quote! {
        #quiet
        #[no_implicit_prelude]
        mod #module {
            use ::core::marker::Sized;
            use ::forall::__private::{Shadowing, shadowing};
            pub(super) trait Subject { type Is: ?Sized; }
            trait Absent { #(const #names: () = ();)* }
            impl<T: ?Sized> Absent for T {}
            #(pub(super) fn #names() -> Shadowing { shadowing(&<<() as Subject>::Is>::#names, &()) })*
        }
        impl #module::Subject for () { type Is = #subject; }
    }
}

/// The trait's macro. It gives the `Shadowing` of the method with a name, and shows that the trait is marked.
pub fn question(declaration: &ItemTrait) -> TokenStream {
    let provided = declaration.items.iter().filter_map(|item| match item {
        TraitItem::Fn(method) if method.default.is_some() && method.sig.receiver().is_some() => {
            Some(method)
        }
        _ => None,
    });
    let (mut of_any_type, mut names) = (Vec::new(), Vec::new());
    for method in provided {
        let name = &method.sig.ident;
        let text = method.sig.ident.to_string();
        names.push(name);
        // Its item cannot be named without generic arguments, or where its bounds may fail.
        if !is_generic(&method.sig)
            && !method.attrs.iter().any(|attribute| attribute.path().is_ident("cfg"))
        {
            of_any_type.push(quote!(#text => ::forall::__private::shadowing(&<Self>::#name, &<Self as $path>::#name),));
        }
    }
    let of_one_type = names.iter().map(|name| {
        let text = name.to_string();
        quote!(#text => __apart::#name(),)
    });
    let apart = apart(&format_ident!("__apart"), &names, &quote!($subject));
    let name = &declaration.ident;
    let visibility = &declaration.vis;
    let hidden = unique_name(declaration);
    let export = matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    quote! {
        #[doc(hidden)]
        #[allow(non_local_definitions, unused_macros, unused_macro_rules)]
        #export
        macro_rules! #hidden {
            (@sibling $sibling:expr) => { $sibling };
            ($name:expr, $path:path) => {
                match $name { #(#of_any_type)* _ => ::forall::__private::Shadowing::Unknown }
            };
            ($name:expr, $path:path, apart) => {
                match $name { #(#of_one_type)* _ => ::forall::__private::Shadowing::Unknown }
            };
            (@apart $subject:ty) => { #apart };
        }
        #[doc(hidden)]
        #[allow(unused_imports)]
        #visibility use #hidden as #name;
    }
}

/// An exported macro stands at the root of its crate.
fn unique_name(declaration: &ItemTrait) -> Ident {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format_ident!("__provided{}_{}", COUNT.fetch_add(1, Ordering::Relaxed), declaration.ident)
}

/// The block's type as it can be named outside it, unless it has a parameter of the block in it.
pub fn one_type(block: &ItemImpl) -> Option<Type> {
    struct Closer<'g>(&'g Generics, bool);

    impl VisitMut for Closer<'_> {
        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            *lifetime = parse_quote!('static);
        }

        fn visit_ident_mut(&mut self, name: &mut Ident) {
            self.1 |= self.0.type_params().any(|param| param.ident == *name)
                || self.0.const_params().any(|param| param.ident == *name);
        }
    }

    let mut subject = Type::clone(&block.self_ty);
    let mut closer = Closer(&block.generics, false);
    closer.visit_type_mut(&mut subject);
    (!closer.1).then_some(subject)
}

/// Gives a trait's `impl` the function that tells the `Shadowing` of a provided method. The block can name the items `beside` it.
pub fn answered(
    mut block: ItemImpl,
    path: &Path,
    is_refused: bool,
    beside: Option<TokenStream>,
) -> TokenStream {
    let mut question = path.clone();
    question.segments.last_mut().expect("a segment").arguments = PathArguments::None;
    let subject = one_type(&block);
    let quiet = quiet();
    let (answer, apart) = match subject {
        _ if is_refused => (quote!(::forall::__private::Shadowing::No), None),
        _ if is_blanket(&block) => (blanket(path), None),
        Some(subject) => {
            (quote!(#question!(name, #path, apart)), Some(quote!(#question!(@apart #subject);)))
        }
        None => (quote!(#question!(name, #path)), None),
    };
    block.items.push(parse_quote! {
        #quiet
        fn this_impl_needs_the_kernel_attribute(name: &str) -> ::forall::__private::Shadowing { #answer }
    });
    quote!(const _: () = { #apart #beside #block };)
}
