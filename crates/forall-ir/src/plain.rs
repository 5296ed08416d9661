//! Plain calls: Rust code that is not compiled, and runs each time it is reached.

use std::fmt;

use crate::{Fault, Function, Inst, Loc, Op, Value};

type PlainCode = dyn Fn(&[u64], &mut [u64]) -> Result<(), Fault> + Send + Sync;

pub struct PlainFunction {
    /// For messages.
    pub name: String,
    /// They describe the leading arguments.
    pub borrows: Vec<Borrow>,
    /// Takes a word for each borrow and then the words of the scalar arguments, and fills in those
    /// of the results. A borrow's word is the exposed address of its first element in the host's
    /// memory, or anything if it has none. It never unwinds, and gives a panic as a fault.
    pub run: Box<PlainCode>,
}

/// A window takes three arguments, `(array of rank 1, first: u64, len: u64)`, which earlier checks
/// have put in bounds. Any other borrow takes one, a whole array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Borrow {
    pub is_window: bool,
    pub is_mutable: bool,
}

impl Borrow {
    pub fn argument_count(self) -> usize {
        if self.is_window { 3 } else { 1 }
    }
}

impl PlainFunction {
    /// The name of any function that the host has passed in.
    pub const CLOSURE: &str = "closure";

    /// What `run` has given, as the fault of the call at `call`.
    pub fn blame(fault: Fault, call: &Loc, iteration: Vec<usize>) -> Fault {
        let location = fault.location.as_ref().map_or(call.clone(), |own| own.called_from(call));
        Fault { iteration, ..fault.at(&location) }
    }
}

impl fmt::Debug for PlainFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// What one call borrows of an array. It may read all of it, and write all of it if it is mutable.
#[derive(Clone, Copy, Debug)]
pub struct Borrowed {
    pub array: Value,
    /// The first element and the length.
    pub window: Option<[Value; 2]>,
    pub is_mutable: bool,
}

impl Borrowed {
    /// As `Op::verb`.
    pub fn verb(&self) -> &'static str {
        if self.is_mutable { "mutably borrows" } else { "borrows" }
    }
}

impl Inst {
    /// The callee of a `Plain`.
    pub fn plain(&self) -> Option<&PlainFunction> {
        match &self.op {
            Op::Plain(function) => Some(function),
            _ => None,
        }
    }

    /// Refuses an instruction that `calls_rust`. `limit` goes on from "so", as in "it cannot be exported".
    pub fn refuse_plain_call(&self, limit: &str) -> Fault {
        if self.plain().is_some_and(|plain| plain.name == PlainFunction::CLOSURE) {
            return Fault::unsupported(format!("this function from the host is called as plain Rust, so {limit}"), &self.loc)
                .note("pass `closure!(|x| …)`, or a function that is marked `#[kernel]`, to an `Fn` bound");
        }
        let callee =
            self.plain().map_or("a function".to_owned(), |plain| format!("`{}`", plain.name));
        Fault::unsupported(format!("{callee} is called as plain Rust, so {limit}"), &self.loc).note(
            "mark the function or its impl with `#[kernel]`, or mark the function with `#[kernel(host)]` and give it an `#[overlay]`",
        )
    }

    /// Whether this instruction or one inside it is a `Plain`.
    pub fn has_plain_call(&self) -> bool {
        self.any(&|inst| inst.plain().is_some())
    }

    /// Those of a `Plain`. Any other instruction has none.
    pub fn borrows(&self) -> impl Iterator<Item = Borrowed> {
        let borrows = self.plain().map_or(&[][..], |function| &function.borrows);
        borrows.iter().scan(&self.args[..], |rest, borrow| {
            let own = rest.split_off(..borrow.argument_count())?;
            let window = borrow.is_window.then(|| [own[1], own[2]]);
            Some(Borrowed { array: own[0], window, is_mutable: borrow.is_mutable })
        })
    }

    /// The arguments after those of its borrows.
    pub fn unborrowed_args(&self) -> &[Value] {
        let borrows = self.plain().into_iter().flat_map(|function| &function.borrows);
        &self.args[borrows.map(|borrow| borrow.argument_count()).sum::<usize>()..]
    }

    /// The arrays whose elements an access or a plain call may read or write.
    pub fn touched_arrays(&self) -> impl Iterator<Item = Value> {
        let accessed = self.access().map(|(array, ..)| array);
        accessed.into_iter().chain(self.borrows().map(|borrowed| borrowed.array))
    }

    /// Those of them that it may write.
    pub fn changed_arrays(&self) -> impl Iterator<Item = Value> {
        let lent = self.borrows().filter(|borrowed| borrowed.is_mutable);
        self.written_array().into_iter().chain(lent.map(|borrowed| borrowed.array))
    }
}

impl Function {
    /// A line for each place with a plain call, for a user to read.
    pub fn list_plain_calls(&self) -> String {
        let mut lines = Vec::new();
        self.body.walk(&mut |inst| {
            if let Some(PlainFunction { name, .. }) = inst.plain() {
                let at = &inst.loc;
                let line = format!("plain call of `{name}` at {at} in `{}`\n", at.function);
                lines.extend((!lines.contains(&line)).then_some(line));
            }
        });
        if lines.is_empty() {
            return String::new();
        }
        let heading = "Each of these runs as plain Rust, on the CPU, once for each iteration that reaches it:";
        format!("\n{heading}\n{}", lines.concat())
    }
}
