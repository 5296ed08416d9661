//! `f16` and `bf16` have shadows of their own type. The numbers are chosen so that nothing rounds, unless a test is about that.

#![allow(clippy::ptr_arg, reason = "a borrowed `Vec` is passed in another way than a slice")]

use forall::prelude::*;
use forall::{ErrorKind, Target, derivative};
use half::{bf16, f16};

use crate::half_slopes::assert_refused;

fn halves(numbers: &[f32]) -> Vec<f16> {
    numbers.iter().copied().map(f16::from_f32).collect()
}

#[kernel]
fn energy(x: &[f16], scale: bf16) -> f32 {
    let mut total = 0.0;
    for i in forall(1..x.len()) {
        total += scale.to_f32() * (x[i] - x[i - 1]).to_f32().powi(2);
    }
    total
}

#[test]
fn slices_and_scalars_have_shadows_in_every_mode() {
    let (x, scale) = (halves(&[1.0, 3.0, 2.0]), bf16::from_f32(0.5));
    for device in crate::devices() {
        let (mut dx, mut dscale) = (halves(&[10.0, 0.0, 0.0]), bf16::ONE);
        let call = energy::diff(wrt(&x, &mut dx), wrt(scale, &mut dscale)).grad();
        assert_eq!(call.on(&device).run().unwrap(), 2.5);
        assert_eq!((dx, dscale.to_f32()), (halves(&[8.0, 3.0, -1.0]), 6.0));

        let (mut dx, mut dscale) = (halves(&[0.0, 1.0, 0.0]), bf16::ONE);
        let call = energy::diff(wrt(&x, &mut dx), wrt(scale, &mut dscale)).jvp();
        assert_eq!(call.on(&device).run().unwrap(), (2.5, 8.0));
        assert_eq!((&dx, dscale), (&halves(&[0.0, 1.0, 0.0]), bf16::ONE));

        energy::diff(wrt(&x, &mut dx), scale).hvp().on(&device).run().unwrap();
        assert_eq!(dx, halves(&[-1.0, 2.0, -1.0]));

        let mut dx = x.zeros_like();
        let (_, tape) = energy::diff(wrt(&x, &mut dx), scale).record().on(&device).run().unwrap();
        let changed = x.zeros_like();
        energy::diff(wrt(&changed, &mut dx), scale).reverse(tape, 2.0).on(&device).run().unwrap();
        assert_eq!(dx, halves(&[-4.0, 6.0, -2.0]));
    }
}

#[kernel]
fn gathered(table: &Array<f16, 2>, rows: &[u32]) -> f32 {
    forall(0..rows.len()).map(|i| table[[rows[i] as usize, 1]].to_f32()).sum()
}

#[test]
fn a_shadow_is_rounded_once() {
    for device in crate::devices() {
        let table = Array::from_vec(&device, [2, 2], halves(&[1.0; 4])).unwrap();
        let mut slopes = table.zeros_like();
        // A sum in `f16` would stop at 2048.
        gathered::diff(wrt(&table, &mut slopes), &[1; 4096]).grad().on(&device).run().unwrap();
        assert_eq!(slopes.to_vec().unwrap(), halves(&[0.0, 0.0, 0.0, 4096.0]));
    }
}

#[kernel]
fn square(x: &mut Vec<f16>, last: &mut f16, factor: f32) {
    for i in forall(0..x.len()) {
        x[i] = x[i] * x[i] * f16::from_f32(factor);
    }
    *last *= x[1];
}

#[test]
fn a_mutable_argument_is_an_output() {
    let start = || (halves(&[2.0, 3.0]), f16::from_f32(2.0));
    for device in crate::devices() {
        let ((mut x, mut last), mut dx, mut dlast, mut dfactor) =
            (start(), halves(&[1.0, 0.0]), f16::ONE, 0.0);
        let call =
            square::diff(wrt(&mut x, &mut dx), wrt(&mut last, &mut dlast), wrt(0.5, &mut dfactor));
        call.grad().on(&device).run().unwrap();
        assert_eq!((x, last.to_f32()), (halves(&[2.0, 4.5]), 9.0));
        assert_eq!((dx, dlast.to_f32(), dfactor), (halves(&[2.0, 6.0]), 4.5, 22.0));

        let ((mut x, mut last), mut dx, mut dlast, mut dfactor) =
            (start(), halves(&[1.0, 0.0]), f16::ONE, 1.0);
        let call =
            square::diff(wrt(&mut x, &mut dx), wrt(&mut last, &mut dlast), wrt(0.5, &mut dfactor));
        call.jvp().on(&device).run().unwrap();
        assert_eq!((dx, dlast.to_f32()), (halves(&[6.0, 9.0]), 22.5));
    }
}

#[kernel]
fn diffused(first: &mut Array<f16, 1>, second: &mut Array<f16, 1>, steps: usize) -> f32 {
    let (mut old, mut new) = (first, second);
    for _ in checkpointed(0..steps, 2) {
        for i in forall(1..4) {
            new[[i]] = f16::from_f32(0.5) * (old[[i - 1]] + old[[i + 1]]);
        }
        std::mem::swap(&mut old, &mut new);
    }
    old[[1]].to_f32()
}

#[test]
fn slopes_pass_through_workspace_that_is_swapped() {
    for device in crate::devices() {
        let array = |numbers| Array::from_vec(&device, [5], halves(numbers)).unwrap();
        let (mut x, mut workspace) = (array(&[8.0, 0.0, 4.0, 0.0, 16.0]), array(&[32.0; 5]));
        let (mut dx, mut copies) = (x.zeros_like(), (x.clone(), workspace.clone()));
        let value = diffused::diff(wrt(&mut x, &mut dx), &mut workspace, 3)
            .grad()
            .on(&device)
            .run()
            .unwrap();
        assert_eq!(
            value,
            diffused::call(&mut copies.0, &mut copies.1, 3).on(&device).run().unwrap()
        );
        assert_eq!(dx.to_vec().unwrap(), halves(&[0.625, 0.0, 0.25, 0.0, 0.125]));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
struct Mixed {
    count: u16,
    wide: f64,
    brain: bf16,
    pair: [f16; 2],
}

#[kernel]
fn product(all: &[Mixed], own: Mixed, lent: &[f16; 2]) -> f64 {
    let of =
        |each: Mixed| each.wide * each.brain.to_f64() * each.pair[1].to_f64() * each.count as f64;
    of(all[0]) + of(own) + (lent[0] * lent[1]).to_f64()
}

#[test]
fn fields_have_shadows_beside_other_floats() {
    let mixed = |count, wide, brain, pair: [f32; 2]| Mixed {
        count,
        wide,
        brain: bf16::from_f32(brain),
        pair: pair.map(f16::from_f32),
    };
    let (own, expected) = (mixed(2, 3.0, 5.0, [1.0, 7.0]), mixed(0, 70.0, 42.0, [0.0, 30.0]));
    for device in crate::devices() {
        let (mut all, mut one, mut lent) =
            (vec![own.zeros_like()], own.zeros_like(), own.pair.zeros_like());
        let elements = vec![own];
        let call =
            product::diff(wrt(&elements, &mut all), wrt(own, &mut one), wrt(&own.pair, &mut lent));
        assert_eq!(call.grad().on(&device).run().unwrap(), 427.0);
        assert_eq!((all[0], one, lent.map(f16::to_f32)), (expected, expected, [7.0, 1.0]));
    }
}

#[kernel]
fn quantized(x: f32) -> f32 {
    x.round()
}

#[derivative(quantized)]
fn tripled(_x: f32, dx: f32) -> f32 {
    3.0 * dx
}

#[kernel]
fn kinked(x: &[f16]) -> f32 {
    forall(x).map(|&x| (x.max(f16::ZERO) + x.min(f16::ZERO)).to_f32() + quantized(x.to_f32())).sum()
}

#[test]
fn rules_and_ties_see_the_shadows() {
    let x = halves(&[0.0, 1.0, -1.0]);
    for device in crate::devices() {
        let mut dx = x.zeros_like();
        kinked::diff(wrt(&x, &mut dx)).grad().on(&device).run().unwrap();
        assert_eq!(dx, halves(&[4.0; 3]));
    }
}

#[kernel]
fn shift(x: &mut [f16]) {
    for i in forall(0..x.len()) {
        x[i] = x[i].max(f16::ZERO) + x[i].min(f16::ZERO) + f16::ONE;
    }
}

#[test]
fn settling_a_tie_updates_an_argument_only_once() {
    for device in crate::devices() {
        let (mut x, mut dx) = (halves(&[0.0, 2.0]), halves(&[3.0, 5.0]));
        shift::diff(wrt(&mut x, &mut dx)).grad().on(&device).run().unwrap();
        assert_eq!((x, dx), (halves(&[1.0, 3.0]), halves(&[3.0, 5.0])));
    }
}

#[test]
#[cfg(feature = "ndarray")]
fn a_strided_view_has_a_shadow() {
    #[kernel]
    fn weighted(x: ndarray::ArrayView2<f16>) -> f32 {
        forall(0..x.nrows()).map(|i| x[[i, 1]].to_f32() * (i + 1) as f32).sum()
    }

    let x = ndarray::Array2::from_elem((2, 3), f16::ONE);
    let mut dx = x.t().zeros_like();
    assert_eq!(weighted::diff(wrt(x.t(), &mut dx)).grad().run().unwrap(), 6.0);
    assert_eq!(dx.as_slice().unwrap(), halves(&[0.0, 1.0, 0.0, 2.0, 0.0, 3.0]));
}

#[test]
fn a_failed_call_changes_no_shadow() {
    let mut slopes = Array::from_vec(&Device::cpu(), [2, 2], halves(&[1.0; 4])).unwrap();
    let error = gathered::diff(wrt(&slopes.clone(), &mut slopes), &[1, 2])
        .grad()
        .on(&Device::cpu())
        .run()
        .unwrap_err();
    assert!(error.panic().is_some(), "{error}");
    assert_eq!(slopes.to_vec().unwrap(), halves(&[1.0; 4]));
    let (x, mut short) = (halves(&[1.0; 3]), halves(&[1.0; 2]));
    let error = energy::diff(wrt(&x, &mut short), bf16::ONE).grad().run().unwrap_err();
    assert_eq!((error.kind(), short), (ErrorKind::Shape, halves(&[1.0; 2])));
}

#[test]
fn an_export_takes_a_scalar_as_an_argument() {
    let x = halves(&[1.0; 3]);
    let module = |scale| {
        let (mut dx, mut dscale) = (x.zeros_like(), bf16::ZERO);
        energy::diff(wrt(&x, &mut dx), wrt(scale, &mut dscale))
            .grad()
            .code(Target::StableHlo)
            .unwrap()
    };
    assert_eq!(module(bf16::ONE), module(bf16::PI));
    assert!(module(bf16::ONE).contains("tensor<3xui16>"));
}

#[kernel]
fn by_bits(x: &[f16], y: f16) -> f32 {
    f16::from_bits(x[0].to_bits() & 0x7fff).to_f32() + f16::from_bits(y.to_bits() ^ 1).to_f32()
}

#[kernel]
fn nested(optional: Option<f16>, rows: &[Vec<f16>]) -> f32 {
    (optional.unwrap_or(f16::ONE) * rows[0][0]).to_f32()
}

#[kernel]
fn first(x: &Array<f16, 1>) -> f32 {
    x[[0]].to_f32()
}

#[test]
fn a_shadow_that_would_stay_zero_is_refused() {
    let (x, mut dx, mut dy) = (halves(&[1.0]), halves(&[0.0]), f16::ZERO);
    assert_refused(by_bits::diff(wrt(&x, &mut dx), f16::ONE).grad().run(), "only bits");
    assert_refused(by_bits::diff(&x, wrt(f16::ONE, &mut dy)).grad().run(), "only bits");
    let rows = vec![x.clone()];
    assert_refused(
        nested::diff(wrt(Some(f16::ONE), &mut Some(dy)), &rows).grad().run(),
        "has no shadow",
    );
    assert_refused(
        nested::diff(None, wrt(&rows, &mut rows.zeros_like())).grad().run(),
        "has no shadow",
    );
    assert_refused(
        energy::diff(wrt(&x, &mut dx), bf16::ONE).check_gradient(),
        "finite differences",
    );
    let array = Array::from_vec(&Device::cpu(), [1], x).unwrap();
    assert_refused(
        first::diff(&array).wrt(&array, &mut array.zeros_like()).grad().run(),
        "`Diff::wrt` cannot",
    );
}
