//! Bad input gets a clear error, and leaves the process and the data intact.

use forall::prelude::*;
use forall::{ErrorKind, Result};

use crate::{add, assert_fails, check};

#[test]
fn a_length_must_match_the_domain() {
    let made = Array::from_vec(&Device::cpu(), [1..4, 0..5], vec![0_u8; 14]);
    assert_fails(made, ErrorKind::Shape, &["15", "14", "[1..4, 0..5]"]);
}

/// Too many elements to count, too many bytes to count, and more than any address space.
const TOO_LARGE: [[usize; 2]; 4] =
    [[1 << 32, 1 << 32], [1 << 31, 1 << 31], [1 << 30, 1 << 30], [1 << 28, 1 << 28]];

#[test]
fn sizes_that_cannot_be_had_are_errors() {
    let cpu = Device::cpu();
    for shape in TOO_LARGE {
        assert_fails(Array::<f64, 2>::zeros(&cpu, shape), ErrorKind::Memory, &[]);
        assert_fails(Array::from_fn(&cpu, shape, |_| 1.0), ErrorKind::Memory, &[]);
    }
    assert_fails(Array::<f64, 2>::from_vec(&cpu, TOO_LARGE[0], vec![]), ErrorKind::Memory, &[]);
    assert_fails(Array::<u8, 1>::zeros(&cpu, 0..=usize::MAX), ErrorKind::Memory, &["usize::MAX"]);
    assert!(Array::<f64, 3>::zeros(&cpu, [usize::MAX, usize::MAX, 0]).unwrap().is_empty());
}

#[kernel]
fn allocate(shape: [usize; 2], stage: &mut u32) -> Array<f64, 2> {
    *stage = 1;
    let array = Array::full(shape, 1.0);
    *stage = 2;
    array
}

#[test]
fn a_kernel_that_cannot_allocate_stops_there() -> Result<()> {
    for device in [Device::cpu(), check()] {
        let mut stage = 0;
        for shape in TOO_LARGE {
            assert_fails(
                allocate::call(shape, &mut stage).on(&device).run(),
                ErrorKind::Memory,
                &[file!()],
            );
            assert_eq!(std::mem::take(&mut stage), 1);
        }
        assert_eq!(allocate::call([1, 2], &mut stage).on(&device).run()?.to_vec()?, [1.0; 2]);
    }
    Ok(())
}

#[kernel]
fn first_of_many(shape: [usize; 2], x: &[u8]) {
    for [i, j] in forall(shape) {
        assert!(x[i] == x[j]);
    }
}

#[test]
fn a_loop_with_too_many_iterations_to_count_still_starts() {
    for device in [Device::cpu(), check()] {
        let result = first_of_many::call([1 << 32, 1 << 32], &[0; 3]).on(&device).run();
        assert_fails(result, ErrorKind::Panic, &["[0, 3]"]);
    }
}

#[test]
fn arrays_must_be_on_the_calls_device() -> Result<()> {
    let mut here = Array::full([2], 1.0);
    let there = here.to(&check())?;
    assert_fails(
        add::run(&mut here, &there),
        ErrorKind::Device,
        &["`cpu`", "`check`", "Array::to"],
    );
    let also_here = there.to(&Device::cpu())?;
    assert_fails(
        add::call(&mut here, &also_here).on(&check()).run(),
        ErrorKind::Device,
        &["`cpu`", "`check`"],
    );
    add::run(&mut here, &also_here)?;
    assert_eq!(here.to_vec()?, [2.0; 2]);
    Ok(())
}

#[test]
fn an_unknown_device_lists_the_known_ones() {
    assert_fails(Device::open("abacus"), ErrorKind::Device, &["abacus", "cpu", "check"]);
}
