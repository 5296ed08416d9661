//! Designs a heat sink: where a little metal best cools a plate that is heated all over.
//!
//! The temperatures come from conjugate gradients on a sparse matrix. An `#[adjoint]` rule differentiates
//! the solver with one more solve, so none of its iterations is taped. The picture shows the metal, and
//! the temperature.

mod common;

use anyhow::Result;
use common::Panel;
use forall::prelude::*;

type Vector = Array<f32, 1>;

const TOLERANCE: f32 = 1e-5;
/// The conductivity of the plate, where that of metal is 1.
const PLATE: f32 = 0.004;
const METAL_SHARE: f32 = 0.25;

/// Where the entries of a sparse matrix are, as compressed rows. Each row has its diagonal entry first.
#[derive(Value)]
struct Pattern {
    starts: Array<u32, 1>,
    columns: Array<u32, 1>,
}

#[kernel]
impl Pattern {
    fn row(&self, i: usize) -> std::ops::Range<usize> {
        self.starts[i] as usize..self.starts[i + 1] as usize
    }

    fn column(&self, entry: usize) -> usize {
        self.columns[entry] as usize
    }
}

/// Solves `a x = b` for a symmetric positive definite `a`, with its diagonal as the preconditioner.
#[kernel]
fn solve(pattern: &Pattern, a: &Vector, b: &Vector) -> Vector {
    let diagonal = |i| a[pattern.row(i).start];
    let (mut x, mut residual) = (b.zeros_like(), b.clone());
    let (mut direction, mut image) = (b.zeros_like(), b.zeros_like());
    let mut error = 0.0;
    for i in forall(0..b.len()) {
        direction[i] = b[i] / diagonal(i);
        error += b[i] * direction[i];
    }
    let goal = TOLERANCE * TOLERANCE * error;
    for _ in 0..10 * b.len() {
        if error <= goal {
            return x;
        }
        let mut curvature = 0.0;
        for i in forall(0..b.len()) {
            image[i] = pattern.row(i).map(|k| a[k] * direction[pattern.column(k)]).sum();
            curvature += direction[i] * image[i];
        }
        assert!(curvature > 0.0, "the matrix is not positive definite");
        let (length, mut next_error) = (error / curvature, 0.0);
        for i in forall(0..b.len()) {
            x[i] += length * direction[i];
            residual[i] -= length * image[i];
            next_error += residual[i] * residual[i] / diagonal(i);
        }
        for i in forall(0..b.len()) {
            direction[i] = residual[i] / diagonal(i) + next_error / error * direction[i];
        }
        error = next_error;
    }
    panic!("conjugate gradients have stalled at {error}, short of {goal}")
}

#[adjoint(solve)]
fn solve_adjoint(
    pattern: &Pattern,
    a: &Vector,
    _b: &Vector,
    _: &mut Pattern,
    da: &mut Vector,
    db: &mut Vector,
    (x, seed): (Vector, Vector),
) {
    // The matrix is its own transpose.
    let multiplier = solve(pattern, a, &seed);
    for i in forall(0..x.len()) {
        db[i] += multiplier[i];
        for k in pattern.row(i) {
            da[k] -= multiplier[i] * x[pattern.column(k)];
        }
    }
}

#[derive(Value)]
struct Plate {
    links: Pattern,
    /// The conductance from each cell to the outside, whose temperature is 0.
    cooling: Vector,
}

impl Plate {
    /// A grid of cells, cooled in the middle of its last row.
    fn new(device: &Device, height: usize, width: usize) -> Result<Self> {
        let (mut starts, mut columns, mut cooling) = (vec![0], Vec::new(), Vec::new());
        for cell in 0..height * width {
            let (i, j) = (cell / width, cell % width);
            let near =
                [(i, j), (i.wrapping_sub(1), j), (i, j.wrapping_sub(1)), (i, j + 1), (i + 1, j)];
            let inside = near.into_iter().filter(|&(i, j)| i < height && j < width);
            columns.extend(inside.map(|(i, j)| (i * width + j) as u32));
            starts.push(columns.len() as u32);
            cooling.push(f32::from(i + 1 == height && (2 * j + 1).abs_diff(width) <= width / 8));
        }
        let links = Pattern {
            starts: Array::from_vec(device, [starts.len()], starts)?,
            columns: Array::from_vec(device, [columns.len()], columns)?,
        };
        Ok(Self { links, cooling: Array::from_vec(device, [cooling.len()], cooling)? })
    }
}

/// The cube makes a cell that is half metal a poor bargain, so the design comes out crisp.
#[kernel]
fn conductance(metal: f32, other_metal: f32) -> f32 {
    PLATE + (1.0 - PLATE) * (0.5 * (metal + other_metal)).powi(3)
}

#[kernel]
fn temperatures(plate: &Plate, metal: &Vector, heat: &Vector) -> Vector {
    let pattern = &plate.links;
    let mut entries = Array::full([pattern.columns.len()], 0.0);
    for i in forall(0..metal.len()) {
        let mut diagonal = plate.cooling[i];
        for k in pattern.row(i).skip(1) {
            let link = conductance(metal[i], metal[pattern.column(k)]);
            entries[k] = -link;
            diagonal += link;
        }
        entries[pattern.row(i).start] = diagonal;
    }
    solve(pattern, &entries, heat)
}

#[kernel]
fn mean_temperature(plate: &Plate, metal: &Vector, heat: &Vector) -> f32 {
    let mut total = 0.0;
    for temperature in forall(&temperatures(plate, metal, heat)) {
        total += temperature;
    }
    total / metal.len() as f32
}

/// Moves metal to where it cools most, and keeps its amount.
#[kernel]
fn redistribute(metal: &mut Vector, slope: &Vector) {
    let moved = |metal: f32, slope: f32, price: f32| {
        let wanted = metal * (-slope / price).max(0.0).sqrt();
        wanted.clamp(metal - 0.1, metal + 0.1).clamp(0.01, 1.0)
    };
    // Bisects the price of metal.
    let (mut low, mut high) = (1e-12_f32, 1e12);
    for _ in 0..24 {
        let (price, mut amount) = ((low * high).sqrt(), 0.0);
        for i in forall(0..metal.len()) {
            amount += moved(metal[i], slope[i], price);
        }
        if amount > METAL_SHARE * metal.len() as f32 { low = price } else { high = price }
    }
    for i in forall(0..metal.len()) {
        metal[i] = moved(metal[i], slope[i], high);
    }
}

fn main() -> Result<()> {
    let (device, side, rounds) = (Device::from_env()?, 128, 40);
    let plate = Plate::new(&device, side, side)?;
    let heat = Array::from_fn(&device, [side * side], |_| 1.0 / (side * side) as f32)?;
    let mut metal = Array::from_fn(&device, heat.domain(), |_| METAL_SHARE)?;
    let first = mean_temperature::run(&plate, &metal, &heat)?;

    let bar = common::progress_bar(rounds)?;
    for _ in 0..rounds {
        let mut slope = metal.zeros_like();
        let mean = mean_temperature::diff(&plate, wrt(&metal, &mut slope), &heat).grad().run()?;
        redistribute::run(&mut metal, &slope)?;
        bar.set_message(format!("mean temperature {mean:.3}"));
        bar.inc(1);
    }
    bar.finish_and_clear();
    let last = mean_temperature::run(&plate, &metal, &heat)?;
    println!("with the same metal, the mean temperature fell from {first:.2} to {last:.2}");

    let temperature = temperatures::run(&plate, &metal, &heat)?;
    let hottest = f64::from(temperature.max()?);
    let shade = |metal| colorous::GREYS.eval_continuous(metal);
    let glow = |temperature| colorous::INFERNO.eval_continuous(temperature / hottest);
    let design = Panel::of_grid(3 * side, &metal.to_vec()?, shade);
    common::save(
        "conjugate_gradients.png",
        &[design, Panel::of_grid(3 * side, &temperature.to_vec()?, glow)],
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In a rod, all the heat from above a link goes through it, which gives the mean temperature as
    /// the sum over links of (share of the cells above) × (heat above) / conductance.
    #[test]
    fn the_gradient_of_a_rod_is_the_analytic_one() -> Result<()> {
        let (device, n) = (Device::from_env()?, 20);
        let rod = Plate::new(&device, n, 1)?;
        let metal = (0.5 + 0.5 * &Vector::random(&device, [n], 1)?).eval()?;
        let heat = Vector::random(&device, [n], 2)?;
        let (mut by_metal, mut by_heat) = (metal.zeros_like(), heat.zeros_like());
        mean_temperature::diff(&rod, wrt(&metal, &mut by_metal), wrt(&heat, &mut by_heat))
            .grad()
            .run()?;

        let (metal, heat) = (metal.to_vec()?, heat.to_vec()?);
        // The last link, to the outside, has the conductance 1 and all the cells above it.
        let (mut exact_by_metal, mut exact_by_heat) = (vec![0.0; n], vec![1.0; n]);
        for i in 0..n - 1 {
            let (share, flux) = ((i + 1) as f32 / n as f32, heat[..=i].iter().sum::<f32>());
            let link = conductance(metal[i], metal[i + 1]);
            let link_slope = 0.375 * (1.0 - PLATE) * (metal[i] + metal[i + 1]).powi(2);
            for cell in [i, i + 1] {
                exact_by_metal[cell] -= share * flux * link_slope / (link * link);
            }
            exact_by_heat[..=i].iter_mut().for_each(|slope| *slope += share / link);
        }
        for (found, exact) in [(by_metal, exact_by_metal), (by_heat, exact_by_heat)] {
            let largest = found.abs().max()?;
            for (found, exact) in found.to_vec()?.into_iter().zip(exact) {
                assert!((found - exact).abs() < 1e-3 * largest, "{found} should be {exact}");
            }
        }
        Ok(())
    }
}
