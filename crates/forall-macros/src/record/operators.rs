//! Operators, each with a probe for a marked `impl`.

use forall_tree::{Child, Comparison, Expr as E, Operator};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Ident, UnOp};

use super::{Recorder, position};

impl Recorder {
    /// `kind` is the name of std's trait.
    pub(super) fn overload(
        &mut self,
        kind: &str,
        span: Span,
        left: TokenStream,
        right: TokenStream,
    ) -> usize {
        let (kind, span) = (format_ident!("{kind}"), Span::call_site().located_at(span));
        self.info(quote_spanned!(span=> (&&&__forall::operands(__forall::operators::#kind, #left, #right)).__overload()))
    }

    pub(super) fn unary(&mut self, unary: &mut syn::ExprUnary, is_cast: bool) -> E {
        let (variant, kind): (fn(Child, usize) -> E, _) = match unary.op {
            UnOp::Neg(_) => (E::Negate, "Neg"),
            UnOp::Not(_) => (E::Not, "Not"),
            _ => return E::Deref(self.child(&mut unary.expr)),
        };
        let operand = self.operand(&mut unary.expr, is_cast);
        let slot =
            if is_cast { self.tie_expecting(&mut unary.expr) } else { self.tie(&mut unary.expr) };
        if !is_cast {
            // rustc expects the result's type of the operand, and `tie` would insist on it, though `-&x` is a number.
            let tied = &unary.expr;
            *unary.expr = syn::Expr::Verbatim(quote!((#tied,).0));
        }
        let overload =
            self.overload(kind, unary.op.span(), quote!(#slot), quote!(__forall::Slot::<()>::NEW));
        variant(operand.into(), overload)
    }

    pub(super) fn index(&mut self, index: &mut syn::ExprIndex) -> E {
        let (base, key) = (self.expr(&mut index.expr), self.expr(&mut index.index));
        let (left, right, bracket) = (
            self.tie_place(&mut index.expr),
            self.tie(&mut index.index),
            index.bracket_token.span.open(),
        );
        let overloads = ["Index", "IndexMut"]
            .map(|kind| self.overload(kind, bracket, peeled(&left), quote!(#right)));
        E::Index(base.into(), key.into(), overloads, position(bracket).into())
    }

    /// Spares rustc the search for `IndexMut` in a place that is only read.
    pub(super) fn only_read(&mut self, tree: &E) {
        match tree {
            E::At(_, _, base) | E::Field(base, _) => self.only_read(base),
            E::Index(base, _, [_, mutable], _) => {
                self.infos[*mutable] = quote!(__forall::operators::Unneeded);
                self.only_read(base);
            }
            _ => {}
        }
    }

    pub(super) fn binary(&mut self, binary: &mut syn::ExprBinary) -> E {
        use BinOp as B;
        let (left, right, span) =
            (self.child(&mut binary.left), self.child(&mut binary.right), binary.op.span());
        let assigns = comparison(binary.op).is_none()
            && binary.op.to_token_stream().to_string().ends_with('=');
        self.only_read(&right);
        if !assigns {
            self.only_read(&left);
        }
        let op = match binary.op {
            B::And(_) => return E::If(left, right, E::Bool(false).into()),
            B::Or(_) => return E::If(left, E::Bool(true).into(), right),
            other if let Some(op) = comparison(other) => {
                let [a, b] = [&mut binary.left, &mut binary.right].map(|side| self.tie_place(side));
                let kind = format_ident!("{}", format!("{op:?}"));
                let operands = quote!(__forall::operands(__forall::operators::#kind, #a, #b).peel().peel().peel());
                return E::Compare(
                    op,
                    left,
                    right,
                    self.info(quote!((&&&#operands).__comparison())),
                );
            }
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
            other => return self.refuse(other, "this operator cannot be used in a kernel"),
        };
        let kind = op.trait_name();
        if !assigns {
            let [a, b] = [&mut binary.left, &mut binary.right]
                .map(|side| self.tie(side).into_token_stream());
            return E::Binary(op, left, right, self.overload(kind, span, a, b));
        }
        let (a, b) = (self.tie_place(&mut binary.left), self.tie(&mut binary.right));
        let overload = self.overload(&format!("{kind}Assign"), span, quote!(#a), quote!(#b));
        let is_call =
            self.is_generic.then(|| self.info(quote!(__forall::is_generic((&&&&#b).__origin()))));
        E::Update { op, place: left, value: right, overload, is_call }
    }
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
