//! Expressions and blocks.

use forall_tree::{Child, Expr as E};
use proc_macro2::Span;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, Lit, Member, RangeLimits, Stmt, parse_quote, parse_quote_spanned};

use super::calls::is_capitalized;
use super::literals::digits;
use super::patterns::{is_destructuring, last_name};
use super::types::Kind;
use super::{Recorder, located, self_name};

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(number) => number.index.to_string(),
    }
}

/// Without parentheses, and the invisible groups that `macro_rules!` makes.
pub fn bare(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(inner) => bare(&mut inner.expr),
        Expr::Group(inner) => bare(&mut inner.expr),
        _ => expr,
    }
}

/// The span of an expression's first token. `Spanned` would print the whole expression to find it,
/// at every level of nesting.
pub fn start(expr: &Expr) -> Span {
    match expr {
        Expr::Binary(syn::ExprBinary { attrs, left: first, .. })
        | Expr::Assign(syn::ExprAssign { attrs, left: first, .. })
        | Expr::MethodCall(syn::ExprMethodCall { attrs, receiver: first, .. })
        | Expr::Call(syn::ExprCall { attrs, func: first, .. })
        | Expr::Index(syn::ExprIndex { attrs, expr: first, .. })
        | Expr::Field(syn::ExprField { attrs, base: first, .. })
        | Expr::Cast(syn::ExprCast { attrs, expr: first, .. })
            if attrs.is_empty() =>
        {
            start(first)
        }
        Expr::Paren(inner) if inner.attrs.is_empty() => inner.paren_token.span.join(),
        Expr::Unary(unary) if unary.attrs.is_empty() => unary.op.span(),
        Expr::If(branch) if branch.attrs.is_empty() => branch.if_token.span,
        Expr::ForLoop(each) if each.attrs.is_empty() && each.label.is_none() => each.for_token.span,
        _ => expr.span(),
    }
}

impl Recorder {
    pub(super) fn expr(&mut self, expr: &mut Expr) -> E {
        self.operand(expr, false)
    }

    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> Vec<E> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// `is_cast` says that a cast is applied to the value, which can decide a literal's type.
    pub(super) fn operand(&mut self, expr: &mut Expr, is_cast: bool) -> E {
        if let Some(digits) = digits(expr) {
            return self.number(expr, digits, is_cast);
        }
        self.split_long_chain(expr);
        if let Expr::MethodCall(_) = expr
            && let Some(derivative) = self.inner_derivative(expr)
        {
            return derivative;
        }
        let span = start(expr);
        match expr {
            Expr::Paren(inner) => self.operand(&mut inner.expr, is_cast),
            Expr::Group(inner) => self.operand(&mut inner.expr, is_cast),
            Expr::Lit(syn::ExprLit { lit: Lit::Bool(value), .. }) => E::Bool(value.value),
            Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => E::Text(text.value()),
            Expr::Path(path) => {
                let path = path.clone();
                self.path(expr, path)
            }
            Expr::Const(_)
            | Expr::Lit(syn::ExprLit { lit: Lit::Char(_) | Lit::ByteStr(_), .. }) => {
                self.constant(expr)
            }
            Expr::Binary(binary) if matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) => {
                located(span, self.lazy_boolean(binary))
            }
            Expr::Unary(_) | Expr::Binary(_) | Expr::Field(_) | Expr::Index(_) | Expr::Call(_) => {
                located(span, self.operation(expr, is_cast))
            }
            Expr::MethodCall(call) => located(call.method.span(), self.operation(expr, is_cast)),
            Expr::Cast(_) => located(span, self.cast(expr)),
            Expr::Tuple(tuple) => E::Tuple(self.exprs(&mut tuple.elems)),
            Expr::Array(array) => E::List(self.exprs(&mut array.elems)),
            Expr::Repeat(repeat) => {
                let element = self.expr(&mut repeat.expr);
                let slot = self.tie(expr);
                let len = self.info(quote!(__forall::len_of(#slot)));
                E::Repeat(element.into(), len)
            }
            Expr::Range(range) => {
                let [start, end] = [&mut range.start, &mut range.end]
                    .map(|bound| bound.as_deref_mut().map(|bound| self.child(bound)));
                start.iter().chain(&end).for_each(|bound| self.only_read(bound));
                let inclusive = matches!(range.limits, RangeLimits::Closed(_));
                E::Range { start, end, inclusive }
            }
            Expr::Struct(_) => located(span, self.struct_literal(expr)),
            Expr::Reference(reference) => {
                let place = self.expr(&mut reference.expr);
                let mutable = reference.mutability.is_some();
                if !mutable {
                    self.only_read(&place);
                }
                E::Borrow { place: place.into(), mutable }
            }
            Expr::Assign(assignment) if is_destructuring(&assignment.left) => {
                *expr = self.destructuring(assignment);
                self.expr(expr)
            }
            Expr::Assign(assignment) => {
                let (place, value) =
                    (self.expr(&mut assignment.left), self.expr(&mut assignment.right));
                self.only_read(&value);
                located(span, E::Assign(place.into(), value.into()))
            }
            Expr::Block(block) if block.label.is_none() => self.block(&mut block.block, is_cast),
            Expr::Block(block) => located(span, self.labelled_block(block, is_cast)),
            // Only a `match` binds variables in alternatives.
            Expr::If(syn::ExprIf { cond, then_branch, else_branch, .. })
                if let Expr::Let(syn::ExprLet { pat, expr: value, .. }) = &**cond
                    && let syn::Pat::Or(_) = **pat =>
            {
                let otherwise =
                    else_branch.as_ref().map_or(quote!({}), |(_, otherwise)| quote!(#otherwise));
                *expr = parse_quote_spanned!(span=> match #value { #pat => #then_branch _ => #otherwise });
                self.operand(expr, is_cast)
            }
            Expr::If(branch) => located(span, self.branch(branch, is_cast)),
            Expr::Match(choice) => located(span, self.match_expr(choice, is_cast)),
            Expr::Closure(closure) => self.closure(closure),
            Expr::While(_) | Expr::Loop(_) | Expr::ForLoop(_) => located(span, self.any_loop(expr)),
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) | Expr::Try(_) => {
                located(span, self.jump(expr))
            }
            Expr::Macro(_) => located(span, self.macro_call(expr)),
            _ => {
                let message = format!("{} cannot be used in a kernel", describe(expr));
                self.refuse(expr, message)
            }
        }
    }

    pub(super) fn child(&mut self, expr: &mut Expr) -> Child {
        self.expr(expr).into()
    }

    /// Ties and probes an operation whose operands have been recorded.
    pub(super) fn probed(&mut self, expr: &mut Expr, operands: Vec<E>, is_cast: bool) -> E {
        fn exactly<const N: usize>(operands: Vec<E>) -> [Child; N] {
            let operands = <[E; N]>::try_from(operands).ok().expect("a tree for each operand");
            operands.map(Child::new)
        }

        match expr {
            Expr::Unary(unary) => self.unary(unary, exactly(operands), is_cast),
            Expr::Binary(binary) => self.binary(binary, exactly(operands)),
            Expr::Index(index) => self.index(index, exactly(operands)),
            Expr::Field(field) => {
                let [base] = exactly(operands);
                E::Field(base, member_name(&field.member))
            }
            Expr::Call(_) => self.call(expr, operands),
            Expr::MethodCall(_) => self.method_call(expr, operands),
            _ => self.constant(expr),
        }
    }

    fn cast(&mut self, expr: &mut Expr) -> E {
        let Expr::Cast(cast) = expr else {
            unreachable!("not a cast");
        };
        let operand = self.operand(&mut cast.expr, true);
        if let Some(ty) = self.is_sharing.then(|| self.written_type(&cast.ty))
            && let Kind::Primitive(.., info) = *self.types.kind(ty)
        {
            self.types.results.insert(info, ty);
            return E::Cast(operand.into(), info);
        }
        let slot = self.tie(expr);
        E::Cast(operand.into(), self.type_info(&slot))
    }

    /// Capitalization tells a constant or a variant from a function.
    fn path(&mut self, expr: &mut Expr, mut path: syn::ExprPath) -> E {
        if path.path.is_ident("self") {
            let name = self_name(path.span());
            path = parse_quote!(#name);
            *expr = Expr::Path(path.clone());
        }
        match (path.path.get_ident().and_then(|name| self.local(name)), last_name(&path.path)) {
            (Some(local), _) => local,
            (_, name) if name == "None" => {
                let ty = self.optional_type(expr);
                located(name.span(), E::Construct { function: None, ty, args: Vec::new() })
            }
            (_, name) if is_capitalized(name) => self.operation(expr, false),
            _ => self.function(expr, &path, None),
        }
    }

    fn struct_literal(&mut self, expr: &mut Expr) -> E {
        let Expr::Struct(literal) = expr else {
            unreachable!("not a struct");
        };
        let fields = literal.fields.iter_mut().map(|field| {
            field.colon_token.get_or_insert_default();
            (member_name(&field.member), self.expr(&mut field.expr))
        });
        let (fields, path): (Vec<_>, _) = (fields.collect(), literal.path.clone());
        let rest = literal.rest.as_deref_mut().map(|rest| self.child(rest));
        let slot = self.tie(expr);
        let ty = self.info(quote_spanned!(slot.span()=> {
            __forall::require_value((&&#slot).__literal_type());
            (&&&#slot).optional_type()
        }));
        let name = self.name_in_literal(&path, &slot, expr);
        E::Struct { name, ty, fields, rest }
    }

    /// An expression that uses no local, which the host evaluates while compiling.
    pub(super) fn constant(&mut self, expr: &mut Expr) -> E {
        let span = expr.span();
        let may_construct =
            matches!(expr, Expr::Path(path) if !last_name(&path.path).to_string().contains('_'));
        let slot = self.slot(expr.span());
        *expr = Expr::Verbatim(quote_spanned!(span=> __forall::constant(#slot, || #expr)));
        if may_construct {
            return E::Constant(self.info(quote_spanned!(span=> { #slot }.__named())));
        }
        let value = self.info(quote_spanned!(span=> { __forall::require_constant(#slot); (&&#slot).constant_value() }));
        E::Constant(value)
    }

    pub(super) fn block(&mut self, block: &mut Block, is_cast: bool) -> E {
        self.with_items(block, |this, block| this.statements(block, is_cast))
    }

    fn statements(&mut self, block: &mut Block, is_cast: bool) -> E {
        let count = block.stmts.len();
        let scope = self.scope.clone();
        let hidden = self.hidden.len();
        let mut statements = Vec::new();
        let mut value = E::UNIT;
        let earlier_constants = std::mem::take(&mut self.pattern_constants);
        // The run of statements whose slots are in no group yet.
        let mark = self.slots.mark();
        let mut run = Vec::new();
        self.hide_locals(block);
        for (number, mut statement) in std::mem::take(&mut block.stmts).into_iter().enumerate() {
            if let Stmt::Macro(call) = &statement {
                statement = Stmt::Expr(
                    Expr::Macro(syn::ExprMacro { attrs: Vec::new(), mac: call.mac.clone() }),
                    call.semi_token,
                );
            }
            match &mut statement {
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
            run.push(statement);
            if let Some(group) = self.slots.group_since(mark) {
                block.stmts.push(group);
                block.stmts.append(&mut self.pattern_constants);
                block.stmts.append(&mut run);
            }
        }
        self.scope = scope;
        self.hidden.truncate(hidden);
        block.stmts.extend(std::mem::replace(&mut self.pattern_constants, earlier_constants));
        block.stmts.append(&mut run);
        if statements.is_empty() { value } else { E::Block(statements, value.into()) }
    }

    fn declaration(&mut self, local: &mut syn::Local) -> E {
        let value = local.init.as_mut().map(|init| self.child(&mut init.expr));
        let otherwise = local
            .init
            .as_mut()
            .and_then(|init| init.diverge.as_mut())
            .map(|(_, otherwise)| self.expr(otherwise));
        let written = local.pat.clone();
        let pattern = self.pattern(&mut local.pat, otherwise.is_some());
        if otherwise.is_none() {
            self.type_variable(&written, None, value.as_deref());
        }
        if let Some(init) = &mut local.init {
            self.tie_variants(&written, &mut init.expr);
        }
        let tree = match (value, otherwise) {
            (Some(value), Some(otherwise)) => E::LetElse(pattern, value, otherwise.into()),
            (value, _) => E::Let(pattern, value),
        };
        located(local.let_token.span, tree)
    }
}

fn describe(expr: &Expr) -> &'static str {
    match expr {
        Expr::Async(_) | Expr::Await(_) => "`async` code",
        Expr::Lit(_) => "a C string",
        Expr::RawAddr(_) => "a raw pointer",
        Expr::Unsafe(_) => "`unsafe`",
        _ => "this expression",
    }
}
