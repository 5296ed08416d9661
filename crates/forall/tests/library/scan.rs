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
