//! Reductions in vector code: each lane has a partial result, and the lanes are joined at the end of a row.

use forall_ir::{BinaryOp, Combiner, Contribution, Inst, Mode, Op, Scalar, Type, Value, ValueList};

use super::Codegen;

impl Codegen<'_> {
    /// A vector variable that starts as one member of the identity of `combiner`.
    pub(super) fn partial(&mut self, combiner: Combiner, member: usize, scalar: Scalar) -> Value {
        let identity = combiner.identity(member, scalar);
        let identity = self.builder.values.intern(self.vector_type(scalar), identity);
        self.builder.variable_of(identity)
    }

    /// Returns one contribution to each reduction that the loop has a part in.
    pub(super) fn start_partials<'i>(&mut self, forall: &'i Inst) -> Vec<Contribution<'i>> {
        let mut reductions = Vec::new();
        forall.walk(&mut |inst| {
            if let Some(each) = inst.contribution()
                && !self.vector_state().partials.contains_key(&each.reducers[0])
            {
                for (member, (&reducer, &term)) in each.reducers.iter().zip(each.terms).enumerate()
                {
                    let partial = self.partial(each.combiner, member, self.old.values.scalar(term));
                    self.vector_state().partials.insert(reducer, partial);
                }
                reductions.push(each);
            }
        });
        reductions
    }

    pub(super) fn finish_partials(&mut self, reductions: &[Contribution]) {
        for &Contribution { combiner, reducers, .. } in reductions {
            let partials = self.partials(reducers);
            let lanes = self.get_all(&partials);
            let row = self.folded_to(1, combiner, lanes);
            let variables = self.operands(reducers, false);
            let old = self.get_all(&variables);
            let new = combiner.build(&mut self.builder, &old, &row);
            self.builder.set_all(&variables, &new);
        }
    }

    pub(super) fn contribute(&mut self, inst: &Inst) {
        let Contribution { reducers, terms, .. } = inst.contribution().expect("it reduces");
        let in_vectors = self.lanes.is_some();
        let variables =
            if in_vectors { self.partials(reducers) } else { self.operands(reducers, false) };
        let terms = self.operands(terms, in_vectors);
        self.update_all(&inst.op, &variables, &terms);
    }

    /// `variable = variable op value`, in the lanes that run if it is a vector.
    pub(super) fn update(&mut self, variable: Value, op: BinaryOp, mode: Mode, value: Value) {
        self.update_all(&Op::Reduce(op, mode), &[variable], &[value]);
    }

    fn update_all(&mut self, contribution: &Op, variables: &[Value], terms: &[Value]) {
        let old = self.get_all(variables);
        let mut new = self.builder.contributed(contribution, &old, terms);
        if let Type::Vector(..) = self.builder.values.ty(terms[0])
            && let Some(active) = self.active()
        {
            for (new, old) in new.iter_mut().zip(old) {
                *new = self.builder.select(active, *new, old);
            }
        }
        self.builder.set_all(variables, &new);
    }

    fn partials(&mut self, reducers: &[Value]) -> ValueList {
        reducers.iter().map(|reducer| self.vector_state().partials[reducer]).collect()
    }

    fn get_all(&mut self, variables: &[Value]) -> ValueList {
        variables.iter().map(|&variable| self.builder.get(variable)).collect()
    }

    /// Combines the lanes of a vector until this many are left, in an order that depends only on their number.
    pub(super) fn horizontal(&mut self, left: u32, op: BinaryOp, vector: Value) -> Value {
        self.folded_to(left, Combiner::Operator(op), [vector][..].into())[0]
    }

    fn folded_to(&mut self, left: u32, combiner: Combiner, mut tuple: ValueList) -> ValueList {
        while self.builder.values.ty(tuple[0]).lanes() > left {
            let [low, high]: [ValueList; 2] =
                [0, 1].map(|half| tuple.iter().map(|&vector| self.half(vector, half)).collect());
            tuple = combiner.build(&mut self.builder, &low, &high);
        }
        tuple
    }

    /// The first or the second half of a vector. Half of two lanes is a scalar.
    fn half(&mut self, vector: Value, half: u32) -> Value {
        let len = self.builder.values.ty(vector).lanes() / 2;
        if len == 1 {
            let lane = self.lane_number(half);
            return self.extract(vector, lane);
        }
        self.shuffle(&[vector], half * len..(half + 1) * len)
    }
}
