//! Operators, each with a probe for a marked `impl`.

use forall_tree::{Child, Comparison, Expr as E, Operator};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Ident, UnOp, parse_quote};

use super::expr::start;
use super::{Recorder, position};

/// The most operators that stay in one chain such as `a + b + c`.
const LONGEST_CHAIN: usize = 128;

impl Recorder {
    /// `kind` is the name of std's trait.
    pub(super) fn overload(
        &mut self,
        kind: &str,
        span: Span,
        left: TokenStream,
        right: TokenStream,
    ) -> usize {
        let kind = format_ident!("{kind}");
        let span = Span::call_site().located_at(span);
        let operands =
            quote_spanned!(span=> __forall::operands(__forall::operators::#kind, #left, #right));
        self.info(match self.is_polymorphic {
            true if kind == "Index" || kind == "IndexMut" => quote!(__forall::operators::Unneeded),
            true => quote_spanned!(span=> (&&#operands).__marking()),
            false => quote_spanned!(span=> (&&&#operands).__overload()),
        })
    }

    pub(super) fn unary(
        &mut self,
        unary: &mut syn::ExprUnary,
        [operand]: [Child; 1],
        is_cast: bool,
    ) -> E {
        let (variant, kind): (fn(Child, usize) -> E, _) = match unary.op {
            UnOp::Neg(_) => (E::Negate, "Neg"),
            UnOp::Not(_) => (E::Not, "Not"),
            _ => return E::Deref(operand),
        };
        let slot =
            if is_cast { self.tie_expecting(&mut unary.expr) } else { self.tie(&mut unary.expr) };
        if !is_cast {
            // rustc expects the result's type of the operand, and `tie` would insist on it, though `-&x` is a number.
            let tied = &unary.expr;
            *unary.expr = Expr::Verbatim(quote!((#tied,).0));
        }
        let overload =
            self.overload(kind, unary.op.span(), quote!(#slot), quote!(__forall::Slot::<()>::NEW));
        variant(operand, overload)
    }

    pub(super) fn index(&mut self, index: &mut syn::ExprIndex, [base, key]: [Child; 2]) -> E {
        let left = self.tie_place(&mut index.expr);
        let right = self.tie(&mut index.index);
        let bracket = index.bracket_token.span.open();
        let overloads = ["Index", "IndexMut"]
            .map(|kind| self.overload(kind, bracket, peeled(&left), quote!(#right)));
        E::Index(base, key, overloads, position(bracket).into())
    }

    /// Spares rustc the search for `IndexMut` in a place that is only read.
    pub(super) fn only_read(&mut self, tree: &E) {
        match tree {
            E::At(_, _, base) | E::Field(base, _) => self.only_read(base),
            E::Index(base, _, [_, mutable], _) => {
                self.read_places.only_read.push(*mutable);
                self.only_read(base);
            }
            _ => {}
        }
    }

    pub(super) fn drop_unneeded_probes(&mut self) {
        let places = &self.read_places;
        for &info in places.only_read.iter().filter(|info| !places.shared.contains(info)) {
            self.infos[info] = quote!(__forall::operators::Unneeded);
        }
    }

    /// `&&` or `||`.
    pub(super) fn lazy_boolean(&mut self, binary: &mut syn::ExprBinary) -> E {
        let (left, right) = (self.child(&mut binary.left), self.child(&mut binary.right));
        self.only_read(&left);
        self.only_read(&right);
        match binary.op {
            BinOp::And(_) => E::If(left, right, E::Bool(false).into()),
            _ => E::If(left, E::Bool(true).into(), right),
        }
    }

    pub(super) fn binary(&mut self, binary: &mut syn::ExprBinary, [left, right]: [Child; 2]) -> E {
        self.only_read(&right);
        if !matches!(operator(binary.op), Some((_, true))) {
            self.only_read(&left);
        }
        if let Some(op) = comparison(binary.op) {
            let [a, b] = [&mut binary.left, &mut binary.right].map(|side| self.tie_place(side));
            let kind = format_ident!("{}", format!("{op:?}"));
            let operands =
                quote!(__forall::operands(__forall::operators::#kind, #a, #b).peel().peel().peel());
            return E::Compare(op, left, right, self.info(quote!((&&&#operands).__comparison())));
        }
        let Some((op, assigns)) = operator(binary.op) else {
            return self.refuse(binary.op, "this operator cannot be used in a kernel");
        };
        let kind = op.trait_name();
        let span = binary.op.span();
        if !assigns {
            let [a, b] = [&mut binary.left, &mut binary.right]
                .map(|side| self.tie(side).into_token_stream());
            return E::Binary(op, left, right, self.overload(kind, span, a, b));
        }
        let a = self.tie_place(&mut binary.left);
        let b = self.tie(&mut binary.right);
        let overload = self.overload(&format!("{kind}Assign"), span, quote!(#a), quote!(#b));
        let is_call =
            self.is_generic.then(|| self.info(quote!(__forall::is_generic((&&&&&#b).__origin()))));
        E::Update { op, place: left, value: right, overload, is_call }
    }

    /// Turns a long `a + b + … + z` into `{ let t = a + … + m; t + n + … + z }`, which means the same.
    /// The ties of one chain would nest as deeply as it is long, and its slots could not be grouped.
    pub(super) fn split_long_chain(&mut self, expr: &mut Expr) {
        let links = std::iter::successors(link(expr), |binary| link(&binary.left));
        if links.take(LONGEST_CHAIN + 1).count() <= LONGEST_CHAIN {
            return;
        }
        // Panics are reported at the start of the whole chain.
        let span = Span::mixed_site().located_at(start(expr));
        let mut first = std::mem::replace(expr, Expr::PLACEHOLDER);
        let mut rest = Vec::new();
        while link(&first).is_some() {
            let Expr::Binary(mut binary) = first else { unreachable!("it is a link") };
            first = std::mem::replace(&mut binary.left, Expr::PLACEHOLDER);
            rest.push(binary);
        }
        let mut statements = Vec::new();
        for (number, mut binary) in rest.into_iter().rev().enumerate() {
            if number > 0 && number % LONGEST_CHAIN == 0 {
                let mut name = self.temporary();
                name.set_span(span);
                let mut local: syn::Stmt = parse_quote!(let #name = (););
                let value = std::mem::replace(&mut first, parse_quote!(#name));
                if let syn::Stmt::Local(syn::Local { init: Some(init), .. }) = &mut local {
                    *init.expr = value;
                }
                statements.push(local);
            }
            *binary.left = first;
            first = Expr::Binary(binary);
        }
        statements.push(syn::Stmt::Expr(first, None));
        let block = syn::Block { brace_token: syn::token::Brace(span), stmts: statements };
        let block = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block });
        *expr = Expr::Paren(syn::ExprParen {
            attrs: Vec::new(),
            paren_token: syn::token::Paren(span),
            expr: block.into(),
        });
    }
}

/// The expression, if it is an arithmetic operator that assigns nothing.
fn link(expr: &Expr) -> Option<&syn::ExprBinary> {
    match expr {
        Expr::Binary(binary) if matches!(operator(binary.op), Some((_, false))) => Some(binary),
        _ => None,
    }
}

/// An arithmetic operator, and whether it assigns.
pub fn operator(op: BinOp) -> Option<(Operator, bool)> {
    use BinOp as B;
    let operator = match op {
        B::Add(_) | B::AddAssign(_) => Operator::Add,
        B::Sub(_) | B::SubAssign(_) => Operator::Sub,
        B::Mul(_) | B::MulAssign(_) => Operator::Mul,
        B::Div(_) | B::DivAssign(_) => Operator::Div,
        B::Rem(_) | B::RemAssign(_) => Operator::Rem,
        B::BitAnd(_) | B::BitAndAssign(_) => Operator::And,
        B::BitOr(_) | B::BitOrAssign(_) => Operator::Or,
        B::BitXor(_) | B::BitXorAssign(_) => Operator::Xor,
        B::Shl(_) | B::ShlAssign(_) => Operator::Shl,
        B::Shr(_) | B::ShrAssign(_) => Operator::Shr,
        _ => return None,
    };
    let assigns = matches!(
        op,
        B::AddAssign(_)
            | B::SubAssign(_)
            | B::MulAssign(_)
            | B::DivAssign(_)
            | B::RemAssign(_)
            | B::BitAndAssign(_)
            | B::BitOrAssign(_)
            | B::BitXorAssign(_)
            | B::ShlAssign(_)
            | B::ShrAssign(_)
    );
    Some((operator, assigns))
}

fn comparison(op: BinOp) -> Option<Comparison> {
    Some(match op {
        BinOp::Eq(_) => Comparison::Eq,
        BinOp::Ne(_) => Comparison::Ne,
        BinOp::Lt(_) => Comparison::Lt,
        BinOp::Le(_) => Comparison::Le,
        BinOp::Gt(_) => Comparison::Gt,
        BinOp::Ge(_) => Comparison::Ge,
        _ => return None,
    })
}

/// The slot of the type behind any references.
pub fn peeled(slot: &Ident) -> TokenStream {
    quote!(#slot.peel().peel().peel())
}
