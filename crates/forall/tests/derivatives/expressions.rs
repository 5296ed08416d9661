//! Array expressions, and other arguments that borrow arrays.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::*;

fn expressions_differentiate(device: &Device) {
    let (a, row) =
        (Array::from_vec(device, [3, 7], points(21)).unwrap(), vector(device, &points(7)));
    let (mut da, mut d_row, twin) = (a.zeros_like(), row.zeros_like(), a.clone());
    let value = (&a * &a * &twin).diff_sum().unwrap().wrt(&a, &mut da).grad().run().unwrap();
    assert_close("sum", &[value], &[(&a * &a * &a).sum().unwrap()], 1e-14);
    assert_close(
        "gradient",
        &da.to_vec().unwrap(),
        &(2.0 * &a * &a).eval().unwrap().to_vec().unwrap(),
        1e-14,
    );

    let formula = || a.lt(1.0).select((&a * &row).sin(), &row / &a);
    assert_checks(formula().diff_sum().unwrap().wrt(&a, &mut da).wrt(&row, &mut d_row));
    assert_checks(formula().diff_max().unwrap().wrt(&row, &mut d_row));
    assert_checks(a.exp().diff_min().unwrap().wrt(&a, &mut da));
    assert_checks(formula().diff_eval().unwrap().wrt(&row, &mut d_row).wrt(&a, &mut da));
    assert_refused(
        formula().diff_sum().unwrap().wrt(&twin, &mut da).grad().run(),
        ErrorKind::Unsupported,
        &["none of the arguments"],
    );
}

#[derive(Value)]
struct Borrowing<'a> {
    values: &'a Vector,
}

#[kernel]
fn product(view: Borrowing<'_>, more: &Vector) -> f64 {
    view.values[0] * more[1]
}

fn a_struct_may_borrow(device: &Device) {
    let (x, mut dx) = (vector(device, &[2.0, 3.0]), vector(device, &[0.0; 2]));
    product::diff(Borrowing { values: &x }, &x).wrt(&x, &mut dx).grad().run().unwrap();
    assert_eq!(dx.to_vec().unwrap(), [3.0, 2.0]);
    let twice = product::diff(Borrowing { values: &x }, wrt(&x, &mut x.clone()))
        .wrt(&x, &mut dx)
        .grad()
        .run();
    assert_refused(twice, ErrorKind::Unsupported, &["`more`", "shadow already"]);
}

cases! { expressions_differentiate, a_struct_may_borrow }
