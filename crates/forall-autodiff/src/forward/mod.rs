//! Forward mode: computes the tangent of each active value next to its primal.
//!
//! ```text
//! y = x * x             y = x * x;        dy = dx * x + dx * x
//! a[i] = y        =>    a[i] = y;         da[i] = dy
//! z = sin(a[j])         z = sin(a[j]);    dz = da[j] * cos(a[j])
//! ```
//!
//! This is the chain rule, applied one instruction at a time. Branches and loops keep their shape,
//! and carry tangents along with the primals. A shadow is accessed at the same indices as its
//! array, so a parallel loop without races stays without races.
//!
//! This file follows values through control flow and memory. The tangent of an operation is up to
//! the `Rules`: `scalars` and `transpose` have those of a derivative, and `ties::probes` has others.

mod scalars;
mod transpose;

use forall_ir::passes::blame;
use forall_ir::{
    Access, DerivativeOp, Fault, Function, Inst, Op, OpaqueCall, Rewrite, Rewriter, Shared, Table,
    TapeSite, Value, ValueList, arithmetic_ops, array_ops,
};
use rustc_hash::FxHashMap;

pub use scalars::sum_over_args;
pub use transpose::{give_tangents, is_transpose};

use crate::Problem;
use crate::activity::{Marks, touches_active};
use crate::arguments::{require_shadow_domain, set_scalar_shadow, shadow};
use crate::arrays::{clear, copy_into, domain, duplicate, shadow_type, zeros_for};
use crate::twins::{Twins, copy_flows};

/// The tangents of operations. Both methods run just after the primal has been copied.
pub trait Rules {
    /// The tangent of the active scalar that `inst` gives. `None` stands for zero.
    fn scalar(&self, rewriter: &mut Rewriter, tangents: &Twins, inst: &Inst) -> Option<Value>;

    /// Gives tangents to the active outputs of a call that has an `#[adjoint]`.
    fn opaque(
        &self,
        rewriter: &mut Rewriter,
        tangents: &mut Twins,
        inst: &Inst,
        call: &OpaqueCall,
    ) -> Result<(), Fault>;
}

/// Builds the Jacobian-vector product of a function from `normalize::for_either_mode`. The caller's
/// shadows are written only at the very end, so a panic leaves them unchanged.
pub fn differentiate(problem: Problem) -> Result<Function, Fault> {
    let function = &problem.function;
    let active = problem.active_values()?;
    let mut rewriter = Rewriter::start(function);
    let rules = scalars::Slopes::new(function);
    let mut pass = Forward::new(function, &active, &rules);
    pass.read_shadows(&mut rewriter, &problem);
    let mut results = pass.run(&mut rewriter)?;
    results.truncate(problem.results().len());
    results.extend(
        problem.results().iter().map(|&result| pass.tangent_of_result(&mut rewriter, result)),
    );
    pass.write_shadows(&mut rewriter, &problem);
    blame("forward", rewriter.builder.finish(&results))
}

pub struct Forward<'a> {
    pub tangents: Twins<'a>,
    rules: &'a dyn Rules,
    sites: FxHashMap<Shared<TapeSite>, LongerSite>,
    refusal: Option<Fault>,
}

/// A tape site whose records are extended by the tangents of the values at `positions`. The input
/// has a tape when forward mode runs on the output of reverse mode.
struct LongerSite {
    site: Shared<TapeSite>,
    positions: Vec<usize>,
}

fn longer_sites(function: &Function, active: &Marks) -> FxHashMap<Shared<TapeSite>, LongerSite> {
    let mut pops: FxHashMap<&Shared<TapeSite>, Vec<&Inst>> = FxHashMap::default();
    function.body.walk(&mut |inst| match &inst.op {
        Op::Pop(site) => pops.entry(site).or_default().push(inst),
        Op::Push(site) => drop(pops.entry(site).or_default()),
        _ => {}
    });
    let longer = |(old, pops): (&Shared<TapeSite>, Vec<&Inst>)| {
        let positions: Vec<usize> = (0..old.copies.len())
            .filter(|&k| pops.iter().any(|pop| active.has(pop.results[k])))
            .collect();
        let copies =
            old.copies.iter().copied().chain(positions.iter().map(|&k| old.copies[k])).collect();
        (old.clone(), LongerSite { site: Shared::new(TapeSite { copies }), positions })
    };
    pops.into_iter().map(longer).collect()
}

impl<'a> AsMut<Twins<'a>> for Forward<'a> {
    fn as_mut(&mut self) -> &mut Twins<'a> {
        &mut self.tangents
    }
}

impl<'f> Rewrite<'f> for Forward<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match &inst.op {
            Op::If | Op::For { .. } | Op::While => {
                copy_flows(self, rewriter, inst, |this, rewriter, region| {
                    rewriter.contents(region, this)
                })
            }
            Op::Forall(forall) => self.parallel_loop(rewriter, inst, forall.rank),
            Op::Derivative(DerivativeOp::Probe) => {
                let tangent = self.tangents.of(rewriter, inst.args[0]);
                rewriter.bind(&inst.results, &[tangent]);
            }
            Op::Derivative(DerivativeOp::Opaque(call)) => {
                rewriter.copy(inst, self);
                if let Err(refusal) = self.rules.opaque(rewriter, &mut self.tangents, inst, call) {
                    self.refusal.get_or_insert(refusal);
                }
            }
            Op::Push(site) => {
                let longer = &self.sites[site];
                let mut args = rewriter.values(&inst.args);
                args.extend(
                    longer.positions.iter().map(|&k| self.tangents.of(rewriter, inst.args[k])),
                );
                rewriter.builder.effect(Op::Push(longer.site.clone()), &args);
            }
            Op::Pop(site) => {
                let longer = &self.sites[site];
                let mut types = rewriter.old.values.types(&inst.results);
                types.extend(
                    longer
                        .positions
                        .iter()
                        .map(|&k| shadow_type(rewriter.old.values.ty(inst.results[k]))),
                );
                let popped = rewriter.builder.emit(Op::Pop(longer.site.clone()), &[], &types);
                rewriter.bind(&inst.results, &popped);
                let tangents = popped[inst.results.len()..].iter().copied();
                self.tangents
                    .made
                    .extend(longer.positions.iter().map(|&k| inst.results[k]).zip(tangents));
            }
            arithmetic_ops!()
            | array_ops!()
            | Op::Variable(_)
            | Op::Get
            | Op::Set
            | Op::Reduce(..)
            | Op::ReduceLeast { .. }
            | Op::ReduceScaled
            | Op::Least { .. }
            | Op::Check(_)
            | Op::Call(_)
            | Op::Host(_)
            | Op::Service(_)
            | Op::Wrap
            | Op::Version
            | Op::Foreign(_)
            | Op::Plain(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Print(_)
            | Op::Publish(_)
            | Op::Note(_)
            | Op::Recall(_)
            | Op::Iteration
            | Op::Derivative(_)
            | Op::Launch(_)
            | Op::Machine(_)
            | Op::Gpu(_) => {
                rewriter.copy(inst, self);
                self.tangent(rewriter, inst);
            }
        }
    }
}

impl<'a> Forward<'a> {
    pub fn new(function: &Function, active: &'a Marks, rules: &'a dyn Rules) -> Self {
        let sites = longer_sites(function, active);
        Self { tangents: Twins::shadows(active), rules, sites, refusal: None }
    }

    /// Copies the function's body with its tangents, and returns its yields. The parameters that have
    /// no tangent yet get zeros.
    pub fn run(&mut self, rewriter: &mut Rewriter) -> Result<ValueList, Fault> {
        let function = rewriter.old;
        for &param in &function.body.params {
            if self.is_active(param) && !self.tangents.made.contains_key(&param) {
                let array = rewriter.value(param);
                self.tangents.made.insert(param, zeros_for(&mut rewriter.builder, array));
            }
        }
        let yields = rewriter.contents(&function.body, self);
        rewriter.builder.loc = function.loc.clone();
        self.refusal.take().map_or(Ok(yields), Err)
    }

    fn is_active(&self, value: Value) -> bool {
        self.tangents.marks.has(value)
    }

    fn read_shadows(&mut self, rewriter: &mut Rewriter, problem: &Problem) {
        for wrt in problem.wrt {
            let param = rewriter.value(problem.param(wrt));
            let builder = &mut rewriter.builder;
            let mut tangent = shadow(builder, wrt);
            if builder.values.ty(param).array().is_some() {
                let wanted = domain(builder, param);
                require_shadow_domain(builder, wrt, &wanted, "has");
                if wrt.access != Access::Shared {
                    tangent = duplicate(builder, tangent);
                }
            }
            self.tangents.made.insert(problem.param(wrt), tangent);
        }
    }

    /// The tangent to return for `result`. Its non-float parts are copies of the primal's.
    fn tangent_of_result(&self, rewriter: &mut Rewriter, result: Value) -> Value {
        let value = rewriter.value(result);
        let tangent = self.tangents.of(rewriter, result);
        let builder = &mut rewriter.builder;
        if let Some(scalar) = builder.values.ty(value).scalar() {
            return if scalar.is_float() { tangent } else { value };
        }
        let copy = duplicate(builder, value);
        if self.is_active(result) {
            copy_into(builder, copy, tangent);
        } else {
            clear(builder, copy, true);
        }
        copy
    }

    fn write_shadows(&self, rewriter: &mut Rewriter, problem: &Problem) {
        let is_array = |value: Value| problem.function.values.ty(value).array().is_some();
        for (wrt, last) in problem.finals().filter(|each| is_array(each.1)) {
            let last = rewriter.value(last);
            let wanted = domain(&mut rewriter.builder, last);
            require_shadow_domain(&mut rewriter.builder, wrt, &wanted, "ends with");
        }
        for (wrt, last) in problem.finals() {
            let tangent = self.tangents.of(rewriter, last);
            let builder = &mut rewriter.builder;
            let shadow = shadow(builder, wrt);
            match (is_array(last), self.is_active(last)) {
                (false, _) => set_scalar_shadow(builder, wrt, tangent),
                (true, true) => copy_into(builder, shadow, tangent),
                (true, false) => clear(builder, shadow, true),
            }
        }
    }

    /// Accumulates the tangent of each reduction in a variable, which `prepare` later recognizes as
    /// a reduction of its own.
    fn parallel_loop<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, rank: usize) {
        let mut totals = Vec::new();
        for (k, &result) in
            inst.results.iter().enumerate().filter(|&(_, &result)| self.tangents.marks.has(result))
        {
            let initial = self.tangents.of(rewriter, inst.args[2 * rank + k]);
            let variable = rewriter.builder.variable_of(initial);
            self.tangents.made.insert(inst.regions[0].params[rank + k], variable);
            totals.push((result, variable));
        }
        rewriter.copy(inst, self);
        for (result, variable) in totals {
            self.tangents.made.insert(result, rewriter.builder.get(variable));
        }
    }

    /// Emits the tangent of an instruction without regions, whose primal has already been copied.
    fn tangent(&mut self, rewriter: &mut Rewriter, inst: &Inst) {
        if touches_active(rewriter.old, self.tangents.marks, inst) {
            return self.access(rewriter, inst);
        }
        if let Op::Reduce(op, mode) = inst.op
            && self.is_active(inst.args[0])
            && self.is_active(inst.args[1])
        {
            let [total, tangent] = [0, 1].map(|k| self.tangents.of(rewriter, inst.args[k]));
            return rewriter.builder.update(total, op, mode, tangent);
        }
        let Some(&result) = inst.results.first().filter(|&&result| self.is_active(result)) else {
            return;
        };
        let ty = shadow_type(rewriter.old.values.ty(result));
        let value = rewriter.value(result);
        let tangent = match &inst.op {
            Op::Select | Op::Flatten => return self.tangents.follow(rewriter, inst),
            // The value comes from a plain call, and activity analysis has refused any such call
            // whose tangent would matter.
            Op::Recall(_) => return,
            Op::Duplicate if self.is_active(inst.args[0]) => {
                let source = self.tangents.of(rewriter, inst.args[0]);
                duplicate(&mut rewriter.builder, source)
            }
            Op::Allocate | Op::Duplicate => zeros_for(&mut rewriter.builder, value),
            Op::Local(_) | Op::Scratch => {
                let args = rewriter.values(&inst.args);
                rewriter.builder.value(inst.op.clone(), &args, ty)
            }
            Op::Table(_) => {
                let zeros = Table::new(ty.array().expect("an array").element_bytes, |_| ());
                rewriter.builder.value(Op::Table(Shared::new(zeros)), &[], ty)
            }
            _ => match self.rules.scalar(rewriter, &self.tangents, inst) {
                Some(tangent) => tangent,
                None => return,
            },
        };
        self.tangents.made.insert(result, tangent);
    }

    /// Loads, stores and sums are linear, so the tangent is the same access to the shadow.
    fn access(&mut self, rewriter: &mut Rewriter, inst: &Inst) {
        let mut args = rewriter.values(&inst.args);
        args[0] = self.tangents.of(rewriter, inst.args[0]);
        if let Op::Load(field) = inst.op {
            self.tangents
                .made
                .insert(inst.results[0], rewriter.builder.load(args[0], field, &args[1..]));
        } else if matches!(inst.op, Op::Store(_)) || self.is_active(inst.written_value()) {
            *args.last_mut().expect("a value") = self.tangents.of(rewriter, inst.written_value());
            rewriter.builder.effect(inst.op.clone(), &args);
        }
    }
}
