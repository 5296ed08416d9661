//! The state of lowering one IR function.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use forall_ir::{Builder, Fault, Loc, Location, Message, Scalar, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::associative::Combining;
use crate::calls::Outlined;
use crate::control::Target;
use crate::limits::{Depth, Usage};
use crate::loops::{OpenLoop, Position};
use crate::recursion::Recursion;
use crate::val::{Cell, Memory, Place, Val};
use crate::{Definition, Direction, Info, Library, Ty};
use forall_tree::{InfoId, TargetId};

/// Why an expression has no value.
pub enum Stop {
    /// It always jumps or panics.
    Diverged,
    Refused(Box<Fault>),
}

impl Stop {
    /// For a refusal inside another IR function.
    pub fn called_from(mut self, call: &Loc) -> Self {
        if let Self::Refused(fault) = &mut self {
            fault.location = fault.location.as_ref().map(|location| location.called_from(call));
        }
        self
    }
}

pub type Lowered<T = Val> = Result<T, Stop>;

/// Turns divergence into `None`.
pub fn reached<T>(lowered: Lowered<T>) -> Lowered<Option<T>> {
    match lowered {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Diverged) => Ok(None),
        Err(refusal) => Err(refusal),
    }
}

/// What all the functions of one kernel share.
pub struct Session<'l> {
    pub library: &'l Library,
    /// The derivatives that will look into the code that is being lowered.
    pub directions: &'static [Direction],
    /// How many times the result will be differentiated, the breaking of ties aside.
    pub order: usize,
    /// The kernels being lowered, outermost first.
    pub active: Vec<TypeId>,
    /// `None` if a kernel's result cannot leave an IR function.
    pub outlined: FxHashMap<Instance, Option<Rc<Outlined>>>,
    pub usage: Usage,
    pub lessons: Lessons,
}

/// What shows only when it is too late for the code that has been built, so that lowering starts again.
#[derive(Clone, Default, PartialEq)]
pub struct Lessons {
    /// The kernels that may call themselves, perhaps through others.
    pub recursive: FxHashSet<TypeId>,
    /// The parallel loops that must run in order.
    pub serial_loops: FxHashSet<Position>,
    /// The declarations of the vectors that must be `is_anchored`.
    pub anchored_vectors: FxHashSet<Position>,
    /// The inner derivatives whose tape an outer one would have to follow.
    pub untaped_derivatives: FxHashSet<Position>,
    /// Whether a parallel loop calls a function that is marked `associative`.
    pub has_operators: bool,
    /// Those of the calls that update a total, and the loops around them.
    pub updates: FxHashSet<Loc>,
    pub loops_with_updates: FxHashSet<Position>,
}

/// A kernel, whether it has `fast_math`, and the `directions` and the `order` that it is lowered for.
type Instance = (TypeId, bool, &'static [Direction], usize);

/// One call of a kernel function.
pub struct Activation {
    pub definition: Rc<Definition>,
    pub fast_math: bool,
    /// In a polymorphic kernel, the type that `f64` and `i64` stand for.
    pub number: Option<Scalar>,
    /// `None` for the IR function's own body. A closure has that of the function that made it.
    pub call: Option<Loc>,
    pub locals: Vec<Option<Place>>,
    pub targets: FxHashMap<TargetId, Target>,
    /// The targets that may have been jumped to, and have not been reached yet.
    pub jumps: BTreeSet<TargetId>,
}

pub struct Lowerer<'s, 'l> {
    pub session: &'s mut Session<'l>,
    pub builder: Builder,
    pub activation: Activation,
    /// The conditions of the open regions that skip code after a jump.
    pub guards: Vec<Value>,
    /// Those that are open, outermost first.
    pub loops: Vec<OpenLoop>,
    pub recursions: Vec<Recursion>,
    pub combining: Combining,
    /// The `&mut` arguments that the running parallel loop changes.
    pub unpublished: Vec<Cell>,
    /// Arrays of scalars that have been put in memory to be indexed.
    pub spills: FxHashMap<(Ty, Vec<Value>), Memory>,
    pub deepest: Depth,
    /// Whether some of its code is as it is because no parallel loop is around it, and so cannot be shared.
    pub needs_its_caller: bool,
    /// What the source calls the array behind a handle, or behind those in a variable.
    pub array_names: FxHashMap<Value, &'static str>,
    /// The handles of the vectors that iterations have made, and the variables that hold those, each with the latest
    /// allocation that it may stem from.
    pub own_vectors: FxHashMap<Value, Value>,
}

impl Activation {
    pub fn new(definition: Rc<Definition>, fast_math: bool, call: Option<Loc>) -> Self {
        let body = definition.body;
        let locals = vec![None; body.locals.len()];
        let fast_math = fast_math || body.fast_math;
        Self {
            definition,
            fast_math,
            number: None,
            call,
            locals,
            targets: FxHashMap::default(),
            jumps: BTreeSet::new(),
        }
    }

    /// The same locals, for a closure, whose jumps are its own.
    pub fn restarted(&self) -> Self {
        Self {
            locals: self.locals.clone(),
            number: self.number,
            ..Self::new(self.definition.clone(), self.fast_math, self.call.clone())
        }
    }

    pub fn location(&self, line: u32, column: u32) -> Loc {
        let body = self.definition.body;
        match &self.call {
            Some(call) if body.tracks_caller => call.clone(),
            call => Arc::new(Location {
                function: &body.name,
                file: self.definition.file,
                line,
                column,
                array: "",
                caller: call.clone(),
            }),
        }
    }

    pub fn declaration(&self) -> Loc {
        self.location(self.definition.body.line, self.definition.body.column)
    }
}

impl<'s, 'l> Lowerer<'s, 'l> {
    pub fn new(session: &'s mut Session<'l>, activation: Activation) -> Self {
        Self {
            session,
            builder: Builder::for_source(activation.declaration()),
            activation,
            guards: Vec::new(),
            loops: Vec::new(),
            recursions: Vec::new(),
            combining: Combining::default(),
            unpublished: Vec::new(),
            spills: FxHashMap::default(),
            deepest: Depth::default(),
            needs_its_caller: false,
            array_names: FxHashMap::default(),
            own_vectors: FxHashMap::default(),
        }
    }

    pub fn refusal(&self, message: impl Into<String>) -> Stop {
        Stop::Refused(Box::new(Fault::unsupported(message, &self.builder.loc)))
    }

    pub fn refuse<T>(&self, message: impl Into<String>) -> Lowered<T> {
        Err(self.refusal(message))
    }

    pub fn info(&self, id: InfoId) -> &Info {
        &self.activation.definition.infos[id]
    }

    pub fn scalar_type(&self, info: &Info) -> Lowered<Scalar> {
        match info {
            Info::Type(Ty::Scalar(scalar), _) => Ok(self.meant_scalar(*scalar)),
            Info::Type(_, name) => self.refuse(format!("a kernel cannot convert to `{name}`")),
            _ => self.refuse("a kernel cannot convert to this type"),
        }
    }

    pub fn position(&self) -> Position {
        (self.builder.loc.file, self.builder.loc.line, self.builder.loc.column)
    }

    /// It ticks with every new IR value.
    pub fn clock(&mut self) -> usize {
        self.builder.values.fresh(forall_ir::Type::BOOL).index()
    }

    pub fn scalar_of(&self, value: Value) -> Scalar {
        self.builder.values.scalar(value)
    }

    pub fn check(&mut self, condition: Value, message: &'static str) {
        self.builder.check(condition, Message::fixed(message), &[]);
    }
}
