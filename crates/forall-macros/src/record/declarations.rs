//! Finds the declarations of the constants, aliases, structs and functions that a long body names,
//! in the blocks around the name and at the top level of the file. `types` guesses from them.

use std::cell::OnceCell;

use proc_macro2::Span;
use syn::{Block, Ident, Item, ReturnType, Stmt, Type, UseTree, parse_quote};

use super::types::{Class, primitive_class};
use crate::source::TopLevel;

/// What `std::f64::consts` and `std::f32::consts` hold.
const STD_CONSTANTS: &str =
    "E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4
    FRAC_PI_6 FRAC_PI_8 LN_10 LN_2 LOG10_2 LOG10_E LOG2_10 LOG2_E PI SQRT_2 TAU";

#[derive(Default)]
pub struct Declarations {
    /// Where the function's name stands.
    place: Option<Span>,
    /// Most bodies name nothing in it, so it is read on demand.
    file: OnceCell<TopLevel>,
    /// The items of the open blocks, innermost last.
    pub nearby: Vec<Item>,
}

/// The float type and the rest of a `use std::f64::consts::…`.
fn std_constants(import: &syn::ItemUse) -> Option<(&Ident, &UseTree)> {
    let UseTree::Path(root) = &import.tree else { return None };
    let UseTree::Path(float) = &*root.tree else { return None };
    let UseTree::Path(module) = &*float.tree else { return None };
    ((root.ident == "std" || root.ident == "core") && module.ident == "consts")
        .then_some((&float.ident, &module.tree))
}

pub fn is_std_constant(name: &Ident) -> bool {
    STD_CONSTANTS.split_whitespace().any(|each| name == each)
}

fn lists(tree: &UseTree, name: &Ident) -> bool {
    match tree {
        UseTree::Name(leaf) => leaf.ident == *name,
        UseTree::Group(group) => group.items.iter().any(|tree| lists(tree, name)),
        UseTree::Glob(_) => is_std_constant(name),
        UseTree::Path(_) | UseTree::Rename(_) => false,
    }
}

/// Whether the names of types, and the traits in scope, are the same inside the block as outside.
pub fn keeps_types(block: &Block) -> bool {
    block.stmts.iter().all(|statement| match statement {
        Stmt::Item(Item::Use(import)) => std_constants(import).is_some(),
        Stmt::Item(item) => matches!(item, Item::Const(_) | Item::Static(_) | Item::Fn(_)),
        _ => true,
    })
}

/// If the item gives a value this name: the type of the constant, or of the function's result.
fn value_type(item: &Item, name: &Ident) -> Option<Type> {
    match item {
        Item::Const(constant) if constant.ident == *name => Some(Type::clone(&constant.ty)),
        Item::Static(global) if global.ident == *name => Some(Type::clone(&global.ty)),
        Item::Fn(function) if function.sig.ident == *name => match &function.sig.output {
            ReturnType::Type(_, result) if function.sig.generics.params.is_empty() => {
                Some(Type::clone(result))
            }
            _ => Some(parse_quote!(_)),
        },
        Item::Use(import) => {
            let (float, names) = std_constants(import)?;
            lists(names, name).then(|| parse_quote!(#float))
        }
        _ => None,
    }
}

impl Declarations {
    pub fn around(function: &Ident) -> Self {
        Self { place: Some(function.span()), ..Self::default() }
    }

    fn file(&self) -> &TopLevel {
        self.file.get_or_init(|| self.place.and_then(TopLevel::around).unwrap_or_default())
    }

    /// The file's item of this kind and name, unless `#[cfg]` chooses among several.
    pub fn only(&self, keyword: &str, name: &Ident) -> Option<Item> {
        <[Item; 1]>::try_from(self.file().items(keyword, name)).ok().map(|[item]| item)
    }

    pub fn may_declare_type(&self, name: &Ident) -> bool {
        ["struct", "enum", "type"].iter().any(|keyword| self.file().mentions(keyword, name) > 0)
    }

    /// Of an alias such as `type Real = f32`, which `#[cfg]` may make another type of its class.
    pub fn alias_class(&self, name: &Ident) -> Option<Class> {
        let class = |item: &Item| match item {
            Item::Type(alias) if let Type::Path(ty) = &*alias.ty => {
                primitive_class(&ty.path.get_ident()?.to_string())
            }
            _ => None,
        };
        let items = self.file().items("type", name);
        class(items.first()?).filter(|&first| items.iter().all(|item| class(item) == Some(first)))
    }

    /// The type of the constant of this name, or of the function's result.
    pub fn value_type(&self, name: &Ident) -> Option<Type> {
        if let Some(ty) = self.nearby.iter().rev().find_map(|item| value_type(item, name)) {
            return Some(ty);
        }
        let file = self.file();
        match ["const", "static", "fn"].into_iter().find(|each| file.mentions(each, name) > 0) {
            Some(keyword) => value_type(&self.only(keyword, name)?, name),
            // A glob gives way to a declaration, and to an import that spells the name out.
            None => match &file.imports_with(&name.to_string())[..] {
                [] if file.calls_a_macro() => None,
                [] => file.imports_with("consts").iter().find_map(|glob| value_type(glob, name)),
                [import] => value_type(import, name),
                _ => None,
            },
        }
    }
}
