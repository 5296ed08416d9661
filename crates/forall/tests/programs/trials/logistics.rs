//! Travel time from the nearest depot, by Dijkstra from each depot.

use forall::prelude::*;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

#[derive(Clone, Copy, Value)]
struct Road {
    to: usize,
    minutes: u32,
}

#[kernel]
fn dijkstra(roads: &[Vec<Road>], start: usize) -> Vec<u32> {
    let mut dist = vec![u32::MAX; roads.len()];
    let mut heap = BinaryHeap::new();
    dist[start] = 0;
    heap.push(Reverse((0, start)));
    while let Some(Reverse((d, node))) = heap.pop() {
        if d > dist[node] {
            continue;
        }
        for road in &roads[node] {
            let candidate = d + road.minutes;
            if candidate < dist[road.to] {
                dist[road.to] = candidate;
                heap.push(Reverse((candidate, road.to)));
            }
        }
    }
    dist
}

#[kernel]
fn assign_depots(roads: &[Vec<Road>], depots: &[usize]) -> Vec<(usize, u32)> {
    let tables: Vec<Vec<u32>> = forall(depots.iter()).map(|&d| dijkstra(roads, d)).collect();
    (0..roads.len())
        .map(|town| {
            depots
                .iter()
                .zip(&tables)
                .map(|(&d, t)| (d, t[town]))
                .min_by_key(|&(_, t)| t)
                .expect("no depots")
        })
        .collect()
}

#[test]
fn same_as_plain() {
    let n = 60;
    let roads: Vec<Vec<Road>> = (0..n)
        .map(|i| {
            [1, 7, n - 1]
                .iter()
                .map(|s| Road { to: (i + s) % n, minutes: (3 + i * s % 11) as u32 })
                .collect()
        })
        .collect();
    let depots = [0, 17, 33, 48];
    let a = assign_depots(&roads, &depots);
    let b = assign_depots::run(&roads, &depots).unwrap();
    assert_eq!(a, b);
    println!("worst served: {:?}", a.iter().max_by_key(|x| x.1));
}
