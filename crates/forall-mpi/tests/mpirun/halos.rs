//! Every cell of every halo gets the value of the cell that it stands for.

use forall::prelude::*;
use forall_mpi::{Blocks, Ranks};

use crate::on_ranks;

/// It has padding and variants.
type Cell = (u8, Option<f64>);

fn cell<const N: usize>(at: [usize; N]) -> Cell {
    let number = at.iter().fold(0, |number, index| 100 * number + index);
    (number as u8, (number % 7 > 0).then_some(number as f64))
}

fn check<const N: usize>(
    ranks: &Ranks,
    device: &Device,
    domain: Domain<N>,
    width: usize,
    periodic: [bool; N],
) {
    let blocks = Blocks::new(ranks, domain, width, periodic).unwrap();
    let (block, grown) = (blocks.block(), blocks.with_halo());
    let wrapped = |at: [usize; N]| {
        domain.wrap(
            domain.start(),
            std::array::from_fn(|axis| at[axis] as isize - domain.start()[axis] as isize),
        )
    };
    let expected = Array::from_fn(device, grown, |at| cell(wrapped(at))).unwrap().to_vec().unwrap();
    assert_eq!(
        ranks.sum(block.shape().iter().product::<usize>()),
        Ok(domain.shape().iter().product())
    );
    for (axis, is_periodic) in periodic.into_iter().enumerate() {
        let [low, high] =
            if is_periodic { [0, usize::MAX] } else { [domain.start()[axis], domain.end()[axis]] };
        assert_eq!(
            (grown.start()[axis], grown.end()[axis]),
            ((block.start()[axis] - width).max(low), (block.end()[axis] + width).min(high))
        );
    }

    let mut array =
        Array::from_fn(device, grown, |at| if block.contains(at) { cell(at) } else { (0, None) })
            .unwrap();
    blocks.exchange(&mut array).unwrap();
    assert_eq!(array.to_vec().unwrap(), expected);
    assert_eq!(blocks.from_fn(device, cell).unwrap().to_vec().unwrap(), expected);

    let (root, whole) = (ranks.count() - 1, Array::from_fn(device, domain, cell).unwrap());
    let own = (ranks.rank() == root).then_some(&whole);
    assert_eq!(blocks.scatter(root, own, device).unwrap().to_vec().unwrap(), expected);
    assert_eq!(
        blocks.gather(root, &array).unwrap().map(|all| all.to_vec().unwrap()),
        own.map(|all| all.to_vec().unwrap())
    );
}

#[test]
fn halos_of_any_width_with_corners_periodic_or_not() {
    on_ranks(&[1, 2, 3, 4, 8], |ranks| {
        for device in [Device::cpu(), Device::open("check-gpu").unwrap()] {
            for (width, periodic) in
                [(0, [true; 3]), (1, [false; 3]), (2, [true, false, true]), (3, [true; 3])]
            {
                check(&ranks, &device, Domain::new(3..30), width, [periodic[0]]);
                check(
                    &ranks,
                    &device,
                    Domain::new([3..16, 5..14]),
                    width,
                    [periodic[0], periodic[1]],
                );
                check(&ranks, &device, Domain::new([3..12, 4..11, 3..10]), width, periodic);
            }
        }
    });
}

#[kernel]
fn blur(out: &mut Array<i32, 2>, u: &Array<i32, 2>, over: Domain<2>) {
    for [i, j] in forall(over) {
        out[[i, j]] += u[[i - 2, j - 2]] + 2 * u[[i + 2, j + 1]] + 3 * u[[i, j + 2]];
    }
}

#[test]
fn the_interior_is_computed_during_the_exchange() {
    on_ranks(&[1, 4, 6], |ranks| {
        let (cpu, domain, value) =
            (&Device::cpu(), Domain::new([17, 9]), |[i, j]: [usize; 2]| (i * i + 3 * j) as i32);
        let blocks = Blocks::new(&ranks, domain, 2, [false; 2]).unwrap();
        let mut u = blocks
            .from_fn(cpu, |at| if blocks.block().contains(at) { value(at) } else { -999 })
            .unwrap();
        let (mut out, (interior, rim)) =
            (u.zeros_like(), blocks.interior_and_rim(domain.shrink(2)));

        let exchange = blocks.begin_exchange(&u).unwrap();
        ranks.together(blur::run(&mut out, &u, interior)).unwrap();
        exchange.finish(&mut u).unwrap();
        ranks.together(rim.iter().try_for_each(|&part| blur::run(&mut out, &u, part))).unwrap();

        let mut expected = Array::full(domain, 0);
        blur(&mut expected, &Array::from_fn(cpu, domain, value).unwrap(), domain.shrink(2));
        assert!(
            blocks.gather(0, &out).unwrap().is_none_or(|all| all.as_slice() == expected.as_slice())
        );
    });
}

#[test]
fn reductions_go_in_the_order_of_the_ranks() {
    on_ranks(&[3], |ranks| {
        assert_eq!(ranks.sum([1e20_f32, -1e20, 1.0][ranks.rank()]), Ok(1.0));
        assert_eq!(
            ranks.reduce((ranks.rank() + 1, true), |a, b| (10 * a.0 + b.0, a.1 & b.1)),
            Ok((123, true))
        );
    });
}
