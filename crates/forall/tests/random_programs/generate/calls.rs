//! Plain calls. Each gives and writes a hash of what it is given, and leaves that in the program's log.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use forall_ir::{
    ArrayType, BinaryOp, Borrow, CompareOp, Constant, Fault, FaultKind, Op, PlainFunction, Scalar,
    Shared, Type, Value,
};
use forall_runtime::{Words, push_scalar, take_scalar};

use super::{Generator, Place, Purpose, Right, line};

/// A callee touches this many elements at each end of what it borrows.
const REACH: usize = 3;

/// Where a program has plain calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Calls {
    Nowhere,
    OnTheHost,
    Anywhere,
}

/// The calls that have been made, in no order.
#[derive(Default)]
pub struct Log {
    count: AtomicU64,
    checksum: AtomicU64,
}

impl Log {
    /// The count and the checksum since the last time.
    pub fn take(&self) -> [u64; 2] {
        [self.count.swap(0, Relaxed), self.checksum.swap(0, Relaxed)]
    }
}

struct Callee {
    line: u32,
    /// With whether each is mutable. The first scalar arguments are their numbers of elements.
    borrowed: Vec<(ArrayType, bool)>,
    arguments: Vec<Scalar>,
    results: Vec<Scalar>,
    /// The floats of derivatives are compared only roughly.
    reads_floats: bool,
    may_panic: bool,
    log: Arc<Log>,
}

impl Callee {
    fn run(&self, inputs: &[u64], outputs: &mut [u64]) -> Result<(), Fault> {
        let (addresses, mut words) = inputs.split_at(self.borrowed.len());
        let mut values: Vec<Constant> =
            self.arguments.iter().map(|&scalar| take_scalar(&mut words, scalar)).collect();
        let mut places = Vec::new();
        for (((ty, is_mutable), &address), count) in
            self.borrowed.iter().zip(addresses).zip(&values)
        {
            let count = count.bits() as usize;
            for element in (0..count).filter(|&k| k < REACH || k + REACH >= count) {
                let start = address as usize + element * ty.element_bytes;
                for field in &ty.fields {
                    let each = field.offsets().into_iter();
                    places.extend(each.map(|offset| (start + offset, field.scalar, *is_mutable)));
                }
            }
        }
        for &(address, scalar, _) in &places {
            assert_eq!(address % scalar.bytes(), 0, "a borrow is aligned");
            let (source, mut bytes) = (std::ptr::with_exposed_provenance::<u8>(address), [0; 16]);
            // SAFETY: the call borrows this scalar.
            unsafe { source.copy_to_nonoverlapping(bytes.as_mut_ptr(), scalar.bytes()) };
            values.push(Constant::from_bits(scalar, u128::from_le_bytes(bytes)));
        }
        let hash = self.hash(&values);
        self.log.count.fetch_add(1, Relaxed);
        self.log.checksum.fetch_add(hash, Relaxed);
        if self.may_panic && hash.is_multiple_of(32) {
            let fault = Fault::new(FaultKind::Panic, format!("a plain call on {hash:#x}"));
            return Err(if hash.is_multiple_of(64) { fault.at(&line(0)) } else { fault });
        }
        let mut rng = fastrand::Rng::with_seed(hash);
        let mut draw = |scalar: Scalar| match scalar {
            Scalar::Bool => rng.bool().into(),
            Scalar::F64 if !self.reads_floats => crate::inputs::moderate(&mut rng),
            _ => Constant::of(scalar, rng.i128(0..8)),
        };
        for &(address, scalar, _) in places.iter().filter(|place| place.2) {
            let target = std::ptr::with_exposed_provenance_mut::<u8>(address);
            let bytes = draw(scalar).bits().to_le_bytes();
            // SAFETY: the call borrows this scalar mutably.
            unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), scalar.bytes()) };
        }
        let mut results = Words::new();
        self.results.iter().for_each(|&scalar| push_scalar(&mut results, draw(scalar)));
        outputs.copy_from_slice(&results);
        Ok(())
    }

    /// It does not depend on a NaN's payload or on the sign of a zero.
    fn hash(&self, values: &[Constant]) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.line.hash(&mut hasher);
        for value in values {
            match value.scalar().is_float() {
                false => value.bits().hash(&mut hasher),
                true if self.reads_floats && value.as_f64().abs() > 0.0 => {
                    value.bits().hash(&mut hasher)
                }
                true => {}
            }
        }
        hasher.finish()
    }
}

impl Generator {
    /// It draws nothing for a program that has no calls.
    pub(super) fn wants_call(&mut self, percent: u32) -> bool {
        let may = match self.calls {
            Calls::Nowhere => false,
            Calls::OnTheHost => !self.scope.is_parallel,
            Calls::Anywhere => true,
        };
        may && self.chance(percent)
    }

    /// Some calls fill a new local.
    pub(super) fn call_statement(&mut self) {
        let fills = self.chance(30) && self.declare_local_with(Self::constant_content).is_some();
        let places = if fills {
            self.scope.arrays.last().cloned().into_iter().collect()
        } else {
            self.lenders()
        };
        let results: Vec<Scalar> = (0..self.rng.usize(..3)).map(|_| self.scalar()).collect();
        let results = self.call(&places, &results);
        self.scope.values.extend(results);
    }

    pub(super) fn call_expression(&mut self, scalar: Scalar) -> Value {
        let places = self.lenders();
        self.call(&places, &[scalar])[0]
    }

    fn constant_content(&mut self, scalar: Scalar, whole: bool) -> Value {
        if whole { self.builder.zero(&scalar.into()) } else { self.constant(scalar) }
    }

    /// Different arrays, of which this iteration may touch all, or all at one index of the first axis.
    fn lenders(&mut self) -> Vec<Place> {
        let mut places = self.scope.arrays.clone();
        places.retain(|place| {
            let ty = self.builder.values.ty(place.root);
            let has_axes = ty.content().unwrap_or(ty).array().is_some_and(|array| array.rank > 0);
            // Most floats are varied, and a derivative through the call would be refused.
            let is_varied = self.purpose == Purpose::Derivatives && ty.has_floats();
            place.is_readable()
                && place.own.len() <= usize::from(has_axes)
                && (!is_varied || self.rng.u32(..20) == 0)
        });
        self.rng.shuffle(&mut places);
        places.truncate(self.one_of(&[0, 0, 1, 1, 2]));
        places
    }

    fn call(&mut self, places: &[Place], results: &[Scalar]) -> Vec<Value> {
        let reads_floats = self.purpose != Purpose::Derivatives;
        let mut scalars = Vec::new();
        for _ in 0..self.rng.usize(..3) {
            let scalar = if reads_floats { self.scalar() } else { self.integer_type() };
            scalars.push(self.expression(scalar, 0));
        }
        let (mut borrows, mut borrowed, mut args) = (Vec::new(), Vec::new(), Vec::new());
        for (k, place) in places.iter().enumerate() {
            let (lent, count) = self.lend(place);
            let is_mutable = place.right == Right::Write && self.chance(70);
            borrows.push(Borrow { is_window: lent.len() > 1, is_mutable });
            borrowed.push((self.builder.values.array(lent[0]).clone(), is_mutable));
            args.extend(lent);
            scalars.insert(k, count);
        }
        let callee = Callee {
            line: self.at_new_line().loc.line,
            borrowed,
            arguments: scalars.iter().map(|&value| self.builder.values.scalar(value)).collect(),
            results: results.to_vec(),
            reads_floats,
            may_panic: self.takes_risk(),
            log: self.log.clone(),
        };
        let name = format!("call{}", callee.line);
        let run = Box::new(move |inputs: &[u64], outputs: &mut [u64]| callee.run(inputs, outputs));
        let op = Op::Plain(Shared::new(PlainFunction { name, borrows, run }));
        let types: Vec<Type> = results.iter().map(|&scalar| scalar.into()).collect();
        self.builder.emit(op, &[args, scalars].concat(), &types).to_vec()
    }

    /// The arguments of a borrow, and its number of elements.
    fn lend(&mut self, place: &Place) -> (Vec<Value>, Value) {
        let array = self.handle(place);
        let (ty, extents) = (self.builder.values.array(array).clone(), self.builder.extents(array));
        let one = self.builder.index(1);
        let Some((&rows, inner)) = extents.split_first() else {
            return (vec![array], one);
        };
        let row_len = inner.iter().fold(one, |len, &extent| self.builder.mul(len, extent));
        if place.own.is_empty() && self.chance(40) {
            return (vec![array], self.builder.mul(rows, row_len));
        }
        let (index, most) = match place.own.first() {
            Some(own) => (own.value, one),
            None => (self.index().value, self.small(Scalar::U64, 7)),
        };
        let builder = &mut self.builder;
        let start = builder.starts(array)[0];
        let offset = builder.sub(index, start);
        let is_inside = builder.compare(CompareOp::Lt, offset, rows);
        let first = builder.select(is_inside, offset, rows);
        let left = builder.sub(rows, first);
        let len = builder.binary(BinaryOp::Min, most, left);
        let [first, len] = [first, len].map(|count| builder.mul(count, row_len));
        let flat = match ty.rank {
            1 => array,
            _ => builder.value(Op::Flatten, &[array], ArrayType { rank: 1, ..ty }.into()),
        };
        (vec![flat, first, len], len)
    }
}
