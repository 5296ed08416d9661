//! Measures the host's part of a call on `cuda`, with a driver that does nothing.
//!
//! ```sh
//! mkdir -p target/stub && gcc -shared -fPIC -O1 bench/stub_driver.c -o target/stub/libcuda.so
//! LD_LIBRARY_PATH=target/stub cargo run --release -p forall-bench --features cuda --bin host_cost
//! ```

#![allow(clippy::needless_range_loop, dead_code)]

#[path = "../../suite/kernels.rs"]
mod kernels;
#[path = "../workloads.rs"]
mod workloads;

use std::time::{Duration, Instant};

use forall::prelude::*;

use kernels::{cavity, wave};
use workloads::*;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The stub's counts of launches, waits and memsets.
struct Counts(*const [i64; 3]);

impl Counts {
    fn read(&self) -> [i64; 3] {
        // SAFETY: the stub stays loaded, and only this thread calls it.
        unsafe { self.0.read_volatile() }
    }

    /// Prints the median of the calls in a third of a second.
    fn row<T>(&self, name: &str, mut call: impl FnMut() -> forall::Result<T>) -> Outcome {
        call()?;
        let before = self.read();
        call()?;
        let [launches, waits, memsets] = [0, 1, 2].map(|k| self.read()[k] - before[k]);
        let (mut times, start) = (Vec::new(), Instant::now());
        while start.elapsed() < Duration::from_millis(300) {
            let start = Instant::now();
            call()?;
            times.push(start.elapsed());
        }
        times.sort();
        let (time, goal) = (1e6 * times[times.len() / 2].as_secs_f64(), 10 + 2 * launches);
        println!("| {name} | {time:.1} | {goal} | {launches} | {waits} | {memsets} |");
        Ok(())
    }
}

fn main() -> Outcome {
    let device = &Device::open("cuda")?;
    // SAFETY: forall has loaded this library, which has that array if it is the stub.
    let counts = unsafe {
        let stub = Box::leak(Box::new(libloading::Library::new("libcuda.so")?));
        Counts(*stub.get(b"stub_counts")?)
    };
    println!("| Call | µs | Goal | Launches | Waits | Memsets |\n|---|---|---|---|---|---|");
    for power in [10, 30, 32] {
        let column = || Column::zeros(device, [1 << power]);
        let (mut a, b, c) = (column()?, column()?, column()?);
        counts.row(&format!("triad, 2^{power}"), || triad::run(&mut a, &b, &c, 3.0))?;
        counts.row(&format!("dot, 2^{power}"), || dot::run(&b, &c))?;
    }
    let cube = || Array::zeros(device, [514; 3]);
    let (mut a, mut b, start) = (cube()?, cube()?, cube()?);
    counts.row("heat3d, 100 steps", || heat3d::run(&mut a, &mut b, &start, 100))?;

    let square = || Array::zeros(device, [2048; 2]);
    let (mut u, mut v, mut p) = (square()?, square()?, square()?);
    counts.row("cavity, 10 steps of 50 sweeps", || cavity::run(&mut u, &mut v, &mut p, 10, 50))?;
    counts.row("grad_heat2d, 50 steps", || heat2d_loss::diff(wrt(&u, &mut v), 50).grad().run())?;

    let field = |shape| Array::zeros(device, shape);
    let (speed, start, readings) = (field([2048; 2])?, field([2048; 2])?, field([100, 512])?);
    counts.row("wave, 100 steps with a sum in each", || wave::run(&speed, &start, &readings))?;
    let mut slope = speed.zeros_like();
    counts.row("grad_wave, 100 steps", || {
        wave::diff(wrt(&speed, &mut slope), &start, &readings).grad().run()
    })
}
