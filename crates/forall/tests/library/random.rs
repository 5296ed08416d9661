use forall::Result;
use forall::prelude::*;

use crate::{devices, devices_and_lengths};

type Draws = (u32, u64, f32, f64, f32, f64);

#[kernel]
fn draw(out: &mut [Draws], seed: u64) {
    for i in forall(0..out.len()) {
        let mut rng = Rng::new(seed, i as u64);
        // Lanes refill at different times.
        for _ in 0..i % 5 {
            rng.next_u32();
        }
        out[i] = (
            rng.next_u32(),
            rng.next_u64(),
            rng.uniform(),
            rng.uniform(),
            rng.normal(),
            rng.normal(),
        );
    }
}

#[test]
fn every_device_draws_the_same_bits() -> Result<()> {
    for (device, len) in [(0, 0), (0, 20_011), (1, 101)].map(|(k, len)| (devices()[k].clone(), len))
    {
        let (mut kernel, mut plain) = (vec![Draws::default(); len], vec![Draws::default(); len]);
        draw::call(&mut kernel, u64::MAX - 5).on(&device).run()?;
        draw(&mut plain, u64::MAX - 5);
        assert!(kernel == plain);
    }
    Ok(())
}

#[kernel]
fn next(rng: &mut Rng) -> u64 {
    rng.next_u64()
}

#[test]
fn a_stream_goes_on_across_calls() -> Result<()> {
    for device in devices() {
        let mut rng = Rng::new(0, 0);
        assert_eq!(rng.next_u32(), 0x6627_e8d5);
        assert_eq!(next::call(&mut rng).on(&device).run()?, 0xbc57_ac4c_e169_c58d);
        assert_eq!(rng.next_u32(), 0x9b00_dbd8);
    }
    Ok(())
}

/// The means of the first four powers, and of the product of successive draws.
#[kernel]
fn moments<T: Float>(normal: bool, n: usize) -> [f64; 5] {
    let mut sums = [0.0; 5];
    for i in forall(0..n) {
        let mut rng = Rng::new(42, i as u64);
        let [x, y]: [T; 2] =
            std::array::from_fn(|_| if normal { rng.normal() } else { rng.uniform() });
        let (x, y) = (x.to_f64().unwrap(), y.to_f64().unwrap());
        sums[0] += x;
        sums[1] += x * x;
        sums[2] += x * x * x;
        sums[3] += x * x * x * x;
        sums[4] += x * y;
    }
    sums.map(|sum| sum / n as f64)
}

#[test]
fn the_moments_are_right() -> Result<()> {
    // Each with the standard deviation of one sample.
    let uniform = [(0.5, 0.29), (1.0 / 3.0, 0.3), (0.25, 0.29), (0.2, 0.27), (0.25, 0.22)];
    let normal = [(0.0, 1.0), (1.0, 1.42), (0.0, 3.9), (3.0, 9.8), (0.0, 1.0)];
    for (is_normal, expected) in [(false, uniform), (true, normal)] {
        let n = 1_000_000;
        for found in [moments::run::<f32>(is_normal, n)?, moments::run::<f64>(is_normal, n)?] {
            for (moment, (mean, deviation)) in found.into_iter().zip(expected) {
                assert!((moment - mean).abs() < 4.0 * deviation / 1000.0, "{found:?}");
            }
        }
    }
    Ok(())
}

#[kernel]
fn noise(out: &mut [f32], seed: u64) {
    for i in forall(0..out.len()) {
        out[i] = Rng::new(seed, i as u64).normal();
    }
}

#[test]
fn draws_vectorize_and_stay_in_single_precision() -> Result<()> {
    assert!(!noise::call(&mut [], 1).code(Target::Ir)?.contains("f64"));
    let code = noise::call(&mut [], 1).code(Target::Llvm)?;
    assert!(code.lines().any(|line| line.contains("mul") && line.contains(" x i64>")), "{code}");
    assert!(code.contains("llvm.sqrt.v"), "{code}");
    Ok(())
}

#[test]
fn a_random_array_has_a_stream_for_each_element() -> Result<()> {
    for (device, len) in devices_and_lengths() {
        let array = Array::<f32, 1>::random(&device, [len], 3)?;
        assert_eq!(array.device(), &device);
        assert!(
            array
                .to_vec()?
                .into_iter()
                .eq((0..len as u64).map(|k| Rng::new(3, k).uniform::<f32>()))
        );
        assert!(array.to_vec()?.iter().all(|x| (0.0..1.0).contains(x)));
    }
    for device in devices() {
        let array = Array::<f64, 2>::random(&device, [1..4, 2..7], 3)?.to(&Device::cpu())?;
        assert_eq!(array[[2, 3]], Rng::new(3, 6).uniform::<f64>());
    }
    Ok(())
}
