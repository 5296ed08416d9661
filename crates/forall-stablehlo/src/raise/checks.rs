//! Panics become the status, and host functions run at export or not at all.

use forall_ir::analysis::InstId;
use forall_ir::{
    BinaryOp, CompareOp, Constant, FaultKind, HostFunction, Inst, Loc, Scalar, Service,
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

    pub(super) fn is_unharmed(&mut self) -> Val<'a> {
        self.compare(
            CompareOp::Eq,
            &self.get(Cell::Status),
            &Val::Known(Constant::of(Scalar::I32, 0)),
        )
    }

    /// The first failure stays: what follows it computes with numbers that mean nothing.
    pub(super) fn fail_where(&mut self, fails: &Val<'a>, message: &str) -> Raised {
        let active = self.only_where(fails, |this| this.mask.clone());
        if !active.is(false) {
            let site = Site { message: message.to_owned(), loc: self.loc.clone() };
            let number = self.sites.iter().position(|known| *known == site).unwrap_or_else(|| {
                self.sites.push(site);
                self.sites.len() - 1
            });
            let (any, is_unharmed) = (self.any(&active), self.is_unharmed());
            let is_first = self.binary(BinaryOp::And, &any, &is_unharmed);
            let status = self.select(
                &is_first,
                &Val::Known(Constant::of(Scalar::I32, number as i128 + 1)),
                &self.get(Cell::Status),
            );
            self.set(Cell::Status, status);
        }
        if fails.is(true) { Err(Stop::Dead) } else { Ok(()) }
    }

    pub(super) fn service(&mut self, inst: &Inst, service: &Service) -> Raised {
        let args: Option<Vec<Constant>> = self.scalars(&inst.args).iter().map(Val::known).collect();
        match args.map(|args| service.run(&args, &inst.loc)) {
            Some(Ok(results)) => self.bind(&inst.results, results.into_iter().map(Val::Known)),
            Some(Err(fault))
                if fault.kind != FaultKind::Panic
                    && self.mask.is(true)
                    && self.is_unharmed().is(true) =>
            {
                return Err(Stop::Refused(Box::new(fault)));
            }
            Some(Err(fault)) => {
                self.loc = fault.location.unwrap_or(self.loc.clone());
                self.fail_where(&Val::Known(true.into()), &fault.message)?;
            }
            // Then it is a race that was not proved.
            None if matches!(service, Service::RefuseRace(_)) => {}
            None => return self.refuse("a shadow whose shape is not known at export"),
        }
        Ok(())
    }

    /// Its arguments are constants here, so the rule for those holds: it runs unless a branch may keep
    /// the program from it, or a check surely does.
    pub(super) fn host_call(&mut self, inst: &Inst, function: &HostFunction) -> Raised {
        let (name, mut args) = (function.name, self.scalars(&inst.args));
        let passes = args.pop().expect("the outcome of the checks");
        let Some(mut args) = args.iter().map(Val::known).collect::<Option<Vec<Constant>>>() else {
            return self.refuse(format_args!(
                "a call of the host function `{name}` with arguments that are not known at export"
            ));
        };
        let runs = !passes.is(false) && !self.is_unharmed().is(false);
        args.push(runs.into());
        // A loop is raised again once its first trip has shown what changes.
        let key = (InstId::of(inst), args);
        if !self.lessons.host_results.contains_key(&key) {
            if runs && !self.mask.is(true) {
                return self.refuse(format_args!(
                    "a call of the host function `{name}` under a condition that is not known at export"
                ));
            }
            let results = (function.run)(&key.1).map_err(|fault| Stop::Refused(Box::new(fault)))?;
            self.lessons.host_results.insert(key.clone(), results);
        }
        let results = self.lessons.host_results[&key].clone();
        self.bind(&inst.results, results.into_iter().map(Val::Known));
        Ok(())
    }
}
