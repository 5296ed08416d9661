//! Vectors and arrays inside the elements of vectors and slices.

use forall::ErrorKind;
use forall::prelude::*;

use crate::oracle::{assert_refused, grid, noise};

fn rows(count: usize) -> Vec<Vec<i32>> {
    (0..count).map(|k| noise(k * 7 % 11)).collect()
}

#[kernel]
fn product(a: &[Vec<i32>], b: &Vec<Vec<i32>>) -> Vec<Vec<i32>> {
    let mut c = vec![vec![0; b[0].len()]; a.len()];
    for [i, j] in forall([a.len(), b[0].len()]) {
        c[i][j] = (0..b.len()).map(|k| a[i][k] * b[k][j]).sum();
    }
    c
}

#[kernel]
fn running_sums(rows: &mut [Vec<i32>]) -> usize {
    for row in forall(&mut *rows) {
        for k in 1..row.len() {
            row[k] += row[k - 1];
        }
        row.sort();
    }
    forall(&rows).map(|row| row.len()).sum()
}

#[kernel]
fn neighbours(x: &[i32]) -> Vec<Vec<usize>> {
    forall(x).map(|a| (0..x.len()).filter(|&j| (a - x[j]).abs() < 9).collect()).collect()
}

fn rows_are_read_and_written(device: &Device) {
    let (a, b) = (vec![noise(4); 9], vec![noise(20); 4]);
    agree!(device, product(&a, &b));
    both_panic!(device, product(&rows(5), &b));
    for count in [0, 1, 40] {
        agree!(device, running_sums(&mut all), all = rows(count));
        agree!(device, neighbours(&noise(count)));
    }
}

#[kernel]
fn edit(rows: &mut Vec<Vec<i32>>, step: u8, n: usize) -> Option<Vec<i32>> {
    match step {
        0 => rows.push(vec![1, 2]),
        1 => return rows.pop(),
        2 => (0..30).for_each(|k| rows[k * n % 3].push(k as i32)),
        3 => rows.resize(n, vec![7; 2]),
        4 => rows.retain(|row| row.len() % 2 == 1),
        5 => rows.insert(n, vec![9; 12]),
        6 => return Some(rows.remove(n)),
        7 => return Some(std::mem::take(&mut rows[n])),
        8 => rows.swap(0, n),
        9 => rows[n] = rows[1].iter().chain(&rows[2]).copied().collect(),
        10 => rows.sort_by_key(|row| row.len()),
        11 => {
            let [first, .., last] = &mut rows[..] else { return None };
            first.append(last);
            last.insert(0, 3);
        }
        12 => {
            let copy = rows.clone();
            rows.clear();
            rows.extend(copy.into_iter().rev());
            rows.push(Vec::new());
        }
        13 => {
            for (k, row) in forall(rows.iter_mut()).enumerate() {
                row.resize(k, -1);
            }
        }
        // One row moves while another is borrowed.
        14 => {
            let [_, a, b, ..] = &mut rows[..] else { return None };
            for x in a.iter_mut() {
                b.extend([*x; 9]);
                *x = 0;
            }
            b.retain(|&x| {
                a.push(x);
                x < 0
            });
        }
        15 => {
            rows.sort();
            rows.get_mut(1..n)?.iter_mut().for_each(|row| row.rotate_right(1));
            return rows.iter_mut().map(std::mem::take).nth(2);
        }
        _ => {
            let mut spare = vec![5; n];
            let chosen = if n > 2 { &mut spare } else { &mut rows[1] };
            chosen.push(4);
            chosen[0] += 1;
            std::mem::swap(&mut rows[0], &mut spare);
            return Some(spare);
        }
    }
    None
}

fn rows_change_their_lengths(device: &Device) {
    for step in 0..17 {
        for (count, n) in [(0, 0), (5, 2), (5, 5), (20, 7)] {
            outcome!(device, edit(&mut all, step, n), all = rows(count));
        }
    }
}

#[derive(Clone, Debug, Default, Value)]
struct Cell {
    mass: f32,
    members: Vec<(u8, i32)>,
    faces: [Vec<Vec<u16>>; 2],
}

#[kernel]
fn bin(mut cells: Vec<Cell>, x: &[i32]) -> Vec<Cell> {
    cells.resize(4, Cell::default());
    for (k, &x) in x.iter().enumerate() {
        let cell = &mut cells[x.rem_euclid(4) as usize];
        cell.members.push((k as u8, x));
        cell.faces[k % 2].push(vec![k as u16; k % 3]);
    }
    for cell in forall(&mut cells) {
        cell.mass += cell.members.iter().map(|member| member.1).sum::<i32>() as f32;
    }
    cells
}

#[kernel]
fn own_tables(out: &mut [i32], x: &[i32]) {
    for (n, o) in forall(out).enumerate() {
        let mut pascal = vec![vec![x[n]]];
        for k in 1..n {
            let mut row = pascal[k - 1].clone();
            row.push(1);
            (1..k).for_each(|j| row[j] += pascal[k - 1][j - 1]);
            pascal.push(row);
        }
        let positive: Vec<&i32> = x[..n].iter().filter(|&&x| x > 0).collect();
        *o = pascal.iter().map(|row| row[row.len() / 2]).sum::<i32>()
            + positive.last().map_or(0, |x| **x);
    }
}

/// Vectors go from one trip to the next.
#[kernel]
fn rolling(out: &mut [i32], x: &[i32]) {
    for (n, o) in forall(out).enumerate() {
        let (mut before, mut last) = (vec![1], x[..2].to_vec());
        for _ in 0..n {
            let next: Vec<i32> =
                last.iter().chain(&before[..1]).map(|y| (y * 3 + before[0]) % 100).collect();
            let old = before;
            (before, last) = (last, next);
            *o += old[0] - last[0];
        }
    }
}

fn containers_nest(device: &Device) {
    let first =
        Cell { mass: 1.0, members: vec![(1, 2)], faces: [vec![], vec![vec![3, 4], vec![]]] };
    agree!(device, bin(vec![first.clone(); 2], &noise(25)));
    agree!(device, own_tables(&mut out, &noise(10)), out = [0; 10]);
    agree!(device, rolling(&mut out, &noise(10)), out = [0; 10]);
}

#[derive(Value)]
struct Layer {
    fields: [Array<i32, 2>; 2],
    weight: i32,
}

#[kernel]
fn relax(layers: &mut Vec<Layer>, reach: usize) {
    for Layer { fields: [now, next], weight } in layers.iter_mut() {
        for [i, j] in forall(now.domain().shrink(1)) {
            next[[i, j]] = *weight * (now[[i - 1, j]] + now[[i, j + reach]]);
        }
        std::mem::swap(now, next);
    }
    let [Layer { fields: [inside, _], .. }, ..] = &mut layers[..] else { return };
    let mut outside = inside.clone();
    let chosen = if reach == 1 { inside } else { &mut outside };
    chosen.as_mut_slice()[3] += chosen.len() as i32;
    chosen[[1, 3]] = 8;
    let top = layers[0].fields[0].clone();
    layers.push(Layer {
        weight: forall(&layers[1].fields[1]).sum(),
        fields: [top, Array::full([1, 2], 3)],
    });
}

fn layers(device: &Device) -> Vec<Layer> {
    let layer = |k: usize| Layer {
        fields: [(); 2].map(|()| grid(device, [k..9, 2..7 + k])),
        weight: k as i32 + 2,
    };
    (0..3).map(layer).collect()
}

fn elements_hold_arrays(device: &Device) {
    let contents = |layers: &[Layer]| -> Vec<_> {
        let fields =
            layers.iter().flat_map(|layer| layer.fields.iter().map(|field| (layer.weight, field)));
        fields.map(|(weight, field)| (weight, field.domain(), field.to_vec().unwrap())).collect()
    };
    let (mut expected, mut got) = (layers(&Device::cpu()), layers(device));
    relax(&mut expected, 1);
    relax::run(&mut got, 1).unwrap();
    assert_eq!(contents(&got), contents(&expected));
    assert_eq!(got[3].fields[1].device(), device);
    assert_refused(relax::run(&mut got, 2), ErrorKind::Panic, &["out of bounds", "ragged.rs"]);
    assert_eq!(got.len(), 4);
}

cases! { rows_are_read_and_written, rows_change_their_lengths, containers_nest, elements_hold_arrays }
