//! Reads the file around a token, for what rustc does not show a macro.
//!
//! Wherever there is no file, or it does not have the token where the span says, nothing is known.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::Ident;

/// Stands before the token that is being looked for.
const MARK: &str = "__forall_here";

fn text_around(span: Span) -> Option<String> {
    std::fs::read_to_string(span.local_file()?).ok()
}

/// rustc would print an error of its own for text that it cannot take apart, but it has read this file.
fn tokens(text: &str) -> Option<TokenStream> {
    text.trim_start_matches('\u{feff}').parse().ok()
}

/// Whether some list of tokens in the stream, at any depth, passes `test`.
fn any_list(stream: TokenStream, test: &mut impl FnMut(&[TokenTree]) -> bool) -> bool {
    let list: Vec<TokenTree> = stream.into_iter().collect();
    test(&list)
        || list
            .iter()
            .any(|tree| matches!(tree, TokenTree::Group(group) if any_list(group.stream(), test)))
}

fn is_word(tree: &TokenTree, word: &str) -> bool {
    matches!(tree, TokenTree::Ident(name) if name == word)
}

fn is_semicolon(tree: &TokenTree) -> bool {
    matches!(tree, TokenTree::Punct(mark) if mark.as_char() == ';')
}

fn is_braced(tree: &TokenTree) -> bool {
    matches!(tree, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

pub fn has_word(trees: &[TokenTree], word: &str) -> bool {
    any_list(trees.iter().cloned().collect(), &mut |list| {
        list.iter().any(|tree| is_word(tree, word))
    })
}

/// Whether the file that has this name declares a trait with it.
pub fn declares_trait(name: &Ident) -> bool {
    let word = name.to_string();
    let Some(text) =
        text_around(name.span()).filter(|text| text.contains(&format!("trait {word}")))
    else {
        return false;
    };
    let declares = |pair: &[TokenTree]| is_word(&pair[0], "trait") && is_word(&pair[1], &word);
    tokens(&text).is_some_and(|file| any_list(file, &mut |list| list.windows(2).any(declares)))
}

/// How many lifetimes the struct or the enum of this name takes, if the file that has the name declares it.
pub fn lifetimes_of(name: &Ident) -> usize {
    let word = name.to_string();
    let text = text_around(name.span()).filter(|text| {
        ["struct", "enum", "type"].iter().any(|kind| text.contains(&format!("{kind} {word}<'")))
    });
    let mut counts = Vec::new();
    let is_mark = |tree: &TokenTree, mark: char| matches!(tree, TokenTree::Punct(punct) if punct.as_char() == mark);
    if let Some(file) = text.and_then(|text| tokens(&text)) {
        any_list(file, &mut |list| {
            for at in (2..list.len()).filter(|&at| {
                is_word(&list[at - 1], &word)
                    && ["struct", "enum", "type"].iter().any(|kind| is_word(&list[at - 2], kind))
            }) {
                let params = list[at + 1..]
                    .split(|tree| is_mark(tree, '>'))
                    .take(1)
                    .flat_map(|params| params.split(|tree| is_mark(tree, ',')));
                counts.push(if is_mark(&list[at], '<') {
                    params
                        .take_while(|param| param.first().is_some_and(|first| is_mark(first, '\'')))
                        .count()
                } else {
                    0
                });
            }
            false
        });
    }
    // Namesakes in other modules may disagree.
    counts.into_iter().min().unwrap_or(0)
}

/// The types that have an unmarked method of this name that is not `pub`, or `even_public`, in this file and in those
/// of the modules around it. A trait's `impl` elsewhere cannot see that such a method hides its own.
pub fn types_with_method(name: &Ident, even_public: bool) -> Vec<String> {
    let Some(file) = name.span().local_file() else {
        return Vec::new();
    };
    let folders = file.ancestors().skip(1).take_while(|folder| !folder.join("Cargo.toml").exists());
    let around = folders.flat_map(|folder| {
        ["mod.rs", "lib.rs", "main.rs"]
            .map(|root| folder.join(root))
            .into_iter()
            .chain([folder.with_extension("rs")])
    });
    let texts = std::iter::once(file.clone())
        .chain(around)
        .filter_map(|path| std::fs::read_to_string(path).ok());
    let heading = format!("fn {name}");
    let mut types = Vec::new();
    for file in texts.filter(|text| text.contains(&heading)).filter_map(|text| tokens(&text)) {
        any_list(file, &mut |list| {
            types.extend(
                list.split_inclusive(is_braced)
                    .filter_map(|item| owner_of(item, name, even_public)),
            );
            false
        });
    }
    types
}

/// `item` ends with a block, which may be that of an `impl`.
fn owner_of(item: &[TokenTree], name: &Ident, even_public: bool) -> Option<String> {
    let start = item.iter().position(|tree| is_word(tree, "impl"))?;
    let attributes = item[..start].rsplit(is_semicolon).next()?;
    if has_word(attributes, "kernel") || !has_word(&item[start..], &name.to_string()) {
        return None;
    }
    let block: syn::ItemImpl = syn::parse2(item[start..].iter().cloned().collect()).ok()?;
    let is_sought = |item: &syn::ImplItem| matches!(item, syn::ImplItem::Fn(method) if method.sig.ident == *name && (even_public || !matches!(method.vis, syn::Visibility::Public(_))));
    match &*block.self_ty {
        syn::Type::Path(ty) if block.trait_.is_none() && block.items.iter().any(is_sought) => {
            Some(ty.path.segments.last()?.ident.to_string())
        }
        _ => None,
    }
}

/// What stands around the item that a derive is running on.
pub struct Surroundings {
    /// What each of its attributes has between its brackets.
    pub attributes: Vec<TokenStream>,
    /// The tokens of its module or block.
    siblings: Vec<TokenTree>,
    file: TokenStream,
}

impl Surroundings {
    /// A derive is not shown the list that names it, nor those before.
    pub fn of_derive() -> Option<Self> {
        let span = Span::call_site();
        let mut text = text_around(span)?;
        let start = span.start();
        let line: usize =
            text.split_inclusive('\n').take(start.line.checked_sub(1)?).map(str::len).sum();
        let at =
            line + text[line..].trim_start_matches('\u{feff}').char_indices().nth(start.column)?.0;
        let at = at + usize::from(text[line..].starts_with('\u{feff}')) * '\u{feff}'.len_utf8();
        text[at..].starts_with(&span.source_text()?).then_some(())?;
        text.insert_str(at, &format!("{MARK}::"));

        let file = tokens(&text)?;
        let mut found = None;
        any_list(file.clone(), &mut |list| {
            found = run_with_mark(list).map(|all| (all, list.to_vec()));
            found.is_some()
        });
        found.map(|(attributes, siblings)| Self { attributes, siblings, file })
    }

    /// The `impl` blocks of traits in the item's own scope that surely are as they are written.
    pub fn plain_impls(&self) -> impl Iterator<Item = syn::ItemImpl> {
        let is_inert = |attribute: &syn::Attribute| {
            ["doc", "allow", "expect"].iter().any(|name| attribute.path().is_ident(name))
        };
        let items = self.siblings.split_inclusive(|tree| is_braced(tree) || is_semicolon(tree));
        items
            .filter(|item| item.iter().any(|tree| is_word(tree, "for")))
            .filter_map(|item| syn::parse2::<syn::ItemImpl>(item.iter().cloned().collect()).ok())
            .filter(move |block| block.attrs.iter().all(is_inert))
    }

    /// Whether a `use` may give the name of one of std's derives to another crate's.
    pub fn is_imported(&self, name: &str) -> bool {
        any_list(self.file.clone(), &mut |list| {
            list.split(is_semicolon).any(|statement| {
                let path = statement
                    .iter()
                    .rposition(|tree| is_word(tree, "use"))
                    .map(|at| &statement[at + 1..]);
                path.is_some_and(|path| {
                    let root = path.iter().find(|tree| matches!(tree, TokenTree::Ident(_)));
                    has_word(path, name)
                        && !root.is_some_and(|root| is_word(root, "std") || is_word(root, "core"))
                })
            })
        })
    }
}

/// The attributes that follow one another in `list`, if one of them has the mark.
fn run_with_mark(list: &[TokenTree]) -> Option<Vec<TokenStream>> {
    let attribute = |at: usize| match list.get(at..at + 2)? {
        [TokenTree::Punct(hash), TokenTree::Group(group)]
            if hash.as_char() == '#' && group.delimiter() == Delimiter::Bracket =>
        {
            Some(group.stream())
        }
        _ => None,
    };
    let own = (0..list.len())
        .find(|&at| attribute(at).is_some() && has_word(&list[at + 1..at + 2], MARK))?;
    let before = (1..=own / 2).take_while(|back| attribute(own - 2 * back).is_some()).count();
    Some((own - 2 * before..).step_by(2).map_while(attribute).collect())
}

/// The items that stand outside all braces in the file of a function.
#[derive(Default)]
pub struct TopLevel {
    text: String,
    /// Each from its keyword on, with that keyword.
    items: Vec<(String, Vec<TokenTree>)>,
}

impl TopLevel {
    /// Has no items if `span` may be in an inline module, or under a block's own imports, where names
    /// mean other things.
    pub fn around(span: Span) -> Option<Self> {
        let text = text_around(span)?;
        let opens_module = |line: &str| {
            line.split_whitespace().take(2).any(|word| word == "mod") && !line.contains(';')
        };
        let imports_in_a_block =
            |line: &str| line.starts_with([' ', '\t']) && line.trim_start().starts_with("use ");
        let mut before = text.lines().take(span.start().line);
        if before.any(|line| opens_module(line) || imports_in_a_block(line)) {
            return Some(Self { text, items: Vec::new() });
        }
        let list: Vec<TokenTree> = tokens(&text)?.into_iter().collect();
        let items = list.split_inclusive(|tree| is_braced(tree) || is_semicolon(tree));
        let items = items.filter_map(|item| {
            let is_keyword =
                |tree: &TokenTree| matches!(tree, TokenTree::Ident(word) if word != "pub");
            let (attributes, mut item) = item.split_at(item.iter().position(is_keyword)?);
            // Whatever `#[cfg]` makes of an alias, the kernel can name the result.
            if has_word(attributes, "cfg")
                && !is_word(&item[0], "type")
                && !is_word(&item[0], "use")
            {
                return None;
            }
            if is_word(&item[0], "const") && is_word(item.get(1)?, "fn") {
                item = &item[1..];
            }
            Some((item[0].to_string(), item.to_vec()))
        });
        Some(Self { items: items.collect(), text })
    }

    /// How often the keyword and the name follow one another in the file, at any depth.
    pub fn mentions(&self, keyword: &str, name: &Ident) -> usize {
        let heading = format!("{keyword} {name}");
        let goes_on =
            |at: usize| self.text[at..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
        self.text.match_indices(&heading).filter(|(at, _)| !goes_on(at + heading.len())).count()
    }

    /// Those with this keyword and name, or none if an item further in has them too and may hide them.
    /// A function comes without its body.
    pub fn items(&self, keyword: &str, name: &Ident) -> Vec<syn::Item> {
        let word = name.to_string();
        let items: Vec<syn::Item> = (self.items.iter())
            .filter(|(first, item)| {
                first == keyword && item.get(1).is_some_and(|tree| is_word(tree, &word))
            })
            .filter_map(|(keyword, item)| parse_item(keyword, item))
            .collect();
        if items.len() == self.mentions(keyword, name) { items } else { Vec::new() }
    }

    /// Whether a macro is called among the items, and so may declare more.
    pub fn calls_a_macro(&self) -> bool {
        self.items.iter().any(|(keyword, item)| {
            let is_path =
                |tree: &&TokenTree| matches!(tree, TokenTree::Ident(_)) || tree.to_string() == ":";
            keyword != "macro_rules"
                && item
                    .iter()
                    .find(|tree| !is_path(tree))
                    .is_some_and(|tree| tree.to_string() == "!")
        })
    }

    /// The `use` items that have this word.
    pub fn imports_with(&self, word: &str) -> Vec<syn::Item> {
        (self.items.iter())
            .filter(|(keyword, item)| keyword == "use" && has_word(item, word))
            .filter_map(|(keyword, item)| parse_item(keyword, item))
            .collect()
    }
}

/// `item` ends at its first braces, so it may lack a semicolon.
fn parse_item(keyword: &str, item: &[TokenTree]) -> Option<syn::Item> {
    let (last, head) = item.split_last()?;
    let tokens = match keyword {
        "fn" => quote::quote!(#(#head)* {}),
        "struct" => quote::quote!(#(#item)*),
        _ if is_semicolon(last) => quote::quote!(#(#item)*),
        _ => quote::quote!(#(#item)*;),
    };
    syn::parse2(tokens).ok()
}
