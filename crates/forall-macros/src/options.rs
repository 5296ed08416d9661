//! The arguments of `#[kernel(…)]`.

use proc_macro2::{Span, TokenStream};
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::spanned::Spanned;

#[derive(Clone, Default)]
pub struct Options {
    pub fast_math: bool,
    pub host: bool,
    pub associative: bool,
    pub polymorphic: bool,
    /// Where the `unsafe` of `unsafe(no_races)` stands.
    pub no_races: Option<Span>,
    /// What stands in `mirrors(…)`: types for an `impl` block, and paths for a function.
    pub mirrors: Option<TokenStream>,
    /// What stands in `names(…)`: those of the real methods, where they are not the mirror's own.
    pub names: Option<TokenStream>,
}

fn contents(option: &ParseNestedMeta) -> syn::Result<TokenStream> {
    if !option.input.peek(syn::token::Paren) {
        return Ok(TokenStream::new());
    }
    let contents;
    syn::parenthesized!(contents in option.input);
    contents.parse()
}

impl Options {
    pub fn parse(attribute: TokenStream) -> syn::Result<Self> {
        Self::default().and(attribute)
    }

    /// These options, and those of a further attribute.
    pub fn and(mut self, attribute: TokenStream) -> syn::Result<Self> {
        let parser = syn::meta::parser(|option| {
            match option.path.get_ident().map(ToString::to_string).as_deref() {
                Some("fast_math") => self.fast_math = true,
                Some("associative") => self.associative = true,
                Some("host") => self.host = true,
                Some("polymorphic") => self.polymorphic = true,
                Some("mirrors") => self.mirrors = Some(contents(&option)?),
                Some("names") => self.names = Some(contents(&option)?),
                Some("unsafe") => {
                    self.no_races = Some(option.path.span());
                    option.parse_nested_meta(|inner| match inner.path.is_ident("no_races") {
                        true => Ok(()),
                        false => Err(inner.error("unknown option: `unsafe(…)` takes `no_races`")),
                    })?;
                }
                Some("no_races") => {
                    return Err(
                        option.error("a race gives wrong numbers, so write `unsafe(no_races)`")
                    );
                }
                _ => {
                    return Err(option.error(
                        "unknown option: `#[kernel]` takes `fast_math`, `host`, `associative`, `unsafe(no_races)`, `mirrors(…)`, `names(…)` or `polymorphic`",
                    ));
                }
            }
            Ok(())
        });
        parser.parse2(attribute)?;
        Ok(self)
    }
}
