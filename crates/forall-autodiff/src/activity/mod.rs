//! Activity analysis: finds the values that need a tangent or a cotangent.
//!
//! A value is *varied* if it depends on an input, *useful* if an output depends on it, and *active*
//! if it is both. Both properties are reachability in a data-flow graph. The analysis is
//! flow-insensitive for memory: all handles that may alias share one node, whatever the order of
//! the accesses. That can only mark too many values as active, which costs time but not
//! correctness.

mod influence;
mod plain;

use forall_ir::{
    DerivativeOp, Fault, Function, Inst, NoteSite, Op, Scalar, Shared, TapeSite, Type, UnaryOp,
    Value, arithmetic_ops,
};
use rustc_hash::FxHashMap;

pub use influence::Influence;

use crate::Problem;

/// A value has one. For an array it stands for all the floats, and each other field has another.
type Node = usize;

/// The data-flow graph: an edge says that a change of one value may change another. Integers made
/// from a float's bits have edges too, so that a derivative through `to_bits` is refused instead of
/// silently being zero.
pub struct Graph<'f> {
    function: &'f Function,
    /// A union-find forest over the values, which merges handles that may alias.
    parents: Vec<usize>,
    edges: Vec<(Node, Node)>,
    /// The nodes of the fields that are no floats, by the array's node and the field.
    fields: FxHashMap<(Node, usize), Node>,
}

/// Finds the data flow through the tape: pairs each value that a `Push` or a `Note` saves with each
/// result of a `Pop` or a `Recall` that may restore it.
fn through_tape(function: &Function) -> Vec<(Value, Value)> {
    let mut popped: FxHashMap<&Shared<TapeSite>, Vec<&Inst>> = FxHashMap::default();
    let mut recalled: FxHashMap<NoteSite, Vec<&Inst>> = FxHashMap::default();
    function.body.walk(&mut |inst| match &inst.op {
        Op::Pop(site) => popped.entry(site).or_default().push(inst),
        Op::Recall(site) => recalled.entry(*site).or_default().push(inst),
        _ => {}
    });
    let mut pairs = Vec::new();
    function.body.walk(&mut |inst| {
        let (values, takers) = match &inst.op {
            Op::Push(site) => (&inst.args[..], popped.get(site)),
            Op::Note(site) => (&inst.args[site.keys..], recalled.get(site)),
            _ => return,
        };
        for taker in takers.into_iter().flatten() {
            pairs.extend(values.iter().copied().zip(taker.results.iter().copied()));
        }
    });
    pairs
}

impl<'f> Graph<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut graph = Self {
            function,
            parents: (0..function.values.count()).collect(),
            edges: Vec::new(),
            fields: FxHashMap::default(),
        };
        let mut moves = through_tape(function);
        function.body.walk(&mut |inst| {
            let mut link = |sources: &[Value], targets: &[Value]| {
                moves.extend(
                    sources
                        .iter()
                        .flat_map(|&source| targets.iter().map(move |&target| (source, target))),
                );
            };
            match inst.op {
                Op::Select => link(&inst.args[1..], &inst.results),
                Op::Flatten | Op::Get => link(&inst.args, &inst.results),
                Op::Set | Op::Reduce(..) => link(&inst.args[1..], &inst.args[..1]),
                Op::ReduceLeast { .. } => {
                    let (reducers, terms) = inst.args.split_at(inst.args.len() / 2);
                    terms.iter().zip(reducers).for_each(|(&term, &to)| link(&[term], &[to]));
                }
                Op::Least { .. } => {
                    let members = inst.args.iter().zip(inst.results.iter().cycle());
                    members.for_each(|(&member, &to)| link(&[member], &[to]));
                }
                Op::Forall(ref forall) => {
                    let reducers = &inst.regions[0].params[forall.rank..];
                    for (k, &result) in inst.results.iter().enumerate() {
                        link(&[inst.args[2 * forall.rank + k], reducers[k]], &[result]);
                    }
                }
                _ => inst.flows().iter().for_each(|flow| link(&flow.sources, &flow.targets)),
            }
        });
        moves.retain(|&(source, _)| function.values.constant(source).is_none());
        for &(source, target) in
            moves.iter().filter(|each| function.values.ty(each.0).array().is_some())
        {
            let [a, b] = [source, target].map(|handle| graph.node(handle));
            graph.parents[a.max(b)] = a.min(b);
        }
        moves.into_iter().for_each(|(source, target)| graph.link(&[source], &[target]));
        function.body.walk(&mut |inst| graph.add(inst));
        graph
    }

    fn node(&self, value: Value) -> Node {
        std::iter::successors(Some(value.index()), |&at| {
            Some(self.parents[at]).filter(|&parent| parent != at)
        })
        .last()
        .expect("it starts with one")
    }

    fn field_node(&mut self, array: Value, field: usize) -> Node {
        let ty = self.function.values.array(array);
        if ty.fields[field].scalar.is_float() {
            return self.node(array);
        }
        // The variants of an enum share bytes, so its fields share a node.
        let key = (self.node(array), if ty.fields_overlap() { 0 } else { field });
        let fresh = self.parents.len() + self.fields.len();
        *self.fields.entry(key).or_insert(fresh)
    }

    fn link(&mut self, sources: &[Value], targets: &[Value]) {
        for &source in
            sources.iter().filter(|&&source| self.function.values.constant(source).is_none())
        {
            for &target in targets {
                self.edges.push((self.node(source), self.node(target)));
            }
        }
    }

    fn add(&mut self, inst: &Inst) {
        let values = &self.function.values;
        let floats = |list: &[Value]| {
            list.iter().copied().filter(|&value| values.ty(value).has_floats()).collect::<Vec<_>>()
        };
        if let Some((array, field, _)) = inst.access() {
            let memory = self.field_node(array, field);
            self.edges.extend(inst.results.first().map(|&result| (memory, self.node(result))));
            self.edges
                .extend(inst.written_array().map(|_| (self.node(inst.written_value()), memory)));
            return;
        }
        match &inst.op {
            Op::Unary(
                UnaryOp::Floor
                | UnaryOp::Ceil
                | UnaryOp::Trunc
                | UnaryOp::Round
                | UnaryOp::RoundTiesEven,
            ) => {}
            Op::Cast
                if values.scalar(inst.args[0]).is_float()
                    && !values.scalar(inst.results[0]).is_float() => {}
            Op::Unary(_)
            | Op::Binary(..)
            | Op::MulAdd
            | Op::Math(_)
            | Op::Half(_)
            | Op::Cast
            | Op::Bitcast
            | Op::Wrap
                if values.scalar(inst.results[0]) != Scalar::Bool =>
            {
                self.link(&inst.args, &inst.results);
            }
            Op::Duplicate => {
                self.link(&inst.args, &inst.results);
                for field in 0..values.array(inst.args[0]).fields.len() {
                    let [from, to] =
                        [inst.args[0], inst.results[0]].map(|array| self.field_node(array, field));
                    self.edges.push((from, to));
                }
            }
            Op::Host(_) | Op::Foreign(_) | Op::Derivative(DerivativeOp::Rule(_)) => {
                self.link(&floats(&inst.args), &floats(&inst.results))
            }
            Op::Plain(_) => {
                let outputs = plain::outputs(inst);
                let args = inst.unborrowed_args();
                self.link(&floats(args), &floats(&outputs));
                // An integer argument is varied only if it holds a float's bits, and the callee may
                // pass those on to any numeric output.
                let bits = args.iter().copied().filter(|&arg| !values.ty(arg).has_floats());
                let numbers =
                    outputs.into_iter().filter(|&output| *values.ty(output) != Type::BOOL);
                self.link(&bits.collect::<Vec<_>>(), &numbers.collect::<Vec<_>>());
            }
            Op::Derivative(DerivativeOp::Gate) => self.link(&inst.args[1..], &inst.results),
            Op::Derivative(DerivativeOp::Cusp | DerivativeOp::CuspCotangent) => {
                self.link(&inst.args[..1], &inst.results)
            }
            Op::Derivative(DerivativeOp::Sloped) => {
                inst.args[1..].chunks(2).for_each(|pair| self.link(&pair[..1], &inst.results))
            }
            Op::Derivative(DerivativeOp::Opaque(call)) => {
                let written = call.written(&inst.args);
                let outputs: Vec<Value> = written.chain(inst.results.iter().copied()).collect();
                self.link(&floats(&inst.args), &floats(&outputs));
            }
            arithmetic_ops!()
            | Op::Start(_)
            | Op::Extent(_)
            | Op::Allocate
            | Op::Local(_)
            | Op::Table(_)
            | Op::Scratch
            | Op::Flatten
            | Op::Load(_)
            | Op::Store(_)
            | Op::Accumulate(_)
            | Op::Atomic(..)
            | Op::Variable(_)
            | Op::Get
            | Op::Set
            | Op::Reduce(..)
            | Op::ReduceLeast { .. }
            | Op::ReduceScaled
            | Op::Least { .. }
            | Op::Check(_)
            | Op::Call(_)
            | Op::IsConstant
            | Op::Reserve
            | Op::Service(_)
            | Op::Version
            | Op::Wrap
            | Op::Print(_)
            | Op::Publish(_)
            | Op::Push(_)
            | Op::Pop(_)
            | Op::Note(_)
            | Op::Recall(_)
            | Op::Iteration
            | Op::Derivative(_)
            | Op::If
            | Op::For { .. }
            | Op::While
            | Op::Forall(_)
            | Op::Launch(_)
            | Op::Machine(_)
            | Op::Gpu(_) => {}
        }
    }

    fn reach(&self, starts: &[Value], edges: impl Iterator<Item = (Node, Node)>) -> Marks {
        let mut next = vec![Vec::new(); self.parents.len() + self.fields.len()];
        edges.for_each(|(from, to)| next[from].push(to));
        let values = &self.function.values;
        let starts = starts
            .iter()
            .filter(|&&value| values.ty(value).has_floats() && values.constant(value).is_none());
        let mut reached = vec![false; next.len()];
        let mut pending: Vec<Node> = starts.map(|&value| self.node(value)).collect();
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                pending.extend(&next[node]);
            }
        }
        Marks(
            values
                .all()
                .map(|value| reached[self.node(value)] && values.constant(value).is_none())
                .collect(),
        )
    }

    pub fn varied_by(&self, inputs: &[Value]) -> Marks {
        self.variation(inputs).values
    }

    pub fn useful_to(&self, outputs: &[Value]) -> Marks {
        self.reach(outputs, self.edges.iter().map(|&(from, to)| (to, from)))
    }
}

/// A set of values.
pub struct Marks(Vec<bool>);

impl Marks {
    pub fn has(&self, value: Value) -> bool {
        self.0[value.index()]
    }

    pub fn has_any(&self, values: &[Value]) -> bool {
        values.iter().any(|&value| self.has(value))
    }

    pub fn of(function: &Function, test: impl Fn(Value) -> bool) -> Self {
        Self(function.values.all().map(test).collect())
    }
}

impl Problem<'_> {
    pub fn inputs(&self) -> Vec<Value> {
        self.wrt.iter().map(|wrt| self.param(wrt)).collect()
    }

    /// Runs the analysis. It fails if an active value comes from an operation that has no
    /// derivative.
    pub fn active_values(&self) -> Result<Marks, Fault> {
        let function = &self.function;
        let graph = Graph::new(&self.function);
        let variation = graph.variation(&self.inputs());
        let useful = graph.useful_to(&function.body.yields);
        graph.refuse_plain_calls(&variation, &useful)?;
        let varied = variation.values;
        let is_float = |value: Value| function.values.ty(value).has_floats();
        let active = Marks::of(function, |value| varied.has(value) && useful.has(value));
        let mut refusal = None;
        function.body.walk(&mut |inst| {
            let fault = match &inst.op {
                _ if refusal.is_some() || !active.has_any(&inst.results) => return,
                Op::Bitcast if is_float(inst.args[0]) => Fault::unsupported(
                    "the derivative leads through `to_bits`, which has none",
                    &inst.loc,
                )
                .note("move this code into a function, and give that a `#[derivative]`"),
                Op::Half(forall_ir::HalfOp::Narrow(_)) => Fault::unsupported(
                    "the derivative leads through an `f16` or a `bf16` where it is only bits",
                    &inst.loc,
                )
                .note("use an `f32` in place of `to_bits`, in an array of enums, and inside a `#[derivative]` or an `#[adjoint]`"),
                Op::Host(host) => {
                    let message = format!(
                        "the derivative leads through the host function `{}`, which has none",
                        host.name
                    );
                    Fault::unsupported(message, &inst.loc).note(format!(
                        "give it a `#[derivative({0})]` or an `#[overlay({0})]`",
                        host.name
                    ))
                }
                _ => return,
            };
            refusal = Some(fault);
        });
        for &result in self.results().iter().filter(|&&result| is_float(result)) {
            if function.values.ty(result).array().is_some_and(|array| array.fields_overlap()) {
                refusal.get_or_insert(Fault::unsupported(
                    "a differentiated kernel cannot return an array of enums that hold floats",
                    &function.loc,
                ));
            }
        }
        refusal.map_or(Ok(active), Err)
    }
}

/// Whether `inst` reads or writes a float field of an active array.
pub fn touches_active(function: &Function, active: &Marks, inst: &Inst) -> bool {
    inst.access().is_some_and(|(array, field, _)| {
        active.has(array) && function.values.array(array).fields[field].scalar.is_float()
    })
}
