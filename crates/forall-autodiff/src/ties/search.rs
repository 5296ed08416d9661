//! Finds, by trials, which switches may flip.
//!
//! If the function is continuous, all may, and the outputs stay the same. Two things get in the way. A branch
//! may guard a point where its general arm has no value, as in `if x == 0 { 1 } else { sin(x) / x }`. And the
//! function may really jump. Either way that switch keeps its usual side, in every iteration, and the others should still lean.

use forall_ir::{Fault, FaultKind};
use rustc_hash::FxHashMap;

use super::trial::{Report, SPARE_TRIPS, Settings};

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The usual sides are those of one direction, so `Stage::Usual` may tolerate all its ties.
    Usual,
    Lean(Settings),
}

/// `run` runs `Stage::Trial`. If no site leaves its usual side it runs once, and if the function is
/// continuous twice.
pub fn settle(run: &mut dyn FnMut(Settings) -> Result<Report, Fault>) -> Result<Verdict, Fault> {
    let plain = run(Settings { is_ordered: true, ..Settings::NO_FLIPS })?;
    if plain.leaning_kinks == 0 && plain.wanted_flips == 0 {
        return Ok(Verdict::Usual);
    }
    let most_trips = plain.most_trips.saturating_mul(2).saturating_add(SPARE_TRIPS);
    let mut search = Search { run, plain, most_trips, reports: FxHashMap::default() };
    let flips = search.flips()?;
    Ok(match flips == 0 && plain.leaning_kinks == 0 {
        true => Verdict::Usual,
        false => Verdict::Lean(search.settings(flips)),
    })
}

struct Search<'a> {
    run: &'a mut dyn FnMut(Settings) -> Result<Report, Fault>,
    plain: Report,
    most_trips: u64,
    /// By the flips that were allowed. `None` if the function had no value with them.
    reports: FxHashMap<u64, Option<Report>>,
}

impl Search<'_> {
    fn settings(&self, flips: u64) -> Settings {
        Settings { is_ordered: false, flips, most_trips: self.most_trips }
    }

    fn report(&mut self, flips: u64) -> Result<Option<Report>, Fault> {
        if let Some(&known) = self.reports.get(&flips) {
            return Ok(known);
        }
        let settings = self.settings(flips);
        let report = match (self.run)(settings) {
            Ok(report) => Some(report).filter(|report| report.broken <= self.plain.broken),
            Err(fault) if matches!(fault.kind, FaultKind::Device | FaultKind::Internal) => {
                return Err(fault);
            }
            Err(_) => None,
        };
        self.reports.insert(flips, report);
        Ok(report)
    }

    fn has_value(&mut self, flips: u64) -> Result<bool, Fault> {
        Ok(self.report(flips)?.is_some())
    }

    fn is_continuous(&mut self, flips: u64) -> Result<bool, Fault> {
        let Report { broken, fingerprint, doubt, .. } = self.plain;
        Ok(self.report(flips)?.is_some_and(|other| {
            other.broken == broken && (other.fingerprint - fingerprint).abs() <= doubt + other.doubt
        }))
    }

    fn flips(&mut self) -> Result<u64, Fault> {
        // Two switches may be continuous only together, as `x >= 0` and `x < 0` are. So all that have
        // a value are tried at once, before each is tried by itself.
        let all = if self.has_value(u64::MAX)? { u64::MAX } else { self.gather(Self::has_value)? };
        if self.is_continuous(all)? { Ok(all) } else { self.gather(Self::is_continuous) }
    }

    /// Allows one switch after another to flip, if `holds` still does. A flip may lead to further switches.
    fn gather(&mut self, holds: fn(&mut Self, u64) -> Result<bool, Fault>) -> Result<u64, Fault> {
        let (mut flips, mut tried) = (0, 0);
        loop {
            let untried = self.report(flips)?.map_or(0, |report| report.wanted_flips) & !tried;
            if untried == 0 {
                return Ok(flips);
            }
            let next = 1 << untried.trailing_zeros();
            tried |= next;
            if holds(self, flips | next)? {
                flips |= next;
            }
        }
    }
}
