//! What plain calls can count on in generated code, with IR that is built by hand.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use forall_cpu::{Cpu, Isa};
use forall_ir::{
    ArrayType, BinaryOp, Borrow, Builder, Fault, FaultKind, Forall, Function, Loc, Location, Mode,
    Op, PlainFunction, Scalar, Shared, Table, Type, Value, passes,
};
use forall_runtime::{Backend, Check, Executable, Frame};

const WINDOW: Borrow = Borrow { is_window: true, is_mutable: true };
const WHOLE: Borrow = Borrow { is_window: false, is_mutable: true };

fn line(line: u32) -> Loc {
    Arc::new(Location { line, ..Location::default() })
}

/// A call that gives one word.
fn call(
    builder: &mut Builder,
    borrows: &[Borrow],
    args: &[Value],
    run: impl Fn(&[u64]) -> Result<u64, Fault> + Send + Sync + 'static,
) -> Value {
    let run = Box::new(move |inputs: &[u64], outputs: &mut [u64]| {
        run(inputs).map(|word| outputs[0] = word)
    });
    let function = PlainFunction { name: "callee".to_owned(), borrows: borrows.to_vec(), run };
    builder.value(Op::Plain(Shared::new(function)), args, Type::INDEX)
}

/// `(n, array) -> the sum of term(i, array) for i in forall(0..n)`.
fn sum(term: impl FnOnce(&mut Builder, Value, Value) -> Value) -> Function {
    let mut builder = Builder::for_source(line(1));
    let n = builder.param(Type::INDEX);
    let array = builder.param(ArrayType::of(Scalar::U64, 1).into());
    let (zero, total) = (builder.index(0), builder.variable("total", Type::INDEX));
    builder.parallel_loop(Forall::new(1), &[zero, n], |builder, at| {
        let term = term(builder, at[0], array);
        builder.update(total, BinaryOp::Add, Mode::Plain, term);
    });
    let total = builder.get(total);
    passes::prepare(&builder.finish(&[total])).unwrap()
}

fn run(executable: &dyn Executable, n: u64, array: &mut [u64]) -> Result<u64, Fault> {
    let mut frame = Frame::default();
    frame.arguments.push(n);
    frame.push_array(array.as_mut_ptr().cast(), &[0], &[array.len()]);
    // SAFETY: these are the arguments of a `sum`, and the array is borrowed meanwhile.
    unsafe { executable.run(&mut frame) }.map(|()| frame.results[0])
}

/// Vector code, scalar code and the interpreter.
fn on_each(function: &Function) -> [Box<dyn Executable>; 3] {
    let backends: [&dyn Backend; 3] = [&Cpu::new(Isa::host()), &Cpu::new(Isa::SCALAR), &Check];
    backends.map(|backend| backend.compile(function.clone()).unwrap())
}

fn with_threads<R: Send>(count: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap().install(work)
}

#[test]
fn each_lane_makes_a_call_that_has_no_arguments() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let function =
        sum(|builder, _, _| call(builder, &[], &[], |_| Ok(CALLS.fetch_add(1, Relaxed) as u64)));
    let plan = Cpu::new(Isa::host()).explain(function.clone()).unwrap();
    assert!(plan.contains("vectors of"), "{plan}");
    for executable in on_each(&function) {
        assert_eq!(run(&*executable, 1001, &mut []), Ok(1000 * 1001 / 2));
        assert_eq!(CALLS.swap(0, Relaxed), 1001);
    }
}

#[test]
fn the_first_panic_is_reported_below_its_call() {
    let function = sum(|builder, i, _| {
        builder.loc = line(7);
        call(builder, &[], &[i], |inputs| match inputs[0] {
            i @ 501.. => Err(Fault::new(FaultKind::Panic, format!("at {i}")).at(&line(70))),
            _ => Ok(0),
        })
    });
    for executable in on_each(&function) {
        let expected = Fault::panic("at 501", &line(70).called_from(&line(7)), vec![501]);
        assert_eq!(run(&*executable, 5000, &mut []), Err(expected));
    }
}

#[test]
fn two_calls_run_side_by_side() {
    let meeting = (Mutex::new(0), Condvar::new());
    let function = sum(|builder, _, _| {
        call(builder, &[], &[], move |_| {
            let mut present = meeting.0.lock().unwrap();
            *present += 1;
            meeting.1.notify_all();
            // The limit only keeps a failure from hanging.
            let waited =
                meeting
                    .1
                    .wait_timeout_while(present, Duration::from_secs(100), |present| *present < 2);
            Ok(*waited.unwrap().0)
        })
    });
    let executable = Cpu::new(Isa::host()).compile(function).unwrap();
    assert_eq!(with_threads(2, || run(&*executable, 2, &mut [])), Ok(4));
}

#[test]
fn a_call_can_run_a_parallel_kernel() {
    let cpu = Cpu::new(Isa::host());
    let inner = sum(|builder, i, _| call(builder, &[], &[i], |inputs| Ok(inputs[0])));
    let inner = cpu.compile(inner).unwrap();
    let outer = sum(|builder, i, _| {
        call(builder, &[], &[i], move |inputs| run(&*inner, inputs[0], &mut []))
    });
    let outer = cpu.compile(outer).unwrap();
    let expected = Ok((0..300).map(|n| (0..n).sum::<u64>()).sum());
    assert_eq!(run(&*outer, 300, &mut []), expected);
    assert_eq!(with_threads(3, || run(&*outer, 300, &mut [])), expected);
}

#[test]
fn a_call_has_room_on_a_small_stack() {
    let function = sum(|builder, _, _| {
        call(builder, &[], &[], |_| {
            Ok(std::hint::black_box(&[std::hint::black_box(1_u8); 700_000])[9].into())
        })
    });
    for executable in on_each(&function) {
        // The first run compiles the loop.
        assert_eq!(run(&*executable, 1, &mut []), Ok(1));
        let small = std::thread::Builder::new().stack_size(400_000);
        let thread = small.spawn(move || run(&*executable, 1, &mut [])).unwrap();
        assert_eq!(thread.join().unwrap(), Ok(1));
    }
}

#[test]
fn a_lane_lends_its_own_scratch() {
    let function = sum(|builder, i, array| {
        let len = builder.extents(array)[0];
        let scratch = builder.value(Op::Scratch, &[len], builder.values.ty(array).clone());
        let [one, two] = [1, 2].map(|number| builder.index(number));
        builder.store(scratch, 0, &[one], i);
        call(builder, &[WINDOW], &[scratch, one, two], |inputs| {
            let pair = std::ptr::with_exposed_provenance_mut::<u64>(inputs[0] as usize);
            // SAFETY: it borrows two elements, of which the first has been written.
            unsafe { pair.add(1).write(3 * pair.read()) };
            Ok(0)
        });
        builder.load(scratch, 0, &[two])
    });
    let vectors = Cpu { isa: Isa::host(), eager: true }.compile(function.clone()).unwrap();
    for executable in on_each(&function).into_iter().chain([vectors]) {
        assert_eq!(run(&*executable, 1000, &mut [0; 5]), Ok(3 * 999 * 1000 / 2));
    }
}

#[test]
fn locals_and_tables_are_aligned_for_any_type() {
    let function = sum(|builder, _, _| {
        let ty = Type::from(ArrayType { element_bytes: 64, ..ArrayType::of(Scalar::U64, 0) });
        let table = Op::Table(Shared::new(Table::of(&[0; 64])));
        let arrays = [Op::Local("a".into()), Op::Local("b".into()), table]
            .map(|op| builder.value(op, &[], ty.clone()));
        let borrows = [Borrow { is_mutable: false, ..WHOLE }; 3];
        call(builder, &borrows, &arrays, |inputs| {
            Ok(inputs.iter().map(|address| address % 64).sum())
        })
    });
    for executable in on_each(&function) {
        assert_eq!(run(&*executable, 100, &mut []), Ok(0));
    }
}

#[test]
fn borrows_race_only_where_they_overlap() {
    // Rows of `len` elements, which start a tenth of the array apart.
    let rows = |len: usize, is_mutable: bool| {
        sum(|builder, i, array| {
            let extent = builder.extents(array)[0];
            let stride = builder.binary_with(BinaryOp::Div, extent, 10);
            let (first, len) = (builder.mul(i, stride), builder.index(len));
            call(builder, &[Borrow { is_mutable, ..WINDOW }], &[array, first, len], |_| Ok(1))
        })
    };
    let whole = sum(|builder, _, array| call(builder, &[WHOLE], &[array], |_| Ok(1)));
    let cases =
        [(rows(4, true), None), (rows(5, false), None), (rows(5, true), Some(4)), (whole, Some(0))];
    for (function, element) in cases {
        for executable in on_each(&function) {
            assert_eq!(run(&*executable, 1, &mut [0; 40]), Ok(1));
            let outcome =
                run(&*executable, 2, &mut [0; 40]).map_err(|fault| (fault.kind, fault.message));
            let race = |element| {
                (FaultKind::Race, format!("iterations [0] and [1] race on element [{element}]"))
            };
            assert_eq!(outcome, element.map(race).map_or(Ok(2), Err));
        }
    }
}
