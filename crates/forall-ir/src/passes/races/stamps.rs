//! The protocol by which an iteration claims an element before it touches it.
//!
//! An element's stamp is zero until its first access, which leaves its iteration and its site there for good.
//! Later accesses only add flags: their kind, and whether they are another iteration's. A shared element races
//! unless all its accesses are of one kind. Flags only grow, so the order of the threads changes no verdict,
//! and the access that would complete a race fails instead of running.
//!
//! The first access to add a flag also leaves a *second* stamp, so that the report can name it.

use super::hazards::{Hazard, Kind, site};
use crate::analysis::Access;
use crate::{
    Atomic, BinaryOp, Builder, Message, Op, RaceReport, Scalar, Shared, StampLayout, Term, Value,
    ValueTable,
};

const READ: i128 = 1;
pub const STORE: i128 = 2;
const UPDATE: i128 = 4;
pub const KINDS: i128 = READ | STORE | UPDATE;
/// As two kinds, it agrees with nothing.
pub const EXCLUSIVE: i128 = READ | STORE;
pub const SHARED: i128 = 8;
/// If accumulations have several operators, or the variants of an enum store several types, each such
/// *operator* has a flag from this bit on.
const OPERATOR_SHIFT: u32 = 4;

/// The stamps of one hazard, for the iterations of one loop.
pub struct Protocol {
    pub word: Scalar,
    pub layout: StampLayout,
    /// If not, the iterations run in order, and count on from those of earlier runs of the loop. That makes
    /// the stamps of those runs void, at no cost.
    is_concurrent: bool,
    operators: Vec<Operator>,
}

type Operator = (Kind, Option<Scalar>);

fn operator(values: &ValueTable, access: &Access) -> Operator {
    let kind = Kind::of(access);
    (kind, (kind == Kind::Store).then(|| values.scalar(access.inst.written_value())))
}

/// An iteration of a watched loop, as new values.
#[derive(Clone)]
pub struct Iteration {
    /// From 1, as a `u64`.
    pub number: Value,
    /// The last number of the loop's earlier runs.
    pub earlier: Value,
    /// The loop's starts and ends.
    pub bounds: Vec<Value>,
    /// How many indices of parallel loops the running code has, from this loop's on.
    pub inner_indices: usize,
}

/// One scalar of an array, as new values.
pub struct Place {
    /// The planes of the first and the second stamps, and the indices into them.
    pub planes: [Value; 2],
    pub indices: Vec<Value>,
    /// The element, as the user counts.
    pub shown: Vec<Value>,
}

impl Protocol {
    pub fn new(values: &ValueTable, hazard: &Hazard, word: Scalar, is_concurrent: bool) -> Self {
        let mut operators: Vec<Operator> = Vec::new();
        for each in hazard.accesses.iter().map(|access| operator(values, access)) {
            let is_new =
                matches!(each.0, Kind::Accumulate(_) | Kind::Store) && !operators.contains(&each);
            operators.extend(is_new.then_some(each));
        }
        let stores = operators.iter().filter(|each| each.0 == Kind::Store).count();
        let accumulations = operators.len() - stores;
        operators.retain(|each| if each.0 == Kind::Store { stores > 1 } else { accumulations > 1 });
        let site_shift = OPERATOR_SHIFT + operators.len() as u32;
        let iteration_shift = site_shift + hazard.accesses.len().next_power_of_two().ilog2();
        Self { word, layout: StampLayout { site_shift, iteration_shift }, is_concurrent, operators }
    }

    /// The most iterations that its stamps tell apart.
    pub fn most_iterations(&self) -> usize {
        (1 << (self.word.bits() - self.layout.iteration_shift)) - 1
    }

    /// `hazard` is this protocol's, or a twin of it.
    pub fn message(&self, hazard: &Hazard, rank: usize) -> Shared<Message> {
        let sites = hazard.accesses.iter().map(site).collect();
        Message::race(Shared::new(RaceReport { sites, layout: self.layout, rank }))
    }

    pub fn flags(&self, values: &ValueTable, access: &Access) -> i128 {
        let own = self.operators.iter().position(|&known| known == operator(values, access));
        let kind = match Kind::of(access) {
            Kind::Read => READ,
            Kind::Store => STORE,
            Kind::MutableBorrow => EXCLUSIVE,
            Kind::Atomic | Kind::Accumulate(_) => UPDATE,
        };
        kind | own.map_or(0, |k| 1 << OPERATOR_SHIFT << k)
    }

    pub fn stamp<'t>(&self, number: Term<'t>, site: usize, flags: i128) -> Term<'t> {
        let StampLayout { site_shift, iteration_shift } = self.layout;
        number.cast(self.word) << i128::from(iteration_shift) | (site as i128) << site_shift | flags
    }

    /// Whether a stamp is that of an iteration other than the one of `own`.
    pub fn is_foreign<'t>(&self, stamp: Term<'t>, own: Term<'t>) -> Term<'t> {
        stamp.ne(0) & ((stamp ^ own) >> i128::from(self.layout.iteration_shift)).ne(0)
    }

    fn is_race<'t>(&self, stamp: Term<'t>) -> Term<'t> {
        let has_two = |flags: Term<'t>| (flags & (flags - 1)).ne(0);
        let operators = ((1 << self.operators.len()) - 1) << OPERATOR_SHIFT;
        (stamp & SHARED).ne(0) & (has_two(stamp & KINDS) | has_two(stamp & operators))
    }

    fn access<'t>(
        &self,
        op: Op,
        plane: Term<'t>,
        place: &Place,
        operands: &[Term<'t>],
    ) -> Term<'t> {
        let indices = place.indices.iter().map(|&index| plane.terms.of(index));
        let args: Vec<Term> =
            [plane].into_iter().chain(indices).chain(operands.iter().copied()).collect();
        if let Op::Store(_) = op {
            plane.terms.effect(op, &args);
            return operands[0];
        }
        plane.terms.value(op, &args, self.word)
    }

    /// Adds flags to a stamp, and gives what it was.
    fn add_flags<'t>(&self, plane: Term<'t>, place: &Place, flags: Term<'t>) -> Term<'t> {
        if self.is_concurrent {
            return self.access(Op::Atomic(0, Atomic::Fetch(BinaryOp::Or)), plane, place, &[flags]);
        }
        let old = self.access(Op::Load(0), plane, place, &[]);
        self.access(Op::Store(0), plane, place, &[old | flags]);
        old
    }

    /// Leaves `own` where there is no stamp. Gives the one that is there, or else zero.
    fn put<'t>(
        &self,
        plane: Term<'t>,
        place: &Place,
        own: Term<'t>,
        iteration: &Iteration,
    ) -> Term<'t> {
        let zero = own.terms.number(own.scalar(), 0);
        if self.is_concurrent {
            return self.access(Op::Atomic(0, Atomic::CompareExchange), plane, place, &[zero, own]);
        }
        let old = self.access(Op::Load(0), plane, place, &[]);
        let is_valid =
            (old >> i128::from(self.layout.iteration_shift)).gt(own.terms.of(iteration.earlier));
        self.access(Op::Store(0), plane, place, &[old.or_else(is_valid, own)]);
        old.or_else(is_valid, zero)
    }

    /// Claims an element with the stamp `own`, or fails. It gives the stamp that the element had.
    /// `changes` says whether a store differs from the one before it, where that can be seen at once.
    pub fn claim<'t>(
        &self,
        own: Term<'t>,
        (place, iteration): (&Place, &Iteration),
        message: &Shared<Message>,
        changes: impl FnOnce() -> Option<Term<'t>>,
    ) -> Term<'t> {
        let terms = own.terms;
        let [first, second] = place.planes.map(|plane| terms.of(plane));
        let seen = self.put(first, place, own, iteration);
        terms.when(seen.ne(0), || {
            let kind = own & ((1 << self.layout.site_shift) - 1);
            let kind = changes().map_or(kind, |changes| kind.unless(changes, EXCLUSIVE));
            let flags = kind.unless(self.is_foreign(seen, own), kind | SHARED);
            let stamp = (seen | flags).variable();
            // A race that is seen here leaves no trace, so that nobody else reports it with less to show.
            terms.when((seen | flags).ne(seen) & !self.is_race(seen | flags), || {
                self.put(second, place, own, iteration);
                stamp.set(self.add_flags(first, place, flags) | flags);
            });
            terms.when(self.is_race(stamp.get()), || {
                report(
                    [own, seen, self.add_flags(second, place, own.terms.number(own.scalar(), 0))],
                    (place, iteration),
                    message,
                );
            });
        });
        seen
    }
}

/// Fails with a race. The stamps are as `RaceReport::fault` takes them.
pub fn report(
    stamps: [Term; 3],
    (place, iteration): (&Place, &Iteration),
    message: &Shared<Message>,
) {
    let terms = stamps[0].terms;
    let inner = terms.number(Scalar::U32, iteration.inner_indices as i128).value;
    let stamps = stamps.map(|stamp| stamp.value);
    let args = [&stamps[..], &[iteration.earlier, inner], &iteration.bounds, &place.shown].concat();
    terms.with(|builder| {
        let never = builder.constant(false);
        builder.check(never, message.clone(), &args);
    });
}

/// The indices of an access, as the user counts them.
pub fn shown(builder: &mut Builder, array: Value, indices: &[Value]) -> Vec<Value> {
    let mut shown = indices.to_vec();
    shown
        .iter_mut()
        .zip(builder.starts(array))
        .for_each(|(at, start)| *at = builder.add(*at, start));
    shown
}
