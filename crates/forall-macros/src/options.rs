//! The arguments of `#[kernel(…)]`.

use proc_macro2::TokenStream;
use syn::parse::Parser;

#[derive(Default)]
pub struct Options {
    pub fast_math: bool,
    pub host: bool,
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
                Some("host") => &mut options.host,
                Some("__foreign") => &mut options.foreign,
                _ => {
                    return Err(
                        option.error("unknown option: `#[kernel]` takes `fast_math` or `host`")
                    );
                }
            } = true;
            Ok(())
        });
        parser.parse2(attribute)?;
        Ok(options)
    }
}
