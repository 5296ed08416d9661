//! Builds the loops that take a chain through its rows: chunk by chunk, band by band, and then the edges.

use forall_ir::analysis::Affine;
use forall_ir::passes::WithoutChecks;
use forall_ir::passes::fusion::chains::{Chain, Lag, Link};
use forall_ir::{
    BinaryOp, Builder, Forall, Op, Rewrite, Rewriter, Scalar, Term, Terms, Type, Value,
};

use crate::plan::work::threads_if;
use crate::{Cpu, cost};

/// Indices below this can be shifted as `i64`s.
const LARGEST_INDEX: i128 = 1 << 48;

/// The rows of all the loops of a chain, and the size of all its arrays.
#[derive(Clone, Copy)]
pub struct Extent {
    pub first: Value,
    pub end: Value,
    pub bytes: Value,
}

impl Extent {
    /// Builds the number of threads, or 0 if the arrays are small.
    pub fn threads(self, builder: &mut Builder, cpu: &Cpu) -> Value {
        let least = cpu.threshold(cost::LEAST_FUSED_BYTES) as i128;
        let is_large = Terms::new(builder).of(self.bytes).ge(least).value;
        threads_if(builder, is_large)
    }

    /// The number of rows, and the bytes of one. Neither is 0.
    pub fn rows<'t>(self, terms: &'t Terms<'t>) -> [Term<'t>; 2] {
        let rows = (terms.of(self.end) - terms.of(self.first)).binary(BinaryOp::Max, 1);
        [rows, (terms.of(self.bytes) / rows).binary(BinaryOp::Max, 1)]
    }
}

pub struct Sweep {
    first: Value,
    rows: Value,
    chunks: Value,
    /// How many rows each loop does before the next has its turn.
    pub band: Value,
    has_edges: bool,
    step_lag: Lag,
}

/// Where a sweep is. The numbers are `i64`s.
#[derive(Clone, Copy)]
pub struct Band {
    /// The bounds of its chunk.
    from: Value,
    to: Value,
    first: Value,
    rows: Value,
    /// Whether it is for the rows round `from`, which the chunks have left.
    is_edge: Value,
    step_lag: Lag,
}

impl Sweep {
    /// For this many time steps. Also builds the condition under which it pays, and its chunks are long enough.
    pub fn new(
        builder: &mut Builder,
        chain: &Chain,
        extent: Extent,
        [steps, threads]: [Value; 2],
        cpu: &Cpu,
    ) -> (Self, Value) {
        let terms = Terms::new(builder);
        let [first, end, bytes, steps, threads] =
            [extent.first, extent.end, extent.bytes, steps, threads].map(|each| terms.of(each));
        let [rows, row_bytes] = extent.rows(&terms);
        // An empty loop far from the others would make rows that hold nothing.
        let is_sane = first.lt(end) & end.lt(LARGEST_INDEX) & bytes.ge(rows);
        // So that the work at the two edges of a chunk is independent, and a small part of the whole.
        let [edge, growth] = chain.edge_rows();
        let least_rows = (((steps - 1) * growth + edge + chain.reach) * 2).binary(BinaryOp::Max, 1);
        let possible = rows / least_rows;
        let each = (possible / (threads.binary(BinaryOp::Max, 1) * cost::CHUNK_OVER_LEAST))
            .binary(BinaryOp::Min, cost::CHUNKS_PER_THREAD)
            .binary(BinaryOp::Max, 1);
        let chunks = possible.binary(
            BinaryOp::Min,
            threads * if cpu.eager { terms.constant(3_usize) } else { each },
        );
        let pays = is_sane & chunks.ne(0) & (chunks.ge(threads) | terms.constant(cpu.eager));
        let band =
            (terms.constant(cpu.threshold(cost::BAND_BYTES)) / row_bytes).binary(BinaryOp::Max, 1);
        let [first, rows, chunks, band] = [first, rows, chunks, band].map(|each| each.value);
        let (has_edges, step_lag) = (chain.has_edges(), chain.step_lag);
        (Self { first, rows, chunks, band, has_edges, step_lag }, pays.value)
    }

    /// The chunks and then their edges are two launches of one loop, so that it is compiled once.
    pub fn build<'f, S>(
        &self,
        rewriter: &mut Rewriter<'f>,
        start_chunk: impl FnOnce(&mut Rewriter<'f>) -> S,
        run_band: impl FnOnce(&mut Rewriter<'f>, Band, &mut S),
    ) {
        let builder = &mut rewriter.builder;
        let zero = builder.index(0);
        let phases = [zero, builder.index(1 + usize::from(self.has_edges))];
        let phase = builder.open(&[Type::INDEX])[0];
        let terms = Terms::new(builder);
        let is_edge = (terms.of(phase).ne(0) & terms.constant(self.has_edges)).value;
        let parts = (terms.of(self.chunks) + terms.of(phase)).value;

        let part = rewriter.builder.open(&[Type::INDEX])[0];
        let mut state = start_chunk(rewriter);
        let terms = Terms::new(&mut rewriter.builder);
        let [first, rows, chunks, band, part] =
            [self.first, self.rows, self.chunks, self.band, part]
                .map(|each| terms.of(each).cast(Scalar::I64));
        let [from, to] = [0, 1].map(|next| first + (part + next) * rows / chunks);
        let bands =
            ((to - from + band - 1) / band).unless(terms.of(is_edge), 1).cast(Scalar::U64).value;
        let [from, to, rows] = [from.value, to.value, band.value];

        let number = rewriter.builder.open(&[Type::INDEX])[0];
        let terms = Terms::new(&mut rewriter.builder);
        let first = (terms.of(from) + terms.of(number).cast(Scalar::I64) * terms.of(rows)).value;
        run_band(
            rewriter,
            Band { from, to, first, rows, is_edge, step_lag: self.step_lag },
            &mut state,
        );
        let nest = [
            (Op::For { inclusive: false }, [zero, bands]),
            (Op::Forall(Forall::internal(1).with_remark("it runs fused loops")), [zero, parts]),
            (Op::For { inclusive: false }, phases),
        ];
        for (op, bounds) in nest {
            let body = rewriter.builder.close(&[]);
            rewriter.builder.append(op, &bounds, vec![body], &[]);
        }
    }
}

impl Band {
    /// Builds its part of one loop, which has this many time steps before it.
    pub fn run<'f>(
        self,
        affine: &Affine,
        rewriter: &mut Rewriter<'f>,
        link: &Link<'f>,
        steps: Value,
        pass: &mut dyn Rewrite<'f>,
    ) {
        rewriter.locate(link.forall);
        let own = link.rows(affine, rewriter);
        let mut args = rewriter.values(&link.forall.args);
        let terms = Terms::new(&mut rewriter.builder);
        let [from, to, first, rows, is_edge] =
            [self.from, self.to, self.first, self.rows, self.is_edge].map(|each| terms.of(each));
        let [least, most, steps] =
            [own[0], own[1], steps].map(|each| terms.of(each).cast(Scalar::I64));
        let shift = steps * self.step_lag.shift + link.lag.shift;
        let peel = steps * self.step_lag.peel + link.lag.peel;
        let start =
            (first - shift).binary(BinaryOp::Max, from + peel).unless(is_edge, from - shift);
        let end = ((first + rows).binary(BinaryOp::Min, to) - shift).unless(is_edge, from + peel);
        let [start, end] = [start, end].map(|row| {
            row.binary(BinaryOp::Min, most).binary(BinaryOp::Max, least).cast(Scalar::U64)
        });
        let rank = args.len() / 2;
        (args[0], args[rank]) = match link.anchor {
            Some(_) => {
                (args[0], terms.of(args[0]).unless(start.lt(end), terms.of(args[rank])).value)
            }
            None => (start.value, end.value),
        };
        let body = rewriter.region(&link.forall.regions[0], &mut WithoutChecks(pass));
        rewriter.locate(link.forall);
        rewriter.builder.append(Op::Forall(Forall::internal(rank)), &args, vec![body], &[]);
    }
}
