//! Races across threads and calls, and what `explain` says of them.

use forall::prelude::*;
use forall::{ErrorKind, Result};

use crate::assert_fails;

#[kernel]
fn append(list: &mut [u32], end: &mut [u32], lens: &[u32], overlap: usize) {
    for i in forall(0..lens.len()) {
        let first = end[0].fetch_add(lens[i]);
        for k in first..first + lens[i] + u32::from(i == overlap) {
            list[k as usize] = k + u32::from(i == overlap);
        }
    }
}

#[kernel]
fn scatter(out: &mut [f32], to: &Array<f32, 1>) {
    for i in forall(0..to.len()) {
        out[to[i] as usize] = i as f32;
    }
}

#[test]
fn one_race_among_many_iterations_is_found_by_any_number_of_threads() {
    const N: usize = 200_000;
    for threads in [1, 2, 64] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        for rival in [1, N / 2, N - 1] {
            let to =
                Array::from_fn(&Device::cpu(), [N], |[i]| if i == rival { 0.0 } else { i as f32 });
            let outcome = pool.install(|| scatter::run(&mut vec![0.0; N], &to.unwrap()));
            assert_fails(
                outcome,
                ErrorKind::Race,
                &[&format!("[0] and [{rival}] race on element [0]")],
            );
        }
        let appended = |overlap: usize| {
            pool.install(|| append::run(&mut vec![0; 2 * N + 1], &mut [0], &vec![2; N], overlap))
        };
        appended(N).unwrap();
        assert_fails(appended(5), ErrorKind::Race, &["of `list`", "[5] writes"]);
    }
}

#[kernel]
fn overwrite(to: &mut Array<f32, 1>) {
    to[1] = 0.0;
}

#[kernel]
fn overwritten(mut to: Array<f32, 1>) -> Array<f32, 1> {
    to[1] = 0.0;
    to
}

#[kernel]
fn falling(x: &Array<f32, 1>) -> f32 {
    -x[1]
}

#[test]
fn each_way_to_change_an_index_array_has_it_inspected_again() -> Result<()> {
    for (way, name) in (0..6).flat_map(|way| [(way, "cpu"), (way, "check-gpu")]) {
        let device = Device::open(name)?;
        let mut to = Array::from_vec(&device, [3], vec![0.0, 1.0, 2.0])?;
        scatter::run(&mut [0.0; 3], &to)?;
        scatter::run(&mut [0.0; 3], &to)?;
        match (way, name) {
            (0, "cpu") => to[1] = 0.0,
            (1, "cpu") => to.as_mut_slice()[1] = 0.0,
            (2, _) => to = overwritten::run(to)?,
            (3, _) => to = to.zeros_like(),
            (4, _) => _ = falling::diff(wrt(&to.clone(), &mut to)).grad().run()?,
            _ => overwrite::run(&mut to)?,
        }
        assert_fails(scatter::run(&mut [0.0; 3], &to), ErrorKind::Race, &["race on element [0]"]);
    }
    Ok(())
}

#[kernel]
fn of_all_kinds(a: &mut Array<f32, 2>, flat: &mut [f32], at: &[usize], n: usize, stride: usize) {
    let mut all = [0.0; 8];
    let (mut ring, mut wrapped, mut halves) = (vec![0.0; n], a.clone(), vec![0.0; n]);
    let (mut rows, mut slots, mut end, mut found) =
        (vec![0; n], vec![0; n], vec![0_usize; 1], vec![0; 1]);
    for i in forall(0..n) {
        ring[(i + 1) % n] = 1.0 + i as f32;
        a[[i / stride, i % stride]] = i as f32;
        halves[if i % 2 == 0 { i / 2 } else { n / 2 + 1 + i / 2 }] = i as f32;
        slots[end[0].fetch_add(1)] = i;
        found[0] = 1;
        for element in &mut rows[at[i]..at[i + 1]] {
            *element = i;
        }
    }
    for index in forall(a.domain()) {
        wrapped[a.domain().wrap(index, [1, -1])] = a[index];
    }
    let mut clamped = a.clone();
    for index in forall(a.domain().shrink(1)) {
        clamped[a.domain().clamp(index, [1, -1])] = a[index];
    }
    let mut narrow = vec![0; n];
    for i in forall(0..n) {
        narrow[(i as i32 + 1) as usize] = i;
        flat[i * stride] = i as f32;
    }
    for i in forall(0..8) {
        all[at[i]] = i as f32;
    }
}

#[test]
fn explain_says_which_step_each_array_got() -> Result<()> {
    let mut a = Array::zeros(&Device::cpu(), [2, 2])?;
    let text = of_all_kinds::call(&mut a, &mut [], &[], 0, 0).explain()?
        + &append::call(&mut [], &mut [], &[], 0).explain()?;
    let steps = [
        ("proved while compiling", &["ring", "a", "halves", "slots", "end", "found"][..]),
        ("proved from the sizes", &["flat", "narrow"]),
        ("proved", &["wrapped", "clamped"]),
        ("inspected for index arrays that ascend", &["rows"]),
        ("inspected, in each call", &["all"]),
        ("watched while the loop runs", &["list"]),
    ];
    for (step, names) in steps {
        for name in names {
            assert!(text.contains(&format!("`{name}`: {step}")), "`{name}` is not {step}:\n{text}");
        }
    }
    Ok(())
}
