//! Each operation on vectors of each type gives, in every lane, what the interpreter gives.

use forall_ir::{
    BinaryOp, Builder, CompareOp, Constant, Level, Loc, MachineOp, Mode, Op, ReadKind, Scalar,
    Type, UnaryOp, Value, eval, verify,
};

use Scalar::*;

const SCALARS: [Scalar; 13] = [Bool, I8, I16, I32, I64, I128, U8, U16, U32, U64, U128, F32, F64];
/// For most types, less than a register, and several.
const LANES: [u32; 2] = [2, 8];
/// What each vector has of the memory that a function gets. Its result comes first.
const ROOM: usize = 1024;
const UNWRITTEN: u8 = 0xa5;

type Lanes = Vec<Constant>;

/// Numbers at which some type or some rounding has an edge.
fn samples(scalar: Scalar) -> Lanes {
    if scalar.is_float() {
        let sizes = [0.0, 0.5 - 3e-8, 0.5, 2.5, 127.5, 300.7, 7e4, 8_388_609.0, 3e9, 1e19, 1e-40];
        let numbers = sizes.into_iter().chain([f64::INFINITY]).flat_map(|x| [x, -x]);
        return numbers.chain([f64::NAN]).map(|x| Constant::float(scalar, x)).collect();
    }
    let edges = [scalar.min(), scalar.max()].map(|edge| edge.bits() as i128);
    let numbers =
        [0, 1, -1, 2, 7, -8, 100, 33, edges[1] / 2 + 1, 0x0123_4567_89ab_cdef, 16_777_217];
    numbers.into_iter().chain(edges).map(|number| Constant::of(scalar, number)).collect()
}

/// A mask comes from a comparison of another width for each argument.
fn stored_type(scalar: Scalar, argument: usize) -> Scalar {
    if scalar == Bool { [U64, U8, U32][argument % 3] } else { scalar }
}

struct Routine {
    code: forall_cranelift::Code,
    result: Type,
    text: String,
}

impl Routine {
    /// `build` gets the vectors, and the address of the last. `None` if that is no valid function.
    fn new(
        args: &[Scalar],
        lanes: u32,
        build: impl FnOnce(&mut Builder, &[Value], Value) -> Value,
    ) -> Option<Self> {
        let mut builder = Builder::new(Loc::default());
        let (memory, room) = (builder.param(Type::Pointer), builder.index(ROOM));
        let (mut pointer, mut vectors) = (memory, Vec::new());
        for (number, &scalar) in args.iter().enumerate() {
            pointer = machine(&mut builder, MachineOp::Offset, &[pointer, room], Type::Pointer);
            let ty = Type::Vector(stored_type(scalar, number), lanes);
            let read = machine(&mut builder, MachineOp::Read(ReadKind::Private), &[pointer], ty);
            let is_mask = scalar == Bool;
            vectors.push(if is_mask { builder.compare_with(CompareOp::Ne, read, 0) } else { read });
        }
        let value = build(&mut builder, &vectors, pointer);
        let result = builder.values.ty(value).clone();
        let stored = if result.scalar() == Some(Bool) { builder.cast(value, U8) } else { value };
        builder.effect(Op::Machine(MachineOp::Write), &[memory, stored]);
        let function = builder.finish(&[]);
        let verified = verify(&function, Level::Machine, "the test").ok()?;
        let text = function.to_string();
        let code = forall_cranelift::load(verified, &|_| unreachable!("it calls nothing"));
        Some(Self { code: code.unwrap_or_else(|fault| panic!("{text}{fault:?}")), result, text })
    }

    #[track_caller]
    fn check(&self, args: &[Lanes], expected: &[Constant]) {
        // No vector is aligned.
        let mut memory = vec![UNWRITTEN; 1 + (1 + args.len()) * ROOM];
        let memory = &mut memory[1..];
        for (number, lanes) in args.iter().enumerate() {
            let bytes = stored_type(lanes[0].scalar(), number).bytes();
            for (lane, cell) in lanes.iter().zip(memory[(1 + number) * ROOM..].chunks_mut(bytes)) {
                cell.copy_from_slice(&lane.bits().to_le_bytes()[..bytes]);
            }
        }
        // SAFETY: the function has this signature, and keeps to the room of its vectors.
        unsafe {
            let run = std::mem::transmute::<*const (), extern "C" fn(*mut u8)>(self.code.address());
            run(memory.as_mut_ptr());
        }
        let scalar = self.result.scalar().unwrap();
        let (written, rest) = memory[..ROOM].split_at(expected.len() * scalar.bytes());
        assert_eq!(expected.len(), self.result.lanes() as usize);
        assert!(rest.iter().all(|&byte| byte == UNWRITTEN), "{} writes too much", self.text);
        for (cell, &expected) in written.chunks(scalar.bytes()).zip(expected) {
            let bits = cell.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            let is_nan =
                |bits| scalar.is_float() && Constant::from_bits(scalar, bits).as_f64().is_nan();
            let agrees = bits == expected.bits() || is_nan(bits) && is_nan(expected.bits());
            assert!(agrees, "{}on {args:?} gives {bits:#x} for {expected}", self.text);
        }
    }
}

fn machine(builder: &mut Builder, op: MachineOp, args: &[Value], result: Type) -> Value {
    builder.value(Op::Machine(op), args, result)
}

/// Tries all samples of the first two arguments with each other. Returns whether the types suit `op`.
fn check_arithmetic(op: &Op, args: &[Scalar], last: Option<Constant>, result: Scalar) -> bool {
    let mut rows: Vec<Lanes> = vec![Vec::new()];
    for (number, &scalar) in args.iter().enumerate() {
        let samples = samples(scalar);
        let longer = |(at, row): (usize, &Lanes)| -> Vec<Lanes> {
            let own = if number < 2 { &samples[..] } else { &samples[at % samples.len()..][..1] };
            own.iter().map(|&sample| [&row[..], &[sample]].concat()).collect()
        };
        rows = rows.iter().enumerate().flat_map(longer).collect();
    }
    LANES.into_iter().all(|lanes| {
        let Some(routine) = Routine::new(args, lanes, |builder, vectors, _| {
            let last = last.map(|it| builder.values.intern(Type::Vector(it.scalar(), lanes), it));
            let args = [vectors, last.as_slice()].concat();
            builder.append(op.clone(), &args, Vec::new(), &[Type::Vector(result, lanes)])[0]
        }) else {
            return false;
        };
        let apply = |row: &Lanes| eval::apply(op, &[&row[..], last.as_slice()].concat(), result);
        let valid: Vec<_> = rows.iter().filter_map(|row| Some((row, apply(row)?))).collect();
        for first in (0..valid.len()).step_by(lanes as usize) {
            let chosen = || valid.iter().cycle().skip(first).take(lanes as usize);
            let column = |arg: usize| chosen().map(|each| each.0[arg]).collect();
            let columns: Vec<Lanes> = (0..args.len()).map(column).collect();
            routine.check(&columns, &chosen().map(|each| each.1).collect::<Lanes>());
        }
        true
    })
}

/// `check` says whether it ran. The count keeps a mistake in the test from passing as a refusal.
fn for_each_type<T: Copy>(ops: &[T], runs: usize, check: impl Fn(T, Scalar) -> bool) {
    let pairs = ops.iter().flat_map(|&op| SCALARS.map(|scalar| (op, scalar)));
    assert_eq!(pairs.filter(|&(op, scalar)| check(op, scalar)).count(), runs);
}

#[test]
fn unary_operations() {
    use UnaryOp::*;
    let on_bits = [Not, CountOnes, LeadingZeros, TrailingZeros, SwapBytes, ReverseBits];
    let ops = [&on_bits[..], &[Neg, Abs, Sqrt, Floor, Ceil, Trunc, Round, RoundTiesEven]].concat();
    for_each_type(&ops, 85, |op, of| check_arithmetic(&Op::Unary(op), &[of], None, of));
}

#[test]
fn binary_operations() {
    use BinaryOp::*;
    let ops = [Add, Sub, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max];
    for_each_type(&ops, 139, |op, of| {
        check_arithmetic(&Op::Binary(op, Mode::Plain), &[of; 2], None, of)
    });
    let with_constants = [(Mul, 4), (Div, 4), (Rem, 4), (Div, 7), (Shl, 3), (Shr, 67), (Xor, 1)];
    for_each_type(&with_constants, 79, |(op, number), of| {
        check_arithmetic(&Op::Binary(op, Mode::Plain), &[of], Some(Constant::of(of, number)), of)
    });
}

#[test]
fn conditions() {
    use {BinaryOp::*, CompareOp::*};
    for_each_type(&[Eq, Ne, Lt, Le], 52, |op, of| {
        check_arithmetic(&Op::Compare(op), &[of; 2], None, Bool)
    });
    for_each_type(&[Add, Sub, Mul], 30, |op, of| {
        check_arithmetic(&Op::Overflows(op), &[of; 2], None, Bool)
    });
    for_each_type(&[Bool], 13, |mask, of| check_arithmetic(&Op::Select, &[mask, of, of], None, of));
}

#[test]
fn casts() {
    for_each_type(&SCALARS[1..], 156, |to, from| check_arithmetic(&Op::Cast, &[from], None, to));
    for_each_type(&[F32, I32, F64, U64], 12, |to, from| {
        check_arithmetic(&Op::Bitcast, &[from], None, to)
    });
}

/// Different in each lane, and small enough for any order of arithmetic to be exact.
fn counting(scalar: Scalar, lanes: u32, first: u32) -> Lanes {
    let number = |at: u32| if scalar == Bool { at % 3 % 2 } else { at };
    (first..first + lanes).map(|at| Constant::of(scalar, number(at).into())).collect()
}

#[test]
fn products_in_sums() {
    for of in [F32, F64] {
        assert!(check_arithmetic(&Op::MulAdd, &[of; 3], None, of));
        for (op, product_leads) in
            [(BinaryOp::Add, false), (BinaryOp::Sub, false), (BinaryOp::Sub, true)]
        {
            let ordered = |product| if product_leads { [product, 2] } else { [2, product] };
            let routine = Routine::new(&[of; 3], 8, |builder, args, _| {
                let product = builder.arithmetic(BinaryOp::Mul, Mode::Fast, args[0], args[1]);
                let [a, b] = ordered(3).map(|at| [args, &[product]].concat()[at]);
                builder.arithmetic(op, Mode::Fast, a, b)
            });
            let args = [1, 20, 50].map(|first| counting(of, 8, first));
            let lane = |lane: usize| {
                let product =
                    eval::binary(BinaryOp::Mul, Mode::Plain, args[0][lane], args[1][lane]);
                let [a, b] =
                    ordered(3).map(|at| args.get(at).map_or(product, |arg| Some(arg[lane])));
                eval::binary(op, Mode::Plain, a.unwrap(), b.unwrap()).unwrap()
            };
            routine.unwrap().check(&args, &(0..8).map(lane).collect::<Lanes>());
        }
    }
}

#[test]
fn lanes_move() {
    for_each_type(&[2, 3, 16], 39, |lanes: u32, of| {
        let args = [counting(of, lanes, 0), counting(of, lanes, lanes)];
        let both = args.concat();
        for (count, step) in [(2, 1), (lanes, 2), (2 * lanes, 5)] {
            let picks: Vec<u32> = (0..count).map(|at| (1 + at * step) % (2 * lanes)).collect();
            let routine = Routine::new(&[of; 2], lanes, |builder, args, _| {
                machine(
                    builder,
                    MachineOp::Shuffle(picks[..].into()),
                    args,
                    Type::Vector(of, count),
                )
            });
            let expected: Lanes = picks.iter().map(|&pick| both[pick as usize]).collect();
            routine.unwrap().check(&args, &expected);
        }
        // The lanes in reverse, by numbers that the code generator cannot know.
        let routine = Routine::new(&[of, U32], lanes, |builder, args, _| {
            let lane = |at: u32| {
                let at = builder.constant(Constant::of(U32, (lanes - 1 - at).into()));
                let at = machine(builder, MachineOp::Extract, &[args[1], at], U32.into());
                machine(builder, MachineOp::Extract, &[args[0], at], of.into())
            };
            let scalars: Vec<Value> = (0..lanes).map(lane).collect();
            machine(builder, MachineOp::Pack, &scalars, Type::Vector(of, lanes))
        });
        let reversed: Lanes = args[0].iter().rev().copied().collect();
        routine.unwrap().check(&[args[0].clone(), counting(U32, lanes, 0)], &reversed);
        if of.is_integer() {
            let iota = |builder: &mut Builder, _: &[Value], _| {
                machine(builder, MachineOp::Iota, &[], Type::Vector(of, lanes))
            };
            Routine::new(&[], lanes, iota).unwrap().check(&[], &args[0]);
        }
        true
    });
}

#[test]
fn masks_become_scalars() {
    for (of, lanes) in [U8, U16, U32, U64].into_iter().flat_map(|of| [2, 8, 64].map(|n| (of, n))) {
        let all = u64::MAX >> (64 - lanes);
        for (op, result) in
            [(MachineOp::Any, Bool), (MachineOp::All, Bool), (MachineOp::LaneBits, U64)]
        {
            // The lanes that a register has to spare are then set.
            for compare in [CompareOp::Ne, CompareOp::Eq] {
                let routine = Routine::new(&[of], lanes, |builder, args, _| {
                    let mask = builder.compare_with(compare, args[0], 0);
                    machine(builder, op.clone(), &[mask], result.into())
                });
                for bits in [0, 1, all, all >> 1, all ^ all >> 1, all & 0x1234_5678_9abc_def2] {
                    let stored = if compare == CompareOp::Ne { bits } else { !bits };
                    let lane = |at: u32| Constant::of(of, (stored >> at & 1).into());
                    let expected = match op {
                        MachineOp::Any => (bits != 0).into(),
                        MachineOp::All => (bits == all).into(),
                        _ => Constant::of(U64, bits.into()),
                    };
                    routine.as_ref().unwrap().check(&[(0..lanes).map(lane).collect()], &[expected]);
                }
            }
        }
    }
}

#[test]
fn gathers_and_scatters_skip_the_lanes_outside_their_mask() {
    let cases = LANES.into_iter().flat_map(|lanes| [(lanes, false), (lanes, true)]);
    for_each_type(&cases.collect::<Vec<_>>(), 48, |(lanes, is_scattered), of| {
        let (mask, data) = (counting(Bool, lanes, 0), counting(of, lanes, 10));
        let runs = |lane: usize| mask[lane].is_true();
        let place = |lane: usize| if is_scattered { lanes as usize - 1 - lane } else { lane };
        // To touch such an address would end the process.
        let offset = |lane: usize| if runs(lane) { place(lane) * of.bytes() } else { 1 << 62 };
        let offsets: Lanes = (0..lanes as usize).map(|lane| offset(lane).into()).collect();
        let (args, ty) = ([mask.clone(), offsets, data.clone()], Type::Vector(of, lanes));
        let kind = ReadKind::Private;

        let Some(read) =
            Routine::new(&[Bool, U64, of], lanes, |builder, args, last| match is_scattered {
                true => {
                    machine(builder, MachineOp::Gather(kind), &[last, args[1], args[0]], ty.clone())
                }
                false => machine(builder, MachineOp::Read(kind), &[last, args[0]], ty.clone()),
            })
        else {
            return false;
        };
        let loaded = |lane: usize| if runs(lane) { data[place(lane)] } else { Constant::of(of, 0) };
        read.check(&args, &(0..lanes as usize).map(loaded).collect::<Lanes>());

        let write = Routine::new(&[Bool, U64, of], lanes, |builder, args, last| {
            let doubled = builder.add(args[2], args[2]);
            let (op, args) = match is_scattered {
                true => (MachineOp::Scatter, vec![last, args[1], doubled, args[0]]),
                false => (MachineOp::Write, vec![last, doubled, args[0]]),
            };
            builder.effect(Op::Machine(op), &args);
            machine(builder, MachineOp::Read(kind), &[last], ty.clone())
        });
        let mut stored = data.clone();
        for lane in (0..lanes as usize).filter(|&lane| runs(lane)) {
            stored[place(lane)] = Constant::of(of, 2 * (10 + lane as i128));
        }
        write.unwrap().check(&args, &stored);
        true
    });
}
