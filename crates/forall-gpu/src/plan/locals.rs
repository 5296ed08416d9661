//! Allocates the local arrays of an iteration.
//!
//! ```text
//! t = local    =>    t = local                    // small, and used by one thread
//!              or    t = shared                   // small, and used by a team
//!              or    t = part(scratch, worker)    // large, or of dynamic length
//! t[k]         =>    scratch[k, worker]           // the same, interleaved
//! ```
//!
//! `scratch` is a buffer in device memory with a part for each worker. A worker runs one iteration
//! at a time, and a local is written before it is read, so its iterations can reuse the same
//! memory. The threads of a subgroup mostly touch the same element of their locals, so interleaving makes those
//! accesses coalesce. It takes a local of one scalar type, whose handle is used only for accesses.

use forall_ir::{Accumulation, ArrayType, GpuOp, Inst, Op, Rewriter, Scalar, Terms, Value};
use rustc_hash::FxHashMap;

use super::exchange::Exchange;
use super::grid::Planner;
use super::{Extra, Len};
use crate::Limits;

/// The most thread-private memory for locals. More would take registers or stack from other
/// threads.
const OWN_BYTES: usize = 2048;

pub struct Locals {
    /// The bytes of thread-private and of shared memory that are still free.
    own: usize,
    shared: usize,
    /// The buffer of each interleaved local, by its old handle.
    interleaved: FxHashMap<Value, Value>,
}

impl Locals {
    pub fn new(limits: &Limits) -> Self {
        let shared = limits.shared_bytes - Exchange::bytes(limits.team_size);
        Self { own: OWN_BYTES, shared, interleaved: FxHashMap::default() }
    }
}

impl<'f> Planner<'f> {
    pub fn local(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst, for_each_team: bool) {
        let values = &rewriter.old.values;
        let builder = &mut rewriter.builder;
        let ty = values.ty(inst.results[0]).clone();
        let array = values.array(inst.results[0]);
        let left = if for_each_team { &mut self.locals.shared } else { &mut self.locals.own };
        let handle = match left.checked_sub(array.element_bytes.max(1).next_multiple_of(16)) {
            Some(rest) if inst.op != Op::Scratch => {
                *left = rest;
                match for_each_team {
                    true => builder
                        .at_depth(0, |builder| builder.value(Op::Gpu(GpuOp::Shared), &[], ty)),
                    false => builder.value(inst.op.clone(), &[], ty),
                }
            }
            _ => {
                let len = inst.args.first().map(|&len| {
                    Len::of(values, self.task.captured(), len).expect("it is from outside the loop")
                });
                if let Some(scalar) = self.only_scalar(inst).filter(|_| !for_each_team) {
                    let scalars = Some((array.element_bytes / scalar.bytes()) as u64);
                    let extra = Extra::Scratch {
                        element_bytes: scalar.bytes(),
                        len,
                        for_each_team,
                        scalars,
                    };
                    let all = self.add_extra(builder, extra, ArrayType::of(scalar, 2).into());
                    self.locals.interleaved.insert(inst.results[0], all);
                    return;
                }
                let extra = Extra::Scratch {
                    element_bytes: array.element_bytes,
                    len,
                    for_each_team,
                    scalars: None,
                };
                let all = self.add_extra(
                    builder,
                    extra,
                    ArrayType { rank: array.rank + 1, ..array.clone() }.into(),
                );
                let terms = Terms::new(builder);
                terms
                    .value(
                        Op::Gpu(GpuOp::Part),
                        &[terms.of(all), self.worker(&terms, for_each_team).cast(Scalar::U64)],
                        ty,
                    )
                    .value
            }
        };
        rewriter.bind(&inst.results, &[handle]);
    }

    /// The type of all its fields, if `local` can be interleaved.
    fn only_scalar(&self, local: &Inst) -> Option<Scalar> {
        let (function, handle) = (&self.task.launch.task, local.results[0]);
        let fields = &function.values.array(handle).fields;
        let scalar = fields.first()?.scalar;
        let mut accesses = 0;
        self.task.forall().walk(&mut |inst| {
            let is_access = matches!(inst.op, Op::Load(_) | Op::Store(_) | Op::Accumulate(_));
            accesses += u32::from(is_access && inst.args[0] == handle);
        });
        (fields.iter().all(|field| field.scalar == scalar)
            && accesses == function.use_counts()[handle.index()])
        .then_some(scalar)
    }

    /// Emits `inst` if it is an access to an interleaved local, and returns whether it is.
    pub fn interleaved_access(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) -> bool {
        let Some((array, field, at, &all)) = inst.access().and_then(|(array, field, at)| {
            Some((array, field, at, self.locals.interleaved.get(&array)?))
        }) else {
            return false;
        };
        let ty = rewriter.old.values.array(array);
        let (unit, args) = (ty.fields[field].scalar.bytes(), rewriter.values(&inst.args[1..]));
        let terms = Terms::new(&mut rewriter.builder);
        let first = terms.constant(ty.fields[field].offset / unit);
        let steps = args.iter().zip(ty.known_strides(field));
        let row = steps
            .fold(first, |row, (&index, stride)| row + terms.of(index) * (stride / unit) as i128);
        let place = [all, row.value, self.worker(&terms, false).cast(Scalar::U64).value];
        let builder = &mut rewriter.builder;
        match (&inst.op, args.get(at.len())) {
            (&Op::Accumulate(accumulation), Some(&term)) => {
                let own = Accumulation { field: 0, atomic: false, ..accumulation };
                self.accumulate(builder, own, &[&place[..], &[term]].concat());
            }
            (_, Some(&value)) => builder.store(all, 0, &place[1..], value),
            (_, None) => {
                let value = builder.load(all, 0, &place[1..]);
                rewriter.bind(&inst.results, &[value]);
            }
        }
        true
    }
}
