//! Code that is linked into this process must agree with Rust on how functions are called.

use forall_ir::{Constant, Function, Scalar, eval};

use super::functions::{
    CALLBACK, FRAME_BYTES, NUMBERS, SLOT_BYTES, arithmetic, large_frame, operations_on,
};
use crate::{Code, Effort, Llvm, Machine, Symbol};

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(16))]
struct Slot([u8; SLOT_BYTES]);

/// For this processor, and for the oldest of its kind, which calls the most helpers.
fn variants(function: &Function) -> [Code; 3] {
    let llvm = Llvm::get().unwrap();
    let cpu = if cfg!(target_arch = "x86_64") { "x86-64" } else { "generic" };
    let oldest = Machine { cpu: cpu.into(), features: String::new(), ..llvm.host().clone() };
    let symbols = [Symbol { name: CALLBACK, address: count as *const () }];
    [(llvm.host(), Effort::Full), (&oldest, Effort::Full), (&oldest, Effort::Quick)].map(
        |(machine, effort)| {
            llvm.load_object(&super::object(function, machine, effort), &symbols).unwrap()
        },
    )
}

/// # Safety
/// The code is one of `functions`, with enough slots and with arguments for which it does not trap.
unsafe fn run(code: &Code, arguments: &[Slot], results: usize) -> Vec<Slot> {
    let mut results = vec![slot_of(&[]); results];
    // SAFETY: the caller's promise. Each of those has this signature.
    unsafe {
        let entry: unsafe extern "C" fn(*const Slot, *mut Slot) =
            std::mem::transmute(code.address());
        entry(arguments.as_ptr(), results.as_mut_ptr());
    }
    results
}

fn slot_of(lanes: &[Constant]) -> Slot {
    let bytes = |lane: &Constant| lane.bits().to_le_bytes().into_iter().take(lane.scalar().bytes());
    let mut bytes = lanes.iter().flat_map(bytes);
    Slot(std::array::from_fn(|_| bytes.next().unwrap_or(0)))
}

/// None is 0 or -1, so no division traps. No result is a NaN but a root's.
fn samples(scalar: Scalar) -> [Constant; 5] {
    if scalar.is_float() {
        [2.5, -7.75, 3.0e30, 0.1, -1.0e19].map(|value| Constant::float(scalar, value))
    } else {
        let wide = 0x0123_4567_89ab_cdef_7edc_ba98_7654_3215;
        [3, -77, wide, -wide, wide >> 60].map(|value| Constant::of(scalar, value))
    }
}

#[test]
fn arithmetic_gives_rust_s_results() {
    for (scalar, lanes) in NUMBERS.into_iter().flat_map(|scalar| [(scalar, 1), (scalar, 2)]) {
        let (operations, samples) = (operations_on(scalar), samples(scalar));
        let codes = variants(&arithmetic(scalar, lanes as u32));
        for (first, second) in (0..5).flat_map(|first| (0..5).map(move |second| (first, second))) {
            let args = [first, second, first + second]
                .map(|start| (start..start + lanes).map(|at| samples[at % 5]).collect::<Vec<_>>());
            for code in &codes {
                // SAFETY: three arguments that do not trap, and a slot for each operation.
                let results = unsafe {
                    run(code, &args.each_ref().map(|arg| slot_of(arg)), operations.len())
                };
                for (operation, slot) in operations.iter().zip(results) {
                    for (lane, found) in
                        slot.0.chunks(operation.result.bytes()).take(lanes).enumerate()
                    {
                        let args = &args.each_ref().map(|arg| arg[lane])[..operation.arity];
                        let expected = eval::apply(&operation.op, args, operation.result).unwrap();
                        let bits =
                            found.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
                        let found = Constant::from_bits(operation.result, bits);
                        let is_nan = |x: Constant| x.scalar().is_float() && x.as_f64().is_nan();
                        assert!(
                            found == expected || is_nan(found) && is_nan(expected),
                            "`{}` of {args:?} in {lanes} lanes is {found:?}, not {expected:?}",
                            operation.op
                        );
                    }
                }
            }
        }
    }
}

/// # Safety
/// `frame` has `FRAME_BYTES`.
unsafe extern "C" fn count(frame: *mut f32) {
    for at in 0..FRAME_BYTES / 4 {
        // SAFETY: the caller's promise.
        unsafe { frame.add(at).write(at as f32) };
    }
}

#[test]
fn a_frame_of_many_pages_links_and_runs() {
    let term: [Constant; 16] = std::array::from_fn(|lane| (0.5 * lane as f32).into());
    let sum: [Constant; 16] = std::array::from_fn(|lane| {
        ((FRAME_BYTES / 4 - 16 + lane) as f32 + 0.5 * lane as f32).into()
    });
    for code in variants(&large_frame()) {
        // Windows grows a new thread's stack only page by page.
        // SAFETY: one argument and one result.
        let thread = std::thread::spawn(move || unsafe { run(&code, &[slot_of(&term)], 1) });
        assert_eq!(thread.join().unwrap(), [slot_of(&sum)]);
    }
}

#[test]
fn code_outlives_earlier_code_with_the_same_constants() {
    let function = arithmetic(Scalar::F64, 2);
    let arguments = [slot_of(&samples(Scalar::F64)[..2]); 3];
    // SAFETY: floats do not trap, and there is a slot for each operation.
    let results = |code: &Code| unsafe { run(code, &arguments, operations_on(Scalar::F64).len()) };
    let (earlier, later) = (variants(&function), variants(&function));
    let expected = earlier.each_ref().map(results);
    drop(earlier);
    assert_eq!(later.each_ref().map(results), expected);
}
