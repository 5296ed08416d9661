//! A distributed time loop has the gradient of the same loop in one process.

use forall::prelude::*;
use forall_mpi::{Blocks, Ranks};

use crate::on_ranks;

type Field = Array<f64, 2>;

const STEPS: usize = 5;

#[kernel]
fn rule(here: f64, above: f64, corner: f64, rate: f64) -> f64 {
    here + rate * (above * corner - here).sin()
}

/// The first axis is periodic. The ends of the second keep their values.
#[kernel]
fn whole(start: &Field, rate: f64) -> f64 {
    let (mut u, mut next, all) = (start.clone(), start.clone(), start.domain());
    for _ in 0..STEPS {
        for at in forall([all.start()[0]..all.end()[0], 1..all.end()[1] - 1]) {
            next[at] = rule(u[at], u[all.wrap(at, [-1, 0])], u[all.wrap(at, [1, 1])], rate);
        }
        std::mem::swap(&mut u, &mut next);
    }
    loss(&u, all)
}

#[kernel]
fn step(next: &mut Field, u: &Field, rate: f64) {
    for [i, j] in forall(u.domain().shrink(1)) {
        next[[i, j]] = rule(u[[i, j]], u[[i - 1, j]], u[[i + 1, j + 1]], rate);
    }
}

#[kernel]
fn loss(u: &Field, over: Domain<2>) -> f64 {
    let mut total = 0.0;
    for [i, j] in forall(over) {
        total += u[[i, j]] * u[[i, j]] * (i + 2 * j) as f64;
    }
    total
}

fn distributed(
    ranks: &Ranks,
    blocks: &Blocks<2>,
    mut u: Field,
    rate: f64,
) -> forall_mpi::Result<(f64, Field, f64)> {
    let (mut next, mut du, mut d_next, mut d_rate, mut tapes) =
        (u.clone(), u.zeros_like(), u.zeros_like(), 0.0, Vec::new());
    for _ in 0..STEPS {
        blocks.exchange(&mut u)?;
        let call =
            step::diff(wrt(&mut next, &mut d_next), wrt(&u, &mut du), wrt(rate, &mut d_rate));
        tapes.push(ranks.together(call.record().run())?.1);
        std::mem::swap(&mut u, &mut next);
    }
    let own = ranks.together(loss::diff(wrt(&u, &mut du), blocks.block()).grad().run())?;
    for tape in tapes.into_iter().rev() {
        std::mem::swap(&mut du, &mut d_next);
        let call =
            step::diff(wrt(&mut next, &mut d_next), wrt(&u, &mut du), wrt(rate, &mut d_rate));
        ranks.together(call.reverse(tape, ()).run())?;
        blocks.reverse_exchange(&mut du)?;
    }
    // Both arrays have started as the first field.
    ranks.together(du.assign(&du.clone() + &d_next))?;
    Ok((ranks.sum(own)?, du, ranks.sum(d_rate)?))
}

#[test]
fn the_distributed_gradient_is_that_of_one_process() {
    on_ranks(&[1, 2, 3, 4], |ranks| {
        let (cpu, domain, value) =
            (&Device::cpu(), Domain::new([1..12, 0..10]), |[i, j]: [usize; 2]| {
                ((3 * i + j * j) as f64).cos()
            });
        let (start, mut expected, mut d_rate) =
            (Array::from_fn(cpu, domain, value).unwrap(), Array::full(domain, 0.0), 0.0);
        let total =
            whole::diff(wrt(&start, &mut expected), wrt(0.3, &mut d_rate)).grad().run().unwrap();

        let blocks = Blocks::new(&ranks, domain, 1, [true, false]).unwrap();
        let found = distributed(&ranks, &blocks, blocks.from_fn(cpu, value).unwrap(), 0.3).unwrap();
        let is_close = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-11 && *b != 0.0;
        assert!(
            is_close((&found.0, &total)) && is_close((&found.2, &d_rate)),
            "{found:?}, not {total} and {d_rate}"
        );
        if let Some(gradient) = blocks.gather(0, &found.1).unwrap() {
            assert!(gradient.as_slice().iter().zip(expected.as_slice()).all(is_close));
        }
    });
}

#[kernel]
fn blend(next: &mut Array<f64, 1>, u: &Array<f64, 1>) {
    for [i] in forall(u.domain().shrink(1)) {
        next[[i]] = 0.5 * u[[i]] + 0.375 * u[[i - 1]] + 0.125 * u[[i + 1]];
    }
}

#[test]
fn the_halo_that_an_array_starts_with_is_reversed_last() {
    on_ranks(&[1, 3], |ranks| {
        let (cpu, blocks) = (&Device::cpu(), Blocks::new(&ranks, 1..9, 1, [true]).unwrap());
        let u = blocks.from_fn(cpu, |[i]| i as f64).unwrap();
        let (mut next, mut du, own) = (u.clone(), u.zeros_like(), blocks.block());
        let is_own = |[i]: [usize; 1]| (own.start()[0]..own.end()[0]).contains(&i);
        let mut d_next = Array::from_fn(cpu, u.domain(), |at| f64::from(is_own(at))).unwrap();
        ranks
            .together(blend::diff(wrt(&mut next, &mut d_next), wrt(&u, &mut du)).grad().run())
            .unwrap();
        blocks.reverse_exchange(&mut du).unwrap();
        if let Some(gradient) = blocks.gather(0, &du).unwrap() {
            assert_eq!(gradient.as_slice(), [1.0; 8]);
        }
    });
}
