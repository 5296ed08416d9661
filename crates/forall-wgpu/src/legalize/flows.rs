//! Takes a function out of SSA form, since WGSL's branches and loops have no results. Every loop
//! becomes a `While`.
//!
//! ```text
//! s = for i in 0..n, t = 0 {       var s = 0; var i = 0; var more = 0 < n
//!     yield t + i            =>    while more {
//! }                                    s = s + i; more = i + 1 < n; i = i + 1
//!                                  }
//! ```
//!
//! A region reads all its variables on entry and writes them all on exit, so carried values that
//! are swapped do not overwrite each other. `more` is computed in the body, so that an inclusive
//! loop up to the type's maximum ends although its index wraps.

use forall_ir::{CompareOp, Function, Inst, Op, Region, Rewrite, Rewriter, Terms, Value};

pub fn use_variables(function: &Function) -> Function {
    Rewriter::run(function, &mut Demoter)
}

struct Demoter;

fn read(rewriter: &mut Rewriter, variables: &[Value], old: &[Value]) {
    let values: Vec<Value> =
        variables.iter().map(|&variable| rewriter.builder.get(variable)).collect();
    rewriter.bind(old, &values);
}

fn write(rewriter: &mut Rewriter, variables: &[Value], values: &[Value]) {
    variables
        .iter()
        .zip(values)
        .for_each(|(&variable, &value)| rewriter.builder.set(variable, value));
}

impl Demoter {
    /// Copies `region` into the builder's current region, and returns its yields. Its last
    /// parameters are read from `variables`, and its last yields are written to them.
    fn contents<'f>(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        region: &'f Region,
        variables: &[Value],
    ) -> Vec<Value> {
        if let Some(others) = region.params.len().checked_sub(variables.len()) {
            read(rewriter, variables, &region.params[others..]);
        }
        let yields = rewriter.contents(region, self);
        write(rewriter, variables, &yields[yields.len() - variables.len()..]);
        yields.to_vec()
    }

    fn counted_loop<'f>(
        &mut self,
        rewriter: &mut Rewriter<'f>,
        inst: &'f Inst,
        inclusive: bool,
        variables: &[Value],
    ) -> Vec<Region> {
        let [start, end] = [0, 1].map(|k| rewriter.value(inst.args[k]));
        let builder = &mut rewriter.builder;
        let has_any =
            builder.compare(if inclusive { CompareOp::Le } else { CompareOp::Lt }, start, end);
        let [next, goes_on] = [start, has_any].map(|initial| builder.variable_of(initial));
        builder.open(&[]);
        let condition = builder.get(goes_on);
        let test = builder.close(&[condition]);

        builder.open(&[]);
        let index = builder.get(next);
        rewriter.bind(&inst.regions[0].params[..1], &[index]);
        self.contents(rewriter, &inst.regions[0], variables);
        let terms = Terms::new(&mut rewriter.builder);
        let index = terms.of(index);
        terms.of(next).set(index + 1);
        terms.of(goes_on).set(if inclusive { index } else { index + 1 }.lt(terms.of(end)));
        vec![test, rewriter.builder.close(&[])]
    }
}

impl<'f> Rewrite<'f> for Demoter {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if !matches!(inst.op, Op::If | Op::For { .. } | Op::While) {
            return rewriter.copy(inst, self);
        }
        let args = rewriter.values(&inst.args);
        let variables: Vec<Value> = inst
            .results
            .iter()
            .map(|&result| rewriter.builder.variable("", rewriter.old.values.ty(result).clone()))
            .collect();
        if inst.op.is_loop() {
            write(rewriter, &variables, &args[args.len() - variables.len()..]);
        }
        let regions = match inst.op {
            Op::For { inclusive } => self.counted_loop(rewriter, inst, inclusive, &variables),
            _ => inst
                .regions
                .iter()
                .map(|region| {
                    rewriter.builder.open(&[]);
                    let yields = self.contents(rewriter, region, &variables);
                    rewriter.builder.close(&yields[..yields.len() - variables.len()])
                })
                .collect(),
        };
        let (op, args) = if inst.op == Op::If { (Op::If, &args[..]) } else { (Op::While, &[][..]) };
        rewriter.builder.append(op, args, regions, &[]);
        read(rewriter, &variables, &inst.results);
    }
}
