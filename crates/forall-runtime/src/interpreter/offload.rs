//! A host program whose parallel loops run on another processor, which it does not wait for.

use forall_ir::{Constant, Fault, Inst, Launch, Shared, Value};
use smallvec::SmallVec;

use super::awaited::initial_values;
use super::machine::{Datum, Machine, Step};
use crate::{ArrayWords, Frame, Mirror};

const TRIPS_BETWEEN_LOOKS: u64 = 4096;

/// A number for each axis of an array or of a loop.
pub type Axes = SmallVec<[u64; 3]>;

pub trait Offload {
    /// Takes the arguments of a `Launch`, of which it ignores the initial values. `iteration` has the indices of the
    /// loops around it that were made serial.
    fn launch(
        &mut self,
        frame: &mut Frame,
        launch: &Shared<Launch>,
        arguments: &[Argument],
        iteration: &[usize],
    ) -> Result<(), Fault>;

    /// Waits for the launches with reductions since it was last asked. For each it gives the members of any number
    /// of partial results, one after another.
    fn totals(&mut self, frame: &mut Frame) -> Result<Vec<Vec<Constant>>, Fault>;

    /// Finds out whether a launch has failed. The host asks before it does what the caller could see.
    fn settle(&mut self, frame: &mut Frame) -> Result<(), Fault>;
}

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Scalar(Constant),
    /// A handle of no array has no mirror, and zeros for the rest.
    Array {
        mirror: Option<&'a Mirror>,
        starts: &'a [u64],
        extents: &'a [u64],
    },
}

impl<'f> Machine<'f> {
    pub fn launch(&mut self, inst: &'f Inst, launch: &Shared<Launch>) -> Step {
        let values = &self.function.values;
        let is_null = |value: &&Value| matches!(self.data[value.index()], Datum::Nothing);
        let ranks = inst.args.iter().filter(is_null).map(|&value| values.array(value).rank);
        let zeros = vec![0; ranks.max().unwrap_or(0)];
        let argument = |&value: &Value| match &self.data[value.index()] {
            &Datum::Scalar(scalar) => Argument::Scalar(scalar),
            Datum::Array(view) => {
                let ArrayWords { starts, extents, .. } = view.words();
                Argument::Array { mirror: view.mirror.as_deref(), starts, extents }
            }
            Datum::Awaited(_) => Argument::Scalar(Constant::of(values.scalar(value), 0)),
            Datum::Nothing => {
                let zeros = &zeros[..values.array(value).rank];
                Argument::Array { mirror: None, starts: zeros, extents: zeros }
            }
        };
        let mut arguments = SmallVec::<[Argument; 48]>::new();
        arguments.extend(inst.args.iter().map(argument));
        let offload = self.offload.as_mut().expect("only a plan has launches");
        offload.launch(self.frame, launch, &arguments, &self.nest.current().indices)?;
        drop(arguments);
        if inst.results.is_empty() {
            Ok(())
        } else {
            self.put_off(inst, &inst.args[initial_values(inst)])
        }
    }

    pub fn settle(&mut self) -> Step {
        Ok(self.offload.as_mut().map_or(Ok(()), |offload| offload.settle(self.frame))?)
    }

    /// A loop may be endless on what a failed launch would have kept from it.
    #[inline]
    pub fn count_trip(&mut self) -> Step {
        self.trips += 1;
        if self.trips.is_multiple_of(TRIPS_BETWEEN_LOOKS) { self.settle() } else { Ok(()) }
    }

    /// Brings the element of an access to the host.
    pub fn fetch(&mut self, inst: &'f Inst) -> Step {
        let (view, spot) = self.touch(inst)?;
        let writes = inst.written_array().is_some();
        let mirror = view.mirror.clone().expect("every array has one");
        if writes || !mirror.is_near(spot.offset) {
            self.settle()?;
        }
        Ok(mirror.fetch(spot.offset, writes).map_err(|fault| fault.at(&inst.loc))?)
    }
}
