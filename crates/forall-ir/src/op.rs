//! The operations, and what each means.

use std::sync::Arc;

use crate::{
    Combiner, Constant, DerivativeOp, Function, GpuOp, HalfOp, HostFunction, MathOp, Message,
    PlainFunction, Scalar, Service, Shared, Table, WordAccess,
};

/// Each variant is described as `(arguments) -> results`.
///
/// Arithmetic has Rust's semantics and applies lane by lane to vectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Unary(UnaryOp),
    /// Both arguments have one type. Shifts take their amount modulo the width. Integer `Div` and
    /// `Rem` need earlier checks against a zero divisor and against `MIN / -1`.
    Binary(BinaryOp, Mode),
    Compare(CompareOp),
    /// `(a, b) -> bool`: whether an integer `Add`, `Sub` or `Mul` would overflow.
    Overflows(BinaryOp),
    /// `(a, b, c) -> a * b + c`, rounded once.
    MulAdd,
    /// On floats of one type. `passes::expand_math` replaces it with a library's code.
    Math(MathOp),
    /// `(condition, if true, if false)`.
    Select,
    /// Rust's `as`, to the result's type.
    Cast,
    /// The same bits, as the result's type.
    Bitcast,
    /// Converts between an `f32` and the bits of a 16-bit float. `passes::expand_halves` spells it out.
    Half(HalfOp),
    /// `(index, len, start, offset: i64) -> u64`: `index + offset - start` over the integers, modulo `len`.
    /// An earlier check has made sure that `len` is not 0. `passes::expand_wraps` spells it out.
    Wrap,

    /// `(array) -> u64`: the first index of an axis of the domain.
    Start(usize),
    /// `(array) -> u64`: the length of an axis of the domain.
    Extent(usize),
    /// `(starts.., extents..) -> array` of zeros. Outside parallel loops only. Nothing frees it:
    /// a device reclaims the arrays that no live value refers to. A plan may add `(firsts.., lens..)`,
    /// a box of positions that are written before they are read, and so need no zeros.
    Allocate,
    /// `(array) -> array`: a copy. Outside parallel loops only.
    Duplicate,
    /// `() -> array` of rank 0, which lives until its region ends. It is written before it is read.
    Local(Arc<str>),
    /// `() -> array` of rank 0, never written.
    Table(Shared<Table>),
    /// `(len) -> array` of rank 1, written before it is read. `prepare` leaves it only inside
    /// parallel loops, with a length from outside them, and never carried to a loop's next trip.
    /// Its type says whether it has a `Growth`.
    Scratch,
    /// `(array)`: a vector that this `Scratch` holds may need more room. `prepare` puts that into the array's type.
    Reserve,
    /// `(array) -> array` of rank 1, with the same elements. It stays where it is, so that a loop
    /// never captures two handles of one array.
    Flatten,
    /// `(array, indices..) -> scalar` of one field. Indices count from 0, whatever the domain's
    /// start, and earlier checks have put them in bounds.
    Load(usize),
    /// `(array, indices.., value)`.
    Store(usize),
    /// `(array, indices.., value)`: `element = element op value`, where iterations may share the element.
    Accumulate(Accumulation),
    /// `(array, indices.., operands..) -> old value` of one field, in one step.
    Atomic(usize, Atomic),

    /// `() -> variable`, at first zero. The front end keeps all mutable state in these, and
    /// `passes::simplify` turns them into SSA values.
    Variable(Arc<str>),
    /// `(variable) -> value`.
    Get,
    /// `(variable, value)`.
    Set,
    /// `(reducer, value)`: `reducer = reducer op value`, in any order and grouping.
    Reduce(BinaryOp, Mode),
    /// `(reducers.., terms..)`: the same for a tuple, by `Combiner::Least`.
    ReduceLeast {
        keys: usize,
    },
    /// `(reducers.., terms..)`: the same for a float and its exponent, by `Combiner::Scaled`.
    ReduceScaled,
    /// `(a.., b..) -> a..` or `b..`, by `Combiner::Least`. A tie gives `a`. `prepare` turns it into
    /// a `ReduceLeast`, or else into comparisons.
    Least {
        keys: usize,
    },

    /// `(condition, message arguments..)`: panics unless the condition holds.
    Check(Shared<Message>),
    Call(Shared<Function>),
    /// `(scalars.., checks pass) -> scalars..`: runs the user's code, outside parallel loops only. That
    /// may never end on input that a check would have kept from it, so it is skipped if one fails.
    Host(Shared<HostFunction>),
    /// Runs code of forall's own on scalars. Outside parallel loops only.
    Service(Service),
    /// A call of a pure host function, anywhere. `prepare` folds it, or turns it into a `Host` that
    /// runs only if the call is reached.
    Foreign(Shared<HostFunction>),
    /// `(borrowed.., scalars..) -> scalars..`: runs Rust code that may have effects, anywhere. It
    /// runs just once each time it is reached, so no pass may fold, share, move, repeat or drop it.
    Plain(Shared<PlainFunction>),
    /// `(values..) -> bool`: whether they all fold to constants. `prepare` decides it.
    IsConstant,
    /// `(message arguments..)`: adds text to the call's output.
    Print(Shared<Message>),
    /// `(value)`: the caller's `&mut` argument behind this parameter now holds `value`, even if
    /// the kernel fails later. Outside parallel loops only.
    Publish(usize),
    /// `(values..)`: puts a record on the call's tape, which is a stack. Outside parallel loops only.
    Push(Shared<TapeSite>),
    /// `() -> values..` of the record on top, which was pushed by the same site.
    Pop(Shared<TapeSite>),
    /// `(keys.., values..)`: leaves scalars with the call's tape, anywhere, under keys of type `u64`.
    Note(NoteSite),
    /// `(keys..) -> values..` that the same site has noted under these keys. They stay there.
    Recall(NoteSite),
    /// `(indices..)`: for the rest of its region, a panic's iteration has these too. It stands in a
    /// parallel loop that has been made serial.
    Iteration,
    Derivative(DerivativeOp),

    /// `(condition) -> yields` of the first region if it holds, else of the second.
    If,
    /// `(condition) -> condition`, just ahead of an `If` whose arms are two versions of one loop. The
    /// second is always right. The first is better, and right if the condition holds.
    Version,
    /// `(start, end, initial..) -> final..`. The region maps `(index, carried..)` to `carried..`.
    For {
        inclusive: bool,
    },
    /// `(initial..) -> final..`. The first region maps `carried..` to `(go on, carried..)`. If it
    /// goes on, the second maps those to the next `carried..`; if not, they are the results.
    While,
    /// `(starts.., ends.., initial..) -> final..`, with one initial and final value per reducer.
    /// The region takes `(indices.., reducers..)`. Its iterations may run in any order.
    Forall(Forall),
    /// An outlined parallel loop, made by a device's plan:
    /// `(work, workers, starts.., ends.., initial.., captured..) -> final..`.
    Launch(Shared<Launch>),

    Machine(MachineOp),
    Gpu(GpuOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Wraps on integers.
    Neg,
    Not,
    /// These five take integers, and give the same type.
    CountOnes,
    LeadingZeros,
    TrailingZeros,
    SwapBytes,
    ReverseBits,
    /// The rest take floats.
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// Halves go away from zero.
    Round,
    RoundTiesEven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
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
    /// A NaN loses to a number, in `Max` too.
    Min,
    Max,
}

impl BinaryOp {
    /// The operator that joins partial results of a reduction by this one, if it can reduce.
    pub fn combiner(self) -> Option<Self> {
        match self {
            Self::Sub => Some(Self::Add),
            Self::Div | Self::Rem | Self::Shl | Self::Shr => None,
            _ => Some(self),
        }
    }

    pub fn is_commutative(self) -> bool {
        self.combiner() == Some(self)
    }

    /// The `e` for which `x op e` is `x`, for every `x`.
    pub fn identity(self, scalar: Scalar) -> Option<Constant> {
        Some(match (self, scalar.is_float()) {
            (Self::Rem, _) => return None,
            (Self::Add, true) => Constant::float(scalar, -0.0),
            (Self::Min | Self::Max, true) => Constant::float(scalar, f64::NAN),
            (Self::Min, false) => scalar.max(),
            (Self::Max, false) => scalar.min(),
            (Self::Mul | Self::Div, _) => Constant::of(scalar, 1),
            (Self::And, _) => Constant::of(scalar, -1),
            _ => Constant::of(scalar, 0),
        })
    }

    /// What Rust says when the checked operation fails.
    pub fn overflow_message(self) -> &'static str {
        match self {
            Self::Add => "attempt to add with overflow",
            Self::Sub => "attempt to subtract with overflow",
            Self::Mul => "attempt to multiply with overflow",
            Self::Div => "attempt to divide with overflow",
            Self::Rem => "attempt to calculate the remainder with overflow",
            Self::Shl => "attempt to shift left with overflow",
            Self::Shr => "attempt to shift right with overflow",
            _ => unreachable!("{self:?} cannot overflow"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Integers wrap, and floats round as IEEE 754 says.
    Plain,
    /// An integer `Add`, `Sub` or `Mul` that panics on overflow.
    Checked,
    /// A float operation under `fast_math`.
    Fast,
}

/// Only `Ne` holds for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Accumulation {
    pub field: usize,
    pub op: BinaryOp,
    pub mode: Mode,
    /// Cleared by a plan that has made sure that no other thread touches the element.
    pub atomic: bool,
    /// The term may go to any of this many neighbouring scalars. A plan that adds them all up later
    /// gives each lane of a vector its own.
    pub slots: u32,
}

impl Accumulation {
    /// As any iteration may make it.
    pub fn new(field: usize, op: BinaryOp, mode: Mode) -> Self {
        Self { field, op, mode, atomic: true, slots: 1 }
    }

    /// Such a sum has too few digits for the terms that one loop can give it.
    pub fn is_f32_sum(self, scalar: Scalar) -> bool {
        scalar == Scalar::F32 && self.op.combiner() == Some(BinaryOp::Add)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    /// `(value)`: `element = element op value`, wrapping. A GPU's plan may `And` the bits of a float.
    Fetch(BinaryOp),
    /// `(expected, new)`: writes `new` if the element has the bits of `expected`.
    CompareExchange,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Forall {
    pub rank: usize,
    /// The combiner of each reduction. One of a tuple takes several neighbouring reducers.
    pub reductions: Vec<Combiner>,
    /// Whether a panic only abandons the loop, and makes its last result true. Only the CPU's plan
    /// makes such loops.
    pub is_speculative: bool,
    /// A loop that the compiler made. Its indices are no part of a panic's iteration.
    pub internal: bool,
    /// Whether the user has promised, by `unsafe(no_races)`, that it has none.
    pub is_trusted: bool,
    /// Whether handles that it captures and only accumulates through may be of one array.
    pub shares_arrays: bool,
    /// How many iterations of the last axis a plan runs as one vector, in the bulk and in the
    /// remainder. Both are 1 for scalar code.
    pub lanes: [u32; 2],
    /// What a plan has done to the loop, for its user to read.
    pub remarks: Vec<&'static str>,
}

impl Forall {
    pub fn new(rank: usize) -> Self {
        Self {
            rank,
            reductions: Vec::new(),
            is_speculative: false,
            internal: false,
            is_trusted: false,
            shares_arrays: false,
            lanes: [1, 1],
            remarks: Vec::new(),
        }
    }

    pub fn with_remark(&self, remark: &'static str) -> Self {
        Self { remarks: [&self.remarks[..], &[remark]].concat(), ..self.clone() }
    }

    pub fn internal(rank: usize) -> Self {
        Self { internal: true, ..Self::new(rank) }
    }
}

/// The domain is cut into boxes, by its size and the estimated `work` alone. Up to `workers`
/// threads run `task` on them, and its results are combined in the order of the boxes.
#[derive(Debug)]
pub struct Launch {
    /// `(worker, starts.., ends.., captured..) -> partial results..`
    pub task: Function,
    pub shape: Forall,
}

/// Operations on vectors and raw memory, which exist only on the way to a code generator.
/// A memory operation may take a mask as a last argument, and then skips the other lanes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MachineOp {
    /// `(scalar) -> vector`.
    Splat,
    /// `() -> vector` of the lane numbers.
    Iota,
    /// `(vector, lane: u32) -> scalar`.
    Extract,
    /// `(vectors..) -> vector` of these lanes of one vector, or of two alike, end to end.
    Shuffle(Arc<[u32]>),
    /// `(scalars..) -> vector`.
    Pack,
    /// `(mask) -> bool`.
    Any,
    /// `(mask) -> bool`.
    All,
    /// `(mask) -> u64` with a bit for each lane, from the lowest up.
    LaneBits,
    /// `(pointer, bytes: u64) -> pointer`, wrapping.
    Offset,
    /// `() -> pointer` to this many bytes of the function's stack frame.
    Stack(usize),
    /// `() -> pointer` to constant data.
    Address(Shared<Table>),
    /// `(pointer) -> value`.
    Read(ReadKind),
    /// `(pointer, value)`.
    Write,
    /// `(pointer, vector)`: a `Write` past the caches, to an address that is a multiple of the
    /// vector's size or of 64. Other threads may see it only after a store fence.
    Stream,
    /// `(pointer)`: asks for a cache line, at any address.
    Prefetch,
    /// `(f32 vector) -> 1 / sqrt` of it, to 11 bits or more on x86, for numbers that are not subnormal.
    RootEstimate,
    /// `(pointer) -> u64`.
    AddressBits,
    /// `(value) -> value`, for a pointer or floats. An optimizer does not look through it.
    Opaque,
    /// `(pointer, byte offsets) -> vector`.
    Gather(ReadKind),
    /// `(pointer, byte offsets, vector)`, lowest lane first.
    Scatter,
    /// `(pointer, expected, new) -> found`, atomically, on integers.
    CompareExchange,
    /// `(pointer, value) -> old`: `old op value`, atomically. A GPU has it for `Add` on floats, and for
    /// all but `Mul` on integers.
    Update(BinaryOp),
    /// `() -> pointer` to this many bytes, which the threads of a GPU's group share.
    GroupMemory(usize),
    /// Calls a C function, or an intrinsic of the target, by name.
    Extern(&'static str),
    /// PTX, in which `$0` is the result if there is one, and the arguments follow. It has an effect unless it takes only numbers.
    Assembly(&'static str),
    /// Leaves the function with these results.
    Return,
    /// Marks its region as rarely run.
    Cold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReadKind {
    /// Only this thread writes the memory while the function runs.
    Private,
    /// Nobody writes it while the function runs.
    Constant,
    /// A race may give any value, but one value.
    Racy,
    /// Sees the writes of other threads.
    Atomic,
}

#[derive(Debug)]
pub struct TapeSite {
    /// For each value, whether it is an array of which the tape takes a copy. Two handles of one
    /// array get one copy. Any other array is kept as it is.
    pub copies: Vec<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NoteSite {
    /// The sweeps may be two functions, which agree on it.
    pub number: usize,
    /// How many keys it has: one or more. Notes lie densely where the last counts from 0.
    pub keys: usize,
}

impl Op {
    /// Whether the same arguments always give the same single result, or the same panic.
    pub fn is_repeatable(&self) -> bool {
        use {DerivativeOp as D, MachineOp as M};
        matches!(
            self,
            Self::Unary(_)
                | Self::Binary(..)
                | Self::Compare(_)
                | Self::Overflows(_)
                | Self::MulAdd
                | Self::Math(_)
                | Self::IsConstant
                | Self::Derivative(
                    D::Sloped | D::Gate | D::Probe | D::Cusp | D::CuspCotangent | D::Separate
                )
                | Self::Select
                | Self::Cast
                | Self::Bitcast
                | Self::Half(_)
                | Self::Wrap
                | Self::Start(_)
                | Self::Extent(_)
                | Self::Table(_)
                | Self::Gpu(GpuOp::Id(_) | GpuOp::Part | GpuOp::Argument(_))
                | Self::Machine(
                    M::Splat
                        | M::Iota
                        | M::Extract
                        | M::Shuffle(_)
                        | M::Pack
                        | M::AddressBits
                        | M::Opaque
                        | M::RootEstimate
                        | M::Any
                        | M::All
                        | M::LaneBits
                        | M::Offset
                        | M::Address(_)
                )
        )
    }

    /// Whether the operation itself, its regions aside, can panic.
    pub fn can_panic(&self) -> bool {
        matches!(
            self,
            Self::Check(_)
                | Self::Call(_)
                | Self::Foreign(_)
                | Self::Plain(_)
                | Self::Note(_)
                | Self::Recall(_)
                | Self::Binary(_, Mode::Checked)
                | Self::Reduce(_, Mode::Checked)
                | Self::Accumulate(Accumulation { mode: Mode::Checked, .. })
        )
    }

    /// Whether the operation must run even if nothing uses its results, its regions aside.
    /// A `While` must, because it may never end.
    pub fn has_effect(&self) -> bool {
        match self {
            Self::Load(_)
            | Self::Local(_)
            | Self::Scratch
            | Self::Flatten
            | Self::Variable(_)
            | Self::Get
            | Self::Least { .. }
            | Self::Derivative(DerivativeOp::Rule(_))
            | Self::If
            | Self::Version
            | Self::For { .. }
            | Self::Forall(_)
            | Self::Gpu(GpuOp::Shared | GpuOp::Peek | GpuOp::Word(_, WordAccess::Read))
            | Self::Machine(MachineOp::Read(_) | MachineOp::Gather(_) | MachineOp::Stack(_)) => {
                false
            }
            _ => self.can_panic() || !self.is_repeatable(),
        }
    }

    /// Whether Rust code does it, even in a parallel loop, once for each iteration that reaches it.
    pub fn calls_rust(&self) -> bool {
        matches!(self, Self::Plain(_) | Self::Note(_) | Self::Recall(_))
    }

    /// What an access does to its element, for a race report.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Load(_) => "reads",
            Self::Accumulate(_) => "accumulates into",
            Self::Atomic(..) => "atomically updates",
            _ => "writes",
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Self::For { .. } | Self::While | Self::Forall(_))
    }
}
