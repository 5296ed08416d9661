//! ndarray's macros `s!` and `array!`.

use forall_tree::Expr as E;
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Token, parse_quote};

use super::Recorder;
use super::patterns::last_name;

/// An index or a range, with its step.
fn slice_element(input: ParseStream) -> syn::Result<(Expr, Option<Expr>)> {
    let selection = input.parse()?;
    Ok((selection, input.parse::<Option<Token![;]>>()?.map(|_| input.parse()).transpose()?))
}

impl Recorder {
    pub(super) fn ndarray_macro(&mut self, expr: &mut Expr, name: &Ident) -> E {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = expr.clone() else {
            unreachable!("not a macro");
        };
        let (path, tokens) = (&mac.path, &mac.tokens);
        let tree = if name == "s" {
            let parse = |input: ParseStream| {
                Punctuated::<_, Token![,]>::parse_terminated_with(input, slice_element)
            };
            let Ok(elements) = mac.parse_body_with(parse) else {
                return self.refuse(mac, "these arguments cannot be used in a kernel");
            };
            self.slice_info(expr, path, elements.into_iter().collect())
        } else {
            let Ok(list) = syn::parse2::<Expr>(quote!([#tokens])) else {
                return self.refuse(mac, "these arguments cannot be used in a kernel");
            };
            let rank = std::iter::successors(Some(&list), |list| {
                if let Expr::Array(list) = list { list.elems.first() } else { None }
            })
            .count()
                - 1;
            let function = Ident::new(&format!("arr{}", rank.max(1)), name.span());
            *expr = parse_quote!(::forall::__private::ndarray::#function(&#list));
            self.expr(expr)
        };
        // rustc calls a macro ambiguous if a glob import and an outer scope give its name two meanings.
        *expr = Expr::Verbatim(
            quote!(({ || { use ::forall::__private::ndarray::macros::*; #path![0_usize]; }; #expr })),
        );
        tree
    }

    /// The tree has a tuple for each element: an index or a range, and any step. That of `NewAxis` is empty.
    fn slice_info(
        &mut self,
        expr: &mut Expr,
        path: &syn::Path,
        mut elements: Vec<(Expr, Option<Expr>)>,
    ) -> E {
        let trees = elements.iter_mut().map(|(selection, step)| match selection {
            Expr::Path(new) if last_name(&new.path) == "NewAxis" => E::UNIT,
            _ => E::Tuple(self.exprs(std::iter::once(selection).chain(step))),
        });
        let tree = E::Tuple(trees.collect());
        let copies = elements.iter().map(|(selection, step)| {
            step.as_ref().map_or(quote!(#selection), |step| quote!(#selection; #step))
        });
        *expr = Expr::Verbatim(quote!(#path![#(#copies),*]));
        tree
    }
}
