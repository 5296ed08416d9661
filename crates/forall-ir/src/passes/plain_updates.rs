//! Makes a parallel loop serial if its iterations may update one element through a plain call.
//!
//! ```text
//! forall i in 0..n {                       for i in 0..n {
//!     bins[k[i]] = add(bins[k[i]], 1)  =>      bins[k[i]] = add(bins[k[i]], 1)
//! }                                        }
//! ```
//!
//! If `add` were marked, this would be an accumulation. Nothing can look into a plain call, and no
//! race guard can look into `k`, so in parallel some updates would be lost without a word.

use super::Serial;
use crate::analysis::{Access, Affine, Definitions, InstId, LoopAccesses};
use crate::{Function, Inst, Op};

/// `None` if there is no such loop.
pub fn order_plain_updates(function: &Function) -> Option<Function> {
    if !function.body.body.iter().any(Inst::has_plain_call) {
        return None;
    }
    let definitions = Definitions::new(function);
    let (affine, mut serial) = (Affine::new(&definitions), Serial::default());
    function.body.walk(&mut |forall| {
        if matches!(forall.op, Op::Forall(_)) && forall.has_plain_call() {
            let each = LoopAccesses::of_nest(&affine, forall).swap_remove(0);
            let updates: Vec<&Access> = each
                .accesses
                .iter()
                .filter(|access| is_plain_update(&definitions, &each, access))
                .collect();
            let may_lose = |a: &Access, b: &Access| {
                (a.array, a.field) == (b.array, b.field)
                    && each.may_collide(a, b)
                    && each.collision(a, b, &each).is_none()
            };
            if updates.iter().any(|a| updates.iter().any(|b| may_lose(a, b))) {
                serial.loops.insert(InstId::of(forall));
            }
        }
    });
    serial.apply(function)
}

/// Whether it is a mutable borrow, or writes what a plain call has made to a place that the loop also reads.
fn is_plain_update(definitions: &Definitions, each: &LoopAccesses, access: &Access) -> bool {
    let Op::Store(_) = access.inst.op else {
        return access.inst.plain().is_some() && !access.is_read();
    };
    let is_read = |other: &Access| other.is_read() && other.array == access.array;
    // The tag of an enum is stored as a constant, under a branch on what the call has given.
    let is_made_by_call =
        definitions.inst(access.inst.written_value()).is_none_or(Inst::has_plain_call);
    is_made_by_call && each.accesses.iter().any(is_read)
}
