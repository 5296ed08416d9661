//! nalgebra's `vector!`, `matrix!` and `point!`.

use forall_tree::Expr as E;
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Token, parse_quote};

use super::Recorder;

fn row(input: ParseStream) -> syn::Result<Vec<Expr>> {
    let mut entries = vec![input.parse()?];
    while input.parse::<Option<Token![,]>>()?.is_some()
        && !input.is_empty()
        && !input.peek(Token![;])
    {
        entries.push(input.parse()?);
    }
    Ok(entries)
}

impl Recorder {
    pub(super) fn nalgebra_macro(&mut self, expr: &mut Expr, name: &Ident) -> E {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = expr.clone() else {
            unreachable!("not a macro");
        };
        let rows = mac.parse_body_with(|input: ParseStream| {
            Punctuated::<_, Token![;]>::parse_terminated_with(input, row)
        });
        let rows = Vec::from_iter(rows.unwrap_or_default());
        let Some(first) =
            rows.first().filter(|first| rows.iter().all(|row| row.len() == first.len()))
        else {
            return self.refuse(mac, "these arguments cannot be used in a kernel");
        };
        // Like the real macros, this evaluates the entries column by column.
        let columns: Vec<Vec<&Expr>> = match name == "matrix" {
            true => (0..first.len()).map(|j| rows.iter().map(|row| &row[j]).collect()).collect(),
            false => vec![first.iter().collect()],
        };
        *expr = parse_quote!(::forall::__private::nalgebra::matrix_of([#([#(#columns),*]),*]));
        if name == "point" {
            *expr = parse_quote!(::forall::__private::nalgebra::OPoint { coords: #expr });
        }
        let (tree, path) = (self.expr(expr), &mac.path);
        // rustc calls a macro ambiguous if a glob import and an outer scope give its name two meanings.
        *expr = Expr::Verbatim(
            quote!(({ || { use ::forall::__private::nalgebra::macros::*; #path![0]; }; #expr })),
        );
        tree
    }
}
