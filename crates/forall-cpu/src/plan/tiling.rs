//! Tiling: cuts a transposition into squares, so that each cache line is used up before it leaves the cache.
//!
//! ```text
//! forall [i, j] { out[i, j] = x[j, i] }    =>    forall [a, b] { forall [i, j] in tile [a, b] { .. } }
//! ```
//!
//! It is for a loop that gathers along its last axis what is contiguous along another. It is legal because
//! the iterations may run in any order.

use forall_ir::analysis::Shapes;
use forall_ir::passes::versions::{Versioning, are_long, remarked};
use forall_ir::{BinaryOp, Forall, Function, Identity, Inst, Op, Rewriter, Terms, Type, Value};

use crate::{Cpu, cost};

pub struct Tiling<'a, 'f> {
    pub function: &'f Function,
    pub cpu: &'a Cpu,
}

impl<'f> Versioning<'f> for Tiling<'_, 'f> {
    /// The two axes.
    type Plan = [usize; 2];

    const REORDERS: bool = true;

    fn plan(&self, forall: &'f Inst) -> Option<[usize; 2]> {
        let (last, body) = (forall.axes().count().checked_sub(1)?, &forall.regions[0]);
        // The tiles would hide that accumulations do not meet.
        if last == 0
            || body.size() > cost::MOST_TILED_INSTRUCTIONS
            || body.any(&|inst| inst.op.is_loop() || matches!(inst.op, Op::Accumulate(_)))
        {
            return None;
        }
        let across = Shapes::new(self.function, forall);
        let is_transposed = |&axis: &usize| {
            let along = Shapes::along(self.function, forall, body.params[axis]);
            body.any(&|inst| {
                across.jumps_rows(inst) && along.spacing(inst).is_some_and(|bytes| bytes != 0)
            })
        };
        body.any(&|inst| across.jumps_rows(inst))
            .then(|| (0..last).rfind(is_transposed))?
            .map(|axis| [axis, last])
    }

    fn pays(
        &self,
        rewriter: &mut Rewriter<'f>,
        forall: &'f Inst,
        &[_, last]: &[usize; 2],
    ) -> Value {
        let [_, bounds @ ..] = forall.axes().nth(last).expect("an axis");
        are_long(rewriter, [&bounds[..]], self.cpu.threshold(cost::SHORTEST_TILED_AXIS))
    }

    fn build(&self, rewriter: &mut Rewriter<'f>, forall: &'f Inst, axes: &[usize; 2]) {
        let (rank, body) = (forall.axes().count(), &forall.regions[0]);
        let side = if self.cpu.eager { 3 } else { cost::TILE_SIDE };
        let mut args = rewriter.values(&forall.args);
        let ranges = axes
            .map(|axis| [args[axis], rewriter.builder.range_len(args[axis], args[rank + axis])]);
        let terms = Terms::new(&mut rewriter.builder);
        for (&axis, [_, len]) in axes.iter().zip(ranges) {
            let len = terms.of(len);
            let tiles = (len / side).unless((len % side).ne(0), len / side + 1);
            (args[axis], args[rank + axis]) = (terms.constant(0_usize).value, tiles.value);
        }
        rewriter.open(body);
        let indices = axes.map(|axis| body.params[axis]);
        let numbers = rewriter.values(&indices);
        let terms = Terms::new(&mut rewriter.builder);
        let [rows, columns] = [0, 1].map(|k| {
            let ([start, len], skipped) =
                (ranges[k].map(|each| terms.of(each)), terms.of(numbers[k]) * side);
            [start + skipped, start + skipped + (len - skipped).binary(BinaryOp::Min, side)]
                .map(|each| each.value)
        });
        let inner = rewriter.builder.open(&[Type::INDEX; 2]);
        rewriter.bind(&indices, &inner);
        rewriter.contents(body, &mut Identity);
        rewriter.locate(forall);
        let builder = &mut rewriter.builder;
        let tile = builder.close(&[]);
        builder.append(
            Op::Forall(Forall::internal(2)),
            &[rows[0], columns[0], rows[1], columns[1]],
            vec![tile],
            &[],
        );
        let (tiles, types) = (builder.close(&[]), self.function.values.types(&forall.results));
        let results = builder.append(
            remarked(forall, "it transposes, and runs tile by tile"),
            &args,
            vec![tiles],
            &types,
        );
        rewriter.bind(&forall.results, &results);
    }
}
