//! Sends the stores between the launches of a time loop to the device, as *errands*: loops of one iteration.
//!
//! ```text
//! for step {                             for step {
//!     forall [i, j] { u[i, j] = .. }         forall [i, j] { u[i, j] = .. }
//!     u[source] += pulse           =>        forall _ in 0..1 { u[source] += pulse }
//! }                                      }
//! ```
//!
//! The host would otherwise wait for the device in each step, and copy a page both ways. It is legal if nothing later uses
//! a value that only the errand knows. A panic in it stops the call as that of any launch does.
//!
//! An errand brings its arrays to the device. So if no launch of the loop uses one, as none may use a recorded trace,
//! that must be small enough for the copy to pay.

use forall_ir::analysis::{Aliases, live_results};
use forall_ir::passes::fusion::accesses;
use forall_ir::{
    Forall, Function, Identity, Inst, Op, Region, Rewrite, Rewriter, Scalar, Terms, Value,
    ValueList,
};
use rustc_hash::FxHashSet;

use crate::Limits;

/// A copy of this many bytes takes about as long as a wait.
const BYTES_FOR_A_TRIP: f64 = 16384.0;
/// Every device can bind an array of this size.
const MOST_BYTES: f64 = (64 << 20) as f64;
/// For a loop whose trips cannot be counted.
const LIKELY_TRIPS: f64 = 64.0;

/// `None` if there are none.
pub fn send_errands(function: &Function, limits: &Limits) -> Option<Function> {
    let mut pass = Sender { aliases: Aliases::new(function), has_f64: limits.has_f64, sent: 0 };
    let mut rewriter = Rewriter::start(function);
    let results = pass.region(&mut rewriter, &function.body, &TimeLoop::default());
    (pass.sent > 0).then(|| rewriter.builder.finish(&results))
}

struct Sender {
    aliases: Aliases,
    has_f64: bool,
    sent: usize,
}

/// The innermost serial loop around a region.
#[derive(Default)]
struct TimeLoop<'f> {
    /// The accesses of the parallel loops in it.
    launched: Vec<&'f Inst>,
    bounds: Option<[Value; 2]>,
}

impl<'f> TimeLoop<'f> {
    fn new(inst: &'f Inst) -> Self {
        let mut launched = Vec::new();
        inst.walk(&mut |inner| {
            if let Op::Forall(_) = inner.op {
                launched.extend(accesses(inner));
            }
        });
        let bounds = matches!(inst.op, Op::For { .. }).then(|| [inst.args[0], inst.args[1]]);
        Self { launched, bounds }
    }
}

impl Sender {
    fn region<'f>(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        region: &'f Region,
        around: &TimeLoop<'f>,
    ) -> ValueList {
        let mut rest = &region.body[..];
        while let [inst, ..] = rest {
            rewriter.locate(inst);
            if let Some((len, shared)) =
                self.errand(rewriter.old, rest, &region.yields, &around.launched)
            {
                let errand = rest.split_off(..len).expect("it is a part of them");
                self.send(rewriter, errand, &shared, around);
                continue;
            }
            rest = &rest[1..];
            if let Op::Forall(_) = inst.op {
                Identity.inst(rewriter, inst);
                continue;
            }
            let own = inst.op.is_loop().then(|| TimeLoop::new(inst));
            rewriter.copy_with(inst.op.clone(), inst, |rewriter, inner| {
                self.region(rewriter, inner, own.as_ref().unwrap_or(around))
            });
        }
        rewriter.values(&region.yields)
    }

    /// If an errand starts at the first of `insts`: its length, and the values in it that the host can compute too.
    fn errand(
        &self,
        function: &Function,
        insts: &[Inst],
        yields: &[Value],
        launched: &[&Inst],
    ) -> Option<(usize, FxHashSet<Value>)> {
        let values = &function.values;
        let conflict = |a: &Inst, b: &Inst| {
            a.written_array().or(b.written_array()).is_some()
                && self.aliases.may_alias(a.args[0], b.args[0])
        };
        if insts[0].access().is_none() || !launched.iter().any(|other| conflict(&insts[0], other)) {
            return None;
        }
        let is_f64 = |&value: &Value| values.ty(value).scalar() == Some(Scalar::F64);
        let stays = |inst: &Inst| {
            !(inst.op.is_repeatable()
                || matches!(inst.op, Op::Load(_) | Op::Store(_) | Op::Check(_) | Op::If))
                || inst.results.iter().any(|&result| values.ty(result).array().is_some())
                || !self.has_f64 && inst.args.iter().chain(&inst.results).any(is_f64)
        };
        let possible = insts.iter().take_while(|inst| !inst.any(&stays)).count();
        let len = 1 + insts[..possible].iter().rposition(|inst| matches!(inst.op, Op::Store(_)))?;
        let (errand, later) = insts.split_at(len);
        let (mut shared, mut own) = (FxHashSet::default(), FxHashSet::default());
        for inst in errand {
            let is_shared = values.can_speculate(&inst.op, &inst.args)
                && !inst.args.iter().any(|arg| own.contains(arg));
            if is_shared { &mut shared } else { &mut own }.extend(&inst.results);
        }
        // A parallel loop takes two handles for two arrays, if it writes through one.
        let touched: Vec<&Inst> = errand.iter().flat_map(accesses).collect();
        let has_two_handles = touched
            .iter()
            .any(|a| touched.iter().any(|b| a.args[0] != b.args[0] && conflict(a, b)));
        let is_needed =
            live_results(errand.iter(), later, yields).iter().any(|value| own.contains(value));
        (!has_two_handles && !is_needed).then_some((len, shared))
    }

    fn send<'f>(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        errand: &'f [Inst],
        shared: &FxHashSet<Value>,
        around: &TimeLoop,
    ) {
        let (ahead, inside): (Vec<&Inst>, Vec<&Inst>) = errand
            .iter()
            .partition(|inst| inst.results.first().is_some_and(|first| shared.contains(first)));
        let copy = |rewriter: &mut Rewriter<'f>, insts: &[&'f Inst]| {
            for inst in insts {
                rewriter.locate(inst);
                Identity.inst(rewriter, inst);
            }
        };
        copy(rewriter, &ahead);
        let pays = self.pays(rewriter, errand, around);
        let [sent, kept] = [true, false].map(|is_sent| {
            rewriter.builder.open(&[]);
            if is_sent {
                let bounds = [0, 1].map(|bound| rewriter.builder.index(bound));
                rewriter.builder.open(&[Scalar::U64.into()]);
                copy(rewriter, &inside);
                let body = rewriter.builder.close(&[]);
                rewriter.builder.append(Op::Forall(Forall::internal(1)), &bounds, vec![body], &[]);
            } else {
                copy(rewriter, &inside);
            }
            rewriter.builder.close(&[])
        });
        rewriter.builder.versions(pays, sent, kept);
        self.sent += 1;
    }

    /// Emits whether the arrays that only the errand would bring to the device are small.
    fn pays(&self, rewriter: &mut Rewriter, errand: &[Inst], around: &TimeLoop) -> Value {
        let launched: FxHashSet<Value> = around
            .launched
            .iter()
            .flat_map(|access| self.aliases.origins(access.args[0]))
            .collect();
        let is_launched =
            |&array: &Value| self.aliases.origins(array).all(|origin| launched.contains(&origin));
        let arrays = errand.iter().flat_map(accesses).map(|access| access.args[0]);
        let mut pays = rewriter.builder.constant(true);
        for array in arrays.filter(|array| !is_launched(array)) {
            let element_bytes = rewriter.old.values.array(array).element_bytes as f64;
            let trips = match around.bounds.map(|bounds| bounds.map(|bound| rewriter.value(bound)))
            {
                Some(bounds) => bounds.map(|bound| rewriter.builder.cast(bound, Scalar::F64)),
                None => [0.0, LIKELY_TRIPS].map(|bound| rewriter.builder.constant(bound)),
            };
            let array = rewriter.value(array);
            let extents = rewriter.builder.extents(array);
            let count = rewriter.builder.product(&extents);
            let terms = Terms::new(&mut rewriter.builder);
            let bytes = terms.of(count).cast(Scalar::F64) * element_bytes;
            let saved = (terms.of(trips[1]) - terms.of(trips[0])) * BYTES_FOR_A_TRIP;
            pays = (terms.of(pays) & bytes.lt(saved) & bytes.lt(MOST_BYTES)).value;
        }
        pays
    }
}
