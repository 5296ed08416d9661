//! Makes slots, and declares them near their uses.
//!
//! A slot whose type rustc has yet to infer is a pending obligation, and rustc scans all of those
//! after nearly every expression. With all slots declared at the top of a long body, that takes
//! quadratic time. So the slots of a run of statements are declared just before it, as a *group*:
//!
//! ```text
//! let (a, b) = (Slot::NEW, Slot::NEW);
//! group.put((a, b));
//! tie(a, x) + tie(b, y);
//! ```
//!
//! Only the slot of the group is declared at the top. After the body, the infos get the slots out of it.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Stmt};

use super::Recorder;

/// Smaller groups leave more groups pending, and larger ones more slots.
const GROUP_SIZE: usize = 128;

#[derive(Default)]
pub struct Slots {
    count: usize,
    /// Those that are in no group yet, oldest first.
    loose: Vec<Ident>,
    groups: Vec<(Ident, Vec<Ident>)>,
}

impl Slots {
    /// Where a run of statements starts.
    pub fn mark(&self) -> usize {
        self.loose.len()
    }

    /// If enough slots have been made since the mark, the statement that declares them as a group.
    pub fn group_since(&mut self, mark: usize) -> Option<Stmt> {
        if self.loose.len() < mark + GROUP_SIZE {
            return None;
        }
        let members = self.loose.split_off(mark);
        let group = format_ident!("__group{}", self.groups.len(), span = Span::mixed_site());
        let values = members.iter().map(|_| quote!(__forall::Slot::NEW));
        let declaration = quote!(let (#(#members,)*) = (#(#values,)*); #group.put((#(#members,)*)));
        self.groups.push((group, members));
        Some(Stmt::Expr(Expr::Verbatim(declaration), Some(Default::default())))
    }

    /// The statements before the body, and those after it that bring all slots into scope.
    pub fn declarations(&self) -> [TokenStream; 2] {
        let loose = &self.loose;
        let groups = self.groups.iter().map(|group| &group.0);
        let before =
            quote!(#(let #groups = __forall::Slot::NEW;)* #(let #loose = __forall::Slot::NEW;)*);
        let each =
            self.groups.iter().map(|(group, members)| quote!(let (#(#members,)*) = #group.get();));
        [before, each.collect()]
    }
}

impl Recorder {
    /// Errors about its type point at `span`.
    pub(super) fn slot(&mut self, span: Span) -> Ident {
        let span = Span::mixed_site().located_at(span);
        let slot = format_ident!("__slot{}", self.slots.count, span = span);
        self.slots.count += 1;
        self.slots.loose.push(slot.clone());
        slot
    }

    pub(super) fn tie(&mut self, expr: &mut Expr) -> Ident {
        let span = expr.span();
        let slot = self.slot(span);
        *expr = Expr::Verbatim(quote_spanned!(span=> __forall::tie(#slot, #expr)));
        slot
    }

    /// Unlike a function call, a block passes what is expected of it on to its value.
    pub(super) fn tie_expecting(&mut self, expr: &mut Expr) -> Ident {
        let slot = self.slot(expr.span());
        // rustc warns of a label that hides another.
        let label = syn::Lifetime::new(&format!("'__tie{}", self.slots.count), Span::mixed_site());
        *expr = Expr::Verbatim(quote!((#label: { if false { break #label #slot.get(); } #expr })));
        slot
    }

    pub(super) fn tie_place(&mut self, expr: &mut Expr) -> Ident {
        let span = expr.span();
        let slot = self.slot(span);
        *expr = Expr::Verbatim(quote_spanned!(span=> (*__forall::tie_place(#slot, &(#expr)))));
        slot
    }
}
