//! The macros that a kernel can use. Panics and assertions keep std's own messages.

use forall_tree::Expr as E;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lit, LitStr, Token, parse_quote};

use super::Recorder;
use super::expr::bare;

/// How a panic's text is put together.
struct Wording {
    /// The whole text if the user gives no message.
    alone: String,
    /// What stands before the user's message.
    prefix: String,
    /// The two sides of a failed comparison, which follow it.
    sides: Option<[Ident; 2]>,
    /// What ends the text, if it is printed and no panic.
    suffix: Option<&'static str>,
}

impl Wording {
    fn new(alone: &str, prefix: &str) -> Self {
        Self { alone: alone.to_owned(), prefix: prefix.to_owned(), sides: None, suffix: None }
    }

    fn headed(heading: &str) -> Self {
        Self::new(heading, &format!("{heading}: "))
    }
}

impl Recorder {
    pub(super) fn macro_call(&mut self, expr: &mut Expr) -> E {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = &*expr else {
            unreachable!("not a macro");
        };
        let segments = &mac.path.segments;
        let name = segments.last().expect("a path has a segment").ident.clone();
        if ["cfg", "line", "column", "file", "concat", "stringify"].iter().any(|each| name == each)
        {
            return self.constant(expr);
        }
        if ["s", "array", "azip", "par_azip"].iter().any(|each| name == each)
            && (segments.len() == 1 || segments[0].ident == "ndarray")
        {
            return self.ndarray_macro(expr, &name);
        }
        if ["vector", "matrix", "point"].iter().any(|each| name == each)
            && (segments.len() == 1 || segments[0].ident == "nalgebra" || segments[0].ident == "na")
        {
            return self.nalgebra_macro(expr, &name);
        }
        if segments.len() > 1 {
            return match ["std", "core", "alloc"].iter().any(|each| segments[0].ident == each) {
                true => self.std_macro(expr, &name),
                false => self.refuse(&mac.path, "a kernel can only use macros of std"),
            };
        }
        let tree = self.std_macro(expr, &name);
        *expr = Expr::Verbatim(refusing_namesakes(&name, expr));
        tree
    }

    fn std_macro(&mut self, expr: &mut Expr, full_name: &Ident) -> E {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = &*expr else {
            unreachable!("not a macro");
        };
        let full_name = full_name.to_string();
        let name = full_name
            .strip_prefix("debug_")
            .filter(|name| name.starts_with("assert"))
            .unwrap_or(&full_name);
        let (wording, conditions) = match name {
            "closure" => {
                let Ok(closure) = mac.parse_body() else {
                    return self.refuse(mac, "`closure!` takes a closure");
                };
                *expr = Expr::Closure(closure);
                return self.expr(expr);
            }
            "vec" | "matches" => return self.expression_macro(expr, name == "vec"),
            "print" | "format" => (Wording { suffix: Some(""), ..Wording::new("", "") }, 0),
            "println" => (Wording { suffix: Some("\n"), ..Wording::new("", "") }, 0),
            "panic" => (Wording::new("explicit panic", ""), 0),
            "unreachable" => (Wording::headed("internal error: entered unreachable code"), 0),
            "todo" => (Wording::headed("not yet implemented"), 0),
            "unimplemented" => (Wording::headed("not implemented"), 0),
            "assert" => (Wording::new("", ""), 1),
            "assert_eq" => (Wording::headed("assertion `left == right` failed"), 2),
            "assert_ne" => (Wording::headed("assertion `left != right` failed"), 2),
            _ => {
                return self
                    .refuse(&mac.path, format!("`{full_name}!` cannot be used in a kernel"));
            }
        };
        let args: Vec<Expr> =
            match mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) {
                Ok(args) if args.len() >= conditions => args.into_iter().collect(),
                // rustc reports it, for the plain function.
                _ => return self.refuse(mac, "these arguments cannot be used in a kernel"),
            };
        let (tree, copy) = match args.split_at(conditions) {
            ([condition], message) => {
                let alone = format!("assertion failed: {}", pretty(condition));
                self.assertion(condition.clone(), Wording { alone, ..wording }, message)
            }
            ([left, right], message) => {
                self.comparison([left, right], name == "assert_eq", wording, message)
            }
            (_, message) => self.panic(wording, message),
        };
        *expr = Expr::Verbatim(copy);
        if let ("format", E::Print(_, format, shown)) = (name, &tree) {
            *expr = parse_quote!(({ #expr; ::std::string::String::new() }));
            return E::Format(*format, shown.clone());
        }
        if name == full_name {
            return tree;
        }
        E::If(E::IsDebugBuild.into(), tree.into(), E::UNIT.into())
    }

    /// `vec!` or `matches!`.
    fn expression_macro(&mut self, expr: &mut Expr, is_vec: bool) -> E {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = expr.clone() else {
            unreachable!("not a macro");
        };
        let tokens = &mac.tokens;
        if is_vec {
            let Ok(mut repeat) = syn::parse2::<syn::ExprRepeat>(quote!([#tokens])) else {
                let Ok(mut list) = syn::parse2::<syn::ExprArray>(quote!([#tokens])) else {
                    return self.refuse(mac, "these arguments cannot be used in a kernel");
                };
                let elements = list.elems.iter_mut().map(|element| self.expr(element)).collect();
                *expr = Expr::Verbatim(quote!(::std::vec! #list));
                return E::ListedVector(elements, self.optional_type(expr));
            };
            let (element, len) = (self.expr(&mut repeat.expr), self.expr(&mut repeat.len));
            let slot = self.tie(&mut repeat.expr);
            let clone = self.overload(
                "Clone",
                mac.span(),
                quote!(#slot),
                quote!(__forall::Slot::<()>::NEW),
            );
            *expr = Expr::Verbatim(quote!(::std::vec! #repeat));
            return E::RepeatedVector(element.into(), len.into(), clone);
        }
        let as_match = |input: syn::parse::ParseStream| {
            let (value, _, pattern): (Expr, Token![,], _) =
                (input.parse()?, input.parse()?, syn::Pat::parse_multi_with_leading_vert(input)?);
            let guard = input
                .parse::<Option<Token![if]>>()?
                .map(|_| input.parse::<Expr>())
                .transpose()?
                .into_iter();
            input.parse::<Option<Token![,]>>()?;
            Ok(parse_quote!((match (#value) { #pattern #(if #guard)* => true, _ => false })))
        };
        match mac.parse_body_with(as_match) {
            Ok(choice) => *expr = choice,
            Err(_) => return self.refuse(mac, "these arguments cannot be used in a kernel"),
        }
        self.expr(expr)
    }

    /// Like the next two, returns the tree and the tied copy.
    fn assertion(
        &mut self,
        mut condition: Expr,
        wording: Wording,
        message: &[Expr],
    ) -> (E, TokenStream) {
        let holds = self.child(&mut condition);
        let (panic, copy) = self.panic(wording, message);
        (E::If(holds, E::UNIT.into(), panic.into()), quote!((if !(#condition) #copy)))
    }

    fn comparison(
        &mut self,
        [left, right]: [&Expr; 2],
        are_equal: bool,
        wording: Wording,
        message: &[Expr],
    ) -> (E, TokenStream) {
        let [a, b] = [self.temporary(), self.temporary()];
        let outer = self.scope.len();
        let mut values: Expr = parse_quote!((&(#left), &(#right)));
        let (values_tree, pattern) =
            (self.expr(&mut values), self.pattern(&mut parse_quote!((#a, #b)), false));
        let op = if are_equal { quote!(==) } else { quote!(!=) };
        let condition = parse_quote!(*#a #op *#b);
        let (tree, copy) = self.assertion(
            condition,
            Wording { sides: Some([a.clone(), b.clone()]), ..wording },
            message,
        );
        self.scope.truncate(outer);
        let declaration = E::Let(pattern, Some(values_tree.into()));
        (E::Block(vec![declaration], tree.into()), quote!({ let (#a, #b) = #values; #copy }))
    }

    /// The device stores the values that the message shows. A closure renders them on the host,
    /// with the user's own format string.
    fn panic(&mut self, wording: Wording, message: &[Expr]) -> (E, TokenStream) {
        let mut shown = Shown { decoder: self.temporary(), trees: Vec::new(), ties: Vec::new() };
        let Wording { alone, prefix, sides, suffix } = wording;
        let (mut template, mut text) = (alone.clone(), quote!(#alone));
        if let Some((format, args)) = message.split_first() {
            let args = self.format_args(format, args, &mut shown);
            template = prefix.clone()
                + &syn::parse2(format.to_token_stream())
                    .as_ref()
                    .map_or(String::new(), LitStr::value);
            text = quote!(::core::format_args!(#format, #(#args),*));
        }
        let prefix = if message.is_empty() { "" } else { &prefix };
        let mut layout = format!("{prefix}{{}}{}", suffix.unwrap_or_default());

        if let Some(sides) = sides {
            let [left, right] = sides.map(|side| self.show(parse_quote!(#side), &mut shown));
            layout += "\n  left: {:?}\n right: {:?}";
            text.extend(quote!(, #left, #right));
        }
        let Shown { decoder, trees, ties } = shown;
        let slot = self.slot(Span::call_site());
        let format = self.info(quote!(__forall::format_of(#slot)));
        let (tree, end) = match suffix {
            Some(_) => (E::Print(template, format, trees), quote!()),
            None => (E::Panic(template, format, trees), quote!(__forall::dead())),
        };
        let copy = quote!({
            #(#ties)*
            #slot.put(move |#decoder: &mut __forall::Decoder<'_>| ::std::format!(#layout, #text));
            #end
        });
        (tree, copy)
    }

    fn format_args(&mut self, format: &Expr, args: &[Expr], shown: &mut Shown) -> Vec<TokenStream> {
        let mut named = Vec::new();
        let mut rendered = Vec::new();
        for arg in args {
            rendered.push(match arg {
                Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                    named.push(left.to_token_stream().to_string());
                    let value = self.show(Expr::clone(right), shown);
                    quote!(#left = #value)
                }
                _ => self.show(arg.clone(), shown),
            });
        }
        if let Expr::Lit(syn::ExprLit { lit: Lit::Str(format), .. }) = bare(&mut format.clone()) {
            for name in captures(format) {
                if !named.contains(&name.to_string())
                    && (name == "self" || self.local(&name).is_some())
                {
                    named.push(name.to_string());
                    let value = self.show(parse_quote!(#name), shown);
                    rendered.push(quote!(#name = #value));
                }
            }
        }
        rendered
    }

    /// What stands for an argument in the closure. Literals and constants stand for themselves.
    fn show(&mut self, mut arg: Expr, shown: &mut Shown) -> TokenStream {
        let is_fixed = match bare(&mut arg) {
            Expr::Lit(_) => true,
            Expr::Path(path) => {
                !path.path.is_ident("self")
                    && path.path.get_ident().and_then(|name| self.local(name)).is_none()
            }
            _ => false,
        };
        if is_fixed {
            return arg.into_token_stream();
        }
        let span = arg.span();
        let slot = self.temporary();
        let decoder = &shown.decoder;
        let value = quote_spanned!(span=> #decoder.take(#slot.shown().shown().shown()));
        shown.trees.push(self.expr(&mut arg));
        shown.ties.push(quote!(let #slot = __forall::Slot::of(&(#arg));));
        value
    }
}

/// rustc calls a macro ambiguous if a glob import and an outer scope give its name two meanings.
fn refusing_namesakes(name: &Ident, copy: &Expr) -> TokenStream {
    let args = match name.to_string().trim_start_matches("debug_") {
        "assert" => quote!(true),
        "assert_eq" | "assert_ne" => quote!((), ()),
        "matches" => quote!((), _),
        "vec" => quote!((); 0),
        "closure" => quote!(|| ()),
        _ => quote!(""),
    };
    quote!(({ || { use ::forall::__private::std_macros::*; #name!(#args); }; #copy }))
}

/// On one line, as rustc quotes a condition.
fn pretty(condition: &Expr) -> String {
    let text = prettyplease::unparse(&parse_quote!(const C: bool = #condition;));
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let text = lines
        .join("\n")
        .replace("(\n", "(")
        .replace(",\n)", ")")
        .replace("\n.", ".")
        .replace('\n', " ");
    text.trim_start_matches("const C: bool = ").trim_end_matches(';').to_owned()
}

/// The run-time values of a message.
struct Shown {
    decoder: Ident,
    trees: Vec<E>,
    ties: Vec<TokenStream>,
}

/// The names in a format string, as in `{name}` and `{:width$.digits$}`.
fn captures(format: &LitStr) -> Vec<Ident> {
    let text = format.value().replace("{{", "");
    let mut names = Vec::new();
    for placeholder in text.split('{').skip(1).filter_map(|rest| rest.split('}').next()) {
        let (argument, spec) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let counts = spec.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
        let counts = counts
            .filter_map(|part| part.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
        names.extend(counts.map(|count| count.trim_start_matches('0')).chain([argument.trim()]));
    }
    let is_name = |name: &&str| *name == "self" || syn::parse_str::<Ident>(name).is_ok();
    names.into_iter().filter(is_name).map(|name| Ident::new(name, format.span())).collect()
}
