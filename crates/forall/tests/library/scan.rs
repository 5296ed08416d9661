use forall::Result;
use forall::prelude::*;

use crate::{assert_same, devices, devices_and_lengths};

#[test]
fn integers_sum_as_in_a_serial_loop() -> Result<()> {
    for (device, len) in devices_and_lengths() {
        let mut kernel: Vec<i64> = (0..len as i64).map(|k| k * k % 101 - 40).collect();
        let (mut plain, mut serial) = (kernel.clone(), kernel.clone());
        (1..len).for_each(|k| serial[k] += serial[k - 1]);
        let total = serial.last().copied().unwrap_or(0);
        assert_eq!(prefix_sum::call(&mut kernel).on(&device).run()?, total);
        assert_eq!(prefix_sum(&mut plain), total);
        assert!(kernel == serial && plain == serial);
    }
    Ok(())
}

#[kernel]
fn distribution<T: Float>(weights: &mut Array<T, 1>) -> T {
    let total = prefix_sum(weights.as_mut_slice());
    for i in forall(0..weights.len()) {
        weights[i] /= total;
    }
    total
}

#[test]
fn floats_have_the_same_bits_and_never_decrease() -> Result<()> {
    for (device, len) in devices_and_lengths() {
        let mut rng = Rng::new(1, 0);
        let mut kernel = Array::from_fn(&device, [len], |_| rng.uniform::<f32>().powi(9))?;
        let mut plain = kernel.to(&Device::cpu())?;
        assert_eq!(distribution::run(&mut kernel)?, distribution(&mut plain));
        let sums = kernel.to_vec()?;
        assert!(sums == plain.as_slice() && sums.is_sorted());
        assert!(sums.last().is_none_or(|&last| last == 1.0));
    }
    Ok(())
}

#[test]
fn special_floats_carry_across_blocks() -> Result<()> {
    for device in devices() {
        let mut kernel = vec![-0.0; 3500];
        (kernel[1500], kernel[2500]) = (f64::INFINITY, f64::NAN);
        let mut serial = kernel.clone();
        (1..serial.len()).for_each(|k| serial[k] += serial[k - 1]);
        assert!(prefix_sum::call(&mut kernel).on(&device).run()?.is_nan());
        assert_same(&kernel, &serial);
    }
    Ok(())
}

#[test]
#[cfg(debug_assertions)]
fn overflow_panics() {
    for device in devices() {
        let error = prefix_sum::call(&mut [30_u16; 3000]).on(&device).run().unwrap_err();
        assert_eq!(error.panic().unwrap().message(), "attempt to add with overflow");
    }
}

/// Around the ends of the first groups of blocks.
const LONG: [usize; 7] = [200_000, 200_001, 201_000, 400_000, 401_001, 402_500, 1_234_567];

#[test]
fn sums_carry_across_groups() -> Result<()> {
    for device in devices() {
        // The interpreters are slow, and this length reaches every level.
        let lengths = if device.name().starts_with("check") { &[402_500][..] } else { &LONG };
        for &len in lengths {
            let mut kernel: Vec<u32> = (0..len as u32).map(|k| k % 101).collect();
            let mut serial = kernel.clone();
            (1..len).for_each(|k| serial[k] += serial[k - 1]);
            assert_eq!(prefix_sum::call(&mut kernel).on(&device).run()?, serial[len - 1]);
            assert!(kernel == serial, "{len} on {device}");
        }
    }
    Ok(())
}

/// Most terms are zero, so that any other grouping of one sum would show as a step down.
#[test]
fn floats_never_decrease_across_groups() -> Result<()> {
    for device in devices().into_iter().filter(|device| !device.name().starts_with("check")) {
        for len in LONG {
            let mut rng = Rng::new(2, 0);
            let term = |k| if k % 7 == 0 { rng.uniform::<f32>() } else { 0.0 };
            let mut kernel: Vec<f32> = (0..len).map(term).collect();
            let mut plain = kernel.clone();
            assert_eq!(prefix_sum::call(&mut kernel).on(&device).run()?, prefix_sum(&mut plain));
            assert!(kernel == plain && kernel.is_sorted(), "{len} on {device}");
        }
    }
    Ok(())
}

#[test]
fn derivatives_carry_across_groups() -> Result<()> {
    for device in devices().into_iter().filter(|device| !device.name().starts_with("check")) {
        let len = 402_500;
        let terms: Vec<f32> = (0..len).map(|k| (k % 5) as f32).collect();
        let (mut values, mut tangents) = (vec![1.0; len], terms.clone());
        prefix_sum::diff(wrt(&mut values[..], &mut tangents[..])).jvp().on(&device).run()?;
        let mut sums = terms.clone();
        (1..len).for_each(|k| sums[k] += sums[k - 1]);
        assert!(tangents == sums, "{device}");

        // The total's seed of 1 joins the cotangent of the last element.
        let mut cotangents = terms.clone();
        prefix_sum::diff(wrt(&mut values[..], &mut cotangents[..])).grad().on(&device).run()?;
        let mut sums = terms;
        sums[len - 1] += 1.0;
        (1..len).rev().for_each(|k| sums[k - 1] += sums[k]);
        assert!(cotangents == sums, "{device}");
    }
    Ok(())
}

#[test]
fn no_loop_runs_on_the_host_of_a_gpu() -> Result<()> {
    let text = prefix_sum::call(&mut [0.0_f32]).on(&Device::open("check-gpu")?).explain()?;
    assert!(!text.contains("serial loop") && !text.contains("on the host"), "{text}");
    Ok(())
}
