//! Recovers the sea surface that started a wave, from what a ring of tide gauges read later.
//!
//! The picture shows the true start, the waves as they pass the gauges, and the recovered start.

mod common;

use anyhow::Result;
use common::Panel;
use forall::prelude::*;

type Field = Array<f32, 2>;

const GRAVITY: f32 = 9.81;
const SNAPSHOTS: usize = 24;

/// An advection scheme: the value that crosses the face between two cells.
#[kernel]
trait Scheme: Value + Copy {
    /// `courant` is the part of a cell that the flow covers in a step, from `left` to `right`.
    fn at_face(self, courant: f32, left: f32, right: f32) -> f32;
}

#[derive(Clone, Copy, Value)]
struct Upwind;

#[kernel]
impl Scheme for Upwind {
    fn at_face(self, courant: f32, left: f32, right: f32) -> f32 {
        if courant > 0.0 { left } else { right }
    }
}

#[derive(Clone, Copy, Value)]
struct LaxWendroff;

#[kernel]
impl Scheme for LaxWendroff {
    fn at_face(self, courant: f32, left: f32, right: f32) -> f32 {
        0.5 * (left + right) - 0.5 * courant * (right - left)
    }
}

/// A periodic staggered grid. Heights stand in the cells, and each velocity on the face before its cell.
#[derive(Value)]
struct Grid {
    depth: Field,
    gauges: Array<[usize; 2], 1>,
    /// The time step over the width of a cell.
    ratio: f32,
    steps: usize,
}

const AXES: [[isize; 2]; 2] = [[1, 0], [0, 1]];

#[kernel]
impl Grid {
    fn beside(&self, cell: [usize; 2], axis: usize, distance: isize) -> [usize; 2] {
        self.depth.domain().wrap(cell, AXES[axis].map(|unit| unit * distance))
    }

    /// The height of water that enters `cell` through its face in one step.
    fn inflow(
        &self,
        scheme: impl Scheme,
        surface: &Field,
        flow: &[Field; 2],
        cell: [usize; 2],
        axis: usize,
    ) -> f32 {
        let column = |cell| self.depth[cell] + surface[cell];
        let courant = self.ratio * flow[axis][cell];
        courant * scheme.at_face(courant, column(self.beside(cell, axis, -1)), column(cell))
    }

    /// The velocity on a face one step later: carried by the flow, and pushed down the slope.
    fn velocity(
        &self,
        scheme: impl Scheme,
        surface: &Field,
        flow: &[Field; 2],
        cell: [usize; 2],
        axis: usize,
    ) -> f32 {
        let (own, other, behind) = (&flow[axis], 1 - axis, self.beside(cell, axis, -1));
        let centered = |cell| 0.5 * (flow[other][cell] + flow[other][self.beside(cell, other, 1)]);
        let carried = |along, speed: f32| {
            let [left, here, right] = [-1, 0, 1].map(|k| own[self.beside(cell, along, k)]);
            let courant = self.ratio * speed;
            courant * (scheme.at_face(courant, left, here) - scheme.at_face(courant, here, right))
        };
        own[cell]
            + carried(axis, own[cell])
            + carried(other, 0.5 * (centered(cell) + centered(behind)))
            - self.ratio * GRAVITY * (surface[cell] - surface[behind])
    }
}

/// Lets go of a sea at rest, shows `observe` the surface after each step, and returns the last.
#[kernel]
fn simulate(
    grid: &Grid,
    scheme: impl Scheme,
    start: &Field,
    mut observe: impl FnMut(usize, &Field),
) -> Field {
    let (mut surface, mut next_surface) = (start.clone(), start.zeros_like());
    let mut flow = [start.zeros_like(), start.zeros_like()];
    let mut next_flow = [start.zeros_like(), start.zeros_like()];
    for step in checkpointed(0..grid.steps, SNAPSHOTS) {
        for cell in forall(start.domain()) {
            next_flow[0][cell] = grid.velocity(scheme, &surface, &flow, cell, 0);
            next_flow[1][cell] = grid.velocity(scheme, &surface, &flow, cell, 1);
        }
        std::mem::swap(&mut flow, &mut next_flow);
        for cell in forall(start.domain()) {
            let inflow = |cell, axis| grid.inflow(scheme, &surface, &flow, cell, axis);
            let gain = |axis| inflow(cell, axis) - inflow(grid.beside(cell, axis, 1), axis);
            next_surface[cell] = surface[cell] + gain(0) + gain(1);
        }
        std::mem::swap(&mut surface, &mut next_surface);
        observe(step, &surface);
    }
    surface
}

/// The last surface, and what each gauge read at each step.
#[kernel]
fn forecast(grid: &Grid, scheme: impl Scheme, start: &Field) -> (Field, Field) {
    let mut readings = Array::full([grid.steps, grid.gauges.len()], 0.0);
    let surface = simulate(grid, scheme, start, |step, surface| {
        for gauge in forall(0..grid.gauges.len()) {
            readings[[step, gauge]] = surface[grid.gauges[gauge]];
        }
    });
    (surface, readings)
}

#[kernel]
fn misfit(grid: &Grid, scheme: impl Scheme, start: &Field, readings: &Field) -> f32 {
    let mut total = 0.0;
    simulate(grid, scheme, start, |step, surface| {
        for gauge in forall(0..grid.gauges.len()) {
            total += (surface[grid.gauges[gauge]] - readings[[step, gauge]]).powi(2);
        }
    });
    total
}

/// One step of gradient descent on `guess`. It returns the misfit before the step.
fn descend(grid: &Grid, scheme: impl Scheme, guess: &mut Field, readings: &Field) -> Result<f32> {
    let mut slope = guess.zeros_like();
    let value = misfit::diff(grid, scheme, wrt(&*guess, &mut slope), readings).grad().run()?;
    // Polyak's step needs no tuning: it aims at a misfit of zero.
    let length = value / (&slope * &slope).sum()?;
    *guess = (&*guess - length * &slope).eval()?;
    Ok(value)
}

/// A sea of `side` by `side` cells with a shoal, and a hump of water in the shape of ∀.
fn scene(device: &Device, side: usize) -> Result<(Grid, Field)> {
    let point = |cell: [usize; 2]| cell.map(|k| (k as f32 + 0.5) / side as f32);
    let bell = |distance: f32, width: f32| (-(distance / width).powi(2)).exp();
    let depth = Array::from_fn(device, [side, side], |cell| {
        let [y, x] = point(cell);
        100.0 - 60.0 * bell((y - 0.7).hypot(x - 0.75), 0.15)
    })?;
    let gauges = Array::from_fn(device, [side / 2], |[k]| {
        let (sin, cos) = (std::f32::consts::TAU * k as f32 / (side / 2) as f32).sin_cos();
        [sin, cos].map(|offset| ((0.5 + 0.4 * offset) * side as f32) as usize)
    })?;
    let hump = Array::from_fn(device, [side, side], |cell| {
        let [y, x] = point(cell);
        let x = (x - 0.5).abs();
        let along_arm = (0.92 * (0.72 - y) + 0.39 * x).clamp(0.0, 0.45);
        let to_arm = (y - 0.72 + 0.92 * along_arm).hypot(x - 0.39 * along_arm);
        let to_bar = (y - 0.44).hypot((x - 0.12).max(0.0));
        5.0 * bell(to_arm.min(to_bar), 0.025_f32.max(1.5 / side as f32))
    })?;
    // The fastest wave covers half a cell in a step.
    let ratio = 0.5 / (GRAVITY * 100.0).sqrt();
    Ok((Grid { depth, gauges, ratio, steps: 3 * side / 2 }, hump))
}

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        None | Some("lax-wendroff") => recover(LaxWendroff),
        Some("upwind") => recover(Upwind),
        Some(other) => anyhow::bail!("`{other}` is no scheme: give `lax-wendroff` or `upwind`"),
    }
}

fn recover(scheme: impl Scheme) -> Result<()> {
    let (side, rounds) = (160, 30);
    let (mut grid, truth) = scene(&Device::from_env()?, side)?;
    let (_, readings) = forecast::run(&grid, scheme, &truth)?;

    let (mut guess, mut misfits) = (truth.zeros_like(), Vec::new());
    let bar = common::progress_bar(rounds)?;
    for round in 0..rounds {
        misfits.push(descend(&grid, scheme, &mut guess, &readings)?);
        bar.set_message(format!("misfit {:.3}", misfits[round]));
        bar.inc(1);
    }
    bar.finish_and_clear();
    let last = misfit::run(&grid, scheme, &guess, &readings)?;
    let error = (&guess - &truth).abs().max()?;
    println!(
        "the misfit fell from {:.0} to {last:.3}, and the start is within {error:.2} m",
        misfits[0]
    );

    grid.steps /= 4;
    let (waves, _) = forecast::run(&grid, scheme, &truth)?;
    let mut panels = Vec::new();
    for (surface, range) in [(truth, 5.5), (waves, 2.5), (guess, 5.5)] {
        let color = |height| colorous::RED_BLUE.eval_continuous(0.5 - 0.5 * height / range);
        let mut panel = Panel::of_grid(2 * side, &surface.to_vec()?, color);
        for gauge in grid.gauges.to_vec()? {
            let center = gauge.map(|k| (k as f32 + 0.5) / side as f32);
            panel.draw_disc(center, 0.005, colorous::GREYS.eval_continuous(0.8));
        }
        panels.push(panel);
    }
    common::save("shallow_water.png", &panels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mass_is_conserved() -> Result<()> {
        let (grid, start) = scene(&Device::from_env()?, 16)?;
        let (upwind, _) = forecast::run(&grid, Upwind, &start)?;
        let (lax_wendroff, _) = forecast::run(&grid, LaxWendroff, &start)?;
        for end in [&upwind, &lax_wendroff] {
            assert!((end - &start).abs().max()? > 2.0, "the water has not moved");
            let ratio = end.sum()? / start.sum()?;
            assert!((ratio - 1.0).abs() < 1e-5, "the mass has changed by a factor of {ratio}");
        }
        Ok(())
    }

    #[test]
    fn the_misfit_falls_a_hundredfold() -> Result<()> {
        let (grid, truth) = scene(&Device::from_env()?, 16)?;
        let (_, readings) = forecast::run(&grid, LaxWendroff, &truth)?;
        let mut guess = truth.zeros_like();
        let misfits: Result<Vec<f32>> =
            (0..40).map(|_| descend(&grid, LaxWendroff, &mut guess, &readings)).collect();
        let misfits = misfits?;
        assert!(misfits.iter().any(|misfit| *misfit < misfits[0] / 100.0), "{misfits:?}");
        Ok(())
    }
}
