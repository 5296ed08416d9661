//! Builds a random program from a seed, in the form that the front end gives.
//!
//! Every program is free of races and has one right answer, whatever the order of its iterations:
//! on entering a parallel loop, each [`Place`] gets a [`Right`] that makes it so.
//!
//! To cover a new operation, add a row to the table in `expression` or in `statement`.

mod calls;
mod expressions;
mod loops;
mod memory;
mod statements;

use std::collections::HashMap;
use std::sync::Arc;

use fastrand::Rng;
use forall_ir::{BinaryOp, Builder, Function, Location, Mode, Scalar, Type, Value};

use crate::inputs::{self, Parameter};
pub use calls::Calls;
use calls::Log;

/// The function name of the instructions without which a program may have no defined end or result.
pub const ESSENTIAL: &str = "essential";

pub struct Program {
    pub function: Function,
    pub parameters: Vec<Parameter>,
    /// The most indices that the common range has.
    pub size: usize,
    /// The lines of checked reductions and accumulations.
    pub checked_updates: HashMap<u32, Overflow>,
    pub log: Arc<Log>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Overflow {
    /// An unsigned sum only grows.
    InEveryOrder,
    InSomeOrders,
}

/// A variable or an array.
#[derive(Clone)]
struct Place {
    /// A variable that holds a scalar or a handle, or else an array.
    root: Value,
    right: Right,
    /// The leading indices of every access, which keep the iterations of enclosing loops apart.
    own: Vec<Index>,
    /// Its floats are small integers, so their sums are exact.
    whole: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Right {
    Read,
    Write,
    /// A reduction or an accumulation, and nothing else.
    Update(BinaryOp, Mode),
}

#[derive(Clone, Copy)]
struct Index {
    value: Value,
    /// What it is expected to lie in. A wrong guess only makes the program panic.
    within: Span,
    /// How far it stays from both ends of that.
    margin: i128,
}

#[derive(Clone, Copy, PartialEq)]
enum Span {
    Unknown,
    /// The range that the first two parameters give, which most arrays cover on every axis.
    Common,
    Axis(Value, usize),
}

/// What a region can see, and how deep it lies.
#[derive(Clone, Default)]
struct Scope {
    values: Vec<Value>,
    indices: Vec<Index>,
    variables: Vec<Place>,
    arrays: Vec<Place>,
    /// A bound on how often the region runs.
    trips: usize,
    is_parallel: bool,
    /// A variable that every block assigns to.
    carried: Option<Value>,
    /// The value to write next.
    shown: Option<Value>,
}

struct Generator {
    rng: Rng,
    builder: Builder,
    scope: Scope,
    common: [Value; 2],
    size: usize,
    /// How often, in percent, an operation that may panic is left unprotected.
    risk: u32,
    checks_overflow: bool,
    /// A few types for each program, so that its values meet.
    palette: Vec<Scalar>,
    statements_left: usize,
    checked_updates: HashMap<u32, Overflow>,
    purpose: Purpose,
    calls: Calls,
    log: Arc<Log>,
}

/// Ways to make a `T` from an `A`, with their weights. One that does not apply gives `None`.
type Choices<'a, A, T> = &'a [(u32, fn(&mut Generator, A) -> Option<T>)];

/// What a program is made for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Values,
    /// The same, with nests of counted loops over small ranges, and mostly plain indices.
    Nests,
    /// Its floats are `f64`, most of its values are floats, and it never reads their bits.
    Derivatives,
}

#[derive(Clone, Copy)]
pub struct Recipe(pub Purpose, pub Calls);

impl From<Purpose> for Recipe {
    fn from(purpose: Purpose) -> Self {
        Self(purpose, Calls::Nowhere)
    }
}

pub fn generate(seed: u64, Recipe(purpose, calls): Recipe) -> Program {
    let mut rng = Rng::with_seed(seed);
    let mut builder = Builder::for_source(line(0));
    let common = [(); 2].map(|()| builder.param(Type::INDEX));
    let mut generator = Generator {
        builder,
        scope: Scope { trips: 1, ..Scope::default() },
        common,
        size: if purpose == Purpose::Nests { 7 } else { [9, 21, 45, 150][rng.usize(..4)] },
        risk: [0, 0, 3, 10, 30][rng.usize(..if purpose == Purpose::Nests { 3 } else { 5 })],
        checks_overflow: rng.bool(),
        palette: (0..rng.usize(1..=4)).map(|_| any_scalar(&mut rng)).collect(),
        statements_left: rng.usize(..if purpose == Purpose::Nests { 1 } else { 14 }),
        checked_updates: HashMap::new(),
        purpose,
        calls,
        log: Arc::default(),
        rng,
    };
    let parameters = generator.parameters();
    let results = generator.host_program();
    let Generator { builder, size, checked_updates, log, .. } = generator;
    Program { function: builder.finish(&results), parameters, size, checked_updates, log }
}

fn line(line: u32) -> Arc<Location> {
    Arc::new(Location { function: "random", file: "random", line, ..Location::default() })
}

fn any_scalar(rng: &mut Rng) -> Scalar {
    use Scalar::*;
    let usual = [Bool, I8, I16, I32, I32, I64, U8, U16, U32, U64, F32, F32, F64];
    let choices = if rng.u32(..25) == 0 { &[I128, U128][..] } else { &usual };
    choices[rng.usize(..choices.len())]
}

impl Generator {
    /// Those after the common range.
    fn parameters(&mut self) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for _ in 0..self.rng.usize(1..=3) {
            let scalar = self.scalar();
            let value = self.builder.param(scalar.into());
            self.scope.values.push(value);
            parameters.push(Parameter::Scalar(scalar));
        }
        let value = self.builder.param(Type::INDEX);
        self.scope.indices.push(Index { value, within: Span::Unknown, margin: 0 });
        parameters.push(Parameter::Index);

        for _ in 0..self.rng.usize(2..=3) {
            let (ty, whole) = (self.array_type(), self.has_whole_floats(30));
            // Twins can be swapped.
            for _ in 0..self.rng.usize(1..=2) {
                let handle = self.builder.param(ty.clone().into());
                let root = self.variable_with(handle);
                self.scope.arrays.push(Place::new(root, whole));
                parameters.push(Parameter::Array { ty: ty.clone(), whole });
            }
        }
        parameters
    }

    /// Returns everything that the host can see at the end.
    fn host_program(&mut self) -> Vec<Value> {
        for _ in 0..self.rng.usize(1..=3) {
            self.declare_variable();
        }
        while self.statements_left > 0 {
            self.statement();
        }
        if self.purpose == Purpose::Nests {
            self.dense_nest();
        } else {
            self.statements_left = self.rng.usize(2..10);
            self.parallel_loop();
        }
        let places = [&self.scope.variables[..], &self.scope.arrays].concat();
        let held: Vec<_> = places.iter().filter(|place| self.is_variable(place)).collect();
        held.iter().map(|place| self.builder.get(place.root)).collect()
    }

    /// The builder, at a line that nothing has yet.
    fn at_new_line(&mut self) -> &mut Builder {
        self.builder.loc = line(self.builder.loc.line + 1);
        &mut self.builder
    }

    fn essential(&mut self, build: impl FnOnce(&mut Self)) {
        let outer = self.builder.loc.clone();
        self.builder.loc = Arc::new(Location { function: ESSENTIAL, ..Location::clone(&outer) });
        build(self);
        self.builder.loc = outer;
    }

    fn scoped<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = build(self);
        self.scope = outer;
        result
    }

    fn variable_with(&mut self, value: Value) -> Value {
        let variable = self.builder.variable("v", self.builder.values.ty(value).clone());
        self.builder.set(variable, value);
        variable
    }

    fn is_variable(&self, place: &Place) -> bool {
        self.builder.values.ty(place.root).content().is_some()
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// Sums of other floats depend on their order, but derivatives are compared only roughly.
    fn has_whole_floats(&mut self, percent: u32) -> bool {
        self.purpose != Purpose::Derivatives && self.chance(percent)
    }

    fn takes_risk(&mut self) -> bool {
        self.chance(self.risk)
    }

    fn one_of<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// Favours the last items, which are the innermost.
    fn recent<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        let last = items.len().checked_sub(1)?;
        Some(items.swap_remove(self.rng.usize(..=last).max(self.rng.usize(..=last))))
    }

    fn choose<A: Copy, T>(&mut self, choices: Choices<A, T>, argument: A) -> T {
        let total: u32 = choices.iter().map(|choice| choice.0).sum();
        loop {
            let (drawn, mut passed) = (self.rng.u32(..total), 0);
            let chosen = choices.iter().find(|choice| {
                passed += choice.0;
                drawn < passed
            });
            if let Some(made) = chosen.and_then(|choice| choice.1(self, argument)) {
                return made;
            }
        }
    }

    fn scalar(&mut self) -> Scalar {
        if self.purpose == Purpose::Derivatives {
            return if self.chance(85) { Scalar::F64 } else { Scalar::I32 };
        }
        if self.chance(10) {
            return any_scalar(&mut self.rng);
        }
        self.palette[self.rng.usize(..self.palette.len())]
    }

    fn integer_type(&mut self) -> Scalar {
        Some(self.scalar()).filter(|scalar| scalar.is_integer()).unwrap_or(Scalar::U64)
    }

    fn constant(&mut self, scalar: Scalar) -> Value {
        self.builder.constant(match self.purpose {
            Purpose::Derivatives if scalar.is_float() => inputs::moderate(&mut self.rng),
            _ => inputs::constant(&mut self.rng, scalar),
        })
    }
}

impl Place {
    fn new(root: Value, whole: bool) -> Self {
        Self { root, right: Right::Write, own: Vec::new(), whole }
    }

    fn is_readable(&self) -> bool {
        !matches!(self.right, Right::Update(..))
    }
}
