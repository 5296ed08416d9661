//! Viterbi decoding of a hidden Markov model with Gaussian emissions.

use forall::prelude::*;
use ndarray::{Array1, Array2, ArrayView1};

#[derive(Value)]
struct Hmm {
    log_start: Array1<f64>,
    log_trans: Array2<f64>,
    means: Array2<f64>,
    variance: f64,
}

#[kernel]
impl Hmm {
    fn log_emission(&self, state: usize, frame: &ArrayView1<f64>) -> f64 {
        let diff = frame - &self.means.row(state);
        -0.5 * diff.mapv(|d| d * d).sum() / self.variance
    }
}

#[kernel]
fn argmax(scores: &Array1<f64>) -> (usize, f64) {
    scores
        .iter()
        .enumerate()
        .fold((0, f64::NEG_INFINITY), |best, (i, &s)| if s > best.1 { (i, s) } else { best })
}

#[kernel]
fn viterbi(hmm: &Hmm, frames: &Array2<f64>) -> (Vec<usize>, f64) {
    let (len, states) = (frames.nrows(), hmm.log_start.len());
    let mut score: Array1<f64> =
        (0..states).map(|s| hmm.log_start[s] + hmm.log_emission(s, &frames.row(0))).collect();
    let mut back = Array2::<usize>::zeros((len, states));
    for t in 1..len {
        let previous = score.clone();
        for s in forall(0..states) {
            let (from, best) = argmax(&(&previous + &hmm.log_trans.column(s)));
            back[[t, s]] = from;
            score[s] = best + hmm.log_emission(s, &frames.row(t));
        }
    }
    let (mut state, log_prob) = argmax(&score);
    let mut path = vec![state];
    for t in (1..len).rev() {
        state = back[[t, state]];
        path.push(state);
    }
    path.reverse();
    (path, log_prob)
}

#[test]
fn same_as_plain() {
    let hmm = Hmm {
        log_start: Array1::from_elem(4, 0.25f64.ln()),
        log_trans: (Array2::<f64>::eye(4) * 0.8 + 0.05).mapv(f64::ln),
        means: Array2::from_shape_fn((4, 3), |(s, d)| ((s * 3 + d) as f64 * 1.4).sin()),
        variance: 0.2,
    };
    let frames = Array2::from_shape_fn((30, 3), |(t, d)| {
        hmm.means[[t / 6 % 4, d]] + 0.3 * ((t * 5 + d) as f64).cos()
    });
    let (p1, s1) = viterbi(&hmm, &frames);
    let (p2, s2) = viterbi::run(&hmm, &frames).unwrap();
    assert_eq!(p1, p2);
    assert!((s1 - s2).abs() <= 1e-9 * s1.abs());
    println!("{p1:?}");
}
