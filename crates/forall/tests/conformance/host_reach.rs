//! A host function runs only if plain Rust calls it, and once for a whole parallel loop.

use std::cell::RefCell;

use forall::prelude::*;

use crate::oracle::grid;

thread_local! {
    static ARGUMENTS: RefCell<Vec<u32>> = const { RefCell::new(Vec::new()) };
}

#[kernel(host)]
fn noted(n: u32) -> u32 {
    ARGUMENTS.with_borrow_mut(|arguments| arguments.push(n));
    // The oracle would expect this line, and a kernel names the function's first.
    if n == 13 {
        std::panic::resume_unwind(Box::new("an unlucky number"));
    }
    n + 100
}

#[track_caller]
fn assert_noted(device: &Device, expected: &[u32]) {
    let noted = ARGUMENTS.take();
    // A call that is written down for XLA is exported too.
    if !(cfg!(feature = "__record") && device.name() == "check") {
        assert_eq!(noted, expected);
    }
}

/// As `outcome!`, and the kernel must call `noted` with just these arguments.
macro_rules! notes {
    ($expected:expr, $device:ident, $($call:tt)*) => {
        outcome!($device, $($call)*, _forgotten = drop(ARGUMENTS.take()));
        assert_noted($device, &$expected);
    };
}

#[kernel]
fn helper() -> u32 {
    noted(3)
}

#[kernel]
fn needs_some(n: u32) -> u32 {
    assert!(n > 0);
    noted(5)
}

#[kernel]
fn on_constants<const N: u32>(out: &mut [u32], way: u32) -> u32 {
    let mut sum = noted(1);
    if way == 1 {
        sum += noted(2) + helper();
    }
    for _ in 0..N {
        sum += noted(N.wrapping_sub(1));
    }
    if way == 2 {
        for k in 6..8 {
            sum += noted(k);
        }
    }
    if way < 3 {
        return sum;
    }
    for i in forall(0..out.len()) {
        if out[i] == 0 {
            continue;
        }
        let mut own = 0;
        for k in 8..10 {
            own += noted(k);
        }
        out[i] = noted(own);
    }
    noted(4)
}

#[kernel]
fn after_a_sure_panic() -> u32 {
    needs_some(0)
}

fn a_call_on_constants_folds_unless_a_branch_guards_it(device: &Device) {
    on_constants::call::<0>(&mut [], 0).on(device).run().unwrap();
    assert_noted(device, &[1]);
    // From now on, only the listing that this asks for folds the first call again.
    if device.name() != "wgpu-minimal" {
        notes!([2, 3], device, on_constants::<0>(&mut [], 1));
    }
    notes!([6, 7], device, on_constants::<0>(&mut [], 2));
    notes!([4], device, on_constants::<0>(&mut out, 3), out = [0; 9]);
    notes!([8, 9, 217, 4], device, on_constants::<0>(&mut out, 3), out = [0, 1, 1]);
    notes!([], device, after_a_sure_panic());
}

#[kernel]
fn under(out: &mut [u32], way: u32, n: u32) {
    for i in forall(0..out.len()) {
        let (own, mut sum) = (out[i], 0);
        if way == 0 && own > 0 {
            sum = noted(n);
        }
        let mut left = own;
        while way == 1 && left > 0 {
            (sum, left) = (sum + noted(n + 1), left - 1);
        }
        if way == 2 {
            for _ in 0..own {
                sum += noted(n + 2);
            }
        } else if way == 3 {
            for j in forall(0..own as usize) {
                sum += noted(n + 3) + j as u32;
            }
        }
        out[i] = sum;
    }
}

fn a_call_runs_once_if_some_iteration_reaches_it(device: &Device) {
    let mut late = vec![0; 300];
    late[290..].fill(3);
    for way in 0..4 {
        notes!([], device, under(&mut out, way, 20), out = [0; 300]);
        notes!([20 + way], device, under(&mut out, way, 20), out = late.clone());
    }
    ARGUMENTS.take();
    let error = under::call(&mut late, 0, 13).on(device).run().unwrap_err();
    assert_eq!(error.panic().unwrap().message(), "an unlucky number");
    assert_eq!(error.panic().unwrap().index(), [290]);
    assert_noted(device, &[13]);
}

#[kernel]
fn unguarded(out: &mut [u32], x: &[u32], terms: usize, n: u32) {
    for i in forall(0..out.len()) {
        let mut sum = 0_u32;
        for k in 0..terms {
            sum ^= x[k];
        }
        out[i] = sum ^ (x[out[i] as usize] / x[0]) ^ noted(n);
    }
}

#[kernel]
fn fails_or_calls(x: &Array<i32, 2>, failing: [usize; 2], calling: [usize; 2], n: u32) -> u32 {
    let mut sum = 0;
    for [i, j] in forall(x.domain()) {
        if [i, j] == calling {
            sum += noted(n);
        }
        assert!([i, j] != failing);
    }
    sum
}

#[kernel]
fn fails_and_spins(out: &mut [u32], failing: usize, n: u32) {
    for i in forall(0..out.len()) {
        assert!(i != failing);
        let mut k = out[i] | 1;
        while i > failing && k != 0 {
            k = k.wrapping_add(2);
        }
        if k == 0 {
            out[i] = noted(n);
        }
    }
}

fn an_earlier_panic_keeps_a_call_from_running(device: &Device) {
    notes!([7], device, unguarded(&mut out, &[1, 2], 2, 7), out = [0, 1]);
    notes!([7], device, unguarded(&mut out, &[1, 2], 2, 7), out = [0, 2]);
    notes!([], device, unguarded(&mut out, &[1, 2], 2, 7), out = [2, 0]);
    notes!([], device, unguarded(&mut out, &[0, 2], 2, 7), out = [0, 1]);
    notes!([], device, unguarded(&mut out, &[1, 2], usize::MAX, 7), out = [0, 1]);
    notes!([], device, unguarded(&mut out, &[1, 2], 2, 7), out = [0; 0]);
    let listing = unguarded::call(&mut [], &[], 0, 0).code(Target::Ir).unwrap();
    assert_eq!(listing.matches("forall(").count(), 1, "it needs no inspector: {listing}");

    for (failing, calling, expected) in
        [([1, 280], [2, 1], &[][..]), ([2, 1], [1, 280], &[7]), ([2, 1], [2, 1], &[7])]
    {
        notes!(
            expected,
            device,
            fails_or_calls(&x, failing, calling, 7),
            x = grid(device, [1..3, 1..290])
        );
    }
    notes!([], device, fails_and_spins(&mut out, 3, 7), out = [0; 40]);
}

#[kernel]
fn in_turn(out: &mut [u32], n: u32) {
    for i in forall(0..out.len()) {
        if out[i] == 1 {
            out[i] = noted(n);
        } else if out[i] == 2 {
            let first = noted(n + 1);
            let mut counts = vec![0; first as usize - 100];
            counts[i] += 1;
            if counts[2] > 0 {
                out[i] = noted(first);
            }
        }
    }
}

#[kernel]
fn after_its_own_writes(out: &mut [u32], tickets: &mut [u32], n: u32) -> u32 {
    let mut sum = 0;
    for i in forall(0..out.len()) {
        for _ in 0..2 {
            if out[i] == 5 {
                sum += noted(n);
            }
            out[i] += 1;
        }
        if tickets[0].fetch_add(1) == 3 {
            sum += noted(n + 1);
        }
    }
    sum
}

fn what_decides_a_call_has_no_effect_twice(device: &Device) {
    notes!([4, 3], device, in_turn(&mut out, 3), out = [0, 2, 1]);
    notes!([3, 4, 104], device, in_turn(&mut out, 3), out = [1, 2, 2]);
    notes!([1], device, in_turn(&mut out, 0), out = [0, 2, 1]);
    notes!([], device, after_its_own_writes(&mut out, &mut t, 7), out = [3, 6], t = [0]);
    notes!([7], device, after_its_own_writes(&mut out, &mut t, 7), out = [3, 4], t = [0]);
    notes!([8], device, after_its_own_writes(&mut out, &mut t, 7), out = [0; 4], t = [0]);
}

#[kernel]
fn energy(x: &[f32], n: u32) -> f32 {
    let mut sum = 0.0;
    for i in forall(0..x.len()) {
        sum += if x[i] > 0.0 { x[i] * x[i] * noted(n) as f32 } else { x[i] };
    }
    sum
}

fn a_derivative_makes_the_same_calls(device: &Device) {
    for (x, slopes, expected) in
        [([-1.0, -2.0], [1.0, 1.0], &[][..]), ([-1.0, 2.0], [1.0, 408.0], &[2])]
    {
        let mut gradient = [0.0; 2];
        energy::diff(wrt(&x, &mut gradient), 2).grad().on(device).run().unwrap();
        assert_eq!(gradient, slopes);
        assert_noted(device, expected);
        let jvp = energy::diff(wrt(&x, &mut [0.0, 1.0]), 2).jvp().on(device).run().unwrap();
        assert_eq!(jvp.1, slopes[1]);
        assert_noted(device, expected);
    }
}

#[kernel(host)]
fn squares() -> [u32; 40] {
    std::array::from_fn(|k| (k * k) as u32)
}

#[kernel(host)]
fn halved(n: u32) -> f64 {
    f64::from(n) / 2.0
}

#[kernel]
fn square(k: u32) -> u32 {
    squares()[k as usize]
}

#[kernel]
fn looks_up(out: &mut [u32]) {
    for i in forall(0..out.len()) {
        out[i] = square(out[i]);
        if out[i] < 40 {
            out[i] = square(out[i]) + halved(9) as u32;
        }
    }
}

fn a_guarded_call_may_give_a_table_or_what_the_device_lacks(device: &Device) {
    agree!(device, looks_up(&mut out), out = [39, 2, 6, 7]);
    let listing = looks_up::call(&mut []).code(Target::Ir).unwrap();
    let real_loop = &listing[listing.rfind("forall").unwrap()..];
    assert!(listing.contains("table") && !real_loop.contains("local"), "{listing}");
}

#[kernel]
fn in_a_time_loop(out: &mut [u32], n: u32) {
    let mut step = 0;
    while step < n {
        for i in forall(0..out.len()) {
            out[i] = out[i] ^ noted(n);
        }
        step += 1;
    }
}

#[test]
fn an_export_refuses_a_call_that_only_the_data_can_reach() {
    let error = under::call(&mut [0; 3], 0, 7).code(Target::StableHlo).unwrap_err();
    assert!(error.to_string().contains("`noted` under a condition"), "{error}");
    under::call(&mut [0; 3], 4, 7).code(Target::StableHlo).unwrap();
    in_a_time_loop::call(&mut [0; 3], 0).code(Target::StableHlo).unwrap();
    assert_eq!(ARGUMENTS.take(), []);
    unguarded::call(&mut [0; 3], &[1], 1, 7).code(Target::StableHlo).unwrap();
    in_a_time_loop::call(&mut [0; 3], 2).code(Target::StableHlo).unwrap();
    assert_eq!(ARGUMENTS.take(), [7, 2]);
}

cases! {
    a_call_on_constants_folds_unless_a_branch_guards_it, a_call_runs_once_if_some_iteration_reaches_it,
    an_earlier_panic_keeps_a_call_from_running, what_decides_a_call_has_no_effect_twice,
    a_derivative_makes_the_same_calls, a_guarded_call_may_give_a_table_or_what_the_device_lacks,
}
