//! Number literals, and arithmetic on literals alone, such as `1.0 / 3.0`.

use forall_tree::{Expr as E, InfoId};
use quote::quote;
use syn::{BinOp, Expr, Lit, UnOp};

use super::expr::{bare, start};
use super::operators::operator;
use super::types::{Class, Kind};
use super::{Recorder, located};

/// The digits of a number literal. A sign is part of it, or `-128_i8` would overflow.
pub fn digits(expr: &mut Expr) -> Option<String> {
    match bare(expr) {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(number) => Some(number.base10_digits().to_owned()),
            Lit::Float(number) => Some(number.base10_digits().to_owned()),
            Lit::Byte(byte) => Some(byte.value().to_string()),
            _ => None,
        },
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => digits(expr)
            .filter(|digits| !digits.starts_with('-'))
            .map(|digits| format!("-{digits}")),
        _ => None,
    }
}

/// Of an expression that has [`digits`].
fn suffix(expr: &mut Expr) -> &str {
    match bare(expr) {
        Expr::Unary(negation) => suffix(&mut negation.expr),
        Expr::Lit(literal) => literal.lit.suffix(),
        _ => "",
    }
}

/// Whether the expression is arithmetic on literals without suffixes. Then rustc gives all of its
/// parts one type, which the context decides.
pub fn untyped_class(expr: &mut Expr) -> Option<Class> {
    use BinOp as B;
    match bare(expr) {
        Expr::Lit(literal) if literal.lit.suffix().is_empty() => match literal.lit {
            Lit::Int(_) => Some(Class::Integer),
            Lit::Float(_) => Some(Class::Float),
            _ => None,
        },
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => untyped_class(expr),
        Expr::Binary(syn::ExprBinary {
            op: B::Add(_) | B::Sub(_) | B::Mul(_) | B::Div(_) | B::Rem(_),
            left,
            right,
            ..
        }) => untyped_class(right).filter(|&class| untyped_class(left) == Some(class)),
        _ => None,
    }
}

impl Recorder {
    pub(super) fn number(&mut self, expr: &mut Expr, digits: String, is_cast: bool) -> E {
        if self.is_sharing
            && let Some(ty) = self.builtin_type(suffix(expr))
            && let Kind::Primitive(.., info) = *self.types.kind(ty)
        {
            self.types.results.insert(info, ty);
            return E::Number(digits, info);
        }
        let class = untyped_class(expr).filter(|_| self.is_sharing);
        let slot = if is_cast { self.tie_expecting(expr) } else { self.tie(expr) };
        let info = self.info(quote!(#slot));
        if let Some(class) = class {
            let ty = self.types.fresh(Kind::Inferred(class));
            self.types.results.insert(info, ty);
        }
        E::Number(digits, info)
    }

    /// The tree of an expression that has an [`untyped_class`], given the info of its type.
    pub(super) fn untyped_tree(&mut self, expr: &mut Expr, ty: InfoId) -> E {
        if let Some(digits) = digits(expr) {
            return E::Number(digits, ty);
        }
        let expr = bare(expr);
        let span = start(expr);
        let no_overload = self.no_overload();
        let tree = match expr {
            Expr::Unary(negation) => {
                E::Negate(self.untyped_tree(&mut negation.expr, ty).into(), no_overload)
            }
            Expr::Binary(binary) if let Some((op, _)) = operator(binary.op) => {
                let left = self.untyped_tree(&mut binary.left, ty);
                let right = self.untyped_tree(&mut binary.right, ty);
                E::Binary(op, left.into(), right.into(), no_overload)
            }
            _ => unreachable!("not arithmetic on literals"),
        };
        located(span, tree)
    }

    /// The info of one of Rust's own operators.
    fn no_overload(&mut self) -> InfoId {
        let info =
            self.no_overload.unwrap_or_else(|| self.info(quote!(__forall::operators::Unneeded)));
        *self.no_overload.insert(info)
    }
}
