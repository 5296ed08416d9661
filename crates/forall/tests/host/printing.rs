//! `println!` in kernels, seen from outside the process.

use std::process::Command;

use forall::prelude::*;

use crate::devices::devices;

#[kernel]
fn report(xs: &[f32], every: usize) {
    println!("{} values", xs.len());
    for i in forall(0..xs.len()) {
        if i.is_multiple_of(every) {
            print!("x[{i}] = ");
            println!("{:.1}", xs[i]);
        }
        assert!(xs[i] >= 0.0);
    }
    println!("done");
}

/// Runs the current test again in a child, where `body` prints, and returns those lines.
fn printed(body: impl FnOnce()) -> Option<Vec<String>> {
    const MARK: &str = "FORALL_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        println!("\n{MARK}");
        body();
        println!("\n{MARK}");
        return None;
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--nocapture", "--exact", std::thread::current().name().unwrap()])
        .env(MARK, "1")
        .output()
        .unwrap();
    assert!(output.status.success());
    let stdout = String::from_utf8(output.stdout).unwrap();
    Some(stdout.split(MARK).nth(1).unwrap().trim().lines().map(str::to_owned).collect())
}

#[test]
fn lines_come_in_serial_order_and_stop_at_a_panic() {
    let mut xs: Vec<f32> = (0..300_000).map(|i| i as f32).collect();
    xs[200_001] = -1.0;
    let Some(lines) = printed(|| {
        for device in devices() {
            report::call(&xs[..200_001], 100_000).on(&device).run().unwrap();
            report::call(&xs, 50_000).on(&device).run().unwrap_err();
        }
    }) else {
        return;
    };
    let line = |i: usize| format!("x[{i}] = {i}.0");
    let mut expected = vec!["200001 values".to_owned(), line(0), line(100_000), line(200_000)];
    expected.extend(["done".to_owned(), "300000 values".to_owned()]);
    expected.extend((0..5).map(|k| line(50_000 * k)));
    assert_eq!(lines, vec![expected; devices().len()].concat());
}

#[test]
fn a_full_buffer_says_what_it_dropped() {
    let report_on = |device| report::call(&[1.0; 6000], 1).on(&device).run().unwrap();
    let Some(lines) = printed(|| devices().into_iter().for_each(report_on)) else {
        return;
    };
    let count = |end: &str| lines.iter().filter(|line| line.ends_with(end)).count();
    assert_eq!(count("6000 values"), devices().len());
    assert_eq!(count("[forall dropped 2002 more lines: a call keeps 10000]"), devices().len());
}

#[test]
fn later_iterations_do_not_crowd_out_the_lines_before_a_panic() {
    let mut xs = vec![1.0; 40_000];
    xs[2000] = -1.0;
    let gpus = || devices().into_iter().filter(|device| device.name() != "cpu");
    let Some(lines) =
        printed(|| gpus().for_each(|device| drop(report::call(&xs, 1).on(&device).run())))
    else {
        return;
    };
    let mut expected = vec!["40000 values".to_owned()];
    expected.extend((0..=2000).map(|i| format!("x[{i}] = {:.1}", xs[i])));
    assert_eq!(lines, vec![expected; gpus().count()].concat());
}
