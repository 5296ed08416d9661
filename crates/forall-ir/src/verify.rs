//! Checks that a function is well formed: every value is defined once and visible where it is
//! used, every operation has the signature that [`Op`] gives it, reducers are only reduced, and
//! host operations stand outside parallel loops. At the end of a stage it also checks the [`Level`].
//!
//! It does not check that accesses and divisions are guarded.

use std::ops::Deref;

use rustc_hash::FxHashMap;

use crate::{
    ArrayType, BinaryOp, Combiner, DerivativeOp, Fault, FaultKind, Function, GpuOp, Inst, Level,
    MachineOp, Mode, Op, Region, Scalar, Type, UnaryOp, Value, ValueList,
};

/// A function that has passed [`verify`]. Code generators take nothing else.
#[derive(Clone, Copy)]
pub struct Verified<'f>(&'f Function);

impl Deref for Verified<'_> {
    type Target = Function;

    fn deref(&self) -> &Function {
        self.0
    }
}

/// `stage` names whatever made the function, and is blamed if it is malformed.
pub fn verify<'f>(
    function: &'f Function,
    level: Level,
    stage: &str,
) -> Result<Verified<'f>, Fault> {
    verify_at(function, Some(level), stage).map(|()| Verified(function))
}

/// With no level, any operation may stand in it, as between two passes that work on several levels.
pub(crate) fn verify_at(
    function: &Function,
    level: Option<Level>,
    stage: &str,
) -> Result<(), Fault> {
    let mut verifier = Verifier {
        function,
        level,
        states: vec![State::Undefined; function.values.count()],
        reducers: FxHashMap::default(),
        parallel_depth: 0,
    };
    match verifier.region(&function.body) {
        Ok(()) => Ok(()),
        Err(problem) => {
            let message = format!("`{stage}` made malformed IR: {problem}");
            Err(Fault::new(FaultKind::Internal, message)
                .at(&function.loc)
                .note(function.to_string()))
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible,
    Expired,
}

struct Verifier<'f> {
    function: &'f Function,
    level: Option<Level>,
    states: Vec<State>,
    /// For each reducer, its combiner and all the reducers of its tuple.
    reducers: FxHashMap<Value, (Combiner, ValueList)>,
    parallel_depth: usize,
}

impl Verifier<'_> {
    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        for &value in values {
            let earlier = std::mem::replace(&mut self.states[value.index()], State::Visible);
            if earlier != State::Undefined || self.function.values.constant(value).is_some() {
                return Err("a value is defined twice".to_owned());
            }
        }
        Ok(())
    }

    fn visible(&self, values: &[Value]) -> bool {
        let table = &self.function.values;
        values
            .iter()
            .all(|&v| self.states[v.index()] == State::Visible || table.constant(v).is_some())
    }

    fn region(&mut self, region: &Region) -> Result<(), String> {
        self.define(&region.params)?;
        for inst in &region.body {
            self.inst(inst)?;
        }
        if !self.visible(&region.yields) {
            return Err("a yield is not visible".to_owned());
        }
        if region.yields.iter().any(|&value| self.function.values.ty(value).content().is_some()) {
            return Err("a variable is yielded".to_owned());
        }
        for value in region.params.iter().chain(region.body.iter().flat_map(|inst| &inst.results)) {
            self.states[value.index()] = State::Expired;
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst) -> Result<(), String> {
        let complain = |problem: &str| Err(format!("`{}` at {} {problem}", inst.op, inst.loc));
        if !self.visible(&inst.args) {
            return complain("uses a value that is not visible");
        }
        if let Some(level) = self.level.filter(|level| !level.admits(&inst.op)) {
            return complain(&format!("has no place at the level {level:?}"));
        }
        if self.well_typed(inst) != Some(true) {
            return complain("has the wrong signature");
        }
        let on_host = matches!(
            inst.op,
            Op::Allocate
                | Op::Duplicate
                | Op::Host(_)
                | Op::Service(_)
                | Op::Publish(_)
                | Op::Launch(_)
                | Op::Push(_)
                | Op::Pop(_)
        );
        if on_host && self.parallel_depth > 0 {
            return complain("stands in a parallel loop");
        }
        let outer_depth = self.parallel_depth;
        if let Op::Forall(forall) = &inst.op {
            for (combiner, span) in Combiner::spans(&forall.reductions) {
                let tuple = &inst.regions[0].params[forall.rank..][span];
                self.reducers.extend(tuple.iter().map(|&each| (each, (combiner, tuple.into()))));
            }
            self.parallel_depth += 1;
        }
        inst.regions.iter().try_for_each(|region| self.region(region))?;
        self.parallel_depth = outer_depth;
        self.define(&inst.results)
    }

    /// `None` stands for a mismatch too.
    fn well_typed(&self, inst: &Inst) -> Option<bool> {
        let values = &self.function.values;
        let (args, results) = (values.types(&inst.args), values.types(&inst.results));
        let is_index = |ty: &Type| *ty == Type::INDEX;
        let is_scalar = |ty: &Type| matches!(ty, Type::Scalar(_));
        let mask_of = |ty: &Type| Type::with_lanes(Scalar::Bool, ty.lanes());
        let is_signature_of = |callee: &Function| {
            args == callee.values.types(&callee.body.params)
                && results == callee.values.types(&callee.body.yields)
        };
        if !inst.regions.is_empty() || inst.op == Op::If || inst.op.is_loop() {
            return self.well_typed_control(inst, &args, &results);
        }
        if let Some((array, field, indices)) = inst.args.first().and_then(|_| inst.access()) {
            let array = values.ty(array).array()?;
            let scalar = array.fields.get(field)?.scalar;
            let moved = match (&inst.op, &results[..]) {
                (Op::Load(_), [loaded]) => loaded,
                (Op::Atomic(..), [old])
                    if scalar != Scalar::Bool
                        && args[1 + indices.len()..].iter().all(|arg| arg == old) =>
                {
                    old
                }
                (Op::Store(_), []) => args.last()?,
                (Op::Accumulate(a), [])
                    if applies(a.op, a.mode, scalar) && a.op.combiner().is_some() =>
                {
                    args.last()?
                }
                _ => return None,
            };
            let indexed = indices.len() == array.index_count(field)
                && values.types(indices).iter().all(is_index);
            return Some(indexed && *moved == scalar.into());
        }
        Some(match (&inst.op, &args[..], &results[..]) {
            (Op::Unary(op), [a], [r]) => {
                let scalar = a.scalar()?;
                a == r
                    && match op {
                        UnaryOp::Neg => scalar != Scalar::Bool,
                        UnaryOp::Not => !scalar.is_float(),
                        UnaryOp::SwapBytes => scalar.is_integer() && scalar.bits() > 8,
                        UnaryOp::CountOnes
                        | UnaryOp::LeadingZeros
                        | UnaryOp::TrailingZeros
                        | UnaryOp::ReverseBits => scalar.is_integer(),
                        _ => scalar.is_float(),
                    }
            }
            (&Op::Binary(op, mode), [a, b], [r]) => {
                a == b && a == r && applies(op, mode, a.scalar()?)
            }
            (Op::Compare(_), [a, b], [r]) => a == b && a.scalar().is_some() && *r == mask_of(a),
            (&Op::Overflows(op), [a, b], [r]) => {
                a == b && applies(op, Mode::Checked, a.scalar()?) && *r == mask_of(a)
            }
            (Op::MulAdd, [a, b, c], [r]) => a == b && a == c && a == r && a.scalar()?.is_float(),
            (Op::Math(op), _, [r]) => {
                args.len() == op.arity() && args.iter().all(|a| a == r) && r.scalar()?.is_float()
            }
            (Op::Select, [c, a, b], [r]) => {
                a == b && a == r && a.content().is_none() && (*c == Type::BOOL || *c == mask_of(a))
            }
            (Op::Cast, [a], [r]) => {
                a.lanes() == r.lanes() && a.scalar().is_some() && r.scalar()? != Scalar::Bool
            }
            (Op::Bitcast, [a], [r]) => {
                a.lanes() == r.lanes() && a.scalar()?.bits() == r.scalar()?.bits()
            }
            (Op::Half(op), [a], [r]) => {
                a.lanes() == r.lanes() && [a.scalar()?, r.scalar()?] == op.signature()
            }
            (Op::Start(axis) | Op::Extent(axis), [a], [r]) => {
                *axis < a.array()?.rank && is_index(r)
            }
            (Op::Allocate, _, [r]) => {
                let rank = r.array()?.rank;
                let has_box = matches!(self.level, None | Some(Level::Planned));
                (args.len() == 2 * rank || has_box && args.len() == 4 * rank)
                    && args.iter().all(is_index)
            }
            (Op::Duplicate, [a], [r]) => a == r && a.array().is_some(),
            (Op::Scratch, [len], [r]) => is_index(len) && r.array()?.rank == 1,
            (Op::Flatten, [a], [r]) => {
                **r.array()? == ArrayType { rank: 1, ..ArrayType::clone(a.array()?) }
            }
            (Op::Wrap, [operands @ .., offset], [r]) => {
                operands == [Type::INDEX; 3] && *offset == Scalar::I64.into() && is_index(r)
            }
            (Op::Version, [a], [r]) => *a == Type::BOOL && a == r,
            (Op::Reserve, [a], []) => a.array()?.rank == 1,
            (Op::IsConstant, _, [r]) => *r == Type::BOOL,
            (Op::Print(_), _, []) => args.iter().all(is_scalar),
            (Op::Local(_), [], [r]) => r.array()?.rank == 0,
            (Op::Table(table), [], [r]) => {
                r.array()?.rank == 0 && r.array()?.element_bytes == table.bytes().len()
            }
            (Op::Variable(_), [], [r]) => r.content().is_some(),
            (Op::Get, [variable], [value]) | (Op::Set, [variable, value], []) => {
                variable.content()? == value && !self.reducers.contains_key(&inst.args[0])
            }
            (&Op::Reduce(op, mode), [reducer, value], []) => {
                reducer.content()? == value
                    && applies(op, mode, value.scalar()?)
                    && self.fits_its_reduction(inst)?
            }
            (&Op::ReduceLeast { keys }, _, []) => {
                let (reducers, terms) = args.split_at(args.len() / 2);
                reducers.iter().map(Type::content).eq(terms.iter().map(Some))
                    && has_keys(terms, keys)
                    && self.fits_its_reduction(inst)?
            }
            (Op::ReduceScaled, [total, exponents, term, exponent], []) => {
                [total.content()?, exponents.content()?] == [term, exponent]
                    && term.scalar()?.is_float()
                    && exponent.scalar()? == Scalar::I64
                    && self.fits_its_reduction(inst)?
            }
            (&Op::Least { keys }, ..) => {
                args == [&results[..], &results].concat() && has_keys(&results, keys)
            }
            (Op::Check(_), [condition, shown @ ..], []) => {
                *condition == Type::BOOL && shown.iter().all(is_scalar)
            }
            (Op::Call(callee), ..) => is_signature_of(callee),
            (Op::Host(_) | Op::Service(_) | Op::Foreign(_), ..) => {
                args.iter().chain(&results).all(is_scalar)
            }
            (Op::Plain(function), mut rest, _) => {
                for borrow in &function.borrows {
                    let (array, window) =
                        rest.split_off(..borrow.argument_count())?.split_first()?;
                    let rank = array.array()?.rank;
                    if borrow.is_window && !(rank == 1 && window.iter().all(is_index)) {
                        return None;
                    }
                }
                rest.iter().chain(&results).all(is_scalar)
            }
            (Op::Publish(param), [value], []) => {
                values.ty(*self.function.body.params.get(*param)?) == value
            }
            (Op::Launch(launch), ..) => {
                let task = &launch.task;
                let bounds = 2 * launch.shape.rank;
                let (leading, rest) = args.split_at_checked(2 + bounds)?;
                let (initial, captured) = rest.split_at_checked(results.len())?;
                leading.iter().all(is_index)
                    && initial == results
                    && results == task.values.types(&task.body.yields)
                    && captured == task.values.types(task.body.params.get(1 + bounds..)?)
            }
            (Op::Push(site), values, []) | (Op::Pop(site), [], values) => {
                site.copies.len() == values.len()
            }
            (Op::Note(site) | Op::Recall(site) | Op::Derivative(DerivativeOp::Noted(site)), ..) => {
                let (keys, noted) = args.split_at_checked(site.keys)?;
                let fits = match inst.op {
                    Op::Note(_) => results.is_empty(),
                    Op::Recall(_) => noted.is_empty(),
                    _ => noted == results,
                };
                fits && site.keys > 0
                    && keys.iter().all(is_index)
                    && noted.iter().chain(&results).all(is_scalar)
            }
            (Op::Iteration | Op::Derivative(DerivativeOp::Checkpoint), _, []) => {
                args.iter().all(is_index)
            }
            (Op::Derivative(DerivativeOp::Rule(_)), ..) => args.ends_with(&results),
            (Op::Derivative(DerivativeOp::Opaque(call)), ..) => is_signature_of(&call.primal),
            (Op::Derivative(DerivativeOp::Sloped | DerivativeOp::Gate), _, [r]) => {
                r.scalar()?.is_float()
            }
            (Op::Derivative(DerivativeOp::Winner(_)), [table], [r]) => {
                table.array()?.rank == 1 && is_index(r)
            }
            (Op::Derivative(DerivativeOp::Probe), [a], [r]) => a == r && r.scalar()?.is_float(),
            (Op::Derivative(DerivativeOp::Cusp | DerivativeOp::CuspCotangent), [a, flag], [r]) => {
                a == r && *flag == Type::BOOL
            }
            (Op::Derivative(DerivativeOp::Separate), [flag, float], [r]) => {
                flag == r && *r == Type::BOOL && float.scalar()?.is_float()
            }
            (Op::Derivative(DerivativeOp::Retreat), [ties], []) => ties.scalar()? == Scalar::F32,
            (&Op::Gpu(op), ..) => well_typed_gpu(op, &args, &results)?,
            (Op::Machine(op), ..) => self.well_typed_machine(op, &args, &results)?,
            _ => false,
        })
    }

    fn fits_its_reduction(&self, inst: &Inst) -> Option<bool> {
        let contribution = inst.contribution()?;
        let (combiner, tuple) = self.reducers.get(contribution.reducers.first()?)?;
        Some(contribution.combiner == *combiner && contribution.reducers == &tuple[..])
    }

    fn well_typed_control(&self, inst: &Inst, args: &[Type], results: &[Type]) -> Option<bool> {
        let values = &self.function.values;
        let maps = |region: &Region, params: &[Type], yields: &[Type]| {
            values.types(&region.params) == params && values.types(&region.yields) == yields
        };
        Some(match (&inst.op, &inst.regions[..]) {
            (Op::If, [then, otherwise]) => {
                args == [Type::BOOL] && maps(then, &[], results) && maps(otherwise, &[], results)
            }
            (Op::For { .. }, [body]) => {
                let [Type::Scalar(start), Type::Scalar(end), initial @ ..] = args else {
                    return None;
                };
                start == end
                    && start.is_integer()
                    && initial == results
                    && maps(body, &args[1..], results)
            }
            (Op::Gpu(GpuOp::Try), [body]) => {
                args.is_empty() && results.is_empty() && maps(body, &[], &[])
            }
            (Op::While, [test, body]) => {
                args == results
                    && maps(test, args, &[&[Type::BOOL], args].concat())
                    && maps(body, args, args)
            }
            (Op::Forall(forall), [body]) => {
                let indices = vec![Type::INDEX; forall.rank];
                let reducers: Vec<Type> = results.iter().cloned().map(Type::variable).collect();
                forall.rank > 0
                    && forall.reductions.iter().map(|each| each.width()).sum::<usize>()
                        == results.len()
                    && (!forall.is_speculative || results.last() == Some(&Type::BOOL))
                    && args == [&indices, &indices, results].concat()
                    && maps(body, &[indices, reducers].concat(), &[])
            }
            _ => false,
        })
    }

    fn well_typed_machine(&self, op: &MachineOp, args: &[Type], results: &[Type]) -> Option<bool> {
        use Type::{Pointer, Vector};
        // Memory holds a `bool` as a byte, which the plan converts.
        let moves = |value: &Type, mask: &[Type]| {
            value.scalar() != Some(Scalar::Bool)
                && (mask.is_empty() || mask == [Vector(Scalar::Bool, value.lanes())])
        };
        Some(match (op, args, results) {
            (MachineOp::Splat, [Type::Scalar(a)], [Vector(r, _)])
            | (MachineOp::Extract, [Vector(a, _), Type::Scalar(Scalar::U32)], [Type::Scalar(r)]) => {
                a == r
            }
            (MachineOp::Pack, _, [Vector(r, lanes)]) => {
                args == vec![Type::Scalar(*r); *lanes as usize]
            }
            (MachineOp::Opaque, [a], [r]) => a == r && a.scalar().is_none_or(Scalar::is_float),
            (MachineOp::Iota, [], [Vector(r, _)]) => r.is_integer(),
            (MachineOp::Shuffle(picks), [Vector(a, from), second @ ..], [Vector(r, to)]) => {
                a == r
                    && (second.is_empty() || second == &args[..1])
                    && picks.len() == *to as usize
                    && picks.iter().all(|&pick| pick < from * args.len() as u32)
            }
            (
                MachineOp::Any | MachineOp::All,
                [Vector(Scalar::Bool, _)],
                [Type::Scalar(Scalar::Bool)],
            )
            | (MachineOp::LaneBits, [Vector(Scalar::Bool, ..=64)], [Type::Scalar(Scalar::U64)])
            | (MachineOp::Offset, [Pointer, Type::Scalar(Scalar::U64)], [Pointer])
            | (
                MachineOp::Stack(_) | MachineOp::GroupMemory(_) | MachineOp::Address(_),
                [],
                [Pointer],
            )
            | (MachineOp::Extern(_) | MachineOp::Assembly(_), _, [] | [_])
            | (MachineOp::Stream, [Pointer, Vector(..)], [])
            | (MachineOp::RootEstimate, [Vector(Scalar::F32, _)], [Vector(Scalar::F32, _)])
            | (MachineOp::Prefetch, [Pointer], [])
            | (MachineOp::AddressBits, [Pointer], [Type::Scalar(Scalar::U64)])
            | (MachineOp::Cold, [], []) => true,
            (MachineOp::Read(_), [Pointer, mask @ ..], [value])
            | (MachineOp::Write, [Pointer, value, mask @ ..], []) => moves(value, mask),
            (MachineOp::Gather(_), [Pointer, Vector(Scalar::U64, lanes), mask @ ..], [value])
            | (MachineOp::Scatter, [Pointer, Vector(Scalar::U64, lanes), value, mask @ ..], []) => {
                value.lanes() == *lanes && moves(value, mask)
            }
            (MachineOp::CompareExchange, [Pointer, a, b], [r]) => {
                a == b && a == r && a.scalar()?.is_integer()
            }
            (&MachineOp::Update(op), [Pointer, a], [r]) => {
                a == r && applies(op, Mode::Plain, a.scalar()?)
            }
            (MachineOp::Return, _, []) => {
                args == self.function.values.types(&self.function.body.yields)
            }
            _ => false,
        })
    }
}

fn well_typed_gpu(op: GpuOp, args: &[Type], results: &[Type]) -> Option<bool> {
    const WORD: Type = Type::Scalar(Scalar::U32);
    Some(match (op, args, results) {
        (GpuOp::Id(_) | GpuOp::Argument(_), [], [r]) => *r == WORD,
        (GpuOp::Barrier | GpuOp::Leave | GpuOp::Run(_) | GpuOp::Crowded, [], []) => true,
        (GpuOp::Shuffle, ..) => args == [WORD; 2] && results == [WORD],
        (GpuOp::Shared, [], [r]) => r.array()?.rank == 0,
        (GpuOp::Part, [a, index], [r]) => {
            *index == Type::INDEX
                && **a.array()?
                    == ArrayType { rank: r.array()?.rank + 1, ..ArrayType::clone(r.array()?) }
        }
        (GpuOp::Peek, [a, index], [r]) => {
            a.array()?.index_count(0) == 1 && *index == Type::INDEX && *r == WORD
        }
        (GpuOp::Word(..), [index, operands @ ..], _) => {
            let mut words = operands.iter().chain(results);
            let first = words.next()?;
            *index == WORD && words.all(|word| word == first)
        }
        _ => false,
    })
}

fn has_keys(tuple: &[Type], keys: usize) -> bool {
    (1..=tuple.len()).contains(&keys)
        && tuple[..keys].iter().all(|key| *key == Type::INDEX)
        && tuple.iter().all(|member| member.scalar().is_some_and(|each| each != Scalar::Bool))
}

fn applies(op: BinaryOp, mode: Mode, scalar: Scalar) -> bool {
    let on_type = match op {
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => !scalar.is_float(),
        BinaryOp::Shl | BinaryOp::Shr => scalar.is_integer(),
        BinaryOp::Min | BinaryOp::Max => true,
        _ => scalar != Scalar::Bool,
    };
    on_type
        && match mode {
            Mode::Plain => true,
            Mode::Fast => scalar.is_float(),
            Mode::Checked => {
                scalar.is_integer() && matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)
            }
        }
}
