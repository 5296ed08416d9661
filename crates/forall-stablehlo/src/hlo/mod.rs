//! A builder for StableHLO text, with common subexpression and dead code elimination.
//!
//! A `Tensor` is an SSA value of the module, and its methods emit operations into the innermost
//! open region.

mod elementwise;
mod guards;
mod math;
mod shapes;

use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};

use forall_ir::{Class, Constant, Precision, Scalar};
use rustc_hash::{FxHashMap, FxHashSet};

pub use elementwise::Operand;
pub use math::{math, needs_library};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub scalar: Scalar,
    pub shape: Vec<u64>,
}

impl Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        self.shape.iter().try_for_each(|extent| write!(f, "{extent}x"))?;
        let kind = match self.scalar.class() {
            Class::Float(Precision::Single | Precision::Double) => "f",
            Class::Bool | Class::Signed => "i",
            Class::Unsigned => "ui",
        };
        write!(f, "{kind}{}>", self.scalar.bits())
    }
}

#[derive(Default)]
pub struct Hlo {
    /// Indexed by the number of a tensor.
    types: RefCell<Vec<TensorType>>,
    constants: RefCell<FxHashMap<usize, Constant>>,
    /// For the result of each `update_slice`, the numbers of its operands: the old tensor, the new
    /// part, and the starts.
    updates: RefCell<FxHashMap<usize, Vec<usize>>>,
    /// The open regions, outermost first.
    blocks: RefCell<Vec<Block>>,
    /// Whether a 128-bit type has been used, which StableHLO lacks. The export is then refused.
    pub is_too_wide: Cell<bool>,
}

#[derive(Default)]
struct Block {
    /// The numbers of each operation's results, and its text.
    operations: Vec<(Vec<usize>, String)>,
    known: FxHashMap<String, usize>,
}

#[derive(Clone, Copy)]
pub struct Tensor<'h> {
    pub hlo: &'h Hlo,
    pub number: usize,
}

impl PartialEq for Tensor<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Display for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%v{}", self.number)
    }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn types(tensors: &[Tensor]) -> String {
    list(tensors.iter().map(|tensor| tensor.ty()))
}

pub fn declarations(tensors: &[Tensor]) -> String {
    list(tensors.iter().map(|tensor| format!("{tensor}: {}", tensor.ty())))
}

impl Hlo {
    pub fn fresh(&self, ty: TensorType) -> Tensor<'_> {
        self.is_too_wide.set(self.is_too_wide.get() || ty.scalar.bits() > 64);
        let mut types = self.types.borrow_mut();
        types.push(ty);
        Tensor { hlo: self, number: types.len() - 1 }
    }

    pub fn open(&self) {
        self.blocks.borrow_mut().push(Block::default());
    }

    /// Ends the innermost region with `terminator`, and returns the text of its live operations.
    pub fn close(&self, terminator: &str, results: &[Tensor]) -> String {
        let last = format!("{terminator} {} : {}", list(results), types(results));
        let mut lines = Vec::new();
        let mut used = FxHashSet::from_iter(results.iter().map(|result| result.number));
        for (numbers, text) in
            self.blocks.borrow_mut().pop().expect("a region is open").operations.into_iter().rev()
        {
            if numbers.iter().any(|number| used.contains(number)) {
                let mentioned = text.split("%v").skip(1).filter_map(|rest| {
                    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()
                });
                used.extend(mentioned);
                lines.push(format!(
                    "{} = {text}",
                    list(numbers.iter().map(|number| format!("%v{number}")))
                ));
            }
        }
        lines
            .into_iter()
            .rev()
            .chain([last])
            .flat_map(|text| text.lines().map(|line| format!("  {line}\n")).collect::<Vec<_>>())
            .collect()
    }

    /// Ends the innermost region, and returns it in MLIR's generic syntax.
    pub fn region(&self, params: &[Tensor], results: &[Tensor]) -> String {
        format!(
            "{{\n^bb0({}):\n{}}}",
            declarations(params),
            self.close("stablehlo.return", results)
        )
    }

    /// Emits a `stablehlo.if`, which unlike a select evaluates only one of its arms.
    pub fn either<'h>(
        &'h self,
        condition: Tensor<'h>,
        arms: [&dyn Fn() -> Tensor<'h>; 2],
    ) -> Tensor<'h> {
        let [(then, ty), (otherwise, _)] = arms.map(|arm| {
            self.open();
            let result = arm();
            (self.close("stablehlo.return", &[result]), result.ty())
        });
        let text = format!(
            "\"stablehlo.if\"({condition}) ({{\n{then}}}, {{\n{otherwise}}}) : (tensor<i1>) -> {ty}"
        );
        self.operation(ty, text)
    }

    pub fn append(&self, results: &[Tensor], text: String) {
        let numbers = results.iter().map(|result| result.number).collect();
        self.blocks
            .borrow_mut()
            .last_mut()
            .expect("a region is open")
            .operations
            .push((numbers, text));
    }

    /// Emits an operation with one result, unless an identical one is in scope. `text` includes the
    /// type signature.
    fn operation(&self, ty: TensorType, text: String) -> Tensor<'_> {
        if let Some(&number) = self.blocks.borrow().iter().find_map(|block| block.known.get(&text))
        {
            return Tensor { hlo: self, number };
        }
        let result = self.fresh(ty);
        self.blocks
            .borrow_mut()
            .last_mut()
            .expect("a region is open")
            .known
            .insert(text.clone(), result.number);
        self.append(&[result], text);
        result
    }

    /// Like `operation`, and appends the signature. `head` is the text between `stablehlo.` and
    /// that.
    fn call(&self, head: impl Display, args: &[Tensor], ty: TensorType) -> Tensor<'_> {
        let text = format!("stablehlo.{head} : ({}) -> {ty}", types(args));
        self.operation(ty, text)
    }

    pub fn splat(&self, constant: Constant, shape: &[u64]) -> Tensor<'_> {
        let result = self
            .dense(&[constant], TensorType { scalar: constant.scalar(), shape: shape.to_vec() });
        self.constants.borrow_mut().insert(result.number, constant);
        result
    }

    /// Emits a constant. `elements` is either a single value for all elements, or the contents of a
    /// tensor of rank 1.
    pub fn dense(&self, elements: &[Constant], ty: TensorType) -> Tensor<'_> {
        let literal = |constant: &Constant| match constant.scalar().class() {
            Class::Bool => constant.is_true().to_string(),
            Class::Signed | Class::Unsigned => constant.as_i128().to_string(),
            // Seventeen digits are enough to identify any float.
            Class::Float(_) if constant.as_f64().is_finite() => {
                let short = format!("{:?}", constant.as_f64());
                if short.contains('e') { format!("{:.17e}", constant.as_f64()) } else { short }
            }
            Class::Float(_) => format!("0x{:X}", constant.bits()),
        };
        let elements = if let [only] = elements {
            literal(only)
        } else {
            format!("[{}]", list(elements.iter().map(literal)))
        };
        let text = format!("stablehlo.constant dense<{elements}> : {ty}");
        self.operation(ty, text)
    }
}

impl Tensor<'_> {
    pub fn ty(self) -> TensorType {
        self.hlo.types.borrow()[self.number].clone()
    }

    pub fn scalar(self) -> Scalar {
        self.hlo.types.borrow()[self.number].scalar
    }

    pub fn shape(self) -> Vec<u64> {
        self.ty().shape
    }

    pub fn count(self) -> u64 {
        self.shape().into_iter().fold(1, u64::saturating_mul)
    }

    /// The value of all its elements, if it is a known splat.
    pub fn constant(self) -> Option<Constant> {
        self.hlo.constants.borrow().get(&self.number).copied()
    }
}
