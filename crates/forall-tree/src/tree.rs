//! The nodes of the tree.

use std::collections::BTreeMap;

use nanoserde::{DeBin, SerBin};

/// A position in the table of infos.
pub type InfoId = usize;
/// A position in [`Body::locals`].
pub type LocalId = usize;
/// Something that a jump can leave: a loop, one trip of a loop, or a labelled block.
pub type TargetId = usize;

/// The target of `return`.
pub const FUNCTION: TargetId = 0;

pub type Child = Box<Expr>;

#[derive(Clone, SerBin, DeBin)]
pub struct Body {
    pub name: String,
    pub line: u32,
    pub column: u32,
    pub fast_math: bool,
    /// Whether it is marked `unsafe(no_races)`.
    pub no_races: bool,
    pub is_associative: bool,
    /// Whether its types only stand for those of the values that it is called with.
    pub is_polymorphic: bool,
    /// Whether its first parameter is written as a `&mut`.
    pub updates_first: bool,
    pub tracks_caller: bool,
    /// How a method takes `self`, which is then the first of the parameters.
    pub receiver: Receiver,
    pub locals: Vec<String>,
    /// For each method that it calls, the types that have a private, unmarked one of that name nearby.
    pub private_methods: BTreeMap<String, Vec<String>>,
    pub params: Vec<Pattern>,
    /// For each parameter, whether its type is written as a shared reference.
    pub are_shared: Vec<bool>,
    pub value: Child,
}

#[derive(Clone, Copy, PartialEq, Eq, SerBin, DeBin)]
pub enum Receiver {
    Value,
    Shared,
    Mutable,
}

/// An operator's info is the kernel that overloads it, or else a way to run its `impl`, if it has one.
#[derive(Clone, SerBin, DeBin)]
pub enum Expr {
    /// The line and column of the operation inside.
    At(u32, u32, Child),
    Bool(bool),
    /// A number's digits, with its sign. The info is its type.
    Number(String, InfoId),
    Text(String),
    /// `format!`, with its format and the values that it shows.
    Format(InfoId, Vec<Expr>),
    Constant(InfoId),
    Local(LocalId),
    /// One of several locals of the same name. The info says which, as rustc knows the macros' hygiene.
    Namesake(InfoId),
    /// A local whose name an import may have taken. The info says whether it is still a local's.
    UnlessHidden(InfoId, Child),
    /// `cfg!(debug_assertions)`.
    IsDebugBuild,

    Negate(Child, InfoId),
    Not(Child, InfoId),
    Binary(Operator, Child, Child, InfoId),
    Compare(Comparison, Child, Child, InfoId),
    Cast(Child, InfoId),

    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    Repeat(Child, InfoId),
    /// `vec![element; len]`, with the info of the element's `Clone`.
    RepeatedVector(Child, Child, InfoId),
    /// `vec![a, b]`, with the info of its type.
    ListedVector(Vec<Expr>, InfoId),
    Range {
        start: Option<Child>,
        end: Option<Child>,
        inclusive: bool,
    },
    /// A call of a tuple struct or variant, or `None` without its `function`.
    Construct {
        function: Option<InfoId>,
        ty: InfoId,
        args: Vec<Expr>,
    },
    Struct {
        name: Name,
        ty: InfoId,
        fields: Vec<(String, Expr)>,
        rest: Option<Child>,
    },

    Field(Child, String),
    /// With the infos of `Index` and `IndexMut`, and the bracket's line and column, which Rust blames for a call.
    Index(Child, Child, [InfoId; 2], [u32; 2]),
    Deref(Child),
    Borrow {
        place: Child,
        mutable: bool,
    },

    Let(Pattern, Option<Child>),
    LetElse(Pattern, Child, Child),
    /// Makes a local stand for a place, without reading it. With true, it may be borrowed mutably.
    Alias(LocalId, Child, bool),
    Assign(Child, Child),
    /// `place op= value`. In generic code, `is_call` says whether Rust calls a method for it.
    Update {
        op: Operator,
        place: Child,
        value: Child,
        overload: InfoId,
        is_call: Option<InfoId>,
    },

    /// Statements, then the value.
    Block(Vec<Expr>, Child),
    Labelled(TargetId, Child),
    If(Child, Child, Child),
    /// `if let pattern = value { body }`.
    When(Pattern, Child, Child),
    While(Loop, Child),
    Loop(Loop),
    /// `leaves` says whether a jump can end the loop early.
    For {
        each: Loop,
        pattern: Pattern,
        items: Child,
        leaves: bool,
    },
    /// `forall(space)`. The info is the function that was called so.
    Forall(Child, InfoId),
    Jump(TargetId, Child),
    Try(Child),
    /// The end of a `match` without arms.
    Unreachable,

    Function(Callee),
    Closure(Closure),
    /// Of a function or a closure.
    Call(Child, Vec<Expr>),
    /// The first argument is the receiver.
    Method(String, Callee, Vec<Expr>),
    /// `f::diff(..).grad().run().unwrap()`, or the same with `jvp` or `hvp`: that name, `f`, and each argument with any shadow.
    Derivative(String, Child, Vec<(Expr, Option<Expr>)>),
    /// The body of a `#[kernel(host)]` function, with its parameters. The infos call it as a pure function, and as a plain one.
    Host([InfoId; 2], Vec<Expr>),
    /// The format string, and the info that renders it from the arguments.
    Panic(String, InfoId, Vec<Expr>),
    Print(String, InfoId, Vec<Expr>),
}

#[derive(Clone, Copy, SerBin, DeBin)]
pub struct Callee {
    pub info: InfoId,
    /// What a built-in of this name needs to know besides, such as its result's type.
    pub detail: Option<InfoId>,
}

#[derive(Clone, SerBin, DeBin)]
pub struct Closure {
    pub params: Vec<Pattern>,
    pub body: Child,
    /// The locals that a `move` closure copies.
    pub moved: Vec<LocalId>,
}

#[derive(Clone, SerBin, DeBin)]
pub struct Loop {
    pub whole: TargetId,
    pub trip: TargetId,
    pub body: Child,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, SerBin, DeBin)]
pub enum Pattern {
    Ignore,
    Bind {
        local: LocalId,
        mutable: bool,
    },
    /// `ref` or `ref mut`.
    BindRef {
        local: LocalId,
        mutable: bool,
    },
    /// `binding @ pattern`.
    Both(Box<[Pattern; 2]>),
    /// Alternatives that bind nothing.
    Either(Vec<Pattern>),
    Deref(Box<Pattern>),
    /// A tuple, an array or a slice: the patterns before a `..`, and those after it if there is one.
    Parts(Vec<Pattern>, Option<Vec<Pattern>>),
    /// `rest @ ..`, as the last of the patterns before the `..` of an array or a slice.
    Rest(Box<Pattern>),
    /// A struct or a variant by name, with a `Parts` or a `Fields`.
    Named(Name, Box<Pattern>),
    Fields(Vec<(String, Pattern)>),
    Equal(Bound),
    Range {
        start: Option<Bound>,
        end: Option<Bound>,
        inclusive: bool,
    },
}

/// The name of a struct or a variant, as it is written.
#[derive(Clone, SerBin, DeBin)]
pub struct Name {
    pub text: String,
    /// Which variant it is, where an import may have renamed that.
    pub variant: Option<InfoId>,
}

/// A value in a pattern.
#[derive(Clone, SerBin, DeBin)]
pub enum Bound {
    /// It has the type of what is matched.
    Number(String),
    Value(Child),
}

#[derive(Clone, Copy, SerBin, DeBin)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr,
}

impl Operator {
    pub fn trait_name(self) -> &'static str {
        ["Add", "Sub", "Mul", "Div", "Rem", "BitAnd", "BitOr", "BitXor", "Shl", "Shr"]
            [self as usize]
    }
}

impl Body {
    /// For messages.
    pub fn param_name(&self, number: usize) -> &str {
        match self.params.get(number) {
            Some(&Pattern::Bind { local, .. }) => &self.locals[local],
            _ => "an argument",
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        self.serialize_bin()
    }

    pub fn decode(bytes: &[u8]) -> Self {
        Self::deserialize_bin(bytes).expect("the macro has the same version")
    }
}

impl Expr {
    pub const UNIT: Self = Self::Tuple(Vec::new());

    pub fn is_place(&self) -> bool {
        match self {
            Self::At(_, _, inner) => inner.is_place(),
            Self::Local(_)
            | Self::Namesake(_)
            | Self::UnlessHidden(..)
            | Self::Field(..)
            | Self::Index(..)
            | Self::Deref(_) => true,
            _ => false,
        }
    }
}

impl Pattern {
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Both(both) => both.iter().collect(),
            Self::Either(each) => each.iter().collect(),
            Self::Deref(inner) | Self::Rest(inner) | Self::Named(_, inner) => vec![inner],
            Self::Parts(first, last) => first.iter().chain(last.iter().flatten()).collect(),
            Self::Fields(fields) => fields.iter().map(|field| &field.1).collect(),
            _ => Vec::new(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Both(both) => both.iter_mut().collect(),
            Self::Either(each) => each.iter_mut().collect(),
            Self::Deref(inner) | Self::Rest(inner) | Self::Named(_, inner) => vec![inner],
            Self::Parts(first, last) => first.iter_mut().chain(last.iter_mut().flatten()).collect(),
            Self::Fields(fields) => fields.iter_mut().map(|field| &mut field.1).collect(),
            _ => Vec::new(),
        }
    }

    pub fn borrows_mutably(&self) -> bool {
        matches!(self, Self::BindRef { mutable: true, .. })
            || self.children().into_iter().any(Self::borrows_mutably)
    }
}
