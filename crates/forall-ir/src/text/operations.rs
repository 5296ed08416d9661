//! The spelling of each operation.

use std::fmt;

use super::{Parsed, Parser, Printer, Syntax, Variants};
use crate::{
    Accumulation, Atomic, BinaryOp, Combiner, CompareOp, DerivativeOp, Forall, Function, GpuId,
    GpuOp, HalfFormat, HalfOp, LastingVerdicts, Launch, MachineOp, MathOp, Mode, NoteSite, Op,
    OpaqueCall, RaceGuard, RaceReport, ReadKind, Service, Shared, TapeSite, UnaryOp, WordAccess,
    syntax,
};

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::fragment(self))
    }
}

syntax!(enum Op {
    "overflows"(op) => [Overflows(op)],
    "mul_add" => [MulAdd],
    "select" => [Select],
    "cast" => [Cast],
    "bitcast" => [Bitcast],
    "wrap" => [Wrap],
    "start"(axis) => [Start(axis)],
    "extent"(axis) => [Extent(axis)],
    "allocate" => [Allocate],
    "duplicate" => [Duplicate],
    "local"(name) => [Local(name)],
    "table"(table) => [Table(table)],
    "scratch" => [Scratch],
    "reserve" => [Reserve],
    "flatten" => [Flatten],
    "load"(field = 0) => [Load(field)],
    "store"(field = 0) => [Store(field)],
    "accumulate"(op, field = 0, mode = Mode::Plain, atomic = true, slots = 1)
        => [Accumulate(Accumulation { field, op, mode, atomic, slots })],
    "atomic"(kind, field = 0) => [Atomic(field, kind)],
    "variable"(name) => [Variable(name)],
    "get" => [Get],
    "set" => [Set],
    "reduce"(op, mode = Mode::Plain) => [Reduce(op, mode)],
    "reduce_least"(keys) => [ReduceLeast { keys }],
    "reduce_scaled" => [ReduceScaled],
    "least"(keys) => [Least { keys }],
    "check"(message) => [Check(message)],
    "call"(callee) => [Call(callee)],
    "host"(function) => [Host(function)],
    "foreign"(function) => [Foreign(function)],
    "plain"(function) => [Plain(function)],
    "is_constant" => [IsConstant],
    "print"(message) => [Print(message)],
    "publish"(param) => [Publish(param)],
    "push"(site) => [Push(site)],
    "pop"(site) => [Pop(site)],
    "note"(number, keys) => [Note(NoteSite { number, keys })],
    "recall"(number, keys) => [Recall(NoteSite { number, keys })],
    "iteration" => [Iteration],
    "if" => [If],
    "version" => [Version],
    "for"(inclusive = false) => [For { inclusive }],
    "while" => [While],
    "forall"(
        rank,
        reductions = Vec::new(),
        is_speculative = false,
        internal = false,
        is_trusted = false,
        shares_arrays = false,
        lanes = [1, 1],
        remarks = Vec::new()
    ) => [Forall(Forall { rank, reductions, is_speculative, internal, is_trusted, shares_arrays, lanes, remarks })],
    "launch"(launch) => [Launch(launch)],
    ..Unary,
    ..Compare,
    ..Math,
    ..Half,
    ..Service,
    ..Derivative,
    ..Machine,
    ..Gpu,
    [Binary(op, mode)] by print_binary, parse_binary,
});

syntax!(enum HalfOp {
    "widen"(format) => [Widen(format)],
    "narrow"(format) => [Narrow(format)],
});

syntax!(enum HalfFormat {
    "f16" => [F16],
    "bf16" => [Bf16],
});

syntax!(enum UnaryOp {
    "neg" => [Neg],
    "not" => [Not],
    "count_ones" => [CountOnes],
    "leading_zeros" => [LeadingZeros],
    "trailing_zeros" => [TrailingZeros],
    "swap_bytes" => [SwapBytes],
    "reverse_bits" => [ReverseBits],
    "abs" => [Abs],
    "sqrt" => [Sqrt],
    "floor" => [Floor],
    "ceil" => [Ceil],
    "trunc" => [Trunc],
    "round" => [Round],
    "round_ties_even" => [RoundTiesEven],
});

syntax!(enum BinaryOp {
    "add" => [Add],
    "sub" => [Sub],
    "mul" => [Mul],
    "div" => [Div],
    "rem" => [Rem],
    "and" => [And],
    "or" => [Or],
    "xor" => [Xor],
    "shl" => [Shl],
    "shr" => [Shr],
    "min" => [Min],
    "max" => [Max],
});

syntax!(enum Mode { "plain" => [Plain], "checked" => [Checked], "fast" => [Fast], });

syntax!(enum CompareOp { "eq" => [Eq], "ne" => [Ne], "lt" => [Lt], "le" => [Le], });

syntax!(enum Combiner {
    "scaled" => [Scaled], "least"(keys, len) => [Least { keys, len }], ..Operator, });

syntax!(enum Atomic { "compare_exchange" => [CompareExchange], ..Fetch, });

/// `add`, `add.checked` or `add.fast`.
fn print_binary(printer: &mut Printer, op: &BinaryOp, mode: &Mode) {
    op.print(printer);
    if *mode != Mode::Plain {
        printer.text(".");
        mode.print(printer);
    }
}

fn parse_binary(name: &str, parser: &mut Parser) -> Parsed<Option<Op>> {
    let (op, mode) = name.split_once('.').unwrap_or((name, "plain"));
    let parts = BinaryOp::parse_variant(op, parser)?.zip(Mode::parse_variant(mode, parser)?);
    Ok(parts.map(|(op, mode)| Op::Binary(op, mode)))
}

impl Syntax for MathOp {
    fn print(&self, printer: &mut Printer) {
        printer.text(self.name());
    }

    fn parse(parser: &mut Parser) -> Parsed<Self> {
        parser.variant()
    }
}

impl Variants for MathOp {
    fn parse_variant(name: &str, _: &mut Parser) -> Parsed<Option<Self>> {
        Ok(Self::named(name))
    }
}

syntax!(enum Service {
    "prove_apart"(guard) => [ProveApart(guard)],
    "recall_verdict"(own = None) => [RecallVerdict(own)],
    "keep_verdict"(own = None) => [KeepVerdict(own)],
    "refuse_domain"(subject, standard) => [RefuseDomain { subject, standard }],
    "checkpoint_stride" => [CheckpointStride],
    "threads" => [Threads],
    "report_ties" => [ReportTies],
});

syntax!(enum DerivativeOp {
    "rule"(rule) => [Rule(rule)],
    "opaque_call"(call) => [Opaque(call)],
    "checkpoint" => [Checkpoint],
    "noted"(number, keys) => [Noted(NoteSite { number, keys })],
    "sloped" => [Sloped],
    "gate" => [Gate],
    "winner"(op) => [Winner(op)],
    "probe" => [Probe],
    "cusp" => [Cusp],
    "cusp_cotangent" => [CuspCotangent],
    "separate" => [Separate],
    "retreat" => [Retreat],
});

syntax!(enum MachineOp {
    "splat" => [Splat],
    "iota" => [Iota],
    "extract" => [Extract],
    "shuffle"(lanes) => [Shuffle(lanes)],
    "pack" => [Pack],
    "any" => [Any],
    "all" => [All],
    "lane_bits" => [LaneBits],
    "offset" => [Offset],
    "stack"(bytes) => [Stack(bytes)],
    "address"(table) => [Address(table)],
    "read"(kind) => [Read(kind)],
    "write" => [Write],
    "stream" => [Stream],
    "prefetch" => [Prefetch],
    "root_estimate" => [RootEstimate],
    "address_bits" => [AddressBits],
    "opaque" => [Opaque],
    "gather"(kind) => [Gather(kind)],
    "scatter" => [Scatter],
    "compare_exchange" => [CompareExchange],
    "update"(op) => [Update(op)],
    "group_memory"(bytes) => [GroupMemory(bytes)],
    "extern"(name) => [Extern(name)],
    "assembly"(text) => [Assembly(text)],
    "return" => [Return],
    "cold" => [Cold],
});

syntax!(enum ReadKind {
    "private" => [Private],
    "constant" => [Constant],
    "racy" => [Racy],
    "atomic" => [Atomic],
});

syntax!(enum GpuOp {
    "id"(id) => [Id(id)],
    "barrier" => [Barrier],
    "shuffle_xor" => [Shuffle],
    "shared" => [Shared],
    "part" => [Part],
    "peek" => [Peek],
    "run"(len) => [Run(len)],
    "crowded" => [Crowded],
    "try" => [Try],
    "leave" => [Leave],
    "argument"(word) => [Argument(word)],
    "word"(space, access) => [Word(space, access)],
});

syntax!(enum GpuId {
    "thread" => [Thread],
    "group" => [Group],
    "group_count" => [GroupCount],
    "lane" => [Lane],
    "subgroup" => [Subgroup],
    "subgroup_size" => [SubgroupSize],
});

syntax!(enum WordAccess { "read" => [Read], "write" => [Write], ..Update, });

syntax!(struct Forall {
    rank,
    reductions = Vec::new(),
    is_speculative = false,
    internal = false,
    is_trusted = false,
    shares_arrays = false,
    lanes = [1, 1],
    remarks = Vec::new(),
});
syntax!(struct Launch { shape, task });
syntax!(struct OpaqueCall { writes, primal, adjoint });
syntax!(struct TapeSite { copies });

macro_rules! shared {
    ($($payload:ty),*) => {$(
        impl Syntax for Shared<$payload> {
            fn print(&self, printer: &mut Printer) {
                printer.shared(self);
            }

            fn parse(parser: &mut Parser) -> Parsed<Self> {
                parser.reference("$", |parser| <$payload>::parse(parser).map(Self::new))
            }
        }
    )*};
}

shared!(Function, Launch, OpaqueCall, RaceGuard, RaceReport, TapeSite, LastingVerdicts);
