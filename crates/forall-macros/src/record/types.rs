//! What the macro can tell about the types of a long body from its syntax, so that `sharing` can
//! ask rustc once about operations on the same types.
//!
//! This is value numbering, on types. Two expressions with the same [`Ty`] have the same type in
//! Rust. Two with different ones may have the same type too, which only costs another question.
//! A [`Kind`] is a guess at what a type is. Wherever a guess would make two `Ty`s equal, `sharing`
//! has rustc check it, so a wrong guess is a type error and never a wrong call.

use std::collections::HashMap;

use forall_tree::{Expr as E, InfoId, LocalId};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Generics, Ident, Item, Pat, Type, TypeParamBound, WherePredicate};

use super::Recorder;
use super::declarations::Declarations;
use super::patterns::last_name;
use crate::definition::Function;
use crate::source::has_word;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ty(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    Float,
    Integer,
}

#[derive(Clone)]
pub enum Kind {
    /// A number's type, with its name and its info.
    Primitive(Class, TokenStream, InfoId),
    /// A type parameter with the bound `Float`.
    Generic(TokenStream),
    /// Some number's type that rustc infers, such as that of a literal without a suffix.
    Inferred(Class),
    /// A slice, a fixed-size array or a vector, of these elements.
    Sequence(Ty),
    /// forall's `Array`, whose every index gives one of these elements.
    Grid(Ty),
    Reference(Ty),
    Struct(Ident),
    /// What `T::from` gives, which unwraps to this `T`.
    Conversion(Ty),
    /// The result of an operator. As an index, it is no range.
    Computed,
    Unknown,
}

#[derive(Default)]
pub struct Types {
    kinds: Vec<Kind>,
    /// The types that have a name, by that name.
    named: HashMap<String, Ty>,
    locals: HashMap<LocalId, Ty>,
    /// The type of the expression that has this info.
    pub results: HashMap<InfoId, Ty>,
    /// Each type parameter, and whether it has the bound `Float`.
    params: HashMap<String, bool>,
    /// The name of the type that `Self` stands for.
    owner: Option<Ident>,
    pub declarations: Declarations,
}

pub fn primitive_class(name: &str) -> Option<Class> {
    match name.split_at_checked(1)? {
        ("f", "32" | "64") => Some(Class::Float),
        ("i" | "u", "8" | "16" | "32" | "64" | "128" | "size") => Some(Class::Integer),
        _ => None,
    }
}

impl Types {
    pub fn new(function: &Function) -> Self {
        let generics = [function.outer, &function.signature.generics];
        let is_float = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(bound) if last_name(&bound.path) == "Float");
        let mut params: HashMap<String, bool> = (generics.into_iter())
            .flat_map(Generics::type_params)
            .map(|param| (param.ident.to_string(), param.bounds.iter().any(is_float)))
            .collect();
        let clauses = generics.into_iter().flat_map(|generics| &generics.where_clause);
        for predicate in clauses.flat_map(|clause| &clause.predicates) {
            if let WherePredicate::Type(predicate) = predicate
                && let Type::Path(bounded) = &predicate.bounded_ty
                && let Some(name) = bounded.path.get_ident()
                && let Some(has_bound) = params.get_mut(&name.to_string())
            {
                *has_bound |= predicate.bounds.iter().any(is_float);
            }
        }
        let owner = match function.owner {
            Some(Type::Path(owner)) => owner.path.get_ident().cloned(),
            _ => None,
        };
        let declarations = Declarations::around(&function.signature.ident);
        Self { params, owner, declarations, ..Self::default() }
    }

    /// A type that is equal to no other so far.
    pub fn fresh(&mut self, kind: Kind) -> Ty {
        self.kinds.push(kind);
        Ty(self.kinds.len() - 1)
    }

    pub fn kind(&self, ty: Ty) -> &Kind {
        &self.kinds[ty.0]
    }

    /// The kind of the type behind any references.
    pub fn peeled(&self, ty: Ty) -> &Kind {
        match self.kind(ty) {
            Kind::Reference(target) => self.peeled(*target),
            kind => kind,
        }
    }

    /// How the copy of the body can write this type.
    pub fn name(&self, ty: Ty) -> Option<&TokenStream> {
        match self.kind(ty) {
            Kind::Primitive(_, name, _) | Kind::Generic(name) => Some(name),
            _ => None,
        }
    }

    /// Of a type that is surely one of Rust's numbers.
    pub fn class(&self, ty: Ty) -> Option<Class> {
        match self.kind(ty) {
            Kind::Primitive(class, ..) | Kind::Inferred(class) => Some(*class),
            _ => None,
        }
    }

    fn is_number(&self, ty: Ty) -> bool {
        self.class(ty).is_some() || self.name(ty).is_some()
    }
}

impl Recorder {
    /// The type of an expression that has been recorded.
    pub(super) fn type_of(&mut self, tree: &E) -> Ty {
        let known = match tree {
            E::At(_, _, inner) | E::UnlessHidden(_, inner) => Some(self.type_of(inner)),
            E::Local(local) => {
                if !self.types.locals.contains_key(local) {
                    let ty = self.types.fresh(Kind::Unknown);
                    self.types.locals.insert(*local, ty);
                }
                Some(self.types.locals[local])
            }
            E::Field(base, name) => {
                let base = self.type_of(base);
                self.precedents.result(&format!(".{name}"), base)
            }
            E::Deref(base) => {
                let base = self.type_of(base);
                self.precedents.result("*", base)
            }
            E::List(elements) if let Some(first) = elements.first() => Some(self.list_of(first)),
            E::Repeat(element, _) => Some(self.list_of(element)),
            // Any other type may be coerced on its way out of a block or a branch.
            E::Block(_, value) => Some(self.type_of(value)).filter(|&ty| self.types.is_number(ty)),
            E::If(_, then, otherwise) => {
                let arms = [self.type_of(then), self.type_of(otherwise)];
                let named = arms.into_iter().find(|&ty| self.types.name(ty).is_some());
                named.or(arms.into_iter().find(|&ty| self.types.is_number(ty)))
            }
            _ => result_info(tree).and_then(|info| self.types.results.get(&info).copied()),
        };
        known.unwrap_or_else(|| self.types.fresh(Kind::Unknown))
    }

    fn list_of(&mut self, element: &E) -> Ty {
        let element = self.type_of(element);
        self.types.fresh(Kind::Sequence(element))
    }

    /// A type as the user has written it.
    pub(super) fn written_type(&mut self, ty: &Type) -> Ty {
        let kind = match ty {
            Type::Paren(inner) => return self.written_type(&inner.elem),
            Type::Group(inner) => return self.written_type(&inner.elem),
            Type::Reference(reference) => Kind::Reference(self.written_type(&reference.elem)),
            Type::Slice(syn::TypeSlice { elem, .. }) | Type::Array(syn::TypeArray { elem, .. }) => {
                Kind::Sequence(self.written_type(elem))
            }
            Type::Path(syn::TypePath { qself: None, path }) => match path.get_ident() {
                Some(name) => return self.named_type(name),
                None => self.container(path.segments.last().expect("a path has a segment")),
            },
            _ => Kind::Unknown,
        };
        self.types.fresh(kind)
    }

    fn container(&mut self, segment: &syn::PathSegment) -> Kind {
        let syn::PathArguments::AngleBracketed(generics) = &segment.arguments else {
            return Kind::Unknown;
        };
        let kind = match (segment.ident.to_string().as_str(), generics.args.len()) {
            ("Vec", 1) => Kind::Sequence,
            ("Array", 2) => Kind::Grid,
            _ => return Kind::Unknown,
        };
        match &generics.args[0] {
            syn::GenericArgument::Type(element)
                if !self.types.declarations.may_declare_type(&segment.ident) =>
            {
                kind(self.written_type(element))
            }
            _ => Kind::Unknown,
        }
    }

    pub(super) fn named_type(&mut self, name: &Ident) -> Ty {
        let name = &self.types.owner.as_ref().filter(|_| name == "Self").unwrap_or(name).clone();
        let text = name.to_string();
        if let Some(&ty) = self.types.named.get(&text) {
            return ty;
        }
        let kind = match (self.types.params.get(&text), primitive_class(&text)) {
            (Some(true), _) => Kind::Generic(quote!(#name)),
            (Some(false), _) => Kind::Unknown,
            (None, Some(class)) => self.primitive(class, quote!(#name)),
            (None, None) => match self.types.declarations.alias_class(name) {
                Some(class) => self.primitive(class, quote!(#name)),
                None => Kind::Struct(name.clone()),
            },
        };
        let ty = self.types.fresh(kind);
        if self.types.name(ty).is_some() {
            self.types.named.insert(text, ty);
        }
        ty
    }

    /// The type that a literal's suffix means, even if the user has given its name to another.
    pub(super) fn builtin_type(&mut self, name: &str) -> Option<Ty> {
        let class = primitive_class(name)?;
        let key = format!("::{name}");
        if !self.types.named.contains_key(&key) {
            let name = format_ident!("{name}", span = Span::call_site());
            let kind = self.primitive(class, quote!(::core::primitive::#name));
            let ty = self.types.fresh(kind);
            self.types.named.insert(key.clone(), ty);
        }
        Some(self.types.named[&key])
    }

    /// Its info makes rustc check that the name is a number's.
    fn primitive(&mut self, class: Class, name: TokenStream) -> Kind {
        let info = self.info(quote!(__forall::primitive::<#name>()));
        Kind::Primitive(class, name, info)
    }

    /// The declared type of a field.
    pub(super) fn field_type(&mut self, owner: &Ident, field: &str) -> Option<Ty> {
        let Item::Struct(record) = self.types.declarations.only("struct", owner)? else {
            return None;
        };
        let is_it = |each: &&syn::Field| each.ident.as_ref().is_some_and(|name| name == field);
        // `#[cfg]` may choose among several.
        let [field] = record.fields.iter().filter(is_it).collect::<Vec<_>>()[..] else {
            return None;
        };
        record.generics.params.is_empty().then(|| self.type_in_an_item(&field.ty))?
    }

    /// `None` if it has a name that means a type parameter in the kernel, but not in that item.
    pub(super) fn type_in_an_item(&mut self, ty: &Type) -> Option<Ty> {
        let tokens: Vec<_> = quote!(#ty).into_iter().collect();
        let is_hidden = has_word(&tokens, "Self")
            || self.types.params.keys().any(|name| has_word(&tokens, name));
        (!is_hidden).then(|| self.written_type(ty))
    }

    /// Gives its type to the variable of a `let` or of a parameter, if the pattern is no more than
    /// a variable. It must be the last one declared.
    pub(super) fn type_variable(
        &mut self,
        pattern: &Pat,
        written: Option<&Type>,
        value: Option<&E>,
    ) {
        match pattern {
            Pat::Type(typed) => self.type_variable(&typed.pat, Some(&typed.ty), value),
            Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, .. }) if self.is_sharing => {
                let ty = match (written, value) {
                    (Some(written), _) => self.written_type(written),
                    (None, Some(value)) => self.type_of(value),
                    (None, None) => return,
                };
                self.types.locals.insert(self.locals.len() - 1, ty);
            }
            _ => {}
        }
    }

    /// The variables of a loop over a range or a `forall`, from this one on, are integers. One that
    /// is a whole point is an array of them, which has no operators and indexes an `Array` alone.
    pub(super) fn type_counters(&mut self, first: LocalId, pattern: &Pat) {
        let is_variable = |pattern: &Pat| {
            matches!(
                pattern,
                Pat::Wild(_) | Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, .. })
            )
        };
        if is_variable(pattern)
            || matches!(pattern, Pat::Slice(point) if point.elems.iter().all(is_variable))
        {
            for local in first..self.locals.len() {
                let ty = self.types.fresh(Kind::Inferred(Class::Integer));
                self.types.locals.insert(local, ty);
            }
        }
    }
}

/// The info under which [`Types::results`] has the type of this expression.
pub fn result_info(tree: &E) -> Option<InfoId> {
    match tree {
        E::Number(_, info)
        | E::Constant(info)
        | E::Negate(_, info)
        | E::Not(_, info)
        | E::Binary(.., info)
        | E::Cast(_, info)
        | E::Index(_, _, [info, _], _) => Some(*info),
        E::Method(_, callee, _) => Some(callee.info),
        E::Call(function, _) if let E::Function(callee) = **function => Some(callee.info),
        _ => None,
    }
}
