//! A dispatch that the driver ends without a word is an error. The device is then lost, so each has a process.

use forall::prelude::*;
use forall::{ErrorKind, Result};
use forall_wgpu::cut_a_dispatch_short;

use crate::environment::in_child;
use crate::{add, assert_fails, sum};

#[track_caller]
fn assert_unfinished<R>(result: Result<R>) {
    assert_fails(result, ErrorKind::Device, &["has not finished"]);
}

/// Nothing in it can panic, so the host has no other reason to look at the device.
#[kernel]
fn halve(x: &mut [f32], times: usize) {
    for _ in 0..times {
        for x in forall(&mut *x) {
            *x *= 0.5;
        }
    }
}

#[test]
fn a_reduction_gives_no_partial_total() {
    in_child(&[], || {
        let device = Device::open("wgpu-minimal")?;
        assert_eq!(sum::call(&[1.0; 1000]).on(&device).run()?, 1000.0);
        cut_a_dispatch_short(0);
        assert_unfinished(sum::call(&[1.0; 1000]).on(&device).run());
        Ok(())
    });
}

#[test]
fn an_early_launch_of_a_time_loop_is_noticed() {
    in_child(&[], || {
        let (device, mut x) = (Device::open("wgpu")?, [1.0; 1000]);
        halve::call(&mut x, 100).on(&device).run()?;
        assert_eq!(x, [0.5_f32.powi(100); 1000]);
        x.fill(1.0);
        cut_a_dispatch_short(3);
        assert_unfinished(halve::call(&mut x, 100).on(&device).run());
        assert_eq!(x, [1.0; 1000]);
        Ok(())
    });
}

#[test]
fn a_half_written_array_cannot_be_read() {
    in_child(&[], || {
        let mut to = Array::zeros(&Device::open("wgpu")?, [1000])?;
        let from = Array::full([1000], 1.0).to(to.device())?;
        add::run(&mut to, &from)?;
        assert_eq!(to.clone().to_vec()?, [1.0; 1000]);
        cut_a_dispatch_short(0);
        assert_unfinished(add::run(&mut to, &from));
        assert_unfinished(to.to_vec());
        assert_unfinished(to.to(&Device::cpu()));
        Ok(())
    });
}

#[kernel]
fn churn(x: &mut [u32], trips: u32) -> u32 {
    let mut count = 0_u32;
    for i in forall(0..x.len()) {
        if x[i] > 0 {
            for k in 0..trips {
                x[i] = x[i].wrapping_mul(31) ^ k;
            }
        }
        count += 1;
    }
    count
}

#[test]
fn a_loop_of_long_iterations_takes_several_dispatches() {
    in_child(&[], || {
        let (device, mut x) = (Device::open("wgpu")?, vec![0; 100_000]);
        x[99_999] = 1;
        let mut expected = x.clone();
        let count = churn(&mut expected, 100_000);
        assert_eq!(churn::call(&mut x, 100_000).on(&device).run()?, count);
        assert_eq!(x, expected);

        // Each box takes two dispatches, of which the second joins the partial counts.
        cut_a_dispatch_short(2);
        assert_eq!(churn::call(&mut x, 10).on(&device).run()?, count);
        cut_a_dispatch_short(2);
        assert_unfinished(churn::call(&mut x, 100_000).on(&device).run());
        Ok(())
    });
}
