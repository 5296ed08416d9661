//! Names that may not mean what they seem to: locals that an item hides, and variants that an import renames.

use forall_tree::{Expr as E, Name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Block, Expr, Ident, Item, Pat, Path, Stmt, UseTree, parse_quote};

use super::Recorder;
use super::calls::is_capitalized;
use super::patterns::last_name;

/// A path in a pattern, with the slot for the test of which variant it names.
pub struct ImportedVariant {
    path: Path,
    slot: Ident,
}

/// The locals of one name and one hygiene, of which each shadows those before it.
pub struct Namesakes {
    hygiene: Option<String>,
    locals: Vec<usize>,
}

/// A text that is equal only for names of the same hygiene. Stable Rust shows a span's hygiene in
/// its `Debug` form alone, so this is `None` unless that tells two known kinds apart.
fn hygiene(name: &Ident) -> Option<String> {
    let shown = |span: Span| format!("{:?}", span.located_at(Span::call_site()));
    (shown(Span::call_site()) != shown(Span::mixed_site())).then(|| shown(name.span()))
}

/// Whether a `use` may bring in this name.
fn may_import(tree: &UseTree, name: &Ident) -> bool {
    match tree {
        UseTree::Path(path) => may_import(&path.tree, name),
        UseTree::Name(leaf) => leaf.ident.unraw() == name.unraw(),
        UseTree::Rename(leaf) => leaf.rename.unraw() == name.unraw(),
        UseTree::Glob(_) => true,
        UseTree::Group(group) => group.items.iter().any(|tree| may_import(tree, name)),
    }
}

/// After its enum, a variant has its own name. `Some` and `None` differ too much to change places.
fn may_be_renamed(path: &Path) -> bool {
    match path.segments.iter().nth_back(1) {
        Some(owner) => !is_capitalized(&owner.ident),
        None => !["Some", "None", "Self"].iter().any(|name| path.is_ident(name)),
    }
}

/// A pattern that has only what leads to `target`, and binds that to `name`.
fn way_to(pattern: &Pat, target: &Path, name: &Ident) -> Option<TokenStream> {
    let is_target = |path: &Path| quote!(#path).to_string() == quote!(#target).to_string();
    let inner = |pattern: &Pat| way_to(pattern, target, name);
    let among = |parts: &mut dyn Iterator<Item = &Pat>| {
        let parts: Vec<&Pat> = parts.collect();
        let (at, way) = parts.iter().enumerate().find_map(|(at, part)| Some((at, inner(part)?)))?;
        let each = parts.iter().enumerate().map(|(k, part)| match part {
            _ if k == at => way.clone(),
            Pat::Rest(_) => quote!(..),
            _ => quote!(_),
        });
        Some(quote!(#(#each,)*))
    };
    match pattern {
        Pat::Ident(syn::PatIdent { subpat: Some((_, rest)), .. }) => inner(rest),
        Pat::Ident(binding) if target.is_ident(&binding.ident) => Some(quote!(#name)),
        Pat::Path(syn::PatPath { path, .. })
        | Pat::TupleStruct(syn::PatTupleStruct { path, .. })
        | Pat::Struct(syn::PatStruct { path, .. })
            if is_target(path) =>
        {
            Some(quote!(#name))
        }
        Pat::Paren(syn::PatParen { pat, .. }) | Pat::Type(syn::PatType { pat, .. }) => inner(pat),
        Pat::Reference(syn::PatReference { mutability, pat, .. }) => {
            inner(pat).map(|way| quote!(&#mutability #way))
        }
        Pat::Or(alternatives) => alternatives.cases.iter().find_map(inner),
        Pat::Tuple(tuple) => among(&mut tuple.elems.iter()).map(|parts| quote!((#parts))),
        Pat::Slice(slice) => among(&mut slice.elems.iter()).map(|parts| quote!([#parts])),
        Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
            among(&mut elems.iter()).map(|parts| quote!(#path(#parts)))
        }
        Pat::Struct(syn::PatStruct { path, fields, .. }) => fields.iter().find_map(|field| {
            let member = &field.member;
            let way = inner(&field.pat)?;
            Some(quote!(#path { #member: #way, .. }))
        }),
        _ => None,
    }
}

/// Fills `slot` with a test for the variant at `path`, of the enum in the slot `ty`.
fn variant_test(slot: &Ident, ty: TokenStream, path: &Path) -> TokenStream {
    quote!(#slot.put(__forall::variant_test(#ty, |value| match *value { #path { .. } => true, _ => false })))
}

impl Recorder {
    pub(super) fn declare(&mut self, name: &Ident) -> usize {
        let number = self.locals.len();
        let text = name.unraw().to_string();
        let hygiene = hygiene(name);
        self.scope.push((name.clone(), number));
        self.locals.push(text.replace("__self", "self"));
        let all = self.namesakes.entry(text).or_default();
        match all.iter_mut().find(|each| hygiene.is_some() && each.hygiene == hygiene) {
            Some(namesakes) => namesakes.locals.push(number),
            None => all.push(Namesakes { hygiene, locals: vec![number] }),
        }
        number
    }

    /// The tree of the local that `name` refers to, if it is one.
    pub(super) fn local(&mut self, name: &Ident) -> Option<E> {
        // The scope is in the order of declaration.
        let in_scope = |number| self.scope.binary_search_by_key(number, |local| local.1).ok();
        let mut places: Vec<usize> = (self.namesakes.get(&name.unraw().to_string())?.iter())
            .filter_map(|namesakes| namesakes.locals.iter().rev().find_map(in_scope))
            .collect();
        places.sort_unstable();
        let (names, numbers): (Vec<&Ident>, Vec<usize>) =
            places.into_iter().map(|at| (&self.scope[at].0, self.scope[at].1)).unzip();
        self.used.extend(&numbers);
        let imports = self.hidden.iter().filter(|(local, _)| Some(local) == numbers.last());
        let imports: Vec<usize> = imports.map(|&(_, info)| info).collect();
        let local = match numbers[..] {
            [] => return None,
            [number] => E::Local(number),
            // Out of a `macro_rules!`, equal names need not be the same. rustc knows which is meant.
            _ => {
                let ask = quote!({ #(let #names = __forall::Local::<#numbers>;)* #name });
                E::Namesake(self.info(ask))
            }
        };
        Some(imports.into_iter().fold(local, |local, info| E::UnlessHidden(info, local.into())))
    }

    /// In a block, its items hide the locals from outside it.
    pub(super) fn hide_locals(&mut self, block: &Block) {
        for statement in &block.stmts {
            let name = match statement {
                Stmt::Item(Item::Fn(function)) => &function.sig.ident,
                Stmt::Item(Item::Const(constant)) => &constant.ident,
                Stmt::Item(Item::Static(global)) => &global.ident,
                Stmt::Item(Item::Struct(record))
                    if !matches!(record.fields, syn::Fields::Named(_)) =>
                {
                    &record.ident
                }
                Stmt::Item(Item::Use(import)) => {
                    self.ask_what_is_hidden(import);
                    continue;
                }
                _ => continue,
            };
            let hidden = self.scope.extract_if(.., |(local, _)| local.unraw() == name.unraw());
            self.hiding.extend(hidden.map(|(local, _)| local));
        }
    }

    /// Only rustc knows what a glob brings in, and whether a name is a value's.
    fn ask_what_is_hidden(&mut self, import: &syn::ItemUse) {
        for (name, number) in self.scope.clone() {
            if may_import(&import.tree, &name) && !name.to_string().starts_with("__") {
                let slot = self.slot(name.span());
                self.pattern_constants.push(parse_quote!(#slot.put({ let #name = __forall::Local::<#number>; { #import #name } });));
                let info = self.info(quote!((&&#slot).__local()));
                self.hidden.push((number, info));
            }
        }
    }

    fn name(&mut self, path: &Path, asks: bool) -> (Name, Option<Ident>) {
        let slot = (asks && may_be_renamed(path)).then(|| self.slot(Span::call_site()));
        let variant = slot.as_ref().map(|slot| self.info(quote!((&&#slot.get()).__variant())));
        (Name { text: last_name(path).unraw().to_string(), variant }, slot)
    }

    /// Of a struct expression, which has the type of the slot `ty`.
    pub(super) fn name_in_literal(&mut self, path: &Path, ty: &Ident, literal: &mut Expr) -> Name {
        let (name, slot) = self.name(path, true);
        if let Some(test) = slot.map(|slot| variant_test(&slot, ty.to_token_stream(), path)) {
            *literal = Expr::Verbatim(quote!(__forall::first(#literal, #test)));
        }
        name
    }

    /// A pattern that cannot fail has only one variant to name. After any other, call `tie_variants`.
    pub(super) fn name_in_pattern(&mut self, path: &Path, can_fail: bool) -> Name {
        let (name, slot) = self.name(path, can_fail);
        self.imported_variants
            .extend(slot.map(|slot| ImportedVariant { path: path.clone(), slot }));
        name
    }

    /// Makes the tests of the variants in a pattern. The value that it is matched with gives their enums' generic arguments.
    pub(super) fn tie_variants(&mut self, written: &Pat, value: &mut Expr) {
        let variants = std::mem::take(&mut self.imported_variants);
        if variants.is_empty() {
            return;
        }
        let subject = self.slot(Span::call_site());
        let part = self.temporary();
        let tests = variants.iter().map(|ImportedVariant { path, slot }| {
            let way = way_to(written, path, &part);
            let test =
                variant_test(slot, quote!(__forall::Slot::of(&#part).peel().peel().peel()), path);
            quote!(if let #way = *#subject.probe() { #test })
        });
        *value = Expr::Verbatim(
            quote!((*__forall::first(__forall::tie_place(#subject, &(#value)), { #(#tests)* }))),
        );
    }
}
