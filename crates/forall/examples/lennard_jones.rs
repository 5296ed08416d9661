//! Freezes a Lennard-Jones liquid in two dimensions. Only the energy of a pair is written out: the
//! kernel takes the forces as its gradient.
//!
//! The picture shows the liquid and the solid, each particle coloured by the direction of its lattice.

mod common;

use anyhow::Result;
use common::Panel;
use forall::prelude::*;
use glam::Vec2;

type Points = Array<Vec2, 1>;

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
    fn cell_of(&self, point: Vec2) -> [usize; 2] {
        ((point / self.width * self.across as f32).as_usizevec2() % self.across).to_array()
    }

    /// Gives `visit` the offset of each other particle within `reach` of particle `i`.
    fn for_neighbors(&self, x: &Points, i: usize, reach: f32, mut visit: impl FnMut(Vec2)) {
        let cells = Domain::new([self.across, self.across]);
        let home = self.cell_of(x[i]);
        for near in 0..9 {
            let [row, column] = cells.wrap(home, [near / 3 - 1, near % 3 - 1]);
            let cell = row * self.across + column;
            for slot in self.starts[cell]..self.starts[cell + 1] {
                let j = self.members[slot as usize] as usize;
                let direct = x[j] - x[i];
                let offset = direct - self.width * (direct / self.width).round();
                if j != i && offset.length_squared() < reach * reach {
                    visit(offset);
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
fn pair_energy(offset: Vec2) -> f32 {
    let attraction = offset.length_squared().powi(-3);
    4.0 * attraction * (attraction - 1.0)
}

/// It returns the potential energy.
#[kernel]
fn find_forces(force: &mut Points, x: &Points, list: &CellList) -> f32 {
    let mut total = 0.0;
    for i in forall(0..x.len()) {
        force[i] = Vec2::ZERO;
        list.for_neighbors(x, i, CUTOFF, |offset| {
            force[i] += pair_energy::grad(offset);
            // Each pair is met twice. The shift keeps the energy continuous at the cutoff.
            total += 0.5 * (pair_energy(offset) - pair_energy(CUTOFF * Vec2::X));
        });
    }
    total
}

/// Half a step of the velocities. It returns the kinetic energy.
#[kernel]
fn kick(v: &mut Points, force: &Points, friction: f32) -> f32 {
    let mut kinetic = 0.0;
    for i in forall(0..v.len()) {
        v[i] = v[i] + 0.5 * TIME_STEP * (force[i] - friction * v[i]);
        kinetic += 0.5 * v[i].length_squared();
    }
    kinetic
}

#[kernel]
fn drift(x: &mut Points, v: &Points, width: f32) {
    for i in forall(0..x.len()) {
        x[i] = (x[i] + TIME_STEP * v[i]).rem_euclid(Vec2::splat(width));
    }
}

/// For each particle, the mean of exp(6iθ) over six nearest neighbors: of length 1 in a perfect crystal.
#[kernel]
fn hexagonal_order(x: &Points, list: &CellList) -> Points {
    let mut order = x.zeros_like();
    for i in forall(0..x.len()) {
        list.for_neighbors(x, i, 1.5, |offset| {
            order[i] += Vec2::from_angle(6.0 * offset.to_angle()) / 6.0
        });
    }
    order
}

struct System {
    width: f32,
    x: Points,
    v: Points,
    force: Points,
}

impl System {
    /// A square lattice of `side` by `side` particles, hot enough to melt.
    fn new(device: &Device, side: usize) -> Result<Self> {
        let site =
            |[i]: [usize; 1]| (Vec2::new((i / side) as f32, (i % side) as f32) + 0.5) * SPACING;
        let x = Array::from_fn(device, [side * side], site)?;
        let mut rng = Rng::new(7, 0);
        let v =
            Array::from_fn(device, x.domain(), |_| 1.8 * Vec2::new(rng.normal(), rng.normal()))?;
        let mut system = Self { width: side as f32 * SPACING, force: x.zeros_like(), x, v };
        system.update_forces()?;
        Ok(system)
    }

    /// It returns the potential energy.
    fn update_forces(&mut self) -> Result<f32> {
        let list = sort_into_cells::run(&self.x, self.width)?;
        Ok(find_forces::run(&mut self.force, &self.x, &list)?)
    }

    /// One step of velocity Verlet. It returns the energy for each particle.
    fn step(&mut self, friction: f32) -> Result<f32> {
        kick::run(&mut self.v, &self.force, friction)?;
        drift::run(&mut self.x, &self.v, self.width)?;
        let potential = self.update_forces()?;
        Ok((potential + kick::run(&mut self.v, &self.force, friction)?) / self.x.len() as f32)
    }

    fn picture(&self) -> Result<Panel> {
        let order = hexagonal_order::run(&self.x, &sort_into_cells::run(&self.x, self.width)?)?;
        let mut panel =
            Panel::of_grid(480, &[0.95], |shade| colorous::GREYS.eval_continuous(shade));
        for (point, order) in self.x.to_vec()?.into_iter().zip(order.to_vec()?) {
            let turn = f64::from(0.5 + order.to_angle() / std::f32::consts::TAU);
            let color = if order.length() > 0.75 {
                colorous::RAINBOW.eval_continuous(turn)
            } else {
                colorous::GREYS.eval_continuous(0.65)
            };
            panel.draw_disc((point / self.width).to_array(), 0.5 / self.width, color);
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
        for (here, found) in x.iter().zip(system.force.to_vec()?) {
            let mut force = glam::DVec2::ZERO;
            for there in &x {
                let direct = here.as_dvec2() - there.as_dvec2();
                let offset = direct - width * (direct / width).round();
                let r = offset.length();
                if r > 0.0 && r < f64::from(CUTOFF) {
                    force += (48.0 * r.powi(-14) - 24.0 * r.powi(-8)) * offset;
                }
            }
            assert!(
                force.distance(found.as_dvec2()) < 2e-3,
                "the force is {force}, and not {found}"
            );
        }
        Ok(())
    }
}
