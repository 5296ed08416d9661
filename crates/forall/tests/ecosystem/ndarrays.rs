//! Conversions from and to `ndarray`.

use forall::prelude::*;
use forall::{ErrorKind, Result};
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2, array, s};

use crate::devices::devices;
use crate::double;

fn table() -> Array2<f32> {
    Array2::from_shape_fn([4, 6], |(i, j)| (10 * i + j) as f32)
}

#[kernel]
fn doubled(a: &Array<f32, 2>) -> Array<f32, 2> {
    let mut out = a.clone();
    double(&mut out);
    out
}

#[test]
fn the_cpu_copies_nothing() -> Result<()> {
    let (cpu, mut source) = (Device::cpu(), table());
    let address = source.as_ptr();
    assert_eq!(Array::borrow_ndarray(&cpu, &source)?.as_slice().as_ptr(), address);

    let log =
        crate::spans::logged(|| Array::with_ndarray_mut(&cpu, &mut source, |a| double::run(a)))?;
    assert!(log.contains("launch") && !log.contains("copy"), "{log}");
    assert_eq!(source, table() * 2.0);

    let mut a = Array::from_ndarray(&cpu, source)?;
    assert_eq!(a.as_ndarray()?.as_ptr(), address);
    assert_eq!(a.as_ndarray_mut()?.as_ptr(), address);
    for a in [doubled::run(&a)?, a.zeros_like(), a.clone(), a] {
        let (address, elements) = (a.as_slice().as_ptr(), a.to_vec()?);
        let back = a.into_ndarray()?;
        assert_eq!((back.as_ptr(), back.as_slice().unwrap()), (address, &elements[..]));
    }
    Ok(())
}

#[kernel]
fn gathered(mut out: ArrayViewMut2<f32>, a: ArrayView2<f32>, picks: ArrayView1<usize>) {
    for [i, j] in forall([out.nrows(), out.ncols()]) {
        out[[picks[i], j]] = a[[i, j]] + 1.0;
    }
}

#[kernel]
fn counted(mut bins: ArrayViewMut1<f32>, keys: &[usize]) {
    for &key in forall(keys) {
        bins[key] += 1.0;
    }
}

#[test]
fn the_cpu_uses_any_strides_in_place() -> Result<()> {
    let (source, picks) = (table(), array![[1, 9], [0, 9]]);
    // A copy of this would take four terabytes.
    let one = array![5.0];
    let endless = one.broadcast((1 << 20, 1 << 20)).unwrap();
    for a in [source.t(), source.slice(s![..;-1, ..;2]), source.slice(s![1.., 2..]), endless] {
        for cut in [s![1..3, 2..5], s![..;-2, ..;2]] {
            let (mut expected, mut got) = (table(), table());
            gathered(expected.slice_mut(cut), a, picks.column(0));
            let log =
                crate::spans::logged(|| gathered::run(got.slice_mut(cut), a, picks.column(0)))?;
            assert!(log.contains("launch") && !log.contains("copy"), "{log}");
            assert_eq!(got, expected);
        }
    }
    let mut out = table();
    let race = gathered::run(
        out.slice_mut(s![2.., 1..2]),
        source.view(),
        picks.row(0).slice(s![0..1]).broadcast(2).unwrap(),
    );
    let race = race.unwrap_err();
    assert!(
        race.kind() == ErrorKind::Race && race.to_string().contains("element [1, 0] of `out`"),
        "{race}"
    );
    Ok(())
}

#[test]
fn threads_can_accumulate_into_columns_that_interleave() {
    let (mut bins, keys) = (Array2::zeros((8, 2)), Vec::from_iter((0..1 << 16).map(|k| k % 8)));
    std::thread::scope(|scope| {
        for mut column in bins.columns_mut() {
            let keys = &keys;
            scope.spawn(move || {
                (0..50).for_each(|_| counted::run(column.view_mut(), keys).unwrap())
            });
        }
    });
    assert_eq!(bins, Array2::from_elem((8, 2), 50.0 * 8192.0));
}

#[test]
fn every_layout_keeps_its_elements_on_every_device() -> Result<()> {
    let cuts = [s![.., ..], s![1..3, ..], s![.., 1..4], s![..;-1, ..;2], s![2..2, ..]];
    for (device, cut) in devices().iter().flat_map(|device| cuts.map(|cut| (device, cut))) {
        for source in [table(), table().reversed_axes()] {
            let expected = &source.slice(cut) * 2.0;
            let view = source.slice(cut);
            let borrowed = Array::borrow_ndarray(device, &view)?;
            assert_eq!(doubled::run(&borrowed)?.into_ndarray()?, expected);

            let mut owned = Array::from_ndarray(device, source.clone().slice_move(cut))?;
            double::run(&mut owned)?;
            assert_eq!(owned.into_ndarray()?, expected);

            let (mut changed, mut plain) = (source.clone(), source.clone());
            Array::with_ndarray_mut(device, &mut changed.slice_mut(cut), |a| double::run(a))?;
            plain.slice_mut(cut).assign(&expected);
            assert_eq!(changed, plain);
        }
    }
    Ok(())
}

#[test]
fn elements_of_any_size_come_back() -> Result<()> {
    #[kernel]
    fn copy<T: Value + Copy>(a: &Array<T, 1>) -> Array<T, 1> {
        a.clone()
    }

    fn round_trip<T: Value + Copy + PartialEq + std::fmt::Debug>(element: T) -> Result<()> {
        // The larger size is one whose memory is kept for reuse.
        for len in [0, 1, 7, 40_000] {
            let a = Array::from_fn(&Device::cpu(), [len], |_| element)?;
            for a in [copy::run(&a)?, a.clone(), a] {
                let back = a.into_ndarray()?;
                assert!(back.len() == len && back.iter().all(|x| *x == element), "{element:?}");
            }
        }
        Ok(())
    }
    round_trip(7_u8)?;
    round_trip([1_u16, 2, 3])?;
    round_trip([1.5_f32, 2.5])?;
    round_trip((1_u8, 2.0_f64))?;
    round_trip(u128::MAX)
}

#[kernel]
fn swap_in_doubles(a: &mut Array<f32, 2>, steps: usize, succeeds: bool) -> Array<f32, 2> {
    let mut other = a.zeros_like();
    for _ in 0..steps {
        for index in forall(a.domain()) {
            other[index] = 2.0 * a[index];
        }
        std::mem::swap(a, &mut other);
    }
    assert!(succeeds);
    other
}

#[test]
fn a_kernel_may_swap_a_lent_array_away() -> Result<()> {
    for (device, steps) in devices().iter().flat_map(|device| [1, 2, 3].map(|n| (device, n))) {
        let (mut lent, factor) = (table(), (1 << steps) as f32);
        let other =
            Array::with_ndarray_mut(device, &mut lent, |a| swap_in_doubles::run(a, steps, true))?;
        assert_eq!(lent, table() * factor);
        lent.assign(&table());
        assert_eq!(other.into_ndarray()?, table() * factor / 2.0);

        let failed =
            Array::with_ndarray_mut(device, &mut lent, |a| swap_in_doubles::run(a, steps, false));
        assert_eq!(failed.unwrap_err().kind(), ErrorKind::Panic);
        assert_eq!(lent, table() * factor);
    }
    Ok(())
}

#[test]
fn a_lent_array_may_outlive_its_ndarray() -> Result<()> {
    let mut lent = table();
    let mut kept = Array::with_ndarray_mut(&Device::cpu(), &mut lent, |a| {
        double::run(a)?;
        Ok(std::mem::replace(a, Array::full([4, 6], 1.0)))
    })?;
    assert_eq!(lent, Array2::<f32>::ones([4, 6]));
    drop(lent);
    double::run(&mut kept)?;
    assert_eq!(kept.into_ndarray()?, table() * 4.0);
    Ok(())
}

#[test]
fn plain_rust_and_kernels_take_turns_on_a_lent_array() -> Result<()> {
    let mut lent = array![[1.0, 2.0]];
    Array::with_ndarray_mut(&Device::cpu(), &mut lent, |a| {
        double::run(a)?;
        let pending = doubled::call(a);
        assert_eq!(a[[0, 1]], 4.0);
        assert_eq!(pending.run()?.to_vec()?, [4.0, 8.0]);
        a[[0, 0]] = 5.0;
        double::run(a)
    })?;
    assert_eq!(lent, array![[10.0, 8.0]]);
    Ok(())
}

#[kernel]
fn cubes(a: &Array<f32, 2>) -> f32 {
    let mut total = 0.0;
    for x in forall(a) {
        total += x * x * x;
    }
    total
}

#[test]
fn gradients_go_into_an_ndarray_and_a_tape_outlives_one() -> Result<()> {
    for device in devices() {
        let (mut x, mut slope) = (table(), Array2::zeros([4, 6]));
        let mut shadow = Array::zeros(&device, [4, 6])?;
        let (_, tape) = Array::with_ndarray_mut(&device, &mut x, |x| {
            cubes::diff(wrt(&*x, &mut shadow)).record().run()
        })?;
        x.fill(0.0);
        let x = Array::borrow_ndarray(&device, &x)?;
        Array::with_ndarray_mut(&device, &mut slope, |slope| {
            cubes::diff(wrt(&*x, slope)).reverse(tape, 1.0).run()
        })?;
        assert_eq!(slope, table().mapv(|x| 3.0 * x * x));
    }
    Ok(())
}

#[test]
fn bad_conversions_say_why() -> Result<()> {
    let mut lent = table();
    let replaced = Array::with_ndarray_mut(&Device::cpu(), &mut lent, |a| {
        *a = Array::full([2, 2], 0.0);
        Ok(())
    });
    let error = replaced.unwrap_err();
    assert!(error.kind() == ErrorKind::Shape && error.to_string().contains("[2, 2]"), "{error}");
    assert_eq!(lent, table());

    let far = Array::from_ndarray(&Device::open("check-gpu")?, table())?;
    assert!(far.as_ndarray().unwrap_err().to_string().contains("into_ndarray"));
    Ok(())
}
