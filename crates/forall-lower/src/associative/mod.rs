//! Reductions with a function that is marked `associative`. It need not commute, and may have no identity.
//!
//! An *update* is `total = f(total, term)`, where `total` is from outside a parallel loop. The loop then runs in blocks.
//! Each iteration leaves its term in an array, which `blocks` combines in order, and that result goes into the total.
//!
//! An update shows only when the result is written, so lowering learns of it and starts again. From then on the call gives
//! a stand-in, whose write adds the term. Any other use of the stand-in or of the total is refused.

mod blocks;
mod claims;

use std::rc::Rc;

use forall_ir::{Inst, Loc, Op, Region, Value, passes};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Place, Val};
use crate::{Definition, Kernel, Ty};
use blocks::Block;

/// What lowering keeps track of, inside an outermost parallel loop.
#[derive(Default)]
pub struct Combining {
    /// The place that each scalar has been read from, with the `clock` then. It stays empty in a kernel with no such function.
    origins: FxHashMap<Value, (Place, usize)>,
    calls: Vec<Call>,
    block: Option<Block>,
    /// The arguments and the result of the latest call that was no update.
    latest: Option<[Val; 3]>,
}

/// A marked function, as one from two values to a third.
#[derive(Clone)]
pub struct Operator {
    kernel: Kernel,
    definition: Rc<Definition>,
    /// Whether the total is its second argument.
    is_flipped: bool,
}

/// A call that an update may go on to write.
#[derive(Clone)]
struct Call {
    operator: Operator,
    /// Its own, and those of the calls that it continues, as in `f(f(total, a), b)`.
    sites: Vec<Loc>,
    /// A place for each scalar, and the `clock` when the first was read.
    total: Vec<Place>,
    read_at: usize,
    term: Val,
    result: Vec<Value>,
}

/// The variable or the array that a scalar's place is in.
fn holder(place: &Place) -> Option<Value> {
    match place {
        Place::Cell(cell) => Some(cell.variable),
        Place::Memory(memory) => Some(memory.array),
        _ => None,
    }
}

impl Lowerer<'_, '_> {
    pub fn note_origin(&mut self, value: Value, place: &Place) {
        if self.session.lessons.has_operators && self.is_parallel() {
            let now = self.clock();
            self.combining.origins.insert(value, (place.clone(), now));
        }
    }

    fn apply_operator(&mut self, operator: &Operator, a: Val, b: Val) -> Lowered {
        let body = operator.definition.body;
        let mut args = if operator.is_flipped { vec![b, a] } else { vec![a, b] };
        for (arg, _) in args.iter_mut().zip(&body.are_shared).filter(|each| *each.1) {
            *arg = arg.clone().borrowed();
        }
        if !body.updates_first {
            return self.call_attached_as_is(operator.kernel, operator.definition.clone(), args);
        }
        let own = self.variable("an operand", args[0].clone())?;
        args[0] = Val::reference(own.clone(), true);
        self.call_attached_as_is(operator.kernel, operator.definition.clone(), args)?;
        self.read(&own)
    }

    /// A call of a function that is marked `associative`.
    pub fn call_operator(
        &mut self,
        kernel: Kernel,
        definition: Rc<Definition>,
        args: Vec<Val>,
    ) -> Lowered {
        // What the caller does with the arguments and the result decides.
        self.needs_its_caller = true;
        self.session.lessons.has_operators |= self.is_parallel();
        let updated = self
            .referent(&Place::Value(args[0].clone()))?
            .filter(|_| definition.body.updates_first);
        let [a, b] = [0, 1].map(|k| self.dereferenced(args[k].clone()));
        let (a, b) = (a?, b?);
        let mut operator = Operator { kernel, definition: definition.clone(), is_flipped: false };
        let mut found = self.continued(&operator, &a, &b)?;
        if found.is_none() && updated.is_none() {
            operator.is_flipped = true;
            found = self.continued(&operator, &b, &a)?;
        }
        let Some(mut call) = found else {
            let result = self.call_attached_as_is(kernel, definition, args)?;
            self.combining.latest = Some([a, b, result.clone()]);
            return Ok(result);
        };
        let result = match self.session.lessons.updates.contains(&self.builder.loc) {
            true => self.stand_in(&a),
            false => self.apply_operator(&Operator { is_flipped: false, ..operator }, a, b)?,
        };
        call.result = result.leaves().unwrap_or_default();
        self.combining.calls.push(call);
        match updated {
            Some((place, _)) => self.write(&place, result).map(|()| Val::UNIT),
            None => Ok(result),
        }
    }

    /// Whether a function of two values like this one only hands them to one that is marked, and returns its result.
    pub fn is_operator(&mut self, function: &Val, like: &Val) -> Lowered<bool> {
        if like.leaves().is_none()
            || like
                .plain_type(&self.builder.values)
                .is_none_or(|ty| ty.any(&|ty| matches!(ty, Ty::Enum(_))))
        {
            return Ok(false);
        }
        let [a, b] = [(); 2].map(|()| self.stand_in(like));
        self.combining.latest = None;
        let result = self.call(function, vec![a.clone(), b.clone()])?;
        Ok(self.combining.latest.take() == Some([a, b, result]))
    }

    /// A value like this one, about which nothing is known.
    fn stand_in(&mut self, like: &Val) -> Val {
        like.map(&mut |leaf| {
            let unset = self.builder.variable("a stand-in", self.builder.values.ty(leaf).clone());
            self.builder.get(unset)
        })
    }

    /// The call so far, if `total` has just been read from outside the loop, or is the result of such a call.
    fn continued(&mut self, operator: &Operator, total: &Val, term: &Val) -> Lowered<Option<Call>> {
        let (Some(leaves), Some(ty)) = (total.leaves(), total.plain_type(&self.builder.values))
        else {
            return Ok(None);
        };
        let site = self.builder.loc.clone();
        if let Some(earlier) = self
            .combining
            .calls
            .iter()
            .rfind(|call| call.result == leaves && call.operator.is_like(operator))
            .cloned()
        {
            let term = self.apply_operator(operator, earlier.term.clone(), term.clone())?;
            return Ok(Some(Call {
                term,
                sites: [earlier.sites.clone(), vec![site]].concat(),
                ..earlier
            }));
        }
        let Some(origins) = leaves
            .iter()
            .map(|leaf| self.combining.origins.get(leaf).cloned())
            .collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };
        let (total, clocks): (Vec<Place>, Vec<usize>) = origins.into_iter().unzip();
        if total.is_empty()
            || self.depth_of_total(&total) >= self.iteration_depth()
            || self.works_part_by_part(operator, term, &ty)?
        {
            return Ok(None);
        }
        let read_at = clocks.into_iter().min().expect("it has a scalar");
        Ok(Some(Call {
            operator: operator.clone(),
            sites: vec![site],
            total,
            read_at,
            term: term.clone(),
            result: Vec::new(),
        }))
    }

    /// Of the outermost region in which all these places are the same ones.
    fn depth_of_total(&self, total: &[Place]) -> usize {
        let parts = |place: &Place| match place {
            Place::Memory(memory) => [&[memory.array][..], &memory.indices].concat(),
            _ => Vec::from_iter(holder(place)),
        };
        total.iter().flat_map(parts).map(|value| self.builder.depth_of(value)).max().unwrap_or(0)
    }

    /// Whether each scalar of the result is a sum, an extreme or the like of its two, which makes ordinary reductions.
    fn works_part_by_part(&mut self, operator: &Operator, like: &Val, ty: &Ty) -> Lowered<bool> {
        let Some(leaves) =
            like.leaves().filter(|_| like.plain_type(&self.builder.values).as_ref() == Some(ty))
        else {
            return Ok(true);
        };
        let (function, ()) = self.separate(
            &operator.definition,
            &[&leaves[..], &leaves].concat(),
            |callee, params| {
                let mut params = params.into_iter();
                let [a, b] =
                    [(); 2].map(|()| like.map(&mut |_| params.next().expect("one for each")));
                Ok((callee.apply_operator(operator, a, b)?.leaves().ok_or(Stop::Diverged)?, ()))
            },
        )?;
        let Ok(function) = passes::prepare(&function) else { return Ok(false) };
        let (params, insts) = (&function.body.params, &function.body.body);
        let is_simple = |(k, result): (usize, &Value)| {
            let pair = [params[k], params[leaves.len() + k]];
            let makes_it = |inst: &Inst| {
                matches!(inst.op, Op::Binary(op, _) if op.combiner() == Some(op))
                    && inst.results[0] == *result
                    && pair.iter().all(|param| inst.args.contains(param))
            };
            insts.iter().any(makes_it)
        };
        Ok(insts.len() == leaves.len()
            && function.body.yields.len() == leaves.len()
            && function.body.yields.iter().enumerate().all(is_simple))
    }

    /// The places of the scalars in a plain place.
    fn scalar_places(&mut self, place: &Place) -> Lowered<Vec<Place>> {
        let Some((_, count)) = self.aggregate(place) else {
            return Ok(vec![self.resolved(place.clone())?]);
        };
        let parts = (0..count).map(|number| {
            self.part(place.clone(), number).and_then(|part| self.scalar_places(&part))
        });
        Ok(parts.collect::<Lowered<Vec<_>>>()?.concat())
    }

    /// Makes the write if it is an update, and says whether it is.
    pub fn write_update(&mut self, place: &Place, value: &Val) -> Lowered<bool> {
        let Some(leaves) = value.leaves().filter(|_| !self.combining.calls.is_empty()) else {
            return Ok(false);
        };
        let Some(call) = self.combining.calls.iter().rfind(|call| call.result == leaves).cloned()
        else {
            return Ok(false);
        };
        if matches!(place, Place::Deferred(_)) && self.aggregate(place).is_none()
            || self.scalar_places(place)? != call.total
        {
            return Ok(false);
        }
        let outermost = self.outermost_parallel_loop().expect("only such a loop has calls");
        // Only the outermost loop can keep the terms in order.
        self.require_order(self.depth_of_total(&call.total).max(outermost.0 + 1))?;
        if self.combining.block.is_none()
            || !call.sites.iter().all(|site| self.session.lessons.updates.contains(site))
        {
            self.session.lessons.updates.extend(call.sites);
            self.session.lessons.loops_with_updates.insert(outermost.1);
            return self.refuse("this update needs its `forall` to run in blocks");
        }
        self.add_term(place, call).map(|()| true)
    }

    /// Refuses a loop's body if it uses a total, or the stand-in for one, in any other way than an update.
    fn require_only_updates(&self, body: &Region, totals: &[Place]) -> Lowered<()> {
        let is_in_total = |inst: &Inst| {
            totals.iter().any(|place| match (place, &inst.op) {
                (Place::Memory(memory), Op::Load(field) | Op::Store(field)) => {
                    let differs = |(&a, &b): (&Value, &Value)| {
                        a != b
                            && [a, b]
                                .iter()
                                .all(|&index| self.builder.values.constant(index).is_some())
                    };
                    inst.args[0] == memory.array
                        && *field == memory.first_field
                        && !memory.indices.iter().zip(&inst.args[1..]).any(differs)
                }
                _ => {
                    holder(place).is_some_and(|holder| inst.args.contains(&holder))
                        && !matches!(
                            inst.op,
                            Op::Load(_) | Op::Store(_) | Op::Extent(_) | Op::Start(_)
                        )
                }
            })
        };
        let stand_ins = self.combining.calls.iter().filter(|call| {
            self.session.lessons.updates.contains(&call.sites[call.sites.len() - 1])
        });
        let mut stale: FxHashSet<Value> = stand_ins.flat_map(|call| call.result.clone()).collect();
        let mut culprit = None;
        body.walk(&mut |inst| {
            let is_read = matches!(inst.op, Op::Get | Op::Load(_));
            let uses = inst
                .args
                .iter()
                .chain(inst.regions.iter().flat_map(|region| &region.yields))
                .any(|value| stale.contains(value));
            if is_in_total(inst) && is_read {
                stale.extend(inst.results.iter().copied());
            } else if uses || is_in_total(inst) {
                culprit.get_or_insert(inst.loc.clone());
            }
        });
        culprit.map_or(Ok(()), |loc| {
            let message = "this uses a variable that its `forall` reduces with an `associative` function";
            let note = "iterations run in any order, so each may only write `total = f(total, term)`, and the total has its value after the loop";
            Err(Stop::Refused(Box::new(forall_ir::Fault::unsupported(message, &loc).note(note))))
        })
    }
}

impl Operator {
    fn is_like(&self, other: &Self) -> bool {
        (self.kernel.id, self.is_flipped) == (other.kernel.id, other.is_flipped)
    }
}
