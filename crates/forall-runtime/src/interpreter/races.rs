//! Finds races in a serial run.
//!
//! Iterations are numbered as they start. An earlier access may run beside the present one just if
//! some running loop had started by then, and is now in a later iteration.

use std::rc::Rc;

use forall_ir::{Borrowed, Constant, Inst, Op};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Iteration {
    number: u64,
    /// Of all enclosing parallel loops, outermost first.
    pub indices: Vec<usize>,
}

#[derive(Default)]
pub struct Nest {
    started: u64,
    /// For each running loop, the number of its first iteration, and its present one.
    loops: Vec<(u64, Rc<Iteration>)>,
    outside: Rc<Iteration>,
}

/// The iterations that were running at some time.
pub struct Bookmark(Vec<(u64, Rc<Iteration>)>);

impl Nest {
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    pub fn current(&self) -> &Rc<Iteration> {
        self.loops.last().map_or(&self.outside, |innermost| &innermost.1)
    }

    /// Starts an iteration of the loop that has `depth` loops around it.
    pub fn start(&mut self, depth: usize, indices: &[usize]) {
        self.started += 1;
        let first = self.loops.get(depth).map_or(self.started, |running| running.0);
        self.finish(depth);
        let indices = [&self.current().indices, indices].concat();
        self.loops.push((first, Rc::new(Iteration { number: self.started, indices })));
    }

    pub fn finish(&mut self, depth: usize) {
        self.loops.truncate(depth);
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark(self.loops.clone())
    }

    /// Goes on with iterations that were set aside. They miss races with those that have started since.
    pub fn resume(&mut self, bookmark: Bookmark) {
        self.loops = bookmark.0;
    }

    fn is_concurrent(&self, earlier: &Touch) -> bool {
        self.loops
            .iter()
            .any(|(first, present)| (*first..present.number).contains(&earlier.iteration.number))
    }
}

#[derive(Clone)]
pub struct Touch<'f> {
    pub inst: &'f Inst,
    pub iteration: Rc<Iteration>,
    pub verb: &'static str,
    is_read: bool,
    /// The value of a `Store`.
    stored: Option<Constant>,
}

impl<'f> Touch<'f> {
    pub fn of_access(inst: &'f Inst, stored: Option<Constant>, nest: &Nest) -> Self {
        let is_read = matches!(inst.op, Op::Load(_));
        Self { inst, iteration: nest.current().clone(), verb: inst.op.verb(), is_read, stored }
    }

    pub fn of_borrow(inst: &'f Inst, borrowed: &Borrowed, nest: &Nest) -> Self {
        let is_read = !borrowed.is_mutable;
        Self {
            inst,
            iteration: nest.current().clone(),
            verb: borrowed.verb(),
            is_read,
            stored: None,
        }
    }

    /// Whether the two may come in either order.
    fn commutes_with(&self, other: &Self) -> bool {
        match (&self.inst.op, &other.inst.op) {
            _ if self.is_read && other.is_read => true,
            (Op::Store(_), Op::Store(_)) => self.stored == other.stored,
            // Whoever asks for an atomic has accepted that the order shows.
            (Op::Atomic(..), Op::Atomic(..) | Op::Accumulate(_))
            | (Op::Accumulate(_), Op::Atomic(..)) => true,
            (Op::Accumulate(a), Op::Accumulate(b)) => a.op.combiner() == b.op.combiner(),
            _ => false,
        }
    }
}

/// One access of each kind is enough, if it is kept for as long as it is concurrent with newer ones.
#[derive(Default)]
struct Touches<'f> {
    /// The latest write, and the latest before it of other bits.
    writes: [Option<Touch<'f>>; 2],
    read: Option<Touch<'f>>,
    /// The same, for two operators.
    accumulations: [Option<Touch<'f>>; 2],
    atomic: Option<Touch<'f>>,
}

/// What has touched each scalar of an array, by offset.
#[derive(Default)]
pub struct History<'f>(FxHashMap<usize, Touches<'f>>);

impl<'f> History<'f> {
    /// Records an access, and returns an earlier one that it races with.
    pub fn record(&mut self, nest: &Nest, offset: usize, touch: &Touch<'f>) -> Option<Touch<'f>> {
        let Touches { writes, read, accumulations, atomic } = self.0.entry(offset).or_default();
        let all = writes.iter().chain([&*read]).chain(&*accumulations).chain([&*atomic]);
        let rival =
            all.flatten().find(|rival| !rival.commutes_with(touch) && nest.is_concurrent(rival));
        if let Some(rival) = rival {
            return Some(rival.clone());
        }
        let kept = match touch.inst.op {
            _ if touch.is_read => read,
            Op::Atomic(..) => atomic,
            ref op => {
                let [latest, other] =
                    if let Op::Accumulate(_) = op { accumulations } else { writes };
                if latest.as_ref().is_some_and(|latest| !latest.commutes_with(touch)) {
                    *other = latest.take();
                }
                latest
            }
        };
        if !kept.as_ref().is_some_and(|earlier| nest.is_concurrent(earlier)) {
            *kept = Some(touch.clone());
        }
        None
    }
}
