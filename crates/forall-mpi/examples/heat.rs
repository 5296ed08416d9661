//! Diffuses heat in a cube: `mpirun -n 4 heat [SIDE [STEPS]]`. The checksum is the same on any number of ranks.

use std::hash::{DefaultHasher, Hasher};
use std::time::Instant;

use forall::prelude::*;
use forall_mpi::{Blocks, Ranks, mpi};

/// The steps are timed in rounds of this many.
const ROUND: usize = 10;

/// As on one machine. A block's halo and the cube's faces are both just outside what it writes.
#[kernel]
fn step(out: &mut Array<f64, 3>, v: &Array<f64, 3>) {
    for [i, j, k] in forall(v.domain().shrink(1)) {
        let around = v[[i - 1, j, k]]
            + v[[i + 1, j, k]]
            + v[[i, j - 1, k]]
            + v[[i, j + 1, k]]
            + v[[i, j, k - 1]]
            + v[[i, j, k + 1]];
        out[[i, j, k]] = v[[i, j, k]] + 0.1 * (around - 6.0 * v[[i, j, k]]);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let number =
        |k: usize, default: usize| std::env::args().nth(k).map_or(Ok(default), |text| text.parse());
    let (side, steps) = (number(1, 130)?, number(2, 100)?);
    // forall has threads, but only this one calls MPI.
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
        .ok_or("MPI has started already")?;
    let ranks = Ranks::new(&universe.world());
    let (device, blocks) =
        (ranks.together(Device::from_env())?, Blocks::new(&ranks, [side; 3], 1, [false; 3])?);
    let mut u = blocks.from_fn(&device, |[i, j, k]| ((7 * i + 13 * j + 29 * k) % 101) as f64)?;
    let mut next = u.clone();

    // Of each step: the seconds in the kernel, and in the exchange.
    let mut times = Vec::new();
    for _ in 0..steps {
        let start = Instant::now();
        blocks.exchange(&mut u)?;
        let exchanged = start.elapsed();
        ranks.together(step::run(&mut next, &u))?;
        times.push([start.elapsed() - exchanged, exchanged].map(|time| time.as_secs_f64()));
        std::mem::swap(&mut u, &mut next);
    }

    if let Some(field) = blocks.gather(0, &u)? {
        let rounds = times
            .chunks_exact(ROUND)
            .map(|round| [0, 1].map(|part| 1e3 * round.iter().map(|step| step[part]).sum::<f64>()));
        if let Some([kernel, halo]) = rounds.min_by(|a, b| (a[0] + a[1]).total_cmp(&(b[0] + b[1])))
        {
            println!("{} × {device}", ranks.count());
            println!(
                "the best {ROUND} steps: {:.2} ms, of which {halo:.2} ms for the halo",
                kernel + halo
            );
        }
        let mut hasher = DefaultHasher::new();
        field.as_slice().iter().for_each(|value| hasher.write_u64(value.to_bits()));
        println!("checksum {:016x}", hasher.finish());
    }
    Ok(())
}
