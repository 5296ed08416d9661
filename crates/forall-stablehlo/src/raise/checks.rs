//! Raises checks, run-time services and host calls.
//!
//! StableHLO cannot abort, so the module returns a *status*: 0, or the number of the first check
//! that failed.
//!
//! ```text
//! check ok    =>    status = select(any(mask & !ok) & status == 0, site, status)
//! ```
//!
//! Execution continues after a failure, with meaningless values. That is safe, because no access
//! can fault and every loop ends once the status is set. A host function runs during the export, or
//! the export is refused.

use forall_ir::analysis::InstId;
use forall_ir::{
    BinaryOp, CompareOp, Constant, FaultKind, HostFunction, Inspections, Inst, Loc, Scalar, Service,
};

use super::{Cell, Raised, Raiser, Stop, Val};

#[derive(Clone, PartialEq)]
pub struct Site {
    pub message: String,
    pub loc: Loc,
}

impl<'a> Raiser<'a> {
    /// Whether `condition` holds in any lane.
    pub(super) fn any(&mut self, condition: &Val<'a>) -> Val<'a> {
        if condition.lanes() == 0 {
            return condition.clone();
        }
        self.note_size(condition.lanes());
        Val::Varying(self.tensor(condition, condition.lanes()).any(), 0)
    }

    pub(super) fn has_not_failed(&mut self) -> Val<'a> {
        self.compare(
            CompareOp::Eq,
            &self.get(Cell::Status),
            &Val::Known(Constant::of(Scalar::I32, 0)),
        )
    }

    /// Sets the status if `fails` holds in an active lane, unless an earlier failure has set it.
    pub(super) fn fail_where(&mut self, fails: &Val<'a>, message: &str) -> Raised {
        let active = self.only_where(fails, |this| this.mask.clone());
        if !active.is(false) {
            let site = Site { message: message.to_owned(), loc: self.loc.clone() };
            let number = self.sites.iter().position(|known| *known == site).unwrap_or_else(|| {
                self.sites.push(site);
                self.sites.len() - 1
            });
            let any = self.any(&active);
            let has_not_failed = self.has_not_failed();
            let is_first = self.binary(BinaryOp::And, &any, &has_not_failed);
            let status = self.select(
                &is_first,
                &Val::Known(Constant::of(Scalar::I32, number as i128 + 1)),
                &self.get(Cell::Status),
            );
            self.set(Cell::Status, status);
        }
        if fails.is(true) { Err(Stop::Unreachable) } else { Ok(()) }
    }

    pub(super) fn service(&mut self, inst: &Inst, service: &Service) -> Raised {
        let args: Option<Vec<Constant>> = self.scalars(&inst.args).iter().map(Val::known).collect();
        match args.map(|args| service.run(&args, &inst.loc, &Inspections::default())) {
            Some(Ok(results)) => self.bind(&inst.results, results.into_iter().map(Val::Known)),
            Some(Err(fault))
                if fault.kind != FaultKind::Panic
                    && self.mask.is(true)
                    && self.has_not_failed().is(true) =>
            {
                return Err(Stop::Refused(Box::new(fault)));
            }
            Some(Err(fault)) => {
                self.loc = fault.location.unwrap_or(self.loc.clone());
                self.fail_where(&Val::Known(true.into()), &fault.message)?;
            }
            // With operands that are not known at export, nothing is proved or remembered.
            None if matches!(
                service,
                Service::ProveApart(_) | Service::RecallVerdict(_) | Service::KeepVerdict(_)
            ) =>
            {
                let scalars =
                    inst.results.iter().map(|&result| self.function.values.scalar(result));
                let zeros: Vec<Val> =
                    scalars.map(|scalar| Val::Known(Constant::of(scalar, 0))).collect();
                self.bind(&inst.results, zeros);
            }
            None => return self.refuse("a shadow whose shape is not known at export"),
        }
        Ok(())
    }

    /// Runs a host call at export. It follows the rule for folding one at compile time: it is
    /// skipped after a check that surely fails, and refused under a condition that is not known.
    pub(super) fn host_call(&mut self, inst: &Inst, function: &HostFunction) -> Raised {
        let name = function.name;
        let mut args = self.scalars(&inst.args);
        let passes = args.pop().expect("the outcome of the checks");
        let Some(mut args) = args.iter().map(Val::known).collect::<Option<Vec<Constant>>>() else {
            return self.refuse(format_args!(
                "a call of the host function `{name}` with arguments that are not known at export"
            ));
        };
        let runs = !passes.is(false) && !self.has_not_failed().is(false);
        args.push(runs.into());
        // Code may be raised several times, so cache the results to call the function only once.
        let key = (InstId::of(inst), args);
        if !self.findings.host_results.contains_key(&key) {
            if runs && !self.mask.is(true) {
                return self.refuse(format_args!(
                    "a call of the host function `{name}` under a condition that is not known at export"
                ));
            }
            let results = (function.run)(&key.1).map_err(|fault| Stop::Refused(Box::new(fault)))?;
            self.findings.host_results.insert(key.clone(), results);
        }
        let results = self.findings.host_results[&key].clone();
        self.bind(&inst.results, results.into_iter().map(Val::Known));
        Ok(())
    }
}
