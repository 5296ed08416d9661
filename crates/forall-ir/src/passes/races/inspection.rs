//! Two inspections that look at far less than the loop touches: the order of an index array, and the edges
//! of the domain on which alone a write could race.

use super::dry_run::{DryRun, INSPECTS, inspect, most_trips};
use super::hazards::Hazard;
use crate::analysis::{Access, Ascending, Enclosing, InstId, LARGEST_SIZE, Nest};
use crate::{
    ArrayType, BinaryOp, Builder, Combiner, Forall, Mode, Op, Rewriter, Scalar, Term, Terms, Type,
    Value,
};

/// Builds a parallel loop over `0..len` that combines a term of each iteration, from zero.
pub fn reduce(
    builder: &mut Builder,
    (op, scalar): (BinaryOp, Scalar),
    len: Value,
    term: impl for<'t> FnOnce(Term<'t>) -> Term<'t>,
) -> Value {
    let params = builder.open(&[Type::INDEX, Type::variable(scalar.into())]);
    let terms = Terms::new(builder);
    terms.effect(Op::Reduce(op, Mode::Plain), &[terms.of(params[1]), term(terms.of(params[0]))]);
    let region = builder.close(&[]);
    let forall = Forall { reductions: vec![Combiner::Operator(op)], ..Forall::internal(1) };
    let args = [builder.index(0), len, builder.zero(&scalar.into())];
    builder.append(Op::Forall(forall.with_remark(INSPECTS)), &args, vec![region], &[scalar.into()])
        [0]
}

/// Builds the test of what `When::Assuming` takes for granted.
pub fn ascends(rewriter: &mut Rewriter, Ascending { array, field }: Ascending) -> Value {
    let mut array = rewriter.value(array);
    let builder = &mut rewriter.builder;
    let ty = builder.values.array(array).clone();
    if ty.rank != 1 {
        array = builder.value(Op::Flatten, &[array], ArrayType { rank: 1, ..ty }.into());
    }
    let len = builder.extents(array)[0];
    let one = builder.index(1);
    let steps = builder.range_len(one, len);
    let falls = reduce(builder, (BinaryOp::Or, Scalar::Bool), steps, |k| {
        let at = |k: Term| k.terms.with(|builder| builder.load(array, field, &[k.value]));
        let [this, next] = [k, k + 1].map(|k| k.terms.of(at(k)));
        let is_huge = |each: Term<'_>| each.cast(Scalar::U64).gt(LARGEST_SIZE).value;
        next.lt(this) | k.terms.of(is_huge(this)) | k.terms.of(is_huge(next))
    });
    // A lone element has not been looked at.
    let terms = Terms::new(builder);
    (!terms.of(falls) & terms.of(len).ne(1)).value
}

/// A write under a condition that can race only where one loop index has a certain value. In the
/// Floyd-Warshall algorithm, that is in the pivot's row or column, where the condition never holds.
pub struct Edge<'f> {
    write: Access<'f>,
    axis: usize,
    index: Value,
    run: DryRun<'f>,
}

/// An edge for each pair of the hazard, if each has one.
pub fn edges<'f>(nest: &Nest<'_, 'f>, hazard: &Hazard<'f>) -> Option<Vec<Edge<'f>>> {
    let mut edges: Vec<Edge> = Vec::new();
    for pair in hazard.pairs.as_ref()? {
        let [a, b] = hazard.pair(pair);
        let edge = edge(nest, a, b).or_else(|| edge(nest, b, a))?;
        let key = |edge: &Edge| (edge.write.number, edge.axis, edge.index);
        if edges.iter().all(|known| key(known) != key(&edge)) {
            edges.push(edge);
        }
    }
    Some(edges)
}

fn edge<'f>(nest: &Nest<'_, 'f>, write: &Access<'f>, other: &Access<'f>) -> Option<Edge<'f>> {
    let is_conditional = write.around.iter().any(|each| matches!(each, Enclosing::Arm(..)));
    if write.is_read()
        || !is_conditional
        || write.array != other.array
        || write.field != other.field
    {
        return None;
    }
    let (axis, index) =
        write.indices()?.iter().zip(other.indices()?).find_map(|(&own, &fixed)| {
            let (own, fixed) = match [own, fixed].map(|index| nest.as_offset(&nest.inside, index)) {
                [Some([own, start]), Some([fixed, same])] if start == same => (own, fixed),
                _ => (own, fixed),
            };
            let axis = nest.root.axes().position(|[index, ..]| index == own)?;
            (!nest.inside.contains(&fixed)).then_some((axis, fixed))
        })?;
    let run = DryRun::exact(nest, &[write]).filter(|run| !run.arrays.is_empty())?;
    let can_end = run.slice.insts.iter().all(|inst| inst.op != Op::While);
    can_end.then(|| Edge { write: write.clone(), axis, index, run })
}

/// Builds the test that no iteration on an edge makes its write.
pub fn are_unreached<'f>(
    rewriter: &mut Rewriter<'f>,
    nest: &Nest<'_, 'f>,
    edges: &[Edge<'f>],
) -> Value {
    let rank = nest.root.axes().count();
    let test = |Edge { write, axis, index, run }: &Edge<'f>| {
        let mut bounds = rewriter.values(&nest.root.args[..2 * rank]).to_vec();
        let index = rewriter.value(*index);
        let (end, start) = (bounds.remove(rank + axis), bounds.remove(*axis));
        let arrays: Vec<Value> = run.arrays.iter().map(|&old| rewriter.value(old)).collect();
        let most_trips = most_trips(&mut rewriter.builder, &arrays);
        if bounds.is_empty() {
            bounds = [0, 1].map(|bound| rewriter.builder.index(bound)).into();
        }
        let terms = Terms::new(&mut rewriter.builder);
        let is_inside = terms.of(index).ge(terms.of(start)) & terms.of(index).lt(terms.of(end));
        let last = bounds.len() - 1;
        bounds[last] = terms.of(bounds[last]).or_else(is_inside, 0).value;
        inspect(rewriter, &bounds, most_trips, |rewriter, others, findings| {
            let mut indices = others[..rank - 1].to_vec();
            indices.insert(*axis, index);
            rewriter.bind(&nest.root.regions[0].params, &indices);
            run.iteration(rewriter, nest, findings, &mut |rewriter, inst| {
                if InstId::of(inst) == InstId::of(write.inst) {
                    let is_reached = rewriter.builder.constant(true);
                    findings.suspect(&mut rewriter.builder, is_reached);
                }
            });
        })[0]
    };
    let each: Vec<Value> = edges.iter().map(test).collect();
    rewriter.builder.all(each)
}
