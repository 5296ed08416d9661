//! Keeps an inner derivative off the call's tape, which only the host program has.
//!
//! The adjoint of a parallel loop keeps what it needs in the iteration's own memory. So the function is *wrapped* in a
//! parallel loop of one iteration, is differentiated, and is *unwrapped* again:
//!
//! ```text
//! y = f(x)    =>    forall 0..one { y += f(x) }    =>    y = f(x);  replay of f;  adjoint of f
//! ```
//!
//! `one` is a further parameter, so that no pass removes the loop in between.

use forall_ir::analysis::InstId;
use forall_ir::passes::{Serial, prepare, unroll_short_loops};
use forall_ir::{
    BinaryOp, Builder, Fault, Forall, Function, Identity, Inst, Mode, Op, Rewrite, Rewriter,
    Scalar, Service, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::arrays::each_scalar;

/// Copies the body of the rewriter's function, whose results are scalars, into such a loop.
pub fn wrap(rewriter: &mut Rewriter) -> Vec<Value> {
    let function = rewriter.old;
    let builder = &mut rewriter.builder;
    let bounds = [builder.index(0), builder.param(Type::INDEX)];
    let total = |&result: &Value| {
        let scalar = function.values.scalar(result);
        let op = if scalar == Scalar::Bool { BinaryOp::Or } else { BinaryOp::Add };
        let nothing = builder.constant(op.identity(scalar).expect("it has one"));
        (builder.variable_of(nothing), op)
    };
    let totals: Vec<(Value, BinaryOp)> = function.body.yields.iter().map(total).collect();
    builder.open(&[Type::INDEX]);
    let results = rewriter.contents(&function.body, &mut Identity);
    let builder = &mut rewriter.builder;
    builder.loc = function.loc.clone();
    for (&(total, op), result) in totals.iter().zip(results) {
        builder.update(total, op, Mode::Plain, result);
    }
    let body = builder.close(&[]);
    builder.append(Op::Forall(Forall::internal(1)), &bounds, vec![body], &[]);
    totals.into_iter().map(|(total, _)| builder.get(total)).collect()
}

/// Makes the loops inside the wrapper serial, and unrolls the short ones, which then need no tape.
pub fn simplify_body(mut function: Function) -> Result<Function, Fault> {
    let mut serial = Serial::default();
    for region in function.body.body.iter().flat_map(|wrapper| &wrapper.regions) {
        region.walk(&mut |inst| {
            serial.loops.extend(matches!(inst.op, Op::Forall(_)).then(|| InstId::of(inst)))
        });
    }
    if let Some(ordered) = serial.apply(&function) {
        function = prepare(&ordered)?;
    }
    while let Some(unrolled) = unroll_short_loops(&function) {
        function = prepare(&unrolled)?;
    }
    Ok(function)
}

/// Takes the derivative of a wrapped function. `is_in_iteration` says that the result will stand in a parallel loop.
pub fn unwrap(function: &Function, is_in_iteration: bool) -> Result<Function, Fault> {
    let function = &Serial::everything(function, is_in_iteration);
    let (&one, params) = function.body.params.split_last().expect("it is wrapped");
    let mut rewriter = Rewriter::new(function, Builder::new(function.loc.clone()));
    for &param in params {
        let new = rewriter.builder.param(function.values.ty(param).clone());
        rewriter.bind(&[param], &[new]);
    }
    let constant = rewriter.builder.index(1);
    rewriter.bind(&[one], &[constant]);
    let mut pass = Unwrapper {
        one,
        is_in_iteration,
        starts: FxHashMap::default(),
        notes: FxHashMap::default(),
        refusal: None,
    };
    let results = rewriter.contents(&function.body, &mut pass);
    pass.refusal.map_or(Ok(rewriter.builder.finish(&results)), Err)
}

struct Unwrapper {
    one: Value,
    is_in_iteration: bool,
    /// Where the domains of the new `Scratch` arrays start.
    starts: FxHashMap<Value, Value>,
    /// By the number of a note's site, the variables with its values.
    notes: FxHashMap<usize, Vec<Value>>,
    refusal: Option<Fault>,
}

impl<'f> Rewrite<'f> for Unwrapper {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let args = rewriter.values(&inst.args);
        let types = rewriter.old.values.types(&inst.results);
        let builder = &mut rewriter.builder;
        let results = match &inst.op {
            Op::For { .. } if inst.args[1] == self.one => {
                rewriter.bind(&inst.regions[0].params, &args[..1]);
                return drop(rewriter.contents(&inst.regions[0], self));
            }
            // Its only key is the wrapper's index.
            Op::Note(site) if site.keys == 1 => {
                let variables =
                    self.variables_for(builder, site.number, &builder.values.types(&args[1..]));
                return builder.set_all(&variables, &args[1..]);
            }
            Op::Recall(site) if site.keys == 1 => {
                let variables = self.variables_for(builder, site.number, &types);
                variables.into_iter().map(|variable| builder.get(variable)).collect()
            }
            Op::Note(_) | Op::Recall(_) => {
                return self.refuse(
                    rewriter,
                    inst,
                    "need what a plain call gave in a loop: mark the callee with `#[kernel]`",
                );
            }
            Op::Push(_) | Op::Pop(_) => {
                return self.refuse(rewriter, inst, "multiply into the elements of a `&mut` argument, or update them atomically: work on a copy");
            }
            _ if !self.is_in_iteration => return rewriter.copy(inst, self),
            Op::Host(_) => {
                return self.refuse(
                    rewriter,
                    inst,
                    "call a host function: give that an `#[overlay]`, or pass its result in",
                );
            }
            // Lowering has compared the lengths.
            Op::Service(Service::RefuseDomain { .. }) => return,
            Op::Allocate | Op::Duplicate
                if types[0].array().is_some_and(|array| array.rank > 1) =>
            {
                return self.refuse(rewriter, inst, "settle the ties of a function with respect to an array of several axes: pass the elements that it needs");
            }
            Op::Allocate => vec![self.allocate(builder, &types[0], &args, None)],
            Op::Duplicate => {
                let start = self
                    .starts
                    .get(&args[0])
                    .map_or_else(|| builder.starts(args[0]), |&start| vec![start]);
                let domain = [start, builder.extents(args[0])].concat();
                vec![self.allocate(builder, &types[0], &domain, Some(args[0]))]
            }
            Op::Start(_) if let Some(&start) = self.starts.get(&args[0]) => vec![start],
            _ => return rewriter.copy(inst, self),
        };
        rewriter.bind(&inst.results, &results);
    }
}

impl Unwrapper {
    fn variables_for(&mut self, builder: &mut Builder, site: usize, types: &[Type]) -> Vec<Value> {
        let mut declare =
            |ty: &Type| builder.at_depth(0, |builder| builder.variable("a note", ty.clone()));
        self.notes.entry(site).or_insert_with(|| types.iter().map(&mut declare).collect()).clone()
    }

    /// An array of the iteration's own, with the contents of `source` or else with zeros.
    fn allocate(
        &mut self,
        builder: &mut Builder,
        ty: &Type,
        domain: &[Value],
        source: Option<Value>,
    ) -> Value {
        let array = match *domain {
            [start, len] => {
                let array = builder.value(Op::Scratch, &[len], ty.clone());
                self.starts.insert(array, start);
                array
            }
            _ => builder.value(Op::Local("".into()), &[], ty.clone()),
        };
        each_scalar(
            builder,
            array,
            false,
            |_| true,
            |builder, field, indices| {
                let value = match source {
                    Some(source) => builder.load(source, field, indices),
                    None => builder.zero(&builder.values.array(array).fields[field].scalar.into()),
                };
                builder.store(array, field, indices, value);
            },
        );
        array
    }

    fn refuse<'f>(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, what: &str) {
        let place = if self.is_in_iteration {
            "inside a `forall`"
        } else {
            "that another one leads through"
        };
        self.refusal.get_or_insert(Fault::unsupported(
            format!("a derivative {place} cannot {what}"),
            &inst.loc,
        ));
        rewriter.copy(inst, self);
    }
}
