//! What goes wrong on one rank is an error on all.

use std::panic::{AssertUnwindSafe, catch_unwind};

use forall::ErrorKind;
use forall::prelude::*;
use forall_mpi::mpi::topology::{Color, SimpleCommunicator};
use forall_mpi::mpi::traits::Communicator;
use forall_mpi::{Blocks, Ranks, Result};

use crate::on_ranks;

/// Every rank must get the same text.
#[track_caller]
fn assert_fails<T>(ranks: &Ranks, result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("it should fail");
    let text = error.to_string();
    assert!(error.kind() == kind && words.iter().all(|word| text.contains(word)), "{error}");
    let hash = text.bytes().fold(0_u64, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte));
    assert_eq!(ranks.reduce((hash, true), |a, b| (a.0, a.1 && a.0 == b.0)), Ok((hash, true)));
}

const CHECK_LINE: u32 = line!() + 4;
#[kernel]
fn validate(u: &Array<f32, 2>, over: Domain<2>) {
    for at in forall(over) {
        assert!(u[at] >= 0.0, "a density of {}", u[at]);
    }
}

#[test]
fn a_panic_on_one_rank_stops_them_all() {
    on_ranks(&[3], |ranks| {
        let blocks = Blocks::new(&ranks, [30, 4], 1, [false; 2]).unwrap();
        let mut u =
            blocks.from_fn(&Device::cpu(), |at| if at == [17, 2] { -1.5 } else { 1.0 }).unwrap();
        let outcome = ranks.together(validate::run(&u, blocks.block()));
        assert_eq!(outcome.as_ref().unwrap_err().rank(), Some(1));
        assert_fails(
            &ranks,
            outcome,
            ErrorKind::Panic,
            &["on rank 1", "a density of -1.5", "[17, 2]", &format!("failures.rs:{CHECK_LINE}:")],
        );
        blocks.exchange(&mut u).unwrap();
    });
}

#[test]
fn a_rank_that_unwinds_makes_nobody_wait() {
    on_ranks(&[3], |ranks| {
        let rank = ranks.rank();
        let outcome = catch_unwind(AssertUnwindSafe(move || {
            let ranks = ranks;
            let [coarse, fine] =
                [9, 99_999].map(|len| Blocks::new(&ranks, [len, 9], 2, [false; 2]).unwrap());
            let mut u = fine.zeros::<f64>(&Device::cpu()).unwrap();
            let pending = fine.begin_exchange(&u).unwrap();
            assert_ne!(rank, 2);
            [
                pending.finish(&mut u),
                fine.exchange(&mut u),
                coarse.zeros::<u8>(&Device::cpu()).map(drop),
            ]
        }));
        assert_eq!(outcome.is_err(), rank == 2);
        for result in outcome.into_iter().flatten() {
            assert!(result.unwrap_err().to_string().starts_with("on rank 2: it has left"));
        }
    });
}

#[test]
fn a_rank_may_leave_its_groups_in_any_order() {
    on_ranks(&[2, 4], |all| {
        let (world, rank) = (SimpleCommunicator::world(), all.rank());
        let pair = world.split_by_color(Color::with_value(rank as i32 / 2)).unwrap();
        let (first, second) = (Ranks::new(&pair), Ranks::new(&pair));
        if rank == 1 {
            return drop((second, all, first));
        }
        assert_eq!(first.sum(1).ok(), (rank > 1).then_some(2));
        assert_eq!(all.sum(1).unwrap_err().rank(), Some(1));
    });
}

#[test]
fn a_domain_that_cannot_be_split() {
    on_ranks(&[3], |ranks| {
        let (ranks, shape, is_last) = (&ranks, ErrorKind::Shape, ranks.rank() == 2);
        assert_fails(
            ranks,
            Blocks::new(ranks, [2], 0, [false]),
            shape,
            &["too few cells for 3 ranks"],
        );
        assert_fails(ranks, Blocks::new(ranks, [0, 9], 0, [false; 2]), shape, &["too few cells"]);
        assert_fails(
            ranks,
            Blocks::new(ranks, [8], 3, [false]),
            shape,
            &["halo of 3 is wider than a block"],
        );
        assert_fails(
            ranks,
            Blocks::new(ranks, [9], 2, [true]),
            shape,
            &["periodic axis 0", "start at 2"],
        );
        assert_fails(
            ranks,
            Blocks::new(ranks, [9 + usize::from(is_last)], 1, [false]),
            shape,
            &["disagree", "rank 2 has", "10"],
        );
        assert_fails(
            ranks,
            Blocks::new(ranks, 5..usize::MAX, 1, [true]),
            shape,
            &["after its end"],
        );
        assert_fails(
            ranks,
            Blocks::new(ranks, [2..50, 2..3], 2, [false, true]),
            shape,
            &["axis 1", "wider than a block"],
        );
        assert_fails(ranks, Blocks::new(ranks, 1..9, 1, [is_last]), shape, &["disagree", "[true]"]);
        let mixed = if is_last {
            Blocks::new(ranks, [9, 9], 1, [false; 2]).map(drop)
        } else {
            Blocks::new(ranks, [9], 1, [false]).map(drop)
        };
        assert_fails(ranks, mixed, shape, &["disagree", "axes"]);
    });
}

#[test]
fn calls_that_do_not_match() {
    on_ranks(&[2], |ranks| {
        let (ranks, cpu, shape, is_last) =
            (&ranks, &Device::cpu(), ErrorKind::Shape, ranks.rank() == 1);
        let blocks = Blocks::new(ranks, [10], 1, [false]).unwrap();
        let (mut u, mut bytes) =
            (blocks.zeros::<f32>(cpu).unwrap(), blocks.zeros::<u8>(cpu).unwrap());
        let mut short = if is_last { Array::full([3], 0.0) } else { u.clone() };
        assert_fails(
            ranks,
            blocks.exchange(&mut short),
            shape,
            &["on rank 1", "the block with its halo"],
        );
        assert_fails(
            ranks,
            blocks.begin_exchange(&u).unwrap().finish(&mut short),
            shape,
            &["on rank 1"],
        );
        assert_fails(
            ranks,
            if is_last { blocks.exchange(&mut u) } else { blocks.exchange(&mut bytes) },
            shape,
            &["`exchange` of u8", "`exchange` of f32"],
        );
        assert_fails(
            ranks,
            if is_last { blocks.exchange(&mut u) } else { ranks.sum(1).map(drop) },
            shape,
            &["different calls: rank 0 is in `reduce`", "rank 1 is in `exchange`"],
        );
        assert_fails(ranks, blocks.gather(ranks.rank(), &u), shape, &["the root 0", "the root 1"]);
        assert_fails(ranks, blocks.gather(2, &u), shape, &["rank 2, but there are only 2"]);
        assert_fails(ranks, blocks.scatter::<f32>(1, None, cpu), shape, &["on rank 1", "no array"]);
        assert_fails(
            ranks,
            blocks.scatter(0, Some(&u), cpu),
            shape,
            &["on rank 0", "the whole domain"],
        );
    });
}
