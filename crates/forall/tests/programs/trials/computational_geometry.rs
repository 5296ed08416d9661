//! Convex hull areas of point clouds (monotone chain).

use forall::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Value)]
struct Point {
    x: i64,
    y: i64,
}

#[kernel]
fn cross(o: Point, a: Point, b: Point) -> i64 {
    (a.x - o.x) * (b.y - o.y) - (a.y - o.y) * (b.x - o.x)
}

#[kernel]
fn half_hull(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let mut chain: Vec<Point> = Vec::new();
    for p in points {
        while chain.len() >= 2 && cross(chain[chain.len() - 2], chain[chain.len() - 1], p) <= 0 {
            chain.pop();
        }
        chain.push(p);
    }
    chain.pop();
    chain
}

#[kernel]
fn hull_areas(clouds: &[Vec<Point>]) -> Vec<f64> {
    forall(clouds.iter())
        .map(|cloud| {
            let mut pts = cloud.clone();
            pts.sort();
            pts.dedup();
            if pts.len() < 3 {
                return 0.0;
            }
            let mut hull = half_hull(pts.iter().copied());
            hull.extend(half_hull(pts.iter().rev().copied()));
            let twice: i64 = hull
                .iter()
                .zip(hull.iter().cycle().skip(1))
                .map(|(a, b)| a.x * b.y - b.x * a.y)
                .sum();
            twice.abs() as f64 / 2.0
        })
        .collect()
}

fn assert_close<'a>(a: impl IntoIterator<Item = &'a f64>, b: impl IntoIterator<Item = &'a f64>) {
    let (a, b): (Vec<_>, Vec<_>) = (a.into_iter().collect(), b.into_iter().collect());
    assert_eq!(a.len(), b.len());
    for (x, y) in a.into_iter().zip(b) {
        assert!((x - y).abs() <= 1e-9 * x.abs().max(y.abs()) + 1e-14, "{x} vs {y}");
    }
}

#[test]
fn same_as_plain() {
    let clouds: Vec<Vec<Point>> = (0..10)
        .map(|c| {
            (0..2 + 6 * c)
                .map(|i| Point { x: (i * i * 7 + c) % 53, y: (i * 29 + c * c) % 41 })
                .collect()
        })
        .collect();
    let a = hull_areas(&clouds);
    let b = hull_areas::run(&clouds).unwrap();
    assert_close(&a, &b);
    println!("{a:?}");
}
