//! The partial results of the reductions that a call has launched. They stay on the device until the host program needs one.

use forall_ir::{Constant, Fault, FaultKind};
use forall_runtime::Remote;

use super::entries::{read_words, take};
use crate::Gpu;
use crate::plan::Task;

/// The size of the buffer. When it is full the host reads it.
pub const TOTAL_WORDS: usize = 1 << 14;

#[derive(Default)]
pub struct Totals<'p> {
    pub buffer: Option<Remote>,
    /// The dispatches with results in the buffer: the number of the launch, its task, and how many it has left.
    unread: Vec<(usize, &'p Task, usize)>,
    used_words: usize,
    /// For each launch, the members of the results that have been read.
    read: Vec<Vec<Constant>>,
}

impl<'p> Totals<'p> {
    pub fn start_launch(&mut self) {
        self.read.push(Vec::new());
    }

    /// Sets room aside for `count` results of the latest launch. Returns the buffer, and the position of their first word.
    pub fn reserve(
        &mut self,
        gpu: &dyn Gpu,
        task: &'p Task,
        count: usize,
    ) -> Result<(Remote, usize), Fault> {
        let words = count * task.total_words();
        if words > TOTAL_WORDS {
            let message =
                format!("a GPU takes reductions of at most {} bytes in one loop", 4 * TOTAL_WORDS);
            return Err(Fault::new(FaultKind::Unsupported, message));
        } else if self.used_words + words > TOTAL_WORDS {
            self.download(gpu)?;
        }
        let buffer =
            self.buffer.take().map_or_else(|| gpu.allocate_uncleared(4 * TOTAL_WORDS), Ok)?;
        self.unread.push((self.read.len() - 1, task, count));
        self.used_words += words;
        Ok((self.buffer.insert(buffer).clone(), self.used_words - words))
    }

    fn download(&mut self, gpu: &dyn Gpu) -> Result<(), Fault> {
        let Some(buffer) = self.buffer.as_ref().filter(|_| self.used_words > 0) else {
            return Ok(());
        };
        let words = read_words(gpu, buffer, std::mem::take(&mut self.used_words))?;
        let mut words = &words[..];
        for (launch, task, count) in self.unread.drain(..) {
            let function = &task.launch.task;
            let members = std::iter::repeat_n(&function.body.yields, count).flatten();
            self.read[launch]
                .extend(members.map(|&each| take(&mut words, function.values.scalar(each))));
        }
        Ok(())
    }

    /// Waits for the results of the launches since it was last asked.
    pub fn collect(&mut self, gpu: &dyn Gpu) -> Result<Vec<Vec<Constant>>, Fault> {
        self.download(gpu)?;
        Ok(std::mem::take(&mut self.read))
    }
}
