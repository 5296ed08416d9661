//! Marks the outputs of plain calls, so that reverse mode can recompute the code around a call
//! without calling it again.
//!
//! Parallel loops and checkpointed loops are run again in the reverse sweep, but a plain call may
//! have side effects and must run exactly once. So each of its outputs passes through a `Noted`:
//! its results, and each scalar that it borrows mutably, which is then stored back.
//!
//! ```text
//! forall i in s..e {               forall i in s..e {
//!     r = plain f(i)         =>        r0 = plain f(i)
//!     y[i] = r * x[i]                  r = noted(key: i - s, r0)
//! }                                    y[i] = r * x[i]
//!                                  }
//! ```
//!
//! `Noted` returns its operands, so the meaning is unchanged. `reverse::runs` later turns it into a
//! save (`Note`) in the first run and a lookup (`Recall`) in the others. The *keys* are the trip
//! numbers of the enclosing loops, which identify one execution of the call.

use forall_ir::analysis::InstId;
use forall_ir::passes::{blame, inline_calls, prepare, simplify};
use forall_ir::{
    BinaryOp, Borrowed, Builder, DerivativeOp, Fault, Function, Identity, Inst, Mode, NoteSite, Op,
    OpaqueCall, Rewrite, Rewriter, Scalar, Shared, Type, Value, ValueList,
};
use rustc_hash::FxHashSet;

use crate::Problem;
use crate::structure::Structure;

pub fn note_plain_calls(mut problem: Problem) -> Result<Problem, Fault> {
    if !problem.function.body.any(&is_or_hides_call) {
        return Ok(problem);
    }
    let structure = Structure::new(&problem.function);
    let active = problem.active_values()?;
    let is_active = |inst: &Inst| active.has_any(&inst.args) || active.has_any(&inst.results);
    let repeated = structure.insts.iter().filter_map(|&inst| match inst.op {
        Op::Forall(_) => Some(inst),
        _ => structure.checkpointed_by(inst),
    });
    let mut calls = FxHashSet::default();
    for each in repeated.filter(|each| each.any(&is_active)) {
        each.walk(&mut |inst| calls.extend(is_or_hides_call(inst).then(|| InstId::of(inst))));
    }
    if !calls.is_empty() {
        let mut sites = 0;
        let pass = Noter::new(&structure, calls, Vec::new(), &mut sites);
        let noted = pass.run(Rewriter::start(&problem.function))?;
        problem.function = prepare(&blame("note_plain_calls", noted)?)?;
    }
    Ok(problem)
}

/// Whether it is a plain call, or a call of a function that makes one.
pub fn is_or_hides_call(inst: &Inst) -> bool {
    match &inst.op {
        Op::Call(callee) => callee.body.any(&is_or_hides_call),
        Op::Derivative(DerivativeOp::Opaque(call)) => call.primal.body.any(&is_or_hides_call),
        op => matches!(op, Op::Plain(_)),
    }
}

struct Noter<'a, 'f> {
    structure: &'a Structure<'f>,
    uses: Vec<u32>,
    /// The calls that are in code which may be run again.
    calls: FxHashSet<InstId>,
    keys: Vec<Value>,
    /// The number of note sites so far, which is also the next site's number.
    sites: &'a mut usize,
    refusal: Option<Fault>,
}

impl<'a, 'f> Noter<'a, 'f> {
    fn new(
        structure: &'a Structure<'f>,
        calls: FxHashSet<InstId>,
        keys: Vec<Value>,
        sites: &'a mut usize,
    ) -> Self {
        Self { structure, uses: structure.function.use_counts(), calls, keys, sites, refusal: None }
    }

    fn run(mut self, mut rewriter: Rewriter<'f>) -> Result<Function, Fault> {
        let results = rewriter.contents(&self.structure.function.body, &mut self);
        self.refusal.map_or(Ok(rewriter.builder.finish(&results)), Err)
    }

    fn noted(&mut self, builder: &mut Builder, more_keys: &[Value], values: &[Value]) -> ValueList {
        let site = NoteSite { number: *self.sites, keys: self.keys.len() + more_keys.len() };
        *self.sites += 1;
        let args = [&self.keys, more_keys, values].concat();
        let types = builder.values.types(values);
        builder.emit(Op::Derivative(DerivativeOp::Noted(site)), &args, &types)
    }

    fn keyed_loop(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let trips = (inst.op == Op::While)
            .then(|| rewriter.builder.variable("a count of trips", Type::INDEX));
        rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
            let outer = self.keys.len();
            self.keys.extend(trips.map(|trips| rewriter.builder.get(trips)));
            for [index, start, _] in inst.axes() {
                let [index, start] = [index, start].map(|old| rewriter.value(old));
                let builder = &mut rewriter.builder;
                let trip = builder.sub(index, start);
                let trip = builder.cast(trip, builder.values.scalar(trip).unsigned());
                self.keys.push(builder.cast(trip, Scalar::U64));
            }
            let yields = rewriter.contents(region, self);
            if let Some(trips) = trips.filter(|_| std::ptr::eq(region, &inst.regions[1])) {
                let one = rewriter.builder.index(1);
                rewriter.builder.update(trips, BinaryOp::Add, Mode::Plain, one);
            }
            self.keys.truncate(outer);
            yields
        });
    }

    fn plain_call(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        rewriter.copy(inst, self);
        let mut used = inst.results.clone();
        used.retain(|result| self.uses[result.index()] > 0);
        if !used.is_empty() {
            let given = rewriter.values(&used);
            let noted = self.noted(&mut rewriter.builder, &[], &given);
            rewriter.bind(&used, &noted);
        }
        for borrowed in inst.borrows().filter(|borrowed| borrowed.is_mutable) {
            if self.can_store_back(borrowed.array) {
                self.store_back(rewriter, &borrowed);
            } else {
                self.refusal.get_or_insert(inst.refuse_plain_call(
                    "reverse mode cannot repeat this loop without it: it mutably borrows enums, or a fixed-size array that may be absent",
                ));
            }
        }
    }

    /// Whether each scalar of `array` can be loaded and stored back. That fails for enums, where
    /// one variant's fields do not cover the bytes of another, and for a handle of rank 0 that may
    /// be null, which has no extent to test.
    fn can_store_back(&self, array: Value) -> bool {
        let values = &self.structure.function.values;
        let mut seen = FxHashSet::default();
        let mut pending = vec![array];
        while let Some(handle) = pending.pop() {
            if values.ty(handle).array().is_some() && seen.insert(handle) {
                pending.extend(self.structure.operands(handle));
            }
        }
        let may_be_absent = seen.iter().any(|&handle| values.constant(handle).is_some());
        let ty = values.array(array);
        !(ty.fields_overlap() || ty.rank == 0 && may_be_absent)
    }

    fn store_back(&mut self, rewriter: &mut Rewriter, borrowed: &Borrowed) {
        let array = rewriter.value(borrowed.array);
        let window = borrowed.window.map(|window| window.map(|old| rewriter.value(old)));
        let builder = &mut rewriter.builder;
        for field in 0..builder.values.array(array).fields.len() {
            let mut bounds = builder.index_bounds(array, field);
            if let Some([_, len]) = window {
                bounds[0] = len;
            }
            builder.serial_nest(&[], &bounds, &mut |builder, trips| {
                let mut indices = trips.to_vec();
                if let Some([first, _]) = window {
                    indices[0] = builder.add(first, trips[0]);
                }
                let value = builder.load(array, field, &indices);
                let noted = self.noted(builder, trips, &[value]);
                builder.store(array, field, &indices, noted[0]);
            });
        }
    }

    /// Notes the plain calls inside a call that has a custom adjoint. The keys are passed in as
    /// extra operands, which the adjoint ignores.
    fn opaque_call(
        &mut self,
        rewriter: &mut Rewriter,
        inst: &Inst,
        call: &OpaqueCall,
    ) -> Result<(), Fault> {
        let primal = simplify(inline_calls(&call.primal)?)?;
        let structure = Structure::new(&primal);
        let mut inner = Rewriter::start(&primal);
        let keys = self.keys.iter().map(|_| inner.builder.param(Type::INDEX)).collect();
        let calls = structure.insts.iter().filter(|inst| is_or_hides_call(inst));
        let calls = calls.map(|inst| InstId::of(inst)).collect();
        let keyed = OpaqueCall {
            primal: Shared::new(Noter::new(&structure, calls, keys, self.sites).run(inner)?),
            adjoint: Shared::new(with_more_operands(
                &call.adjoint,
                inst.args.len(),
                self.keys.len(),
            )),
            writes: [call.writes.clone(), vec![false; self.keys.len()]].concat(),
        };
        let args = [&rewriter.values(&inst.args), &self.keys[..]].concat();
        let op = Op::Derivative(DerivativeOp::Opaque(Shared::new(keyed)));
        let results = rewriter.builder.emit(op, &args, &rewriter.old.values.types(&inst.results));
        rewriter.bind(&inst.results, &results);
        Ok(())
    }
}

/// Adapts a custom adjoint to a call that has `more` index operands after its first `operands`.
fn with_more_operands(adjoint: &Function, operands: usize, more: usize) -> Function {
    let mut rewriter = Rewriter::new(adjoint, Builder::new(adjoint.loc.clone()));
    let params = &adjoint.body.params;
    let mut added = Vec::new();
    let (primals, shadows) = params.split_at(params.len() / 2);
    for half in [primals, shadows] {
        let mut types = adjoint.values.types(half);
        types.splice(operands..operands, vec![Type::INDEX; more]);
        let mut new: Vec<Value> = types.into_iter().map(|ty| rewriter.builder.param(ty)).collect();
        added = new.drain(operands..operands + more).collect();
        rewriter.bind(half, &new);
    }
    let mut results = rewriter.contents(&adjoint.body, &mut Identity);
    results.extend(added);
    rewriter.builder.finish(&results)
}

impl<'f> Rewrite<'f> for Noter<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            _ if !inst.any(&|inner| self.calls.contains(&InstId::of(inner))) => {
                rewriter.copy(inst, &mut Identity)
            }
            Op::Plain(_) => self.plain_call(rewriter, inst),
            Op::Derivative(DerivativeOp::Opaque(call)) => {
                if let Err(refusal) = self.opaque_call(rewriter, inst, call) {
                    self.refusal.get_or_insert(refusal);
                    rewriter.copy(inst, self);
                }
            }
            op if op.is_loop() => self.keyed_loop(rewriter, inst),
            _ => rewriter.copy(inst, self),
        }
    }
}
