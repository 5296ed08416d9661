//! Replaces parameters by words of the arguments, and each handle by numbers: its space, the byte at
//! which it starts there, its starts and its extents.

use forall_gpu::Input;
use forall_ir::{
    Atomic, Builder, Function, GpuOp, Inst, Op, Region, Scalar, Term, Terms, Type, Value,
};
use rustc_hash::FxHashMap;

use super::HIDDEN_ZERO;
use super::spaces::{Home, Routes, Space};
use super::words::Cell;

const SPACE: usize = 0;
const BASE: usize = 1;
const DOMAIN: usize = 2;

/// The words that a lowered kernel reads. `base` says where a parameter starts in its buffer.
pub fn pack_arguments(inputs: &[Input], base: impl Fn(usize) -> u32) -> Vec<u32> {
    let mut words = vec![0];
    for (k, input) in inputs.iter().enumerate() {
        match input {
            Input::Scalar(value) => words.extend(
                (0..value.scalar().bytes().div_ceil(4))
                    .map(|word| (value.bits() >> (32 * word)) as u32),
            ),
            Input::Array { starts, extents, .. } => {
                words.push(base(k));
                words.extend(
                    starts
                        .iter()
                        .chain(extents)
                        .flat_map(|&each| [each as u32, (each >> 32) as u32]),
                );
            }
        }
    }
    words
}

/// Also gives the number of words that `pack_arguments` makes.
pub fn lower_memory(old: &Function, spaces: &[Space], routes: &Routes) -> (Function, usize) {
    let mut lowering = Lowering {
        old,
        spaces,
        routes,
        builder: Builder::new(old.loc.clone()),
        parts: FxHashMap::default(),
    };
    let (terms, mut count) = (Terms::new(&mut lowering.builder), HIDDEN_ZERO + 1);
    let mut take = |scalar: Scalar| {
        let numbers = count..count + scalar.bytes().div_ceil(4);
        count = numbers.end;
        let words: Vec<Term> =
            numbers.map(|k| terms.value(Op::Gpu(GpuOp::Argument(k)), &[], Scalar::U32)).collect();
        Term::from_words(&words, scalar).value
    };
    for &param in &old.body.params {
        let parts = match old.values.ty(param) {
            Type::Array(array) => {
                let space = routes.own.get(&param).copied();
                let is_pooled = space.is_some_and(|space| matches!(&spaces[space].home, Home::Buffer { params, .. } if params.len() > 1));
                let (base, [space, zero]) = (
                    take(Scalar::U32),
                    [space.unwrap_or(0), 0]
                        .map(|number| terms.number(Scalar::U32, number as i128).value),
                );
                [space, if is_pooled { base } else { zero }]
                    .into_iter()
                    .chain((0..2 * array.rank).map(|_| take(Scalar::U64)))
                    .collect()
            }
            _ => vec![take(old.values.scalar(param))],
        };
        lowering.parts.insert(param, parts);
    }
    old.body.body.iter().for_each(|inst| lowering.inst(inst));
    (lowering.builder.finish(&[]), count)
}

struct Lowering<'a> {
    old: &'a Function,
    spaces: &'a [Space],
    routes: &'a Routes,
    builder: Builder,
    /// What stands for each old value.
    parts: FxHashMap<Value, Vec<Value>>,
}

impl Lowering<'_> {
    fn types(&self, old: &[Value]) -> Vec<Type> {
        let of = |&value: &Value| match self.old.values.ty(value) {
            Type::Array(array) => {
                [vec![Scalar::U32.into(); DOMAIN], vec![Type::INDEX; 2 * array.rank]].concat()
            }
            other => vec![other.clone()],
        };
        old.iter().flat_map(of).collect()
    }

    fn values(&mut self, old: &[Value]) -> Vec<Value> {
        let mut new = Vec::new();
        for &value in old {
            match self.old.values.constant(value) {
                Some(_) if self.old.values.ty(value).array().is_some() => {
                    new.extend(self.types(&[value]).iter().map(|ty| self.builder.zero(ty)))
                }
                Some(constant) => new.push(self.builder.constant(constant)),
                None => new.extend(&self.parts[&value]),
            }
        }
        new
    }

    fn bind(&mut self, old: &[Value], mut new: &[Value]) {
        for &value in old {
            let own = new.split_off(..self.types(&[value]).len()).expect("parts for each value");
            self.parts.insert(value, own.to_vec());
        }
    }

    fn region(&mut self, region: &Region) -> Region {
        let params = self.builder.open(&self.types(&region.params));
        self.bind(&region.params, &params);
        region.body.iter().for_each(|inst| self.inst(inst));
        let yields = self.values(&region.yields);
        self.builder.close(&yields)
    }

    fn inst(&mut self, inst: &Inst) {
        self.builder.loc = inst.loc.clone();
        let (args, types) = (self.values(&inst.args), self.types(&inst.results));
        let array = inst.args.first().and_then(|&first| self.old.values.ty(first).array());
        let rank = array.map_or(0, |array| array.rank);
        let builder = &mut self.builder;
        let results = match inst.op {
            Op::Start(axis) => vec![args[DOMAIN + axis]],
            Op::Extent(axis) => vec![args[DOMAIN + rank + axis]],
            Op::Select => {
                let (a, b) = args[1..].split_at(types.len());
                a.iter().zip(b).map(|(&a, &b)| builder.select(args[0], a, b)).collect()
            }
            Op::Local(_) | Op::Gpu(GpuOp::Shared) => {
                let terms = Terms::new(builder);
                [self.routes.own[&inst.results[0]] as i128, 0]
                    .map(|number| terms.number(Scalar::U32, number).value)
                    .to_vec()
            }
            Op::Flatten => {
                let one = builder.index(1);
                vec![
                    args[SPACE],
                    args[BASE],
                    builder.index(0),
                    args[DOMAIN + rank..].iter().fold(one, |len, &extent| builder.mul(len, extent)),
                ]
            }
            Op::Gpu(GpuOp::Part) => {
                let (terms, extents) =
                    (Terms::new(builder), &args[DOMAIN + rank + 1..DOMAIN + 2 * rank]);
                let first = terms.of(args[args.len() - 1]).cast(Scalar::U32)
                    * array.map_or(0, |array| array.element_bytes as i128);
                let offset = extents
                    .iter()
                    .fold(first, |offset, &extent| offset * terms.of(extent).cast(Scalar::U32));
                [
                    &[args[SPACE], (terms.of(args[BASE]) + offset).value],
                    &vec![terms.constant(0_usize).value; rank - 1][..],
                    extents,
                ]
                .concat()
            }
            _ if array.is_some() && inst.regions.is_empty() => self.access(inst, &args),
            _ if inst.regions.is_empty() => builder.emit(inst.op.clone(), &args, &types).to_vec(),
            _ => {
                let regions = inst.regions.iter().map(|region| self.region(region)).collect();
                self.builder.append(inst.op.clone(), &args, regions, &types).to_vec()
            }
        };
        self.bind(&inst.results, &results);
    }

    /// A shader cannot choose a variable at run time, so a handle with several spaces branches.
    fn access(&mut self, inst: &Inst, args: &[Value]) -> Vec<Value> {
        let (array, field) =
            (self.old.values.array(inst.args[0]), inst.access().map_or(0, |(_, field, _)| field));
        let terms = Terms::new(&mut self.builder);
        let args: Vec<Term> = args.iter().map(|&arg| terms.of(arg)).collect();
        let (handle, rest) = args.split_at(DOMAIN + 2 * array.rank);
        let ((indices, operands), field) =
            (rest.split_at(array.index_count(field)), &array.fields[field]);
        let (outer, inner) = indices.split_at(array.rank);
        let element = outer
            .iter()
            .zip(&handle[DOMAIN + array.rank..])
            .fold(terms.number(Scalar::U32, 0), |element, (index, extent)| {
                element * extent.cast(Scalar::U32) + index.cast(Scalar::U32)
            });

        let in_space = |number: usize| {
            // Every offset is a multiple of the scalar's size.
            let space = &self.spaces[number];
            let step = field.scalar.bytes().min(space.word.bytes());
            let steps = |bytes: usize| (bytes / step) as i128;
            let first = (handle[BASE] >> i128::from(step.ilog2()))
                + element * steps(array.element_bytes)
                + steps(field.offset);
            let position = inner.iter().zip(&field.inner).fold(first, |position, (index, axis)| {
                position + index.cast(Scalar::U32) * steps(axis.stride)
            });
            let cell = Cell::new(number, space, field.scalar, position);
            match inst.op {
                Op::Store(_) => cell.store(operands[0]),
                Op::Accumulate(accumulation) => cell.accumulate(accumulation.op, operands[0]),
                Op::Atomic(_, Atomic::Fetch(op)) => return Some(cell.fetch(op, operands[0])),
                Op::Atomic(_, Atomic::CompareExchange) => {
                    return Some(
                        cell.update(|old| {
                            old.unless(old.bits().eq(operands[0].bits()), operands[1])
                        }),
                    );
                }
                _ => return Some(cell.load()),
            }
            None
        };
        if let [only] = self.routes.possible(inst.args[0])[..] {
            return in_space(only).into_iter().map(|result| result.value).collect();
        }
        let result = terms.number(field.scalar, 0).variable();
        for number in self.routes.possible(inst.args[0]) {
            terms.when(handle[SPACE].eq(number as i128), || {
                in_space(number).into_iter().for_each(|value| result.set(value))
            });
        }
        vec![result.get().value]
    }
}
