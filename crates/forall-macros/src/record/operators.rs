//! Operators, each with a probe for a marked `impl`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Ident, UnOp};

use super::{Recorder, optional, position};

impl Recorder {
    /// `kind` is the name of std's trait.
    fn overload(&mut self, kind: &str, span: Span, left: TokenStream, right: TokenStream) -> usize {
        let (kind, span) = (format_ident!("{kind}"), Span::call_site().located_at(span));
        let operands = quote!(__forall::operands(__forall::operators::#kind, #left, #right));
        self.info(match kind.to_string().starts_with("Partial") {
            true => quote!((&&&#operands).comparison()),
            false => quote_spanned!(span=> __forall::operator((&&&&#operands).overload())),
        })
    }

    pub(super) fn unary(&mut self, unary: &mut syn::ExprUnary, is_cast: bool) -> TokenStream {
        let (variant, kind) = match unary.op {
            UnOp::Neg(_) => (quote!(Negate), "Neg"),
            UnOp::Not(_) => (quote!(Not), "Not"),
            _ => {
                let reference = self.expr(&mut unary.expr);
                return quote!(E::Deref(&#reference));
            }
        };
        let operand = self.operand(&mut unary.expr, is_cast);
        let slot =
            if is_cast { self.tie_expecting(&mut unary.expr) } else { self.tie(&mut unary.expr) };
        let overload =
            self.overload(kind, unary.op.span(), quote!(#slot), quote!(__forall::Slot::<()>::NEW));
        quote!(E::#variant(&#operand, #overload))
    }

    pub(super) fn index(&mut self, index: &mut syn::ExprIndex) -> TokenStream {
        let (base, key) = (self.expr(&mut index.expr), self.expr(&mut index.index));
        let (left, right, bracket) = (
            self.tie_place(&mut index.expr),
            self.tie(&mut index.index),
            index.bracket_token.span.open(),
        );
        let [shared, mutable] = ["Index", "IndexMut"]
            .map(|kind| self.overload(kind, bracket, peeled(&left), quote!(#right)));
        let (line, column) = position(bracket);
        quote!(E::Index(&#base, &#key, [#shared, #mutable], [#line, #column]))
    }

    pub(super) fn binary(&mut self, binary: &mut syn::ExprBinary) -> TokenStream {
        use BinOp as B;
        let (left, right, span) =
            (self.expr(&mut binary.left), self.expr(&mut binary.right), binary.op.span());
        let (kind, name) = match binary.op {
            B::And(_) => return quote!(E::If(&#left, &#right, &E::Bool(false))),
            B::Or(_) => return quote!(E::If(&#left, &E::Bool(true), &#right)),
            B::Eq(_) => ("PartialEq", "Eq"),
            B::Ne(_) => ("PartialEq", "Ne"),
            B::Lt(_) => ("PartialOrd", "Lt"),
            B::Le(_) => ("PartialOrd", "Le"),
            B::Gt(_) => ("PartialOrd", "Gt"),
            B::Ge(_) => ("PartialOrd", "Ge"),
            B::Add(_) | B::AddAssign(_) => ("Add", "Add"),
            B::Sub(_) | B::SubAssign(_) => ("Sub", "Sub"),
            B::Mul(_) | B::MulAssign(_) => ("Mul", "Mul"),
            B::Div(_) | B::DivAssign(_) => ("Div", "Div"),
            B::Rem(_) | B::RemAssign(_) => ("Rem", "Rem"),
            B::BitAnd(_) | B::BitAndAssign(_) => ("BitAnd", "And"),
            B::BitOr(_) | B::BitOrAssign(_) => ("BitOr", "Or"),
            B::BitXor(_) | B::BitXorAssign(_) => ("BitXor", "Xor"),
            B::Shl(_) | B::ShlAssign(_) => ("Shl", "Shl"),
            B::Shr(_) | B::ShrAssign(_) => ("Shr", "Shr"),
            other => return self.refuse(other, "this operator cannot be used in a kernel"),
        };
        let op = format_ident!("{name}");
        if kind.starts_with("Partial") {
            let [a, b] =
                [&mut binary.left, &mut binary.right].map(|side| peeled(&self.tie_place(side)));
            let overload = self.overload(kind, span, a, b);
            return quote!(E::Compare(Comparison::#op, &#left, &#right, #overload));
        }
        if !binary.op.to_token_stream().to_string().ends_with('=') {
            let [a, b] = [&mut binary.left, &mut binary.right]
                .map(|side| self.tie(side).into_token_stream());
            let overload = self.overload(kind, span, a, b);
            return quote!(E::Binary(BinaryOp::#op, &#left, &#right, #overload));
        }
        let (a, b) = (self.tie_place(&mut binary.left), self.tie(&mut binary.right));
        let overload = self.overload(&format!("{kind}Assign"), span, quote!(#a), quote!(#b));
        let is_call = optional(
            self.is_generic.then(|| self.info(quote!(__forall::is_generic((&&&#b).origin())))),
        );
        quote!(E::Update { op: BinaryOp::#op, place: &#left, value: &#right, overload: #overload, is_call: #is_call })
    }
}

/// The slot of the type behind any references.
pub fn peeled(slot: &Ident) -> TokenStream {
    quote!(#slot.peel().peel().peel())
}
