//! Arguments with floats in enums, and the shadows that `zeros_like` makes.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_checks, assert_refused};

/// Its floats overlap one another and an integer.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
enum Bond {
    Free,
    Spring { stiffness: f64, rest: f64 },
    Counted(u32, u64),
    Table([f64; 2], Option<f64>),
}

#[kernel]
impl Bond {
    fn energy(self, r: f64) -> f64 {
        match self {
            Self::Free => 0.0,
            Self::Spring { stiffness, rest } => stiffness * (r - rest).powi(2),
            Self::Counted(a, b) => r * (a as u64 + b) as f64,
            Self::Table([a, b], c) => a * b * c.unwrap_or(r),
        }
    }
}

const BONDS: [Bond; 5] = [
    Bond::Spring { stiffness: 3.0, rest: 0.5 },
    Bond::Counted(2, u64::MAX >> 60),
    Bond::Table([2.0, 5.0], Some(0.25)),
    Bond::Free,
    Bond::Table([1.5, 4.0], None),
];

#[kernel]
fn single(bond: Bond, r: Option<f64>) -> f64 {
    bond.energy(r.unwrap_or(1.0))
}

#[derive(Clone, Value)]
struct Molecule {
    name: &'static str,
    bonds: Array<Bond, 1>,
    spare: Vec<Vec<Bond>>,
    wall: Bond,
    weights: Option<Vec<f64>>,
}

#[kernel]
fn total(molecule: &Molecule) -> f64 {
    let weight = if let Some(weights) = &molecule.weights { weights[0] } else { 1.0 };
    let spare: f64 = molecule.spare.iter().flatten().map(|bond| bond.energy(0.3)).sum();
    forall(&molecule.bonds).map(|bond| bond.energy(weight)).sum::<f64>()
        * molecule.wall.energy(spare)
}

#[kernel]
fn stiffen(bonds: &mut [Bond], breaks: bool) {
    for bond in forall(&mut *bonds) {
        if let Bond::Spring { stiffness, rest } = bond {
            *stiffness *= *rest;
        }
    }
    if breaks {
        bonds[2] = Bond::Free;
    }
}

fn a_shadow_has_its_arguments_variant(device: &Device) {
    let slopes = [
        Bond::Spring { stiffness: 2.25, rest: -9.0 },
        Bond::Counted(0, 0),
        Bond::Table([1.25, 0.5], Some(10.0)),
        Bond::Free,
        Bond::Table([8.0, 3.0], None),
    ];
    for (bond, slopes) in BONDS.into_iter().zip(slopes) {
        let mut shadow = bond.zeros_like();
        single::diff(wrt(bond, &mut shadow), wrt(Some(2.0), &mut Some(0.0)))
            .grad()
            .on(device)
            .run()
            .unwrap();
        assert_eq!(shadow, slopes);
    }
    let bonds = Array::from_vec(device, [5], BONDS.to_vec()).unwrap();
    let molecule = Molecule {
        name: "all",
        bonds,
        spare: vec![vec![], BONDS[..3].to_vec()],
        wall: BONDS[0],
        weights: Some(vec![1.3]),
    };
    assert_checks(total::diff(wrt(&molecule, &mut molecule.zeros_like())));
    let (mut direction, mut product) =
        (Bond::Spring { stiffness: 1.0, rest: 0.0 }, BONDS[0].zeros_like());
    single::diff(wrt(BONDS[0], &mut direction), Some(2.0)).hvp().on(device).run().unwrap();
    assert_eq!(direction, Bond::Spring { stiffness: 0.0, rest: -3.0 });

    let mut seeds = BONDS;
    stiffen::diff(wrt(&mut BONDS.clone(), &mut seeds), false).grad().on(device).run().unwrap();
    assert_eq!((seeds[0], &seeds[1..]), (Bond::Spring { stiffness: 1.5, rest: 9.5 }, &BONDS[1..]));

    let other = single::diff(wrt(BONDS[2], &mut product), None).grad().on(device).run();
    assert_refused(other, ErrorKind::Shape, &["`bond`", "another variant"]);
    let changed = stiffen::diff(wrt(&mut BONDS.clone(), &mut seeds), true).grad().on(device).run();
    assert_refused(changed, ErrorKind::Shape, &["`bonds`", "changes the variant"]);
    let (_, tape) =
        single::diff(wrt(BONDS[0], &mut product), None).record().on(device).run().unwrap();
    let late = single::diff(wrt(BONDS[0], &mut Bond::Free), None).reverse(tape, 1.0).run();
    assert_refused(late, ErrorKind::Shape, &["`bond`", "another variant"]);
}

#[derive(Clone, Debug, PartialEq, Value)]
enum Layer {
    Scale(Vec<f64>),
    Shift { by: f64, name: &'static str },
    Square,
}

#[kernel]
fn network(layers: &[Layer], x: f64) -> (u8, Result<f64, f64>) {
    let step = |x: f64, layer: &Layer| match layer {
        Layer::Scale(factors) => x * factors.iter().product::<f64>(),
        Layer::Shift { by, .. } => x + by,
        Layer::Square => x * x,
    };
    (0, Ok(layers.iter().fold(x, step)))
}

fn elements_and_seeds_have_variants_too(device: &Device) {
    let layers =
        vec![Layer::Shift { by: 1.0, name: "one" }, Layer::Scale(vec![2.0, 3.0]), Layer::Square];
    let slopes = |mut shadow: Vec<Layer>, seed| {
        let (_, tape) = network::diff(wrt(&layers, &mut shadow), 1.0).record().on(device).run()?;
        network::diff(wrt(&layers, &mut shadow), 1.0)
            .reverse(tape, (0, seed))
            .run()
            .map(|()| shadow)
    };
    let expected =
        [Layer::Shift { by: 144.0, name: "one" }, Layer::Scale(vec![144.0, 96.0]), Layer::Square];
    assert_eq!(slopes(layers.zeros_like(), Ok(1.0)).unwrap(), expected);
    assert_refused(
        slopes(layers.zeros_like(), Err(1.0)),
        ErrorKind::Shape,
        &["seed", "another variant"],
    );
    let other = vec![Layer::Square, Layer::Scale(vec![0.0; 2]), Layer::Square];
    assert_refused(slopes(other, Ok(1.0)), ErrorKind::Shape, &["`layers`", "another variant"]);
}

cases! { a_shadow_has_its_arguments_variant, elements_and_seeds_have_variants_too }
