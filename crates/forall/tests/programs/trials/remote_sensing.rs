//! Vegetation index and spectral-angle classification of a multispectral cube.

use forall::prelude::*;
use ndarray::{Array2, Array3, ArrayView1, Axis, Zip};

const RED: usize = 2;
const NIR: usize = 3;
const UNCLASSIFIED: u8 = 255;

#[kernel]
fn spectral_angle(a: ArrayView1<f32>, b: ArrayView1<f32>) -> f32 {
    (a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt()).clamp(-1.0, 1.0).acos()
}

/// `cube` is (band, row, column); `library` is (class, band).
#[kernel]
fn classify(
    cube: &Array3<u16>,
    library: &Array2<f32>,
    cloud: &Array2<bool>,
    max_angle: f32,
) -> (Array2<f32>, Array2<u8>) {
    let reflectance = cube.mapv(|dn| f32::from(dn) * 1e-4);
    let red = reflectance.index_axis(Axis(0), RED);
    let nir = reflectance.index_axis(Axis(0), NIR);
    let ndvi = (&nir - &red) / (&nir + &red + 1e-6);
    let mut classes = Array2::from_elem(cloud.dim(), UNCLASSIFIED);
    Zip::from(&mut classes).and(reflectance.lanes(Axis(0))).and(cloud).for_each(
        |class, pixel, &cloudy| {
            if cloudy {
                return;
            }
            let mut best = max_angle;
            for (k, signature) in library.axis_iter(Axis(0)).enumerate() {
                let angle = spectral_angle(pixel, signature);
                if angle < best {
                    best = angle;
                    *class = k as u8;
                }
            }
        },
    );
    (ndvi, classes)
}

fn assert_close<'a>(a: impl IntoIterator<Item = &'a f32>, b: impl IntoIterator<Item = &'a f32>) {
    let (a, b): (Vec<_>, Vec<_>) = (a.into_iter().collect(), b.into_iter().collect());
    assert_eq!(a.len(), b.len());
    for (x, y) in a.into_iter().zip(b) {
        assert!((x - y).abs() <= 1e-3 * x.abs().max(y.abs()) + 1e-6, "{x} vs {y}");
    }
}

#[test]
fn same_as_plain() {
    let library = ndarray::arr2(&[
        [0.04f32, 0.08, 0.05, 0.5],
        [0.1, 0.15, 0.2, 0.28],
        [0.08, 0.06, 0.03, 0.01],
    ]);
    let cube = Array3::from_shape_fn((4, 10, 12), |(b, r, c)| {
        (library[[(r / 4 + c / 5) % 3, b]] * 1e4) as u16 + ((r * 31 + c * 17 + b * 7) % 90) as u16
    });
    let cloud = Array2::from_shape_fn((10, 12), |(r, c)| r + c < 4);
    let (n1, c1) = classify(&cube, &library, &cloud, 0.2);
    let (n2, c2) = classify::run(&cube, &library, &cloud, 0.2).unwrap();
    assert_close(&n1, &n2);
    assert_eq!(c1, c2);
    println!("mean NDVI {:.3}, row 3: {}", n1.mean().unwrap(), c1.row(3));
}
