//! Decides from the sizes of a launch whether accesses race.

use super::{Site, Verdicts};
use crate::analysis::{Answer, Query};
use crate::{Constant, Fault, syntax};

/// The most linear systems to solve for one pair.
const FUEL: usize = 600;

#[derive(Debug)]
pub struct RaceGuard {
    pub pairs: Vec<GuardedPair>,
    /// Whether no other pair of accesses to the array can race.
    pub is_complete: bool,
    /// Calls and time steps ask about the same sizes again and again.
    pub verdicts: Verdicts,
}

#[derive(Debug)]
pub struct GuardedPair {
    pub sites: [Site; 2],
    pub are_stores: bool,
    /// Which of the guard's arguments the query takes.
    pub arguments: Vec<usize>,
    pub query: Query,
}

syntax!(struct RaceGuard { is_complete, verdicts, pairs });
syntax!(struct GuardedPair { sites, are_stores, arguments, query });

impl RaceGuard {
    /// Whether the array is proved free of races. It fails only with two iterations to show, and so
    /// never refuses a correct program.
    pub fn prove(&self, arguments: &[Constant]) -> Result<bool, Fault> {
        if let Some(known) = self.verdicts.recall(arguments) {
            return Ok(known);
        }
        let mut is_proved = self.is_complete;
        for pair in &self.pairs {
            let inputs: Vec<Constant> = pair.arguments.iter().map(|&k| arguments[k]).collect();
            match pair.query.answer(&inputs, &mut { FUEL }) {
                Answer::Never => {}
                Answer::Witness(witness) if witness.stores_differ || !pair.are_stores => {
                    let accesses =
                        [0, 1].map(|k| pair.sites[k].in_iteration(&witness.iterations[k]));
                    return Err(Fault::race(&witness.element, accesses));
                }
                Answer::Witness(_) | Answer::Unknown => is_proved = false,
            }
        }
        self.verdicts.keep(arguments, is_proved);
        Ok(is_proved)
    }
}
