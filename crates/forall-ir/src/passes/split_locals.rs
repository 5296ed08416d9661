//! Scalar replacement of aggregates: splits a local array into a variable for each element.
//!
//! ```text
//! a = local [f32; 2]                 a0 = variable;  a1 = variable
//! a[0] = x;  a[1] = a[0]       =>    set a0, x;  set a1, (get a0)
//! ```
//!
//! `promote` then turns those into values. It is legal if the array's only uses are loads and stores at
//! constant indices.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::{Function, Inst, Op, Rewrite, Rewriter, Value};

/// A field and its indices.
type Element = (usize, Vec<u128>);

/// What becomes of a local that a parallel loop writes and does not declare.
#[derive(Clone, Copy, PartialEq)]
pub enum SharedLocals {
    /// Only ahead of `reductions`, because no other pass removes the variables of one.
    Split,
    Keep,
}

/// `None` if there is no such local.
pub fn split_locals(function: &Function, shared: SharedLocals) -> Option<Function> {
    let mut elements: FxHashMap<Value, BTreeSet<Element>> = FxHashMap::default();
    function.body.walk(&mut |inst| {
        if let Op::Local(_) = inst.op {
            elements.insert(inst.results[0], BTreeSet::new());
        }
        match element(function, inst) {
            Some(element) => drop(elements.get_mut(&inst.args[0]).map(|used| used.insert(element))),
            None => inst.args.iter().for_each(|arg| drop(elements.remove(arg))),
        }
    });
    if elements.is_empty() {
        return None;
    }
    let mut escape =
        |values: &[Value]| values.iter().for_each(|value| drop(elements.remove(value)));
    escape(&function.body.yields);
    function.body.walk(&mut |inst| inst.regions.iter().for_each(|region| escape(&region.yields)));
    function.body.walk(&mut |inst| {
        if shared == SharedLocals::Keep && matches!(inst.op, Op::Forall(_)) {
            escape(&outer_arrays_written_in(inst));
        }
    });
    if elements.is_empty() {
        return None;
    }
    Some(Rewriter::run(function, &mut Splitter { elements, variables: FxHashMap::default() }))
}

fn outer_arrays_written_in(inst: &Inst) -> Vec<Value> {
    let declared = inst.inner_values();
    let mut written = Vec::new();
    inst.walk(&mut |inner| {
        written.extend(inner.changed_arrays().filter(|array| !declared.contains(array)));
    });
    written
}

/// What a `Load` or `Store` with constant indices touches.
fn element(function: &Function, inst: &Inst) -> Option<Element> {
    let (_, field, indices) =
        inst.access().filter(|_| matches!(inst.op, Op::Load(_) | Op::Store(_)))?;
    let indices = indices.iter().map(|&index| Some(function.values.constant(index)?.bits()));
    Some((field, indices.collect::<Option<_>>()?))
}

struct Splitter {
    elements: FxHashMap<Value, BTreeSet<Element>>,
    variables: FxHashMap<(Value, Element), Value>,
}

impl<'f> Rewrite<'f> for Splitter {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Op::Local(name) = &inst.op
            && let Some(elements) = self.elements.get(&inst.results[0])
        {
            let fields = &rewriter.old.values.array(inst.results[0]).fields;
            for element in elements {
                let name = element
                    .1
                    .iter()
                    .fold(name.to_string(), |name, index| format!("{name}[{index}]"));
                let variable = rewriter.builder.variable(&name, fields[element.0].scalar.into());
                self.variables.insert((inst.results[0], element.clone()), variable);
            }
            return;
        }
        let variable = element(rewriter.old, inst)
            .and_then(|element| self.variables.get(&(inst.args[0], element)));
        match (variable, &inst.op) {
            (Some(&variable), Op::Load(_)) => {
                let value = rewriter.builder.get(variable);
                rewriter.bind(&inst.results, &[value]);
            }
            (Some(&variable), _) => {
                let value = rewriter.value(inst.written_value());
                rewriter.builder.set(variable, value);
            }
            (None, _) => rewriter.copy(inst, self),
        }
    }
}
