//! Shapes, domains and devices.

use forall::prelude::*;
use forall::{Error, ErrorKind, Result};

use crate::{devices, values, vector};

#[track_caller]
fn assert_shape_error(error: Error, parts: [&str; 2]) {
    assert_eq!(error.kind(), ErrorKind::Shape);
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

#[test]
fn every_pair_of_shapes_stretches_as_in_numpy() -> Result<()> {
    for device in devices() {
        for mask in 0..32 {
            let len = |bit: usize, full: usize| if mask >> bit & 1 == 1 { full } else { 1 };
            let (left, right) = ([len(0, 2), len(1, 3), len(2, 37)], [len(3, 3), len(4, 37)]);
            let a = Array::from_fn(&device, left, |[i, j, k]| 1000 * i + 100 * j + k)?;
            let b = Array::from_fn(&device, right, |[j, k]| 50 * j + k)?;
            let shape = [left[0], left[1].max(right[0]), left[2].max(right[1])];
            let (near_a, near_b) = (a.to(&Device::cpu())?, b.to(&Device::cpu())?);
            let expected = Array::from_fn(&Device::cpu(), shape, |[i, j, k]| {
                near_b[[j % right[0], k % right[1]]] * 10_000
                    + near_a[[i, j % left[1], k % left[2]]]
            })?;
            let expression = &b * 10_000 + &a;
            let result = expression.eval()?;
            assert_eq!((result.shape(), result.to_vec()?), (shape, expected.to_vec()?));
            assert_eq!(expression.sum()?, expected.as_slice().iter().sum());
        }
    }
    Ok(())
}

#[test]
fn elements_meet_by_index() -> Result<()> {
    for device in devices() {
        let a = Array::from_fn(&device, [5..7, 1..3], |[i, j]| 10 * i + j)?;
        let row = Array::from_fn(&device, [9..10, 1..3], |[_, j]| 100 * j)?;
        let sum = (&row + &a).eval()?;
        assert_eq!((sum.domain(), sum.to_vec()?), (a.domain(), vec![151, 252, 161, 262]));
        assert_eq!((&a + &a).eval()?.domain(), a.domain());

        let shifted = Array::zeros(&device, [2, 2])?;
        assert_shape_error((&a + &shifted).sum().unwrap_err(), ["[5..7, 1..3]", "[0..2, 0..2]"]);
    }
    Ok(())
}

#[test]
fn assign_stretches_only_the_source() -> Result<()> {
    for device in devices() {
        let (mut table, mut row) = (Array::zeros(&device, [2, 2])?, vector(&device, &[1, 2]));
        table.assign(7)?;
        assert_eq!(table.to_vec()?, [7; 4]);
        table.assign(&row * 2)?;
        assert_eq!(table.to_vec()?, [2, 4, 2, 4]);
        assert_shape_error(row.assign(&table).unwrap_err(), ["[2, 2]", "[2]"]);
        assert_shape_error(vector(&device, &[0]).assign(&row).unwrap_err(), ["[2]", "[1]"]);
    }
    Ok(())
}

#[test]
fn empty_arrays_have_a_sum_but_no_extremes() -> Result<()> {
    for device in devices() {
        let (empty, one) = (vector::<f32>(&device, &[]), vector(&device, &[1.0]));
        assert_eq!((values(&empty + &one), empty.sum()?), (vec![], 0.0));
        assert_eq!((empty.gt(0.0).any()?, empty.gt(0.0).all()?), (false, true));
        assert_shape_error(empty.min().unwrap_err(), ["min", "[0]"]);
        assert_shape_error(empty.max().unwrap_err(), ["max", "[0]"]);
    }
    Ok(())
}

#[test]
fn mismatches_are_errors() -> Result<()> {
    let (cpu, check) = (Device::cpu(), Device::open("check").unwrap());
    let (a, b) = (Array::<f32, 2>::zeros(&cpu, [2, 3])?, vector(&cpu, &[0.0; 2]));
    assert_shape_error((&a + &b).eval().unwrap_err(), ["[2, 3]", "[2]"]);

    let mut elsewhere = b.to(&check)?;
    assert_eq!((&b + &elsewhere).eval().unwrap_err().kind(), ErrorKind::Device);
    assert_eq!(elsewhere.assign(&b).unwrap_err().kind(), ErrorKind::Device);
    assert_eq!(elsewhere.eval()?.device(), &check);
    Ok(())
}
