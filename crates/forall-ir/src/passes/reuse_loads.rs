//! Redundant load elimination: within a parallel loop, loads each element only once.
//!
//! ```text
//! forall i { out[i] = x[i] * x[i] }    =>    forall i { t = x[i];  out[i] = t * t }
//! ```
//!
//! It is legal for an array that the loop does not write through any handle, where the first load has surely
//! run before the second.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Aliases;
use crate::{Function, Inst, Op, Rewrite, Rewriter, Value, ValueList};

pub fn reuse_loads(function: &Function) -> Function {
    let mut pass =
        Reuser { aliases: Aliases::new(function), written: None, loaded: FxHashMap::default() };
    Rewriter::run(function, &mut pass)
}

struct Reuser {
    aliases: Aliases,
    /// `None` outside parallel loops.
    written: Option<FxHashSet<Value>>,
    loaded: FxHashMap<(usize, ValueList), Value>,
}

impl<'f> Rewrite<'f> for Reuser {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match (&inst.op, &self.written) {
            (Op::Forall(_), None) => {
                self.written = Some(self.aliases.written_in(inst));
                rewriter.copy(inst, self);
                self.written = None;
            }
            (&Op::Load(field), Some(written)) if !written.contains(&inst.args[0]) => {
                let key = (field, rewriter.values(&inst.args));
                match self.loaded.get(&key).filter(|&&value| rewriter.builder.is_visible(value)) {
                    Some(&value) => rewriter.bind(&inst.results, &[value]),
                    None => {
                        rewriter.copy(inst, self);
                        self.loaded.insert(key, rewriter.value(inst.results[0]));
                    }
                }
            }
            _ => rewriter.copy(inst, self),
        }
    }
}
