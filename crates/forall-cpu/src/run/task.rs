//! One version of a parallel loop, and the code for it, which is made or fetched when first needed.

use std::sync::OnceLock;

use forall_ir::{Fault, Forall, Launch, Scalar, Shared, syntax};
use forall_runtime::{Memo, with_deep_stack, word_count};

use super::printing::print_symbol;
use super::routine::Routine;
use super::stored::{Store, TaskText};
use crate::plan::refine;
use crate::{Cpu, codegen};

/// What a launch must know of a task before it has the code.
#[derive(Clone)]
pub struct Header {
    pub shape: Forall,
    pub totals: Vec<Scalar>,
    pub total_words: usize,
    /// Of the request that launches it.
    pub input_words: usize,
    /// What the length of a block's rows is a multiple of, in a long domain and in a short one.
    pub grains: [u32; 2],
    /// Its instructions if it is the version that most likely runs. Those are compiled ahead, the
    /// largest first.
    pub preferred_size: Option<usize>,
}

syntax!(struct Header { shape, totals, total_words, input_words, grains, preferred_size });

/// It has its IR, or the text of that, or both.
pub struct Task {
    pub cpu: Cpu,
    pub header: Header,
    launch: Option<Shared<Launch>>,
    store: Option<Store>,
    text: OnceLock<TaskText>,
    /// The second streams its stores.
    pub routines: [Memo<Routine>; 2],
}

impl Task {
    pub fn new(launch: Shared<Launch>, is_preferred: bool, cpu: Cpu, store: Option<Store>) -> Self {
        let task = &launch.task;
        let totals: Vec<Scalar> =
            task.body.yields.iter().map(|&total| task.values.scalar(total)).collect();
        let total_words = totals.iter().map(|&scalar| word_count(&scalar.into())).sum();
        let param_words: usize = task.values.types(&task.body.params).iter().map(word_count).sum();
        // A few plain calls may be all the work that there is to share.
        let [bulk, narrow] = launch.shape.lanes;
        let header = Header {
            shape: launch.shape.clone(),
            totals,
            total_words,
            // The task's worker parameter makes up for one of `work` and `workers`.
            input_words: 1 + total_words + param_words,
            grains: [bulk, if task.body.any(&|inst| inst.plain().is_some()) { 1 } else { narrow }],
            preferred_size: is_preferred.then(|| task.body.size()),
        };
        let (text, routines) = Default::default();
        Self { cpu, header, launch: Some(launch), store, text, routines }
    }

    pub fn stored(header: Header, text: TaskText, cpu: Cpu, store: Store) -> Self {
        let routines = Default::default();
        Self { cpu, header, launch: None, store: Some(store), text: text.into(), routines }
    }

    pub fn text(&self) -> &TaskText {
        self.text
            .get_or_init(|| TaskText::new(self.launch.as_ref().expect("it has one of the two")))
    }

    #[inline]
    pub fn routine(&self, streams: bool) -> Result<&Routine, Fault> {
        self.routines[usize::from(streams)]
            .get_or_make(|| with_deep_stack(|| self.fetch_or_compile(streams)))
    }

    fn fetch_or_compile(&self, streams: bool) -> Result<Routine, Fault> {
        let fetch = |store: Store| store.read_task(self.text(), streams, print_symbol());
        if let Some(routine) = self.store.and_then(fetch) {
            return Ok(routine);
        }
        let _span = tracing::info_span!(target: "forall", "compile_loop").entered();
        let refined = match &self.launch {
            Some(launch) => refine(launch, &self.cpu),
            None => refine(&self.text().parse()?, &self.cpu),
        }?;
        let routine =
            Routine::compile(codegen::task(&refined, streams), self.cpu.isa, print_symbol())?;
        if let Some(store) = self.store {
            store.write_task(self.text(), streams, &routine);
        }
        Ok(routine)
    }
}
