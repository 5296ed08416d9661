//! Recursion, in the host program and inside an iteration.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

#[kernel]
fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

#[kernel]
fn ackermann(m: u32, n: u32) -> u32 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

#[kernel]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[kernel]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

/// Hofstadter's sequences, which call themselves and each other.
#[kernel]
fn female(n: u32) -> u32 {
    if n == 0 { 1 } else { n - male(female(n - 1)) }
}

#[kernel]
fn male(n: u32) -> u32 {
    if n == 0 { 0 } else { n - female(male(n - 1)) }
}

#[kernel]
fn numbers(out: &mut [(u32, u32, bool, u32)]) {
    for (n, o) in forall(0..out.len() as u32).zip(out) {
        *o = (fibonacci(n), ackermann(n % 3, n), is_even(n), female(n));
    }
}

fn functions_of_numbers(device: &Device) {
    for n in [0, 1, 9] {
        agree!(device, fibonacci(n));
        agree!(device, ackermann(2, n));
        agree!(device, is_odd(n));
        agree!(device, male(n));
    }
    agree!(device, is_even(300));
    agree!(device, numbers(&mut out), out = [(0, 0, false, 0); 12]);
}

#[kernel]
fn quicksort(x: &mut [i32]) {
    let [rest @ .., pivot] = x else { return };
    let mut below = 0;
    for k in 0..rest.len() {
        if rest[k] < *pivot {
            rest.swap(k, below);
            below += 1;
        }
    }
    x.swap(below, x.len() - 1);
    let (left, right) = x.split_at_mut(below);
    quicksort(left);
    quicksort(&mut right[1..]);
}

#[kernel]
fn sort_rows(x: &mut [i32], width: usize) {
    forall(x.chunks_mut(width)).for_each(quicksort);
}

#[kernel]
fn merge_sort(x: &[i32]) -> Vec<i32> {
    if x.len() < 2 {
        return x.to_vec();
    }
    let (a, b) = (merge_sort(&x[..x.len() / 2]), merge_sort(&x[x.len() / 2..]));
    let (mut merged, mut j) = (Vec::new(), 0);
    for &first in &a {
        while j < b.len() && b[j] < first {
            merged.push(b[j]);
            j += 1;
        }
        merged.push(first);
    }
    merged.extend_from_slice(&b[j..]);
    merged
}

#[kernel]
fn medians(out: &mut [i32], x: &[i32]) {
    for (o, window) in forall(out).zip(x.windows(5)) {
        *o = merge_sort(window)[2];
    }
}

/// The three pegs change roles.
#[kernel]
fn hanoi(n: usize, from: &mut Vec<i32>, to: &mut Vec<i32>, spare: &mut Vec<i32>, moves: &mut u32) {
    if n > 0 {
        hanoi(n - 1, from, spare, to, moves);
        to.push(from.pop().unwrap());
        *moves += 1;
        hanoi(n - 1, spare, to, from, moves);
    }
}

fn slices_and_vectors_go_down(device: &Device) {
    agree!(device, quicksort(&mut x), x = noise(60));
    agree!(device, sort_rows(&mut x, 13), x = noise(200));
    agree!(device, merge_sort(&noise(21)));
    agree!(device, medians(&mut out, &noise(7)), out = [0; 3]);
    for n in [3, 4] {
        outcome!(
            device,
            hanoi(n, &mut a, &mut b, &mut c, &mut moves),
            a = noise(3),
            b = vec![],
            c = vec![],
            moves = 0
        );
    }
}

#[kernel]
fn queens(row: usize, n: usize, columns: &mut [usize; 8]) -> u32 {
    if row == n {
        return 1;
    }
    let mut count = 0;
    'next: for column in 0..n {
        for (earlier, &taken) in columns[..row].iter().enumerate() {
            if taken == column || taken.abs_diff(column) == row - earlier {
                continue 'next;
            }
        }
        columns[row] = column;
        count += queens(row + 1, n, columns);
    }
    count
}

/// Each call has an array of its own, and lends a variable to the next.
#[kernel]
fn ledger(depth: usize, parent: &[i32; 40], total: &mut i32) {
    let (mut own, mut below) = (*parent, 0);
    own[depth * 7 % 40] += depth as i32;
    for turn in 1..=2_u8 {
        if depth > 0 {
            ledger(depth - 1, &own, &mut below);
        }
        own[usize::from(turn) + depth] ^= below;
    }
    *total += own.iter().sum::<i32>() % 1000 - below;
}

#[kernel]
fn searches(out: &mut [(u32, i32)]) {
    for (n, o) in forall(out).enumerate() {
        o.0 = queens(0, n, &mut [0; 8]);
        ledger(n % 4, &[n as i32; 40], &mut o.1);
    }
}

fn each_call_has_its_own_variables(device: &Device) {
    agree!(device, queens(0, 5, &mut columns), columns = [0; 8]);
    agree!(device, ledger(3, &[2; 40], &mut total), total = 5);
    agree!(device, searches(&mut out), out = [(0, 0); 6]);
}

#[derive(Clone, Copy, Debug, Value)]
struct Node {
    key: i32,
    children: [Option<u32>; 2],
}

#[kernel]
impl Node {
    fn least<'a>(&'a self, nodes: &'a [Node], above: i32) -> Option<&'a Node> {
        let mut best = (self.key > above).then_some(self);
        for child in self.children {
            if let Some(found) = child.and_then(|at| nodes[at as usize].least(nodes, above))
                && best.is_none_or(|best| found.key < best.key)
            {
                best = Some(found);
            }
        }
        best
    }

    fn visit(&self, nodes: &[Node], action: &mut impl FnMut(i32)) {
        action(self.key);
        self.children
            .iter()
            .filter_map(|&at| at)
            .for_each(|at| nodes[at as usize].visit(nodes, action));
    }

    fn size(&self, nodes: &[Node]) -> u32 {
        1 + forall(&self.children)
            .map(|at| at.map_or(0, |at| nodes[at as usize].size(nodes)))
            .sum::<u32>()
    }
}

#[kernel]
fn walks(out: &mut [(Option<i32>, i32, u32)], nodes: &[Node]) -> i32 {
    let mut total = 0;
    for (k, o) in forall(out).enumerate() {
        let mut digest = 0_i32;
        nodes[k].visit(nodes, &mut |key| {
            digest = digest.rotate_left(1) ^ key;
            total += key;
        });
        *o = (
            nodes[0].least(nodes, 9 * k as i32).map(|node| node.key),
            digest,
            nodes[k].size(nodes),
        );
    }
    total
}

fn trees_are_walked(device: &Device) {
    let node = |(k, key): (u32, i32)| Node {
        key,
        children: [1_u32, 2].map(|side| Some(2 * k + side).filter(|&at| at < 30)),
    };
    let mut nodes: Vec<Node> = (0..).zip(noise(30)).map(node).collect();
    agree!(device, walks(&mut out, &nodes), out = [(None, 0, 0); 10]);
    nodes[20].children[1] = Some(30);
    both_panic!(device, walks(&mut out, &nodes), out = [(None, 0, 0); 10]);
}

/// Allocates a coarser grid on each level.
#[kernel]
fn pyramid(fine: &mut Array<i32, 1>) {
    if fine.len() > 1 {
        let mut coarse = Array::full([fine.len() / 2], 0);
        for i in forall(0..coarse.len()) {
            coarse[i] = fine[2 * i] - fine[2 * i + 1];
        }
        pyramid(&mut coarse);
        for i in forall(0..2 * coarse.len()) {
            fine[i] += coarse[i / 2];
        }
    }
}

#[kernel]
fn peel(x: Vec<i32>) -> i32 {
    if x.is_empty() { 0 } else { peel(x[1..].to_vec()) + x[0] }
}

#[kernel]
fn determinant(m: &[Vec<i32>]) -> i32 {
    let minor = |column: usize| {
        m[1..].iter().map(|row| [&row[..column], &row[column + 1..]].concat()).collect::<Vec<_>>()
    };
    let term = |k: usize| [1, -1][k % 2] * m[0][k] * determinant(&minor(k));
    if m.len() == 1 { m[0][0] } else { (0..m.len()).map(term).sum() }
}

#[kernel]
fn rotate(x: &[i32], depth: u32) -> i32 {
    if depth == 0 { x[0] } else { rotate(&[x[1], x[0] + 1], depth - 1) - x[1] }
}

fn each_call_has_its_own_arrays(device: &Device) {
    agree!(device, determinant(&noise(16).chunks(4).map(<[_]>::to_vec).collect::<Vec<_>>()));
    agree!(device, rotate(&noise(3), 5));
    agree!(device, pyramid(&mut a), a = grid(device, [100]));
    agree!(device, peel(noise(48)));
    assert_refused(
        peel::call(noise(49)).on(device).run(),
        ErrorKind::Memory,
        &["48 calls deep", "recursion.rs"],
    );
}

#[kernel]
fn descend(n: u32) -> u32 {
    if n == 0 { 0 } else { 1 + descend(n - 1) }
}

#[kernel]
fn descents(out: &mut [u32]) {
    forall(out).for_each(|n| *n = descend(*n));
}

fn too_deep_is_an_error(device: &Device) {
    let mut depths = [3, 1000, 7];
    descents::call(&mut depths).on(device).run().unwrap();
    assert_eq!(depths, [3, 1000, 7]);
    let too_deep = descents::call(&mut [3, 100_001]).on(device).run();
    assert_refused(too_deep, ErrorKind::Memory, &["deep", "`descend`", "`descents`"]);
    if device.name() == "cpu" {
        assert_eq!(descend::run(100_000).unwrap(), 100_000);
        assert_refused(descend::run(u32::MAX), ErrorKind::Memory, &["100000 calls deep"]);
    }
}

cases! {
    functions_of_numbers, slices_and_vectors_go_down, each_call_has_its_own_variables, trees_are_walked,
    each_call_has_its_own_arrays, too_deep_is_an_error,
}
