//! Times everyday forms of Rust beside the forms that they stand for. `everyday [NAME…]`

mod algebra;
mod functions;
mod iterators;
mod levels;
mod ndarrays;
mod sorting;
mod trees;

use std::time::Instant;

use forall::Result;

const ROUNDS: usize = 15;

/// `run` takes whether it is the turn of the form that is measured, and not that of its `peer`.
fn compare(name: &str, peer: &str, mut run: impl FnMut(bool) -> Result<()>) -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if !wanted.is_empty() && !wanted.iter().any(|word| name.contains(word)) {
        return Ok(());
    }
    let mut best = [f64::INFINITY; 2];
    for _ in 0..=ROUNDS {
        for (best, is_measured) in best.iter_mut().zip([true, false]) {
            let start = Instant::now();
            run(is_measured)?;
            *best = best.min(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    let [own, other] = best;
    println!("{name:32} {own:8.3} ms, {peer:18} {other:8.3} ms: {:.2}", own / other);
    Ok(())
}

fn main() -> Result<()> {
    iterators::measure()?;
    trees::measure()?;
    sorting::measure()?;
    levels::measure()?;
    ndarrays::measure()?;
    algebra::measure()?;
    functions::measure()
}
