//! Freezes a Lennard-Jones liquid in two dimensions. Only the energy is written out: the forces are its
//! gradient.
//!
//! The picture shows the liquid and the solid, each particle coloured by the direction of its lattice.

mod common;

use anyhow::Result;
use common::Panel;
use forall::prelude::*;

type Points = Array<[f32; 2], 1>;

// In units of the particles' diameter, mass and binding energy.
const CUTOFF: f32 = 2.5;
const TIME_STEP: f32 = 0.005;
const SPACING: f32 = 1.09;

/// The particles of a periodic square, sorted into cells that are no narrower than the cutoff.
#[derive(Value)]
struct CellList {
    width: f32,
    across: usize,
    /// The members of cell `c` are at `starts[c]..starts[c + 1]`.
    starts: Array<u32, 1>,
    members: Array<u32, 1>,
}

#[kernel]
impl CellList {
    fn cell_of(&self, point: [f32; 2]) -> [usize; 2] {
        point.map(|at| (at / self.width * self.across as f32) as usize % self.across)
    }

    /// Gives `visit` the offset of each other particle within `reach` of particle `i`, and its square.
    fn for_neighbors(
        &self,
        x: &Points,
        i: usize,
        reach: f32,
        mut visit: impl FnMut([f32; 2], f32),
    ) {
        let cells = Domain::new([self.across, self.across]);
        let home = self.cell_of(x[i]);
        for near in 0..9 {
            let [row, column] = cells.wrap(home, [near / 3 - 1, near % 3 - 1]);
            let cell = row * self.across + column;
            for slot in self.starts[cell]..self.starts[cell + 1] {
                let j = self.members[slot as usize] as usize;
                let offset = [0, 1].map(|axis| {
                    let direct = x[j][axis] - x[i][axis];
                    direct - self.width * (direct / self.width).round()
                });
                let squared = offset[0] * offset[0] + offset[1] * offset[1];
                if j != i && squared < reach * reach {
                    visit(offset, squared);
                }
            }
        }
    }
}

/// A counting sort.
#[kernel]
fn sort_into_cells(x: &Points, width: f32) -> CellList {
    let across = (width / CUTOFF) as usize;
    assert!(across >= 3, "with {across} cells across, a cell would be its own neighbor");
    let (starts, members) = (Array::full([across * across + 1], 0), Array::full([x.len()], 0));
    let mut list = CellList { width, across, starts, members };
    let mut places = Array::full([x.len()], (0, 0));
    for i in forall(0..x.len()) {
        let [row, column] = list.cell_of(x[i]);
        let cell = row * across + column;
        places[i] = (cell, list.starts[cell + 1].fetch_add(1));
    }
    prefix_sum(list.starts.as_mut_slice());
    for i in forall(0..x.len()) {
        let (cell, rank) = places[i];
        list.members[(list.starts[cell] + rank) as usize] = i as u32;
    }
    list
}

#[kernel]
fn pair_energy(squared_distance: f32) -> f32 {
    let attraction = squared_distance.powi(-3);
    4.0 * attraction * (attraction - 1.0)
}

#[kernel]
fn potential_energy(x: &Points, list: &CellList) -> f32 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        // Each pair is met twice. The shift keeps the energy continuous at the cutoff.
        list.for_neighbors(x, i, CUTOFF, |_, squared| {
            total += 0.5 * (pair_energy(squared) - pair_energy(CUTOFF * CUTOFF));
        });
    }
    total
}

/// Half a step of the velocities. It returns the kinetic energy.
#[kernel]
fn kick(v: &mut Points, gradient: &Points, friction: f32) -> f32 {
    let mut kinetic = 0.0;
    for i in forall(0..v.len()) {
        for axis in 0..2 {
            v[i][axis] -= 0.5 * TIME_STEP * (gradient[i][axis] + friction * v[i][axis]);
            kinetic += 0.5 * v[i][axis].powi(2);
        }
    }
    kinetic
}

#[kernel]
fn drift(x: &mut Points, v: &Points, width: f32) {
    for i in forall(0..x.len()) {
        x[i] = [0, 1].map(|axis| (x[i][axis] + TIME_STEP * v[i][axis]).rem_euclid(width));
    }
}

/// For each particle, the mean of exp(6iθ) over six nearest neighbors: of length 1 in a perfect crystal.
#[kernel]
fn hexagonal_order(x: &Points, list: &CellList) -> Points {
    let mut order = x.zeros_like();
    for i in forall(0..x.len()) {
        list.for_neighbors(x, i, 1.5, |[down, across], _| {
            let (sin, cos) = (6.0 * down.atan2(across)).sin_cos();
            order[i] = [order[i][0] + sin / 6.0, order[i][1] + cos / 6.0];
        });
    }
    order
}

struct System {
    width: f32,
    x: Points,
    v: Points,
    gradient: Points,
}

impl System {
    /// A square lattice of `side` by `side` particles, hot enough to melt.
    fn new(device: &Device, side: usize) -> Result<Self> {
        let site = |[i]: [usize; 1]| [i / side, i % side].map(|k| (k as f32 + 0.5) * SPACING);
        let x = Array::from_fn(device, [side * side], site)?;
        let mut rng = Rng::new(7, 0);
        let v = Array::from_fn(device, x.domain(), |_| [(); 2].map(|_| 1.8 * rng.normal::<f32>()))?;
        let mut system = Self { width: side as f32 * SPACING, gradient: x.zeros_like(), x, v };
        system.update_gradient()?;
        Ok(system)
    }

    /// It returns the potential energy.
    fn update_gradient(&mut self) -> Result<f32> {
        let list = sort_into_cells::run(&self.x, self.width)?;
        self.gradient = self.x.zeros_like();
        Ok(potential_energy::diff(wrt(&self.x, &mut self.gradient), &list).grad().run()?)
    }

    /// One step of velocity Verlet. It returns the energy for each particle.
    fn step(&mut self, friction: f32) -> Result<f32> {
        kick::run(&mut self.v, &self.gradient, friction)?;
        drift::run(&mut self.x, &self.v, self.width)?;
        let potential = self.update_gradient()?;
        Ok((potential + kick::run(&mut self.v, &self.gradient, friction)?) / self.x.len() as f32)
    }

    fn picture(&self) -> Result<Panel> {
        let order = hexagonal_order::run(&self.x, &sort_into_cells::run(&self.x, self.width)?)?;
        let mut panel =
            Panel::of_grid(480, &[0.95], |shade| colorous::GREYS.eval_continuous(shade));
        for (point, [sin, cos]) in self.x.to_vec()?.into_iter().zip(order.to_vec()?) {
            let turn = f64::from(0.5 + sin.atan2(cos) / std::f32::consts::TAU);
            let color = if sin.hypot(cos) > 0.75 {
                colorous::RAINBOW.eval_continuous(turn)
            } else {
                colorous::GREYS.eval_continuous(0.65)
            };
            panel.draw_disc(point.map(|at| at / self.width), 0.5 / self.width, color);
        }
        Ok(panel)
    }
}

fn main() -> Result<()> {
    let mut system = System::new(&Device::from_env()?, 64)?;
    let phases = [("melting", 500, 0.0), ("cooling", 3500, 0.2)];
    let bar = common::progress_bar(phases.iter().map(|phase| phase.1).sum())?;
    let mut panels = Vec::new();
    for (name, steps, friction) in phases {
        bar.set_message(name);
        let mut energies = Vec::new();
        for _ in 0..steps {
            energies.push(system.step(friction)?);
            bar.inc(1);
        }
        let (first, last) = (energies[0], energies[steps - 1]);
        bar.suspend(|| println!("{name}: a particle's energy went from {first:.4} to {last:.4}"));
        panels.push(system.picture()?);
    }
    bar.finish_and_clear();
    common::save("lennard_jones.png", &panels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn energy_drift_is_bounded() -> Result<()> {
        let mut system = System::new(&Device::from_env()?, 8)?;
        let first = system.step(0.0)?;
        for step in 1..400 {
            let drift = system.step(0.0)? - first;
            assert!(drift.abs() < 0.01, "a particle has gained {drift} by step {step}");
        }
        Ok(())
    }

    #[test]
    fn forces_are_those_of_all_pairs() -> Result<()> {
        // With five cells across, the list leaves most pairs out.
        let mut system = System::new(&Device::from_env()?, 12)?;
        for _ in 0..40 {
            system.step(0.0)?;
        }
        let (x, width) = (system.x.to_vec()?, f64::from(system.width));
        let nearest = |offset: f64| offset - width * (offset / width).round();
        for (here, gradient) in x.iter().zip(system.gradient.to_vec()?) {
            let mut force = [0.0; 2];
            for there in &x {
                let offset = [0, 1].map(|k| nearest(f64::from(here[k]) - f64::from(there[k])));
                let r = offset[0].hypot(offset[1]);
                if r > 0.0 && r < f64::from(CUTOFF) {
                    let push = 48.0 * r.powi(-14) - 24.0 * r.powi(-8);
                    force = [0, 1].map(|k| force[k] + push * offset[k]);
                }
            }
            let error =
                (force[0] + f64::from(gradient[0])).hypot(force[1] + f64::from(gradient[1]));
            assert!(error < 2e-3, "the force is {force:?}, and the gradient {gradient:?}");
        }
        Ok(())
    }
}
