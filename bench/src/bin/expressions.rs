//! Times `(4.0 * &a + &b).eval()` against the kernel that one would write by hand.

use std::hint::black_box;
use std::time::Instant;

use forall::Result;
use forall::prelude::*;

const ROUNDS: usize = 101;

#[kernel]
fn scale_and_add(out: &mut Array<f32, 1>, k: f32, a: &Array<f32, 1>, b: &Array<f32, 1>) {
    for i in forall(0..out.len()) {
        out[i] = k * a[i] + b[i];
    }
}

/// Seconds for each call.
fn time(calls: usize, work: impl Fn() -> Result<Array<f32, 1>>) -> Result<f64> {
    let start = Instant::now();
    for _ in 0..calls {
        black_box(work()?);
    }
    Ok(start.elapsed().as_secs_f64() / calls as f64)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> Result<()> {
    let device = Device::from_env()?;
    for (len, calls) in [(1 << 22, 2), (1 << 14, 500)] {
        let a = Array::from_fn(&device, [len], |[i]| i as f32)?;
        let b = Array::from_fn(&device, [len], |[i]| (i % 7) as f32)?;
        let expression = || (4.0 * &a + &b).eval();
        let by_hand = || {
            let mut out = Array::zeros(&device, [len])?;
            scale_and_add::run(&mut out, 4.0, &a, &b)?;
            Ok(out)
        };
        // This compiles both, too.
        assert!(expression()?.to_vec()? == by_hand()?.to_vec()?);

        let (mut first, mut second) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            first.push(time(calls, expression)?);
            second.push(time(calls, by_hand)?);
        }
        let (first, second) = (median(first) * 1e6, median(second) * 1e6);
        println!(
            "{len:>8} elements: expression {first:.2} us, by hand {second:.2} us, ratio {:.3}",
            first / second
        );
    }
    Ok(())
}
