//! `closure!`. No type but a closure's can implement `Fn`, so it gives a real one.
//!
//! That captures one tuple, whose layout is then known. Its body is recorded as that of a function which takes a
//! reference to the tuple first, and is registered under the closure's type.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, ExprClosure, Generics, Ident, Pat, Signature, parse_quote};

use crate::captures::Captures;
use crate::definition::{Function, Rival, definition, quiet, slot_names};
use crate::options::Options;

pub fn closure(mut closure: ExprClosure) -> syn::Result<TokenStream> {
    if let Some(keyword) = closure.asyncness {
        return Err(syn::Error::new_spanned(keyword, "`async` code cannot be used in a kernel"));
    }
    let span = closure.or1_token.span();
    let (places, variables): (Vec<_>, Vec<_>) =
        Captures::take_from(&mut closure).found.into_iter().unzip();
    let borrow = closure.capture.is_none().then(|| quote!(&));
    let [captures, own, described, is_registered] =
        ["captures", "closure", "definition", "is_registered"]
            .map(|name| Ident::new(name, Span::mixed_site()));
    let names: Vec<Ident> = (0..closure.inputs.len())
        .map(|k| format_ident!("argument{k}", span = Span::mixed_site()))
        .collect();
    let (patterns, types): (Vec<&Pat>, Vec<_>) = (closure.inputs.iter())
        .map(|param| match param {
            Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, Some(quote!(: #ty))),
            _ => (param, None),
        })
        .unzip();

    let name = Ident::new("closure", span);
    let signature: Signature =
        parse_quote!(fn #name<T>((#(#variables,)*): &_, #(#patterns: _),*) -> _);
    let (body, output) = (&closure.body, &closure.output);
    let block: Block = match &**body {
        syn::Expr::Block(own) if own.label.is_none() => own.block.clone(),
        _ => parse_quote!({ #body }),
    };
    let statements = &block.stmts;
    let ignored = names.iter().map(|_| quote!(_));
    let function = Function {
        attributes: &[],
        signature: &signature,
        body: &block,
        item: quote!(|_, #(#ignored),*| __forall::dead()),
        rival: Rival::None,
        owner: None,
        outer: &Generics::default(),
        overlays: quote!([]),
    };
    let definition = definition(&function, &Options::default());
    let (params, result) = slot_names();
    let (quiet, label) = (quiet(), syn::Lifetime::new("'closure", Span::mixed_site()));
    let register = quote_spanned!(span=> ::forall::__private::register_closure);
    let slots: Vec<TokenStream> =
        (1..=names.len()).map(syn::Index::from).map(|k| quote!(#params.#k.get())).collect();
    let fresh = names.iter().map(|_| quote!(Slot::NEW));
    // The closure is the value of a loop, so that it sees what is expected of it, and is checked before its copy. The
    // first trip registers it.
    Ok(quote!({
        let (#captures, #own, mut #is_registered) = ((#(#borrow #places,)*), ::forall::__private::Slot::NEW, false);
        #label: loop {
            if false {
                break #label #own.get();
            }
            if #is_registered {
                break #label move |#(#names #types),*| #output {
                    let (#(#variables,)*) = { let #captures = &#captures; #captures };
                    #(let #patterns = #names;)*
                    #(#statements)*
                };
            }
            let #described = ::forall::__private::Slot::NEW;
            #quiet
            if false {
                use ::forall::__private::Slot;
                ::forall::__private::dead();
                let (#params, #result) = ((Slot::of(&&#captures), #(#fresh,)*), Slot::NEW);
                #result.put(#own.get()(#(#slots),*));
                #described.put(#definition);
            }
            #register(#own, &#captures, #described);
            #is_registered = true;
        }
    }))
}
