//! What has no derivative, and what does not fit.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::*;

#[kernel]
fn norm(x: &Vector, weights: &Vector) -> f64 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        total += weights[i] * x[i] * x[i];
    }
    total
}

#[kernel]
fn other(x: &Vector, _weights: &Vector) -> f64 {
    x[0]
}

#[kernel]
fn grow(x: &mut Vector) {
    *x = Array::full([x.len() + 1], x[0]);
}

fn shadows_and_tapes_must_fit(device: &Device) {
    let (x, long) = (vector(device, &[1.0, 2.0]), vector(device, &[1.0; 3]));
    let (mut fitting, mut wrong) = (x.clone(), long.clone());
    let words = ["the shadow of `x`", "[0..3]", "[0..2]"];
    assert_refused(norm::diff(wrt(&x, &mut wrong), &x).grad().run(), ErrorKind::Shape, &words);
    assert_refused(norm::diff(wrt(&x, &mut wrong), &x).jvp().run(), ErrorKind::Shape, &words);
    assert_refused(
        grow::diff(wrt(&mut x.clone(), &mut fitting)).grad().run(),
        ErrorKind::Shape,
        &["`x` ends with [0..3]"],
    );
    let elsewhere = Device::open("cpu-256").unwrap();
    let mut far = x.to(&elsewhere).unwrap();
    assert_refused(
        norm::diff(&x, wrt(&x, &mut far)).grad().run(),
        ErrorKind::Device,
        &["the shadow of `weights`", "cpu-256"],
    );

    let tape = || norm::diff(wrt(&x, &mut x.clone()), &x).record().run().unwrap().1;
    assert_refused(
        other::diff(wrt(&x, &mut fitting), &x).reverse(tape(), 1.0).run(),
        ErrorKind::Tape,
        &["`norm`", "`other`"],
    );
    assert_refused(
        norm::diff(&x, wrt(&x, &mut fitting)).reverse(tape(), 1.0).run(),
        ErrorKind::Tape,
        &["(x), not (weights)"],
    );
    assert_refused(
        norm::diff(wrt(&long, &mut wrong), &x).reverse(tape(), 1.0).run(),
        ErrorKind::Shape,
        &words,
    );
    assert_refused(
        norm::diff(wrt(&x, &mut fitting), &long).reverse(tape(), 1.0).run(),
        ErrorKind::Shape,
        &["`weights`"],
    );
    let there = far.clone();
    assert_refused(
        norm::diff(wrt(&there, &mut far), &there).reverse(tape(), 1.0).run(),
        ErrorKind::Device,
        &["tape was recorded on"],
    );
    assert_eq!(
        (fitting.to_vec().unwrap(), wrong.to_vec().unwrap()),
        (vec![1.0, 2.0], vec![1.0; 3])
    );
}

#[kernel(host)]
fn special(a: f64) -> f64 {
    a.asinh()
}

#[kernel]
fn through_host(a: f64, b: f64) -> f64 {
    special(a) * b
}

#[kernel]
fn through_bits(a: f64, b: f64) -> f64 {
    let mut stash = [0; 4];
    stash[b as usize] = a.to_bits() >> 1;
    f64::from_bits(stash[1] << 1) * b + (b.to_bits() % 2 == 0) as u8 as f64
}

#[kernel]
fn odd_arguments(_count: usize, _maybe: Option<f64>) {}

#[test]
fn no_derivative_is_silently_zero() {
    assert_refused(
        through_host::diff(wrt(1.0, &mut 1.0), 2.0).grad().run(),
        ErrorKind::Unsupported,
        &["`special`", "`through_host` at", "#[derivative"],
    );
    assert_refused(
        through_bits::diff(wrt(1.0, &mut 1.0), 1.0).jvp().run(),
        ErrorKind::Unsupported,
        &["to_bits", "errors.rs"],
    );
    // The other arguments do not lead through them.
    assert_eq!(through_host::diff(1.0, wrt(2.0, &mut 1.0)).jvp().run().unwrap().1, 1_f64.asinh());
    assert_eq!(through_bits::diff(3.0, wrt(1.0, &mut 1.0)).jvp().run().unwrap().1, 3.0);
    assert_refused(
        odd_arguments::diff(wrt(1, &mut 0), None).grad().run(),
        ErrorKind::Unsupported,
        &["`_count`", "no floats"],
    );
    assert_refused(
        odd_arguments::diff(1, wrt(None, &mut Some(0.0))).grad().run(),
        ErrorKind::Shape,
        &["`_maybe`", "variant"],
    );
}

#[kernel]
fn fragile(a: &mut Vector, tops: &mut Vector, bad: usize) -> f64 {
    let mut total = 0.0;
    for v in forall(&mut *a) {
        *v *= *v;
    }
    for i in forall(0..a.len()) {
        let mut product = 1.0;
        for j in forall(0..a.len()) {
            assert!(10 * i + j != bad, "{} at {j}", a[j]);
            product *= a[j];
        }
        tops[i % 2] = tops[i % 2].max(product);
        total += product;
    }
    total
}

/// Both of its loops are made serial.
fn a_panic_stays_as_it_was(device: &Device) {
    let x = vector(device, &[1.0, 2.0, 3.0]);
    let plain = fragile::run(&mut x.clone(), &mut x.clone(), 12).unwrap_err();
    assert_eq!(plain.panic().unwrap().index(), [1, 2]);
    let (mut da, mut d_tops) = (x.clone(), x.clone());
    macro_rules! error {
        ($mode:ident) => {
            fragile::diff(wrt(&mut x.clone(), &mut da), wrt(&mut x.clone(), &mut d_tops), 12)
                .$mode()
                .run()
                .unwrap_err()
        };
    }
    for error in [error!(grad), error!(jvp), error!(record), error!(hvp)] {
        assert_eq!(error.to_string(), plain.to_string());
    }
    assert_eq!([da.to_vec().unwrap(), d_tops.to_vec().unwrap()], [[1.0, 2.0, 3.0]; 2]);
}

cases! { shadows_and_tapes_must_fit, a_panic_stays_as_it_was }
