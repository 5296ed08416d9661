//! Asks rustc once about all the operations of a long body that have the same types.
//!
//! The probes of one method call take rustc milliseconds, and generated code has thousands of
//! calls and operators. But nearly all of them repeat a few *signatures*: an operation with the
//! types of its operands. In
//!
//! ```text
//! let a = x[0].sin() * 0.5;
//! let b = x[1].sin() * 0.25;
//! ```
//!
//! the first line is tied and probed as usual, and becomes the *precedent* of its three signatures.
//! The second line gets no slots and no probes, and its tree takes the infos of the first.
//!
//! That is right because rustc's choice of a callee, of a result's type and of a literal's type
//! depends only on the signature and on the items in scope. `results` says for which methods and
//! functions that holds, and a block with items of its own starts with no precedents.

use std::collections::{HashMap, HashSet};

use forall_tree::{Expr as E, InfoId};
use proc_macro2::Span;
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::{Block, Expr, Stmt, UnOp};

use super::declarations::keeps_types;
use super::expr::{bare, member_name, start};
use super::literals::untyped_class;
use super::types::{Class, Ty, result_info};
use super::{Recorder, position};

/// A body with fewer operations compiles quickly anyway, and is spared the guesses of `types`.
const FEWEST_OPERATIONS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Typed(Ty),
    /// Literals without a suffix, which get their type from the operation.
    Untyped(Class),
}

#[derive(PartialEq, Eq, Hash)]
struct Signature {
    operation: String,
    operands: Vec<Operand>,
}

#[derive(Clone)]
struct Precedent {
    /// With nothing in the places of its operands.
    tree: E,
    /// The infos of the types of its untyped operands.
    literals: Vec<InfoId>,
    result: Ty,
}

#[derive(Default)]
pub struct Precedents(HashMap<Signature, Precedent>);

impl Precedents {
    /// Of an operation with one operand.
    pub fn result(&self, operation: &str, operand: Ty) -> Option<Ty> {
        let operands = vec![Operand::Typed(operand)];
        let precedent = self.0.get(&Signature { operation: operation.to_owned(), operands })?;
        Some(precedent.result)
    }
}

/// The infos of `IndexMut` that no place needs, unless another place shares them.
#[derive(Default)]
pub struct ReadPlaces {
    pub only_read: Vec<InfoId>,
    pub shared: HashSet<InfoId>,
}

pub fn is_long(body: &Block) -> bool {
    struct Counter(usize);

    impl Visit<'_> for Counter {
        fn visit_expr(&mut self, expr: &Expr) {
            use Expr as X;
            self.0 += usize::from(matches!(
                expr,
                X::Binary(_) | X::Unary(_) | X::Index(_) | X::Call(_) | X::MethodCall(_)
            ));
            if self.0 < FEWEST_OPERATIONS {
                visit::visit_expr(self, expr);
            }
        }
    }

    let mut counter = Counter(0);
    counter.visit_block(body);
    counter.0 >= FEWEST_OPERATIONS
}

/// The operands of an operation. The parts of an index such as `[i, j]` are each one.
fn operands_of(expr: &mut Expr) -> Vec<&mut Expr> {
    match expr {
        Expr::Unary(unary) => vec![&mut unary.expr],
        Expr::Binary(binary) => vec![&mut binary.left, &mut binary.right],
        Expr::Field(field) => vec![&mut field.base],
        Expr::Index(index) => match bare(&mut index.index) {
            Expr::Array(point) => [&mut *index.expr].into_iter().chain(&mut point.elems).collect(),
            key => vec![&mut index.expr, key],
        },
        Expr::MethodCall(call) => [&mut *call.receiver].into_iter().chain(&mut call.args).collect(),
        Expr::Call(call) => call.args.iter_mut().collect(),
        _ => Vec::new(),
    }
}

fn has_point(expr: &mut Expr) -> bool {
    let Expr::Index(index) = expr else { return false };
    matches!(bare(&mut index.index), Expr::Array(_))
}

/// The children of an operation's node, from the trees of its operands.
fn children(expr: &mut Expr, mut operands: Vec<E>) -> Vec<E> {
    if has_point(expr) {
        let point = operands.split_off(1);
        operands.push(E::List(point));
    }
    operands
}

fn children_mut(tree: &mut E) -> Vec<&mut E> {
    match tree {
        E::Negate(a, _) | E::Not(a, _) | E::Deref(a) | E::Field(a, _) => vec![a],
        E::Binary(_, a, b, _)
        | E::Compare(_, a, b, _)
        | E::Index(a, b, ..)
        | E::Update { place: a, value: b, .. } => vec![a, b],
        E::Method(.., args) | E::Call(_, args) => args.iter_mut().collect(),
        _ => Vec::new(),
    }
}

fn swap_children(tree: &mut E, children: &mut [E]) {
    children_mut(tree).into_iter().zip(children).for_each(|(a, b)| std::mem::swap(a, b));
}

fn operation_name(expr: &mut Expr) -> String {
    let has_point = has_point(expr);
    match expr {
        Expr::Unary(unary) => unary.op.to_token_stream().to_string(),
        Expr::Binary(binary) => binary.op.to_token_stream().to_string(),
        Expr::Field(field) => format!(".{}", member_name(&field.member)),
        Expr::Index(_) => if has_point { "[[]]" } else { "[]" }.to_owned(),
        Expr::MethodCall(call) => format!(".{}()", call.method),
        Expr::Call(call) => format!("{}()", call.func.to_token_stream()),
        constant => constant.to_token_stream().to_string(),
    }
}

/// The first of the operands that can take their type from the operation.
fn first_untyped(expr: &mut Expr) -> usize {
    match expr {
        Expr::Call(_) => 0,
        // What is shifted takes its type from the context instead.
        Expr::Binary(binary) => usize::from(
            matches!(binary.op, syn::BinOp::Shl(_) | syn::BinOp::Shr(_))
                || untyped_class(&mut binary.right).is_some(),
        ),
        _ => 1,
    }
}

impl Recorder {
    /// Records an operator, an index, a field, a call or a named constant.
    pub(super) fn operation(&mut self, expr: &mut Expr, is_cast: bool) -> E {
        let passes_cast =
            is_cast && matches!(expr, Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)));
        if !self.is_sharing || self.names_a_local(expr) {
            let operands = operands_of(expr).into_iter();
            let trees = operands.map(|operand| self.operand(operand, passes_cast)).collect();
            let children = children(expr, trees);
            return self.probed(expr, children, is_cast);
        }

        // The trees of untyped operands wait for the infos of their types.
        let (mut trees, mut operands) = (Vec::new(), Vec::new());
        let first_untyped = first_untyped(expr);
        for (number, operand) in operands_of(expr).into_iter().enumerate() {
            let class = untyped_class(operand).filter(|_| number >= first_untyped);
            let tree = class.is_none().then(|| self.operand(operand, passes_cast));
            let ty = tree.as_ref().map(|tree| Operand::Typed(self.type_of(tree)));
            operands.extend(ty.or(class.map(Operand::Untyped)));
            trees.push(tree);
        }
        let signature = Signature { operation: operation_name(expr), operands };
        match self.precedents.0.get(&signature).cloned() {
            Some(precedent) => self.follow(precedent, expr, trees),
            None => self.set_precedent(signature, expr, trees, is_cast),
        }
    }

    /// A local may hide a function or a constant whose name has a precedent.
    fn names_a_local(&mut self, expr: &mut Expr) -> bool {
        let named = match expr {
            Expr::Call(call) => bare(&mut call.func),
            other => other,
        };
        matches!(named, Expr::Path(path) if path.path.get_ident().is_some_and(|name| self.local(name).is_some()))
    }

    fn follow(&mut self, precedent: Precedent, expr: &mut Expr, trees: Vec<Option<E>>) -> E {
        let Precedent { mut tree, literals, result } = precedent;
        let mut literals = literals.into_iter();
        let trees = trees.into_iter().zip(operands_of(expr)).map(|(tree, operand)| {
            tree.unwrap_or_else(|| self.untyped_tree(operand, literals.next().expect("its type")))
        });
        let trees = trees.collect();
        swap_children(&mut tree, &mut children(expr, trees));
        match (&mut tree, &*expr) {
            (E::Index(_, _, [_, mutable], bracket), Expr::Index(index)) => {
                *bracket = position(index.bracket_token.span.open()).into();
                self.read_places.shared.insert(*mutable);
            }
            // A callee that was not the one expected could be generic in its result.
            (E::Call(..) | E::Method(..), _) => self.check_type(expr, start(expr), result),
            _ => {}
        }
        tree
    }

    fn set_precedent(
        &mut self,
        signature: Signature,
        expr: &mut Expr,
        trees: Vec<Option<E>>,
        is_cast: bool,
    ) -> E {
        let span = start(expr);
        let result = self.result_type(expr, &signature.operands);
        let mut literals = Vec::new();
        let trees = trees.into_iter().zip(operands_of(expr)).map(|(tree, operand)| match tree {
            Some(tree) => tree,
            None if result.is_none() => self.expr(operand),
            None => {
                let mut written = operand.clone();
                let slot = self.tie(operand);
                let ty = self.info(quote!(#slot));
                literals.push(ty);
                self.untyped_tree(&mut written, ty)
            }
        });
        let trees = trees.collect();
        let children = children(expr, trees);
        let mut tree = self.probed(expr, children, is_cast);
        let Some(result) = result else { return tree };

        self.check_type(expr, span, result);
        self.types.results.extend(result_info(&tree).map(|info| (info, result)));
        let mut children = vec![E::UNIT; children_mut(&mut tree).len()];
        swap_children(&mut tree, &mut children);
        self.precedents.0.insert(signature, Precedent { tree: tree.clone(), literals, result });
        swap_children(&mut tree, &mut children);
        tree
    }

    /// Has rustc check that an expression is of a type that has a name. It remains a place.
    fn check_type(&mut self, expr: &mut Expr, span: Span, ty: Ty) {
        if let Some(name) = self.types.name(ty) {
            let slot = quote!(__forall::Slot::<#name>::NEW);
            *expr =
                Expr::Verbatim(quote_spanned!(span=> (*__forall::tie_place(#slot, &{ (#expr) }))));
        }
    }

    /// Records a block, whose items may give names other meanings.
    pub(super) fn with_items<T>(
        &mut self,
        block: &mut Block,
        record: impl FnOnce(&mut Self, &mut Block) -> T,
    ) -> T {
        let items = block.stmts.iter().filter_map(|statement| match statement {
            Stmt::Item(item) if self.is_sharing => Some(item.clone()),
            _ => None,
        });
        let outer_items = self.types.declarations.nearby.len();
        self.types.declarations.nearby.extend(items);
        if self.types.declarations.nearby.len() == outer_items {
            return record(self, block);
        }
        let outer_precedents = std::mem::take(&mut self.precedents);
        self.is_sharing = keeps_types(block);
        let recorded = record(self, block);
        self.is_sharing = true;
        self.precedents = outer_precedents;
        self.types.declarations.nearby.truncate(outer_items);
        recorded
    }
}
