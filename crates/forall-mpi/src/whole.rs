//! Between the blocks and an array over the whole domain, on one rank.

use forall::{Array, Device, ErrorKind, Value};

use crate::blocks::require_domain;
use crate::messages::{Messages, Route};
use crate::packets::{pack, unpack};
use crate::partition::cells;
use crate::{Blocks, Error, Result};

/// Beyond those of the halo's directions.
const TAG: i32 = 27;

fn route(rank: usize) -> Route {
    Route { rank: rank as i32, tag: TAG }
}

impl<const N: usize> Blocks<'_, N> {
    /// All ranks on the root, and none elsewhere.
    fn partners(&self, root: usize) -> Result<std::ops::Range<usize>> {
        let count = self.ranks.count();
        if root >= count {
            return Err(Error::new(
                ErrorKind::Shape,
                format!("the root is rank {root}, but there are only {count}"),
            ));
        }
        Ok(0..if self.ranks.rank() == root { count } else { 0 })
    }

    /// Gives each rank its block of the root's array, with the halo filled. The others' `whole` is ignored.
    /// As with [`from_fn`](Self::from_fn), its shadow can be read only after a last [`reverse_exchange`](Self::reverse_exchange).
    ///
    /// # Errors
    /// If a rank has failed, or the root has no array over the whole domain.
    pub fn scatter<T: Value + Copy>(
        &self,
        root: usize,
        whole: Option<&Array<T, N>>,
        device: &Device,
    ) -> Result<Array<T, N>> {
        let part = |rank: usize| {
            let whole = whole.ok_or_else(|| {
                Error::new(ErrorKind::Shape, "the root has no array to scatter".to_owned())
            })?;
            require_domain(whole, self.domain(), "the whole domain")?;
            Ok((route(rank), pack(whole, self.block_of(rank))?))
        };
        let outgoing = self.partners(root).and_then(|partners| partners.map(part).collect());
        let messages = outgoing.and_then(|outgoing| {
            Messages::new(outgoing, [(route(root), cells(self.block()))].into_iter())
        });
        let messages =
            self.meet::<T, _>(format_args!("`scatter` from the root {root}"), messages)?;
        // SAFETY: all ranks are here, with this root, which sends each its block.
        let elements = unsafe { messages.start(&self.communicator) }.finish().remove(0);
        let mut array = self.zeros(device)?;
        self.meet::<T, _>("the end of `scatter`", unpack(&mut array, self.block(), elements))?;
        self.exchange(&mut array).map(|()| array)
    }

    /// Gives the root an array of all the blocks, on the CPU, and the other ranks `None`.
    ///
    /// # Errors
    /// As [`exchange`](Self::exchange), if the root cannot have the memory, and if the array is a shadow
    /// that awaits its [`reverse_exchange`](Self::reverse_exchange).
    pub fn gather<T: Value + Copy>(
        &self,
        root: usize,
        array: &Array<T, N>,
    ) -> Result<Option<Array<T, N>>> {
        let messages = self.require_own(array).and_then(|()| {
            let incoming =
                self.partners(root)?.map(|rank| (route(rank), cells(self.block_of(rank))));
            Messages::new(vec![(route(root), pack(array, self.block())?)], incoming)
        });
        let messages = self.meet::<T, _>(format_args!("`gather` to the root {root}"), messages)?;
        // SAFETY: all ranks are here, with this root, and each sends it its block.
        let blocks = unsafe { messages.start(&self.communicator) }.finish();
        let join = || {
            let mut whole = Array::zeros(&Device::cpu(), self.domain())?;
            blocks.into_iter().enumerate().try_for_each(|(rank, elements)| {
                unpack(&mut whole, self.block_of(rank), elements)
            })?;
            Ok(whole)
        };
        self.meet::<T, _>("the end of `gather`", (self.ranks.rank() == root).then(join).transpose())
    }
}
