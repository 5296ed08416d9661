//! The accuracy of the math library. `--nocapture` shows the largest errors.

#[path = "../common/devices.rs"]
mod devices;
mod double;
mod functions;
mod single;
mod slopes;
mod special;
#[cfg(feature = "libm")]
mod special_functions;

use forall::{Device, Float};
use functions::Function;

/// How many cases of a batch the slow `check` device repeats.
const CHECKED: usize = 40;

#[test]
fn every_function_of_the_table_is_tested() {
    let tested: Vec<&str> = functions::all::<f32>().iter().map(|function| function.name).collect();
    let table: Vec<&str> = forall_ir::MathOp::ALL.iter().map(|op| op.name()).collect();
    assert_eq!(tested, table);
}

/// Runs on `cpu`, and asserts that the GPUs give the same bits, and `check` for a sample.
fn run<T: Float>(function: &Function<T>, arguments: &[(T, T)]) -> Vec<T> {
    let results = function.run(&Device::cpu(), arguments);
    let step = arguments.len().div_ceil(CHECKED);
    let sample: Vec<(T, T)> = arguments.iter().copied().step_by(step).collect();
    let checked = function.run(&Device::open("check").unwrap(), &sample);
    for (((x, y), checked), &result) in sample.iter().zip(checked).zip(results.iter().step_by(step))
    {
        let name = function.name;
        assert!(same(checked, result), "{name}({x:e}, {y:e}): {checked:e} and {result:e}");
    }
    // WGSL allows less exact divisions and roots than lavapipe has.
    let mut gpus = devices::gpus();
    if size_of::<T>() == 4 && gpus.iter().any(|gpu| gpu.name() == "wgpu") {
        gpus.push(Device::open("wgpu-minimal").unwrap());
    }
    for gpu in gpus {
        let (name, found) = (gpu.name(), function.run(&gpu, arguments));
        for ((&(x, y), found), &result) in arguments.iter().zip(found).zip(&results) {
            let may_flush =
                name.starts_with("wgpu") && [x, y, result].into_iter().any(T::is_subnormal);
            assert!(
                may_flush || same(found, result),
                "{}({x:e}, {y:e}) on {name}: {found:e} and {result:e}",
                function.name
            );
        }
    }
    results
}

fn same<T: Float>(a: T, b: T) -> bool {
    a.is_nan() && b.is_nan() || a == b && a.is_sign_negative() == b.is_sign_negative()
}

/// The largest error in ULP, and its arguments.
type Worst<T> = (f64, (T, T));

fn worse<T>(a: Worst<T>, b: Worst<T>) -> Worst<T> {
    if b.0 > a.0 || b.0.is_nan() { b } else { a }
}

/// Prints the whole table before it asserts the bounds.
fn report<T: Float>(measure: impl Fn(&Function<T>) -> Worst<T>) {
    let (mut table, mut failures) = (String::new(), Vec::new());
    for function in functions::all::<T>() {
        let (name, (error, (x, y))) = (function.name, measure(&function));
        let at = if function.arity == 1 { format!("{x:e}") } else { format!("{x:e}, {y:e}") };
        table += &format!("{} {name:6} {error:.2} ULP at {at}\n", std::any::type_name::<T>());
        if error.is_nan() || error > function.bound {
            failures.push(name);
        }
    }
    println!("{table}");
    assert!(failures.is_empty(), "beyond their bounds: {failures:?}");
}
