//! Loops that a GPU lays out in different ways: teams with shared locals, copies, scratch, many arrays.

use forall::prelude::*;

use crate::oracle::{grid, noise};

#[kernel]
fn staged(out: &mut Array<i32, 2>, source: &[i32], at: &[usize], width: usize) -> i32 {
    let mut total = 0;
    for row in forall(0..out.shape()[0]) {
        let mut tile = [0; 100];
        for k in forall(0..width) {
            tile[k] = source[at[row] + k];
        }
        let (first, mut sum) = (tile[0], 1);
        for k in forall(0..width) {
            out[[row, k]] = tile[width - 1 - k] - first;
            sum += tile[k];
        }
        total += sum * first;
    }
    total
}

fn inner_loops_share_a_local(device: &Device) {
    for width in [0, 1, 5, 64, 77, 100] {
        agree!(
            device,
            staged(&mut out, &noise(200), &[9, 0, 100, 3, 50], width),
            out = grid(device, [5, 100])
        );
    }
}

/// The last group of the inner loop is partly filled.
fn a_panic_beside_a_barrier_always_comes_back(device: &Device) {
    for round in 0..100 {
        let at: Vec<usize> =
            (0..9).map(|row| if row == round % 9 { 124 + round % 70 } else { row }).collect();
        let error = both_panic!(
            device,
            staged(&mut out, &noise(200), &at, 77),
            out = grid(device, [9, 77])
        );
        assert_eq!(error.panic().unwrap().index(), [round % 9, 76 - round % 70]);
    }
    agree!(device, staged(&mut out, &noise(200), &[1, 2], 77), out = grid(device, [2, 77]));
}

#[kernel]
fn relax<const N: usize>(rows: &mut [[i32; N]], rounds: &mut [u64]) {
    for row in forall(0..rows.len()) {
        let (mut now, mut moved) = (rows[row], true);
        while moved {
            let mut next = [0; N];
            moved = false;
            for k in forall(1..N) {
                next[k] = now[k].max(now[k - 1] - 20);
                moved |= next[k] != now[k];
            }
            if rounds[row] % 2 == 0 {
                for k in forall(1..N) {
                    now[k] = next[k];
                }
            }
            rounds[row] += 1;
        }
        rows[row] = now;
    }
}

/// The last is too large for shared memory.
fn teams_loop_and_branch_together(device: &Device) {
    fn rows<const N: usize>(count: usize) -> Vec<[i32; N]> {
        noise(N * count).chunks(N).map(|row| row.try_into().unwrap()).collect()
    }
    agree!(device, relax(&mut a, &mut rounds), a = rows::<70>(7), rounds = [0; 7]);
    agree!(device, relax(&mut a, &mut rounds), a = rows::<9000>(2), rounds = [0; 2]);
}

#[kernel]
fn spread(out: &mut [i64], x: &[i32], len: usize) {
    for i in forall(0..out.len()) {
        let mut counts = vec![0_u16; len];
        for k in forall(0..x.len()) {
            let mut own = [1_i8; 3000];
            own[k] = 2;
            counts[(x[k] + 60) as usize % len] += (own[i] + own[k]) as u16;
        }
        out[i] = counts.iter().enumerate().map(|(k, &count)| k as i64 * i64::from(count)).sum();
    }
}

fn scratch_belongs_to_its_team_or_thread(device: &Device) {
    agree!(device, spread(&mut out, &noise(20), 11), out = [0; 3]);
    agree!(device, spread(&mut out, &noise(1), 11), out = [0; 3]);
}

#[derive(Clone, Copy, Debug, Default, Value)]
struct Bin {
    count: u8,
    any: bool,
    least: i16,
    sum: f32,
    wide: u64,
    wider: i128,
}

#[kernel]
fn narrow_bins(bins: &mut [Bin], x: &[i32]) {
    for i in forall(0..x.len()) {
        let k = i * 7 % bins.len();
        let bin = &mut bins[k];
        bin.count += u8::from(i % 11 == 0);
        bin.any |= x[i] == 67;
        bin.least = bin.least.min(x[i] as i16);
        bin.sum -= x[i] as f32;
    }
}

#[kernel]
fn wide_bins(bins: &mut [Bin], x: &[i32]) {
    for i in forall(0..x.len()) {
        let k = i % bins.len();
        let bin = &mut bins[k];
        bin.wide = bin.wide.wrapping_add((x[i] as u64).wrapping_mul(0x1234_5678_9abc));
        bin.wider = bin.wider.wrapping_sub(i128::from(x[i]) << 60);
        bin.sum += 1.0;
    }
}

#[kernel]
fn widest(most: &mut [i128], x: &[i32]) {
    for i in forall(0..x.len()) {
        most[i % 2] = most[i % 2].max(i128::from(x[i]) << 70);
    }
}

fn accumulations_of_every_width_meet(device: &Device) {
    for (bins, len) in [(3, 5), (3, 5000), (3001, 7000)] {
        agree!(device, narrow_bins(&mut all, &noise(len)), all = vec![Bin::default(); bins]);
        agree!(device, wide_bins(&mut all, &noise(len)), all = vec![Bin::default(); bins]);
    }
    agree!(device, widest(&mut most, &noise(999)), most = [i128::MIN; 2]);
    if cfg!(debug_assertions) {
        both_panic!(device, narrow_bins(&mut all, &noise(3000)), all = [Bin::default()]);
    }
}

#[kernel]
fn many(written: &mut [Array<i32, 1>; 20], read: [&[i32]; 20], flags: &mut [bool]) {
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t] = written;
    for x in forall(0..flags.len()) {
        (a[x], b[x], c[x], d[x], e[x]) =
            (read[0][x], read[1][x], read[2][x], read[3][x], read[4][x]);
        (f[x], g[x], h[x], i[x], j[x]) =
            (read[5][x], read[6][x], read[7][x], read[8][x], read[9][x]);
        (k[x], l[x], m[x], n[x], o[x]) =
            (read[10][x], read[11][x], read[12][x], read[13][x], read[14][x]);
        (p[x], q[x], r[x], s[x], t[x]) =
            (read[15][x], read[16][x], read[17][x], read[18][x], read[19][x]);
        flags[x] = if x % 2 == 0 { read[3] } else { read[17] }[x] > 0;
    }
}

fn a_loop_has_more_arrays_than_bindings(device: &Device) {
    let x = noise(400);
    let read = std::array::from_fn(|k| &x[k % 19..]);
    let (mut written, mut flags) = (std::array::from_fn(|_| grid(device, [301])), [false; 301]);
    many::run(&mut written, read, &mut flags).unwrap();
    for (written, read) in written.iter().zip(read) {
        assert_eq!(written.to_vec().unwrap(), read[..301]);
    }
    assert!((0..301).all(|x| flags[x] == (read[if x % 2 == 0 { 3 } else { 17 }][x] > 0)));
}

#[kernel]
fn compensated(out: &mut [(f32, f32, bool)], x: &[f32]) {
    for i in forall(0..out.len()) {
        let (mut sum, mut lost) = (0.0_f32, 0.0);
        for k in 0..x.len() {
            let term = x[k] * (i + 1) as f32 - lost;
            let next = sum + term;
            (lost, sum) = ((next - sum) - term, next);
        }
        out[i] = (sum, lost, (sum / 0.0 - sum / 0.0).is_nan());
    }
}

fn float_operations_stay_as_they_are_written(device: &Device) {
    let x: Vec<f32> = (1..500).map(|k| 1.0 / k as f32).collect();
    agree!(device, compensated(&mut out, &x), out = [(0.0, 0.0, false); 9]);
}

#[kernel]
fn smoothed(u: &Array<f32, 1>, at: &[usize], steps: usize) -> f32 {
    let (mut u, mut next, mut loss) = (u.clone(), u.zeros_like(), 0.0);
    for _ in checkpointed(0..steps, 2) {
        for i in forall(1..u.len() - 1) {
            next[i] = 0.5 * (u[i - 1] + u[i + 1]);
        }
        std::mem::swap(&mut u, &mut next);
    }
    for k in forall(0..at.len()) {
        loss += u[at[k]] * u[at[k]];
    }
    loss
}

/// Every number in it is a short binary fraction, so the order of the sums does not show.
fn a_gradient_needs_no_f64(device: &Device) {
    let at: Vec<usize> = (0..600).map(|k| k * k % 40).collect();
    let [expected, found] = [&Device::open("check").unwrap(), device].map(|device| {
        let u = Array::from_fn(device, [40], |[i]| (i % 3) as f32).unwrap();
        let mut du = u.zeros_like();
        (smoothed::diff(wrt(&u, &mut du), &at, 5).grad().run().unwrap(), du.to_vec().unwrap())
    });
    assert!(expected == found && found.1.iter().sum::<f32>() > 100.0, "{expected:?} {found:?}");
}

cases! {
    inner_loops_share_a_local, a_panic_beside_a_barrier_always_comes_back, teams_loop_and_branch_together,
    scratch_belongs_to_its_team_or_thread, accumulations_of_every_width_meet, a_loop_has_more_arrays_than_bindings,
    float_operations_stay_as_they_are_written, a_gradient_needs_no_f64,
}
