//! Match names to a register by Jaro similarity.

use forall::prelude::*;

#[kernel]
fn normalize(name: &str) -> Vec<u8> {
    name.bytes().filter(|b| b.is_ascii_alphabetic()).map(|b| b.to_ascii_lowercase()).collect()
}

#[kernel]
fn jaro(a: &[u8], b: &[u8]) -> f64 {
    if a.is_empty() || b.is_empty() {
        return 0.0;
    }
    let reach = (a.len().max(b.len()) / 2).saturating_sub(1);
    let mut taken = vec![false; b.len()];
    let mut common = Vec::new();
    for (i, &ch) in a.iter().enumerate() {
        if let Some(j) =
            (i.saturating_sub(reach)..b.len().min(i + reach + 1)).find(|&j| !taken[j] && b[j] == ch)
        {
            taken[j] = true;
            common.push(ch);
        }
    }
    if common.is_empty() {
        return 0.0;
    }
    let swapped =
        (0..b.len()).filter(|&j| taken[j]).zip(&common).filter(|&(j, &ch)| b[j] != ch).count();
    let m = common.len() as f64;
    (m / a.len() as f64 + m / b.len() as f64 + (m - swapped as f64 / 2.0) / m) / 3.0
}

#[kernel]
fn link(names: &[String], register: &[String], cutoff: f64) -> Vec<Option<usize>> {
    let keys: Vec<Vec<u8>> = register.iter().map(|r| normalize(r)).collect();
    forall(names.iter())
        .map(|name| {
            let key = normalize(name);
            keys.iter()
                .map(|k| jaro(&key, k))
                .enumerate()
                .filter(|&(_, s)| s >= cutoff)
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .map(|(i, _)| i)
        })
        .collect()
}

#[test]
fn same_as_plain() {
    let register = ["Martha Jones", "Dwayne O'Neil", "Li Wei", "Anna Kowalska", "Peter Dixon"]
        .map(String::from)
        .to_vec();
    let names = ["MARHTA JONES", "Duane ONeil", "Ana Kowalski", "Zoe Quinn", "", "P. Dickson"]
        .map(String::from)
        .to_vec();
    let a = link(&names, &register, 0.8);
    let b = link::run(&names, &register, 0.8).unwrap();
    assert_eq!(a, b);
    println!("{a:?}");
}
