//! nalgebra's decompositions beside the crate's own, and forces from an energy beside those that are derived by hand.

use forall::Result;
use forall::prelude::*;
use nalgebra::{Matrix3, SMatrix, Vector3};

use crate::compare;

fn matrices<const N: usize>() -> Vec<SMatrix<f32, N, N>> {
    let mut rng = Rng::new(1, 0);
    (0..1 << 14)
        .map(|_| SMatrix::from_fn(|i, j| rng.normal::<f32>() * 0.3 + f32::from(i == j)))
        .collect()
}

macro_rules! decompositions {
    ($($name:ident, $label:literal, $size:literal: |$a:ident| -> $result:ty $body:block)*) => {
        $(#[kernel]
        fn $name(results: &mut [$result], matrices: &[SMatrix<f32, $size, $size>]) {
            for i in forall(0..matrices.len()) {
                let $a = matrices[i];
                results[i] = $body;
            }
        })*

        fn decompose() -> Result<()> {
            $(let given = matrices();
            let mut results = vec![<$result>::default(); given.len()];
            compare($label, "nalgebra", |is_measured| {
                if is_measured { $name::run(&mut results, &given)? } else { $name(&mut results, &given) }
                std::hint::black_box(&results);
                Ok(())
            })?;)*
            Ok(())
        }
    };
}

type Three = Matrix3<f32>;
type Six = SMatrix<f32, 6, 6>;

decompositions! {
    svd, "3x3 svd", 3: |a| -> (Three, Vector3<f32>, Three) {
        let svd = a.svd(true, true);
        (svd.u.unwrap(), svd.singular_values, svd.v_t.unwrap())
    }
    polar, "3x3 polar", 3: |a| -> Three { a.polar().1 }
    eigen, "3x3 symmetric_eigen", 3: |a| -> Three { a.symmetric_eigen().eigenvectors }
    inverse, "6x6 try_inverse", 6: |a| -> Six { a.try_inverse().unwrap_or_default() }
    cholesky, "6x6 cholesky", 6: |a| -> Six { a.cholesky().map_or(a, |factor| factor.l()) }
    qr, "6x6 qr", 6: |a| -> Six { a.qr().q() }
    larger_svd, "6x6 svd", 6: |a| -> Six { a.svd(true, true).u.unwrap() }
}

#[derive(Clone, Copy, Value)]
struct Tetrahedron {
    nodes: [usize; 4],
    rest_inverse: Three,
    volume: f32,
}

const SHEAR: f32 = 3.0;
const BULK: f32 = 5.0;

#[kernel]
fn deformation(x: [Vector3<f32>; 4], element: &Tetrahedron) -> Three {
    Three::from_columns(&[x[1] - x[0], x[2] - x[0], x[3] - x[0]]) * element.rest_inverse
}

#[kernel]
fn neo_hookean(x: [Vector3<f32>; 4], element: &Tetrahedron) -> f32 {
    let f = deformation(x, element);
    let log = f.determinant().ln();
    element.volume * (0.5 * SHEAR * (f.norm_squared() - 3.0) - SHEAR * log + 0.5 * BULK * log * log)
}

#[kernel]
fn by_hand(x: [Vector3<f32>; 4], element: &Tetrahedron) -> [Vector3<f32>; 4] {
    let f = deformation(x, element);
    let [a, b, c] = [0, 1, 2].map(|k| f.column(k).into_owned());
    let cofactors = Three::from_columns(&[b.cross(&c), c.cross(&a), a.cross(&b)]);
    let volume_ratio = a.dot(&b.cross(&c));
    let stress = f * SHEAR + cofactors * ((BULK * volume_ratio.ln() - SHEAR) / volume_ratio);
    let slopes = stress * element.rest_inverse.transpose() * element.volume;
    let [a, b, c] = [0, 1, 2].map(|k| slopes.column(k).into_owned());
    [-(a + b + c), a, b, c]
}

#[kernel]
fn slopes<const FROM_ENERGY: bool>(x: &[Vector3<f32>], element: &Tetrahedron) -> [Vector3<f32>; 4] {
    let corners = element.nodes.map(|node| x[node]);
    if FROM_ENERGY { neo_hookean::grad(corners, element) } else { by_hand(corners, element) }
}

#[kernel]
fn assembled<const FROM_ENERGY: bool>(
    force: &mut [Vector3<f32>],
    x: &[Vector3<f32>],
    mesh: &[Tetrahedron],
) {
    for element in forall(mesh) {
        for (node, slope) in element.nodes.into_iter().zip(slopes::<FROM_ENERGY>(x, element)) {
            force[node] -= slope;
        }
    }
}

/// Without the scatter, which takes the same time in both forms.
#[kernel]
fn by_element<const FROM_ENERGY: bool>(
    all: &mut [[Vector3<f32>; 4]],
    x: &[Vector3<f32>],
    mesh: &[Tetrahedron],
) {
    for i in forall(0..mesh.len()) {
        all[i] = slopes::<FROM_ENERGY>(x, &mesh[i]);
    }
}

fn forces() -> Result<()> {
    let helix = |k: usize| {
        Vector3::new((2.3 * k as f32).cos(), (2.3 * k as f32).sin(), 0.6 * (k % 1000) as f32)
    };
    let x: Vec<Vector3<f32>> = (0..1 << 14).map(helix).collect();
    let element = |first: usize| {
        let edges = Three::from_columns(&[1, 2, 3].map(|k| 0.9 * (x[first + k] - x[first])));
        Tetrahedron {
            nodes: [0, 1, 2, 3].map(|k| first + k),
            rest_inverse: edges.try_inverse().unwrap(),
            volume: 1.0,
        }
    };
    let mesh: Vec<Tetrahedron> = (0..x.len() - 3).map(element).collect();
    let (mut force, mut all) = (x.zeros_like(), vec![[Vector3::zeros(); 4]; mesh.len()]);
    by_element::run::<true>(&mut all, &x, &mesh)?;
    let expected = slopes::<false>(&x, &mesh[7]);
    assert!(all[7].iter().zip(expected).all(|(found, expected)| (found - expected).norm() < 1e-4));
    compare("forces from an energy", "by hand", |is_measured| match is_measured {
        true => assembled::run::<true>(&mut force, &x, &mesh),
        false => assembled::run::<false>(&mut force, &x, &mesh),
    })?;
    compare("forces, for each element", "by hand", |is_measured| match is_measured {
        true => by_element::run::<true>(&mut all, &x, &mesh),
        false => by_element::run::<false>(&mut all, &x, &mesh),
    })
}

pub fn measure() -> Result<()> {
    // nalgebra has one core.
    rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread").install(decompose)?;
    forces()
}
