//! ndarray's macros `s!`, `array!` and `azip!`.

use forall_tree::Expr as E;
use quote::quote;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Pat, Token, parse_quote};

use super::Recorder;
use super::patterns::last_name;

/// An index or a range, with its step.
fn slice_element(input: ParseStream) -> syn::Result<(Expr, Option<Expr>)> {
    let selection = input.parse()?;
    Ok((selection, input.parse::<Option<Token![;]>>()?.map(|_| input.parse()).transpose()?))
}

/// What `azip!((a in x, b in y) body)` stands for.
fn zip_call(input: ParseStream, name: &Ident) -> syn::Result<Expr> {
    let producers;
    syn::parenthesized!(producers in input);
    let is_indexed = producers.fork().parse::<Ident>().is_ok_and(|word| word == "index")
        && !producers.peek2(Token![in]);
    let mut patterns = Vec::new();
    if is_indexed {
        producers.parse::<Ident>()?;
        patterns.push(Pat::parse_single(&producers)?);
        producers.parse::<Token![,]>()?;
    }
    let pair = |input: ParseStream| {
        Ok((
            Pat::parse_single(input)?,
            input.parse::<Token![in]>().and_then(|_| input.parse::<Expr>())?,
        ))
    };
    let (more, sources): (Vec<Pat>, Vec<Expr>) =
        Punctuated::<_, Token![,]>::parse_terminated_with(&producers, pair)?.into_iter().unzip();
    patterns.extend(more);
    let (body, (first, rest)) = (
        input.parse::<Expr>()?,
        sources.split_first().ok_or_else(|| input.error("it has no producer"))?,
    );
    let [start, and, each] = [if is_indexed { "indexed" } else { "from" }, "and", "for_each"]
        .map(|word| Ident::new(word, name.span()));
    Ok(
        parse_quote!(::forall::__private::ndarray::Zip::#start(#first) #(.#and(#rest))* .#each(|#(#patterns),*| #body)),
    )
}

impl Recorder {
    pub(super) fn ndarray_macro(&mut self, expr: &mut Expr, name: &Ident) -> E {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = expr.clone() else {
            unreachable!("not a macro");
        };
        let (path, tokens) = (&mac.path, &mac.tokens);
        let mut sample = quote!(0_usize);
        let tree = if name.to_string().ends_with("azip") {
            let Ok(call) = mac.parse_body_with(|input: ParseStream| zip_call(input, name)) else {
                return self.refuse(mac, "these arguments cannot be used in a kernel");
            };
            (*expr, sample) = (call, quote!((_ in &[0]) ()));
            self.expr(expr)
        } else if name == "s" {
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
            quote!(({ || { use ::forall::__private::ndarray::macros::*; #path![#sample]; }; #expr })),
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
