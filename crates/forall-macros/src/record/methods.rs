//! Method calls. `forall`'s `methods` and `rivals` say what the probes find.

use forall_tree::{
    Builtin, Callee, Expr as E, Family, ForeignMethod, is_number_method, maps_ndarray,
};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{AngleBracketedGenericArguments, Expr, ExprMethodCall, Ident};

use super::Recorder;
use super::expr::bare;
use crate::foreign::{name_type, swizzle_dimension};
use crate::methods::method_sibling;
use crate::source::{has_word, types_with_method};

/// Built-ins that return whatever type the context asks for.
const CONVERSIONS: [&str; 7] =
    ["collect", "unzip", "partition", "concat", "exact", "try_into", "as_"];

/// The slots of a call's types.
struct Slots {
    /// The receiver as it is written.
    whole: TokenStream,
    /// Behind its references.
    subject: Ident,
    args: Vec<Ident>,
    result: Ident,
}

/// The marked `impl` of std's trait `kind` for the type of `result`, or else that type.
pub fn marked_or_type(kind: &str, result: &Ident, right: TokenStream) -> TokenStream {
    let kind = format_ident!("{kind}");
    quote!(__forall::operators::MarkedOr(
        (&&__forall::operands(__forall::operators::#kind, #result, #right)).__marking(),
        (&&&#result).optional_type(),
    ))
}

/// Whether it is a closure, or has one directly inside.
pub fn holds_closure(expr: &mut Expr) -> bool {
    match bare(expr) {
        Expr::Reference(reference) => holds_closure(&mut reference.expr),
        Expr::Tuple(tuple) => tuple.elems.iter_mut().any(holds_closure),
        Expr::Call(call) if matches!(&*call.func, Expr::Path(path) if path.path.is_ident("Some")) => {
            call.args.iter_mut().any(holds_closure)
        }
        other => matches!(other, Expr::Closure(_)),
    }
}

/// Asks whether the receiver's type has a built-in or a mirror of this name. Some types have families of their own.
fn builtin_probe(name: &Ident, Slots { subject, args, result, .. }: &Slots) -> TokenStream {
    let text = name.unraw().to_string();
    let own = Family::of(&text, args.len()).map_or(quote!(()), |family| {
        let family = format_ident!("{}", format!("{family:?}"));
        let facts =
            (family == "AsPrimitive").then(|| quote!((__forall::families::Witness.as_(), #result)));
        quote!(__forall::families::#family #facts)
    });
    let foreign = ForeignMethod::named(&text).map_or(quote!(()), |method| {
        let kind = format_ident!("{}", format!("{method:?}"));
        quote!(__forall::families::foreign::#kind)
    });
    let name = name_type(name);
    let mirrored = match swizzle_dimension(&text) {
        Some(least) => {
            let witnesses = [2, 3, 4].map(|size| {
                let member = syn::Index::from(size - 2);
                if size < least {
                    quote!(())
                } else {
                    quote!(__forall::swizzle_witnesses().#member.xx())
                }
            });
            quote!(__forall::Swizzle(__forall::Slot::<#name>::NEW.get(), (#(#witnesses),*)))
        }
        None => quote!(__forall::Slot::<#name>::NEW.get()),
    };
    quote!((&&&&&&&__forall::families::question(#own, #foreign, #subject, (#mirrored, #result))).__builtin())
}

impl Recorder {
    pub(super) fn method_call(&mut self, expr: &mut Expr, args: Vec<E>) -> E {
        let Expr::MethodCall(call) = expr else {
            unreachable!("not a method call");
        };
        let has_closure = call.args.iter_mut().any(holds_closure);
        // A closure's parameters take their types from what is expected of it.
        let tie = |arg: &mut Expr| {
            if holds_closure(arg) { self.tie_expecting(arg) } else { self.tie(arg) }
        };
        let arg_slots = call.args.iter_mut().map(tie).collect();
        let name = call.method.clone();
        let text = call.method.unraw().to_string();
        let owners =
            || if self.is_polymorphic { Vec::new() } else { types_with_method(&name, false) };
        self.private_methods.entry(text.clone()).or_insert_with(owners);
        let span = Span::call_site().located_at(name.span());
        let [subject, result, candidate, facts] = [(); 4].map(|()| self.slot(span));
        let whole = (text == "into").then(|| self.tie_place(&mut call.receiver));
        let slots = Slots { whole: quote!(#whole), subject, args: arg_slots, result };
        let Slots { subject, result, .. } = &slots;
        let [receiver, peeled, origin, number, starts, holder] = [(); 6].map(|()| self.temporary());

        let sibling_args = std::iter::once(quote!(#result))
            .chain(slots.args.iter().map(|slot| quote!(#slot.get())));
        // Nothing would infer a `_`, as in `collect::<Vec<_>>()`, for a sibling that is not there.
        let is_open = |generics: &AngleBracketedGenericArguments| {
            Builtin::named(&text).is_some() && has_word(&Vec::from_iter(quote!(#generics)), "_")
        };
        let generics = call.turbofish.clone().filter(|generics| !is_open(generics));
        let sibling = method_sibling(&name, slots.args.len());
        let sibling = self.probe_sibling(
            quote!(#subject),
            &sibling,
            generics,
            &sibling_args.collect::<Vec<_>>(),
        );
        // The call itself may settle the type of a number, so this comes before it.
        let number_test = is_number_method(&text)
            .then(|| quote!(__forall::Knowledge::number(&#origin).to_ne_bytes()));
        let number_test = number_test.unwrap_or(quote!(()));
        // A polymorphic kernel has no other way to make the call, so rustc is spared the search for rivals.
        if self.is_polymorphic {
            let has_family = Family::of(&text, slots.args.len()).is_some();
            let builtin =
                if has_family { builtin_probe(&name, &slots) } else { quote!(__forall::Nothing) };
            let detail = self.method_detail(&text, &slots);
            let info = self.info(quote_spanned!(span=> __forall::method(__forall::here(#candidate, __forall::NoPlain), #facts)));
            let place =
                std::mem::replace(&mut *call.receiver, Expr::Verbatim(quote!((*#receiver))));
            *expr = Expr::Verbatim(quote!(({
                let #receiver = __forall::receiver(&(#place));
                let #origin = (&&&&&#subject.same(#receiver.peeled().peel().peel().slot())).__origin();
                let #number = #number_test;
                __forall::first(__forall::tie(#result, #call), {
                    __forall::choose(#candidate, #sibling, #builtin);
                    #facts.put((__forall::rivals::Unsearched, #origin, #number));
                    (&&&__forall::usage(&#receiver)).__holder();
                })
            })));
            return E::Method(text, Callee { info, detail }, args);
        }
        let builtin = builtin_probe(&name, &slots);
        let guards = self.helpers.add_guards(&name, slots.args.len());
        let [first, second, last, outer, third] =
            [0, 1, 2, 3, 4].map(syn::Index::from).map(|which| {
                let args = &slots.args;
                quote_spanned!(span=> #starts.#which.#name(#(#args.get()),*).__verdict())
            });
        let searches = quote!(({ use #guards::First as _; (#first, #second) }, { use #guards::Last as _; ((#last, #outer), (#third, #starts.5)) }));
        // No plain call takes a closure.
        let plain = (!has_closure).then(|| self.slot(span));
        let closure = plain.as_ref().map(|plain| self.plain_closure(call, &slots, &holder, plain));
        let way =
            plain.map_or(quote!(__forall::NoPlain), |plain| quote!((&&#plain.get()).__plain()));

        let detail = self.method_detail(&text, &slots);
        let info = self.info(
            quote_spanned!(span=> __forall::method(__forall::here(#candidate, #way), #facts)),
        );
        let place = std::mem::replace(&mut *call.receiver, Expr::Verbatim(quote!((*#receiver))));
        let place = quote_spanned!(place.span()=> &(#place));
        *expr = Expr::Verbatim(quote!(({
            let #receiver = __forall::receiver(#place);
            let #peeled = #receiver.peeled().peel().peel().peel();
            let #origin = (&&&&&#subject.same(#peeled.slot())).__origin();
            let #number = #number_test;
            __forall::first(__forall::tie(#result, #call), {
                let #starts = #peeled.starts(__forall::choose(#candidate, #sibling, #builtin), #guards::Skip);
                #facts.put((#searches, #origin, #number));
                let #holder = (&&&__forall::usage(&#receiver)).__holder();
                #closure
            })
        })));
        E::Method(text, Callee { info, detail }, args)
    }

    /// What the built-in of this name needs to know.
    fn method_detail(
        &mut self,
        name: &str,
        Slots { whole, subject, args, result }: &Slots,
    ) -> Option<usize> {
        let detail = match name {
            "clone" => quote!((&&&#subject).__clone_impl()),
            "fill" | "resize" => args.last().map(|value| quote!((&&&#value).__clone_impl()))?,
            "unwrap" | "expect" => quote!((&&#subject).error_format()),
            "or_default" => quote!((&&&&#result.peel()).__default_impl()),
            "unwrap_or_default" => quote!((&&&&#result).__default_impl()),
            "into" => marked_or_type("From", result, quote!(#whole)),
            "sum" => marked_or_type("Sum", result, quote!((&&#subject).__item_type())),
            "product" => marked_or_type("Product", result, quote!((&&#subject).__item_type())),
            _ => (CONVERSIONS.contains(&name)
                || maps_ndarray(name)
                || Builtin::named(name).is_some_and(Builtin::casts))
            .then(|| quote!((&&&#result).optional_type()))?,
        };
        Some(self.info(detail))
    }

    /// Fills `plain` with a closure that makes the same call on values that it is handed. Unlike the
    /// rest of the copy it is borrow-checked, so its types are tied where nothing runs.
    fn plain_closure(
        &mut self,
        call: &ExprMethodCall,
        slots: &Slots,
        holder: &Ident,
        plain: &Ident,
    ) -> TokenStream {
        let name = &call.method;
        let generics = &call.turbofish;
        let Slots { args, result, .. } = slots;
        let [invocation, held, value] = [(); 3].map(|()| self.temporary());
        let values: Vec<Ident> = args.iter().map(|_| self.temporary()).collect();
        let takes = args.iter().map(|_| quote!(#invocation.take()));
        quote! {
            #plain.put(__forall::by_closure(#holder, (#(#args,)*), #result, move |#invocation| {
                let (mut #held, #(#values,)*) = if false {
                    __forall::dead();
                    (#holder.get(), #(#args.get()),*)
                } else {
                    (#invocation.take(), #(#takes),*)
                };
                let #value = #held.0.#name #generics(#(#values),*);
                if false {
                    __forall::dead();
                    #result.put(#value);
                }
                #invocation.finish(#value);
            }));
        }
    }
}
