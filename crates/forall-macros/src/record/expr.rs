//! Expressions and blocks.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, Lit, Member, RangeLimits, Stmt, UnOp};

use super::patterns::is_destructuring;
use super::{Recorder, located, optional, unit};

/// Without parentheses, and the invisible groups that `macro_rules!` makes.
pub fn bare(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(inner) => bare(&mut inner.expr),
        Expr::Group(inner) => bare(&mut inner.expr),
        _ => expr,
    }
}

/// The digits of a number literal. A sign is part of it, or `-128_i8` would overflow.
fn digits(expr: &mut Expr) -> Option<String> {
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

impl Recorder {
    pub(super) fn expr(&mut self, expr: &mut Expr) -> TokenStream {
        self.operand(expr, false)
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> TokenStream {
        let trees: Vec<TokenStream> = exprs.into_iter().map(|expr| self.expr(expr)).collect();
        quote!(&[#(#trees),*])
    }

    /// `is_cast` says that a cast is applied to the value, which can decide a literal's type.
    pub(super) fn operand(&mut self, expr: &mut Expr, is_cast: bool) -> TokenStream {
        if let Some(digits) = digits(expr) {
            return self.number(expr, &digits, is_cast);
        }
        let span = expr.span();
        match expr {
            Expr::Paren(inner) => self.operand(&mut inner.expr, is_cast),
            Expr::Group(inner) => self.operand(&mut inner.expr, is_cast),
            Expr::Lit(syn::ExprLit { lit: Lit::Bool(value), .. }) => quote!(E::Bool(#value)),
            Expr::Path(path) => match path.path.get_ident().and_then(|name| self.local(name)) {
                Some(local) => local,
                None => self.constant(expr),
            },
            Expr::Const(_) => self.constant(expr),
            Expr::Unary(unary) => {
                let (variant, is_cast) = match unary.op {
                    UnOp::Neg(_) => (quote!(Negate), is_cast),
                    UnOp::Not(_) => (quote!(Not), is_cast),
                    _ => (quote!(Deref), false),
                };
                let operand = self.operand(&mut unary.expr, is_cast);
                located(span, quote!(E::#variant(&#operand)))
            }
            Expr::Binary(binary) => located(span, self.binary(binary)),
            Expr::Cast(cast) => {
                let operand = self.operand(&mut cast.expr, true);
                let slot = self.tie(expr);
                let ty = self.type_info(&slot);
                located(span, quote!(E::Cast(&#operand, #ty)))
            }
            Expr::Tuple(tuple) => {
                let parts = self.exprs(&mut tuple.elems);
                quote!(E::Tuple(#parts))
            }
            Expr::Array(array) => {
                let parts = self.exprs(&mut array.elems);
                quote!(E::List(#parts))
            }
            Expr::Repeat(repeat) => {
                let element = self.expr(&mut repeat.expr);
                let slot = self.tie(expr);
                let len = self.info(quote!(__forall::len_of(#slot)));
                quote!(E::Repeat(&#element, #len))
            }
            Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let (start, end, inclusive) =
                    (self.expr(start), self.expr(end), matches!(limits, RangeLimits::Closed(_)));
                quote!(E::Range { start: &#start, end: &#end, inclusive: #inclusive })
            }
            Expr::Field(field) => {
                let base = self.expr(&mut field.base);
                let name = match &field.member {
                    Member::Named(name) => name.to_string(),
                    Member::Unnamed(number) => number.index.to_string(),
                };
                located(span, quote!(E::Field(&#base, #name)))
            }
            Expr::Index(index) => {
                let (base, index) = (self.expr(&mut index.expr), self.expr(&mut index.index));
                located(span, quote!(E::Index(&#base, &#index)))
            }
            Expr::Reference(reference) => {
                let (place, mutable) =
                    (self.expr(&mut reference.expr), reference.mutability.is_some());
                quote!(E::Borrow { place: &#place, mutable: #mutable })
            }
            Expr::Assign(assignment) if is_destructuring(&assignment.left) => {
                *expr = self.destructuring(assignment);
                self.expr(expr)
            }
            Expr::Assign(assignment) => {
                let (place, value) =
                    (self.expr(&mut assignment.left), self.expr(&mut assignment.right));
                located(span, quote!(E::Assign(&#place, &#value)))
            }
            Expr::Block(block) if block.label.is_none() => self.block(&mut block.block, is_cast),
            Expr::Block(block) => located(span, self.labelled_block(block, is_cast)),
            Expr::If(branch) => located(span, self.branch(branch, is_cast)),
            Expr::While(_) | Expr::Loop(_) | Expr::ForLoop(_) => located(span, self.any_loop(expr)),
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => located(span, self.jump(expr)),
            Expr::Call(call) => located(span, self.call(call)),
            Expr::MethodCall(_) => self.method_call(expr),
            Expr::Macro(_) => located(span, self.macro_call(expr)),
            _ => {
                let message = format!("{} cannot be used in a kernel", describe(expr));
                self.refuse(expr, message)
            }
        }
    }

    fn number(&mut self, expr: &mut Expr, digits: &str, is_cast: bool) -> TokenStream {
        let slot = if is_cast {
            // Unlike a function call, a block passes the cast's expectation on to its value.
            let (slot, label) =
                (self.slot(expr.span()), syn::Lifetime::new("'__literal", Span::mixed_site()));
            *expr =
                Expr::Verbatim(quote!((#label: { if false { break #label #slot.get(); } #expr })));
            slot
        } else {
            self.tie(expr)
        };
        let ty = self.type_info(&slot);
        quote!(E::Number(#digits, #ty))
    }

    /// An expression that uses no local, which the host evaluates while compiling.
    pub(super) fn constant(&mut self, expr: &mut Expr) -> TokenStream {
        let (span, slot) = (expr.span(), self.slot(expr.span()));
        *expr = Expr::Verbatim(quote_spanned!(span=> __forall::constant(#slot, || #expr)));
        let value = self.info(quote_spanned!(span=> __forall::value_of(#slot)));
        quote!(E::Constant(#value))
    }

    fn binary(&mut self, binary: &mut syn::ExprBinary) -> TokenStream {
        use BinOp as B;
        let (left, right) = (self.expr(&mut binary.left), self.expr(&mut binary.right));
        let compare = |name: &str| {
            let op = format_ident!("{name}");
            quote!(E::Compare(Comparison::#op, &#left, &#right))
        };
        let name = match binary.op {
            B::And(_) => return quote!(E::If(&#left, &#right, &E::Bool(false))),
            B::Or(_) => return quote!(E::If(&#left, &E::Bool(true), &#right)),
            B::Eq(_) => return compare("Eq"),
            B::Ne(_) => return compare("Ne"),
            B::Lt(_) => return compare("Lt"),
            B::Le(_) => return compare("Le"),
            B::Gt(_) => return compare("Gt"),
            B::Ge(_) => return compare("Ge"),
            B::Add(_) | B::AddAssign(_) => "Add",
            B::Sub(_) | B::SubAssign(_) => "Sub",
            B::Mul(_) | B::MulAssign(_) => "Mul",
            B::Div(_) | B::DivAssign(_) => "Div",
            B::Rem(_) | B::RemAssign(_) => "Rem",
            B::BitAnd(_) | B::BitAndAssign(_) => "And",
            B::BitOr(_) | B::BitOrAssign(_) => "Or",
            B::BitXor(_) | B::BitXorAssign(_) => "Xor",
            B::Shl(_) | B::ShlAssign(_) => "Shl",
            B::Shr(_) | B::ShrAssign(_) => "Shr",
            other => return self.refuse(other, "this operator cannot be used in a kernel"),
        };
        let op = format_ident!("{name}");
        if !quote::ToTokens::to_token_stream(&binary.op).to_string().ends_with('=') {
            return quote!(E::Binary(BinaryOp::#op, &#left, &#right));
        }
        let is_call = self.is_generic.then(|| {
            let slot = self.tie(&mut binary.right);
            self.info(quote!((&#slot).is_overloaded()))
        });
        let is_call = optional(is_call);
        quote!(E::Update(BinaryOp::#op, &#left, &#right, #is_call))
    }

    pub(super) fn block(&mut self, block: &mut Block, is_cast: bool) -> TokenStream {
        let (outer, count) = (self.scope.len(), block.stmts.len());
        let (mut statements, mut value) = (Vec::new(), unit());
        for (number, statement) in block.stmts.iter_mut().enumerate() {
            if let Stmt::Macro(call) = statement {
                *statement = Stmt::Expr(
                    Expr::Macro(syn::ExprMacro { attrs: Vec::new(), mac: call.mac.clone() }),
                    call.semi_token,
                );
            }
            match statement {
                Stmt::Local(local) => statements.push(self.declaration(local)),
                Stmt::Expr(expr, None) if number + 1 == count => {
                    value = self.operand(expr, is_cast)
                }
                Stmt::Expr(expr, semicolon) => {
                    // A macro in braces needs none, but what it has become does.
                    semicolon.get_or_insert_default();
                    statements.push(self.expr(expr));
                }
                Stmt::Item(_) | Stmt::Macro(_) => {}
            }
        }
        self.scope.truncate(outer);
        if statements.is_empty() { value } else { quote!(E::Block(&[#(#statements),*], &#value)) }
    }

    fn declaration(&mut self, local: &mut syn::Local) -> TokenStream {
        let init = local.init.as_mut().map(|init| match &init.diverge {
            Some((keyword, _)) => self.refuse(keyword, "`let … else` cannot be used in a kernel"),
            None => self.expr(&mut init.expr),
        });
        let (pattern, init) = (self.pattern(&local.pat), optional(init.map(|init| quote!(&#init))));
        located(local.let_token.span, quote!(E::Let(#pattern, #init)))
    }
}

fn describe(expr: &Expr) -> &'static str {
    match expr {
        Expr::Async(_) | Expr::Await(_) => "`async` code",
        Expr::Closure(_) => "a closure",
        Expr::Let(_) => "`let` in a condition",
        Expr::Lit(_) => "text, outside a panic's message,",
        Expr::Match(_) => "`match`",
        Expr::Range(_) => "a range without both ends",
        Expr::RawAddr(_) => "a raw pointer",
        Expr::Struct(_) => "a struct",
        Expr::Try(_) => "`?`",
        Expr::Unsafe(_) => "`unsafe`",
        _ => "this expression",
    }
}
