//! Lets a host program go on without the results of the reductions that it has launched, until it needs one.
//!
//! Such a result is *awaited*. Arithmetic on it is put off, and gives an awaited result too. So is a launch that only
//! goes on with it, as a time loop does that sums a misfit. Any other use waits for the device, and then all that has been
//! put off runs in order. None of that has an effect or can fail.

use forall_ir::{Combiner, Constant, Inst, Op, Value, eval};
use smallvec::SmallVec;

use super::machine::{Datum, Machine, Step};

/// It bounds the memory for what has been put off.
const MOST_PUT_OFF: usize = 1 << 16;

/// The instructions that have been put off, with their operands. Their results are numbered in this order.
#[derive(Default)]
pub struct PutOff<'f> {
    insts: Vec<(&'f Inst, SmallVec<[Datum<'f>; 2]>)>,
    results: usize,
}

impl PutOff<'_> {
    pub fn is_empty(&self) -> bool {
        self.insts.is_empty()
    }
}

/// The positions of a launch's initial values among its arguments.
pub fn initial_values(inst: &Inst) -> std::ops::Range<usize> {
    let first = inst.launch().map_or(0, |launch| 2 + 2 * launch.shape.rank);
    first..first + inst.results.len()
}

impl<'f> Machine<'f> {
    fn is_awaited(&self, value: &Value) -> bool {
        matches!(self.data[value.index()], Datum::Awaited(_))
    }

    /// Gives `inst` awaited results, which will come from `operands`.
    pub fn put_off(&mut self, inst: &'f Inst, operands: &[Value]) -> Step {
        let operands = operands.iter().map(|each| self.data[each.index()].clone()).collect();
        let first = self.put_off.results;
        self.put_off.insts.push((inst, operands));
        self.put_off.results += inst.results.len();
        self.write(&inst.results, (first..).map(Datum::Awaited));
        if self.put_off.insts.len() < MOST_PUT_OFF { Ok(()) } else { self.catch_up() }
    }

    /// Waits if `inst` needs an awaited value. Returns whether it has been put off instead.
    pub fn defers(&mut self, inst: &'f Inst) -> Step<bool> {
        let args = &inst.args[..];
        let is_arithmetic = matches!(
            inst.op,
            Op::Unary(_) | Op::Binary(..) | Op::Compare(_) | Op::MulAdd | Op::Cast | Op::Bitcast
        );
        if is_arithmetic
            && args.iter().any(|arg| self.is_awaited(arg))
            && self.function.values.can_speculate(&inst.op, args)
        {
            return self.put_off(inst, args).map(|()| true);
        }
        // What only flows through a choice, a loop or a launch may stay awaited.
        let needed = match inst.op {
            Op::Select => [&args[..1], &[]],
            Op::For { .. } => [&args[..2], &[]],
            Op::While => [&[][..]; 2],
            Op::Launch(_) => {
                [&args[..initial_values(inst).start], &args[initial_values(inst).end..]]
            }
            _ => [args, &[]],
        };
        needed.into_iter().try_for_each(|values| self.await_all(values)).map(|()| false)
    }

    #[inline]
    pub fn await_all(&mut self, values: &[Value]) -> Step {
        if self.put_off.is_empty() || !values.iter().any(|value| self.is_awaited(value)) {
            return Ok(());
        }
        self.catch_up()
    }

    fn catch_up(&mut self) -> Step {
        let offload = self.offload.as_mut().expect("only a launch's result is awaited");
        let mut launches = offload.totals(self.frame)?.into_iter();
        let mut results: Vec<Constant> = Vec::new();
        for (inst, operands) in std::mem::take(&mut self.put_off).insts {
            let known = |operand: &Datum| match *operand {
                Datum::Scalar(constant) => constant,
                Datum::Awaited(number) => results[number],
                Datum::Array(_) | Datum::Nothing => unreachable!("verified to be a scalar"),
            };
            let mut operands: SmallVec<[Constant; 3]> = operands.iter().map(known).collect();
            if let Some(launch) = inst.launch() {
                let mut parts = launches.next().expect("results for each launch").into_iter();
                while parts.len() > 0 {
                    let next = |_| parts.next().expect("a part has all members");
                    Combiner::apply_all(&launch.shape.reductions, &mut operands, next);
                }
                results.extend(operands);
            } else {
                let scalar = self.function.values.scalar(inst.results[0]);
                results.push(eval::apply(&inst.op, &operands, scalar).expect("it cannot fail"));
            }
        }
        for datum in &mut self.data {
            if let Datum::Awaited(number) = *datum {
                *datum = Datum::Scalar(results[number]);
            }
        }
        Ok(())
    }
}
