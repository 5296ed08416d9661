//! A kernel's body, as `#[kernel]` records it in a constant.
//!
//! The macro has resolved locals and labels, and spelled out assertions, `&&`, `||` and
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
    pub locals: &'static [&'static str],
    pub params: &'static [Pattern],
    pub value: Child,
}

pub enum Expr {
    /// The line and column of the operation inside.
    At(u32, u32, Child),
    Bool(bool),
    /// A number's digits, with its sign. The info is its type.
    Number(&'static str, InfoId),
    Constant(InfoId),
    Local(LocalId),

    Negate(Child),
    Not(Child),
    Binary(BinaryOp, Child, Child),
    Compare(Comparison, Child, Child),
    Cast(Child, InfoId),

    Tuple(&'static [Expr]),
    List(&'static [Expr]),
    Repeat(Child, InfoId),
    Range {
        start: Child,
        end: Child,
        inclusive: bool,
    },

    Field(Child, &'static str),
    Index(Child, Child),
    Deref(Child),
    Borrow {
        place: Child,
        mutable: bool,
    },

    Let(Pattern, Option<Child>),
    Assign(Child, Child),
    /// `place op= value`. In generic code, the info says whether it is a method call.
    Update(BinaryOp, Child, Child, Option<InfoId>),

    /// Statements, then the value.
    Block(&'static [Expr], Child),
    Labelled(TargetId, Child),
    If(Child, Child, Child),
    While(Loop, Child),
    Loop(Loop),
    /// `leaves` says whether a jump can end the loop early.
    For {
        each: Loop,
        pattern: Pattern,
        range: Child,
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

    Call(InfoId, &'static [Expr]),
    /// The first argument is the receiver. The info is the result's type, for methods that need it.
    Method(&'static str, &'static [Expr], Option<InfoId>),
    /// The format string, and the info that renders it from the arguments.
    Panic(&'static str, InfoId, &'static [Expr]),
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
    Deref(&'static Pattern),
    /// A tuple or an array: the patterns before a `..`, and those after it.
    Parts(&'static [Pattern], &'static [Pattern]),
}
