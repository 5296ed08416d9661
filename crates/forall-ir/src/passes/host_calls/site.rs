//! Splits one host call into a call that cannot fail, and a check at the original position.
//!
//! ```text
//! p = foreign prime(k)    =>    (p, status) = host prime(k, passes)    // may be hoisted
//!                               check status == SUCCEEDED              // stays
//! ```
//!
//! The new call catches a panic and returns a status that identifies its message. The check raises
//! it again, so the panic has the same iteration, and the same order among other panics, as in
//! ordinary Rust.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::{
    Builder, CompareOp, Constant, Fault, HostFunction, Inst, Message, Op, PlainFunction, Rewriter,
    Scalar, Shared, Type, Value, ValueList,
};

/// A status is a `u32`. `SKIPPED` is zero, so that a branch around the call can yield all zeros.
const SKIPPED: u32 = 0;
pub const SUCCEEDED: u32 = 1;
/// The call has not run yet, but may still.
pub const PENDING: u32 = 2;
/// A status from here on identifies the message of a panic.
const FIRST_PANIC: u32 = 3;

/// How many messages are remembered. One is needed only until its check fails, but other threads
/// may run the same kernel in between.
const KEPT_PANICS: usize = 1024;

/// The most recent distinct panic messages, with their statuses.
#[derive(Default)]
struct Panics(Mutex<VecDeque<(u32, String)>>);

impl Panics {
    fn number(&self, message: String) -> u32 {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept.iter().position(|each| each.1 == message).and_then(|at| kept.remove(at));
        let latest = kept.iter().map(|each| each.0).max();
        let fresh = latest.and_then(|latest| latest.checked_add(1)).unwrap_or(FIRST_PANIC);
        let number = known.map_or(fresh, |each| each.0);
        kept.truncate(KEPT_PANICS - 1);
        kept.push_front((number, message));
        number
    }

    fn message(&self, number: u32) -> Option<String> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.iter().find(|each| each.0 == number).map(|each| each.1.clone())
    }
}

pub struct Site<'f> {
    pub inst: &'f Inst,
    function: &'f Shared<HostFunction>,
    /// The types of the results, followed by that of the status.
    pub types: Vec<Type>,
    panics: Arc<Panics>,
}

impl<'f> Site<'f> {
    /// `None` if `inst` is no host call.
    pub fn new(rewriter: &Rewriter<'f>, inst: &'f Inst) -> Option<Self> {
        let Op::Foreign(function) = &inst.op else {
            return None;
        };
        let mut types = rewriter.old.values.types(&inst.results);
        types.push(Scalar::U32.into());
        Some(Self { inst, function, types, panics: Arc::default() })
    }

    pub fn refusal(&self) -> Fault {
        let name = self.function.name;
        let message = format!(
            "`{name}` is a host function, and here its arguments are not known to be the same for the whole `forall`"
        );
        Fault::unsupported(message, &self.inst.loc)
            .note(format!("give it a body for devices, in a function marked `#[overlay({name})]`"))
    }

    /// Emits a call that runs the function if `passes` holds. Returns its results, followed by its
    /// status.
    pub fn call(&self, builder: &mut Builder, args: &[Value], passes: Value) -> ValueList {
        let zeros = self.types.iter().filter_map(Type::scalar).map(|each| Constant::of(each, 0));
        let zeros: Vec<Constant> = zeros.take(self.types.len() - 1).collect();
        let function = self.function.clone();
        let panics = self.panics.clone();
        let run = move |args: &[Constant]| {
            let (passes, args) = args.split_last().expect("the outcome of the checks");
            let (mut results, status) = match passes.is_true().then(|| (function.run)(args)) {
                None => (zeros.clone(), SKIPPED),
                Some(Ok(results)) => (results, SUCCEEDED),
                Some(Err(fault)) => (zeros.clone(), panics.number(fault.message)),
            };
            results.push(Constant::of(Scalar::U32, status.into()));
            Ok(results)
        };
        let call = HostFunction { name: self.function.name, run: Box::new(run) };
        builder.loc = self.inst.loc.clone();
        builder.emit(Op::Host(Shared::new(call)), &[args, &[passes]].concat(), &self.types)
    }

    /// Emits the check that replaces the original call, and binds the call's results. `outcome` has
    /// the results, followed by the status.
    pub fn check_outcome(&self, rewriter: &mut Rewriter, outcome: &[Value]) {
        let name = self.function.name;
        let panics = self.panics.clone();
        let render = move |status: &[Constant]| match status[0].bits() as u32 {
            SKIPPED | PENDING => format!(
                "the host function `{name}` is reached in some orders of the iterations only: call it before the loop"
            ),
            number => panics.message(number).unwrap_or_else(|| format!("`{name}` panicked")),
        };
        let builder = &mut rewriter.builder;
        let status = outcome[outcome.len() - 1];
        let has_succeeded = builder.compare_with(CompareOp::Eq, status, SUCCEEDED.into());
        builder.check(has_succeeded, Message::new("a host function's panic", render), &[status]);
        rewriter.bind(&self.inst.results, outcome);
    }

    /// The call as a plain call that remembers its latest arguments and outcome. The first
    /// iteration to reach it runs the function for all.
    pub fn plain_call(&self, rewriter: &Rewriter) -> Op {
        type Outcome = OnceLock<Result<Vec<Constant>, Fault>>;
        let latest: Mutex<Option<(Vec<u64>, Arc<Outcome>)>> = Mutex::default();
        let scalars: Vec<Scalar> =
            self.inst.args.iter().map(|&arg| rewriter.old.values.scalar(arg)).collect();
        let function = self.function.clone();
        let run = move |mut words: &[u64], results: &mut [u64]| {
            let mut latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
            latest.take_if(|each| each.0 != words);
            let outcome = latest.get_or_insert_with(|| (words.to_vec(), Arc::default())).1.clone();
            drop(latest);
            let outcome = outcome.get_or_init(|| {
                let args = scalars.iter().map(|&scalar| Constant::take(&mut words, scalar));
                (function.run)(&args.collect::<Vec<_>>())
            });
            let words =
                outcome.as_ref().map_err(Fault::clone)?.iter().flat_map(|each| each.words());
            results.iter_mut().zip(words).for_each(|(result, word)| *result = word);
            Ok(())
        };
        let name = self.function.name.to_owned();
        Op::Plain(Shared::new(PlainFunction { name, borrows: Vec::new(), run: Box::new(run) }))
    }
}
