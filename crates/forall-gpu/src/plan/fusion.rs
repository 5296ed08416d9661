//! Loop fusion for a GPU: neighbouring parallel loops become one launch, and what passes between them stays in registers.
//!
//! ```text
//! forall i { t[i] = f(x[i]) }                       forall i { y[i] = f(x[i + 1]) - f(x[i]) }
//! forall i { y[i] = t[i + 1] - t[i] }         =>
//!
//! forall i { v[i] += a[i] }                         forall i { v[i] += a[i];  x[i] += v[i] }
//! forall i { x[i] += v[i] }                   =>
//! ```
//!
//! The first is the CPU's recomputation. The second *merges* loops over the same domain, which is legal if an element that
//! one of them writes is touched by the others only in the same iteration. As on the CPU, a fused version runs only if no
//! check in it can fail.

use forall_ir::analysis::structure::Structure;
use forall_ir::analysis::{Affine, InstId};
use forall_ir::passes::WithoutChecks;
use forall_ir::passes::fusion::chains::{self, Chain};
use forall_ir::passes::fusion::{Costs, Recomputation, Temporaries, accesses, rehearse};
use forall_ir::passes::versions::remarked;
use forall_ir::{
    BinaryOp, CompareOp, Function, Identity, Inst, Op, Rewrite, Rewriter, UnaryOp, Value, ValueList,
};

/// A card does dozens of operations in the time in which it moves a number.
const COSTS: Costs = Costs {
    access: 16.0,
    arithmetic: |op| match op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem, _) | Op::Unary(UnaryOp::Sqrt) | Op::Math(_) => {
            8.0
        }
        _ => 1.0,
    },
    allowance: 1.0,
};

/// `None` if it finds no chain.
pub fn fuse(function: &Function) -> Option<Function> {
    let structure = &Structure::new(function);
    let affine = &Affine::new(&structure.definitions);
    let chains = &chains::find(structure, affine);
    let recomputations: &Vec<_> =
        &chains.iter().map(|chain| Recomputation::find(structure, affine, chain, COSTS)).collect();
    let temporaries = Temporaries::find(structure, affine, chains, recomputations);
    let mut pass = Fuser { structure, affine, chains, recomputations, temporaries };
    (!chains.is_empty()).then(|| Rewriter::run(function, &mut pass))
}

struct Fuser<'a, 'f> {
    structure: &'a Structure<'f>,
    affine: &'a Affine<'a, 'f>,
    chains: &'a [Chain<'f>],
    recomputations: &'a [Option<Recomputation<'f>>],
    temporaries: Temporaries<'f>,
}

impl<'f> Rewrite<'f> for Fuser<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match self.chains.iter().position(|chain| chain.holds(inst)) {
            Some(number) if InstId::of(&self.chains[number].insts[0]) == InstId::of(inst) => {
                self.chain(rewriter, number)
            }
            Some(_) => {}
            None if self.temporaries.defers(rewriter, inst) => {}
            None => rewriter.copy(inst, self),
        }
    }
}

impl<'f> Fuser<'_, 'f> {
    fn chain(&self, rewriter: &mut Rewriter<'f>, number: usize) {
        let (chain, recomputation) = (&self.chains[number], &self.recomputations[number]);
        let groups = self.groups(chain);
        let apart = |rewriter: &mut Rewriter<'f>| {
            self.temporaries.allocate(rewriter, number, |_| true);
            for inst in chain.insts {
                rewriter.locate(inst);
                rewriter.copy(inst, &mut Identity);
            }
        };
        if recomputation.is_none() && groups.len() == chain.links.len() {
            return apart(rewriter);
        }
        let cannot_fail = rehearse(self.affine, &self.temporaries, rewriter, chain);
        let between: ValueList = chain.insts.iter().flat_map(|inst| inst.results.clone()).collect();
        let hoisted = rewriter.values(&between);
        let fits = match recomputation {
            Some(recomputation) => recomputation.is_within(rewriter),
            None => have_one_domain(rewriter, &groups),
        };
        rewriter.builder.open(&[]);
        let is_recomputed = |array| recomputation.as_ref().is_some_and(|each| each.makes(array));
        self.temporaries.allocate(rewriter, number, |array| !is_recomputed(array));
        match recomputation {
            Some(recomputation) => recomputation.build(self.affine, rewriter),
            None => groups.iter().for_each(|group| merge(rewriter, group)),
        }
        let fused = rewriter.builder.close(&[]);
        rewriter.builder.open(&[]);
        apart(rewriter);
        let (apart, runs) = (rewriter.builder.close(&[]), rewriter.builder.and(cannot_fail, fits));
        rewriter.builder.versions(runs, fused, apart);
        rewriter.bind(&between, &hoisted);
    }

    /// The loops of a chain, in the groups that can be merged.
    fn groups(&self, chain: &Chain<'f>) -> Vec<Vec<&'f Inst>> {
        let mut groups: Vec<Vec<&Inst>> = Vec::new();
        for forall in chain.links.iter().map(|link| link.forall) {
            match groups.last_mut() {
                Some(group) if group.iter().all(|earlier| self.can_merge(earlier, forall)) => {
                    group.push(forall)
                }
                _ => groups.push(vec![forall]),
            }
        }
        groups
    }

    fn can_merge(&self, earlier: &Inst, later: &Inst) -> bool {
        let may_be_equal =
            |(&a, &b)| self.affine.distance(a, b).is_none_or(|distance| distance == 0);
        // How far the element is ahead of the iteration, if no other iteration has the same.
        let leads = |access: &Inst, forall: &Inst| {
            let (array, _, at) = access.access()?;
            let leads = self
                .affine
                .leads(&at[..self.structure.function.values.array(array).rank], forall)?;
            let is_fixed = !leads
                .iter()
                .flat_map(|lead| lead.keys())
                .any(|atom| self.structure.defines(forall, atom));
            is_fixed.then_some((array, leads))
        };
        let are_in_step = |a: &Inst, b: &Inst| {
            a.written_array().or(b.written_array()).is_none()
                || !self.structure.may_be_one_array(a.args[0], b.args[0])
                || leads(a, earlier).is_some_and(|own| Some(own) == leads(b, later))
        };
        let others = accesses(later);
        earlier.args.len() == later.args.len()
            && earlier.args.iter().zip(&later.args).all(may_be_equal)
            && accesses(earlier).into_iter().all(|a| others.iter().all(|b| are_in_step(a, b)))
    }
}

fn have_one_domain(rewriter: &mut Rewriter, groups: &[Vec<&Inst>]) -> Value {
    let mut conditions = Vec::new();
    for pair in groups.iter().flat_map(|group| group.windows(2)) {
        let [a, b] = [0, 1].map(|k| rewriter.values(&pair[k].args));
        conditions.extend(
            a.into_iter().zip(b).map(|(a, b)| rewriter.builder.compare(CompareOp::Eq, a, b)),
        );
    }
    rewriter.builder.all(conditions)
}

/// No check may be able to fail.
fn merge<'f>(rewriter: &mut Rewriter<'f>, loops: &[&'f Inst]) {
    let op = match loops {
        [only] => only.op.clone(),
        _ => remarked(loops[0], "it is fused with the next loop"),
    };
    rewriter.locate(loops[0]);
    rewriter.copy_with(op, loops[0], |rewriter, first| {
        let indices = rewriter.values(&first.params);
        for body in loops.iter().map(|forall| &forall.regions[0]) {
            rewriter.bind(&body.params, &indices);
            rewriter.contents(body, &mut WithoutChecks(&mut Identity));
        }
        ValueList::new()
    });
}
