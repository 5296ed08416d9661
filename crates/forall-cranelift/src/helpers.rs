//! What generated code calls where Cranelift, or the processor, has no instruction.

use std::sync::{Mutex, PoisonError};

use forall_ir::{Constant, Op, Scalar, eval};

/// An operation for [`evaluate`].
pub struct Arithmetic {
    pub op: Op,
    pub args: Scalar,
    pub count: usize,
    pub result: Scalar,
}

/// Computes as the interpreter does, from the first of `cells` to the first. Each holds a value in its low bits.
pub extern "C" fn evaluate(arithmetic: &Arithmetic, cells: &mut [u128; 2]) {
    let args = cells.map(|bits| Constant::from_bits(arithmetic.args, bits));
    let result = eval::apply(&arithmetic.op, &args[..arithmetic.count], arithmetic.result);
    cells[0] = result.expect("its checks came before it").bits();
}

/// From `[expected, new]` to `[found, _]`. Every 128-bit atomic comes here, so a lock will do.
///
/// # Safety
/// `place` is an element of an array.
pub unsafe extern "C" fn compare_exchange(place: *mut u128, cells: &mut [u128; 2]) {
    static LOCK: Mutex<()> = Mutex::new(());
    let _held = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the caller's promise. Other threads write it only under the lock.
    unsafe {
        let found = place.read();
        if found == cells[0] {
            place.write(cells[1]);
        }
        cells[0] = found;
    }
}

/// By the names that Cranelift gives them. The process need not have loaded a C library that has them.
pub fn library() -> impl IntoIterator<Item = (&'static str, *const u8)> {
    macro_rules! wrappers {
        ($($name:literal: $float:ident::$method:ident($($arg:ident),*),)*) => {
            [$({
                extern "C" fn wrapper($($arg: $float),*) -> $float {
                    $float::$method($($arg),*)
                }
                ($name, wrapper as *const u8)
            }),*]
        };
    }
    wrappers! {
        "ceilf": f32::ceil(x),
        "ceil": f64::ceil(x),
        "floorf": f32::floor(x),
        "floor": f64::floor(x),
        "truncf": f32::trunc(x),
        "trunc": f64::trunc(x),
        "nearbyintf": f32::round_ties_even(x),
        "nearbyint": f64::round_ties_even(x),
        "fmaf": f32::mul_add(a, b, c),
        "fma": f64::mul_add(a, b, c),
    }
}
