//! A shadow with a part of its gradient in the halo cannot be read as a gradient.

use std::panic::catch_unwind;

use forall::prelude::*;
use forall_mpi::{Blocks, Ranks};

use crate::on_ranks;

type Line = Array<f64, 1>;

/// Over all ranks, its slope is 7 for each cell.
#[kernel]
fn weigh(k: &Line) -> f64 {
    let mut total = 0.0;
    for [i] in forall(k.domain().shrink(1)) {
        total += k[i - 1] + 2.0 * k[i] + 4.0 * k[i + 1];
    }
    total
}

#[kernel]
fn descend(k: &mut Line, slopes: &Line, over: Domain<1>) {
    for at in forall(over) {
        k[at] -= slopes[at];
    }
}

#[kernel]
fn total_into(out: &mut [f64], x: &Line, over: Domain<1>) {
    for at in forall(over) {
        out[0] += x[at];
    }
}

fn on_rings(body: impl Fn(&Ranks, &Blocks<1>, &Device)) {
    on_ranks(&[1, 3], |ranks| {
        let blocks = Blocks::new(&ranks, 1..10, 1, [true]).unwrap();
        for name in ["cpu", "check-gpu"] {
            body(&ranks, &blocks, &Device::open(name).unwrap());
        }
    });
}

/// Of an array that says nothing of a halo itself.
fn shadow_of(k: &Line) -> Line {
    let mut shadow = Array::zeros(k.device(), k.domain()).unwrap();
    weigh::diff(wrt(k, &mut shadow)).grad().run().unwrap();
    shadow
}

#[track_caller]
fn assert_refused<T, E: std::fmt::Display>(result: Result<T, E>) {
    let Err(error) = result else { panic!("it succeeded") };
    assert!(error.to_string().contains("call `Blocks::reverse_exchange`"), "{error}");
}

#[track_caller]
fn assert_gathers(blocks: &Blocks<1>, array: &Line, expected: f64) {
    if let Some(whole) = blocks.gather(0, array).unwrap() {
        assert_eq!(whole.as_slice(), [expected; 9]);
    }
}

#[test]
fn however_the_halo_was_filled_the_shadow_is_gathered_only_after_reverse_exchange() {
    on_rings(|_, blocks, device| {
        let made = blocks.from_fn(device, |_| 1.0).unwrap();
        let mut exchanged = Array::zeros(device, blocks.with_halo()).unwrap();
        blocks.exchange(&mut exchanged).unwrap();
        let scattered = blocks.scatter(0, Some(&Array::full(1..10, 1.0)), device).unwrap();
        for k in [made.clone(), (&made * 2.0).eval().unwrap(), made, exchanged, scattered] {
            let mut shadow = shadow_of(&k);
            assert_refused(blocks.gather(0, &shadow));
            blocks.reverse_exchange(&mut shadow).unwrap();
            assert_gathers(blocks, &shadow, 7.0);
        }
    });
}

#[test]
fn a_tape_s_reverse_opens_the_shadow_and_the_other_modes_do_not() {
    on_rings(|_, blocks, device| {
        let k = blocks.from_fn(device, |_| 1.0).unwrap();
        let mut direction = k.clone();
        weigh::diff(wrt(&k, &mut direction)).jvp().run().unwrap();
        let (_, tape) = weigh::diff(wrt(&k, &mut direction)).record().run().unwrap();
        assert_gathers(blocks, &direction, 1.0);

        let (mut shadow, stand_in) = (k.zeros_like(), Array::zeros(device, k.domain()).unwrap());
        weigh::diff(wrt(&stand_in, &mut shadow)).reverse(tape, 1.0).run().unwrap();
        assert_refused(blocks.gather(0, &shadow));
        assert_gathers(blocks, &k, 1.0);
    });
}

#[test]
fn no_other_way_of_reading_it_gives_a_number() {
    on_rings(|_, blocks, device| {
        let shadow = shadow_of(&blocks.from_fn(device, |_| 1.0).unwrap());
        assert_refused(shadow.to_vec());
        assert_refused(shadow.sum());
        assert_refused(total_into::run(&mut [0.0], &shadow, blocks.block()));
        assert_refused(blocks.exchange(&mut shadow.clone()));
        let (near, first) = (shadow.to(&Device::cpu()).unwrap(), blocks.block().start());
        for read in [catch_unwind(|| near[first]), catch_unwind(|| near.as_slice()[1])] {
            assert_refused(read.map_err(|panic| panic.downcast::<String>().unwrap()));
        }
        assert!(format!("{shadow:?}").contains('7'));
    });
}

#[test]
fn what_is_computed_from_it_cannot_be_read_either() {
    on_rings(|ranks, blocks, device| {
        let mut k = blocks.from_fn(device, |_| 1.0).unwrap();
        let (mut shadow, mut early) = (shadow_of(&k), k.clone());
        ranks.together(descend::run(&mut early, &shadow, blocks.block())).unwrap();
        blocks.reverse_exchange(&mut shadow).unwrap();
        ranks.together(descend::run(&mut k, &shadow, blocks.block())).unwrap();
        assert_refused(blocks.exchange(&mut early));
        assert_refused(blocks.gather(0, &early));
        assert_gathers(blocks, &k, -6.0);
    });
}

#[test]
fn shadows_may_be_added_up_first_or_overwritten() {
    on_rings(|_, blocks, device| {
        let k = blocks.from_fn(device, |_| 1.0).unwrap();
        let (mut first, second) = (shadow_of(&k), shadow_of(&k.clone()));
        let mut both = (&first + &second).eval().unwrap();
        assert_refused(blocks.gather(0, &both));
        blocks.reverse_exchange(&mut both).unwrap();
        blocks.reverse_exchange(&mut both).unwrap();
        assert_gathers(blocks, &both, 14.0);
        first.assign(3.0).unwrap();
        assert_gathers(blocks, &first, 3.0);
    });
}

#[kernel]
fn inner_total(k: &Line, over: Domain<1>) -> f64 {
    let mut total = 0.0;
    for at in forall(over) {
        total += k[at];
    }
    total
}

#[test]
fn a_shadow_with_nothing_in_its_halo_needs_no_exchange() {
    on_rings(|_, blocks, device| {
        let k = blocks.from_fn(device, |_| 1.0).unwrap();
        let mut shadow = k.zeros_like();
        inner_total::diff(wrt(&k, &mut shadow), blocks.block()).grad().run().unwrap();
        assert_gathers(blocks, &shadow, 1.0);
        weigh::diff(wrt(&k, &mut shadow)).grad().run().unwrap();
        assert_refused(blocks.gather(0, &shadow));
    });
}
