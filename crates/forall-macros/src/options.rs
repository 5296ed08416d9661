//! The arguments of `#[kernel(…)]`.

use proc_macro2::TokenStream;
use syn::parse::Parser;

#[derive(Default)]
pub struct Options {
    pub fast_math: bool,
}

impl Options {
    pub fn parse(attribute: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|option| {
            if !option.path.is_ident("fast_math") {
                return Err(option.error("unknown option: `#[kernel]` takes `fast_math`"));
            }
            options.fast_math = true;
            Ok(())
        });
        parser.parse2(attribute)?;
        Ok(options)
    }
}
