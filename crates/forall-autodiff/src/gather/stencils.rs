//! Transposes a stencil: accumulations whose indices are the loop's own, each shifted by a
//! constant.
//!
//! ```text
//! forall i in 0..n {               forall i in 0..n { dx[i] += a; tb[i] = b; tc[i] = c }
//!     dx[i]     += a         =>    forall j in 1..n + 2 {
//!     dx[i + 1] += b                   dx[j] += tb[j - 1] + tc[j - 2]
//!     dx[i + 2] += c               }
//! }
//! ```
//!
//! Each element receives the same terms as before. The temporaries are padded with zeros, so the
//! new loop needs no boundary tests, and a site that an iteration skips contributes zero. The new
//! loop is clipped to the array, since a guarded site may never have reached the edge.

use forall_ir::analysis::{InstId, Linear};
use forall_ir::{BinaryOp, Builder, CompareOp, Forall, Inst, Rewriter, Scalar, Value};

use super::sites::{Nest, Site};
use super::{Original, Temporary};

/// The largest shift between sites. Wider padding would cost more memory than it saves time.
const WIDEST: i128 = 16;

pub struct Stencil<'f> {
    /// For each index of the access: the loop axis that it follows, if any, and the loop-invariant
    /// rest of the first site's index.
    subscripts: Vec<(Option<usize>, Linear<Value>)>,
    /// Each site, with its shift from the first site along each loop axis.
    sites: Vec<(&'f Inst, Vec<i128>)>,
}

impl<'f> Stencil<'f> {
    /// Groups `sites` into stencils of at least two sites. Also returns the sites that are left
    /// over.
    pub fn find(nest: &Nest<'_, 'f>, sites: &[Site<'f>]) -> (Vec<Self>, Vec<Site<'f>>) {
        let mut stencils: Vec<Self> = Vec::new();
        for own in sites.iter().filter_map(|&(site, _)| Self::of(nest, site)) {
            match stencils.iter_mut().find_map(|other| Some((other.shift_to(&own)?, other))) {
                Some((shift, other)) => other.sites.push((own.sites[0].0, shift)),
                None => stencils.push(own),
            }
        }
        stencils.retain(|stencil| stencil.sites.len() > 1);
        let is_taken = |site: &Inst| {
            stencils
                .iter()
                .flat_map(|stencil| &stencil.sites)
                .any(|each| std::ptr::eq(each.0, site))
        };
        let rest = sites.iter().copied().filter(|site| !is_taken(site.0)).collect();
        (stencils, rest)
    }

    fn of(nest: &Nest<'_, 'f>, site: &'f Inst) -> Option<Self> {
        let axes: Vec<Value> = nest.forall.axes().map(|[index, ..]| index).collect();
        let subscript = |&index: &Value| {
            let form = nest.affine.form(index);
            let axis = axes.iter().position(|&axis| form.coefficient(axis) == 1);
            let rest = form.retaining(|atom| Some(atom) != axis.map(|axis| axes[axis]));
            let is_fixed = rest.keys().all(|atom| !nest.is_inside(atom));
            is_fixed.then_some((axis, rest))
        };
        let subscripts: Vec<_> = site.access()?.2.iter().map(subscript).collect::<Option<_>>()?;
        let has_each_once = (0..axes.len())
            .all(|axis| subscripts.iter().filter(|each| each.0 == Some(axis)).count() == 1);
        (has_each_once && nest.is_flat(site))
            .then(|| Self { subscripts, sites: vec![(site, vec![0; axes.len()])] })
    }

    fn shift_to(&self, other: &Self) -> Option<Vec<i128>> {
        let (first, shift) = &self.sites[0];
        let second = other.sites[0].0;
        let mut shift = shift.clone();
        (first.op == second.op && first.args[0] == second.args[0]).then_some(())?;
        for ((axis, own), (other_axis, form)) in self.subscripts.iter().zip(&other.subscripts) {
            match (*axis, form.minus(own)?.as_constant()?) {
                _ if axis != other_axis => return None,
                (Some(axis), gap) if gap.abs() <= WIDEST => shift[axis] = gap,
                (None, 0) => {}
                _ => return None,
            }
        }
        Some(shift)
    }

    fn extreme_shift(&self, axis: usize, pick: fn(i128, i128) -> i128) -> i128 {
        self.sites.iter().map(|site| site.1[axis]).fold(0, pick)
    }

    /// Allocates a temporary for each site. Sites that add the same value in the same region share
    /// one.
    pub(super) fn allocate(
        &self,
        nest: &Nest,
        rewriter: &mut Rewriter,
        original: &mut Original,
    ) -> Vec<Temporary> {
        let margins: Vec<i128> = (0..self.sites[0].1.len())
            .map(|axis| self.extreme_shift(axis, i128::max) - self.extreme_shift(axis, i128::min))
            .collect();
        let term = |site: &Inst| (site.written_value(), nest.structure.scope_of(site));
        let mut tables: Vec<Temporary> = Vec::new();
        for (k, &(site, _)) in self.sites.iter().enumerate() {
            original.removed.insert(InstId::of(site));
            tables.push(
                match self.sites[..k].iter().position(|earlier| term(earlier.0) == term(site)) {
                    Some(earlier) => tables[earlier].clone(),
                    None => {
                        let table =
                            Temporary::new(rewriter, nest.forall, site.written_value(), &margins);
                        original.in_place_of.insert(InstId::of(site), table.clone());
                        table
                    }
                },
            );
        }
        tables
    }

    /// Emits the gathering loop. Its index 0 on each axis stands for the first element that any
    /// site can reach.
    pub(super) fn gather(&self, nest: &Nest, rewriter: &mut Rewriter, tables: &[Temporary]) {
        let first = self.sites[0].0;
        let rank = self.sites[0].1.len();
        let array = rewriter.value(first.args[0]);
        let field = first.access().expect("an access").1;
        let range = rewriter.values(&nest.forall.args[..2 * rank]);
        let limits = rewriter.builder.index_bounds(array, field);
        let mut bounds = range.to_vec();
        let mut corner = Vec::new();
        let mut exists = rewriter.builder.constant(true);
        for ((axis, form), limit) in self.subscripts.iter().zip(limits) {
            let mut index = evaluate(rewriter, form);
            let builder = &mut rewriter.builder;
            if let &Some(axis) = axis {
                let [least, greatest] =
                    [i128::min, i128::max].map(|pick| self.extreme_shift(axis, pick));
                let at_start = builder.add(index, range[axis]);
                index = builder.binary_with(BinaryOp::Add, at_start, least);
                let len = builder.range_len(range[axis], range[rank + axis]);
                let len = builder.binary_with(BinaryOp::Add, len, greatest - least);
                [bounds[axis], bounds[rank + axis]] = inside_array(builder, index, len, limit);
            } else {
                let is_inside = builder.compare(CompareOp::Lt, index, limit);
                exists = builder.and(exists, is_inside);
            }
            corner.push(index);
        }
        rewriter.builder.when(exists, |builder| {
            builder.parallel_loop(Forall::internal(rank), &bounds, |builder, at| {
                let terms = self.sites.iter().zip(tables).map(|((_, shift), table)| {
                    let source = (0..rank).map(|axis| {
                        let index = builder.add(at[axis], range[axis]);
                        builder.binary_with(
                            BinaryOp::Add,
                            index,
                            self.extreme_shift(axis, i128::min) - shift[axis],
                        )
                    });
                    let source: Vec<Value> = source.collect();
                    table.load(builder, &source)
                });
                let total = terms
                    .collect::<Vec<_>>()
                    .into_iter()
                    .reduce(|a, b| builder.add(a, b))
                    .expect("a site");
                let element = self.subscripts.iter().zip(corner).map(|((axis, _), corner)| {
                    axis.map_or(corner, |axis| builder.add(corner, at[axis]))
                });
                let args: Vec<Value> = [array].into_iter().chain(element).chain([total]).collect();
                builder.effect(first.op.clone(), &args);
            });
        });
    }
}

/// Emits a linear form of loop-invariant values. The arithmetic wraps, as the original index did.
fn evaluate(rewriter: &mut Rewriter, form: &Linear<Value>) -> Value {
    let mut sum = rewriter.builder.index(form.constant as usize);
    for &(atom, coefficient) in form.terms() {
        let atom = rewriter.value(atom);
        let builder = &mut rewriter.builder;
        let atom = builder.cast(atom, Scalar::U64);
        let term = builder.binary_with(BinaryOp::Mul, atom, coefficient);
        sum = builder.add(sum, term);
    }
    sum
}

/// The range of `k` in `0..len` for which `first + k` lies in `0..limit`. `first` is read as
/// signed, since it may have wrapped below zero.
fn inside_array(builder: &mut Builder, first: Value, len: Value, limit: Value) -> [Value; 2] {
    let first = builder.cast(first, Scalar::I64);
    let zero = builder.index(0);
    let len = builder.cast(len, Scalar::I128);
    [zero, limit].map(|edge| {
        let [edge, first] = [edge, first].map(|value| builder.cast(value, Scalar::I128));
        let distance = builder.sub(edge, first);
        let distance = builder.binary_with(BinaryOp::Max, distance, 0);
        let distance = builder.binary(BinaryOp::Min, distance, len);
        builder.cast(distance, Scalar::U64)
    })
}
