//! The arguments of `#[kernel(…)]`.

use proc_macro2::{Span, TokenStream};
use syn::parse::Parser;
use syn::spanned::Spanned;

#[derive(Default)]
pub struct Options {
    pub fast_math: bool,
    pub host: bool,
    pub associative: bool,
    /// Where the `unsafe` of `unsafe(no_races)` stands.
    pub no_races: Option<Span>,
    /// For `forall` itself: the block stands for functions that another crate has. An operator's
    /// `impl` is left out, and a trait's methods stand for the type's own of the same names.
    pub foreign: bool,
}

impl Options {
    pub fn parse(attribute: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            *match option.path.get_ident().map(ToString::to_string).as_deref() {
                Some("fast_math") => &mut options.fast_math,
                Some("associative") => &mut options.associative,
                Some("host") => &mut options.host,
                Some("__foreign") => &mut options.foreign,
                Some("unsafe") => {
                    options.no_races = Some(option.path.span());
                    return option.parse_nested_meta(|inner| {
                        match inner.path.is_ident("no_races") {
                            true => Ok(()),
                            false => {
                                Err(inner.error("unknown option: `unsafe(…)` takes `no_races`"))
                            }
                        }
                    });
                }
                Some("no_races") => {
                    return Err(
                        option.error("a race gives wrong numbers, so write `unsafe(no_races)`")
                    );
                }
                _ => {
                    return Err(option.error(
                        "unknown option: `#[kernel]` takes `fast_math`, `host`, `associative` or `unsafe(no_races)`",
                    ));
                }
            } = true;
            Ok(())
        });
        parser.parse2(attribute)?;
        Ok(options)
    }
}
