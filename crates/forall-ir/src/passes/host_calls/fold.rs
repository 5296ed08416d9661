//! Constant folding of host calls: runs those that have constant arguments at compile time.
//!
//! ```text
//! a = foreign prime(2)                 a = 5
//! if c { b = foreign prime(a) }   =>   if c { b = foreign prime(5) }
//! ```
//!
//! A host function is taken to depend only on its arguments, so it may run early. But a branch may
//! protect it from input on which it never returns, so a call is folded only if no branch guards it
//! and no check before it is known to fail. If the function panics, the call becomes a failing
//! check.
//!
//! The input must be a whole kernel with its calls inlined, because a callee does not know what
//! guards its callers.

use rustc_hash::FxHashSet;

use super::is_host_call;
use crate::analysis::{Definitions, InstId};
use crate::passes::blame;
use crate::passes::fold_loops::fold_loops;
use crate::{
    Constant, Fault, Function, HostFunction, Inst, Message, Mode, Op, Rewrite, Rewriter, Value,
    ValueList,
};

/// Folds and simplifies to a fixed point. Each result may make more arguments constant, and decide
/// more branches.
pub fn fold_all(
    mut function: Function,
    simplify: impl Fn(Function) -> Result<Function, Fault>,
) -> Result<Function, Fault> {
    while let Some(folded) = fold_some(&function) {
        function = simplify(blame("fold_host_calls", folded)?)?;
    }
    Ok(function)
}

/// Replaces each remaining `IsConstant` by false. Call it once folding has reached its fixed point.
pub fn decide_constants(function: &Function) -> Function {
    struct Decider;

    impl<'f> Rewrite<'f> for Decider {
        fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
            if inst.op != Op::IsConstant {
                return rewriter.copy(inst, self);
            }
            let never = rewriter.builder.constant(false);
            rewriter.bind(&inst.results, &[never]);
        }
    }

    Rewriter::run(function, &mut Decider)
}

fn fold_some(function: &Function) -> Option<Function> {
    if !function.body.any(&|inst| is_host_call(inst) || inst.op == Op::IsConstant) {
        return None;
    }
    let mut pass = Folder {
        definitions: Definitions::new(function),
        is_guarded: false,
        has_failed: false,
        has_folded: false,
        unguarded_loops: FxHashSet::default(),
    };
    let folded = Rewriter::run(function, &mut pass);
    if pass.has_folded {
        return Some(folded);
    }
    fold_loops(function, |inst| pass.unguarded_loops.contains(&InstId::of(inst)))
}

struct Folder<'f> {
    definitions: Definitions<'f>,
    is_guarded: bool,
    /// Whether an unguarded check that always fails has been passed, so that what follows is
    /// unreachable.
    has_failed: bool,
    has_folded: bool,
    unguarded_loops: FxHashSet<InstId>,
}

impl<'f> Rewrite<'f> for Folder<'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        let args = rewriter.values(&inst.args);
        let constants: Option<Vec<Constant>> =
            args.iter().map(|&arg| rewriter.builder.values.constant(arg)).collect();
        let may_fold = !self.is_guarded && !self.has_failed;
        let results = match (&inst.op, constants) {
            (Op::Foreign(function), Some(args)) if may_fold => {
                self.call(rewriter, inst, function, &args)
            }
            (Op::IsConstant, Some(_)) => ValueList::from_slice(&[rewriter.builder.constant(true)]),
            // This branch chooses between a host function and its overlay (its body for devices).
            // The call cannot be folded here, so take the overlay, which should give the same
            // results and needs no test for being reached.
            (Op::If, Some(_)) if !may_fold && self.chooses_host_function(inst) => {
                rewriter.contents(&inst.regions[1], self)
            }
            (op, constants) => {
                self.has_failed |= may_fold
                    && match (op, constants.as_deref()) {
                        (Op::Check(_), _) => rewriter.builder.outcome(args[0]) == Some(false),
                        (&Op::Binary(op, Mode::Checked), Some(&[a, b])) => {
                            crate::eval::overflows(op, a, b)
                        }
                        _ => false,
                    };
                self.unguarded_loops.extend((may_fold && op.is_loop()).then(|| InstId::of(inst)));
                return self.copy(rewriter, inst, &args);
            }
        };
        self.has_folded = true;
        rewriter.bind(&inst.results, &results);
    }
}

impl<'f> Folder<'f> {
    fn chooses_host_function(&self, branch: &Inst) -> bool {
        matches!(self.definitions.op(branch.args[0]), Some((Op::IsConstant, _)))
            && branch.regions[0].any(&is_host_call)
    }

    fn copy(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, args: &[Value]) {
        let is_empty = inst.axes().any(|axis| {
            let bounds = [axis[1], axis[2]].map(|bound| rewriter.value(bound));
            let runs = rewriter.builder.has_trips(bounds, inst.op == Op::For { inclusive: true });
            rewriter.builder.outcome(runs) == Some(false)
        });
        let is_branch = inst.op == Op::If && rewriter.builder.outcome(args[0]).is_none();
        let outer = self.is_guarded;
        rewriter.copy_with(inst.op.clone(), inst, |rewriter, region| {
            let follows_a_test = inst.op == Op::While && std::ptr::eq(region, &inst.regions[1]);
            self.is_guarded = outer || is_branch || is_empty || follows_a_test;
            rewriter.contents(region, self)
        });
        self.is_guarded = outer;
    }

    /// Runs the call now. A panic becomes a failing check, not a compile error, because the loops
    /// and checks before the call may keep it from being reached.
    fn call(
        &mut self,
        rewriter: &mut Rewriter,
        inst: &Inst,
        function: &HostFunction,
        args: &[Constant],
    ) -> ValueList {
        let builder = &mut rewriter.builder;
        match (function.run)(args) {
            Ok(results) => results.into_iter().map(|result| builder.constant(result)).collect(),
            Err(fault) => {
                let never = builder.constant(false);
                builder.check(never, Message::owned(fault.message), &[]);
                self.has_failed = true;
                rewriter.old.values.types(&inst.results).iter().map(|ty| builder.zero(ty)).collect()
            }
        }
    }
}
