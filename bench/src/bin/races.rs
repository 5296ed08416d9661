//! Times loops whose indices come from data, beside the same under `unsafe(no_races)`.
//! `races [NAME…]` runs each once, and 20 times in a time loop of the kernel's own.

use std::time::Instant;

use forall::Result;
use forall::prelude::*;

const ROUNDS: usize = 9;
const STEPS: usize = 20;

macro_rules! kernels {
    ($module:ident, #[$attribute:meta]) => {
        mod $module {
            use forall::prelude::*;

            #[$attribute]
            pub fn scatter(out: &mut [f64], x: &[f64], to: &[u32], steps: usize) {
                for step in 0..steps {
                    for i in forall(0..x.len()) {
                        out[to[i] as usize] = x[i] + step as f64;
                    }
                }
            }

            #[$attribute]
            pub fn scatter_by_array(out: &mut [f64], x: &[f64], to: &Array<u32, 1>) {
                for i in forall(0..x.len()) {
                    out[to[i] as usize] = x[i];
                }
            }

            #[$attribute]
            pub fn scale_rows(values: &mut [f64], starts: &[u32], factors: &[f64], steps: usize) {
                for _ in 0..steps {
                    for row in forall(0..factors.len()) {
                        for k in starts[row] as usize..starts[row + 1] as usize {
                            values[k] *= factors[row];
                        }
                    }
                }
            }

            /// `order` lists the rows by colour, and `colours` says where each colour starts in it.
            #[$attribute]
            pub fn gauss_seidel(x: &mut [f64], b: &[f64], matrix: super::Matrix<'_>, steps: usize) {
                let super::Matrix { starts, columns, values, order, colours } = matrix;
                for _ in 0..steps {
                    for colour in 0..colours.len() - 1 {
                        for k in forall(colours[colour]..colours[colour + 1]) {
                            let row = order[k] as usize;
                            let mut residual = b[row];
                            for entry in starts[row] as usize..starts[row + 1] as usize {
                                residual -= values[entry] * x[columns[entry] as usize];
                            }
                            x[row] += residual / 64.0;
                        }
                    }
                }
            }

            /// Its writes race with nothing only because of the data.
            #[$attribute]
            pub fn floyd(path: &mut Array<i32, 2>) {
                let n = path.shape()[0];
                for k in 0..n {
                    for [i, j] in forall([n, n]) {
                        let via = path[[i, k]] + path[[k, j]];
                        if via < path[[i, j]] {
                            path[[i, j]] = via;
                        }
                    }
                }
            }

            /// The slots are of several sizes, so it is watched.
            #[$attribute]
            pub fn append(list: &mut [u32], keys: &[u32]) {
                let mut end = vec![0_u32; 1];
                for i in forall(0..keys.len()) {
                    let first = end[0].fetch_add(keys[i] % 4);
                    for k in first..first + keys[i] % 4 {
                        list[k as usize] = i as u32;
                    }
                }
            }

            #[$attribute]
            pub fn counting_sort(order: &mut [u32], keys: &[u32], bins: usize) {
                let mut cursors = vec![0_u32; bins + 1];
                for i in forall(0..keys.len()) {
                    cursors[keys[i] as usize + 1] += 1;
                }
                forall::prefix_sum(&mut cursors);
                for i in forall(0..keys.len()) {
                    order[cursors[keys[i] as usize].fetch_add(1) as usize] = i as u32;
                }
            }
        }
    };
}

kernels!(safe, #[kernel]);
kernels!(trusted, #[kernel(unsafe(no_races))]);

#[derive(Clone, Copy, Value)]
pub struct Matrix<'a> {
    starts: &'a [u32],
    columns: &'a [u32],
    values: &'a [f64],
    order: &'a [u32],
    colours: &'a [usize],
}

fn hashed(i: usize) -> usize {
    let mix = |h: u64| (h ^ h >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(mix(i as u64 + 1))) >> 32) as usize
}

/// Prints the best times of `run(true)` and `run(false)`, which take turns.
fn compare(name: &str, mut run: impl FnMut(bool) -> Result<()>) -> Result<()> {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if !wanted.is_empty() && !wanted.iter().any(|word| name.contains(word)) {
        return Ok(());
    }
    let mut best = [f64::INFINITY; 2];
    for _ in 0..=ROUNDS {
        for (best, is_safe) in best.iter_mut().zip([true, false]) {
            let start = Instant::now();
            run(is_safe)?;
            *best = best.min(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    let [safe, trusted] = best;
    println!("{name:48} {safe:8.2} ms, under no_races {trusted:8.2} ms: {:.2}", safe / trusted);
    Ok(())
}

macro_rules! compare {
    ($name:expr, $kernel:ident($($arg:expr),*)) => {
        compare(&$name, |is_safe| match is_safe {
            true => safe::$kernel::run($($arg),*),
            false => trusted::$kernel::run($($arg),*),
        })?
    };
}

/// The starts and columns of a 27-point stencil on a cube, then its rows by their 8 colours.
fn cube(side: usize) -> ([Vec<u32>; 3], Vec<usize>) {
    let point = |row: usize| [row / side / side, row / side % side, row % side];
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..side.pow(3) {
        let [x, y, z] = point(row).map(|at| at.saturating_sub(1)..side.min(at + 2));
        for (i, j) in x.flat_map(|i| y.clone().map(move |j| (i, j))) {
            columns.extend(z.clone().map(|k| ((i * side + j) * side + k) as u32));
        }
        starts.push(columns.len() as u32);
    }
    let colour = |&row: &u32| point(row as usize).iter().fold(0, |bits, at| 2 * bits + at % 2);
    let mut order: Vec<u32> = (0..side.pow(3) as u32).collect();
    order.sort_by_key(colour);
    let colours = (0..=8).map(|next| order.partition_point(|row| colour(row) < next)).collect();
    ([starts, columns, order], colours)
}

fn main() -> Result<()> {
    for (steps, how) in [(1, "once"), (STEPS, "in a time loop")] {
        for bits in [18, 22] {
            let n = 1 << bits;
            let mut to: Vec<u32> = (0..n as u32).collect();
            (1..n).for_each(|i| to.swap(i, hashed(i) % (i + 1)));
            let (x, mut out) = (vec![1.5; n], vec![0.0; n]);
            compare!(
                format!("permutation scatter of 2^{bits}, {how}"),
                scatter(&mut out, &x, &to, steps)
            );
            if steps > 1 {
                let to = Array::from_vec(&Device::cpu(), [n], to)?;
                let name = format!("permutation scatter of 2^{bits}, in repeated calls");
                compare!(name, scatter_by_array(&mut out, &x, &to));
            }
        }
        let ([starts, columns, order], colours) = cube(80);
        let (mut values, ones) = (vec![1.0; columns.len()], vec![1.0; order.len()]);
        compare!(format!("CSR row update, {how}"), scale_rows(&mut values, &starts, &ones, steps));
        let matrix = Matrix {
            starts: &starts,
            columns: &columns,
            values: &values,
            order: &order,
            colours: &colours,
        };
        let mut x = vec![0.0; order.len()];
        compare!(
            format!("coloured Gauss-Seidel, {how}"),
            gauss_seidel(&mut x, &ones, matrix, steps)
        );
    }
    for (bits, bins) in [(18, 1 << 12), (22, 1 << 8), (22, 1 << 16)] {
        let keys: Vec<u32> = (0..1 << bits).map(|i| (hashed(i) % bins) as u32).collect();
        let mut order = vec![0; keys.len()];
        compare!(
            format!("counting sort of 2^{bits} into {bins} bins"),
            counting_sort(&mut order, &keys, bins)
        );
    }
    let keys: Vec<u32> = (0..1 << 20).map(|i| hashed(i) as u32).collect();
    let mut list = vec![0; 2 * keys.len()];
    compare!("a list that grows by an atomic", append(&mut list, &keys));
    let mut path =
        Array::from_fn(&Device::cpu(), [700, 700], |[i, j]| hashed(700 * i + j) as i32 & 1023)?;
    compare!("Floyd-Warshall", floyd(&mut path));
    Ok(())
}
