//! Calls from many threads, and on pools of any size.

use std::sync::Barrier;

use forall::prelude::*;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::sum;

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

/// Each test has its own `TEST`, so that its calls race to compile.
#[kernel]
fn count<const TEST: u8>(n: usize, failing: usize) -> usize {
    let mut total = 0;
    for i in forall(0..n) {
        assert!(i != failing, "at {i}");
        total += i % 3;
    }
    total
}

fn succeed_and_fail<const TEST: u8>(caller: usize) {
    let n = 300_000 + caller;
    assert_eq!(count::run::<TEST>(n, n).unwrap(), count::<TEST>(n, n));
    let error = count::run::<TEST>(n, 9000 * caller).unwrap_err();
    assert_eq!(error.panic().unwrap().message(), format!("at {}", 9000 * caller));
}

#[test]
fn many_threads_call_at_once() {
    let start = &Barrier::new(8);
    std::thread::scope(|scope| {
        for caller in 0..8 {
            scope.spawn(move || {
                start.wait();
                (0..10).for_each(|_| succeed_and_fail::<0>(caller));
            });
        }
    });
}

#[test]
fn tasks_of_a_rayon_pool_call() {
    for threads in [4, 1] {
        pool(threads).install(|| (0..32).into_par_iter().for_each(succeed_and_fail::<1>));
    }
}

#[kernel]
fn moments(a: &Array<f32, 2>) -> (f32, f64) {
    let mut total = (0.0, 0.0);
    for [i, j] in forall(a.domain()) {
        total.0 += a[[i, j]];
        total.1 += f64::from(a[[i, j]]).sqrt();
    }
    total
}

#[test]
fn float_reductions_give_the_same_bits_for_every_thread_count() {
    let pools = [1, 2, 3, 7].map(pool);
    for shape in [[7, 143], [3, 33_335], [2001, 999]] {
        let a =
            Array::from_fn(&Device::cpu(), shape, |[i, j]| 1.0 / (1 + (i * 31 + j) % 977) as f32)
                .unwrap();
        let x = a.to_vec().unwrap();
        let bits = || {
            let (total, roots) = moments::run(&a).unwrap();
            (sum::run(&x).unwrap().to_bits(), total.to_bits(), roots.to_bits())
        };
        let expected = bits();
        for pool in &pools {
            (0..3).for_each(|_| assert_eq!(pool.install(bits), expected, "{shape:?} on {pool:?}"));
        }
    }
}

#[test]
fn a_device_describes_itself() {
    let shown = pool(3).install(|| Device::cpu().to_string());
    assert!(
        shown.starts_with("cpu") && shown.contains("3 threads") && shown.contains("LLVM"),
        "{shown}"
    );
    let [narrow, wide] = ["cpu-128", "cpu-512"].map(|name| Device::open(name).unwrap().to_string());
    assert_ne!(narrow, wide);
    assert!(crate::check().to_string().starts_with("check"));
}
