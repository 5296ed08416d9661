//! A kernel's body, as `#[kernel]` records it in a constant.
//!
//! The macro has resolved locals and labels, and spelled out assertions, `match`, `&&`, `||` and
//! destructuring assignment. What only rustc knows is in a table of [`Info`](crate::Info).

pub use forall_ir::BinaryOp;

/// A position in the table of infos.
pub type InfoId = usize;
/// A position in [`Body::locals`].
pub type LocalId = usize;
/// Something that a jump can leave: a loop, one trip of a loop, or a labelled block.
pub type TargetId = usize;

/// The target of `return`.
pub const FUNCTION: TargetId = 0;

pub type Child = &'static Expr;

pub struct Body {
    pub name: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub column: u32,
    pub fast_math: bool,
    pub checks_overflow: bool,
    pub tracks_caller: bool,
    /// How a method takes `self`, which is then the first of the parameters.
    pub receiver: Receiver,
    pub locals: &'static [&'static str],
    pub params: &'static [Pattern],
    pub value: Child,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Receiver {
    Value,
    Shared,
    Mutable,
}

/// An operator's info is the kernel that overloads it, if one does.
pub enum Expr {
    /// The line and column of the operation inside.
    At(u32, u32, Child),
    Bool(bool),
    /// A number's digits, with its sign. The info is its type.
    Number(&'static str, InfoId),
    Text(&'static str),
    Constant(InfoId),
    Local(LocalId),

    Negate(Child, InfoId),
    Not(Child, InfoId),
    Binary(BinaryOp, Child, Child, InfoId),
    Compare(Comparison, Child, Child, InfoId),
    Cast(Child, InfoId),

    Tuple(&'static [Expr]),
    List(&'static [Expr]),
    Repeat(Child, InfoId),
    /// `vec![element; len]`.
    Scratch(Child, Child, InfoId),
    Range {
        start: Option<Child>,
        end: Option<Child>,
        inclusive: bool,
    },
    /// A call of a tuple struct or variant, or `None` without its `function`.
    Construct {
        function: Option<InfoId>,
        ty: InfoId,
        args: &'static [Expr],
    },
    Struct {
        name: &'static str,
        ty: InfoId,
        fields: &'static [(&'static str, Expr)],
        rest: Option<Child>,
    },

    Field(Child, &'static str),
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
        op: BinaryOp,
        place: Child,
        value: Child,
        overload: InfoId,
        is_call: Option<InfoId>,
    },

    /// Statements, then the value.
    Block(&'static [Expr], Child),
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
    /// The info is the function that was called `forall`.
    Forall {
        each: Loop,
        pattern: Pattern,
        space: Child,
        callee: InfoId,
    },
    Jump(TargetId, Child),
    Try(Child),
    /// The end of a `match` without arms.
    Unreachable,

    Function(Callee),
    Closure(&'static Closure),
    /// Of a function or a closure.
    Call(Child, &'static [Expr]),
    /// The first argument is the receiver.
    Method(&'static str, Callee, &'static [Expr]),
    /// The body of a `#[kernel(host)]` function, with its parameters.
    Host(InfoId, &'static [Expr]),
    /// The format string, and the info that renders it from the arguments.
    Panic(&'static str, InfoId, &'static [Expr]),
    Print(&'static str, InfoId, &'static [Expr]),
}

#[derive(Clone, Copy)]
pub struct Callee {
    pub info: InfoId,
    /// What a built-in of this name needs to know besides, such as its result's type.
    pub detail: Option<InfoId>,
}

pub struct Closure {
    pub params: &'static [Pattern],
    pub body: Child,
    /// The locals that a `move` closure copies.
    pub moved: &'static [LocalId],
}

pub struct Loop {
    pub whole: TargetId,
    pub trip: TargetId,
    pub body: Child,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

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
    Both(&'static [Pattern; 2]),
    /// Alternatives that bind nothing.
    Either(&'static [Pattern]),
    Deref(&'static Pattern),
    /// A tuple, an array or a slice: the patterns before a `..`, and those after it if there is one.
    Parts(&'static [Pattern], Option<&'static [Pattern]>),
    /// A struct or a variant by name, with a `Parts` or a `Fields`.
    Named(&'static str, &'static Pattern),
    Fields(&'static [(&'static str, Pattern)]),
    Equal(Bound),
    Range {
        start: Option<Bound>,
        end: Option<Bound>,
        inclusive: bool,
    },
}

/// A value in a pattern.
#[derive(Clone, Copy)]
pub enum Bound {
    /// It has the type of what is matched.
    Number(&'static str),
    Value(Child),
}
