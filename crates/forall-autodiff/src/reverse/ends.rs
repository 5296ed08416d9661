//! The prologues and epilogues of the two sweeps: their interface with the caller.
//!
//! This assembles the derivative function from its sweeps, checks the domains of the caller's
//! shadows, seeds the cotangents of the outputs, and delivers the gradients.

use forall_ir::{Access, Constant, Function, Mode, Rewriter, Value, Wrt};

use super::Sweeps;
use super::facts::Facts;
use super::frames::Reverser;
use super::plan::{Key, Plan};
use super::sweep::ForwardSweep;
use crate::arguments::{require_shadow_domain, set_scalar_shadow, shadow};
use crate::arrays::{add_into, clear, copy_into, domain, require_domain, zeros_for};
use crate::partials::Primals;
use crate::structure::TOP;

pub fn build(facts: &Facts, plan: Plan) -> Function {
    let mut rewriter = Rewriter::start(facts.function);
    let mut results = Vec::new();
    let mut kept = Vec::new();
    if facts.sweeps != Sweeps::Reverse {
        let mut sweep = ForwardSweep::new(facts, &plan, false);
        start_forward(facts, &mut sweep, &mut rewriter);
        results = rewriter.contents(&facts.function.body, &mut sweep)
            [..facts.problem.results().len()]
            .to_vec();
        rewriter.builder.loc = facts.function.loc.clone();
        if facts.sweeps == Sweeps::Record {
            sweep.push(&mut rewriter, TOP);
            return rewriter.builder.finish(&results);
        }
        kept = sweep.kept(&mut rewriter, TOP);
    }
    let mut reverser = Reverser::new(facts, rewriter, plan, false);
    results.extend(reverser.reverse_function(kept));
    reverser.rewriter.builder.finish(&results)
}

fn start_forward(facts: &Facts, sweep: &mut ForwardSweep, rewriter: &mut Rewriter) {
    for wrt in facts.array_wrt() {
        let old = facts.problem.param(wrt);
        let builder = &mut rewriter.builder;
        let wanted = domain(builder, builder.params()[wrt.param]);
        require_shadow_domain(builder, wrt, &wanted, "has");
        sweep.shadows.made.extend(facts.is_direct(wrt).then(|| (old, shadow(builder, wrt))));
    }
    for &param in &facts.function.body.params {
        if facts.shadowed_early.has(param) && !sweep.shadows.made.contains_key(&param) {
            let array = rewriter.value(param);
            sweep.shadows.made.insert(param, zeros_for(&mut rewriter.builder, array));
        }
    }
}

impl<'f> Facts<'f> {
    fn array_wrt(&self) -> impl Iterator<Item = &'f Wrt> {
        self.problem.wrt.iter().filter(|wrt| self.is_array(self.problem.param(wrt)))
    }

    /// Whether the reverse sweep accumulates directly into the caller's shadow of an array, instead
    /// of into a temporary one.
    fn is_direct(&self, wrt: &Wrt) -> bool {
        let is_in_place = wrt.access != Access::Owned && !self.is_published(wrt.param);
        is_in_place
            && self.sweeps != Sweeps::Returning
            && !(self.is_split() && self.shadowed_early.has(self.problem.param(wrt)))
    }
}

impl Reverser<'_, '_> {
    /// Emits the whole reverse sweep. `kept` are the top-level values that the forward sweep keeps,
    /// if that is in the same function. Otherwise they are popped from the tape.
    pub fn reverse_function(&mut self, mut kept: Vec<Value>) -> Vec<Value> {
        let facts = self.facts;
        let problem = self.facts.problem;
        let seed = |&result: &Value| {
            let ty = facts.function.values.ty(result);
            let builder = self.builder();
            if facts.is_split() || facts.sweeps == Sweeps::Seeded {
                builder.param(ty.clone())
            } else {
                builder.constant(Constant::of(facts.function.values.scalar(result), 1))
            }
        };
        let seeds: Vec<Value> = problem.results().iter().map(seed).collect();
        self.enter(TOP);
        if facts.is_split() {
            kept = self.fetch();
        }
        for wrt in facts.array_wrt().filter(|wrt| facts.is_direct(wrt)) {
            let shadow = shadow(self.builder(), wrt);
            self.frame().values.insert(Key::Shadow(problem.param(wrt)), shadow);
        }
        self.provide(kept, None);
        self.check_domains(&seeds);
        for (&result, seed) in problem.results().iter().zip(seeds) {
            self.seed(result, seed);
        }
        for (wrt, last) in
            problem.finals().filter(|&(wrt, last)| !facts.is_array(last) || !facts.is_direct(wrt))
        {
            let seed = shadow(self.builder(), wrt);
            self.seed(last, seed);
        }
        self.reverse_body(&facts.function.body);
        self.builder().loc = facts.function.loc.clone();
        let gradients = problem.wrt.iter().filter_map(|wrt| self.deliver(wrt)).collect();
        self.leave();
        gradients
    }

    /// Checks the domains of shadows, seeds and arguments. This comes before any shadow is written,
    /// so that an error leaves them unchanged.
    fn check_domains(&mut self, seeds: &[Value]) {
        let facts = self.facts;
        let problem = self.facts.problem;
        let recorded = |this: &mut Self, array: Value| match facts.function.values.constant(array) {
            Some(_) => vec![this.builder().index(0); facts.domain_keys(array).len()],
            None => this.get_all(facts.domain_keys(array)),
        };
        if facts.is_split() {
            for wrt in facts.array_wrt() {
                let wanted = recorded(self, problem.param(wrt));
                require_shadow_domain(self.builder(), wrt, &wanted, "was recorded with");
            }
            for (number, &param) in facts.function.body.params.iter().enumerate() {
                if facts.is_array(param) && !facts.is_published(number) {
                    let wanted = recorded(self, param);
                    let builder = self.builder();
                    require_domain(
                        builder,
                        builder.params()[number],
                        &wanted,
                        format!("`{}`", facts.names[number]),
                        "the tape was recorded with".to_owned(),
                    );
                }
            }
            for (&result, &seed) in
                problem.results().iter().zip(seeds).filter(|each| facts.is_array(*each.0))
            {
                let wanted = recorded(self, result);
                require_domain(
                    self.builder(),
                    seed,
                    &wanted,
                    "the seed".to_owned(),
                    "the result has".to_owned(),
                );
            }
        }
        for (wrt, last) in problem.finals().filter(|each| facts.is_array(each.1)) {
            let wanted = recorded(self, last);
            require_shadow_domain(self.builder(), wrt, &wanted, "ends with");
        }
    }

    fn seed(&mut self, output: Value, seed: Value) {
        if !self.facts.is_array(output) {
            self.add_cotangent(output, Mode::Plain, seed);
        } else if self.facts.active.has(output) {
            let shadow = self.get(Key::Shadow(output));
            add_into(self.builder(), shadow, seed);
        }
    }

    /// Writes a gradient to the caller's shadow. With `Sweeps::Returning`, returns it instead.
    fn deliver(&mut self, wrt: &Wrt) -> Option<Value> {
        let facts = self.facts;
        let param = self.facts.problem.param(wrt);
        let is_array = facts.is_array(param);
        let is_active = facts.active.has(param);
        let replaces = wrt.access == Access::Mutable;
        if is_array && facts.is_direct(wrt) {
            return None;
        }
        let gradient = match is_array {
            true => is_active.then(|| self.get(Key::Shadow(param))),
            false => self.cotangent(param),
        };
        let builder = self.builder();
        let given = shadow(builder, wrt);
        if facts.sweeps == Sweeps::Returning {
            return Some(gradient.unwrap_or_else(|| {
                if is_array { zeros_for(builder, given) } else { builder.number_like(given, 0) }
            }));
        }
        match (is_array, gradient) {
            (true, Some(gradient)) if replaces => copy_into(builder, given, gradient),
            (true, Some(gradient)) => add_into(builder, given, gradient),
            (true, None) if replaces => clear(builder, given, true),
            (true, None) => {}
            (false, _) => {
                let start = if replaces { builder.number_like(given, 0) } else { given };
                let total = gradient.map_or(start, |gradient| builder.add(start, gradient));
                set_scalar_shadow(builder, wrt, total);
            }
        }
        None
    }
}
