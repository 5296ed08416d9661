//! Match tandem mass spectra to candidate peptides by shared b and y ions.

use forall::prelude::*;

use super::close;

const PROTON: f64 = 1.007276;
const WATER: f64 = 18.010565;

#[kernel]
fn residue_mass(aa: char) -> f64 {
    match aa {
        'G' => 57.02146,
        'A' => 71.03711,
        'S' => 87.03203,
        'P' => 97.05276,
        'V' => 99.06841,
        'L' | 'I' => 113.08406,
        'K' => 128.09496,
        'E' => 129.04259,
        'R' => 156.10111,
        _ => panic!("unknown residue {aa}"),
    }
}

#[kernel]
fn fragments(peptide: &str) -> Vec<f64> {
    let total: f64 = peptide.chars().map(residue_mass).sum();
    let mut ions = Vec::new();
    let mut prefix = 0.0;
    for aa in peptide.chars().take(peptide.len() - 1) {
        prefix += residue_mass(aa);
        ions.push(prefix + PROTON);
        ions.push(total - prefix + WATER + PROTON);
    }
    ions.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap());
    ions
}

#[kernel]
fn shared_intensity(ions: &[f64], peaks: &[(f64, f64)], tolerance: f64) -> f64 {
    let (mut i, mut j, mut score) = (0, 0, 0.0);
    while i < ions.len() && j < peaks.len() {
        let delta = ions[i] - peaks[j].0;
        if delta.abs() <= tolerance {
            score += peaks[j].1.sqrt();
            i += 1;
            j += 1;
        } else if delta < 0.0 {
            i += 1;
        } else {
            j += 1;
        }
    }
    score
}

#[kernel]
fn identify(spectra: &[Vec<(f64, f64)>], peptides: &[String]) -> Vec<(usize, f64)> {
    let library: Vec<Vec<f64>> = forall(peptides.iter()).map(|p| fragments(p)).collect();
    forall(spectra.iter())
        .map(|peaks| {
            let scores = library.iter().map(|ions| shared_intensity(ions, peaks, 0.02));
            scores.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
        })
        .collect()
}

#[test]
fn same_as_plain() {
    let peptides =
        ["GASPVK", "LEAVESR", "PEPSIGK", "VILLAGER", "SAVAGEK"].map(String::from).to_vec();
    let spectra: Vec<Vec<(f64, f64)>> = (0..12)
        .map(|k| {
            fragments(&peptides[k % 5])
                .iter()
                .skip(k % 3)
                .map(|&m| (m + 0.004, 50.0 + m % 37.0))
                .collect()
        })
        .collect();
    let a = identify(&spectra, &peptides);
    let b = identify::run(&spectra, &peptides).unwrap();
    assert!(a.len() == b.len() && a.iter().zip(&b).all(|(x, y)| x.0 == y.0 && close(x.1, y.1)));
    println!("{a:.1?}");
}
