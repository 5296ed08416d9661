//! Sums the weights within a distance of each point, in a tree of boxes.

use forall::Result;
use forall::prelude::*;

use crate::compare;

type Point = [f32; 3];

/// A leaf has no children, and its box is its point.
#[derive(Clone, Copy, Value)]
struct Node {
    low: Point,
    high: Point,
    children: Option<[u32; 2]>,
    weight: f32,
}

const REACH: f32 = 0.03;

#[kernel]
fn is_near(node: &Node, at: Point) -> bool {
    let gap = |k: usize| (node.low[k] - at[k]).max(at[k] - node.high[k]).max(0.0);
    (0..3).map(|k| gap(k) * gap(k)).sum::<f32>() < REACH * REACH
}

#[kernel]
fn with_an_array(out: &mut [f32], points: &[Point], nodes: &[Node]) {
    for (total, &at) in forall(out).zip(points) {
        let (mut stack, mut len, mut sum) = ([0_u32; 64], 1, 0.0);
        while len > 0 {
            len -= 1;
            let node = &nodes[stack[len] as usize];
            match node.children {
                _ if !is_near(node, at) => {}
                Some([left, right]) => {
                    (stack[len], stack[len + 1]) = (right, left);
                    len += 2;
                }
                None => sum += node.weight,
            }
        }
        *total = sum;
    }
}

#[kernel]
fn with_a_vector(out: &mut [f32], points: &[Point], nodes: &[Node]) {
    for (total, &at) in forall(out).zip(points) {
        let (mut stack, mut sum) = (vec![0], 0.0);
        while let Some(next) = stack.pop() {
            let node = &nodes[next as usize];
            match node.children {
                _ if !is_near(node, at) => {}
                Some([left, right]) => stack.extend([right, left]),
                None => sum += node.weight,
            }
        }
        *total = sum;
    }
}

#[kernel]
fn weight_near(nodes: &[Node], node: &Node, at: Point) -> f32 {
    match node.children {
        _ if !is_near(node, at) => 0.0,
        Some([left, right]) => {
            weight_near(nodes, &nodes[left as usize], at)
                + weight_near(nodes, &nodes[right as usize], at)
        }
        None => node.weight,
    }
}

#[kernel]
fn by_recursion(out: &mut [f32], points: &[Point], nodes: &[Node]) {
    for (total, &at) in forall(out).zip(points) {
        *total = weight_near(nodes, &nodes[0], at);
    }
}

/// Returns the number of the subtree's root.
fn build(points: &mut [Point], axis: usize, nodes: &mut Vec<Node>) -> u32 {
    let bound = |pick: fn(f32, f32) -> f32| {
        [0, 1, 2].map(|k| points.iter().map(|point| point[k]).fold(points[0][k], pick))
    };
    let own = nodes.len();
    nodes.push(Node {
        low: bound(f32::min),
        high: bound(f32::max),
        children: None,
        weight: (own % 7) as f32,
    });
    if points.len() > 1 {
        points.sort_by(|a, b| a[axis].total_cmp(&b[axis]));
        let halves: [&mut [Point]; 2] = points.split_at_mut(points.len() / 2).into();
        nodes[own].children = Some(halves.map(|half| build(half, (axis + 1) % 3, nodes)));
    }
    own as u32
}

pub fn measure() -> Result<()> {
    let (mut rng, mut nodes) = (Rng::new(1, 0), Vec::new());
    let mut points: Vec<Point> = (0..50_000).map(|_| [(); 3].map(|()| rng.uniform())).collect();
    build(&mut points, 0, &mut nodes);
    let [mut got, mut expected] = [(); 2].map(|()| vec![0.0; points.len()]);
    for (name, recurses) in [("tree walk with a Vec", false), ("tree walk by recursion", true)] {
        compare(name, "a fixed stack", |is_measured| match is_measured {
            true if recurses => by_recursion::run(&mut got, &points, &nodes),
            true => with_a_vector::run(&mut got, &points, &nodes),
            false => with_an_array::run(&mut expected, &points, &nodes),
        })?;
        assert!(got == expected);
    }
    Ok(())
}
