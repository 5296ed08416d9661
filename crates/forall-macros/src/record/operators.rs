//! Operators, each with a probe for a marked `impl`.

use forall_tree::{Child, Comparison, Expr as E, Operator};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Ident, UnOp};

use super::{Recorder, position};

impl Recorder {
    /// `kind` is the name of std's trait.
    fn overload(&mut self, kind: &str, span: Span, left: TokenStream, right: TokenStream) -> usize {
        let (kind, span) = (format_ident!("{kind}"), Span::call_site().located_at(span));
        let operands = quote!(__forall::operands(__forall::operators::#kind, #left, #right));
        self.info(match kind.to_string().starts_with("Partial") {
            true => quote!(__forall::operator((&&&#operands).comparison())),
            false => quote_spanned!(span=> __forall::operator((&&&&#operands).overload())),
        })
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
                self.infos[*mutable] = quote!(__forall::operators::Unknown);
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
        let (kind, op) = match binary.op {
            B::And(_) => return E::If(left, right, E::Bool(false).into()),
            B::Or(_) => return E::If(left, E::Bool(true).into(), right),
            other if let Some((kind, op)) = comparison(other) => {
                let [a, b] =
                    [&mut binary.left, &mut binary.right].map(|side| peeled(&self.tie_place(side)));
                return E::Compare(op, left, right, self.overload(kind, span, a, b));
            }
            B::Add(_) | B::AddAssign(_) => ("Add", Operator::Add),
            B::Sub(_) | B::SubAssign(_) => ("Sub", Operator::Sub),
            B::Mul(_) | B::MulAssign(_) => ("Mul", Operator::Mul),
            B::Div(_) | B::DivAssign(_) => ("Div", Operator::Div),
            B::Rem(_) | B::RemAssign(_) => ("Rem", Operator::Rem),
            B::BitAnd(_) | B::BitAndAssign(_) => ("BitAnd", Operator::And),
            B::BitOr(_) | B::BitOrAssign(_) => ("BitOr", Operator::Or),
            B::BitXor(_) | B::BitXorAssign(_) => ("BitXor", Operator::Xor),
            B::Shl(_) | B::ShlAssign(_) => ("Shl", Operator::Shl),
            B::Shr(_) | B::ShrAssign(_) => ("Shr", Operator::Shr),
            other => return self.refuse(other, "this operator cannot be used in a kernel"),
        };
        if !assigns {
            let [a, b] = [&mut binary.left, &mut binary.right]
                .map(|side| self.tie(side).into_token_stream());
            return E::Binary(op, left, right, self.overload(kind, span, a, b));
        }
        let (a, b) = (self.tie_place(&mut binary.left), self.tie(&mut binary.right));
        let overload = self.overload(&format!("{kind}Assign"), span, quote!(#a), quote!(#b));
        let is_call =
            self.is_generic.then(|| self.info(quote!(__forall::is_generic((&&&#b).origin()))));
        E::Update { op, place: left, value: right, overload, is_call }
    }
}

/// With the name of std's trait.
fn comparison(op: BinOp) -> Option<(&'static str, Comparison)> {
    Some(match op {
        BinOp::Eq(_) => ("PartialEq", Comparison::Eq),
        BinOp::Ne(_) => ("PartialEq", Comparison::Ne),
        BinOp::Lt(_) => ("PartialOrd", Comparison::Lt),
        BinOp::Le(_) => ("PartialOrd", Comparison::Le),
        BinOp::Gt(_) => ("PartialOrd", Comparison::Gt),
        BinOp::Ge(_) => ("PartialOrd", Comparison::Ge),
        _ => return None,
    })
}

/// The slot of the type behind any references.
pub fn peeled(slot: &Ident) -> TokenStream {
    quote!(#slot.peel().peel().peel())
}
