//! Program slicing: the part of a parallel loop's body that some of its values and instructions depend on.
//!
//! A slice is closed under data dependence, control dependence, and dependence through memory within
//! an iteration.

use rustc_hash::FxHashSet;

use super::InstId;
use super::structure::{Structure, controls};
use crate::{Inst, Op, Value};

pub struct Slice<'f> {
    pub insts: Vec<&'f Inst>,
    ids: FxHashSet<InstId>,
    /// Those that it needs, from inside the loop and from outside.
    pub values: FxHashSet<Value>,
}

impl<'f> Slice<'f> {
    /// The slice of `forall` for these instructions and values. `needs` gives the values that an
    /// instruction needs, which are usually its `operands`, or `None` to leave it out.
    pub fn new(
        structure: &Structure<'f>,
        forall: &'f Inst,
        (mut insts, mut values): (Vec<&'f Inst>, Vec<Value>),
        needs: impl Fn(&'f Inst) -> Option<&'f [Value]>,
    ) -> Self {
        let mut slice =
            Self { insts: Vec::new(), ids: FxHashSet::default(), values: FxHashSet::default() };
        loop {
            if let Some(value) = values.pop() {
                if slice.values.insert(value) && structure.defines(forall, value) {
                    let maker = structure.maker(value).expect("it is in the loop");
                    insts.push(maker);
                    insts.extend(structure.reductions_into(value));
                    values.extend(
                        structure.operands(value).iter().filter(|_| !maker.regions.is_empty()),
                    );
                }
                continue;
            }
            let Some(inst) = insts.pop() else {
                return slice;
            };
            let Some(needed) = needs(inst).filter(|_| !std::ptr::eq(inst, forall)) else {
                continue;
            };
            if !slice.ids.insert(InstId::of(inst)) {
                continue;
            }
            slice.insts.push(inst);
            insts.extend(structure.around(inst).next());
            values.extend(needed);
            if let (Op::Load(_) | Op::Atomic(..), Some((array, ..))) = (&inst.op, inst.access()) {
                let writes = structure.writes_in(forall, array);
                insts.extend(writes.filter(|write| may_see(structure, forall, inst, write)));
            }
        }
    }

    /// What an instruction needs in order to run, its regions' own instructions aside.
    pub fn operands(inst: &Inst) -> &[Value] {
        if inst.regions.is_empty() { &inst.args } else { controls(inst) }
    }

    pub fn has(&self, inst: &Inst) -> bool {
        self.ids.contains(&InstId::of(inst))
    }
}

/// Whether `read` may observe `write`. In a program without races, only an atomic observes the
/// writes of other iterations.
fn may_see(structure: &Structure, forall: &Inst, read: &Inst, write: &Inst) -> bool {
    let field = |inst: &Inst| inst.access().map(|(_, field, _)| field);
    let mut inner = structure.around(read).take_while(|each| !std::ptr::eq(*each, forall));
    (field(write).is_none_or(|written| Some(written) == field(read))
        || structure.function.values.array(read.args[0]).fields_overlap())
        && (matches!(read.op, Op::Atomic(..))
            || structure.position(write) < structure.position(read)
            || inner.any(|each| each.op.is_loop() && structure.contains(each, write)))
}
