//! Makes a parallel loop serial if several iterations may update one element by a plain call or an `ArgMin`.
//! It sees a mutable borrow, and a result that is stored as it is. Any other such write is a race.
//!
//! ```text
//! forall i in 0..n {                       for i in 0..n {
//!     bins[k[i]] = add(bins[k[i]], 1)  =>      bins[k[i]] = add(bins[k[i]], 1)
//! }                                        }
//! ```
//!
//! If `add` were a `#[kernel]`, this would be an accumulation. But nothing can look into a plain call, so in
//! parallel it would be a race. The same
//! goes for an `ArgMin` in an array, whose several fields no atomic operation can change at once.
//! Serial order is the plain function's, so it is always legal.

use super::Serial;
use crate::analysis::structure::Structure;
use crate::analysis::{Access, Affine, Definitions, InstId, LoopAccesses, Nest, When};
use crate::{Function, Inst, Op};

/// `None` if there is no such loop.
pub fn order_opaque_updates(function: &Function) -> Option<Function> {
    let is_opaque = |inst: &Inst| matches!(inst.op, Op::Plain(_) | Op::Least { .. });
    if !function.body.any(&is_opaque) {
        return None;
    }
    let structure = Structure::new(function);
    let definitions = &structure.definitions;
    let affine = Affine::new(definitions);
    let mut serial = Serial::default();
    function.body.walk(&mut |forall| {
        if matches!(forall.op, Op::Forall(_)) && forall.any(&is_opaque) {
            let each = LoopAccesses::of_nest(&affine, forall).swap_remove(0);
            let updates: Vec<&Access> = each
                .accesses
                .iter()
                .filter(|access| {
                    is_tuple_update(definitions, access)
                        || forall.has_plain_call() && is_plain_update(definitions, &each, access)
                })
                .collect();
            // Plain calls at sums of multiples of the indices are meant to be apart, as on the rows of a matrix.
            let nest = Nest::new(&structure, forall);
            let is_affine = |pair| each.question(&nest, pair, When::Launching).query.is_affine();
            let may_lose = |a, b| {
                let (a, b): (&Access, &Access) = (a, b);
                (a.array, a.field) == (b.array, b.field)
                    && each.may_collide(a, b)
                    && (is_tuple_update(definitions, a) || !is_affine([a, b]))
            };
            if updates.iter().any(|a| updates.iter().any(|b| may_lose(a, b))) {
                serial.loops.insert(InstId::of(forall));
            }
        }
    });
    serial.apply(function)
}

fn is_tuple_update(definitions: &Definitions, access: &Access) -> bool {
    matches!(access.inst.op, Op::Store(_))
        && matches!(definitions.op(access.inst.written_value()), Some((Op::Least { .. }, _)))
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
