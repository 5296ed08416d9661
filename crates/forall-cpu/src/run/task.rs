//! One version of a parallel loop, and the code for it, which is made or fetched when first needed.

use std::sync::OnceLock;

use forall_ir::{Fault, Forall, Launch, Scalar, Shared, syntax};
use forall_runtime::{Memo, with_deep_stack, word_count};

use super::printing::print_symbol;
use super::routine::Routine;
use super::stored::{Store, TaskText};
use crate::plan::{narrowed, refine};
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
    pub has_inner_loops: bool,
    /// Its instructions if it is the version that most likely runs. Those are compiled ahead, the
    /// largest first.
    pub preferred_size: Option<usize>,
}

syntax!(struct Header { shape, totals, total_words, input_words, grains, has_inner_loops, preferred_size });

/// The forms in which a task is compiled. A launch chooses by its domain.
#[derive(Clone, Copy, PartialEq, Hash)]
pub enum Variant {
    Usual,
    /// Its stores go past the caches.
    Streaming,
    /// With two vectors in flight, for rows that have no room for more.
    Narrow,
    /// Without vectors, for rows that would fill too few lanes.
    Scalar,
}

/// It has its IR, or the text of that, or both.
pub struct Task {
    pub cpu: Cpu,
    pub header: Header,
    launch: Option<Shared<Launch>>,
    store: Option<Store>,
    text: OnceLock<TaskText>,
    /// For each variant.
    pub routines: [Memo<Routine>; 4],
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
            has_inner_loops: task
                .body
                .any(&|inst| inst.regions.iter().any(|body| body.any(&|inner| inner.op.is_loop()))),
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
    pub fn routine(&self, variant: Variant) -> Result<&Routine, Fault> {
        self.routines[variant as usize]
            .get_or_make(|| with_deep_stack(|| self.fetch_or_compile(variant)))
    }

    fn fetch_or_compile(&self, variant: Variant) -> Result<Routine, Fault> {
        let fetch = |store: Store| store.read_task(self.text(), variant, print_symbol());
        if let Some(routine) = self.store.and_then(fetch) {
            return Ok(routine);
        }
        let _span = tracing::info_span!(target: "forall", "compile_loop").entered();
        let parsed = self.launch.is_none().then(|| self.text().parse()).transpose()?;
        let launch = self.launch.as_deref().or(parsed.as_ref()).expect("it has one of the two");
        let native = self.header.shape.lanes[1];
        let refined = match variant {
            Variant::Scalar => refine(&narrowed(launch, [1, 1]), &self.cpu.without_vectors()),
            Variant::Narrow => refine(&narrowed(launch, [2 * native, native]), &self.cpu),
            _ => refine(launch, &self.cpu),
        }?;
        let lowered = codegen::task(&refined, variant == Variant::Streaming);
        let routine = Routine::compile(lowered, self.cpu.isa, print_symbol())?;
        if let Some(store) = self.store {
            store.write_task(self.text(), variant, &routine);
        }
        Ok(routine)
    }
}
