//! Calls by path, functions as values, and closures.

use forall_tree::{Builtin, Callee, Closure, Expr as E, is_ndarray_function};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    AngleBracketedGenericArguments, Expr, ExprLit, ExprPath, GenericArgument, Generics, Ident, Lit,
    PathArguments, Type, parse_quote,
};

use super::derivatives::is_short_form;
use super::expr::bare;
use super::helpers::{generic_fallback, unmarked};
use super::methods::marked_or_type;
use super::patterns::{is_constant, last_name};
use super::{Recorder, located};
use crate::foreign::name_type;
use crate::methods::path_sibling;
use crate::operators::mirror;
use crate::signature::is_primitive;
use crate::source::declares_trait;

/// Free functions that may be built in. The item's own path tells lowering whether they are.
const FREE_BUILTINS: [&str; 21] = [
    "once",
    "repeat",
    "repeat_n",
    "repeat_with",
    "successors",
    "zip",
    "cast",
    "swap",
    "replace",
    "take",
    "min",
    "max",
    "from_fn",
    "checkpointed",
    "test_claim",
    "hash_key",
    "detached",
    "with_slopes_of",
    "derivative_order",
    "separates",
    "undifferentiated",
];
/// Paths through these lead to no kernel, and cannot be probed for one: they are traits, or types
/// whose generic arguments only the call itself reveals.
const LIBRARY_OWNERS: [&str; 29] = [
    "AsPrimitive",
    "Num",
    "Array",
    "Vec",
    "Domain",
    "Option",
    "Result",
    "From",
    "Into",
    "TryFrom",
    "TryInto",
    "Ord",
    "Iterator",
    "IntoIterator",
    "Float",
    "FloatConst",
    "Zero",
    "One",
    "NumCast",
    "ToPrimitive",
    "FromPrimitive",
    "PrimInt",
    "Signed",
    "Bounded",
    "Exact",
    "Atomic",
    "Erf",
    "ComplexField",
    "RealField",
];

/// nalgebra's types of these names have a `Deref` that depends on generic arguments, which may not be known yet. rustc
/// looks up no method on such a type.
const OPEN_OWNERS: [&str; 11] = [
    "Matrix",
    "SMatrix",
    "OMatrix",
    "Vector",
    "SVector",
    "OVector",
    "RowSVector",
    "Point",
    "OPoint",
    "Translation",
    "Unit",
];

fn is_operator(name: &Ident) -> bool {
    mirror(&name.clone().into(), &parse_quote!(())).is_some()
}

fn is_one_of(name: &Ident, names: &[&str]) -> bool {
    names.iter().any(|known| name == known)
}

pub fn is_capitalized(name: &Ident) -> bool {
    name.to_string().starts_with(char::is_uppercase)
}

pub fn is_forall_call(expr: &mut Expr) -> bool {
    let Expr::Call(call) = bare(expr) else {
        return false;
    };
    matches!(bare(&mut call.func), Expr::Path(path) if last_name(&path.path) == "forall")
}

/// Whether a path names something in a type or a trait, rather than in a module.
pub fn is_associated(path: &ExprPath) -> bool {
    let is_type = |name: &Ident| is_primitive(name) || is_capitalized(name) || name == "bf16";
    path.qself.is_some()
        || path.path.segments.iter().nth_back(1).is_some_and(|owner| is_type(&owner.ident))
}

impl Recorder {
    /// The generic parameters of a stand-in for a function that is called with these arguments.
    /// rustc knows whether a name is a type's or a constant's, and here that is told by its form.
    pub(super) fn params_for(&self, generics: &AngleBracketedGenericArguments) -> Generics {
        let params = generics.args.iter().enumerate().filter_map(|(number, argument)| {
            let constant = match argument {
                GenericArgument::Lifetime(_) => return None,
                GenericArgument::Const(Expr::Lit(ExprLit { lit: Lit::Bool(_), .. })) => {
                    Some(quote!(bool))
                }
                GenericArgument::Const(Expr::Lit(ExprLit { lit: Lit::Int(number), .. }))
                    if !number.suffix().is_empty() =>
                {
                    number.suffix().parse().ok()
                }
                GenericArgument::Const(_) => Some(quote!(usize)),
                GenericArgument::Type(Type::Path(ty)) if let Some(name) = ty.path.get_ident() => {
                    let param = self.const_params.iter().find(|param| param.0 == *name);
                    let is_item = is_constant(name)
                        && name.to_string().chars().filter(|c| c.is_alphabetic()).count() > 2;
                    param.map(|(_, ty)| quote!(#ty)).or(is_item.then(|| quote!(usize)))
                }
                _ => None,
            };
            let name = format_ident!("P{number}");
            Some(
                constant
                    .map_or(quote!(#name: ?::core::marker::Sized), |ty| quote!(const #name: #ty)),
            )
        });
        let mut stand_in: Generics = parse_quote!(<#(#params),*>);
        // Nothing else would infer a `_`.
        let open = generics
            .args
            .iter()
            .enumerate()
            .filter(|(_, argument)| matches!(argument, GenericArgument::Type(Type::Infer(_))));
        let open = open.map(|(number, _)| format_ident!("P{number}"));
        stand_in.where_clause =
            Some(parse_quote!(where #((): ::forall::__private::Unused<#open>),*));
        stand_in
    }

    /// Calls `sibling` on a `&mut` of the type of the slot `subject`, or else a fallback.
    pub(super) fn probe_sibling(
        &mut self,
        subject: TokenStream,
        sibling: &Ident,
        generics: Option<AngleBracketedGenericArguments>,
        args: &[TokenStream],
    ) -> TokenStream {
        let Some(generics) = generics else {
            self.helpers.add_sibling(sibling, args.len());
            return quote!(#subject.probe().#sibling(#(#args),*));
        };
        let fallback = generic_fallback(sibling, &self.params_for(&generics), args.len());
        quote!({ #fallback #subject.probe().#sibling #generics(#(#args),*) })
    }

    /// Looks for the kernel that goes by a path. `args` are the slots of the parameters and of the result.
    fn probe_path(
        &mut self,
        path: &ExprPath,
        args: [TokenStream; 2],
        owner_slot: &mut Option<Ident>,
    ) -> TokenStream {
        let name = last_name(&path.path);
        let [slots, result] = &args;
        let span = Span::call_site().located_at(name.span());
        let mut renamed = path.clone();
        let last = renamed.path.segments.last_mut().expect("a segment");
        let generics = match std::mem::take(&mut last.arguments) {
            PathArguments::AngleBracketed(generics) => Some(generics),
            _ => None,
        };
        let owner = path.path.segments.iter().nth_back(1).map(|owner| &owner.ident);
        let names_trait = path.qself.as_ref().is_some_and(|qself| qself.as_token.is_some());

        // rustc does not let a `use` name an item that hides a local.
        if path.path.get_ident().is_some_and(|name| self.hiding.contains(name)) {
            return quote!(__forall::Unmarked);
        }
        // Each inner `use` hides the outer only if what it imports is marked.
        if !is_associated(path) {
            // The name may be a module's too, so the companion is known by its variant.
            let stand_in = match generics.as_ref().map(|generics| self.params_for(generics)) {
                Some(params) => {
                    let method = unmarked(&format_ident!("__kernel"), &params, quote!(self), 2);
                    quote!(enum __callee { __Kernel } impl __callee { #method })
                }
                None => quote!(
                    use ::forall::__private::NoCompanion as __callee;
                ),
            };
            quote!({
                #stand_in
                let __companion = { use __callee::__Kernel; { use #renamed as __callee; { use __callee::*; __Kernel } } };
                __companion.__kernel #generics(#slots, #result)
            })
        } else if owner.is_some_and(|owner| is_one_of(owner, &LIBRARY_OWNERS) || is_operator(owner))
        {
            quote!(__forall::Unmarked)
        } else if names_trait || owner.is_some_and(declares_trait) {
            last.ident = path_sibling(name);
            let root = &path.path.leading_colon;
            let owners = path.path.segments.iter().rev().skip(1).rev().map(|owner| &owner.ident);
            quote!({
                use ::forall::__private::unmarked_trait as __trait;
                { use #root #(#owners)::* as __trait; __trait!(@sibling #renamed #generics(__forall::Slot::NEW.probe(), #slots, #result)) }
            })
        } else {
            last.ident = Ident::new("__owner", span);
            let slot = owner_slot.insert(self.slot(span));
            let subject = match owner.is_some_and(|owner| is_one_of(owner, &OPEN_OWNERS)) {
                true => quote!((&&#slot.same(#renamed())).__unless_library()),
                false => quote!(#slot.same(#renamed())),
            };
            self.probe_sibling(subject, &path_sibling(name), generics, &args)
        }
    }

    /// A function by name, with the number of its arguments if it is called.
    pub(super) fn function(&mut self, expr: &mut Expr, path: &ExprPath, arity: Option<usize>) -> E {
        let name = last_name(&path.path);
        let span = Span::call_site().located_at(name.span());
        let [item, signature, result, kernel] = [(); 4].map(|()| self.slot(span));
        let function = self.temporary();
        // Slots that are passed as arguments take on the types of the parameters, before any coercion.
        let params: Vec<Ident> = (0..arity.unwrap_or(0)).map(|_| self.temporary()).collect();
        let link = match arity {
            Some(_) => {
                quote!(#result.put(#function(#(#params.get()),*)); #signature.put((#(#params,)*)))
            }
            None => quote!(__forall::link(#function, #signature, #result)),
        };
        let mut owner = None;
        let slots = [quote!(#signature.get()), quote!(#result)];
        let differentiated = is_short_form(path).then(|| self.slot(span));
        let probe = match differentiated.as_ref().and_then(|_| self.probe_short_form(path, &slots))
        {
            Some([of_owner, own]) => quote!({ #differentiated.put(#of_owner); #own }),
            None => {
                let none = differentiated.iter().map(|slot| quote!(#slot.put(__forall::Unmarked);));
                let own = self.probe_path(path, slots, &mut owner);
                if differentiated.is_some() { quote!({ #(#none)* #own }) } else { own }
            }
        };

        // Where no sibling settles the owner's generic arguments, it is most likely in the signature.
        let mentions = (0..params.len()).map(syn::Index::from).map(|k| quote!(#signature.get().#k));
        let unifications = owner.iter().flat_map(|owner| {
            let slots = std::iter::once(quote!(#result)).chain(mentions.clone());
            slots.map(move |slot| quote!((&&&&&&__forall::pair(#owner, #slot.peel())).__unify();))
        });
        let text = name.unraw().to_string();
        let is_builtin = (Builtin::named(&text).is_some() || is_constant(name))
            && (is_associated(path) || is_one_of(name, &FREE_BUILTINS))
            || is_ndarray_function(&text);
        let (needs_no_way, name_type) =
            (is_builtin || self.is_polymorphic || differentiated.is_some(), name_type(name));
        let ways = if self.is_polymorphic {
            quote_spanned!(span=> __forall::here(#kernel, __forall::NoPlain))
        } else {
            let ways = quote_spanned!(span=> __forall::here(#kernel, (&&__forall::by_path(#item, #signature)).__plain()));
            let owner = owner
                .as_ref()
                .map_or(quote!(__forall::Slot::<__forall::Module>::NEW), |owner| quote!(#owner));
            quote_spanned!(span=> (&&__forall::path_question::<#name_type, _, _, _>(#ways, #owner, #result)).__ways())
        };
        let info = self.info(quote_spanned!(span=> {
            #(#unifications)*
            __forall::function::<#needs_no_way, _, _>(#ways, #item)
        }));
        let detail = match arity {
            _ if let Some(slot) = differentiated => {
                Some(quote!(__forall::short_form(#slot, (&&&#result).optional_type())))
            }
            _ if !is_builtin => None,
            None | Some(0) if name == "default" => Some(quote!((&&&&#result).__default_impl())),
            None | Some(1) if name == "take" => Some(quote!((&&&&#result).__default_impl())),
            None | Some(1) if name == "from" => {
                Some(marked_or_type("From", &result, quote!(__forall::operators::only(#signature))))
            }
            Some(0) => Some(quote!((&&#item).nullary())),
            _ => Some(quote!((&&&#result).optional_type())),
        };
        let detail = detail.map(|detail| self.info(detail));
        // A `let` parts a function's type from its bounds, which give a closure among the arguments
        // its signature. As a generic argument, the type has them again.
        *expr = Expr::Verbatim(quote!(::core::convert::identity({
            let #function = #path;
            #(let #params = __forall::Slot::NEW;)*
            #item.put(#function);
            #link;
            #kernel.put(#probe);
            #function
        })));
        E::Function(Callee { info, detail })
    }

    pub(super) fn call(&mut self, expr: &mut Expr, args: Vec<E>) -> E {
        let Expr::Call(call) = expr else {
            unreachable!("not a call");
        };
        let arity = args.len();
        let callee = match bare(&mut call.func) {
            Expr::Path(path) if last_name(&path.path) == "forall" => {
                let item = self.tie(&mut call.func);
                let space = args.into_iter().next().unwrap_or(E::UNIT);
                return E::Forall(space.into(), self.info(quote!(__forall::function_name(#item))));
            }
            Expr::Path(path)
                if path.path.get_ident().is_some_and(|name| self.local(name).is_some()) =>
            {
                self.expr(&mut call.func)
            }
            // num-traits has functions such as `T::PI()`.
            Expr::Path(path)
                if is_capitalized(last_name(&path.path))
                    && !(arity == 0
                        && is_associated(path)
                        && is_constant(last_name(&path.path))) =>
            {
                let item = self.tie(&mut call.func);
                let (function, ty) =
                    (self.info(quote!(__forall::function_name(#item))), self.optional_type(expr));
                return E::Construct { function: Some(function), ty, args };
            }
            Expr::Path(path) => {
                let path = path.clone();
                self.function(&mut call.func, &path, Some(arity))
            }
            _ => self.expr(&mut call.func),
        };
        E::Call(callee.into(), args)
    }

    pub(super) fn optional_type(&mut self, expr: &mut Expr) -> usize {
        let slot = self.tie(expr);
        self.info(quote!((&&&#slot).optional_type()))
    }

    pub(super) fn closure(&mut self, closure: &mut syn::ExprClosure) -> E {
        if let Some(keyword) = closure.asyncness {
            return self.refuse(keyword, "`async` code cannot be used in a kernel");
        }
        let outer = self.scope.len();
        let first_own = self.locals.len();
        let first_use = self.used.len();
        let breakables = std::mem::take(&mut self.breakables);
        let params = closure.inputs.iter_mut().map(|param| self.pattern(param, false)).collect();
        let span = closure.body.span();
        let tree = self.expr(&mut closure.body);
        self.scope.truncate(outer);
        self.breakables = breakables;

        let body = &closure.body;
        *closure.body = parse_quote!({ __forall::dead(); #body });
        let moved = self.used[first_use..]
            .iter()
            .filter(|&&local| closure.capture.is_some() && local < first_own);
        let (moved, tree): (std::collections::BTreeSet<_>, _) =
            (moved.collect(), located(span, tree));
        E::Closure(Closure {
            params,
            body: tree.into(),
            moved: moved.into_iter().copied().collect(),
        })
    }
}
