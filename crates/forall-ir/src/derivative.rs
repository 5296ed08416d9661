//! What a function carries from the front end to differentiation, which leaves none of it.

use crate::{BinaryOp, Function, HalfFormat, NoteSite, Shared, Value};

/// Each variant is described as `(arguments) -> results`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DerivativeOp {
    /// `(arguments.., values..) -> values..` of a call of scalars. Their tangents are what the
    /// function gives for `(arguments.., tangents..)`.
    Rule(Shared<Function>),
    /// A call, outside parallel loops, that no derivative looks into.
    Opaque(Shared<OpaqueCall>),
    /// `(snapshots)`, in the body of a serial loop.
    Checkpoint,
    /// `(keys.., values..) -> values..` that a plain call has just given. Where the code runs again,
    /// they come from the tape.
    Noted(NoteSite),
    /// `(value, argument, slope, argument, slope, ..) -> value`, which has just these slopes.
    Sloped,
    /// `(factor, product) -> product`, or zero if the factor is. Unlike a `Select`, it has the
    /// product's derivative even there.
    Gate,
    /// `(table) -> u64`: an entry that attains the table's `Min` or `Max`. Which of several is still open.
    Winner(BinaryOp),
    /// `(x) -> dx`: how far `x` moves if the inputs take a tiny step in the direction that breaks ties.
    Probe,
    /// `(value, is at a cusp) -> value`. At a cusp, as of a length that is 0, its slopes are not to be trusted.
    Cusp,
    /// `(cotangent, is at a cusp) -> cotangent`: the adjoint of a `Cusp`.
    CuspCotangent,
    /// `(are too close, a float that varies if they do) -> bool`: whether to move two numbers apart, so that their gap
    /// can carry a slope. It is false, except in a run that gives nothing but slopes.
    Separate,
    /// `(ties: f32)`, at the end of a function: if it has met too many, restores the arguments and fails.
    Retreat,
}

#[derive(Debug)]
pub struct OpaqueCall {
    /// `(operands..) -> results..`. The arrays that it returns are new.
    pub primal: Shared<Function>,
    /// `(operands.., results.., their shadows..) -> the operands' shadows..`, with arrays as the call left them.
    pub adjoint: Shared<Function>,
    /// For each operand, whether it is an array that either may write.
    pub writes: Vec<bool>,
}

impl OpaqueCall {
    /// Those of a call's `operands` that it may write.
    pub fn written(&self, operands: &[Value]) -> impl Iterator<Item = Value> {
        operands.iter().zip(&self.writes).filter(|each| *each.1).map(|each| *each.0)
    }
}

/// A derivative that a kernel takes itself. Its function becomes another that the kernel can call in its place.
pub struct InnerDerivative<'a> {
    /// It yields its results, and then the final values of the first `changed` of the `outputs`.
    pub function: &'a Function,
    pub wrt: &'a [Wrt],
    pub kind: InnerKind,
    /// The numbers of the scalar parameters whose final values the derivative returns, after its own results.
    pub outputs: &'a [usize],
    pub changed: usize,
    pub setting: Setting,
    /// Whether another derivative will lead through it.
    pub is_differentiated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InnerKind {
    Grad,
    Jvp,
    Hvp,
}

/// What the code around an inner derivative allows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Host,
    /// Reverse mode will lead through it, and cannot follow a tape.
    HostWithoutTape,
    /// A parallel loop is around it.
    Iteration,
}

/// A parameter that a derivative is taken with respect to.
#[derive(Clone, Debug, Hash)]
pub struct Wrt {
    pub param: usize,
    pub shadow: Shadow,
    pub access: Access,
    /// For messages.
    pub name: String,
}

impl Wrt {
    /// For a function of the compiler's own, whose gradient is returned. The parameter stands in for its
    /// shadow, of which only the domain is then used.
    pub fn without_shadow(param: usize) -> Self {
        Self { param, shadow: Shadow::Param(param), access: Access::Owned, name: String::new() }
    }
}

/// For a shadow that is an array of enums. A derivative works on a copy in which every variant has room for its floats.
#[derive(Clone, Debug)]
pub struct EnumShadow {
    pub param: usize,
    /// Both take the shadow and the copy. They move the floats of the variants that the shadow has.
    pub copy_in: Function,
    pub copy_out: Function,
}

/// A parameter with a shadow, whose `u16`s are the bits of 16-bit floats.
#[derive(Clone, Debug, Hash)]
pub struct HalfShadow {
    pub wrt: Wrt,
    pub format: HalfFormat,
    /// Which of an array's fields those are. A scalar has none.
    pub fields: Vec<usize>,
}

/// Where the shadow of a parameter is.
#[derive(Clone, Debug, Hash)]
pub enum Shadow {
    /// Another parameter of its type. A scalar one is published.
    Param(usize),
    /// In a parameter that is an array of rank 0.
    Element { param: usize, field: usize, indices: Vec<usize> },
}

/// What a kernel may do with a part of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Owned,
    Shared,
    Mutable,
}

impl Access {
    /// What it may do with the target of a reference.
    #[inline]
    pub fn through(self, is_mutable: bool) -> Self {
        if is_mutable && self != Self::Shared { Self::Mutable } else { Self::Shared }
    }
}
