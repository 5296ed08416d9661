//! `VecDeque`, `BinaryHeap`, `HashMap` and `HashSet`, and the rarer methods of slices, iterators and `Option`.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};

use forall::prelude::*;

use crate::oracle::noise;

#[kernel]
fn shuffle(
    queue: &mut VecDeque<i32>,
    moves: &[i32],
    at: usize,
) -> (Vec<Option<i32>>, VecDeque<i32>, bool) {
    let mut seen = Vec::new();
    for &step in moves {
        match step.rem_euclid(7) {
            0 | 1 => queue.push_back(step),
            2 | 3 => queue.push_front(step),
            4 => seen.push(queue.pop_back()),
            5 => seen.push(queue.pop_front()),
            _ => seen.push(queue.front().xor(queue.get(5)).or(queue.back()).copied()),
        }
    }
    queue[at] += queue.len() as i32;
    for item in &mut *queue {
        *item *= 2;
    }
    (seen, queue.clone().into_iter().rev().collect(), queue.contains(&8))
}

#[kernel]
fn window_sums(x: &[i32]) -> Vec<i32> {
    let sum = |start: usize| {
        let mut window = VecDeque::from([0; 2]);
        x[start..].iter().fold(0, |total, &x| {
            window.push_back(x);
            total / 2 + window.pop_front().unwrap()
        })
    };
    forall(0..x.len()).map(sum).collect()
}

fn deques_grow_at_both_ends(device: &Device) {
    for (len, moves, at) in [(0, 0, 0), (3, 9, 1), (0, 200, 2), (9, 60, 99)] {
        outcome!(
            device,
            shuffle(&mut queue, &noise(moves), at),
            queue = VecDeque::from(noise(len))
        );
    }
    agree!(device, window_sums(&noise(20)));
}

/// Many compare as equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Value)]
struct Job {
    cost: i32,
    number: usize,
}

#[kernel]
impl Ord for Job {
    fn cmp(&self, other: &Self) -> Ordering {
        other.cost.cmp(&self.cost)
    }
}

#[kernel]
impl PartialOrd for Job {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[kernel]
fn schedule(waiting: &mut BinaryHeap<Job>, costs: &[i32]) -> (Vec<Job>, Vec<Job>, Option<Job>) {
    let mut done = Vec::new();
    for (number, &cost) in costs.iter().enumerate() {
        waiting.push(Job { cost: cost % 4, number });
        if cost % 3 == 0 {
            done.push(waiting.pop().unwrap());
        }
    }
    let again: BinaryHeap<Job> = done.iter().copied().collect();
    (done, again.into_sorted_vec(), waiting.peek().copied())
}

#[kernel]
fn distances(roads: &[Vec<(usize, u32)>]) -> Vec<u32> {
    let farthest = |start: usize| {
        let (mut best, mut heap) = (vec![u32::MAX; roads.len()], BinaryHeap::new());
        heap.push(Reverse((0, start)));
        while let Some(Reverse((so_far, town))) = heap.pop() {
            if so_far < best[town] {
                best[town] = so_far;
                roads[town]
                    .iter()
                    .for_each(|&(next, length)| heap.push(Reverse((so_far + length, next))));
            }
        }
        best.into_iter().max().unwrap()
    };
    forall(0..roads.len()).map(farthest).collect()
}

fn heaps_keep_stds_order_among_equals(device: &Device) {
    for len in [0, 2, 7, 150] {
        agree!(
            device,
            schedule(&mut waiting, &noise(len)),
            waiting = BinaryHeap::from([1, 1, 0].map(|cost| Job { cost, number: 0 }))
        );
    }
    let roads = Vec::from_iter((0..12).map(|k| vec![((k + 1) % 12, 9), (k * 5 % 12, k as u32)]));
    agree!(device, distances(&roads));
}

type Key = (i32, Option<bool>);

#[kernel]
fn tally(counts: &mut HashMap<Key, u32>, x: &[i32]) -> (Vec<(i32, Vec<usize>)>, usize, u32) {
    let (mut places, mut seen) = (HashMap::<i32, Vec<usize>>::new(), HashSet::new());
    for (place, &x) in x.iter().enumerate() {
        let key = (x / 2, (x % 3 != 0).then_some(x > 0));
        match place % 4 {
            0 => drop(counts.remove(&key)),
            1 => drop(counts.insert(key, 7)),
            2 => *counts.entry(key).or_insert(0) += 1,
            _ => drop(counts.entry(key).and_modify(|count| *count *= 2).or_insert_with(|| 100)),
        }
        places.entry(x % 5).or_default().push(place);
        if !seen.insert([x, x % 2]) {
            seen.remove(&[x, x % 2]);
        }
    }
    let mut places: Vec<_> = places.into_iter().collect();
    places.sort_by_key(|entry| entry.0);
    (places, seen.len(), counts.values().sum())
}

#[kernel]
fn looked_up(table: &HashMap<u32, i32>, known: &HashSet<u32>, keys: &[u32]) -> Vec<i32> {
    forall(keys)
        .map(|key| {
            if known.contains(key) {
                table[key]
            } else {
                table.get(key).map_or(-1, |value| 2 * value)
            }
        })
        .collect()
}

fn tables_find_their_keys(device: &Device) {
    for len in [0, 5, 600] {
        let [mut expected, mut found] =
            [(); 2].map(|()| HashMap::from([((1, None), 3), ((-4, Some(false)), 1)]));
        assert_eq!(
            tally::call(&mut found, &noise(len)).on(device).run().unwrap(),
            tally(&mut expected, &noise(len))
        );
        assert_eq!(found, expected);
    }
    let (table, keys) =
        (HashMap::from_iter((0..50).map(|k| (3 * k, k as i32))), Vec::from_iter(0..70));
    agree!(device, looked_up(&table, &HashSet::from([3, 6]), &keys));
    both_panic!(device, looked_up(&table, &HashSet::from([3, 7]), &keys));
}

#[kernel]
fn rarer(x: &mut Vec<i32>, at: usize) -> (Vec<usize>, [Option<i32>; 4], [bool; 4], i32) {
    let mut lens: Vec<usize> =
        x.chunk_by(|a, b| a < b).chain(x.split(|&x| x % 5 == 0)).map(|run| run.len()).collect();
    lens.extend(x.iter().rposition(|&x| x > 10));
    let (mut last, mut first) = (None, None);
    let older = x.iter().filter_map(|&x| last.replace(x)).last();
    *first.get_or_insert(x[0]) += 1;
    let pair: [i32; 2] = x[..at.min(2)].try_into().unwrap();
    let turned =
        x.iter().zip(x.iter().cycle().skip(at)).fold(pair[1], |sum, (a, b)| sum / 2 + a * b)
            + x.iter().rfold(0, |sum, x| x - sum);
    let found = [
        older,
        first.zip(last).unzip().0.and(last),
        x.iter().copied().rfind(|x| x % 7 == 0),
        first,
    ];
    let facts = [
        x.is_sorted(),
        x.iter().skip(1).take(2).is_sorted(),
        x.starts_with(&pair),
        x.ends_with(&pair),
    ];
    x.dedup_by_key(|x| *x / 40);
    x.copy_within(..at, 1);
    let (front, back) = x.split_at_mut(2);
    front.swap_with_slice(&mut back[..2]);
    let middle = *x.clone().select_nth_unstable_by_key(at, |x| -x).1;
    (lens, found, facts, turned + middle)
}

#[kernel]
fn histogram(x: &[i32]) -> ([i32; 4], i32, Vec<i32>) {
    let counts = forall(x.chunks(7)).map(|chunk| {
        [0, 1, 2, 3].map(|bin| chunk.iter().filter(|x| x.rem_euclid(4) == bin).count() as i32)
    });
    let merged = counts.fold([0; 4], |mut total, counts| {
        total.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        total
    });
    let kept = forall(x).filter(|&&x| x > 40).fold(Vec::new(), |mut kept, &x| {
        kept.push(x);
        kept
    });
    (merged, forall(x).map(|x| x * x).fold(0, |hash: i32, x| hash.rotate_left(3) ^ x), kept)
}

fn rarer_methods_agree(device: &Device) {
    for (len, at) in [(40, 2), (40, 5), (40, 1), (40, 39), (3, 2)] {
        outcome!(device, rarer(&mut x, at), x = noise(len));
    }
    agree!(device, histogram(&noise(100)));
}

cases! { deques_grow_at_both_ends, heaps_keep_stds_order_among_equals, tables_find_their_keys, rarer_methods_agree }
